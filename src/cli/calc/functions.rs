//! The calculator's operations on polynomials and their bounds, of which a value has one for each space.

use std::cmp::Ordering;

use super::operators::points;
use super::value::Value::{self, Bool, Bound, List, Map, Polynomial, Set};
use crate::presburger::by_space::{Function, are_equal, each, twin};
use crate::presburger::{self, Budget, ExtendedPolynomial, PwBound, Rational, Result, UnionMap, UnionSet};

/// Each function with each set that is in its space, or over the parameters alone.
fn with_sets<'a, F: Function>(
    all: &'a [F],
    sets: &'a [presburger::Set],
) -> impl Iterator<Item = (&'a F, &'a presburger::Set)> {
    let pairs = all.iter().flat_map(move |own| sets.iter().map(move |set| (own, set)));
    pairs.filter(|(own, set)| set.tuple().is_none() || set.tuple() == own.space())
}

fn with_maps<'a, F: Function>(all: &'a [F], map: &'a UnionMap) -> impl Iterator<Item = (&'a F, &'a presburger::Map)> {
    map.parts().iter().filter_map(|map| Some((twin(all, map.to_tuple())?, map)))
}

/// Bounds, and whether all are attained.
fn flagged<I>(
    items: impl IntoIterator<Item = I>,
    bound: impl Fn(I, &mut Budget) -> Result<(PwBound, bool)>,
    budget: &mut Budget,
) -> Result<Value> {
    let mut is_tight = true;
    let make = |item, budget: &mut Budget| bound(item, budget).inspect(|own| is_tight &= own.1).map(|own| own.0);
    Ok(List(vec![Bound(each(items, make, budget)?), Bool(is_tight)]))
}

pub(super) fn unary(name: &str, operand: &Value, budget: &mut Budget) -> Result<Option<Value>> {
    Ok(Some(match (name, operand) {
        ("coalesce", Polynomial(_) | Bound(_)) => operand.clone(),
        ("card", Set(set)) if set.is_obviously_empty() => Polynomial(vec![set.params(budget)?.count(budget)?.into()]),
        ("card", Set(set)) => Polynomial(each(set.parts(), ExtendedPolynomial::count, budget)?),
        ("card", Map(map)) => Polynomial(each(map.parts(), ExtendedPolynomial::count_outputs, budget)?),
        ("lattice_width", Set(set)) if set.parts().len() <= 1 => {
            Polynomial(each(set.parts(), |part, budget| part.lattice_width(budget).map(Into::into), budget)?)
        }
        ("sum", Polynomial(parts)) => Polynomial(each(parts, ExtendedPolynomial::sum, budget)?),
        ("ub" | "lb", Polynomial(parts)) => {
            flagged(parts, |own, budget| own.finite()?.bound(name == "ub", budget), budget)?
        }
        ("lpoly" | "poly" | "upoly", Polynomial(parts)) => {
            let side = match name {
                "lpoly" => Ordering::Less,
                "upoly" => Ordering::Greater,
                _ => Ordering::Equal,
            };
            Polynomial(each(parts, |own, budget| own.finite()?.approximated(side, budget).map(Into::into), budget)?)
        }
        ("dom" | "domain", Polynomial(parts)) => {
            Set(parts.iter().map(ExtendedPolynomial::domain).collect::<Result<_>>()?)
        }
        ("dom" | "domain", Bound(parts)) => Set(parts.iter().map(PwBound::domain).collect()),
        _ => return Ok(None),
    }))
}

fn scaled(parts: &[ExtendedPolynomial], factor: impl Into<Rational>) -> Result<Vec<ExtendedPolynomial>> {
    let factor = factor.into();
    parts.iter().map(|part| part.scale(&factor)).collect()
}

fn restricted(parts: &[ExtendedPolynomial], sets: &[presburger::Set], budget: &mut Budget) -> Result<Value> {
    each(with_sets(parts, sets), |(own, set), budget| own.intersect_domain(set, budget), budget).map(Polynomial)
}

/// The set's single points, or its parts if there is no end to those.
fn places(set: &UnionSet, budget: &mut Budget) -> Result<Vec<presburger::Set>> {
    match points(set, budget) {
        Err(presburger::Error::Unbounded) => Ok(set.parts().to_vec()),
        found => found,
    }
}

pub(super) fn binary(name: &str, left: &Value, right: &Value, budget: &mut Budget) -> Result<Option<Value>> {
    Ok(Some(match (name, left, right) {
        ("+" | "-", Polynomial(a), Polynomial(b)) => {
            let terms = a.iter().cloned().chain(scaled(b, if name == "+" { 1 } else { -1 })?);
            Polynomial(each(terms, |own, _| Ok(own), budget)?)
        }
        ("*", Polynomial(a), Polynomial(b)) => {
            let pairs = a.iter().filter_map(|x| Some((x, twin(b, x.space())?)));
            Polynomial(each(pairs, |(x, y), budget| x.finite()?.mul(y.finite()?, budget).map(Into::into), budget)?)
        }
        ("=", Polynomial(a), Polynomial(b)) => Bool(are_equal(a, b, budget)?),
        ("*", Polynomial(parts), Value::Int(factor)) | ("*", Value::Int(factor), Polynomial(parts)) => {
            Polynomial(scaled(parts, factor)?)
        }
        ("*", Polynomial(parts), Set(set)) => restricted(parts, set.parts(), budget)?,
        ("@", Polynomial(parts), Set(set)) => restricted(parts, &places(set, budget)?, budget)?,
        ("%", Polynomial(parts), Set(set)) => {
            Polynomial(each(with_sets(parts, set.parts()), |(own, set), budget| own.gist(set, budget), budget)?)
        }
        ("()", Polynomial(parts), Set(set)) | (".", Set(set), Polynomial(parts)) => {
            return unary("sum", &restricted(parts, set.parts(), budget)?, budget);
        }
        (".", Map(map), Polynomial(parts)) | ("()", Polynomial(parts), Map(map)) => {
            Polynomial(each(with_maps(parts, map), |(own, map), budget| own.sum_over(map, budget), budget)?)
        }
        (".", Bound(a), Bound(b)) => Bound(each(a.iter().chain(b), |own, _| Ok(own.clone()), budget)?),
        ("=", Bound(a), Bound(b)) => Bool(a.iter().try_fold(a.len() == b.len(), |all, own| {
            twin(b, own.space()).filter(|_| all).map_or(Ok(false), |other| own.is_plainly_equal(other, budget))
        })?),
        ("+", Bound(parts), Polynomial(terms)) | ("+", Polynomial(terms), Bound(parts)) => {
            let add = |own: &PwBound, budget: &mut Budget| match twin(terms, own.space()) {
                Some(term) => own.add(term.finite()?, budget),
                None => Ok(own.clone()),
            };
            Bound(each(parts, add, budget)?)
        }
        ("*", Bound(parts), Value::Int(factor)) | ("*", Value::Int(factor), Bound(parts)) => {
            Bound(parts.iter().map(|part| part.scale(&factor.into())).collect())
        }
        ("*" | "%", Bound(parts), Set(set)) => {
            let change = if name == "*" { PwBound::intersect_domain } else { PwBound::gist };
            Bound(each(with_sets(parts, set.parts()), |(own, set), budget| change(own, set, budget), budget)?)
        }
        ("@", Bound(parts), Set(set)) => {
            let places = places(set, budget)?;
            let value = |(own, set): (&PwBound, _), budget: &mut Budget| {
                own.intersect_domain(set, budget)?.to_polynomial(budget)
            };
            Polynomial(each(with_sets(parts, &places), value, budget)?)
        }
        (".", Map(map), Bound(parts)) | ("()", Bound(parts), Map(map)) => {
            flagged(with_maps(parts, map), |(own, map), budget| own.bound_over(map, budget), budget)?
        }
        (".", Set(set), Bound(parts)) | ("()", Bound(parts), Set(set)) => {
            let map = UnionMap::from_domain_and_range(&"{ : }".parse()?, set, budget)?;
            flagged(with_maps(parts, &map), |(own, map), budget| own.bound_over(map, budget), budget)?
        }
        _ => return Ok(None),
    }))
}
