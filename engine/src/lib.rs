//! Hedra's engine: exact integer sets and maps, and the polyhedral algorithms on them. It knows nothing of LLVM.
//!
//! The crate `hedra` re-exports all of it. What is hidden from these pages serves that crate, and may change.

pub mod ast;
pub mod flow;
pub mod presburger;
pub mod schedule;
pub mod scheduler;
