//! Builds other people's code bases without Hedra, with it, and with `-hedra-always`, and runs a driver from
//! `benches/real` on each build. The outputs must be equal. `scripts/real-code` fetches the sources and runs this.

#[path = "../tests/support/mod.rs"]
mod support;

use clap::Parser;
use regex::Regex;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use support::{ROOT, llvm, with_hedra};

#[derive(Parser)]
struct Arguments {
    /// The code bases; all if there is none.
    names: Vec<String>,
    /// Where `cargo vendor` has put the crates that hold the sources.
    #[arg(long)]
    crates: Option<PathBuf>,
    /// Compile only the files that match, print their figures, and run nothing.
    #[arg(long)]
    files: Option<Regex>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Paths are relative to the crates.
struct Base {
    name: &'static str,
    compiler: &'static str,
    flags: &'static str,
    /// What must be compiled before the rest.
    modules: &'static str,
    files: &'static str,
    driver: &'static str,
}

const C: Base = Base { name: "", compiler: "clang", flags: "", modules: "", files: "", driver: "" };
const BASES: [Base; 7] = [
    Base {
        name: "zlib",
        flags: "-DHAVE_UNISTD_H -Ilibz-sys/src/zlib",
        files: "libz-sys/src/zlib/*.c",
        driver: "zlib.c",
        ..C
    },
    Base {
        name: "zstd",
        flags: "-DZSTD_DISABLE_ASM -Izstd-sys/zstd/lib",
        files: "zstd-sys/zstd/lib/{common,compress,decompress,dictBuilder}/*.c",
        driver: "zstd.c",
        ..C
    },
    Base {
        name: "SQLite",
        flags: "-Ilibsqlite3-sys/sqlite3",
        files: "libsqlite3-sys/sqlite3/sqlite3.c",
        driver: "sqlite.c",
        ..C
    },
    Base {
        name: "stb",
        flags: "-DSTB_{IMAGE,IMAGE_WRITE,IMAGE_RESIZE,DXT,PERLIN}_IMPLEMENTATION -DSTB_{TRUETYPE,RECT_PACK}_IMPLEMENTATION -include string.h -x c",
        files: "/usr/include/stb/stb_{image,image_write,image_resize,dxt,perlin,truetype,rect_pack,vorbis}.h",
        driver: "stb.c",
        ..C
    },
    Base { name: "Eigen", compiler: "clang++", flags: "-I/usr/include/eigen3", driver: "eigen.cpp", ..C },
    Base { name: "CImg", compiler: "clang++", driver: "cimg.cpp", ..C },
    Base {
        name: "LAPACK",
        compiler: "flang",
        flags: "-ffp-contract=off",
        modules: "netlib-src/source/SRC/la_*90",
        files: "netlib-src/source/{{BLAS/,}SRC/*.[fF]*,INSTALL/{?lamch,?roundup_lwork,ilaver}.f}",
        driver: "lapack.F90",
    },
];

/// Plain, Hedra's defaults, and `-hedra-always`.
const WAYS: [Option<&[&str]>; 3] = [None, Some(&[]), Some(&["always"])];
const RUNS: usize = 3;

/// One file, compiled in each way.
struct Compiled {
    /// Without Hedra and with its defaults.
    seconds: [f64; 2],
    /// With Hedra's defaults.
    remarks: String,
    is_changed_if_forced: bool,
}

fn run(folder: &Path, command: &str) -> Result<support::Output, String> {
    support::succeed_within(folder, command, 1800)
}

/// Runs a command for each way, and gives its processor time and its output. All run at once, and so meet the same noise.
fn race(folder: &Path, command: impl Fn(usize) -> String + Sync) -> Result<[(f64, support::Output); 3], String> {
    let one = |way: usize| {
        let done = run(folder, &format!("TIMEFORMAT='%U %S'; time {}", command(way)))?;
        let seconds = done.stderr.split_whitespace().rev().take(2).filter_map(|own| own.parse::<f64>().ok()).sum();
        if done.stderr.contains("internal error") {
            Err(format!("{}\n{}", command(way), done.stderr))
        } else {
            Ok((seconds, done))
        }
    };
    let [plain, hedra, forced] = std::thread::scope(|scope| {
        [0, 1, 2].map(|way| scope.spawn(move || one(way))).map(|own| own.join().expect("a command does not panic"))
    });
    Ok([plain?, hedra?, forced?])
}

impl Base {
    fn listed(&self, crates: &Path, pattern: &str) -> Result<Vec<String>, String> {
        let found = if pattern.is_empty() { String::new() } else { run(crates, &format!("ls -S {pattern}"))?.stdout };
        Ok(found.lines().map(String::from).collect())
    }

    fn compile(&self, crates: &Path, objects: &Path, file: &str) -> Result<Compiled, String> {
        let own = Path::new(file).file_name().unwrap_or_default().to_string_lossy();
        // A driver includes the headers of a library that is all header, and does not compile them again.
        let flags = if self.files.starts_with('/') && file.starts_with(ROOT) { "" } else { self.flags };
        let modules =
            |way| if self.modules.is_empty() { String::new() } else { format!("-J{}/{way}", objects.display()) };
        let [plain, hedra, forced] = race(crates, |way| {
            let (compiler, plugin) = (llvm(self.compiler), WAYS[way].map_or(String::new(), with_hedra));
            let (modules, object) = (modules(way), objects.join(format!("{own}.{way}.o")));
            let common = "-O3 -march=native -Rpass=hedra -Rpass-missed=hedra";
            format!("{compiler} {common} {plugin} {flags} {modules} -c {file} -o {}", object.display())
        })?;
        Ok(Compiled {
            seconds: [plain.0, hedra.0],
            remarks: hedra.1.stderr,
            is_changed_if_forced: is_changed(&forced.1.stderr),
        })
    }

    /// The best time of the driver in each way. Its output must be the same in all.
    fn drive(&self, objects: &Path) -> Result<[f64; 3], String> {
        let mut best = [f64::INFINITY; 3];
        for way in 0..WAYS.len() {
            let driver = format!("{}.{way}.o", self.driver);
            let library = format!("mv {driver} driver{way} && ar qcs all{way}.a $(find . -name '*.{way}.o')");
            run(objects, &format!("{library} && {} driver{way} all{way}.a -lm -o run{way}", llvm(self.compiler)))?;
        }
        for _ in 0..RUNS {
            let runs = race(objects, |way| format!("./run{way}"))?;
            for (way, (seconds, done)) in runs.iter().enumerate() {
                let (wanted, got) = (&runs[0].1.stdout, &done.stdout);
                if got.is_empty() || got != wanted {
                    let first = wanted.lines().zip(got.lines()).enumerate().filter(|(_, (a, b))| a != b).take(9);
                    return Err(format!("with {:?} the results differ: {:?}", WAYS[way], Vec::from_iter(first)));
                }
                best[way] = best[way].min(*seconds);
            }
        }
        Ok(best)
    }

    fn build(&self, crates: &Path, only: Option<&Regex>) -> Result<(Vec<Compiled>, Option<[f64; 3]>), String> {
        let mut objects = tempfile::tempdir().map_err(|problem| problem.to_string())?;
        run(objects.path(), "mkdir 0 1 2")?;
        let (modules, mut files) = (self.listed(crates, self.modules)?, self.listed(crates, self.files)?);
        files.insert(0, format!("{ROOT}/benches/real/{}", self.driver));
        files.retain(|file| !modules.contains(file) && only.is_none_or(|only| only.is_match(file)));
        let mut compiled: Vec<_> = modules.iter().map(|file| self.compile(crates, objects.path(), file)).collect();
        let pending = Mutex::new(files.iter());
        let work = || {
            let one = |file: &String| {
                let done = self.compile(crates, objects.path(), file)?;
                only.inspect(|_| eprint!("{file} {:.2?}\n{}", done.seconds, done.remarks));
                Ok(done)
            };
            std::iter::from_fn(|| pending.lock().ok()?.next()).map(one).collect::<Vec<_>>()
        };
        std::thread::scope(|scope| {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let workers: Vec<_> = (0..cores.div_ceil(2)).map(|_| scope.spawn(work)).collect();
            compiled.extend(workers.into_iter().flat_map(|worker| worker.join().expect("a worker does not panic")));
        });
        let compiled = compiled.into_iter().collect::<Result<_, _>>()?;
        let speed = only.is_none().then(|| self.drive(objects.path())).transpose().map_err(|problem| {
            objects.disable_cleanup(true);
            format!("{problem}\nthe objects stay in {}", objects.path().display())
        })?;
        Ok((compiled, speed))
    }
}

fn is_changed(remarks: &str) -> bool {
    remarks.contains("optimized this loop nest")
}

/// How much longer some files take to compile with Hedra's defaults.
fn growth<'c>(files: impl Iterator<Item = &'c Compiled> + Clone) -> String {
    let [plain, hedra] = [0, 1].map(|way| files.clone().map(|file| file.seconds[way]).sum::<f64>());
    if plain > 0.0 { format!("{:+.1}%", 100.0 * (hedra / plain - 1.0)) } else { String::new() }
}

/// What has become of each nest, by its place: the reason for leaving it, or `None` if it is optimized.
fn verdicts(files: &[Compiled]) -> Result<BTreeMap<&str, Option<String>>, regex::Error> {
    let remark = Regex::new(r"(?m)^(\S+:\d+):\d+: remark: (?:optimized|left [^:]*: ([^;\n]*?)(?:;| \[-R))")?;
    let (name, mut verdicts) = (Regex::new("call to `.*` ")?, BTreeMap::new());
    for found in files.iter().flat_map(|file| remark.captures_iter(&file.remarks)) {
        let reason = found.get(2).map(|reason| name.replace(reason.as_str(), "call to a function ").trim().to_owned());
        let known = verdicts.entry(found.get(1).map_or("", |place| place.as_str())).or_insert(reason.clone());
        *known = reason.min(known.take());
    }
    Ok(verdicts)
}

fn row(name: &str, files: &[Compiled], speed: Option<[f64; 3]>) -> Result<String, regex::Error> {
    let verdicts = verdicts(files)?;
    let optimized = verdicts.values().filter(|reason| reason.is_none()).count();
    Ok(format!(
        "| {name} | {} | {} | {optimized} | {} | {:.0} | {} | {} | {} | {} |",
        files.len(),
        verdicts.len(),
        verdicts.len() - optimized,
        files.iter().map(|file| file.seconds[0]).sum::<f64>(),
        growth(files.iter()),
        growth(files.iter().filter(|file| !is_changed(&file.remarks))),
        speed.map_or(String::new(), |seconds| format!("{:.2}", seconds[0] / seconds[1])),
        files.iter().filter(|file| file.is_changed_if_forced).count(),
    ))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (arguments, mut all) = (Arguments::parse(), Vec::new());
    let Some(crates) = &arguments.crates else {
        eprintln!("the real code bases need their sources: run scripts/real-code");
        return Ok(());
    };
    let named = |name: &str| BASES.iter().find(|base| base.name.eq_ignore_ascii_case(name));
    let unknown = |name: &str| format!("no code base `{name}`; there are {}", BASES.map(|base| base.name).join(", "));
    let bases: Vec<&Base> = match &arguments.names[..] {
        [] => BASES.iter().collect(),
        names => names.iter().map(|name| named(name).ok_or_else(|| unknown(name))).collect::<Result<_, _>>()?,
    };
    println!(
        "| Code base | Files | Nests | Optimized | Refused | -O3 compiles, s | With Hedra | In unchanged files | Speed | Files changed if forced |"
    );
    println!("| --- |{}", " ---: |".repeat(9));
    for base in bases {
        let (files, speed) = base.build(crates, arguments.files.as_ref()).unwrap_or_else(|problem| {
            eprintln!("{}: {problem}", base.name);
            std::process::exit(1)
        });
        println!("{}", row(base.name, &files, speed)?);
        all.extend(files);
    }
    println!("{}\n", row("All", &all, None)?);
    let mut reasons: BTreeMap<String, usize> = BTreeMap::new();
    verdicts(&all)?.into_values().flatten().for_each(|reason| *reasons.entry(reason).or_default() += 1);
    let mut reasons = Vec::from_iter(reasons);
    reasons.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    reasons.iter().for_each(|(reason, count)| println!("{count:6}  {reason}"));
    Ok(())
}
