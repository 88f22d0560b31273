//! Bounds of a quasi-polynomial over a parametric polytope.
//!
//! Written in the weights of the polytope's vertices, the polynomial is an average of its Bernstein coefficients, so
//! those bound it (Clauss, Fernández, Garbervetsky and Verdoolaege, 2009).

use super::barvinok::is_bounded;
use super::piecewise::{PwQuasiPolynomial, QuasiPolynomial, overlay};
use super::polynomial::{Monomial, Polynomial, factorial};
use super::vertices::corners;
use crate::presburger::lexmin::{join_equal, split_unknowns};
use crate::presburger::system::System;
use crate::presburger::{Budget, Error, Int, Params, Polyhedron, Rational, Result, Row, Tuple};

/// On each of some disjoint polyhedra, the maximum or the minimum of several quasi-polynomials.
///
/// ```
/// use hedra_engine::presburger::{Budget, PwQuasiPolynomial};
///
/// let area: PwQuasiPolynomial = "[N] -> { [i, j] -> i * j : 1 <= j <= i <= N }".parse()?;
/// let budget = &mut Budget::unlimited();
/// assert_eq!(area.upper_bound(budget)?.evaluate(&[7.into()], budget)?, Some(49.into()));
/// # Ok::<(), hedra_engine::presburger::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct PwBound {
    pub(super) params: Params,
    pub(super) domain: Tuple,
    pub(super) is_upper: bool,
    pub(super) pieces: Vec<(Polyhedron, Vec<QuasiPolynomial>)>,
}

impl PwBound {
    /// Each polyhedron with the candidates on it.
    pub fn pieces(&self) -> &[(Polyhedron, Vec<QuasiPolynomial>)] {
        &self.pieces
    }

    /// The bound for these values of the parameters and then the dimensions, or `None` if there is nothing to bound.
    pub fn evaluate(&self, point: &[Int], budget: &mut Budget) -> Result<Option<Rational>> {
        for (cell, candidates) in &self.pieces {
            if cell.contains(point, budget)? {
                let values = candidates.iter().map(|candidate| candidate.evaluate(point));
                return Ok(if self.is_upper { values.max() } else { values.min() });
            }
        }
        Ok(None)
    }
}

impl PwQuasiPolynomial {
    /// A function of the parameters that no value on the pieces exceeds. On pairs `[a -> b]`, a function of `a`.
    /// It need not be attained.
    pub fn upper_bound(&self, budget: &mut Budget) -> Result<PwBound> {
        self.bound(true, budget)
    }

    /// Like [`Self::upper_bound`], from below.
    pub fn lower_bound(&self, budget: &mut Budget) -> Result<PwBound> {
        self.bound(false, budget)
    }

    fn bound(&self, is_upper: bool, budget: &mut Budget) -> Result<PwBound> {
        let domain = self.outer_tuple();
        let (mut frame, mut layers) = (Polyhedron::universe(self.params.len() + domain.dims()), Vec::new());
        for (cell, value) in &self.pieces {
            let mut cell = cell.clone();
            let value = value.import(&mut cell, |column| column);
            let (unknowns, system, target) = split_unknowns(&cell, &mut frame);
            let (system, open) = (
                System { equalities: Vec::new(), inequalities: system.half_spaces().collect() },
                Vec::from_iter(0..unknowns),
            );
            if !is_bounded(&system, &open, budget)? {
                return Err(Error::Unbounded);
            }
            let mut regions = Vec::new();
            for corner in corners(&system, &open, budget)? {
                let mut region = Polyhedron { system: corner.region, ..frame.clone() };
                region.system.rows_mut().for_each(|row| *row = row.remapped(|column| column - unknowns));
                regions.extend(region.nonempty(budget)?.map(|region| (region, vec![corner.coordinates])));
            }
            for (chamber, vertices) in overlay(regions, united, budget)? {
                let coefficients =
                    bernstein(&value.remapped(|c| target[c]), &vertices, unknowns, frame.width(), budget)?;
                layers.push((chamber, coefficients));
            }
        }
        let mut pieces = Vec::new();
        for (cell, candidates) in overlay(layers, united, budget)? {
            let best = undominated(candidates, &cell, &frame, is_upper, budget)?;
            pieces.push((cell, best.iter().map(|candidate| QuasiPolynomial::extract(&frame, candidate)).collect()));
        }
        Ok(PwBound { params: self.params.clone(), domain, is_upper, pieces: join_equal(pieces, budget)? })
    }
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

fn undominated(
    candidates: Vec<Polynomial>,
    cell: &Polyhedron,
    frame: &Polyhedron,
    is_upper: bool,
    budget: &mut Budget,
) -> Result<Vec<Polynomial>> {
    let mut beats = |a: &Polynomial, b: &Polynomial| {
        is_never_negative(&if is_upper { a.sub(b) } else { b.sub(a) }, cell, frame, budget)
    };
    let mut best: Vec<Polynomial> = Vec::new();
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
