//! Sums a polynomial over the integer points of parametric polytopes.
//!
//! Compiler-shaped sets are summed one unknown at a time by Faulhaber's formula, with a case for each pair of
//! tightest bounds and, where a bound is fractional, for each residue (Pugh, "Counting solutions to Presburger
//! formulas", 1994). Residues multiply with the coefficients, and cases with the dimensions, so sums with much of either
//! go to `barvinok`. Where the first choice of method is slow, the two race.
//!
//! Columns here: the unknowns, and then those of the frame.

use super::barvinok;
use super::periodic::take_indicators;
use super::piecewise::{QuasiPolynomial, overlay};
use super::polynomial::{Polynomial, bernoulli_series, factorial};
use crate::presburger::lexmin::split_unknowns;
use crate::presburger::solver::Solver;
use crate::presburger::system::{EuclidStep, System, euclid_step};
use crate::presburger::{Budget, Error, Int, Polyhedron, Rational, Result, Row};

/// Up to this coefficient, splitting into residues beats decomposing cones.
const MOST_RESIDUES: i64 = 6;
/// The work that the likelier method gets before the other has a try.
const HEAD_START: u64 = 30_000_000;

struct Summation {
    /// The known columns, and all divisions of them that the sums have needed.
    frame: Polyhedron,
    /// Regions of the known columns, which may overlap, each with a term of the sum.
    terms: Vec<(Polyhedron, Polynomial)>,
    unknowns: usize,
    /// Whether to use the method that seems the slower one.
    is_contrary: bool,
}

/// A sum that is still to be done.
#[derive(Clone)]
struct Task {
    system: System,
    weight: Polynomial,
    open: Vec<usize>,
}

impl Task {
    fn substitute(&mut self, column: usize, value: &Row, budget: &mut Budget) -> Result<()> {
        budget.charge(value.cost() * self.system.len() as u64)?;
        self.system.substitute(column, value);
        self.weight = self.weight.substituted(column, value, budget)?;
        self.open.retain(|&other| other != column || value.uses(column));
        Ok(())
    }

    /// Whether summing one unknown at a time is likely to branch too much, into residues or into cases.
    fn is_steep(&self) -> bool {
        let cases = |&column: &usize| self.system.bounds(column).lower * self.system.bounds(column).upper;
        self.open.iter().any(|&column| self.moduli(column).any(|(_, modulus)| modulus > MOST_RESIDUES))
            || self.open.len() > 4 && self.open.iter().all(|column| cases(column) > 2)
    }

    /// For each other unknown, the modulus that it must be split by to make the bounds of `column` integral.
    fn moduli(&self, column: usize) -> impl Iterator<Item = (usize, Int)> {
        let modulus = move |other: usize| {
            self.system.inequalities.iter().filter(|row| row.uses(column)).fold(Int::ONE, |all, row| {
                let own = row.coefficient(column).abs();
                all.lcm(&own.floor_div(&own.gcd(&row.coefficient(other))))
            })
        };
        self.open.iter().map(move |&other| (other, modulus(other))).filter(|(_, modulus)| !modulus.is_one())
    }
}

/// The sum of each weight over the columns of its cell after the first `known`, on disjoint cells of those.
pub(super) fn total(
    pieces: &[(Polyhedron, QuasiPolynomial)],
    known: usize,
    budget: &mut Budget,
) -> Result<Vec<(Polyhedron, QuasiPolynomial)>> {
    budget.race(HEAD_START, |is_contrary, budget| {
        let mut summation =
            Summation { frame: Polyhedron::universe(known), terms: Vec::new(), unknowns: 0, is_contrary };
        pieces.iter().try_for_each(|(cell, weight)| summation.add(cell, weight, budget))?;
        summation.finish(budget)
    })
}

impl Summation {
    /// Adds the sum of `weight` over the later columns of `cell`, which has no existentials.
    fn add(&mut self, cell: &Polyhedron, weight: &QuasiPolynomial, budget: &mut Budget) -> Result<()> {
        let mut cell = cell.clone();
        let weight = weight.import(&mut cell, |column| column);
        // A division has one value at each point, so it can be summed over like any unknown.
        let (unknowns, system, target) = split_unknowns(&cell, &mut self.frame);
        self.unknowns = unknowns;
        let mut pending = vec![Task { system, weight: weight.remapped(|c| target[c]), open: (0..unknowns).collect() }];
        let mut is_first = true;
        while let Some(mut task) = pending.pop() {
            if task.weight.is_zero() || !self.simplify(&mut task, budget)? {
                continue;
            }
            if task.open.is_empty() {
                self.record(&task.system, &task.weight, budget)?;
            } else if std::mem::take(&mut is_first) && task.is_steep() != self.is_contrary {
                let parts = barvinok::sum((&task.system, &task.weight), &task.open, unknowns, &mut self.frame, budget)?;
                parts.iter().try_for_each(|(region, term)| self.record(region, term, budget))?;
            } else {
                self.sum_one(task, &mut pending, budget)?;
            }
        }
        Ok(())
    }

    /// `floor(numerator / denominator)`, where the unknowns' coefficients are multiples of the denominator.
    fn floor(&mut self, numerator: &Row, denominator: &Int) -> Row {
        if denominator.is_one() {
            return numerator.clone();
        }
        let unknowns = self.unknowns;
        let mut whole = numerator.restricted(0..unknowns);
        let rest = (numerator - &whole).remapped(|column| column - unknowns);
        whole.divide(denominator);
        whole + self.frame.floor(&rest, denominator).remapped(|column| column + unknowns)
    }

    /// Solves the equalities and drops redundant inequalities. False if there is no point.
    fn simplify(&mut self, task: &mut Task, budget: &mut Budget) -> Result<bool> {
        let unknowns = self.unknowns;
        loop {
            if !task.system.tidy(budget)? {
                return Ok(false);
            }
            let Some(row) = task.system.equalities.iter().find(|row| row.uses_any(0..unknowns)) else { break };
            let (column, value) = match euclid_step(row, |column| column < unknowns) {
                EuclidStep::Solved(column, value) | EuclidStep::Change(column, value) => (column, value),
                EuclidStep::Alone(column) => {
                    let mut rest = row.scaled(-row.sign(column));
                    rest.set_coefficient(column, 0);
                    (column, self.floor(&rest, &row.coefficient(column).abs()))
                }
                EuclidStep::Absent => unreachable!("the row uses an unknown"),
            };
            task.substitute(column, &value, budget)?;
        }
        if task.open.is_empty() {
            return Ok(true);
        }
        let mut flat = Polyhedron::universe(unknowns + self.frame.width());
        flat.system.equalities.clone_from(&task.system.equalities);
        let Some(mut solver) = Solver::new(flat, budget)? else { return Ok(false) };
        task.system.inequalities.sort_by_key(|row| !row.uses_any(0..unknowns));
        if !solver.assume_all(task.system.inequalities.iter().cloned(), budget)? {
            return Ok(false);
        }
        let mut kept = solver.prune(0, false, budget)?.into_iter();
        task.system.inequalities.retain(|_| kept.next() == Some(true));
        Ok(true)
    }

    /// Sums over the easiest unknown, or splits one into residues to make another easy.
    fn sum_one(&mut self, mut task: Task, pending: &mut Vec<Task>, budget: &mut Budget) -> Result<()> {
        budget.charge_rows(task.open.len().pow(2) * task.system.len())?;
        let difficulty = |&column: &usize| {
            let bounds = task.system.bounds(column);
            let residues = task.moduli(column).fold(Int::ONE, |all, (_, modulus)| all * modulus);
            (residues, bounds.lower * bounds.upper, bounds.scaled_lower || bounds.scaled_upper)
        };
        let column = task.open.iter().rev().copied().min_by_key(difficulty).expect("an unknown is open");
        if let Some((other, modulus)) = task.moduli(column).next() {
            let mut residue = Int::ZERO;
            while residue < modulus {
                // The copies wait on the stack, so their memory counts too.
                budget.charge_rows(40 * task.system.len())?;
                let mut part = task.clone();
                part.substitute(other, &Row::term(other, &modulus).plus(&residue), budget)?;
                pending.push(part);
                residue += 1;
            }
            return Ok(());
        }
        let bounds: Vec<Row> = task.system.inequalities.extract_if(.., |row| row.uses(column)).collect();
        let (lower, upper): (Vec<Row>, Vec<Row>) = bounds.into_iter().partition(|row| row.sign(column) > 0);
        if lower.is_empty() || upper.is_empty() {
            task.system.inequalities.extend(lower.into_iter().chain(upper));
            return if self.has_point(&task.system, budget)? { Err(Error::Unbounded) } else { Ok(()) };
        }
        task.open.retain(|&other| other != column);
        let antidifference = antidifference(&task.weight, column, budget)?;
        let mut cases = |side: &[Row]| -> Result<Vec<(Vec<Row>, Polynomial)>> {
            let case = |(at, bound): (usize, &Row)| {
                let mut rest = bound.clone();
                rest.set_coefficient(column, 0);
                let extreme = self.floor(&rest, &bound.coefficient(column).abs());
                // The first value for a lower bound, and the one after the last for an upper.
                let limit = if bound.sign(column) > 0 { -extreme } else { extreme.plus(1) };
                let is_tightest = side.iter().enumerate().filter(|(other, _)| *other != at).map(|(other, row)| {
                    let mut slack = row.clone();
                    slack.eliminate(column, bound);
                    slack.plus(-i64::from(other < at))
                });
                Ok((is_tightest.collect(), Polynomial::horner(&antidifference, &Polynomial::affine(&limit), budget)?))
            };
            side.iter().enumerate().map(case).collect()
        };
        let (starts, ends) = (cases(&lower)?, cases(&upper)?);
        for (low, start) in lower.iter().zip(&starts) {
            for (high, end) in upper.iter().zip(&ends) {
                budget.charge_rows(10 * task.system.len())?;
                // A rational between the bounds is enough: without an integer, the two limits are equal.
                let (mut system, mut room) = (task.system.clone(), low.clone());
                room.eliminate(column, high);
                system.inequalities.extend(start.0.iter().chain(&end.0).cloned().chain([room]));
                pending.push(Task { system, weight: end.1.sub(&start.1), open: task.open.clone() });
            }
        }
        Ok(())
    }

    fn has_point(&self, system: &System, budget: &mut Budget) -> Result<bool> {
        barvinok::has_point(system, self.unknowns, &self.frame, budget)
    }

    fn record(&mut self, region: &System, term: &Polynomial, budget: &mut Budget) -> Result<()> {
        let mut cell = self.frame.clone();
        cell.system = region.clone();
        cell.system.rows_mut().for_each(|row| *row = row.remapped(|column| column - self.unknowns));
        cell.drop_unused_locals();
        cell.remove_redundancies(budget)?;
        if cell.is_obviously_empty() {
            return Ok(());
        }
        self.merge(cell, term.remapped(|column| column - self.unknowns), budget)
    }

    fn merge(&mut self, cell: Polyhedron, term: Polynomial, budget: &mut Budget) -> Result<()> {
        let is_same = |other: &Polyhedron| {
            (&other.locals, other.equalities(), other.system.len())
                == (&cell.locals, cell.equalities(), cell.system.len())
                && other.inequalities().iter().all(|row| cell.inequalities().contains(row))
        };
        budget.charge_rows(self.terms.len())?;
        match self.terms.iter_mut().find(|(other, _)| is_same(other)) {
            Some((_, sum)) => *sum = sum.add(&term),
            None => self.terms.push((cell, term)),
        }
        Ok(())
    }

    /// The total on disjoint cells.
    fn finish(mut self, budget: &mut Budget) -> Result<Vec<(Polyhedron, QuasiPolynomial)>> {
        // Congruences would multiply the cells, so move them into the terms, where they tend to cancel.
        if self.terms.len() > 2 {
            for (mut cell, mut term) in std::mem::take(&mut self.terms) {
                let indicators = take_indicators(&mut cell, &mut self.frame);
                if !indicators.is_empty() {
                    term = indicators.iter().try_fold(term, |term, row| term.mul(&Polynomial::affine(row), budget))?;
                    cell.remove_redundancies(budget)?;
                }
                self.merge(cell, term, budget)?;
            }
        }
        for (_, term) in &mut self.terms {
            *term =
                QuasiPolynomial::extract(&self.frame, term).shortened(budget)?.import(&mut self.frame, |column| column);
        }
        self.terms.retain(|(_, term)| !term.is_zero());
        // Large regions first: later ones then mostly fall inside a cell instead of cutting many.
        self.terms.sort_by_key(|(cell, _)| (cell.equalities().len(), cell.system.len()));
        let add = |a: &Polynomial, b: &Polynomial, budget: &mut Budget| {
            budget.charge_rows(4 * a.terms().len()).map(|()| a.add(b))
        };
        let cells = overlay(self.terms, add, budget)?;
        Ok(cells.into_iter().map(|(cell, sum)| (cell, QuasiPolynomial::extract(&self.frame, &sum))).collect())
    }
}

/// The coefficients, by power of `x`, of an `F` with `F(x + 1) - F(x) = weight`, where `x` is `column`.
fn antidifference(weight: &Polynomial, column: usize, budget: &mut Budget) -> Result<Vec<Polynomial>> {
    let powers = weight.powers_of(column);
    let (series, mut result) = (bernoulli_series(powers.len(), budget)?, vec![Polynomial::default(); powers.len() + 1]);
    for (power, coefficient) in powers.iter().enumerate() {
        for (j, bernoulli) in series[..=power].iter().enumerate() {
            let factor = bernoulli * &Rational::new(factorial(power), factorial(power + 1 - j));
            result[power + 1 - j] = result[power + 1 - j].add(&coefficient.scaled(&factor));
        }
    }
    Ok(result)
}
