//! Integer matrices: echelon forms, kernels and reduced bases.

use super::{Budget, Int, Result, Row};

/// Applies unimodular row operations so that, within the first `width` columns, the rows' first columns
/// strictly increase and have positive coefficients. Later columns ride along. Returns the rank.
pub(crate) fn echelon(rows: &mut [Row], width: usize, budget: &mut Budget) -> Result<usize> {
    let mut rank = 0;
    for column in 0..width {
        loop {
            let users = (rank..rows.len()).filter(|&at| rows[at].uses(column));
            let Some(smallest) = users.min_by_key(|&at| rows[at].coefficient(column).abs()) else { break };
            rows.swap(rank, smallest);
            if rows[rank].sign(column) < 0 {
                rows[rank] = -&rows[rank];
            }
            let pivot = rows[rank].clone();
            budget.charge(pivot.cost() * rows.len() as u64)?;
            for row in rows[rank + 1..].iter_mut().filter(|row| row.uses(column)) {
                row.add_scaled(&-row.coefficient(column).round_div(&pivot.coefficient(column)), &pivot);
            }
            if !rows[rank + 1..].iter().any(|row| row.uses(column)) {
                rank += 1;
                break;
            }
        }
    }
    Ok(rank)
}

/// For each of `width` columns, its coefficients in `rows`, followed by a unit vector that tracks row operations.
pub(crate) fn tracked_transpose(rows: &[Row], width: usize) -> Vec<Row> {
    let entries = |column| rows.iter().map(move |row| row.coefficient(column)).enumerate();
    (0..width).map(|column| Row::from_terms(entries(column).chain([(rows.len() + column, Int::ONE)]), 0)).collect()
}

/// The tracking part of a row of [`tracked_transpose`].
pub(crate) fn tracked_part(row: &Row, skip: usize) -> Row {
    row.restricted(skip..usize::MAX).remapped(|column| column - skip)
}

/// A basis of the integer vectors of `width` columns that are orthogonal to all `rows`, constants aside.
pub(crate) fn kernel(rows: &[Row], width: usize, budget: &mut Budget) -> Result<Vec<Row>> {
    let mut columns = tracked_transpose(rows, width);
    let rank = echelon(&mut columns, rows.len(), budget)?;
    Ok(columns[rank..].iter().map(|row| tracked_part(row, rows.len())).collect())
}

/// The inner product within the first `width` columns.
pub(crate) fn dot(a: &Row, b: &Row, width: usize) -> Int {
    a.terms().filter(|term| term.0 < width).fold(Int::ZERO, |sum, (column, value)| sum + value * b.coefficient(column))
}

/// Makes rows that are independent within the first `width` columns short and nearly orthogonal there.
///
/// Lenstra, Lenstra and Lovász (1982), in de Weger's form that needs no fractions.
pub(crate) fn reduce_basis(basis: &mut [Row], width: usize, budget: &mut Budget) -> Result<()> {
    let size = basis.len();
    let mut minors = vec![Int::ONE; size + 1];
    let mut mu = vec![vec![Int::ZERO; size]; size];
    for k in 0..size {
        for j in 0..=k {
            let mut value = dot(&basis[k], &basis[j], width);
            for i in 0..j {
                value = (&minors[i + 1] * value - &mu[k][i] * &mu[j][i]).floor_div(&minors[i]);
            }
            budget.charge((basis[k].cost() + value.cost()) * (j as u64 + 1))?;
            if j < k { mu[k][j] = value } else { minors[k + 1] = value }
        }
    }
    let mut k = 1;
    while k < size {
        budget.charge((basis[k].cost() + 4 * minors[k].cost()) * size as u64)?;
        for j in (0..k).rev() {
            let quotient = mu[k][j].round_div(&minors[j + 1]);
            if !quotient.is_zero() {
                let shorter = basis[j].clone();
                basis[k].add_scaled(&-&quotient, &shorter);
                mu[k][j] -= &quotient * &minors[j + 1];
                let (earlier, later) = mu.split_at_mut(k);
                later[0].iter_mut().zip(&earlier[j][..j]).for_each(|(value, other)| *value -= &quotient * other);
            }
        }
        let lambda = mu[k][k - 1].clone();
        let swapped = &minors[k + 1] * &minors[k - 1] + &lambda * &lambda;
        if &swapped * 4 >= &minors[k] * &minors[k] * 3 {
            k += 1;
            continue;
        }
        basis.swap(k, k - 1);
        let (earlier, later) = mu.split_at_mut(k);
        earlier[k - 1][..k - 1].swap_with_slice(&mut later[0][..k - 1]);
        let minor = swapped.floor_div(&minors[k]);
        for row in &mut mu[k + 1..] {
            let old = row[k].clone();
            row[k] = (&minors[k + 1] * &row[k - 1] - &lambda * &old).floor_div(&minors[k]);
            row[k - 1] = (&minor * old + &lambda * &row[k]).floor_div(&minors[k + 1]);
        }
        minors[k] = minor;
        k = (k - 1).max(1);
    }
    Ok(())
}
