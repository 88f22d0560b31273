//! Quasi-affine functions with one value, over named spaces.

use super::lexmin::{better_of, join_equal};
use super::project::explicit;
use super::{Budget, Error, Int, Map, Params, Polyhedron, PwMultiAff, QuasiAffine, Result, Row, Set, Tuple, UnionMap};

/// A quasi-affine function on all of one space.
///
/// ```
/// use hedra_engine::presburger::{Aff, Params, Row, Tuple};
///
/// let skewed = Aff::from_row(Params::none(), Tuple::named("S", 2), Row::new(&[2, 1], 1));
/// assert_eq!(skewed.floor_div(32).to_string(), "{ S[i0, i1] -> [(floor((2i0 + i1 + 1)/32))] }");
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Aff {
    params: Params,
    domain: Tuple,
    expression: QuasiAffine,
}

impl Aff {
    /// Panics unless the expression has a column for each parameter and dimension.
    pub fn new(params: Params, domain: Tuple, expression: QuasiAffine) -> Aff {
        assert_eq!(expression.columns(), params.len() + domain.dims(), "the expression does not fit the space");
        Aff { params, domain, expression }
    }

    /// The function given by a row over the parameters and dimensions.
    pub fn from_row(params: Params, domain: Tuple, row: Row) -> Aff {
        Aff { expression: QuasiAffine::new(params.len() + domain.dims(), row), params, domain }
    }

    /// The value of one dimension.
    pub fn dim(params: Params, domain: Tuple, dim: usize) -> Aff {
        let row = Row::variable(params.len() + dim);
        Aff::from_row(params, domain, row)
    }

    /// A constant.
    pub fn constant(params: Params, domain: Tuple, value: impl Into<Int>) -> Aff {
        Aff::from_row(params, domain, Row::from_constant(value))
    }

    /// The parameters' names.
    pub fn parameters(&self) -> &Params {
        &self.params
    }

    /// The shape of the arguments.
    pub fn from_tuple(&self) -> &Tuple {
        &self.domain
    }

    /// The expression over the parameters and dimensions.
    pub fn expression(&self) -> &QuasiAffine {
        &self.expression
    }

    fn with(&self, expression: QuasiAffine) -> Aff {
        Aff { params: self.params.clone(), domain: self.domain.clone(), expression }
    }

    /// The same function over exactly these parameters. Panics unless they include the present ones.
    #[must_use]
    pub fn with_params(&self, params: &Params) -> Aff {
        let expression = self.expression.remapped(params.len() + self.domain.dims(), self.params.embedding(params));
        Aff { params: params.clone(), domain: self.domain.clone(), expression }
    }

    /// The sum.
    pub fn add(&self, other: &Aff) -> Result<Aff> {
        self.domain.expect(&other.domain)?;
        if self.params == other.params {
            return Ok(self.with(self.expression.add(&other.expression)));
        }
        let params = self.params.merged(&other.params);
        self.with_params(&params).add(&other.with_params(&params))
    }

    /// This plus a constant.
    #[must_use]
    pub fn plus(&self, amount: impl Into<Int>) -> Aff {
        self.with(self.expression.plus(amount))
    }

    /// This times a constant.
    #[must_use]
    pub fn scale(&self, factor: impl Into<Int>) -> Aff {
        self.with(self.expression.scale(factor))
    }

    /// `floor(self / denominator)`. Panics unless the denominator is positive.
    #[must_use]
    pub fn floor_div(&self, denominator: impl Into<Int>) -> Aff {
        self.with(self.expression.floor_div(denominator))
    }

    /// The remainder of [`Aff::floor_div`].
    #[must_use]
    pub fn modulo(&self, denominator: impl Into<Int>) -> Aff {
        self.with(self.expression.modulo(denominator))
    }
}

/// A function that is quasi-affine on each of some disjoint polyhedra, and undefined elsewhere.
#[derive(Clone, PartialEq, Eq)]
pub struct PwAff {
    params: Params,
    domain: Tuple,
    pieces: Vec<(Polyhedron, QuasiAffine)>,
}

impl From<Aff> for PwAff {
    fn from(Aff { params, domain, expression }: Aff) -> PwAff {
        PwAff { params, domain, pieces: vec![(Polyhedron::universe(expression.columns()), expression)] }
    }
}

impl PwAff {
    /// The pieces must be disjoint, or agree where they overlap. Panics unless they fit the space.
    pub fn from_pieces(params: Params, domain: Tuple, pieces: Vec<(Polyhedron, QuasiAffine)>) -> PwAff {
        let columns = params.len() + domain.dims();
        assert!(
            pieces.iter().all(|(p, e)| p.columns() == columns && e.columns() == columns),
            "a piece does not fit the space"
        );
        PwAff { params, domain, pieces }
    }

    /// The parameters' names.
    pub fn parameters(&self) -> &Params {
        &self.params
    }

    /// The shape of the arguments.
    pub fn from_tuple(&self) -> &Tuple {
        &self.domain
    }

    /// Each polyhedron with the function's value on it.
    pub fn pieces(&self) -> &[(Polyhedron, QuasiAffine)] {
        &self.pieces
    }

    /// Where the function is defined.
    pub fn domain(&self) -> Set {
        Set::from_pieces(self.params.clone(), self.domain.clone(), self.pieces.iter().map(|p| p.0.clone()).collect())
    }

    /// The same function over exactly these parameters. Panics unless they include the present ones.
    #[must_use]
    pub fn with_params(&self, params: &Params) -> PwAff {
        if self.params == *params {
            return self.clone();
        }
        let (columns, target) = (params.len() + self.domain.dims(), self.params.embedding(params));
        let pieces =
            self.pieces.iter().map(|(p, e)| (p.remapped(columns, &target), e.remapped(columns, &target))).collect();
        PwAff { params: params.clone(), domain: self.domain.clone(), pieces }
    }

    /// The function with `change` applied to the expression of each piece.
    #[must_use]
    pub fn map_values(&self, change: impl Fn(&QuasiAffine) -> QuasiAffine) -> PwAff {
        let pieces = self.pieces.iter().map(|(cell, value)| (cell.clone(), change(value))).collect();
        PwAff::from_pieces(self.params.clone(), self.domain.clone(), pieces)
    }

    /// This times a constant.
    #[must_use]
    pub fn scale(&self, factor: impl Into<Int>) -> PwAff {
        let factor = factor.into();
        self.map_values(|value| value.scale(&factor))
    }

    /// `floor(self / denominator)`. Panics unless the denominator is positive.
    #[must_use]
    pub fn floor_div(&self, denominator: impl Into<Int>) -> PwAff {
        let denominator = denominator.into();
        self.map_values(|value| value.floor_div(&denominator))
    }

    fn aligned(&self, other: &PwAff) -> Result<(PwAff, PwAff)> {
        self.domain.expect(&other.domain)?;
        let params = self.params.merged(&other.params);
        Ok((self.with_params(&params), other.with_params(&params)))
    }

    /// The sum, where both are defined.
    pub fn add(&self, other: &PwAff, budget: &mut Budget) -> Result<PwAff> {
        let ((left, right), mut pieces) = (self.aligned(other)?, Vec::new());
        for ((a, x), (b, y)) in left.pieces.iter().flat_map(|a| right.pieces.iter().map(move |b| (a, b))) {
            pieces.extend(a.intersect(b).nonempty(budget)?.map(|cell| (cell, x.add(y))));
        }
        Ok(PwAff { pieces, ..left })
    }

    fn extreme(&self, other: &PwAff, sign: i64, budget: &mut Budget) -> Result<PwAff> {
        let (left, right) = self.aligned(other)?;
        let mut cells = [Vec::new(), Vec::new()];
        for (side, function) in cells.iter_mut().zip([&left, &right]) {
            for (cell, value) in &function.pieces {
                side.extend(
                    explicit(std::slice::from_ref(cell), budget)?.into_iter().map(|c| (c, vec![value.clone()])),
                );
            }
        }
        let best = better_of(&cells[0], &cells[1], sign, budget)?;
        let pieces = join_equal(best.into_iter().map(|(cell, mut values)| (cell, values.remove(0))).collect(), budget)?;
        Ok(PwAff { pieces, ..left })
    }

    /// The lesser value where both are defined, and the only one elsewhere.
    pub fn union_min(&self, other: &PwAff, budget: &mut Budget) -> Result<PwAff> {
        self.extreme(other, 1, budget)
    }

    /// The greater value where both are defined, and the only one elsewhere.
    pub fn union_max(&self, other: &PwAff, budget: &mut Budget) -> Result<PwAff> {
        self.extreme(other, -1, budget)
    }

    /// The function restricted to `domain`.
    pub fn intersect_domain(&self, domain: &Set, budget: &mut Budget) -> Result<PwAff> {
        let zero = QuasiAffine::constant(domain.columns(), 0);
        let pieces = domain.make_disjoint(budget)?.pieces.into_iter().map(|piece| (piece, zero.clone())).collect();
        self.add(&PwAff::from_pieces(domain.params.clone(), domain.tuple.clone(), pieces), budget)
    }

    /// The value for these values of the parameters and then the dimensions, if it is defined.
    pub fn evaluate(&self, point: &[Int], budget: &mut Budget) -> Result<Option<Int>> {
        for (cell, value) in &self.pieces {
            if cell.contains(point, budget)? {
                return Ok(Some(value.evaluate(point)));
            }
        }
        Ok(None)
    }

    /// The function's graph, with an anonymous output.
    pub fn to_map(&self, budget: &mut Budget) -> Result<Map> {
        let pieces = self.pieces.iter().map(|(cell, value)| (cell.clone(), vec![value.clone()])).collect();
        PwMultiAff::from_pieces(self.params.clone(), self.domain.clone(), Tuple::anonymous(1), pieces).to_map(budget)
    }
}

/// Piecewise quasi-affine functions on distinct spaces.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct UnionPwAff {
    parts: Vec<PwAff>,
}

impl UnionPwAff {
    /// One function for each space.
    pub fn parts(&self) -> &[PwAff] {
        &self.parts
    }

    /// The function on this space.
    pub fn get(&self, tuple: &Tuple) -> Option<&PwAff> {
        self.parts.iter().find(|part| part.from_tuple() == tuple)
    }

    /// The parameters of all parts.
    pub fn parameters(&self) -> Params {
        self.parts.iter().fold(Params::none(), |all, part| all.merged(part.parameters()))
    }

    /// Adds a function. Where the union is defined already, the two must agree.
    pub fn insert(&mut self, function: impl Into<PwAff>) {
        let function = function.into();
        match self.parts.iter_mut().find(|part| part.domain == function.domain) {
            Some(known) => {
                let params = known.params.merged(&function.params);
                *known = known.with_params(&params);
                let mut added = function.with_params(&params).pieces;
                added.retain(|piece| !known.pieces.contains(piece));
                known.pieces.append(&mut added);
            }
            None => self.parts.push(function),
        }
    }

    /// The union with `change` applied to the expression of each piece.
    #[must_use]
    pub fn map_values(&self, change: impl Fn(&QuasiAffine) -> QuasiAffine) -> UnionPwAff {
        UnionPwAff { parts: self.parts.iter().map(|part| part.map_values(&change)).collect() }
    }

    /// This times a constant.
    #[must_use]
    pub fn scale(&self, factor: impl Into<Int>) -> UnionPwAff {
        let factor = factor.into();
        self.map_values(|value| value.scale(&factor))
    }

    /// `floor(self / denominator)`. Panics unless the denominator is positive.
    #[must_use]
    pub fn floor_div(&self, denominator: impl Into<Int>) -> UnionPwAff {
        let denominator = denominator.into();
        self.map_values(|value| value.floor_div(&denominator))
    }

    /// The sum. A space on which `other` has no part keeps its function.
    pub fn add(&self, other: &UnionPwAff, budget: &mut Budget) -> Result<UnionPwAff> {
        let sum =
            |part: &PwAff| other.get(part.from_tuple()).map_or_else(|| Ok(part.clone()), |term| part.add(term, budget));
        Ok(UnionPwAff { parts: self.parts.iter().map(sum).collect::<Result<_>>()? })
    }

    /// The functions' graphs, with an anonymous output.
    pub fn to_map(&self, budget: &mut Budget) -> Result<UnionMap> {
        self.parts.iter().map(|part| part.to_map(budget)).collect()
    }

    /// The function whose graph is `map`, which must be single-valued and have one output.
    pub fn from_map(map: &UnionMap, budget: &mut Budget) -> Result<UnionPwAff> {
        let function = |part: &Map| match part.to_tuple().dims() {
            1 => Ok(PwMultiAff::from_map(part, budget)?.output(0)),
            _ => Err(Error::invalid(format!("expected one output, found {}", part.to_tuple()))),
        };
        map.parts().iter().map(function).collect()
    }
}

impl<T: Into<PwAff>> FromIterator<T> for UnionPwAff {
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Self {
        let mut union = Self::default();
        parts.into_iter().for_each(|part| union.insert(part));
        union
    }
}
