//! Turns the claims that the model rests on into steps of a run-time test.
//!
//! The steps run in order and stop at the first failure. They follow the program's order, so a value is loaded only
//! once it is known that the original would load it too.

use super::affine::Piece;
use super::bounds::interval;
use super::tables::Entries;
use super::{Lifting, Reason, Sentry};
use crate::evolution::{Atom, Claim, Condition, Obligation, Poly, Site};
use crate::ir::BlockId;
use hedra::scop::{Affine, ArrayId, Var, all};

/// What a step is there for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Check {
    NoWrap,
    TripCounts,
    Paths,
    Loads,
    InRows(ArrayId),
    Apart(ArrayId, ArrayId),
    /// The nest does not overwrite its sizes and pointers through this array.
    Invariants(ArrayId),
    /// No array and no size is `errno`, which calls in the nest store to.
    Errno,
    RowsApart,
    AllApart,
    EvenRows,
    /// What an imported file assumes.
    Context,
}

/// The bytes that the region may touch through one pointer.
#[derive(Clone, PartialEq)]
pub struct Extent {
    pub root: Atom,
    /// For each table on the way.
    pub tables: Vec<Entries>,
    /// The first byte and the one past the last, from the pointer that the tables lead to.
    pub start: Poly,
    pub end: Poly,
    pub written: bool,
}

impl Extent {
    /// Some bytes that are only read, with no table on the way.
    pub fn read(root: Atom, start: Poly, end: Poly) -> Extent {
        Extent { root, tables: Vec::new(), start, end, written: false }
    }

    pub fn polys(&self) -> Vec<Poly> {
        let tables = self.tables.iter().flat_map(Entries::polys);
        tables.chain([self.root.clone().into(), self.start.clone(), self.end.clone()]).collect()
    }

    /// When it shares no byte with another. Neither has tables.
    pub fn is_apart_from(&self, other: &Extent) -> Condition {
        let gap = Poly::from(other.root.clone()).minus(&self.root.clone().into());
        let sides = [gap.plus(&other.start).minus(&self.end), self.start.minus(&gap).minus(&other.end)];
        Condition::Any(sides.map(Condition::NonNegative).into())
    }
}

#[derive(Clone, PartialEq)]
pub enum Step {
    Require(Condition, Check),
    Load(Atom),
    /// For each of the entries, the pointer `distance` bytes on lies `length` beyond the pointer there.
    EvenRows {
        root: Atom,
        entries: Entries,
        distance: i64,
        length: Poly,
    },
    /// No byte that one of these may write belongs to another, or to another row of the same.
    Apart(Vec<Extent>),
    /// For each value of `Atom::Inner(0)` in a span, a condition holds of what is loaded.
    Each {
        span: [Poly; 2],
        loads: Vec<Atom>,
        holds: Condition,
        check: Check,
    },
}

impl Step {
    pub fn check(&self) -> Option<Check> {
        match self {
            Step::Require(_, check) | Step::Each { check, .. } => Some(check.clone()),
            Step::Load(_) => None,
            Step::EvenRows { .. } => Some(Check::EvenRows),
            Step::Apart(extents) if extents.iter().all(|own| own.tables.is_empty()) => Some(Check::AllApart),
            Step::Apart(_) => Some(Check::RowsApart),
        }
    }

    /// All that the step computes.
    pub fn polys(&self) -> Vec<Poly> {
        match self {
            Step::Require(condition, _) => condition.polys().into_iter().cloned().collect(),
            Step::Load(atom) => vec![atom.clone().into()],
            Step::EvenRows { root, entries, length, .. } => {
                [entries.polys(), vec![root.clone().into(), length.clone()]].concat()
            }
            Step::Apart(extents) => extents.iter().flat_map(Extent::polys).collect(),
            Step::Each { span, loads, holds, .. } => {
                span.iter().chain(holds.polys()).cloned().chain(loads.iter().cloned().map(Poly::from)).collect()
            }
        }
    }
}

impl Check {
    /// What has happened when the check fails.
    pub fn failure(&self, name: &dyn Fn(ArrayId) -> String) -> String {
        let name = |array: &ArrayId| name(*array);
        match self {
            Check::NoWrap => "an index wraps".into(),
            Check::TripCounts => "a loop is empty or has another trip count".into(),
            Check::Paths => "a rare path may be taken".into(),
            Check::Loads => "a size or a pointer may not be read".into(),
            Check::InRows(array) => format!("a subscript of {} leaves its row", name(array)),
            Check::Apart(first, second) if name(first) == name(second) => "arrays overlap".into(),
            Check::Apart(first, second) => format!("{} overlaps {}", name(first), name(second)),
            Check::Invariants(array) => format!("{} overlaps a size or a pointer", name(array)),
            Check::Errno => "an array or a size is errno".into(),
            Check::Context => "the imported context does not hold".into(),
            Check::RowsApart => "rows overlap".into(),
            Check::AllApart => "arrays overlap".into(),
            Check::EvenRows => "rows differ in length".into(),
        }
    }
}

/// Parameters and coordinates stay within this many bits, so that the new code's own arithmetic cannot overflow.
const SIZE_BITS: u32 = 38;
pub const LARGEST_SIZE: i128 = (1 << SIZE_BITS) - 1;
const MOST_STEPS: usize = 2000;

#[derive(Default)]
pub struct Guard {
    pub steps: Vec<Step>,
    obligations: Vec<Obligation>,
    /// The loads whose own preconditions are being worked out.
    pending: Vec<Atom>,
}

/// The loads in a polynomial, each after those that its address needs.
fn loads_in(poly: &Poly) -> Vec<Atom> {
    let found = std::cell::RefCell::new(Vec::new());
    poly.any(&|atom| {
        found.borrow_mut().extend(matches!(atom, Atom::Loaded(..)).then(|| atom.clone()));
        false
    });
    found.into_inner().into_iter().rev().collect()
}

impl Sentry<'_, '_> {
    pub fn build_guard(&mut self) -> Lifting<Vec<Step>> {
        let mut guard = Guard { obligations: self.space.evolution.owed(), ..Guard::default() };
        guard.obligations.sort_by_key(|obligation| match obligation.site {
            Site::Start => (0, 0),
            Site::Entry(id) => (self.cfg.loops[id].header, 0),
            Site::Block(block) => (block, 1),
        });
        // Domains were simplified with the context, so what can be checked without a load comes before any load.
        let needs_load = |obligation: &Obligation| match &obligation.claim {
            Claim::Fits(poly, ..) => poly.varies() || !loads_in(poly).is_empty(),
            Claim::Counts(own) | Claim::Follows(own) => {
                own.varies() || own.polys().iter().any(|poly| !loads_in(poly).is_empty())
            }
            _ => true,
        };
        let (late, early): (Vec<_>, Vec<_>) = guard.obligations.iter().cloned().partition(needs_load);
        for obligation in early.into_iter().chain(late) {
            self.discharge(&mut guard, &obligation).map_err(|obstacle| match obstacle.at {
                None if obstacle.reason != Reason::OutOfBudget => obstacle.reason.at(obligation.source),
                _ => obstacle,
            })?;
        }
        let size = LARGEST_SIZE;
        let mut loops: Vec<_> = self.control.entries.keys().copied().collect();
        loops.sort_unstable();
        for id in loops {
            for piece in self.control.blocks[&self.cfg.loops[id].header].pieces.clone() {
                let span = self.space.affine_span(&piece, &Affine::dim(self.space.evolution.region.level(id)))?;
                self.require_at_least(&mut guard, &span.low.offset(size), Check::NoWrap)?;
                self.require_at_least(&mut guard, &span.high.scaled(-1).offset(size), Check::NoWrap)?;
            }
        }
        self.check_arrays(&mut guard)?;
        for param in self.space.params.clone() {
            self.load_all(&mut guard, &param)?;
            if !param.as_atom().is_some_and(Atom::is_pointer) {
                self.require_at_least(&mut guard, &param.offset(size), Check::NoWrap)?;
                self.require_at_least(&mut guard, &param.scaled(-1).offset(size), Check::NoWrap)?;
            }
        }
        self.check_overlaps(&mut guard)?;
        Ok(guard.steps)
    }

    pub fn require(&mut self, guard: &mut Guard, condition: Condition, check: Check) -> Lifting<()> {
        match condition.as_truth() {
            Some(true) => return Ok(()),
            Some(false) if matches!(check, Check::Apart(..) | Check::Invariants(_)) => {
                return Err(Reason::Overlap.into());
            }
            Some(false) => return Err(Reason::NeverPasses.into()),
            None => {}
        }
        for poly in condition.polys() {
            self.load_all(guard, poly)?;
        }
        let covers = |step: &Step| match (step, &condition) {
            (Step::Require(Condition::NonNegative(known), _), Condition::NonNegative(wanted)) => {
                wanted.minus(known).as_constant().is_some_and(|slack| slack >= 0)
            }
            (Step::Require(known, _), _) => *known == condition,
            _ => false,
        };
        if !guard.steps.iter().any(covers) {
            guard.steps.push(Step::Require(condition, check));
        }
        if guard.steps.len() > MOST_STEPS { Err(Reason::TooComplex.into()) } else { Ok(()) }
    }

    /// Requires an invariant not to be negative, unless the context says so. The context's own facts cannot come here.
    pub fn require_at_least(&mut self, guard: &mut Guard, poly: &Poly, check: Check) -> Lifting<()> {
        if self.space.is_non_negative(poly)? {
            Ok(())
        } else {
            self.require(guard, Condition::NonNegative(poly.clone()), check)
        }
    }

    pub fn load_all(&mut self, guard: &mut Guard, poly: &Poly) -> Lifting<()> {
        loads_in(poly).iter().try_for_each(|atom| self.load(guard, atom))
    }

    /// Loads an invariant, after a test that the original loads it at least once.
    fn load(&mut self, guard: &mut Guard, atom: &Atom) -> Lifting<()> {
        if guard.steps.iter().any(|step| matches!(step, Step::Load(known) if known == atom)) {
            return Ok(());
        }
        let sites = guard.obligations.iter().filter_map(|obligation| match (&obligation.claim, obligation.site) {
            (Claim::Loads { atom: own, first }, Site::Block(block)) if own == atom => {
                Some((block, *first, obligation.source))
            }
            (Claim::Starts(own), Site::Block(block)) if own == atom => Some((block, false, obligation.source)),
            _ => None,
        });
        let conditional = |block: &BlockId| self.control.blocks.get(block).is_none_or(|place| place.when.is_some());
        let (block, first, source) = sites.min_by_key(|site| conditional(&site.0)).ok_or(Reason::Base)?;
        if first || !source.is_load_that_cannot_trap() {
            if conditional(&block) || guard.pending.contains(atom) {
                return Err(if first { Reason::TripCount } else { Reason::RetryAsData }.at(source));
            }
            guard.pending.push(atom.clone());
            let runs = self.runs_once(block, first)?;
            self.require(guard, runs, Check::Loads)?;
            guard.pending.pop();
        }
        guard.steps.push(Step::Load(atom.clone()));
        Ok(())
    }

    pub fn condition_of(&self, pieces: &[Piece]) -> Condition {
        let each = |piece: &Piece| {
            Condition::All(piece.iter().map(|own| Condition::NonNegative(self.space.polynomial(own))).collect())
        };
        Condition::Any(pieces.iter().map(each).collect())
    }

    /// When some piece has a point.
    pub fn is_inhabited(&mut self, pieces: &[Piece]) -> Lifting<Condition> {
        let mut projected = Vec::new();
        for piece in pieces {
            projected.extend(self.space.solver.project(piece, &|var| matches!(var, Var::Param(_)))?);
        }
        Ok(self.condition_of(&projected))
    }

    /// When a block runs at all; with `first`, when it runs on the first trip of the loops around it.
    fn runs_once(&mut self, block: BlockId, first: bool) -> Lifting<Condition> {
        let pieces = self.control.blocks[&block].pieces.clone();
        let mut starts: Vec<Affine> = Vec::new();
        let at_start = |expression: &Affine, starts: &[Affine]| {
            expression
                .substitute(&|var| if let Var::Dim(dim) = var { starts.get(*dim as usize).cloned() } else { None })
        };
        for id in self.space.evolution.region.loops_around(block) {
            let Ok(origin) = self.space.affine(&self.space.origins[&id].clone()) else { break };
            starts.push(at_start(&origin, &starts));
        }
        // A loop that is entered makes its first trip whatever its bound is.
        let on_first_trip = |piece: &Piece| {
            piece
                .iter()
                .filter(|own| !self.control.trip_bounds.contains(own))
                .map(|own| at_start(own, &starts))
                .collect()
        };
        let at_once: Vec<Piece> = pieces.iter().map(on_first_trip).collect();
        let known = at_once.iter().flatten().all(Affine::is_invariant);
        match known.then(|| self.condition_of(&at_once)) {
            Some(condition) if first || condition.as_truth() == Some(true) => Ok(condition),
            None if first => Err(Reason::TripCount.into()),
            _ => self.is_inhabited(&pieces),
        }
    }

    fn pieces_at(&self, site: Site) -> Vec<Piece> {
        let place = match site {
            Site::Start => return vec![Vec::new()],
            Site::Entry(id) => self.control.entries.get(&id),
            Site::Block(block) => self.control.blocks.get(&block),
        };
        place.map_or(Vec::new(), |place| place.pieces.clone())
    }

    fn discharge(&mut self, guard: &mut Guard, obligation: &Obligation) -> Lifting<()> {
        let pieces = self.pieces_at(obligation.site);
        let (condition, check) = match &obligation.claim {
            Claim::Loads { .. } | Claim::Starts(_) => return Ok(()),
            Claim::Counts(condition) => (condition.clone(), Check::TripCounts),
            Claim::Follows(condition) => (condition.clone(), Check::Paths),
            Claim::Fits(poly, low, high) => {
                let (least, most) = interval(poly, self.space.evolution.values());
                let sides =
                    [(least < *low).then(|| poly.offset(-low)), (most > *high).then(|| poly.scaled(-1).offset(*high))];
                (Condition::All(sides.into_iter().flatten().map(Condition::NonNegative).collect()), Check::NoWrap)
            }
            Claim::EvenRows { address, distance, length } => {
                return self.check_even_rows(guard, &pieces, (address, *distance), length);
            }
        };
        for part in condition.conjuncts() {
            if !part.varies() {
                self.require(guard, part, check.clone())?;
                continue;
            }
            let part = part.map(&|poly| self.space.rebased(poly));
            for piece in &pieces {
                for own in self.throughout(piece, &part)?.conjuncts() {
                    self.require(guard, own, check.clone())?;
                }
            }
        }
        Ok(())
    }

    /// A condition on invariants under which a rebased one holds at every point of a piece.
    fn throughout(&mut self, piece: &[Affine], condition: &Condition) -> Lifting<Condition> {
        let mut each =
            |parts: &[Condition]| parts.iter().map(|part| self.throughout(piece, part)).collect::<Lifting<Vec<_>>>();
        let above = |poly: &Poly, margin: i128| {
            [poly.clone(), poly.scaled(-1)].map(|side| Condition::NonNegative(side.offset(-margin)))
        };
        let poly = match condition {
            Condition::All(parts) => return Ok(Condition::All(each(parts)?)),
            Condition::Any(parts) => return Ok(Condition::Any(each(parts)?)),
            Condition::Zero(poly) => return Ok(Condition::All(each(&above(poly, 0))?)),
            Condition::NonZero(poly) => return Ok(Condition::Any(each(&above(poly, 1))?)),
            Condition::NonNegative(poly) => poly,
        };
        let mut conditions = Vec::new();
        let cases = match self.space.cases(piece, poly) {
            // With its choices kept, a span is wider than it need be.
            Err(obstacle) if obstacle.reason == Reason::TooComplex => {
                let kept = self.space.keepable(piece, poly);
                self.space.cases_but(piece, poly, &kept)
            }
            exact => exact,
        };
        for (case, poly) in cases? {
            let low = self.space.span(&case, &poly)?.low;
            if self.space.is_non_negative(&low)? {
                continue;
            }
            let mut condition = Condition::NonNegative(low);
            // Something that is bounded by a large constant is not wrong merely because the case is empty.
            if poly.constant().abs() < 1 << 30 {
                let affine = (poly.degree() == 1 && !poly.is_opaque()).then(|| self.space.affine(&poly).ok()).flatten();
                if affine
                    .map_or(Ok(false), |claim| self.space.solver.implies(&all(&[&self.space.context, &case]), &claim))?
                {
                    continue;
                }
                let possible = self.space.solver.shadow(&case, &|var| matches!(var, Var::Param(_)))?;
                let possible = self.space.solver.gist(&possible, &self.space.context)?;
                condition = Condition::Any(vec![condition, self.condition_of(&[possible]).negated()]);
            }
            conditions.push(condition);
        }
        Ok(Condition::All(conditions))
    }
}
