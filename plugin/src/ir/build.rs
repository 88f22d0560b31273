//! Builds instructions, and structured control flow over stack slots that LLVM later turns into registers.

use super::shim::{self, Text};
use super::value::llvm;
use super::{Block, Function, Module, Opcode, Predicate, Ty, Value};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAtomicOrdering, LLVMAtomicRMWBinOp};
use std::ffi::c_char;

const UNNAMED: *const c_char = c"".as_ptr();

/// What is known of a loop, and what LLVM is to know.
#[derive(Clone, Copy)]
pub struct Counting {
    pub is_hidden: bool,
    /// Whether it is certain to make a trip.
    pub is_entered: bool,
}

/// A local variable.
#[derive(Clone, Copy)]
pub struct Slot {
    pub address: Value,
    pub ty: Ty,
}

pub struct Builder {
    raw: LLVMBuilderRef,
    pub function: Function,
    pub module: Module,
}

impl Drop for Builder {
    fn drop(&mut self) {
        llvm!(LLVMDisposeBuilder(self.raw));
    }
}

impl Builder {
    /// A builder at the end of a block.
    pub fn at(function: Function, block: Block, line: u32) -> Builder {
        let module = function.module();
        let builder = Builder { raw: llvm!(LLVMCreateBuilderInContext(module.context())), function, module };
        builder.go_to(block);
        builder.set_line(line);
        builder
    }

    /// A builder before an instruction. It can make no branches.
    pub fn before(instruction: Value, line: u32) -> Builder {
        let block = instruction.block().expect("it is an instruction");
        let builder = Builder::at(block.function(), block, line);
        llvm!(LLVMPositionBuilderBefore(builder.raw, instruction.0));
        builder.set_line(line);
        builder
    }

    pub fn go_to(&self, block: Block) {
        llvm!(LLVMPositionBuilderAtEnd(self.raw, block.0));
    }

    pub fn here(&self) -> Block {
        Block(llvm!(LLVMGetInsertBlock(self.raw)))
    }

    pub fn set_line(&self, line: u32) {
        llvm!(shim::hedra_set_line(self.raw, line));
    }

    pub fn index(&self, value: i64) -> Value {
        self.module.int(64).constant(value)
    }

    pub fn truth(&self, value: bool) -> Value {
        self.module.int(1).constant(value.into())
    }

    /// A vector of constants.
    pub fn constants(&self, ty: Ty, values: impl IntoIterator<Item = i64>) -> Value {
        let mut values: Vec<LLVMValueRef> = values.into_iter().map(|value| ty.constant(value).0).collect();
        Value(llvm!(LLVMConstVector(values.as_mut_ptr(), values.len() as u32)))
    }

    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        assert!(left.ty() == right.ty(), "operands of {opcode:?} differ in type");
        Value(llvm!(LLVMBuildBinOp(self.raw, opcode, left.0, right.0, UNNAMED)))
    }

    pub fn add(&self, left: Value, right: Value) -> Value {
        match (left.as_int(), right.as_int()) {
            (Some(0), _) => right,
            (_, Some(0)) => left,
            _ => self.binary(Opcode::LLVMAdd, left, right),
        }
    }

    pub fn sub(&self, left: Value, right: Value) -> Value {
        self.binary(Opcode::LLVMSub, left, right)
    }

    pub fn mul(&self, left: Value, right: Value) -> Value {
        if right.as_int() == Some(1) { left } else { self.binary(Opcode::LLVMMul, left, right) }
    }

    pub fn and(&self, left: Value, right: Value) -> Value {
        if left == self.truth(true) { right } else { self.binary(Opcode::LLVMAnd, left, right) }
    }

    pub fn or(&self, left: Value, right: Value) -> Value {
        if left == self.truth(false) { right } else { self.binary(Opcode::LLVMOr, left, right) }
    }

    pub fn not(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildNot(self.raw, value.0, UNNAMED)))
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildFreeze(self.raw, value.0, UNNAMED)))
    }

    /// The same integer, of which LLVM knows nothing. It costs no instruction.
    pub fn opaque(&self, value: Value) -> Value {
        // Elsewhere, the constraint may mean a narrower register.
        let triple = self.module.triple();
        if !["x86_64", "aarch64", "arm64"].iter().any(|known| triple.starts_with(known)) {
            return value;
        }
        let copy = self.empty_assembly(value.ty(), "=r,0", &[value]);
        llvm!(shim::hedra_mark_pure(copy.0));
        copy
    }

    /// The same truth value, of which LLVM knows nothing.
    pub fn opaque_truth(&self, truth: Value) -> Value {
        let copy = self.empty_assembly(self.module.int(32), "=r,0", &[self.resize(truth, self.module.int(32), false)]);
        llvm!(shim::hedra_mark_pure(copy.0));
        self.not(self.equal(copy, copy.ty().zero()))
    }

    /// Without a result, it counts as having effects.
    fn empty_assembly(&self, result: Ty, constraints: &str, operands: &[Value]) -> Value {
        let (text, constraints, has_effects) = (Text::new(""), Text::new(constraints), !result.is_sized());
        let callee = |signature: Ty| Value(llvm!(shim::hedra_assembly(signature.0, text, constraints, has_effects)));
        self.call_with(result, callee, operands)
    }

    /// No load or store moves across this. It costs no instruction.
    pub fn barrier(&self) {
        self.empty_assembly(self.module.void(), "~{memory}", &[]);
    }

    /// The same floating-point value, which LLVM must not look through.
    pub fn fence(&self, value: Value) -> Value {
        self.intrinsic("llvm.arithmetic.fence", &[value.ty()], &[value])
    }

    pub fn compare(&self, predicate: Predicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildICmp(self.raw, predicate, left.0, right.0, UNNAMED)))
    }

    /// Signed `left <= right`.
    pub fn at_most(&self, left: Value, right: Value) -> Value {
        self.compare(Predicate::LLVMIntSLE, left, right)
    }

    pub fn equal(&self, left: Value, right: Value) -> Value {
        self.compare(Predicate::LLVMIntEQ, left, right)
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(llvm!(LLVMBuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED)))
    }

    pub fn min(&self, left: Value, right: Value) -> Value {
        self.intrinsic("llvm.smin", &[left.ty()], &[left, right])
    }

    pub fn max(&self, left: Value, right: Value) -> Value {
        self.intrinsic("llvm.smax", &[left.ty()], &[left, right])
    }

    /// Division of a 64-bit integer by a positive one, rounding down.
    pub fn floor_div(&self, numerator: Value, denominator: Value) -> Value {
        if let Some(power) = denominator.as_int().filter(|value| value.count_ones() == 1) {
            return self.binary(Opcode::LLVMAShr, numerator, self.index(power.trailing_zeros().into()));
        }
        // For a negative n, floor(n / d) = !(!n / d).
        let sign = self.binary(Opcode::LLVMAShr, numerator, self.index(63));
        let quotient = self.binary(Opcode::LLVMUDiv, self.binary(Opcode::LLVMXor, numerator, sign), denominator);
        self.binary(Opcode::LLVMXor, quotient, sign)
    }

    pub fn cast(&self, opcode: Opcode, value: Value, ty: Ty) -> Value {
        Value(llvm!(LLVMBuildCast(self.raw, opcode, value.0, ty.0, UNNAMED)))
    }

    pub fn resize(&self, value: Value, ty: Ty, signed: bool) -> Value {
        Value(llvm!(LLVMBuildIntCast2(self.raw, value.0, ty.0, signed.into(), UNNAMED)))
    }

    /// A pointer's address or a signed integer, in 64 bits.
    pub fn widened(&self, value: Value) -> Value {
        let wide = self.module.int(64);
        if value.ty().is_pointer() {
            self.cast(Opcode::LLVMPtrToInt, value, wide)
        } else {
            self.resize(value, wide, true)
        }
    }

    pub fn offset(&self, pointer: Value, mut bytes: Value) -> Value {
        let byte = self.module.int(8);
        Value(llvm!(LLVMBuildGEP2(self.raw, byte.0, pointer.0, &mut bytes.0, 1, UNNAMED)))
    }

    pub fn load(&self, ty: Ty, pointer: Value, alignment: u32) -> Value {
        let load = llvm!(LLVMBuildLoad2(self.raw, ty.0, pointer.0, UNNAMED));
        llvm!(LLVMSetAlignment(load, alignment));
        Value(load)
    }

    pub fn store(&self, value: Value, pointer: Value, alignment: u32) -> Value {
        let store = llvm!(LLVMBuildStore(self.raw, value.0, pointer.0));
        llvm!(LLVMSetAlignment(store, alignment));
        Value(store)
    }

    /// Keeps LLVM from dropping or merging a load or a store.
    pub fn volatile(&self, access: Value) -> Value {
        assert!(access.address().is_some());
        llvm!(LLVMSetVolatile(access.0, 1));
        access
    }

    /// Makes a load atomic, in no order with any other.
    pub fn relaxed(&self, load: Value) -> Value {
        assert!(load.is(Opcode::LLVMLoad));
        llvm!(LLVMSetOrdering(load.0, LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic));
        load
    }

    /// Lanes that are off are not read, and come out as 0.
    pub fn masked_load(&self, ty: Ty, pointer: Value, alignment: u32, mask: Value) -> Value {
        Value(llvm!(shim::hedra_masked_load(self.raw, ty.0, pointer.0, alignment, mask.0)))
    }

    pub fn masked_store(&self, value: Value, pointer: Value, alignment: u32, mask: Value) {
        llvm!(shim::hedra_masked_store(self.raw, value.0, pointer.0, alignment, mask.0));
    }

    fn atomically(&self, operation: LLVMAtomicRMWBinOp, pointer: Value, operand: Value) -> Value {
        let relaxed = LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic;
        Value(llvm!(LLVMBuildAtomicRMW(self.raw, operation, pointer.0, operand.0, relaxed, 0)))
    }

    /// Adds atomically, and returns the value from before.
    pub fn fetch_add(&self, pointer: Value, amount: Value) -> Value {
        self.atomically(LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpAdd, pointer, amount)
    }

    pub fn fetch_or(&self, pointer: Value, bits: Value) -> Value {
        self.atomically(LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpOr, pointer, bits)
    }

    /// Replaces atomically, and returns the value from before.
    pub fn exchange(&self, pointer: Value, value: Value) -> Value {
        self.atomically(LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpXchg, pointer, value)
    }

    pub fn extract(&self, vector: Value, lane: u32) -> Value {
        self.extract_at(vector, self.index(lane.into()))
    }

    pub fn extract_at(&self, vector: Value, lane: Value) -> Value {
        Value(llvm!(LLVMBuildExtractElement(self.raw, vector.0, lane.0, UNNAMED)))
    }

    pub fn field(&self, aggregate: Value, index: u32) -> Value {
        Value(llvm!(LLVMBuildExtractValue(self.raw, aggregate.0, index, UNNAMED)))
    }

    /// A vector of these scalars.
    pub fn gather(&self, lanes: &[Value]) -> Value {
        lanes.iter().zip(0..).fold(lanes[0].ty().vector(lanes.len() as u32).poison(), |vector, (lane, at)| {
            let at = self.index(at);
            Value(llvm!(LLVMBuildInsertElement(self.raw, vector.0, lane.0, at.0, UNNAMED)))
        })
    }

    pub fn shuffle(&self, first: Value, second: Value, picks: impl IntoIterator<Item = i64>) -> Value {
        let picks = self.constants(self.module.int(32), picks);
        Value(llvm!(LLVMBuildShuffleVector(self.raw, first.0, second.0, picks.0, UNNAMED)))
    }

    pub fn splat(&self, scalar: Value, lanes: u32) -> Value {
        if lanes == 1 {
            return scalar;
        }
        let (empty, first) = (scalar.ty().vector(lanes).poison(), self.index(0));
        let single = Value(llvm!(LLVMBuildInsertElement(self.raw, empty.0, scalar.0, first.0, UNNAMED)));
        self.shuffle(single, empty, (0..lanes).map(|_| 0))
    }

    /// The operation of `original` on other operands, with a result of type `ty`.
    pub fn repeat(&self, original: Value, ty: Ty, operands: &[Value]) -> Value {
        assert_eq!(original.operands().len(), operands.len());
        Value(llvm!(shim::hedra_repeat(self.raw, original.0, ty.0, operands.as_ptr().cast(), operands.len() as u32)))
    }

    pub fn call(&self, signature: Ty, callee: Value, arguments: &[Value]) -> Value {
        let list = arguments.as_ptr().cast_mut().cast();
        Value(llvm!(LLVMBuildCall2(self.raw, signature.0, callee.0, list, arguments.len() as u32, UNNAMED)))
    }

    /// Calls a function whose parameters have the types of these arguments.
    pub fn call_with(&self, result: Ty, callee: impl FnOnce(Ty) -> Value, arguments: &[Value]) -> Value {
        let parameters: Vec<Ty> = arguments.iter().map(|argument| argument.ty()).collect();
        let signature = self.module.signature(result, &parameters, false);
        self.call(signature, callee(signature), arguments)
    }

    /// Calls one of the module's own functions, by its convention.
    pub fn call_own(&self, callee: Function, arguments: &[Value]) -> Value {
        let call = self.call(callee.signature(), callee.value(), arguments);
        llvm!(LLVMSetInstructionCallConv(call.0, callee.convention()));
        call
    }

    pub fn call_library(&self, name: &str, result: Ty, arguments: &[Value]) -> Value {
        self.call_with(result, |signature| self.module.import(name, signature, false), arguments)
    }

    pub fn intrinsic(&self, name: &str, types: &[Ty], arguments: &[Value]) -> Value {
        let id = llvm!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert!(id != 0, "no intrinsic {name}");
        let callee =
            llvm!(LLVMGetIntrinsicDeclaration(self.module.0, id, types.as_ptr().cast_mut().cast(), types.len()));
        self.call(Ty(llvm!(LLVMGlobalGetValueType(callee))), Value(callee), arguments)
    }

    /// Asks for a line to be brought into the second cache. The address may be any.
    pub fn prefetch(&self, pointer: Value) {
        let [reads, level, is_data] = [0, 2, 1].map(|own| self.module.int(32).constant(own));
        self.intrinsic("llvm.prefetch", &[pointer.ty()], &[pointer, reads, level, is_data]);
    }

    /// A new local variable, at the top of the function.
    pub fn slot(&self, ty: Ty) -> Slot {
        let entry = self.function.entry();
        let top = Builder::at(self.function, entry, 0);
        if let Some(first) = entry.instructions().next() {
            llvm!(LLVMPositionBuilderBefore(top.raw, first.0));
        }
        Slot { address: Value(llvm!(LLVMBuildAlloca(top.raw, ty.0, UNNAMED))), ty }
    }

    /// Local memory, aligned for any vector.
    pub fn buffer(&self, bytes: u64) -> Value {
        self.aligned_buffer(bytes, 64)
    }

    /// Up to 16, the alignment costs nothing.
    pub fn aligned_buffer(&self, bytes: u64, alignment: u32) -> Value {
        let address = self.slot(self.module.int(8).array(bytes)).address;
        llvm!(LLVMSetAlignment(address.0, alignment));
        address
    }

    pub fn variable(&self, initial: Value) -> Slot {
        let slot = self.slot(initial.ty());
        self.set(slot, initial);
        slot
    }

    pub fn get(&self, slot: Slot) -> Value {
        Value(llvm!(LLVMBuildLoad2(self.raw, slot.ty.0, slot.address.0, UNNAMED)))
    }

    pub fn set(&self, slot: Slot, value: Value) {
        assert!(value.ty() == slot.ty, "a value differs in type from its variable");
        llvm!(LLVMBuildStore(self.raw, value.0, slot.address.0));
    }

    pub fn jump(&self, to: Block) -> Value {
        Value(llvm!(LLVMBuildBr(self.raw, to.0)))
    }

    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Value {
        Value(llvm!(LLVMBuildCondBr(self.raw, condition.0, then.0, otherwise.0)))
    }

    /// Goes on here if the condition holds, and at `otherwise` if not.
    pub fn require(&self, condition: Value, otherwise: Block) {
        let next = self.function.add_block("passed");
        self.branch(condition, next, otherwise);
        self.go_to(next);
    }

    /// Like `require`, but registers and layout are to favour the path to `otherwise`.
    pub fn require_rarely(&self, condition: Value, otherwise: Block) {
        let from = self.here();
        self.require(condition, otherwise);
        llvm!(shim::hedra_weigh_branch(from.terminator().0, 1, 64));
    }

    pub fn finish(&self, result: Option<Value>) {
        match result {
            Some(value) => llvm!(LLVMBuildRet(self.raw, value.0)),
            None => llvm!(LLVMBuildRetVoid(self.raw)),
        };
    }

    /// Makes these bytes all of the function. They must be position-independent, and follow its convention.
    pub fn replace_with_machine_code(&self, bytes: &[u8]) {
        llvm!(LLVMBuildUnreachable(self.raw));
        llvm!(shim::hedra_set_machine_code(self.function.0, Text::of_bytes(bytes)));
    }

    pub fn when(&self, condition: Value, then: impl FnOnce()) {
        let after = self.function.add_block("after");
        self.require(condition, after);
        then();
        self.jump(after);
        self.go_to(after);
    }

    pub fn either(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let [other, after] = ["else", "after"].map(|name| self.function.add_block(name));
        self.require(condition, other);
        then();
        self.jump(after);
        self.go_to(other);
        otherwise();
        self.jump(after);
        self.go_to(after);
    }

    /// `while (condition()) body();`, kept out of the hands of LLVM's loop optimizers.
    pub fn repeat_while(&self, condition: impl FnOnce() -> Value, body: impl FnOnce()) {
        let (test, after) = (self.function.add_block("while"), self.function.add_block("after"));
        self.jump(test);
        self.go_to(test);
        self.require(condition(), after);
        body();
        self.mark_loop(self.jump(test), false, false);
        self.go_to(after);
    }

    /// `for (i = first; i <= last; i += step) body(i);`. Returns the branch that closes the loop.
    ///
    /// The counter is hidden: LLVM's analyses of strides are slow, and pay only in the loops where the time goes.
    pub fn count(&self, first: Value, last: Value, step: i64, body: impl FnOnce(Value)) -> Value {
        self.count_as([first, last], step, Counting { is_hidden: true, is_entered: false }, body)
    }

    pub fn count_as(&self, [first, last]: [Value; 2], step: i64, how: Counting, body: impl FnOnce(Value)) -> Value {
        let (top, after) = (self.function.add_block("loop"), self.function.add_block("after"));
        let counter = self.variable(first);
        _ = if how.is_entered { self.jump(top) } else { self.branch(self.at_most(first, last), top, after) };
        self.go_to(top);
        let current = if how.is_hidden { self.opaque(self.get(counter)) } else { self.get(counter) };
        body(current);
        let step = self.index(step);
        let next = Value(llvm!(LLVMBuildNSWAdd(self.raw, current.0, step.0, UNNAMED)));
        self.set(counter, next);
        let closing = self.branch(self.at_most(next, last), top, after);
        self.go_to(after);
        closing
    }

    pub fn expect_trips(&self, closing: Value, trips: u32) {
        assert!(closing.is_instruction());
        llvm!(shim::hedra_weigh_branch(closing.0, trips - 1, 1));
    }

    /// Says whether LLVM may still vectorize or unroll the loop that a branch closes.
    pub fn mark_loop(&self, closing: Value, vectorize: bool, unroll: bool) {
        assert!(closing.is_instruction());
        llvm!(shim::hedra_mark_loop(closing.0, vectorize, unroll));
    }
}
