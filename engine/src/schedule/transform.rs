//! The primitives that rewrite a tree.
//!
//! Those that change a band's dimensions drop its isolated part. Sets over outer dimensions further down (isolated
//! parts, contexts, guards, extensions) are not rewritten, so add them last.

use super::{Band, Member, Node};
use crate::presburger::{Budget, Error, Result, Set, UnionPwAff, UnionSet};

impl Band {
    fn member_mut(&mut self, at: usize) -> Result<&mut Member> {
        let count = self.members.len();
        let member =
            self.members.get_mut(at).ok_or_else(|| Error::invalid(format!("a band of {count} has no member {at}")))?;
        self.isolate = None;
        Ok(member)
    }

    /// Puts the old member `order[k]` at position `k`.
    pub fn permute(&mut self, order: &[usize]) -> Result<()> {
        if order.len() != self.members.len() || !(0..order.len()).all(|at| order.contains(&at)) {
            return Err(Error::invalid(format!("{order:?} is not a permutation of {} members", self.members.len())));
        }
        self.members = order.iter().map(|&at| std::mem::take(&mut self.members[at])).collect();
        self.isolate = None;
        Ok(())
    }

    /// Adds `factor` times member `source` to member `target`.
    pub fn skew(&mut self, target: usize, source: usize, factor: i64, budget: &mut Budget) -> Result<()> {
        if target == source {
            return Err(Error::invalid("a member cannot be skewed by itself"));
        }
        let source = self.member_mut(source)?.clone();
        let target = self.member_mut(target)?;
        target.schedule = target.schedule.add(&source.schedule.scale(factor), budget)?;
        target.coincident &= source.coincident;
        self.permutable &= factor >= 0 || source.coincident;
        Ok(())
    }

    /// Runs a member backwards.
    pub fn reverse(&mut self, member: usize) -> Result<()> {
        let member = self.member_mut(member)?;
        member.schedule = member.schedule.scale(-1);
        self.permutable &= member.coincident;
        Ok(())
    }

    /// Adds `amount` to a member, for the statements on which it is defined. That may change any distance, so the
    /// member is no longer marked coincident, nor the band permutable.
    pub fn shift(&mut self, member: usize, amount: &UnionPwAff, budget: &mut Budget) -> Result<()> {
        let member = self.member_mut(member)?;
        member.schedule = member.schedule.add(amount, budget)?;
        member.coincident = false;
        self.permutable = false;
        Ok(())
    }
}

impl Node {
    /// The band, if this node is one.
    pub fn band_mut(&mut self) -> Result<&mut Band> {
        Ok(self.band_and_child()?.0)
    }

    fn band_and_child(&mut self) -> Result<(&mut Band, &mut Node)> {
        if let Node::Band { band, child } = self { Ok((band, child)) } else { Err(Error::invalid("expected a band")) }
    }

    /// Puts a band of tiles above this band, with a member `size * floor(member / size)` for each size. There may be
    /// fewer sizes than members.
    pub fn tile(&mut self, sizes: &[i64]) -> Result<()> {
        let points = self.band_mut()?;
        if sizes.len() > points.members.len() || sizes.iter().any(|&size| size <= 0) {
            return Err(Error::invalid(format!("expected at most {} positive tile sizes", points.members.len())));
        }
        points.isolate = None;
        let tile = |(member, &size): (&Member, &i64)| Member {
            schedule: member.schedule.floor_div(size).scale(size),
            ..member.clone()
        };
        let tiles = Band { permutable: points.permutable, ..Band::new(points.members.iter().zip(sizes).map(tile)) };
        *self = Node::band(tiles, std::mem::take(self));
        Ok(())
    }

    /// Splits this band into one with the first `at` members above one with the rest.
    pub fn split(&mut self, at: usize) -> Result<()> {
        let (outer, child) = self.band_and_child()?;
        outer.member_mut(at)?;
        let inner = Band { permutable: outer.permutable, ..Band::new(outer.members.split_off(at)) };
        *child = Node::band(inner, std::mem::take(child));
        Ok(())
    }

    /// Gives a part of this band code of its own. See [`Band::isolate`].
    pub fn isolate(&mut self, part: Set) -> Result<()> {
        self.band_mut()?.isolate = Some(part);
        Ok(())
    }

    /// Turns a band above a sequence or set into a sequence or set with a copy of the band in each child.
    pub fn distribute(&mut self) -> Result<()> {
        let (band, child) = self.band_and_child()?;
        let is_filter = |node: &Node| matches!(node, Node::Filter { .. });
        if !matches!(child, Node::Sequence(parts) | Node::Set(parts) if parts.iter().all(is_filter)) {
            return Err(Error::invalid("expected a band above a sequence or set"));
        }
        for part in child.children_mut() {
            let body = &mut part.children_mut()[0];
            *body = Node::band(band.clone(), std::mem::take(body));
        }
        // Dependences that the band carried may cross the parts, so their order is now fixed.
        *self = Node::Sequence(child.children_mut().iter_mut().map(std::mem::take).collect());
        Ok(())
    }

    /// Fuses the first `depth` members of the bands in children `first` and `first + 1` of this sequence or set.
    /// The fused band is neither permutable nor coincident until someone shows that it is.
    pub fn fuse(&mut self, first: usize, depth: usize, budget: &mut Budget) -> Result<()> {
        let unfit = || Error::invalid(format!("expected two neighbouring bands of at least {depth} members"));
        let (Node::Sequence(children) | Node::Set(children)) = self else { return Err(unfit()) };
        let (mut members, mut all, mut parts) = (vec![Member::default(); depth], UnionSet::default(), Vec::new());
        for part in children.get(first..first + 2).ok_or_else(unfit)? {
            let Node::Filter { filter, child } = part else { return Err(unfit()) };
            let Node::Band { band, child } = &**child else { return Err(unfit()) };
            let (outer, inner) = band.members.split_at_checked(depth).ok_or_else(unfit)?;
            for (fused, member) in members.iter_mut().zip(outer) {
                for (function, set) in
                    member.schedule.parts().iter().filter_map(|f| Some((f, filter.get(f.from_tuple())?)))
                {
                    fused.schedule.insert(function.intersect_domain(set, budget)?);
                }
            }
            let rest = Band { permutable: band.permutable, ..Band::new(inner.to_vec()) };
            let body = if inner.is_empty() { (**child).clone() } else { Node::band(rest, (**child).clone()) };
            parts.push(Node::filter(filter.clone(), body));
            all = all.union(filter);
        }
        children.splice(first..first + 2, [Node::filter(all, Node::band(Band::new(members), Node::Sequence(parts)))]);
        Ok(())
    }
}
