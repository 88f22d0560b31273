//! Undoes unroll-and-jam: a loop whose trips each do several copies of one job becomes a loop with a trip for each.
//!
//! The author's block suits no machine in particular, and hides the plain nest that the optimizer knows how to block.

use super::{Handles, Lifting};
use hedra::deps::dependences;
use hedra::scop::{Access, Affine, ArrayId, Kind, Node, Op, Scop, Solver, Statement, StatementId, Storage, Var};
use std::collections::BTreeMap;

pub const MOST_COPIES: i64 = 32;
/// In shallower nests LLVM does well with the author's block, and would be priced without it.
pub const LEAST_DEPTH: usize = 3;

/// A loop, and the number of copies that each of its trips may have.
struct Unrolled<'a> {
    scop: &'a Scop,
    handles: &'a Handles,
    inside: Vec<StatementId>,
    level: usize,
    copies: i64,
}

/// What stands in one copy for each statement and temporary of the first. Those that all copies share stand for themselves.
#[derive(Clone, Default)]
struct Likeness {
    statements: BTreeMap<StatementId, StatementId>,
    temporaries: BTreeMap<ArrayId, ArrayId>,
}

impl Unrolled<'_> {
    fn counter(&self) -> Var {
        Var::Dim(self.level as u32)
    }

    /// How far an expression moves from one copy to the next.
    fn step(&self, expression: &Affine) -> Option<i64> {
        expression.slope(&self.counter()).filter(|slope| slope % self.copies == 0).map(|slope| slope / self.copies)
    }

    fn is_moved(&self, first: &[Affine], other: &[Affine], copy: i64) -> bool {
        first.len() == other.len()
            && first.iter().zip(other).all(|(a, b)| self.step(a).is_some_and(|step| a + step * copy == *b))
    }

    /// Whether a temporary has cells of its own for each trip.
    fn is_private(&self, array: ArrayId) -> bool {
        let is_by_trip = |access: &Access| {
            access.subscripts.get(self.level) == Some(&self.counter().into())
                && access.subscripts.iter().filter(|subscript| subscript.uses(&self.counter())).count() == 1
        };
        self.scop.is_temporary(array)
            && self.scop.users(array).iter().all(|user| self.inside.contains(user))
            && self.scop.accesses_of(array).all(is_by_trip)
    }

    fn match_access(&self, first: &Access, other: &Access, copy: i64, likeness: &mut Likeness) -> bool {
        if !self.is_private(first.array) {
            return first.array == other.array && self.is_moved(&first.subscripts, &other.subscripts, copy);
        }
        if first.subscripts != other.subscripts || !self.is_private(other.array) {
            return false;
        }
        if let Some(known) = likeness.temporaries.insert(first.array, other.array) {
            return known == other.array;
        }
        let (own, others) = (self.scop.writers(first.array), self.scop.writers(other.array));
        own.len() == others.len() && own.iter().zip(others).all(|(a, b)| self.match_statement(*a, b, copy, likeness))
    }

    fn match_node(&self, first: &Node, other: &Node, copy: i64, likeness: &mut Likeness) -> bool {
        let is_alike = match (&first.kind, &other.kind) {
            (Kind::Read(a), Kind::Read(b)) => self.match_access(a, b, copy, likeness),
            (Kind::Index(_), Kind::Index(_)) | (Kind::Holds(_), Kind::Holds(_)) => {
                self.is_moved(first.expressions(), other.expressions(), copy)
            }
            (Kind::Apply(Op::Source { handle: a, .. }, own), Kind::Apply(Op::Source { handle: b, .. }, others)) => {
                own == others && self.handles.values[*a as usize].is_same_operation(self.handles.values[*b as usize])
            }
            (a, b) => a == b,
        };
        is_alike && first.ty == other.ty && first.when == other.when && first.errno() == 0
    }

    fn match_statement(&self, first: StatementId, other: StatementId, copy: i64, likeness: &mut Likeness) -> bool {
        if let Some(known) = likeness.statements.insert(first, other) {
            return known == other;
        }
        let (a, b) = (&self.scop.statements[first], &self.scop.statements[other]);
        (a.loops(), &a.domain, a.body.value, a.body.when) == (b.loops(), &b.domain, b.body.value, b.body.when)
            && a.body.nodes.len() == b.body.nodes.len()
            && self.match_access(&a.body.target, &b.body.target, copy, likeness)
            && a.body.nodes.iter().zip(&b.body.nodes).all(|(a, b)| self.match_node(a, b, copy, likeness))
    }

    /// The likeness of each copy but the first.
    fn likenesses(&self) -> Option<Vec<Likeness>> {
        let target = |id: &StatementId| &self.scop.body(*id).target;
        let mut stores: Vec<StatementId> = self.inside.clone();
        stores.retain(|id| !self.is_private(target(id).array));
        // The first copy is the one that lies furthest back.
        let ahead = |subscript: &Affine| subscript.constant() * subscript.coefficient(&self.counter()).signum();
        stores.sort_by_key(|id| std::cmp::Reverse((target(id).subscripts.iter().map(ahead).sum::<i64>(), *id)));
        let mut likenesses = vec![Likeness::default(); self.copies as usize - 1];
        while let Some(first) = stores.pop() {
            for (likeness, copy) in likenesses.iter_mut().zip(1..) {
                let (at, longer) = stores.iter().enumerate().rev().find_map(|(at, other)| {
                    let mut longer = likeness.clone();
                    self.match_statement(first, *other, copy, &mut longer).then_some((at, longer))
                })?;
                stores.remove(at);
                *likeness = longer;
            }
        }
        Some(likenesses)
    }

    /// The copy that each statement belongs to, or `None` for one that they share. It fails unless the copies are
    /// all there is, have no other statement in common, and run their statements in the same order.
    fn owners(&self, likenesses: &[Likeness]) -> Option<BTreeMap<StatementId, Option<usize>>> {
        let (firsts, mut owners) = (likenesses[0].statements.keys(), BTreeMap::new());
        let position = |id: &StatementId| &self.scop.statements[*id].position;
        for likeness in likenesses {
            let keeps_order = |(a, b): (&StatementId, &StatementId)| {
                likeness.statements.iter().all(|(c, d)| position(a).cmp(position(c)) == position(b).cmp(position(d)))
            };
            (likeness.statements.keys().eq(firsts.clone()) && likeness.statements.iter().all(keeps_order))
                .then_some(())?;
        }
        for first in firsts {
            let is_shared = likenesses.iter().all(|likeness| likeness.statements[first] == *first);
            let others = likenesses.iter().map(|likeness| likeness.statements[first]).filter(|_| !is_shared);
            for (copy, id) in [*first].into_iter().chain(others).enumerate() {
                owners.insert(id, (!is_shared).then_some(copy)).is_none().then_some(())?;
            }
        }
        owners.keys().eq(&self.inside).then_some(owners)
    }

    /// Whether the copies can run one after another, each with its own run of what they share.
    fn can_part(&self, owners: &BTreeMap<StatementId, Option<usize>>, solver: &mut Solver) -> Lifting<bool> {
        let in_one_trip =
            dependences(self.scop, solver)?.into_iter().filter(|it| it.level.is_none_or(|at| at > self.level));
        let mut ends =
            in_one_trip.filter_map(|it| Some((*owners.get(&it.source)?, *owners.get(&it.target)?, it.array?)));
        Ok(ends.all(|(source, target, array)| match source.zip(target) {
            Some((source, target)) => source <= target,
            None => self.is_private(array),
        }))
    }

    /// A constraint of the domain in terms of the new counter, which is the old one times the copies, plus the copy.
    fn rolled_bound(&self, bound: &Affine) -> Option<Affine> {
        let (counter, rest) = (Affine::from(self.counter()), bound.replace(&self.counter(), &0.into()));
        let is_outer = rest.dims().iter().all(|dim| *dim < self.level);
        match bound.slope(&self.counter())? {
            0 => Some(bound.clone()),
            1 if is_outer => Some(counter + rest * self.copies),
            -1 if is_outer => Some(rest * self.copies + (self.copies - 1) - counter),
            _ => None,
        }
    }

    fn rolled(&self, first: &Statement) -> Option<Statement> {
        let counter = Affine::from(self.counter());
        let rolled = |own: &Affine| own - &counter * (self.step(own).unwrap_or(0) * (self.copies - 1));
        // The subscript of a private temporary is the counter itself, which has no step and so stays.
        let domain = first.domain.iter().map(|bound| self.rolled_bound(bound)).collect::<Option<_>>()?;
        Some(Statement { domain, body: first.body.map(&rolled), ..first.clone() })
    }

    fn rerolled(&self, solver: &mut Solver) -> Lifting<Option<Scop>> {
        let Some(owners) = self.likenesses().and_then(|likenesses| self.owners(&likenesses)) else { return Ok(None) };
        let kept = self.scop.statements.iter_enumerated().filter_map(|(id, statement)| match owners.get(&id) {
            None => Some(Some(statement.clone())),
            Some(None | Some(0)) => Some(self.rolled(statement)),
            Some(_) => None,
        });
        let Some(statements) = kept.collect() else { return Ok(None) };
        Ok(self.can_part(&owners, solver)?.then(|| Scop { statements, ..self.scop.clone() }))
    }
}

/// The SCoP with one loop rolled up, if it has such a loop.
pub fn reroll(scop: &Scop, handles: &Handles, solver: &mut Solver) -> Lifting<Option<Scop>> {
    for loops in super::reshape::loops(scop) {
        let (inside, level) = (super::reshape::inside(scop, loops), loops.len() - 1);
        let targets = inside.iter().map(|id| &scop.body(*id).target);
        let stored = targets.filter(|target| matches!(scop.arrays[target.array].storage, Storage::Memory { .. }));
        let slopes = stored.clone().flat_map(|target| &target.subscripts);
        let common = slopes.fold(0, |common, own| num_integer::gcd(common, own.coefficient(&Var::Dim(level as u32))));
        let copies = num_integer::gcd(common, stored.count() as i64);
        let is_deep = inside.iter().any(|id| scop.statements[*id].depth() >= LEAST_DEPTH);
        if is_deep
            && common > 0
            && (2..=MOST_COPIES).contains(&copies)
            && let Some(rolled) = (Unrolled { scop, handles, inside, level, copies }).rerolled(solver)?
        {
            return Ok(Some(rolled));
        }
    }
    Ok(None)
}
