//! What the new code needs of libc.

use crate::ir::{Block, Builder, Module, Value};

/// The function that gives the address of `errno`, where that is known.
pub fn errno_function(module: Module) -> Option<&'static str> {
    let known = [
        ("android", "__errno"),
        ("linux", "__errno_location"),
        ("apple", "__error"),
        ("freebsd", "__error"),
        ("windows", "_errno"),
    ];
    let triple = module.triple();
    known.into_iter().find(|(system, _)| triple.contains(system)).map(|(_, name)| name)
}

pub fn errno_address(builder: &Builder) -> Option<Value> {
    Some(builder.call_library(errno_function(builder.module)?, builder.module.pointer(), &[]))
}

pub fn keeping_errno<T>(builder: &Builder, work: impl FnOnce() -> T) -> T {
    let saved = errno_address(builder).map(|address| (builder.load(builder.module.int(32), address, 4), address));
    let result = work();
    saved.into_iter().for_each(|(value, address)| _ = builder.store(value, address, 4));
    result
}

/// Heap memory of a size that fits in a pointer. Without it, goes on at `refuse`.
pub fn allocate(builder: &Builder, bytes: Value, refuse: Block) -> Value {
    let (module, pointer) = (builder.module, builder.module.pointer());
    let bytes = builder.resize(bytes, module.int(module.pointer_bits()), false);
    let memory = keeping_errno(builder, || builder.call_library("malloc", pointer, &[bytes]));
    builder.require(builder.not(builder.equal(memory, pointer.zero())), refuse);
    memory
}

pub fn release(builder: &Builder, memory: Value) {
    keeping_errno(builder, || builder.call_library("free", builder.module.void(), &[memory]));
}

/// Prints to standard error, as `printf` would.
pub fn complain(builder: &Builder, format: &str, values: &[Value]) {
    let (module, int) = (builder.module, builder.module.int(32));
    let signature = module.signature(int, &[int, module.pointer()], true);
    builder.call(
        signature,
        module.declare("dprintf", signature),
        &[&[int.constant(2), module.text(format)], values].concat(),
    );
}
