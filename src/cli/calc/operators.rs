//! What each of the calculator's operations does for each kind of operand.

use super::value::Value::{self, Bool, Document, List, Map, Schedule, Set, Text};
use super::{functions, rationals};
use crate::ast;
use crate::draw::draw;
use crate::presburger::{self, Budget, Error, Params, Result, Tuple, UnionMap, UnionSet};

pub(super) const UNARY: &[(&str, &str)] = &[
    ("aff", "the affine hull"),
    ("box", "the smallest box around a set, or around each input's outputs"),
    ("card", "the number of points of a set, or of outputs of a map"),
    ("coalesce", "the same object in fewer pieces"),
    ("codegen", "C loops for a set, a schedule map or a schedule tree"),
    ("coefficients", "the affine constraints that hold on a set"),
    ("complement", "the other points of the same spaces"),
    ("curry", "[a -> b] -> c as a -> [b -> c]"),
    ("deltas", "the differences between outputs and inputs"),
    ("deltas_map", "the map from each pair to its difference"),
    ("dom", "the domain"),
    ("domain", "the domain"),
    ("domain_map", "the map from each pair to its input"),
    ("draw", "a two-dimensional set or map as SVG"),
    ("identity", "the identity map on a set"),
    ("integers", "the integer points of a rational set or map"),
    ("lattice_width", "the least extent of a convex set in any integer direction"),
    ("lb", "a lower bound of a polynomial, and whether it is attained"),
    ("lexmax", "the lexicographic maximum"),
    ("lexmin", "the lexicographic minimum"),
    ("lift", "a set with its floors as dimensions"),
    ("lpoly", "a polynomial without floors below a given one"),
    ("map", "a schedule tree as a map"),
    ("params", "the parameter values for which there is an element"),
    ("poly", "the convex hull, or a polynomial with its floors as quotients"),
    ("pow", "all powers of a map, and whether they are exact"),
    ("ran", "the range"),
    ("range", "the range"),
    ("range_map", "the map from each pair to its output"),
    ("rat", "the rational shadow of a set or map"),
    ("sample", "one element"),
    ("scan", "all elements, one by one"),
    ("simple_hull", "a hull made of the object's own constraints"),
    ("solutions", "the points that meet a set of constraints"),
    ("sum", "the sum of a polynomial over its domain"),
    ("typeof", "the kind of a value"),
    ("ub", "an upper bound of a polynomial, and whether it is attained"),
    ("uncurry", "a -> [b -> c] as [a -> b] -> c"),
    ("unwrap", "a set of pairs as a map"),
    ("upoly", "a polynomial without floors above a given one"),
    ("vertices", "the parametric vertices of a set"),
    ("wrap", "a map as a set of pairs"),
    ("zip", "[a -> b] -> [c -> d] as [a -> c] -> [b -> d]"),
];

pub(super) const BINARY: &[(&str, &str)] = &[
    ("+", "union, or sum"),
    ("-", "difference"),
    ("*", "intersection, restriction of the domain, or product"),
    (".", "composition from left to right; with a polynomial, its sum over each input's outputs"),
    ("before", "as ."),
    ("after", "composition from right to left"),
    ("%", "gist: simplification within a context"),
    ("@", "a polynomial's values at the points of a set"),
    ("->", "all pairs of two sets"),
    ("->*", "restriction of the range"),
    ("->-", "removal from the range"),
    ("cross", "the product, as wrapped pairs"),
    ("with", "a drawing of a set with a map's arrows"),
    ("=", "equality"),
    ("==", "as ="),
    ("<=", "subset"),
    ("<", "strict subset"),
    (">=", "superset"),
    (">", "strict superset"),
    ("<<", "lexicographically less"),
    ("<<=", "lexicographically at most"),
    (">>", "lexicographically greater"),
    (">>=", "lexicographically at least"),
];

const FORMS: &[(&str, &str)] = &[
    ("x := a;", "assignment"),
    ("m^-1, m^3", "the inverse, a power"),
    ("m^+", "the transitive closure, and whether it is exact"),
    ("m(s), l[0]", "the image of a set, an element of a list"),
    ("last W any M before R under S", "dataflow from certain and from possible sources"),
    ("schedule D respecting V minimizing P", "a schedule tree"),
    ("codegen m using o", "code for a schedule map, with isl's options"),
    ("assert a;", "fails unless a is true"),
    ("read \"file\"", "the object in a file"),
    ("write \"file\" a;", "saves a value"),
    ("source \"file\";", "runs a script"),
];

pub(super) fn help() -> String {
    let line = |(form, meaning): (String, &str)| format!("{form:<18}  {meaning}");
    let prefix = UNARY.iter().map(|(name, meaning)| (format!("{name} a"), *meaning));
    let infix = BINARY.iter().map(|(name, meaning)| (format!("a {name} b"), *meaning));
    prefix
        .chain(infix)
        .chain(FORMS.iter().map(|(form, meaning)| (form.to_string(), *meaning)))
        .map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

pub(super) fn unary(name: &str, operand: &Value, budget: &mut Budget) -> Result<Value> {
    if let Some(value) = try_unary(name, operand, budget)? {
        return Ok(value);
    }
    let found = operand.readings(budget)?.iter().find_map(|other| try_unary(name, other, budget).transpose());
    found.unwrap_or_else(|| {
        Err(Error::invalid(format!("expected another operand: `{name}` does not apply to a {}", operand.kind())))
    })
}

pub(super) fn binary(name: &str, left: &Value, right: &Value, budget: &mut Budget) -> Result<Value> {
    if let Some(value) = try_binary(name, left, right, budget)? {
        return Ok(value);
    }
    let (lefts, rights) = (left.readings(budget)?, right.readings(budget)?);
    for (a, b) in [left].into_iter().chain(&lefts).flat_map(|a| [right].into_iter().chain(&rights).map(move |b| (a, b)))
    {
        if let Some(value) = try_binary(name, a, b, budget)? {
            return Ok(value);
        }
    }
    Err(Error::invalid(format!(
        "expected other operands: `{name}` does not apply to a {} and a {}",
        left.kind(),
        right.kind()
    )))
}

/// The parameter values, if that is all the set describes.
fn as_context(set: &UnionSet) -> Option<&presburger::Set> {
    set.get(&Tuple::none()).filter(|_| set.parts().len() == 1)
}

/// Each point as a set of its own.
pub(super) fn points(all: &UnionSet, budget: &mut Budget) -> Result<Vec<presburger::Set>> {
    let mut points = Vec::new();
    for set in all.parts() {
        points.extend(set.points(budget)?.iter().map(|point| set.with_point(point)));
    }
    Ok(points)
}

fn sample(all: &UnionSet, budget: &mut Budget) -> Result<UnionSet> {
    let point = |set: &presburger::Set| Some(set.sample(budget).transpose()?.map(|point| set.with_point(&point)));
    all.parts().iter().find_map(point).into_iter().collect()
}

fn code(schedule: &UnionMap, options: &UnionMap, budget: &mut Budget) -> Result<Value> {
    let anywhere = presburger::Set::universe(Params::none(), Tuple::none());
    crate::cli::codegen::warn_of_idle(options, schedule, budget)?;
    Ok(Document(ast::generate_from_map(schedule, &anywhere, options, budget)?.to_string()))
}

fn flagged((map, is_exact): (UnionMap, bool)) -> Value {
    List(vec![Map(map), Bool(is_exact)])
}

fn try_unary(name: &str, operand: &Value, budget: &mut Budget) -> Result<Option<Value>> {
    macro_rules! on_both {
        ($method:ident) => {
            match operand {
                Set(set) => Set(set.$method(budget)?),
                Map(map) => Map(map.$method(budget)?),
                _ => return other_unary(name, operand, budget),
            }
        };
    }
    Ok(Some(match (name, operand) {
        ("typeof", _) => Text(operand.kind().into()),
        ("coalesce", _) => on_both!(coalesce),
        ("lexmin", _) => on_both!(lexmin),
        ("lexmax", _) => on_both!(lexmax),
        ("aff", _) => on_both!(affine_hull),
        ("poly", _) => on_both!(convex_hull),
        ("simple_hull", _) => on_both!(simple_hull),
        ("box", _) => on_both!(box_hull),
        ("complement", Set(set)) => Set(set.universe().subtract(set, budget)?),
        ("complement", Map(map)) => Map(map.wrap().universe().unwrap()?.subtract(map, budget)?),
        ("params", Set(set)) => Set(set.params(budget)?.into()),
        ("params", Map(map)) => Set(map.params(budget)?.into()),
        ("sample", Set(set)) => Set(sample(set, budget)?),
        ("sample", Map(map)) => Map(sample(&map.wrap(), budget)?.unwrap()?),
        ("scan", Set(set)) => Set(points(set, budget)?.into_iter().collect()),
        ("scan", Map(map)) => {
            Map(points(&map.wrap(), budget)?.iter().map(|pair| pair.unwrap()).collect::<Result<_>>()?)
        }
        ("vertices", Set(set)) => {
            let vertices = set.parts().iter().map(|part| part.vertices(budget)).collect::<Result<Vec<_>>>()?;
            List(vertices.into_iter().flatten().map(Value::Vertex).collect())
        }
        ("dom" | "domain", Map(map)) => Set(map.domain(budget)?),
        ("dom" | "domain", Schedule(tree)) => Set(tree.domain.clone()),
        ("lift", Set(set)) => Set(set
            .parts()
            .iter()
            .try_fold(UnionSet::default(), |all, own| own.lift(budget).map(|own| all.union(&own)))?),
        ("ran" | "range", Map(map)) => Set(map.range(budget)?),
        ("domain_map", Map(map)) => Map(map.domain_map(budget)?),
        ("range_map", Map(map)) => Map(map.range_map(budget)?),
        ("deltas", Map(map)) => Set(map.deltas(budget)?),
        ("deltas_map", Map(map)) => Map(map.deltas_map(budget)?),
        ("identity", Set(set)) => Map(set.identity(budget)?),
        ("wrap", Map(map)) => Set(map.wrap()),
        ("unwrap", Set(set)) => Map(set.unwrap()?),
        ("zip", Map(map)) => Map(map.zip()?),
        ("curry", Map(map)) => Map(map.curry()?),
        ("uncurry", Map(map)) => Map(map.uncurry()?),
        ("map", Map(_)) => operand.clone(),
        ("^+", Map(map)) => flagged(map.transitive_closure(budget)?),
        ("pow", Map(map)) => flagged(map.powers(budget)?),
        ("codegen", Set(set)) => code(&set.identity(budget)?, &UnionMap::default(), budget)?,
        ("codegen", Map(map)) => code(map, &UnionMap::default(), budget)?,
        ("codegen", Schedule(tree)) => Document(
            ast::generate(tree, &presburger::Set::universe(Params::none(), Tuple::none()), budget)?.to_string(),
        ),
        ("draw", Set(set)) => Document(draw(set, &UnionMap::default(), budget)?),
        ("draw", Map(map)) => Document(draw(&map.domain(budget)?.union(&map.range(budget)?), map, budget)?),
        _ => return other_unary(name, operand, budget),
    }))
}

fn other_unary(name: &str, operand: &Value, budget: &mut Budget) -> Result<Option<Value>> {
    functions::unary(name, operand, budget)?
        .map_or_else(|| rationals::unary(name, operand, budget), |own| Ok(Some(own)))
}

fn lexicographic(name: &str, a: &UnionMap, b: &UnionMap, budget: &mut Budget) -> Result<Value> {
    let order = match name {
        "<<" => UnionMap::lex_lt,
        "<<=" => UnionMap::lex_le,
        ">>" => UnionMap::lex_gt,
        _ => UnionMap::lex_ge,
    };
    order(a, b, budget).map(Map)
}

fn try_binary(name: &str, left: &Value, right: &Value, budget: &mut Budget) -> Result<Option<Value>> {
    macro_rules! alike {
        ($wrap:ident, $a:ident, $b:ident) => {
            match name {
                "+" => $wrap($a.union($b)),
                "-" => $wrap($a.subtract($b, budget)?),
                "*" => $wrap($a.intersect($b, budget)?),
                "%" => $wrap($a.gist($b, budget)?),
                "cross" => $wrap($a.product($b, budget)?),
                "=" => Bool($a.is_equal($b, budget)?),
                "<=" => Bool($a.is_subset($b, budget)?),
                ">=" => Bool($b.is_subset($a, budget)?),
                "<" => Bool($a.is_subset($b, budget)? && !$b.is_subset($a, budget)?),
                ">" => Bool($b.is_subset($a, budget)? && !$a.is_subset($b, budget)?),
                _ => return Ok(None),
            }
        };
    }
    let context = if let Set(set) = right { as_context(set) } else { None };
    Ok(Some(match (name, left, right, context) {
        ("before", ..) => return try_binary(".", left, right, budget),
        ("==", ..) => return try_binary("=", left, right, budget),
        ("after", ..) => return try_binary(".", right, left, budget),
        ("*", Set(set), _, Some(context)) => Set(set.intersect_params(context, budget)?),
        ("*", Map(map), _, Some(context)) => Map(map.intersect_params(context, budget)?),
        ("%", Set(set), _, Some(context)) => Set(set.gist_params(context, budget)?),
        ("%", Map(map), _, Some(context)) => Map(map.gist_params(context, budget)?),
        ("*", Set(set), Set(_) | Map(_), _) if as_context(set).is_some() => {
            return try_binary(name, right, left, budget);
        }
        ("*", Map(map), Set(set), _) => Map(map.intersect_domain(set, budget)?),
        ("-", Map(map), Set(set), _) => Map(map.subtract_domain(set, budget)?),
        ("->*", Map(map), Set(set), _) => Map(map.intersect_range(set, budget)?),
        ("->-", Map(map), Set(set), _) => Map(map.subtract_range(set, budget)?),
        ("using", Map(map), Map(options), _) => code(map, options, budget)?,
        ("using", Set(set), Map(options), _) => code(&set.identity(budget)?, options, budget)?,
        ("%", Map(map), Set(set), _) => Map(map.gist_domain(set, budget)?),
        ("()", Map(map), Set(set), _) | (".", Set(set), Map(map), _) => Set(set.apply(map, budget)?),
        (".", Map(a), Map(b), _) | ("()", Map(b), Map(a), _) => Map(a.apply_range(b, budget)?),
        ("->", Set(a), Set(b), _) => Map(UnionMap::from_domain_and_range(a, b, budget)?),
        ("with", Set(set), Map(map), _) => Document(draw(set, map, budget)?),
        ("^", Map(map), Value::Int(exponent), _) => Map(map.power(
            exponent.to_i64().ok_or_else(|| Error::invalid("expected an exponent of at most 64 bits"))?,
            budget,
        )?),
        ("<<" | "<<=" | ">>" | ">>=", Map(a), Map(b), _) => lexicographic(name, a, b, budget)?,
        ("<<" | "<<=" | ">>" | ">>=", Set(a), Set(b), _) => {
            lexicographic(name, &a.identity(budget)?, &b.identity(budget)?, budget)?
        }
        (_, Set(a), Set(b), _) => alike!(Set, a, b),
        (_, Map(a), Map(b), _) => alike!(Map, a, b),
        ("+", Value::Int(a), Value::Int(b), _) => Value::Int(a + b),
        ("-", Value::Int(a), Value::Int(b), _) => Value::Int(a - b),
        ("*", Value::Int(a), Value::Int(b), _) => budget.charge(a.cost() + b.cost()).map(|()| Value::Int(a * b))?,
        ("=", Value::Int(a), Value::Int(b), _) => Bool(a == b),
        ("=", Bool(a), Bool(b), _) => Bool(a == b),
        ("+", Bool(a), Bool(b), _) => Bool(*a || *b),
        ("*", Bool(a), Bool(b), _) => Bool(*a && *b),
        ("=", Text(a), Text(b), _) => Bool(a == b),
        ("+", Text(_), _, _) | ("+", _, Text(_), _) => {
            let [a, b] = [left, right].map(|own| if let Text(text) = own { text.clone() } else { own.to_string() });
            budget.charge(16 * (a.len() + b.len()) as u64).map(|()| Text(a + &b))?
        }
        _ => match functions::binary(name, left, right, budget)? {
            Some(value) => value,
            None => return rationals::binary(name, left, right, budget),
        },
    }))
}
