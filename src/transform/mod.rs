//! Transformations that a user asks for by name. Each step gives a new JSCoP, which is checked against the first.

mod arrays;
mod loops;
mod step;

pub use step::{Step, USAGE};

use crate::document::forms::Notation;
use crate::jscop::order::Order;
use crate::jscop::{Document, Fault, Result, Trust, check};
use crate::presburger::Budget;

/// Coefficients stay far from what could overflow.
const MOST_WEIGHT: i64 = 1 << 22;

/// The statement that a name stands for: its own, or `S` and its number.
fn statement(document: &Document, name: &str) -> Result<usize> {
    let numbered = || name.strip_prefix('S')?.parse().ok().filter(|at| *at < document.statements.len());
    let last = document.statements.len().saturating_sub(1);
    (document.statements.iter().position(|own| own.name == name).or_else(numbered))
        .ok_or_else(|| Fault::unreadable("", format!("there is no statement `{name}`; they are S0 to S{last}")))
}

fn instances(document: &Document, notation: &Notation) -> Vec<String> {
    let tuples = document.statements.iter().map(|own| own.domain.tuple());
    tuples.map(|tuple| notation.instance(tuple.name().unwrap_or_default(), tuple.dims())).collect()
}

/// The file that one more step makes of `current`, which comes from `original`.
pub fn apply(
    original: &Document,
    current: &Document,
    step: &Step,
    trust: Trust,
    budget: &mut Budget,
) -> Result<Document> {
    let (mut json, notation) = (current.json.clone(), Notation::new(current.params()));
    let mut order = Order::to_edit(current, budget)?;
    match step {
        Step::Contract { array, dimension, size } => {
            arrays::contract(current, &mut json, array, (*dimension, *size), budget)?
        }
        Step::Pack(name) => {
            let own = statement(current, name)?;
            loops::require_register_tile(&order, own)?;
            json["statements"][own]["pack"] = true.into();
        }
        Step::Loops(change, names) => {
            loops::Editor { document: current, order: &mut order, budget }.apply(change, names)?;
            if order.loops().iter().flat_map(|own| own.1.row.values()).any(|time| time.weight() > MOST_WEIGHT) {
                return Err(Fault::unreadable("", "the schedule's coefficients would be too large"));
            }
            for (statement, instance) in instances(current, &notation).iter().enumerate() {
                let (cases, notes) = order.schedule(statement);
                if !cases.is_empty() {
                    json["statements"][statement]["schedule"] = notation.map(instance, "", &cases).into();
                    json["statements"][statement]["loops"] = serde_json::json!(notes);
                }
            }
        }
    }
    let next = Document::from_json(json)?;
    check(original, &next, trust, budget)?;
    Ok(next)
}
