//! The statements that are still to be ordered, and the pairs of instances that outer rows leave tied.

use std::rc::Rc;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

use super::Constraints;
use crate::presburger::cone::Generators;
use crate::presburger::lattice::{echelon, kernel};
use crate::presburger::{Budget, Map, Params, Polyhedron, Result, Row, Tuple, hull};

/// A constraint with a constant this large is a type's range rather than a loop's bound.
const HUGE: i64 = 1 << 30;

#[derive(Clone)]
pub(super) struct Statement {
    pub tuple: Tuple,
    /// A basis, over the dimensions, of the directions that neither the outer rows nor the domain fix.
    pub free: Vec<Row>,
    fixed: Vec<Row>,
}

impl Statement {
    /// Takes note of a row over the parameters and dimensions.
    pub fn fix(&mut self, row: &Row, params: usize, budget: &mut Budget) -> Result<()> {
        self.fixed.push(row.restricted(params..usize::MAX).remapped(|column| column - params));
        self.free = kernel(&self.fixed, self.tuple.dims(), budget)?;
        echelon(&mut self.free, self.tuple.dims(), budget).map(drop)
    }
}

#[derive(Clone)]
pub(super) struct Edge {
    pub source: usize,
    pub sink: usize,
    pub is_validity: bool,
    pub is_proximity: bool,
    pub is_coincidence: bool,
    /// Over the parameters, the source's dimensions and the sink's.
    pairs: Rc<Polyhedron>,
    /// Those of a rational polyhedron around the pairs. A row is non-negative on it if it is on these.
    pub generators: Rc<Generators>,
}

#[derive(Clone)]
pub(super) struct Graph {
    pub statements: Vec<Statement>,
    pub edges: Vec<Edge>,
}

/// The source has `dims` dimensions.
fn generators(pairs: &Polyhedron, params: usize, dims: usize, budget: &mut Budget) -> Result<Rc<Generators>> {
    let mut shadow = pairs.rational_shadow(0..0, budget)?.system;
    // Each bounded parameter doubles the vertices. Dropping a constraint only adds pairs, which is safe.
    shadow.inequalities.retain(|row| row.constant().abs() < HUGE);
    let is_linked = |column| shadow.rows().any(|row| row.uses(column) && row.uses_any(params..usize::MAX));
    let linked: Vec<bool> = (0..params).map(is_linked).collect();
    shadow.inequalities.retain(|row| row.columns().all(|column| linked.get(column) != Some(&false)));
    let plain = Generators::of(&shadow, pairs.columns(), budget)?;
    if plain.rays.iter().all(|ray| *ray.constant() <= 1) {
        return Ok(Rc::new(plain));
    }
    // A fractional vertex may run backwards where no pair does, which would rule out even the source's own order.
    // Cut such vertices off with the integer range of the distance in each loop.
    for source in (params..params + dims).filter(|source| source + dims < pairs.columns()) {
        for sign in [1, -1] {
            let distance = Row::term(source + dims, sign) - Row::term(source, sign);
            let least = pairs.minimum(&distance, budget)?.value().filter(|least| least.abs() < HUGE);
            shadow.inequalities.extend(least.map(|least| distance.plus(-least)));
        }
    }
    Generators::of(&shadow, pairs.columns(), budget).map(Rc::new)
}

impl Graph {
    pub fn new(constraints: &Constraints, budget: &mut Budget) -> Result<(Params, Graph)> {
        let relations = [&constraints.validity, &constraints.proximity, &constraints.coincidence];
        let domain = match &constraints.context {
            Some(context) => constraints.domain.intersect_params(context, budget)?,
            None => constraints.domain.clone(),
        };
        let params = relations.iter().fold(domain.parameters().clone(), |all, map| all.merged(map.parameters()));
        let (domain, mut graph) = (domain.with_params(&params), Graph { statements: Vec::new(), edges: Vec::new() });
        for set in constraints.domain.with_params(&params).parts() {
            let mut statement = Statement { tuple: set.tuple().clone(), free: Vec::new(), fixed: Vec::new() };
            for row in hull::affine(set.pieces(), set.columns(), budget)?.equalities().iter().chain([&Row::zero()]) {
                statement.fix(row, params.len(), budget)?;
            }
            graph.statements.push(statement);
        }
        for (kind, relation) in relations.into_iter().enumerate() {
            let inside =
                relation.with_params(&params).intersect_domain(&domain, budget)?.intersect_range(&domain, budget)?;
            for mut map in inside.into_parts() {
                let find = |tuple: &Tuple| {
                    graph.statements.iter().position(|s| s.tuple == *tuple).expect("it is in the domain")
                };
                let (source, sink) = (find(map.from_tuple()), find(map.to_tuple()));
                if source == sink {
                    map = map.subtract(&Map::identity(params.clone(), map.from_tuple().clone()), budget)?;
                }
                for pairs in map.coalesce(budget)?.into_pieces() {
                    let known =
                        graph.edges.iter().position(|e| (e.source, e.sink) == (source, sink) && *e.pairs == pairs);
                    if known.is_none() {
                        let (generators, pairs) = (
                            generators(&pairs, params.len(), graph.statements[source].tuple.dims(), budget)?,
                            Rc::new(pairs),
                        );
                        let (is_validity, is_proximity, is_coincidence) = (false, false, false);
                        graph.edges.push(Edge {
                            source,
                            sink,
                            is_validity,
                            is_proximity,
                            is_coincidence,
                            pairs,
                            generators,
                        });
                    }
                    let at = known.unwrap_or(graph.edges.len() - 1);
                    let edge = &mut graph.edges[at];
                    *[&mut edge.is_validity, &mut edge.is_proximity, &mut edge.is_coincidence][kind] = true;
                }
            }
        }
        Ok((params, graph))
    }

    /// The graph on these statements.
    pub fn part(&self, members: &[usize]) -> Graph {
        let position = |statement| members.iter().position(|&member| member == statement);
        let inside =
            |edge: &Edge| Some(Edge { source: position(edge.source)?, sink: position(edge.sink)?, ..edge.clone() });
        Graph {
            statements: members.iter().map(|&member| self.statements[member].clone()).collect(),
            edges: self.edges.iter().filter_map(inside).collect(),
        }
    }

    fn components(&self, needs: impl Iterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
        let mut graph = DiGraph::<(), (), usize>::default();
        self.statements.iter().for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(needs);
        let members = |component: Vec<petgraph::graph::NodeIndex<usize>>| {
            let mut members: Vec<usize> = component.iter().map(|node| node.index()).collect();
            members.sort_unstable();
            members
        };
        tarjan_scc(&graph).into_iter().map(members).collect()
    }

    /// The groups that no validity or proximity pair links.
    pub fn islands(&self) -> Vec<Vec<usize>> {
        let linking = self.edges.iter().filter(|edge| edge.is_validity || edge.is_proximity);
        self.components(linking.flat_map(|edge| [(edge.source, edge.sink), (edge.sink, edge.source)]))
    }

    /// The strongly connected components of the validity pairs, in an order that respects them.
    pub fn cycles(&self) -> Vec<Vec<usize>> {
        self.components(self.edges.iter().filter(|edge| edge.is_validity).map(|edge| (edge.sink, edge.source)))
    }

    /// Keeps only the pairs that get equal values from all `rows`, each of which has an entry for each statement.
    pub fn keep_ties(&mut self, rows: &[Vec<Row>], params: usize, budget: &mut Budget) -> Result<()> {
        for mut edge in std::mem::take(&mut self.edges) {
            let (mut tied, skip) = ((*edge.pairs).clone(), self.statements[edge.source].tuple.dims());
            for row in rows {
                tied.add_equality(
                    &(row[edge.sink].remapped(|c| if c < params { c } else { c + skip }) - &row[edge.source]),
                );
            }
            if let Some(tied) = tied.nonempty(budget)? {
                (edge.generators, edge.pairs) = (generators(&tied, params, skip, budget)?, Rc::new(tied));
                self.edges.push(edge);
            }
        }
        Ok(())
    }
}
