//! The floating-point environment: rounding, flushing, traps and the flags of exceptions. Each thread has its own.
//!
//! All goes through intrinsics, since flang cannot assemble inline assembly.

use crate::ir::{Builder, Value};
use crate::platform::{Platform, Processor};

/// The room for one environment.
pub const BYTES: i64 = 32;

/// x86 keeps the environment as `fnstenv` writes it, with MXCSR behind. AArch64 keeps FPCR and then FPSR.
const X87_STATUS: i64 = 4;
const MXCSR: i64 = 28;
const X86_FLAGS: i64 = 0x3f;
const USUAL_MXCSR: i64 = 0x1f80;
const FPSR: i64 = 8;
const AARCH64_REGISTERS: [(&str, i64); 2] = [("fpcr", 0), ("fpsr", FPSR)];

fn is_aarch64(builder: &Builder) -> bool {
    Platform::of(builder.module).is_some_and(|platform| platform.processor == Processor::AArch64)
}

/// The arithmetic whose results are stored before this stays before it.
pub fn save(builder: &Builder, to: Value) {
    builder.barrier();
    if !is_aarch64(builder) {
        builder.store(builder.intrinsic("llvm.get.fpenv", &[builder.module.int(8 * BYTES as u32)], &[]), to, 8);
        return;
    }
    for (register, offset) in AARCH64_REGISTERS {
        let value = builder.intrinsic(&format!("llvm.aarch64.get.{register}"), &[], &[]);
        builder.store(value, builder.offset(to, builder.index(offset)), 8);
    }
}

/// The arithmetic whose operands are loaded after this stays after it.
pub fn install(builder: &Builder, from: Value) {
    if is_aarch64(builder) {
        for (register, offset) in AARCH64_REGISTERS {
            let value = builder.load(builder.module.int(64), builder.offset(from, builder.index(offset)), 8);
            builder.intrinsic(&format!("llvm.aarch64.set.{register}"), &[], &[value]);
        }
    } else {
        let whole = builder.module.int(8 * BYTES as u32);
        builder.intrinsic("llvm.set.fpenv", &[whole], &[builder.load(whole, from, 8)]);
    }
    builder.barrier();
}

fn word(builder: &Builder, environment: Value, offset: i64) -> Value {
    builder.load(builder.module.int(32), builder.offset(environment, builder.index(offset)), 4)
}

/// Whether a saved environment rounds to nearest, keeps denormals and has no traps.
pub fn is_default(builder: &Builder, environment: Value) -> Value {
    let (offset, modes, usual) = if is_aarch64(builder) { (0, -1, 0) } else { (MXCSR, !X86_FLAGS, USUAL_MXCSR) };
    let own = word(builder, environment, offset);
    builder.equal(builder.and(own, own.ty().constant(modes)), own.ty().constant(usual))
}

/// The exceptions that this thread has raised, as a 32-bit set.
pub fn raised(builder: &Builder) -> Value {
    let now = builder.buffer(BYTES as u64);
    save(builder, now);
    if is_aarch64(builder) {
        return word(builder, now, FPSR);
    }
    let either = builder.or(word(builder, now, X87_STATUS), word(builder, now, MXCSR));
    builder.and(either, either.ty().constant(X86_FLAGS))
}

/// Sets the flags of some exceptions, which does not trap.
pub fn note(builder: &Builder, exceptions: Value) {
    let (now, status) = (builder.buffer(BYTES as u64), if is_aarch64(builder) { FPSR } else { MXCSR });
    save(builder, now);
    builder.store(builder.or(word(builder, now, status), exceptions), builder.offset(now, builder.index(status)), 4);
    install(builder, now);
}
