//! The choice of a version under a profile: by turns while it is made, and by what it has found when it is used.

use super::choice::Choosing;
use super::invariants::Invariants;
use super::profiler;
use crate::ir::{Builder, Predicate, Value};
use crate::lift::polynomial;
use hedra::scop::Affine;
use itertools::Itertools;

/// In step with `runtime/profile/trials.h`, but for the original and at most nine extents.
pub const MOST_VARIANTS: usize = 23;
pub const MOST_PARAMETERS: usize = 11;

/// One of a job's versions, for some values of the parameters or for all.
#[derive(Clone)]
pub struct Variant {
    pub version: usize,
    pub sizes: Vec<(u32, i64)>,
}

/// What runs where each extent lies in its range.
pub struct Case {
    pub ranges: Vec<(i64, i64)>,
    /// From 1, or 0 for the original. The first that suits the parameters runs.
    pub variants: Vec<usize>,
}

pub enum Manner {
    /// The profiler gives each variant its turns, at one site of a unit. It notes some parameters too.
    Try { unit: Value, site: usize, parameters: Vec<u32> },
    /// Where no case holds, the prices decide if the job `has_usual` versions, and else the original runs.
    Follow { cases: Vec<Case>, has_usual: bool },
}

pub struct Tuning {
    /// The versions that the prices know come first. A place is empty where only code for other CPUs has a variant.
    pub variants: Vec<Option<Variant>>,
    pub extents: Vec<Affine>,
    pub manner: Manner,
}

impl Tuning {
    pub fn is_trial(&self) -> bool {
        matches!(self.manner, Manner::Try { .. })
    }

    /// Whether the prices have a say.
    pub fn asks_prices(&self) -> bool {
        matches!(self.manner, Manner::Follow { has_usual: true, .. })
    }
}

impl Choosing<'_> {
    fn parameter(&self, invariants: &mut Invariants, number: u32) -> Value {
        invariants.unchecked(&self.params[number as usize])
    }

    /// Whether a variant exists and suits the parameters.
    fn suits(&self, builder: &Builder, invariants: &mut Invariants, tuning: &Tuning, number: usize) -> Value {
        let Some(at) = number.checked_sub(1) else { return builder.truth(true) };
        let Some(Some(variant)) = tuning.variants.get(at) else { return builder.truth(false) };
        variant.sizes.iter().fold(builder.truth(true), |all, (parameter, value)| {
            builder.and(builder.equal(self.parameter(invariants, *parameter), builder.index(*value)), all)
        })
    }

    /// The number of the variant to run, 0 for the original, or -1 if the profile does not say.
    pub(super) fn by_profile(
        &self,
        builder: &Builder,
        invariants: &mut Invariants,
        tuning: &Tuning,
        work: Value,
    ) -> Value {
        let extents =
            tuning.extents.iter().map(|own| invariants.unchecked(&polynomial(own, self.params))).collect_vec();
        match &tuning.manner {
            Manner::Try { unit, site, parameters } => {
                let mut sizes = extents;
                sizes.extend(parameters.iter().map(|number| self.parameter(invariants, *number)));
                let eligible = (0..=tuning.variants.len()).fold(builder.index(0), |all, number| {
                    let suits = self.suits(builder, invariants, tuning, number);
                    builder.or(builder.select(suits, builder.index(1 << number), builder.index(0)), all)
                });
                let shape = [tuning.extents.len(), sizes.len(), tuning.variants.len() + 1];
                profiler::choose(builder, (*unit, *site), &sizes, shape, eligible, work)
            }
            Manner::Follow { cases, has_usual } => {
                let mut chosen = builder.index(-i64::from(*has_usual));
                for Case { ranges, variants } in cases.iter().rev() {
                    let holds = extents.iter().zip(ranges).fold(builder.truth(true), |all, (extent, (least, most))| {
                        let (above, room) = (builder.sub(*extent, builder.index(*least)), most.saturating_sub(*least));
                        builder.and(builder.compare(Predicate::LLVMIntULE, above, builder.index(room)), all)
                    });
                    for number in variants.iter().rev() {
                        let applies = builder.and(holds, self.suits(builder, invariants, tuning, *number));
                        chosen = builder.select(applies, builder.index(*number as i64), chosen);
                    }
                }
                chosen
            }
        }
    }
}
