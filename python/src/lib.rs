//! The native part of the Python package. Names are islpy's wherever that has the operation.

#![forbid(unsafe_code)]

#[macro_use]
mod run;
#[macro_use]
mod object;

mod cache;
mod code;
mod common;
mod dimensions;
mod flow;
mod functions;
mod maps;
mod schedule;
mod scop;
mod sets;
mod space;
mod structure;

/// The engine makes many small allocations, and this one is the quicker at them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _hedra {
    #[pymodule_export]
    use crate::{
        cache::CacheModel,
        code::{AstBuild, AstNode},
        flow::{UnionAccessInfo, UnionFlow},
        functions::{FixedBox, PwAff, PwQPolynomial},
        object::{AnyMap, AnySet, OneMap, OneSet, Relation, UnionOfMaps, UnionOfSets},
        run::set_budget,
        schedule::{Schedule, ScheduleConstraints, ScheduleNode},
        scop::Scop,
        space::{Point, Space},
    };
}
