//! What each instruction means to the model, if the model can hold it at all.

use super::operations::{check_types, is_known_intrinsic, is_same_on_every_thread};
use super::{Lifting, Reason};
use crate::evolution::Region;
use crate::ir::{BlockId, Cfg, Host, Opcode::*, Value};
use hedra::scop::{Class, ERRNO_DOMAIN, ERRNO_RANGE, Errno, Fold};
use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Phis, branches, and hints that the new code can do without.
    Structure,
    Load,
    Store,
    /// `memset`, `memcpy` and `memmove`.
    Bulk,
    Lifetime,
    Operation {
        class: Class,
        fold: Option<Fold>,
        errno: Errno,
    },
}

const MOST_INSTRUCTIONS: usize = 3000;
const MOST_PHIS_IN_BLOCK: usize = 500;
/// Marks the functions that Hedra has made, and the loops that it has replaced, so that link-time optimization does not
/// take them again wherever they are inlined.
pub const REPLACED: &str = "hedra.replaced";

/// How the hints start that come from a pragma.
pub const PRAGMAS: [&str; 8] = [
    "llvm.loop.vectorize.",
    "llvm.loop.interleave.",
    "llvm.loop.distribute.",
    "llvm.loop.unroll_and_jam.",
    "llvm.loop.unroll.count",
    "llvm.loop.unroll.full",
    "llvm.loop.unroll.enable",
    "hedra.nounroll",
];

/// What the functions of the C maths library may store in `errno`. They write nothing else.
fn errno_of(name: &str) -> Option<Errno> {
    let known = |name: &str| match name {
        "sqrt" | "sin" | "cos" | "tan" | "asin" | "acos" | "acosh" | "fmod" | "remainder" => Some(ERRNO_DOMAIN),
        "exp" | "exp2" | "exp10" | "expm1" | "sinh" | "cosh" | "tanh" | "asinh" | "atan" | "atan2" | "hypot"
        | "erf" | "erfc" | "cbrt" | "ldexp" | "scalbn" | "fdim" => Some(ERRNO_RANGE),
        "log" | "log2" | "log10" | "log1p" | "pow" | "atanh" | "tgamma" | "logb" => Some(ERRNO_DOMAIN | ERRNO_RANGE),
        _ => None,
    };
    known(name).or_else(|| known(name.strip_suffix(['f', 'l'])?))
}

pub fn is_square_root(call: Value) -> bool {
    matches!(call.callee().as_deref(), Some("sqrt" | "sqrtf")) && call.ty().float_bits().is_some()
}

/// Whether a value is a call to the compiler's own routine for an operation on complex numbers, which is pure.
pub fn is_complex(value: Value, operation: &str) -> bool {
    let named = |name: String| {
        name.strip_prefix("__")
            .and_then(|rest| rest.strip_prefix(operation))
            .is_some_and(|rest| ["sc3", "dc3"].contains(&rest))
    };
    value.is(LLVMCall)
        && value.operands().len() == 4
        && value.called().is_some_and(|callee| !callee.is_defined_here() && named(callee.name()))
}

fn call_role(call: Value, host: Host) -> Lifting<Role> {
    let among = |families: &[&str]| families.iter().any(|family| call.calls_intrinsic(family));
    let operation = |class, fold| Ok(Role::Operation { class, fold, errno: 0 });
    if among(&["assume", "experimental.noalias.scope.decl", "dbg", "prefetch", "donothing"]) {
        return Ok(Role::Structure);
    }
    if among(&["lifetime"]) {
        return Ok(Role::Lifetime);
    }
    if among(&["memset", "memcpy", "memmove"]) && call.operands().len() == 4 && call.operand(1).ty().is_sized() {
        let plain =
            !among(&["memset.element", "memcpy.element", "memmove.element"]) && call.operand(3).as_int() == Some(0);
        return if plain { Ok(Role::Bulk) } else { Err(Reason::Volatile.at(call)) };
    }
    if is_complex(call, "mul") || is_complex(call, "div") {
        return operation(Class::Call, None);
    }
    let (facts, name) = (call.call_facts(host), call.callee());
    if name.as_ref().is_some_and(|name| name.starts_with("llvm.")) && !is_known_intrinsic(call) {
        return Err(Reason::Intrinsic(name.unwrap_or_default()).at(call));
    }
    let errno = name.as_deref().and_then(errno_of).filter(|_| facts.only_writes() && !facts.is_pure());
    if !facts.is_pure() && errno.is_none() || !call.operands().iter().chain([&call]).all(|value| value.ty().is_sized())
    {
        return Err(Reason::Call.at(call));
    }
    if let Some(errno) = errno {
        return Ok(Role::Operation {
            class: if is_square_root(call) { Class::Divide } else { Class::Call },
            fold: None,
            errno,
        });
    }
    let folds = [
        ("smin", Fold::SignedMin),
        ("smax", Fold::SignedMax),
        ("umin", Fold::UnsignedMin),
        ("umax", Fold::UnsignedMax),
    ];
    let library =
        ["sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2", "exp10"];
    if let Some((_, fold)) = folds.iter().find(|(family, _)| among(&[family])) {
        operation(Class::Simple, Some(*fold))
    } else if [2, 4, 8].iter().any(|lanes| call.vector_variant(host, *lanes).is_some()) {
        operation(Class::VectorCall, None)
    } else if !facts.has_vector_form() || among(&library) || among(&["log", "log2", "log10", "pow", "powi", "ldexp"]) {
        operation(Class::Call, None)
    } else if among(&["sqrt"]) {
        operation(Class::Divide, None)
    } else {
        operation(if among(&["fmuladd", "fma", "minnum", "maxnum"]) { Class::Arithmetic } else { Class::Simple }, None)
    }
}

pub fn role(instruction: Value, host: Host) -> Lifting<Role> {
    let operation = |class, fold| Role::Operation { class, fold, errno: 0 };
    let loose = |fold| instruction.may_reassociate().then_some(fold);
    let role = match instruction.opcode() {
        Some(LLVMPHI | LLVMBr | LLVMSwitch) => return Ok(Role::Structure),
        Some(LLVMIndirectBr) => return Err(Reason::ComputedJump.at(instruction)),
        Some(LLVMCall) => return call_role(instruction, host),
        Some(LLVMInvoke | LLVMCallBr) => return Err(Reason::Call.at(instruction)),
        Some(LLVMLoad) if instruction.is_plain_access() => Role::Load,
        Some(LLVMStore) if instruction.is_plain_access() && instruction.operand(0).ty().is_sized() => {
            return Ok(Role::Store);
        }
        Some(LLVMLoad | LLVMStore | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence) => {
            return Err(Reason::Volatile.at(instruction));
        }
        Some(LLVMAdd) => operation(Class::Simple, Some(Fold::Add)),
        Some(LLVMAnd) => operation(Class::Simple, Some(Fold::And)),
        Some(LLVMOr) => operation(Class::Simple, Some(Fold::Or)),
        Some(LLVMXor) => operation(Class::Simple, Some(Fold::Xor)),
        Some(LLVMMul) => operation(Class::Multiply, Some(Fold::Multiply)),
        Some(LLVMFAdd) => operation(Class::Arithmetic, loose(Fold::Add)),
        Some(LLVMFMul) => operation(Class::Arithmetic, loose(Fold::Multiply)),
        Some(LLVMFSub) => operation(Class::Arithmetic, None),
        Some(LLVMFDiv) => operation(Class::Divide, None),
        Some(LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem) => {
            let safe = instruction.operand(1).as_int().is_some_and(|divisor| divisor > 0);
            operation(if safe { Class::Multiply } else { Class::Trapping }, None)
        }
        Some(LLVMSub | LLVMShl | LLVMLShr | LLVMAShr | LLVMFNeg | LLVMICmp | LLVMFCmp | LLVMSelect | LLVMFreeze) => {
            operation(Class::Simple, None)
        }
        Some(
            LLVMTrunc | LLVMZExt | LLVMSExt | LLVMFPToUI | LLVMFPToSI | LLVMUIToFP | LLVMSIToFP | LLVMFPTrunc
            | LLVMFPExt | LLVMBitCast | LLVMPtrToInt | LLVMIntToPtr,
        ) => operation(Class::Convert, None),
        Some(
            LLVMFRem | LLVMGetElementPtr | LLVMExtractValue | LLVMInsertValue | LLVMExtractElement | LLVMInsertElement
            | LLVMShuffleVector,
        ) => operation(Class::Call, None),
        _ => return Err(Reason::Instruction.at(instruction)),
    };
    if instruction.ty().is_sized() { Ok(role) } else { Err(Reason::Instruction.at(instruction)) }
}

/// Whether the model could hold an instruction.
pub fn has_role(instruction: Value, host: Host) -> bool {
    role(instruction, host).is_ok()
}

/// The role of each instruction of a region, and the block and the index in it of those that the model runs.
#[derive(Default)]
pub struct Screened {
    pub roles: HashMap<Value, Role>,
    pub places: HashMap<Value, (BlockId, u32)>,
}

/// Whether this saves or restores the stack pointer, with the other half in the region too. New code puts nothing
/// on the stack between them.
fn is_idle_bracket(call: Value, region: &Region) -> bool {
    let is_inside = |call: Value, family: &str| call.calls_intrinsic(family) && region.block_of(call).is_some();
    let is_closed = |save: Value| {
        is_inside(save, "stacksave") && save.users().into_iter().all(|user| is_inside(user, "stackrestore"))
    };
    call.is(LLVMCall) && is_closed(if call.calls_intrinsic("stackrestore") { call.operand(0) } else { call })
}

fn screen_entry(region: &Region, cfg: &Cfg) -> Lifting<()> {
    for from in region.sources(region.entry()) {
        let branch = cfg.blocks[from].terminator();
        if !matches!(branch.opcode(), Some(LLVMBr | LLVMSwitch | LLVMInvoke)) {
            return Err(Reason::ComputedJump.at(branch));
        }
    }
    if cfg.blocks[region.entry()].is_in_funclet() { Err(Reason::Funclet.into()) } else { Ok(()) }
}

impl Screened {
    /// Rejects cheaply what the model cannot hold, and notes the role and the place of all else.
    pub fn of(region: &Region, cfg: &Cfg, host: Host) -> Lifting<Screened> {
        Screened::without(&[], region, cfg, host)
    }

    /// Likewise, where the new code can do without some instructions.
    pub fn without(idle: &[Value], region: &Region, cfg: &Cfg, host: Host) -> Lifting<Screened> {
        let mut screened = Screened::default();
        for block in region.blocks.iter().copied() {
            let closing = cfg.loop_at(block).map(|id| cfg.closing_branch(id));
            if let Some(branch) = closing.filter(|branch| PRAGMAS.iter().any(|hint| branch.has_loop_hint(hint))) {
                return Err(Reason::Pragma.at(branch));
            }
            for (instruction, index) in cfg.blocks[block].instructions().zip(0..) {
                let role = if idle.contains(&instruction) || is_idle_bracket(instruction, region) {
                    Role::Structure
                } else {
                    role(instruction, host)?
                };
                if role != Role::Structure || instruction.is(LLVMPHI) {
                    check_types(instruction, cfg.function.module()).map_err(|reason| reason.at(instruction))?;
                }
                screened.roles.insert(instruction, role);
                screened.places.insert(instruction, (block, index));
                let crowded = instruction.is(LLVMPHI) && index as usize > MOST_PHIS_IN_BLOCK;
                if crowded || screened.places.len() > MOST_INSTRUCTIONS {
                    return Err(Reason::TooComplex.into());
                }
            }
        }
        screen_entry(region, cfg).map(|()| screened)
    }

    /// Whether some call may give another result on another thread.
    pub fn is_bound_to_thread(&self, host: Host) -> bool {
        let is_call = |value: &&Value| value.is(LLVMCall) && matches!(self.roles[*value], Role::Operation { .. });
        self.places.keys().filter(is_call).any(|call| !is_same_on_every_thread(*call, host))
    }
}
