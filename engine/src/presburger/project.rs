//! Projection: exact with existentials, exact with divisions only, or the rational shadow.

use std::ops::Range;

use super::lexmin::feasible_cells;
use super::simplify::shadows;
use super::solver::Solver;
use super::{Budget, Local, Polyhedron, Result, Row};

impl Polyhedron {
    /// Turns `columns` into existentials, without simplifying.
    pub(crate) fn quantified(&self, columns: Range<usize>) -> Polyhedron {
        assert!(columns.end <= self.columns, "the columns to project out do not exist");
        let (count, rest) = (columns.len(), self.columns - columns.len());
        let mut result = Polyhedron::universe(rest);
        result.locals.resize(count, Local::Exists);
        result.add_constraints(self, |column| match column {
            _ if column < columns.start => column,
            _ if column < columns.end => rest + column - columns.start,
            _ => column - count,
        });
        result
    }

    /// The exact integer projection that removes `columns`. The result may have existentials.
    pub fn project_out(&self, columns: Range<usize>, budget: &mut Budget) -> Result<Polyhedron> {
        let mut result = self.quantified(columns);
        result.simplify(budget)?;
        Ok(result)
    }

    /// A polyhedron without locals that contains the projection that removes `columns`, by Fourier-Motzkin
    /// elimination. It may have more integer points than the exact projection.
    pub fn rational_shadow(&self, columns: Range<usize>, budget: &mut Budget) -> Result<Polyhedron> {
        let quantified = self.quantified(columns);
        let (kept, width) = (quantified.columns, quantified.width());
        // With every local as a plain column, `remove_redundancies` cannot bring divisions back.
        let mut flat = Polyhedron { columns: width, locals: Vec::new(), system: quantified.flattened() };
        let mut tolerated = flat.system.len().max(16);
        while flat.simplify(budget)? {
            if flat.system.len() > tolerated {
                flat.remove_redundancies(budget)?;
                tolerated = flat.system.len() + 8;
            }
            // Each equality's last column occurs nowhere else, so it can take up any slack.
            flat.system.equalities.retain(|row| !row.uses_any(kept..width));
            budget.charge_rows(flat.system.len() * (width - kept) / 4)?;
            let used = (kept..width).map(|c| (c, flat.system.bounds(c))).filter(|(_, b)| b.lower + b.upper > 0);
            let Some((column, _)) = used.min_by_key(|(_, bounds)| (bounds.growth(), !bounds.is_exact())) else { break };
            flat.system.eliminate(column, budget)?;
        }
        flat.columns = kept;
        flat.remove_redundancies(budget)?;
        Ok(flat)
    }

    /// A polyhedron over the same columns that contains this one, leaves those after `last` free, and has no
    /// existentials and no divisions that depend on `last`. Other divisions stay.
    pub(crate) fn relaxed_after(&self, last: usize, budget: &mut Budget) -> Result<Polyhedron> {
        let mut shape = self.project_out(last + 1..self.columns, budget)?;
        let is_kept = |row: &Row| !shape.depends_on(row, last..last + 1);
        let dropped: Vec<usize> = (shape.columns..shape.width())
            .filter(|&column| !shape.division_at(column).is_some_and(|division| is_kept(&division.numerator)))
            .collect();
        if !dropped.is_empty() {
            // Kept divisions become plain columns in front of the dropped locals for the time being.
            let kept: Vec<usize> = (0..shape.width()).filter(|column| !dropped.contains(column)).collect();
            let order: Vec<usize> = kept.iter().chain(&dropped).copied().collect();
            let flat = Polyhedron { columns: shape.width(), locals: Vec::new(), system: shape.flattened() };
            let flat = flat.remapped(order.len(), |c| order.iter().position(|&o| o == c).expect("a permutation"));
            let shadow = flat.rational_shadow(kept.len()..order.len(), budget)?;
            shape = shape.frame();
            shape.add_constraints(&shadow, |column| kept[column]);
            shape.drop_unused_locals();
            shape.simplify(budget)?;
        }
        Ok(shape.with_columns_inserted(last + 1, self.columns - last - 1))
    }

    /// Disjoint polyhedra with the same points, in which every local is a division.
    pub fn with_explicit_divisions(&self, budget: &mut Budget) -> Result<Vec<Polyhedron>> {
        let mut shape = self.clone();
        while shape.has_existentials() {
            shape.remove_redundancies(budget)?;
            if !shape.simplify(budget)? {
                return Ok(Vec::new());
            }
            let progressed = !shape.has_existentials()
                || shape.remove_existentials(i64::MAX, budget)?
                || shape.eliminate_where_dark_shadow_suffices(budget)?
                || shape.define_by_only_bound()
                || shape.eliminate_by_rounding(budget)?;
            if !progressed {
                return feasible_cells(&shape, budget);
            }
            if !shape.simplify(budget)? {
                return Ok(Vec::new());
            }
        }
        Ok(vec![shape])
    }

    /// Eliminates an existential whose real shadow has no integer point outside its dark shadow.
    fn eliminate_where_dark_shadow_suffices(&mut self, budget: &mut Budget) -> Result<bool> {
        'columns: for column in self.first_existential()..self.width() {
            let mut real = self.clone();
            let bounds = real.system.eliminate(column, budget)?;
            if let Some(mut solver) = Solver::new(real.clone(), budget)? {
                let side =
                    |sign| bounds.iter().filter(move |r| r.sign(column) == sign && !r.coefficient(column).is_unit());
                for (lower, upper) in side(1).flat_map(|lower| side(-1).map(move |upper| (lower, upper))) {
                    if !solver.implies(&shadows(lower, upper, column).1, budget)? {
                        continue 'columns;
                    }
                }
            }
            *self = real;
            return Ok(true);
        }
        Ok(false)
    }

    /// Eliminates an existential whose fractional bounds on one side use no other. Rounding those to integers, with a
    /// division each, makes Fourier-Motzkin elimination exact, and needs no case split.
    fn eliminate_by_rounding(&mut self, budget: &mut Budget) -> Result<bool> {
        let (first, width) = (self.first_existential(), self.width());
        let fractional =
            |column: usize, sign: i32| move |row: &Row| row.sign(column) == sign && !row.coefficient(column).is_unit();
        let count = |(column, sign): (usize, i32)| {
            let bounds = || self.inequalities().iter().filter(move |row| fractional(column, sign)(row));
            let is_alone = bounds().all(|row| row.columns().all(|other| other < first || other == column));
            is_alone.then(|| (bounds().count(), column, sign))
        };
        let Some((_, column, sign)) =
            (first..width).flat_map(|column| [(column, -1), (column, 1)]).filter_map(count).min()
        else {
            return Ok(false);
        };
        let bounds: Vec<Row> = self.system.inequalities.extract_if(.., |row| fractional(column, sign)(row)).collect();
        for mut bound in bounds {
            let denominator = bound.coefficient(column).abs();
            bound.set_coefficient(column, 0);
            let rounded = self.floor(&bound, denominator) + Row::term(column, sign);
            self.add_inequality(&rounded);
        }
        self.system.eliminate(column, budget).map(|_| true)
    }

    /// An existential with a single bound on one side may as well lie right at that bound.
    fn define_by_only_bound(&mut self) -> bool {
        let first = self.first_existential();
        for (column, sign) in (first..self.width()).flat_map(|column| [(column, -1), (column, 1)]) {
            let mut side = self.inequalities().iter().filter(|row| row.sign(column) == sign);
            if let (Some(bound), None) = (side.next(), side.next())
                && bound.columns().all(|other| other < first || other == column)
            {
                self.define_by_bound(column, &bound.clone());
                return true;
            }
        }
        false
    }
}

/// The same union, with every local a division.
pub(crate) fn explicit(pieces: &[Polyhedron], budget: &mut Budget) -> Result<Vec<Polyhedron>> {
    let mut result = Vec::with_capacity(pieces.len());
    for piece in pieces {
        result.append(&mut piece.with_explicit_divisions(budget)?);
    }
    Ok(result)
}
