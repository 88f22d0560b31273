//! The range of one dimension over several items.

use super::Expr;
use super::expression::Builder;
use super::scope::{Item, Scope};
use crate::presburger::solver::Solver;
use crate::presburger::{Budget, Error, Int, Optimum, Polyhedron, QuasiAffine, Result, Row};

/// `scale * column >= limit` for a lower bound, and `scale * column <= limit` for an upper one.
#[derive(Clone, PartialEq)]
pub(super) struct Bound {
    column: usize,
    /// The bound as a value that is not negative.
    slack: QuasiAffine,
}

impl Bound {
    fn scale(&self) -> Int {
        self.slack.row().coefficient(self.column).abs()
    }

    fn is_lower(&self) -> bool {
        self.slack.row().sign(self.column) > 0
    }

    /// The numerator whose floor quotient by the scale is the extreme value of the column.
    fn numerator(&self) -> QuasiAffine {
        let own = QuasiAffine::variable(self.slack.columns(), self.column).scale(self.scale());
        if self.is_lower() { own.sub(&self.slack).plus(self.scale() - 1) } else { own.add(&self.slack) }
    }

    /// The extreme value of the column.
    pub fn value(&self) -> QuasiAffine {
        self.numerator().floor_div(self.scale())
    }

    /// The bound on the iterator `stride * column + offset`.
    fn build(&self, stride: &Int, offset: &QuasiAffine, builder: &mut Builder) -> Result<Expr> {
        if self.is_lower() && !stride.is_one() {
            return builder.value(&self.value().scale(stride).add(offset));
        }
        // An upper bound need not be reached, so it needs no rounding to the stride.
        builder.quotient(&self.numerator().scale(stride).add(&offset.scale(self.scale())), self.scale())
    }
}

/// Where one item may run, up to the current column, within the scope.
pub(super) struct Extent {
    solver: Solver,
    /// The lower bounds and the upper bounds, none of them redundant.
    sides: [Vec<Bound>; 2],
}

impl Extent {
    fn new(domain: &Polyhedron, column: usize, known: &Solver, budget: &mut Budget) -> Result<Option<Extent>> {
        let mut solver = known.clone();
        let (mut own, outer): (Vec<Row>, Vec<Row>) =
            solver.import(domain, budget)?.half_spaces().partition(|row| row.uses(column));
        own.sort_by_key(|row| std::cmp::Reverse((row.coefficient(column).abs(), row.last_column(), row.term_count())));
        for row in &outer {
            if !solver.require(row, budget)? {
                return Ok(None);
            }
        }
        if !solver.assume_all(own.iter().cloned(), budget)? || !solver.is_feasible(budget)? {
            return Ok(None);
        }
        let mut sides = [Vec::new(), Vec::new()];
        for (row, _) in own.iter().zip(prune_bounds(&mut solver, &own, column, budget)?).rev().filter(|(_, kept)| *kept)
        {
            sides[usize::from(row.sign(column) < 0)].push(Bound { column, slack: solver.shape().expression(row) });
        }
        Ok(Some(Extent { solver, sides }))
    }

    fn implies(&mut self, slack: &QuasiAffine, budget: &mut Budget) -> Result<bool> {
        let row = self.solver.with_divisions(|shape| shape.add_expression(slack), budget)?;
        self.solver.plainly_implies(&row, budget)
    }

    fn meets_all(&mut self, bounds: &[Bound], budget: &mut Budget) -> Result<bool> {
        for bound in bounds {
            if !self.sides.iter().any(|side| side.contains(bound)) && !self.implies(&bound.slack, budget)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The bounds, as a polyhedron.
    pub fn region(&self) -> Polyhedron {
        region(self.solver.shape().columns(), self.sides.iter().flatten())
    }
}

/// Which of the assumed `rows` are needed.
fn prune_bounds(solver: &mut Solver, rows: &[Row], column: usize, budget: &mut Budget) -> Result<Vec<bool>> {
    if let [a, b] = rows
        && a.sign(column) != b.sign(column)
    {
        return Ok(vec![true; 2]);
    }
    solver.prune(0, true, budget)
}

fn region<'a>(columns: usize, bounds: impl Iterator<Item = &'a Bound>) -> Polyhedron {
    let mut shape = Polyhedron::universe(columns);
    for bound in bounds {
        let row = shape.add_expression(&bound.slack);
        shape.add_inequality(&row);
    }
    shape
}

/// The extent of each item, or `None` if it does not run in this scope.
pub(super) fn extents(
    items: &[Item],
    column: usize,
    scope: &Scope,
    budget: &mut Budget,
) -> Result<Vec<Option<Extent>>> {
    let known = scope.solver(budget)?;
    items.iter().map(|item| Extent::new(&item.shape.relaxed_after(column, budget)?, column, &known, budget)).collect()
}

/// A range that covers several extents.
pub(super) struct Range {
    column: usize,
    extents: Vec<Extent>,
    /// For the lower and the upper side, lists of bounds. All bounds of at least one list hold.
    sides: [Vec<Vec<Bound>>; 2],
}

impl Range {
    pub fn new(mut extents: Vec<Extent>, column: usize, budget: &mut Budget) -> Result<Range> {
        let sides = [cover(&mut extents, 0, budget)?, cover(&mut extents, 1, budget)?];
        Ok(Range { column, extents, sides })
    }

    fn holds(&mut self, slack: &QuasiAffine, budget: &mut Budget) -> Result<bool> {
        self.extents.iter_mut().try_fold(true, |all, extent| Ok(all && extent.implies(slack, budget)?))
    }

    /// The only value that the column takes, if one bound gives it.
    pub fn single_value(&mut self, budget: &mut Budget) -> Result<Option<QuasiAffine>> {
        let mut bounds: Vec<Bound> =
            self.sides.iter().rev().filter(|side| side.len() == 1).flat_map(|side| side[0].clone()).collect();
        bounds.sort_by_key(Bound::scale);
        for bound in bounds {
            if self.holds(&bound.slack.scale(-1).plus(bound.scale() - 1), budget)? {
                return Ok(Some(bound.value()));
            }
        }
        Ok(None)
    }

    /// The start from which the fewest consecutive values cover the range, and their number.
    pub fn shortest_run(&mut self, scope: &Scope, budget: &mut Budget) -> Result<Option<(QuasiAffine, Int)>> {
        let mut shapes = Vec::new();
        for extent in &self.extents {
            let shape = extent.solver.shape().intersect(&extent.region());
            shapes.extend(scope.alternatives.iter().map(|case| shape.intersect(case)));
        }
        let mut best: Option<(QuasiAffine, Int)> = None;
        let starts =
            self.sides[0].iter().flatten().map(Bound::value).chain([QuasiAffine::constant(scope.columns(), 0)]);
        'starts: for start in starts {
            let distance = QuasiAffine::variable(scope.columns(), self.column).sub(&start);
            let mut seen = Vec::new();
            for shape in &mut shapes {
                let row = shape.add_expression(&distance);
                for optimum in [shape.minimum(&row, budget)?, shape.maximum(&row, budget)?] {
                    if optimum == Optimum::Unbounded {
                        continue 'starts;
                    }
                    seen.extend(optimum.value());
                }
            }
            if let Some((low, high)) = seen.iter().min().zip(seen.iter().max())
                && best.as_ref().is_none_or(|(_, count)| high - low + 1 < *count)
            {
                best = Some((start.plus(low), high - low + 1));
            }
        }
        Ok(best)
    }

    /// Adds what a loop over this range ensures. False if it never runs.
    pub fn teach(&self, scope: &mut Scope, budget: &mut Budget) -> Result<bool> {
        let (columns, mut certain) = (scope.columns(), Polyhedron::universe(scope.columns()));
        for side in &self.sides {
            let cases: Vec<Polyhedron> = side.iter().map(|bounds| region(columns, bounds.iter())).collect();
            scope.learn_alternatives(&cases, budget)?;
            certain = certain
                .intersect(&region(columns, side[0].iter().filter(|b| side.iter().all(|list| list.contains(b)))));
        }
        scope.learn(&certain, budget)
    }

    /// The bounds of the iterator `stride * column + offset`.
    pub fn build(&self, stride: &Int, offset: &QuasiAffine, builder: &mut Builder) -> Result<[Expr; 2]> {
        let mut side = |lists: &[Vec<Bound>], tightest: fn(_, _) -> _, loosest: fn(_, _) -> _| {
            let is_shared = |bound: &&Bound| lists.iter().all(|list| list.contains(bound));
            let mut build = |bounds: &mut dyn Iterator<Item = &Bound>| {
                bounds.map(|bound| bound.build(stride, offset, builder)).collect::<Result<Vec<_>>>()
            };
            let (mut all, mut cases) = (build(&mut lists[0].iter().filter(is_shared))?, Vec::new());
            for list in lists {
                cases.push(Expr::join(build(&mut list.iter().filter(|bound| !is_shared(bound)))?, tightest));
            }
            all.extend(cases.into_iter().collect::<Option<_>>().and_then(|cases| Expr::join(cases, loosest)));
            Expr::join(all, tightest).ok_or(Error::Unbounded)
        };
        Ok([side(&self.sides[0], Expr::Max, Expr::Min)?, side(&self.sides[1], Expr::Min, Expr::Max)?])
    }
}

/// Few lists of bounds on one side such that each extent meets all of one list.
fn cover(extents: &mut [Extent], side: usize, budget: &mut Budget) -> Result<Vec<Vec<Bound>>> {
    // Each list with the extents that it answers for.
    let mut lists: Vec<(Vec<Bound>, Vec<usize>)> = Vec::new();
    'extents: for at in 0..extents.len() {
        let own = extents[at].sides[side].clone();
        for (bounds, members) in &mut lists {
            if extents[at].meets_all(bounds, budget)? {
                members.push(at);
                continue 'extents;
            }
            if let Some(looser) = loosened(bounds, &own) {
                *bounds = looser;
                members.push(at);
                continue 'extents;
            }
        }
        let mut covered = vec![at];
        for other in (0..lists.len()).rev() {
            if lists[other]
                .1
                .iter()
                .try_fold(true, |all, &m| Ok::<_, Error>(all && extents[m].meets_all(&own, budget)?))?
            {
                covered.append(&mut lists.remove(other).1);
            }
        }
        lists.push((own, covered));
    }
    Ok(lists.into_iter().map(|(bounds, _)| bounds).collect())
}

/// The looser of each pair, if the lists differ only in their constants.
fn loosened(first: &[Bound], second: &[Bound]) -> Option<Vec<Bound>> {
    let looser = |a: &Bound| {
        let margin = |b: &Bound| Some(b.slack.sub(&a.slack).as_constant()?.clone().max(Int::ZERO));
        Some(Bound { column: a.column, slack: a.slack.plus(second.iter().find_map(margin)?) })
    };
    (first.len() == second.len()).then(|| first.iter().map(looser).collect())?
}
