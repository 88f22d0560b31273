//! The price of a kernel at any sizes: its steady blocks, its borders, the start of each sweep, and its packs.

use super::model::Rows;
use super::plan::{Price, Sight, least_tile};
use super::{Axis, Formula, Model, Nest, RARE, Shape, Side, Stride, Weighted, stride};
use crate::plan::{Kernel, Loop, Placed, Row};
use crate::scop::Affine;
use itertools::{Itertools, chain};

impl Model<'_> {
    /// How far the ends of one axis move across a side of a block, where a bound is slanted. That much is border.
    fn slant(&self, bounds: &[Affine], axis: Axis, across: Option<Side>) -> f64 {
        let Some(side) = across.filter(|side| side.axis != axis) else { return 0.0 };
        let slopes = bounds.iter().map(|it| (it.coefficient(&axis.var()), it.coefficient(&side.axis.var())));
        let at_end = |sign: i64| {
            let here = slopes.clone().filter(|(along, _)| along.signum() == sign);
            here.map(|(along, across)| (across as f64 / along as f64).abs()).fold(0.0, f64::max)
        };
        (at_end(1) + at_end(-1)) * (side.size - 1) as f64
    }

    /// The main part's bounds in terms of axes.
    fn bounds(&self, sight: &Sight, rows: &Rows) -> Vec<Affine> {
        let mut part = Placed::along(self.scop, sight.main, &sight.open);
        rows.iter_enumerated().for_each(|(axis, row)| part.equate(&part.time(row), &axis.var().into()));
        part.constraints
    }

    /// How much longer a kernel's vectors take than the timings say.
    fn vector_factor(&self, nest: &Nest) -> f64 {
        let (Some(lanes), fit) = (nest.shape.lanes, &self.target.fitted) else { return 1.0 };
        let is_wide = self.target.vector_bytes > self.target.capacities.llvm_vector_bytes;
        let scatters = |Weighted { body, share, .. }: &Weighted| {
            *share > RARE
                && body.when.is_some()
                && stride(self.scop, &body.target, &lanes.axis.var()) > Stride::Contiguous
        };
        let factors = [(is_wide, fit.wide_factor), (nest.bodies.iter().any(scatters), fit.tested_scatter_factor)];
        factors.into_iter().filter_map(|(applies, factor)| applies.then_some(factor)).product()
    }

    /// The cycles for one trip of one row's vector in a border.
    fn border_trip(&self, nest: &Nest, is_jammed: bool) -> f64 {
        let (shape, fit) = (nest.shape, &self.target.fitted);
        let lanes = shape.lanes.map(|lanes| Side { size: shape.width, ..lanes });
        let single = Nest { shape: &Shape { rows: None, lanes, ..shape.clone() }, ..*nest };
        let rates = single.rates();
        let common = nest.bodies.iter().filter(|each| each.share > RARE);
        let touches = common.clone().flat_map(|each| each.body.touches());
        let masked = touches
            .filter(|it| nest.is_swept(it.access) && lanes.is_some_and(|lanes| it.access.uses(&lanes.axis.var())));
        let masks = masked.map(|touch| match self.target.has_masks(touch.ty.bytes(), false) {
            _ if shape.is_packed && !touch.writes => 0.0,
            true if touch.writes && !self.target.has_masks(touch.ty.bytes(), true) => fit.slow_masked_store,
            true => fit.mask,
            false => fit.lane_without_mask * shape.width as f64,
        });
        let busy = rates.busy + masks.sum::<f64>() + fit.border_statement * common.count() as f64;
        busy.max(rates.trip / if is_jammed { shape.row_count() as f64 } else { 1.0 })
    }

    pub(super) fn kernel(&self, kernel: &Kernel, around: &[&Loop]) -> Price {
        // The loops that hold nothing else are priced with it, as far out as a time tile's steps.
        let steps = around.iter().filter_map(|tiles| self.time_steps(tiles)).collect_vec();
        let last_outer = around.iter().rposition(|looped| looped.body.len() > 1 || steps.contains(looped));
        let (outer, band) = around.split_at(last_outer.map_or(0, |last| last + 1));
        let points = band.iter().filter(|looped| looped.tile == 1).map(|looped| &looped.row);
        let rows: Rows = chain(points, kernel.axes()).cloned().collect();
        let Some(sight) = self.sight(&kernel.parts, outer, &rows) else { return self.apart(&kernel.parts) };
        let number = |row: &Row| rows.rposition(|other| other == row).unwrap_or(Axis::new(0));
        let [block_rows, lanes] = [&kernel.rows, &kernel.lanes]
            .map(|side| side.as_ref().map(|block| Side { axis: number(&block.row), size: block.size }));
        let shape = &Shape {
            rows: block_rows,
            lanes,
            width: kernel.width.into(),
            chain: kernel.chain.iter().map(number).collect(),
            is_packed: kernel.is_aligned,
            is_all_border: kernel.is_all_border,
            is_tiled: kernel.is_aligned || band.iter().any(|looped| looped.tile > 1),
        };
        let is_cached = outer.iter().any(|looped| self.keeps_cached(looped));
        let nest = Nest { is_cached, ..self.nest(&sight.bodies, &sight.extents, shape) };

        let own = |axis: Axis| sight.dims[axis].map_or(1.0.into(), |dim| self.sizes.length(sight.main, dim));
        // Lanes that are skewed by the chain reach further, and each block meets only some of the chain.
        let skews = |side: &Side, axis: &Axis| {
            sight.dims[*axis].is_some_and(|dim| rows[side.axis][&sight.main].dims().contains(&dim))
        };
        let skewed = shape.lanes.zip(shape.chain.first()).filter(|(lanes, swept)| skews(lanes, swept));
        // Where a triangle lies between a side and the chain, it is the chain that is cut short.
        let bounds = self.bounds(&sight, &rows);
        let cuts =
            |side: &Side| shape.chain.first().is_some_and(|swept| self.slant(&bounds, *swept, Some(*side)) > 0.0);
        let cutting =
            shape.sides().filter(cuts).filter_map(|side| Some((side.axis, sight.dims[side.axis]?))).collect_vec();
        let reach = |(_, dim): &(Axis, usize)| self.sizes.reach(sight.main, *dim);
        let length = |axis: Axis| match skewed {
            Some((lanes, swept)) if axis == lanes.axis => own(axis) + own(*swept),
            Some((lanes, swept)) if axis == *swept => own(axis) * own(lanes.axis) / (own(axis) + own(lanes.axis)),
            Some(_) => own(axis),
            None if shape.chain.first() == Some(&axis) => {
                cutting.iter().fold(own(axis), |trips, side| trips * own(side.0) / reach(side))
            }
            None => cutting.iter().find(|side| side.0 == axis).map_or_else(|| own(axis), reach),
        };
        let tile = |axis: Axis| sight.dims[axis].and_then(|dim| least_tile(around, sight.main, dim));
        let within_tile = |axis: Axis| tile(axis).map_or_else(|| length(axis), |size| length(axis).least(size));
        let compute = self.blocks(&nest, &bounds, &length, &tile);
        let inside = rows.indices().filter(|axis| shape.has(*axis)).filter_map(|axis| sight.dims[axis]).collect_vec();
        // A rare part splits a sweep, and runs in its border.
        let is_rare = |(_, each): &(_, &Weighted)| each.share <= RARE;
        let rare = kernel.parts.iter().zip(&sight.bodies).filter(is_rare).map(|(part, _)| *part).collect_vec();
        let rare = self.apart(&rare).compute * (self.target.fitted.rare_part / shape.width as f64);
        let traffic = self.traffic(&nest, &self.sizes.entries(sight.main, &[]), &within_tile);
        traffic + Price::from(compute * self.sizes.entries(sight.main, &inside) + rare)
    }

    /// One run of a kernel's own loops, given the length of each axis and its tile.
    fn blocks(
        &self,
        nest: &Nest,
        bounds: &[Affine],
        length: &dyn Fn(Axis) -> Formula,
        tile: &dyn Fn(Axis) -> Option<i64>,
    ) -> Formula {
        let (shape, rates, fit) = (nest.shape, nest.rates(), &self.target.fitted);
        let [rows, lanes] = [shape.rows, shape.lanes].map(|side| side.map_or(1.0.into(), |side| length(side.axis)));
        let (height, width) = (shape.row_count(), shape.vectors() * shape.width);
        let swept = shape.chain.first().copied().unwrap_or(shape.innermost());
        let pieces = tile(swept).map_or(1.0.into(), |size| length(swept).covering(size));
        let ragged = shape.lanes.map_or(0.0, |side| self.slant(bounds, side.axis, shape.rows));
        let steady = rows.whole(height) * lanes.excess(ragged).whole(width) * i64::from(!shape.is_all_border);
        let (vectors, in_steady) = (&rows * (&lanes + ragged).covering(shape.width), &steady * shape.copies());
        let factor = self.vector_factor(nest);
        let is_jammed = shape.sides().count() == 2 && !shape.chain.is_empty();
        let (trip, border_trip) = (
            rates.busy * factor * fit.steady_factor + (rates.trip - rates.busy),
            self.border_trip(nest, is_jammed) * factor,
        );
        let start = fit.sweep_start + rates.held;
        if shape.chain.is_empty() {
            let starts = pieces * (rows.covering(height) * start + &rows * fit.border_start);
            return steady * trip + vectors.excess(in_steady) * border_trip + starts;
        }
        let slant = self.slant(bounds, swept, shape.rows) + self.slant(bounds, swept, shape.lanes);
        let (full, inner) =
            (length(swept).excess(slant), shape.chain[1..].iter().map(|axis| length(*axis)).product::<Formula>());
        let border_trips = (&vectors * (length(swept) + slant / 2.0)).excess(&in_steady * &full);
        let borders = if slant > 0.0 { vectors } else { vectors.excess(in_steady) };
        let held_masks =
            if shape.lanes.is_some() && !self.target.has_masks(8, false) { shape.width as f64 } else { 1.0 };
        let starts = rows.covering(height) * lanes.covering(width) * start + borders * (fit.border_start * held_masks);
        let packs = match shape.is_packed {
            true => (&lanes + &rows) * length(swept) * &inner * (fit.packed_vector / shape.width as f64) + fit.buffers,
            false => Formula::ZERO,
        };
        (steady * full * trip + border_trips * border_trip) * inner + starts * pieces + packs
    }
}
