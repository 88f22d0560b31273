//! Piecewise quasi-polynomials that may be infinite or undefined in places.

use super::barvinok::has_ray;
use super::piecewise::{PwQuasiPolynomial, spread};
use crate::presburger::{Budget, Error, Map, Params, Rational, Result, Set, Tuple};

/// A [`PwQuasiPolynomial`] that is `infty`, `-infty` or `NaN` on some sets.
///
/// ```
/// use hedra_engine::presburger::{Budget, ExtendedPolynomial};
///
/// let rows = "{ [n] -> [i] : i >= 0 and (n < 0 or i < n) }".parse()?;
/// let count = ExtendedPolynomial::count_outputs(&rows, &mut Budget::unlimited())?;
/// assert_eq!(count.to_string(), "{ [n] -> n : n > 0; [n] -> infty : n < 0 }");
/// # Ok::<(), hedra_engine::presburger::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct ExtendedPolynomial {
    /// It is 0 on the special sets.
    pub(super) finite: PwQuasiPolynomial,
    /// Disjoint, and in the order of `SPECIAL_VALUES`.
    pub(super) special: [Set; 3],
}

pub(super) const SPECIAL_VALUES: [&str; 3] = ["infty", "-infty", "NaN"];
pub(super) const INFINITE: usize = 0;
pub(super) const UNDEFINED: usize = 2;

impl From<PwQuasiPolynomial> for ExtendedPolynomial {
    fn from(finite: PwQuasiPolynomial) -> Self {
        Self { special: [(); 3].map(|()| Set::empty(finite.params.clone(), finite.domain.clone())), finite }
    }
}

/// The values of the first dimensions of a set, which form `outer`, for which it has no end.
fn endless(set: &Set, outer: &Tuple, budget: &mut Budget) -> Result<Set> {
    let mut pieces = Vec::new();
    for piece in set.with_explicit_divisions(budget)?.pieces {
        pieces.extend(has_ray(&piece, set.params.len() + outer.dims(), budget)?.then_some(piece));
    }
    set.with_pieces(pieces).projected(outer.dims()..set.dims(), outer.clone(), budget)?.coalesce(budget)
}

impl ExtendedPolynomial {
    /// The function that has one of the `SPECIAL_VALUES` on a set.
    pub(super) fn special(which: usize, set: Set) -> Self {
        let mut function =
            Self::from(PwQuasiPolynomial { params: set.params.clone(), domain: set.tuple.clone(), pieces: Vec::new() });
        function.special[which] = set;
        function
    }

    /// A total over the later dimensions of `set`. It has a special value wherever there is no end to them.
    fn total(
        (set, outer): (&Set, &Tuple),
        which: usize,
        total: impl Fn(&Set, &mut Budget) -> Result<PwQuasiPolynomial>,
        budget: &mut Budget,
    ) -> Result<Self> {
        match total(set, budget) {
            Err(Error::Unbounded) => {}
            result => return result.map(Self::from),
        }
        let region = endless(set, outer, budget)?;
        let finite = total(&set.subtract(&region.rearranged(set.tuple.clone(), |dim| dim), budget)?, budget)?;
        Ok(Self { finite, ..Self::special(which, region) })
    }

    /// [`Set::count`], with `infty` where the set is unbounded.
    pub fn count(set: &Set, budget: &mut Budget) -> Result<Self> {
        Self::total((set, &Tuple::none()), INFINITE, Set::count, budget)
    }

    /// [`Map::count`], with `infty` where the outputs are unbounded.
    pub fn count_outputs(map: &Map, budget: &mut Budget) -> Result<Self> {
        let outer = map.from_tuple();
        Self::total((map.wrap(), outer), INFINITE, |set, budget| set.count_for(outer.clone(), budget), budget)
    }

    /// [`PwQuasiPolynomial::sum`], with `NaN` where there is no end to the terms, or one is not finite.
    pub fn sum(&self, budget: &mut Budget) -> Result<Self> {
        let (whole, outer) = (self.finite.domain(), self.finite.outer_tuple());
        let part = |set: &Set, budget: &mut Budget| match *set == whole {
            true => self.finite.sum(budget),
            false => self.finite.intersect_domain(set, budget)?.sum(budget),
        };
        let spoilt = self.special_points()?.projected(outer.dims()..whole.dims(), outer.clone(), budget)?;
        Self::total((&whole, &outer), UNDEFINED, part, budget)?.add(&Self::special(UNDEFINED, spoilt), budget)
    }

    /// For each input of `map`, the sum of the values at its outputs.
    pub fn sum_over(&self, map: &Map, budget: &mut Budget) -> Result<Self> {
        map.to_tuple().expect(self.from_tuple())?;
        let (count, skip, pair) = (self.parameters().len(), map.from_tuple().dims(), map.wrap().tuple());
        let finite =
            self.finite.remapped(self.parameters().clone(), pair.clone(), |c| if c < count { c } else { c + skip });
        let special = self.special.each_ref().map(|set| set.rearranged(pair.clone(), |dim| dim + skip));
        Self { finite, special }.intersect_domain(map.wrap(), budget)?.sum(budget)
    }

    fn special_points(&self) -> Result<Set> {
        self.special[0].union(&self.special[1])?.union(&self.special[2])
    }

    /// The function, if it is finite everywhere.
    pub fn finite(&self) -> Result<&PwQuasiPolynomial> {
        let is_finite = self.special.iter().all(Set::is_obviously_empty);
        is_finite.then_some(&self.finite).ok_or_else(|| Error::invalid("expected a function that is finite everywhere"))
    }

    /// The function with 0 in place of its special values, and the sets on which it is `infty`, `-infty` and `NaN`.
    pub fn parts(&self) -> (&PwQuasiPolynomial, &[Set; 3]) {
        (&self.finite, &self.special)
    }

    /// The parameters' names.
    pub fn parameters(&self) -> &Params {
        &self.finite.params
    }

    /// The shape of the arguments.
    pub fn from_tuple(&self) -> &Tuple {
        &self.finite.domain
    }

    /// The union of the pieces.
    pub fn domain(&self) -> Result<Set> {
        self.finite.domain().union(&self.special_points()?)
    }

    /// The same function over exactly these parameters. Panics unless they include the present ones.
    #[must_use]
    pub fn with_params(&self, params: &Params) -> Self {
        Self {
            finite: self.finite.with_params(params),
            special: self.special.each_ref().map(|set| set.with_params(params)),
        }
    }

    /// This times a constant.
    pub fn scale(&self, factor: &Rational) -> Result<Self> {
        let [above, below, undefined] = self.special.clone();
        let special = match factor.numerator().signum() {
            1 => [above, below, undefined],
            -1 => [below, above, undefined],
            _ => Self::special(UNDEFINED, self.special_points()?).special,
        };
        Ok(Self { finite: self.finite.scale(factor), special })
    }

    /// The sum.
    pub fn add(&self, other: &Self, budget: &mut Budget) -> Result<Self> {
        let finite = self.finite.add(&other.finite, budget)?;
        if self.finite().is_ok() && other.finite().is_ok() {
            return Ok(finite.into());
        }
        let either = |at: usize| self.special[at].union(&other.special[at]);
        let (above, below) = (either(0)?, either(1)?);
        let undefined = either(UNDEFINED)?.union(&above.intersect(&below, budget)?)?;
        let special = [above.subtract(&undefined, budget)?, below.subtract(&undefined, budget)?, undefined];
        let sum = Self { finite, special };
        Ok(Self { finite: sum.finite.intersect_domain(&sum.special_points()?.complement(budget)?, budget)?, ..sum })
    }

    fn within(
        &self,
        finite: PwQuasiPolynomial,
        set: &Set,
        change: fn(&Set, &Set, &mut Budget) -> Result<Set>,
        budget: &mut Budget,
    ) -> Result<Self> {
        let set = spread(set, self.from_tuple());
        let [above, below, undefined] = self.special.each_ref().map(|own| change(own, &set, budget));
        Ok(Self { finite, special: [above?, below?, undefined?] })
    }

    /// As [`PwQuasiPolynomial::intersect_domain`].
    pub fn intersect_domain(&self, domain: &Set, budget: &mut Budget) -> Result<Self> {
        self.within(self.finite.intersect_domain(domain, budget)?, domain, Set::intersect, budget)
    }

    /// As [`PwQuasiPolynomial::gist`].
    pub fn gist(&self, context: &Set, budget: &mut Budget) -> Result<Self> {
        let simpler = |own: &Set, context: &Set, budget: &mut Budget| match own.is_obviously_empty() {
            true => own.intersect(context, budget),
            false => own.gist(context, budget),
        };
        self.within(self.finite.gist(context, budget)?, context, simpler, budget)
    }

    /// Whether both have the same value at every point. Here `NaN` equals itself.
    pub fn is_equal(&self, other: &Self, budget: &mut Budget) -> Result<bool> {
        let mut sets = self.special.iter().zip(&other.special);
        Ok(sets.try_fold(true, |all, (a, b)| Ok::<_, Error>(all && a.is_equal(b, budget)?))?
            && self.finite.is_equal(&other.finite, budget)?)
    }
}
