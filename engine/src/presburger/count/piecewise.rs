//! Quasi-polynomials, and functions that are one on each of some disjoint polyhedra.

use super::polynomial::Polynomial;
use super::sum::total;
use crate::presburger::lexmin::join_equal;
use crate::presburger::subtract::{are_plainly_disjoint, make_disjoint, subtract};
use crate::presburger::{Budget, Int, Map, Params, Polyhedron, QuasiAffine, Rational, Result, Row, Set, Tuple};

/// A polynomial with rational coefficients in some columns and in floor divisions of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuasiPolynomial {
    /// It has no constraints, and only says what the columns of the divisions are.
    pub(super) frame: Polyhedron,
    pub(super) polynomial: Polynomial,
}

impl QuasiPolynomial {
    /// A constant over this many columns.
    pub fn constant(columns: usize, value: impl Into<Rational>) -> Self {
        Self { frame: Polyhedron::universe(columns), polynomial: Polynomial::constant(value) }
    }

    /// The polynomial over the columns and divisions of `frame`, with only the divisions that it needs.
    pub(super) fn extract(frame: &Polyhedron, polynomial: &Polynomial) -> Self {
        let mut used = vec![false; frame.width()];
        polynomial.columns().for_each(|column| used[column] = true);
        for (column, division) in frame.divisions().collect::<Vec<_>>().into_iter().rev() {
            division.numerator.columns().for_each(|inner| used[inner] |= used[column]);
        }
        let (mut own, mut target): (_, Vec<usize>) =
            (Polyhedron::universe(frame.columns()), (0..frame.width()).collect());
        for (column, division) in frame.divisions().filter(|(column, _)| used[*column]) {
            target[column] = own.add_division(&division.numerator.remapped(|c| target[c]), &division.denominator);
        }
        Self { frame: own, polynomial: polynomial.remapped(|column| target[column]) }
    }

    /// The polynomial over `frame`, which gets the divisions, with each column `c` moved to `target(c)`.
    pub(super) fn import(&self, frame: &mut Polyhedron, target: impl Fn(usize) -> usize) -> Polynomial {
        let mut targets: Vec<usize> = (0..self.frame.columns()).map(target).collect();
        for (_, division) in self.frame.divisions() {
            targets.push(frame.add_division(&division.numerator.remapped(|c| targets[c]), &division.denominator));
        }
        self.polynomial.remapped(|column| targets[column])
    }

    pub(super) fn remapped(&self, columns: usize, target: impl Fn(usize) -> usize) -> Self {
        let mut frame = Polyhedron::universe(columns);
        Self { polynomial: self.import(&mut frame, target), frame }
    }

    fn combined(
        &self,
        other: &Self,
        combine: impl FnOnce(&Polynomial, &Polynomial) -> Result<Polynomial>,
    ) -> Result<Self> {
        assert_eq!(self.frame.columns(), other.frame.columns(), "the polynomials differ in their number of columns");
        let mut frame = self.frame.clone();
        let other = other.import(&mut frame, |column| column);
        Ok(Self::extract(&frame, &combine(&self.polynomial, &other)?))
    }

    /// The sum. Panics unless the numbers of columns agree.
    pub fn add(&self, other: &Self, budget: &mut Budget) -> Result<Self> {
        budget.charge_rows(4 * (self.polynomial.terms().len() + other.polynomial.terms().len()))?;
        self.combined(other, |a, b| Ok(a.add(b)))
    }

    /// The product. Panics unless the numbers of columns agree.
    pub fn mul(&self, other: &Self, budget: &mut Budget) -> Result<Self> {
        self.combined(other, |a, b| a.mul(b, budget))
    }

    /// The value, if the polynomial is a constant.
    pub fn as_constant(&self) -> Option<Rational> {
        self.polynomial.as_constant()
    }

    /// The value at a point.
    pub fn evaluate(&self, point: &[Int]) -> Rational {
        let mut point = point[..self.frame.columns()].to_vec();
        for (_, division) in self.frame.divisions() {
            point.push(division.numerator.evaluate(&point).floor_div(&division.denominator));
        }
        self.polynomial.evaluate(&point)
    }

    /// The same values on `cell`, without the columns that its equalities fix.
    pub(super) fn reduced(self, cell: &Polyhedron, budget: &mut Budget) -> Result<Self> {
        let mut values: Vec<Row> = (0..cell.columns()).map(Row::variable).collect();
        for row in cell.equalities().iter().filter(|row| !row.uses_any(cell.columns()..usize::MAX)) {
            if let Some(column) = row.last_column().filter(|&column| row.coefficient(column).is_unit()) {
                values[column].eliminate(column, row);
            }
        }
        if values.iter().enumerate().all(|(column, value)| value.uses(column)) {
            return Ok(self);
        }
        let mut frame = Polyhedron::universe(cell.columns());
        for (_, division) in self.frame.divisions() {
            let start = Row::from_constant(division.numerator.constant());
            let numerator =
                division.numerator.terms().fold(start, |sum, (column, factor)| sum + values[column].scaled(factor));
            values.push(frame.floor(&numerator, &division.denominator));
        }
        Ok(Self::extract(&frame, &self.polynomial.composed(|column| Polynomial::affine(&values[column]), budget)?))
    }
}

impl From<&QuasiAffine> for QuasiPolynomial {
    fn from(expression: &QuasiAffine) -> Self {
        let mut frame = Polyhedron::universe(expression.columns());
        Self { polynomial: Polynomial::affine(&frame.add_expression(expression)), frame }
    }
}

/// The cell with its value simplified, or its slices if it is thin and their values are shorter in all.
fn shortest_form(
    cell: Polyhedron,
    value: QuasiPolynomial,
    budget: &mut Budget,
) -> Result<Vec<(Polyhedron, QuasiPolynomial)>> {
    const MOST_SLICES: i64 = 6;
    const CELL_LENGTH: usize = 12;
    let value = value.reduced(&cell, budget)?.shortened(budget)?;
    let rows = cell.inequalities();
    let thickness =
        |row: &Row| Some(rows.iter().find(|other| other.is_opposite(row))?.constant() + row.constant() + 1)?.to_i64();
    let thinnest = rows.iter().filter_map(|row| Some((thickness(row)?, row))).min_by_key(|thin| thin.0);
    if let Some((count @ ..=MOST_SLICES, row)) = thinnest
        && value.length() > 2 * CELL_LENGTH * count as usize
    {
        let mut slices = Vec::new();
        for offset in 0..count {
            let mut slice = cell.clone();
            slice.add_equality(&row.clone().plus(-offset));
            slice.remove_redundancies(budget)?;
            if !slice.is_obviously_empty() {
                slices.append(&mut shortest_form(slice, value.clone(), budget)?);
            }
        }
        if slices.iter().map(|slice| CELL_LENGTH + slice.1.length()).sum::<usize>() < value.length() {
            return Ok(slices);
        }
    }
    Ok(vec![(cell, value)])
}

/// A set of parameter values as one in the space of `tuple`. Any other set stays.
pub(super) fn spread(set: &Set, tuple: &Tuple) -> Set {
    if set.tuple.is_none() { set.rearranged(tuple.clone(), |dim| dim) } else { set.clone() }
}

/// Disjoint cells from overlapping ones without existentials. Where cells overlap, `merge` combines their values.
pub(super) fn overlay<T: Clone>(
    layers: Vec<(Polyhedron, T)>,
    merge: impl Fn(&T, &T, &mut Budget) -> Result<T>,
    budget: &mut Budget,
) -> Result<Vec<(Polyhedron, T)>> {
    let mut cells: Vec<(Polyhedron, T)> = Vec::new();
    for (region, value) in layers {
        let (mut met, mut next) = (Vec::new(), Vec::with_capacity(cells.len() + 4));
        for (cell, old) in cells {
            let shared = if are_plainly_disjoint(&cell, &region, budget)? {
                None
            } else {
                cell.intersect(&region).nonempty(budget)?
            };
            let Some(mut shared) = shared else {
                next.push((cell, old));
                continue;
            };
            let outside = subtract(std::slice::from_ref(&cell), std::slice::from_ref(&region), budget)?;
            if outside.is_empty() {
                shared = cell.clone();
            }
            next.push((shared, merge(&old, &value, budget)?));
            next.extend(outside.into_iter().map(|rest| (rest, old.clone())));
            met.push(cell);
        }
        next.extend(subtract(&[region], &met, budget)?.into_iter().map(|rest| (rest, value.clone())));
        cells = next;
    }
    Ok(cells)
}

/// A function that is a quasi-polynomial on each of some disjoint polyhedra, and 0 elsewhere.
///
/// ```
/// use hedra_engine::presburger::{Budget, Int, Set};
///
/// let budget = &mut Budget::unlimited();
/// let triangle: Set = "[N] -> { [i, j] : 0 <= j <= i < N }".parse()?;
/// let size = triangle.count(budget)?;
/// assert_eq!(size.to_string(), "[N] -> { (1/2*N + 1/2*N^2) : N > 0 }");
/// assert_eq!(size.evaluate(&[Int::from(100)], budget)?, 5050.into());
/// # Ok::<(), hedra_engine::presburger::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct PwQuasiPolynomial {
    pub(super) params: Params,
    pub(super) domain: Tuple,
    pub(super) pieces: Vec<(Polyhedron, QuasiPolynomial)>,
}

impl PwQuasiPolynomial {
    /// The function that is `value` on `domain`. Panics unless the value has the set's columns.
    pub fn new(domain: &Set, value: &QuasiPolynomial, budget: &mut Budget) -> Result<Self> {
        assert_eq!(domain.columns(), value.frame.columns(), "the polynomial does not fit the space");
        let cells = if value.polynomial.is_zero() { Vec::new() } else { make_disjoint(domain.pieces(), budget)? };
        let pieces = cells.into_iter().map(|cell| (cell, value.clone())).collect();
        Ok(Self { params: domain.params.clone(), domain: domain.tuple.clone(), pieces })
    }

    /// The parameters' names.
    pub fn parameters(&self) -> &Params {
        &self.params
    }

    /// The shape of the arguments.
    pub fn from_tuple(&self) -> &Tuple {
        &self.domain
    }

    /// Each polyhedron with the function's value on it.
    pub fn pieces(&self) -> &[(Polyhedron, QuasiPolynomial)] {
        &self.pieces
    }

    /// The union of the pieces.
    pub fn domain(&self) -> Set {
        Set::from_pieces(self.params.clone(), self.domain.clone(), self.pieces.iter().map(|p| p.0.clone()).collect())
    }

    pub(super) fn remapped(&self, params: Params, domain: Tuple, target: impl Fn(usize) -> usize) -> Self {
        let columns = params.len() + domain.dims();
        let piece = |(cell, value): &(Polyhedron, QuasiPolynomial)| {
            (cell.remapped(columns, &target), value.remapped(columns, &target))
        };
        Self { pieces: self.pieces.iter().map(piece).collect(), params, domain }
    }

    /// The same function over exactly these parameters. Panics unless they include the present ones.
    #[must_use]
    pub fn with_params(&self, params: &Params) -> Self {
        self.remapped(params.clone(), self.domain.clone(), self.params.embedding(params))
    }

    /// The function's value for these values of the parameters and then the dimensions.
    pub fn evaluate(&self, point: &[Int], budget: &mut Budget) -> Result<Rational> {
        for (cell, value) in &self.pieces {
            if cell.contains(point, budget)? {
                return Ok(value.evaluate(point));
            }
        }
        Ok(Rational::ZERO)
    }

    /// This times a constant.
    #[must_use]
    pub fn scale(&self, factor: &Rational) -> Self {
        let mut result = self.clone();
        result.pieces.iter_mut().for_each(|(_, value)| value.polynomial = value.polynomial.scaled(factor));
        result.pieces.retain(|(_, value)| !value.polynomial.is_zero());
        result
    }

    fn aligned(&self, other: &Self) -> Result<(Self, Self)> {
        self.domain.expect(&other.domain)?;
        let params = self.params.merged(&other.params);
        Ok((self.with_params(&params), other.with_params(&params)))
    }

    /// Tidies disjoint cells: simplifies each value, drops zeros and merges equal neighbours.
    pub(super) fn from_cells(
        params: Params,
        domain: Tuple,
        cells: Vec<(Polyhedron, QuasiPolynomial)>,
        budget: &mut Budget,
    ) -> Result<Self> {
        let mut pieces = Vec::new();
        for (cell, value) in join_equal(cells, budget)? {
            pieces.append(&mut shortest_form(cell, value, budget)?);
        }
        pieces.retain(|(_, value)| !value.polynomial.is_zero());
        if pieces.iter().enumerate().any(|(at, piece)| pieces[..at].iter().any(|other| other.1 == piece.1)) {
            pieces = join_equal(pieces, budget)?;
        }
        Ok(Self { params, domain, pieces })
    }

    /// The sum.
    pub fn add(&self, other: &Self, budget: &mut Budget) -> Result<Self> {
        let (left, right) = self.aligned(other)?;
        let cells = overlay([left.pieces, right.pieces].concat(), QuasiPolynomial::add, budget)?;
        Self::from_cells(left.params, left.domain, cells, budget)
    }

    /// The product.
    pub fn mul(&self, other: &Self, budget: &mut Budget) -> Result<Self> {
        let ((left, right), mut cells) = (self.aligned(other)?, Vec::new());
        for ((a, x), (b, y)) in left.pieces.iter().flat_map(|a| right.pieces.iter().map(move |b| (a, b))) {
            if let Some(cell) = a.intersect(b).nonempty(budget)? {
                cells.push((cell, x.mul(y, budget)?));
            }
        }
        Self::from_cells(left.params, left.domain, cells, budget)
    }

    /// The function that is 0 outside `domain`, which is in the function's space or over the parameters alone.
    pub fn intersect_domain(&self, domain: &Set, budget: &mut Budget) -> Result<Self> {
        let domain = spread(domain, &self.domain);
        self.mul(&Self::new(&domain, &QuasiPolynomial::constant(domain.columns(), 1), budget)?, budget)
    }

    /// A simpler function that agrees with this one inside `context`, which is as in [`Self::intersect_domain`].
    pub fn gist(&self, context: &Set, budget: &mut Budget) -> Result<Self> {
        let context = spread(context, &self.domain);
        let (own, mut pieces) = (self.with_params(&self.params.merged(&context.params)), Vec::new());
        let hull = context.with_params(&own.params).affine_hull(budget)?;
        for (cell, value) in &own.pieces {
            let value = hull.pieces.iter().try_fold(value.clone(), |value, flat| value.reduced(flat, budget))?;
            let simpler = hull.with_pieces(vec![cell.clone()]).with_tuple(own.domain.clone()).gist(&context, budget)?;
            pieces.extend(simpler.pieces.into_iter().map(|cell| (cell, value.clone())));
        }
        Ok(Self { pieces, ..own })
    }

    /// What is left of the arguments in [`Self::sum`] and in the bounds.
    pub(super) fn outer_tuple(&self) -> Tuple {
        self.domain.pair().map_or_else(Tuple::none, |(from, _)| from.clone())
    }

    fn sum_to(&self, outer: Tuple, budget: &mut Budget) -> Result<Self> {
        let cells = total(&self.pieces, self.params.len() + outer.dims(), budget)?;
        Self::from_cells(self.params.clone(), outer, cells, budget)
    }

    /// The sum of all values, as a function of the parameters. On pairs `[a -> b]`, the sum over `b` for each `a`.
    pub fn sum(&self, budget: &mut Budget) -> Result<Self> {
        self.sum_to(self.outer_tuple(), budget)
    }

    /// For each input of `map`, the sum of the values at its outputs.
    pub fn sum_over(&self, map: &Map, budget: &mut Budget) -> Result<Self> {
        map.to_tuple().expect(&self.domain)?;
        let (count, skip) = (self.params.len(), map.from_tuple().dims());
        let on_pairs =
            self.remapped(self.params.clone(), map.wrap().tuple.clone(), |c| if c < count { c } else { c + skip });
        on_pairs.intersect_domain(map.wrap(), budget)?.sum(budget)
    }
}

impl Set {
    /// The number of points, as a function of the parameters.
    pub fn count(&self, budget: &mut Budget) -> Result<PwQuasiPolynomial> {
        self.count_for(Tuple::none(), budget)
    }

    /// The number of points for each value of the first dimensions, which form `outer`.
    pub(super) fn count_for(&self, outer: Tuple, budget: &mut Budget) -> Result<PwQuasiPolynomial> {
        if let [piece] = self.pieces()
            && let Some([all, later]) = witnesses(piece, budget)?
        {
            let signed = [(all, 1), (later, -1)]
                .map(|(shape, sign)| (shape, QuasiPolynomial::constant(self.columns() + 1, sign)));
            let cells = total(&signed, self.params.len() + outer.dims(), budget)?;
            return PwQuasiPolynomial::from_cells(self.params.clone(), outer, cells, budget);
        }
        PwQuasiPolynomial::new(self, &QuasiPolynomial::constant(self.columns(), 1), budget)?.sum_to(outer, budget)
    }
}

/// For a polyhedron with one existential: the points with that as a last column, and those of them where it is not
/// at its least. A point's witnesses form an interval, so the two differ by one for each point.
fn witnesses(piece: &Polyhedron, budget: &mut Budget) -> Result<Option<[Polyhedron; 2]>> {
    let mut shape = piece.clone();
    shape.remove_redundancies(budget)?;
    shape.simplify(budget)?;
    let (columns, witness) = (shape.columns(), shape.first_existential());
    if witness + 1 != shape.width() {
        return Ok(None);
    }
    // Simplifying leaves an existential only in inequalities, and only if they bound it on both sides.
    let mut all =
        Polyhedron { columns, locals: shape.locals[..witness - columns].to_vec(), system: Default::default() }
            .with_columns_inserted(columns, 1);
    all.system = shape.system;
    all.system
        .rows_mut()
        .for_each(|row| *row = row.remapped(|c| if c == witness { columns } else { c + usize::from(c >= columns) }));
    let mut later = all.clone();
    for row in later.system.inequalities.iter_mut().filter(|row| row.sign(columns) > 0) {
        row.set_constant(row.constant() - row.coefficient(columns));
    }
    Ok(Some([all, later]))
}

impl Map {
    /// The number of outputs, as a function of the parameters and the input.
    pub fn count(&self, budget: &mut Budget) -> Result<PwQuasiPolynomial> {
        self.wrap().count_for(self.from_tuple().clone(), budget)
    }
}
