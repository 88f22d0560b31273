//! Puts the nests' misses together, and remembers them for the next prediction.

use super::bounds::{Limits, limits};
use super::footprint::Lines;
use super::layout::{Fixed, Group, Place, nests, places, required_parameters};
use super::nest::Nest;
use super::sample::{Method, misses};
use super::walk::Verdict;
use super::{Bounds, Counts, Entry, Error, Level, Prediction, Result, Shape, Values};
use crate::document::Document;
use crate::presburger::{Budget, Map, Tuple};
use itertools::Itertools;
use num_integer::Integer;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// A nest with up to this many accesses is walked whole.
const MOST_COUNTED: u64 = 24_000_000;
/// Once the nests before it have made so many times its accesses, the limit is the lower one.
const DWARFED: (u64, u64) = (10_000, 100_000);
/// Rows crowd if they use only one set in so many. Rare trips cannot matter once one access in so many is known to miss.
const CROWDING: u64 = 2;
const COMMON_MISSES: u64 = 10;
/// Bounds that differ by less than one part in so many are the answer.
const CLOSE: u64 = 500;

/// The misses that a walk has found, and the nests that were before its own then.
struct Walked {
    verdict: Verdict,
    before: Vec<Arc<Nest>>,
}

/// What is remembered for one cache.
#[derive(Default)]
struct Memory {
    /// By all that a nest's addresses rest on.
    nests: HashMap<String, (Arc<Nest>, Option<Walked>)>,
    /// By less, so that nests of the same form share them.
    limits: HashMap<String, Limits>,
    /// Estimates, by all of a nest that they rest on. Each has the [`Run::past`] that it has looked at.
    estimates: HashMap<String, Vec<(Verdict, String)>>,
}

/// A hierarchy of caches. After one nest of a file changes, only it and the nests that look back into it are
/// worked out again.
pub struct Model {
    shapes: Vec<Shape>,
    memories: Vec<Memory>,
    bounds: Vec<Vec<Bounds>>,
}

/// The form of a nest: its times from `first_dim` on, and its arrays numbered as they come and placed within a line.
fn form(
    members: &[&Fixed],
    first_dim: usize,
    places: &[Place],
    line_bytes: u64,
    budget: &mut Budget,
) -> Result<String> {
    let arrays = members.iter().flat_map(|own| &own.accesses).map(|access| access.0).unique().collect_vec();
    let bare = |map: &Map| {
        map.clone()
            .with_tuples(Tuple::anonymous(map.from_tuple().dims()), Tuple::anonymous(map.to_tuple().dims()))
            .to_string()
    };
    let member = |own: &&Fixed| {
        let access = |(array, map): &(usize, Map)| {
            let Place { origin, strides } = &places[*array];
            (bare(map), arrays.iter().position(|own| own == array), origin % line_bytes as i64, strides)
        };
        let order = own.schedule.project_out(0..first_dim, budget)?;
        Ok(format!("{} {:?}\n", bare(&order), own.accesses.iter().map(access).collect_vec()))
    };
    members.iter().map(member).collect()
}

impl Walked {
    fn holds_after(&self, before: &[Arc<Nest>]) -> bool {
        let same = self.before.iter().rev().zip(before.iter().rev()).all(|(old, new)| Arc::ptr_eq(old, new));
        same && if self.verdict.reached_start {
            before.len() == self.before.len()
        } else {
            before.len() >= self.before.len()
        }
    }
}

/// What one statement of a nest does to one array.
#[derive(Clone, Copy)]
struct Share {
    entry: Entry,
    /// The lines that no nest before and no earlier share of this one has.
    new: u64,
    /// The misses in the cache, and in a fully associative one.
    misses: [u64; 2],
}

/// Moves the misses of some shares into a range, in proportion.
fn confine(shares: &mut [&mut Share], least: u64, most: u64) {
    let sum = |shares: &[&mut Share]| shares.iter().map(|own| own.misses[0]).sum::<u64>();
    let (found, wanted) = (sum(shares), sum(shares).max(least).min(most));
    for share in shares.iter_mut() {
        let scaled = u128::from(share.misses[0]) * u128::from(wanted) / u128::from(found.max(1));
        share.misses[0] = (scaled as u64).min(share.entry.counts.accesses);
    }
    let mut rest = wanted - sum(shares);
    for share in shares {
        let more = rest.min(share.entry.counts.accesses - share.misses[0]);
        (share.misses[0], rest) = (share.misses[0] + more, rest - more);
    }
}

/// Sorts the misses into their kinds. Which statement comes to a line first is not known: the first that has misses.
fn classified(shares: &[Share]) -> impl Iterator<Item = Entry> {
    let mut unclaimed: HashMap<usize, u64> = HashMap::new();
    shares.iter().map(move |&Share { entry, new, misses: [own, full] }| {
        let unclaimed = unclaimed.entry(entry.array).or_default();
        let cold = (new + *unclaimed).min(own);
        *unclaimed = new + *unclaimed - cold;
        let capacity = full.clamp(cold, own) - cold;
        Entry { counts: Counts { cold, capacity, conflict: own - cold - capacity, ..entry.counts }, ..entry }
    })
}

/// One cache's way through the nests of a file.
struct Run<'a> {
    shape: Shape,
    statements: &'a [Fixed],
    places: Vec<Place>,
    old: Memory,
    new: Memory,
    sequence: Vec<Arc<Nest>>,
    /// The form of each, and the origins of its accesses.
    forms: Vec<(String, Vec<i64>)>,
    /// The lines of those nests.
    touched: Lines,
    footprint: u64,
    accesses: u64,
    /// The last of them in which data decide what is touched.
    last_guess: Option<usize>,
    entries: Vec<Entry>,
    bounds: Vec<Bounds>,
}

impl Run<'_> {
    fn limits(&mut self, form: &str, members: &[&Fixed], budget: &mut Budget) -> Result<Limits> {
        let known = self.new.limits.get(form).cloned().or_else(|| self.old.limits.remove(form));
        let found = known.map_or_else(|| limits(members, &self.places, self.shape, budget), Ok)?;
        self.new.limits.insert(form.into(), found.clone());
        Ok(found)
    }

    fn shares(&mut self, nest: &Nest, group: &[usize]) -> Vec<Share> {
        let shares = nest.slots.iter().map(|slot| {
            let (statement, counts) = (group[slot.member], Counts { accesses: slot.accesses, ..Counts::default() });
            let entry =
                Entry { statement, array: self.statements[statement].accesses[slot.access].0, counts, is_exact: false };
            Share { entry, new: self.touched.absorb(&slot.lines), misses: [0; 2] }
        });
        let shares = shares.collect_vec();
        self.footprint += shares.iter().map(|share| share.new).sum::<u64>();
        shares
    }

    /// The least misses of a nest, and the least and the most of each array.
    fn ranges(&self, nest: &Nest, shares: &[Share], limits: &Limits) -> (u64, Vec<(usize, u64, u64)>) {
        let all_fit =
            self.footprint <= self.shape.lines() && self.touched.most_in_a_set(self.shape.sets()) <= self.shape.ways();
        let range = |(at, array): (usize, usize)| {
            let own = shares.iter().filter(|share| share.entry.array == array);
            let (cold, accesses) =
                own.fold((0, 0), |sum, share| (sum.0 + share.new, sum.1 + share.entry.counts.accesses));
            let most =
                if all_fit { cold } else { limits.most.as_ref().map_or(accesses, |most| most[at].min(accesses)) };
            (array, cold, most)
        };
        let ranges = shares.iter().map(|share| share.entry.array).unique().enumerate().map(range).collect_vec();
        let cold = ranges.iter().map(|range| range.1).sum::<u64>();
        (cold.max(limits.least).max(nest.footprint.saturating_sub(self.shape.lines())), ranges)
    }

    /// The forms of the last nest and of some before it, and which arrays they have in common.
    fn past(&self, reach: usize) -> String {
        let nests = self.forms.iter().rev().take(reach + 1);
        let origins = nests.clone().flat_map(|own| &own.1).unique().collect_vec();
        let numbers = |own: &[i64]| own.iter().map(|it| origins.iter().position(|other| *other == it)).collect_vec();
        nests.map(|(form, own)| format!("{form}{:?}", numbers(own))).collect()
    }

    /// The misses of the last nest. Large ones of the same `kin` share an estimate, if their pasts are alike.
    fn walk(&mut self, method: Method, kin: Option<String>, budget: &Budget) -> Result<Walked> {
        let at = self.sequence.len() - 1;
        let memories = [&self.new, &self.old].into_iter().filter_map(|own| own.estimates.get(kin.as_ref()?));
        let known = memories.flatten().find(|(verdict, past)| {
            (!verdict.reached_start || verdict.reach == at) && *past == self.past(verdict.reach)
        });
        let mut verdict = match known {
            Some((verdict, _)) => Verdict { is_exact: false, ..verdict.clone() },
            None => misses(&self.sequence, method, self.shape, budget)?,
        };
        if let Some(kin) = kin {
            // The past can save a cacheful of misses at most.
            if !verdict.is_exact && verdict.slots.iter().map(|own| own[0]).sum::<u64>() / CLOSE >= self.shape.lines() {
                (verdict.reach, verdict.reached_start) = (0, false);
            }
            let (past, estimates) = (self.past(verdict.reach), self.new.estimates.entry(kin).or_default());
            if estimates.iter().all(|own| own.1 != past) {
                estimates.push((verdict.clone(), past));
            }
        }
        Ok(Walked { before: self.sequence[at - verdict.reach..at].to_vec(), verdict })
    }

    /// How to walk a nest within its bounds, and those distances between its arrays that may matter.
    fn approach(&self, nest: &Nest, is_large: bool, bounds: RangeInclusive<u64>, origins: &[i64]) -> (Method, String) {
        // Where each line misses about once, the sets do not matter. Elsewhere a rotation of them does not.
        let is_settled = bounds.end() - bounds.end() / CLOSE <= nest.footprint;
        let span = if is_settled { 1 } else { self.shape.sets() * self.shape.line_bytes() };
        let crowds = |stride: i64| stride.unsigned_abs().gcd(&span) >= CROWDING * self.shape.line_bytes();
        let method =
            match !is_settled && *bounds.start() < nest.accesses / COMMON_MISSES && nest.root.is_uneven(&crowds) {
                _ if !is_large => Method::Whole,
                true => Method::Search,
                false => Method::Stretches,
            };
        (method, origins.iter().map(|origin| (origin - origins[0]).rem_euclid(span as i64)).join(" "))
    }

    /// Adds a nest. Returns whether it had to be worked out.
    fn add(&mut self, (group, first_dim): &Group, budget: &mut Budget) -> Result<bool> {
        let (members, at) = (group.iter().map(|own| &self.statements[*own]).collect_vec(), self.sequence.len());
        let form = form(&members, *first_dim, &self.places, self.shape.line_bytes(), budget)?;
        let origins = members.iter().flat_map(|own| &own.accesses).map(|access| self.places[access.0].origin);
        let origins = origins.collect_vec();
        let mut key = format!("{form}{}", origins.iter().format(" "));
        while self.new.nests.contains_key(&key) {
            key.push('+');
        }
        let (known, is_guessed) = (self.old.nests.remove(&key), members.iter().any(|own| own.is_guessed));
        let mut is_computed = known.is_none();
        let (nest, mut walked) = match known {
            Some((nest, walked)) => (nest, walked.filter(|walked| walked.holds_after(&self.sequence))),
            None => (Arc::new(Nest::new(&members, &self.places, self.shape.line_bytes(), budget)?), None),
        };
        self.sequence.push(nest.clone());
        self.forms.push((form.clone(), origins.clone()));
        self.last_guess = if is_guessed { Some(at) } else { self.last_guess };
        let most_counted = if self.accesses / DWARFED.0 > nest.accesses { DWARFED.1 } else { MOST_COUNTED };
        let (mut shares, is_large) = (self.shares(&nest, group), nest.accesses > most_counted);
        self.accesses = self.accesses.saturating_add(nest.accesses);
        let limits = if is_large { self.limits(&form, &members, budget)? } else { Limits::default() };
        let (least, ranges) = self.ranges(&nest, &shares, &limits);
        let most = ranges.iter().map(|range| range.2).sum::<u64>();
        let is_exact = if is_large && most - least <= most / CLOSE && ranges.len() == shares.len() {
            shares.iter_mut().zip(&ranges).for_each(|(share, range)| share.misses = [range.2; 2]);
            least == most && self.last_guess.is_none()
        } else {
            if walked.is_none() {
                let (method, distances) = self.approach(&nest, is_large, least..=most, &origins);
                walked = Some(self.walk(method, is_large.then(|| format!("{form}{distances}")), budget)?);
                is_computed = true;
            }
            let verdict = &walked.as_ref().expect("it has been walked").verdict;
            shares.iter_mut().zip(&verdict.slots).for_each(|(share, misses)| share.misses = *misses);
            verdict.is_exact && self.last_guess.is_none_or(|guess| guess + verdict.reach < at)
        };
        for (array, least, most) in ranges {
            confine(&mut shares.iter_mut().filter(|share| share.entry.array == array).collect_vec(), least, most);
        }
        confine(&mut shares.iter_mut().collect_vec(), least, most);
        let found = shares.iter().map(|share| share.misses[0]).sum();
        let (least, most) = match () {
            () if is_exact => (found, found),
            () if is_guessed => (0, nest.accesses),
            // A guess before may have touched any line.
            () if self.last_guess.is_some() => {
                let most = limits.most.map_or(nest.accesses, |most| most.iter().sum());
                (limits.least.max(nest.footprint.saturating_sub(self.shape.lines())), most.min(nest.accesses))
            }
            () => (least, most),
        };
        self.bounds.push(Bounds { statements: group.to_vec(), least, most });
        self.entries.extend(classified(&shares).map(|entry| Entry { is_exact, ..entry }));
        self.new.nests.insert(key, (nest, walked));
        Ok(is_computed)
    }
}

impl Model {
    /// A model of some caches.
    pub fn new(shapes: Vec<Shape>) -> Model {
        Model { memories: shapes.iter().map(|_| Memory::default()).collect(), shapes, bounds: Vec::new() }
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
        self.bounds.clear();
        for (shape, memory) in self.shapes.iter().copied().zip(&mut self.memories) {
            let mut run = Run {
                shape,
                statements: &statements,
                places: places(document, &statements, (&values, shape.line_bytes()), budget)?,
                old: std::mem::take(memory),
                new: Memory::default(),
                sequence: Vec::new(),
                forms: Vec::new(),
                touched: Lines::default(),
                footprint: 0,
                accesses: 0,
                last_guess: None,
                entries: Vec::new(),
                bounds: Vec::new(),
            };
            for (group, is_computed) in groups.iter().zip(&mut is_computed) {
                *is_computed |= run.add(group, budget)?;
            }
            if prediction.levels.is_empty() {
                prediction.footprint = run.footprint * shape.line_bytes();
            }
            run.entries.sort_by_key(|entry| (entry.statement, entry.array));
            prediction.levels.push(Level { shape, entries: run.entries });
            self.bounds.push(run.bounds);
            *memory = run.new;
        }
        prediction.computed_nests = is_computed.iter().filter(|own| **own).count();
        Ok(prediction)
    }

    /// For each cache, the bounds of each nest in the last prediction.
    pub fn bounds(&self) -> &[Vec<Bounds>] {
        &self.bounds
    }
}
