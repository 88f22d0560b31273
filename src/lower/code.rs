//! Lowered code: loops, tests and straight-line statements, with every address spelled out.

use super::Step;
use crate::scop::{Access, Affine, Array, ArrayId, Body, IndexVec, Type};
use itertools::{Itertools, iproduct};

/// An integer that the code computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Bound {
    Affine(Affine),
    Min(Vec<Bound>),
    Max(Vec<Bound>),
    /// The first if all constraints hold, else the second.
    Select(Vec<Affine>, Box<[Bound; 2]>),
}

impl From<Affine> for Bound {
    fn from(expression: Affine) -> Bound {
        Bound::Affine(expression)
    }
}

impl Bound {
    fn of(parts: impl IntoIterator<Item = impl Into<Bound>>, several: fn(Vec<Bound>) -> Bound) -> Bound {
        let mut distinct: Vec<Bound> = parts.into_iter().map(Into::into).unique().collect();
        if distinct.len() == 1 { distinct.remove(0) } else { several(distinct) }
    }

    pub fn min(parts: impl IntoIterator<Item = impl Into<Bound>>) -> Bound {
        Bound::of(parts, Bound::Min)
    }

    pub fn max(parts: impl IntoIterator<Item = impl Into<Bound>>) -> Bound {
        Bound::of(parts, Bound::Max)
    }

    /// The expressions that it is the greatest of, or the least.
    pub(super) fn sides(&self, is_lower: bool) -> Vec<&Affine> {
        match (self, is_lower) {
            (Bound::Affine(expression), _) => vec![expression],
            (Bound::Max(parts), true) | (Bound::Min(parts), false) => {
                parts.iter().flat_map(|part| part.sides(is_lower)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether its sides are all there is to it.
    pub(super) fn is_plain(&self, is_lower: bool) -> bool {
        match (self, is_lower) {
            (Bound::Max(parts), true) | (Bound::Min(parts), false) => parts.iter().all(|part| part.is_plain(is_lower)),
            _ => matches!(self, Bound::Affine(_)),
        }
    }

    /// Applies a function that keeps order.
    pub fn map(&self, change: &dyn Fn(&Affine) -> Affine) -> Bound {
        match self {
            Bound::Affine(expression) => change(expression).into(),
            Bound::Min(parts) => Bound::min(parts.iter().map(|part| part.map(change))),
            Bound::Max(parts) => Bound::max(parts.iter().map(|part| part.map(change))),
            Bound::Select(test, sides) => {
                Bound::Select(test.clone(), Box::new([sides[0].map(change), sides[1].map(change)]))
            }
        }
    }
}

/// What is left for LLVM to do with a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    /// Nothing: it is an outer loop, or the last few trips of a sweep.
    Done,
    /// Nothing: it is the chain of a masked block, and may be as long as that of a full one.
    Border,
    /// Nothing: it is where the time goes, and is already vectorized or unrolled.
    Steady,
    /// It is a plain innermost loop, which LLVM may vectorize and unroll.
    Open,
    Threads,
}

#[derive(Clone, Debug, PartialEq)]
pub struct For {
    pub var: u32,
    pub first: Bound,
    pub last: Bound,
    pub step: i64,
    pub finish: Finish,
    /// Whether it is certain to make a trip.
    pub is_entered: bool,
    pub body: Code,
}

impl For {
    pub fn most_trips(&self) -> Option<i64> {
        iproduct!(self.first.sides(true), self.last.sides(false))
            .filter_map(|(low, high)| (high - low + 1).as_constant())
            .min()
    }
}

/// One statement instance, or one for each of `width` values of the variable `lane`, from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub body: Body,
    pub lane: u32,
    pub width: u32,
    /// A lane takes part only if it meets these constraints.
    pub mask: Vec<Affine>,
    /// Whether it is certain that some lane takes part.
    pub some_lane: bool,
    /// Arrays that lanes which take no part may read all the same, or overwrite if they are registers.
    pub unmasked: Vec<ArrayId>,
    /// Whether what a test on data switches off in all lanes is branched around.
    pub skips_idle: bool,
    pub line: u32,
}

impl Run {
    pub fn scalar(body: Body, line: u32) -> Run {
        Run {
            body,
            lane: u32::MAX,
            width: 1,
            mask: Vec::new(),
            some_lane: true,
            unmasked: Vec::new(),
            skips_idle: false,
            line,
        }
    }
}

impl From<Run> for Code {
    fn from(run: Run) -> Code {
        Code::Run(Box::new(run))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Code {
    Sequence(Vec<Code>),
    For(Box<For>),
    /// Defines a variable for the rest of the sequence around.
    Let(u32, Bound),
    /// The first if all constraints hold, else the second.
    If(Vec<Affine>, Box<[Code; 2]>),
    Run(Box<Run>),
    /// A register's value is no longer needed. Without this, one that is set under a test would stay alive throughout.
    Forget(ArrayId),
    Transpose(Box<Transpose>),
    Gpu(Box<Step>),
}

/// Loads or stores a block whose cells are neighbours along the variable `row`, and far apart along `lane`.
#[derive(Clone, Debug, PartialEq)]
pub struct Transpose {
    pub cells: Access,
    pub ty: Type,
    pub row: u32,
    pub lane: u32,
    /// One for each row. Their number is a power of two, up to the `width` of each.
    pub registers: Vec<ArrayId>,
    pub width: u32,
    pub stores: bool,
}

impl Code {
    pub const NOTHING: Code = Code::Sequence(Vec::new());

    pub fn sequence(parts: impl IntoIterator<Item = Code>) -> Code {
        let mut parts: Vec<Code> = parts.into_iter().filter(|part| *part != Code::NOTHING).collect();
        if parts.len() == 1 { parts.remove(0) } else { Code::Sequence(parts) }
    }

    pub fn when(test: Vec<Affine>, then: Code) -> Code {
        if test.is_empty() || then == Code::NOTHING { then } else { Code::If(test, Box::new([then, Code::NOTHING])) }
    }

    pub fn looped(var: u32, [first, last]: [Bound; 2], step: i64, finish: Finish, body: Code) -> Code {
        let looped = For { var, first, last, step, finish, is_entered: false, body };
        if looped.body == Code::NOTHING { Code::NOTHING } else { Code::For(Box::new(looped)) }
    }

    /// A loop from 0 with so many trips.
    pub fn counted(var: u32, trips: i64, body: Code) -> Code {
        Code::looped(var, [0, trips - 1].map(|end| Affine::from(end).into()), 1, Finish::Done, body)
    }

    /// Calls `visit` on this node and all below it.
    pub fn visit<'c>(&'c self, visit: &mut dyn FnMut(&'c Code)) {
        visit(self);
        match self {
            Code::Sequence(parts) => parts.iter().for_each(|part| part.visit(visit)),
            Code::For(looped) => looped.body.visit(visit),
            Code::If(_, sides) => sides.iter().for_each(|side| side.visit(visit)),
            Code::Gpu(step) => {
                if let Step::Launch(launch) = &**step {
                    launch.body.visit(visit);
                }
            }
            Code::Let(..) | Code::Run(_) | Code::Forget(_) | Code::Transpose(_) => {}
        }
    }
}

/// What is handed to the back end.
#[derive(Clone, Debug)]
pub struct Program {
    /// The SCoP's arrays, and then buffers and registers. Temporaries that are in use have become one or the other.
    pub arrays: IndexVec<ArrayId, Array>,
    /// Defines the variables that the sizes of buffers need.
    pub prelude: Vec<Code>,
    pub code: Code,
    /// How many operands are copied into buffers.
    pub packed: usize,
}

impl Program {
    /// Whether some loop is finished in one of these ways.
    pub fn has_loop(&self, finishes: &[Finish]) -> bool {
        let mut found = false;
        self.code.visit(&mut |code| found |= matches!(code, Code::For(looped) if finishes.contains(&looped.finish)));
        found
    }

    /// The operations of all its statements.
    pub fn nodes(&self) -> usize {
        let mut count = 0;
        self.code.visit(&mut |code| count += if let Code::Run(run) = code { run.body.nodes.len() } else { 0 });
        count
    }

    pub fn uses_threads(&self) -> bool {
        self.has_loop(&[Finish::Threads])
    }
}
