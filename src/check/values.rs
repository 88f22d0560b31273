//! Follows values through the arrays whose accesses have changed: each must still come from the same write.

use crate::deps::flow::Accesses;
use crate::document::model::{Example, padded};
use crate::document::{Array, Fault, Result};
use crate::presburger::{Budget, Map, Polyhedron, Row, Set, Tuple, UnionMap};
use itertools::Itertools;
use std::collections::BTreeSet;

/// A reader of every element, after the nest.
const AFTERWARDS: &str = "afterwards ";

/// One access of some instances.
#[derive(Clone)]
pub struct Touch {
    /// The place to name in a fault.
    pub key: String,
    /// From instances, under the name of the value that they read or store, to elements.
    pub cells: Map,
    pub time: Map,
    pub writes: bool,
    /// Whether it happens whatever the data.
    pub is_sure: bool,
}

impl Touch {
    fn value(&self) -> &Tuple {
        self.cells.from_tuple()
    }

    fn array(&self) -> &str {
        self.cells.to_tuple().name().unwrap_or_default()
    }
}

/// From the instances of a read to the writes that they see.
struct Sources {
    surely: UnionMap,
    possibly: UnionMap,
    /// To the elements whose value from before the nest they may see.
    initial: UnionMap,
}

fn sources(side: &[Touch], read: &Touch, budget: &mut Budget) -> Result<Sources> {
    // Several accesses can have one value, so the problem goes by their numbers.
    let touches = side.iter().filter(|touch| touch.writes && touch.array() == read.array()).chain([read]).collect_vec();
    let number = |at: usize| Tuple::named(&at.to_string(), touches[at].value().dims());
    let mut problem = Accesses::default();
    for (at, touch) in touches.iter().enumerate() {
        let numbered = |map: &Map| map.clone().with_tuples(number(at), map.to_tuple().clone());
        problem.schedule.add(numbered(&padded(&touch.time, &[(touch.value().name() == Some(AFTERWARDS)).into()], &[])));
        match (touch.writes, touch.is_sure) {
            (false, _) => problem.sinks.add(numbered(&touch.cells)),
            (true, true) => problem.must_sources.add(numbered(&touch.cells)),
            (true, false) => problem.may_sources.add(numbered(&touch.cells)),
        }
    }
    let value = |tuple: &Tuple| (0..touches.len()).find(|at| number(*at) == *tuple).map(|at| touches[at].value());
    let to = |map: &Map| value(map.to_tuple()).unwrap_or(map.to_tuple()).clone();
    let named = |map: &Map| map.clone().with_tuples(read.value().clone(), to(map));
    let flow = problem.flow(budget)?;
    let found = [flow.must_dependences(budget)?.reverse(), flow.may_dependences(budget)?.reverse(), flow.may_no_source];
    let [surely, possibly, initial] = found.map(|maps| maps.parts().iter().map(named).collect());
    Ok(Sources { surely, possibly, initial })
}

/// A pair that only the first relation has.
fn extra(first: &UnionMap, second: &UnionMap, budget: &mut Budget) -> Result<Option<Example>> {
    let pairs = first.subtract(second, budget)?;
    Ok(pairs.parts().iter().find_map(|part| Example::of(part, budget).transpose()).transpose()?)
}

/// The elements within an array's sizes, as far as those are known.
fn extent(array: &Array, like: &Set) -> Set {
    let (params, columns) = (like.parameters(), like.parameters().len() + array.sizes.len());
    let mut shape = Polyhedron::universe(columns);
    for dim in 0..array.sizes.len() {
        if let Some([(_, size)]) = array.size(dim, params).as_ref().map(|size| size.pieces()) {
            let mut room = shape.add_expression(&size.remapped(columns, |column| column)).plus(-1);
            room.add_term(params.len() + dim, -1);
            shape.add_inequality(&room);
            shape.add_inequality(&Row::variable(params.len() + dim));
        }
    }
    like.with_pieces(vec![shape])
}

/// Some arrays with all their accesses, before and after a change.
pub struct Change {
    pub arrays: Vec<Array>,
    /// With the reads that have left other arrays, and the writes to those.
    pub old: Vec<Touch>,
    pub new: Vec<Touch>,
    /// The arrays about which the user's word counts where there is no proof.
    pub trusted: BTreeSet<String>,
    pub is_reordered: bool,
}

impl Change {
    fn array(&self, touch: &Touch) -> Option<&Array> {
        self.arrays.iter().find(|array| array.name == touch.array())
    }

    fn unproved(&self, key: &str, about: &Touch, cause: String) -> Result<()> {
        let advice = "only you can know that this is right; to take it on trust, pass --trust or -hedra-trust-jscop";
        let fault = Fault::illegal(key, format!("{cause}; {advice}"));
        if self.trusted.contains(about.array()) { Ok(()) } else { Err(fault) }
    }

    /// The elements of an access's array that the original touches, or writes if the access does.
    fn footprint(&self, like: &Touch, budget: &mut Budget) -> Result<Set> {
        let nothing = Set::empty(like.cells.parameters().clone(), like.cells.to_tuple().clone());
        let mut alike = self.old.iter().filter(|old| old.array() == like.array() && (old.writes || !like.writes));
        Ok(alike.try_fold(nothing, |elements, old| elements.union(&old.cells.range(budget)?))?)
    }

    fn stays_in_bounds(&self, touch: &Touch, array: &Array, budget: &mut Budget) -> Result<()> {
        let usual = self.footprint(touch, budget)?;
        let novel = touch.cells.subtract_range(&usual, budget)?;
        if let Some(Example { from, to, when }) =
            Example::of(&novel.subtract_range(&extent(array, &usual), budget)?, budget)?
        {
            let cause = format!("{from} touches {to}{when}, outside the array's sizes {}", array.sizes.join(" x "));
            return Err(Fault::illegal(&touch.key, cause));
        }
        let Some(Example { from, to, when }) = Example::of(&novel, budget)?.filter(|_| !array.is_temporary) else {
            return Ok(());
        };
        let verb = if touch.writes { "write" } else { "read" };
        self.unproved(&touch.key, touch, format!("{from} would {verb} {to}{when}, which the original does not"))
    }

    /// The sources of a read of the original, looking through the copies from temporaries that are no longer made.
    fn old_sources(&self, read: &Touch, budget: &mut Budget) -> Result<Sources> {
        let mut found = sources(&self.old, read, budget)?;
        let is_copy = |read: &&Touch| {
            let stores_it = |touch: &Touch| touch.writes && touch.is_sure && touch.value() == read.value();
            let is_temporary = self.array(read).is_some_and(|array| array.is_temporary);
            !read.writes && is_temporary && self.old.iter().any(stores_it) && !self.new.iter().any(stores_it)
        };
        for copy in self.old.iter().rev().filter(is_copy) {
            let through = sources(&self.old, copy, budget)?.surely;
            let direct = found.possibly.subtract_range(&through.domain(budget)?, budget)?;
            found.possibly = direct.union(&found.possibly.apply_range(&through, budget)?);
        }
        Ok(found)
    }

    fn keeps_value(&self, read: &Touch, budget: &mut Budget) -> Result<()> {
        let (illegal, is) = (|cause: String| Err(Fault::illegal(&read.key, cause)), sources(&self.new, read, budget)?);
        // An instance may load what another part of itself has computed.
        let instances = UnionMap::from(read.cells.domain(budget)?.identity(budget)?);
        let rest = instances.subtract(&is.surely, budget)?;
        let Some(old) = self.old.iter().find(|old| !old.writes && old.value() == read.value()) else {
            let unfed = extra(&rest, &UnionMap::default(), budget)?;
            return unfed
                .map_or(Ok(()), |it| illegal(format!("illegal: {} is not there to be loaded{}", it.from, it.when)));
        };
        let (was, rest, name) = (self.old_sources(old, budget)?, rest.domain(budget)?, old.array());
        let (was_written, is_temporary) =
            (was.possibly.intersect_domain(&rest, budget)?, self.array(old).is_some_and(|it| it.is_temporary));
        if let Some(Example { from, to, when }) = extra(&was_written, &is.possibly, budget)? {
            return illegal(format!("illegal: {from} would no longer see the value that {to} stores in {name}{when}"));
        }
        // What a temporary held before the nest is anything at all.
        let defined = if is_temporary { was_written.domain(budget)? } else { rest };
        if let Some(Example { from, to, when }) =
            extra(&is.possibly.intersect_domain(&defined, budget)?, &was_written, budget)?
        {
            return illegal(format!("illegal: {from} would see what {to} stores, not what {name} held before{when}"));
        }
        let lost =
            extra(&was.initial.intersect_domain(&defined, budget)?, &is.initial, budget)?.filter(|_| !is_temporary);
        let Some(Example { from, to, when }) = lost else { return Ok(()) };
        self.unproved(&read.key, old, format!("{from} would no longer read what {to} held before the nest{when}"))
    }

    fn keeps_results(&self, write: &Touch, budget: &mut Budget) -> Result<()> {
        let written = self.footprint(write, budget)?;
        let cells =
            written.identity(budget)?.with_tuples(Tuple::named(AFTERWARDS, written.dims()), written.tuple().clone());
        let time = Map::universe(cells.parameters().clone(), cells.from_tuple().clone(), Tuple::anonymous(0));
        let read = Touch { cells, time, writes: false, ..write.clone() };
        let (was, is) = (self.old_sources(&read, budget)?.possibly, sources(&self.new, &read, budget)?.possibly);
        let (example, verb) = match extra(&was, &is, budget)? {
            None => (extra(&is, &was, budget)?, "would"),
            lost => (lost, "would not"),
        };
        let Some(Example { from, to, when }) = example else { return Ok(()) };
        let cell = from.replace(AFTERWARDS, write.array());
        let cause = format!("{cell} may be read after the nest, and {verb} hold the value that {to} stores{when}");
        self.unproved(&write.key, write, cause)
    }

    /// Returns whether the values could be followed. If not, they have been taken on trust.
    pub fn check(&self, budget: &mut Budget) -> Result<bool> {
        for (touch, array) in self.new.iter().filter_map(|touch| Some((touch, self.array(touch)?))) {
            self.stays_in_bounds(touch, array, budget)?;
        }
        for touch in self.old.iter().chain(&self.new).filter(|touch| self.array(touch).is_some()) {
            if self.is_reordered && !touch.is_sure || !touch.cells.is_single_valued(budget)? {
                let (statement, name) = (touch.value().name().and_then(|name| name.rsplit(' ').next()), touch.array());
                let statement = statement.unwrap_or_default();
                let cause = format!("data decide where {statement} touches {name}, so its values cannot be followed");
                return self.unproved(&touch.key, touch, cause).map(|()| false);
            }
        }
        self.new.iter().filter(|touch| !touch.writes).try_for_each(|read| self.keeps_value(read, budget))?;
        let results =
            self.old.iter().filter(|touch| touch.writes && self.array(touch).is_some_and(|array| array.live_after));
        results.unique_by(|write| write.array()).try_for_each(|write| self.keeps_results(write, budget))?;
        Ok(true)
    }
}
