//! Dataflow and scheduling, against enumeration and, where they are at hand, isl's answers.

mod engine_support;

use std::path::{Path, PathBuf};

use engine_support::*;
use hedra::deps::flow::Accesses;
use hedra::optimize::affine::{Constraints, Fusion, Options};
use hedra::presburger::{Budget, Result, UnionMap, UnionSet};
use hedra::schedule::{Node, Tree};

/// isl's test inputs with this extension, if they lie beside the repository.
fn isl_inputs(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/isl").join(folder));
    let mut paths: Vec<PathBuf> = entries.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn dataflow_equals_isl() -> Result<()> {
    for path in isl_inputs("flow", "ai") {
        let flow = read(&path).parse::<Accesses>()?.flow(&mut budget())?;
        let (ours, theirs) = (flow.to_string(), read(&path.with_extension("flow")));
        assert_eq!(theirs.split('"').count(), 9);
        for (a, b) in ours.split('"').zip(theirs.split('"')).skip(1).step_by(2) {
            assert!(a.parse::<UnionMap>()?.is_equal(&b.parse()?, &mut budget())?, "{path:?}\n{ours}\n{theirs}");
        }
    }
    Ok(())
}

/// Two statements in a shared outer loop, each with a read and a write whose subscripts are `a*i + b*j + c`.
fn random_program(random: &mut Random) -> (Accesses, [[[i64; 3]; 2]; 2]) {
    let subscripts = [(); 2].map(|()| [(); 2].map(|()| [(); 3].map(|()| random.pick(&[0, 0, 1, 1, -1, 2]))));
    let accesses = |kind: usize| {
        let one = |s: usize| {
            let [a, b, c] = subscripts[s][kind];
            format!("S{s}[i, j] -> A[{a}*i + {b}*j + {c}] : 0 <= i, j < 4")
        };
        format!("{{ {}; {} }}", one(0), one(1)).parse().unwrap()
    };
    let schedule = "{ S0[i, j] -> [i, 0, j]; S1[i, j] -> [i, 1, j] }".parse().unwrap();
    (Accesses { sinks: accesses(0), must_sources: accesses(1), schedule, ..Accesses::default() }, subscripts)
}

#[test]
fn dataflow_equals_a_simulation() -> Result<()> {
    for seed in seeds(40) {
        let (accesses, subscripts) = random_program(&mut Random(seed));
        let (mut writers, mut pairs) = (std::collections::BTreeMap::new(), Vec::new());
        for (i, s, j) in (0..4).flat_map(|i| (0..2).flat_map(move |s| (0..4).map(move |j| (i, s, j)))) {
            let ([read, written], instance) =
                (subscripts[s].map(|[a, b, c]| a * i + b * j + c), format!("S{s}[{i}, {j}]"));
            pairs.extend(writers.get(&read).map(|writer| format!("{writer} -> {instance}")));
            writers.insert(written, instance);
        }
        let found = accesses.flow(&mut budget())?.must_dependences(&mut budget())?;
        assert!(found.is_equal(&format!("{{ {} }}", pairs.join("; ")).parse()?, &mut budget())?, "seed {seed}");
    }
    Ok(())
}

/// Checks the order, and the flags of each band on the pairs that reach it.
fn check_schedule(constraints: &Constraints, tree: &Tree, budget: &mut Budget) -> Result<()> {
    let mut distinct = |pairs: &UnionMap| {
        let inside = pairs.intersect_domain(&tree.domain, budget)?.intersect_range(&tree.domain, budget)?;
        let inside =
            constraints.context.iter().try_fold(inside, |all, context| all.intersect_params(context, budget))?;
        inside.subtract(&tree.domain.identity(budget)?, budget)
    };
    let (validity, coincidence) = (distinct(&constraints.validity)?, distinct(&constraints.coincidence)?);
    let times = tree.to_map(budget)?;
    assert!(times.domain(budget)?.is_equal(&tree.domain, budget)?);
    let reversed = validity.apply_domain(&times, budget)?.apply_range(&times, budget)?;
    let all = times.range(budget)?.universe().identity(budget)?;
    assert!(reversed.is_disjoint(&all.lex_ge(&all, budget)?, budget)?, "a pair is out of order in\n{tree}");
    check_flags(&tree.root, [validity, coincidence], budget)
}

fn check_flags(node: &Node, mut pairs: [UnionMap; 2], budget: &mut Budget) -> Result<()> {
    let outer = pairs.clone();
    if let Node::Filter { filter, .. } = node {
        for pairs in &mut pairs {
            *pairs = pairs.intersect_domain(filter, budget)?.intersect_range(filter, budget)?;
        }
    }
    if let Node::Band { band, .. } = node {
        for member in &band.members {
            let row = member.schedule.to_map(budget)?;
            assert!(!band.permutable || outer[0].is_disjoint(&row.lex_gt(&row, budget)?, budget)?);
            let tied = row.apply_range(&row.reverse(), budget)?;
            assert!(!member.coincident || outer[1].is_subset(&tied, budget)?);
            pairs = [pairs[0].intersect(&tied, budget)?, pairs[1].intersect(&tied, budget)?];
        }
    }
    node.children().iter().try_for_each(|child| check_flags(child, pairs.clone(), budget))
}

fn deepest_band(tree: &Tree) -> usize {
    let mut deepest = 0;
    tree.root.visit(&mut |node| {
        if let Node::Band { band, .. } = node {
            deepest = deepest.max(band.members.len());
        }
    });
    deepest
}

#[test]
fn schedules_are_valid_and_as_deep_as_isl() -> Result<()> {
    let (paths, mut shallower) = (isl_inputs("schedule", "sc"), Vec::new());
    for path in &paths {
        println!("{path:?}");
        let constraints: Constraints = read(path).parse()?;
        let tree = constraints.schedule(&Options::default(), &mut budget())?;
        check_schedule(&constraints, &tree, &mut budget())?;
        shallower
            .extend((deepest_band(&tree) < deepest_band(&read(&path.with_extension("st")).parse()?)).then_some(path));
    }
    println!("shallower: {shallower:?}");
    assert!(10 * shallower.len() <= paths.len());
    Ok(())
}

#[test]
fn random_programs_get_valid_schedules() -> Result<()> {
    for seed in seeds(30) {
        let (Accesses { sinks, must_sources, schedule, .. }, budget) =
            (random_program(&mut Random(seed)).0, &mut budget());
        let conflicts = sinks.union(&must_sources).apply_range(&must_sources.reverse(), budget)?;
        let pairs = conflicts.union(&conflicts.reverse()).intersect(&schedule.lex_lt(&schedule, budget)?, budget)?;
        let domain: UnionSet = sinks.domain(budget)?;
        let constraints = Constraints {
            domain,
            context: None,
            validity: pairs.clone(),
            proximity: pairs.clone(),
            coincidence: pairs,
        };
        for fusion in [Fusion::Never, Fusion::Harmless, Fusion::Always] {
            println!("seed {seed}, {fusion:?}");
            let tree = constraints.schedule(&Options { fusion, ..Options::default() }, budget)?;
            check_schedule(&constraints, &tree, budget)?;
        }
    }
    Ok(())
}

#[test]
fn a_stencil_is_skewed_and_fused_into_one_band() -> Result<()> {
    let pairs = "{ A[t, i] -> B[t, j] : i - 1 <= j <= i + 1; B[t, i] -> A[t + 1, j] : i - 1 <= j <= i + 1 }";
    let domain = "[T, N] -> { A[t, i] : 0 <= t < T and 0 < i < N; B[t, i] : 0 <= t < T and 0 < i < N }";
    let constraints: Constraints =
        format!("domain: {domain}\nvalidity: {pairs}\nproximity: {pairs}\ncoincidence: {pairs}").parse()?;
    let tree = constraints.schedule(&Options::default(), &mut budget())?;
    let wanted = "{ A[t, i] -> [t, 2t + i, 0]; B[t, i] -> [t, 2t + i + 1, 1] }".parse()?;
    assert!(tree.to_map(&mut budget())?.is_subset(&wanted, &mut budget())?, "{tree}");
    check_schedule(&constraints, &tree, &mut budget())
}
