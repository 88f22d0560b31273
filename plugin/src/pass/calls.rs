//! Time loops whose sweeps are calls. The calls are inlined in a copy of the function first, and in the function itself
//! only if that copy gets time tiles.

use super::{CANONICALIZE, NEST_BUDGET};
use crate::evolution::Region;
use crate::ir::{Cfg, Function, Host, LoopId, Opcode::*, Value};
use crate::lift::{self, Arithmetic};
use crate::options::Options;
use crate::profile::Guide;
use crate::settings::{self, settings};
use hedra::optimize::optimize;
use hedra::presburger::Budget;
use hedra::scop::{Solver, Statement};
use itertools::Itertools;

/// Marks the loop while LLVM tidies up around it.
const TIME_LOOP: &str = "hedra.time";
const MOST_INSTRUCTIONS: usize = 2500;
const MOST_CALL_DEPTH: usize = 3;
const MOST_TRIES: usize = 2;

pub(super) struct Inliner<'a> {
    pub host: Host,
    pub options: &'a Options,
    pub guide: &'a Guide,
    pub is_wanted: &'a dyn Fn(Function) -> bool,
}

/// What a loop would hold with its calls inlined.
#[derive(Default)]
struct Contents {
    instructions: usize,
    /// The calls of functions that have loops.
    sweeps: Vec<Function>,
}

fn marked_loop(cfg: &Cfg) -> Option<LoopId> {
    (0..cfg.loops.len()).find(|id| cfg.closing_branch(*id).has_loop_hint(TIME_LOOP))
}

fn has_body(call: &Value) -> bool {
    call.called().is_some_and(Function::is_defined_here)
}

fn maths_calls(function: Function) -> Vec<String> {
    let calls = function.instructions().filter(|own| own.is(LLVMCall) && own.ty().is_real() && !has_body(own));
    calls.filter_map(Value::callee).collect()
}

impl Inliner<'_> {
    /// `None` if something among these instructions, or in what they call, would stop lifting.
    fn survey(&self, instructions: Vec<Value>, depth: usize, contents: &mut Contents) -> Option<()> {
        contents.instructions += instructions.len();
        let is_frame = |own: &Value| depth > 0 && (own.is(LLVMRet) || own.is(LLVMAlloca));
        let (calls, mut others): (Vec<Value>, Vec<Value>) = instructions.into_iter().partition(has_body);
        let is_understood = |own: &Value| lift::has_role(*own, self.host) && !own.has_loop_hint("hedra.off");
        others.retain(|own| !is_frame(own));
        (contents.instructions <= MOST_INSTRUCTIONS && others.iter().all(is_understood)).then_some(())?;
        for call in calls {
            let callee = call.called().filter(|own| depth < MOST_CALL_DEPTH && (self.is_wanted)(*own))?;
            call.can_be_inlined().then_some(())?;
            self.survey(callee.instructions().collect(), depth + 1, contents)?;
            contents.sweeps.extend((!Cfg::new(callee).loops.is_empty()).then_some(callee));
        }
        Some(())
    }

    fn is_candidate(&self, cfg: &Cfg, id: LoopId) -> bool {
        let mut contents = Contents::default();
        let is_plain = cfg.instructions_in(id).any(|own| has_body(&own))
            && self.survey(cfg.instructions_in(id).collect(), 0, &mut contents).is_some();
        // With a single sweep, the author's wish for a call weighs more.
        is_plain && (contents.sweeps.len() > 1 || contents.sweeps.iter().any(|own| !own.has_flag("noinline")))
    }

    /// Returns whether all calls in a loop are gone, and the results are sure to have the same bits.
    fn flatten(&self, function: Function, id: LoopId) -> bool {
        Cfg::new(function).closing_branch(id).add_loop_hint(TIME_LOOP);
        // With constant arguments, LLVM may work out a maths call or a fused product in its own way.
        let mut expected = maths_calls(function);
        for _ in 0..MOST_CALL_DEPTH {
            let cfg = Cfg::new(function);
            let calls: Vec<Value> =
                marked_loop(&cfg).into_iter().flat_map(|id| cfg.instructions_in(id)).filter(has_body).collect();
            expected.extend(calls.iter().filter_map(|call| call.called()).flat_map(maths_calls));
            if !calls.into_iter().all(Value::inline) {
                return false;
            }
        }
        self.host.forget(function);
        self.host.run_passes(function, CANONICALIZE);
        expected.into_iter().sorted().eq(maths_calls(function).into_iter().sorted())
    }

    fn gets_time_tiles(&self, function: Function) -> Option<()> {
        let budget = self.options.budget.unwrap_or(NEST_BUDGET).saturating_mul(1_000_000);
        let (cfg, solver) = (Cfg::new(function), &mut Solver::new(Budget::new(budget)));
        let region = Region::new(&cfg, &[marked_loop(&cfg)?], &[])?;
        let scop = lift::lift(&region, Arithmetic::Conditional, self.host, solver).ok()?.scop;
        let is_sweep = |own: &Statement| (1..own.depth()).all(|dim| own.body.target.uses_dim(dim));
        scop.statements.iter().any(|own| own.depth() == scop.depth() && is_sweep(own)).then_some(())?;
        optimize(&scop, &settings(function, self.options), false, solver).ok()?.is_skewed().then_some(())
    }

    /// Returns whether the function has changed.
    pub fn inline_sweeps(&self, function: Function) -> bool {
        let options = self.options;
        let is_as_written =
            options.export_jscop.is_some() || options.import_jscop.is_some() || options.limit == Some(0);
        if is_as_written || function.block_count() <= 2 || !function.instructions().any(|own| has_body(&own)) {
            return false;
        }
        let cfg = Cfg::new(function);
        let is_tried = |id: &LoopId| {
            !self.guide.is_cold(&cfg, &[*id])
                && self.is_candidate(&cfg, *id)
                && settings::obstacle(function).is_none()
                && marked_loop(&cfg).is_none()
        };
        let gains = |id: &LoopId| {
            let copy = function.copy();
            let gains = self.flatten(copy, *id) && self.gets_time_tiles(copy).is_some();
            self.host.forget(copy);
            copy.erase();
            gains
        };
        let chosen = (0..cfg.loops.len()).filter(is_tried).take(MOST_TRIES).find(gains);
        chosen.map(|id| self.flatten(function, id)).is_some()
    }
}
