//! Calls, which the lanes make one after the other, and the `errno` that they leave.

use super::control::Group;
use crate::emit::idle::is_below_zero;
use crate::emit::runtime;
use crate::ir::{Builder, Slot, Ty, Value};

/// What the last failing call of each lane has set. Between calls, `errno` itself is 0.
pub struct Errors {
    address: Value,
    latest: Slot,
    by_lane: Value,
}

impl Errors {
    pub fn start(builder: &Builder, lanes: u32) -> Errors {
        let (address, int) = (runtime::errno_address(builder), builder.module.int(32));
        let latest = builder.variable(builder.volatile(builder.load(int, address, 4)));
        let by_lane = builder.variable(int.vector(lanes).zero()).address;
        builder.volatile(builder.store(int.zero(), address, 4));
        Errors { address, latest, by_lane }
    }

    fn cell(&self, builder: &Builder, lane: Value) -> Value {
        builder.offset(self.by_lane, builder.mul(lane, builder.index(4)))
    }

    fn when_failed(&self, builder: &Builder, keep: impl FnOnce(Value)) {
        let code = builder.volatile(builder.load(self.latest.ty, self.address, 4));
        builder.when(builder.not(builder.equal(code, code.ty().zero())), || {
            keep(code);
            builder.volatile(builder.store(code.ty().zero(), self.address, 4));
        });
    }

    fn after_call(&self, builder: &Builder, lane: Value) {
        self.when_failed(builder, |code| _ = builder.store(code, self.cell(builder, lane), 4));
    }

    /// One call has stood for those of all lanes that run.
    pub fn after_shared_call(&self, group: &Group) {
        let (builder, lanes) = (group.builder, group.both(group.own_lanes(), group.mask()));
        self.when_failed(builder, |code| {
            let codes = group.splat(code);
            let blended = |lanes: Value| builder.select(lanes, codes, builder.load(codes.ty(), self.by_lane, 4));
            builder.store(lanes.map_or(codes, blended), self.by_lane, 4);
        });
    }

    pub fn end_group(&self, group: &Group) {
        let (builder, none) = (group.builder, self.latest.ty.vector(group.lanes).zero());
        let failed = builder.not(builder.equal(builder.load(none.ty(), self.by_lane, 4), none));
        builder.when(group.any(failed), || {
            group.each_lane(Some(failed), |lane| {
                builder.set(self.latest, builder.load(self.latest.ty, self.cell(builder, lane), 4))
            });
            builder.store(none, self.by_lane, 4);
        });
    }

    pub fn finish(&self, builder: &Builder) {
        builder.volatile(builder.store(builder.get(self.latest), self.address, 4));
    }
}

/// A vector in memory, for a loop over its lanes.
pub struct Spilled {
    start: Value,
    scalar: Ty,
    /// A truth value takes a byte.
    stored: Ty,
}

impl Spilled {
    pub fn new(group: &Group, scalar: Ty) -> Spilled {
        let module = group.builder.module;
        let stored = scalar.int_bits().map_or(scalar, |bits| module.int(bits.next_power_of_two().max(8)));
        Spilled { start: group.builder.buffer(module.size_of(stored) * u64::from(group.lanes)), scalar, stored }
    }

    pub fn of(group: &Group, vector: Value) -> Spilled {
        let spilled = Spilled::new(group, vector.ty().scalar());
        group.builder.store(
            spilled.converted(group.builder, vector, spilled.stored.vector(group.lanes)),
            spilled.start,
            64,
        );
        spilled
    }

    fn converted(&self, builder: &Builder, value: Value, ty: Ty) -> Value {
        if self.scalar == self.stored { value } else { builder.resize(value, ty, false) }
    }

    fn cell(&self, builder: &Builder, lane: Value) -> Value {
        builder.offset(self.start, builder.mul(lane, builder.index(builder.module.size_of(self.stored) as i64)))
    }

    pub fn get(&self, builder: &Builder, lane: Value) -> Value {
        self.converted(builder, builder.load(self.stored, self.cell(builder, lane), 1), self.scalar)
    }

    fn set(&self, builder: &Builder, lane: Value, value: Value) {
        builder.store(self.converted(builder, value, self.stored), self.cell(builder, lane), 1);
    }

    fn whole(&self, group: &Group) -> Value {
        let loaded = group.builder.load(self.stored.vector(group.lanes), self.start, 64);
        self.converted(group.builder, loaded, self.scalar.vector(group.lanes))
    }
}

impl Group<'_, '_> {
    /// A loop over the lanes of a mask, the lowest first.
    pub fn each_lane(&self, mask: Option<Value>, visit: impl FnOnce(Value)) {
        let builder = self.builder;
        let bits = self.bits(mask.unwrap_or(self.mask_type().constant(1)));
        let left = builder.variable(builder.resize(bits, builder.module.int(64), false));
        builder.repeat_while(
            || builder.not(builder.equal(builder.get(left), builder.index(0))),
            || {
                let bits = builder.get(left);
                builder.set(left, builder.and(bits, builder.add(bits, builder.index(-1))));
                visit(self.lowest(bits));
            },
        );
    }

    pub fn lane_by_lane(&self, call: Value, mask: Option<Value>) -> Value {
        let (builder, results) = (self.builder, Spilled::new(self, call.ty()));
        let spill = |own: Value| (own, self.study.varies(own).then(|| Spilled::of(self, self.value(own))));
        let operands: Vec<(Value, Option<Spilled>)> = call.operands().into_iter().map(spill).collect();
        self.each_lane(self.both(self.own_lanes(), mask), |lane| {
            let scalar = |(own, spilled): &(Value, Option<Spilled>)| match spilled {
                Some(spilled) => spilled.get(builder, lane),
                None => self.value(*own),
            };
            results.set(
                builder,
                lane,
                builder.repeat(call, call.ty(), &operands.iter().map(scalar).collect::<Vec<_>>()),
            );
            self.kept.errors.iter().for_each(|errors| errors.after_call(builder, lane));
        });
        self.mirrored(results.whole(self))
    }

    /// The instruction gives the value, and the library is called only for its `errno`.
    pub fn square_root(&self, call: Value, operand: Value) -> Value {
        let builder = self.builder;
        let (fails, after) = (is_below_zero(builder, operand, self.lanes), builder.function.add_block("rooted"));
        builder.require_rarely(self.any(fails), after);
        self.each_lane(self.both(self.own_lanes(), Some(fails)), |lane| {
            builder.repeat(call, call.ty(), &[builder.extract_at(operand, lane)]);
            self.kept.errors.iter().for_each(|errors| errors.after_call(builder, lane));
        });
        builder.jump(after);
        builder.go_to(after);
        builder.intrinsic("llvm.sqrt", &[operand.ty()], &[operand])
    }
}
