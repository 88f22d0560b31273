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

mod backend;
mod check;
mod dataflow;
pub(crate) mod dependences;
mod document;
#[doc(hidden)]
pub mod export;
#[doc(hidden)]
pub mod files;
pub(crate) mod forms;
#[doc(hidden)]
pub mod import;
mod levels;
pub(crate) mod order;
mod read;
#[cfg(feature = "cli")]
pub(crate) mod show;
mod trips;

pub use check::{Trust, check};
pub use document::{Access, Array, Document, LoopNote, Mark, Statement};

use crate::presburger;

/// What is wrong with a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}{}{cause}", if key.is_empty() { "" } else { ": " })]
pub struct Fault {
    /// Whether the file was understood, and asks for what must not be done.
    pub is_illegal: bool,
    /// The place in the file, such as `statements[0].schedule`. It is empty for the file as a whole.
    pub key: String,
    /// The cause, in words.
    pub cause: String,
}

impl Fault {
    pub(crate) fn unreadable(key: impl Into<String>, cause: impl ToString) -> Fault {
        Fault { is_illegal: false, key: key.into(), cause: cause.to_string() }
    }

    pub(crate) fn illegal(key: impl Into<String>, cause: impl ToString) -> Fault {
        Fault { is_illegal: true, ..Fault::unreadable(key, cause) }
    }
}

impl From<presburger::Error> for Fault {
    fn from(error: presburger::Error) -> Fault {
        match error {
            presburger::Error::OutOfBudget => {
                Fault::unreadable("", "the work budget ran out, or a coefficient is too large")
            }
            other => Fault::unreadable("", other),
        }
    }
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;
