//! A plan: the order in which a SCoP's instances run, and how they are grouped into vectors and threads.

mod legality;

pub use legality::{Violation, check};

use crate::scop::{Affine, Scop};
use std::collections::BTreeMap;

/// One dimension of time: an expression in the coordinates of each statement below it.
pub type Row = BTreeMap<usize, Affine>;

#[derive(Clone, Debug, PartialEq)]
pub enum Plan {
    Sequence(Vec<Plan>),
    Loop(Box<Loop>),
    Kernel(Box<Kernel>),
    /// The statement's instances that the loops above leave together, in the order of their coordinates.
    Statement(usize),
}

/// Runs its body once for each value of `floor(row / tile)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub row: Row,
    pub tile: i64,
    pub threads: bool,
    pub body: Plan,
}

/// So many neighbouring values of a row, which are done together.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub row: Row,
    pub size: i64,
}

/// The innermost loops of a nest, run a block of instances at a time.
///
/// The loops over blocks are outside, and `chain` is inside them. For each point of the chain, the block's rows run
/// in order; for each row, the statements; and each statement does `width` lanes at once. Without a chain, the loop
/// over blocks of lanes is the innermost.
#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    pub statements: Vec<usize>,
    /// Unrolled, and jammed into the chain.
    pub rows: Option<Block>,
    /// Put in vector lanes. The size is a multiple of `width`.
    pub lanes: Option<Block>,
    pub width: u32,
    pub chain: Vec<Row>,
    /// Whether the loop over blocks of lanes is outside that over blocks of rows.
    pub lanes_first: bool,
    /// Whether operands that blocks share may be copied into buffers, in the order in which they are used.
    pub pack: bool,
}

impl Kernel {
    /// The rows that tell instances apart.
    pub fn axes(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().chain(&self.lanes).map(|block| &block.row).chain(&self.chain)
    }
}

impl Plan {
    pub fn sequence(mut parts: Vec<Plan>) -> Plan {
        if parts.len() == 1 { parts.remove(0) } else { Plan::Sequence(parts) }
    }

    pub fn looped(row: Row, tile: i64, body: Plan) -> Plan {
        Plan::Loop(Box::new(Loop { row, tile, threads: false, body }))
    }

    /// The order of the source.
    pub fn original(scop: &Scop) -> Plan {
        fn level(scop: &Scop, statements: &[usize], depth: usize) -> Plan {
            let key = |statement: usize| {
                (scop.statements[statement].position[depth], scop.statements[statement].depth() > depth)
            };
            let part = |group: &[usize]| match key(group[0]).1 {
                true => Plan::looped(
                    group.iter().map(|own| (*own, Affine::dim(depth))).collect(),
                    1,
                    level(scop, group, depth + 1),
                ),
                false => Plan::sequence(group.iter().copied().map(Plan::Statement).collect()),
            };
            Plan::sequence(statements.chunk_by(|a, b| key(*a) == key(*b)).map(part).collect())
        }
        level(scop, &(0..scop.statements.len()).collect::<Vec<_>>(), 0)
    }

    /// Calls `visit` on this node and all below it, outer ones first.
    pub fn visit<'p>(&'p self, visit: &mut dyn FnMut(&'p Plan)) {
        visit(self);
        match self {
            Plan::Sequence(parts) => parts.iter().for_each(|part| part.visit(visit)),
            Plan::Loop(own) => own.body.visit(visit),
            Plan::Kernel(_) | Plan::Statement(_) => {}
        }
    }

    pub fn statements(&self) -> Vec<usize> {
        let mut statements = Vec::new();
        self.visit(&mut |node| match node {
            Plan::Kernel(kernel) => statements.extend(&kernel.statements),
            Plan::Statement(statement) => statements.push(*statement),
            _ => {}
        });
        statements
    }

    pub fn kernels(&self) -> Vec<&Kernel> {
        let mut kernels = Vec::new();
        self.visit(&mut |node| kernels.extend(if let Plan::Kernel(kernel) = node { Some(&**kernel) } else { None }));
        kernels
    }
}
