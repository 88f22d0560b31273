//! Finds the groups of items that can be generated one after another.

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

use super::scope::{Item, Scope};
use crate::presburger::{Budget, Polyhedron, Result, Row, Tuple};
use crate::schedule::Node;

/// Whether the tree below a band may need an instance of `a` to run after one of `b` with equal outer dimensions.
fn may_follow_below(node: &Node, a: &Tuple, b: &Tuple) -> bool {
    let takes = |child: &Node, tuple| !matches!(child, Node::Filter { filter, .. } if filter.get(tuple).is_none());
    match node {
        Node::Leaf => false,
        // A mark is to cover all that runs below it.
        Node::Band { .. } | Node::Extension { .. } | Node::Expansion { .. } | Node::Mark { .. } => true,
        Node::Sequence(children) | Node::Set(children) => {
            let last_a = children.iter().rposition(|child| takes(child, a));
            let first_b = children.iter().position(|child| takes(child, b));
            matches!(node, Node::Sequence(_)) && last_a > first_b
                || children.iter().any(|child| takes(child, a) && takes(child, b) && may_follow_below(child, a, b))
        }
        _ => may_follow_below(&node.children()[0], a, b),
    }
}

/// The order that the dimensions from `column` up to `end`, and then the tree `below`, put on items.
pub(super) struct Order<'a> {
    pub column: usize,
    pub end: usize,
    pub below: &'a Node,
    pub scope: &'a Scope,
}

impl Order<'_> {
    /// Whether some instance of `a` must run after one of `b`, within one iteration of the outer loops.
    fn may_follow(&self, a: &Item, b: &Item, ties_bind: bool, budget: &mut Budget) -> Result<bool> {
        let (columns, own) = (self.scope.columns(), self.scope.columns() - self.column);
        let mut both: Polyhedron =
            a.shape.intersect(&self.scope.known.related_to(&a.shape)).with_columns_inserted(columns, own);
        both.add_constraints(&b.shape, |c| if c < self.column { c } else { c + own });
        for column in self.column..self.end {
            let lead = Row::variable(column) - Row::variable(column + own);
            if !both.and(&lead.clone().plus(-1)).is_empty(budget)? {
                return Ok(true);
            }
            both.add_equality(&lead);
            if both.is_empty(budget)? {
                return Ok(false);
            }
            if ties_bind {
                return Ok(true);
            }
        }
        // Parts of one statement may overlap, and then must meet at one call.
        Ok(a.statement == b.statement || may_follow_below(self.below, &a.statement, &b.statement))
    }

    /// Sorts the groups, and merges those that interleave.
    pub fn sort(&self, groups: Vec<Vec<Item>>, budget: &mut Budget) -> Result<Vec<Vec<Item>>> {
        if groups.len() < 2 {
            return Ok(groups);
        }
        // An extension runs once for each value of the outer dimensions, so no value may be visited twice.
        let mut ties_bind = false;
        self.below.visit(&mut |node| ties_bind |= matches!(node, Node::Extension { .. }));
        let mut follows = |a: &[Item], b: &[Item]| -> Result<bool> {
            for (x, y) in a.iter().flat_map(|x| b.iter().map(move |y| (x, y))) {
                if self.may_follow(x, y, ties_bind, budget)? {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        // Usually all interleave, and then merging as they come saves the quadratic number of tests.
        let (mut merged, mut edges): (Vec<Vec<Item>>, Vec<(u32, u32)>) = (Vec::new(), Vec::new());
        for group in groups {
            let mut found = Vec::new();
            let mut home = merged.len();
            for (at, other) in merged.iter().enumerate() {
                let (after, before) = (follows(&group, other)?, follows(other, &group)?);
                if after && before && home == merged.len() {
                    home = at;
                } else {
                    found.push((at as u32, after, before));
                }
            }
            for (at, after, before) in found {
                edges.extend(after.then_some((home as u32, at)).into_iter().chain(before.then_some((at, home as u32))));
            }
            merged.resize(merged.len().max(home + 1), Vec::new());
            merged[home].extend(group);
        }
        let mut graph = DiGraph::<(), ()>::new();
        merged.iter().for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(edges);
        // Tarjan's algorithm lists a component after all that it must follow.
        let items = |mut component: Vec<petgraph::graph::NodeIndex>| {
            component.sort();
            component.iter().flat_map(|node| std::mem::take(&mut merged[node.index()])).collect()
        };
        Ok(tarjan_scc(&graph).into_iter().map(items).collect())
    }
}
