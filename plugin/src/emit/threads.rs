//! Parallel loops, through the one entry point that libgomp and libomp share.
//!
//! Threads take trips from a common counter as they get to them, which balances triangular loops too.

use super::code::Coder;
use super::fpenv;
use super::runtime::{self, Routine};
use super::stats::Stats;
use crate::ir::{Builder, Module, Opcode, Value};
use hedra::lower::For;
use std::collections::HashMap;

/// The start of what a loop's threads share. The values that the code uses follow it.
const NEXT_TRIP: i64 = 0;
const NEXT_THREAD: i64 = 8;
const ERRNO: i64 = 16;
const EXCEPTIONS: i64 = 24;
const FLOATING_POINT: i64 = 32;
const HEADER_BYTES: i64 = FLOATING_POINT + fpenv::BYTES;
/// Each thread's share is taken in about so many parts.
const PARTS: i64 = 16;
const FIRST_PROCESS: &str = "hedra.process";
const HAS_POOL: &str = "hedra.pool";

/// Linux's numbers. The signals are those that an instruction raises on its own thread.
const SIG_BLOCK: i64 = 0;
const SIG_SETMASK: i64 = 2;
const SIGNAL_SET_BYTES: u64 = 128;
const FAULT_SIGNALS: [i64; 6] = [4, 5, 7, 8, 11, 31];

fn query(module: Module, name: &'static str) -> Routine {
    Routine::new(module, name, module.int(32), &[])
}

fn parallel(module: Module) -> Routine {
    let (pointer, int) = (module.pointer(), module.int(32));
    Routine::new(module, "GOMP_parallel", module.void(), &[pointer, pointer, int, int])
}

pub fn can_start_threads(module: Module) -> bool {
    let queries = ["omp_in_parallel", "omp_get_max_threads", "getpid"].map(|name| query(module, name));
    runtime::errno_routine(module).is_some()
        && queries.iter().chain([&parallel(module)]).all(|routine| routine.is_available(module))
}

/// A variable with the number of the process that loaded this module.
fn first_process(module: Module) -> Value {
    module.find_variable(FIRST_PROCESS).unwrap_or_else(|| {
        let variable = module.variable(FIRST_PROCESS, module.int(32).zero());
        let start = module.define("hedra.start", module.signature(module.void(), &[], false));
        let builder = Builder::at(start, start.add_block("entry"), 0);
        builder.store(query(module, "getpid").call(&builder, &[]), variable, 4);
        builder.finish(None);
        start.run_at_start();
        variable
    })
}

fn set_signal_mask(module: Module) -> Routine {
    Routine::new(module, "sigprocmask", module.int(32), &[module.int(32), module.pointer(), module.pointer()])
}

/// Has the runtime make this thread's pool while signals are blocked, which its threads inherit. They outlive the nest,
/// and would otherwise take signals that the program later blocks in order to wait for them.
fn start_pool(builder: &Builder, threads: Value) {
    let (module, int) = (builder.module, builder.module.int(32));
    if !module.triple().contains("linux") || !set_signal_mask(module).is_available(module) {
        return;
    }
    let has_pool = module.find_variable(HAS_POOL).unwrap_or_else(|| module.thread_variable(HAS_POOL, int.zero()));
    let has_pool = builder.intrinsic("llvm.threadlocal.address", &[module.pointer()], &[has_pool]);
    builder.when(builder.equal(builder.load(int, has_pool, 4), int.zero()), || {
        builder.store(int.constant(1), has_pool, 4);
        let idle = module.define("hedra.idle", module.signature(module.void(), &[module.pointer()], false));
        Builder::at(idle, idle.add_block("entry"), 0).finish(None);
        let ([blocked, before], null) = ([(); 2].map(|()| builder.buffer(SIGNAL_SET_BYTES)), module.pointer().zero());
        let faults = FAULT_SIGNALS.iter().fold(0, |set, signal| set | 1 << (signal - 1));
        builder.store(module.int(8 * SIGNAL_SET_BYTES as u32).constant(!faults), blocked, 8);
        runtime::keeping_errno(builder, || {
            set_signal_mask(module).call(builder, &[int.constant(SIG_BLOCK), blocked, before]);
            parallel(module).call(builder, &[idle.value(), null, threads, int.zero()]);
            set_signal_mask(module).call(builder, &[int.constant(SIG_SETMASK), before, null]);
        });
    });
}

/// How many threads to use. It is one if the work is small, inside a parallel region, and after `fork`: libgomp would
/// wait for the parent's threads, which a child does not have.
pub fn thread_count(builder: &Builder, enough_work: Value, stats: Option<Stats>) -> Value {
    let (module, one) = (builder.module, builder.index(1));
    // Threads hand their `errno` over, so it must be the real one even in a static link.
    runtime::errno_routine(module).inspect(|routine| _ = routine.require(module));
    let (count, ask) = (builder.variable(one), |name| query(module, name).call(builder, &[]));
    let reason = stats.map(|_| builder.variable(module.text("too little work")));
    let blame = |text: &str| reason.iter().for_each(|reason| builder.set(*reason, module.text(text)));
    builder.when(enough_work, || {
        blame("in the child of a fork");
        let is_first = builder.equal(ask("getpid"), builder.load(module.int(32), first_process(module), 4));
        builder.when(is_first, || {
            blame("inside a parallel region");
            let [inside, most] =
                runtime::keeping_errno(builder, || ["omp_in_parallel", "omp_get_max_threads"].map(ask));
            builder.when(builder.equal(inside, inside.ty().zero()), || {
                blame("OMP_NUM_THREADS or the machine allows no more");
                start_pool(builder, most);
                builder.set(count, builder.max(builder.widened(most), one));
            });
        });
    });
    if let Some((stats, reason)) = stats.zip(reason) {
        builder.when(builder.equal(builder.get(count), one), || stats.count_serial(builder, builder.get(reason)));
    }
    builder.get(count)
}

impl Coder<'_> {
    pub fn threaded(&mut self, own: &For) {
        let (builder, module) = (self.builder, self.builder.module);
        let (mut env, mut range) = (self.env.clone(), [self.bound(&own.first), self.bound(&own.last)]);
        let mut passed: Vec<&mut Value> =
            env.values().into_iter().chain(&mut range).filter(|value| !value.is_constant()).collect();
        let size = |value: &Value| module.size_of(value.ty()).next_multiple_of(8) as i64;
        let offsets: Vec<i64> =
            passed.iter().scan(HEADER_BYTES, |end, value| Some(std::mem::replace(end, *end + size(value)))).collect();
        let shared = builder.buffer((HEADER_BYTES + passed.iter().map(|value| size(value)).sum::<i64>()) as u64);
        let field = |builder: &Builder, start: Value, offset: i64| builder.offset(start, builder.index(offset));
        for (value, offset) in passed
            .iter()
            .map(|value| **value)
            .zip(offsets.clone())
            .chain([NEXT_TRIP, NEXT_THREAD, ERRNO, EXCEPTIONS].map(|at| (builder.index(0), at)))
        {
            builder.store(value, field(builder, shared, offset), 8);
        }

        let worker = self.job.code_function(
            &format!("{}.thread", builder.function.name()),
            module.signature(module.void(), &[module.pointer()], false),
        );
        self.made.borrow_mut().push(worker);
        let inner = Builder::at(worker, worker.add_block("entry"), self.job.line);
        let (argument, own_modes) = (worker.arguments()[0], inner.buffer(fpenv::BYTES as u64));
        fpenv::save(&inner, own_modes);
        fpenv::install(&inner, field(&inner, argument, FLOATING_POINT));
        for (value, offset) in passed.iter_mut().zip(offsets) {
            **value = inner.load(value.ty(), field(&inner, argument, offset), 8);
        }
        let mut coder = Coder { builder: &inner, env, registers: HashMap::new(), innermost: None, ..*self };
        let thread = inner.fetch_add(field(&inner, argument, NEXT_THREAD), inner.index(1));
        let private = coder.env.private.map(|(start, size)| inner.offset(start, inner.mul(thread, size)));
        coder.place_buffers(true, private);
        let sets_errno = self.job.sets_errno();
        if sets_errno {
            // Each thread has an `errno` of its own. All calls here set the same value, so it does not matter whose is kept.
            runtime::keeping_errno(&inner, || {
                let (address, int) = (runtime::errno_address(&inner), module.int(32));
                inner.store(int.zero(), address, 4);
                coder.take_trips(own, field(&inner, argument, NEXT_TRIP), range);
                let own = inner.load(int, address, 4);
                inner.when(inner.not(inner.equal(own, int.zero())), || {
                    _ = inner.exchange(field(&inner, argument, ERRNO), own)
                });
            });
        } else {
            coder.take_trips(own, field(&inner, argument, NEXT_TRIP), range);
        }
        inner.fetch_or(field(&inner, argument, EXCEPTIONS), fpenv::raised(&inner));
        fpenv::install(&inner, own_modes);
        inner.finish(None);

        fpenv::save(builder, field(builder, shared, FLOATING_POINT));
        let trips = builder.add(builder.sub(self.bound(&own.last), self.bound(&own.first)), builder.index(1));
        let alone = builder.at_most(builder.min(self.env.threads, trips), builder.index(1));
        builder.when(alone, || _ = builder.call_with(module.void(), |_| worker.value(), &[shared]));
        builder.when(builder.not(alone), || {
            let arguments =
                [worker.value(), shared, builder.resize(self.env.threads, module.int(32), true), module.int(32).zero()];
            runtime::keeping_errno(builder, || parallel(module).call(builder, &arguments));
        });
        fpenv::note(builder, builder.load(module.int(32), field(builder, shared, EXCEPTIONS), 4));
        if sets_errno {
            let address = runtime::errno_address(builder);
            let set = builder.load(module.int(32), field(builder, shared, ERRNO), 4);
            builder.when(builder.not(builder.equal(set, set.ty().zero())), || _ = builder.store(set, address, 4));
        }
    }

    fn take_trips(&mut self, own: &For, counter: Value, [first, last]: [Value; 2]) {
        let (builder, one) = (self.builder, self.builder.index(1));
        let parts = builder.mul(self.env.threads, builder.index(PARTS));
        let chunk =
            builder.add(builder.binary(Opcode::LLVMSDiv, builder.max(builder.sub(last, first), one), parts), one);
        let start = builder.variable(first);
        let take = || {
            builder.set(start, builder.add(first, builder.fetch_add(counter, chunk)));
            builder.at_most(builder.get(start), last)
        };
        builder.repeat_while(take, || {
            let from = builder.get(start);
            self.serial(own, from, builder.min(builder.add(from, builder.sub(chunk, one)), last));
        });
    }
}
