//! Steps that change where values are stored.

use crate::document::forms::{Notation, cases};
use crate::jscop::{Document, Fault, Result};
use crate::presburger::Budget;
use serde_json::{Value, json};

/// Moves an array's accesses to a new one, in which one subscript wraps around after `size` elements.
pub fn contract(
    document: &Document,
    json: &mut Value,
    name: &str,
    (dimension, size): (usize, i64),
    budget: &mut Budget,
) -> Result<()> {
    let fault = |cause: String| Fault::unreadable("", cause);
    let id = document.array(name).or_else(|| document.array(&format!("MemRef_{name}"))).ok_or_else(|| {
        let names: Vec<&str> = document.arrays.iter().map(|array| array.name.as_str()).collect();
        fault(format!("there is no array `{name}`; the arrays are {}", names.join(", ")))
    })?;
    let (old, notation) = (&document.arrays[id], Notation::new(document.params()));
    if dimension >= old.sizes.len() {
        return Err(fault(format!("{name} has {} dimensions, numbered from 0", old.sizes.len())));
    }
    let mut new = format!("{}_contracted", old.name);
    while document.array(&new).is_some() {
        new.push('_');
    }
    let (instances, mut elements) = (super::instances(document, &notation), Vec::new());
    for (statement, own) in document.statements.iter().enumerate() {
        for (at, access) in own.accesses.iter().enumerate().filter(|own| own.1.array == id) {
            let touched = document.touched(statement, access, budget)?;
            if !touched.is_single_valued(budget)? {
                return Err(Fault::illegal("", format!("data decide which element of {name} {} touches", own.name)));
            }
            elements.push(touched.range(budget)?);
            let mut cases = cases(&access.relation, &document.instances(statement, budget)?, budget)?;
            for subscript in cases.iter_mut().map(|case| &mut case.values[dimension]) {
                *subscript = &*subscript - subscript.floor_div(size) * size;
            }
            json["statements"][statement]["accesses"][at]["relation"] =
                notation.map(&instances[statement], &new, &cases).into();
        }
    }
    let mut sizes = old.sizes.clone();
    sizes[dimension] = size.to_string();
    for dim in (0..sizes.len()).filter(|dim| *dim != dimension && old.size(*dim, document.params()).is_none()) {
        // An unknown size becomes a bound that holds for all that is touched.
        let all = elements
            .iter()
            .skip(1)
            .try_fold(elements.first().cloned(), |all, more| all.map(|all| all.union(more)).transpose())?;
        let Some(all) = all else { break };
        let columns: Vec<_> = (0..document.params().len()).map(crate::scop::Affine::param).collect();
        let most = all.simple_hull(budget)?.dim_max(dim, budget)?;
        let mut bounds = Vec::new();
        for (_, value) in most.pieces() {
            let bound = notation.expression(&(crate::document::forms::expression(value, &columns)? + 1));
            let within = notation.braces(&format!(
                "{} : {} < {bound}",
                notation.instance(&old.name, sizes.len()),
                notation.expression(&crate::scop::Affine::dim(dim))
            ));
            if all.is_subset(&within.parse()?, budget)? {
                bounds.push(bound);
            }
        }
        sizes[dim] = bounds.pop().ok_or_else(|| fault(format!("dimension {dim} of {name} has no affine size")))?;
    }
    let element =
        old.element.clone().ok_or_else(|| fault(format!("{name} is not listed in \"arrays\", so it has no type")))?;
    if let Some(arrays) = json["arrays"].as_array_mut() {
        arrays.push(json!({ "name": new, "sizes": sizes, "type": element }));
    }
    Ok(())
}
