//! Checks changed accesses: they stay in their arrays, and every value still comes from the same write.

use super::check::Comparison;
use super::{Document, Fault, Result, Trust};
use crate::deps::flow::Accesses;
use crate::document::model::{Example, padded};
use crate::presburger::{Budget, Map, Polyhedron, Row, Set, Tuple, UnionMap};
use std::collections::BTreeSet;

/// A reader of every element, after the nest.
const AFTERWARDS: &str = "afterwards ";

/// The accesses of one file to some arrays, each as a statement of its own.
#[derive(Default)]
struct Events {
    /// With the statement and the place in it.
    reads: Vec<((usize, usize), Map)>,
    writes: UnionMap,
    schedule: UnionMap,
}

impl Events {
    fn of(document: &Document, arrays: &BTreeSet<String>, budget: &mut Budget) -> Result<Events> {
        let mut events = Events::default();
        for (statement, own) in document.statements.iter().enumerate() {
            for (at, access) in own.accesses.iter().enumerate() {
                if !arrays.contains(&document.arrays[access.array].name) {
                    continue;
                }
                let several = own.accesses.iter().filter(|other| other.writes == access.writes).count() > 1;
                let name = match (access.writes, several) {
                    (true, false) => own.name.clone(),
                    _ => format!("access {at} of {}", own.name),
                };
                let renamed = |map: Map| {
                    let to = map.to_tuple().clone();
                    map.with_tuples(Tuple::named(&name, own.domain.dims()), to)
                };
                events.schedule.add(renamed(padded(&own.schedule, &[0], &[at as i64])));
                let touched = renamed(document.touched(statement, access, budget)?);
                if access.writes { events.writes.add(touched) } else { events.reads.push(((statement, at), touched)) }
            }
        }
        Ok(events)
    }

    /// From the instances of a read to the last writes before them.
    fn sources(&self, read: &Map, budget: &mut Budget) -> Result<UnionMap> {
        let mut schedule = self.schedule.clone();
        if read.from_tuple().name() == Some(AFTERWARDS) {
            let always = Map::universe(read.parameters().clone(), read.from_tuple().clone(), Tuple::anonymous(0));
            schedule.add(padded(&always, &[1], &[]));
        }
        let (sinks, must_sources) = (read.clone().into(), self.writes.clone());
        let accesses = Accesses { sinks, must_sources, schedule, ..Accesses::default() };
        Ok(accesses.flow(budget)?.must_dependences(budget)?.reverse())
    }
}

/// A pair that only the first relation has.
fn extra(first: &UnionMap, second: &UnionMap, budget: &mut Budget) -> Result<Option<Example>> {
    for part in first.subtract(second, budget)?.parts() {
        if let Some(example) = Example::of(part, budget)? {
            return Ok(Some(example));
        }
    }
    Ok(None)
}

/// The elements of an array that a file touches, or writes.
fn footprint(document: &Document, array: usize, written: bool, budget: &mut Budget) -> Result<Set> {
    let own = &document.arrays[array];
    let mut elements = Set::empty(document.params().clone(), Tuple::named(&own.name, own.sizes.len()));
    for (statement, own) in document.statements.iter().enumerate() {
        for access in own.accesses.iter().filter(|access| access.array == array && (access.writes || !written)) {
            elements = elements.union(&document.touched(statement, access, budget)?.range(budget)?)?;
        }
    }
    Ok(elements)
}

/// The elements within an array's sizes, as far as those are known.
fn extent(document: &Document, array: usize) -> Set {
    let (own, params) = (&document.arrays[array], document.params());
    let columns = params.len() + own.sizes.len();
    let mut shape = Polyhedron::universe(columns);
    for dim in 0..own.sizes.len() {
        if let Some([(_, size)]) = own.size(dim, params).as_ref().map(|size| size.pieces()) {
            let mut room = shape.add_expression(&size.remapped(columns, |column| column)).plus(-1);
            room.add_term(params.len() + dim, -1);
            shape.add_inequality(&room);
            shape.add_inequality(&Row::variable(params.len() + dim));
        }
    }
    Set::from_pieces(params.clone(), Tuple::named(&own.name, own.sizes.len()), vec![shape])
}

struct Checker<'a> {
    files: &'a Comparison,
    trust: Trust,
    budget: &'a mut Budget,
}

impl Checker<'_> {
    fn key(&self, (statement, at): (usize, usize)) -> String {
        self.files.key(statement, &format!("accesses[{at}].relation"))
    }

    fn unproved(&self, key: String, cause: String) -> Result<()> {
        let advice = "only you can know that this is right; to take it on trust, pass --trust or -hedra-trust-jscop";
        if self.trust == Trust::Accesses { Ok(()) } else { Err(Fault::illegal(key, format!("{cause}; {advice}"))) }
    }

    fn bounds(&mut self, (statement, at): (usize, usize)) -> Result<()> {
        let (Comparison { original, edited, .. }, key) = (self.files, self.key((statement, at)));
        let (old, new) = (&original.statements[statement].accesses[at], &edited.statements[statement].accesses[at]);
        let (from, to) = (&original.arrays[old.array], &edited.arrays[new.array]);
        let known = original.array(&to.name);
        let element = known.map_or(&to.element, |own| &original.arrays[own].element);
        if let Some((from, to)) = from.element.as_ref().zip(element.as_ref()).filter(|(from, to)| from != to) {
            return Err(Fault::illegal(key, format!("it moves from elements of type {from} to {to}")));
        }
        let (before, after) =
            (original.touched(statement, old, self.budget)?, edited.touched(statement, new, self.budget)?);
        if !before.is_single_valued(self.budget)? {
            return Err(Fault::illegal(key, "data decide which element the original touches, so it cannot change"));
        }
        if !after.is_single_valued(self.budget)?
            || !before.domain(self.budget)?.is_equal(&after.domain(self.budget)?, self.budget)?
        {
            return Err(Fault::illegal(key, "it must give each instance exactly one element"));
        }
        if known.is_none()
            && (0..to.sizes.len()).any(|dim| to.size(dim, edited.params()).is_none_or(|size| size.pieces().len() != 1))
        {
            let cause = "each size of a new array must be a number or an affine expression in the parameters";
            return Err(Fault::illegal(format!("arrays[{}].sizes", new.array), cause));
        }
        let usual = known.map(|array| footprint(original, array, new.writes, self.budget)).transpose()?;
        let novel = usual.map_or(Ok(after.clone()), |usual| after.subtract_range(&usual, self.budget))?;
        let room = known.map_or_else(|| extent(edited, new.array), |array| extent(original, array));
        if let Some(Example { from, to: cell, when }) =
            Example::of(&novel.subtract_range(&room, self.budget)?, self.budget)?
        {
            let sizes = to.sizes.join(" x ");
            return Err(Fault::illegal(key, format!("{from} touches {cell}{when}, outside the array's sizes {sizes}")));
        }
        match Example::of(&novel, self.budget)?.filter(|_| known.is_some_and(|own| !original.arrays[own].is_temporary))
        {
            Some(Example { from, to, when }) => {
                let verb = if new.writes { "write" } else { "read" };
                self.unproved(key, format!("{from} would {verb} {to}{when}, which the original does not"))
            }
            None => Ok(()),
        }
    }

    fn reads(&mut self, old: &Events, new: &Events) -> Result<()> {
        let original = &self.files.original;
        for ((place, before), (_, after)) in old.reads.iter().zip(&new.reads) {
            let (key, array) =
                (self.key(*place), &original.arrays[original.statements[place.0].accesses[place.1].array]);
            let (was, is) = (old.sources(before, self.budget)?, new.sources(after, self.budget)?);
            if let Some(Example { from, to, when }) = extra(&was, &is, self.budget)? {
                let cause =
                    format!("illegal: {from} would no longer see the value that {to} stores in {}{when}", array.name);
                return Err(Fault::illegal(key, cause));
            }
            if array.is_temporary {
                continue;
            }
            if let Some(Example { from, to, when }) = extra(&is, &was, self.budget)? {
                let cause =
                    format!("illegal: {from} would see what {to} stores, not what {} held before{when}", array.name);
                return Err(Fault::illegal(key, cause));
            }
            let inputs = UnionMap::from(before.clone()).subtract_domain(&was.domain(self.budget)?, self.budget)?;
            if let Some(Example { from, to, when }) = extra(&inputs, &after.clone().into(), self.budget)? {
                self.unproved(key, format!("{from} would no longer read what {to} held before the nest{when}"))?;
            }
        }
        Ok(())
    }

    fn results(&mut self, old: &Events, new: &Events, array: usize) -> Result<()> {
        let original = &self.files.original;
        let (name, rank) = (&original.arrays[array].name, original.arrays[array].sizes.len());
        let written = footprint(original, array, true, self.budget)?;
        let all = written.identity(self.budget)?.with_tuples(Tuple::named(AFTERWARDS, rank), written.tuple().clone());
        let (was, is) = (old.sources(&all, self.budget)?, new.sources(&all, self.budget)?);
        let Some(Example { from, to, when }) = extra(&was, &is, self.budget)? else { return Ok(()) };
        let cell = from.replace(AFTERWARDS, name);
        let cause = format!("{cell} may be read after the nest, and would not hold the value that {to} stores{when}");
        self.unproved(self.key(self.files.changed[0]), cause)
    }
}

/// `arrays` are those that lose or gain an access. Returns whether their values could be followed.
pub(super) fn check(files: &Comparison, arrays: &BTreeSet<String>, trust: Trust, budget: &mut Budget) -> Result<bool> {
    let (original, mut checker) = (&files.original, Checker { files, trust, budget });
    files.changed.iter().try_for_each(|place| checker.bounds(*place))?;
    for (statement, own) in original.statements.iter().enumerate() {
        for (at, access) in own.accesses.iter().enumerate() {
            let name = &original.arrays[access.array].name;
            if arrays.contains(name)
                && (access.is_conditional
                    || !original.touched(statement, access, checker.budget)?.is_single_valued(checker.budget)?)
            {
                let cause = format!("data decide where {} touches {name}, so its values cannot be followed", own.name);
                return checker.unproved(checker.key((statement, at)), cause).map(|()| false);
            }
        }
    }
    let (old, new) =
        (Events::of(original, arrays, checker.budget)?, Events::of(&files.edited, arrays, checker.budget)?);
    checker.reads(&old, &new)?;
    for array in arrays.iter().filter_map(|name| original.array(name)).filter(|own| original.arrays[*own].live_after) {
        checker.results(&old, &new, array)?;
    }
    Ok(true)
}
