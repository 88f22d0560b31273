//! Splits a loop at the one iteration that writes a cell which all iterations read. The parts on both sides are free
//! of that dependence.

use crate::plan::{Part, PartId, Result, Rewrite, Rewritten};
use crate::scop::{Affine, Scop, Solver, all};

/// How far the innermost loop is past the trip in which a statement overwrites one of its own invariant operands.
fn pivot(scop: &Scop, id: PartId, solver: &mut Solver) -> Result<Option<Affine>> {
    let (statement, instances) = (&scop.statements[id], scop.instances(id));
    let is_alone =
        scop.statements.indices().filter(|other| scop.shared_loops(*other, id) == statement.depth()).count() == 1;
    let (Some(inner), target) = (statement.innermost().filter(|_| is_alone), &statement.body.target) else {
        return Ok(None);
    };
    let Some(at) = target.subscripts.iter().position(|it| it.has_unit_slope(&inner)) else {
        return Ok(None);
    };
    for read in statement.body.accesses_of(target.array).filter(|access| !access.uses(&inner)) {
        let offset = (&target.subscripts[at] - &read.subscripts[at]) * target.subscripts[at].coefficient(&inner);
        let is_read = !offset.has_data() && solver.admits(&instances, &target.meets(read))?;
        if is_read && solver.admits(&instances, &[&offset - 1])? {
            return Ok(Some(offset));
        }
    }
    Ok(None)
}

/// The new parts, and those among them that start a later piece of their loop.
pub fn split_at_pivots(subject: &Rewritten, solver: &mut Solver) -> Result<(Rewrite, Vec<PartId>)> {
    let (scop, mut later) = (&subject.scop, Vec::new());
    let mut rewrite = Rewrite { parts: Default::default(), ..subject.rewrite.clone() };
    for (id, part) in subject.rewrite.parts.iter_enumerated() {
        let (first, Some(offset)) = (rewrite.parts.next_idx(), pivot(scop, id, solver)?) else {
            rewrite.parts.push(part.clone());
            continue;
        };
        for side in [&[offset.violated()][..], &offset.equals(&0.into()), &[&offset - 1]] {
            let domain = all(&[&scop.statements[id].domain, side]);
            if solver.admits(&scop.context, &domain)? {
                let piece = rewrite.parts.push(Part { domain: Some(domain), ..part.clone() });
                later.extend((piece > first).then_some(piece));
            }
        }
    }
    Ok((rewrite, later))
}

/// The SCoP as the search is to see it, with each piece in a loop of its own.
pub fn loops_apart(scop: &Scop, later: &[PartId]) -> Scop {
    let mut apart = scop.clone();
    for &piece in later {
        let loop_level = scop.statements[piece].depth() - 1;
        apart.statements[piece].position[loop_level] = apart.statements[piece - 1].position[loop_level] + 1;
    }
    apart
}
