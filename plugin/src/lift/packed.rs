//! Arrays whose rows grow or shrink by a fixed step and lie back to back, as those of a packed triangle do.
//!
//! A row starts at a quadratic in its number. Where each column is proved to lie within its row, row and column tell
//! cells apart, and the optimizer sees an ordinary matrix.

use super::affine::Piece;
use super::arrays::{Address, Layout};
use super::bounds::Span;
use super::shape::Shape;
use super::{Lifting, Locator, Reason, Sentry, Space};
use crate::evolution::{Atom, Poly};
use hedra::scop::{Affine, ArrayId, all};
use itertools::iproduct;

/// How far a row's number may be from a counter.
const ROW_SHIFTS: [i128; 5] = [0, -1, 1, -2, 2];

/// `square * x * x + slope * x`.
#[derive(Clone)]
pub struct Parabola {
    pub square: i128,
    pub slope: Poly,
}

impl Parabola {
    /// The first atom that varies and is squared, with all the terms that it occurs in.
    fn of(poly: &Poly) -> Option<(Poly, Parabola)> {
        let (atom, square) = poly.terms().iter().find_map(|(monomial, factor)| match &monomial[..] {
            [atom @ Atom::Counter(_), other] if atom == other => Some((atom, *factor)),
            _ => None,
        })?;
        let counter = Poly::from(atom.clone());
        let (slope, _) = poly.minus(&counter.times(&counter).scaled(square)).linear_in(atom)?;
        (!slope.varies()).then_some((counter, Parabola { square, slope }))
    }

    fn at(&self, x: &Poly) -> Poly {
        x.times(&x.scaled(self.square).plus(&self.slope))
    }

    /// What it grows by from `x` to `x + 1`.
    fn rise(&self, x: &Poly) -> Poly {
        x.scaled(2).offset(1).scaled(self.square).plus(&self.slope)
    }

    /// Bounds over a span. They are exact where it only rises or only falls.
    pub fn over(&self, Span { low, high }: &Span) -> Span {
        if self.square < 0 {
            let mirrored = Parabola { square: -self.square, slope: self.slope.scaled(-1) };
            let span = mirrored.over(&Span { low: low.clone(), high: high.clone() });
            return Span { low: span.high.scaled(-1), high: span.low.scaled(-1) };
        }
        // It lies above the line through its first two points, and above that through its last two.
        let below = |end: &Poly, inwards: Poly| self.at(end).plus(&inwards.least(&0.into()).times(&high.minus(low)));
        let least = below(low, self.rise(low)).greatest(&below(high, self.rise(&high.offset(-1)).scaled(-1)));
        Span { low: least, high: self.at(low).greatest(&self.at(high)) }
    }
}

impl Shape {
    /// Where each row starts, if the rows differ in length.
    pub fn row_starts(&self) -> Option<Parabola> {
        let slope =
            || if self.starts_on_diagonal { self.strides[0].plus(&self.strides[1]) } else { self.strides[0].clone() };
        (self.curvature != 0).then(|| Parabola { square: self.curvature, slope: slope() })
    }
}

impl Space<'_> {
    /// The span of a polynomial in which counters are squared.
    pub fn curved_span(&mut self, piece: &[Affine], poly: &Poly) -> Lifting<Span> {
        let (mut rest, mut spans) = (poly.scaled(2).without_halves(), Vec::new());
        while let Some((counter, parabola)) = Parabola::of(&rest) {
            rest = rest.minus(&parabola.at(&counter));
            spans.push(parabola.over(&self.span(piece, &counter)?));
        }
        if rest.is_curved() {
            return Err(Reason::Subscript.into());
        }
        let add = |a: Span, b: Span| Span { low: a.low.plus(&b.low), high: a.high.plus(&b.high) };
        let twice = spans.into_iter().fold(self.span(piece, &rest)?, add);
        Ok(Span { low: twice.low.floor(2), high: twice.high.floor(2) })
    }

    /// Whether a column lies within its row throughout a piece.
    fn is_in_row(&mut self, piece: &[Affine], shape: &Shape, subscripts: &[Affine]) -> Lifting<bool> {
        let ([row, column], bytes) = (subscripts, shape.strides[1].constant()) else { return Ok(false) };
        let column = column - row * i64::from(shape.starts_on_diagonal);
        let first = shape.row_starts().and_then(|starts| starts.rise(&0.into()).divided(bytes));
        let growth = Poly::from(2 * shape.curvature).divided(bytes).and_then(|own| i16::try_from(own.constant()).ok());
        let Some((first, growth)) = first.zip(growth) else { return Ok(false) };
        let Ok(first) = self.affine(&first) else { return Ok(false) };
        let bounds = [column.clone(), first + row * i64::from(growth) - column - 1];
        Ok(!bounds.iter().any(Affine::has_data) && self.solver.implies_all(&all(&[&self.context, piece]), &bounds)?)
    }
}

impl Locator<'_, '_> {
    /// The row and the column of an address, given where row 0 starts.
    fn cell(&mut self, address: &Address, shape: &Shape, start: &Poly) -> Lifting<Option<Vec<Affine>>> {
        let (offset, Some(starts)) = (address.offset.without_halves().minus(start), shape.row_starts()) else {
            return Ok(None);
        };
        let piece: Piece = all(&[&self.around(self.screened.places[&address.instruction].0), &address.case]);
        let counter = Parabola::of(&offset).map(|own| own.0).unwrap_or_default();
        for (sign, shift) in iproduct!([1, -1], ROW_SHIFTS) {
            let row = counter.scaled(sign).offset(shift);
            let Some(column) = offset.minus(&starts.at(&row)).divided(shape.strides[1].constant()) else { continue };
            let (Ok(row), Ok(column)) = (self.space.affine(&row), self.space.affine(&column)) else { continue };
            let subscripts = vec![row.clone(), column + row * i64::from(shape.starts_on_diagonal)];
            if self.space.is_in_row(&piece, shape, &subscripts)? {
                return Ok(Some(subscripts));
            }
        }
        Ok(None)
    }

    /// A shape and a start that suit all these addresses. The column of the first may hold its row's counter, or a 1.
    fn packed_shape(&mut self, peers: &[&Address]) -> Lifting<Option<(Shape, Poly)>> {
        let mut offsets = peers.iter().map(|peer| peer.offset.without_halves());
        let Some((offset, (_, parabola))) = offsets.find_map(|own| Some(own.clone()).zip(Parabola::of(&own))) else {
            return Ok(None);
        };
        let bytes = i128::from(peers[0].element.bytes());
        'guesses: for (sign, diagonal, shift) in iproduct!([1, -1], [0, -1, 1], [0, 1, -1]) {
            let strides = vec![parabola.slope.offset(diagonal * bytes).scaled(sign), bytes.into()];
            let mut shape = Shape { curvature: parabola.square, ..Shape::new(strides) };
            let (start, mut saved) = (offset.invariant_part().offset(shift * bytes), 0);
            for peer in peers {
                let Some(cell) = self.cell(peer, &shape, &start)? else { continue 'guesses };
                saved += cell[1].dims().len() as i64 - (&cell[1] + &cell[0]).dims().len() as i64;
            }
            // Blocks need subscripts that each follow one loop.
            if saved > 0 {
                (shape.strides[0], shape.starts_on_diagonal) = (shape.strides[0].offset(-bytes), true);
            }
            return Ok(Some((shape, start)));
        }
        Ok(None)
    }

    /// The layout and the subscripts of an address, if its array is packed.
    pub fn locate_packed(&mut self, address: &Address, peers: &[&Address]) -> Lifting<Option<(Layout, Vec<Affine>)>> {
        let known = self.memory.layouts.iter().flatten().find(|layout| layout.origin == address.origin);
        let found = match known.map(|layout| (layout.shape.clone(), layout.offset.clone())) {
            Some(known) => Some(known).filter(|(shape, _)| shape.curvature != 0),
            None if self.approach.reshapes() && address.rows.is_empty() => self.packed_shape(peers)?,
            None => None,
        };
        let Some((shape, offset)) = found else { return Ok(None) };
        let is_alike = shape.strides[1].constant() == address.element.bytes().into();
        let subscripts = self.cell(address, &shape, &offset)?.filter(|_| is_alike).ok_or(Reason::Subscript)?;
        let layout = Layout { origin: address.origin.clone(), shape, offset, start: 0, instructions: Vec::new() };
        Ok(Some((layout, subscripts)))
    }
}

impl Sentry<'_, '_> {
    /// A statement may read a value back from another cell than the original loads, so its columns are proved too.
    pub fn check_packed(&mut self, array: ArrayId, shape: &Shape) -> Lifting<()> {
        for statement in &self.formed.statements {
            for access in statement.body.accesses_of(array) {
                if !self.space.is_in_row(&statement.domain, shape, &access.subscripts)? {
                    return Err(Reason::Subscript.at(self.memory.instructions_of(array)[0]));
                }
            }
        }
        Ok(())
    }
}
