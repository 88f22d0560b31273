//! A safe view of LLVM's IR, and a builder. All of the plugin's `unsafe` code is here, but for its entry points.
//!
//! Handles are plain pointers. They are made only from a module that the pass is running on, never outlive that
//! run, and are not used after what they name has been erased. Every `unsafe` block below rests on that.

mod build;
mod cfg;
mod copies;
mod device;
mod module;
pub mod shim;
mod source;
mod value;

pub use build::{Builder, Counting, Slot};
pub use cfg::{BlockId, Cfg, LoopId};
pub use copies::Outline;
pub use device::{Architecture, Device};
pub use llvm_sys::{LLVMIntPredicate as Predicate, LLVMOpcode as Opcode};
pub use module::{Function, Host, Mode, Module, Scopes, handles};
pub use source::{Location, Verdict};
pub use value::{Block, Ty, Value};
