//! One conjunction of constraints over numbered columns.
//!
//! Invariant: a division's numerator uses only earlier columns, none of them existential. So each division has
//! one value at each point, and the two inequalities that define it are implied and not stored.

use std::ops::Range;

use smallvec::SmallVec;

use super::sample::solve;
use super::system::System;
use super::{Budget, Int, Result, Row};

/// `floor(numerator / denominator)`, with a positive denominator.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Division {
    /// An expression over earlier columns.
    pub numerator: Row,
    /// A positive integer.
    pub denominator: Int,
}

impl Division {
    /// The two inequalities which say that `column` has this value.
    pub fn bounds(&self, column: usize) -> [Row; 2] {
        let mut remainder = self.numerator.clone();
        remainder.add_term(column, -&self.denominator);
        let rest = remainder.violated().plus(&self.denominator);
        [remainder, rest]
    }

    /// Writes the value as `offset + sign * rest`, where `rest` has a normal form that equal divisions tend to
    /// share: coefficients as small as can be, and the first one positive. The sign is 0 if there is no rest.
    pub(crate) fn normalized(&self) -> (Row, i64, Division) {
        let Division { mut numerator, mut denominator } = self.clone();
        let common = numerator.gcd_with(&denominator);
        if !common.is_one() {
            numerator.divide(&common);
            denominator = denominator.floor_div(&common);
        }
        if denominator.is_one() {
            return (numerator, 0, Division { numerator: Row::zero(), denominator });
        }
        let twice = |value: Int| value.modulo(&denominator) * 2;
        let leading = numerator.terms().map(|term| twice(term.1)).find(|v| !v.is_zero() && *v != denominator);
        let sign = if leading.is_some_and(|value| value > denominator) { -1 } else { 1 };
        if sign < 0 {
            numerator = numerator.violated().plus(&denominator);
        }
        let whole = numerator.terms().map(|(column, value)| (column, value.round_div(&denominator)));
        let offset = Row::from_terms(whole, numerator.constant().floor_div(&denominator));
        numerator.add_scaled(&-&denominator, &offset);
        (if sign < 0 { -offset } else { offset }, sign, Division { numerator, denominator })
    }
}

/// What a local column stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Local {
    /// A floor division of earlier columns.
    Division(Division),
    /// Any integer that meets the constraints.
    Exists,
}

impl Local {
    /// The definition, if this is a division.
    pub fn division(&self) -> Option<&Division> {
        if let Local::Division(division) = self { Some(division) } else { None }
    }
}

/// The answer to an integer optimization.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Optimum {
    /// There is no point.
    Empty,
    /// There is no bound.
    Unbounded,
    /// The best value.
    Value(Int),
}

impl Optimum {
    /// The best value, if there is one.
    pub fn value(self) -> Option<Int> {
        if let Optimum::Value(value) = self { Some(value) } else { None }
    }
}

/// The integer points that meet a conjunction of affine constraints.
///
/// The first [`columns`](Self::columns) columns are the coordinates; the locals come after them. The `add_`
/// methods never renumber locals. Every method that takes a budget and changes or returns a polyhedron may.
/// `==` compares the representation, not the points.
///
/// ```
/// use hedra_engine::presburger::{Budget, Polyhedron, Row};
///
/// // 0 <= x <= 1, x is even and x is not 0.
/// let mut p = Polyhedron::universe(1);
/// p.add_inequality(&Row::new(&[-1], 1));
/// let half = p.add_division(&Row::variable(0), 2);
/// p.add_equality(&(Row::variable(0) - Row::term(half, 2)));
/// p.add_inequality(&Row::new(&[1], -1));
/// assert!(p.is_empty(&mut Budget::unlimited())?);
/// # Ok::<(), hedra_engine::presburger::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Polyhedron {
    pub(crate) columns: usize,
    pub(crate) locals: Vec<Local>,
    pub(crate) system: System,
}

/// Where the locals of one polyhedron went in another.
pub(crate) type LocalColumns = SmallVec<[usize; 8]>;

impl Polyhedron {
    /// All points with this many columns.
    pub fn universe(columns: usize) -> Self {
        Self { columns, locals: Vec::new(), system: System::default() }
    }

    /// No points.
    pub fn empty(columns: usize) -> Self {
        let mut empty = Self::universe(columns);
        empty.system.inequalities.push(Row::from_constant(-1));
        empty
    }

    /// The number of columns, without the locals.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of columns, with the locals.
    pub fn width(&self) -> usize {
        self.columns + self.locals.len()
    }

    /// The rows that are 0.
    pub fn equalities(&self) -> &[Row] {
        &self.system.equalities
    }

    /// The rows that are not negative. Those that define divisions are implied, and not listed.
    pub fn inequalities(&self) -> &[Row] {
        &self.system.inequalities
    }

    /// The definition of each local. Local `k` has column `columns() + k`.
    pub fn locals(&self) -> &[Local] {
        &self.locals
    }

    /// Each division with its column.
    pub fn divisions(&self) -> impl Iterator<Item = (usize, &Division)> {
        self.locals.iter().enumerate().filter_map(|(at, local)| Some((self.columns + at, local.division()?)))
    }

    pub(crate) fn division_at(&self, column: usize) -> Option<&Division> {
        self.locals.get(column.checked_sub(self.columns)?)?.division()
    }

    /// Whether some local is not a division.
    pub fn has_existentials(&self) -> bool {
        self.locals.contains(&Local::Exists)
    }

    /// Whether there are no constraints.
    pub fn is_obviously_universe(&self) -> bool {
        self.system.len() == 0
    }

    /// Whether some constraint is a false statement about constants.
    pub fn is_obviously_empty(&self) -> bool {
        self.inequalities().iter().any(|row| row.is_constant() && row.constant().is_negative())
    }

    /// Requires `row >= 0`.
    pub fn add_inequality(&mut self, row: &Row) {
        assert!(row.last_column() < Some(self.width()), "the row uses a column that does not exist");
        self.system.inequalities.push(row.clone());
    }

    /// Requires `row = 0`.
    pub fn add_equality(&mut self, row: &Row) {
        assert!(row.last_column() < Some(self.width()), "the row uses a column that does not exist");
        self.system.equalities.push(row.clone());
    }

    /// Adds an existentially quantified local, and returns its column.
    pub fn add_existential(&mut self) -> usize {
        self.locals.push(Local::Exists);
        self.width() - 1
    }

    /// The column of a local with the value `floor(numerator / denominator)`, added unless it is there already.
    /// Panics unless the denominator is positive.
    pub fn add_division(&mut self, numerator: &Row, denominator: impl Into<Int>) -> usize {
        let division = Division { numerator: numerator.clone(), denominator: denominator.into() };
        assert!(division.denominator.is_positive(), "a division's denominator must be positive");
        if let Some((column, _)) = self.divisions().find(|(_, known)| **known == division) {
            return column;
        }
        if numerator.columns().any(|column| column >= self.columns && self.division_at(column).is_none()) {
            let column = self.add_existential();
            self.system.inequalities.extend(division.bounds(column));
            return column;
        }
        self.locals.push(Local::Division(division));
        self.width() - 1
    }

    /// A row with the value `floor(numerator / denominator)`. It needs at most one new local, in normal form.
    pub fn floor(&mut self, numerator: &Row, denominator: impl Into<Int>) -> Row {
        let division = Division { numerator: numerator.clone(), denominator: denominator.into() };
        assert!(division.denominator.is_positive(), "a division's denominator must be positive");
        let (mut value, sign, rest) = division.normalized();
        if sign != 0 {
            value.add_term(self.add_division(&rest.numerator, rest.denominator), sign);
        }
        value
    }

    /// Adds the locals of `other`, whose column `c` is `target(c)` here, and returns its constraints.
    pub(crate) fn import(&mut self, other: &Polyhedron, target: impl Fn(usize) -> usize) -> System {
        let mut locals = LocalColumns::new();
        let is_identity = (0..other.columns).all(|column| target(column) == column);
        let translate = |row: &Row, locals: &LocalColumns| {
            if is_identity && !row.uses_any(other.columns..usize::MAX) {
                return row.clone();
            }
            row.remapped(|column| if column < other.columns { target(column) } else { locals[column - other.columns] })
        };
        for local in &other.locals {
            locals.push(match local {
                Local::Division(d) => self.add_division(&translate(&d.numerator, &locals), &d.denominator),
                Local::Exists => self.add_existential(),
            });
        }
        let all = |rows: &[Row]| rows.iter().map(|row| translate(row, &locals)).collect();
        System { equalities: all(other.equalities()), inequalities: all(other.inequalities()) }
    }

    /// Adds the constraints of `other`, whose column `c` is column `target(c)` here. That may be a local.
    pub fn add_constraints(&mut self, other: &Polyhedron, target: impl Fn(usize) -> usize) {
        let mut rows = self.import(other, target);
        self.system.equalities.append(&mut rows.equalities);
        self.system.inequalities.append(&mut rows.inequalities);
    }

    /// The same constraints over `columns` columns, with each column `c` moved to `target(c)`.
    #[must_use]
    pub fn remapped(&self, columns: usize, target: impl Fn(usize) -> usize) -> Polyhedron {
        let mut result = Polyhedron::universe(columns);
        result.add_constraints(self, target);
        result
    }

    /// The same constraints with `count` unconstrained columns inserted before column `at`.
    #[must_use]
    pub fn with_columns_inserted(&self, at: usize, count: usize) -> Polyhedron {
        self.remapped(self.columns + count, |column| if column < at { column } else { column + count })
    }

    /// The points in both. Panics unless the numbers of columns agree.
    #[must_use]
    pub fn intersect(&self, other: &Polyhedron) -> Polyhedron {
        assert_eq!(self.columns, other.columns, "the polyhedra differ in their number of columns");
        let mut result = self.with_room(other.inequalities().len());
        result.add_constraints(other, |column| column);
        result
    }

    /// A copy that takes this many more inequalities without growing.
    pub(crate) fn with_room(&self, rows: usize) -> Polyhedron {
        let mut inequalities = Vec::with_capacity(self.inequalities().len() + rows);
        inequalities.extend_from_slice(self.inequalities());
        let system = System { equalities: self.equalities().to_vec(), inequalities };
        Polyhedron { columns: self.columns, locals: self.locals.clone(), system }
    }

    /// A copy with `row >= 0` added.
    pub(crate) fn and(&self, row: &Row) -> Polyhedron {
        let mut result = self.with_room(1);
        result.add_inequality(row);
        result
    }

    /// The same locals, and no constraints.
    pub(crate) fn frame(&self) -> Polyhedron {
        Polyhedron { columns: self.columns, locals: self.locals.clone(), system: System::default() }
    }

    /// The constraints, with those that define the divisions.
    pub(crate) fn flattened(&self) -> System {
        let mut inequalities = Vec::with_capacity(self.inequalities().len() + 2 * self.locals.len() + 4);
        inequalities.extend_from_slice(self.inequalities());
        inequalities.extend(self.divisions().flat_map(|(column, division)| division.bounds(column)));
        System { equalities: self.equalities().to_vec(), inequalities }
    }

    /// Whether `row` uses one of `columns`, directly or through a division.
    pub(crate) fn depends_on(&self, row: &Row, columns: Range<usize>) -> bool {
        if row.uses_any(columns.clone()) {
            return true;
        }
        if !row.uses_any(self.columns..usize::MAX) {
            return false;
        }
        let mut tainted = LocalColumns::new();
        for (column, division) in self.divisions() {
            if division.numerator.uses_any(columns.clone()) || tainted.iter().any(|&c| division.numerator.uses(c)) {
                tainted.push(column);
            }
        }
        tainted.iter().any(|&column| row.uses(column))
    }

    /// Whether some constraint uses one of `columns`, directly or through a division.
    pub fn involves(&self, columns: Range<usize>) -> bool {
        self.system.rows().any(|row| self.depends_on(row, columns.clone()))
    }

    /// Whether there is no integer point.
    pub fn is_empty(&self, budget: &mut Budget) -> Result<bool> {
        Ok(solve(self.flattened(), self.width(), budget)?.is_none())
    }

    /// Some integer point, without the values of the locals.
    pub fn sample(&self, budget: &mut Budget) -> Result<Option<Vec<Int>>> {
        let mut point = solve(self.flattened(), self.width(), budget)?;
        point.iter_mut().for_each(|point| point.truncate(self.columns));
        Ok(point)
    }

    /// Whether the point, which has a value for each column but not for the locals, belongs to the polyhedron.
    pub fn contains(&self, point: &[Int], budget: &mut Budget) -> Result<bool> {
        assert_eq!(point.len(), self.columns, "the point has the wrong number of columns");
        if self.has_existentials() {
            let mut system = self.flattened();
            point.iter().enumerate().for_each(|(column, x)| system.substitute(column, &Row::from_constant(x)));
            return Ok(solve(system, self.width(), budget)?.is_some());
        }
        budget.charge_rows(self.system.len())?;
        let mut point: SmallVec<[Int; 16]> = point.iter().cloned().collect();
        for (_, division) in self.divisions() {
            point.push(division.numerator.evaluate(&point).floor_div(&division.denominator));
        }
        Ok(self.equalities().iter().all(|row| row.evaluate(&point).is_zero())
            && self.inequalities().iter().all(|row| !row.evaluate(&point).is_negative()))
    }

    /// The least value of `row` at an integer point.
    pub fn minimum(&self, row: &Row, budget: &mut Budget) -> Result<Optimum> {
        let system = self.flattened();
        let Some(point) = solve(system.clone(), self.width(), budget)? else { return Ok(Optimum::Empty) };
        let mut tableau = system.tableau(budget)?.expect("an integer point is a rational point");
        let Some(bound) = tableau.minimum(row, budget)? else { return Ok(Optimum::Unbounded) };
        let (mut low, mut best) = (bound.ceil(), row.evaluate(&point));
        // The optimum is usually at or near the rational one, so gallop from there.
        let mut reach = Int::ZERO;
        while low < best {
            let probe = (&low + &reach).min((&low + &best).floor_div(&Int::from(2)));
            let mut below = system.clone();
            below.inequalities.push((-row).plus(&probe));
            match solve(below, self.width(), budget)? {
                Some(point) => best = row.evaluate(&point),
                None => low = probe + 1,
            }
            reach = reach * 4 + 1;
        }
        Ok(Optimum::Value(best))
    }

    /// The greatest value of `row` at an integer point.
    pub fn maximum(&self, row: &Row, budget: &mut Budget) -> Result<Optimum> {
        Ok(match self.minimum(&-row, budget)? {
            Optimum::Value(value) => Optimum::Value(-value),
            other => other,
        })
    }
}
