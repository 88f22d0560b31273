//! The methods of `Set` and `UnionSet`.

use crate::common::union;
use crate::dimensions::{Frame, Kind, with_tuple_name};
use crate::functions::{FixedBox, PwAff};
use crate::object::{AnyMap, AnySet, Object, OneSet, UnionOfSets};
use crate::run::{Val, run};
use crate::space::{Point, Space};
use crate::structure::restructured;
use hedra::presburger::{Budget, Int, Map, Optimum, Params, Result, Row, Set, Tuple, UnionMap, UnionSet};
use pyo3::prelude::*;

type Order = fn(&UnionMap, &UnionMap, &mut Budget) -> Result<UnionMap>;

/// The pairs of points of two sets that are in an order.
fn ordered(own: &Object, other: &Object, order: Order, budget: &mut Budget) -> Result<UnionMap> {
    order(&own.sets()?.identity(budget)?, &other.sets()?.identity(budget)?, budget)
}

fn ordered_in_one_space(own: &Object, other: &Object, order: Order, budget: &mut Budget) -> Result<Object> {
    let none = Map::from_domain_and_range(own.set()?, other.set()?, budget)?.with_pieces(Vec::new());
    Ok(ordered(own, other, order, budget)?.into_parts().pop().unwrap_or(none).into())
}

/// The greatest value of a dimension, or with a sign of -1 its least, for any parameters. That of no points is NaN.
fn extreme(own: &Object, pos: usize, sign: i64, budget: &mut Budget) -> Result<Val> {
    let row = Row::term(Frame::of(own, Kind::Output)?.columns(Kind::Output, pos, 1)?.start, sign);
    let mut most: Option<Int> = None;
    for piece in own.part()?.pieces() {
        match piece.maximum(&row, budget)? {
            Optimum::Unbounded => return Ok(Val::Endless(sign as f64 * f64::INFINITY)),
            other => most = most.max(other.value()),
        }
    }
    Ok(most.map_or(Val::Endless(f64::NAN), |most| (most * Int::from(sign)).into()))
}

pub fn basic_parts(own: &Object) -> Result<Vec<Object>> {
    let part = own.part()?;
    part.pieces().iter().map(|piece| Object::single(part.with_pieces(vec![piece.clone()]), own.is_map())).collect()
}

pub fn single_parts(own: &Object) -> Result<Vec<Object>> {
    own.parts().into_iter().map(|part| Object::single(part.clone(), own.is_map())).collect()
}

/// The part of a union that lies in a space.
pub fn extracted(own: &Object, space: &Space) -> Result<Object> {
    let wanted = space.0.part()?;
    let found = own.parts().into_iter().find(|part| part.tuple() == wanted.tuple()).cloned();
    Object::single(found.unwrap_or_else(|| wanted.with_pieces(Vec::new())), own.is_map())
}

pub fn call_on_each<'py>(items: Vec<impl IntoPyObject<'py>>, function: &Bound<'py, PyAny>) -> PyResult<()> {
    items.into_iter().try_for_each(|item| function.call1((item,)).map(drop))
}

methods! { AnySet, own, budget;
    apply(map: AnyMap) -> Object = on_any!(set: set = own, map: map = map.0 => set.apply(map, budget)?);
    identity() -> Object = on_any!(set: set = own => set.identity(budget)?);
    unwrap() -> Object = restructured(own, true, budget, |all| all.reversed()?.reversed())?;
    lift() -> Object = {
        let lifted = own.parts().into_iter().map(|part| part.lift(budget));
        lifted.collect::<Result<Vec<_>>>()?.iter().fold(UnionSet::default(), |all, own| all.union(own)).into()
    };
    is_params() -> bool = own.parts().iter().all(|part| part.tuple().is_none()) && !own.parts().is_empty();
    sample_point() -> Point = Point::sample(own, budget)?;
    /// All points, of which there must be finitely many.
    points() -> Vec<Point> = Point::all(own, budget)?;
}

#[pymethods]
impl AnySet {
    fn foreach_point(&self, function: &Bound<PyAny>) -> PyResult<()> {
        call_on_each(self.points(function.py())?, function)
    }
}

methods! { OneSet, own, budget;
    /// As in isl, each value of the parameters counts.
    count_val() -> Val = {
        let (all, pieces) = (Tuple::anonymous(own.set()?.columns()), own.set()?.pieces().to_vec());
        Val::Exact(Set::from_pieces(Params::none(), all, pieces).count(budget)?.evaluate(&[], budget)?)
    };
    dim_min(pos: usize) -> PwAff = PwAff::extreme(own, pos, false, budget)?;
    dim_max(pos: usize) -> PwAff = PwAff::extreme(own, pos, true, budget)?;
    dim_min_val(pos: usize) -> Val = extreme(own, pos, -1, budget)?;
    dim_max_val(pos: usize) -> Val = extreme(own, pos, 1, budget)?;
    is_singleton() -> bool = ordered(own, own, UnionMap::lex_lt, budget)?.is_empty(budget)?;
    is_box() -> bool = own.set()?.box_hull(budget)?.is_subset(own.set()?, budget)?;
    is_wrapping() -> bool = own.set()?.tuple().pair().is_some();
    plain_is_universe() -> bool = own.set()?.is_obviously_universe();
    get_simple_fixed_box_hull() -> FixedBox = FixedBox::around(own, budget)?;
    flat_product(other: AnySet) -> Object = {
        let product = own.set()?.product(other.0.set()?, budget)?.into();
        restructured(&product, false, budget, |all| Ok(all.flat()))?
    };
    wrapped_reverse() -> Object = restructured(own, false, budget, |all| all.reversed())?;
    lex_lt_set(other: AnySet) -> Object = ordered_in_one_space(own, &other.0, UnionMap::lex_lt, budget)?;
    lex_le_set(other: AnySet) -> Object = ordered_in_one_space(own, &other.0, UnionMap::lex_le, budget)?;
    lex_gt_set(other: AnySet) -> Object = ordered_in_one_space(own, &other.0, UnionMap::lex_gt, budget)?;
    lex_ge_set(other: AnySet) -> Object = ordered_in_one_space(own, &other.0, UnionMap::lex_ge, budget)?;
    get_tuple_name() -> Option<String> = Frame::of(own, Kind::Output)?.tuple_name(Kind::Output);
    set_tuple_name(name: &str) -> Object = with_tuple_name(own, Kind::Output, name, budget)?;
    n_dim() -> usize = own.set()?.dims();
    n_basic_set() -> usize = own.set()?.pieces().len();
    get_basic_sets() -> Vec<Object> = basic_parts(own)?;
    to_union_set() -> Object = own.sets()?.into_owned().into();
}

#[pymethods]
impl OneSet {
    #[staticmethod]
    fn universe(py: Python, space: Space) -> PyResult<Object> {
        run(py, |_| space.0.set().map(|own| own.clone().into()))
    }

    #[staticmethod]
    fn empty(py: Python, space: Space) -> PyResult<Object> {
        run(py, |_| space.0.set().map(|own| own.with_pieces(Vec::new()).into()))
    }

    #[staticmethod]
    fn from_point(point: Point) -> Object {
        point.to_set().into()
    }

    fn foreach_basic_set(&self, function: &Bound<PyAny>) -> PyResult<()> {
        call_on_each(self.get_basic_sets(function.py())?, function)
    }
}

methods! { UnionOfSets, own, budget;
    universe() -> Object = own.sets()?.universe().into();
    add_set(set: AnySet) -> Object = union(own, &set.0)?;
    as_set() -> Object = own.set()?.clone().into();
    extract_set(space: Space) -> Object = extracted(own, &space)?;
    n_set() -> usize = own.parts().len();
    get_set_list() -> Vec<Object> = single_parts(own)?;
    lex_lt_union_set(other: AnySet) -> Object = ordered(own, &other.0, UnionMap::lex_lt, budget)?.into();
    lex_le_union_set(other: AnySet) -> Object = ordered(own, &other.0, UnionMap::lex_le, budget)?.into();
    lex_gt_union_set(other: AnySet) -> Object = ordered(own, &other.0, UnionMap::lex_gt, budget)?.into();
    lex_ge_union_set(other: AnySet) -> Object = ordered(own, &other.0, UnionMap::lex_ge, budget)?.into();
}

#[pymethods]
impl UnionOfSets {
    #[staticmethod]
    fn empty(space: Space) -> Object {
        UnionSet::empty(space.0.parameters().clone()).into()
    }

    #[staticmethod]
    fn from_set(py: Python, set: AnySet) -> PyResult<Object> {
        run(py, |_| set.0.sets().map(|own| own.into_owned().into()))
    }

    fn foreach_set(&self, function: &Bound<PyAny>) -> PyResult<()> {
        call_on_each(self.get_set_list(function.py())?, function)
    }
}
