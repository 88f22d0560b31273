//! From lowered code to IR.
//!
//! The new code goes into a function of its own, which is verified before the original function changes at all. So
//! giving up is free, small sizes keep their registers and stack frame, and a profiler shows which version ran.

mod code;
mod fpenv;
mod guard;
mod idle;
mod invariants;
mod lanes;
mod memory;
mod runtime;
mod scratch;
mod stats;
mod threads;
mod transpose;
mod verify;

pub use runtime::can_allocate;
pub use threads::can_start_threads;
pub use verify::written_cells;

use crate::attributes;
use crate::evolution::Atom;
use crate::ir::{Block, Builder, Function, Host, Ty, Value};
use crate::lift::{Check, LARGEST_VALUE, Lifted, Step, polynomial};
use code::{Coder, Env};
use hedra::lower::{Bound, Code, Finish, Program};
use hedra::optimize::{Target, Version};
use hedra::plan::Threshold;
use hedra::scop::{Affine, Kind};
use invariants::Invariants;
use stats::{Outcome, Stats};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

/// The room for each value that is used after the nest.
const RESULT_BYTES: i64 = LARGEST_VALUE as i64;
/// Marks the functions that Hedra has made or changed.
pub const DONE: &str = "hedra-done";
/// Marks the functions that it has made, and the loops that it has replaced, so that link-time optimization does not
/// take them again wherever they are inlined.
pub const REPLACED: &str = "hedra.replaced";
const CLEANUP: &str = "sroa,early-cse<memssa>,simplifycfg,loop-mssa(licm),early-cse<memssa>,dse,adce";

pub struct Job<'a> {
    pub host: Host,
    pub parent: Function,
    pub lifted: &'a Lifted,
    /// They share one guard, which tests the thresholds of the last. Of the others, the first that is worth it runs.
    pub versions: &'a [Version],
    pub target: Target,
    pub name: String,
    pub line: u32,
    pub stats: bool,
    /// If both versions are to run and be compared, the cells that they write.
    pub verify: Option<Code>,
}

/// New code that nothing calls yet. Dropping it takes it back.
pub struct Draft {
    host: Host,
    /// The first is the one to call. If there is a checker, it is the last.
    functions: RefCell<Vec<Function>>,
    /// The parent's values that it takes, before the memory for results.
    inputs: Vec<Value>,
    stats: Option<Stats>,
}

impl Drop for Draft {
    fn drop(&mut self) {
        for function in self.functions.take() {
            self.host.forget(function);
            function.erase();
        }
    }
}

/// The blocks in which the new function leaves the work to the original, by the reason.
struct Exits {
    function: Function,
    line: u32,
    stats: Option<Stats>,
    blocks: HashMap<String, Block>,
}

impl Exits {
    fn to(&mut self, outcome: Outcome, reason: String) -> Block {
        *self.blocks.entry(if self.stats.is_some() { reason.clone() } else { String::new() }).or_insert_with(|| {
            let leave = Builder::at(self.function, self.function.add_block("refuse"), self.line);
            self.stats
                .iter()
                .for_each(|stats| stats.count(&leave, outcome, matches!(outcome, Outcome::Failed).then_some(&reason)));
            leave.finish(Some(leave.truth(false)));
            leave.here()
        })
    }
}

fn weight(bound: &Bound) -> i64 {
    match bound {
        Bound::Affine(expression) => expression.weight(),
        Bound::Min(parts) | Bound::Max(parts) => parts.iter().map(weight).max().unwrap_or(0),
        Bound::Select(test, sides) => {
            test.iter().map(Affine::weight).chain(sides.iter().map(weight)).max().unwrap_or(0)
        }
    }
}

fn is_scalar(ty: Ty) -> bool {
    !ty.is_vector() && !ty.is_aggregate()
}

impl Job<'_> {
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.versions.iter().map(|version| &version.program)
    }

    /// What must hold for any version to be worth running.
    fn thresholds(&self) -> &[Threshold] {
        self.versions.last().map_or(&[], |version| &version.plan.thresholds)
    }

    fn new_function(&self, name: &str, signature: Ty) -> Function {
        let function = self.parent.module().define(name, signature);
        attributes::inherit(function, self.parent);
        function.place_beside(self.parent, self.line);
        ["noinline", "nounwind"].into_iter().for_each(|flag| function.add_flag(flag));
        function.set(DONE, "");
        function.set(REPLACED, "");
        let has = |finish: Finish| self.programs().any(|program| program.has_loop(&[finish]));
        let has_fold = || self.lifted.scop.statements.iter().any(|own| own.body.reduction().is_some());
        // This keeps LLVM's vectorizers away, which would turn interleaved rows into slow gathers.
        if has(Finish::Steady) && !(has(Finish::Open) && has_fold()) {
            function.add_flag("noimplicitfloat");
        }
        function.set("min-legal-vector-width", &(8 * self.target.vector_bytes).to_string());
        function
    }

    /// The file and the line, or else the function.
    fn place(&self) -> String {
        let within = if self.line > 0 { self.line.to_string() } else { self.parent.name() };
        // A nest may come from a header or, at link time, from any file.
        let (unit, own) = (self.parent.module().source_file(), self.lifted.loops[0].file());
        format!("{}:{within}", if own.is_empty() || own.ends_with(unit.trim_start_matches("./")) { unit } else { own })
    }

    fn sets_errno(&self) -> bool {
        self.lifted.scop.statements.iter().any(|statement| statement.body.errno() != 0)
    }

    /// Whether the code calls the allocator.
    pub fn needs_heap(&self) -> bool {
        self.verify.is_some()
            || self.programs().any(scratch::needs_heap)
            || self.lifted.guard.iter().any(|step| matches!(step, Step::Apart(_)))
    }

    /// Whether no bound or test of the code can overflow, given what the guard checks of the parameters.
    pub fn fits_in_words(&self) -> bool {
        let mut most = 0;
        let mut weigh = |code: &Code| {
            most = most.max(match code {
                Code::For(own) => weight(&own.first).max(weight(&own.last)),
                Code::Let(_, value) => weight(value),
                Code::If(test, _) => test.iter().map(Affine::weight).max().unwrap_or(0),
                Code::Run(run) => run.mask.iter().map(Affine::weight).max().unwrap_or(0),
                Code::Sequence(_) | Code::Forget(_) | Code::Transpose(_) => 0,
            });
        };
        self.programs().for_each(|program| program.code.visit(&mut weigh));
        most <= code::MOST_WEIGHT
    }

    fn handles_in_use(&self) -> BTreeSet<u32> {
        let nodes = self.lifted.scop.statements.iter().flat_map(|statement| &statement.body.nodes);
        nodes.filter_map(|node| if let Kind::Input(handle) = node.kind { Some(handle) } else { None }).collect()
    }

    /// The values from before the region that the guard and the code use.
    fn inputs(&self) -> Vec<Value> {
        let (lifted, ids) = (self.lifted, RefCell::new(BTreeSet::new()));
        for poly in lifted.guard.iter().flat_map(Step::polys).chain(lifted.params.iter().cloned()) {
            poly.any(&|atom| {
                ids.borrow_mut().extend(if let Atom::Input(id) | Atom::Pointer(id) = atom { Some(*id) } else { None });
                false
            });
        }
        let atoms = ids.take().into_iter().map(|id| lifted.atoms[id as usize]);
        let handles = self.handles_in_use().into_iter().map(|handle| lifted.handles.values[handle as usize]);
        atoms.chain(handles).filter(|value| !value.is_constant()).fold(Vec::new(), |mut inputs, value| {
            inputs.extend((!inputs.contains(&value)).then_some(value));
            inputs
        })
    }

    /// Whether a threshold is met. Its product may wrap, which at worst picks the slower of two right answers.
    fn meets(&self, builder: &Builder, invariants: &mut Invariants, threshold: &Threshold) -> Value {
        let factors = threshold.factors.iter().map(|factor| invariants.value(&polynomial(factor, &self.lifted.params)));
        builder.at_most(
            builder.index(threshold.least),
            factors
                .collect::<Vec<_>>()
                .into_iter()
                .fold(builder.index(1), |product, factor| builder.mul(factor, product)),
        )
    }

    /// An input as it is handed to the new code. A vector goes by address, since the registers that would carry it
    /// depend on the widest vectors of each function.
    fn passed(&self, builder: &Builder, input: Value) -> Value {
        if is_scalar(input.ty()) {
            return input;
        }
        let copy = builder.slot(input.ty());
        builder.set(copy, input);
        copy.address
    }

    fn is_known_at_entry(&self, threshold: &Threshold) -> bool {
        threshold
            .factors
            .iter()
            .all(|factor| !polynomial(factor, &self.lifted.params).any(&|atom| matches!(atom, Atom::Loaded(..))))
    }

    /// Builds and verifies the new code. `None` means a fault in Hedra.
    pub fn draft(&self) -> Option<Draft> {
        let module = self.parent.module();
        let draft = Draft {
            host: self.host,
            functions: RefCell::default(),
            inputs: self.inputs(),
            stats: self.stats.then(|| Stats::new(self)),
        };
        let passed_as = |input: &Value| if is_scalar(input.ty()) { input.ty() } else { module.pointer() };
        let parameters: Vec<Ty> = draft.inputs.iter().map(passed_as).chain([module.pointer()]).collect();
        let function = self.new_function(&self.name, module.signature(module.int(1), &parameters, false));
        draft.functions.borrow_mut().push(function);
        self.build(function, &draft);
        draft.functions.borrow_mut().extend(self.verify.as_ref().map(|_| self.checker()));
        runtime::link(module);
        let functions = draft.functions.borrow().clone();
        functions.iter().all(|function| function.verify()).then_some(())?;
        functions.into_iter().for_each(|function| self.host.run_passes(function, CLEANUP));
        Some(draft)
    }

    /// Goes on if the guard passes.
    fn guard(&self, builder: &Builder, invariants: &mut Invariants, exits: &mut Exits) {
        let Lifted { guard, scop, .. } = self.lifted;
        // Sizes are tested as soon as they are known, and always before the steps that walk tables.
        let last_load = guard.iter().rposition(|step| matches!(step, Step::Load(_)));
        for at in std::iter::once(None).chain((0..guard.len()).map(Some)) {
            if let Some(at) = at {
                guard::emit_step(builder, invariants, &guard[at], &mut |check| {
                    exits.to(Outcome::Failed, check.failure(scop))
                });
            }
            for threshold in
                self.thresholds().iter().filter(|it| at == if self.is_known_at_entry(it) { None } else { last_load })
            {
                let large = self.meets(builder, invariants, threshold);
                builder.require(builder.and(invariants.all_exact(), large), exits.to(Outcome::TooSmall, String::new()));
            }
        }
    }

    /// The values that every version starts with, on one thread.
    fn env(
        &self,
        builder: &Builder,
        invariants: &mut Invariants,
        inputs: &HashMap<Value, Value>,
        results: Value,
    ) -> Env {
        let params = self.lifted.params.iter().zip(0..);
        let pointers = params.filter_map(|(param, at)| Some((at, param.as_atom().filter(|atom| atom.is_pointer())?)));
        let input = |handle: u32| self.lifted.handles.values[handle as usize];
        let received = |handle: u32| (handle, inputs.get(&input(handle)).copied().unwrap_or(input(handle)));
        Env {
            bases: pointers.map(|(at, atom)| (at, invariants.raw(atom))).collect(),
            params: self.lifted.params.iter().map(|param| invariants.value(param)).collect(),
            inputs: self.handles_in_use().into_iter().map(received).collect(),
            vars: Default::default(),
            buffers: Default::default(),
            private: None,
            results,
            threads: builder.index(1),
        }
    }

    /// The threads that a version gets, and whether it is then worth running in place of a later one.
    fn weigh(&self, builder: &Builder, invariants: &mut Invariants, Version { plan, program }: &Version) -> [Value; 2] {
        let mut all_met = |thresholds: &mut dyn Iterator<Item = &Threshold>| {
            thresholds.fold(builder.truth(true), |all, threshold| {
                builder.and(all, self.meets(builder, invariants, threshold))
            })
        };
        let is_large = all_met(&mut plan.thresholds.iter().filter(|threshold| !self.thresholds().contains(threshold)));
        if !program.uses_threads() {
            return [builder.index(1), is_large];
        }
        let threads = threads::thread_count(builder, all_met(&mut plan.thread_threshold.iter()));
        [threads, builder.and(is_large, builder.at_most(builder.index(2), threads))]
    }

    /// Runs one version, and returns from the function.
    fn run(&self, builder: &Builder, program: &Program, env: Env, draft: &Draft, no_memory: Block) {
        // The tables of row pointers get the last scope.
        let scopes = &builder.module.scopes(program.arrays.len() + 1);
        let mut coder = Coder {
            builder,
            job: self,
            program,
            scopes,
            made: &draft.functions,
            env,
            registers: HashMap::new(),
            visitor: None,
        };
        program.prelude.iter().for_each(|definition| coder.code(definition));
        let memory = coder.allocate(no_memory);
        let log = self.verify.as_ref().map(|cells| {
            let give_up = Builder::at(builder.function, builder.function.add_block("release"), self.line);
            memory.iter().for_each(|memory| runtime::release(&give_up, *memory));
            give_up.jump(no_memory);
            coder.open_log(cells, give_up.here())
        });
        coder.code(&program.code);
        log.into_iter().for_each(|log| coder.undo(log));
        memory.into_iter().for_each(|memory| runtime::release(builder, memory));
        draft.stats.iter().for_each(|stats| stats.count(builder, Outcome::Optimized, None));
        builder.finish(Some(builder.truth(log.is_none())));
    }

    fn build(&self, function: Function, draft: &Draft) {
        let (builder, arguments) =
            (&Builder::at(function, function.add_block("entry"), self.line), function.arguments());
        let received = |(input, argument): (&Value, &Value)| {
            (*input, if is_scalar(input.ty()) { *argument } else { builder.load(input.ty(), *argument, 1) })
        };
        let inputs: HashMap<Value, Value> = draft.inputs.iter().zip(&arguments).map(received).collect();
        let invariants = &mut Invariants::new(builder, &self.lifted.atoms, &inputs, true);
        let exits = &mut Exits { function, line: self.line, stats: draft.stats, blocks: HashMap::new() };
        self.guard(builder, invariants, exits);
        let env = self.env(builder, invariants, &inputs, arguments[draft.inputs.len()]);
        let weighed: Vec<[Value; 2]> =
            self.versions.iter().map(|version| self.weigh(builder, invariants, version)).collect();
        builder.require(invariants.all_exact(), exits.to(Outcome::Failed, Check::NoWrap.failure(&self.lifted.scop)));
        let no_memory = exits.to(Outcome::Failed, "no memory for buffers".into());
        for (at, (program, [threads, is_worth])) in self.programs().zip(weighed).enumerate() {
            let later = (at + 1 < self.versions.len()).then(|| function.add_block("version"));
            later.iter().for_each(|later| builder.require(is_worth, *later));
            self.run(builder, program, Env { threads, ..env.clone() }, draft, no_memory);
            later.iter().for_each(|later| builder.go_to(*later));
        }
    }

    /// Puts `if (large enough && NAME.hedra.N(...)) skip the region` before the region.
    pub fn install(&self, draft: Draft) {
        let (lifted, module) = (self.lifted, self.parent.module());
        let functions = draft.functions.take();
        let callee = functions[0];
        lifted.loops.iter().for_each(|branch| branch.add_loop_hint(REPLACED));
        lifted.lifetime_markers.iter().for_each(|marker| marker.erase());
        let after = lifted.exit.1.split_edges(&[lifted.exit.0]);
        // The block that the new code joins has no phis of its own, only those that mending the values puts there.
        let joined = lifted.exit.1.split_edges(&[after]);
        let before = lifted.entry.1.split_edges(&lifted.entry.0);
        let original = lifted.entry.1.split_edges(&[before]);
        before.erase_terminator();
        let builder = Builder::at(self.parent, before, self.line);
        let results = match lifted.results.len() as u64 + u64::from(self.verify.is_some()) {
            0 => module.pointer().zero(),
            count => builder.buffer(count * RESULT_BYTES as u64),
        };
        if self.verify.is_some() {
            builder.store(module.pointer().zero(), self.log_slot(&builder, results), 8);
            after.erase_terminator();
            let end = Builder::at(self.parent, after, self.line);
            self.check(&end, results, functions[functions.len() - 1]);
            end.jump(joined);
        }
        if let Some(threshold) = self.thresholds().first().filter(|own| self.is_known_at_entry(own)) {
            let inputs = draft.inputs.iter().map(|input| (*input, *input)).collect();
            let large = self.meets(&builder, &mut Invariants::new(&builder, &lifted.atoms, &inputs, false), threshold);
            let small = Builder::at(self.parent, self.parent.add_block("hedra.small"), self.line);
            builder.require_rarely(large, small.here());
            draft.stats.iter().for_each(|stats| stats.count(&small, Outcome::TooSmall, None));
            small.jump(original);
        }
        let arguments: Vec<Value> =
            draft.inputs.iter().map(|input| self.passed(&builder, *input)).chain([results]).collect();
        builder.require(builder.call_with(module.int(1), |_| callee.value(), &arguments), original);
        let read = |(value, slot): (&Value, i64)| {
            let is_truth = value.ty().int_bits() == Some(1);
            let loaded = builder.load(
                if is_truth { module.int(8) } else { value.ty() },
                builder.offset(results, builder.index(slot * RESULT_BYTES)),
                8,
            );
            (*value, if is_truth { builder.resize(loaded, value.ty(), false) } else { loaded })
        };
        let values: Vec<(Value, Value)> = lifted.results.iter().zip(0..).map(read).collect();
        builder.jump(joined);
        values.into_iter().for_each(|(value, second)| builder.here().redefine(value, second));

        draft.stats.iter().for_each(|stats| stats.printer(self).run_at_exit());
        runtime::link(module);
        self.parent.set(DONE, "");
        let finds_errno = lifted.guard.iter().any(|step| step.check() == Some(Check::Errno));
        if self.needs_heap() || self.programs().any(Program::uses_threads) || self.stats || finds_errno {
            self.parent.forget_inferences();
        }
        self.host.forget(self.parent);
    }
}
