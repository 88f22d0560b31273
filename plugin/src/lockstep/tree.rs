//! The loop's blocks as a tree of dominators, in which an inner loop is one node.
//!
//! A walk in preorder meets each block after all that lead to it, so it is the order in which lanes take all paths.

use crate::ir::{BlockId, Cfg, LoopId};
use std::collections::BTreeSet;

/// A block, or all of the inner loop that starts with it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    pub block: BlockId,
    pub is_loop: bool,
}

pub struct Tree {
    pub top: LoopId,
    /// For each block, the nodes directly below it, and those below its loop if it starts one.
    below: Vec<[Vec<Node>; 2]>,
    /// For each block but the first, the node above its own.
    pub above: Vec<Node>,
    /// Whether a block's node runs whenever the node above it does.
    pub follows: Vec<bool>,
    /// The blocks in preorder.
    pub order: Vec<BlockId>,
}

/// The edges that leave a loop.
pub fn exits(cfg: &Cfg, id: LoopId) -> Vec<(BlockId, BlockId)> {
    let edges = cfg.loops[id].blocks.iter().flat_map(|from| cfg.successors[*from].iter().map(|to| (*from, *to)));
    edges.filter(|(_, to)| !cfg.contains(id, *to)).collect()
}

/// The loop in which a block's node lies.
pub fn level(cfg: &Cfg, block: BlockId) -> Option<LoopId> {
    cfg.loop_at(block).map_or(cfg.loop_of[block], |own| cfg.loops[own].parent)
}

fn node_within(cfg: &Cfg, id: LoopId, block: BlockId) -> Node {
    match cfg.loops_around(block).take_while(|around| *around != id).last() {
        Some(inner) => Node { block: cfg.loops[inner].header, is_loop: true },
        None => Node { block, is_loop: false },
    }
}

/// Whether each path from a node to the end of the trip passes a block.
fn must_pass(cfg: &Cfg, id: LoopId, from: Node, block: BlockId) -> bool {
    let mut pending = BTreeSet::from([from]);
    while let Some(node) = pending.pop_first() {
        let targets = match cfg.loop_at(node.block).filter(|_| node.is_loop) {
            Some(inner) => exits(cfg, inner).into_iter().map(|edge| edge.1).collect(),
            None => cfg.successors[node.block].clone(),
        };
        if targets.is_empty() || targets.iter().any(|to| *to > block || *to <= node.block || !cfg.contains(id, *to)) {
            return false;
        }
        pending.extend(targets.into_iter().filter(|to| *to != block).map(|to| node_within(cfg, id, to)));
    }
    true
}

impl Tree {
    /// `None` if a cycle has two entries, or a loop has two latches or no exit.
    pub fn new(cfg: &Cfg, top: LoopId) -> Option<Tree> {
        let (count, own) = (cfg.blocks.len(), &cfg.loops[top]);
        let is_reducible =
            |from: &BlockId| cfg.successors[*from].iter().all(|to| to > from || cfg.dominates(*to, *from));
        let is_simple = |id: LoopId| {
            let own = &cfg.loops[id];
            own.latches.len() == 1 && cfg.predecessors[own.header].len() == 2 && !exits(cfg, id).is_empty()
        };
        let closes_own_loop = |id: LoopId| cfg.loop_of[cfg.loops[id].latches[0]] == Some(id);
        (own.blocks.iter().all(is_reducible) && (0..cfg.loops.len()).all(|id| is_simple(id) && closes_own_loop(id)))
            .then_some(())?;
        let root = Node { block: own.header, is_loop: false };
        let (below, above, follows) = (vec![Default::default(); count], vec![root; count], vec![true; count]);
        let mut tree = Tree { top, below, above, follows, order: Vec::new() };
        for block in own.blocks[1..].iter().copied() {
            let id = level(cfg, block)?;
            let above = node_within(cfg, id, cfg.dominator[block]);
            tree.below[above.block][usize::from(above.is_loop)].push(node_within(cfg, id, block));
            (tree.above[block], tree.follows[block]) = (above, must_pass(cfg, id, above, block));
        }
        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            pending.extend(tree.below(node).iter().rev());
            if node.is_loop { pending.push(Node { is_loop: false, ..node }) } else { tree.order.push(node.block) }
        }
        Some(tree)
    }

    pub fn below(&self, node: Node) -> &[Node] {
        &self.below[node.block][usize::from(node.is_loop)]
    }

    /// Whether a block runs exactly once on each trip of the outermost loop.
    pub fn runs_each_trip(&self, cfg: &Cfg, block: BlockId) -> bool {
        let own = &cfg.loops[self.top];
        cfg.loop_of[block] == Some(self.top) && cfg.dominates(block, own.latches[0])
    }
}
