//! Differences and subset tests of unions of polyhedra.
//!
//! Piece `k` of a difference keeps the subtracted constraints before `k` and negates constraint `k`, so the
//! pieces that come from one polyhedron are disjoint. Only polyhedra without existentials can be negated.

use std::borrow::Cow;
use std::ops::ControlFlow;

use super::project::explicit;
use super::solver::Solver;
use super::{Budget, Error, Int, Polyhedron, Result, Row};

/// If removing existentials takes more work than this, a subset test first tries so many points.
const BEFORE_PROBES: u64 = 5_000_000;
const PROBES: usize = 1000;
const UNBOUNDED_REACH: i64 = 1000;

fn negatable<'a>(pieces: &'a [Polyhedron], budget: &mut Budget) -> Result<Cow<'a, [Polyhedron]>> {
    Ok(if pieces.iter().any(Polyhedron::has_existentials) { explicit(pieces, budget)?.into() } else { pieces.into() })
}

/// Visits the non-empty pieces of `piece` minus `holes`. Breaks if `visit` does.
fn visit_difference(
    piece: &Polyhedron,
    holes: &[Polyhedron],
    budget: &mut Budget,
    mut visit: impl FnMut(Polyhedron) -> ControlFlow<()>,
) -> Result<ControlFlow<()>> {
    let mut pending = Vec::new();
    if let Some(mut solver) = Solver::new(piece.clone(), budget)?
        && solver.is_feasible(budget)?
    {
        pending.push((solver, 0));
    }
    'pending: while let Some((mut solver, first)) = pending.pop() {
        for (at, hole) in holes.iter().enumerate().skip(first) {
            if are_plainly_disjoint(solver.shape(), hole, budget)? {
                continue;
            }
            // The divisions of a hole that misses would burden every later question.
            let before = (!hole.locals.is_empty()).then(|| solver.clone());
            let Some(cuts) = cutting_rows(&mut solver, hole, budget)? else {
                solver = before.unwrap_or(solver);
                continue;
            };
            for row in &cuts {
                if solver.admits(&row.violated(), budget)? {
                    budget.charge_rows(2 * solver.shape().system.len())?;
                    let mut outside = solver.clone();
                    outside.require(&row.violated(), budget)?;
                    pending.push((outside, at + 1));
                    solver.require(row, budget)?;
                }
            }
            continue 'pending;
        }
        if visit(solver.into_shape()).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// The constraints of `hole` that cut into the solver's polyhedron, or `None` if the two share no integer point.
fn cutting_rows(solver: &mut Solver, hole: &Polyhedron, budget: &mut Budget) -> Result<Option<Vec<Row>>> {
    let system = solver.import(hole, budget)?;
    let is_known =
        |row: &Row| solver.shape().inequalities().iter().any(|k| k.is_parallel(row) && k.constant() <= row.constant());
    let mut rows: Vec<Row> = system.half_spaces().filter(|row| !is_known(row)).collect();
    // Cutting along plain rows first keeps divisions out of most pieces.
    rows.sort_by_key(|row| row.uses_any(hole.columns..usize::MAX));
    if !solver.assume_all(rows.iter().rev().cloned(), budget)? || !solver.is_feasible(budget)? {
        solver.retract_to(0);
        return Ok(None);
    }
    let mut kept = solver.prune(0, false, budget)?;
    solver.retract_to(0);
    rows.retain(|_| kept.pop() == Some(true));
    Ok(Some(rows))
}

/// Whether a constraint of `a` and one of `b` contradict each other outright.
pub(crate) fn are_plainly_disjoint(a: &Polyhedron, b: &Polyhedron, budget: &mut Budget) -> Result<bool> {
    budget.charge((a.system.len() * b.system.len()) as u64 / 2 + 1)?;
    let is_plain = |row: &&Row| !row.uses_any(a.columns..usize::MAX);
    let opposes = |x: &Row, y: &Row| x.is_opposite(y) && (x.constant() + y.constant()).is_negative();
    let excludes =
        |equality: &Row, y: &Row| opposes(equality, y) || equality.is_parallel(y) && y.constant() < equality.constant();
    Ok(a.inequalities().iter().filter(is_plain).any(|x| b.system.rows().any(|y| opposes(x, y)))
        || a.equalities().iter().filter(is_plain).any(|x| b.system.rows().any(|y| excludes(x, y)))
        || b.equalities().iter().filter(is_plain).any(|x| a.system.rows().any(|y| excludes(x, y))))
}

/// The points of `pieces` that are in none of `holes`.
pub(crate) fn subtract(pieces: &[Polyhedron], holes: &[Polyhedron], budget: &mut Budget) -> Result<Vec<Polyhedron>> {
    if pieces.is_empty() {
        return Ok(Vec::new());
    }
    let (holes, mut result) = (negatable(holes, budget)?, Vec::new());
    for piece in pieces.iter().filter(|piece| !holes.contains(piece)) {
        let _ = visit_difference(piece, &holes, budget, |rest| {
            result.push(rest);
            ControlFlow::Continue(())
        })?;
    }
    for piece in &mut result {
        piece.simplify(budget)?;
    }
    Ok(result)
}

/// A point of a polyhedron that has one. Each coordinate is at an end of its range or somewhere in it, as `seed` says.
fn scattered_point(piece: &Polyhedron, seed: &mut u64, budget: &mut Budget) -> Result<Vec<Int>> {
    let mut rest = piece.clone();
    for variable in (0..piece.columns()).map(Row::variable) {
        *seed = seed.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        let (low, high) = (rest.minimum(&variable, budget)?.value(), rest.maximum(&variable, budget)?.value());
        let low = low.unwrap_or_else(|| high.clone().unwrap_or_default() - UNBOUNDED_REACH);
        let high = high.unwrap_or_else(|| &low + 2 * UNBOUNDED_REACH);
        let least = match *seed >> 62 {
            0 => low,
            1 => high,
            _ => Int::from(*seed >> 20).modulo(&(high - &low + 1)) + low,
        };
        let value = rest.and(&variable.clone().plus(-least)).minimum(&variable, budget)?.value();
        rest.add_equality(&variable.plus(-value.expect("the range reaches that far")));
    }
    Ok(rest.sample(budget)?.expect("each coordinate has left a point"))
}

/// One point disproves a subset, and testing a point needs no elimination of quantifiers.
fn finds_stray_point(pieces: &[Polyhedron], cover: &[Polyhedron], budget: &mut Budget) -> Result<bool> {
    let mut seed = 0;
    for piece in pieces {
        for _ in 0..if piece.is_empty(budget)? { 0 } else { PROBES.div_ceil(pieces.len()) } {
            let point = scattered_point(piece, &mut seed, budget)?;
            if !cover.iter().try_fold(false, |any, own| Ok::<_, Error>(any || own.contains(&point, budget)?))? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether every point of `pieces` is in one of `cover`.
pub(crate) fn is_subset(pieces: &[Polyhedron], cover: &[Polyhedron], budget: &mut Budget) -> Result<bool> {
    if pieces.is_empty() {
        return Ok(true);
    }
    let holes = match cover.iter().any(Polyhedron::has_existentials) {
        false => cover.into(),
        true => match budget.attempt(BEFORE_PROBES, |budget| negatable(cover, budget))? {
            Some(holes) => holes,
            None if finds_stray_point(pieces, cover, budget)? => return Ok(false),
            None => negatable(cover, budget)?,
        },
    };
    for piece in pieces.iter().filter(|piece| !cover.contains(piece)) {
        if visit_difference(piece, &holes, budget, |_| ControlFlow::Break(()))?.is_break() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The non-empty intersections of a piece of `a` with a piece of `b`.
pub(crate) fn intersect(a: &[Polyhedron], b: &[Polyhedron], budget: &mut Budget) -> Result<Vec<Polyhedron>> {
    let mut result = Vec::new();
    for (x, y) in a.iter().flat_map(|x| b.iter().map(move |y| (x, y))) {
        if !are_plainly_disjoint(x, y, budget)? {
            result.extend(x.intersect(y).nonempty(budget)?);
        }
    }
    Ok(result)
}

/// The same union as disjoint pieces without existentials.
pub(crate) fn make_disjoint(pieces: &[Polyhedron], budget: &mut Budget) -> Result<Vec<Polyhedron>> {
    let (pieces, mut result) = (negatable(pieces, budget)?, Vec::new());
    for at in 0..pieces.len() {
        result.append(&mut subtract(&pieces[at..=at], &pieces[..at], budget)?);
    }
    Ok(result)
}
