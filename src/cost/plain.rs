//! The price of plain loops, as LLVM compiles them.

use super::model::Rows;
use super::plan::Price;
use super::{Axis, Formula, Model, Nest, Shape, Side, Stride, Weighted, lane_bytes, stride};
use crate::deps::Dependence;
use crate::plan::{Loop, PartId};
use crate::scop::{Affine, Body, Class, Var};
use petgraph::algo::has_path_connecting;
use petgraph::graphmap::DiGraphMap;

impl Model<'_> {
    /// Whether LLVM vectorizes the innermost loop of the source around some parts.
    fn is_vectorizable(&self, parts: &[PartId], dependences: &[Dependence]) -> bool {
        let statements = || parts.iter().map(|part| &self.scop.statements[*part]);
        let Some(inner) = self.scop.statements[parts[0]].innermost() else { return false };
        let flows = dependences.iter().filter(|it| it.flow && parts.contains(&it.source) && parts.contains(&it.target));
        let mut flows = DiGraphMap::<PartId, ()>::from_edges(flows.map(|it| (it.source, it.target)));
        dependences.iter().for_each(|it| _ = flows.add_node(it.target));
        let is_carried = |it: &Dependence| {
            let level = it.level.map(|level| Var::Dim(level as u32));
            let waits = !it.reorderable && (it.flow || it.output) && it.source >= it.target;
            // It also takes a value from the trip before, unless that value is made from itself.
            let is_handed_on = it.array.is_some_and(|array| self.scop.is_temporary(array))
                && !(it.flow && has_path_connecting(&flows, it.target, it.source, None));
            waits && parts.contains(&it.source) && level.as_ref() == Some(&inner) && !is_handed_on
        };
        let is_clamped = statements().any(|statement| {
            let is_case = statements().filter(|other| other.position == statement.position).count() > 1;
            let is_common = |bound: &Affine| statements().all(|other| other.domain.contains(bound));
            let bends = statement.domain.iter().any(|bound| bound.uses(&inner) && !is_common(bound));
            is_case && bends || !statement.body.usually_along(&inner).1.is_empty()
        });
        !is_clamped && !dependences.iter().any(is_carried)
    }

    /// A sweep of so many trips, the first of which overlap the sweep before in the core's window.
    fn scalar_sweep(&self, nest: &Nest, trips: &Formula) -> Formula {
        let (rates, fit) = (nest.rates(), &self.target.fitted);
        let nodes: usize = nest.bodies.iter().map(|each| each.body.nodes.len()).sum();
        let waits = trips.excess(fit.window_nodes / nodes as f64) * ((rates.trip - rates.busy) * fit.waiting_factor);
        trips * (rates.busy * fit.scalar_factor + nest.guessed_choices() * fit.guessed_choice) + waits + rates.held
    }

    /// Parts that are next to each other in the innermost of some loops.
    pub(super) fn plain(&self, parts: &[PartId], around: &[&Loop], dependences: &[Dependence]) -> Price {
        let rows: Rows = around.iter().map(|looped| looped.row.clone()).collect();
        let is_source = around.iter().zip(0..).all(|(it, dim)| it.tile == 1 && it.row[&parts[0]] == Affine::dim(dim));
        let Some(mut sight) = is_source.then(|| self.sight(parts, &[], &rows)).flatten() else {
            return self.apart(parts);
        };
        let (last, room, fit) = (rows.last_idx(), &self.target.capacities, &self.target.fitted);
        // A test on data that the innermost loop does not change is made before it, and skips it.
        let is_hoisted = |Weighted { body, .. }: &Weighted| body.when.is_some_and(|it| !body.varying(&last.var())[it]);
        let is_skipped = sight.bodies.iter().all(is_hoisted);
        sight.bodies.iter_mut().filter(|_| is_skipped).for_each(|each| each.body = each.body.unconditional());
        let is_simple = |body: &Body| {
            body.accesses().all(|access| stride(self.scop, access, &last.var()) < Stride::Far)
                && body.errno() == 0
                && !body.nodes.iter().any(|node| matches!(node.class(), Some(Class::Call | Class::Trapping)))
        };
        let is_vectorized = around[last.index()].body.len() == parts.len()
            && sight.bodies.iter().all(|each| is_simple(&each.body))
            && self.is_vectorizable(parts, dependences);
        let bytes = sight.bodies.iter().map(|each| lane_bytes(&each.body, &last.var())).fold(1, i64::max);
        let width = (self.target.vector_bytes.min(room.llvm_vector_bytes) / bytes).max(1);
        let nodes: usize = sight.bodies.iter().map(|each| each.body.nodes.len()).sum();
        let is_interleaved =
            sight.extents[last] >= room.short_loop as f64 && nodes as i64 <= room.llvm_interleaved_nodes;
        let size = width * if is_interleaved { room.llvm_interleave } else { 1 };
        let vectors = &Shape { lanes: Some(Side { axis: last, size }), width, ..Shape::default() };
        let scalars = &Shape { chain: vec![last], width: 1, ..Shape::default() };
        let [scalar, vector] = [scalars, vectors]
            .map(|shape| Nest { splits_sums: is_vectorized, ..self.nest(&sight.bodies, &sight.extents, shape) });

        let length = |axis: Axis| self.sizes.length(sight.main, axis.index());
        let trips = length(last);
        let sweep = if is_vectorized {
            let left_over = trips.least(fit.left_over_share * width as f64);
            let in_vectors = trips.excess(&left_over) * (vector.rates().trip * fit.vector_factor / size as f64);
            in_vectors + self.scalar_sweep(&scalar, &left_over) + fit.vector_start
        } else {
            self.scalar_sweep(&scalar, &trips) + fit.scalar_start
        };
        let sweeps = self.sizes.entries(sight.main, &[last.index()]) * if is_skipped { fit.taken_share } else { 1.0 };
        let traffic = self.traffic(if is_vectorized { &vector } else { &scalar }, &(&sweeps * &trips), &length);
        traffic + Price::from(sweeps * sweep)
    }
}
