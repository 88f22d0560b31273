//! The levels of x86-64 that `-hedra-cpus` can name.

use crate::ir::Function;
use crate::platform::{Platform, Processor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Level {
    /// As `runtime/processor.h` counts them.
    pub number: i64,
    pub name: &'static str,
    /// What it adds to the level before, by LLVM's names. The first is what matters to vector code.
    features: &'static str,
    pub vector_bytes: i64,
    pub vector_registers: i64,
}

pub const LEVELS: [Level; 4] = [
    Level { number: 1, name: "x86-64", features: "sse2", vector_bytes: 16, vector_registers: 16 },
    Level { number: 2, name: "x86-64-v2", features: "sse4.2 popcnt", vector_bytes: 16, vector_registers: 16 },
    Level {
        number: 3,
        name: "x86-64-v3",
        features: "avx2 bmi bmi2 f16c fma lzcnt movbe",
        vector_bytes: 32,
        vector_registers: 16,
    },
    Level {
        number: 4,
        name: "x86-64-v4",
        features: "avx512vl avx512bw avx512cd avx512dq",
        vector_bytes: 64,
        vector_registers: 32,
    },
];

impl Level {
    /// Whether it has more to offer than a function's own target.
    pub fn is_above(self, function: Function) -> bool {
        Platform::of(function.module()).is_some_and(|platform| platform.processor == Processor::X86_64)
            && !self.features.split(' ').take(1).all(|feature| function.has_feature(feature))
    }

    /// Whether it could fuse a multiply-add that a function's own target cannot.
    pub fn would_fuse(self, function: Function) -> bool {
        self.number >= 3 && !function.has_feature("fma") && !function.has_feature("fma4")
    }

    pub fn enable(self, function: Function) {
        let levels = LEVELS.iter().filter(|level| level.number <= self.number);
        let added = levels.flat_map(|level| level.features.split(' ')).map(|feature| format!("+{feature}"));
        // Before version 22, LLVM has a switch of its own for the widest registers.
        let widest = (self.number == 4 && env!("HEDRA_LLVM_MAJOR") < "22").then(|| "+evex512".into());
        let own = function.setting("target-features").filter(|own| !own.is_empty());
        function.set("target-features", &own.into_iter().chain(added).chain(widest).collect::<Vec<_>>().join(","));
    }
}
