//! The targets that Hedra understands. On any other, vectors may round or flush otherwise than scalars, pointers may
//! have address spaces, or there may be no stack to speak of.

use crate::ir::{Function, Module};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Processor {
    X86_64,
    X86,
    AArch64,
    /// IR that names no target, as tests for `opt` are written.
    Unnamed,
}

#[derive(Clone, Copy)]
pub struct Platform {
    pub processor: Processor,
    /// The function that gives the address of `errno`. Without one, there is no C library to call.
    pub errno_function: Option<&'static str>,
    /// Whether a weak reference finds a library's function, and is null without the library.
    pub has_weak_references: bool,
}

/// A word of the triple, the system's function for `errno`, and whether it has ELF's weak references.
const SYSTEMS: [(&str, Option<&str>, bool); 9] = [
    ("android", Some("__errno"), true),
    ("linux", Some("__errno_location"), true),
    ("freebsd", Some("__error"), true),
    ("darwin", Some("__error"), false),
    ("macos", Some("__error"), false),
    ("ios", Some("__error"), false),
    ("windows", Some("_errno"), false),
    ("none", None, true),
    ("elf", None, true),
];

/// The bytes of the widest vectors that the user allows.
pub fn widest_vector(function: Function) -> i64 {
    let preferred = function.setting("prefer-vector-width").and_then(|bits| bits.parse::<i64>().ok());
    preferred.map_or(64, |bits| (bits / 8).max(16))
}

impl Platform {
    pub fn of(module: Module) -> Option<Platform> {
        let triple = module.triple();
        let mut words = triple.split('-');
        let processor = match (words.next()?, module.pointer_bits()) {
            ("x86_64" | "x86_64h" | "amd64", 64) => Processor::X86_64,
            ("i386" | "i486" | "i586" | "i686", 32) => Processor::X86,
            ("aarch64" | "arm64", 64) => Processor::AArch64,
            ("", _) => return Some(Platform::UNNAMED),
            _ => return None,
        };
        let is_named = |system: &str| words.clone().any(|word| word.starts_with(system));
        let (_, errno_function, has_weak_references) = SYSTEMS.into_iter().find(|system| is_named(system.0))?;
        Some(Platform { processor, errno_function, has_weak_references })
    }

    pub const UNNAMED: Platform =
        Platform { processor: Processor::Unnamed, errno_function: None, has_weak_references: false };

    /// The vector unit that a function is built without. Scalars then go through x87 registers or a library, and
    /// round wherever the compiler happens to spill them.
    pub fn missing_unit(self, function: Function) -> Option<&'static str> {
        match self.processor {
            Processor::X86_64 | Processor::X86 => {
                (!function.has_feature("sse2") || function.has_feature("soft-float")).then_some("SSE2")
            }
            Processor::AArch64 => (!function.has_feature("neon")).then_some("Neon"),
            Processor::Unnamed => None,
        }
    }

    /// LLVM's number for `preserve_most`, under which a call leaves the caller's integer registers alone.
    pub fn light_convention(self) -> Option<u32> {
        (self.processor == Processor::X86_64).then_some(14)
    }

    pub fn is_x86_64_elf(self) -> bool {
        self.processor == Processor::X86_64 && self.has_weak_references
    }

    /// Whether a program can read a counter of cycles, and a multiply-add is fused in all of its code or in none.
    pub fn suits_trials(self) -> bool {
        matches!(self.processor, Processor::X86_64 | Processor::X86)
    }

    /// The width in bytes and the number of the vector registers.
    pub fn vectors(self, function: Function) -> (i64, i64) {
        let registers = match self.processor {
            Processor::AArch64 => return (16, 32),
            Processor::X86_64 => 16,
            Processor::X86 | Processor::Unnamed => 8,
        };
        let widest = widest_vector(function);
        match () {
            () if self.processor == Processor::X86_64 && function.has_feature("avx512vl") => (widest.min(64), 32),
            () if function.has_feature("avx") => (widest.min(32), registers),
            () => (16, registers),
        }
    }
}
