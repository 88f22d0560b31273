//! Chooses schedules.

pub use hedra_engine::scheduler as affine;

mod cost;
mod dead;
mod describe;
mod fusion;
mod kernels;
mod nest;
mod pluto;
mod privatize;
mod profit;
mod rows;
mod search;
mod situation;
mod split;
mod threads;
mod totals;
mod traffic;

#[doc(hidden)]
pub use {
    crate::target::{Settings, Target},
    describe::listed,
    nest::{Optimized, Refusal, optimize},
    profit::Threshold,
};
