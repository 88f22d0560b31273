//! `-hedra-stats`: counts how often a nest took each path, and says so at exit.

use super::runtime;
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

/// The variable that holds one nest's counts.
#[derive(Clone, Copy)]
pub struct Stats(Value);

impl Stats {
    pub fn new(module: Module) -> Stats {
        Stats(module.variable("hedra.counts", module.int(64).array(5).zero()))
    }

    /// A failure has a reason, which is kept until the next.
    pub fn count(&self, builder: &Builder, outcome: Outcome, reason: Option<&str>) {
        let module = builder.module;
        let reason = reason.map_or(module.pointer().zero(), |reason| module.text(&format!(" ({reason})")));
        self.count_with(builder, outcome, reason);
    }

    /// Likewise, with a pointer to the reason's text, which only the run may know.
    pub fn count_with(&self, builder: &Builder, outcome: Outcome, reason: Value) {
        runtime::call(builder, "count", builder.module.void(), &[self.0, builder.index(outcome as i64), reason]);
    }

    /// A function that prints the nest's line, and another if it has a record of visits to a GPU.
    pub fn printer(&self, module: Module, place: &str, visits: Option<Value>) -> Function {
        let function = module.define("hedra.report", module.signature(module.void(), &[], false));
        let builder = Builder::at(function, function.add_block("entry"), 0);
        let (place, print) = (module.text(place), runtime::printer(module).0);
        runtime::call(&builder, "report", module.void(), &[self.0, place, print]);
        visits
            .iter()
            .for_each(|record| _ = runtime::call(&builder, "gpu_report", module.void(), &[*record, place, print]));
        builder.finish(None);
        function
    }
}
