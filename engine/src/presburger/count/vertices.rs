//! The vertices of a parametric polytope.
//!
//! Constraint `k` is relaxed by `ε^(k+1)` for a vanishing `ε`. That keeps the integer points, and makes every vertex
//! lie on exactly as many constraints as there are unknowns, for all parameter values. So vertex cones are
//! simplicial, and no vertex is seen twice on the border between two chambers.

use std::fmt;

use crate::presburger::coalesce::coalesce;
use crate::presburger::notation::print::{Names, braces, with_conditions};
use crate::presburger::system::System;
use crate::presburger::{Budget, Int, Polyhedron, Result, Row, Set};

/// A choice of inequalities that meet in a vertex for some values of the known columns.
pub(super) struct Corner {
    /// The positions of the inequalities.
    pub basis: Vec<usize>,
    /// Each unknown's value, as a row over the known columns and a positive denominator.
    pub coordinates: Vec<(Row, Int)>,
    /// Where it is a vertex.
    pub region: System,
}

/// The corners of the inequalities of `system`, whose equalities do not involve the `unknowns`.
pub(super) fn corners(system: &System, unknowns: &[usize], budget: &mut Budget) -> Result<Vec<Corner>> {
    // Each row gets a column for its own relaxation, to track how that carries through the elimination.
    let first =
        system.rows().filter_map(Row::last_column).chain(unknowns.iter().copied()).max().map_or(0, |last| last + 1);
    let tracked: Vec<Row> =
        system.inequalities.iter().enumerate().map(|(at, row)| row + &Row::variable(first + at)).collect();
    let (mut pending, mut corners) = (vec![(tracked, Vec::<(usize, usize)>::new())], Vec::new());
    while let Some((rows, pivots)) = pending.pop() {
        if pivots.len() < unknowns.len() {
            for at in pivots.last().map_or(0, |pivot| pivot.0 + 1)..rows.len() {
                let Some(&column) = unknowns.iter().find(|&&column| rows[at].uses(column)) else { continue };
                budget.charge(4 * rows[at].cost() * rows.len() as u64)?;
                let mut reduced = rows.clone();
                for (_, row) in reduced.iter_mut().enumerate().filter(|(other, _)| *other != at) {
                    row.eliminate(column, &rows[at]);
                    row.reduce();
                }
                pending.push((reduced, [&pivots[..], &[(at, column)]].concat()));
            }
            continue;
        }
        let known = |row: &Row| row.restricted(0..first).plus(row.constant());
        let mut region = System { equalities: system.equalities.clone(), inequalities: Vec::new() };
        for (_, slack) in rows.iter().enumerate().filter(|(at, _)| pivots.iter().all(|pivot| pivot.0 != *at)) {
            let leading = slack.terms().find(|term| term.0 >= first).expect("a row keeps its own relaxation");
            region.inequalities.push(known(slack).plus(-i64::from(leading.1.is_negative())));
        }
        if region.tidy(budget)? && region.tableau(budget)?.is_some() {
            let coordinate = |column: &usize| {
                let mut row = known(&rows[pivots.iter().find(|pivot| pivot.1 == *column).expect("each has a pivot").0]);
                row.reduce();
                let own = row.coefficient(*column);
                row.set_coefficient(*column, 0);
                (row.scaled(-own.signum()), own.abs())
            };
            let (basis, coordinates) =
                (pivots.iter().map(|pivot| pivot.0).collect(), unknowns.iter().map(coordinate).collect());
            corners.push(Corner { basis, coordinates, region });
        }
    }
    Ok(corners)
}

/// A vertex of a parametric polyhedron.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Vertex {
    /// The parameter values for which this is a vertex.
    pub domain: Set,
    /// Each coordinate as a row over the parameters, and a positive denominator.
    pub coordinates: Vec<(Row, Int)>,
}

impl Set {
    /// The vertices of each piece's rational shadow, as functions of the parameters.
    pub fn vertices(&self, budget: &mut Budget) -> Result<Vec<Vertex>> {
        let (count, mut vertices) = (self.params.len(), Vec::new());
        for piece in self.pieces() {
            let inequalities = piece.rational_shadow(0..0, budget)?.system.half_spaces().collect();
            let (system, first) = (System { equalities: Vec::new(), inequalities }, vertices.len());
            for Corner { coordinates, region, .. } in
                corners(&system, &(count..self.columns()).collect::<Vec<_>>(), budget)?
            {
                let region = Polyhedron { system: region, ..Polyhedron::universe(count) };
                match vertices[first..].iter_mut().find(|vertex: &&mut Vertex| vertex.coordinates == coordinates) {
                    Some(vertex) => vertex.domain.pieces.push(region),
                    None => {
                        let domain =
                            Set::from_pieces(self.params.clone(), crate::presburger::Tuple::none(), vec![region]);
                        vertices.push(Vertex { domain, coordinates });
                    }
                }
            }
        }
        for vertex in &mut vertices {
            vertex.domain.pieces = coalesce(std::mem::take(&mut vertex.domain.pieces), budget)?;
        }
        vertices.retain(|vertex| !vertex.domain.is_obviously_empty());
        Ok(vertices)
    }
}

impl fmt::Display for Vertex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = Names::new(&self.domain.params, &self.domain.tuple, 0);
        let coordinate = |(row, denominator): &(Row, Int)| {
            let mut text = String::new();
            names.row(&mut text, row);
            if denominator.is_one() { format!("({text})") } else { format!("(({text})/{denominator})") }
        };
        let head = format!("[{}]", self.coordinates.iter().map(coordinate).collect::<Vec<_>>().join(", "));
        let conditions: Vec<String> = self.domain.pieces.iter().map(|piece| names.condition(piece)).collect();
        braces(f, &self.domain.params, &[with_conditions(head, &conditions)])
    }
}
