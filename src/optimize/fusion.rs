//! Joins groups that distribution has separated, under common tiles: where a temporary would otherwise grow with the
//! problem, and where both stream through the same large array.

use super::cost::{Cost, Stride, stride};
use super::rows::Wanted;
use super::search::{Choice, Search};
use super::situation::{Situation, distance};
use crate::plan::Row;
use crate::presburger::Result;
use crate::scop::{Access, Affine, ArrayId, Var};

pub struct Cluster {
    pub statements: Vec<usize>,
    /// The loops that its groups share. A single group has none.
    pub tiles: Vec<(Row, i64)>,
    /// Whether it is joined for the sake of the cache.
    streams: bool,
}

/// Loops with no more trips than this are not worth tiling.
const SHORT: f64 = 64.0;
/// Rows that pass through the cache together.
const STREAM_ROWS: i64 = 8;
const MOST_STATEMENTS: usize = 24;

impl Search<'_> {
    /// The loops of a statement that are neither tiled nor short.
    fn long_dims(&self, situation: &Situation, statement: usize) -> Vec<usize> {
        let is_long = |dim: &usize| {
            !self.is_fixed(situation, statement, &Row::from([(statement, Affine::dim(*dim))]))
                || self.trips(statement, *dim) > SHORT
        };
        situation.untiled(statement).into_iter().filter(is_long).collect()
    }

    /// The rows along a statement's loops that all of a group can share, outermost first.
    fn common_rows(&mut self, situation: &Situation, seed: usize, dims: &[usize]) -> Result<Vec<Row>> {
        let mut band = Vec::new();
        for dim in dims {
            let found = self.find_row(situation, &Wanted { seed, dim: *dim, band: &band, remaining: 0, skew: None })?;
            band.extend(found);
        }
        Ok(band)
    }

    fn users(&self, situation: &Situation, array: ArrayId) -> Vec<usize> {
        self.scop.users(array).into_iter().filter(|own| situation.open.contains_key(own)).collect()
    }

    /// The common rows of a group that keep each cell of some temporary within one trip.
    fn bounding_rows(&mut self, situation: &Situation, temporaries: &[ArrayId]) -> Result<Vec<Row>> {
        let seed = self.heaviest(situation);
        let indexes = |dim: &usize| {
            let mut accesses =
                self.scop.statements[seed].body.accesses().filter(|own| self.scop.is_temporary(own.array)).peekable();
            accesses.peek().is_none() || accesses.any(|own| own.uses(&Var::Dim(*dim as u32)))
        };
        let dims: Vec<usize> = self.long_dims(situation, seed).into_iter().filter(indexes).collect();
        let mut kept = Vec::new();
        for row in self.common_rows(situation, seed, &dims)? {
            'arrays: for array in temporaries {
                let own = || situation.dependences.iter().filter(|own| own.array == Some(*array));
                for dependence in own() {
                    if !self.solver.vanishes(&dependence.relation, &distance(dependence, &row))? {
                        continue 'arrays;
                    }
                }
                if own().next().is_some() {
                    kept.push(row);
                    break;
                }
            }
        }
        Ok(kept)
    }

    /// Tile sizes that suit the kernel of a group's heaviest part.
    fn sized(&mut self, situation: &Situation, rows: Vec<Row>) -> Result<Vec<(Row, i64)>> {
        let (seed, settings) = (self.heaviest(situation), self.settings);
        let part = situation.components(self.scop).into_iter().find(|own| own.contains(&seed)).unwrap_or_default();
        let kernel = self.kernel(&situation.only(&part))?;
        let bytes = self.scop.arrays[self.scop.statements[seed].body.target.array].element.bytes();
        let size = |row: &Row| {
            let Some((_, band, shape)) = &kernel else { return 1 };
            let is = |axis: usize| situation.leading(seed, &band.rows[axis]) == situation.leading(seed, row);
            match (shape.rows.filter(|own| is(own.0)), shape.lanes.filter(|own| is(own.0))) {
                (Some((_, count)), _) => settings.tile(if shape.packed { 192 } else { 16 }, count),
                (_, Some((_, width, count))) => settings
                    .tile(if shape.packed { settings.target.l2_bytes / 512 } else { 4096 } / bytes, width * count),
                _ if shape.chain.iter().any(|own| is(*own)) => settings.tile(512, 1),
                _ => 1,
            }
        };
        let mut tiles: Vec<(Row, i64)> = rows.into_iter().map(|row| (row.clone(), size(&row))).collect();
        // Blocks of a row-major nest are best visited row by row, whatever order the source had.
        let is_lanes = |row: &Row| {
            kernel.as_ref().is_some_and(|(_, band, shape)| {
                !shape.packed
                    && shape
                        .lanes
                        .is_some_and(|own| situation.leading(seed, &band.rows[own.0]) == situation.leading(seed, row))
            })
        };
        tiles.sort_by_key(|(row, size)| (is_lanes(row), *size > 1));
        Ok(tiles)
    }

    /// An access by which a statement passes once through a large array.
    fn streamed(&self, situation: &Situation, statement: usize) -> Vec<&Access> {
        let dims = self.long_dims(situation, statement);
        let through = |own: &&Access| {
            !own.is_indirect()
                && !self.scop.is_temporary(own.array)
                && dims.iter().all(|dim| own.uses(&Var::Dim(*dim as u32)))
        };
        let is_large =
            !dims.is_empty() && dims.iter().map(|dim| self.trips(statement, *dim)).product::<f64>() > 20_000.0;
        self.scop.statements[statement]
            .body
            .accesses()
            .filter(through)
            .filter(|_| is_large && dims == situation.untiled(statement))
            .collect()
    }

    /// Tiles under which two parts of a group pass through a large array together.
    fn streaming_tiles(
        &mut self,
        situation: &Situation,
        earlier: &[usize],
        later: &[usize],
    ) -> Result<Vec<(Row, i64)>> {
        let (first, second) = (situation.only(earlier), situation.only(later));
        let seed = self.heaviest(&second);
        let weight = self.weight(self.heaviest(situation));
        let pairs =
            earlier.iter().flat_map(|own| self.streamed(&first, *own).into_iter().map(move |access| (*own, access)));
        let shared = pairs.filter_map(|(own, access)| {
            Some((
                own,
                access.clone(),
                (*self.streamed(&second, seed).iter().find(|other| other.array == access.array)?).clone(),
            ))
        });
        let Some((other, theirs, ours)) =
            shared.into_iter().next().filter(|own| self.weight(seed).min(self.weight(own.0)) * 4.0 > weight)
        else {
            return Ok(Vec::new());
        };
        let moving: Vec<usize> = (0..ours.subscripts.len())
            .filter(|at| ours.subscripts[*at].dims().iter().any(|dim| situation.untiled(seed).contains(dim)))
            .collect();
        // Whole rows are kept together, since that is what prefetchers follow.
        let outer = &moving[..moving.len().saturating_sub(1).max(1).min(moving.len())];
        let dims: Vec<usize> = outer.iter().filter_map(|at| ours.subscripts[*at].dims().pop()).collect();
        let rows = self.common_rows(situation, seed, &dims)?;
        let meets = |(row, at): (&Row, &usize)| row[&other].dims().last() == theirs.subscripts[*at].dims().last();
        if rows.len() < outer.len() || !rows.iter().zip(outer).all(meets) {
            return Ok(Vec::new());
        }
        // Where some statement walks down columns, a tile should use whole lines of those too.
        let walks_column = |own: &usize| {
            let statement = &self.scop.statements[*own];
            let inner = Var::Dim(statement.depth().saturating_sub(1) as u32);
            let down = |access: &Access| stride(&self.scop.arrays[access.array], access, &inner) == Stride::Far;
            statement.body.accesses().any(down)
                && statement
                    .body
                    .accesses()
                    .any(|access| !down(access) && access.subscripts.iter().flat_map(Affine::dims).count() > 1)
        };
        let rows_together = if situation.statements().iter().any(walks_column) { 4 * STREAM_ROWS } else { STREAM_ROWS };
        let last = self.settings.tile(if moving.len() == 1 { 1024 } else { rows_together }, 1);
        Ok(rows.into_iter().enumerate().map(|(at, row)| (row, if at + 1 == outer.len() { last } else { 1 })).collect())
    }

    /// The groups to be planned one after another.
    pub(super) fn clusters(&mut self, situation: &Situation) -> Result<Vec<Cluster>> {
        let alone = |statements: Vec<usize>| Cluster { statements, tiles: Vec::new(), streams: false };
        let mut clusters: Vec<Cluster> = situation.components(self.scop).into_iter().map(alone).collect();
        let growth = |array: &ArrayId| {
            let each = self.users(situation, *array).into_iter().flat_map(|user| {
                let (body, long) = (&self.scop.statements[user].body, self.long_dims(situation, user));
                body.accesses()
                    .filter(|own| own.array == *array)
                    .map(move |own| long.iter().filter(|dim| own.uses(&Var::Dim(**dim as u32))).count())
            });
            each.max().unwrap_or(0)
        };
        let mut temporaries: Vec<ArrayId> =
            (0..self.scop.arrays.len()).filter(|own| self.scop.is_temporary(*own) && growth(own) > 0).collect();
        temporaries.sort_by_key(|own| std::cmp::Reverse(growth(own)));
        for array in &temporaries {
            let users = self.users(situation, *array);
            let has_user = |cluster: &Cluster| cluster.statements.iter().any(|own| users.contains(own));
            let Some(range) = clusters
                .iter()
                .position(has_user)
                .zip(clusters.iter().rposition(has_user))
                .filter(|(first, last)| first < last)
            else {
                continue;
            };
            let statements: Vec<usize> =
                clusters[range.0..=range.1].iter().flat_map(|own| own.statements.clone()).collect();
            let rows = self.bounding_rows(&situation.only(&statements), &temporaries)?;
            if !rows.is_empty() {
                let tiles = rows.into_iter().map(|row| (row, 0)).collect();
                clusters.splice(range.0..=range.1, [Cluster { statements, tiles, streams: false }]);
            }
        }
        for cluster in clusters.iter_mut().filter(|own| !own.tiles.is_empty()) {
            let rows = cluster.tiles.drain(..).map(|tile| tile.0).collect();
            cluster.tiles = self.sized(&situation.only(&cluster.statements), rows)?;
        }
        let mut joined: Vec<Cluster> = Vec::new();
        for cluster in clusters {
            // A small group may lie between two that stream, such as one that starts a sum for each row.
            let is_light =
                |own: &Cluster| own.statements.iter().all(|statement| self.streamed(situation, *statement).is_empty());
            let from =
                joined.iter().rposition(|own| !is_light(own)).filter(|_| !situation.cached && !is_light(&cluster));
            let mut tiles = Vec::new();
            let mut statements = Vec::new();
            if let Some(from) = from {
                statements = joined[from..].iter().chain([&cluster]).flat_map(|own| own.statements.clone()).collect();
                if statements.len() <= MOST_STATEMENTS {
                    tiles = self.streaming_tiles(
                        &situation.only(&statements),
                        &joined[from].statements,
                        &cluster.statements,
                    )?;
                }
            }
            match from.filter(|_| !tiles.is_empty()) {
                Some(from) => drop(joined.splice(from.., [Cluster { statements, tiles, streams: true }])),
                None => joined.push(cluster),
            }
        }
        Ok(joined)
    }

    pub(super) fn fused(&mut self, situation: &Situation, cluster: &Cluster) -> Result<Option<Choice>> {
        let Some(choice) = self.within(situation, &cluster.tiles, cluster.streams)? else { return Ok(None) };
        // Each large array comes in once.
        let mut traffic: Vec<(ArrayId, f64)> = Vec::new();
        for statement in cluster.statements.iter().filter(|_| cluster.streams) {
            for array in self.streamed(situation, *statement).into_iter().map(|own| own.array) {
                let bytes = self.scop.arrays[array].element.bytes() as f64
                    * if self.scop.is_written(array) { 1.5 } else { 1.0 };
                if traffic.iter().all(|own| own.0 != array) {
                    traffic.push((array, self.weight(*statement) * bytes / 12.0));
                }
            }
        }
        Ok(Some(Choice {
            cost: choice.cost + Cost { compute: 0.0, memory: traffic.iter().map(|own| own.1).sum() },
            ..choice
        }))
    }
}
