//! A nest's misses: counted if it is small, and otherwise extrapolated from windows that are spread evenly over it.

use super::Shape;
use super::footprint::Lines;
use super::nest::{Nest, Slot};
use super::walk::{Draws, Phase, Walk};
use std::rc::Rc;

/// A nest with up to this many accesses is walked whole.
const MOST_COUNTED: u64 = 24_000_000;
/// The least accesses in a window.
const WINDOW: u64 = 4096;
/// The touches for all windows of a nest. Between the two, the standard error decides.
const LEAST_WORK: u64 = 5_000_000;
const MOST_WORK: u64 = 15_000_000;
const LEAST_WINDOWS: usize = 12;
/// Many starts can fall outside a sparse nest.
const MOST_STARTS: u64 = 100_000;
/// The standard error of the miss rate that is good enough.
const WANTED_ERROR: f64 = 0.0003;

pub struct Misses {
    /// For each slot: in the cache, and in a fully associative one. An estimate may leave out cold misses.
    pub slots: Vec<[u64; 2]>,
    pub is_counted: bool,
    /// How many of the nests before have been looked at, and whether that was not enough.
    pub reach: usize,
    pub reached_start: bool,
}

impl Misses {
    /// Walks on through the earlier nests. Returns each slot's misses in each cache.
    fn finish(&mut self, walk: &mut Walk, nests: &[Rc<Nest>], shape: Shape, counts_cold: bool) -> Vec<[u64; 2]> {
        let stop = nests.iter().rev().position(|nest| walk.nest(nest).is_break());
        let seen = stop.map_or(nests.len(), |last| last + 1);
        (self.reach, self.reached_start) = (self.reach.max(seen - 1), self.reached_start || stop.is_none());
        // What is still open at the start is cold. If the walk has given up, its use is far away or there is none.
        let overflows = || nests.iter().rev().take(seen).map(|nest| nest.footprint).sum::<u64>() > shape.lines();
        let open_misses = if stop.is_none() { counts_cold } else { overflows() };
        let of = |cache: usize| {
            let (cache, factor) = (&walk.caches[cache], u64::from(open_misses));
            cache.misses.iter().zip(cache.open()).map(move |(known, open)| known + factor * open)
        };
        of(0).zip(of(walk.caches.len() - 1)).map(Into::into).collect()
    }
}

/// The standard error of a ratio of sums.
fn standard_error(windows: &[(f64, f64)]) -> f64 {
    let (accesses, misses) = windows.iter().fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
    windows.iter().map(|own| (own.1 - own.0 * misses / accesses).powi(2)).sum::<f64>().sqrt() / accesses
}

/// Whether no set can overflow with all the lines of some nests.
fn fit(nests: &[Rc<Nest>], shape: Shape) -> bool {
    let (mut all, mut count) = (Lines::default(), 0);
    let is_few = nests.iter().rev().flat_map(|nest| &nest.slots).all(|slot| {
        count += all.absorb(&slot.lines);
        count <= shape.lines()
    });
    is_few && all.most_in_a_set(shape.lines() / shape.ways()) <= shape.ways()
}

/// The misses of the last of some nests.
pub fn misses(nests: &[Rc<Nest>], shape: Shape) -> Misses {
    let nest = &nests[nests.len() - 1];
    let (slots, skim) = (nest.slots.len(), 24 * shape.lines() + WINDOW);
    let mut result = Misses { slots: Vec::new(), is_counted: false, reach: 0, reached_start: false };
    if nest.accesses <= MOST_COUNTED {
        let mut walk = Walk::new(shape, slots, [u64::MAX, MOST_COUNTED, skim], None);
        result.slots = result.finish(&mut walk, nests, shape, true);
        result.is_counted = walk.phase < Phase::Skim;
        return result;
    }
    if fit(nests, shape) {
        return Misses { slots: vec![[0; 2]; slots], reach: nests.len() - 1, reached_start: true, ..result };
    }
    let window = WINDOW.max(2 * shape.lines());
    let (mut sums, mut windows, mut work) = (vec![[0.0; 3]; slots], Vec::new(), 0);
    for index in 0..MOST_STARTS {
        let mut walk = Walk::new(shape, slots, [window, window, skim], Some(Draws { index, radicand: 0 }));
        let misses = result.finish(&mut walk, nests, shape, false);
        work += walk.work;
        if walk.seeking.is_none() {
            let weighted = |count: u64| walk.weight * count as f64;
            for ((sum, accesses), [own, full]) in sums.iter_mut().zip(&walk.accesses).zip(&misses) {
                *sum = [sum[0] + weighted(*own), sum[1] + weighted(*full), sum[2] + weighted(*accesses)];
            }
            windows.push((weighted(walk.accesses.iter().sum()), weighted(misses.iter().map(|own| own[0]).sum())));
        }
        let is_enough = || work > MOST_WORK || work > LEAST_WORK && standard_error(&windows) < WANTED_ERROR;
        if windows.len() >= LEAST_WINDOWS && is_enough() || work > 20 * MOST_WORK {
            break;
        }
    }
    let scaled =
        |(sum, slot): (&[f64; 3], &Slot)| [0, 1].map(|at| (sum[at] / sum[2] * slot.accesses as f64).round() as u64);
    Misses { slots: sums.iter().zip(&nest.slots).map(scaled).collect(), ..result }
}
