//! One walk backwards through the accesses: first those that are measured, then as many as it takes to decide them.

use super::Shape;
use super::lru::{Reversed, UNTAGGED};
use super::nest::{Loop, Nest, Step, Stream, linear_value, value};
use std::ops::ControlFlow::{self, Break, Continue};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Measure,
    /// Every earlier access, in order.
    Follow,
    /// Leaves out the trips in which an access stays in its lines. That keeps the set of lines, but not quite their
    /// order, and takes time by the footprint.
    Skim,
    GaveUp,
}

/// The accesses that each phase may take.
pub type Allowance = [u64; 3];

/// What a touch costs outside a stream, in touches of one.
const SLOW_TOUCH: u64 = 3;
/// The counters of long loops are picked evenly among their remainders by this too, since behaviour repeats by lines.
const PERIOD: i64 = 16;
/// The least chance of each part of a block, over the number of parts.
const LEAST_CHANCE: f64 = 0.05;

/// The coordinates of one point of a sequence that fills a cube of any dimension evenly.
pub struct Draws {
    pub index: u64,
    pub radicand: u64,
}

impl Draws {
    /// Square roots of different primes are independent over the rationals.
    fn next(&mut self) -> f64 {
        let is_prime = |number: &u64| (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor));
        self.radicand = (self.radicand.max(1) + 1..).find(is_prime).unwrap_or(2);
        (0.5 + self.index as f64 * (self.radicand as f64).sqrt()).fract()
    }
}

pub struct Walk {
    /// The cache itself, and then a fully associative one of its size unless it is that already.
    pub caches: Vec<Reversed>,
    /// For each slot, the accesses measured.
    pub accesses: Vec<u64>,
    pub phase: Phase,
    /// One over the chance of the place where the walk has started.
    pub weight: f64,
    pub work: u64,
    /// While the walk is still looking for that place.
    pub seeking: Option<Draws>,
    allowance: Allowance,
    left: u64,
    shape: Shape,
    at: Vec<i64>,
    /// For each touch, how many of the loops around it leave it out of their current trips.
    muted: Vec<u32>,
    addresses: Vec<i64>,
}

impl Walk {
    pub fn new(shape: Shape, slots: usize, allowance: Allowance, seeking: Option<Draws>) -> Walk {
        let ways = [shape.ways()].into_iter().chain((shape.ways() < shape.lines()).then_some(shape.lines()));
        Walk {
            caches: ways.map(|ways| Reversed::new(shape.lines(), ways, slots)).collect(),
            accesses: vec![0; slots],
            phase: Phase::Measure,
            weight: 1.0,
            work: shape.lines(),
            seeking,
            allowance,
            left: allowance[0],
            shape,
            at: Vec::new(),
            muted: Vec::new(),
            addresses: Vec::new(),
        }
    }

    /// Walks a nest, and breaks when there is nothing more to learn. Only the first nest is measured.
    pub fn nest(&mut self, nest: &Nest) -> ControlFlow<()> {
        (self.at, self.muted) = (vec![0; nest.depth], vec![0; nest.touches]);
        self.step(&nest.root)?;
        if self.phase == Phase::Measure {
            self.left = 0;
        }
        self.spend(0)
    }

    fn spend(&mut self, accesses: u64) -> ControlFlow<()> {
        self.left = self.left.saturating_sub(accesses);
        if self.left == 0 {
            (self.phase, self.left) = match self.phase {
                Phase::Measure => (Phase::Follow, self.allowance[1]),
                Phase::Follow => (Phase::Skim, self.allowance[2]),
                Phase::Skim | Phase::GaveUp => (Phase::GaveUp, 0),
            };
        }
        let is_decided = self.phase != Phase::Measure && self.caches.iter().all(|cache| cache.pending == 0);
        if is_decided || self.phase == Phase::GaveUp { Break(()) } else { Continue(()) }
    }

    fn step(&mut self, step: &Step) -> ControlFlow<()> {
        match step {
            Step::Loop(own) => self.trips(own),
            Step::If(test, sides) => self.step(&sides[usize::from(value(test, &self.at) == 0)]),
            Step::Block(parts) => {
                let mut end = parts.len();
                if let Some(draws) = &mut self.seeking {
                    let all: f64 = parts.iter().map(|part| part.1).sum();
                    let chance = |at: usize| (parts[at].1 / all.max(1.0)).max(LEAST_CHANCE / parts.len() as f64);
                    let total: f64 = (0..end).map(chance).sum();
                    let mut rest = draws.next() * total;
                    let reached = |at: &usize| (rest -= chance(*at), rest < 0.0).1;
                    let Some(chosen) = (0..end).find(reached) else { return Break(()) };
                    (self.weight, end) = (self.weight * total / chance(chosen), chosen + 1);
                }
                parts[..end].iter().rev().try_for_each(|part| self.step(&part.0))
            }
            Step::Call(arguments, touches) => {
                self.seeking = None;
                let (measures, shift) = (self.phase == Phase::Measure, self.shape.line_bytes().trailing_zeros());
                for touch in touches.iter().rev().filter(|touch| self.muted[touch.id] == 0) {
                    let Some(address) = touch.address(arguments, &self.at) else { continue };
                    let tag = if measures { touch.slot } else { UNTAGGED };
                    self.caches.iter_mut().for_each(|cache| cache.touch(address >> shift, tag));
                    self.accesses.get_mut(tag as usize).into_iter().for_each(|count| *count += 1);
                    self.work += SLOW_TOUCH;
                }
                self.spend(touches.len() as u64)
            }
        }
    }

    fn trips(&mut self, own: &Loop) -> ControlFlow<()> {
        let (lower, upper) = (value(&own.lower, &self.at), value(&own.upper, &self.at));
        let mut left = if lower <= upper { (upper - lower) / own.step + 1 } else { 0 };
        if let Some(draws) = &mut self.seeking {
            let unit = if left < 4 * PERIOD { 1 } else { PERIOD };
            let blocks = (left + unit - 1) / unit;
            let trip = (draws.next() * blocks as f64) as i64 * unit + (draws.next() * unit as f64) as i64;
            if trip >= left {
                return Break(());
            }
            (self.weight, left) = (self.weight * (blocks * unit) as f64, trip + 1);
        }
        while left > 0 && self.phase < Phase::Skim {
            self.at[own.depth] = lower + (left - 1) * own.step;
            match own.stream.as_ref().filter(|streams| !streams.is_empty()) {
                Some(streams) => {
                    let trips = left.min(self.left.div_ceil(streams.len() as u64).min(1 << 14) as i64);
                    self.stream(streams, trips);
                    self.spend(trips as u64 * streams.len() as u64)?;
                    left -= trips;
                }
                None => {
                    self.step(&own.body)?;
                    left -= 1;
                }
            }
        }
        if left > 0 { self.skim(own, lower, left as u64) } else { Continue(()) }
    }

    /// Some trips of an innermost loop, from the current one down.
    fn stream(&mut self, streams: &[Stream], trips: i64) {
        self.seeking = None;
        let (measures, line_bytes) = (self.phase == Phase::Measure, self.shape.line_bytes() as i64);
        let shift = line_bytes.trailing_zeros();
        // A trip that touches the same few lines as the one before hits in all of them, and changes nothing.
        let repeats =
            streams.len() as u64 <= self.shape.ways() && streams.iter().all(|own| 2 * own.stride.abs() < line_bytes);
        for cache in &mut self.caches {
            self.addresses.clear();
            self.addresses.extend(streams.iter().map(|own| linear_value(&own.linear, &self.at)));
            let mut left = trips;
            while left > 0 {
                let mut same = if repeats { left - 1 } else { 0 };
                for (own, address) in streams.iter().zip(&self.addresses) {
                    cache.touch(address >> shift, if measures { own.slot } else { UNTAGGED });
                    if same > 0 && own.stride != 0 {
                        let room = (if own.stride > 0 { *address } else { !address }) & (line_bytes - 1);
                        same = same.min((room as u32 / own.stride.unsigned_abs() as u32).into());
                    }
                }
                streams.iter().zip(&mut self.addresses).for_each(|(own, address)| *address -= own.stride * (same + 1));
                left -= same + 1;
                self.work += streams.len() as u64;
            }
        }
        if measures {
            streams.iter().for_each(|own| self.accesses[own.slot as usize] += trips as u64);
        }
    }

    /// The first `trips` trips of a loop, backwards, each with only the touches that may have come to new lines.
    fn skim(&mut self, own: &Loop, lower: i64, trips: u64) -> ControlFlow<()> {
        let heard = own.periods.iter().filter(|(touch, _)| self.muted[*touch] == 0).map(|own| own.1);
        let Some(gap) = heard.map(|period| if period == 0 { u64::MAX } else { period }).min() else {
            return Continue(());
        };
        let mut done = 0;
        loop {
            let rests = |(_, period): &&(usize, u64)| {
                done > 0 && (*period == 0 || done & (period - 1) != 0 && done + 1 < trips)
            };
            self.at[own.depth] = lower + (trips - 1 - done) as i64 * own.step;
            own.periods.iter().filter(rests).for_each(|own| self.muted[own.0] += 1);
            self.step(&own.body)?;
            own.periods.iter().filter(rests).for_each(|own| self.muted[own.0] -= 1);
            self.spend(1)?;
            if gap == u64::MAX || done + 1 == trips {
                return Continue(());
            }
            done = (done + gap).min(trips - 1);
        }
    }
}
