//! Affine expressions with floor divisions, over numbered columns.

use std::ops::Range;

use super::{Division, Int, Local, Polyhedron, Row};

/// An integer-valued expression: a row over some columns and over floor divisions of them.
///
/// As in a [`Polyhedron`], division `k` has column `columns() + k`.
///
/// ```
/// use hedra_engine::presburger::{Int, QuasiAffine};
///
/// let tile = QuasiAffine::variable(1, 0).floor_div(32).scale(32);
/// assert_eq!(tile.evaluate(&[Int::from(-1)]), -32);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct QuasiAffine {
    columns: usize,
    divisions: Vec<Division>,
    row: Row,
}

impl QuasiAffine {
    /// A row over this many columns.
    pub fn new(columns: usize, row: Row) -> Self {
        assert!(row.last_column() < Some(columns), "the row uses a column that does not exist");
        Self { columns, divisions: Vec::new(), row }
    }

    /// The value of one of `columns` columns.
    pub fn variable(columns: usize, column: usize) -> Self {
        Self::new(columns, Row::variable(column))
    }

    /// A constant.
    pub fn constant(columns: usize, value: impl Into<Int>) -> Self {
        Self::new(columns, Row::from_constant(value))
    }

    /// The number of columns, without the divisions.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The divisions that the row may use.
    pub fn divisions(&self) -> &[Division] {
        &self.divisions
    }

    /// The expression, over the columns and then the divisions.
    pub fn row(&self) -> &Row {
        &self.row
    }

    /// The value, if the expression is a constant.
    pub fn as_constant(&self) -> Option<&Int> {
        self.row.is_constant().then(|| self.row.constant())
    }

    /// Whether the expression uses one of `columns`.
    pub fn involves(&self, columns: Range<usize>) -> bool {
        self.row.uses_any(columns.clone()) || self.divisions.iter().any(|d| d.numerator.uses_any(columns.clone()))
    }

    /// The value at a point.
    pub fn evaluate(&self, point: &[Int]) -> Int {
        let mut point = point[..self.columns].to_vec();
        for division in &self.divisions {
            point.push(division.numerator.evaluate(&point).floor_div(&division.denominator));
        }
        self.row.evaluate(&point)
    }

    fn build(columns: usize, make: impl FnOnce(&mut Polyhedron) -> Row) -> Self {
        let mut frame = Polyhedron::universe(columns);
        let row = make(&mut frame);
        frame.expression(&row)
    }

    /// The sum. Panics unless the numbers of columns agree.
    #[must_use]
    pub fn add(&self, other: &QuasiAffine) -> Self {
        Self::build(self.columns, |frame| frame.add_expression(self) + frame.add_expression(other))
    }

    /// The difference. Panics unless the numbers of columns agree.
    #[must_use]
    pub fn sub(&self, other: &QuasiAffine) -> Self {
        self.add(&other.scale(-1))
    }

    /// This plus a constant.
    #[must_use]
    pub fn plus(&self, amount: impl Into<Int>) -> Self {
        Self { row: self.row.clone().plus(amount), ..self.clone() }
    }

    /// This times a constant.
    #[must_use]
    pub fn scale(&self, factor: impl Into<Int>) -> Self {
        let row = self.row.scaled(factor);
        if row.is_constant() { Self::new(self.columns, row) } else { Self { row, ..self.clone() } }
    }

    /// `floor(self / denominator)`. Panics unless the denominator is positive.
    #[must_use]
    pub fn floor_div(&self, denominator: impl Into<Int>) -> Self {
        Self::build(self.columns, |frame| {
            let row = frame.add_expression(self);
            frame.floor(&row, denominator)
        })
    }

    /// The remainder of [`QuasiAffine::floor_div`].
    #[must_use]
    pub fn modulo(&self, denominator: impl Into<Int>) -> Self {
        let denominator = denominator.into();
        self.sub(&self.floor_div(&denominator).scale(denominator))
    }

    /// The same expression over `columns` columns, with each column `c` moved to `target(c)`.
    #[must_use]
    pub fn remapped(&self, columns: usize, target: impl Fn(usize) -> usize) -> Self {
        Self::build(columns, |frame| frame.add_composed(self, |column| Row::variable(target(column))))
    }

    /// The expression with each column `c` replaced by `values[c]`, all of which have `columns` columns.
    #[must_use]
    pub fn compose(&self, columns: usize, values: &[QuasiAffine]) -> Self {
        Self::build(columns, |frame| {
            let rows: Vec<Row> = values.iter().map(|value| frame.add_expression(value)).collect();
            frame.add_composed(self, |column| rows[column].clone())
        })
    }
}

/// `row` with each column `c` below `columns` replaced by `value(c)`, and later ones by `locals`.
fn composed(row: &Row, columns: usize, value: &impl Fn(usize) -> Row, locals: &[Row]) -> Row {
    let mut result = Row::from_constant(row.constant());
    for (column, factor) in row.terms() {
        match column.checked_sub(columns) {
            Some(local) => result.add_scaled(&factor, &locals[local]),
            None => result.add_scaled(&factor, &value(column)),
        }
    }
    result
}

impl Polyhedron {
    /// A row over this polyhedron's columns and divisions, as an expression that stands on its own.
    /// Panics if the row uses an existential.
    pub fn expression(&self, row: &Row) -> QuasiAffine {
        if !row.uses_any(self.columns..usize::MAX) {
            return QuasiAffine::new(self.columns, row.clone());
        }
        let mut frame = self.frame();
        frame.system.equalities.push(row.clone());
        frame.drop_unused_locals();
        let definition = |local: &Local| local.division().expect("an expression cannot use an existential").clone();
        let divisions = frame.locals.iter().map(definition).collect();
        QuasiAffine { columns: self.columns, divisions, row: frame.system.equalities.remove(0) }
    }

    /// Adds the divisions of an expression over the same columns, and returns the expression as a row.
    pub fn add_expression(&mut self, expression: &QuasiAffine) -> Row {
        assert!(expression.columns <= self.columns, "the expression has more columns than the polyhedron");
        if expression.divisions.is_empty() {
            return expression.row.clone();
        }
        self.add_composed(expression, Row::variable)
    }

    /// Like [`Polyhedron::add_expression`], with each column `c` of the expression replaced by `value(c)`.
    pub fn add_composed(&mut self, expression: &QuasiAffine, value: impl Fn(usize) -> Row) -> Row {
        let mut locals = Vec::new();
        for division in &expression.divisions {
            let numerator = composed(&division.numerator, expression.columns, &value, &locals);
            locals.push(self.floor(&numerator, &division.denominator));
        }
        composed(&expression.row, expression.columns, &value, &locals)
    }

    /// Adds the constraints of `other`, with each of its columns `c` replaced by `value(c)`.
    pub fn add_preimage(&mut self, other: &Polyhedron, value: impl Fn(usize) -> Row) {
        let mut locals = Vec::new();
        for local in &other.locals {
            locals.push(match local {
                Local::Division(d) => {
                    self.floor(&composed(&d.numerator, other.columns, &value, &locals), &d.denominator)
                }
                Local::Exists => Row::variable(self.add_existential()),
            });
        }
        let translate = |row| composed(row, other.columns, &value, &locals);
        self.system.equalities.extend(other.equalities().iter().map(translate));
        self.system.inequalities.extend(other.inequalities().iter().map(translate));
    }
}
