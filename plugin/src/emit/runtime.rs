//! What the new code needs of libc.
//!
//! A link without libc leaves no trace in the IR. So references to it are weak, and the code tests them.

use crate::ir::{Block, Builder, Module, Ty, Value};
use crate::platform::Platform;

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

    fn optional(&self, module: Module) -> Value {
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

/// Heap memory, of a size that is not negative. Without it, goes on at `refuse`.
pub fn allocate(builder: &Builder, bytes: Value, refuse: Block) -> Value {
    let module = builder.module;
    let size = builder.resize(bytes, module.int(module.pointer_bits()), false);
    let is_linked = builder.and(malloc(module).is_linked(builder), free(module).is_linked(builder));
    builder.require(builder.and(is_linked, builder.equal(builder.widened(size), bytes)), refuse);
    let memory = keeping_errno(builder, || malloc(module).call_if_known_linked(builder, &[size]));
    builder.require(builder.not(builder.equal(memory, module.pointer().zero())), refuse);
    memory
}

pub fn release(builder: &Builder, memory: Value) {
    keeping_errno(builder, || free(builder.module).call_if_known_linked(builder, &[memory]));
}

/// Prints to standard error, as `printf` would.
pub fn complain(builder: &Builder, format: &str, values: &[Value]) {
    let (module, int) = (builder.module, builder.module.int(32));
    let signature = module.signature(int, &[int, module.pointer()], true);
    let arguments = [&[int.constant(2), module.text(format)], values].concat();
    builder.call(signature, module.import("dprintf", signature, false), &arguments);
}
