//! Turns what the polynomials have assumed into the steps of a guard.

use super::domain::Domain;
use super::places::atoms_where;
use super::tree::Tree;
use crate::evolution::{Atom, Claim, Condition, Evolution, Poly, Site};
use crate::ir::{BlockId, Value};
use crate::lift::interval;
use itertools::Itertools;
use std::collections::BTreeMap;

/// Why the guard leaves a run to the original.
#[derive(Clone, Copy)]
pub enum Refusal {
    Wraps,
    Paths,
    Strides,
    Meets,
    HandsOn,
    NoMemory,
}

impl Refusal {
    pub fn failure(self) -> &'static str {
        match self {
            Refusal::Wraps => "an index may wrap",
            Refusal::Paths => "an error path or a shortcut may be taken",
            Refusal::Strides => "an array is not contiguous",
            Refusal::Meets => "neighbouring trips may meet in memory",
            Refusal::HandsOn => "a trip may read what another has left in a work array",
            Refusal::NoMemory => "no memory for buffers",
        }
    }
}

pub enum Step {
    Require(Condition, Refusal),
    /// Loads an atom, if the condition holds.
    Load(Atom, Condition),
}

pub struct Guard {
    pub steps: Vec<Step>,
    /// Each atom that is loaded, with the instructions that load it in the loop.
    pub loaded: Vec<(Atom, Vec<Value>)>,
}

pub enum Failure {
    /// Another try may succeed with these loads read as data.
    Loads(Vec<Value>),
    Unprovable,
}

pub fn loads_in(polys: &[&Poly]) -> Vec<Atom> {
    polys.iter().flat_map(|poly| atoms_where(poly, |atom| matches!(atom, Atom::Loaded(..)))).collect()
}

/// Requirements, each under the condition that its block can run at all.
#[derive(Default)]
struct Tests {
    /// For each polynomial without a constant, the least value that it must have.
    floors: BTreeMap<(Condition, Poly), (i128, Refusal)>,
    others: Vec<(Condition, Condition, Refusal)>,
}

impl Tests {
    fn add(&mut self, when: &Condition, holds: &Condition, check: &Refusal, values: &[Value]) {
        for holds in holds.conjuncts() {
            match &holds {
                _ if holds.as_truth() == Some(true) || when.conjuncts().contains(&holds) => {}
                Condition::NonNegative(poly) if interval(poly, values).0 >= 0 => {}
                Condition::NonNegative(poly) => {
                    let least = -poly.constant();
                    let known = self.floors.entry((when.clone(), poly.offset(least))).or_insert((least, *check));
                    known.0 = known.0.max(least);
                }
                _ => self.others.push((when.clone(), holds, *check)),
            }
        }
    }

    fn list(self) -> Vec<(Condition, Refusal)> {
        let floor = |((when, poly), (least, check)): ((Condition, Poly), (i128, Refusal))| {
            (when, Condition::NonNegative(poly.offset(-least)), check)
        };
        let implied = |(when, holds, check): (Condition, Condition, Refusal)| match when.as_truth() {
            Some(true) => (holds, check),
            _ => (Condition::Any(vec![when.negated(), holds]), check),
        };
        self.floors.into_iter().map(floor).chain(self.others).map(implied).unique_by(|own| own.0.clone()).collect()
    }
}

/// `required` must hold as well, at their blocks.
pub fn guard(
    evolution: &Evolution,
    tree: &Tree,
    domain: &Domain,
    required: &[(BlockId, Condition, Refusal)],
) -> Result<Guard, Failure> {
    let (cfg, values, mut tests) = (evolution.cfg, evolution.values(), Tests::default());
    let mut require = |block: BlockId, condition: &Condition, check: Refusal| {
        let holds = domain.always(condition, &domain.facts(tree, block));
        let holds = holds.ok_or(Failure::Unprovable)?;
        tests.add(&domain.may_run(tree, block), &holds, &check, values);
        Ok(())
    };
    let mut pending: Vec<(Atom, Vec<(BlockId, Value)>)> = Vec::new();
    for obligation in evolution.owed() {
        let block = match obligation.site {
            Site::Start => tree.order[0],
            Site::Entry(id) => cfg.loops[id].header,
            Site::Block(block) => block,
        };
        match obligation.claim {
            Claim::Fits(poly, low, high) => {
                for side in [poly.offset(-low), poly.scaled(-1).offset(high)] {
                    if interval(&side, values).0 < 0 || side.varies() {
                        require(block, &Condition::NonNegative(side), Refusal::Wraps)?;
                    }
                }
            }
            Claim::Counts(condition) => require(block, &condition, Refusal::Wraps)?,
            Claim::Follows(condition) => require(block, &condition, Refusal::Paths)?,
            Claim::Loads { atom, first: false } => match pending.iter_mut().find(|known| known.0 == atom) {
                Some(known) => known.1.push((block, obligation.source)),
                None => pending.push((atom, vec![(block, obligation.source)])),
            },
            Claim::Loads { .. } | Claim::Starts(_) | Claim::EvenRows { .. } => return Err(Failure::Unprovable),
        }
    }
    required.iter().try_for_each(|(block, condition, check)| require(*block, condition, *check))?;

    // The guard loads only what the loop surely loads, and tests first all that it can without.
    let (mut guard, mut waiting) = (Guard { steps: Vec::new(), loaded: Vec::new() }, tests.list());
    loop {
        let is_loaded = |atom: &Atom| guard.loaded.iter().any(|known| known.0 == *atom);
        let is_ready = |condition: &Condition| loads_in(&condition.polys()).iter().all(is_loaded);
        for (condition, check) in waiting.extract_if(.., |own| is_ready(&own.0)) {
            match condition.as_truth() {
                Some(false) => return Err(Failure::Unprovable),
                Some(true) => {}
                None => guard.steps.push(Step::Require(condition, check)),
            }
        }
        let when = |(atom, sites): &(Atom, Vec<(BlockId, Value)>)| {
            loads_in(&[&atom.clone().into()]).iter().all(|own| own == atom || is_loaded(own)).then_some(())?;
            let sure = |(block, load): &(BlockId, Value)| match load.is_load_that_cannot_trap() {
                true => Condition::truth(true),
                false => domain.surely_runs(tree, *block),
            };
            let when = Condition::Any(sites.iter().map(sure).filter(is_ready).unique().collect());
            when.as_truth().map_or(Some(when), |truth| truth.then(|| Condition::truth(true)))
        };
        let Some((at, when)) = pending.iter().enumerate().find_map(|(at, own)| Some((at, when(own)?))) else { break };
        let (atom, sites) = pending.remove(at);
        let is_covered =
            |(block, _): &(BlockId, Value)| Condition::Any(vec![domain.may_run(tree, *block).negated(), when.clone()]);
        waiting.extend(sites.iter().map(is_covered).unique().map(|own| (own, Refusal::Paths)));
        guard.loaded.push((atom.clone(), sites.into_iter().map(|site| site.1).collect()));
        guard.steps.push(Step::Load(atom, when));
    }
    match (pending.is_empty(), waiting.is_empty()) {
        (true, true) => Ok(guard),
        (true, false) => Err(Failure::Unprovable),
        (false, _) => Err(Failure::Loads(pending.into_iter().flat_map(|own| own.1).map(|site| site.1).collect())),
    }
}
