//! The integer programs whose solution is one schedule row for each statement.
//!
//! The unknowns, in the order in which they are minimized: two objectives, the sum of the parameters' coefficients,
//! the sum of the iterators' absolute coefficients, some extras, and then for each statement a negative and a
//! positive part for each iterator from the innermost on, the parameters' coefficients and the constant.

use std::collections::HashSet;

use super::graph::{Edge, Graph};
use super::program::Program;
use crate::presburger::{Budget, Int, Result, Row};

const OBJECTIVES: usize = 2;
const PARAMETER_SUM: usize = 2;
const ITERATOR_SUM: usize = 3;
const EXTRAS: usize = 4;
/// The search for independent rows visits at most this many programs for each statement.
const MOST_BRANCHES: usize = 40;

pub(super) struct RowProblem<'a> {
    graph: &'a Graph,
    params: usize,
    /// The parameters on which some pair depends. Others get no unknowns.
    relevant: Vec<usize>,
    /// Each statement's first unknown, and then their number.
    starts: Vec<usize>,
    pool: Vec<Row>,
    seen: HashSet<Row>,
}

impl<'a> RowProblem<'a> {
    fn new(graph: &'a Graph, params: usize, extras: impl FnOnce(usize) -> usize) -> Self {
        let is_relevant =
            |&p: &usize| graph.edges.iter().any(|edge| !edge.generators.lines.contains(&Row::variable(p)));
        let relevant: Vec<usize> = (0..params).filter(is_relevant).collect();
        let mut starts = vec![EXTRAS + extras(relevant.len())];
        for statement in &graph.statements {
            starts.push(starts[starts.len() - 1] + 2 * statement.tuple.dims() + relevant.len() + 1);
        }
        let mut problem = RowProblem { graph, params, relevant, starts, pool: Vec::new(), seen: HashSet::new() };
        let statements = || 0..graph.statements.len();
        let iterators: Vec<usize> = statements().flat_map(|s| problem.starts[s]..problem.first_parameter(s)).collect();
        let parameters: Vec<usize> =
            statements().flat_map(|s| problem.first_parameter(s)..problem.starts[s + 1] - 1).collect();
        problem.bound_sum(ITERATOR_SUM, iterators);
        problem.bound_sum(PARAMETER_SUM, parameters);
        problem
    }

    fn first_parameter(&self, statement: usize) -> usize {
        self.starts[statement] + 2 * self.graph.statements[statement].tuple.dims()
    }

    fn require(&mut self, mut row: Row) {
        row.tighten();
        let is_trivial = !row.constant().is_negative() && row.terms().all(|term| term.1.is_positive());
        if !is_trivial && self.seen.insert(row.clone()) {
            self.pool.push(row);
        }
    }

    fn bound_sum(&mut self, total: usize, parts: impl IntoIterator<Item = usize>) {
        self.require(Row::variable(total) - Row::from_terms(parts.into_iter().map(|part| (part, Int::ONE)), 0));
    }

    /// The iterators' share of a statement's row at `point`, whose dimensions start at column `first`.
    fn along(&self, statement: usize, point: &Row, first: usize) -> Row {
        let (end, dims) = (self.first_parameter(statement), self.graph.statements[statement].tuple.dims());
        let parts = |(column, value): (usize, Int)| {
            [(end - 2 * (column - first) - 2, -&value), (end - 2 * (column - first) - 1, value)]
        };
        Row::from_terms(point.terms().filter(|term| (first..first + dims).contains(&term.0)).flat_map(parts), 0)
    }

    /// The parameters' share at `point`, for coefficients that start at the unknown `first`.
    fn parametric(&self, first: usize, point: &Row) -> Row {
        Row::from_terms(self.relevant.iter().enumerate().map(|(at, &p)| (first + at, point.coefficient(p))), 0)
    }

    /// Requires `condition(distance, generator) >= 0` on all pairs of the edge. It must be linear in the generator.
    fn on_edge(
        &mut self,
        edge: &Edge,
        mut condition: impl FnMut(&Self, Row, &Row) -> Row,
        budget: &mut Budget,
    ) -> Result<()> {
        let opposite: Vec<Row> = edge.generators.lines.iter().map(|line| -line).collect();
        for generator in edge.generators.rays.iter().chain(&edge.generators.lines).chain(&opposite) {
            let value = |statement: usize, first: usize| {
                let constant = Row::term(self.starts[statement + 1] - 1, generator.constant());
                self.along(statement, generator, first)
                    + self.parametric(self.first_parameter(statement), generator)
                    + constant
            };
            let sink_first = self.params + self.graph.statements[edge.source].tuple.dims();
            let row = condition(self, value(edge.sink, sink_first) - value(edge.source, self.params), generator);
            budget.charge(12 * row.cost())?;
            self.require(row);
        }
        Ok(())
    }

    fn program(&self) -> Program {
        Program::new(self.starts[self.starts.len() - 1])
    }

    fn rows(&self, solution: &[Int]) -> Vec<Row> {
        let row = |statement: usize| {
            let dims = 0..self.graph.statements[statement].tuple.dims();
            let iterators =
                dims.map(|dim| (self.params + dim, self.along(statement, &Row::variable(dim), 0).evaluate(solution)));
            let parameters =
                self.relevant.iter().copied().zip(solution[self.first_parameter(statement)..].iter().cloned());
            Row::from_terms(iterators.chain(parameters), &solution[self.starts[statement + 1] - 1])
        };
        (0..self.graph.statements.len()).map(row).collect()
    }

    /// A row with no negative distance that is independent of the outer rows for the deepest statements.
    pub fn band_row(graph: &Graph, params: usize, wanted: Wanted, budget: &mut Budget) -> Result<Option<Vec<Row>>> {
        // The extras are the parameters' coefficients in the bound on the distances; objective 1 is its constant.
        let mut problem = RowProblem::new(graph, params, |relevant| relevant);
        problem.bound_sum(0, EXTRAS..problem.starts[0]);
        for edge in &graph.edges {
            let is_tied = wanted.coincident && edge.is_coincidence || edge.is_local;
            let is_bounded = wanted.close && edge.is_proximity && !is_tied;
            let bound = |this: &RowProblem, at: &Row| this.parametric(EXTRAS, at) + Row::term(1, at.constant());
            if edge.is_validity && edge.unless_local.is_none() || is_tied {
                problem.on_edge(edge, |_, distance, _| distance, budget)?;
            } else if is_bounded {
                problem.on_edge(edge, |this, distance, at| bound(this, at) + distance, budget)?;
            }
            if is_tied {
                problem.on_edge(edge, |_, distance, _| -distance, budget)?;
            } else if is_bounded {
                problem.on_edge(edge, |this, distance, at| bound(this, at) - distance, budget)?;
            }
        }
        for (statement, own) in graph.statements.iter().enumerate() {
            let dims = own.tuple.dims();
            let mut most = vec![
                Some(Int::from(i64::from(wanted.max_coefficient)));
                problem.starts[statement + 1] - problem.starts[statement] - 1
            ];
            if wanted.is_steep {
                let lengths = (0..dims).map(|dim| own.length(dim, budget)).collect::<Result<Vec<_>>>()?;
                for (at, most) in most[..2 * dims].iter_mut().enumerate() {
                    // More would flatten another loop into this one (Verdoolaege and Janssens, 2017).
                    let others = lengths.iter().enumerate().filter(|(dim, _)| *dim != dims - 1 - at / 2);
                    let shortest = others.filter_map(|own| own.1.as_ref().filter(|length| **length > 1)).min();
                    *most = shortest
                        .map(|length| length.floor_div(&2.into()))
                        .map(|half| half.max(most.clone().unwrap_or_default()));
                }
            }
            for (unknown, most) in (problem.starts[statement]..).zip(most) {
                most.into_iter().for_each(|most| problem.require(Row::term(unknown, -1).plus(most)));
            }
        }
        Ok(problem.independent_solution(budget)?.map(|solution| problem.rows(&solution)))
    }

    /// Branches on the first free direction along which a statement's row does not vanish, and on its sign.
    fn independent_solution(&self, budget: &mut Budget) -> Result<Option<Vec<Int>>> {
        let statements = &self.graph.statements;
        let deepest = statements.iter().map(|statement| statement.free.len()).max().unwrap_or(0);
        let directions = |s: usize| statements[s].free.iter().map(|direction| self.along(s, direction, 0)).collect();
        let needs: Vec<Vec<Row>> =
            (0..statements.len()).filter(|&s| statements[s].free.len() == deepest).map(directions).collect();
        let (mut pending, mut best) = (vec![self.program()], None::<Vec<Int>>);
        for _ in 0..MOST_BRANCHES * (needs.len() + 2) {
            let Some(mut program) = pending.pop() else { break };
            let Some(solution) = program.solve(&self.pool, budget)? else { continue };
            // Among equally good rows the first stays, as it follows the order of the source's loops.
            if best.as_ref().is_some_and(|best| solution[..OBJECTIVES] >= best[..OBJECTIVES]) {
                continue;
            }
            let Some(unmet) = needs.iter().find(|need| need.iter().all(|row| row.evaluate(&solution).is_zero())) else {
                if solution[..OBJECTIVES].iter().all(Int::is_zero) {
                    return Ok(Some(solution));
                }
                best = Some(solution);
                continue;
            };
            let first = pending.len();
            for direction in unmet {
                for signed in [direction.clone(), -direction] {
                    budget.charge_rows(3 * program.len())?;
                    pending.push(program.clone());
                    pending.last_mut().expect("just pushed").require(&signed.plus(-1), budget)?;
                }
                program.require(direction, budget)?;
                program.require(&-direction, budget)?;
            }
            pending[first..].reverse();
        }
        Ok(best)
    }

    /// A row with no negative distance that orders all pairs of as many validity edges as it can.
    pub fn carrying_row(graph: &Graph, params: usize, budget: &mut Budget) -> Result<Option<Vec<Row>>> {
        // The extras say of each edge whether it is left uncarried.
        let edges: Vec<&Edge> = graph.edges.iter().filter(|edge| edge.is_validity).collect();
        for most in [Some(4), None] {
            let mut problem = RowProblem::new(graph, params, |_| edges.len());
            problem.bound_sum(0, EXTRAS..problem.starts[0]);
            problem.require(Row::term(0, -1).plus(edges.len()).plus(-1));
            for (at, edge) in edges.iter().enumerate() {
                problem.require(Row::term(EXTRAS + at, -1).plus(1));
                let lead = |_: &RowProblem, distance: Row, at_point: &Row| {
                    (distance + Row::term(EXTRAS + at, at_point.constant())).plus(-at_point.constant())
                };
                problem.on_edge(edge, lead, budget)?;
            }
            // Large coefficients flatten loops with constant bounds, so they are the last resort.
            for (statement, limit) in (0..graph.statements.len()).filter_map(|s| Some((s, most?))) {
                for unknown in problem.starts[statement]..problem.first_parameter(statement) {
                    problem.require(Row::term(unknown, -1).plus(limit));
                }
            }
            if let Some(solution) = problem.program().solve(&problem.pool, budget)? {
                return Ok(Some(problem.rows(&solution)));
            }
        }
        // An edge may mix pairs that need different rows. Then order some of its pairs, which leaves a smaller face.
        let mut problem = RowProblem::new(graph, params, |_| 0);
        let mut total = Row::from_constant(-1);
        for edge in edges {
            let counted = |_: &RowProblem, distance: Row, _: &Row| {
                total.add_scaled(&Int::ONE, &distance);
                distance
            };
            problem.on_edge(edge, counted, budget)?;
        }
        problem.require(total);
        Ok(problem.program().solve(&problem.pool, budget)?.map(|solution| problem.rows(&solution)))
    }
}

/// What a band's row is to achieve beyond validity.
#[derive(Clone, Copy)]
pub(super) struct Wanted {
    /// Distance 0 on the coincidence pairs.
    pub coincident: bool,
    /// A bound on the distances of the proximity pairs.
    pub close: bool,
    pub max_coefficient: u32,
    /// Whether iterators may have larger ones than that, as far as the lengths of the loops allow.
    pub is_steep: bool,
}
