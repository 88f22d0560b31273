//! The cache model.

use crate::run::{Failure, exceptions, run};
use crate::scop::Scop;
use hedra::cache::{self, Model, Shape, Values};
use pyo3::prelude::*;

impl Failure for cache::Error {
    fn exception(self) -> PyErr {
        match self {
            cache::Error::Engine(error) => error.exception(),
            other => exceptions::Error::new_err(other.to_string()),
        }
    }
}

/// An LRU cache, which is fully associative unless it is given its ways. It remembers its last prediction, so the next
/// works out only what has changed. Its lock lets one thread predict at a time.
#[pyclass(module = "hedra", frozen)]
pub struct CacheModel(std::sync::Mutex<Model>);

#[pymethods]
impl CacheModel {
    #[new]
    #[pyo3(signature = (lines, ways = None, line_bytes = 64))]
    fn new(lines: u64, ways: Option<u64>, line_bytes: u64) -> PyResult<Self> {
        let shape = Shape::new(lines, ways.unwrap_or(lines), line_bytes).map_err(Failure::exception)?;
        Ok(CacheModel(Model::new(vec![shape]).into()))
    }

    /// The misses of a nest, with a value for each parameter.
    #[pyo3(signature = (scop, /, **values))]
    fn predict<'py>(&self, py: Python<'py>, scop: &Scop, values: Option<Values>) -> PyResult<Bound<'py, PyAny>> {
        let (document, values) = (&scop.0, values.unwrap_or_default());
        if let Some(name) = values.keys().find(|name| document.params().position(name).is_none()) {
            return Err(exceptions::Error::new_err(format!("there is no parameter `{name}`")));
        }
        let (prediction, bounds) = run(py, |budget| {
            let mut model = self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            let prediction = model.predict(document, &values, budget)?;
            let bounds = model.bounds()[0].iter().fold((0, 0), |sum, own| (sum.0 + own.least, sum.1 + own.most));
            Ok::<_, cache::Error>((prediction, bounds))
        })?;
        let entries = prediction.levels[0].entries.iter().map(|cache::Entry { statement, array, counts, is_exact }| {
            let (statement, array) = (&document.statements[*statement].name, &document.arrays[*array].name);
            (statement, array, counts.accesses, counts.cold, counts.capacity, counts.conflict, *is_exact)
        });
        let parts = (entries.collect::<Vec<_>>(), bounds, prediction.footprint, prediction.computed_nests);
        py.import("hedra._values")?.call_method1("_prediction", parts)
    }
}
