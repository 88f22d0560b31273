//! From lowered code to IR.
//!
//! The new code goes into a function of its own, which is verified before the original function changes at all. So
//! giving up is free, small sizes keep their registers and stack frame, and a profiler shows which version ran.

mod bypass;
mod choice;
mod code;
mod fpenv;
pub mod gpu;
mod guard;
mod idle;
mod install;
mod invariants;
mod lanes;
pub mod lockstep;
mod memory;
pub mod profiler;
mod runtime;
mod scratch;
mod sections;
mod stats;
mod threads;
mod transpose;
pub mod tuning;
mod verify;

pub use choice::Chooser;
pub use install::{Draft, draft, install};
pub use runtime::can_allocate;
pub use sections::{redirect_copy, section_copies};
pub use threads::can_start_threads;
pub use verify::written_cells;

use crate::attributes;
use crate::evolution::Atom;
use crate::ir::{Block, Builder, Function, Host, Opcode, Scopes, Ty, Value};
use crate::levels::Level;
use crate::lift::{Check, LARGEST_VALUE, Lifted, REPLACED, Step};
use code::{Coder, Env};
use gpu::Side;
use hedra::lower::{Bound, Code, Finish, Program};
use hedra::optimize::{Choice, Target, Version};
use hedra::plan::Threshold;
use hedra::scop::{Affine, Kind};
use invariants::Invariants;
use itertools::Itertools;
use stats::{Outcome, Stats};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use tuning::{Tuning, Variant};

/// The room for each value that is used after the nest.
const RESULT_BYTES: i64 = LARGEST_VALUE as i64;
/// Marks the functions that Hedra has made or changed.
pub const DONE: &str = "hedra-done";
/// Marks the loops that have code for a GPU before them.
pub const ON_GPU: &str = "hedra.gpu";

/// The new code of one nest for one kind of CPU.
pub struct Job<'a> {
    pub host: Host,
    pub parent: Function,
    pub lifted: &'a Lifted,
    /// They share one guard. Without a choice, the first runs.
    pub versions: &'a [Version],
    pub choice: Option<&'a Choice>,
    pub chooser: Chooser,
    /// What a profile adds to the choice.
    pub tuning: Option<&'a Tuning>,
    /// The CPUs that the code is for, if not the parent's.
    pub level: Option<Level>,
    pub target: Target,
    pub name: String,
    pub line: u32,
    pub stats: bool,
    /// If both versions are to run and be compared, the cells that they write.
    pub verify: Option<Code>,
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

/// The tables of row pointers get the last scope.
fn scopes_of(program: &Program, builder: &Builder) -> Scopes {
    builder.module.scopes(program.arrays.len() + 1)
}

fn is_scalar(ty: Ty) -> bool {
    !ty.is_vector() && !ty.is_aggregate()
}

/// What the new function takes after the inputs: the memory for results, and whether the sizes may and do pass the gate.
fn last_arguments(builder: &Builder) -> [Value; 3] {
    *builder.function.arguments().last_chunk().expect("it takes those")
}

/// A function whose code is to be made as its parent's is.
fn new_function(parent: Function, name: &str, signature: Ty, line: u32) -> Function {
    let function = parent.module().define(name, signature);
    attributes::inherit(function, parent);
    function.place_beside(parent, line);
    ["noinline", "nounwind"].into_iter().for_each(|flag| function.add_flag(flag));
    function.set(DONE, "");
    function.set(REPLACED, "");
    function
}

/// The file and the line of a loop, or else the function.
fn place(parent: Function, closing: Value, line: u32) -> String {
    let within = if line > 0 { line.to_string() } else { parent.name() };
    // A nest may come from a header or, at link time, from any file.
    let (unit, own) = (parent.module().source_file(), closing.file());
    format!("{}:{within}", if own.is_empty() || own.ends_with(unit.trim_start_matches("./")) { unit } else { own })
}

impl Job<'_> {
    pub fn programs(&self) -> impl Iterator<Item = &Program> {
        self.versions.iter().flat_map(Version::variants).map(|version| &version.program)
    }

    /// What can run, each with the number by which it is chosen.
    fn variants(&self) -> Vec<(i64, Variant)> {
        let usual = || (0..self.versions.len()).map(|version| Some(Variant { version, sizes: Vec::new() })).collect();
        let all: Vec<Option<Variant>> = self.tuning.map_or_else(usual, |tuning| tuning.variants.clone());
        (1..).zip(all).filter_map(|(number, variant)| Some((number, variant?))).collect()
    }

    /// A function for the loops of its versions.
    fn code_function(&self, name: &str, signature: Ty) -> Function {
        let function = new_function(self.parent, name, signature, self.line);
        self.level.iter().for_each(|level| level.enable(function));
        let has = |finish: Finish| self.programs().any(|program| program.has_loop(&[finish]));
        let has_fold = || self.lifted.scop.statements.iter().any(|own| own.body.reduction().is_some());
        // This keeps LLVM's vectorizers away, which would turn interleaved rows into slow gathers.
        if has(Finish::Steady) && !(has(Finish::Open) && has_fold()) {
            function.add_flag("noimplicitfloat");
        }
        function.set("min-legal-vector-width", &(8 * self.target.vector_bytes).to_string());
        function
    }

    fn place(&self) -> String {
        place(self.parent, self.lifted.loops[0], self.line) + if self.is_for_gpu() { ": GPU" } else { "" }
    }

    fn is_for_gpu(&self) -> bool {
        matches!(self.chooser, Chooser::Gpu { .. })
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
                Code::Gpu(step) => match &**step {
                    hedra::lower::Step::Launch(own) => {
                        own.blocks.iter().flat_map(|it| &it.1).map(weight).max().unwrap_or(0)
                    }
                    hedra::lower::Step::Transfer(own) => own.count.weight(),
                    _ => 0,
                },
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
        // In the parent's own order, arguments can stay in their registers.
        let arguments = self.parent.arguments();
        let place = |value: &Value| {
            let source =
                if value.is(Opcode::LLVMZExt) || value.is(Opcode::LLVMSExt) { value.operand(0) } else { *value };
            arguments.iter().position(|argument| *argument == source).unwrap_or(arguments.len())
        };
        atoms.chain(handles).filter(|value| !value.is_constant()).unique().sorted_by_key(place).collect()
    }

    /// Whether no loop is left for LLVM to vectorize or unroll.
    fn is_final(&self) -> bool {
        !self.programs().any(|program| program.has_loop(&[Finish::Open]))
    }

    /// Whether it may time its calls.
    fn is_timed(&self) -> bool {
        self.choice.is_some() && self.choosing().is_timed()
    }

    /// The room for the values that the parent gets, and for the log.
    fn results_bytes(&self) -> i64 {
        (self.lifted.results.len() as i64 + i64::from(self.verify.is_some())) * RESULT_BYTES
    }

    /// Goes on if the guard passes, with the number of the version that is to run.
    fn guard(&self, builder: &Builder, invariants: &mut Invariants, exits: &mut Exits, records: Value) -> Value {
        let guard = &self.lifted.guard;
        // The choice is made as soon as the sizes are known, and always before the steps that walk tables.
        let gated = self.choice.iter().flat_map(|choice| choice.gate.factors.iter().flatten().cloned());
        let priced = self.choice.iter().flat_map(|choice| choice.quantities()).map(|it| it.expression().clone());
        let needs_loads =
            self.tuning.is_some() || !gated.chain(priced).all(|expression| self.is_known_at_entry(&expression));
        let last_load = guard.iter().rposition(|step| matches!(step, Step::Load(_))).filter(|_| needs_loads);
        let (early, late) = guard.split_at(last_load.map_or(0, |at| at + 1));
        let take = |steps: &[Step], invariants: &mut Invariants, exits: &mut Exits| {
            let refuse = &mut |check: Check| exits.to(Outcome::Failed, self.lifted.failure(check));
            steps.iter().for_each(|step| guard::emit_step(builder, self.parent, invariants, step, refuse));
        };
        builder.require(last_arguments(builder)[2], exits.to(Outcome::TooSmall, String::new()));
        take(early, invariants, exits);
        if let Some(gate) = self.gate() {
            builder
                .require(self.choosing().meets(builder, invariants, gate), exits.to(Outcome::TooSmall, String::new()));
        }
        let version =
            self.choice.map_or(builder.index(1), |choice| self.choosing().choose(builder, invariants, choice, records));
        builder.require(builder.at_most(builder.index(1), version), exits.to(Outcome::NotChosen, "not chosen".into()));
        take(late, invariants, exits);
        version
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

    fn coder<'c>(
        &'c self,
        builder: &'c Builder,
        program: &'c Program,
        scopes: &'c Scopes,
        env: Env,
        draft: &'c Draft,
    ) -> Coder<'c> {
        let (made, registers) = (&draft.functions, HashMap::new());
        Coder {
            builder,
            job: self,
            program,
            scopes,
            made,
            env,
            registers,
            visitor: None,
            innermost: None,
            side: Side::Cpu,
        }
    }

    /// Runs one version, and returns from the function.
    fn run(&self, builder: &Builder, program: &Program, env: Env, draft: &Draft, no_memory: Block) {
        let scopes = &scopes_of(program, builder);
        let mut coder = self.coder(builder, program, scopes, env, draft);
        program.prelude.iter().for_each(|definition| coder.code(definition));
        let memory = coder.allocate(no_memory);
        let log = self.verify.as_ref().map(|cells| {
            let give_up = Builder::at(builder.function, builder.function.add_block("release"), self.line);
            memory.iter().for_each(|memory| runtime::release(&give_up, self.parent, *memory));
            give_up.jump(no_memory);
            coder.open_log(cells, give_up.here())
        });
        coder.code(&program.code);
        log.into_iter().for_each(|log| coder.undo(log));
        memory.into_iter().for_each(|memory| runtime::release(builder, self.parent, memory));
        draft.stats.iter().for_each(|stats| stats.count(builder, Outcome::Optimized, None));
        builder.finish(Some(builder.truth(log.is_none())));
    }

    /// `None` means a fault in Hedra.
    fn build(&self, function: Function, draft: &Draft) -> Option<()> {
        let (builder, arguments) =
            (&Builder::at(function, function.add_block("entry"), self.line), function.arguments());
        let received = |(input, argument): (&Value, &Value)| (*input, install::received(builder, *input, *argument));
        let inputs: HashMap<Value, Value> = draft.inputs.iter().zip(&arguments).map(received).collect();
        let invariants = &mut Invariants::new(builder, &self.lifted.atoms, &inputs);
        let exits = &mut Exits { function, line: self.line, stats: draft.stats, blocks: HashMap::new() };
        let results = last_arguments(builder)[0];
        let chosen = self.guard(builder, invariants, exits, draft.records);
        let env = self.env(builder, invariants, &inputs, results);
        let mut pays_for_threads = |Version { plan, program, .. }: &Version| {
            let meets = |threshold: &Threshold| self.choosing().meets(builder, invariants, threshold);
            program.uses_threads().then(|| plan.thread_threshold.as_ref().map(meets).unwrap_or(builder.truth(true)))
        };
        let pays: Vec<Option<Value>> = self.versions.iter().map(&mut pays_for_threads).collect();
        builder.require(invariants.all_exact(), exits.to(Outcome::Failed, self.lifted.failure(Check::NoWrap)));
        if let (Chooser::Gpu { architecture, .. }, [Version { program, .. }]) = (self.chooser, self.versions) {
            let scopes = &scopes_of(program, builder);
            return self.visit(self.coder(builder, program, scopes, env, draft), architecture, draft, exits, chosen);
        }
        let no_memory = exits.to(Outcome::Failed, "no memory for buffers".into());
        let variants = self.variants();
        for (number, Variant { version, sizes }) in &variants {
            let later = (*number < variants[variants.len() - 1].0).then(|| function.add_block("version"));
            later.iter().for_each(|later| builder.require(builder.equal(chosen, builder.index(*number)), *later));
            let threads =
                pays[*version].map_or(builder.index(1), |pays| threads::thread_count(builder, pays, draft.stats));
            let (version, mut env) = (&self.versions[*version], env.clone());
            sizes.iter().for_each(|(parameter, value)| env.params[*parameter as usize] = builder.index(*value));
            if let Some(alone) = &version.alone {
                let shared = function.add_block("shared");
                builder.require(builder.equal(threads, builder.index(1)), shared);
                self.run(builder, &alone.program, env.clone(), draft, no_memory);
                builder.go_to(shared);
            }
            self.run(builder, &version.program, Env { threads, ..env }, draft, no_memory);
            later.iter().for_each(|later| builder.go_to(*later));
        }
        Some(())
    }
}
