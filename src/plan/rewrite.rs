//! The statements of a plan: parts of the source's, which may keep their values in other cells.

use super::{Node, Plan, Result, is_usual, require};
use crate::deps::{Dependence, dependences_in};
use crate::scop::{Access, Affine, Array, ArrayId, Body, IndexVec, Kind, NodeId, Scop, Solver, Statement};
use crate::scop::{StatementId, Storage, Touch, Type};
use itertools::chain;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// A part is a statement of the rewritten SCoP.
pub type PartId = StatementId;

const TURNS: u32 = 8;

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_usual")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rewrite {
    /// Constraints on the parameters that the guard must test as well.
    pub assumptions: Vec<Affine>,
    /// New arrays, numbered after the source's.
    pub buffers: Vec<Buffer>,
    /// In the order of the source. An instance that is in no part is dropped.
    pub parts: IndexVec<PartId, Part>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    pub element: Type,
    /// Without sizes it is a temporary, which has a home.
    pub sizes: Option<Vec<Affine>>,
}

/// Some instances of a statement. Whatever is not given is as in the source.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "is_usual")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    #[serde_with(skip_apply)]
    pub statement: StatementId,
    pub domain: Option<Vec<Affine>>,
    /// The parts of one instance run in the order of their turns.
    pub turn: i32,
    /// The nodes whose values are loaded, and from where.
    pub reads: BTreeMap<NodeId, Access>,
    /// The node that is stored, which happens whatever the statement's condition.
    pub value: Option<NodeId>,
    pub target: Option<Access>,
    /// For accesses that are right only in a new order: when each instance runs in that order.
    pub time: Vec<Affine>,
    /// Whether the user vouches for what cannot be proved of its new accesses.
    pub is_trusted: bool,
}

impl Part {
    pub fn whole(statement: StatementId) -> Part {
        Part { statement, ..Part::default() }
    }

    /// What it computes, with the nodes numbered as in the source.
    pub fn body(&self, source: &Scop) -> Body {
        let mut body = source.body(self.statement).clone();
        self.reads.iter().for_each(|(node, cell)| body.nodes[*node].kind = Kind::Read(cell.clone()));
        if let Some(value) = self.value.filter(|value| *value != body.value) {
            (body.value, body.when) = (value, None);
        }
        Body { target: self.target.clone().unwrap_or(body.target), ..body }
    }

    /// Sends one of its accesses elsewhere.
    pub fn redirect(&mut self, touch: Touch, cell: Access) {
        if touch.writes { self.target = Some(cell) } else { _ = self.reads.insert(touch.node, cell) }
    }

    /// The arrays that lose an access to it or gain one.
    pub fn moved(&self, source: &Scop) -> Vec<ArrayId> {
        let body = source.body(self.statement);
        let left = body.reads().filter(|(node, _)| self.reads.contains_key(node)).map(|(_, read)| read);
        let targets = self.target.iter().flat_map(|target| [target, &body.target]);
        chain!(left, self.reads.values(), targets).map(|access| access.array).collect()
    }

    fn statement(&self, source: &Scop) -> Statement {
        let whole = &source.statements[self.statement];
        let mut position: Vec<u32> = whole.position.iter().map(|rank| TURNS * rank + TURNS / 2).collect();
        position[whole.depth()] = position[whole.depth()].wrapping_add_signed(self.turn);
        let domain = self.domain.as_ref().unwrap_or(&whole.domain).clone();
        Statement { position, domain, body: self.body(source).pruned(), line: whole.line }
    }
}

impl Rewrite {
    /// The source as it is.
    pub fn nothing(source: &Scop) -> Rewrite {
        Rewrite { parts: source.statements.indices().map(Part::whole).collect(), ..Rewrite::default() }
    }

    pub fn add_buffer(&mut self, source: &Scop, buffer: Buffer) -> ArrayId {
        self.buffers.push(buffer);
        ArrayId::new(source.arrays.len() + self.buffers.len() - 1)
    }

    /// Restores the order of the parts.
    pub fn sorted(mut self, source: &Scop) -> Rewrite {
        self.parts.sort_by_key(|part| (&source.statements[part.statement].position, part.turn, part.statement));
        self
    }
}

/// The SCoP whose statements are the parts of a rewrite, with the dependences that any order of them must keep.
pub struct Rewritten<'a> {
    pub source: &'a Scop,
    pub rewrite: Rewrite,
    pub scop: Scop,
    pub dependences: Vec<Dependence>,
    /// The arrays whose accesses follow the parts' times instead of the source's order.
    pub retimed: BTreeSet<ArrayId>,
}

impl<'a> Rewritten<'a> {
    pub fn new(source: &'a Scop, rewrite: Rewrite, solver: &mut Solver) -> Result<Self> {
        let mut scop = Scop { statements: IndexVec::new(), ..source.clone() };
        scop.context.extend(rewrite.assumptions.iter().cloned());
        for Buffer { name, element, sizes } in rewrite.buffers.iter().cloned() {
            let storage = sizes.map_or(Storage::Temporary, |elements| Storage::Scratch { elements, per_thread: false });
            scop.arrays.push(Array { storage, ..Array::temporary(name, element) });
        }
        for part in &rewrite.parts {
            let nodes = source.statements.get(part.statement).map_or(0, |whole| whole.body.nodes.len());
            let exists = chain!(part.reads.keys(), &part.value, &[0]).all(|node| *node < nodes)
                && chain(part.reads.values(), &part.target).all(|access| access.array < scop.arrays.len());
            let is_in_turn = part.turn.unsigned_abs() < TURNS / 2 && part.time.len() == rewrite.parts[0].time.len();
            require!(exists && is_in_turn, "a part of {} names what is not there", part.statement);
            scop.statements.push(part.statement(source));
        }
        let timed = rewrite.parts.iter().filter(|part| !part.time.is_empty());
        let retimed = timed.flat_map(|part| part.moved(source)).collect();
        let mut subject = Rewritten { source, rewrite, scop, dependences: Vec::new(), retimed };
        subject.dependences = dependences_in(&subject.scop, &|part, array| subject.new_time(part, array), solver)?;
        Ok(subject)
    }

    /// A plan that runs the parts in an order, with all else still to be decided.
    pub fn plan(&self, order: Vec<Node>) -> Plan {
        Plan { rewrite: self.rewrite.clone(), order, ..Plan::default() }
    }

    /// When a part touches a retimed array. No two instances have the same time.
    pub fn new_time(&self, part: PartId, array: ArrayId) -> Option<Vec<Affine>> {
        let (time, tie) = (&self.rewrite.parts[part].time, Affine::from(part.index() as i64));
        self.retimed.contains(&array).then(|| chain!(time.clone(), [tie], self.scop.statements[part].dims()).collect())
    }
}
