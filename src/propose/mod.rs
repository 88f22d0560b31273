//! Makes plans, with one file for each kind of choice. Nothing here is trusted: `check` proves what comes of it.

mod bands;
mod copies;
mod dead;
mod fusion;
mod given;
mod gpu;
mod homes;
mod packs;
mod pluto;
mod privatize;
mod profit;
mod registers;
mod rows;
mod search;
mod shapes;
mod situation;
mod split;
mod steady;
mod threads;
mod tiles;
mod totals;

pub use copies::without_copies;
pub use given::Given;
pub use gpu::complete as complete_for_gpu;
pub use profit::{GAIN, gate, only_initializes, thread_threshold};
pub use search::Search;
pub use situation::Situation;
pub use split::{loops_apart, split_at_pivots};

use crate::check::kernel::Proof;
use crate::cost::is_worth_skipping;
use crate::plan::{self, Placed, Plan, Result, Rewrite, Rewritten};
use crate::scop::Solver;
use crate::target::Target;

/// Proposes other parts in place of a subject's.
type Rewriting = fn(&Rewritten, &mut Solver) -> Result<Option<Rewrite>>;

/// What is tried before the search, in order, and what a remark says of it.
pub const REWRITINGS: [(Rewriting, Option<&str>); 3] = [
    (dead::without_dead, Some("removed stores that are overwritten")),
    (privatize::privatize, Some("privatized a work array")),
    (totals::split_off_totals, None),
];

#[derive(Clone, Copy)]
pub struct Limits<'a> {
    pub target: &'a Target,
    /// In so many dimensions a temporary may grow with the parameters.
    pub growing_dims: usize,
}

/// Makes the decisions that follow from a plan's order: homes, steady regions, packs and registers.
pub fn complete(plan: &mut Plan, subject: &Rewritten, limits: Limits, solver: &mut Solver) -> Result<()> {
    solver.hastily(|solver| {
        plan.homes = homes::homes(subject, &plan.order, limits, solver)?;
        let (sites, homes) = (plan::sites(&plan.order, &Placed::all(&subject.scop), 0)?, &plan.homes);
        for (mut site, kernel) in sites.into_iter().zip(plan::kernels_mut(&mut plan.order)) {
            site.kernel.skips_idle = site.parts.iter().any(|part| is_worth_skipping(&part.body, limits.target));
            site.kernel.steady = steady::versions(&Proof { subject, homes, site: &site }, solver)?;
            site.kernel.packs = packs::packs(&Proof { subject, homes, site: &site }, limits.target, solver)?;
            *kernel = registers::with_registers(&Proof { subject, homes, site: &site }, solver)?;
        }
        Ok(())
    })
}
