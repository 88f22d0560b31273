//! Powers and transitive closures.
//!
//! A closure need not be a Presburger relation, so the result is a superset with a flag that says whether it is
//! proved exact. Paths within a space are approximated by sums of the pieces' differences, and spaces are combined
//! by Kleene's algorithm (Verdoolaege, Cohen and Beletska, "Transitive closures of affine integer tuple relations
//! and their overapproximations", 2011).

use super::count::has_ray;
use super::{Budget, Error, Map, Polyhedron, Result, Row, Tuple, UnionMap};

/// When the approximation is not exact, paths up to two to this power are added up in search of a fixed point.
const MOST_SQUARINGS: usize = 4;
/// Each further way to an exact closure may take this much work.
const EXACTNESS_BUDGET: u64 = 5_000_000;
/// So many pieces may be taken out of a relation, one after the other, to be closed by themselves.
const MOST_PEELED: usize = 2;

impl Map {
    /// The map with a counter after the inputs and after the outputs, which it raises by one.
    fn counting_steps(&self) -> Map {
        let (from, to, end) = (self.from_tuple(), self.to_tuple(), self.columns());
        let counted = |tuple: &Tuple| Tuple::wrapped(tuple.clone(), Tuple::anonymous(1));
        let mut steps =
            self.0.rearranged(Tuple::wrapped(counted(from), counted(to)), |dim| dim + usize::from(dim >= from.dims()));
        let step = (Row::variable(end + 1) - Row::variable(end - to.dims())).plus(-1);
        steps.pieces.iter_mut().for_each(|piece| piece.add_equality(&step));
        Map(steps)
    }

    /// A superset of the closure of a map within one space, whose last dimension rises with every step.
    fn paths(&self, budget: &mut Budget) -> Result<Map> {
        let (count, dims) = (self.parameters().len(), self.from_tuple().dims());
        let (identity, difference) = (Map::identity(self.parameters().clone(), self.from_tuple().clone()), |dim| {
            Row::variable(count + dims + dim) - Row::variable(count + dim)
        });
        let mut paths = identity.clone();
        for step in self.deltas(budget)?.coalesce(budget)?.pieces() {
            // `k` steps add up to a point of `k` times the set of differences, whatever the parameters are.
            let mut repeated = Polyhedron::universe(self.columns());
            let times = Row::variable(repeated.add_existential());
            repeated.add_inequality(&times.clone().plus(-1));
            for row in step.rational_shadow(0..count, budget)?.system.half_spaces() {
                repeated.add_inequality(
                    &row.terms().fold(times.scaled(row.constant()), |sum, (dim, a)| sum + difference(dim).scaled(a)),
                );
            }
            // A bound that has one sign on all steps can only be more true of their sum.
            let shadow = step.rational_shadow(0..0, budget)?;
            for row in shadow.system.half_spaces().filter(|row| row.uses_any(0..count)) {
                let moving = row.restricted(count..usize::MAX);
                if shadow.and(&moving.violated()).is_empty(budget)? {
                    repeated.add_inequality(
                        &moving.terms().fold(&row - &moving, |sum, (c, a)| sum + difference(c - count).scaled(a)),
                    );
                }
            }
            paths = paths.apply_range(&identity.union(&self.with_pieces(vec![repeated]))?, budget)?.coalesce(budget)?;
        }
        let mut moved = Polyhedron::universe(self.columns());
        moved.add_inequality(&difference(dims - 1).plus(-1));
        let paths = paths.intersect(&self.with_pieces(vec![moved]), budget)?;
        paths
            .intersect_domain(&self.domain(budget)?.coalesce(budget)?, budget)?
            .intersect_range(&self.range(budget)?.coalesce(budget)?, budget)
    }

    /// [`UnionMap::transitive_closure`] of a map within one space.
    pub fn transitive_closure(&self, budget: &mut Budget) -> Result<(Map, bool)> {
        self.from_tuple().expect(self.to_tuple())?;
        let (closure, is_exact) = UnionMap::from(self.clone()).transitive_closure(budget)?;
        Ok((closure.into_parts().pop().unwrap_or_else(|| self.with_pieces(Vec::new())), is_exact))
    }
}

impl UnionMap {
    /// The map applied `exponent` times. A negative exponent reverses it; 0 is refused.
    pub fn power(&self, exponent: i64, budget: &mut Budget) -> Result<UnionMap> {
        let top = exponent
            .unsigned_abs()
            .checked_ilog2()
            .ok_or_else(|| Error::invalid("expected an exponent other than 0"))?;
        let base = if exponent < 0 { self.reverse() } else { self.clone() };
        let mut result = base.clone();
        for bit in (0..top).rev() {
            result = result.apply_range(&result, budget)?.coalesce(budget)?;
            if exponent.unsigned_abs() >> bit & 1 == 1 {
                result = result.apply_range(&base, budget)?.coalesce(budget)?;
            }
        }
        Ok(result)
    }

    /// A superset of `[a -> [c]] -> [b -> [c + k]]` for the paths of `k > 0` steps from `a` to `b`, and whether it is
    /// proved exact. This map has the counters already.
    fn counted_paths(&self, budget: &mut Budget) -> Result<(UnionMap, bool)> {
        let steps = self;
        let mut paths = steps.clone();
        for via in steps.domain(budget)?.universe().parts() {
            let part = |keep: &dyn Fn(&Map) -> bool| {
                paths.parts().iter().filter(|map| keep(map)).cloned().collect::<UnionMap>()
            };
            let (mut arriving, leaving) =
                (part(&|map| map.to_tuple() == via.tuple()), part(&|map| map.from_tuple() == via.tuple()));
            if let Some(cycle) = paths.get(via.tuple(), via.tuple()) {
                let rounds = UnionMap::from(cycle.paths(budget)?);
                arriving = arriving.union(&rounds);
                let elsewhere = part(&|map| map.to_tuple() == via.tuple() && map.from_tuple() != via.tuple());
                arriving = arriving.union(&elsewhere.apply_range(&rounds, budget)?).coalesce(budget)?;
            }
            let onwards = leaving.into_parts().into_iter().filter(|map| map.to_tuple() != via.tuple()).collect();
            paths = paths.union(&arriving).union(&arriving.apply_range(&onwards, budget)?).coalesce(budget)?;
        }
        // If every path is one step or extends a shorter one, all are real, by induction on the length.
        let is_exact = paths.is_subset(&steps.union(&paths.apply_range(steps, budget)?), budget)?;
        Ok((paths, is_exact))
    }

    fn counting_steps(&self, budget: &mut Budget) -> Result<UnionMap> {
        Ok(self.coalesce(budget)?.parts().iter().map(Map::counting_steps).collect())
    }

    /// The map from the ends of counted paths to their lengths.
    fn lengths(&self, budget: &mut Budget) -> Result<UnionMap> {
        self.zip()?.apply_range(&"{ [[0] -> [k]] -> [k] }".parse()?, budget)
    }

    /// A superset of `[k] -> [a -> b]` where `k > 0` steps lead from `a` to `b`, and whether it is proved exact.
    pub fn powers(&self, budget: &mut Budget) -> Result<(UnionMap, bool)> {
        let (paths, is_exact) = self.counting_steps(budget)?.counted_paths(budget)?;
        Ok((paths.lengths(budget)?.reverse().coalesce(budget)?, is_exact))
    }

    /// A superset of the pairs that one or more steps connect, and whether it is proved exact.
    ///
    /// ```
    /// use hedra_engine::presburger::{Budget, UnionMap};
    ///
    /// let budget = &mut Budget::unlimited();
    /// let next: UnionMap = "[N] -> { [i] -> [i + 1] : 0 <= i < N }".parse()?;
    /// let (closure, is_exact) = next.transitive_closure(budget)?;
    /// assert!(is_exact && closure.is_equal(&"[N] -> { [i] -> [j] : 0 <= i < j <= N }".parse()?, budget)?);
    /// # Ok::<(), hedra_engine::presburger::Error>(())
    /// ```
    pub fn transitive_closure(&self, budget: &mut Budget) -> Result<(UnionMap, bool)> {
        self.closure(MOST_PEELED, budget)
    }

    fn closure(&self, peeled: usize, budget: &mut Budget) -> Result<(UnionMap, bool)> {
        let is_closed = |budget: &mut Budget| self.apply_range(self, budget)?.is_subset(self, budget);
        if budget.attempt(EXACTNESS_BUDGET, is_closed)? == Some(true) {
            return Ok((self.coalesce(budget)?, true));
        }
        let steps = self.counting_steps(budget)?;
        let (paths, is_exact) = steps.counted_paths(budget)?;
        let approximation = paths.zip()?.domain(budget)?.unwrap()?.coalesce(budget)?;
        // A pair can be connected although some of the lengths that are claimed for it are wrong.
        let has_real_pairs = |budget: &mut Budget| {
            let longer = self.union(&approximation.apply_range(self, budget)?);
            Ok(approximation.is_subset(&longer, budget)? && paths.has_longest(&steps, budget)?)
        };
        if is_exact || budget.attempt(4 * EXACTNESS_BUDGET, has_real_pairs)? == Some(true) {
            return Ok((approximation, true));
        }
        let mut exact = budget.attempt(EXACTNESS_BUDGET, |budget| self.fixed_point(budget))?.flatten();
        let pieces = self.single_pieces();
        for piece in pieces.filter(|piece| peeled > 0 && piece.from_tuple() == piece.to_tuple()).take(4 * peeled) {
            if exact.is_none() {
                exact = budget
                    .attempt(4 * EXACTNESS_BUDGET, |budget| self.closed_around(&piece.into(), peeled - 1, budget))?
                    .flatten();
            }
        }
        Ok(exact.map_or((approximation, false), |closure| (closure, true)))
    }

    /// Whether the greatest length of these counted paths exists for each pair, and rises with each of `steps`. That
    /// allows an induction on it.
    fn has_longest(&self, steps: &UnionMap, budget: &mut Budget) -> Result<bool> {
        for map in self.lengths(budget)?.with_explicit_divisions(budget)?.parts() {
            for piece in map.pieces() {
                if has_ray(piece, map.columns() - 1, budget)? {
                    return Ok(false);
                }
            }
        }
        self.apply_range(steps, budget)?.is_subset(self, budget)
    }

    /// The exact closure as `A+` and `(A* B A*)+`, where `B` is what the piece `A` leaves (Kelly et al., 1996).
    fn closed_around(&self, piece: &UnionMap, peeled: usize, budget: &mut Budget) -> Result<Option<UnionMap>> {
        let mut rest = self.subtract(piece, budget)?;
        let (own, true) = piece.closure(0, budget)? else { return Ok(None) };
        rest = rest.union(&own.apply_range(&rest, budget)?).coalesce(budget)?;
        rest = rest.union(&rest.apply_range(&own, budget)?).coalesce(budget)?;
        let (others, is_exact) = rest.closure(peeled, budget)?;
        is_exact.then(|| own.union(&others).coalesce(budget)).transpose()
    }

    fn fixed_point(&self, budget: &mut Budget) -> Result<Option<UnionMap>> {
        let mut paths = self.coalesce(budget)?;
        for _ in 0..=MOST_SQUARINGS {
            let longer = paths.apply_range(&paths, budget)?;
            if longer.is_subset(&paths, budget)? {
                return Ok(Some(paths));
            }
            paths = paths.union(&longer).coalesce(budget)?;
        }
        Ok(None)
    }
}
