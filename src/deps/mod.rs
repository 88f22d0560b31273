//! Dependences and dataflow.

pub mod flow;
