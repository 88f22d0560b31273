//! Recovers the dimensions of an array from the byte offsets of all its accesses.
//!
//! Any split is right that adds up to the offset. Whether it also tells elements apart is the guard's business.
//! After Grosser et al., "Optimistic delinearization of parametrically sized arrays" (ICS 2015).

use super::reroll::MOST_COPIES;
use crate::evolution::{Atom, Poly};
use crate::ir::LoopId;
use itertools::Itertools;

/// The strides in bytes, outermost first. The last is the element's size.
#[derive(Clone)]
pub struct Shape {
    pub strides: Vec<Poly>,
    /// So many bytes times the square of the first subscript are added too.
    pub curvature: i128,
    /// Whether each of those uneven rows starts at the column of its own number, and not at 0.
    pub starts_on_diagonal: bool,
}

/// A constant stride makes a dimension of its own if it is so many times the next smaller one.
const SMALLEST_ROW: i128 = 8;

/// Takes constant multiples of the symbolic strides out of a step. Returns them and what is left.
fn reduce(step: &Poly, symbolic: &[Poly]) -> Option<(Vec<i128>, Poly)> {
    let mut rest = step.clone();
    let mut multiples = Vec::new();
    for stride in symbolic {
        let (lead, scale) = stride.leading()?;
        let own = rest.terms().iter().find(|term| term.0 == *lead).map_or(0, |term| term.1);
        (own % scale == 0).then_some(())?;
        multiples.push(own / scale);
        rest = rest.minus(&stride.scaled(own / scale));
    }
    Some((multiples, rest))
}

/// Splits an offset over symbolic strides. Returns a subscript for each, and what is left.
fn split_symbolic(offset: &Poly, symbolic: &[Poly]) -> Option<(Vec<Poly>, Poly)> {
    let (mut subscripts, mut rest) = (Vec::new(), offset.invariant_part());
    for stride in symbolic {
        let (quotient, remainder) = rest.div_rem(stride);
        subscripts.push(quotient);
        rest = remainder;
    }
    for (atom, step) in offset.steps()? {
        let (multiples, left) = reduce(&step, symbolic)?;
        let atom = Poly::from(atom);
        subscripts
            .iter_mut()
            .zip(multiples)
            .for_each(|(subscript, times)| *subscript = subscript.plus(&atom.scaled(times)));
        rest = rest.plus(&atom.scaled(left.as_constant()?));
    }
    Some((subscripts, rest))
}

/// An offset with each remainder taken as 0. Otherwise `i * n + i % 2` would seem to step by `n + 1`.
pub fn without_remainders(offset: &Poly) -> Poly {
    // A remainder that picks one of several padded planes has a constant in its stride, which must stay there.
    let has_stride = |floor: &Atom| offset.terms().iter().any(|term| term.0.len() > 1 && term.0.contains(floor));
    offset.terms().iter().fold(Poly::default(), |sum, (monomial, factor)| match &monomial[..] {
        [floor @ Atom::Floor(numerator, denominator)]
            if factor % i128::from(*denominator) == 0 && !has_stride(floor) =>
        {
            sum.plus(&numerator.scaled(factor / i128::from(*denominator)))
        }
        _ => sum.plus(&Poly::from_terms([(monomial.clone(), *factor)])),
    })
}

/// Whether an offset has a remainder by 2 that moves it no further than its innermost loop does.
pub fn has_parity_start(offset: &Poly) -> bool {
    let steps = offset.steps().unwrap_or_default();
    let inner = steps.iter().rfind(|step| matches!(step.0, Atom::Counter(_))).and_then(|step| step.1.as_constant());
    let is_start = |(atom, step): &(Atom, Poly)| {
        matches!(atom, Atom::Floor(_, 2)) && step.as_constant().zip(inner).is_some_and(|(a, b)| a.abs() <= b.abs())
    };
    steps.iter().any(is_start)
}

/// Whether its terms do not tell a stride's sign, as with `high - low + 1`.
fn is_difference(stride: &Poly) -> bool {
    !stride.terms().iter().filter(|term| term.0.len() == stride.degree()).map(|term| term.1 > 0).all_equal()
}

impl Shape {
    pub fn new(strides: Vec<Poly>) -> Shape {
        Shape { strides, curvature: 0, starts_on_diagonal: false }
    }

    /// Offsets that multiply two counters are passed over. `descending` are the loops that count down, if known.
    pub fn of(offsets: &[&Poly], element: i128, descending: Option<&[LoopId]>) -> Shape {
        let mut steps: Vec<(Atom, Poly)> =
            offsets.iter().filter_map(|offset| without_remainders(offset).steps()).flatten().collect();
        // A diagonal's step is a sum of strides, so the plainest steps get to be strides first.
        steps.sort_by_key(|(atom, step)| (step.degree(), step.terms().len(), std::cmp::Reverse(atom.clone())));
        let mut symbolic: Vec<Poly> = Vec::new();
        for (atom, step) in &steps {
            let sign = |rest: &Poly| match (atom, descending.filter(|_| is_difference(rest))) {
                (Atom::Counter(id), Some(descending)) => Some(if descending.contains(id) { -1 } else { 1 }),
                _ => Some(rest.leading()?.1.signum()),
            };
            let rest = reduce(step, &symbolic).map(|reduced| reduced.1).filter(|rest| rest.as_constant().is_none());
            // The stride of padded planes holds a few rows too, which are part of it.
            let rest = rest.map(|rest| if rest.leading() == step.leading() { step.clone() } else { rest });
            if let Some(stride) = rest.and_then(|rest| rest.divided(rest.content() * sign(&rest)?)) {
                symbolic.push(stride);
                symbolic.sort_by_key(|stride| {
                    stride.leading().map(|lead| std::cmp::Reverse((lead.0.len(), lead.0.clone())))
                });
            }
        }
        let splits: Vec<_> = offsets.iter().filter_map(|offset| split_symbolic(offset, &symbolic)).collect();
        let scale = |at: usize| splits.iter().fold(0, |common, split| num_integer::gcd(common, split.0[at].content()));
        let mut strides: Vec<Poly> =
            symbolic.iter().enumerate().map(|(at, stride)| stride.scaled(scale(at).max(1))).collect();

        let varying = splits.iter().flat_map(|split| split.1.steps()).flatten();
        let mut constants: Vec<i128> = varying.map(|(_, step)| step.constant().abs()).collect();
        constants.sort_unstable();
        let mut fixed = vec![element];
        for step in constants {
            if step >= SMALLEST_ROW * fixed[0] || fixed.len() > 1 && step >= 2 * fixed[0] && step % fixed[0] == 0 {
                fixed.insert(0, step);
            }
        }
        strides.extend(fixed.into_iter().filter(|stride| stride % element == 0).map(Poly::from));
        Shape::new(strides)
    }

    /// Another shape, if a constant stride is that of a block whose rows or elements each have an access of their own.
    pub fn with_unrolled_rows(&self, offsets: &[&Poly]) -> Option<Shape> {
        let gaps: Vec<i128> = offsets.iter().map(|own| own.constant() - offsets[0].constant()).collect();
        let steps = offsets.first()?.steps();
        (offsets.len() > 1 && offsets.iter().all(|own| own.steps() == steps)).then_some(())?;
        let mut strides: Vec<Poly> = Vec::new();
        for (at, stride) in self.strides.iter().enumerate() {
            let own = stride.as_constant().zip(self.strides.get(at + 1)).and_then(|(block, next)| {
                let is_full = |(copies, row): &(i128, i128)| {
                    let is_touched = |copy| gaps.iter().any(|gap| (gap - copy * row) % block == 0);
                    block % (copies * next.constant()) == 0
                        && (*row == next.constant() || *row >= SMALLEST_ROW * next.constant())
                        && (0..*copies).all(is_touched)
                };
                (2..=i128::from(MOST_COPIES)).rev().map(|copies| (copies, block / copies)).find(is_full)
            });
            strides.push(own.map_or(stride.clone(), |(_, row)| row.into()));
        }
        strides.dedup();
        (strides != self.strides).then_some(Shape::new(strides))
    }

    /// The subscripts of an offset, and the invariant part that is no whole number of elements.
    pub fn split(&self, offset: &Poly) -> Option<(Vec<Poly>, Poly)> {
        let symbolic = self.strides.iter().take_while(|stride| stride.as_constant().is_none()).count();
        let (mut subscripts, mut rest) = split_symbolic(offset, &self.strides[..symbolic])?;
        for (at, stride) in self.strides.iter().enumerate().skip(symbolic) {
            let stride = stride.constant();
            let subscript = if at + 1 < self.strides.len() {
                // Neighbours lie on both sides, so an offset goes to the nearest row.
                rest.map_coefficients(|coefficient| (coefficient + (stride - 1) / 2).div_euclid(stride))
            } else {
                let whole = |term: &&(Vec<Atom>, i128)| term.0.is_empty() || term.1 % stride == 0;
                Poly::from_terms(
                    rest.terms().iter().filter(whole).map(|term| (term.0.clone(), term.1.div_euclid(stride))),
                )
            };
            rest = rest.minus(&subscript.scaled(stride));
            subscripts.push(subscript);
        }
        (!rest.varies()).then_some((subscripts, rest))
    }
}
