//! Loops that do the same to each field of a record, such as to the unknowns of a cell.
//!
//! Where the records lie side by side, that is one loop over all their fields, which needs no shuffles.

use super::places::Access;
use crate::evolution::{Atom, Condition, Poly};
use crate::ir::{Cfg, LoopId, Opcode::LLVMPHI, Value};
use itertools::Itertools;
use std::collections::HashSet;

pub struct Records {
    pub fields: i128,
    /// What the first field takes, which stands for all.
    pub live: HashSet<Value>,
    /// That the records lie side by side.
    pub required: Vec<Condition>,
}

/// Compares the work on one field with that on the first.
struct Matcher<'a> {
    cfg: &'a Cfg,
    top: LoopId,
    accesses: &'a [Access],
    /// The accesses between the store before and the field's own.
    loads: &'a [Access],
    distance: i128,
    alike: HashSet<(Value, Value)>,
}

impl Matcher<'_> {
    fn are_alike(&mut self, first: Value, other: Value) -> bool {
        if !self.cfg.computes(self.top, first) || !self.cfg.computes(self.top, other) {
            return first == other;
        }
        if !self.alike.insert((first, other)) {
            return true;
        }
        let Some(load) = self.accesses.iter().find(|own| own.instruction == first) else {
            let mut operands = first.operands().into_iter().zip(other.operands());
            return !first.is(LLVMPHI) && first.is_same_operation(other) && operands.all(|(a, b)| self.are_alike(a, b));
        };
        let twin =
            |among: &'_ [Access]| among.iter().find(|own| own.instruction == other && own.ty == load.ty).cloned();
        match load.address.varies() {
            true => twin(self.loads).is_some_and(|own| own.address == load.address.offset(self.distance)),
            // The guard keeps all stores away from a cell that the lanes share.
            false => twin(self.accesses).is_some_and(|own| own.address == load.address),
        }
    }
}

/// Leaves only the accesses to the first field, and lets those step from field to field. They are in order.
pub fn flatten(cfg: &Cfg, top: LoopId, accesses: &mut Vec<Access>) -> Option<Records> {
    let turns = accesses.split_inclusive(Access::is_store).collect_vec();
    let stores = turns.iter().map(|turn| turn.last().filter(|own| own.is_store())).collect::<Option<Vec<_>>>()?;
    let (first, fields) = (stores.first()?, stores.len() as i128);
    (fields > 1 && cfg.loops[top].blocks.len() == 1).then_some(())?;
    let (bytes, mut live) = (i128::from(first.bytes), HashSet::from([first.instruction]));
    for ((store, loads), field) in stores.iter().zip(&turns).zip(0..) {
        let mut matcher = Matcher { cfg, top, accesses, loads, distance: field * bytes, alike: HashSet::new() };
        let [own, other] = [first, store].map(|it| it.instruction.operand(0));
        (store.address == first.address.offset(field * bytes) && matcher.are_alike(own, other)).then_some(())?;
        live.extend(matcher.alike.into_iter().map(|pair| pair.0));
    }
    let (counter, mut required, mut kept) = (Atom::Counter(top), Vec::new(), Vec::new());
    for mut access in accesses.iter().filter(|own| live.contains(&own.instruction)).cloned() {
        if access.address.varies() || access.is_store() {
            let (step, start) = access.address.linear_in(&counter)?;
            let is_side_by_side = Condition::Zero(step.offset(-fields * bytes));
            let is_plain = !step.varies() && !start.varies() && access.bytes == first.bytes;
            (is_plain && is_side_by_side.as_truth() != Some(false)).then_some(())?;
            required.push(is_side_by_side);
            access.address = start.plus(&Poly::from(counter.clone()).scaled(bytes));
        }
        kept.push(access);
    }
    *accesses = kept;
    Some(Records { fields, live, required })
}
