//! A random program as a tree, its C text, and the smaller programs that it shrinks to.

use std::fmt::Write;

pub const ARRAYS: usize = 5;
const LINES_EACH: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Flat,
    VariableLength,
    RowPointers,
}

#[derive(Clone, Copy)]
pub struct Array {
    /// The C type, its bytes, and whether it is floating-point.
    pub element: (&'static str, usize, bool),
    pub rank: usize,
    pub layout: Layout,
    /// Whether the nest reads its base and widths from a struct, each time.
    pub in_struct: bool,
}

#[derive(Clone)]
pub enum Value {
    Text(String),
    Cell(usize, Vec<String>),
    /// C text in which `$0`, `$1` and so on stand for the operands.
    Apply(&'static str, Vec<Value>),
}

#[derive(Clone)]
pub enum Node {
    /// A loop or a test of indices: the text before and after its body.
    Control(String, String, Vec<Node>),
    /// A statement, as text with operands.
    Do(&'static str, Vec<Value>),
}

#[derive(Clone)]
pub struct Program {
    pub arrays: [Array; ARRAYS],
    pub size_type: &'static str,
    pub keeps_scalars: bool,
    pub nodes: Vec<Node>,
}

fn depth(nodes: &[Node]) -> usize {
    let each = nodes.iter().map(|node| match node {
        Node::Control(head, _, body) => depth(body) + usize::from(!head.starts_with("if")),
        Node::Do(..) => 0,
    });
    each.max().unwrap_or(0)
}

fn smaller_values(values: &[Value]) -> Vec<Vec<Value>> {
    let mut found = Vec::new();
    for (at, value) in values.iter().enumerate() {
        if let Value::Apply(form, operands) = value {
            let inner = smaller_values(operands).into_iter().map(|operands| Value::Apply(form, operands));
            let each = operands.iter().cloned().chain(inner);
            found.extend(each.map(|own| [&values[..at], &[own], &values[at + 1..]].concat()));
        }
    }
    found
}

fn smaller_nodes(nodes: &[Node]) -> Vec<Vec<Node>> {
    let mut found = Vec::new();
    for (at, node) in nodes.iter().enumerate() {
        let mut instead = vec![Vec::new()];
        match node {
            Node::Control(head, tail, body) => {
                instead.extend(head.starts_with("if").then(|| body.clone()));
                let inner = smaller_nodes(body).into_iter();
                instead.extend(inner.map(|body| vec![Node::Control(head.clone(), tail.clone(), body)]));
            }
            Node::Do(form, values) => {
                instead.extend(smaller_values(values).into_iter().map(|own| vec![Node::Do(form, own)]))
            }
        }
        found.extend(instead.into_iter().map(|own| [&nodes[..at], &own, &nodes[at + 1..]].concat()));
    }
    found
}

impl Program {
    pub fn smaller(&self) -> impl Iterator<Item = Program> {
        smaller_nodes(&self.nodes).into_iter().map(|nodes| Program { nodes, ..self.clone() })
    }

    fn cell(&self, id: usize, subscripts: &[String]) -> String {
        let Array { element: (element, ..), layout, in_struct, .. } = self.arrays[id];
        let [data, height, width] = ["data", "height", "width"]
            .map(|field| if in_struct { format!("arrays[{id}].{field}") } else { format!("{field}{id}") });
        match (layout, subscripts) {
            (Layout::RowPointers, [y, z]) => format!("(({element} **){data})[{y}][{z}]"),
            (Layout::VariableLength, [y, z]) => format!("(({element} (*)[{width}]){data})[{y}][{z}]"),
            (Layout::VariableLength, [x, y, z]) => format!("(({element} (*)[{height}][{width}]){data})[{x}][{y}][{z}]"),
            (_, [y, z]) => format!("(({element} *){data})[({y}) * {width} + {z}]"),
            (_, [x, y, z]) => format!("(({element} *){data})[(({x}) * {height} + {y}) * {width} + {z}]"),
            _ => format!("(({element} *){data})[{}]", subscripts[0]),
        }
    }

    fn fill(&self, form: &str, values: &[Value]) -> String {
        let text = |value: &Value| match value {
            Value::Text(text) => text.clone(),
            Value::Cell(id, subscripts) => self.cell(*id, subscripts),
            Value::Apply(form, operands) => self.fill(form, operands),
        };
        values.iter().enumerate().fold(form.into(), |form, (at, value)| form.replace(&format!("${at}"), &text(value)))
    }

    /// Calls that record each cell that some values may touch.
    fn touches(values: &[Value]) -> String {
        let each = values.iter().map(|value| match value {
            Value::Text(_) => String::new(),
            Value::Apply(_, operands) => Program::touches(operands),
            Value::Cell(id, subscripts) => {
                let call = format!("touch({id}, {}{});", "0, ".repeat(3 - subscripts.len()), subscripts.join(", "));
                match call.contains("PICK") {
                    true => call.replace("PICK", "0 * ") + &call.replace("PICK", "3 + 0 * "),
                    false => call,
                }
            }
        });
        each.collect()
    }

    fn write(&self, nodes: &[Node], indent: &str, measuring: bool, out: &mut String) {
        for node in nodes {
            match node {
                Node::Control(head, tail, body) => {
                    writeln!(out, "{indent}{head}").unwrap();
                    self.write(body, &format!("{indent}  "), measuring, out);
                    writeln!(out, "{indent}{tail}").unwrap();
                }
                Node::Do(_, values) if measuring => writeln!(out, "{indent}{}", Program::touches(values)).unwrap(),
                Node::Do(form, values) => writeln!(out, "{indent}{};", self.fill(form, values)).unwrap(),
            }
        }
    }

    fn function(&self, name: &str, number: usize) -> String {
        let measuring = name == "measure";
        let mut out = format!(
            "void {name}{number}(int n0, int m0, int p0, const Array *arrays, const unsigned char *table, void *out) {{\n  \
             {} n = n0, m = m0, p = p0;\n  T s0 = 1, s1 = 2;\n",
            self.size_type
        );
        for id in (0..ARRAYS).filter(|id| !measuring && !self.arrays[*id].in_struct) {
            let from = format!("arrays[{id}]");
            writeln!(out, "  void *data{id} = {from}.data; int height{id} = {from}.height, width{id} = {from}.width;")
                .unwrap();
        }
        self.write(&self.nodes, "  ", measuring, &mut out);
        out + if self.keeps_scalars && !measuring { "  ((T *)out)[0] = s0, ((T *)out)[1] = s1;\n}\n" } else { "}\n" }
    }

    /// Its part of a file. Its lines are numbered from a multiple of `LINES_EACH`, which tells whose a nest is.
    fn part(&self, number: usize) -> String {
        let kind = |own: &Array| {
            format!(
                "{{{}, {}, {}}}",
                own.element.1,
                u8::from(own.element.2),
                u8::from(own.layout == Layout::RowPointers)
            )
        };
        format!(
            "#line {}\n#undef T\n#define T {}\n#pragma clang optimize off\n{}{}#pragma clang optimize on\n{}\
             const Program program{number} = {{{{{}}}, {}, measure{number}, reference{number}, kernel{number}}};\n",
            number * LINES_EACH + 1,
            self.arrays[0].element.0,
            self.function("measure", number),
            self.function("reference", number),
            self.function("kernel", number),
            self.arrays.iter().map(kind).collect::<Vec<_>>().join(", "),
            [12, 12, 12, 11, 9][depth(&self.nodes).min(4)],
        )
    }
}

/// One file with several programs, which saves starting a compiler for each. It is linked with `driver.c`.
pub fn text(programs: &[Program]) -> String {
    let parts: String = programs.iter().enumerate().map(|(number, program)| program.part(number)).collect();
    let listed: String = (0..programs.len()).map(|number| format!("&program{number}, ")).collect();
    format!("#include \"driver.h\"\n{parts}const Program *const programs[] = {{{listed}0}};\n")
}

/// The number of the program that `-hedra-stats` means by a line, or else by a function's name.
pub fn number_at(place: &str) -> Option<usize> {
    place.strip_prefix("kernel").map_or(place.parse().map(|line: usize| line / LINES_EACH), str::parse).ok()
}
