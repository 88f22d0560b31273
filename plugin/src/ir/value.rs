//! Values, types and blocks.

use super::shim::{self, Text};
use super::{Function, Host, Module, Opcode, Predicate};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAtomicOrdering, LLVMTypeKind};

#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub(super) LLVMValueRef);

#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty(pub(super) LLVMTypeRef);

#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(super) LLVMBasicBlockRef);

/// Calls LLVM on live handles.
macro_rules! llvm {
    ($call:expr) => {
        // SAFETY: the handles are live (see the module above), and each caller has checked what kind of value it has.
        unsafe { $call }
    };
}
pub(super) use llvm;

/// What is known about a call.
#[derive(Clone, Copy)]
pub struct CallFacts(u32);

impl CallFacts {
    /// It returns, and touches no memory.
    pub fn is_pure(self) -> bool {
        self.0 & 1 != 0
    }

    /// It is a function of the C library that returns and reads no memory.
    pub fn only_writes(self) -> bool {
        self.0 & 2 != 0
    }

    /// It is an intrinsic that takes vectors too.
    pub fn has_vector_form(self) -> bool {
        self.0 & 4 != 0
    }

    /// It is a function of the C library.
    pub fn is_from_library(self) -> bool {
        self.0 & 8 != 0
    }
}

impl Value {
    pub(super) fn new(raw: LLVMValueRef) -> Option<Value> {
        (!raw.is_null()).then_some(Value(raw))
    }

    pub fn ty(self) -> Ty {
        Ty(llvm!(LLVMTypeOf(self.0)))
    }

    pub fn name(self) -> String {
        Text::fetch(|length| llvm!(LLVMGetValueName2(self.0, length)))
    }

    /// The name of the source variable, when debug information has it.
    pub fn source_name(self) -> Option<String> {
        Some(llvm!(shim::hedra_source_name(self.0)).copied()).filter(|name| !name.is_empty())
    }

    /// The member of the record at this address that holds the byte at `offset`.
    pub fn member_at(self, offset: i64) -> Option<String> {
        Some(llvm!(shim::hedra_member_name(self.0, offset)).copied()).filter(|name| !name.is_empty())
    }

    pub fn is_instruction(self) -> bool {
        !llvm!(LLVMIsAInstruction(self.0)).is_null()
    }

    /// Whether this has the same value in every function and on every thread.
    pub fn is_constant(self) -> bool {
        !llvm!(LLVMIsAConstant(self.0)).is_null() && !self.depends_on_thread()
    }

    /// Whether this is the address of thread-local data, written as a constant.
    pub fn depends_on_thread(self) -> bool {
        !llvm!(LLVMIsAConstant(self.0)).is_null() && llvm!(shim::hedra_depends_on_thread(self.0))
    }

    pub fn is_global(self) -> bool {
        !llvm!(LLVMIsAGlobalValue(self.0)).is_null()
    }

    pub fn is_constant_data(self) -> bool {
        !llvm!(LLVMIsAGlobalVariable(self.0)).is_null() && llvm!(LLVMIsGlobalConstant(self.0)) != 0
    }

    pub fn is_undefined(self) -> bool {
        llvm!(LLVMIsUndef(self.0)) != 0
    }

    /// The operation of an instruction, or of a constant expression that computes an address.
    pub fn opcode(self) -> Option<Opcode> {
        if self.is_instruction() {
            return Some(llvm!(LLVMGetInstructionOpcode(self.0)));
        }
        let expression = Value::new(llvm!(LLVMIsAConstantExpr(self.0)))?;
        Some(llvm!(LLVMGetConstOpcode(expression.0))).filter(|opcode| *opcode == Opcode::LLVMGetElementPtr)
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    /// The signed value of an integer constant of at most 64 bits.
    pub fn as_int(self) -> Option<i64> {
        let constant = Value::new(llvm!(LLVMIsAConstantInt(self.0)))?;
        constant.ty().int_bits().filter(|bits| *bits <= 64).map(|_| llvm!(LLVMConstIntGetSExtValue(self.0)))
    }

    pub fn block(self) -> Option<Block> {
        self.is_instruction().then(|| Block(llvm!(LLVMGetInstructionParent(self.0))))
    }

    pub fn operand(self, index: usize) -> Value {
        assert!(index < self.operand_count(), "no operand {index}");
        Value(llvm!(LLVMGetOperand(self.0, index as u32)))
    }

    fn operand_count(self) -> usize {
        if self.opcode().is_some() { llvm!(LLVMGetNumOperands(self.0)) as usize } else { 0 }
    }

    /// The operands; of a call, its arguments.
    pub fn operands(self) -> Vec<Value> {
        let call = self.is(Opcode::LLVMCall);
        let count = if call { llvm!(LLVMGetNumArgOperands(self.0)) as usize } else { self.operand_count() };
        (0..count).map(|index| self.operand(index)).collect()
    }

    /// With the callee of a call.
    pub fn all_operands(self) -> Vec<Value> {
        (0..self.operand_count()).map(|index| self.operand(index)).collect()
    }

    pub fn users(self) -> Vec<Value> {
        let first = Some(llvm!(LLVMGetFirstUse(self.0))).filter(|used| !used.is_null());
        let uses =
            std::iter::successors(first, |used| Some(llvm!(LLVMGetNextUse(*used))).filter(|next| !next.is_null()));
        uses.map(|used| Value(llvm!(LLVMGetUser(used)))).collect()
    }

    /// The values of a phi with the blocks that they come from.
    pub fn incoming(self) -> Vec<(Value, Block)> {
        assert!(self.is(Opcode::LLVMPHI));
        let pair =
            |at| (Value(llvm!(LLVMGetIncomingValue(self.0, at))), Block(llvm!(LLVMGetIncomingBlock(self.0, at))));
        (0..llvm!(LLVMCountIncoming(self.0))).map(pair).collect()
    }

    pub fn predicate(self) -> Option<Predicate> {
        self.is(Opcode::LLVMICmp).then(|| llvm!(LLVMGetICmpPredicate(self.0)))
    }

    /// Whether this compares floating-point values without ordering them, which a quiet NaN does not mind.
    pub fn is_quiet_comparison(self) -> bool {
        use llvm_sys::LLVMRealPredicate::*;
        self.is(Opcode::LLVMFCmp)
            && matches!(llvm!(LLVMGetFCmpPredicate(self.0)), LLVMRealOEQ | LLVMRealUNE | LLVMRealORD | LLVMRealUNO)
    }

    /// The condition of a two-way branch.
    pub fn condition(self) -> Option<Value> {
        let conditional = self.is(Opcode::LLVMBr) && llvm!(LLVMIsConditional(self.0)) != 0;
        conditional.then(|| Value(llvm!(LLVMGetCondition(self.0))))
    }

    /// The constant that sends a switch to its successor `index`, counted from 1.
    pub fn case_value(self, index: usize) -> Value {
        assert!(self.is(Opcode::LLVMSwitch) && index > 0);
        Value(llvm!(shim::hedra_case_value(self.0, index as u32 - 1)))
    }

    /// The function that a call names directly.
    pub fn called(self) -> Option<Function> {
        if !self.is(Opcode::LLVMCall) && !self.is(Opcode::LLVMInvoke) {
            return None;
        }
        Value::new(llvm!(LLVMIsAFunction(LLVMGetCalledValue(self.0)))).map(|callee| Function(callee.0))
    }

    /// Whether a call's function is surely the one that runs, and means the same inside its caller.
    pub fn can_be_inlined(self) -> bool {
        llvm!(shim::hedra_can_inline(self.0))
    }

    /// Replaces a call with its function's body. Returns whether that has worked.
    pub fn inline(self) -> bool {
        self.can_be_inlined() && llvm!(shim::hedra_inline(self.0))
    }

    /// Makes a call go to another function of the same type.
    pub fn set_callee(self, callee: Function) {
        assert!(self.called().is_some_and(|old| old.signature() == callee.signature()));
        llvm!(LLVMSetOperand(self.0, LLVMGetNumOperands(self.0) as u32 - 1, callee.0));
    }

    /// Its name.
    pub fn callee(self) -> Option<String> {
        self.called().map(Function::name)
    }

    /// Deletes an instruction that nothing uses.
    pub fn erase(self) {
        assert!(self.is_instruction() && self.users().is_empty());
        llvm!(LLVMInstructionEraseFromParent(self.0));
    }

    /// Whether this calls the intrinsic `llvm.FAMILY`, for any types.
    pub fn calls_intrinsic(self, family: &str) -> bool {
        let rest = self.callee().and_then(|name| Some(name.strip_prefix("llvm.")?.strip_prefix(family)?.to_owned()));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    pub fn call_facts(self, host: Host) -> CallFacts {
        CallFacts(if self.is(Opcode::LLVMCall) { llvm!(shim::hedra_call_facts(host.0, self.0)) } else { 0 })
    }

    /// The function of the user's vector library that does this call for so many lanes.
    pub fn vector_variant(self, host: Host, lanes: u32) -> Option<String> {
        self.callee()?;
        Some(llvm!(shim::hedra_vector_variant(host.0, self.0, lanes)).copied()).filter(|name| !name.is_empty())
    }

    pub fn operand_stays_scalar(self, index: usize) -> bool {
        llvm!(shim::hedra_operand_stays_scalar(self.0, index as u32))
    }

    /// The address of a load or a store.
    pub fn address(self) -> Option<Value> {
        match self.opcode()? {
            Opcode::LLVMLoad => Some(self.operand(0)),
            Opcode::LLVMStore => Some(self.operand(1)),
            _ => None,
        }
    }

    /// Whether this is a load or a store that is neither volatile nor atomic.
    pub fn is_plain_access(self) -> bool {
        self.address().is_some()
            && llvm!(LLVMGetVolatile(self.0)) == 0
            && llvm!(LLVMGetOrdering(self.0)) == LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
    }

    pub fn alignment(self) -> u32 {
        if self.address().is_some() { llvm!(LLVMGetAlignment(self.0)) } else { 1 }
    }

    pub fn is_load_that_cannot_trap(self) -> bool {
        self.is(Opcode::LLVMLoad) && llvm!(shim::hedra_load_cannot_trap(self.0))
    }

    /// The pointer that this one is computed from.
    pub fn underlying_object(self) -> Value {
        Value(llvm!(shim::hedra_underlying_object(self.0)))
    }

    /// What an address computation adds to its pointer: a constant, and values with their scales.
    pub fn offsets(self, module: Module) -> Option<(i64, Vec<(Value, i64)>)> {
        const ROOM: usize = 8;
        assert!(self.is(Opcode::LLVMGetElementPtr));
        let (mut constant, mut values, mut scales) = (0, [std::ptr::null_mut(); ROOM], [0; ROOM]);
        let (values_at, scales_at) = (values.as_mut_ptr(), scales.as_mut_ptr());
        let count = llvm!(shim::hedra_gep_offsets(module.0, self.0, &mut constant, values_at, scales_at, ROOM as i32));
        let scaled = values.into_iter().map(Value).zip(scales);
        Some((constant, scaled.take(usize::try_from(count).ok()?).collect()))
    }

    /// The least and greatest signed value of an integer of at most 64 bits.
    pub fn signed_range(self, module: Module) -> (i64, i64) {
        assert!(self.ty().int_bits().is_some_and(|bits| bits <= 64));
        let (mut low, mut high) = (0, 0);
        llvm!(shim::hedra_signed_range(module.0, self.0, &mut low, &mut high));
        (low, high)
    }

    pub fn is_disjoint_or(self) -> bool {
        llvm!(shim::hedra_is_disjoint_or(self.0))
    }

    /// Whether an addition or a subtraction is promised not to overflow as a signed one.
    pub fn has_no_signed_wrap(self) -> bool {
        (self.is(Opcode::LLVMAdd) || self.is(Opcode::LLVMSub)) && llvm!(shim::hedra_has_no_signed_wrap(self.0))
    }

    pub fn has_open_result(self) -> bool {
        llvm!(shim::hedra_has_open_result(self.0))
    }

    /// Whether two instructions give the same for the same operands.
    pub fn is_same_operation(self, other: Value) -> bool {
        llvm!(shim::hedra_is_same_operation(self.0, other.0))
    }

    pub fn may_reassociate(self) -> bool {
        llvm!(shim::hedra_may_reassociate(self.0))
    }

    pub fn may_approximate(self) -> bool {
        llvm!(shim::hedra_may_approximate(self.0))
    }

    /// Whether an extension is promised a value that is not negative.
    pub fn is_non_negative_extension(self) -> bool {
        self.is(Opcode::LLVMZExt) && llvm!(shim::hedra_has_non_negative_flag(self.0))
    }

    /// Whether a division or a shift is promised to drop nothing.
    pub fn is_exact(self) -> bool {
        use Opcode::*;
        matches!(self.opcode(), Some(LLVMSDiv | LLVMUDiv | LLVMAShr | LLVMLShr))
            && llvm!(shim::hedra_has_exact_flag(self.0))
    }

    /// The source file that `line` is in, or nothing.
    pub fn file(self) -> String {
        if self.is_instruction() { llvm!(shim::hedra_file(self.0)).copied() } else { String::new() }
    }

    pub fn add_loop_hint(self, hint: &str) {
        llvm!(shim::hedra_add_loop_hint(self.0, Text::new(hint)));
    }

    /// The whole name of a hint that starts so, of the loop that this branch closes.
    pub fn loop_hint(self, prefix: &str) -> Option<String> {
        let name = self.is_instruction().then(|| llvm!(shim::hedra_loop_hint(self.0, Text::new(prefix))).copied());
        name.filter(|name| !name.is_empty())
    }

    pub fn has_loop_hint(self, prefix: &str) -> bool {
        self.loop_hint(prefix).is_some()
    }
}

impl Ty {
    fn kind(self) -> LLVMTypeKind {
        llvm!(LLVMGetTypeKind(self.0))
    }

    pub fn int_bits(self) -> Option<u32> {
        (self.kind() == LLVMTypeKind::LLVMIntegerTypeKind).then(|| llvm!(LLVMGetIntTypeWidth(self.0)))
    }

    pub fn float_bits(self) -> Option<u32> {
        match self.kind() {
            LLVMTypeKind::LLVMFloatTypeKind => Some(32),
            LLVMTypeKind::LLVMDoubleTypeKind => Some(64),
            _ => None,
        }
    }

    pub fn is_vector(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMVectorTypeKind
    }

    /// 1 for a scalar.
    pub fn lanes(self) -> u32 {
        if self.is_vector() { llvm!(LLVMGetVectorSize(self.0)) } else { 1 }
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self.kind(), LLVMTypeKind::LLVMStructTypeKind | LLVMTypeKind::LLVMArrayTypeKind)
    }

    /// Whether this is one of the floating-point types of x86 and AArch64.
    pub fn is_real(self) -> bool {
        use LLVMTypeKind::*;
        self.float_bits().is_some()
            || matches!(self.kind(), LLVMHalfTypeKind | LLVMBFloatTypeKind | LLVMX86_FP80TypeKind | LLVMFP128TypeKind)
    }

    /// The types directly inside a vector, an array or a struct.
    pub fn parts(self) -> Vec<Ty> {
        let mut parts = vec![self; llvm!(LLVMGetNumContainedTypes(self.0)) as usize];
        llvm!(LLVMGetSubtypes(self.0, parts.as_mut_ptr().cast()));
        parts
    }

    /// The type of a vector's elements, and else the type itself.
    pub fn scalar(self) -> Ty {
        if self.is_vector() { self.parts()[0] } else { self }
    }

    /// The one with all bits set, which a vector takes by an `or` with its mask.
    pub fn quiet_nan(self) -> Value {
        assert!(self.scalar().is_real());
        Value(llvm!(LLVMConstAllOnes(self.0)))
    }

    /// Whether this is a pointer into the default address space.
    pub fn is_pointer(self) -> bool {
        self.kind() == LLVMTypeKind::LLVMPointerTypeKind && llvm!(LLVMGetPointerAddressSpace(self.0)) == 0
    }

    /// What a function of this type returns.
    pub fn result(self) -> Ty {
        Ty(llvm!(LLVMGetReturnType(self.0)))
    }

    /// Whether values of this type have a size that is known when compiling.
    pub fn is_sized(self) -> bool {
        llvm!(LLVMTypeIsSized(self.0)) != 0 && self.kind() != LLVMTypeKind::LLVMScalableVectorTypeKind
    }

    pub fn vector(self, lanes: u32) -> Ty {
        if lanes == 1 { self } else { Ty(llvm!(LLVMVectorType(self.0, lanes))) }
    }

    pub fn array(self, count: u64) -> Ty {
        Ty(llvm!(shim::hedra_array_type(self.0, count)))
    }

    pub fn zero(self) -> Value {
        Value(llvm!(LLVMConstNull(self.0)))
    }

    pub fn poison(self) -> Value {
        Value(llvm!(LLVMGetPoison(self.0)))
    }

    /// An integer constant, cut to this type's width. A vector has it in each element.
    pub fn constant(self, value: i64) -> Value {
        let bits = self.scalar().int_bits().expect("an integer type");
        let kept = if bits < 64 { value as u64 & ((1 << bits) - 1) } else { value as u64 };
        let scalar = llvm!(LLVMConstInt(self.scalar().0, kept, i32::from(bits >= 64)));
        if !self.is_vector() {
            return Value(scalar);
        }
        let mut elements = vec![scalar; llvm!(LLVMGetVectorSize(self.0)) as usize];
        Value(llvm!(LLVMConstVector(elements.as_mut_ptr(), elements.len() as u32)))
    }
}

impl Block {
    pub fn instructions(self) -> impl Iterator<Item = Value> {
        let first = Value::new(llvm!(LLVMGetFirstInstruction(self.0)));
        std::iter::successors(first, |at| Value::new(llvm!(LLVMGetNextInstruction(at.0))))
    }

    pub fn function(self) -> Function {
        Function(llvm!(LLVMGetBasicBlockParent(self.0)))
    }

    /// Whether this belongs to an exception handler that runs as a function of its own.
    pub fn is_in_funclet(self) -> bool {
        llvm!(shim::hedra_is_in_funclet(self.0))
    }

    pub fn phis(self) -> impl Iterator<Item = Value> {
        self.instructions().take_while(|instruction| instruction.is(Opcode::LLVMPHI))
    }

    pub fn terminator(self) -> Value {
        Value::new(llvm!(LLVMGetBasicBlockTerminator(self.0))).expect("a finished block")
    }

    pub fn successors(self) -> Vec<Block> {
        let end = self.terminator().0;
        (0..llvm!(LLVMGetNumSuccessors(end))).map(|index| Block(llvm!(LLVMGetSuccessor(end, index)))).collect()
    }

    /// Puts a new block on the edges from these predecessors.
    pub fn split_edges(self, from: &[Block]) -> Block {
        Block(llvm!(shim::hedra_split_edges(self.0, from.as_ptr().cast(), from.len() as u32)))
    }

    /// Has a twin of the loop around this block run in its place unless a condition holds, if no trip changes that.
    pub fn run_twin_unless(self, condition: Value) {
        llvm!(shim::hedra_run_twin_unless(self.0, condition.0));
    }

    pub fn erase_terminator(self) {
        self.terminator().erase();
    }

    /// Makes `second`, at the end of this block, another definition of `value`, and mends that one's uses.
    pub fn redefine(self, value: Value, second: Value) {
        assert!(value.is_instruction());
        llvm!(shim::hedra_add_definition(value.0, self.0, second.0));
    }
}
