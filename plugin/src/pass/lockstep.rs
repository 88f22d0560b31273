//! What the pass does with the loops that are left: picks those to run in lockstep, at most one of any that are nested.

use super::{Pass, internal_error};
use crate::emit::lockstep::Job;
use crate::ir::{Block, Cfg, LoopId, Mode};
use crate::lift::REPLACED;
use crate::lockstep::{Prices, Promise, Stop, Study, arithmetic_of, promise};
use std::rc::Rc;

const LEAST_GAIN: f64 = 1.25;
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
}

/// What is to be done within a loop, and its time as LLVM would compile it, with those picks, and in scalar code then.
#[derive(Default)]
struct Survey {
    picks: Vec<Pick>,
    before: f64,
    after: f64,
    scalar: f64,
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
        Ok((!is_left).then(|| Pick { header, prices: study.prices(self.host, target), study }))
    }

    fn survey(&self, id: LoopId) -> Survey {
        let (own, closing) = (&self.cfg.loops[id], self.cfg.closing_branch(id));
        if closing.has_loop_hint("hedra.off") || self.declined.contains(&self.cfg.blocks[own.header]) {
            return Survey::default();
        }
        let work = arithmetic_of(&self.cfg, id);
        if closing.has_loop_hint(REPLACED) {
            let time = work * TRIPS.powi(self.cfg.height(id) as i32 - 1) / LLVM_GAIN;
            return Survey { before: time, after: time, ..Survey::default() };
        }
        let mut survey = Survey { picks: Vec::new(), before: work, after: work, scalar: work };
        for inner in own.children.iter().map(|inner| self.survey(*inner)) {
            survey.picks.extend(inner.picks);
            survey.before += TRIPS * inner.before;
            survey.after += TRIPS * inner.after;
            survey.scalar += TRIPS * inner.scalar;
        }
        let forced = self.options.lockstep_depth.map(|depth| depth == own.depth as u64);
        if !forced.unwrap_or(survey.scalar > 0.0 && survey.scalar >= LEAST_SCALAR_SHARE * survey.after) {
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
                Survey { picks: vec![pick], before: survey.before, after, scalar }
            }
            Ok(None) => Survey { before: work / LLVM_GAIN, after: work / LLVM_GAIN, ..Survey::default() },
            Err(AWAITS_LINK) => Survey::default(),
            _ => survey,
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

    fn take(&mut self, Pick { header, study, prices }: Pick) {
        let (cfg, function) = (self.cfg.clone(), self.cfg.function);
        let Some(id) = self.find(header) else { return };
        let nest = (cfg.closing_branch(id), cfg.height(id));
        if self.options.limit.is_some_and(|limit| self.unit.optimized >= limit) {
            return self.remarks.refused(nest, "Limit", "-hedra-limit is reached");
        }
        let job = Job {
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
        let inside = (0..cfg.loops.len()).filter(|inner| cfg.contains(id, cfg.loops[*inner].header));
        self.remarks.in_lockstep(nest, &inside.map(|inner| cfg.closing_branch(inner)).collect::<Vec<_>>(), &job);
        job.install(draft, &cfg, id);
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
        let mut picks: Vec<Pick> = outermost.flat_map(|id| self.survey(id).picks).collect();
        // A later loop may take values from an earlier one, whose new code must then hand those out too.
        picks.sort_by_key(|pick| std::cmp::Reverse(self.cfg.id(pick.header)));
        picks.into_iter().for_each(|pick| self.take(pick));
    }
}
