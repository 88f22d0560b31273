//! Quasi-polynomials in isl's notation.

use std::fmt::{self, Write};
use std::str::FromStr;

use super::extended::{INFINITE, SPECIAL_VALUES, UNDEFINED};
use super::polynomial::Polynomial;
use super::{ExtendedPolynomial, PwBound, PwQuasiPolynomial, QuasiPolynomial};
use crate::presburger::notation::lower::Lowering;
use crate::presburger::notation::parse;
use crate::presburger::notation::print::{Names, braces, with_conditions};
use crate::presburger::notation::syntax::{Form, Literal, Operator, Term};
use crate::presburger::{Budget, Error, Int, Params, Polyhedron, Rational, Result, Set, Tuple};

/// A written power may have this exponent.
const MOST_DEGREE: i64 = 100;

fn lower(term: &Term, frame: &mut Polyhedron, budget: &mut Budget) -> Result<Polynomial> {
    Ok(match &term.form {
        Form::Sum(terms) => {
            let parts = terms.iter().map(|term| lower(term, frame, budget)).collect::<Result<Vec<_>>>()?;
            Polynomial::from_terms(parts.iter().flat_map(Polynomial::terms).cloned().collect())
        }
        Form::Scaled(factor, inner) => lower(inner, frame, budget)?.scaled(&factor.into()),
        Form::Binary(operator @ (Operator::Multiply | Operator::Divide | Operator::Power), operands) => {
            let (a, b) = (lower(&operands[0], frame, budget)?, lower(&operands[1], frame, budget)?);
            match (operator, b.as_constant()) {
                (Operator::Multiply, _) => a.mul(&b, budget)?,
                (Operator::Divide, Some(divisor)) if !divisor.is_zero() => a.scaled(&divisor.reciprocal()),
                (Operator::Divide, _) => {
                    return Err(Error::parse(term.offset, "expected a constant divisor other than 0"));
                }
                (_, power) => match power.and_then(|power| power.numerator().to_i64()) {
                    Some(power @ 0..=MOST_DEGREE) => {
                        (0..power).try_fold(Polynomial::constant(1), |all, _| all.mul(&a, budget))?
                    }
                    _ => {
                        return Err(Error::parse(
                            term.offset,
                            format!("expected an exponent of at most {MOST_DEGREE}"),
                        ));
                    }
                },
            }
        }
        _ => {
            let value = Lowering::new(budget).plain(frame, term)?;
            Polynomial::affine(&value.row).scaled(&Rational::new(Int::ONE, value.denominator))
        }
    })
}

fn quasi_polynomial(term: &Term, domain: &Set, budget: &mut Budget) -> Result<QuasiPolynomial> {
    let mut frame = Polyhedron::universe(domain.columns());
    let polynomial = lower(term, &mut frame, budget)?;
    Ok(QuasiPolynomial::extract(&frame, &polynomial))
}

/// Its place among the `SPECIAL_VALUES`.
fn special_value(term: &Term) -> Option<usize> {
    match &term.form {
        Form::Infinite => Some(INFINITE),
        Form::NotANumber => Some(UNDEFINED),
        Form::Scaled(factor, inner) if *factor == -1 && matches!(inner.form, Form::Infinite) => Some(INFINITE + 1),
        _ => None,
    }
}

impl Literal {
    /// One function for each space.
    fn functions<T>(
        &self,
        read: impl Fn(&Term, Set, &mut Budget) -> Result<T>,
        merge: fn(&T, &T, &mut Budget) -> Result<T>,
        budget: &mut Budget,
    ) -> Result<Vec<T>> {
        let mut functions: Vec<(Tuple, T)> = Vec::new();
        for piece in &self.pieces {
            let term = piece.value.as_ref().ok_or_else(|| Error::parse(piece.offset, "expected a polynomial"))?;
            let next = read(term, self.points_of(piece, budget)?, budget)?;
            match functions.iter_mut().find(|known| known.0 == piece.tuple()) {
                Some((_, known)) => *known = merge(known, &next, budget)?,
                None => functions.push((piece.tuple(), next)),
            }
        }
        Ok(functions.into_iter().map(|own| own.1).collect())
    }

    /// Pieces that overlap add up.
    #[doc(hidden)]
    pub fn to_polynomials(&self, budget: &mut Budget) -> Result<Vec<ExtendedPolynomial>> {
        let read = |term: &Term, domain: Set, budget: &mut Budget| match special_value(term) {
            Some(which) => Ok(ExtendedPolynomial::special(which, domain.coalesce(budget)?)),
            None => PwQuasiPolynomial::new(&domain, &quasi_polynomial(term, &domain, budget)?, budget).map(Into::into),
        };
        self.functions(read, ExtendedPolynomial::add, budget)
    }

    #[doc(hidden)]
    pub fn to_bounds(&self, budget: &mut Budget) -> Result<Vec<PwBound>> {
        let read = |term: &Term, domain: Set, budget: &mut Budget| {
            let Form::Extreme(is_upper, terms) = &term.form else {
                return Err(Error::parse(term.offset, "expected `max` or `min`"));
            };
            let is_infinite = terms.iter().any(|term| special_value(term) == Some(INFINITE + usize::from(!is_upper)));
            let values = terms.iter().filter(|_| !is_infinite).map(|term| quasi_polynomial(term, &domain, budget));
            let values = values.collect::<Result<Vec<_>>>()?;
            let pieces = domain.make_disjoint(budget)?.pieces.into_iter().map(|cell| (cell, values.clone())).collect();
            Ok(PwBound { params: domain.params, domain: domain.tuple, is_upper: *is_upper, pieces })
        };
        self.functions(read, PwBound::fold, budget)
    }

    fn only<T>(&self, mut functions: Vec<T>) -> Result<Option<T>> {
        let last = functions.pop();
        functions
            .is_empty()
            .then_some(last)
            .ok_or_else(|| Error::parse(self.offset, "expected a function on one space"))
    }
}

impl FromStr for ExtendedPolynomial {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        parse(text, |literal, budget| {
            let zero = PwQuasiPolynomial { params: literal.params.clone(), domain: Tuple::none(), pieces: Vec::new() };
            Ok(literal.only(literal.to_polynomials(budget)?)?.unwrap_or(zero.into()))
        })
    }
}

impl FromStr for PwQuasiPolynomial {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        text.parse::<ExtendedPolynomial>()?.finite().cloned()
    }
}

impl FromStr for PwBound {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        parse(text, |literal, budget| {
            literal
                .only(literal.to_bounds(budget)?)?
                .ok_or_else(|| Error::parse(literal.offset, "expected `max` or `min`"))
        })
    }
}

fn written(value: &QuasiPolynomial, names: &Names) -> String {
    let (mut names, mut text) = (names.clone(), String::new());
    value.frame.divisions().for_each(|(_, division)| names.push_division(&division.numerator, &division.denominator));
    for (monomial, factor) in value.polynomial.terms() {
        let is_negative = factor.numerator().is_negative();
        text.push_str([[" + ", " - "], ["", "-"]][usize::from(text.is_empty())][usize::from(is_negative)]);
        let (size, start) = (if is_negative { -factor } else { factor.clone() }, text.len());
        if size != Rational::ONE || monomial.is_empty() {
            _ = write!(text, "{size}");
        }
        for run in monomial.chunk_by(|a, b| a == b) {
            text.extend([if text.len() > start { "*" } else { "" }, &names.0[run[0] as usize]]);
            if run.len() > 1 {
                _ = write!(text, "^{}", run.len());
            }
        }
    }
    match value.polynomial.terms().len() {
        0 => "0".into(),
        1 => text,
        _ => format!("({text})"),
    }
}

fn items<T: PartialEq>(
    params: &Params,
    domain: &Tuple,
    pieces: &[(Polyhedron, T)],
    write: impl Fn(&T, &Names) -> String,
) -> Vec<String> {
    let (mut names, mut head) = (Names::new(params, domain, domain.dims()), String::new());
    Names::tuple(&mut head, domain, params.len(), &mut |out, column| out.push_str(&names.0[column]));
    head.push_str(if domain.is_none() { "" } else { " -> " });
    let item = |run: &[(Polyhedron, T)]| {
        let conditions: Vec<String> = run.iter().map(|(cell, _)| names.condition(cell)).collect();
        with_conditions(format!("{head}{}", write(&run[0].1, &names)), &conditions)
    };
    pieces.chunk_by(|a, b| a.1 == b.1).map(item).collect()
}

impl PwQuasiPolynomial {
    /// The text between the braces.
    #[doc(hidden)]
    pub fn items(&self) -> Vec<String> {
        let items = items(&self.params, &self.domain, &self.pieces, written);
        // Without a piece, isl would read an empty set.
        if items.is_empty() && self.domain.is_none() { vec!["0".into()] } else { items }
    }
}

impl ExtendedPolynomial {
    /// The text between the braces.
    #[doc(hidden)]
    pub fn items(&self) -> Vec<String> {
        let cells = self
            .special
            .iter()
            .zip(SPECIAL_VALUES)
            .flat_map(|(set, word)| set.pieces().iter().map(move |cell| (cell.clone(), word)));
        let special = items(self.parameters(), self.from_tuple(), &Vec::from_iter(cells), |word, _| word.to_string());
        if self.finite.pieces.is_empty() && !special.is_empty() {
            special
        } else {
            [self.finite.items(), special].concat()
        }
    }
}

impl PwBound {
    /// The text between the braces.
    #[doc(hidden)]
    pub fn items(&self) -> Vec<String> {
        let (name, infinite) = if self.is_upper { ("max", SPECIAL_VALUES[0]) } else { ("min", SPECIAL_VALUES[1]) };
        let extreme = |candidates: &Vec<QuasiPolynomial>, names: &Names| {
            let texts: Vec<String> = candidates.iter().map(|candidate| written(candidate, names)).collect();
            format!("{name}({})", if texts.is_empty() { infinite.into() } else { texts.join(", ") })
        };
        items(&self.params, &self.domain, &self.pieces, extreme)
    }
}

macro_rules! printed {
    ($($type:ty),*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                braces(f, self.parameters(), &self.items())
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}
printed!(PwQuasiPolynomial, ExtendedPolynomial, PwBound);
