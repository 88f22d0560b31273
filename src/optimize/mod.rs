//! Chooses schedules.

pub use hedra_engine::scheduler as affine;

mod choice;
mod describe;
mod gpu;
mod nest;
mod recipe;

#[doc(hidden)]
pub use {
    crate::target::{Settings, Target, Variation},
    choice::Choice,
    describe::listed,
    gpu::{Offloaded, offload},
    nest::{Optimized, Version, optimize, realize},
    recipe::{LARGEST_FIXED_SIZE, Recipe},
};
