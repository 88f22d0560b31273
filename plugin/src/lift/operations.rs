//! The types and the intrinsics that Hedra understands, and what it knows of floating-point exceptions and threads.

use super::Reason;
use crate::ir::{Function, Host, Module, Opcode::*, Ty, Value};
use hedra::scop::Class;

/// The bytes of the largest value that a nest may handle.
pub const LARGEST_VALUE: u64 = 64;
/// Smaller vectors are how front ends pass pairs of numbers.
const SMALLEST_VECTOR: u64 = 16;
/// How far calls are followed to see what they do.
const DEEPEST_CALL: usize = 3;

/// Each of these depends on its operands alone. They differ in what they raise floating-point exceptions for:
/// never; not for a quiet NaN; and not for 0.
const SILENT: &str = "abs smin smax umin umax scmp ucmp ctlz cttz ctpop bswap bitreverse fshl fshr \
    sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat sadd.with.overflow uadd.with.overflow ssub.with.overflow \
    usub.with.overflow smul.with.overflow umul.with.overflow fabs copysign is.fpclass arithmetic.fence ptrmask \
    vector.reduce.add vector.reduce.and vector.reduce.or vector.reduce.xor";
const ARITHMETIC: &str = "fmuladd fma sqrt powi pow exp exp2 exp10 log log2 log10 ldexp frexp modf \
    sin cos tan sincos asin acos atan atan2 sinh cosh tanh";
const ORDERING: &str = "minnum maxnum minimum maximum minimumnum maximumnum canonicalize \
    floor ceil trunc round roundeven rint nearbyint lround llround lrint llrint fptosi.sat fptoui.sat";

fn calls_one_of(list: &str, call: Value) -> bool {
    let Some(name) = call.callee() else { return false };
    let is_it = |family: &str| {
        let rest = name.strip_prefix("llvm.").and_then(|rest| rest.strip_prefix(family));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    list.split(' ').any(is_it)
}

pub fn is_known_intrinsic(call: Value) -> bool {
    [SILENT, ARITHMETIC, ORDERING].iter().any(|list| calls_one_of(list, call))
}

fn is_known_type(ty: Ty) -> bool {
    match ty.int_bits() {
        Some(bits) => bits <= 128,
        None if ty.is_vector() || ty.is_aggregate() => ty.parts().into_iter().all(is_known_type),
        None => ty.is_real() || ty.is_pointer(),
    }
}

/// Checks the types of what an instruction takes and gives.
pub fn check_types(instruction: Value, module: Module) -> Result<(), Reason> {
    let result = (!instruction.is(LLVMStore) && instruction.ty().is_sized()).then_some(instruction);
    for ty in instruction.operands().into_iter().chain(result).map(Value::ty) {
        if !is_known_type(ty) || module.size_of(ty) > LARGEST_VALUE {
            return Err(Reason::Type);
        }
        // Which registers carry a vector to a callee depends on the widest vectors of both functions.
        let leaves = instruction.address().is_some() || instruction.is(LLVMCall) && !is_known_intrinsic(instruction);
        if leaves && ty.is_vector() && module.size_of(ty) >= SMALLEST_VECTOR {
            return Err(Reason::Vectorized);
        }
    }
    Ok(())
}

/// An operand for which an operation raises no floating-point exception.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Harmless {
    /// The result is a quiet NaN too.
    Nan,
    Zero,
}

/// `None` if the operation raises none, or is a call that only lanes which take part make.
pub fn harmless_operand(operation: Value, class: Option<Class>) -> Option<Harmless> {
    match operation.opcode()? {
        LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFRem | LLVMFPTrunc | LLVMFPExt => Some(Harmless::Nan),
        LLVMFCmp | LLVMFPToSI | LLVMFPToUI => Some(Harmless::Zero),
        _ if class == Some(Class::Rescue) => Some(Harmless::Zero),
        LLVMCall if calls_one_of(ORDERING, operation) => Some(Harmless::Zero),
        // LLVM may move an intrinsic out of the branch that it is put in, and then call libm, which sets `errno`.
        LLVMCall if calls_one_of(ARITHMETIC, operation) => Some(Harmless::Nan),
        LLVMCall if matches!(class, Some(Class::Divide | Class::VectorCall)) => Some(Harmless::Nan),
        _ => None,
    }
}

/// Whether a call that touches no memory gives the same on every thread. `pthread_self` and `isalpha` do not.
pub fn is_same_on_every_thread(call: Value, host: Host) -> bool {
    fn holds(call: Value, host: Host, depth: usize) -> bool {
        let is_harmless = |instruction: Value| match instruction.opcode() {
            Some(LLVMCall) => holds(instruction, host, depth + 1),
            Some(LLVMInvoke | LLVMCallBr | LLVMAlloca) => false,
            _ => !instruction.operands().into_iter().any(Value::depends_on_thread),
        };
        let has_such_body = |callee: Function| callee.is_defined_here() && callee.instructions().all(is_harmless);
        is_known_intrinsic(call)
            || call.call_facts(host).is_from_library()
            || ["mul", "div"].iter().any(|operation| super::screen::is_complex(call, operation))
            || depth < DEEPEST_CALL && call.called().is_some_and(has_such_body)
    }
    holds(call, host, 0)
}
