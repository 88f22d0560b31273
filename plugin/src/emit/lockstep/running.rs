//! Values that run through all trips, such as sums. The lanes compute the terms together, and take turns to add them.

use super::calls::Spilled;
use super::control::Group;
use crate::emit::idle::idle_replaced;
use crate::ir::{BlockId, Opcode::*, Value};
use crate::lift::harmless_operand;
use std::collections::HashMap;

/// Longer chains take their turns in a loop.
const MOST_UNROLLED: usize = 4;

/// What the turns need to know of the trips.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Capture {
    Operand(Value, usize),
    /// The lanes in which an operation runs, or in which a phi takes one of its operands.
    Lanes(Value, usize),
}

impl Group<'_, '_> {
    fn is_captured(&self, operand: Value) -> bool {
        let study = self.study;
        let is_inside = study.cfg.block_of(operand).is_some_and(|block| study.cfg.contains(study.tree.top, block));
        is_inside && !study.body.handover.is_running(operand)
    }

    pub fn open_captures(&mut self) {
        let (study, mut wanted) = (self.study, Vec::new());
        for link in &study.body.handover.chain {
            let is_conditional = study.cfg.block_of(*link).is_some_and(|at| !study.tree.runs_each_trip(&study.cfg, at));
            for (at, operand) in link.operands().into_iter().enumerate() {
                wanted.extend(self.is_captured(operand).then_some((Capture::Operand(*link, at), operand.ty())));
                let has_lanes = link.is(LLVMPHI) || is_conditional && at == 0;
                wanted.extend(has_lanes.then_some((Capture::Lanes(*link, at), self.builder.module.int(1))));
            }
        }
        for own in study.body.handover.running().filter(|own| self.is_captured(own.next)) {
            wanted.push((Capture::Operand(own.phi, 0), own.phi.ty()));
        }
        let slots = wanted.into_iter().map(|(own, ty)| (own, self.builder.variable(ty.vector(self.lanes).zero())));
        self.captures = slots.collect();
    }

    fn capture(&self, capture: Capture, update: impl FnOnce(Value) -> Value) {
        if let Some((_, slot)) = self.captures.iter().find(|own| own.0 == capture) {
            self.builder.set(*slot, update(self.builder.get(*slot)));
        }
    }

    pub fn capture_operands(&mut self, link: Value) {
        self.compute_sides(link);
        self.capture(Capture::Lanes(link, 0), |_| self.mask().unwrap_or(self.mask_type().constant(1)));
        for (at, operand) in link.operands().into_iter().enumerate() {
            self.capture(Capture::Operand(link, at), |_| self.vector(operand));
        }
    }

    pub fn capture_edge(&self, from: BlockId, to: BlockId, taking: Value) {
        let (builder, blocks) = (self.builder, &self.study.cfg.blocks);
        for phi in blocks[to].phis().filter(|phi| self.study.body.handover.chain.contains(phi)) {
            for (at, (operand, _)) in phi.incoming().into_iter().enumerate().filter(|own| own.1.1 == blocks[from]) {
                self.capture(Capture::Lanes(phi, at), |known| builder.or(known, taking));
                self.capture(Capture::Operand(phi, at), |known| builder.select(taking, self.vector(operand), known));
            }
        }
    }

    /// Runs the chain from the running values as they stand, and returns what they would become. It does so for one
    /// lane, or for each as if it came first.
    fn replay(&self, captured: &HashMap<Capture, Value>, lanes: u32) -> Vec<Value> {
        let (builder, body) = (self.builder, &self.study.body);
        let start = |phi: Value| (phi, builder.splat(builder.get(self.kept.carried[&phi]), lanes));
        let mut known: HashMap<Value, Value> = body.handover.running().map(|own| start(own.phi)).collect();
        let operand = |known: &HashMap<Value, Value>, user: Value, at: usize, own: Value| {
            let found = known.get(&own).or(captured.get(&Capture::Operand(user, at))).copied();
            found.unwrap_or_else(|| {
                builder.splat(self.value(own), if user.operand_stays_scalar(at) { 1 } else { lanes })
            })
        };
        for link in body.handover.chain.iter().copied() {
            let operands =
                link.operands().into_iter().enumerate().map(|(at, own)| (at, operand(&known, link, at, own)));
            let taking = |at: usize| captured.get(&Capture::Lanes(link, at)).copied();
            let value = if link.is(LLVMPHI) {
                let choose =
                    |other: Value, (at, own)| taking(at).map_or(own, |lanes| builder.select(lanes, own, other));
                operands.fold(link.ty().vector(lanes).zero(), choose)
            } else {
                let safe = |(_, own): (usize, Value)| match taking(0).zip(harmless_operand(link, None)) {
                    Some((runs, harmless)) if own.ty().scalar().is_real() => {
                        idle_replaced(builder, own, runs, harmless)
                    }
                    _ => own,
                };
                builder.repeat(link, link.ty().vector(lanes), &operands.map(safe).collect::<Vec<_>>())
            };
            known.insert(link, value);
        }
        for (result, slot) in body.results.iter().zip(&self.kept.results) {
            let last = |own: &Value| if lanes > 1 { builder.extract(*own, lanes - 1) } else { *own };
            known.get(result).iter().for_each(|own| builder.set(*slot, last(own)));
        }
        body.handover.running().map(|own| operand(&known, own.phi, 0, own.next)).collect()
    }

    /// Whether some lane would change a running value.
    fn would_change(&self, captured: &HashMap<Capture, Value>) -> Value {
        let (builder, mut changes) = (self.builder, self.mask_type().zero());
        for (own, next) in self.study.body.handover.running().zip(self.replay(captured, self.lanes)) {
            let as_bits = |vector: Value| match own.phi.ty().float_bits() {
                Some(bits) => builder.cast(LLVMBitCast, vector, builder.module.int(bits).vector(self.lanes)),
                None => vector,
            };
            let now = self.splat(builder.get(self.kept.carried[&own.phi]));
            changes = builder.or(changes, builder.freeze(builder.not(builder.equal(as_bits(next), as_bits(now)))));
        }
        self.any(changes)
    }

    pub fn take_turns(&self) {
        let (builder, handover) = (self.builder, &self.study.body.handover);
        handover.running().for_each(|own| self.capture(Capture::Operand(own.phi, 0), |_| self.vector(own.next)));
        let vectors: Vec<(Capture, Value)> =
            self.captures.iter().map(|(own, slot)| (*own, builder.get(*slot))).collect();
        let in_turn = |is_unrolled: bool| {
            let spilled: Vec<(Capture, Spilled)> =
                vectors.iter().map(|own| (own.0, Spilled::of(self, own.1))).collect();
            let turn = |lane: Value| {
                let captured = spilled.iter().map(|(own, cells)| (*own, cells.get(builder, lane))).collect();
                for (own, next) in handover.running().zip(self.replay(&captured, 1)) {
                    builder.set(self.kept.carried[&own.phi], next);
                }
            };
            match is_unrolled {
                true => (0..self.lanes).for_each(|lane| turn(builder.index(lane.into()))),
                false => self.each_lane(self.own_lanes(), turn),
            }
        };
        match handover.running().next() {
            None => {}
            Some(_) if handover.only_chooses() => {
                builder.when(self.would_change(&vectors.iter().copied().collect()), || in_turn(false))
            }
            Some(_) => in_turn(self.last_lane.is_none() && handover.chain.len() <= MOST_UNROLLED),
        }
    }
}
