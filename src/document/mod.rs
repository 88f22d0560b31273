//! A JSCoP file as data, and reading it. `jscop` re-exports these types.

pub(crate) mod forms;
pub(crate) mod model;
pub(crate) mod read;

pub use model::{Access, Array, Document, LoopNote, Mark, Statement};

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
        Fault::unreadable("", error)
    }
}

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;
