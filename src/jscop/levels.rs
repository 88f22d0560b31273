//! An imported schedule in the terms of the back end: tiles, and the loops over their points.

use super::Mark;
use super::order::Node;
use crate::plan::{Plan, Row};
use crate::scop::{Affine, Scop, Statement, Var};

#[derive(Clone, Debug)]
pub enum Nest {
    Loop(Level),
    Statement(usize),
}

/// A loop over `floor(row / tile)`.
#[derive(Clone, Debug)]
pub struct Level {
    pub name: String,
    pub row: Row,
    pub tile: i64,
    /// Whether it counts tiles. In a restated SCoP such a loop has a coordinate of its own, and `tile` is 1.
    pub counts_tiles: bool,
    /// The most trips that a tile around it leaves it.
    pub block: Option<i64>,
    pub mark: Option<Mark>,
    pub body: Vec<Nest>,
}

/// A row as `floor(numerator / size)`.
fn as_tiles(row: &Row) -> Option<(Row, i64)> {
    let division = |time: &Affine| {
        let mut floors = time.terms().iter().filter_map(|(var, sign)| match var {
            Var::Floor(own) => Some((own.0.clone(), own.1, *sign, time - Affine::from(var) * *sign)),
            _ => None,
        });
        floors.next().filter(|own| own.2.abs() == 1 && floors.next().is_none())
    };
    let size = row.values().find_map(division)?.1;
    let numerator = |time: &Affine| match division(time) {
        Some((numerator, own, 1, rest)) if own == size => Some(rest * size + numerator),
        Some((numerator, own, _, rest)) if own == size => Some(rest * size - numerator + (size - 1)),
        _ => time.as_constant().map(|_| time * size),
    };
    Some((row.iter().map(|(own, time)| Some((*own, numerator(time)?))).collect::<Option<_>>()?, size))
}

impl Level {
    /// Whether this loop runs over the points of those tiles.
    pub fn is_within(&self, tiles: &Row) -> bool {
        let mut shifts = self.row.iter().map(|(own, time)| (time - &tiles[own]).as_constant());
        shifts.next().is_some_and(|first| first.is_some() && shifts.all(|other| other == first))
    }

    pub fn around(&self, body: Plan) -> Plan {
        Plan::looped(self.row.clone(), self.tile, body)
    }
}

pub fn nests(nodes: &[Node], tiles: &[(Row, i64)]) -> Vec<Nest> {
    let nest = |node: &Node| {
        let own = match node {
            Node::Part(part) => return Nest::Statement(*part),
            Node::Loop(own) => own,
        };
        let (row, tile) = as_tiles(&own.row).unwrap_or_else(|| (own.row.clone(), 1));
        let inner: Vec<_> = tiles.iter().cloned().chain((tile > 1).then(|| (row.clone(), tile))).collect();
        let (name, body) = (own.name.clone(), nests(&own.body, &inner));
        let level = Level { name, row, tile, counts_tiles: tile > 1, block: None, mark: own.mark, body };
        let block = tiles.iter().filter(|outer| tile == 1 && level.is_within(&outer.0)).map(|outer| outer.1).min();
        Nest::Loop(Level { block, ..level })
    };
    nodes.iter().map(nest).collect()
}

/// The loops as they are written.
pub fn plain(nests: &[Nest]) -> Plan {
    let plan = |nest: &Nest| match nest {
        Nest::Loop(own) => own.around(plain(&own.body)),
        Nest::Statement(own) => Plan::Statement(*own),
    };
    Plan::sequence(nests.iter().map(plan).collect())
}

/// A statement whose coordinates are the counters of `loops`, and then those of its own that these leave open.
fn restated(old: &Statement, id: usize, loops: &[&Level], mut position: Vec<u32>) -> Statement {
    // `Twin` stands for an old coordinate.
    let mut values: Vec<Affine> = (0..old.depth()).map(|dim| Affine::dim(dim).twin()).collect();
    let placed = |values: &[Affine], own: &Affine| {
        own.substitute(&|var| if let Var::Dim(dim) = var { Some(values[*dim as usize].clone()) } else { None })
    };
    let mut domain: Vec<Affine> = old.domain.iter().map(Affine::twin).collect();
    for (depth, level) in loops.iter().enumerate() {
        let rest = placed(&values, &level.row[&id]) - Affine::dim(depth) * level.tile;
        let is_unit = |var: &Var| matches!(var, Var::Twin(_)) && rest.slope(var).is_some_and(|slope| slope.abs() == 1);
        match rest.terms().iter().rfind(|term| level.tile == 1 && is_unit(&term.0)) {
            Some((var, slope)) => {
                let solution = Affine::from(var) - &rest * *slope;
                values.iter_mut().chain(&mut domain).for_each(|own| *own = own.replace(var, &solution));
            }
            None => domain.extend([-&rest + (level.tile - 1), rest]),
        }
    }
    for open in (0..old.depth() as u32).map(Var::Twin) {
        if values.iter().any(|own| own.uses(&open)) {
            let coordinate = Affine::dim(position.len() - 1);
            values.iter_mut().chain(&mut domain).for_each(|own| *own = own.replace(&open, &coordinate));
            position.push(0);
        }
    }
    Statement { position, domain, body: old.body.map(&|own| placed(&values, own)), line: old.line }
}

/// The SCoP whose original order is that of `nests`, with the same loops over its statements and, for each of those,
/// the one that it comes from. Accesses that are right only in the new order need that, since dependences and
/// lowering take their meaning from the original order.
pub fn restate(scop: &Scop, nests: &[Nest]) -> (Scop, Vec<Nest>, Vec<usize>) {
    fn walk(
        scop: &Scop,
        nests: &[Nest],
        loops: &[&Level],
        position: &[u32],
        made: &mut Vec<(Statement, usize)>,
    ) -> Vec<Nest> {
        let nest = |(nest, at): (&Nest, u32)| {
            let (first, position) = (made.len(), [position, &[at]].concat());
            match nest {
                Nest::Statement(id) => {
                    made.push((restated(&scop.statements[*id], *id, loops, position), *id));
                    Nest::Statement(first)
                }
                Nest::Loop(own) => {
                    let body = walk(scop, &own.body, &[loops, &[own]].concat(), &position, made);
                    let row = (first..made.len()).map(|id| (id, Affine::dim(loops.len()))).collect();
                    Nest::Loop(Level { row, tile: 1, body, name: own.name.clone(), ..*own })
                }
            }
        };
        nests.iter().zip(0..).map(nest).collect()
    }
    let mut made = Vec::new();
    let nests = walk(scop, nests, &[], &[], &mut made);
    let (statements, sources) = made.into_iter().unzip();
    (Scop { statements, ..scop.clone() }, nests, sources)
}
