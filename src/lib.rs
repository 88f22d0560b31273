//! Hedra: a polyhedral loop optimizer and its Presburger engine.

pub mod ast;
pub mod cache;
#[cfg(feature = "cli")]
pub mod cli;
pub mod deps;
pub mod jscop;
#[doc(hidden)]
pub mod lower;
pub mod optimize;
#[doc(hidden)]
pub mod plan;
pub mod presburger;
#[cfg(feature = "cli")]
mod report;
pub mod schedule;
#[doc(hidden)]
pub mod scop;
#[doc(hidden)]
pub mod transform;
