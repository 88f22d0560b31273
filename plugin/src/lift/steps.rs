//! Finds the step of a sliding window that only the run knows. It is usually 1, and only then are the window's
//! tests at the borders linear.

use super::Space;
use crate::evolution::Atom;
use crate::ir::{Opcode::LLVMICmp, Value};
use hedra::scop::{Scop, Statement};

/// Whether a nest has tests and reuses nothing, so that it has little to lose where the step is not 1.
fn only_gathers(scop: &Scop) -> bool {
    let is_tested = |own: &Statement| own.body.when.is_some() || own.body.nodes.iter().any(|node| node.when.is_some());
    scop.statements.iter().any(is_tested)
        && scop.statements.iter().all(|own| (0..own.depth()).all(|dim| own.body.target.uses_dim(dim)))
}

impl Space<'_> {
    /// The values from before the region by which the counters of innermost loops are multiplied in its tests.
    pub fn open_steps(&mut self, scop: &Scop) -> Vec<Value> {
        let mut steps = Vec::new();
        let tests = self.instructions().into_iter().filter(|(test, _)| test.is(LLVMICmp));
        for (test, block) in tests.filter(|_| only_gathers(scop)) {
            let Some(id) = self.cfg.loop_of[block].filter(|id| self.cfg.loops[*id].children.is_empty()) else {
                continue;
            };
            if self.cfg.closing_branch(id).condition() == Some(test) {
                continue;
            }
            for side in test.operands() {
                let tested = self.evolution.peek(|own| own.at(side, Some(block)));
                if let Some((step, _)) = tested.linear_in(&Atom::Counter(id)).filter(|_| !tested.is_opaque())
                    && let Some(Atom::Input(input)) = step.as_atom()
                {
                    steps.push(self.evolution.value(*input));
                }
            }
        }
        steps
    }
}
