//! Compares an edited file with its original, and hands what differs to the checker.
//!
//! An array whose accesses are unchanged must keep the order of all conflicting ones. For the others, each read
//! and each element that is live afterwards must keep its last writer.

use super::dependences::{Constraints, conflicts, dependences, times};
use super::order::Order;
use super::{Array, Document, Fault, Mark, Result};
use crate::check::values::{Change, Touch};
use crate::document::model::{Example, padded};
use crate::plan;
use crate::presburger::{Budget, Tuple};
use itertools::Itertools;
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

/// Picks arrays by their names.
type Choice<'a> = &'a dyn Fn(&String) -> bool;

const STALE: &str = "if the source or the flags have changed, export it again";

impl Comparison {
    pub fn new(original: &Document, edited: &Document, budget: &mut Budget) -> Result<Comparison> {
        let fingerprints = [original, edited].map(|side| side.json.get("fingerprint"));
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
        let find = |document: &Document, name: &str| document.statements.iter().position(|it| it.name == name);
        if let Some(at) = edited.statements.iter().position(|it| find(&original, &it.name).is_none()) {
            let cause = format!("the original has no statement {}; {STALE}", edited.statements[at].name);
            return Err(Fault::illegal(format!("statements[{at}].name"), cause));
        }
        let place = |name: &str| {
            find(&edited, name).ok_or_else(|| Fault::illegal("statements", format!("the statement {name} is missing")))
        };
        let places = original.statements.iter().map(|it| place(&it.name)).collect::<Result<Vec<_>>>()?;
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
        let differs = |old: &Array, new: &Array| match old.element.is_some() && new.element.is_some() {
            true => (&old.sizes, &old.element) != (&new.sizes, &new.element),
            false => old.sizes.len() != new.sizes.len(),
        };
        for (at, new) in self.edited.arrays.iter().enumerate() {
            let cause = match self.original.array(&new.name).map(|old| &self.original.arrays[old]) {
                None if new.element.is_none() => format!("{} is accessed, but not listed", new.name),
                Some(old) if differs(old, new) => {
                    format!(
                        "the sizes or the type of {} differ from the original's; list a new array instead",
                        new.name
                    )
                }
                _ => continue,
            };
            let key = new.element.as_ref().map_or("arrays".into(), |_| format!("arrays[{at}]"));
            return Err(Fault::illegal(key, cause));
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

    pub fn access_key(&self, (statement, at): (usize, usize)) -> String {
        self.key(statement, &format!("accesses[{at}].relation"))
    }

    /// Fails unless a changed access is one that code can be made for.
    fn require_plain(&self, (statement, at): (usize, usize), budget: &mut Budget) -> Result<()> {
        let (Comparison { original, edited, .. }, key) = (self, self.access_key((statement, at)));
        let [old, new] = [original, edited].map(|side| &side.statements[statement].accesses[at]);
        let (from, to) = (&original.arrays[old.array], &edited.arrays[new.array]);
        let known = original.array(&to.name).map(|array| &original.arrays[array]);
        if let Some((from, to)) =
            from.element.as_ref().zip(known.unwrap_or(to).element.as_ref()).filter(|(from, to)| from != to)
        {
            return Err(Fault::illegal(key, format!("it moves from elements of type {from} to {to}")));
        }
        let (before, after) = (original.touched(statement, old, budget)?, edited.touched(statement, new, budget)?);
        if !before.is_single_valued(budget)? {
            return Err(Fault::illegal(key, "data decide which element the original touches, so it cannot change"));
        }
        if !after.is_single_valued(budget)? || !before.domain(budget)?.is_equal(&after.domain(budget)?, budget)? {
            return Err(Fault::illegal(key, "it must give each instance exactly one element"));
        }
        if known.is_none()
            && (0..to.sizes.len()).any(|dim| to.size(dim, edited.params()).is_none_or(|size| size.pieces().len() != 1))
        {
            let cause = "each size of a new array must be a number or an affine expression in the parameters";
            return Err(Fault::illegal(format!("arrays[{}].sizes", new.array), cause));
        }
        Ok(())
    }

    /// The accesses of one of the files to some arrays.
    fn touches(&self, side: &Document, arrays: &BTreeSet<String>, budget: &mut Budget) -> Result<Vec<Touch>> {
        let mut touches = Vec::new();
        for (statement, whole) in side.statements.iter().enumerate() {
            for (at, access) in
                whole.accesses.iter().enumerate().filter(|(_, it)| arrays.contains(&side.arrays[it.array].name))
            {
                let is_result = access.writes && whole.accesses.iter().filter(|other| other.writes).count() == 1;
                let name = if is_result { whole.name.clone() } else { format!("access {at} of {}", whole.name) };
                let value = Tuple::named(&name, whole.domain.dims());
                let maps = [side.touched(statement, access, budget)?, padded(&whole.schedule, &[], &[at as i64])];
                let [cells, time] = maps.map(|map| map.clone().with_tuples(value.clone(), map.to_tuple().clone()));
                let key = self.access_key((statement, at));
                touches.push(Touch { key, cells, time, writes: access.writes, is_sure: !access.is_conditional });
            }
        }
        Ok(touches)
    }

    /// Returns whether the values of the arrays that lose or gain an access could be followed.
    fn keeps_values(&self, moved: &BTreeSet<String>, trust: Trust, budget: &mut Budget) -> Result<bool> {
        self.changed.iter().try_for_each(|place| self.require_plain(*place, budget))?;
        let new = self.edited.arrays.iter().map(|it| Array { is_temporary: true, live_after: false, ..it.clone() });
        let change = Change {
            arrays: self.original.arrays.iter().cloned().chain(new).collect(),
            old: self.touches(&self.original, moved, budget)?,
            new: self.touches(&self.edited, moved, budget)?,
            trusted: moved.iter().filter(|_| trust == Trust::Accesses).cloned().collect(),
            is_reordered: true,
        };
        change.check(budget)
    }

    /// The edited file's loops, if all is well.
    pub fn check(&self, trust: Trust, budget: &mut Budget) -> Result<Order> {
        let name =
            |side: &Document, at: (usize, usize)| side.arrays[side.statements[at.0].accesses[at.1].array].name.clone();
        let names = |place: &(usize, usize)| [name(&self.original, *place), name(&self.edited, *place)];
        let moved: BTreeSet<String> = self.changed.iter().flat_map(names).collect();
        let (is_followed, order) = (self.keeps_values(&moved, trust, budget)?, Order::of(&self.edited, budget)?);
        self.has_no_ties(budget)?;
        self.keeps_order(&order, &self.original, &|name| !moved.contains(name), budget)?;
        if !is_followed {
            // All that can still be asked is that the new accesses keep the order that the original gives them.
            let mut mixed = self.edited.clone();
            let pairs = mixed.statements.iter_mut().zip(&self.original.statements);
            pairs.for_each(|(new, old)| new.schedule = old.schedule.clone());
            self.keeps_order(&order, &mixed, &|name| moved.contains(name), budget)?;
        }
        self.marks_hold(&order, budget)?;
        Ok(order)
    }

    fn keeps_order(&self, order: &Order, before: &Document, counts: Choice, budget: &mut Budget) -> Result<()> {
        let mut found = dependences(before, budget)?;
        found.retain(|dependence| counts(&before.arrays[dependence.array].name));
        let constraints = Constraints::new(before, order, &found, budget)?;
        let Some((dependence, example)) = constraints.broken_by(&order.roots, None, budget)? else { return Ok(()) };
        let cause = format!("illegal: {example}, and the schedule runs the second before the first");
        Err(Fault::illegal(self.key(dependence.target, "schedule"), cause))
    }

    /// A file that gives conflicting instances one time does not say what it means.
    fn has_no_ties(&self, budget: &mut Budget) -> Result<()> {
        let (edited, together) = (&self.edited, times(&self.edited, false, budget)?);
        for conflict in conflicts(edited, budget)?.into_iter().filter(|it| it.source <= it.target && !it.reorderable) {
            let mut pairs = conflict.timed(edited, &together, budget)?;
            if conflict.source == conflict.target {
                pairs = pairs.subtract(&edited.statements[conflict.source].domain.identity(budget)?, budget)?;
            }
            if let Some(example) = conflict.example(edited, &pairs, budget)? {
                let cause = format!("illegal: {example}, and the schedule gives both the same time");
                return Err(Fault::illegal(self.key(conflict.target, "schedule"), cause));
            }
        }
        Ok(())
    }

    fn marks_hold(&self, order: &Order, budget: &mut Budget) -> Result<()> {
        for (statement, whole) in self.edited.statements.iter().enumerate() {
            // A piece of a statement may be empty, or have one trip, and so lack the loop.
            for (at, note) in
                whole.loops.iter().enumerate().filter(|(_, note)| note.mark.is_some() && note.after.is_none())
            {
                if !order.loops_of(statement, note.dimension).any(|looped| looped.mark == note.mark) {
                    let cause = format!("dimension {} is not a loop, or has another mark", note.dimension);
                    return Err(Fault::illegal(self.key(statement, &format!("loops[{at}]")), cause));
                }
            }
        }
        let marked = plan::loops(&order.roots)
            .filter_map(|looped| Some((looped, looped.mark.filter(|mark| *mark != Mark::Unroll)?)))
            .collect_vec();
        let found = if marked.is_empty() { Vec::new() } else { dependences(&self.edited, budget)? };
        let constraints = Constraints::new(&self.edited, order, &found, budget)?;
        for (looped, mark) in marked {
            if let Some((_, example)) = constraints.broken_by(&order.roots, Some((looped, mark)), budget)? {
                let how = if mark == Mark::Vector { "in vector lanes" } else { "on threads" };
                let cause = format!("illegal: the loop {} cannot run {how}, since {example}", order.full_name(looped));
                return Err(Fault::illegal(self.key(order.first_statement(looped), "loops"), cause));
            }
        }
        Ok(())
    }
}
