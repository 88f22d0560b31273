//! What the pass finds out about the loops of one function, and which of those loops are the nests that get a remark.

use super::{Remark, obstacles};
use crate::ir::{Block, Cfg, Host, Location, LoopId, Value, Verdict};
use crate::language::Language;
use crate::lift::{Obstacle, REPLACED};
use crate::lockstep::{CALL, DEPENDENCE, HANDED_ON, Stop};
use hedra::plan::Refusal;
use std::collections::{HashMap, HashSet};

const AWAITS_LINK: &str = "AwaitsLink";

#[derive(Clone)]
struct Finding {
    verdict: Verdict,
    name: String,
    /// The whole message for new code, and else the reason.
    text: String,
    /// What stands in the way, if that is not the loop itself.
    at: Option<(Location, Block)>,
    estimate: Option<String>,
    /// Whether it holds for the loops inside too.
    is_whole: bool,
}

/// What lockstep has made of a loop that it has not taken.
#[derive(Clone, Copy)]
pub enum Passed {
    ToLlvm,
    ToLinker,
    NoGain,
    Stopped(Stop),
}

/// Loops are known by the branches that close them.
pub struct Findings {
    /// Whether anyone will read the words. If not, none are made.
    pub is_wanted: bool,
    found: HashMap<Value, Finding>,
    for_gpu: HashMap<Value, Finding>,
    passed: HashMap<Value, Passed>,
    /// Those that an earlier run of the pass has given new code, and a remark.
    spoken_for: HashSet<Value>,
}

/// A loop that has a remark, with the loops inside it that have none.
pub struct Nest {
    pub top: LoopId,
    pub loops: Vec<LoopId>,
    pub remark: Remark,
}

fn missed(name: &str, why: String) -> Finding {
    Finding { verdict: Verdict::Missed, name: name.into(), text: why, at: None, estimate: None, is_whole: false }
}

fn optimized(name: &str, message: String) -> Finding {
    Finding { verdict: Verdict::Optimized, is_whole: true, ..missed(name, message) }
}

fn together(first: Value) -> String {
    format!("together with the one at line {}", first.line())
}

impl Findings {
    pub fn new(cfg: &Cfg, is_wanted: bool) -> Findings {
        let closings = (0..cfg.loops.len()).filter(|_| is_wanted).map(|id| cfg.closing_branch(id));
        let spoken_for = closings.filter(|own| own.has_loop_hint(REPLACED)).collect();
        Findings { is_wanted, found: HashMap::new(), for_gpu: HashMap::new(), passed: HashMap::new(), spoken_for }
    }

    fn add(&mut self, nest: Value, finding: impl FnOnce() -> Finding) {
        let has_new_code = self.found.get(&nest).is_some_and(|own| own.verdict == Verdict::Optimized);
        if self.is_wanted && !has_new_code {
            self.found.insert(nest, finding());
        }
    }

    /// Some neighbouring nests have new code. `words` gives its message, and an estimate of its gain.
    pub fn optimized(&mut self, nests: &[Value], name: &str, words: impl FnOnce() -> (String, Option<String>)) {
        self.add(nests[0], || {
            let (message, estimate) = words();
            Finding { estimate, ..optimized(name, message) }
        });
        for later in &nests[1..] {
            self.add(*later, || optimized(name, format!("optimized this loop nest {}", together(nests[0]))));
        }
    }

    pub fn on_gpu(&mut self, nests: &[Value], message: String) {
        let later = format!("runs this loop nest on the GPU {}", together(nests[0]));
        self.for_gpu.extend(nests[1..].iter().map(|nest| (*nest, optimized("Gpu", later.clone()))));
        self.for_gpu.insert(nests[0], optimized("Gpu", message));
    }

    pub fn kept_on_cpu(&mut self, nest: Value, why: &str) {
        self.for_gpu.insert(nest, missed("Gpu", format!("keeps this loop nest on the CPU: {why}")));
    }

    /// The loops inside may fare better.
    pub fn obstructed(&mut self, nest: Value, obstacle: &Obstacle, host: Host) {
        self.add(nest, || Finding {
            at: obstacle.at.and_then(|at| Some((at.location(), at.block()?))),
            ..missed(&obstacle.reason.name(), obstacles::explain(obstacle, nest, host))
        });
    }

    /// Likewise, unless the reason holds for the `whole` nest.
    pub fn declined(&mut self, nest: Value, refusal: &Refusal, note: &str, is_whole: bool) {
        let name = format!("{refusal:?}");
        let name = name.split('(').next().unwrap_or_default();
        self.add(nest, || Finding { is_whole, ..missed(name, obstacles::refusal(refusal) + note) });
    }

    pub fn holds_new_code(&mut self, nest: Value) {
        self.add(nest, || missed("Replaced", "a loop inside it has new code of its own".into()));
    }

    pub fn left_to_lockstep(&mut self, nest: Value) {
        self.refused(nest, "NoGain", "its loops gain more in lockstep than in another order");
    }

    pub fn too_large(&mut self, nest: Value) {
        let why = "its new code would take too long to compile".to_owned() + &obstacles::more_budget();
        self.add(nest, || missed("TooLarge", why));
    }

    /// The reason holds for the loops inside too.
    pub fn refused(&mut self, nest: Value, name: &str, why: &str) {
        self.add(nest, || Finding { is_whole: true, ..missed(name, why.into()) });
    }

    pub fn passed_over(&mut self, nest: Value, how: Passed) {
        match how {
            Passed::ToLinker => self.refused(nest, AWAITS_LINK, &obstacles::awaits_link()),
            _ => self.passed.extend(self.is_wanted.then_some((nest, how))),
        }
    }

    fn single_loop(&self, nest: Value) -> Finding {
        let why = match self.passed.get(&nest) {
            Some(Passed::ToLlvm) => ", and suits LLVM's own vectorizer",
            Some(Passed::NoGain) => ", and would not be faster with its trips in lockstep",
            Some(Passed::Stopped(DEPENDENCE | HANDED_ON)) => ", and each trip may need what the one before has left",
            Some(Passed::Stopped(CALL)) => ", and has a call or an operation that cannot run in lockstep",
            _ => "",
        };
        missed("SingleLoop", format!("it is a single loop, which has no other order{why}"))
    }

    /// The nests of the function that `cfg` showed before any change, outer ones first.
    pub fn nests(&self, cfg: &Cfg) -> Vec<Nest> {
        let mut nests = Vec::new();
        let outermost = (0..cfg.loops.len()).filter(|id| cfg.loops[*id].parent.is_none());
        outermost.for_each(|id| Sorter { findings: self, cfg }.start(id, &mut nests));
        nests
    }
}

struct Sorter<'a> {
    findings: &'a Findings,
    cfg: &'a Cfg,
}

impl Sorter<'_> {
    fn finding(&self, id: LoopId) -> Option<&Finding> {
        self.findings.found.get(&self.cfg.closing_branch(id))
    }

    fn inside(&self, id: LoopId) -> impl Iterator<Item = LoopId> {
        (id..self.cfg.loops.len()).filter(move |own| self.cfg.contains(id, self.cfg.loops[*own].header))
    }

    fn has_new_code(&self, id: LoopId) -> bool {
        let has = |all: &HashMap<Value, Finding>| {
            all.get(&self.cfg.closing_branch(id)).is_some_and(|own| own.verdict == Verdict::Optimized)
        };
        has(&self.findings.found) || has(&self.findings.for_gpu)
    }

    /// Whether something inside a loop has more to say than the nest around it.
    fn differs(&self, id: LoopId, outer: Option<&Finding>) -> bool {
        let is_same = |own: &Finding| outer.is_some_and(|it| it.text == own.text && it.at == own.at);
        self.inside(id).any(|own| self.has_new_code(own) || self.finding(own).is_some_and(|it| !is_same(it)))
    }

    /// The loop whose finding stands for a nest. A loop that does nothing but hold another adds nothing to that.
    fn speaker(&self, id: LoopId) -> LoopId {
        let [inner] = self.cfg.loops[id].children[..] else { return id };
        let is_inside = |block: Block| self.cfg.id(block).is_some_and(|block| self.cfg.contains(inner, block));
        let gains = self.inside(inner).any(|it| self.has_new_code(it));
        let passes_on = match self.finding(id) {
            _ if self.has_new_code(id) => false,
            Some(own) if own.name == AWAITS_LINK => false,
            Some(Finding { at: Some((_, at)), .. }) if !is_inside(*at) && self.cfg.height(inner) > 1 => false,
            Some(own) => gains || !own.is_whole && self.differs(inner, Some(own)),
            None => gains,
        };
        if passes_on { self.speaker(inner) } else { id }
    }

    /// Adds the nest that starts at a loop, and then those inside it.
    fn start(&self, top: LoopId, nests: &mut Vec<Nest>) {
        let (cfg, id) = (self.cfg, self.speaker(top));
        let (closing, finding) = (cfg.closing_branch(id), self.finding(id));
        if finding.is_none() && self.findings.spoken_for.contains(&closing) {
            return;
        }
        let children = &cfg.loops[id].children;
        let stands_out = |inner: &LoopId| match finding {
            Some(own) if own.verdict == Verdict::Optimized => false,
            Some(own) if own.is_whole => self.inside(*inner).any(|it| self.has_new_code(it)),
            _ => self.differs(*inner, finding) || children.len() > 1 && cfg.height(*inner) > 1,
        };
        let parts = if children.iter().any(stands_out) { &children[..] } else { &[] };
        let own_loops =
            self.inside(top).filter(|own| parts.iter().all(|it| !cfg.contains(*it, cfg.loops[*own].header)));
        let around = || cfg.loops_around(cfg.loops[id].header).find_map(|own| self.finding(own)).cloned();
        let said = match finding {
            None if children.is_empty() => Some(self.findings.single_loop(closing)),
            _ => around(),
        };
        let remark = said.map(|said| self.remark(id, said, !parts.is_empty()));
        nests.extend(remark.map(|remark| Nest { top, loops: own_loops.collect(), remark }));
        parts.iter().for_each(|inner| self.start(*inner, nests));
    }

    fn remark(&self, id: LoopId, finding: Finding, has_parts: bool) -> Remark {
        let (closing, height) = (self.cfg.closing_branch(id), self.cfg.height(id));
        let Finding { mut verdict, mut name, text, at, estimate, .. } = finding;
        let (place, line) = (closing.location(), closing.line());
        let mut at = at.map(|at| at.0).filter(|at| at.line() > 0).unwrap_or(place);
        let what = match at.line() == line {
            true if has_parts => "the outer loop of this nest".into(),
            true => if height > 1 { "this loop nest" } else { "this loop" }.into(),
            false => format!("the {} at line {line}", if has_parts { "outer loop" } else { "loop nest" }),
        };
        let mut message =
            if verdict == Verdict::Optimized { text.clone() } else { format!("left {what} alone: {text}") };
        match self.findings.for_gpu.get(&closing) {
            Some(gpu) if gpu.verdict == Verdict::Optimized => {
                message = format!("{}; for the CPU, {message}", gpu.text);
                (verdict, name, at) = (gpu.verdict, gpu.name.clone(), place);
            }
            Some(gpu) => message = format!("{message}; {}", gpu.text),
            None => {}
        }
        let (function, why) = (self.cfg.function, (verdict == Verdict::Missed).then_some(text));
        let language = Language::at(closing);
        Remark { function, language, file: closing.file(), line, height, at, verdict, name, message, why, estimate }
    }
}
