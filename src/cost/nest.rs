//! The innermost loops of some statements, as the cost model sees them.

use crate::plan::{Placed, Row};
use crate::scop::{Access, ArrayId, Body, Class, IndexVec, Kind, Scop, StatementId, Var};
use crate::target::Target;

/// A body with less of a share than this runs too rarely to take registers or to hold others up.
pub const RARE: f64 = 0.1;
const MOST_NEAR_ELEMENTS: i64 = 4;

/// How an access moves when a loop takes one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stride {
    Fixed,
    Contiguous,
    /// A few elements.
    Near(i64),
    Far,
}

impl Stride {
    pub fn is_short(self) -> bool {
        matches!(self, Stride::Contiguous | Stride::Near(_))
    }
}

pub fn stride(scop: &Scop, access: &Access, var: &Var) -> Stride {
    let Some((last, outer)) = access.subscripts.split_last().filter(|_| access.uses(var)) else { return Stride::Fixed };
    match last.slope(var).map(i64::abs) {
        _ if scop.is_temporary(access.array) => Stride::Contiguous,
        _ if outer.iter().any(|subscript| subscript.uses(var)) || access.is_indirect() => Stride::Far,
        Some(1) => Stride::Contiguous,
        Some(slope @ ..=MOST_NEAR_ELEMENTS) => Stride::Near(slope),
        _ => Stride::Far,
    }
}

index_vec::define_index_type! {
    /// One of the rows that a nest is seen along.
    pub struct Axis = usize;
}

impl Axis {
    /// What stands for it in the nest's bodies.
    pub fn var(self) -> Var {
        Var::Loop(self.index() as u32)
    }
}

/// The size of the widest values that vary in a body, which decides how many lanes a vector has.
pub fn lane_bytes(body: &Body, var: &Var) -> i64 {
    let varying = body.nodes.iter().zip(body.varying(var)).filter(|(_, varies)| *varies).map(|(node, _)| node);
    let data = varying.filter(|node| !matches!(node.kind, Kind::Index(_) | Kind::Holds(_)));
    data.map(|node| node.ty.bytes()).fold(body.ty().bytes(), i64::max)
}

/// Whether a body does so much under a test on data that a branch around that pays, even if it is hard to predict.
pub fn is_worth_skipping(body: &Body, target: &Target) -> bool {
    let tested = || body.nodes.iter().filter(|node| node.when.is_some());
    let is_slow = |class| matches!(class, Class::Divide | Class::Trapping | Class::Call | Class::VectorCall);
    tested().any(|node| node.class().is_some_and(is_slow))
        || tested().count() as i64 >= target.capacities.skipped_nodes
        || body.when.is_some() && !target.has_masks(body.ty().bytes(), false)
}

/// A statement's body in terms of axes, with its share of the heaviest one's instances.
pub struct Weighted {
    pub body: Body,
    pub share: f64,
    /// Whether it never runs at the same point as the heaviest, so that the two can use the same registers.
    pub is_apart: bool,
}

/// A statement's body with its `open` coordinates replaced by axes; `None` if the rows do not fix them all.
pub fn along(scop: &Scop, statement: StatementId, open: &[usize], rows: &IndexVec<Axis, Row>) -> Option<Body> {
    let mut part = Placed { constraints: Vec::new(), ..Placed::along(scop, statement, open) };
    rows.iter_enumerated().for_each(|(axis, row)| part.equate(&part.time(row), &axis.var().into()));
    part.open_dim()
        .is_none()
        .then(|| part.body.map(&|expression| expression.usual().at(&part.dims).untwinned()).pruned())
}

/// So many neighbouring values of an axis.
#[derive(Clone, Copy, PartialEq)]
pub struct Side {
    pub axis: Axis,
    pub size: i64,
}

/// One way to run some axes. Those that it does not name are loops around it.
#[derive(Clone, Default)]
pub struct Shape {
    pub rows: Option<Side>,
    pub lanes: Option<Side>,
    pub width: i64,
    /// Empty if the lanes' loop is the innermost.
    pub chain: Vec<Axis>,
    pub is_packed: bool,
    /// Whether tiles keep what is reused, and lines that are partly used, in the cache.
    pub is_tiled: bool,
    pub is_all_border: bool,
}

impl Shape {
    pub fn sides(&self) -> impl Iterator<Item = Side> + use<> {
        self.rows.into_iter().chain(self.lanes)
    }

    /// How many values of an axis a block has.
    pub fn block(&self, axis: Axis) -> i64 {
        self.sides().find(|side| side.axis == axis).map_or(1, |side| side.size)
    }

    pub fn row_count(&self) -> i64 {
        self.rows.map_or(1, |rows| rows.size)
    }

    /// For each row.
    pub fn vectors(&self) -> i64 {
        self.lanes.map_or(1, |lanes| lanes.size / self.width)
    }

    /// Of each statement in a block.
    pub fn copies(&self) -> i64 {
        self.row_count() * self.vectors()
    }

    pub fn innermost(&self) -> Axis {
        self.chain.last().copied().or(self.lanes.map(|lanes| lanes.axis)).unwrap_or(Axis::new(0))
    }

    /// Whether an axis is in the chain or in a block.
    pub fn has(&self, axis: Axis) -> bool {
        self.chain.contains(&axis) || self.sides().any(|side| side.axis == axis)
    }
}

#[derive(Clone, Copy)]
pub struct Nest<'a> {
    pub scop: &'a Scop,
    pub target: &'a Target,
    pub bodies: &'a [Weighted],
    /// The trips of each axis.
    pub extents: &'a IndexVec<Axis, f64>,
    pub shape: &'a Shape,
    /// Whether the tiles above make the data fit in the cache.
    pub is_cached: bool,
    /// Whether sums may be split, as LLVM's vectorizer does where it is allowed to.
    pub splits_sums: bool,
}

impl Nest<'_> {
    pub(super) fn row(&self) -> Option<Var> {
        self.shape.rows.map(|rows| rows.axis.var())
    }

    pub(super) fn lane(&self) -> Option<Var> {
        self.shape.lanes.map(|lanes| lanes.axis.var())
    }

    pub(super) fn is_swept(&self, access: &Access) -> bool {
        self.shape.chain.iter().chain([&self.shape.innermost()]).any(|axis| access.uses(&axis.var()))
    }

    pub(super) fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.bodies.iter().flat_map(|each| each.body.accesses())
    }

    pub(super) fn targets(&self) -> impl Iterator<Item = &Access> {
        self.bodies.iter().map(|each| &each.body.target)
    }

    pub(super) fn writes(&self, array: ArrayId) -> bool {
        self.targets().any(|target| target.array == array)
    }

    /// An access some rows further on.
    pub(super) fn shifted(&self, access: &Access, rows: i64) -> Access {
        self.row().map_or_else(|| access.clone(), |row| access.map(&|subscript| subscript.shifted(&row, rows)))
    }
}
