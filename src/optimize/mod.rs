//! Chooses schedules.

pub use hedra_engine::scheduler as affine;

mod describe;
mod nest;

#[doc(hidden)]
pub use {
    crate::target::{Settings, Target},
    describe::listed,
    nest::{Optimized, Version, optimize, realize},
};
