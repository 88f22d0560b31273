//! The lines that a set of elements lies in. A dense block costs one step, whatever its size.

use super::Result;
use super::layout::Place;
use super::nest::{Compiler, Step, address, generate, linear_value, value};
use super::reuse::leaves_no_gap;
use crate::presburger::{Budget, Set, Tuple};
use crate::scop::Affine;
use std::collections::BTreeMap;

/// What it costs to add one run of lines.
const RUN_COST: u64 = 40;

/// A set of lines, as runs from a first line to one past the last. Invariant: runs neither overlap nor touch.
#[derive(Default)]
pub struct Lines(BTreeMap<i64, i64>);

impl Lines {
    /// Returns how many of the lines are new.
    fn insert(&mut self, mut start: i64, mut end: i64) -> u64 {
        let mut known = 0;
        while let Some((&first, &last)) = self.0.range(..=end).next_back().filter(|run| *run.1 >= start) {
            if first <= start && end <= last {
                return 0;
            }
            self.0.remove(&first);
            (start, end, known) = (start.min(first), end.max(last), known + last - first);
        }
        self.0.insert(start, end);
        (end - start - known) as u64
    }

    pub fn most_in_a_set(&self, sets: u64) -> u64 {
        most_in_a_set(self.0.iter().map(|(start, end)| (*start, end.abs_diff(*start))), sets)
    }

    /// Returns how many of the lines are new.
    pub fn absorb(&mut self, other: &Lines) -> u64 {
        other.0.iter().map(|(start, end)| self.insert(*start, *end)).sum()
    }
}

/// The most lines that some runs, each a first line and a length, put in one set.
pub fn most_in_a_set(runs: impl Iterator<Item = (i64, u64)>, sets: u64) -> u64 {
    let (mut everywhere, mut changes) = (0, Vec::new());
    for (first, length) in runs {
        let start = first.rem_euclid(sets as i64) as u64;
        let end = start + length % sets;
        everywhere += length / sets + end / sets;
        changes.extend([(start, 1), (end % sets, -1)]);
    }
    changes.sort_unstable();
    let mut load = 0;
    let loads = changes.chunk_by(|a, b| a.0 == b.0).map(|same| {
        load += same.iter().map(|change| change.1).sum::<i64>();
        load
    });
    everywhere + loads.fold(0, i64::max) as u64
}

struct Scan<'a> {
    lines: &'a mut Lines,
    at: Vec<i64>,
    line_bytes: i64,
    budget: &'a mut Budget,
}

impl Scan<'_> {
    /// The first and the last address of a step, if it plainly touches every line between them.
    fn dense(&mut self, step: &Step) -> Option<(i64, i64)> {
        match step {
            Step::Call(_, touches) => {
                Some(linear_value(touches[0].linear.as_ref()?, &self.at)).map(|only| (only, only))
            }
            Step::Loop(own) if own.repeats.is_rigid => {
                let (lower, trips) = own.extent(&self.at);
                let later_trips = (trips > 0).then_some(trips - 1)?;
                self.at[own.depth] = lower;
                let first = self.dense(&own.body)?;
                self.at[own.depth] = lower + own.step;
                let stride = self.dense(&own.body)?.0 - first.0;
                let reach = stride * later_trips;
                let has_no_gap = later_trips == 0
                    || leaves_no_gap(stride as f64, (first.1 - first.0) as f64, self.line_bytes as f64);
                has_no_gap.then(|| (first.0 + reach.min(0), first.1 + reach.max(0)))
            }
            _ => None,
        }
    }

    fn add(&mut self, (first, last): (i64, i64)) {
        self.lines.insert(first.div_euclid(self.line_bytes), last.div_euclid(self.line_bytes) + 1);
    }

    fn run(&mut self, step: &Step) -> Result<()> {
        self.budget.charge(RUN_COST)?;
        if let Some(run) = self.dense(step) {
            self.add(run);
            return Ok(());
        }
        match step {
            Step::Call(arguments, touches) => {
                touches[0].address(arguments, &self.at).into_iter().for_each(|only| self.add((only, only)))
            }
            Step::Block(parts) => parts.iter().try_for_each(|part| self.run(part))?,
            Step::If(test, sides) => self.run(&sides[usize::from(value(test, &self.at) == 0)])?,
            Step::Loop(own) => {
                for counter in (value(&own.lower, &self.at)..=value(&own.upper, &self.at)).step_by(own.step as usize) {
                    self.at[own.depth] = counter;
                    self.run(&own.body)?;
                }
            }
        }
        Ok(())
    }
}

pub fn add(lines: &mut Lines, elements: &Set, place: &Place, line_bytes: u64, budget: &mut Budget) -> Result<()> {
    let (depth, name) = (elements.dims(), elements.tuple().name().unwrap_or_default());
    let in_order =
        elements.coalesce(budget)?.identity(budget)?.with_tuples(elements.tuple().clone(), Tuple::anonymous(depth));
    let pattern = (0, address(place, &(0..depth).map(Affine::dim).collect::<Vec<_>>())?, Vec::new());
    let root =
        Compiler::new(&[(name, vec![pattern])], 2 * depth, line_bytes).step(&generate(&in_order.into(), budget)?);
    Scan { lines, at: vec![0; 2 * depth], line_bytes: line_bytes as i64, budget }.run(&root)
}
