//! Code generation.

use crate::object::{AnyMap, AnySet};
use crate::run::run;
use crate::schedule::Schedule;
use hedra::ast;
use hedra::presburger::{Error, Params, Set, Tuple, UnionMap};
use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use std::ffi::CString;

/// What is known about the parameters, and isl's options for schedule maps.
#[pyclass(module = "hedra", frozen)]
pub struct AstBuild((Set, UnionMap));

/// Generated loops. `str` gives them as C.
#[pyclass(module = "hedra", frozen)]
pub struct AstNode(pub ast::Node);

methods! { AstBuild, own, budget;
    set_options(options: AnyMap) -> AstBuild = AstBuild((own.0.clone(), options.0.maps()?.into_owned()));
    node_from_schedule(schedule: Schedule) -> AstNode = AstNode(ast::generate(&schedule.0, &own.0, budget)?);
}

#[pymethods]
impl AstBuild {
    #[new]
    fn new() -> Self {
        AstBuild((Set::universe(Params::none(), Tuple::none()), UnionMap::default()))
    }

    #[staticmethod]
    fn from_context(py: Python, context: AnySet) -> PyResult<Self> {
        run(py, |_| context.0.set().map(|context| AstBuild((context.clone(), UnionMap::default()))))
    }

    fn node_from_schedule_map(&self, py: Python, schedule: AnyMap) -> PyResult<AstNode> {
        let (context, options) = &self.0;
        let (idle, code) = run(py, |budget| {
            let schedule = schedule.0.maps()?;
            let idle = ast::idle_options(options, &schedule, budget)?;
            Ok::<_, Error>((idle, ast::generate_from_map(&schedule, context, options, budget)?))
        })?;
        for reason in idle {
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(reason)?, 1)?;
        }
        Ok(AstNode(code))
    }
}

#[pymethods]
impl AstNode {
    #[pyo3(name = "to_C_str")]
    fn to_c(&self) -> String {
        self.0.to_string()
    }

    fn __str__(&self) -> String {
        self.to_c()
    }
}
