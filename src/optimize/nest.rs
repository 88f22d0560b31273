//! The optimizer from end to end: propose, price, check, lower.

use crate::check::check;
use crate::cost::{Cost, Model, Sizes, cost};
use crate::deps::dependences;
use crate::lower::{Finish, Program, lower};
use crate::plan::{self, Node, PartId, Plan, Refusal, Result, Rewritten, Threshold};
use crate::propose::{self, GAIN, REWRITINGS, Search, Situation};
use crate::scop::{Scop, Solver};
use crate::target::Settings;
use itertools::Itertools;

/// A plan that has been proved, with its code.
pub struct Version {
    pub plan: Plan,
    pub program: Program,
}

pub struct Optimized {
    /// The SCoP of the plans' parts.
    pub scop: Scop,
    /// At run time, the first that is worth it is taken.
    pub versions: Vec<Version>,
    /// The estimated time of the original over that of the new code, on one thread.
    pub speedup: f64,
    pub(super) main: PartId,
    /// What has been done besides ordering, in words.
    pub(super) rewritings: Vec<&'static str>,
}

/// Completes, checks and lowers a plan. A temporary may grow with the parameters in `growing_dims` dimensions.
pub fn realize(
    mut plan: Plan,
    subject: &Rewritten,
    settings: &Settings,
    growing_dims: usize,
    solver: &mut Solver,
) -> Result<Version> {
    propose::complete(&mut plan, subject, &settings.target, growing_dims, solver)?;
    Ok(Version { program: lower(&check(subject, &plan, solver)?, solver)?, plan })
}

/// The parts that are to be ordered, and what their making is called.
fn rewritten<'a>(mut subject: Rewritten<'a>, solver: &mut Solver) -> Result<(Rewritten<'a>, Vec<&'static str>)> {
    let mut done = Vec::new();
    for (rewriting, name) in REWRITINGS {
        if let Some(rewrite) = rewriting(&subject, solver)? {
            subject = Rewritten::new(subject.source, rewrite, solver)?;
            done.extend(name);
        }
    }
    Ok((subject, done))
}

/// Whether an order joins the source's first outermost loop to another.
fn joins_first_loop(scop: &Scop, order: &[Node]) -> bool {
    let first = scop.statements.iter().find_map(|statement| statement.loops().first());
    order
        .iter()
        .any(|node| !node.parts().iter().map(|part| scop.statements[*part].position.first() == first).all_equal())
}

/// What the search has found.
struct Proposal {
    /// Each is simpler than the one before, for when that takes too long to check or to lower.
    plans: Vec<Plan>,
    main: PartId,
    cost: Cost,
}

/// `view` is the subject's SCoP with other loops, if the search is to see that.
fn search(
    subject: &Rewritten,
    view: Option<Scop>,
    before: Cost,
    must_fuse: bool,
    settings: &Settings,
    solver: &mut Solver,
) -> Result<Proposal> {
    let seen = view.as_ref().map(|view| dependences(view, solver)).transpose()?;
    let (scop, sizes) =
        (view.as_ref().unwrap_or(&subject.scop), Sizes::new(view.as_ref().unwrap_or(&subject.scop), &[], solver)?);
    let (model, situation) = (
        Model { scop, target: &settings.target, sizes: &sizes },
        Situation::new(scop, seen.as_ref().unwrap_or(&subject.dependences)),
    );
    let mut search = Search::new(model, settings, solver);
    let best = search.best(&situation)?;
    let order = best.map(|choice| choice.order).or_else(|| settings.always.then(|| plan::original(scop)));
    let order = order.filter(|order| !must_fuse || joins_first_loop(&subject.scop, order)).ok_or(Refusal::NoGain)?;
    let mut serial = Plan { rewrite: subject.rewrite.clone(), order, ..Plan::default() };
    let (main, cost) = (search.heaviest(&situation), cost(&serial, subject, &settings.target, &sizes));
    let mut orders = if settings.threads { search.with_threads(&serial.order, &situation)? } else { Vec::new() };
    orders.extend((settings.always || cost.total() <= GAIN * before.total()).then(|| serial.order.clone()));
    if !settings.always && !orders.is_empty() {
        serial.thresholds =
            propose::thresholds(model, &serial.order, main, cost.compute <= GAIN * before.compute, solver)?;
    }
    let factor = settings.target.capacities.thread_factor;
    let for_threads =
        serial.thresholds.first().map(|work| Threshold { least: work.least.saturating_mul(factor), ..work.clone() });
    let plan = |order: Vec<Node>| Plan {
        thread_threshold: for_threads.clone().filter(|_| order != serial.order),
        order,
        ..serial.clone()
    };
    Ok(Proposal { plans: orders.into_iter().map(plan).collect(), main, cost })
}

/// The first plan for which the budget is enough; each but the last gets half of what is left. A wavefront is slow on one
/// thread, so the serial plan goes with it.
fn versions(plans: Vec<Plan>, subject: &Rewritten, settings: &Settings, solver: &mut Solver) -> Result<Vec<Version>> {
    let (count, mut versions) = (plans.len(), Vec::<Version>::new());
    for (at, plan) in plans.into_iter().enumerate() {
        let has_wavefront = |first: &Version| {
            plan::loops(&first.plan.order).any(|looped| looped.row.values().any(|time| time.has_floor()))
        };
        if versions
            .first()
            .is_some_and(|first| !has_wavefront(first) || plan::loops(&plan.order).any(|looped| looped.has_threads()))
        {
            continue;
        }
        let (share, growing_dims) =
            (solver.budget.remaining() / if at + 1 < count { 2 } else { 1 }, if settings.always { 2 } else { 1 });
        match solver.limited(share, |solver| realize(plan, subject, settings, growing_dims, solver)) {
            Err(Refusal::OutOfBudget) => {}
            version => versions.push(version?),
        }
    }
    if versions.is_empty() {
        Err(if count == 0 { Refusal::NoGain } else { Refusal::OutOfBudget })
    } else {
        Ok(versions)
    }
}

/// With `must_fuse`, only a plan that joins the first outermost loop to another is of interest.
pub fn optimize(source: &Scop, settings: &Settings, must_fuse: bool, solver: &mut Solver) -> Result<Optimized> {
    if source.depth() == 0 {
        return Err(Refusal::NoGain);
    }
    let plain = Rewritten::new(source, propose::without_copies(source), solver)?;
    let original = Plan { order: plan::original(&plain.scop), ..Plan::default() };
    let before = cost(&original, &plain, &settings.target, &Sizes::new(&plain.scop, &[], solver)?);
    let (mut subject, rewritings) = rewritten(plain, solver)?;
    let (split, later_pieces) = propose::split_at_pivots(&subject, solver)?;
    if !later_pieces.is_empty() {
        subject = Rewritten::new(source, split, solver)?;
    }
    let view = (!later_pieces.is_empty()).then(|| propose::loops_apart(&subject.scop, &later_pieces));
    let Proposal { plans, main, cost } = search(&subject, view, before, must_fuse, settings, solver)?;
    if plans.iter().flat_map(|plan| &plan.thresholds).any(|threshold| threshold.factors.is_empty()) {
        return Err(Refusal::TooSmall);
    }
    let versions = versions(plans, &subject, settings, solver)?;
    let optimized =
        Optimized { scop: subject.scop, versions, speedup: before.total() / cost.total(), main, rewritings };
    let has_steady_part = optimized.versions[0].program.has_loop(&[Finish::Steady, Finish::Open]);
    if settings.always || has_steady_part && !optimized.changes().is_empty() {
        Ok(optimized)
    } else {
        Err(Refusal::NoGain)
    }
}
