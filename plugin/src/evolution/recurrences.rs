//! Phis as closed forms, and the trip counts of loops.

use super::{Answer, Atom, Claim, Condition, Evolution, Poly, Question, Site};
use crate::ir::{BlockId, LoopId, Opcode::*, Value};
use itertools::Itertools;
use std::rc::Rc;

#[derive(Clone)]
pub struct Trips {
    /// A trip takes place exactly if none of these is negative.
    pub bounds: Vec<Poly>,
    /// The counter on the last trip.
    pub last: Poly,
}

/// The most buffers that trade places.
const MOST_ROTATION: usize = 4;

impl Evolution<'_> {
    pub(super) fn phi(&mut self, phi: Value) -> Option<Poly> {
        if let Some(invariant) = self.attempt(|this| this.reloaded(phi)) {
            return Some(invariant);
        }
        let block = self.region.block_of(phi)?;
        match self.cfg.loop_at(block) {
            Some(id) => self.recurrence(phi, id),
            None => self.joined(block, &self.region.incoming(phi)),
        }
    }

    /// A web of phis that only passes around one value, or loads of it.
    fn reloaded(&mut self, phi: Value) -> Option<Poly> {
        let (mut web, mut leaves) = (vec![phi], Vec::new());
        let mut next = 0;
        while let Some(member) = web.get(next).copied() {
            next += 1;
            for (value, _) in self.region.incoming(member) {
                let inside = self.region.block_of(value).is_some();
                let list = if inside && value.is(LLVMPHI) { &mut web } else { &mut leaves };
                if !list.contains(&value) {
                    list.push(value);
                }
            }
            (web.len() <= 16).then_some(())?;
        }
        let inner: Vec<Value> = leaves.iter().copied().filter(|leaf| self.region.block_of(*leaf).is_some()).collect();
        // A load whose address needs the web itself walks a list.
        let steady = |load: &Value| load.is(LLVMLoad) && !web.contains(&load.operand(0).underlying_object());
        if !inner.iter().all(steady) || inner.is_empty() && leaves.len() > 1 {
            return None;
        }
        let mark = self.suppose(phi);
        let polys: Vec<Poly> = leaves.iter().map(|leaf| self.of(*leaf)).collect();
        self.forget_since(mark);
        (!polys.iter().any(Poly::varies)).then_some(())?;
        if polys.iter().all_equal() {
            return polys.first().cloned();
        }
        // What the web starts with is mostly an earlier load of the same, which has come through phis of its own.
        let loaded =
            leaves.iter().zip(&polys).filter(|own| inner.contains(own.0)).map(|own| own.1).all_equal_value().ok()?;
        let may_be_loaded = |leaf: &Value| !leaf.is_constant();
        (self.is_generous && leaves.iter().all(may_be_loaded)).then_some(())?;
        for other in polys.iter().filter(|own| *own != loaded) {
            self.owe(self.site_of(phi), Claim::Counts(Condition::Zero(other.minus(loaded))), phi);
        }
        Some(loaded.clone())
    }

    /// Lets a phi stand for itself until `forget_since` is called with the result.
    fn suppose(&mut self, phi: Value) -> usize {
        let (mark, itself) = (self.asked.len(), Atom::Pending(self.id(phi)));
        self.record(Question::Value(phi), (Answer::Value(itself.into()), Vec::new()));
        mark
    }

    /// The value that arrives at a block, given the value on each edge.
    fn joined(&mut self, block: BlockId, edges: &[(Value, BlockId)]) -> Option<Poly> {
        // A loop's header has not started a trip when values arrive from outside.
        let polys: Vec<Poly> = edges.iter().map(|(value, _)| self.at(*value, Some(block))).collect();
        if polys.iter().all(|poly| *poly == polys[0]) {
            return polys.first().cloned();
        }
        polys.iter().all(|poly| !poly.any(&|atom| matches!(atom, Atom::Data(_)))).then_some(())?;
        let arrivals: Vec<(Poly, BlockId)> = polys.into_iter().zip(edges.iter().map(|edge| edge.1)).collect();
        self.arriving(self.region.dominator(block), block, &arrivals)
    }

    /// The value that arrives at a block on the paths through `fork`.
    fn arriving(&mut self, fork: BlockId, block: BlockId, arrivals: &[(Poly, BlockId)]) -> Option<Poly> {
        self.fuel = self.fuel.checked_sub(10)?;
        let within = self.cfg.loop_of[fork].filter(|_| !self.region.loops_around(fork).is_empty());
        let side = |this: &mut Self, first: BlockId| {
            let ahead = if first == block { vec![fork] } else { this.region.ahead(first, within) };
            let mut polys = arrivals.iter().filter(|own| ahead.contains(&own.1)).map(|own| &own.0);
            let poly = polys.next()?;
            match polys.all(|other| other == poly) {
                true => Some(poly.clone()),
                false if first > fork && this.cfg.loop_of[first] == this.cfg.loop_of[fork] => {
                    this.arriving(first, block, arrivals)
                }
                false => None,
            }
        };
        match self.cfg.successors[fork][..] {
            [only] => side(self, only),
            [then, otherwise] => {
                let sides = (side(self, then)?, side(self, otherwise)?);
                Some(self.edge_condition((fork, then), false)?.select(sides.0, sides.1))
            }
            _ => None,
        }
    }

    /// The value of a header's phi on entry, and the value that the back edge brings.
    fn start_and_next(&mut self, phi: Value, id: LoopId) -> Option<(Poly, Value)> {
        let header = self.cfg.loops[id].header;
        let (back, entries): (Vec<_>, Vec<_>) =
            self.region.incoming(phi).into_iter().partition(|(_, from)| self.cfg.contains(id, *from));
        let [(next, _)] = back[..] else { return None };
        if header == self.region.entry() && entries.iter().any(|(value, _)| *value != entries[0].0) {
            return None;
        }
        Some((self.joined(header, &entries)?, next))
    }

    fn recurrence(&mut self, phi: Value, id: LoopId) -> Option<Poly> {
        let (start, next) = self.start_and_next(phi, id)?;
        let counter = Poly::from(Atom::Counter(id));
        if let Some(rotation) = self.attempt(|this| this.rotation(phi, id)) {
            return Some(rotation);
        }
        if next.is(LLVMXor) && next.operand(0) == phi {
            let flipped = i128::from(next.operand(1).as_int()?) ^ start.as_constant()?;
            return Some(start.plus(&counter.modulo(2).times(&start.scaled(-1).offset(flipped))));
        }
        let (itself, owed) = (Atom::Pending(self.id(phi)), self.owed.len());
        let mark = self.suppose(phi);
        let next = self.at(next, Some(self.cfg.loops[id].latches[0]));
        self.forget_since(mark);
        if let Some(Atom::Row(_)) =
            next.as_atom().filter(|row| !row.any(&|atom| matches!(atom, Atom::Pending(_) | Atom::Data(_))))
        {
            return self.previous_row(&start, &next, id);
        }
        let (factor, step) = next.linear_in(&itself).filter(|(_, step)| !step.is_opaque())?;
        let own = Atom::Counter(id);
        let in_this_loop = |atom: &Atom| match atom {
            Atom::Pending(other) => self.cfg.block_of(self.value(*other)).is_some_and(|at| self.cfg.contains(id, at)),
            _ => false,
        };
        if step.any(&in_this_loop) {
            return None;
        }
        let steady = !step.any(&|atom| *atom == own);
        let closed = match factor.as_constant()? {
            1 if steady => start.plus(&step.times(&counter)),
            1 => {
                let (growth, first) = step.linear_in(&own).filter(|(growth, _)| growth.as_constant().is_some())?;
                self.has_growing_step = true;
                let steps_before = counter.times(&counter.offset(-1)).floor(2);
                self.follows_growing_steps
                    .then(|| start.plus(&first.times(&counter)).plus(&growth.times(&steps_before)))?
            }
            -1 if steady => start.plus(&step.minus(&start.scaled(2)).times(&counter.modulo(2))),
            0 if !start.is_opaque() => {
                Condition::Zero(counter.clone()).select(start, step.replace(&own, &counter.offset(-1)))
            }
            _ => return None,
        };
        // What was claimed of the phi while it stood for itself is claimed of its closed form.
        let settle = |poly: &Poly| poly.replace(&itself, &closed);
        for index in self.owed.split_off(owed) {
            let obligation = self.obligations[index].clone();
            let claim = match &obligation.claim {
                Claim::Fits(poly, low, high) => Claim::Fits(settle(poly), *low, *high),
                Claim::Counts(condition) => Claim::Counts(condition.map(&settle)),
                other => other.clone(),
            };
            self.owe(obligation.site, claim, obligation.source);
        }
        Some(closed)
    }

    /// A phi that keeps the row pointer of the trip before, and starts with the row that such a trip would have had.
    fn previous_row(&mut self, start: &Poly, next: &Poly, id: LoopId) -> Option<Poly> {
        let counter = Atom::Counter(id);
        let previous = next.replace(&counter, &Poly::from(counter.clone()).offset(-1));
        let first = previous.replace(&counter, &Poly::default());
        if first != *start {
            let (Atom::Pointer(loaded), atom @ Atom::Loaded(address, _)) = (start.as_atom()?, first.as_atom()?) else {
                return None;
            };
            let load = Some(self.value(*loaded)).filter(|load| load.is(LLVMLoad))?;
            (self.operand(load, 0) == **address).then_some(())?;
            let site = Site::Block(self.cfg.loops[id].header);
            self.owe(site, Claim::Loads { atom: atom.clone(), first: false }, load);
            self.owe(site, Claim::Counts(Condition::Zero(start.minus(&first))), load);
        }
        Some(previous)
    }

    /// A phi of a loop's header, or a load of a cell that each trip replaces: what holds it, its value on entry, and
    /// what the next trip gets.
    fn carried(&mut self, value: Value, id: LoopId) -> Option<(Value, Poly, Value)> {
        if let Some((store, _)) = self.replacing_store(value).filter(|own| own.1 == id) {
            return Some((store, self.first_content(value, store)?, store.operand(0)));
        }
        (value.is(LLVMPHI) && self.cfg.block_of(value) == Some(self.cfg.loops[id].header)).then_some(())?;
        let (start, next) = self.start_and_next(value, id).filter(|(start, _)| !start.is_opaque())?;
        Some((value, start, next))
    }

    /// Values that are handed round in a ring, as swapped buffers are.
    pub(super) fn rotation(&mut self, value: Value, id: LoopId) -> Option<Poly> {
        let (first, start, mut member) = self.carried(value, id)?;
        let mut starts = vec![start];
        while let Some((_, start, next)) = Some(self.carried(member, id)?).filter(|own| own.0 != first) {
            (starts.len() < MOST_ROTATION).then_some(())?;
            starts.push(start);
            member = next;
        }
        let phase = Poly::from(Atom::Counter(id)).modulo(starts.len() as i64);
        let last = starts.pop()?;
        let choose = |later: Poly, (turn, start): (usize, Poly)| {
            Atom::Select(Rc::new((Condition::NonNegative(phase.scaled(-1).offset(turn as i128)), start, later))).into()
        };
        Some(starts.into_iter().enumerate().rev().fold(last, choose))
    }

    pub fn trips(&mut self, id: LoopId) -> Option<Trips> {
        let answer =
            self.remember(Question::Trips(id), |this| Answer::Trips(this.attempt(|this| this.count_trips(id))));
        let Answer::Trips(trips) = answer else { unreachable!("a loop has trips") };
        trips
    }

    fn count_trips(&mut self, id: LoopId) -> Option<Trips> {
        let exit = self.region.normal_exit(id)?;
        let branch = self.cfg.closing_branch(id);
        let counter = Atom::Counter(id);
        let mut trips: Option<Trips> = None;
        for goes_on in self.edge_condition(exit, true)?.negated().conjuncts() {
            let (Condition::NonNegative(test) | Condition::NonZero(test)) = &goes_on else { return None };
            let (step, first) = test.linear_in(&counter)?;
            let ordered = matches!(goes_on, Condition::NonNegative(_));
            if step.as_constant().is_some_and(|step| step == 0 || ordered && step > 0) {
                self.owe(Site::Block(exit.0), Claim::Counts(goes_on), branch);
                continue;
            }
            let mut assume = |condition: Condition| self.owe(Site::Entry(id), Claim::Counts(condition), branch);
            // The test is `first + step * counter`, and the last trip is the first on which it fails.
            let (span, stride) = match (ordered, step.as_constant()) {
                (true, _) => (first.minus(&step), step.scaled(-1)),
                (false, Some(..0)) => (first, step.scaled(-1)),
                (false, _) => (first.scaled(-1), step),
            };
            let (last, bound) = if let Some(stride) = stride.as_constant() {
                let stride = i64::try_from(stride).ok().filter(|stride| *stride <= 1 << 20)?;
                let last = span.floor(stride);
                let by_parameter = !span.varies() || span.divided(stride.into()).is_some();
                let bound = if by_parameter { last.clone() } else { span.clone() };
                (last, bound.minus(&Poly::from(counter.clone()).scaled(if by_parameter { 1 } else { stride.into() })))
            } else if let (quotient, true) = (span.div_rem(&stride).0, span.div_rem(&stride).1.is_zero() && !ordered) {
                // A stride of 0 would end the loop at once.
                assume(Condition::NonZero(stride.clone()));
                (quotient.clone(), quotient.minus(&counter.clone().into()))
            } else if span.varies() || stride.varies() {
                return None;
            } else {
                let last = Poly::from(Atom::Quotient(Rc::new((span.clone(), stride.clone()))));
                if ordered {
                    assume(Condition::NonNegative(stride.offset(-1)));
                    assume(Condition::NonNegative(span.clone()));
                }
                (last.clone(), last.minus(&counter.clone().into()))
            };
            assume(Condition::NonNegative(last.clone()));
            if !ordered {
                assume(Condition::Zero(span.minus(&last.times(&stride))));
            }
            let known = trips.get_or_insert_with(|| Trips { bounds: Vec::new(), last: last.clone() });
            known.last = known.last.least(&last);
            known.bounds.push(bound);
        }
        trips
    }

    /// What to add to a loop's counter to get the variable that the source counts with, or its negative if that
    /// counts down, and whether it does. Subscripts are simplest in those terms.
    pub fn origin(&mut self, id: LoopId) -> (Poly, bool) {
        let counter = Atom::Counter(id);
        let mut phis: Vec<Value> = self.cfg.blocks[self.cfg.loops[id].header].phis().collect();
        phis.retain(|phi| phi.ty().int_bits().is_some());
        phis.sort_by_key(|phi| std::cmp::Reverse(phi.users().len()));
        let from = |this: &mut Self, phi: Value| {
            let (step, start) = this.of(phi).linear_in(&counter)?;
            let step = step.as_constant().filter(|step| step.abs() == 1)?;
            let plain = |(atom, factor): &(Atom, Poly)| {
                !matches!(atom, Atom::Select(_)) && factor.as_constant().is_some_and(|factor| factor.abs() <= 1)
            };
            let simple =
                !start.is_opaque() && !start.is_curved() && start.degree() <= 1 && start.constant().abs() < 1 << 20;
            (simple && start.steps()?.iter().all(plain)).then(|| (start.scaled(step), step < 0))
        };
        phis.into_iter().find_map(|phi| self.attempt(|this| from(this, phi))).unwrap_or_default()
    }
}
