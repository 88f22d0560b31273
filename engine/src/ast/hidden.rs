//! Brings out the equalities that divisions and strides hide, so that they cost no loop and no test.

use super::scope::{Item, Scope};
use crate::presburger::hull::strided;
use crate::presburger::lexmin::optimum;
use crate::presburger::{Budget, Polyhedron, QuasiAffine, Result, Row};

/// The search for one item may cost this much. The code is right without it.
const EFFORT: u64 = 3_000_000;

/// The items with all their equalities stated, and with one for `column` if the outer columns decide its value.
pub(super) fn revealed(items: Vec<Item>, column: usize, scope: &Scope, budget: &mut Budget) -> Result<Vec<Item>> {
    let mut revealed = Vec::new();
    for item in items {
        let is_steep = |row: &Row| row.last_column().is_some_and(|last| !row.coefficient(last).abs().is_one());
        if item.shape.locals().is_empty() && !item.shape.equalities().iter().any(is_steep) {
            revealed.push(item);
            continue;
        }
        match budget.attempt(EFFORT, |budget| reveal(&item.shape, column, scope, budget))? {
            Some(shape) => revealed.extend(shape.map(|shape| item.with_shape(shape))),
            None => revealed.push(item),
        }
    }
    Ok(revealed)
}

fn reveal(shape: &Polyhedron, column: usize, scope: &Scope, budget: &mut Budget) -> Result<Option<Polyhedron>> {
    let known = scope.known.related_to(shape);
    let hull = strided(&[shape.intersect(&known)], scope.columns(), budget)?;
    let mut shape = shape.clone();
    for row in hull.equalities().iter().filter(|row| hull.depends_on(row, column..scope.columns())) {
        let row = shape.add_expression(&hull.expression(row));
        shape.add_equality(&row);
    }
    if hull.is_obviously_empty() || !shape.simplify(budget)? {
        return Ok(None);
    }
    if let Some(value) = only_value(&shape.intersect(&known), column, budget)? {
        let row = Row::variable(column) - shape.add_expression(&value);
        shape.add_equality(&row);
    }
    Ok(shape.simplify(budget)?.then_some(shape))
}

/// The value of `column`, if it has one for each value of the outer columns that no equality or bound gives.
fn only_value(shape: &Polyhedron, column: usize, budget: &mut Budget) -> Result<Option<QuasiAffine>> {
    let is_single = |shape: &Polyhedron, budget: &mut Budget| {
        let mut both = shape.with_columns_inserted(column + 1, 1);
        both.add_constraints(shape, |own| own + usize::from(own == column));
        both.and(&(Row::variable(column) - Row::variable(column + 1)).plus(-1)).is_empty(budget)
    };
    let exact = shape.project_out(column + 1..shape.columns(), budget)?;
    if !exact.equalities().iter().all(|row| row.last_column() != Some(column))
        || !is_single(&exact, budget)?
        || is_single(&exact.relaxed_after(column, budget)?, budget)?
    {
        return Ok(None);
    }
    Ok(match &optimum(&[exact], column, false, budget)?[..] {
        [(_, values)] => Some(values[0].remapped(shape.columns(), |own| own)),
        _ => None,
    })
}
