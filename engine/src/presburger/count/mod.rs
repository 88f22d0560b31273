//! Piecewise quasi-polynomials: counts, weighted sums and bounds.

mod approximate;
mod barvinok;
mod bound;
mod extended;
mod fold;
mod periodic;
mod piecewise;
mod polynomial;
mod sum;
mod text;
mod vanish;
mod vertices;
mod width;

pub use extended::ExtendedPolynomial;
pub use fold::PwBound;
pub use piecewise::{PwQuasiPolynomial, QuasiPolynomial};
pub use vertices::Vertex;

pub(crate) use barvinok::has_ray;
