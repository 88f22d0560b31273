//! What Hedra tells the user: one remark for each nest of the source, however many copies of it LLVM has made.

mod findings;
pub mod news;
mod obstacles;

pub use findings::{Findings, Nest, Passed};

use crate::ir::{Function, Location, Verdict};
use crate::language::Language;
use hedra::optimize::listed;
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::HashMap;

/// More copies of a nest are counted, and not named.
const MOST_NAMED: usize = 3;

#[derive(Clone)]
pub struct Remark {
    pub function: Function,
    pub language: Language,
    /// Where the nest starts.
    pub file: String,
    pub line: u32,
    /// How deep the nest is. LLVM makes shallower copies of a nest for its empty loops.
    pub height: usize,
    pub at: Location,
    pub verdict: Verdict,
    pub name: String,
    pub message: String,
    /// The part of the message that says why a nest is left alone.
    pub why: Option<String>,
    pub estimate: Option<String>,
}

impl Remark {
    pub fn function_name(&self) -> String {
        self.language.name_of(&self.function.name())
    }

    fn quoted_function(&self) -> String {
        Some(self.function_name())
            .filter(|name| name.starts_with("the "))
            .unwrap_or(format!("`{}`", self.function_name()))
    }
}

/// Those of a whole module.
#[derive(Default)]
pub struct Remarks {
    all: Vec<Remark>,
    /// For each function that a loop in lockstep has taken in, that loop's line.
    taken_in: HashMap<Function, u32>,
}

impl Remarks {
    pub fn extend(&mut self, remarks: impl IntoIterator<Item = Remark>) {
        self.all.extend(remarks);
    }

    pub fn take_in(&mut self, callees: impl IntoIterator<Item = Function>, line: u32) {
        self.taken_in.extend(callees.into_iter().map(|callee| (callee, line)));
    }

    /// The remark for all copies of one nest, of which the first is the main one.
    fn for_copies(&self, copies: &[&Remark]) -> Remark {
        let mut main = copies[0].clone();
        let others = copies.iter().unique_by(|own| own.function);
        let left = others.filter(|own| own.verdict != main.verdict && own.height >= main.height).collect_vec();
        if let Some(why) = left.first().and_then(|own| own.why.as_ref()) {
            let names = left.iter().map(|own| own.quoted_function()).unique().collect_vec();
            let places =
                if names.len() > MOST_NAMED { format!("{} other functions", names.len()) } else { listed(&names) };
            main.message += &format!("; its copy in {places} stays as it is: {why}");
        }
        if let Some(line) = self.taken_in.get(&main.function).filter(|line| **line > 0) {
            main.message += &format!("; where the loop at line {line} calls it, it runs in lockstep with that");
        }
        main
    }

    /// Says what there is to say, in the order of the source.
    pub fn emit(self, mut said: impl FnMut(&Remark)) {
        let files = self.all.iter().map(|own| &own.file).unique().collect_vec();
        let rank = |own: &&Remark| {
            (files.iter().position(|file| **file == own.file), own.line, own.verdict, Reverse(own.height))
        };
        let sorted = self.all.iter().sorted_by_key(rank).collect_vec();
        let is_copy =
            |first: &&Remark, next: &&Remark| first.line > 0 && (&first.file, first.line) == (&next.file, next.line);
        for remark in sorted.chunk_by(is_copy).map(|copies| self.for_copies(copies)) {
            let Remark { function, at, verdict, name, message, estimate, .. } = &remark;
            function.remark(*at, *verdict, name, message);
            estimate.iter().for_each(|estimate| function.remark(*at, Verdict::Analysis, "Estimate", estimate));
            said(&remark);
        }
    }
}
