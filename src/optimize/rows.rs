//! Finds rows without an integer program: one statement's loop is given, and the others follow by the loops and the
//! subscripts that they share with it, shifted as far as the dependences need.

use super::search::Search;
use super::situation::{Situation, distance};
use crate::deps::Dependence;
use crate::plan::Row;
use crate::presburger::Result;
use crate::scop::{Affine, Var, shared_loops};
use std::collections::BTreeMap;

/// What a row is looked for as.
pub struct Wanted<'a> {
    pub seed: usize,
    pub dim: usize,
    /// The band's rows so far.
    pub band: &'a [Row],
    /// How many rows are still to come, this one too. A statement with fewer loops than that may be placed at a single
    /// time of this row. With 0, every statement must bring a loop of its own that is not tiled yet.
    pub remaining: usize,
    /// Added to the row.
    pub skew: Option<Row>,
}

const MOST_SHIFT: i64 = 16;
const MOST_MIRROR_SKEW: i64 = 8;
const MOST_STEPS: usize = 200;

/// The least shifts that make each least distance non-negative; `None` if there are none.
fn shifts(least: &[(usize, usize, i64)]) -> Option<BTreeMap<usize, i64>> {
    let mut shifts: BTreeMap<usize, i64> = BTreeMap::new();
    loop {
        let of = |statement: &usize| shifts.get(statement).copied().unwrap_or(0);
        let Some((source, target, distance)) =
            least.iter().find(|(source, target, distance)| of(target) - of(source) + distance < 0)
        else {
            return Some(shifts);
        };
        let shift = Some(of(source) - distance).filter(|shift| *shift <= MOST_SHIFT && source != target)?;
        shifts.insert(*target, shift);
    }
}

impl Search<'_> {
    /// What a statement's row might be, given those of others, the likeliest first.
    fn candidates(&self, situation: &Situation, statement: usize, row: &Row, wanted: &Wanted) -> Vec<Affine> {
        let (statements, own) = (&self.scop.statements, &self.scop.statements[statement]);
        let (mut by_loop, mut by_subscript) = (Vec::new(), Vec::new());
        for (other, time) in row {
            let Some(dim) = situation.leading(*other, row) else { continue };
            let sign = time.coefficient(&Var::Dim(dim as u32));
            if dim < shared_loops(&own.position, &statements[*other].position) {
                by_loop.push(Affine::dim(dim) * sign);
            }
            for (theirs, ours) in
                statements[*other].body.accesses().flat_map(|a| own.body.accesses().map(move |b| (a, b)))
            {
                let pairs = theirs.subscripts.iter().zip(&ours.subscripts).filter(|_| theirs.array == ours.array);
                for (subscript, matching) in
                    pairs.filter(|(a, b)| a.dims() == [dim] && !a.has_floor() && !b.has_floor() && !b.has_data())
                {
                    let slope = subscript.coefficient(&Var::Dim(dim as u32));
                    let guess = (matching - (subscript - Affine::dim(dim) * slope)) * (slope * sign);
                    let guess = if guess.dims().is_empty() { guess } else { &guess - guess.constant() };
                    by_subscript.extend((slope.abs() == 1).then_some((!self.scop.is_written(ours.array), guess)));
                }
            }
        }
        by_subscript.sort_by_key(|guess| guess.0);
        let open = &situation.open[&statement];
        let mut guesses = by_loop;
        if own.depth() == statements[wanted.seed].depth()
            && shared_loops(&own.position, &statements[wanted.seed].position) > 0
        {
            guesses.push(Affine::dim(wanted.dim));
        }
        guesses.extend(by_subscript.into_iter().map(|guess| guess.1));
        if wanted.remaining > 0 {
            // Just before the seed's loop starts, or just after it ends.
            let var = Var::Dim(wanted.dim as u32);
            let shared = shared_loops(&own.position, &statements[wanted.seed].position);
            for bound in statements[wanted.seed]
                .domain
                .iter()
                .filter(|bound| bound.slope(&var).is_some_and(|slope| slope.abs() == 1))
            {
                let outside = (bound.replace(&var, &0.into()) + 1) * -bound.coefficient(&var);
                guesses.extend(outside.dims().iter().all(|dim| *dim < shared).then_some(outside));
            }
            guesses.extend(open.iter().rev().map(|dim| Affine::dim(*dim)));
        }
        let used: Vec<usize> = wanted.band.iter().filter_map(|row| situation.leading(statement, row)).collect();
        let mut fresh = if wanted.remaining == 0 { situation.untiled(statement) } else { open.clone() };
        fresh.retain(|dim| !used.contains(dim));
        let brings_loop = |guess: &Affine| {
            let open: Vec<usize> = guess.dims().into_iter().filter(|dim| open.contains(dim)).collect();
            matches!(open[..], [dim] if fresh.contains(&dim) && guess.coefficient(&Var::Dim(dim as u32)).abs() == 1)
        };
        let mut kept: Vec<Affine> = Vec::new();
        for guess in guesses {
            if (brings_loop(&guess) || fresh.len() < wanted.remaining) && !kept.contains(&guess) {
                kept.push(guess);
            }
        }
        kept
    }

    /// Extends a row, given without its skew, to the remaining statements.
    fn extend_row(
        &mut self,
        situation: &Situation,
        wanted: &Wanted,
        row: &mut Row,
        least: &mut Vec<(usize, usize, i64)>,
        steps: &mut usize,
    ) -> Result<bool> {
        let pending = || situation.open.keys().copied().filter(|own| !row.contains_key(own));
        let linked = |own: &usize| {
            situation.dependences.iter().any(|d| {
                d.source == *own && row.contains_key(&d.target) || d.target == *own && row.contains_key(&d.source)
            })
        };
        let deepest = |own: &usize| (linked(own), situation.open[own].len(), std::cmp::Reverse(*own));
        let (next, guesses) = match pending().max_by_key(deepest) {
            _ if row.is_empty() => (wanted.seed, vec![Affine::dim(wanted.dim)]),
            Some(next) => (next, self.candidates(situation, next, row, wanted)),
            None => return Ok(true),
        };
        let mark = least.len();
        'guesses: for guess in guesses {
            *steps += 1;
            if *steps > MOST_STEPS {
                break;
            }
            row.insert(next, guess);
            least.truncate(mark);
            let time =
                |own: usize| Some(row.get(&own)? + wanted.skew.as_ref().map_or(0.into(), |skew| skew[&own].clone()));
            for own in situation
                .dependences
                .iter()
                .filter(|own| !own.reorderable && (own.source == next || own.target == next))
            {
                let (Some(source), Some(target)) = (time(own.source), time(own.target)) else { continue };
                let distance = Dependence::distance(&source, &target);
                // A distance that is known to be positive can make up for a negative one in a cycle.
                let Some(minimum) = self.least_distance(&own.relation, &distance)? else { continue 'guesses };
                least.push((own.source, own.target, minimum));
            }
            if shifts(least).is_some() && self.extend_row(situation, wanted, row, least, steps)? {
                return Ok(true);
            }
        }
        row.remove(&next);
        Ok(false)
    }

    fn least_distance(&mut self, relation: &[Affine], distance: &Affine) -> Result<Option<i64>> {
        let key = (relation.to_vec(), distance - distance.constant());
        if !self.distances.contains_key(&key) {
            let least = self.solver.minimum(relation, &key.1)?;
            self.distances.insert(key.clone(), least);
        }
        Ok(self.distances[&key].map(|least| least + distance.constant()))
    }

    /// A row along which no dependence goes backwards.
    pub(super) fn find_row(&mut self, situation: &Situation, wanted: &Wanted) -> Result<Option<Row>> {
        let (mut row, mut least) = (Row::new(), Vec::new());
        if !self.extend_row(situation, wanted, &mut row, &mut least, &mut 0)? {
            return Ok(None);
        }
        let shifts = shifts(&least).unwrap_or_default();
        for (statement, time) in &mut row {
            let skew = wanted.skew.as_ref().map_or(0.into(), |skew| skew[statement].clone());
            *time = &*time + skew + shifts.get(statement).copied().unwrap_or(0);
        }
        // Blocks and tiles start at multiples of their size, so the loop should start at 0.
        let first = self.solver.minimum(&self.scop.instances(wanted.seed), &row[&wanted.seed])?.unwrap_or(0);
        row.values_mut().for_each(|time| *time = &*time - first);
        Ok(Some(row))
    }

    /// A row that runs against a skewed one in space and with it in time, so that the two bound diamonds
    /// (Bandishti, Pananilath and Bondhugula, "Tiling stencil computations to maximize parallelism", SC 2012).
    pub(super) fn mirrored(&mut self, situation: &Situation, time: &Row, skewed: &Row) -> Result<Option<Row>> {
        'factors: for factor in 1..=MOST_MIRROR_SKEW {
            let mut row: Row = time.iter().map(|(own, step)| (*own, step * factor - &skewed[own])).collect();
            let mut least = Vec::new();
            for own in situation.dependences.iter().filter(|own| !own.reorderable) {
                let Some(minimum) = self.least_distance(&own.relation, &distance(own, &row))? else {
                    continue 'factors;
                };
                least.push((own.source, own.target, minimum));
            }
            if let Some(shifts) = shifts(&least) {
                row.iter_mut().for_each(|(own, time)| *time = &*time + shifts.get(own).copied().unwrap_or(0));
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// One of the source's own loops as a row, if it is around all the statements.
    pub(super) fn shared_row(&self, situation: &Situation, dim: usize) -> Option<Row> {
        let first = &self.scop.statements[*situation.open.keys().next()?].position;
        let inside = |own: &usize| {
            dim < shared_loops(first, &self.scop.statements[*own].position) && situation.open[own].contains(&dim)
        };
        situation.open.keys().map(|own| inside(own).then(|| (*own, Affine::dim(dim)))).collect()
    }
}
