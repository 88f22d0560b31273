//! The lattice width of a parametric polytope (Eisenbrand and Shmonin, 2008).
//!
//! The directions in which two given vertices are the extremes form a cone, and the width is linear on it. So only the
//! directions that are no sum of two others need a look.

use super::barvinok::{invert, is_bounded, normal};
use super::piecewise::{PwQuasiPolynomial, QuasiPolynomial};
use super::vertices::{Corner, corners};
use crate::presburger::lattice::tracked_transpose;
use crate::presburger::system::System;
use crate::presburger::{Budget, Error, Int, Params, Polyhedron, PwAff, QuasiAffine, Result, Row, Set, Tuple};

/// The shortest directions that are least at one corner and greatest at another, each given by its rays.
fn directions(low: &[Row], high: &[Row], budget: &mut Budget) -> Result<Vec<Vec<Int>>> {
    let (size, mut cone) = (low.len(), Polyhedron::universe(low.len()));
    let is_not_zero = low.iter().fold(Row::from_constant(-1), |sum, ray| sum + ray);
    cone.system.inequalities = low.iter().cloned().chain(high.iter().map(|ray| -ray)).chain([is_not_zero]).collect();
    let mut sums = Polyhedron::universe(size);
    (0..size).for_each(|_| _ = sums.add_existential());
    sums.add_preimage(&cone, |column| Row::variable(size + column));
    sums.add_preimage(&cone, |column| Row::variable(column) - Row::variable(size + column));
    let all = Set::from_pieces(Params::none(), Tuple::anonymous(size), Vec::from_iter(cone.nonempty(budget)?));
    all.subtract(&all.with_pieces(vec![sums]), budget)?.points(budget)
}

fn width(direction: &[Int], [low, high]: [&Corner; 2], params: usize) -> QuasiAffine {
    let scale = low.coordinates.iter().chain(&high.coordinates).fold(Int::ONE, |all, own| all.lcm(&own.1));
    let height = |corner: &Corner| {
        let term = |((row, own), factor): (&(Row, Int), &Int)| row.scaled(factor * scale.floor_div(own));
        corner.coordinates.iter().zip(direction).map(term).fold(Row::zero(), |sum, term| sum + term)
    };
    QuasiAffine::new(params, height(high) - height(low)).floor_div(&scale)
}

impl Set {
    /// The least extent of a convex set's rational shadow in any integer direction, rounded down.
    pub fn lattice_width(&self, budget: &mut Budget) -> Result<PwQuasiPolynomial> {
        let (count, mut least) =
            (self.params.len(), PwAff::from_pieces(self.params.clone(), Tuple::none(), Vec::new()));
        let pieces = self.coalesce(budget)?.pieces;
        if pieces.len() > 1 || self.dims() == 0 {
            return Err(Error::invalid("expected a convex set with some dimensions"));
        }
        let (open, mut system) = (Vec::from_iter(count..self.columns()), System::default());
        for piece in &pieces {
            system.inequalities = piece.rational_shadow(0..0, budget)?.system.half_spaces().collect();
            is_bounded(&system, &open, budget)?.then_some(()).ok_or(Error::Unbounded)?;
        }
        let mut all = Vec::new();
        for corner in corners(&system, &open, budget)? {
            let normals: Vec<Row> = corner.basis.iter().map(|&at| normal(&system.inequalities[at], &open)).collect();
            let rays = tracked_transpose(&invert(&normals, budget)?.0, open.len());
            all.push((corner, Vec::from_iter(rays.iter().map(|ray| ray.restricted(0..open.len())))));
        }
        for (low, high) in all.iter().enumerate().flat_map(|(at, low)| all[..at].iter().map(move |high| (low, high))) {
            let [first, second] =
                [low, high].map(|own| Polyhedron { system: own.0.region.clone(), ..Polyhedron::universe(count) });
            let Some(region) = first.intersect(&second).nonempty(budget)? else { continue };
            for direction in directions(&low.1, &high.1, budget)? {
                let piece = (region.clone(), width(&direction, [&low.0, &high.0], count));
                least =
                    least.union_min(&PwAff::from_pieces(self.params.clone(), Tuple::none(), vec![piece]), budget)?;
            }
        }
        let cells = least.pieces().iter().map(|(cell, value)| (cell.clone(), QuasiPolynomial::from(value))).collect();
        PwQuasiPolynomial::from_cells(self.params.clone(), Tuple::none(), cells, budget)
    }
}
