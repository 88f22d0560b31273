//! Properties of the optimizer, the checker and lowering, on random SCoPs and without LLVM.
//! `HEDRA_FUZZ_SEEDS=FIRST..END` picks other seeds.

mod generate;
mod gpu;
mod spoil;

use fastrand::Rng;
use generate::{PARAMS, SIZES, generate};
use hedra::check::check;
use hedra::lower::interpret::{Fault, compare};
use hedra::lower::{Program, lower};
use hedra::optimize::{Optimized, Recipe, Settings, Target, Version, optimize};
use hedra::plan::{self, Plan, Refusal, Rewrite, Rewritten};
use hedra::presburger::Budget;
use hedra::propose::Limits;
use hedra::scop::{Scop, Solver};
use std::collections::BTreeMap;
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
        let (target, always) = (Target::new("", bytes, registers), true);
        let settings = Settings {
            target,
            original: target,
            trials: false,
            runs_once: false,
            surplus: 0.0,
            always,
            small_tiles,
            threads,
            heap: true,
            variation: None,
        };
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

    fn require_the_same(&mut self, Version { plan, program, .. }: &Version) {
        if let Some((params, fault)) = self.fault(program) {
            let (scop, code) = (&self.scop, program.show(&self.scop));
            panic!("seed {}, at {:?}: {fault}\n{scop}{plan}\n{code}", self.seed, &params[..SIZES]);
        }
    }
}

/// The code of a plan just as it is.
fn lowered(source: &Scop, plan: Plan) -> Result<Version, Refusal> {
    let (subject, solver) = (Rewritten::new(source, plan.rewrite.clone(), &mut solver())?, &mut solver());
    Ok(Version { program: lower(&check(&subject, &plan, solver)?, solver)?, plan, alone: None })
}

/// Which of the riskier decisions a plan has.
fn features(plan: &Plan) -> Vec<&'static str> {
    let (parts, kernels) = (&plan.rewrite.parts, || plan::kernels(&plan.order));
    let features = [
        ("a plan", true),
        ("threads", plan::loops(&plan.order).any(|looped| looped.has_threads())),
        ("packs", kernels().any(|kernel| !kernel.packs.is_empty())),
        ("held cells", kernels().any(|kernel| !kernel.border.held.is_empty())),
        ("contraction", !plan.homes.is_empty()),
        ("privatization", parts.iter().any(|part| part.turn > 0)),
        ("a copy less", parts.iter().any(|part| part.target.is_some()) && plan.rewrite.buffers.is_empty()),
        ("terms ahead", parts.iter().any(|part| part.value.is_some())),
        ("fewer instances", parts.iter().any(|part| part.domain.is_some() && part.turn == 0)),
    ];
    features.into_iter().filter(|(_, is_there)| *is_there).map(|(name, _)| name).collect()
}

#[test]
fn proposed_plans_compute_the_same_and_parse_as_they_print() {
    let (seeds, mut counts) = (seeds(0..400), BTreeMap::new());
    for mut case in seeds.clone().map(Case::new) {
        for version in case.optimized().iter().flat_map(|optimized| &optimized.versions).flat_map(Version::variants) {
            case.require_the_same(version);
            assert_eq!(version.plan.to_string().parse::<Plan>().as_ref(), Ok(&version.plan), "seed {}", case.seed);
            features(&version.plan).into_iter().for_each(|name| *counts.entry(name).or_insert(0) += 1);
        }
    }
    let count = seeds.count();
    println!("{count} SCoPs, with {counts:?}");
    assert!(count < 100 || counts["a plan"] > count * 3 / 4 && counts.len() == 9, "too few plans test anything");
}

#[test]
fn plans_that_are_chosen_by_price_compute_the_same() {
    let (seeds, mut counts) = (seeds(2000..2300), BTreeMap::new());
    for mut case in seeds.clone().map(Case::new) {
        (case.settings.always, case.settings.small_tiles) = (false, false);
        let Some(Optimized { versions, choice: Some(choice), .. }) = case.optimized() else { continue };
        assert_eq!(choice.table()[1] as usize, versions.len() + 1, "seed {}", case.seed);
        for (version, name) in versions.iter().zip(["a first version", "a second version"]) {
            version.variants().for_each(|variant| case.require_the_same(variant));
            let is_light = plan::kernels(&version.plan.order).any(|kernel| kernel.is_all_border);
            [name]
                .into_iter()
                .chain(is_light.then_some("a light kernel"))
                .for_each(|name| *counts.entry(name).or_insert(0) += 1);
        }
    }
    println!("{counts:?}");
    assert!(seeds.count() < 100 || counts.len() == 3, "too few plans test anything");
}

#[test]
fn the_versions_that_a_profile_tries_compute_the_same() {
    let (seeds, mut made) = (seeds(3000..3100), 0);
    for mut case in seeds.clone().map(Case::new) {
        case.settings.small_tiles = false;
        let neighbours = Recipe::default().neighbours();
        let recipe = neighbours[case.rng.usize(..neighbours.len())].clone();
        let params: Vec<i64> = (0..PARAMS).map(|_| case.rng.i64(3..20)).collect();
        let sizes = (0..SIZES).filter(|_| case.rng.bool()).map(|at| (at as u32, params[at])).collect();
        let recipe = Recipe { sizes, is_replanned: true, ..recipe };
        let Ok(found) = recipe.follow(&case.scop, &case.settings, false, &mut solver()) else { continue };
        let outcome = compare(&case.scop, &found.versions[0].program, &params);
        assert!(outcome.is_ok(), "seed {}, with {recipe:?}", case.seed);
        made += 1;
    }
    assert!(made > seeds.count() / 2, "too few plans test anything");
}

#[test]
fn spoilt_plans_are_refused_or_compute_the_same() {
    let (seeds, mut verdicts) = (seeds(1000..1250), BTreeMap::new());
    for mut case in seeds.clone().map(Case::new) {
        let Some(Optimized { scop, versions, .. }) = case.optimized() else { continue };
        for (name, spoil) in spoil::WAYS {
            let mut plan = versions[0].plan.clone();
            spoil(&mut plan, &scop, &mut case.rng);
            let [refused, accepted] = verdicts.entry(name).or_insert([0, 0]);
            match (plan != versions[0].plan).then(|| lowered(&case.scop, plan)) {
                Some(Ok(version)) => {
                    case.require_the_same(&version);
                    *accepted += 1;
                }
                Some(Err(Refusal::Illegal(_))) => *refused += 1,
                _ => {}
            }
        }
    }
    println!("refused and accepted: {verdicts:?}");
    let accepted: usize = verdicts.values().map(|[_, accepted]| accepted).sum();
    let is_enough = verdicts.values().all(|[refused, _]| *refused > 0) && accepted > 10;
    assert!(seeds.count() < 100 || is_enough, "too few plans test anything");
}

#[test]
fn the_interpreter_sees_a_statement_that_is_left_out() {
    let mut case = Case::new(0);
    let mut shorter = case.scop.clone();
    shorter.statements.pop();
    let subject = Rewritten::new(&shorter, Rewrite::nothing(&shorter), &mut solver()).unwrap();
    let (plan, limits) =
        (subject.plan(plan::original(&shorter)), Limits { target: &case.settings.target, growing_dims: 2 });
    let version = hedra::optimize::realize(plan, &subject, limits, &mut solver()).unwrap();
    assert!(matches!(case.fault(&version.program), Some((_, Fault::Differs(_)))));
}

#[test]
fn a_scop_with_a_coordinate_too_many_does_not_verify() {
    let mut scop = Case::new(0).scop;
    assert_eq!(scop.verify(), Ok(()));
    scop.statements[0].domain.push(hedra::scop::Affine::dim(9));
    assert_eq!(scop.verify().unwrap_err().to_string(), "S0 uses a variable that it does not have");
}
