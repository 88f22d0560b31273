//! The engine on the questions that the optimizer asks.

use criterion::{Criterion, criterion_group, criterion_main};
use hedra::deps::flow::Accesses;
use hedra::optimize::affine::{Constraints, Options};
use hedra::presburger::{Budget, Result, Set, UnionMap, UnionSet};

/// A two-dimensional Jacobi stencil with two arrays.
const DOMAIN: &str =
    "[T, N] -> { S[t, i, j] : 0 <= t < T and 0 < i, j < N - 1; U[t, i, j] : 0 <= t < T and 0 < i, j < N - 1 }";
const READS: &str = "{ S[t, i, j] -> A[x, y] : -1 <= x + y - i - j, x - y - i + j <= 1; \
                       U[t, i, j] -> B[x, y] : -1 <= x + y - i - j, x - y - i + j <= 1 }";
const WRITES: &str = "{ S[t, i, j] -> B[i, j]; U[t, i, j] -> A[i, j] }";
const ORDER: &str = "{ S[t, i, j] -> [t, 0, i, j]; U[t, i, j] -> [t, 1, i, j] }";

/// Also prints the work in budget units, from which the time per unit follows.
fn measure<T>(criterion: &mut Criterion, name: &str, work: impl Fn(&mut Budget) -> Result<T>) -> Result<T> {
    let mut budget = Budget::unlimited();
    let result = work(&mut budget)?;
    println!("{name}: {} units", budget.used());
    criterion.bench_function(name, |bencher| bencher.iter(|| work(&mut Budget::unlimited())));
    Ok(result)
}

fn pipeline(criterion: &mut Criterion) -> Result<()> {
    let (domain, schedule): (UnionSet, UnionMap) = (DOMAIN.parse()?, ORDER.parse()?);
    let accesses = |text: &str| text.parse::<UnionMap>()?.intersect_domain(&domain, &mut Budget::unlimited());
    let (sinks, must_sources) = (accesses(READS)?, accesses(WRITES)?);
    let pairs = measure(criterion, "dependences", |budget| {
        let conflicts = sinks.union(&must_sources).apply_range(&must_sources.reverse(), budget)?;
        conflicts.union(&conflicts.reverse()).intersect(&schedule.lex_lt(&schedule, budget)?, budget)
    })?;
    let problem = Accesses { sinks, must_sources, schedule, ..Accesses::default() };
    measure(criterion, "dataflow", |budget| problem.flow(budget))?;
    let constraints =
        Constraints { domain, context: None, validity: pairs.clone(), proximity: pairs.clone(), coincidence: pairs };
    let mut tree = measure(criterion, "schedule", |budget| constraints.schedule(&Options::default(), budget))?;
    tree.root.tile(&[32; 3])?;
    measure(criterion, "legality", |budget| {
        let times = tree.to_map(budget)?;
        constraints.validity.is_disjoint(&times.lex_ge(&times, budget)?, budget)
    })?;
    let context = "[T, N] -> { : 0 <= T, N < 2^31 }".parse()?;
    measure(criterion, "generate", |budget| hedra::ast::generate(&tree, &context, budget))?;
    let tile: Set = "[N, M] -> { [i, j, k] : 0 <= k <= j <= i < N and j < M and i mod 2 = 0 }".parse()?;
    measure(criterion, "count", |budget| tile.count(budget)).map(drop)
}

fn engine(criterion: &mut Criterion) {
    pipeline(criterion).expect("the benchmarks' inputs are valid");
}

criterion_group!(benches, engine);
criterion_main!(benches);
