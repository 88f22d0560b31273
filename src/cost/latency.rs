//! The part of the cost model that prices operations, and waiting for their results.

use super::nest::{Nest, RARE, Weighted};
use crate::scop::{Access, Class, Node, Type};
use crate::target::Timing;
use itertools::iproduct;

/// Rows further apart than this hardly wait for each other.
const MOST_ROWS_APART: i64 = 4;

impl Nest<'_> {
    pub(super) fn operation(&self, node: &Node, lanes: i64) -> Timing {
        let (times, each_lane) =
            (&self.target.operations, |one: Timing| Timing { issue: one.issue * lanes as f64, ..one });
        match node.class() {
            None => Timing::default(),
            Some(Class::Simple) => times.simple,
            Some(Class::Convert) if lanes > 1 => times.vector_convert,
            Some(Class::Convert) => times.convert,
            Some(Class::Multiply) if lanes > 1 && node.ty.bytes() == 8 => times.wide_vector_multiply,
            Some(Class::Multiply) => times.multiply,
            Some(Class::Arithmetic) => times.arithmetic,
            // A divider is no wider than LLVM's own vectors.
            Some(Class::Divide) => {
                let turns = (lanes * node.ty.bytes() / self.target.capacities.llvm_vector_bytes).max(1);
                Timing { issue: times.divide.issue * turns as f64, ..times.divide }
            }
            Some(Class::Trapping) => each_lane(times.integer_divide),
            Some(Class::Call) if node.errno() != 0 || matches!(node.ty, Type::Float(_)) => each_lane(times.math_call),
            Some(Class::Call) => each_lane(times.integer_call),
            Some(Class::VectorCall) => times.vector_call,
            Some(Class::Rescue) => times.rescue,
        }
    }

    /// Whether a read gets what the trip before has written.
    fn follows(&self, read: &Access, write: &Access) -> bool {
        let (inner, pairs) = (self.shape.innermost().var(), write.subscripts.iter().zip(&read.subscripts));
        let gaps = pairs.map(|(there, here)| Some((there.coefficient(&inner), (there - here).as_constant()?)));
        let Some(gaps) = gaps.collect::<Option<Vec<_>>>().filter(|_| read.array == write.array) else { return false };
        gaps.iter().all(|(slope, gap)| *slope != 0 || *gap == 0)
            && gaps.iter().find(|(slope, _)| *slope != 0).is_none_or(|(slope, gap)| gap * slope.signum() == 1)
    }

    /// Whether a read takes a vector that the trip before has stored a lane further on. It then waits for the cache.
    fn slides_under(&self, read: &Access, write: &Access) -> bool {
        let inner = self.shape.innermost().var();
        let slides = |lane| write.subscripts.last().is_some_and(|last| last.uses(&inner) && last.uses(&lane));
        read == write && self.lane().filter(|lane| *lane != inner).is_some_and(slides)
    }

    /// The longest path from a value that one trip of the innermost loop leaves to the one that the next leaves.
    fn latency(&self) -> f64 {
        let (mut longest, mut stored): (f64, Vec<(&Access, f64)>) = (0.0, Vec::new());
        for Weighted { body, .. } in self.bodies.iter().filter(|each| each.share > RARE) {
            let loaded = |read: &Access| {
                let is_reloaded = read.uses(&self.shape.innermost().var()) && self.shape.sides().next().is_some();
                let carried = self.targets().any(|target| self.follows(read, target));
                let earlier = stored.iter().rfind(|(cell, _)| *cell == read).map(|(_, ready)| *ready);
                let slides = self.targets().any(|target| self.slides_under(read, target));
                let earlier = earlier.or(slides.then_some(self.target.timings.overlapping_store_to_load));
                earlier.or(carried.then_some(if is_reloaded { self.target.timings.store_to_load } else { 0.0 }))
            };
            let mut arrivals: Vec<Option<f64>> = Vec::new();
            for node in &body.nodes {
                let operands = node.needs().iter().filter_map(|need| arrivals[*need]).reduce(f64::max);
                arrivals
                    .push(node.read().map_or(operands.map(|ready| ready + self.operation(node, 1).latency), loaded));
            }
            let Some(done) = body.roots().iter().filter_map(|root| arrivals[*root]).reduce(f64::max) else { continue };
            stored.push((&body.target, done));
            let feeds_back = self
                .bodies
                .iter()
                .flat_map(|each| each.body.reads())
                .any(|(_, read)| self.follows(read, &body.target) || self.slides_under(read, &body.target));
            if feeds_back && !(self.splits_sums && body.reduction().is_some()) {
                longest = longest.max(done);
            }
        }
        longest
    }

    /// The choices between integers in a recurrence, of which LLVM makes branches.
    pub(super) fn guessed_choices(&self) -> f64 {
        let common = self.bodies.iter().filter(|each| each.share > RARE);
        let count: usize = common.map(|each| each.body.integer_choices()).sum();
        if count > 0 && !self.splits_sums && self.latency() > 0.0 { count as f64 } else { 0.0 }
    }

    /// Whether a value passes from one row to another in the same trip, other than in a sum.
    fn rows_wait(&self) -> bool {
        let passes = |writer: &Access, reader: &Weighted| {
            let mut reads = reader.body.accesses_of(writer.array).filter(|read| **read != reader.body.target);
            reads.any(|read| (1..=MOST_ROWS_APART).any(|rows| self.shifted(read, rows) == *writer))
        };
        self.shape.rows.is_some()
            && iproduct!(self.bodies, self.bodies)
                .any(|(writer, reader)| writer.share == reader.share && passes(&writer.body.target, reader))
    }

    /// The cycles that one trip waits for the one before.
    pub(super) fn waiting(&self) -> f64 {
        let latency = self.latency();
        let waiting_rows = if latency > 0.0 && self.rows_wait() { self.shape.row_count() - 1 } else { 0 };
        latency * (1.0 + self.target.timings.waiting_row_share * waiting_rows as f64)
    }
}
