//! The tree's types, and its meaning as a map.

use crate::presburger::{Budget, Map, Params, Polyhedron, Result, Row, Set, Tuple, UnionMap, UnionPwAff, UnionSet};

/// Statement instances and their order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    /// The instances that run.
    pub domain: UnionSet,
    /// Their order.
    pub root: Node,
}

/// An order on the instances that reach this node.
///
/// The *outer dimensions* of a node are the members of the bands above it, outermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Node {
    /// No further order.
    #[default]
    Leaf,
    /// Orders by the members' values, lexicographically.
    Band {
        /// The members.
        band: Band,
        /// The order among instances with equal values.
        child: Box<Node>,
    },
    /// Runs the children one after another. Each is a [`Node::Filter`], and the filters are disjoint.
    Sequence(Vec<Node>),
    /// Like [`Node::Sequence`], but the children may run in any order.
    Set(Vec<Node>),
    /// Lets only some instances through.
    Filter {
        /// The instances.
        filter: UnionSet,
        /// Their order.
        child: Box<Node>,
    },
    /// A label that reappears in the generated code.
    Mark {
        /// The label.
        name: String,
        /// What it labels.
        child: Box<Node>,
    },
    /// A promise that the generated code may rely on.
    Context {
        /// A set over the parameters alone, or over the outer dimensions too.
        context: Set,
        /// Where it holds.
        child: Box<Node>,
    },
    /// A condition that the generated code must test.
    Guard {
        /// A set over the parameters alone, or over the outer dimensions too.
        guard: Set,
        /// What runs only if it holds.
        child: Box<Node>,
    },
    /// Adds instances, such as copy statements, for each value of the outer dimensions at which something runs.
    Extension {
        /// From the outer dimensions to the new instances.
        extension: UnionMap,
        /// The order of old and new instances.
        child: Box<Node>,
    },
    /// Replaces each instance by a group of others.
    Expansion {
        /// From each member to its group.
        contraction: UnionMap,
        /// From each group to its members.
        expansion: UnionMap,
        /// The order within a group.
        child: Box<Node>,
    },
}

/// Consecutive schedule dimensions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Band {
    /// The dimensions, outermost first.
    pub members: Vec<Member>,
    /// Whether the members may be reordered, and so tiled.
    pub permutable: bool,
    /// A part that gets code of its own, such as the full tiles: a set over the outer dimensions and then the
    /// members. Dimensions that it lacks at the end are unconstrained.
    pub isolate: Option<Set>,
}

/// One schedule dimension.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Member {
    /// The value of the dimension at each instance.
    pub schedule: UnionPwAff,
    /// Whether no dependence that the outer bands leave crosses the iterations.
    pub coincident: bool,
    /// How the loop is generated outside the isolated part.
    pub loop_type: LoopType,
    /// How the loop is generated inside the isolated part.
    pub isolated_loop_type: LoopType,
}

/// How code is generated for a dimension.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoopType {
    /// Like `Atomic`, except that parts of a statement that do not interleave may get loops of their own.
    #[default]
    Default,
    /// One copy of each statement, with guards inside the loop.
    Atomic,
    /// A loop for each range, and each condition on outer dimensions, in which the same statements run.
    Separate,
    /// A copy of the body for each iteration. It stays a loop if the number of iterations has no constant bound.
    Unroll,
}

impl LoopType {
    /// The types that isl's options can name.
    pub(crate) const NAMED: [(&str, LoopType); 3] =
        [("unroll", LoopType::Unroll), ("separate", LoopType::Separate), ("atomic", LoopType::Atomic)];
}

impl From<UnionPwAff> for Member {
    fn from(schedule: UnionPwAff) -> Member {
        Member { schedule, ..Member::default() }
    }
}

impl Band {
    /// A band that is not permutable and has no isolated part.
    pub fn new(members: impl IntoIterator<Item = impl Into<Member>>) -> Band {
        Band { members: members.into_iter().map(Into::into).collect(), ..Band::default() }
    }
}

impl Node {
    /// A [`Node::Band`].
    pub fn band(band: Band, child: Node) -> Node {
        Node::Band { band, child: Box::new(child) }
    }

    /// A [`Node::Filter`].
    pub fn filter(filter: UnionSet, child: Node) -> Node {
        Node::Filter { filter, child: Box::new(child) }
    }

    /// A [`Node::Mark`].
    pub fn mark(name: impl Into<String>, child: Node) -> Node {
        Node::Mark { name: name.into(), child: Box::new(child) }
    }

    /// The nodes right below this one.
    pub fn children(&self) -> &[Node] {
        match self {
            Node::Leaf => &[],
            Node::Sequence(children) | Node::Set(children) => children,
            Node::Band { child, .. }
            | Node::Filter { child, .. }
            | Node::Mark { child, .. }
            | Node::Context { child, .. }
            | Node::Guard { child, .. }
            | Node::Extension { child, .. }
            | Node::Expansion { child, .. } => std::slice::from_ref(child),
        }
    }

    /// The nodes right below this one.
    pub fn children_mut(&mut self) -> &mut [Node] {
        match self {
            Node::Leaf => &mut [],
            Node::Sequence(children) | Node::Set(children) => children,
            Node::Band { child, .. }
            | Node::Filter { child, .. }
            | Node::Mark { child, .. }
            | Node::Context { child, .. }
            | Node::Guard { child, .. }
            | Node::Extension { child, .. }
            | Node::Expansion { child, .. } => std::slice::from_mut(child),
        }
    }

    /// Calls `visit` on this node and all below it, parents first.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        self.children().iter().for_each(|child| child.visit(visit));
    }

    /// The most band members on a path from here to a leaf.
    pub fn depth(&self) -> usize {
        let own = if let Node::Band { band, .. } = self { band.members.len() } else { 0 };
        own + self.children().iter().map(Node::depth).max().unwrap_or(0)
    }
}

impl Tree {
    /// The tree with this domain and order.
    pub fn new(domain: UnionSet, root: Node) -> Tree {
        Tree { domain, root }
    }

    /// The parameters that occur anywhere in the tree, those of the domain first.
    pub fn parameters(&self) -> Params {
        let mut all = self.domain.parameters().clone();
        self.root.visit(&mut |node| match node {
            Node::Band { band, .. } => {
                let members =
                    band.members.iter().flat_map(|member| member.schedule.parts()).map(|part| part.parameters());
                members.chain(band.isolate.iter().map(Set::parameters)).for_each(|params| all = all.merged(params));
            }
            Node::Filter { filter, .. } => all = all.merged(filter.parameters()),
            Node::Context { context: set, .. } | Node::Guard { guard: set, .. } => all = all.merged(set.parameters()),
            Node::Extension { extension: map, .. } | Node::Expansion { expansion: map, .. } => {
                all = all.merged(map.parameters());
            }
            _ => {}
        });
        all
    }

    /// The map from each instance, those of extensions included, to its time.
    ///
    /// A time has a dimension for each band member and each sequence or set on the way to the instance's leaf, and
    /// is padded with zeros so that all have the same length. Guards and contexts are left out.
    pub fn to_map(&self, budget: &mut Budget) -> Result<UnionMap> {
        let start = self.domain.parts().iter().map(|set| {
            Map::from_pieces(set.parameters().clone(), set.tuple().clone(), Tuple::anonymous(0), set.pieces().to_vec())
        });
        let mut leaves = Vec::new();
        collect_times(&self.root, start.collect(), &mut Vec::new(), &mut leaves, budget)?;
        let length = leaves.iter().map(|map| map.to_tuple().dims()).max().unwrap_or(0);
        let mut all = UnionMap::empty(self.domain.parameters().clone());
        leaves.iter().for_each(|map| all.add(with_constants(map, length - map.to_tuple().dims(), 0)));
        Ok(all)
    }
}

/// `map` with `count` more outputs that equal `value`.
fn with_constants(map: &Map, count: usize, value: usize) -> Map {
    let extend = |piece: &Polyhedron| {
        let mut piece = piece.with_columns_inserted(map.columns(), count);
        (0..count).for_each(|at| piece.add_equality(&Row::term(map.columns() + at, -1).plus(value)));
        piece
    };
    let to = Tuple::anonymous(map.to_tuple().dims() + count);
    Map::from_pieces(map.parameters().clone(), map.from_tuple().clone(), to, map.pieces().iter().map(extend).collect())
}

/// `is_member` says of each dimension of `times` whether it comes from a band.
fn collect_times(
    node: &Node,
    mut times: UnionMap,
    is_member: &mut Vec<bool>,
    leaves: &mut Vec<Map>,
    budget: &mut Budget,
) -> Result<()> {
    let depth = is_member.len();
    match node {
        Node::Leaf => {
            leaves.extend(times.into_parts());
            return Ok(());
        }
        Node::Sequence(children) | Node::Set(children) => {
            for (position, child) in children.iter().enumerate() {
                let is_wanted = |map: &&Map| !matches!(child, Node::Filter { filter, .. } if filter.get(map.from_tuple()).is_none());
                let placed =
                    times.parts().iter().filter(is_wanted).map(|map| with_constants(map, 1, position)).collect();
                is_member.push(false);
                collect_times(child, placed, is_member, leaves, budget)?;
                is_member.truncate(depth);
            }
            return Ok(());
        }
        Node::Band { band, .. } => {
            for member in &band.members {
                times = times.flat_range_product(&member.schedule.to_map(budget)?, budget)?;
                is_member.push(true);
            }
        }
        Node::Filter { filter, .. } => times = times.intersect_domain(filter, budget)?,
        Node::Expansion { expansion, .. } => times = times.apply_domain(expansion, budget)?,
        Node::Extension { extension, .. } => {
            let members: Vec<usize> = (0..depth).filter(|&dim| is_member[dim]).collect();
            let mut select = Polyhedron::universe(depth + members.len());
            members
                .iter()
                .enumerate()
                .for_each(|(at, &dim)| select.add_equality(&(Row::variable(depth + at) - Row::variable(dim))));
            let select = Map::from_pieces(
                Params::none(),
                Tuple::anonymous(depth),
                Tuple::anonymous(members.len()),
                vec![select],
            );
            let reached = <UnionMap>::from(select).intersect_domain(&times.range(budget)?.coalesce(budget)?, budget)?;
            times = times.union(&reached.apply_range(extension, budget)?.reverse());
        }
        Node::Mark { .. } | Node::Context { .. } | Node::Guard { .. } => {}
    }
    collect_times(&node.children()[0], times, is_member, leaves, budget)
}
