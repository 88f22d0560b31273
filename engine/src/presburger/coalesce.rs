//! Merges pieces of a union.
//!
//! The candidate for a pair is its envelope: the constraints of each piece that also hold on the other, and
//! constraints tilted around a face where the two touch (Verdoolaege, "Integer set coalescing", 2015). The
//! candidate contains both pieces by construction, and is accepted only if it has no other integer point.

use super::solver::Solver;
use super::system::System;
use super::tableau::Tableau;
use super::{Budget, Int, Polyhedron, Result, Row};

/// A tilted constraint may have coefficients of so many times those of the pieces.
const MOST_GROWTH: i64 = 3;

/// The same union in as few pieces as pairwise merging gives.
pub(crate) fn coalesce(pieces: Vec<Polyhedron>, budget: &mut Budget) -> Result<Vec<Polyhedron>> {
    let mut done: Vec<Solver> = Vec::new();
    'pieces: for mut piece in pieces {
        let mut position = done.len();
        'grow: loop {
            piece.remove_redundancies(budget)?;
            let Some(mut solver) = Solver::new(piece, budget)? else { continue 'pieces };
            if !solver.is_feasible(budget)? {
                continue 'pieces;
            }
            for at in (0..done.len()).rev() {
                match merge(&mut done[at], &mut solver, budget)? {
                    Merged::Apart => continue,
                    Merged::First => continue 'pieces,
                    Merged::Second => {
                        done.remove(at);
                        position = position.min(at);
                    }
                    Merged::Both(both) => {
                        done.remove(at);
                        (piece, position) = (both, position.min(at));
                        continue 'grow;
                    }
                }
            }
            done.insert(position.min(done.len()), solver);
            break;
        }
    }
    Ok(done.into_iter().map(Solver::into_shape).collect())
}

enum Merged {
    Apart,
    First,
    Second,
    Both(Polyhedron),
}

/// The constraints of one piece, by whether they hold on the other.
struct Sides {
    valid: Vec<Row>,
    cutting: Vec<Row>,
}

/// `None` if a gap lies between the pieces.
fn classify(rows: &System, other: &mut Solver, budget: &mut Budget) -> Result<Option<Sides>> {
    let mut sides = Sides { valid: Vec::new(), cutting: Vec::new() };
    let has_locals = !other.shape().locals.is_empty();
    for row in rows.half_spaces() {
        if other.plainly_implies(&row, budget)? || has_locals && other.implies(&row, budget)? {
            sides.valid.push(row);
        } else if has_locals || touches(&row, other, budget)? {
            sides.cutting.push(row);
        } else {
            return Ok(None);
        }
    }
    Ok(Some(sides))
}

/// Whether `other` comes within one step of the constraint. Its equalities may make its steps longer than 1.
fn touches(row: &Row, other: &mut Solver, budget: &mut Budget) -> Result<bool> {
    if other.tableau.reaches(&row.clone().plus(1), budget)? {
        return Ok(true);
    }
    let mut reduced = row.clone();
    for equality in other.shape().equalities() {
        equality.last_column().inspect(|&column| reduced.eliminate(column, equality));
    }
    let step = reduced.gcd_with(&Int::ZERO);
    Ok(step > 1 && other.tableau.reaches(&reduced.plus(step), budget)?)
}

fn merge(a: &mut Solver, b: &mut Solver, budget: &mut Budget) -> Result<Merged> {
    if a.shape() == b.shape() {
        return Ok(Merged::First);
    }
    if a.shape().has_existentials() || b.shape().has_existentials() {
        return Ok(if covers(a.shape(), b, budget)? {
            Merged::First
        } else if covers(b.shape(), a, budget)? {
            Merged::Second
        } else {
            Merged::Apart
        });
    }
    if a.shape().locals == b.shape().locals {
        return merge_aligned(a, b, budget);
    }
    let mut wider = a.clone();
    let system = wider.import(b.shape(), budget)?;
    let Some(mut aligned) = Solver::new(Polyhedron { system, ..wider.shape().frame() }, budget)? else {
        return Ok(Merged::First);
    };
    merge_aligned(&mut wider, &mut aligned, budget)
}

fn covers(outer: &Polyhedron, inner: &Solver, budget: &mut Budget) -> Result<bool> {
    if outer.has_existentials() {
        return Ok(false);
    }
    let mut inner = inner.clone();
    for row in inner.import(outer, budget)?.half_spaces() {
        if !inner.implies(&row, budget)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn merge_aligned(a: &mut Solver, b: &mut Solver, budget: &mut Budget) -> Result<Merged> {
    let Some(first) = classify(&a.shape().system, b, budget)? else { return Ok(Merged::Apart) };
    if first.cutting.is_empty() {
        return Ok(Merged::First);
    }
    let Some(second) = classify(&b.shape().system, a, budget)? else { return Ok(Merged::Apart) };
    if second.cutting.is_empty() {
        return Ok(Merged::Second);
    }
    let mut envelope = a.shape().frame();
    envelope.system.inequalities.extend(first.valid.iter().chain(&second.valid).cloned());
    if has_only(&envelope, &first, &second, budget)? {
        return Ok(Merged::Both(envelope));
    }
    let plain = envelope.inequalities().len();
    tilt(&first, a, &second, b, &mut envelope, budget)?;
    tilt(&second, b, &first, a, &mut envelope, budget)?;
    let is_exact = envelope.inequalities().len() > plain && has_only(&envelope, &first, &second, budget)?;
    Ok(if is_exact { Merged::Both(envelope) } else { Merged::Apart })
}

/// Turns constraints around a hyperplane until they touch a polyhedron that lies to one side of it.
struct Hinge {
    face: Row,
    /// The cone over the polyhedron, cut where the face is 1. The last column is the weight of a point.
    section: Tableau,
    weight: usize,
}

impl Hinge {
    fn new(face: Row, shape: &Polyhedron, budget: &mut Budget) -> Result<Option<Hinge>> {
        let (mut cone, weight) = (shape.flattened(), shape.width());
        cone.rows_mut().for_each(|row| *row = weighted(row, weight));
        cone.inequalities.push(Row::variable(weight));
        cone.equalities.push(weighted(&face, weight).plus(-1));
        Ok(cone.tableau(budget)?.map(|section| Hinge { face, section, weight }))
    }

    /// `row` plus the least multiple of the face with which it holds on the polyhedron away from the face.
    fn turned(&mut self, row: &Row, budget: &mut Budget) -> Result<Option<Row>> {
        let Some(least) = self.section.minimum(&weighted(row, self.weight), budget)? else { return Ok(None) };
        let mut row = row.clone();
        row.combine(least.denominator(), &-least.numerator(), &self.face);
        row.tighten();
        Ok(Some(row))
    }
}

fn weighted(row: &Row, weight: usize) -> Row {
    row.restricted(0..weight) + Row::term(weight, row.constant())
}

/// If `near` touches a hyperplane from the side on which `other` lies, adds its constraints, turned around that
/// hyperplane until they hold on `other` too.
fn tilt(
    sides: &Sides,
    near: &mut Solver,
    other_sides: &Sides,
    other: &mut Solver,
    envelope: &mut Polyhedron,
    budget: &mut Budget,
) -> Result<()> {
    let rows = near.shape().system.rows().chain(other.shape().system.rows());
    let largest = rows.flat_map(Row::terms).map(|term| term.1.abs()).fold(Int::ONE, Int::max) * MOST_GROWTH;
    let beyond = other_sides.cutting.iter().map(|row| (row.clone().plus(1), other_sides.cutting.len() == 1));
    for (face, is_only_way_out) in beyond.chain(sides.cutting.iter().map(|row| (-row, false))) {
        if face.uses_any(envelope.columns..usize::MAX) || !near.plainly_implies(&face, budget)? {
            continue;
        }
        let is_flat = near.plainly_implies(&-&face, budget)?;
        if !(is_flat || is_only_way_out) || !other.plainly_implies(&face, budget)? {
            continue;
        }
        let Some(mut hinge) = Hinge::new(face.clone(), other.shape(), budget)? else { continue };
        let turning = sides.cutting.iter().chain(sides.valid.iter().filter(|_| is_flat));
        for row in turning.filter(|row| !row.is_parallel(&face) && !row.is_opposite(&face)) {
            if let Some(tilted) =
                hinge.turned(row, budget)?.filter(|own| own.terms().all(|term| term.1.abs() <= largest))
                && other.plainly_implies(&tilted, budget)?
                && (is_flat || near.plainly_implies(&tilted, budget)?)
            {
                envelope.system.inequalities.push(tilted);
            }
        }
        break;
    }
    Ok(())
}

/// Whether each integer point of the envelope meets all cutting constraints of one side or the other.
fn has_only(envelope: &Polyhedron, first: &Sides, second: &Sides, budget: &mut Budget) -> Result<bool> {
    let Some(mut solver) = Solver::new(envelope.clone(), budget)? else { return Ok(false) };
    for row in &first.cutting {
        if solver.assume(&row.violated(), budget)? {
            for other in &second.cutting {
                if !solver.implies(other, budget)? {
                    return Ok(false);
                }
            }
            solver.retract_to(0);
        }
    }
    Ok(true)
}
