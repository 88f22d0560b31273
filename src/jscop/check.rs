//! Proves that an edited file computes what its original does.
//!
//! An array whose accesses are unchanged must keep the order of all conflicting ones. For the others, each read
//! and each element that is live afterwards must keep its last writer.

use super::dependences::{Dependence, conflicts, dependences, later, obstacle, same_time};
use super::order::Order;
use super::{Document, Fault, Mark, Result, dataflow};
use crate::document::model::Example;
use crate::presburger::Budget;
use std::collections::BTreeSet;

/// What may go without proof.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    /// Nothing.
    #[default]
    Nothing,
    /// Changes to accesses that are right only if the rest of the program agrees, or if the data do.
    Accesses,
}

/// Whether `edited` may stand in for `original`. Checking a file against itself validates it.
pub fn check(original: &Document, edited: &Document, trust: Trust, budget: &mut Budget) -> Result<()> {
    Comparison::new(original, edited, budget)?.check(trust, budget).map(drop)
}

/// Two files with the same parameters, context and statements, in the same order.
pub(super) struct Comparison {
    pub original: Document,
    pub edited: Document,
    /// Where each statement stands in the edited file.
    places: Vec<usize>,
    /// The statements and the places in them of the accesses that differ.
    pub changed: Vec<(usize, usize)>,
}

const STALE: &str = "if the source or the flags have changed, export it again";

impl Comparison {
    pub fn new(original: &Document, edited: &Document, budget: &mut Budget) -> Result<Comparison> {
        let fingerprints = [original, edited].map(|own| own.json.get("fingerprint"));
        if matches!(fingerprints, [Some(first), Some(second)] if first != second) {
            return Err(Fault::illegal("fingerprint", format!("the file was made from other loops; {STALE}")));
        }
        if let Some(name) = edited.params().names().iter().find(|name| original.params().position(name).is_none()) {
            return Err(Fault::illegal("context", format!("the original has no parameter `{name}`; {STALE}")));
        }
        let (mut original, mut edited) = (original.clone(), edited.clone().with_params(original.params()));
        edited.context = original.context.intersect(&edited.context, budget)?;
        if edited.context.is_empty(budget)? {
            return Err(Fault::illegal("context", "no values of the parameters meet it and the original's"));
        }
        original.context = edited.context.clone();
        let find = |document: &Document, name: &str| document.statements.iter().position(|own| own.name == name);
        if let Some(at) = edited.statements.iter().position(|own| find(&original, &own.name).is_none()) {
            let cause = format!("the original has no statement {}; {STALE}", edited.statements[at].name);
            return Err(Fault::illegal(format!("statements[{at}].name"), cause));
        }
        let place = |name: &str| {
            find(&edited, name).ok_or_else(|| Fault::illegal("statements", format!("the statement {name} is missing")))
        };
        let places = original.statements.iter().map(|own| place(&own.name)).collect::<Result<Vec<_>>>()?;
        edited.statements = places.iter().map(|at| edited.statements[*at].clone()).collect();
        let mut comparison = Comparison { original, edited, places, changed: Vec::new() };
        comparison.compare_arrays()?;
        (0..comparison.places.len()).try_for_each(|statement| comparison.compare_statement(statement, budget))?;
        Ok(comparison)
    }

    pub fn key(&self, statement: usize, rest: &str) -> String {
        format!("statements[{}].{rest}", self.places[statement])
    }

    fn compare_arrays(&self) -> Result<()> {
        for (at, new) in self.edited.arrays.iter().enumerate() {
            let cause = match self.original.array(&new.name).map(|old| &self.original.arrays[old]) {
                None if new.element.is_none() => format!("{} is accessed, but not listed", new.name),
                Some(old)
                    if old.sizes.len() != new.sizes.len()
                        || new.element.is_some()
                            && old.element.is_some()
                            && (&old.sizes, &old.element) != (&new.sizes, &new.element) =>
                {
                    format!(
                        "the sizes or the type of {} differ from the original's; list a new array instead",
                        new.name
                    )
                }
                _ => continue,
            };
            return Err(Fault::illegal(
                new.element.as_ref().map_or("arrays".into(), |_| format!("arrays[{at}]")),
                cause,
            ));
        }
        Ok(())
    }

    fn compare_statement(&mut self, statement: usize, budget: &mut Budget) -> Result<()> {
        let (old, new) = (&self.original.statements[statement], &self.edited.statements[statement]);
        let fault = |key: &str, cause: String| Err(Fault::illegal(self.key(statement, key), cause));
        let instances = self.original.instances(statement, budget)?;
        if old.domain.tuple() != new.domain.tuple()
            || !instances.is_equal(&self.edited.instances(statement, budget)?, budget)?
        {
            return fault("domain", format!("it differs from the original's, {}; {STALE}", old.domain));
        }
        for (whose, schedule) in [("the", &new.schedule), ("the original", &old.schedule)] {
            let schedule = schedule.intersect_domain(&instances, budget)?;
            if let Some(left) = Example::in_set(&instances.subtract(&schedule.domain(budget)?, budget)?, budget)? {
                return fault("schedule", format!("{whose} schedule leaves out {}{}", left.from, left.when));
            }
            if !schedule.is_single_valued(budget)? {
                return fault("schedule", format!("{whose} schedule gives an instance of {} several times", new.name));
            }
        }
        if old.accesses.len() != new.accesses.len() {
            let (found, wanted) = (new.accesses.len(), old.accesses.len());
            return fault("accesses", format!("there are {found}, but the original has {wanted}; {STALE}"));
        }
        let mut changed = Vec::new();
        for (at, (old, new)) in old.accesses.iter().zip(&new.accesses).enumerate() {
            if old.writes != new.writes {
                return fault(&format!("accesses[{at}].kind"), format!("it differs from the original's; {STALE}"));
            }
            let before = old.relation.intersect_domain(&instances, budget)?;
            let after = new.relation.intersect_domain(&instances, budget)?;
            if before.to_tuple() != after.to_tuple() || !before.is_equal(&after, budget)? {
                changed.push((statement, at));
            }
        }
        // What an access does is for the original to say.
        for (new, old) in self.edited.statements[statement].accesses.iter_mut().zip(&old.accesses) {
            (new.is_conditional, new.reduction) = (old.is_conditional, old.reduction.clone());
        }
        self.changed.extend(changed);
        Ok(())
    }

    /// The edited file's loops, if all is well.
    pub fn check(&self, trust: Trust, budget: &mut Budget) -> Result<Order> {
        let sides = [&self.original, &self.edited];
        let names = |&(statement, at): &(usize, usize)| {
            sides.map(|side| side.arrays[side.statements[statement].accesses[at].array].name.clone())
        };
        let moved: BTreeSet<String> = self.changed.iter().flat_map(names).collect();
        let followed = moved.is_empty() || dataflow::check(self, &moved, trust, budget)?;
        self.keeps_order(&self.original, &|name| !moved.contains(name), budget)?;
        if !followed {
            // All that can still be asked is that the new accesses keep the order that the original gives them.
            let mut mixed = self.edited.clone();
            for (own, old) in mixed.statements.iter_mut().zip(&self.original.statements) {
                own.schedule = old.schedule.clone();
            }
            self.keeps_order(&mixed, &|name| moved.contains(name), budget)?;
        }
        self.has_no_ties(budget)?;
        let order = Order::of(&self.edited, budget)?;
        self.marks_hold(&order, budget)?;
        Ok(order)
    }

    fn keeps_order(&self, before: &Document, array: &dyn Fn(&str) -> bool, budget: &mut Budget) -> Result<()> {
        let backwards = later(&self.edited, &[], 0..self.edited.width()).reverse();
        let binds = |own: &Dependence| !own.reorderable && array(&before.arrays[own.array].name);
        for own in dependences(before, budget)?.into_iter().filter(binds) {
            if let Some(example) = own.example(before, &own.timed(&self.edited, &backwards, budget)?, budget)? {
                let cause = format!("illegal: {example}, and the schedule runs the second before the first");
                return Err(Fault::illegal(self.key(own.target, "schedule"), cause));
            }
        }
        Ok(())
    }

    fn has_no_ties(&self, budget: &mut Budget) -> Result<()> {
        let edited = &self.edited;
        let together = same_time(edited, &(0..edited.width()).collect::<Vec<_>>());
        for own in conflicts(edited, budget)?.into_iter().filter(|own| own.source <= own.target && !own.reorderable) {
            let mut pairs = own.timed(edited, &together, budget)?;
            if own.source == own.target {
                pairs = pairs.subtract(&edited.statements[own.source].domain.identity(budget)?, budget)?;
            }
            if let Some(example) = own.example(edited, &pairs, budget)? {
                let cause = format!("illegal: {example}, and the schedule gives both the same time");
                return Err(Fault::illegal(self.key(own.target, "schedule"), cause));
            }
        }
        Ok(())
    }

    fn marks_hold(&self, order: &Order, budget: &mut Budget) -> Result<()> {
        let loops = order.loops();
        for (statement, own) in self.edited.statements.iter().enumerate() {
            // A part of a statement may be empty, or have one trip, and so lack the loop.
            for (at, note) in own.loops.iter().enumerate().filter(|own| own.1.mark.is_some() && own.1.after.is_none()) {
                let mut same =
                    loops.iter().filter(|(_, own)| own.dimension == note.dimension && order.runs(own, statement));
                if !same.any(|(_, own)| own.mark == note.mark) {
                    let cause = format!("dimension {} is not a loop, or has another mark", note.dimension);
                    return Err(Fault::illegal(self.key(statement, &format!("loops[{at}]")), cause));
                }
            }
        }
        let marked: Vec<_> = loops.iter().filter_map(|(_, own)| Some((*own, own.mark?))).collect();
        let found = if marked.is_empty() { Vec::new() } else { dependences(&self.edited, budget)? };
        for (own, mark) in marked {
            if let Some(example) = obstacle(&self.edited, (order, own), mark, &found, budget)? {
                let how = if mark == Mark::Vector { "in vector lanes" } else { "on threads" };
                let statement = own.row.keys().next().map_or(0, |part| order.parts[*part].statement);
                let cause = format!("illegal: the loop {} cannot run {how}, since {example}", order.full_name(own));
                return Err(Fault::illegal(self.key(statement, "loops"), cause));
            }
        }
        Ok(())
    }
}
