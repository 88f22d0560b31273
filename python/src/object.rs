//! The four kinds of sets and maps, and Python's classes for them. An operation on one set or map and a union gives a
//! union, as in islpy.

use crate::run::read;
use hedra::presburger::notation::lexer::Lexer;
use hedra::presburger::notation::syntax::Literal;
use hedra::presburger::{Budget, Error, Map, Params, Result, Set, UnionMap, UnionSet};
use pyo3::prelude::*;
use std::borrow::Cow;
use std::sync::Arc;

#[derive(Clone)]
pub enum Object {
    Set(Set),
    Map(Map),
    Sets(UnionSet),
    Maps(UnionMap),
}

macro_rules! variants {
    ($($variant:ident $kind:ident),*) => {$(
        impl From<$kind> for Object {
            fn from(own: $kind) -> Object {
                Object::$variant(own)
            }
        }
    )*};
}
variants!(Set Set, Map Map, Sets UnionSet, Maps UnionMap);

/// An expression that suits all four kinds.
macro_rules! on_each {
    ($object:expr, $own:ident => $body:expr) => {
        match &**$object {
            Object::Set($own) => $body,
            Object::Map($own) => $body,
            Object::Sets($own) => $body,
            Object::Maps($own) => $body,
        }
    };
}

/// An expression that suits single sets and maps as well as unions. Each operand is taken as a `set` or a `map`.
macro_rules! on_any {
    ($($name:ident: $kind:ident = $object:expr),* => $body:expr) => {
        if $(!$object.is_union())&&* {
            $(let $name = $object.$kind()?;)*
            $body.into()
        } else {
            $(let $name = &*on_any!(@union $kind $object);)*
            $body.into()
        }
    };
    (@union set $object:expr) => { $object.sets()? };
    (@union map $object:expr) => { $object.maps()? };
}

fn only<'a, T>(parts: &'a [T], kind: &str) -> Result<&'a T> {
    let [only] = parts else {
        return Err(Error::invalid(format!("expected {kind} in one space, found {}", parts.len())));
    };
    Ok(only)
}

impl Object {
    pub fn is_map(&self) -> bool {
        matches!(self, Object::Map(_) | Object::Maps(_))
    }

    pub fn is_union(&self) -> bool {
        matches!(self, Object::Sets(_) | Object::Maps(_))
    }

    pub fn parameters(&self) -> &Params {
        on_each!(&self, own => own.parameters())
    }

    /// One for each space. A map's are wrapped.
    pub fn parts(&self) -> Vec<&Set> {
        match self {
            Object::Set(own) => vec![own],
            Object::Map(own) => vec![own.wrap()],
            Object::Sets(own) => own.parts().iter().collect(),
            Object::Maps(own) => own.parts().iter().map(Map::wrap).collect(),
        }
    }

    pub fn part(&self) -> Result<&Set> {
        only(&self.parts(), if self.is_map() { "a map" } else { "a set" }).copied()
    }

    fn expect(&self, is_map: bool) -> Result<()> {
        let [wanted, found] = [is_map, self.is_map()].map(|own| if own { "map" } else { "set" });
        if wanted == found { Ok(()) } else { Err(Error::invalid(format!("expected a {wanted}, found a {found}"))) }
    }

    pub fn set(&self) -> Result<&Set> {
        self.expect(false).and_then(|()| self.part())
    }

    pub fn map(&self) -> Result<&Map> {
        self.expect(true)?;
        match self {
            Object::Map(own) => Ok(own),
            Object::Maps(own) => only(own.parts(), "a map"),
            _ => unreachable!("it is a map"),
        }
    }

    pub fn sets(&self) -> Result<Cow<'_, UnionSet>> {
        Ok(if let Object::Sets(own) = self { Cow::Borrowed(own) } else { Cow::Owned(self.set()?.clone().into()) })
    }

    pub fn maps(&self) -> Result<Cow<'_, UnionMap>> {
        Ok(if let Object::Maps(own) = self { Cow::Borrowed(own) } else { Cow::Owned(self.map()?.clone().into()) })
    }

    pub fn single(part: Set, is_map: bool) -> Result<Object> {
        Ok(if is_map { part.unwrap()?.into() } else { part.into() })
    }

    /// Changes each part. A union loses those whose spaces do not suit the change.
    pub fn changed(&self, is_map: bool, mut change: impl FnMut(&Set) -> Result<Set>) -> Result<Object> {
        if !self.is_union() {
            return Object::single(change(self.part()?)?, is_map);
        }
        let parts = self.parts().into_iter().map(change).filter(|own| !matches!(own, Err(Error::SpaceMismatch { .. })));
        let all: UnionSet = parts.collect::<Result<_>>()?;
        Ok(if is_map { all.unwrap()?.into() } else { all.into() })
    }
}

/// What sets and maps have in common.
#[pyclass(module = "hedra", name = "_Relation", frozen, subclass, from_py_object)]
#[derive(Clone)]
pub struct Relation(pub Arc<Object>);

/// What `Set` and `UnionSet` have in common.
#[pyclass(module = "hedra", name = "_AnySet", frozen, subclass, from_py_object, extends = Relation)]
#[derive(Clone)]
pub struct AnySet(pub Arc<Object>);

/// What `Map` and `UnionMap` have in common.
#[pyclass(module = "hedra", name = "_AnyMap", frozen, subclass, from_py_object, extends = Relation)]
#[derive(Clone)]
pub struct AnyMap(pub Arc<Object>);

/// Reads one literal of isl's notation.
pub fn literal<T: Send>(py: Python, text: &str, lower: fn(&Literal, &mut Budget) -> Result<T>) -> PyResult<T> {
    read(py, text, |budget| {
        let mut lexer = Lexer::new(text);
        let literal = Literal::parse(&mut lexer)?;
        lexer.expect_end()?;
        lower(&literal, budget)
    })
}

macro_rules! classes {
    ($($(#[$note:meta])* $class:ident $name:literal $family:ident $lower:ident $convert:ident;)*) => {$(
        $(#[$note])*
        #[pyclass(module = "hedra", name = $name, frozen, extends = $family)]
        pub struct $class(pub Arc<Object>);

        impl $class {
            fn of(object: Object) -> PyClassInitializer<$class> {
                let own = Arc::new(object);
                PyClassInitializer::from(Relation(own.clone())).add_subclass($family(own.clone())).add_subclass($class(own))
            }
        }

        #[pymethods]
        impl $class {
            #[new]
            fn new(source: &Bound<PyAny>) -> PyResult<PyClassInitializer<$class>> {
                Ok($class::of(match source.cast::<$family>() {
                    Ok(other) => crate::run::run(source.py(), {
                        let other = &other.get().0;
                        |_| other.$convert().map(|own| ToOwned::to_owned(&*own).into())
                    })?,
                    Err(_) => literal(source.py(), &source.extract::<String>()?, Literal::$lower)?.into(),
                }))
            }

            #[staticmethod]
            fn read_from_str(py: Python, ctx: &Bound<PyAny>, text: &str) -> PyResult<Object> {
                _ = ctx;
                literal(py, text, Literal::$lower).map(Into::into)
            }
        }
    )*};
}

classes! {
    /// Integer points in one space, as in `Set("[n] -> { S[i] : 0 <= i < n }")`.
    OneSet "Set" AnySet to_set set;
    /// Pairs of integer points from two spaces, as in `Map("{ S[i] -> A[i + 1] }")`.
    OneMap "Map" AnyMap to_map map;
    /// Sets in several spaces.
    UnionOfSets "UnionSet" AnySet to_union_set sets;
    /// Maps between several spaces.
    UnionOfMaps "UnionMap" AnyMap to_union_map maps;
}

impl<'py> IntoPyObject<'py> for Object {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self {
            Object::Set(_) => Bound::new(py, OneSet::of(self)).map(Bound::into_any),
            Object::Map(_) => Bound::new(py, OneMap::of(self)).map(Bound::into_any),
            Object::Sets(_) => Bound::new(py, UnionOfSets::of(self)).map(Bound::into_any),
            Object::Maps(_) => Bound::new(py, UnionOfMaps::of(self)).map(Bound::into_any),
        }
    }
}
