//! Prices as functions of what is known only at run time. No value is negative.

use crate::scop::Affine;
use std::ops::{Add, Div, Mul};
use std::rc::Rc;

/// Something that a nest's parameters decide.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Quantity {
    /// The length of a loop.
    Extent(Affine),
    /// The greatest power of two that divides a stride in bytes, or 0 if that is below `LEAST_ALIGNMENT`.
    Alignment(Affine),
}

/// Rows that are less aligned spread over enough of a cache's sets.
pub const LEAST_ALIGNMENT: i64 = 256;

impl Quantity {
    pub fn expression(&self) -> &Affine {
        let (Quantity::Extent(expression) | Quantity::Alignment(expression)) = self;
        expression
    }

    /// Its value, given that of its expression.
    pub fn of(&self, value: i64) -> f64 {
        match self {
            Quantity::Extent(_) => value.max(0) as f64,
            Quantity::Alignment(_) => (value & value.wrapping_neg() & -LEAST_ALIGNMENT) as f64,
        }
    }
}

/// In step with `runtime/prices.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Multiply,
    /// By 1, if the divisor is less.
    Divide,
    /// Likewise, rounding down.
    Whole,
    Least,
    /// By how much the first is above the second.
    Excess,
}

impl Operator {
    fn apply(self, first: f64, second: f64) -> f64 {
        match self {
            Operator::Add => first + second,
            Operator::Multiply => first * second,
            Operator::Divide => first / second.max(1.0),
            Operator::Whole => (first / second.max(1.0)).floor(),
            Operator::Least => first.min(second),
            Operator::Excess => (first - second).max(0.0),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Number(f64),
    Quantity(Quantity),
    Apply(Rc<(Operator, Formula, Formula)>),
}

impl From<f64> for Formula {
    fn from(number: f64) -> Formula {
        Formula::Number(number)
    }
}

impl From<i64> for Formula {
    fn from(number: i64) -> Formula {
        Formula::Number(number as f64)
    }
}

impl From<&Formula> for Formula {
    fn from(formula: &Formula) -> Formula {
        formula.clone()
    }
}

impl From<Quantity> for Formula {
    fn from(quantity: Quantity) -> Formula {
        match quantity.expression().as_constant() {
            Some(value) => quantity.of(value).into(),
            None => Formula::Quantity(quantity),
        }
    }
}

impl Formula {
    pub const ZERO: Formula = Formula::Number(0.0);

    fn apply(&self, operator: Operator, other: impl Into<Formula>) -> Formula {
        use {Formula::Number, Operator::*};
        match (operator, self.clone(), other.into()) {
            (_, Number(first), Number(second)) => Number(operator.apply(first, second)),
            (Add, Number(0.0), kept) | (Add | Excess, kept, Number(0.0)) => kept,
            (Multiply, Number(1.0), kept) | (Multiply | Divide | Whole, kept, Number(1.0)) => kept,
            (_, Number(0.0), _) | (Multiply | Least, _, Number(0.0)) => Formula::ZERO,
            (Least, first, second) if first == second => first,
            (_, first, second) => Formula::Apply(Rc::new((operator, first, second))),
        }
    }

    pub fn least_extent(extents: &[Affine]) -> Option<Formula> {
        extents.iter().map(|it| Formula::from(Quantity::Extent(it.clone()))).reduce(|least, next| least.least(next))
    }

    pub fn least(&self, other: impl Into<Formula>) -> Formula {
        self.apply(Operator::Least, other)
    }

    pub fn excess(&self, other: impl Into<Formula>) -> Formula {
        self.apply(Operator::Excess, other)
    }

    pub fn greatest(&self, other: impl Into<Formula>) -> Formula {
        self + other.into().excess(self)
    }

    /// How many whole blocks of a size fit in it.
    pub fn whole(&self, size: i64) -> Formula {
        self.apply(Operator::Whole, size)
    }

    /// How many blocks of a size cover it.
    pub fn covering(&self, size: i64) -> Formula {
        (self + (size - 1)).whole(size)
    }

    /// 0 up to `from`, 1 from `to` on, and a straight line between them.
    pub fn ramp(&self, from: f64, to: f64) -> Formula {
        (self.excess(from) / (to - from)).least(1.0)
    }

    pub fn at(&self, value: &dyn Fn(&Quantity) -> f64) -> f64 {
        match self {
            Formula::Number(number) => *number,
            Formula::Quantity(quantity) => value(quantity),
            Formula::Apply(parts) => parts.0.apply(parts.1.at(value), parts.2.at(value)),
        }
    }

    /// Adds those that the list lacks, in the order in which they come.
    pub fn list_quantities(&self, list: &mut Vec<Quantity>) {
        match self {
            Formula::Quantity(quantity) if !list.contains(quantity) => list.push(quantity.clone()),
            Formula::Apply(parts) => [&parts.1, &parts.2].into_iter().for_each(|part| part.list_quantities(list)),
            _ => {}
        }
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $operator:ident,)*) => {$(
        impl<T: Into<Formula>> $name<T> for &Formula {
            type Output = Formula;

            fn $method(self, other: T) -> Formula {
                self.apply(Operator::$operator, other)
            }
        }

        impl<T: Into<Formula>> $name<T> for Formula {
            type Output = Formula;

            fn $method(self, other: T) -> Formula {
                self.apply(Operator::$operator, other)
            }
        }
    )*};
}

operators! { Add add Add, Mul mul Multiply, Div div Divide, }

impl std::iter::Sum for Formula {
    fn sum<I: Iterator<Item = Formula>>(terms: I) -> Formula {
        terms.fold(Formula::ZERO, |sum, term| sum + term)
    }
}

impl std::iter::Product for Formula {
    fn product<I: Iterator<Item = Formula>>(factors: I) -> Formula {
        factors.fold(1.0.into(), |product, factor| product * factor)
    }
}
