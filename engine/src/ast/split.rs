//! Cuts the range of a dimension into disjoint regions: for separation, isolation and options.

use super::bounds::extents;
use super::scope::{Item, Scope, restrict_all};
use crate::presburger::coalesce::coalesce;
use crate::presburger::hull::shared_constraints;
use crate::presburger::subtract::{intersect, make_disjoint, subtract};
use crate::presburger::{Budget, Polyhedron, Result, Row};

/// The constraints that bound `column` by outer columns as they stand, with no projection.
pub(super) fn stated_bounds(shape: &Polyhedron, column: usize) -> Polyhedron {
    let (mut bounds, inner) = (shape.frame(), column + 1..shape.columns());
    let is_outer =
        |local: usize| shape.division_at(local).is_some_and(|own| !shape.depends_on(&own.numerator, column..inner.end));
    let is_stated = |row: &Row| {
        row.uses(column) && row.columns().all(|other| other <= column || other >= inner.end && is_outer(other))
    };
    bounds.system.inequalities.extend(shape.system.half_spaces().filter(is_stated));
    bounds.drop_unused_locals();
    bounds
}

/// Disjoint convex regions in each of which the same statements are within their stated bounds. What inner bounds
/// imply is no reason to split, since an inner loop that is empty needs no test.
pub(super) fn separate(items: &[Item], column: usize, scope: &Scope, budget: &mut Budget) -> Result<Vec<Polyhedron>> {
    let mut statements: Vec<(&Item, Vec<Polyhedron>)> = Vec::new();
    for item in items {
        let region = [stated_bounds(&item.shape, column).intersect(&scope.known)];
        match statements.iter_mut().find(|(first, _)| first.statement == item.statement) {
            Some((_, regions)) => regions.extend(region),
            None => statements.push((item, region.into())),
        }
    }
    let mut cells: Vec<Vec<Polyhedron>> = Vec::new();
    for (_, regions) in statements {
        let mut fresh = coalesce(regions, budget)?;
        let own = fresh.clone();
        for cell in std::mem::take(&mut cells) {
            let shared = intersect(&cell, &own, budget)?;
            if shared.is_empty() {
                cells.push(cell);
                continue;
            }
            fresh = subtract(&fresh, &cell, budget)?;
            cells.extend([shared, subtract(&cell, &own, budget)?].into_iter().filter(|part| !part.is_empty()));
        }
        cells.extend((!fresh.is_empty()).then_some(fresh));
    }
    let mut regions = Vec::new();
    for cell in cells {
        regions.append(&mut make_disjoint(&coalesce(cell, budget)?, budget)?);
    }
    Ok(regions)
}

/// Disjoint groups whose ranges are convex, so that no loop runs through a gap between items.
pub(super) fn convex_groups(
    items: Vec<Item>,
    column: usize,
    scope: &Scope,
    budget: &mut Budget,
) -> Result<Vec<Vec<Item>>> {
    let regions = extents(&items, column, scope, budget)?
        .into_iter()
        .flatten()
        .map(|extent| extent.region().intersect(&scope.known));
    let regions = coalesce(regions.collect(), budget)?;
    if regions.len() < 2 {
        return Ok(vec![items]);
    }
    make_disjoint(&regions, budget)?
        .into_iter()
        .map(|region| restrict_all(&items, &[region], budget))
        .filter(|group| !group.as_ref().is_ok_and(Vec::is_empty))
        .collect()
}

/// The regions relaxed to the columns up to `column`.
pub(super) fn relaxed(regions: &[Polyhedron], column: usize, budget: &mut Budget) -> Result<Vec<Polyhedron>> {
    regions.iter().map(|region| region.relaxed_after(column, budget)).collect()
}

/// The items inside the regions, which have no existentials, and those outside.
pub(super) fn partition(items: &[Item], regions: &[Polyhedron], budget: &mut Budget) -> Result<[Vec<Item>; 2]> {
    let mut outside = Vec::new();
    for item in items {
        let rest = subtract(std::slice::from_ref(&item.shape), regions, budget)?;
        outside.extend(rest.into_iter().map(|shape| item.with_shape(shape)));
    }
    Ok([restrict_all(items, regions, budget)?, outside])
}

/// The items before, in and after the convex hull of the isolated part, and those for which the outer dimensions
/// rule it out. Running the four in this order keeps the order of `column`.
pub(super) fn isolate(
    items: &[Item],
    part: &[Polyhedron],
    column: usize,
    scope: &Scope,
    budget: &mut Budget,
) -> Result<[Vec<Item>; 4]> {
    let regions = intersect(&relaxed(part, column, budget)?, std::slice::from_ref(&scope.known), budget)?;
    let mut hull = shared_constraints(&regions, scope.columns(), budget)?.relaxed_after(column, budget)?;
    hull.remove_redundancies(budget)?;
    let rows_with_sign = |sign: i32| {
        let mut side = hull.frame();
        side.system.inequalities.extend(hull.system.half_spaces().filter(|row| row.sign(column) == sign));
        side
    };
    // Without the outer constraints that the bounds imply, an empty isolated range needs no copy of its own.
    let (lower, upper) = (rows_with_sign(1), rows_with_sign(-1));
    let outer = rows_with_sign(0).gist(&scope.known.intersect(&lower).intersect(&upper), budget)?;
    let mut split = |items: &[Item], region: Polyhedron| -> Result<[Vec<Item>; 2]> {
        let [inside, outside] = partition(items, &[region], budget)?;
        let mut possible = Vec::new();
        for item in outside {
            possible.extend((!item.shape.intersect(&scope.known).is_empty(budget)?).then_some(item));
        }
        Ok([inside, possible])
    };
    let [near, apart] = split(items, outer)?;
    let [rest, before] = split(&near, lower)?;
    let [inside, after] = split(&rest, upper)?;
    Ok([before, inside, after, apart])
}

/// Coalesces the pieces of a statement. Those at different constant times stay apart, unless the coordinates tell
/// that time: a loop over the phases would complicate all bounds inside it.
pub(super) fn coalesced_within_phases(
    shapes: Vec<Polyhedron>,
    times: std::ops::Range<usize>,
    budget: &mut Budget,
) -> Result<Vec<Polyhedron>> {
    let constant = |shape: &Polyhedron, column: usize| {
        shape.equalities().iter().find(|row| row.term_count() == 1 && row.uses(column)).cloned()
    };
    let merged = coalesce(shapes.clone(), budget)?;
    let is_phase = |column: &usize| {
        shapes.iter().all(|shape| constant(shape, *column).is_some())
            && merged.iter().any(|shape| !shape.equalities().iter().any(|row| row.uses(*column)))
    };
    let columns: Vec<usize> = times.filter(is_phase).collect();
    if columns.is_empty() {
        return Ok(merged);
    }
    let mut phases: Vec<Vec<Polyhedron>> = Vec::new();
    for shape in shapes {
        let is_alike =
            |phase: &&mut Vec<Polyhedron>| columns.iter().all(|at| constant(&phase[0], *at) == constant(&shape, *at));
        match phases.iter_mut().find(is_alike) {
            Some(phase) => phase.push(shape),
            None => phases.push(vec![shape]),
        }
    }
    Ok(phases.into_iter().map(|phase| coalesce(phase, budget)).collect::<Result<Vec<_>>>()?.concat())
}
