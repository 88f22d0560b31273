//! Places in the source, and what the compiler says about them.

use super::shim::{self, Text};
use super::value::llvm;
use super::{Function, Module, Value};
use llvm_sys::prelude::LLVMMetadataRef;

/// The kind of a remark. In step with the shim.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Optimized,
    Missed,
    Analysis,
}

/// A place in the user's own file, or none. It outlives the instruction that it came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location(LLVMMetadataRef);

impl Location {
    /// 0 if there is none.
    pub fn line(self) -> u32 {
        llvm!(shim::hedra_line(self.0))
    }

    /// The function in whose text it lies, wherever that has been inlined. Empty if there is none.
    pub fn routine(self) -> String {
        llvm!(shim::hedra_routine_name(self.0)).copied()
    }
}

impl Value {
    pub fn location(self) -> Location {
        Location(if self.is_instruction() { llvm!(shim::hedra_location(self.0)) } else { std::ptr::null_mut() })
    }

    /// The line in the user's own file, or 0.
    pub fn line(self) -> u32 {
        self.location().line()
    }

    /// What the front end calls the type of an access. flang has a type for each variable.
    pub fn type_name(self) -> String {
        assert!(self.is_instruction());
        llvm!(shim::hedra_type_name(self.0)).copied()
    }
}

impl Module {
    /// Whether remarks are shown or saved.
    pub fn wants_remarks(self) -> bool {
        llvm!(shim::hedra_wants_remarks(self.0))
    }
}

impl Function {
    pub fn remark(self, at: Location, verdict: Verdict, name: &str, message: &str) {
        llvm!(shim::hedra_remark(self.0, at.0, verdict as i32, Text::new(name), Text::new(message)));
    }
}
