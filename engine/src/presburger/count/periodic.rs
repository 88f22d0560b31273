//! Shortens a quasi-polynomial by finding what its floors really amount to.
//!
//! Floors obey many identities, such as `floor(n/2) + floor((n + 1)/2) = n`, which term-by-term arithmetic never
//! sees. So write the quasi-polynomial as a polynomial with periodic coefficients, tabulate each over one period, and
//! rebuild it as a sum of functions of one remainder each, shortest period first.

use std::collections::BTreeMap;

use super::piecewise::QuasiPolynomial;
use super::polynomial::{Monomial, Polynomial};
use crate::presburger::{Budget, Division, Int, Polyhedron, Rational, Result, Row};

/// Tables may have this many entries.
const MOST_ENTRIES: usize = 600;

/// One period of the columns that the divisions use.
struct Grid {
    /// Each column with its period.
    axes: Vec<(usize, i64)>,
    points: Vec<Vec<i64>>,
}

fn product(sizes: impl Iterator<Item = i64>) -> Vec<Vec<i64>> {
    sizes.fold(vec![Vec::new()], |all, size| {
        all.iter().flat_map(|p| (0..size).map(move |x| [&p[..], &[x]].concat())).collect()
    })
}

impl Grid {
    fn new(frame: &Polyhedron) -> Option<Grid> {
        let mut periods = BTreeMap::<usize, Int>::new();
        // A division repeats, up to a constant, along a column whenever its own slope and those inside it add up to
        // integers.
        let mut slopes: Vec<(Row, Int)> =
            (0..frame.columns()).map(|column| (Row::variable(column), Int::ONE)).collect();
        for (_, division) in frame.divisions() {
            let common = division.numerator.columns().fold(Int::ONE, |all, column| all.lcm(&slopes[column].1));
            let term =
                |(column, factor): (usize, Int)| slopes[column].0.scaled(factor * common.floor_div(&slopes[column].1));
            let slope = division.numerator.terms().map(term).fold(Row::zero(), |sum, term| sum + term);
            let denominator = common * &division.denominator;
            for (column, factor) in slope.terms() {
                let period = periods.entry(column).or_insert(Int::ONE);
                *period = period.lcm(&denominator.floor_div(&denominator.gcd(&factor)));
            }
            slopes.push((slope, denominator));
        }
        let size = periods.values().fold(Int::ONE, |all, period| all * period);
        if size > MOST_ENTRIES as i64 {
            return None;
        }
        let axes: Vec<(usize, i64)> =
            periods.iter().map(|(&column, period)| Some((column, period.to_i64()?))).collect::<Option<_>>()?;
        Some(Grid { points: product(axes.iter().map(|axis| axis.1)), axes })
    }

    /// Remainders `form mod modulus` such that every periodic function is a sum of functions of one of them.
    fn remainders(&self) -> Vec<(i64, Vec<i64>)> {
        let whole = self.axes.iter().fold(1, |all, axis| num_integer::lcm(all, axis.1));
        let (mut found, mut seen) = (Vec::new(), std::collections::BTreeSet::new());
        for point in &self.points {
            let scaled: Vec<i64> = point.iter().zip(&self.axes).map(|(x, axis)| x * (whole / axis.1)).collect();
            let common = scaled.iter().fold(whole, |all, &x| num_integer::gcd(all, x));
            let (modulus, form): (i64, Vec<i64>) = (whole / common, scaled.iter().map(|x| x / common).collect());
            if !seen.contains(&(modulus, form.clone())) {
                // Its multiples tell the same points apart.
                seen.extend((1..modulus).map(|k| (modulus, form.iter().map(|x| x * k % modulus).collect::<Vec<_>>())));
                found.push((modulus, form));
            }
        }
        found.sort();
        found
    }
}

/// The function with these values at `form mod values.len()`, as a row over `frame`.
fn with_floors(form: &Row, values: &[Int], frame: &mut Polyhedron) -> Row {
    // It steps by `values[r] - values[r - 1]` where `floor((form - r) / modulus)` does. All those floors add up to
    // an affine expression, so the commonest step comes for free.
    let modulus = values.len();
    let steps: Vec<Int> = (0..modulus).map(|r| &values[r] - &values[(r + modulus - 1) % modulus]).collect();
    let commonest =
        steps.iter().max_by_key(|step| (steps.iter().filter(|other| other == step).count(), step.is_zero()));
    let slope = commonest.expect("a modulus is positive");
    let mut row = form.scaled(slope).plus(&values[0]);
    for (r, step) in steps.iter().enumerate().filter(|(_, step)| *step != slope) {
        row.add_scaled(&(step - slope), &frame.floor(&form.clone().plus((modulus - r) % modulus), modulus));
    }
    row
}

impl QuasiPolynomial {
    /// Roughly the length of the printed form.
    pub(super) fn length(&self) -> usize {
        let factor = |&column: &u32| if (column as usize) < self.frame.columns() { 1 } else { 6 };
        let term = |monomial: &Monomial| 3 + monomial.chunk_by(|a, b| a == b).map(|run| factor(&run[0])).sum::<usize>();
        self.polynomial.terms().iter().map(|(monomial, _)| term(monomial)).sum()
    }

    /// The polynomial in which the column of each division holds its remainder.
    pub(super) fn in_remainders(&self, budget: &mut Budget) -> Result<Polynomial> {
        let mut polynomial = self.polynomial.clone();
        for (column, division) in self.frame.divisions().collect::<Vec<_>>().into_iter().rev() {
            let value = Polynomial::affine(&(&division.numerator - &Row::variable(column)));
            let value = value.scaled(&Rational::new(Int::ONE, division.denominator.clone()));
            polynomial = Polynomial::horner(&polynomial.powers_of(column), &value, budget)?;
        }
        Ok(polynomial)
    }

    /// The same function, in a shorter form if this finds one.
    pub(super) fn shortened(self, budget: &mut Budget) -> Result<Self> {
        let Some(grid) = (self.frame.locals().len() > 1).then(|| Grid::new(&self.frame)).flatten() else {
            return Ok(self);
        };
        let columns = self.frame.columns();
        let in_remainders = self.in_remainders(budget)?;
        let remainders_at = |point: &Vec<i64>| {
            let mut at = vec![Int::ZERO; columns];
            grid.axes.iter().zip(point).for_each(|(axis, &x)| at[axis.0] = x.into());
            let remainder = |(_, division): (usize, &Division)| {
                let value = division.numerator.evaluate(&at);
                at.push(value.floor_div(&division.denominator));
                value.modulo(&division.denominator)
            };
            self.frame.divisions().map(remainder).collect::<Vec<Int>>()
        };
        let at_points: Vec<Vec<Int>> = grid.points.iter().map(remainders_at).collect();
        // This scale keeps the tables, and their averages over residue classes, whole.
        let scale = in_remainders.terms().iter().fold(Int::ONE, |all, term| all.lcm(term.1.denominator()))
            * Int::from(at_points.len());
        let mut tables = BTreeMap::<Monomial, Vec<Int>>::new();
        for (monomial, factor) in in_remainders.terms() {
            budget.charge(
                (at_points.len() * (1 + monomial.len())) as u64 * (1 + factor.numerator().cost() + scale.cost()),
            )?;
            let (plain, periodic) = monomial.split_at(monomial.partition_point(|&column| (column as usize) < columns));
            let factor = factor.numerator() * scale.floor_div(factor.denominator());
            let table = tables.entry(plain.into()).or_insert_with(|| vec![Int::ZERO; at_points.len()]);
            for (entry, at) in table.iter_mut().zip(&at_points) {
                *entry += periodic.iter().fold(factor.clone(), |all, &column| all * &at[column as usize - columns]);
            }
        }

        let (mut frame, mut total) = (Polyhedron::universe(columns), Polynomial::default());
        for (modulus, form) in grid.remainders() {
            tables.retain(|_, table| !table.iter().all(Int::is_zero));
            if tables.is_empty() {
                break;
            }
            budget.charge((4 * at_points.len() * (1 + tables.len())) as u64)?;
            let class =
                |point: &Vec<i64>| (point.iter().zip(&form).map(|(x, a)| x * a).sum::<i64>() % modulus) as usize;
            let classes: Vec<usize> = grid.points.iter().map(class).collect();
            let form = Row::from_terms(grid.axes.iter().zip(&form).map(|(axis, &a)| (axis.0, a.into())), 0);
            for (plain, table) in &mut tables {
                let mut means = vec![Int::ZERO; modulus as usize];
                table.iter().zip(&classes).for_each(|(entry, &class)| means[class] += entry);
                if !means.iter().all(Int::is_zero) {
                    means.iter_mut().for_each(|sum| *sum = sum.floor_div(&Int::from(classes.len() / modulus as usize)));
                    table.iter_mut().zip(&classes).for_each(|(entry, &class)| *entry -= &means[class]);
                    let factor = Polynomial::from_terms(vec![(plain.clone(), Rational::new(Int::ONE, scale.clone()))]);
                    total =
                        total.add(&Polynomial::affine(&with_floors(&form, &means, &mut frame)).mul(&factor, budget)?);
                }
            }
        }
        let rebuilt = Self::extract(&frame, &total);
        let is_complete = tables.values().flatten().all(Int::is_zero);
        Ok(if is_complete && rebuilt.length() <= self.length() { rebuilt } else { self })
    }
}

/// Removes the constraints of `cell` that only restrict a short remainder, and returns for each a row over `frame`
/// that is 1 where it holds and 0 elsewhere.
pub(super) fn take_indicators(cell: &mut Polyhedron, frame: &mut Polyhedron) -> Vec<Row> {
    const MOST_MODULUS: i64 = 24;
    let mut indicators = Vec::new();
    for (column, division) in cell.frame().divisions() {
        let (numerator, modulus) = (&division.numerator, &division.denominator);
        if numerator.uses_any(cell.columns()..usize::MAX) || *modulus > MOST_MODULUS {
            continue;
        }
        let [remainder, _] = division.bounds(column);
        let (mut low, mut high) = (Int::ZERO, modulus - 1);
        let mut keeps = |row: &Row, is_equality: bool| {
            let (is_lower, is_upper) = (row.is_parallel(&remainder), row.is_opposite(&remainder));
            if is_lower || is_upper {
                let limit = if is_lower {
                    remainder.constant() - row.constant()
                } else {
                    remainder.constant() + row.constant()
                };
                low = if is_lower || is_equality { low.clone().max(limit.clone()) } else { low.clone() };
                high = if is_upper || is_equality { high.clone().min(limit) } else { high.clone() };
            }
            !is_lower && !is_upper
        };
        cell.system.equalities.retain(|row| keeps(row, true));
        cell.system.inequalities.retain(|row| keeps(row, false));
        if low > high {
            indicators.push(Row::zero());
        } else if &high - &low + 1 < *modulus {
            indicators.push(
                frame.floor(&numerator.clone().plus(-low), modulus)
                    - frame.floor(&numerator.clone().plus(-high - 1), modulus),
            );
        }
    }
    indicators
}
