//! Chooses the innermost loops of a band: which axis goes in the lanes, which is jammed, and how the rest is tiled.
//!
//! Tile sizes follow Low et al., "Analytical modeling is enough for high-performance BLIS" (TOMS 2016).

use super::cost::{Cost, Nest, Stride, axis, lane_bytes, stride};
use super::rows::Wanted;
use super::search::{Choice, Search};
use super::situation::{Situation, distance, ordered_components};

use crate::plan::{Block, Kernel, Plan, Row};
use crate::presburger::Result;
use crate::scop::{Access, Affine, Body, Type, Var, all};

/// Rows that together tell the instances of a group apart.
#[derive(Clone)]
pub struct Band {
    pub rows: Vec<Row>,
    /// Whether each row keeps all dependences on its own. The others are loops of the source, in order.
    pub free: Vec<bool>,
}

/// One way to run a band, by the numbers of its axes.
#[derive(Clone)]
pub struct Shape {
    pub rows: Option<(usize, i64)>,
    /// The axis, the lanes of a vector, and the vectors of a block.
    pub lanes: Option<(usize, i64, i64)>,
    pub chain: Vec<usize>,
    pub order: Vec<usize>,
    pub packed: bool,
    pub tiled: bool,
    rows_wait: bool,
}

/// A band with each statement in terms of its axes.
struct View<'b> {
    band: &'b Band,
    bodies: Vec<(Body, f64)>,
    extents: Vec<f64>,
    /// The heaviest statement, and its place among the bodies.
    main: (usize, usize),
}

const ROW_COUNTS: [i64; 6] = [2, 4, 6, 8, 12, 16];
const VECTOR_COUNTS: [i64; 4] = [1, 2, 3, 4];
const RUN_BYTES: i64 = 8192;
const RUNS_TOGETHER: i64 = 16;
/// A smaller block may take this share longer, since it compiles sooner and leaves less to the borders.
const SLACK: f64 = 0.05;
const FINALISTS: usize = 4;
const MOST_PLUTO_STATEMENTS: usize = 4;

impl Search<'_> {
    /// A statement's body with its open coordinates replaced by axes; `None` if the rows do not fix them all.
    pub(super) fn along(&self, situation: &Situation, statement: usize, rows: &[Row]) -> Option<Body> {
        let open = |var: &Var| matches!(var, Var::Dim(dim) if situation.open[&statement].contains(&(*dim as usize)));
        let mut values: Vec<Affine> = (0..self.scop.statements[statement].depth()).map(Affine::dim).collect();
        let placed = |values: &[Affine], own: &Affine| {
            own.substitute(&|var| if let Var::Dim(dim) = var { Some(values[*dim as usize].clone()) } else { None })
        };
        for (index, row) in rows.iter().enumerate() {
            let zero = placed(&values, &row[&statement]) - Affine::from(axis(index));
            if let Some((dim, slope)) =
                zero.terms().iter().rfind(|(var, _)| open(var) && zero.slope(var).is_some_and(|slope| slope.abs() == 1))
            {
                values = values.iter().map(|own| own.replace(dim, &(Affine::from(dim) - &zero * *slope))).collect();
            }
        }
        let complete = !values.iter().any(|value| value.any(&open));
        complete.then(|| self.scop.statements[statement].body.map(&|own| placed(&values, &own.usual())).pruned())
    }

    fn view<'b>(&self, situation: &Situation, band: &'b Band) -> Option<View<'b>> {
        let (main, statements) = (self.heaviest(situation), situation.statements());
        let body =
            |own: &usize| Some((self.along(situation, *own, &band.rows)?, self.weight(*own) / self.weight(main)));
        let bodies = statements.iter().map(body).collect::<Option<Vec<_>>>()?;
        let extents = band
            .rows
            .iter()
            .map(|row| Some(self.extent(situation, main, situation.leading(main, row)?)))
            .collect::<Option<_>>()?;
        Some(View { band, bodies, extents, main: (main, statements.iter().position(|own| *own == main)?) })
    }

    /// The bands of a group: its own loops where they can be permuted, and skewed ones.
    pub(super) fn bands(&mut self, situation: &Situation) -> Result<Vec<Band>> {
        let seed = self.heaviest(situation);
        let dims = situation.open[&seed].clone();
        let mut band = Band { rows: Vec::new(), free: Vec::new() };
        for (at, dim) in dims.iter().enumerate() {
            let wanted = Wanted { seed, dim: *dim, band: &band.rows, remaining: dims.len() - at, skew: None };
            let found = self.find_row(situation, &wanted)?;
            band.free.push(found.is_some());
            let Some(row) = found.or_else(|| self.shared_row(situation, *dim)) else { break };
            band.rows.push(row);
        }
        let mut bands: Vec<Band> = Vec::from_iter((band.rows.len() == dims.len()).then(|| band.clone()));
        if dims.len() == 2 && band.free.contains(&false) && situation.open.len() <= MOST_PLUTO_STATEMENTS {
            let rows = self.affine_band(situation)?;
            if rows.len() == 2 && situation.allows(&rows[0], self.solver)? && situation.allows(&rows[1], self.solver)? {
                bands.push(Band { rows, free: vec![true; 2] });
            }
        }
        // Where both loops carry dependences, one more skew frees the rows of a block from waiting for each other.
        if let Some(Band { rows, free }) = bands.last().filter(|band| band.free == [true; 2]).cloned()
            && !situation.is_parallel(&rows[0], self.solver)?
            && !situation.is_parallel(&rows[1], self.solver)?
        {
            let skewed = rows[1].iter().map(|(own, time)| (*own, time + &rows[0][own])).collect();
            bands.push(Band { rows: vec![rows[0].clone(), skewed], free });
        }
        Ok(bands)
    }

    /// The order of the statements for one point of all axes but `lanes`; `None` if they cannot share vectors.
    fn order(&mut self, situation: &Situation, band: &Band, lanes: Option<usize>) -> Result<Option<Vec<usize>>> {
        let mut edges = Vec::new();
        for own in &situation.dependences {
            let others = band.rows.iter().enumerate().filter(|(index, _)| Some(*index) != lanes);
            let same_point: Vec<Affine> = others.flat_map(|(_, row)| distance(own, row).equals(&0.into())).collect();
            let is_free = if own.source == own.target { !own.flow && !own.output } else { own.reorderable };
            if !is_free && self.solver.admits(&own.relation, &same_point)? {
                edges.push((own.source, own.target));
            }
        }
        let components = ordered_components(&situation.statements(), &edges);
        let acyclic =
            components.iter().all(|own| own.len() == 1) && edges.iter().all(|(source, target)| source != target);
        Ok(acyclic.then(|| components.concat()))
    }

    /// Whether a chain of axes keeps all dependences.
    fn keeps_order(&mut self, situation: &Situation, band: &Band, chain: &[usize]) -> Result<bool> {
        for own in situation.dependences.iter().filter(|own| !own.reorderable) {
            let mut pairs = own.relation.clone();
            for distance in chain.iter().map(|index| distance(own, &band.rows[*index])) {
                if !self.solver.implies(&pairs, &distance)? {
                    return Ok(false);
                }
                pairs.extend(distance.equals(&0.into()));
            }
        }
        Ok(true)
    }

    /// Whether a value passes from one row to another at the same point of all other axes, other than in a sum.
    fn rows_wait(&mut self, situation: &Situation, band: &Band, rows: usize) -> Result<bool> {
        for own in situation.dependences.iter().filter(|own| own.flow && !own.output) {
            let others = band.rows.iter().enumerate().filter(|(index, _)| *index != rows);
            let same_point: Vec<Affine> = others.flat_map(|(_, row)| distance(own, row).equals(&0.into())).collect();
            let equals = self.weight(own.source) == self.weight(own.target);
            if equals
                && self.solver.admits(&all(&[&own.relation, &same_point]), &[distance(own, &band.rows[rows]) - 1])?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The cheapest shape of a band.
    fn best_shape(&mut self, situation: &Situation, view: &View) -> Result<Option<(Shape, Cost)>> {
        let (band, main) = (view.band, &view.bodies[view.main.1].0);
        let axes = || 0..band.rows.len();
        // A block across the cases of a division would be all masks.
        let is_even = |row: &Row| {
            let domain = &self.scop.statements[view.main.0].domain;
            let dim = situation.leading(view.main.0, row).map(|dim| Var::Dim(dim as u32));
            dim.is_none_or(|dim| domain.iter().all(|bound| bound.slope(&dim).is_some()))
        };
        let blocks: Vec<usize> =
            axes().filter(|own| band.free[*own] && view.extents[*own] > 1.0 && is_even(&band.rows[*own])).collect();
        let free = || blocks.iter().copied();
        let folds = |own: &usize| !main.target.uses(&axis(*own));
        let Some(scalar_order) = self.order(situation, band, None)? else { return Ok(None) };
        let has_vectors =
            view.bodies.iter().flat_map(|own| &own.0.nodes).all(|node| !matches!(node.ty, Type::Other { .. }));
        let mut lane_options = vec![(None, scalar_order)];
        for own in free().filter(|_| has_vectors) {
            lane_options.extend(self.order(situation, band, Some(own))?.map(|order| (Some(own), order)));
        }
        let waits = axes()
            .map(|own| Ok(band.free[own] && self.rows_wait(situation, band, own)?))
            .collect::<Result<Vec<bool>>>()?;
        let mut shapes = Vec::new();
        for ((lanes, order), rows) in
            lane_options.iter().flat_map(|own| free().map(Some).chain([None]).map(move |rows| (own, rows)))
        {
            let is_once = |own: usize| band.free[own] && view.extents[own] <= 1.0;
            let rest: Vec<usize> =
                axes().filter(|own| Some(*own) != *lanes && Some(*own) != rows && !is_once(*own)).collect();
            let sums: Vec<usize> = rest.iter().copied().filter(|own| !band.free[*own] || folds(own)).collect();
            let mut chains = vec![sums];
            if band.free.iter().all(|free| *free) {
                chains.extend(rest.iter().map(|own| vec![*own]).chain([Vec::new()]));
            }
            chains.sort();
            chains.dedup();
            for chain in chains
                .into_iter()
                .filter(|chain| (rows.is_none() || rows != *lanes) && (lanes.is_some() || !chain.is_empty()))
            {
                if chain.iter().any(|own| !band.free[*own]) && !self.keeps_order(situation, band, &chain)? {
                    continue;
                }
                let bytes = lanes.map(|own| {
                    view.bodies
                        .iter()
                        .filter(|body| body.1 > 0.1)
                        .map(|body| lane_bytes(&body.0, &axis(own)))
                        .max()
                        .unwrap_or(8)
                });
                let width = bytes.map_or(1, |bytes| (self.settings.target.vector_bytes / bytes).clamp(2, 32));
                let is_operand = |along: usize, across: usize| {
                    let mut reads = main.reads().map(|own| own.1);
                    reads.any(|read| {
                        read.uses(&axis(along))
                            && !read.uses(&axis(across))
                            && chain.iter().any(|inner| read.uses(&axis(*inner)))
                    })
                };
                let multiplies =
                    rows.zip(*lanes).is_some_and(|(rows, lanes)| is_operand(rows, lanes) && is_operand(lanes, rows))
                        && chain.iter().all(folds);
                // Where nothing is reused along the chain, it would only cut short the runs that prefetchers follow.
                let streams = |lanes: usize| {
                    let follows = |own: &Access| {
                        stride(&self.scop.arrays[own.array], own, &axis(lanes)) < Stride::Far && own.uses(&axis(lanes))
                    };
                    view.extents[lanes] > 32.0 && main.accesses().all(follows) && chain.iter().any(|own| !folds(own))
                };
                if lanes.is_some_and(streams) && band.free.iter().all(|free| *free) {
                    continue;
                }
                let crosses = main.accesses().any(|own| {
                    stride(&self.scop.arrays[own.array], own, &axis(chain.last().copied().or(*lanes).unwrap_or(0)))
                        == Stride::Far
                        && axes().all(|index| own.uses(&axis(index)))
                });
                let tiled = multiplies || crosses && band.free.iter().all(|free| *free) && band.rows.len() > 1;
                shapes.push(Shape {
                    rows: rows.map(|own| (own, 1)),
                    lanes: lanes.map(|own| (own, width, 1)),
                    rows_wait: rows.is_some_and(|own| waits[own]),
                    chain,
                    order: order.clone(),
                    packed: multiplies && self.settings.heap,
                    tiled,
                });
            }
        }
        // Two block sizes are enough to tell which few shapes are worth trying with all.
        let mut tried = Vec::new();
        for shape in &shapes {
            tried.push(self.best_size(situation, view, shape, &[(4, 1), (6, 2)])?);
        }
        let sizes: Vec<(i64, i64)> =
            ROW_COUNTS.iter().flat_map(|rows| VECTOR_COUNTS.map(|vectors| (*rows, vectors))).collect();
        let cheaper = |a: &(Shape, Cost), b: &(Shape, Cost)| a.1.total().total_cmp(&b.1.total());
        tried.sort_by(cheaper);
        let best = tried.iter().take(FINALISTS).map(|own| self.best_size(situation, view, &own.0, &sizes));
        Ok(best.collect::<Result<Vec<_>>>()?.into_iter().min_by(cheaper))
    }

    /// A shape with the cheapest of some numbers of rows and vectors.
    fn best_size(
        &mut self,
        situation: &Situation,
        view: &View,
        shape: &Shape,
        sizes: &[(i64, i64)],
    ) -> Result<(Shape, Cost)> {
        let mut tried: Vec<(Shape, Cost)> = Vec::new();
        for (row_count, vectors) in sizes {
            let (rows, lanes) =
                (shape.rows.map(|own| (own.0, *row_count)), shape.lanes.map(|own| (own.0, own.1, *vectors)));
            if tried.iter().any(|own| own.0.rows == rows && own.0.lanes == lanes) {
                continue;
            }
            let nest = Nest {
                bodies: &view.bodies,
                extents: &view.extents,
                rows,
                lanes,
                chain: &shape.chain,
                packed: shape.packed,
                tiled: shape.tiled,
                cached: situation.cached,
                rows_wait: shape.rows_wait,
                splits_sums: false,
            };
            self.solver.budget.charge(20 * view.bodies.iter().map(|own| own.0.nodes.len() as u64).sum::<u64>())?;
            tried.push((Shape { rows, lanes, ..shape.clone() }, nest.cost(self.scop, &self.settings.target)));
        }
        let copies = |own: &Shape| own.rows.map_or(1, |rows| rows.1) * own.lanes.map_or(1, |lanes| lanes.2);
        tried.sort_by(|a, b| a.1.total().total_cmp(&b.1.total()));
        let slack = if shape.packed { 0.0 } else { SLACK };
        let most = tried[0].1.total() + slack * tried[0].1.compute;
        let near = tried.into_iter().filter(|own| own.1.total() <= most);
        Ok(near.min_by_key(|own| copies(&own.0)).expect("there is a size"))
    }

    /// The tiles of a shape, outermost first.
    fn tiles(&self, situation: &Situation, view: &View, shape: &Shape, in_place: bool) -> Vec<(usize, i64)> {
        let (settings, main) = (self.settings, &view.bodies[view.main.1].0);
        let lanes = shape.lanes.map(|(own, width, vectors)| (own, width * vectors));
        let bytes = main.nodes[main.value].ty.bytes();
        let mut tiles = Vec::new();
        match (shape.rows, lanes, shape.chain.first()) {
            _ if !shape.tiled => {}
            (Some((rows, row_count)), Some((lanes, lane_count)), Some(chain))
                if shape.packed || !main.target.uses(&axis(*chain)) =>
            {
                // A few rows of one operand stay in L1, and a panel of the other in half of L2.
                let panels =
                    main.reads().filter(|(_, own)| own.uses(&axis(lanes)) && own.uses(&axis(*chain))).count().max(1)
                        as i64;
                let depth =
                    if shape.chain.len() > 1 { 16 } else { settings.target.l1_bytes / 16 / bytes.max(4) / panels };

                let chain_tile = view.band.free[*chain].then(|| (*chain, settings.tile(depth, 1)));
                let across = settings.target.l2_bytes / 2 / (depth.max(256 / panels) * bytes * panels);

                if in_place {
                    tiles.extend([
                        (lanes, settings.tile(2 * across, lane_count)),
                        (rows, settings.tile(across, row_count)),
                    ]);
                    tiles.extend(chain_tile);
                } else {
                    tiles.push((rows, settings.tile(if settings.threads { 168 } else { 1200 }, row_count)));
                    tiles.extend(chain_tile.into_iter().chain([(lanes, settings.tile(across, lane_count))]));
                }
            }
            _ => {
                let unit = |own: usize| {
                    shape.rows.into_iter().chain(lanes).find(|block| block.0 == own).map_or(1, |block| block.1)
                };
                let inner = shape.chain.last().copied().or(lanes.map(|lanes| lanes.0));
                let is_short = |own: usize| {
                    main.accesses().any(|access| {
                        matches!(
                            stride(&self.scop.arrays[access.array], access, &axis(own)),
                            Stride::Contiguous | Stride::Near(_)
                        )
                    })
                };
                let crossing = (0..view.extents.len()).filter(|own| is_short(*own) || Some(*own) == inner);
                // Only a transposition needs square tiles. Otherwise a few long runs side by side suit the prefetchers.
                let is_large = |own: &&Access| (0..view.extents.len()).all(|index| own.uses(&axis(index)));
                let runs_along = |own: &usize| {
                    let mut large = view.bodies.iter().flat_map(|body| body.0.accesses()).filter(is_large);
                    large.any(|access| stride(&self.scop.arrays[access.array], access, &axis(*own)) < Stride::Far)
                };
                let size = |own: usize| match (0..view.extents.len()).filter(runs_along).collect::<Vec<_>>()[..] {
                    [only] if own == only => RUN_BYTES / bytes,
                    [_] => RUNS_TOGETHER,
                    _ => 512 / bytes,
                };
                tiles.extend(crossing.map(|own| (own, settings.tile(size(own), unit(own)))));
            }
        }
        let tiled_above = |own: usize| {
            situation
                .leading(view.main.0, &view.band.rows[own])
                .and_then(|dim| situation.tiles.get(&(view.main.0, dim)))
        };
        let is_small = |own: usize, size: i64| {
            self.is_fixed(situation, view.main.0, &view.band.rows[own]) && view.extents[own] <= size as f64
        };
        tiles.retain(|(own, size)| tiled_above(*own).is_none_or(|above| above > size) && !is_small(*own, *size));
        tiles
    }

    /// The best kernel of a group, with the loops around it.
    pub(super) fn kernel(&mut self, situation: &Situation) -> Result<Option<(Choice, Band, Shape)>> {
        let mut best: Option<(Choice, Band, Shape)> = None;
        for band in self.bands(situation)? {
            let Some(view) = self.view(situation, &band) else { continue };
            let Some((shape, cost)) = self.best_shape(situation, &view)? else { continue };
            let cost = cost * self.weight(view.main.0);
            if best.as_ref().is_some_and(|best| best.0.cost.total() <= cost.total()) {
                continue;
            }
            // An operand that the group itself produces is final only a block of lanes at a time.
            let in_place = shape.packed
                && situation.dependences.iter().any(|own| own.flow && !own.output && own.target == view.main.0);
            let block = |(own, size): (usize, i64)| Block { row: band.rows[own].clone(), size };
            let kernel = Kernel {
                statements: shape.order.clone(),
                rows: shape.rows.map(block),
                lanes: shape.lanes.map(|(own, width, vectors)| block((own, width * vectors))),
                width: shape.lanes.map_or(1, |lanes| lanes.1 as u32),
                chain: shape.chain.iter().map(|own| band.rows[*own].clone()).collect(),
                lanes_first: in_place,
                pack: shape.packed,
            };
            let tiles = self.tiles(situation, &view, &shape, in_place);
            let inside = |own: &usize| {
                shape.chain.contains(own)
                    || shape.rows.is_some_and(|rows| rows.0 == *own)
                    || shape.lanes.is_some_and(|lanes| lanes.0 == *own)
            };
            let (within, around): (Vec<usize>, Vec<usize>) = (0..band.rows.len())
                .filter(|own| !inside(own))
                .partition(|own| tiles.iter().any(|tile| tile.0 == *own));
            let loops =
                around.into_iter().map(|own| (own, 1)).chain(tiles).chain(within.into_iter().map(|own| (own, 1)));
            let plan = loops.rev().fold(Plan::Kernel(Box::new(kernel)), |body, (own, size)| {
                Plan::looped(band.rows[own].clone(), size, body)
            });
            best = Some((Choice { plan, cost }, band.clone(), shape));
        }
        Ok(best)
    }
}
