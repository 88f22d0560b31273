//! Chooses the innermost loops of a band: which axis goes in the lanes, which is jammed, and how large the block is.

use super::bands::Band;
use super::search::{Choice, Search};
use super::situation::Situation;
use crate::cost::{Axis, Cost, Model, Nest, RARE, Shape, Side, Stride, Weighted, lane_bytes, stride};
use crate::plan::{Block, Kernel, Node, PartId, Placed, Row};
use crate::presburger::Result;
use crate::scop::{Access, Body, IndexVec, Var};
use crate::target::Variation;
use itertools::{Itertools, chain, iproduct};

/// Numbers of rows and vectors. The first two are enough to tell which few shapes are worth trying with all.
const TRIAL_SIZES: [(i64, i64); 2] = [(4, 1), (6, 2)];
const ROW_COUNTS: [i64; 6] = [2, 4, 6, 8, 12, 16];
const VECTOR_COUNTS: [i64; 4] = [1, 2, 3, 4];
const FRUGAL_SIZES: [(i64, i64); 3] = [(2, 1), (4, 1), (2, 2)];
const FINALISTS: usize = 4;
const FINAL_FACTOR: f64 = 2.0;
/// A smaller block may take this share longer, since it compiles sooner and leaves less to the borders.
const SLACK: f64 = 0.05;
/// How much slower a border is.
const BORDER_FACTOR: f64 = 3.0;
const UNITS_FOR_PRICING_A_NODE: u64 = 20;

/// A band with each part in terms of its axes.
pub struct View<'v> {
    pub model: Model<'v>,
    pub situation: &'v Situation,
    pub band: Band,
    pub bodies: Vec<Weighted>,
    pub extents: IndexVec<Axis, f64>,
    /// The heaviest part, and its body.
    pub seed: PartId,
    pub main: Body,
}

/// A shape, with the order of the parts in it and the cost of an instance.
struct Priced {
    shape: Shape,
    parts: Vec<PartId>,
    cost: Cost,
}

fn cheaper(first: &Priced, second: &Priced) -> std::cmp::Ordering {
    first.cost.total().total_cmp(&second.cost.total())
}

/// The kernel that runs some parts in a shape, whose axes are the rows.
pub fn kernel_of(shape: &Shape, rows: &IndexVec<Axis, Row>, parts: Vec<PartId>, lanes_first: bool) -> Node {
    let block = |side: Side| Block { row: rows[side.axis].clone(), size: side.size };
    Node::Kernel(Box::new(Kernel {
        parts,
        rows: shape.rows.map(block),
        lanes: shape.lanes.map(block),
        width: shape.width as u32,
        chain: shape.chain.iter().map(|axis| rows[*axis].clone()).collect(),
        lanes_first,
        is_aligned: shape.is_packed,
        is_all_border: shape.is_all_border,
        ..Kernel::default()
    }))
}

impl View<'_> {
    pub fn axes(&self) -> impl Iterator<Item = Axis> + Clone {
        self.extents.indices()
    }

    pub fn stride(&self, access: &Access, axis: Axis) -> Stride {
        stride(self.model.scop, access, &axis.var())
    }

    /// Whether an access moves with every axis.
    pub fn is_large(&self, access: &Access) -> bool {
        self.axes().all(|axis| access.uses(&axis.var()))
    }

    /// Whether the main part stores to one cell all along an axis.
    pub fn folds(&self, axis: Axis) -> bool {
        !self.main.target.uses(&axis.var())
    }

    /// Whether an axis can be a side of a block. One across the cases of a division would be all masks.
    fn can_block(&self, axis: Axis) -> bool {
        let dim = self.situation.leading(self.seed, &self.band.rows[axis]).map(|dim| Var::Dim(dim as u32));
        let is_even = dim.is_none_or(|dim| {
            self.model.scop.statements[self.seed].domain.iter().all(|bound| bound.slope(&dim).is_some())
        });
        self.band.is_free[axis] && self.extents[axis] > 1.0 && is_even
    }

    /// The chains worth trying inside a block: all sums, or in a permutable band any one axis or none.
    fn chains(&self, rows: Option<Axis>, lanes: Option<Axis>, is_light: bool) -> Vec<Vec<Axis>> {
        let is_once = |axis: Axis| self.band.is_free[axis] && self.extents[axis] <= 1.0;
        let rest = self.axes().filter(|axis| ![rows, lanes].contains(&Some(*axis)) && !is_once(*axis));
        let sums = rest.clone().filter(|axis| !self.band.is_free[*axis] || self.folds(*axis)).collect();
        let others = rest.map(|axis| vec![axis]).chain([Vec::new()]).filter(|_| self.band.is_permutable());
        // Where nothing is reused along the chain, it would only cut short the runs that prefetchers follow.
        let streams = lanes.is_some_and(|lanes| {
            let runs = |access: &Access| self.stride(access, lanes).is_short();
            self.band.is_permutable()
                && (is_light || self.extents[lanes] > self.model.target.capacities.prefetched_run as f64)
                && self.main.accesses().all(runs)
        });
        let is_useful = |chain: &Vec<Axis>| {
            (lanes.is_some() || !chain.is_empty()) && (!streams || chain.iter().all(|axis| self.folds(*axis)))
        };
        chain([sums], others).filter(is_useful).sorted().dedup().collect()
    }

    /// What LLVM makes of a plain loop that folds whole rows into one total in any order.
    fn vectorized_by_llvm(&self, shape: &Shape) -> Option<Shape> {
        let axis = shape.innermost();
        let is_total = |Weighted { body, .. }: &Weighted| {
            let runs = |access: &Access| self.stride(access, axis) <= Stride::Contiguous;
            body.reduction().is_some() && body.target.subscripts.is_empty() && body.accesses().all(runs)
        };
        let target = self.model.target;
        let width =
            (target.vector_bytes.min(target.capacities.llvm_vector_bytes) / lane_bytes(&self.main, &axis.var())).max(1);
        (shape.sides().next().is_none() && self.bodies.iter().all(is_total)).then(|| Shape {
            lanes: Some(Side { axis, size: width }),
            width,
            ..Shape::default()
        })
    }

    /// Whether each side of a block has an operand that the other side shares, all along a chain of sums.
    fn shares_operands(&self, shape: &Shape) -> bool {
        let has_operand = |along: Side, across: Side| {
            let mut swept = self.main.reads().filter(|(_, read)| shape.chain.iter().any(|axis| read.uses(&axis.var())));
            swept.any(|(_, read)| read.uses(&along.axis.var()) && !read.uses(&across.axis.var()))
        };
        shape.rows.zip(shape.lanes).is_some_and(|(rows, lanes)| has_operand(rows, lanes) && has_operand(lanes, rows))
            && shape.chain.iter().all(|axis| self.folds(*axis))
    }
}

impl<'a> Search<'a> {
    fn view<'v>(&self, situation: &'v Situation, band: Band) -> Option<View<'v>>
    where
        'a: 'v,
    {
        let seed = self.heaviest(situation);
        let bodies = self.model.bodies(&situation.open.clone().into_iter().collect_vec(), seed, &band.rows)?;
        let extent = |row: &Row| Some(self.extent(situation, seed, situation.leading(seed, row)?));
        let extents = band.rows.iter().map(extent).collect::<Option<_>>()?;
        let main = bodies[situation.open.keys().position(|part| *part == seed)?].body.clone();
        Some(View { model: self.model, situation, band, bodies, extents, seed, main })
    }

    /// Marks the common parts of a sum that never run at one point with the seed, such as the other triangle's.
    fn mark_parts_apart(&mut self, view: &mut View) -> Result<()> {
        let (scop, rows) = (self.model.scop, &view.band.rows);
        let placed = |part: PartId| {
            let mut placed = Placed::along(scop, part, &view.situation.open[&part]);
            rows.iter_enumerated().for_each(|(axis, row)| placed.equate(&placed.time(row), &axis.var().into()));
            placed.constraints
        };
        let is_sum = rows.indices().any(|axis| !view.main.target.uses(&axis.var()));
        for (part, each) in view.situation.open.keys().zip(&mut view.bodies) {
            let is_rival = is_sum && each.share > RARE && each.body.target != view.main.target;
            let is_beside =
                scop.statements[*part].depth() == rows.len() && scop.statements[view.seed].depth() == rows.len();
            each.is_apart = is_rival && is_beside && !self.solver.admits(&placed(view.seed), &placed(*part))?;
        }
        Ok(())
    }

    fn shape(&self, view: &View, rows: Option<Axis>, lanes: Option<Axis>, chain: Vec<Axis>) -> Shape {
        let common = || view.bodies.iter().filter(|each| each.share > RARE);
        let bytes = |lanes: Axis| common().map(|each| lane_bytes(&each.body, &lanes.var())).fold(1, i64::max);
        let width = lanes.map_or(1, |lanes| self.model.target.lanes(bytes(lanes)));
        let side = |axis| Side { axis, size: 1 };
        let shape = Shape { rows: rows.map(side), lanes: lanes.map(side), width, chain, ..Shape::default() };
        let mut large = view.main.accesses().filter(|access| view.is_large(access));
        let crosses = large.any(|access| view.stride(access, shape.innermost()) == Stride::Far);
        let shares_operands = view.shares_operands(&shape);
        let is_tiled = shares_operands || crosses && view.band.is_permutable() && view.extents.len() > 1;
        Shape { is_packed: shares_operands && self.settings.heap && !self.is_frugal, is_tiled, ..shape }
    }

    /// The cheapest shape of a band, or the one with the least code if that is cheap enough.
    fn best_shape(&mut self, view: &View) -> Result<Option<Priced>> {
        let allowed = self.model.unfelt_cycles(view.seed);
        if !self.settings.always && allowed > self.model.target.timings.vector_store {
            let light = self.cheapest_shape(view, true)?;
            if light.as_ref().is_some_and(|it| BORDER_FACTOR * it.cost.compute + it.cost.memory <= allowed) {
                return Ok(light);
            }
        }
        self.cheapest_shape(view, false)
    }

    /// A light shape has one vector, which is masked throughout where the target has masks.
    fn cheapest_shape(&mut self, view: &View, is_light: bool) -> Result<Option<Priced>> {
        let (sides, mut tried) = (view.axes().filter(|axis| view.can_block(*axis)).map(Some).collect_vec(), Vec::new());
        let has_vectors = view.bodies.iter().all(|each| each.body.has_vectors());
        for lanes in chain([None], sides.iter().copied().filter(|_| has_vectors)) {
            let Some(parts) = self.order_of_parts(view, lanes)? else { continue };
            for rows in chain(sides.iter().copied().filter(|rows| *rows != lanes && !is_light), [None]) {
                for chain in view.chains(rows, lanes, is_light) {
                    if self.keeps_order(view.situation, &view.band, &chain)? {
                        let has_masks = lanes.is_some() && self.model.target.has_masks(view.main.ty().bytes(), false);
                        let shape =
                            Shape { is_all_border: is_light && has_masks, ..self.shape(view, rows, lanes, chain) };
                        tried.push(self.best_size(
                            view,
                            &shape,
                            &parts,
                            &TRIAL_SIZES[..if is_light || self.is_frugal { 1 } else { 2 }],
                        )?);
                    }
                }
            }
        }
        let registers = self.model.target.vector_registers;
        let sizes = match () {
            () if is_light => vec![(1, 1)],
            () if self.is_frugal => FRUGAL_SIZES.to_vec(),
            () => {
                iproduct!(ROW_COUNTS, VECTOR_COUNTS).filter(|(rows, vectors)| rows * vectors <= registers).collect_vec()
            }
        };
        let most = FINAL_FACTOR * tried.iter().map(|it| it.cost.total()).fold(f64::INFINITY, f64::min);
        let finalists = tried.into_iter().filter(|it| it.cost.total() <= most).sorted_by(cheaper).take(FINALISTS);
        let finalists = finalists.map(|it| self.best_size(view, &it.shape, &it.parts, &sizes));
        let finalists: Vec<Priced> = finalists.try_collect()?;
        let Variation { rank, block, .. } = self.settings.variation.unwrap_or_default();
        let Some(best) = finalists.into_iter().sorted_by(cheaper).take(usize::from(rank) + 1).next_back() else {
            return Ok(None);
        };
        let copies =
            |(rows, vectors): (i64, i64)| best.shape.rows.map_or(1, |_| rows) * best.shape.lanes.map_or(1, |_| vectors);
        let own = best.shape.copies();
        let is_wanted =
            |size: &(i64, i64)| if block < 0 { 3 * copies(*size) <= 2 * own } else { 2 * copies(*size) >= 3 * own };
        let others = sizes.into_iter().filter(|size| block != 0 && is_wanted(size)).collect_vec();
        Ok(Some(if others.is_empty() { best } else { self.best_size(view, &best.shape, &best.parts, &others)? }))
    }

    /// A shape with the cheapest of some numbers of rows and vectors.
    fn best_size(&mut self, view: &View, shape: &Shape, parts: &[PartId], sizes: &[(i64, i64)]) -> Result<Priced> {
        let sized = sizes.iter().map(|&(rows, vectors)| Shape {
            rows: shape.rows.map(|side| Side { size: rows, ..side }),
            lanes: shape.lanes.map(|side| Side { size: vectors * shape.width, ..side }),
            ..shape.clone()
        });
        let priced = sized.unique_by(|shape| (shape.row_count(), shape.vectors())).map(|shape| {
            let View { bodies, extents, situation, .. } = view;
            let by_llvm = view.vectorized_by_llvm(&shape);
            let nest = self.model.nest(bodies, extents, by_llvm.as_ref().unwrap_or(&shape));
            let cost = Nest { is_cached: situation.is_cached, splits_sums: by_llvm.is_some(), ..nest }.cost();
            Priced { shape, parts: parts.to_vec(), cost }
        });
        let tried = priced.sorted_by(cheaper).collect_vec();
        let nodes: usize = view.bodies.iter().map(|each| each.body.nodes.len()).sum();
        self.solver.budget.charge(UNITS_FOR_PRICING_A_NODE * (nodes * tried.len()) as u64)?;
        let most = tried[0].cost.total() + if shape.is_packed { 0.0 } else { SLACK * tried[0].cost.compute };
        let near = tried.into_iter().filter(|it| it.cost.total() <= most);
        Ok(near.min_by_key(|it| it.shape.copies()).expect("there is a size"))
    }

    /// The best kernel of a group, with the loops around it.
    pub(super) fn kernel(&mut self, situation: &Situation) -> Result<Option<(Choice, Band, Shape)>> {
        let mut found = Vec::new();
        for band in self.bands(situation)? {
            let Some(mut view) = self.view(situation, band) else { continue };
            self.mark_parts_apart(&mut view)?;
            let Some(Priced { shape, parts, cost }) = self.best_shape(&view)? else { continue };
            // An operand that the group itself produces is final only a block of lanes at a time.
            let in_place = shape.is_packed
                && situation.dependences.iter().any(|it| it.flow && !it.output && it.target == view.seed);
            let (tiles, rows) = (self.tiles(&view, &shape, in_place), &view.band.rows);
            let points = view.axes().filter(|axis| !shape.has(*axis)).map(|axis| Side { axis, size: 1 });
            let (within, around): (Vec<Side>, Vec<Side>) =
                points.partition(|point| tiles.iter().any(|tile| tile.axis == point.axis));
            let loops = chain!(around, tiles, within).map(|side| (rows[side.axis].clone(), side.size));
            let order = Node::nest(loops, vec![kernel_of(&shape, rows, parts, in_place)]);
            found.push((Choice { order, cost: cost * self.model.sizes.weight(view.seed) }, view.band, shape));
        }
        Ok(found.into_iter().min_by(|(a, ..), (b, ..)| a.cost.total().total_cmp(&b.cost.total())))
    }
}
