//! Generates the code for one dimension.

use super::Node;
use super::bounds::{Range, extents};
use super::expression::Builder;
use super::guard::{Guarded, join, under, without_twins};
use super::hidden::revealed;
use super::order::Order;
use super::scope::{Item, Scope, restrict_all, substitute_all, substituted};
use super::split::{convex_groups, isolate, partition, relaxed, separate, stated_bounds};
use super::walk::Generator;
use crate::presburger::lexmin::congruence;
use crate::presburger::{Int, QuasiAffine, Result, Set};
use crate::schedule::{self, Band, LoopType};

/// What an option asks for where a dimension lies in some region.
pub(super) struct Request {
    pub column: usize,
    pub region: Set,
    /// `None` for a class, which only wants code of its own.
    pub loop_type: Option<LoopType>,
}

/// A position in a run of dimensions: a band, a schedule map, or the coordinates of a statement.
#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    pub column: usize,
    pub first: usize,
    pub end: usize,
    pub band: Option<&'a Band>,
    /// Whether all outer dimensions of the band are in its isolated part.
    pub is_isolated: bool,
    /// Present if a schedule map comes with options.
    pub requests: Option<&'a [Request]>,
    /// The tree that follows, or `None` for the call itself.
    pub below: Option<&'a schedule::Node>,
}

impl Level<'_> {
    fn next(self) -> Self {
        Level { column: self.column + 1, ..self }
    }

    fn loop_type(&self) -> LoopType {
        match self.band.map(|band| &band.members[self.column - self.first]) {
            Some(member) if self.is_isolated => member.isolated_loop_type,
            Some(member) => member.loop_type,
            None => LoopType::Default,
        }
    }

    fn order<'a>(&'a self, scope: &'a Scope) -> Order<'a> {
        Order { column: self.column, end: self.end, below: self.below.unwrap_or(&schedule::Node::Leaf), scope }
    }
}

/// The values `offset + shift + stride * k` that a dimension takes, with one shift for each item.
struct Lattice {
    stride: Int,
    offset: QuasiAffine,
    shifts: Vec<Int>,
}

impl Lattice {
    /// The items by increasing shift.
    fn classes(&self, items: &[Item]) -> Vec<(Int, Vec<Item>)> {
        let mut classes = std::collections::BTreeMap::<Int, Vec<Item>>::new();
        items
            .iter()
            .zip(&self.shifts)
            .for_each(|(item, shift)| classes.entry(shift.clone()).or_default().push(item.clone()));
        classes.into_iter().collect()
    }
}

impl Generator<'_> {
    /// The code for the dimensions from `level` on, and all below them.
    pub(super) fn level(&mut self, items: Vec<Item>, level: Level, scope: &Scope) -> Result<Vec<Guarded>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        if level.column == level.end {
            return match level.below {
                Some(node) => self.node(items, node, level.end, scope),
                None => self.call(&items, scope),
            };
        }
        let Some(part) = level.band.and_then(|band| band.isolate.as_ref()).filter(|_| level.is_isolated) else {
            return self.requested(items, level, scope);
        };
        let part = scope.import(part, level.end - scope.params.len(), 0, 0, self.budget)?;
        let mut parts = Vec::new();
        for (at, items) in isolate(&items, &part, level.column, scope, self.budget)?.into_iter().enumerate() {
            parts.push(self.requested(items, Level { is_isolated: at == 1, ..level }, scope)?);
        }
        // The isolated part is to keep its own copy.
        let rest = without_twins(parts.drain(2..).flatten().collect(), scope, self.budget)?;
        Ok(parts.into_iter().flatten().chain(rest).collect())
    }

    /// Applies the options of a schedule map.
    fn requested(&mut self, items: Vec<Item>, level: Level, scope: &Scope) -> Result<Vec<Guarded>> {
        let mut groups = vec![(items, level.loop_type())];
        for request in level.requests.into_iter().flatten().filter(|request| request.column == level.column) {
            let region = scope.import(&request.region, level.end - scope.params.len(), 0, 0, self.budget)?;
            let region = relaxed(&region, level.column, self.budget)?;
            for (items, loop_type) in std::mem::take(&mut groups) {
                if loop_type == LoopType::Default {
                    let [inside, outside] = partition(&items, &region, self.budget)?;
                    groups.extend([(inside, request.loop_type.unwrap_or_default()), (outside, loop_type)]);
                } else {
                    groups.push((items, loop_type));
                }
            }
            groups.retain(|(items, _)| !items.is_empty());
        }
        if groups.len() == 1 {
            let (items, loop_type) = groups.remove(0);
            return self.components(items, loop_type, level, scope);
        }
        let mut parts = Vec::new();
        for (items, loop_type) in &groups {
            parts.extend(level.order(scope).sort(starting_groups(items, *loop_type), self.budget)?);
        }
        let mut code = Vec::new();
        for items in level.order(scope).sort(parts, self.budget)? {
            let is_source = |(group, _): &&(Vec<Item>, LoopType)| group.iter().any(|item| item.shape == items[0].shape);
            let loop_type = groups.iter().find(is_source).map_or(LoopType::Default, |group| group.1);
            code.extend(self.components(items, loop_type, level, scope)?);
        }
        without_twins(code, scope, self.budget)
    }

    /// Gives items that do not interleave code of their own.
    fn components(
        &mut self,
        items: Vec<Item>,
        loop_type: LoopType,
        level: Level,
        scope: &Scope,
    ) -> Result<Vec<Guarded>> {
        let items = revealed(items, level.column, scope, self.budget)?;
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let lattice = self.lattice(&items, level.column, scope)?;
        if lattice.stride.is_zero() {
            return self.scan(&items, lattice, false, level, scope);
        }
        let (count, mut code) = (items.len(), Vec::new());
        let mut whole = Some(lattice);
        for component in level.order(scope).sort(starting_groups(&items, loop_type), self.budget)? {
            let groups = if loop_type == LoopType::Separate && count > 1 {
                let groups = self.separated(&component, level.column, scope)?;
                level.order(scope).sort(groups, self.budget)?
            } else if loop_type == LoopType::Default && level.requests.is_some() && component.len() > 1 {
                // isl's options for a schedule map assume that the dimensions they leave alone are split like this.
                let groups = convex_groups(component, level.column, scope, self.budget)?;
                level.order(scope).sort(groups, self.budget)?
            } else {
                vec![component]
            };
            for group in groups {
                let lattice = match whole.take().filter(|_| count == 1) {
                    Some(lattice) => lattice,
                    None => self.lattice(&group, level.column, scope)?,
                };
                code.extend(self.scan(&group, lattice, loop_type == LoopType::Unroll, level, scope)?);
            }
        }
        if loop_type == LoopType::Default { without_twins(code, scope, self.budget) } else { Ok(code) }
    }

    /// Disjoint groups in each of which the same statements run at every step of the loop.
    fn separated(&mut self, items: &[Item], column: usize, scope: &Scope) -> Result<Vec<Vec<Item>>> {
        let (lattice, own) = (self.lattice(items, column, scope)?, QuasiAffine::variable(scope.columns(), column));
        if lattice.stride.is_zero() {
            return Ok(vec![items.to_vec()]);
        }
        let mut stepped = Vec::new();
        for (shift, class) in lattice.classes(items) {
            let value = own.scale(&lattice.stride).add(&lattice.offset).plus(shift);
            stepped.append(&mut substitute_all(&class, column, &value, self.budget)?);
        }
        let (step_count, mut groups) = (own.sub(&lattice.offset).floor_div(&lattice.stride), Vec::new());
        for region in separate(&stepped, column, scope, self.budget)? {
            let region = substituted(&region, column, &step_count, self.budget)?;
            groups.push(restrict_all(items, region.as_slice(), self.budget)?);
        }
        groups.retain(|group| !group.is_empty());
        Ok(groups)
    }

    /// The largest stride that all items share, if each may have a constant shift of its own.
    fn lattice(&mut self, items: &[Item], column: usize, scope: &Scope) -> Result<Lattice> {
        let own = items.iter().map(|item| congruence(&item.shape, column, self.budget)).collect::<Result<Vec<_>>>()?;
        let base = &own.iter().find(|(stride, _)| !stride.is_zero()).unwrap_or(&own[0]).1;
        let distances: Vec<QuasiAffine> = own.iter().map(|(_, offset)| offset.sub(base)).collect();
        let stride =
            own.iter().zip(&distances).fold(Int::ZERO, |all, ((stride, _), d)| d.row().gcd_with(&all.gcd(stride)));
        // Single values at varying distances are no reason for a stride.
        if stride.is_one() || !stride.is_zero() && own.iter().all(|(stride, _)| stride.is_zero()) {
            let offset = QuasiAffine::constant(scope.columns(), 0);
            return Ok(Lattice { stride: Int::ONE, offset, shifts: vec![Int::ZERO; items.len()] });
        }
        let shift = |d: &QuasiAffine| {
            if stride.is_zero() { d.row().constant().clone() } else { d.row().constant().modulo(&stride) }
        };
        let shifts = distances.iter().map(shift).collect();
        let lattice = Lattice { offset: base.remapped(scope.columns(), |c| c), stride, shifts };
        if lattice.stride.is_zero() { Ok(lattice) } else { self.aligned(lattice, items, column, scope) }
    }

    /// The same lattice, with that shift first in each step for which the items' bounds agree most.
    fn aligned(&mut self, lattice: Lattice, items: &[Item], column: usize, scope: &Scope) -> Result<Lattice> {
        let firsts = std::collections::BTreeSet::from_iter(&lattice.shifts);
        if firsts.len() == 1 {
            return Ok(lattice);
        }
        let (own, mut candidates) = (QuasiAffine::variable(scope.columns(), column), Vec::new());
        for first in firsts {
            let shifts = lattice.shifts.iter().map(|shift| (shift - first).modulo(&lattice.stride)).collect();
            let turned = Lattice { stride: lattice.stride.clone(), offset: lattice.offset.plus(first), shifts };
            let mut seen = Vec::new();
            for (item, shift) in items.iter().zip(&turned.shifts) {
                let value = own.scale(&turned.stride).add(&turned.offset).plus(shift);
                let Some(shape) = substituted(&item.shape, column, &value, self.budget)? else { continue };
                let bounds = stated_bounds(&shape, column);
                for bound in bounds.inequalities().iter().map(|row| bounds.expression(row)) {
                    seen.extend((!seen.contains(&bound)).then_some(bound));
                }
            }
            candidates.push((seen.len(), turned));
        }
        Ok(candidates.into_iter().min_by_key(|candidate| candidate.0).expect("there is a shift").1)
    }

    /// One loop over the lattice, or a copy of the body for each of its values.
    fn scan(
        &mut self,
        items: &[Item],
        lattice: Lattice,
        unroll: bool,
        level: Level,
        scope: &Scope,
    ) -> Result<Vec<Guarded>> {
        let (column, Lattice { stride, offset, .. }) = (level.column, &lattice);
        let step_count = QuasiAffine::variable(scope.columns(), column);
        let value = |count: &QuasiAffine, shift: &Int| count.scale(stride).add(offset).plus(shift);
        let mut classes = lattice.classes(items);
        // Runs all classes for one step count. That is substituted unless it is the column itself.
        let body = |this: &mut Self, classes: &[(Int, Vec<Item>)], count: &QuasiAffine, scope: &Scope| {
            let mut code = Vec::new();
            for (shift, items) in classes {
                let items = if *count == step_count {
                    items.clone()
                } else {
                    substitute_all(items, column, count, this.budget)?
                };
                code.extend(this.level(items, level.next(), &scope.with_value(column, value(count, shift)))?);
            }
            Ok(code)
        };
        if !stride.is_one() {
            for (shift, items) in &mut classes {
                *items = substitute_all(items, column, &value(&step_count, shift), self.budget)?;
            }
        }
        if stride.is_zero() {
            return body(self, &classes, &step_count, scope);
        }
        let mut all = Vec::new();
        for (_, items) in &mut classes {
            let mut found = extents(items, column, scope, self.budget)?.into_iter();
            items.retain(|_| found.next().flatten().map(|extent| all.push(extent)).is_some());
        }
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let mut range = Range::new(all, column, self.budget)?;
        if let Some(count) = range.single_value(self.budget)? {
            return body(self, &classes, &count, scope);
        }
        if unroll && let Some((start, length)) = range.shortest_run(scope, self.budget)? {
            let (mut code, mut step) = (Vec::new(), Int::ZERO);
            while step < length {
                code.extend(body(self, &classes, &start.plus(&step), scope)?);
                step += 1;
            }
            return Ok(code);
        }
        let mut inner = scope.clone();
        inner.strides[column] = (!stride.is_one()).then(|| (stride.clone(), offset.clone()).into());
        if !range.teach(&mut inner, self.budget)? {
            return Ok(Vec::new());
        }
        let code = body(self, &classes, &step_count, &inner)?;
        let Some(Guarded { conditions, node }) = join(code, Some(column), &inner, self.budget)? else {
            return Ok(Vec::new());
        };
        let Some(guarded) = under(&conditions, scope, self.budget)? else { return Ok(Vec::new()) };
        let [lower, upper] = range.build(stride, offset, &mut Builder::new(&guarded, self.budget))?;
        let depth = column - scope.params.len();
        let (iterator, step) = (format!("{}{depth}", self.iterator_prefix), stride.clone());
        Ok(vec![Guarded { conditions, node: Node::For { iterator, depth, lower, upper, step, body: Box::new(node) } }])
    }
}

/// The groups that are never split up: whole statements for an atomic loop, and otherwise single items.
fn starting_groups(items: &[Item], loop_type: LoopType) -> Vec<Vec<Item>> {
    let mut groups: Vec<Vec<Item>> = Vec::new();
    for item in items {
        match groups.iter_mut().find(|group| loop_type == LoopType::Atomic && group[0].statement == item.statement) {
            Some(group) => group.push(item.clone()),
            None => groups.push(vec![item.clone()]),
        }
    }
    groups
}
