//! Asks the affine scheduler for a band, where the cheap search finds none.

use super::affine::{Constraints, Options};
use super::search::Search;
use super::situation::Situation;
use crate::plan::Row;
use crate::presburger::{Error, Map, Params, Polyhedron, Result, Set, Tuple, UnionMap, UnionSet};
use crate::schedule::Node;
use crate::scop::{Affine, Var, affine_of, row_in};

/// The scheduler's share of one nest's budget.
const BUDGET: u64 = 3_000_000;

/// Constraints over parameters, `dims` coordinates and `twins` more, as a polyhedron with the columns in that order.
pub fn polyhedron(constraints: &[Affine], params: usize, dims: usize, twins: usize) -> Polyhedron {
    let mut shape = Polyhedron::universe(params + dims + twins);
    let column = |var: &Var| match var {
        Var::Param(index) => *index as usize,
        Var::Dim(index) => params + *index as usize,
        Var::Twin(index) => params + dims + *index as usize,
        _ => unreachable!("{var} is not a coordinate"),
    };
    for constraint in constraints {
        let row = row_in(&mut shape, constraint, &column);
        shape.add_inequality(&row);
    }
    shape
}

impl Search<'_> {
    /// The rows of the outermost permutable band that run along open coordinates.
    pub(super) fn affine_band(&mut self, situation: &Situation) -> Result<Vec<Row>> {
        let (scop, count) = (self.scop, self.scop.params.len());
        let params = Params::new((0..count).map(|index| format!("p{index}")));
        let depth = |statement: usize| scop.statements[statement].depth();
        let tuple = |statement: usize| Tuple::named(&format!("S{statement}"), depth(statement));
        let (mut domain, mut pairs) = (UnionSet::empty(params.clone()), UnionMap::empty(params.clone()));
        for statement in situation.statements() {
            let shape = polyhedron(&scop.instances(statement), count, depth(statement), 0);
            domain.add(Set::from_pieces(params.clone(), tuple(statement), vec![shape]));
        }
        for own in situation.dependences.iter().filter(|own| !own.reorderable) {
            let shape = polyhedron(&own.relation, count, depth(own.source), depth(own.target));
            pairs.add(Map::from_pieces(params.clone(), tuple(own.source), tuple(own.target), vec![shape]));
        }
        let constraints = Constraints { domain, validity: pairs.clone(), proximity: pairs, ..Constraints::default() };
        let tree = match self.solver.budget.limited(BUDGET, |budget| constraints.schedule(&Options::default(), budget))
        {
            Ok(tree) => tree,
            Err(_) if self.solver.budget.remaining() > 0 => return Ok(Vec::new()),
            Err(_) => return Err(Error::OutOfBudget),
        };
        let Node::Band { band, .. } = tree.root else { return Ok(Vec::new()) };
        let mut rows = Vec::new();
        for member in band.members.iter().filter(|_| band.permutable) {
            let time = |statement: usize| {
                let function = member.schedule.get(&tuple(statement))?.with_params(&params);
                let [(_, value)] = function.pieces() else { return None };
                let columns: Vec<Affine> =
                    (0..count).map(Affine::param).chain((0..depth(statement)).map(Affine::dim)).collect();
                Some((statement, affine_of(value.divisions().is_empty().then(|| value.row())?, &columns).ok()?))
            };
            let Some(row) = situation.statements().into_iter().map(time).collect::<Option<Row>>() else { break };
            if row.iter().any(|(own, time)| time.dims().iter().any(|dim| situation.open[own].contains(dim))) {
                rows.push(row);
            }
        }
        Ok(rows)
    }
}
