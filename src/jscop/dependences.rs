//! Memory-based dependences of a document, and the loops that carry them.

use super::order::Order;
use super::{Document, Mark};
use crate::check::order::{Violation, violation};
use crate::deps;
use crate::document::forms::relations;
use crate::document::model::Example;
use crate::plan::{self, Loop, Node};
use crate::presburger::{Budget, Error, Map, Result, Set, Tuple};
use crate::scop::{Affine, Solver, polyhedron};
use itertools::{chain, iproduct};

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
    for (statement, access) in
        document.statements.iter().enumerate().flat_map(|(at, it)| it.accesses.iter().map(move |access| (at, access)))
    {
        users[access.array].push((statement, access, document.touched(statement, access, budget)?));
    }
    let mut found: Vec<Dependence> = Vec::new();
    for (&(source, first, ref early), &(target, second, ref late)) in
        users.iter().flat_map(|users| iproduct!(users, users))
    {
        let kind = match (first.writes, second.writes) {
            (true, false) => Kind::Flow,
            (false, true) => Kind::Anti,
            (true, true) => Kind::Output,
            (false, false) => continue,
        };
        let (pairs, array) = (early.apply_range(&late.reverse(), budget)?, first.array);
        let reorderable = first.reduction.is_some() && first.reduction == second.reduction;
        if !pairs.is_empty(budget)? {
            found.push(Dependence { source, target, array, kind, reorderable, pairs });
        }
    }
    found.sort_by_key(|it| (it.source, it.target, it.array, it.kind as u8));
    Ok(found)
}

/// The pairs in the document's own order.
pub fn dependences(document: &Document, budget: &mut Budget) -> Result<Vec<Dependence>> {
    let (mut found, later) = (Vec::new(), times(document, true, budget)?);
    for conflict in conflicts(document, budget)? {
        let pairs = conflict.timed(document, &later, budget)?;
        found.extend((!pairs.is_empty(budget)?).then_some(Dependence { pairs, ..conflict }));
    }
    Ok(found)
}

/// The pairs of times of which the second is later, or else those that are equal.
pub fn times(document: &Document, later: bool, budget: &mut Budget) -> Result<Map> {
    let all = Set::universe(document.params().clone(), Tuple::anonymous(document.width()));
    if later { Ok(Map::lex_lt_on(all.parameters().clone(), all.tuple().clone())) } else { all.identity(budget) }
}

impl Dependence {
    /// The pairs whose times in `document` are in a relation.
    pub fn timed(&self, document: &Document, times: &Map, budget: &mut Budget) -> Result<Map> {
        let [source, target] = [self.source, self.target].map(|end| &document.statements[end].schedule);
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

/// One loop of an order, and how it is to run.
type Marked<'a> = Option<(&'a Loop, Mark)>;

/// Some dependences of a document among the pieces of an order, in the checker's terms.
pub struct Constraints<'a> {
    document: &'a Document,
    dependences: Vec<deps::Dependence>,
    /// Where each comes from.
    origins: Vec<&'a Dependence>,
}

impl<'a> Constraints<'a> {
    pub fn new(document: &'a Document, order: &Order, found: &'a [Dependence], budget: &mut Budget) -> Result<Self> {
        let mut constraints = Constraints { document, dependences: Vec::new(), origins: Vec::new() };
        for origin in found {
            let pieces = |statement: usize| {
                order.pieces.iter_enumerated().filter(move |(_, piece)| piece.statement == statement)
            };
            let [flow, anti, output] = [Kind::Flow, Kind::Anti, Kind::Output].map(|kind| kind == origin.kind);
            let cases = iproduct!(relations(&origin.pairs, budget)?, pieces(origin.source), pieces(origin.target));
            for (mut relation, (source, first), (target, second)) in cases {
                relation.extend(chain(first.condition.clone(), second.condition.iter().map(Affine::twin)));
                let reorderable = origin.reorderable;
                let ends = deps::Dependence { source, target, relation, ..Default::default() };
                constraints.dependences.push(deps::Dependence { flow, anti, output, reorderable, ..ends });
                constraints.origins.push(origin);
            }
        }
        Ok(constraints)
    }

    /// A dependence that an order breaks with only one of its marks, if any, and a pair of it in words.
    pub fn broken_by(
        &self,
        order: &[Node],
        marked: Marked,
        budget: &mut Budget,
    ) -> Result<Option<(&Dependence, String)>> {
        fn remarked(order: &[Node], marked: Marked) -> Vec<Node> {
            let mark = |looped: &Loop| marked.filter(|(which, _)| std::ptr::eq(*which, looped)).map(|(_, mark)| mark);
            plan::map_loops(order, &|looped| looped.remade(mark(looped), remarked(&looped.body, marked)))
        }
        let mut solver = Solver::new(budget.clone());
        let found = violation(&remarked(order, marked), &self.dependences, &mut solver);
        *budget = solver.budget;
        let Some(Violation { dependence, pairs }) = found? else { return Ok(None) };
        let (origin, all) = (self.origins[dependence], &self.origins[dependence].pairs);
        let wrong = polyhedron(&pairs, all.parameters().len(), all.from_tuple().dims(), all.to_tuple().dims());
        // Only a constraint that has been left out can have kept these from being real pairs.
        let example = origin.example(self.document, &all.intersect(&all.with_pieces(vec![wrong]), budget)?, budget)?;
        Ok(Some((origin, example.ok_or(Error::TooLarge)?)))
    }
}
