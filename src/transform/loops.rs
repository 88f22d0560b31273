//! Steps that change the tree of loops. None of them asks whether it is legal.

use super::step::Change;
use crate::document::forms::conjunctions;
use crate::jscop::order::Order;
use crate::jscop::{Document, Fault, Mark, Result};
use crate::plan::{Loop, Node, PartId};
use crate::presburger::Budget;
use crate::scop::{Affine, Solver, Var};

/// The way to a loop: its place in each body.
type Path = Vec<usize>;

fn fault<T>(cause: String) -> Result<T> {
    Err(Fault::unreadable("", cause))
}

/// Puts a loop around each run of statements at the bottom of a body, but outside a vector loop there.
fn sunk(own: &Loop, body: Vec<Node>) -> Vec<Node> {
    let is_bottom = |node: &Node| !matches!(node, Node::Loop(inner) if inner.mark != Some(Mark::Vector));
    let group = |nodes: &[Node]| match &nodes[0] {
        Node::Loop(inner) if !is_bottom(&nodes[0]) => inner.around(sunk(own, inner.body.clone())),
        _ => own.around(nodes.to_vec()),
    };
    body.chunk_by(|a, b| matches!((a, b), (Node::Part(_), Node::Part(_)))).map(group).collect()
}

/// One copy of a nest for each thing in its outermost body that has several.
fn distributed(own: &Loop) -> Vec<Node> {
    let pieces = if let [Node::Loop(inner)] = &own.body[..] { distributed(inner) } else { own.body.clone() };
    pieces.into_iter().map(|piece| own.around(vec![piece])).collect()
}

pub fn require_register_tile(order: &Order, statement: usize) -> Result<()> {
    let has = |mark: Mark| order.loops().iter().any(|(_, own)| own.mark == Some(mark) && order.runs(own, statement));
    match has(Mark::Vector) && has(Mark::Unroll) {
        true => Ok(()),
        false => fault(format!(
            "S{statement} has no register tile to pack for; first unroll-and-jam one loop and vectorize another"
        )),
    }
}

pub struct Editor<'a> {
    pub document: &'a Document,
    pub order: &'a mut Order,
    pub budget: &'a mut Budget,
}

impl Editor<'_> {
    /// The loop that `NAME` or `STATEMENT.NAME` stands for, with that statement. A plain name may follow one that has
    /// said which statement is meant.
    fn find(&self, text: &str, near: Option<usize>) -> Result<(Path, Option<usize>)> {
        let (statement, name) = match text.rsplit_once('.') {
            Some((statement, name)) => (Some(super::statement(self.document, statement)?), name),
            None => (None, text),
        };
        let (order, loops) = (&*self.order, self.order.loops());
        let fits =
            |own: &Loop| own.name == name && statement.or(near).is_none_or(|statement| order.runs(own, statement));
        let list =
            |loops: &[&(Path, &Loop)]| loops.iter().map(|own| order.full_name(own.1)).collect::<Vec<_>>().join(", ");
        match &loops.iter().filter(|own| fits(own.1)).collect::<Vec<_>>()[..] {
            [only] => Ok((only.0.clone(), statement)),
            [] => {
                fault(format!("there is no loop `{text}`; the loops are {}", list(&loops.iter().collect::<Vec<_>>())))
            }
            several => fault(format!("`{text}` could be any of {}", list(several))),
        }
    }

    /// The body that holds a loop, and the place in it.
    fn siblings(&mut self, path: &[usize]) -> (&mut Vec<Node>, usize) {
        let mut nodes = &mut self.order.roots;
        for at in &path[..path.len() - 1] {
            let Node::Loop(own) = &mut nodes[*at] else { unreachable!("a path leads through loops") };
            nodes = &mut own.body;
        }
        (nodes, path[path.len() - 1])
    }

    fn at(&mut self, path: &[usize]) -> &mut Loop {
        let (nodes, at) = self.siblings(path);
        let Node::Loop(own) = &mut nodes[at] else { unreachable!("a path ends at a loop") };
        own
    }

    fn replace(&mut self, path: &[usize], new: Vec<Node>) {
        let (nodes, at) = self.siblings(path);
        nodes.splice(at..=at, new);
    }

    /// Fails unless the loops lie in one nest with nothing else between them. Returns the outermost.
    fn perfect_nest(&mut self, paths: &[Path]) -> Result<Path> {
        let mut sorted = paths.to_vec();
        sorted.sort_by_key(Vec::len);
        for pair in sorted.windows(2) {
            let [outer, inner] = [0, 1].map(|at| self.at(&pair[at]).name.clone());
            if pair[0] == pair[1] || !pair[1].starts_with(&pair[0]) {
                return fault(format!("{inner} is not inside {outer}"));
            }
            if let Some(depth) = (pair[0].len()..pair[1].len()).find(|depth| self.at(&pair[1][..*depth]).body.len() > 1)
            {
                let holder = self.at(&pair[1][..depth]).name.clone();
                return fault(format!("the loop {holder} holds more than the loop {inner}; distribute {outer} first"));
            }
        }
        Ok(sorted.swap_remove(0))
    }

    /// The loop over tiles of a loop, with a name that no loop around its statements has.
    fn tiles(&mut self, path: &[usize], size: i64, suffix: &str) -> Loop {
        let own = self.at(path).clone();
        let loops = self.order.loops();
        let near = loops.iter().filter(|other| other.0.starts_with(path) || path.starts_with(&other.0));
        let taken: Vec<&String> = near.map(|other| &other.1.name).collect();
        let names = (1..).map(|count| {
            format!("{}_{suffix}{}", own.name, if count == 1 { String::new() } else { count.to_string() })
        });
        let name = names.into_iter().find(|name| !taken.contains(&name)).unwrap_or_default();
        let row = own.row.iter().map(|(part, time)| (*part, time.floor_div(size))).collect();
        // Threads stay with the outer of the two.
        let mark = self.at(path).mark.take_if(|mark| *mark == Mark::Parallel);
        Loop { name, mark, ..Loop::new(row, 1, Vec::new()) }
    }

    /// Splits a loop into blocks, and marks the loop within a block, which may sink to the bottom.
    fn block(&mut self, path: &[usize], size: i64, mark: Mark, sinks: bool) {
        let (blocks, own) = (self.tiles(path, size, "block"), self.at(path));
        own.mark = Some(mark);
        let body = if sinks { sunk(own, own.body.clone()) } else { vec![Node::Loop(own.clone())] };
        self.replace(path, vec![blocks.around(body)]);
    }

    pub fn apply(&mut self, change: &Change, names: &[String]) -> Result<()> {
        let (mut paths, mut near) = (Vec::new(), None);
        for name in names {
            let (path, statement) = self.find(name, near)?;
            paths.push(path);
            near = statement.or(near);
        }
        let path = &paths[0];
        match change {
            Change::Interchange => {
                self.perfect_nest(&paths)?;
                let [first, second] = [0, 1].map(|at| self.at(&paths[at]).clone());
                for (path, new) in paths.iter().zip([second, first]) {
                    let own = self.at(path);
                    (own.name, own.row, own.mark) = (new.name, new.row, new.mark);
                }
            }
            Change::Reverse => self.at(path).row.values_mut().for_each(|time| *time = -&*time),
            Change::Skew(factor) => {
                if path == &paths[1] || !path.starts_with(&paths[1]) {
                    return fault(format!("{} is not inside {}", names[0], names[1]));
                }
                let by = self.at(&paths[1]).row.clone();
                self.at(path).row.iter_mut().for_each(|(part, time)| *time = &*time + &by[part] * *factor);
            }
            Change::Shift(amount) => {
                let parts = self.order.pieces.clone();
                let moves = |part: PartId| near.is_none_or(|statement| parts[part].statement == statement);
                self.at(path).row.iter_mut().filter(|own| moves(*own.0)).for_each(|(_, time)| *time = &*time + *amount);
            }
            Change::Tile(sizes) => {
                let top = self.perfect_nest(&paths)?;
                let tiles: Vec<Loop> =
                    paths.iter().zip(sizes).map(|(path, size)| self.tiles(path, *size, "tile")).collect();
                let points = Node::Loop(self.at(&top).clone());
                self.replace(&top, vec![tiles.iter().rfold(points, |body, own| own.around(vec![body]))]);
            }
            Change::Fuse => {
                let mut next = path.clone();
                next[path.len() - 1] += 1;
                if paths[1] != next {
                    return fault(format!("{} does not come right after {}", names[1], names[0]));
                }
                let second = self.at(&next).clone();
                self.replace(&next, Vec::new());
                let first = self.at(path);
                first.row.extend(second.row);
                first.body.extend(second.body);
                first.mark = first.mark.or(second.mark);
            }
            Change::Distribute => match distributed(self.at(path)) {
                only if only.len() < 2 => return fault(format!("{} holds only one statement", names[0])),
                copies => self.replace(path, copies),
            },
            Change::Peel(count) => self.peel(path, *count)?,
            Change::Unroll(count) => self.block(path, *count, Mark::Unroll, false),
            Change::UnrollAndJam(count) => self.block(path, *count, Mark::Unroll, true),
            Change::Vectorize(Some(lanes)) => self.block(path, *lanes, Mark::Vector, true),
            Change::Vectorize(None) => {
                let own = self.at(path);
                if own.body.iter().any(|node| matches!(node, Node::Loop(inner) if inner.mark != Some(Mark::Unroll))) {
                    return fault(format!("{} is not an innermost loop; say how many lanes a block has", names[0]));
                }
                own.mark = Some(Mark::Vector);
            }
            Change::Parallelize => self.at(path).mark = Some(Mark::Parallel),
        }
        Ok(())
    }

    /// Splits off the first trips of a loop, or the last. They are those of its first statement.
    fn peel(&mut self, path: &[usize], count: i64) -> Result<()> {
        let outer: Vec<Loop> = (1..path.len()).map(|depth| self.at(&path[..depth]).clone()).collect();
        let own = self.at(path).clone();
        let (first, time) = own.row.first_key_value().expect("a loop has a statement");
        let part = &self.order.pieces[*first];
        let mut known =
            conjunctions(&self.document.statements[part.statement].domain.simple_hull(self.budget)?, self.budget)?
                .concat();
        known.extend(part.condition.iter().cloned());
        known.extend(outer.iter().zip(0..).flat_map(|(own, depth)| own.row[first].equals(&Var::Loop(depth).into())));
        let range =
            Solver::new(self.budget.clone()).range(&known, time, &|var| matches!(var, Var::Param(_) | Var::Loop(_)))?;
        let [end] = (if count > 0 { &range.lower[..] } else { &range.upper[..] }) else {
            return fault(format!("that end of {} is not one affine expression; peel before tiling", own.name));
        };
        let mut copies = std::collections::BTreeMap::new();
        for (id, time) in &own.row {
            let end = end.substitute(&|var| {
                if let Var::Loop(depth) = var { Some(outer[*depth as usize].row[id].clone()) } else { None }
            });
            let peeled: Affine = if count > 0 { end + (count - 1) - time } else { time - end - (count + 1) };
            let mut piece = self.order.pieces[*id].clone();
            self.order.pieces[*id].condition.push(peeled.violated());
            piece.condition.push(peeled);
            copies.insert(*id, self.order.pieces.push(piece));
        }
        for depth in 1..path.len() {
            let row = &mut self.at(&path[..depth]).row;
            copies.iter().for_each(|(old, new)| _ = row.insert(*new, row[old].clone()));
        }
        fn copied(node: &Node, copies: &std::collections::BTreeMap<PartId, PartId>, suffix: &str) -> Node {
            match node {
                Node::Part(part) => Node::Part(copies[part]),
                Node::Loop(own) => Node::Loop(Loop {
                    role: None,
                    name: format!("{}_{suffix}", own.name),
                    row: own.row.iter().map(|(part, time)| (copies[part], time.clone())).collect(),
                    body: own.body.iter().map(|inner| copied(inner, copies, suffix)).collect(),
                    tile: 1,
                    mark: None,
                }),
                Node::Kernel(_) => unreachable!("a document has no kernels"),
            }
        }
        let rest = Node::Loop(own);
        let peeled = copied(&rest, &copies, if count > 0 { "first" } else { "last" });
        self.replace(path, if count > 0 { vec![peeled, rest] } else { vec![rest, peeled] });
        Ok(())
    }
}
