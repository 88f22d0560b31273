//! From a checked plan to code: loop bounds, tests and masks, addresses in buffers, and vector statements.
//!
//! Loops scan the hull of their parts, found by Fourier-Motzkin elimination, and each part is guarded by exactly what
//! the loops around it leave open. Only innermost loops are split, into a steady part without guards and its borders.
//! That makes one copy of each part for borders and one for the steady part, whatever the number of tiled dimensions,
//! which keeps compile time low.

mod buffers;
mod code;
mod gpu;
mod hull;
pub mod interpret;
mod print;
mod sweep;
mod tidy;
mod vectors;

pub use code::{Bound, Code, Finish, For, Program, Run, Transpose};
pub use gpu::{Direction, Launch, SHARED_PADDING_BYTES, Step, Transfer};

use crate::check::Checked;
use crate::plan::{self, Kernel, Layout, Loop, Mark, Node, Placed, Plan, Result};
use crate::scop::{Access, Affine, ArrayId, Body, Solver, Var, all};
use hull::Hull;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

pub fn lower(checked: &Checked, solver: &mut Solver) -> Result<Program> {
    let (plan, scop) = checked.contents();
    let counters = plan::nodes(&plan.order).into_iter().map(|(around, node)| match node {
        Node::Kernel(kernel) => Layout::new(kernel, around.len()).sweeping.end as usize + 3,
        _ => around.len(),
    });
    solver.hastily(|solver| {
        let mut lowering = Lowering {
            plan,
            solver,
            program: Program { arrays: scop.arrays.clone(), prelude: Vec::new(), code: Code::NOTHING, packed: 0 },
            // A leaf or the fill of a pack has at most one more counter for each coordinate, and a few for its block.
            next_name: (counters.max().unwrap_or(0) + scop.depth() + 3).next_multiple_of(10) as u32,
            scope: Scope { known: Vec::new(), context: scop.context.clone(), in_threads: false },
            frames: Vec::new(),
            addresses: BTreeMap::new(),
            masks: FxHashMap::default(),
            device: gpu::Device::default(),
            launching: None,
        };
        lowering.place_temporaries(scop)?;
        let copies = if plan::launches(&plan.order).is_empty() { None } else { Some(lowering.place_on_device(scop)?) };
        let code = lowering.sequence(&plan.order, &Placed::all(scop))?;
        let code = copies.into_iter().fold(code, |code, [before, after]| Code::sequence([before, code, after]));
        let code = tidy::Tidier { solver: lowering.solver, facts: scop.context.clone() }.code(code)?;
        Ok(Program { code, ..lowering.program })
    })
}

/// What is known at a point of the code.
#[derive(Clone)]
struct Scope {
    /// The counters and names that have a value.
    known: Vec<u32>,
    context: Vec<Affine>,
    in_threads: bool,
}

impl Scope {
    fn knows(&self, var: &Var) -> bool {
        matches!(var, Var::Param(_)) || matches!(var, Var::Loop(id) if self.known.contains(id))
    }
}

/// A loop that is being lowered, with how things stood before it.
struct Frame {
    scope: Scope,
    /// What fills packs just before it.
    fills: Vec<Code>,
    /// Each operand that this code packs, with its domain and its cell, for other parts to share.
    packs: Vec<(Body, Vec<Affine>, Access)>,
}

/// How a loop steps.
#[derive(Clone, Copy)]
struct Steps {
    /// The values of a time that one trip covers.
    size: i64,
    /// Aligned trips start at multiples of the size, and the counter counts them. Otherwise it is their first value.
    is_aligned: bool,
    mark: Option<Mark>,
}

struct Lowering<'a> {
    plan: &'a Plan,
    solver: &'a mut Solver,
    program: Program,
    next_name: u32,
    scope: Scope,
    /// One for each loop around, by its counter.
    frames: Vec<Frame>,
    addresses: BTreeMap<ArrayId, buffers::Address>,
    /// The answers of `mask_and_test`.
    masks: FxHashMap<[Vec<Affine>; 2], Option<[Vec<Affine>; 2]>>,
    device: gpu::Device,
    launching: Option<gpu::Launching>,
}

impl Lowering<'_> {
    fn fresh(&mut self) -> u32 {
        self.next_name += 1;
        self.next_name - 1
    }

    /// Gives a value a name, unless it is plain enough.
    fn name(&mut self, value: Bound, code: &mut Vec<Code>) -> Affine {
        if let Bound::Affine(plain) = value {
            return plain;
        }
        let name = self.fresh();
        self.scope.known.push(name);
        code.push(Code::Let(name, value));
        Affine::counter(name)
    }

    /// Runs `work` with some more facts, and then forgets what it has learned.
    fn assuming<T>(&mut self, facts: &[Affine], work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let saved = self.scope.clone();
        self.scope.context.extend_from_slice(facts);
        let result = work(self);
        self.scope = saved;
        result
    }

    fn within(&self, constraints: &[Affine]) -> Vec<Affine> {
        all(&[constraints, &self.scope.context])
    }

    fn enter_frame(&mut self) {
        self.frames.push(Frame { scope: self.scope.clone(), fills: Vec::new(), packs: Vec::new() });
    }

    /// The next loop.
    fn scan(&mut self, hull: Hull, steps: Steps, body: impl FnOnce(&mut Self, u32) -> Result<Code>) -> Result<Code> {
        let (Steps { size, is_aligned, mark }, counter) = (steps, self.frames.len() as u32);
        let (unit, step) = if is_aligned { (size, 1) } else { (1, size) };
        let (start, threads) = (Affine::counter(counter) * unit, mark == Some(Mark::Parallel));
        let body = self.assuming(&hull.common.conditions, |this| {
            this.enter_frame();
            this.scope.known.push(counter);
            this.scope.in_threads |= threads;
            this.scope.context.extend(hull.holds(&(&start + (unit - 1)), &start).iter().map(Affine::tightened));
            body(this, counter)
        })?;
        let mut code = self.frames.pop().map_or(Vec::new(), |frame| frame.fills);
        let range = [hull.first, hull.last].map(|bound| bound.map(&|value| value.floor_div(unit)));
        let looped = Code::looped(counter, range, step, if threads { Finish::Threads } else { Finish::Done }, body);
        code.push(if mark == Some(Mark::Unroll) { self.unrolled(looped) } else { looped });
        Ok(Code::when(hull.common.conditions, Code::sequence(code)))
    }

    /// A loop with a constant bound on its trips, written out for when it makes them all.
    fn unrolled(&mut self, code: Code) -> Code {
        let Code::For(looped) = &code else { return code };
        let Some(count) = looped.most_trips() else { return code };
        let mut names = Vec::new();
        let [first, last] = [&looped.first, &looped.last].map(|bound| self.name(bound.clone(), &mut names));
        let copies = (0..count).flat_map(|trip| [Code::Let(looped.var, (&first + trip).into()), looped.body.clone()]);
        names.push(Code::If(vec![last - &first - (count - 1)], Box::new([Code::sequence(copies), code.clone()])));
        Code::sequence(names)
    }

    fn sequence(&mut self, order: &[Node], parts: &[Placed]) -> Result<Code> {
        let mut code = Vec::new();
        for node in order {
            let (ids, mut inside) = (node.parts(), Vec::new());
            for part in parts.iter().filter(|part| ids.contains(&part.id)) {
                inside.extend(self.solver.admits(&self.scope.context, &part.constraints)?.then(|| part.clone()));
            }
            code.push(match node {
                _ if inside.is_empty() => continue,
                Node::Loop(looped @ Loop { role: Some(role), .. }) => self.in_role(looped, role, &inside)?,
                Node::Loop(looped) => self.looped(looped, &inside)?,
                Node::Kernel(kernel) => self.blocks(kernel, &Layout::new(kernel, self.frames.len()), 0, inside)?,
                Node::Part(_) => self.leaf(inside.remove(0))?,
            });
        }
        Ok(Code::sequence(code))
    }

    fn looped(&mut self, looped: &Loop, parts: &[Placed]) -> Result<Code> {
        let steps = Steps { size: looped.tile, is_aligned: true, mark: looped.mark };
        let hull = self.hull_of(parts, &looped.row)?;
        self.scan(hull, steps, |this, counter| {
            let inside: Vec<Placed> =
                parts.iter().map(|part| part.clone().within(&[looped], counter as usize)).collect();
            this.sequence(&looped.body, &inside)
        })
    }

    /// A kernel's loops over blocks from the `index`th on.
    fn blocks(&mut self, kernel: &Kernel, layout: &Layout, index: usize, parts: Vec<Placed>) -> Result<Code> {
        let Some((block, _)) = layout.blocks.get(index) else { return self.sweep(kernel, layout, parts) };
        let steps = Steps { size: block.size, is_aligned: kernel.is_aligned, mark: None };
        let hull = self.hull_of(&parts, &block.row)?;
        self.scan(hull, steps, |this, _| {
            let mut inside = parts.clone();
            inside.iter_mut().for_each(|part| layout.enter_block(part, index, kernel.is_aligned));
            this.blocks(kernel, layout, index + 1, inside)
        })
    }

    fn leaf(&mut self, part: Placed) -> Result<Code> {
        let Some(time) = part.open_dim().map(Affine::from) else {
            if self.launching.is_some() {
                return self.launched(&part);
            }
            let guard = self.solver.gist(&part.constraints, &self.scope.context)?;
            return Ok(Code::when(guard, Run::scalar(self.stored(&part.placed_body()).pruned(), part.line).into()));
        };
        let steps = Steps { size: 1, is_aligned: true, mark: None };
        let hull = self.hull([(&part.constraints[..], time.clone())].into_iter())?;
        self.scan(hull, steps, |this, counter| {
            let mut inside = part.clone();
            inside.equate(&time, &Affine::counter(counter));
            this.leaf(inside)
        })
    }
}
