//! How a batch of programs is built: its language, its flags, and Hedra's options.

use crate::support::{self, llvm};
use fastrand::Rng;

const GENERATE: &str = "profile-generate=profile";
const USE: &str = "profile-use=profile";

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cxx,
    Fortran,
}

/// How much of LLVM works on the new code, which is where most of the time goes. All but the first stop at IR, which is
/// then built at -O0 for this machine. That also lets code for a CPU run on one that lacks its instructions.
#[derive(Clone, Copy, PartialEq)]
enum Effort {
    All,
    NoBackEnd,
    /// The pipeline ends right after Hedra, as it does before a ThinLTO link.
    Nothing,
}

#[derive(Clone)]
pub struct Way {
    pub language: Language,
    flags: String,
    options: Vec<&'static str>,
    effort: Effort,
    /// LLVM 22's quickest instruction selector can widen the load of a scalar to that of a vector, and so crash.
    avoids_fast_selector: bool,
}

/// A flag for one of the x86 levels, and whether this machine can run its code.
fn level(rng: &mut Rng) -> (&'static str, bool) {
    #[cfg(target_arch = "x86_64")]
    let levels = [
        ("-march=x86-64", true),
        ("-march=x86-64-v3", is_x86_feature_detected!("avx2")),
        ("-march=x86-64-v4", is_x86_feature_detected!("avx512vl")),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [("-mcpu=native", true)];
    levels[rng.usize(..levels.len())]
}

impl Way {
    pub fn of(batch: u64) -> Way {
        let mut rng = Rng::with_seed(batch);
        let language = match batch % 20 {
            3 => Language::Cxx,
            6 => Language::Fortran,
            _ => Language::C,
        };
        let (cpu, can_run) = level(&mut rng);
        let mut flags = format!("{} {cpu}", if rng.bool() { "-O2" } else { "-O3" });
        let mut options = match rng.u32(..10) {
            0 if rng.bool() => vec!["stats", "force=1"],
            0 => vec!["stats", "force=2"],
            1 if cpu == "-march=x86-64" && rng.bool() => vec!["stats", "always", "cpus=x86-64-v3,x86-64-v4"],
            1..4 => vec!["stats", "always"],
            _ => vec!["stats", "always", "small-tiles"],
        };
        let extra = match (language, rng.u32(..30)) {
            (_, 0..6) => "-fopenmp",
            (Language::Fortran, _) => "",
            (_, 6) if can_run => "-flto=thin -DLINKED",
            (_, 7) if can_run => "-flto=full -DLINKED",
            (_, 8..12) => "-fno-math-errno -fno-strict-aliasing",
            (_, 12..15) => "-g -fwrapv",
            _ => "",
        };
        options.extend((extra == "-fopenmp").then_some("parallel"));
        flags = format!("{flags} {extra}");
        let effort = match rng.u32(..14) {
            // Built again for this machine, only the original would have its products fused.
            _ if extra.contains("lto") || options.iter().any(|option| option.starts_with("cpus")) => Effort::All,
            0 if can_run => Effort::All,
            0 | 1 => Effort::NoBackEnd,
            _ => Effort::Nothing,
        };
        Way { language, flags, options, effort, avoids_fast_selector: false }
    }

    /// The same, for a second look at something that has gone wrong.
    pub fn careful(&self) -> Way {
        Way { avoids_fast_selector: true, ..self.clone() }
    }

    /// The same, with all loops at one depth in lockstep.
    pub fn in_lockstep(self, batch: u64) -> Way {
        let depth = if batch % 7 == 6 { "lockstep-depth=2" } else { "lockstep-depth=1" };
        Way { options: vec!["stats", depth], ..self }
    }

    /// The same language, through the stand-in for a GPU's driver.
    pub fn on_gpu(self, batch: u64) -> Way {
        let flags = ["-O3 -march=native", "-O2", "-O2 -march=native -fno-math-errno"][batch as usize % 3];
        let flags = if self.language == Language::Fortran { "-O3 -march=native" } else { flags }.into();
        let options = ["stats", "gpu", "always"].into_iter().chain((batch % 4 != 3).then_some("small-tiles")).collect();
        Way { flags, options, effort: Effort::All, ..self }
    }

    /// The same language, through the three builds of a tuning.
    pub fn tuned(self, batch: u64) -> Way {
        let flags = ["-O3 -march=native", "-O2 -g"][batch as usize % 2].into();
        Way { flags, options: vec!["stats", USE], effort: Effort::All, ..self }
    }

    pub fn is_on_gpu(&self) -> bool {
        self.options.contains(&"gpu")
    }

    /// The commands that build the programs and run them.
    pub fn build_and_run(&self, with_hedra: bool, driver: &str) -> String {
        if with_hedra && self.options.contains(&USE) {
            // Each run starts with another version.
            let stage = |options| Way { options, ..self.clone() }.build(true, driver) + &" && ./a.out".repeat(4);
            let stages = [vec![GENERATE], vec![GENERATE, USE], self.options.clone()].map(stage);
            return stages.join(" && ");
        }
        let run = if self.is_on_gpu() { format!("{} ./a.out fed", support::gpu::stand_in()) } else { "./a.out".into() };
        format!("{} && {run}", self.build(with_hedra, driver))
    }

    /// Whether the order of the failing calls is defined.
    pub fn keeps_errno(&self) -> bool {
        !self.flags.contains("-fno-math-errno")
    }

    pub fn is_lockstep(&self) -> bool {
        self.options.iter().any(|own| own.starts_with("lockstep"))
    }

    pub fn is_forced(&self) -> bool {
        self.options.contains(&"always") || self.options.contains(&USE) || self.is_lockstep()
    }

    /// The name of the file with the kernels.
    pub fn file(&self) -> &'static str {
        match self.language {
            Language::C => "f.c",
            Language::Cxx => "f.cpp",
            Language::Fortran => "f.f90",
        }
    }

    /// The commands that build `a.out` with the driver's object.
    fn build(&self, with_hedra: bool, driver: &str) -> String {
        let (file, flags, clang) = (self.file(), &self.flags, llvm("clang"));
        let (compiler, headers) = (support::compiler(file.as_ref()), format!("-I{}/tests/fuzz", support::ROOT));
        let options: Vec<String> = self.options.iter().map(|option| format!("-hedra-{option}")).collect();
        let mut steps = vec![format!("export HEDRA_FLAGS='{}'", options.join(" "))];
        let plugin = if with_hedra { support::with_hedra(&[]) } else { String::new() };
        let own = if self.language == Language::Fortran { "-ffp-contract=off" } else { &headers };
        let compile = format!("{compiler} -w {flags} {own} {plugin} {file}");
        if self.effort != Effort::All {
            let stop = if self.effort == Effort::Nothing { "-flto=thin" } else { "" };
            steps.push(format!("{compile} {stop} -S -emit-llvm -o f.ll"));
            let cpu = if cfg!(target_arch = "x86_64") { "-march=native" } else { "" };
            let selector = if self.avoids_fast_selector { "-mllvm -fast-isel=false" } else { "" };
            steps.push(r#"sed -i -E 's/"target-(cpu|features)"=/"planned-\1"=/g' f.ll"#.into());
            steps.push(format!("{clang} -w {cpu} {selector} -c f.ll -o f.o"));
        } else {
            steps.push(format!("{compile} -c -o f.o"));
        }
        let mut link = format!("{compiler} f.o {driver} -lm");
        if self.language == Language::Fortran {
            steps.push(format!("{compiler} -ffp-contract=off -c reference.f90 && {clang} {headers} -c listing.c"));
            link += " reference.o listing.o";
        }
        if flags.contains("-flto") {
            steps.push(format!(
                "echo 'long through(long size) {{ return size; }}' | {clang} {flags} -xc -c - -o other.o"
            ));
            link += &format!(" other.o {flags} -fuse-ld=lld");
            link += &if with_hedra {
                format!(" -Wl,--load-pass-plugin={}", support::plugin().display())
            } else {
                String::new()
            };
        }
        steps.push(link + if flags.contains("-fopenmp") { " -fopenmp" } else { "" });
        steps.join(" && ")
    }
}
