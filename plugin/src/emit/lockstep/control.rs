//! One group of neighbouring trips: takes each path that some lane takes, with a mask of those lanes.
//!
//! In a last group that is not full, the spare lanes do just what the last trip does. So they need no mask, but for
//! accesses to neighbouring cells.

use super::rows::Rows;
use super::running::Capture;
use super::{Job, Kept};
use crate::emit::invariants::Invariants;
use crate::evolution::Atom;
use crate::ir::{BlockId, Builder, LoopId, Opcode, Slot, Ty, Value};
use crate::lockstep::{Carry, Mask, Node, RowSum, Study, TERMS_AT_ONCE, root};
use std::collections::HashMap;

pub struct Group<'a, 'i> {
    pub job: &'a Job<'a>,
    pub study: &'a Study,
    pub builder: &'a Builder,
    /// These are computed before the loop.
    pub invariants: &'a mut Invariants<'i>,
    pub kept: &'a Kept<'a>,
    pub lanes: u32,
    /// The lane of the last trip, unless the group is surely full.
    pub last_lane: Option<Value>,
    /// That of the outermost loop is the first lane's.
    pub counters: HashMap<LoopId, Value>,
    /// A vector for each value that varies, and a scalar for each other.
    pub values: HashMap<Value, Value>,
    /// The lanes that run the current block.
    pub current: Mask,
    /// A mask that is known to have all lanes here.
    whole: Option<Mask>,
    /// Whether it runs even if there are none.
    pub is_speculative: bool,
    /// The values that are quiet NaNs outside a mask.
    pub nan_when_idle: HashMap<Value, Mask>,
    pub rows: Rows,
    pub captures: Vec<(Capture, Slot)>,
    /// What each forwarded load gets in the next trip.
    pub forwarded: HashMap<Value, Slot>,
    masks: HashMap<Mask, Value>,
    phis: HashMap<Value, Slot>,
    /// Which lanes have reached a block, or whether they all have. For a loop's back edge, the key is true.
    arrivals: HashMap<(BlockId, bool), Slot>,
}

impl<'a, 'i> Group<'a, 'i> {
    pub fn emit(
        job: &'a Job<'a>,
        builder: &'a Builder,
        invariants: &'a mut Invariants<'i>,
        kept: &'a Kept<'a>,
        (first, lanes, last_lane): (Value, u32, Option<Value>),
    ) {
        let study = job.study;
        let mut group = Group {
            job,
            study,
            builder,
            invariants,
            kept,
            lanes,
            last_lane,
            counters: HashMap::from([(study.tree.top, first)]),
            values: HashMap::new(),
            current: Mask::All,
            whole: None,
            is_speculative: false,
            nan_when_idle: HashMap::new(),
            rows: Rows::default(),
            captures: Vec::new(),
            forwarded: HashMap::new(),
            masks: HashMap::new(),
            phis: HashMap::new(),
            arrivals: HashMap::new(),
        };
        if kept.dry_run.is_none() {
            group.open_captures();
        }
        group.take_over();
        group.inside(Node { block: study.tree.order[0], is_loop: false });
    }

    pub fn mask(&self) -> Option<Value> {
        (self.current != Mask::All && Some(self.current) != self.whole).then(|| self.masks[&self.current])
    }

    pub fn mask_type(&self) -> Ty {
        self.builder.module.int(1).vector(self.lanes)
    }

    /// Gives values to the phis of the outermost loop.
    fn take_over(&mut self) {
        let (builder, study, lanes) = (self.builder, self.study, i64::from(self.lanes));
        for carried in study.body.handover.values.iter().filter(|own| self.is_needed(own.phi)).collect::<Vec<_>>() {
            let (phi, ty) = (carried.phi, carried.phi.ty());
            let value = match &carried.carry {
                Carry::Running => continue,
                Carry::Counted(poly) => match (root(poly), poly.linear_in(&Atom::Counter(study.tree.top))) {
                    (Some(root), _) if ty.is_pointer() => {
                        builder.offset(self.invariants.raw(&root), self.in_lanes(&poly.minus(&root.into())))
                    }
                    (_, Some((step, _))) => {
                        let [first, step] = [poly, &step].map(|own| builder.resize(self.in_first_lane(own), ty, true));
                        builder.add(self.splat(first), builder.mul(self.lane_numbers(ty), self.splat(step)))
                    }
                    _ => builder.resize(self.in_lanes(poly), ty.vector(self.lanes), true),
                },
                Carry::Previous(slice) => {
                    for own in slice.iter().filter(|own| study.body.live.contains(own)) {
                        self.instruction(*own);
                    }
                    let (slot, next) = (self.kept.carried[&phi], self.vector(carried.next));
                    let shifted = builder.shuffle(builder.get(slot), next, lanes - 1..2 * lanes - 1);
                    builder.set(slot, next);
                    self.mirrored(shifted)
                }
            };
            self.values.insert(phi, value);
        }
        self.forget_rows();
    }

    fn live_phis(&self, block: BlockId) -> Vec<Value> {
        let phis = self.study.cfg.blocks[block].phis();
        phis.filter(|phi| self.is_needed(*phi) && !self.study.body.handover.is_running(*phi)).collect()
    }

    /// Starts the variables that the edges into a block set.
    fn expect(&mut self, block: BlockId) {
        let (builder, divergence) = (self.builder, &self.study.body.divergence);
        for phi in self.live_phis(block) {
            let ty = phi.ty().vector(if self.study.varies(phi) { self.lanes } else { 1 });
            self.phis.insert(phi, builder.variable(ty.poison()));
        }
        if !self.study.tree.follows[block] {
            let none =
                if divergence.is_reached_together[block] { builder.truth(false) } else { self.mask_type().zero() };
            self.arrivals.insert((block, false), builder.variable(none));
        }
    }

    fn has_arrived(&self, arrived: Value) -> Value {
        if arrived.ty().is_vector() { self.any(arrived) } else { arrived }
    }

    fn node(&mut self, node: Node) {
        let builder = self.builder;
        let Some(slot) = self.arrivals.get(&(node.block, false)) else { return self.inside(node) };
        let arrived = builder.get(*slot);
        self.masks.extend(arrived.ty().is_vector().then_some((Mask::Of(node.block), arrived)));
        let is_full = self.last_lane.is_none() && self.kept.dry_run.is_none() && arrived.ty().is_vector();
        if is_full && self.whole.is_none() && self.study.has_whole_copy(node.block) {
            let (bits, known) = (self.bits(arrived), (self.values.clone(), self.nan_when_idle.clone()));
            let is_whole = builder.equal(bits, bits.ty().constant(-1));
            self.whole = Some(Mask::Of(node.block));
            builder.when(is_whole, || self.inside(node));
            (self.whole, (self.values, self.nan_when_idle)) = (None, known);
            builder.when(builder.and(builder.not(is_whole), self.any(arrived)), || self.inside(node));
        } else if self.study.is_speculated(node, self.job.host) {
            self.is_speculative = true;
            self.inside(node);
            self.is_speculative = false;
        } else {
            builder.when(self.has_arrived(arrived), || self.inside(node));
        }
    }

    fn inside(&mut self, node: Node) {
        let below: Vec<Node> =
            self.study.tree.below(node).iter().copied().filter(|own| self.is_entered(own.block)).collect();
        below.iter().for_each(|own| self.expect(own.block));
        match self.study.cfg.loop_at(node.block).filter(|_| node.is_loop) {
            Some(id) => match self.study.row_sum(id).filter(|sum| self.is_needed(sum.phi)) {
                Some(sum) => self.summing_loop(sum, node.block),
                None => self.inner_loop(id, node.block, self.builder.index(0)),
            },
            None => self.block(node.block),
        }
        below.iter().for_each(|own| self.node(*own));
    }

    /// Whole steps along the rows, and then the trips that those leave.
    fn summing_loop(&mut self, sum: &RowSum, header: BlockId) {
        let (builder, cfg) = (self.builder, &self.study.cfg);
        let trips = self.invariants.value(&sum.last.offset(1));
        let done = builder.and(trips, builder.index(-i64::from(TERMS_AT_ONCE)));
        let total = builder.add(builder.get(self.phis[&sum.phi]), self.sum_rows(sum, done));
        builder.set(self.phis[&sum.phi], total);
        for (phi, step) in sum.counters.iter().filter(|own| self.is_needed(own.0)) {
            let (slot, moved) = (self.phis[phi], builder.mul(done, builder.index(*step)));
            builder.set(slot, builder.add(builder.get(slot), builder.resize(moved, slot.ty, true)));
        }
        let is_over = builder.equal(done, trips);
        builder.when(is_over, || {
            self.current = Mask::All;
            self.values.insert(sum.next, total);
            for exit in
                cfg.successors[header].iter().filter(|to| **to != header && self.is_entered(**to)).collect::<Vec<_>>()
            {
                self.edge(header, *exit, None);
            }
            self.values.remove(&sum.next);
        });
        builder.when(builder.not(is_over), || self.inner_loop(sum.id, header, done));
    }

    fn inner_loop(&mut self, id: LoopId, header: BlockId, first: Value) {
        let (builder, divergence) = (self.builder, &self.study.body.divergence);
        self.current = divergence.entering[header];
        let entering = self.mask().unwrap_or(self.mask_type().constant(1));
        let again = builder.variable(if divergence.loses_lanes[id] { entering } else { builder.truth(true) });
        self.start_forwards(id);
        let counter = builder.variable(first);
        let [top, after] = ["trip", "after"].map(|name| builder.function.add_block(name));
        builder.jump(top);
        builder.go_to(top);
        self.masks.insert(Mask::Looping(header), builder.get(again));
        builder.set(again, again.ty.zero());
        self.arrivals.insert((header, true), again);
        self.counters.insert(id, builder.opaque(builder.get(counter)));
        self.inside(Node { block: header, is_loop: false });
        builder.set(counter, builder.add(self.counters[&id], builder.index(1)));
        builder.mark_loop(builder.branch(self.has_arrived(builder.get(again)), top, after), false, false);
        builder.go_to(after);
    }

    fn block(&mut self, block: BlockId) {
        let (builder, study) = (self.builder, self.study);
        self.current = study.body.divergence.masks[block];
        for phi in self.live_phis(block).into_iter().filter(|_| block != study.tree.order[0]) {
            self.values.insert(phi, builder.get(self.phis[&phi]));
        }
        for (_, latest) in self.kept.gates.iter().filter(|own| own.0 == block) {
            builder.set(*latest, self.highest(self.mask().unwrap_or(self.mask_type().constant(1))));
        }
        for instruction in study.work(block) {
            self.scout(instruction);
            match study.body.handover.is_running(instruction) {
                _ if !self.is_needed(instruction) => {}
                true => self.capture_operands(instruction),
                false => self.instruction(instruction),
            }
        }
        self.forget_rows();
        if block == study.cfg.loops[study.tree.top].latches[0] {
            return self.hand_on();
        }
        if !study.cfg.successors[block].iter().any(|to| self.is_entered(*to)) {
            return;
        }
        let test = study.cfg.blocks[block].terminator().condition().map(|own| (self.value(own), study.varies(own)));
        for (to, at) in study.cfg.successors[block].iter().zip(0..) {
            let holds = test.map(|(test, varies)| (if at == 0 { test } else { builder.not(test) }, varies));
            if self.is_entered(*to) {
                self.edge(block, *to, holds);
            }
        }
    }

    /// `holds` is the branch's condition for this edge, and whether that varies.
    fn edge(&mut self, from: BlockId, to: BlockId, holds: Option<(Value, bool)>) {
        let (builder, study) = (self.builder, self.study);
        let taking = holds.map(|(test, varies)| if varies { test } else { self.splat(test) });
        let taking = self.both(self.mask(), taking).unwrap_or(self.mask_type().constant(1));
        if let Some(slot) = self.arrivals.get(&(to, to <= from)) {
            let more = if slot.ty.is_vector() { taking } else { holds.map_or(builder.truth(true), |own| own.0) };
            builder.set(*slot, builder.binary(Opcode::LLVMOr, builder.get(*slot), more));
        }
        // Where lanes come together, the last edge to set a phi is the one that they take.
        let joins = !study.body.divergence.is_reached_together[to] && study.cfg.loop_at(to).is_none();
        for phi in self.live_phis(to) {
            let slot = self.phis[&phi];
            for (value, _) in phi.incoming().into_iter().filter(|own| own.1 == study.cfg.blocks[from]).take(1) {
                let value = if study.varies(phi) { self.vector(value) } else { self.value(value) };
                builder.set(slot, if joins { builder.select(taking, value, builder.get(slot)) } else { value });
            }
        }
        self.capture_edge(from, to, taking);
    }

    fn hand_on(&mut self) {
        if self.kept.dry_run.is_some() {
            return;
        }
        let body = &self.study.body;
        for (result, slot) in body.results.iter().zip(&self.kept.results) {
            if !body.handover.is_running(*result) {
                self.builder.set(*slot, self.vector(*result));
            }
        }
        self.take_turns();
        self.kept.errors.iter().for_each(|errors| errors.end_group(self));
    }
}
