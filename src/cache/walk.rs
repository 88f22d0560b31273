//! Counts the misses of a stretch of a nest exactly, by walking backwards through it, and then through as much of its
//! past as it takes to decide the lines that are still open.

use super::Shape;
use super::chunk::Chunk;
use super::lru::{Reversed, UNTAGGED};
use super::nest::{Loop, Nest, Step, Stream, linear_value, value};
use super::sieve::{Ends, Sieve, Sink};
use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;
use std::sync::Arc;

/// What a touch costs outside a stream, in touches of one.
const SLOW_TOUCH: u64 = 3;
/// The trips of an innermost loop between two looks at the work.
const STRETCH: i64 = 256;
const LONGEST_WAIT: u32 = 256;

/// What has run just before some place in a nest.
#[derive(Clone, Copy)]
pub enum Before<'a> {
    /// So many trips from a first value of the counter.
    Trips(&'a Loop, i64, i64),
    Parts(&'a [Step]),
}

/// How many trips of a loop fit in the cache together, as far as the walk has found.
#[derive(Clone)]
struct Pace {
    trips: i64,
    /// The chunks until more are tried, and that wait after the next failure.
    wait: u32,
    next_wait: u32,
}

pub struct Walk {
    /// The cache itself, and then a fully associative one of its size unless it is that already.
    caches: Vec<Reversed>,
    /// The counters of the loops.
    pub at: Vec<i64>,
    pub work: u64,
    /// Beyond this work, the walk breaks off.
    pub limit: u64,
    shape: Shape,
    sieve: Sieve,
    chunk: Chunk,
    paces: Vec<Pace>,
    addresses: Vec<i64>,
}

/// How long to look into the past.
#[derive(Clone, Copy)]
pub struct Patience {
    /// After this work, a few lines may stay open.
    pub exacting: u64,
    /// After this, a few lines may be overlooked. After as much again, the walk gives up.
    pub careful: u64,
}

/// The misses of each slot, in the cache and in a fully associative one.
#[derive(Clone)]
pub struct Verdict {
    pub slots: Vec<[u64; 2]>,
    pub is_exact: bool,
    /// How many of the nests before have been looked at, and whether that was not enough.
    pub reach: usize,
    pub reached_start: bool,
}

/// Takes the touches before a stretch. Only each line's last one matters there, whether they fit or not.
struct Past<'a> {
    caches: &'a mut [Reversed],
    work: u64,
    patience: Patience,
    /// So many open lines would hardly change the count.
    few: u64,
}

impl Sink for Past<'_> {
    #[inline]
    fn touch(&mut self, line: i64, _: u32) -> ControlFlow<()> {
        self.caches.iter_mut().filter(|cache| cache.pending > 0).for_each(|cache| cache.touch(line, UNTAGGED));
        self.pass()
    }

    #[inline]
    fn pass(&mut self) -> ControlFlow<()> {
        self.work += 1;
        let few = if self.work > self.patience.exacting { self.few } else { 0 };
        let is_done = self.caches.iter().all(|cache| cache.pending <= few) || self.work > 2 * self.patience.careful;
        if is_done { Break(()) } else { Continue(()) }
    }

    fn is_hurried(&self) -> bool {
        self.work > self.patience.careful
    }
}

impl Walk {
    pub fn new(nest: &Nest, shape: Shape, longest_chunk: u64) -> Walk {
        let ways = [shape.ways()].into_iter().chain((shape.sets() > 1).then_some(shape.lines()));
        Walk {
            caches: ways.map(|ways| Reversed::new(shape.lines(), ways, nest.slots.len())).collect(),
            at: vec![0; nest.depth],
            work: 0,
            limit: u64::MAX,
            shape,
            sieve: Sieve::new(nest, shape.line_bytes()),
            chunk: Chunk::new(shape, longest_chunk),
            paces: vec![Pace { trips: 1, wait: 0, next_wait: 2 }; nest.loops],
            addresses: Vec::new(),
        }
    }

    /// Forgets the last stretch.
    pub fn restart(&mut self) {
        self.caches.iter_mut().for_each(Reversed::clear);
        self.work += self.shape.lines() / 4;
    }

    pub fn step(&mut self, step: &Step) -> ControlFlow<()> {
        match step {
            Step::Loop(own) => {
                let (lower, mut left) = own.extent(&self.at);
                while left > 0 {
                    left -= self.some_trips(own, lower, 0..left)?;
                }
            }
            Step::If(test, sides) => self.step(&sides[usize::from(value(test, &self.at) == 0)])?,
            Step::Block(parts) => parts.iter().rev().try_for_each(|part| self.step(part))?,
            Step::Call(arguments, touches) => {
                let shift = self.shape.line_bytes().trailing_zeros();
                for touch in touches.iter().rev() {
                    if let Some(address) = touch.address(arguments, &self.at) {
                        self.caches.iter_mut().for_each(|cache| cache.touch(address >> shift, touch.slot));
                    }
                }
                self.work += SLOW_TOUCH * touches.len() as u64;
            }
        }
        Continue(())
    }

    /// Walks the last of `trips`, as many as suit it. Returns their number.
    pub fn some_trips(&mut self, own: &Loop, lower: i64, trips: Range<i64>) -> ControlFlow<(), i64> {
        if self.work > self.limit {
            return Break(());
        }
        self.work += 1;
        let (left, last) = (trips.end - trips.start, lower + (trips.end - 1) * own.step);
        if let Some(streams) = &own.stream {
            self.at[own.depth] = last;
            self.stream(streams, left.min(STRETCH));
            return Continue(left.min(STRETCH));
        }
        let mut pace = self.paces[own.id].clone();
        pace.wait = pace.wait.saturating_sub(1);
        let usual = pace.trips;
        let mut count = if pace.wait == 0 { (2 * usual).max(1) } else { usual }.min(left);
        while count > 0 && !self.fits(own, lower, trips.end - count..trips.end) {
            count = if count > usual { usual } else { count / 2 };
            pace = Pace { trips: count, wait: pace.next_wait, next_wait: (2 * pace.next_wait).min(LONGEST_WAIT) };
        }
        self.paces[own.id] = Pace { trips: pace.trips.max(count), ..pace };
        if count > 0 {
            self.work += self.chunk.feed(&mut self.caches);
            return Continue(count);
        }
        self.at[own.depth] = last;
        self.step(&own.body)?;
        Continue(1)
    }

    fn fits(&mut self, own: &Loop, lower: i64, trips: Range<i64>) -> bool {
        self.chunk.clear();
        let fits = self.sieve.from(&self.at).trips(own, lower, trips, Ends::BOTH, &mut self.chunk).is_continue();
        self.work += self.chunk.work / 2;
        fits
    }

    /// Some trips of an innermost loop, from the current one down.
    fn stream(&mut self, streams: &[Stream], trips: i64) {
        let line_bytes = self.shape.line_bytes() as i64;
        // A trip that touches the same few lines as the one before hits in all of them, and changes nothing.
        let repeats =
            streams.len() as u64 <= self.shape.ways() && streams.iter().all(|own| 2 * own.stride.abs() < line_bytes);
        self.addresses.clear();
        self.addresses.extend(streams.iter().map(|own| linear_value(&own.linear, &self.at)));
        let mut left = trips;
        while left > 0 {
            let mut same = if repeats { left - 1 } else { 0 };
            for (own, address) in streams.iter().zip(&self.addresses) {
                self.caches.iter_mut().for_each(|cache| cache.touch(address >> line_bytes.trailing_zeros(), own.slot));
                if same > 0 {
                    same = same.min(own.earlier_in_line(*address, line_bytes));
                }
            }
            streams.iter().zip(&mut self.addresses).for_each(|(own, address)| *address -= own.stride * (same + 1));
            left -= same + 1;
            self.work += streams.len() as u64;
        }
    }

    /// Ends a stretch in the last of `nests`. `before` leads from its root to the stretch.
    pub fn verdict(&mut self, before: &[Before], nests: &[Arc<Nest>], patience: Patience) -> Verdict {
        let few = self.caches[0].misses.iter().sum::<u64>() / 1000;
        let (mut past, sieve) = (Past { caches: &mut self.caches, work: 0, patience, few }, self.sieve.from(&self.at));
        let mut flow = before.iter().rev().try_for_each(|earlier| match *earlier {
            Before::Trips(own, lower, count) => sieve.trips(own, lower, 0..count, Ends::LAST, &mut past),
            Before::Parts(parts) => parts.iter().rev().try_for_each(|part| sieve.step(part, Ends::LAST, &mut past)),
        });
        let mut reach = 0;
        while flow.is_continue() && past.pass().is_continue() && reach + 1 < nests.len() {
            reach += 1;
            let nest = &nests[nests.len() - 1 - reach];
            flow = Sieve::new(nest, self.shape.line_bytes()).step(&nest.root, Ends::LAST, &mut past);
        }
        let reached_start = flow.is_continue() && past.pass().is_continue();
        let is_exact = !past.is_hurried() && (reached_start || past.caches.iter().all(|cache| cache.pending == 0));
        self.work += past.work;
        // What is still open at the start is cold. If the walk has given up, its use is far away or there is none.
        let of =
            |cache: &Reversed| Vec::from_iter(cache.misses.iter().zip(cache.open()).map(|(known, open)| known + open));
        let slots =
            of(&self.caches[0]).into_iter().zip(of(&self.caches[self.caches.len() - 1])).map(Into::into).collect();
        Verdict { slots, is_exact, reach, reached_start }
    }
}
