//! What the pass does with the loops that are left: picks those to run in lockstep, at most one of any that are nested,
//! unless a profile compares them.

use super::tuning::{Guided, Piece, Sizes};
use super::{Pass, internal_error};
use crate::emit::lockstep::Job;
use crate::emit::tuning::Variant;
use crate::ir::{Block, Cfg, Function, LoopId, Mode, Value};
use crate::lift::REPLACED;
use crate::lockstep::{Prices, Promise, Stop, Study, arithmetic_of, promise};
use crate::remarks::{Passed, news};
use hedra::optimize::Recipe;
use std::rc::Rc;

const LEAST_GAIN: f64 = 1.25;
/// A loop that is expected to lose more is not worth timing.
const LEAST_GAIN_OF_RIVAL: f64 = 0.8;
/// A loop is looked at only if this share of the time that its inside takes goes to scalar code.
const LEAST_SCALAR_SHARE: f64 = 0.3;
/// A loop in lockstep that gains less leaves room for one around it.
pub(super) const GOOD_GAIN: f64 = 2.5;
/// For weighing loops against each other.
const TRIPS: f64 = 30.0;
const LLVM_GAIN: f64 = 3.0;
/// `shim/late.cpp` takes these hints away again.
const DEFERRED: [&str; 2] = ["hedra.deferred", "llvm.loop.disable_nonforced"];

const AWAITS_LINK: Stop = "a call into another file";

struct Pick {
    header: Block,
    study: Study,
    prices: Prices,
    /// Whether a build without a profile picks it.
    is_usual: bool,
}

/// What is to be done within a loop, and its time as LLVM would compile it, with those picks, and in scalar code then.
#[derive(Default)]
struct Survey {
    picks: Vec<Pick>,
    /// The loops that have been studied and not picked, by the branches that close them.
    passed: Vec<(Value, Passed)>,
    before: f64,
    after: f64,
    scalar: f64,
}

/// The functions that a loop calls on every trip, and whose bodies are here.
fn callees(cfg: &Cfg, id: LoopId) -> Vec<Function> {
    let called = |own: Value| own.called().filter(|callee| callee.is_defined_here());
    let is_sure =
        |block: &&usize| cfg.loop_of[**block].is_some_and(|own| cfg.dominates(**block, cfg.loops[own].latches[0]));
    let blocks = cfg.loops[id].blocks.iter().filter(is_sure);
    blocks.flat_map(|block| cfg.blocks[*block].instructions()).filter_map(called).collect()
}

impl Pass<'_> {
    /// Keeps LLVM from vectorizing or unrolling inside a loop until link time, since that would hide its subscripts.
    fn defer(&self, id: LoopId) {
        let inside = (0..self.cfg.loops.len()).filter(|inner| self.cfg.contains(id, self.cfg.loops[*inner].header));
        for closing in inside.map(|inner| self.cfg.closing_branch(inner)) {
            if !closing.has_loop_hint(DEFERRED[0]) && !closing.has_loop_hint(DEFERRED[1]) {
                DEFERRED.iter().for_each(|hint| closing.add_loop_hint(hint));
            }
        }
    }

    fn study(&self, id: LoopId) -> Result<Option<Pick>, Stop> {
        let (cfg, target, forced) = (&*self.cfg, &self.settings.target, self.options.lockstep_depth.is_some());
        if promise(cfg, id, self.host, forced)? == Promise::AtLinkTime {
            self.defer(id);
            return Err(AWAITS_LINK);
        }
        let header = cfg.blocks[cfg.loops[id].header];
        (forced || !self.host.is_cold(header)).then_some(()).ok_or("its being cold")?;
        let study = Study::new(cfg, id, self.host, target)?;
        (self.settings.heap || !study.needs_heap()).then_some(()).ok_or("the heap")?;
        let is_left = !forced && study.is_vectorized_by_llvm(self.host, target);
        Ok((!is_left).then(|| Pick { header, prices: study.prices(self.host, target), study, is_usual: true }))
    }

    fn is_behind_unexpected_plan(&self, id: LoopId) -> bool {
        let cfg = &self.cfg;
        cfg.loops_around(cfg.loops[id].header).any(|own| self.unexpected.contains(&cfg.blocks[cfg.loops[own].header]))
    }

    /// A loop that the cost model has not picked, if a profile wants it all the same.
    fn rival(&self, id: LoopId) -> Option<Pick> {
        let (cfg, target, header) = (&*self.cfg, &self.settings.target, self.cfg.blocks[self.cfg.loops[id].header]);
        // At link time, a loop with new code has had its rivals.
        let is_settled = !self.unit.guide.is_new(cfg.function) && cfg.closing_branch(id).has_loop_hint(REPLACED);
        (!is_settled && self.is_wanted_anyway(Piece::Lockstep, &[header])).then_some(())?;
        (promise(cfg, id, self.host, true) == Ok(Promise::Now)).then_some(())?;
        let study =
            Study::new(cfg, id, self.host, target).ok().filter(|own| self.settings.heap || !own.needs_heap())?;
        let mut prices = Some(study.prices(self.host, target)).filter(|own| own.gain >= LEAST_GAIN_OF_RIVAL)?;
        let gate = &mut prices.choice.gate;
        gate.least = if gate.factors.len() == 1 { gate.least.min(2 * i64::from(study.body.lanes)) } else { gate.least };
        Some(Pick { header, study, prices, is_usual: false })
    }

    fn survey(&self, id: LoopId) -> Survey {
        let (own, closing) = (&self.cfg.loops[id], self.cfg.closing_branch(id));
        if closing.has_loop_hint("hedra.off") || self.declined.contains(&self.cfg.blocks[own.header]) {
            return Survey::default();
        }
        let work = arithmetic_of(&self.cfg, id);
        if closing.has_loop_hint(REPLACED) && !self.is_behind_unexpected_plan(id) {
            let time = work * TRIPS.powi(self.cfg.height(id) as i32 - 1) / LLVM_GAIN;
            return Survey { before: time, after: time, ..Survey::default() };
        }
        let mut survey = Survey { before: work, after: work, scalar: work, ..Survey::default() };
        for inner in own.children.iter().map(|inner| self.survey(*inner)) {
            survey.picks.extend(inner.picks);
            survey.passed.extend(inner.passed);
            survey.before += TRIPS * inner.before;
            survey.after += TRIPS * inner.after;
            survey.scalar += TRIPS * inner.scalar;
        }
        let forced = self.options.lockstep_depth.map(|depth| depth == own.depth as u64);
        // The work of a call into another file is not known yet, and may be most.
        let has_unknown = survey.passed.iter().any(|own| matches!(own.1, Passed::ToLinker));
        if !forced.unwrap_or(has_unknown || survey.scalar > 0.0 && survey.scalar >= LEAST_SCALAR_SHARE * survey.after) {
            return survey;
        }
        let found = self.study(id);
        if self.options.trace_lockstep {
            let verdict = match &found {
                Ok(Some(pick)) => {
                    format!("a gain of {:.2}, against {:.2}", pick.prices.gain, survey.before / survey.after)
                }
                Ok(None) => "left to LLVM".into(),
                Err(stop) => format!("stopped by {stop}"),
            };
            eprintln!(
                "lockstep in {} at line {}, depth {}: {verdict}",
                self.cfg.function.name(),
                closing.line(),
                own.depth
            );
        }
        match found {
            Ok(Some(pick)) if forced.unwrap_or(pick.prices.gain >= LEAST_GAIN * survey.before / survey.after) => {
                let after = survey.before / pick.prices.gain;
                let takes_turns = pick.study.body.handover.running().next().is_some() && !own.children.is_empty();
                let scalar = if pick.prices.gain < GOOD_GAIN || takes_turns { after } else { 0.0 };
                Survey { picks: vec![pick], passed: Vec::new(), before: survey.before, after, scalar }
            }
            Ok(None) => {
                let (time, passed) = (work / LLVM_GAIN, vec![(closing, Passed::ToLlvm)]);
                Survey { before: time, after: time, passed, ..Survey::default() }
            }
            Err(AWAITS_LINK) => Survey { passed: vec![(closing, Passed::ToLinker)], ..Survey::default() },
            _ => {
                survey.passed.push((closing, found.map_or_else(Passed::Stopped, |_| Passed::NoGain)));
                survey
            }
        }
    }

    /// Whether a nest is better left to lockstep than to a plan with this speed-up.
    pub(super) fn prefers_lockstep(&self, header: Block, speedup: f64) -> bool {
        let may = self.has_lockstep() && !self.settings.always && !self.settings.threads && speedup < GOOD_GAIN;
        self.find(header)
            .filter(|_| may)
            .map(|id| self.survey(id))
            .is_some_and(|own| own.before > LEAST_GAIN * speedup.max(1.0) * own.after)
    }

    fn take(&mut self, Pick { header, study, prices, is_usual }: Pick) {
        let (cfg, function) = (self.cfg.clone(), self.cfg.function);
        let Some(id) = self.find(header) else { return };
        let nest = (cfg.closing_branch(id), cfg.height(id));
        if self.options.limit.is_some_and(|limit| self.unit.optimized >= limit) {
            return self.findings.refused(nest.0, "Limit", "-hedra-limit is reached");
        }
        let sizes = Sizes { extents: prices.choice.extents(), params: &prices.params, atoms: &[], may_be_fixed: false };
        let mut guided = self.guided(Piece::Lockstep, &[header], sizes, is_usual);
        if guided.as_ref().map_or(!is_usual, |own| self.has_lost(own)) {
            return;
        }
        guided.iter_mut().for_each(|own| own.site.versions.push((Recipe::default(), news::lockstep_summary(&study))));
        let tuning =
            guided.as_ref().map(|own| own.tuning(vec![Some(Variant { version: 0, sizes: Vec::new() })], is_usual));
        let job = Job {
            tuning: tuning.as_ref(),
            host: self.host,
            parent: function,
            study: &study,
            prices: Some(&prices).filter(|_| !self.settings.always && self.options.lockstep_depth.is_none()),
            chooser: self.chooser(self.settings.trials && study.has_one_result()),
            target: self.settings.target,
            name: format!("{}.hedra.{}", function.name(), self.made),
            closing: nest.0,
            line: nest.0.line(),
            stats: self.options.stats,
        };
        let Some(draft) = job.draft() else { return internal_error(function, "the new code is not well formed") };
        let measured = guided.as_ref().and_then(Guided::measured).map(|own| own.0);
        if is_usual || measured.is_some() {
            let threads = self.options.parallel.then(|| "it gets no threads, since lockstep starts none".into());
            self.findings.optimized(&[nest.0], "Lockstep", || {
                let when = measured.unwrap_or_else(|| news::when(job.prices.map(|own| &own.choice), job.chooser));
                (news::lockstep(&study, nest.1, &[when].into_iter().chain(threads).collect::<Vec<_>>()), None)
            });
            let has_callees = self.findings.is_wanted && study.copy.has_inlined;
            has_callees.then(|| self.unit.remarks.take_in(callees(&cfg, id), nest.0.line()));
        }
        let stretch = job.install(draft, &cfg, id);
        self.add_site(guided, stretch);
        (self.unit.optimized, self.made) = (self.unit.optimized + 1, self.made + 1);
        self.cfg = Rc::new(Cfg::new(function));
    }

    fn has_lockstep(&self) -> bool {
        let (options, function) = (self.options, self.cfg.function);
        // Those options are about plans, which this has none of. Spare lanes hold what the sanitizer would object to.
        let is_off = options.no_lockstep || options.verify || options.force.is_some() || options.predict;
        let changes = matches!(self.mode, Mode::Pipeline | Mode::Standalone);
        !is_off && changes && self.obstacle.is_none() && !function.has_flag("sanitize_memory")
    }

    pub(super) fn lockstep(&mut self) {
        if !self.has_lockstep() {
            return;
        }
        let outermost = (0..self.cfg.loops.len()).filter(|id| self.cfg.loops[*id].parent.is_none());
        let mut picks = Vec::new();
        for survey in outermost.map(|id| self.survey(id)).collect::<Vec<_>>() {
            survey.passed.into_iter().for_each(|(nest, how)| self.findings.passed_over(nest, how));
            picks.extend(survey.picks);
        }
        let is_picked = |id: &LoopId| picks.iter().any(|own| self.find(own.header) == Some(*id));
        let rivals: Vec<Pick> =
            (0..self.cfg.loops.len()).filter(|id| !is_picked(id)).filter_map(|id| self.rival(id)).collect();
        picks.extend(rivals);
        // A later loop, or one around it, may take values from a loop whose new code must then hand those out too.
        picks.sort_by_key(|pick| std::cmp::Reverse(self.find(pick.header).map(|id| self.cfg.loops[id].latches[0])));
        picks.into_iter().for_each(|pick| self.take(pick));
    }
}
