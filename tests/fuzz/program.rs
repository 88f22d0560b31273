//! A random program in C or C++, and its text.

use crate::tree::{self, Node, Value};
use std::fmt::Write;

pub const ARRAYS: usize = 5;
pub const LINES_EACH: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub struct Element {
    pub name: &'static str,
    pub bytes: usize,
    /// The bytes of the floating-point number that it starts with, or 0.
    pub real: usize,
    /// For a struct, the type of its field `value`.
    pub field: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Flat,
    VariableLength,
    RowPointers,
    /// A flat `std::vector`, indexed plainly or with `at`.
    Vector {
        is_checked: bool,
    },
    VectorOfRows,
}

#[derive(Clone, Copy)]
pub struct Array {
    pub element: Element,
    pub rank: usize,
    pub layout: Layout,
    /// Whether the nest reads its base and widths from a struct, each time.
    pub in_struct: bool,
}

#[derive(Clone)]
pub struct Program {
    pub is_cxx: bool,
    pub arrays: [Array; ARRAYS],
    pub size_type: &'static str,
    pub keeps_scalars: bool,
    /// Whether the nodes are a function of their own, which is inlined twice.
    pub runs_twice: bool,
    pub may_overlap: bool,
    /// Whether it has long loops of a fixed size, and so takes only small sizes for the others.
    pub is_heavy: bool,
    pub nodes: Vec<Node>,
}

impl Array {
    fn tables(&self) -> usize {
        if matches!(self.layout, Layout::RowPointers | Layout::VectorOfRows) { self.rank - 1 } else { 0 }
    }
}

/// Calls that record each cell that some values may touch.
fn touches(values: &[Value]) -> String {
    let touch = |id: &usize, subscripts: &[String], beyond: &str| {
        let call = format!("touch({id}, {}{}{beyond});", "0, ".repeat(3 - subscripts.len()), subscripts.join(", "));
        let call = call.replace("WIDE", "PICK");
        match call.contains("PICK") {
            true => (0..4).map(|picked| call.replace("PICK", &format!("{picked} + 0 * "))).collect(),
            false => call,
        }
    };
    let each = values.iter().map(|value| match value {
        Value::Text(_) => String::new(),
        Value::Apply(_, operands) => touches(operands),
        Value::Cell(id, subscripts) => touch(id, subscripts, ""),
        Value::Span(id, subscripts, count) => {
            touch(id, subscripts, "") + &touch(id, subscripts, &format!(" + {count} - ({count} > 0)"))
        }
    });
    each.collect()
}

impl Program {
    fn element(&self, id: usize, subscripts: &[String]) -> String {
        let Array { element: Element { name, .. }, layout, in_struct, .. } = self.arrays[id];
        let [data, height, width] = ["data", "height", "width"]
            .map(|field| if in_struct { format!("arrays[{id}].{field}") } else { format!("{field}{id}") });
        let indexed: String = subscripts.iter().map(|subscript| format!("[{subscript}]")).collect();
        let flat = match subscripts {
            [y, z] => format!("({y}) * {width} + {z}"),
            [x, y, z] => format!("(({x}) * {height} + {y}) * {width} + {z}"),
            _ => subscripts[0].clone(),
        };
        match (layout, subscripts.len()) {
            (Layout::RowPointers, rank) => format!("(({name} {}){data}){indexed}", "*".repeat(rank)),
            (Layout::VariableLength, 2) => format!("(({name} (*)[{width}]){data}){indexed}"),
            (Layout::VariableLength, 3) => format!("(({name} (*)[{height}][{width}]){data}){indexed}"),
            (Layout::VectorOfRows, _) => format!("vector{id}{indexed}"),
            (Layout::Vector { is_checked: true }, _) => format!("vector{id}.at({flat})"),
            (Layout::Vector { is_checked: false }, _) => format!("vector{id}[{flat}]"),
            (Layout::Flat | Layout::VariableLength, _) => format!("(({name} *){data})[{flat}]"),
        }
    }

    fn leaf(&self, value: &Value) -> String {
        match value {
            Value::Cell(id, subscripts) => {
                self.element(*id, subscripts) + self.arrays[*id].element.field.map_or("", |_| ".value")
            }
            Value::Span(id, subscripts, _) => format!("&{}", self.element(*id, subscripts)),
            Value::Text(_) | Value::Apply(..) => unreachable!("it names no array"),
        }
    }

    fn declarations(&self) -> String {
        let mut out = String::new();
        for (id, array) in self.arrays.iter().enumerate() {
            let (from, name) = (format!("arrays[{id}]"), array.element.name);
            if !array.in_struct {
                writeln!(
                    out,
                    "  void *data{id} = {from}.data; int height{id} = {from}.height, width{id} = {from}.width;"
                )
                .unwrap();
            }
            match array.layout {
                Layout::Vector { .. } => {
                    writeln!(out, "  auto &vector{id} = cells<{name}>({from}.data, {from}.count);")
                }
                Layout::VectorOfRows => writeln!(out, "  auto &vector{id} = rows<{name}>({from});"),
                _ => Ok(()),
            }
            .unwrap();
        }
        out
    }

    fn function(&self, name: &str) -> String {
        let parameters = "(int n0, int m0, int p0, const Array *arrays, const unsigned char *table, void *out)";
        let mut body = format!("  {} n = n0, m = m0, p = p0;\n  T s0 = 1, s1 = 2;\n", self.size_type);
        writeln!(body, "  const int is_measuring = {};", name.starts_with("measure") as u8).unwrap();
        if self.is_cxx {
            body += "  const auto &n_long = cells<char>(&n0, n0), &m_long = cells<char>(&m0, m0), &p_long = cells<char>(&p0, p0);\n";
        }
        if name.starts_with("measure") {
            return format!(
                "void {name}{parameters} {{\n{body}{}}}\n",
                tree::lines(&self.nodes, "  ", &|_, values| touches(values))
            );
        }
        body += &self.declarations();
        body +=
            &tree::lines(&self.nodes, "  ", &|form, values| tree::fill(form, values, &|value| self.leaf(value)) + ";");
        if self.keeps_scalars {
            body += "  *(T *)out = s0, *(T *)((char *)out + 16) = s1;\n";
        }
        if !self.runs_twice {
            return format!("void {name}{parameters} {{\n{body}}}\n");
        }
        let inline = if name.starts_with("kernel") { "inline __attribute__((always_inline))" } else { "" };
        let call = format!("{name}_once(n0, m0, p0, arrays, table, out);");
        format!(
            "static {inline} void {name}_once{parameters} {{\n{body}}}\nvoid {name}{parameters} {{ {call} {call} }}\n"
        )
    }

    /// Its part of a file. Its lines are numbered from a multiple of `LINES_EACH`, which tells whose a nest is.
    fn part(&self, number: usize) -> String {
        let kind = |array: &Array| format!("{{{}, {}, {}}}", array.element.bytes, array.element.real, array.tables());
        let [measure, reference, kernel] =
            ["measure", "reference", "kernel"].map(|name| self.function(&format!("{name}{number}")));
        format!(
            "#line {}\n#undef T\n#define T {}\n#pragma clang optimize off\n{measure}{reference}#pragma clang optimize on\n{kernel}\
             const Program program{number} = {{{{{}}}, {}, {}, {}, measure{number}, reference{number}, kernel{number}}};\n",
            number * LINES_EACH + 1,
            self.arrays[0].element.field.unwrap_or(self.arrays[0].element.name),
            self.arrays.iter().map(kind).collect::<Vec<_>>().join(", "),
            if self.is_heavy { 8 } else { [12, 12, 12, 11, 9][tree::depth(&self.nodes).min(4)] },
            self.may_overlap as u8,
            !self.is_cxx as u8,
        )
    }
}

/// The driver's list of so many programs.
pub fn list(count: usize) -> String {
    let listed: String = (0..count).map(|number| format!("&program{number}, ")).collect();
    format!("const Program *const programs[] = {{{listed}0}};\n")
}

/// One file with several programs, which saves starting a compiler for each. It is linked with `driver.c`.
pub fn text(programs: &[Program]) -> String {
    let parts: String = programs.iter().enumerate().map(|(number, program)| program.part(number)).collect();
    format!("#include \"driver.h\"\n{parts}{}", list(programs.len()))
}
