//! Parametric integer programming: the lexicographically least unknowns as functions of the other columns.
//!
//! A dual simplex with Gomory cuts (Feautrier, "Parametric integer programming", 1988). A row of unknown sign
//! splits the context, and a cut may add a division to it. Each unknown `x` is stored as `M + x >= 0`, with a
//! symbolic `M` that is larger than and a multiple of everything, which admits negative unknowns and exposes
//! unbounded ones. Columns of a line: the slots, then `M`, then the context's columns.

use super::coalesce::coalesce;
use super::solver::Solver;
use super::subtract::{are_plainly_disjoint, subtract};
use super::system::{EuclidStep, System, euclid_step};
use super::tableau::Line;
use super::{Budget, Error, Int, Polyhedron, QuasiAffine, Result, Row};

/// The work that cuts get before a polyhedron is sliced, into at most so many parts.
const BEFORE_SLICING: u64 = 5_000_000;
const MOST_SLICES: i64 = 16;

/// A part of the context, without existentials, and the optimum there.
pub(crate) type Cell = (Polyhedron, Vec<QuasiAffine>);

/// Rows over the unknowns and then the context's columns.
struct Problem {
    unknowns: usize,
    context: Polyhedron,
    system: System,
    outputs: Vec<Row>,
}

/// Rewrites `shape` over its unknowns followed by the columns of `context`, whose own columns are the first ones of
/// `shape`. Divisions of those alone go to the context; other locals become unknowns. Returns the number of unknowns,
/// the constraints, and where each column went.
pub(super) fn split_unknowns(shape: &Polyhedron, context: &mut Polyhedron) -> (usize, System, Vec<usize>) {
    let known = context.columns;
    let is_unknown = |column: usize| match shape.division_at(column) {
        Some(division) => shape.depends_on(&division.numerator, known..shape.columns),
        None => column >= known,
    };
    let unknowns = (0..shape.width()).filter(|&column| is_unknown(column)).count();
    let (mut system, mut target, mut next) = (System::default(), Vec::with_capacity(shape.width()), 0);
    for column in 0..shape.width() {
        let division = shape.division_at(column);
        if is_unknown(column) {
            target.push(next);
            next += 1;
            let bounds = division.into_iter().flat_map(|division| division.bounds(column));
            system.inequalities.extend(bounds.map(|row| row.remapped(|c| target[c])));
        } else if let Some(division) = division {
            let numerator = division.numerator.remapped(|c| target[c] - unknowns);
            target.push(unknowns + context.add_division(&numerator, &division.denominator));
        } else {
            target.push(unknowns + column);
        }
    }
    system.equalities.extend(shape.equalities().iter().map(|row| row.remapped(|c| target[c])));
    system.inequalities.extend(shape.inequalities().iter().map(|row| row.remapped(|c| target[c])));
    (unknowns, system, target)
}

impl Problem {
    /// The columns from `known` on are the outputs; `sign` is -1 to maximize them.
    fn new(shape: &Polyhedron, known: usize, sign: i64) -> Problem {
        let mut context = Polyhedron::universe(known);
        let (unknowns, system, _) = split_unknowns(shape, &mut context);
        let outputs = (0..shape.columns - known).map(|output| Row::term(output, sign)).collect();
        Problem { unknowns, context, system, outputs }
    }

    fn substitute(&mut self, column: usize, value: &Row, budget: &mut Budget) -> Result<()> {
        self.system.rows_mut().chain(&mut self.outputs).for_each(|row| row.substitute(column, value));
        budget.charge(value.cost() * (2 + self.system.len() as u64 / 3))
    }

    /// Solves the equalities, and moves what does not concern the unknowns to the context.
    fn remove_equalities(&mut self, budget: &mut Budget) -> Result<bool> {
        let unknowns = self.unknowns;
        while self.system.tidy(budget)? {
            if self.system.equalities.is_empty() {
                let known = self.system.inequalities.extract_if(.., |row| !row.uses_any(0..unknowns));
                self.context.system.inequalities.extend(known.map(|row| row.remapped(|c| c - unknowns)));
                return Ok(true);
            }
            while let Some(row) = self.system.equalities.last().cloned() {
                match euclid_step(&row, |column| column < unknowns) {
                    EuclidStep::Solved(column, value) | EuclidStep::Change(column, value) => {
                        self.substitute(column, &value, budget)?;
                    }
                    EuclidStep::Alone(column) => {
                        let mut rest = row.scaled(-row.sign(column));
                        rest.set_coefficient(column, 0);
                        let value = self.context.floor(&rest.remapped(|c| c - unknowns), row.coefficient(column).abs());
                        self.substitute(column, &value.remapped(|c| c + unknowns), budget)?;
                    }
                    EuclidStep::Absent => {
                        self.system.equalities.pop();
                        self.context.system.equalities.extend((!row.is_zero()).then(|| row.remapped(|c| c - unknowns)));
                    }
                }
            }
        }
        Ok(false)
    }

    /// Changes the unknowns so that their lexicographic order is that of the outputs. Returns them in that order,
    /// and how many of them the outputs use.
    fn order_unknowns(&mut self, budget: &mut Budget) -> Result<(Vec<usize>, usize)> {
        let mut order: Vec<usize> = Vec::new();
        for output in 0..self.outputs.len() {
            loop {
                let mut open = self.outputs[output].restricted(0..self.unknowns);
                order.iter().for_each(|&column| open.set_coefficient(column, 0));
                let Some((column, pivot)) = open.terms().min_by_key(|term| term.1.abs()) else { break };
                if pivot.is_negative() {
                    self.substitute(column, &Row::term(column, -1), budget)?;
                } else if open.term_count() == 1 {
                    order.push(column);
                } else {
                    let mut change = Row::from_terms(open.terms().map(|(c, value)| (c, -value.round_div(&pivot))), 0);
                    change.set_coefficient(column, 1);
                    self.substitute(column, &change, budget)?;
                }
            }
        }
        let used = order.len();
        for column in 0..self.unknowns {
            if !order.contains(&column) && self.system.inequalities.iter().any(|row| row.uses(column)) {
                order.push(column);
            }
        }
        Ok((order, used))
    }

    /// Visits each cell with the values of the outputs there.
    fn solve(mut self, budget: &mut Budget, mut visit: impl FnMut(Polyhedron, Vec<Row>)) -> Result<()> {
        if !self.remove_equalities(budget)? {
            return Ok(());
        }
        let (order, used) = self.order_unknowns(budget)?;
        let (slots, unknowns) = (order.len(), self.unknowns);
        let slot_of = |column| order.iter().position(|&c| c == column).expect("every used unknown is ordered");
        let mut lines: Vec<_> = (0..slots).map(|slot| (Line::whole(Row::variable(slot)), Sign::NonNegative)).collect();
        for row in &self.system.inequalities {
            let mut row = row.remapped(|c| if c < unknowns { slot_of(c) } else { c - unknowns + slots + 1 });
            let shift = row.terms().filter(|term| term.0 < slots).fold(Int::ZERO, |sum, term| sum - term.1);
            row.set_coefficient(slots, shift);
            lines.push((Line::whole(row), Sign::Unknown));
        }
        let Some(mut context) = Solver::new(self.context, budget)? else { return Ok(()) };
        let mut pending =
            if context.is_feasible(budget)? { vec![Branch { slots, lines, context }] } else { Vec::new() };
        while let Some(mut branch) = pending.pop() {
            if !branch.optimize(&mut pending, budget)? {
                continue;
            }
            let mut values = Vec::with_capacity(used);
            for (line, _) in &branch.lines[..used] {
                if line.row.coefficient(slots) != line.denominator {
                    return Err(Error::Unbounded);
                }
                let mut value = branch.parametric_part(&line.row);
                value.divide(&line.denominator);
                values.push(value);
            }
            let value_of = |output: &Row| {
                output.terms().fold(Row::from_constant(output.constant()), |mut sum, (column, factor)| {
                    match column.checked_sub(unknowns) {
                        Some(known) => sum.add_term(known, factor),
                        None => sum.add_scaled(&factor, &values[slot_of(column)]),
                    }
                    sum
                })
            };
            visit(branch.context.into_shape(), self.outputs.iter().map(value_of).collect());
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sign {
    Unknown,
    NonNegative,
    /// Takes both signs in the context.
    Mixed,
}

/// One part of the context with its tableau. The first lines are the unknowns.
#[derive(Clone)]
struct Branch {
    slots: usize,
    lines: Vec<(Line, Sign)>,
    context: Solver,
}

impl Branch {
    fn parametric_part(&self, row: &Row) -> Row {
        let terms = row.terms().filter(|term| term.0 > self.slots);
        Row::from_terms(terms.map(|(column, value)| (column - self.slots - 1, value)), row.constant())
    }

    fn can_grow(&self, row: &Row) -> bool {
        row.terms().any(|(column, value)| column < self.slots && value.is_positive())
    }

    /// Pivots and cuts until the point is an integer optimum. False if there is none in what remains of the context.
    fn optimize(&mut self, pending: &mut Vec<Branch>, budget: &mut Budget) -> Result<bool> {
        loop {
            let at = match self.violated_line(budget)? {
                Some(at) => at,
                None if self.split(pending, budget)? => continue,
                None => match self.cut(budget)? {
                    None => return Ok(true),
                    Some(at) if self.can_grow(&self.lines[at].0.row) => at,
                    Some(_) => continue,
                },
            };
            if !self.pivot(at, budget)? {
                return Ok(false);
            }
        }
    }

    /// A line that is negative in all of the context, or at least never positive if a pivot can raise it.
    fn violated_line(&mut self, budget: &mut Budget) -> Result<Option<usize>> {
        budget.charge(self.lines.len() as u64)?;
        for (at, (line, sign)) in self.lines.iter_mut().enumerate().filter(|(_, line)| line.1 == Sign::Unknown) {
            let plain = match line.row.sign(self.slots) {
                0 if line.row.uses_any(self.slots..usize::MAX) => continue,
                0 => line.row.constant().signum(),
                big => big,
            };
            if plain < 0 {
                return Ok(Some(at));
            }
            *sign = Sign::NonNegative;
        }
        for at in 0..self.lines.len() {
            if self.lines[at].1 == Sign::Unknown {
                let row = &self.lines[at].0.row;
                let (value, least) = (self.parametric_part(row), i64::from(self.can_grow(row)));
                if self.context.implies(&value, budget)? {
                    self.lines[at].1 = Sign::NonNegative;
                } else if self.context.admits(&value.plus(-least), budget)? {
                    self.lines[at].1 = Sign::Mixed;
                } else {
                    return Ok(Some(at));
                }
            }
        }
        Ok(None)
    }

    /// Settles the sign of one mixed line, if there is any, and leaves the other sign for later.
    fn split(&mut self, pending: &mut Vec<Branch>, budget: &mut Budget) -> Result<bool> {
        let mixed = (0..self.lines.len()).filter(|&at| self.lines[at].1 == Sign::Mixed);
        // A line that cannot grow only trims the context, which may settle others for free.
        let Some(at) =
            mixed.min_by_key(|&at| (self.can_grow(&self.lines[at].0.row), self.lines[at].0.row.term_count()))
        else {
            return Ok(false);
        };
        let value = self.parametric_part(&self.lines[at].0.row);
        self.lines.iter_mut().filter(|line| line.1 == Sign::Mixed).for_each(|line| line.1 = Sign::Unknown);
        if self.can_grow(&self.lines[at].0.row) {
            budget.charge_rows(self.lines.len() + 2 * self.context.shape().system.len())?;
            let mut other = self.clone();
            other.context.require(&value.violated(), budget)?;
            other.pivot(at, budget)?;
            pending.push(other);
        }
        self.context.require(&value, budget)?;
        self.lines[at].1 = Sign::NonNegative;
        Ok(true)
    }

    /// Makes line `at` zero by the step that raises the unknowns least. False if nothing raises it.
    fn pivot(&mut self, at: usize, budget: &mut Budget) -> Result<bool> {
        let row = &self.lines[at].0.row;
        let candidates = row.terms().filter(|(column, value)| *column < self.slots && value.is_positive());
        let best = candidates.min_by(|(a, a_rate), (b, b_rate)| {
            let compare = |(line, _): &(Line, Sign)| {
                (line.row.coefficient(*a) * b_rate).cmp(&(line.row.coefficient(*b) * a_rate))
            };
            self.lines[..self.slots].iter().map(compare).find(|order| order.is_ne()).unwrap_or(a.cmp(b))
        });
        let Some((slot, _)) = best else { return Ok(false) };
        let value = self.lines[at].0.solved_for(slot);
        let mut cost = self.lines.len() as u64;
        for (line, sign) in self.lines.iter_mut().filter(|(line, _)| line.row.uses(slot)) {
            // The slot's value rises, so a line that grows with it stays non-negative.
            if *sign != Sign::NonNegative || line.row.sign(slot) < 0 {
                *sign = Sign::Unknown;
            }
            line.substitute(slot, &value);
            cost += 2 * line.row.cost();
        }
        budget.charge(cost)?;
        Ok(true)
    }

    /// Adds a Gomory cut for the first fractional unknown, and returns its line.
    fn cut(&mut self, budget: &mut Budget) -> Result<Option<usize>> {
        for at in 0..self.slots {
            let Line { row, denominator } = self.lines[at].0.clone();
            let value = self.parametric_part(&row);
            if denominator.is_one() || value.gcd_with(value.constant()).is_multiple_of(&denominator) {
                continue;
            }
            let quotient = self.context.with_divisions(|context| context.floor(&-&value, &denominator), budget)?;
            // The distance from the value up to the next integer, negated.
            let shortfall = value + quotient.scaled(&denominator);
            let lifted = shortfall.remapped(|column| column + self.slots + 1);
            if self.context.implies(&shortfall, budget)? {
                self.lines[at].0.row.add_scaled(&Int::MINUS_ONE, &lifted);
                continue;
            }
            let fractions = row.terms().filter(|term| term.0 < self.slots).map(|(c, v)| (c, v.modulo(&denominator)));
            let row = Row::from_terms(fractions, 0) + lifted;
            self.lines.push((Line { row, denominator }, Sign::Unknown));
            return Ok(Some(self.lines.len() - 1));
        }
        Ok(None)
    }
}

/// The values of the columns for which `shape`'s existentials have a solution, as disjoint cells without any.
pub(super) fn feasible_cells(shape: &Polyhedron, budget: &mut Budget) -> Result<Vec<Polyhedron>> {
    let mut cells = Vec::new();
    Problem::new(shape, shape.columns, 1).solve(budget, |cell, _| cells.push(cell))?;
    coalesce(cells, budget)
}

/// A stride and an offset over the earlier columns such that `column = offset + stride * k` at every point, as far
/// as the equalities show. A stride of 0 means that the column equals the offset.
pub(crate) fn congruence(shape: &Polyhedron, column: usize, budget: &mut Budget) -> Result<(Int, QuasiAffine)> {
    let none = (Int::ONE, QuasiAffine::constant(column, 0));
    if !shape.equalities().iter().any(|row| row.uses(column)) {
        return Ok(none);
    }
    let mut lattice = shape.frame();
    lattice.system.equalities = shape.equalities().to_vec();
    let mut problem = Problem::new(&lattice, column, 1);
    problem.system.inequalities.clear();
    problem.outputs.truncate(1);
    if !problem.remove_equalities(budget)? {
        return Ok(none);
    }
    let (value, unknowns) = (&problem.outputs[0], problem.unknowns);
    let stride = value.restricted(0..unknowns).gcd_with(&Int::ZERO);
    let mut offset = value.restricted(unknowns..usize::MAX).remapped(|c| c - unknowns).plus(value.constant());
    if !stride.is_zero() {
        let reduced = offset.terms().map(|(c, factor)| (c, &factor - factor.round_div(&stride) * &stride));
        offset = Row::from_terms(reduced, offset.constant().modulo(&stride));
    }
    Ok((stride, problem.context.expression(&offset)))
}

fn optimum_of_piece(piece: &Polyhedron, known: usize, sign: i64, budget: &mut Budget) -> Result<Vec<Cell>> {
    let mut cells: Vec<Cell> = Vec::new();
    Problem::new(piece, known, sign).solve(budget, |cell, values| {
        let values = values.iter().map(|value| cell.expression(&value.scaled(sign))).collect();
        cells.push((cell, values));
    })?;
    join_equal(cells, budget)
}

/// The polyhedron for each value of the unknown that takes the fewest, if they are few whatever the parameters are.
/// Branching like this settles what cuts with large coefficients only creep towards.
fn thin_slices(piece: &Polyhedron, known: usize, budget: &mut Budget) -> Result<Option<Vec<Polyhedron>>> {
    let mut ranges = Vec::new();
    for column in known..piece.width() {
        let variable = Row::variable(column);
        if let (Some(low), Some(high)) =
            (piece.minimum(&variable, budget)?.value(), piece.maximum(&variable, budget)?.value())
        {
            ranges.extend(
                (high - &low).to_i64().filter(|span| (1..MOST_SLICES).contains(span)).map(|span| (span, column, low)),
            );
        }
    }
    let Some((span, column, low)) = ranges.into_iter().min() else { return Ok(None) };
    let slice = |offset: i64| {
        let mut slice = piece.clone();
        slice.add_equality(&Row::variable(column).plus(-&low - offset));
        slice.nonempty(budget).transpose()
    };
    (0..=span).filter_map(slice).collect::<Result<_>>().map(Some)
}

/// The lexicographic optimum of the columns from `known` on, over a union. The cells are disjoint.
pub(crate) fn optimum(pieces: &[Polyhedron], known: usize, maximize: bool, budget: &mut Budget) -> Result<Vec<Cell>> {
    let sign = if maximize { -1 } else { 1 };
    let mut best: Vec<Cell> = Vec::new();
    for piece in pieces {
        let cells = match budget.attempt(BEFORE_SLICING, |budget| optimum_of_piece(piece, known, sign, budget))? {
            Some(cells) => cells,
            None => match thin_slices(piece, known, budget)? {
                Some(slices) => optimum(&slices, known, maximize, budget)?,
                None => optimum_of_piece(piece, known, sign, budget)?,
            },
        };
        best = if best.is_empty() { cells } else { better_of(&best, &cells, sign, budget)? };
    }
    if pieces.len() > 1 { join_equal(best, budget) } else { Ok(best) }
}

/// Merges cells that have the same values. Disjoint cells stay disjoint, as a merge adds no point.
pub(crate) fn join_equal<T: PartialEq + Clone>(
    cells: Vec<(Polyhedron, T)>,
    budget: &mut Budget,
) -> Result<Vec<(Polyhedron, T)>> {
    let mut groups: Vec<(Vec<Polyhedron>, T)> = Vec::new();
    for (cell, value) in cells {
        budget.charge(groups.len() as u64)?;
        match groups.iter_mut().find(|group| group.1 == value) {
            Some(group) => group.0.push(cell),
            None => groups.push((vec![cell], value)),
        }
    }
    let mut result = Vec::new();
    for (mut cells, value) in groups {
        match &mut cells[..] {
            [only] => only.remove_redundancies(budget)?,
            _ => cells = coalesce(cells, budget)?,
        }
        result.extend(cells.into_iter().filter(|cell| !cell.is_obviously_empty()).map(|cell| (cell, value.clone())));
    }
    Ok(result)
}

/// At each point the lexicographically lesser of two piecewise functions, or the greater if `sign` is -1.
pub(crate) fn better_of(first: &[Cell], second: &[Cell], sign: i64, budget: &mut Budget) -> Result<Vec<Cell>> {
    let mut lost: [Vec<Vec<Polyhedron>>; 2] = [vec![Vec::new(); first.len()], vec![Vec::new(); second.len()]];
    for (i, (a, a_values)) in first.iter().enumerate() {
        for (j, (b, b_values)) in second.iter().enumerate() {
            if are_plainly_disjoint(a, b, budget)? {
                continue;
            }
            let Some(mut shared) = Solver::new(a.intersect(b), budget)? else { continue };
            // The regions where each one wins. They need not repeat the loser's own constraints.
            let (mut tied, mut wins) = (Polyhedron::universe(a.columns), [Vec::new(), Vec::new()]);
            let mut can_tie = shared.is_feasible(budget)?;
            for (x, y) in a_values.iter().zip(b_values).filter(|(x, y)| x != y) {
                if !can_tie {
                    break;
                }
                let lead = y.sub(x).scale(sign);
                let (row, own) =
                    (shared.with_divisions(|s| s.add_expression(&lead), budget)?, tied.add_expression(&lead));
                for (side, factor) in [1, -1].into_iter().enumerate() {
                    if shared.admits(&row.scaled(factor).plus(-1), budget)? {
                        wins[side].push(tied.and(&own.scaled(factor).plus(-1)));
                    }
                }
                tied.add_equality(&own);
                can_tie = shared.assume_all([-&row, row], budget)? && shared.is_feasible(budget)?;
            }
            match (wins[0].is_empty(), wins[1].is_empty()) {
                (true, true) if !can_tie => {}
                (_, true) => lost[1][j].push(a.clone()),
                (true, _) => lost[0][i].push(b.clone()),
                _ => {
                    wins[0].extend(can_tie.then_some(tied));
                    lost[1][j].extend(wins[0].iter().map(|region| a.intersect(region)));
                    lost[0][i].extend(wins[1].iter().map(|region| b.intersect(region)));
                }
            }
        }
    }
    let mut result = Vec::new();
    for ((cell, values), holes) in first.iter().chain(second).zip(lost.iter().flatten()) {
        let rest =
            if holes.is_empty() { vec![cell.clone()] } else { subtract(std::slice::from_ref(cell), holes, budget)? };
        result.extend(rest.into_iter().map(|cell| (cell, values.clone())));
    }
    Ok(result)
}
