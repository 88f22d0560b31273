//! Functions on sets: counts, least and greatest values, and boxes of a fixed size.

use crate::dimensions::{Frame, Kind};
use crate::object::{AnySet, Object, literal};
use crate::run::{Val, read, run};
use crate::space::Point;
use hedra::presburger::by_space::{are_equal, each, twin};
use hedra::presburger::notation::print::braces;
use hedra::presburger::notation::syntax::Literal;
use hedra::presburger::{
    self, Budget, Error, ExtendedPolynomial, Int, Map, MultiAff, Optimum, Params, QuasiAffine, Result, Row, Set, Tuple,
};
use num_bigint::BigInt;
use pyo3::prelude::*;
use std::collections::HashMap;
use std::fmt;

type Named = HashMap<String, BigInt>;

/// The values of the parameters and the dimensions of a space, by their names.
fn by_name(params: &Params, tuple: &Tuple, values: &Named) -> Result<Vec<Int>> {
    let dims = (0..tuple.dims()).map(|dim| tuple.dim_name(dim).map_or_else(|| format!("i{dim}"), Into::into));
    let value = |name: String| {
        values.get(&name).cloned().map(Int::from).ok_or_else(|| Error::invalid(format!("no value for {name}")))
    };
    params.names().iter().cloned().chain(dims).map(value).collect()
}

/// The same from a point, whose parameters may be others.
fn at_point(params: &Params, tuple: &Tuple, point: &Point) -> Result<Vec<Int>> {
    let (space, values) = (&point.0.0, point.values()?);
    if space.dims() != tuple.dims() {
        return Err(Error::SpaceMismatch { expected: tuple.to_string(), found: space.tuple().to_string() });
    }
    let named = space.parameters().names().iter().cloned().zip(values.iter().map(Int::to_bigint)).collect();
    Ok([&by_name(params, &Tuple::none(), &named)?, &values[space.parameters().len()..]].concat())
}

/// A piecewise quasi-polynomial, or one for each of several spaces. It is 0 outside its pieces.
#[pyclass(module = "hedra", frozen, from_py_object)]
#[derive(Clone)]
pub struct PwQPolynomial(Vec<ExtendedPolynomial>);

impl PwQPolynomial {
    pub fn count(own: &Object, budget: &mut Budget) -> Result<Self> {
        Ok(PwQPolynomial(match own.is_map() {
            true => each(own.maps()?.parts(), ExtendedPolynomial::count_outputs, budget)?,
            false => each(own.sets()?.parts(), ExtendedPolynomial::count, budget)?,
        }))
    }
}

fn plus(own: &[ExtendedPolynomial], other: &PwQPolynomial, factor: i64, budget: &mut Budget) -> Result<PwQPolynomial> {
    let terms = own.iter().cloned().map(Ok).chain(other.0.iter().map(|term| term.scale(&factor.into())));
    each(terms, |term, _| term, budget).map(PwQPolynomial)
}

fn value(
    parts: &[&ExtendedPolynomial],
    point: impl Fn(&Params, &Tuple) -> Result<Vec<Int>>,
    budget: &mut Budget,
) -> Result<Val> {
    let own = match parts {
        [] => return Ok(Int::from(0).into()),
        [own] => own,
        _ => return Err(Error::invalid("expected a function on one space")),
    };
    let ((finite, endless), point) = (own.parts(), point(own.parameters(), own.from_tuple())?);
    for (set, value) in endless.iter().zip([f64::INFINITY, f64::NEG_INFINITY, f64::NAN]) {
        if set.with_params(own.parameters()).contains(&point, budget)? {
            return Ok(Val::Endless(value));
        }
    }
    finite.evaluate(&point, budget).map(Val::Exact)
}

impl fmt::Display for PwQPolynomial {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let params = self.0.iter().fold(Params::none(), |all, own| all.merged(own.parameters()));
        let items: Vec<String> = self.0.iter().flat_map(|own| own.with_params(&params).items()).collect();
        if items.is_empty() { out.write_str("{ 0 }") } else { braces(out, &params, &items) }
    }
}

methods! { PwQPolynomial, own, budget;
    eval(point: Point) -> Val = {
        let suits = |part: &&ExtendedPolynomial| own.len() == 1 || part.from_tuple() == point.0.0.tuple();
        value(&Vec::from_iter(own.iter().filter(suits)), |params, tuple| at_point(params, tuple, &point), budget)?
    };
    eval_with_dict(values: Named) -> Val = value(&Vec::from_iter(own), |params, tuple| by_name(params, tuple, &values), budget)?;
    add(other: PwQPolynomial) -> PwQPolynomial = plus(own, &other, 1, budget)?;
    sub(other: PwQPolynomial) -> PwQPolynomial = plus(own, &other, -1, budget)?;
    mul(other: PwQPolynomial) -> PwQPolynomial = {
        let pairs = own.iter().filter_map(|a| Some((a, twin(&other.0, a.from_tuple())?)));
        PwQPolynomial(each(pairs, |(a, b), budget| Ok(a.finite()?.mul(b.finite()?, budget)?.into()), budget)?)
    };
    /// The sum over the domain.
    sum() -> PwQPolynomial = PwQPolynomial(each(own, ExtendedPolynomial::sum, budget)?);
    intersect_params(context: AnySet) -> PwQPolynomial =
        PwQPolynomial(each(own, |own, budget| own.intersect_domain(context.0.set()?, budget), budget)?);
    gist_params(context: AnySet) -> PwQPolynomial =
        PwQPolynomial(each(own, |own, budget| own.gist(context.0.set()?, budget), budget)?);
    is_equal(other: PwQPolynomial) -> bool = are_equal(own, &other.0, budget)?;
}

#[pymethods]
impl PwQPolynomial {
    #[new]
    fn new(py: Python, text: &str) -> PyResult<Self> {
        literal(py, text, Literal::to_polynomials).map(PwQPolynomial)
    }

    fn __add__(&self, py: Python, other: Self) -> PyResult<Self> {
        self.add(py, other)
    }

    fn __sub__(&self, py: Python, other: Self) -> PyResult<Self> {
        self.sub(py, other)
    }

    fn __mul__(&self, py: Python, other: Self) -> PyResult<Self> {
        self.mul(py, other)
    }

    fn __eq__(&self, py: Python, other: Self) -> PyResult<bool> {
        self.is_equal(py, other)
    }

    fn __int__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.get_type::<pyo3::types::PyInt>().call1((self.eval_with_dict(py, Named::new())?,))
    }

    fn __str__(&self) -> String {
        self.to_string()
    }

    fn __repr__(&self) -> String {
        format!("PwQPolynomial(\"{self}\")")
    }
}

/// A piecewise quasi-affine function. It is NaN outside its pieces.
#[pyclass(module = "hedra", frozen, from_py_object)]
#[derive(Clone)]
pub struct PwAff(presburger::PwAff);

/// A map, or a set as a map from the parameters alone.
fn as_map(own: &Object) -> Result<Map> {
    let part = own.part()?;
    let from_nothing =
        || Map::from_pieces(part.parameters().clone(), Tuple::none(), part.tuple().clone(), part.pieces().to_vec());
    if own.is_map() { own.map().cloned() } else { Ok(from_nothing()) }
}

impl PwAff {
    pub fn extreme(own: &Object, dim: usize, is_greatest: bool, budget: &mut Budget) -> Result<PwAff> {
        Frame::of(own, Kind::Output)?.columns(Kind::Output, dim, 1)?;
        let map = as_map(own)?.only_output(dim, budget)?;
        Ok(PwAff(if is_greatest { map.lexmax_function(budget)? } else { map.lexmin_function(budget)? }.output(0)))
    }
}

fn affine_value(own: &presburger::PwAff, point: &[Int], budget: &mut Budget) -> Result<Val> {
    Ok(own.evaluate(point, budget)?.map_or(Val::Endless(f64::NAN), Val::from))
}

methods! { PwAff, own, budget;
    eval(point: Point) -> Val = affine_value(own, &at_point(own.parameters(), own.from_tuple(), &point)?, budget)?;
    eval_with_dict(values: Named) -> Val = affine_value(own, &by_name(own.parameters(), own.from_tuple(), &values)?, budget)?;
    add(other: PwAff) -> PwAff = PwAff(own.add(&other.0, budget)?);
    sub(other: PwAff) -> PwAff = PwAff(own.add(&other.0.scale(-1), budget)?);
    domain() -> Object = own.domain().into();
    as_map() -> Object = own.to_map(budget)?.into();
    is_equal(other: PwAff) -> bool = own.to_map(budget)?.is_equal(&other.0.to_map(budget)?, budget)?;
}

#[pymethods]
impl PwAff {
    #[new]
    fn new(py: Python, text: &str) -> PyResult<Self> {
        read(py, text, |_| text.parse().map(PwAff))
    }

    fn __add__(&self, py: Python, other: Self) -> PyResult<Self> {
        self.add(py, other)
    }

    fn __sub__(&self, py: Python, other: Self) -> PyResult<Self> {
        self.sub(py, other)
    }

    fn __eq__(&self, py: Python, other: Self) -> PyResult<bool> {
        self.is_equal(py, other)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("PwAff(\"{}\")", self.0)
    }
}

/// A box of one size around all outputs of each input. Its first corner moves with the input and the parameters.
#[pyclass(module = "hedra", frozen)]
pub struct FixedBox(Option<(MultiAff, Vec<Int>)>);

/// Of the lower bounds of a map's one output, that which leaves the least extent, and this extent.
fn tightest(map: &Map, budget: &mut Budget) -> Result<Option<(QuasiAffine, Int)>> {
    let (output, hull, mut best) = (map.columns() - 1, map.simple_hull(budget)?, None::<(QuasiAffine, Int)>);
    let rows = hull.pieces().iter().flat_map(|own| {
        own.equalities().iter().flat_map(|row| [row.clone(), -row]).chain(own.inequalities().iter().cloned())
    });
    for row in rows.filter(|row| row.last_column() == Some(output) && row.sign(output) > 0) {
        let rest = QuasiAffine::new(output, row.clone() - Row::term(output, row.coefficient(output)));
        let (start, mut extent) = (rest.floor_div(row.coefficient(output)).scale(-1), Some(Int::from(0)));
        for mut piece in map.pieces().iter().cloned() {
            let distance = Row::variable(output) - piece.add_composed(&start, Row::variable);
            extent = match piece.maximum(&distance.plus(1), budget)? {
                Optimum::Unbounded => None,
                most => extent.map(|known| most.value().unwrap_or_default().max(known)),
            };
        }
        let better = extent.filter(|extent| best.as_ref().is_none_or(|best| *extent < best.1));
        best = better.map(|extent| (start, extent)).or(best);
    }
    Ok(best)
}

impl FixedBox {
    pub fn around(own: &Object, budget: &mut Budget) -> Result<FixedBox> {
        let map = as_map(own)?;
        let sides = (0..map.to_tuple().dims()).map(|dim| tightest(&map.only_output(dim, budget)?, budget));
        let sides: Option<(Vec<_>, Vec<_>)> = sides.collect::<Result<_>>()?;
        let corner =
            |starts| MultiAff::new(map.parameters().clone(), map.from_tuple().clone(), map.to_tuple().clone(), starts);
        Ok(FixedBox(sides.map(|(starts, sizes)| (corner(starts), sizes))))
    }

    fn valid(&self) -> Result<&(MultiAff, Vec<Int>)> {
        self.0.as_ref().ok_or_else(|| Error::invalid("no box of a fixed size has been found"))
    }
}

#[pymethods]
impl FixedBox {
    fn is_valid(&self) -> bool {
        self.0.is_some()
    }

    /// The first corner: a map from the inputs, or for a set a set of one point.
    fn get_offset(&self, py: Python) -> PyResult<Object> {
        run(py, |budget| {
            let map = self.valid()?.0.to_map(budget)?;
            let point = || Set::from_pieces(map.parameters().clone(), map.to_tuple().clone(), map.pieces().to_vec());
            Ok::<_, Error>(if map.from_tuple().is_none() { point().into() } else { map.into() })
        })
    }

    fn get_size(&self, py: Python) -> PyResult<Vec<Val>> {
        run(py, |_| self.valid().map(|own| own.1.iter().cloned().map(Val::from).collect()))
    }
}
