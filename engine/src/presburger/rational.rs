//! Exact fractions.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};

use super::Int;

/// A fraction in lowest terms with a positive denominator.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rational {
    numerator: Int,
    denominator: Int,
}

impl Rational {
    /// 0.
    pub const ZERO: Rational = Rational { numerator: Int::ZERO, denominator: Int::ONE };
    /// 1.
    pub const ONE: Rational = Rational { numerator: Int::ONE, denominator: Int::ONE };

    /// `numerator / denominator`. Panics if the denominator is 0.
    pub fn new(numerator: Int, denominator: Int) -> Self {
        assert!(!denominator.is_zero(), "a fraction's denominator must not be 0");
        if denominator.is_one() {
            return Self { numerator, denominator };
        }
        let common = numerator.gcd(&denominator) * i64::from(denominator.signum());
        Self { numerator: numerator.floor_div(&common), denominator: denominator.floor_div(&common) }
    }

    /// The numerator.
    pub fn numerator(&self) -> &Int {
        &self.numerator
    }

    /// The denominator.
    pub fn denominator(&self) -> &Int {
        &self.denominator
    }

    /// Whether this is 0.
    pub fn is_zero(&self) -> bool {
        self.numerator.is_zero()
    }

    /// The greatest integer that is not larger.
    pub fn floor(&self) -> Int {
        self.numerator.floor_div(&self.denominator)
    }

    /// The least integer that is not smaller.
    pub fn ceil(&self) -> Int {
        self.numerator.ceil_div(&self.denominator)
    }

    /// One over this. Panics if this is 0.
    pub fn reciprocal(&self) -> Self {
        Self::new(self.denominator.clone(), self.numerator.clone())
    }
}

impl<T: Into<Int>> From<T> for Rational {
    fn from(value: T) -> Self {
        Self { numerator: value.into(), denominator: Int::ONE }
    }
}

impl Add for &Rational {
    type Output = Rational;
    fn add(self, other: &Rational) -> Rational {
        let numerator = &self.numerator * &other.denominator + &other.numerator * &self.denominator;
        Rational::new(numerator, &self.denominator * &other.denominator)
    }
}

impl Sub for &Rational {
    type Output = Rational;
    fn sub(self, other: &Rational) -> Rational {
        self.add(&other.neg())
    }
}

impl Mul for &Rational {
    type Output = Rational;
    fn mul(self, other: &Rational) -> Rational {
        Rational::new(&self.numerator * &other.numerator, &self.denominator * &other.denominator)
    }
}

impl Neg for &Rational {
    type Output = Rational;
    fn neg(self) -> Rational {
        Rational { numerator: -&self.numerator, denominator: self.denominator.clone() }
    }
}

impl Ord for Rational {
    fn cmp(&self, other: &Self) -> Ordering {
        (&self.numerator * &other.denominator).cmp(&(&other.numerator * &self.denominator))
    }
}

impl PartialOrd for Rational {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Rational {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.denominator.is_one() {
            write!(f, "{}", self.numerator)
        } else {
            write!(f, "{}/{}", self.numerator, self.denominator)
        }
    }
}
