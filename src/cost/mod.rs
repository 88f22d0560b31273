//! The cost model: the cycles that a plan takes on one core. It decides nothing, and its constants are the target's.

mod formula;
mod gpu;
mod kernel;
mod latency;
mod model;
mod nest;
mod plain;
mod plan;
mod sizes;
mod traffic;
mod trip;

pub use formula::{Formula, LEAST_ALIGNMENT, Operator, Quantity};
pub use model::Model;
pub use nest::{Axis, Nest, RARE, Shape, Side, Stride, Weighted, along, is_worth_skipping, lane_bytes, stride};
pub use plan::cost;
pub use sizes::{Scenario, Sizes};

#[derive(Clone, Copy, Debug, Default, PartialEq, derive_more::Add, derive_more::Mul)]
pub struct Cost {
    /// With all data in the cache.
    pub compute: f64,
    /// What data beyond the cache adds.
    pub memory: f64,
}

impl Cost {
    pub fn total(self) -> f64 {
        self.compute + self.memory
    }
}
