//! Plain conjunctions of rows, and the cheap steps that every algorithm applies to them.

use smallvec::SmallVec;

use super::tableau::Tableau;
use super::{Budget, Int, Result, Row};

/// Equalities `row = 0` and inequalities `row >= 0` over integer columns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct System {
    pub equalities: Vec<Row>,
    pub inequalities: Vec<Row>,
}

/// How the inequalities bound one column.
#[derive(Clone, Copy, Default)]
pub(super) struct Bounds {
    pub lower: u32,
    pub upper: u32,
    pub scaled_lower: bool,
    pub scaled_upper: bool,
}

impl Bounds {
    #[inline]
    pub fn record(&mut self, coefficient: &Int) {
        if coefficient.is_positive() {
            self.lower += 1;
            self.scaled_lower |= !coefficient.is_unit();
        } else if coefficient.is_negative() {
            self.upper += 1;
            self.scaled_upper |= !coefficient.is_unit();
        }
    }

    /// Whether Fourier-Motzkin elimination keeps exactly the integer points, as the coefficients alone show.
    pub fn is_exact(&self) -> bool {
        !(self.scaled_lower && self.scaled_upper)
    }

    /// How many rows Fourier-Motzkin elimination adds.
    pub fn growth(&self) -> i64 {
        i64::from(self.lower) * i64::from(self.upper) - i64::from(self.lower + self.upper)
    }
}

impl System {
    pub fn len(&self) -> usize {
        self.equalities.len() + self.inequalities.len()
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.equalities.iter().chain(&self.inequalities)
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut Row> {
        self.equalities.iter_mut().chain(&mut self.inequalities)
    }

    /// All constraints as inequalities, two for each equality.
    pub fn half_spaces(&self) -> impl Iterator<Item = Row> {
        self.equalities.iter().flat_map(|row| [row.clone(), -row]).chain(self.inequalities.iter().cloned())
    }

    pub fn substitute(&mut self, column: usize, value: &Row) {
        self.rows_mut().for_each(|row| row.substitute(column, value));
    }

    pub(super) fn bounds(&self, column: usize) -> Bounds {
        let mut bounds = Bounds::default();
        self.inequalities.iter().for_each(|row| bounds.record(&row.coefficient(column)));
        bounds
    }

    /// Makes coefficients coprime, merges parallel inequalities and turns opposite ones that meet into
    /// equalities. False means that there is no integer point.
    pub fn tidy(&mut self, budget: &mut Budget) -> Result<bool> {
        let (mut feasible, mut cost) = (true, (self.inequalities.len() as u64).pow(2) / 8 + 4);
        self.equalities.retain_mut(|row| {
            cost += row.cost();
            let common = row.gcd_with(&Int::ZERO);
            if common.is_zero() {
                feasible &= row.constant().is_zero();
            } else if !common.is_one() {
                feasible &= row.constant().is_multiple_of(&common);
                row.divide(&common);
            }
            !common.is_zero()
        });
        let rows = &mut self.inequalities;
        // The key of a dropped row is 0.
        let mut keys: SmallVec<[u32; 64]> = SmallVec::with_capacity(rows.len());
        for at in 0..rows.len() {
            rows[at].tighten();
            cost += rows[at].cost();
            let mut key = rows[at].support_key();
            feasible &= key != 0 || !rows[at].constant().is_negative();
            if key != 0 && keys.contains(&key) {
                for other in 0..at {
                    if keys[other] != key {
                        continue;
                    }
                    if rows[at].is_parallel(&rows[other]) {
                        if rows[at].constant() >= rows[other].constant() {
                            key = 0;
                            break;
                        }
                        keys[other] = 0;
                    } else if rows[at].is_opposite(&rows[other]) {
                        let room = rows[at].constant() + rows[other].constant();
                        feasible &= !room.is_negative();
                        if room.is_zero() {
                            self.equalities.push(rows[at].clone());
                            (key, keys[other]) = (0, 0);
                            break;
                        }
                    }
                }
            }
            keys.push(key);
        }
        if keys.contains(&0) {
            let mut keys = keys.iter();
            rows.retain(|_| keys.next() != Some(&0));
        }
        budget.charge(cost)?;
        Ok(feasible)
    }

    /// Fourier-Motzkin elimination from the inequalities. Returns the bounds that it removed.
    pub fn eliminate(&mut self, column: usize, budget: &mut Budget) -> Result<Vec<Row>> {
        let bounds: Vec<Row> = self.inequalities.extract_if(.., |row| row.uses(column)).collect();
        for lower in bounds.iter().filter(|row| row.sign(column) > 0) {
            budget.charge(lower.cost() * bounds.len() as u64)?;
            for upper in bounds.iter().filter(|row| row.sign(column) < 0) {
                let mut row = lower.clone();
                row.eliminate(column, upper);
                self.inequalities.push(row);
            }
        }
        Ok(bounds)
    }

    /// The tableau of the system, or `None` if it has no rational point.
    pub fn tableau(&self, budget: &mut Budget) -> Result<Option<Tableau>> {
        let mut tableau = Tableau::with_capacity(self.len());
        for row in &self.equalities {
            if !tableau.add_equality(row, budget)? {
                return Ok(None);
            }
        }
        for row in &self.inequalities {
            if tableau.add(row, budget)?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(tableau))
    }
}

/// One step of Euclid's algorithm on the coefficients of the `eligible` columns of `row`.
pub(crate) enum EuclidStep {
    /// The row uses no eligible column.
    Absent,
    /// The column has coefficient 1 or -1, so `row = 0` gives it this value.
    Solved(usize, Row),
    /// The column is the only eligible one, and its coefficient is not a unit.
    Alone(usize),
    /// Substituting this unimodular change of variable makes the other coefficients smaller.
    Change(usize, Row),
}

pub(crate) fn euclid_step(row: &Row, eligible: impl Fn(usize) -> bool) -> EuclidStep {
    let terms = || row.terms().filter(|term| eligible(term.0));
    let Some((column, pivot)) = terms().min_by_key(|(column, value)| (value.abs(), usize::MAX - column)) else {
        return EuclidStep::Absent;
    };
    if pivot.is_unit() {
        let mut value = if pivot.is_one() { -row } else { row.clone() };
        value.set_coefficient(column, 0);
        return EuclidStep::Solved(column, value);
    }
    let quotient = |value: Int| value.round_div(&pivot.abs()) * i64::from(-pivot.signum());
    let mut change = Row::from_terms(terms().map(|(other, value)| (other, quotient(value))), 0);
    change.set_coefficient(column, 1);
    if change.term_count() == 1 { EuclidStep::Alone(column) } else { EuclidStep::Change(column, change) }
}
