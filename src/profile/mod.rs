//! What programs have measured under `-hedra-profile-generate`, added up over threads, processes and runs.

pub mod file;
mod table;
mod verdict;

pub use table::{Outcome, Row, Table, calls};
pub use verdict::Verdict;

use crate::optimize::Recipe;
use file::{Function, Line, Site, Tally};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// The nests that together take no more than this share of the run are cold.
const COLD_SHARE: f64 = 0.005;
/// A shorter profile has too few samples to tell.
const LEAST_NANOSECONDS: f64 = 5e7;
const FAR_AHEAD: f64 = 2.0;

/// How a version has been made. `None` is the original.
pub type Version = Option<Recipe>;

/// What has been seen for one class of sizes.
#[derive(Default)]
pub struct Class {
    pub least: Vec<i64>,
    pub most: Vec<i64>,
    /// For each thread of each run. A first call is kept apart from the later ones.
    first_calls: Vec<BTreeMap<Version, Tally>>,
    later_calls: Vec<BTreeMap<Version, Tally>>,
}

/// What has been seen of one site.
pub struct Record {
    pub site: Site,
    pub calls: u64,
    /// In nanoseconds, without the sites inside it.
    pub time: u64,
    pub trips: Vec<u64>,
    pub failures: BTreeMap<String, u64>,
    pub classes: BTreeMap<u64, Class>,
    /// What each version does, in words.
    pub summaries: BTreeMap<Recipe, String>,
}

#[derive(Default)]
pub struct Profile {
    pub runs: u64,
    /// The nanoseconds outside all nests.
    outside: u64,
    functions: BTreeSet<Function>,
    fingerprints: BTreeSet<String>,
    records: BTreeMap<String, Record>,
    warm_loops: BTreeSet<String>,
}

/// What a profile says of a function as it is now.
#[derive(PartialEq, Eq)]
pub enum Freshness {
    Fresh,
    Stale,
    Unknown,
}

/// Loops are named after their function's fingerprint.
pub fn loop_name(fingerprint: &str, number: usize) -> String {
    format!("{fingerprint}.{number}")
}

fn add(total: &mut u64, more: u64) {
    *total = total.saturating_add(more);
}

impl Class {
    fn add(&mut self, versions: &[Version], seen: file::Class, is_first: bool) {
        let widen = |known: &mut Vec<i64>, more: Vec<i64>, pick: fn(i64, i64) -> i64| {
            *known = more.iter().enumerate().map(|(at, own)| pick(*own, *known.get(at).unwrap_or(own))).collect();
        };
        widen(&mut self.least, seen.least, i64::min);
        widen(&mut self.most, seen.most, i64::max);
        let tallies = versions.iter().cloned().zip(seen.tallies).filter(|own| own.1.calls > 0).collect();
        if is_first { &mut self.first_calls } else { &mut self.later_calls }.push(tallies);
    }
}

impl Record {
    fn new(site: Site) -> Record {
        let (trips, failures, classes, summaries) = Default::default();
        Record { site, calls: 0, time: 0, trips, failures, classes, summaries }
    }

    fn add(&mut self, file::Measured { site, threads }: file::Measured) {
        let versions = [None].into_iter().chain(site.versions.iter().map(|own| Some(own.0.clone()))).collect_vec();
        self.summaries.extend(site.versions.into_iter().filter(|own| !own.1.is_empty()));
        for thread in threads {
            add(&mut self.calls, thread.calls);
            add(&mut self.time, thread.time);
            self.trips.resize(thread.trips.len(), 0);
            self.trips.iter_mut().zip(thread.trips).for_each(|(total, more)| add(total, more));
            thread.failures.into_iter().for_each(|(why, calls)| add(self.failures.entry(why).or_default(), calls));
            for class in thread.classes {
                let (key, is_first) = (class.key & !file::FIRST_CALL, class.key & file::FIRST_CALL != 0);
                self.classes.entry(key).or_default().add(&versions, class, is_first);
            }
        }
    }
}

impl Profile {
    pub fn new(lines: Vec<Line>) -> Profile {
        let mut profile = Profile::default();
        // Where a function has changed between runs, only its last form counts.
        let functions = lines.iter().flat_map(|line| &line.functions);
        let latest: BTreeMap<_, _> = functions.map(|own| ((&own.file, &own.name), own)).collect();
        profile.functions = latest.into_values().cloned().collect();
        profile.fingerprints = profile.functions.iter().map(|own| own.fingerprint.clone()).collect();
        for line in lines {
            add(&mut profile.runs, line.runs);
            add(&mut profile.outside, line.outside);
            for measured in line.sites {
                if measured.site.loops.first().is_some_and(|name| profile.knows(name)) {
                    let site = &measured.site;
                    profile.records.entry(site.name.clone()).or_insert_with(|| Record::new(site.clone())).add(measured);
                }
            }
        }
        profile.warm_loops = profile.find_warm_loops();
        profile
    }

    /// A nest that new code has made quick counts with the time that it would take without.
    fn find_warm_loops(&self) -> BTreeSet<String> {
        let table = Table::new(self);
        let mut allowed = if table.time < LEAST_NANOSECONDS { -1.0 } else { COLD_SHARE * table.time };
        let is_cold = |row: &&Row| {
            allowed -= row.plain_time;
            allowed >= 0.0
        };
        let rows = table.rows.iter().sorted_by(|a, b| a.plain_time.total_cmp(&b.plain_time)).skip_while(is_cold);
        rows.flat_map(|row| &row.sites).flat_map(|name| &self.records[name].site.loops).cloned().collect()
    }

    /// The same file may be compiled from another folder.
    pub fn freshness(&self, function: &Function) -> Freshness {
        let base = |file: &str| file.rsplit('/').next().map(String::from);
        let is_namesake = |own: &Function| own.name == function.name && base(&own.file) == base(&function.file);
        match self.fingerprints.contains(&function.fingerprint) {
            true => Freshness::Fresh,
            false if self.functions.iter().any(is_namesake) => Freshness::Stale,
            false => Freshness::Unknown,
        }
    }

    /// Whether a loop was part of a program that has run.
    pub fn knows(&self, name: &str) -> bool {
        name.split('.').next().is_some_and(|fingerprint| self.fingerprints.contains(fingerprint))
    }

    pub fn is_cold(&self, name: &str) -> bool {
        self.knows(name) && !self.warm_loops.contains(name)
    }

    /// Whether new code for some loops around this one has won by far. A site in its original would only falsify that.
    pub fn is_inside_winner(&self, name: &str) -> bool {
        let is_around = |own: &&Record| own.site.loops.iter().skip(1).any(|inner| inner == name);
        self.records.values().filter(is_around).any(|own| own.gain().is_some_and(|gain| gain > FAR_AHEAD))
    }

    pub fn record(&self, site: &str) -> Option<&Record> {
        self.records.get(site)
    }

    /// The records whose names start so.
    pub fn records<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a Record> {
        self.records.range(start.to_owned()..).take_while(move |own| own.0.starts_with(start)).map(|own| own.1)
    }

    /// Whether a nest that matters has a version that has never been timed at a size that matters.
    pub fn has_open_questions(&self) -> bool {
        let matters = |own: &&Record| own.site.loops.iter().any(|name| !self.is_cold(name));
        let total = self.records.values().map(|own| own.time as f64).sum::<f64>() + self.outside as f64;
        self.records.values().filter(matters).any(|own| own.untried_time() > 4.0 * COLD_SHARE * total)
    }
}
