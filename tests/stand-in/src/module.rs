//! Kernels that the host's C compiler has compiled.

use crate::memory::{self, Allocation};
use crate::{require, translate};
use libloading::Library;
use std::ffi::{CStr, c_void};
use std::process::Command;

/// As `struct Launch` in `device.h`.
#[repr(C)]
pub struct Launch {
    blocks: u32,
    threads: u32,
    arguments: *const *const c_void,
    allocations: *const Allocation,
    count: usize,
}

// SAFETY: the thread that launches waits for the one that runs the kernel.
unsafe impl Sync for Launch {}

pub type Kernel = extern "C" fn(&Launch);

pub struct Module(Library);

impl Module {
    pub fn compile(ptx: &str) -> Module {
        let folder = tempfile::tempdir().expect("a temporary folder");
        let [source, library] = ["kernels.c", "kernels.so"].map(|name| folder.path().join(name));
        std::fs::write(&source, [include_str!("device.h"), &translate::module(ptx)].concat()).expect("room for a file");
        let flags = "-w -shared -fPIC -ffp-contract=off -fno-math-errno -fno-strict-aliasing -fwrapv -lm".split(' ');
        // The program may ignore its children's ends, so the library itself tells of success.
        _ = Command::new("cc").arg(&source).args(flags).arg("-o").arg(&library).status();
        require(library.exists(), "`cc` does not compile the kernels");
        // SAFETY: the library has no constructors.
        Module(unsafe { Library::new(library) }.expect("the kernels load"))
    }

    pub fn kernel(&self, name: &CStr) -> Kernel {
        // SAFETY: each name that `translate` exports has this type.
        *unsafe { self.0.get::<Kernel>(name.to_bytes_with_nul()) }.expect("the module has that kernel")
    }
}

/// Another thread runs it, since a GPU raises none of the caller's floating-point flags.
pub fn launch(kernel: Kernel, blocks: u32, threads: u32, arguments: *const *const c_void) {
    let allocations = memory::allocations();
    let launch = Launch { blocks, threads, arguments, allocations: allocations.as_ptr(), count: allocations.len() };
    std::thread::scope(|scope| _ = scope.spawn(|| kernel(&launch)));
}
