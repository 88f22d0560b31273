//! Copies a loop into a function of its own, and brings it into the form that the rest expects: calls inlined, scalars
//! only, two-way branches, and a phi for each value that leaves a loop.

use super::screen::{MOST_INSTRUCTIONS, is_arithmetic, is_understood};
use crate::attributes;
use crate::ir::{Block, Cfg, Function, Host, LoopId, Opcode::*, Outline, Value};
use itertools::Itertools;
use std::collections::HashSet;

/// LLVM 19's scalarizer takes no options, and leaves loads and stores of vectors whole.
const SIMPLIFY: &str = match env!("HEDRA_LLVM_MAJOR").as_bytes() {
    b"19" => "instsimplify,scalarizer,sroa,instsimplify,simplifycfg,early-cse<memssa>,adce",
    _ => "instsimplify,scalarizer<load-store>,sroa,instsimplify,simplifycfg,early-cse<memssa>,adce",
};
/// In short loops over small blocks, LLVM leaves a tangle of tests on the counters. Unrolling one can make others short.
const UNROLL: &str = "loop(loop-unroll-full)";
const MOST_UNROLLINGS: usize = 3;
const NORMALIZE: &str = "lower-switch,loop-simplify,lcssa";
/// How far the arithmetic before the loop is followed.
const DEEPEST_PRELUDE: usize = 12;

/// Dropping it deletes the function.
pub struct LoopCopy {
    host: Host,
    pub outline: Outline,
    pub function: Function,
    /// A call of this says that its operand must hold, since the path for the other case is left out.
    pub promise: Function,
    pub has_inlined: bool,
    /// The fewest lanes of the original's arithmetic. Where LLVM has packed only some of it, moving lanes eats the gain.
    pub width: f64,
}

impl Drop for LoopCopy {
    fn drop(&mut self) {
        self.host.forget(self.function);
        self.function.erase();
        self.promise.erase();
    }
}

/// Subscripts are related through these, so the copy computes them itself.
fn is_index_arithmetic(value: Value) -> bool {
    let is_listed = matches!(
        value.opcode(),
        Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMOr | LLVMXor | LLVMAnd | LLVMSExt | LLVMZExt | LLVMTrunc)
            | Some(LLVMGetElementPtr | LLVMICmp | LLVMInsertElement | LLVMShuffleVector)
    );
    value.is_instruction() && (is_listed || value.is_exact())
}

/// `can_repeat` tells the values that no other loop has to hand out.
fn take(
    outline: &mut Outline,
    seen: &mut HashSet<Value>,
    can_repeat: &dyn Fn(Value) -> bool,
    value: Value,
    depth: usize,
) {
    if !value.ty().is_sized() || value.is_constant() || value.depends_on_thread() || !seen.insert(value) {
        return;
    }
    if depth < DEEPEST_PRELUDE && is_index_arithmetic(value) && can_repeat(value) {
        value.operands().into_iter().for_each(|operand| take(outline, seen, can_repeat, operand, depth + 1));
        outline.prelude.push(value);
    } else {
        outline.inputs.push(value);
    }
}

/// `None` unless the loop has one entry, and a latch that ends it.
pub fn edges(cfg: &Cfg, id: LoopId) -> Option<[Block; 3]> {
    let own = &cfg.loops[id];
    let [latch] = own.latches[..] else { return None };
    let outside = |block: &&usize| !cfg.contains(id, **block);
    let before = cfg.predecessors[own.header].iter().filter(outside).exactly_one().ok()?;
    let after = cfg.successors[latch].iter().filter(outside).exactly_one().ok()?;
    let [before, latch, after] = [*before, latch, *after].map(|block| cfg.blocks[block]);
    let has_two_edges = cfg.blocks[own.header].phis().any(|phi| phi.incoming().len() != 2);
    (before.terminator().is(LLVMBr) && latch.terminator().is(LLVMBr) && !has_two_edges)
        .then_some([before, latch, after])
}

fn outline(cfg: &Cfg, id: LoopId) -> Option<Outline> {
    let [before, latch, _] = edges(cfg, id)?;
    let blocks: Vec<Block> = cfg.loops[id].blocks.iter().map(|block| cfg.blocks[*block]).collect();
    let instructions: Vec<Value> = blocks.iter().flat_map(|block| block.instructions()).collect();
    let mut seen: HashSet<Value> = instructions.iter().copied().collect();
    let ends = cfg.loops[id].latches[0];
    let reaches_the_end = |value: &&Value| cfg.block_of(**value).is_some_and(|home| cfg.dominates(home, ends));
    let leaves = |value: &&Value| value.users().iter().any(|user| !seen.contains(user));
    let results: Vec<Value> = instructions.iter().filter(leaves).filter(reaches_the_end).copied().collect();
    let mut outline = Outline { blocks, before, latch, inputs: Vec::new(), prelude: Vec::new(), results };
    let is_around = |block: usize| cfg.loop_of[block].is_none_or(|own| cfg.contains(own, ends));
    let can_repeat = |value: Value| cfg.block_of(value).is_some_and(is_around);
    for instruction in instructions {
        instruction
            .all_operands()
            .into_iter()
            .for_each(|operand| take(&mut outline, &mut seen, &can_repeat, operand, 0));
    }
    outline.results.iter().all(|result| super::screen::fits_in_a_lane(result.ty())).then_some(outline)
}

fn markers_of(local: Value) -> Vec<Value> {
    local.users().into_iter().filter(|user| user.calls_intrinsic("lifetime")).collect()
}

impl LoopCopy {
    pub fn new(cfg: &Cfg, id: LoopId, host: Host) -> Option<LoopCopy> {
        let (outline, module) = (outline(cfg, id)?, cfg.function.module());
        let parameters: Vec<_> = outline.inputs.iter().map(|input| input.ty()).chain([module.pointer()]).collect();
        let function = module.define("hedra.copy", module.signature(module.void(), &parameters, false));
        attributes::inherit(function, cfg.function);
        function.copy_loop(&outline);
        let has_inlined = function.inline_calls(MOST_INSTRUCTIONS) > 0;
        let lanes = function.instructions().filter(|own| is_arithmetic(*own)).map(|own| own.ty().lanes());
        let width = f64::from(lanes.min().unwrap_or(1));
        let copy =
            LoopCopy { width, host, outline, function, promise: module.declare_promise("hedra.promise"), has_inlined };
        function.loosen();
        let is_end = |own: &Value| own.block().is_some_and(|block| block.terminator().is(LLVMRet));
        let foreign = function.instructions().filter(|own| !is_understood(*own, host) && !is_end(own));
        let foreign: Vec<Block> = foreign.filter_map(Value::block).dedup().collect();
        let is_plain = foreign.len() == 1 && !function.instructions().any(|own| own.ty().is_vector());
        function.avoid_blocks(&foreign, copy.promise).then_some(())?;
        if has_inlined || !is_plain {
            host.run_passes(function, SIMPLIFY);
        }
        for _ in (0..MOST_UNROLLINGS).take_while(|_| host.mark_short_loops(function, MOST_INSTRUCTIONS)) {
            host.run_passes(function, UNROLL);
            host.run_passes(function, SIMPLIFY);
        }
        function.expand_bulk();
        host.run_passes(function, NORMALIZE);
        Some(copy)
    }

    pub fn has_promises(&self) -> bool {
        !self.promise.value().users().is_empty()
    }

    /// Whether inlining has brought local arrays along.
    pub fn has_locals(&self) -> bool {
        self.function.entry().instructions().any(|own| own.is(LLVMAlloca))
    }

    fn is_inside(&self, instruction: Value) -> bool {
        instruction.block().is_some_and(|block| self.outline.blocks.contains(&block))
    }

    /// Whether a pointer of the copy leads to a local array that no value enters or leaves a trip through.
    pub fn lives_in_one_trip(&self, pointer: Value) -> bool {
        let Some(local) = self.original(pointer).filter(|own| own.is(LLVMAlloca)) else {
            return pointer.is(LLVMAlloca);
        };
        let (markers, header) = (markers_of(local), self.outline.blocks[0]);
        let starts_first = |own: &Value| own.calls_intrinsic("lifetime.start") && own.block() == Some(header);
        let is_used_before = |start: &Value| {
            let mut before = header.instructions().take_while(|own| own != start);
            before.any(|own| {
                own.is(LLVMCall) && !own.calls_intrinsic("lifetime")
                    || own.address().is_some_and(|at| !at.is_apart_from(local))
            })
        };
        let ends_last = |own: &Value| own.calls_intrinsic("lifetime.end") && own.block() == Some(self.outline.latch);
        markers.iter().any(|own| starts_first(own) && !is_used_before(own))
            && markers.iter().any(ends_last)
            && markers.len() == 2
    }

    /// All markers, in the whole function, of the local arrays that have one in the loop.
    pub fn lifetime_markers(&self) -> Vec<Value> {
        let all = self.outline.inputs.iter().filter(|own| own.is(LLVMAlloca)).map(|local| markers_of(*local));
        all.filter(|markers| markers.iter().any(|own| self.is_inside(*own))).flatten().collect()
    }

    /// Whether two pointers of the copy lead to objects that the program knows to differ.
    pub fn are_apart(&self, pointers: [Value; 2]) -> bool {
        let [first, second] = pointers.map(|own| self.original(own).or(Some(own).filter(|own| own.is_global())));
        first.zip(second).is_some_and(|(first, second)| first.is_apart_from(second))
    }

    /// The arguments that come from global cells which the function does not store to, such as those of a module's
    /// descriptors, each after its address.
    pub fn loaded_globals(&self, parent: Function) -> Vec<(Value, Value)> {
        let loads = self.outline.inputs.iter().zip(self.function.arguments()).filter(|(input, _)| input.is(LLVMLoad));
        let is_stored = |address: Value| {
            address.users().iter().any(|own| own.is(LLVMStore) && own.block().is_some_and(|at| at.function() == parent))
        };
        let loads = loads.map(|(load, argument)| (load.operand(0), argument));
        loads
            .filter(|(address, _)| address.is_constant() && !address.is_constant_data() && !is_stored(*address))
            .collect()
    }

    /// The value in the program that an argument of the copy stands for.
    pub fn original(&self, argument: Value) -> Option<Value> {
        self.outline.inputs.get(self.function.arguments().iter().position(|own| *own == argument)?).copied()
    }
}
