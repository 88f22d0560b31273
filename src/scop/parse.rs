//! Reads expressions and accesses as they print.

use super::{Access, Affine, Var};
use std::str::FromStr;

/// Text that is no expression or access.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}, found `{found}`")]
pub struct Malformed {
    expected: &'static str,
    found: String,
}

/// The text that is still to be read.
struct Rest<'a>(&'a str);

impl Rest<'_> {
    fn takes(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn require<T>(&self, found: Option<T>, expected: &'static str) -> Result<T, Malformed> {
        found.ok_or_else(|| Malformed { expected, found: self.0.trim().into() })
    }

    fn expect(&mut self, token: &'static str) -> Result<(), Malformed> {
        let found = self.takes(token);
        self.require(found.then_some(()), token)
    }

    fn number<T: FromStr>(&mut self) -> Result<T, Malformed> {
        let text = self.0.trim_start();
        let (digits, rest) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
        let number = self.require(digits.parse().ok(), "a number")?;
        self.0 = rest;
        Ok(number)
    }

    fn term(&mut self) -> Result<Affine, Malformed> {
        if self.takes("floor((") {
            let numerator = self.sum()?;
            self.expect(")/")?;
            let denominator: std::num::NonZeroU32 = self.number()?;
            self.expect(")")?;
            return Ok(numerator.floor_div(denominator.get().into()));
        }
        for (letter, var) in [("p", Var::Param as fn(u32) -> Var), ("c", Var::Loop), ("i", Var::Dim)] {
            if self.takes(letter) {
                return Ok(var(self.number()?).into());
            }
        }
        let number: i64 = self.number()?;
        Ok(if self.takes("*") { self.term()? * number } else { number.into() })
    }

    fn sum(&mut self) -> Result<Affine, Malformed> {
        let mut sum = if self.takes("-") { -self.term()? } else { self.term()? };
        while let Some((_, sign)) = [("+", 1), ("-", -1)].into_iter().find(|(token, _)| self.takes(token)) {
            sum = sum + self.term()? * sign;
        }
        Ok(sum)
    }

    fn whole<T>(&self, value: T) -> Result<T, Malformed> {
        self.require(self.0.trim().is_empty().then_some(value), "the end")
    }
}

impl FromStr for Affine {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Affine, Malformed> {
        let mut rest = Rest(text);
        let sum = rest.sum()?;
        rest.whole(sum)
    }
}

impl FromStr for Access {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Access, Malformed> {
        let mut rest = Rest(text);
        let mut access = Access { array: rest.number::<usize>()?.into(), subscripts: Vec::new() };
        rest.expect("[")?;
        while !rest.takes("]") {
            if !access.subscripts.is_empty() {
                rest.expect(",")?;
            }
            access.subscripts.push(rest.sum()?);
        }
        rest.whole(access)
    }
}
