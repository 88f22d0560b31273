//! Polynomials with rational coefficients over numbered columns.

use smallvec::SmallVec;

use crate::presburger::{Budget, Int, Rational, Result, Row};

/// The factors' columns, sorted, with repeats for powers.
pub(super) type Monomial = SmallVec<[u32; 4]>;

/// Invariant: the terms are sorted by monomial, and none is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Polynomial(Vec<(Monomial, Rational)>);

impl Polynomial {
    pub fn from_terms(mut terms: Vec<(Monomial, Rational)>) -> Polynomial {
        terms.sort_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|next, kept| {
            let is_same = next.0 == kept.0;
            if is_same {
                kept.1 = &kept.1 + &next.1;
            }
            is_same
        });
        terms.retain(|term| !term.1.is_zero());
        Polynomial(terms)
    }

    pub fn constant(value: impl Into<Rational>) -> Polynomial {
        Polynomial::from_terms(vec![(Monomial::new(), value.into())])
    }

    pub fn affine(row: &Row) -> Polynomial {
        let constant = (!row.constant().is_zero()).then(|| (Monomial::new(), row.constant().into()));
        let terms = row.terms().map(|(column, value)| (Monomial::from_slice(&[column as u32]), value.into()));
        Polynomial(constant.into_iter().chain(terms).collect())
    }

    pub fn terms(&self) -> &[(Monomial, Rational)] {
        &self.0
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_constant(&self) -> Option<Rational> {
        self.columns().next().is_none().then(|| self.0.first().map_or(Rational::ZERO, |term| term.1.clone()))
    }

    /// The least common one of the coefficients.
    pub fn denominator(&self) -> Int {
        self.0.iter().fold(Int::ONE, |all, term| all.lcm(term.1.denominator()))
    }

    /// The polynomial times its denominator as a row, if it is affine.
    pub fn as_row(&self) -> Option<Row> {
        let scale = self.denominator();
        self.0.iter().try_fold(Row::zero(), |row, (monomial, value)| {
            let value = value.numerator() * scale.floor_div(value.denominator());
            match monomial[..] {
                [] => Some(row.plus(value)),
                [column] => Some(row + Row::term(column as usize, value)),
                _ => None,
            }
        })
    }

    /// The columns that occur, some of them several times.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(|term| &term.0).map(|&column| column as usize)
    }

    pub fn add(&self, other: &Polynomial) -> Polynomial {
        let (mut sum, mut rest) = (Vec::with_capacity(self.0.len().max(other.0.len())), other.0.iter().peekable());
        for (monomial, value) in &self.0 {
            sum.extend(std::iter::from_fn(|| rest.next_if(|term| term.0 < *monomial).cloned()));
            let value = rest.next_if(|term| term.0 == *monomial).map_or_else(|| value.clone(), |term| value + &term.1);
            sum.extend((!value.is_zero()).then(|| (monomial.clone(), value)));
        }
        sum.extend(rest.cloned());
        Polynomial(sum)
    }

    pub fn sub(&self, other: &Polynomial) -> Polynomial {
        self.add(&other.scaled(&Rational::from(-1)))
    }

    pub fn scaled(&self, factor: &Rational) -> Polynomial {
        Polynomial(
            self.0
                .iter()
                .filter(|_| !factor.is_zero())
                .map(|(monomial, value)| (monomial.clone(), value * factor))
                .collect(),
        )
    }

    fn cost(&self) -> u64 {
        self.0
            .iter()
            .map(|(monomial, value)| 6 + monomial.len() as u64 + value.numerator().cost() + value.denominator().cost())
            .sum()
    }

    pub fn mul(&self, other: &Polynomial, budget: &mut Budget) -> Result<Polynomial> {
        budget.charge(
            self.cost()
                .saturating_mul(other.0.len() as u64)
                .saturating_add(other.cost() * self.0.len() as u64)
                .saturating_mul(3),
        )?;
        let mut terms = Vec::with_capacity(self.0.len() * other.0.len());
        for ((a, x), (b, y)) in self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b))) {
            let mut monomial = a.clone();
            monomial.extend_from_slice(b);
            monomial.sort_unstable();
            terms.push((monomial, x * y));
        }
        Ok(Polynomial::from_terms(terms))
    }

    /// The coefficient of each power of `column`, from 0 up.
    pub fn powers_of(&self, column: usize) -> Vec<Polynomial> {
        let mut powers: Vec<Vec<(Monomial, Rational)>> = Vec::new();
        for (monomial, value) in &self.0 {
            let rest: Monomial = monomial.iter().copied().filter(|&factor| factor as usize != column).collect();
            let power = monomial.len() - rest.len();
            powers.resize(powers.len().max(power + 1), Vec::new());
            powers[power].push((rest, value.clone()));
        }
        powers.into_iter().map(Polynomial::from_terms).collect()
    }

    /// The sum of `coefficients[k] * x^k`.
    pub fn horner(coefficients: &[Polynomial], x: &Polynomial, budget: &mut Budget) -> Result<Polynomial> {
        coefficients
            .iter()
            .rev()
            .try_fold(Polynomial::default(), |sum, coefficient| Ok(sum.mul(x, budget)?.add(coefficient)))
    }

    pub fn substituted(&self, column: usize, value: &Row, budget: &mut Budget) -> Result<Polynomial> {
        if !self.columns().any(|used| used == column) {
            return Ok(self.clone());
        }
        Polynomial::horner(&self.powers_of(column), &Polynomial::affine(value), budget)
    }

    /// The polynomial with every column `c` replaced by `value(c)` at once.
    pub fn composed(&self, value: impl Fn(usize) -> Polynomial, budget: &mut Budget) -> Result<Polynomial> {
        let mut terms = Vec::new();
        for (monomial, factor) in &self.0 {
            let start = Polynomial::constant(factor.clone());
            terms.extend(
                monomial.iter().try_fold(start, |product, &column| product.mul(&value(column as usize), budget))?.0,
            );
        }
        Ok(Polynomial::from_terms(terms))
    }

    pub fn remapped(&self, target: impl Fn(usize) -> usize) -> Polynomial {
        let moved = |(monomial, value): &(Monomial, Rational)| {
            let mut monomial: Monomial = monomial.iter().map(|&column| target(column as usize) as u32).collect();
            monomial.sort_unstable();
            (monomial, value.clone())
        };
        Polynomial::from_terms(self.0.iter().map(moved).collect())
    }

    pub fn evaluate(&self, point: &[Int]) -> Rational {
        let product =
            |monomial: &Monomial| monomial.iter().fold(Int::ONE, |all, &column| all * &point[column as usize]);
        self.0.iter().fold(Rational::ZERO, |sum, (monomial, value)| &sum + &(value * &product(monomial).into()))
    }
}

/// The first coefficients of the series of `t / (e^t - 1)`: the Bernoulli numbers over the factorials.
pub(super) fn bernoulli_series(count: usize, budget: &mut Budget) -> Result<Vec<Rational>> {
    budget.charge(10 * (count as u64).saturating_pow(4))?;
    let mut series = vec![Rational::ONE];
    while series.len() < count {
        let terms = series.iter().rev().zip(2..).map(|(value, k)| value * &Rational::new(Int::ONE, factorial(k)));
        series.push(terms.fold(Rational::ZERO, |sum, term| &sum - &term));
    }
    Ok(series)
}

pub(super) fn factorial(n: usize) -> Int {
    (2..=n).fold(Int::ONE, |product, factor| product * Int::from(factor))
}
