//! Gives each trip of a loop its own copy of a small work array that no trip reads before it has written it.

use crate::deps::{Dependence, conflicts};
use crate::plan::{Buffer, Part, PartId, Result, Rewrite, Rewritten};
use crate::scop::{Access, Affine, ArrayId, Scop, Solver, Storage, Touch, all};
use itertools::Itertools;

const MOST_PIECES: usize = 8;

/// Disjoint conjunctions; `None` if there would be too many.
type Pieces = Option<Vec<Vec<Affine>>>;

/// The instances of an access whose cell is not surely written in the same trip of the first `loops` loops: before it
/// if it is a read, and else after it.
fn uncovered(scop: &Scop, part: PartId, touch: Touch, loops: usize, solver: &mut Solver) -> Result<Pieces> {
    let (access, is_read) = (touch.access, !touch.writes);
    let mut left = vec![scop.instances(part)];
    for writer in scop.writers(access.array).into_iter().filter(|writer| scop.body(*writer).must_write()) {
        let mut ends = [(part, access), (writer, &scop.body(writer).target)];
        ends.rotate_left(is_read.into());
        let [(first, early), (second, late)] = ends;
        let pairs = conflicts(scop, (first, second), &early.meets(&late.map(&Affine::twin)), solver)?;
        for (_, relation) in pairs.iter().filter(|(level, _)| level.is_none_or(|level| level >= loops)) {
            let covered = solver.instances_of(relation, is_read)?;
            left = solver.subtract_all(left, &covered)?;
            if left.len() > MOST_PIECES {
                return Ok(None);
            }
        }
    }
    Ok(Some(left))
}

/// The number of loops whose trips can each have their own copy of the array, if the innermost of them reuses it.
fn private_loops(scop: &Scop, array: ArrayId, solver: &mut Solver) -> Result<Option<usize>> {
    let users = scop.users(array);
    let touches = users.iter().flat_map(|user| scop.body(*user).touches().map(move |touch| (*user, touch)));
    let reads = touches.filter(|(_, touch)| touch.access.array == array && !touch.writes).collect_vec();
    if reads.is_empty() || matches!(scop.arrays[array].storage, Storage::Result(_)) || scop.is_indirect(array) {
        return Ok(None);
    }
    'depths: for loops in (1..=users.iter().map(|user| scop.shared_loops(users[0], *user)).min().unwrap_or(0)).rev() {
        let inner =
            |access: &Access| access.subscripts.iter().filter(|it| it.dims().iter().any(|dim| *dim >= loops)).count();
        // An array that the program declares with a fixed size is small in every dimension.
        let is_small = scop.is_temporary(array) || scop.accesses_of(array).all(|access| inner(access) <= 1);
        if !is_small || scop.accesses_of(array).any(|access| access.uses_dim(loops - 1)) {
            continue;
        }
        for (reader, read) in &reads {
            if uncovered(scop, *reader, *read, loops, solver)?.is_none_or(|unfed| !unfed.is_empty()) {
                continue 'depths;
            }
        }
        return Ok(Some(loops));
    }
    Ok(None)
}

/// Moves all accesses of an array to a new temporary. The last values still reach the array.
fn make_private(
    subject: &Rewritten,
    array: ArrayId,
    loops: usize,
    rewrite: &mut Rewrite,
    solver: &mut Solver,
) -> Result<()> {
    let (Rewritten { source, scop, .. }, mut last) = (subject, Vec::new());
    for writer in scop.writers(array).into_iter().filter(|_| scop.arrays[array].live_after) {
        let Some(pieces) = uncovered(scop, writer, scop.body(writer).store(), 0, solver)? else { return Ok(()) };
        for piece in pieces {
            last.push((writer, solver.gist(&piece, &scop.context)?));
        }
    }
    let name = format!("{}_private", scop.arrays[array].name);
    let buffer = rewrite.add_buffer(source, Buffer { name, element: scop.arrays[array].element, sizes: None });
    let dims = (0..loops).map(Affine::dim).collect_vec();
    let private = |access: &Access| Access { array: buffer, subscripts: all(&[&dims, &access.subscripts]) };
    for part in &mut rewrite.parts {
        for touch in part.body(source).touches().filter(|touch| touch.access.array == array) {
            part.redirect(touch, private(touch.access));
        }
    }
    for (writer, domain) in last {
        let (body, cell) = (subject.rewrite.parts[writer].body(source), subject.rewrite.parts[writer].target.clone());
        let part = Part { domain: Some(domain), target: cell, ..rewrite.parts[writer].clone() };
        rewrite.parts.push(match body.must_write() {
            true => Part { turn: 1, reads: [(body.value, private(&body.target))].into(), ..part },
            // The private cell cannot tell whether it was stored to. So the store is made twice, the real one first.
            false => Part { turn: -1, ..part },
        });
    }
    Ok(())
}

/// Privatizes the work arrays for which that frees a loop.
pub fn privatize(subject: &Rewritten, solver: &mut Solver) -> Result<Option<Rewrite>> {
    let (Rewritten { scop, dependences, .. }, mut rewrite, mut found) = (subject, subject.rewrite.clone(), Vec::new());
    for array in
        dependences.iter().filter(|it| it.output && it.level.is_some()).filter_map(|it| it.array).sorted().dedup()
    {
        found.extend(private_loops(scop, array, solver)?.map(|loops| (array, loops)));
    }
    for &(array, loops) in &found {
        let binds = |it: &Dependence| {
            let is_freed = found.iter().any(|(other, depth)| Some(*other) == it.array && *depth >= loops);
            let is_scalar = scop.body(it.source).target.subscripts.iter().all(Affine::is_invariant);
            let is_inside = scop.shared_loops(scop.users(array)[0], it.source) >= loops;
            it.level == Some(loops - 1) && is_inside && !is_freed && !is_scalar
        };
        if !dependences.iter().any(binds) {
            make_private(subject, array, loops, &mut rewrite, solver)?;
        }
    }
    Ok((rewrite != subject.rewrite).then(|| rewrite.sorted(subject.source)))
}
