//! Conjunctions of symbolic constraints as the engine's sets and maps.

use super::{Affine, Scop, Var, row_in};
use crate::presburger::{Map, Params, Polyhedron, Tuple};

/// Constraints over parameters, `dims` coordinates and `twins` more, as a polyhedron with the columns in that order.
pub fn polyhedron(constraints: &[Affine], params: usize, dims: usize, twins: usize) -> Polyhedron {
    let mut shape = Polyhedron::universe(params + dims + twins);
    let column = |var: &Var| match var {
        Var::Param(index) => *index as usize,
        Var::Dim(index) => params + *index as usize,
        Var::Twin(index) => params + dims + *index as usize,
        _ => unreachable!("{var} is not a coordinate"),
    };
    for constraint in constraints {
        let row = row_in(&mut shape, constraint, &column);
        shape.add_inequality(&row);
    }
    shape
}

impl Scop {
    /// The parameters, under the names that expressions print.
    pub fn engine_params(&self) -> Params {
        Params::new((0..self.params.len()).map(|index| Affine::param(index).to_string()))
    }

    /// The map from `Dim`s to `Twin`s that meet the constraints.
    pub fn relation(&self, from: Tuple, to: Tuple, constraints: &[Affine]) -> Map {
        let shape = polyhedron(constraints, self.params.len(), from.dims(), to.dims());
        Map::from_pieces(self.engine_params(), from, to, vec![shape])
    }

    /// The map from the points of a domain to some values. One that data decides can be any.
    pub fn function(&self, from: Tuple, domain: &[Affine], to: Tuple, values: &[Affine]) -> Map {
        let known = values.iter().zip(0..).filter(|(value, _)| !value.has_data());
        let equations = known.flat_map(|(value, dim)| value.equals(&Var::Twin(dim).into()));
        self.relation(from, to, &equations.chain(domain.iter().cloned()).collect::<Vec<_>>())
    }
}
