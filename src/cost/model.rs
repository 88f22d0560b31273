//! What the search and the price of a whole plan share: parts seen along rows, and the traffic of tiles.

use super::{Axis, Cost, Nest, Shape, Sizes, Weighted, along};
use crate::plan::{PartId, Row};
use crate::scop::{Affine, ArrayId, IndexVec, Scop};
use crate::target::Target;
use itertools::Itertools;

pub(super) type Rows = IndexVec<Axis, Row>;

/// All that prices depend on besides the plan.
#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub scop: &'a Scop,
    pub target: &'a Target,
    pub sizes: &'a Sizes,
}

impl<'a> Model<'a> {
    pub fn nest(&self, bodies: &'a [Weighted], extents: &'a IndexVec<Axis, f64>, shape: &'a Shape) -> Nest<'a> {
        Nest { scop: self.scop, target: self.target, bodies, extents, shape, is_cached: false, splits_sums: false }
    }

    /// Each of some parts along some rows, given its open coordinates.
    pub fn bodies(&self, parts: &[(PartId, Vec<usize>)], main: PartId, rows: &Rows) -> Option<Vec<Weighted>> {
        let share = |part: PartId| self.sizes.weight(part) / self.sizes.weight(main);
        let weighted = |part, open| {
            Some(Weighted { body: along(self.scop, part, open, rows)?, share: share(part), is_apart: false })
        };
        parts.iter().map(|(part, open)| weighted(*part, open)).collect()
    }

    /// The bytes for each point of a sweep's space, in the arrays that span it.
    pub fn swept_bytes(&self, parts: &[PartId], spaces: usize) -> i64 {
        let accesses = parts.iter().flat_map(|part| self.scop.body(*part).accesses());
        let spanning =
            accesses.filter(|access| access.subscripts.iter().flat_map(Affine::dims).unique().count() >= spaces);
        spanning.map(|access| access.array).unique().map(|array| self.scop.bytes(array)).sum()
    }

    /// Bringing in the data of time tiles, each of which makes several steps on it.
    pub fn time_tile_traffic(&self, main: PartId, bytes: i64) -> Cost {
        let times = &self.target.timings;
        let memory = self.sizes.weight(main) * bytes as f64 / times.bytes_per_cycle / times.time_tile_reuse;
        Cost { compute: 0.0, memory }
    }

    /// Bringing in each of some arrays once, for the first part that passes through it.
    pub fn stream_traffic(&self, streams: impl Iterator<Item = (PartId, ArrayId)>) -> Cost {
        let times = &self.target.timings;
        let each = streams.unique_by(|(_, array)| *array).map(|(part, array)| {
            let factor = if self.scop.is_written(array) { times.written_bytes_factor } else { 1.0 };
            self.sizes.weight(part) * (self.scop.bytes(array) as f64 * factor) / times.streamed_bytes_per_cycle
        });
        Cost { compute: 0.0, memory: each.sum() }
    }

    /// The cycles that an instance of a part can take without being felt beside the part that has the most.
    pub fn unfelt_cycles(&self, part: PartId) -> f64 {
        let most = self.scop.statements.indices().map(|other| self.sure_weight(other)).fold(0.0, f64::max);
        self.target.timings.unfelt * most / self.sizes.weight(part)
    }

    /// The instances of a part if each window that it sums over is short, as those of filters are.
    fn sure_weight(&self, part: PartId) -> f64 {
        let (statement, short) = (&self.scop.statements[part], self.target.capacities.window_trips as f64);
        let sums =
            || statement.body.accesses().flat_map(|it| &it.subscripts).map(Affine::dims).filter(|it| it.len() > 1);
        let is_window = |dim: &usize| !statement.body.target.uses_dim(*dim) && sums().any(|dims| dims.contains(dim));
        let shares = (0..statement.depth()).filter(is_window).map(|dim| (short / self.sizes.trips(part, dim)).min(1.0));
        self.sizes.weight(part) * shares.reduce(f64::min).unwrap_or(1.0)
    }

    pub fn main(&self, parts: &[PartId]) -> PartId {
        self.sizes.heaviest(self.scop, parts.iter().map(|part| (*part, self.scop.statements[*part].depth())))
    }

    /// The price of instances that share no loop worth the name.
    pub fn lone(&self, parts: &[PartId]) -> Cost {
        Cost { compute: parts.iter().map(|part| self.sizes.weight(*part) * self.lone_cycles(*part)).sum(), memory: 0.0 }
    }

    /// What one such instance takes.
    pub(super) fn lone_cycles(&self, part: PartId) -> f64 {
        self.target.timings.lone_statement + self.scop.body(part).nodes.len() as f64
    }
}
