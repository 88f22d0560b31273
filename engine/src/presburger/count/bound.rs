//! Bounds of a quasi-polynomial over a parametric polytope.
//!
//! Written in the weights of the polytope's vertices, the polynomial is an average of its Bernstein coefficients, so
//! those bound it (Clauss, Fernández, Garbervetsky and Verdoolaege, 2009).

use super::barvinok::is_bounded;
use super::fold::PwBound;
use super::piecewise::{PwQuasiPolynomial, QuasiPolynomial, overlay};
use super::polynomial::{Monomial, Polynomial, factorial};
use super::vertices::corners;
use crate::presburger::lexmin::{Cell, join_equal, optimum, split_unknowns};
use crate::presburger::system::System;
use crate::presburger::{Budget, Error, Int, Polyhedron, Rational, Result, Row};

/// An affine value gets this much work for its exact optimum.
const EXACT_BUDGET: u64 = 2_000_000;

/// A polynomial that may be the bound, and whether it is one of the values. A list of none stands for no bound.
type Candidate = (Polynomial, bool);
type Layer = (Polyhedron, Vec<Candidate>);

impl PwQuasiPolynomial {
    /// A function of the parameters that no value on the pieces exceeds. On pairs `[a -> b]`, a function of `a`.
    /// It need not be attained.
    pub fn upper_bound(&self, budget: &mut Budget) -> Result<PwBound> {
        self.bound(true, budget)?.0.finite()
    }

    /// Like [`Self::upper_bound`], from below.
    pub fn lower_bound(&self, budget: &mut Budget) -> Result<PwBound> {
        self.bound(false, budget)?.0.finite()
    }

    /// Either bound, which is infinite where none is found, and whether it is proved to be attained.
    pub fn bound(&self, is_upper: bool, budget: &mut Budget) -> Result<(PwBound, bool)> {
        let domain = self.outer_tuple();
        let (mut frame, mut layers) = (Polyhedron::universe(self.params.len() + domain.dims()), Vec::new());
        for (cell, value) in &self.pieces {
            let mut cell = cell.clone();
            let value = value.import(&mut cell, |column| column);
            let exact = budget.attempt(EXACT_BUDGET, |budget| optima(&cell, &value, is_upper, &mut frame, budget));
            let found = match exact {
                Ok(None | Some(None)) => by_vertices(&cell, &value, &mut frame, budget),
                exact => exact.map(|own| own.flatten().unwrap_or_default()),
            };
            layers.extend(match found {
                Err(Error::Unbounded) => {
                    let region =
                        cell.project_out(frame.columns()..cell.columns(), budget)?.with_explicit_divisions(budget)?;
                    region.into_iter().map(|cell| (cell, Vec::new())).collect()
                }
                found => found?,
            });
        }
        let (mut pieces, mut is_tight) = (Vec::new(), true);
        for (cell, mut candidates) in overlay(layers, candidates_of_both, budget)? {
            candidates.sort_by_key(|own| !own.1);
            let best = undominated(candidates, &cell, &frame, is_upper, budget)?;
            is_tight &= !best.is_empty() && best.iter().all(|own| own.1);
            pieces.push((cell, best.iter().map(|own| QuasiPolynomial::extract(&frame, &own.0)).collect()));
        }
        Ok((PwBound { params: self.params.clone(), domain, is_upper, pieces: join_equal(pieces, budget)? }, is_tight))
    }
}

/// The exact optimum, if the value is affine.
fn optima(
    cell: &Polyhedron,
    value: &Polynomial,
    is_upper: bool,
    frame: &mut Polyhedron,
    budget: &mut Budget,
) -> Result<Option<Vec<Layer>>> {
    let Some(row) = value.as_row() else { return Ok(None) };
    let (known, scale) = (frame.columns(), Rational::new(Int::ONE, value.denominator()));
    let mut graph = cell.with_columns_inserted(known, 1);
    let height =
        graph.add_composed(&cell.expression(&row), |column| Row::variable(column + usize::from(column >= known)));
    graph.add_equality(&(height - Row::variable(known)));
    let graph = graph.project_out(known + 1..cell.columns() + 1, budget)?;
    let layer = |(region, best): Cell| {
        (region, vec![(Polynomial::affine(&frame.add_expression(&best[0])).scaled(&scale), true)])
    };
    Ok(Some(optimum(&[graph], known, is_upper, budget)?.into_iter().map(layer).collect()))
}

/// The Bernstein coefficients in each chamber.
fn by_vertices(
    cell: &Polyhedron,
    value: &Polynomial,
    frame: &mut Polyhedron,
    budget: &mut Budget,
) -> Result<Vec<Layer>> {
    let (unknowns, system, target) = split_unknowns(cell, frame);
    let system = System { equalities: Vec::new(), inequalities: system.half_spaces().collect() };
    let (open, value) = (Vec::from_iter(0..unknowns), value.remapped(|column| target[column]));
    is_bounded(&system, &open, budget)?.then_some(()).ok_or(Error::Unbounded)?;
    let (mut regions, mut layers) = (Vec::new(), Vec::new());
    for corner in corners(&system, &open, budget)? {
        let mut region = Polyhedron { system: corner.region, ..frame.clone() };
        region.system.rows_mut().for_each(|row| *row = row.remapped(|column| column - unknowns));
        regions.extend(region.nonempty(budget)?.map(|region| (region, vec![corner.coordinates])));
    }
    for (chamber, vertices) in overlay(regions, united, budget)? {
        let mut attained = Vec::new();
        for vertex in vertices.iter().filter(|vertex| vertex.iter().all(|coordinate| coordinate.1.is_one())) {
            attained.extend(bernstein(&value, std::slice::from_ref(vertex), unknowns, frame.width(), budget)?);
        }
        let coefficients = bernstein(&value, &vertices, unknowns, frame.width(), budget)?;
        layers.push((chamber, coefficients.into_iter().map(|own| (own.clone(), attained.contains(&own))).collect()));
    }
    Ok(layers)
}

/// No bound in either list is none in both.
pub(super) fn candidates_of_both<T: Clone + PartialEq>(a: &Vec<T>, b: &Vec<T>, budget: &mut Budget) -> Result<Vec<T>> {
    if a.is_empty() || b.is_empty() { Ok(Vec::new()) } else { united(a, b, budget) }
}

#[expect(clippy::ptr_arg, reason = "`overlay` hands over references to its values")]
fn united<T: Clone + PartialEq>(a: &Vec<T>, b: &Vec<T>, budget: &mut Budget) -> Result<Vec<T>> {
    budget.charge_rows(a.len() * b.len())?;
    Ok(a.iter().chain(b.iter().filter(|item| !a.contains(item))).cloned().collect())
}

/// The Bernstein coefficients, over the `known` columns that follow the `unknowns`.
fn bernstein(
    value: &Polynomial,
    vertices: &[Vec<(Row, Int)>],
    unknowns: usize,
    known: usize,
    budget: &mut Budget,
) -> Result<Vec<Polynomial>> {
    let weight = |vertex: usize| Polynomial::affine(&Row::variable(known + vertex));
    let mut coordinates = vec![Polynomial::default(); unknowns];
    for (at, vertex) in vertices.iter().enumerate() {
        for (sum, (row, denominator)) in coordinates.iter_mut().zip(vertex) {
            let own = Polynomial::affine(&row.remapped(|column| column - unknowns))
                .scaled(&Rational::new(Int::ONE, denominator.clone()));
            *sum = sum.add(&own.mul(&weight(at), budget)?);
        }
    }
    // The weights add up to 1, which lifts each term to the full degree. Its column comes after all others.
    let degree_of = |monomial: &Monomial| monomial.iter().filter(|&&column| (column as usize) < unknowns).count();
    let (degree, one) = (value.terms().iter().map(|term| degree_of(&term.0)).max().unwrap_or(0), unknowns + known);
    let lifted = value
        .terms()
        .iter()
        .map(|(m, c)| (m.iter().copied().chain((degree_of(m)..degree).map(|_| one as u32)).collect(), c.clone()));
    let total = (0..vertices.len()).fold(Polynomial::default(), |sum, at| sum.add(&weight(at)));
    let replacement = |column: usize| match column.checked_sub(unknowns) {
        None => coordinates[column].clone(),
        Some(_) if column == one => total.clone(),
        Some(own) => Polynomial::affine(&Row::variable(own)),
    };
    let mut groups = std::collections::BTreeMap::<Monomial, Vec<(Monomial, Rational)>>::new();
    for (monomial, factor) in Polynomial::from_terms(lifted.collect()).composed(replacement, budget)?.terms() {
        let (own, weights) = monomial.split_at(monomial.len() - degree);
        let orders = weights.chunk_by(|a, b| a == b).fold(Int::ONE, |all, run| all * factorial(run.len()));
        groups
            .entry(weights.into())
            .or_default()
            .push((own.into(), factor * &Rational::new(orders, factorial(degree))));
    }
    // A product of weights that does not occur has the coefficient 0.
    let products =
        factorial(vertices.len() + degree - 1).floor_div(&(factorial(degree) * factorial(vertices.len() - 1)));
    let zero = (Int::from(groups.len()) < products).then(Polynomial::default);
    Ok(groups.into_values().map(Polynomial::from_terms).chain(zero).collect())
}

/// Whether `value` is plainly never negative on `cell`: it is affine and so, or it has no negative coefficient once
/// each column is counted from its least value.
fn is_never_negative(value: &Polynomial, cell: &Polyhedron, frame: &Polyhedron, budget: &mut Budget) -> Result<bool> {
    let shape = frame.intersect(cell);
    if let Some(row) = value.as_row() {
        return shape.and(&row.violated()).is_empty(budget);
    }
    let mut shifted = value.clone();
    for column in value.columns().collect::<std::collections::BTreeSet<_>>() {
        let Some(least) = shape.minimum(&Row::variable(column), budget)?.value() else { return Ok(false) };
        shifted = shifted.substituted(column, &Row::variable(column).plus(least), budget)?;
    }
    Ok(shifted.terms().iter().all(|term| term.1.numerator().is_positive()))
}

pub(super) fn undominated(
    candidates: Vec<Candidate>,
    cell: &Polyhedron,
    frame: &Polyhedron,
    is_upper: bool,
    budget: &mut Budget,
) -> Result<Vec<Candidate>> {
    let mut beats = |(a, _): &Candidate, (b, _): &Candidate| {
        is_never_negative(&if is_upper { a.sub(b) } else { b.sub(a) }, cell, frame, budget)
    };
    let mut best: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        if !best.iter().try_fold(false, |any, other| Ok::<_, Error>(any || beats(other, &candidate)?))? {
            for at in (0..best.len()).rev() {
                if beats(&candidate, &best[at])? {
                    best.remove(at);
                }
            }
            best.push(candidate);
        }
    }
    Ok(best)
}
