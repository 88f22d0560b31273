//! Runs random programs with and without Hedra. `HEDRA_FUZZ_SEEDS=FIRST..END` picks them; `scripts/fuzz` runs many.

mod csmith;
mod fortran;
mod generate;
mod nests;
mod program;
#[path = "../support/mod.rs"]
mod support;
mod tree;
mod way;

use std::ops::{Add, Range};
use std::sync::Mutex;

/// What has become of some programs.
#[derive(Default)]
struct Outcome {
    /// Those built with `-hedra-always`, and those among them that Hedra has transformed.
    forced: u64,
    transformed: u64,
    /// Those that differ from their twins in the same way without Hedra.
    passed_over: u64,
    failures: Vec<String>,
}

impl Add for Outcome {
    type Output = Outcome;

    fn add(self, other: Outcome) -> Outcome {
        Outcome {
            forced: self.forced + other.forced,
            transformed: self.transformed + other.transformed,
            passed_over: self.passed_over + other.passed_over,
            failures: [self.failures, other.failures].concat(),
        }
    }
}

fn chosen_seeds() -> Option<Range<u64>> {
    let seeds = std::env::var("HEDRA_FUZZ_SEEDS").ok()?;
    let (first, end) = seeds.split_once("..").expect("HEDRA_FUZZ_SEEDS is FIRST..END");
    let [first, end] = [first, end].map(|number| number.parse().expect("a seed is a whole number"));
    Some(first..end)
}

/// Runs batches of seeds on all cores. Returns the share of the forced programs that are transformed.
fn campaign(in_ci: Range<u64>, batch: u64, attempt: fn(Range<u64>) -> Outcome) -> f64 {
    let seeds = chosen_seeds().unwrap_or(in_ci);
    let pending = Mutex::new(seeds.start / batch..seeds.end.div_ceil(batch));
    let totals = Mutex::new((0, Outcome::default()));
    let work = || {
        for number in std::iter::from_fn(|| pending.lock().unwrap().next()) {
            let part = seeds.start.max(number * batch)..seeds.end.min((number + 1) * batch);
            let outcome = attempt(part.clone());
            outcome.failures.iter().for_each(|report| println!("{report}"));
            let (programs, total) = &mut *totals.lock().unwrap();
            (*programs, *total) = (*programs + part.end - part.start, std::mem::take(total) + outcome);
            if *programs % 500 == 0 || *programs == seeds.end - seeds.start {
                let Outcome { forced, transformed, passed_over, failures } = total;
                let failed = failures.len();
                println!(
                    "{programs} programs, {transformed} of {forced} transformed when forced, {passed_over} passed over, {failed} failed"
                );
            }
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });
    let (programs, total) = totals.into_inner().unwrap();
    assert_eq!(total.failures.len(), 0);
    // A run of a few seeds, to look into a failure, has no share to speak of.
    if programs < 8 || total.forced == 0 { 1.0 } else { total.transformed as f64 / total.forced as f64 }
}

#[test]
fn nests_keep_their_results() {
    // This one divides the terms of an ordered sum, in a loop without lanes.
    assert_eq!(nests::attempt(90612..90613).failures, Vec::<String>::new());
    assert!(campaign(0..200, nests::BATCH, nests::attempt) >= 0.6, "too few programs test anything");
}

#[test]
fn lockstep_keeps_results() {
    // This one chooses a subscript by a test that an inner loop has made.
    assert_eq!(nests::attempt_lockstep(90338..90339).failures, Vec::<String>::new());
    assert!(campaign(0..160, nests::BATCH, nests::attempt_lockstep) >= 0.3, "too few programs test anything");
}

#[test]
fn a_gpu_keeps_results() {
    assert!(campaign(0..80, nests::BATCH, nests::attempt_on_gpu) >= 0.3, "too few programs test anything");
}

#[test]
fn tuning_keeps_results() {
    assert!(campaign(0..10, nests::BATCH, nests::attempt_tuned) > 0.0, "no program tests anything");
}

#[test]
fn csmith_programs_keep_their_results() {
    // This one tests a cell of an array that is declared inside the nest.
    assert_eq!(csmith::attempt(2330..2331).failures, Vec::<String>::new());
    assert!(campaign(0..8, 1, csmith::attempt) > 0.0, "no program tests anything");
}
