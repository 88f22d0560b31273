//! A plan: every decision about how a SCoP is run. Proposers make plans, `check` proves them, and `lower` obeys them.
//!
//! Expressions are over parameters `p0`, ..., a statement's coordinates `i0`, ..., and the counters `c0`, ... of the
//! plan's loops, numbered from the outermost. A constraint is an expression that must not be negative.

mod gpu;
mod kernel;
mod order;
mod rewrite;
mod site;

pub use crate::document::Mark;
pub use gpu::{Points, Role, Staged, launches};
pub use kernel::{Block, Border, Calm, Home, Kernel, Pack, Span, Steady, Window};
pub use order::{Loop, Node, Row, kernels, kernels_mut, loops, map_loops, nodes, original, parts};
pub use rewrite::{Buffer, Part, PartId, Rewrite, Rewritten};
pub use site::{Layout, Member, Offset, Placed, Site, sites};

use crate::presburger;
use crate::scop::{Affine, ArrayId};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_usual")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    /// What is computed, and in which cells it is kept.
    pub rewrite: Rewrite,
    /// When each instance of each part runs, on which thread and in which lane.
    pub order: Vec<Node>,
    /// How little memory each temporary gets.
    pub homes: Homes,
    /// What must hold for its threads to be worth starting.
    pub thread_threshold: Option<Threshold>,
}

pub type Homes = BTreeMap<ArrayId, Home>;

/// The product of the factors must be at least `least`. Each factor is the least of some expressions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Threshold {
    pub factors: Vec<Vec<Affine>>,
    pub least: i64,
}

impl Threshold {
    pub fn may_hold(&self) -> bool {
        !self.factors.is_empty() || self.least <= 1
    }

    /// The value from which equal factors meet it.
    pub fn least_trips(&self) -> i64 {
        (self.least as f64).powf(1.0 / self.factors.len() as f64).ceil() as i64
    }
}

/// The text form leaves out what has its default value.
fn is_usual<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn notation() -> ron::Options {
    use ron::extensions::Extensions;
    ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME | Extensions::UNWRAP_VARIANT_NEWTYPES)
}

impl std::fmt::Display for Plan {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let layout = ron::ser::PrettyConfig::new().indentor("  ").compact_maps(true).compact_structs(true);
        let text = notation().to_string_pretty(self, layout).map_err(|_| std::fmt::Error)?;
        // A list of numbers, expressions or rows goes on one line.
        let is_plain = |line: &str| line.trim_start().starts_with(|first| matches!(first, '0'..='9' | '"' | '{'));
        let joined = text.lines().map(|line| (line.to_owned(), false)).coalesce(|(start, is_open), (next, _)| {
            match is_plain(&next) {
                true => Ok((start + if is_open { " " } else { "" } + next.trim_start(), true)),
                false if is_open => Ok((start.trim_end_matches(',').to_owned() + next.trim_start(), false)),
                false => Err(((start, false), (next, false))),
            }
        });
        write!(out, "{}", joined.map(|(line, _)| line).format("\n"))
    }
}

impl std::str::FromStr for Plan {
    type Err = ron::error::SpannedError;

    fn from_str(text: &str) -> std::result::Result<Plan, Self::Err> {
        notation().from_str(text)
    }
}

/// Why a SCoP, or one plan for it, gives no code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("no other order that its dependences allow would be faster")]
    NoGain,
    #[error("it is too small to gain")]
    TooSmall,
    #[error("it only initializes arrays, once")]
    RunsOnce,
    #[error("analysing the loops takes too long")]
    OutOfBudget,
    #[error("{0}")]
    TooComplex(presburger::Error),
    #[error("a loop has no bound")]
    Unbounded,
    #[error("a temporary would grow with the whole problem")]
    TooMuchScratch,
    #[error("a kernel's loops do not tell its instances apart")]
    Incomplete,
    #[error("copying its arrays would take about as long as the CPU does")]
    CopiesCostMore,
    #[error("none of its loops can run in parallel")]
    NothingParallel,
    #[error("a test on data decides which cells of {0} are read, so they cannot be copied ahead")]
    UnsureCells(String),
    /// The checker's verdict. For a plan of the search, it means a fault in Hedra.
    #[error("{0}")]
    Illegal(String),
}

impl From<presburger::Error> for Refusal {
    fn from(error: presburger::Error) -> Refusal {
        if error == presburger::Error::OutOfBudget { Refusal::OutOfBudget } else { Refusal::TooComplex(error) }
    }
}

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

/// Refuses a plan as illegal unless a condition holds.
macro_rules! require {
    ($condition:expr, $($cause:tt)*) => {
        if !$condition {
            return Err($crate::plan::Refusal::Illegal(format!($($cause)*)));
        }
    };
}
pub(crate) use require;
