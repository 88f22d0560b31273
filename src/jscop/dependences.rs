//! Memory-based dependences of a document, and the loops that carry them.

use super::order::{Loop, Order};
use super::{Document, Mark};
use crate::document::model::Example;
use crate::presburger::{Budget, Map, Polyhedron, Result, Row, Tuple};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Flow,
    Anti,
    Output,
}

impl Kind {
    /// The name, and what the source and the target do to the element.
    pub fn words(self) -> [&'static str; 3] {
        match self {
            Kind::Flow => ["flow", "writes", "reads"],
            Kind::Anti => ["anti", "reads", "overwrites"],
            Kind::Output => ["output", "writes", "overwrites"],
        }
    }
}

/// Pairs of instances that touch one element, at least one to write it.
#[derive(Clone, Debug)]
pub struct Dependence {
    pub source: usize,
    pub target: usize,
    pub array: usize,
    pub kind: Kind,
    /// Both only fold a value into the element with one order-free operator: they may swap, but not run at once.
    pub reorderable: bool,
    pub pairs: Map,
}

/// The pairs in either order, each instance with itself included.
pub fn conflicts(document: &Document, budget: &mut Budget) -> Result<Vec<Dependence>> {
    let mut users = vec![Vec::new(); document.arrays.len()];
    for (statement, own) in document.statements.iter().enumerate() {
        for access in &own.accesses {
            users[access.array].push((statement, access, document.touched(statement, access, budget)?));
        }
    }
    let mut found: Vec<Dependence> = Vec::new();
    for (array, users) in users.iter().enumerate() {
        for (first, second) in users.iter().flat_map(|a| users.iter().map(move |b| (a, b))) {
            let kind = match (first.1.writes, second.1.writes) {
                (true, false) => Kind::Flow,
                (false, true) => Kind::Anti,
                (true, true) => Kind::Output,
                (false, false) => continue,
            };
            let pairs = first.2.apply_range(&second.2.reverse(), budget)?;
            let reorderable = first.1.reduction.is_some() && first.1.reduction == second.1.reduction;
            if !pairs.is_empty(budget)? {
                found.push(Dependence { source: first.0, target: second.0, array, kind, reorderable, pairs });
            }
        }
    }
    found.sort_by_key(|own| (own.source, own.target, own.array, own.kind as u8));
    Ok(found)
}

/// The pairs in the document's own order.
pub fn dependences(document: &Document, budget: &mut Budget) -> Result<Vec<Dependence>> {
    let mut found = Vec::new();
    for own in conflicts(document, budget)? {
        let pairs = own.timed(document, &later(document, &[], 0..document.width()), budget)?;
        if !pairs.is_empty(budget)? {
            found.push(Dependence { pairs, ..own });
        }
    }
    Ok(found)
}

/// Pairs of times that are equal in some dimensions.
pub fn same_time(document: &Document, equal: &[usize]) -> Map {
    let (params, width) = (document.params(), document.width());
    let mut piece = Polyhedron::universe(params.len() + 2 * width);
    equal.iter().for_each(|dim| piece.add_equality(&distance(document, *dim)));
    Map::from_pieces(params.clone(), Tuple::anonymous(width), Tuple::anonymous(width), vec![piece])
}

fn distance(document: &Document, dim: usize) -> Row {
    let first = document.params().len() + dim;
    Row::from_terms([(first, (-1).into()), (first + document.width(), 1.into())], 0)
}

/// Pairs of times that agree in `equal`, and of which the second is lexicographically later in `dims`.
pub fn later(document: &Document, equal: &[usize], dims: std::ops::Range<usize>) -> Map {
    let same = same_time(document, equal);
    let piece = |dim: usize| {
        let mut piece = same.pieces()[0].clone();
        (dims.start..dim).for_each(|before| piece.add_equality(&distance(document, before)));
        piece.add_inequality(&distance(document, dim).plus(-1));
        piece
    };
    same.with_pieces(dims.clone().map(piece).collect())
}

impl Dependence {
    /// The pairs whose times in `document` are in a relation.
    pub fn timed(&self, document: &Document, times: &Map, budget: &mut Budget) -> Result<Map> {
        let [source, target] = [self.source, self.target].map(|own| &document.statements[own].schedule);
        let related = source.apply_range(times, budget)?.apply_range(&target.reverse(), budget)?;
        self.pairs.intersect(&related, budget)
    }

    /// One of some of the pairs, as "A writes an element of X that B reads".
    pub fn example(&self, document: &Document, pairs: &Map, budget: &mut Budget) -> Result<Option<String>> {
        let ([_, first, second], array) = (self.kind.words(), &document.arrays[self.array].name);
        let say = |Example { from, to, when }| format!("{from} {first} an element of {array} that {to} {second}{when}");
        Ok(Example::of(pairs, budget)?.map(say))
    }
}

/// A pair that keeps a loop from running as `mark` says, in words.
pub fn obstacle(
    document: &Document,
    (order, own): (&Order, &Loop),
    mark: Mark,
    dependences: &[Dependence],
    budget: &mut Budget,
) -> Result<Option<String>> {
    let (dim, width) = (own.dimension, document.width());
    let carried = later(document, &(0..dim).collect::<Vec<_>>(), dim..dim + 1);
    let mut piece = carried.pieces()[0].clone();
    for (dim, value) in &own.constants {
        piece.add_equality(&Row::variable(document.params().len() + dim).plus(-value));
    }
    let carried = carried.with_pieces(vec![piece]);
    for dependence in dependences.iter().filter(|it| order.runs(own, it.source) && order.runs(own, it.target)) {
        let times = match mark {
            Mark::Unroll => break,
            Mark::Parallel => carried.clone(),
            // Each statement does all its lanes before the next starts, and they all read before any writes.
            Mark::Vector => {
                let mut wrong = later(document, &[], dim + 1..width).reverse();
                if dependence.source != dependence.target || dependence.kind != Kind::Anti {
                    wrong = wrong.union(&same_time(document, &(dim + 1..width).collect::<Vec<_>>()))?;
                }
                carried.intersect(&wrong, budget)?
            }
        };
        if let Some(example) = dependence.example(document, &dependence.timed(document, &times, budget)?, budget)? {
            return Ok(Some(example));
        }
    }
    Ok(None)
}
