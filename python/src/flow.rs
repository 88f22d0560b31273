//! Dataflow analysis.

use crate::object::{AnyMap, Object};
use crate::run::{read, run};
use crate::schedule::Schedule;
use hedra::deps::flow::{Accesses, Flow};
use pyo3::prelude::*;

/// The accesses whose sources are wanted, the candidates, and the order of all. It is made by `from_sink`, or from
/// isl's YAML form.
#[pyclass(module = "hedra", frozen)]
pub struct UnionAccessInfo(Accesses);

/// Which sources each sink can see.
#[pyclass(module = "hedra", frozen)]
pub struct UnionFlow(Flow);

macro_rules! setters {
    ($($name:ident $field:ident),*) => {
        methods! { UnionAccessInfo, own, budget;
            $($name(map: AnyMap) -> UnionAccessInfo = UnionAccessInfo(Accesses { $field: map.0.maps()?.into_owned(), ..own.clone() });)*
        }
    };
}
setters!(set_must_source must_sources, set_may_source may_sources, set_kill kills, set_schedule_map schedule);

methods! { UnionAccessInfo, own, budget;
    set_schedule(schedule: Schedule) -> UnionAccessInfo =
        UnionAccessInfo(Accesses { schedule: schedule.0.to_map(budget)?, ..own.clone() });
    compute_flow() -> UnionFlow = UnionFlow(own.flow(budget)?);
}

#[pymethods]
impl UnionAccessInfo {
    #[new]
    fn new(py: Python, text: &str) -> PyResult<Self> {
        read(py, text, |_| text.parse().map(UnionAccessInfo))
    }

    #[staticmethod]
    fn from_sink(py: Python, sink: AnyMap) -> PyResult<Self> {
        run(py, |_| {
            sink.0.maps().map(|own| UnionAccessInfo(Accesses { sinks: own.into_owned(), ..Accesses::default() }))
        })
    }
}

methods! { UnionFlow, own, budget;
    get_must_dependence() -> Object = own.must_dependences(budget)?.into();
    get_may_dependence() -> Object = own.may_dependences(budget)?.into();
    get_full_must_dependence() -> Object = own.must.clone().into();
    get_full_may_dependence() -> Object = own.may.clone().into();
    get_must_no_source() -> Object = own.must_no_source.clone().into();
    get_may_no_source() -> Object = own.may_no_source.clone().into();
}

#[pymethods]
impl UnionFlow {
    fn __str__(&self) -> String {
        self.0.to_string()
    }
}
