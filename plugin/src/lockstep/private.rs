//! Work arrays that each trip fills and uses anew. Each lane gets a copy.
//!
//! That no value passes through them from trip to trip depends on the sizes, so the guard walks one trip's accesses.

use super::domain::Domain;
use super::places::{Access, Reach};
use super::tree::{Node, Tree, exits};
use crate::evolution::{Atom, Condition, Poly};
use crate::ir::{BlockId, Cfg, LoopId};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

pub struct Area {
    pub root: Atom,
    pub cell_bytes: i64,
    /// The offsets from the root of its first and its last cell.
    pub span: [Poly; 2],
    /// Whether it lives no longer than a trip, so that there is nothing to check, to copy in or to copy out.
    pub is_fresh: bool,
    /// The block that only some trips enter, as those over land do not, if no other trip touches it.
    pub gate: Option<BlockId>,
}

/// In step with `runtime/lockstep.h`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Touch {
    Reads,
    Writes,
    /// Either, and data decides whether at all. The cell must be filled already.
    Unsure,
}

/// The walk. The counter of a loop is `Atom::Inner` of its number here.
pub enum Visit {
    Loop(LoopId, Poly, Vec<Visit>),
    When(Condition, Vec<Visit>),
    Cells { area: usize, offset: Poly, count: i64, touch: Touch },
}

/// Finds the arrays with a store that is at the same place in all lanes, and marks all such accesses to them.
pub fn find_areas(
    accesses: &mut [Access],
    domain: &Domain,
    top: LoopId,
    is_fresh: impl Fn(&Atom) -> bool,
) -> Option<Vec<Area>> {
    let is_shared = |own: &Access| !own.address.is_opaque() && !own.address.any(&|atom| *atom == Atom::Counter(top));
    let roots: Vec<Atom> =
        accesses.iter().filter(|own| own.is_store() && is_shared(own)).map(|own| own.root.clone()).unique().collect();
    let mut areas = Vec::new();
    for root in roots {
        let mut members: Vec<&mut Access> =
            accesses.iter_mut().filter(|own| own.root == root && is_shared(own)).collect();
        let (cell_bytes, first) = (members[0].bytes, members[0].address.clone());
        let mut ends: [BTreeMap<Poly, i128>; 2] = Default::default();
        for member in &mut members {
            (member.bytes == cell_bytes && member.address.minus(&first).content() % i128::from(cell_bytes) == 0)
                .then_some(())?;
            member.address.steps()?.iter().all(|own| own.1.content() % i128::from(cell_bytes) == 0).then_some(())?;
            let span = domain.span(&member.address.minus(&root.clone().into()))?;
            for ((known, end), pick) in ends.iter_mut().zip(span).zip([i128::min, i128::max]) {
                let constant = known.entry(end.offset(-end.constant())).or_insert(end.constant());
                *constant = pick(*constant, end.constant());
            }
            member.reach = Reach::Private(areas.len());
        }
        let [lows, highs] = ends.map(|known| known.into_iter().map(|(poly, constant)| poly.offset(constant)));
        let span = [lows.reduce(|a, b| a.least(&b))?, highs.reduce(|a, b| a.greatest(&b))?];
        areas.push(Area { is_fresh: is_fresh(&root), root, cell_bytes, span, gate: None });
    }
    Some(areas)
}

pub struct Walker<'a> {
    pub cfg: &'a Cfg,
    pub tree: &'a Tree,
    pub domain: &'a Domain,
    pub accesses: &'a [Access],
    pub areas: &'a mut [Area],
}

/// What decides whether a block runs, besides the sizes.
#[derive(Clone, Copy, PartialEq)]
enum Doubt {
    /// Nothing, or nothing but whether a trip enters a gate.
    Gate(Option<BlockId>),
    InnerLoop,
}

fn with_inner_counters(poly: &Poly) -> Poly {
    poly.substitute(&|atom| if let Atom::Counter(id) = atom { Some(Atom::Inner(*id).into()) } else { None })
}

impl Walker<'_> {
    /// `None` if it is plain that the walk would fail.
    pub fn walk(&mut self) -> Option<Vec<Visit>> {
        (0..self.areas.len()).for_each(|area| self.areas[area].gate = self.gate(area));
        let (mut first_touches, first) = (Vec::new(), Node { block: self.tree.order[0], is_loop: false });
        let visits = self.node(first, Doubt::Gate(None), &mut first_touches)?;
        let is_filled_first = |area: usize| {
            first_touches.iter().find(|own: &&(usize, Touch)| own.0 == area).is_some_and(|own| own.1 == Touch::Writes)
        };
        (0..self.areas.len()).all(|area| self.areas[area].is_fresh || is_filled_first(area)).then_some(visits)
    }

    fn is_same_on_each_trip(&self, poly: &Poly) -> bool {
        !poly.any(&|atom| *atom == Atom::Counter(self.tree.top))
    }

    /// When a block's node runs, if that is the same on each trip.
    fn test(&self, block: BlockId) -> Option<&Condition> {
        let test = self.domain.tests[block].as_ref();
        test.filter(|test| test.polys().into_iter().all(|poly| self.is_same_on_each_trip(poly)))
    }

    fn is_gate(&self, block: BlockId) -> bool {
        self.cfg.loop_of[block] == Some(self.tree.top) && self.test(block).is_none()
    }

    /// The last gate on the way to all accesses of an area.
    fn gate(&self, area: usize) -> Option<BlockId> {
        let mut blocks = self.accesses.iter().filter(|own| matches!(own.reach, Reach::Private(at) if at == area));
        let above = |at: &BlockId| Some(self.tree.above[*at].block).filter(|above| above != at);
        let mut way = std::iter::successors(blocks.next().map(|own| own.block), above);
        let leads_to_all = |at: BlockId| blocks.clone().all(|own| self.cfg.dominates(at, own.block));
        way.find(|at| self.is_gate(*at) && leads_to_all(*at)).filter(|_| !self.areas[area].is_fresh)
    }

    fn node(&self, node: Node, doubt: Doubt, touches: &mut Vec<(usize, Touch)>) -> Option<Vec<Visit>> {
        let mut visits = match self.cfg.loop_at(node.block).filter(|_| node.is_loop) {
            Some(id) => {
                let exact = self.domain.lasts[id].as_ref().filter(|last| self.is_same_on_each_trip(last));
                let doubt = if exact.is_some() && exits(self.cfg, id).len() == 1 { doubt } else { Doubt::InnerLoop };
                let body = self.node(Node { is_loop: false, ..node }, doubt, touches)?;
                let bound = || self.domain.atom_span(&Atom::Counter(id)).map_or(Poly::default(), |[_, high]| high);
                let last = with_inner_counters(&exact.cloned().unwrap_or_else(bound));
                // A loop without a bound has no part in any address.
                if body.is_empty() { Vec::new() } else { vec![Visit::Loop(id, last, body)] }
            }
            None => self.block(node.block, doubt, touches),
        };
        for below in self.tree.below(node) {
            let test = self.test(below.block);
            let doubt = match test {
                Some(_) => doubt,
                None if self.is_gate(below.block) => Doubt::Gate(Some(below.block)),
                None => Doubt::InnerLoop,
            };
            let body = self.node(*below, doubt, touches)?;
            match test.filter(|test| test.as_truth() != Some(true) && !body.is_empty()) {
                Some(test) => visits.push(Visit::When(test.map(&with_inner_counters), body)),
                None => visits.extend(body),
            }
        }
        Some(visits)
    }

    /// First the reads of cells that the block has not written by then, and then its writes, each in runs of cells.
    fn block(&self, block: BlockId, doubt: Doubt, touches: &mut Vec<(usize, Touch)>) -> Vec<Visit> {
        let mut cells: BTreeMap<(Touch, usize, Poly, i64), BTreeSet<i128>> = BTreeMap::new();
        for access in self.accesses.iter().filter(|own| own.block == block) {
            let Reach::Private(area) = access.reach else { continue };
            if self.areas[area].is_fresh {
                continue;
            }
            let [read, write] = match self.areas[area].gate {
                gate if doubt != Doubt::Gate(gate) => [Touch::Unsure; 2],
                // If no trip enters, the cells need not exist, so none can be copied in.
                Some(_) => [Touch::Unsure, Touch::Writes],
                None => [Touch::Reads, Touch::Writes],
            };
            let offset = access.address.minus(&access.root.clone().into());
            let key = |touch: Touch| (touch, area, offset.offset(-offset.constant()), access.bytes);
            if !cells.get(&key(write)).is_some_and(|written| written.contains(&offset.constant())) {
                let touch = if access.is_store() { write } else { read };
                cells.entry(key(touch)).or_default().insert(offset.constant());
                touches.push((area, touch));
            }
        }
        let mut visits = Vec::new();
        for ((touch, area, base, bytes), offsets) in cells.into_iter().sorted_by_key(|own| own.0.0 == Touch::Writes) {
            let runs = offsets.into_iter().map(|offset| (offset, 1)).coalesce(|run, next| {
                if run.0 + i128::from(run.1 * bytes) == next.0 { Ok((run.0, run.1 + 1)) } else { Err((run, next)) }
            });
            let base = with_inner_counters(&base);
            visits.extend(runs.map(|(first, count)| Visit::Cells { area, offset: base.offset(first), count, touch }));
        }
        visits
    }
}
