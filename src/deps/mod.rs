//! Dependences and dataflow.

pub mod flow;
mod memory;

#[doc(hidden)]
pub use memory::{Dependence, conflicts, dependences};
