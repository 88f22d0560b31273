//! The optimizer from end to end: normalize, propose, choose, check, lower.

use super::Settings;
use super::dead::without_dead;
use super::privatize::privatize;
use super::profit::{GAIN, Threshold};
use super::search::Search;
use super::situation::Situation;
use super::split::split_at_pivots;
use super::totals::{split_off_totals, without_copies};
use crate::deps::{Dependence, dependences};
use crate::lower::{self, Limits, Program};
use crate::plan::{self, Plan};
use crate::presburger;
use crate::scop::{Scop, Solver};

pub struct Optimized {
    /// The SCoP that the plan is for, which may have gained temporaries and statements.
    pub scop: Scop,
    pub plan: Plan,
    pub program: Program,
    /// All must hold for the new code to be worth running.
    pub thresholds: Vec<Threshold>,
    /// What starting threads takes on top of that.
    pub thread_threshold: Option<Threshold>,
    /// The estimated time of the original over that of the plan.
    pub speedup: f64,
    pub(super) main: usize,
    pub(super) privatized: bool,
    pub(super) pruned: bool,
}

/// Why a SCoP is left as it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("no other order that its dependences allow would be faster")]
    NoGain,
    #[error("it is too small to gain")]
    TooSmall,
    #[error("analysing the loops takes too long; split them, or raise -hedra-budget")]
    OutOfBudget,
    #[error("{0}")]
    Lowering(lower::Error),
    /// A fault in Hedra: a scheduler has proposed what the checker rejects.
    #[error("an illegal plan was proposed: {0}")]
    Illegal(String),
}

impl From<presburger::Error> for Refusal {
    fn from(_: presburger::Error) -> Refusal {
        Refusal::OutOfBudget
    }
}

impl From<lower::Error> for Refusal {
    fn from(error: lower::Error) -> Refusal {
        if matches!(error, lower::Error::Engine(_)) { Refusal::OutOfBudget } else { Refusal::Lowering(error) }
    }
}

const PACK_BYTES: i64 = 4 << 20;
/// How many times the least work for new code it takes to pay for starting threads.
const THREAD_FACTOR: i64 = 25;

impl Settings {
    pub fn limits(&self) -> Limits {
        Limits { growing_dims: if self.always { 2 } else { 1 }, pack_bytes: PACK_BYTES }
    }
}

/// Checks and lowers the first plan for which the budget is enough. Each but the last gets half of what is left.
fn first_in_budget(
    scop: &Scop,
    plans: Vec<Plan>,
    dependences: &[Dependence],
    settings: &Settings,
    solver: &mut Solver,
) -> Result<(Plan, Program), Refusal> {
    let count = plans.len();
    for (at, plan) in plans.into_iter().enumerate() {
        let share = solver.budget.remaining() / if at + 1 < count { 2 } else { 1 };
        let lowered = solver.limited(share, |solver| {
            if let Some(violation) = plan::check(scop, &plan, dependences, solver)? {
                return Err(Refusal::Illegal(violation.explain(scop, dependences, solver)?));
            }
            Ok(lower::lower(scop, &plan, dependences, settings.limits(), solver)?)
        });
        if !matches!(lowered, Err(Refusal::OutOfBudget)) {
            return Ok((plan, lowered?));
        }
    }
    Err(Refusal::OutOfBudget)
}

/// With `must_fuse`, only a plan that joins the first outermost loop to another is of interest.
pub fn optimize(
    source: &Scop,
    settings: &Settings,
    must_fuse: bool,
    solver: &mut Solver,
) -> Result<Optimized, Refusal> {
    if source.depth() == 0 {
        return Err(Refusal::NoGain);
    }
    let plain = without_copies(source);
    let source = plain.as_ref().unwrap_or(source);
    let mut found = dependences(source, solver)?;
    let before = Search::new(source, settings, solver)?.original_cost(&found)?;
    let pruned = without_dead(source, &found, solver)?;
    if let Some(pruned) = &pruned {
        found = dependences(pruned, solver)?;
    }
    let (source, pruned) = (pruned.as_ref().unwrap_or(source), pruned.is_some());
    let private = privatize(source, &found, solver)?;
    let privatized = private.is_some();
    let changed = split_at_pivots(private.as_ref().unwrap_or(source), solver)?.or(private);
    if let Some(changed) = &changed {
        found = dependences(changed, solver)?;
    }
    let mut scop = changed.unwrap_or_else(|| source.clone());
    if let Some(split) = split_off_totals(&scop, &found) {
        (found, scop) = (dependences(&split, solver)?, split);
    }

    let (mut search, situation) = (Search::new(&scop, settings, solver)?, Situation::new(&scop, &found));
    let (serial, after) = match search.plan(&situation)? {
        Some(choice) if settings.always || choice.cost.total() <= GAIN * before.total() => (choice.plan, choice.cost),
        Some(choice) if settings.threads => (choice.plan, choice.cost),
        None if settings.always => (Plan::original(&scop), before),
        _ => return Err(Refusal::NoGain),
    };
    let outermost = |statement: &usize| scop.statements[*statement].position[0];
    let first = (0..scop.statements.len()).find(|own| scop.statements[*own].depth() > 0).map(|own| outermost(&own));
    let joins = |part: &Plan| {
        [true, false].iter().all(|own| part.statements().iter().any(|other| (Some(outermost(other)) == first) == *own))
    };
    if must_fuse && !if let Plan::Sequence(parts) = &serial { parts.iter().any(joins) } else { joins(&serial) } {
        return Err(Refusal::NoGain);
    }
    let mut thresholds = search.thresholds(&situation, &serial, before, after)?;
    // Each plan is simpler than the one before, for when that takes too long to check or to lower.
    let mut plans = Vec::new();
    for diamonds in [true, false].into_iter().filter(|_| settings.threads) {
        plans.push(search.add_threads(serial.clone(), &situation, diamonds)?);
    }
    plans.retain(|plan| *plan != serial);
    plans.dedup();
    plans.extend((settings.always || after.total() <= GAIN * before.total()).then_some(serial));
    if plans.is_empty() {
        return Err(Refusal::NoGain);
    }
    if settings.always {
        thresholds.clear();
    } else if thresholds.iter().any(|threshold| threshold.factors.is_empty()) {
        return Err(Refusal::TooSmall);
    }
    let thread_threshold =
        thresholds.first().map(|work| Threshold { least: work.least.saturating_mul(THREAD_FACTOR), ..work.clone() });
    let main = search.heaviest(&situation);

    let (plan, program) = first_in_budget(&scop, plans, &found, settings, solver)?;
    let optimized = Optimized {
        scop,
        plan,
        program,
        thresholds,
        thread_threshold,
        speedup: before.total() / after.total(),
        main,
        privatized,
        pruned,
    };
    if settings.always || !optimized.changes().is_empty() && optimized.program.has_steady_part() {
        Ok(optimized)
    } else {
        Err(Refusal::NoGain)
    }
}
