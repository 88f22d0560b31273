//! Loads in an inner loop of what its trip before has stored. LLVM keeps them where two arrays might overlap.

use super::places::{Access, Reach};
use crate::evolution::{Atom, Poly};
use crate::ir::{Cfg, LoopId, Value};
use itertools::Itertools;

/// The value stays in a register, and only the first trip loads it.
pub struct Forward {
    pub id: LoopId,
    pub load: Value,
    pub store: Value,
}

/// `accesses` are in the order in which they run. The guard must keep all other arrays away from those concerned.
pub fn find(cfg: &Cfg, top: LoopId, accesses: &[Access]) -> Vec<Forward> {
    let forward = |(at, load): (usize, &Access)| {
        let id = cfg.loop_at(load.block).filter(|id| *id != top && !load.is_store())?;
        let is_rival =
            |(_, own): &(usize, &Access)| own.is_store() && own.root == load.root && cfg.contains(id, own.block);
        let (later, store) = accesses.iter().enumerate().filter(is_rival).exactly_one().ok()?;
        let counter = Atom::Counter(id);
        let next = load.address.replace(&counter, &Poly::from(counter.clone()).offset(1));
        let is_own = matches!(&load.reach, Reach::Even(place) if !place.step.is_zero())
            || matches!(load.reach, Reach::Private(_));
        let is_sure = cfg.loop_of[store.block] == Some(id) && cfg.dominates(store.block, cfg.loops[id].latches[0]);
        let is_same = next == store.address && load.ty == store.ty && !next.is_opaque();
        (at < later && is_own && is_sure && is_same).then_some(Forward {
            id,
            load: load.instruction,
            store: store.instruction,
        })
    };
    accesses.iter().enumerate().filter_map(forward).collect()
}
