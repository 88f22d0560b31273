//! A document's loops as C.

use super::order::Order;
use super::{Document, Result};
use crate::ast::{self, Node};
use crate::presburger::{Budget, UnionMap};

/// Gives the loops the names and the marks that they have in the tree.
fn label(node: &mut Node, document: &Document, order: &Order, outer: &[String]) {
    let mut first = None;
    node.visit(&mut |inner| {
        if let (Node::Call { name, .. }, None) = (inner, first) {
            first = document.statements.iter().position(|own| own.domain.tuple().name() == Some(name));
        }
    });
    match node {
        Node::For { iterator, depth, body, .. } => {
            let loops = order.loops();
            let mut same = loops
                .iter()
                .map(|own| own.1)
                .filter(|own| own.dimension == *depth && first.is_some_and(|statement| order.runs(own, statement)));
            // The parts of a statement that was split cannot be told apart here.
            let own = same.next().filter(|_| same.next().is_none());
            if let Some(own) = own.filter(|own| !outer.contains(&own.name)) {
                iterator.clone_from(&own.name);
            }
            label(body, document, order, &[outer, std::slice::from_ref(iterator)].concat());
            if let Some(mark) = own.and_then(|own| own.mark) {
                *node = Node::Mark { name: mark.word().into(), body: Box::new(node.clone()) };
            }
        }
        Node::If { then, otherwise, .. } => {
            [then].into_iter().chain(otherwise).for_each(|side| label(side, document, order, outer))
        }
        Node::Block(nodes) => nodes.iter_mut().for_each(|own| label(own, document, order, outer)),
        Node::Mark { .. } | Node::Call { .. } => {}
    }
}

pub fn loops(document: &Document, budget: &mut Budget) -> Result<Node> {
    let times = document.statements.iter().map(|own| own.schedule.intersect_domain(&own.domain, budget));
    let times = times.collect::<Result<UnionMap, _>>()?;
    let mut code = ast::generate_from_map(&times, &document.context, &UnionMap::default(), budget)?;
    label(&mut code, document, &Order::of(document, budget)?, document.params().names());
    Ok(code)
}
