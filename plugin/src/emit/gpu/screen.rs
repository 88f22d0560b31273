//! What a GPU computes with the CPU's bits. Whatever is not on these lists stays on the CPU.

use super::maths;
use crate::ir::{Function, Opcode::*, Value};
use crate::lift::{Lifted, is_square_root};
use crate::platform::{Platform, Processor};
use hedra::scop::{Kind, Op, Type, Var};

const EXACT: &str = "abs smin smax umin umax scmp ucmp ctlz cttz ctpop bswap bitreverse fshl fshr sadd.sat uadd.sat ssub.sat \
    usub.sat fabs copysign is.fpclass arithmetic.fence fmuladd fma sqrt minnum maxnum minimum maximum floor ceil trunc round \
    roundeven rint nearbyint";
/// A kernel's arguments have 4 KiB. Each array takes a pointer and some strides and bounds.
const MOST_ARGUMENTS: usize = 400;
const ARGUMENTS_OF_SUBSCRIPT: usize = 3;

pub fn has_fused_multiply_add(function: Function) -> bool {
    let is_arm = Platform::of(function.module()).is_some_and(|platform| platform.processor == Processor::AArch64);
    is_arm || function.has_feature("fma") || function.has_feature("fma4")
}

/// Why no nest of a function can run on a GPU.
pub fn obstacle_of(function: Function) -> Option<&'static str> {
    let module = function.module();
    let is_linux =
        module.triple().contains("linux") && !module.triple().contains("android") && module.pointer_bits() == 64;
    let flushes = |key| function.setting(key).is_some_and(|mode| mode != "ieee,ieee" && mode != "ieee");
    match () {
        () if !is_linux => Some("the GPU needs 64-bit Linux"),
        () if !super::loaders(module).iter().all(|routine| routine.is_available(module)) => {
            Some("this file has a `dlopen` or a `dlsym` of its own")
        }
        () if ["sanitize_memory", "sanitize_thread"].iter().any(|flag| function.has_flag(flag)) => {
            Some("its sanitizer cannot follow the GPU's driver")
        }
        () if ["denormal-fp-math", "denormal-fp-math-f32"].into_iter().any(flushes) => {
            Some("it is built to flush denormals, which the GPU keeps")
        }
        () => None,
    }
}

fn is_exact(operation: Value) -> bool {
    match operation.opcode() {
        Some(LLVMCall) => {
            is_square_root(operation) || EXACT.split_whitespace().any(|family| operation.calls_intrinsic(family))
        }
        other => other != Some(LLVMFRem),
    }
}

/// Why one nest cannot.
pub fn obstacle_in(lifted: &Lifted) -> Option<String> {
    let scop = &lifted.scop;
    let bodies = || scop.statements.iter().map(|statement| &statement.body);
    for node in bodies().flat_map(|body| &body.nodes) {
        let Kind::Apply(Op::Source { handle, .. }, _) = node.kind else { continue };
        let operation = lifted.handles.values[handle as usize];
        if !is_exact(operation) && maths::own_function(operation).is_none() {
            let name = operation.callee().unwrap_or("fmod".into());
            let name = name.strip_prefix("llvm.").map_or(&name[..], |rest| rest.split('.').next().unwrap_or(rest));
            let remedy = if maths::is_known(name) { "; -fapprox-func with -fno-math-errno allows others" } else { "" };
            return Some(format!("the GPU has no `{name}` that gives the CPU's bits{remedy}"));
        }
    }
    let mut types =
        bodies().flat_map(|body| &body.nodes).map(|node| node.ty).chain(scop.arrays.iter().map(|it| it.element));
    if types.any(|ty| matches!(ty, Type::Other { .. })) {
        return Some("it has values other than integers, `float` and `double`".into());
    }
    for touch in bodies().flat_map(|body| body.touches()) {
        let array = &scop.arrays[touch.access.array];
        if touch.access.subscripts.iter().any(|subscript| subscript.any(&|var| matches!(var, Var::Data(_)))) {
            return Some(format!(
                "data decides which cells of {} are touched, so they cannot be copied ahead",
                lifted.name_for_user(touch.access.array)
            ));
        }
        if touch.ty.bytes() != array.element.bytes() {
            return Some(format!(
                "the cells of {} are touched in different sizes",
                lifted.name_for_user(touch.access.array)
            ));
        }
    }
    let subscripts: usize = scop.arrays.indices().map(|array| 1 + ARGUMENTS_OF_SUBSCRIPT * scop.rank(array)).sum();
    (subscripts + 2 * scop.params.len() > MOST_ARGUMENTS).then(|| "it has more arrays than a kernel can take".into())
}
