//! `-hedra-stats`: counts how often a nest took each path, and says so at exit.

use super::{Job, runtime};
use crate::ir::{Builder, Function, Value};

/// What the new function returns.
#[derive(Clone, Copy)]
pub enum Outcome {
    Optimized,
    TooSmall,
    Failed,
}

#[derive(Clone, Copy)]
pub struct Stats {
    counts: Value,
    /// Why the guard last failed.
    reason: Value,
}

impl Stats {
    pub fn new(job: &Job) -> Stats {
        let module = job.parent.module();
        Stats {
            counts: module.variable("hedra.counts", module.int(64).array(3).zero()),
            reason: module.variable("hedra.reason", module.text("")),
        }
    }

    pub fn count(&self, builder: &Builder, outcome: Outcome) {
        builder.fetch_add(builder.offset(self.counts, builder.index(8 * outcome as i64)), builder.index(1));
    }

    pub fn blame(&self, builder: &Builder, reason: &str) {
        builder.exchange(self.reason, builder.module.text(&format!(" ({reason})")));
    }

    /// A function that prints the nest's line.
    pub fn printer(&self, job: &Job) -> Function {
        let module = job.parent.module();
        let function = module.define("hedra.report", module.signature(module.void(), &[], false));
        let builder = Builder::at(function, function.add_block("entry"), 0);
        let mut values = vec![module.text(&job.place())];
        values.extend(
            (0..3).map(|at| builder.load(module.int(64), builder.offset(self.counts, builder.index(8 * at)), 8)),
        );
        values.push(builder.load(module.pointer(), self.reason, 1));
        runtime::complain(&builder, "hedra: %s: %lld optimized, %lld too small, %lld failed%s\n", &values);
        builder.finish(None);
        function
    }
}
