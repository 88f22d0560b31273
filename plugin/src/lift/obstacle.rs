//! Why a region cannot be modelled.

use crate::ir::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Call,
    Volatile,
    Instruction,
    Intrinsic(String),
    Type,
    Errno,
    ComputedJump,
    Funclet,
    Irreducible,
    TripCount,
    DataExit,
    DataSwitch,
    Subscript,
    Base,
    UnboundedIndex,
    ConditionalLoad,
    Overlap,
    NeverPasses,
    TooComplex,
    OutOfBudget,
    Pragma,
    Vectorized,
    /// Lifting may succeed if this load is read as data.
    RetryAsData,
    /// Lifting may succeed if branches that guard no loop are all taken to depend on data.
    RetryWithPredicates,
    /// Lifting may succeed if this local array gets a single subscript.
    RetryFlat,
    /// Lifting may succeed if places that data decides are sought row by row.
    RetryWithProbes,
}

#[derive(Clone, Debug)]
pub struct Obstacle {
    pub reason: Reason,
    /// The instruction that stands in the way, if there is one.
    pub at: Option<Value>,
}

pub type Lifting<T> = Result<T, Obstacle>;

impl Reason {
    pub fn at(self, instruction: Value) -> Obstacle {
        Obstacle { reason: self, at: Some(instruction) }
    }

    /// A stable name, for optimization records.
    pub fn name(&self) -> String {
        format!("{self:?}").split('(').next().unwrap_or_default().to_owned()
    }
}

impl From<Reason> for Obstacle {
    fn from(reason: Reason) -> Obstacle {
        Obstacle { reason, at: None }
    }
}

impl From<hedra::presburger::Error> for Obstacle {
    fn from(error: hedra::presburger::Error) -> Obstacle {
        if error == hedra::presburger::Error::OutOfBudget { Reason::OutOfBudget } else { Reason::TooComplex }.into()
    }
}
