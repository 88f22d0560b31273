//! JSCoP files.

use crate::code::AstNode;
use crate::object::Object;
use crate::run::{Failure, exceptions, run};
use hedra::jscop::files::{pretty, write_atomically};
use hedra::jscop::{Document, Fault, Trust, check, dependences, show};
use hedra::presburger::{Budget, Error, Result, UnionMap, UnionSet};
use hedra::transform::apply;
use pyo3::prelude::*;
use std::path::PathBuf;

impl Failure for Fault {
    fn exception(self) -> PyErr {
        match self.is_illegal {
            true => exceptions::IllegalError::new_err(self.to_string()),
            false if self == Error::OutOfBudget.into() => Error::OutOfBudget.exception(),
            false => exceptions::Error::new_err(self.to_string()),
        }
    }
}

/// A loop nest in JSCoP, Polly's exchange format. It is made from the text of a file, or by `load`.
#[pyclass(module = "hedra", frozen)]
pub struct Scop(pub Document);

fn accesses(own: &Document, writes: bool, budget: &mut Budget) -> Result<Object> {
    let all = own.statements.iter().flat_map(|own| own.accesses.iter().map(move |access| (own, access)));
    let made =
        all.filter(|own| own.1.writes == writes).map(|(own, it)| it.relation.intersect_domain(&own.domain, budget));
    made.collect::<Result<UnionMap>>().map(Into::into)
}

fn trust(accesses: bool) -> Trust {
    if accesses { Trust::Accesses } else { Trust::Nothing }
}

fn within(place: String, fault: Fault) -> Fault {
    Fault { key: if fault.key.is_empty() { place } else { format!("{place}: {}", fault.key) }, ..fault }
}

methods! { Scop, own, budget;
    #[getter]
    name() -> String = own.name.clone();
    #[getter]
    context() -> Object = own.context.clone().into();
    #[getter]
    domain() -> Object = own.statements.iter().map(|own| own.domain.clone()).collect::<UnionSet>().into();
    #[getter]
    schedule() -> Object = own.statements.iter().map(|own| own.schedule.clone()).collect::<UnionMap>().into();
    #[getter]
    reads() -> Object = accesses(own, false, budget)?;
    #[getter]
    writes() -> Object = accesses(own, true, budget)?;
    /// The pairs of instances that touch one element in this order, at least one to write it.
    dependences() -> Object = dependences(own, budget)?.into_iter().map(|own| own.pairs).collect::<UnionMap>().into();
    to_json() -> String = pretty(own.to_json());
}

#[pymethods]
impl Scop {
    #[new]
    fn new(py: Python, text: &str) -> PyResult<Self> {
        run(py, |_| Document::parse(text.as_bytes()).map(Scop))
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        let bytes: Vec<u8> =
            py.import("pathlib")?.call_method1("Path", (&path,))?.call_method0("read_bytes")?.extract()?;
        run(py, |_| Document::parse(&bytes).map(Scop).map_err(|fault| within(path.display().to_string(), fault)))
    }

    /// Writes the whole file, or leaves the old one.
    fn save(&self, path: PathBuf) -> PyResult<()> {
        let placed = |error: std::io::Error| std::io::Error::new(error.kind(), format!("{}: {error}", path.display()));
        Ok(write_atomically(&path, pretty(self.0.to_json()).as_bytes()).map_err(placed)?)
    }

    /// The loops.
    fn code(&self, py: Python) -> PyResult<AstNode> {
        run(py, |budget| show::loops(&self.0, budget).map(AstNode))
    }

    /// The nest after some steps of `hedra transform`, such as `"interchange j k"`. Each is checked.
    #[pyo3(signature = (*steps, trust_accesses = false))]
    fn transform(&self, py: Python, steps: Vec<String>, trust_accesses: bool) -> PyResult<Scop> {
        let after = |current: Document, text: &String, budget: &mut Budget| {
            let step = text.parse().map_err(|cause| Fault::from(Error::invalid(cause)));
            let next = step.and_then(|step| apply(&self.0, &current, &step, trust(trust_accesses), budget));
            next.map_err(|fault| within(format!("`{text}`"), fault))
        };
        run(py, |budget| steps.iter().try_fold(self.0.clone(), |own, text| after(own, text, budget)).map(Scop))
    }

    /// Raises `IllegalError`, with a pair of instances, unless `edited` computes the same as this nest.
    #[pyo3(signature = (edited, *, trust_accesses = false))]
    fn check(&self, py: Python, edited: &Scop, trust_accesses: bool) -> PyResult<()> {
        run(py, |budget| check(&self.0, &edited.0, trust(trust_accesses), budget))
    }
}
