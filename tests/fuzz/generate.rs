//! Writes random loop nests in C and C++ that are free of undefined behaviour: indices are never negative, and
//! integers wrap.

mod columns;
mod disguises;
mod idioms;

use crate::program::{ARRAYS, Array, Element, Layout, Program};
use crate::tree::{Node, Value};
use fastrand::Rng;

const fn plain(name: &'static str, bytes: usize, real: usize) -> Element {
    Element { name, bytes, real, field: None }
}

const ELEMENTS: [Element; 8] = [
    plain("double", 8, 8),
    plain("double", 8, 8),
    plain("float", 4, 4),
    plain("float", 4, 4),
    plain("unsigned", 4, 0),
    plain("unsigned long", 8, 0),
    plain("unsigned short", 2, 0),
    plain("unsigned char", 1, 0),
];
/// A store to one of these leaves some of its bytes alone.
const PADDED_ELEMENTS: [Element; 3] = [
    Element { name: "Packed", bytes: 4, real: 0, field: Some("unsigned") },
    Element { name: "Padded", bytes: 16, real: 8, field: Some("double") },
    if cfg!(target_arch = "x86_64") { plain("long double", 16, 10) } else { ELEMENTS[0] },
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
    is_cxx: bool,
    /// Whether the bounds of loops go through a function of another file.
    calls_out: bool,
    may_overlap: bool,
    is_heavy: bool,
}

fn layout(rng: &mut Rng, rank: usize, is_cxx: bool) -> Layout {
    let in_c = [Layout::Flat, Layout::VariableLength, Layout::RowPointers][rng.usize(..5) / 2];
    match in_c {
        Layout::RowPointers if rank == 1 => Layout::Flat,
        Layout::RowPointers if is_cxx && rank == 2 => Layout::VectorOfRows,
        Layout::VariableLength if is_cxx => Layout::Vector { is_checked: rng.u32(..4) == 0 },
        other => other,
    }
}

pub fn generate(seed: u64, is_cxx: bool, in_lockstep: bool) -> Program {
    let mut rng = Rng::with_seed(seed);
    let element = if rng.u32(..12) == 0 { PADDED_ELEMENTS[rng.usize(..3)] } else { ELEMENTS[rng.usize(..8)] };
    let size_type = INDEX_TYPES[rng.usize(..6)];
    let (oddness, deepest) = ([3, 10, 10, 25][rng.usize(..4)], [2, 2, 3, 3, 3, 4][rng.usize(..6)]);
    let arrays = std::array::from_fn(|id| {
        let (rank, other) = ([1, 2, 2, 2, 2, 3][rng.usize(..6)], ELEMENTS[rng.usize(..8)]);
        let is_alike = (other.real > 0) == (element.real > 0);
        Array {
            element: if id > 0 && is_alike && rng.u32(..100) < oddness { other } else { element },
            rank,
            layout: layout(&mut rng, rank, is_cxx),
            in_struct: rng.u32(..100) < oddness,
        }
    });
    let (written, keeps_scalars, statements_left) = (rng.usize(1..4), rng.bool(), rng.usize(1..6));
    let (calls_out, loops) = (rng.bool(), Vec::new());
    let mut generator = Generator {
        rng,
        arrays,
        written,
        size_type,
        loops,
        oddness,
        statements_left,
        is_cxx,
        calls_out,
        may_overlap: true,
        is_heavy: false,
    };
    let has_columns = in_lockstep && generator.chance(80);
    let (idiom, runs_twice) = if has_columns { (Some(generator.columns()), false) } else { generator.idiom() };
    let mut nodes = vec![idiom.unwrap_or_else(|| generator.looped(deepest))];
    while !has_columns && generator.statements_left > 0 && generator.rng.bool() {
        nodes.push(generator.looped(deepest));
    }
    let Generator { arrays, may_overlap, is_heavy, .. } = generator;
    Program { is_cxx, arrays, size_type, keeps_scalars, runs_twice, may_overlap, is_heavy, nodes }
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
        let (mut lower, mut limit) = (self.pick(&["0", "0", "1"]).to_string(), size.to_string());
        let mut upper = match () {
            () if self.is_cxx && self.chance(30) => format!("({}){size}_long.size()", self.size_type),
            () if self.calls_out => format!("({})through({size})", self.size_type),
            () => limit.clone(),
        };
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
        let mut body = self.body(depth - 1);
        if depth > 1 && self.odd() {
            let test = self.pick(&["!= p / 2", "!= 1", "% 3"]);
            body = vec![Node::Control(format!("if ({name} {test}) {{"), "}".into(), body)];
        }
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
        let is_real = self.arrays[0].element.real > 0;
        let has_padding = PADDED_ELEMENTS.contains(&self.arrays[0].element);
        let node = match if self.odd() { self.rng.u32(..9) } else { 9 } {
            _ if has_padding && self.chance(25) => self.bulk(),
            3 | 4 => self.bulk(),
            5 if is_real => {
                let values = vec![target, self.read(), self.target()];
                Node::Do("{ errno = 0; $0 = __builtin_sqrt($1); $2 = errno; }", values)
            }
            6 => Node::Do("if ($1 != 0) $0 = $2 / $1", vec![target, self.read(), self.value(1)]),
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
        let (plain, odd): (&[&str], &[&str]) = match self.arrays[0].element.real > 0 {
            true => (
                &["($0 + $1)", "($0 - $1)", "($0 * $1)", "(($0 + $1) * (T)0.4)"],
                &[
                    "($0 / (2 + $1 * $1))",
                    "($0 / $1)",
                    "($1 != 0 ? $0 / $1 : $0)",
                    "($0 > 0 ? (T)__builtin_sqrt($0) : $1)",
                    "($0 < $1 ? $0 : $1)",
                    "(T)(__builtin_sqrt($0) + $1)",
                    "($0 > 0 ? $1 : (T)0.5)",
                ],
            ),
            false => (
                &["(0u + $0 + $1)", "(0u + $0 - $1)", "(1u * $0 * $1)", "($0 ^ $1)"],
                &[
                    "($0 / ($1 | 1u))",
                    "($0 < $1 ? $0 : $1)",
                    "(($0 >> 3) & $1)",
                    "($0 & 2 ? $1 : 5u)",
                    "($1 ? (0u + $0) % $1 : 7u)",
                ],
            ),
        };
        let form = if self.odd() { self.pick(odd) } else { self.pick(plain) };
        Value::Apply(form, vec![self.value(depth - 1), self.value(depth - 1)])
    }
}
