//! Runs the programs of csmith (Yang, Chen, Eide and Regehr, PLDI 2011), which print a checksum of their variables.

use crate::{Outcome, support};
use std::ops::Range;

/// Small programs with many arrays. Loops around volatile accesses would all be refused.
const GENERATE: &str = "csmith --max-funcs 3 --max-block-depth 4 --max-expr-complexity 4 --max-array-len-per-dim 24 \
                        --max-struct-fields 4 --no-volatiles --no-volatile-pointers";

/// Whether Hedra has changed the program.
fn run(seed: u64) -> Result<bool, String> {
    let folder = tempfile::tempdir().unwrap();
    let shell = |command: &str| support::succeed(folder.path(), command);
    let (flags, options): (_, &[&str]) = match seed % 3 {
        0 => ("-O3 -march=native", &["always"]),
        1 => ("-O2 -march=native -fno-unroll-loops", &["always"]),
        _ => ("-O2 -fno-unroll-loops", &["always", "small-tiles"]),
    };
    let clang = support::llvm("clang");
    let build = format!("{clang} -w -I/usr/include/csmith f.c");
    let hedra = format!("{flags} {} -Rpass=hedra", support::with_hedra(options));
    let said = shell(&format!("{GENERATE} --seed {seed} >f.c && {build} {hedra} -c"))?.stderr;
    if said.contains("internal error") {
        return Err(said);
    }
    if !said.contains("optimized this") {
        return Ok(false);
    }
    // Some of its programs never end, and say nothing about Hedra.
    let Ok(wanted) = shell(&format!("{build} -o plain && timeout 1 ./plain")) else { return Ok(false) };
    let got = shell(&format!("{clang} f.o -o new && ./new"))?;
    if wanted.stdout == got.stdout && got.stdout.contains("checksum") {
        Ok(true)
    } else {
        Err(format!("wrong result with {hedra}"))
    }
}

pub fn attempt(seeds: Range<u64>) -> Outcome {
    let outcome = run(seeds.start);
    let failure = outcome.as_ref().err().map(|problem| format!("{GENERATE} --seed {}\n{problem}", seeds.start));
    Outcome { forced: 1, transformed: (outcome == Ok(true)).into(), passed_over: 0, failures: Vec::from_iter(failure) }
}
