//! What the new code needs of `runtime/` and of libc.
//!
//! A link without libc leaves no trace in the IR. So references to it are weak, and the code tests them.

use crate::attributes;
use crate::ir::{Block, Builder, Function, Module, Ty, Value};
use crate::platform::Platform;

const PREFIX: &str = "__hedra_";

/// Calls a routine of `runtime/`. Its numbers are 64 bits wide.
pub fn call(builder: &Builder, name: &str, result: Ty, arguments: &[Value]) -> Value {
    builder.call_library(&format!("{PREFIX}{name}"), result, arguments)
}

/// Like `call`, with one copy of the routine for all code of the module that is built alike.
pub fn call_shared(builder: &Builder, parent: Function, name: &str, result: Ty, arguments: &[Value]) -> Value {
    let parameters: Vec<Ty> = arguments.iter().map(|argument| argument.ty()).collect();
    builder.call_own(shared(parent, name, builder.module.signature(result, &parameters, false)), arguments)
}

/// The routines that call nothing, as the plugin's build has compiled them for x86-64.
const MACHINE_CODE: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/machine_code.rs"));

/// That copy. Compiling it would take a tenth as long as a small file does, so ordinary code for x86-64 gets machine
/// code. All other gets the bitcode, which is optimized already and left to LLVM's quickest code generator.
pub fn shared(parent: Function, name: &str, signature: Ty) -> Function {
    let (module, symbol) = (parent.module(), format!("hedra.{name}.{:08x}", attributes::heritage(parent)));
    if let Some(known) = module.find_function(&symbol).filter(|known| known.signature() == signature) {
        return known;
    }
    let is_ordinary = Platform::of(module).is_some_and(Platform::is_x86_64_elf) && attributes::is_ordinary(parent);
    let machine_code = MACHINE_CODE.iter().find(|(own, _)| *own == name && is_ordinary);
    let function = match machine_code {
        Some(_) => module.define(&symbol, signature),
        None => super::new_function(parent, &symbol, signature, 0),
    };
    ["noinline", "optnone", "nounwind"].into_iter().for_each(|flag| function.add_flag(flag));
    let (builder, result) = (Builder::at(function, function.add_block("entry"), 0), signature.result());
    match machine_code {
        Some((_, bytes)) => {
            // Another target would have LLVM set up its code generator once more.
            attributes::inherit_target(function, parent);
            builder.replace_with_machine_code(bytes);
        }
        None => builder.finish(Some(call(&builder, name, result, &function.arguments())).filter(|_| result.is_sized())),
    }
    function
}

/// Inlines all such calls. Builders that were in their blocks must not go on.
pub fn link(module: Module) {
    let bitcode: &[u8] = match module.pointer_bits() {
        32 => include_bytes!(concat!(env!("OUT_DIR"), "/runtime32.bc")),
        _ => include_bytes!(concat!(env!("OUT_DIR"), "/runtime64.bc")),
    };
    assert!(module.inline_runtime(PREFIX, bitcode), "the runtime does not link");
}

/// A function of a library.
pub struct Routine {
    name: &'static str,
    result: Ty,
    signature: Ty,
}

impl Routine {
    pub fn new(module: Module, name: &'static str, result: Ty, parameters: &[Ty]) -> Routine {
        Routine { name, result, signature: module.signature(result, parameters, false) }
    }

    /// Whether the program has not taken the name for something else.
    pub fn is_available(&self, module: Module) -> bool {
        module.can_import(self.name, self.signature)
    }

    /// Makes the link fail without it.
    pub fn require(&self, module: Module) -> Value {
        module.import(self.name, self.signature, false)
    }

    pub fn call(&self, builder: &Builder, arguments: &[Value]) -> Value {
        builder.call(self.signature, self.require(builder.module), arguments)
    }

    /// Null in a program that lacks it.
    pub fn optional(&self, module: Module) -> Value {
        module.import(self.name, self.signature, Platform::of(module).is_some_and(|known| known.has_weak_references))
    }

    fn is_linked(&self, builder: &Builder) -> Value {
        builder.not(builder.equal(self.optional(builder.module), builder.module.pointer().zero()))
    }

    fn call_if_known_linked(&self, builder: &Builder, arguments: &[Value]) -> Value {
        builder.call_with(self.result, |_| self.optional(builder.module), arguments)
    }
}

fn malloc(module: Module) -> Routine {
    Routine::new(module, "malloc", module.pointer(), &[module.int(module.pointer_bits())])
}

fn free(module: Module) -> Routine {
    Routine::new(module, "free", module.void(), &[module.pointer()])
}

/// The function that gives the address of `errno`, if it can be called.
pub fn errno_routine(module: Module) -> Option<Routine> {
    let name = Platform::of(module)?.errno_function?;
    Some(Routine::new(module, name, module.pointer(), &[])).filter(|routine| routine.is_available(module))
}

pub fn can_allocate(module: Module) -> bool {
    errno_routine(module).is_some() && malloc(module).is_available(module) && free(module).is_available(module)
}

/// The address of `errno`. In a program that has none, that of a spare cell.
pub fn errno_address(builder: &Builder) -> Value {
    let address = builder.variable(builder.slot(builder.module.int(32)).address);
    if let Some(routine) = errno_routine(builder.module) {
        builder.when(routine.is_linked(builder), || builder.set(address, routine.call_if_known_linked(builder, &[])));
    }
    builder.get(address)
}

pub fn keeping_errno<T>(builder: &Builder, work: impl FnOnce() -> T) -> T {
    // LLVM holds that `malloc` and `free` leave `errno` alone, and would drop a plain store of the old value.
    let address = errno_address(builder);
    let saved = builder.volatile(builder.load(builder.module.int(32), address, 4));
    let result = work();
    builder.volatile(builder.store(saved, address, 4));
    result
}

/// `free`, and the function that finds `errno`. Either may be null.
fn releasers(module: Module) -> [Value; 2] {
    [
        free(module).optional(module),
        errno_routine(module).map_or(module.pointer().zero(), |routine| routine.optional(module)),
    ]
}

/// Heap memory, of a size that is not negative. Without it, goes on at `refuse`.
pub fn allocate(builder: &Builder, parent: Function, bytes: Value, refuse: Block) -> Value {
    let (module, [free, find_errno]) = (builder.module, releasers(builder.module));
    let arguments = [bytes, malloc(module).optional(module), free, find_errno];
    let memory = call_shared(builder, parent, "allocate", module.pointer(), &arguments);
    builder.require(builder.not(builder.equal(memory, module.pointer().zero())), refuse);
    memory
}

pub fn release(builder: &Builder, parent: Function, memory: Value) {
    let [free, find_errno] = releasers(builder.module);
    call_shared(builder, parent, "release", builder.module.void(), &[memory, free, find_errno]);
}

/// `dprintf`, and its type.
pub fn printer(module: Module) -> (Value, Ty) {
    let signature = module.signature(module.int(32), &[module.int(32), module.pointer()], true);
    (module.import("dprintf", signature, false), signature)
}
