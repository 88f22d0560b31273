//! Finds an integer point of a conjunction, or proves that there is none.
//!
//! Cheap exact steps come first: equalities are substituted, and columns go by Fourier-Motzkin where that is
//! exact and adds few rows (Pugh, 1991). What is left gets a little branch and bound. If that does not settle it,
//! the bounded directions are split off, and the thinnest one is found by basis reduction and scanned
//! (Lenstra, 1983), which ends on every input.

use smallvec::{SmallVec, smallvec};

use super::lattice::{dot, echelon, reduce_basis, tracked_part, tracked_transpose};
use super::system::{Bounds, EuclidStep, System, euclid_step};
use super::tableau::Tableau;
use super::{Budget, Int, Result, Row};

/// Branch and bound gets this many nodes before the complete method takes over.
pub(super) const QUICK_NODES: u32 = 16;
const MOST_GROWTH: i64 = 3;

/// How to recover a column once the remaining ones have values.
enum Step {
    Value(usize, Row),
    Between(usize, Vec<Row>),
}

/// An integer point with `width` columns.
pub(crate) fn solve(mut system: System, width: usize, budget: &mut Budget) -> Result<Option<Vec<Int>>> {
    let mut steps = Vec::new();
    loop {
        if !remove_equalities(&mut system, &mut steps, budget)? || !system.tidy(budget)? {
            return Ok(None);
        }
        if system.equalities.is_empty() && !remove_easy_columns(&mut system, width, &mut steps, budget)? {
            break;
        }
    }
    let Some(mut point) = search(&system, width, budget)? else { return Ok(None) };
    for step in steps.iter().rev() {
        match step {
            Step::Value(column, value) => point[*column] = value.evaluate(&point),
            Step::Between(column, bounds) => {
                point[*column] = Int::ZERO;
                // The bounds leave room, so moving just far enough for each one breaks no other.
                for bound in bounds {
                    let value = bound.evaluate(&point);
                    if value.is_negative() {
                        let rate = bound.coefficient(*column);
                        point[*column] += (-value).ceil_div(&rate.abs()) * i64::from(rate.signum());
                    }
                }
            }
        }
    }
    Ok(Some(point))
}

fn remove_equalities(system: &mut System, steps: &mut Vec<Step>, budget: &mut Budget) -> Result<bool> {
    while let Some(row) = system.equalities.last() {
        budget.charge(row.cost() * (2 + system.len() as u64 / 3))?;
        let (column, value) = match euclid_step(row, |_| true) {
            EuclidStep::Absent if row.is_zero() => {
                system.equalities.pop();
                continue;
            }
            EuclidStep::Alone(column) if row.constant().is_multiple_of(&row.coefficient(column)) => {
                (column, Row::from_constant(-row.constant().floor_div(&row.coefficient(column))))
            }
            EuclidStep::Absent | EuclidStep::Alone(_) => return Ok(false),
            EuclidStep::Solved(column, value) | EuclidStep::Change(column, value) => (column, value),
        };
        system.substitute(column, &value);
        steps.push(Step::Value(column, value));
    }
    Ok(true)
}

fn remove_easy_columns(system: &mut System, width: usize, steps: &mut Vec<Step>, budget: &mut Budget) -> Result<bool> {
    let mut bounds: SmallVec<[Bounds; 32]> = smallvec![Bounds::default(); width];
    for row in &system.inequalities {
        row.terms().for_each(|(column, value)| bounds[column].record(&value));
    }
    budget.charge_rows(system.len())?;
    let before = steps.len();
    for column in (0..width).filter(|&column| (bounds[column].lower == 0) != (bounds[column].upper == 0)) {
        steps.push(Step::Between(column, system.eliminate(column, budget)?));
    }
    if steps.len() == before {
        let is_easy = |&c: &usize| bounds[c].lower > 0 && bounds[c].is_exact() && bounds[c].growth() <= MOST_GROWTH;
        if let Some(column) = (0..width).filter(is_easy).min_by_key(|&column| bounds[column].growth()) {
            steps.push(Step::Between(column, system.eliminate(column, budget)?));
        }
    }
    Ok(steps.len() > before)
}

fn search(system: &System, width: usize, budget: &mut Budget) -> Result<Option<Vec<Int>>> {
    if system.inequalities.is_empty() {
        return Ok(Some(vec![Int::ZERO; width]));
    }
    let Some(mut tableau) = system.tableau(budget)? else { return Ok(None) };
    match tableau.find_integer_point(&mut { QUICK_NODES }, budget)? {
        Some(found) => Ok(found.then(|| rounded_up(&tableau, width))),
        None => scan_thin_direction(system, tableau, width, budget),
    }
}

fn rounded_up(tableau: &Tableau, width: usize) -> Vec<Int> {
    (0..width).map(|column| tableau.value(column).ceil()).collect()
}

fn scan_thin_direction(
    system: &System,
    mut tableau: Tableau,
    width: usize,
    budget: &mut Budget,
) -> Result<Option<Vec<Int>>> {
    // If a whole unit cube fits, rounding finds a point. One always does when no direction is bounded.
    let shrink = |row: &Row| row.terms().filter(|t| t.1.is_negative()).fold(row.clone(), |row, t| row.plus(t.1));
    let shrunk = System { equalities: Vec::new(), inequalities: system.inequalities.iter().map(shrink).collect() };
    if let Some(inner) = shrunk.tableau(budget)? {
        return Ok(Some(rounded_up(&inner, width)));
    }
    let mut bounded = Vec::new();
    for row in &system.inequalities {
        bounded.extend(tableau.maximum(row, budget)?.map(|extent| (row, extent.floor() + 1)));
    }
    // Scaling each row by its extent makes the polytope roughly round, so that short means thin.
    let longest = bounded.iter().map(|(_, extent)| extent * 4).max().expect("some direction is bounded");
    let scaled: Vec<Row> = bounded.iter().map(|(row, extent)| row.scaled(longest.floor_div(extent))).collect();
    let mut basis = tracked_transpose(&scaled, width);
    let rank = echelon(&mut basis, scaled.len(), budget)?;
    reduce_basis(&mut basis[..rank], scaled.len(), budget)?;
    let basis: Vec<Row> = basis.iter().map(|vector| tracked_part(vector, scaled.len())).collect();

    let rebase = |row: &Row| Row::from_terms(basis.iter().map(|v| dot(row, v, width)).enumerate(), row.constant());
    let rebased = System { equalities: Vec::new(), inequalities: system.inequalities.iter().map(rebase).collect() };
    budget.charge_rows(width * system.len())?;
    let mut tableau = rebased.tableau(budget)?.expect("a change of basis keeps the rational points");
    let mut ranges = Vec::new();
    for column in 0..rank {
        let variable = Row::variable(column);
        let range = tableau.minimum(&variable, budget)?.zip(tableau.maximum(&variable, budget)?);
        ranges.extend(range.map(|(low, high)| (high.floor() - low.ceil(), low.ceil(), column)));
    }
    let (span, low, column) = ranges.into_iter().min().expect("the first coordinates are bounded");
    // Slices near the middle are the largest, so go outwards from there.
    let (mut value, mut step) = (low + span.floor_div(&Int::from(2)), Int::ZERO);
    while step <= span {
        let mut slice = rebased.clone();
        slice.equalities.push(Row::variable(column).plus(-&value));
        if let Some(point) = solve(slice, width, budget)? {
            let original =
                |column| basis.iter().zip(&point).fold(Int::ZERO, |sum, (v, y)| sum + v.coefficient(column) * y);
            return Ok(Some((0..width).map(original).collect()));
        }
        step += 1;
        value += if step.is_multiple_of(&Int::from(2)) { -&step } else { step.clone() };
    }
    Ok(None)
}
