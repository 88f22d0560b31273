//! Pointers that a loop keeps in memory and replaces on each trip, as `std::swap` on two vectors does. Such a cell is
//! a phi that LLVM has not promoted.

use super::{Atom, Claim, Evolution, Poly, Site};
use crate::ir::{LoopId, Opcode::*, Value};
use std::rc::Rc;

impl Evolution<'_> {
    /// The address of a store of a pointer, if that is fixed before the region.
    fn cell_address(&mut self, store: Value) -> Option<Poly> {
        let pointer = store.operand(1);
        self.region.block_of(pointer.underlying_object()).is_none().then_some(())?;
        Some(self.peek(|own| own.operand(store, 1))).filter(|address| !address.varies())
    }

    /// The store that replaces the pointer which a load reads, with its loop. It runs once on each trip of an
    /// outermost loop, after the load. That no other store reaches the cell is left to the lifter to check.
    pub(super) fn replacing_store(&mut self, load: Value) -> Option<(Value, LoopId)> {
        let block = self.region.block_of(load).filter(|_| load.is(LLVMLoad) && load.ty().is_pointer())?;
        self.region.pointer_stores().first()?;
        let id = *self.region.loops_around(block).first()?;
        let address = self.peek(|own| own.operand(load, 0));
        let stores = self.region.pointer_stores().to_vec();
        let store = stores.into_iter().find(|store| self.cell_address(*store).as_ref() == Some(&address))?;
        let home = self.region.block_of(store).filter(|home| self.cfg.loop_of[*home] == Some(id))?;
        let first = self.cfg.blocks[home].instructions().find(|own| *own == load || *own == store);
        let each_trip = self.cfg.loops[id].latches.iter().all(|latch| self.cfg.dominates(home, *latch));
        (each_trip && (block < home || first == Some(load))).then_some((store, id))
    }

    /// What a load's cell holds when the region starts.
    pub(super) fn first_content(&mut self, load: Value, store: Value) -> Option<Poly> {
        let atom = Atom::Loaded(Rc::new(self.operand(load, 0)), None);
        self.owe(Site::Block(self.region.block_of(load)?), Claim::Starts(atom.clone()), load);
        self.replaced.insert(atom.clone(), store);
        Some(atom.into())
    }

    /// The store that is allowed to overwrite a value which the guard loads. None is, if some other load of the cell
    /// has been taken for an invariant.
    pub fn replacer(&self, loaded: &Atom) -> Option<Value> {
        let is_invariant =
            |id: &usize| matches!(&self.obligations[*id].claim, Claim::Loads { atom, .. } if atom == loaded);
        self.replaced.get(loaded).copied().filter(|_| !self.owed.iter().any(is_invariant))
    }
}
