//! The cache model's time against the number of accesses and the number of nests.

use criterion::{Criterion, criterion_group, criterion_main};
use hedra::cache::{Model, Shape};
use hedra::jscop::Document;
use hedra::presburger::Budget;
use serde_json::{Value, json};

/// A chain of layers, each of which clears a matrix and adds to it the last one times its own weights.
fn chain(layers: usize, n: usize) -> Vec<u8> {
    let statement = |name: String, coordinates: &str, place: usize, accesses: &[String]| {
        let instance = format!("{name}[{coordinates}]");
        let access = |(at, own): (usize, &String)| json!({ "kind": if at + 1 == accesses.len() { "write" } else { "read" }, "relation": format!("{{ {instance} -> {own} }}") });
        json!({
            "name": name,
            "domain": format!("{{ {instance} : 0 <= {coordinates} < {n} }}"),
            "schedule": format!("{{ {instance} -> [{place}, {coordinates}] }}"),
            "accesses": accesses.iter().enumerate().map(access).collect::<Vec<_>>(),
        })
    };
    let layer = |at: usize| {
        let output = format!("X{}[i, j]", at + 1);
        let accesses = [format!("X{at}[i, k]"), format!("W{at}[k, j]"), output.clone(), output];
        [
            statement(format!("Fill{at}"), "i, j", 2 * at, &accesses[3..]),
            statement(format!("Sum{at}"), "i, j, k", 2 * at + 1, &accesses),
        ]
    };
    let names = (0..=layers).flat_map(|at| [format!("X{at}"), format!("W{at}")]);
    let arrays: Vec<Value> = names.map(|name| json!({ "name": name, "sizes": [n, n], "type": "float" })).collect();
    json!({ "context": "{ : }", "arrays": arrays, "statements": (0..layers).flat_map(layer).collect::<Vec<_>>() })
        .to_string()
        .into()
}

fn cache(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("cache");
    group.sample_size(10);
    let sizes = [300, 1024, 3000, 30_000].map(|n| (format!("product of {n}"), chain(1, n)));
    for (name, file) in
        sizes.into_iter().chain([100, 1000].map(|nests| (format!("chain of {nests} nests"), chain(nests / 2, 32))))
    {
        group.bench_function(name, |bencher| {
            bencher.iter(|| {
                let mut model = Model::new(vec![Shape::new(512, 8, 64).unwrap()]);
                model.predict(&Document::parse(&file).unwrap(), &Default::default(), &mut Budget::unlimited()).unwrap()
            })
        });
    }
}

criterion_group!(benches, cache);
criterion_main!(benches);
