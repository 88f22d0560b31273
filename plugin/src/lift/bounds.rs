//! How small and how large a polynomial can get: over all inputs, and over a domain in terms of the parameters.

use super::{Lifting, Reason, Space};
use crate::evolution::{Atom, Poly};
use crate::ir::Value;
use hedra::scop::{Affine, Range, Var, all};

/// Beyond this, intervals only say "too large".
const HUGE: i128 = 1 << 100;

fn of_bits(bits: u32) -> (i128, i128) {
    if bits == 1 { (0, 1) } else { (-1 << (bits.min(64) - 1), (1 << (bits.min(64) - 1)) - 1) }
}

fn atom_interval(atom: &Atom, values: &[Value]) -> (i128, i128) {
    let both = |first: &Poly, second: &Poly| (interval(first, values), interval(second, values));
    match atom {
        // Sums of a few addresses are taken not to wrap, since no object lies across the end of the address space.
        _ if atom.is_pointer() => of_bits(58),
        Atom::Input(id) | Atom::Data(id) => of_bits(values[*id as usize].ty().int_bits().unwrap_or(64)),
        Atom::Loaded(_, bits) => of_bits(bits.unwrap_or(64)),
        // The guard holds every coordinate below 2^38, and so every counter below 2^40.
        Atom::Counter(_) | Atom::Inner(_) => of_bits(41),
        Atom::Floor(numerator, denominator) => {
            let (low, high) = interval(numerator, values);
            (low.div_euclid((*denominator).into()), high.div_euclid((*denominator).into()))
        }
        Atom::Quotient(pair) => {
            let (low, high) = interval(&pair.0, values);
            (low.min(-high), high.max(-low))
        }
        Atom::Min(pair) | Atom::Max(pair) => {
            let (first, second) = both(&pair.0, &pair.1);
            let pick = if matches!(atom, Atom::Min(_)) { i128::min } else { i128::max };
            (pick(first.0, second.0), pick(first.1, second.1))
        }
        Atom::Select(choice) => {
            let (first, second) = both(&choice.1, &choice.2);
            (first.0.min(second.0), first.1.max(second.1))
        }
        _ => (-HUGE, HUGE),
    }
}

/// Bounds on a polynomial that follow from the types of its atoms.
pub fn interval(poly: &Poly, values: &[Value]) -> (i128, i128) {
    poly.terms().iter().fold((0, 0), |sum, (monomial, coefficient)| {
        let term =
            monomial.iter().map(|atom| atom_interval(atom, values)).fold((*coefficient, *coefficient), |a, b| {
                let corners = [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)]
                    .map(|(x, y)| x.saturating_mul(y).clamp(-HUGE, HUGE));
                corners.into_iter().fold((HUGE, -HUGE), |(low, high), corner| (low.min(corner), high.max(corner)))
            });
        (sum.0 + term.0, sum.1 + term.1)
    })
}

/// The least and the greatest value of something, in terms of invariants.
#[derive(Clone, Default, PartialEq)]
pub struct Span {
    pub low: Poly,
    pub high: Poly,
}

impl Space<'_> {
    /// The span of an affine expression over a piece. It means nothing for parameters that leave the piece empty.
    pub fn affine_span(&mut self, piece: &[Affine], expression: &Affine) -> Lifting<Span> {
        if let Some((var @ Var::Choice(parts), factor)) = expression.terms().last() {
            let (own, rest) = (
                self.choice_span(piece, parts)?,
                self.affine_span(piece, &(expression - Affine::from(var) * *factor))?,
            );
            let [low, high] = if *factor > 0 { [own.low, own.high] } else { [own.high, own.low] }
                .map(|end| end.scaled((*factor).into()));
            return Ok(Span { low: rest.low.plus(&low), high: rest.high.plus(&high) });
        }
        let varying = expression.part(|var| !Affine::from(var).is_invariant());
        let rest = self.polynomial(&(expression - &varying));
        if varying.is_zero() {
            return Ok(Span { low: rest.clone(), high: rest });
        }
        let key = (piece.to_vec(), varying);
        if !self.spans.contains_key(&key) {
            let Range { lower, upper, .. } = self.solver.range(piece, &key.1, &|var| matches!(var, Var::Param(_)))?;
            let low = lower.iter().map(|bound| self.polynomial(bound)).reduce(|a, b| a.greatest(&b));
            let high = upper.iter().map(|bound| self.polynomial(bound)).reduce(|a, b| a.least(&b));
            let (low, high) = low.zip(high).ok_or(Reason::UnboundedIndex)?;
            self.spans.insert(key.clone(), Span { low, high });
        }
        Ok(Span { low: self.spans[&key].low.plus(&rest), high: self.spans[&key].high.plus(&rest) })
    }

    /// Whether an invariant is known not to be negative.
    pub fn is_non_negative(&mut self, poly: &Poly) -> Lifting<bool> {
        if interval(poly, self.evolution.values()).0 >= 0 {
            return Ok(true);
        }
        if let Some(Atom::Max(pair)) = poly.as_atom() {
            return Ok(self.is_non_negative(&pair.0)? || self.is_non_negative(&pair.1)?);
        }
        let mut expression = Affine::default();
        for (monomial, coefficient) in poly.terms() {
            let is_it = |param: &Poly| matches!(param.terms(), [(own, 1)] if own == monomial);
            let term = self.params.iter().position(is_it).map(Affine::param).or(monomial.is_empty().then(|| 1.into()));
            let (Some(term), true) = (term, coefficient.abs() < 1 << 40) else {
                return self.has_no_negative_term(poly);
            };
            expression = expression + term * *coefficient as i64;
        }
        Ok(self.solver.implies(&self.context, &expression)? || poly.degree() > 1 && self.has_no_negative_term(poly)?)
    }

    fn has_no_negative_term(&mut self, poly: &Poly) -> Lifting<bool> {
        if poly.as_atom().is_some() || poly.terms().iter().any(|term| term.1 < 0) {
            return Ok(false);
        }
        for atom in poly.atoms() {
            if !self.is_non_negative(&atom.clone().into())? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The span of a rebased polynomial over a piece. It is exact only without choices.
    pub fn span(&mut self, piece: &[Affine], poly: &Poly) -> Lifting<Span> {
        if poly.is_curved() {
            return self.curved_span(piece, poly);
        }
        // Counters with the same stride are bounded together, since the domain may tie them to each other.
        let mut groups: Vec<(Poly, Poly)> = Vec::new();
        let mut piece = piece.to_vec();
        for (atom, step) in poly.steps().ok_or(Reason::Subscript)? {
            if let Atom::Data(id) = atom {
                let (low, high) = self.evolution.data_range(id).ok_or(Reason::UnboundedIndex)?;
                piece = all(&[&piece, &[Affine::from(Var::Data(id)) - low, -Affine::from(Var::Data(id)) + high]]);
            }
            let scale = step.content() * step.leading().map_or(1, |lead| lead.1.signum());
            let (stride, term) = (step.divided(scale).unwrap_or_default(), Poly::from(atom).scaled(scale));
            match groups.iter_mut().find(|group| group.0 == stride) {
                Some(group) => group.1 = group.1.plus(&term),
                None => groups.push((stride, term)),
            }
        }
        let mut span = Span { low: poly.invariant_part(), high: poly.invariant_part() };
        for (stride, count) in groups {
            let scale = count.content();
            let expression = self.subscript(&piece, &count.divided(scale).unwrap_or_default())?;
            let own = self.affine_span(&piece, &expression)?;
            let (mut low, mut high) = (own.low.times(&stride).scaled(scale), own.high.times(&stride).scaled(scale));
            if !self.is_non_negative(&stride)? {
                (low, high) = (low.least(&high), low.greatest(&high));
            }
            span = Span { low: span.low.plus(&low), high: span.high.plus(&high) };
        }
        Ok(span)
    }
}
