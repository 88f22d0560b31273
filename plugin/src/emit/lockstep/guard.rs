//! The run-time test before a loop in lockstep.

use super::{Job, Refusal};
use crate::emit::invariants::Invariants;
use crate::emit::runtime;
use crate::evolution::Poly;
use crate::ir::{Block, Builder};
use crate::lockstep::{Footprint, Step};

/// The words at the start of a `struct Footprint` that the runtime fills.
const ROOM: usize = 2;

pub fn take_steps(
    builder: &Builder,
    invariants: &mut Invariants,
    steps: &[Step],
    refuse: &mut dyn FnMut(Refusal) -> Block,
) {
    for step in steps {
        match step {
            Step::Require(condition, refusal) => {
                let holds = invariants.condition(condition);
                builder.require(builder.and(invariants.all_exact(), holds), refuse(*refusal));
            }
            Step::Load(atom, when) => {
                let wanted = invariants.condition(when);
                builder.require(invariants.all_exact(), refuse(Refusal::Wraps));
                invariants.load_if(atom, wanted);
            }
        }
    }
}

/// Goes on if trips in neighbouring lanes do not meet in memory.
pub fn check_footprints(job: &Job, builder: &Builder, invariants: &mut Invariants, refuse: Block) {
    let (module, body) = (builder.module, &job.study.body);
    let Some(depth) = body.footprints.iter().map(|own| own.inner.len()).max() else { return };
    let (length, none) = (ROOM + 3 + 2 * depth, Poly::default());
    let words = builder.aligned_buffer((8 * length * body.footprints.len()) as u64, 8);
    for (at, Footprint { start, end, step, inner, .. }) in body.footprints.iter().enumerate() {
        let inner = inner.iter().flat_map(|(stride, last)| [stride, last]).chain(std::iter::repeat(&none));
        for (poly, word) in [start, end, step].into_iter().chain(inner).zip(ROOM..length) {
            let cell = builder.offset(words, builder.index(8 * (at * length + word) as i64));
            builder.store(invariants.value(poly), cell, 8);
        }
    }
    let traits = body.footprints.iter().flat_map(|own| {
        let flags = i32::from(own.is_written) | i32::from(own.has_checked_itself) << 1 | i32::from(own.is_alone) << 2;
        [flags, own.array as i32, own.partners as i32]
    });
    let traits = module.words("hedra.footprints", &traits.collect::<Vec<_>>());
    let [count, depth, lanes] =
        [body.footprints.len(), depth, body.lanes as usize].map(|own| builder.index(own as i64));
    let arguments = [words, traits, count, depth, invariants.value(job.study.last()), lanes];
    builder.require(invariants.all_exact(), refuse);
    let can = runtime::call_shared(builder, job.parent, "can_keep_step", module.int(32), &arguments);
    builder.require(builder.not(builder.equal(can, can.ty().zero())), refuse);
}
