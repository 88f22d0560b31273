//! The cache model's errors on large nests of random sizes, against an LRU simulator. It takes a seed.

use hedra::cache::{Model, Shape};
use hedra::jscop::Document;
use hedra::presburger::Budget;
use serde_json::json;
use std::ops::Range;

const CASES: usize = 12;
const LINE_BYTES: usize = 64;

/// Each set is a ring of its lines by their last uses, whose head comes after all lines.
struct Simulator {
    n: usize,
    element_bytes: usize,
    ways: usize,
    /// The older and the newer neighbour of what is in the cache.
    rings: Vec<Option<[usize; 2]>>,
    loads: Vec<usize>,
    misses: u64,
}

impl Simulator {
    fn new(n: usize, element_bytes: usize, lines: usize, ways: usize) -> Simulator {
        let (memory, sets) = (3 * (n * n * element_bytes).div_ceil(LINE_BYTES), lines / ways);
        let rings = (0..memory + sets).map(|at| (at >= memory).then_some([at; 2])).collect();
        Simulator { n, element_bytes, ways, rings, loads: vec![0; sets], misses: 0 }
    }

    fn link(&mut self, newer: usize, older: usize) {
        self.rings[newer].as_mut().unwrap()[0] = older;
        self.rings[older].as_mut().unwrap()[1] = newer;
    }

    fn remove(&mut self, line: usize) -> bool {
        self.rings[line].take().map(|[older, newer]| self.link(newer, older)).is_some()
    }

    /// Each access is an array, a row and a column.
    fn touch<const N: usize>(&mut self, accesses: [[usize; 3]; N]) {
        for [array, row, column] in accesses {
            let first = array * (self.n * self.n * self.element_bytes).div_ceil(LINE_BYTES);
            let line = first + (row * self.n + column) * self.element_bytes / LINE_BYTES;
            let set = line & (self.loads.len() - 1);
            let head = self.rings.len() - self.loads.len() + set;
            if !self.remove(line) {
                self.misses += 1;
                match self.loads[set] == self.ways {
                    true => _ = self.remove(self.rings[head].unwrap()[1]),
                    false => self.loads[set] += 1,
                }
            }
            self.rings[line] = Some([0; 2]);
            self.link(line, self.rings[head].unwrap()[0]);
            self.link(head, line);
        }
    }
}

/// One statement `S[i, j, k]` on the square arrays `A`, `B` and `C`, for the model and for the simulator.
struct Kernel {
    name: &'static str,
    sizes: Range<usize>,
    domain: &'static str,
    time: &'static str,
    accesses: &'static [&'static str],
    run: fn(&mut Simulator, usize),
}

macro_rules! nest {
    ($counter:ident in $range:expr, $($rest:tt)*) => { for $counter in $range { nest!($($rest)*) } };
    ($cache:ident: $($access:expr),*) => { $cache.touch([$($access),*]) };
}

const PRODUCT: &[&str] = &["A[i, k]", "B[k, j]", "C[i, j]", "C[i, j]"];

#[rustfmt::skip]
const KERNELS: [Kernel; 8] = [
    Kernel { name: "product", sizes: 200..630, domain: "0 <= i, j, k < n", time: "i, j, k", accesses: PRODUCT,
        run: |c, n| nest!(i in 0..n, j in 0..n, k in 0..n, c: [0, i, k], [1, k, j], [2, i, j], [2, i, j]) },
    Kernel { name: "tiled product", sizes: 200..630, domain: "0 <= i, j, k < n", time: "i // 32, j // 32, k // 32, i, k, j", accesses: PRODUCT,
        run: |c, n| nest!(x in (0..n).step_by(32), y in (0..n).step_by(32), z in (0..n).step_by(32),
            i in x..n.min(x + 32), k in z..n.min(z + 32), j in y..n.min(y + 32), c: [0, i, k], [1, k, j], [2, i, j], [2, i, j]) },
    Kernel { name: "LU by rows", sizes: 350..1100, domain: "0 <= k < j < i < n", time: "i, j, k", accesses: &["A[i, k]", "A[k, j]", "A[i, j]", "A[i, j]"],
        run: |c, n| nest!(i in 0..n, j in 0..i, k in 0..j, c: [0, i, k], [0, k, j], [0, i, j], [0, i, j]) },
    Kernel { name: "LU by updates", sizes: 280..900, domain: "0 <= k < i, j < n", time: "k, i, j", accesses: &["A[i, k]", "A[k, j]", "A[i, j]", "A[i, j]"],
        run: |c, n| nest!(k in 0..n, i in k + 1..n, j in k + 1..n, c: [0, i, k], [0, k, j], [0, i, j], [0, i, j]) },
    Kernel { name: "triangular product", sizes: 250..780, domain: "0 <= i < k < n and 0 <= j < n", time: "i, j, k", accesses: &["A[k, i]", "B[k, j]", "B[i, j]", "B[i, j]"],
        run: |c, n| nest!(i in 0..n, j in 0..n, k in i + 1..n, c: [0, k, i], [1, k, j], [1, i, j], [1, i, j]) },
    Kernel { name: "transpose", sizes: 3600..7000, domain: "0 <= i, j < n and k = 0", time: "i, j", accesses: &["A[j, i]", "B[i, j]"],
        run: |c, n| nest!(i in 0..n, j in 0..n, c: [0, j, i], [1, i, j]) },
    Kernel { name: "stencil", sizes: 500..2000, domain: "0 < i, j < n - 1 and 0 <= k < 24", time: "k, i, j", accesses: &["A[i - 1, j]", "A[i, j + 1]", "A[i + 1, j]", "B[i, j]"],
        run: |c, n| nest!(_k in 0..24, i in 1..n - 1, j in 1..n - 1, c: [0, i - 1, j], [0, i, j + 1], [0, i + 1, j], [1, i, j]) },
    Kernel { name: "stencil in skewed tiles", sizes: 450..1400, domain: "0 < i, j < n - 1 and 0 <= k < 32", time: "k // 16, (k + i) // 32, (k + j) // 32, k, i, j",
        accesses: &["A[i - 1, j]", "A[i, j + 1]", "A[i + 1, j]", "A[i, j]"],
        run: |c, n| nest!(z in [0, 16], x in (0..n + 32).step_by(32), y in (0..n + 32).step_by(32), k in z..z + 16,
            i in x.max(k + 1) - k..(n - 1).min(x + 32 - k), j in y.max(k + 1) - k..(n - 1).min(y + 32 - k),
            c: [0, i - 1, j], [0, i, j + 1], [0, i + 1, j], [0, i, j]) },
];

fn document(kernel: &Kernel, element_bytes: usize) -> Document {
    let text = |rest: String| format!("[n] -> {{ S[i, j, k] {rest} }}");
    let access = |own: &&str| json!({ "kind": "read", "relation": text(format!("-> {own}")) });
    let statement = json!({
        "name": "S",
        "domain": text(format!(": {}", kernel.domain)),
        "schedule": text(format!("-> [{}]", kernel.time)),
        "accesses": kernel.accesses.iter().map(access).collect::<Vec<_>>(),
    });
    let array = |name| json!({ "name": name, "sizes": ["n", "n"], "type": format!("i{}", 8 * element_bytes) });
    let file = json!({ "context": "[n] -> { : }", "arrays": (["A", "B", "C"].map(array)), "statements": [statement] });
    Document::from_json(file).unwrap()
}

fn main() {
    let random = &mut fastrand::Rng::with_seed(std::env::args().find_map(|word| word.parse().ok()).unwrap_or(0));
    println!("{:24}{:>20}{:>20}", "worst error", "fully associative", "8 or 16 ways");
    for kernel in &KERNELS {
        let mut worst = [0.0_f64; 2];
        for case in 0..CASES {
            // Sizes that are multiples of a power of two have the conflicts.
            let n = random.usize(kernel.sizes.clone()).next_multiple_of(if random.bool() { 64 } else { 1 });
            let (lines, element_bytes) = (1 << random.usize(9..=18), 4 << random.usize(0..2));
            let ways = if case % 2 == 0 { lines } else { 8 << random.usize(0..2) };
            let mut simulator = Simulator::new(n, element_bytes, lines, ways);
            (kernel.run)(&mut simulator, n);
            let mut model = Model::new(vec![Shape::new(lines as u64, ways as u64, LINE_BYTES as u64).unwrap()]);
            let (file, sizes) = (document(kernel, element_bytes), [("n".into(), n as i64)].into());
            let found = model.predict(&file, &sizes, &mut Budget::unlimited()).unwrap().levels[0].total().misses();
            let (truth, bounds) = (simulator.misses, &model.bounds()[0][0]);
            assert!((bounds.least..=bounds.most).contains(&truth), "{}, n = {n}, {lines} lines", kernel.name);
            let error = 100.0 * found.abs_diff(truth) as f64 / truth as f64;
            if error > [1.0, 5.0][case % 2] {
                println!("  n = {n}, {element_bytes} bytes, {lines} lines, {ways} ways: {found}, and not {truth}");
            }
            worst[case % 2] = worst[case % 2].max(error);
        }
        println!("{:24}{:>19.1}%{:>19.1}%", kernel.name, worst[0], worst[1]);
    }
}
