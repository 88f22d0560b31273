//! What the optimizer knows about the machine, and what the user has asked for.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    pub vector_bytes: i64,
    pub vector_registers: i64,
    pub l1_bytes: i64,
    pub l2_bytes: i64,
}

const KIB: i64 = 1024;

/// The data caches of one core, by the start of LLVM's name for the CPU. LLVM's own figures are not the real ones.
const CACHES: [(&str, i64, i64); 19] = [
    ("znver5", 48, 1024),
    ("znver4", 32, 1024),
    ("znver", 32, 512),
    ("skylake-avx512", 32, 1024),
    ("cascadelake", 32, 1024),
    ("cooperlake", 32, 1024),
    ("icelake-server", 48, 1280),
    ("icelake", 48, 512),
    ("rocketlake", 48, 512),
    ("tigerlake", 48, 1280),
    ("alderlake", 48, 1280),
    ("raptorlake", 48, 2048),
    ("meteorlake", 48, 2048),
    ("sapphirerapids", 48, 2048),
    ("emeraldrapids", 48, 2048),
    ("graniterapids", 48, 2048),
    ("x86-64-v4", 32, 1024),
    ("neoverse", 64, 1024),
    ("apple", 128, 2048),
];

impl Target {
    /// Whether a load or a store can leave out elements of this size at little cost.
    pub fn has_masks(&self, bytes: i64, for_stores: bool) -> bool {
        self.vector_bytes >= 32 && (self.vector_registers > 16 || bytes >= 4 && !for_stores)
    }

    /// A CPU that the table lacks gets caches that nearly all have.
    pub fn new(cpu: &str, vector_bytes: i64, vector_registers: i64) -> Target {
        let (l1, l2) =
            CACHES.iter().find(|known| cpu.starts_with(known.0)).map_or((32, 256), |known| (known.1, known.2));
        Target { vector_bytes, vector_registers, l1_bytes: l1 * KIB, l2_bytes: l2 * KIB }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub target: Target,
    /// Transform whatever is legal, with no test of profit.
    pub always: bool,
    /// Tiles of a few iterations, so that small tests cross every border.
    pub small_tiles: bool,
    pub threads: bool,
    /// Whether the code may allocate buffers.
    pub heap: bool,
}

impl Settings {
    /// A tile size near the one wanted that is a multiple of `unit`.
    pub fn tile(&self, wanted: i64, unit: i64) -> i64 {
        match (self.small_tiles, unit) {
            (true, 1) => wanted.min(5),
            (true, _) => 2 * unit,
            (false, _) => (wanted / unit).max(1) * unit,
        }
    }
}
