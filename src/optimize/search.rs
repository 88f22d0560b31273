//! The search for a plan: distribute as far as is legal, fuse again where it pays, and try a few ways to run each
//! group that is left. So how the user wrote the loops does not decide the result.

use super::Settings;
use super::cost::{Cost, Nest, Stride, lane_bytes, stride};
use super::rows::Wanted;
use super::situation::Situation;
use crate::deps::Dependence;
use crate::plan::{Plan, Row};
use crate::presburger::Result;
use crate::scop::{Affine, Body, Class, Scop, Solver, Statement, Var, shared_loops};
use std::collections::HashMap;

#[derive(Clone)]
pub struct Choice {
    pub plan: Plan,
    pub cost: Cost,
}

pub struct Search<'a> {
    pub scop: &'a Scop,
    pub settings: &'a Settings,
    pub solver: &'a mut Solver,
    /// The trips of each loop of each statement, where that is a constant.
    trips: Vec<Vec<Option<i64>>>,
    shares: Vec<f64>,
    /// The trips assumed of other loops.
    typical: f64,
    pub distances: HashMap<(Vec<Affine>, Affine), Option<i64>>,
}

/// The trips of a loop in a nest that is worth optimizing, by the nest's depth.
const TYPICAL_TRIPS: [f64; 6] = [1.0, 200_003.0, 2003.0, 503.0, 151.0, 53.0];
/// New code masks what the original skips, so it must win even on data for which the original does only this much.
const SHARE_NOT_SKIPPED: f64 = 0.3;
const MOST_SKEW: i64 = 4;
/// Threads can share time tiles even where no loop is parallel, and wait for each other less often.
const TIME_TILES_WITH_THREADS: f64 = 0.7;
/// How many times a time tile reuses its data, at the least.
const TIME_REUSE: f64 = 6.0;

impl<'a> Search<'a> {
    pub fn new(scop: &'a Scop, settings: &'a Settings, solver: &'a mut Solver) -> Result<Self> {
        let mut trips = Vec::new();
        for (index, statement) in scop.statements.iter().enumerate() {
            let mut own = Vec::new();
            for dim in 0..statement.depth() {
                let outer = |var: &Var| !matches!(var, Var::Dim(other) if *other as usize >= dim);
                let range = solver.range(&scop.instances(index), &Affine::dim(dim), &outer)?;
                let widths = range
                    .lower
                    .iter()
                    .flat_map(|lower| range.upper.iter().filter_map(move |upper| (upper - lower).as_constant()));
                own.push(widths.min().map(|width| width + 1));
            }
            trips.push(own);
        }
        let depth = trips
            .iter()
            .map(|own: &Vec<Option<i64>>| own.iter().filter(|count| count.is_none_or(|count| count > 16)).count())
            .max();
        let typical = TYPICAL_TRIPS[depth.unwrap_or(0).min(TYPICAL_TRIPS.len() - 1)];
        // The cases of one statement share its instances, and those at clamped borders have next to none.
        let share = |own: &Statement| {
            let cases: Vec<usize> = scop
                .statements
                .iter()
                .filter(|other| other.position == own.position)
                .map(|other| other.body.variety())
                .collect();
            let most = cases.iter().copied().max().unwrap_or(0);
            if own.body.variety() < most {
                0.01
            } else {
                1.0 / cases.iter().filter(|variety| **variety == most).count() as f64
            }
        };
        let shares = scop.statements.iter().map(share).collect();
        Ok(Search { scop, settings, solver, trips, shares, typical, distances: HashMap::new() })
    }

    pub fn trips(&self, statement: usize, dim: usize) -> f64 {
        self.trips[statement][dim].map_or(self.typical, |count| count.max(1) as f64)
    }

    /// Whether a row makes a constant number of trips.
    pub fn is_fixed(&self, situation: &Situation, statement: usize, row: &Row) -> bool {
        situation.leading(statement, row).is_some_and(|dim| self.trips[statement][dim].is_some())
    }

    /// The trips of a loop within the tiles above.
    pub fn extent(&self, situation: &Situation, statement: usize, dim: usize) -> f64 {
        let tile = situation.tiles.get(&(statement, dim)).filter(|_| !self.settings.small_tiles);
        tile.map_or(f64::INFINITY, |size| *size as f64).min(self.trips(statement, dim))
    }

    /// The number of instances.
    pub fn weight(&self, statement: usize) -> f64 {
        self.shares[statement] * (0..self.trips[statement].len()).map(|dim| self.trips(statement, dim)).product::<f64>()
    }

    pub fn heaviest(&self, situation: &Situation) -> usize {
        let key = |own: &usize| {
            (
                situation.open[own].len(),
                self.weight(*own) as u64,
                self.scop.statements[*own].body.variety(),
                std::cmp::Reverse(*own),
            )
        };
        situation.statements().into_iter().max_by_key(key).expect("a group has a statement")
    }

    /// What the original loops cost once LLVM has vectorized those that it can.
    pub fn original_cost(&mut self, dependences: &[Dependence]) -> Result<Cost> {
        let (scop, all) = (self.scop, (0..self.scop.statements.len()).collect::<Vec<_>>());
        let loops = |own: usize| &scop.statements[own].position[..scop.statements[own].depth()];
        let mut total = Cost::default();
        for group in all.chunk_by(|a, b| loops(*a) == loops(*b)).filter(|group| !loops(group[0]).is_empty()) {
            let depth = loops(group[0]).len();
            let main = group.iter().copied().max_by_key(|own| self.weight(*own) as u64).unwrap_or(group[0]);
            let as_axis = |own: &Affine| {
                own.usual().substitute(&|var| if let Var::Dim(dim) = var { Some(Var::Loop(*dim).into()) } else { None })
            };
            let bodies: Vec<(Body, f64)> = group
                .iter()
                .map(|own| (scop.statements[*own].body.map(&as_axis).pruned(), self.weight(*own) / self.weight(main)))
                .collect();
            let extents: Vec<f64> = (0..depth).map(|dim| self.trips(main, dim)).collect();
            let (inner, chain) = (Var::Loop(depth as u32 - 1), [depth - 1]);
            let innermost = scop.statements.iter().all(|own| {
                own.depth() <= depth || shared_loops(&own.position, &scop.statements[main].position) < depth
            });
            let carried = |own: &Dependence| {
                group.contains(&own.source)
                    && own.level == Some(depth - 1)
                    && !own.reorderable
                    && (own.flow || own.output)
                    && own.source >= own.target
            };
            let plain = |body: &Body| {
                let near = body.accesses().all(|own| stride(&scop.arrays[own.array], own, &inner) < Stride::Far);
                near && body
                    .nodes
                    .iter()
                    .all(|node| node.errno() == 0 && !matches!(node.class(), Some(Class::Call | Class::Trapping)))
            };
            let is_case = |own: usize| {
                group
                    .iter()
                    .any(|other| *other != own && scop.statements[*other].position == scop.statements[own].position)
            };
            let only_here = |own: usize, bound: &Affine| {
                group.iter().any(|other| *other != own && !scop.statements[*other].domain.contains(bound))
            };
            let bends = |own: usize| {
                scop.statements[own]
                    .domain
                    .iter()
                    .any(|bound| bound.uses(&Var::Dim(depth as u32 - 1)) && only_here(own, bound))
            };
            let chooses =
                |own: usize| !scop.statements[own].body.usually_along(&Var::Dim(depth as u32 - 1)).1.is_empty();
            // A test on data that the innermost loop does not change is made before it, and skips it.
            let skips = |body: &Body| body.when.is_some_and(|test| !body.varying(&inner)[test]);
            let skipped = bodies.iter().all(|own| skips(&own.0));
            let bodies: Vec<(Body, f64)> = match skipped {
                true => bodies.iter().map(|(body, share)| (body.unconditional(), *share)).collect(),
                false => bodies,
            };
            let clamped = group.iter().any(|own| is_case(*own) && bends(*own) || chooses(*own));
            let vectorized =
                innermost && !clamped && !dependences.iter().any(carried) && bodies.iter().all(|own| plain(&own.0));
            let width = self.settings.target.vector_bytes.min(32)
                / bodies.iter().map(|own| lane_bytes(&own.0, &inner)).max().unwrap_or(8);
            let nest = Nest {
                bodies: &bodies,
                extents: &extents,
                rows: None,
                lanes: vectorized.then_some((depth - 1, width.max(1), if extents[depth - 1] < 64.0 { 1 } else { 4 })),
                chain: if vectorized { &[] } else { &chain },
                packed: false,
                tiled: false,
                cached: false,
                rows_wait: false,
                splits_sums: vectorized,
            };

            let instances = self.weight(main) * if skipped { SHARE_NOT_SKIPPED } else { 1.0 };
            total = total + nest.cost(scop, &self.settings.target) * instances;
        }
        Ok(total)
    }

    /// The best plan for any statements.
    pub fn plan(&mut self, situation: &Situation) -> Result<Option<Choice>> {
        let mut parts = Vec::new();
        for cluster in self.clusters(situation)? {
            let own = situation.only(&cluster.statements);
            let choice = if cluster.tiles.is_empty() { self.component(&own)? } else { self.fused(&own, &cluster)? };
            let Some(choice) = choice else { return Ok(None) };
            parts.push(choice);
        }
        let cost = parts.iter().fold(Cost::default(), |sum, part| sum + part.cost);
        Ok(Some(Choice { plan: Plan::sequence(parts.into_iter().map(|part| part.plan).collect()), cost }))
    }

    /// The best plan inside some loops, with those loops.
    pub(super) fn within(
        &mut self,
        situation: &Situation,
        loops: &[(Row, i64)],
        cached: bool,
    ) -> Result<Option<Choice>> {
        let mut inner = Situation { cached: cached || situation.cached, ..situation.clone() };
        for (row, size) in loops {
            inner = inner.inside(row, *size, self.solver)?;
        }
        let wrap =
            |plan: Plan| loops.iter().rev().fold(plan, |body, (row, size)| Plan::looped(row.clone(), *size, body));
        Ok(self.plan(&inner)?.map(|choice| Choice { plan: wrap(choice.plan), ..choice }))
    }

    /// The best plan for statements that depend on each other in a cycle.
    fn component(&mut self, situation: &Situation) -> Result<Option<Choice>> {
        let statements = situation.statements();
        if situation.open.values().all(Vec::is_empty) {
            let cost = statements
                .iter()
                .map(|own| self.weight(*own) * (2.0 + self.scop.statements[*own].body.nodes.len() as f64))
                .sum();
            let plan = Plan::sequence(statements.into_iter().map(Plan::Statement).collect());
            return Ok(Some(Choice { plan, cost: Cost { compute: cost, memory: 0.0 } }));
        }
        let kernel = self.kernel(situation)?;
        // With all loops permutable, the kernel's choice has covered every order.
        let settled = kernel.as_ref().is_some_and(|own| {
            own.1.free.len() == 1 || own.1.free.iter().all(|free| *free) && (statements.len() == 1 || own.2.packed)
        });
        let mut choices: Vec<Choice> = kernel.map(|own| own.0).into_iter().collect();
        if !settled {
            let dims = situation.open[&self.heaviest(situation)].clone();
            let mut parallel = Vec::new();
            for row in dims.iter().map_while(|dim| self.shared_row(situation, *dim)).collect::<Vec<_>>() {
                let is_parallel = situation.is_parallel(&row, self.solver)?;
                if parallel.is_empty() {
                    choices.extend(self.within(situation, &[(row.clone(), 1)], false)?);
                } else if !is_parallel && situation.allows(&row, self.solver)? {
                    // The innermost of the parallel loops sinks into the sequential one, a tile at a time.
                    let sunk: Row = parallel.pop().unwrap_or_default();
                    let is_tiled = statements.iter().any(|own| {
                        situation.leading(*own, &sunk).is_some_and(|dim| situation.tiles.contains_key(&(*own, dim)))
                    });
                    let tile = (!is_tiled).then(|| (sunk, self.settings.tile(192, 1)));
                    let loops: Vec<(Row, i64)> =
                        parallel.drain(..).map(|row| (row, 1)).chain(tile).chain([(row.clone(), 1)]).collect();
                    choices.extend(self.within(situation, &loops, false)?);
                }
                if !is_parallel {
                    break;
                }
                parallel.push(row);
            }
            let share = if self.settings.threads { TIME_TILES_WITH_THREADS } else { 1.0 };
            choices.extend(self.time_tiles(situation)?.map(|own| Choice { cost: own.cost * share, ..own }));
        }
        Ok(choices
            .into_iter()
            .reduce(|best, other| if other.cost.total() < 0.97 * best.cost.total() { other } else { best }))
    }

    /// Skews the other loops by the outermost until all can be tiled, so that a tile makes many steps on its data.
    fn time_tiles(&mut self, situation: &Situation) -> Result<Option<Choice>> {
        let seed = self.heaviest(situation);
        let (dims, body) = (situation.untiled(seed), &self.scop.statements[seed].body);
        let Some(time) = dims.first().and_then(|dim| self.shared_row(situation, *dim)) else { return Ok(None) };
        let is_sweep = dims[1..].iter().all(|dim| body.target.uses(&Var::Dim(*dim as u32)));
        if situation.cached
            || dims.len() < 2
            || dims != situation.open[&seed]
            || !is_sweep
            || situation.is_parallel(&time, self.solver)?
        {
            return Ok(None);
        }
        let mut arrays: Vec<usize> = Vec::new();
        for access in situation.open.keys().flat_map(|own| self.scop.statements[*own].body.accesses()) {
            let spans = access.subscripts.iter().fold(Affine::default(), |sum, own| sum * 3 + own).dims().len() + 1
                >= dims.len();
            arrays.extend((spans && !arrays.contains(&access.array)).then_some(access.array));
        }
        let cell_bytes: i64 = arrays.iter().map(|array| self.scop.arrays[*array].element.bytes()).sum();
        let (settings, spaces) = (self.settings, dims.len() - 1);
        let (steps, sizes): (i64, Vec<i64>) = match spaces {
            1 => (64, vec![settings.target.l1_bytes / 2 / cell_bytes.max(4)]),
            // One step of a tile stays in L1 in two dimensions, and in three all its steps stay in L2.
            2 => (16, vec![8, (settings.target.l1_bytes / 2 / 8 / cell_bytes.max(4) + 16).max(96)]),
            _ => (4, [vec![4; spaces - 2], vec![16]].concat()),
        };
        let (mut band, mut loops) = (vec![time.clone()], vec![(time.clone(), settings.tile(steps, 1))]);
        for (at, size) in sizes.into_iter().enumerate() {
            let earlier = |own: &usize| band[1..].iter().fold(Affine::default(), |sum, row| sum + &row[own]);
            let skews = [false, true]
                .into_iter()
                .filter(|more| !more || at > 0)
                .flat_map(|more| (0..=MOST_SKEW).map(move |factor| (more, factor)));
            let skews: Vec<Row> = skews
                .map(|(more, factor)| {
                    time.iter().map(|(own, step)| (*own, step * factor + earlier(own) * i64::from(more))).collect()
                })
                .collect();
            let mut found = None;
            for skew in skews {
                let wanted = Wanted { seed, dim: dims[at + 1], band: &band, remaining: spaces - at, skew: Some(skew) };
                found = self.find_row(situation, &wanted)?;
                if found.is_some() {
                    break;
                }
            }
            let Some(row) = found else { return Ok(None) };
            band.push(row.clone());
            loops.push((row, settings.tile(size, if size > 64 && !settings.small_tiles { 32 } else { 1 })));
        }
        loops.push((time, 1));
        let traffic = Cost { compute: 0.0, memory: self.weight(seed) * cell_bytes as f64 / 8.0 / TIME_REUSE };
        Ok(self.within(situation, &loops, true)?.map(|choice| Choice { cost: choice.cost + traffic, ..choice }))
    }
}
