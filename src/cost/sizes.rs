//! How many trips the loops of a SCoP make.

use crate::presburger::Result;
use crate::scop::{Affine, IndexVec, Scop, Solver, Statement, StatementId, Var, all};
use itertools::Itertools;

/// The trips of a loop in a nest that is worth optimizing, by the number of long loops in the nest.
const TYPICAL_TRIPS: [f64; 6] = [1.0, 200_003.0, 2003.0, 503.0, 151.0, 53.0];
const LONG_LOOP: i64 = 16;
/// Of a statement's instances, for a case at a clamped border.
const BORDER_SHARE: f64 = 0.01;

pub struct Sizes {
    /// For each loop of each statement, where that is a constant.
    trips: IndexVec<StatementId, Vec<Option<i64>>>,
    shares: IndexVec<StatementId, f64>,
    typical: f64,
}

/// The cases of one statement share its instances.
fn share(scop: &Scop, statement: &Statement) -> f64 {
    let cases = scop.statements.iter().filter(|other| other.position == statement.position);
    let most_varied = cases.map(|case| case.body.variety()).max_set();
    if most_varied.contains(&statement.body.variety()) { 1.0 / most_varied.len() as f64 } else { BORDER_SHARE }
}

impl Sizes {
    /// `known` are constraints on the parameters. A loop whose trips those leave open gets a typical number.
    pub fn new(scop: &Scop, known: &[Affine], solver: &mut Solver) -> Result<Sizes> {
        let mut trips = IndexVec::new();
        for (id, statement) in scop.statements.iter_enumerated() {
            let (instances, mut counts) = (all(&[&scop.instances(id), known]), Vec::new());
            for dim in 0..statement.depth() {
                let is_outer = |var: &Var| matches!(var, Var::Dim(outer) if (*outer as usize) < dim);
                let is_kept = |var: &Var| is_outer(var) || known.is_empty() && var.is_known_at(0);
                let range = solver.range(&instances, &Affine::dim(dim), &is_kept)?;
                counts.push(range.spans().filter_map(|(_, count)| count.as_constant()).min());
            }
            trips.push(counts);
        }
        let long = trips
            .iter()
            .map(|counts: &Vec<_>| counts.iter().filter(|count| count.is_none_or(|count| count > LONG_LOOP)).count());
        let typical = TYPICAL_TRIPS[long.max().unwrap_or(0).min(TYPICAL_TRIPS.len() - 1)];
        Ok(Sizes { trips, shares: scop.statements.iter().map(|statement| share(scop, statement)).collect(), typical })
    }

    pub fn is_fixed(&self, statement: StatementId, dim: usize) -> bool {
        self.trips[statement][dim].is_some()
    }

    pub fn trips(&self, statement: StatementId, dim: usize) -> f64 {
        self.trips[statement][dim].map_or(self.typical, |count| count.max(1) as f64)
    }

    /// The number of instances.
    pub fn weight(&self, statement: StatementId) -> f64 {
        self.shares[statement] * (0..self.trips[statement].len()).map(|dim| self.trips(statement, dim)).product::<f64>()
    }

    /// The statement that matters most among some, each with the number of its loops that count.
    pub fn heaviest(&self, scop: &Scop, statements: impl Iterator<Item = (StatementId, usize)>) -> StatementId {
        let key = |&(id, loops): &(StatementId, usize)| {
            (loops, self.weight(id) as u64, scop.body(id).variety(), std::cmp::Reverse(id))
        };
        statements.max_by_key(key).expect("a group has a statement").0
    }
}
