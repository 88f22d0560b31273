//! Sets and relations of rational tuples, which isl writes with `rat:`.

mod farkas;
mod text;

use std::ops::Range;

use super::system::System;
use super::{Budget, Error, Params, Polyhedron, Result, Row, Set, Tuple, UnionMap, UnionSet};

/// `row >= 0`, or `row > 0`.
#[derive(Clone, PartialEq)]
struct Half {
    row: Row,
    is_strict: bool,
}

type Halves = Vec<Half>;

/// A finite union of convex sets of rational tuples, in any spaces. Parameters are rational too, and `<` is strict.
///
/// ```
/// use hedra_engine::presburger::{Budget, RationalSet};
///
/// let interval: RationalSet = "{ rat: [x] : 1 <= 2x <= 9 }".parse()?;
/// assert_eq!(interval.lexmin(&mut Budget::unlimited())?.to_string(), "{ rat: [x] : 2x = 1 }");
/// # Ok::<(), hedra_engine::presburger::Error>(())
/// ```
#[derive(Clone)]
pub struct RationalSet {
    params: Params,
    /// Whether its wrapped pairs are those of a map.
    is_relation: bool,
    /// None is empty.
    pieces: Vec<(Tuple, Halves)>,
}

impl Half {
    fn closed(row: Row) -> Half {
        Half { row, is_strict: false }
    }

    fn negated(&self) -> Half {
        Half { row: -&self.row, is_strict: !self.is_strict }
    }
}

fn moved(halves: &[Half], target: impl Fn(usize) -> usize) -> Halves {
    halves.iter().map(|half| Half { row: half.row.remapped(&target), ..*half }).collect()
}

fn closure(halves: &[Half]) -> System {
    System { equalities: Vec::new(), inequalities: halves.iter().map(|half| half.row.clone()).collect() }
}

/// The strict rows have a point if they can all keep some distance from 0.
fn has_point(halves: &[Half], budget: &mut Budget) -> Result<bool> {
    let distance = halves.iter().filter_map(|half| half.row.last_column()).max().map_or(0, |last| last + 1);
    let mut system = closure(halves);
    system
        .inequalities
        .iter_mut()
        .zip(halves)
        .for_each(|(row, half)| row.add_term(distance, -i64::from(half.is_strict)));
    let Some(mut tableau) = system.tableau(budget)? else { return Ok(false) };
    Ok(tableau.maximum(&Row::variable(distance), budget)?.is_none_or(|most| most.numerator().is_positive()))
}

/// Without the constraints that the others imply inside `context`. `None` if no point is left there.
fn pruned(mut halves: Halves, context: &[Half], budget: &mut Budget) -> Result<Option<Halves>> {
    if !has_point(&[&halves, context].concat(), budget)? {
        return Ok(None);
    }
    for at in (0..halves.len()).rev() {
        let mut half = halves.remove(at);
        if has_point(&[&halves, context, &[half.negated()]].concat(), budget)? {
            half.row.reduce();
            halves.insert(at, half);
        }
    }
    Ok(Some(halves))
}

/// Fourier-Motzkin elimination, which is exact over the rationals. The later columns move down.
fn projected(mut halves: Halves, columns: Range<usize>, budget: &mut Budget) -> Result<Option<Halves>> {
    for column in columns.clone() {
        let bounds: Halves = halves.extract_if(.., |half| half.row.uses(column)).collect();
        for lower in bounds.iter().filter(|half| half.row.sign(column) > 0) {
            for upper in bounds.iter().filter(|half| half.row.sign(column) < 0) {
                let mut row = lower.row.clone();
                row.eliminate(column, &upper.row);
                halves.push(Half { row, is_strict: lower.is_strict || upper.is_strict });
            }
        }
        let Some(rest) = pruned(halves, &[], budget)? else { return Ok(None) };
        halves = rest;
    }
    Ok(Some(moved(&halves, |column| if column < columns.start { column } else { column - columns.len() })))
}

fn without(mut pieces: Vec<Halves>, holes: &[Halves], budget: &mut Budget) -> Result<Vec<Halves>> {
    for hole in holes {
        for piece in std::mem::take(&mut pieces) {
            if !has_point(&[&piece[..], hole].concat(), budget)? {
                pieces.push(piece);
                continue;
            }
            for at in 0..hole.len() {
                pieces.extend(pruned([&piece, &hole[..at], &[hole[at].negated()]].concat(), &[], budget)?);
            }
        }
    }
    Ok(pieces)
}

impl RationalSet {
    /// The rational shadows of a set's pieces.
    pub fn around(set: &UnionSet, budget: &mut Budget) -> Result<RationalSet> {
        let mut result = RationalSet { params: set.parameters().clone(), is_relation: false, pieces: Vec::new() };
        for (part, piece) in set.parts().iter().flat_map(|part| part.pieces().iter().map(move |piece| (part, piece))) {
            let halves = piece.rational_shadow(0..0, budget)?.system.half_spaces().map(Half::closed).collect();
            result.add(part.tuple().clone(), halves, budget)?;
        }
        Ok(result)
    }

    fn add(&mut self, tuple: Tuple, halves: Halves, budget: &mut Budget) -> Result<()> {
        self.pieces.extend(pruned(halves, &[], budget)?.map(|halves| (tuple, halves)));
        Ok(())
    }

    fn emptied(&self) -> RationalSet {
        RationalSet { params: self.params.clone(), is_relation: self.is_relation, pieces: Vec::new() }
    }

    /// The pieces of each space.
    fn spaces(&self) -> Vec<(&Tuple, Vec<Halves>)> {
        let is_first = |(at, own): &(usize, &(Tuple, Halves))| self.pieces[..*at].iter().all(|other| other.0 != own.0);
        self.pieces.iter().enumerate().filter(is_first).map(|(_, own)| (&own.0, self.within(&own.0))).collect()
    }

    fn within(&self, tuple: &Tuple) -> Vec<Halves> {
        self.pieces.iter().filter(|piece| piece.0 == *tuple).map(|piece| piece.1.clone()).collect()
    }

    fn aligned(&self, other: &RationalSet) -> [RationalSet; 2] {
        let params = self.params.merged(&other.params);
        [self, other].map(|own| {
            let target = own.params.embedding(&params);
            let pieces = own.pieces.iter().map(|(tuple, halves)| (tuple.clone(), moved(halves, &target))).collect();
            RationalSet { params: params.clone(), is_relation: own.is_relation, pieces }
        })
    }

    /// Whether it is a map, and not a set.
    pub fn is_relation(&self) -> bool {
        self.is_relation
    }

    /// A map as its set of pairs, or the wrapped pairs of a set as a map.
    #[must_use]
    pub fn as_relation(mut self, is_relation: bool) -> RationalSet {
        self.pieces.retain(|piece| !is_relation || piece.0.pair().is_some());
        RationalSet { is_relation, ..self }
    }

    /// The points with integer coordinates. Those of a map are wrapped pairs.
    pub fn integer_points(&self, budget: &mut Budget) -> Result<UnionSet> {
        let mut points = UnionSet::empty(self.params.clone());
        for (tuple, halves) in &self.pieces {
            let mut piece = Polyhedron::universe(self.params.len() + tuple.dims());
            halves.iter().for_each(|half| piece.add_inequality(&half.row.clone().plus(-i64::from(half.is_strict))));
            points.add(Set::from_pieces(self.params.clone(), tuple.clone(), Vec::from_iter(piece.nonempty(budget)?)));
        }
        Ok(points)
    }

    /// The pairs of a map that have integer coordinates.
    pub fn integer_pairs(&self, budget: &mut Budget) -> Result<UnionMap> {
        self.integer_points(budget)?.unwrap()
    }

    /// Whether there is no point.
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// The points in either.
    #[must_use]
    pub fn union(&self, other: &RationalSet) -> RationalSet {
        let [mut left, mut right] = self.aligned(other);
        left.pieces.append(&mut right.pieces);
        left
    }

    /// The points in both.
    pub fn intersect(&self, other: &RationalSet, budget: &mut Budget) -> Result<RationalSet> {
        let [left, right] = self.aligned(other);
        let mut result = left.emptied();
        for (tuple, halves) in &left.pieces {
            right
                .within(tuple)
                .iter()
                .try_for_each(|more| result.add(tuple.clone(), [halves, &more[..]].concat(), budget))?;
        }
        Ok(result)
    }

    /// The points that are not in `other`.
    pub fn subtract(&self, other: &RationalSet, budget: &mut Budget) -> Result<RationalSet> {
        let [left, right] = self.aligned(other);
        let mut result = left.emptied();
        for (tuple, pieces) in left.spaces() {
            let rest = without(pieces, &right.within(tuple), budget)?;
            result.pieces.extend(rest.into_iter().map(|halves| (tuple.clone(), halves)));
        }
        Ok(result)
    }

    /// Whether every point is in `other`.
    pub fn is_subset(&self, other: &RationalSet, budget: &mut Budget) -> Result<bool> {
        Ok(self.subtract(other, budget)?.is_empty())
    }

    /// Whether both have the same points.
    pub fn is_equal(&self, other: &RationalSet, budget: &mut Budget) -> Result<bool> {
        Ok(self.is_subset(other, budget)? && other.is_subset(self, budget)?)
    }

    /// A simpler set that agrees with this one inside `context`.
    pub fn gist(&self, context: &RationalSet, budget: &mut Budget) -> Result<RationalSet> {
        let [left, around] = self.aligned(&context.convex_hull(budget)?);
        let mut result = left.emptied();
        for (tuple, halves) in &left.pieces {
            for hull in around.within(tuple) {
                result.pieces.extend(pruned(halves.clone(), &hull, budget)?.map(|rest| (tuple.clone(), rest)));
            }
        }
        Ok(result)
    }

    /// The same set, with each two pieces merged whose union is convex.
    pub fn coalesce(&self, budget: &mut Budget) -> Result<RationalSet> {
        let mut result = self.emptied();
        for (tuple, mut piece) in self.pieces.iter().cloned() {
            let mut at = 0;
            while let Some((own, other)) = result.pieces.get(at) {
                let (both, mut envelope) = ([piece.clone(), other.clone()], Vec::new());
                for (half, side) in both[0].iter().map(|half| (half, 1)).chain(both[1].iter().map(|half| (half, 0))) {
                    let holds = *own == tuple && !has_point(&[&both[side][..], &[half.negated()]].concat(), budget)?;
                    envelope.extend(holds.then(|| half.clone()));
                }
                at += 1;
                if *own == tuple && without(vec![envelope.clone()], &both, budget)?.is_empty() {
                    result.pieces.remove(at - 1);
                    (piece, at) = (envelope, 0);
                }
            }
            result.add(tuple, piece, budget)?;
        }
        Ok(result)
    }

    /// Keeps the `kept` dimensions of each piece as some tuple.
    fn part(&self, kept: impl Fn(&Tuple) -> Option<(Range<usize>, Tuple)>, budget: &mut Budget) -> Result<RationalSet> {
        let (count, mut result) = (self.params.len(), self.emptied().as_relation(false));
        for (tuple, halves) in &self.pieces {
            let Some((dims, rest)) = kept(tuple) else { continue };
            let Some(halves) = projected(halves.clone(), count + dims.end..count + tuple.dims(), budget)? else {
                continue;
            };
            result.pieces.extend(projected(halves, count..count + dims.start, budget)?.map(|halves| (rest, halves)));
        }
        Ok(result)
    }

    /// The parameter values for which there is a point.
    pub fn params(&self, budget: &mut Budget) -> Result<RationalSet> {
        self.part(|_| Some((0..0, Tuple::none())), budget)
    }

    /// The inputs of a map.
    pub fn domain(&self, budget: &mut Budget) -> Result<RationalSet> {
        self.part(|tuple| tuple.pair().map(|(from, _)| (0..from.dims(), from.clone())), budget)
    }

    /// The outputs of a map.
    pub fn range(&self, budget: &mut Budget) -> Result<RationalSet> {
        self.part(|tuple| tuple.pair().map(|(from, to)| (from.dims()..tuple.dims(), to.clone())), budget)
    }

    /// The inverse of a map.
    #[must_use]
    pub fn reverse(&self) -> RationalSet {
        let reversed = |(tuple, halves): &(Tuple, Halves)| {
            let (count, (from, to)) = (self.params.len(), tuple.pair()?);
            let target = |column: usize| match column.checked_sub(count) {
                None => column,
                Some(dim) if dim < from.dims() => column + to.dims(),
                Some(_) => column - from.dims(),
            };
            Some((Tuple::wrapped(to.clone(), from.clone()), moved(halves, target)))
        };
        RationalSet { pieces: self.pieces.iter().filter_map(reversed).collect(), ..self.emptied() }
    }

    /// The inputs and the outputs of a piece. A set has only outputs.
    fn sides<'a>(&self, tuple: &'a Tuple) -> (Option<&'a Tuple>, &'a Tuple) {
        tuple.pair().filter(|_| self.is_relation).map_or((None, tuple), |(from, to)| (Some(from), to))
    }

    /// The image of a set, or of a map's outputs, under the map `next`.
    pub fn apply(&self, next: &RationalSet, budget: &mut Budget) -> Result<RationalSet> {
        let [left, right] = self.aligned(next);
        let (count, mut result) = (left.params.len(), left.emptied());
        for (tuple, halves) in &left.pieces {
            let (from, via) = self.sides(tuple);
            let skip = tuple.dims() - via.dims();
            for (pair, more) in &right.pieces {
                let Some((_, to)) = pair.pair().filter(|sides| sides.0 == via) else { continue };
                let both = [halves.clone(), moved(more, |column| column + if column < count { 0 } else { skip })];
                let image = from.map_or(to.clone(), |from| Tuple::wrapped(from.clone(), to.clone()));
                if let Some(rest) = projected(both.concat(), count + skip..count + tuple.dims(), budget)? {
                    result.add(image, rest, budget)?;
                }
            }
        }
        Ok(result)
    }

    /// The points that have no better one beside them.
    fn optimum(&self, sign: i64, budget: &mut Budget) -> Result<RationalSet> {
        let mut beaten = self.emptied();
        for (tuple, halves) in &self.pieces {
            let (end, dims) = (self.params.len() + tuple.dims(), self.sides(tuple).1.dims());
            let mut tied = moved(halves, |column| if column < end - dims { column } else { column + dims });
            for column in end - dims..end {
                let lead = Row::term(column, sign) - Row::term(column + dims, sign);
                let worse = [&tied[..], &[Half { row: lead.clone(), is_strict: true }]].concat();
                beaten.pieces.extend(projected(worse, end..end + dims, budget)?.map(|rest| (tuple.clone(), rest)));
                tied.extend([-&lead, lead].map(Half::closed));
            }
        }
        let best = self.subtract(&beaten, budget)?;
        let inputs = if self.is_relation { RationalSet::domain } else { RationalSet::params };
        match inputs(self, budget)?.is_subset(&inputs(&best, budget)?, budget)? {
            true => best.coalesce(budget),
            false => Err(Error::invalid("the set is unbounded or open at that end")),
        }
    }

    /// The lexicographically least point, or the least output for each input.
    pub fn lexmin(&self, budget: &mut Budget) -> Result<RationalSet> {
        self.optimum(1, budget)
    }

    /// The lexicographically greatest point, or the greatest output for each input.
    pub fn lexmax(&self, budget: &mut Budget) -> Result<RationalSet> {
        self.optimum(-1, budget)
    }
}
