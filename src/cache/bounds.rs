//! Bounds on a nest's misses, by counting sets.
//!
//! The first `d` dimensions of time cut the run into *trips*, and the engine counts the pairs of a trip and a line that
//! it touches. A trip finds at most a cacheful of its lines in the cache, which gives the lower bound. If any two
//! neighbouring trips fit in the cache together, only the lines that the trip before did not touch can miss, which gives
//! the upper one. After Gysi et al., "A fast analytical model of fully associative caches" (PLDI 2019).

use super::Shape;
use super::footprint::most_in_a_set;
use super::layout::{Fixed, Place, span};
use crate::presburger::{Budget, Int, Map, Params, Polyhedron, Result, Row, Set, Tuple};

/// The work for the bound of one depth. Without it, the bounds are only wider.
const EFFORT: u64 = 3_000_000;

#[derive(Clone, Default)]
pub struct Limits {
    pub least: u64,
    /// For each array, in the order of their first accesses.
    pub most: Option<Vec<u64>>,
}

/// The different accesses to one array, as maps from times to elements.
struct Uses<'a> {
    array: usize,
    place: &'a Place,
    maps: Vec<Map>,
    /// Whether a subscript runs past its size, so that two elements may be one.
    spills: bool,
}

struct Counter<'a> {
    arrays: Vec<Uses<'a>>,
    times: Set,
    shape: Shape,
}

fn set(dims: usize, pieces: Vec<Polyhedron>) -> Set {
    Set::from_pieces(Params::none(), Tuple::anonymous(dims), pieces)
}

fn count(set: &Set, budget: &mut Budget) -> Result<f64> {
    let count = set.coalesce(budget)?.count(budget)?.evaluate(&[], budget)?.floor();
    count.to_i64().map(|count| count as f64).ok_or(crate::presburger::Error::TooLarge)
}

impl Uses<'_> {
    /// Whether each row starts a line.
    fn is_aligned(&self, line_bytes: i64) -> bool {
        self.place.strides.iter().rev().skip(1).chain([&self.place.origin]).all(|bytes| bytes % line_bytes == 0)
    }

    /// The first `depth` dimensions of time, with all subscripts but the last and then the line within that row.
    fn pairs(&self, depth: usize, line_bytes: i64, budget: &mut Budget) -> Result<Set> {
        let (rank, mut pieces) = (self.place.strides.len(), Vec::new());
        for (map, piece) in self.maps.iter().flat_map(|map| map.pieces().iter().map(move |piece| (map, piece))) {
            let (width, columns) = (map.from_tuple().dims(), map.columns());
            let within = |(dim, stride): (usize, &i64)| {
                (width + dim, Int::from(if dim + 1 < rank { stride % line_bytes } else { *stride }))
            };
            let offset =
                Row::from_terms(self.place.strides.iter().enumerate().map(within), self.place.origin % line_bytes);
            let mut shape = piece.with_columns_inserted(columns, 1);
            let room = offset - Row::term(columns, line_bytes);
            shape.add_inequality(&(-&room).plus(line_bytes - 1));
            shape.add_inequality(&room);
            pieces.push(shape.project_out(columns - rank.min(1)..columns, budget)?.project_out(depth..width, budget)?);
        }
        set(depth + rank.max(1), pieces).coalesce(budget)
    }

    /// At least so many of those pairs are different.
    fn least_pairs(&self, depth: usize, line_bytes: i64, budget: &mut Budget) -> Result<f64> {
        let (pairs, strides) = (self.pairs(depth, line_bytes, budget)?, &self.place.strides);
        let all = count(&pairs, budget)?;
        if strides.len() < 2 || self.is_aligned(line_bytes) {
            return Ok(all);
        }
        // Rows may share the line between them.
        let rows = count(&pairs.project_out(pairs.dims() - 1..pairs.dims(), budget)?, budget)?;
        Ok((all - rows).max(all / ((line_bytes - 1) / strides[strides.len() - 2] + 2) as f64))
    }
}

/// By how much each subscript of an access differs within two neighbouring trips.
fn extents(map: &Map, depth: usize, budget: &mut Budget) -> Result<Vec<i64>> {
    let (width, columns) = (map.from_tuple().dims(), map.columns());
    let mut extents = vec![0; columns - width];
    for (first, second) in map.pieces().iter().flat_map(|a| map.pieces().iter().map(move |b| (a, b))) {
        let mut both = first.with_columns_inserted(columns, columns);
        both.add_constraints(second, |column| columns + column);
        let lead = |column: usize| Row::variable(column) - Row::variable(columns + column);
        (0..depth - 1).for_each(|dim| both.add_equality(&lead(dim)));
        both.add_inequality(&lead(depth - 1).plus(1));
        both.add_inequality(&(-lead(depth - 1)).plus(1));
        if both.simplify(budget)? {
            for (dim, extent) in extents.iter_mut().enumerate() {
                let most = both.maximum(&lead(width + dim), budget)?.value();
                *extent = most.as_ref().and_then(Int::to_i64).unwrap_or(0).max(*extent);
            }
        }
    }
    Ok(extents)
}

/// The most lines that a box of elements can put in one set, wherever it lies.
fn load(extents: &[i64], strides: &[i64], shape: Shape) -> u64 {
    let line_bytes = shape.line_bytes();
    let lines_in = |bytes: u64| bytes.div_ceil(line_bytes) + 1;
    let reach = |dims: std::ops::Range<usize>| {
        dims.fold(0, |sum: u64, dim| sum.saturating_add(extents[dim].saturating_mul(strides[dim]) as u64))
    };
    let outer = extents.len().saturating_sub(1);
    let (run, whole) =
        (lines_in(reach(outer..extents.len())), lines_in(reach(0..extents.len())).div_ceil(shape.sets()));
    if extents[..outer].iter().fold(run, |all, extent| all.saturating_mul(*extent as u64 + 1)) > shape.lines() {
        return whole;
    }
    let starts = extents[..outer].iter().zip(strides).fold(vec![0], |starts, (extent, stride)| {
        starts.iter().flat_map(|start| (0..=*extent).map(move |row| start + row * stride)).collect()
    });
    let rows = starts.len() as u64 * run.div_ceil(shape.sets());
    let runs = starts.iter().map(|start| (start / line_bytes as i64, run + u64::from(start % line_bytes as i64 != 0)));
    most_in_a_set(runs, shape.sets()).min(rows).min(whole)
}

impl Counter<'_> {
    fn line_bytes(&self) -> i64 {
        self.shape.line_bytes() as i64
    }

    fn least(&self, depth: usize, budget: &mut Budget) -> Result<u64> {
        let trips = count(&self.times.project_out(depth..self.times.dims(), budget)?, budget)?;
        let pairs = self
            .arrays
            .iter()
            .filter(|uses| !uses.spills)
            .map(|uses| uses.least_pairs(depth, self.line_bytes(), budget));
        Ok((pairs.sum::<Result<f64>>()? - trips * self.shape.lines() as f64) as u64)
    }

    fn neighbours_fit(&self, depth: usize, budget: &mut Budget) -> Result<bool> {
        let mut all = 0_u64;
        for (uses, map) in self.arrays.iter().flat_map(|uses| uses.maps.iter().map(move |map| (uses, map))) {
            all = all.saturating_add(load(&extents(map, depth, budget)?, &uses.place.strides, self.shape));
            if all > self.shape.ways() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn most(&self, depth: usize, budget: &mut Budget) -> Result<Vec<u64>> {
        let fresh = |uses: &Uses| {
            let pairs = uses.pairs(depth, self.line_bytes(), budget)?;
            let delayed = |piece: &Polyhedron| {
                let mut moved = Polyhedron::universe(piece.columns());
                moved.add_preimage(piece, |column| Row::variable(column).plus(-i64::from(column + 1 == depth)));
                moved
            };
            let (all, again) =
                (count(&pairs, budget)?, pairs.with_pieces(pairs.pieces().iter().map(delayed).collect()));
            Ok((all - count(&pairs.intersect(&again, budget)?, budget)?) as u64)
        };
        self.arrays.iter().map(fresh).collect()
    }
}

/// The bounds for a nest, whatever the cache holds before it.
pub fn limits(members: &[&Fixed], places: &[Place], shape: Shape, budget: &mut Budget) -> super::Result<Limits> {
    let width = members[0].schedule.to_tuple().dims();
    let (mut arrays, mut times): (Vec<Uses>, _) = (Vec::new(), Vec::new());
    for member in members {
        let instances = member.schedule.reverse();
        times.extend(member.schedule.range(budget)?.into_pieces());
        for (at, (array, relation)) in member.accesses.iter().enumerate() {
            if arrays.iter().all(|uses| uses.array != *array) {
                arrays.push(Uses { array: *array, place: &places[*array], maps: Vec::new(), spills: false });
            }
            let is_new = member.accesses[..at].iter().all(|earlier| earlier.1 != *relation);
            if let Some(uses) = arrays.iter_mut().find(|uses| is_new && uses.array == *array) {
                uses.maps.push(instances.apply_range(relation, budget)?);
            }
        }
    }
    for uses in &mut arrays {
        for (dim, strides) in (1..).zip(uses.place.strides.windows(2)) {
            uses.spills |=
                span(&uses.maps, dim, budget)?.is_some_and(|(low, high)| high - low >= strides[0] / strides[1]);
        }
    }
    let (counter, mut limits) = (Counter { arrays, times: set(width, times), shape }, Limits::default());
    for depth in 1..=width {
        if span(members.iter().map(|own| &own.schedule), depth - 1, budget)?.is_none_or(|(low, high)| low == high) {
            continue;
        }
        if budget.attempt(EFFORT, |budget| counter.neighbours_fit(depth, budget))? == Some(true) {
            limits.most = budget.attempt(EFFORT, |budget| counter.most(depth, budget))?;
            break;
        }
        limits.least = limits.least.max(budget.attempt(EFFORT, |budget| counter.least(depth, budget))?.unwrap_or(0));
    }
    Ok(limits)
}
