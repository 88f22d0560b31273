//! The search for an order: distribute as far as is legal, fuse again where it pays, and try a few ways to run each
//! group that is left. So how the user wrote the loops does not decide the result.

use super::rows::Wanted;
use super::situation::Situation;
use crate::cost::{Cost, Model};
use crate::plan::{Node, PartId, Row};
use crate::presburger::Result;
use crate::scop::{Affine, Solver};
use crate::target::Settings;
use itertools::{Itertools, chain, iproduct};
use rustc_hash::FxHashMap;

/// An order for a group, with what its innermost loops have been priced at.
pub struct Choice {
    pub order: Vec<Node>,
    pub cost: Cost,
}

pub type Found = Result<Option<Choice>>;

pub struct Search<'a> {
    pub(super) model: Model<'a>,
    pub(super) settings: &'a Settings,
    pub(super) solver: &'a mut Solver,
    /// Whether only small blocks are to be tried, for a version that has to compile quickly.
    pub is_frugal: bool,
    /// The least value of each distance that has been asked for, over some pairs.
    pub(super) distances: FxHashMap<(Vec<Affine>, Affine), Option<i64>>,
}

/// A wider nest gets small blocks, or it would take long to compile.
const MOST_LAVISH_PARTS: usize = 48;
const MOST_SKEW: i64 = 4;
/// Threads can share time tiles even where no loop is parallel, and wait for each other less often.
const TIME_TILES_WITH_THREADS: f64 = 0.7;
/// A later choice must take less than this share of an earlier one's time.
const CLEAR_LEAD: f64 = 0.97;

impl<'a> Search<'a> {
    pub fn new(model: Model<'a>, settings: &'a Settings, solver: &'a mut Solver) -> Self {
        let is_frugal = model.scop.statements.len() > MOST_LAVISH_PARTS;
        Search { model, settings, solver, is_frugal, distances: FxHashMap::default() }
    }

    /// Whether a row makes a constant number of trips.
    pub(super) fn is_fixed(&self, situation: &Situation, part: PartId, row: &Row) -> bool {
        situation.leading(part, row).is_some_and(|dim| self.model.sizes.is_fixed(part, dim))
    }

    /// The trips of a loop within the tiles above.
    pub(super) fn extent(&self, situation: &Situation, part: PartId, dim: usize) -> f64 {
        let tile = situation.tiles.get(&(part, dim)).filter(|_| !self.settings.small_tiles);
        tile.map_or(f64::INFINITY, |size| *size as f64).min(self.model.sizes.trips(part, dim))
    }

    pub(super) fn heaviest(&self, situation: &Situation) -> PartId {
        self.model.sizes.heaviest(self.model.scop, situation.open.iter().map(|(part, dims)| (*part, dims.len())))
    }

    /// The parts that would share loops, which is found far sooner than their orders.
    pub fn groups(&mut self, situation: &Situation) -> Result<Vec<Vec<PartId>>> {
        Ok(self.clusters(situation)?.into_iter().map(|cluster| cluster.parts).collect())
    }

    /// The best order on one thread for any parts.
    pub fn best(&mut self, situation: &Situation) -> Found {
        let mut whole = Choice { order: Vec::new(), cost: Cost::default() };
        for cluster in self.clusters(situation)? {
            let group = situation.only(&cluster.parts);
            let choice = if cluster.tiles.is_empty() { self.component(&group)? } else { self.fused(&group, &cluster)? };
            let Some(Choice { order, cost }) = choice else { return Ok(None) };
            whole = Choice { order: [whole.order, order].concat(), cost: whole.cost + cost };
        }
        Ok(Some(whole))
    }

    /// The best order inside some loops, with those loops. `traffic` brings their data into the cache, if they keep it there.
    pub(super) fn within(&mut self, situation: &Situation, loops: &[(Row, i64)], traffic: Option<Cost>) -> Found {
        let mut inner = Situation { is_cached: traffic.is_some() || situation.is_cached, ..situation.clone() };
        for (row, size) in loops {
            inner = inner.inside(row, *size, self.solver)?;
        }
        let (loops, traffic) = (loops.iter().cloned(), traffic.unwrap_or_default());
        let around = |Choice { order, cost }| Choice { order: Node::nest(loops, order), cost: cost + traffic };
        Ok(self.best(&inner)?.map(around))
    }

    /// The best order for parts that depend on each other in a cycle.
    fn component(&mut self, situation: &Situation) -> Found {
        let parts = situation.parts();
        if situation.open.values().all(Vec::is_empty) {
            let order = parts.iter().copied().map(Node::Part).collect();
            return Ok(Some(Choice { order, cost: self.model.lone(&parts) }));
        }
        let kernel = self.kernel(situation)?;
        // With all loops permutable, the kernel's choice has covered every order.
        let is_settled = kernel.as_ref().is_some_and(|(_, band, shape)| {
            band.rows.len() == 1 || band.is_permutable() && (parts.len() == 1 || shape.is_packed)
        });
        let mut choices = Vec::from_iter(kernel.map(|(choice, ..)| choice));
        if !is_settled {
            choices.extend(self.below_outer_loops(situation)?);
            let share = if self.settings.threads { TIME_TILES_WITH_THREADS } else { 1.0 };
            choices.extend(self.time_tiles(situation)?.map(|choice| Choice { cost: choice.cost * share, ..choice }));
        }
        Ok(choices
            .into_iter()
            .reduce(|best, other| if other.cost.total() < CLEAR_LEAD * best.cost.total() { other } else { best }))
    }

    /// Keeps the source's outermost loop, or all as far as the first sequential one.
    fn below_outer_loops(&mut self, situation: &Situation) -> Result<Vec<Choice>> {
        let (mut choices, mut parallel) = (Vec::new(), Vec::<Row>::new());
        let dims = situation.open[&self.heaviest(situation)].iter();
        for row in dims.map_while(|dim| self.shared_row(situation, *dim)).collect_vec() {
            let is_parallel = situation.is_parallel(&row, self.solver)?;
            match parallel.split_last() {
                None => choices.extend(self.within(situation, &[(row.clone(), 1)], None)?),
                // The innermost of the parallel loops sinks into the sequential one, a tile at a time.
                Some((sunk, outer)) if !is_parallel && situation.allows(&row, self.solver)? => {
                    let is_tiled = situation.open.keys().any(|part| situation.tile(*part, sunk).is_some());
                    let tile = (!is_tiled)
                        .then(|| (sunk.clone(), self.settings.tile(self.model.target.capacities.sunk_tile, 1)));
                    let loops = chain!(outer.iter().map(|row| (row.clone(), 1)), tile, [(row.clone(), 1)]);
                    choices.extend(self.within(situation, &loops.collect_vec(), None)?);
                }
                Some(_) => {}
            }
            if !is_parallel {
                break;
            }
            parallel.push(row);
        }
        Ok(choices)
    }

    /// The least skewed row along a loop that can join a band which starts with time.
    pub(super) fn skewed_row(&mut self, situation: &Situation, wanted: &Wanted) -> Result<Option<Row>> {
        let (time, spaces) = (&wanted.band[0], &wanted.band[1..]);
        for (by_spaces, factor) in iproduct!(0..=i64::from(!spaces.is_empty()), 0..=MOST_SKEW) {
            let skew = |part| spaces.iter().fold(&time[part] * factor, |sum, row| sum + &row[part] * by_spaces);
            let skew = Some(time.keys().map(|part| (*part, skew(part))).collect());
            if let Some(row) = self.find_row(situation, &Wanted { skew, ..*wanted })? {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// If a group makes sweep after sweep, the row of its steps and the heaviest part's other loops.
    pub(super) fn time_and_spaces(&mut self, situation: &Situation) -> Result<Option<(Row, Vec<usize>)>> {
        let seed = self.heaviest(situation);
        let dims = situation.untiled(seed);
        let Some((time, spaces)) =
            dims.split_first().and_then(|(time, spaces)| Some((self.shared_row(situation, *time)?, spaces)))
        else {
            return Ok(None);
        };
        let is_sweep = !spaces.is_empty() && spaces.iter().all(|dim| self.model.scop.body(seed).target.uses_dim(*dim));
        let is_open = !situation.is_cached && dims == situation.open[&seed];
        Ok((is_open && is_sweep && !situation.is_parallel(&time, self.solver)?).then(|| (time, spaces.to_vec())))
    }

    /// Skews the other loops by the outermost until all can be tiled, so that a tile makes many steps on its data.
    fn time_tiles(&mut self, situation: &Situation) -> Found {
        let (seed, Some((time, spaces))) = (self.heaviest(situation), self.time_and_spaces(situation)?) else {
            return Ok(None);
        };
        let (bytes, mut band) = (self.model.swept_bytes(&situation.parts(), spaces.len()), vec![time.clone()]);
        let sizes = self.time_tile_sizes(spaces.len(), bytes);
        for (at, dim) in spaces.iter().enumerate().take(sizes.len() - 1) {
            let wanted = Wanted { seed, dim: *dim, band: &band, remaining: spaces.len() - at, skew: None };
            // Where data picks a cell within a row, tiles take whole rows.
            let has_data =
                || situation.dependences.iter().flat_map(|it| it.array).any(|it| self.model.scop.is_indirect(it));
            let takes_rows = at > 0 && has_data();
            match self.skewed_row(situation, &wanted)? {
                Some(row) => band.push(row),
                None if takes_rows => break,
                None => return Ok(None),
            }
        }
        let loops = band.into_iter().zip(sizes).chain([(time, 1)]).collect_vec();
        self.within(situation, &loops, Some(self.model.time_tile_traffic(seed, bytes)))
    }
}
