//! Runs random loop nests with and without Hedra, and shrinks any that differ. `HEDRA_FUZZ_SEEDS=FIRST..END` picks the
//! programs; `scripts/fuzz` runs many.

mod generate;
mod program;
#[path = "../support/mod.rs"]
mod support;

use program::Program;
use std::sync::atomic::{AtomicU64, Ordering};

const SEEDS_IN_CI: &str = "0..90";

/// The flags and options for a seed.
fn way(seed: u64) -> (&'static str, &'static [&'static str]) {
    let middle = if cfg!(target_arch = "x86_64") { "-O2 -march=native -mno-avx512f" } else { "-O2 -march=native" };
    match seed % 7 {
        0 => ("-O3 -march=native", &["stats"]),
        1 => ("-O3 -march=native", &["stats", "always"]),
        2 => ("-O3 -march=native", &["stats", "always", "small-tiles"]),
        3 => (middle, &["stats", "always", "small-tiles"]),
        4 => ("-O3 -fno-math-errno -fno-strict-aliasing", &["stats", "always", "small-tiles"]),
        5 => ("-O2 -g -fwrapv", &["stats", "always", "small-tiles"]),
        _ => ("-O2 -fopenmp", &["stats", "always", "small-tiles", "parallel"]),
    }
}

/// Whether new code has run, or what has gone wrong.
fn run(program: &Program, flags: &str) -> Result<bool, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("f.c"), program.text()).unwrap();
    let build = format!(
        "{} -Wno-everything -Wbackend-plugin {flags} -I{}/tests/fuzz f.c -lm",
        support::llvm("clang"),
        support::ROOT
    );
    let done = support::succeed(folder.path(), &format!("{build} && ./a.out"))?;
    if done.stderr.contains("internal error") { Err(done.stderr) } else { Ok(support::entered(&done.stderr)) }
}

fn shrunk(mut program: Program, flags: &str) -> Program {
    loop {
        let Some(smaller) = program.smaller().find(|smaller| run(smaller, flags).is_err()) else { return program };
        program = smaller;
    }
}

/// Whether new code has run. A failure leaves its smallest program behind.
fn try_seed(seed: u64) -> Result<bool, String> {
    let (program, (common, options)) = (generate::generate(seed), way(seed));
    let flags = format!("{common} {}", support::with_hedra(options));
    let outcome = run(&program, &flags);
    // LLVM itself drops a dead call that would set `errno`. Such a program says nothing about Hedra.
    if outcome.as_ref().is_err_and(|problem| problem.contains("wrong result (-2)")) && run(&program, common).is_err() {
        return Ok(false);
    }
    outcome.map_err(|first| {
        let blame = if run(&program, common).is_ok() { "" } else { ", and fails without Hedra too" };
        let (program, path) = (shrunk(program, &flags), format!("{}/fuzz-{seed}.c", env!("CARGO_TARGET_TMPDIR")));
        std::fs::write(&path, program.text()).unwrap();
        format!("seed {seed} is shrunk to {path}{blame}\n{}", run(&program, &flags).err().unwrap_or(first))
    })
}

#[test]
fn random_nests_keep_their_results() {
    let seeds = std::env::var("HEDRA_FUZZ_SEEDS").unwrap_or(SEEDS_IN_CI.into());
    let (first, end) = seeds.split_once("..").expect("HEDRA_FUZZ_SEEDS is FIRST..END");
    let [first, end] = [first, end].map(|number| number.parse::<u64>().expect("a seed is a whole number"));
    let [next, transformed, failed] = [first, 0, 0].map(AtomicU64::new);
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                for seed in
                    std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|seed| *seed < end)
                {
                    match try_seed(seed) {
                        Ok(entered) => transformed.fetch_add(entered.into(), Ordering::Relaxed),
                        Err(report) => {
                            println!("{report}");
                            failed.fetch_add(1, Ordering::Relaxed)
                        }
                    };
                }
            });
        }
    });
    let [transformed, failed] = [transformed, failed].map(AtomicU64::into_inner);
    println!("{} programs, {transformed} ran new code, {failed} failed", end - first);
    assert_eq!(failed, 0);
    assert!(end - first < 50 || 2 * transformed >= end - first, "too few programs test anything");
}
