//! The optimizer's coordinates start where the source's counters do. A file's count trips from 0, as Polly's do.

use crate::presburger::Budget;
use crate::scop::{Affine, Scop, Solver, Var};

const BUDGET: u64 = 50_000_000;

/// A SCoP whose coordinates count trips.
pub struct Counted {
    pub scop: Scop,
    /// For each statement, its old coordinates in terms of the new.
    old: Vec<Vec<Affine>>,
}

impl Counted {
    pub fn new(source: &Scop) -> Counted {
        let old = source.statements.iter().map(|own| (0..own.depth()).map(Affine::dim).collect()).collect();
        let (mut counted, mut solver) = (Counted { scop: source.clone(), old }, Solver::new(Budget::new(BUDGET)));
        let all: Vec<usize> = (0..source.statements.len()).collect();
        for depth in 0..source.depth() {
            let key = |own: &usize| {
                Some(&source.statements[*own]).filter(|it| it.depth() > depth).map(|it| &it.position[..=depth])
            };
            for group in all.chunk_by(|a, b| key(a) == key(b)).filter(|group| key(&group[0]).is_some()) {
                if let Some(start) = counted.start(group, depth, &mut solver) {
                    counted.shift(group, depth, &start);
                }
            }
        }
        counted
    }

    /// The least of a loop's lower bounds that hold for all its statements.
    fn start(&self, group: &[usize], depth: usize, solver: &mut Solver) -> Option<Affine> {
        let (dim, scop) = (Var::Dim(depth as u32), &self.scop);
        let is_inner = |var: &Var| matches!(var, Var::Dim(own) if *own as usize > depth);
        let bounds = group.iter().flat_map(|own| &scop.statements[*own].domain);
        let mut bounds: Vec<&Affine> = bounds.filter(|own| own.slope(&dim) == Some(1) && !own.any(&is_inner)).collect();
        bounds.sort_by_key(|own| (own.terms().len(), -own.constant()));
        let holds = |bound: &&Affine| group.iter().all(|own| solver.implies(&scop.instances(*own), bound) == Ok(true));
        bounds.into_iter().find(holds).map(|bound| Affine::dim(depth) - bound)
    }

    fn shift(&mut self, group: &[usize], depth: usize, start: &Affine) {
        let moved = |own: &Affine| own.replace(&Var::Dim(depth as u32), &(Affine::dim(depth) + start));
        for own in group {
            let statement = &mut self.scop.statements[*own];
            statement.body = statement.body.map(&moved);
            statement
                .domain
                .iter_mut()
                .chain(&mut self.old[*own])
                .for_each(|expression| *expression = moved(expression));
        }
    }

    /// An expression in a statement's old coordinates, in terms of the new.
    pub fn convert(&self, statement: usize, expression: &Affine) -> Affine {
        expression.substitute(&|var| {
            if let Var::Dim(dim) = var { Some(self.old[statement][*dim as usize].clone()) } else { None }
        })
    }
}
