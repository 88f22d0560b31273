//! Keeps in registers all cells that may stay there while a kernel's innermost loops run.

use crate::check::kernel::{Hold, Proof};
use crate::plan::{Border, Kernel, Member, Result};
use crate::scop::{Access, Solver};
use itertools::Itertools;

fn holdable(proof: &Proof, members: &[Member], hold: Hold, solver: &mut Solver) -> Result<Vec<Access>> {
    let mut held = Vec::new();
    for access in members.iter().flat_map(|member| member.body.accesses()).unique() {
        held.extend(proof.can_hold(members, access, hold, solver)?.then(|| access.clone()));
    }
    Ok(held)
}

pub fn with_registers(proof: &Proof, solver: &mut Solver) -> Result<Kernel> {
    let mut kernel = proof.site.kernel.clone();
    for steady in &mut kernel.steady {
        let members = proof.members(Some(steady));
        steady.held = holdable(proof, &members, Hold::Block, solver)?;
        steady.transposed = holdable(proof, &members, Hold::Trip, solver)?;
    }
    if !kernel.chain.is_empty() {
        // Rows stay jammed only if their sums can stay in registers: that is what hides the latency of each.
        let members = proof.members(None);
        let held =
            if kernel.blocks().len() == 2 { holdable(proof, &members, Hold::Block, solver)? } else { Vec::new() };
        let is_jammed = members.iter().all(|member| held.contains(&member.body.target));
        kernel.border =
            Border { is_jammed, held: if is_jammed { held } else { holdable(proof, &members, Hold::Row, solver)? } };
    }
    Ok(kernel)
}
