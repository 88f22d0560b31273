//! The optimizer from end to end for a GPU, which has to beat the best code for the CPU with its copies included.

use super::nest::Optimizer;
use super::{Choice, Version, listed};
use crate::check::check;
use crate::cost::{Formula, Model, Scenario, Sizes};
use crate::lower::lower;
use crate::plan::{self, Loop, Refusal, Result, Role};
use crate::propose::{self, GAIN, Search};
use crate::scop::{Scop, Solver};
use crate::target::Settings;

/// The model has not met a real GPU, so that must seem to take at most this share of the CPU's time.
const GPU_GAIN: f64 = 0.5;
/// Sizes are tried so many times for each doubling.
const STEPS_OF_SIZE: f64 = 4.0;

pub struct Offloaded {
    pub version: Version,
    /// Between the CPU and the GPU. Without one, the GPU is always tried.
    pub choice: Option<Choice>,
    /// The trips of each long loop from which the GPU is quicker. `None` if it always is.
    pub least_trips: Option<i64>,
}

impl Offloaded {
    /// What the plan does, in words.
    pub fn summary(&self) -> String {
        let order = &self.version.plan.order;
        let (launches, roles) = (plan::launches(order), || plan::loops(order).flat_map(|looped| &looped.role));
        let staged: usize = roles().map(|role| if let Role::Staging(boxes) = role { boxes.len() } else { 0 }).sum();
        let copies =
            |launch: &Loop| launch.grid().iter().filter_map(|it| it.points()).map(|it| it.copies).product::<i64>();
        let points = launches.iter().map(|(_, launch)| copies(launch)).max().unwrap_or(1);
        let phrases = [
            (true, format!("{} kernel{}", launches.len(), if launches.len() == 1 { "" } else { "s" })),
            (launches.iter().any(|(host, _)| !host.is_empty()), "a loop on the host".into()),
            (roles().any(|role| matches!(role, Role::Team(_))), "time tiles".into()),
            (staged > 0, format!("{staged} operand{} in shared memory", if staged == 1 { "" } else { "s" })),
            (points > 1, format!("{points} points for each thread")),
        ];
        listed(&phrases.into_iter().filter_map(|(applies, phrase)| applies.then_some(phrase)).collect::<Vec<_>>())
    }
}

/// The least size at which the second price is the lower, among those whose work and data are plausible.
fn first_gain(model: Model, prices: &[Formula; 2]) -> Option<f64> {
    let (gpu, copies) = (&model.target.gpu, model.copy_cost());
    let sizes = (1..).map(|step| Scenario { usual: 2f64.powf(f64::from(step) / STEPS_OF_SIZE).round(), short: None });
    let mut plausible = sizes.take_while(|it| it.usual < gpu.longest_copy && it.price(&copies) < gpu.longest_copy);
    plausible.find(|it| it.price(&prices[1]) < it.price(&prices[0])).map(|it| it.usual)
}

pub fn offload(source: &Scop, settings: &Settings, solver: &mut Solver) -> Result<Offloaded> {
    let mut optimizer = Optimizer::new(source, settings, solver)?.0;
    optimizer.rewrite()?;
    let (view, situation) = optimizer.split()?;
    let Optimizer { subject, solver, before, .. } = optimizer;
    let typical = Sizes::new(&view, solver)?;
    let sizes = typical.assuming(typical.scenario.larger(settings.target.gpu.size_factor));
    let model = Model { scop: &view, target: &settings.target, sizes: &sizes };
    let copies = model.copy_cost();
    if !settings.always && first_gain(model, &[before.clone(), &copies / GPU_GAIN]).is_none() {
        return Err(Refusal::CopiesCostMore);
    }
    // Updates of one sum may swap places, but no two threads may make them at once.
    let mut strict = situation.clone();
    strict.dependences.iter_mut().for_each(|dependence| dependence.reorderable = false);
    let mut plan = subject.plan(Search::new(model, settings, solver).on_gpu(&strict, &[])?);
    if !plan::loops(&plan.order).any(Loop::is_spread) {
        return Err(Refusal::NothingParallel);
    }
    let (mut choice, mut least_trips) = (None, None);
    if !settings.always {
        let on_cpu = Model { sizes: &typical, ..model };
        let best = Search::new(on_cpu, settings, solver).best(&situation)?;
        let best = best.map(|it| crate::cost::cost(&it.order, on_cpu, &subject.dependences));
        let threads = if settings.threads { settings.target.gpu.rival_threads } else { 1.0 };
        let rival = best.into_iter().fold(before, |least, price| least.least(price)) / threads;
        let prices = [rival, (copies + model.launch_cost(&plan.order, &[])) / GPU_GAIN];
        let trips = first_gain(model, &prices).ok_or(Refusal::CopiesCostMore)?;
        let gate = propose::gate(model, model.main(&situation.parts()), &[prices[0].clone(), &prices[1] / GAIN]);
        let has_sizes = !gate.factors.is_empty();
        (choice, least_trips) =
            (Some(Choice::new(gate, prices.into(), sizes.scenario.usual)), has_sizes.then_some(trips as i64));
    }
    solver.hastily(|solver| propose::complete_for_gpu(&mut plan, &subject, solver))?;
    let program = lower(&check(&subject, &plan, solver)?, solver)?;
    Ok(Offloaded { version: Version { plan, program, alone: None }, choice, least_trips })
}
