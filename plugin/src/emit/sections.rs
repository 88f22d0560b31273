//! Assignments of one Fortran array section to another. Where they may overlap, flang calls its library, which copies
//! each element twice by its subscripts. The runtime's `copy_section` gets the first try.

use super::{new_function, runtime};
use crate::attributes;
use crate::ir::{Builder, Function, Module, Opcode::*, Value};

const ASSIGN: &str = "_FortranAAssign";
/// Where a descriptor keeps its type, and the codes of numbers.
const TYPE_FIELD: i64 = 21;
const PLAIN_TYPES: std::ops::RangeInclusive<i64> = 1..=39;

/// Whether the function itself fills in this descriptor, for numbers.
fn describes_numbers(descriptor: Value, module: Module) -> bool {
    let is_type =
        |field: &Value| field.is(LLVMGetElementPtr) && field.offsets(module) == Some((TYPE_FIELD, Vec::new()));
    let is_plain =
        |store: Value| store.is(LLVMStore) && store.operand(0).as_int().is_some_and(|own| PLAIN_TYPES.contains(&own));
    descriptor.is(LLVMAlloca) && descriptor.users().into_iter().filter(is_type).flat_map(Value::users).any(is_plain)
}

/// A function's calls of the library that may copy sections.
pub fn section_copies(function: Function) -> Vec<Value> {
    let module = function.module();
    let library = module.find_function(ASSIGN).filter(|own| !own.is_defined_here() && module.pointer_bits() == 64);
    let is_copy = |call: &Value| {
        call.is(LLVMCall)
            && call.called() == library
            && matches!(call.operands()[..], [to, from, _, _] if [to, from].into_iter().all(|own| describes_numbers(own, module)))
    };
    library.map_or(Vec::new(), |_| function.instructions().filter(is_copy).collect())
}

/// Sends such a call to a function that calls the library only where the runtime declines.
pub fn redirect_copy(call: Value, parent: Function) {
    let (module, name) = (parent.module(), format!("hedra.assign.{:08x}", attributes::heritage(parent)));
    let Some(library) = call.called() else { return };
    let wrapper = module.find_function(&name).unwrap_or_else(|| {
        let wrapper = new_function(parent, &name, library.signature(), 0);
        let (builder, arguments) = (Builder::at(wrapper, wrapper.add_block("entry"), 0), wrapper.arguments());
        let copied = runtime::call_shared(&builder, parent, "copy_section", module.int(64), &arguments[..2]);
        builder.when(builder.equal(copied, builder.index(0)), || _ = builder.call_own(library, &arguments));
        builder.finish(None);
        runtime::link(module);
        wrapper
    });
    call.set_callee(wrapper);
}
