//! Makes one loop of two that only ever count through the same rows together, as a batch and its positions do.
//!
//! Either may be too short to fill a block or to pay for a pack. The order of the instances stays as it is.

use super::reshape::{inside, loops};
use super::{Lifting, Space};
use crate::evolution::Poly;
use hedra::scop::{Access, Affine, ArrayId, Scop, Statement, StatementId, Storage};
use std::collections::BTreeMap;

/// Blocks and packs need two loops besides the pair.
const LEAST_DEPTH: usize = 4;

/// A loop whose bounds are fixed before the nest.
#[derive(Clone, PartialEq)]
pub struct Run {
    pub first: Affine,
    pub trips: Affine,
}

impl Run {
    pub fn of(statement: &Statement, dim: usize) -> Option<Run> {
        let counter = Affine::dim(dim);
        let bounds: Vec<&Affine> = statement.domain.iter().filter(|bound| bound.dims().contains(&dim)).collect();
        let first = bounds.iter().map(|bound| &counter - *bound).find(Affine::is_invariant)?;
        let last = bounds.iter().map(|bound| *bound + &counter).find(Affine::is_invariant)?;
        (bounds.len() == 2).then(|| Run { trips: last - &first + 1, first })
    }
}

/// A loop and the only one inside it.
struct Pair<'a> {
    scop: &'a Scop,
    inside: Vec<StatementId>,
    level: usize,
    outer: Run,
    inner: Run,
}

impl<'a> Pair<'a> {
    fn at(scop: &'a Scop, loops: &[u32]) -> Option<Pair<'a>> {
        let (inside, level) = (inside(scop, loops), loops.len() - 1);
        let statements = || inside.iter().map(|id| &scop.statements[*id]);
        let deepest = statements().max_by_key(|statement| statement.depth())?;
        let both = deepest.loops().get(..level + 2).filter(|_| deepest.depth() >= LEAST_DEPTH)?;
        let runs = |statement: &Statement| Run::of(statement, level).zip(Run::of(statement, level + 1));
        let (outer, inner) = runs(deepest)?;
        let is_inside =
            |own: &Statement| own.loops().starts_with(both) && runs(own) == Some((outer.clone(), inner.clone()));
        statements().all(is_inside).then_some(Pair { scop, inside, level, outer, inner })
    }

    fn is_used(&self, expression: &Affine) -> bool {
        expression.dims().iter().any(|dim| [self.level, self.level + 1].contains(dim))
    }

    fn moves(&self, access: &Access) -> bool {
        access.subscripts.iter().any(|subscript| self.is_used(subscript))
    }

    /// If two neighbouring subscripts follow the loops and no other does: where they are, and what they are together
    /// on the first trip.
    fn start(&self, access: &Access) -> Option<(usize, Affine)> {
        let at = access.subscripts.iter().position(|subscript| self.is_used(subscript))?;
        let row = &access.subscripts[at] - Affine::dim(self.level) + &self.outer.first;
        let column = access.subscripts.get(at + 1)? - Affine::dim(self.level + 1) + &self.inner.first;
        let is_alone = !self.is_used(&column) && !access.subscripts[at + 2..].iter().any(|own| self.is_used(own));
        if self.scop.is_temporary(access.array) {
            let is_by_trip = access.subscripts[at..at + 2] == [Affine::dim(self.level), Affine::dim(self.level + 1)];
            return (is_alone && is_by_trip).then(|| (at, 0.into()));
        }
        let rows = row.as_constant().filter(|rows| rows.abs() < 1 << 10)?;
        is_alone.then(|| (at, &self.inner.trips * rows + column))
    }

    /// For each array that moves with the loops, the first of its two subscripts that do. `None` unless all its
    /// accesses agree on that, and a row of it is as long as the inner loop.
    fn joints(&self, space: &Space) -> Option<BTreeMap<ArrayId, usize>> {
        let (scop, mut joints) = (self.scop, BTreeMap::new());
        for (_, access) in scop.accesses_in(self.inside.clone()).filter(|(_, access)| self.moves(access)) {
            joints.insert(access.array, self.start(access)?.0);
        }
        let fits = |(id, at): (&ArrayId, &usize)| {
            let array = &scop.arrays[*id];
            let is_dense = || {
                let [row, column] = [*at, at + 1].map(|at| space.polynomial(&array.strides[at]));
                array.curvature == 0 && row == column.times(&space.polynomial(&self.inner.trips))
            };
            let is_in_memory = matches!(array.storage, Storage::Memory { .. }) && *at >= array.tables();
            scop.users(*id).iter().all(|user| self.inside.contains(user))
                && scop.accesses_of(*id).all(|access| self.start(access).is_some_and(|start| start.0 == *at))
                && (scop.is_temporary(*id) || is_in_memory && is_dense())
        };
        let nodes = || self.inside.iter().flat_map(|id| &scop.body(*id).nodes);
        let counts =
            nodes().filter(|node| node.read().is_none()).flat_map(|node| node.expressions()).any(|it| self.is_used(it));
        let is_reused = scop.accesses_in(self.inside.clone()).any(|(_, access)| !self.moves(access));
        (!counts && is_reused && joints.iter().all(fits)).then_some(joints)
    }

    /// The new loop counts from 0 and has the place of the outer one.
    fn collapsed(&self, joints: &BTreeMap<ArrayId, usize>, trips: &Affine) -> Scop {
        let (mut scop, counter) = (self.scop.clone(), Affine::dim(self.level));
        let joined = |access: &Access| {
            let mut joined = access.clone();
            if let Some((at, start)) = self.start(access) {
                joined.subscripts.splice(at..at + 2, [start + &counter]);
            }
            joined
        };
        let dims: Vec<Affine> = (0..scop.depth()).map(|dim| Affine::dim(dim - usize::from(dim > self.level))).collect();
        for id in &self.inside {
            let statement = &mut scop.statements[*id];
            statement.position.remove(self.level + 1);
            let others = statement.domain.iter().filter(|bound| !self.is_used(bound)).map(|bound| bound.at(&dims));
            statement.domain = [counter.clone(), trips - &counter - 1].into_iter().chain(others).collect();
            statement.body = statement.body.map_accesses(&joined).map(&|expression| expression.at(&dims));
        }
        for (array, at) in joints.iter().filter(|(array, _)| !self.scop.is_temporary(**array)) {
            scop.arrays[*array].strides.remove(*at);
        }
        scop
    }
}

/// The SCoP with one pair of loops collapsed, if it has such a pair, and the trips of the new loop.
pub fn collapse(scop: &Scop, space: &mut Space) -> Lifting<Option<(Scop, Poly)>> {
    for pair in loops(scop).into_iter().filter_map(|loops| Pair::at(scop, loops)) {
        let Some(joints) = pair.joints(space) else { continue };
        // Two negative numbers of trips would make a positive one.
        if space.solver.implies_all(&scop.context, &[&pair.outer.trips - 1, &pair.inner.trips - 1])? {
            let product = space.polynomial(&pair.outer.trips).times(&space.polynomial(&pair.inner.trips));
            let trips = match product.as_constant() {
                Some(_) => space.affine(&product)?,
                None => space.param(product.clone())?,
            };
            let mut collapsed = pair.collapsed(&joints, &trips);
            collapsed.context.extend((trips.as_constant().is_none()).then(|| trips - 1));
            return Ok(Some((collapsed, product)));
        }
    }
    Ok(None)
}
