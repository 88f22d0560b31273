//! A group of statements part of the way down a plan: the loops still open, and the dependences still to be kept.

use crate::deps::Dependence;
use crate::plan::Row;
use crate::presburger::Result;
use crate::scop::{Affine, Scop, Solver, Statement, Var};
use petgraph::graphmap::DiGraphMap;
use std::collections::BTreeMap;

#[derive(Clone)]
pub struct Situation {
    /// For each statement, the coordinates that no loop above fixes.
    pub open: BTreeMap<usize, Vec<usize>>,
    /// Narrowed to the pairs that the loops above leave in one trip.
    pub dependences: Vec<Dependence>,
    /// The size of the tile that limits a coordinate of a statement.
    pub tiles: BTreeMap<(usize, usize), i64>,
    /// Whether the tiles above make the data fit in the cache.
    pub cached: bool,
}

/// Whether a statement folds values into one cell throughout its two innermost loops.
pub fn is_running_total(statement: &Statement) -> bool {
    let (body, depth) = (&statement.body, statement.depth() as u32);
    depth >= 2
        && (depth - 2..depth).all(|dim| !body.target.uses(&Var::Dim(dim)))
        && body.reads().any(|read| *read.1 == body.target)
}

/// Whether two statements of one loop store to cells that move alike, and share lines of the cache or an operand, as
/// the parts of a complex number do.
fn are_twins(first: &Statement, second: &Statement) -> bool {
    let (own, other) = (&first.body.target, &second.body.target);
    let Some(inner) = first.depth().checked_sub(1).map(|dim| Var::Dim(dim as u32)) else { return false };
    let alike = own.subscripts.iter().map(Affine::terms).eq(other.subscripts.iter().map(Affine::terms));
    let shares =
        first.body.reads().any(|(_, read)| read.uses(&inner) && second.body.reads().any(|other| other.1 == read));
    let together =
        first.position[..first.depth()] == second.position[..second.depth()] && first.domain == second.domain;
    together && alike && own != other && (own.array == other.array || shares)
}

pub fn distance(dependence: &Dependence, row: &Row) -> Affine {
    Dependence::distance(&row[&dependence.source], &row[&dependence.target])
}

/// Orders nodes so that every edge goes forwards, cycles aside, and otherwise as they are numbered. Returns the
/// strongly connected components.
pub fn ordered_components(nodes: &[usize], edges: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let mut graph = DiGraphMap::<usize, ()>::from_edges(edges);
    nodes.iter().for_each(|node| _ = graph.add_node(*node));
    let mut pending = petgraph::algo::tarjan_scc(&graph);
    pending.iter_mut().for_each(|component| component.sort_unstable());
    pending.sort();
    let mut ordered: Vec<Vec<usize>> = Vec::new();
    while !pending.is_empty() {
        let waits = |own: &Vec<usize>| {
            edges.iter().any(|(from, to)| {
                own.contains(to) && !own.contains(from) && pending.iter().any(|other| other.contains(from))
            })
        };
        let next = pending.iter().position(|own| !waits(own)).expect("components have no cycle");
        ordered.push(pending.remove(next));
    }
    ordered
}

impl Situation {
    pub fn new(scop: &Scop, dependences: &[Dependence]) -> Situation {
        let open = scop.statements.iter().map(|statement| (0..statement.depth()).collect()).enumerate().collect();
        Situation { open, dependences: dependences.to_vec(), tiles: BTreeMap::new(), cached: false }
    }

    pub fn statements(&self) -> Vec<usize> {
        self.open.keys().copied().collect()
    }

    pub fn only(&self, group: &[usize]) -> Situation {
        let inside = |own: &&Dependence| group.contains(&own.source) && group.contains(&own.target);
        let open = group.iter().map(|statement| (*statement, self.open[statement].clone())).collect();
        Situation {
            open,
            dependences: self.dependences.iter().filter(inside).cloned().collect(),
            tiles: self.tiles.clone(),
            ..*self
        }
    }

    /// The open coordinate that a row runs along, as opposed to those that only skew it.
    pub fn leading(&self, statement: usize, row: &Row) -> Option<usize> {
        row[&statement].dims().into_iter().rfind(|dim| self.open[&statement].contains(dim))
    }

    /// The open coordinates that no tile limits.
    pub fn untiled(&self, statement: usize) -> Vec<usize> {
        self.open[&statement].iter().copied().filter(|dim| !self.tiles.contains_key(&(statement, *dim))).collect()
    }

    /// The situation inside a loop over a row.
    pub fn inside(&self, row: &Row, tile: i64, solver: &mut Solver) -> Result<Situation> {
        let mut inner = self.clone();
        for (statement, dim) in self.open.keys().filter_map(|own| Some((*own, self.leading(*own, row)?))) {
            match tile {
                1 => inner.open.entry(statement).or_default().retain(|own| *own != dim),
                _ => _ = inner.tiles.insert((statement, dim), tile),
            }
        }
        if tile == 1 {
            for mut dependence in std::mem::take(&mut inner.dependences) {
                let same_trip = distance(&dependence, row).equals(&0.into());
                if solver.admits(&dependence.relation, &same_trip)? {
                    dependence.relation.extend(same_trip);
                    inner.dependences.push(dependence);
                }
            }
        }
        Ok(inner)
    }

    /// Whether no pair goes backwards along a row.
    pub fn allows(&self, row: &Row, solver: &mut Solver) -> Result<bool> {
        for dependence in self.dependences.iter().filter(|own| !own.reorderable) {
            if !solver.implies(&dependence.relation, &distance(dependence, row))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether all pairs stay in one trip of a row.
    pub fn is_parallel(&self, row: &Row, solver: &mut Solver) -> Result<bool> {
        for dependence in &self.dependences {
            if !solver.vanishes(&dependence.relation, &distance(dependence, row))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The groups that loop distribution cannot separate, in an order in which they can run. A value that lives for
    /// one iteration ties its statements together as well, since apart they would need an array for it.
    pub fn components(&self, scop: &Scop) -> Vec<Vec<usize>> {
        let mut edges = Vec::new();
        for dependence in self.dependences.iter().filter(|own| !own.reorderable) {
            edges.push((dependence.source, dependence.target));
            let source = &scop.statements[dependence.source];
            let mut users = scop
                .statements
                .iter()
                .filter(|own| own.body.accesses().any(|access| Some(access.array) == dependence.array));
            let same_loops = users.all(|own| own.position[..own.depth()] == source.position[..source.depth()]);
            let own_cell = source.body.target.subscripts.iter().cloned().eq((0..source.depth()).map(Affine::dim));
            if dependence.flow
                && dependence.array.is_some_and(|array| scop.is_temporary(array))
                && same_loops
                && own_cell
                && !is_running_total(&scop.statements[dependence.target])
            {
                edges.push((dependence.target, dependence.source));
            }
        }
        for pair in self.statements().windows(2) {
            if are_twins(&scop.statements[pair[0]], &scop.statements[pair[1]]) {
                edges.extend([(pair[0], pair[1]), (pair[1], pair[0])]);
            }
        }
        ordered_components(&self.statements(), &edges)
    }
}
