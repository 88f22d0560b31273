//! Exact integers that stay off the heap up to 96 bits.
//!
//! Invariant: a value uses the smallest representation that holds it, so equality is structural.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, AddAssign, Mul, MulAssign, Neg, Sub, SubAssign};
use std::str::FromStr;

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive};

use super::Error;

/// An integer of any size.
///
/// ```
/// use hedra_engine::presburger::Int;
///
/// let big = Int::from(i64::MAX) * 4;
/// assert_eq!(big.to_i64(), None);
/// assert_eq!(big.floor_div(&Int::from(4)), i64::MAX);
/// ```
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Int(Repr);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Small(i64),
    /// The high and low parts. Bounds near 2^64 are everywhere in sets that come from machine code.
    Medium(i32, u64),
    Big(Box<BigInt>),
}

impl Int {
    /// 0.
    pub const ZERO: Int = Int(Repr::Small(0));
    /// 1.
    pub const ONE: Int = Int(Repr::Small(1));
    /// -1.
    pub const MINUS_ONE: Int = Int(Repr::Small(-1));

    /// The value, if it fits.
    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        if let Repr::Small(value) = self.0 { Some(value) } else { None }
    }

    /// The value, if it fits.
    pub fn to_i128(&self) -> Option<i128> {
        match &self.0 {
            Repr::Small(value) => Some(i128::from(*value)),
            Repr::Medium(high, low) => Some(i128::from(*high) << 64 | i128::from(*low)),
            Repr::Big(value) => value.to_i128(),
        }
    }

    /// The value as a `BigInt`.
    pub fn to_bigint(&self) -> BigInt {
        match &self.0 {
            Repr::Big(value) => (**value).clone(),
            _ => self.to_i128().expect("inline values have at most 96 bits").into(),
        }
    }

    /// -1, 0 or 1.
    #[inline]
    pub fn signum(&self) -> i32 {
        match &self.0 {
            Repr::Small(value) => value.signum() as i32,
            Repr::Medium(high, _) => 1 - 2 * i32::from(*high < 0),
            Repr::Big(value) => 1 - 2 * i32::from(value.is_negative()),
        }
    }

    /// Whether this is 0.
    #[inline]
    pub fn is_zero(&self) -> bool {
        matches!(self.0, Repr::Small(0))
    }

    /// Whether this is 1.
    #[inline]
    pub fn is_one(&self) -> bool {
        matches!(self.0, Repr::Small(1))
    }

    /// Whether this is 1 or -1.
    #[inline]
    pub fn is_unit(&self) -> bool {
        matches!(self.0, Repr::Small(1 | -1))
    }

    /// Whether this is below 0.
    #[inline]
    pub fn is_negative(&self) -> bool {
        self.signum() < 0
    }

    /// Whether this is above 0.
    #[inline]
    pub fn is_positive(&self) -> bool {
        self.signum() > 0
    }

    /// The absolute value.
    #[inline]
    pub fn abs(&self) -> Int {
        if self.is_negative() { -self } else { self.clone() }
    }

    /// The quotient rounded down. Panics if `divisor` is 0.
    #[inline]
    pub fn floor_div(&self, divisor: &Int) -> Int {
        match (&self.0, &divisor.0) {
            (Repr::Small(a), Repr::Small(1)) => Int::from(*a),
            (Repr::Small(a), Repr::Small(b)) if *b > 0 => Int::from(a.div_euclid(*b)),
            _ => self.wide(divisor, |a, b| (b != -1).then(|| Integer::div_floor(&a, &b)), |a, b| a.div_floor(&b)),
        }
    }

    /// The quotient rounded up. Panics if `divisor` is 0.
    pub fn ceil_div(&self, divisor: &Int) -> Int {
        -(-self).floor_div(divisor)
    }

    /// The quotient by a positive divisor that leaves a remainder in `(-divisor/2, divisor/2]`.
    pub(crate) fn round_div(&self, divisor: &Int) -> Int {
        (self * 2 + divisor - 1).floor_div(&(divisor * 2))
    }

    /// The remainder of [`Int::floor_div`], which has the sign of `divisor`.
    #[inline]
    pub fn modulo(&self, divisor: &Int) -> Int {
        match (&self.0, &divisor.0) {
            (Repr::Small(a), Repr::Small(b)) if *b > 0 => Int::from(a.rem_euclid(*b)),
            _ => self - self.floor_div(divisor) * divisor,
        }
    }

    /// Whether `divisor`, which must not be 0, leaves no remainder.
    #[inline]
    pub fn is_multiple_of(&self, divisor: &Int) -> bool {
        divisor.is_one() || self.modulo(divisor).is_zero()
    }

    /// The greatest common divisor, never negative.
    #[inline]
    pub fn gcd(&self, other: &Int) -> Int {
        match (&self.0, &other.0) {
            (Repr::Small(a), Repr::Small(b)) => Int::from(word_gcd(a.unsigned_abs(), b.unsigned_abs())),
            _ => self.wide(other, |a, b| Some(a.checked_abs()?.gcd(&b.checked_abs()?)), |a, b| a.gcd(&b)),
        }
    }

    /// The least common multiple, never negative.
    pub fn lcm(&self, other: &Int) -> Int {
        if self.is_zero() { Int::ZERO } else { (self.floor_div(&self.gcd(other)) * other).abs() }
    }

    /// This to the power `exponent`.
    pub fn pow(&self, exponent: u32) -> Int {
        self.to_bigint().pow(exponent).into()
    }

    /// Budget units for one operation on a number of this size, beyond those of a machine word.
    #[inline]
    #[doc(hidden)]
    pub fn cost(&self) -> u64 {
        match &self.0 {
            Repr::Small(_) => 0,
            Repr::Medium(..) => 4,
            Repr::Big(value) => 60 + 8 * (value.bits() / 64).pow(2),
        }
    }

    #[cold]
    fn wide(&self, other: &Int, medium: fn(i128, i128) -> Option<i128>, big: fn(BigInt, BigInt) -> BigInt) -> Int {
        match self.to_i128().zip(other.to_i128()).and_then(|(a, b)| medium(a, b)) {
            Some(value) => value.into(),
            None => big(self.to_bigint(), other.to_bigint()).into(),
        }
    }
}

#[inline]
pub(super) fn word_gcd(mut a: u64, mut b: u64) -> u64 {
    if a == 1 || b == 1 {
        return 1;
    }
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

impl Default for Int {
    fn default() -> Self {
        Int::ZERO
    }
}

impl From<i64> for Int {
    #[inline]
    fn from(value: i64) -> Self {
        Int(Repr::Small(value))
    }
}

impl From<i32> for Int {
    #[inline]
    fn from(value: i32) -> Self {
        Int(Repr::Small(value.into()))
    }
}

impl From<u64> for Int {
    #[inline]
    fn from(value: u64) -> Self {
        i64::try_from(value).map_or(Int(Repr::Medium(0, value)), Int::from)
    }
}

impl From<usize> for Int {
    fn from(value: usize) -> Self {
        Int::from(value as u64)
    }
}

impl From<i128> for Int {
    fn from(value: i128) -> Self {
        match (i64::try_from(value), i32::try_from(value >> 64)) {
            (Ok(small), _) => Int(Repr::Small(small)),
            (_, Ok(high)) => Int(Repr::Medium(high, value as u64)),
            _ => Int(Repr::Big(Box::new(value.into()))),
        }
    }
}

impl From<BigInt> for Int {
    fn from(value: BigInt) -> Self {
        value.to_i128().map_or_else(|| Int(Repr::Big(Box::new(value))), Int::from)
    }
}

impl From<&Int> for Int {
    #[inline]
    fn from(value: &Int) -> Self {
        value.clone()
    }
}

macro_rules! arithmetic {
    ($trait:ident $method:ident $assign_trait:ident $assign:ident $checked:ident) => {
        impl $trait<&Int> for &Int {
            type Output = Int;
            #[inline]
            fn $method(self, other: &Int) -> Int {
                if let (Repr::Small(a), Repr::Small(b)) = (&self.0, &other.0)
                    && let Some(value) = a.$checked(*b)
                {
                    return Int(Repr::Small(value));
                }
                self.wide(other, i128::$checked, |a, b| a.$method(b))
            }
        }
        arithmetic!(@forward $trait $method, Int, Int, |a, b| (&a).$method(&b));
        arithmetic!(@forward $trait $method, Int, &Int, |a, b| (&a).$method(b));
        arithmetic!(@forward $trait $method, &Int, Int, |a, b| a.$method(&b));
        arithmetic!(@forward $trait $method, Int, i64, |a, b| (&a).$method(&Int::from(b)));
        arithmetic!(@forward $trait $method, &Int, i64, |a, b| a.$method(&Int::from(b)));
        impl<T: Into<Int>> $assign_trait<T> for Int {
            #[inline]
            fn $assign(&mut self, other: T) {
                *self = (&*self).$method(&other.into());
            }
        }
    };
    (@forward $trait:ident $method:ident, $left:ty, $right:ty, |$a:ident, $b:ident| $body:expr) => {
        impl $trait<$right> for $left {
            type Output = Int;
            #[inline]
            fn $method(self, $b: $right) -> Int {
                let $a = self;
                $body
            }
        }
    };
}
arithmetic!(Add add AddAssign add_assign checked_add);
arithmetic!(Sub sub SubAssign sub_assign checked_sub);
arithmetic!(Mul mul MulAssign mul_assign checked_mul);

impl Neg for &Int {
    type Output = Int;
    #[inline]
    fn neg(self) -> Int {
        Int::ZERO - self
    }
}

impl Neg for Int {
    type Output = Int;
    #[inline]
    fn neg(self) -> Int {
        -&self
    }
}

impl Ord for Int {
    #[inline]
    fn cmp(&self, other: &Int) -> Ordering {
        match (&self.0, &other.0) {
            (Repr::Small(a), Repr::Small(b)) => a.cmp(b),
            _ => (self - other).signum().cmp(&0),
        }
    }
}

impl PartialOrd for Int {
    #[inline]
    fn partial_cmp(&self, other: &Int) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq<i64> for Int {
    #[inline]
    fn eq(&self, other: &i64) -> bool {
        self.to_i64() == Some(*other)
    }
}

impl PartialOrd<i64> for Int {
    #[inline]
    fn partial_cmp(&self, other: &i64) -> Option<Ordering> {
        Some(self.cmp(&Int::from(*other)))
    }
}

impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Repr::Small(value) => value.fmt(f),
            _ => self.to_bigint().fmt(f),
        }
    }
}

impl fmt::Debug for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Int {
    type Err = Error;
    fn from_str(text: &str) -> Result<Int, Error> {
        let big = || text.parse::<BigInt>().map(Int::from).map_err(|_| Error::parse(0, "expected an integer"));
        text.parse::<i64>().map(Int::from).or_else(|_| big())
    }
}
