//! Where each load and store goes, from one lane to the next.

use super::choices::{Candidate, candidates};
use super::copy::LoopCopy;
use crate::evolution::{Atom, Evolution, Poly};
use crate::ir::{BlockId, Cfg, LoopId, Module, Opcode::*, Ty, Value};
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::HashSet;

const MOST_CANDIDATES: usize = 4;
/// Where a Fortran descriptor has the strides in bytes of its first dimensions, by ISO_Fortran_binding.h.
const DESCRIPTOR_STRIDES: [i64; 4] = [40, 64, 88, 112];

/// Addresses at even distances from lane to lane.
#[derive(Clone)]
pub struct Place {
    pub address: Poly,
    pub step: Poly,
}

#[derive(Clone)]
pub enum Reach {
    Even(Place),
    /// Each lane takes the place whose polynomial the atom equals there.
    Chosen(Atom, Vec<(Candidate, Place)>),
    Scattered,
    /// A work array, by its number, of which each lane has a copy.
    Private(usize),
}

#[derive(Clone)]
pub struct Access {
    pub instruction: Value,
    pub block: BlockId,
    pub ty: Ty,
    pub bytes: i64,
    /// The pointer that it starts from. That of a load may be data.
    pub root: Atom,
    pub address: Poly,
    pub reach: Reach,
}

/// The one pointer that an address starts from.
pub fn root(address: &Poly) -> Option<Atom> {
    let term = address.terms().iter().filter(|term| term.0.iter().any(Atom::is_pointer)).exactly_one().ok()?;
    let ([root], 1) = (&term.0[..], term.1) else { return None };
    Some(root.clone()).filter(|_| !address.any(&|atom| matches!(atom, Atom::Row(_))))
}

/// The atoms that pass a test, also those inside others.
pub fn atoms_where(poly: &Poly, test: impl Fn(&Atom) -> bool) -> Vec<Atom> {
    let found = RefCell::new(Vec::new());
    poly.any(&|atom| {
        found.borrow_mut().extend(test(atom).then(|| atom.clone()));
        false
    });
    found.take().into_iter().unique().collect()
}

impl Access {
    pub fn new(evolution: &mut Evolution, instruction: Value, block: BlockId, module: Module) -> Option<Access> {
        let ty = if instruction.is(LLVMStore) { instruction.operand(0).ty() } else { instruction.ty() };
        let address = evolution.at(instruction.address()?, Some(block));
        (super::screen::fits_in_a_lane(ty) && ty.int_bits().is_none_or(|bits| bits >= 8 && bits.is_power_of_two()))
            .then_some(())?;
        is_current(evolution, &address, block).then_some(())?;
        let bytes = module.size_of(ty) as i64;
        let is_pointer = |atom: &&Atom| matches!(atom, Atom::Data(id) if evolution.value(*id).ty().is_pointer());
        let root = match address.atoms().find(is_pointer) {
            Some(data) => (instruction.is(LLVMLoad) && !address.any(&Atom::is_pointer)).then(|| data.clone())?,
            None => root(&address)?,
        };
        Some(Access { instruction, block, ty, bytes, root, address, reach: Reach::Scattered })
    }

    /// The values that its address takes as they come.
    pub fn data(&self, evolution: &Evolution) -> Vec<Value> {
        let value = |atom: &Atom| if let Atom::Data(id) = atom { Some(evolution.value(*id)) } else { None };
        atoms_where(&self.address, |atom| matches!(atom, Atom::Data(_))).iter().filter_map(value).collect()
    }

    /// Whether it finds its places without computing any data in its address.
    pub fn is_told_by_tests(&self) -> bool {
        matches!(&self.reach, Reach::Chosen(_, places) if places.iter().rev().skip(1).all(|own| own.0.tests.is_some()))
    }

    pub fn is_store(&self) -> bool {
        self.instruction.is(LLVMStore)
    }

    pub fn places(&self) -> Vec<&Place> {
        match &self.reach {
            Reach::Even(place) => vec![place],
            Reach::Chosen(_, places) => places.iter().map(|own| &own.1).collect(),
            Reach::Scattered | Reach::Private(_) => Vec::new(),
        }
    }

    /// Whether neighbouring lanes have neighbouring cells.
    pub fn is_dense(&self, place: &Place) -> bool {
        place.step.as_constant() == Some(self.bytes.into())
    }

    /// Whether it goes lane by lane, and is combined with its neighbours in the block.
    pub fn is_strided(&self) -> bool {
        matches!(&self.reach, Reach::Even(place) if !place.step.is_zero() && !self.is_dense(place))
    }

    /// The stride in bytes from a descriptor by which it moves from lane to lane, if that is likely to be its size.
    pub fn unit_stride(&self, evolution: &Evolution, copy: &LoopCopy, top: LoopId) -> Option<Atom> {
        let (step, _) = self.address.linear_in(&Atom::Counter(top))?;
        let stride = atoms_where(&step, |atom| matches!(atom, Atom::Input(_) | Atom::Loaded(_, Some(64))));
        let stride = stride.into_iter().find(|stride| {
            [self.bytes, 2 * self.bytes]
                .map(|own| Poly::from(i128::from(own)))
                .iter()
                .all(|own| step.replace(stride, own) == *own)
        })?;
        let offset = match &stride {
            Atom::Loaded(address, _) => Some(address.constant() as i64),
            Atom::Input(id) => {
                let pointer = copy.original(evolution.value(*id)).and_then(Value::address);
                let pointer = pointer.filter(|own| own.is(LLVMGetElementPtr));
                pointer.and_then(|own| own.offsets(copy.function.module())).map(|offsets| offsets.0)
            }
            _ => None,
        };
        let dimension = DESCRIPTOR_STRIDES.iter().position(|own| Some(*own) == offset);
        let is_innermost = evolution.cfg.loop_of[self.block] == Some(top) && self.bytes > 1;
        dimension.map_or(is_innermost, |dimension| dimension == 0).then_some(stride)
    }
}

/// Whether a value is computed on each way to a block, and not in a loop that has ended by then.
fn is_in_sight(cfg: &Cfg, value: Value, block: BlockId) -> bool {
    let is_around = |home: BlockId| cfg.loop_of[home].is_none_or(|id| cfg.contains(id, block));
    cfg.block_of(value).is_none_or(|home| cfg.dominates(home, block) && is_around(home))
}

/// Whether a block sees the values that the atoms name.
fn is_current(evolution: &Evolution, poly: &Poly, block: BlockId) -> bool {
    let cfg: &Cfg = evolution.cfg;
    !poly.any(&|atom| match atom {
        Atom::Counter(id) => !cfg.contains(*id, block),
        Atom::Data(id) => {
            let value = evolution.value(*id);
            value.ty().int_bits().is_none() && !value.ty().is_pointer() || !is_in_sight(cfg, value, block)
        }
        Atom::Pending(_) => true,
        _ => false,
    })
}

/// What is needed to tell how addresses differ between lanes.
pub struct Lanewise<'a> {
    pub top: LoopId,
    pub varying: &'a HashSet<Value>,
    /// Puts in what is assumed of strides.
    pub assume: &'a dyn Fn(&Poly) -> Poly,
}

impl Lanewise<'_> {
    fn differs(&self, evolution: &Evolution, atom: &Atom) -> bool {
        atom.any(&|own| match own {
            Atom::Counter(id) => *id == self.top,
            Atom::Data(id) => self.varying.contains(&evolution.value(*id)),
            _ => false,
        })
    }

    fn uneven_atoms(&self, evolution: &Evolution, poly: &Poly) -> Vec<Atom> {
        let is_uneven = |atom: &&Atom| **atom != Atom::Counter(self.top) && self.differs(evolution, atom);
        poly.atoms().filter(is_uneven).unique().cloned().collect()
    }

    fn place(&self, evolution: &Evolution, address: &Poly) -> Option<Place> {
        let (step, _) = address.linear_in(&Atom::Counter(self.top))?;
        (!step.varies() && self.uneven_atoms(evolution, address).is_empty())
            .then(|| Place { address: address.clone(), step })
    }

    /// The candidates of an atom, with those that are choices themselves taken apart.
    fn even_candidates(&self, evolution: &mut Evolution, atom: &Atom, block: BlockId) -> Option<Vec<Candidate>> {
        let (mut pending, mut even) = (vec![Candidate::always(atom.clone().into())], Vec::<Candidate>::new());
        while let Some(outer) = pending.pop() {
            if let Some(inner) = self.uneven_atoms(evolution, &outer.poly).first() {
                let put_in = |own: Candidate| own.map(|own| outer.poly.replace(inner, &(self.assume)(own)));
                let found = candidates(evolution, inner, 4)?.into_iter();
                pending.extend(found.map(|own| put_in(own).within(&outer.tests)));
            } else if let Some(twin) = even.iter_mut().find(|own| own.poly == outer.poly) {
                twin.tests = None;
            } else {
                even.push(outer);
            }
            (pending.len() + even.len() <= 2 * MOST_CANDIDATES).then_some(())?;
        }
        let is_known = |(test, _): &(Value, bool)| is_in_sight(evolution.cfg, *test, block);
        even.iter_mut().for_each(|own| _ = own.tests.take_if(|tests| !tests.iter().all(is_known)));
        // The last takes the lanes that are left, so it needs no test.
        even.sort_by_key(|own| own.tests.is_none());
        (even.len() <= MOST_CANDIDATES).then_some(even)
    }

    pub fn reach(&self, evolution: &mut Evolution, access: &Access) -> Reach {
        if let Some(place) = self.place(evolution, &access.address) {
            return Reach::Even(place);
        }
        let chosen = evolution.attempt(|evolution| {
            let [atom] = &self.uneven_atoms(evolution, &access.address)[..] else { return None };
            let candidates = self.even_candidates(evolution, atom, access.block)?;
            let place = |own: Candidate| {
                let place = self.place(evolution, &access.address.replace(atom, &own.poly))?;
                (is_current(evolution, &own.poly, access.block) && root(&own.poly).is_none()).then_some((own, place))
            };
            Some(Reach::Chosen(atom.clone(), candidates.into_iter().map(place).collect::<Option<_>>()?))
        });
        chosen.unwrap_or(Reach::Scattered)
    }
}
