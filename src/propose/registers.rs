//! Keeps in registers all cells that may stay there while a kernel's innermost loops run.

use super::steady::over_block;
use crate::check::kernel::{Hold, Proof};
use crate::plan::{Border, Calm, Kernel, Member, Result};
use crate::scop::{Access, Solver, Var};
use itertools::Itertools;

fn holdable(proof: &Proof, members: &[Member], hold: Hold, solver: &mut Solver) -> Result<Vec<Access>> {
    let mut held = Vec::new();
    for access in members.iter().flat_map(|member| member.body.accesses()).unique() {
        held.extend(proof.can_hold(members, access, hold, solver)?.then(|| access.clone()));
    }
    Ok(held)
}

/// The trips in which no lane of a vector has ended its sum, if the sums can stay in registers for that long. In a
/// factorization, a finished one is an operand of the lanes beside it.
fn calm(proof: &Proof, sums: &[Access], solver: &mut Solver) -> Result<Option<Calm>> {
    let (kernel, site) = (&proof.site.kernel, &proof.site.one_vector());
    let swept = Var::Loop(site.layout.swept);
    let main = kernel.steady.iter().flat_map(|steady| &steady.parts).filter_map(|id| site.part(*id));
    let ends = main.flat_map(|part| &part.constraints).filter(|it| it.slope(&swept) == Some(-1));
    let lasts = ends.filter_map(|it| over_block(&site.layout, it, 1)).map(|it| it.replace(&swept, &0.into()));
    let lasts = lasts.unique().collect_vec();
    let held = proof.held_while_calm(&lasts, sums, solver)?;
    Ok((held == sums).then_some(Calm { lasts, held }))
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
        let held = if is_jammed { held } else { holdable(proof, &members, Hold::Row, solver)? };
        let is_sum = |cell: &&Access| members.iter().any(|member| member.body.target == **cell);
        let sums = kernel.steady.iter().flat_map(|steady| &steady.held).filter(is_sum).unique().cloned().collect_vec();
        let may_calm = kernel.lanes.is_some() && kernel.chain.len() == 1 && !sums.iter().all(|sum| held.contains(sum));
        let calm = if may_calm && !is_jammed { calm(proof, &sums, solver)? } else { None };
        kernel.border = Border { is_jammed, held, calm };
    }
    Ok(kernel)
}
