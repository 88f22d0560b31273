//! Writes random Fortran: loops and array syntax over sections, which arrive through descriptors.

use crate::program::{self, ARRAYS};
use crate::tree::{self, Node, Value, text};
use fastrand::Rng;

/// A type, its bytes, and those of its floating-point number.
const ELEMENTS: [(&str, usize, usize); 3] = [("real(8)", 8, 8), ("real(4)", 4, 4), ("integer(4)", 4, 0)];
/// How an array is declared, as its attributes and its bounds. Each has the subscripts from 1 to four beyond any size.
const DUMMIES: [(&str, &str); 6] = [
    ("", "(:, :)"),
    ("", "(:, :)"),
    ("", "(0:, -1:)"),
    (", contiguous", "(:, :)"),
    (", pointer, intent(in)", "(:, :)"),
    ("", "(ld, *)"),
];
/// What is passed. `step` is 1 in most trials, and else 2.
const SECTIONS: [&str; 6] = [":, :", "2:, 3:", ":, ::2", "::step, :", "::step, ::step", ":, high:1:-1"];
const WRITTEN: usize = 2;

#[derive(Clone)]
pub struct Program {
    element: (&'static str, usize, usize),
    arrays: [((&'static str, &'static str), &'static str); ARRAYS],
    pub nodes: Vec<Node>,
}

struct Generator {
    rng: Rng,
    is_real: bool,
    /// Each loop's variable and its size.
    loops: Vec<(&'static str, &'static str)>,
}

pub fn generate(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let element = ELEMENTS[rng.usize(..5) / 2];
    let arrays = std::array::from_fn(|_| {
        let dummy = DUMMIES[rng.usize(..DUMMIES.len())];
        (
            dummy,
            if dummy.1.contains("ld") || dummy.0.contains("contiguous") {
                SECTIONS[0]
            } else {
                SECTIONS[rng.usize(..SECTIONS.len())]
            },
        )
    });
    let mut generator = Generator { rng, is_real: element.2 > 0, loops: Vec::new() };
    let nodes = (0..generator.rng.usize(1..3)).map(|_| generator.nest()).collect();
    Program { element, arrays, nodes }
}

impl Generator {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Some loops, and a statement with sections of so many dimensions.
    fn nest(&mut self) -> Node {
        let (loops, rank) = self.pick(&[(2, 0), (2, 0), (3, 0), (1, 1), (2, 1), (0, 2), (1, 2)]);
        self.looped(loops, rank)
    }

    fn looped(&mut self, depth: usize, rank: usize) -> Node {
        if depth == 0 {
            return self.statement(rank);
        }
        let (name, size) = (["i", "j", "k"][self.loops.len()], self.pick(&["n", "m", "p"]));
        let outer = self.loops.last().map_or("1", |outer| outer.0);
        let ranges =
            [format!("{size}, 1, -1"), format!("2, {size}, 2"), format!("{outer}, {size}"), format!("1, {size}")];
        let head = format!("do {name} = {}", ranges[self.rng.usize(..10).min(3)]);
        self.loops.push((name, size));
        let body = (0..self.pick(&[1, 1, 1, 2])).map(|_| self.looped(depth - 1, rank)).collect();
        self.loops.pop();
        Node::Control(head, "end do".into(), body)
    }

    fn statement(&mut self, rank: usize) -> Node {
        let shape: Vec<&str> = (0..rank).map(|_| self.pick(&["n", "m", "p"])).collect();
        let id = self.rng.usize(..WRITTEN);
        let mut values = vec![self.cell(id, &shape), self.value(2, &shape)];
        let form = match self.rng.u32(..10) {
            0 | 1 => {
                values.push(self.value(0, &shape));
                if rank == 0 { "if ($2 > 0) $0 = $1" } else { "where ($2 > 0) $0 = $1" }
            }
            2 if self.is_real && rank == 0 => "s = s + $1",
            2 if rank > 0 => {
                values[1] = self.cell(id, &shape);
                "$0 = $1"
            }
            3..6 if self.is_real => "$0 = $0 + $1",
            _ => "$0 = $1",
        };
        Node::Do(form, values)
    }

    fn cell(&mut self, id: usize, shape: &[&str]) -> Value {
        let mut subscripts = Vec::new();
        for size in shape {
            let sections = [format!("{size}:1:-1"), format!("2:{size} + 1"), format!("1:{size}")];
            subscripts.push(sections[self.rng.usize(..6).min(2)].clone());
        }
        let mut loops = self.loops.clone();
        self.rng.shuffle(&mut loops);
        while subscripts.len() < 2 {
            let (name, size) = loops.pop().unwrap_or(("1", "1"));
            let places = [format!("{name} + 1"), format!("{size} + 1 - {name}"), name.into()];
            subscripts.insert(self.rng.usize(..=subscripts.len()), places[self.rng.usize(..8).min(2)].clone());
        }
        Value::Cell(id, subscripts)
    }

    fn value(&mut self, depth: usize, shape: &[&str]) -> Value {
        if depth == 0 || self.rng.u32(..4) == 0 {
            let id = if self.rng.u32(..5) == 0 { self.rng.usize(..WRITTEN) } else { self.rng.usize(WRITTEN..ARRAYS) };
            return self.cell(id, shape);
        }
        let forms: &[&str] = match self.is_real {
            true => {
                &["($0 + $1)", "($0 - $1)", "($0 * $1)", "($0 * $1)", "($0 / (2 + abs($1)))", "merge($0, $1, $1 > 0)"]
            }
            false => &["ieor($0, $1)", "ior($0, ishft($1, -3))", "min($0, $1)", "($0 / 3 - $1 / 4)"],
        };
        let (form, first) = (self.pick(forms), self.value(depth - 1, shape));
        let second = if self.is_real && self.rng.u32(..10) == 0 { text("s") } else { self.value(depth - 1, shape) };
        Value::Apply(form, vec![first, second])
    }
}

impl Program {
    /// A module whose subroutine `name` the driver calls. That hands sections to `work`, which has the loops.
    fn module(&self, name: &str) -> String {
        let ty = self.element.0;
        let each = |line: &dyn Fn(usize) -> String| (0..ARRAYS).map(line).collect::<String>();
        let leaf = |value: &Value| match value {
            Value::Cell(id, subscripts) => format!("a{id}({})", subscripts.join(", ")),
            _ => unreachable!("Fortran has only cells"),
        };
        format!(
            "module {name}_module\n  use driver\ncontains\n\
             subroutine work(n, m, p, ld, s{names})\n  integer :: n, m, p, ld, i, j, k\n  {ty} :: s\n{dummies}{body}end subroutine\n\
             subroutine {name}(n, m, p, arrays, table, s) bind(c)\n  integer(c_int), value :: n, m, p\n  type(array) :: arrays(0:4)\n  \
             type(c_ptr), value :: table\n  {ty} :: s\n  {ty}, pointer, dimension(:, :) :: whole{names}\n  integer :: step, high\n  \
             step = merge(2, 1, mod(n + p, 4) == 3)\n  high = arrays(0)%height\n{sections}  \
             call work(n, m, p, minval(arrays%width), s{names})\nend subroutine\nend module\n",
            names = each(&|id| format!(", a{id}")),
            dummies = each(&|id| format!("  {ty}{} :: a{id}{}\n", self.arrays[id].0.0, self.arrays[id].0.1)),
            body = tree::lines(&self.nodes, "  ", &|form, values| tree::fill(form, values, &leaf)),
            sections = each(&|id| format!(
                "  call c_f_pointer(arrays({id})%data, whole, [arrays({id})%width, high])\n  a{id} => whole({})\n",
                self.arrays[id].1
            )),
        )
    }
}

/// The Fortran for some programs, each under a name and its number.
pub fn source(programs: &[Program], name: &str) -> String {
    let driver = "module driver\n  use iso_c_binding\n  type, bind(c) :: array\n    type(c_ptr) :: data\n    \
                  integer(c_int) :: height, width\n    integer(c_long) :: count\n  end type\nend module\n";
    let modules = programs.iter().enumerate().map(|(number, program)| program.module(&format!("{name}{number}")));
    driver.to_owned() + &modules.collect::<String>()
}

/// The C that tells the driver of them.
pub fn listing(programs: &[Program]) -> String {
    let entry = |(number, program): (usize, &Program)| {
        let kinds = format!("{{{}, {}, 0}}, ", program.element.1, program.element.2).repeat(ARRAYS);
        let names = format!("reference{number}, kernel{number}");
        format!("Kernel {names};\nconst Program program{number} = {{{{{kinds}}}, 10, 0, 0, touch_squares, {names}}};\n")
    };
    format!(
        "#include \"driver.h\"\n{}{}",
        programs.iter().enumerate().map(entry).collect::<String>(),
        program::list(programs.len())
    )
}
