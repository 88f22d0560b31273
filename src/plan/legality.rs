//! Proves that a plan keeps every dependence. It shares nothing with the schedulers but the dependences themselves.
//!
//! Each dependence is followed down the plan, and narrowed at each loop to the pairs that stay in one trip. If all
//! conflicting accesses keep their order, every read and every cell keeps its last writer.

use super::{Kernel, Plan, Row};
use crate::deps::Dependence;
use crate::presburger::Result;
use crate::scop::{Affine, Scop, Solver, Var, all};

/// What is wrong with a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    /// A statement is missing, is there twice, or lacks a row.
    Malformed(usize),
    /// The pairs that meet these constraints would run in the wrong order, or at once.
    Reorders { dependence: usize, pairs: Vec<Affine> },
}

impl Violation {
    /// A sentence with one concrete pair of instances.
    pub fn explain(&self, scop: &Scop, dependences: &[Dependence], solver: &mut Solver) -> Result<String> {
        let (dependence, pairs) = match self {
            Violation::Malformed(statement) => return Ok(format!("S{statement} is not scheduled exactly once")),
            Violation::Reorders { dependence, pairs } => (&dependences[*dependence], pairs),
        };
        let point = solver.sample(pairs)?.unwrap_or_default();
        let instance = |statement: usize, var: fn(u32) -> Var| {
            let value =
                |dim: usize| point.iter().find(|own| own.0 == var(dim as u32)).map_or(0, |own| own.1).to_string();
            format!(
                "S{statement}[{}]",
                (0..scop.statements[statement].depth()).map(value).collect::<Vec<_>>().join(", ")
            )
        };
        let array = dependence.array.map_or("errno", |array| &scop.arrays[array].name);
        let (source, target) = (instance(dependence.source, Var::Dim), instance(dependence.target, Var::Twin));
        Ok(format!("{target} would not run after {source}, although both touch the same element of {array}"))
    }
}

/// The first violation, if there is one.
pub fn check(scop: &Scop, plan: &Plan, dependences: &[Dependence], solver: &mut Solver) -> Result<Option<Violation>> {
    if let Some(statement) = malformed(scop, plan) {
        return Ok(Some(Violation::Malformed(statement)));
    }
    for (index, dependence) in dependences.iter().enumerate() {
        let mut walk = Walk { scop, dependence, pairs: dependence.relation.clone(), solver };
        if let Some(pairs) = walk.node(plan)? {
            return Ok(Some(Violation::Reorders { dependence: index, pairs }));
        }
    }
    Ok(None)
}

fn malformed(scop: &Scop, plan: &Plan) -> Option<usize> {
    let listed = plan.statements();
    let mut wrong = (0..scop.statements.len()).find(|own| listed.iter().filter(|other| *other == own).count() != 1);
    plan.visit(&mut |node| {
        let rows: Vec<&Row> = match node {
            Plan::Loop(own) => vec![&own.row],
            Plan::Kernel(kernel) => kernel.axes().collect(),
            _ => Vec::new(),
        };
        wrong = wrong.or(node.statements().into_iter().find(|own| rows.iter().any(|row| !row.contains_key(own))));
    });
    wrong
}

struct Walk<'a> {
    scop: &'a Scop,
    dependence: &'a Dependence,
    /// The pairs that the nodes above have not ordered.
    pairs: Vec<Affine>,
    solver: &'a mut Solver,
}

/// Pairs that go wrong.
type Found = Result<Option<Vec<Affine>>>;

impl Walk<'_> {
    fn distance(&self, row: &Row, tile: i64) -> Affine {
        let time = |statement: usize| row[&statement].floor_div(tile);
        Dependence::distance(&time(self.dependence.source), &time(self.dependence.target))
    }

    fn any(&mut self, condition: &[Affine]) -> Found {
        Ok(self.solver.admits(&self.pairs, condition)?.then(|| all(&[&self.pairs, condition])))
    }

    fn any_backwards(&mut self, distance: &Affine) -> Found {
        if self.dependence.reorderable { Ok(None) } else { self.any(&[distance.violated()]) }
    }

    fn any_apart(&mut self, distance: &Affine) -> Found {
        Ok(self.any(&[distance - 1])?.or(self.any(&[distance.violated()])?))
    }

    /// Follows distances in lexicographic order, and leaves the pairs for which all are 0.
    fn lexicographic(&mut self, distances: &[Affine]) -> Found {
        for distance in distances {
            if let Some(found) = self.any_backwards(distance)? {
                return Ok(Some(found));
            }
            self.pairs.extend(distance.equals(&0.into()));
        }
        Ok(None)
    }

    fn node(&mut self, plan: &Plan) -> Found {
        let (source, target) = (self.dependence.source, self.dependence.target);
        match plan {
            Plan::Sequence(parts) => {
                let place = |statement: usize| parts.iter().position(|part| part.statements().contains(&statement));
                match (place(source), place(target)) {
                    (Some(first), Some(second)) if first == second => self.node(&parts[first]),
                    (first, second) if first < second || self.dependence.reorderable => Ok(None),
                    _ => self.any(&[]),
                }
            }
            Plan::Loop(own) => {
                let (exact, by_tile) = (self.distance(&own.row, 1), self.distance(&own.row, own.tile));
                // Rows that keep their order keep it in tiles, and the question without divisions is much cheaper.
                let found = match own.threads {
                    true if self.any_apart(&exact)?.is_some() => self.any_apart(&by_tile)?,
                    false if self.any_backwards(&exact)?.is_some() => self.any_backwards(&by_tile)?,
                    _ => None,
                };
                if found.is_some() {
                    return Ok(found);
                }
                let mark = self.pairs.len();
                self.pairs.extend([&exact + (own.tile - 1), -&exact + (own.tile - 1)]);
                if own.tile == 1 && self.solver.is_empty(&self.pairs)? {
                    return Ok(None);
                }
                // Pairs less than a tile apart include those in one tile. Only if some go wrong is the truth needed.
                let found = self.node(&own.body)?;
                if found.is_none() || own.tile == 1 {
                    return Ok(found);
                }
                self.pairs.truncate(mark);
                self.pairs.extend(by_tile.equals(&0.into()));
                self.node(&own.body)
            }
            Plan::Kernel(kernel) => self.kernel(kernel),
            Plan::Statement(_) => {
                let dims = (0..self.scop.statements[source].depth()).map(Affine::dim);
                self.lexicographic(&dims.map(|dim| Dependence::distance(&dim, &dim)).collect::<Vec<_>>())
            }
        }
    }

    /// A kernel's borders are run in other orders than its full blocks, and blocks may start anywhere. So its rows,
    /// its lanes and its chain must each keep the order on their own.
    fn kernel(&mut self, kernel: &Kernel) -> Found {
        let rows = kernel.rows.as_ref().map(|block| self.distance(&block.row, 1));
        let lanes = kernel.lanes.as_ref().map(|block| self.distance(&block.row, 1));
        for distance in rows.iter().chain(&lanes) {
            if let Some(found) = self.any_backwards(distance)? {
                return Ok(Some(found));
            }
        }
        let chain: Vec<Affine> = kernel.chain.iter().map(|row| self.distance(row, 1)).collect();
        if let Some(found) = self.lexicographic(&chain)? {
            return Ok(Some(found));
        }
        self.pairs.extend(rows.iter().flat_map(|distance| distance.equals(&0.into())));
        self.pairs.extend(
            lanes.iter().zip(&kernel.lanes).flat_map(|(own, block)| [own + (block.size - 1), -own + (block.size - 1)]),
        );
        let place = |statement: usize| kernel.statements.iter().position(|own| *own == statement);
        let (source, target) = (place(self.dependence.source), place(self.dependence.target));
        // The lanes of one statement all read before any of them writes.
        let only_reads_first = !self.dependence.flow && !self.dependence.output;
        let in_order = if source == target {
            only_reads_first && lanes.is_some()
        } else {
            source < target || self.dependence.reorderable
        };
        if in_order { Ok(None) } else { self.any(&[]) }
    }
}
