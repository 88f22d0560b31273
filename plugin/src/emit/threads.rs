//! Parallel loops, through the one entry point that libgomp and libomp share.
//!
//! Threads take trips from a common counter as they get to them, which balances triangular loops too.

use super::code::Coder;
use super::runtime;
use crate::ir::{Builder, Opcode, Value};
use hedra::lower::For;
use std::collections::HashMap;

/// The start of what a loop's threads share. The environment follows it.
const NEXT_TRIP: i64 = 0;
const NEXT_THREAD: i64 = 8;
const ERRNO: i64 = 16;
const HEADER_BYTES: i64 = 64;
/// Each thread's share is taken in about so many parts.
const PARTS: i64 = 16;

/// How many threads to use: one if the work is small, or if the program is already in a parallel region.
pub fn thread_count(builder: &Builder, enough_work: Value) -> Value {
    let int = builder.module.int(32);
    let [inside, most] = ["omp_in_parallel", "omp_get_max_threads"]
        .map(|name| runtime::keeping_errno(builder, || builder.call_library(name, int, &[])));
    let free = builder.and(enough_work, builder.equal(inside, int.zero()));
    builder.select(free, builder.max(builder.widened(most), builder.index(1)), builder.index(1))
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
            .chain([NEXT_TRIP, NEXT_THREAD, ERRNO].map(|at| (builder.index(0), at)))
        {
            builder.store(value, field(builder, shared, offset), 8);
        }

        let worker = self.job.new_function(
            &format!("{}.thread", builder.function.name()),
            module.signature(module.void(), &[module.pointer()], false),
        );
        self.made.borrow_mut().push(worker);
        let inner = Builder::at(worker, worker.add_block("entry"), self.job.line);
        let argument = worker.arguments()[0];
        for (value, offset) in passed.iter_mut().zip(offsets) {
            **value = inner.load(value.ty(), field(&inner, argument, offset), 8);
        }
        let mut coder = Coder { builder: &inner, env, registers: HashMap::new(), spare: None, ..*self };
        let thread = inner.fetch_add(field(&inner, argument, NEXT_THREAD), inner.index(1));
        let private = coder.env.private.map(|(start, size)| inner.offset(start, inner.mul(thread, size)));
        coder.place_buffers(true, private);
        let sets_errno = self.job.sets_errno();
        if sets_errno {
            // Each thread has an `errno` of its own. All calls here set the same value, so it does not matter whose is kept.
            runtime::keeping_errno(&inner, || {
                let (address, int) =
                    (runtime::errno_address(&inner).expect("threads are refused without it"), module.int(32));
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
        inner.finish(None);

        let trips = builder.add(builder.sub(self.bound(&own.last), self.bound(&own.first)), builder.index(1));
        let alone = builder.at_most(builder.min(self.env.threads, trips), builder.index(1));
        builder.when(alone, || _ = builder.call_with(module.void(), |_| worker.value(), &[shared]));
        builder.when(builder.not(alone), || {
            let arguments =
                [worker.value(), shared, builder.resize(self.env.threads, module.int(32), true), module.int(32).zero()];
            runtime::keeping_errno(builder, || builder.call_library("GOMP_parallel", module.void(), &arguments));
        });
        if let Some(address) = runtime::errno_address(builder).filter(|_| sets_errno) {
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
