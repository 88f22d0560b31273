//! Runs random programs with and without Hedra. `HEDRA_FUZZ_SEEDS=FIRST..END` picks them; `scripts/fuzz` runs many.

mod csmith;
mod generate;
mod nests;
mod program;
#[path = "../support/mod.rs"]
mod support;

use std::ops::Range;
use std::sync::Mutex;

/// How many programs of a batch Hedra has transformed, and a report for each that has failed.
type Outcome = (u64, Vec<String>);

/// Runs batches of seeds on all cores. Returns the share of programs that are transformed.
fn campaign(in_ci: Range<u64>, batch: u64, attempt: fn(Range<u64>) -> Outcome) -> f64 {
    let seeds = std::env::var("HEDRA_FUZZ_SEEDS").map_or(in_ci, |seeds| {
        let (first, end) = seeds.split_once("..").expect("HEDRA_FUZZ_SEEDS is FIRST..END");
        let [first, end] = [first, end].map(|number| number.parse().expect("a seed is a whole number"));
        first..end
    });
    let pending = Mutex::new(seeds.start / batch..seeds.end.div_ceil(batch));
    let totals = Mutex::new([0; 3]);
    let work = || {
        for number in std::iter::from_fn(|| pending.lock().unwrap().next()) {
            let own = seeds.start.max(number * batch)..seeds.end.min((number + 1) * batch);
            let (transformed, failures) = attempt(own.clone());
            failures.iter().for_each(|report| println!("{report}"));
            let mut totals = totals.lock().unwrap();
            *totals = [totals[0] + own.end - own.start, totals[1] + transformed, totals[2] + failures.len() as u64];
            if totals[0] % 500 == 0 || totals[0] == seeds.end - seeds.start {
                println!("{} programs, {} transformed, {} failed", totals[0], totals[1], totals[2]);
            }
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });
    let [programs, transformed, failed] = totals.into_inner().unwrap();
    assert_eq!(failed, 0);
    // A run of a few seeds, to look into a failure, has no share to speak of.
    if programs < 8 { 1.0 } else { transformed as f64 / programs as f64 }
}

#[test]
fn nests_keep_their_results() {
    assert!(campaign(0..140, nests::BATCH, nests::attempt) >= 0.5, "too few programs test anything");
}

#[test]
fn csmith_programs_keep_their_results() {
    // This one tests a cell of an array that is declared inside the nest.
    assert_eq!(csmith::attempt(2330..2331).1, Vec::<String>::new());
    assert!(campaign(0..8, 1, csmith::attempt) > 0.0, "no program tests anything");
}
