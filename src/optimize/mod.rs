//! Chooses schedules.

pub mod affine;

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
mod target;
mod threads;
mod totals;
mod traffic;

#[doc(hidden)]
pub use {
    describe::listed,
    nest::{Optimized, Refusal, optimize},
    profit::Threshold,
    target::{Settings, Target},
};
