//! The cache model's time against the number of accesses and the number of nests.

use criterion::{BatchSize, Criterion, SamplingMode, criterion_group, criterion_main};
use hedra::cache::{Model, Shape};
use hedra::jscop::Document;
use hedra::presburger::Budget;
use itertools::Itertools;
use serde_json::{Value, json};

/// A statement: its loops with their lengths, and its accesses, of which the last is the write.
type Statement = (Vec<(&'static str, usize)>, Vec<String>);

#[derive(Default)]
struct Chain {
    arrays: Vec<Value>,
    statements: Vec<Statement>,
}

impl Chain {
    fn array(&mut self, sizes: &[usize]) -> String {
        let name = format!("X{}", self.arrays.len());
        self.arrays.push(json!({ "name": name, "sizes": sizes, "type": "float" }));
        name
    }

    fn product(&mut self, a: &str, b: &str, [rows, inner, columns]: [usize; 3]) -> String {
        let c = self.array(&[rows, columns]);
        let accesses = vec![format!("{a}[i, k]"), format!("{b}[k, j]"), format!("{c}[i, j]"), format!("{c}[i, j]")];
        self.statements.push((vec![("i", rows), ("j", columns)], accesses[3..].into()));
        self.statements.push((vec![("i", rows), ("j", columns), ("k", inner)], accesses));
        c
    }

    /// Transposes some weights, multiplies by them, and adds a bias.
    fn dense(&mut self, input: &str, sizes @ [rows, inner, columns]: [usize; 3]) -> String {
        let (weights, turned) = (self.array(&[columns, inner]), self.array(&[inner, columns]));
        let turn = vec![format!("{weights}[j, i]"), format!("{turned}[i, j]")];
        self.statements.push((vec![("i", inner), ("j", columns)], turn));
        let (sums, bias, output) =
            (self.product(input, &turned, sizes), self.array(&[columns]), self.array(&[rows, columns]));
        let add = vec![format!("{sums}[i, j]"), format!("{bias}[j]"), format!("{output}[i, j]")];
        self.statements.push((vec![("i", rows), ("j", columns)], add));
        output
    }

    fn document(&self) -> Document {
        let statement = |(at, (loops, accesses)): (usize, &Statement)| {
            let instance = format!("S{at}[{}]", loops.iter().map(|own| own.0).sorted().join(", "));
            let access = |(at, own): (usize, &String)| {
                let kind = if at + 1 == accesses.len() { "write" } else { "read" };
                json!({ "kind": kind, "relation": format!("{{ {instance} -> {own} }}") })
            };
            let bounds = loops.iter().map(|(name, length)| format!("0 <= {name} < {length}")).join(" and ");
            json!({
                "name": format!("S{at}"),
                "domain": format!("{{ {instance} : {bounds} }}"),
                "schedule": format!("{{ {instance} -> [{at}, {}] }}", loops.iter().map(|own| own.0).join(", ")),
                "accesses": accesses.iter().enumerate().map(access).collect_vec(),
            })
        };
        let statements = self.statements.iter().enumerate().map(statement).collect_vec();
        Document::from_json(json!({ "context": "{ : }", "arrays": self.arrays, "statements": statements })).unwrap()
    }
}

fn product(n: usize) -> Chain {
    let mut chain = Chain::default();
    let (a, b) = (chain.array(&[n, n]), chain.array(&[n, n]));
    chain.product(&a, &b, [n; 3]);
    chain
}

/// The 72 products of BERT's 12 layers, with the nests between them.
fn bert() -> Chain {
    let (mut chain, rows) = (Chain::default(), 32_768);
    let first = chain.array(&[rows, 768]);
    let layer = [[768, 768], [768, 768], [768, 768], [768, 768], [768, 3072], [3072, 768]];
    layer.repeat(12).into_iter().fold(first, |input, [inner, columns]| chain.dense(&input, [rows, inner, columns]));
    chain
}

fn cache(criterion: &mut Criterion) {
    let predict =
        |model: &mut Model, file: &Document| model.predict(file, &Default::default(), &mut Budget::unlimited());
    for (lines, ways) in [(512, 8), (16_384, 16)] {
        let (mut group, shape) = (criterion.benchmark_group(format!("{lines} lines")), Shape::new(lines, ways, 64));
        let fresh = || Model::new(vec![shape.clone().unwrap()]);
        group.sample_size(10).sampling_mode(SamplingMode::Flat);
        let products = [300, 1024, 30_000].map(|n| (format!("product of {n}"), product(n)));
        for (name, chain) in products.into_iter().chain([("BERT".into(), bert())]) {
            let file = chain.document();
            group.bench_function(name, |bencher| bencher.iter(|| predict(&mut fresh(), &file).unwrap()));
        }
        // A product in the middle gets its inner loops interchanged, and back, in turn.
        let (mut chain, mut model) = (bert(), fresh());
        let original = chain.document();
        chain.statements[146].0.swap(1, 2);
        let mut files = [original, chain.document()].into_iter().cycle();
        predict(&mut model, &files.next().unwrap()).unwrap();
        group.bench_function("BERT after an edit", |bencher| {
            let edited = || files.next().unwrap();
            bencher.iter_batched_ref(edited, |file| predict(&mut model, file).unwrap(), BatchSize::PerIteration);
        });
    }
}

criterion_group!(benches, cache);
criterion_main!(benches);
