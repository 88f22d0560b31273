//! Contracts each temporary to the cells that are in use at one time.
//!
//! A temporary sinks into each loop whose trips share none of its cells. Where it stops, it needs only the window
//! of cells that one run of that node touches.

use super::{Bound, Error, Item, Lowering, Result, Scope, variable};
use crate::deps::Dependence;
use crate::plan::{Plan, Row};
use crate::scop::{Access, Affine, ArrayId, Storage, Var, all};

/// How a temporary's subscripts become those of its buffer.
pub struct Window {
    /// For each dimension of the buffer: the subscript that it holds, and that subscript's least value.
    dims: Vec<(usize, Affine)>,
}

impl Window {
    pub fn place(&self, access: &Access) -> Access {
        let subscripts = self.dims.iter().map(|(at, least)| &access.subscripts[*at] - least).collect();
        Access { array: access.array, subscripts }
    }
}

/// An expression with the constraints under which it is evaluated.
pub type Use = (Vec<Affine>, Affine);

const CACHE_LINE: i64 = 64;

impl Lowering<'_> {
    /// The least value and the number of values of some expressions within a scope, if that number is a constant.
    pub(super) fn fixed_window(&mut self, uses: &[Use], scope: &Scope) -> Result<Option<(Affine, i64)>> {
        let mut candidates = Vec::new();
        for (constraints, expression) in uses.iter().take(2) {
            let range = self.solver.range(&all(&[constraints, &scope.context]), expression, &|var| scope.knows(var))?;
            for (lower, upper) in
                range.lower.iter().flat_map(|lower| range.upper.iter().map(move |upper| (lower, upper)))
            {
                candidates.extend((upper - lower).as_constant().map(|width| (width, lower.clone())));
            }
            // Bounds that the context makes redundant are lost in a range, yet a tile's own are the ones to have.
            let own = |constraint: &&Affine| !(*constraint - expression).any(&|var| !scope.knows(var));
            candidates.extend(constraints.iter().filter(own).map(|constraint| (i64::MAX, expression - constraint)));
        }
        candidates.sort();
        'candidates: for (_, base) in candidates {
            let (mut below, mut above) = (i64::MAX, i64::MIN);
            for (constraints, expression) in uses {
                let (system, offset) = (all(&[constraints, &scope.context]), expression - &base);
                let ends = (self.solver.minimum(&system, &offset)?, self.solver.minimum(&system, &-&offset)?);
                let (Some(least), Some(most)) = ends else { continue 'candidates };
                (below, above) = (below.min(least), above.max(-most));
            }
            return Ok(Some((base + below, above - below + 1)));
        }
        Ok(None)
    }

    /// The least value and the number of values of some expressions over the whole nest.
    pub(super) fn growing_window(&mut self, uses: &[Use]) -> Result<(Affine, Affine)> {
        let (mut lows, mut highs) = (Vec::new(), Vec::new());
        for (constraints, expression) in uses {
            let range =
                self.solver.range(&self.within(constraints), expression, &|var| matches!(var, Var::Param(_)))?;
            if range.lower.is_empty() || range.upper.is_empty() {
                return Err(Error::Unbounded);
            }
            lows.push(Bound::max(range.lower));
            highs.push(Bound::min(range.upper));
        }
        let mut name = |bound: Bound| match bound {
            Bound::Affine(expression) => expression,
            other => {
                let var = self.fresh();
                self.program.prelude.push((var, other));
                variable(var)
            }
        };
        let (low, high) = (name(Bound::min(lows)), name(Bound::max(highs)));
        Ok((low.clone(), high - low + 1))
    }

    /// Whether all instances that share a cell of the array have the same value of each row.
    fn stays_within<'r>(&mut self, array: ArrayId, rows: impl Iterator<Item = &'r Row>) -> Result<bool> {
        for row in rows {
            for dependence in self.dependences.iter().filter(|own| own.array == Some(array)) {
                let (Some(source), Some(target)) = (row.get(&dependence.source), row.get(&dependence.target)) else {
                    return Ok(false);
                };
                if !self.solver.vanishes(&dependence.relation, &Dependence::distance(source, target))? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Gives storage to the temporaries that cannot sink into a node, and returns those that can.
    pub(super) fn place_temporaries(
        &mut self,
        plan: &Plan,
        items: &[Item],
        private: &[ArrayId],
    ) -> Result<Vec<ArrayId>> {
        let mut sinking = Vec::new();
        for &array in private {
            let users: Vec<&Item> =
                items.iter().filter(|item| item.body.accesses().any(|own| own.array == array)).collect();
            let sinks = match plan {
                _ if users.is_empty() => continue,
                Plan::Sequence(parts) => {
                    parts.iter().map(Plan::statements).any(|own| users.iter().all(|user| own.contains(&user.id)))
                }
                Plan::Loop(own) => self.stays_within(array, [&own.row].into_iter())?,
                Plan::Kernel(kernel)
                    if self.is_one_value(array, &users) && self.stays_within(array, kernel.axes())? =>
                {
                    self.program.arrays[array].storage = Storage::Register { lanes: kernel.width };
                    self.windows.insert(array, Window { dims: Vec::new() });
                    continue;
                }
                Plan::Kernel(_) | Plan::Statement(_) => false,
            };
            match sinks {
                true => sinking.push(array),
                false => self.allocate(array, plan, &users)?,
            }
        }
        Ok(sinking)
    }

    /// Whether all users name the same cell, with the array's own type.
    fn is_one_value(&self, array: ArrayId, users: &[&Item]) -> bool {
        let element = self.program.arrays[array].element;
        let mut accesses = users.iter().flat_map(|user| user.body.accesses()).filter(|access| access.array == array);
        let first = accesses.next();
        let typed = |item: &&Item| {
            let stored = (item.body.target.array == array).then_some(item.body.value);
            let read = item.body.reads().filter(|(_, access)| access.array == array).map(|(node, _)| node);
            read.chain(stored).all(|node| item.body.nodes[node].ty == element)
        };
        accesses.all(|access| Some(access) == first) && users.iter().all(typed)
    }

    /// The subscript that should be contiguous: the one along the lanes of the deepest statement that has lanes.
    fn lane_subscript(array: ArrayId, plan: &Plan, users: &[&Item]) -> Option<usize> {
        let found = plan.kernels().into_iter().flat_map(|kernel| {
            users.iter().filter_map(move |user| {
                let row = kernel.lanes.as_ref()?.row.get(&user.id).filter(|_| kernel.statements.contains(&user.id))?;
                let (dim, _) = row.terms().iter().rfind(|term| matches!(term.0, Var::Dim(_)))?;
                let access = user.body.accesses().find(|access| access.array == array)?;
                Some((user.dims.len(), access.subscripts.iter().rposition(|subscript| subscript.uses(dim))?))
            })
        });
        found.max().map(|(_, subscript)| subscript)
    }

    fn allocate(&mut self, array: ArrayId, plan: &Plan, users: &[&Item]) -> Result<()> {
        let mut accesses: Vec<(&Item, &Access)> = users
            .iter()
            .flat_map(|user| user.body.accesses().filter(|own| own.array == array).map(move |own| (*user, own)))
            .collect();
        accesses.dedup_by(|a, b| a.0.id == b.0.id && a.1 == b.1);
        let mut order: Vec<usize> = (0..accesses[0].1.subscripts.len()).collect();
        let along_lanes = Self::lane_subscript(array, plan, users);
        order.sort_by_key(|at| Some(*at) == along_lanes);
        let (mut dims, mut elements, mut growing) = (Vec::new(), Vec::<Affine>::new(), 0);
        for at in order {
            let uses: Vec<Use> = accesses
                .iter()
                .map(|(user, own)| (user.constraints.clone(), user.placed(&own.subscripts[at])))
                .collect();
            let (least, count) = match self.fixed_window(&uses, &self.scope.clone())? {
                Some((_, 1)) => continue,
                Some((least, count)) => (least, count.into()),
                None => self.growing_window(&uses)?,
            };
            growing += usize::from(count.as_constant().is_none_or(|count| count > 4096));
            dims.push((at, least));
            elements.push(count);
        }
        if growing > self.limits.growing_dims {
            return Err(Error::TooMuchScratch);
        }
        // Rows whose length is a large power of two would all fall into the same sets of the cache.
        let bytes = self.program.arrays[array].element.bytes();
        if let [_, .., last] = &mut elements[..] {
            *last = &*last
                + last
                    .as_constant()
                    .filter(|count| count * bytes % (8 * CACHE_LINE) == 0)
                    .map_or(0, |_| CACHE_LINE / bytes);
        }
        self.program.arrays[array].storage = Storage::Scratch { elements, per_thread: self.scope.in_threads };
        self.windows.insert(array, Window { dims });
        Ok(())
    }
}
