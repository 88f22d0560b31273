//! Memory, and what one instance of a statement computes from it.

use super::{Fault, Result};
use crate::scop::{Access, Affine, Array, ArrayId, Body, IndexVec, Kind, Node, NodeId, Op, Storage, Type, Var};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::hash::{BuildHasher, Hash};

/// `None` is what a buffer holds before it is written, and what a lane that is switched off loads.
pub type Word = Option<u64>;
/// An array and its subscripts. A register's only subscript is the lane.
pub type Cell = (ArrayId, SmallVec<[i64; 4]>);

/// One lane of a statement.
pub struct Lane<'a> {
    pub number: i64,
    pub takes_part: bool,
    /// The arrays that it reads even if it takes no part.
    pub unmasked: &'a [ArrayId],
}

impl Lane<'_> {
    pub const ONLY: Lane<'static> = Lane { number: 0, takes_part: true, unmasked: &[] };
}

/// Which trip of a parallel loop has touched each shared cell, and whether any has written it.
#[derive(Default)]
pub struct Ownership {
    pub trip: i64,
    cells: FxHashMap<Cell, (Option<i64>, bool)>,
}

pub struct Machine<'a> {
    pub arrays: &'a IndexVec<ArrayId, Array>,
    params: &'a [i64],
    /// The coordinates of an instance of the source.
    pub dims: Vec<i64>,
    pub vars: FxHashMap<u32, i64>,
    /// In a launch, the thread that runs. Each has its own registers.
    pub thread: i64,
    pub written: FxHashMap<Cell, Word>,
    pub read: FxHashSet<Cell>,
    /// Set inside a parallel loop.
    pub ownership: Option<Ownership>,
}

fn mix(what: impl Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(what);
    (hash ^ hash >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 8
}

/// Truth values are 0 and 1. Bytes are few, so that they can serve as subscripts.
fn narrowed(value: u64, ty: Type) -> u64 {
    match ty {
        Type::BOOL => value & 1,
        Type::Int(8) => value & 3,
        _ => value,
    }
}

fn apply(op: &Op, operands: &[Word]) -> Word {
    match op {
        Op::Select => operands[if operands[0]? != 0 { 1 } else { 2 }],
        Op::And => {
            if operands[0]? != 0 {
                operands[1]
            } else {
                Some(0)
            }
        }
        Op::Or => {
            if operands[0]? != 0 {
                Some(1)
            } else {
                operands[1]
            }
        }
        Op::Not => Some(operands[0]? ^ 1),
        Op::Resize => operands[0],
        Op::Multiply => Some(operands[0]?.wrapping_mul(operands[1]?)),
        Op::Add | Op::Offset | Op::Source { fold: Some(_), .. } => Some(operands[0]?.wrapping_add(operands[1]?)),
        Op::Source { handle, .. } => {
            operands.iter().try_fold(u64::from(*handle), |hash, operand| Some(mix((hash, (*operand)?))))
        }
    }
}

impl<'a> Machine<'a> {
    pub fn new(arrays: &'a IndexVec<ArrayId, Array>, params: &'a [i64]) -> Self {
        let (vars, written, read) = Default::default();
        Machine { arrays, params, dims: Vec::new(), vars, thread: 0, written, read, ownership: None }
    }

    pub fn define(&mut self, var: u32, value: i64) {
        self.vars.insert(var, value);
    }

    pub fn name(&self, cell: &Cell) -> String {
        format!("{}{:?}", self.arrays[cell.0].name, cell.1)
    }

    pub fn is_program_memory(&self, array: ArrayId) -> bool {
        matches!(self.arrays[array].storage, Storage::Memory { .. } | Storage::Result(_))
    }

    pub fn is_per_thread(&self, array: ArrayId) -> bool {
        matches!(self.arrays[array].storage, Storage::Register { .. } | Storage::Scratch { per_thread: true, .. })
    }

    /// An expression that may use the values of a body's nodes.
    fn subscript(&self, expression: &Affine, nodes: &[Word]) -> Option<i64> {
        expression.terms().iter().try_fold(expression.constant(), |sum, (var, factor)| {
            let value = match var {
                Var::Param(index) => self.params[*index as usize],
                Var::Loop(id) => self.vars[id],
                Var::Dim(dim) => self.dims[*dim as usize],
                Var::Data(node) => nodes[*node as usize]? as i64,
                Var::Floor(division) => self.subscript(&division.0, nodes)?.div_euclid(division.1),
                Var::Choice(parts) => {
                    self.subscript(&parts[if self.subscript(&parts[0], nodes)? >= 0 { 1 } else { 2 }], nodes)?
                }
                Var::Twin(_) => unreachable!("only questions about pairs have {var}"),
            };
            Some(sum + factor * value)
        })
    }

    pub fn index(&self, expression: &Affine) -> i64 {
        self.subscript(expression, &[]).expect("only subscripts use data")
    }

    pub fn all_hold(&self, constraints: &[Affine]) -> bool {
        constraints.iter().all(|constraint| self.index(constraint) >= 0)
    }

    pub fn cell(&self, access: &Access, lane: i64, nodes: &[Word]) -> Result<Cell> {
        if let Storage::Register { lanes } = self.arrays[access.array].storage {
            return Ok((access.array, [if lanes == 1 { self.thread } else { lane }].into_iter().collect()));
        }
        let subscripts = access.subscripts.iter().map(|subscript| self.subscript(subscript, nodes));
        Ok((access.array, subscripts.collect::<Option<_>>().ok_or(Fault::Undefined)?))
    }

    fn touch(&mut self, cell: &Cell, writes: bool) -> Result<()> {
        if let Storage::Scratch { elements, .. } = &self.arrays[cell.0].storage
            && cell.1.iter().zip(elements).any(|(at, count)| !(0..self.index(count).max(1)).contains(at))
        {
            return Err(Fault::OutOfBounds(self.name(cell)));
        }
        if let Storage::Shared { elements } = &self.arrays[cell.0].storage
            && cell.1.iter().zip(elements).any(|(at, count)| !(0..*count).contains(at))
        {
            return Err(Fault::OutOfBounds(self.name(cell)));
        }
        let is_shared = !self.is_per_thread(cell.0);
        let Some(Ownership { trip, cells }) = self.ownership.as_mut().filter(|_| is_shared) else { return Ok(()) };
        let (owner, is_written) = cells.entry(cell.clone()).or_insert((Some(*trip), false));
        (*owner, *is_written) = (owner.filter(|owner| owner == trip), *is_written || writes);
        if owner.is_none() && *is_written { Err(Fault::Race(self.name(cell))) } else { Ok(()) }
    }

    pub fn load(&mut self, cell: Cell) -> Result<Word> {
        self.touch(&cell, false)?;
        let known = self.written.get(&cell).copied();
        if !self.is_program_memory(cell.0) {
            return Ok(known.flatten());
        }
        let first = narrowed(mix(&cell), self.arrays[cell.0].element);
        self.read.insert(cell);
        Ok(known.unwrap_or(Some(first)))
    }

    pub fn write(&mut self, cell: Cell, value: Word) -> Result<()> {
        self.touch(&cell, true)?;
        self.written.insert(cell, value);
        Ok(())
    }

    /// Whether something with this condition has an effect, in a lane that may take no part.
    fn is_on(when: Option<NodeId>, nodes: &[Word], takes_part: bool) -> Result<bool> {
        Ok(takes_part && when.map_or(Some(1), |test| nodes[test]).ok_or(Fault::Undefined)? != 0)
    }

    fn node(&mut self, node: &Node, nodes: &[Word], lane: &Lane) -> Result<Word> {
        let value = match &node.kind {
            Kind::Input(handle) | Kind::Base(handle) => Some(mix(handle)),
            Kind::Index(expression) => Some(self.index(expression) as u64),
            Kind::Holds(constraint) => Some((self.index(constraint) >= 0).into()),
            Kind::Apply(op, operands) => apply(op, &operands.iter().map(|id| nodes[*id]).collect::<SmallVec<[_; 3]>>()),
            Kind::Read(access) => {
                let in_register = matches!(self.arrays[access.array].storage, Storage::Register { .. });
                let is_spare = !lane.takes_part && lane.unmasked.contains(&access.array) && node.when.is_none();
                if in_register || Self::is_on(node.when, nodes, lane.takes_part)? {
                    self.load(self.cell(access, lane.number, nodes)?)?
                } else if is_spare {
                    // The value is not used, so another thread may be writing it.
                    let (cell, threads) = (self.cell(access, lane.number, nodes)?, self.ownership.take());
                    self.load(cell)?;
                    self.ownership = threads;
                    None
                } else {
                    None
                }
            }
        };
        Ok(value.map(|value| narrowed(value, node.ty)))
    }

    /// The store that one lane makes, if any.
    pub fn evaluate(&mut self, body: &Body, lane: &Lane) -> Result<Option<(Cell, Word)>> {
        let mut nodes: Vec<Word> = Vec::with_capacity(body.nodes.len());
        for node in &body.nodes {
            nodes.push(self.node(node, &nodes, lane)?);
        }
        let is_vector = matches!(self.arrays[body.target.array].storage, Storage::Register { lanes: 2.. });
        if !lane.takes_part && is_vector && lane.unmasked.contains(&body.target.array) {
            return Ok(Some((self.cell(&body.target, lane.number, &nodes)?, None)));
        }
        match Self::is_on(body.when, &nodes, lane.takes_part)? {
            true => Ok(Some((self.cell(&body.target, lane.number, &nodes)?, nodes[body.value]))),
            false => Ok(None),
        }
    }
}
