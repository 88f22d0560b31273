//! What new code does, and when it runs.

use crate::emit::Chooser;
use crate::lift::{Check, Lifted, Step};
use crate::lockstep::Study;
use hedra::jscop::import::Imported;
use hedra::optimize::{Choice, Offloaded, Optimized, Version, listed};
use hedra::plan;
use itertools::Itertools;

fn those_that_hold(phrases: &[(bool, &str)]) -> Vec<String> {
    phrases.iter().filter(|own| own.0).map(|own| own.1.to_owned()).collect()
}

fn checks(lifted: &Lifted) -> Vec<String> {
    let kinds: Vec<Check> = lifted.guard.iter().filter_map(Step::check).collect();
    let pairs = kinds
        .iter()
        .filter_map(|check| if let Check::Apart(first, second) = check { Some([*first, *second]) } else { None });
    let names: Option<Vec<String>> = pairs.flatten().sorted().map(|array| lifted.source_name(array)).collect();
    let apart = match names.map(|names| names.into_iter().unique().collect_vec()) {
        Some(names) if names.len() == 1 => format!("the arrays of {}", names[0]),
        Some(names) => listed(&names),
        None => "the arrays".into(),
    };
    let has = |test: fn(&Check) -> bool| kinds.iter().any(test);
    those_that_hold(&[
        (!apart.is_empty(), &format!("{apart} do not overlap where written")),
        (has(|check| *check == Check::RowsApart), "no row that is written overlaps another"),
        (has(|check| *check == Check::AllApart), "no array that is written overlaps another"),
        (has(|check| *check == Check::EvenRows), "all rows are equally long"),
        (has(|check| matches!(check, Check::Invariants(_))), "the loops do not overwrite their sizes and pointers"),
        (has(|check| *check == Check::Errno), "no array or size is errno"),
        (has(|check| matches!(check, Check::InRows(_))), "subscripts stay in their rows"),
        (has(|check| *check == Check::NoWrap), "no index wraps"),
        (has(|check| *check == Check::Paths), "no error path or shortcut is taken"),
    ])
}

fn at_run_time(checks: &[String]) -> String {
    if checks.is_empty() { String::new() } else { format!("; checks at run time that {}", checks.join(", that ")) }
}

/// The sizes for which new code runs.
pub fn when(choice: Option<&Choice>, chooser: Chooser) -> String {
    let sizes = match choice.filter(|choice| !choice.quantities().is_empty()).map(Choice::least_trips) {
        None => "at every size".into(),
        Some(Some(trips)) => format!("from about {trips} trips of each long loop"),
        Some(None) => "only for some shapes, such as rows whose length is a power of two".into(),
    };
    let is_timed = choice.is_some() && chooser == Chooser::ByTrial;
    format!("the new code runs {sizes}{}", if is_timed { ", unless the original is timed to be quicker" } else { "" })
}

/// `notes` say when it runs, and whatever else the user has asked about.
pub fn plan(lifted: &Lifted, summary: &str, notes: &[String]) -> String {
    format!("optimized this loop nest: {summary}; {}{}", notes.join("; "), at_run_time(&checks(lifted)))
}

pub fn estimate(lifted: &Lifted, optimized: &Optimized) -> String {
    let (statements, speedup) = (lifted.scop.statements.len(), optimized.speedup);
    format!(
        "the cost model expects {} at large sizes, for {statements} statement{}",
        if speedup > 10.0 { "over 10 times the speed".into() } else { format!("{speedup:.1} times the speed") },
        if statements == 1 { "" } else { "s" }
    )
}

pub fn on_gpu(lifted: &Lifted, offloaded: &Offloaded, chooser: Chooser) -> String {
    let size =
        offloaded.least_trips.map_or(String::new(), |trips| format!(" from about {trips} trips of each long loop"));
    let start = match chooser {
        _ if offloaded.choice.is_none() => "",
        Chooser::Gpu { may_learn: true, .. } => {
            ", once such calls would have saved the half second that a GPU takes to start"
        }
        _ => ", in calls that save the half second that a GPU takes to start",
    };
    format!("runs this loop nest on the GPU{size}{start}: {}{}", offloaded.summary(), at_run_time(&checks(lifted)))
}

pub fn lockstep_summary(study: &Study) -> String {
    let (body, copy) = (&study.body, &study.copy);
    let with = those_that_hold(&[
        (copy.has_inlined, "the calls inlined"),
        (!body.areas.is_empty(), "a copy of the work arrays for each"),
        (body.handover.running().next().is_some(), "running values kept in order"),
    ]);
    let with = if with.is_empty() { String::new() } else { format!(", with {}", listed(&with)) };
    format!("{} trips at a time in lockstep{with}", body.most_lanes)
}

pub fn lockstep(study: &Study, height: usize, notes: &[String]) -> String {
    let (body, copy) = (&study.body, &study.copy);
    let checks = those_that_hold(&[
        (!body.footprints.is_empty(), "neighbouring trips do not meet in memory"),
        (!body.walk.is_empty(), "each trip fills the work arrays before it reads them"),
        (body.assumes_strides, "the arrays are contiguous"),
        (copy.has_promises(), "no error path or shortcut is taken"),
    ]);
    let what = if height > 1 { "loop nest" } else { "loop" };
    format!("optimized this {what}: {}; {}{}", lockstep_summary(study), notes.join("; "), at_run_time(&checks))
}

pub fn imported(path: &str, imported: &Imported) -> String {
    let Version { plan, program, .. } = &imported.version;
    let kernels: Vec<_> = plan::kernels(&plan.order).collect();
    let done = those_that_hold(&[
        (kernels.iter().any(|own| own.lanes.is_some()), ", with vectors"),
        (kernels.iter().any(|own| own.rows.is_some()), ", with a register tile"),
        (program.packed > 0, ", with packed operands"),
        (program.uses_threads(), ", with threads"),
    ]);
    format!("applied {path} to this loop nest{}", done.concat())
}
