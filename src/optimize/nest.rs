//! The optimizer from end to end: propose, price, check, lower.

use crate::check::check;
use crate::cost::{Cost, Model, Sizes, cost};
use crate::deps::dependences;
use crate::lower::{Finish, Program, lower};
use crate::plan::{self, Loop, Node, PartId, Plan, Refusal, Result, Rewritten};
use crate::propose::{self, GAIN, Limits, REWRITINGS, Search, Situation};
use crate::scop::{Affine, Scop, Solver};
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

/// Completes, checks and lowers a plan.
pub fn realize(mut plan: Plan, subject: &Rewritten, limits: Limits, solver: &mut Solver) -> Result<Version> {
    propose::complete(&mut plan, subject, limits, solver)?;
    Ok(Version { program: lower(&check(subject, &plan, solver)?, solver)?, plan })
}

/// Whether an order joins the source's first outermost loop to another.
fn joins_first_loop(scop: &Scop, order: &[Node]) -> bool {
    let first = scop.statements.iter().find_map(|statement| statement.loops().first());
    order
        .iter()
        .any(|node| !node.parts().iter().map(|part| scop.statements[*part].position.first() == first).all_equal())
}

struct Optimizer<'a> {
    subject: Rewritten<'a>,
    settings: &'a Settings,
    solver: &'a mut Solver,
    /// The cost of the original.
    before: Cost,
}

impl Optimizer<'_> {
    /// Tries each rewriting, and returns what those that apply are called.
    fn rewrite(&mut self) -> Result<Vec<&'static str>> {
        let mut done = Vec::new();
        for (rewriting, name) in REWRITINGS {
            if let Some(rewrite) = rewriting(&self.subject, self.solver)? {
                self.subject = Rewritten::new(self.subject.source, rewrite, self.solver)?;
                done.extend(name);
            }
        }
        Ok(done)
    }

    /// Splits loops at their pivots. Returns the SCoP as the search is to see it, and all that it is to order.
    fn split(&mut self) -> Result<(Scop, Situation)> {
        let (split, later_pieces) = propose::split_at_pivots(&self.subject, self.solver)?;
        if later_pieces.is_empty() {
            return Ok((self.subject.scop.clone(), Situation::new(&self.subject.scop, &self.subject.dependences)));
        }
        self.subject = Rewritten::new(self.subject.source, split, self.solver)?;
        let view = propose::loops_apart(&self.subject.scop, &later_pieces);
        Ok((view.clone(), Situation::new(&view, &dependences(&view, self.solver)?)))
    }

    /// The plans that would gain, each simpler than the one before, and the cost of the serial one.
    fn plans(&mut self, model: Model, situation: &Situation, must_fuse: bool) -> Result<(Vec<Plan>, Cost)> {
        let Optimizer { ref subject, settings, before, .. } = *self;
        let mut search = Search::new(model, settings, self.solver);
        let best = search.best(situation)?.map(|choice| choice.order);
        let order = best.or_else(|| settings.always.then(|| plan::original(model.scop)));
        let order = order.filter(|order| !must_fuse || joins_first_loop(&subject.scop, order));
        let mut serial = subject.plan(order.ok_or(Refusal::NoGain)?);
        let after = cost(&serial, subject, model.target, model.sizes);
        let gains = settings.always || after.total() <= GAIN * before.total();
        let threaded = if settings.threads { search.with_threads(&serial.order, situation)? } else { Vec::new() };
        if !gains && threaded.is_empty() {
            return Err(Refusal::NoGain);
        }
        if !settings.always {
            let in_cache = after.compute <= GAIN * before.compute;
            serial.thresholds = propose::thresholds(model, &serial.order, in_cache, self.solver)?;
        }
        if serial.thresholds.iter().any(|threshold| threshold.factors.is_empty()) {
            return Err(Refusal::TooSmall);
        }
        let mut work = serial.thresholds.first().cloned();
        work.iter_mut().for_each(|work| work.least = work.least.saturating_mul(model.target.capacities.thread_factor));
        let threaded =
            threaded.into_iter().map(|order| Plan { order, thread_threshold: work.clone(), ..serial.clone() });
        Ok((threaded.chain(gains.then(|| serial.clone())).collect(), after))
    }

    /// The first plan for which the budget is enough; each but the last gets half of what is left. A wavefront is slow
    /// on one thread, so the serial plan goes with it.
    fn versions(&mut self, plans: Vec<Plan>) -> Result<Vec<Version>> {
        let limits = Limits { target: &self.settings.target, growing_dims: if self.settings.always { 2 } else { 1 } };
        let has_wavefront = |plan: &Plan| plan::loops(&plan.order).any(|it| it.row.values().any(Affine::has_floor));
        let (count, mut versions) = (plans.len(), Vec::<Version>::new());
        for (at, plan) in plans.into_iter().enumerate() {
            let is_serial = !plan::loops(&plan.order).any(Loop::has_threads);
            if versions.first().is_none_or(|first| is_serial && has_wavefront(&first.plan)) {
                let share = self.solver.budget.remaining() / if at + 1 < count { 2 } else { 1 };
                match self.solver.limited(share, |solver| realize(plan, &self.subject, limits, solver)) {
                    Err(Refusal::OutOfBudget) => {}
                    version => versions.push(version?),
                }
            }
        }
        if versions.is_empty() { Err(Refusal::OutOfBudget) } else { Ok(versions) }
    }
}

/// With `must_fuse`, only a plan that joins the first outermost loop to another is of interest.
pub fn optimize(source: &Scop, settings: &Settings, must_fuse: bool, solver: &mut Solver) -> Result<Optimized> {
    if source.depth() == 0 {
        return Err(Refusal::NoGain);
    }
    let (subject, target) = (Rewritten::new(source, propose::without_copies(source), solver)?, &settings.target);
    let original = subject.plan(plan::original(&subject.scop));
    let before = cost(&original, &subject, target, &Sizes::new(&subject.scop, &[], solver)?);
    let mut optimizer = Optimizer { subject, settings, solver, before };
    let (rewritings, (view, situation)) = (optimizer.rewrite()?, optimizer.split()?);
    let model = Model { scop: &view, target, sizes: &Sizes::new(&view, &[], optimizer.solver)? };
    let (plans, after) = optimizer.plans(model, &situation, must_fuse)?;
    let (versions, main) = (optimizer.versions(plans)?, model.main(&situation.parts()));
    let speedup = before.total() / after.total();
    let optimized = Optimized { scop: optimizer.subject.scop, versions, speedup, main, rewritings };
    let is_steady = optimized.versions[0].program.has_loop(&[Finish::Steady, Finish::Open]);
    if settings.always || is_steady && !optimized.changes().is_empty() { Ok(optimized) } else { Err(Refusal::NoGain) }
}
