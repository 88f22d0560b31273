//! Loads and stores for all lanes at once. No byte is touched that the loop as written does not touch.

use super::control::Group;
use crate::evolution::Poly;
use crate::ir::{LoopId, Value};
use crate::lockstep::{Access, Forward, Place, Reach};

/// Two lines.
const PREFETCHED_BYTES_AHEAD: i128 = 128;

impl Group<'_, '_> {
    /// The lanes' copies of a cell of a work array, and their alignment.
    fn private_cells(&mut self, access: &Access, area: usize) -> (Value, u32) {
        let (builder, lanes) = (self.builder, i128::from(self.lanes));
        let offset = access.address.minus(&access.root.clone().into()).scaled(lanes);
        let (fixed, constant) = (offset.invariant_part(), offset.constant());
        let start = builder.offset(self.kept.origins[area], self.invariants.value(&fixed.offset(-constant)));
        let moved = builder.offset(start, self.in_first_lane(&offset.minus(&fixed)));
        (builder.offset(moved, builder.index(constant as i64)), (access.bytes as u32 * self.lanes).min(64))
    }

    /// Calls `visit` with each place of a choice, and the lanes that take it.
    fn each_choice(&mut self, access: &Access, mut visit: impl FnMut(&mut Self, &Place, Value)) {
        let Reach::Chosen(atom, places) = &access.reach else { return };
        let builder = self.builder;
        let mut rest = self.mask().unwrap_or(self.mask_type().constant(1));
        for ((candidate, place), left) in places.iter().zip((0..places.len()).rev()) {
            let outcomes = match &candidate.tests {
                _ if left == 0 => Vec::new(),
                Some(tests) => {
                    let outcome = |(own, holds): (Value, bool)| if holds { own } else { builder.not(own) };
                    tests.iter().map(|(test, holds)| outcome((self.vector(*test), *holds))).collect()
                }
                None => vec![builder.equal(self.in_lanes(&atom.clone().into()), self.in_lanes(&candidate.poly))],
            };
            let taking = outcomes.into_iter().fold(rest, |all, own| self.both(Some(all), Some(own)).unwrap_or(all));
            rest = builder.and(rest, builder.not(taking));
            match access.is_dense(place) {
                true => visit(self, place, taking),
                false => builder.when(self.any(taking), || visit(self, place, taking)),
            }
        }
    }

    /// Unless the place is dense, the mask must have a lane.
    fn load_place(&mut self, access: &Access, place: &Place, mask: Option<Value>) -> Value {
        let (builder, pointer, ty) = (self.builder, self.pointer(&place.address), access.ty.vector(self.lanes));
        let alignment = access.instruction.alignment().min(access.bytes as u32);
        match self.both(self.own_lanes(), mask) {
            _ if place.step.is_zero() => self.splat(builder.load(access.ty, pointer, alignment)),
            _ if !access.is_dense(place) => {
                let offsets = self.lane_offsets(&place.step, mask);
                self.load_columns(
                    access.ty,
                    1,
                    &offsets.iter().map(|own| builder.offset(pointer, *own)).collect::<Vec<_>>(),
                )[0]
            }
            Some(mask) => self.mirrored(builder.masked_load(ty, pointer, alignment, mask)),
            None => builder.load(ty, pointer, alignment),
        }
    }

    fn store_place(&mut self, access: &Access, place: &Place, value: Value, mask: Option<Value>) {
        let (builder, pointer) = (self.builder, self.pointer(&place.address));
        let alignment = access.instruction.alignment().min(access.bytes as u32);
        match self.both(self.own_lanes(), mask) {
            _ if !access.is_dense(place) => {
                let offsets = self.lane_offsets(&place.step, mask);
                let pointers: Vec<Value> = offsets.iter().map(|own| builder.offset(pointer, *own)).collect();
                self.store_columns(&[value], &pointers, mask);
            }
            Some(mask) => builder.masked_store(value, pointer, alignment, mask),
            None => _ = builder.store(value, pointer, alignment),
        }
    }

    /// How far each lane's cell is from the first lane's. A lane outside the mask goes where one inside it does.
    pub fn lane_offsets(&mut self, step: &Poly, mask: Option<Value>) -> Vec<Value> {
        let (builder, step) = (self.builder, self.invariants.value(step));
        let stand_in = mask.map(|mask| (mask, builder.mul(self.lowest(self.bits(mask)), step)));
        let offset = |lane: u32| {
            let number = builder.index(lane.into());
            let own = builder.mul(self.last_lane.map_or(number, |last| builder.min(number, last)), step);
            stand_in.map_or(own, |(mask, other)| builder.select(builder.extract(mask, lane), own, other))
        };
        (0..self.lanes).map(offset).collect()
    }

    /// Makes the loads of an inner loop's first trip that its later trips are spared.
    pub fn start_forwards(&mut self, id: LoopId) {
        self.counters.insert(id, self.builder.index(0));
        for Forward { load, .. } in self.study.body.forwards.iter().filter(|own| own.id == id) {
            if self.is_needed(*load) {
                let first = self.load_alone(&self.study.body.accesses[load]);
                self.forwarded.insert(*load, self.builder.variable(first));
            }
        }
    }

    /// Asks for what a later group will need at this trip of an inner loop.
    fn prefetch(&mut self, access: &Access) {
        if self.kept.dry_run.is_none() && self.study.body.prefetched.contains(&access.instruction) {
            let ahead = self.pointer(&access.address.offset(PREFETCHED_BYTES_AHEAD));
            self.builder.prefetch(ahead);
        }
    }

    pub fn load(&mut self, access: &Access) -> Value {
        self.prefetch(access);
        match self.forwarded.get(&access.instruction) {
            Some(slot) => self.builder.get(*slot),
            None if access.is_in_rows() => self.load_from_rows(access),
            None => self.load_alone(access),
        }
    }

    fn load_alone(&mut self, access: &Access) -> Value {
        let (builder, mask) = (self.builder, self.mask());
        self.write_rows(&access.root);
        match &access.reach {
            Reach::Even(place) if !self.study.varies(access.instruction) => {
                builder.load(access.ty, self.pointer(&place.address), access.instruction.alignment())
            }
            Reach::Even(place) => self.load_place(access, place, mask),
            Reach::Chosen(..) => {
                let chosen = builder.variable(access.ty.vector(self.lanes).poison());
                self.each_choice(access, |group, place, taking| {
                    let loaded = group.load_place(access, place, Some(taking));
                    builder.set(chosen, builder.select(taking, loaded, builder.get(chosen)));
                });
                builder.get(chosen)
            }
            Reach::Scattered => unreachable!("it is loaded with its row"),
            Reach::Private(area) => {
                let (cells, alignment) = self.private_cells(access, *area);
                builder.load(access.ty.vector(self.lanes), cells, alignment)
            }
        }
    }

    pub fn store(&mut self, access: &Access) {
        let (builder, mask, value) = (self.builder, self.mask(), self.vector(access.instruction.operand(0)));
        self.prefetch(access);
        let forwards = self.study.body.forwards.iter().filter(|own| own.store == access.instruction);
        forwards.for_each(|own| builder.set(self.forwarded[&own.load], value));
        if access.is_strided() {
            return self.store_to_rows(access, value);
        }
        self.write_rows(&access.root);
        self.rows.forget(&access.root);
        match &access.reach {
            Reach::Even(place) => self.store_place(access, place, value, mask),
            Reach::Chosen(..) => {
                self.each_choice(access, |group, place, taking| group.store_place(access, place, value, Some(taking)))
            }
            Reach::Scattered => unreachable!("no guard can tell where it goes"),
            Reach::Private(area) => {
                let (cells, alignment) = self.private_cells(access, *area);
                let blended = |mask: Value| builder.select(mask, value, builder.load(value.ty(), cells, alignment));
                builder.store(mask.map_or(value, blended), cells, alignment);
            }
        }
    }
}
