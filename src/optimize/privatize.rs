//! Gives each trip of a loop its own copy of a small work array that no trip reads before it has written it.

use crate::deps::{Dependence, conflicts};
use crate::presburger::Result;
use crate::scop::{Access, Affine, Array, ArrayId, Body, Scop, Solver, Statement, Storage, Var, all, shared_loops};

const MOST_PIECES: usize = 8;

/// A statement, and a part of its domain.
type Instances = (usize, Vec<Affine>);

/// The projection of a relation onto one of its two instances, as disjoint pieces.
pub fn projected(relation: &[Affine], keep_twin: bool, solver: &mut Solver) -> Result<Vec<Vec<Affine>>> {
    let untwinned =
        |own: &Affine| own.substitute(&|var| if let Var::Twin(dim) = var { Some(Var::Dim(*dim).into()) } else { None });
    let pieces =
        solver.project(relation, &|var| matches!(var, Var::Param(_)) || matches!(var, Var::Twin(_)) == keep_twin)?;
    Ok(pieces.iter().map(|piece| piece.iter().map(untwinned).collect()).collect())
}

/// Takes such a projection from some pieces.
fn remove(
    mut pieces: Vec<Vec<Affine>>,
    relation: &[Affine],
    keep_twin: bool,
    solver: &mut Solver,
) -> Result<Option<Vec<Vec<Affine>>>> {
    for covered in projected(relation, keep_twin, solver)? {
        pieces = pieces.iter().map(|piece| solver.subtract(piece, &covered)).collect::<Result<Vec<_>>>()?.concat();
    }
    Ok((pieces.len() <= MOST_PIECES).then_some(pieces))
}

/// Whether each read of the array follows a sure write of its cell in the same trip of the first `loops` loops.
fn is_private(scop: &Scop, array: ArrayId, loops: usize, solver: &mut Solver) -> Result<bool> {
    let users = scop.users(array);
    for &reader in &users {
        for (_, read) in scop.statements[reader].body.reads().filter(|(_, own)| own.array == array) {
            let mut unfed = vec![scop.instances(reader)];
            for &writer in users.iter().filter(|own| {
                scop.statements[**own].body.target.array == array && scop.statements[**own].body.must_write()
            }) {
                let meet = scop.statements[writer].body.target.meets(&read.map(&Affine::twin));
                for (_, relation) in conflicts(scop, (writer, reader), &meet, solver)?
                    .iter()
                    .filter(|own| own.0.is_none_or(|level| level >= loops))
                {
                    let Some(rest) = remove(unfed, relation, true, solver)? else { return Ok(false) };
                    unfed = rest;
                }
            }
            if !unfed.is_empty() {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// For each store to the array, the instances that nothing is sure to overwrite.
fn last_writes(scop: &Scop, array: ArrayId, solver: &mut Solver) -> Result<Option<Vec<Instances>>> {
    let writers: Vec<usize> =
        scop.users(array).into_iter().filter(|own| scop.statements[*own].body.target.array == array).collect();
    let mut last = Vec::new();
    for &writer in &writers {
        let mut pieces = vec![scop.instances(writer)];
        for &later in writers.iter().filter(|later| scop.statements[**later].body.must_write()) {
            let meet =
                scop.statements[writer].body.target.meets(&scop.statements[later].body.target.map(&Affine::twin));
            for (_, relation) in conflicts(scop, (writer, later), &meet, solver)? {
                let Some(rest) = remove(pieces, &relation, false, solver)? else { return Ok(None) };
                pieces = rest;
            }
        }
        for piece in pieces {
            last.push((writer, solver.gist(&piece, &scop.context)?));
        }
    }
    Ok(Some(last))
}

/// The number of loops whose trips can each have their own copy of the array, if the innermost of them reuses it.
fn private_loops(scop: &Scop, array: ArrayId, solver: &mut Solver) -> Result<Option<usize>> {
    let users = scop.users(array);
    let accesses =
        || users.iter().flat_map(|own| scop.statements[*own].body.accesses()).filter(|own| own.array == array);
    if !scop.is_written(array)
        || matches!(scop.arrays[array].storage, Storage::Result(_))
        || accesses().any(Access::is_indirect)
    {
        return Ok(None);
    }
    let shared = users
        .iter()
        .map(|own| shared_loops(&scop.statements[users[0]].position, &scop.statements[*own].position))
        .min()
        .unwrap_or(0);
    let is_read = users.iter().any(|own| scop.statements[*own].body.reads().any(|read| read.1.array == array));
    for loops in (1..=shared).rev().filter(|_| is_read) {
        let is_reused = accesses().all(|own| !own.uses(&Var::Dim(loops as u32 - 1)));
        let inner = |own: &Access| {
            own.subscripts.iter().filter(|subscript| subscript.dims().iter().any(|dim| *dim >= loops)).count()
        };
        // An array that the program declares with a fixed size is small in every dimension.
        let is_small = accesses().all(|own| inner(own) <= 1) || scop.is_temporary(array);
        if is_reused && is_small && is_private(scop, array, loops, solver)? {
            return Ok(Some(loops));
        }
    }
    Ok(None)
}

/// The SCoP with work arrays replaced by temporaries, if that frees a loop. The last values still reach the arrays.
pub fn privatize(scop: &Scop, dependences: &[Dependence], solver: &mut Solver) -> Result<Option<Scop>> {
    let mut found = Vec::new();
    for array in (0..scop.arrays.len())
        .filter(|array| dependences.iter().any(|own| own.array == Some(*array) && own.output && own.level.is_some()))
    {
        found.extend(private_loops(scop, array, solver)?.map(|loops| (array, loops)));
    }
    let mut changed = scop.clone();
    changed
        .statements
        .iter_mut()
        .for_each(|statement| statement.position.iter_mut().for_each(|rank| *rank = 3 * *rank + 1));
    for &(array, loops) in &found {
        let around = &scop.statements[scop.users(array)[0]].position;
        let is_scalar =
            |own: &Dependence| scop.statements[own.source].body.target.subscripts.iter().all(Affine::is_invariant);
        let binds = |own: &Dependence| {
            let freed = found.iter().any(|other| Some(other.0) == own.array && other.1 >= loops);
            own.level == Some(loops - 1)
                && shared_loops(around, &scop.statements[own.source].position) >= loops
                && !freed
                && !is_scalar(own)
        };
        if dependences.iter().any(binds) {
            continue;
        }
        let last = if scop.arrays[array].live_after { last_writes(scop, array, solver)? } else { Some(Vec::new()) };
        let Some(last) = last else { continue };
        let (own, element) = (changed.arrays.len(), scop.arrays[array].element);
        changed.arrays.push(Array::temporary(format!("{}_private", scop.arrays[array].name), element));
        let dims: Vec<Affine> = (0..loops).map(Affine::dim).collect();
        let private = |access: &Access| {
            if access.array == array {
                Access { array: own, subscripts: all(&[&dims, &access.subscripts]) }
            } else {
                access.clone()
            }
        };
        for statement in &mut changed.statements {
            statement.body = statement.body.map_accesses(&private);
        }
        for (writer, domain) in last {
            let (source, mut last) =
                (&scop.statements[writer], Statement { domain, ..changed.statements[writer].clone() });
            let (cell, depth) = (&source.body.target, source.depth());
            if source.body.must_write() {
                last.body = Body::copy(cell.clone(), private(cell), source.body.nodes[source.body.value].ty);
                last.position[depth] += 1;
            } else {
                // The private cell cannot tell whether it was stored to. So the store is made twice, the real one first.
                last.body.target = cell.clone();
                last.position[depth] -= 1;
            }
            changed.statements.push(last);
        }
    }
    changed.renumber();
    Ok((changed.arrays.len() > scop.arrays.len()).then_some(changed))
}
