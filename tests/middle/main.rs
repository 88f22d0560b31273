//! Properties of the optimizer, the checker and lowering, on random SCoPs and without LLVM.
//! `HEDRA_FUZZ_SEEDS=FIRST..END` picks other seeds.

mod generate;

use fastrand::Rng;
use generate::{PARAMS, SIZES, generate};
use hedra::deps::dependences;
use hedra::lower::interpret::{Fault, compare};
use hedra::lower::{Program, lower};
use hedra::optimize::{Optimized, Refusal, Settings, Target, optimize};
use hedra::plan::{Plan, Row, check};
use hedra::presburger::Budget;
use hedra::scop::{Scop, Solver};
use std::ops::Range;

fn seeds(in_ci: Range<u64>) -> Range<u64> {
    let Ok(seeds) = std::env::var("HEDRA_FUZZ_SEEDS") else { return in_ci };
    let (first, end) = seeds.split_once("..").expect("HEDRA_FUZZ_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn solver() -> Solver {
    Solver::new(Budget::new(10_000_000))
}

struct Case {
    seed: u64,
    rng: Rng,
    scop: Scop,
    settings: Settings,
}

impl Case {
    fn new(seed: u64) -> Case {
        let mut rng = Rng::with_seed(seed);
        let (bytes, registers) = [(16, 16), (16, 32), (32, 16), (64, 32)][rng.usize(..4)];
        let (small_tiles, threads) = (rng.u32(..3) > 0, rng.u32(..4) == 0);
        let settings =
            Settings { target: Target::new("", bytes, registers), always: true, small_tiles, threads, heap: true };
        Case { seed, scop: generate(&mut rng), rng, settings }
    }

    fn optimized(&self) -> Option<Optimized> {
        match optimize(&self.scop, &self.settings, false, &mut solver()) {
            Err(Refusal::Illegal(why)) => panic!("seed {}: {why}\n{}", self.seed, self.scop),
            other => other.ok(),
        }
    }

    /// Runs at tiny sizes, at middling ones, and with one that is long enough for the widest block.
    fn fault(&mut self, program: &Program) -> Option<(Vec<i64>, Fault)> {
        [(1..4, 1..4), (5..14, 9..20), (3..9, 33..75)].into_iter().find_map(|(usual, longest)| {
            let mut params: Vec<i64> = (0..PARAMS).map(|_| self.rng.i64(usual.clone())).collect();
            params[self.rng.usize(..SIZES)] = self.rng.i64(longest);
            // One size may bound all three loops.
            let limit = if self.scop.depth() > 2 && !self.seed.is_multiple_of(8) { 37 } else { i64::MAX };
            params.iter_mut().for_each(|size| *size = limit.min(*size));
            compare(&self.scop, program, &params).err().map(|fault| (params, fault))
        })
    }

    fn require_the_same(&mut self, scop: &Scop, program: &Program) {
        if let Some((params, fault)) = self.fault(program) {
            panic!("seed {}, at {:?}: {fault}\n{}{}", self.seed, &params[..SIZES], self.scop, program.show(scop));
        }
    }
}

#[test]
fn proposed_plans_compute_the_same() {
    let (seeds, mut programs) = (seeds(0..300), Vec::new());
    for mut case in seeds.clone().map(Case::new) {
        let Some(optimized) = case.optimized() else { continue };
        case.require_the_same(&optimized.scop, &optimized.program);
        programs.push((optimized.program.packed > 0, optimized.program.uses_threads()));
    }
    let count = seeds.count();
    let [packing, threaded] =
        [programs.iter().filter(|kind| kind.0).count(), programs.iter().filter(|kind| kind.1).count()];
    println!("{count} SCoPs, {} with a plan, {packing} with packing, {threaded} with threads", programs.len());
    assert!(
        count < 100 || programs.len() > count * 3 / 4 && packing > 0 && threaded > 0,
        "too few plans test anything"
    );
}

/// Changes one decision, with no regard for dependences.
fn spoil(plan: &mut Plan, rng: &mut Rng) {
    let reverse = |row: &mut Row| row.values_mut().for_each(|time| *time = -&*time);
    match plan {
        Plan::Sequence(parts) if rng.bool() => parts.rotate_left(1),
        Plan::Sequence(parts) => rng.choice(parts.iter_mut()).into_iter().for_each(|part| spoil(part, rng)),
        Plan::Loop(looped) => match (rng.u32(..6), &mut looped.body) {
            (0, _) => reverse(&mut looped.row),
            (1, _) => looped.threads = true,
            (2, Plan::Loop(inner)) => std::mem::swap(&mut looped.row, &mut inner.row),
            (_, body) => spoil(body, rng),
        },
        Plan::Kernel(kernel) => match (rng.u32(..3), kernel.lanes.as_mut(), kernel.chain.first_mut()) {
            (0, Some(lanes), Some(row)) => std::mem::swap(&mut lanes.row, row),
            (1, _, Some(row)) => reverse(row),
            (1, Some(lanes), None) => reverse(&mut lanes.row),
            _ => kernel.statements.reverse(),
        },
        Plan::Statement(_) => {}
    }
}

#[test]
fn spoilt_plans_are_refused_or_compute_the_same() {
    let (seeds, mut refused, mut accepted) = (seeds(1000..1200), 0, 0);
    for mut case in seeds.clone().map(Case::new) {
        case.settings.threads = false;
        let Some(Optimized { scop, plan: good, .. }) = case.optimized() else { continue };
        let (mut plan, solver) = (good.clone(), &mut solver());
        spoil(&mut plan, &mut case.rng);
        let Some(found) = dependences(&scop, solver).ok().filter(|_| plan != good) else { continue };
        let Ok(violation) = check(&scop, &plan, &found, solver) else { continue };
        refused += usize::from(violation.is_some());
        if let (None, Ok(program)) = (violation, lower(&scop, &plan, &found, case.settings.limits(), solver)) {
            case.require_the_same(&scop, &program);
            accepted += 1;
        }
    }
    println!("{refused} spoilt plans are refused, and {accepted} are right");
    assert!(seeds.count() < 100 || refused > 10 && accepted > 10, "too few plans test anything");
}

#[test]
fn the_interpreter_sees_a_statement_that_is_left_out() {
    let mut case = Case::new(0);
    let mut shorter = case.scop.clone();
    shorter.statements.pop();
    let found = dependences(&shorter, &mut solver()).unwrap();
    let program = lower(&shorter, &Plan::original(&shorter), &found, case.settings.limits(), &mut solver()).unwrap();
    assert!(matches!(case.fault(&program), Some((_, Fault::Differs(_)))));
}
