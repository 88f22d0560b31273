//! The same properties, of plans for a GPU.

use super::{Case, lowered, seeds, solver};
use fastrand::Rng;
use hedra::lower::{Direction, Step};
use hedra::optimize::{Version, offload};
use hedra::plan::{self, Home, Loop, Node, Plan, Refusal, Role};
use hedra::scop::{ArrayId, Scop};
use std::collections::BTreeMap;

fn offloaded(case: &Case) -> Option<Version> {
    match offload(&case.scop, &case.settings, &mut solver()) {
        Err(Refusal::Illegal(why)) => panic!("seed {}: {why}\n{}", case.seed, case.scop),
        other => other.ok().map(|offloaded| offloaded.version),
    }
}

fn features(Version { plan, program, .. }: &Version) -> Vec<&'static str> {
    let has = |test: fn(&Role) -> bool| plan::loops(&plan.order).flat_map(|looped| &looped.role).any(test);
    let mut has_marks = false;
    program.code.visit(&mut |code| {
        has_marks |= matches!(code.as_step(), Some(Step::Transfer(it)) if it.direction == Direction::Place && it.marks.is_some());
    });
    let features = [
        ("a plan", true),
        ("host loops", plan::launches(&plan.order).iter().any(|(host, _)| !host.is_empty())),
        ("held cells", has(|role| matches!(role, Role::Launch(held) if !held.is_empty()))),
        ("shared memory", has(|role| matches!(role, Role::Staging(_)))),
        ("time tiles", has(|role| matches!(role, Role::Team(_)))),
        ("registers", plan.homes.values().any(|home| *home == Home::Register)),
        ("buffers", plan.homes.values().any(|home| *home != Home::Register)),
        ("marks", has_marks),
    ];
    features.into_iter().filter(|(_, is_there)| *is_there).map(|(name, _)| name).collect()
}

#[test]
fn plans_for_a_gpu_compute_the_same_and_parse_as_they_print() {
    let (seeds, mut counts) = (seeds(3000..3300), BTreeMap::new());
    for mut case in seeds.clone().map(Case::new) {
        // Whole blocks of 256 threads are slow to interpret.
        case.settings.small_tiles = !case.seed.is_multiple_of(16);
        let Some(version) = offloaded(&case) else { continue };
        case.require_the_same(&version);
        assert_eq!(version.plan.to_string().parse::<Plan>().as_ref(), Ok(&version.plan), "seed {}", case.seed);
        features(&version).into_iter().for_each(|name| *counts.entry(name).or_insert(0) += 1);
    }
    let count = seeds.count();
    println!("{count} SCoPs, with {counts:?}");
    assert!(count < 100 || counts["a plan"] > count / 3 && counts.len() == 8, "too few plans test anything");
}

fn each_loop(order: &mut [Node], change: &mut dyn FnMut(&mut Loop)) {
    for node in order {
        if let Node::Loop(looped) = node {
            change(looped);
            each_loop(&mut looped.body, change);
        }
    }
}

type Spoil = fn(&mut Plan, &Scop, &mut Rng);

const WAYS: [(&str, Spoil); 5] = [
    ("any array held", |plan, scop, rng| {
        each_loop(&mut plan.order, &mut |looped| {
            if let Some(Role::Launch(held)) = &mut looped.role {
                *held = vec![ArrayId::new(rng.usize(..scop.arrays.len()))];
            }
        });
    }),
    ("all temporaries in registers", |plan, _, _| plan.homes.values_mut().for_each(|home| *home = Home::Register)),
    ("a box too small", |plan, _, rng| {
        each_loop(&mut plan.order, &mut |looped| {
            let Some(Role::Staging(boxes)) = &mut looped.role else { return };
            let spans = boxes.iter_mut().flat_map(|staged| &mut staged.windows).flat_map(|window| &mut window.span);
            spans.for_each(|span| span.count = (span.count - rng.i64(0..2)).max(1));
        });
    }),
    ("a thread's loop shared", |plan, _, rng| {
        each_loop(&mut plan.order, &mut |looped| {
            looped.role = looped.role.take().or_else(|| rng.bool().then_some(Role::Team(3)));
        });
    }),
    ("a loop backwards", |plan, _, rng| {
        each_loop(&mut plan.order, &mut |looped| {
            looped.row.values_mut().filter(|_| rng.u32(..4) == 0).for_each(|time| *time = -&*time);
        });
    }),
];

#[test]
fn spoilt_plans_for_a_gpu_are_refused_or_compute_the_same() {
    let (seeds, mut verdicts) = (seeds(4000..4200), BTreeMap::new());
    for mut case in seeds.clone().map(Case::new) {
        case.settings.small_tiles = true;
        let Some(version) = offloaded(&case) else { continue };
        for (name, spoil) in WAYS {
            let mut plan = version.plan.clone();
            spoil(&mut plan, &case.scop, &mut case.rng);
            let [refused, accepted] = verdicts.entry(name).or_insert([0, 0]);
            match (plan != version.plan).then(|| lowered(&case.scop, plan)) {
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
    assert!(seeds.count() < 100 || verdicts.values().all(|[refused, _]| *refused > 0), "too few plans test anything");
}
