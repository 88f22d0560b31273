//! The sizes below which nothing can be gained, as tests that are cheap enough for every call.

use crate::cost::{Formula, Model, Scenario};
use crate::plan::{self, Node, PartId, Threshold};
use crate::scop::{Affine, Scop, Var};
use itertools::Itertools;

/// The share of the original's time that a plan may take at most.
pub const GAIN: f64 = 0.8;
/// Some other shape may gain with so much less work than the first whose sides are equal.
const UNEVEN_SHARE: f64 = 0.25;
const UNEVEN_SIZE: f64 = 50.0;
const SIDES_TRIED: u32 = 40;
const MOST_BOUNDS: usize = 2;
/// A constant below this makes no difference to a bound.
const NEAR: i64 = 8;

/// That a part has about so many instances, counting the box around a triangle. Only the plainest bounds take part,
/// without their constants, since a call of a few cycles feels each operation.
fn threshold(model: Model, part: PartId, instances: f64) -> Threshold {
    let (mut factors, mut fixed) = (Vec::new(), 1.0);
    for dim in 0..model.scop.statements[part].depth() {
        let bounds = model.sizes.bounds(part, dim).iter().filter(|_| !model.sizes.is_fixed(part, dim));
        let is_plain = |bound: &Affine| matches!(bound.terms(), [(Var::Param(_), 1)]) && bound.constant().abs() < NEAR;
        let plain = bounds.clone().filter(|bound| is_plain(bound)).map(Affine::linear).take(MOST_BOUNDS).collect_vec();
        match if plain.is_empty() { bounds.take(1).cloned().collect() } else { plain } {
            none if none.is_empty() => fixed *= model.sizes.trips(part, dim),
            bounds => factors.push(bounds),
        }
    }
    Threshold { least: (instances / fixed).ceil() as i64, factors }
}

/// Whether a nest does nothing but give each cell of some arrays a first value.
pub fn only_initializes(scop: &Scop) -> bool {
    scop.statements.iter().all(|statement| {
        statement.body.reads().next().is_none() && (0..statement.depth()).all(|dim| statement.body.target.uses_dim(dim))
    })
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
    let may_gain = |it: &Scenario| prices[1..].iter().any(|price| GAIN * it.price(price) < it.price(&prices[0]));
    // LLVM has made special code for some loops of one trip, which may be far quicker than their work suggests.
    for scenario in
        model.sizes.lopsided(main, 1.0).into_iter().filter(|it| !may_gain(it) && !may_gain(&it.larger(UNEVEN_SIZE)))
    {
        let is_short =
            |bounds: &&mut Vec<Affine>| scenario.short.as_ref().is_some_and(|(short, _)| bounds[..] == [short.clone()]);
        gate.factors.iter_mut().filter(is_short).for_each(|bounds| bounds[0] = &bounds[0] - 1);
    }
    let work = gate.work();
    let sides = (0..SIDES_TRIED).map(|step| Scenario { usual: 2f64.powf(1.0 + f64::from(step) / 2.0), short: None });
    let least = model.target.capacities.least_cycles as f64;
    let slow = sides.clone().find(|it| it.price(&prices[0]) >= least);
    let slow = slow.map_or(0.0, |it| it.price(&work) * least / it.price(&prices[0]));
    let near = sides.clone().find(may_gain).map_or(0.0, |it| it.price(&work));
    gate.least = slow.max(UNEVEN_SHARE * near).ceil() as i64;
    gate
}

impl Threshold {
    /// The product of the factors.
    pub fn work(&self) -> Formula {
        self.factors.iter().filter_map(|bounds| Formula::least_extent(bounds)).product()
    }
}
