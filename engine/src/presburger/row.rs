//! Affine expressions over numbered columns.
//!
//! Invariant: a row is narrow (flat 16-bit lanes, no allocation) whenever it can be, and a sparse list of
//! exact integers otherwise. An operation that overflows the lanes is redone in the wide form.

use std::fmt;
use std::ops::{Add, Neg, Range, Sub};

use super::Int;
use super::budget::ROW_COST;
use super::int::word_gcd;
use super::lanes::{Lanes, WIDTH, narrow};

/// An affine expression: a coefficient for each column, and a constant.
///
/// A row has no length: the columns that it does not mention have coefficient 0.
///
/// ```
/// use hedra_engine::presburger::Row;
///
/// let row = Row::new(&[2, 0, -1], 5);
/// assert_eq!(row, Row::term(0, 2) - Row::variable(2) + Row::from_constant(5));
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Row {
    terms: Terms,
    constant: Int,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Terms {
    Narrow(Lanes),
    Wide(Vec<(usize, Int)>),
}

#[inline]
fn lane_value(value: &Int) -> Option<i16> {
    value.to_i64().and_then(narrow)
}

impl Terms {
    /// `list` is sorted by column and has no zeros.
    fn from_sorted(list: Vec<(usize, Int)>) -> Terms {
        if list.last().is_some_and(|(column, _)| *column >= WIDTH) {
            return Terms::Wide(list);
        }
        let mut lanes = Lanes::ZERO;
        for (column, value) in &list {
            match lane_value(value) {
                Some(value) => lanes.set(*column, value),
                None => return Terms::Wide(list),
            }
        }
        Terms::Narrow(lanes)
    }
}

/// The positions of the set bits.
struct Bits(u32);

impl Iterator for Bits {
    type Item = usize;
    #[inline]
    fn next(&mut self) -> Option<usize> {
        let bit = (self.0 != 0).then(|| self.0.trailing_zeros() as usize % WIDTH)?;
        self.0 &= self.0 - 1;
        Some(bit)
    }
}

enum TermIter<'a> {
    Narrow(Bits, &'a Lanes),
    Wide(std::slice::Iter<'a, (usize, Int)>),
}

impl Iterator for TermIter<'_> {
    type Item = (usize, Int);
    #[inline]
    fn next(&mut self) -> Option<(usize, Int)> {
        match self {
            Self::Narrow(bits, lanes) => bits.next().map(|lane| (lane, i64::from(lanes.values[lane]).into())),
            Self::Wide(list) => list.next().cloned(),
        }
    }
}

impl Row {
    /// The expression 0.
    #[inline]
    pub const fn zero() -> Row {
        Row { terms: Terms::Narrow(Lanes::ZERO), constant: Int::ZERO }
    }

    /// The row with these coefficients for the first columns.
    pub fn new(coefficients: &[i64], constant: impl Into<Int>) -> Row {
        Row::from_terms(coefficients.iter().map(|&value| Int::from(value)).enumerate(), constant)
    }

    /// The sum of `coefficient * column` terms and a constant.
    pub fn from_terms(terms: impl IntoIterator<Item = (usize, Int)>, constant: impl Into<Int>) -> Row {
        let mut row = Row::from_constant(constant);
        for (column, value) in terms {
            row.add_term(column, value);
        }
        row
    }

    /// A constant expression.
    #[inline]
    pub fn from_constant(constant: impl Into<Int>) -> Row {
        Row { terms: Terms::Narrow(Lanes::ZERO), constant: constant.into() }
    }

    /// The value of one column.
    #[inline]
    pub fn variable(column: usize) -> Row {
        Row::term(column, 1)
    }

    /// A multiple of one column.
    #[inline]
    pub fn term(column: usize, coefficient: impl Into<Int>) -> Row {
        let mut row = Row::zero();
        row.set_coefficient(column, coefficient);
        row
    }

    /// The constant term.
    #[inline]
    pub fn constant(&self) -> &Int {
        &self.constant
    }

    /// Replaces the constant term.
    #[inline]
    pub fn set_constant(&mut self, constant: impl Into<Int>) {
        self.constant = constant.into();
    }

    /// This row with `amount` added to its constant.
    #[inline]
    #[must_use]
    pub fn plus(mut self, amount: impl Into<Int>) -> Row {
        self.constant += amount;
        self
    }

    /// The coefficient of a column.
    #[inline]
    pub fn coefficient(&self, column: usize) -> Int {
        match &self.terms {
            Terms::Narrow(lanes) => lanes.values.get(column).map_or(0, |&value| i64::from(value)).into(),
            Terms::Wide(list) => list.binary_search_by_key(&column, |t| t.0).map_or(Int::ZERO, |at| list[at].1.clone()),
        }
    }

    /// The sign of a column's coefficient: -1, 0 or 1.
    #[inline]
    pub fn sign(&self, column: usize) -> i32 {
        match &self.terms {
            Terms::Narrow(lanes) => lanes.values.get(column).map_or(0, |value| value.signum().into()),
            Terms::Wide(list) => list.binary_search_by_key(&column, |t| t.0).map_or(0, |at| list[at].1.signum()),
        }
    }

    /// Whether the column's coefficient is not 0.
    #[inline]
    pub fn uses(&self, column: usize) -> bool {
        self.sign(column) != 0
    }

    /// Whether any of these columns has a coefficient that is not 0.
    #[inline]
    pub fn uses_any(&self, columns: Range<usize>) -> bool {
        match &self.terms {
            Terms::Narrow(lanes) => {
                let below = |end: usize| (1u64 << end.min(WIDTH)) - 1;
                u64::from(lanes.mask) & below(columns.end) & !below(columns.start) != 0
            }
            Terms::Wide(list) => list.iter().any(|(column, _)| columns.contains(column)),
        }
    }

    /// Replaces the coefficient of a column.
    #[inline]
    pub fn set_coefficient(&mut self, column: usize, coefficient: impl Into<Int>) {
        let value = coefficient.into();
        match (&mut self.terms, lane_value(&value)) {
            (Terms::Narrow(lanes), Some(value)) if column < WIDTH => lanes.set(column, value),
            (Terms::Narrow(_), Some(0)) => {}
            _ => self.set_wide(column, value),
        }
    }

    fn set_wide(&mut self, column: usize, value: Int) {
        let mut list = match &mut self.terms {
            Terms::Wide(list) => std::mem::take(list),
            Terms::Narrow(_) => self.terms().collect(),
        };
        match (list.binary_search_by_key(&column, |term| term.0), value.is_zero()) {
            (Ok(at), true) => drop(list.remove(at)),
            (Ok(at), false) => list[at].1 = value,
            (Err(at), false) => list.insert(at, (column, value)),
            (Err(_), true) => {}
        }
        self.terms = Terms::from_sorted(list);
    }

    /// Adds to the coefficient of a column.
    #[inline]
    pub fn add_term(&mut self, column: usize, coefficient: impl Into<Int>) {
        self.set_coefficient(column, self.coefficient(column) + coefficient.into());
    }

    /// The columns whose coefficient is not 0, in order, each with its coefficient.
    #[inline]
    pub fn terms(&self) -> impl Iterator<Item = (usize, Int)> + '_ {
        match &self.terms {
            Terms::Narrow(lanes) => TermIter::Narrow(Bits(lanes.mask), lanes),
            Terms::Wide(list) => TermIter::Wide(list.iter()),
        }
    }

    /// The columns whose coefficient is not 0, in order.
    #[inline]
    pub fn columns(&self) -> impl Iterator<Item = usize> + '_ {
        self.terms().map(|(column, _)| column)
    }

    /// The last column whose coefficient is not 0.
    #[inline]
    pub fn last_column(&self) -> Option<usize> {
        match &self.terms {
            Terms::Narrow(lanes) => lanes.mask.checked_ilog2().map(|bit| bit as usize),
            Terms::Wide(list) => list.last().map(|term| term.0),
        }
    }

    /// The number of columns whose coefficient is not 0.
    #[inline]
    pub fn term_count(&self) -> usize {
        match &self.terms {
            Terms::Narrow(lanes) => lanes.mask.count_ones() as usize,
            Terms::Wide(list) => list.len(),
        }
    }

    /// Whether all coefficients are 0.
    #[inline]
    pub fn is_constant(&self) -> bool {
        matches!(&self.terms, Terms::Narrow(lanes) if lanes.mask == 0)
    }

    /// Whether this is the expression 0.
    #[inline]
    pub fn is_zero(&self) -> bool {
        self.is_constant() && self.constant.is_zero()
    }

    /// Replaces `self` by `a * self + b * other`.
    #[inline]
    pub fn combine(&mut self, a: &Int, b: &Int, other: &Row) {
        self.constant = a * &self.constant + b * &other.constant;
        if let (Terms::Narrow(x), Terms::Narrow(y)) = (&mut self.terms, &other.terms)
            && let (Some(a), Some(b)) = (lane_value(a), lane_value(b))
            && x.combine(a, b, y)
        {
            return;
        }
        self.combine_wide(a, b, other);
    }

    fn combine_wide(&mut self, a: &Int, b: &Int, other: &Row) {
        let mut list = Vec::with_capacity(self.term_count() + other.term_count());
        let mut push = |column, value: Int| list.extend((!value.is_zero()).then_some((column, value)));
        let mut right = other.terms().peekable();
        for (column, x) in self.terms() {
            while let Some((earlier, y)) = right.next_if(|term| term.0 < column) {
                push(earlier, b * y);
            }
            match right.next_if(|term| term.0 == column) {
                Some((_, y)) => push(column, a * x + b * y),
                None => push(column, a * x),
            }
        }
        right.for_each(|(column, y)| push(column, b * y));
        self.terms = Terms::from_sorted(list);
    }

    /// Adds `factor * other`.
    #[inline]
    pub fn add_scaled(&mut self, factor: &Int, other: &Row) {
        self.combine(&Int::ONE, factor, other);
    }

    /// This row times `factor`.
    #[must_use]
    pub fn scaled(&self, factor: impl Into<Int>) -> Row {
        let mut row = Row::zero();
        row.add_scaled(&factor.into(), self);
        row
    }

    /// The inequality that holds for exactly the integer points where `self >= 0` does not.
    #[inline]
    #[must_use]
    pub fn violated(&self) -> Row {
        (-self).plus(-1)
    }

    /// Replaces a column by an expression, which may itself use that column.
    #[inline]
    pub fn substitute(&mut self, column: usize, value: &Row) {
        if self.uses(column) {
            let factor = self.coefficient(column);
            self.set_coefficient(column, 0);
            self.add_scaled(&factor, value);
        }
    }

    /// Cancels a column with a multiple of `other`, scaling `self` by a positive factor only.
    #[inline]
    pub(crate) fn eliminate(&mut self, column: usize, other: &Row) {
        if self.uses(column) {
            let (mine, pivot) = (self.coefficient(column), other.coefficient(column));
            let common = mine.gcd(&pivot);
            let factor = mine.floor_div(&common) * i64::from(-pivot.signum());
            self.combine(&pivot.abs().floor_div(&common), &factor, other);
        }
    }

    /// This row with each column `c` moved to `target(c)`. Columns with the same target add up.
    #[inline]
    #[must_use]
    pub fn remapped(&self, target: impl Fn(usize) -> usize) -> Row {
        Row::from_terms(self.terms().map(|(column, value)| (target(column), value)), &self.constant)
    }

    /// The terms of these columns alone, without the constant.
    #[must_use]
    pub fn restricted(&self, columns: Range<usize>) -> Row {
        Row::from_terms(self.terms().filter(|(column, _)| columns.contains(column)), 0)
    }

    /// The value at a point. Panics if the point lacks a column that the row uses.
    #[inline]
    pub fn evaluate(&self, point: &[Int]) -> Int {
        self.terms().fold(self.constant.clone(), |sum, (column, value)| sum + value * &point[column])
    }

    /// The greatest common divisor of `start` and the coefficients.
    #[inline]
    pub(crate) fn gcd_with(&self, start: &Int) -> Int {
        if let (Terms::Narrow(lanes), Some(start)) = (&self.terms, start.to_i64()) {
            let mut common = start.unsigned_abs();
            for lane in Bits(lanes.mask) {
                common = word_gcd(lanes.values[lane].unsigned_abs().into(), common);
                if common == 1 {
                    break;
                }
            }
            return common.into();
        }
        self.terms().try_fold(start.abs(), |g, (_, value)| (!g.is_one()).then(|| g.gcd(&value))).unwrap_or(Int::ONE)
    }

    /// Divides the coefficients by a common factor, and the constant too, rounding it down.
    pub(crate) fn divide(&mut self, divisor: &Int) {
        self.constant = self.constant.floor_div(divisor);
        if let (Terms::Narrow(lanes), Some(divisor)) = (&mut self.terms, lane_value(divisor)) {
            Bits(lanes.mask).for_each(|lane| lanes.values[lane] /= divisor);
        } else {
            self.terms = Terms::from_sorted(self.terms().map(|(c, value)| (c, value.floor_div(divisor))).collect());
        }
    }

    /// Makes the coefficients of `self >= 0` coprime, which keeps its integer points.
    #[inline]
    pub(crate) fn tighten(&mut self) {
        let common = self.gcd_with(&Int::ZERO);
        if common > 1 {
            self.divide(&common);
        }
    }

    /// Divides by the common factor of the coefficients and the constant, which keeps rational points too.
    pub(crate) fn reduce(&mut self) {
        let common = self.gcd_with(&self.constant);
        if common > 1 {
            self.divide(&common);
        }
    }

    /// Equal for rows that use the same columns.
    #[inline]
    pub(crate) fn support_key(&self) -> u32 {
        match &self.terms {
            Terms::Narrow(lanes) => lanes.mask,
            Terms::Wide(list) => list.iter().fold(0, |key, (column, _)| key | 1 << (column % WIDTH)),
        }
    }

    /// Whether the rows differ at most in their constants.
    #[inline]
    pub(crate) fn is_parallel(&self, other: &Row) -> bool {
        self.terms == other.terms
    }

    /// Whether the sum of the rows is a constant.
    #[inline]
    pub(crate) fn is_opposite(&self, other: &Row) -> bool {
        match (&self.terms, &other.terms) {
            (Terms::Narrow(x), Terms::Narrow(y)) => x.mask == y.mask && x.values == y.negated().values,
            (Terms::Wide(x), Terms::Wide(y)) => {
                x.len() == y.len() && x.iter().zip(y).all(|(x, y)| x.0 == y.0 && x.1 == -&y.1)
            }
            _ => false,
        }
    }

    /// Budget units for one operation on this row.
    #[inline]
    pub(crate) fn cost(&self) -> u64 {
        self.constant.cost()
            + match &self.terms {
                Terms::Narrow(_) => ROW_COST,
                Terms::Wide(list) => list.iter().fold(4 * ROW_COST, |sum, (_, value)| sum + 4 + value.cost()),
            }
    }
}

impl Default for Row {
    fn default() -> Self {
        Row::zero()
    }
}

/// The coefficients, then the constant as the last element.
impl From<&[i64]> for Row {
    fn from(values: &[i64]) -> Row {
        values.split_last().map_or(Row::zero(), |(constant, coefficients)| Row::new(coefficients, *constant))
    }
}

impl Neg for &Row {
    type Output = Row;
    #[inline]
    fn neg(self) -> Row {
        let terms = match &self.terms {
            Terms::Narrow(lanes) => Terms::Narrow(lanes.negated()),
            Terms::Wide(list) => Terms::Wide(list.iter().map(|(column, value)| (*column, -value)).collect()),
        };
        Row { terms, constant: -&self.constant }
    }
}

impl Neg for Row {
    type Output = Row;
    #[inline]
    fn neg(self) -> Row {
        -&self
    }
}

macro_rules! sum {
    ($trait:ident $method:ident $factor:expr) => {
        impl $trait<&Row> for Row {
            type Output = Row;
            #[inline]
            fn $method(mut self, other: &Row) -> Row {
                self.add_scaled(&$factor, other);
                self
            }
        }
        impl $trait<Row> for Row {
            type Output = Row;
            #[inline]
            fn $method(self, other: Row) -> Row {
                self.$method(&other)
            }
        }
        impl $trait<&Row> for &Row {
            type Output = Row;
            #[inline]
            fn $method(self, other: &Row) -> Row {
                self.clone().$method(other)
            }
        }
    };
}
sum!(Add add Int::ONE);
sum!(Sub sub Int::MINUS_ONE);

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.terms().try_for_each(|(column, value)| write!(f, "{value}*x{column} + "))?;
        write!(f, "{}", self.constant)
    }
}
