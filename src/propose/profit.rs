//! The sizes below which nothing can be gained, as tests that are cheap enough for every call.

use crate::cost::{Formula, Model, Scenario};
use crate::plan::{self, Node, PartId, Threshold};
use crate::scop::Affine;
use itertools::Itertools;

/// The share of the original's time that a plan may take at most.
pub const GAIN: f64 = 0.8;
/// Some other shape may gain with so much less work than the first whose sides are equal.
const UNEVEN_SHARE: f64 = 0.25;
const SIDES_TRIED: u32 = 40;

/// That a part has about so many instances, counting the box around a triangle.
fn threshold(model: Model, part: PartId, instances: f64) -> Threshold {
    let dims = 0..model.scop.statements[part].depth();
    let mut factors = dims.map(|dim| model.sizes.bounds(part, dim).to_vec()).filter(|it| !it.is_empty()).collect_vec();
    let constant = |bounds: &[Affine]| bounds.iter().exactly_one().ok().and_then(Affine::as_constant);
    let fixed = factors.extract_if(.., |bounds| constant(bounds).is_some()).filter_map(|bounds| constant(&bounds));
    let fixed: f64 = fixed.map(|count| count.max(1) as f64).product();
    Threshold { least: (instances / fixed).ceil() as i64, factors }
}

/// The work from which threads pay.
pub fn thread_threshold(model: Model, order: &[Node]) -> Threshold {
    let (room, is_packed) = (&model.target.capacities, plan::kernels(order).any(|kernel| kernel.is_aligned));
    let instances = if is_packed { room.packed_thread_instances } else { room.thread_instances };
    threshold(model, model.main(&plan::parts(order)), instances as f64)
}

/// The work from which the prices are worth comparing: the original, which is the first, is slow enough not to feel
/// that, and another may be about as fast.
pub fn gate(model: Model, main: PartId, prices: &[Formula]) -> Threshold {
    let mut gate = threshold(model, main, 1.0);
    let work = gate.work();
    let sides = (0..SIDES_TRIED).map(|step| Scenario { usual: 2f64.powf(1.0 + f64::from(step) / 2.0), short: None });
    let first = |holds: &dyn Fn(&Scenario) -> bool| sides.clone().find(|it| holds(it)).map_or(0.0, |it| it.price(&work));
    let least = model.target.capacities.least_cycles as f64;
    let slow = sides.clone().find(|it| it.price(&prices[0]) >= least);
    let slow = slow.map_or(0.0, |it| it.price(&work) * least / it.price(&prices[0]));
    let near = first(&|it| prices[1..].iter().any(|price| GAIN * it.price(price) < it.price(&prices[0])));
    gate.least = slow.max(UNEVEN_SHARE * near).ceil() as i64;
    gate
}

impl Threshold {
    /// The product of the factors.
    pub fn work(&self) -> Formula {
        let extent = |bound: &Affine| Formula::from(crate::cost::Quantity::Extent(bound.clone()));
        self.factors.iter().filter_map(|bounds| bounds.iter().map(extent).reduce(|a, b| a.least(b))).product()
    }
}
