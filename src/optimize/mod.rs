//! Chooses schedules.

pub use hedra_engine::scheduler as affine;

mod choice;
mod describe;
mod gpu;
mod nest;

#[doc(hidden)]
pub use {
    crate::target::{Settings, Target},
    choice::Choice,
    describe::listed,
    gpu::{Offloaded, offload},
    nest::{Optimized, Version, optimize, realize},
};
