//! Runs neighbouring trips of one loop in lockstep, one in each lane of the vectors, whatever is inside it: branches,
//! inner loops, loops that end on data, calls, and work arrays.
//!
//! Nothing is reordered within a trip, so this needs no model of the inside. It takes the loops that a SCoP cannot hold.

mod carried;
mod choices;
mod claims;
mod copy;
mod cost;
mod divergence;
mod domain;
mod footprints;
mod forwards;
mod manner;
mod places;
mod private;
mod records;
mod scouts;
mod screen;
mod sums;
mod tree;

pub use carried::{Carry, Handover};
pub use claims::{Refusal, Step, loads_in};
pub use copy::edges;
pub use cost::Prices;
pub use divergence::{Divergence, Mask};
pub use footprints::Footprint;
pub use forwards::Forward;
pub use manner::{STACK_BYTES, goes_by_lane, has_quick_masked_stores, pieces};
pub use places::{Access, Place, Reach, root};
pub use private::{Area, Visit};
pub use scouts::Scouting;
pub use screen::{Promise, arithmetic_of, promise};
pub use sums::{RowSum, TERMS_AT_ONCE};
pub use tree::{Node, Tree};

use crate::evolution::{Atom, Condition, Evolution, Poly, Region};
use crate::ir::{BlockId, Cfg, Host, LoopId, Opcode::*, Ty, Value};
use crate::lift::{Role, role};
use claims::Failure;
use copy::LoopCopy;
use domain::Domain;
use hedra::optimize::Target;
use itertools::Itertools;
use places::Lanewise;
use std::collections::{BTreeSet, HashMap, HashSet};

/// All that is known of a loop that can run in lockstep. Its values and blocks are those of the copy.
pub struct Study {
    pub cfg: Cfg,
    pub tree: Tree,
    pub body: Body,
    pub copy: LoopCopy,
}

pub struct Body {
    /// The values that atoms refer to by number.
    pub atoms: Vec<Value>,
    /// The counter of each loop on its last trip, at most.
    pub lasts: Vec<Option<Poly>>,
    pub lanes: u32,
    /// The lanes of the groups that run first, for as long as there are enough trips. Those may fill several vectors.
    pub most_lanes: u32,
    /// What the new code has to compute. Addresses come from their polynomials instead.
    pub live: HashSet<Value>,
    /// The part of that which only makes subscripts that tests tell as well, and which LLVM then drops.
    spared: HashSet<Value>,
    pub accesses: HashMap<Value, Access>,
    /// The cells of each row that each block touches, where lanes have rows of their own.
    rows: HashMap<(BlockId, Poly, Ty), BTreeSet<i128>>,
    pub forwards: Vec<Forward>,
    pub prefetched: Vec<Value>,
    pub row_sums: Vec<RowSum>,
    pub handover: Handover,
    pub divergence: Divergence,
    /// The values that are used after the loop.
    pub results: Vec<Value>,
    /// The calls that may set `errno`.
    pub failing_calls: Vec<Value>,
    pub guard: Vec<Step>,
    pub footprints: Vec<Footprint>,
    pub scouting: Scouting,
    pub areas: Vec<Area>,
    pub walk: Vec<Visit>,
    /// Whether the guard takes a stride from a descriptor to be the size of an element or a record.
    pub assumes_strides: bool,
}

/// The step of the analysis at which a loop was given up, for `-hedra-trace-lockstep`.
pub type Stop = &'static str;
pub const CALL: Stop = "a call or an operation";
pub const DEPENDENCE: Stop = "a dependence";
pub const HANDED_ON: Stop = "a value that trips hand on";

struct Student<'a> {
    evolution: Evolution<'a>,
    tree: &'a Tree,
    copy: &'a LoopCopy,
    host: Host,
}

/// Phis that a loop's last trip decides, where that may not be the trip that its count says.
fn phis_after_early_exits(cfg: &Cfg, tree: &Tree) -> HashSet<Value> {
    let has_early_exit = |id: LoopId| tree::exits(cfg, id).len() > 1;
    let is_after = |block: &&usize| {
        let sources = cfg.predecessors[**block].iter().chain([&cfg.dominator[**block]]);
        sources.flat_map(|from| cfg.loops_around(*from)).any(|id| !cfg.contains(id, **block) && has_early_exit(id))
    };
    tree.order.iter().filter(is_after).flat_map(|block| cfg.blocks[*block].phis()).collect()
}

impl Student<'_> {
    fn instructions(&self) -> Vec<Value> {
        self.tree.order.iter().flat_map(|block| self.evolution.cfg.blocks[*block].instructions()).collect()
    }

    fn sets_errno(&self, instruction: Value) -> bool {
        instruction.is(LLVMCall) && matches!(role(instruction, self.host), Ok(Role::Operation { errno: 1.., .. }))
    }

    /// What the effects and the results need, with its accesses in order.
    fn live(&mut self, handover: &Handover, results: &[Value]) -> Result<(HashSet<Value>, Vec<Access>), Stop> {
        let (cfg, instructions) = (self.evolution.cfg, self.instructions());
        let (closing, mut pending) = (cfg.closing_branch(self.tree.top), results.to_vec());
        for own in instructions.iter().copied().filter(|own| own.called() != Some(self.copy.promise)) {
            match role(own, self.host) {
                Ok(Role::Store) => pending.push(own),
                Ok(Role::Bulk) | Err(_) => return Err("an operation"),
                _ if self.sets_errno(own) => pending.push(own),
                _ => pending.extend(own.condition().filter(|_| own != closing)),
            }
        }
        let (mut live, mut accesses) = (HashSet::new(), HashMap::new());
        while let Some(value) = pending.pop() {
            let Some(block) = self.evolution.region.block_of(value).filter(|_| live.insert(value)) else { continue };
            let carried = handover.values.iter().find(|own| own.phi == value);
            if value.address().is_some() {
                let access =
                    Access::new(&mut self.evolution, value, block, cfg.function.module()).ok_or("an address")?;
                pending.extend(access.data(&self.evolution));
                pending.extend(value.is(LLVMStore).then(|| value.operand(0)));
                accesses.insert(value, access);
            } else if !carried.is_some_and(|own| matches!(own.carry, Carry::Counted(_))) {
                pending.extend(value.operands());
            }
        }
        Ok((live, instructions.iter().filter_map(|own| accesses.remove(own)).collect()))
    }

    /// The integers that serve only addresses which tests tell.
    fn spared(&self, live: &HashSet<Value>, accesses: &[Access]) -> HashSet<Value> {
        let (told, others): (Vec<&Access>, Vec<&Access>) = accesses.iter().partition(|own| own.is_told_by_tests());
        let needed: HashSet<Value> = others.iter().flat_map(|own| own.data(&self.evolution)).collect();
        let mut pending: Vec<Value> = told.iter().flat_map(|own| own.data(&self.evolution)).collect();
        let mut spared = HashSet::new();
        while let Some(value) = pending.pop() {
            let is_unused = value.users().iter().all(|user| spared.contains(user) || !live.contains(user));
            let is_integer = value.ty().int_bits() > Some(1) && value.address().is_none();
            if live.contains(&value) && is_integer && is_unused && !needed.contains(&value) && spared.insert(value) {
                pending.extend(value.operands());
            }
        }
        spared
    }

    /// As many as the widest real numbers allow. LLVM would fill up a vector of two floats with whatever is at hand.
    fn lanes(live: &HashSet<Value>, accesses: &[Access], target: &Target) -> u32 {
        let types = || live.iter().flat_map(|own| own.operands().into_iter().chain([*own])).map(Value::ty);
        let (narrowest, widest) = types().filter_map(|ty| ty.float_bits()).minmax().into_option().unzip();
        let bytes =
            widest.map_or(accesses.iter().map(|own| own.bytes).max().unwrap_or(4).max(4), |bits| i64::from(bits / 8));
        (target.lanes(bytes) as u32).max(128 / narrowest.unwrap_or(64))
    }

    fn can_vary(instruction: Value, varying: &HashSet<Value>) -> bool {
        let operands = instruction.operands();
        let is_fixed = |at: usize| !instruction.operand_stays_scalar(at) || !varying.contains(&operands[at]);
        operands.iter().chain([&instruction]).all(|own| screen::fits_in_a_lane(own.ty()))
            && (0..operands.len()).all(is_fixed)
    }

    fn body(&mut self, target: &Target) -> Result<Result<Body, Vec<Value>>, Stop> {
        let (cfg, tree, top) = (self.evolution.cfg, self.tree, self.tree.top);
        let mut domain = Domain::new(&mut self.evolution, tree);
        domain.lasts[top].as_ref().ok_or("its number of trips")?;
        let mut handover = Handover::new(&mut self.evolution, tree, self.host).ok_or(HANDED_ON)?;
        let stores = cfg.blocks[self.evolution.region.exit.1].instructions().filter(|own| own.is(LLVMStore));
        let through_phi = |value: Value| {
            if value.block() == Some(cfg.blocks[self.evolution.region.exit.1]) { value.operand(0) } else { value }
        };
        let results: Vec<Value> = stores.map(|store| through_phi(store.operand(0))).collect();
        let (mut live, mut accesses) = self.live(&handover, &results)?;
        let failing_calls: Vec<Value> = self.instructions().into_iter().filter(|own| self.sets_errno(*own)).collect();
        let only_stores = results.is_empty() && failing_calls.is_empty();
        let mut records = only_stores.then(|| records::flatten(cfg, top, &mut accesses)).flatten();
        records.iter_mut().for_each(|own| live = std::mem::take(&mut own.live));
        handover.values.retain(|own| live.contains(&own.phi));
        handover.chain.retain(|own| live.contains(own));

        let unit_stride =
            |own: &Access| Some((own.unit_stride(&self.evolution, self.copy, top)?, i128::from(own.bytes)));
        let strides: Vec<(Atom, i128)> =
            accesses.iter().filter_map(unit_stride).unique_by(|own| own.0.clone()).collect();
        let assumed = |atom: &Atom| strides.iter().find(|own| own.0 == *atom).map(|own| Poly::from(own.1));
        let assume = |poly: &Poly| if strides.is_empty() { poly.clone() } else { poly.substitute(&assumed) };
        accesses.iter_mut().for_each(|own| own.address = assume(&own.address));
        let is_fresh =
            |root: &Atom| matches!(root, Atom::Pointer(id) if self.copy.lives_in_one_trip(self.evolution.value(*id)));
        let mut areas =
            private::find_areas(&mut accesses, &domain, top, is_fresh).ok_or("the shape of a work array")?;
        let walk = private::Walker { cfg, tree, domain: &domain, accesses: &accesses, areas: &mut areas }
            .walk()
            .ok_or("a shared cell")?;

        let differs = |own: &&Access| {
            matches!(own.reach, Reach::Private(_)) || own.address.any(&|atom| *atom == Atom::Counter(top))
        };
        let varying = accesses.iter().filter(differs).map(|own| own.instruction);
        let divergence = Divergence::new(cfg, tree, varying.chain(cfg.blocks[tree.order[0]].phis()).collect());
        let varying = &divergence.varying;
        let is_fit = |own: &Value| !varying.contains(own) || own.is(LLVMStore) || Self::can_vary(*own, varying);
        live.iter().all(is_fit).then_some(()).ok_or("a type")?;
        for access in accesses.iter_mut().filter(|own| !matches!(own.reach, Reach::Private(_))) {
            access.reach = Lanewise { top, varying, assume: &assume }.reach(&mut self.evolution, access);
        }
        let ranges =
            (0..self.evolution.values().len() as u32).filter_map(|id| Some((id, self.evolution.data_range(id)?)));
        domain.data =
            ranges.map(|(id, (low, high))| (Atom::Data(id), [low, high].map(|end| i128::from(end).into()))).collect();

        let is_unit = |(atom, bytes): &(Atom, i128)| Condition::Zero(Poly::from(atom.clone()).offset(-bytes));
        let mut required: Vec<_> = strides.iter().map(|own| (tree.order[0], is_unit(own), Refusal::Strides)).collect();
        let side_by_side = records.iter().flat_map(|own| own.required.iter().cloned());
        required.extend(side_by_side.map(|own| (tree.order[0], own, Refusal::Strides)));
        for promise in self.instructions().into_iter().filter(|own| own.called() == Some(self.copy.promise)) {
            let block = cfg.block_of(promise);
            let holds = self.evolution.condition(promise.operand(0), block, false).ok_or("a path that data decides")?;
            required.extend(block.map(|block| (block, holds, Refusal::Paths)));
        }
        let guard = match claims::guard(&self.evolution, tree, &domain, &required) {
            Ok(guard) => guard,
            Err(Failure::Loads(loads)) => return Ok(Err(loads)),
            Err(Failure::Unprovable) => return Err("an assumption"),
        };
        let fields = records.map_or(1, |own| own.fields);
        domain.lasts[top] = domain.lasts[top].as_ref().map(|last| last.scaled(fields).offset(fields - 1));
        let (lanes, hoisted) = (Self::lanes(&live, &accesses, target), &handover.hoisted().collect_vec());
        let forwards = forwards::find(cfg, top, &accesses);
        let keeps_nothing = areas.is_empty()
            && results.is_empty()
            && failing_calls.is_empty()
            && handover.values.iter().all(|own| matches!(own.carry, Carry::Counted(_)));
        let vectors = if keeps_nothing {
            manner::vectors_at_once(cfg, tree, &divergence, &live, &accesses, &forwards)
        } else {
            1
        };
        let trips = domain.lasts[top].as_ref().and_then(Poly::as_constant).map_or(i128::MAX, |last| last + 1);
        let survey = |lanes: u32| footprints::Survey {
            cfg,
            top,
            host: self.host,
            copy: self.copy,
            atoms: self.evolution.values(),
            domain: &domain,
            accesses: &accesses,
            hoisted,
            forwards: &forwards,
            lanes: lanes.into(),
        };
        let surveyed =
            |own: u32| Some((own, survey(own).footprints(&areas, &guard.loaded, !failing_calls.is_empty())?));
        let widths = (0..=vectors.ilog2()).rev().map(|doublings| lanes << doublings);
        let (most_lanes, (mut footprints, unbounded)) =
            widths.filter(|own| *own == lanes || i128::from(*own) <= trips).find_map(surveyed).ok_or(DEPENDENCE)?;
        let scout = scouts::Scout {
            evolution: &self.evolution,
            tree,
            handover: &handover,
            accesses: &accesses,
            failing_calls: &failing_calls,
        };
        let scouting = scout.plan(unbounded).ok_or("a place that data decides")?;
        // The dry run must see what the loop will, however far ahead another array's stores are.
        footprints.iter_mut().for_each(|own| own.is_alone |= !scouting.loads.is_empty());
        let cell = |own: &Access| ((own.block, own.cell_in_row().0, own.ty), own.cell_in_row().1);
        let is_in_row = |own: &&Access| own.is_in_rows() && forwards.iter().all(|it| it.load != own.instruction);
        let finder =
            sums::Finder { cfg, tree, host: self.host, divergence: &divergence, live: &live, accesses: &accesses };
        let row_sums = (0..cfg.loops.len()).filter_map(|id| finder.row_sum(id, domain.lasts[id].as_ref()?)).collect();
        Ok(Ok(Body {
            row_sums,
            atoms: self.evolution.values().to_vec(),
            lasts: (0..cfg.loops.len()).map(|id| domain.atom_span(&Atom::Counter(id)).map(|[_, last]| last)).collect(),
            lanes,
            most_lanes,
            prefetched: manner::walks_down_columns(cfg, top, &accesses),
            spared: self.spared(&live, &accesses),
            live,
            rows: accesses.iter().filter(is_in_row).map(cell).into_grouping_map().collect(),
            accesses: accesses.into_iter().map(|own| (own.instruction, own)).collect(),
            forwards,
            handover,
            divergence,
            results,
            failing_calls,
            guard: guard.steps,
            footprints,
            scouting,
            areas,
            walk,
            assumes_strides: !strides.is_empty() || fields > 1,
        }))
    }
}

impl Study {
    pub fn new(program: &Cfg, id: LoopId, host: Host, target: &Target) -> Result<Study, Stop> {
        let copy = LoopCopy::new(program, id, host).ok_or("a call or an exit")?;
        let cfg = Cfg::new(copy.function);
        let is_whole = cfg.loops.first().is_some_and(|own| own.blocks.len() + 2 == cfg.blocks.len());
        // A pass may have moved work out of the loop.
        let is_idle = |own: Value| own.address().is_none() && !own.is(LLVMCall);
        let ends = |own: Value| own.is(LLVMPHI) || own.is(LLVMRet) || own.is(LLVMStore) && !own.is_plain_access();
        let is_whole = is_whole
            && cfg.blocks[0].instructions().all(is_idle)
            && cfg.blocks[cfg.blocks.len() - 1].instructions().all(ends);
        let tree = is_whole.then(|| Tree::new(&cfg, 0)).flatten().ok_or("its control flow")?;
        let ends_at_latch = matches!(tree::exits(&cfg, 0)[..], [(from, _)] if from == cfg.loops[0].latches[0]);
        let region = Region::new(&cfg, &[0], &[]).filter(|_| ends_at_latch).ok_or("its exits")?;
        let mut data = phis_after_early_exits(&cfg, &tree);
        loop {
            let mut evolution = Evolution::new(region.clone(), data.clone()).generous();
            evolution.loaded_before = copy.loaded_globals(program.function);
            match (Student { evolution, tree: &tree, copy: &copy, host }).body(target)? {
                Ok(body) => return Ok(Study { cfg, tree, body, copy }),
                Err(loads) if loads.iter().all(|load| data.contains(load)) => return Err("a load"),
                Err(loads) => data.extend(loads),
            }
        }
    }

    /// The counter of the loop on its last trip.
    pub fn last(&self) -> &Poly {
        self.body.lasts[self.tree.top].as_ref().expect("the loop is counted")
    }

    pub fn row_sum(&self, id: LoopId) -> Option<&RowSum> {
        self.body.row_sums.iter().find(|own| own.id == id)
    }

    pub fn is_forwarded(&self, load: Value) -> bool {
        self.body.forwards.iter().any(|own| own.load == load)
    }

    pub fn varies(&self, value: Value) -> bool {
        self.body.divergence.varying.contains(&value)
    }

    /// The live instructions of a block, without its phis.
    pub fn work(&self, block: usize) -> impl Iterator<Item = Value> {
        self.cfg.blocks[block].instructions().filter(|own| self.body.live.contains(own) && !own.is(LLVMPHI))
    }

    /// Whether every run gives the same bits as the original, so that time may decide which runs.
    pub fn has_one_result(&self) -> bool {
        let is_open =
            |own: &Value| own.has_open_result() || own.calls_intrinsic("minnum") || own.calls_intrinsic("maxnum");
        !self.body.live.iter().any(is_open)
    }
}
