//! Exact sets and relations of integer tuples, described by affine constraints with parameters.
//!
//! [`Set`], [`Map`] and their unions live in named spaces, and read and print isl's notation. [`Polyhedron`],
//! [`Row`] and [`QuasiAffine`] are the layer below, where columns are plain numbers: first the parameters, then
//! the inputs, the outputs and the locals. Every operation that can be slow takes a [`Budget`].
//!
//! ```
//! use hedra_engine::presburger::{Budget, Map, Set};
//!
//! let budget = &mut Budget::unlimited();
//! let loops: Set = "[N] -> { S[i] : 0 <= i < N }".parse()?;
//! let access: Map = "{ S[i] -> A[2i] }".parse()?;
//! let touched: Set = "[N] -> { A[x] : 0 <= x < 2N and x mod 2 = 0 }".parse()?;
//! assert!(loops.apply(&access, budget)?.is_equal(&touched, budget)?);
//! # Ok::<(), hedra_engine::presburger::Error>(())
//! ```

mod aff;
mod budget;
#[doc(hidden)]
pub mod by_space;
mod closure;
pub(crate) mod coalesce;
pub(crate) mod cone;
mod count;
mod dense;
mod error;
mod gist;
pub(crate) mod hull;
mod int;
mod lanes;
pub(crate) mod lattice;
pub(crate) mod lexmin;
mod map;
mod multi_aff;
#[doc(hidden)]
pub mod notation;
mod polyhedron;
pub(crate) mod project;
mod quasi_affine;
mod rational;
mod row;
mod sample;
mod set;
mod simplify;
pub(crate) mod solver;
mod space;
pub(crate) mod subtract;
pub(crate) mod system;
pub(crate) mod tableau;
mod union;

pub use aff::{Aff, PwAff, UnionPwAff};
pub use budget::Budget;
pub use count::{ExtendedPolynomial, PwBound, PwQuasiPolynomial, QuasiPolynomial, Vertex};
pub use dense::RationalSet;
pub use error::{Error, Result};
pub use int::Int;
pub use map::Map;
pub use multi_aff::{MultiAff, PwMultiAff};
pub use polyhedron::{Division, Local, Optimum, Polyhedron};
pub use quasi_affine::QuasiAffine;
pub use rational::Rational;
pub use row::Row;
pub use set::Set;
pub use space::{Params, Tuple};
pub use union::{Union, UnionMap, UnionSet};
