//! Which values differ between lanes, and which lanes run each block.
//!
//! After Karrenberg and Hack, "Whole-function vectorization" (CGO 2011). A branch on which all lanes agree stays one.

use super::tree::{Tree, exits};
use crate::ir::{BlockId, Cfg, Opcode::*, Value};
use std::collections::HashSet;

/// Names a set of lanes. Blocks that have the same one run in the same lanes, if at all.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mask {
    All,
    Of(BlockId),
    /// The lanes that are still in the loop which starts at this block.
    Looping(BlockId),
}

pub struct Divergence {
    pub varying: HashSet<Value>,
    pub masks: Vec<Mask>,
    /// The same, but that of a loop's first block has the lanes which enter the loop.
    pub entering: Vec<Mask>,
    /// Whether all lanes that reach a block come by the same edge, and at the same time. Back edges do not count.
    pub is_reached_together: Vec<bool>,
    /// Whether lanes can leave each loop at different times.
    pub loses_lanes: Vec<bool>,
}

impl Divergence {
    /// `varying` are the values that differ whatever their operands.
    pub fn new(cfg: &Cfg, tree: &Tree, varying: HashSet<Value>) -> Divergence {
        let count = cfg.blocks.len();
        let (masks, is_reached_together) = (vec![Mask::All; count], vec![true; count]);
        let mut found = Divergence {
            varying,
            entering: masks.clone(),
            masks,
            is_reached_together,
            loses_lanes: vec![false; cfg.loops.len()],
        };
        while found.spread(cfg, tree) {}
        found
    }

    /// The lanes that take an edge out of a block, unless that is just some of the block's.
    fn leaving(&self, cfg: &Cfg, from: BlockId) -> Option<Mask> {
        let splits = cfg.blocks[from].terminator().condition().is_some_and(|test| self.varying.contains(&test));
        (!splits).then(|| self.masks[from])
    }

    fn arriving(&self, cfg: &Cfg, block: BlockId) -> Option<Mask> {
        let mut masks = cfg.predecessors[block].iter().filter(|from| **from < block).map(|from| {
            let mut left = cfg.loops_around(*from).filter(|id| !cfg.contains(*id, block));
            self.leaving(cfg, *from).filter(|_| !left.any(|id| self.loses_lanes[id]))
        });
        let first = masks.next()?;
        first.filter(|_| masks.all(|other| other == first))
    }

    /// Returns whether anything has changed.
    fn spread(&mut self, cfg: &Cfg, tree: &Tree) -> bool {
        let known = self.varying.len();
        for (block, is_first) in tree.order.iter().copied().zip((0..).map(|at| at == 0)) {
            if !is_first {
                let (arriving, above) = (self.arriving(cfg, block), tree.above[block]);
                let inherited = if above.is_loop { self.entering[above.block] } else { self.masks[above.block] };
                self.entering[block] =
                    if tree.follows[block] { inherited } else { arriving.unwrap_or(Mask::Of(block)) };
                let loses_lanes = cfg.loop_at(block).is_some_and(|id| self.loses_lanes[id]);
                self.masks[block] = if loses_lanes { Mask::Looping(block) } else { self.entering[block] };
                self.is_reached_together[block] = arriving.is_some();
            }
            let joins_lanes = !self.is_reached_together[block] && cfg.loop_at(block).is_none();
            for instruction in cfg.blocks[block].instructions().filter(|own| own.ty().is_sized()) {
                let differs = |operand: &Value| self.varying.contains(operand);
                if joins_lanes && instruction.is(LLVMPHI) || instruction.operands().iter().any(differs) {
                    self.varying.insert(instruction);
                }
            }
        }
        let mut changed = self.varying.len() > known;
        for (id, own) in cfg.loops.iter().enumerate().filter(|(id, _)| *id != tree.top) {
            let mut ends = exits(cfg, id).into_iter().map(|edge| edge.0).chain([own.latches[0]]);
            if !self.loses_lanes[id] && ends.any(|from| self.leaving(cfg, from) != Some(self.masks[own.header])) {
                (self.loses_lanes[id], changed) = (true, true);
            }
        }
        changed
    }
}
