//! Runs generated loop nests beside their unoptimized twins, and shrinks any that differ.

use crate::tree::{self, Node};
use crate::way::{Language, Way};
use crate::{Outcome, fortran, generate, program, support};
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

/// So many seeds in a row share their way, and one run of the compiler.
pub const BATCH: u64 = 20;

#[derive(Clone)]
enum Programs {
    C(Vec<program::Program>),
    Fortran(Vec<fortran::Program>),
}

impl Programs {
    fn generate(seeds: Range<u64>, way: &Way) -> Programs {
        match way.language {
            Language::Fortran => Programs::Fortran(seeds.map(fortran::generate).collect()),
            other => Programs::C(
                seeds.map(|seed| generate::generate(seed, other == Language::Cxx, way.is_lockstep())).collect(),
            ),
        }
    }

    fn first_nodes(&mut self) -> &mut Vec<Node> {
        match self {
            Programs::C(programs) => &mut programs[0].nodes,
            Programs::Fortran(programs) => &mut programs[0].nodes,
        }
    }

    fn write(&self, way: &Way, folder: &Path) {
        let files = match self {
            Programs::C(programs) => vec![(way.file(), program::text(programs))],
            Programs::Fortran(programs) => vec![
                (way.file(), fortran::source(programs, "kernel")),
                ("reference.f90", fortran::source(programs, "reference")),
                ("listing.c", fortran::listing(programs)),
            ],
        };
        files.into_iter().for_each(|(name, text)| std::fs::write(folder.join(name), text).unwrap());
    }
}

fn driver() -> &'static str {
    static OBJECT: LazyLock<String> = LazyLock::new(|| {
        let (clang, root) = (support::llvm("clang"), support::ROOT);
        let build = format!(
            "{clang} -O2 -fno-strict-aliasing -fno-builtin-malloc -c {root}/tests/fuzz/driver.c -o fuzz-driver.o"
        );
        support::succeed(env!("CARGO_TARGET_TMPDIR").as_ref(), &build).unwrap();
        format!("{}/fuzz-driver.o", env!("CARGO_TARGET_TMPDIR"))
    });
    &OBJECT
}

struct Report {
    /// The programs in which new code has run.
    entered: BTreeSet<u64>,
    /// What the driver has said, each with its program.
    differences: BTreeSet<(u64, String)>,
}

/// The program that a line of `-hedra-stats` means by a line of the file, or else by a function's name.
fn program_of(statistic: &str) -> Option<u64> {
    let [file, place] = [1, 2].map(|at| statistic.split(':').nth(at).unwrap_or_default());
    let by_line = || Some(place.parse::<u64>().ok().filter(|_| !file.ends_with(".h"))? / program::LINES_EACH as u64);
    let by_name = || place.split_once("kernel")?.1.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok();
    by_line().or_else(by_name)
}

/// A failed build and a crash are errors.
fn run(programs: &Programs, way: &Way, with_hedra: bool) -> Result<Report, String> {
    let folder = tempfile::tempdir().unwrap();
    programs.write(way, folder.path());
    let done = support::succeed_within(folder.path(), &way.build_and_run(with_hedra, driver()), 600)?;
    if done.stderr.contains("internal error") {
        return Err(done.stderr);
    }
    if way.is_on_gpu() {
        support::gpu::assemble(&folder.path().join("a.out"))?;
    }
    let entered = if way.is_on_gpu() { support::gpu::entered } else { support::entered };
    let difference = |line: &str| line.split_once(' ').map(|(number, what)| (number.parse().unwrap(), what.to_owned()));
    Ok(Report {
        entered: done.stderr.lines().filter(|line| entered(line)).filter_map(program_of).collect(),
        differences: done
            .stdout
            .lines()
            .filter_map(difference)
            .filter(|own: &(u64, String)| way.keeps_errno() || !own.1.contains("another failure"))
            .collect(),
    })
}

/// What goes wrong in one program with Hedra, and not without. LLVM itself drops a dead call that would set `errno`,
/// fuses a product of constants with a sum, and computes what a test would have skipped.
fn fault(program: &Programs, way: &Way) -> Option<String> {
    let differences = match run(program, way, true) {
        Ok(report) if report.differences.is_empty() => return None,
        Ok(report) => report.differences,
        Err(problem) => return Some(problem),
    };
    let known = run(program, way, false).map_or(BTreeSet::new(), |report| report.differences);
    differences.difference(&known).next().map(|(_, what)| what.clone())
}

fn shrunk(mut program: Programs, way: &Way) -> Programs {
    loop {
        let candidates = tree::smaller(program.first_nodes());
        let with_nodes = |nodes| {
            let mut smaller = program.clone();
            *smaller.first_nodes() = nodes;
            smaller
        };
        let Some(smaller) = candidates.into_iter().map(with_nodes).find(|smaller| fault(smaller, way).is_some()) else {
            return program;
        };
        program = smaller;
    }
}

/// Says what is wrong with one seed's program, and leaves it behind with its commands. Shrinking takes long, so only
/// a seed that is run alone is shrunk.
fn blame(seed: u64, way: &Way) -> Outcome {
    let mut program = Programs::generate(seed..seed + 1, way);
    let Some(mut problem) = fault(&program, way) else { return Outcome { passed_over: 1, ..Outcome::default() } };
    if crate::chosen_seeds().is_some_and(|seeds| seeds == (seed..seed + 1)) {
        program = shrunk(program, way);
        problem = fault(&program, way).unwrap_or(problem);
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{seed}"));
    std::fs::create_dir_all(&folder).unwrap();
    program.write(way, &folder);
    std::fs::write(folder.join("run"), way.build_and_run(true, driver()) + "\n").unwrap();
    Outcome { failures: vec![format!("seed {seed}, in {}: {problem}", folder.display())], ..Outcome::default() }
}

pub fn attempt(seeds: Range<u64>) -> Outcome {
    attempt_in(Way::of(seeds.start / BATCH), seeds)
}

pub fn attempt_lockstep(seeds: Range<u64>) -> Outcome {
    let batch = seeds.start / BATCH;
    attempt_in(Way::of(batch).in_lockstep(batch), seeds)
}

pub fn attempt_on_gpu(seeds: Range<u64>) -> Outcome {
    let batch = seeds.start / BATCH;
    attempt_in(Way::of(batch).on_gpu(batch), seeds)
}

pub fn attempt_tuned(seeds: Range<u64>) -> Outcome {
    let batch = seeds.start / BATCH;
    attempt_in(Way::of(batch).tuned(batch), seeds)
}

fn attempt_in(way: Way, seeds: Range<u64>) -> Outcome {
    let count = seeds.end - seeds.start;
    let is_forced = way.is_forced();
    let tally = |entered: usize| match is_forced {
        true => Outcome { forced: count, transformed: entered as u64, ..Outcome::default() },
        false => Outcome::default(),
    };
    let programs = Programs::generate(seeds.clone(), &way);
    let (first_look, way) = (run(&programs, &way, true), way.careful());
    match first_look.or_else(|_| run(&programs, &way, true)) {
        Ok(report) => {
            let suspects: BTreeSet<u64> = report.differences.iter().map(|difference| difference.0).collect();
            suspects.iter().fold(tally(report.entered.len()), |sum, number| sum + blame(seeds.start + number, &way))
        }
        Err(_) if count == 1 => tally(0) + blame(seeds.start, &way),
        Err(problem) => {
            let middle = seeds.start.midpoint(seeds.end);
            let mut both = attempt_in(way.clone(), seeds.start..middle) + attempt_in(way, middle..seeds.end);
            both.failures
                .extend(both.failures.is_empty().then(|| format!("seeds {seeds:?} fail only together\n{problem}")));
            both
        }
    }
}
