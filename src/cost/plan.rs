//! The cost of a whole plan, as the sum of those of its innermost loops.

use super::{Axis, Cost, Nest, Shape, Side, Sizes, Stride, Weighted, along, lane_bytes, stride};
use crate::deps::Dependence;
use crate::plan::{self, Kernel, Loop, Node, PartId, Plan, Rewritten, Row};
use crate::scop::{Affine, ArrayId, Body, Class, IndexVec, Scop, Var};
use crate::target::Target;
use itertools::{Itertools, chain};

/// New code masks what the original skips, so it must win even on data for which the original does only this much.
const SHARE_NOT_SKIPPED: f64 = 0.3;

type Rows = IndexVec<Axis, Row>;

/// `subject` has the plan's parts, and `sizes` their trips. Plain loops count as what LLVM makes of them.
pub fn cost(plan: &Plan, subject: &Rewritten, target: &Target, sizes: &Sizes) -> Cost {
    let (model, mut total) = (Model { scop: &subject.scop, target, sizes }, Cost::default());
    for (mut around, node) in plan::nodes(&plan.order) {
        match node {
            Node::Kernel(kernel) => total = total + model.kernel(kernel, &around),
            Node::Loop(looped) => {
                let is_first = !around.iter().any(|outer| model.keeps_cached(outer));
                total = total
                    + if is_first && model.keeps_cached(looped) { model.tile_traffic(looped) } else { Cost::default() };
                around.push(looped);
                for run in looped.body.split(|inner| !matches!(inner, Node::Part(_))).filter(|run| !run.is_empty()) {
                    total = total + model.plain(&plan::parts(run), &around, &subject.dependences);
                }
            }
            Node::Part(_) => {}
        }
    }
    total
}

/// All that prices depend on besides the plan.
#[derive(Clone, Copy)]
pub struct Model<'a> {
    pub scop: &'a Scop,
    pub target: &'a Target,
    pub sizes: &'a Sizes,
}

/// The coordinates of a part that some loops leave open.
fn left_open(scop: &Scop, part: PartId, loops: &[&Loop]) -> Vec<usize> {
    let mut open = (0..scop.statements[part].depth()).collect_vec();
    for row in loops.iter().filter(|outer| outer.tile == 1 && !outer.row[&part].has_floor()).map(|outer| &outer.row) {
        let fixed = row[&part].dims().into_iter().rfind(|dim| open.contains(dim));
        open.retain(|dim| Some(*dim) != fixed);
    }
    open
}

impl<'a> Model<'a> {
    pub fn nest(&self, bodies: &'a [Weighted], extents: &'a IndexVec<Axis, f64>, shape: &'a Shape) -> Nest<'a> {
        Nest { scop: self.scop, target: self.target, bodies, extents, shape, is_cached: false, splits_sums: false }
    }

    /// Each of some parts along some rows, given its open coordinates.
    pub fn bodies(&self, parts: &[(PartId, Vec<usize>)], main: PartId, rows: &Rows) -> Option<Vec<Weighted>> {
        let share = |part: PartId| self.sizes.weight(part) / self.sizes.weight(main);
        let weighted = |part, open| Some(Weighted { body: along(self.scop, part, open, rows)?, share: share(part) });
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

    pub fn main(&self, parts: &[PartId]) -> PartId {
        self.sizes.heaviest(self.scop, parts.iter().map(|part| (*part, self.scop.statements[*part].depth())))
    }

    /// The loop over the steps of a time tile, below a loop over such tiles.
    fn time_steps<'l>(&self, tiles: &'l Loop) -> Option<&'l Loop> {
        let (main, nest) = (self.main(&plan::parts(&tiles.body)), tiles.perfect_nest());
        let is_time =
            tiles.tile > 1 && tiles.row[&main].dims().iter().all(|dim| !self.scop.body(main).target.uses_dim(*dim));
        nest.into_iter().find(|inner| is_time && inner.tile == 1 && inner.row == tiles.row)
    }

    /// Whether a loop's trips keep data in the cache: from step to step, or from one nest to the next.
    fn keeps_cached(&self, looped: &Loop) -> bool {
        let arrays = |node: &Node| self.scop.accesses_in(node.parts()).map(|(_, access)| access.array).unique();
        let shared = || looped.body.iter().flat_map(arrays).duplicates();
        self.time_steps(looped).is_some()
            || looped.tile > 1 && shared().next().is_some() && !shared().any(|array| self.scop.is_temporary(array))
    }

    fn tile_traffic(&self, tiles: &Loop) -> Cost {
        let parts = plan::parts(&tiles.body);
        let main = self.main(&parts);
        let depth = self.scop.statements[main].depth();
        if self.time_steps(tiles).is_some() {
            return self.time_tile_traffic(main, self.swept_bytes(&parts, depth - 1));
        }
        let accesses = self.scop.accesses_in(parts);
        let is_long = |part: PartId, dim: usize| self.sizes.trips(part, dim) > self.target.capacities.short_loop as f64;
        let through = accesses.filter(|(part, access)| {
            (0..self.scop.statements[*part].depth()).all(|dim| access.uses_dim(dim) || !is_long(*part, dim))
        });
        self.stream_traffic(through.map(|(part, access)| (part, access.array)))
    }

    /// Some parts along some rows, inside the `outer` loops: the bodies, and the trips of each row.
    fn view(&self, parts: &[PartId], outer: &[&Loop], rows: &Rows) -> Option<(Vec<Weighted>, IndexVec<Axis, f64>)> {
        let (main, open) =
            (self.main(parts), parts.iter().map(|part| (*part, left_open(self.scop, *part, outer))).collect_vec());
        let extent = |row: &Row| {
            let Some(dim) = row[&main].dims().pop() else { return 1.0 };
            let tiles = outer.iter().filter(|tiles| tiles.tile > 1 && tiles.row[&main].dims().pop() == Some(dim));
            tiles.map(|tiles| tiles.tile as f64).fold(self.sizes.trips(main, dim), f64::min)
        };
        Some((self.bodies(&open, main, rows)?, rows.iter().map(extent).collect()))
    }

    /// The price of instances that share no loop worth the name.
    pub fn lone(&self, parts: &[PartId]) -> Cost {
        let cycles = |part: &PartId| self.target.timings.lone_statement + self.scop.body(*part).nodes.len() as f64;
        Cost { compute: parts.iter().map(|part| self.sizes.weight(*part) * cycles(part)).sum(), memory: 0.0 }
    }

    fn kernel(&self, kernel: &Kernel, around: &[&Loop]) -> Cost {
        // The loops that hold nothing else are priced with it, as far out as a time tile's steps.
        let steps = around.iter().filter_map(|tiles| self.time_steps(tiles)).collect_vec();
        let last_outer = around.iter().rposition(|looped| looped.body.len() > 1 || steps.contains(looped));
        let (outer, band) = around.split_at(last_outer.map_or(0, |last| last + 1));
        let points = band.iter().filter(|looped| looped.tile == 1).map(|looped| &looped.row);
        let rows: Rows = chain(points, kernel.axes()).cloned().collect();
        let Some((bodies, extents)) = self.view(&kernel.parts, outer, &rows) else { return self.lone(&kernel.parts) };
        let number = |row: &Row| rows.rposition(|other| other == row).unwrap_or(Axis::new(0));
        let [block_rows, lanes] = [&kernel.rows, &kernel.lanes]
            .map(|side| side.as_ref().map(|block| Side { axis: number(&block.row), size: block.size }));
        let shape = &Shape {
            rows: block_rows,
            lanes,
            width: kernel.width.into(),
            chain: kernel.chain.iter().map(number).collect(),
            is_packed: kernel.is_aligned,
            is_tiled: kernel.is_aligned || band.iter().any(|looped| looped.tile > 1),
        };
        let is_cached = outer.iter().any(|looped| self.keeps_cached(looped));
        let nest = Nest { is_cached, ..self.nest(&bodies, &extents, shape) };
        nest.cost() * self.sizes.weight(self.main(&kernel.parts))
    }

    /// Whether LLVM vectorizes the innermost loop of the source around some parts.
    fn is_vectorizable(&self, parts: &[PartId], dependences: &[Dependence]) -> bool {
        let statements = || parts.iter().map(|part| &self.scop.statements[*part]);
        let Some(inner) = self.scop.statements[parts[0]].innermost() else { return false };
        let is_carried = |it: &Dependence| {
            let level = it.level.map(|level| Var::Dim(level as u32));
            let waits = !it.reorderable && (it.flow || it.output) && it.source >= it.target;
            waits && parts.contains(&it.source) && level.as_ref() == Some(&inner)
        };
        let is_clamped = statements().any(|statement| {
            let is_case = statements().filter(|other| other.position == statement.position).count() > 1;
            let is_common = |bound: &Affine| statements().all(|other| other.domain.contains(bound));
            let bends = statement.domain.iter().any(|bound| bound.uses(&inner) && !is_common(bound));
            is_case && bends || !statement.body.usually_along(&inner).1.is_empty()
        });
        !is_clamped && !dependences.iter().any(is_carried)
    }

    /// Parts that are next to each other in the innermost of some loops.
    fn plain(&self, parts: &[PartId], around: &[&Loop], dependences: &[Dependence]) -> Cost {
        let rows: Rows = around.iter().map(|looped| looped.row.clone()).collect();
        let is_source = around.iter().zip(0..).all(|(it, dim)| it.tile == 1 && it.row[&parts[0]] == Affine::dim(dim));
        let Some((mut bodies, extents)) = is_source.then(|| self.view(parts, &[], &rows)).flatten() else {
            return self.lone(parts);
        };
        let (last, room) = (rows.last_idx(), &self.target.capacities);
        // A test on data that the innermost loop does not change is made before it, and skips it.
        let is_skipped =
            bodies.iter().all(|Weighted { body, .. }| body.when.is_some_and(|test| !body.varying(&last.var())[test]));
        bodies.iter_mut().filter(|_| is_skipped).for_each(|each| each.body = each.body.unconditional());
        let is_simple = |body: &Body| {
            body.accesses().all(|access| stride(self.scop, access, &last.var()) < Stride::Far)
                && body.errno() == 0
                && !body.nodes.iter().any(|node| matches!(node.class(), Some(Class::Call | Class::Trapping)))
        };
        let splits_sums = around[last.index()].body.len() == parts.len()
            && bodies.iter().all(|each| is_simple(&each.body))
            && self.is_vectorizable(parts, dependences);
        let bytes = bodies.iter().map(|each| lane_bytes(&each.body, &last.var())).fold(1, i64::max);
        let width = (self.target.vector_bytes.min(room.llvm_vector_bytes) / bytes).max(1);
        let size = width * if extents[last] < room.short_loop as f64 { 1 } else { room.llvm_interleave };
        let shape = &match splits_sums {
            true => Shape { lanes: Some(Side { axis: last, size }), width, ..Shape::default() },
            false => Shape { chain: vec![last], width: 1, ..Shape::default() },
        };
        let nest = Nest { splits_sums, ..self.nest(&bodies, &extents, shape) };
        nest.cost() * (self.sizes.weight(self.main(parts)) * if is_skipped { SHARE_NOT_SKIPPED } else { 1.0 })
    }
}
