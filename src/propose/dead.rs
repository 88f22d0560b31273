//! Drops the instances of statements whose stores are overwritten before anything can read them.

use crate::deps::Dependence;
use crate::plan::{PartId, Result, Rewrite, Rewritten};
use crate::scop::{Affine, Solver, Var};
use itertools::Itertools;

const MOST_PIECES: usize = 8;

/// The instances of a part that matter, as convex pieces; `None` if that is all, or hard to say.
fn live_pieces(subject: &Rewritten, part: PartId, solver: &mut Solver) -> Result<Option<Vec<Vec<Affine>>>> {
    let (scop, body) = (&subject.scop, subject.scop.body(part));
    let later = || subject.dependences.iter().filter(|it| it.source == part && it.array == Some(body.target.array));
    let kills = |it: &&Dependence| it.output && !it.flow && scop.body(it.target).must_write();
    if body.errno() != 0 || scop.is_indirect(body.target.array) || scop.is_temporary(body.target.array) {
        return Ok(None);
    }
    let mut dead: Vec<_> =
        later().filter(kills).map(|it| solver.instances_of(&it.relation, false)).flatten_ok().try_collect()?;
    for flow in later().filter(|it| it.flow) {
        if dead.is_empty() || dead.len() > MOST_PIECES {
            return Ok(None);
        }
        let read = solver.instances_of(&flow.relation, false)?;
        dead = solver.subtract_all(dead, &read)?;
    }
    let is_simple = (1..=MOST_PIECES).contains(&dead.len());
    Ok(is_simple.then(|| solver.subtract_all(vec![scop.instances(part)], &dead)).transpose()?)
}

/// Whether a loop has only one trip left. Cutting off a border would only make the loops uneven.
fn loses_loop(whole: &[Affine], live: &[Affine], depth: usize, solver: &mut Solver) -> Result<bool> {
    for dim in (0..depth as u32).map(Var::Dim) {
        let next = |set: &[Affine]| set.iter().map(|bound| bound.shifted(&dim, 1)).collect_vec();
        if solver.admits(whole, &next(whole))? && !solver.admits(live, &next(live))? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn without_dead(subject: &Rewritten, solver: &mut Solver) -> Result<Option<Rewrite>> {
    let (scop, mut rewrite) = (&subject.scop, subject.rewrite.clone());
    for (part, statement) in scop.statements.iter_enumerated().rev() {
        match live_pieces(subject, part, solver)?.as_deref() {
            Some([]) => drop(rewrite.parts.remove(part)),
            Some([live]) if loses_loop(&scop.instances(part), live, statement.depth(), solver)? => {
                rewrite.parts[part].domain = Some(solver.gist(live, &scop.context)?)
            }
            _ => {}
        }
    }
    Ok((rewrite != subject.rewrite).then_some(rewrite))
}
