//! A document at fixed sizes: where its arrays lie, and which statements form a nest.

use super::{Error, Result, Values};
use crate::document::Document;
use crate::presburger::{self, Budget, Int, Map, Polyhedron, Row, Set};

/// Every address has at most this many bits.
pub const ADDRESS_BITS: u32 = 56;
/// The bytes of an element whose type the file does not give.
const USUAL_BYTES: i64 = 8;

/// The parameters that a prediction needs values for. A size that uses another is taken from the accesses.
pub fn required_parameters(document: &Document) -> Vec<String> {
    let maps =
        document.statements.iter().flat_map(|own| own.accesses.iter().map(|it| &it.relation).chain([&own.schedule]));
    let pieces: Vec<&Polyhedron> =
        maps.flat_map(Map::pieces).chain(document.statements.iter().flat_map(|own| own.domain.pieces())).collect();
    let names = document.params().names().iter().enumerate();
    names.filter(|(at, _)| pieces.iter().any(|piece| piece.involves(*at..at + 1))).map(|own| own.1.clone()).collect()
}

/// A statement without parameters. Its maps hold only for instances that run.
pub struct Fixed {
    pub instances: Set,
    pub schedule: Map,
    /// Those to memory, each with its array. Each has one element for an instance.
    pub accesses: Vec<(usize, Map)>,
    /// Whether data decide where or whether it touches memory.
    pub is_guessed: bool,
}

fn fixed_set(set: &Set, values: &Values, budget: &mut Budget) -> presburger::Result<Set> {
    let names = set.parameters().names();
    let pieces = set.pieces().iter().cloned().map(|mut piece| {
        for (column, value) in names.iter().enumerate().filter_map(|(at, name)| Some((at, values.get(name)?))) {
            piece.add_equality(&Row::variable(column).plus(-Int::from(*value)));
        }
        piece
    });
    names.iter().try_fold(set.with_pieces(pieces.collect()), |set, name| set.project_out_param(name, budget))
}

impl Fixed {
    pub fn of(document: &Document, statement: usize, values: &Values, budget: &mut Budget) -> Result<Fixed> {
        let own = &document.statements[statement];
        let domain = fixed_set(&own.domain, values, budget)?;
        let schedule = fixed_set(own.schedule.wrap(), values, budget)?.unwrap()?.intersect_domain(&domain, budget)?;
        let scheduled = schedule.domain(budget)?;
        let instances = if domain.is_subset(&scheduled, budget)? { domain } else { scheduled };
        if !schedule.is_single_valued(budget)? {
            return Err(presburger::Error::invalid(format!(
                "the schedule gives an instance of {} several times",
                own.name
            ))
            .into());
        }
        let (mut accesses, mut is_guessed) = (Vec::new(), false);
        for access in own.accesses.iter().filter(|access| !document.arrays[access.array].is_temporary) {
            let mut relation =
                fixed_set(access.relation.wrap(), values, budget)?.unwrap()?.intersect_domain(&instances, budget)?;
            if !relation.is_single_valued(budget)? {
                let mut natural = Polyhedron::universe(relation.columns());
                (instances.dims()..relation.columns())
                    .for_each(|column| natural.add_inequality(&Row::variable(column)));
                relation = relation.intersect(&relation.with_pieces(vec![natural]), budget)?.lexmin(budget)?;
                is_guessed = true;
            }
            is_guessed |= access.is_conditional;
            accesses.push((access.array, relation));
        }
        Ok(Fixed { instances, schedule, accesses, is_guessed })
    }
}

/// The least and the greatest value of an output of some maps; `None` if they are empty.
pub fn span<'a>(
    maps: impl IntoIterator<Item = &'a Map>,
    dim: usize,
    budget: &mut Budget,
) -> Result<Option<(i64, i64)>> {
    let mut span: Option<(i64, i64)> = None;
    for (map, piece) in maps.into_iter().flat_map(|map| map.pieces().iter().map(move |piece| (map, piece))) {
        if piece.is_empty(budget)? {
            continue;
        }
        let row = Row::variable(map.from_tuple().dims() + dim);
        let word = |value: Option<Int>| {
            let small = value
                .ok_or(presburger::Error::Unbounded)?
                .to_i64()
                .filter(|own| own.unsigned_abs() >> ADDRESS_BITS == 0);
            small.ok_or_else(|| Error::TooLarge(format!("the range of {}", map.from_tuple())))
        };
        let (low, high) = (word(piece.minimum(&row, budget)?.value())?, word(piece.maximum(&row, budget)?.value())?);
        span = Some(span.map_or((low, high), |old| (old.0.min(low), old.1.max(high))));
    }
    Ok(span)
}

/// Some statements, and the first dimension of time in which they may differ.
pub type Group = (Vec<usize>, usize);

/// Splits statements into groups that run one after the other.
pub fn nests(statements: &[Fixed], group: Vec<usize>, dim: usize, budget: &mut Budget) -> Result<Vec<Group>> {
    if group.first().is_none_or(|own| dim == statements[*own].schedule.to_tuple().dims()) {
        return Ok(Vec::from_iter((!group.is_empty()).then_some((group, dim))));
    }
    let mut spans = Vec::new();
    for own in group {
        spans.extend(span([&statements[own].schedule], dim, budget)?.map(|span| (span, own)));
    }
    spans.sort_unstable();
    let mut merged: Vec<((i64, i64), Vec<usize>)> = Vec::new();
    for (span, own) in spans {
        match merged.last_mut().filter(|last| span.0 <= last.0.1) {
            Some(last) => (last.0.1, ()) = (last.0.1.max(span.1), last.1.push(own)),
            None => merged.push((span, vec![own])),
        }
    }
    let mut found = Vec::new();
    for ((low, high), mut group) in merged {
        group.sort_unstable();
        if low == high { found.extend(nests(statements, group, dim + 1, budget)?) } else { found.push((group, dim)) }
    }
    Ok(found)
}

/// The address of an element is `origin` plus each subscript times its stride.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub origin: i64,
    pub strides: Vec<i64>,
}

/// Lays the arrays back to back in the order listed, each from the start of a line.
pub fn places(
    document: &Document,
    statements: &[Fixed],
    (values, line_bytes): (&Values, u64),
    budget: &mut Budget,
) -> Result<Vec<Place>> {
    let mut users = vec![Vec::new(); document.arrays.len()];
    statements.iter().flat_map(|own| &own.accesses).for_each(|(array, map)| users[*array].push(map));
    let known = presburger::Params::new(values.keys());
    let point: Vec<Int> = values.values().map(|value| Int::from(*value)).collect();
    let (mut places, mut end) = (Vec::new(), 0_i64);
    for (array, users) in document.arrays.iter().zip(users) {
        let small = |value: Option<i64>| {
            value
                .filter(|own| own.unsigned_abs() >> ADDRESS_BITS == 0)
                .ok_or_else(|| Error::TooLarge(array.name.clone()))
        };
        let mut place = Place { origin: end, strides: vec![0; array.sizes.len()] };
        let mut bytes = small(array.spacing.or(array.element_bytes()).or(Some(USUAL_BYTES)))?;
        for dim in (0..array.sizes.len()).rev() {
            let given = array.size(dim, &known).map(|size| size.evaluate(&point, budget)).transpose()?.flatten();
            let (first, count) = match given.filter(Int::is_positive) {
                Some(size) => (0, small(size.to_i64())?),
                None => span(users.iter().copied(), dim, budget)?
                    .map_or((0, 1), |(low, high)| (low.min(0), high - low.min(0) + 1)),
            };
            place.strides[dim] = bytes;
            place.origin = small(Some(place.origin - small(first.checked_mul(bytes))?))?;
            bytes = small(bytes.checked_mul(count))?;
        }
        if !array.is_temporary {
            end = small(Some(end + (bytes as u64).next_multiple_of(line_bytes) as i64))?;
        }
        places.push(place);
    }
    Ok(places)
}
