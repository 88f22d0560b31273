//! The price of a plan for a GPU, in the CPU's cycles: its launches, their work, and the copies.

use super::{Formula, Model, Stride, stride};
use crate::plan::{self, Loop, Node, PartId, Role};
use crate::scop::{Access, Affine, ArrayId, Class, Storage, Var};
use itertools::Itertools;

/// How much an expression grows with a coordinate, on average.
fn growth(expression: &Affine, dim: usize) -> f64 {
    let each = |(var, factor): &(Var, i64)| match var {
        Var::Floor(division) => *factor as f64 * growth(&division.0, dim) / division.1 as f64,
        _ => (*factor * i64::from(*var == Var::Dim(dim as u32))) as f64,
    };
    expression.terms().iter().map(each).sum()
}

/// Formulas have few bits after the point.
fn times(count: Formula, each: f64) -> Formula {
    if each < 1.0 && each > 0.0 { count / (1.0 / each) } else { count * each }
}

impl Model<'_> {
    /// For each of some loops around a part, the coordinate that it runs along and its trips. `open` has the
    /// coordinates that the loops above leave.
    fn along(&self, part: PartId, loops: &[&Loop], mut open: Vec<usize>) -> Vec<(Option<usize>, Formula)> {
        let each = |looped: &&Loop| {
            let time = &looped.row[&part];
            let own = time.dims().into_iter().rfind(|dim| open.contains(dim));
            let span = |dim: &usize| times(self.sizes.reach(part, *dim), growth(time, *dim).abs());
            let trips = match looped.role {
                Some(Role::Blocks) => own.map_or(1.0.into(), |dim| self.sizes.length(part, dim)),
                _ => open.iter().map(span).sum::<Formula>().greatest(1.0),
            };
            open.retain(|dim| Some(*dim) != own || looped.tile > 1 || time.has_floor());
            (own, trips.covering(looped.tile))
        };
        loops.iter().map(each).collect()
    }

    /// The bytes that an access takes from the device's memory, where neighbouring threads differ along `lane`.
    fn device_bytes(&self, part: PartId, access: &Access, lane: Option<usize>, open: &[usize]) -> f64 {
        let (gpu, bytes) = (&self.target.gpu, self.scop.bytes(access.array) as f64);
        let is_reused = open.iter().any(|dim| !access.uses_dim(*dim) && self.sizes.trips(part, *dim) > 1.0);
        let is_scattered = lane.is_some_and(|dim| stride(self.scop, access, &Var::Dim(dim as u32)) == Stride::Far);
        (if is_scattered { gpu.sector_bytes } else { bytes }) * if is_reused { gpu.cached_share } else { 1.0 }
    }

    /// The time of one part's instances, given the loops around it from the launch on.
    fn on_device(&self, part: PartId, loops: &[&Loop], open: &[usize]) -> Formula {
        let (gpu, body, along) = (&self.target.gpu, self.scop.body(part), self.along(part, loops, open.to_vec()));
        let roles = || loops.iter().filter_map(|looped| looped.role.as_ref());
        let is_staged = |node| {
            roles().any(|it| matches!(it, Role::Staging(all) if all.iter().any(|it| it.reads.contains(&(part, node)))))
        };
        let is_held = |array| roles().any(|it| matches!(it, Role::Launch(held) if held.contains(&array)));
        let is_far = |it: &crate::scop::Touch| {
            !self.scop.is_temporary(it.access.array) && !is_held(it.access.array) && (it.writes || !is_staged(it.node))
        };
        let far =
            body.touches().filter(is_far).map(|it| (it.writes, it.access.map(&Affine::linear))).unique().collect_vec();
        let lane = loops.iter().zip(&along).rfind(|(looped, _)| looped.threads() > 1).and_then(|(_, (dim, _))| *dim);
        let in_tiles = roles().any(|role| matches!(role, Role::Team(_)));
        let bytes: f64 = far.iter().map(|(_, access)| self.device_bytes(part, access, lane, open)).sum();
        let weight = |class| if matches!(class, Class::Divide | Class::Trapping) { gpu.division_factor } else { 1.0 };
        let operations = body.nodes.iter().filter_map(|node| node.class()).map(weight).sum::<f64>() + 1.0;
        let copies: i64 = loops.iter().filter_map(|looped| looped.points()).map(|points| points.copies).product();
        let busy = (operations + gpu.access_operations * far.len() as f64) / gpu.operations_per_cycle;
        let moving = bytes * if in_tiles { gpu.time_tile_share } else { 1.0 } / gpu.bytes_per_cycle;
        let waiting = gpu.operation_latency * operations + if far.is_empty() { 0.0 } else { gpu.load_latency };
        let blocks = loops.iter().zip(&along).filter(|(looped, _)| looped.role == Some(Role::Blocks));
        let threads = blocks.map(|(_, (_, trips))| trips.clone()).product::<Formula>()
            * loops.iter().map(|looped| looped.threads()).product::<i64>();
        let each = (waiting / copies as f64).max(gpu.issue_cycles * operations);
        let instances = self.sizes.entries(part, &[]);
        times(instances.clone(), busy.max(moving)).greatest(instances * each / threads)
    }

    /// The cycles for all launches of an order, which lies inside some loops of the host.
    pub fn launch_cost(&self, order: &[Node], above: &[&Loop]) -> Formula {
        let mut total = Formula::ZERO;
        for (host, launch) in plan::launches(order) {
            let (host, parts) = ([above, &host].concat(), plan::parts(&launch.body));
            let every = |part: PartId| (0..self.scop.statements[part].depth()).collect_vec();
            let main = self.main(&parts);
            let launches: Formula = self.along(main, &host, every(main)).into_iter().map(|(_, trips)| trips).product();
            total = total + launches * self.target.gpu.launch;
            for (around, node) in plan::nodes(&launch.body) {
                let Node::Part(part) = node else { continue };
                let open = super::plan::left_open(self.scop.statements[*part].depth(), *part, &host);
                total = total + self.on_device(*part, &[&[launch], &around[..]].concat(), &open);
            }
        }
        total
    }

    /// The cycles for taking memory on the device, and for the copies.
    pub fn copy_cost(&self) -> Formula {
        let (scop, gpu) = (self.scop, &self.target.gpu);
        let bytes = |array: ArrayId, writes: bool| {
            let touches =
                scop.users(array).into_iter().flat_map(|part| scop.body(part).touches().map(move |it| (part, it)));
            let own = touches.filter(|(_, touch)| touch.access.array == array && touch.writes == writes);
            let cells = own.map(|(part, touch)| self.cells(part, &touch.access.subscripts));
            let most = cells.max_by(|a, b| self.sizes.scenario.price(a).total_cmp(&self.sizes.scenario.price(b)));
            most.map_or(Formula::ZERO, |cells| cells * scop.bytes(array))
        };
        let arrays =
            scop.arrays.indices().filter(|array| matches!(scop.arrays[*array].storage, Storage::Memory { .. }));
        let each =
            |array| bytes(array, false) / gpu.sent_bytes_per_cycle + bytes(array, true) / gpu.fetched_bytes_per_cycle;
        arrays.map(each).sum::<Formula>() + gpu.visit
    }
}
