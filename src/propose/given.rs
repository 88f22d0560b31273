//! Gives an order that the user has written vectors, register tiles and threads, without changing it.
//!
//! The innermost loops become a kernel wherever the checker accepts one, and stay plain loops otherwise.

use super::shapes::kernel_of;
use crate::check::order::violation;
use crate::cost::{Axis, Shape, Side};
use crate::plan::{self, Loop, Mark, Node, PartId, Rewritten};
use crate::presburger::Result;
use crate::scop::{Access, Affine, IndexVec, Solver};
use crate::target::Settings;
use itertools::Itertools;

/// The largest blocks that are unrolled without a mark, and with one.
const USUAL_ROWS: i64 = 12;
const MOST_ROWS: i64 = 64;
const MOST_VECTORS: i64 = 8;
/// The most copies that loops inside each other are unrolled to.
const MOST_COPIES: i64 = 512;

/// Loops inside each other, as the axes of a kernel.
type Loops<'l> = IndexVec<Axis, &'l Loop>;

pub struct Given<'a> {
    pub subject: &'a Rewritten<'a>,
    pub settings: &'a Settings,
    /// The parts whose operands are to be packed.
    pub packed: &'a [PartId],
    pub solver: &'a mut Solver,
    pub makes_kernels: bool,
    /// Whether the user has said which loops get threads.
    pub threads_are_marked: bool,
    /// The marks that have had no effect, in words.
    pub unmet: Vec<String>,
}

/// Whether a loop runs over the points of some tiles.
fn is_within(points: &Loop, tiles: &Loop) -> bool {
    let mut shifts = points.row.iter().map(|(part, time)| (time - &tiles.row[part]).as_constant());
    points.tile == 1 && tiles.tile > 1 && matches!(shifts.all_equal_value(), Ok(Some(_)))
}

/// The most trips that the tiles among some loops leave another.
fn block(points: &Loop, outer: &[&Loop]) -> Option<i64> {
    outer.iter().filter(|tiles| is_within(points, tiles)).map(|tiles| tiles.tile).min()
}

impl Given<'_> {
    /// Whether a node, inside some loops, keeps the dependences among its parts.
    fn allows(&mut self, outer: &[&Loop], node: Node) -> Result<bool> {
        let order = Node::nest(outer.iter().map(|looped| (looped.row.clone(), looped.tile)), vec![node]);
        Ok(violation(&order, &self.subject.dependences, self.solver)?.is_none())
    }

    /// `outer` are the loops around, with the marks that have had an effect.
    pub fn order(&mut self, given: &[Node], outer: &[&Loop]) -> Result<Vec<Node>> {
        let node = |node: &Node| node.as_loop().map_or(Ok(node.clone()), |looped| self.looped(looped, outer));
        given.iter().map(node).collect()
    }

    fn looped(&mut self, looped: &Loop, outer: &[&Loop]) -> Result<Node> {
        let (in_threads, parallel) = (outer.iter().any(|outer| outer.has_threads()), Some(Mark::Parallel));
        let has_work = outer.is_empty() || looped.body.iter().any(|node| matches!(node, Node::Loop(_)));
        let wanted = if self.threads_are_marked { looped.has_threads() } else { has_work && looped.mark.is_none() };
        let threaded = Node::Loop(looped.remade(parallel, looped.body.clone()));
        let has_threads = wanted && self.settings.threads && !in_threads && self.allows(outer, threaded)?;
        if looped.has_threads() && !in_threads && !has_threads {
            let why = if self.settings.threads { "its trips share memory" } else { "-hedra-parallel is not given" };
            self.unmet.push(format!("the loop {} runs on one thread, since {why}", looped.name));
        }
        if !has_threads && let Some(kernel) = self.kernel(looped, outer, !in_threads)? {
            return Ok(kernel);
        }
        let plain = looped.remade(if has_threads { parallel } else { self.plain_mark(looped, outer) }, Vec::new());
        Ok(Node::Loop(Loop { body: self.order(&looped.body, &[outer, &[&plain]].concat())?, ..plain.clone() }))
    }

    /// What is left of the mark of a loop that is in no kernel.
    fn plain_mark(&mut self, looped: &Loop, outer: &[&Loop]) -> Option<Mark> {
        let unrolled = outer.iter().positions(|outer| outer.mark == Some(Mark::Unroll));
        let copies: i64 = unrolled.filter_map(|at| block(outer[at], &outer[..at])).product();
        let why = match (looped.mark?, block(looped, outer).filter(|size| *size <= MOST_ROWS)) {
            (Mark::Parallel, _) => return None,
            (Mark::Vector, _) => "vectorized: it must be one of the two innermost, over types that have vectors".into(),
            (Mark::Unroll, Some(size)) => return looped.mark.filter(|_| copies * size <= MOST_COPIES),
            (Mark::Unroll, None) => format!("unrolled: it must run over the points of a tile of at most {MOST_ROWS}"),
        };
        self.unmet.push(format!("the loop {} is not {why}", looped.name));
        None
    }

    /// The lanes of a vector along a loop and of a whole block, if the loop can have them and should.
    fn lanes(&self, looped: &Loop, block: Option<i64>) -> Option<(i64, i64)> {
        let bodies = || looped.row.keys().map(|part| self.subject.scop.body(*part));
        let is_contiguous = bodies().zip(looped.row.values()).all(|(body, time)| {
            let runs_along = |access: &Access, dim| {
                !access.is_indirect() && !access.subscripts.iter().rev().skip(1).any(|it| it.uses(dim))
            };
            time.terms().last().is_some_and(|(dim, _)| body.accesses().all(|access| runs_along(access, dim)))
        });
        let bytes = bodies().flat_map(|body| body.touches()).map(|touch| touch.ty.bytes()).fold(1, i64::max);
        let width = self.settings.target.lanes(bytes);
        let fitted = block.map(|size| (width.min(1 << size.trailing_zeros()), size));
        let fitted = fitted.filter(|(width, size)| *width > 1 && size / width <= MOST_VECTORS);
        let wanted = looped.mark.map_or(is_contiguous, |mark| mark == Mark::Vector);
        (wanted && bodies().all(|body| body.has_vectors())).then(|| fitted.unwrap_or((width, width)))
    }

    /// A kernel that starts at `top` and takes in all the loops below it.
    fn kernel(&mut self, top: &Loop, outer: &[&Loop], may_thread: bool) -> Result<Option<Node>> {
        let loops = Loops::from(top.perfect_nest());
        let (last, second) = (loops.last_idx(), loops.indices().nth_back(1));
        let awaits_threads =
            may_thread && self.settings.threads && loops.raw[1..].iter().any(|inner| inner.has_threads());
        if !self.makes_kernels || awaits_threads || loops[last].body.iter().any(|node| !matches!(node, Node::Part(_))) {
            return Ok(None);
        }
        let pairs = second.into_iter().flat_map(|second| [(Some(second), Some(last)), (Some(last), Some(second))]);
        for (rows, lanes) in pairs.chain([(None, Some(last)), (Some(last), None), (None, None)]) {
            if let Some(kernel) = self.shaped(&loops, outer, rows, lanes)
                && self.allows(outer, kernel.clone())?
            {
                return Ok(Some(kernel));
            }
        }
        Ok(None)
    }

    /// `loops` as a kernel with the given ones as rows and lanes. The others must be its chain, or count its blocks.
    fn shaped(&self, loops: &Loops, outer: &[&Loop], rows: Option<Axis>, lanes: Option<Axis>) -> Option<Node> {
        let block = |axis: Axis| block(loops[axis], &[outer, &loops.raw[..axis.index()]].concat());
        let mut shape = Shape { width: 1, ..Shape::default() };
        if let Some(axis) = rows {
            let most = loops[axis].mark.map_or(USUAL_ROWS, |mark| if mark == Mark::Unroll { MOST_ROWS } else { 0 });
            shape.rows = Some(Side { axis, size: block(axis).filter(|size| *size <= most)? });
        }
        if let Some(axis) = lanes {
            let (width, size) = self.lanes(loops[axis], block(axis))?;
            (shape.width, shape.lanes) = (width, Some(Side { axis, size }));
        }
        let others = &loops.raw[..loops.len() - shape.sides().count()];
        let (tiles, parts) =
            (&others[..others.iter().take_while(|looped| looped.tile > 1).count()], plan::parts(&loops[0].body));
        shape.chain = (tiles.len()..others.len()).map(Axis::new).collect();
        shape.is_packed =
            parts.iter().any(|part| self.packed.contains(part)) && rows.and(lanes).is_some() && !shape.chain.is_empty();
        let counts = |tile: &Loop, side: Side| tile.tile == side.size && is_within(loops[side.axis], tile);
        // The kernel's loops over blocks go outside its chain, which is the written order only if each has one trip.
        let is_in_order = match shape.chain.len() {
            0 => lanes.is_some(),
            count => shape.sides().all(|side| block(side.axis) == Some(side.size)) && (count == 1 || !tiles.is_empty()),
        };
        let fits = tiles.iter().all(|tile| shape.sides().any(|side| counts(tile, side)))
            && loops.raw[tiles.len()..]
                .iter()
                .all(|looped| looped.tile == 1 && !looped.row.values().any(Affine::has_floor))
            && others.iter().all(|looped| looped.mark.is_none());
        let lanes_first = tiles.len() == 2 && shape.lanes.is_some_and(|lanes| counts(tiles[0], lanes));
        let rows = loops.iter().map(|looped| looped.row.clone()).collect();
        (is_in_order && fits).then(|| kernel_of(&shape, &rows, parts, lanes_first && !shape.chain.is_empty()))
    }
}
