//! The invariants of a SCoP, which all later steps count on.

use super::{Affine, Scop, Statement, StatementId, Var};

/// A broken invariant: a fault in whatever has made the SCoP.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{statement} {what}")]
pub struct Broken {
    statement: StatementId,
    what: &'static str,
}

impl Scop {
    fn breach(&self, id: StatementId) -> Option<&'static str> {
        let statement @ Statement { body, domain, position, .. } = &self.statements[id];
        let is_foreign = |var: &Var| match var {
            Var::Param(index) => *index as usize >= self.params.len(),
            Var::Dim(dim) => *dim as usize >= statement.depth(),
            other => !matches!(other, Var::Data(_)),
        };
        let in_nodes = body.nodes.iter().flat_map(|node| node.expressions());
        let mut expressions = in_nodes.chain(&body.target.subscripts).chain(domain);
        let is_sorted = body.nodes.iter().enumerate().all(|(at, node)| node.needs().iter().all(|need| *need < at));
        let fits = |access: &super::Access| {
            access.array < self.arrays.len() && access.subscripts.len() == self.rank(access.array)
        };
        let breaches = [
            (position.is_empty() || id > 0 && self.statements[id - 1].position > *position, "is out of order"),
            (
                !is_sorted || body.roots().iter().any(|root| *root >= body.nodes.len()),
                "uses a node before it is computed",
            ),
            (expressions.any(|expression| expression.any(&is_foreign)), "uses a variable that it does not have"),
            (domain.iter().any(Affine::has_data), "has a domain that depends on data"),
            (!body.accesses().all(fits), "has an access that does not fit its array"),
        ];
        breaches.into_iter().find_map(|(is_broken, what)| is_broken.then_some(what))
    }

    pub fn verify(&self) -> Result<(), Broken> {
        let mut breaches =
            self.statements.indices().filter_map(|statement| Some(Broken { statement, what: self.breach(statement)? }));
        breaches.next().map_or(Ok(()), Err)
    }
}
