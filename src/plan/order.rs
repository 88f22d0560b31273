//! The order of a plan: a tree of loops, whose siblings run one after another.

use super::{Kernel, Mark, PartId, Role, is_usual};
use crate::scop::{Affine, Scop};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One dimension of time: an expression in the coordinates of each part below it.
pub type Row = BTreeMap<PartId, Affine>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    Loop(Loop),
    Kernel(Box<Kernel>),
    /// The part's instances that the loops above leave together, in the order of their coordinates.
    Part(PartId),
}

/// Runs its body once for each value of `floor(row / tile)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loop {
    /// What scripts of steps call it.
    #[serde(default, skip_serializing_if = "is_usual")]
    pub name: String,
    pub row: Row,
    pub tile: i64,
    #[serde(default, skip_serializing_if = "is_usual")]
    pub mark: Option<Mark>,
    /// What it is to a GPU.
    #[serde(default, skip_serializing_if = "is_usual")]
    pub role: Option<Role>,
    pub body: Vec<Node>,
}

impl Loop {
    pub fn new(row: Row, tile: i64, body: Vec<Node>) -> Loop {
        Loop { name: String::new(), row, tile, mark: None, role: None, body }
    }

    /// The same loop with another mark and another body.
    pub fn remade(&self, mark: Option<Mark>, body: Vec<Node>) -> Loop {
        Loop { mark, ..Loop::new(self.row.clone(), self.tile, body) }
    }

    pub fn has_threads(&self) -> bool {
        self.mark == Some(Mark::Parallel)
    }

    /// The same loop around another body, which has some of its parts.
    pub fn around(&self, body: Vec<Node>) -> Node {
        let row = parts(&body).into_iter().map(|part| (part, self.row[&part].clone())).collect();
        Node::Loop(Loop { name: self.name.clone(), role: self.role.clone(), row, body, ..*self })
    }

    /// This loop, and those inside it that are all of their parent's body.
    pub fn perfect_nest(&self) -> Vec<&Loop> {
        let inner = if let [Node::Loop(only)] = &self.body[..] { only.perfect_nest() } else { Vec::new() };
        [vec![self], inner].concat()
    }
}

impl Node {
    /// A body inside loops over some rows with their tiles, outermost first.
    pub fn nest(loops: impl DoubleEndedIterator<Item = (Row, i64)>, body: Vec<Node>) -> Vec<Node> {
        loops.rfold(body, |body, (row, tile)| vec![Node::Loop(Loop::new(row, tile, body))])
    }

    pub fn as_loop(&self) -> Option<&Loop> {
        if let Node::Loop(looped) = self { Some(looped) } else { None }
    }

    pub fn parts(&self) -> Vec<PartId> {
        match self {
            Node::Loop(looped) => parts(&looped.body),
            Node::Kernel(kernel) => kernel.parts.clone(),
            Node::Part(part) => vec![*part],
        }
    }
}

pub fn parts(order: &[Node]) -> Vec<PartId> {
    order.iter().flat_map(Node::parts).collect()
}

/// Every node with the loops around it, outer ones first.
pub fn nodes(order: &[Node]) -> Vec<(Vec<&Loop>, &Node)> {
    let mut found = Vec::new();
    for node in order {
        found.push((Vec::new(), node));
        if let Node::Loop(looped) = node {
            found.extend(nodes(&looped.body).into_iter().map(|(around, node)| ([vec![looped], around].concat(), node)));
        }
    }
    found
}

pub fn loops(order: &[Node]) -> impl Iterator<Item = &Loop> {
    nodes(order).into_iter().filter_map(|(_, node)| node.as_loop())
}

pub fn kernels(order: &[Node]) -> impl Iterator<Item = &Kernel> {
    nodes(order).into_iter().filter_map(|(_, node)| if let Node::Kernel(it) = node { Some(&**it) } else { None })
}

/// An order with its outermost loops changed.
pub fn map_loops(order: &[Node], change: &dyn Fn(&Loop) -> Loop) -> Vec<Node> {
    order.iter().map(|node| node.as_loop().map_or_else(|| node.clone(), |looped| Node::Loop(change(looped)))).collect()
}

pub fn kernels_mut(order: &mut [Node]) -> Vec<&mut Kernel> {
    let below = order.iter_mut().flat_map(|node| match node {
        Node::Loop(looped) => kernels_mut(&mut looped.body),
        Node::Kernel(kernel) => vec![&mut **kernel],
        Node::Part(_) => Vec::new(),
    });
    below.collect()
}

/// The order of the source.
pub fn original(scop: &Scop) -> Vec<Node> {
    fn level(scop: &Scop, statements: &[PartId], depth: usize) -> Vec<Node> {
        let place = |id: &PartId| scop.statements[*id].loops().get(depth);
        let node = |group: &[PartId]| match place(&group[0]) {
            Some(_) => {
                let row = group.iter().map(|id| (*id, Affine::dim(depth))).collect();
                Node::Loop(Loop::new(row, 1, level(scop, group, depth + 1)))
            }
            None => Node::Part(group[0]),
        };
        statements.chunk_by(|a, b| place(a).is_some() && place(a) == place(b)).map(node).collect()
    }
    level(scop, &scop.statements.indices().collect::<Vec<_>>(), 0)
}
