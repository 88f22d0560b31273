//! Finds where a kernel needs no guards: each of some statements runs for the whole block, and no other for any of it.

use super::kernel::Layout;
use super::{Item, Lowering, Result, variable};
use crate::scop::{Affine, Var, all};

#[derive(Clone)]
pub struct Steady {
    /// Positions among the kernel's items, in order.
    pub members: Vec<usize>,
    /// Over the swept variable and outer ones.
    pub region: Vec<Affine>,
    /// The constraints on the chain's inner loops, which are the same for the whole block.
    pub inner: Vec<Affine>,
}

const MOST_VERSIONS: usize = 2;

impl Layout {
    /// A constraint's least (`sign` 1) or greatest (`sign` -1) value over a block.
    fn over_block(&self, constraint: &Affine, sign: i64) -> Option<Affine> {
        self.offsets().try_fold(constraint.clone(), |constraint, (offset, size)| {
            let end = if constraint.slope(&Var::Loop(offset))? * sign < 0 { size - 1 } else { 0 };
            Some(constraint.replace(&Var::Loop(offset), &end.into()))
        })
    }

    fn is_inner(&self, constraint: &Affine) -> bool {
        self.chain.iter().skip(1).any(|var| constraint.uses(&Var::Loop(*var)))
    }

    /// Where the constraints of an item hold for the whole block.
    fn fullness(&self, constraints: &[Affine], at: usize) -> Option<Steady> {
        let in_block = |constraint: &Affine| self.offsets().any(|(offset, _)| constraint.uses(&Var::Loop(offset)));
        let (mut inner, others): (Vec<Affine>, Vec<Affine>) =
            constraints.iter().cloned().partition(|constraint| self.is_inner(constraint) && !in_block(constraint));
        inner.sort();
        let mut region = Vec::new();
        for constraint in others {
            let mut worst = self.over_block(&constraint, 1)?;
            for var in self.chain.iter().skip(1).rev().map(|var| Var::Loop(*var)) {
                let slope = worst.slope(&var)?;
                if slope != 0 {
                    // The plainest bound is the loop's own, and the others only cut corners off.
                    let bounds = inner.iter().filter(|bound| bound.slope(&var) == Some(slope.signum()));
                    worst = &worst - bounds.min_by_key(|bound| bound.terms().len())? * slope.abs();
                }
            }
            let sweeps_evenly = worst.slope(&Var::Loop(self.swept)).is_some() && !self.is_inner(&worst);
            region.push(sweeps_evenly.then_some(worst)?);
        }
        Some(Steady { members: vec![at], region, inner })
    }
}

impl Lowering<'_> {
    /// Narrows a steady region until an item has no instance in it.
    fn exclude(&mut self, steady: &mut Steady, other: &Item, layout: &Layout) -> Result<bool> {
        let mut walls: Vec<Affine> = other
            .constraints
            .iter()
            .filter(|own| !layout.is_inner(own))
            .filter_map(|own| layout.over_block(own, -1))
            .collect();
        walls.retain(|wall| wall.slope(&Var::Loop(layout.swept)).is_some());
        walls.sort_by_key(|wall| (!wall.uses(&Var::Loop(layout.swept)), wall.is_invariant()));
        for wall in walls {
            if self.solver.admits(&self.within(&steady.region), &[wall.violated()])? {
                steady.region.push(wall.violated());
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn grow(
        &mut self,
        mut steady: Steady,
        items: &[Item],
        full: &[Option<Steady>],
        layout: &Layout,
    ) -> Result<Option<Steady>> {
        for (at, other) in items.iter().enumerate().filter(|(at, _)| *at != steady.members[0]).collect::<Vec<_>>() {
            let here = self.within(&steady.region);
            if !self.solver.admits(&here, &all(&[&other.constraints, &layout.block()]))? {
                continue;
            }
            match &full[at] {
                Some(own) if own.inner == steady.inner && self.solver.admits(&here, &own.region)? => {
                    steady.members.push(at);
                    steady.region.extend(own.region.iter().cloned());
                }
                _ if self.exclude(&mut steady, other, layout)? => {}
                _ => return Ok(None),
            }
        }
        steady.members.sort_unstable();
        steady.region = self.solver.gist(&steady.region, &self.scope.context)?;
        Ok(Some(steady))
    }

    /// The steady versions of a kernel, the most important first.
    pub(super) fn steady_versions(&mut self, items: &[Item], layout: &Layout) -> Result<Vec<Steady>> {
        let mut full = Vec::new();
        for (at, item) in items.iter().enumerate() {
            let usual = layout.lane.map_or(Vec::new(), |lane| self.body_of(item).usually_along(&Var::Loop(lane.0)).1);
            let own = layout.fullness(&all(&[&item.constraints, &usual]), at);
            // A statement that lasts for one trip at a time is part of a border.
            let next = |own: &Affine| own.replace(&Var::Loop(layout.swept), &(variable(layout.swept) + 1));
            let lasting = own
                .as_ref()
                .map(|own| all(&[&own.region, &own.region.iter().map(next).collect::<Vec<_>>(), &own.inner]));
            let lasts = lasting.map_or(Ok(false), |lasting| self.solver.admits(&self.scope.context, &lasting))?;
            full.push(own.filter(|_| lasts));
        }
        let variety = |item: &Item| item.body.variety();
        let mut order: Vec<usize> = (0..items.len()).collect();
        order.sort_by_key(|at| std::cmp::Reverse(variety(&items[*at])));
        let mut versions: Vec<Steady> = Vec::new();
        for at in order {
            let lesser = versions
                .first()
                .is_some_and(|first| first.members.iter().any(|own| variety(&items[*own]) > variety(&items[at])));
            if lesser || versions.len() == MOST_VERSIONS || versions.iter().any(|version| version.members.contains(&at))
            {
                continue;
            }
            if let Some(own) = full[at].clone() {
                versions.extend(self.grow(own, items, &full, layout)?);
            }
        }
        Ok(versions)
    }
}
