//! Counts the integer points of a parametric polytope in time polynomial in the size of its coefficients.
//!
//! The points' generating function is the sum of those of the vertex cones (Brion). Each cone's dual is decomposed
//! into signed unimodular cones (Barvinok, 1994), whose functions are simple fractions, and the count is the constant
//! term of their sum along a generic line. See Verdoolaege et al., Algorithmica 2007, for the parametric form.

use super::polynomial::{Polynomial, bernoulli_series, factorial};
use super::vertices::{Corner, corners};
use crate::presburger::cone::Generators;
use crate::presburger::lattice::{reduce_basis, tracked_part};
use crate::presburger::system::System;
use crate::presburger::{Budget, Error, Int, Polyhedron, Rational, Result, Row};

/// The points where all `normals` are at least their values at the apex.
struct Cone {
    sign: i64,
    normals: Vec<Row>,
    /// The inverse of the normals' matrix, whose columns are the cone's rays.
    inverse: Vec<Row>,
}

/// The inverse of a regular matrix, as rows and the least common denominator.
fn invert(matrix: &[Row], budget: &mut Budget) -> Result<(Vec<Row>, Int)> {
    let size = matrix.len();
    let mut rows: Vec<Row> = matrix.iter().enumerate().map(|(at, row)| row + &Row::variable(size + at)).collect();
    for column in 0..size {
        let at = (column..size).find(|&at| rows[at].uses(column)).expect("the matrix is regular");
        rows.swap(column, at);
        let pivot = rows[column].clone();
        budget.charge(3 * pivot.cost() * size as u64)?;
        for (_, row) in rows.iter_mut().enumerate().filter(|(other, _)| *other != column) {
            row.eliminate(column, &pivot);
            row.reduce();
        }
    }
    let denominator = (0..size).fold(Int::ONE, |all, at| all.lcm(&rows[at].coefficient(at)));
    let scaled = |at: usize| tracked_part(&rows[at], size).scaled(denominator.floor_div(&rows[at].coefficient(at)));
    Ok(((0..size).map(scaled).collect(), denominator))
}

/// Signed unimodular cones whose sum is the cone of `normals`, up to cones with lines, which count nothing.
fn decompose(normals: Vec<Row>, budget: &mut Budget) -> Result<Vec<Cone>> {
    let (size, mut pending, mut cones) = (normals.len(), vec![(1, normals)], Vec::new());
    while let Some((sign, mut normals)) = pending.pop() {
        normals.iter_mut().for_each(Row::tighten);
        let (mut inverse, denominator) = invert(&normals, budget)?;
        if denominator.is_one() {
            cones.push(Cone { sign, normals, inverse });
            continue;
        }
        // These rows span the weights, times the denominator, of the integer combinations of the normals.
        reduce_basis(&mut inverse, size, budget)?;
        let smallest = |row: &Row| {
            Row::from_terms(row.terms().map(|(c, w)| (c, &w - w.round_div(&denominator) * &denominator)), 0)
        };
        let candidates = inverse.iter().map(smallest).filter(|weights| !weights.is_constant());
        let mut weights =
            candidates.min_by_key(|row| row.terms().map(|term| term.1.abs()).max()).expect("some weight is fractional");
        if weights.terms().all(|term| term.1.is_negative()) {
            weights = -weights;
        }
        let mut short = weights.terms().fold(Row::zero(), |sum, (at, weight)| sum + normals[at].scaled(weight));
        short.divide(&denominator);
        for (at, weight) in weights.terms() {
            let mut part = normals.clone();
            part[at] = short.clone();
            pending.push((sign * i64::from(weight.signum()), part));
        }
    }
    Ok(cones)
}

/// Whether a system over `unknowns` columns and then those of `frame` has an integer point.
pub(super) fn has_point(system: &System, unknowns: usize, frame: &Polyhedron, budget: &mut Budget) -> Result<bool> {
    let mut shape = frame.with_columns_inserted(0, unknowns);
    shape.system = system.clone();
    Ok(!shape.is_empty(budget)?)
}

/// The coefficients of the `open` columns, numbered from 0.
fn normal(row: &Row, open: &[usize]) -> Row {
    Row::from_terms(open.iter().map(|&column| row.coefficient(column)).enumerate(), 0)
}

/// Whether the inequalities bound the `open` columns.
pub(super) fn is_bounded(system: &System, open: &[usize], budget: &mut Budget) -> Result<bool> {
    let cone = System {
        equalities: Vec::new(),
        inequalities: system.inequalities.iter().map(|row| normal(row, open)).collect(),
    };
    let directions = Generators::of(&cone, open.len(), budget)?;
    Ok(directions.lines.is_empty() && directions.rays.len() == 1)
}

/// Regions, which may overlap, and terms that add up to the number of values of the `open` columns. The system's
/// columns are `unknowns` columns and then those of `frame`, which gets the divisions that the terms need.
pub(super) fn count(
    system: &System,
    open: &[usize],
    unknowns: usize,
    frame: &mut Polyhedron,
    budget: &mut Budget,
) -> Result<Vec<(System, Polynomial)>> {
    if !is_bounded(system, open, budget)? {
        return if has_point(system, unknowns, frame, budget)? { Err(Error::Unbounded) } else { Ok(Vec::new()) };
    }
    let (size, corners, mut cones) = (open.len(), corners(system, open, budget)?, Vec::new());
    for corner in &corners {
        cones.push(decompose(corner.basis.iter().map(|&at| normal(&system.inequalities[at], open)).collect(), budget)?);
    }
    // The rays' products with (1, t, t^2, ...). Each is 0 for only a few t.
    let slopes = |cone: &Cone, t: &Int| cone.inverse.iter().rev().fold(Row::zero(), |sum, row| sum.scaled(t) + row);
    let mut t = Int::ONE;
    while cones.iter().flatten().any(|cone| slopes(cone, &t).term_count() < size) {
        budget.charge_rows(size * cones.iter().map(Vec::len).sum::<usize>())?;
        t += 1;
    }
    let (series, mut terms) = (bernoulli_series(size + 1, budget)?, Vec::new());
    for (Corner { coordinates, region, .. }, cones) in corners.into_iter().zip(cones) {
        let denominator = coordinates.iter().fold(Int::ONE, |all, coordinate| all.lcm(&coordinate.1));
        let apex: Vec<Row> = coordinates.iter().map(|(row, own)| row.scaled(denominator.floor_div(own))).collect();
        let mut total = Polynomial::default();
        for cone in cones {
            // `height` is the exponent of the cone's first integer point; `todd` the series that its rays give.
            let (mut height, mut todd) = (Row::zero(), vec![Rational::ZERO; size + 1]);
            todd[0] = cone.sign.into();
            for (at, slope) in slopes(&cone, &t).terms() {
                let at_apex =
                    cone.normals[at].terms().fold(Row::zero(), |sum, (k, factor)| sum + apex[k].scaled(factor));
                let rounded = frame.floor(&-at_apex.remapped(|column| column - unknowns), &denominator);
                height.add_scaled(&-&slope, &rounded.remapped(|column| column + unknowns));
                budget.charge((60 + 4 * slope.cost()) * (size * size) as u64 + frame.locals.len() as u64)?;
                let factor: Vec<Rational> =
                    series.iter().zip(0..).map(|(b, k)| b * &Rational::new(-slope.pow(k), slope.clone())).collect();
                todd = (0..=size)
                    .map(|k| (0..=k).fold(Rational::ZERO, |sum, j| &sum + &(&todd[j] * &factor[k - j])))
                    .collect();
            }
            let coefficient = |k: usize| Polynomial::constant(&todd[size - k] * &Rational::new(Int::ONE, factorial(k)));
            let coefficients: Vec<Polynomial> = (0..=size).map(coefficient).collect();
            budget.charge_rows(4 * total.terms().len())?;
            total = total.add(&Polynomial::horner(&coefficients, &Polynomial::affine(&height), budget)?);
        }
        terms.push((region, total));
    }
    Ok(terms)
}
