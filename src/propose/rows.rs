//! Finds rows without an integer program: one part's loop is given, and the others follow by the loops and the
//! subscripts that they share with it, shifted as far as the dependences need.

use super::search::Search;
use super::situation::Situation;
use crate::deps::Dependence;
use crate::plan::{PartId, Row};
use crate::presburger::Result;
use crate::scop::{Affine, Var};
use itertools::{Itertools, chain};
use std::collections::BTreeMap;

/// What a row is looked for as.
pub struct Wanted<'a> {
    pub seed: PartId,
    pub dim: usize,
    /// The band's rows so far.
    pub band: &'a [Row],
    /// How many rows are still to come, this one too. A part with fewer loops than that may be placed at a single
    /// time of this row. With 0, every part must bring a loop of its own that is not tiled yet.
    pub remaining: usize,
    /// Added to the row.
    pub skew: Option<Row>,
}

const MOST_SHIFT: i64 = 16;
const MOST_MIRROR_SKEW: i64 = 8;
const MOST_STEPS: usize = 200;

/// The least distance of a dependence along a row.
struct Lead {
    source: PartId,
    target: PartId,
    least: i64,
}

/// A row, without its skew, as far as it has been guessed.
#[derive(Default)]
struct Attempt {
    row: Row,
    leads: Vec<Lead>,
    steps: usize,
}

/// A row with the least shifts that make no lead negative; `None` if there are none.
fn shifted(row: &Row, leads: &[Lead]) -> Option<Row> {
    let mut shifts: BTreeMap<PartId, i64> = row.keys().map(|part| (*part, 0)).collect();
    while let Some(lead) = leads.iter().find(|lead| shifts[&lead.target] - shifts[&lead.source] + lead.least < 0) {
        let shift = Some(shifts[&lead.source] - lead.least)
            .filter(|shift| *shift <= MOST_SHIFT && lead.source != lead.target)?;
        shifts.insert(lead.target, shift);
    }
    Some(row.iter().map(|(part, time)| (*part, time + shifts[part])).collect())
}

impl Search<'_> {
    /// The times at which a part touches the elements that another does along a coordinate, and whether those are only read.
    fn meeting_times(&self, part: PartId, other: PartId, dim: usize) -> Vec<(bool, Affine)> {
        let (scop, var) = (self.model.scop, Var::Dim(dim as u32));
        let mut times = Vec::new();
        for their_cell in scop.body(other).accesses() {
            let pairs = scop
                .body(part)
                .accesses_of(their_cell.array)
                .flat_map(|it| their_cell.subscripts.iter().zip(&it.subscripts));
            for (theirs, ours) in pairs.filter(|(theirs, _)| theirs.dims() == [dim] && theirs.has_unit_slope(&var)) {
                let time = (ours - theirs.replace(&var, &0.into())) * theirs.coefficient(&var);
                let time = if time.dims().is_empty() { time } else { time.linear() };
                let is_plain = !theirs.has_floor() && !ours.has_floor() && !ours.has_data();
                times.extend(is_plain.then_some((!scop.is_written(their_cell.array), time)));
            }
        }
        times
    }

    /// What a part's time might be, given those of others, the likeliest first.
    fn guesses(&self, situation: &Situation, part: PartId, row: &Row, wanted: &Wanted) -> Vec<Affine> {
        let (scop, open, mut by_loop, mut by_subscript) =
            (self.model.scop, &situation.open[&part], Vec::new(), Vec::new());
        for (other, dim) in row.keys().filter_map(|other| Some((*other, situation.leading(*other, row)?))) {
            let sign = row[&other].coefficient(&Var::Dim(dim as u32));
            by_loop.extend((dim < scop.shared_loops(part, other)).then(|| Affine::dim(dim) * sign));
            by_subscript.extend(
                self.meeting_times(part, other, dim).into_iter().map(|(is_input, time)| (is_input, time * sign)),
            );
        }
        let (seed, shared, var) =
            (&scop.statements[wanted.seed], scop.shared_loops(part, wanted.seed), Var::Dim(wanted.dim as u32));
        by_loop.extend((scop.statements[part].depth() == seed.depth() && shared > 0).then(|| Affine::dim(wanted.dim)));
        // Just before the seed's loop starts, or just after it ends.
        let bounds = seed.domain.iter().filter(|bound| bound.has_unit_slope(&var));
        let outside = bounds.map(|bound| (bound.replace(&var, &0.into()) + 1) * -bound.coefficient(&var));
        let anywhere = outside
            .filter(|time| time.dims().iter().all(|dim| *dim < shared))
            .chain(open.iter().rev().map(|dim| Affine::dim(*dim)));

        let mut fresh = if wanted.remaining == 0 { situation.untiled(part) } else { open.clone() };
        fresh.retain(|dim| wanted.band.iter().all(|row| situation.leading(part, row) != Some(*dim)));
        let brings_loop = |time: &Affine| {
            let only = time.dims().into_iter().filter(|dim| open.contains(dim)).exactly_one();
            only.is_ok_and(|dim| fresh.contains(&dim) && time.coefficient(&Var::Dim(dim as u32)).abs() == 1)
        };
        let by_subscript = by_subscript.into_iter().sorted_by_key(|(is_input, _)| *is_input).map(|(_, time)| time);
        let all = chain!(by_loop, by_subscript, anywhere.filter(|_| wanted.remaining > 0));
        all.filter(|time| brings_loop(time) || fresh.len() < wanted.remaining).unique().collect()
    }

    /// The leads of some dependences along a row; `None` if one has no bound. A positive one can make up for a negative
    /// one in a cycle.
    fn leads<'d>(&mut self, dependences: impl Iterator<Item = &'d Dependence>, row: &Row) -> Result<Option<Vec<Lead>>> {
        let mut leads = Vec::new();
        for it in dependences.filter(|it| row.contains_key(&it.source) && row.contains_key(&it.target)) {
            let distance = it.along(row);
            let key = (it.relation.clone(), distance.linear());
            if !self.distances.contains_key(&key) {
                self.distances.insert(key.clone(), self.solver.minimum(&key.0, &key.1)?);
            }
            let Some(least) = self.distances[&key] else { return Ok(None) };
            leads.push(Lead { source: it.source, target: it.target, least: least + distance.constant() });
        }
        Ok(Some(leads))
    }

    /// Extends an attempt to the remaining parts, and returns the whole row.
    fn extend_row(&mut self, situation: &Situation, wanted: &Wanted, attempt: &mut Attempt) -> Result<Option<Row>> {
        let skewed = |row: &Row| {
            row.iter()
                .map(|(part, time)| (*part, wanted.skew.iter().fold(time.clone(), |time, skew| time + &skew[part])))
                .collect()
        };
        let is_placed = |part: &PartId| attempt.row.contains_key(part);
        let is_linked = |part: PartId| {
            situation
                .dependences
                .iter()
                .any(|it| it.source == part && is_placed(&it.target) || it.target == part && is_placed(&it.source))
        };
        let pending = situation.open.iter().filter(|(part, _)| !is_placed(part));
        let (next, guesses) =
            match pending.max_by_key(|(part, dims)| (is_linked(**part), dims.len(), std::cmp::Reverse(**part))) {
                _ if attempt.row.is_empty() => (wanted.seed, vec![Affine::dim(wanted.dim)]),
                Some((next, _)) => (*next, self.guesses(situation, *next, &attempt.row, wanted)),
                None => return Ok(shifted(&skewed(&attempt.row), &attempt.leads)),
            };
        let known = attempt.leads.len();
        for guess in guesses {
            attempt.steps += 1;
            if attempt.steps > MOST_STEPS {
                break;
            }
            attempt.row.insert(next, guess);
            let touching = situation.binding().filter(|it| it.source == next || it.target == next);
            let Some(leads) = self.leads(touching, &skewed(&attempt.row))? else {
                continue;
            };
            attempt.leads.splice(known.., leads);
            if shifted(&attempt.row, &attempt.leads).is_some()
                && let Some(row) = self.extend_row(situation, wanted, attempt)?
            {
                return Ok(Some(row));
            }
        }
        attempt.row.remove(&next);
        Ok(None)
    }

    /// A row along which no dependence goes backwards.
    pub(super) fn find_row(&mut self, situation: &Situation, wanted: &Wanted) -> Result<Option<Row>> {
        let Some(row) = self.extend_row(situation, wanted, &mut Attempt::default())? else { return Ok(None) };
        // Blocks and tiles start at multiples of their size, so the loop should start at 0.
        let first = self.solver.minimum(&self.model.scop.instances(wanted.seed), &row[&wanted.seed])?.unwrap_or(0);
        Ok(Some(row.into_iter().map(|(part, time)| (part, time - first)).collect()))
    }

    /// A row that runs against a skewed one in space and with it in time, so that the two bound diamonds
    /// (Bandishti, Pananilath and Bondhugula, "Tiling stencil computations to maximize parallelism", SC 2012).
    pub(super) fn mirrored(&mut self, situation: &Situation, time: &Row, skewed: &Row) -> Result<Option<Row>> {
        let rows = (1..=MOST_MIRROR_SKEW)
            .map(|factor| time.iter().map(|(part, step)| (*part, step * factor - &skewed[part])).collect());
        let mut legal =
            rows.map(|row: Row| Ok(self.leads(situation.binding(), &row)?.and_then(|leads| shifted(&row, &leads))));
        legal.find_map(Result::transpose).transpose()
    }

    /// One of the source's own loops as a row, if it is around all the parts.
    pub(super) fn shared_row(&self, situation: &Situation, dim: usize) -> Option<Row> {
        let first = *situation.open.keys().next()?;
        let is_inside =
            |part: PartId, open: &[usize]| dim < self.model.scop.shared_loops(first, part) && open.contains(&dim);
        situation.open.iter().map(|(part, open)| is_inside(*part, open).then(|| (*part, Affine::dim(dim)))).collect()
    }
}
