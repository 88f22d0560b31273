//! Writes random loop nests that are free of undefined behaviour: indices are never negative, and integers wrap.

use crate::program::{ARRAYS, Array, Layout, Node, Program, Value};
use fastrand::Rng;

const ELEMENTS: [(&str, usize, bool); 8] = [
    ("double", 8, true),
    ("double", 8, true),
    ("float", 4, true),
    ("float", 4, true),
    ("unsigned", 4, false),
    ("unsigned long", 8, false),
    ("unsigned short", 2, false),
    ("unsigned char", 1, false),
];
const INDEX_TYPES: [&str; 7] = ["int", "int", "int", "long", "size_t", "unsigned", "short"];

/// A loop's variable, and a value that it never passes. A time loop's is in no subscript.
struct Index {
    name: String,
    limit: String,
    is_time: bool,
}

struct Generator {
    rng: Rng,
    arrays: [Array; ARRAYS],
    /// The first so many arrays are written.
    written: usize,
    size_type: &'static str,
    loops: Vec<Index>,
    /// How often, in a hundred, something is other than the plainest choice.
    oddness: u32,
    statements_left: usize,
}

pub fn generate(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let (element, size_type) = (ELEMENTS[rng.usize(..8)], INDEX_TYPES[rng.usize(..6)]);
    let (oddness, deepest) = ([3, 10, 10, 25][rng.usize(..4)], [2, 2, 3, 3, 3, 4][rng.usize(..6)]);
    let arrays = std::array::from_fn(|id| {
        let (rank, other) = ([1, 2, 2, 2, 2, 3][rng.usize(..6)], ELEMENTS[rng.usize(..8)]);
        let layout = [Layout::Flat, Layout::VariableLength, Layout::RowPointers][rng.usize(..5) / 2];
        Array {
            element: if id > 0 && other.2 == element.2 && rng.u32(..100) < oddness { other } else { element },
            rank,
            layout: if rank == 2 || layout != Layout::RowPointers { layout } else { Layout::Flat },
            in_struct: rng.u32(..100) < oddness,
        }
    });
    let (written, keeps_scalars, statements_left) = (rng.usize(1..4), rng.bool(), rng.usize(1..6));
    let mut generator = Generator { rng, arrays, written, size_type, loops: Vec::new(), oddness, statements_left };
    let mut nodes = vec![generator.looped(deepest)];
    while generator.statements_left > 0 && generator.rng.bool() {
        nodes.push(generator.looped(deepest));
    }
    Program { arrays, size_type, keeps_scalars, nodes }
}

impl Generator {
    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn odd(&mut self) -> bool {
        self.chance(self.oddness)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    fn index(&mut self) -> String {
        let at = self.rng.usize(..self.loops.len());
        self.loops[at].name.clone()
    }

    fn looped(&mut self, depth: usize) -> Node {
        let (name, size) = (["i", "j", "k", "l"][self.loops.len()], self.pick(&["n", "m", "p"]));
        let ty = if self.odd() { self.pick(&INDEX_TYPES) } else { self.size_type };
        let (mut lower, mut upper, mut limit) =
            (self.pick(&["0", "0", "1"]).to_string(), size.to_string(), size.to_string());
        let outer = self.rng.choice(&self.loops).map(|own| (own.name.clone(), own.limit.clone()));
        match (self.rng.u32(..100) / self.oddness.max(5), outer) {
            (0, Some((outer, _))) => lower = format!("{outer} + {}", self.rng.u32(..2)),
            (1, Some((outer, own))) => (upper, limit) = (format!("{outer} + {}", self.rng.u32(..2)), own),
            (2, _) => [upper, limit] = [self.pick(&[3, 4, 8, 19]); 2].map(|count| count.to_string()),
            _ => {}
        }
        let (head, tail) = match if self.odd() || self.odd() { self.rng.u32(..7) } else { 7 } {
            0 => (format!("for ({ty} {name} = {upper}; {name}-- > {lower};) {{"), "}".into()),
            1 => (format!("for (long {name} = (long){upper} - 1; {name} >= (long){lower}; {name}--) {{"), "}".into()),
            2 => (
                format!("for ({ty} {name} = {lower}; {name} < {upper}; {name} += {}) {{", self.rng.u32(2..4)),
                "}".into(),
            ),
            3 => (format!("for ({ty} {name} = {lower}; {name} + 1 < {upper}; {name}++) {{"), "}".into()),
            4 => (format!("for ({ty} {name} = 0; {name} != {upper}; {name}++) {{"), "}".into()),
            5 => (format!("{{ {ty} {name} = {lower}; while ({name} < {upper}) {{"), format!("{name}++; }} }}")),
            6 => (format!("{{ {ty} {name} = 0; do {{"), format!("}} while (++{name} < {upper}); }}")),
            _ => (format!("for ({ty} {name} = {lower}; {name} < {upper}; {name}++) {{"), "}".into()),
        };
        let is_time = self.loops.is_empty() && self.chance(25);
        self.loops.push(Index { name: name.into(), limit, is_time });
        let body = self.body(depth - 1);
        self.loops.pop();
        Node::Control(head, tail, body)
    }

    fn body(&mut self, depth: usize) -> Vec<Node> {
        if depth == 1 && self.chance(25) {
            let (sum, start) = (Value::Text(self.pick(&["s0", "s1"]).into()), self.value(0));
            let Node::Control(head, tail, _) = self.looped(1) else { unreachable!() };
            let name = ["i", "j", "k", "l"][self.loops.len()].into();
            self.loops.push(Index { name, limit: "(n + m + p + 19)".into(), is_time: false });
            let step = self.update(sum.clone());
            self.loops.pop();
            let (inner, target) = (Node::Control(head, tail, vec![step]), self.target());
            return vec![Node::Do("$0 = $1", vec![sum.clone(), start]), inner, Node::Do("$0 = $1", vec![target, sum])];
        }
        let mut nodes = vec![if depth > 0 { self.looped(depth) } else { self.statement() }];
        while self.statements_left > 0 && self.chance(40) {
            let node = if depth > 0 && self.chance(60) { self.looped(depth) } else { self.statement() };
            nodes.insert(self.rng.usize(..=nodes.len()), node);
        }
        nodes
    }

    fn statement(&mut self) -> Node {
        self.statements_left = self.statements_left.saturating_sub(1);
        let target = if self.odd() { Value::Text(self.pick(&["s0", "s1"]).into()) } else { self.target() };
        let node = match if self.odd() { self.rng.u32(..5) } else { 5 } {
            0 | 1 => Node::Do("if ($1 > $2) $0 = $3", vec![target, self.value(0), self.value(0), self.value(1)]),
            2 => Node::Do("if ($0 == (T)7 || $0 < -0.4499) return", vec![self.value(0)]),
            _ if self.chance(55) => self.update(target),
            _ => Node::Do("$0 = $1", vec![target, self.value(2)]),
        };
        if !self.odd() {
            return node;
        }
        let (a, b) = (self.index(), self.index());
        let tests = [
            format!("{a} < {b}"),
            format!("{a} != {b}"),
            format!("{a} == 2"),
            format!("{a} % 2"),
            format!("{a} + {b} < n"),
            "p > 4".into(),
        ];
        Node::Control(format!("if ({}) {{", self.pick(&tests)), "}".into(), vec![node])
    }

    fn update(&mut self, target: Value) -> Node {
        let form = self.pick(&["$0 += $1", "$0 += $1", "$0 -= $1", "{ T v = $1; $0 = v < $0 ? v : $0; }"]);
        let product = Value::Apply("(1u * $0 * $1)", vec![self.read(), self.read()]);
        Node::Do(form, vec![target, if self.chance(60) { product } else { self.value(2) }])
    }

    fn target(&mut self) -> Value {
        let id = self.rng.usize(..self.written);
        self.cell(id, false)
    }

    fn read(&mut self) -> Value {
        let has_time = self.loops.iter().any(|own| own.is_time);
        let from = if self.chance(if has_time { 70 } else { 30 }) { 0..self.written } else { self.written..ARRAYS };
        let id = self.rng.usize(from);
        self.cell(id, true)
    }

    fn cell(&mut self, id: usize, is_read: bool) -> Value {
        let mut free: Vec<usize> = (0..self.loops.len()).filter(|at| !self.loops[*at].is_time).collect();
        let has_time = free.len() < self.loops.len();
        while free.len() > self.arrays[id].rank {
            free.remove(self.rng.usize(..free.len()));
        }
        if self.chance(if has_time { 5 } else { 35 }) {
            self.rng.shuffle(&mut free);
        }
        let mut subscripts = vec!["0".to_string(); self.arrays[id].rank - free.len()];
        for at in free {
            let (name, limit) = (self.loops[at].name.clone(), self.loops[at].limit.clone());
            subscripts.push(match if self.odd() { self.rng.u32(..7) } else { 7 } {
                0 => format!("({limit} - {name})"),
                1 => format!("2 * {name} + {}", self.rng.u32(..2)),
                2 => format!("{name} + {}", self.index()),
                3 => format!("{name} {} {}", self.pick(&["/", "%"]), self.rng.u32(2..4)),
                4 => {
                    let other = self.index();
                    let sum = format!("((long){name} + (long){other} - 2)");
                    self.pick(&[
                        format!("({name} > 0 ? {name} - 1 : 0)"),
                        format!("({name} + 1 < {limit} ? {name} + 1 : 0)"),
                        format!("({sum} < 0 ? 0 : {sum} > (long){limit} ? (long){limit} : {sum})"),
                        format!("({sum} < 0 ? -{sum} : {sum})"),
                    ])
                }
                5 if is_read => format!("PICK({name})"),
                _ if has_time && !is_read => format!("{name} + 1"),
                _ if has_time || self.odd() => format!("{name} + {}", self.rng.u32(..3)),
                _ => name,
            });
        }
        Value::Cell(id, subscripts)
    }

    fn value(&mut self, depth: usize) -> Value {
        if depth == 0 || self.chance(25) {
            let texts = ["s0".into(), "s1".into(), "(T)3".into(), "(T)0".into(), format!("(T){}", self.index())];
            return if self.odd() { Value::Text(self.pick(&texts)) } else { self.read() };
        }
        let (plain, odd): (&[&str], &[&str]) = match self.arrays[0].element.2 {
            true => (
                &["($0 + $1)", "($0 - $1)", "($0 * $1)", "(($0 + $1) * (T)0.4)"],
                &[
                    "($0 / (2 + $1 * $1))",
                    "($0 < $1 ? $0 : $1)",
                    "(T)(__builtin_sqrt($0) + $1)",
                    "($0 > 0 ? $1 : (T)0.5)",
                ],
            ),
            false => (
                &["(0u + $0 + $1)", "(0u + $0 - $1)", "(1u * $0 * $1)", "($0 ^ $1)"],
                &["($0 / ($1 | 1u))", "($0 < $1 ? $0 : $1)", "(($0 >> 3) & $1)", "($0 & 2 ? $1 : 5u)"],
            ),
        };
        let form = if self.odd() { self.pick(odd) } else { self.pick(plain) };
        Value::Apply(form, vec![self.value(depth - 1), self.value(depth - 1)])
    }
}
