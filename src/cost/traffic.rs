//! The part of the cost model that prices bringing data into the cache.

use super::nest::{Axis, Nest, RARE, Stride, stride};
use crate::cache::reuse::{self, Room, Sweep};
use crate::scop::{Access, Affine};
use itertools::{Itertools, chain};

impl Nest<'_> {
    /// For each group of accesses that differ by constants, the lines that it brings in for one instance.
    pub(super) fn misses(&self) -> Vec<(Access, f64)> {
        // Each loop has its axis, its step and its trips.
        let (shape, whole) = (self.shape, |axis: Axis| (axis, 1, self.extents[axis]));
        let over =
            shape.sides().map(|side| (side.axis, side.size, (self.extents[side.axis] / side.size as f64).max(1.0)));
        let within = shape.sides().map(|side| (side.axis, 1, self.extents[side.axis].min(side.size as f64)));
        let outer = self.extents.indices().filter(|axis| !shape.has(*axis)).map(whole);
        let loops = chain!(outer, over, shape.chain.iter().copied().map(whole), within).collect_vec();
        let accesses = self.accesses().filter(|access| !self.scop.is_temporary(access.array));
        let groups = accesses.map(|access| access.map(&Affine::linear)).unique().collect_vec();
        let slopes = |of: &Affine| loops.iter().map(|(at, step, _)| of.slope(&at.var()).unwrap_or(1) * step).collect();
        let sweeps = groups.iter().map(|group| Sweep {
            element_bytes: self.scop.bytes(group.array) as u64,
            slopes: group.subscripts.iter().map(slopes).collect(),
        });
        let line_bytes = self.target.capacities.line_bytes as u64;
        let room = Room { lines: self.target.timings.resident_bytes / line_bytes as f64, line_bytes };
        let misses = reuse::misses(&sweeps.collect_vec(), &loops.iter().map(|(.., trips)| *trips).collect_vec(), room);
        groups.into_iter().zip(misses).collect()
    }

    /// Whether an axis moves an access by a step that only the run knows, and no axis moves it by a smaller one. Such a
    /// step is usually one or two elements.
    fn has_open_step(&self, access: &Access, axis: Axis) -> bool {
        let last_moving = access.subscripts.iter().rposition(|subscript| !subscript.is_invariant());
        let step = last_moving.filter(|at| access.subscripts[*at].uses(&axis.var()));
        step.and_then(|at| self.scop.arrays[access.array].strides.get(at)).is_some_and(|it| it.as_constant().is_none())
    }

    /// The bytes that an access uses before it jumps, and whether it is a window that slides within a few lines.
    fn run(&self, access: &Access, bytes: f64) -> (f64, bool) {
        let (shape, inner) = (self.shape, self.shape.innermost());
        let last_outer = self.extents.indices().rfind(|axis| !shape.chain.contains(axis));
        let around_chain = shape.lanes.map(|lanes| lanes.axis).or(last_outer);
        let near = self
            .extents
            .indices()
            .filter(|axis| stride(self.scop, access, &axis.var()).is_short() || self.has_open_step(access, *axis));
        let slides = access.subscripts.iter().any(|it| it.uses(&inner.var()) && it.counters() > 1);
        match near.max_by_key(|axis| (*axis == inner, Some(*axis) == around_chain)) {
            Some(axis) if axis == inner || !self.is_swept(access) || slides && Some(axis) == around_chain => {
                (f64::INFINITY, slides)
            }
            Some(axis) => (shape.block(axis) as f64 * bytes, false),
            None => (bytes, false),
        }
    }

    /// The accesses that go down columns, each with the lines that one instance would miss if none stayed in the cache.
    pub(super) fn columns(&self) -> Vec<(Access, f64)> {
        let (line, inner) = (self.target.capacities.line_bytes as f64, self.shape.innermost().var());
        let common = self.bodies.iter().filter(|each| each.share > RARE && !self.shape.is_packed);
        let groups = common.flat_map(|each| each.body.accesses()).map(|access| access.map(&Affine::linear)).unique();
        let lines = |access: Access| {
            let bytes = self.scop.bytes(access.array) as f64;
            let run = self.run(&access, bytes).0;
            let sharing = self.shape.sides().filter(|side| !access.uses(&side.axis.var())).map(|side| side.size as f64);
            let lines = (run / line).ceil() * bytes / run / sharing.product::<f64>();
            (access, lines)
        };
        let far = groups.filter(|access| stride(self.scop, access, &inner) == Stride::Far && !access.is_indirect());
        far.map(lines).filter(|(_, lines)| lines.is_finite()).collect()
    }

    /// What one instance pays for bringing an access's data in, given the lines that it would miss without tiles.
    pub(super) fn traffic(&self, access: &Access, lines: f64) -> f64 {
        let (times, line, shape) = (&self.target.timings, self.target.capacities.line_bytes as f64, self.shape);
        let (moving, still): (Vec<Axis>, Vec<Axis>) = self.extents.indices().partition(|axis| access.uses(&axis.var()));
        let [cells, reuse] = [&moving, &still].map(|axes| axes.iter().map(|axis| self.extents[*axis]).product::<f64>());
        let bytes = self.scop.bytes(access.array) as f64;
        // Of the loops above these, neither the reuse nor the footprint is known.
        let is_new = access.subscripts.iter().any(|subscript| !subscript.dims().is_empty());
        if self.scop.is_temporary(access.array) || cells * bytes < times.resident_bytes && !self.is_cached && !is_new {
            return 0.0;
        }
        let (run, slides) = self.run(access, bytes);
        let sharing = |axis: &Axis| match shape.chain.contains(axis) || *axis == shape.innermost() {
            true => self.extents[*axis],
            false => shape.block(*axis) as f64,
        };
        let shared = still.iter().map(sharing).product::<f64>() * if slides { times.sliding_window_reuse } else { 1.0 };
        let scattered = if run.is_finite() { times.miss * (run / line).ceil() * bytes / run } else { 0.0 };
        let volume = bytes * if self.writes(access.array) { times.written_bytes_factor } else { 1.0 };
        let streamed = volume / times.bytes_per_cycle;
        let cached = (volume / times.cached_bytes_per_cycle).max(scattered / times.misses_overlapped_in_cache);
        let most = streamed.max(scattered) / shared;
        match () {
            () if self.is_cached => cached / shared,
            () if shape.is_tiled => (streamed + scattered / times.misses_overlapped_in_tiles) / reuse,
            () if is_new => most,
            () if run.is_finite() => most.min(lines * times.miss),
            () => most.min(lines * line * streamed / bytes),
        }
    }
}
