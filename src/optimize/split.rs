//! Splits a loop at the one iteration that writes a cell which all iterations read. The parts on both sides are free
//! of that dependence.

use crate::presburger::Result;
use crate::scop::{Affine, Scop, Solver, Statement, Var, all, shared_loops};

/// The coordinate of the innermost loop at which a statement overwrites one of its own invariant operands.
fn pivot(scop: &Scop, index: usize, solver: &mut Solver) -> Result<Option<Affine>> {
    let statement = &scop.statements[index];
    let Some(inner) = statement.depth().checked_sub(1).map(|dim| Var::Dim(dim as u32)) else { return Ok(None) };
    let alone = scop
        .statements
        .iter()
        .filter(|other| shared_loops(&other.position, &statement.position) == statement.depth())
        .count()
        == 1;
    let target = &statement.body.target;
    let Some(at) = target.subscripts.iter().position(|own| own.slope(&inner).is_some_and(|slope| slope.abs() == 1))
    else {
        return Ok(None);
    };
    for (_, read) in statement.body.reads().filter(|(_, own)| alone && own.array == target.array && !own.uses(&inner)) {
        let offset = (&target.subscripts[at] - &read.subscripts[at]) * target.subscripts[at].coefficient(&inner);
        if !offset.has_data()
            && solver.admits(&scop.instances(index), &target.meets(read))?
            && solver.admits(&scop.instances(index), &[&offset - 1])?
        {
            return Ok(Some(offset));
        }
    }
    Ok(None)
}

pub fn split_at_pivots(scop: &Scop, solver: &mut Solver) -> Result<Option<Scop>> {
    let mut statements = Vec::new();
    for (index, statement) in scop.statements.iter().enumerate() {
        let spread =
            Statement { position: statement.position.iter().map(|rank| 3 * rank).collect(), ..statement.clone() };
        let Some(offset) = pivot(scop, index, solver)? else {
            statements.push(spread);
            continue;
        };
        for (part, side) in (0..).zip([vec![offset.violated()], offset.equals(&0.into()).to_vec(), vec![&offset - 1]]) {
            let mut piece = Statement { domain: all(&[&statement.domain, &side]), ..spread.clone() };
            piece.position[statement.depth() - 1] += part;
            statements.extend(solver.admits(&scop.context, &piece.domain)?.then_some(piece));
        }
    }
    let mut changed = Scop { statements, ..scop.clone() };
    changed.renumber();
    Ok((changed.statements.len() > scop.statements.len()).then_some(changed))
}
