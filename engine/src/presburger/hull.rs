//! Single polyhedra around a union, and the enumeration of points.

use super::lattice::{dot, kernel};
use super::solver::Solver;
use super::{Budget, Error, Int, Optimum, Polyhedron, Result, Row};

fn solvers(pieces: &[Polyhedron], budget: &mut Budget) -> Result<Vec<Solver>> {
    let mut solvers = Vec::new();
    for piece in pieces {
        if let Some(mut solver) = Solver::new(piece.clone(), budget)?
            && solver.is_feasible(budget)?
        {
            solvers.push(solver);
        }
    }
    Ok(solvers)
}

/// The constraints of the pieces that hold on all pieces as they are. Divisions and strides are kept.
pub(crate) fn shared_constraints(pieces: &[Polyhedron], columns: usize, budget: &mut Budget) -> Result<Polyhedron> {
    let mut solvers = solvers(pieces, budget)?;
    if solvers.is_empty() {
        return Ok(Polyhedron::empty(columns));
    }
    let (mut hull, mut seen) = (Polyhedron::universe(columns), Vec::new());
    for (own, piece) in solvers.iter().map(|solver| solver.shape().clone()).enumerate().collect::<Vec<_>>() {
        let is_defined = |row: &Row| row.columns().all(|c| c < columns || piece.division_at(c).is_some());
        'rows: for row in piece.system.half_spaces().filter(is_defined) {
            let expression = piece.expression(&row);
            budget.charge(seen.len() as u64)?;
            if seen.contains(&expression) {
                continue;
            }
            seen.push(expression.clone());
            for (_, solver) in solvers.iter_mut().enumerate().filter(|(at, _)| *at != own) {
                let row = solver.with_divisions(|shape| shape.add_expression(&expression), budget)?;
                if !solver.implies(&row, budget)? {
                    continue 'rows;
                }
            }
            let row = hull.add_expression(&expression);
            hull.add_inequality(&row);
        }
    }
    hull.remove_redundancies(budget)?;
    Ok(hull)
}

/// The pieces' constraints without locals, each shifted until it holds on all pieces.
pub(crate) fn simple(pieces: &[Polyhedron], columns: usize, budget: &mut Budget) -> Result<Polyhedron> {
    let mut solvers = solvers(pieces, budget)?;
    let mut directions: Vec<Row> = Vec::new();
    for solver in &solvers {
        for row in solver.shape().rational_shadow(0..0, budget)?.system.half_spaces() {
            budget.charge(directions.len() as u64)?;
            if !directions.iter().any(|known| known.is_parallel(&row)) {
                directions.push(row.restricted(0..columns));
            }
        }
    }
    let mut hull = if solvers.is_empty() { Polyhedron::empty(columns) } else { Polyhedron::universe(columns) };
    'directions: for direction in directions {
        let mut least: Option<Int> = None;
        for solver in &mut solvers {
            let Some(value) = solver.tableau.minimum(&direction, budget)? else { continue 'directions };
            least = least.into_iter().chain([value.ceil()]).min();
        }
        hull.add_inequality(&direction.plus(-least.expect("a direction comes from a piece")));
    }
    hull.remove_redundancies(budget)?;
    Ok(hull)
}

/// Affinely independent integer points that span all others, cut to the first `columns` columns.
pub(crate) fn spanning_points(pieces: &[Polyhedron], columns: usize, budget: &mut Budget) -> Result<Vec<Row>> {
    let mut points: Vec<Row> = Vec::new();
    let as_row = |point: Vec<Int>| Row::from_terms(point.into_iter().take(columns).enumerate(), 0);
    for mut solver in solvers(pieces, budget)? {
        if points.is_empty() {
            points.extend(solver.sample(budget)?.map(as_row));
        }
        'grow: loop {
            for outside in
                equalities_through(&points, columns, budget)?.iter().flat_map(|e| [e.violated(), e.clone().plus(-1)])
            {
                if solver.assume(&outside, budget)? {
                    let found = solver.sample(budget)?;
                    solver.retract_to(0);
                    if let Some(point) = found {
                        points.push(as_row(point));
                        continue 'grow;
                    }
                }
            }
            break;
        }
    }
    Ok(points)
}

fn equalities_through(points: &[Row], columns: usize, budget: &mut Budget) -> Result<Vec<Row>> {
    let directions: Vec<Row> = points[1..].iter().map(|point| point - &points[0]).collect();
    let through = |normal: Row| {
        let offset = dot(&normal, &points[0], columns);
        normal.plus(-offset)
    };
    Ok(kernel(&directions, columns, budget)?.into_iter().map(through).collect())
}

/// The equalities that hold at every integer point.
pub(crate) fn affine(pieces: &[Polyhedron], columns: usize, budget: &mut Budget) -> Result<Polyhedron> {
    let points = spanning_points(pieces, columns, budget)?;
    if points.is_empty() {
        return Ok(Polyhedron::empty(columns));
    }
    let mut hull = Polyhedron::universe(columns);
    hull.system.equalities = equalities_through(&points, columns, budget)?;
    hull.simplify(budget)?;
    Ok(hull)
}

/// Likewise, with the pieces' divisions as further columns.
pub(crate) fn strided(pieces: &[Polyhedron], columns: usize, budget: &mut Budget) -> Result<Polyhedron> {
    let mut frame = Polyhedron::universe(columns);
    for piece in pieces {
        for (column, _) in piece.divisions() {
            frame.add_expression(&piece.expression(&Row::variable(column)));
        }
    }
    let lifted = Vec::from_iter(pieces.iter().map(|piece| frame.intersect(piece)));
    frame.system = affine(&lifted, frame.width(), budget)?.system;
    frame.remove_redundancies(budget)?;
    Ok(frame)
}

/// The closed convex hull of the rational shadows. A point of the hull of two is a sum of a point of `t * A` and
/// one of `(1 - t) * B` (Balas, 1979), so project out the first of these and `t`.
pub(crate) fn convex(pieces: &[Polyhedron], columns: usize, budget: &mut Budget) -> Result<Polyhedron> {
    let mut hull: Option<Polyhedron> = None;
    for solver in solvers(pieces, budget)? {
        let next = solver.shape().rational_shadow(0..0, budget)?;
        let Some(previous) = hull.replace(next.clone()) else { continue };
        let weight = 2 * columns;
        let share =
            |row: &Row| row.restricted(0..columns).remapped(|c| columns + c) + Row::term(weight, row.constant());
        let mut rows = vec![Row::variable(weight), Row::term(weight, -1).plus(1)];
        rows.extend(previous.system.half_spaces().map(|row| share(&row)));
        rows.extend(next.system.half_spaces().map(|row| &row - &share(&row)));
        let mut joined = Polyhedron::universe(columns);
        joined.system.inequalities = rational_projection(rows, columns..weight + 1, budget)?;
        hull = Some(joined);
    }
    let mut hull = hull.unwrap_or_else(|| Polyhedron::empty(columns));
    hull.remove_redundancies(budget)?;
    Ok(hull)
}

/// Fourier-Motzkin elimination of rational columns from feasible inequalities, with no integer tightening.
pub(crate) fn rational_projection(
    rows: Vec<Row>,
    columns: std::ops::Range<usize>,
    budget: &mut Budget,
) -> Result<Vec<Row>> {
    let mut system = super::system::System { equalities: Vec::new(), inequalities: rows };
    let mut open: Vec<usize> = columns.collect();
    while let Some(at) = (0..open.len()).min_by_key(|&at| system.bounds(open[at]).growth()) {
        system.eliminate(open.swap_remove(at), budget)?;
        system.inequalities.iter_mut().for_each(Row::reduce);
        system.inequalities.sort_by_key(Row::term_count);
        // Add a row only if those before it do not imply it; then drop those that later ones do.
        let (mut tableau, mut kept) = (super::tableau::Tableau::default(), Vec::new());
        for row in std::mem::take(&mut system.inequalities) {
            if tableau.minimum(&row, budget)?.is_none_or(|least| least.numerator().is_negative()) {
                kept.extend(tableau.add(&row, budget)?.map(|handle| (row, handle)));
            }
        }
        for (row, handle) in kept {
            tableau.release(handle);
            if tableau.minimum(&row, budget)?.is_none_or(|least| least.numerator().is_negative()) {
                tableau.add(&row, budget)?;
                system.inequalities.push(row);
            }
        }
    }
    Ok(system.inequalities)
}

/// Appends the points of `piece`, whose first columns have been fixed to `prefix`.
pub(super) fn scan(
    piece: &Polyhedron,
    prefix: &mut Vec<Int>,
    points: &mut Vec<Vec<Int>>,
    budget: &mut Budget,
) -> Result<()> {
    if prefix.len() == piece.columns() {
        budget.charge(100 * (1 + prefix.len() as u64))?;
        points.extend((!piece.is_empty(budget)?).then(|| prefix.clone()));
        return Ok(());
    }
    let (variable, mut rest) = (Row::variable(prefix.len()), piece.clone());
    if piece.maximum(&variable, budget)? == Optimum::Unbounded {
        return Err(Error::Unbounded);
    }
    loop {
        let value = match rest.minimum(&variable, budget)? {
            Optimum::Value(value) => value,
            Optimum::Empty => return Ok(()),
            Optimum::Unbounded => return Err(Error::Unbounded),
        };
        let mut slice = piece.clone();
        slice.substitute(prefix.len(), &Row::from_constant(&value));
        rest = piece.and(&variable.clone().plus(-&value - 1));
        prefix.push(value);
        scan(&slice, prefix, points, budget)?;
        prefix.pop();
    }
}
