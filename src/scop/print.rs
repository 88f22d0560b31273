//! The model as text, in isl's notation.

use super::{Access, Affine, Scop, Statement, Storage, Type, Var};
use itertools::Itertools;
use std::fmt;

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Int(bits) => write!(out, "i{bits}"),
            Type::Float(32) => write!(out, "float"),
            Type::Float(_) => write!(out, "double"),
            Type::Pointer(_) => write!(out, "ptr"),
            Type::Other { bytes, .. } => write!(out, "[{bytes} x i8]"),
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}[{}]", self.array, self.subscripts.iter().format(", "))
    }
}

impl Scop {
    pub fn name_of(&self, var: &Var) -> String {
        if let Var::Param(index) = var { self.params[*index as usize].clone() } else { var.to_string() }
    }

    pub fn show(&self, expression: &Affine) -> String {
        expression.show(&|var| self.name_of(var))
    }

    pub fn show_list(&self, expressions: &[Affine]) -> String {
        expressions.iter().map(|expression| self.show(expression)).collect::<Vec<_>>().join(", ")
    }

    /// A conjunction, with opposite constraints shown as one equality.
    pub fn show_constraints(&self, constraints: &[Affine]) -> String {
        let mut parts = Vec::new();
        for (at, constraint) in constraints.iter().enumerate() {
            let text = constraint.show_constraint(&|var| self.name_of(var));
            match constraints.iter().position(|other| (other + constraint).is_zero()) {
                Some(other) if other < at => {}
                Some(_) => {
                    let left = constraint.part(|var| constraint.coefficient(var) > 0);
                    parts.push(format!("{} = {}", self.show(&left), self.show(&(&left - constraint))));
                }
                None => parts.push(text),
            }
        }
        parts.join(" and ")
    }

    pub fn show_access(&self, access: &Access) -> String {
        format!("{}[{}]", self.arrays[access.array].name, self.show_list(&access.subscripts))
    }

    fn write_statement(&self, out: &mut fmt::Formatter, name: &str, statement: &Statement) -> fmt::Result {
        let dims: Vec<Affine> = (0..statement.depth()).map(Affine::dim).collect();
        writeln!(out, "  {name}[{}] : {}", self.show_list(&dims), self.show_constraints(&statement.domain))?;
        let times = statement.position.iter().enumerate().map(|(level, position)| match dims.get(level) {
            Some(dim) => format!("{position}, {dim}"),
            None => position.to_string(),
        });
        writeln!(out, "    schedule [{}]", times.collect::<Vec<_>>().join(", "))?;
        for (_, access) in statement.body.reads() {
            writeln!(out, "    read {}", self.show_access(access))?;
        }
        let kind = if statement.body.must_write() { "write" } else { "may_write" };
        writeln!(out, "    {kind} {}", self.show_access(&statement.body.target))
    }
}

impl fmt::Display for Scop {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "  context: {}", self.show_constraints(&self.context))?;
        for array in &self.arrays {
            match &array.storage {
                Storage::Memory { .. } => {
                    let rows = match array.curvature {
                        0 if array.tables() > 0 => " through row pointers".into(),
                        0 => String::new(),
                        bytes => format!(" in packed rows, {bytes} bytes for the square of the row"),
                    };
                    let strides = self.show_list(&array.strides);
                    writeln!(out, "  array {}: {}{rows}, byte strides [{strides}]", array.name, array.element)?;
                }
                Storage::Temporary => writeln!(out, "  temporary {}: {}", array.name, array.element)?,
                Storage::Scratch { elements, .. } => {
                    writeln!(out, "  buffer {}: {}[{}]", array.name, array.element, self.show_list(elements))?
                }
                _ => {}
            }
        }
        for (id, statement) in self.statements.iter_enumerated() {
            self.write_statement(out, &id.to_string(), statement)?;
        }
        Ok(())
    }
}
