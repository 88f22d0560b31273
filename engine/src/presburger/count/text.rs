//! Quasi-polynomials in isl's notation.

use std::fmt::{self, Write};
use std::str::FromStr;

use super::polynomial::Polynomial;
use super::{PwBound, PwQuasiPolynomial, QuasiPolynomial};
use crate::presburger::notation::lower::Lowering;
use crate::presburger::notation::parse;
use crate::presburger::notation::print::{Names, braces, with_conditions};
use crate::presburger::notation::syntax::{Form, Literal, Operator, Term};
use crate::presburger::{Budget, Error, Int, Params, Polyhedron, Rational, Result, Tuple};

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

impl Literal {
    /// One function for each space. Pieces that overlap add up.
    #[doc(hidden)]
    pub fn to_polynomials(&self, budget: &mut Budget) -> Result<Vec<PwQuasiPolynomial>> {
        let mut functions: Vec<PwQuasiPolynomial> = Vec::new();
        for piece in &self.pieces {
            let term = piece.value.as_ref().ok_or_else(|| Error::parse(piece.offset, "expected a polynomial"))?;
            let domain = self.points_of(piece, budget)?;
            let mut frame = Polyhedron::universe(domain.columns());
            let polynomial = lower(term, &mut frame, budget)?;
            let next = PwQuasiPolynomial::new(&domain, &QuasiPolynomial::extract(&frame, &polynomial), budget)?;
            match functions.iter_mut().find(|known| known.domain == next.domain) {
                Some(known) => *known = known.add(&next, budget)?,
                None => functions.push(next),
            }
        }
        Ok(functions)
    }
}

impl FromStr for PwQuasiPolynomial {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        parse(text, |literal, budget| match &literal.to_polynomials(budget)?[..] {
            [] => Ok(Self { params: literal.params.clone(), domain: Tuple::none(), pieces: Vec::new() }),
            [only] => Ok(only.clone()),
            _ => Err(Error::parse(literal.offset, "expected a function on one space")),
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

impl fmt::Display for PwQuasiPolynomial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        braces(f, &self.params, &self.items())
    }
}

impl fmt::Display for PwBound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extreme = |candidates: &Vec<QuasiPolynomial>, names: &Names| {
            let texts: Vec<String> = candidates.iter().map(|candidate| written(candidate, names)).collect();
            format!("{}({})", if self.is_upper { "max" } else { "min" }, texts.join(", "))
        };
        braces(f, &self.params, &items(&self.params, &self.domain, &self.pieces, extreme))
    }
}

impl fmt::Debug for PwQuasiPolynomial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for PwBound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
