//! What the guard must know of memory to tell that trips in neighbouring lanes do not meet.
//!
//! Trips that are further apart still run in order, so their dependences do not matter.

use super::copy::LoopCopy;
use super::domain::Domain;
use super::forwards::Forward;
use super::places::{Access, Place, Reach};
use super::private::Area;
use crate::evolution::{Atom, Poly};
use crate::ir::{Cfg, Host, LoopId, Value};
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap};

/// Cells of one record are taken to lie within this many bytes, where the step is not known.
const WIDEST_RECORD: i128 = 512;
const MOST_FOOTPRINTS: usize = 400;

/// As `runtime/lockstep.h` describes it.
#[derive(Clone)]
pub struct Footprint {
    pub array: usize,
    pub start: Poly,
    pub end: Poly,
    pub step: Poly,
    /// A stride and the last multiple of it, for each inner loop.
    pub inner: Vec<(Poly, Poly)>,
    pub is_written: bool,
    pub has_checked_itself: bool,
    pub is_alone: bool,
    pub partners: u32,
}

struct Array {
    root: Atom,
    /// One access for each type that it is accessed with.
    samples: Vec<Value>,
    is_written: bool,
    /// The loads that may go anywhere.
    unbounded: Vec<Value>,
    /// Whether some of its accesses are moved past those of other arrays.
    is_reordered: bool,
}

/// Accesses whose addresses differ by constants: the array, the rest of the address, the step and the inner loops.
type Family = (usize, Poly, Poly, Vec<(Poly, Poly)>);

/// The footprints, and for each load that has none the written arrays that it might reach.
type Findings = (Vec<Footprint>, HashMap<Value, Vec<usize>>);

pub struct Survey<'a> {
    pub cfg: &'a Cfg,
    pub top: LoopId,
    pub host: Host,
    pub copy: &'a LoopCopy,
    pub atoms: &'a [Value],
    pub domain: &'a Domain,
    /// In the order in which they run.
    pub accesses: &'a [Access],
    pub hoisted: &'a [Value],
    pub forwards: &'a [Forward],
    pub lanes: i128,
}

fn fixed(array: usize, start: Poly, end: Poly, is_written: bool) -> Footprint {
    let (step, inner) = (Poly::default(), Vec::new());
    Footprint { array, start, end, step, inner, is_written, has_checked_itself: true, is_alone: false, partners: 0 }
}

fn array_of(arrays: &mut Vec<Array>, root: &Atom, sample: Option<Value>, is_written: bool) -> usize {
    let at = arrays.iter().position(|own| own.root == *root).unwrap_or_else(|| {
        arrays.push(Array {
            root: root.clone(),
            samples: Vec::new(),
            is_written,
            unbounded: Vec::new(),
            is_reordered: false,
        });
        arrays.len() - 1
    });
    let array = &mut arrays[at];
    array.is_written |= is_written;
    array.samples.extend(sample.filter(|new| array.samples.iter().all(|own| own.type_tag() != new.type_tag())));
    at
}

impl Survey<'_> {
    fn may_overlap(&self, first: &Array, second: &Array) -> bool {
        let based = |access: Value| (access, access.address().map_or(access, Value::underlying_object));
        let is_plain_number = |own: &Value| own.operands()[0].ty().is_real() || own.ty().is_real();
        match (&first.root, &second.root) {
            (own, other) if own == other => true,
            (Atom::Pointer(own), Atom::Pointer(other))
                if self.copy.are_apart([own, other].map(|id| self.atoms[*id as usize])) =>
            {
                false
            }
            (Atom::Errno, _) => !second.samples.iter().all(is_plain_number),
            (_, Atom::Errno) => !first.samples.iter().all(is_plain_number),
            _ => first
                .samples
                .iter()
                .cartesian_product(&second.samples)
                .any(|(a, b)| !self.host.never_alias(based(*a), based(*b))),
        }
    }

    fn family(&self, array: usize, place: &Place) -> Option<(Family, i128)> {
        let (mut start, mut inner) = (place.address.invariant_part(), Vec::new());
        for (atom, stride) in place.address.steps()?.into_iter().filter(|own| own.0 != Atom::Counter(self.top)) {
            let [low, high] = self.domain.atom_span(&atom)?;
            start = start.plus(&low.times(&stride));
            inner.push((stride, high.minus(&low)));
        }
        Some(((array, start.offset(-start.constant()), place.step.clone(), inner), start.constant()))
    }

    /// The distances in trips, from the first access to the second, at which the two touch one byte.
    fn distances(&self, step: i128, first: &(i128, &Access), second: &(i128, &Access)) -> impl Iterator<Item = i128> {
        let (gap, widths) = (second.0 - first.0, [first.1.bytes, second.1.bytes].map(i128::from));
        let writes = first.1.is_store() || second.1.is_store();
        let meets = move |distance: &i128| (1 - widths[1]..widths[0]).contains(&(gap + distance * step));
        (1 - self.lanes..self.lanes).filter(move |distance| writes && *distance != 0).filter(meets)
    }

    /// Whether the members of a family with a known step keep the order of all that they do to one cell.
    fn keeps_order(&self, step: i128, members: &[(i128, &Access)]) -> bool {
        let stays = |own: &Access| {
            let is_dense = own.places().iter().all(|place| own.is_dense(place));
            is_dense && self.cfg.loop_of[own.block] == Some(self.top) && !self.hoisted.contains(&own.instruction)
        };
        members.iter().enumerate().all(|(at, first)| {
            members[at..].iter().all(|second| {
                let is_ordered = first.1.instruction != second.1.instruction && stays(first.1) && stays(second.1);
                self.distances(step, first, second).all(|distance| distance > 0 && is_ordered)
            })
        })
    }

    /// `None` if the members surely meet.
    fn footprints_of(
        &self,
        (array, base, step, inner): Family,
        mut members: Vec<(i128, &Access)>,
    ) -> Option<Vec<Footprint>> {
        let known_step = step.as_constant();
        if let Some(step) = known_step {
            let is_short = |(stride, last): &(Poly, Poly)| {
                let is_long =
                    |last: i128| stride.as_constant().is_some_and(|stride| (stride * last).abs() >= step.abs());
                stride.as_constant().is_some_and(|own| own.abs() <= step.abs())
                    && last.as_constant().map_or(step.abs() <= 16, is_long)
            };
            let writes = members.iter().any(|own| own.1.is_store());
            (self.keeps_order(step, &members) && !(writes && inner.iter().any(is_short))).then_some(())?;
        }
        let has_checked_itself = known_step.is_some() && inner.is_empty();
        let widest = if has_checked_itself { i128::MAX } else { known_step.map_or(WIDEST_RECORD, i128::abs) };
        members.sort_by_key(|own| own.0);
        let ranges = members.iter().map(|(offset, own)| (*offset, offset + i128::from(own.bytes), own.is_store()));
        let ranges = ranges.coalesce(|known, next| match next.1 - known.0 <= widest {
            true => Ok((known.0, known.1.max(next.1), known.2 || next.2)),
            false => Err((known, next)),
        });
        let footprint = |(start, end, is_written)| Footprint {
            step: step.clone(),
            inner: inner.clone(),
            has_checked_itself,
            ..fixed(array, base.offset(start), base.offset(end), is_written)
        };
        Some(ranges.map(footprint).collect())
    }

    /// Whether two footprints of one array are a few trips apart, whatever the sizes.
    fn surely_meet(&self, first: &Footprint, second: &Footprint) -> bool {
        let (trips, rest) = second.start.minus(&first.start).div_rem(&first.step);
        let is_near = trips.as_constant().is_some_and(|trips| trips != 0 && trips.abs() < self.lanes);
        // The end of one row and the start of the next are neighbours, and do not overlap.
        let width = |own: &Footprint| own.end.minus(&own.start).as_constant().unwrap_or(0);
        let runs_alike = !first.inner.is_empty() && first.inner == second.inner;
        let overlaps =
            rest.as_constant().is_some_and(|rest| runs_alike || -width(second) < rest && rest < width(first));
        first.step == second.step && first.step.as_constant().is_none() && is_near && overlaps
    }

    /// Written ones first. `None` if trips surely meet, or if no guard can tell.
    pub fn footprints(&self, areas: &[Area], loaded: &[(Atom, Vec<Value>)], sets_errno: bool) -> Option<Findings> {
        let (mut arrays, mut list, mut families) = (Vec::new(), Vec::new(), BTreeMap::<Family, Vec<_>>::new());
        for (at, access) in self.accesses.iter().enumerate() {
            let array = array_of(&mut arrays, &access.root, Some(access.instruction), access.is_store());
            let is_hoisted = self.hoisted.contains(&access.instruction);
            let is_shared_store = access.is_store() && access.places().iter().any(|place| place.step.is_zero());
            let passes_store = || self.accesses[..at].iter().any(|own| own.is_store() && own.root == access.root);
            (!(is_shared_store || is_hoisted && passes_store())).then_some(())?;
            arrays[array].is_reordered |=
                is_hoisted || access.is_strided() || self.forwards.iter().any(|own| own.load == access.instruction);
            if matches!(access.reach, Reach::Private(_)) {
                continue;
            }
            let known: Option<Vec<_>> = access.places().into_iter().map(|place| self.family(array, place)).collect();
            match known.filter(|_| !matches!(access.reach, Reach::Scattered)) {
                Some(known) => {
                    known.into_iter().for_each(|(own, offset)| families.entry(own).or_default().push((offset, access)))
                }
                None if access.is_store() => return None,
                None => match self.domain.span(&access.address) {
                    Some([low, high]) => list.push(fixed(array, low, high.offset(access.bytes.into()), false)),
                    None => arrays[array].unbounded.push(access.instruction),
                },
            }
        }
        for (family, members) in families {
            list.extend(self.footprints_of(family, members)?);
        }
        for Area { root, cell_bytes, span, .. } in areas {
            let [low, high] = span.each_ref().map(|end| end.plus(&root.clone().into()));
            list.push(fixed(array_of(&mut arrays, root, None, true), low, high.offset((*cell_bytes).into()), true));
        }
        for (atom, loads) in loaded {
            let Atom::Loaded(address, bits) = atom else { continue };
            let root = super::places::root(address)?;
            let array = loads.iter().map(|load| array_of(&mut arrays, &root, Some(*load), false)).last()?;
            list.push(fixed(
                array,
                (**address).clone(),
                address.offset(bits.map_or(8, |bits| bits.div_ceil(8)).into()),
                false,
            ));
        }
        if sets_errno {
            let errno = Poly::from(Atom::Errno);
            list.push(fixed(array_of(&mut arrays, &Atom::Errno, None, true), errno.clone(), errno.offset(4), true));
        }
        self.with_partners(merged(list, &arrays), &arrays)
    }

    /// Leaves out the footprints that can meet no other.
    fn with_partners(&self, mut list: Vec<Footprint>, arrays: &[Array]) -> Option<Findings> {
        (list.len() <= MOST_FOOTPRINTS).then_some(())?;
        let mut partners = vec![Vec::new(); arrays.len()];
        for [(at, first), (next, second)] in arrays.iter().enumerate().array_combinations() {
            if (first.is_written || second.is_written) && self.may_overlap(first, second) {
                partners[at].push(next);
                partners[next].push(at);
            }
        }
        arrays.iter().all(|own| !own.is_written || own.unbounded.is_empty()).then_some(())?;
        let may_meet =
            |[first, second]: &[&Footprint; 2]| first.array == second.array && (first.is_written || second.is_written);
        (!list.iter().array_combinations().filter(may_meet).any(|[first, second]| self.surely_meet(first, second)))
            .then_some(())?;
        let counts = list.iter().counts_by(|own| own.array);
        list.retain(|own| {
            !partners[own.array].is_empty()
                || arrays[own.array].is_written && (counts[&own.array] > 1 || !own.has_checked_itself)
        });
        for own in &mut list {
            own.partners =
                partners[own.array].iter().chain([&own.array]).fold(0, |bits, array| bits | 1 << (array % 32));
            own.is_alone = arrays[own.array].is_reordered;
        }
        list.sort_by_key(|own| !own.is_written);
        let endangered = arrays.iter().zip(&partners).filter(|own| !own.1.is_empty());
        Some((
            list,
            endangered
                .flat_map(|(array, partners)| array.unbounded.iter().map(|load| (*load, partners.clone())))
                .collect(),
        ))
    }
}

/// Of an array that is only read, all footprints that move alike become one.
fn merged(list: Vec<Footprint>, arrays: &[Array]) -> Vec<Footprint> {
    let mut kept: Vec<Footprint> = Vec::new();
    for new in list {
        let moves_alike =
            |own: &&mut Footprint| own.array == new.array && own.step == new.step && own.inner == new.inner;
        match kept.iter_mut().find(moves_alike).filter(|_| !arrays[new.array].is_written) {
            Some(known) => {
                let root = Poly::from(arrays[new.array].root.clone());
                known.start = root.plus(&known.start.minus(&root).least(&new.start.minus(&root)));
                known.end = root.plus(&known.end.minus(&root).greatest(&new.end.minus(&root)));
            }
            None => kept.push(new),
        }
    }
    kept
}
