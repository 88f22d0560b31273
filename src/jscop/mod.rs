//! JSCoP, Polly's exchange format for loop nests: reading it, and checking an edited file against its original.
//!
//! ```
//! use hedra::jscop::{Document, Trust, check};
//! use hedra::presburger::Budget;
//!
//! let file = |time: &str| Document::parse(format!(r#"{{ "context": "{{ : }}", "statements": [{{
//!     "name": "S", "domain": "{{ S[i] : 0 <= i < 9 }}", "schedule": "{{ S[i] -> [{time}] }}",
//!     "accesses": [{{ "kind": "read", "relation": "{{ S[i] -> A[i] }}" }},
//!                  {{ "kind": "write", "relation": "{{ S[i] -> A[i + 1] }}" }}] }}] }}"#).as_bytes());
//! let verdict = check(&file("i")?, &file("-i")?, Trust::Nothing, &mut Budget::unlimited());
//! assert!(verdict.is_err_and(|fault| fault.is_illegal));
//! # Ok::<(), hedra::jscop::Fault>(())
//! ```

mod check;
pub(crate) mod dependences;
#[doc(hidden)]
pub mod export;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod import;
pub(crate) mod order;
#[doc(hidden)]
pub mod show;
mod trips;

pub use crate::document::{Access, Array, Document, Fault, LoopNote, Mark, Statement};
pub use check::{Trust, check};
#[doc(hidden)]
pub use dependences::{Dependence, Kind, dependences};

pub(crate) use crate::document::Result;
