//! The cache model against a plain LRU simulation, and its command.

mod support;

use hedra::cache::{Counts, Model, Prediction, Shape};
use hedra::jscop::Document;
use hedra::presburger::Budget;
use serde_json::{Value, json};
use support::{HEDRA, ROOT, llvm, plugin, shell, succeed};

/// A statement: its coordinates, its bounds, its time, and its accesses.
type Statement<'a> = (&'a str, &'a str, &'a str, &'a [&'a str]);

/// All arrays are `n` x `n` floats.
fn file(arrays: &[&str], statements: &[Statement]) -> Value {
    let statement = |(at, (coordinates, bounds, time, accesses)): (usize, &Statement)| {
        let text = |rest: String| format!("[n] -> {{ S{at}[{coordinates}] {rest} }}");
        let accesses: Vec<Value> =
            accesses.iter().map(|own| json!({ "kind": "read", "relation": text(format!("-> {own}")) })).collect();
        json!({ "name": format!("S{at}"), "domain": text(format!(": {bounds}")), "schedule": text(format!("-> [{time}]")), "accesses": accesses })
    };
    let arrays: Vec<Value> =
        arrays.iter().map(|name| json!({ "name": name, "sizes": ["n", "n"], "type": "float" })).collect();
    json!({ "context": "[n] -> { : }", "arrays": arrays, "statements": statements.iter().enumerate().map(statement).collect::<Vec<_>>() })
}

fn predict(model: &mut Model, file: &Value, n: i64) -> Prediction {
    model
        .predict(&Document::from_json(file.clone()).unwrap(), &[("n".into(), n)].into(), &mut Budget::unlimited())
        .unwrap()
}

struct Simulator {
    /// Set after set, each with the most recent first.
    lines: Vec<usize>,
    ways: usize,
    n: i64,
    seen: Vec<bool>,
    /// For each statement: accesses, misses and cold misses.
    counts: Vec<[u64; 3]>,
}

impl Simulator {
    fn run(lines: u64, ways: u64, n: i64, trace: &dyn Fn(&mut Simulator)) -> Vec<[u64; 3]> {
        let (lines, seen) = (vec![usize::MAX; lines as usize], vec![false; (n * n) as usize]);
        let mut simulator = Simulator { lines, ways: ways as usize, n, seen, counts: vec![[0; 3]; 2] };
        trace(&mut simulator);
        simulator.counts
    }

    fn touch(&mut self, statement: usize, accesses: &[(i64, i64, i64)]) {
        let mut at = 0;
        // Tests are built with little optimization, which plain loops suffer least from.
        while at < accesses.len() {
            let (array, row, column) = accesses[at];
            let line = (array * ((self.n * self.n + 15) / 16) + (row * self.n + column) / 16) as usize;
            let (mut way, mut moved) = (line % (self.lines.len() / self.ways) * self.ways, line);
            let end = way + self.ways;
            while way < end && (way + self.ways == end || moved != line) {
                (moved, way) = (std::mem::replace(&mut self.lines[way], moved), way + 1);
            }
            let counts = &mut self.counts[statement];
            *counts = [counts[0] + 1, counts[1] + u64::from(moved != line), counts[2] + u64::from(!self.seen[line])];
            (self.seen[line], at) = (true, at + 1);
        }
    }
}

fn square(n: i64) -> impl Iterator<Item = (i64, i64)> {
    (0..n).flat_map(move |i| (0..n).map(move |j| (i, j)))
}

fn product() -> Value {
    let fill: Statement = ("i, j", "0 <= i, j < n", "0, i, j", &["C[i, j]"]);
    file(
        &["C", "A", "B"],
        &[fill, ("i, j, k", "0 <= i, j, k < n", "1, i, j, k", &["A[i, k]", "B[k, j]", "C[i, j]", "C[i, j]"])],
    )
}

fn run_product(cache: &mut Simulator) {
    let n = cache.n;
    square(n).for_each(|(i, j)| cache.touch(0, &[(0, i, j)]));
    square(n).for_each(|(i, j)| (0..n).for_each(|k| cache.touch(1, &[(1, i, k), (2, k, j), (0, i, j), (0, i, j)])));
}

fn of_statement(prediction: &Prediction, statement: usize) -> Counts {
    prediction.levels[0].entries.iter().filter(|entry| entry.statement == statement).map(|entry| entry.counts).sum()
}

#[test]
fn small_nests_are_counted_exactly() {
    let odd = file(
        &["A", "B"],
        &[
            ("i, j", "0 <= j <= i < n and (i + j) mod 3 = 0", "floor(j/8), i, j, 0", &["A[j, i]", "B[floor(i/2), j]"]),
            ("i, j", "0 <= i, j < n", "floor(j/8), i, j, 1", &["A[n - 1 - i, max(j - 9, 0)]"]),
        ],
    );
    let run_odd = |cache: &mut Simulator| {
        let (n, mut order) = (cache.n, square(cache.n).collect::<Vec<_>>());
        order.sort_by_key(|(i, j)| (j / 8, *i, *j));
        for (i, j) in order {
            if j <= i && (i + j) % 3 == 0 {
                cache.touch(0, &[(0, j, i), (1, i / 2, j)]);
            }
            cache.touch(1, &[(0, n - 1 - i, (j - 9).max(0))]);
        }
    };
    for (file, trace) in [(product(), &run_product as &dyn Fn(&mut Simulator)), (odd, &run_odd)] {
        for (lines, ways, n) in [(32, 32, 37), (64, 2, 32), (48, 4, 50), (16, 1, 19), (1, 1, 5), (512, 8, 40)] {
            let prediction = predict(&mut Model::new(vec![Shape::new(lines, ways, 64).unwrap()]), &file, n);
            let (truth, total) = (Simulator::run(lines, ways, n, trace), prediction.levels[0].total());
            for (statement, truth) in truth.iter().enumerate() {
                let counts = of_statement(&prediction, statement);
                assert_eq!([counts.accesses, counts.misses()], truth[..2], "{lines} lines, {ways} ways, n = {n}");
            }
            assert!(prediction.levels[0].is_exact() && (lines > ways || total.conflict == 0));
            assert_eq!([total.cold, prediction.footprint / 64], [truth[0][2] + truth[1][2]; 2]);
        }
    }
}

#[test]
fn large_nests_are_estimated_closely_and_say_so() {
    for (lines, ways, n, most_points) in [(64, 64, 190, 0.1), (512, 8, 200, 0.3), (4096, 8, 256, 1.0)] {
        let prediction = predict(&mut Model::new(vec![Shape::new(lines, ways, 64).unwrap()]), &product(), n);
        let (truth, counts) = (Simulator::run(lines, ways, n, &run_product)[1], of_statement(&prediction, 1));
        let points = 100.0 * counts.misses().abs_diff(truth[1]) as f64 / truth[0] as f64;
        assert!(counts.accesses == truth[0] && points <= most_points, "{lines} lines: off by {points}");
        assert!(!prediction.levels[0].is_exact());
    }
}

fn run_triangle(cache: &mut Simulator) {
    for (k, i) in square(cache.n).filter(|(k, i)| k < i) {
        (k + 1..cache.n).for_each(|j| cache.touch(1, &[(0, i, k), (0, k, j), (0, i, j), (0, i, j)]));
    }
}

fn run_skewed_tiles(cache: &mut Simulator) {
    let inside = |tile: i64, t: i64, n: i64| (32 * tile - t).max(1)..(32 * tile + 32 - t).min(n - 1);
    for (steps, (rows, columns)) in itertools::iproduct!([0..16, 16..32], square(cache.n / 32 + 3).collect::<Vec<_>>())
    {
        for t in steps {
            for i in inside(rows, t, cache.n) {
                for j in inside(columns, t, cache.n) {
                    cache.touch(1, &[(0, i - 1, j), (0, i, j + 1), (0, i + 1, j), (0, i, j)]);
                }
            }
        }
    }
}

#[test]
fn large_nests_are_estimated_closely_and_within_their_bounds() {
    let second = |statement: Statement| file(&["A"], &[("i", "false", "i", &[]), statement]);
    let triangle = second(("k, i, j", "0 <= k < i, j < n", "k, i, j", &["A[i, k]", "A[k, j]", "A[i, j]", "A[i, j]"]));
    let tiles = second((
        "t, i, j",
        "0 <= t < 32 and 0 < i, j < n - 1",
        "t // 16, (t + i) // 32, (t + j) // 32, t, i, j",
        &["A[i - 1, j]", "A[i, j + 1]", "A[i + 1, j]", "A[i, j]"],
    ));
    for (file, trace, lines, ways, n) in [
        (product(), &run_product as &dyn Fn(&mut Simulator), 64, 64, 190),
        (product(), &run_product, 2048, 8, 192),
        (triangle, &run_triangle, 1024, 8, 288),
        (tiles, &run_skewed_tiles, 2048, 16, 450),
    ] {
        let mut model = Model::new(vec![Shape::new(lines, ways, 64).unwrap()]);
        let (truth, prediction) = (Simulator::run(lines, ways, n, trace)[1], predict(&mut model, &file, n));
        let (counts, bounds) = (of_statement(&prediction, 1), model.bounds()[0].last().unwrap());
        assert!(counts.accesses == truth[0] && truth[0] > 24_000_000);
        assert!(50 * counts.misses().abs_diff(truth[1]) <= truth[1], "{lines} lines: {counts:?}, and not {truth:?}");
        assert!((bounds.least..=bounds.most).contains(&truth[1]), "{bounds:?}, {truth:?}");
        assert!(!prediction.levels[0].is_exact() || counts.misses() == truth[1]);
    }
}

#[test]
fn a_nest_that_fits_is_counted_exactly_at_any_size() {
    let sweeps = file(&["A"], &[("t, i, j", "0 <= t < 1000000000 and 0 <= i, j < n", "t, i, j", &["A[j, i]"])]);
    let level = predict(&mut Model::new(vec![Shape::new(512, 8, 64).unwrap()]), &sweeps, 64).levels.remove(0);
    assert_eq!((level.is_exact(), level.total().misses()), (true, 256));
}

#[test]
fn the_product_of_mlir_meminfo_comes_out() {
    let prediction = predict(&mut Model::new(vec![Shape::new(512, 8, 64).unwrap()]), &product(), 1024);
    let [fill, product] = [0, 1].map(|own| of_statement(&prediction, own));
    assert_eq!(fill.misses() * 16, fill.accesses);
    assert!((100.0 * product.misses() as f64 / product.accesses as f64 - 25.0).abs() < 0.2, "{product:?}");
}

#[test]
fn after_an_edit_only_the_neighbours_are_computed_again() {
    let (names, times): (Vec<String>, Vec<String>) =
        (0..30).map(|at| (format!("A{at}"), format!("{at}, i, j"))).unzip();
    let accesses: Vec<String> = names.iter().map(|name| format!("{name}[i, j]")).collect();
    let accesses: Vec<&str> = accesses.iter().map(String::as_str).collect();
    let layers: Vec<Statement> =
        (0..29).map(|at| ("i, j", "0 <= i, j < n", times[at].as_str(), &accesses[at..at + 2])).collect();
    let mut chain = file(&names.iter().map(String::as_str).collect::<Vec<_>>(), &layers);
    let shapes = vec![Shape::new(64, 4, 64).unwrap()];
    let mut model = Model::new(shapes.clone());
    let first = predict(&mut model, &chain, 32);
    assert_eq!((first.computed_nests, predict(&mut model, &chain, 32).computed_nests), (29, 0));
    chain["statements"][10]["schedule"] = "{ S10[i, j] -> [10, -i, j] }".into();
    let edited = predict(&mut model, &chain, 32);
    assert_eq!(edited.computed_nests, 2);
    assert_eq!(edited.levels, predict(&mut Model::new(shapes), &chain, 32).levels);
    assert_ne!(edited.levels, first.levels);
}

#[test]
fn bad_input_gets_a_clear_message() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("p.jscop"), product().to_string()).unwrap();
    std::fs::write(folder.path().join("none.c"), "int f(void) { return 1; }").unwrap();
    for (arguments, words) in [
        ("p.jscop", "no value for n"),
        ("p.jscop --param n=8,m=3", "no parameter `m`"),
        ("p.jscop --param n=8 --cache-lines 100 --associativity 8", "100 lines do not make sets of 8 ways"),
        ("p.jscop --param n=8 --cache-lines 0", "impossible cache"),
        ("p.jscop --param n=8 --cache-lines 8 --line-bytes 48", "power of two"),
        ("p.jscop --param n=9223372036854775807", "too large"),
        ("none.c", "has no SCoP"),
    ] {
        let done = shell(folder.path(), &format!("HEDRA_PLUGIN={} {HEDRA} cache {arguments}", plugin().display()));
        assert!(!done.success && done.stderr.contains(words), "{arguments}: {}", done.stderr);
    }
}

#[test]
fn source_and_ir_are_modelled_beside_hedras_schedule() {
    let (folder, source) = (tempfile::tempdir().unwrap(), format!("{ROOT}/jscop/matmul/program.c"));
    let cache = format!(
        "HEDRA_PLUGIN={} {HEDRA} cache --function kernel --param n=100 --cache-lines 64,1024",
        plugin().display()
    );
    let run = |command: String| succeed(folder.path(), &command).unwrap().stdout;
    let table = run(format!("{cache} {source}"));
    assert!(
        table.contains("8 | for (long k = 0;") && table.contains("L2: 1024 lines") && table.contains("B[]"),
        "{table}"
    );
    let both: Value = serde_json::from_str(&run(format!("{cache} {source} --optimized --json"))).unwrap();
    assert!(2 * both["compared"]["misses"].as_u64().unwrap() < both["misses"].as_u64().unwrap());
    let ir = run(format!("{} -O1 -g -S -emit-llvm {source} -o p.ll && {cache} p.ll --json", llvm("clang")));
    assert!(serde_json::from_str::<Value>(&ir).unwrap()["accesses"].as_u64().unwrap() > 3_000_000);
}

/// The optimizer's quick model, with the room that it assumes, against the exact one.
#[test]
fn the_quick_model_agrees_with_the_exact_one() {
    use hedra::cache::reuse::{Room, Sweep, misses};
    let product: &[[&str; 2]] = &[["i", "j"], ["i", "k"], ["k", "j"]];
    let mut cases = vec![(&[["i", "j"], ["j", "i"]][..], "ij", 512), (&[["i", "j"], ["j", "i"]], "ij", 96)];
    cases.extend(["ij", "ji"].map(|order| (&[["i", "j"], ["0", "j"], ["0", "i"]][..], order, 512)));
    cases.extend(
        ["ijk", "ikj", "jik", "jki", "kij", "kji"].iter().flat_map(|order| [32, 96].map(|n| (product, *order, n))),
    );
    for (accesses, order, n) in cases {
        let loops: Vec<String> = order.chars().map(String::from).collect();
        let relations: Vec<String> =
            accesses.iter().zip(["A", "B", "C"]).map(|(own, array)| format!("{array}[{}]", own.join(", "))).collect();
        let (coordinates, relations) = (loops.join(", "), relations.iter().map(String::as_str).collect::<Vec<_>>());
        let nest =
            file(&["A", "B", "C"], &[(&coordinates, &format!("0 <= {coordinates} < n"), &coordinates, &relations)]);
        let exact = predict(&mut Model::new(vec![Shape::new(256, 256, 64).unwrap()]), &nest, n);

        let slopes = |subscript: &&str| loops.iter().map(|own| i64::from(own == subscript)).collect();
        let sweeps: Vec<Sweep> =
            accesses.iter().map(|own| Sweep { element_bytes: 4, slopes: own.iter().map(slopes).collect() }).collect();
        let trips = vec![n as f64; loops.len()];
        let quick = misses(&sweeps, &trips, Room { lines: 256.0, line_bytes: 64 });
        for (entry, (quick, sweep)) in exact.levels[0].entries.iter().zip(quick.iter().zip(&sweeps)) {
            assert_eq!(sweep.footprint(&trips, 0, 64), entry.counts.cold as f64, "{order} at {n}");
            let ratio = quick * entry.counts.accesses as f64 / entry.counts.misses() as f64;
            assert!((0.9..1.1).contains(&ratio), "{order} at {n}: array {} is off by {ratio}", entry.array);
        }
    }
}
