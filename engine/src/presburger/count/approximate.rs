//! Polynomials without floors near a quasi-polynomial.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::piecewise::{PwQuasiPolynomial, QuasiPolynomial};
use super::polynomial::{Monomial, Polynomial};
use crate::presburger::{Budget, Rational, Result, Row};

impl PwQuasiPolynomial {
    /// A function without floors that is nowhere below this one for `Greater`, and nowhere above it for `Less`. For
    /// `Equal`, each floor becomes its quotient.
    pub fn approximated(&self, side: Ordering, budget: &mut Budget) -> Result<Self> {
        let mut pieces = Vec::new();
        for (cell, value) in &self.pieces {
            let (columns, polynomial) = (cell.columns(), value.in_remainders(budget)?);
            let split = |monomial: &Monomial| monomial.partition_point(|&column| (column as usize) < columns);
            // Whether a remainder raises a term depends on the signs of the term's other factors.
            let periodic = polynomial.terms().iter().filter(|term| side.is_ne() && split(&term.0) < term.0.len());
            let signed: BTreeSet<u32> = periodic.flat_map(|term| &term.0[..split(&term.0)]).copied().collect();
            let mut orthants = vec![(cell.clone(), Vec::new())];
            for column in signed {
                for (part, negative) in std::mem::take(&mut orthants) {
                    let row = Row::variable(column as usize);
                    orthants.extend(
                        part.and(&row.violated())
                            .nonempty(budget)?
                            .map(|own| (own, [&negative[..], &[column]].concat())),
                    );
                    orthants.extend(part.and(&row).nonempty(budget)?.map(|own| (own, negative)));
                }
            }
            for (part, negative) in orthants {
                let extreme = |(monomial, factor): &(Monomial, Rational)| {
                    let (plain, remainders) = monomial.split_at(split(monomial));
                    let flips = plain.iter().filter(|column| negative.contains(column)).count() % 2 == 1;
                    let sign = if flips { Rational::ZERO.cmp(factor) } else { factor.cmp(&Rational::ZERO) };
                    let most = |column: &u32| value.frame.division_at(*column as usize).map(|own| &own.denominator - 1);
                    let factor = remainders.iter().filter_map(most).fold(factor.clone(), |all, own| &all * &own.into());
                    (remainders.is_empty() || sign == side).then(|| (plain.into(), factor))
                };
                let terms = Polynomial::from_terms(polynomial.terms().iter().filter_map(extreme).collect());
                pieces.push((part, QuasiPolynomial::extract(&value.frame, &terms)));
            }
        }
        Self::from_cells(self.params.clone(), self.domain.clone(), pieces, budget)
    }
}
