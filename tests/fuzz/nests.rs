//! Runs generated loop nests beside their unoptimized twins, and shrinks any that differ.

use crate::program::{self, Program};
use crate::{Outcome, generate::generate, support};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

/// So many seeds in a row share their flags, and one run of the compiler.
pub const BATCH: u64 = 20;

/// Much of the time goes into LLVM's vectorizers and back end, so most batches stop at IR, which is then built at -O0.
const QUICK: &str = "-fno-vectorize -fno-slp-vectorize -emit-llvm";

/// The flags and options for a seed.
fn way(seed: u64) -> (String, &'static [&'static str]) {
    let middle = if cfg!(target_arch = "x86_64") { "-O2 -march=native -mno-avx512f" } else { "-O2 -march=native" };
    let (flags, options): (_, &[&str]) = match seed / BATCH % 7 {
        0 => ("-O3 -march=native", &["stats"]),
        1 => ("-O3 -march=native", &["stats", "always"]),
        2 => ("-O3 -march=native", &["stats", "always", "small-tiles"]),
        3 => (middle, &["stats", "always", "small-tiles"]),
        4 => ("-O3 -fno-math-errno -fno-strict-aliasing", &["stats", "always", "small-tiles"]),
        5 => ("-O2 -g -fwrapv", &["stats", "always", "small-tiles"]),
        _ => ("-O2 -fopenmp", &["stats", "always", "small-tiles", "parallel"]),
    };
    (format!("{flags} {}", if (seed / BATCH).is_multiple_of(5) { "" } else { QUICK }), options)
}

fn driver() -> &'static str {
    static OBJECT: LazyLock<String> = LazyLock::new(|| {
        let (clang, root) = (support::llvm("clang"), support::ROOT);
        let build = format!("{clang} -O2 -fno-strict-aliasing -c {root}/tests/fuzz/driver.c -o fuzz-driver.o");
        support::succeed(env!("CARGO_TARGET_TMPDIR").as_ref(), &build).unwrap();
        format!("{}/fuzz-driver.o", env!("CARGO_TARGET_TMPDIR"))
    });
    &OBJECT
}

/// In how many programs new code has run, or what has gone wrong.
fn run(programs: &[Program], flags: &str) -> Result<u64, String> {
    let (folder, clang) = (tempfile::tempdir().unwrap(), support::llvm("clang"));
    std::fs::write(folder.path().join("f.c"), program::text(programs)).unwrap();
    let build =
        format!("{clang} -Wno-everything -Wbackend-plugin {flags} -I{}/tests/fuzz -c f.c -o f.o", support::ROOT);
    let (input, runtime) = (
        if flags.contains(QUICK) { "-x ir f.o -x none" } else { "f.o" },
        if flags.contains("-fopenmp") { "-fopenmp" } else { "" },
    );
    let done = support::succeed(
        folder.path(),
        &format!("{build} && {clang} -w {input} {} {runtime} -lm && ./a.out", driver()),
    )?;
    let entered = done.stderr.lines().filter(|line| support::entered(line));
    let numbers: BTreeSet<usize> = entered.filter_map(|line| program::number_at(line.split(':').nth(2)?)).collect();
    if done.stderr.contains("internal error") { Err(done.stderr) } else { Ok(numbers.len() as u64) }
}

fn shrunk(mut program: Program, flags: &str) -> Program {
    loop {
        let fails = |smaller: &Program| run(std::slice::from_ref(smaller), flags).is_err();
        let Some(smaller) = program.smaller().find(fails) else { return program };
        program = smaller;
    }
}

/// Says what is wrong with one seed's program, and leaves the smallest that fails behind.
fn blame(seed: u64, problem: String, (plain, flags): (&str, &str)) -> Outcome {
    // LLVM itself drops a dead call that would set `errno`, and fuses a product of constants with a sum.
    if problem.contains("wrong result") && run(&[generate(seed)], plain).is_err_and(|own| own.contains("wrong result"))
    {
        println!("seed {seed} differs from its twin without Hedra too, and says nothing");
        return (0, Vec::new());
    }
    let (smallest, path) = ([shrunk(generate(seed), flags)], format!("{}/fuzz-{seed}.c", env!("CARGO_TARGET_TMPDIR")));
    std::fs::write(&path, program::text(&smallest)).unwrap();

    (0, vec![format!("seed {seed} is shrunk to {path}\n{}", run(&smallest, flags).err().unwrap_or(problem))])
}

pub fn attempt(seeds: Range<u64>) -> Outcome {
    let (plain, options) = way(seeds.start);
    let flags = format!("{plain} {}", support::with_hedra(options));
    match run(&seeds.clone().map(generate).collect::<Vec<_>>(), &flags) {
        Ok(transformed) => (transformed, Vec::new()),
        Err(problem) if seeds.end == seeds.start + 1 => blame(seeds.start, problem, (&plain, &flags)),
        Err(problem) => {
            let middle = seeds.start.midpoint(seeds.end);
            let (first, second) = (attempt(seeds.start..middle), attempt(middle..seeds.end));
            let mut failures = [first.1, second.1].concat();
            if failures.is_empty() && run(&seeds.clone().map(generate).collect::<Vec<_>>(), &plain).is_ok() {
                failures.push(format!("seeds {seeds:?} fail only together\n{problem}"));
            }
            (first.0 + second.0, failures)
        }
    }
}
