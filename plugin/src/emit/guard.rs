//! The run-time test before the new code.

use super::invariants::Invariants;
use super::runtime;
use crate::evolution::Poly;
use crate::ir::{Block, Builder, Function, Value};
use crate::lift::{Check, Entries, Extent, Step};

/// Goes on if the step passes, and otherwise at the block that `refuse` gives for its check.
pub fn emit_step(
    builder: &Builder,
    parent: Function,
    invariants: &mut Invariants,
    step: &Step,
    refuse: &mut dyn FnMut(Check) -> Block,
) {
    match step {
        Step::Require(condition, check) => {
            let holds = match check {
                Check::Apart(..) | Check::Invariants(_) | Check::Errno => invariants.distances(condition),
                _ => invariants.condition(condition),
            };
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
        Step::Each { span, loads, holds, check } => {
            let ([first, last], refuse) = (span.each_ref().map(|end| invariants.value(end)), refuse(check.clone()));
            builder.require(invariants.all_exact(), refuse);
            let closing = builder.count(first, last, 1, |index| {
                invariants.with_counter(0, index, |invariants| {
                    loads.iter().for_each(|atom| invariants.load(atom));
                    let holds = invariants.condition(holds);
                    builder.require(builder.and(invariants.all_exact(), holds), refuse);
                });
            });
            builder.mark_loop(closing, false, false);
        }
        Step::Apart(extents) => {
            let refuse = refuse(step.check().unwrap_or(Check::RowsApart));
            rows_apart(Walk { builder, invariants, refuse }, parent, extents)
        }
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

/// The room that the runtime takes for each row, and the most rows that are worth it.
const INTERVAL_BYTES: i64 = 40;
const MOST_INTERVALS: i64 = 1 << 24;

/// Lists every row, and has the runtime look for one that is written and overlaps another.
fn rows_apart(mut walk: Walk, parent: Function, extents: &[Extent]) {
    let (builder, module, refuse) = (walk.builder, walk.builder.module, walk.refuse);
    let count = builder.variable(builder.index(0));
    let bump = || builder.set(count, builder.add(builder.get(count), builder.index(1)));
    walk.all_rows(extents, &|_, _, _| bump());
    let total = builder.get(count);
    builder.require(builder.at_most(total, builder.index(MOST_INTERVALS)), refuse);
    let list = runtime::allocate(builder, parent, builder.mul(total, builder.index(INTERVAL_BYTES)), refuse);
    builder.set(count, builder.index(0));
    walk.all_rows(extents, &|start, end, is_written| {
        let arguments = [list, builder.get(count), start, end, builder.index(is_written.into())];
        runtime::call(builder, "list_interval", module.void(), &arguments);
        bump();
    });
    let are_apart = runtime::call_shared(builder, parent, "are_apart", module.int(32), &[list, total]);
    runtime::release(builder, parent, list);
    builder.require(builder.not(builder.equal(are_apart, are_apart.ty().zero())), refuse);
}
