//! The part of the cost model that prices bringing data into the cache.

use super::cost::{Nest, Stride, axis, stride};
use crate::cache::reuse::{self, Room, Sweep};
use crate::scop::{Access, Affine, Scop, Storage, Var};

const BYTES_PER_CYCLE: f64 = 8.0;
const CACHED_BYTES_PER_CYCLE: f64 = 24.0;
const LINE_BYTES: f64 = 64.0;
/// For a line that no prefetcher brings in time, with other misses overlapping it.
const MISS_CYCLES: f64 = 14.0;
/// What a loop may count on keeping: half of a small L1, since real sizes are often larger than the typical ones.
const ROOM: Room = Room { lines: 256.0, line_bytes: LINE_BYTES as u64 };

impl Nest<'_> {
    /// The loops from the outermost, each with its axis, its step and its trips.
    fn loops(&self) -> Vec<(usize, i64, f64)> {
        let blocks: Vec<(usize, i64)> =
            self.rows.into_iter().chain(self.lanes.map(|(own, width, count)| (own, width * count))).collect();
        let whole = |own: &usize| (*own, 1, self.extents[*own]);
        let outer = (0..self.extents.len())
            .filter(|own| !self.chain.contains(own) && blocks.iter().all(|block| block.0 != *own));
        let over = blocks.iter().map(|(own, size)| (*own, *size, (self.extents[*own] / *size as f64).max(1.0)));
        let within = blocks.iter().map(|(own, size)| (*own, 1, self.extents[*own].min(*size as f64)));
        outer.map(|own| whole(&own)).chain(over).chain(self.chain.iter().map(whole)).chain(within).collect()
    }

    /// For each group of accesses that differ by constants, the lines that it brings in for one instance.
    pub(super) fn misses(&self, scop: &Scop) -> Vec<(Access, f64)> {
        let (mut groups, loops): (Vec<Access>, _) = (Vec::new(), self.loops());
        for access in self.bodies.iter().flat_map(|own| own.0.accesses()).filter(|own| !scop.is_temporary(own.array)) {
            let base = access.map(&|subscript| subscript - subscript.constant());
            groups.extend((!groups.contains(&base)).then_some(base));
        }
        let slopes = |subscript: &Affine| {
            loops.iter().map(|(own, step, _)| subscript.slope(&axis(*own)).unwrap_or(1) * step).collect()
        };
        let sweep = |own: &Access| Sweep {
            element_bytes: scop.arrays[own.array].element.bytes() as u64,
            slopes: own.subscripts.iter().map(slopes).collect(),
        };
        let trips: Vec<f64> = loops.iter().map(|own| own.2).collect();
        let misses = reuse::misses(&groups.iter().map(sweep).collect::<Vec<_>>(), &trips, ROOM);
        groups.into_iter().zip(misses).collect()
    }

    /// What one instance pays for bringing an access's data in, given the lines that it would miss without tiles.
    pub(super) fn traffic(&self, scop: &Scop, (access, lines): (&Access, f64), written: bool) -> f64 {
        let array = &scop.arrays[access.array];
        let moving: Vec<usize> = (0..self.extents.len()).filter(|own| access.uses(&axis(*own))).collect();
        let bytes = array.element.bytes() as f64;
        let is_new = access.subscripts.iter().any(|own| own.any(&|var| matches!(var, Var::Dim(_))));
        if array.storage == Storage::Temporary
            || moving.iter().map(|own| self.extents[*own]).product::<f64>() * bytes < 16384.0 && !self.cached && !is_new
        {
            return 0.0;
        }
        let reuse: f64 =
            (0..self.extents.len()).filter(|own| !moving.contains(own)).map(|own| self.extents[own]).product();
        let block = |own: usize| match (self.rows, self.lanes) {
            (Some((row, size)), _) if row == own => size as f64,
            (_, Some((lane, width, count))) if lane == own => (width * count) as f64,
            _ => 1.0,
        };
        let sweeps = |own: &usize| self.chain.contains(own) || *own == self.inner();
        let shared: f64 = (0..self.extents.len())
            .filter(|own| !moving.contains(own))
            .map(|own| if sweeps(&own) { self.extents[own] } else { block(own) })
            .product();
        let near = moving.iter().copied().filter(|own| stride(array, access, &axis(*own)) < Stride::Far);
        let along = near.max_by_key(|own| (*own == self.inner(), self.outermost_but_one(*own)));
        // A short innermost loop over a neighbourhood stays within a few lines, whichever way it goes.
        let sliding = access.subscripts.iter().any(|own| {
            own.uses(&axis(self.inner()))
                && own.terms().iter().filter(|term| matches!(term.0, Var::Loop(_))).count() > 1
        });
        let run = match along {
            Some(own) if own == self.inner() || !self.is_swept(access) || sliding && self.outermost_but_one(own) => {
                f64::INFINITY
            }
            Some(own) => block(own) * bytes,
            None => bytes,
        };
        let scattered = if run.is_finite() { MISS_CYCLES * (run / LINE_BYTES).ceil() * bytes / run } else { 0.0 };
        let volume = bytes * if written { 1.5 } else { 1.0 };
        let shared = if sliding && run.is_infinite() { shared * 8.0 } else { shared };
        match (self.cached, self.tiled) {
            (true, _) => (volume / CACHED_BYTES_PER_CYCLE).max(scattered / 4.0) / shared,
            (_, true) => (volume / BYTES_PER_CYCLE + scattered / 8.0) / reuse,
            _ => {
                let most = (volume / BYTES_PER_CYCLE).max(scattered) / shared;
                let each = if run.is_finite() { MISS_CYCLES } else { LINE_BYTES * volume / bytes / BYTES_PER_CYCLE };
                // Of the loops above these, neither the reuse nor the footprint is known.
                if is_new { most } else { most.min(lines * each) }
            }
        }
    }

    /// Whether an axis is the one just outside the chain.
    fn outermost_but_one(&self, own: usize) -> bool {
        let outer = (0..self.extents.len()).rfind(|other| !self.chain.contains(other));
        self.lanes.map(|lanes| lanes.0).or(outer) == Some(own)
    }
}
