//! The part of a function that is modelled: neighbouring loops, the path between them, and the edges that are
//! assumed not to be taken.

use crate::ir::{BlockId, Cfg, LoopId, Value};
use std::collections::HashSet;

pub type Edge = (BlockId, BlockId);

#[derive(Clone)]
pub struct Region<'a> {
    pub cfg: &'a Cfg,
    /// The outermost loops, in order.
    pub tops: Vec<LoopId>,
    /// In order.
    pub blocks: Vec<BlockId>,
    /// The edge by which the last loop ends.
    pub exit: Edge,
    dead_edges: HashSet<Edge>,
    dead_blocks: HashSet<BlockId>,
    /// The addresses that stores in the region use.
    stored: HashSet<Value>,
    pointer_stores: Vec<Value>,
}

/// The edge by which a loop ends normally. It is tested on every trip, and does not lead to an error.
pub fn normal_exit(cfg: &Cfg, id: LoopId) -> Option<Edge> {
    let own = &cfg.loops[id];
    let [latch] = own.latches[..] else { return None };
    let tested = own.blocks.iter().filter(|from| cfg.loop_of[**from] == Some(id) && cfg.dominates(**from, latch));
    let exits = tested.flat_map(|from| cfg.successors[*from].iter().map(move |to| (*from, *to)));
    let stays_in_parent = |to: BlockId| own.parent.is_some_and(|parent| cfg.contains(parent, to));
    exits
        .filter(|(_, to)| !cfg.contains(id, *to))
        .max_by_key(|(from, to)| (stays_in_parent(*to), cfg.returns[*to], *from))
}

impl<'a> Region<'a> {
    /// `links` are the blocks on the path from each loop to the next.
    pub fn new(cfg: &'a Cfg, tops: &[LoopId], links: &[BlockId]) -> Option<Self> {
        let mut blocks: Vec<BlockId> =
            tops.iter().flat_map(|top| &cfg.loops[*top].blocks).chain(links).copied().collect();
        blocks.sort_unstable();
        let instructions = blocks.iter().flat_map(|block| cfg.blocks[*block].instructions());
        let mut stores: Vec<Value> = instructions.filter(|value| value.is(crate::ir::Opcode::LLVMStore)).collect();
        let stored = stores.iter().filter_map(|store| store.address()).collect();
        stores.retain(|store| store.operand(0).ty().is_pointer());
        let exit = normal_exit(cfg, *tops.last()?)?;
        Some(Region {
            cfg,
            tops: tops.to_vec(),
            blocks,
            exit,
            dead_edges: HashSet::new(),
            dead_blocks: HashSet::new(),
            stored,
            pointer_stores: stores,
        })
    }

    pub fn normal_exit(&self, id: LoopId) -> Option<Edge> {
        normal_exit(self.cfg, id)
    }

    pub fn entry(&self) -> BlockId {
        self.blocks[0]
    }

    pub fn contains(&self, block: BlockId) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }

    pub fn block_of(&self, value: Value) -> Option<BlockId> {
        self.cfg.block_of(value).filter(|block| self.contains(*block))
    }

    pub fn stores_to(&self, address: Value) -> bool {
        self.stored.contains(&address)
    }

    pub fn pointer_stores(&self) -> &[Value] {
        &self.pointer_stores
    }

    /// The region's loops around a block, outermost first.
    pub fn loops_around(&self, block: BlockId) -> Vec<LoopId> {
        let outside = self.cfg.loops[self.tops[0]].depth - 1;
        let mut loops: Vec<LoopId> =
            self.cfg.loops_around(block).filter(|id| self.cfg.loops[*id].depth > outside).collect();
        loops.reverse();
        loops
    }

    /// The coordinate that a loop's counter is in the model.
    pub fn level(&self, id: LoopId) -> usize {
        self.cfg.loops[id].depth - self.cfg.loops[self.tops[0]].depth
    }

    /// The loops around a value that are not around its user, innermost first.
    pub fn loops_between(&self, value: Value, user: Option<BlockId>) -> Vec<LoopId> {
        let around = self.block_of(value).map_or(Vec::new(), |block| self.loops_around(block));
        around.into_iter().rev().take_while(|id| !user.is_some_and(|user| self.cfg.contains(*id, user))).collect()
    }

    /// Whether it has only one innermost loop.
    pub fn is_one_nest(&self) -> bool {
        let loops = self.blocks.iter().filter_map(|block| self.cfg.loop_at(*block));
        loops.filter(|id| self.cfg.loops[*id].children.is_empty()).count() == 1
    }

    pub fn is_live(&self, block: BlockId) -> bool {
        self.contains(block) && !self.dead_blocks.contains(&block)
    }

    pub fn live_blocks(&self) -> Vec<BlockId> {
        self.blocks.iter().copied().filter(|block| self.is_live(*block)).collect()
    }

    /// Whether the model can take an edge. Those into the region count only at its first block.
    pub fn takes(&self, edge: Edge) -> bool {
        if edge.1 == self.entry() && !self.cfg.contains(self.tops[0], edge.0) {
            return true;
        }
        self.is_live(edge.0) && !self.dead_edges.contains(&edge)
    }

    /// The blocks from which the model reaches this one, back edges aside.
    pub fn sources(&self, block: BlockId) -> Vec<BlockId> {
        let all = self.cfg.predecessors[block].iter().copied();
        all.filter(|from| !self.cfg.dominates(block, *from) && self.takes((*from, block))).collect()
    }

    /// The values of a phi over the edges that the model takes.
    pub fn incoming(&self, phi: Value) -> Vec<(Value, BlockId)> {
        let block = self.cfg.block_of(phi);
        let edges = phi.incoming().into_iter().filter_map(|(value, from)| Some((value, self.cfg.id(from)?)));
        let mut edges: Vec<_> = edges.filter(|(_, from)| block.is_some_and(|to| self.takes((*from, to)))).collect();
        edges.sort_by_key(|edge| edge.1);
        edges.dedup();
        edges
    }

    pub fn drop_edge(&mut self, edge: Edge) {
        self.dead_edges.insert(edge);
    }

    /// Drops a block if no edge of the model leads to it. Returns whether it stays.
    pub fn keep_if_reached(&mut self, block: BlockId) -> bool {
        let reached = !self.sources(block).is_empty();
        if !reached {
            self.dead_blocks.insert(block);
        }
        reached
    }

    /// The last block that every path of the model to this one passes.
    pub fn dominator(&self, block: BlockId) -> BlockId {
        let mut frontier = std::collections::BTreeSet::from_iter(self.sources(block));
        while frontier.len() > 1 {
            let latest = frontier.pop_last().expect("there are several");
            frontier.extend(self.sources(latest));
        }
        frontier.pop_last().unwrap_or(block)
    }

    /// The blocks that the model reaches from this one within one trip of the loop `within`, or within the region.
    pub fn ahead(&self, block: BlockId, within: Option<LoopId>) -> Vec<BlockId> {
        let inside = |block: BlockId| self.contains(block) && within.is_none_or(|id| self.cfg.contains(id, block));
        let mut reached = std::collections::BTreeSet::from_iter(inside(block).then_some(block));
        let mut at = block;
        while let Some(from) = reached.range(at..).next().copied() {
            let onward = self.cfg.successors[from].iter().filter(|to| **to > from && inside(**to));
            reached.extend(onward.filter(|to| !self.dead_edges.contains(&(from, **to))));
            at = from + 1;
        }
        reached.into_iter().collect()
    }
}
