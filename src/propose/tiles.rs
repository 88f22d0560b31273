//! Chooses tile sizes. Those of products follow Low et al., "Analytical modeling is enough for high-performance BLIS"
//! (TOMS 2016).

use super::search::Search;
use super::shapes::View;
use crate::cost::{Axis, Shape, Side};
use crate::scop::Access;
use itertools::{Itertools, chain};

/// The tile of a chain that has more loops inside.
const OUTER_CHAIN_TILE: i64 = 16;
/// Narrower elements get no larger tiles.
const LEAST_BYTES: i64 = 4;

impl Search<'_> {
    /// Tiles that keep a few rows of one operand in L1, and a panel of the other in half of L2.
    fn panels(&self, view: &View, shape: &Shape, [rows, lanes]: [Side; 2], in_place: bool) -> Vec<Side> {
        let (target, bytes, summed) = (self.model.target, view.main.ty().bytes(), shape.chain[0]);
        let is_panel = |read: &Access| read.uses(&lanes.axis.var()) && read.uses(&summed.var());
        let panels = view.main.reads().filter(|(_, read)| is_panel(read)).count().max(1) as i64;
        let in_l1 = target.l1_bytes / target.capacities.rows_in_l1 / bytes.max(LEAST_BYTES) / panels;
        let depth = if shape.chain.len() > 1 { OUTER_CHAIN_TILE } else { in_l1 };
        let across = target.l2_bytes / 2 / (depth.max(target.capacities.least_panel_depth / panels) * bytes * panels);
        let tile = |side: Side, wanted: i64| Side { size: self.settings.tile(wanted, side.size), ..side };
        let sums = view.band.is_free[summed].then(|| tile(Side { axis: summed, size: 1 }, depth));
        let tall =
            if self.settings.threads { target.capacities.row_panel_of_thread } else { target.capacities.row_panel };
        match in_place {
            true => chain([tile(lanes, 2 * across), tile(rows, across)], sums).collect(),
            false => chain!([tile(rows, tall)], sums, [tile(lanes, across)]).collect(),
        }
    }

    /// Tiles within which every line is used up. Only a transposition needs square ones: otherwise a few long runs side
    /// by side suit the prefetchers.
    fn whole_lines(&self, view: &View, shape: &Shape) -> Vec<Side> {
        let (room, bytes) = (&self.model.target.capacities, view.main.ty().bytes());
        let is_short = |axis: Axis| view.main.accesses().any(|access| view.stride(access, axis).is_short());
        let large = || view.bodies.iter().flat_map(|each| each.body.accesses()).filter(|access| view.is_large(access));
        let runs = view.axes().filter(|axis| large().any(|access| view.stride(access, *axis).is_short()));
        let run = runs.exactly_one().ok();
        let size = |axis: Axis| match run {
            Some(run) if run == axis => room.run_bytes / bytes,
            Some(_) => room.runs_together,
            None => room.square_tile_bytes / bytes,
        };
        let crossing = view.axes().filter(|axis| is_short(*axis) || *axis == shape.innermost());
        crossing.map(|axis| Side { axis, size: self.settings.tile(size(axis), shape.block(axis)) }).collect()
    }

    /// The tiles of a shape, outermost first.
    pub(super) fn tiles(&self, view: &View, shape: &Shape, in_place: bool) -> Vec<Side> {
        let mut tiles = match (shape.rows, shape.lanes, shape.chain.first()) {
            _ if !shape.is_tiled => Vec::new(),
            (Some(rows), Some(lanes), Some(summed)) if view.folds(*summed) => {
                self.panels(view, shape, [rows, lanes], in_place)
            }
            _ => self.whole_lines(view, shape),
        };
        tiles.retain(|&Side { axis, size }| {
            let (row, short) = (&view.band.rows[axis], self.model.target.capacities.short_loop);
            let limit = view.situation.leading(view.seed, row).and_then(|dim| self.model.sizes.limit(view.seed, dim));
            // A longer loop of open length needs its tile, to bound the buffers.
            let is_small = self.is_fixed(view.situation, view.seed, row) && view.extents[axis] <= size as f64
                || limit.is_some_and(|most| most <= size.min(short));
            !is_small && view.situation.tile(view.seed, &view.band.rows[axis]).is_none_or(|above| above > size)
        });
        tiles
    }

    /// The steps of a time tile and then its sides, for a sweep with so many bytes at each point. One step of a tile
    /// stays in L1 in two dimensions, and in three all its steps stay in L2.
    pub(super) fn time_tile_sizes(&self, spaces: usize, bytes: i64) -> Vec<i64> {
        let (points, room) = (self.model.target.l1_bytes / 2 / bytes.max(LEAST_BYTES), &self.model.target.capacities);
        let run = points / room.rows_of_a_plane + room.skewed_run_unit / 2;
        // Where the runs would be too short for the prefetchers, a step may as well stay in L2.
        let in_l2 = self.model.target.l2_bytes / 2 / bytes.max(LEAST_BYTES) / room.rows_of_a_plane;
        let run = if run < room.least_skewed_run { in_l2 } else { run };
        let sizes = match spaces {
            1 => vec![room.steps_on_a_line, points],
            2 => vec![room.steps_on_a_plane, room.rows_of_a_plane, run.max(room.least_skewed_run)],
            _ => [vec![room.steps_in_space; spaces - 1], vec![room.rows_in_space]].concat(),
        };
        let unit = |size: i64| {
            if size > 2 * room.skewed_run_unit && !self.settings.small_tiles { room.skewed_run_unit } else { 1 }
        };
        sizes.into_iter().map(|size| self.settings.tile(size, unit(size))).collect()
    }
}
