//! Predicts the cache misses of a JSCoP file in a time that has a bound, however many accesses it makes.
//!
//! The engine counts the accesses, the lines, and bounds on each nest's misses. Where the bounds leave room, the
//! misses are found by walking *backwards* from an access, nest by nest, until its line turns up or its set is full.
//! So no cache has to be warmed, and a nest depends only on its neighbours (Pitchanathan, Grover and Grosser, "Falcon",
//! PLDI 2024). A small nest is walked whole. In a large one some trips are, and the result is marked as an estimate.
//!
//! ```
//! use hedra::cache::{Model, Shape};
//! use hedra::{jscop::Document, presburger::Budget};
//!
//! let fill = Document::parse(br#"{ "context": "[n] -> { : }",
//!     "arrays": [{ "name": "A", "sizes": ["n"], "type": "float" }],
//!     "statements": [{ "name": "S", "domain": "[n] -> { S[i] : 0 <= i < n }", "schedule": "{ S[i] -> [i] }",
//!                      "accesses": [{ "kind": "write", "relation": "{ S[i] -> A[i] }" }] }] }"#)?;
//! let mut model = Model::new(vec![Shape::new(512, 8, 64)?]);
//! let prediction = model.predict(&fill, &[("n".into(), 1600)].into(), &mut Budget::unlimited())?;
//! assert_eq!(prediction.levels[0].total().misses(), 100);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bounds;
mod chunk;
mod footprint;
mod layout;
mod lru;
mod model;
mod nest;
mod repeats;
#[doc(hidden)]
pub mod reuse;
mod sample;
mod shape;
mod sieve;
mod walk;

pub use layout::required_parameters;
pub use model::Model;
pub use shape::Shape;

use crate::presburger;

/// A value for each parameter, by name.
pub type Values = std::collections::BTreeMap<String, i64>;

/// Why there is no prediction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// These parameters have no value.
    #[error("no value for {}", .0.join(", "))]
    MissingParameters(Vec<String>),
    /// No cache can have the shape.
    #[error("impossible cache: {0}")]
    Shape(String),
    /// A count or an address does not fit in a machine word.
    #[error("{0} is too large to model")]
    TooLarge(String),
    /// The engine has given up.
    #[error("{0}")]
    Engine(#[from] presburger::Error),
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// Accesses, and those of them that miss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Reads and writes alike.
    pub accesses: u64,
    /// First uses of a line.
    pub cold: u64,
    /// Further misses that a fully associative cache of the same size has too.
    pub capacity: u64,
    /// The rest.
    pub conflict: u64,
}

impl Counts {
    /// The misses of all kinds.
    pub fn misses(&self) -> u64 {
        self.cold + self.capacity + self.conflict
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Counts>>(parts: I) -> Counts {
        parts.fold(Counts::default(), |sum, part| Counts {
            accesses: sum.accesses.saturating_add(part.accesses),
            cold: sum.cold.saturating_add(part.cold),
            capacity: sum.capacity.saturating_add(part.capacity),
            conflict: sum.conflict.saturating_add(part.conflict),
        })
    }
}

/// What one statement does to one array, by their numbers in the document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The statement.
    pub statement: usize,
    /// The array.
    pub array: usize,
    /// Its accesses and misses.
    pub counts: Counts,
    /// Whether the misses are counted, and not estimated.
    pub is_exact: bool,
}

/// Limits that the true misses of one nest cannot lie outside of. They are equal where the misses are exact.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bounds {
    /// The statements of the nest.
    pub statements: Vec<usize>,
    /// The lower limit.
    pub least: u64,
    /// The upper limit.
    pub most: u64,
}

/// The prediction for one cache, which sees every access.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Level {
    /// The cache.
    pub shape: Shape,
    /// By statement, and then by array.
    pub entries: Vec<Entry>,
}

impl Level {
    /// The sum over all entries.
    pub fn total(&self) -> Counts {
        self.entries.iter().map(|entry| entry.counts).sum()
    }

    /// Whether nothing is estimated.
    pub fn is_exact(&self) -> bool {
        self.entries.iter().all(|entry| entry.is_exact)
    }
}

/// The answer for one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Prediction {
    /// One for each cache of the model.
    pub levels: Vec<Level>,
    /// The bytes in all the lines that are touched, by the first cache's size of a line.
    pub footprint: u64,
    /// How many nests were worked out, and not remembered from the last prediction.
    pub computed_nests: usize,
}
