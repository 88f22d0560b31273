//! A document's schedule as a tree of named loops, and back.

use super::{Document, Fault, Mark, Result};
use crate::document::forms::{Case, Notation, cases};
use crate::plan::Row;
use crate::presburger::Budget;
use crate::scop::{Affine, Var};
use num_integer::Integer;
use serde_json::{Value, json};

/// The instances of a statement that one formula gives a time.
#[derive(Clone, Debug)]
pub struct Part {
    pub statement: usize,
    pub condition: Vec<Affine>,
}

#[derive(Clone, Debug)]
pub enum Node {
    Loop(Loop),
    Part(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Loop {
    pub name: String,
    /// For each part inside.
    pub row: Row,
    pub mark: Option<Mark>,
    pub body: Vec<Node>,
    /// In the document that the tree was read from: the loop's dimension, and the constant ones before it.
    pub dimension: usize,
    pub constants: Vec<(usize, i64)>,
}

#[derive(Clone, Debug)]
pub struct Order {
    /// In the order of their statements.
    pub parts: Vec<Part>,
    pub roots: Vec<Node>,
}

const NAMES: [&str; 10] = ["i", "j", "k", "l", "p", "q", "r", "s", "u", "v"];

impl Node {
    pub fn parts(&self) -> Vec<usize> {
        match self {
            Node::Loop(own) => own.row.keys().copied().collect(),
            Node::Part(part) => vec![*part],
        }
    }
}

fn floors(row: &Row) -> usize {
    row.values().flat_map(Affine::terms).filter(|term| matches!(term.0, Var::Floor(_))).count()
}

/// A row that gives the same order inside the loops `outer`, without common factors, and with `i` for `i mod 4`
/// where `floor(i/4)` is fixed.
fn simplified(mut row: Row, outer: &[Row]) -> Row {
    for fixed in outer.iter().rev() {
        let factor = row.iter().find_map(|(part, time)| {
            let (var, own) = fixed[part].terms().iter().find(|term| matches!(term.0, Var::Floor(_)))?;
            Some(time.coefficient(var) / own).filter(|factor| *factor != 0)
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
    parts: &'a [Part],
    times: &'a [Vec<Affine>],
    outer: Vec<Row>,
    constants: Vec<(usize, i64)>,
}

impl Builder<'_> {
    fn nodes(&mut self, group: &[usize], dimension: usize) -> Vec<Node> {
        if dimension == self.document.width() {
            return group.iter().copied().map(Node::Part).collect();
        }
        let row: Row = group.iter().map(|part| (*part, self.times[*part][dimension].clone())).collect();
        let constant = row.iter().map(|(part, time)| Some((time.as_constant()?, *part)));
        if let Some(mut places) = constant.collect::<Option<Vec<_>>>() {
            places.sort_unstable();
            let mut nodes = Vec::new();
            for same in places.chunk_by(|a, b| a.0 == b.0) {
                self.constants.push((dimension, same[0].0));
                nodes.extend(self.nodes(&same.iter().map(|own| own.1).collect::<Vec<_>>(), dimension + 1));
                self.constants.pop();
            }
            return nodes;
        }
        let after: Vec<i64> = self.constants.iter().map(|own| own.1).collect();
        let notes = group.iter().flat_map(|part| &self.document.statements[self.parts[*part].statement].loops);
        let mut notes =
            notes.filter(|own| own.dimension == dimension && own.after.as_ref().is_none_or(|own| *own == after));
        let mut free = NAMES.iter().filter(|name| self.document.params().position(name).is_none());
        let usual = free.nth(self.outer.len()).map_or_else(|| format!("i{}", self.outer.len()), |own| (*own).into());
        let name = notes.clone().find_map(|own| own.name.clone()).unwrap_or(usual);
        let (mark, row) = (notes.find_map(|own| own.mark), simplified(row, &self.outer));
        self.outer.push(row.clone());
        let body = self.nodes(group, dimension + 1);
        self.outer.pop();
        vec![Node::Loop(Loop { name, row, mark, body, dimension, constants: self.constants.clone() })]
    }
}

impl Order {
    pub fn of(document: &Document, budget: &mut Budget) -> Result<Order> {
        let (mut parts, mut times) = (Vec::new(), Vec::new());
        for (statement, own) in document.statements.iter().enumerate() {
            let found = cases(&own.schedule, &document.instances(statement, budget)?, budget);
            let key = format!("statements[{statement}].schedule");
            for Case { condition, values } in found.map_err(|error| Fault { key, ..error.into() })? {
                parts.push(Part { statement, condition });
                times.push(values);
            }
        }
        let mut builder = Builder { document, parts: &parts, times: &times, outer: Vec::new(), constants: Vec::new() };
        let roots = builder.nodes(&(0..parts.len()).collect::<Vec<_>>(), 0);
        Ok(Order { parts, roots })
    }

    /// Every loop with the way to it, outer ones first. The way is the place in each body.
    pub fn loops(&self) -> Vec<(Vec<usize>, &Loop)> {
        fn collect<'a>(nodes: &'a [Node], path: &[usize], found: &mut Vec<(Vec<usize>, &'a Loop)>) {
            for (at, node) in nodes.iter().enumerate() {
                if let Node::Loop(own) = node {
                    let path = [path, &[at]].concat();
                    found.push((path.clone(), own));
                    collect(&own.body, &path, found);
                }
            }
        }
        let mut found = Vec::new();
        collect(&self.roots, &[], &mut found);
        found
    }

    pub fn runs(&self, within: &Loop, statement: usize) -> bool {
        within.row.keys().any(|part| self.parts[*part].statement == statement)
    }

    /// A name that no other loop goes by, as a rule.
    pub fn full_name(&self, own: &Loop) -> String {
        format!("S{}.{}", own.row.keys().next().map_or(0, |part| self.parts[*part].statement), own.name)
    }

    /// Sets the keys `schedule` and `loops` of the statements, given each one's instance in isl's notation.
    pub fn write(&self, statements: &mut [Value], instances: &[String], notation: &Notation) {
        fn leaves<'a>(
            nodes: &'a [Node],
            outer: &[(i64, &'a Loop)],
            visit: &mut impl FnMut(usize, &[(i64, &'a Loop)], i64),
        ) {
            for (node, at) in nodes.iter().zip(0..) {
                match node {
                    Node::Loop(own) => leaves(&own.body, &[outer, &[(at, own)]].concat(), visit),
                    Node::Part(part) => visit(*part, outer, at),
                }
            }
        }
        let width = 2 * self.loops().iter().map(|own| own.0.len()).max().unwrap_or(0) + 1;
        let mut found = vec![(Vec::new(), Vec::new()); statements.len()];
        leaves(&self.roots, &[], &mut |part, loops, at| {
            let Part { statement, condition } = self.parts[part].clone();
            let mut values: Vec<Affine> =
                loops.iter().flat_map(|(at, own)| [(*at).into(), own.row[&part].clone()]).chain([at.into()]).collect();
            values.resize(width, 0.into());
            found[statement].0.push(Case { condition, values });
            for (depth, (_, own)) in loops.iter().enumerate() {
                let mut note = json!({ "dimension": 2 * depth + 1, "name": own.name });
                if self.parts.iter().filter(|other| other.statement == statement).count() > 1 {
                    note["after"] = loops[..=depth].iter().map(|own| own.0).collect();
                }
                own.mark.iter().for_each(|mark| note["mark"] = mark.word().into());
                if !found[statement].1.contains(&note) {
                    found[statement].1.push(note);
                }
            }
        });
        for ((statement, instance), (cases, notes)) in statements.iter_mut().zip(instances).zip(found) {
            if !cases.is_empty() {
                statement["schedule"] = notation.map(instance, "", &cases).into();
                statement["loops"] = notes.into();
            }
        }
    }
}
