//! A profile as the user sees it: one row for each nest of the source, the hottest first.

use super::{Profile, Record, Verdict};
use itertools::Itertools;

/// So many classes of sizes are named.
const MOST_CLASSES: usize = 3;
/// About what the profiler adds to a site in each call, and to one in which it chooses a version.
const ENTRY_NANOSECONDS: f64 = 3.0;
const CHOICE_NANOSECONDS: f64 = 10.0;

pub enum Outcome {
    /// What the new code does. The gain is unknown if the original has not been timed.
    Optimized { gain: Option<f64>, summary: String },
    /// The obstacle, with its remedy if it has one.
    Left(String),
}

pub struct Row {
    pub file: String,
    pub line: u32,
    pub function: String,
    /// In nanoseconds, with the quickest versions and with the original loops.
    pub time: f64,
    pub plain_time: f64,
    pub calls: u64,
    pub outcome: Outcome,
    /// The sizes, the versions and the failures, in words.
    pub details: Vec<String>,
    pub(super) sites: Vec<String>,
}

pub struct Table {
    pub rows: Vec<Row>,
    /// Of the whole run, nests or not.
    pub time: f64,
    pub plain_time: f64,
}

/// `4 x 100 x 100`, for a nest that has no new code.
fn mean_trips(record: &Record) -> Option<String> {
    let totals = [record.calls].into_iter().chain(record.trips.iter().copied()).take_while(|total| *total > 0);
    let means = totals.tuple_windows().map(|(outer, own)| format!("{:.0}", own as f64 / outer as f64)).join(" x ");
    (!means.is_empty()).then(|| format!("{means} trips on average"))
}

fn sizes(record: &Record, Verdict { class, .. }: &Verdict) -> String {
    let ranges = record.site.extents.iter().zip(class.least.iter().zip(&class.most));
    let range = |(name, (least, most)): (&String, (&i64, &i64))| {
        let equals = if name.is_empty() { "" } else { " = " };
        if least == most { format!("{name}{equals}{least}") } else { format!("{name}{equals}{least} to {most}") }
    };
    ranges.map(range).join(", ")
}

pub fn calls(count: u64) -> String {
    format!("{count} call{}", if count == 1 { "" } else { "s" })
}

fn details(record: &Record) -> Vec<String> {
    let verdicts = record.verdicts();
    let classes = verdicts.iter().take(MOST_CLASSES).map(|own| sizes(record, own)).filter(|own| !own.is_empty());
    let more = verdicts.len().checked_sub(MOST_CLASSES + 1).map(|more| format!("{} more", more + 1));
    let seen = Some(classes.chain(more).join("; ")).filter(|own| !own.is_empty()).map(|own| format!("loops of {own}"));
    let versions = record.calls_by_version().into_iter().map(|(version, count)| {
        let gain = record.gain_of(version).map_or(String::new(), |gain| format!(" at {gain:.2}x"));
        match version.as_ref().and_then(|recipe| record.summaries.get(recipe)) {
            Some(summary) => format!("{}{gain}: {summary}", calls(count)),
            None => format!("{} of the original", calls(count)),
        }
    });
    let small = Some(record.small_calls()).filter(|count| *count > 0 && !record.site.versions.is_empty());
    let small = small.map(|count| format!("{} too small for new code", calls(count)));
    let failures =
        record.failures.iter().map(|(why, count)| format!("{} failed the run-time check: {why}", calls(*count)));
    mean_trips(record).into_iter().chain(seen).chain(versions).chain(small).chain(failures).collect()
}

impl Profile {
    /// How many times as often a site would run if no new code stood around it.
    fn frequency(&self, record: &Record) -> f64 {
        let around = std::iter::successors(Some(record), |own| self.record(own.site.within.as_ref()?));
        let factor = |outer: &Record| {
            let verdicts = outer.verdicts();
            let all: f64 = verdicts.iter().map(Verdict::best_time).sum();
            let passed: f64 = verdicts.iter().map(|own| own.original_share * own.best_time()).sum();
            if passed > 0.0 { all / passed } else { 1.0 }
        };
        around.skip(1).take(self.records.len()).map(factor).product()
    }

    fn outcome(&self, records: &[&Record], gain: f64) -> Outcome {
        let tried = records.iter().filter(|own| !own.site.versions.is_empty());
        let tried = tried.sorted_by_key(|own| (own.site.within.is_some(), std::cmp::Reverse(own.time))).collect_vec();
        let Some(kept) = tried.iter().find(|own| own.why_left().is_none()) else {
            let usual = tried.iter().find(|own| own.site.is_usual).and_then(|own| own.why_left());
            let known = records.iter().find_map(|own| own.site.why.clone());
            let tried = || tried.first().and_then(|own| own.why_left());
            return Outcome::Left(usual.or(known).or_else(tried).unwrap_or("its new code has not run".into()));
        };
        let winner = kept.verdicts().into_iter().find_map(|own| own.winner).unwrap_or_default();
        let summary = kept.summaries.get(&winner).cloned().unwrap_or_default();
        Outcome::Optimized { gain: kept.gain().map(|_| gain), summary }
    }

    /// The time that trials and the profiler have lost is taken off.
    fn row(&self, records: Vec<&Record>) -> Row {
        let (mut lost, mut saved, mut least) = (0.0, 0.0, 0f64);
        for record in &records {
            let verdicts = record.verdicts();
            let sum = |part: &dyn Fn(&Verdict) -> f64| verdicts.iter().map(part).sum::<f64>();
            lost += sum(&|own| own.spent - own.best_time()) + ENTRY_NANOSECONDS * record.calls as f64;
            lost += CHOICE_NANOSECONDS * record.calls_by_version().values().sum::<u64>() as f64;
            saved += self.frequency(record) * sum(&|own| own.times.get(&None).map_or(0.0, |it| it - own.best_time()));
            least = least.max(sum(&|own| own.best_time() / own.spent * own.spent.min(record.time as f64)));
        }
        let sampled: f64 = records.iter().map(|own| own.time as f64).sum();
        let timed: f64 =
            records.iter().map(|own| own.verdicts().iter().map(Verdict::best_time).sum()).fold(0.0, f64::max);
        let time = (sampled - lost).max(least.min(sampled));
        // A short nest has few samples, and its timed calls tell more.
        let gain = 1.0 + saved / time.max(timed).max(1.0);
        let outermost = records.iter().filter(|own| own.site.within.is_none()).map(|own| own.calls).min();
        let site = &records[0].site;
        Row {
            file: site.file.clone(),
            line: site.line,
            function: site.function.clone(),
            time,
            plain_time: time * gain,
            calls: outermost.unwrap_or(records[0].calls),
            outcome: self.outcome(&records, gain),
            details: records.iter().flat_map(|own| details(own)).collect(),
            sites: records.iter().map(|own| own.site.name.clone()).collect(),
        }
    }
}

impl Table {
    pub fn new(profile: &Profile) -> Table {
        let place = |own: &&Record| {
            let unplaced = (own.site.line == 0).then(|| own.site.nest.clone());
            (own.site.file.clone(), own.site.line, unplaced)
        };
        let hottest_first = profile.records.values().sorted_by_key(|own| std::cmp::Reverse(own.time));
        let groups = hottest_first.into_group_map_by(place).into_iter().sorted_by(|a, b| a.0.cmp(&b.0));
        let rows = groups.map(|group| profile.row(group.1)).sorted_by(|a, b| b.time.total_cmp(&a.time)).collect_vec();
        let total = |time: fn(&Row) -> f64| rows.iter().map(time).sum::<f64>() + profile.outside as f64;
        Table { time: total(|row| row.time), plain_time: total(|row| row.plain_time), rows }
    }

    /// In percent, with the quickest versions and with the original loops.
    pub fn shares(&self, row: &Row) -> [f64; 2] {
        [100.0 * row.time / self.time.max(1.0), 100.0 * row.plain_time / self.plain_time.max(1.0)]
    }

    /// In percent.
    pub fn share_outside(&self) -> f64 {
        (100.0 - self.rows.iter().map(|row| self.shares(row)[0]).sum::<f64>()).max(0.0)
    }
}

impl Outcome {
    /// `2.10x`, or nothing.
    pub fn gain(&self) -> String {
        if let Outcome::Optimized { gain: Some(gain), .. } = self { format!("{gain:.2}x") } else { String::new() }
    }

    pub fn words(&self) -> String {
        match self {
            Outcome::Optimized { gain: Some(_), summary } => summary.clone(),
            Outcome::Optimized { gain: None, summary } => format!("{summary}; another run would time the original too"),
            Outcome::Left(why) => why.clone(),
        }
    }
}
