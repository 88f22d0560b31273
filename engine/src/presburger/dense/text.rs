//! Rational sets in isl's notation.

use std::fmt;
use std::str::FromStr;

use super::{Half, Halves, RationalSet, projected, pruned, without};
use crate::presburger::notation::lower::{Lowering, operands};
use crate::presburger::notation::parse;
use crate::presburger::notation::print::{Names, braces, with_conditions};
use crate::presburger::notation::syntax::{Comparison, Form, Literal, Operator, Term};
use crate::presburger::{Budget, Error, Polyhedron, Result, Row};

/// Lowers formulas to unions of conjunctions.
struct Reader<'b> {
    lowering: Lowering<'b>,
    columns: usize,
}

fn rounding(term: &Term) -> Option<&Term> {
    let rounds = matches!(term.form, Form::Floor(_) | Form::Binary(Operator::Modulo, _));
    rounds.then_some(term).or_else(|| operands(term).iter().find_map(rounding))
}

impl Reader<'_> {
    fn compare(&mut self, a: &Term, comparison: Comparison, b: &Term) -> Result<Vec<Halves>> {
        if let Some(term) = rounding(a).or(rounding(b)) {
            return Err(Error::parse(term.offset, "expected no rounding in a set of rationals"));
        }
        let frame = &mut Polyhedron::universe(self.columns + self.lowering.bound.len());
        let excess = self.lowering.plain(frame, a)?.excess(&self.lowering.plain(frame, b)?);
        let half = |sign: i64, is_strict| Half { row: excess.scaled(sign), is_strict };
        match comparison {
            Comparison::Equal => Ok(vec![vec![half(1, false), half(-1, false)]]),
            Comparison::Unequal => Ok(vec![vec![half(1, true)], vec![half(-1, true)]]),
            Comparison::Ordered { lexicographic: true, .. } => {
                Err(Error::parse(b.offset, "expected no lexicographic order in a set of rationals"))
            }
            Comparison::Ordered { ascending, strict, .. } => {
                Ok(vec![vec![half(if ascending { -1 } else { 1 }, strict)]])
            }
        }
    }

    fn all(&mut self, parts: Vec<Vec<Halves>>) -> Result<Vec<Halves>> {
        let mut pieces = vec![Vec::new()];
        for part in parts {
            for piece in std::mem::take(&mut pieces) {
                for more in &part {
                    pieces.extend(pruned([&piece[..], more].concat(), &[], self.lowering.budget)?);
                }
            }
        }
        Ok(pieces)
    }

    fn each(&mut self, terms: &[Term]) -> Result<Vec<Vec<Halves>>> {
        terms.iter().map(|term| self.formula(term)).collect()
    }

    fn formula(&mut self, term: &Term) -> Result<Vec<Halves>> {
        match &term.form {
            Form::All(terms) => self.each(terms).and_then(|parts| self.all(parts)),
            Form::Any(terms) => Ok(self.each(terms)?.concat()),
            Form::Not(inner) => without(vec![Vec::new()], &self.formula(inner)?, self.lowering.budget),
            Form::Exists(count, body) => {
                let outer = self.lowering.bound.len();
                let own = self.columns + outer..self.columns + outer + count;
                self.lowering.bound.extend(own.clone());
                let pieces = self.formula(body)?;
                self.lowering.bound.truncate(outer);
                pieces
                    .into_iter()
                    .filter_map(|piece| projected(piece, own.clone(), self.lowering.budget).transpose())
                    .collect()
            }
            Form::Chain(links) => {
                let (lists, mut parts) = (Vec::from_iter(links.chunk_by(|_, next| next.0.is_none())), Vec::new());
                for pair in lists.windows(2) {
                    let comparison = pair[1][0].0.expect("a later list follows a comparison");
                    for (a, b) in pair[0].iter().flat_map(|a| pair[1].iter().map(move |b| (&a.1, &b.1))) {
                        parts.push(self.compare(a, comparison, b)?);
                    }
                }
                self.all(parts)
            }
            _ => Err(Error::parse(term.offset, "expected a condition, found a number")),
        }
    }
}

impl Literal {
    #[doc(hidden)]
    pub fn to_rational_set(&self, budget: &mut Budget) -> Result<RationalSet> {
        let is_relation = self.pieces.first().is_some_and(|piece| piece.to.is_some());
        let mut set = RationalSet { params: self.params.clone(), is_relation, pieces: Vec::new() };
        for piece in &self.pieces {
            if !piece.is_rational || piece.value.is_some() || piece.to.is_some() != is_relation {
                let what = if is_relation { "a pair of tuples" } else { "a tuple" };
                return Err(Error::parse(piece.offset, format!("expected `rat:` and {what}")));
            }
            let mut reader =
                Reader { lowering: Lowering::new(budget), columns: self.params.len() + piece.tuple().dims() };
            let mut parts = reader.each(&piece.conditions)?;
            for (column, term) in &piece.definitions {
                parts.push(reader.compare(
                    &Term { offset: term.offset, form: Form::Column(*column) },
                    Comparison::Equal,
                    term,
                )?);
            }
            set.pieces.extend(reader.all(parts)?.into_iter().map(|halves| (piece.tuple(), halves)));
        }
        Ok(set)
    }
}

impl FromStr for RationalSet {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        parse(text, Literal::to_rational_set)
    }
}

/// The last column stands on the left.
fn written(half: &Half, is_equality: bool, names: &Names) -> String {
    let column = half.row.last_column().expect("constant rows are pruned");
    let (sign, own, mut text) = (half.row.sign(column), Row::term(column, half.row.coefficient(column)), String::new());
    names.row(&mut text, &own.scaled(sign));
    text.push_str(match (sign > 0, half.is_strict) {
        _ if is_equality => " = ",
        (true, true) => " > ",
        (true, false) => " >= ",
        (false, true) => " < ",
        (false, false) => " <= ",
    });
    names.row(&mut text, &(own - &half.row).scaled(sign));
    text
}

impl fmt::Display for RationalSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let item = |(tuple, halves): &(_, Halves)| {
            let (names, mut head) = (Names::new(&self.params, tuple, usize::MAX), String::from("rat: "));
            let entry = &mut |out: &mut String, column: usize| out.push_str(&names.0[column]);
            match self.sides(tuple) {
                (Some(from), to) => Names::pair(&mut head, from, to, self.params.len(), entry),
                _ => Names::tuple(&mut head, tuple, self.params.len(), entry),
            }
            let condition = |(at, half): (usize, &Half)| match halves.iter().position(|other| other.row == -&half.row) {
                Some(opposite) if opposite < at => None,
                opposite => Some(written(half, opposite.is_some(), &names)),
            };
            let conditions = Vec::from_iter(halves.iter().enumerate().filter_map(condition)).join(" and ");
            if tuple.is_none() { format!("{head}: {conditions}") } else { with_conditions(head, &[conditions]) }
        };
        braces(f, &self.params, &Vec::from_iter(self.pieces.iter().map(item)))
    }
}

impl fmt::Debug for RationalSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
