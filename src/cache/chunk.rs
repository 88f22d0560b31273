//! A stretch of the run whose lines all fit in the cache at once.
//!
//! In it, only a line's first use can miss, and only its last use matters for what follows. So two touches of each
//! line stand for all, exactly.

use super::Shape;
use super::lru::{Reversed, UNTAGGED, bucket_of, set_of};
use super::sieve::Sink;
use std::ops::ControlFlow::{self, Break, Continue};

/// Odd, and longer than a run of neighbouring buckets.
const PROBE: usize = 17;

/// A line, with the slot and the place in `order` of its earliest use.
struct Member {
    line: i64,
    slot: u32,
    place: u32,
    bucket: u32,
}

pub struct Chunk {
    /// By their latest uses, from the last in time.
    members: Vec<Member>,
    /// The member of each touch, from the last in time.
    order: Vec<u32>,
    /// A hash table of members, which holds one more than their numbers.
    buckets: Vec<u32>,
    /// The members in each set.
    loads: Vec<u32>,
    ways: u32,
    pub work: u64,
    most_work: u64,
}

impl Chunk {
    pub fn new(shape: Shape, most_work: u64) -> Chunk {
        let (buckets, loads) =
            (vec![0; (4 * shape.lines() as usize).next_power_of_two()], vec![0; shape.sets() as usize]);
        Chunk { members: Vec::new(), order: Vec::new(), buckets, loads, ways: shape.ways() as u32, work: 0, most_work }
    }

    pub fn clear(&mut self) {
        let sets = self.loads.len();
        for member in self.members.drain(..) {
            (self.buckets[member.bucket as usize], self.loads[set_of(member.line, sets)]) = (0, 0);
        }
        self.order.clear();
        self.work = 0;
    }

    /// Returns the work.
    pub fn feed(&mut self, caches: &mut [Reversed]) -> u64 {
        let members = &self.members;
        let mut place = 0;
        self.order.retain(|member| (members[*member as usize].place == place, place += 1).0);
        let is_reordered = !self.order.is_sorted();
        for cache in caches {
            if is_reordered {
                members.iter().for_each(|member| cache.touch(member.line, UNTAGGED));
            }
            self.order.iter().map(|at| &members[*at as usize]).for_each(|member| cache.touch(member.line, member.slot));
        }
        members.len() as u64
    }
}

impl Sink for Chunk {
    #[inline]
    fn touch(&mut self, line: i64, slot: u32) -> ControlFlow<()> {
        let (mask, place) = (self.buckets.len() - 1, self.order.len() as u32);
        let mut bucket = bucket_of(line, self.buckets.len());
        while let Some(at) = self.buckets[bucket].checked_sub(1) {
            let member = &mut self.members[at as usize];
            if member.line == line {
                (member.slot, member.place) = (slot, place);
                self.order.push(at);
                return self.pass();
            }
            bucket = (bucket + PROBE) & mask;
        }
        let set = set_of(line, self.loads.len());
        if self.loads[set] == self.ways {
            return Break(());
        }
        self.loads[set] += 1;
        self.order.push(self.members.len() as u32);
        self.members.push(Member { line, slot, place, bucket: bucket as u32 });
        self.buckets[bucket] = self.members.len() as u32;
        self.pass()
    }

    #[inline]
    fn pass(&mut self) -> ControlFlow<()> {
        self.work += 1;
        if self.work > self.most_work { Break(()) } else { Continue(()) }
    }

    fn is_hurried(&self) -> bool {
        false
    }
}
