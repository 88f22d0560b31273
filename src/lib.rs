//! Hedra: a polyhedral loop optimizer and its Presburger engine.

pub mod ast;
pub mod presburger;
pub mod schedule;
#[doc(hidden)]
pub mod scop;
