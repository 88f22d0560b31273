//! An LRU cache that is fed accesses in reverse.
//!
//! Each line is tagged with its latest access, which is the *next* one in real time. If the line is touched again,
//! that access was a hit; if the line is evicted first, it was a miss.

/// Tags no access.
pub const UNTAGGED: u32 = u32::MAX;
const NONE: u32 = u32::MAX;
const NO_LINE: i64 = i64::MIN;

#[derive(Clone, Copy)]
struct Way {
    line: i64,
    tag: u32,
    /// The neighbours in the set's ring. The newest way's `newer` is the oldest.
    newer: u32,
    older: u32,
    /// The next way in the same hash bucket.
    chain: u32,
}

#[inline(always)]
pub fn set_of(line: i64, sets: usize) -> usize {
    if sets.is_power_of_two() { line as usize & (sets - 1) } else { line.rem_euclid(sets as i64) as usize }
}

/// Neighbouring lines get neighbouring buckets, which spares the host's own cache.
#[inline(always)]
pub fn bucket_of(line: i64, buckets: usize) -> usize {
    let block = ((line >> 4) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (buckets as u64 - 1).leading_zeros();
    (block ^ (line as u64 & 15)) as usize & (buckets - 1)
}

pub struct Reversed {
    ways: Vec<Way>,
    /// For each set.
    newest: Vec<u32>,
    buckets: Vec<u32>,
    /// For each tag, the accesses that are known to miss.
    pub misses: Vec<u64>,
    /// The tagged lines.
    pub pending: u64,
}

impl Reversed {
    pub fn new(lines: u64, ways: u64, tags: usize) -> Reversed {
        let (lines, size) = (lines as u32, ways as u32);
        let way = |at: u32| {
            let near = |step: u32| at - at % size + (at + step) % size;
            Way { line: NO_LINE, tag: UNTAGGED, newer: near(size - 1), older: near(1), chain: NONE }
        };
        let buckets = (4 * lines as usize).next_power_of_two();
        Reversed {
            ways: (0..lines).map(way).collect(),
            newest: (0..lines).step_by(size as usize).collect(),
            buckets: vec![NONE; buckets],
            misses: vec![0; tags],
            pending: 0,
        }
    }

    /// Empties the cache. Any order of the rings will do.
    pub fn clear(&mut self) {
        self.ways.iter_mut().for_each(|way| (way.line, way.tag, way.chain) = (NO_LINE, UNTAGGED, NONE));
        self.buckets.fill(NONE);
        self.misses.fill(0);
        self.pending = 0;
    }

    #[inline(always)]
    fn bucket(&self, line: i64) -> usize {
        bucket_of(line, self.buckets.len())
    }

    #[inline(always)]
    pub fn touch(&mut self, line: i64, tag: u32) {
        let set = set_of(line, self.newest.len());
        let (bucket, newest) = (self.bucket(line), self.newest[set]);
        let mut at = self.buckets[bucket];
        while at != NONE && self.ways[at as usize].line != line {
            at = self.ways[at as usize].chain;
        }
        if at == NONE {
            at = self.ways[newest as usize].newer;
            self.evict(at);
            let way = &mut self.ways[at as usize];
            (way.line, way.chain) = (line, std::mem::replace(&mut self.buckets[bucket], at));
        } else if at != newest {
            let Way { newer, older, .. } = self.ways[at as usize];
            self.ways[newer as usize].older = older;
            self.ways[older as usize].newer = newer;
            let oldest = std::mem::replace(&mut self.ways[newest as usize].newer, at);
            self.ways[oldest as usize].older = at;
            (self.ways[at as usize].newer, self.ways[at as usize].older) = (oldest, newest);
        }
        self.newest[set] = at;
        let before = std::mem::replace(&mut self.ways[at as usize].tag, tag);
        self.pending = self.pending + u64::from(tag != UNTAGGED) - u64::from(before != UNTAGGED);
    }

    #[inline(always)]
    fn evict(&mut self, at: u32) {
        let Way { line, tag, chain, .. } = self.ways[at as usize];
        if tag != UNTAGGED {
            self.misses[tag as usize] += 1;
        }
        if line == NO_LINE {
            return;
        }
        let bucket = self.bucket(line);
        let mut before = self.buckets[bucket];
        if before == at {
            self.buckets[bucket] = chain;
            return;
        }
        while self.ways[before as usize].chain != at {
            before = self.ways[before as usize].chain;
        }
        self.ways[before as usize].chain = chain;
    }

    /// For each tag, the accesses whose fate is still open.
    pub fn open(&self) -> Vec<u64> {
        let mut open = vec![0; self.misses.len()];
        if self.pending > 0 {
            self.ways.iter().filter(|way| way.tag != UNTAGGED).for_each(|way| open[way.tag as usize] += 1);
        }
        open
    }
}
