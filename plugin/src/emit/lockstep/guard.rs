//! The run-time test before a loop in lockstep.

use super::{Job, Refusal};
use crate::emit::invariants::Invariants;
use crate::emit::runtime;
use crate::evolution::Poly;
use crate::ir::{Block, Builder, Value};
use crate::lockstep::{Footprint, Step};
use itertools::Itertools;
use std::collections::HashMap;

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

/// Where each written array starts, and how many bytes it has.
pub type Extents = HashMap<usize, [Value; 2]>;

/// Goes on if trips in neighbouring lanes do not meet in memory.
pub fn check_footprints(job: &Job, builder: &Builder, invariants: &mut Invariants, refuse: Block) -> Extents {
    let (module, body) = (builder.module, &job.study.body);
    let Some(depth) = body.footprints.iter().map(|own| own.inner.len()).max() else { return Extents::new() };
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
        [body.footprints.len(), depth, body.most_lanes as usize].map(|own| builder.index(own as i64));
    let arguments = [words, traits, count, depth, invariants.value(job.study.last()), lanes];
    builder.require(invariants.all_exact(), refuse);
    let can = runtime::call_shared(builder, job.parent, "can_keep_step", module.int(32), &arguments);
    builder.require(builder.not(builder.equal(can, can.ty().zero())), refuse);
    let word = |at: usize| builder.load(module.int(64), builder.offset(words, builder.index(8 * at as i64)), 8);
    let extent = |array: usize| {
        let written = body.footprints.iter().positions(|own| own.array == array && own.is_written);
        let ends = written.map(|at| [word(at * length), word(at * length + 1)]);
        let [low, high] = ends.reduce(|all, own| [builder.min(all[0], own[0]), builder.max(all[1], own[1])])?;
        Some((array, [low, builder.sub(high, low)]))
    };
    body.scouting.loads.values().flatten().copied().sorted().dedup().filter_map(extent).collect()
}
