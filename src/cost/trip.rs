//! The cycles for one trip of an innermost loop, from its operations, its loads and stores, and its registers.

use super::Cost;
use super::nest::{Nest, RARE, Side, Stride, Weighted, is_worth_skipping, stride};
use crate::scop::{Access, Affine, Body, Op, Touch};
use itertools::Itertools;
use rustc_hash::FxHashSet;

/// What the bodies of a nest add up to in one trip.
#[derive(Default)]
struct Tally {
    arithmetic: f64,
    moves: f64,
    /// For a whole sweep.
    held: f64,
    /// For one instance.
    memory: f64,
    registers: i64,
    streams: i64,
    /// The cells that are loaded or stored already, and the groups of accesses whose traffic is counted.
    moved: FxHashSet<(Access, bool)>,
    groups: Vec<Access>,
}

/// Cycles of a nest that hold at any size.
pub(super) struct Rates {
    /// For one trip, without and with the wait for the trip before.
    pub busy: f64,
    pub trip: f64,
    /// For loading and storing the registers around a sweep.
    pub held: f64,
    /// For the data of one instance, from beyond the caches.
    pub memory: f64,
}

/// One access of one body, in a shape.
struct Move<'a> {
    touch: Touch<'a>,
    body: &'a Body,
    share: f64,
    is_packed: bool,
    in_rows: bool,
    in_lanes: bool,
}

impl Nest<'_> {
    /// Whether an array is written, and another access reaches the cells of this one a few trips apart.
    fn has_neighbour(&self, access: &Access) -> bool {
        let reaches = |(a, b): (&Affine, &Affine)| {
            let (step, gap) =
                (a.terms().iter().fold(0, |step, term| num_integer::gcd(step, term.1)), a.constant() - b.constant());
            a.terms() == b.terms() && gap.checked_rem(step).unwrap_or(gap) == 0
        };
        let mut others = self.accesses().filter(|other| other.array == access.array && *other != access);
        self.writes(access.array) && others.any(|other| other.subscripts.iter().zip(&access.subscripts).all(reaches))
    }

    fn can_transpose(&self, Move { touch, body, .. }: &Move) -> bool {
        let (Some(row), rows) = (self.row(), self.shape.row_count()) else { return false };
        matches!(stride(self.scop, touch.access, &row), Stride::Contiguous | Stride::Near(2))
            && rows.count_ones() == 1
            && rows <= self.shape.width
            && self.is_swept(touch.access)
            && !touch.is_conditional
            && !self.has_neighbour(touch.access)
            && body.target.uses(&row)
    }

    /// The cycles for loading or storing one vector.
    fn move_cycles(&self, step: &Move) -> f64 {
        let (times, Touch { access, writes, is_conditional, .. }) = (&self.target.timings, step.touch);
        let (width, rows) = (self.shape.width, self.shape.row_count());
        let either = |load: f64, store: f64| if writes { store } else { load };
        let across = self.lane().filter(|_| step.in_lanes).map_or(Stride::Fixed, |lane| match access.is_indirect() {
            true => Stride::Far,
            false => stride(self.scop, access, &lane).max(Stride::Contiguous),
        });
        let has_masks = self.target.has_masks(self.scop.bytes(access.array), writes);
        match across {
            _ if step.is_packed => times.load,
            Stride::Fixed if writes && is_conditional => times.conditional_element,
            Stride::Contiguous if writes && is_conditional => times.masked_store,
            Stride::Fixed => either(times.load, times.scalar_store),
            Stride::Contiguous => either(times.load, times.vector_store),
            Stride::Near(gap) if has_masks => gap as f64 * either(times.strided_load, times.strided_store),
            Stride::Far if self.can_transpose(step) => {
                (width / rows) as f64 * either(times.transposed_load, times.transposed_store) + (rows as f64).log2()
            }
            _ if is_conditional => width as f64 * times.conditional_element,
            _ if writes || access.is_indirect() || self.has_neighbour(access) => width as f64 * times.scattered_element,
            _ => width as f64 * times.gathered_element,
        }
    }

    /// The runs of addresses that an access keeps going at once.
    fn streams(&self, step: &Move) -> i64 {
        let access = step.touch.access;
        let is_far = |side: &Side| stride(self.scop, access, &side.axis.var()) == Stride::Far;
        let apart = self.shape.sides().find(is_far).filter(|_| !step.is_packed);
        if step.share < RARE || !self.is_swept(access) { 0 } else { apart.map_or(1, |side| side.size) }
    }

    /// Whether an access is to a value that one statement makes and another uses in the same trip.
    fn is_passed_on(&self, access: &Access) -> bool {
        self.scop.is_temporary(access.array)
            && self.extents.indices().all(|axis| access.uses(&axis.var()))
            && self.targets().contains(access)
            && self.bodies.iter().any(|each| each.body.loads(access))
    }

    fn add_move(&self, step: &Move, tally: &mut Tally) {
        let (Touch { access, writes, is_conditional, .. }, shape) = (step.touch, self.shape);
        // A masked store hands nothing on to the next load of its cell, which waits for the cache.
        let is_redone = shape.rows.is_some() && (!step.in_rows || self.has_neighbour(access)) || !self.is_swept(access);
        if writes && is_conditional && step.in_lanes && is_redone {
            tally.moves += step.share * self.target.timings.masked_store_to_load * shape.copies() as f64;
        }
        // Neighbouring rows of a stencil load the same cells.
        let cells =
            (0..if step.in_rows { shape.row_count() } else { 1 }).map(|row| (self.shifted(access, row), writes));
        let before = tally.moved.len();
        tally.moved.extend(cells);
        let count = (tally.moved.len() - before) as i64 * if step.in_lanes { shape.vectors() } else { 1 };
        let is_held = !self.is_swept(access) && !access.is_indirect() && !is_conditional;
        let is_shared_by_rows = !step.in_rows && step.in_lanes && !writes && shape.row_count() > 1;
        if step.share > RARE && if is_held { writes || !self.targets().contains(access) } else { is_shared_by_rows } {
            tally.registers += count;
        }
        if !self.is_passed_on(access) {
            *if is_held { &mut tally.held } else { &mut tally.moves } +=
                step.share * count as f64 * self.move_cycles(step);
        }
    }

    /// The share of the trips in which what is under a test on data is done: where the source's scalar loop branches
    /// around it, or new code does if it is off in all lanes.
    fn taken(&self, body: &Body) -> f64 {
        let branches = self.shape.sides().next().is_none() || !self.splits_sums && is_worth_skipping(body, self.target);
        // Where a test chooses between two kinds of work, neither is rare.
        let has_other_side =
            |(test, holds): (Op, bool)| self.bodies.iter().any(|each| each.body.tests().contains(&(test, !holds)));
        let share = || if body.tests().any(has_other_side) { 0.5 } else { self.target.fitted.taken_share.min(1.0) };
        if branches { 1.0 - (1.0 - share()).powi(self.shape.width as i32) } else { 1.0 }
    }

    fn add_body(
        &self,
        &Weighted { ref body, share, is_apart }: &Weighted,
        misses: &[(Access, f64)],
        tally: &mut Tally,
    ) {
        let [by_row, by_lane] =
            [self.row(), self.lane()].map(|var| var.map_or(vec![false; body.nodes.len()], |var| body.varying(&var)));
        let (tested_share, registers) = (self.taken(body), tally.registers);
        let taken = |is_tested: bool| if is_tested { tested_share } else { 1.0 };
        let is_packed = |id: usize| self.shape.is_packed && by_row[id] != by_lane[id] && body.nodes[id].when.is_none();
        for id in (0..body.nodes.len())
            .filter(|id| !is_packed(*id) && (by_row[*id] || by_lane[*id] || self.shape.rows.is_none()))
        {
            let (vectors, lanes) = if by_lane[id] { (self.shape.vectors(), self.shape.width) } else { (1, 1) };
            let copies = vectors * if by_row[id] { self.shape.row_count() } else { 1 };
            tally.arithmetic += share
                * taken(body.nodes[id].when.is_some())
                * copies as f64
                * self.operation(&body.nodes[id], lanes).issue;
        }
        for touch in body.touches() {
            let [in_rows, uses_lane] =
                [self.row(), self.lane()].map(|var| var.is_some_and(|var| touch.access.uses(&var)));
            let in_lanes = if touch.writes { uses_lane } else { by_lane[touch.node] };
            let step = Move {
                touch,
                body,
                share: share * taken(touch.is_conditional && self.shape.lanes.is_none()),
                is_packed: !touch.writes && is_packed(touch.node),
                in_rows,
                in_lanes,
            };
            if touch.is_conditional && in_lanes && !touch.writes && !self.splits_sums {
                tally.arithmetic +=
                    share * tested_share * self.shape.copies() as f64 * self.target.timings.idle_operand;
            }
            let group = touch.access.map(&Affine::linear);
            if !tally.groups.contains(&group) {
                let lines = misses.iter().find(|(other, _)| *other == group).map_or(0.0, |(_, lines)| *lines);
                tally.memory += share * self.traffic(touch.access, lines);
                tally.streams += self.streams(&step);
                tally.groups.push(group);
            }
            self.add_move(&step, tally);
        }
        if is_apart {
            tally.registers = registers.max(tally.registers - registers);
        }
    }

    /// The trips from loading the registers to storing them.
    fn sweep(&self) -> f64 {
        match self.shape.innermost() {
            inner if self.shape.chain.is_empty() => self.extents[inner] / self.shape.block(inner) as f64,
            _ => self.shape.chain.iter().map(|axis| self.extents[*axis]).product(),
        }
    }

    pub(super) fn rates(&self) -> Rates {
        let (times, room, shape) = (&self.target.timings, &self.target.capacities, self.shape);
        let (mut tally, misses) = (Tally { registers: room.spare_vector_registers, ..Tally::default() }, self.misses());
        let heaviest_first = self.bodies.iter().sorted_by(|a, b| b.share.total_cmp(&a.share));
        heaviest_first.for_each(|each| self.add_body(each, &misses, &mut tally));
        let beyond = |count: i64, limit: i64| (count - limit).max(0) as f64;
        let spilled = beyond(tally.registers, self.target.vector_registers)
            + times.spilled_address * beyond(tally.streams, room.address_registers);
        let overlapped = |first: f64, second: f64, share: f64| first.max(second) + share * first.min(second);
        let busy = overlapped(tally.arithmetic, tally.moves + spilled, times.port_conflict_share) + times.trip;
        let nodes = self.bodies.iter().map(|each| each.body.nodes.len() as f64).sum::<f64>() * shape.copies() as f64;
        let undecoded = if nodes > times.decoded_nodes && shape.copies() > 1 { times.undecoded_factor } else { 0.0 };
        let bulk = 1.0 + nodes / times.nodes_that_double_time + undecoded;
        // Within a tile, prefetchers have little to do, and the rows of a stencil share their loads.
        let is_stencil = || {
            let mut loads = self.bodies.iter().flat_map(|each| each.body.reads().map(|(_, read)| (&each.body, read)));
            loads.any(|(body, read)| self.shifted(read, 1) != *read && body.loads(&self.shifted(read, 1)))
        };
        let at_ease = if self.is_cached && is_stencil() { room.rows_at_ease } else { 1 };
        let crowd = beyond(shape.row_count(), at_ease) + beyond(tally.streams, room.prefetched_streams);
        let crowded = bulk * (1.0 + times.crowding_share * crowd);
        let [factor, memory_factor] = if shape.is_packed { [bulk, 1.0] } else { [crowded; 2] };
        let trip = overlapped(busy, self.waiting(), times.stall_share);
        Rates { busy: busy * factor, trip: trip * factor, held: tally.held, memory: tally.memory * memory_factor }
    }

    /// The cost of one instance of the heaviest statement, with the others' share.
    pub fn cost(&self) -> Cost {
        let (times, shape, rates) = (&self.target.timings, self.shape, self.rates());
        let trip = rates.trip + (times.loop_start + rates.held) / self.sweep().max(1.0);
        let sides = shape.sides().map(|side| (side.size as f64, self.extents[side.axis]));
        let uneven = sides.filter(|(size, extent)| extent % size != 0.0);
        let borders: f64 = uneven.map(|(size, extent)| 1.0 + times.idle_block_share * (size / extent)).product();
        Cost { compute: trip * borders / (shape.copies() * shape.width) as f64, memory: rates.memory }
    }
}
