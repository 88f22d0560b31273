//! The optimizer's coordinates start where the source's counters do. A file's count trips from 0, as Polly's do.

use crate::presburger::Budget;
use crate::scop::{Affine, IndexVec, Scop, Solver, Statement, StatementId, Var};
use itertools::Itertools;

const BUDGET: u64 = 50_000_000;

/// A SCoP whose coordinates count trips.
pub struct Counted {
    pub scop: Scop,
    /// For each statement, its coordinates in terms of trips, and its trips in terms of coordinates.
    pub coordinates: IndexVec<StatementId, Vec<Affine>>,
    pub trips: IndexVec<StatementId, Vec<Affine>>,
}

impl Counted {
    pub fn new(source: &Scop) -> Counted {
        let (dims, ids) =
            (|| source.statements.iter().map(Statement::dims).collect(), source.statements.indices().collect_vec());
        let (mut counted, mut solver) =
            (Counted { scop: source.clone(), coordinates: dims(), trips: dims() }, Solver::new(Budget::new(BUDGET)));
        for depth in 0..source.depth() {
            let place = |id: &StatementId| source.statements[*id].loops().get(..=depth);
            for group in ids.chunk_by(|a, b| place(a) == place(b)).filter(|group| place(&group[0]).is_some()) {
                if let Some(start) = counted.start(group, depth, &mut solver) {
                    group.iter().for_each(|id| counted.shift(*id, depth, &start));
                }
            }
        }
        counted
    }

    /// The least of a loop's lower bounds that hold for all its statements.
    fn start(&self, group: &[StatementId], depth: usize, solver: &mut Solver) -> Option<Affine> {
        let bounds = group.iter().flat_map(|id| &self.scop.statements[*id].domain);
        let dim = Var::Dim(depth as u32);
        let bounds = bounds.filter(|bound| bound.slope(&dim) == Some(1) && bound.dims().last() == Some(&depth));
        let holds = |it: &&Affine| group.iter().all(|id| solver.implies(&self.scop.instances(*id), it) == Ok(true));
        let least = bounds.sorted_by_key(|bound| (bound.terms().len(), -bound.constant())).find(holds)?;
        Some(Affine::from(dim) - least)
    }

    fn shift(&mut self, id: StatementId, depth: usize, start: &Affine) {
        let moved = |expression: &Affine| expression.replace(&Var::Dim(depth as u32), &(Affine::dim(depth) + start));
        let statement = &mut self.scop.statements[id];
        statement.body = statement.body.map(&moved);
        statement.domain.iter_mut().chain(&mut self.coordinates[id]).for_each(|each| *each = moved(each));
        self.trips[id][depth] = Affine::dim(depth) - start.at(&self.trips[id]);
    }
}
