//! The price of a whole plan at any sizes, as the sum of those of its innermost loops and of its traffic.

use super::model::Rows;
use super::{Axis, Formula, Model, Nest, Quantity, Weighted};
use crate::deps::Dependence;
use crate::plan::{self, Loop, Node, PartId};
use crate::scop::{Access, Affine, IndexVec, Var};
use crate::target::{Target, Timings};
use itertools::Itertools;

const KIB: f64 = 1024.0;
/// The values that a periodic subscript is taken to have.
const PERIOD: f64 = 2.0;
const MULTIPLE_OF_PERIODS: i64 = 5040;
/// With so many times the arrays that prefetchers follow, they help no more.
const MOST_CROWDING: f64 = 1.75;

/// Some cycles.
#[derive(Clone, derive_more::Add)]
pub(super) struct Price {
    /// With all data in the cache, but for columns that do not stay there.
    pub compute: Formula,
    /// What it adds if no cache holds the arrays.
    pub memory: Formula,
}

impl From<Formula> for Price {
    fn from(compute: Formula) -> Price {
        Price { compute, memory: Formula::ZERO }
    }
}

/// The cycles for running an order. Plain loops count as what LLVM makes of them.
pub fn cost(order: &[Node], model: Model, dependences: &[Dependence]) -> Formula {
    let mut total = Price::from(Formula::ZERO);
    for (mut around, node) in plan::nodes(order) {
        match node {
            Node::Kernel(kernel) => total = total + model.kernel(kernel, &around),
            Node::Loop(looped) => {
                if model.keeps_cached(looped) && !around.iter().any(|outer| model.keeps_cached(outer)) {
                    total.memory = total.memory + model.tile_traffic(looped) * model.target.fitted.memory_factor;
                }
                around.push(looped);
                for run in looped.body.split(|inner| !matches!(inner, Node::Part(_))).filter(|run| !run.is_empty()) {
                    total = total + model.plain(&plan::parts(run), &around, dependences);
                }
            }
            Node::Part(_) => {}
        }
    }
    // No order can do without bringing each array in once.
    let footprint = model.footprint();
    let once = &footprint * (KIB * model.target.fitted.byte_once);
    total.compute + total.memory.greatest(once) * model.distance(&footprint)
}

/// The coordinates of a part that some loops leave open.
pub(super) fn left_open(depth: usize, part: PartId, loops: &[&Loop]) -> Vec<usize> {
    let mut open = (0..depth).collect_vec();
    for row in loops.iter().filter(|outer| outer.tile == 1 && !outer.row[&part].has_floor()).map(|outer| &outer.row) {
        let fixed = row[&part].dims().into_iter().rfind(|dim| open.contains(dim));
        open.retain(|dim| Some(*dim) != fixed);
    }
    open
}

/// Whether a subscript comes back to its values as a coordinate grows, as one that swaps two buffers does.
fn is_periodic(subscript: &Affine, dim: usize) -> bool {
    let at = |value: i64| subscript.evaluate(&|var| if *var == Var::Dim(dim as u32) { value } else { 0 });
    at(0) == at(MULTIPLE_OF_PERIODS)
}

/// Some parts along some rows, inside the loops that are priced apart from them.
pub(super) struct Sight {
    pub main: PartId,
    pub open: Vec<usize>,
    pub bodies: Vec<Weighted>,
    /// For each row, the main part's coordinate along it, and its trips in the scenario.
    pub dims: IndexVec<Axis, Option<usize>>,
    pub extents: IndexVec<Axis, f64>,
}

impl Model<'_> {
    /// The kibibytes of the arrays.
    fn footprint(&self) -> Formula {
        let dims = |subscripts: &[Affine]| subscripts.iter().flat_map(Affine::dims).unique().count();
        let accesses = self.scop.accesses_in(self.scop.statements.indices().collect());
        let widest_first = accesses.sorted_by_key(|(_, access)| std::cmp::Reverse(dims(&access.subscripts)));
        let widest = widest_first.filter(|it| !self.scop.is_temporary(it.1.array)).unique_by(|it| it.1.array);
        let mut sizes: Vec<(Formula, f64)> = Vec::new();
        for (part, access) in widest {
            let (cells, size) = (self.cells(part, &access.subscripts), self.scop.bytes(access.array) as f64 / KIB);
            match sizes.iter_mut().find(|(other, _)| *other == cells) {
                Some((_, sum)) => *sum += size,
                None => sizes.push((cells, size)),
            }
        }
        sizes.into_iter().map(|(cells, size)| cells * size).sum()
    }

    /// How many values some subscripts take. Counters that share one slide along each other.
    pub(super) fn cells(&self, part: PartId, subscripts: &[Affine]) -> Formula {
        let values = |subscript: &Affine| match subscript.dims()[..] {
            [] => 1.0.into(),
            [dim] if subscript.has_floor() && is_periodic(subscript, dim) => PERIOD.into(),
            [dim] => self.sizes.reach(part, dim),
            ref dims => dims.iter().map(|dim| self.sizes.length(part, *dim)).sum(),
        };
        let every = subscripts.iter().flat_map(Affine::dims).unique().map(|dim| self.sizes.length(part, dim));
        match subscripts.iter().any(|subscript| subscript.dims().len() > 1) {
            true => subscripts.iter().map(values).product::<Formula>().least(every.product::<Formula>()),
            false => subscripts.iter().unique_by(|subscript| subscript.dims()).map(values).product(),
        }
    }

    /// The share of memory's cost that data of so many kibibytes has, in the nearest cache that holds it.
    fn distance(&self, size: &Formula) -> Formula {
        let (target, fit) = (self.target, &self.target.fitted);
        let [l1, l2] = [target.l1_bytes, target.l2_bytes].map(|bytes| bytes as f64 / KIB);
        let steps = [(l1, fit.l2_share), (l2, fit.l3_share - fit.l2_share), (fit.l3_kibibytes, 1.0 - fit.l3_share)];
        steps.into_iter().map(|(room, share)| size.ramp(0.75 * room, 2.0 * room) * share.max(0.0)).sum()
    }

    /// The traffic of so many instances of a nest, given the length of each axis.
    pub(super) fn traffic(&self, nest: &Nest, instances: &Formula, length: &dyn Fn(Axis) -> Formula) -> Price {
        let (line, inner, fit) = (self.target.capacities.line_bytes, nest.shape.innermost(), &self.target.fitted);
        let conflicts = nest.columns().into_iter().map(|(Access { array, subscripts }, lines)| {
            let moving = subscripts.iter().rposition(|subscript| subscript.uses(&inner.var())).unwrap_or(0);
            let along =
                nest.extents.indices().filter(|axis| subscripts[moving + 1..].iter().any(|it| it.uses(&axis.var())));
            let row = along.map(length).reduce(|cells, more| cells * more);
            // Short rows share lines. Aligned ones fall into few sets, as if their lines were that long.
            let in_line = row.map_or(line.into(), |cells| (cells * self.scop.bytes(array)).least(line));
            let stride = self.scop.arrays[array].strides.get(moving);
            let alignment = stride.map_or(Formula::ZERO, |stride| Quantity::Alignment(stride.clone()).into());
            let column = length(inner) * alignment.greatest(&in_line) / KIB;
            self.distance(&column) * (in_line * (lines * fit.column_miss / line as f64))
        });
        let memory = |miss: f64| {
            let target = &Target { timings: Timings { miss, ..self.target.timings }, ..*self.target };
            Nest { target, ..*nest }.rates().memory * fit.memory_factor
        };
        // The prefetchers follow the rows of a short column.
        let (scattered, streams) = (memory(fit.scattered_line), self.target.capacities.prefetched_streams as f64);
        let followed = if conflicts.len() == 0 { scattered } else { memory(0.0) };
        let memory = length(inner).ramp(streams, fit.unfollowed_rows.max(streams + 1.0))
            * (scattered - followed).max(0.0)
            + followed;
        let [near, far] =
            if nest.is_cached { [memory * fit.cached_share, Formula::ZERO] } else { [Formula::ZERO, memory] };
        Price { compute: instances * (conflicts.sum::<Formula>() + near), memory: instances * far }
    }

    /// The loop over the steps of a time tile, below a loop over such tiles.
    pub(super) fn time_steps<'l>(&self, tiles: &'l Loop) -> Option<&'l Loop> {
        let (main, nest) = (self.main(&plan::parts(&tiles.body)), tiles.perfect_nest());
        let is_time =
            tiles.tile > 1 && tiles.row[&main].dims().iter().all(|dim| !self.scop.body(main).target.uses_dim(*dim));
        nest.into_iter().find(|inner| is_time && inner.tile == 1 && inner.row == tiles.row)
    }

    /// Whether a loop's trips keep data in the cache: from step to step, or from one nest to the next.
    pub(super) fn keeps_cached(&self, looped: &Loop) -> bool {
        let arrays = |node: &Node| self.scop.accesses_in(node.parts()).map(|(_, access)| access.array).unique();
        let shared = || looped.body.iter().flat_map(arrays).duplicates();
        self.time_steps(looped).is_some()
            || looped.tile > 1 && shared().next().is_some() && !shared().any(|array| self.scop.is_temporary(array))
    }

    fn tile_traffic(&self, tiles: &Loop) -> Formula {
        let (parts, times) = (plan::parts(&tiles.body), &self.target.timings);
        let main = self.main(&parts);
        let (depth, instances) = (self.scop.statements[main].depth(), self.sizes.entries(main, &[]));
        if self.time_steps(tiles).is_some() {
            let steps: Formula = tiles.row[&main].dims().into_iter().map(|dim| self.sizes.length(main, dim)).product();
            let each = self.swept_bytes(&parts, depth - 1) as f64 / times.bytes_per_cycle;
            return instances * each / steps.least(times.time_tile_reuse);
        }
        let is_long = |part: PartId, dim: usize| self.sizes.trips(part, dim) > self.target.capacities.short_loop as f64;
        let through = self.scop.accesses_in(parts).filter(|(part, access)| {
            (0..self.scop.statements[*part].depth()).all(|dim| access.uses_dim(dim) || !is_long(*part, dim))
        });
        let streams = through.map(|(part, access)| (part, access.array)).collect_vec();
        // Where the prefetchers cannot follow all the arrays, each waits for its data.
        let arrays = streams.iter().unique_by(|(_, array)| *array).count() as f64;
        let crowding = (arrays / self.target.capacities.prefetched_streams as f64).clamp(1.0, MOST_CROWDING).powi(2);
        instances * (crowding * self.stream_traffic(streams.into_iter()).memory / self.sizes.weight(main))
    }

    pub(super) fn sight(&self, parts: &[PartId], outer: &[&Loop], rows: &Rows) -> Option<Sight> {
        let open = |part: PartId| left_open(self.scop.statements[part].depth(), part, outer);
        let (main, each) = (self.main(parts), parts.iter().map(|part| (*part, open(*part))).collect_vec());
        let dims: IndexVec<Axis, Option<usize>> = rows.iter().map(|row| row[&main].dims().pop()).collect();
        let extent =
            |dim: usize| (least_tile(outer, main, dim).unwrap_or(i64::MAX) as f64).min(self.sizes.trips(main, dim));
        let extents = dims.iter().map(|dim| dim.map_or(1.0, extent)).collect();
        Some(Sight { main, open: open(main), bodies: self.bodies(&each, main, rows)?, dims, extents })
    }

    /// Instances that share no loop worth the name.
    pub(super) fn apart(&self, parts: &[PartId]) -> Price {
        let each = |part: &PartId| self.sizes.entries(*part, &[]) * self.lone_cycles(*part);
        parts.iter().map(each).sum::<Formula>().into()
    }

    /// The cycles for the guard and the choice, of which the check of tables of rows grows with the sizes.
    pub fn guard_cost(&self) -> Formula {
        let accesses = self.scop.accesses_in(self.scop.statements.indices().collect());
        let tables = |access: &Access| self.scop.arrays[access.array].tables();
        let rows = |(part, access): (PartId, &Access)| self.cells(part, &access.subscripts[..tables(access)]);
        let listed = accesses.filter(|(_, access)| tables(access) > 0).unique_by(|(_, access)| access.array).map(rows);
        let fit = &self.target.fitted;
        listed.sum::<Formula>() * fit.checked_row + (fit.guard + fit.guarded_array * self.scop.arrays.len() as f64)
    }
}

/// The size of the smallest tile that limits a coordinate of a part.
pub(super) fn least_tile(loops: &[&Loop], part: PartId, dim: usize) -> Option<i64> {
    let along = loops.iter().filter(|tiles| tiles.tile > 1 && tiles.row[&part].dims().pop() == Some(dim));
    along.map(|tiles| tiles.tile).min()
}
