//! A stand-in for `libcuda.so.1`. It compiles PTX for the host, and runs it in memory that the program cannot reach.
//!
//! `HEDRA_STAND_IN_FAIL=NAME` makes each call of a function fail, and `NAME:N` its Nth call alone. A misuse of the driver
//! and a fault in a kernel end the program, since Hedra would hide an error code by running the CPU's version.

mod instruction;
mod memory;
mod module;
mod translate;

use module::{Kernel, Module};
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

type Status = i32;
const OUT_OF_MEMORY: Status = 2;
const NO_DEVICE: Status = 100;
const UNKNOWN: Status = 999;
/// A program that cannot have so much memory leaves no room for the C compiler either.
const COMPILER_BYTES: usize = 256 << 20;
const CONTEXT: usize = 0xc0de;

thread_local!(static CONTEXTS: Cell<u32> = const { Cell::new(0) });

fn require(holds: bool, otherwise: &str) {
    if !holds {
        eprintln!("stand-in: {otherwise}");
        std::process::abort();
    }
}

fn is_made_to_fail(name: &str) -> bool {
    static CALLS: AtomicU64 = AtomicU64::new(0);
    let wanted = std::env::var("HEDRA_STAND_IN_FAIL").unwrap_or_default();
    match wanted.split_once(':') {
        Some((function, nth)) => function == name && nth.parse() == Ok(CALLS.fetch_add(1, Relaxed) + 1),
        None => wanted == name,
    }
}

fn require_context() {
    require(CONTEXTS.get() > 0, "this thread has no context");
}

/// Defines functions of the driver, each with the status of its injected failure.
macro_rules! driver {
    ($(fn $name:ident($($argument:ident: $ty:ty),*) or $failure:ident $body:block)*) => {$(
        /// # Safety
        /// The arguments are as the driver's documentation says.
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        pub unsafe extern "C" fn $name($($argument: $ty),*) -> Status {
            if is_made_to_fail(stringify!($name)) {
                return $failure;
            }
            // SAFETY: the caller vouches for its pointers.
            unsafe { $body };
            0
        }
    )*};
}

driver! {
    fn cuInit(flags: u32) or NO_DEVICE { require(flags == 0, "cuInit takes no flags") }
    fn cuDeviceGet(device: *mut i32, number: i32) or NO_DEVICE { *device = number }
    fn cuDevicePrimaryCtxRetain(context: *mut usize, _device: i32) or UNKNOWN { *context = CONTEXT }
    fn cuCtxPushCurrent_v2(context: usize) or UNKNOWN {
        require(context == CONTEXT, "that is no context");
        CONTEXTS.set(CONTEXTS.get() + 1)
    }
    fn cuCtxPopCurrent_v2(context: *mut usize) or UNKNOWN {
        require_context();
        require(memory::is_all_freed(), "device memory has leaked");
        CONTEXTS.set(CONTEXTS.get() - 1);
        *context = CONTEXT
    }
    fn cuModuleLoadData(module: *mut *mut c_void, ptx: *const c_char) or UNKNOWN {
        require_context();
        if Vec::<u8>::new().try_reserve(COMPILER_BYTES).is_err() {
            return OUT_OF_MEMORY;
        }
        *module = Box::into_raw(Box::new(Module::compile(&CStr::from_ptr(ptx).to_string_lossy()))).cast()
    }
    fn cuModuleUnload(module: *mut c_void) or UNKNOWN { drop(Box::from_raw(module.cast::<Module>())) }
    fn cuModuleGetFunction(kernel: *mut Kernel, module: *const c_void, name: *const c_char) or UNKNOWN {
        *kernel = (*module.cast::<Module>()).kernel(CStr::from_ptr(name))
    }
    fn cuMemAlloc_v2(address: *mut u64, bytes: usize) or OUT_OF_MEMORY {
        require_context();
        let Some(start) = memory::allocate(bytes) else { return OUT_OF_MEMORY };
        *address = start
    }
    fn cuMemFree_v2(address: u64) or UNKNOWN { memory::free(address) }
    fn cuMemsetD8Async(address: u64, byte: u8, bytes: usize, _stream: usize) or UNKNOWN {
        memory::cells(address, bytes).write_bytes(byte, bytes)
    }
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, bytes: usize, _stream: usize) or UNKNOWN {
        memory::cells(to, bytes).copy_from(from, bytes)
    }
    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, _stream: usize) or UNKNOWN {
        memory::cells(from, bytes).copy_to(to, bytes)
    }
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, _stream: usize) or UNKNOWN {
        memory::cells(from, bytes).copy_to(memory::cells(to, bytes), bytes)
    }
    fn cuLaunchKernel(
        kernel: Kernel, blocks: u32, grid_y: u32, grid_z: u32, threads: u32, block_y: u32, block_z: u32, shared: u32,
        _stream: usize, arguments: *const *const c_void, extra: usize
    ) or UNKNOWN {
        require_context();
        require([grid_y, grid_z, block_y, block_z] == [1; 4] && shared == 0 && extra == 0, "it lacks such launches");
        require((1..1 << 31).contains(&blocks) && (1..=1024).contains(&threads), "no GPU takes that shape");
        module::launch(kernel, blocks, threads, arguments)
    }
    fn cuStreamSynchronize(_stream: usize) or UNKNOWN { require_context() }
}
