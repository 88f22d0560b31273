//! From a plan to code: loop bounds, buffers for temporaries, packed operands, registers and vector statements.
//!
//! Loops scan the hull of their statements, found by Fourier-Motzkin elimination, and each statement is guarded by
//! exactly what the loops around it leave open. Only innermost loops are split, into a steady part without guards
//! and its borders. That makes one copy of each statement for borders and one for the steady part, whatever the
//! number of tiled dimensions, which keeps compile time low. Each step that moves a value proves that it may.

mod code;
pub mod interpret;
mod kernel;
mod pack;
mod registers;
mod steady;
mod storage;

pub use code::{Bound, Code, Finish, For, Program, Run, Transpose};

use crate::deps::Dependence;
use crate::plan::{Loop, Plan, Row};
use crate::presburger;
use crate::scop::{Access, Affine, Array, ArrayId, Body, Range, Scop, Solver, Var, all};
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Engine(#[from] presburger::Error),
    #[error("a loop has no bound")]
    Unbounded,
    #[error("a temporary would grow with the whole problem")]
    TooMuchScratch,
    #[error("a kernel's loops do not tell its instances apart")]
    Incomplete,
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// In how many dimensions a temporary may grow with the parameters.
    pub growing_dims: usize,
    /// The largest buffer for a packed operand.
    pub pack_bytes: i64,
}

pub fn lower(
    scop: &Scop,
    plan: &Plan,
    dependences: &[Dependence],
    limits: Limits,
    solver: &mut Solver,
) -> Result<Program> {
    let mut lowering = Lowering {
        scop,
        dependences,
        limits,
        solver,
        program: Program { arrays: scop.arrays.clone(), prelude: Vec::new(), code: Code::NOTHING, packed: 0 },
        vars: 0,
        scope: Scope { outer: Vec::new(), context: scop.context.clone(), in_threads: false },
        frames: Vec::new(),
        windows: BTreeMap::new(),
    };
    let item = |(id, statement): (usize, &crate::scop::Statement)| Item {
        id,
        body: Rc::new(statement.body.clone()),
        line: statement.line,
        constraints: statement.domain.clone(),
        dims: (0..statement.depth()).map(Affine::dim).collect(),
    };
    let items = scop.statements.iter().enumerate().map(item).collect();
    let temporaries: Vec<ArrayId> = (0..scop.arrays.len()).filter(|array| scop.is_temporary(*array)).collect();
    lowering.solver.is_hasty = true;
    let code = lowering.node(plan, items, &temporaries);
    lowering.solver.is_hasty = false;
    Ok(Program { code: code?, ..lowering.program })
}

/// A statement on its way down the plan.
#[derive(Clone)]
struct Item {
    id: usize,
    /// In terms of the statement's own coordinates.
    body: Rc<Body>,
    line: u32,
    /// Over loop variables and the coordinates that those do not fix yet.
    constraints: Vec<Affine>,
    /// The value of each coordinate.
    dims: Vec<Affine>,
}

impl Item {
    /// An expression in the statement's coordinates, in terms of loop variables as far as they fix those.
    fn placed(&self, expression: &Affine) -> Affine {
        expression
            .substitute(&|var| if let Var::Dim(dim) = var { Some(self.dims[*dim as usize].clone()) } else { None })
    }

    fn time(&self, row: &Row) -> Affine {
        self.placed(&row[&self.id])
    }

    /// Requires `time = value`. Returns whether that fixed another coordinate.
    fn equate(&mut self, time: &Affine, value: &Affine) -> bool {
        let zero = time - value;
        let unit = |(var, _): &&(Var, i64)| {
            matches!(var, Var::Dim(_)) && zero.slope(var).is_some_and(|slope| slope.abs() == 1)
        };
        let Some((dim, slope)) = zero.terms().iter().rev().find(unit).cloned() else {
            self.constraints.extend(time.equals(value));
            return false;
        };
        let solution = Affine::from(&dim) - &zero * slope;
        for expression in self.constraints.iter_mut().chain(&mut self.dims) {
            *expression = expression.replace(&dim, &solution);
        }
        true
    }

    fn open_dim(&self) -> Option<Var> {
        (0..self.dims.len() as u32).map(Var::Dim).find(|dim| self.dims.iter().any(|value| value.uses(dim)))
    }
}

/// What is known at a point of the code.
#[derive(Clone)]
struct Scope {
    /// The variables that have a value.
    outer: Vec<u32>,
    context: Vec<Affine>,
    in_threads: bool,
}

impl Scope {
    fn knows(&self, var: &Var) -> bool {
        match var {
            Var::Loop(id) => self.outer.contains(id),
            other => matches!(other, Var::Param(_)),
        }
    }
}

/// A loop that is being lowered, with how things stood before it.
struct Frame {
    var: u32,
    threads: bool,
    scope: Scope,
    items: Vec<Item>,
    /// What must run just before it.
    before: Vec<Code>,
    /// The operands that this code packs, each with its instances and its cell, for other statements to share.
    packs: Vec<(Body, Vec<Affine>, Access)>,
}

/// The values that a loop must scan for several statements.
struct Hull {
    first: Bound,
    last: Bound,
    /// What holds for all the statements.
    common: Range,
}

struct Lowering<'a> {
    scop: &'a Scop,
    dependences: &'a [Dependence],
    limits: Limits,
    solver: &'a mut Solver,
    program: Program,
    vars: u32,
    scope: Scope,
    frames: Vec<Frame>,
    windows: BTreeMap<ArrayId, storage::Window>,
}

fn variable(id: u32) -> Affine {
    Var::Loop(id).into()
}

impl Lowering<'_> {
    fn fresh(&mut self) -> u32 {
        self.vars += 1;
        self.vars - 1
    }

    fn add_array(&mut self, array: Array) -> ArrayId {
        self.program.arrays.push(array);
        self.program.arrays.len() - 1
    }

    /// Runs `work`, and then forgets what it learned.
    fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let saved = self.scope.clone();
        let result = work(self);
        self.scope = saved;
        result
    }

    /// An item's body in terms of loop variables and real storage.
    fn body_of(&self, item: &Item) -> Body {
        item.body.map(&|expression| item.placed(expression)).map_accesses(&|access: &Access| match self
            .windows
            .get(&access.array)
        {
            Some(window) => window.place(access),
            None => access.clone(),
        })
    }

    fn within(&self, constraints: &[Affine]) -> Vec<Affine> {
        all(&[constraints, &self.scope.context])
    }

    fn possible(&mut self, items: Vec<Item>) -> Result<Vec<Item>> {
        let mut possible = Vec::new();
        for item in items {
            if self.solver.admits(&self.scope.context, &item.constraints)? {
                possible.push(item);
            }
        }
        Ok(possible)
    }

    /// The range of one expression for each item.
    fn hull(&mut self, items: &[Item], time: &dyn Fn(&Item) -> Affine) -> Result<Hull> {
        let mut ranges = Vec::new();
        for item in items {
            let scope = &self.scope;
            let range =
                self.solver.range(&all(&[&item.constraints, &scope.context]), &time(item), &|var| scope.knows(var))?;
            if range.lower.is_empty() || range.upper.is_empty() {
                return Err(Error::Unbounded);
            }
            ranges.push(range);
        }
        let mut shared = |pick: fn(&Range) -> &Vec<Affine>,
                          claim: &dyn Fn(&Affine, Affine) -> Affine|
         -> Result<Vec<Affine>> {
            let mut kept: Vec<Affine> = Vec::new();
            'candidates: for candidate in ranges.iter().flat_map(pick) {
                for (item, range) in items.iter().zip(&ranges) {
                    let holds = pick(range).contains(candidate)
                        || self
                            .solver
                            .implies(&all(&[&item.constraints, &self.scope.context]), &claim(candidate, time(item)))?;
                    if !holds || kept.contains(candidate) {
                        continue 'candidates;
                    }
                }
                kept.push(candidate.clone());
            }
            Ok(kept)
        };
        let lower = shared(|range| &range.lower, &|bound, time| time - bound)?;
        let upper = shared(|range| &range.upper, &|bound, time| bound - time)?;
        let conditions = shared(|range| &range.conditions, &|condition, _| condition.clone())?;
        let conditions = self.solver.gist(&conditions, &self.scope.context)?;
        // If the shared bounds are all that one statement has, no other can reach further.
        let loosest = |pick: fn(&Range) -> &Vec<Affine>,
                       common: &[Affine],
                       tight: fn(Vec<Bound>) -> Bound,
                       loose: fn(Vec<Bound>) -> Bound| {
            let bounds = |list: &[Affine]| list.iter().cloned().map(Bound::from).collect::<Vec<_>>();
            let settled = ranges.iter().any(|range| pick(range).iter().all(|bound| common.contains(bound)));
            let each = (!settled).then(|| loose(ranges.iter().map(|range| tight(bounds(pick(range)))).collect()));
            tight(bounds(common).into_iter().chain(each).collect())
        };
        let first = loosest(|range| &range.lower, &lower, Bound::max, Bound::min);
        let last = loosest(|range| &range.upper, &upper, Bound::min, Bound::max);
        Ok(Hull { first, last, common: Range { lower, upper, conditions } })
    }

    /// A loop in which each trip covers `size` values of a time. Aligned trips start at multiples of the size, and the
    /// variable counts them; otherwise it is the trip's first value. `body` gets that first value.
    fn scan(
        &mut self,
        items: &[Item],
        time: &dyn Fn(&Item) -> Affine,
        (size, aligned, finish): (i64, bool, Finish),
        body: impl FnOnce(&mut Self, Affine) -> Result<Code>,
    ) -> Result<Code> {
        let (hull, var) = (self.hull(items, time)?, self.fresh());
        self.scoped(|this| {
            this.scope.context.extend(hull.common.conditions.clone());
            let threads = finish == Finish::Threads;
            this.frames.push(Frame {
                var,
                threads,
                scope: this.scope.clone(),
                items: items.to_vec(),
                before: Vec::new(),
                packs: Vec::new(),
            });
            let (start, reach) = if aligned { (variable(var) * size, size - 1) } else { (variable(var), 0) };
            this.scope.outer.push(var);
            this.scope.in_threads |= threads;
            this.scope.context.extend(hull.common.lower.iter().map(|bound| (&start + reach - bound).tightened()));
            this.scope.context.extend(hull.common.upper.iter().map(|bound| (bound - &start).tightened()));
            let body = body(this, start);
            let mut parts = this.frames.pop().map_or(Vec::new(), |frame| frame.before);
            let counted =
                |bound: &Bound| if aligned { bound.map(&|value| value.floor_div(size)) } else { bound.clone() };
            parts.push(Code::looped(
                var,
                (counted(&hull.first), counted(&hull.last)),
                if aligned { 1 } else { size },
                finish,
                body?,
            ));
            Ok(Code::when(hull.common.conditions.clone(), Code::sequence(parts)))
        })
    }

    /// `private` are the temporaries that no instance outside this run of the node shares a cell of.
    fn node(&mut self, plan: &Plan, items: Vec<Item>, private: &[ArrayId]) -> Result<Code> {
        let mut items = self.possible(items)?;
        if items.is_empty() {
            return Ok(Code::NOTHING);
        }
        let private = self.place_temporaries(plan, &items, private)?;
        match plan {
            Plan::Sequence(parts) => {
                let mut code = Vec::new();
                for part in parts {
                    let own = part.statements();
                    code.push(self.node(
                        part,
                        items.iter().filter(|item| own.contains(&item.id)).cloned().collect(),
                        &private,
                    )?);
                }
                Ok(Code::sequence(code))
            }
            Plan::Loop(own) => self.tile(own, items, &private),
            Plan::Kernel(kernel) => self.kernel(kernel, items),
            Plan::Statement(_) => self.statement(items.remove(0)),
        }
    }

    fn tile(&mut self, plan: &Loop, items: Vec<Item>, private: &[ArrayId]) -> Result<Code> {
        let finish = if plan.threads { Finish::Threads } else { Finish::Done };
        self.scan(&items, &|item| item.time(&plan.row), (plan.tile, true, finish), |this, start| {
            let mut inside = items.clone();
            for item in &mut inside {
                let time = item.time(&plan.row);
                match plan.tile {
                    1 => drop(item.equate(&time, &start)),
                    size => {
                        // A wavefront above has tied the numbers of tiles together, and this one is now known.
                        let (number, known) = (time.floor_div(size), start.floor_div(size));
                        if let Some((division @ Var::Floor(_), 1)) = number.terms().last() {
                            item.constraints
                                .iter_mut()
                                .for_each(|own| *own = &*own + (&known - &number) * own.coefficient(division));
                        }
                        item.constraints.extend([&time - &start, &start + (size - 1) - &time]);
                    }
                }
            }
            this.node(&plan.body, inside, private)
        })
    }

    fn statement(&mut self, item: Item) -> Result<Code> {
        let Some(dim) = item.open_dim() else {
            let guard = self.solver.gist(&item.constraints, &self.scope.context)?;
            return Ok(Code::when(guard, Code::Run(Box::new(Run::scalar(self.body_of(&item).pruned(), item.line)))));
        };
        let time = Affine::from(dim);
        self.scan(std::slice::from_ref(&item), &|_| time.clone(), (1, true, Finish::Done), |this, value| {
            let mut inside = item.clone();
            inside.equate(&time, &value);
            this.statement(inside)
        })
    }
}
