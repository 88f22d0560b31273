//! `-hedra-stats`: counts how often a nest took each path, and says so at exit.

use super::{profiler, runtime};
use crate::ir::{Builder, Function, Module, Value};

/// What the new function returns.
#[derive(Clone, Copy)]
pub enum Outcome {
    Optimized,
    TooSmall,
    Failed,
    /// The prices or a trial have chosen the original.
    NotChosen,
}

/// Who hears of a nest's outcomes.
#[derive(Clone, Copy)]
pub struct Stats {
    /// The runtime's `Statistics`.
    counts: Option<Value>,
    is_profiled: bool,
}

impl Stats {
    /// `None` if no one does.
    pub fn new(module: Module, is_counted: bool, is_profiled: bool) -> Option<Stats> {
        let counts = is_counted.then(|| module.variable("hedra.counts", module.int(64).array(7).zero()));
        (is_counted || is_profiled).then_some(Stats { counts, is_profiled })
    }

    /// A failure has a reason, which is kept until the next.
    pub fn count(&self, builder: &Builder, outcome: Outcome, reason: Option<&str>) {
        let module = builder.module;
        reason.filter(|_| self.is_profiled).inspect(|reason| profiler::fail(builder, reason));
        if self.counts.is_some() {
            let reason = reason.map_or(module.pointer().zero(), |reason| module.text(&format!(" ({reason})")));
            self.count_with(builder, outcome, reason);
        }
    }

    /// Likewise, with a pointer to the reason's text, which only the run may know.
    pub fn count_with(&self, builder: &Builder, outcome: Outcome, reason: Value) {
        let count = |counts| {
            runtime::call(builder, "count", builder.module.void(), &[counts, builder.index(outcome as i64), reason])
        };
        self.counts.map(count);
    }

    /// Counts a call that has code for threads and runs on one.
    pub fn count_serial(&self, builder: &Builder, reason: Value) {
        self.counts.map(|counts| runtime::call(builder, "count_serial", builder.module.void(), &[counts, reason]));
    }

    /// A function that prints the nest's line, and another if it has a record of visits to a GPU.
    pub fn printer(&self, module: Module, place: &str, visits: Option<Value>) -> Option<Function> {
        let counts = self.counts?;
        let function = module.define("hedra.report", module.signature(module.void(), &[], false));
        let builder = Builder::at(function, function.add_block("entry"), 0);
        let (place, print) = (module.text(place), runtime::printer(module).0);
        runtime::call(&builder, "report", module.void(), &[counts, place, print]);
        visits
            .iter()
            .for_each(|record| _ = runtime::call(&builder, "gpu_report", module.void(), &[*record, place, print]));
        builder.finish(None);
        Some(function)
    }
}
