//! What Hedra tells the user: one remark for each nest, at its line.

use crate::emit::{Chooser, lockstep};
use crate::ir::{Module, Value, Verdict};
use crate::lift::{Check, Lifted, Obstacle, Step};
use hedra::jscop::import::Imported;
use hedra::optimize::{Offloaded, Optimized, Version, listed};
use hedra::plan::{self, Refusal};

/// Names the remarks on the GPU, which stand beside those on the CPU's code.
const GPU: &str = "Gpu";

pub struct Remark {
    /// The branch that closes the nest's outermost loop.
    pub nest: Value,
    /// How deep the nest is. LLVM makes shallower copies of a nest for its empty loops.
    height: usize,
    pub at: Value,
    pub verdict: Verdict,
    name: String,
    pub message: String,
}

#[derive(Default)]
pub struct Remarks(Vec<Remark>);

fn checks(lifted: &Lifted) -> Vec<String> {
    let kinds: Vec<Check> = lifted.guard.iter().filter_map(Step::check).collect();
    let pairs = kinds
        .iter()
        .filter_map(|check| if let Check::Apart(first, second) = check { Some([*first, *second]) } else { None });
    let arrays: std::collections::BTreeSet<_> = pairs.flatten().collect();
    let names: Vec<String> = arrays.iter().map(|array| lifted.scop.arrays[*array].name.clone()).collect();
    let has = |test: fn(&Check) -> bool| kinds.iter().any(test);
    let phrases = [
        (!names.is_empty(), format!("{} do not overlap where written", listed(&names))),
        (has(|check| *check == Check::RowsApart), "no row that is written overlaps another".into()),
        (has(|check| *check == Check::AllApart), "no array that is written overlaps another".into()),
        (has(|check| *check == Check::EvenRows), "all rows are equally long".into()),
        (
            has(|check| matches!(check, Check::Invariants(_))),
            "the loops do not overwrite their sizes and pointers".into(),
        ),
        (has(|check| *check == Check::Errno), "no array or size is errno".into()),
        (has(|check| matches!(check, Check::InRows(_))), "subscripts stay in their rows".into()),
        (has(|check| *check == Check::NoWrap), "no index wraps".into()),
        (has(|check| *check == Check::Paths), "no error path or shortcut is taken".into()),
    ];
    phrases.into_iter().filter(|phrase| phrase.0).map(|phrase| phrase.1).collect()
}

fn at_run_time(checks: &[String]) -> String {
    if checks.is_empty() { String::new() } else { format!("; checks at run time that {}", checks.join(", that ")) }
}

impl Remarks {
    fn add(&mut self, (nest, height): (Value, usize), at: Value, verdict: Verdict, name: &str, message: String) {
        self.0.push(Remark { nest, height, at, verdict, name: name.into(), message });
    }

    pub fn optimized(&mut self, nest: (Value, usize), lifted: &Lifted, optimized: &Optimized, levels: &[String]) {
        let mut checks = checks(lifted);
        checks.extend(optimized.choice.is_some().then(|| "the sizes are large enough to gain".into()));
        let checks = at_run_time(&checks);
        let second = if optimized.versions.len() > 1 { "; has a second version for a short loop" } else { "" };
        let levels = if levels.is_empty() { String::new() } else { format!("; has code for {}", listed(levels)) };
        self.add(
            nest,
            nest.0,
            Verdict::Optimized,
            "Optimized",
            format!("optimized this loop nest: {}{second}{levels}{checks}", optimized.summary()),
        );
        let (statements, speedup) = (lifted.scop.statements.len(), optimized.speedup);
        let message = format!(
            "the cost model expects {} at large sizes, for {statements} statement{}",
            if speedup > 10.0 { "over 10 times the speed".into() } else { format!("{speedup:.1} times the speed") },
            if statements == 1 { "" } else { "s" }
        );
        self.add(nest, nest.0, Verdict::Analysis, "Estimate", message);
    }

    pub fn on_gpu(&mut self, nest: (Value, usize), lifted: &Lifted, offloaded: &Offloaded, chooser: Chooser) {
        let size =
            offloaded.least_trips.map_or(String::new(), |trips| format!(" from about {trips} trips of each long loop"));
        let start = match chooser {
            _ if offloaded.choice.is_none() => "",
            Chooser::Gpu { may_learn: true, .. } => {
                ", once such calls would have saved the half second that a GPU takes to start"
            }
            _ => ", in calls that save the half second that a GPU takes to start",
        };
        let (summary, checks) = (offloaded.summary(), at_run_time(&checks(lifted)));
        let message = format!("runs this loop nest on the GPU{size}{start}: {summary}{checks}");
        self.add(nest, nest.0, Verdict::Optimized, GPU, message);
    }

    pub fn kept_on_cpu(&mut self, nest: (Value, usize), why: &str) {
        self.add(nest, nest.0, Verdict::Missed, GPU, format!("keeps this loop nest on the CPU: {why}"));
    }

    /// This takes the place of what has been said of `loops`, the loop and those inside it.
    pub fn in_lockstep(&mut self, nest: (Value, usize), loops: &[Value], job: &lockstep::Job) {
        self.0
            .retain(|remark| remark.verdict != Verdict::Missed || remark.name == GPU || !loops.contains(&remark.nest));
        let (body, copy) = (&job.study.body, &job.study.copy);
        let phrases =
            |all: &[(bool, &str)]| all.iter().filter(|own| own.0).map(|own| own.1.to_owned()).collect::<Vec<_>>();
        let with = phrases(&[
            (copy.has_inlined, "the calls inlined"),
            (!body.areas.is_empty(), "a copy of the work arrays for each"),
            (body.handover.running().next().is_some(), "running values kept in order"),
        ]);
        let checks = phrases(&[
            (!body.footprints.is_empty(), "neighbouring trips do not meet in memory"),
            (!body.walk.is_empty(), "each trip fills the work arrays before it reads them"),
            (body.assumes_strides, "the arrays are contiguous"),
            (copy.has_promises(), "no error path or shortcut is taken"),
            (job.prices.is_some(), "the sizes are large enough to gain"),
        ]);
        let with = if with.is_empty() { String::new() } else { format!(", with {}", listed(&with)) };
        let (what, checks) = (if nest.1 > 1 { "loop nest" } else { "loop" }, at_run_time(&checks));
        let message = format!("optimized this {what}: {} trips at a time in lockstep{with}{checks}", body.most_lanes);
        self.add(nest, nest.0, Verdict::Optimized, "Lockstep", message);
    }

    pub fn imported(&mut self, nest: (Value, usize), path: &str, imported: &Imported) {
        let Version { plan, program, .. } = &imported.version;
        let kernels: Vec<_> = plan::kernels(&plan.order).collect();
        let done = [
            (kernels.iter().any(|own| own.lanes.is_some()), ", with vectors"),
            (kernels.iter().any(|own| own.rows.is_some()), ", with a register tile"),
            (program.packed > 0, ", with packed operands"),
            (program.uses_threads(), ", with threads"),
        ];
        let done: String = done.iter().filter(|own| own.0).map(|own| own.1).collect();
        self.add(nest, nest.0, Verdict::Optimized, "Imported", format!("applied {path} to this loop nest{done}"));
    }

    pub fn obstructed(&mut self, nest: (Value, usize), obstacle: &Obstacle) {
        let at = obstacle.at.filter(|at| at.line() > 0).unwrap_or(nest.0);
        let which = if at.line() == nest.0.line() {
            "this loop nest".into()
        } else {
            format!("the loop nest at line {}", nest.0.line())
        };
        self.add(
            nest,
            at,
            Verdict::Missed,
            &obstacle.reason.name(),
            format!("left {which} alone: {}", obstacle.reason.explain()),
        );
    }

    pub fn refused(&mut self, nest: (Value, usize), name: &str, why: &str) {
        self.add(nest, nest.0, Verdict::Missed, name, format!("left this loop nest alone: {why}"));
    }

    pub fn declined(&mut self, nest: (Value, usize), refusal: &Refusal) {
        self.refused(nest, format!("{refusal:?}").split('(').next().unwrap_or_default(), &refusal.to_string());
    }

    /// Says what there is to say, in the order of the source. Of the copies of one nest, only the main one counts.
    pub fn emit(mut self, module: Module, mut said: impl FnMut(&Remark)) {
        self.0.reverse();
        self.0.sort_by_key(|remark| (remark.nest.line(), remark.verdict, std::cmp::Reverse(remark.height)));
        for (at, remark) in self.0.iter().enumerate() {
            let speaks_for_it = |other: &Remark| {
                let same_nest = other.nest.line() == remark.nest.line() && remark.nest.line() > 0;
                let has_new_code = other.verdict == Verdict::Optimized && remark.verdict == Verdict::Missed;
                same_nest
                    && ((other.name == GPU) == (remark.name == GPU) || other.name == GPU && has_new_code)
                    && (other.verdict == remark.verdict
                        || remark.verdict == Verdict::Missed && other.height >= remark.height)
            };
            if !self.0[..at].iter().any(speaks_for_it) {
                module.remark(remark.at, remark.verdict, &remark.name, &remark.message);
                said(remark);
            }
        }
    }
}
