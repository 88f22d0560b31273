//! Lowered code as C-like text.

use super::{Bound, Code, Finish, Launch, Program, Step, Transfer};
use crate::scop::{Affine, Scop, Storage, Var};
use itertools::Itertools;
use std::fmt::{self, Write};

impl Program {
    pub fn show(&self, scop: &Scop) -> String {
        let mut printer = Printer { scop: Scop { arrays: self.arrays.clone(), ..scop.clone() }, out: String::new() };
        printer.program(self).expect("writing to a string cannot fail");
        printer.out
    }
}

struct Printer {
    scop: Scop,
    out: String,
}

impl Printer {
    fn program(&mut self, program: &Program) -> fmt::Result {
        program.prelude.iter().try_for_each(|definition| self.code(definition, 1))?;
        for array in &program.arrays {
            if let Storage::Scratch { elements, .. } = &array.storage {
                writeln!(self.out, "  {} {}[{}];", array.element, array.name, self.scop.show_list(elements))?;
            }
            if let Storage::Shared { elements } = &array.storage {
                writeln!(self.out, "  shared {} {}[{}];", array.element, array.name, elements.iter().format(", "))?;
            }
        }
        self.code(&program.code, 1)
    }

    fn test(&self, constraints: &[Affine]) -> String {
        self.scop.show_constraints(constraints).replace(" and ", " && ").replace(" = ", " == ")
    }

    fn bound(&self, bound: &Bound) -> String {
        let list = |parts: &[Bound]| parts.iter().map(|part| self.bound(part)).collect::<Vec<_>>().join(", ");
        match bound {
            Bound::Affine(expression) => self.scop.show(expression),
            Bound::Min(parts) => format!("min({})", list(parts)),
            Bound::Max(parts) => format!("max({})", list(parts)),
            Bound::Select(test, sides) => {
                format!("({} ? {} : {})", self.test(test), self.bound(&sides[0]), self.bound(&sides[1]))
            }
        }
    }

    fn step(&mut self, step: &Step, depth: usize) -> fmt::Result {
        let text = match step {
            Step::Clear(array) => format!("clear({});", self.scop.arrays[*array].name),
            Step::Transfer(Transfer { direction, host, device, count, .. }) => {
                let ([host, device], count) =
                    ([host, device].map(|it| self.scop.show_access(it)), self.scop.show(count));
                format!("{}({host}, {device}, {count});", format!("{direction:?}").to_lowercase())
            }
            Step::Launch(Launch { blocks, thread, threads, body }) => {
                let range = |(var, [first, last]): &(u32, [Bound; 2])| {
                    format!("c{var} from {} to {}; ", self.bound(first), self.bound(last))
                };
                let blocks: String = blocks.iter().map(range).collect();
                writeln!(self.out, "{}launch ({blocks}c{thread} in {threads} threads) {{", "  ".repeat(depth))?;
                self.code(body, depth + 1)?;
                "}".into()
            }
            Step::Flush => "flush();".into(),
            Step::Barrier => "barrier();".into(),
            Step::Wait => "wait();".into(),
        };
        writeln!(self.out, "{}{text}", "  ".repeat(depth))
    }

    fn code(&mut self, code: &Code, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        match code {
            Code::Sequence(parts) => parts.iter().try_for_each(|part| self.code(part, depth)),
            Code::Let(var, value) => writeln!(self.out, "{indent}c{var} = {};", self.bound(value)),
            Code::For(looped) => {
                let (var, first, last) = (looped.var, self.bound(&looped.first), self.bound(&looped.last));
                let kind = if looped.finish == Finish::Threads { "parallel for" } else { "for" };
                let step = looped.step;
                writeln!(self.out, "{indent}{kind} (c{var} = {first}; c{var} <= {last}; c{var} += {step}) {{")?;
                self.code(&looped.body, depth + 1)?;
                writeln!(self.out, "{indent}}}")
            }
            Code::If(test, sides) => {
                writeln!(self.out, "{indent}if ({}) {{", self.test(test))?;
                self.code(&sides[0], depth + 1)?;
                if sides[1] != Code::NOTHING {
                    writeln!(self.out, "{indent}}} else {{")?;
                    self.code(&sides[1], depth + 1)?;
                }
                writeln!(self.out, "{indent}}}")
            }
            Code::Forget(_) => Ok(()),
            Code::Gpu(step) => self.step(step, depth),
            Code::Transpose(block) => {
                let names: Vec<&str> = block.registers.iter().map(|id| self.scop.arrays[*id].name.as_str()).collect();
                let mut sides = [format!("{{{}}}", names.join(", ")), self.scop.show_access(&block.cells)];
                sides.rotate_left(block.stores.into());
                writeln!(self.out, "{indent}{} = transposed({});", sides[0], sides[1])
            }
            Code::Run(run) => {
                let reads: Vec<String> = run.body.reads().map(|(_, access)| self.scop.show_access(access)).collect();
                let mut text = format!("{} = f({});", self.scop.show_access(&run.body.target), reads.join(", "));
                if run.width > 1 {
                    let mask =
                        if run.mask.is_empty() { String::new() } else { format!(" where {}", self.test(&run.mask)) };
                    write!(text, " // {} in {} lanes{mask}", Var::Loop(run.lane), run.width)?;
                }
                writeln!(self.out, "{indent}{text}")
            }
        }
    }
}
