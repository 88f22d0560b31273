//! The calculator's operations on sets and maps of rationals.

use super::value::Value::{self, Bool, Map, Rationals, Set};
use crate::presburger::{Budget, RationalSet, Result};

fn integer_points(set: &RationalSet, budget: &mut Budget) -> Result<Value> {
    if set.is_relation() { set.integer_pairs(budget).map(Map) } else { set.integer_points(budget).map(Set) }
}

pub(super) fn unary(name: &str, operand: &Value, budget: &mut Budget) -> Result<Option<Value>> {
    Ok(Some(Rationals(match (name, operand) {
        ("rat", Set(set)) => RationalSet::around(set, budget)?,
        ("rat", Map(map)) => RationalSet::around(&map.wrap(), budget)?.as_relation(true),
        ("coefficients", Set(set)) => RationalSet::around(set, budget)?.coefficients(budget)?,
        ("solutions", Set(set)) => RationalSet::around(set, budget)?.solutions(budget)?,
        (_, Rationals(set)) => match (name, set.is_relation()) {
            ("integers", _) => return integer_points(set, budget).map(Some),
            ("card" | "scan", _) => {
                return super::operators::unary(name, &integer_points(set, budget)?, budget).map(Some);
            }
            ("rat", _) => set.clone(),
            ("coalesce", _) => set.coalesce(budget)?,
            ("poly", _) => set.convex_hull(budget)?,
            ("lexmin", _) => set.lexmin(budget)?,
            ("lexmax", _) => set.lexmax(budget)?,
            ("params", _) => set.params(budget)?,
            ("coefficients", false) => set.coefficients(budget)?,
            ("solutions", false) => set.solutions(budget)?,
            ("dom" | "domain", true) => set.domain(budget)?,
            ("ran" | "range", true) => set.range(budget)?,
            ("wrap", true) | ("unwrap", false) => set.clone().as_relation(name == "unwrap"),
            _ => return Ok(None),
        },
        _ => return Ok(None),
    })))
}

pub(super) fn binary(name: &str, left: &Value, right: &Value, budget: &mut Budget) -> Result<Option<Value>> {
    Ok(Some(match (name, left, right) {
        ("^", Rationals(map), Value::Int(exponent)) if map.is_relation() && *exponent == -1 => Rationals(map.reverse()),
        (".", Rationals(own), Rationals(map)) | ("()", Rationals(map), Rationals(own)) if map.is_relation() => {
            Rationals(own.apply(map, budget)?)
        }
        // What lies in both has integer coordinates.
        ("*", Rationals(own), other @ (Set(_) | Map(_))) | ("*", other @ (Set(_) | Map(_)), Rationals(own)) => {
            super::operators::binary(name, &integer_points(own, budget)?, other, budget)?
        }
        (_, Rationals(a), Rationals(b)) if a.is_relation() == b.is_relation() || a.is_empty() || b.is_empty() => {
            match name {
                "+" => Rationals(if a.is_empty() { b.union(a) } else { a.union(b) }),
                "-" => Rationals(a.subtract(b, budget)?),
                "*" => Rationals(a.intersect(b, budget)?),
                "%" => Rationals(a.gist(b, budget)?),
                "=" => Bool(a.is_equal(b, budget)?),
                "<=" => Bool(a.is_subset(b, budget)?),
                ">=" => Bool(b.is_subset(a, budget)?),
                "<" => Bool(a.is_subset(b, budget)? && !b.is_subset(a, budget)?),
                ">" => Bool(b.is_subset(a, budget)? && !a.is_subset(b, budget)?),
                _ => return Ok(None),
            }
        }
        _ => return Ok(None),
    }))
}
