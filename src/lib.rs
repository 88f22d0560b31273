//! Hedra: a polyhedral loop optimizer and its Presburger engine.

pub mod ast;
#[cfg(feature = "cli")]
pub mod cli;
pub mod deps;
pub mod optimize;
pub mod presburger;
pub mod schedule;
#[doc(hidden)]
pub mod scop;
