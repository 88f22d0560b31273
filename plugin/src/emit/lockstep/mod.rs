//! The new code of a loop that runs in lockstep. As with a nest, it goes into a function of its own.

mod areas;
mod calls;
mod control;
mod guard;
mod memory;
mod polys;
mod rows;
mod running;
mod scouts;
mod sums;
mod values;

use super::choice::{Chooser, Choosing};
use super::install::{Draft, Splice, finish_function, make_callable, passed, passed_as, received};
use super::invariants::Invariants;
use super::profiler::Stretch;
use super::stats::{Outcome, Stats};
use super::tuning::Tuning;
use super::{Exits, RESULT_BYTES, last_arguments, new_function, place, runtime};
use crate::ir::{Block, BlockId, Builder, Cfg, Counting, Function, Host, LoopId, Predicate, Slot, Ty, Value};
use crate::lift::REPLACED;
use crate::lockstep::{Carry, Prices, Refusal, Step, Study, edges, loads_in};
use areas::Areas;
use calls::Errors;
use control::Group;
use hedra::optimize::Target;
use scouts::DryRun;
use std::collections::HashMap;

/// A nest with no more instructions feels a test of size in each row, when its rows are short.
const SMALL_NEST: usize = 80;

pub struct Job<'a> {
    pub host: Host,
    pub parent: Function,
    pub study: &'a Study,
    /// Without them, the new code runs at every size.
    pub prices: Option<&'a Prices>,
    pub chooser: Chooser,
    pub tuning: Option<&'a Tuning>,
    pub target: Target,
    pub name: String,
    /// The branch that closes the loop in the parent, and its line.
    pub closing: Value,
    pub line: u32,
    pub stats: bool,
}

/// What lasts from one group of trips to the next.
struct Kept<'a> {
    /// What stands for each value from before the loop.
    inputs: &'a HashMap<Value, Value>,
    /// Running values as scalars, and the vectors that the group before has handed on.
    carried: HashMap<Value, Slot>,
    /// Likewise, for each value that is used after the loop.
    results: Vec<Slot>,
    origins: Vec<Value>,
    gates: Vec<(BlockId, Slot)>,
    errors: Option<Errors>,
    dry_run: Option<DryRun>,
}

fn is_most_of_its_parent(cfg: &Cfg, id: LoopId) -> bool {
    let is_small = |parent: LoopId| cfg.instructions_in(parent).count() <= SMALL_NEST;
    cfg.loops[id].parent.is_some_and(|parent| cfg.loops[parent].children.len() == 1 && is_small(parent))
}

impl Job<'_> {
    fn choosing<'p>(&'p self, prices: &'p Prices) -> Choosing<'p> {
        let place = place(self.parent, self.closing, self.line);
        Choosing {
            params: &prices.params,
            chooser: self.chooser,
            tuning: self.tuning,
            parent: self.parent,
            versions: 1,
            place,
        }
    }

    fn is_tried(&self) -> bool {
        self.tuning.is_some_and(Tuning::is_trial)
    }

    /// The copy's arguments, and what it computes from them before the loop.
    fn prelude(&self, builder: &Builder, arguments: impl IntoIterator<Item = Value>) -> HashMap<Value, Value> {
        let copy = self.study.copy.function;
        let mut known: HashMap<Value, Value> = copy.arguments().into_iter().zip(arguments).collect();
        for own in copy.entry().instructions().filter(|own| own.ty().is_sized()) {
            let operands: Vec<Value> = own.operands().iter().map(|it| *known.get(it).unwrap_or(it)).collect();
            known.insert(own, builder.repeat(own, own.ty(), &operands));
        }
        known
    }

    fn guard(
        &self,
        builder: &Builder,
        invariants: &mut Invariants,
        exits: &mut Exits,
        records: Value,
    ) -> guard::Extents {
        let (steps, wanted) = (&self.study.body.guard, self.prices.iter().flat_map(|own| &own.params));
        let wanted = loads_in(&wanted.collect::<Vec<_>>());
        let last_load = steps.iter().rposition(|step| matches!(step, Step::Load(atom, _) if wanted.contains(atom)));
        let (early, late) = steps.split_at(last_load.map_or(0, |at| at + 1));
        builder.require(last_arguments(builder)[2], exits.to(Outcome::TooSmall, String::new()));
        guard::take_steps(builder, invariants, early, &mut |own| exits.to(Outcome::Failed, own.failure().into()));
        if let Some(prices) = self.prices {
            let choosing = self.choosing(prices);
            let is_large = choosing.meets(builder, invariants, &prices.choice.gate);
            builder.require(is_large, exits.to(Outcome::TooSmall, String::new()));
            let version = choosing.choose(builder, invariants, &prices.choice, records);
            builder
                .require(builder.at_most(builder.index(1), version), exits.to(Outcome::NotChosen, "not chosen".into()));
        }
        guard::take_steps(builder, invariants, late, &mut |own| exits.to(Outcome::Failed, own.failure().into()));
        guard::check_footprints(self, builder, invariants, exits.to(Outcome::Failed, Refusal::Meets.failure().into()))
    }

    fn keep<'k>(&self, builder: &Builder, inputs: &'k HashMap<Value, Value>, areas: &Areas) -> Kept<'k> {
        let body = &self.study.body;
        let width = |value: Value| if body.handover.is_running(value) { 1 } else { body.lanes };
        let carried = body.handover.values.iter().filter(|own| !matches!(own.carry, Carry::Counted(_))).map(|own| {
            (own.phi, builder.variable(builder.splat(*inputs.get(&own.first).unwrap_or(&own.first), width(own.phi))))
        });
        let results = body.results.iter().map(|own| builder.variable(own.ty().vector(width(*own)).poison()));
        Kept {
            inputs,
            carried: carried.collect(),
            results: results.collect(),
            origins: areas.origins(builder),
            gates: areas.gates(),
            errors: self.study.must_order_errors(self.host).then(|| Errors::start(builder, body.lanes)),
            dry_run: None,
        }
    }

    /// All groups. The full ones have code of their own, unless the body is too large for that. Returns the block after them.
    fn groups(&self, before: &Builder, invariants: &mut Invariants, kept: &Kept, last: Value) -> Block {
        // The block before stays open, for what the loop needs and does not change.
        let start = before.function.add_block("lockstep");
        let builder = &Builder::at(before.function, start, self.line);
        let (study, body, mut done) = (self.study, &self.study.body, builder.index(0));
        let mut count = |lanes: u32, is_full: bool| {
            let (step, how) = (i64::from(lanes), Counting { is_hidden: true, is_entered: false });
            let end = if is_full { builder.sub(last, builder.index(step - 1)) } else { last };
            let closing = builder.count_as([done, end], step, how, |first| {
                let last_lane = (!is_full).then(|| builder.min(builder.sub(last, first), builder.index(step - 1)));
                Group::emit(self, builder, invariants, kept, (first, lanes, last_lane));
            });
            builder.mark_loop(closing, false, false);
            done = builder.and(builder.add(last, builder.index(1)), builder.index(-step));
        };
        if kept.dry_run.is_some() && study.scouts_at_once() {
            Group::emit(self, builder, invariants, kept, (builder.index(0), body.lanes, Some(last)));
        } else {
            (body.most_lanes > body.lanes).then(|| count(body.most_lanes, true));
            study.has_code_for_full_groups().then(|| count(body.lanes, true));
            count(body.lanes, false);
        }
        before.jump(start);
        builder.here()
    }

    fn build(&self, function: Function, draft: &Draft) {
        let builder = &Builder::at(function, function.add_block("entry"), self.line);
        let arguments =
            draft.inputs.iter().zip(function.arguments()).map(|(own, passed)| received(builder, *own, passed));
        let inputs = self.prelude(builder, arguments);
        let invariants = &mut Invariants::new(builder, &self.study.body.atoms, &inputs);
        let exits = &mut Exits { function, line: self.line, stats: draft.stats, blocks: HashMap::new() };
        let extents = self.guard(builder, invariants, exits, draft.records);
        let refuse = &mut |own: Refusal| exits.to(Outcome::Failed, own.failure().into());
        let last = invariants.value(self.study.last());
        let is_counted = builder.compare(Predicate::LLVMIntULT, last, builder.index(1 << 62));
        builder.require(builder.and(invariants.all_exact(), is_counted), refuse(Refusal::Wraps));
        if !self.study.body.scouting.loads.is_empty() {
            let dry_run = Some(DryRun { extents, refuse: refuse(Refusal::Meets) });
            let kept = Kept {
                inputs: &inputs,
                carried: HashMap::new(),
                results: Vec::new(),
                origins: Vec::new(),
                gates: Vec::new(),
                errors: None,
                dry_run,
            };
            let end = invariants.wrapping(|inside| self.groups(builder, inside, &kept, last));
            builder.go_to(end);
        }
        let areas = Areas::new(self, builder, invariants, refuse);
        let kept = self.keep(builder, &inputs, &areas);
        let inside =
            &Builder::at(function, invariants.wrapping(|inside| self.groups(builder, inside, &kept, last)), self.line);
        for (slot, at) in kept.results.iter().zip(0..) {
            let all = inside.get(*slot);
            let last = if slot.ty.is_vector() { inside.extract(all, self.study.body.lanes - 1) } else { all };
            let stored =
                if last.ty().int_bits() == Some(1) { inside.resize(last, inside.module.int(8), false) } else { last };
            inside.store(stored, inside.offset(last_arguments(inside)[0], inside.index(at * RESULT_BYTES)), 8);
        }
        kept.errors.iter().for_each(|errors| errors.finish(inside));
        areas.finish(self, inside);
        draft.stats.iter().for_each(|stats| stats.count(inside, Outcome::Optimized, None));
        inside.finish(Some(inside.truth(true)));
    }

    /// Builds and verifies the new code. `None` means a fault in Hedra.
    pub fn draft(&self) -> Option<Draft> {
        let (module, inputs) = (self.parent.module(), self.study.copy.outline.inputs.clone());
        let chooser = self.prices.filter(|_| self.tuning.is_none_or(Tuning::asks_prices)).map(|_| self.chooser);
        let draft = Draft::new(self.host, module, inputs, Stats::new(module, self.stats, self.is_tried()), chooser);
        let last: [Ty; 3] = [module.pointer(), module.int(1), module.int(1)];
        let parameters: Vec<Ty> = draft.inputs.iter().map(|own| passed_as(module, *own)).chain(last).collect();
        let function =
            new_function(self.parent, &self.name, module.signature(module.int(1), &parameters, false), self.line);
        draft.functions.borrow_mut().push(function);
        function.set("min-legal-vector-width", &(8 * self.target.vector_bytes).to_string());
        self.build(function, &draft);
        runtime::link(module);
        function.verify().then_some(())?;
        finish_function(self.host, function, true);
        make_callable(function, self.stats);
        Some(draft)
    }

    /// Whether there are enough trips, if the parent can tell without loading anything.
    fn size_test(&self, builder: &Builder, draft: &Draft) -> Option<Value> {
        let is_known = |own: &&Prices| loads_in(&[&own.params[0]]).is_empty() && !self.study.copy.has_locals();
        let prices = self.prices.filter(is_known)?;
        let inputs = self.prelude(builder, draft.inputs.iter().copied());
        let invariants = &mut Invariants::new(builder, &self.study.body.atoms, &inputs);
        Some(self.choosing(prices).meets(builder, invariants, &prices.choice.gate))
    }

    /// Puts `if (NAME.hedra.N(...)) skip the loop` before the loop.
    pub fn install(&self, draft: Draft, cfg: &Cfg, id: LoopId) -> Stretch {
        let (copy, [before, latch, after]) = (&self.study.copy, edges(cfg, id).expect("the loop is as it was"));
        self.closing.add_loop_hint(REPLACED);
        // The work arrays are touched before and after the trips in which they live.
        copy.lifetime_markers().into_iter().for_each(Value::erase);
        let header = copy.outline.blocks[0];
        let gate = header.split_edges(&[before]);
        gate.erase_terminator();
        let builder = &Builder::at(self.parent, gate, self.line);
        let size_test = self.size_test(builder, &draft);
        builder.jump(header);
        if !self.stats && !self.is_tried() && is_most_of_its_parent(cfg, id) {
            size_test.into_iter().for_each(|test| gate.run_twin_unless(test));
        }
        let splice = Splice::new(self.parent, self.line, (&[gate], header), (latch, after));
        let (builder, is_timed) = (&splice.builder, self.prices.is_some_and(|own| self.choosing(own).is_timed()));
        let results =
            splice.results(copy.outline.results.len() as i64 * RESULT_BYTES, is_timed.then_some(draft.records));
        let is_large = size_test.unwrap_or(builder.truth(true));
        let arguments = draft.inputs.iter().map(|own| passed(builder, *own)).chain([results, is_large, is_large]);
        splice.call(draft.functions.take()[0], &arguments.collect::<Vec<_>>(), results, &copy.outline.results);
        draft.close(self.parent, &place(self.parent, self.closing, self.line), true);
        splice.stretch()
    }
}
