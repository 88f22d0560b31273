//! Builds expressions, with plain `/` and `%` wherever the scope shows the sign.

use super::guard::{Condition, conditions_of};
use super::scope::Scope;
use super::{Comparison, Expr};
use crate::presburger::solver::Solver;
use crate::presburger::{Budget, Division, Error, Int, PwAff, QuasiAffine, Result, Row, Set};

/// A sum of multiples of expressions, and a constant.
struct Sum(Vec<(Int, Expr)>, Int);

impl Sum {
    fn build(mut self) -> Expr {
        self.0.sort_by_key(|(factor, _)| factor.is_negative());
        let times = |factor: Int, expr: Expr| {
            if factor.is_one() { expr } else { Expr::Mul(Expr::Int(factor).into(), expr.into()) }
        };
        let leads = self.0.first().is_none_or(|(factor, _)| factor.is_negative() && self.1.is_positive());
        let mut sum = leads.then(|| Expr::Int(std::mem::take(&mut self.1)));
        for (factor, expr) in self.0 {
            sum = Some(match sum {
                None if factor == -1 => Expr::Neg(expr.into()),
                None => times(factor, expr),
                Some(sum) if factor.is_negative() => Expr::Sub(sum.into(), times(-factor, expr).into()),
                Some(sum) => Expr::Add(sum.into(), times(factor, expr).into()),
            });
        }
        let sum = sum.expect("a sum has a term or leads with its constant");
        match self.1.signum() {
            0 => sum,
            1 => Expr::Add(sum.into(), Expr::Int(self.1).into()),
            _ => Expr::Sub(sum.into(), Expr::Int(-self.1).into()),
        }
    }
}

/// Builds expressions in one scope. Rows are over the scope's columns and the solver's divisions.
pub(super) struct Builder<'a> {
    scope: &'a Scope,
    solver: Option<Solver>,
    budget: &'a mut Budget,
}

impl<'a> Builder<'a> {
    pub fn new(scope: &'a Scope, budget: &'a mut Budget) -> Self {
        Builder { scope, solver: None, budget }
    }

    /// Most expressions have no division, and never need the solver.
    fn solver(&mut self) -> Result<(&mut Solver, &mut Budget)> {
        if self.solver.is_none() {
            self.solver = Some(self.scope.solver(self.budget)?);
        }
        Ok((self.solver.as_mut().expect("just made"), self.budget))
    }

    fn row(&mut self, expression: &QuasiAffine) -> Result<Row> {
        if expression.divisions().is_empty() {
            return Ok(expression.row().clone());
        }
        let (solver, budget) = self.solver()?;
        solver.with_divisions(|shape| shape.add_expression(expression), budget)
    }

    fn division(&self, column: usize) -> Option<Division> {
        self.solver.as_ref()?.shape().division_at(column).cloned()
    }

    fn is_never_negative(&mut self, row: &Row) -> Result<bool> {
        let (solver, budget) = self.solver()?;
        solver.plainly_implies(row, budget)
    }

    /// The value of a division that has only one in this scope.
    fn fixed_value(&mut self, column: usize) -> Result<Option<Int>> {
        let ((solver, budget), own) = (self.solver()?, Row::variable(column));
        let Some(least) = solver.tableau.minimum(&own, budget)?.map(|least| least.ceil()) else { return Ok(None) };
        Ok(solver.plainly_implies(&(-own).plus(&least), budget)?.then_some(least))
    }

    /// `scale * row` over the loops' iterators instead of their step counts, and the least positive such `scale`.
    fn over_iterators(&mut self, mut row: Row) -> Result<(Row, Int)> {
        let (scope, mut scale) = (self.scope, Int::ONE);
        for (column, step) in scope.strides.iter().enumerate().rev() {
            if let Some((stride, offset)) = step.as_deref().filter(|_| row.uses(column)) {
                let factor = stride.floor_div(&stride.gcd(&row.coefficient(column)));
                row = row.scaled(&factor);
                scale *= factor;
                let coefficient = row.coefficient(column).floor_div(stride);
                row.set_coefficient(column, &coefficient);
                row.add_scaled(&-coefficient, &self.row(offset)?);
            }
        }
        Ok((row, scale))
    }

    /// The terms of a row over iterators.
    fn sum(&mut self, mut row: Row) -> Result<Sum> {
        self.budget.charge(20 * (1 + row.term_count() as u64))?;
        let mut terms = Vec::new();
        while let Some((column, division)) = row.last_column().and_then(|c| Some((c, self.division(c)?))) {
            let factor = row.coefficient(column);
            row.set_coefficient(column, 0);
            match self.fixed_value(column)? {
                Some(value) => row = row.plus(factor * value),
                None => terms.push(self.division_term(factor, division, &mut row)?),
            }
        }
        let atom = |column: usize| match self.scope.params.names().get(column) {
            Some(name) => Expr::Param(name.clone()),
            None => Expr::Iterator(column - self.scope.params.len()),
        };
        let plain = row.terms().map(|(column, factor)| (factor, atom(column)));
        Ok(Sum(plain.chain(terms.into_iter().rev()).collect(), row.constant().clone()))
    }

    /// The term for `factor` times a division. It may take over some of `rest`, or add to it.
    fn division_term(&mut self, factor: Int, division: Division, rest: &mut Row) -> Result<(Int, Expr)> {
        let Division { mut numerator, denominator } = division;
        if factor.is_multiple_of(&denominator) {
            // `d * floor(e/d)` is `e - e % d`, and also `e - d + 1 + (d - 1 - e) % d`.
            let times = factor.floor_div(&denominator);
            for (sign, dividend) in [(1, numerator.clone()), (-1, numerator.violated().plus(&denominator))] {
                let (written, scale) = self.over_iterators(dividend.clone())?;
                let mut shorter = rest.clone();
                shorter.add_scaled(&(&times * sign), &written);
                if scale.is_one() && shorter.term_count() < rest.term_count() && self.is_never_negative(&dividend)? {
                    *rest = shorter;
                    return Ok((times * -sign, Expr::Rem(self.sum(written)?.build().into(), denominator)));
                }
            }
        }
        if rest.constant().is_multiple_of(&factor) && !numerator.constant().is_zero() {
            let moved = numerator.clone().plus(rest.constant().floor_div(&factor) * &denominator);
            if !rest.constant().is_zero() && (self.is_never_negative(&moved)? || !self.is_never_negative(&numerator)?) {
                numerator = moved;
                rest.set_constant(0);
            }
        }
        Ok((factor, self.floor(numerator, denominator)?))
    }

    fn floor(&mut self, mut numerator: Row, mut denominator: Int) -> Result<Expr> {
        let common = numerator.gcd_with(&denominator);
        numerator.divide(&common);
        denominator = denominator.floor_div(&common);
        let (written, scale) = self.over_iterators(numerator.clone())?;
        let (dividend, divisor) = (self.sum(written)?.build(), &denominator * scale);
        Ok(match () {
            () if divisor.is_one() => dividend,
            () if denominator.is_one() => Expr::ExactDiv(dividend.into(), divisor),
            () if self.is_never_negative(&numerator)? => Expr::Div(dividend.into(), divisor),
            () => Expr::FloorDiv(dividend.into(), divisor),
        })
    }

    /// `floor(numerator / denominator)`.
    pub fn quotient(&mut self, numerator: &QuasiAffine, denominator: Int) -> Result<Expr> {
        let row = self.row(numerator)?;
        self.floor(row, denominator)
    }

    pub fn value(&mut self, value: &QuasiAffine) -> Result<Expr> {
        self.quotient(value, Int::ONE)
    }

    /// Whether all conditions hold.
    pub fn all(&mut self, conditions: &[Condition]) -> Result<Expr> {
        let tests = conditions.iter().map(|condition| self.condition(condition)).collect::<Result<_>>()?;
        Ok(Expr::join(tests, Expr::And).unwrap_or(Expr::Bool(true)))
    }

    fn condition(&mut self, condition: &Condition) -> Result<Expr> {
        let (row, is_equality) = match condition {
            Condition::Zero(expression) => (self.row(expression)?, true),
            Condition::NonNegative(expression) => (self.row(expression)?, false),
            Condition::Any(cases) => {
                let tests = cases.iter().map(|case| self.all(case)).collect::<Result<_>>()?;
                return Ok(Expr::join(tests, Expr::Or).unwrap_or(Expr::Bool(false)));
            }
        };
        if is_equality
            && let Some((column, division)) = row.last_column().and_then(|c| Some((c, self.division(c)?)))
            && let Some(mut dividend) =
                division.bounds(column).into_iter().find(|bound| *bound == row || *bound == -&row)
        {
            dividend = if dividend.sign(column) > 0 { -dividend } else { dividend };
            dividend.set_coefficient(column, 0);
            let (written, scale) = self.over_iterators(dividend)?;
            let remainder = Expr::Rem(self.sum(written)?.build().into(), division.denominator * scale);
            return Ok(Expr::Compare(Comparison::Eq, remainder.into(), Expr::Int(Int::ZERO).into()));
        }
        let (written, _) = self.over_iterators(row)?;
        let Sum(terms, constant) = self.sum(written)?;
        // The innermost term goes on the left, with the others of its sign.
        let sign = terms.last().map_or(1, |(factor, _)| i64::from(factor.signum()));
        let (left, right): (Vec<_>, Vec<_>) =
            terms.into_iter().map(|(f, e)| (f * sign, e)).partition(|(f, _)| f.is_positive());
        let is_strict = !is_equality && constant == -1;
        let limit = if is_strict { Int::ZERO } else { constant * -sign };
        let comparison = match (sign > 0, is_strict) {
            _ if is_equality => Comparison::Eq,
            (true, true) => Comparison::Gt,
            (true, false) => Comparison::Ge,
            (false, true) => Comparison::Lt,
            (false, false) => Comparison::Le,
        };
        let right = Sum(right.into_iter().map(|(factor, expr)| (-factor, expr)).collect(), limit);
        Ok(Expr::Compare(comparison, Sum(left, Int::ZERO).build().into(), right.build().into()))
    }
}

fn parameter_scope(set: &Set, context: &Set, budget: &mut Budget) -> Result<Scope> {
    let mut scope = Scope::new(set.parameters().merged(context.parameters()), 0);
    let cases = scope.import(context, 0, 0, 0, budget)?;
    scope.learn_any(&cases, budget)?;
    Ok(scope)
}

/// A test for membership in `set` that is right wherever `context` holds. Neither set has dimensions.
pub fn condition_from_set(set: &Set, context: &Set, budget: &mut Budget) -> Result<Expr> {
    let scope = parameter_scope(set, context, budget)?;
    match conditions_of(&scope.import(set, 0, 0, 0, budget)?, &scope, budget)? {
        Some(conditions) => Builder::new(&scope, budget).all(&conditions),
        None => Ok(Expr::Bool(false)),
    }
}

/// An expression for a function of the parameters alone, which is right wherever the function is defined and
/// `context` holds. Fails if that is nowhere.
pub fn expr_from_pw_aff(function: &PwAff, context: &Set, budget: &mut Budget) -> Result<Expr> {
    let domain = function.domain();
    let scope = parameter_scope(&domain, context, budget)?;
    // A test need only tell its piece from the others.
    let mut defined = scope.clone();
    defined.learn_any(&scope.import(&domain, 0, 0, 0, budget)?, budget)?;
    let mut result = None;
    for (cell, value) in function.with_params(&scope.params).pieces().iter().rev() {
        let Some(conditions) = conditions_of(std::slice::from_ref(cell), &defined, budget)? else { continue };
        let mut builder = Builder::new(&scope, budget);
        let value = builder.value(value)?;
        result = Some(match result.filter(|_| !conditions.is_empty()) {
            Some(rest) => Expr::Select(builder.all(&conditions)?.into(), value.into(), Box::new(rest)),
            None => value,
        });
    }
    result.ok_or_else(|| Error::invalid("the function is defined nowhere in the context"))
}
