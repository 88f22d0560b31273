//! `-hedra-verify`: the new code runs, its stores are noted and taken back, and then the original runs. At its end
//! each cell must hold what the new code left there.

use super::code::Coder;
use super::{Job, RESULT_BYTES, new_function, runtime};
use crate::ir::{Block, Builder, Function, Opcode, Value};
use hedra::check::check;
use hedra::lower::{Code, lower};
use hedra::plan::{self, Rewrite, Rewritten};
use hedra::scop::{Affine, Body, Kind, Node, Scop, Solver, Statement, Type, Var};

/// The room for an entry of the runtime's log, and for the cell in it.
const ENTRY_BYTES: i64 = 48;
const MOST_CELL_BYTES: i64 = 16;

/// Code with one statement instance for each cell that a SCoP writes; `None` if data decides which those are.
pub fn written_cells(scop: &Scop, solver: &mut Solver) -> Option<Code> {
    let mut cells = Scop { statements: Default::default(), ..scop.clone() };
    for Statement { body, domain, position, line } in &scop.statements {
        let (target, ty) = (body.target.clone(), body.nodes[body.value].ty);
        if !scop.arrays[target.array].live_after {
            continue;
        }
        let is_read = body.reads().any(|(id, read)| *read == target && body.nodes[id].when.is_none());
        ((body.when.is_none() || is_read) && !target.is_indirect() && ty.bytes() <= MOST_CELL_BYTES).then_some(())?;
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
    let subject = Rewritten::new(&cells, Rewrite::nothing(&cells), solver).ok()?;
    let plan = subject.plan(plan::original(&cells));
    Some(lower(&check(&subject, &plan, solver).ok()?, solver).ok()?.code)
}

impl Coder<'_> {
    /// Runs code in which each statement only shows its cell to `visit`.
    fn visit_cells(&self, cells: &Code, visit: &dyn Fn(Value, Type)) {
        Coder { env: self.env.clone(), registers: Default::default(), visitor: Some(visit), ..*self }.code(cells);
    }

    /// Lists the cells that will be written, with what they hold. Without memory, goes on at `refuse`.
    pub fn open_log(&self, cells: &Code, refuse: Block) -> Value {
        let (builder, module) = (self.builder, self.builder.module);
        let bytes = builder.variable(builder.index(ENTRY_BYTES));
        self.visit_cells(cells, &|_, _| {
            builder.set(bytes, builder.add(builder.get(bytes), builder.index(ENTRY_BYTES)))
        });
        let log = runtime::allocate(builder, self.job.parent, builder.get(bytes), refuse);
        let next = builder.variable(log);
        self.visit_cells(cells, &|address, ty| {
            let float_bits = if let Type::Float(bits) = ty { bits.into() } else { 0 };
            let arguments = [builder.get(next), address, builder.index(ty.bytes()), builder.index(float_bits)];
            builder.set(next, runtime::call(builder, "log_cell", module.pointer(), &arguments));
        });
        runtime::call(builder, "end_log", module.void(), &[builder.get(next)]);
        log
    }

    /// Notes what the new code has written, takes it back, and hands the log to the parent.
    pub fn undo(&self, log: Value) {
        runtime::call(self.builder, "undo", self.builder.module.void(), &[log]);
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
        let function = new_function(
            self.parent,
            &format!("{}.verify", self.name),
            module.signature(module.void(), &[module.pointer()], false),
            self.line,
        );
        let (builder, log) = (Builder::at(function, function.add_block("entry"), self.line), function.arguments()[0]);
        builder.when(builder.not(builder.equal(log, log.ty().zero())), || {
            let cell = runtime::call(&builder, "first_difference", module.pointer(), &[log]);
            builder.when(builder.not(builder.equal(cell, cell.ty().zero())), || {
                let format = module.text("hedra: %s: the optimized loops and the original differ in the cell at %p\n");
                let (print, signature) = runtime::printer(module);
                builder.call(signature, print, &[module.int(32).constant(2), format, module.text(&self.place()), cell]);
                builder.call_library("abort", module.void(), &[]);
            });
            runtime::release(&builder, self.parent, log);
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
