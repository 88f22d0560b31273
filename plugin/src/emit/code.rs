//! Loops, tests and integer expressions of lowered code.

use super::Job;
use super::gpu::Side;
use crate::ir::{Builder, Counting, Function, Opcode, Scopes, Slot, Ty, Value};
use hedra::lower::{Bound, Code, Finish, For, Program};
use hedra::scop::{Affine, ArrayId, Storage, Type, Var};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

/// Where a buffer lies.
#[derive(Clone)]
pub struct Home {
    /// Within the shared or the private part of the scratch memory.
    pub offset: Value,
    pub start: Option<Value>,
    pub strides: Vec<Value>,
}

/// The values that code can use. A thread gets its own copy.
#[derive(Clone)]
pub struct Env {
    pub params: Vec<Value>,
    /// The parameters that are pointers.
    pub bases: BTreeMap<u32, Value>,
    /// By handle.
    pub inputs: BTreeMap<u32, Value>,
    pub vars: BTreeMap<u32, Value>,
    pub buffers: BTreeMap<ArrayId, Home>,
    /// Where the threads' own scratch memory starts, and how much each has.
    pub private: Option<(Value, Value)>,
    pub results: Value,
    pub threads: Value,
}

impl Env {
    pub fn values(&mut self) -> Vec<&mut Value> {
        let buffers = self
            .buffers
            .values_mut()
            .flat_map(|home| home.strides.iter_mut().chain(&mut home.start).chain([&mut home.offset]));
        let named = self.bases.values_mut().chain(self.inputs.values_mut()).chain(self.vars.values_mut());
        let private = self.private.iter_mut().flat_map(|(start, size)| [start, size]);
        self.params
            .iter_mut()
            .chain(named)
            .chain(buffers)
            .chain(private)
            .chain([&mut self.results, &mut self.threads])
            .collect()
    }
}

type Visitor<'a> = &'a dyn Fn(Value, Type);

pub struct Coder<'a> {
    pub builder: &'a Builder,
    pub job: &'a Job<'a>,
    pub program: &'a Program,
    pub scopes: &'a Scopes,
    /// Every function made so far, so that all can be taken back.
    pub made: &'a RefCell<Vec<Function>>,
    pub env: Env,
    pub registers: HashMap<ArrayId, Slot>,
    /// If there is one, statements do nothing but show it the address and the type of their store.
    pub visitor: Option<Visitor<'a>>,
    /// The counter of the innermost loop around.
    pub innermost: Option<u32>,
    pub side: Side<'a>,
}

/// With inputs below 2^40, an expression of at most this weight cannot overflow.
pub const MOST_WEIGHT: i64 = 1 << 22;

impl Coder<'_> {
    /// There, no operation raises an exception, and each cell of each array may be read.
    pub fn is_on_device(&self) -> bool {
        matches!(self.side, Side::Device(_))
    }

    pub fn affine(&self, expression: &Affine) -> Value {
        self.affine_with(expression, &|_| None)
    }

    /// With `special` giving the value of variables that the environment lacks.
    pub fn affine_with(&self, expression: &Affine, special: &dyn Fn(&Var) -> Option<Value>) -> Value {
        let builder = self.builder;
        // A sum that starts with a negative term would take one more operation.
        let mut terms: Vec<&(Var, i64)> = expression.terms().iter().collect();
        terms.sort_by_key(|(_, factor)| *factor < 0);
        let sum = terms.into_iter().fold(builder.index(0), |sum, (var, factor)| {
            let value = special(var).unwrap_or_else(|| match var {
                Var::Param(index) => self.env.params[*index as usize],
                Var::Loop(id) => *self.env.vars.get(id).unwrap_or_else(|| panic!("{var} has no value")),
                Var::Floor(division) => {
                    builder.floor_div(self.affine_with(&division.0, special), builder.index(division.1))
                }
                Var::Choice(parts) => {
                    let [test, usual, rare] = parts.each_ref().map(|part| self.affine_with(part, special));
                    builder.select(builder.at_most(builder.index(0), test), usual, rare)
                }
                _ => unreachable!("{var} is left in lowered code"),
            });
            if *factor < 0 {
                builder.sub(sum, builder.mul(value, builder.index(-*factor)))
            } else {
                builder.add(sum, builder.mul(value, builder.index(*factor)))
            }
        });
        builder.add(sum, builder.index(expression.constant()))
    }

    pub fn all_hold(&self, constraints: &[Affine]) -> Value {
        let builder = self.builder;
        // Each side of a comparison is then often a value that is there already.
        let holds = |own: &Affine| {
            let falling = -own.part(|var| own.coefficient(var) < 0);
            builder.at_most(self.affine(&falling), self.affine(&(own + falling)))
        };
        constraints.iter().fold(builder.truth(true), |all, constraint| builder.and(all, holds(constraint)))
    }

    pub fn bound(&self, bound: &Bound) -> Value {
        let fold = |parts: &[Bound], pick: fn(&Builder, Value, Value) -> Value| {
            parts
                .iter()
                .map(|part| self.bound(part))
                .reduce(|a, b| pick(self.builder, a, b))
                .expect("a bound has a part")
        };
        match bound {
            Bound::Affine(expression) => self.affine(expression),
            Bound::Min(parts) => fold(parts, Builder::min),
            Bound::Max(parts) => fold(parts, Builder::max),
            Bound::Select(test, sides) => {
                self.builder.select(self.all_hold(test), self.bound(&sides[0]), self.bound(&sides[1]))
            }
        }
    }

    /// Where a register is kept until LLVM promotes it, and its type.
    pub fn register(&mut self, id: ArrayId) -> (Slot, Ty) {
        let (builder, array) = (self.builder, &self.program.arrays[id]);
        let Storage::Register { lanes } = array.storage else { unreachable!("{} is no register", array.name) };
        let ty = self.job.lifted.handles.llvm_type(array.element, builder.module).vector(lanes);
        (*self.registers.entry(id).or_insert_with(|| builder.slot(ty)), ty)
    }

    /// Code whose variables are forgotten after it.
    fn nested(&mut self, code: &Code) {
        let vars = self.env.vars.clone();
        self.code(code);
        self.env.vars = vars;
    }

    pub fn code(&mut self, code: &Code) {
        let builder = self.builder;
        match code {
            Code::Sequence(parts) => parts.iter().for_each(|part| self.code(part)),
            Code::Let(var, value) => _ = self.env.vars.insert(*var, self.bound(value)),
            Code::Run(run) => self.run(run),
            Code::Forget(register) => {
                let (slot, ty) = self.register(*register);
                // LLVM may move a division by this register ahead of the test that guards it.
                let one = || builder.cast(Opcode::LLVMSIToFP, builder.index(1), ty);
                builder.set(slot, if ty.is_real() && !ty.is_vector() { one() } else { ty.zero() });
            }
            Code::Transpose(block) => self.transpose(block),
            Code::Gpu(step) => self.step(step),
            Code::For(own) if own.finish == Finish::Threads => self.threaded(own),
            Code::For(own) => self.serial(own, self.bound(&own.first), self.bound(&own.last)),
            Code::If(test, sides) if sides[1] == Code::NOTHING => builder.when(self.all_hold(test), || {
                self.keep_behind_branch(&sides[0]);
                self.nested(&sides[0]);
            }),
            Code::If(test, sides) => {
                let blocks = ["then", "else", "after"].map(|name| builder.function.add_block(name));
                builder.branch(self.all_hold(test), blocks[0], blocks[1]);
                for (block, side) in blocks.iter().zip(sides.iter()) {
                    builder.go_to(*block);
                    self.nested(side);
                    builder.jump(blocks[2]);
                }
                builder.go_to(blocks[2]);
            }
        }
    }

    pub fn serial(&mut self, own: &For, first: Value, last: Value) {
        let builder = self.builder;
        let is_final = self.job.is_final();
        let mut body = |value: Value| {
            self.env.vars.insert(own.var, value);
            let outer = self.innermost.replace(own.var);
            self.nested(&own.body);
            self.innermost = outer;
            self.env.vars.remove(&own.var);
        };
        if own.first == own.last && own.finish != Finish::Threads {
            return body(first);
        }
        let open = own.finish == Finish::Open;
        // In final code, `LatePass` hides all counters.
        let is_hidden = !open && !is_final;
        let closing =
            builder.count_as([first, last], own.step, Counting { is_hidden, is_entered: own.is_entered }, body);
        if self.is_on_device() {
            // The driver's compiler unrolls as it sees fit.
            return;
        }
        builder.mark_loop(closing, open, open);
        // Left to guess, LLVM takes the deeper loops of the borders for the hot ones, and gives them the registers.
        builder.expect_trips(closing, if matches!(own.finish, Finish::Done | Finish::Border) { 4 } else { 256 });
    }
}
