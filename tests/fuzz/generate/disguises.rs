//! Nests that are plain only once lifting has seen through how they are written, and near misses of each.

use super::{Generator, Index};
use crate::program::{ARRAYS, Layout};
use crate::tree::{Node, Value, text};

impl Generator {
    fn make_flat(&mut self, id: usize, rank: usize) {
        (self.arrays[id].rank, self.arrays[id].layout) = (rank, Layout::Flat);
    }

    /// A loop with any head, whose variable stays below `limit`.
    fn headed(&mut self, head: String, (name, limit): (&str, &str), body: impl FnOnce(&mut Self) -> Vec<Node>) -> Node {
        self.loops.push(Index { name: name.into(), limit: limit.into(), is_time: false });
        let body = body(self);
        self.loops.pop();
        Node::Control(head, "}".into(), body)
    }

    /// Rows that grow or shrink, with columns that may leave them.
    pub(super) fn packed_triangle(&mut self) -> Node {
        self.make_flat(0, 1);
        self.is_heavy = true;
        let (ty, grows) = (self.size_type, self.chance(70));
        let form = self.pick(match grows {
            true => &["R * (R + 1) / 2 + C", "R * (R + 1) / 2 + C + 1", "R * R + C", "(R * (R + 1) >> 1) + C"][..],
            false => &["R * (2 * n - R - 1) / 2 + C", "R * (2 * n - R + 1) / 2 + C - R"],
        });
        let cell = |row: &str, column: &str| Value::Cell(0, vec![form.replace('R', row).replace('C', column)]);
        let columns = self.pick(match grows {
            true => &["0; j <= i", "0; j < i", "1; j <= i", "0; j <= i + 1", "0; j < n"][..],
            false => &["i; j < n", "i + 1; j < n"],
        });
        let rows = match self.chance(25) {
            true => format!("for ({ty} i = n; i-- > 0;) {{"),
            false => format!("for ({ty} i = 0; i < n; i++) {{"),
        };
        self.headed(rows, ("i", "n"), |this| {
            vec![this.headed(format!("for ({ty} j = {columns}; j++) {{"), ("j", "(n + 1)"), |this| {
                if grows && this.chance(50) {
                    let step = Node::Do("$0 -= $1 * $2", vec![cell("i", "j"), cell("i", "k"), cell("j", "k")]);
                    return vec![this.headed(format!("for ({ty} k = 0; k < j; k++) {{"), ("k", "n"), |_| vec![step])];
                }
                let other =
                    if grows { this.pick(&[cell("i", "i"), cell("j", "j"), cell("i", "0")]) } else { cell("i", "i") };
                vec![this.counted("k", "p", |this| {
                    let other = if this.chance(50) { other } else { this.input() };
                    vec![Node::Do("$0 += $1 * $2", vec![cell("i", "j"), this.input(), other])]
                })]
            })]
        })
    }

    /// A product that is unrolled and jammed by hand. One copy may differ, or read what another writes.
    pub(super) fn hand_block(&mut self) -> Node {
        [0, ARRAYS - 2, ARRAYS - 1].into_iter().for_each(|id| self.arrays[id].rank = 2);
        let (ty, copies, along_rows) = (self.size_type, self.pick(&[2, 3, 4]), self.chance(60));
        let (source, odd_one) = (self.pick(&[ARRAYS - 1, ARRAYS - 1, 0]), self.rng.usize(..4 * copies));
        let step = copies + usize::from(self.chance(10));
        let copy = |copy: usize| {
            let (row, form) = (format!("i + {copy}"), if copy == odd_one { "$0 -= $1 * $2" } else { "$0 += $1 * $2" });
            let cell = |id: usize, other: &str| {
                Value::Cell(
                    id,
                    if along_rows { vec![row.clone(), other.into()] } else { vec![other.into(), row.clone()] },
                )
            };
            Node::Do(form, vec![cell(0, "j"), cell(source, "k"), Value::Cell(ARRAYS - 2, vec!["k".into(), "j".into()])])
        };
        let mut body: Vec<Node> = (0..copies).map(copy).collect();
        if self.chance(20) {
            self.rng.shuffle(&mut body);
        }
        self.headed(format!("for ({ty} i = 0; i < n; i += {step}) {{"), ("i", "n"), |this| {
            vec![this.counted("j", "m", |this| vec![this.counted("k", "p", |_| body)])]
        })
    }

    /// Two loops that count through the rows of a product together.
    pub(super) fn batch(&mut self) -> Node {
        self.is_heavy = true;
        [0, ARRAYS - 1].into_iter().for_each(|id| self.make_flat(id, 2));
        let (row, length) = (self.pick(&["i * m + j", "i * m + j + 1", "j * n + i"]), self.pick(&["m", "m", "p"]));
        let cell = |id: usize, column: &str| Value::Cell(id, vec![row.into(), column.into()]);
        let inner = |this: &mut Self| {
            let outer = this.loops.drain(..2).collect::<Vec<_>>();
            let weight = this.input();
            this.loops.splice(..0, outer);
            vec![Node::Do("$0 += $1 * $2", vec![cell(0, "l"), cell(this.pick(&[0, ARRAYS - 1]), "k"), weight])]
        };
        let product = |this: &mut Self| vec![this.counted("k", "p", |this| vec![this.counted("l", "n", inner)])];
        self.counted("i", "n", |this| vec![this.counted("j", length, product)])
    }

    /// What opens and closes a scope with memory for a plane. The driver makes `malloc` fail for programs in C.
    fn fresh_plane(&self) -> (&'static str, &'static str) {
        match self.is_cxx {
            true => ("{ T *fresh = (T *)__builtin_malloc(sizeof(T) * (n * (m + 1) + 1));", "__builtin_free(fresh); }"),
            false => ("{ T fresh[n * (m + 1) + 1];", "}"),
        }
    }

    /// Steps that sweep an array into a new plane and copy that back, at times not quite to where it came from.
    pub(super) fn copied_back(&mut self) -> Node {
        self.make_flat(0, 2);
        self.arrays[0].in_struct = false;
        let cell = |this: &mut Self, shifts: &[i32]| {
            Value::Cell(0, ["j", "k"].map(|name| format!("{name} + {}", this.pick(shifts))).into())
        };
        let (fresh, (head, tail)) = (text("fresh[j * (m + 1) + k]"), self.fresh_plane());
        let [first, second, third] = [(); 3].map(|()| cell(self, &[0, 1, 1, 1, 2, 3]));
        let (back, copied) = (cell(self, &[1, 1, 1, 1, 2]), self.pick(&["m", "m", "m", "m", "(long)m - 1"]));
        self.counted("i", "p", |this| {
            let fill = this.counted("j", "n", |this| {
                vec![this.counted("k", "m", |this| {
                    let values = vec![fresh.clone(), first, second, if this.chance(70) { third } else { this.input() }];
                    vec![Node::Do("$0 = $1 / 2 + $2 / 4 - $3 / 8", values)]
                })]
            });
            let copy = this.counted("j", "n", |this| {
                vec![this.counted("k", copied, |_| vec![Node::Do("$0 = $1", vec![back, fresh])])]
            });
            vec![Node::Control(head.into(), tail.into(), vec![Node::Needed(fill.into()), copy])]
        })
    }

    /// A table that is filled by diagonals, or a matrix that is stored by bands.
    pub(super) fn diagonals(&mut self) -> Node {
        self.make_flat(0, 2);
        let cell = |row: &str, column: &str| Value::Cell(0, vec![row.into(), column.into()]);
        let (head, cells) = match self.chance(60) {
            true => (
                "for (long j = i > (long)m ? i - m : 0; j <= i && j < (long)n; j++) {",
                [cell("j + 1", "i - j + 1"), cell("j", "i - j + 1"), cell("j + 1", "i - j")],
            ),
            false => (
                "for (long j = i > (long)p ? i - p : 0; j <= i && j < (long)n; j++) {",
                [cell("i + 1", "p + j - i"), cell("i", "p + j - i"), cell("i + 1", "p")],
            ),
        };
        let step = Node::Do("$0 = $1 / 2 + $2 / 4", cells.into());
        self.counted("i", "(long)(n + m)", |this| vec![this.headed(head.into(), ("j", "n"), |_| vec![step])])
    }

    /// Sums that end one after another along a row, each with a use for those before it.
    pub(super) fn elimination(&mut self) -> Node {
        (self.arrays[0].rank, self.is_heavy) = (2, true);
        let cell = |row: &str, column: &str| Value::Cell(0, vec![row.into(), column.into()]);
        let (columns, terms) = (self.pick(&["m", "i", "(i + 1)"]), self.pick(&["j", "j", "(i < j ? i : j)"]));
        self.counted("i", "n", |this| {
            vec![this.counted("j", columns, |this| {
                let sum = this.counted("k", terms, |this| {
                    let other = [cell("k", "j"), cell("j", "k"), this.input()];
                    vec![Node::Do("$0 -= $1 * $2 / 8", vec![cell("i", "j"), cell("i", "k"), this.pick(&other)])]
                });
                vec![sum, Node::Do("$0 = $0 / 2 + $1", vec![cell("i", "j"), this.pick(&[cell("j", "j"), text("1")])])]
            })]
        })
    }

    /// Steps that each take memory for a new plane, and give it back.
    pub(super) fn allocation(&mut self) -> Node {
        let cell = |this: &mut Self| text(this.pick(&["fresh[j * (m + 1) + k]", "fresh[j * (m + 1) + (m - 1 - k)]"]));
        let sweep = |this: &mut Self, statement: &dyn Fn(&mut Self) -> Node| {
            this.counted("j", "n", |this| vec![this.counted("k", "m", |this| vec![statement(this)])])
        };
        let (head, tail) = self.fresh_plane();
        self.counted("i", "p", |this| {
            this.loops[0].is_time = true;
            let fill = sweep(this, &|this| Node::Do("$0 = $1", vec![cell(this), this.value(2)]));
            let used = sweep(this, &|this| Node::Do("$0 = $1", vec![this.target(), cell(this)]));
            vec![Node::Control(head.into(), tail.into(), vec![Node::Needed(fill.into()), used])]
        })
    }

    /// A gather with a step that only the run knows, and tests at the borders.
    pub(super) fn window(&mut self) -> Node {
        [0, ARRAYS - 1].into_iter().for_each(|id| self.arrays[id].rank = 2);
        let [row, column] = ["i", "j"].map(|name| format!("{name} * (long)(p % 3) - {}", self.rng.u32(..3)));
        let test = format!("if ({row} >= 0 && {column} >= 0 && {column} < (long)m) {{");
        let gather = vec![Value::Cell(0, vec!["i".into(), "j".into()]), Value::Cell(ARRAYS - 1, vec![row, column])];
        let body = vec![Node::Control(test, "}".into(), vec![Node::Do("$0 = $1", gather)])];
        self.counted("i", "n", |this| vec![this.counted("j", "m", |_| body)])
    }

    /// Steps that sweep an array, and then read or write a few cells at places from a table.
    pub(super) fn probes(&mut self) -> Node {
        [0, 1].into_iter().for_each(|id| self.make_flat(id, 2));
        self.written = self.written.max(2);
        let (ty, beyond) = (self.pick(&["int", "long", "unsigned"]), self.pick(&[1, 1, 4]));
        let table = format!(
            "{{ {ty} rows[4], columns[4]; volatile int one = 1; for (int q = 0; q < 4; q++) \
             rows[q] = (q / 2 * 5 * one + p) % (n + {beyond}), columns[q] = (q * q * 3 * one + n) % (m + 1);"
        );
        let cell = |id: usize, row: &str, column: &str| Value::Cell(id, vec![row.into(), column.into()]);
        let (place, log) = (cell(0, "rows[j]", "columns[j]"), cell(1, "i", "j"));
        let sweep =
            Node::Do("$0 = ($1 + $2) / 2", vec![cell(0, "j", "k"), cell(0, "j + 1", "k"), cell(0, "j", "k + 1")]);
        let probe = match self.rng.u32(..3) {
            0 => Node::Do("$0 += $1", vec![place, log]),
            1 => Node::Do("$0 = $1", vec![place, log]),
            _ => Node::Do("$0 = $1 + 1", vec![log, place]),
        };
        let steps = self.counted("i", "p", |this| {
            let sweep = this.counted("j", "n", |this| vec![this.counted("k", "m", |_| vec![sweep])]);
            let mut nodes = vec![sweep, this.counted("j", "(int)(n % 4 + 1)", |_| vec![probe])];
            this.rng.shuffle(&mut nodes);
            nodes
        });
        Node::Control(table, "}".into(), vec![steps])
    }

    /// Every other cell of each row, from one that the row's parity picks.
    pub(super) fn red_black(&mut self) -> Node {
        let start = self.pick(&["(i + j) & 1", "1 + ((i + j + p) & 1)", "(j + 1) % 2", "1 - (j & 1)"]);
        let head = format!("for (int k = {start}; k < (int)m; k += 2) {{");
        let row = |this: &mut Self| vec![this.headed(head, ("k", "m"), |this| vec![this.statement()])];
        self.counted("i", "p", |this| vec![this.counted("j", "n", row)])
    }
}
