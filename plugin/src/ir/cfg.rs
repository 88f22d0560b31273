//! A function's control flow: order, dominators and natural loops.
//!
//! Dominators follow Cooper, Harvey and Kennedy, "A simple, fast dominance algorithm" (2001).

use super::{Block, Function, Opcode, Value};
use std::collections::HashMap;

/// A block's place in reverse postorder: apart from loops' back edges, every edge goes to a later block.
pub type BlockId = usize;
pub type LoopId = usize;

pub struct Loop {
    pub header: BlockId,
    pub latches: Vec<BlockId>,
    /// In order, with those of inner loops.
    pub blocks: Vec<BlockId>,
    pub parent: Option<LoopId>,
    pub children: Vec<LoopId>,
    /// 1 for an outermost loop.
    pub depth: usize,
}

pub struct Cfg {
    pub function: Function,
    pub blocks: Vec<Block>,
    pub successors: Vec<Vec<BlockId>>,
    /// Each once, in order.
    pub predecessors: Vec<Vec<BlockId>>,
    pub dominator: Vec<BlockId>,
    /// In the order of their headers, so that a loop comes before those inside it.
    pub loops: Vec<Loop>,
    /// The innermost loop around each block.
    pub loop_of: Vec<Option<LoopId>>,
    /// Whether the function can still return normally from each block.
    pub returns: Vec<bool>,
    ids: HashMap<Block, BlockId>,
}

fn reverse_postorder(entry: Block) -> Vec<Block> {
    let (mut order, mut seen) = (Vec::new(), std::collections::HashSet::from([entry]));
    let mut path = vec![(entry, entry.successors())];
    while let Some((block, rest)) = path.last_mut() {
        match rest.pop() {
            Some(next) if seen.insert(next) => path.push((next, next.successors())),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

impl Cfg {
    pub fn new(function: Function) -> Cfg {
        let blocks = reverse_postorder(function.entry());
        let count = blocks.len();
        let ids: HashMap<Block, BlockId> = blocks.iter().copied().zip(0..).collect();
        let successors: Vec<Vec<BlockId>> =
            blocks.iter().map(|block| block.successors().iter().map(|next| ids[next]).collect()).collect();
        let mut predecessors = vec![Vec::new(); count];
        for (from, targets) in successors.iter().enumerate() {
            for to in targets {
                if predecessors[*to].last() != Some(&from) {
                    predecessors[*to].push(from);
                }
            }
        }
        let (dominator, loops, loop_of, returns) = (Vec::new(), Vec::new(), vec![None; count], vec![false; count]);
        let mut cfg = Cfg { function, blocks, successors, predecessors, dominator, loops, loop_of, returns, ids };
        if (0..count).any(|from| cfg.successors[from].iter().any(|to| *to <= from)) {
            cfg.find_dominators();
            cfg.find_loops();
            cfg.find_returns();
        }
        cfg
    }

    fn find_dominators(&mut self) {
        let mut known: Vec<Option<BlockId>> = vec![None; self.blocks.len()];
        known[0] = Some(0);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in 1..self.blocks.len() {
                let reached = self.predecessors[block].iter().copied().filter(|from| known[*from].is_some());
                let common = reached.reduce(|mut a, mut b| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = known[*later].unwrap_or(0);
                    }
                    a
                });
                changed |= std::mem::replace(&mut known[block], common) != common;
            }
        }
        self.dominator = known.into_iter().map(|block| block.unwrap_or(0)).collect();
    }

    fn find_loops(&mut self) {
        let mut seen_for = vec![usize::MAX; self.blocks.len()];
        for header in 0..self.blocks.len() {
            let latches: Vec<BlockId> =
                self.predecessors[header].iter().copied().filter(|from| self.dominates(header, *from)).collect();
            if latches.is_empty() {
                continue;
            }
            let (mut blocks, mut pending) = (vec![header], latches.clone());
            seen_for[header] = header;
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut seen_for[block], header) != header {
                    blocks.push(block);
                    pending.extend(&self.predecessors[block]);
                }
            }
            blocks.sort_unstable();
            let (id, parent) = (self.loops.len(), self.loop_of[header]);
            blocks.iter().for_each(|block| self.loop_of[*block] = Some(id));
            let depth = parent.map_or(1, |parent| {
                self.loops[parent].children.push(id);
                self.loops[parent].depth + 1
            });
            self.loops.push(Loop { header, latches, blocks, parent, children: Vec::new(), depth });
        }
    }

    fn find_returns(&mut self) {
        let ends = |block: &BlockId| self.blocks[*block].terminator().is(Opcode::LLVMRet);
        let mut pending: Vec<BlockId> = (0..self.blocks.len()).filter(ends).collect();
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut self.returns[block], true) {
                // A handler that catches an exception may return, but the path that throws is still an error path.
                let throws = |from: BlockId| {
                    self.blocks[from].terminator().is(Opcode::LLVMInvoke) && self.successors[from][0] != block
                };
                pending.extend(self.predecessors[block].iter().filter(|from| !throws(**from)));
            }
        }
    }

    pub fn id(&self, block: Block) -> Option<BlockId> {
        self.ids.get(&block).copied()
    }

    /// The block that computes a value, if it is an instruction that can run.
    pub fn block_of(&self, value: Value) -> Option<BlockId> {
        self.id(value.block()?)
    }

    pub fn dominates(&self, first: BlockId, mut second: BlockId) -> bool {
        while second > first {
            second = self.dominator[second];
        }
        second == first
    }

    /// The loops around a block, innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.loop_of[block], |inner| self.loops[*inner].parent)
    }

    pub fn contains(&self, outer: LoopId, block: BlockId) -> bool {
        self.loops_around(block).any(|around| around == outer)
    }

    /// The loop that starts at this block.
    pub fn loop_at(&self, block: BlockId) -> Option<LoopId> {
        self.loop_of[block].filter(|own| self.loops[*own].header == block)
    }

    /// Whether a value is an instruction of a loop, or of one inside it.
    pub fn computes(&self, id: LoopId, value: Value) -> bool {
        self.block_of(value).is_some_and(|block| self.contains(id, block))
    }

    /// With those of the loops inside it.
    pub fn instructions_in(&self, id: LoopId) -> impl Iterator<Item = Value> {
        self.loops[id].blocks.iter().flat_map(|block| self.blocks[*block].instructions())
    }

    /// The number of levels of loops from this one inwards.
    pub fn height(&self, id: LoopId) -> usize {
        let depth = |block: &BlockId| self.loop_of[*block].map_or(0, |inner| self.loops[inner].depth);
        self.loops[id].blocks.iter().map(depth).max().unwrap_or(0) + 1 - self.loops[id].depth
    }

    /// The branch that closes a loop, which carries its hints and its place in the source.
    pub fn closing_branch(&self, id: LoopId) -> Value {
        self.blocks[self.loops[id].latches[0]].terminator()
    }
}
