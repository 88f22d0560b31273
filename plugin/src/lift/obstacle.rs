//! Why a region cannot be modelled, in the user's terms.

use crate::ir::Value;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Call(Option<String>),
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

    /// What stands in the way, and what would remove it.
    pub fn explain(&self) -> String {
        let text = match self {
            Reason::Call(Some(name)) => {
                let name = cpp_demangle::Symbol::new(name)
                    .ok()
                    .and_then(|symbol| symbol.demangle().ok())
                    .unwrap_or(name.clone());
                return format!(
                    "the call to `{name}` may read or write anything; make its body visible so that it is inlined, \
                     declare it `const` if it is, or move it out of the loops"
                );
            }
            Reason::Call(None) => {
                "a call through a pointer or inline assembly may do anything; move it out of the loops"
            }
            Reason::Volatile => {
                "a volatile or atomic access must stay where it is; work on a plain local copy in the loops"
            }
            Reason::Instruction => "this operation cannot be moved; move it out of the loops",
            Reason::Intrinsic(name) => {
                return format!("Hedra does not know the operation `{name}` that this compiles to");
            }
            Reason::Type => {
                "a value here is wider than 128 bits, or of a kind or an address space that Hedra does not know"
            }
            Reason::Errno => {
                "the loops use `errno`, which ties all their calls together; clear it before them, and test it after"
            }
            Reason::ComputedJump => {
                "a computed `goto` leads into or out of the loops; move them into a function of their own"
            }
            Reason::Funclet => "it lies in an exception handler; move it into a function that the handler calls",
            Reason::Irreducible => {
                "a loop is entered or continued in more than one place; give it one entry and one end"
            }
            Reason::TripCount => {
                "the number of trips of this loop is not known when it starts; count with a fixed step up to a bound \
                 that is linear in the outer counters"
            }
            Reason::DataExit => {
                "the loop can be left here depending on data, so no later store may run ahead; test before the loops, \
                 or record the outcome and leave afterwards"
            }
            Reason::DataSwitch => {
                "this `switch` depends on data or has many cases; write it as `if` or as a table look-up"
            }
            Reason::Subscript => {
                "this subscript is not linear in the loop counters; index by sums of counters times fixed strides"
            }
            Reason::Base => {
                "the array accessed here changes in a way that cannot be followed; index it from one fixed pointer"
            }
            Reason::UnboundedIndex => {
                "this index depends on data and could reach an array that the loops write; declare the pointers \
                 `restrict`, or mask the index or give it a narrow type"
            }
            Reason::ConditionalLoad => {
                "a size or pointer is read here only when the data says so; read it into a local variable before the loops"
            }
            Reason::Overlap => {
                "two ways of accessing the same memory always overlap; access it with one type and one shape"
            }
            Reason::NeverPasses => {
                "an index wraps around, or leaves its row, on every run; use a wider type, or split the loop where it wraps"
            }
            Reason::TooComplex
            | Reason::RetryAsData
            | Reason::RetryWithPredicates
            | Reason::RetryFlat
            | Reason::RetryWithProbes => {
                "the loops have too many statements, levels or cases; split them into simpler nests"
            }
            Reason::OutOfBudget => "analysing the loops takes too long; split them, or raise -hedra-budget",
            Reason::Vectorized => "it is already written with vectors; write it with scalars to let Hedra decide",
            Reason::Pragma => "a pragma already says how to compile this loop; remove it to let Hedra decide",
        };
        text.to_owned()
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
