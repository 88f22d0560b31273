//! Joins groups that distribution has separated, under common tiles: where a temporary would otherwise grow with the
//! problem, and where both stream through the same large array.

use super::rows::Wanted;
use super::search::{Found, Search};
use super::situation::Situation;
use crate::cost::{Axis, Model, Side, Stride, stride};
use crate::plan::{PartId, Row};
use crate::presburger::Result;
use crate::scop::{Access, Affine, ArrayId};
use itertools::{Itertools, iproduct};

pub struct Cluster {
    pub parts: Vec<PartId>,
    /// The loops that its groups share. A single group has none.
    pub tiles: Vec<(Row, i64)>,
    /// Whether it is joined for the sake of the cache.
    streams: bool,
}

const MOST_PARTS: usize = 24;
/// Streams are joined only if the lighter has at least this share of the heaviest part's instances.
const LEAST_SHARE: f64 = 0.25;
/// Where some part walks down columns, a tile has so many times the rows, to use whole lines of those too.
const COLUMN_FACTOR: i64 = 4;

fn parts_of(clusters: &[Cluster]) -> Vec<PartId> {
    clusters.iter().flat_map(|cluster| &cluster.parts).copied().collect()
}

impl Search<'_> {
    /// The loops of a part that are neither tiled nor short.
    fn long_dims(&self, situation: &Situation, part: PartId) -> Vec<usize> {
        let (sizes, short) = (self.model.sizes, self.model.target.capacities.short_loop as f64);
        let is_long = |dim: &usize| !sizes.is_fixed(part, *dim) || sizes.trips(part, *dim) > short;
        situation.untiled(part).into_iter().filter(is_long).collect()
    }

    /// The rows along a part's loops that all of a group can share, outermost first.
    fn common_rows(&mut self, situation: &Situation, seed: PartId, dims: &[usize]) -> Result<Vec<Row>> {
        let mut band = Vec::new();
        for dim in dims {
            band.extend(self.find_row(situation, &Wanted { seed, dim: *dim, band: &band, remaining: 0, skew: None })?);
        }
        Ok(band)
    }

    /// The common rows of a group that keep each cell of some temporary within one trip.
    fn bounding_rows(&mut self, situation: &Situation, temporaries: &[ArrayId]) -> Result<Vec<Row>> {
        let (scop, seed) = (self.model.scop, self.heaviest(situation));
        let cells = scop.body(seed).accesses().filter(|access| scop.is_temporary(access.array)).collect_vec();
        let indexes = |dim: &usize| cells.is_empty() || cells.iter().any(|cell| cell.uses_dim(*dim));
        let (dims, mut kept) = (self.long_dims(situation, seed).into_iter().filter(indexes).collect_vec(), Vec::new());
        for (row, array) in iproduct!(self.common_rows(situation, seed, &dims)?, temporaries) {
            let dependences = situation.dependences.iter().filter(|it| it.array == Some(*array)).cloned().collect_vec();
            let cells = Situation { dependences, ..situation.only(&[]) };
            if !kept.contains(&row) && !cells.dependences.is_empty() && cells.is_parallel(&row, self.solver)? {
                kept.push(row);
            }
        }
        Ok(kept)
    }

    /// Tile sizes that suit the kernel of a group's heaviest component.
    fn sized(&mut self, situation: &Situation, rows: Vec<Row>) -> Result<Vec<(Row, i64)>> {
        let (scop, seed, settings, room) =
            (self.model.scop, self.heaviest(situation), self.settings, &self.model.target.capacities);
        let component =
            situation.components(scop).into_iter().find(|component| component.contains(&seed)).unwrap_or_default();
        let Some((_, band, shape)) = self.kernel(&situation.only(&component))? else {
            return Ok(rows.into_iter().map(|row| (row, 1)).collect());
        };
        let bytes = scop.bytes(scop.body(seed).target.array);
        let panel_bytes = settings.target.l2_bytes / room.fused_panel_share;
        let is_along =
            |row: &Row, axis: Axis| situation.leading(seed, &band.rows[axis]) == situation.leading(seed, row);
        let along = |row: &Row, side: Option<Side>| side.filter(|side| is_along(row, side.axis));
        let size = |row: &Row| match (along(row, shape.rows), along(row, shape.lanes)) {
            (Some(rows), _) if shape.is_packed => settings.tile(room.fused_packed_rows, rows.size),
            (Some(rows), _) => settings.tile(room.fused_rows, rows.size),
            (_, Some(lanes)) if shape.is_packed => settings.tile(panel_bytes / bytes, lanes.size),
            (_, Some(lanes)) => settings.tile(room.fused_run_bytes / bytes, lanes.size),
            _ if shape.chain.iter().any(|axis| is_along(row, *axis)) => settings.tile(room.fused_chain, 1),
            _ => 1,
        };
        // Blocks of a row-major nest are best visited row by row, whatever order the source had.
        let tiles = rows.iter().map(|row| (row.clone(), size(row)));
        Ok(tiles
            .sorted_by_key(|(row, size)| (!shape.is_packed && along(row, shape.lanes).is_some(), *size > 1))
            .collect())
    }

    /// The accesses by which a part passes once through a large array.
    fn streamed(&self, situation: &Situation, part: PartId) -> Vec<Access> {
        let (scop, dims) = (self.model.scop, self.long_dims(situation, part));
        let cells: f64 = dims.iter().map(|dim| self.model.sizes.trips(part, *dim)).product();
        let is_large = cells > self.model.target.capacities.streamed_cells as f64 && dims == situation.untiled(part);
        let passes = |access: &&Access| {
            !access.is_indirect() && !scop.is_temporary(access.array) && dims.iter().all(|dim| access.uses_dim(*dim))
        };
        scop.body(part).accesses().filter(|access| is_large && passes(access)).cloned().collect()
    }

    fn streams(&self, situation: &Situation, parts: &[PartId]) -> Vec<(PartId, Access)> {
        parts.iter().flat_map(|part| iproduct!([*part], self.streamed(situation, *part))).collect()
    }

    /// Whether a part's innermost loop goes down the columns of one array and along the rows of another.
    fn walks_columns(&self, part: PartId) -> bool {
        let (scop, statement) = (self.model.scop, &self.model.scop.statements[part]);
        let goes_down =
            |access: &Access| statement.innermost().is_some_and(|inner| stride(scop, access, &inner) == Stride::Far);
        let goes_along =
            |access: &Access| !goes_down(access) && access.subscripts.iter().flat_map(Affine::dims).count() > 1;
        statement.body.accesses().any(goes_down) && statement.body.accesses().any(goes_along)
    }

    /// Tiles under which the earlier and the later parts of a group pass through a large array together.
    fn streaming_tiles(&mut self, situation: &Situation, ends: [&[PartId]; 2]) -> Result<Vec<(Row, i64)>> {
        let (Model { sizes, target, .. }, [earlier, later]) = (self.model, ends);
        let (seed, room) = (self.heaviest(&situation.only(later)), &target.capacities);
        let mut pairs = iproduct!(self.streams(situation, earlier), self.streamed(situation, seed));
        let shared = pairs.find(|((_, theirs), ours)| theirs.array == ours.array);
        let least = LEAST_SHARE * sizes.weight(self.heaviest(situation));
        let is_heavy = |other: PartId| sizes.weight(seed).min(sizes.weight(other)) > least;
        let Some(((other, theirs), ours)) = shared.filter(|((other, _), _)| is_heavy(*other)) else {
            return Ok(Vec::new());
        };
        let moves = |subscript: &Affine| subscript.dims().iter().any(|dim| situation.untiled(seed).contains(dim));
        let mut outer = ours.subscripts.iter().positions(moves).collect_vec();
        // Whole rows are kept together, since that is what prefetchers follow.
        let together = match outer.len() > 1 && outer.pop().is_some() {
            true if situation.open.keys().any(|part| self.walks_columns(*part)) => COLUMN_FACTOR * room.streamed_rows,
            true => room.streamed_rows,
            false => room.streamed_run,
        };
        let dims = outer.iter().filter_map(|at| ours.subscripts[*at].dims().pop()).collect_vec();
        let rows = self.common_rows(situation, seed, &dims)?;
        let meets = |(row, at): (&Row, &usize)| row[&other].dims().last() == theirs.subscripts[*at].dims().last();
        let meet = rows.len() == outer.len() && rows.iter().zip(&outer).all(meets);
        let sizes = (1..outer.len()).map(|_| 1).chain([self.settings.tile(together, 1)]);
        Ok(rows.into_iter().zip(sizes).filter(|_| meet).collect())
    }

    /// Joins the groups that use one temporary, the fastest growing first.
    fn join_for_temporaries(&mut self, situation: &Situation, clusters: &mut Vec<Cluster>) -> Result<()> {
        let scop = self.model.scop;
        let growth = |array: &ArrayId| {
            let accesses = scop.accesses_in(situation.parts()).filter(|(_, access)| access.array == *array);
            let long = |part, cell: &Access| {
                self.long_dims(situation, part).into_iter().filter(|dim| cell.uses_dim(*dim)).count()
            };
            accesses.map(|(part, cell)| long(part, cell)).max()
        };
        let growing = scop.arrays.indices().filter(|array| scop.is_temporary(*array) && growth(array) > Some(0));
        let temporaries = growing.sorted_by_key(|array| std::cmp::Reverse(growth(array))).collect_vec();
        for users in temporaries.iter().map(|array| scop.users(*array)) {
            let using = clusters.iter().positions(|cluster| cluster.parts.iter().any(|part| users.contains(part)));
            let [first, .., last] = using.collect_vec()[..] else { continue };
            let parts = parts_of(&clusters[first..=last]);
            let rows = self.bounding_rows(&situation.only(&parts), &temporaries)?;
            let tiles = rows.into_iter().map(|row| (row, 1)).collect_vec();
            if !tiles.is_empty() {
                clusters.splice(first..=last, [Cluster { parts, tiles, streams: false }]);
            }
        }
        for cluster in clusters.iter_mut().filter(|cluster| !cluster.tiles.is_empty()) {
            cluster.tiles =
                self.sized(&situation.only(&cluster.parts), cluster.tiles.drain(..).map(|(row, _)| row).collect())?;
        }
        Ok(())
    }

    /// The groups to be planned one after another.
    pub(super) fn clusters(&mut self, situation: &Situation) -> Result<Vec<Cluster>> {
        let alone = |parts: Vec<PartId>| Cluster { parts, tiles: Vec::new(), streams: false };
        let (mut clusters, mut joined) =
            (situation.components(self.model.scop).into_iter().map(alone).collect(), Vec::new());
        self.join_for_temporaries(situation, &mut clusters)?;
        for cluster in clusters {
            // A small group may lie between two that stream, such as one that starts a sum for each row.
            let streams = |cluster: &Cluster| !self.streams(situation, &cluster.parts).is_empty();
            let from = joined.iter().rposition(streams).filter(|_| !situation.is_cached && streams(&cluster));
            joined.push(cluster);
            let Some((from, parts)) =
                from.map(|from| (from, parts_of(&joined[from..]))).filter(|(_, parts)| parts.len() <= MOST_PARTS)
            else {
                continue;
            };
            let tiles =
                self.streaming_tiles(&situation.only(&parts), [&joined[from].parts, &joined[joined.len() - 1].parts])?;
            if !tiles.is_empty() {
                joined.splice(from.., [Cluster { parts, tiles, streams: true }]);
            }
        }
        Ok(joined)
    }

    pub(super) fn fused(&mut self, situation: &Situation, cluster: &Cluster) -> Found {
        let traffic = cluster.streams.then(|| {
            let streams = self.streams(situation, &cluster.parts);
            self.model.stream_traffic(streams.into_iter().map(|(part, access)| (part, access.array)))
        });
        self.within(situation, &cluster.tiles, traffic)
    }
}
