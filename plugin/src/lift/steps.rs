//! Finds the step of a sliding window that only the run knows. It is usually 1, and only then are the window's
//! tests at the borders linear.

use super::Space;
use crate::evolution::{Atom, Poly};
use crate::ir::{Opcode::*, Value};
use hedra::scop::{Scop, Statement};

/// Whether a nest has tests and reuses nothing, so that it has little to lose where the step is not 1.
fn only_gathers(scop: &Scop) -> bool {
    let is_tested = |own: &Statement| own.body.when.is_some() || own.body.nodes.iter().any(|node| node.when.is_some());
    scop.statements.iter().any(is_tested)
        && scop.statements.iter().all(|own| (0..own.depth()).all(|dim| own.body.target.uses_dim(dim)))
}

impl Space<'_> {
    /// The value from before the region, or the loads, that a polynomial stands for.
    fn holders_of(&mut self, poly: &Poly) -> Vec<Value> {
        match poly.as_atom() {
            Some(Atom::Input(input)) => vec![self.evolution.value(*input)],
            Some(Atom::Loaded(..)) => {
                let mut loads = self.instructions();
                loads.retain(|(load, at)| {
                    load.is(LLVMLoad) && self.evolution.peek(|own| own.at(*load, Some(*at))) == *poly
                });
                loads.into_iter().map(|(load, _)| load).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The invariants by which the counters of innermost loops are multiplied in its tests.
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
                if let Some((step, _)) = tested.linear_in(&Atom::Counter(id)).filter(|_| !tested.is_opaque()) {
                    steps.extend(self.holders_of(&step));
                }
            }
        }
        steps
    }
}
