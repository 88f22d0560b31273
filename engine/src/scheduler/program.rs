//! The lexicographically least non-negative integer solution of constraints that are added one by one.
//!
//! A dual simplex with Gomory cuts. Invariant: raising any slot raises the solution lexicographically.

use crate::presburger::tableau::Line;
use crate::presburger::{Budget, Int, Result, Row};

/// Cuts may converge slowly. After this many the program is given up, which can only cost a schedule its quality.
const MOST_CUTS: usize = 200;

#[derive(Clone)]
pub(super) struct Program {
    variables: usize,
    /// The variables, and then the constraints that are in play.
    lines: Vec<Line>,
}

impl Program {
    pub fn new(variables: usize) -> Program {
        Program { variables, lines: (0..variables).map(|slot| Line::whole(Row::variable(slot))).collect() }
    }

    /// Requires `row >= 0`.
    pub fn require(&mut self, row: &Row, budget: &mut Budget) -> Result<()> {
        let mut line = Line::whole(Row::from_constant(row.constant()));
        for (variable, factor) in row.terms() {
            let value = &self.lines[variable];
            line.row.combine(&value.denominator, &(factor * &line.denominator), &value.row);
            line.denominator *= &value.denominator;
            line.reduce();
            budget.charge(line.row.cost())?;
        }
        self.lines.push(line);
        Ok(())
    }

    /// The least solution that also meets `pool`. Its rows come into play only when a candidate breaks them, as most
    /// never matter.
    pub fn solve(&mut self, pool: &[Row], budget: &mut Budget) -> Result<Option<Vec<Int>>> {
        let mut cuts = 0;
        while cuts < MOST_CUTS {
            while let Some(at) = self.lines.iter().position(|line| line.row.constant().is_negative()) {
                if !self.pivot(at, budget)? {
                    return Ok(None);
                }
            }
            let values = &self.lines[..self.variables];
            let scale = values.iter().fold(Int::ONE, |all, line| all.lcm(&line.denominator));
            let point: Vec<Int> =
                values.iter().map(|line| line.row.constant() * scale.floor_div(&line.denominator)).collect();
            budget.charge_rows(2 * pool.len())?;
            let is_broken = |row: &&Row| (row.evaluate(&point) + row.constant() * (&scale - 1)).is_negative();
            let broken: Vec<&Row> = pool.iter().filter(is_broken).take(4).collect();
            if !broken.is_empty() {
                broken.into_iter().try_for_each(|row| self.require(row, budget))?;
                continue;
            }
            let Some(Line { row, denominator }) =
                values.iter().find(|line| !line.row.constant().is_multiple_of(&line.denominator))
            else {
                return Ok(Some(point.iter().map(|value| value.floor_div(&scale)).collect()));
            };
            let fractions = row.terms().map(|(slot, value)| (slot, value.modulo(denominator)));
            let row = Row::from_terms(fractions, -(-row.constant()).modulo(denominator));
            self.lines.push(Line { row, denominator: denominator.clone() });
            cuts += 1;
        }
        Ok(None)
    }

    fn pivot(&mut self, at: usize, budget: &mut Budget) -> Result<bool> {
        let mut compared = 0;
        let best =
            self.lines[at].row.terms().filter(|(_, rate)| rate.is_positive()).min_by(|(a, a_rate), (b, b_rate)| {
                let compare = |line: &Line| {
                    compared += 4;
                    (line.row.coefficient(*a) * b_rate).cmp(&(line.row.coefficient(*b) * a_rate))
                };
                self.lines[..self.variables].iter().map(compare).find(|order| order.is_ne()).unwrap_or(a.cmp(b))
            });
        let Some((slot, _)) = best else { return Ok(false) };
        let (value, mut cost) = (self.lines[at].solved_for(slot), compared + 2 * self.lines.len() as u64);
        for line in self.lines.iter_mut().filter(|line| line.row.uses(slot)) {
            line.substitute(slot, &value);
            cost += line.row.cost();
        }
        // The slot now stands for this constraint, so its line says nothing more.
        if at >= self.variables {
            self.lines.swap_remove(at);
        }
        budget.charge(cost).map(|()| true)
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }
}
