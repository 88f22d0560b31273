//! Sees through the structure that an author has given a nest, so that the optimizer gets the plain one.

use super::alternate::alternate;
use super::collapse::collapse;
use super::guard::{Check, LARGEST_SIZE, Step};
use super::reroll::reroll;
use super::{Handles, Lifting, Space};
use crate::evolution::Condition;
use hedra::scop::{Scop, StatementId};
use itertools::Itertools;
use std::collections::BTreeSet;

const ARRAYS_OF_A_COPY: f64 = 2.0;

/// Each loop by its place and those of the loops around it, outer ones first.
pub fn loops(scop: &Scop) -> BTreeSet<&[u32]> {
    scop.statements.iter().flat_map(|own| (1..=own.depth()).map(|depth| &own.position[..depth])).collect()
}

pub fn inside(scop: &Scop, loops: &[u32]) -> Vec<StatementId> {
    scop.statements.indices().filter(|id| scop.statements[*id].loops().starts_with(loops)).collect()
}

#[derive(Default)]
pub struct Reshaped {
    pub is_rerolled: bool,
    /// The work that is dropped, as a share of what is left.
    pub surplus: f64,
}

/// Changes the SCoP into one that means the same wherever the guard passes.
pub fn reshape(scop: &mut Scop, guard: &mut Vec<Step>, handles: &Handles, space: &mut Space) -> Lifting<Reshaped> {
    let statements = scop.statements.len();
    while let Some(rolled) = reroll(scop, handles, space.solver)? {
        *scop = rolled;
    }
    while let Some((collapsed, trips)) = collapse(scop, space)? {
        guard.push(Step::Require(Condition::NonNegative(trips.scaled(-1).offset(LARGEST_SIZE)), Check::NoWrap));
        *scop = collapsed;
    }
    let mut reshaped = Reshaped { is_rerolled: scop.statements.len() < statements, surplus: 0.0 };
    if let Some((paired, gaps)) = alternate(scop, space)? {
        let open = gaps.iter().map(|gap| space.polynomial(gap)).filter(|gap| !gap.is_zero());
        guard.extend(open.map(|gap| Step::Require(Condition::Zero(gap), Check::TripCounts)));
        // A sweep over a large array takes as long as it takes to move the data.
        let arrays = scop.statements[0].body.accesses().unique_by(|access| access.array).count();
        reshaped.surplus = ARRAYS_OF_A_COPY / arrays as f64;
        *scop = paired;
    }
    Ok(reshaped)
}
