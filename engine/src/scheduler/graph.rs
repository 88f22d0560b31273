//! The statements that are still to be ordered, and the pairs of instances that outer rows leave tied.

use std::rc::Rc;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;

use super::ConditionalConstraints;
use crate::presburger::cone::Generators;
use crate::presburger::lattice::{echelon, kernel};
use crate::presburger::{
    Budget, Int, Map, Optimum, Params, Polyhedron, Result, Row, Set, Tuple, UnionMap, UnionSet, hull,
};

/// A constraint with a constant this large is a type's range rather than a loop's bound.
const HUGE: i64 = 1 << 30;

#[derive(Clone)]
pub(super) struct Statement {
    pub tuple: Tuple,
    /// A basis, over the dimensions, of the directions that neither the outer rows nor the domain fix.
    pub free: Vec<Row>,
    fixed: Vec<Row>,
    pub domain: Rc<Set>,
}

impl Statement {
    /// The most values that a dimension takes while all others are fixed, if there is a bound.
    pub fn length(&self, dim: usize, budget: &mut Budget) -> Result<Option<Int>> {
        let (columns, own, mut longest) = (self.domain.columns(), self.domain.parameters().len() + dim, Int::ONE);
        for (a, b) in self.domain.pieces().iter().flat_map(|a| self.domain.pieces().iter().map(move |b| (a, b))) {
            let mut both = a.with_columns_inserted(columns, 1);
            both.add_constraints(b, |column| if column == own { columns } else { column });
            match both.maximum(&(Row::variable(columns) - Row::variable(own)), budget)? {
                Optimum::Unbounded => return Ok(None),
                most => longest = longest.max(most.value().unwrap_or_default() + 1),
            }
        }
        Ok(Some(longest))
    }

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
    /// The number of the condition that its pairs are part of.
    pub condition: Option<usize>,
    /// Whether the band that is being made must give its pairs the distance 0.
    pub is_local: bool,
    /// The adjacent conditions, as long as its validity depends on them.
    pub unless_local: Option<Rc<[usize]>>,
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

/// What some pairs are there for.
#[derive(Clone, Default)]
struct Role {
    is_validity: bool,
    is_proximity: bool,
    is_coincidence: bool,
    condition: Option<usize>,
    unless_local: Option<Rc<[usize]>>,
}

/// All relations of a problem, without tags.
fn roles(problem: &ConditionalConstraints, budget: &mut Budget) -> Result<Vec<(UnionMap, Role)>> {
    let (constraints, conditions) = (&problem.constraints, Vec::from_iter(problem.condition.single_pieces()));
    let mut all = vec![
        (constraints.validity.clone(), Role { is_validity: true, ..Role::default() }),
        (constraints.proximity.clone(), Role { is_proximity: true, ..Role::default() }),
        (constraints.coincidence.clone(), Role { is_coincidence: true, ..Role::default() }),
    ];
    for (at, pairs) in conditions.iter().enumerate() {
        all.push((problem.untagged(pairs, budget)?.into(), Role { condition: Some(at), ..Role::default() }));
    }
    for pairs in problem.conditional_validity.single_pieces() {
        let (own, mut adjacent) = (UnionMap::from(pairs.clone()), Vec::new());
        for (at, other) in conditions.iter().cloned().map(UnionMap::from).enumerate() {
            let is_apart = own.apply_range(&other, budget)?.is_empty(budget)?
                && other.apply_range(&own, budget)?.is_empty(budget)?;
            adjacent.extend((!is_apart).then_some(at));
        }
        let role = Role { is_validity: true, unless_local: Some(adjacent.into()), ..Role::default() };
        all.push((problem.untagged(&pairs, budget)?.into(), role));
    }
    Ok(all)
}

impl Graph {
    pub fn new(problem: &ConditionalConstraints, budget: &mut Budget) -> Result<(Params, Graph)> {
        let (constraints, relations) = (&problem.constraints, roles(problem, budget)?);
        let domain = match &constraints.context {
            Some(context) => constraints.domain.intersect_params(context, budget)?,
            None => constraints.domain.clone(),
        };
        let params = relations.iter().fold(domain.parameters().clone(), |all, own| all.merged(own.0.parameters()));
        let (domain, mut graph) = (domain.with_params(&params), Graph { statements: Vec::new(), edges: Vec::new() });
        for set in constraints.domain.with_params(&params).parts() {
            let (tuple, domain) = (set.tuple().clone(), Rc::new(set.clone()));
            let mut statement = Statement { tuple, free: Vec::new(), fixed: Vec::new(), domain };
            for row in hull::affine(set.pieces(), set.columns(), budget)?.equalities().iter().chain([&Row::zero()]) {
                statement.fix(row, params.len(), budget)?;
            }
            graph.statements.push(statement);
        }
        relations
            .iter()
            .try_for_each(|(relation, role)| graph.add(&relation.with_params(&params), role, &domain, budget))?;
        Ok((params, graph))
    }

    fn add(&mut self, relation: &UnionMap, role: &Role, domain: &UnionSet, budget: &mut Budget) -> Result<()> {
        let (params, is_plain) = (domain.parameters(), role.condition.is_none() && role.unless_local.is_none());
        for mut map in relation.intersect_domain(domain, budget)?.intersect_range(domain, budget)?.into_parts() {
            let find =
                |tuple: &Tuple| self.statements.iter().position(|s| s.tuple == *tuple).expect("it is in the domain");
            let (source, sink) = (find(map.from_tuple()), find(map.to_tuple()));
            if source == sink {
                map = map.subtract(&Map::identity(params.clone(), map.from_tuple().clone()), budget)?;
            }
            for pairs in map.coalesce(budget)?.into_pieces() {
                // The plain relations come first, and share their edges.
                let is_same =
                    |edge: &&mut Edge| is_plain && (edge.source, edge.sink) == (source, sink) && *edge.pairs == pairs;
                if let Some(edge) = self.edges.iter_mut().find(is_same) {
                    edge.is_proximity |= role.is_proximity;
                    edge.is_coincidence |= role.is_coincidence;
                    continue;
                }
                let generators = generators(&pairs, params.len(), self.statements[source].tuple.dims(), budget)?;
                let (Role { is_validity, is_proximity, is_coincidence, condition, unless_local }, pairs) =
                    (role.clone(), pairs.into());
                let is_local = false;
                self.edges.push(Edge {
                    source,
                    sink,
                    is_validity,
                    is_proximity,
                    is_coincidence,
                    condition,
                    is_local,
                    unless_local,
                    pairs,
                    generators,
                });
            }
        }
        Ok(())
    }

    /// The distance that a row, which has an entry for each statement, gives the pairs of an edge.
    fn distance(&self, edge: &Edge, row: &[Row], params: usize) -> Row {
        let skip = self.statements[edge.source].tuple.dims();
        row[edge.sink].remapped(|c| if c < params { c } else { c + skip }) - &row[edge.source]
    }

    /// Whether some pair of an edge has a distance of one of these signs in some row.
    fn moves(
        &self,
        edge: &Edge,
        (rows, params): (&[Vec<Row>], usize),
        signs: &[i64],
        budget: &mut Budget,
    ) -> Result<bool> {
        for (row, sign) in rows.iter().flat_map(|row| signs.iter().map(move |sign| (row, sign))) {
            if !edge.pairs.and(&self.distance(edge, row, params).scaled(*sign).plus(-1)).is_empty(budget)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Requires the conditions to be local that are adjacent to pairs which some rows reverse. Returns whether the rows
    /// fail at that.
    pub fn localize(&mut self, rows: &[Vec<Row>], params: usize, budget: &mut Budget) -> Result<bool> {
        let (mut wanted, mut fails) = (Vec::new(), false);
        for (edge, adjacent) in self.edges.iter().filter_map(|edge| Some((edge, edge.unless_local.as_ref()?))) {
            if self.moves(edge, (rows, params), &[-1], budget)? {
                wanted.extend(adjacent.iter().copied().map(Some));
            }
        }
        for at in 0..self.edges.len() {
            if wanted.contains(&self.edges[at].condition)
                && self.moves(&self.edges[at], (rows, params), &[-1, 1], budget)?
            {
                (self.edges[at].is_local, fails) = (true, true);
            }
        }
        Ok(fails)
    }

    /// Some conditions can no longer be local, so what is adjacent to them holds without fail.
    fn give_up(&mut self, conditions: &[usize]) {
        for edge in &mut self.edges {
            edge.unless_local.take_if(|adjacent| adjacent.iter().any(|own| conditions.contains(own)));
        }
    }

    /// The graph on these statements.
    pub fn part(&self, members: &[usize]) -> Graph {
        let position = |statement| members.iter().position(|&member| member == statement);
        let inside =
            |edge: &Edge| Some(Edge { source: position(edge.source)?, sink: position(edge.sink)?, ..edge.clone() });
        let statements = members.iter().map(|&member| self.statements[member].clone()).collect();
        let mut part = Graph { statements, edges: self.edges.iter().filter_map(inside).collect() };
        let leaving = self.edges.iter().filter(|edge| position(edge.source).is_some() != position(edge.sink).is_some());
        part.give_up(&Vec::from_iter(leaving.filter_map(|edge| edge.condition)));
        part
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
        let mut carried = Vec::new();
        for edge in self.edges.iter().filter(|edge| edge.condition.is_some()) {
            carried.extend(self.moves(edge, (rows, params), &[-1, 1], budget)?.then_some(edge.condition).flatten());
        }
        self.give_up(&carried);
        for mut edge in std::mem::take(&mut self.edges) {
            let (mut tied, skip) = ((*edge.pairs).clone(), self.statements[edge.source].tuple.dims());
            rows.iter().for_each(|row| tied.add_equality(&self.distance(&edge, row, params)));
            edge.is_local = false;
            if let Some(tied) = tied.nonempty(budget)? {
                (edge.generators, edge.pairs) = (generators(&tied, params, skip, budget)?, Rc::new(tied));
                self.edges.push(edge);
            }
        }
        Ok(())
    }
}
