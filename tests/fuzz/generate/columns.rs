//! Loops whose trips can mostly run in lockstep, with insides that no SCoP holds, and near misses of those.

use super::{Generator, Index};
use crate::program::{ARRAYS, Layout};
use crate::tree::{Node, Value, text};

/// The cells of a local work array.
const WORK: usize = 12;

impl Generator {
    pub(super) fn columns(&mut self) -> Node {
        for id in 0..ARRAYS {
            self.arrays[id].rank = self.arrays[id].rank.max(2);
            self.arrays[id].layout = self.pick(&[Layout::Flat, self.arrays[id].layout]);
            if matches!(self.arrays[id].layout, Layout::RowPointers | Layout::VectorOfRows) {
                self.arrays[id].layout = Layout::Flat;
            }
        }
        let ty = self.size_type;
        let head = match self.rng.u32(..8) {
            0 => format!("for ({ty} i = n; i-- > 0;) {{"),
            1 => format!("for ({ty} i = 1; i < n; i += 2) {{"),
            _ => format!("for ({ty} i = 0; i < n; i++) {{"),
        };
        self.loops.push(Index { name: "i".into(), limit: "n".into(), is_time: false });
        if self.chance(10) {
            let body = self.record();
            self.loops.pop();
            return Node::Control(head, "}".into(), body);
        }
        let mut body = vec![Node::Do("t0 = $0", vec![self.input()]), Node::Do("t1 = $0", vec![self.input()])];
        body = body.into_iter().map(|own| Node::Needed(own.into())).collect();
        body.extend(match self.rng.u32(..10) {
            3 if self.written % 2 == 1 => self.particle(),
            0 | 1 => vec![self.recurrence()],
            2 => vec![self.groups()],
            _ => self.inside(3),
        });
        body.push(Node::Do("$0 = t0 - t1", vec![self.own_cell()]));
        self.loops.pop();
        let scope = "{ T t0 = 0, t1 = 0; int c1 = 0, c2 = 0, c3 = 0;";
        Node::Control(scope.into(), "}".into(), vec![Node::Control(head, "}".into(), body)])
    }

    /// Mostly a cell that no other trip has. Each array has its trips along rows or along columns.
    fn own_cell(&mut self) -> Value {
        let id = self.rng.usize(..self.written);
        self.column_cell(id, "i")
    }

    fn column_cell(&mut self, id: usize, trip: &str) -> Value {
        let inner = self.loops.last().filter(|_| self.loops.len() > 1).map_or("0".into(), |own| own.name.clone());
        let mut subscripts = vec![format!("{inner} + {}", self.pick(&[0, 0, 1, 2])), trip.to_owned()];
        if self.rng.u32(..300) < self.oddness {
            subscripts[1] = format!("{trip} + {}", self.pick(&[1, 3, 4, 9]));
        }
        if (id + self.oddness as usize + self.written).is_multiple_of(3) {
            subscripts.reverse();
        }
        subscripts.splice(..0, (2..self.arrays[id].rank).map(|_| "0".to_owned()));
        Value::Cell(id, subscripts)
    }

    fn operand(&mut self) -> Value {
        let source = self.rng.usize(self.written..ARRAYS);
        match self.rng.u32(..12) {
            0..4 => text(self.pick(&["t0", "t1"])),
            4 | 5 => self.own_cell(),
            6 => self.input(),
            8 => {
                let place = self.pick(&["PICK(i)", "WIDE(i)"]);
                let inner = if self.loops.len() > 1 { "WIDE(j)" } else { "WIDE(0)" };
                let beside = format!("{inner} + (int)i");
                let place = self.pick(&[place, inner, &beside]);
                let row = if place == beside { "0" } else { "i" };
                let rows = std::iter::repeat_n(row.to_owned(), self.arrays[source].rank - 1);
                let field = |at: usize| Value::Cell(source, rows.clone().chain([format!("{place} + {at}")]).collect());
                // Some arrays are read a record at a time.
                let is_record = (source + self.written).is_multiple_of(2);
                if is_record {
                    Value::Apply("(T)($0 / 2 + $1 / 4 - $2 / 8)", [1, 0, 2].map(field).into())
                } else {
                    field(0)
                }
            }
            9 => {
                let choice =
                    self.pick(&["(t0 > t1 ? i + 2 : i)", "(int)(t0 > t1 ? i : i + 1)", "i + (t0 > t1) + (c1 ? 1 : 0)"]);
                let Value::Cell(_, subscripts) = self.column_cell(source, "@") else { unreachable!() };
                let at =
                    |trip: &str| Value::Cell(source, subscripts.iter().map(|own| own.replace('@', trip)).collect());
                Value::Apply("$0", vec![at(choice), at("i"), at("i + 2")])
            }
            7 if self.arrays[source].element.field.is_none() => {
                let [near, far] = ["i", self.pick(&["i + 1", "i + 2"])].map(|trip| self.column_cell(source, trip));
                Value::Apply("(*(t0 > t1 ? &$0 : &$1))", vec![near, far])
            }
            _ => self.column_cell(source, "i"),
        }
    }

    fn term(&mut self, depth: usize) -> Value {
        if depth == 0 {
            return self.operand();
        }
        let forms: &[&str] = match self.arrays[0].element.real > 0 {
            true if self.chance(12) => {
                &["(T)(__builtin_log($0) + $1)", "(T)(__builtin_exp(900 * $0) > $1)", "(T)(__builtin_sqrt($0) - $1)"]
            }
            true => &[
                "($0 + $1)",
                "($0 - $1)",
                "($0 * $1)",
                "($0 / (2 + $1 * $1))",
                "($1 != 0 ? $0 / $1 : $0)",
                "(T)routine($0, $1)",
            ],
            false => &["(0u + $0 + $1)", "(1u * $0 * $1)", "($0 ^ $1)", "($1 ? (0u + $0) % $1 : 7u)"],
        };
        let operands = vec![self.term(depth - 1), self.operand()];
        Value::Apply(self.pick(forms), operands)
    }

    fn inside(&mut self, depth: usize) -> Vec<Node> {
        (0..self.pick(&[1, 1, 2, 2, 3])).flat_map(|_| self.part(depth)).collect()
    }

    fn part(&mut self, depth: usize) -> Vec<Node> {
        let (is_inner, height) = (self.loops.len() > 1, self.rng.usize(1..3));
        let node = match self.rng.u32(if depth > 0 { 0..16 } else { 8..16 }) {
            0..3 => return self.branch(depth),
            3..6 if self.loops.len() < 3 => self.inner_loop(depth),
            6 | 7 if !is_inner => self.work(),
            8 if is_inner => {
                let form = self.pick(&["if ($0 > $1) break", "if ($0 > $1) continue"]);
                Node::Do(form, vec![self.operand(), self.operand()])
            }
            8 | 9 if !is_inner => self.handed_on(),
            10..13 => Node::Do("$0 = $1", vec![self.own_cell(), self.term(height)]),
            _ => Node::Do("$0 = $1", vec![text(self.pick(&["t0", "t1"])), self.term(height)]),
        };
        vec![node]
    }

    /// A test of data or of indices. While the program is measured, both sides of the former run.
    fn branch(&mut self, depth: usize) -> Vec<Node> {
        if self.chance(25) {
            let test = self.pick(&["i > 0", "i + 1 < n", "i % 3", "p > 4", "i < m", "i != 5"]);
            return vec![Node::Control(format!("if ({test}) {{"), "}".into(), self.inside(depth - 1))];
        }
        let test = vec![text(format!("c{depth}")), self.operand(), self.operand()];
        let mut nodes = vec![Node::Needed(Node::Do("$0 = $1 > $2", test).into())];
        for sign in ["", "!"].into_iter().take(self.rng.usize(1..3)) {
            let head = format!("if (is_measuring || {sign}c{depth}) {{");
            nodes.push(Node::Control(head, "}".into(), self.inside(depth - 1)));
        }
        nodes
    }

    fn inner_loop(&mut self, depth: usize) -> Node {
        let name = ["j", "k"][self.loops.len() - 1];
        let head = self.pick(&[
            "for (int J = 0; J < (int)m; J++) {",
            "for (long J = 1; J < (long)p; J++) {",
            "for (long J = (long)m - 1; J >= 0; J--) {",
            "for (int J = 0; J < 3; J++) {",
            "for (int J = 0; J < (int)i % 5; J++) {",
            "for (int J = 0; J < (is_measuring ? 3 : PICK(i)); J++) {",
            "for (int J = is_measuring ? 0 : WIDE(1); J < (is_measuring ? 4 : WIDE(2) + 1); J++) {",
            "for (int J = 0; J < (int)p && (is_measuring || t0 < t1); J++) {",
        ]);
        self.loops.push(Index { name: name.into(), limit: "(n + m + p + 5)".into(), is_time: false });
        let body = self.inside(depth - 1);
        self.loops.pop();
        Node::Control(head.replace('J', name), "}".into(), body)
    }

    /// A cell that the trip goes on to write picks the cells that it reads, as the place of a particle does.
    fn particle(&mut self) -> Vec<Node> {
        let (own, source) = (self.own_cell(), ARRAYS - 1);
        let rows = std::iter::repeat_n("0".to_owned(), self.arrays[source].rank - 1);
        let near =
            |at: usize| Value::Cell(source, rows.clone().chain([format!("(is_measuring ? 3 : c1) + {at}")]).collect());
        let reach = Value::Cell(source, rows.clone().chain(["0".into()]).collect());
        vec![
            Node::Needed(
                Node::Do("t1 = $1; c1 = $0 > 0 && $0 < 1 ? (int)(3 * $0) : 3 * ($0 > t1)", vec![own.clone(), reach])
                    .into(),
            ),
            Node::Do("$0 = t0 = $1 / 2 - $2 / 4", vec![own, near(1), near(0)]),
        ]
    }

    /// The same statement for each field of a record, or for all but one. The records are mostly side by side.
    fn record(&mut self) -> Vec<Node> {
        self.arrays.iter_mut().for_each(|array| array.rank = 2);
        let (fields, rows) = (self.pick(&[2, 3, 5, 5, 8]), [(); 3].map(|()| self.pick(&["i", "i", "i + 1", "i + 2"])));
        let (sources, odd_one) = ([self.pick(&[0, ARRAYS - 1, ARRAYS - 1]), ARRAYS - 2], self.rng.usize(..8 * fields));
        let field = |field: usize| {
            let cell = |id: usize, row: &str| Value::Cell(id, vec![row.into(), field.to_string()]);
            let form = if field == odd_one { "$0 = $1 / 2 + $2" } else { "$0 = $0 / 4 + $1 / 2 - $2 / 8" };
            Node::Do(form, vec![cell(0, rows[0]), cell(sources[0], rows[1]), cell(sources[1], rows[2])])
        };
        (0..fields).map(field).collect()
    }

    /// Each trip of an inner loop reads what the one before has stored, or nearly so.
    fn recurrence(&mut self) -> Node {
        let Value::Cell(id, subscripts) = self.own_cell() else { unreachable!() };
        let inner = subscripts.iter().rposition(|own| own.starts_with("0 +")).unwrap_or(0);
        let at = |place: &str| {
            let each =
                subscripts.iter().enumerate().map(|(at, own)| if at == inner { place.into() } else { own.clone() });
            Value::Cell(id, each.collect())
        };
        self.counted("j", "(long)m", |this| {
            let form = this.pick(&["$0 = $1 / 2 + $2", "t0 = $1; $0 = t0 / 2 + $2", "if ($2 > t1) $0 = $1 / 2"]);
            let mut nodes =
                vec![Node::Do(form, vec![at(this.pick(&["j + 1", "j + 1", "j + 2"])), at("j"), this.term(1)])];
            nodes.extend(if this.chance(40) { this.part(0) } else { Vec::new() });
            this.rng.shuffle(&mut nodes);
            nodes
        })
    }

    /// Integer products along a row, in groups whose size only the run knows, each with a scale.
    fn groups(&mut self) -> Node {
        let [codes, scales] = [ARRAYS - 1, ARRAYS - 2];
        let is_real = self.arrays[codes].element.real > 0;
        if is_real {
            self.arrays[codes].element = self.pick(&super::ELEMENTS[6..]);
        }
        (self.arrays[codes].rank, self.arrays[scales].rank, self.is_heavy) = (2, 2, true);
        let code = |row: &str| Value::Cell(codes, vec![row.into(), "j + k".into()]);
        let form = self.pick(&["dot += 1u * $0 * $1", "dot += $0 > $1 ? $0 - $1 : $1 - $0", "dot += $0 ^ (unsigned)i"]);
        let product = Node::Do(form, vec![code("i"), code(self.pick(&["0", "i + 1"]))]);
        let scale = Value::Cell(scales, vec!["0".into(), "((int)i * length + j) / size".into()]);
        let sum = Node::Control("for (int k = 0; k < size; k++) {".into(), "}".into(), vec![product]);
        let head = "for (int j = 0; j + size <= length; j += size) { unsigned dot = 1;";
        let body = vec![sum, Node::Do("t0 += (T)dot * $0", vec![scale])];
        let sizes = "{ int size = (int)p + 1, length = size * (int)(m % 4) + (m % 7 == 0);";
        Node::Control(sizes.into(), "}".into(), vec![Node::Control(head.into(), "}".into(), body)])
    }

    /// Fills a local array or a row that all trips share, and reads it backwards. The fill may fall short.
    fn work(&mut self) -> Node {
        let (is_local, short) = (self.chance(50), self.pick(&[0, 0, 0, 0, 1]));
        let count = if is_local { format!("(long)(m % {WORK})") } else { "(long)m".into() };
        let rank = self.arrays[0].rank;
        let cell = |place: &str| match is_local {
            true => text(format!("work[{place}]")),
            false => Value::Cell(
                0,
                std::iter::repeat_n("n + m + p + 40", rank - 1).chain([place]).map(String::from).collect(),
            ),
        };
        let filled = if is_local { count.clone() } else { format!("{count} - {short}") };
        let fill = self.counted("j", filled, |this| vec![Node::Do("$0 = t0 = $1", vec![cell("j"), this.term(1)])]);
        let used = self.counted("j", &count, |this| {
            let form = this.pick(&["t1 = t1 / 2 + $0", "if ($1 > t0) $0 = t1; t1 = $0 - t1"]);
            vec![Node::Do(form, vec![cell(&format!("{count} - 1 - j")), this.operand()])]
        });
        Node::Control(format!("{{ T work[{WORK}];"), "}".into(), vec![Node::Needed(fill.into()), used])
    }

    /// A value that one trip leaves to the next.
    fn handed_on(&mut self) -> Node {
        let form = self.pick(&[
            "s0 += $0",
            "if ($0 > s0) s0 = $0",
            "if ($0 < s0) s0 = $0, s1 = (T)i",
            "s0 = s0 / 2 + $0",
            "t0 = s1, s1 = $0",
            "s1 = $0",
        ]);
        Node::Do(form, vec![self.operand()])
    }
}
