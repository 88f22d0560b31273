//! What the commands that read JSCoP share.

use std::path::Path;

use super::input::{Failure, read_bytes};
use crate::jscop::{Document, Fault, Trust};

/// Why a command that gives a verdict failed: 1 for what is illegal, and 2 for what cannot be read.
pub(super) struct Refusal {
    pub failure: Failure,
    pub status: u8,
}

impl<T: Into<Failure>> From<T> for Refusal {
    fn from(failure: T) -> Refusal {
        Refusal { failure: failure.into(), status: 2 }
    }
}

impl Refusal {
    pub fn new(place: impl std::fmt::Display, fault: impl Into<Fault>) -> Refusal {
        let fault = fault.into();
        Refusal { failure: Failure::new(format!("{place}: {fault}")), status: if fault.is_illegal { 1 } else { 2 } }
    }
}

#[derive(clap::Args)]
pub(super) struct Trusting {
    /// Accept changed accesses that cannot be proved right, such as a new layout for an array that is read later
    #[arg(long)]
    trust: bool,
}

impl Trusting {
    pub fn level(&self) -> Trust {
        if self.trust { Trust::Accesses } else { Trust::Nothing }
    }
}

pub(super) fn read(path: &Path) -> Result<Document, Refusal> {
    Document::parse(&read_bytes(path)?).map_err(|fault| Refusal::new(path.display(), fault))
}

/// Whether a file is JSCoP, and not one of isl's forms, whose keys have no quotes.
pub(super) fn is_jscop(bytes: &[u8]) -> bool {
    let mut marks = bytes.iter().filter(|byte| byte.is_ascii_graphic());
    marks.next() == Some(&b'{') && marks.next() == Some(&b'"')
}
