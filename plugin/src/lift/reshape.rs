//! Sees through the structure that an author has given a nest, so that the optimizer gets the plain one.

use super::collapse::collapse;
use super::guard::{Check, LARGEST_SIZE, Step};
use super::reroll::reroll;
use super::{Handles, Lifting, Space};
use crate::evolution::Condition;
use hedra::scop::{Scop, StatementId};
use std::collections::BTreeSet;

/// Each loop by its place and those of the loops around it, outer ones first.
pub fn loops(scop: &Scop) -> BTreeSet<&[u32]> {
    scop.statements.iter().flat_map(|own| (1..=own.depth()).map(|depth| &own.position[..depth])).collect()
}

pub fn inside(scop: &Scop, loops: &[u32]) -> Vec<StatementId> {
    scop.statements.indices().filter(|id| scop.statements[*id].loops().starts_with(loops)).collect()
}

/// Changes the SCoP into one that means the same wherever the guard passes. Returns whether a loop is rolled up.
pub fn reshape(scop: &mut Scop, guard: &mut Vec<Step>, handles: &Handles, space: &mut Space) -> Lifting<bool> {
    let statements = scop.statements.len();
    while let Some(rolled) = reroll(scop, handles, space.solver)? {
        *scop = rolled;
    }
    while let Some((collapsed, trips)) = collapse(scop, space)? {
        guard.push(Step::Require(Condition::NonNegative(trips.scaled(-1).offset(LARGEST_SIZE)), Check::NoWrap));
        *scop = collapsed;
    }
    Ok(scop.statements.len() < statements)
}
