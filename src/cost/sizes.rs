//! How many trips the loops of a SCoP make: as formulas, and as the numbers that the search works with.

use super::{Formula, Quantity};
use crate::presburger::Result;
use crate::scop::{Affine, IndexVec, Scop, Solver, Statement, StatementId, Var};
use itertools::{Itertools, iproduct};

/// The trips of a loop in a nest that is worth optimizing, by the number of long loops in the nest.
const TYPICAL_TRIPS: [f64; 6] = [1.0, 200_003.0, 2003.0, 503.0, 151.0, 53.0];
const LONG_LOOP: i64 = 16;
/// A nest with so many loops, of which some slide along others, is a layer of filters with so many taps a side.
const LAYER_DEPTH: usize = 5;
const TAPS: f64 = 3.0;
/// Of a statement's instances, for a case at a clamped border.
const BORDER_SHARE: f64 = 0.01;
/// Of its longest run, what a loop of a triangle makes on average.
const TRIANGLE_SHARE: f64 = 0.5;

/// One loop of one statement.
#[derive(Clone)]
struct Length {
    /// It makes no more trips than any of these, which only the parameters decide. None differ by a constant.
    bounds: Vec<Affine>,
    /// Whether the loops around it decide how many.
    is_triangular: bool,
    /// Likewise for the number of values that its counter takes in the whole nest.
    reach: Vec<Affine>,
    /// What the declared size of some array lets that be at most.
    most: Option<i64>,
    /// Whether it goes over the taps of a layer of filters, which are few.
    is_taps: bool,
}

/// Guessed sizes.
#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    /// The trips of every loop whose length is not a constant,
    pub usual: f64,
    /// but for those that grow like this expression, which make so many.
    pub short: Option<(Affine, f64)>,
}

impl Scenario {
    pub fn value(&self, quantity: &Quantity) -> f64 {
        match (quantity, &self.short) {
            (Quantity::Alignment(_), _) => 0.0,
            (Quantity::Extent(extent), Some((short, trips))) if extent.terms() == short.terms() => *trips,
            _ => self.usual,
        }
    }

    /// With so many times the trips in each long loop.
    pub fn larger(&self, factor: f64) -> Scenario {
        Scenario { usual: self.usual * factor, ..self.clone() }
    }

    pub fn price(&self, formula: &Formula) -> f64 {
        formula.at(&|quantity| self.value(quantity))
    }
}

#[derive(Clone)]
pub struct Sizes {
    lengths: IndexVec<StatementId, Vec<Length>>,
    shares: IndexVec<StatementId, f64>,
    pub scenario: Scenario,
}

/// The cases of one statement share its instances.
fn share(scop: &Scop, statement: &Statement) -> f64 {
    let cases = scop.statements.iter().filter(|other| other.position == statement.position);
    let most_varied = cases.map(|case| case.body.variety()).max_set();
    if most_varied.contains(&statement.body.variety()) { 1.0 / most_varied.len() as f64 } else { BORDER_SHARE }
}

/// The least constant number of cells in a row that one loop of a statement runs along.
fn row_length(scop: &Scop, statement: StatementId, dim: usize) -> Option<i64> {
    let rows = scop.body(statement).accesses().flat_map(|access| {
        let array = &scop.arrays[access.array];
        let steps = array.strides.iter().tuple_windows().zip(&access.subscripts[access.subscripts.len().min(1)..]);
        steps
            .skip(array.uneven_subscripts())
            .filter(|(_, subscript)| subscript.dims() == [dim] && !subscript.has_floor())
    });
    rows.filter_map(|((outer, own), _)| outer.as_constant()?.checked_div(own.as_constant()?))
        .filter(|cells| *cells > 0)
        .min()
}

impl Length {
    fn new(instances: &[Affine], dim: usize, solver: &mut Solver) -> Result<Length> {
        let mut spans = |outer: usize| -> Result<Vec<Affine>> {
            let is_kept = |var: &Var| matches!(var, Var::Dim(at) if (*at as usize) < outer) || var.is_known_at(0);
            let spans = solver.range(instances, &Affine::dim(dim), &is_kept)?.spans().map(|it| it.1).collect_vec();
            let plainest_first = |span: &Affine| (span.has_floor(), span.terms().len(), span.constant());
            Ok(spans.into_iter().sorted_by_key(plainest_first).unique_by(Affine::linear).collect())
        };
        let (mut bounds, varying): (Vec<Affine>, Vec<Affine>) = spans(dim)?.into_iter().partition(Affine::is_invariant);
        let is_box = varying.is_empty() && bounds.iter().all(|it| it.as_constant().is_none());
        let (reach, is_triangular) = (if is_box { bounds.clone() } else { spans(0)? }, bounds.is_empty());
        bounds.extend(reach.iter().filter(|_| !varying.is_empty()).cloned());
        Ok(Length {
            most: None,
            is_taps: false,
            bounds: bounds.into_iter().unique_by(Affine::linear).collect(),
            is_triangular,
            reach,
        })
    }

    fn fixed(&self) -> Option<i64> {
        self.bounds.iter().filter_map(Affine::as_constant).min().filter(|_| !self.is_triangular)
    }
}

impl Sizes {
    /// With the typical scenario, in which all loops are long.
    pub fn new(scop: &Scop, solver: &mut Solver) -> Result<Sizes> {
        let mut lengths: IndexVec<StatementId, Vec<Length>> = IndexVec::new();
        for (id, statement) in scop.statements.iter_enumerated() {
            let is_alike = |other: &Statement| other.domain == statement.domain && other.depth() == statement.depth();
            let instances = scop.instances(id);
            lengths.push(match scop.statements.position(is_alike).filter(|earlier| *earlier < id) {
                Some(earlier) => lengths[earlier].clone(),
                None => (0..statement.depth()).map(|dim| Length::new(&instances, dim, solver)).try_collect()?,
            });
        }
        let limits = iproduct!(scop.statements.indices(), 0..scop.depth()).filter_map(|(id, dim)| {
            Some((lengths[id].get(dim)?.reach.iter().exactly_one().ok()?.clone(), row_length(scop, id, dim)?))
        });
        let limits = limits.into_grouping_map().min();
        for length in lengths.iter_mut().flatten() {
            length.most = length.reach.iter().filter_map(|extent| limits.get(extent)).min().copied();
        }
        for (statement, own) in scop.statements.iter().zip(&mut lengths).filter(|it| it.0.depth() >= LAYER_DEPTH) {
            let sums = statement.body.accesses().flat_map(|access| &access.subscripts).map(Affine::dims);
            sums.filter(|dims| dims.len() == 2).for_each(|dims| own[dims[1]].is_taps = own[dims[1]].fixed().is_none());
        }
        let is_long = |length: &&Length| length.fixed().is_none_or(|count| count > LONG_LOOP);
        let long = lengths.iter().map(|own| own.iter().filter(is_long).count()).max().unwrap_or(0);
        let scenario = Scenario { usual: TYPICAL_TRIPS[long.min(TYPICAL_TRIPS.len() - 1)], short: None };
        let shares = scop.statements.iter().map(|statement| share(scop, statement)).collect();
        Ok(Sizes { lengths, shares, scenario })
    }

    /// The same with another scenario.
    pub fn assuming(&self, scenario: Scenario) -> Sizes {
        Sizes { scenario, ..self.clone() }
    }

    /// For each loop of a statement whose length is open, the scenario in which it makes so few trips and another
    /// makes many.
    pub fn lopsided(&self, statement: StatementId, trips: f64) -> Vec<Scenario> {
        let open = self.lengths[statement].iter().filter(|length| length.fixed().is_none());
        let extents = open.filter_map(|length| length.bounds.first()).map(Affine::linear).unique().collect_vec();
        let short = |extent: &Affine| Scenario { short: Some((extent.clone(), trips)), ..self.scenario };
        extents.iter().filter(|_| extents.len() > 1).map(short).collect()
    }

    pub fn is_fixed(&self, statement: StatementId, dim: usize) -> bool {
        self.lengths[statement][dim].fixed().is_some()
    }

    /// What the declared size of some array lets a loop's trips be at most.
    pub fn limit(&self, statement: StatementId, dim: usize) -> Option<i64> {
        self.lengths[statement][dim].most
    }

    /// What a loop makes no more trips than.
    pub fn bounds(&self, statement: StatementId, dim: usize) -> &[Affine] {
        &self.lengths[statement][dim].bounds
    }

    /// The most trips that a loop makes in the scenario.
    pub fn trips(&self, statement: StatementId, dim: usize) -> f64 {
        let length = &self.lengths[statement][dim];
        let guess = |bound: &Affine| self.scenario.price(&Quantity::Extent(bound.clone()).into());
        let guessed = || length.bounds.iter().map(guess).reduce(f64::min).unwrap_or(self.scenario.usual);
        let guessed = || if length.is_taps { guessed().min(TAPS) } else { guessed() };
        length.fixed().map_or_else(guessed, |count| count as f64).min(length.most.unwrap_or(i64::MAX) as f64).max(1.0)
    }

    /// The number of instances in the scenario.
    pub fn weight(&self, statement: StatementId) -> f64 {
        let trips = (0..self.lengths[statement].len()).map(|dim| self.trips(statement, dim));
        self.shares[statement] * trips.product::<f64>()
    }

    /// The trips that a loop makes on average.
    pub fn length(&self, statement: StatementId, dim: usize) -> Formula {
        let Length { bounds, is_triangular, .. } = &self.lengths[statement][dim];
        Formula::least_extent(bounds).unwrap_or(self.scenario.usual.into())
            * if *is_triangular { TRIANGLE_SHARE } else { 1.0 }
    }

    /// The number of values that a counter takes.
    pub fn reach(&self, statement: StatementId, dim: usize) -> Formula {
        Formula::least_extent(&self.lengths[statement][dim].reach).unwrap_or_else(|| self.length(statement, dim))
    }

    /// How often a statement's loops but for some are entered. Without any, that is the number of its instances.
    pub fn entries(&self, statement: StatementId, but: &[usize]) -> Formula {
        let dims = (0..self.lengths[statement].len()).filter(|dim| !but.contains(dim));
        dims.map(|dim| self.length(statement, dim)).product::<Formula>() * self.shares[statement]
    }

    /// The statement that matters most among some, each with the number of its loops that count.
    pub fn heaviest(&self, scop: &Scop, statements: impl Iterator<Item = (StatementId, usize)>) -> StatementId {
        let key = |&(id, loops): &(StatementId, usize)| {
            (loops, self.weight(id) as u64, scop.body(id).variety(), std::cmp::Reverse(id))
        };
        statements.max_by_key(key).expect("a group has a statement").0
    }
}
