//! The run-time test before the new code.

use super::invariants::Invariants;
use super::runtime;
use crate::evolution::Poly;
use crate::ir::{Block, Builder, Opcode, Predicate, Slot, Value};
use crate::lift::{Check, Entries, Extent, Step};

/// Goes on if the step passes, and otherwise at the block that `refuse` gives for its check.
pub fn emit_step(builder: &Builder, invariants: &mut Invariants, step: &Step, refuse: &mut dyn FnMut(Check) -> Block) {
    match step {
        Step::Require(condition, check) => {
            let holds = invariants.condition(condition);
            builder.require(builder.and(invariants.all_exact(), holds), refuse(check.clone()));
        }
        Step::Load(atom) => invariants.load(atom),
        Step::EvenRows { root, entries, distance, length } => {
            let (table, length, uneven) = (invariants.raw(root), invariants.value(length), refuse(Check::EvenRows));
            let mut walk = Walk { builder, invariants, refuse: uneven };
            walk.entries(table, entries, 0, &mut |_, entry| {
                let [near, far] = [entry, builder.offset(entry, builder.index(*distance))]
                    .map(|at| builder.widened(builder.load(builder.module.pointer(), at, 1)));
                builder.require(builder.equal(builder.sub(far, near), length), uneven);
            });
        }
        Step::Apart(extents) => rows_apart(Walk { builder, invariants, refuse: refuse(Check::RowsApart) }, extents),
    }
}

/// Goes through tables of pointers, and reads just the entries that the original reads.
struct Walk<'w, 'a> {
    builder: &'w Builder,
    invariants: &'w mut Invariants<'a>,
    /// Where to go on if a computation overflows.
    refuse: Block,
}

impl Walk<'_, '_> {
    /// Computes ahead of the loops what they would otherwise compute on each trip.
    fn prepare(&mut self, extent: &Extent) {
        self.invariants.raw(&extent.root);
        let ends = extent.tables.iter().flat_map(|table| [table.first_byte(), table.last_byte()]);
        ends.chain([extent.start.clone(), extent.end.clone()]).for_each(|poly| _ = self.invariants.value(&poly));
        self.builder.require(self.invariants.all_exact(), self.refuse);
    }

    /// Calls `visit` with the address of each entry in use.
    fn entries(&mut self, table: Value, entries: &Entries, level: usize, visit: &mut dyn FnMut(&mut Walk, Value)) {
        let (builder, refuse) = (self.builder, self.refuse);
        let [offset, low, high] =
            [&entries.offset, &entries.low, &entries.high].map(|poly| self.invariants.value(poly));
        builder.require(self.invariants.all_exact(), refuse);
        let closing = builder.count(low, high, 1, |index| {
            self.invariants.with_counter(level, index, |invariants| {
                let is_used = invariants.condition(&entries.used);
                builder.require(invariants.all_exact(), refuse);
                let entry =
                    builder.offset(table, builder.add(offset, builder.mul(index, builder.index(entries.stride))));
                builder.when(is_used, || visit(&mut Walk { builder, invariants, refuse }, entry));
            });
        });
        builder.mark_loop(closing, false, false);
    }

    /// Calls `visit` for each table and each row from `level` down, with its first byte, its end, and whether it is written.
    fn rows(&mut self, extent: &Extent, pointer: Value, level: usize, visit: &dyn Fn(Value, Value, bool)) {
        let (builder, address) = (self.builder, self.builder.widened(pointer));
        let mut at = |offset: &Poly| builder.add(address, self.invariants.value(offset));
        let Some(table) = extent.tables.get(level) else {
            return visit(at(&extent.start), at(&extent.end), extent.written);
        };
        let size = builder.index((builder.module.pointer_bits() / 8).into());
        visit(at(&table.first_byte()), builder.add(at(&table.last_byte()), size), false);
        self.entries(pointer, table, level, &mut |inner, entry| {
            inner.rows(extent, builder.load(builder.module.pointer(), entry, 1), level + 1, visit);
        });
    }

    fn all_rows(&mut self, extents: &[Extent], visit: &dyn Fn(Value, Value, bool)) {
        for extent in extents {
            self.prepare(extent);
            let root = self.invariants.raw(&extent.root);
            self.rows(extent, root, 0, visit);
        }
    }
}

/// A list of intervals: each is its first address, then twice its length plus 1 if it is written.
#[derive(Clone, Copy)]
struct Intervals<'a> {
    builder: &'a Builder,
    start: Value,
}

const INTERVAL_BYTES: i64 = 16;

impl Intervals<'_> {
    fn fields(&self, index: Value) -> [Value; 2] {
        let first = self.builder.offset(self.start, self.builder.mul(index, self.builder.index(INTERVAL_BYTES)));
        [first, self.builder.offset(first, self.builder.index(8))]
    }

    fn get(&self, index: Value) -> [Value; 2] {
        self.fields(index).map(|field| self.builder.load(self.builder.module.int(64), field, 8))
    }

    fn set(&self, index: Value, interval: [Value; 2]) {
        self.fields(index).into_iter().zip(interval).for_each(|(field, value)| _ = self.builder.store(value, field, 8));
    }
}

fn each(builder: &Builder, first: Value, count: Value, body: impl FnOnce(Value)) {
    builder.mark_loop(builder.count(first, builder.sub(count, builder.index(1)), 1, body), false, false);
}

fn bump(builder: &Builder, slot: Slot) -> Value {
    let before = builder.get(slot);
    builder.set(slot, builder.add(before, builder.index(1)));
    before
}

/// Copies intervals into about the order of their addresses, with one pass of a bucket sort. `counts` is scratch.
fn distribute(from: Intervals, to: Intervals, counts: Value, total: Value) {
    let builder = from.builder;
    let (zero, one, wide) = (builder.index(0), builder.index(1), builder.module.int(64));
    let (least, most) = (builder.variable(builder.index(i64::MAX)), builder.variable(builder.index(i64::MIN)));
    let cell = |index: Value| builder.offset(counts, builder.mul(index, builder.index(8)));
    each(builder, zero, total, |index| {
        builder.store(zero, cell(index), 8);
        // Small objects on the stack lie far from the rows, and would leave all of those in one bucket.
        let [start, tag] = from.get(index);
        builder.when(builder.equal(builder.and(tag, one), one), || {
            builder.set(least, builder.min(builder.get(least), start));
            builder.set(most, builder.max(builder.get(most), start));
        });
    });
    let per_bucket = builder.binary(Opcode::LLVMUDiv, builder.sub(builder.get(most), builder.get(least)), total);
    let leading = builder.intrinsic("llvm.ctlz", &[wide], &[builder.or(per_bucket, one), builder.truth(false)]);
    let shift = builder.min(builder.sub(builder.index(64), leading), builder.index(63));
    let take = |start: Value| {
        let bucket = builder.binary(Opcode::LLVMAShr, builder.sub(start, builder.get(least)), shift);
        let cell = cell(builder.max(zero, builder.min(bucket, builder.sub(total, one))));
        let before = builder.load(wide, cell, 8);
        builder.store(builder.add(before, one), cell, 8);
        before
    };
    each(builder, zero, total, |index| _ = take(from.get(index)[0]));
    let sum = builder.variable(zero);
    each(builder, zero, total, |index| {
        let (count, before) = (builder.load(wide, cell(index), 8), builder.get(sum));
        builder.store(before, cell(index), 8);
        builder.set(sum, builder.add(before, count));
    });
    each(builder, zero, total, |index| {
        let interval = from.get(index);
        to.set(take(interval[0]), interval);
    });
}

/// Shell's sort, which is quick on what is nearly in order and never very slow.
fn sort(list: Intervals, total: Value) {
    let builder = list.builder;
    let (gap, one) = (builder.variable(total), builder.index(1));
    builder.repeat_while(
        || builder.at_most(builder.index(2), builder.get(gap)),
        || {
            let step = builder.max(builder.floor_div(builder.get(gap), builder.index(5)), one);
            builder.set(gap, step);
            each(builder, step, total, |index| {
                let (moving, hole) = (list.get(index), builder.variable(index));
                let before = || builder.max(builder.sub(builder.get(hole), step), builder.index(0));
                let is_later = || {
                    builder.and(
                        builder.at_most(step, builder.get(hole)),
                        builder.compare(Predicate::LLVMIntSGT, list.get(before())[0], moving[0]),
                    )
                };
                builder.repeat_while(is_later, || {
                    list.set(builder.get(hole), list.get(before()));
                    builder.set(hole, before());
                });
                list.set(builder.get(hole), moving);
            });
        },
    );
}

/// Lists every row, sorts them by address, and looks for one that is written and overlaps another.
fn rows_apart(mut walk: Walk, extents: &[Extent]) {
    let (builder, refuse) = (walk.builder, walk.refuse);
    let (zero, one) = (builder.index(0), builder.index(1));
    let count = builder.variable(zero);
    walk.all_rows(extents, &|_, _, _| _ = bump(builder, count));
    let total = builder.get(count);
    builder.require(builder.at_most(total, builder.index(1 << 24)), refuse);
    let memory = runtime::allocate(builder, builder.mul(total, builder.index(2 * INTERVAL_BYTES + 8)), refuse);
    let part = |index: i64| builder.offset(memory, builder.mul(total, builder.index(index * INTERVAL_BYTES)));
    let (listed, sorted) = (Intervals { builder, start: part(0) }, Intervals { builder, start: part(1) });
    builder.set(count, zero);
    let append = |start: Value, end: Value, written: bool| {
        let length = builder.max(builder.sub(end, start), zero);
        listed.set(
            bump(builder, count),
            [start, builder.add(builder.add(length, length), builder.index(written.into()))],
        );
    };
    walk.all_rows(extents, &append);
    distribute(listed, sorted, part(2), total);
    sort(sorted, total);
    let [any_end, written_end] = [(); 2].map(|()| builder.variable(builder.index(i64::MIN)));
    let apart = builder.variable(builder.truth(true));
    each(builder, zero, total, |index| {
        let [start, tag] = sorted.get(index);
        let (written, end) =
            (builder.equal(builder.and(tag, one), one), builder.add(start, builder.binary(Opcode::LLVMLShr, tag, one)));
        let free_from = builder.select(written, builder.get(any_end), builder.get(written_end));
        builder.set(apart, builder.and(builder.get(apart), builder.at_most(free_from, start)));
        builder.set(any_end, builder.max(builder.get(any_end), end));
        builder.set(
            written_end,
            builder.select(written, builder.max(builder.get(written_end), end), builder.get(written_end)),
        );
    });
    runtime::release(builder, memory);
    builder.require(builder.get(apart), refuse);
}
