//! The cheap normal form of a polyhedron. Every step keeps the integer points, and none runs a simplex.
//!
//! Afterwards the equalities are in echelon form by last column, the divisions are normalized, distinct and used,
//! and the existentials, which come last, are those that no cheap exact rule removes or defines.

use smallvec::{SmallVec, smallvec};

use super::system::{EuclidStep, euclid_step};
use super::{Budget, Division, Int, Local, Polyhedron, Result, Row};

/// An existential is eliminated here only if that adds no more rows than this.
const MOST_GROWTH: i64 = 12;

impl Polyhedron {
    /// Brings the constraints into a normal form by cheap steps, and removes the locals that those steps can.
    /// Returns false if this shows that there is no point; true does not prove that there is one.
    pub fn simplify(&mut self, budget: &mut Budget) -> Result<bool> {
        self.move_existentials_last();
        loop {
            if !self.system.tidy(budget)? {
                *self = Polyhedron::empty(self.columns);
                return Ok(false);
            }
            let changed = self.solve_existentials(budget)?
                || self.reduce_equalities(budget)?
                || !self.locals.is_empty()
                    && (self.remove_existentials(MOST_GROWTH, budget)?
                        || self.normalize_divisions(budget)?
                        || self.use_division_equalities()
                        || self.compare_with_definitions());
            if !changed {
                self.drop_unused_locals();
                return Ok(true);
            }
        }
    }

    /// The simplified polyhedron, or `None` if it has no integer point.
    pub(crate) fn nonempty(mut self, budget: &mut Budget) -> Result<Option<Polyhedron>> {
        Ok((self.simplify(budget)? && !self.is_empty(budget)?).then_some(self))
    }

    pub(crate) fn all_rows_mut(&mut self) -> impl Iterator<Item = &mut Row> {
        let numerators = self.locals.iter_mut().filter_map(|local| match local {
            Local::Division(division) => Some(&mut division.numerator),
            Local::Exists => None,
        });
        self.system.rows_mut().chain(numerators)
    }

    /// Replaces a column everywhere, in the definitions of divisions too.
    pub(crate) fn substitute(&mut self, column: usize, value: &Row) {
        self.all_rows_mut().for_each(|row| row.substitute(column, value));
    }

    /// Keeps these locals only, in this order.
    fn select_locals(&mut self, order: &[usize]) {
        let columns = self.columns;
        let mut target: SmallVec<[usize; 16]> = smallvec![usize::MAX; self.locals.len()];
        order.iter().enumerate().for_each(|(new, &old)| target[old] = columns + new);
        self.locals = order.iter().map(|&old| std::mem::replace(&mut self.locals[old], Local::Exists)).collect();
        let first_moved = columns + order.iter().enumerate().take_while(|(new, old)| new == *old).count();
        for row in self.all_rows_mut().filter(|row| row.uses_any(first_moved..usize::MAX)) {
            *row = row.remapped(|column| if column < columns { column } else { target[column - columns] });
        }
    }

    pub(crate) fn move_existentials_last(&mut self) {
        if !self.locals.is_sorted_by_key(|local| local.division().is_none()) {
            let mut order: SmallVec<[usize; 16]> = (0..self.locals.len()).collect();
            order.sort_by_key(|&at| self.locals[at].division().is_none());
            self.select_locals(&order);
        }
    }

    fn is_used(&self, column: usize) -> bool {
        self.system.rows().any(|row| row.uses(column)) || self.divisions().any(|(_, d)| d.numerator.uses(column))
    }

    pub(crate) fn drop_unused_locals(&mut self) {
        let mut kept: SmallVec<[usize; 16]> = SmallVec::new();
        for at in (0..self.locals.len()).rev() {
            if self.is_used(self.columns + at) {
                kept.push(at);
            } else {
                self.locals[at] = Local::Exists;
            }
        }
        if kept.len() < self.locals.len() {
            kept.reverse();
            self.select_locals(&kept);
        }
    }

    /// Only meaningful while the existentials come last.
    pub(crate) fn first_existential(&self) -> usize {
        self.columns + self.locals.iter().take_while(|local| local.division().is_some()).count()
    }

    /// Gives the existential in `column` the greatest or least value that `bound >= 0` allows.
    /// `bound` uses no other existential.
    pub(crate) fn define_by_bound(&mut self, column: usize, bound: &Row) {
        let mut numerator = bound.clone();
        numerator.set_coefficient(column, 0);
        let denominator = bound.coefficient(column).abs();
        if bound.sign(column) > 0 {
            numerator = numerator.violated().plus(&denominator);
        }
        self.locals[column - self.columns] = Local::Division(Division { numerator, denominator });
        self.move_existentials_last();
    }

    /// Removes the existentials from the equalities.
    fn solve_existentials(&mut self, budget: &mut Budget) -> Result<bool> {
        let mut changed = false;
        loop {
            let first = self.first_existential();
            let open = || self.equalities().iter().filter(|row| row.uses_any(first..usize::MAX));
            let has_unit = |row: &&Row| row.terms().any(|(column, value)| column >= first && value.is_unit());
            let Some(row) = open().find(has_unit).or_else(|| open().next()) else { return Ok(changed) };
            budget.charge(row.cost() * (2 + self.system.len() as u64 / 3))?;
            changed = true;
            match euclid_step(row, |column| column >= first) {
                EuclidStep::Solved(column, value) | EuclidStep::Change(column, value) => {
                    self.system.substitute(column, &value);
                }
                EuclidStep::Alone(column) => {
                    let bound = if row.sign(column) < 0 { row.clone() } else { -row };
                    self.define_by_bound(column, &bound);
                }
                EuclidStep::Absent => unreachable!("the row uses an existential"),
            }
        }
    }

    /// Gaussian elimination from the last column down.
    fn reduce_equalities(&mut self, budget: &mut Budget) -> Result<bool> {
        let mut changed = false;
        for done in 0..self.system.equalities.len() {
            let rows = &mut self.system.equalities;
            let key =
                |&at: &usize| rows[at].last_column().map(|c| (c, rows[at].coefficient(c).is_unit(), usize::MAX - at));
            let best = (done..rows.len()).max_by_key(key).expect("the range is not empty");
            rows.swap(done, best);
            let Some(column) = rows[done].last_column() else { break };
            let mut pivot = std::mem::take(&mut rows[done]);
            if pivot.sign(column) < 0 {
                pivot = -pivot;
            }
            let mut cost = self.system.len() as u64;
            let mut eliminate = |row: &mut Row| {
                if row.uses(column) {
                    row.eliminate(column, &pivot);
                    cost += row.cost();
                    changed = true;
                }
            };
            if pivot.coefficient(column).is_one() {
                self.all_rows_mut().for_each(&mut eliminate);
            } else {
                self.system.rows_mut().for_each(&mut eliminate);
            }
            self.system.equalities[done] = pivot;
            budget.charge(cost)?;
        }
        Ok(changed)
    }

    /// Whether an integer lies between each lower and upper bound of `column` whenever a rational does.
    fn has_exact_shadow(&self, column: usize) -> bool {
        let side = |sign| self.inequalities().iter().filter(move |row| row.sign(column) == sign);
        side(1).all(|lower| {
            side(-1).all(|upper| {
                let (mut real, mut dark) = shadows(lower, upper, column);
                real.tighten();
                dark.tighten();
                real == dark || dark.is_constant() && !dark.constant().is_negative()
            })
        })
    }

    /// Eliminates one existential exactly, or defines one that a pair of inequalities pins down.
    pub(crate) fn remove_existentials(&mut self, most_growth: i64, budget: &mut Budget) -> Result<bool> {
        let first = self.first_existential();
        let mut candidates: SmallVec<[_; 8]> =
            (first..self.width()).map(|c| (c, self.system.bounds(c))).filter(|(_, b)| b.lower + b.upper > 0).collect();
        budget.charge((candidates.len() * self.system.len()) as u64)?;
        candidates.sort_by_key(|(_, bounds)| (!bounds.is_exact(), bounds.growth()));
        for (column, bounds) in candidates.iter().filter(|(_, bounds)| bounds.growth() <= most_growth) {
            budget.charge_rows(bounds.lower as usize * bounds.upper as usize)?;
            if bounds.is_exact() || self.has_exact_shadow(*column) {
                self.system.eliminate(*column, budget)?;
                return Ok(true);
            }
        }
        for (column, _) in candidates {
            let is_alone = |row: &&Row| !row.uses_any(first..column) && row.last_column() == Some(column);
            let pins = |upper: &&Row| {
                let is_close = |lower: &Row| lower.constant() + upper.constant() < lower.coefficient(column);
                upper.sign(column) < 0 && self.inequalities().iter().any(|row| row.is_opposite(upper) && is_close(row))
            };
            if let Some(upper) = self.inequalities().iter().filter(is_alone).find(pins).cloned() {
                self.define_by_bound(column, &upper);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Brings each division to its normal form, merges equal ones, and removes them from inequalities in which
    /// their coefficient is a unit: `floor(e/d) + f >= 0` is `e + d*f >= 0`.
    fn normalize_divisions(&mut self, budget: &mut Budget) -> Result<bool> {
        let mut changed = false;
        for column in self.columns..self.first_existential() {
            budget.charge_rows(4 + self.system.len() / 4)?;
            if !self.is_used(column) {
                continue;
            }
            let division = self.division_at(column).expect("divisions come first");
            let (mut value, sign, rest) = division.normalized();
            let twin = self.divisions().find(|(other, known)| *other < column && **known == rest).map(|found| found.0);
            if sign != 1 || twin.is_some() || rest != *division {
                value.add_term(twin.unwrap_or(column), sign);
                self.substitute(column, &value);
                self.locals[column - self.columns] = Local::Division(rest);
                changed = true;
            }
        }
        for (at, local) in self.locals.iter().enumerate().rev() {
            let (column, Some(division)) = (self.columns + at, local.division()) else { continue };
            for row in self.system.inequalities.iter_mut().filter(|row| row.coefficient(column).is_unit()) {
                // With another local in the row, this would only scale that one up.
                if row.last_column() == Some(column) && !row.uses_any(self.columns..column) {
                    let [upper, lower] = division.bounds(column);
                    row.eliminate(column, if row.sign(column) > 0 { &upper } else { &lower });
                    changed = true;
                }
            }
        }
        Ok(changed)
    }

    /// An equality that ends in a division gives it a simpler definition, and its old one becomes a constraint.
    fn use_division_equalities(&mut self) -> bool {
        for at in 0..self.equalities().len() {
            let row = &self.system.equalities[at];
            let Some((column, old)) = row.last_column().and_then(|c| Some((c, self.division_at(c)?))) else { continue };
            let mut numerator = -row;
            numerator.set_coefficient(column, 0);
            let new = Division { numerator, denominator: row.coefficient(column) };
            // `d*q = e` and `d*q = -e` are the same stride; either definition will do.
            let is_same = |bound: &Row| bound == row || *bound == -row;
            if old.bounds(column).iter().any(is_same) {
                continue;
            }
            let bounds = old.bounds(column);
            self.system.inequalities.extend(bounds);
            self.locals[column - self.columns] = Local::Division(new);
            return true;
        }
        false
    }

    /// Drops inequalities that a division's definition implies, and finds those that make it exact.
    fn compare_with_definitions(&mut self) -> bool {
        let mut changed = false;
        for (at, local) in self.locals.iter().enumerate() {
            let (column, Some(division)) = (self.columns + at, local.division()) else { continue };
            if !self.system.inequalities.iter().any(|row| row.last_column() == Some(column)) {
                continue;
            }
            for bound in division.bounds(column) {
                self.system.inequalities.retain(|row| {
                    if row.is_opposite(&bound) && !(row.constant() + bound.constant()).is_positive() {
                        self.system.equalities.extend([row.clone(), bound.clone()]);
                        changed = true;
                    }
                    !(row.is_parallel(&bound) && row.constant() >= bound.constant())
                });
            }
        }
        changed
    }
}

/// The real and the dark shadow of a pair of bounds (Pugh, 1991). The first is necessary for an integer between
/// them, and the second sufficient.
pub(super) fn shadows(lower: &Row, upper: &Row, column: usize) -> (Row, Row) {
    let (a, b): (Int, Int) = (lower.coefficient(column), -upper.coefficient(column));
    let mut real = lower.clone();
    real.combine(&b, &a, upper);
    let dark = real.clone().plus(-((a - 1) * (b - 1)));
    (real, dark)
}
