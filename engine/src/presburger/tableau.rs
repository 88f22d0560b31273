//! Rational feasibility and optimization of a conjunction whose constraints come and go.
//!
//! Invariant: setting every slot to zero gives a point that meets all constraints. `add` pivots until that
//! holds again, or refuses the constraint. The point may be fractional, so integer questions go to `solver`.
//! A column gets a slot only once a constraint uses it, so unrelated parameters cost nothing.
//!
//! Follows Detlefs, Nelson and Saxe, "Simplify: a theorem prover for program checking" (2005), with Bland's rule.

use smallvec::SmallVec;

use super::{Budget, Int, Rational, Result, Row};

/// The value `row / denominator`, over the slots.
#[derive(Clone)]
pub(crate) struct Line {
    pub row: Row,
    pub denominator: Int,
}

impl Line {
    pub fn whole(row: Row) -> Line {
        Line { row, denominator: Int::ONE }
    }

    #[inline]
    pub fn reduce(&mut self) {
        if !self.denominator.is_one() {
            let common = self.row.gcd_with(&self.denominator);
            let common = common.gcd(self.row.constant());
            if !common.is_one() {
                self.row.divide(&common);
                self.denominator = self.denominator.floor_div(&common);
            }
        }
    }

    /// Solves for `slot`, which then stands for the variable that this line described.
    pub fn solved_for(&self, slot: usize) -> Line {
        let pivot = self.row.coefficient(slot);
        let mut row = self.row.clone();
        row.set_coefficient(slot, -&self.denominator);
        if pivot.is_positive() { Line { row: -row, denominator: pivot } } else { Line { row, denominator: -pivot } }
    }

    /// Replaces the variable that was in `slot` by its value.
    #[inline]
    pub fn substitute(&mut self, slot: usize, value: &Line) {
        let factor = self.row.coefficient(slot);
        self.row.set_coefficient(slot, 0);
        if value.denominator.is_one() {
            self.row.add_scaled(&factor, &value.row);
        } else {
            let common = factor.gcd(&value.denominator);
            let scale = value.denominator.floor_div(&common);
            self.row.combine(&scale, &factor.floor_div(&common), &value.row);
            self.denominator *= scale;
        }
        self.reduce();
    }
}

/// Names a constraint of a tableau.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Handle(u32);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// One of the caller's columns, of any sign.
    Column(u32),
    /// The slack of a constraint, which is never negative.
    Slack(Handle),
    /// The slack of a released constraint. It has any sign, and goes as soon as it leaves its slot.
    Released,
}

#[derive(Clone, Copy)]
enum Place {
    Unseen,
    Slot(u32),
    Line(u32),
}

#[derive(Clone, Default)]
pub(crate) struct Tableau {
    lines: Vec<(Kind, Line)>,
    slots: SmallVec<[Kind; 16]>,
    places: SmallVec<[Place; 16]>,
    handles: u32,
}

impl Tableau {
    pub fn with_capacity(rows: usize) -> Self {
        Self { lines: Vec::with_capacity(rows + 4), ..Self::default() }
    }

    fn express(&mut self, row: &Row, budget: &mut Budget) -> Result<Line> {
        let mut line = Line::whole(Row::from_constant(row.constant()));
        for (column, factor) in row.terms() {
            if self.places.len() <= column {
                self.places.resize(column + 1, Place::Unseen);
            }
            match self.places[column] {
                Place::Unseen => {
                    self.places[column] = Place::Slot(self.slots.len() as u32);
                    line.row.add_term(self.slots.len(), factor * &line.denominator);
                    self.slots.push(Kind::Column(column as u32));
                }
                Place::Slot(slot) => line.row.add_term(slot as usize, factor * &line.denominator),
                Place::Line(at) => {
                    let value = &self.lines[at as usize].1;
                    let common = line.denominator.gcd(&value.denominator);
                    let scale = value.denominator.floor_div(&common);
                    line.row.combine(&scale, &(factor * line.denominator.floor_div(&common)), &value.row);
                    line.denominator *= scale;
                }
            }
        }
        line.reduce();
        budget.charge(line.row.cost() * (1 + row.term_count() as u64))?;
        Ok(line)
    }

    /// Puts `kind`, whose value is `line`, into `slot`. Returns the value of the variable that was there.
    fn exchange(&mut self, kind: Kind, line: &Line, slot: usize, budget: &mut Budget) -> Result<Line> {
        let value = line.solved_for(slot);
        let mut cost = 2 * value.row.cost() + self.lines.len() as u64;
        for (_, other) in &mut self.lines {
            if other.row.uses(slot) {
                other.substitute(slot, &value);
                cost += other.row.cost();
            }
        }
        let left = std::mem::replace(&mut self.slots[slot], kind);
        if let Kind::Column(column) = left {
            self.places[column as usize] = Place::Line(self.lines.len() as u32);
        }
        if left != Kind::Released {
            self.lines.push((left, value.clone()));
        }
        budget.charge(cost)?;
        Ok(value)
    }

    fn remove_line(&mut self, at: usize) -> (Kind, Line) {
        let removed = self.lines.swap_remove(at);
        if let Some((Kind::Column(column), _)) = self.lines.get(at) {
            self.places[*column as usize] = Place::Line(at as u32);
        }
        removed
    }

    /// Pivots the line `at` into `slot`, and keeps `objective` up to date.
    fn pivot(&mut self, at: usize, slot: usize, objective: &mut Line, budget: &mut Budget) -> Result<()> {
        let (kind, line) = self.remove_line(at);
        objective.substitute(slot, &self.exchange(kind, &line, slot, budget)?);
        Ok(())
    }

    /// A slot that can move so that `row` grows.
    fn improving_slot(&self, row: &Row) -> Option<usize> {
        let mut best: Option<(Handle, usize)> = None;
        for (slot, value) in row.terms() {
            match self.slots[slot] {
                Kind::Slack(handle) if value.is_positive() && best.is_none_or(|b| handle < b.0) => {
                    best = Some((handle, slot));
                }
                Kind::Slack(_) => {}
                _ => return Some(slot),
            }
        }
        best.map(|(_, slot)| slot)
    }

    /// The constraint that first stops `slot` from moving in `direction`.
    fn blocking_line(&self, slot: usize, direction: i32) -> Option<usize> {
        let mut best: Option<(usize, Handle, &Int, Int)> = None;
        for (at, (kind, line)) in self.lines.iter().enumerate() {
            if let Kind::Slack(handle) = *kind
                && line.row.sign(slot) == -direction
            {
                let (room, rate) = (line.row.constant(), line.row.coefficient(slot).abs());
                if best.as_ref().is_none_or(|(_, h, best_room, r)| (room * r, handle) < (*best_room * &rate, *h)) {
                    best = Some((at, handle, room, rate));
                }
            }
        }
        best.map(|best| best.0)
    }

    /// Adds `row >= 0`, unless that leaves no point: then the constraints stay as they were.
    pub fn add(&mut self, row: &Row, budget: &mut Budget) -> Result<Option<Handle>> {
        let mut line = self.express(row, budget)?;
        let handle = Handle(self.handles);
        self.handles = self.handles.wrapping_add(1);
        while line.row.constant().is_negative() {
            let Some(slot) = self.improving_slot(&line.row) else { return Ok(None) };
            let blocks_first = |&at: &usize| {
                let other = &self.lines[at].1.row;
                (other.constant() * line.row.coefficient(slot)).abs()
                    < (line.row.constant() * other.coefficient(slot)).abs()
            };
            match self.blocking_line(slot, line.row.sign(slot)).filter(blocks_first) {
                Some(at) => self.pivot(at, slot, &mut line, budget)?,
                None => {
                    self.exchange(Kind::Slack(handle), &line, slot, budget)?;
                    return Ok(Some(handle));
                }
            }
        }
        self.lines.push((Kind::Slack(handle), line));
        Ok(Some(handle))
    }

    /// Adds `row = 0` for good. False means that no point is left, and that the tableau is of no further use.
    pub fn add_equality(&mut self, row: &Row, budget: &mut Budget) -> Result<bool> {
        let line = self.express(row, budget)?;
        let is_unconstrained = |&slot: &usize| {
            !matches!(self.slots[slot], Kind::Slack(_))
                && !self.lines.iter().any(|(kind, line)| matches!(kind, Kind::Slack(_)) && line.row.uses(slot))
        };
        let free = line.row.columns().filter(is_unconstrained).min_by_key(|&slot| line.row.coefficient(slot).abs());
        let Some(slot) = free else {
            return Ok(self.add(row, budget)?.is_some() && self.add(&-row, budget)?.is_some());
        };
        self.exchange(Kind::Released, &line, slot, budget)?;
        self.lines.iter_mut().for_each(|(_, line)| line.row.set_coefficient(slot, 0));
        Ok(true)
    }

    /// Takes a constraint back.
    pub fn release(&mut self, handle: Handle) {
        let kind = Kind::Slack(handle);
        if let Some(slot) = self.slots.iter_mut().find(|slot| **slot == kind) {
            *slot = Kind::Released;
        } else if let Some(at) = self.lines.iter().rposition(|line| line.0 == kind) {
            self.remove_line(at);
        }
    }

    /// Raises `row` until `enough` accepts its value or it is greatest. `None` means that it has no bound.
    fn raise(&mut self, row: &Row, enough: impl Fn(&Int) -> bool, budget: &mut Budget) -> Result<Option<Line>> {
        let mut line = self.express(row, budget)?;
        while !enough(line.row.constant())
            && let Some(slot) = self.improving_slot(&line.row)
        {
            let Some(at) = self.blocking_line(slot, line.row.sign(slot)) else { return Ok(None) };
            self.pivot(at, slot, &mut line, budget)?;
        }
        Ok(Some(line))
    }

    /// Whether some rational point has `row >= 0`.
    pub fn reaches(&mut self, row: &Row, budget: &mut Budget) -> Result<bool> {
        Ok(self.raise(row, |value| !value.is_negative(), budget)?.is_none_or(|line| !line.row.constant().is_negative()))
    }

    /// The greatest rational value of `row`, or `None` if it has no bound.
    pub fn maximum(&mut self, row: &Row, budget: &mut Budget) -> Result<Option<Rational>> {
        Ok(self.raise(row, |_| false, budget)?.map(|line| Rational::new(line.row.constant().clone(), line.denominator)))
    }

    /// The least rational value of `row`, or `None` if it has no bound.
    pub fn minimum(&mut self, row: &Row, budget: &mut Budget) -> Result<Option<Rational>> {
        Ok(self.maximum(&-row, budget)?.map(|value| -&value))
    }

    /// A column's value at the current point.
    pub fn value(&self, column: usize) -> Rational {
        match self.places.get(column) {
            Some(&Place::Line(at)) => {
                let line = &self.lines[at as usize].1;
                Rational::new(line.row.constant().clone(), line.denominator.clone())
            }
            _ => Rational::ZERO,
        }
    }

    /// The last column that is not an integer at the current point.
    fn fractional_column(&self) -> Option<usize> {
        self.places.iter().rposition(|place| match *place {
            Place::Line(at) => {
                let line = &self.lines[at as usize].1;
                !line.row.constant().is_multiple_of(&line.denominator)
            }
            _ => false,
        })
    }

    /// Branch and bound on at most `nodes` nodes. `Some(true)` leaves the current point at an integer
    /// solution, `Some(false)` proves that there is none, and `None` means that the nodes ran out.
    pub fn find_integer_point(&mut self, nodes: &mut u32, budget: &mut Budget) -> Result<Option<bool>> {
        let Some(column) = self.fractional_column() else { return Ok(Some(true)) };
        if *nodes == 0 {
            return Ok(None);
        }
        *nodes -= 1;
        let value = self.value(column);
        let down = Row::term(column, -1).plus(value.floor());
        let up = down.violated();
        // Towards zero first: the other side is the one that can run on for ever.
        for side in if value.numerator().is_negative() { [up, down] } else { [down, up] } {
            if let Some(handle) = self.add(&side, budget)? {
                let found = self.find_integer_point(nodes, budget)?;
                self.release(handle);
                if found != Some(false) {
                    return Ok(found);
                }
            }
        }
        Ok(Some(false))
    }
}
