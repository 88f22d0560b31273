//! Quasi-affine functions whose values are tuples.

use super::{Aff, Budget, Error, Map, Params, Polyhedron, PwAff, QuasiAffine, Result, Row, Set, Tuple};

/// A quasi-affine function from all of one space to another.
#[derive(Clone, PartialEq, Eq)]
pub struct MultiAff(PwMultiAff);

impl MultiAff {
    /// Panics unless there is an expression over the parameters and inputs for each output.
    pub fn new(params: Params, from: Tuple, to: Tuple, outputs: Vec<QuasiAffine>) -> MultiAff {
        let everywhere = Polyhedron::universe(params.len() + from.dims());
        MultiAff(PwMultiAff::from_pieces(params, from, to, vec![(everywhere, outputs)]))
    }

    /// The expression of each output.
    pub fn outputs(&self) -> &[QuasiAffine] {
        &self.0.pieces[0].1
    }

    /// One output as a function.
    pub fn output(&self, dim: usize) -> Aff {
        Aff::new(self.0.params.clone(), self.0.from.clone(), self.outputs()[dim].clone())
    }

    /// The same function, as one with a single piece.
    pub fn piecewise(&self) -> &PwMultiAff {
        &self.0
    }

    /// The function's graph.
    pub fn to_map(&self, budget: &mut Budget) -> Result<Map> {
        self.0.to_map(budget)
    }
}

/// A function between two spaces that is quasi-affine on each of some disjoint polyhedra, and undefined elsewhere.
#[derive(Clone, PartialEq, Eq)]
pub struct PwMultiAff {
    params: Params,
    from: Tuple,
    to: Tuple,
    pieces: Vec<(Polyhedron, Vec<QuasiAffine>)>,
}

impl PwMultiAff {
    /// The pieces must be disjoint. Panics unless they fit the spaces.
    pub fn from_pieces(params: Params, from: Tuple, to: Tuple, pieces: Vec<(Polyhedron, Vec<QuasiAffine>)>) -> Self {
        let columns = params.len() + from.dims();
        let fits = |(cell, values): &(Polyhedron, Vec<QuasiAffine>)| {
            cell.columns() == columns && values.len() == to.dims() && values.iter().all(|v| v.columns() == columns)
        };
        assert!(pieces.iter().all(fits), "a piece does not fit the spaces");
        Self { params, from, to, pieces }
    }

    /// The function whose graph is `map`. Fails unless the map is single-valued.
    pub fn from_map(map: &Map, budget: &mut Budget) -> Result<Self> {
        if !map.is_single_valued(budget)? {
            return Err(Error::invalid("expected a function, but some input has several outputs"));
        }
        map.lexmin_function(budget)
    }

    /// The parameters' names.
    pub fn parameters(&self) -> &Params {
        &self.params
    }

    /// The shape of the inputs.
    pub fn from_tuple(&self) -> &Tuple {
        &self.from
    }

    /// The shape of the outputs.
    pub fn to_tuple(&self) -> &Tuple {
        &self.to
    }

    /// Each polyhedron with the outputs on it, all over the parameters and inputs.
    pub fn pieces(&self) -> &[(Polyhedron, Vec<QuasiAffine>)] {
        &self.pieces
    }

    /// Where the function is defined.
    pub fn domain(&self) -> Set {
        Set::from_pieces(self.params.clone(), self.from.clone(), self.pieces.iter().map(|p| p.0.clone()).collect())
    }

    /// One output as a function.
    pub fn output(&self, dim: usize) -> PwAff {
        let pieces = self.pieces.iter().map(|(cell, values)| (cell.clone(), values[dim].clone())).collect();
        PwAff::from_pieces(self.params.clone(), self.from.clone(), pieces)
    }

    /// The function's graph.
    pub fn to_map(&self, budget: &mut Budget) -> Result<Map> {
        let (known, mut pieces) = (self.params.len() + self.from.dims(), Vec::new());
        for (cell, values) in &self.pieces {
            let mut graph = cell.with_columns_inserted(known, self.to.dims());
            for (dim, value) in values.iter().enumerate() {
                let row = Row::variable(known + dim) - graph.add_expression(value);
                graph.add_equality(&row);
            }
            pieces.extend(graph.simplify(budget)?.then_some(graph));
        }
        Ok(Map::from_pieces(self.params.clone(), self.from.clone(), self.to.clone(), pieces))
    }
}
