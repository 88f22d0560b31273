//! Puts the nests' misses together, and remembers them for the next prediction.

use super::footprint::Lines;
use super::layout::{Fixed, Place, nests, places, required_parameters};
use super::nest::Nest;
use super::windows::{Misses, misses};
use super::{Counts, Entry, Error, Level, Prediction, Result, Shape, Values};
use crate::document::Document;
use crate::presburger::Budget;
use std::collections::HashMap;
use std::rc::Rc;

/// A nest with the misses last found for it, and the nests that were before it then.
struct Known {
    nest: Rc<Nest>,
    misses: Rc<Misses>,
    before: Vec<Rc<Nest>>,
}

/// A hierarchy of caches. After one nest of a file changes, only it and the nests that look back into it are
/// worked out again.
pub struct Model {
    shapes: Vec<Shape>,
    /// For each cache, by all that a nest's addresses rest on.
    known: Vec<HashMap<String, Known>>,
}

fn description(members: &[&Fixed], places: &[Place]) -> String {
    let member = |own: &&Fixed| {
        let accesses: Vec<_> = own.accesses.iter().map(|(array, map)| (map.to_string(), &places[*array])).collect();
        format!("{} {accesses:?}\n", own.schedule)
    };
    members.iter().map(member).collect()
}

impl Known {
    fn holds_after(&self, before: &[Rc<Nest>]) -> bool {
        let same = self.before.iter().rev().zip(before.iter().rev()).all(|(old, new)| Rc::ptr_eq(old, new));
        same && if self.misses.reached_start {
            before.len() == self.before.len()
        } else {
            before.len() >= self.before.len()
        }
    }

    /// The counts of each slot. `touched` are the lines of the nests before, and gains this one's.
    fn counts(&self, arrays: &[usize], touched: &mut Lines) -> Vec<Counts> {
        let slots = &self.nest.slots;
        // Which statement of a nest comes to a line first is not known: cold misses go to the first that has misses.
        let mut cold: HashMap<usize, u64> = HashMap::new();
        let mut counts = Vec::new();
        for ((slot, array), [own, full]) in slots.iter().zip(arrays).zip(&self.misses.slots) {
            let (new, unclaimed) = (touched.absorb(&slot.lines), cold.entry(*array).or_default());
            let misses = if self.misses.is_counted { *own } else { new.max(*own) };
            let cold = (new + *unclaimed).min(misses);
            *unclaimed = new + *unclaimed - cold;
            let capacity = (*full).clamp(cold, misses) - cold;
            counts.push(Counts { accesses: slot.accesses, cold, capacity, conflict: misses - cold - capacity });
        }
        counts
    }
}

impl Model {
    /// A model of some caches.
    pub fn new(shapes: Vec<Shape>) -> Model {
        Model { known: shapes.iter().map(|_| HashMap::new()).collect(), shapes }
    }

    /// The misses of a file's statements, starting from empty caches.
    pub fn predict(&mut self, document: &Document, values: &Values, budget: &mut Budget) -> Result<Prediction> {
        let missing: Vec<String> =
            required_parameters(document).into_iter().filter(|name| !values.contains_key(name)).collect();
        if !missing.is_empty() {
            return Err(Error::MissingParameters(missing));
        }
        let values: Values =
            values.clone().into_iter().filter(|own| document.params().position(&own.0).is_some()).collect();
        let all: Vec<usize> = (0..document.statements.len()).collect();
        let statements =
            all.iter().map(|own| Fixed::of(document, *own, &values, budget)).collect::<Result<Vec<_>>>()?;
        let groups = nests(&statements, all, 0, budget)?;
        let mut prediction = Prediction { levels: Vec::new(), footprint: 0, computed_nests: 0 };
        let mut is_computed = vec![false; groups.len()];
        for (shape, old) in self.shapes.iter().copied().zip(&mut self.known) {
            let places = places(document, &statements, (&values, shape.line_bytes()), budget)?;
            let (mut new, mut sequence) = (HashMap::new(), Vec::<Rc<Nest>>::new());
            let (mut entries, mut touched, mut footprint) = (Vec::new(), Lines::default(), Lines::default());
            for (group, is_computed) in groups.iter().zip(&mut is_computed) {
                let members: Vec<&Fixed> = group.iter().map(|own| &statements[*own]).collect();
                let (key, at) = (description(&members, &places), sequence.len());
                let known = old.remove(&key);
                let nest = match &known {
                    Some(known) => known.nest.clone(),
                    None => Rc::new(Nest::new(&members, &places, shape.line_bytes(), budget)?),
                };
                sequence.push(nest.clone());
                let known = known.filter(|known| known.holds_after(&sequence[..at])).unwrap_or_else(|| {
                    *is_computed = true;
                    let misses = Rc::new(misses(&sequence, shape));
                    Known { nest, before: sequence[at - misses.reach..at].to_vec(), misses }
                });
                let is_exact = known.misses.is_counted
                    && !groups[at - known.misses.reach..=at].iter().flatten().any(|own| statements[*own].is_guessed);
                let slots = &known.nest.slots;
                let arrays: Vec<usize> =
                    slots.iter().map(|slot| members[slot.member].accesses[slot.access].0).collect();
                for ((slot, array), counts) in slots.iter().zip(&arrays).zip(known.counts(&arrays, &mut touched)) {
                    entries.push(Entry { statement: group[slot.member], array: *array, counts, is_exact });
                }
                new.insert(key, known);
            }
            if prediction.levels.is_empty() {
                prediction.footprint = footprint.absorb(&touched) * shape.line_bytes();
            }
            entries.sort_by_key(|entry| (entry.statement, entry.array));
            prediction.levels.push(Level { shape, entries });
            *old = new;
        }
        prediction.computed_nests = is_computed.iter().filter(|own| **own).count();
        Ok(prediction)
    }
}
