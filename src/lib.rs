//! Hedra: a polyhedral loop optimizer and its Presburger engine.

pub mod presburger;
