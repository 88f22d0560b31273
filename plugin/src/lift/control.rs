//! When each block runs: an affine domain, and a predicate for what depends on data.

use super::affine::Piece;
use super::{Lifting, Reason, Tracer, interval};
use crate::evolution::{Atom, Claim, Condition, Edge, Poly, Site};
use crate::ir::{BlockId, LoopId, Value};
use std::collections::HashMap;
use std::rc::Rc;

/// A condition on data.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    /// A truth value of the program has this outcome.
    Test(Value, bool),
    Both(Rc<Predicate>, Rc<Predicate>),
    Either(Rc<Predicate>, Rc<Predicate>),
}

#[derive(Clone, PartialEq)]
pub struct Place {
    /// Disjoint.
    pub pieces: Vec<Piece>,
    pub when: Option<Rc<Predicate>>,
}

#[derive(Default)]
pub struct Control {
    pub blocks: HashMap<BlockId, Place>,
    pub edges: HashMap<Edge, Place>,
    /// Where each loop is entered.
    pub entries: HashMap<LoopId, Place>,
    /// Each loop's coordinate on its last trip, rebased.
    pub lasts: HashMap<LoopId, Poly>,
    /// The constraints that only say that a loop has not ended yet.
    pub trip_bounds: Vec<hedra::scop::Affine>,
    dominators: HashMap<BlockId, BlockId>,
}

impl Control {
    /// Whether every path of the model to `second` passes `first`.
    pub fn dominates(&self, first: BlockId, second: BlockId) -> bool {
        std::iter::successors(Some(second), |at| self.dominators.get(at).copied()).any(|above| above == first)
    }
}

const MOST_DEPTH: usize = 8;

impl Tracer<'_, '_> {
    /// How much looping lies on the paths from `own` that those from `other` lack.
    fn extra_work(&self, fork: BlockId, own: BlockId, other: BlockId) -> usize {
        let region = &self.space.evolution.region;
        let within = region.loops_around(fork).last().copied();
        let onward = |first: BlockId| if first > fork { region.ahead(first, within) } else { Vec::new() };
        let shared = onward(other);
        let loops =
            onward(own).into_iter().filter(|block| !shared.contains(block)).filter_map(|block| self.cfg.loop_at(block));
        loops.map(|id| 1 << (4 * region.level(id).min(MOST_DEPTH))).sum()
    }

    /// Whether a condition says that strides equal the size of an element. Compilers make a version of a loop for that.
    fn tests_unit_stride(&self, condition: &Condition) -> bool {
        condition.conjuncts().iter().all(|part| {
            let Condition::Zero(poly) = part else { return false };
            let is_wide = interval(poly, self.space.evolution.values()).1 > i32::MAX.into();
            is_wide && [4, 8, 16].into_iter().any(|size| poly.offset(size).as_atom().is_some())
        })
    }

    /// Drops the edges that the model does without: exits other than each loop's normal one, and the side of an
    /// invariant test that skips loops. LLVM makes those to handle empty loops, which the original can keep.
    pub fn choose_paths(&mut self) -> Lifting<()> {
        let mut dropped: Vec<Edge> = Vec::new();
        for block in self.space.evolution.region.blocks.clone() {
            if !self.space.evolution.region.keep_if_reached(block) {
                continue;
            }
            let region = &self.space.evolution.region;
            let (branch, within) = (self.cfg.blocks[block].terminator(), region.loops_around(block).last().copied());
            let normal = within.map(|id| region.normal_exit(id).ok_or(Reason::TripCount.at(branch))).transpose()?;
            let mut targets = self.cfg.successors[block].clone();
            targets.dedup();
            if targets.iter().any(|to| *to <= block && !self.cfg.dominates(*to, block)) {
                return Err(Reason::Irreducible.at(branch));
            }
            let stays = |to: BlockId| within.map_or(region.contains(to) && to > block, |id| self.cfg.contains(id, to));
            let mut unwanted: Vec<BlockId> =
                targets.iter().copied().filter(|to| !stays(*to) && Some((block, *to)) != normal).collect();
            if let ([first, second], true) =
                (&targets[..], unwanted.is_empty() && normal.is_none_or(|exit| exit.0 != block))
            {
                let work = [self.extra_work(block, *first, *second), self.extra_work(block, *second, *first)];
                let condition =
                    |this: &mut Self| this.space.evolution.peek(|own| own.edge_condition((block, *first), true));
                match (work != [0, 0]).then(|| condition(self)).flatten().filter(|condition| !condition.varies()) {
                    Some(condition) if !work.contains(&0) && self.tests_unit_stride(&condition) => {
                        unwanted.push(*second)
                    }
                    Some(condition) if !work.contains(&0) && self.tests_unit_stride(&condition.negated()) => {
                        unwanted.push(*first)
                    }
                    Some(_) if work[0] != work[1] => unwanted.push(if work[0] < work[1] { *first } else { *second }),
                    _ => {}
                }
            }
            for to in unwanted {
                self.space.evolution.region.drop_edge((block, to));
                self.space.evolution.restart();
                dropped.push((block, to));
            }
        }
        self.space.evolution.restart();
        for edge in dropped {
            let branch = self.cfg.blocks[edge.0].terminator();
            let taken = self.space.evolution.edge_condition(edge, true).ok_or(Reason::DataExit.at(branch))?;
            self.space.evolution.owe(Site::Block(edge.0), Claim::Follows(taken.negated()), branch);
        }
        let region = &self.space.evolution.region;
        let lost = region.tops.iter().any(|top| !region.is_live(self.cfg.loops[*top].header))
            || !region.is_live(region.exit.0);
        if lost { Err(Reason::NeverPasses.into()) } else { Ok(()) }
    }

    pub fn find_domains(&mut self) -> Lifting<()> {
        let blocks = self.space.evolution.region.live_blocks();
        let loops: Vec<LoopId> = blocks.iter().filter_map(|block| self.cfg.loop_at(*block)).collect();
        let mut bounds = HashMap::new();
        for id in loops {
            let branch = self.cfg.closing_branch(id);
            if self.space.evolution.region.level(id) >= MOST_DEPTH {
                return Err(Reason::TooComplex.at(branch));
            }
            let trips = self.space.evolution.trips(id).ok_or(Reason::TripCount.at(branch))?;
            let (origin, counts_down) = self.space.evolution.origin(id);
            self.space.descending.extend(counts_down.then_some(id));
            let origin = self.space.rebased(&origin);
            self.control.lasts.insert(id, origin.plus(&self.space.rebased(&trips.last)));
            self.space.origins.insert(id, origin);
            bounds.insert(id, trips.bounds);
        }
        self.space.absorb_claims()?;
        for block in blocks {
            let branch = self.cfg.blocks[block].terminator();
            let mut place = self.join(block).map_err(|obstacle| obstacle.reason.at(branch))?;
            if let Some(id) = self.cfg.loop_at(block) {
                self.control.entries.insert(id, place.clone());
                place.pieces = self.iterate(&place.pieces, id, &bounds[&id]).map_err(|obstacle| {
                    let reason = if obstacle.reason == Reason::Subscript { Reason::TripCount } else { obstacle.reason };
                    reason.at(self.cfg.closing_branch(id))
                })?;
            }
            self.control.blocks.insert(block, place.clone());
            self.branch_out(block, &place)?;
        }
        Ok(())
    }

    fn iterate(&mut self, entry: &[Piece], id: LoopId, bounds: &[Poly]) -> Lifting<Vec<Piece>> {
        let started = Condition::NonNegative(self.space.rebased(&Atom::Counter(id).into()));
        let mut pieces = self.space.restrict_all(entry, &started)?;
        for bound in bounds {
            let before: Piece = pieces.concat();
            pieces = self.space.restrict_all(&pieces, &Condition::NonNegative(self.space.rebased(bound)))?;
            if pieces.len() == entry.len() {
                self.control.trip_bounds.extend(pieces.concat().into_iter().filter(|own| !before.contains(own)));
            }
        }
        Ok(pieces)
    }

    /// Finds when each edge out of a block is taken.
    fn branch_out(&mut self, block: BlockId, place: &Place) -> Lifting<()> {
        let region = &self.space.evolution.region;
        let mut targets: Vec<BlockId> = self.cfg.successors[block].clone();
        targets.retain(|to| region.takes((block, *to)));
        targets.sort_unstable();
        targets.dedup();
        let within = region.loops_around(block).last().copied();
        let ending = within.and_then(|id| Some((id, region.normal_exit(id).filter(|exit| exit.0 == block)?.1)));
        let branch = self.cfg.blocks[block].terminator();
        let mut edges = Vec::new();
        if let Some((id, after)) = ending {
            if targets.len() != 2 {
                return Err(Reason::TripCount.at(branch));
            }
            edges.push((after, self.control.entries[&id].clone()));
            // A latch's copies for the next trip may as well run on the last one.
            for to in targets.into_iter().filter(|to| *to != after) {
                let more = self.control.lasts[&id].minus(&Atom::Counter(id).into()).offset(-1);
                let pieces = if to > block {
                    self.space.restrict_all(&place.pieces, &Condition::NonNegative(more))?
                } else {
                    place.pieces.clone()
                };
                edges.push((to, Place { pieces, when: place.when.clone() }));
            }
        } else if let [only] = targets[..] {
            edges.push((only, place.clone()));
        } else if let Some(places) = self.affine_branch(block, &targets, place)? {
            edges.extend(targets.into_iter().zip(places));
        } else {
            let test = branch.condition().ok_or(Reason::DataSwitch.at(branch))?;
            for to in targets {
                let own = Rc::new(Predicate::Test(test, self.cfg.successors[block][0] == to));
                let when = place.when.clone().map_or(own.clone(), |outer| Rc::new(Predicate::Both(outer, own)));
                edges.push((to, Place { pieces: place.pieces.clone(), when: Some(when) }));
            }
        }
        self.control.edges.extend(edges.into_iter().map(|(to, place)| ((block, to), place)));
        Ok(())
    }

    /// The place of each edge, if the branch depends only on counters and invariants.
    fn affine_branch(&mut self, block: BlockId, targets: &[BlockId], place: &Place) -> Lifting<Option<Vec<Place>>> {
        let guards_loop =
            targets.iter().any(|own| targets.iter().any(|other| self.extra_work(block, *own, *other) > 0));
        if self.approach.prefers_predicates && !guards_loop && self.cfg.blocks[block].terminator().condition().is_some()
        {
            return Ok(None);
        }
        let mut places = Vec::new();
        for to in targets {
            let Some(condition) = self.space.evolution.peek(|own| own.edge_condition((block, *to), false)) else {
                return Ok(None);
            };
            if !guards_loop && condition.polys().iter().any(|poly| self.may_be_overwritten(poly)) {
                return Ok(None);
            }
            let condition =
                if targets.len() == 2 { Self::as_one_piece(condition, *to == targets[0]) } else { condition };
            match self.space.restrict_all(&place.pieces, &condition.map(&|poly| self.space.rebased(poly))) {
                Ok(pieces) => places.push(Place { pieces, when: place.when.clone() }),
                Err(obstacle) if obstacle.reason == Reason::OutOfBudget => return Err(obstacle),
                Err(_) => return Ok(None),
            }
        }
        self.space.evolution.edge_condition((block, targets[0]), false);
        Ok(Some(places))
    }

    /// The condition of one of a branch's two edges. If it is invariant and not convex, it becomes a test of one
    /// parameter, since each of its pieces would get a copy of all that follows.
    fn as_one_piece(condition: Condition, is_first: bool) -> Condition {
        if condition.varies() || matches!(condition, Condition::NonNegative(_)) || condition.as_truth().is_some() {
            return condition;
        }

        let flag =
            Atom::Select(Rc::new((if is_first { condition.clone() } else { condition.negated() }, 1.into(), 0.into())));
        let is_set = Condition::NonNegative(Poly::from(flag).offset(-1));
        let test = if is_first { is_set } else { is_set.negated() };
        let is_convex =
            condition.conjuncts().iter().all(|part| matches!(part, Condition::NonNegative(_) | Condition::Zero(_)));
        if is_convex { Condition::All(vec![test, condition]) } else { test }
    }

    /// Whether the polynomial rests on a load from an object that the region stores into.
    fn may_be_overwritten(&mut self, poly: &Poly) -> bool {
        if !poly.any(&|atom| matches!(atom, Atom::Loaded(..))) {
            return false;
        }
        let stores = self.space.instructions().into_iter().filter(|(store, _)| store.is(crate::ir::Opcode::LLVMStore));
        let written: Vec<Poly> =
            stores.map(|(store, at)| self.space.evolution.peek(|own| own.at(store.operand(1), Some(at)))).collect();
        let shared = |pointer: &Atom| {
            pointer.is_pointer() && written.iter().any(|address| address.atoms().any(|own| own == pointer))
        };
        poly.any(&|atom| matches!(atom, Atom::Loaded(address, _) if address.atoms().any(shared)))
    }

    /// Whether every path of the model from `fork` comes to `block` within the same trip.
    fn always_follows(&self, fork: BlockId, block: BlockId) -> bool {
        let region = &self.space.evolution.region;
        let (mut pending, mut seen) = (vec![fork], vec![fork]);
        while let Some(from) = pending.pop() {
            for to in self.cfg.successors[from].iter().copied().filter(|to| region.takes((from, *to)) && *to != block) {
                let escapes = self.cfg.loop_of[fork].is_some_and(|id| !self.cfg.contains(id, to));
                if to <= fork || escapes || self.cfg.loop_of[to] == self.cfg.loop_of[fork] && to > block {
                    return false;
                }
                if !seen.contains(&to) {
                    seen.push(to);
                    pending.push(to);
                }
            }
        }
        true
    }

    /// When a block is reached from earlier ones.
    fn join(&mut self, block: BlockId) -> Lifting<Place> {
        let region = &self.space.evolution.region;
        if block == region.entry() {
            return Ok(Place { pieces: vec![Vec::new()], when: None });
        }
        let fork = region.dominator(block);
        self.control.dominators.insert(block, fork);
        let edge = |from: BlockId| self.control.edges.get(&(from, block)).cloned().ok_or(Reason::Irreducible);
        let mut places: Vec<Place> = region.sources(block).into_iter().map(edge).collect::<Result<_, _>>()?;
        if places.len() == 1 {
            return Ok(places.remove(0));
        }
        if self.always_follows(fork, block) {
            return Ok(self.control.blocks[&fork].clone());
        }
        let first = places[0].clone();
        if places.iter().all(|place| place.when == first.when) {
            let pieces = self.space.merged(places.into_iter().flat_map(|place| place.pieces).collect())?;
            return Ok(Place { pieces, when: first.when });
        }
        let conditions: Option<Vec<_>> = places.iter().map(|place| place.when.clone()).collect();
        match conditions.filter(|_| places.iter().all(|place| place.pieces == first.pieces)) {
            Some(all) => Ok(Place { when: all.into_iter().reduce(|a, b| Rc::new(Predicate::Either(a, b))), ..first }),
            None => Err(Reason::RetryWithPredicates.into()),
        }
    }
}
