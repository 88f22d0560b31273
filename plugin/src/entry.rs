//! The symbols through which LLVM calls the plugin.

use crate::ir::shim::{self, HostRef, Text};
use crate::ir::{Mode, handles};
use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
use std::ffi::{CString, c_char};

const INFO_WORDS: usize = (env!("HEDRA_PLUGIN_INFO_WORDS").as_bytes()[0] - b'0') as usize;

/// LLVM's `PassPluginLibraryInfo`, whose fields only the shim knows.
#[repr(C)]
struct PluginInfo([usize; INFO_WORDS]);

/// Tells the wrappers which version a file is for, without being loaded.
// SAFETY: nothing else has such a name.
#[unsafe(export_name = concat!("hedra_for_llvm_", env!("HEDRA_LLVM_MAJOR")))]
static VERSION_MARK: u8 = 0;

// SAFETY: LLVM looks this name up in each plugin, and nothing else defines it.
#[unsafe(no_mangle)]
extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    // A wrong option is an error at every level of optimization.
    if let Err(problem) = crate::options::current() {
        eprintln!("error: {problem}");
        std::process::exit(1);
    }
    let mut info = PluginInfo([0; INFO_WORDS]);
    // SAFETY: the build script gives the size of the structure in the LLVM that the shim was compiled for.
    unsafe { shim::hedra_plugin_info((&raw mut info).cast()) };
    info
}

// SAFETY: the name is the shim's own.
#[unsafe(no_mangle)]
extern "C" fn hedra_run(module: LLVMModuleRef, only: LLVMValueRef, host: HostRef, mode: Mode) -> bool {
    // SAFETY: the shim passes what its pass is running on, and the handles end with this call.
    let (module, only, host) = unsafe { handles(module, only, host) };
    crate::pass::run(module, only, host, mode)
}

/// Takes what follows `-hedra-`. Returns null, or a message, after which the process ends.
// SAFETY: the name is the shim's own.
#[unsafe(no_mangle)]
extern "C" fn hedra_take_option(option: Text) -> *const c_char {
    match crate::options::take(&option.copied()) {
        Ok(()) => std::ptr::null(),
        Err(problem) => CString::new(problem).unwrap_or_default().into_raw(),
    }
}
