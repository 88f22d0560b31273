//! The bounds of a loop that several parts share.

use super::{Bound, Lowering};
use crate::plan::{Placed, Refusal, Result, Row};
use crate::scop::{Affine, Range};
use itertools::Itertools;

/// The values that a loop must scan.
pub struct Hull {
    pub first: Bound,
    pub last: Bound,
    /// What holds for all the parts.
    pub common: Range,
}

impl Hull {
    /// That `high` meets the common lower bounds, and `low` the upper ones.
    pub fn holds(&self, high: &Affine, low: &Affine) -> Vec<Affine> {
        let Range { lower, upper, .. } = &self.common;
        lower.iter().map(|bound| high - bound).chain(upper.iter().map(|bound| bound - low)).collect()
    }
}

/// A time of one part: where the part runs, the time, and its range.
struct Timed(Vec<Affine>, Affine, Range);

/// One of the lists in a range, and what an entry claims about the time.
type Side = (fn(&Range) -> &Vec<Affine>, fn(&Affine, &Affine) -> Affine);

const LOWER: Side = (|range| &range.lower, |bound, time| time - bound);
const UPPER: Side = (|range| &range.upper, |bound, time| bound - time);
const CONDITIONS: Side = (|range| &range.conditions, |condition, _| condition.clone());

impl Lowering<'_> {
    /// The entries of one side that hold for all the parts.
    fn shared(&mut self, parts: &[Timed], (side, claim): Side) -> Result<Vec<Affine>> {
        let mut kept = Vec::new();
        'entries: for entry in parts.iter().flat_map(|Timed(.., range)| side(range)).unique() {
            for Timed(constraints, time, range) in parts {
                if !side(range).contains(entry) && !self.solver.implies(constraints, &claim(entry, time))? {
                    continue 'entries;
                }
            }
            kept.push(entry.clone());
        }
        Ok(kept)
    }

    pub(super) fn hull_of(&mut self, parts: &[Placed], row: &Row) -> Result<Hull> {
        self.hull(parts.iter().map(|part| (&part.constraints[..], part.time(row))))
    }

    /// The hull of some times, each with the constraints under which it occurs.
    pub(super) fn hull<'c>(&mut self, times: impl Iterator<Item = (&'c [Affine], Affine)>) -> Result<Hull> {
        let mut parts = Vec::new();
        for (constraints, time) in times {
            let (constraints, scope) = (self.within(constraints), &self.scope);
            let range = self.solver.range(&constraints, &time, &|var| scope.knows(var))?;
            if range.lower.is_empty() || range.upper.is_empty() {
                return Err(Refusal::Unbounded);
            }
            parts.push(Timed(constraints, time, range));
        }
        let (lower, upper, conditions) =
            (self.shared(&parts, LOWER)?, self.shared(&parts, UPPER)?, self.shared(&parts, CONDITIONS)?);
        // If the shared bounds are all that one part has, no other can reach further.
        let loosest = |(side, _): Side, common: &[Affine], [tight, loose]: [fn(Vec<Bound>) -> Bound; 2]| {
            let bounds = |list: &[Affine]| list.iter().cloned().map(Bound::from).collect_vec();
            let is_settled =
                parts.iter().any(|Timed(.., range)| side(range).iter().all(|bound| common.contains(bound)));
            let each =
                (!is_settled).then(|| loose(parts.iter().map(|Timed(.., range)| tight(bounds(side(range)))).collect()));
            tight(bounds(common).into_iter().chain(each).collect())
        };
        let first = loosest(LOWER, &lower, [Bound::max, Bound::min]);
        let last = loosest(UPPER, &upper, [Bound::min, Bound::max]);
        let conditions = self.solver.gist(&conditions, &self.scope.context)?;
        Ok(Hull { first, last, common: Range { lower, upper, conditions } })
    }
}
