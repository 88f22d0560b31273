//! The decisions about innermost loops and about storage: blocks, masks, registers, packing and contraction.

use super::{Node, PartId, Row, is_usual};
use crate::scop::{Access, Affine, NodeId, Var};
use serde::{Deserialize, Serialize};

/// The innermost loops of a nest, run a block of instances at a time.
///
/// The loops over blocks are outside, and `chain` is inside them. For each point of the chain, the block's rows run
/// in order; for each row, the parts; and each part does `width` lanes at once. Without a chain, the loop over blocks
/// of lanes is the innermost.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_usual")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kernel {
    pub parts: Vec<PartId>,
    /// Unrolled, and jammed into the chain.
    pub rows: Option<Block>,
    /// Put in vector lanes. The size is a multiple of `width`.
    pub lanes: Option<Block>,
    pub width: u32,
    pub chain: Vec<Row>,
    /// Whether the loop over blocks of lanes is outside that over blocks of rows.
    pub lanes_first: bool,
    /// Whether blocks start at multiples of their size, as they must for packs to be indexed by them.
    pub is_aligned: bool,
    /// Whether it branches around what a test on data switches off in all lanes.
    pub skips_idle: bool,
    pub packs: Vec<Pack>,
    /// The first of these that applies runs without masks, and the border does what it leaves.
    pub steady: Vec<Steady>,
    /// Whether it is to get none, which halves its code.
    pub is_all_border: bool,
    pub border: Border,
}

/// So many neighbouring values of a row, which are done together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub row: Row,
    pub size: i64,
}

/// A region in which each of some parts runs for the whole block, and no other for any of it.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_usual")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Steady {
    pub parts: Vec<PartId>,
    /// Over the swept counter and outer ones.
    pub region: Vec<Affine>,
    /// The constraints on the chain's inner loops, which are the same for the whole block.
    pub inner: Vec<Affine>,
    /// The cells that stay in registers for a whole sweep.
    pub held: Vec<Access>,
    /// The cells that are loaded along the block's rows for each trip, and shuffled into lanes.
    pub transposed: Vec<Access>,
}

/// The rest of a kernel, which runs one masked vector wide.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Border {
    /// Whether its rows share one sweep.
    pub is_jammed: bool,
    pub held: Vec<Access>,
    #[serde(default, skip_serializing_if = "is_usual")]
    pub calm: Option<Calm>,
}

/// The first trips of one vector at a border, in which more cells can stay in registers than in all of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calm {
    /// The trips up to the least of these belong to it. They may use the row and `Layout::vector`.
    pub lasts: Vec<Affine>,
    pub held: Vec<Access>,
}

/// A node of a part that is computed ahead of the loops that reuse it, into a buffer in the order of use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pack {
    pub part: PartId,
    pub node: NodeId,
    /// The buffer is filled just before the loop that has so many around it.
    pub depth: usize,
    /// The buffer's dimensions. Their axes are counters.
    pub windows: Vec<Window>,
    /// The values of those counters for which it is filled.
    pub domain: Vec<Affine>,
    /// The order of filling, for a part 0 with a coordinate for each window.
    pub fill: Vec<Node>,
    /// Whether the border reads the buffer too.
    pub at_border: bool,
}

/// One dimension of a buffer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub axis: usize,
    /// `None` stands for all values that the axis takes in the whole nest.
    pub span: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub least: Affine,
    pub count: i64,
}

/// Where the cells of a temporary are kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Home {
    /// A lane has one cell at a time.
    Register,
    /// Each trip of the first `depth` loops reuses one buffer. The axes of its windows are the temporary's subscripts.
    Buffer { depth: usize, windows: Vec<Window> },
}

impl Kernel {
    /// The rows that tell instances apart.
    pub fn axes(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().chain(&self.lanes).map(|block| &block.row).chain(&self.chain)
    }

    /// The blocks in the order of the loops over them.
    pub fn blocks(&self) -> Vec<&Block> {
        let sides = if self.lanes_first { [&self.lanes, &self.rows] } else { [&self.rows, &self.lanes] };
        sides.into_iter().flatten().collect()
    }

    /// The row of the loop that is split into a steady part and borders.
    pub fn swept(&self) -> Option<&Row> {
        self.chain.first().or(self.lanes.as_ref().map(|block| &block.row))
    }
}

impl Window {
    /// The axis of a pack's window.
    pub fn counter(&self) -> Var {
        Var::Loop(self.axis as u32)
    }

    /// Whether the buffer needs this dimension at all.
    pub fn is_wide(&self) -> bool {
        self.span.as_ref().is_none_or(|span| span.count > 1)
    }
}
