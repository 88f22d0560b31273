//! Asks the affine scheduler for a band, where the cheap search finds none.

use super::search::Search;
use super::situation::Situation;
use crate::deps::Dependence;
use crate::document::forms::expression;
use crate::plan::{PartId, Row};
use crate::presburger::{Result, Set, Tuple, UnionMap};
use crate::schedule::Node;
use crate::scop::{Affine, polyhedron};
use hedra_engine::scheduler::{Constraints, Options};
use itertools::Itertools;

/// Steeper skews leave tiles whose bounds cost more than the tiles save.
const STEEPEST_SKEW: u32 = 4;
/// The scheduler's share of one nest's budget.
const BUDGET: u64 = 3_000_000;

impl Search<'_> {
    /// The rows of the outermost permutable band that run along open coordinates.
    pub(super) fn affine_band(&mut self, situation: &Situation) -> Result<Vec<Row>> {
        let (scop, params) = (self.model.scop, self.model.scop.engine_params());
        let tuple = |part: PartId| Tuple::named(&part.to_string(), scop.statements[part].depth());
        let shape = |part: PartId| vec![polyhedron(&scop.instances(part), params.len(), tuple(part).dims(), 0)];
        let set = |part: PartId| Set::from_pieces(params.clone(), tuple(part), shape(part));
        let relation = |it: &Dependence| scop.relation(tuple(it.source), tuple(it.target), &it.relation);
        let domain = situation.parts().into_iter().map(set).collect();
        let pairs: UnionMap = situation.binding().map(relation).collect();
        let constraints = Constraints { domain, validity: pairs.clone(), proximity: pairs, ..Constraints::default() };
        let options = Options { max_coefficient: STEEPEST_SKEW, ..Options::default() };
        let tree = self.solver.budget.limited(BUDGET, |budget| constraints.schedule(&options, budget));
        let Ok(Node::Band { band, .. }) = tree.map(|tree| tree.root) else {
            return self.solver.budget.charge(0).map(|()| Vec::new());
        };
        let rows = band.members.iter().filter(|_| band.permutable).map_while(|member| {
            let time = |part: PartId| {
                let function = member.schedule.get(&tuple(part))?.with_params(&params);
                let [(_, value)] = function.pieces() else { return None };
                let columns = (0..params.len()).map(Affine::param).chain(scop.statements[part].dims()).collect_vec();
                Some((part, expression(value, &columns).ok().filter(|time| !time.has_floor())?))
            };
            situation.parts().into_iter().map(time).collect::<Option<Row>>()
        });
        Ok(rows.filter(|row| row.keys().any(|part| situation.leading(*part, row).is_some())).collect())
    }
}
