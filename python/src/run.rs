//! Running the engine without the interpreter's lock, and turning its errors and numbers into Python's.

use hedra::presburger::{Budget, Error, Int, Rational};
use num_bigint::BigInt;
use pyo3::prelude::*;
use std::sync::atomic::{AtomicU64, Ordering};

pub mod exceptions {
    pyo3::import_exception!(hedra._values, Error);
    pyo3::import_exception!(hedra._values, IllegalError);
    pyo3::import_exception!(hedra._values, OutOfBudget);
    pyo3::import_exception!(hedra._values, ParseError);
}

static BUDGET: AtomicU64 = AtomicU64::new(u64::MAX);

/// Limits the work of each later call, in units of a few nanoseconds. `None` is no limit.
#[pyfunction]
pub fn set_budget(units: Option<u64>) {
    BUDGET.store(units.unwrap_or(u64::MAX), Ordering::Relaxed);
}

pub trait Failure: Send {
    fn exception(self) -> PyErr;
}

impl Failure for Error {
    fn exception(self) -> PyErr {
        match self {
            Error::OutOfBudget => exceptions::OutOfBudget::new_err(self.to_string()),
            other => exceptions::Error::new_err(other.to_string()),
        }
    }
}

impl Failure for PyErr {
    fn exception(self) -> PyErr {
        self
    }
}

/// What a signal's handler raises waits in the thread's state until the engine has unwound.
fn is_interrupted() -> bool {
    Python::attach(|py| PyErr::occurred(py) || py.check_signals().map_err(|error| error.restore(py)).is_err())
}

pub fn run<T: Send, E: Failure>(py: Python, work: impl FnOnce(&mut Budget) -> Result<T, E> + Send) -> PyResult<T> {
    let result = py.detach(|| work(&mut Budget::new(BUDGET.load(Ordering::Relaxed)).watching(is_interrupted)));
    PyErr::take(py).map_or_else(|| result.map_err(Failure::exception), Err)
}

/// As `run`, for work that reads `text`. An error shows its place.
pub fn read<T: Send>(py: Python, text: &str, work: impl FnOnce(&mut Budget) -> Result<T, Error> + Send) -> PyResult<T> {
    let placed = |error| {
        let Error::Parse { offset, message } = error else { return error.exception() };
        let before = (0..=offset.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default();
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        let (line, column) = (before.matches('\n').count() + 1, before[start..].chars().count() + 1);
        let shown = text[start..].lines().next().unwrap_or_default();
        exceptions::ParseError::new_err(format!(
            "{message}, at line {line}, column {column}\n{shown}\n{:>column$}",
            '^'
        ))
    };
    run(py, |budget| work(budget).map_err(placed))
}

/// A number on its way to Python.
pub enum Val {
    Exact(Rational),
    Endless(f64),
}

impl From<Int> for Val {
    fn from(number: Int) -> Val {
        Val::Exact(number.into())
    }
}

impl<'py> IntoPyObject<'py> for Val {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self {
            Val::Endless(value) => Ok(value.into_pyobject(py)?.into_any()),
            Val::Exact(own) => {
                let parts: [BigInt; 2] = [own.numerator(), own.denominator()].map(Int::to_bigint);
                py.import("hedra._values")?.call_method1("_exact", <(_, _)>::from(parts))
            }
        }
    }
}

/// Methods whose bodies the engine runs. In them, `$own` is the object's one field.
macro_rules! methods {
    ($class:ident, $own:ident, $budget:ident; $($(#[$note:meta])* $name:ident $parameters:tt -> $result:ty = $body:expr;)*) => {
        $(methods!(@one $class $own $budget $(#[$note])* $name $parameters $result, $body);)*
    };
    (@one $class:ident $own:ident $budget:ident $(#[$note:meta])* $name:ident ($($argument:ident: $kind:ty),*) $result:ty, $body:expr) => {
        #[pyo3::pymethods]
        impl $class {
            $(#[$note])*
            #[allow(clippy::needless_question_mark, clippy::wrong_self_convention)]
            fn $name(&self, py: pyo3::Python, $($argument: $kind),*) -> pyo3::PyResult<$result> {
                let $own = &self.0;
                $crate::run::run(py, |$budget| {
                    _ = &$budget;
                    Ok::<_, hedra::presburger::Error>($body)
                })
            }
        }
    };
}
