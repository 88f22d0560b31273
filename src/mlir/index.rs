//! Values of type `index` as functions of the loops' counters, and the affine maps and sets that compute them.

use super::generic::{bracketed, items};
use itertools::Itertools;
use std::collections::BTreeMap;

/// A constant, and factors of terms in isl's notation.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Index {
    constant: i64,
    terms: BTreeMap<String, i64>,
}

impl From<i64> for Index {
    fn from(constant: i64) -> Index {
        Index { constant, terms: BTreeMap::new() }
    }
}

impl std::fmt::Display for Index {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", self.constant)?;
        self.terms.iter().try_for_each(|(term, factor)| write!(out, " + ({factor}) * {term}"))
    }
}

/// The operations give `None` for what is not affine, or overflows.
impl Index {
    pub fn term(text: String) -> Index {
        Index { constant: 0, terms: [(text, 1)].into() }
    }

    pub fn constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// Adds a multiple of another.
    pub fn plus(mut self, other: &Index, factor: i64) -> Option<Index> {
        self.constant = self.constant.checked_add(other.constant.checked_mul(factor)?)?;
        for (term, own) in &other.terms {
            let sum = self.terms.entry(term.clone()).or_default();
            *sum = sum.checked_add(own.checked_mul(factor)?)?;
        }
        self.terms.retain(|_, factor| *factor != 0);
        Some(self)
    }

    /// One of the operators of affine expressions.
    pub fn apply(self, operator: &str, other: &Index) -> Option<Index> {
        let divisor = other.constant().filter(|own| *own > 0);
        match (operator, self.constant()) {
            ("+", _) => self.plus(other, 1),
            ("-", _) => self.plus(other, -1),
            ("*", Some(factor)) => Index::default().plus(other, factor),
            ("*", None) => Index::default().plus(&self, other.constant()?),
            ("floordiv", Some(value)) => Some(value.div_euclid(divisor?).into()),
            ("floordiv", None) => Some(Index::term(format!("floor(({self})/{})", divisor?))),
            ("ceildiv", _) => self.plus(&(divisor? - 1).into(), 1)?.apply("floordiv", other),
            ("mod", _) => self.clone().plus(&self.apply("floordiv", other)?, -divisor?),
            _ => None,
        }
    }

    /// `min` or `max`.
    pub fn extreme(function: &str, of: &[Index]) -> Option<Index> {
        match (of, of.iter().map(Index::constant).collect::<Option<Vec<i64>>>()) {
            ([only], _) => Some(only.clone()),
            (_, Some(all)) => {
                if function == "min" { all.iter().min() } else { all.iter().max() }.map(|own| (*own).into())
            }
            (_, None) => Some(Index::term(format!("{function}({})", of.iter().format(", ")))),
        }
    }
}

/// Computes an expression that MLIR has printed.
struct Evaluator<'a> {
    /// From the last.
    tokens: Vec<&'a str>,
    inputs: &'a [(&'a str, Option<Index>)],
}

impl Evaluator<'_> {
    /// An expression of the operators from a level on.
    fn chain(&mut self, level: usize) -> Option<Index> {
        const LEVELS: [&[&str]; 2] = [&["+", "-"], &["*", "floordiv", "ceildiv", "mod"]];
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut value = self.chain(level + 1)?;
        while let Some(operator) = self.tokens.pop_if(|token| operators.contains(token)) {
            value = value.apply(operator, &self.chain(level + 1)?)?;
        }
        Some(value)
    }

    fn operand(&mut self) -> Option<Index> {
        match self.tokens.pop()? {
            "-" => Index::default().plus(&self.operand()?, -1),
            "(" => self.chain(0).filter(|_| self.tokens.pop() == Some(")")),
            word => match self.inputs.iter().find(|input| input.0 == word) {
                Some(input) => input.1.clone(),
                None => word.parse::<i64>().ok().map(Index::from),
            },
        }
    }
}

/// The results of an `affine_map`, or the constraints of an `affine_set`, each with its relation to zero. A value is
/// unknown where an input that it uses is.
pub fn evaluate(attribute: &str, inputs: &[Option<Index>]) -> Vec<(Option<Index>, &'static str)> {
    let (dims, rest) = bracketed(bracketed(attribute).0);
    let (symbols, rest) = if rest.starts_with('[') { bracketed(rest) } else { ("", rest) };
    let inputs = items(dims).into_iter().chain(items(symbols)).zip(inputs.iter().cloned()).collect_vec();
    let result = |text: &str| {
        let spaced = text.replace('(', " ( ").replace(')', " ) ").replace('-', " - ");
        let value = Evaluator { tokens: spaced.split_whitespace().rev().collect(), inputs: &inputs }.chain(0);
        (value, if text.contains("==") { "=" } else { ">=" })
    };
    items(bracketed(rest).0).into_iter().map(result).collect()
}
