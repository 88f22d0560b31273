//! What the pass does with a region when it exports or imports JSCoP.

use super::{PANIC, Pass};
use crate::emit::{self, Job};
use crate::evolution::{Condition, Region};
use crate::ir::{Block, Value};
use crate::lift::{Arithmetic, Check, Lifted, Step, lift, polynomial};
use crate::remarks::news;
use hedra::jscop::Trust;
use hedra::jscop::export::{Origin, export};
use hedra::jscop::files::has_same_model;
use hedra::jscop::import::import;
use hedra::optimize::optimize;
use hedra::presburger::Budget;
use hedra::scop::Solver;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// An import is asked for by name, so it may take this many times the work of an ordinary nest.
const IMPORT_FACTOR: u64 = 100;

impl Pass<'_> {
    /// A region is named by the numbers that its loops had before anything was changed.
    pub(super) fn origin(&self, headers: &[Block], nest: Value) -> Origin {
        let number = |header: &Block| {
            self.original.id(*header).and_then(|block| self.original.loop_at(block)).unwrap_or_default()
        };
        let (first, last) = (number(&headers[0]), number(&headers[headers.len() - 1]));
        let function = self.cfg.function;
        Origin {
            source: function.module().source_file(),
            function: function.name(),
            region: if first == last { format!("loop{first}") } else { format!("loop{first}-{last}") },
            line: nest.line(),
        }
    }

    pub(super) fn export(&self, lifted: &Lifted, origin: &Origin) {
        let Some(folder) = &self.options.export_jscop else { return };
        let solver = &mut Solver::new(Budget::new(self.budget));
        let chosen =
            self.options.export_optimized.then(|| optimize(&lifted.scop, &self.settings_for(lifted), false, solver));
        let json = match chosen {
            Some(Ok(chosen)) => export(&chosen.scop, Some(&chosen.versions[0].plan), origin),
            _ => export(&lifted.scop, None, origin),
        };
        crate::jscop::export(self.cfg.function.module(), folder, origin, json);
    }

    /// Applies the region's file, and returns whether it has one.
    pub(super) fn import(&mut self, region: &Region, lifted: Lifted, origin: &Origin, nests: &[Value]) -> bool {
        let (host, budget) = (self.host, self.budget);
        let released = || lift(region, Arithmetic::Unconditional, host, &mut Solver::new(Budget::new(budget))).ok();
        let fits = |bytes: &[u8], lifted: &Lifted| has_same_model(bytes, &export(&lifted.scop, None, origin));
        let fits_either = |bytes: &[u8]| fits(bytes, &lifted) || released().is_some_and(|older| fits(bytes, &older));
        let Some(inbox) = &mut self.unit.inbox else { return false };
        let Some((path, bytes)) = inbox.take(origin, &fits_either) else { return false };
        let lifted = match &bytes {
            Ok(bytes) if !fits(bytes, &lifted) => released().filter(|older| fits(bytes, older)).unwrap_or(lifted),
            _ => lifted,
        };
        let (module, path) = (self.cfg.function.module(), path.display().to_string());
        let work = || self.apply(lifted, &bytes.map_err(|error| format!("cannot be read: {error}"))?, &path, nests);
        // The user counts on this schedule, so a fault in Hedra must not pass for success either.
        let outcome = catch_unwind(AssertUnwindSafe(work));
        if let Err(cause) = outcome.unwrap_or_else(|_| Err(format!("internal error: {}", PANIC.take()))) {
            module.error(&format!("hedra: {path}: {cause}"));
        }
        true
    }

    fn apply(&mut self, mut lifted: Lifted, bytes: &[u8], path: &str, nests: &[Value]) -> Result<(), String> {
        if let Some((_, why)) = &self.obstacle {
            return Err(format!("statements: cannot be applied, since {why}"));
        }
        let solver = &mut Solver::new(Budget::new(self.budget.saturating_mul(IMPORT_FACTOR)));
        let trust = if self.options.trust_jscop { Trust::Accesses } else { Trust::Nothing };
        let imported = import(&lifted.scop, bytes, trust, &self.settings, solver).map_err(|fault| fault.to_string())?;
        for assumption in &imported.version.plan.rewrite.assumptions {
            let holds = Condition::NonNegative(polynomial(assumption, &lifted.params));
            lifted.guard.push(Step::Require(holds, Check::Context));
        }
        let job: Job = self.job(&lifted, std::slice::from_ref(&imported.version), nests[0]);
        if let Some((_, why)) = self.obstacle_to(&job) {
            return Err(format!("statements: cannot be applied, since {why}"));
        }
        let jobs = [job];
        let draft = emit::draft(&jobs).ok_or("internal error: the new code is not well formed")?;
        imported.warnings.iter().for_each(|warning| jobs[0].parent.module().warn(&format!("hedra: {path}: {warning}")));
        self.findings.optimized(nests, "Imported", || (news::imported(path, &imported), None));
        self.install(&jobs, draft);
        Ok(())
    }
}
