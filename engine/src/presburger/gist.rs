//! Removes constraints that others, or a context, imply.

use super::solver::Solver;
use super::system::System;
use super::{Budget, Polyhedron, Result, Row};

impl Polyhedron {
    /// Of two rows that imply each other only one may go, so offer the more complicated one first.
    fn complicated_first(&self, rows: &mut [Row]) {
        rows.sort_by_key(|row| std::cmp::Reverse((row.uses_any(self.columns..usize::MAX), row.term_count())));
    }

    /// Simplifies, turns inequalities that are always tight into equalities, and drops those that the rational
    /// relaxation of the others implies.
    pub fn remove_redundancies(&mut self, budget: &mut Budget) -> Result<()> {
        while self.simplify(budget)? && self.inequalities().len() + 2 * self.locals.len() > 1 {
            let mut rows = std::mem::take(&mut self.system.inequalities);
            self.complicated_first(&mut rows);
            let mut solver = Solver::new(self.clone(), budget)?;
            let feasible = solver.as_mut().map_or(Ok(false), |s| s.assume_all(rows.iter().cloned(), budget))?;
            let Some(mut solver) = solver.filter(|_| feasible) else {
                *self = Polyhedron::empty(self.columns);
                break;
            };
            let known = self.equalities().len();
            for row in &rows {
                if !solver.tableau.reaches(&row.clone().plus(-1), budget)? {
                    self.system.equalities.push(row.clone());
                }
            }
            if self.equalities().len() > known {
                self.system.inequalities = rows;
                continue;
            }
            let mut kept = solver.prune(0, false, budget)?.into_iter();
            rows.retain(|_| kept.next() == Some(true));
            rows.reverse();
            self.system.inequalities = rows;
            self.drop_unused_locals();
            break;
        }
        Ok(())
    }

    /// A polyhedron with fewer constraints that agrees with this one inside `context`. Outside it, it may not.
    pub fn gist(&self, context: &Polyhedron, budget: &mut Budget) -> Result<Polyhedron> {
        assert_eq!(self.columns, context.columns, "the polyhedra differ in their number of columns");
        let mut reduced = self.clone();
        for equality in context.equalities().iter().filter(|row| !row.uses_any(self.columns..usize::MAX)) {
            if let Some(column) = equality.last_column().filter(|&column| equality.coefficient(column).is_unit()) {
                reduced.all_rows_mut().for_each(|row| row.eliminate(column, equality));
            }
        }
        if !reduced.simplify(budget)? || reduced.is_obviously_universe() {
            return Ok(reduced);
        }
        let Some(mut solver) = Solver::new(context.related_to(&reduced), budget)? else {
            return Ok(Polyhedron::universe(self.columns));
        };
        let rows = solver.import(&reduced, budget)?;
        let Some(system) = solver.gist(rows, budget)? else { return Ok(Polyhedron::empty(self.columns)) };
        let mut result = solver.into_shape();
        result.system = system;
        result.drop_unused_locals();
        Ok(result)
    }

    /// The constraints that are linked to a column of `other`, through however many others.
    pub(crate) fn related_to(&self, other: &Polyhedron) -> Polyhedron {
        let mut linked = vec![false; self.width()];
        let numerators = other.divisions().map(|(_, division)| &division.numerator);
        for row in other.system.rows().chain(numerators) {
            row.columns().filter(|&column| column < self.columns).for_each(|column| linked[column] = true);
        }
        let definitions: Vec<Row> =
            self.divisions().map(|(c, division)| &division.numerator + &Row::variable(c)).collect();
        let mut pending: Vec<&Row> = self.system.rows().chain(&definitions).collect();
        loop {
            let before = pending.len();
            pending.retain(|row| {
                let touches = row.columns().any(|column| linked[column]);
                row.columns().for_each(|column| linked[column] |= touches);
                !touches
            });
            if pending.len() == before || pending.is_empty() {
                break;
            }
        }
        let mut result = self.clone();
        result.system.equalities.retain(|row| row.columns().all(|column| linked[column]));
        result.system.inequalities.retain(|row| row.columns().all(|column| linked[column]));
        result
    }
}

impl Solver {
    /// The rows that are needed beside the solver's own constraints, or `None` if together they leave no integer
    /// point. The solver's constraints are the same afterwards.
    pub(crate) fn gist(&mut self, mut rows: System, budget: &mut Budget) -> Result<Option<System>> {
        let depth = self.depth();
        self.shape().complicated_first(&mut rows.inequalities);
        let both_sides = rows.equalities.iter().flat_map(|row| [row.clone(), -row]);
        if !self.assume_all(rows.inequalities.iter().cloned().chain(both_sides), budget)?
            || !self.is_feasible(budget)?
        {
            self.retract_to(depth);
            return Ok(None);
        }
        let mut kept = self.prune(depth, true, budget)?.into_iter();
        self.retract_to(depth);
        rows.inequalities.retain(|_| kept.next() == Some(true));
        rows.inequalities.reverse();
        rows.equalities.retain(|_| (kept.next() == Some(true)) | (kept.next() == Some(true)));
        Ok(Some(rows))
    }
}
