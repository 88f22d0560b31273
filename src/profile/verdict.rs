//! Which version the measurements favour. One replaces another only with a lead that noise does not explain.

use super::file::{LOG_UNIT, Tally};
use super::{Class, Record, Version};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// Times are compared by their logarithms to the base 2. This is what one call is taken to vary by, until more tell.
const USUAL_NOISE: f64 = 0.06;
const STANDARD_ERRORS: f64 = 1.5;
/// What a version must gain besides: over the original if the cost model agrees, over the model's choice, and over the
/// original against the model. The last is larger since the original is timed with the choice before it.
const LEAST_LEAD: f64 = 0.015;
const LEAD_OVER_USUAL: f64 = 0.04;
const LEAD_AGAINST_MODEL: f64 = 0.08;

/// What the measurements say for one class of sizes.
pub struct Verdict<'a> {
    pub class: &'a Class,
    /// What is to run. Unless it `is_clear`, a build decides as it would without a profile.
    pub winner: Version,
    pub is_clear: bool,
    /// The nanoseconds that all calls have taken, and that they would take with each version.
    pub spent: f64,
    pub times: BTreeMap<Version, f64>,
    /// The share of the work that the original has done.
    pub original_share: f64,
}

/// A mean of logarithms, with its variance.
#[derive(Clone, Copy)]
struct Estimate {
    value: f64,
    variance: f64,
}

impl Estimate {
    fn of<'a>(tallies: impl Iterator<Item = &'a Tally>) -> Option<Estimate> {
        let add = |sums: [f64; 3], own: &Tally| {
            [sums[0] + own.timed as f64, sums[1] + own.sum as f64, sums[2] + own.squares as f64]
        };
        let [count, sum, squares] = tallies.fold([0.0; 3], add);
        let spread = (squares - sum * sum / count).max(0.0) / (LOG_UNIT * LOG_UNIT);
        let variance = (spread + USUAL_NOISE * USUAL_NOISE) / (count * count);
        (count > 0.0).then_some(Estimate { value: sum / count / LOG_UNIT, variance })
    }

    fn minus(self, other: Estimate) -> Estimate {
        Estimate { value: self.value - other.value, variance: self.variance + other.variance }
    }

    fn exceeds(self, margin: f64) -> bool {
        self.value > margin + STANDARD_ERRORS * self.variance.sqrt()
    }
}

/// The tallies of each thread of each run.
struct Evidence<'a>(&'a [BTreeMap<Version, Tally>]);

impl Evidence<'_> {
    fn versions(&self) -> BTreeSet<Version> {
        self.0.iter().flatten().filter(|own| own.1.timed > 0).map(|own| own.0.clone()).collect()
    }

    fn cost(&self, version: &Version) -> Option<Estimate> {
        Estimate::of(self.0.iter().filter_map(|run| run.get(version)))
    }

    /// By how much the first is quicker. Runs that have timed both decide, since the machine's speed drifts.
    fn lead(&self, first: &Version, second: &Version) -> Option<Estimate> {
        let difference = |runs: Evidence| Some(runs.cost(second)?.minus(runs.cost(first)?));
        let paired = self.0.chunks(1).filter_map(|run| difference(Evidence(run))).collect_vec();
        let weight: f64 = paired.iter().map(|own| 1.0 / own.variance).sum();
        let value = paired.iter().map(|own| own.value / own.variance).sum::<f64>() / weight;
        if paired.is_empty() { difference(Evidence(self.0)) } else { Some(Estimate { value, variance: 1.0 / weight }) }
    }

    fn beats(&self, first: &Version, second: &Version, margin: f64) -> bool {
        self.lead(first, second).is_some_and(|lead| lead.exceeds(margin))
    }
}

fn is_usual(version: &Version) -> bool {
    version.as_ref().is_some_and(|recipe| recipe.is_usual())
}

impl Class {
    fn evidence(&self) -> Evidence<'_> {
        let [first, later] = [&self.first_calls, &self.later_calls].map(|runs| Evidence(runs));
        if later.versions().len() >= first.versions().len().min(2) { later } else { first }
    }

    /// `None` if no call has been timed. `has_usual` says that the cost model wants new code.
    fn verdict(&self, has_usual: bool) -> Option<Verdict<'_>> {
        let evidence = self.evidence();
        let versions = evidence.versions();
        let anchor = versions.iter().find(|own| is_usual(own)).or(versions.first())?;
        let cost = |version: &Version| {
            let lead = evidence.lead(version, anchor).map_or(0.0, |lead| lead.value);
            evidence.cost(anchor).map_or(0.0, |cost| (cost.value - lead).exp2())
        };
        let quickest_first = versions.iter().sorted_by(|a, b| cost(a).total_cmp(&cost(b))).collect_vec();
        let usual = quickest_first.iter().copied().find(|own| has_usual && is_usual(own));
        let (mut winner, mut is_clear) = match usual {
            Some(usual) if !evidence.beats(&None, usual, LEAST_LEAD) => {
                (usual, evidence.beats(usual, &None, LEAST_LEAD))
            }
            _ => (&None, usual.is_some() || !has_usual),
        };
        let margin = if winner.is_some() { LEAD_OVER_USUAL } else { LEAD_AGAINST_MODEL };
        let is_better = |own: &&Version| evidence.beats(own, winner, margin) && !evidence.beats(&None, own, 0.0);
        if let Some(better) = quickest_first.iter().copied().find(is_better) {
            (winner, is_clear) = (better, true);
        }
        let tallies = || self.first_calls.iter().chain(&self.later_calls).flatten();
        let work: f64 = tallies().map(|own| own.1.work as f64).sum();
        Some(Verdict {
            class: self,
            winner: winner.clone(),
            is_clear,
            spent: tallies().map(|(version, tally)| tally.work as f64 * cost(version)).sum(),
            times: versions.iter().map(|version| (version.clone(), work * cost(version))).collect(),
            original_share: tallies().filter(|own| own.0.is_none()).map(|own| own.1.work as f64 / work).sum(),
        })
    }

    /// How often each version has run.
    fn calls(&self) -> impl Iterator<Item = (&Version, u64)> {
        self.first_calls.iter().chain(&self.later_calls).flatten().map(|(version, tally)| (version, tally.calls))
    }
}

impl Verdict<'_> {
    pub fn best_time(&self) -> f64 {
        self.times.get(&self.winner).copied().unwrap_or(self.spent)
    }
}

impl Record {
    /// Those for the classes that take longest come first.
    pub fn verdicts(&self) -> Vec<Verdict<'_>> {
        let all = self.classes.values().filter_map(|class| class.verdict(self.site.is_usual));
        all.sorted_by(|a, b| b.best_time().total_cmp(&a.best_time())).collect()
    }

    pub fn calls_by_version(&self) -> BTreeMap<&Version, u64> {
        self.classes.values().flat_map(Class::calls).into_grouping_map().sum().into_iter().collect()
    }

    pub fn failed_calls(&self) -> u64 {
        self.failures.values().sum()
    }

    /// The calls that have not passed the first test of size.
    pub fn small_calls(&self) -> u64 {
        self.calls.saturating_sub(self.calls_by_version().values().sum::<u64>() + self.failed_calls())
    }

    /// The time of the original over that of some versions, at the sizes where both have been timed.
    fn ratio(&self, time: impl Fn(&Verdict) -> Option<f64>) -> Option<f64> {
        let verdicts = self.verdicts();
        let pairs = verdicts.iter().filter_map(|own| own.times.get(&None).copied().zip(time(own)));
        pairs.reduce(|sum, own| (sum.0 + own.0, sum.1 + own.1)).map(|(original, new)| original / new)
    }

    pub fn gain(&self) -> Option<f64> {
        self.ratio(|own| Some(own.best_time()))
    }

    pub fn gain_of(&self, version: &Version) -> Option<f64> {
        self.ratio(|own| own.times.get(version).copied())
    }

    /// Why the site is to have no new code, if so.
    pub fn why_left(&self) -> Option<String> {
        let (verdicts, failure) = (self.verdicts(), self.failures.iter().max_by_key(|own| own.1));
        let has_run = self.calls_by_version().keys().any(|version| version.is_some());
        let is_open = |own: &Verdict| !own.is_clear && (has_run || failure.is_none());
        if verdicts.iter().any(|own| own.winner.is_some() || is_open(own)) {
            return None;
        }
        let best = self.summaries.keys().filter_map(|own| self.gain_of(&Some(own.clone()))).reduce(f64::max);
        Some(match (best, failure) {
            (Some(gain), _) => format!("new code was timed at {gain:.2} times the speed"),
            (_, Some((why, _))) if !has_run => format!("the run-time check of new code always failed: {why}"),
            _ if verdicts.is_empty() => "all its calls were too small for new code".into(),
            _ => "new code has not been timed".into(),
        })
    }

    /// The time of the classes in which some version is still to be timed.
    pub(super) fn untried_time(&self) -> f64 {
        let general = self.summaries.keys().filter(|own| own.sizes.is_empty()).map(|own| Some(own.clone()));
        let wanted = general.chain([None]).collect_vec();
        let is_open = |own: &&Verdict| self.failures.is_empty() && wanted.iter().any(|it| !own.times.contains_key(it));
        self.verdicts().iter().filter(is_open).map(Verdict::best_time).sum()
    }
}
