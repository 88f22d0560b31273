//! Makes the new code of one nest, and then the few changes to the function that has the nest.

use super::choice::{Chooser, RECORDS_BYTES};
use super::invariants::Invariants;
use super::stats::{Outcome, Stats};
use super::{DONE, Job, REPLACED, RESULT_BYTES, is_scalar, new_function, runtime};
use crate::ir::{Builder, Function, Host, Ty, Value};
use crate::lift::Check;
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
}

impl Draft {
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
    let draft = Draft {
        host: first.host,
        functions: RefCell::default(),
        inputs: first.inputs(),
        stats: first.stats.then(|| Stats::new(first)),
        records: match first.choice.is_some() && matches!(first.chooser, Chooser::ByPrice | Chooser::ByTrial) {
            true => module.zeros("hedra.records", RECORDS_BYTES),
            false => module.pointer().zero(),
        },
    };
    let passed_as = |input: &Value| if is_scalar(input.ty()) { input.ty() } else { module.pointer() };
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
        job.build(function, &draft);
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
        first.host.run_passes(*function, CLEANUP);
        if job.is_none_or(Job::is_final) {
            function.add_flag("optnone");
            function.set(FINAL, "");
        }
    }
    make_light(functions[0]);
    // The counts are made in the callee.
    if !first.stats {
        functions[0].set(IF_LAST, "2");
    }
    Some(draft)
}

/// An input as it is handed to the new code. A vector goes by address, since the registers that would carry it
/// depend on the widest vectors of each function.
fn passed(builder: &Builder, input: Value) -> Value {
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

/// Puts `if (NAME.hedra.N(..., large enough)) skip the region` before the region.
pub fn install(jobs: &[Job], draft: Draft) {
    let job @ &Job { lifted, parent, line, .. } = &jobs[0];
    let (module, functions) = (parent.module(), draft.functions.take());
    lifted.loops.iter().for_each(|branch| branch.add_loop_hint(REPLACED));
    lifted.lifetime_markers.iter().for_each(|marker| marker.erase());
    let after = lifted.exit.1.split_edges(&[lifted.exit.0]);
    // The block that the new code joins has no phis of its own, only those that mending the values puts there.
    let joined = lifted.exit.1.split_edges(&[after]);
    let before = lifted.entry.1.split_edges(&lifted.entry.0);
    let original = lifted.entry.1.split_edges(&[before]);
    before.erase_terminator();
    let builder = Builder::at(parent, before, line);
    let is_timed = jobs.iter().any(Job::is_timed);
    // Its address also tells this call from those of other threads.
    let results = match (job.results_bytes() as u64).max(is_timed.into()) {
        0 => module.pointer().zero(),
        bytes => builder.aligned_buffer(bytes, 8),
    };
    if job.verify.is_some() {
        builder.store(module.pointer().zero(), job.log_slot(&builder, results), 8);
        after.erase_terminator();
        let end = Builder::at(parent, after, line);
        job.check(&end, results, functions[functions.len() - 1]);
        end.jump(joined);
    }
    if is_timed {
        joined.erase_terminator();
        let end = Builder::at(parent, joined, line);
        stop_timing(&end, parent, draft.records, results);
        end.jump(lifted.exit.1);
    }
    let inputs = draft.inputs.iter().map(|input| (*input, *input)).collect();
    let invariants = &mut Invariants::new(&builder, &lifted.atoms, &inputs);
    let tests = |gate| [job.may_meet(&builder, invariants, gate), job.meets(&builder, invariants, gate)];
    let [may_be_large, is_large] = common_gate(jobs).map(tests).unwrap_or([builder.truth(true); 2]);
    let arguments: Vec<Value> =
        draft.inputs.iter().map(|input| passed(&builder, *input)).chain([results, may_be_large, is_large]).collect();
    builder.require(builder.call_own(functions[0], &arguments), original);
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

    draft.stats.iter().for_each(|stats| stats.printer(job).run_at_exit());
    runtime::link(module);
    parent.set(DONE, "");
    let finds_errno = lifted.guard.iter().any(|step| step.check() == Some(Check::Errno));
    let has_state = |job: &Job| job.level.is_some() || draft.records != module.pointer().zero();
    let calls_out = |job: &Job| job.needs_heap() || job.programs().any(Program::uses_threads);
    if job.stats || finds_errno || jobs.iter().any(|job| has_state(job) || calls_out(job)) {
        parent.forget_inferences();
    }
    job.host.forget(parent);
}
