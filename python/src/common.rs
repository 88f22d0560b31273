//! The methods that sets and maps share.

use crate::functions::PwQPolynomial;
use crate::object::{AnySet, Object, Relation};
use crate::run::run;
use crate::space::Space;
use crate::structure::{Side, restructured};
use hedra::draw::draw;
use hedra::presburger::{Budget, Error, Polyhedron, Result, Row, Set, Tuple, UnionMap, UnionSet};
use pyo3::prelude::*;
use pyo3::types::PyType;
use std::hash::{DefaultHasher, Hash, Hasher};

/// A method of the engine that takes two objects of one kind.
macro_rules! alike {
    ($own:expr, $other:expr, $method:ident, $budget:expr) => {
        match $own.is_map() {
            true => on_any!(a: map = $own, b: map = $other => a.$method(b, $budget)?),
            false => on_any!(a: set = $own, b: set = $other => a.$method(b, $budget)?),
        }
    };
}

pub fn union(own: &Object, other: &Object) -> Result<Object> {
    Ok(match (own, other) {
        (Object::Set(a), Object::Set(b)) => a.union(b)?.into(),
        (Object::Map(a), Object::Map(b)) => a.union(b)?.into(),
        _ if own.is_map() => own.maps()?.union(&*other.maps()?).into(),
        _ => own.sets()?.union(&*other.sets()?).into(),
    })
}

fn is_subset(own: &Object, other: &Object, budget: &mut Budget) -> Result<bool> {
    match (own, other) {
        // As in isl, what lies in another space is no subset, and that is no error.
        (Object::Set(_) | Object::Map(_), Object::Set(_) | Object::Map(_))
            if own.part()?.tuple() != other.part()?.tuple() =>
        {
            Ok(false)
        }
        _ => Ok(alike!(own, other, is_subset, budget)),
    }
}

fn is_equal(own: &Object, other: &Object, budget: &mut Budget) -> Result<bool> {
    Ok(is_subset(own, other, budget)? && is_subset(other, own, budget)?)
}

fn is_strict_subset(own: &Object, other: &Object, budget: &mut Budget) -> Result<bool> {
    Ok(is_subset(own, other, budget)? && !is_subset(other, own, budget)?)
}

fn sample(own: &Object, budget: &mut Budget) -> Result<Object> {
    let mut is_found = false;
    own.changed(own.is_map(), |part| {
        let point = if is_found { None } else { part.sample(budget)? };
        is_found |= point.is_some();
        Ok(point.map_or_else(|| part.with_pieces(Vec::new()), |point| part.with_point(&point)))
    })
}

/// Each space's points, with a second coordinate of 0 where they have only one.
fn in_the_plane(points: &Set) -> Set {
    if points.dims() != 1 {
        return points.clone();
    }
    let widened = |piece: &Polyhedron| {
        let mut piece = piece.with_columns_inserted(points.columns(), 1);
        piece.add_equality(&Row::variable(points.columns()));
        piece
    };
    let tuple = Tuple::anonymous(2).with_name(points.tuple().name());
    Set::from_pieces(points.parameters().clone(), tuple, points.pieces().iter().map(widened).collect())
}

/// `None` for what is too large or has too many dimensions, which a notebook then shows as text.
fn drawing(own: &Object, budget: &mut Budget) -> Result<Option<String>> {
    let (points, arrows): (UnionSet, _) = if own.is_map() {
        let map = own.maps()?.into_owned();
        (map.domain(budget)?.union(&map.range(budget)?), map)
    } else {
        (own.parts().into_iter().map(in_the_plane).collect(), UnionMap::default())
    };
    match draw(&points, &arrows, budget) {
        Err(Error::Invalid(_)) => Ok(None),
        other => other.map(Some),
    }
}

macro_rules! simplifications {
    ($($name:ident $method:ident),*) => {
        methods! { Relation, own, budget;
            $($name() -> Object = on_each!(own, own => own.$method(budget)?.into());)*
        }
    };
}

simplifications!(coalesce coalesce, lexmin lexmin, lexmax lexmax, remove_redundancies remove_redundancies);
simplifications!(affine_hull affine_hull, simple_hull simple_hull, convex_hull convex_hull, polyhedral_hull convex_hull);
simplifications!(box_hull box_hull, params params);

methods! { Relation, own, budget;
    union(other: Relation) -> Object = union(own, &other.0)?;
    intersect(other: Relation) -> Object = alike!(own, other.0, intersect, budget);
    subtract(other: Relation) -> Object = alike!(own, other.0, subtract, budget);
    gist(context: Relation) -> Object = alike!(own, context.0, gist, budget);
    product(other: Relation) -> Object = alike!(own, other.0, product, budget);
    intersect_params(context: AnySet) -> Object = on_each!(own, own => own.intersect_params(context.0.set()?, budget)?.into());
    gist_params(context: AnySet) -> Object = on_each!(own, own => own.gist_params(context.0.set()?, budget)?.into());
    complement() -> Object = own.changed(own.is_map(), |part| part.complement(budget))?;
    make_disjoint() -> Object = own.changed(own.is_map(), |part| part.make_disjoint(budget))?;
    compute_divs() -> Object = own.changed(own.is_map(), |part| part.with_explicit_divisions(budget))?;
    detect_equalities() -> Object = own.changed(own.is_map(), |part| {
        let pieces = part.pieces().iter().map(|piece| {
            let alone = part.with_pieces(vec![piece.clone()]);
            Ok(alone.intersect(&alone.affine_hull(budget)?, budget)?.into_pieces())
        });
        Ok(part.with_pieces(pieces.collect::<Result<Vec<_>>>()?.concat()))
    })?;
    flatten() -> Object = restructured(own, own.is_map(), budget, |all| match own.is_map() {
        true => Ok(Side::pair(all.first()?.flat(), all.second()?.flat())),
        false => Ok(all.flat()),
    })?;
    sample() -> Object = sample(own, budget)?;
    align_params(model: Space) -> Object = {
        let params = model.0.parameters().merged(own.parameters());
        on_each!(own, own => own.with_params(&params).into())
    };
    is_empty() -> bool = on_each!(own, own => own.is_empty(budget)?);
    plain_is_empty() -> bool = on_each!(own, own => own.is_obviously_empty());
    is_subset(other: Relation) -> bool = is_subset(own, &other.0, budget)?;
    is_strict_subset(other: Relation) -> bool = is_strict_subset(own, &other.0, budget)?;
    is_equal(other: Relation) -> bool = is_equal(own, &other.0, budget)?;
    is_disjoint(other: Relation) -> bool = alike!(own, other.0, is_disjoint, budget);
    /// The number of a set's points, or of each input's outputs, as a function.
    card() -> PwQPolynomial = PwQPolynomial::count(own, budget)?;
    get_space() -> Space = Space::of(own)?;
    #[getter(space)]
    space_as_property() -> Space = Space::of(own)?;
    copy() -> Object = Object::clone(own);
    to_str() -> String = on_each!(own, own => own.remove_redundancies(budget)?.to_string());
    _repr_svg_() -> Option<String> = drawing(own, budget)?;
}

#[pymethods]
impl Relation {
    fn __or__(&self, py: Python, other: Relation) -> PyResult<Object> {
        self.union(py, other)
    }

    fn __and__(&self, py: Python, other: Relation) -> PyResult<Object> {
        self.intersect(py, other)
    }

    fn __sub__(&self, py: Python, other: Relation) -> PyResult<Object> {
        self.subtract(py, other)
    }

    fn __richcmp__(&self, py: Python, other: Relation, operator: pyo3::basic::CompareOp) -> PyResult<bool> {
        use pyo3::basic::CompareOp::{Eq, Ge, Gt, Le, Lt, Ne};
        let (own, other) = (&*self.0, &*other.0);
        run(py, |budget| match operator {
            Eq | Ne => Ok((own.is_map() == other.is_map() && is_equal(own, other, budget)?) == matches!(operator, Eq)),
            Le => is_subset(own, other, budget),
            Ge => is_subset(other, own, budget),
            Lt => is_strict_subset(own, other, budget),
            Gt => is_strict_subset(other, own, budget),
        })
    }

    /// Equal objects may have other constraints, but have points in the same spaces.
    fn __hash__(&self, py: Python) -> PyResult<u64> {
        let add = |sum: u64, part: &Set, budget: &mut Budget| {
            let mut hasher = DefaultHasher::new();
            part.tuple().hash(&mut hasher);
            part.is_empty(budget).map(|is_empty| if is_empty { sum } else { sum ^ hasher.finish() })
        };
        run(py, |budget| self.0.parts().into_iter().try_fold(0, |sum, part| add(sum, part, budget)))
    }

    fn __str__(&self, py: Python) -> PyResult<String> {
        self.to_str(py)
    }

    fn __repr__(own: &Bound<Self>) -> PyResult<String> {
        Ok(format!("{}(\"{}\")", own.get_type().name()?, own.get().to_str(own.py())?))
    }

    fn __reduce__<'py>(own: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyType>, (String,))> {
        Ok((own.get_type(), (own.get().to_str(own.py())?,)))
    }
}
