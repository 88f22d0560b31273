//! Many exact integer questions about one polyhedron, on one tableau.

use super::sample::{QUICK_NODES, solve};
use super::system::System;
use super::tableau::{Handle, Tableau};
use super::{Budget, Int, Polyhedron, Result, Row};

/// A polyhedron with rational points, and a stack of assumptions on top of it.
#[derive(Clone)]
pub(crate) struct Solver {
    shape: Polyhedron,
    pub tableau: Tableau,
    assumed: Vec<(Row, Handle)>,
}

impl Solver {
    /// `None` if the polyhedron has no rational point.
    pub fn new(shape: Polyhedron, budget: &mut Budget) -> Result<Option<Solver>> {
        let Some(tableau) = shape.system.tableau(budget)? else { return Ok(None) };
        let mut solver = Solver { shape, tableau, assumed: Vec::new() };
        Ok(solver.define_locals(0, budget)?.then_some(solver))
    }

    pub fn shape(&self) -> &Polyhedron {
        &self.shape
    }

    pub fn into_shape(self) -> Polyhedron {
        self.shape
    }

    fn define_locals(&mut self, from: usize, budget: &mut Budget) -> Result<bool> {
        for (column, division) in self.shape.divisions().filter(|(column, _)| *column >= from) {
            for bound in division.bounds(column) {
                if self.tableau.add(&bound, budget)?.is_none() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Lets `add` add divisions to the shape. It must add no constraints.
    pub fn with_divisions<T>(&mut self, add: impl FnOnce(&mut Polyhedron) -> T, budget: &mut Budget) -> Result<T> {
        let from = self.shape.width();
        let result = add(&mut self.shape);
        self.define_locals(from, budget)?;
        Ok(result)
    }

    /// The constraints of `other` over this solver's columns.
    pub fn import(&mut self, other: &Polyhedron, budget: &mut Budget) -> Result<System> {
        budget.charge_rows(other.system.len())?;
        self.with_divisions(|shape| shape.import(other, |column| column), budget)
    }

    /// Adds `row >= 0` for good, unless that leaves no rational point.
    pub fn require(&mut self, row: &Row, budget: &mut Budget) -> Result<bool> {
        let mut row = row.clone();
        row.tighten();
        let feasible = self.tableau.add(&row, budget)?.is_some();
        if feasible {
            self.shape.system.inequalities.push(row);
        }
        Ok(feasible)
    }

    /// Pushes `row >= 0`, unless that leaves no rational point.
    pub fn assume(&mut self, row: &Row, budget: &mut Budget) -> Result<bool> {
        let mut row = row.clone();
        row.tighten();
        let handle = self.tableau.add(&row, budget)?;
        self.assumed.extend(handle.map(|handle| (row, handle)));
        Ok(handle.is_some())
    }

    /// Pushes all rows, or none if they leave no rational point.
    pub fn assume_all(&mut self, rows: impl IntoIterator<Item = Row>, budget: &mut Budget) -> Result<bool> {
        let depth = self.depth();
        for row in rows {
            if !self.assume(&row, budget)? {
                self.retract_to(depth);
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn depth(&self) -> usize {
        self.assumed.len()
    }

    /// Takes back the assumption at this position of the stack.
    pub fn retract(&mut self, at: usize) -> Row {
        let (row, handle) = self.assumed.remove(at);
        self.tableau.release(handle);
        row
    }

    pub fn retract_to(&mut self, depth: usize) {
        while self.depth() > depth {
            self.retract(self.depth() - 1);
        }
    }

    /// Whether there is an integer point.
    pub fn is_feasible(&mut self, budget: &mut Budget) -> Result<bool> {
        match self.tableau.find_integer_point(&mut (QUICK_NODES / 2), budget)? {
            Some(found) => Ok(found),
            None => Ok(self.solve_afresh(budget)?.is_some()),
        }
    }

    /// An integer point, with the values of the locals.
    pub fn sample(&mut self, budget: &mut Budget) -> Result<Option<Vec<Int>>> {
        match self.tableau.find_integer_point(&mut (QUICK_NODES / 2), budget)? {
            Some(found) => Ok(found.then(|| (0..self.shape.width()).map(|c| self.tableau.value(c).floor()).collect())),
            None => self.solve_afresh(budget),
        }
    }

    fn solve_afresh(&self, budget: &mut Budget) -> Result<Option<Vec<Int>>> {
        let mut system = self.shape.flattened();
        system.inequalities.extend(self.assumed.iter().map(|(row, _)| row.clone()));
        solve(system, self.shape.width(), budget)
    }

    /// Whether some integer point has `row >= 0`.
    pub fn admits(&mut self, row: &Row, budget: &mut Budget) -> Result<bool> {
        if !self.assume(row, budget)? {
            return Ok(false);
        }
        let feasible = self.is_feasible(budget)?;
        self.retract(self.depth() - 1);
        Ok(feasible)
    }

    /// Whether every integer point has `row >= 0`.
    pub fn implies(&mut self, row: &Row, budget: &mut Budget) -> Result<bool> {
        Ok(!self.admits(&row.violated(), budget)?)
    }

    /// Whether the rational relaxation shows that every integer point has `row >= 0`.
    pub fn plainly_implies(&mut self, row: &Row, budget: &mut Budget) -> Result<bool> {
        Ok(!self.tableau.reaches(&row.violated(), budget)?)
    }

    /// Of the assumptions from `depth` on, takes back each one that the rest implies, in order. Returns whether
    /// each was kept. With `exact` false, only the rational relaxation is asked.
    pub fn prune(&mut self, depth: usize, exact: bool, budget: &mut Budget) -> Result<Vec<bool>> {
        let mut kept = Vec::with_capacity(self.depth() - depth);
        for _ in depth..self.depth() {
            let row = self.retract(depth);
            let implied = if exact { self.implies(&row, budget)? } else { self.plainly_implies(&row, budget)? };
            if !implied {
                self.assume(&row, budget)?;
            }
            kept.push(!implied);
        }
        Ok(kept)
    }
}
