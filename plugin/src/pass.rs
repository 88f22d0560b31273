//! The pass: takes each function's nests through lifting, optimizing and emitting, the largest parts first.

mod calls;
mod exchange;
mod gpu;
mod lockstep;
mod sections;
mod transform;
mod tuning;

use crate::emit::DONE;
use crate::evolution::Region;
use crate::ir::{Block, Cfg, Function, Host, LoopId, Mode, Module, Opcode, Value};
use crate::jscop::Inbox;
use crate::lift::{self, Arithmetic, Chain, Lifted, Neighbours, REPLACED};
use crate::options::{self, Options};
use crate::profile::Guide;
use crate::record::Record;
use crate::remarks::{Findings, Remarks};
use crate::settings::{self, settings};
use hedra::optimize::{Optimized, Settings};
use hedra::presburger::Budget;
use hedra::scop::Solver;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

/// Brings unoptimized IR into the form that the pipeline would have given it.
const CANONICALIZE: &str = "sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),simplifycfg,\
                            instcombine<no-verify-fixpoint>";
/// The engine's units, in millions, for one nest and for all nests of one function together.
const NEST_BUDGET: u64 = 20;
const NESTS_PER_FUNCTION: u64 = 8;

thread_local! {
    /// What the last panic said, while the pass runs.
    static PANIC: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs on one function, or else on all. Returns whether the module has changed.
pub fn run(module: Module, only: Option<Function>, host: Host, mode: Mode) -> bool {
    static QUIET: std::sync::Once = std::sync::Once::new();
    QUIET.call_once(|| std::panic::set_hook(Box::new(|info| PANIC.set(info.to_string().replace('\n', " ")))));
    let options = match options::current() {
        Ok(options) => options,
        Err(problem) => {
            module.error(&problem);
            return false;
        }
    };
    let changes = matches!(mode, Mode::Pipeline | Mode::Standalone);
    // At link time, the files have been applied already.
    let is_first = || only.is_none() && module.functions().iter().all(|function| function.setting(DONE).is_none());
    let inbox =
        options.import_jscop.as_ref().filter(|_| changes && is_first()).and_then(|own| Inbox::open(module, own));
    let mut functions = only.map_or_else(|| module.functions(), |function| vec![function]);
    functions.retain(|function| is_users(*function));
    let guide = match changes.then(|| Guide::new(module, &functions, &options)).transpose() {
        Ok(guide) => guide.unwrap_or_default(),
        Err(problem) => {
            module.error(&format!("hedra: {problem}"));
            return false;
        }
    };
    let is_explained = options.record.is_some() || module.wants_remarks() || guide.is_making();
    let mut unit = Unit { optimized: 0, inbox, record: Record::default(), remarks: Remarks::default(), guide };
    let mut changed = false;
    let is_wanted = &|function| is_users(function) && exclusion(function, mode, &options).is_none();
    let inliner = calls::Inliner { host, options: &options, is_wanted, guide: &unit.guide };
    // This comes first, while the callees are still as they were written.
    for function in functions.iter().copied().filter(|function| changes && (inliner.is_wanted)(*function)) {
        match catch_unwind(AssertUnwindSafe(|| inliner.inline_sweeps(function))) {
            Ok(inlined) => changed |= inlined,
            Err(_) => internal_error(function, &PANIC.take()),
        }
    }
    for function in functions {
        let work = AssertUnwindSafe(|| {
            if let Some((name, why)) = exclusion(function, mode, &options) {
                if is_explained {
                    unit.excuse(function, name, why);
                }
                return;
            }
            changed |= changes && sections::speed_up(function, host, &options, &mut unit);
            if function.block_count() <= 2 {
                return;
            }
            let mut cfg = Cfg::new(function);
            if cfg.loops.is_empty() {
                return;
            }
            let mut accesses =
                cfg.loops.iter().flat_map(|own| cfg.blocks[own.header].instructions()).filter_map(|own| own.address());
            if mode != Mode::Pipeline && accesses.any(|address| address.is(Opcode::LLVMAlloca)) {
                host.run_passes(function, CANONICALIZE);
                (cfg, changed) = (Cfg::new(function), true);
            }
            // Both versions can be compared bit for bit only if no flag leaves a result open.
            let was_loose =
                options.verify && changes && settings::obstacle(function).is_none() && function.make_strict(false);
            changed |= was_loose;
            let settings = settings(function, &options);
            let budget = options.budget.unwrap_or(NEST_BUDGET).saturating_mul(1_000_000);
            let left = budget.saturating_mul(NESTS_PER_FUNCTION);
            let cfg = Rc::new(cfg);
            let mut pass = Pass {
                host,
                mode,
                options: &options,
                settings,
                obstacle: settings::obstacle(function),
                cfg: cfg.clone(),
                original: cfg.clone(),
                budget,
                left,
                left_for_gpu: left,
                findings: Findings::new(&cfg, is_explained),
                unit: &mut unit,
                task: Task::Optimize,
                neighbours: Neighbours::ThatShareData,
                imported: Vec::new(),
                declined: Vec::new(),
                unexpected: Vec::new(),
                offloaded: Vec::new(),
                made: 0,
            };
            let plans = options.lockstep_depth.is_none();
            let exports = changes && options.export_jscop.is_some();
            let imports = pass.unit.inbox.as_mut().is_some_and(|inbox| inbox.visit(function));
            let walks = [
                (exports, Task::Export, Neighbours::All),
                (imports, Task::Import, Neighbours::All),
                // Release 7bb8ad4 exported these.
                (imports, Task::Import, Neighbours::ThatShareData),
                (plans, Task::Optimize, Neighbours::ThatShareData),
            ];
            for (_, task, neighbours) in walks.into_iter().filter(|walk| walk.0) {
                (pass.task, pass.neighbours, pass.left) = (task, neighbours, left);
                pass.level(None);
            }
            pass.lockstep();
            if was_loose && pass.made > 0 {
                let prefix = format!("{}.hedra.", function.name());
                let made = module.functions().into_iter().filter(|own| own.name().starts_with(&prefix));
                made.chain([function]).for_each(|own| _ = own.make_strict(true));
            }
            let nests = if is_explained && changes { pass.findings.nests(&cfg) } else { Vec::new() };
            unit.guide.place_sites(&cfg, &nests);
            // At link time, what is left alone has had its remark.
            unit.remarks
                .extend(nests.into_iter().map(|own| own.remark).filter(|own| only.is_none() || own.why.is_none()));
        });
        if catch_unwind(work).is_err() {
            internal_error(function, &PANIC.take());
        }
    }
    unit.inbox.into_iter().for_each(Inbox::close);
    unit.remarks.emit(|remark| unit.record.remark(remark));
    if let Some(folder) = options.record.as_ref().filter(|_| only.is_none() || unit.optimized > 0) {
        unit.record.write(module, only, folder);
    }
    let finish = AssertUnwindSafe(|| unit.guide.finish(module, host, only.is_none()));
    let is_profiled = catch_unwind(finish).unwrap_or_else(|_| {
        module.error(&format!("hedra: internal error while adding the profiler: {}", PANIC.take()));
        true
    });
    changed || is_profiled || unit.optimized > 0
}

/// What lasts from one function of a module to the next.
struct Unit {
    /// The nests changed.
    optimized: u64,
    inbox: Option<Inbox>,
    record: Record,
    remarks: Remarks,
    guide: Guide,
}

impl Unit {
    /// Gives each nest of a function the same reason.
    fn excuse(&mut self, function: Function, name: &str, why: &str) {
        let cfg = Cfg::new(function);
        let mut findings = Findings::new(&cfg, true);
        (0..cfg.loops.len()).for_each(|id| findings.refused(cfg.closing_branch(id), name, why));
        let nests = findings.nests(&cfg);
        self.guide.place_sites(&cfg, &nests);
        self.remarks.extend(nests.into_iter().map(|own| own.remark));
    }
}

/// What one walk over a function's loops is for. An export takes the largest regions there are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Task {
    Export,
    Import,
    Optimize,
}

/// Warns, and keeps the module for a bug report.
fn internal_error(function: Function, what: &str) {
    let (name, module) = (function.name(), function.module());
    let file = tempfile::Builder::new().prefix("hedra-").suffix(".ll").disable_cleanup(true).tempfile();
    let saved = file.and_then(|file| std::fs::write(&file, module.as_text()).map(|()| file.path().to_owned()));
    let advice =
        saved.map_or(String::new(), |path| format!("; `opt -passes=hedra` on {} reproduces it", path.display()));
    module.warn(&format!("hedra: internal error in `{name}`, whose loops are left as they were: {what}{advice}"));
}

/// Whether a function has code, and is not Hedra's own.
fn is_users(function: Function) -> bool {
    function.block_count() > 0 && function.setting(REPLACED).is_none() && !function.is_only_for_inlining()
}

/// Why the pass does not look at a function: a name for the remark, and the reason in words.
fn exclusion(function: Function, mode: Mode, options: &Options) -> Option<(&'static str, &'static str)> {
    let is_named = || {
        options.only.as_ref().is_none_or(|only| only.is_match(&function.name()))
            && !options.skip.as_ref().is_some_and(|skip| skip.is_match(&function.name()))
    };
    let has = |flag: &str| function.has_flag(flag);
    match () {
        () if has("optnone") && mode == Mode::Pipeline => Some(("Unoptimized", "its function is not to be optimized")),
        () if has("optsize") || has("minsize") => Some(("Small", "its function is cold, or is optimized for size")),
        () if has("presplitcoroutine") => Some(("Coroutine", "its function is a coroutine")),
        () => (!is_named()).then_some(("Skipped", "-hedra-only or -hedra-skip leaves its function out")),
    }
}

struct Pass<'a> {
    host: Host,
    mode: Mode,
    options: &'a Options,
    settings: Settings,
    /// Why the function can have no new code: a name for the remark, and the reason in words.
    obstacle: Option<(&'static str, String)>,
    cfg: Rc<Cfg>,
    /// The function as it came.
    original: Rc<Cfg>,
    /// The work allowed for one nest, and what is left for the function.
    budget: u64,
    left: u64,
    left_for_gpu: u64,
    findings: Findings,
    unit: &'a mut Unit,
    task: Task,
    neighbours: Neighbours,
    /// The first blocks of the loops that a file has been applied to.
    imported: Vec<Block>,
    /// The first blocks of the nests that are too small or too rare for any new code.
    declined: Vec<Block>,
    /// Those of the nests that have a plan only for the sake of a profile.
    unexpected: Vec<Block>,
    /// Those of the loops that have code for a GPU.
    offloaded: Vec<Block>,
    /// The nests changed in this function.
    made: usize,
}

impl Pass<'_> {
    /// Loops are known by their first blocks, since each change numbers them anew.
    fn find(&self, header: Block) -> Option<LoopId> {
        self.cfg.loop_at(self.cfg.id(header)?)
    }

    /// Offers the loops directly inside one, or the outermost, to `take`, the longest runs of neighbours first. `rest`
    /// gets each loop that is left. Later nests go first: they may take values from earlier ones, whose new code must
    /// then hand those out too.
    fn offer(
        &mut self,
        outer: Option<Block>,
        take: fn(&mut Self, &[Block], &[Block]) -> bool,
        rest: fn(&mut Self, Block),
    ) {
        let cfg = self.cfg.clone();
        let header = |id: &LoopId| cfg.blocks[cfg.loops[*id].header];
        let mut chains = lift::chains(&cfg, outer.and_then(|header| self.find(header)), self.neighbours);
        if matches!(self.mode, Mode::PrintScops | Mode::PrintDeps | Mode::PrintPlans | Mode::PrintAst) {
            chains.reverse();
        }
        for Chain { loops, links } in chains.into_iter().rev() {
            let headers: Vec<Block> = loops.iter().map(header).collect();
            let links: Vec<Vec<Block>> =
                links.iter().map(|path| path.iter().map(|block| cfg.blocks[*block]).collect()).collect();
            let mut end = headers.len();
            while end > 0 {
                let longest =
                    (0..end).find(|start| take(self, &headers[*start..end], &links[*start..end - 1].concat()));
                end = longest.unwrap_or_else(|| {
                    rest(self, headers[end - 1]);
                    end - 1
                });
            }
        }
    }

    fn level(&mut self, outer: Option<Block>) {
        let plans = self.task == Task::Optimize && !matches!(self.mode, Mode::PrintScops | Mode::PrintDeps);
        if self.options.gpu && plans && outer.is_none_or(|header| !self.offloaded.contains(&header)) {
            self.offer(outer, Self::offload, |_, _| {});
        }
        self.offer(outer, Self::nest, |pass, header| pass.level(Some(header)));
    }

    /// The numbers that some loops and blocks have now.
    fn locate(&self, headers: &[Block], links: &[Block]) -> Option<(Vec<LoopId>, Vec<usize>)> {
        let loops: Option<Vec<LoopId>> = headers.iter().map(|header| self.find(*header)).collect();
        loops.zip(links.iter().map(|block| self.cfg.id(*block)).collect())
    }

    /// The branches that close some loops.
    fn closings(&self, headers: &[Block]) -> Vec<Value> {
        headers.iter().filter_map(|header| self.find(*header)).map(|id| self.cfg.closing_branch(id)).collect()
    }

    /// Whether some neighbouring loops have been dealt with, so that their parts need not be tried.
    fn nest(&mut self, headers: &[Block], links: &[Block]) -> bool {
        let cfg = self.cfg.clone();
        let Some((loops, links)) = self.locate(headers, links) else { return false };
        let (alone, height) = (loops.len() == 1, loops.iter().map(|id| cfg.height(*id)).max().unwrap_or(0));
        let prints = matches!(self.mode, Mode::PrintScops | Mode::PrintDeps);
        let is_plain = alone && height == 1 && !self.settings.always && self.task == Task::Optimize;
        let is_plain = is_plain && !lift::has_recurrence_among_others(&cfg, loops[0]);
        if prints && !alone || headers.iter().any(|own| self.imported.contains(own)) {
            return alone;
        }
        let nest = (cfg.closing_branch(loops[0]), height);
        let is_inside = |id: &LoopId| loops.iter().any(|outer| cfg.contains(*outer, cfg.loops[*id].header));
        let inside = || (0..cfg.loops.len()).filter(is_inside);
        let (optimizes, speaks) = (self.task == Task::Optimize && !prints, alone && self.task == Task::Optimize);
        if inside().any(|id| cfg.closing_branch(id).has_loop_hint(REPLACED)) {
            let is_replaced = nest.0.has_loop_hint(REPLACED);
            (speaks && !is_replaced).then(|| self.findings.holds_new_code(nest.0));
            return alone && is_replaced;
        }
        if let Some(off) = inside().find(|id| cfg.closing_branch(*id).has_loop_hint("hedra.off")) {
            let whose = if off == loops[0] { "its function" } else { "a function that it calls" };
            speaks.then(|| self.findings.refused(nest.0, "Off", &format!("{whose} is annotated with `hedra.off`")));
            return alone && off == loops[0];
        }
        if let Some((name, why)) = self.obstacle.as_ref().filter(|_| optimizes) {
            alone.then(|| self.findings.refused(nest.0, name, why));
            return alone;
        }
        if optimizes && self.unit.guide.is_cold(&cfg, &loops) {
            self.declined.extend(headers.iter().filter(|_| alone));
            alone.then(|| self.findings.refused(nest.0, "Cold", "it is cold: the profile has next to no time in it"));
            return alone;
        }
        let lacks_file = |inbox: &Inbox| !inbox.may_have(&self.origin(headers, nest.0));
        if self.task == Task::Import && self.unit.inbox.as_ref().is_some_and(lacks_file) {
            return false;
        }
        if is_plain && !prints {
            return true;
        }
        assert!(!self.options.inject_panic, "asked for by -hedra-inject-panic");
        if optimizes && !self.settings.always && inside().all(|id| self.host.is_cold(cfg.blocks[cfg.loops[id].header]))
        {
            alone.then(|| self.findings.refused(nest.0, "Cold", "the source or a profile marks it as cold"));
            return alone;
        }
        let mut solver = Solver::new(Budget::new(self.budget.min(self.left)));
        let region = Region::new(&cfg, &loops, &links);
        let lifted = match &region {
            Some(region) => lift::lift(region, Arithmetic::Conditional, self.host, &mut solver),
            None => Err(lift::Reason::TripCount.at(nest.0)),
        };
        let done = match lifted {
            Ok(lifted) if prints => self.print(&lifted, nest.0.line(), &mut solver),
            Ok(lifted) if self.task == Task::Export => {
                self.export(&lifted.spelt(), &self.origin(headers, nest.0));
                true
            }
            Ok(lifted) if self.task == Task::Import => {
                // An earlier release may have exported a part of this region, so without a file the parts are tried.
                let origin = self.origin(headers, nest.0);
                let has_file =
                    region.is_some_and(|region| self.import(&region, lifted.spelt(), &origin, &self.closings(headers)));
                self.imported.extend(headers.iter().filter(|_| has_file));
                has_file
            }
            Ok(lifted) if !alone && !lifted.scop.has_shared_stream() => false,
            Ok(lifted) => self.transform(&lifted, headers, nest, &mut solver),
            Err(obstacle) => {
                (speaks && height > 1).then(|| self.findings.obstructed(nest.0, &obstacle, self.host));
                false
            }
        };
        self.left = self.left.saturating_sub(solver.budget.used());
        done
    }

    fn print(&self, lifted: &Lifted, line: u32, solver: &mut Solver) -> bool {
        println!("scop in {} at line {line}", self.cfg.function.name());
        let scop = &lifted.scop;
        if self.mode == Mode::PrintScops {
            print!("{scop}");
            lifted
                .guard
                .iter()
                .filter_map(|step| step.check())
                .map(|check| check.failure(&|array| scop.arrays[array].name.clone()))
                .fold(Vec::new(), |mut said, failure| {
                    if !said.contains(&failure) {
                        println!("  falls back if {failure}");
                        said.push(failure);
                    }
                    said
                });
            return true;
        }
        let found = hedra::deps::dependences(scop, solver);
        match found.and_then(|found| found.iter().map(|own| own.show(scop, solver)).collect::<Result<Vec<_>, _>>()) {
            Ok(lines) => lines.iter().for_each(|line| println!("  {line}")),
            Err(problem) => println!("  {problem}"),
        }
        true
    }

    fn record(&mut self, lifted: &Lifted, headers: &[Block], nest: Value, optimized: Option<&Optimized>) {
        if self.options.record.is_some() {
            let origin = self.origin(headers, nest);
            self.unit.record.nest(nest, &origin, lifted, optimized);
        }
    }
}
