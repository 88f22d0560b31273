//! Dependences and dataflow.

mod memory;

pub use hedra_engine::flow;
#[doc(hidden)]
pub use memory::{Dependence, conflicts, dependences, dependences_in};
