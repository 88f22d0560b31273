//! What a loop costs as LLVM would compile it, and in lockstep, in cycles.
//!
//! The figures are rough, and leave the caches out. Where the bits allow it, a trial has the last word.

use super::manner::{goes_by_lane, has_quick_masked_stores, pieces};
use super::{Access, Mask, Node, Place, Reach, Step, Study, TERMS_AT_ONCE, loads_in, tree};
use crate::evolution::{Atom, Poly};
use crate::ir::{BlockId, Host, LoopId, Opcode::*, Value};
use crate::lift::{REPLACED, Role, role};
use hedra::cost::{Formula, Quantity};
use hedra::optimize::{Choice, Target};
use hedra::plan::Threshold;
use hedra::scop::{Affine, Class};
use itertools::Itertools;
use std::collections::HashMap;

/// The trips of the loop and of those inside it for which a gain is stated, and of a loop that ends on data.
const USUAL_TRIPS: [f64; 2] = [200.0, 50.0];
const DATA_TRIPS: f64 = 24.0;
/// Likewise for a loop whose step is a size.
const USUAL_BLOCKS: f64 = 24.0;
/// How much longer a loop that loses lanes runs than its average lane.
const STRAGGLING: f64 = 1.4;
/// The new code's price is raised by this, for what the model misses.
const CAUTION: f64 = 1.15;
/// What a branch on data costs on average, guessed wrongly at times.
const DATA_BRANCH: f64 = 3.0;
/// The cycles from one minimum or maximum to the next, for which processors have an instruction.
const CHOICE_LATENCY: f64 = 2.0;
/// What a value takes to pass from a store to a load.
const STORE_TO_LOAD: f64 = 6.0;
/// For each operation in one step of a sum along a row.
const ROW_SUM_NODE: f64 = 0.3;
/// How often all lanes agree at a test on data, which is mostly alike in neighbouring cells.
const WHOLE_SHARE: f64 = 0.6;
/// A fresh minimum or maximum changes in several early groups. Their branches are guessed wrongly, and lanes take turns.
/// This is fitted, so that new code starts at the length where it was measured to break even.
const SETTLING: f64 = 1500.0;
/// The cycles of a trip that has next to nothing besides its inner loop.
const LIGHT_TRIP: f64 = 30.0;
/// The test of size asks for no more trips than this.
const HIGHEST_GATE: i64 = 1000;
/// LLVM's vectorizer keeps to vectors of this size, and gives up at so many tests of overlap.
const LLVM_VECTOR_BYTES: i64 = 32;
const LLVM_MOST_CHECKS: usize = 128;

pub struct Prices {
    /// What the choice's parameters stand for. The first is the loop's number of trips.
    pub params: Vec<Poly>,
    pub choice: Choice,
    /// At usual sizes.
    pub gain: f64,
}

/// Who runs the loop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Runner {
    Original,
    Lockstep,
}

struct Pricer<'a> {
    study: &'a Study,
    host: Host,
    target: &'a Target,
    params: Vec<Poly>,
    /// The vectors that a group fills.
    vectors: f64,
}

impl Pricer<'_> {
    fn class(&self, operation: Value) -> Option<Class> {
        let Ok(Role::Operation { class, .. }) = role(operation, self.host) else { return None };
        Some(if class == Class::Call && !goes_by_lane(operation, class) { Class::Multiply } else { class })
    }

    fn operation(&self, operation: Value, lanes: f64) -> f64 {
        let is_single = operation.ty().float_bits() == Some(32);
        let turns = lanes * 16.0 / self.target.divider_bytes as f64;
        let wide = if lanes > 1.0 { 0.7 } else { 0.5 };
        match self.class(operation) {
            Some(Class::Call) if operation.is(LLVMCall) || operation.is(LLVMFRem) => 25.0 * lanes + 2.0 * (lanes - 1.0),
            Some(Class::Call) => lanes * lanes.min(3.0) / 3.0,
            Some(Class::Trapping) => 8.0 * lanes,
            Some(Class::Divide) if is_single => (0.7 * turns).max(3.0),
            Some(Class::Divide) => (2.2 * turns).max(4.4) * if operation.is(LLVMCall) { 1.4 } else { 1.0 },
            Some(Class::Multiply | Class::Convert) => 1.6 * wide,
            _ if lanes == 1.0 && operation.ty().int_bits() > Some(1) => 0.3,
            _ => wide,
        }
    }

    fn scalar(&self, instruction: Value) -> f64 {
        match instruction.opcode() {
            Some(LLVMLoad) => 0.5,
            Some(LLVMStore) => 0.9,
            _ => self.operation(instruction, 1.0),
        }
    }

    fn place(&self, access: &Access, place: &Place, is_masked: bool) -> f64 {
        let (lanes, width) = (f64::from(self.study.body.lanes), self.target.vector_bytes as f64 / 32.0);
        match () {
            () if place.step.is_zero() => 0.6,
            () if !access.is_dense(place) => lanes * if is_masked { 1.6 } else { 1.1 },
            // The narrowest vectors have no masked moves.
            () if is_masked && width < 1.0 => 3.0 * lanes,
            () => width.max(1.0) * if access.is_store() { 1.3 } else { 0.7 } + f64::from(u8::from(is_masked)) / 2.0,
        }
    }

    /// The loads or stores that a lane makes for each cell of a row.
    fn piece_share(&self, access: &Access) -> f64 {
        let cells = self.study.cells_beside(access);
        pieces(cells.clone(), access.ty, access.bytes, self.study.body.lanes).len() as f64 / cells.len() as f64
    }

    fn in_lockstep(&self, instruction: Value, is_masked: bool) -> f64 {
        let (study, lanes) = (self.study, f64::from(self.study.body.lanes));
        let Some(access) = study.body.accesses.get(&instruction) else {
            return match study.varies(instruction) {
                true if study.body.handover.is_running(instruction) && !study.body.handover.only_chooses() => lanes,
                true => self.operation(instruction, lanes) + if is_masked { 0.3 } else { 0.0 },
                false => self.scalar(instruction),
            };
        };
        match &access.reach {
            _ if study.is_forwarded(instruction) => 0.0,
            Reach::Even(_)
                if access.is_alternate()
                    && !is_masked
                    && (!access.is_store() || has_quick_masked_stores(self.target, access.bytes)) =>
            {
                if access.is_store() { 5.0 } else { 2.5 }
            }
            Reach::Even(place) if access.is_strided() => {
                self.place(access, place, is_masked) * self.piece_share(access)
            }
            Reach::Even(place) => self.place(access, place, is_masked),
            Reach::Chosen(_, places) => places.iter().map(|own| self.place(access, &own.1, true)).sum(),
            Reach::Scattered => {
                lanes * (1.1 * self.piece_share(access) + 0.9 / study.cells_beside(access).len() as f64)
            }
            Reach::Private(_) => 1.0,
        }
    }

    fn own_blocks(&self, id: LoopId) -> impl Iterator<Item = BlockId> {
        self.study.tree.order.iter().copied().filter(move |block| self.study.cfg.loop_of[*block] == Some(id))
    }

    fn real_phis(&self, id: LoopId) -> impl Iterator<Item = Value> {
        let Study { cfg, body, .. } = self.study;
        cfg.blocks[cfg.loops[id].header].phis().filter(|phi| phi.ty().is_real() && body.live.contains(phi))
    }

    /// The longest chain from a real number that a trip takes over to one that it hands on.
    fn latency(&self, id: LoopId, runner: Runner) -> f64 {
        let forwards = || self.study.body.forwards.iter().filter(|own| own.id == id);
        // The prices of plans, which these are compared with, take a sum to stay in its register.
        let moves = |load: Value| self.study.body.accesses[&load].address.any(&|atom| *atom == Atom::Counter(id));
        let reloading = |load: Value| if runner == Runner::Original && moves(load) { STORE_TO_LOAD } else { 0.0 };
        let starts =
            self.real_phis(id).map(|phi| (phi, 0.0)).chain(forwards().map(|own| (own.load, reloading(own.load))));
        let mut ready: HashMap<Value, f64> = starts.collect();
        let blocks = self.own_blocks(id).filter(|_| !ready.is_empty()).collect_vec();
        for own in blocks.into_iter().flat_map(|block| self.study.cfg.blocks[block].instructions()) {
            let start = own.operands().iter().filter_map(|operand| ready.get(operand).copied()).reduce(f64::max);
            let length = match self.class(own) {
                Some(Class::Call) => 40.0,
                Some(Class::Divide) => 14.0,
                Some(Class::Simple) => 2.0,
                Some(_) => 4.0,
                None => 0.0,
            };
            start.into_iter().for_each(|start| _ = ready.entry(own).or_insert(start + length));
        }
        let ends = self.real_phis(id).flat_map(Value::operands).chain(forwards().map(|own| own.store.operand(0)));
        ends.filter_map(|own| ready.get(&own).copied()).fold(0.0, f64::max)
    }

    /// The cycles of one trip, if LLVM vectorizes a loop itself.
    fn vectorized_by_llvm(&self, id: LoopId) -> Option<f64> {
        let Study { cfg, body, tree, .. } = self.study;
        let work = || self.own_blocks(id).flat_map(|block| self.study.work(block));
        let is_loose = |own: Value| !own.ty().is_real() || own.may_reassociate() || own.is(LLVMPHI);
        let hands_on_freely = match id == tree.top {
            true => body.handover.chain.iter().all(|own| is_loose(*own) && !own.is(LLVMFCmp)),
            false => {
                self.latency(id, Runner::Original) == 0.0
                    || work().filter(|own| own.is(LLVMFAdd)).any(Value::may_reassociate)
            }
        };
        let calls = work()
            .any(|own| own.is(LLVMCall) && self.class(own) == Some(Class::Call) || body.failing_calls.contains(&own));
        let loads_sizes = body.guard.iter().any(|step| matches!(step, Step::Load(..))) && id == tree.top;
        let written = body.footprints.iter().filter(|own| own.is_written).count();
        let is_simple =
            cfg.loops[id].children.is_empty() && tree::exits(cfg, id).len() == 1 && body.lasts[id].is_some();
        let has_few_checks = written * (2 * body.footprints.len() - written) / 2 <= LLVM_MOST_CHECKS || id != tree.top;
        let is_plain =
            !self.study.copy.has_inlined && !self.study.copy.has_promises() && !body.assumes_strides || id != tree.top;
        (is_simple && hands_on_freely && !calls && !loads_sizes && has_few_checks && is_plain).then_some(())?;
        let lanes = f64::from(body.lanes) * (LLVM_VECTOR_BYTES as f64 / self.target.vector_bytes as f64).min(1.0);
        let stores_beside = |access: &Access| {
            let is_beside =
                |own: &&Access| own.is_store() && own.address.minus(&access.address).as_constant().is_some();
            body.accesses.values().filter(is_beside).count() as i128
        };
        let price = |own: Value| match body.accesses.get(&own) {
            Some(access) => {
                let step = access.address.linear_in(&Atom::Counter(id)).filter(|_| !access.address.is_opaque());
                match step.and_then(|(step, _)| step.as_constant()).map(|step| step.abs() / i128::from(access.bytes)) {
                    // It stores lane by lane where there are gaps.
                    Some(cells @ 2..) if id == tree.top && access.is_store() && stores_beside(access) < cells => None,
                    Some(cells @ 0..=4) => Some(self.scalar(own) * cells as f64),
                    _ if access.is_store() => None,
                    _ => Some(1.5 * lanes),
                }
            }
            None => Some(self.operation(own, lanes)),
        };
        Some(work().map(price).sum::<Option<f64>>()? / lanes)
    }

    fn trips(&mut self, id: LoopId) -> Formula {
        let Some(trips) = self.study.body.lasts[id].as_ref().map(|last| last.offset(1)) else {
            return DATA_TRIPS.into();
        };
        let count = trips.as_constant().map(|count| Formula::from(count as f64)).unwrap_or_else(|| {
            self.params.extend((!self.params.contains(&trips)).then(|| trips.clone()));
            Quantity::Extent(Affine::param(self.params.iter().take_while(|own| **own != trips).count())).into()
        });
        if tree::exits(&self.study.cfg, id).len() > 1 { count.least(DATA_TRIPS) } else { count }
    }

    /// Adds what a node and those below it cost in their own loop, and lists the loops in it with how often they run.
    fn node(&self, node: Node, runner: Runner, often: f64, loops: &mut Vec<(LoopId, f64)>) -> f64 {
        let (study, divergence) = (self.study, &self.study.body.divergence);
        let is_masked = divergence.masks[node.block] != Mask::All;
        let has_whole_copy = is_masked && study.has_whole_copy(node.block);
        let splits = study.cfg.blocks[node.block].terminator().condition().is_some_and(|test| {
            test.is(LLVMFCmp)
                || test.operands().iter().any(|own| own.is(LLVMFCmp) || own.is(LLVMLoad) && study.varies(*own))
        });
        let own = match (study.cfg.loop_at(node.block).filter(|_| node.is_loop), runner) {
            (Some(id), _) => {
                loops.push((id, often));
                0.0
            }
            (None, Runner::Original) => {
                study.work(node.block).map(|own| self.scalar(own)).sum::<f64>() + if splits { DATA_BRANCH } else { 0.3 }
            }
            (None, Runner::Lockstep) => {
                let phis = study.cfg.blocks[node.block].phis().filter(|_| !divergence.is_reached_together[node.block]);
                let phis = phis.filter(|phi| !study.body.spared.contains(phi));
                let price = |own: Value| {
                    let whole_share = if has_whole_copy { WHOLE_SHARE } else { 0.0 };
                    (self.in_lockstep(own, is_masked) * (1.0 - whole_share)
                        + self.in_lockstep(own, false) * whole_share)
                        * if study.varies(own) || own.is(LLVMStore) { self.vectors } else { 1.0 }
                };
                let work: f64 = study.work(node.block).filter(|own| !study.body.spared.contains(own)).map(price).sum();
                work + 0.7 * phis.count() as f64 + if splits { DATA_BRANCH } else { 0.3 }
            }
        };
        let below = study.tree.below(node).iter().map(|below| {
            // A test before a loop mostly asks whether it has any trips.
            let leads_to_loop = below.is_loop || study.tree.below(*below).iter().any(|own| own.is_loop);
            let share = match runner {
                _ if study.tree.follows[below.block] => 1.0,
                Runner::Lockstep if study.has_whole_copy(below.block) => 0.95 - 0.4 * WHOLE_SHARE,
                Runner::Lockstep if !divergence.is_reached_together[below.block] => 0.95,
                _ if leads_to_loop && !splits => 0.95,
                _ => 0.55,
            };
            self.node(*below, runner, often * share, loops)
        });
        often * own + below.sum::<f64>()
    }

    /// One trip of a loop. In lockstep, that is for all lanes.
    fn trip(&mut self, id: LoopId, runner: Runner) -> Formula {
        let (study, mut loops) = (self.study, Vec::new());
        let own = 1.0 + self.node(Node { block: study.cfg.loops[id].header, is_loop: false }, runner, 1.0, &mut loops);
        let latency = match runner {
            _ if id != study.tree.top => self.latency(id, runner),
            _ if study.body.handover.running().next().is_none() => 0.0,
            Runner::Original if study.body.handover.only_chooses() => self.latency(id, runner).min(CHOICE_LATENCY),
            Runner::Lockstep if study.body.handover.only_chooses() => 0.0,
            Runner::Original => self.latency(id, runner),
            // The lanes take turns.
            Runner::Lockstep => f64::from(study.body.lanes) * self.latency(id, runner),
        };
        let own = Formula::from(own.max(latency));
        loops.into_iter().fold(own, |sum, (inner, often)| sum + self.whole(inner, runner) * often)
    }

    fn whole(&mut self, id: LoopId, runner: Runner) -> Formula {
        let (trips, trip, study) = (self.trips(id), self.trip(id, runner), self.study);
        match runner {
            Runner::Lockstep if study.row_sum(id).is_some() => {
                let (at_once, lanes) = (i64::from(TERMS_AT_ONCE), f64::from(study.body.lanes));
                let nodes = study.work(study.cfg.loops[id].header).filter(|own| study.varies(*own)).count() as f64;
                let (steps, rest) = (trips.whole(at_once), trips.excess(trips.whole(at_once) * at_once));
                steps * (lanes * nodes * ROW_SUM_NODE) + rest * trip + 1.5 * lanes
            }
            Runner::Lockstep if study.body.divergence.loses_lanes[id] => trips * trip * STRAGGLING + 10.0,
            Runner::Lockstep => trips * trip + 3.0,
            Runner::Original if study.cfg.closing_branch(id).has_loop_hint(REPLACED) => {
                trips * trip * (1.0 / f64::from(study.body.lanes))
            }
            Runner::Original => match self.vectorized_by_llvm(id) {
                Some(cycles) => trips.least(3.0) * trip + trips * cycles + 6.0,
                None => trips * trip + 3.0,
            },
        }
    }

    /// What a dry run costs beside the real one.
    fn scouted_share(&self) -> f64 {
        let (body, price) = (&self.study.body, |own: &Value| self.in_lockstep(*own, false));
        let ordered = || self.study.tree.order.iter().flat_map(|block| self.study.work(*block));
        let tested = body.scouting.loads.iter().filter(|own| self.study.scouted_bytes(&body.accesses[own.0]).is_some());
        let tests: usize = tested.map(|own| own.1.len()).sum();
        let dry: f64 = ordered().filter(|own| body.scouting.live.contains(own)).map(|own| price(&own)).sum();
        ((dry + 2.0 * tests as f64) / ordered().map(|own| price(&own)).sum::<f64>()).min(1.0)
    }

    /// All groups, and their dry run.
    fn groups(&mut self, trips: Formula) -> Formula {
        let (study, top) = (self.study, self.study.tree.top);
        let [lanes, most_lanes] = [study.body.lanes, study.body.most_lanes].map(i64::from);
        let narrow = self.trip(top, Runner::Lockstep);
        let mut all = trips.covering(lanes) * &narrow;
        if most_lanes > lanes {
            self.vectors = (most_lanes / lanes) as f64;
            let (wide, rest) = (trips.whole(most_lanes), trips.excess(trips.whole(most_lanes) * most_lanes));
            all = wide * self.trip(top, Runner::Lockstep) + rest.covering(lanes) * &narrow;
            self.vectors = 1.0;
        }
        if study.scouts_at_once() { all + narrow * self.scouted_share() } else { all * (1.0 + self.scouted_share()) }
    }

    /// What it takes until running minima and maxima seldom change. One that an outer loop hands in is there already.
    fn settling(&self) -> f64 {
        let Study { body, copy, .. } = self.study;
        let is_handed_in = |first: Value| {
            let mut inputs = copy.function.arguments().into_iter().zip(&copy.outline.inputs);
            inputs.any(|(argument, input)| argument == first && input.is(LLVMPHI))
        };
        let is_fresh = body.handover.only_chooses() && body.handover.running().any(|own| !is_handed_in(own.first));
        if is_fresh { SETTLING } else { 0.0 }
    }

    /// The guard, and the work arrays' way in and out.
    fn overhead(&mut self) -> Formula {
        let (study, body) = (self.study, &self.study.body);
        let written = body.footprints.iter().filter(|own| own.is_written).count();
        let guard = 60
            + 2 * body.guard.len()
            + (14 + 2 * written) * body.footprints.len()
            + 150 * usize::from(study.needs_heap());
        let walk = if body.walk.is_empty() { Formula::ZERO } else { self.trip(study.tree.top, Runner::Original) * 1.5 };
        walk + guard as f64
    }
}

impl Study {
    /// Whether LLVM's vectors would be no worse. It computes all sides of a branch, and gathers what is chosen.
    pub fn is_vectorized_by_llvm(&self, host: Host, target: &Target) -> bool {
        let mut pricer = Pricer { study: self, host, target, params: Vec::new(), vectors: 1.0 };
        let scalar = pricer.trip(self.tree.top, Runner::Original).at(&|_| 1.0);
        let chooses = self.body.accesses.values().any(|own| matches!(own.reach, Reach::Chosen(..)));
        let conditional = self.tree.order.iter().filter(|block| !self.tree.runs_each_trip(&self.cfg, **block));
        let divisions =
            conditional.flat_map(|block| self.work(*block)).filter(|own| pricer.class(*own) == Some(Class::Divide));
        !chooses
            && divisions.count() < 2
            && pricer.vectorized_by_llvm(self.tree.top).is_some_and(|cycles| cycles < scalar)
    }

    pub fn prices(&self, host: Host, target: &Target) -> Prices {
        let top = self.tree.top;
        let mut pricer = Pricer { study: self, host, target, params: vec![self.last().offset(1)], vectors: 1.0 };
        let (trips, count) = (Quantity::Extent(Affine::param(0)), pricer.params[0].as_constant());
        let original = Formula::from(trips.clone()) * pricer.trip(top, Runner::Original) * (1.0 / self.copy.width);
        let new = (pricer.groups(trips.clone().into()) + pricer.overhead()) * CAUTION;
        let gain_at = |count: f64, settling: f64| {
            let size = |own: &Quantity| if *own == trips { count } else { USUAL_TRIPS[1] };
            original.at(&size) / (new.at(&size) + settling)
        };
        // Long runs repay the settling, so it raises the gate, and counts against the gain only if the trips are fixed.
        let settling = pricer.settling();
        let counts_blocks = self.last().any(&|atom| matches!(atom, Atom::Quotient(_)));
        let usual = if counts_blocks { USUAL_BLOCKS } else { USUAL_TRIPS[0] };
        let gain = count.map_or_else(|| gain_at(usual, 0.0), |count| gain_at(count as f64, settling));
        let fewest_trips = (2..HIGHEST_GATE).find_or_last(|count| gain_at(*count as f64, settling) > 1.0).unwrap_or(2);
        let mut gate = Threshold { factors: vec![vec![Affine::param(0)]], least: fewest_trips };
        // Where one inner loop is all the work, few trips of that make a call too quick to bear the choice.
        let cycles_at = |inner: f64| original.at(&|own| if *own == trips { 1.0 } else { inner });
        if pricer.params.len() == 2 && cycles_at(0.0) < LIGHT_TRIP && loads_in(&[&pricer.params[1]]).is_empty() {
            let least = target.capacities.least_cycles as f64 * USUAL_TRIPS[1] / cycles_at(USUAL_TRIPS[1]);
            gate.factors.push(vec![Affine::param(1)]);
            gate.least = fewest_trips.max(least as i64);
        }
        Prices {
            params: pricer.params,
            choice: Choice::new(gate, vec![original, new + settling], USUAL_TRIPS[1]),
            gain,
        }
    }
}
