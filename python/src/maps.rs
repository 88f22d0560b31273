//! The methods of `Map` and `UnionMap`.

use crate::common::union;
use crate::dimensions::{Frame, Kind, with_tuple_name};
use crate::functions::{FixedBox, PwAff};
use crate::object::{AnyMap, AnySet, Object, OneMap, UnionOfMaps};
use crate::run::run;
use crate::sets::{basic_parts, call_on_each, extracted, single_parts};
use crate::space::Space;
use crate::structure::{Side, restructured};
use hedra::deps::flow::Accesses;
use hedra::presburger::{Budget, Error, Map, Params, Result, Tuple, UnionMap};
use pyo3::prelude::*;

/// A union that has come from `own`, as one map if that is one.
fn like(own: &Object, mut result: UnionMap) -> Result<Object> {
    if own.is_union() {
        return Ok(result.into());
    }
    result = result.with_params(own.parameters());
    Ok(own.map()?.with_pieces(result.into_parts().pop().map(Map::into_pieces).unwrap_or_default()).into())
}

/// Changes the inputs' tuple, the outputs', or both.
fn with_sides(own: &Object, change: [fn(&Side) -> Result<Side>; 2], budget: &mut Budget) -> Result<Object> {
    restructured(own, true, budget, |all| Ok(Side::pair(change[0](&all.first()?)?, change[1](&all.second()?)?)))
}

fn same(side: &Side) -> Result<Side> {
    Ok(Side { tuple: side.tuple.clone(), columns: side.columns.clone() })
}

fn flat(side: &Side) -> Result<Side> {
    Ok(side.flat())
}

/// Methods that are the engine's, with no operand or with one of a kind.
macro_rules! forwarded {
    ($class:ident: $($name:ident)*) => {
        methods! { $class, own, budget; $($name() -> Object = on_any!(map: map = own => map.$name(budget)?);)* }
    };
    ($class:ident with $family:ident $kind:ident: $($name:ident $method:ident),*) => {
        methods! { $class, own, budget;
            $($name(other: $family) -> Object = on_any!(map: map = own, other: $kind = other.0 => map.$method(other, budget)?);)*
        }
    };
}

forwarded!(AnyMap: domain range domain_map range_map deltas deltas_map);
forwarded!(AnyMap with AnySet set: intersect_domain intersect_domain, intersect_range intersect_range);
forwarded!(AnyMap with AnySet set: subtract_domain subtract_domain, subtract_range subtract_range);
forwarded!(AnyMap with AnySet set: gist_domain gist_domain, gist_range gist_range);
forwarded!(AnyMap with AnyMap map: apply_range apply_range, apply_domain apply_domain, domain_product domain_product);
forwarded!(AnyMap with AnyMap map: range_product range_product, flat_range_product flat_range_product);
forwarded!(OneMap with AnyMap map: lex_lt_map lex_lt, lex_le_map lex_le, lex_gt_map lex_gt, lex_ge_map lex_ge);
forwarded!(UnionOfMaps with AnyMap map: lex_lt_union_map lex_lt, lex_le_union_map lex_le);
forwarded!(UnionOfMaps with AnyMap map: lex_gt_union_map lex_gt, lex_ge_union_map lex_ge);

methods! { AnyMap, own, budget;
    reverse() -> Object = on_any!(map: map = own => map.reverse());
    wrap() -> Object = own.changed(false, |part| Ok(part.clone()))?;
    zip() -> Object = on_any!(map: map = own => map.zip()?);
    curry() -> Object = on_any!(map: map = own => map.curry()?);
    uncurry() -> Object = on_any!(map: map = own => map.uncurry()?);
    factor_domain() -> Object = with_sides(own, [Side::first, Side::first], budget)?;
    factor_range() -> Object = with_sides(own, [Side::second, Side::second], budget)?;
    domain_factor_domain() -> Object = with_sides(own, [Side::first, same], budget)?;
    domain_factor_range() -> Object = with_sides(own, [Side::second, same], budget)?;
    range_factor_domain() -> Object = with_sides(own, [same, Side::first], budget)?;
    range_factor_range() -> Object = with_sides(own, [same, Side::second], budget)?;
    domain_reverse() -> Object = with_sides(own, [Side::reversed, same], budget)?;
    range_reverse() -> Object = with_sides(own, [same, Side::reversed], budget)?;
    flatten_domain() -> Object = with_sides(own, [flat, same], budget)?;
    flatten_range() -> Object = with_sides(own, [same, flat], budget)?;
    is_single_valued() -> bool = own.maps()?.is_single_valued(budget)?;
    is_injective() -> bool = own.maps()?.is_injective(budget)?;
    is_bijective() -> bool = own.maps()?.is_single_valued(budget)? && own.maps()?.is_injective(budget)?;
    is_identity() -> bool = own.maps()?.is_subset(&own.maps()?.domain(budget)?.identity(budget)?, budget)?;
    fixed_power_val(exponent: i64) -> Object = like(own, own.maps()?.power(exponent, budget)?)?;
    /// The closure, and whether it is exact.
    transitive_closure() -> (Object, bool) = match &**own {
        Object::Map(map) => map.transitive_closure(budget).map(|(closure, is_exact)| (closure.into(), is_exact))?,
        _ => own.maps()?.transitive_closure(budget).map(|(closure, is_exact)| (closure.into(), is_exact))?,
    };
    /// The map from each exponent to its power, and whether it is exact.
    power() -> (Object, bool) = {
        let (powers, is_exact) = own.maps()?.powers(budget)?;
        (if let ([only], false) = (powers.parts(), own.is_union()) { only.clone().into() } else { powers.into() }, is_exact)
    };
}

methods! { OneMap, own, budget;
    dim_min(pos: usize) -> PwAff = PwAff::extreme(own, pos, false, budget)?;
    dim_max(pos: usize) -> PwAff = PwAff::extreme(own, pos, true, budget)?;
    get_range_simple_fixed_box_hull() -> FixedBox = FixedBox::around(own, budget)?;
    get_tuple_name(r#type: Kind) -> Option<String> = Frame::of(own, r#type)?.tuple_name(r#type);
    set_tuple_name(r#type: Kind, name: &str) -> Object = with_tuple_name(own, r#type, name, budget)?;
    n_basic_map() -> usize = own.map()?.pieces().len();
    get_basic_maps() -> Vec<Object> = basic_parts(own)?;
    to_union_map() -> Object = own.maps()?.into_owned().into();
}

/// Constructors from the space of one side.
macro_rules! orders {
    ($($name:ident $make:ident),*) => {
        #[pymethods]
        impl OneMap {$(
            #[staticmethod]
            fn $name(py: Python, space: Space) -> PyResult<Object> {
                run(py, |_| space.0.set().map(|own| Map::$make(own.parameters().clone(), own.tuple().clone()).into()))
            }
        )*}
    };
}
orders!(lex_lt lex_lt_on, lex_le lex_le_on, lex_gt lex_gt_on, lex_ge lex_ge_on);

fn from_one_side(set: &Object, is_domain: bool, budget: &mut Budget) -> Result<Object> {
    let pair = |own: Side| if is_domain { Side::pair(own, Side::empty()) } else { Side::pair(Side::empty(), own) };
    restructured(set, true, budget, |own| same(own).map(pair))
}

fn identity(params: &Params, from: &Tuple, to: &Tuple) -> Result<Object> {
    if from.dims() != to.dims() {
        return Err(Error::invalid(format!("{from} and {to} differ in their dimensions")));
    }
    Ok(Map::identity(params.clone(), from.clone()).with_tuples(from.clone(), to.clone()).into())
}

#[pymethods]
impl OneMap {
    #[staticmethod]
    fn universe(py: Python, space: Space) -> PyResult<Object> {
        run(py, |_| space.0.map().map(|own| own.clone().into()))
    }

    #[staticmethod]
    fn empty(py: Python, space: Space) -> PyResult<Object> {
        run(py, |_| space.0.map().map(|own| own.with_pieces(Vec::new()).into()))
    }

    #[staticmethod]
    fn identity(py: Python, space: Space) -> PyResult<Object> {
        run(py, |_| space.0.map().and_then(|own| identity(own.parameters(), own.from_tuple(), own.to_tuple())))
    }

    #[staticmethod]
    fn from_domain(py: Python, set: AnySet) -> PyResult<Object> {
        run(py, |budget| from_one_side(&set.0, true, budget))
    }

    #[staticmethod]
    fn from_range(py: Python, set: AnySet) -> PyResult<Object> {
        run(py, |budget| from_one_side(&set.0, false, budget))
    }

    #[staticmethod]
    fn from_domain_and_range(py: Python, domain: AnySet, range: AnySet) -> PyResult<Object> {
        run(py, |budget| Map::from_domain_and_range(domain.0.set()?, range.0.set()?, budget).map(Into::into))
    }

    #[staticmethod]
    fn from_union_map(py: Python, map: AnyMap) -> PyResult<Object> {
        run(py, |_| map.0.map().map(|own| own.clone().into()))
    }

    fn foreach_basic_map(&self, function: &Bound<PyAny>) -> PyResult<()> {
        call_on_each(self.get_basic_maps(function.py())?, function)
    }
}

methods! { UnionOfMaps, own, budget;
    universe() -> Object = own.maps()?.wrap().universe().unwrap()?.into();
    add_map(map: AnyMap) -> Object = union(own, &map.0)?;
    as_map() -> Object = own.map()?.clone().into();
    extract_map(space: Space) -> Object = extracted(own, &space)?;
    n_map() -> usize = own.parts().len();
    get_map_list() -> Vec<Object> = single_parts(own)?;
    /// For these sinks: the certain dependences, the other possible ones, and the same two for having no source.
    compute_flow(must_source: AnyMap, may_source: AnyMap, schedule: AnyMap) -> (Object, Object, Object, Object) = {
        let [sinks, must_sources, may_sources, schedule] =
            [own, &must_source.0, &may_source.0, &schedule.0].map(|own| own.maps().map(|own| own.into_owned()));
        let (sinks, must_sources, may_sources, schedule) = (sinks?, must_sources?, may_sources?, schedule?);
        let found = Accesses { sinks, must_sources, may_sources, schedule, ..Accesses::default() }.flow(budget)?;
        let must = found.must_dependences(budget)?;
        let may = found.may_dependences(budget)?.subtract(&must, budget)?;
        let unsure = found.may_no_source.subtract(&found.must_no_source, budget)?;
        (must.into(), may.into(), found.must_no_source.into(), unsure.into())
    };
}

#[pymethods]
impl UnionOfMaps {
    #[staticmethod]
    fn empty(space: Space) -> Object {
        UnionMap::empty(space.0.parameters().clone()).into()
    }

    #[staticmethod]
    fn from_map(py: Python, map: AnyMap) -> PyResult<Object> {
        run(py, |_| map.0.maps().map(|own| own.into_owned().into()))
    }

    #[staticmethod]
    fn from_domain_and_range(py: Python, domain: AnySet, range: AnySet) -> PyResult<Object> {
        run(py, |budget| UnionMap::from_domain_and_range(&*domain.0.sets()?, &*range.0.sets()?, budget).map(Into::into))
    }

    fn foreach_map(&self, function: &Bound<PyAny>) -> PyResult<()> {
        call_on_each(self.get_map_list(function.py())?, function)
    }
}
