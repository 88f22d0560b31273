//! The calculator's values.

use std::fmt;

use crate::presburger::notation::print::braces;
use crate::presburger::notation::syntax::{Form, Literal};
use crate::presburger::{
    Budget, ExtendedPolynomial, Int, Params, PwBound, RationalSet, Result, UnionMap, UnionSet, Vertex,
};
use crate::schedule::Tree;

#[derive(Clone)]
pub(super) enum Value {
    Bool(bool),
    Int(Int),
    Text(String),
    Set(UnionSet),
    Map(UnionMap),
    /// One function for each space.
    Polynomial(Vec<ExtendedPolynomial>),
    Bound(Vec<PwBound>),
    Rationals(RationalSet),
    Vertex(Vertex),
    Schedule(Tree),
    List(Vec<Value>),
    /// Generated code or a drawing, which prints as it is.
    Document(String),
}

impl Value {
    pub fn from_literal(literal: &Literal, budget: &mut Budget) -> Result<Value> {
        Ok(match literal.pieces.first() {
            Some(piece) if piece.is_rational => Value::Rationals(literal.to_rational_set(budget)?),
            Some(piece) if piece.value.as_ref().is_some_and(|term| matches!(term.form, Form::Extreme(..))) => {
                Value::Bound(literal.to_bounds(budget)?)
            }
            Some(piece) if piece.value.is_some() => Value::Polynomial(literal.to_polynomials(budget)?),
            Some(piece) if piece.to.is_some() => Value::Map(literal.to_union_map(budget)?),
            _ => Value::Set(literal.to_union_set(budget)?),
        })
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Value::Bool(_) => "boolean",
            Value::Int(_) => "integer",
            Value::Text(_) => "string",
            Value::Set(_) => "set",
            Value::Map(_) => "map",
            Value::Polynomial(_) => "piecewise quasi-polynomial",
            Value::Bound(_) => "piecewise bound",
            Value::Rationals(set) if set.is_relation() => "rational map",
            Value::Rationals(_) => "rational set",
            Value::Vertex(_) => "vertex",
            Value::Schedule(_) => "schedule",
            Value::List(_) => "list",
            Value::Document(_) => "document",
        }
    }

    /// The other things that the value can stand for: `{ }` for any empty object, a list for its first element, and a
    /// schedule for its map.
    pub fn readings(&self, budget: &mut Budget) -> Result<Vec<Value>> {
        Ok(match self {
            Value::Set(set) if set.is_obviously_empty() => {
                let (map, rationals) = (UnionMap::empty(set.parameters().clone()), RationalSet::around(set, budget)?);
                vec![
                    Value::Map(map),
                    Value::Polynomial(Vec::new()),
                    Value::Bound(Vec::new()),
                    Value::Rationals(rationals),
                ]
            }
            Value::List(items) => items.iter().take(1).cloned().collect(),
            Value::Schedule(tree) => vec![Value::Map(tree.to_map(budget)?)],
            _ => Vec::new(),
        })
    }

    /// The value in the form in which it is shown.
    pub fn tidied(self, budget: &mut Budget) -> Result<Value> {
        Ok(match self {
            Value::Set(set) => Value::Set(set.remove_redundancies(budget)?),
            Value::Map(map) => Value::Map(map.remove_redundancies(budget)?),
            Value::List(items) => {
                Value::List(items.into_iter().map(|item| item.tidied(budget)).collect::<Result<_>>()?)
            }
            other => other,
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        macro_rules! functions {
            ($parts:ident) => {{
                let params = $parts.iter().fold(Params::none(), |all, part| all.merged(part.parameters()));
                braces(
                    f,
                    &params,
                    &$parts.iter().flat_map(|part| part.with_params(&params).items()).collect::<Vec<_>>(),
                )
            }};
        }
        match self {
            Value::Bool(holds) => f.write_str(if *holds { "True" } else { "False" }),
            Value::Int(value) => value.fmt(f),
            Value::Text(text) => write!(f, "\"{text}\""),
            Value::Set(set) => set.fmt(f),
            Value::Map(map) => map.fmt(f),
            Value::Polynomial(parts) => functions!(parts),
            Value::Bound(parts) => functions!(parts),
            Value::Rationals(set) => set.fmt(f),
            Value::Vertex(vertex) => vertex.fmt(f),
            Value::Schedule(tree) => f.write_str(tree.to_string().trim_end()),
            Value::List(items) => write!(f, "({})", items.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")),
            Value::Document(text) => f.write_str(text.trim_end()),
        }
    }
}
