//! Maths calls whose flags allow other bits than libm's, through `runtime/maths.h`.

use crate::emit::runtime;
use crate::ir::{Builder, Opcode::*, Value};

const FUNCTIONS: [&str; 9] = ["exp", "exp2", "log", "log2", "log10", "pow", "sin", "cos", "tanh"];

/// The name of a call's function, if a GPU has one of its own. An intrinsic sets no `errno`.
pub fn own_function(call: Value) -> Option<&'static str> {
    FUNCTIONS.into_iter().find(|name| call.calls_intrinsic(name)).filter(|_| call.may_approximate())
}

/// Whether a GPU would have a function of this name, under other flags.
pub fn is_known(name: &str) -> bool {
    FUNCTIONS.iter().any(|own| name == *own || name.strip_suffix('f') == Some(own))
}

pub fn call(builder: &Builder, name: &str, operands: &[Value]) -> Value {
    let (ty, wide) = (operands[0].ty(), builder.module.float(64));
    let operands: Vec<Value> = operands
        .iter()
        .map(|operand| if ty == wide { *operand } else { builder.cast(LLVMFPExt, *operand, wide) })
        .collect();
    let result = runtime::call(builder, name, wide, &operands);
    if ty == wide { result } else { builder.cast(LLVMFPTrunc, result, ty) }
}
