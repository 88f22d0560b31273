//! Why an operation gave no answer.

/// The reasons for which the engine refuses. None of them says anything about the sets involved.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The work limit was reached. This is neither "empty" nor "legal".
    #[error("the work budget ran out")]
    OutOfBudget,
    /// The budget's [watcher](super::Budget::watching) has asked to stop.
    #[error("interrupted")]
    Interrupted,
    /// A coefficient does not fit in the machine words that the caller keeps it in.
    #[error("a coefficient is too large")]
    TooLarge,
    /// The operands live in spaces that do not fit together.
    #[error("expected the space {expected}, found {found}")]
    SpaceMismatch {
        /// The space that would have fitted.
        expected: String,
        /// The operand's space.
        found: String,
    },
    /// The text is not valid.
    #[error("{message}")]
    Parse {
        /// The position of the fault, in bytes from the start of the text.
        offset: usize,
        /// What was expected there.
        message: String,
    },
    /// An optimum, a count or a loop has no bound.
    #[error("the set is unbounded")]
    Unbounded,
    /// An argument breaks the operation's precondition.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    #[doc(hidden)]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    #[doc(hidden)]
    pub fn parse(offset: usize, message: impl Into<String>) -> Self {
        Self::Parse { offset, message: message.into() }
    }

    /// Moves a parse error's position, for text that was cut out of a larger one.
    pub(crate) fn shifted(self, by: usize) -> Self {
        match self {
            Self::Parse { offset, message } => Self::Parse { offset: offset + by, message },
            other => other,
        }
    }
}

/// The result of an engine operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;
