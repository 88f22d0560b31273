//! isl's notation, in and out.

pub mod functions;
pub mod lexer;
pub mod lower;
pub mod print;
pub mod syntax;

use std::str::FromStr;

use self::lexer::Lexer;
use self::syntax::Literal;
use super::{Budget, Error, Map, PwAff, PwMultiAff, Result, Set, Tuple, UnionMap, UnionPwAff, UnionSet};

/// The work that `FromStr` may spend on negations and quantifiers.
pub(crate) const PARSE_BUDGET: u64 = 2_000_000_000;

/// Parses all of `text` as one literal in braces, and lowers it.
pub(crate) fn parse<T>(text: &str, lower: impl FnOnce(&Literal, &mut Budget) -> Result<T>) -> Result<T> {
    parse_with(text, |lexer, budget| lower(&Literal::parse(lexer)?, budget))
}

pub(crate) fn parse_with<T>(text: &str, read: impl FnOnce(&mut Lexer, &mut Budget) -> Result<T>) -> Result<T> {
    let mut lexer = Lexer::new(text);
    let value = read(&mut lexer, &mut Budget::new(PARSE_BUDGET))?;
    lexer.expect_end()?;
    Ok(value)
}

impl FromStr for UnionSet {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        parse(text, Literal::to_union_set)
    }
}

impl FromStr for UnionMap {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        parse(text, Literal::to_union_map)
    }
}

impl FromStr for Set {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        parse(text, Literal::to_set)
    }
}

impl FromStr for Map {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        parse(text, Literal::to_map)
    }
}

impl FromStr for UnionPwAff {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        parse(text, Literal::to_union_pw_aff)
    }
}

impl FromStr for PwAff {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        parse(text, |literal, budget| match literal.to_union_pw_aff(budget)?.parts() {
            [] => Ok(PwAff::from_pieces(literal.params.clone(), Tuple::none(), Vec::new())),
            [only] => Ok(only.clone()),
            _ => Err(Error::parse(literal.offset, "expected a function on one space")),
        })
    }
}

impl FromStr for PwMultiAff {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        PwMultiAff::from_map(&text.parse()?, &mut Budget::new(PARSE_BUDGET))
    }
}
