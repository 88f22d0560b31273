//! Shapes that real programs have and chance alone would not make. Their statements are random.

use super::{Generator, Index};
use crate::program::{ARRAYS, Layout};
use crate::tree::{Node, Value, text};

/// The rows and columns of local arrays. LLVM would unroll much shorter loops away.
const ROWS: usize = 40;
const COLUMNS: usize = 100;

impl Generator {
    /// An outermost node, if the program gets one of these, and whether the program is to run twice.
    pub(super) fn idiom(&mut self) -> (Option<Node>, bool) {
        match self.rng.u32(..40) {
            0 | 1 => (Some(self.local_block()), self.chance(30)),
            2 | 3 => (Some(self.local_sums()), self.chance(80)),
            4 | 5 => (Some(self.work_array()), false),
            6 => (Some(self.planes_with_holes()), false),
            8 | 9 => (Some(self.packed_triangle()), false),
            10 | 11 => (Some(self.hand_block()), false),
            12 => (Some(self.batch()), false),
            13 | 14 => (Some(self.allocation()), false),
            15 => (Some(self.window()), false),
            16 => (Some(self.red_black()), false),
            17 => (Some(self.probes()), false),
            18 | 19 => (Some(self.copied_back()), false),
            20 => (Some(self.diagonals()), false),
            21 => (Some(self.elimination()), false),
            other => (None, other == 7),
        }
    }

    pub(super) fn counted(
        &mut self,
        name: &str,
        limit: impl ToString,
        body: impl FnOnce(&mut Self) -> Vec<Node>,
    ) -> Node {
        let limit = limit.to_string();
        let head = format!("for (long {name} = 0; {name} < {limit}; {name}++) {{");
        self.loops.push(Index { name: name.into(), limit, is_time: false });
        let body = body(self);
        self.loops.pop();
        Node::Control(head, "}".into(), body)
    }

    /// Subscripts that pick a place in an array's first row.
    fn in_first_row(&self, id: usize, column: &str) -> Vec<String> {
        std::iter::repeat_n("0", self.arrays[id].rank - 1).chain([column]).map(String::from).collect()
    }

    /// A cell of an array that nothing writes.
    pub(super) fn input(&mut self) -> Value {
        let id = self.rng.usize(self.written..ARRAYS);
        self.cell(id, true)
    }

    /// Fills or copies one element or the start of a row.
    pub(super) fn bulk(&mut self) -> Node {
        let (to, from, count) =
            (self.rng.usize(..self.written), self.rng.usize(..ARRAYS), self.pick(&["1", "n", "m", "p"]));
        let [target, source] = [to, from].map(|id| {
            let Value::Cell(_, mut subscripts) = self.cell(id, false) else { unreachable!() };
            if count != "1" {
                subscripts.rotate_left(1);
                *subscripts.last_mut().unwrap() = self.pick(&["0", "0", "1"]).into();
            }
            Value::Span(id, subscripts, count.into())
        });
        let is_apart = to != from && self.chance(60);
        let form = match () {
            () if self.arrays[to].element != self.arrays[from].element || self.chance(20) => {
                "__builtin_memset($0, 0, $2 * sizeof *$0)"
            }
            () if is_apart && self.is_cxx => "std::copy_n($1, $2, $0)",
            () if is_apart => "__builtin_memcpy($0, $1, $2 * sizeof *$0)",
            () => "__builtin_memmove($0, $1, $2 * sizeof *$0)",
        };
        self.may_overlap &= !is_apart;
        Node::Do(form, vec![target, source, text(count)])
    }

    /// Runs `body` over a local block, by rows, by columns or flat, and gives it the cell.
    fn over_block(&mut self, body: impl FnOnce(&mut Self, Value) -> Node) -> Node {
        let cell = text(format!("block[j * {COLUMNS} + k]"));
        match self.rng.u32(..3) {
            0 => self.counted("j", ROWS, |this| vec![this.counted("k", COLUMNS, |this| vec![body(this, cell)])]),
            1 => self.counted("k", COLUMNS, |this| vec![this.counted("j", ROWS, |this| vec![body(this, cell)])]),
            _ => self.counted("j", ROWS * COLUMNS, |this| {
                // Only the last subscript may grow this large.
                this.loops.last_mut().unwrap().is_time = true;
                vec![body(this, text("block[j]"))]
            }),
        }
    }

    /// A local array that lives for one trip.
    fn local_block(&mut self) -> Node {
        self.is_heavy = true;
        self.counted("i", "n", |this| {
            let fill = this.over_block(|this, cell| Node::Do("$0 = $1 + (T)j", vec![cell, this.input()]));
            let used = this.over_block(|this, cell| {
                let Value::Cell(id, mut subscripts) = this.target() else { unreachable!() };
                if this.loops.last().is_some_and(|inner| inner.is_time) {
                    *subscripts.last_mut().unwrap() = "j".into();
                }
                Node::Do("$0 += $1", vec![Value::Cell(id, subscripts), cell])
            });
            let scope = format!("{{ T block[{}];", ROWS * COLUMNS);
            vec![Node::Control(scope, "}".into(), vec![Node::Needed(fill.into()), used])]
        })
    }

    /// Sums in a local array, which are copied in before their nest and out after it.
    fn local_sums(&mut self) -> Node {
        self.is_heavy = true;
        let element = self.arrays[0].element;
        let all = Value::Span(0, self.in_first_row(0, "0"), COLUMNS.to_string());
        let cell = text(format!("sums[i]{}", element.field.map_or("", |_| ".value")));
        let nest = self.counted("i", COLUMNS, |this| {
            vec![this.counted("j", "m", |this| vec![Node::Do("$0 += $1", vec![cell, this.input()])])]
        });
        let copy_in = Node::Do("__builtin_memcpy(sums, $0, sizeof sums)", vec![all.clone()]);
        let copy_out = Node::Do("__builtin_memcpy($0, sums, sizeof sums)", vec![all]);
        let scope = format!("{{ {} sums[{COLUMNS}];", element.name);
        Node::Control(scope, "}".into(), vec![Node::Needed(copy_in.into()), nest, copy_out])
    }

    /// An array that each trip fills and then reads, and that some trips store to on a condition.
    fn work_array(&mut self) -> Node {
        self.written = self.written.max(2);
        (self.arrays[0].rank, self.arrays[0].layout) = (1, Layout::Flat);
        let work = |place: &str| Value::Cell(0, vec![place.into()]);
        self.counted("i", "n", |this| {
            let fill = this.counted("j", "m", |this| vec![Node::Do("$0 = $1 + 1", vec![work("j"), this.input()])]);
            let used = this.counted("j", "m", |this| {
                vec![Node::Do("$0 = 2 * $1", vec![this.cell(1, false), work(this.pick(&["j", "m - 1 - j"]))])]
            });
            let values = vec![work(this.pick(&["m", "m", "0", "m / 2"])), this.input(), this.input()];
            let test = format!("if ({}) {{", this.pick(&["i == n - 1", "i == n - 1", "i == 0", "i >= 0"]));
            let store = Node::Control(test, "}".into(), vec![Node::Do("if ($1 > $2) $0 = $1", values)]);
            let mut nodes = vec![fill, used];
            nodes.insert(this.rng.usize(..3), store);
            nodes
        })
    }

    /// A table of tables, some of whose planes are passed over.
    fn planes_with_holes(&mut self) -> Node {
        let id = self.pick(&[0, ARRAYS - 1]);
        (self.arrays[id].rank, self.arrays[id].layout) = (3, Layout::RowPointers);
        let test = format!("if ({}) {{", self.pick(&["i != p / 2", "i != 2", "i % 3", "i < 2 || i > 3"]));
        let (cell, rows) = (Value::Cell(id, ["i", "j", "k"].map(String::from).into()), self.pick(&["m", "(i + 1)"]));
        self.counted("i", "n", |this| {
            let statement = |this: &mut Self| match id {
                0 => vec![this.update(cell)],
                _ => vec![Node::Do("$0 += $1", vec![this.target(), cell])],
            };
            let plane = this.counted("j", rows, |this| vec![this.counted("k", "p", statement)]);
            vec![Node::Control(test, "}".into(), vec![plane])]
        })
    }
}
