//! Sums over the integer points of a parametric polytope in time polynomial in the size of its coefficients.
//!
//! The points' generating function is the sum of those of the vertex cones (Brion). Each cone's dual is decomposed
//! into signed unimodular cones (Barvinok, 1994), whose functions are simple fractions, and the count is the constant
//! term of their sum along a generic line. See Verdoolaege et al., Algorithmica 2007, for the parametric form.
//! A later term of that series is the sum of a power of a linear form, and a polynomial is a sum of such powers (Baldoni
//! et al., 2012).

use super::polynomial::{Monomial, Polynomial, bernoulli_series, factorial};
use super::vertices::{Corner, corners};
use crate::presburger::cone::Generators;
use crate::presburger::lattice::{reduce_basis, tracked_part};
use crate::presburger::system::System;
use crate::presburger::{Budget, Error, Int, Polyhedron, Rational, Result, Row};
use std::collections::BTreeMap;

/// The points where all `normals` are at least their values at the apex.
struct Cone {
    sign: i64,
    normals: Vec<Row>,
    /// The inverse of the normals' matrix, whose columns are the cone's rays.
    inverse: Vec<Row>,
}

/// The inverse of a regular matrix, as rows and the least common denominator.
pub(super) fn invert(matrix: &[Row], budget: &mut Budget) -> Result<(Vec<Row>, Int)> {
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
pub(super) fn normal(row: &Row, open: &[usize]) -> Row {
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

/// Whether a polyhedron without existentials goes on without end for fixed values of its first `known` columns.
pub(crate) fn has_ray(piece: &Polyhedron, known: usize, budget: &mut Budget) -> Result<bool> {
    let system = System { equalities: Vec::new(), inequalities: piece.flattened().half_spaces().collect() };
    Ok(!is_bounded(&system, &Vec::from_iter(known..piece.width()), budget)?)
}

/// The weight as a sum of terms `factor * (g + offset)^degree / degree!`, by degree and offset, for any linear form `g`.
/// That holds since a product of forms is a repeated finite difference of a power. An offset lists open columns.
fn as_powers(
    weight: &Polynomial,
    open: &[usize],
    budget: &mut Budget,
) -> Result<BTreeMap<(usize, Vec<usize>), Polynomial>> {
    let mut powers = BTreeMap::<(usize, Vec<usize>), Polynomial>::new();
    for (monomial, factor) in weight.terms() {
        let place = |column: &u32| open.iter().position(|own| *own == *column as usize);
        let known: Monomial = monomial.iter().copied().filter(|column| place(column).is_none()).collect();
        let mut offsets = BTreeMap::from([(Vec::new(), Int::ONE)]);
        for at in monomial.iter().filter_map(place) {
            budget.charge_rows(10 * offsets.len())?;
            for (offset, count) in std::mem::take(&mut offsets) {
                *offsets.entry([&offset[..], &[at]].concat()).or_default() += &count;
                *offsets.entry(offset).or_default() -= &count;
            }
        }
        for (offset, count) in offsets {
            let sum = powers.entry((monomial.len() - known.len(), offset)).or_default();
            *sum = sum.add(&Polynomial::from_terms(vec![(known.clone(), factor * &count.into())]));
        }
    }
    Ok(powers)
}

/// The products of each cone's rays with a linear form. None is 0, even after `degree` columns are added to the form.
fn generic_slopes(cones: &[&Cone], degree: usize, budget: &mut Budget) -> Result<impl Fn(&Cone) -> Row + use<>> {
    // The form is (1, t, t^2, ...). Each product is 0 for only a few t.
    let slopes = |cone: &Cone, t: &Int| cone.inverse.iter().rev().fold(Row::zero(), |sum, row| sum.scaled(t) + row);
    let mut t = Int::ONE;
    while cones.iter().any(|cone| slopes(cone, &t).term_count() < cone.normals.len()) {
        budget.charge_rows(cones.iter().map(|cone| cone.normals.len()).sum())?;
        t += 1;
    }
    let entries = cones.iter().flat_map(|cone| &cone.inverse).flat_map(Row::terms).map(|term| term.1.abs());
    let scale = entries.max().unwrap_or_default() * Int::from(degree) + 1;
    Ok(move |cone: &Cone| slopes(cone, &t).scaled(&scale))
}

/// The coefficients, by power of the exponent of a cone's first point, of the last term of its series that `bernoulli`
/// is long enough for.
fn series_term(sign: i64, slopes: &Row, bernoulli: &[Rational], budget: &mut Budget) -> Result<Vec<Rational>> {
    // Whole numbers over one denominator are much quicker than fractions.
    let (order, scale) = (bernoulli.len() - 1, bernoulli.iter().fold(Int::ONE, |all, own| all.lcm(own.denominator())));
    let (mut todd, mut denominator) = (vec![Int::ZERO; order + 1], Int::from(sign));
    todd[0] = Int::ONE;
    for (_, slope) in slopes.terms() {
        budget.charge((10 + slope.cost() + todd[order].cost()) * (order * order) as u64)?;
        let whole = |(own, k): (&Rational, u32)| own.numerator() * scale.floor_div(own.denominator()) * slope.pow(k);
        let factor: Vec<Int> = bernoulli.iter().zip(0..).map(whole).collect();
        let term = |k: usize| {
            (0..=k).filter(|j| !factor[*j].is_zero()).fold(Int::ZERO, |sum, j| sum + &factor[j] * &todd[k - j])
        };
        todd = (0..=order).map(term).collect();
        denominator *= -slope * &scale;
    }
    Ok((0..=order).map(|k| Rational::new(todd[order - k].clone(), &denominator * factorial(k))).collect())
}

/// Regions, which may overlap, and terms that add up to the sum of `weight` over the `open` columns. The system's
/// columns are `unknowns` columns and then those of `frame`, which gets the divisions that the terms need.
pub(super) fn sum(
    (system, weight): (&System, &Polynomial),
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
    let powers = as_powers(weight, open, budget)?;
    let highest = powers.keys().map(|key| key.0).max().unwrap_or(0);
    let generic = generic_slopes(&Vec::from_iter(cones.iter().flatten()), highest, budget)?;
    let (bernoulli, mut terms) = (bernoulli_series(size + highest + 1, budget)?, Vec::new());
    for (Corner { coordinates, region, .. }, cones) in corners.into_iter().zip(cones) {
        let denominator = coordinates.iter().fold(Int::ONE, |all, coordinate| all.lcm(&coordinate.1));
        let apex: Vec<Row> = coordinates.iter().map(|(row, own)| row.scaled(denominator.floor_div(own))).collect();
        let mut total = Polynomial::default();
        for cone in cones {
            // The cone's first integer point, as a multiple of each ray.
            let rounded = |normal: &Row| {
                let at_apex = normal.terms().fold(Row::zero(), |sum, (k, factor)| sum + apex[k].scaled(factor));
                -frame.floor(&-at_apex.remapped(|column| column - unknowns), &denominator).remapped(|c| c + unknowns)
            };
            let first: Vec<Row> = cone.normals.iter().map(rounded).collect();
            for ((degree, offset), factor) in &powers {
                let slopes = offset.iter().fold(generic(&cone), |sum, at| sum + &cone.inverse[*at]);
                let height = slopes.terms().fold(Row::zero(), |sum, (at, slope)| sum + first[at].scaled(slope));
                let coefficients = series_term(cone.sign, &slopes, &bernoulli[..=size + degree], budget)?;
                let coefficients: Vec<Polynomial> = coefficients.into_iter().map(Polynomial::constant).collect();
                budget.charge_rows(4 * total.terms().len() + frame.locals.len())?;
                let term = Polynomial::horner(&coefficients, &Polynomial::affine(&height), budget)?;
                total = total.add(&term.mul(factor, budget)?);
            }
        }
        terms.push((region, total));
    }
    Ok(terms)
}
