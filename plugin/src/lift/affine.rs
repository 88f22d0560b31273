//! From polynomials and conditions to affine expressions and convex pieces, and the parameters that this takes.

use super::choices::is_choice;
use super::{Lifting, Reason, Space};
use crate::evolution::{Atom, Claim, Condition, Poly};
use hedra::scop::{Affine, Var, all};

/// A conjunction of constraints.
pub type Piece = Vec<Affine>;

const MOST_PIECES: usize = 12;
const MOST_PARAMS: usize = 600;

/// The outermost atom that is one of several expressions, depending on the counters, and is not to be kept.
fn first_choice(poly: &Poly, kept: &[Atom]) -> Option<Atom> {
    poly.atoms().filter(|atom| !kept.contains(atom)).find_map(|atom| match atom {
        Atom::Select(choice) if atom.varies() || choice.1.atoms().any(Atom::is_pointer) => Some(atom.clone()),
        Atom::Min(_) | Atom::Max(_) if atom.varies() => Some(atom.clone()),
        Atom::Floor(inner, _) | Atom::Row(inner) => first_choice(inner, &[]),
        _ => None,
    })
}

impl Space<'_> {
    /// The polynomial with each counter measured from its loop's origin, which makes it a coordinate of the model.
    pub fn rebased(&self, poly: &Poly) -> Poly {
        poly.substitute(&|atom| match atom {
            Atom::Counter(id) => Some(Poly::from(atom.clone()).minus(self.origins.get(id)?)),
            _ => None,
        })
    }

    pub fn param(&mut self, definition: Poly) -> Lifting<Affine> {
        if let Some(known) = self.params.iter().position(|own| *own == definition) {
            return Ok(Affine::param(known));
        }
        if self.params.len() == MOST_PARAMS {
            return Err(Reason::TooComplex.into());
        }
        let param = Affine::param(self.params.len());
        self.params.push(definition.clone());
        match definition.as_atom() {
            Some(Atom::Floor(numerator, denominator)) => {
                let remainder = self.affine(numerator)? - &param * *denominator;
                self.context.extend([-&remainder + (denominator - 1), remainder]);
            }
            Some(atom @ (Atom::Min(pair) | Atom::Max(pair))) => {
                let sign = if matches!(atom, Atom::Min(_)) { 1 } else { -1 };
                let bounds = [self.affine(&pair.0)?, self.affine(&pair.1)?];
                self.context.extend(bounds.map(|bound| (bound - &param) * sign));
            }
            _ => {}
        }
        Ok(param)
    }

    /// A rebased polynomial without choices as an affine expression. Each product of invariants is a parameter,
    /// and a value that depends on data is named by its number.
    pub fn affine(&mut self, poly: &Poly) -> Lifting<Affine> {
        let small =
            |value: i128, bits: u32| (value.abs() >> bits == 0).then_some(value as i64).ok_or(Reason::Subscript);
        // Addresses are too large to be parameters, but their differences are not.
        let addresses = poly.filter(|monomial| monomial.iter().any(|atom| atom.is_pointer() && !atom.varies()));
        let mut sum = Affine::default();
        if let Some((_, lead)) = addresses.leading() {
            let scale = addresses.content() * lead.signum();
            let difference =
                addresses.divided(scale).filter(|difference| !difference.varies()).ok_or(Reason::Subscript)?;
            sum = self.param(difference)? * small(scale, 16)?;
        }
        for (monomial, coefficient) in poly.minus(&addresses).terms() {
            let term = match &monomial[..] {
                [] => {
                    sum = sum + small(*coefficient, 44)?;
                    continue;
                }
                _ if !monomial.iter().any(Atom::varies) => self.param(Poly::from_terms([(monomial.clone(), 1)]))?,
                [Atom::Counter(id)] => Affine::dim(self.evolution.region.level(*id)),
                [Atom::Inner(dim)] => Affine::dim(*dim),
                [Atom::Floor(numerator, denominator)] => self.affine(numerator)?.floor_div(*denominator),
                [Atom::Data(id)] => Var::Data(*id).into(),
                _ => return Err(Reason::Subscript.into()),
            };
            sum = sum + term * small(*coefficient, 20)?;
        }
        Ok(sum)
    }

    /// An expression over parameters as a polynomial.
    pub fn polynomial(&self, expression: &Affine) -> Poly {
        polynomial(expression, &self.params)
    }

    pub fn is_feasible(&mut self, piece: &[Affine]) -> Lifting<bool> {
        Ok(self.solver.admits(&self.context, piece)?)
    }

    /// Splits a piece so that a rebased polynomial has no choices left in any part.
    pub fn cases(&mut self, piece: &[Affine], poly: &Poly) -> Lifting<Vec<(Piece, Poly)>> {
        self.cases_but(piece, poly, &[])
    }

    /// The choices of a polynomial that `subscript` can keep whole.
    pub fn keepable(&mut self, piece: &[Affine], poly: &Poly) -> Vec<Atom> {
        let is_alone = |atom: &&Atom| poly.steps().is_some() && is_choice(atom);
        poly.atoms()
            .filter(is_alone)
            .filter(|atom| self.subscript(piece, &(*atom).clone().into()).is_ok())
            .cloned()
            .collect()
    }

    /// Like `cases`, but some choices stay.
    pub fn cases_but(&mut self, piece: &[Affine], poly: &Poly, kept: &[Atom]) -> Lifting<Vec<(Piece, Poly)>> {
        let Some(choice) = first_choice(poly, kept) else { return Ok(vec![(piece.to_vec(), poly.clone())]) };
        let (condition, then, otherwise) = match &choice {
            Atom::Min(pair) => (Condition::NonNegative(pair.1.minus(&pair.0)), &pair.0, &pair.1),
            Atom::Max(pair) => (Condition::NonNegative(pair.0.minus(&pair.1)), &pair.0, &pair.1),
            Atom::Select(select) => (select.0.clone(), &select.1, &select.2),
            _ => unreachable!("not a choice"),
        };
        let mut cases = Vec::new();
        for (condition, value) in [(condition.negated(), otherwise), (condition, then)] {
            for part in self.restrict(piece, &condition)? {
                cases.extend(self.cases_but(&part, &poly.replace(&choice, value), kept)?);
            }
        }
        if cases.len() > MOST_PIECES { Err(Reason::TooComplex.into()) } else { Ok(cases) }
    }

    /// The points of a piece where a rebased condition holds, as disjoint pieces.
    pub fn restrict(&mut self, piece: &[Affine], condition: &Condition) -> Lifting<Vec<Piece>> {
        let mut pieces = Vec::new();
        match condition {
            Condition::NonNegative(poly) => {
                let convex = poly.terms().iter().find_map(|(monomial, coefficient)| match &monomial[..] {
                    [atom @ Atom::Min(pair)] if *coefficient > 0 && atom.varies() => Some((atom, pair)),
                    [atom @ Atom::Max(pair)] if *coefficient < 0 && atom.varies() => Some((atom, pair)),
                    _ => None,
                });
                if let Some((atom, pair)) =
                    convex.filter(|(atom, _)| poly.linear_in(atom).is_some_and(|(a, _)| !a.varies()))
                {
                    let both = [&pair.0, &pair.1].map(|side| Condition::NonNegative(poly.replace(atom, side)));
                    return self.restrict(piece, &Condition::All(both.into()));
                }
                for (mut part, poly) in self.cases(piece, poly)? {
                    let constraint = self.affine(&poly)?.tightened();
                    if !self.solver.implies(&all(&[&self.context, &part]), &constraint)? {
                        part.push(constraint);
                    }
                    if self.is_feasible(&part)? {
                        pieces.push(part);
                    }
                }
            }
            Condition::Zero(poly) => {
                let both = [poly.clone(), poly.scaled(-1)].map(Condition::NonNegative);
                return self.restrict(piece, &Condition::All(both.into()));
            }
            Condition::NonZero(poly) => {
                for side in [poly.scaled(-1), poly.clone()] {
                    pieces.extend(self.restrict(piece, &Condition::NonNegative(side.offset(-1)))?);
                }
            }
            Condition::All(parts) => {
                pieces.push(piece.to_vec());
                for part in parts {
                    pieces = self.restrict_all(&pieces, part)?;
                }
            }
            Condition::Any(parts) => {
                let mut rest = vec![piece.to_vec()];
                for part in parts {
                    pieces.extend(self.restrict_all(&rest, part)?);
                    rest = self.restrict_all(&rest, &part.negated())?;
                }
                pieces = self.merged(pieces)?;
            }
        }
        Ok(pieces)
    }

    pub fn restrict_all(&mut self, pieces: &[Piece], condition: &Condition) -> Lifting<Vec<Piece>> {
        let mut parts = Vec::new();
        for piece in pieces {
            parts.extend(self.restrict(piece, condition)?);
        }
        if parts.len() > MOST_PIECES { Err(Reason::TooComplex.into()) } else { Ok(parts) }
    }

    /// The same disjoint pieces, joined where their union is convex.
    pub fn merged(&mut self, pieces: Vec<Piece>) -> Lifting<Vec<Piece>> {
        let mut kept: Vec<Piece> = Vec::new();
        for mut piece in pieces {
            let mut at = kept.len();
            while at > 0 {
                at -= 1;
                let (first, second) = (all(&[&self.context, &kept[at]]), all(&[&self.context, &piece]));
                if let Some(hull) = self.solver.merge(&first, &second)? {
                    piece = self.solver.gist(&hull, &self.context)?;
                    kept.remove(at);
                    at = kept.len();
                }
            }
            kept.push(piece);
        }
        if kept.len() > MOST_PIECES { Err(Reason::TooComplex.into()) } else { Ok(kept) }
    }

    /// Adds to the context what the guard will check of the invariants in any case.
    pub fn absorb_claims(&mut self) -> Lifting<()> {
        for obligation in self.evolution.owed() {
            let facts = match obligation.claim {
                Claim::Fits(poly, low @ 0.., _) => vec![Condition::NonNegative(poly.offset(-low))],
                Claim::Counts(condition) | Claim::Follows(condition) => condition.conjuncts(),
                _ => continue,
            };
            for fact in facts.iter().filter(|fact| !fact.varies()) {
                let (poly, signs): (_, &[i64]) = match fact {
                    Condition::NonNegative(poly) => (poly, &[1]),
                    Condition::Zero(poly) if !poly.atoms().any(Atom::is_pointer) => (poly, &[1, -1]),
                    _ => continue,
                };
                let Ok(expression) = self.affine(poly) else { continue };
                for constraint in signs.iter().map(|sign| (&expression * *sign).tightened()) {
                    let known =
                        |own: &Affine| own.terms() == constraint.terms() && own.constant() <= constraint.constant();
                    if constraint.as_constant().is_none_or(|value| value < 0) && !self.context.iter().any(known) {
                        self.context.retain(|own| own.terms() != constraint.terms());
                        self.context.push(constraint);
                    }
                }
            }
        }
        if self.is_feasible(&[])? { Ok(()) } else { Err(Reason::NeverPasses.into()) }
    }
}

/// An expression over parameters, and over indices into tables, as a polynomial. `params` are the definitions.
pub fn polynomial(expression: &Affine, params: &[Poly]) -> Poly {
    expression.terms().iter().fold(i128::from(expression.constant()).into(), |sum: Poly, (var, factor)| {
        let term = match var {
            Var::Param(index) => params[*index as usize].clone(),
            Var::Floor(division) => polynomial(&division.0, params).floor(division.1),
            Var::Twin(level) => Atom::Inner(*level as usize).into(),
            _ => unreachable!("{var} is not a parameter"),
        };
        sum.plus(&term.scaled((*factor).into()))
    })
}
