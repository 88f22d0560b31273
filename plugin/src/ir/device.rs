//! A module of kernels for a GPU, beside the program's.

use super::shim::{self, Text};
use super::value::llvm;
use super::{Function, Module, Ty, Value};
use llvm_sys::LLVMLinkage;
use llvm_sys::core::{LLVMDisposeModule, LLVMSetLinkage};

/// LLVM's number for the convention of a kernel.
const KERNEL_CONVENTION: u32 = 71;
/// The back end does the rest. None of these passes changes a result, once the flags are gone.
const PIPELINE: &str = "function(mem2reg,early-cse,infer-address-spaces,instcombine<no-verify-fixpoint>,simplifycfg,\
                        loop-mssa(licm),gvn,dse,instcombine<no-verify-fixpoint>,infer-alignment,adce)";

/// A generation of NVIDIA's GPUs, and the first version of PTX that has it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Architecture {
    pub name: &'static str,
    features: &'static str,
}

impl Architecture {
    const fn new(name: &'static str, features: &'static str) -> Architecture {
        Architecture { name, features }
    }

    pub const ALL: [Architecture; 9] = [
        Architecture::new("sm_60", "+ptx60"),
        Architecture::new("sm_61", "+ptx60"),
        Architecture::new("sm_70", "+ptx63"),
        Architecture::new("sm_75", "+ptx63"),
        Architecture::new("sm_80", "+ptx70"),
        Architecture::new("sm_86", "+ptx71"),
        Architecture::new("sm_87", "+ptx74"),
        Architecture::new("sm_89", "+ptx78"),
        Architecture::new("sm_90", "+ptx78"),
    ];
}

impl Default for Architecture {
    fn default() -> Architecture {
        Architecture::new("sm_70", "+ptx63")
    }
}

/// Dropping it deletes the module.
pub struct Device {
    pub module: Module,
    architecture: Architecture,
}

impl Drop for Device {
    fn drop(&mut self) {
        llvm!(LLVMDisposeModule(self.module.0));
    }
}

impl Device {
    /// `None` if this LLVM is built without the back end.
    pub fn new(host: Module, architecture: Architecture) -> Option<Device> {
        let (name, features) = (Text::new(architecture.name), Text::new(architecture.features));
        let module = llvm!(shim::hedra_device_module(host.0, name, features));
        (!module.is_null()).then(|| Device { module: Module(module), architecture })
    }

    /// A new kernel for blocks of so many threads.
    pub fn kernel(&self, parameters: &[Ty], threads: i64) -> Function {
        let name = format!("kernel{}", self.module.functions().len());
        let kernel = self.module.define(&name, self.module.signature(self.module.void(), parameters, false));
        llvm!(LLVMSetLinkage(kernel.0, LLVMLinkage::LLVMExternalLinkage));
        kernel.set_convention(KERNEL_CONVENTION);
        ["convergent", "nounwind"].into_iter().for_each(|flag| kernel.add_flag(flag));
        kernel.set("nvvm.maxntid", &threads.to_string());
        // Otherwise `ptxas` spills registers to fit more blocks on a multiprocessor.
        kernel.set("nvvm.minctasm", "1");
        kernel
    }

    pub fn shared_memory(&self, bytes: i64) -> Value {
        Value(llvm!(shim::hedra_shared_memory(self.module.0, bytes as u64)))
    }

    pub fn mark_read_only(&self, kernel: Function, argument: usize) {
        llvm!(shim::hedra_mark_read_only(kernel.arguments()[argument].0));
    }

    /// With `fuses`, multiply-adds are fused where a CPU would. `None` means a fault in Hedra.
    pub fn ptx(&self, fuses: bool) -> Option<String> {
        let (name, features) = (Text::new(self.architecture.name), Text::new(self.architecture.features));
        let text = llvm!(shim::hedra_ptx(self.module.0, name, features, Text::new(PIPELINE), fuses)).copied();
        Some(text).filter(|text| !text.is_empty())
    }
}
