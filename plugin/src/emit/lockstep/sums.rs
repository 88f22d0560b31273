//! The whole steps of an inner loop that adds up integers along each lane's row.

use super::control::Group;
use crate::ir::{Counting, Value};
use crate::lockstep::{RowSum, TERMS_AT_ONCE};
use itertools::Itertools;
use std::collections::HashMap;

impl Group<'_, '_> {
    /// A value of one lane, for the trips of one step.
    fn along(&mut self, sum: &RowSum, value: Value, lane: u32, known: &mut HashMap<Value, Value>) -> Value {
        let (builder, study, ty) = (self.builder, self.study, value.ty().vector(TERMS_AT_ONCE));
        let is_inside = study.cfg.computes(sum.id, value);
        let made = match study.body.accesses.get(&value) {
            _ if known.contains_key(&value) => known[&value],
            _ if !is_inside && study.varies(value) => {
                builder.splat(builder.extract(self.value(value), lane), TERMS_AT_ONCE)
            }
            _ if !is_inside => builder.splat(self.value(value), TERMS_AT_ONCE),
            Some(access) => {
                let offset = self.lane_offsets(&access.places()[0].step, None)[lane as usize];
                builder.load(ty, builder.offset(self.pointer(&access.address), offset), 1)
            }
            None => {
                let operand = |(at, own): (usize, Value)| match value.operand_stays_scalar(at) {
                    true => self.value(own),
                    false => self.along(sum, own, lane, known),
                };
                builder.repeat(value, ty, &value.operands().into_iter().enumerate().map(operand).collect_vec())
            }
        };
        *known.entry(value).or_insert(made)
    }

    /// The sums of neighbouring elements in two vectors, or in one.
    fn paired(&self, vectors: &[Value]) -> Value {
        let (first, last) = (vectors[0], vectors[vectors.len() - 1]);
        let count = i64::from(first.ty().lanes()) * vectors.len() as i64 / 2;
        let [even, odd] = [0, 1].map(|skip| self.builder.shuffle(first, last, (0..count).map(|at| 2 * at + skip)));
        self.builder.add(even, odd)
    }

    /// What the first `trips` add in each lane. That many must be a whole number of steps.
    pub fn sum_rows(&mut self, sum: &RowSum, trips: Value) -> Value {
        let (builder, zero) = (self.builder, sum.phi.ty().vector(TERMS_AT_ONCE / 2).zero());
        let totals = (0..self.lanes).map(|_| builder.variable(zero)).collect_vec();
        let (range, how) =
            ([builder.index(0), builder.sub(trips, builder.index(1))], Counting { is_hidden: true, is_entered: false });
        let closing = builder.count_as(range, TERMS_AT_ONCE.into(), how, |counter| {
            self.counters.insert(sum.id, counter);
            for (total, lane) in totals.iter().zip(0..) {
                let terms = self.along(sum, sum.term, lane, &mut HashMap::new());
                builder.set(*total, builder.add(builder.get(*total), self.paired(&[terms])));
            }
        });
        builder.mark_loop(closing, false, false);
        let mut vectors = totals.into_iter().map(|total| builder.get(total)).collect_vec();
        for _ in 0..zero.ty().lanes().ilog2() {
            vectors = vectors.chunks(2).map(|pair| self.paired(pair)).collect();
        }
        while vectors.len() > 1 {
            let length = 2 * i64::from(vectors[0].ty().lanes());
            vectors = vectors.chunks(2).map(|pair| builder.shuffle(pair[0], pair[1], 0..length)).collect();
        }
        vectors[0]
    }
}
