//! One launch: which parallel rows its threads differ along, how many points each takes, and its own loops.

use crate::cost::{Stride, stride};
use crate::plan::{Loop, Node, PartId, Points, Result, Role, Row};
use crate::propose::search::Search;
use crate::propose::situation::Situation;
use crate::scop::{Access, Affine, Var};
use itertools::{Itertools, chain};

impl Search<'_> {
    /// The instances of some parts in the source's order, from the loops at one depth on. A loop is left out if the
    /// loops above decide its counter.
    pub(super) fn in_one_thread(&mut self, situation: &Situation, depth: usize) -> Result<Vec<Node>> {
        let (scop, mut order) = (self.model.scop, Vec::new());
        let place = |part: &PartId| scop.statements[*part].loops().get(depth);
        for group in situation.parts().chunk_by(|a, b| place(a).is_some() && place(a) == place(b)) {
            if place(&group[0]).is_none() {
                order.push(Node::Part(group[0]));
                continue;
            }
            let (own, row): (_, Row) =
                (situation.only(group), group.iter().map(|it| (*it, Affine::dim(depth))).collect());
            let is_decided =
                own.open.values().all(|dims| !dims.contains(&depth)) && own.is_parallel(&row, self.solver)?;
            let inside = if is_decided { own } else { own.inside(&row, 1, self.solver)? };
            let body = self.in_one_thread(&inside, depth + 1)?;
            order.extend(if is_decided { body } else { vec![Node::Loop(Loop::new(row, 1, body))] });
        }
        Ok(order)
    }

    /// Some rows, last the one along which neighbouring threads would touch the most neighbouring cells.
    pub(super) fn by_coalescing(&self, situation: &Situation, mut rows: Vec<Row>) -> Vec<Row> {
        let (scop, seed) = (self.model.scop, self.heaviest(situation));
        let score = |row: &Row| {
            let Some(dim) = situation.leading(seed, row) else { return 0 };
            let touches = scop.body(seed).touches().filter(|touch| !scop.is_temporary(touch.access.array));
            let each = touches.map(|touch| match stride(scop, touch.access, &Var::Dim(dim as u32)) {
                Stride::Contiguous | Stride::Near(_) => 1 + i64::from(touch.writes),
                Stride::Far => -1,
                Stride::Fixed => 0,
            });
            each.sum()
        };
        let best = rows.iter().position_max_by_key(score);
        let best = best.map(|at| rows.remove(at));
        chain(rows, best).collect()
    }

    /// The trips of a row, if they are a constant.
    fn fixed_trips(&self, situation: &Situation, row: &Row) -> Option<i64> {
        let seed = self.heaviest(situation);
        let dim = situation.leading(seed, row).filter(|dim| self.model.sizes.is_fixed(seed, *dim))?;
        Some(self.model.sizes.trips(seed, dim) as i64)
    }

    /// Whether, in the sums of the heaviest part, each of two rows has an operand that the other shares.
    fn shares_operands_between(&self, situation: &Situation, rows: [&Row; 2], sums: &[usize]) -> bool {
        let seed = self.heaviest(situation);
        let [Some(first), Some(second)] = rows.map(|row| situation.leading(seed, row)) else { return false };
        let is_swept = |read: &&Access| sums.iter().any(|dim| read.uses_dim(*dim));
        let operands = || self.model.scop.body(seed).reads().map(|(_, read)| read).filter(is_swept);
        let has_operand = |along, across| operands().any(|read| read.uses_dim(along) && !read.uses_dim(across));
        has_operand(first, second) && has_operand(second, first)
    }

    /// How threads take the points of the last one or two rows, which may be put in another order for that.
    fn points(&self, situation: &Situation, inside: &Situation, rows: &mut [Row]) -> Vec<Points> {
        let (scop, seed, room) = (self.model.scop, self.heaviest(situation), &self.model.target.gpu_shapes);
        let (sums, count) = (&inside.open[&seed], rows.len());
        let each = |threads, copies: i64, most: i64| Points { threads, copies, together: copies.min(most) };
        let fitted = |row: &Row, threads: i64| {
            self.fixed_trips(situation, row)
                .map_or(threads, |trips| threads.min((trips as u64).next_power_of_two() as i64))
        };
        let Some(last) = rows.last().cloned() else { return Vec::new() };
        let partner =
            rows[..count - 1].iter().rposition(|row| self.shares_operands_between(situation, [row, &last], sums));
        partner.into_iter().for_each(|at| rows[at..count - 1].rotate_left(1));
        let bodies = || situation.open.keys().map(|part| scop.body(*part));
        let nodes = bodies().map(|body| body.nodes.len() as i64).sum::<i64>();
        match count {
            1 if self.settings.small_tiles => vec![each(3, 1, 1)],
            _ if self.settings.small_tiles => vec![each(2, 2, 1), each(3, if partner.is_some() { 4 } else { 1 }, 2)],
            1 => vec![each(fitted(&last, if sums.is_empty() { room.threads } else { room.threads_with_loops }), 1, 1)],
            _ if partner.is_some() => {
                let bytes =
                    bodies().map(|body| &body.target).unique_by(|it| it.array).map(|it| scop.bytes(it.array).max(4));
                let most =
                    (room.held_bytes / bytes.sum::<i64>()).min(room.jammed_nodes / scop.body(seed).nodes.len() as i64);
                let (most, together) = (most.max(1).ilog2(), (room.vector_bytes / scop.body(seed).ty().bytes()).max(1));
                let sides = [(&rows[count - 2], 1 << most.div_ceil(2)), (&last, 1 << (most / 2))];
                let side = |(row, copies): (&Row, i64)| {
                    let threads = fitted(row, room.threads.isqrt());
                    each(threads, fitted(row, threads * copies) / threads, together)
                };
                sides.map(side).to_vec()
            }
            _ => {
                let across = fitted(&last, room.threads_in_a_row);
                let is_light =
                    inside.open.values().all(Vec::is_empty) && nodes * room.streamed_copies <= room.jammed_nodes;
                let threads = fitted(&rows[count - 2], room.threads / across);
                let copies =
                    fitted(&rows[count - 2], threads * if is_light { room.streamed_copies } else { 1 }) / threads;
                vec![each(threads, copies, copies), each(across, 1, 1)]
            }
        }
    }

    /// The launch of a group with some parallel rows. Without any, one thread does all.
    pub(super) fn launch(&mut self, situation: &Situation, rows: Vec<Row>, host: &[&Loop]) -> Result<Loop> {
        let (mut rows, mut inside) = (self.by_coalescing(situation, rows), situation.clone());
        for row in &rows {
            inside = inside.inside(row, 1, self.solver)?;
        }
        let points = self.points(situation, &inside, &mut rows);
        let (outer, inner) = rows.split_at(rows.len() - points.len());
        let over = |row: &Row, tile: i64, role: Role| Loop::new(row.clone(), tile, Vec::new()).as_a(role);
        let grid = chain!(
            outer.iter().map(|row| over(row, 1, Role::Blocks)),
            inner.iter().zip(&points).map(|(row, points)| over(row, points.tile(), Role::Blocks)),
            inner.iter().zip(&points).map(|(row, points)| over(row, 1, Role::Points(*points))),
        );
        let (grid, mut body) = (grid.collect_vec(), self.in_one_thread(&inside, 0)?);
        let outline = Loop::launch(Vec::new(), body.clone());
        self.stage(&mut body, &chain!(host.iter().copied(), [&outline], &grid).collect_vec(), &mut 0)?;
        let body = grid.into_iter().rfold(body, |body, looped| vec![Node::Loop(Loop { body, ..looped })]);
        Ok(Loop::launch(Vec::new(), body))
    }
}
