//! The optimizer's settings for one function, from its target and the user's options.

use crate::emit::errno_function;
use crate::ir::Function;
use crate::options::Options;
use hedra::optimize::{Settings, Target};

/// The width in bytes and the number of the vector registers.
fn vectors(function: Function) -> (i64, i64) {
    let triple = function.module().triple();
    if triple.starts_with("aarch64") || triple.starts_with("arm64") {
        return (16, 32);
    }
    let registers = if triple.starts_with("x86_64") { 16 } else { 8 };
    let narrow = function
        .setting("prefer-vector-width")
        .and_then(|bits| bits.parse::<i64>().ok())
        .map_or(64, |bits| (bits / 8).max(16));
    match () {
        () if function.has_feature("avx512vl") && registers == 16 => (narrow.min(64), 32),
        () if function.has_feature("avx") => (narrow.min(32), registers),
        () => (16, registers),
    }
}

pub fn settings(function: Function, options: &Options) -> Settings {
    let (bytes, registers) = vectors(function);
    let mut target = Target::new(&function.setting("target-cpu").unwrap_or_default(), bytes, registers);
    target.l1_bytes = options.l1_bytes.map_or(target.l1_bytes, |bytes| bytes.clamp(1 << 10, 1 << 24) as i64);
    target.l2_bytes = options.l2_bytes.map_or(target.l2_bytes, |bytes| bytes.clamp(1 << 12, 1 << 28) as i64);
    // Freestanding code may have no allocator and no OpenMP.
    let hosted = ["no-builtins", "no-builtin-malloc"].iter().all(|key| function.setting(key).is_none())
        && errno_function(function.module()).is_some();
    Settings {
        target,
        always: options.always,
        small_tiles: options.small_tiles,
        threads: options.parallel && hosted,
        heap: hosted,
    }
}
