//! Keeps clamped, mirrored and periodic subscripts whole. Splitting a statement into cases is exact, but the cases
//! multiply with each tap and dimension, and a read of an array that nothing writes has no use for exactness.

use super::affine::Piece;
use super::bounds::Span;
use super::{Lifting, Reason, Space};
use crate::evolution::{Atom, Condition, Poly};
use hedra::scop::{Affine, Var, all};

pub fn is_choice(atom: &Atom) -> bool {
    matches!(atom, Atom::Min(_) | Atom::Max(_) | Atom::Select(_)) && atom.varies()
}

impl Space<'_> {
    /// Like `affine`, for a polynomial that may have choices. The result holds within the piece.
    pub fn subscript(&mut self, piece: &[Affine], poly: &Poly) -> Lifting<Affine> {
        let choices = poly.filter(|monomial| matches!(&monomial[..], [atom] if is_choice(atom)));
        let mut sum = self.affine(&poly.minus(&choices))?;
        for (monomial, factor) in choices.terms() {
            let factor = i16::try_from(*factor).map_err(|_| Reason::Subscript)?;
            sum = sum + self.choice_of(piece, &monomial[0])? * i64::from(factor);
        }
        Ok(sum)
    }

    fn choice_of(&mut self, piece: &[Affine], atom: &Atom) -> Lifting<Affine> {
        let (first, second) = match atom {
            Atom::Min(pair) | Atom::Max(pair) => (&pair.0, &pair.1),
            Atom::Select(choice) => (&choice.1, &choice.2),
            _ => unreachable!("not a choice"),
        };
        if first.is_opaque() || second.is_opaque() || first.atoms().chain(second.atoms()).any(Atom::is_pointer) {
            return Err(Reason::Subscript.into());
        }
        let (first, second) = (self.subscript(piece, first)?, self.subscript(piece, second)?);
        let condition = match atom {
            Atom::Select(choice) => &choice.0,
            Atom::Min(_) => return self.oriented(piece, &second - &first, first, second),
            _ => return self.oriented(piece, &first - &second, first, second),
        };
        let sides: [(Condition, _, _); 2] =
            [(condition.clone(), &first, &second), (condition.negated(), &second, &first)];
        for (condition, then, otherwise) in sides {
            match &self.restrict(piece, &condition)?[..] {
                [] => return Ok(otherwise.clone()),
                [part] => {
                    let mut tests = part.iter().filter(|own| !piece.contains(own));
                    return tests.try_fold(then.clone(), |inner, test| {
                        self.oriented(piece, test.clone(), inner, otherwise.clone())
                    });
                }
                _ => {}
            }
        }
        Err(Reason::Subscript.into())
    }

    /// A choice with the side first that most points take: not the one at a border, nor one that runs backwards.
    fn oriented(&mut self, piece: &[Affine], test: Affine, then: Affine, otherwise: Affine) -> Lifting<Affine> {
        let (within, plain) = (all(&[&self.context, piece]), test.usual());
        let mut rank = |side: &Affine, opposite: Affine| -> Lifting<_> {
            let moving = side.usual().part(|var| matches!(var, Var::Dim(_)));
            let is_thin = self.solver.minimum(&within, &opposite)?.is_some_and(|least| least > -8);
            Ok((
                !moving.is_zero(),
                !is_thin,
                moving.terms().iter().map(|term| term.1).sum::<i64>(),
                -(side.usual().terms().len() as i64),
            ))
        };
        Ok(match rank(&then, -&plain)? >= rank(&otherwise, plain)? {
            true => Affine::choice(test, then, otherwise),
            false => Affine::choice(test.violated(), otherwise, then),
        })
    }

    /// The span of a choice. Where it picks the less or the greater side, so do the ends.
    pub fn choice_span(&mut self, piece: &[Affine], [test, usual, rare]: &[Affine; 3]) -> Lifting<Span> {
        let is_tie = |gap: Affine| matches!(gap.as_constant(), Some(-1 | 0));
        let picks: [fn(&Poly, &Poly) -> Poly; 2] = match () {
            () if is_tie(test - usual + rare) => [Poly::greatest; 2],
            () if is_tie(test + usual - rare) => [Poly::least; 2],
            () if test.has_data() => [Poly::least, Poly::greatest],
            () => {
                let mut spans = Vec::new();
                for (side, test) in [(usual, test.clone()), (rare, test.violated())] {
                    let part: Piece = all(&[piece, &[test]]);
                    if self.is_feasible(&part)? {
                        spans.push(self.affine_span(&part, side)?);
                    }
                }
                let hull = |a: Span, b: Span| Span { low: a.low.least(&b.low), high: a.high.greatest(&b.high) };
                return Ok(spans.into_iter().reduce(hull).unwrap_or_default());
            }
        };
        let (first, second) = (self.affine_span(piece, usual)?, self.affine_span(piece, rare)?);
        Ok(Span { low: picks[0](&first.low, &second.low), high: picks[1](&first.high, &second.high) })
    }
}
