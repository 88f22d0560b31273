//! Spaces and points.

use crate::dimensions::{Frame, Kind, names};
use crate::object::Object;
use crate::run::Val;
use crate::structure::{Side, restructured};
use hedra::presburger::{Budget, Error, Int, Map, Result, Set, Tuple};
use pyo3::prelude::*;

/// The parameters and the tuples of a set or a map. That of a union has only parameters.
#[pyclass(module = "hedra", frozen, from_py_object)]
#[derive(Clone)]
pub struct Space(pub Object);

impl Space {
    pub fn of(own: &Object) -> Result<Space> {
        let tuple = if own.is_union() { Tuple::none() } else { own.part()?.tuple().clone() };
        Object::single(Set::universe(own.parameters().clone(), tuple), own.is_map() && !own.is_union()).map(Space)
    }
}

names!(Space);

methods! { Space, own, budget;
    params() -> Space = Space(Set::universe(own.parameters().clone(), Tuple::none()).into());
    domain() -> Space = Space(restructured(own, false, budget, Side::first)?);
    range() -> Space = Space(restructured(own, false, budget, Side::second)?);
    reverse() -> Space = Space(own.map()?.reverse().into());
    map_from_set() -> Space = Space(Map::from_domain_and_range(own.set()?, own.set()?, budget)?.into());
    map_from_domain_and_range(range: Space) -> Space = Space(Map::from_domain_and_range(own.set()?, range.0.set()?, budget)?.into());
    get_tuple_name(r#type: Kind) -> Option<String> = Frame::of(own, r#type)?.tuple_name(r#type);
}

#[pymethods]
impl Space {
    fn __eq__(&self, other: &Space) -> bool {
        self.0.is_map() == other.0.is_map()
            && self.0.parameters() == other.0.parameters()
            && self.0.parts()[0].tuple() == other.0.parts()[0].tuple()
    }

    fn __str__(&self) -> String {
        on_each!(&&self.0, own => own.to_string())
    }

    fn __repr__(&self) -> String {
        format!("Space(\"{}\")", self.__str__())
    }
}

/// A value for each parameter and dimension of a space. It is void if it was sampled from an empty set.
#[pyclass(module = "hedra", frozen, from_py_object)]
#[derive(Clone)]
pub struct Point(pub (Set, Option<Vec<Int>>));

impl Point {
    fn new(part: &Set, values: Option<Vec<Int>>) -> Point {
        Point((part.with_pieces(Vec::new()), values))
    }

    pub fn sample(own: &Object, budget: &mut Budget) -> Result<Point> {
        for part in own.parts() {
            if let Some(values) = part.sample(budget)? {
                return Ok(Point::new(part, Some(values)));
            }
        }
        Ok(Point::new(Space::of(own)?.0.part()?, None))
    }

    pub fn all(own: &Object, budget: &mut Budget) -> Result<Vec<Point>> {
        let mut points = Vec::new();
        for part in own.parts() {
            points.extend(part.points(budget)?.into_iter().map(|values| Point::new(part, Some(values))));
        }
        Ok(points)
    }

    pub fn values(&self) -> Result<&[Int]> {
        self.0.1.as_deref().ok_or_else(|| Error::invalid("a void point has no coordinates"))
    }

    pub fn to_set(&self) -> Set {
        self.0.1.as_ref().map_or_else(|| self.0.0.clone(), |values| self.0.0.with_point(values))
    }
}

methods! { Point, own, budget;
    is_void() -> bool = own.1.is_none();
    get_coordinate_val(r#type: Kind, pos: usize) -> Val = {
        let column = Frame::of(&own.0.clone().into(), r#type)?.columns(r#type, pos, 1)?.start;
        Point(own.clone()).values()?[column].clone().into()
    };
    /// The values of the dimensions, without those of the parameters.
    #[getter]
    coordinates() -> Vec<Val> = Point(own.clone()).values()?[own.0.parameters().len()..].iter().cloned().map(Val::from).collect();
}

#[pymethods]
impl Point {
    #[pyo3(name = "to_set")]
    fn as_set(&self) -> Object {
        self.to_set().into()
    }

    fn __str__(&self) -> String {
        self.to_set().to_string()
    }

    fn __repr__(&self) -> String {
        format!("Point(\"{}\")", self.to_set())
    }
}
