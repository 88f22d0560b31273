//! `-hedra-verify`: the new code runs, its stores are noted and taken back, and then the original runs. At its end
//! each cell must hold what the new code left there.

use super::code::Coder;
use super::{Job, RESULT_BYTES, runtime};
use crate::ir::{Block, Builder, Function, Opcode, Predicate, Value};
use hedra::check::check;
use hedra::lower::{Code, lower};
use hedra::plan::{self, Plan, Rewrite, Rewritten};
use hedra::scop::{Affine, Body, Kind, Node, Scop, Solver, Statement, Type, Var};

/// A log is a list of entries, the last with a size of 0. These are the offsets of an entry's fields.
const ADDRESS: i64 = 0;
const SIZE: i64 = 8;
const IS_FLOAT: i64 = 12;
const BEFORE: i64 = 16;
const AFTER: i64 = 32;
const ENTRY_BYTES: i64 = 48;

/// Code with one statement instance for each cell that a SCoP writes; `None` if data decides which those are.
pub fn written_cells(scop: &Scop, solver: &mut Solver) -> Option<Code> {
    let mut cells = Scop { statements: Default::default(), ..scop.clone() };
    for Statement { body, domain, position, line } in &scop.statements {
        let (target, ty) = (body.target.clone(), body.nodes[body.value].ty);
        if scop.is_temporary(target.array) {
            continue;
        }
        let is_read = body.reads().any(|(id, read)| *read == target && body.nodes[id].when.is_none());
        ((body.when.is_none() || is_read) && !target.is_indirect() && ty.bytes() <= AFTER - BEFORE).then_some(())?;
        let kept = |var: &Var| matches!(var, Var::Param(_)) || target.uses(var);
        let unused = (0..position.len() - 1).map(Affine::dim).filter(|dim| !dim.any(&kept));
        let fixed: Vec<Affine> = unused.flat_map(|dim| dim.equals(&0.into())).collect();
        for piece in solver.project(domain, &kept).ok()? {
            let nodes = vec![Node { kind: Kind::Index(0.into()), ty, when: None }];
            let body = Body { nodes, target: target.clone(), value: 0, when: None };
            let position = vec![cells.statements.len() as u32; position.len()];
            cells.statements.push(Statement { position, domain: [piece, fixed.clone()].concat(), body, line: *line });
        }
    }
    let plan = Plan { rewrite: Rewrite::nothing(&cells), order: plan::original(&cells), ..Plan::default() };
    let subject = Rewritten::new(&cells, plan.rewrite.clone(), solver).ok()?;
    Some(lower(&check(&subject, &plan, solver).ok()?, solver).ok()?.code)
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    builder: &'a Builder,
    start: Value,
}

impl Entry<'_> {
    fn field(&self, offset: i64) -> Value {
        self.builder.offset(self.start, self.builder.index(offset))
    }

    fn number(&self, offset: i64) -> Value {
        self.builder.widened(self.builder.load(self.builder.module.int(32), self.field(offset), 4))
    }

    fn cell(&self) -> Value {
        self.builder.load(self.builder.module.pointer(), self.field(ADDRESS), 4)
    }

    fn copy(&self, to: Value, from: Value) {
        let (builder, module) = (self.builder, self.builder.module);
        let types = [module.pointer(), module.pointer(), module.int(64)];
        builder.intrinsic("llvm.memcpy", &types, &[to, from, self.number(SIZE), builder.truth(false)]);
    }

    /// Whether two fields hold the same bytes, or both a NaN.
    fn agree(&self, fields: [i64; 2]) -> Value {
        let (builder, module) = (self.builder, self.builder.module);
        let [first, second] = fields.map(|field| builder.load(module.int(128), self.field(field), 4));
        let both_nan = [(32, 0x7f80_0000), (64, 0x7ff0 << 48)].map(|(bits, infinity): (u32, i64)| {
            let ty = module.int(bits);
            let magnitude =
                |field| builder.and(builder.load(ty, self.field(field), 4), ty.constant(i64::MAX >> (64 - bits)));
            let [a, b] =
                fields.map(|field| builder.compare(Predicate::LLVMIntUGT, magnitude(field), ty.constant(infinity)));
            builder.and(builder.and(a, b), builder.equal(self.number(IS_FLOAT), builder.index(bits.into())))
        });
        builder.or(builder.equal(first, second), builder.or(both_nan[0], both_nan[1]))
    }
}

fn each_entry(builder: &Builder, log: Value, visit: impl FnOnce(Entry)) {
    let next = builder.variable(log);
    let entry = || Entry { builder, start: builder.get(next) };
    builder.repeat_while(
        || builder.at_most(builder.index(1), entry().number(SIZE)),
        || {
            visit(entry());
            builder.set(next, entry().field(ENTRY_BYTES));
        },
    );
}

impl Coder<'_> {
    /// Runs code in which each statement only shows its cell to `visit`.
    fn visit_cells(&self, cells: &Code, visit: &dyn Fn(Value, Type)) {
        Coder { env: self.env.clone(), registers: Default::default(), visitor: Some(visit), ..*self }.code(cells);
    }

    /// Lists the cells that will be written, with what they hold. Without memory, goes on at `refuse`.
    pub fn open_log(&self, cells: &Code, refuse: Block) -> Value {
        let (builder, int) = (self.builder, self.builder.module.int(32));
        let bytes = builder.variable(builder.index(ENTRY_BYTES));
        self.visit_cells(cells, &|_, _| {
            builder.set(bytes, builder.add(builder.get(bytes), builder.index(ENTRY_BYTES)))
        });
        let log = runtime::allocate(builder, builder.get(bytes), refuse);
        let next = builder.variable(log);
        self.visit_cells(cells, &|address, ty| {
            let entry = Entry { builder, start: builder.get(next) };
            builder.store(address, entry.field(ADDRESS), 4);
            builder.store(int.constant(ty.bytes()), entry.field(SIZE), 4);
            builder.store(
                int.constant(if let Type::Float(bits) = ty { bits.into() } else { 0 }),
                entry.field(IS_FLOAT),
                4,
            );
            builder.store(builder.module.int(256).zero(), entry.field(BEFORE), 4);
            entry.copy(entry.field(BEFORE), address);
            builder.set(next, entry.field(ENTRY_BYTES));
        });
        builder.store(int.zero(), Entry { builder, start: builder.get(next) }.field(SIZE), 4);
        log
    }

    /// Notes what the new code has written, takes it back, and hands the log to the parent.
    pub fn undo(&self, log: Value) {
        // A cell can have several entries, so all are noted before any is restored.
        each_entry(self.builder, log, |entry| entry.copy(entry.field(AFTER), entry.cell()));
        each_entry(self.builder, log, |entry| entry.copy(entry.cell(), entry.field(BEFORE)));
        self.builder.store(log, self.job.log_slot(self.builder, self.env.results), 8);
    }
}

impl Job<'_> {
    /// Where the parent finds the log: after the values that it gets.
    pub fn log_slot(&self, builder: &Builder, results: Value) -> Value {
        builder.offset(results, builder.index(self.lifted.results.len() as i64 * RESULT_BYTES))
    }

    /// A function that takes a log or null, and ends the program if a cell differs.
    pub fn checker(&self) -> Function {
        let module = self.parent.module();
        let function = self.new_function(
            &format!("{}.verify", self.name),
            module.signature(module.void(), &[module.pointer()], false),
        );
        let (builder, log) = (Builder::at(function, function.add_block("entry"), self.line), function.arguments()[0]);
        builder.when(builder.not(builder.equal(log, log.ty().zero())), || {
            each_entry(&builder, log, |entry| {
                entry.copy(entry.field(BEFORE), entry.cell());
                builder.when(builder.not(entry.agree([BEFORE, AFTER])), || {
                    let format = "hedra: %s: the optimized loops and the original differ in the cell at %p\n";
                    runtime::complain(&builder, format, &[module.text(&self.place()), entry.cell()]);
                    builder.call_library("abort", module.void(), &[]);
                });
            });
            runtime::release(&builder, log);
        });
        builder.finish(None);
        function
    }

    /// At the end of the original loops, which give their values as the new code did.
    pub fn check(&self, builder: &Builder, results: Value, checker: Function) {
        let module = builder.module;
        for (value, slot) in self.lifted.results.iter().zip(0..) {
            let is_truth = value.ty().int_bits() == Some(1);
            let stored = if is_truth { builder.cast(Opcode::LLVMZExt, *value, module.int(8)) } else { *value };
            builder.store(stored, builder.offset(results, builder.index(slot * RESULT_BYTES)), 8);
        }
        let log = builder.load(module.pointer(), self.log_slot(builder, results), 8);
        builder.call_with(module.void(), |_| checker.value(), &[log]);
    }
}
