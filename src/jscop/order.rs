//! A document's schedule as a tree of named loops, and back.

use super::{Document, Fault, LoopNote, Result};
use crate::document::forms::{Case, cases, written_cases};
use crate::plan::{self, Loop, Node, PartId, Row};
use crate::presburger::Budget;
use crate::scop::{Affine, IndexVec, Var};
use itertools::{Itertools, chain, interleave};
use num_integer::Integer;

/// The instances of a statement that one formula gives a time.
#[derive(Clone, Debug, Default)]
pub struct Piece {
    pub statement: usize,
    pub condition: Vec<Affine>,
    /// As the document gave it.
    pub time: Vec<Affine>,
}

#[derive(Clone, Debug, Default)]
pub struct Order {
    /// In the order of their statements.
    pub pieces: IndexVec<PartId, Piece>,
    pub roots: Vec<Node>,
    /// For each loop, outer ones first: its dimension in the document that the tree was read from.
    pub dimensions: Vec<usize>,
}

const NAMES: [&str; 10] = ["i", "j", "k", "l", "p", "q", "r", "s", "u", "v"];

fn floors(row: &Row) -> usize {
    row.values().flat_map(Affine::terms).filter(|term| matches!(term.0, Var::Floor(_))).count()
}

/// A row that gives the same order inside the loops `outer`, without common factors, and with `i` for `i mod 4`
/// where `floor(i/4)` is fixed.
fn simplified(mut row: Row, outer: &[Row]) -> Row {
    for fixed in outer.iter().rev() {
        let factor = row.iter().find_map(|(part, time)| {
            let (var, unit) = fixed[part].terms().iter().find(|term| matches!(term.0, Var::Floor(_)))?;
            Some(time.coefficient(var) / unit).filter(|factor| *factor != 0)
        });
        let less = factor.map(|factor| row.iter().map(|(part, time)| (*part, time - &fixed[part] * factor)).collect());
        row = less.filter(|less| floors(less) < floors(&row)).unwrap_or(row);
    }
    let numbers = row.values().flat_map(|time| time.terms().iter().map(|term| term.1).chain([time.constant()]));
    let common = numbers.fold(0, |common: i64, number| common.gcd(&number)).max(1);
    row.into_iter().map(|(part, time)| (part, time.floor_div(common))).collect()
}

struct Builder<'a> {
    document: &'a Document,
    order: Order,
    keeps_named_rows: bool,
}

impl Builder<'_> {
    /// `outer` are the rows of the loops around, and `after` the values of the constant dimensions so far.
    fn nodes(&mut self, group: &[PartId], outer: &[Row], after: &[i64]) -> Vec<Node> {
        let dimension = outer.len() + after.len();
        if dimension == self.document.width() {
            return group.iter().copied().map(Node::Part).collect();
        }
        let row: Row = group.iter().map(|part| (*part, self.order.pieces[*part].time[dimension].clone())).collect();
        if let Some(places) =
            row.iter().map(|(part, time)| Some((time.as_constant()?, *part))).collect::<Option<Vec<_>>>()
        {
            let groups = places.into_iter().into_group_map().into_iter().sorted();
            return groups.flat_map(|(place, group)| self.nodes(&group, outer, &[after, &[place]].concat())).collect();
        }
        let notes = group.iter().flat_map(|part| &self.document.statements[self.order.pieces[*part].statement].loops);
        let mut notes =
            notes.filter(|note| note.dimension == dimension && note.after.as_ref().is_none_or(|place| place == after));
        let mut free = NAMES.iter().filter(|name| self.document.params().position(name).is_none());
        let usual = free.nth(outer.len()).map_or_else(|| format!("i{}", outer.len()), |name| (*name).into());
        let name = notes.clone().find_map(|note| note.name.clone());
        let row = if self.keeps_named_rows && name.is_some() { row } else { simplified(row, outer) };
        let (name, mark) = (name.unwrap_or(usual), notes.find_map(|note| note.mark));
        self.order.dimensions.push(dimension);
        let body = self.nodes(group, &[outer, std::slice::from_ref(&row)].concat(), after);
        vec![Node::Loop(Loop { name, mark, ..Loop::new(row, 1, body) })]
    }
}

/// A statement's schedule in few cases.
fn times(document: &Document, statement: usize, budget: &mut Budget) -> crate::presburger::Result<Vec<Case>> {
    let instances = document.instances(statement, budget)?;
    let found = cases(&document.statements[statement].schedule, &instances, budget)?;
    let text = document.json["statements"][statement]["schedule"].as_str().filter(|_| found.len() > 1);
    let written = text.and_then(|text| written_cases(text, &instances, budget).ok().flatten());
    let padded = |mut case: Case| {
        case.values.resize(document.width(), 0.into());
        case
    };
    Ok(written.filter(|own| own.len() < found.len()).map_or(found, |own| own.into_iter().map(padded).collect()))
}

/// Every node with the way to it, outer ones first. The way is the place in each body.
fn paths(order: &[Node]) -> Vec<(Vec<usize>, &Node)> {
    let below = order.iter().enumerate().flat_map(|(at, node)| {
        let inner = if let Node::Loop(looped) = node { paths(&looped.body) } else { Vec::new() };
        chain([(Vec::new(), node)], inner).map(move |(path, node)| ([vec![at], path].concat(), node))
    });
    below.collect()
}

impl Order {
    pub fn of(document: &Document, budget: &mut Budget) -> Result<Order> {
        Order::read(document, false, budget)
    }

    /// Loops that an earlier step has named keep their very times: what is idle in a row now may count once the loops
    /// around it have moved.
    pub fn to_edit(document: &Document, budget: &mut Budget) -> Result<Order> {
        Order::read(document, true, budget)
    }

    fn read(document: &Document, keeps_named_rows: bool, budget: &mut Budget) -> Result<Order> {
        let mut builder = Builder { document, order: Order::default(), keeps_named_rows };
        for statement in 0..document.statements.len() {
            let found = times(document, statement, budget);
            let key = format!("statements[{statement}].schedule");
            for Case { condition, values } in found.map_err(|error| Fault { key, ..error.into() })? {
                builder.order.pieces.push(Piece { statement, condition, time: values });
            }
        }
        Ok(Order { roots: builder.nodes(&builder.order.pieces.indices().collect_vec(), &[], &[]), ..builder.order })
    }

    /// Every loop with the way to it, outer ones first.
    pub fn loops(&self) -> Vec<(Vec<usize>, &Loop)> {
        paths(&self.roots).into_iter().filter_map(|(path, node)| Some((path, node.as_loop()?))).collect()
    }

    /// The loops of one dimension of the document that a statement runs in.
    pub fn loops_of(&self, statement: usize, dimension: usize) -> impl Iterator<Item = &Loop> {
        let loops = plan::loops(&self.roots).zip(&self.dimensions);
        loops.filter(move |(looped, at)| **at == dimension && self.runs(looped, statement)).map(|(looped, _)| looped)
    }

    pub fn runs(&self, within: &Loop, statement: usize) -> bool {
        within.row.keys().any(|part| self.pieces[*part].statement == statement)
    }

    pub fn first_statement(&self, looped: &Loop) -> usize {
        looped.row.keys().next().map_or(0, |part| self.pieces[*part].statement)
    }

    /// A name that no other loop goes by, as a rule.
    pub fn full_name(&self, looped: &Loop) -> String {
        format!("S{}.{}", self.first_statement(looped), looped.name)
    }

    /// Each piece of a statement with its time, and the notes on its loops.
    pub fn schedule(&self, statement: usize) -> (Vec<Case>, Vec<LoopNote>) {
        let (mut cases, mut notes, nodes) = (Vec::new(), Vec::new(), paths(&self.roots));
        let width = 2 * nodes.iter().map(|(path, _)| path.len()).max().unwrap_or(1) - 1;
        let is_split = self.pieces.iter().filter(|piece| piece.statement == statement).count() > 1;
        for ((path, node), (around, _)) in nodes.iter().zip(plan::nodes(&self.roots)) {
            let Some(part) = (if let Node::Part(part) = node { Some(*part) } else { None })
                .filter(|part| self.pieces[*part].statement == statement)
            else {
                continue;
            };
            let places = path.iter().map(|at| *at as i64).collect_vec();
            let trips = around.iter().map(|outer| outer.row[&part].floor_div(outer.tile));
            let values = interleave(places.iter().copied().map(Affine::from), trips).pad_using(width, |_| 0.into());
            cases.push(Case { condition: self.pieces[part].condition.clone(), values: values.collect() });
            for (depth, Loop { name, mark, .. }) in around.into_iter().enumerate() {
                let (name, after) =
                    (Some(name.clone()).filter(|name| !name.is_empty()), is_split.then(|| places[..=depth].to_vec()));
                let note = LoopNote { dimension: 2 * depth + 1, name, after, mark: *mark };
                notes.extend((!notes.contains(&note)).then_some(note));
            }
        }
        (cases, notes)
    }
}
