//! The names and shapes that give columns their meaning.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use super::{Error, Result};

/// An ordered list of distinct parameter names. Cloning is cheap.
#[derive(Clone, Debug, Default, Eq)]
pub struct Params(Arc<[String]>);

impl Params {
    /// The list of these names. Panics if one occurs twice.
    pub fn new(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names: Arc<[String]> = names.into_iter().map(Into::into).collect();
        assert!(names.iter().enumerate().all(|(at, name)| !names[..at].contains(name)), "a parameter occurs twice");
        Self(names)
    }

    /// No parameters.
    pub fn none() -> Self {
        Self::default()
    }

    /// The names, in order.
    pub fn names(&self) -> &[String] {
        &self.0
    }

    /// The number of parameters.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The position of a name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|known| known == name)
    }

    /// These parameters, followed by those that only `other` has.
    #[must_use]
    pub fn merged(&self, other: &Params) -> Params {
        if self == other || other.0.iter().all(|name| self.0.contains(name)) {
            self.clone()
        } else if other.0.starts_with(&self.0) {
            other.clone()
        } else {
            Self(self.0.iter().chain(other.0.iter().filter(|name| !self.0.contains(name))).cloned().collect())
        }
    }

    /// Where each column goes when these parameters are replaced by `wider`, which must have them all.
    pub(crate) fn embedding(&self, wider: &Params) -> impl Fn(usize) -> usize + use<> {
        let find = |name: &String| wider.position(name).expect("the new parameters must include the old ones");
        let (targets, count): (Vec<usize>, _) = (self.0.iter().map(find).collect(), wider.len());
        move |column| targets.get(column).copied().unwrap_or_else(|| column - targets.len() + count)
    }
}

impl PartialEq for Params {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

/// The shape of a point: an optional name, and either a number of dimensions or a wrapped pair of tuples.
///
/// Dimensions may have names for printing. Those play no part in comparisons. Cloning is cheap.
#[derive(Clone)]
pub struct Tuple(Arc<Shape>);

#[derive(Clone, Default)]
struct Shape {
    name: Option<Box<str>>,
    dims: usize,
    pair: Option<(Tuple, Tuple)>,
    is_absent: bool,
    dim_names: Vec<Option<Box<str>>>,
}

impl Tuple {
    /// `name[i0, i1, ...]`.
    pub fn named(name: &str, dims: usize) -> Self {
        Self(Arc::new(Shape { name: Some(name.into()), dims, ..Shape::default() }))
    }

    /// `[i0, i1, ...]`.
    pub fn anonymous(dims: usize) -> Self {
        Self(Arc::new(Shape { dims, ..Shape::default() }))
    }

    /// The absent tuple of a set that only constrains parameters, such as `[N] -> { : N > 0 }`.
    pub fn none() -> Self {
        Self(Arc::new(Shape { is_absent: true, ..Shape::default() }))
    }

    /// `[from -> to]`.
    pub fn wrapped(from: Tuple, to: Tuple) -> Self {
        Self(Arc::new(Shape { dims: from.dims() + to.dims(), pair: Some((from, to)), ..Shape::default() }))
    }

    /// This tuple under another name, or none.
    #[must_use]
    pub fn with_name(mut self, name: Option<&str>) -> Self {
        if self.name() != name {
            Arc::make_mut(&mut self.0).name = name.map(Into::into);
        }
        self
    }

    /// This flat tuple with names to print for its dimensions.
    #[must_use]
    pub fn with_dim_names<'a>(mut self, names: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        Arc::make_mut(&mut self.0).dim_names = names.into_iter().map(|name| name.map(Into::into)).collect();
        self
    }

    /// The name.
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// The number of dimensions, nested ones included.
    pub fn dims(&self) -> usize {
        self.0.dims
    }

    /// The name to print for a dimension.
    pub fn dim_name(&self, dim: usize) -> Option<&str> {
        match self.pair() {
            Some((from, _)) if dim < from.dims() => from.dim_name(dim),
            Some((from, to)) => to.dim_name(dim - from.dims()),
            None => self.0.dim_names.get(dim)?.as_deref(),
        }
    }

    /// The two halves of a wrapped tuple.
    pub fn pair(&self) -> Option<(&Tuple, &Tuple)> {
        self.0.pair.as_ref().map(|(from, to)| (from, to))
    }

    /// Whether this is [`Tuple::none`].
    pub fn is_none(&self) -> bool {
        self.0.is_absent
    }

    pub(crate) fn expect(&self, found: &Tuple) -> Result<()> {
        if self == found { Ok(()) } else { Err(found.mismatch(self.to_string())) }
    }

    pub(crate) fn expect_pair(&self) -> Result<(&Tuple, &Tuple)> {
        self.pair().ok_or_else(|| self.mismatch("[A -> B]".into()))
    }

    fn mismatch(&self, expected: String) -> Error {
        Error::SpaceMismatch { expected, found: self.to_string() }
    }
}

impl PartialEq for Tuple {
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&self.0, &other.0);
        Arc::ptr_eq(a, b) || a.dims == b.dims && a.name == b.name && a.pair == b.pair && a.is_absent == b.is_absent
    }
}

impl Eq for Tuple {}

impl Hash for Tuple {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.0.name, self.0.dims, &self.0.pair).hash(state);
    }
}

impl fmt::Display for Tuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name().unwrap_or_default();
        match self.pair() {
            _ if self.is_none() => write!(f, "of parameters alone"),
            Some((from, to)) => write!(f, "{name}[{from} -> {to}]"),
            None => {
                write!(f, "{name}[{}]", (0..self.dims()).map(|dim| format!("i{dim}")).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl fmt::Debug for Tuple {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
