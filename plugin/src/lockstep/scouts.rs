//! Loads whose places data decides, and which could reach an array that the loop writes.
//!
//! The guard runs the loop once without its stores, as far as it takes to find those places.

use super::places::{Access, Reach};
use super::{Carry, Handover, Tree};
use crate::evolution::Evolution;
use crate::ir::{BlockId, Value};
use std::collections::{HashMap, HashSet};

/// The written arrays that one load is tested against.
const MOST_PARTNERS: usize = 8;

#[derive(Default)]
pub struct Scouting {
    /// Each load, with the arrays that it must stay away from, by their numbers in the footprints.
    pub loads: HashMap<Value, Vec<usize>>,
    /// What the dry run computes, and the blocks that it enters.
    pub live: HashSet<Value>,
    pub blocks: HashSet<BlockId>,
}

pub struct Scout<'a> {
    pub evolution: &'a Evolution<'a>,
    pub tree: &'a Tree,
    pub handover: &'a Handover,
    pub accesses: &'a [Access],
    pub failing_calls: &'a [Value],
}

impl Scout<'_> {
    /// All blocks up to the last with such a load, and the rest of the inner loops around that.
    fn blocks(&self, loads: &HashMap<Value, Vec<usize>>) -> Option<&[BlockId]> {
        let (cfg, order) = (self.evolution.cfg, &self.tree.order);
        let homes: Vec<BlockId> = loads.keys().filter_map(|load| cfg.block_of(*load)).collect();
        let shares_loop = |block: BlockId, home: BlockId| {
            cfg.loops_around(home).any(|id| id != self.tree.top && cfg.contains(id, block))
        };
        let last =
            order.iter().rposition(|block| homes.iter().any(|home| block == home || shares_loop(*block, *home)))?;
        Some(&order[..=last])
    }

    /// Whether no store to its own array comes before a load. Each trip may go on to update its own record.
    fn sees_first_value(&self, load: &Access) -> bool {
        let record = |own: &Access| match &own.reach {
            Reach::Even(place) if self.evolution.cfg.loop_of[own.block] == Some(self.tree.top) => {
                place.step.as_constant()
            }
            _ => None,
        };
        let at = self.accesses.iter().position(|own| own.instruction == load.instruction);
        let stores = self.accesses.iter().enumerate().filter(|(_, own)| own.is_store() && own.root == load.root);
        stores.into_iter().all(|(place, store)| {
            let step = record(load).filter(|step| record(store) == Some(*step));
            let span = |gap: i128| (gap + i128::from(store.bytes)).max(load.bytes.into()) - gap.min(0);
            let gap = store.address.minus(&load.address).as_constant();
            Some(place) > at && gap.zip(step).is_some_and(|(gap, step)| span(gap) <= step.abs())
        })
    }

    /// `None` if the places depend on what the loop stores or hands on.
    pub fn plan(&self, loads: HashMap<Value, Vec<usize>>) -> Option<Scouting> {
        let Some(blocks) = self.blocks(&loads) else { return Some(Scouting::default()) };
        loads.values().all(|partners| partners.len() <= MOST_PARTNERS).then_some(())?;
        let (cfg, mut live) = (self.evolution.cfg, HashSet::new());
        let access = |value: Value| self.accesses.iter().find(|own| own.instruction == value);
        let matters =
            |block: &&BlockId| cfg.successors[**block].iter().any(|to| blocks.contains(to) && *to != blocks[0]);
        let mut pending: Vec<Value> =
            blocks.iter().filter(matters).filter_map(|block| cfg.blocks[*block].terminator().condition()).collect();
        pending.extend(loads.keys().filter_map(|load| access(*load)).flat_map(|own| own.data(self.evolution)));
        while let Some(value) = pending.pop() {
            if self.evolution.region.block_of(value).is_none() || !live.insert(value) {
                continue;
            }
            if let Some(own) = access(value) {
                self.sees_first_value(own).then_some(())?;
                pending.extend(own.data(self.evolution));
            } else if let Some(carried) = self.handover.values.iter().find(|own| own.phi == value) {
                matches!(carried.carry, Carry::Counted(_)).then_some(())?;
            } else {
                (!self.failing_calls.contains(&value)).then_some(())?;
                pending.extend(value.operands());
            }
        }
        Some(Scouting { loads, live, blocks: blocks.iter().copied().collect() })
    }
}
