//! The optimizer from end to end: propose, price, check, lower.

use super::Choice;
use crate::check::check;
use crate::cost::{Formula, Model, Scenario, Sizes, cost};
use crate::deps::dependences;
use crate::lower::{Finish, Program, lower};
use crate::plan::{self, Loop, Node, PartId, Plan, Refusal, Result, Rewritten};
use crate::propose::{self, GAIN, Limits, REWRITINGS, Search, Situation};
use crate::scop::{Affine, Scop, Solver};
use crate::target::Settings;
use itertools::Itertools;

/// With so many times the typical trips, no cache holds the data.
const BEYOND_CACHES: f64 = 4.0;
/// A single loop may as well run along one row of a larger nest, with this share of the typical trips.
const ONE_ROW: f64 = 0.01;
const MODEST_TRIPS: f64 = 64.0;
/// What threads are expected to gain at least.
const THREADS_GAIN: f64 = 1.6;
/// Where trials can put a wrong choice right, a version is chosen if it takes at most this share of the original's time.
const GAIN_WITH_TRIALS: f64 = 0.9;

/// A second version must be so many times as fast as the first and the original at some shape.
const SECOND_GAIN: f64 = 1.7;
/// The nest must have one statement in its deepest loops.
const MOST_DEPTH_OF_SECOND: usize = 3;
/// Of each node, in a steady part and a border.
const LEAST_COPIES: usize = 5;
const MOST_NODES_OF_SECOND: usize = 72;

/// A version with its price on one thread.
type Priced = (Version, Formula);

/// A plan that has been proved, with its code.
pub struct Version {
    pub plan: Plan,
    pub program: Program,
    /// What runs in its place on one thread, if it would be slow there.
    pub alone: Option<Box<Version>>,
}

impl Version {
    /// Itself, and what runs in its place.
    pub fn variants(&self) -> impl Iterator<Item = &Version> {
        [self].into_iter().chain(self.alone.as_deref())
    }
}

pub struct Optimized {
    /// The SCoP of the plans' parts.
    pub scop: Scop,
    /// The first is for large sizes.
    pub versions: Vec<Version>,
    /// Without one, the first version always runs.
    pub choice: Option<Choice>,
    /// The estimated time of the original over that of the first version, on one thread.
    pub speedup: f64,
    /// Likewise at sizes that the caches hold.
    pub modest_speedup: f64,
    pub(super) main: PartId,
    /// What has been done besides ordering, in words.
    pub(super) rewritings: Vec<&'static str>,
}

/// Completes, checks and lowers a plan.
pub fn realize(mut plan: Plan, subject: &Rewritten, limits: Limits, solver: &mut Solver) -> Result<Version> {
    propose::complete(&mut plan, subject, limits, solver)?;
    Ok(Version { program: lower(&check(subject, &plan, solver)?, solver)?, plan, alone: None })
}

/// Whether one of some groups joins the source's first outermost loop to another.
fn joins_first_loop(scop: &Scop, mut groups: impl Iterator<Item = Vec<PartId>>) -> bool {
    let first = scop.statements.iter().find_map(|statement| statement.loops().first());
    groups.any(|parts| !parts.iter().map(|part| scop.statements[*part].position.first() == first).all_equal())
}

pub(super) struct Optimizer<'a> {
    pub subject: Rewritten<'a>,
    settings: &'a Settings,
    pub solver: &'a mut Solver,
    /// The price of the original.
    pub before: Formula,
}

impl<'a> Optimizer<'a> {
    /// Prices the original, unless that is too small to gain. Its sizes come along.
    pub fn new(source: &'a Scop, settings: &'a Settings, solver: &'a mut Solver) -> Result<(Self, Sizes)> {
        if source.depth() == 0 {
            return Err(Refusal::NoGain);
        }
        if settings.runs_once && !settings.always && propose::only_initializes(source) {
            return Err(Refusal::RunsOnce);
        }
        let subject = Rewritten::new(source, propose::without_copies(source), solver)?;
        let (original, sizes) = (&subject.scop, Sizes::new(&subject.scop, solver)?);
        let model = Model { scop: original, target: &settings.original, sizes: &sizes };
        let before = cost(&plan::original(original), model, &subject.dependences) * (1.0 + settings.surplus);
        let room = &settings.target.capacities;
        let least = if settings.runs_once { room.least_cycles_once } else { room.least_fixed_cycles };
        if !settings.always && sizes.scenario.price(&before) < least as f64 {
            return Err(Refusal::TooSmall);
        }
        Ok((Optimizer { subject, settings, solver, before }, sizes))
    }

    /// Tries each rewriting, and returns what those that apply are called.
    pub fn rewrite(&mut self) -> Result<Vec<&'static str>> {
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
    pub fn split(&mut self) -> Result<(Scop, Situation)> {
        let (split, later_pieces) = propose::split_at_pivots(&self.subject, self.solver)?;
        if later_pieces.is_empty() {
            return Ok((self.subject.scop.clone(), Situation::new(&self.subject.scop, &self.subject.dependences)));
        }
        self.subject = Rewritten::new(self.subject.source, split, self.solver)?;
        let view = propose::loops_apart(&self.subject.scop, &later_pieces);
        Ok((view.clone(), Situation::new(&view, &dependences(&view, self.solver)?)))
    }

    /// The price of an order with its guard.
    fn price(&self, order: &[Node], model: Model) -> Formula {
        cost(order, model, &self.subject.dependences) + model.guard_cost()
    }

    /// The gain at large sizes.
    fn speedup(&self, model: Model, price: &Formula) -> f64 {
        let factors = [1.0, BEYOND_CACHES].into_iter().chain((model.scop.depth() == 1).then_some(ONE_ROW));
        let scenarios = factors.map(|factor| model.sizes.scenario.larger(factor));
        scenarios.map(|scenario| scenario.price(&self.before) / scenario.price(price)).fold(0.0, f64::max)
    }

    /// The plans that would gain at large sizes, each simpler than the one before, and the price of the serial one.
    fn plans(&mut self, model: Model, situation: &Situation, must_fuse: bool) -> Result<(Vec<Plan>, Formula)> {
        let settings = self.settings;
        let mut search = Search::new(model, settings, self.solver);
        if must_fuse && !joins_first_loop(&self.subject.scop, search.groups(situation)?.into_iter()) {
            return Err(Refusal::NoGain);
        }
        let best = search.best(situation)?.map(|choice| choice.order);
        let order = best.or_else(|| settings.always.then(|| plan::original(model.scop)));
        let order =
            order.filter(|order| !must_fuse || joins_first_loop(&self.subject.scop, order.iter().map(Node::parts)));
        let serial = self.subject.plan(order.ok_or(Refusal::NoGain)?);
        let after = self.price(&serial.order, model);
        let gains = settings.always || settings.variation.is_some() || self.speedup(model, &after) * GAIN >= 1.0;
        let thread_threshold = (!settings.always).then(|| propose::thread_threshold(model, &serial.order));
        let has_threads = settings.threads && thread_threshold.as_ref().is_none_or(|it| it.may_hold());
        let mut search = Search::new(model, settings, self.solver);
        let threaded = if has_threads { search.with_threads(&serial.order, situation)? } else { Vec::new() };
        if !gains && threaded.is_empty() {
            return Err(Refusal::NoGain);
        }
        let threaded = threaded.into_iter().map(|order| Plan {
            order,
            thread_threshold: thread_threshold.clone(),
            ..serial.clone()
        });
        Ok((threaded.chain(gains.then(|| serial.clone())).collect(), after))
    }

    fn realize(&mut self, plan: Plan, share: u64) -> Result<Version> {
        let limits = Limits { target: &self.settings.target, growing_dims: if self.settings.always { 2 } else { 1 } };
        self.solver
            .limited(self.solver.budget.remaining() / share, |solver| realize(plan, &self.subject, limits, solver))
    }

    /// The first plan for which the budget is enough; each but the last gets half of what is left. A wavefront is slow
    /// on one thread, so the serial plan goes with it.
    fn version(&mut self, plans: Vec<Plan>) -> Result<Version> {
        let has_wavefront = |plan: &Plan| plan::loops(&plan.order).any(|it| it.row.values().any(Affine::has_floor));
        let (count, mut first) = (plans.len(), None::<Version>);
        for (at, plan) in plans.into_iter().enumerate() {
            let is_serial = !plan::loops(&plan.order).any(Loop::has_threads);
            if first.as_ref().is_none_or(|first| is_serial && has_wavefront(&first.plan)) {
                match (self.realize(plan, if at + 1 < count { 2 } else { 1 }), &mut first) {
                    (Err(Refusal::OutOfBudget), _) => {}
                    (version, Some(first)) => first.alone = Some(Box::new(version?)),
                    (version, None) => first = Some(version?),
                }
            }
        }
        first.ok_or(Refusal::OutOfBudget)
    }

    /// A version for a shape with one short loop, if the first leaves much to gain there. It is kept small, since few
    /// programs need it and all wait for it to compile.
    fn second_version(&mut self, model: Model, situation: &Situation, first: &Priced) -> Result<Priced> {
        let (parts, mut found) = (situation.parts(), Vec::new());
        let nodes: usize = parts.iter().map(|part| model.scop.body(*part).nodes.len()).sum();
        let depths = parts.iter().map(|part| model.scop.statements[*part].depth());
        if nodes * LEAST_COPIES > MOST_NODES_OF_SECOND || !matches!(depths.max_set()[..], [..=MOST_DEPTH_OF_SECOND]) {
            return Err(Refusal::NoGain);
        }
        let scenarios = model.sizes.lopsided(model.main(&parts), model.target.capacities.short_trips as f64);
        for scenario in scenarios {
            let (original, sizes) = (scenario.price(&self.before), &model.sizes.assuming(scenario.clone()));
            let best = scenario.price(&first.1).min(original);
            if best * SECOND_GAIN > original {
                let mut search = Search::new(Model { sizes, ..model }, self.settings, self.solver);
                search.is_frugal = true;
                let Some(order) = search.best(situation)?.map(|choice| choice.order) else { continue };
                let price = self.price(&order, Model { sizes, ..model });
                found.push((best / scenario.price(&price), order, price));
            }
        }
        let best = found.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(gain, ..)| *gain >= SECOND_GAIN);
        let (_, order, price) = best.ok_or(Refusal::NoGain)?;
        let version = self.realize(self.subject.plan(order), 1)?;
        if version.program.nodes() <= MOST_NODES_OF_SECOND { Ok((version, price)) } else { Err(Refusal::NoGain) }
    }

    /// The choice among some versions, given their prices on one thread.
    fn choice(&self, model: Model, main: PartId, versions: &[Version], prices: Vec<Formula>) -> Choice {
        let margin = if self.settings.trials { GAIN_WITH_TRIALS } else { GAIN };
        let priced = versions.iter().zip(prices).map(|(version, price)| {
            // The real number of threads must not decide, since the results may depend on the version.
            let threaded = version.plan.thread_threshold.as_ref().map_or(Formula::ZERO, |threshold| {
                (threshold.work() + 1.0).ramp(threshold.least as f64, threshold.least as f64 + 1.0)
            });
            price * (1.0 / margin) / (threaded * (THREADS_GAIN - 1.0) + 1.0)
        });
        let prices = [self.before.clone()].into_iter().chain(priced).collect_vec();
        // A version that is to be timed runs wherever the original would not feel the choice.
        let gated = if self.settings.variation.is_some() { &[self.before.clone(), Formula::ZERO] } else { &prices[..] };
        Choice { gate: propose::gate(model, main, gated), prices, typical: model.sizes.scenario.clone() }
    }
}

/// With `must_fuse`, only a plan that joins the first outermost loop to another is of interest.
pub fn optimize(source: &Scop, settings: &Settings, must_fuse: bool, solver: &mut Solver) -> Result<Optimized> {
    let (mut optimizer, sizes) = Optimizer::new(source, settings, solver)?;
    let original = optimizer.subject.scop.statements.clone();
    let (rewritings, (view, situation)) = (optimizer.rewrite()?, optimizer.split()?);
    let sizes = if view.statements == original { sizes } else { Sizes::new(&view, optimizer.solver)? };
    let model = Model { scop: &view, target: &settings.target, sizes: &sizes };
    let (plans, after) = optimizer.plans(model, &situation, must_fuse)?;
    let speedup = optimizer.speedup(model, &after);
    let modest = Scenario { usual: MODEST_TRIPS, short: None };
    let modest_speedup = modest.price(&optimizer.before) / modest.price(&after);
    let (first, main) = ((optimizer.version(plans)?, after), model.main(&situation.parts()));
    let second = match (!settings.always && settings.variation.is_none())
        .then(|| optimizer.second_version(model, &situation, &first))
    {
        Some(Err(illegal @ Refusal::Illegal(_))) => return Err(illegal),
        second => second.and_then(Result::ok),
    };
    let (versions, prices): (Vec<Version>, Vec<Formula>) = [first].into_iter().chain(second).unzip();
    let choice = (!settings.always).then(|| optimizer.choice(model, main, &versions, prices));
    let optimized =
        Optimized { scop: optimizer.subject.scop, versions, choice, speedup, modest_speedup, main, rewritings };
    let is_steady = optimized.versions[0].program.has_loop(&[Finish::Steady, Finish::Open]);
    if settings.always || is_steady && !optimized.changes().is_empty() { Ok(optimized) } else { Err(Refusal::NoGain) }
}
