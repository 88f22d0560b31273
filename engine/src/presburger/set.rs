//! Sets of integer tuples in one space.

use std::borrow::Cow;
use std::ops::Range;

use super::coalesce::coalesce;
use super::project::explicit;
use super::subtract::{intersect, is_subset, make_disjoint, subtract};
use super::{
    Budget, Error, Int, Map, Params, Polyhedron, PwAff, PwMultiAff, Result, Row, Tuple, UnionSet, hull, lexmin,
};

/// A finite union of polyhedra in one space. Its columns are the parameters and then the tuple's dimensions.
///
/// Operands with different parameters are aligned by name. `==` compares the representation; use
/// [`Set::is_equal`] for the points.
///
/// ```
/// use hedra_engine::presburger::{Budget, Set};
///
/// let budget = &mut Budget::unlimited();
/// let all: Set = "{ [i] : 0 <= i < 10 }".parse()?;
/// let odd = all.subtract(&"{ [i] : i mod 2 = 0 }".parse()?, budget)?;
/// assert_eq!(odd.lexmax(budget)?.to_string(), "{ [9] }");
/// # Ok::<(), hedra_engine::presburger::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Set {
    pub(crate) params: Params,
    pub(crate) tuple: Tuple,
    pub(crate) pieces: Vec<Polyhedron>,
}

impl Set {
    /// The union of `pieces`. Panics unless each has a column for each parameter and dimension.
    pub fn from_pieces(params: Params, tuple: Tuple, mut pieces: Vec<Polyhedron>) -> Set {
        let columns = params.len() + tuple.dims();
        assert!(pieces.iter().all(|piece| piece.columns() == columns), "a piece does not fit the space");
        pieces.retain(|piece| !piece.is_obviously_empty());
        Set { params, tuple, pieces }
    }

    /// All points of the space.
    pub fn universe(params: Params, tuple: Tuple) -> Set {
        Set { pieces: vec![Polyhedron::universe(params.len() + tuple.dims())], params, tuple }
    }

    /// No points.
    pub fn empty(params: Params, tuple: Tuple) -> Set {
        Set { params, tuple, pieces: Vec::new() }
    }

    /// The parameters' names.
    pub fn parameters(&self) -> &Params {
        &self.params
    }

    /// The shape of the points.
    pub fn tuple(&self) -> &Tuple {
        &self.tuple
    }

    /// The number of dimensions.
    pub fn dims(&self) -> usize {
        self.tuple.dims()
    }

    /// The number of parameters and dimensions.
    pub fn columns(&self) -> usize {
        self.params.len() + self.dims()
    }

    /// The polyhedra, which may overlap.
    pub fn pieces(&self) -> &[Polyhedron] {
        &self.pieces
    }

    /// The polyhedra, which may overlap.
    pub fn into_pieces(self) -> Vec<Polyhedron> {
        self.pieces
    }

    /// The set of other pieces in the same space.
    #[must_use]
    pub fn with_pieces(&self, pieces: Vec<Polyhedron>) -> Set {
        Set::from_pieces(self.params.clone(), self.tuple.clone(), pieces)
    }

    /// The same constraints on another tuple. Panics unless it has as many dimensions.
    #[must_use]
    pub fn with_tuple(self, tuple: Tuple) -> Set {
        assert_eq!(tuple.dims(), self.dims(), "the tuples differ in their number of dimensions");
        Set { tuple, ..self }
    }

    /// The same set over exactly these parameters. Panics unless they include the present ones.
    #[must_use]
    pub fn with_params(&self, params: &Params) -> Set {
        Set { params: params.clone(), tuple: self.tuple.clone(), pieces: self.pieces_over(params).into_owned() }
    }

    pub(crate) fn pieces_over(&self, params: &Params) -> Cow<'_, [Polyhedron]> {
        if self.params == *params {
            return Cow::Borrowed(&self.pieces);
        }
        let target = self.params.embedding(params);
        self.pieces.iter().map(|piece| piece.remapped(params.len() + self.dims(), &target)).collect()
    }

    /// The set on `tuple` in which each dimension `d` has moved to `target(d)`. Others are unconstrained.
    pub(crate) fn rearranged(&self, tuple: Tuple, target: impl Fn(usize) -> usize) -> Set {
        let count = self.params.len();
        let target = |column: usize| if column < count { column } else { count + target(column - count) };
        let pieces = self.pieces.iter().map(|piece| piece.remapped(count + tuple.dims(), target)).collect();
        Set { params: self.params.clone(), tuple, pieces }
    }

    /// Applies `operation` to the pieces of both sets, over the parameters of both.
    fn aligned<T>(
        &self,
        other: &Set,
        operation: impl FnOnce(&[Polyhedron], &[Polyhedron]) -> Result<T>,
    ) -> Result<(Params, T)> {
        self.tuple.expect(&other.tuple)?;
        let params = self.params.merged(&other.params);
        let result = operation(&self.pieces_over(&params), &other.pieces_over(&params))?;
        Ok((params, result))
    }

    fn combined(
        &self,
        other: &Set,
        operation: impl FnOnce(&[Polyhedron], &[Polyhedron]) -> Result<Vec<Polyhedron>>,
    ) -> Result<Set> {
        let (params, pieces) = self.aligned(other, operation)?;
        Ok(Set::from_pieces(params, self.tuple.clone(), pieces))
    }

    /// The points in either set.
    pub fn union(&self, other: &Set) -> Result<Set> {
        self.combined(other, |a, b| Ok(a.iter().chain(b.iter().filter(|piece| !a.contains(piece))).cloned().collect()))
    }

    /// The points in both sets.
    pub fn intersect(&self, other: &Set, budget: &mut Budget) -> Result<Set> {
        self.combined(other, |a, b| intersect(a, b, budget))
    }

    /// Keeps the points whose dimensions from `offset` on form a point of `other`.
    pub(crate) fn intersect_at(&self, offset: usize, other: &Set, budget: &mut Budget) -> Result<Set> {
        self.intersect(&other.rearranged(self.tuple.clone(), |dim| offset + dim), budget)
    }

    /// The set restricted to the parameter values in `context`, which has no dimensions.
    pub fn intersect_params(&self, context: &Set, budget: &mut Budget) -> Result<Set> {
        self.intersect_at(0, context.expect_no_dims()?, budget)
    }

    fn expect_no_dims(&self) -> Result<&Set> {
        if self.dims() > 0 { Tuple::none().expect(&self.tuple).map(|()| self) } else { Ok(self) }
    }

    /// The points that are not in `other`.
    pub fn subtract(&self, other: &Set, budget: &mut Budget) -> Result<Set> {
        self.combined(other, |a, b| subtract(a, b, budget))
    }

    /// The points of the space that are not in the set.
    pub fn complement(&self, budget: &mut Budget) -> Result<Set> {
        Ok(self.with_pieces(subtract(&[Polyhedron::universe(self.columns())], &self.pieces, budget)?))
    }

    /// Whether there is no point, for any values of the parameters.
    pub fn is_empty(&self, budget: &mut Budget) -> Result<bool> {
        Ok(self.sample(budget)?.is_none())
    }

    /// Whether there are no pieces. False proves nothing.
    pub fn is_obviously_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Whether some piece has no constraints. False proves nothing.
    pub fn is_obviously_universe(&self) -> bool {
        self.pieces.iter().any(Polyhedron::is_obviously_universe)
    }

    /// Whether every point is in `other`.
    pub fn is_subset(&self, other: &Set, budget: &mut Budget) -> Result<bool> {
        Ok(self.aligned(other, |a, b| is_subset(a, b, budget))?.1)
    }

    /// Whether the sets have the same points.
    pub fn is_equal(&self, other: &Set, budget: &mut Budget) -> Result<bool> {
        Ok(self.aligned(other, |a, b| Ok(is_subset(a, b, budget)? && is_subset(b, a, budget)?))?.1)
    }

    /// Whether no point is in both sets.
    pub fn is_disjoint(&self, other: &Set, budget: &mut Budget) -> Result<bool> {
        let test = |a: &[Polyhedron], b: &[Polyhedron]| {
            for (x, y) in a.iter().flat_map(|x| b.iter().map(move |y| (x, y))) {
                if !x.intersect(y).is_empty(budget)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        Ok(self.aligned(other, test)?.1)
    }

    /// A simpler set that agrees with this one inside `context`. Outside it, it may not.
    pub fn gist(&self, context: &Set, budget: &mut Budget) -> Result<Set> {
        self.combined(context, |pieces, context| {
            let universe = Polyhedron::universe(context.first().map_or(0, Polyhedron::columns));
            let around = match context {
                [] => return Ok(Vec::new()),
                [only] => only.clone(),
                _ => hull::shared_constraints(context, universe.columns(), budget)?,
            };
            if pieces.len() + context.len() > 2 && is_subset(context, pieces, budget)? {
                return Ok(vec![universe]);
            }
            let mut result = Vec::new();
            for piece in pieces {
                if context.len() == 1 || !intersect(std::slice::from_ref(piece), context, budget)?.is_empty() {
                    let simpler = piece.gist(&around, budget)?;
                    result.extend((!result.contains(&simpler)).then_some(simpler));
                }
            }
            Ok(result)
        })
    }

    /// [`Set::gist`] for a context without dimensions.
    pub fn gist_params(&self, context: &Set, budget: &mut Budget) -> Result<Set> {
        self.gist(&context.expect_no_dims()?.rearranged(self.tuple.clone(), |dim| dim), budget)
    }

    /// The same set with pieces merged where possible, and without empty pieces or redundant constraints.
    pub fn coalesce(&self, budget: &mut Budget) -> Result<Set> {
        Ok(self.with_pieces(coalesce(self.pieces.clone(), budget)?))
    }

    /// The same set after [`Polyhedron::remove_redundancies`] on each piece.
    pub fn remove_redundancies(&self, budget: &mut Budget) -> Result<Set> {
        let mut pieces = self.pieces.clone();
        pieces.iter_mut().try_for_each(|piece| piece.remove_redundancies(budget))?;
        Ok(self.with_pieces(pieces))
    }

    /// The same set, with every local a floor division.
    pub fn with_explicit_divisions(&self, budget: &mut Budget) -> Result<Set> {
        Ok(self.with_pieces(explicit(&self.pieces, budget)?))
    }

    /// The same set as disjoint pieces, with every local a floor division.
    pub fn make_disjoint(&self, budget: &mut Budget) -> Result<Set> {
        Ok(self.with_pieces(make_disjoint(&self.pieces, budget)?))
    }

    fn pieces_without(&self, columns: Range<usize>, budget: &mut Budget) -> Result<Vec<Polyhedron>> {
        let mut pieces = Vec::with_capacity(self.pieces.len());
        for piece in &self.pieces {
            let projected = piece.project_out(columns.clone(), budget)?;
            pieces.extend((!pieces.contains(&projected)).then_some(projected));
        }
        Ok(pieces)
    }

    /// Projects out `dims`, and calls what is left `tuple`.
    pub(crate) fn projected(&self, dims: Range<usize>, tuple: Tuple, budget: &mut Budget) -> Result<Set> {
        let count = self.params.len();
        Ok(Set::from_pieces(
            self.params.clone(),
            tuple,
            self.pieces_without(count + dims.start..count + dims.end, budget)?,
        ))
    }

    /// The exact projection that removes these dimensions. The result's tuple is anonymous.
    pub fn project_out(&self, dims: Range<usize>, budget: &mut Budget) -> Result<Set> {
        if dims.end > self.dims() {
            return Err(Error::invalid(format!("{} has no dimension {}", self.tuple, dims.end - 1)));
        }
        self.projected(dims.clone(), Tuple::anonymous(self.dims() - dims.len()), budget)
    }

    /// The exact projection that removes a parameter, if the set has it.
    pub fn project_out_param(&self, name: &str, budget: &mut Budget) -> Result<Set> {
        let Some(at) = self.params.position(name) else { return Ok(self.clone()) };
        let params = Params::new(self.params.names().iter().filter(|other| *other != name));
        Ok(Set::from_pieces(params, self.tuple.clone(), self.pieces_without(at..at + 1, budget)?))
    }

    /// The parameter values for which the set has a point.
    pub fn params(&self, budget: &mut Budget) -> Result<Set> {
        self.projected(0..self.dims(), Tuple::none(), budget)
    }

    /// The image under `map`.
    pub fn apply(&self, map: &Map, budget: &mut Budget) -> Result<Set> {
        map.intersect_domain(self, budget)?.range(budget)
    }

    /// The set of pairs `[a -> b]` with `a` from this set and `b` from `other`.
    pub fn product(&self, other: &Set, budget: &mut Budget) -> Result<Set> {
        let tuple = Tuple::wrapped(self.tuple.clone(), other.tuple.clone());
        self.rearranged(tuple, |dim| dim).intersect_at(self.dims(), other, budget)
    }

    /// The map whose pairs are the points of this set of wrapped tuples.
    pub fn unwrap(&self) -> Result<Map> {
        self.tuple.expect_pair()?;
        Ok(Map(self.clone().with_tuple(self.tuple.clone().with_name(None))))
    }

    /// The map from each point to itself.
    pub fn identity(&self, budget: &mut Budget) -> Result<Map> {
        Map::identity(self.params.clone(), self.tuple.clone()).intersect_domain(self, budget)
    }

    /// The values of the parameters and then the dimensions at some point.
    pub fn sample(&self, budget: &mut Budget) -> Result<Option<Vec<Int>>> {
        self.pieces.iter().find_map(|piece| piece.sample(budget).transpose()).transpose()
    }

    /// Whether the set has the point with these values of the parameters and then the dimensions.
    pub fn contains(&self, point: &[Int], budget: &mut Budget) -> Result<bool> {
        for piece in &self.pieces {
            if piece.contains(point, budget)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The set of one point in this space, given by the values of the parameters and then the dimensions.
    #[must_use]
    pub fn with_point(&self, point: &[Int]) -> Set {
        let mut piece = Polyhedron::universe(self.columns());
        point.iter().enumerate().for_each(|(column, value)| piece.add_equality(&Row::variable(column).plus(-value)));
        self.with_pieces(vec![piece])
    }

    /// All points, in lexicographic order, each with the values of the parameters first.
    pub fn points(&self, budget: &mut Budget) -> Result<Vec<Vec<Int>>> {
        let mut points = Vec::new();
        for piece in &self.pieces {
            hull::scan(piece, &mut Vec::new(), &mut points, budget)?;
        }
        points.sort();
        points.dedup();
        Ok(points)
    }

    fn optimum(&self, maximize: bool, budget: &mut Budget) -> Result<PwMultiAff> {
        let cells = lexmin::optimum(&self.pieces, self.params.len(), maximize, budget)?;
        Ok(PwMultiAff::from_pieces(self.params.clone(), Tuple::none(), self.tuple.clone(), cells))
    }

    /// For each value of the parameters, the lexicographically least point.
    pub fn lexmin(&self, budget: &mut Budget) -> Result<Set> {
        Ok(self.optimum(false, budget)?.to_map(budget)?.0.with_tuple(self.tuple.clone()))
    }

    /// For each value of the parameters, the lexicographically greatest point.
    pub fn lexmax(&self, budget: &mut Budget) -> Result<Set> {
        Ok(self.optimum(true, budget)?.to_map(budget)?.0.with_tuple(self.tuple.clone()))
    }

    fn only_dim(&self, dim: usize, budget: &mut Budget) -> Result<Set> {
        self.project_out(0..dim, budget)?.project_out(1..(self.dims() - dim).max(1), budget)
    }

    /// The least value of a dimension, as a function of the parameters.
    pub fn dim_min(&self, dim: usize, budget: &mut Budget) -> Result<PwAff> {
        Ok(self.only_dim(dim, budget)?.optimum(false, budget)?.output(0))
    }

    /// The greatest value of a dimension, as a function of the parameters.
    pub fn dim_max(&self, dim: usize, budget: &mut Budget) -> Result<PwAff> {
        Ok(self.only_dim(dim, budget)?.optimum(true, budget)?.output(0))
    }

    /// One polyhedron around the set, made of its pieces' constraints, each shifted as far as needed.
    pub fn simple_hull(&self, budget: &mut Budget) -> Result<Set> {
        Ok(self.with_pieces(vec![hull::simple(&self.pieces, self.columns(), budget)?]))
    }

    /// The equalities that hold at every integer point, among the dimensions and the set's own floors. So strides stay.
    pub fn affine_hull(&self, budget: &mut Budget) -> Result<Set> {
        Ok(self.with_pieces(vec![hull::strided(&self.pieces, self.columns(), budget)?]))
    }

    /// The closed convex hull of the pieces' rational shadows.
    pub fn convex_hull(&self, budget: &mut Budget) -> Result<Set> {
        Ok(self.with_pieces(vec![hull::convex(&self.pieces, self.columns(), budget)?]))
    }

    /// For each value of the parameters, the smallest box around the set. It is open where the set is unbounded.
    pub fn box_hull(&self, budget: &mut Budget) -> Result<Set> {
        let from_nothing = Map(self.clone().with_tuple(Tuple::wrapped(Tuple::none(), self.tuple.clone())));
        Ok(from_nothing.box_hull(budget)?.0.with_tuple(self.tuple.clone()))
    }

    /// Each piece with its floors as dimensions of their own: `lifted[S[i] -> local[e]]`.
    pub fn lift(&self, budget: &mut Budget) -> Result<UnionSet> {
        let lifted = |piece: &Polyhedron| {
            let tuple = Tuple::wrapped(self.tuple.clone(), Tuple::named("local", piece.locals.len()));
            let flat = Polyhedron { system: piece.flattened(), ..Polyhedron::universe(piece.width()) };
            Set::from_pieces(self.params.clone(), tuple.with_name(Some("lifted")), vec![flat])
        };
        Ok(explicit(&self.pieces, budget)?.iter().map(lifted).collect())
    }
}
