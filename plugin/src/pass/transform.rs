//! What the pass does with a region that it has lifted: plans it for each kind of CPU, and puts the new code in place.

use super::lockstep::GOOD_GAIN;
use super::tuning::{Guidance, Guided, Piece, Sizes};
use super::{Pass, internal_error};
use crate::emit::profiler::Stretch;
use crate::emit::tuning::Tuning;
use crate::emit::{self, Chooser, Draft, Job, can_start_threads, written_cells};
use crate::frequency;
use crate::ir::{Block, Cfg, Mode, Value};
use crate::levels::Level;
use crate::lift::{Lifted, has_recurrence_among_others};
use crate::remarks::news;
use crate::settings::{self, has_one_result, may_call_libraries};
use hedra::lower::Program;
use hedra::optimize::{Optimized, Settings, Target, Variation, Version, listed, optimize};
use hedra::plan::Refusal;
use hedra::presburger::Budget;
use hedra::scop::{Scop, Solver};
use std::rc::Rc;

/// The instructions that one version may have with the usual budget: so many, and so many for each of the original.
const FREE_INSTRUCTIONS: usize = 2000;
const MOST_GROWTH: usize = 10;
/// A version that gains more than this may have more in proportion, up to so many times as many.
const USUAL_GAIN: f64 = 3.0;
const MOST_WORTH: f64 = 3.0;
/// Lockstep keeps the branches of a nest with more statements, which a plan would mask one by one. It takes the nest
/// if it clearly beats this gain.
const WIDE_NEST: usize = 48;
const GAIN_OF_WIDE_NEST: f64 = 1.2;
const USUAL_BUDGET: u64 = super::NEST_BUDGET * 1_000_000;

/// A nest's versions for the function's own target, or for a higher level.
pub(super) struct Planned {
    level: Option<Level>,
    pub target: Target,
    pub optimized: Optimized,
    pub tuning: Option<Tuning>,
}

/// What the cost model makes of a region.
enum Opinion {
    Gains(Vec<Planned>),
    /// Nothing inside it would gain either, or lockstep gains more. A measurement may show otherwise.
    NoGain,
    /// There is no plan to be had, and perhaps none for its parts.
    Refused {
        is_whole: bool,
    },
}

impl Pass<'_> {
    pub(super) fn settings_for(&self, lifted: &Lifted) -> Settings {
        let (threads, trials) = (self.settings.threads && !lifted.is_bound_to_thread, self.settings.trials);
        Settings { threads, surplus: lifted.surplus, trials: trials && has_one_result(lifted), ..self.settings }
    }

    pub(super) fn chooser(&self, has_trials: bool) -> Chooser {
        match self.options.force {
            Some(version) => Chooser::Forced(version),
            None if self.options.predict => Chooser::Printing,
            None if has_trials => Chooser::ByTrial,
            None if may_call_libraries(self.cfg.function) => Chooser::ByPrice,
            None => Chooser::Afresh,
        }
    }

    /// The lowest level first. Each has the same budget. If none gains, the reason is that of the highest.
    fn plan(
        &self,
        lifted: &Lifted,
        headers: &[Block],
        variation: Option<Variation>,
        solver: &mut Solver,
    ) -> Result<Vec<Planned>, Refusal> {
        let is_outermost = self.find(headers[0]).is_some_and(|id| self.cfg.loops[id].parent.is_none());
        let runs_once = is_outermost && frequency::runs_once(self.cfg.function);
        let settings = Settings { runs_once, variation, ..self.settings_for(lifted) };
        let (budget, must_fuse) = (solver.budget.remaining(), headers.len() > 1);
        let (mut planned, mut refusal) = (Vec::new(), Refusal::NoGain);
        let higher =
            settings::levels(self.cfg.function, self.options).into_iter().map(|(at, target)| (Some(at), target));
        for (level, target) in [(None, settings.target)].into_iter().chain(higher) {
            let own = &mut Solver::new(Budget::new(budget));
            let solver = if level.is_some() { own } else { &mut *solver };
            match optimize(&lifted.scop, &Settings { target, ..settings }, must_fuse, solver) {
                Ok(optimized) => planned.push(Planned { level, target, optimized, tuning: None }),
                Err(illegal @ Refusal::Illegal(_)) => return Err(illegal),
                Err(other) => refusal = other,
            }
        }
        if planned.is_empty() { Err(refusal) } else { Ok(planned) }
    }

    fn allowed_instructions(&self, headers: &[Block], planned: &[Planned]) -> f64 {
        let blocks = headers.iter().filter_map(|header| self.find(*header)).flat_map(|id| &self.cfg.loops[id].blocks);
        let original: usize = blocks.map(|block| self.cfg.blocks[*block].instructions().count()).sum();
        let worth = |Planned { optimized, .. }: &Planned| {
            let versions = optimized.versions.iter().flat_map(Version::variants).count();
            versions as f64 * (optimized.speedup / USUAL_GAIN).clamp(1.0, MOST_WORTH)
        };
        let each = (FREE_INSTRUCTIONS + MOST_GROWTH * original) as f64 * self.budget as f64 / USUAL_BUDGET as f64;
        each * planned.iter().map(worth).sum::<f64>()
    }

    fn print_plans(&self, Planned { level, optimized, .. }: &Planned, line: u32) {
        let level = level.map_or(String::new(), |level| format!(" for {}", level.name));
        println!("nest in {} at line {line}{level}: {}", self.cfg.function.name(), optimized.summary());
        optimized.versions.iter().flat_map(Version::variants).for_each(|own| self.print_version(own, &optimized.scop));
    }

    pub(super) fn print_version(&self, Version { plan, program, .. }: &Version, scop: &Scop) {
        if self.mode == Mode::PrintPlans { println!("{plan}") } else { print!("{}", program.show(scop)) }
    }

    /// Why `-hedra-parallel` gives a nest no threads.
    fn why_serial(&self, lifted: &Lifted) -> Option<String> {
        let why = match () {
            () if !self.settings.threads => "this code may start none",
            () if lifted.is_bound_to_thread => "it has a call that may give another result on another thread",
            () => "no loop with enough work has independent trips",
        };
        self.options.parallel.then(|| format!("it gets no threads, since {why}"))
    }

    /// What a remark says of some plans besides their orders.
    fn notes(&self, lifted: &Lifted, planned: &[Planned], chooser: Chooser, measured: Option<String>) -> Vec<String> {
        let Some(highest) = planned.last().map(|own| &own.optimized).filter(|_| self.findings.is_wanted) else {
            return Vec::new();
        };
        let levels = planned.iter().map(|own| own.level.map_or("the file's own target", |level| level.name).to_owned());
        let has_levels = planned.iter().any(|own| own.level.is_some());
        let Version { plan, program, .. } = &highest.versions[0];
        let threads = match plan.thread_threshold.as_ref().filter(|own| !own.factors.is_empty()) {
            _ if !program.uses_threads() => self.why_serial(lifted),
            Some(own) => Some(format!("threads join from about {} trips of each long loop", own.least_trips())),
            None => None,
        };
        let notes = [
            highest
                .choice
                .as_ref()
                .is_some_and(|own| own.prices.len() > 2)
                .then(|| "has a second version for a short loop".into()),
            has_levels.then(|| format!("has code for {}", listed(&levels.collect::<Vec<_>>()))),
            measured.or_else(|| Some(news::when(highest.choice.as_ref(), chooser))),
            threads,
        ];
        notes.into_iter().flatten().collect()
    }

    /// Plans a region, or else notes why not.
    fn weigh(&mut self, lifted: &Lifted, headers: &[Block], nest: (Value, usize), solver: &mut Solver) -> Opinion {
        let (statements, alone) = (&lifted.scop.statements, headers.len() == 1);
        let has_tests = || statements.iter().flat_map(|own| &own.body.nodes).any(|node| node.when.is_some());
        if alone && statements.len() > WIDE_NEST && has_tests() && self.prefers_lockstep(headers[0], GAIN_OF_WIDE_NEST)
        {
            self.findings.left_to_lockstep(nest.0);
            return Opinion::Refused { is_whole: true };
        }
        let planned = match self.plan(lifted, headers, None, solver) {
            Ok(planned) => planned,
            Err(Refusal::Illegal(why)) => {
                internal_error(self.cfg.function, &format!("an illegal plan was proposed: {why}"));
                return Opinion::Refused { is_whole: true };
            }
            Err(_) if !alone => return Opinion::Refused { is_whole: false },
            Err(refusal) => return self.decline(lifted, headers[0], nest, &refusal),
        };
        // Lockstep gains at all sizes, and a plan perhaps only at large ones.
        let Optimized { speedup, modest_speedup, .. } = planned[0].optimized;
        let speedup = if speedup < GOOD_GAIN { (speedup * modest_speedup).sqrt() } else { speedup };
        if alone && planned.len() == 1 && self.prefers_lockstep(headers[0], speedup) {
            self.findings.left_to_lockstep(nest.0);
            return Opinion::NoGain;
        }
        Opinion::Gains(planned)
    }

    fn decline(
        &mut self,
        lifted: &Lifted,
        header: Block,
        (nest, height): (Value, usize),
        refusal: &Refusal,
    ) -> Opinion {
        let (is_slight, has_no_gain) =
            (matches!(refusal, Refusal::TooSmall | Refusal::RunsOnce), matches!(refusal, Refusal::NoGain));
        // A nest that has been weighed as a whole has no part that would do better, but for one whose rows data picks.
        let mut inner = self.find(header).into_iter().flat_map(|id| &self.cfg.loops[id].children);
        let has_data = || lifted.scop.arrays.indices().any(|array| lifted.scop.is_indirect(array));
        let has_better_part = inner.any(|id| has_recurrence_among_others(&self.cfg, *id)) && has_data();
        let is_whole = !has_better_part && (is_slight || has_no_gain);
        if height > 1 {
            let note =
                self.why_serial(lifted).filter(|_| has_no_gain).map_or(String::new(), |note| format!("; {note}"));
            self.findings.declined(nest, refusal, &note, is_whole);
            self.record(lifted, &[header], nest, None);
            self.declined.extend(is_slight.then_some(header));
        }
        if is_whole && has_no_gain { Opinion::NoGain } else { Opinion::Refused { is_whole } }
    }

    /// Returns whether a region has been dealt with, so that its parts need not be tried.
    pub(super) fn transform(
        &mut self,
        lifted: &Lifted,
        headers: &[Block],
        nest: (Value, usize),
        solver: &mut Solver,
    ) -> bool {
        let (mut planned, is_usual) = match self.weigh(lifted, headers, nest, solver) {
            Opinion::Gains(planned) => (planned, true),
            Opinion::NoGain if self.is_wanted_anyway(Piece::Plan, headers) => {
                let solver = &mut Solver::new(Budget::new(self.budget));
                let Ok(planned) = self.plan(lifted, headers, Some(Variation::default()), solver) else { return true };
                (planned, false)
            }
            Opinion::NoGain => return true,
            Opinion::Refused { is_whole } => return is_whole,
        };
        let allowed = self.allowed_instructions(headers, &planned);
        let guided = planned[0].optimized.choice.as_ref().and_then(|choice| {
            let (params, atoms, may_be_fixed) = (&lifted.params[..], &lifted.atoms[..], !lifted.scop.may_fold());
            self.guided(
                Piece::Plan,
                headers,
                Sizes { extents: choice.extents(), params, atoms, may_be_fixed },
                is_usual,
            )
        });
        let Some(guided) = guided else {
            return !is_usual || self.put_in_place(lifted, headers, &planned, allowed, None);
        };
        self.put_in_place_guided(lifted, headers, &mut planned, allowed, guided)
    }

    /// Code that would be too large without a profile is so with one too, or builds would differ in their sites.
    fn put_in_place_guided(
        &mut self,
        lifted: &Lifted,
        headers: &[Block],
        planned: &mut [Planned],
        allowed: f64,
        mut guided: Guided,
    ) -> bool {
        let is_usual = guided.site.is_usual;
        if self.has_lost(&guided) {
            self.declined.extend(headers.iter().filter(|_| is_usual));
            return true;
        }
        if matches!(guided.guidance, Guidance::Try { .. }) {
            let jobs = self.jobs(lifted, planned, self.closings(headers)[0]);
            let is_fit = jobs.iter().all(|job| self.obstacle_to(job).is_none());
            if !is_fit || emit::draft(&jobs).is_none_or(|draft| draft.instructions() as f64 > allowed) {
                return !is_usual || self.put_in_place(lifted, headers, planned, allowed, None);
            }
        }
        self.vary(lifted, &mut guided, planned);
        self.unexpected.extend(headers.iter().filter(|_| !is_usual));
        self.put_in_place(lifted, headers, planned, f64::INFINITY, Some(guided)) || !is_usual
    }

    fn jobs<'j>(&self, lifted: &'j Lifted, planned: &'j [Planned], nest: Value) -> Vec<Job<'j>> {
        let job = |Planned { level, target, optimized, tuning }: &'j Planned| Job {
            choice: optimized.choice.as_ref(),
            tuning: tuning.as_ref(),
            level: *level,
            target: *target,
            ..self.job(lifted, &optimized.versions, nest)
        };
        planned.iter().map(job).collect()
    }

    /// Returns what `transform` does.
    fn put_in_place(
        &mut self,
        lifted: &Lifted,
        headers: &[Block],
        planned: &[Planned],
        allowed: f64,
        guided: Option<Guided>,
    ) -> bool {
        let (nests, alone) = (self.closings(headers), headers.len() == 1);
        let jobs = self.jobs(lifted, planned, nests[0]);
        if let Some((name, why)) = jobs.iter().find_map(|job| self.obstacle_to(job)) {
            alone.then(|| self.findings.refused(nests[0], name, why));
            return alone;
        }
        if matches!(self.mode, Mode::PrintPlans | Mode::PrintAst) {
            planned.iter().for_each(|own| self.print_plans(own, nests[0].line()));
            return true;
        }
        let Some(draft) = emit::draft(&jobs) else {
            internal_error(self.cfg.function, "the new code is not well formed");
            return true;
        };
        if !self.settings.always && draft.instructions() as f64 > allowed {
            alone.then(|| self.findings.too_large(nests[0]));
            return false;
        }
        let (highest, measured) = (&planned[planned.len() - 1].optimized, guided.as_ref().and_then(Guided::measured));
        // A rival that is only being timed is no news.
        if guided.as_ref().is_none_or(|own| own.site.is_usual) || measured.is_some() {
            let notes = self.notes(lifted, planned, jobs[0].chooser, measured.as_ref().map(|own| own.0.clone()));
            self.findings.optimized(&nests, "Optimized", || {
                let summary = measured.map_or_else(|| highest.summary(), |own| own.1.clone());
                (news::plan(lifted, &summary, &notes), Some(news::estimate(lifted, highest)))
            });
            self.record(lifted, headers, nests[0], Some(highest));
        }
        let stretch = self.install(&jobs, draft);
        self.add_site(guided, stretch);
        true
    }

    pub(super) fn job<'j>(&self, lifted: &'j Lifted, versions: &'j [Version], nest: Value) -> Job<'j> {
        let function = self.cfg.function;
        Job {
            host: self.host,
            parent: function,
            lifted,
            versions,
            choice: None,
            tuning: None,
            chooser: self.chooser(self.settings_for(lifted).trials),
            level: None,
            target: self.settings.target,
            name: format!("{}.hedra.{}", function.name(), self.made),
            line: nest.line(),
            stats: self.options.stats,
            verify: self
                .options
                .verify
                .then(|| written_cells(&lifted.scop, &mut Solver::new(Budget::new(self.budget))))
                .flatten(),
        }
    }

    /// Why a job cannot be done: a name for the remark, and the reason in words.
    pub(super) fn obstacle_to(&self, job: &Job) -> Option<(&'static str, &'static str)> {
        let has_threads = || {
            !job.lifted.is_bound_to_thread && may_call_libraries(job.parent) && can_start_threads(job.parent.module())
        };
        match () {
            () if self.options.verify && job.verify.is_none() => {
                Some(("NoVerify", "-hedra-verify cannot tell which cells it writes, since data decides that"))
            }
            () if job.needs_heap() && !self.settings.heap => {
                Some(("NoHeap", "it needs buffers, and this code may have no `malloc`"))
            }
            () if job.programs().any(Program::uses_threads) && !has_threads() => {
                Some(("NoThreads", "its calls depend on the thread, or this code may start no threads"))
            }
            () if !job.fits_in_words() => Some(("TooComplex", "its coefficients are too large")),
            () if self.options.limit.is_some_and(|limit| self.unit.optimized >= limit) => {
                Some(("Limit", "-hedra-limit is reached"))
            }
            () => None,
        }
    }

    pub(super) fn install(&mut self, jobs: &[Job], draft: Draft) -> Stretch {
        let stretch = emit::install(jobs, draft);
        (self.unit.optimized, self.made) = (self.unit.optimized + 1, self.made + 1);
        self.cfg = Rc::new(Cfg::new(jobs[0].parent));
        stretch
    }
}
