//! Sets and maps that span several spaces.

use super::{Budget, Map, Params, Result, Set, Tuple};

/// Sets or maps in distinct spaces, over one list of parameters, in the order in which they were first added.
///
/// Operations pair up the parts whose spaces fit, so there are no space errors.
///
/// ```
/// use hedra_engine::presburger::{Budget, UnionMap, UnionSet};
///
/// let instances: UnionSet = "{ S[0:9]; T[] }".parse()?;
/// let writes: UnionMap = "{ S[i] -> A[i]; U[] -> B[] }".parse()?;
/// assert_eq!(instances.apply(&writes, &mut Budget::unlimited())?.parts().len(), 1);
/// # Ok::<(), hedra_engine::presburger::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Union<T> {
    params: Params,
    parts: Vec<T>,
}

/// Sets in several spaces.
pub type UnionSet = Union<Set>;
/// Maps between several spaces.
pub type UnionMap = Union<Map>;

impl<T> Default for Union<T> {
    fn default() -> Self {
        Self::empty(Params::none())
    }
}

impl<T> Union<T> {
    /// The union of nothing.
    pub fn empty(params: Params) -> Self {
        Self { params, parts: Vec::new() }
    }

    /// The parameters' names.
    pub fn parameters(&self) -> &Params {
        &self.params
    }

    /// One part for each space.
    pub fn parts(&self) -> &[T] {
        &self.parts
    }

    /// One part for each space.
    pub fn into_parts(self) -> Vec<T> {
        self.parts
    }

    /// Whether there are no parts. False proves nothing.
    pub fn is_obviously_empty(&self) -> bool {
        self.parts.is_empty()
    }
}

/// What a union needs of its parts.
pub(crate) trait Part: Clone {
    fn points(&self) -> &Set;
    fn points_mut(&mut self) -> &mut Set;
}

impl Part for Set {
    fn points(&self) -> &Set {
        self
    }
    fn points_mut(&mut self) -> &mut Set {
        self
    }
}

impl Part for Map {
    fn points(&self) -> &Set {
        &self.0
    }
    fn points_mut(&mut self) -> &mut Set {
        &mut self.0
    }
}

fn insert<T: Part>(union: &mut Union<T>, mut part: T) {
    let params = union.params.merged(&part.points().params);
    for set in union.parts.iter_mut().chain([&mut part]).map(T::points_mut).filter(|set| set.params != params) {
        *set = set.with_params(&params);
    }
    union.params = params;
    match union.parts.iter_mut().map(T::points_mut).find(|known| known.tuple == part.points().tuple) {
        Some(known) => {
            // Looking for repeats among all pieces would make building a long union quadratic.
            let recent = &known.pieces[known.pieces.len().saturating_sub(64)..];
            part.points_mut().pieces.retain(|piece| !recent.contains(piece));
            known.pieces.append(&mut part.points_mut().pieces);
        }
        None if part.points().is_obviously_empty() => {}
        None => union.parts.push(part),
    }
}

/// The union of `operation` on each part that `keep` accepts.
fn each<T, U: Part>(
    union: &Union<T>,
    keep: impl Fn(&T) -> bool,
    mut operation: impl FnMut(&T) -> Result<U>,
) -> Result<Union<U>> {
    let mut result = Union::empty(union.params.clone());
    for part in union.parts.iter().filter(|part| keep(part)) {
        insert(&mut result, operation(part)?);
    }
    Ok(result)
}

/// The union of `operation` on each pair of parts that `fit`.
fn pairs<A, B, U: Part>(
    (left, right): (&Union<A>, &Union<B>),
    fit: impl Fn(&A, &B) -> bool,
    operation: impl Fn(&A, &B, &mut Budget) -> Result<U>,
    budget: &mut Budget,
) -> Result<Union<U>> {
    let mut result = Union::empty(left.params.merged(&right.params));
    for a in &left.parts {
        budget.charge(right.parts.len() as u64)?;
        for b in right.parts.iter().filter(|b| fit(a, b)) {
            insert(&mut result, operation(a, b, budget)?);
        }
    }
    Ok(result)
}

macro_rules! common {
    ($part:ident: $($unary:ident)*) => {
        impl Union<$part> {
            /// Adds a part, merging it with the one in the same space.
            pub fn add(&mut self, part: $part) {
                insert(self, part);
            }

            fn twin(&self, part: &$part) -> Option<&$part> {
                self.parts.iter().find(|known| Part::points(*known).tuple == Part::points(part).tuple)
            }

            /// The same union over exactly these parameters. Panics unless they include the present ones.
            #[must_use]
            pub fn with_params(&self, params: &Params) -> Self {
                Self { params: params.clone(), parts: self.parts.iter().map(|part| part.with_params(params)).collect() }
            }

            /// The elements of either union.
            #[must_use]
            pub fn union(&self, other: &Self) -> Self {
                let mut result = self.with_params(&self.params.merged(&other.params));
                other.parts.iter().for_each(|part| result.add(part.clone()));
                result
            }

            /// The elements of both unions.
            pub fn intersect(&self, other: &Self, budget: &mut Budget) -> Result<Self> {
                pairs((self, other), |a, b| Part::points(a).tuple == Part::points(b).tuple, $part::intersect, budget)
            }

            /// The elements that are not in `other`.
            pub fn subtract(&self, other: &Self, budget: &mut Budget) -> Result<Self> {
                each(self, |_| true, |part| other.twin(part).map_or_else(|| Ok(part.clone()), |t| part.subtract(t, budget)))
            }

            /// A simpler union that agrees with this one inside `context`.
            pub fn gist(&self, context: &Self, budget: &mut Budget) -> Result<Self> {
                pairs((self, context), |a, b| Part::points(a).tuple == Part::points(b).tuple, $part::gist, budget)
            }

            /// The union restricted to the parameter values in `context`.
            pub fn intersect_params(&self, context: &Set, budget: &mut Budget) -> Result<Self> {
                each(self, |_| true, |part| part.intersect_params(context, budget))
            }

            /// A simpler union that agrees with this one for the parameter values in `context`.
            pub fn gist_params(&self, context: &Set, budget: &mut Budget) -> Result<Self> {
                each(self, |_| true, |part| part.gist_params(context, budget))
            }

            /// The parameter values for which there is an element.
            pub fn params(&self, budget: &mut Budget) -> Result<Set> {
                let none = Set::empty(self.params.clone(), Tuple::none());
                self.parts.iter().try_fold(none, |all, part| all.union(&part.params(budget)?))
            }

            /// Whether there is no element, for any values of the parameters.
            pub fn is_empty(&self, budget: &mut Budget) -> Result<bool> {
                self.parts.iter().try_fold(true, |all, part| Ok(all && part.is_empty(budget)?))
            }

            /// Whether every element is in `other`.
            pub fn is_subset(&self, other: &Self, budget: &mut Budget) -> Result<bool> {
                self.parts.iter().try_fold(true, |all, part| match other.twin(part) {
                    Some(twin) => Ok(all && part.is_subset(twin, budget)?),
                    None => Ok(all && part.is_empty(budget)?),
                })
            }

            /// Whether the unions have the same elements.
            pub fn is_equal(&self, other: &Self, budget: &mut Budget) -> Result<bool> {
                Ok(self.is_subset(other, budget)? && other.is_subset(self, budget)?)
            }

            /// Whether no element is in both unions.
            pub fn is_disjoint(&self, other: &Self, budget: &mut Budget) -> Result<bool> {
                let test = |part: &$part, budget: &mut Budget| other.twin(part).map_or(Ok(true), |t| part.is_disjoint(t, budget));
                self.parts.iter().try_fold(true, |all, part| Ok(all && test(part, budget)?))
            }

            /// The pairs of an element of this union and one of `other`, as wrapped tuples.
            pub fn product(&self, other: &Self, budget: &mut Budget) -> Result<Self> {
                pairs((self, other), |_, _| true, $part::product, budget)
            }

            $(#[doc = concat!("[`", stringify!($part), "::", stringify!($unary), "`] in each space.")]
            pub fn $unary(&self, budget: &mut Budget) -> Result<Self> {
                each(self, |_| true, |part| part.$unary(budget))
            })*
        }

        impl From<$part> for Union<$part> {
            fn from(part: $part) -> Self {
                let mut union = Self::empty(part.parameters().clone());
                union.add(part);
                union
            }
        }

        impl FromIterator<$part> for Union<$part> {
            fn from_iter<I: IntoIterator<Item = $part>>(parts: I) -> Self {
                let mut union = Self::default();
                parts.into_iter().for_each(|part| union.add(part));
                union
            }
        }
    };
}
common!(Set: coalesce remove_redundancies with_explicit_divisions lexmin lexmax simple_hull affine_hull convex_hull box_hull);
common!(Map: coalesce remove_redundancies with_explicit_divisions lexmin lexmax simple_hull affine_hull convex_hull box_hull);

impl UnionSet {
    /// The part in this space.
    pub fn get(&self, tuple: &Tuple) -> Option<&Set> {
        self.parts.iter().find(|part| part.tuple() == tuple)
    }

    /// All points of the spaces that have a part.
    #[must_use]
    pub fn universe(&self) -> UnionSet {
        let parts = self.parts.iter().map(|part| Set::universe(self.params.clone(), part.tuple().clone())).collect();
        Self { params: self.params.clone(), parts }
    }

    /// The image under `map`.
    pub fn apply(&self, map: &UnionMap, budget: &mut Budget) -> Result<UnionSet> {
        pairs((self, map), |set, map| set.tuple() == map.from_tuple(), Set::apply, budget)
    }

    /// The map from each point to itself.
    pub fn identity(&self, budget: &mut Budget) -> Result<UnionMap> {
        each(self, |_| true, |part| part.identity(budget))
    }

    /// The maps that the parts with wrapped tuples stand for.
    pub fn unwrap(&self) -> Result<UnionMap> {
        each(self, |part| part.tuple().pair().is_some(), Set::unwrap)
    }
}

macro_rules! between_maps {
    ($($name:ident |$a:ident, $b:ident| $fit:expr;)*) => {$(
        #[doc = concat!("[`Map::", stringify!($name), "`] on each pair of parts whose spaces fit.")]
        pub fn $name(&self, other: &UnionMap, budget: &mut Budget) -> Result<UnionMap> {
            pairs((self, other), |$a, $b| $fit, Map::$name, budget)
        }
    )*};
}

macro_rules! with_sets {
    ($($name:ident $side:ident;)*) => {$(
        #[doc = concat!("[`Map::", stringify!($name), "`] on each pair of parts whose spaces fit.")]
        pub fn $name(&self, set: &UnionSet, budget: &mut Budget) -> Result<UnionMap> {
            pairs((self, set), |map, set| map.$side() == set.tuple(), Map::$name, budget)
        }
    )*};
}

impl UnionMap {
    /// The part between these spaces.
    pub fn get(&self, from: &Tuple, to: &Tuple) -> Option<&Map> {
        self.parts.iter().find(|part| part.from_tuple() == from && part.to_tuple() == to)
    }

    /// Every pair of a point of `domain` and a point of `range`.
    pub fn from_domain_and_range(domain: &UnionSet, range: &UnionSet, budget: &mut Budget) -> Result<UnionMap> {
        pairs((domain, range), |_, _| true, Map::from_domain_and_range, budget)
    }

    between_maps! {
        apply_range |a, b| a.to_tuple() == b.from_tuple();
        apply_domain |a, b| a.from_tuple() == b.from_tuple();
        range_product |a, b| a.from_tuple() == b.from_tuple();
        flat_range_product |a, b| a.from_tuple() == b.from_tuple();
        domain_product |a, b| a.to_tuple() == b.to_tuple();
        lex_lt |a, b| a.to_tuple() == b.to_tuple();
        lex_le |a, b| a.to_tuple() == b.to_tuple();
        lex_gt |a, b| a.to_tuple() == b.to_tuple();
        lex_ge |a, b| a.to_tuple() == b.to_tuple();
    }

    with_sets! {
        intersect_domain from_tuple;
        intersect_range to_tuple;
        gist_domain from_tuple;
        gist_range to_tuple;
    }

    /// Each piece as a map of its own.
    pub(crate) fn single_pieces(&self) -> impl Iterator<Item = Map> {
        self.parts.iter().flat_map(|map| map.pieces().iter().map(|piece| map.with_pieces(vec![piece.clone()])))
    }

    /// The pairs whose input is not in `domain`.
    pub fn subtract_domain(&self, domain: &UnionSet, budget: &mut Budget) -> Result<UnionMap> {
        each(
            self,
            |_| true,
            |map| domain.get(map.from_tuple()).map_or_else(|| Ok(map.clone()), |s| map.subtract_domain(s, budget)),
        )
    }

    /// The pairs whose output is not in `range`.
    pub fn subtract_range(&self, range: &UnionSet, budget: &mut Budget) -> Result<UnionMap> {
        Ok(self.reverse().subtract_domain(range, budget)?.reverse())
    }

    /// The inverse relation.
    #[must_use]
    pub fn reverse(&self) -> UnionMap {
        Self { params: self.params.clone(), parts: self.parts.iter().map(Map::reverse).collect() }
    }

    /// The set of pairs `[a -> b]`.
    pub fn wrap(&self) -> UnionSet {
        Union { params: self.params.clone(), parts: self.parts.iter().map(|part| part.wrap().clone()).collect() }
    }

    /// The inputs that have an output.
    pub fn domain(&self, budget: &mut Budget) -> Result<UnionSet> {
        each(self, |_| true, |part| part.domain(budget))
    }

    /// The outputs that have an input.
    pub fn range(&self, budget: &mut Budget) -> Result<UnionSet> {
        each(self, |_| true, |part| part.range(budget))
    }

    /// The map from each pair `[a -> b]` to `a`.
    pub fn domain_map(&self, budget: &mut Budget) -> Result<UnionMap> {
        each(self, |_| true, |part| part.domain_map(budget))
    }

    /// The map from each pair `[a -> b]` to `b`.
    pub fn range_map(&self, budget: &mut Budget) -> Result<UnionMap> {
        each(self, |_| true, |part| part.range_map(budget))
    }

    /// The differences `b - a` of the pairs `a -> b` within one space.
    pub fn deltas(&self, budget: &mut Budget) -> Result<UnionSet> {
        each(self, |part| part.from_tuple() == part.to_tuple(), |part| part.deltas(budget))
    }

    /// The map from each pair `[a -> b]` within one space to `b - a`.
    pub fn deltas_map(&self, budget: &mut Budget) -> Result<UnionMap> {
        each(self, |part| part.from_tuple() == part.to_tuple(), |part| part.deltas_map(budget))
    }

    /// [`Map::zip`] on the parts that have that shape.
    pub fn zip(&self) -> Result<UnionMap> {
        each(self, |part| part.from_tuple().pair().and(part.to_tuple().pair()).is_some(), Map::zip)
    }

    /// [`Map::curry`] on the parts that have that shape.
    pub fn curry(&self) -> Result<UnionMap> {
        each(self, |part| part.from_tuple().pair().is_some(), Map::curry)
    }

    /// [`Map::uncurry`] on the parts that have that shape.
    pub fn uncurry(&self) -> Result<UnionMap> {
        each(self, |part| part.to_tuple().pair().is_some(), Map::uncurry)
    }

    /// Whether no input has two outputs.
    pub fn is_single_valued(&self, budget: &mut Budget) -> Result<bool> {
        let siblings = self.reverse().apply_range(self, budget)?;
        let same = self.parts.iter().map(|part| Map::identity(self.params.clone(), part.to_tuple().clone())).collect();
        siblings.is_subset(&same, budget)
    }

    /// Whether no output has two inputs.
    pub fn is_injective(&self, budget: &mut Budget) -> Result<bool> {
        self.reverse().is_single_valued(budget)
    }
}
