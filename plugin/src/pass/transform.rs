//! What the pass does with a region that it has lifted: plans it for each kind of CPU, and puts the new code in place.

use super::lockstep::GOOD_GAIN;
use super::{Pass, internal_error};
use crate::emit::{self, Chooser, Draft, Job, can_start_threads, written_cells};
use crate::frequency;
use crate::ir::{Block, Cfg, Mode, Value};
use crate::levels::Level;
use crate::lift::{Lifted, has_recurrence_among_others};
use crate::settings::{self, has_one_result, may_call_libraries};
use hedra::lower::Program;
use hedra::optimize::{Optimized, Settings, Target, Version, optimize};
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
struct Planned {
    level: Option<Level>,
    target: Target,
    optimized: Optimized,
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
    fn plan(&self, lifted: &Lifted, headers: &[Block], solver: &mut Solver) -> Result<Vec<Planned>, Refusal> {
        let is_outermost = self.find(headers[0]).is_some_and(|id| self.cfg.loops[id].parent.is_none());
        let runs_once = is_outermost && frequency::runs_once(self.cfg.function);
        let settings = Settings { runs_once, ..self.settings_for(lifted) };
        let (budget, must_fuse) = (solver.budget.remaining(), headers.len() > 1);
        let (mut planned, mut refusal) = (Vec::new(), Refusal::NoGain);
        let higher =
            settings::levels(self.cfg.function, self.options).into_iter().map(|(at, target)| (Some(at), target));
        for (level, target) in [(None, settings.target)].into_iter().chain(higher) {
            let own = &mut Solver::new(Budget::new(budget));
            let solver = if level.is_some() { own } else { &mut *solver };
            match optimize(&lifted.scop, &Settings { target, ..settings }, must_fuse, solver) {
                Ok(optimized) => planned.push(Planned { level, target, optimized }),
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

    pub(super) fn transform(
        &mut self,
        lifted: &Lifted,
        headers: &[Block],
        nest: (Value, usize),
        solver: &mut Solver,
    ) -> bool {
        let (function, alone) = (self.cfg.function, headers.len() == 1);
        let statements = &lifted.scop.statements;
        let has_tests = || statements.iter().flat_map(|own| &own.body.nodes).any(|node| node.when.is_some());
        if alone && statements.len() > WIDE_NEST && has_tests() && self.prefers_lockstep(headers[0], GAIN_OF_WIDE_NEST)
        {
            return true;
        }
        let planned = match self.plan(lifted, headers, solver) {
            Ok(planned) => planned,
            Err(Refusal::Illegal(why)) => {
                internal_error(function, &format!("an illegal plan was proposed: {why}"));
                return true;
            }
            Err(refusal) => {
                (alone && nest.1 > 1).then(|| self.remarks.declined(nest, &refusal));
                (alone && nest.1 > 1).then(|| self.record(lifted, headers, nest.0, None));
                self.declined.extend(
                    headers
                        .iter()
                        .filter(|_| alone && nest.1 > 1 && matches!(refusal, Refusal::TooSmall | Refusal::RunsOnce)),
                );
                // A nest that has been weighed as a whole has no part that would do better, but for one whose rows
                // data picks.
                let mut inner = self.find(headers[0]).into_iter().flat_map(|id| &self.cfg.loops[id].children);
                let has_data = || lifted.scop.arrays.indices().any(|array| lifted.scop.is_indirect(array));
                let has_better_part = inner.any(|id| has_recurrence_among_others(&self.cfg, *id)) && has_data();
                return alone
                    && !has_better_part
                    && matches!(refusal, Refusal::NoGain | Refusal::TooSmall | Refusal::RunsOnce);
            }
        };
        // Lockstep gains at all sizes, and a plan perhaps only at large ones.
        let Optimized { speedup, modest_speedup, .. } = planned[0].optimized;
        let speedup = if speedup < GOOD_GAIN { (speedup * modest_speedup).sqrt() } else { speedup };
        if alone && planned.len() == 1 && self.prefers_lockstep(headers[0], speedup) {
            return true;
        }
        let jobs = planned.iter().map(|Planned { level, target, optimized }| Job {
            choice: optimized.choice.as_ref(),
            level: *level,
            target: *target,
            ..self.job(lifted, &optimized.versions, nest.0)
        });
        let jobs: Vec<Job> = jobs.collect();
        if let Some((name, why)) = jobs.iter().find_map(|job| self.obstacle_to(job)) {
            self.remarks.refused(nest, name, why);
            return alone;
        }
        if matches!(self.mode, Mode::PrintPlans | Mode::PrintAst) {
            planned.iter().for_each(|own| self.print_plans(own, nest.0.line()));
            return true;
        }
        let Some(draft) = emit::draft(&jobs) else {
            internal_error(function, "the new code is not well formed");
            return true;
        };
        if !self.settings.always && draft.instructions() as f64 > self.allowed_instructions(headers, &planned) {
            let why = "its new code would take too long to compile; split the loops, or raise -hedra-budget";
            alone.then(|| self.remarks.refused(nest, "TooLarge", why));
            return false;
        }
        let highest = &planned[planned.len() - 1].optimized;
        let levels = planned.iter().map(|own| own.level.map_or("the file's own target", |level| level.name).to_owned());
        let levels: Vec<String> = levels.filter(|_| planned.iter().any(|own| own.level.is_some())).collect();
        self.remarks.optimized(nest, lifted, highest, &levels);
        self.record(lifted, headers, nest.0, Some(highest));
        self.install(&jobs, draft);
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

    pub(super) fn install(&mut self, jobs: &[Job], draft: Draft) {
        emit::install(jobs, draft);
        (self.unit.optimized, self.made) = (self.unit.optimized + 1, self.made + 1);
        self.cfg = Rc::new(Cfg::new(jobs[0].parent));
    }
}
