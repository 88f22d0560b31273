//! Maxima and minima of quasi-polynomials, which isl calls folds.

use super::bound::{candidates_of_both, undominated};
use super::extended::{ExtendedPolynomial, INFINITE};
use super::piecewise::{PwQuasiPolynomial, QuasiPolynomial, overlay, spread};
use crate::presburger::lexmin::join_equal;
use crate::presburger::{Budget, Error, Int, Map, Params, Polyhedron, Rational, Result, Set, Tuple};

type Pieces = Vec<(Polyhedron, Vec<QuasiPolynomial>)>;

/// On each of some disjoint polyhedra, the maximum or the minimum of several quasi-polynomials.
///
/// ```
/// use hedra_engine::presburger::{Budget, PwQuasiPolynomial};
///
/// let area: PwQuasiPolynomial = "[N] -> { [i, j] -> i * j : 1 <= j <= i <= N }".parse()?;
/// let budget = &mut Budget::unlimited();
/// assert_eq!(area.upper_bound(budget)?.evaluate(&[7.into()], budget)?, Some(49.into()));
/// # Ok::<(), hedra_engine::presburger::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct PwBound {
    pub(super) params: Params,
    pub(super) domain: Tuple,
    pub(super) is_upper: bool,
    pub(super) pieces: Vec<(Polyhedron, Vec<QuasiPolynomial>)>,
}

impl PwBound {
    /// Each polyhedron with the candidates on it. Where there is none, the bound is infinite.
    pub fn pieces(&self) -> &[(Polyhedron, Vec<QuasiPolynomial>)] {
        &self.pieces
    }

    /// The bound for these values of the parameters and then the dimensions, or `None` if there is nothing to bound.
    pub fn evaluate(&self, point: &[Int], budget: &mut Budget) -> Result<Option<Rational>> {
        for (cell, candidates) in &self.pieces {
            if cell.contains(point, budget)? {
                (!candidates.is_empty()).then_some(()).ok_or(Error::Unbounded)?;
                let values = candidates.iter().map(|candidate| candidate.evaluate(point));
                return Ok(if self.is_upper { values.max() } else { values.min() });
            }
        }
        Ok(None)
    }

    pub(super) fn finite(self) -> Result<PwBound> {
        self.pieces.iter().all(|piece| !piece.1.is_empty()).then_some(self).ok_or(Error::Unbounded)
    }

    /// The parameters' names.
    pub fn parameters(&self) -> &Params {
        &self.params
    }

    /// The shape of the arguments.
    pub fn from_tuple(&self) -> &Tuple {
        &self.domain
    }

    fn set_of(&self, cells: impl IntoIterator<Item = Polyhedron>) -> Set {
        Set::from_pieces(self.params.clone(), self.domain.clone(), cells.into_iter().collect())
    }

    /// The union of the pieces.
    pub fn domain(&self) -> Set {
        self.set_of(self.pieces.iter().map(|piece| piece.0.clone()))
    }

    fn remapped(&self, params: Params, domain: Tuple, target: impl Fn(usize) -> usize) -> PwBound {
        let columns = params.len() + domain.dims();
        let piece = |(cell, values): &(Polyhedron, Vec<QuasiPolynomial>)| {
            (cell.remapped(columns, &target), values.iter().map(|value| value.remapped(columns, &target)).collect())
        };
        PwBound { pieces: self.pieces.iter().map(piece).collect(), is_upper: self.is_upper, params, domain }
    }

    /// The same function over exactly these parameters. Panics unless they include the present ones.
    #[must_use]
    pub fn with_params(&self, params: &Params) -> PwBound {
        self.remapped(params.clone(), self.domain.clone(), self.params.embedding(params))
    }

    /// Disjoint pieces, without the candidates that others beat.
    pub(super) fn with_pieces(&self, pieces: Pieces, budget: &mut Budget) -> Result<PwBound> {
        let mut tidy = Vec::new();
        for (cell, values) in pieces {
            let mut frame = Polyhedron::universe(cell.columns());
            let reduced: Result<Vec<_>> = values.into_iter().map(|value| value.reduced(&cell, budget)).collect();
            let all = reduced?.iter().map(|value| (value.import(&mut frame, |column| column), false)).collect();
            let best = undominated(all, &cell, &frame, self.is_upper, budget)?;
            tidy.push((cell, best.iter().map(|own| QuasiPolynomial::extract(&frame, &own.0)).collect()));
        }
        let (params, domain) = (self.params.clone(), self.domain.clone());
        Ok(PwBound { params, domain, is_upper: self.is_upper, pieces: join_equal(tidy, budget)? })
    }

    /// The greater of two maxima, or the lesser of two minima, and the only one where just one is defined.
    pub fn fold(&self, other: &PwBound, budget: &mut Budget) -> Result<PwBound> {
        self.domain.expect(&other.domain)?;
        if self.is_upper != other.is_upper {
            return Err(Error::invalid("expected two maxima or two minima"));
        }
        let params = self.params.merged(&other.params);
        let (left, right) = (self.with_params(&params), other.with_params(&params));
        left.with_pieces(overlay([&left.pieces[..], &right.pieces].concat(), candidates_of_both, budget)?, budget)
    }

    /// The sum. Where only `term` is defined, it is the only candidate.
    pub fn add(&self, term: &PwQuasiPolynomial, budget: &mut Budget) -> Result<PwBound> {
        self.domain.expect(&term.domain)?;
        let own = self.with_params(&self.params.merged(&term.params));
        let terms = term.with_params(&own.params).pieces.into_iter().map(|(cell, value)| (cell, vec![value]));
        let add = |all: &Vec<QuasiPolynomial>, term: &Vec<QuasiPolynomial>, budget: &mut Budget| {
            all.iter().map(|value| value.add(&term[0], budget)).collect()
        };
        own.with_pieces(overlay(own.pieces.iter().cloned().chain(terms).collect(), add, budget)?, budget)
    }

    /// This times a constant. A negative one turns a maximum into a minimum.
    #[must_use]
    pub fn scale(&self, factor: &Rational) -> PwBound {
        let mut result = PwBound { is_upper: self.is_upper != factor.numerator().is_negative(), ..self.clone() };
        result
            .pieces
            .iter_mut()
            .flat_map(|piece| &mut piece.1)
            .for_each(|own| own.polynomial = own.polynomial.scaled(factor));
        result
    }

    fn within(
        &self,
        set: &Set,
        change: fn(&Set, &Set, &mut Budget) -> Result<Set>,
        budget: &mut Budget,
    ) -> Result<PwBound> {
        let (own, mut pieces) = (self.with_params(&self.params.merged(&set.params)), Vec::new());
        for (cell, values) in &own.pieces {
            let cells =
                change(&own.set_of([cell.clone()]), &spread(set, &own.domain), budget)?.make_disjoint(budget)?;
            pieces.extend(cells.pieces.into_iter().map(|cell| (cell, values.clone())));
        }
        own.with_pieces(pieces, budget)
    }

    /// As [`PwQuasiPolynomial::intersect_domain`].
    pub fn intersect_domain(&self, domain: &Set, budget: &mut Budget) -> Result<PwBound> {
        self.within(domain, Set::intersect, budget)
    }

    /// As [`PwQuasiPolynomial::gist`].
    pub fn gist(&self, context: &Set, budget: &mut Budget) -> Result<PwBound> {
        self.within(context, Set::gist, budget)
    }

    fn infinite_part(&self) -> Set {
        self.set_of(self.pieces.iter().filter(|piece| piece.1.is_empty()).map(|piece| piece.0.clone()))
    }

    /// For each input of `map`, a bound over its outputs, and whether that is proved to be attained.
    pub fn bound_over(&self, map: &Map, budget: &mut Budget) -> Result<(PwBound, bool)> {
        map.to_tuple().expect(&self.domain)?;
        let (count, skip) = (self.params.len(), map.from_tuple().dims());
        let on_pairs =
            self.remapped(self.params.clone(), map.wrap().tuple.clone(), |c| if c < count { c } else { c + skip });
        let own = on_pairs.intersect_domain(map.wrap(), budget)?;
        let all = own.pieces.iter().flat_map(|(cell, values)| values.iter().map(|value| (cell.clone(), value.clone())));
        // Bounding, unlike all else, takes pieces that overlap.
        let all = PwQuasiPolynomial { params: own.params.clone(), domain: own.domain.clone(), pieces: all.collect() };
        let (bound, is_tight) = all.bound(self.is_upper, budget)?;
        let infinite = own.infinite_part().unwrap()?.domain(budget)?.make_disjoint(budget)?.pieces;
        let infinite =
            PwBound { pieces: infinite.into_iter().map(|cell| (cell, Vec::new())).collect(), ..bound.clone() };
        Ok((bound.fold(&infinite, budget)?, is_tight && infinite.pieces.is_empty()))
    }

    /// The same function as one polynomial on each piece. Fails where two candidates stay, which none do at a point.
    pub fn to_polynomial(&self, budget: &mut Budget) -> Result<ExtendedPolynomial> {
        if self.pieces.iter().any(|piece| piece.1.len() > 1) {
            return Err(Error::invalid("expected a value for each parameter and dimension of the bound"));
        }
        let cells = self.pieces.iter().filter_map(|(cell, values)| Some((cell.clone(), values.first()?.clone())));
        let finite = PwQuasiPolynomial::from_cells(self.params.clone(), self.domain.clone(), cells.collect(), budget)?;
        Ok(ExtendedPolynomial {
            finite,
            ..ExtendedPolynomial::special(INFINITE + usize::from(!self.is_upper), self.infinite_part())
        })
    }

    /// Whether both have the same candidates at every point. False proves nothing.
    pub fn is_plainly_equal(&self, other: &PwBound, budget: &mut Budget) -> Result<bool> {
        let params = self.params.merged(&other.params);
        let (left, right) = (self.with_params(&params), other.with_params(&params));
        let mut is_equal = self.is_upper == other.is_upper && self.domain().is_equal(&other.domain(), budget)?;
        for (a, b) in left.pieces.iter().flat_map(|a| right.pieces.iter().map(move |b| (a, b))) {
            let is_same = a.1.len() == b.1.len() && a.1.iter().all(|value| b.1.contains(value));
            is_equal = is_equal && (is_same || a.0.intersect(&b.0).is_empty(budget)?);
        }
        Ok(is_equal)
    }
}
