//! Hedra: a polyhedral loop optimizer and its Presburger engine.

pub use hedra_engine::{ast, presburger, schedule};

pub mod cache;
#[doc(hidden)]
pub mod check;
#[cfg(feature = "cli")]
pub mod cli;
#[doc(hidden)]
pub mod cost;
pub mod deps;
mod document;
#[doc(hidden)]
pub mod draw;
pub mod jscop;
#[doc(hidden)]
pub mod lower;
#[cfg(feature = "cli")]
mod mlir;
pub mod optimize;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod profile;
#[doc(hidden)]
pub mod propose;
#[doc(hidden)]
pub mod record;
#[cfg(feature = "cli")]
mod report;
#[doc(hidden)]
pub mod scop;
mod target;
#[doc(hidden)]
pub mod transform;
