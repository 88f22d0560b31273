//! Gives the outermost parallel loop to threads, or else a wavefront of tiles.

use super::search::Search;
use super::situation::Situation;
use crate::plan::{Loop, Plan, Row};
use crate::presburger::Result;
use crate::scop::Affine;

/// The least instances that one start of the threads must have ahead of it, going by typical sizes.
const LEAST_WORK: f64 = 20_000.0;

impl Search<'_> {
    /// The instances in one run of a node.
    fn work(&self, situation: &Situation) -> f64 {
        let each = situation
            .open
            .iter()
            .map(|(own, dims)| dims.iter().map(|dim| self.extent(situation, *own, *dim)).product::<f64>());
        each.sum()
    }

    /// Turns tile loops that all carry dependences into a loop over diagonals, whose tiles are independent.
    fn wavefront(&mut self, outer: &Loop, situation: &Situation, diamonds: bool) -> Result<Option<Plan>> {
        // Updates of one sum may swap places, but two tiles of a diagonal must not make them at once.
        let situation = &mut situation.clone();
        situation.dependences.iter_mut().for_each(|dependence| dependence.reorderable = false);
        let mut band = vec![outer];
        while let Some(Plan::Loop(inner)) = band.last().map(|own| &own.body).filter(|_| band.len() < 2) {
            if inner.tile == 1 || !situation.allows(&inner.row, self.solver)? {
                break;
            }
            band.push(inner);
        }
        let [first, second] = band[..] else { return Ok(None) };
        // A thread takes several thin tiles in a row, since each reuses the data of the one before.
        let is_thin = second.tile < 32 && !self.settings.small_tiles;
        let (tile, inner) = match is_thin {
            true => (8 * second.tile, Plan::Loop(Box::new(second.clone()))),
            false => (second.tile, second.body.clone()),
        };
        if first.tile == 1 || !situation.allows(&first.row, self.solver)? {
            return Ok(None);
        }
        let body = Plan::looped(first.row.clone(), first.tile, inner);
        // A wavefront of skewed tiles is only as wide as there are tiles in time. Diamonds all start at once.
        let mirror = if diamonds { self.mirrored(situation, &first.row, &second.row)? } else { None };
        let ((row, size), body) = match mirror {
            Some(mirror) => ((mirror.clone(), tile), Plan::looped(mirror, tile, body)),
            None => ((first.row.clone(), first.tile), body),
        };
        let diagonal = |own: &usize| (*own, row[own].floor_div(size) + second.row[own].floor_div(tile));
        let across = Loop { row: second.row.clone(), tile, threads: true, body };
        Ok(Some(Plan::looped(row.keys().map(diagonal).collect(), 1, Plan::Loop(Box::new(across)))))
    }

    pub fn add_threads(&mut self, plan: Plan, situation: &Situation, diamonds: bool) -> Result<Plan> {
        let situation = situation.only(&plan.statements());
        if !self.settings.always && self.work(&situation) < LEAST_WORK {
            return Ok(plan);
        }
        let moves = |row: &Row| row.values().any(|time: &Affine| !time.is_invariant());
        match plan {
            Plan::Sequence(parts) => Ok(Plan::Sequence(
                parts.into_iter().map(|part| self.add_threads(part, &situation, diamonds)).collect::<Result<_>>()?,
            )),
            Plan::Loop(mut own) => {
                let inside = situation.inside(&own.row, own.tile, self.solver)?;
                let seed = self.heaviest(&situation);
                let trips = situation.leading(seed, &own.row).map_or(0.0, |dim| self.extent(&situation, seed, dim));
                let enough = self.settings.always
                    || trips > own.tile as f64
                    || !self.is_fixed(&situation, seed, &own.row) && situation.tiles.is_empty();
                if enough && moves(&own.row) && situation.is_parallel(&own.row, self.solver)? {
                    own.threads = true;
                    return Ok(Plan::Loop(own));
                }
                if let Some(wavefront) = self.wavefront(&own, &situation, diamonds)? {
                    return Ok(wavefront);
                }
                own.body = self.add_threads(own.body, &inside, diamonds)?;
                Ok(Plan::Loop(own))
            }
            Plan::Kernel(kernel) => {
                let mut blocks: Vec<_> = kernel.rows.iter().chain(&kernel.lanes).cloned().collect();
                if kernel.lanes_first {
                    blocks.reverse();
                }
                for block in blocks {
                    if moves(&block.row) && situation.is_parallel(&block.row, self.solver)? {
                        let tile =
                            self.settings.tile(if kernel.rows.as_ref() == Some(&block) { 32 } else { 256 }, block.size);
                        return Ok(Plan::Loop(Box::new(Loop {
                            row: block.row,
                            tile,
                            threads: true,
                            body: Plan::Kernel(kernel),
                        })));
                    }
                }
                Ok(Plan::Kernel(kernel))
            }
            Plan::Statement(_) => Ok(plan),
        }
    }
}
