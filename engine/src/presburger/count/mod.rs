//! Piecewise quasi-polynomials: counts, weighted sums and bounds.

mod barvinok;
mod bound;
mod periodic;
mod piecewise;
mod polynomial;
mod sum;
mod text;
mod vertices;

pub use bound::PwBound;
pub use piecewise::{PwQuasiPolynomial, QuasiPolynomial};
pub use vertices::Vertex;
