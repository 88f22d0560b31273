//! Questions about conjunctions of symbolic constraints, answered by the Presburger engine on one budget.

use super::{Affine, Var};
use crate::presburger::{Budget, Error, Optimum, Polyhedron, Result, Row};
use rustc_hash::FxHashMap;

/// What a conjunction says about one expression, in terms of outer variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Range {
    /// The expression is at least each of these.
    pub lower: Vec<Affine>,
    /// The expression is at most each of these.
    pub upper: Vec<Affine>,
    /// Constraints on the outer variables alone. There is no point unless they hold.
    pub conditions: Vec<Affine>,
}

impl Range {
    /// Each lower bound, with the number of values from there to each upper one.
    pub fn spans(&self) -> impl Iterator<Item = (&Affine, Affine)> {
        itertools::iproduct!(&self.upper, &self.lower).map(|(high, low)| (low, high - low + 1))
    }
}

pub struct Solver {
    pub budget: Budget,
    /// Whether a set counts as inhabited once the search for a point has taken long. That leaves a needless test in
    /// the code at worst.
    is_hasty: bool,
    emptiness: FxHashMap<Vec<Affine>, bool>,
}

/// Stands for the expression whose range is wanted.
const PROBE: Var = Var::Loop(u32::MAX);
/// What it costs to hand one constraint to the engine.
const ROW_COST: u64 = 40;
const HASTY_UNITS: u64 = 20_000;

/// The variables of some constraints as columns. A division gets an ordinary column and its two bounds.
pub struct Columns(Vec<Var>);

impl Columns {
    /// The variables for which `first` holds come first.
    fn of<'a>(expressions: impl IntoIterator<Item = &'a Affine>, first: &dyn Fn(&Var) -> bool) -> Columns {
        fn collect(expression: &Affine, vars: &mut Vec<Var>) {
            for (var, _) in expression.terms() {
                if !vars.contains(var) {
                    vars.push(var.clone());
                    if let Var::Floor(division) = var {
                        collect(&division.0, vars);
                    }
                }
            }
        }
        let mut vars = Vec::new();
        expressions.into_iter().for_each(|expression| collect(expression, &mut vars));
        vars.sort();
        vars.sort_by_key(|var| !first(var));
        Columns(vars)
    }

    fn row(&self, expression: &Affine) -> Row {
        let column = |var: &Var| self.0.iter().position(|own| own == var).expect("every variable has a column");
        let terms = expression.terms().iter().map(|(var, factor)| (column(var), (*factor).into()));
        Row::from_terms(terms, expression.constant())
    }

    fn polyhedron(&self, constraints: &[Affine]) -> Polyhedron {
        let mut shape = Polyhedron::universe(self.0.len());
        for constraint in constraints.iter().cloned().chain(self.0.iter().flat_map(definition)) {
            shape.add_inequality(&self.row(&constraint));
        }
        shape
    }
}

/// The constraints that give a division its value.
fn definition(var: &Var) -> Vec<Affine> {
    let Var::Floor(division) = var else { return Vec::new() };
    let remainder = &division.0 - Affine::from(var) * division.1;
    vec![-&remainder + (division.1 - 1), remainder]
}

/// A row as an expression, given the value of each column.
pub fn affine_of(row: &Row, columns: &[Affine]) -> Result<Affine> {
    let small = |value: Option<i64>, bits: u32| value.filter(|value| value.abs() >> bits == 0).ok_or(Error::TooLarge);
    let constant = Affine::from(small(row.constant().to_i64(), 52)?);
    row.terms().try_fold(constant, |sum, (column, factor)| Ok(sum + &columns[column] * small(factor.to_i64(), 28)?))
}

/// The constraints of a polyhedron whose locals are all divisions, given the value of each column.
pub fn constraints_of(shape: &Polyhedron, columns: &[Affine]) -> Result<Vec<Affine>> {
    let columns = with_divisions(shape, columns)?;
    let mut constraints = Vec::new();
    for row in shape.equalities() {
        constraints.extend(affine_of(row, &columns)?.equals(&0.into()));
    }
    for row in shape.inequalities() {
        constraints.push(affine_of(row, &columns)?);
    }
    Ok(constraints)
}

/// The values of a polyhedron's columns followed by those of its divisions.
pub fn with_divisions(shape: &Polyhedron, columns: &[Affine]) -> Result<Vec<Affine>> {
    let mut columns = columns.to_vec();
    for (_, division) in shape.divisions() {
        let denominator = division.denominator.to_i64().ok_or(Error::TooLarge)?;
        columns.push(affine_of(&division.numerator, &columns)?.floor_div(denominator));
    }
    Ok(columns)
}

/// An expression as a row of `shape`, which gains the divisions that it needs.
pub fn row_in(shape: &mut Polyhedron, expression: &Affine, column: &dyn Fn(&Var) -> usize) -> Row {
    let mut row = Row::from_constant(expression.constant());
    for (var, factor) in expression.terms() {
        let own = match var {
            Var::Floor(division) => {
                let numerator = row_in(shape, &division.0, column);
                shape.add_division(&numerator, division.1)
            }
            _ => column(var),
        };
        row.add_term(own, *factor);
    }
    row
}

/// The conjunction of several lists of constraints.
pub fn all(parts: &[&[Affine]]) -> Vec<Affine> {
    parts.concat()
}

/// Sorted constraints without duplicates or true constants; `None` if one is a false constant.
fn tidy<'a>(constraints: impl IntoIterator<Item = &'a Affine>) -> Option<Vec<Affine>> {
    let mut kept = Vec::with_capacity(16);
    for constraint in constraints {
        match constraint.as_constant() {
            Some(value) if value < 0 => return None,
            Some(_) => {}
            None => kept.push(constraint.tightened()),
        }
    }
    kept.sort();
    // Of parallel constraints, the tightest sorts first.
    kept.dedup_by(|later, earlier| later.terms() == earlier.terms());
    Some(kept)
}

/// The constraints that decide whether there is a point. A variable that is bounded on one side only can always be
/// chosen to meet its constraints, so those go. Most parameters are such, and the bounds of most loops go with them.
fn binding<'a>(mut constraints: Vec<&'a Affine>) -> Vec<&'a Affine> {
    let mut sides: Vec<(&'a Var, u8)> = Vec::new();
    let mut tied = Vec::new();
    for own in constraints.iter().filter(|own| own.has_floor()) {
        own.part(|var| matches!(var, Var::Floor(_))).visit(&mut |var| tied.push(var.clone()));
    }
    loop {
        sides.clear();
        for (var, factor) in constraints.iter().flat_map(|own| own.terms()) {
            let side = if *factor > 0 { 1 } else { 2 };
            match sides.iter_mut().find(|own| own.0 == var) {
                Some(own) => own.1 |= side,
                None => sides.push((var, side)),
            }
        }
        sides.retain(|(var, side)| *side != 3 && !matches!(var, Var::Floor(_)) && !tied.contains(var));
        if sides.is_empty() {
            return constraints;
        }
        constraints.retain(|own| own.terms().iter().all(|term| sides.iter().all(|loose| *loose.0 != term.0)));
    }
}

/// Whether one of some constraints says as much as a claim, or more.
fn is_stated(constraints: &[Affine], claim: &Affine) -> bool {
    constraints.iter().any(|known| known.terms() == claim.terms() && known.constant() <= claim.constant())
}

impl Solver {
    pub fn new(budget: Budget) -> Solver {
        Solver { budget, is_hasty: false, emptiness: FxHashMap::default() }
    }

    /// Runs `work` on at most `units` of the budget.
    pub fn limited<T>(&mut self, units: u64, work: impl FnOnce(&mut Solver) -> T) -> T {
        let mut whole = std::mem::replace(&mut self.budget, Budget::new(0));
        let result = whole.limited(units, |part| {
            std::mem::swap(&mut self.budget, part);
            let result = work(self);
            std::mem::swap(&mut self.budget, part);
            result
        });
        self.budget = whole;
        result
    }

    /// Runs `work`, for which a set may count as inhabited when it is not.
    pub fn hastily<T>(&mut self, work: impl FnOnce(&mut Solver) -> T) -> T {
        let was_hasty = std::mem::replace(&mut self.is_hasty, true);
        let result = work(self);
        self.is_hasty = was_hasty;
        result
    }

    fn charge(&mut self, constraints: &[Affine]) -> Result<()> {
        self.budget.charge(ROW_COST * (1 + constraints.len() as u64))
    }

    /// Whether no integer point meets all the constraints.
    pub fn is_empty(&mut self, constraints: &[Affine]) -> Result<bool> {
        self.is_empty_with(constraints, &[])
    }

    fn is_empty_with(&mut self, constraints: &[Affine], more: &[Affine]) -> Result<bool> {
        self.budget.charge(ROW_COST / 4 * (4 + constraints.len() + more.len()) as u64)?;
        let Some(constraints) = tidy(binding(constraints.iter().chain(more).collect())) else { return Ok(true) };
        if let Some(known) = self.emptiness.get(&constraints) {
            return Ok(*known);
        }
        self.charge(&constraints)?;
        let shape = Columns::of(&constraints, &|_| true).polyhedron(&constraints);
        let empty = match self
            .budget
            .limited(if self.is_hasty { HASTY_UNITS } else { u64::MAX }, |budget| shape.is_empty(budget))
        {
            Err(_) if self.is_hasty && self.budget.remaining() > 0 => return Ok(false),
            known => known?,
        };
        self.emptiness.insert(constraints, empty);
        Ok(empty)
    }

    /// Whether some integer point meets the constraints and `more`.
    pub fn admits(&mut self, constraints: &[Affine], more: &[Affine]) -> Result<bool> {
        if more.iter().any(|constraint| constraint.as_constant().is_some_and(|value| value < 0)) {
            return Ok(false);
        }
        Ok(!self.is_empty_with(constraints, more)?)
    }

    pub fn implies(&mut self, constraints: &[Affine], claim: &Affine) -> Result<bool> {
        Ok(is_stated(constraints, claim) || !self.admits(constraints, &[claim.violated()])?)
    }

    pub fn implies_all(&mut self, constraints: &[Affine], claims: &[Affine]) -> Result<bool> {
        for claim in claims {
            if !self.implies(constraints, claim)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the expression is 0 at every point.
    pub fn vanishes(&mut self, constraints: &[Affine], expression: &Affine) -> Result<bool> {
        self.implies_all(constraints, &expression.equals(&0.into()))
    }

    /// The least value of the expression; `None` when there is none.
    pub fn minimum(&mut self, constraints: &[Affine], expression: &Affine) -> Result<Option<i64>> {
        self.charge(constraints)?;
        let Some(constraints) = tidy(constraints) else { return Ok(None) };
        let columns = Columns::of(constraints.iter().chain([expression]), &|_| true);
        let best: Optimum = columns.polyhedron(&constraints).minimum(&columns.row(expression), &mut self.budget)?;
        Ok(best.value().and_then(|value| value.to_i64()))
    }

    /// Some point, as a value for each variable that occurs.
    pub fn sample(&mut self, constraints: &[Affine]) -> Result<Option<Vec<(Var, i64)>>> {
        let columns = Columns::of(constraints, &|_| true);
        let point = columns.polyhedron(constraints).sample(&mut self.budget)?;
        let values = |point: Vec<_>| point.iter().map(crate::presburger::Int::to_i64).collect::<Option<Vec<i64>>>();
        Ok(point.and_then(values).map(|values| columns.0.into_iter().zip(values).collect()))
    }

    /// The columns with the kept variables first, and how many those are.
    fn split(constraints: &[Affine], keep: &dyn Fn(&Var) -> bool) -> (Columns, usize) {
        let kept = |var: &Var| !Affine::from(var).any(&|inner| !keep(inner));
        let columns = Columns::of(constraints, &kept);
        let count = columns.0.iter().take_while(|var| kept(var)).count();
        (columns, count)
    }

    /// Constraints on the kept variables that every point meets. They may admit more than the exact projection.
    pub fn shadow(&mut self, constraints: &[Affine], keep: &dyn Fn(&Var) -> bool) -> Result<Vec<Affine>> {
        self.charge(constraints)?;
        let Some(constraints) = tidy(constraints) else { return Ok(vec![(-1).into()]) };
        let (columns, kept) = Self::split(&constraints, keep);
        let mut shape = columns.polyhedron(&constraints).rational_shadow(kept..columns.0.len(), &mut self.budget)?;
        shape.remove_redundancies(&mut self.budget)?;
        let vars = &columns.0[..kept];
        let mut shadow = constraints_of(&shape, &vars.iter().map(Affine::from).collect::<Vec<_>>())?;
        let definitions: Vec<Affine> = vars.iter().flat_map(definition).collect();
        shadow.retain(|constraint| !definitions.contains(constraint));
        Ok(shadow)
    }

    /// The exact projection onto the kept variables, as disjoint conjunctions.
    pub fn project(&mut self, constraints: &[Affine], keep: &dyn Fn(&Var) -> bool) -> Result<Vec<Vec<Affine>>> {
        self.charge(constraints)?;
        let Some(constraints) = tidy(constraints) else { return Ok(Vec::new()) };
        let (columns, kept) = Self::split(&constraints, keep);
        let shape = columns.polyhedron(&constraints).project_out(kept..columns.0.len(), &mut self.budget)?;
        let vars: Vec<Affine> = columns.0[..kept].iter().map(Affine::from).collect();
        shape.with_explicit_divisions(&mut self.budget)?.iter().map(|piece| constraints_of(piece, &vars)).collect()
    }

    /// Bounds on an expression in terms of the `outer` variables.
    pub fn range(&mut self, constraints: &[Affine], of: &Affine, outer: &dyn Fn(&Var) -> bool) -> Result<Range> {
        let system = all(&[constraints, &of.equals(&PROBE.into())]);
        let mut range = Range::default();
        for constraint in self.shadow(&system, &|var| *var == PROBE || outer(var))? {
            let factor = constraint.coefficient(&PROBE);
            let rest = constraint - Affine::from(PROBE) * factor;
            match factor {
                0 => range.conditions.push(rest),
                1.. => range.lower.push((-rest).ceil_div(factor)),
                _ => range.upper.push(rest.floor_div(-factor)),
            }
        }
        Ok(range)
    }

    /// The constraints that neither the context nor the others imply.
    pub fn gist(&mut self, constraints: &[Affine], context: &[Affine]) -> Result<Vec<Affine>> {
        let Some(mut pending) = tidy(constraints) else { return Ok(vec![(-1).into()]) };
        pending.retain(|constraint| !is_stated(context, constraint));
        // Of two constraints that imply each other, the plainer one should stay, so it is tried last.
        pending.sort_by_key(|constraint| (constraint.has_floor(), constraint.terms().len()));
        let mut kept = Vec::new();
        while let Some(constraint) = pending.pop() {
            if !self.implies(&all(&[context, &pending, &kept]), &constraint)? {
                kept.insert(0, constraint);
            }
        }
        Ok(kept)
    }

    /// The points of `from` that are not in `minus`, as disjoint conjunctions.
    pub fn subtract(&mut self, from: &[Affine], minus: &[Affine]) -> Result<Vec<Vec<Affine>>> {
        if !self.admits(from, minus)? {
            return Ok(vec![from.to_vec()]);
        }
        let (mut pieces, mut inside) = (Vec::new(), from.to_vec());
        for constraint in self.gist(minus, from)? {
            if self.admits(&inside, &[constraint.violated()])? {
                pieces.push(all(&[&inside, &[constraint.violated()]]));
            }
            inside.push(constraint);
        }
        Ok(pieces)
    }

    /// The points of some disjoint conjunctions that are in none of some others.
    pub fn subtract_all(&mut self, mut pieces: Vec<Vec<Affine>>, minus: &[Vec<Affine>]) -> Result<Vec<Vec<Affine>>> {
        for covered in minus {
            pieces = pieces.iter().map(|piece| self.subtract(piece, covered)).collect::<Result<Vec<_>>>()?.concat();
        }
        Ok(pieces)
    }

    /// The first instances of some pairs, or else the second, as disjoint conjunctions.
    pub fn instances_of(&mut self, pairs: &[Affine], are_second: bool) -> Result<Vec<Vec<Affine>>> {
        let pieces =
            self.project(pairs, &|var| matches!(var, Var::Param(_)) || matches!(var, Var::Twin(_)) == are_second)?;
        Ok(pieces.iter().map(|piece| piece.iter().map(Affine::untwinned).collect()).collect())
    }

    /// One conjunction for the union of two, if it is convex and their own constraints describe it.
    pub fn merge(&mut self, first: &[Affine], second: &[Affine]) -> Result<Option<Vec<Affine>>> {
        let mut hull = Vec::new();
        for (own, other) in [(first, second), (second, first)] {
            for constraint in own {
                if !hull.contains(constraint) && self.implies(other, constraint)? {
                    hull.push(constraint.clone());
                }
            }
        }
        for piece in self.subtract(&hull, first)? {
            if !self.implies_all(&piece, second)? {
                return Ok(None);
            }
        }
        Ok(Some(hull))
    }
}
