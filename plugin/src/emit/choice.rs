//! Asks `runtime/choice.h` which version is to run.

use super::invariants::Invariants;
use super::tuning::Tuning;
use super::{Job, gpu, last_arguments, runtime};
use crate::evolution::{Atom, Poly};
use crate::ir::{Architecture, Builder, Function, Predicate, Value};
use crate::lift::polynomial;
use hedra::cost::{LEAST_ALIGNMENT, Quantity};
use hedra::optimize::Choice;
use hedra::plan::Threshold;
use hedra::scop::Affine;
use itertools::Itertools;
use num_integer::Roots;

/// The runtime's `Nest`.
pub const RECORDS_BYTES: u64 = 65 * 64;

/// How a job comes by its version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chooser {
    /// Anew on each call, for code that may have no variables of its own.
    Afresh,
    ByPrice,
    ByTrial,
    /// For measuring the model: this version at any size, and the original once the prices are printed.
    Forced(u64),
    Printing,
    /// Between the CPU and a GPU. With `may_learn`, earlier calls count too.
    Gpu {
        architecture: Architecture,
        may_learn: bool,
    },
}

/// What the choice needs to know of a job.
pub(super) struct Choosing<'a> {
    pub params: &'a [Poly],
    pub chooser: Chooser,
    pub tuning: Option<&'a Tuning>,
    pub parent: Function,
    pub versions: usize,
    pub place: String,
}

impl Job<'_> {
    pub(super) fn choosing(&self) -> Choosing<'_> {
        let (params, versions) = (&self.lifted.params, self.versions.len());
        Choosing {
            params,
            chooser: self.chooser,
            tuning: self.tuning,
            parent: self.parent,
            versions,
            place: self.place(),
        }
    }

    /// The test of size that comes before all else.
    pub(super) fn gate(&self) -> Option<&Threshold> {
        self.choice
            .map(|choice| &choice.gate)
            .filter(|_| !matches!(self.chooser, Chooser::Forced(_) | Chooser::Printing))
    }

    /// Whether the parameters of an expression need no load by the guard.
    pub(super) fn is_known_at_entry(&self, expression: &Affine) -> bool {
        !polynomial(expression, &self.lifted.params).any(&|atom| matches!(atom, Atom::Loaded(..)))
    }
}

impl Choosing<'_> {
    /// Whether the runtime may time calls by itself.
    pub(super) fn is_timed(&self) -> bool {
        self.chooser == Chooser::ByTrial && self.tuning.is_none_or(Tuning::asks_prices)
    }

    /// The product of a threshold's factors. It may wrap, which at worst picks the slower of two right answers.
    fn work(&self, builder: &Builder, invariants: &mut Invariants, threshold: &Threshold) -> Value {
        threshold.factors.iter().fold(builder.index(1), |product, bounds| {
            let bounds = bounds.iter().map(|bound| invariants.unchecked(&polynomial(bound, self.params)));
            let least = bounds.collect::<Vec<_>>().into_iter().reduce(|first, second| builder.min(first, second));
            least.map_or(product, |least| builder.mul(least, product))
        })
    }

    pub(super) fn meets(&self, builder: &Builder, invariants: &mut Invariants, threshold: &Threshold) -> Value {
        builder.at_most(builder.index(threshold.least), self.work(builder, invariants, threshold))
    }

    /// A test of two or three instructions for the calls that would feel more: whether some factor reaches its root.
    pub(super) fn may_meet(&self, builder: &Builder, invariants: &mut Invariants, threshold: &Threshold) -> Value {
        let mut sides: Vec<Affine> = Vec::new();
        for bounds in threshold.factors.iter().sorted_by_key(|bounds| bounds.len()) {
            let is_covered = bounds.iter().any(|bound| bound.constant() <= 0 && sides.contains(&bound.linear()));
            sides.extend((!is_covered).then(|| &bounds[0] - bounds[0].constant().min(0)));
        }
        let values = sides.iter().map(|side| invariants.unchecked(&polynomial(side, self.params))).collect_vec();
        let Some(bits) = values.into_iter().reduce(|bits, more| builder.or(bits, more)) else {
            return builder.truth(true);
        };
        let root = threshold.least.max(1).nth_root(threshold.factors.len() as u32);
        // Sizes mostly have 32 bits. One that only wider ones tell from a small one is left to the original.
        let narrow = builder.module.int(32);
        builder.compare(
            Predicate::LLVMIntUGE,
            builder.resize(bits, narrow, false),
            narrow.constant(root.min(i32::MAX.into())),
        )
    }

    /// The number of the version to run, from 1, or 0 for the original. For a GPU, any number but 0 is the CPU's price.
    pub(super) fn choose(
        &self,
        builder: &Builder,
        invariants: &mut Invariants,
        choice: &Choice,
        records: Value,
    ) -> Value {
        let Some(tuning) = self.tuning else { return self.by_prices(builder, invariants, choice, records) };
        let work = self.work(builder, invariants, &choice.gate);
        let chosen = builder.variable(self.by_profile(builder, invariants, tuning, work));
        if tuning.asks_prices() {
            builder.when(builder.equal(builder.get(chosen), builder.index(-1)), || {
                invariants.within(|inside| builder.set(chosen, self.by_prices(builder, inside, choice, records)));
            });
        }
        builder.get(chosen)
    }

    fn by_prices(&self, builder: &Builder, invariants: &mut Invariants, choice: &Choice, records: Value) -> Value {
        let (module, quantities) = (builder.module, choice.quantities());
        if let Chooser::Forced(version) = self.chooser {
            return builder.index(if version > self.versions as u64 { 0 } else { version as i64 });
        }
        if quantities.is_empty() && matches!(self.chooser, Chooser::Afresh | Chooser::ByPrice) {
            return builder.index(1);
        }
        let values = builder.aligned_buffer(8 * quantities.len() as u64, 8);
        for (quantity, at) in quantities.iter().zip(0..) {
            let mut value = invariants.unchecked(&polynomial(quantity.expression(), self.params));
            if let Quantity::Alignment(_) = quantity {
                let lowest_bit = builder.and(value, builder.sub(builder.index(0), value));
                value = builder.and(lowest_bit, builder.index(-LEAST_ALIGNMENT));
            }
            builder.store(value, builder.offset(values, builder.index(8 * at)), 8);
        }
        let table = module.words("hedra.prices", &choice.table());
        let caller = last_arguments(builder)[0];
        let (routine, more) = match self.chooser {
            Chooser::Afresh | Chooser::ByPrice => ("choose_by_price", vec![records]),
            Chooser::ByTrial => {
                ("choose_by_trial", vec![records, caller, self.work(builder, invariants, &choice.gate)])
            }
            Chooser::Gpu { may_learn, .. } => {
                ("gpu_pays", vec![gpu::shared_record(module), records, builder.index(may_learn.into())])
            }
            Chooser::Forced(_) | Chooser::Printing => {
                let arguments = [table, values, module.text(&self.place), runtime::printer(module).0];
                runtime::call_shared(builder, self.parent, "predict", module.void(), &arguments);
                return builder.index(0);
            }
        };
        runtime::call_shared(builder, self.parent, routine, module.int(64), &[&[table, values], &more[..]].concat())
    }
}
