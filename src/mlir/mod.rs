//! MLIR's linalg and affine dialects on memrefs, as SCoPs for the cache model.
//!
//! `mlir-opt` parses and verifies the file, turns linalg into affine loops, and prints the result in the generic form,
//! which is the same for all operations. This module reads that form.

mod function;
mod generic;
mod index;
mod memory;

use crate::cache::Values;
use crate::document::Document;
use generic::Operation;
use std::collections::BTreeSet;

/// What `mlir-opt` is to do with the text of [`without_locations`] on its standard input.
pub const OPTIONS: [&str; 6] = [
    "--affine-expand-index-ops-as-affine",
    "--convert-linalg-to-affine-loops",
    "--mlir-print-op-generic",
    "--mlir-print-debuginfo",
    "--mlir-print-local-scope",
    "--mlir-elide-elementsattrs-if-larger=64",
];

/// A line and a column of the source, from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub line: usize,
    pub column: usize,
}

/// Something that the model cannot take.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Obstacle {
    pub place: Place,
    pub cause: String,
}

/// What is given, and what all functions have asked for or stumbled over.
pub struct Reading<'a> {
    lines: Vec<&'a str>,
    values: &'a Values,
    /// The sizes that are not in the file.
    pub parameters: BTreeSet<String>,
    pub obstacles: Vec<Obstacle>,
}

fn last_location(line: &str) -> Option<usize> {
    let is_quoted = |before: &str| (before.matches('"').count() - before.matches("\\\"").count()) % 2 == 1;
    line.rmatch_indices(" loc(").map(|own| own.0).find(|at| !is_quoted(&line[..*at]))
}

/// Blanks the locations that a front end has left in a file, so that each operation has its place in this one.
pub fn without_locations(source: &str) -> String {
    let blanked = |line: &str| {
        let mut line = line.to_owned();
        while let Some(at) = last_location(&line) {
            let (inside, _) = generic::bracketed(&line[at + 4..]);
            let start = if line.trim_start().starts_with('#') { 0 } else { at };
            let end = line.len().min(at + inside.len() + 6);
            line.replace_range(start..end, &" ".repeat(end - start));
        }
        line + "\n"
    };
    source.lines().map(blanked).collect()
}

impl<'a> Reading<'a> {
    pub fn new(source: &'a str, values: &'a Values) -> Self {
        Reading { lines: source.lines().collect(), values, parameters: BTreeSet::new(), obstacles: Vec::new() }
    }

    /// One SCoP for each function with a body whose name contains `wanted`. They hold only if nothing is in the way
    /// and each parameter has a value.
    pub fn scops(&mut self, generic: &str, wanted: &str) -> Vec<Document> {
        let mut scops = Vec::new();
        self.functions(&generic::parse(generic), wanted, &mut scops);
        self.obstacles.sort();
        self.obstacles.dedup_by_key(|own| own.place);
        scops
    }

    fn functions(&mut self, operations: &[Operation], wanted: &str, scops: &mut Vec<Document>) {
        for operation in operations {
            let name = operation.property("sym_name").trim_matches('"');
            match (operation.name, &operation.regions[..]) {
                ("builtin.module", [body]) => self.functions(&body.operations, wanted, scops),
                ("func.func", [body]) if name.contains(wanted) && !body.operations.is_empty() => {
                    scops.extend(function::scop(self, name, operation));
                }
                ("func.func", _) | ("memref.global" | "ml_program.global", _) => {}
                (other, _) => self.refuse(operation.place, format!("`{other}` is not modelled outside a `func.func`")),
            }
        }
    }

    fn refuse(&mut self, place: Place, cause: String) {
        self.obstacles.push(Obstacle { place, cause });
    }

    fn line(&self, place: Place) -> &'a str {
        self.lines.get(place.line.wrapping_sub(1)).copied().unwrap_or_default()
    }

    /// The source's name for the argument or the operation at a place.
    fn word(&self, place: Place) -> String {
        first_word(self.line(place).get(place.column.saturating_sub(1)..).unwrap_or_default())
    }

    /// The source's name for the result of the operation at a place.
    fn result(&self, place: Place) -> String {
        let before = self.line(place).get(..place.column.saturating_sub(1)).unwrap_or_default();
        first_word(&before[before.rfind('%').unwrap_or(before.len())..])
    }

    /// Reading goes on without a value, so that all missing ones are found.
    fn parameter(&mut self, name: String) -> i64 {
        let value = self.values.get(&name).copied();
        self.parameters.insert(name);
        value.unwrap_or(1)
    }
}

fn first_word(text: &str) -> String {
    let is_inside = |own: &char| own.is_ascii_alphanumeric() || "_.$-".contains(*own);
    text.trim_start_matches(['%', '"']).chars().take_while(is_inside).collect()
}
