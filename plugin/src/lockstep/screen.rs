//! Which instructions can run in lockstep, and which loops are worth a copy to find out.

use super::{CALL, Stop};
use crate::ir::{BlockId, Cfg, Function, Host, LoopId, Opcode::*, Ty, Value};
use crate::lift::{PRAGMAS, REPLACED, Role, role};
use hedra::scop::Class;

pub const MOST_INSTRUCTIONS: usize = 16_000;
const MOST_BLOCKS: usize = 600;
/// A loop with less arithmetic waits for its loads and stores, in lanes too.
const LEAST_ARITHMETIC: usize = 3;

pub fn fits_in_a_lane(ty: Ty) -> bool {
    ty.float_bits().is_some() || ty.is_pointer() || ty.int_bits().is_some_and(|bits| bits <= 64)
}

pub fn is_understood(instruction: Value, host: Host) -> bool {
    let is_fixed_local = || instruction.block().is_some_and(|block| block == block.function().entry());
    match role(instruction, host) {
        Ok(Role::Operation { class: Class::VectorCall, .. }) => false,
        Ok(_) => !PRAGMAS.iter().chain(&["hedra.off"]).any(|hint| instruction.has_loop_hint(hint)),
        Err(_) => instruction.is(LLVMAlloca) && is_fixed_local(),
    }
}

/// Whether the copy may have plain loads or stores in its place.
fn is_masked_access(instruction: Value) -> bool {
    ["masked.load", "masked.store", "masked.gather", "masked.scatter"]
        .iter()
        .any(|name| instruction.calls_intrinsic(name))
}

/// Whether a condition looks as if the guard could test it.
fn may_be_foreseen(cfg: &Cfg, id: LoopId, value: Value, depth: usize) -> bool {
    let is_inside = |value: Value| cfg.block_of(value).is_some_and(|block| cfg.contains(id, block));
    match value.opcode() {
        _ if !is_inside(value) => true,
        Some(LLVMLoad) => !is_inside(value.operand(0)),
        Some(LLVMPHI) => true,
        Some(LLVMFCmp | LLVMCall) => false,
        _ => depth > 0 && value.operands().into_iter().all(|operand| may_be_foreseen(cfg, id, operand, depth - 1)),
    }
}

fn may_be_avoided(cfg: &Cfg, id: LoopId, from: BlockId) -> bool {
    cfg.blocks[from].terminator().condition().is_some_and(|test| may_be_foreseen(cfg, id, test, 4))
}

pub fn is_arithmetic(instruction: Value) -> bool {
    matches!(instruction.opcode(), Some(LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFCmp))
        || instruction.is(LLVMCall) && instruction.ty().scalar().is_real()
}

/// The arithmetic in a function, unless it calls something whose body is not here on every path.
fn arithmetic_in(callee: Function, host: Host) -> Option<usize> {
    let is_opaque = |own: Value| {
        own.is(LLVMCall)
            && !own.called().is_some_and(Function::is_defined_here)
            && role(own, host).is_err()
            && !is_masked_access(own)
    };
    (callee.is_defined_here() && callee.block_count() < MOST_BLOCKS && !callee.entry().instructions().any(is_opaque))
        .then(|| callee.instructions().filter(|own| is_arithmetic(*own)).count())
}

/// A measure of the work on real numbers in one trip of a loop, without the loops inside it.
pub fn arithmetic_of(cfg: &Cfg, id: LoopId) -> f64 {
    let blocks = cfg.loops[id].blocks.iter().filter(|block| cfg.loop_of[**block] == Some(id));
    let weight =
        |own: Value| match own.called().filter(|callee| callee.is_defined_here() && callee.setting(REPLACED).is_none())
        {
            Some(callee) => callee.instructions().take(MOST_INSTRUCTIONS).filter(|own| is_arithmetic(*own)).count(),
            None => usize::from(is_arithmetic(own)),
        };
    blocks.flat_map(|block| cfg.blocks[*block].instructions()).map(weight).sum::<usize>() as f64
}

/// Whether a call hands one of the loop's arrays to a function from another file.
fn may_be_linked(cfg: &Cfg, id: LoopId, call: Value) -> bool {
    let is_array = |object: Value| !object.is(LLVMAlloca) || object.users().len() > 4;
    let is_accessed = |object: Value| {
        is_array(object)
            && cfg.instructions_in(id).filter_map(Value::address).any(|own| own.underlying_object() == object)
    };
    call.is(LLVMCall)
        && call.called().is_some_and(|callee| !callee.is_defined_here())
        && call.operands().into_iter().any(|own| own.ty().is_pointer() && is_accessed(own.underlying_object()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Promise {
    /// Only once the whole program is there.
    AtLinkTime,
    Now,
}

/// A quick look at a loop as the program has it.
pub fn promise(cfg: &Cfg, id: LoopId, host: Host, always: bool) -> Result<Promise, Stop> {
    let mut promise = Promise::Now;
    let own = &cfg.loops[id];
    let mut arithmetic = cfg.instructions_in(id).filter(|own| is_arithmetic(*own)).count();
    if own.blocks.len() > MOST_BLOCKS || super::copy::edges(cfg, id).is_none() {
        return Err("its blocks");
    }
    for block in &own.blocks {
        let leaves = *block != own.latches[0] && cfg.successors[*block].iter().any(|to| !cfg.contains(id, *to));
        if leaves && !may_be_avoided(cfg, id, *block) {
            return Err("an early exit");
        }
        let is_avoidable = || !cfg.dominates(*block, own.latches[0]) && may_be_avoided(cfg, id, cfg.dominator[*block]);
        // An inner loop may have no trips, but that is no reason to expect that it has none.
        let is_in_every_trip =
            || cfg.loop_of[*block].is_some_and(|own| cfg.dominates(*block, cfg.loops[own].latches[0]));
        for instruction in cfg.blocks[*block].instructions().filter(|own| !is_understood(*own, host)) {
            let is_linked = || host.precedes_full_lto() && may_be_linked(cfg, id, instruction);
            let is_own = |callee: Function| callee.setting(REPLACED).is_some() || callee.name().starts_with("hedra.");
            let is_own =
                instruction.called().is_some_and(is_own) || instruction.is(LLVMLoad) || is_masked_access(instruction);
            match instruction.called().filter(|_| instruction.is(LLVMCall)).and_then(|own| arithmetic_in(own, host)) {
                _ if is_own => {}
                Some(more) => arithmetic += more,
                None if is_avoidable() && !(is_in_every_trip() && is_linked()) => {}
                None if is_linked() => promise = Promise::AtLinkTime,
                None => return Err(CALL),
            }
        }
    }
    let has_running_value = cfg.blocks[own.header].phis().any(|phi| phi.ty().is_real());
    let has_work = arithmetic >= LEAST_ARITHMETIC || arithmetic > 0 && (has_running_value || cfg.height(id) > 1);
    (always || has_work).then_some(()).ok_or("too little arithmetic")?;
    let size = cfg.instructions_in(id).count();
    (size <= MOST_INSTRUCTIONS && !cfg.blocks[own.header].is_in_funclet()).then_some(promise).ok_or("its size")
}
