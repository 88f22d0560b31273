//! Makes the new code of one nest, and then the few changes to the function that has the nest.

use super::choice::{Chooser, RECORDS_BYTES};
use super::invariants::Invariants;
use super::profiler::Stretch;
use super::stats::{Outcome, Stats};
use super::tuning::Tuning;
use super::{DONE, Job, ON_GPU, RESULT_BYTES, gpu, is_scalar, new_function, runtime};
use crate::ir::{Block, Builder, Function, Host, Module, Ty, Value};
use crate::lift::{Check, REPLACED};
use crate::platform::Platform;
use hedra::lower::Program;
use hedra::plan::Threshold;
use std::cell::RefCell;

/// All that new code needs. It is then kept from LLVM's own pipeline.
const CLEANUP: &str = "mem2reg,early-cse,simplifycfg,loop-mssa(licm),early-cse<memssa>,dse,adce";
/// Marks for `LatePass` in the shim.
const FINAL: &str = "hedra-final";
const IF_LAST: &str = "hedra-if-last";

/// New code that nothing calls yet. Dropping it takes it back.
pub struct Draft {
    host: Host,
    /// The first is the one to call. If there is a checker, it is the last.
    pub(super) functions: RefCell<Vec<Function>>,
    /// The parent's values that it takes, before the memory for results and the verdicts on its size.
    pub(super) inputs: Vec<Value>,
    pub(super) stats: Option<Stats>,
    /// What the runtime learns of the nest, or null. Only one level ever runs, so all share it.
    pub(super) records: Value,
    is_for_gpu: bool,
}

impl Draft {
    pub(super) fn new(
        host: Host,
        module: Module,
        inputs: Vec<Value>,
        stats: Option<Stats>,
        chooser: Option<Chooser>,
    ) -> Draft {
        let records = match chooser {
            Some(Chooser::ByPrice | Chooser::ByTrial) => module.zeros("hedra.records", RECORDS_BYTES),
            Some(Chooser::Gpu { .. }) => module.zeros("hedra.visits", gpu::RECORD_BYTES),
            _ => module.pointer().zero(),
        };
        let is_for_gpu = matches!(chooser, Some(Chooser::Gpu { .. }));
        Draft { is_for_gpu, host, functions: RefCell::default(), inputs, stats, records }
    }

    /// The last step, once the parent calls the new code. `calls_out` says that this may call a library or keep state.
    pub(super) fn close(&self, parent: Function, place: &str, calls_out: bool) {
        let module = parent.module();
        let printer =
            self.stats.and_then(|stats| stats.printer(module, place, self.is_for_gpu.then_some(self.records)));
        printer.into_iter().for_each(Function::run_at_exit);
        runtime::link(module);
        parent.set(DONE, "");
        if calls_out || self.stats.is_some() || self.records != module.pointer().zero() {
            parent.forget_inferences();
        }
        self.host.forget(parent);
    }

    pub fn instructions(&self) -> usize {
        self.functions.borrow().iter().map(|function| function.instructions().count()).sum()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        for function in self.functions.take() {
            self.host.forget(function);
            function.erase();
        }
    }
}

/// A function that the parent calls, which leaves the parent's registers as they are where the target can.
fn make_light(function: Function) {
    if let Some(convention) = Platform::of(function.module()).and_then(Platform::light_convention) {
        function.set_convention(convention);
    }
}

/// Builds the function that calls the code for the highest level that the CPU has.
fn dispatch(function: Function, jobs: &[Job], callees: &[Function], draft: &Draft) {
    let (module, parent) = (function.module(), jobs[0].parent);
    let builder = Builder::at(function, function.add_block("entry"), jobs[0].line);
    let known =
        module.find_variable("hedra.level").unwrap_or_else(|| module.variable("hedra.level", module.int(32).zero()));
    let level = runtime::call_shared(&builder, parent, "processor_level", module.int(64), &[known]);
    for (job, callee) in jobs.iter().zip(callees).rev() {
        let lower = function.add_block("lower");
        builder.require(builder.at_most(builder.index(job.level.map_or(0, |own| own.number)), level), lower);
        builder.finish(Some(builder.call_own(*callee, &function.arguments())));
        builder.go_to(lower);
    }
    draft.stats.iter().for_each(|stats| stats.count(&builder, Outcome::NotChosen, None));
    builder.finish(Some(builder.truth(false)));
}

/// Builds and verifies the new code: one job for each level of CPUs, the lowest first. `None` means a fault in Hedra.
pub fn draft(jobs: &[Job]) -> Option<Draft> {
    let (first, module) = (&jobs[0], jobs[0].parent.module());
    let chooser = (first.choice.is_some() || first.is_for_gpu()).then_some(first.chooser);
    let chooser = chooser.filter(|_| jobs.iter().any(|job| job.tuning.is_none_or(Tuning::asks_prices)));
    let stats = Stats::new(module, first.stats, first.tuning.is_some_and(Tuning::is_trial));
    let draft = Draft::new(first.host, module, first.inputs(), stats, chooser);
    let passed_as = |input: &Value| passed_as(module, *input);
    let parameters: Vec<Ty> =
        draft.inputs.iter().map(passed_as).chain([module.pointer(), module.int(1), module.int(1)]).collect();
    let signature = module.signature(module.int(1), &parameters, false);
    let has_levels = jobs.iter().any(|job| job.level.is_some());
    let dispatcher = has_levels.then(|| new_function(first.parent, &first.name, signature, first.line));
    draft.functions.borrow_mut().extend(dispatcher);
    let (mut callees, mut owners) = (Vec::new(), Vec::from_iter(dispatcher.map(|_| None)));
    for job in jobs {
        let level = job.level.map_or("base", |level| level.name);
        let function =
            job.code_function(&if has_levels { format!("{}.{level}", job.name) } else { job.name.clone() }, signature);
        draft.functions.borrow_mut().push(function);
        job.build(function, &draft)?;
        callees.push(function);
        owners.resize(draft.functions.borrow().len(), Some(job));
    }
    dispatcher.into_iter().for_each(|dispatcher| dispatch(dispatcher, jobs, &callees, &draft));
    draft.functions.borrow_mut().extend(first.verify.as_ref().map(|_| first.checker()));
    runtime::link(module);
    let functions = draft.functions.borrow().clone();
    functions.iter().all(|function| function.verify()).then_some(())?;
    for (function, job) in functions.iter().zip(owners.into_iter().chain([None])) {
        if job.is_some_and(|job| job.level.is_some_and(|level| level.would_fuse(job.parent))) {
            function.round_products();
        }
        finish_function(first.host, *function, job.is_none_or(Job::is_final));
    }
    make_callable(functions[0], first.stats);
    Some(draft)
}

/// A final function has no loop left for LLVM to work on.
pub(super) fn finish_function(host: Host, function: Function, is_final: bool) {
    host.run_passes(function, CLEANUP);
    if is_final {
        function.add_flag("optnone");
        function.set(FINAL, "");
    }
}

pub(super) fn make_callable(function: Function, has_stats: bool) {
    make_light(function);
    // The counts are made in the callee.
    if !has_stats {
        function.set(IF_LAST, "2");
    }
}

pub(super) fn passed_as(module: Module, input: Value) -> Ty {
    if is_scalar(input.ty()) { input.ty() } else { module.pointer() }
}

pub(super) fn received(builder: &Builder, input: Value, argument: Value) -> Value {
    if is_scalar(input.ty()) { argument } else { builder.load(input.ty(), argument, 1) }
}

/// An input as it is handed to the new code. A vector goes by address, since the registers that would carry it
/// depend on the widest vectors of each function.
pub(super) fn passed(builder: &Builder, input: Value) -> Value {
    if is_scalar(input.ty()) {
        return input;
    }
    let copy = builder.slot(input.ty());
    builder.set(copy, input);
    copy.address
}

/// Ends the timing of a call, if it has been started.
fn stop_timing(builder: &Builder, parent: Function, records: Value, caller: Value) {
    let module = builder.module;
    let signature = module.signature(module.void(), &[module.pointer(), module.pointer(), module.int(1)], false);
    let routine = runtime::shared(parent, "stop_timing", signature);
    make_light(routine);
    routine.set(IF_LAST, "1");
    let owner = builder.relaxed(builder.load(module.pointer(), records, 8));
    builder.call_own(routine, &[records, caller, builder.not(builder.equal(owner, module.pointer().zero()))]);
}

/// The lowest of the jobs' gates, if they differ in nothing else and the parent can test it.
fn common_gate<'a>(jobs: &'a [Job]) -> Option<&'a Threshold> {
    let gates: Vec<&Threshold> = jobs.iter().map(Job::gate).collect::<Option<_>>()?;
    let lowest = gates.iter().copied().min_by_key(|gate| gate.least)?;
    let is_known = lowest.factors.iter().flatten().all(|bound| jobs[0].is_known_at_entry(bound));
    (is_known && gates.iter().all(|gate| gate.factors == lowest.factors)).then_some(lowest)
}

/// The blocks that are put around a region of the parent.
pub(super) struct Splice {
    /// It stands before the region.
    pub builder: Builder,
    line: u32,
    before: Block,
    original: Block,
    /// Only the original passes the first. The new code joins it in the second, which leads to the third.
    ends: [Block; 3],
}

impl Splice {
    pub fn new(parent: Function, line: u32, entry: (&[Block], Block), exit: (Block, Block)) -> Splice {
        let after = exit.1.split_edges(&[exit.0]);
        // The block that the new code joins has no phis of its own, only those that mending the values puts there.
        let joined = exit.1.split_edges(&[after]);
        let before = entry.1.split_edges(entry.0);
        let original = entry.1.split_edges(&[before]);
        before.erase_terminator();
        Splice { builder: Builder::at(parent, before, line), line, before, original, ends: [after, joined, exit.1] }
    }

    pub fn stretch(&self) -> Stretch {
        Stretch::Spliced(self.before, self.ends[1])
    }

    fn at_end(&self, which: usize, work: impl FnOnce(&Builder)) {
        self.ends[which].erase_terminator();
        let end = Builder::at(self.builder.function, self.ends[which], self.line);
        work(&end);
        end.jump(self.ends[which + 1]);
    }

    /// The memory for results. If calls are timed in some records, its address also tells this call from those of
    /// other threads.
    pub fn results(&self, bytes: i64, timed: Option<Value>) -> Value {
        let results = match (bytes as u64).max(timed.is_some().into()) {
            0 => self.builder.module.pointer().zero(),
            bytes => self.builder.aligned_buffer(bytes, 8),
        };
        timed.into_iter().for_each(|records| self.at_end(1, |end| stop_timing(end, end.function, records, results)));
        results
    }

    /// Skips the region if the callee returns true, which has then left these values in `results`.
    pub fn call(&self, callee: Function, arguments: &[Value], results: Value, values: &[Value]) {
        let builder = &self.builder;
        builder.require(builder.call_own(callee, arguments), self.original);
        let read = |(value, slot): (&Value, i64)| {
            let is_truth = value.ty().int_bits() == Some(1);
            let ty = if is_truth { builder.module.int(8) } else { value.ty() };
            let loaded = builder.load(ty, builder.offset(results, builder.index(slot * RESULT_BYTES)), 8);
            (*value, if is_truth { builder.resize(loaded, value.ty(), false) } else { loaded })
        };
        let values: Vec<(Value, Value)> = values.iter().zip(0..).map(read).collect();
        builder.jump(self.ends[1]);
        values.into_iter().for_each(|(value, second)| builder.here().redefine(value, second));
    }
}

/// Puts `if (NAME.hedra.N(..., large enough)) skip the region` before the region.
pub fn install(jobs: &[Job], draft: Draft) -> Stretch {
    let job @ &Job { lifted, parent, line, .. } = &jobs[0];
    let functions = draft.functions.take();
    lifted.loops.iter().for_each(|branch| branch.add_loop_hint(if job.is_for_gpu() { ON_GPU } else { REPLACED }));
    lifted.lifetime_markers.iter().for_each(|marker| marker.erase());
    let splice = Splice::new(parent, line, (&lifted.entry.0, lifted.entry.1), lifted.exit);
    let builder = &splice.builder;
    let results = splice.results(job.results_bytes(), jobs.iter().any(Job::is_timed).then_some(draft.records));
    if job.verify.is_some() {
        builder.store(builder.module.pointer().zero(), job.log_slot(builder, results), 8);
        splice.at_end(0, |end| job.check(end, results, functions[functions.len() - 1]));
    }

    let inputs = draft.inputs.iter().map(|input| (*input, *input)).collect();
    let (invariants, choosing) = (&mut Invariants::new(builder, &lifted.atoms, &inputs), job.choosing());
    let tests = |gate| [choosing.may_meet(builder, invariants, gate), choosing.meets(builder, invariants, gate)];
    let [may_be_large, is_large] = common_gate(jobs).map(tests).unwrap_or([builder.truth(true); 2]);
    let arguments: Vec<Value> =
        draft.inputs.iter().map(|input| passed(builder, *input)).chain([results, may_be_large, is_large]).collect();
    splice.call(functions[0], &arguments, results, &lifted.results);

    let finds_errno = lifted.guard.iter().any(|step| step.check() == Some(Check::Errno));
    let calls_out = |job: &Job| job.level.is_some() || job.needs_heap() || job.programs().any(Program::uses_threads);
    draft.close(parent, &job.place(), finds_errno || jobs.iter().any(calls_out));
    splice.stretch()
}
