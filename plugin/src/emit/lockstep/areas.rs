//! The lanes' copies of the work arrays: lays them out, checks that they may be copies, fills them and writes them back.
//!
//! The copies of one cell lie side by side. After all copies comes a mark for each cell, as `runtime/lockstep.h` has it.

use super::{Job, Refusal};
use crate::emit::invariants::Invariants;
use crate::emit::runtime;
use crate::ir::{Block, BlockId, Builder, Opcode, Slot, Ty, Value};
use crate::lockstep::{Area, STACK_BYTES, Visit};

const ALIGNMENT: i64 = 64;
const MOST_CELLS: i64 = 1 << 20;
const SPARE_MARKS: i64 = 7;
const TAKEN: i64 = 1;
const FILLED: i64 = 2;

struct Laid<'a> {
    area: &'a Area,
    /// Its first cell in the program's memory, and how far that is from the array's root.
    home: Value,
    low: Value,
    cells: Value,
    copies: Value,
    marks: Value,
    /// The lane of the latest trip that has touched it, or -1.
    latest: Slot,
}

#[derive(Default)]
pub struct Areas<'a> {
    laid: Vec<Laid<'a>>,
    lanes: u32,
    heap: Option<Value>,
}

impl<'a> Areas<'a> {
    pub fn new(
        job: &Job<'a>,
        builder: &Builder,
        invariants: &mut Invariants,
        refuse: &mut dyn FnMut(Refusal) -> Block,
    ) -> Self {
        let (body, mut laid) = (&job.study.body, Vec::new());
        if body.areas.is_empty() {
            return Areas::default();
        }
        let round =
            |bytes: Value| builder.and(builder.add(bytes, builder.index(ALIGNMENT - 1)), builder.index(-ALIGNMENT));
        let (mut copies, mut marks) = (builder.index(0), builder.index(0));
        for area in &body.areas {
            let [low, length] = [&area.span[0], &area.span[1].minus(&area.span[0])].map(|own| invariants.value(own));
            let cells = builder.add(builder.floor_div(length, builder.index(area.cell_bytes)), builder.index(1));
            let cells = if cells.as_int() > Some(0) { cells } else { builder.max(cells, builder.index(0)) };
            let fits = builder.and(invariants.all_exact(), builder.at_most(cells, builder.index(MOST_CELLS)));
            builder.require(fits, refuse(Refusal::NoMemory));
            let latest =
                builder.variable(builder.index(if area.gate.is_some() { -1 } else { i64::from(body.lanes) - 1 }));
            let home = builder.offset(invariants.raw(&area.root), low);
            laid.push(Laid { area, home, low, cells, copies, marks, latest });
            copies =
                builder.add(copies, round(builder.mul(cells, builder.index(area.cell_bytes * i64::from(body.lanes)))));
            marks = if area.is_fresh { marks } else { builder.add(marks, cells) };
        }
        let bytes = builder.add(builder.add(copies, marks), builder.index(SPARE_MARKS));
        let on_stack = job.study.private_bytes().filter(|own| *own <= STACK_BYTES).and(bytes.as_int());
        let heap = on_stack.is_none().then(|| {
            runtime::allocate(
                builder,
                job.parent,
                builder.add(bytes, builder.index(ALIGNMENT)),
                refuse(Refusal::NoMemory),
            )
        });
        let aligned = |memory: Value| {
            let skip = builder.sub(builder.index(0), builder.widened(memory));
            builder.offset(memory, builder.binary(Opcode::LLVMAnd, skip, builder.index(ALIGNMENT - 1)))
        };
        let start = heap.map_or_else(|| builder.buffer(on_stack.unwrap_or(0) as u64), aligned);
        let all_marks = builder.offset(start, copies);
        for own in &mut laid {
            (own.copies, own.marks) = (builder.offset(start, own.copies), builder.offset(all_marks, own.marks));
        }
        let areas = Areas { laid, lanes: body.lanes, heap };
        if !body.walk.is_empty() {
            runtime::call_shared(builder, job.parent, "clear_marks", builder.module.void(), &[all_marks, marks]);
            let give_up = Builder::at(builder.function, builder.function.add_block("release"), job.line);
            heap.iter().for_each(|heap| runtime::release(&give_up, job.parent, *heap));
            give_up.jump(refuse(Refusal::HandsOn));
            areas.walk(job, builder, invariants, &body.walk, give_up.here());
        }
        areas.each_marked(builder, TAKEN, |home, copies, cell, _| {
            builder.store(builder.splat(builder.load(cell, home, 1), areas.lanes), copies, 1);
        });
        areas
    }

    fn walk(&self, job: &Job, builder: &Builder, invariants: &mut Invariants, visits: &[Visit], refuse: Block) {
        for visit in visits {
            match visit {
                Visit::Loop(id, last, body) => {
                    let last = invariants.value(last);
                    builder.require(invariants.all_exact(), refuse);
                    let closing = builder.count(builder.index(0), last, 1, |counter| {
                        invariants.with_counter(*id, counter, |inside| self.walk(job, builder, inside, body, refuse));
                    });
                    builder.mark_loop(closing, false, false);
                }
                Visit::When(test, body) => {
                    let holds = invariants.condition(test);
                    builder.require(invariants.all_exact(), refuse);
                    builder.when(holds, || invariants.within(|inside| self.walk(job, builder, inside, body, refuse)));
                }
                Visit::Cells { area, offset, count, touch } => {
                    let Laid { area, low, cells, marks, .. } = &self.laid[*area];
                    let first =
                        builder.floor_div(builder.sub(invariants.value(offset), *low), builder.index(area.cell_bytes));
                    let arguments = [*marks, *cells, first, builder.index(*count), builder.index(*touch as i64)];
                    let holds = runtime::call_shared(builder, job.parent, "touch", builder.module.int(32), &arguments);
                    builder.require(
                        builder.and(invariants.all_exact(), builder.equal(holds, holds.ty().constant(1))),
                        refuse,
                    );
                }
            }
        }
    }

    /// Calls `visit` in a loop with each cell that has a mark, with its copies, its type and its latest lane.
    fn each_marked(&self, builder: &Builder, mark: i64, visit: impl Fn(Value, Value, Ty, Value)) {
        for Laid { area, home, cells, copies, marks, latest, .. } in self.laid.iter().filter(|own| !own.area.is_fresh) {
            let (latest, none) = (builder.get(*latest), builder.index(-1));
            let last = builder.select(builder.equal(latest, none), none, builder.add(*cells, none));
            let closing = builder.count(builder.index(0), last, 1, |cell| {
                let own = builder.load(builder.module.int(8), builder.offset(*marks, cell), 1);
                builder.when(builder.equal(own, own.ty().constant(mark)), || {
                    let offset = builder.mul(cell, builder.index(area.cell_bytes));
                    let copies = builder.offset(*copies, builder.mul(offset, builder.index(self.lanes.into())));
                    visit(
                        builder.offset(*home, offset),
                        copies,
                        builder.module.int(8 * area.cell_bytes as u32),
                        latest,
                    );
                });
            });
            builder.mark_loop(closing, false, false);
        }
    }

    /// For each area, where the copies of the cell at its root would be.
    pub fn origins(&self, builder: &Builder) -> Vec<Value> {
        let origin =
            |own: &Laid| builder.offset(own.copies, builder.mul(own.low, builder.index(-i64::from(self.lanes))));
        self.laid.iter().map(origin).collect()
    }

    /// The blocks that trips enter to use an area, each with the place for the latest lane to do so.
    pub fn gates(&self) -> Vec<(BlockId, Slot)> {
        self.laid.iter().filter_map(|own| Some((own.area.gate?, own.latest))).collect()
    }

    /// Leaves each work array as the last trip that uses it does.
    pub fn finish(&self, job: &Job, builder: &Builder) {
        self.each_marked(builder, FILLED, |home, copies, cell, latest| {
            let last = builder.mul(latest, builder.index(builder.module.size_of(cell) as i64));
            builder.store(builder.load(cell, builder.offset(copies, last), 1), home, 1);
        });
        self.heap.iter().for_each(|heap| runtime::release(builder, job.parent, *heap));
    }
}
