//! A document's loops as C.

use super::order::Order;
use super::{Document, Result};
use crate::ast::{self, Node};
use crate::presburger::{Budget, UnionMap};
use itertools::Itertools;

/// Gives the loops the names and the marks that they have in the tree.
fn label(node: &mut Node, document: &Document, order: &Order, outer: &[String]) {
    let mut first = None;
    node.visit(&mut |inner| {
        if let (Node::Call { name, .. }, None) = (inner, first) {
            first = document.statements.iter().position(|statement| statement.domain.tuple().name() == Some(name));
        }
    });
    match node {
        Node::For { iterator, depth, body, .. } => {
            // The pieces of a statement that was split cannot be told apart here.
            let looped = first.and_then(|statement| order.loops_of(statement, *depth).exactly_one().ok());
            if let Some(looped) = looped.filter(|looped| !outer.contains(&looped.name)) {
                iterator.clone_from(&looped.name);
            }
            label(body, document, order, &[outer, std::slice::from_ref(iterator)].concat());
            if let Some(mark) = looped.and_then(|looped| looped.mark) {
                *node = Node::Mark { name: format!("{mark:?}").to_lowercase(), body: Box::new(node.clone()) };
            }
        }
        Node::If { then, otherwise, .. } => {
            [then].into_iter().chain(otherwise).for_each(|side| label(side, document, order, outer))
        }
        Node::Block(nodes) => nodes.iter_mut().for_each(|inner| label(inner, document, order, outer)),
        Node::Mark { .. } | Node::Call { .. } => {}
    }
}

pub fn loops(document: &Document, budget: &mut Budget) -> Result<Node> {
    let times = document.statements.iter().map(|it| it.schedule.intersect_domain(&it.domain, budget));
    let times = times.collect::<Result<UnionMap, _>>()?;
    let mut code = ast::generate_from_map(&times, &document.context, &UnionMap::default(), budget)?;
    label(&mut code, document, &Order::of(document, budget)?, document.params().names());
    Ok(code)
}
