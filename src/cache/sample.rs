//! A nest's misses, as a sum over the trips of its loops.
//!
//! The misses in a trip are a piecewise smooth function of its number. So a long loop is summed as an integral is:
//! some stretches of trips are counted exactly, those between are interpolated, and a gap is halved for as long as
//! what turns up in it is a surprise. A trip that is too long to count is summed in the same way.

use super::nest::{Loop, Nest, Step, value};
use super::walk::{Before, Patience, Verdict, Walk};
use super::{Result, Shape};
use crate::presburger::Budget;
use std::ops::Range;
use std::sync::Arc;

/// Work is counted in touches of a cache. These amounts are a constant, and so much more for each of its lines.
const LEAST_STRETCH: (u64, u64) = (1024, 1);
const LONGEST_TRIP: (u64, u64) = (8192, 24);
const LONGEST_PERIOD: (u64, u64) = (16_384, 48);
/// The second is for the [`SEARCH`], since the past of a tile can be a whole row of them.
const CAREFUL_PAST: [(u64, u64); 2] = [(16_384, 16), (400_000, 16)];
const WHOLE_NEST: (u64, u64) = (3_000_000, 1200);
/// The careful look into the past of a nest that is walked whole.
const WHOLE_PAST: u64 = 48_000_000;
/// The error that is good enough, as a share of the misses: with one set, and with several, whose conflicts are noise.
const WANTED_ERROR: [f64; 2] = [0.003, 0.008];
/// An error of so many times the wanted one is worth so many times the work.
const GROSS: u32 = 4;
/// From each end of a loop, at most so many stretches are counted before one is like the last.
const WIDEST_EDGE: usize = 4;
/// The stretches between its edges that the outermost loop gets before surprises count, and those of an inner loop.
const LEAST_STRETCHES: [usize; 2] = [5, 1];
/// Where rows crowd into a few sets, rare trips in which two arrays meet there can have most of the misses. So can
/// tiles near an edge. To find them, each loop gets up to so many stretches, for so much work in all.
const SEARCH: (usize, (u64, u64)) = (48, (6_000_000, 50));
const FEW_TRIPS: i64 = 5;

/// For each slot, the misses in the cache and in a fully associative one.
#[derive(Clone)]
struct Sum(Vec<[f64; 2]>);

impl Sum {
    fn add(&mut self, other: &Sum, factor: f64) {
        self.0
            .as_flattened_mut()
            .iter_mut()
            .zip(other.0.as_flattened())
            .for_each(|(own, other)| *own += factor * other);
    }
}

struct Stretch {
    trips: Range<i64>,
    misses: Sum,
    /// What a trip has taken, if it could be walked.
    work: Option<u64>,
    /// How far off the interpolation before it may be, in misses a trip.
    doubt: f64,
}

impl Stretch {
    fn length(&self) -> f64 {
        (self.trips.end - self.trips.start) as f64
    }

    fn rate(&self) -> f64 {
        self.misses.0.iter().map(|own| own[0]).sum::<f64>() / self.length()
    }
}

fn middle(trips: &Range<i64>) -> f64 {
    (trips.start + trips.end) as f64 / 2.0
}

/// The trips between two stretches.
fn gap(pair: &[Stretch]) -> Range<i64> {
    pair[0].trips.end..pair[1].trips.start
}

fn gap_length(pair: &[Stretch]) -> f64 {
    (gap(pair).end - gap(pair).start) as f64
}

/// The share that the rate of each of two stretches has in that of some trips between them.
fn shares(pair: &[Stretch], trips: &Range<i64>) -> [f64; 2] {
    let later = (middle(trips) - middle(&pair[0].trips)) / (middle(&pair[1].trips) - middle(&pair[0].trips));
    [1.0 - later, later]
}

fn interpolated(pair: &[Stretch], trips: &Range<i64>) -> f64 {
    pair.iter().zip(shares(pair, trips)).map(|(own, share)| own.rate() * share).sum()
}

/// How hard to try on one loop.
#[derive(Clone, Copy)]
struct Effort {
    work: u64,
    error: f64,
    least_stretches: usize,
    /// The work for the [`SEARCH`].
    search: u64,
}

impl Effort {
    /// For one of a loop's trips.
    fn shared_by(self, trips: i64) -> Effort {
        let least_stretches = if trips < FEW_TRIPS { self.least_stretches } else { LEAST_STRETCHES[1] };
        let shares = trips.clamp(1, 12) as u64;
        Effort { work: self.work / shares, search: self.search / shares, least_stretches, ..self }
    }
}

struct Sampler<'a> {
    nests: &'a [Arc<Nest>],
    lines: u64,
    walk: Walk,
    before: Vec<Before<'a>>,
    /// For each loop, whether all its trips are known to be too long.
    is_heavy: Vec<bool>,
    /// Its misses are filled in last.
    verdict: Verdict,
    stretches: u32,
    /// The work of the last look into the past. A shorter stretch would not be worth the next.
    past: u64,
    careful: u64,
    budget: &'a Budget,
}

impl<'a> Sampler<'a> {
    fn amount(&self, (constant, per_line): (u64, u64)) -> u64 {
        constant + per_line * self.lines
    }

    fn nothing(&self) -> Sum {
        Sum(vec![[0.0; 2]; self.verdict.slots.len()])
    }

    fn counted(&mut self) -> Result<Sum> {
        let patience = Patience { exacting: 2 * self.amount(LEAST_STRETCH), careful: self.careful };
        let began = self.walk.work;
        let (own, all) = (self.walk.verdict(&self.before, self.nests, patience), &mut self.verdict);
        self.past = self.walk.work - began;
        (all.is_exact, all.reach) = (all.is_exact && own.is_exact, all.reach.max(own.reach));
        all.reached_start |= own.reached_start;
        self.budget.poll()?;
        Ok(Sum(own.slots.iter().map(|misses| misses.map(|count| count as f64)).collect()))
    }

    fn after<T>(&mut self, earlier: Before<'a>, work: impl FnOnce(&mut Self) -> T) -> T {
        self.before.push(earlier);
        let result = work(self);
        self.before.pop();
        result
    }

    fn sum(&mut self, step: &'a Step, effort: Effort) -> Result<Sum> {
        match step {
            Step::Loop(own) => self.integral(own, effort),
            Step::If(test, sides) => self.sum(&sides[usize::from(value(test, &self.walk.at) == 0)], effort),
            Step::Block(parts) => parts.iter().enumerate().try_fold(self.nothing(), |mut sum, (at, part)| {
                sum.add(&self.after(Before::Parts(&parts[..at]), |this| this.sum(part, effort))?, 1.0);
                Ok(sum)
            }),
            Step::Call(..) => {
                self.walk.restart();
                _ = self.walk.step(step);
                self.counted()
            }
        }
    }

    /// Walks all of some trips, or else the last, for whole periods if that is cheap enough. Returns the first walked.
    fn walked(&mut self, own: &Loop, lower: i64, Range { mut start, end }: Range<i64>, all: bool) -> Option<i64> {
        self.walk.restart();
        let (began, mut next) = (self.walk.work, end);
        while next > start {
            self.walk.limit = self.walk.work + self.amount(LONGEST_TRIP);
            next -= self.walk.some_trips(own, lower, start..next).continue_value()?;
            let (work, done) = (self.walk.work - began, (end - next) as u64);
            if !all && work >= self.amount(LEAST_STRETCH).max(self.past) {
                let whole = done.next_multiple_of(own.repeats.period as u64);
                let is_cheap = work as f64 * whole as f64 / done as f64 <= self.amount(LONGEST_PERIOD) as f64;
                start = start.max(if is_cheap { end - whole as i64 } else { next });
            }
        }
        Some(next)
    }

    /// The misses in the last of some trips.
    fn stretch(&mut self, own: &'a Loop, lower: i64, trips: Range<i64>, all: bool, effort: Effort) -> Result<Stretch> {
        self.stretches += 1;
        let began = self.walk.work;
        let walked = if self.is_heavy[own.id] { None } else { self.walked(own, lower, trips.clone(), all) };
        let work = walked.map(|start| (self.walk.work - began) / (trips.end - start) as u64);
        let start = walked.unwrap_or(trips.end - 1);
        self.is_heavy[own.id] = walked.is_none() && own.repeats.is_rigid && self.before.is_empty();
        self.walk.at[own.depth] = lower + start * own.step;
        let misses = self.after(Before::Trips(own, lower, start), |this| match walked {
            Some(_) => this.counted(),
            None => this.sum(&own.body, effort),
        })?;
        Ok(Stretch { trips: start..trips.end, misses, work, doubt: 0.0 })
    }

    /// The stretches at the two ends of a loop, which are often like no others, and the trips that all are multiples of.
    fn ends(&mut self, own: &'a Loop, lower: i64, trips: i64, effort: Effort) -> Result<(Vec<Stretch>, i64)> {
        let ([mut early, mut late], mut open) = ([const { Vec::<Stretch>::new() }; 2], 0..trips);
        let is_done = |side: &[Stretch]| match side {
            [.., outer, inner] => {
                side.len() == WIDEST_EDGE || (outer.rate() - inner.rate()).abs() <= inner.rate() / 8.0
            }
            _ => false,
        };
        while !open.is_empty() && !is_done(&late) {
            late.push(self.stretch(own, lower, open.clone(), false, effort)?);
            open.end = late[late.len() - 1].trips.start;
        }
        let period = own.repeats.period;
        let mut unit = if (trips - open.end) % period == 0 { period } else { 1 };
        while !open.is_empty() && !is_done(&early) {
            let work = early.last().and_then(|last| last.work).unwrap_or(u64::MAX).max(1);
            let affordable = (self.amount(LONGEST_PERIOD) / work) as i64;
            unit = if early.is_empty() || affordable >= period { unit } else { 1 };
            let usual = (late[late.len() - 1].length() as i64).min(1 + 4 * open.start).min(affordable).max(1);
            let more = if early.is_empty() { 0 } else { (open.end - open.start - usual).rem_euclid(unit) };
            early.push(self.stretch(own, lower, open.start..open.end.min(open.start + usual + more), true, effort)?);
            open.start = early[early.len() - 1].trips.end;
        }
        early.extend(late.into_iter().rev());
        for at in 1..early.len() {
            early[at].doubt = (early[at].rate() - early[at - 1].rate()).abs();
        }
        Ok((early, unit))
    }

    fn integral(&mut self, own: &'a Loop, effort: Effort) -> Result<Sum> {
        let (began, (lower, trips)) = (self.walk.work, own.extent(&self.walk.at));
        let inner = effort.shared_by(trips);
        let (mut stretches, unit) = self.ends(own, lower, trips, inner)?;
        let edges = stretches.len();
        loop {
            let is_searching = stretches.len() < SEARCH.0 && self.walk.work - began < effort.search;
            let is_early = is_searching || stretches.len() < edges + effort.least_stretches;
            let error = |pair: &[Stretch]| gap_length(pair) * if is_early { 1.0 } else { pair[1].doubt / 2.0 };
            let between = stretches.windows(2).map(|pair| interpolated(pair, &gap(pair)) * gap_length(pair));
            let total: f64 = between.chain(stretches.iter().map(|own| own.rate() * own.length())).sum();
            let error_of_all = stretches.windows(2).map(|pair| error(pair).powi(2)).sum::<f64>().sqrt();
            let is_worth = |times: u32| {
                error_of_all > f64::from(times) * effort.error * total
                    && self.walk.work - began < u64::from(times) * effort.work
            };
            let worst = stretches.windows(2).enumerate().max_by(|a, b| error(a.1).total_cmp(&error(b.1)));
            let goes_on = is_early || is_worth(1) || is_worth(GROSS);
            let Some((at, pair)) = worst.filter(|worst| goes_on && gap_length(worst.1) > 0.0) else { break };
            // Exact middles would keep meeting the same remainders.
            let place = 0.4 + 0.2 * (f64::from(self.stretches) * std::f64::consts::SQRT_2).fract();
            let (open, length) = (gap(pair), gap_length(pair));
            let end = open.start + (place * length + pair[0].length().max(pair[1].length()) / 2.0).ceil() as i64;
            let end = end + (open.end - end).rem_euclid(unit);
            let mut found = self.stretch(own, lower, open.start..end.min(open.end), false, inner)?;
            // One stretch may agree by chance.
            let surprise = (found.rate() - interpolated(pair, &found.trips)).abs();
            found.doubt = surprise.max(pair[1].doubt / 8.0);
            stretches[at + 1].doubt = found.doubt;
            stretches.insert(at + 1, found);
        }
        let mut sum = self.nothing();
        stretches.iter().for_each(|stretch| sum.add(&stretch.misses, 1.0));
        for pair in stretches.windows(2).filter(|pair| gap_length(pair) > 0.0) {
            self.verdict.is_exact = false;
            for (stretch, share) in pair.iter().zip(shares(pair, &gap(pair))) {
                sum.add(&stretch.misses, share * gap_length(pair) / stretch.length());
            }
        }
        Ok(sum)
    }
}

/// How much of a nest is walked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Whole,
    Stretches,
    /// Also those of the [`SEARCH`].
    Search,
}

/// The misses of the last of some nests.
pub fn misses(nests: &[Arc<Nest>], method: Method, shape: Shape, budget: &Budget) -> Result<Verdict> {
    let (nest, lines) = (&nests[nests.len() - 1], shape.lines());
    let mut walk = Walk::new(nest, shape, LONGEST_TRIP.0 + LONGEST_TRIP.1 * lines);
    if method == Method::Whole {
        _ = walk.step(&nest.root);
        budget.poll()?;
        return Ok(walk.verdict(&[], nests, Patience { exacting: u64::MAX, careful: WHOLE_PAST }));
    }
    let verdict = Verdict { slots: vec![[0; 2]; nest.slots.len()], is_exact: true, reach: 0, reached_start: false };
    let (before, is_heavy) = (Vec::new(), vec![false; nest.loops]);
    let (constant, per_line) = CAREFUL_PAST[usize::from(method == Method::Search)];
    let careful = constant + per_line * lines;
    let mut sampler = Sampler { nests, lines, walk, before, is_heavy, verdict, stretches: 0, past: 0, careful, budget };
    let error = WANTED_ERROR[usize::from(shape.sets() > 1)];
    let search = if method == Method::Search { sampler.amount(SEARCH.1) } else { 0 };
    let effort = Effort { work: sampler.amount(WHOLE_NEST), error, least_stretches: LEAST_STRETCHES[0], search };
    let slots = sampler.sum(&nest.root, effort)?.0.iter().map(|misses| misses.map(|own| own.round() as u64)).collect();
    Ok(Verdict { slots, ..sampler.verdict })
}
