//! Decides whether two piecewise quasi-polynomials are the same function.
//!
//! With each floor as a variable, their difference is a polynomial on the integer points of a polyhedron. One of degree
//! `d` that is not 0 cannot vanish on a whole simplex of side `d`, and a polyhedron without room for one is thin.

use super::piecewise::PwQuasiPolynomial;
use super::polynomial::Polynomial;
use crate::presburger::system::{EuclidStep, System, euclid_step};
use crate::presburger::{Budget, Int, Polyhedron, Rational, Result, Row};

fn vanishes(mut value: Polynomial, mut system: System, columns: usize, budget: &mut Budget) -> Result<bool> {
    loop {
        if !system.tidy(budget)? {
            return Ok(true);
        }
        let Some(row) = system.equalities.last() else { break };
        let (EuclidStep::Solved(column, rest) | EuclidStep::Change(column, rest)) = euclid_step(row, |_| true) else {
            unreachable!("tidy rows have coprime coefficients");
        };
        system.substitute(column, &rest);
        value = value.substituted(column, &rest, budget)?;
    }
    let shape = Polyhedron { system, ..Polyhedron::universe(columns) };
    let Some(point) = shape.sample(budget)?.filter(|_| !value.is_zero()) else { return Ok(true) };
    let degree = Int::from(value.terms().iter().map(|term| term.0.len()).max().unwrap_or(0));
    let mut inner = shape.clone();
    for row in &mut inner.system.inequalities {
        let steepest = row.terms().map(|term| term.1).fold(Int::ZERO, Int::min);
        row.set_constant(row.constant() + steepest * &degree);
    }
    if !value.evaluate(&point).is_zero() || !inner.is_empty(budget)? {
        return Ok(false);
    }
    let mut widths: Vec<(Int, &Row)> = Vec::new();
    for row in shape.inequalities() {
        widths.extend(shape.maximum(row, budget)?.value().map(|width| (width, row)));
    }
    let (mut offset, row) = widths.into_iter().min_by(|a, b| a.0.cmp(&b.0)).expect("it has no room, so it is thin");
    while !offset.is_negative() {
        let mut slice = shape.system.clone();
        slice.equalities.push(row.clone().plus(-&offset));
        if !vanishes(value.clone(), slice, columns, budget)? {
            return Ok(false);
        }
        offset -= 1;
    }
    Ok(true)
}

impl PwQuasiPolynomial {
    /// Whether both have the same value at every point, however they are written.
    pub fn is_equal(&self, other: &Self, budget: &mut Budget) -> Result<bool> {
        for (mut cell, value) in self.add(&other.scale(&Rational::from(-1)), budget)?.pieces {
            let value = value.import(&mut cell, |column| column);
            if !vanishes(value, cell.flattened(), cell.width(), budget)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
