//! Gives the outermost parallel loop to threads, or else a wavefront of tiles.

use super::search::Search;
use super::situation::Situation;
use crate::plan::{Kernel, Loop, Mark, Node, PartId, Row};
use crate::presburger::Result;
use itertools::Itertools;

/// A thread takes several thin tiles in a row, since each reuses the data of the one before.
const THIN_TILE: i64 = 32;
const THIN_TILES_TOGETHER: i64 = 8;

fn threaded(row: Row, tile: i64, body: Vec<Node>) -> Node {
    Node::Loop(Loop { mark: Some(Mark::Parallel), ..Loop::new(row, tile, body) })
}

impl Search<'_> {
    /// Orders like a serial one but with threads, the most ambitious first.
    pub fn with_threads(&mut self, serial: &[Node], situation: &Situation) -> Result<Vec<Vec<Node>>> {
        let orders: Vec<_> =
            [true, false].into_iter().map(|diamonds| self.add_threads(serial, situation, diamonds)).try_collect()?;
        Ok(orders.into_iter().filter(|order| order != serial).dedup().collect())
    }

    fn can_share(&mut self, situation: &Situation, row: &Row) -> Result<bool> {
        Ok(row.values().any(|time| !time.is_invariant()) && situation.is_parallel(row, self.solver)?)
    }

    /// Turns two tile loops that both carry dependences into a loop over diagonals, whose tiles are independent.
    fn wavefront(&mut self, first: &Loop, situation: &Situation, diamonds: bool) -> Result<Option<Node>> {
        // Updates of one sum may swap places, but two tiles of a diagonal must not make them at once.
        let situation = &mut situation.clone();
        situation.dependences.iter_mut().for_each(|dependence| dependence.reorderable = false);
        let [Node::Loop(second)] = &first.body[..] else { return Ok(None) };
        let are_tiles = first.tile.min(second.tile) > 1;
        if !are_tiles || !situation.allows(&second.row, self.solver)? || !situation.allows(&first.row, self.solver)? {
            return Ok(None);
        }
        let is_thin = second.tile < THIN_TILE && !self.settings.small_tiles;
        let (tile, inner) =
            if is_thin { (THIN_TILES_TOGETHER * second.tile, &first.body) } else { (second.tile, &second.body) };
        // A wavefront of skewed tiles is only as wide as there are tiles in time. Diamonds all start at once.
        let mirror = if diamonds { self.mirrored(situation, &first.row, &second.row)? } else { None };
        let loops =
            mirror.map(|mirror| (mirror, tile)).into_iter().chain([(first.row.clone(), first.tile)]).collect_vec();
        let diagonal =
            |part: &PartId| (*part, loops[0].0[part].floor_div(loops[0].1) + second.row[part].floor_div(tile));
        let diagonals = first.row.keys().map(diagonal).collect();
        let across = threaded(second.row.clone(), tile, Node::nest(loops.into_iter(), inner.clone()));
        Ok(Some(Node::Loop(Loop::new(diagonals, 1, vec![across]))))
    }

    fn threaded_loop(&mut self, looped: &Loop, situation: &Situation, diamonds: bool) -> Result<Node> {
        let (Loop { row, tile, body, .. }, seed) = (looped, self.heaviest(situation));
        let has_trips =
            situation.leading(seed, row).is_some_and(|dim| self.extent(situation, seed, dim) > *tile as f64)
                || !self.is_fixed(situation, seed, row) && situation.tiles.is_empty();
        if (self.settings.always || has_trips) && self.can_share(situation, row)? {
            return Ok(threaded(row.clone(), *tile, body.clone()));
        }
        if let Some(wavefront) = self.wavefront(looped, situation, diamonds)? {
            return Ok(wavefront);
        }
        let inside = situation.inside(row, *tile, self.solver)?;
        Ok(looped.around(self.add_threads(body, &inside, diamonds)?))
    }

    fn threaded_kernel(&mut self, kernel: &Kernel, situation: &Situation) -> Result<Node> {
        let (room, node) = (&self.model.target.capacities, Node::Kernel(Box::new(kernel.clone())));
        for block in kernel.blocks() {
            if self.can_share(situation, &block.row)? {
                let wanted = if kernel.rows.as_ref() == Some(block) { room.thread_rows } else { room.thread_lanes };
                return Ok(threaded(block.row.clone(), self.settings.tile(wanted, block.size), vec![node]));
            }
        }
        Ok(node)
    }

    fn add_threads(&mut self, order: &[Node], situation: &Situation, diamonds: bool) -> Result<Vec<Node>> {
        let threaded = |node: &Node| {
            let group = &situation.only(&node.parts());
            let work =
                |part: &PartId| group.open[part].iter().map(|dim| self.extent(group, *part, *dim)).product::<f64>();
            let least = self.model.target.capacities.fork_instances as f64;
            let is_worth = self.settings.always || group.open.keys().map(work).sum::<f64>() >= least;
            match node {
                Node::Loop(looped) if is_worth => self.threaded_loop(looped, group, diamonds),
                Node::Kernel(kernel) if is_worth => self.threaded_kernel(kernel, group),
                _ => Ok(node.clone()),
            }
        };
        order.iter().map(threaded).collect()
    }
}
