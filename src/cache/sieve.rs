//! Lists the touches of some trips backwards, without those that can be neither the first nor the last of their line.
//! That takes a time by the lines, and not by the accesses.

use super::nest::{Loop, Mask, Nest, Step, Stream, linear_value, value};
use super::repeats::Creep;
use std::ops::ControlFlow::{self, Continue};
use std::ops::Range;

pub trait Sink {
    fn touch(&mut self, line: i64, slot: u32) -> ControlFlow<()>;

    /// Counts work that has found nothing.
    fn pass(&mut self) -> ControlFlow<()>;

    /// Whether it may be told a little less than all lines, where the loops are not boxes.
    fn is_hurried(&self) -> bool;
}

/// The touches that may here be the first in time of their lines, and those that may be the last.
#[derive(Clone, Copy)]
pub struct Ends {
    first: Mask,
    last: Mask,
}

impl Ends {
    pub const BOTH: Ends = Ends { first: Mask::MAX, last: Mask::MAX };
    pub const LAST: Ends = Ends { first: 0, last: Mask::MAX };

    fn any(self) -> Mask {
        self.first | self.last
    }

    fn without(self, [first, last]: [Mask; 2]) -> Ends {
        Ends { first: self.first & !first, last: self.last & !last }
    }
}

/// One touch of an innermost loop, at the next trip that matters.
struct Lane {
    stream: usize,
    trip: i64,
    address: i64,
    ends: [bool; 2],
}

pub struct Sieve {
    pub at: Vec<i64>,
    line_bytes: i64,
    /// For each touch, the bytes to its own address in the trips before and after of some outer loop, or else a line.
    neighbours: Vec<[i64; 2]>,
    lanes: Vec<Lane>,
}

/// The touches that plainly run in a step: with each loop inside at its first trip.
fn running(step: &Step, at: &mut [i64]) -> Mask {
    match step {
        Step::Call(_, touches) => touches.iter().fold(0, |all, touch| all | touch.bit),
        Step::Block(parts) => parts.iter().fold(0, |all, part| all | running(part, at)),
        Step::If(test, sides) => running(&sides[usize::from(value(test, at) == 0)], at),
        Step::Loop(own) => {
            let trips;
            (at[own.depth], trips) = own.extent(at);
            if trips > 0 { running(&own.body, at) } else { 0 }
        }
    }
}

impl Sieve {
    pub fn new(nest: &Nest, line_bytes: u64) -> Sieve {
        let line_bytes = line_bytes as i64;
        Sieve {
            at: vec![0; nest.depth],
            line_bytes,
            neighbours: vec![[line_bytes; 2]; nest.touches],
            lanes: Vec::new(),
        }
    }

    /// Starts anew from some counters.
    pub fn from(&mut self, at: &[i64]) -> &mut Sieve {
        self.at.copy_from_slice(at);
        self.neighbours.fill([self.line_bytes; 2]);
        self
    }

    fn line(&self, address: i64) -> i64 {
        address >> self.line_bytes.trailing_zeros()
    }

    pub fn step(&mut self, step: &Step, ends: Ends, sink: &mut impl Sink) -> ControlFlow<()> {
        match step {
            Step::Loop(own) if ends.any() & own.repeats.inside == 0 => Continue(()),
            Step::Loop(own) => {
                let (lower, trips) = own.extent(&self.at);
                self.trips(own, lower, 0..trips, ends, sink)
            }
            Step::If(test, sides) => self.step(&sides[usize::from(value(test, &self.at) == 0)], ends, sink),
            Step::Block(parts) => parts.iter().rev().try_for_each(|part| self.step(part, ends, sink)),
            Step::Call(arguments, touches) => {
                for touch in touches.iter().rev().filter(|touch| ends.any() & touch.bit != 0) {
                    if let Some(address) = touch.address(arguments, &self.at) {
                        sink.touch(self.line(address), touch.slot)?;
                    }
                }
                Continue(())
            }
        }
    }

    pub fn trips(
        &mut self,
        own: &Loop,
        lower: i64,
        trips: Range<i64>,
        ends: Ends,
        sink: &mut impl Sink,
    ) -> ControlFlow<()> {
        let (repeats, bottom, top) = (&own.repeats, trips.start, trips.end - 1);
        if top < bottom {
            return Continue(());
        }
        if let Some(streams) = &own.stream {
            self.at[own.depth] = lower + top * own.step;
            return self.stream(streams, top - bottom, ends, sink);
        }
        let (wanted, mut still) = (ends.any() & repeats.inside, repeats.still);
        for end in [bottom, top].into_iter().filter(|_| !repeats.is_rigid && repeats.still & wanted != 0) {
            self.at[own.depth] = lower + end * own.step;
            still &= running(&own.body, &mut self.at);
        }
        let mut trip = top;
        while trip >= bottom {
            sink.pass()?;
            self.at[own.depth] = lower + trip * own.step;
            let (is_hurried, distance) = (repeats.is_gradual && sink.is_hurried(), top - trip);
            // In a hurry, trips at doubling distances stand for the others.
            let is_sample = trip == bottom || distance & (distance - 1) == 0;
            let skipped = if is_hurried && !is_sample { repeats.resting } else { still };
            let has = [trip > bottom, trip < top];
            let here = ends.without(has.map(|has| if has { skipped } else { 0 }));
            match () {
                () if repeats.is_rigid || is_hurried => {
                    let here = self.beside(own, has, here, 0);
                    self.step(&own.body, here, sink)?;
                    self.alone(own);
                }
                () if repeats.is_shallow => self.overlapping(own, &own.body, has, here, sink)?,
                () => self.step(&own.body, here, sink)?,
            }
            trip = match () {
                () if trip == bottom => break,
                () if wanted & !still == 0 => bottom,
                () if is_hurried && wanted & !repeats.resting == 0 => {
                    bottom.max(top - (distance as u64 + 1).next_power_of_two() as i64)
                }
                () if repeats.is_rigid => trip - self.next_end(own, wanted & !still, ends, trip - bottom),
                () => trip - 1,
            };
        }
        Continue(())
    }

    /// How many trips back, up to `most`, one of some touches may next be at an end of a line.
    fn next_end(&self, own: &Loop, mut touches: Mask, ends: Ends, mut most: i64) -> i64 {
        for Creep { touch, .. } in own.repeats.creeping.iter().filter(|creep| creep.is_aligned) {
            if touches & touch.bit != 0 {
                let same = touch.earlier_in_line(linear_value(&touch.linear, &self.at), self.line_bytes);
                most = most.min(if ends.first & touch.bit != 0 && same > 0 { same } else { same + 1 });
                touches &= !touch.bit;
            }
        }
        if touches == 0 { most } else { 1 }
    }

    /// What is left of `ends` where the trip before the current one, the one after, or both `have` the same instances.
    fn beside(&mut self, own: &Loop, have: [bool; 2], mut ends: Ends, resting: Mask) -> Ends {
        let wanted = ends.any();
        for creep in own.repeats.creeping.iter().filter(|creep| wanted & creep.touch.bit != 0) {
            let Stream { id, bit, stride, .. } = creep.touch;
            let steps = [(have[0], -stride), (have[1], stride)].map(|own| if own.0 { own.1 } else { self.line_bytes });
            if creep.is_aligned {
                let address = linear_value(&creep.touch.linear, &self.at);
                ends = ends
                    .without(steps.map(|step| if self.line(address + step) == self.line(address) { bit } else { 0 }));
            } else {
                self.neighbours[id] = steps;
            }
        }
        ends.without(have.map(|has| if has { resting } else { 0 }))
    }

    /// Undoes `beside`.
    fn alone(&mut self, own: &Loop) {
        own.repeats.creeping.iter().for_each(|creep| self.neighbours[creep.touch.id] = [self.line_bytes; 2]);
    }

    /// A part of the body of `outer`. A loop in it is cut where the trips of `outer` before and after stop having it too.
    fn overlapping(
        &mut self,
        outer: &Loop,
        step: &Step,
        has: [bool; 2],
        ends: Ends,
        sink: &mut impl Sink,
    ) -> ControlFlow<()> {
        let inner = match step {
            Step::Block(parts) => {
                return parts.iter().rev().try_for_each(|part| self.overlapping(outer, part, has, ends, sink));
            }
            Step::Loop(inner) if inner.step == 1 && ends.any() & inner.repeats.inside != 0 => inner,
            _ => return self.step(step, ends, sink),
        };
        let ((lower, mut end), counter) = (inner.extent(&self.at), self.at[outer.depth]);
        let shared = [(has[0], -outer.step), (has[1], outer.step)].map(|(has, shift)| {
            self.at[outer.depth] = counter + shift;
            let (first, count) = if has { inner.extent(&self.at) } else { (lower, 0) };
            first - lower..first - lower + count
        });
        self.at[outer.depth] = counter;
        while end > 0 {
            let start = shared.iter().flat_map(|own| [own.start, own.end]).filter(|cut| *cut < end).fold(0, i64::max);
            let here =
                self.beside(outer, shared.each_ref().map(|own| own.contains(&start)), ends, outer.repeats.resting);
            if here.any() & inner.repeats.inside != 0 {
                self.trips(inner, lower, start..end, here, sink)?;
            }
            self.alone(outer);
            end = start;
        }
        Continue(())
    }

    /// The current trip of an innermost loop, and so many `earlier` ones.
    fn stream(&mut self, streams: &[Stream], earlier: i64, ends: Ends, sink: &mut impl Sink) -> ControlFlow<()> {
        let lane = |(stream, own): (usize, &Stream)| {
            let (address, ends) =
                (linear_value(&own.linear, &self.at), [ends.first, ends.last].map(|end| end & own.bit != 0));
            Lane { stream, trip: earlier, address, ends }
        };
        self.lanes.clear();
        self.lanes.extend(streams.iter().enumerate().filter(|own| ends.any() & own.1.bit != 0).map(lane));
        let (mut trip, line_bytes) = (earlier, self.line_bytes);
        while trip >= 0 {
            let mut next = -1;
            for lane in &mut self.lanes {
                if lane.trip == trip {
                    let (own, address) = (&streams[lane.stream], lane.address);
                    let is_end = |end: usize| {
                        lane.ends[end]
                            && (address & (line_bytes - 1)).wrapping_add(self.neighbours[own.id][end]) as u64
                                >= line_bytes as u64
                    };
                    if is_end(0) || is_end(1) {
                        sink.touch(address >> line_bytes.trailing_zeros(), own.slot)?;
                    }
                    let same = own.earlier_in_line(address, line_bytes).min(trip);
                    let back = if lane.ends[0] && same > 0 { same } else { same + 1 };
                    (lane.trip, lane.address) = (trip - back, address.wrapping_sub(own.stride.wrapping_mul(back)));
                }
                next = next.max(lane.trip);
            }
            trip = next;
        }
        Continue(())
    }
}
