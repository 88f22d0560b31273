//! The one checker: proves that under a plan every read, and every cell that is live afterwards, keeps its last writer.
//!
//! `rewrite` and `values` prove that the parts compute what the source does. `order` proves that the plan keeps all
//! conflicting accesses of the parts in order, but within a reduction whose order is free. `storage` and `kernel`
//! prove that buffers, registers and masks give each access the cell that it names, and `gpu` does so for a GPU.

pub(crate) mod gpu;
pub(crate) mod kernel;
pub(crate) mod order;
mod rewrite;
pub(crate) mod storage;
pub(crate) mod values;

use crate::plan::{self, Node, PartId, Placed, Plan, Result, Rewritten, Row, require, sites};
use crate::scop::{Scop, Solver};
use itertools::Itertools;

/// A plan that has been proved, with the SCoP of its parts. Nothing else can be lowered.
pub struct Checked<'a> {
    plan: &'a Plan,
    scop: &'a Scop,
}

impl<'a> Checked<'a> {
    pub fn contents(&self) -> (&'a Plan, &'a Scop) {
        (self.plan, self.scop)
    }
}

pub fn check<'a>(subject: &'a Rewritten, plan: &'a Plan, solver: &mut Solver) -> Result<Checked<'a>> {
    let scop = &subject.scop;
    require!(plan.rewrite == subject.rewrite, "the plan has other parts");
    require_whole(&plan.order, &scop.statements.indices().collect_vec())?;
    rewrite::check(subject, solver)?;
    if let Some(violation) = order::violation(&plan.order, &subject.dependences, solver)? {
        return Err(plan::Refusal::Illegal(violation.explain(subject, solver)?));
    }
    storage::check_homes(subject, plan, solver)?;
    gpu::check(subject, plan, solver)?;
    for site in sites(&plan.order, &Placed::all(scop), 0)? {
        let proof = kernel::Proof { subject, homes: &plan.homes, site: &site };
        proof.check(solver)?;
        site.kernel.packs.iter().try_for_each(|pack| proof.check_pack(pack, solver))?;
    }
    Ok(Checked { plan, scop })
}

/// Requires that an order runs each of some parts once, and gives each a time in every loop around it.
fn require_whole(order: &[Node], parts: &[PartId]) -> Result<()> {
    require!(plan::parts(order).into_iter().sorted().eq(parts.iter().copied()), "a part is not run exactly once");
    for (around, node) in plan::nodes(order) {
        let (rows, sizes): (Vec<&Row>, Vec<i64>) = match node {
            Node::Loop(looped) => (vec![&looped.row], vec![looped.tile]),
            Node::Kernel(kernel) => {
                let lanes = kernel.lanes.as_ref().map_or(1, |lanes| lanes.size);
                require!(lanes.checked_rem(kernel.width.into()) == Some(0), "a block is not made of whole vectors");
                (kernel.axes().collect(), kernel.blocks().iter().map(|block| block.size).collect())
            }
            Node::Part(_) => continue,
        };
        let inside = node.parts().into_iter().sorted();
        require!(rows.iter().all(|row| row.keys().copied().eq(inside.clone())), "a row is for other parts");
        require!(sizes.iter().all(|size| *size > 0), "a tile or a block is empty");
        require!(around.iter().filter(|outer| outer.has_threads()).count() < 2, "threads start threads");
    }
    Ok(())
}
