//! Loads whose places data decides, and which could reach an array that the loop writes.
//!
//! The guard runs the loop once without its stores, as far as it takes to find those places.

use super::places::Access;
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
                (!self.accesses.iter().any(|other| other.is_store() && other.root == own.root)).then_some(())?;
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
