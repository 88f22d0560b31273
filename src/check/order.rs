//! Proves that an order keeps every dependence. It shares nothing with the schedulers but the dependences themselves.
//!
//! Each dependence is followed down the tree, and narrowed at each loop to the pairs that stay in one trip.

use crate::deps::Dependence;
use crate::plan::{Kernel, Loop, Mark, Node, PartId, Rewritten, Row};
use crate::presburger::Result;
use crate::scop::{Affine, Solver, Var, all};
use itertools::Itertools;

/// The pairs of a dependence that would run in the wrong order, or at once.
pub struct Violation {
    pub dependence: usize,
    pub pairs: Vec<Affine>,
}

impl Violation {
    /// A sentence with one concrete pair of instances.
    pub fn explain(&self, subject: &Rewritten, solver: &mut Solver) -> Result<String> {
        let (scop, dependence) = (&subject.scop, &subject.dependences[self.dependence]);
        let point = solver.sample(&self.pairs)?.unwrap_or_default();
        let instance = |part: PartId, coordinate: fn(u32) -> Var| {
            let value = |dim| point.iter().find(|(var, _)| *var == coordinate(dim)).map_or(0, |(_, value)| *value);
            format!("{part}[{}]", (0..scop.statements[part].depth() as u32).map(value).format(", "))
        };
        let array = dependence.array.map_or("errno", |array| &scop.arrays[array].name);
        let (source, target) = (instance(dependence.source, Var::Dim), instance(dependence.target, Var::Twin));
        Ok(format!("{target} would not run after {source}, although both touch the same element of {array}"))
    }
}

/// The first violation among the parts that the order has.
pub fn violation(order: &[Node], dependences: &[Dependence], solver: &mut Solver) -> Result<Option<Violation>> {
    for (index, dependence) in dependences.iter().enumerate() {
        let pairs = dependence.relation.clone();
        let mut walk = Walk { dependence, pairs, may_swap: dependence.reorderable, share_vector: false, solver };
        if let Some(pairs) = walk.sequence(order)? {
            return Ok(Some(Violation { dependence: index, pairs }));
        }
    }
    Ok(None)
}

struct Walk<'a> {
    dependence: &'a Dependence,
    /// The pairs that the nodes above have not ordered.
    pairs: Vec<Affine>,
    may_swap: bool,
    /// Whether they are different lanes of a loop above that is marked as a vector.
    share_vector: bool,
    solver: &'a mut Solver,
}

/// Pairs that go wrong.
type Found = Result<Option<Vec<Affine>>>;

impl Walk<'_> {
    fn distance(&self, row: &Row, tile: i64) -> Affine {
        let time = |part: PartId| row[&part].floor_div(tile);
        Dependence::distance(&time(self.dependence.source), &time(self.dependence.target))
    }

    fn any(&mut self, condition: &[Affine]) -> Found {
        Ok(self.solver.admits(&self.pairs, condition)?.then(|| all(&[&self.pairs, condition])))
    }

    fn any_backwards(&mut self, distance: &Affine) -> Found {
        if self.may_swap { Ok(None) } else { self.any(&[distance.violated()]) }
    }

    fn any_apart(&mut self, distance: &Affine) -> Found {
        Ok(self.any(&[distance - 1])?.or(self.any(&[distance.violated()])?))
    }

    /// The lanes of one part all read before any of them writes.
    fn only_reads_first(&self) -> bool {
        !self.dependence.flow && !self.dependence.output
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

    fn sequence(&mut self, order: &[Node]) -> Found {
        let place = |part: PartId| order.iter().position(|node| node.parts().contains(&part));
        match place(self.dependence.source).zip(place(self.dependence.target)) {
            Some((first, second)) if first == second => match &order[first] {
                Node::Loop(looped) => self.looped(looped),
                Node::Kernel(kernel) => self.kernel(kernel),
                Node::Part(_) if self.share_vector && !self.only_reads_first() => self.any(&[]),
                Node::Part(_) if self.share_vector => Ok(None),
                Node::Part(_) => {
                    let dims = self.pairs.iter().flat_map(Affine::dims).sorted().dedup().map(Affine::dim);
                    self.lexicographic(&dims.map(|dim| Dependence::distance(&dim, &dim)).collect_vec())
                }
            },
            Some((first, second)) if first > second && !self.may_swap => self.any(&[]),
            _ => Ok(None),
        }
    }

    fn looped(&mut self, looped: &Loop) -> Found {
        let (exact, by_tile) = (self.distance(&looped.row, 1), self.distance(&looped.row, looped.tile));
        // Rows that keep their order keep it in tiles, and the question without divisions is much cheaper.
        let found = match if looped.is_spread() { Some(Mark::Parallel) } else { looped.mark } {
            Some(Mark::Parallel) if self.any_apart(&exact)?.is_some() => self.any_apart(&by_tile)?,
            Some(Mark::Parallel) => None,
            _ if self.any_backwards(&exact)?.is_some() => self.any_backwards(&by_tile)?,
            // Each part does all its lanes before the next starts.
            Some(Mark::Vector) => {
                let (dependence, pairs) = (self.dependence, all(&[&self.pairs, &[&by_tile - 1]]));
                Walk { dependence, pairs, may_swap: false, share_vector: true, solver: self.solver }
                    .sequence(&looped.body)?
            }
            _ => None,
        };
        let before = self.pairs.len();
        self.pairs.extend([&exact + (looped.tile - 1), -&exact + (looped.tile - 1)]);
        if found.is_some() || looped.tile == 1 && self.solver.is_empty(&self.pairs)? {
            return Ok(found);
        }
        // Pairs less than a tile apart include those in one tile. Only if some go wrong is the truth needed.
        let found = self.sequence(&looped.body)?;
        if found.is_none() || looped.tile == 1 {
            return Ok(found);
        }
        self.pairs.truncate(before);
        self.pairs.extend(by_tile.equals(&0.into()));
        self.sequence(&looped.body)
    }

    /// A kernel's borders are run in other orders than its full blocks, and blocks may start anywhere. So its rows,
    /// its lanes and its chain must each keep the order on their own.
    fn kernel(&mut self, kernel: &Kernel) -> Found {
        let [rows, lanes] = [&kernel.rows, &kernel.lanes].map(|side| Some(self.distance(&side.as_ref()?.row, 1)));
        for distance in rows.iter().chain(&lanes) {
            if let Some(found) = self.any_backwards(distance)? {
                return Ok(Some(found));
            }
        }
        if let Some(found) = self.lexicographic(&kernel.chain.iter().map(|row| self.distance(row, 1)).collect_vec())? {
            return Ok(Some(found));
        }
        self.pairs.extend(rows.iter().flat_map(|distance| distance.equals(&0.into())));
        if let Some((distance, block)) = lanes.as_ref().zip(kernel.lanes.as_ref()) {
            self.pairs.extend([distance + (block.size - 1), -distance + (block.size - 1)]);
        }
        let place = |part: PartId| kernel.parts.iter().position(|id| *id == part);
        let (source, target) = (place(self.dependence.source), place(self.dependence.target));
        let reads_ahead = self.only_reads_first() && lanes.is_some();
        let in_order = if source == target { reads_ahead } else { source < target || self.may_swap };
        if in_order { Ok(None) } else { self.any(&[]) }
    }
}
