//! Chooses schedules.

pub mod affine;
