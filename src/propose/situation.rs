//! A group of parts some way down an order: the loops still open, and the dependences still to be kept.

use crate::deps::Dependence;
use crate::plan::{PartId, Row};
use crate::presburger::Result;
use crate::scop::{Affine, Scop, Solver, Statement};
use itertools::Itertools;
use petgraph::graphmap::DiGraphMap;
use std::collections::BTreeMap;

#[derive(Clone)]
pub struct Situation {
    /// For each part, the coordinates that no loop above fixes.
    pub open: BTreeMap<PartId, Vec<usize>>,
    /// Narrowed to the pairs that the loops above leave in one trip.
    pub dependences: Vec<Dependence>,
    /// The size of the tile that limits a coordinate of a part.
    pub tiles: BTreeMap<(PartId, usize), i64>,
    /// Whether the tiles above make the data fit in the cache.
    pub is_cached: bool,
}

/// Whether a statement folds values into one cell throughout its two innermost loops.
pub fn is_running_total(statement: &Statement) -> bool {
    let (body, depth) = (&statement.body, statement.depth());
    depth >= 2 && (depth - 2..depth).all(|dim| !body.target.uses_dim(dim)) && body.loads(&body.target)
}

/// Whether two statements of one loop store to cells that move alike, and share lines of the cache or an operand, as
/// the parts of a complex number do.
fn are_twins(first: &Statement, second: &Statement) -> bool {
    let (Some(inner), [one, other]) = (first.innermost(), [&first.body.target, &second.body.target]) else {
        return false;
    };
    let alike = one.subscripts.iter().map(Affine::terms).eq(other.subscripts.iter().map(Affine::terms));
    let shares = first.body.reads().any(|(_, read)| read.uses(&inner) && second.body.loads(read));
    let together = first.loops() == second.loops() && first.domain == second.domain;
    together && alike && one != other && (one.array == other.array || shares)
}

/// The strongly connected components, ordered so that every edge goes forwards, and otherwise as they are numbered.
pub fn ordered_components(nodes: &[PartId], edges: &[(PartId, PartId)]) -> Vec<Vec<PartId>> {
    let mut graph = DiGraphMap::<PartId, ()>::from_edges(edges);
    nodes.iter().for_each(|node| _ = graph.add_node(*node));
    let components =
        petgraph::algo::tarjan_scc(&graph).into_iter().map(|component| component.into_iter().sorted().collect_vec());
    let (mut pending, mut ordered) = (components.sorted().collect_vec(), Vec::new());
    let enters =
        |to: &[PartId], from: &[PartId]| from != to && edges.iter().any(|(a, b)| from.contains(a) && to.contains(b));
    while let Some(next) = pending.iter().position(|next| !pending.iter().any(|other| enters(next, other))) {
        ordered.push(pending.remove(next));
    }
    ordered
}

impl Situation {
    pub fn new(scop: &Scop, dependences: &[Dependence]) -> Situation {
        let open =
            scop.statements.iter_enumerated().map(|(id, statement)| (id, (0..statement.depth()).collect())).collect();
        Situation { open, dependences: dependences.to_vec(), tiles: BTreeMap::new(), is_cached: false }
    }

    pub fn parts(&self) -> Vec<PartId> {
        self.open.keys().copied().collect()
    }

    /// The dependences that must keep their order.
    pub fn binding(&self) -> impl Iterator<Item = &Dependence> {
        self.dependences.iter().filter(|dependence| !dependence.reorderable)
    }

    pub fn only(&self, group: &[PartId]) -> Situation {
        let inside = self.dependences.iter().filter(|it| group.contains(&it.source) && group.contains(&it.target));
        let open = group.iter().map(|part| (*part, self.open[part].clone())).collect();
        Situation { open, dependences: inside.cloned().collect(), tiles: self.tiles.clone(), ..*self }
    }

    /// The open coordinate that a row runs along, as opposed to those that only skew it.
    pub fn leading(&self, part: PartId, row: &Row) -> Option<usize> {
        row[&part].dims().into_iter().rfind(|dim| self.open[&part].contains(dim))
    }

    /// The size of the tile that limits a row.
    pub fn tile(&self, part: PartId, row: &Row) -> Option<i64> {
        self.tiles.get(&(part, self.leading(part, row)?)).copied()
    }

    /// The open coordinates that no tile limits.
    pub fn untiled(&self, part: PartId) -> Vec<usize> {
        self.open[&part].iter().copied().filter(|dim| !self.tiles.contains_key(&(part, *dim))).collect()
    }

    /// The situation inside a loop over a row.
    pub fn inside(&self, row: &Row, tile: i64, solver: &mut Solver) -> Result<Situation> {
        let (mut inner, along) =
            (self.clone(), self.open.keys().filter_map(|part| Some((*part, self.leading(*part, row)?))));
        if tile > 1 {
            inner.tiles.extend(along.map(|coordinate| (coordinate, tile)));
            return Ok(inner);
        }
        along.for_each(|(part, fixed)| inner.open.entry(part).or_default().retain(|dim| *dim != fixed));
        for mut dependence in std::mem::take(&mut inner.dependences) {
            let same_trip = dependence.along(row).equals(&0.into());
            if solver.admits(&dependence.relation, &same_trip)? {
                dependence.relation.extend(same_trip);
                inner.dependences.push(dependence);
            }
        }
        Ok(inner)
    }

    /// Whether no pair goes backwards along a row.
    pub fn allows(&self, row: &Row, solver: &mut Solver) -> Result<bool> {
        self.binding()
            .map(|it| solver.implies(&it.relation, &it.along(row)))
            .process_results(|mut each| each.all(|holds| holds))
    }

    /// Whether all pairs stay in one trip of a row.
    pub fn is_parallel(&self, row: &Row, solver: &mut Solver) -> Result<bool> {
        let verdicts = self.dependences.iter().map(|it| solver.vanishes(&it.relation, &it.along(row)));
        verdicts.process_results(|mut each| each.all(|holds| holds))
    }

    /// The groups that loop distribution cannot separate, in an order in which they can run. A value that lives for
    /// one iteration ties its parts together as well, since apart they would need an array for it.
    pub fn components(&self, scop: &Scop) -> Vec<Vec<PartId>> {
        let is_brief = |it: &&Dependence| {
            let (source, array) =
                (&scop.statements[it.source], it.array.filter(|array| it.flow && scop.is_temporary(*array)));
            array.is_some_and(|array| {
                scop.users(array).iter().all(|user| scop.statements[*user].loops() == source.loops())
            }) && source.body.target.subscripts == source.dims()
                && !is_running_total(&scop.statements[it.target])
        };
        let mut edges = self.binding().map(|it| (it.source, it.target)).collect_vec();
        edges.extend(self.binding().filter(is_brief).map(|it| (it.target, it.source)));
        let twins =
            self.open.keys().tuple_windows().filter(|(a, b)| are_twins(&scop.statements[**a], &scop.statements[**b]));
        edges.extend(twins.flat_map(|(a, b)| [(*a, *b), (*b, *a)]));
        ordered_components(&self.parts(), &edges)
    }
}
