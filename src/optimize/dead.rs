//! Removes the instances of statements whose stores are overwritten before anything can read them.

use super::privatize::projected;
use crate::deps::Dependence;
use crate::presburger::Result;
use crate::scop::{Affine, Scop, Solver, Var};

const MOST_PIECES: usize = 8;

/// The instances of a statement that matter, if they are fewer than all and form one convex set or none.
fn live_part(
    scop: &Scop,
    at: usize,
    dependences: &[Dependence],
    solver: &mut Solver,
) -> Result<Option<Vec<Vec<Affine>>>> {
    let body = &scop.statements[at].body;
    let later = || dependences.iter().filter(|own| own.source == at && own.array == Some(body.target.array));
    let kills = |own: &&Dependence| own.output && !own.flow && scop.statements[own.target].body.must_write();
    if body.errno() != 0 || body.target.is_indirect() || !later().any(|own| kills(&own)) {
        return Ok(None);
    }
    let sources = |own: &Dependence, solver: &mut Solver| projected(&own.relation, false, solver);
    let mut dead = Vec::new();
    for own in later().filter(kills) {
        dead.extend(sources(own, solver)?);
    }
    for own in later().filter(|own| own.flow) {
        for read in if dead.is_empty() { Vec::new() } else { sources(own, solver)? } {
            dead = dead.iter().map(|piece| solver.subtract(piece, &read)).collect::<Result<Vec<_>>>()?.concat();
        }
        if dead.len() > MOST_PIECES {
            return Ok(None);
        }
    }
    // Cutting off a border would only make the loops uneven, so a whole loop's worth must go.
    let (mut live, whole) = (vec![scop.instances(at)], scop.instances(at));
    for piece in &dead {
        live = live.iter().map(|own| solver.subtract(own, piece)).collect::<Result<Vec<_>>>()?.concat();
    }
    let [piece] = &live[..] else { return Ok(live.is_empty().then(Vec::new)) };
    for dim in (0..scop.statements[at].depth()).map(|dim| Var::Dim(dim as u32)) {
        let steps = |set: &[Affine]| {
            let next = set.iter().map(|own| own.replace(&dim, &(Affine::from(&dim) + 1)));
            next.collect::<Vec<_>>()
        };
        if solver.admits(&whole, &steps(&whole))? && !solver.admits(piece, &steps(piece))? {
            return Ok(Some(vec![solver.gist(piece, &scop.context)?]));
        }
    }
    Ok(None)
}

/// The SCoP without dead instances, if it has some.
pub fn without_dead(scop: &Scop, dependences: &[Dependence], solver: &mut Solver) -> Result<Option<Scop>> {
    let mut changed: Option<Scop> = None;
    for at in (0..scop.statements.len()).rev().filter(|own| !scop.is_temporary(scop.statements[*own].body.target.array))
    {
        let Some(mut live) = live_part(scop, at, dependences, solver)? else { continue };
        let statements = &mut changed.get_or_insert_with(|| scop.clone()).statements;
        match live.pop() {
            Some(domain) => statements[at].domain = domain,
            None => drop(statements.remove(at)),
        }
    }
    Ok(changed)
}
