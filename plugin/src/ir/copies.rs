//! The edits that make and simplify a loop's copy. Each is documented in `shim/copies.cpp`.

use super::shim::{HostRef, Text};
use super::value::llvm;
use super::{Block, Function, Host, Module, Value};
use llvm_sys::prelude::*;

#[repr(C)]
struct List<T> {
    items: *const T,
    count: usize,
}

fn list<T>(items: &[T]) -> List<T> {
    List { items: items.as_ptr(), count: items.len() }
}

unsafe extern "C" {
    fn hedra_copy_loop(
        copy: LLVMValueRef,
        inputs: List<Value>,
        prelude: List<Value>,
        blocks: List<Block>,
        before: Block,
        latch: Block,
        results: List<Value>,
    );
    fn hedra_inline_calls(function: LLVMValueRef, most: u32) -> u32;
    fn hedra_avoid_blocks(function: LLVMValueRef, blocks: List<Block>, promise: LLVMValueRef) -> bool;
    fn hedra_declare_promise(module: LLVMModuleRef, name: Text) -> LLVMValueRef;
    fn hedra_mark_short_loops(host: HostRef, function: LLVMValueRef, most: u32) -> bool;
    fn hedra_loosen(function: LLVMValueRef);
    fn hedra_expand_bulk(function: LLVMValueRef) -> bool;
    fn hedra_type_tag(access: Value) -> usize;
    fn hedra_are_distinct_objects(first: Value, second: Value) -> bool;
}

/// A loop, with all that it takes and gives.
pub struct Outline {
    /// The header first.
    pub blocks: Vec<Block>,
    pub before: Block,
    pub latch: Block,
    pub inputs: Vec<Value>,
    /// Instructions from before the loop that the copy repeats, each after its operands.
    pub prelude: Vec<Value>,
    pub results: Vec<Value>,
}

impl Module {
    pub fn declare_promise(self, name: &str) -> Function {
        Function(llvm!(hedra_declare_promise(self.0, Text::new(name))))
    }
}

impl Host {
    pub fn mark_short_loops(self, function: Function, most_instructions: usize) -> bool {
        llvm!(hedra_mark_short_loops(self.0, function.0, most_instructions as u32))
    }
}

impl Function {
    pub fn copy_loop(self, outline: &Outline) {
        assert!(self.arguments().len() == outline.inputs.len() + 1 && self.block_count() == 0);
        let Outline { blocks, before, latch, inputs, prelude, results, .. } = outline;
        llvm!(hedra_copy_loop(self.0, list(inputs), list(prelude), list(blocks), *before, *latch, list(results)));
    }

    pub fn inline_calls(self, most_instructions: usize) -> u32 {
        llvm!(hedra_inline_calls(self.0, most_instructions as u32))
    }

    pub fn avoid_blocks(self, blocks: &[Block], promise: Function) -> bool {
        llvm!(hedra_avoid_blocks(self.0, list(blocks), promise.0))
    }

    pub fn loosen(self) {
        llvm!(hedra_loosen(self.0));
    }

    pub fn expand_bulk(self) -> bool {
        llvm!(hedra_expand_bulk(self.0))
    }
}

impl Value {
    /// Whether two pointers of one function point into objects that are known to differ.
    pub fn is_apart_from(self, other: Value) -> bool {
        assert!(self.ty().is_pointer() && other.ty().is_pointer());
        llvm!(hedra_are_distinct_objects(self, other))
    }

    /// The same for accesses of which the types say the same.
    pub fn type_tag(self) -> usize {
        assert!(self.is_instruction());
        llvm!(hedra_type_tag(self))
    }
}
