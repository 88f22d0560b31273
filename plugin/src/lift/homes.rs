//! Where a value can be read back from, and whether it is still there.
//!
//! A value has a home in the cell that it was loaded from or stored to. A phi has one if the same cell holds what
//! arrives on each edge, which undoes LLVM's promotion of cells to registers.

use super::affine::Piece;
use super::arrays::Cases;
use super::{Former, Lifting};
use crate::evolution::{Edge, Region};
use crate::ir::{BlockId, Cfg, LoopId, Opcode::LLVMPHI, Value};
use hedra::scop::{Access, Affine, Var, all, precedence, shared_loops};
use std::collections::HashMap;

/// A point in the region's order of execution.
#[derive(Clone, PartialEq)]
pub struct Moment {
    /// A block that has just run whenever the moment comes; `None` after the region.
    pub block: Option<BlockId>,
    pub loops: Vec<LoopId>,
    pub position: Vec<u32>,
}

/// Cells that hold a value from a moment on.
#[derive(Clone, PartialEq)]
pub struct Home {
    pub cases: Cases,
    pub since: Moment,
}

/// A store, for the purpose of telling what it overwrites.
pub struct Write {
    pub position: Vec<u32>,
    pub domain: Piece,
    pub target: Access,
}

/// Slots within a block's positions: its start, then its instructions, then the copies on its edges.
const BACK_EDGE_SLOTS: u32 = 0x8000;
const FORWARD_EDGE_SLOTS: u32 = 0xc000;
const MOST_GUESSES: usize = 3;

/// Tells when things happen in a region.
pub struct Clock<'c> {
    pub region: &'c Region<'c>,
    pub cfg: &'c Cfg,
    pub places: &'c HashMap<Value, (BlockId, u32)>,
}

impl Clock<'_> {
    fn moment(&self, block: BlockId, loops: Vec<LoopId>, owner: BlockId, slot: u32) -> Moment {
        let rank = |block: BlockId| (1 + self.region.blocks.partition_point(|other| *other < block) as u32) << 16;
        let mut position: Vec<u32> = loops.iter().map(|id| rank(self.cfg.loops[*id].header)).collect();
        position.push(rank(owner) | slot);
        Moment { block: Some(block), loops, position }
    }

    pub fn start_of_block(&self, block: BlockId) -> Moment {
        self.moment(block, self.region.loops_around(block), block, 0)
    }

    pub fn moment_of(&self, instruction: Value) -> Moment {
        let (block, index) = self.places[&instruction];
        self.moment(block, self.region.loops_around(block), block, index + 1)
    }

    /// When a phi's value is handed over on an edge.
    pub fn moment_on(&self, (from, to): Edge, phi: Value) -> Moment {
        let region = self.region;
        let side = self.cfg.successors[from].iter().position(|own| *own == to).unwrap_or(0) as u32;
        let slot = side << 10 | self.places[&phi].1;
        if !region.contains(from) {
            return Moment { block: Some(from), loops: Vec::new(), position: vec![0] };
        }
        let mut loops = region.loops_around(from);
        match loops.pop_if(|id| !self.cfg.contains(*id, to)) {
            Some(left) => self.moment(from, loops, self.cfg.loops[left].header, FORWARD_EDGE_SLOTS | slot),
            None => {
                self.moment(from, loops, from, slot | if to <= from { BACK_EDGE_SLOTS } else { FORWARD_EDGE_SLOTS })
            }
        }
    }
}

impl Former<'_, '_> {
    /// A home's cases in the coordinates of a later moment. Each comes with the coordinates of the home's own moment.
    fn view(&mut self, home: &Home, from: &Moment) -> Lifting<Vec<(Piece, Vec<Affine>, Access)>> {
        let shared = shared_loops(&home.since.position, &from.position);
        let mut views = vec![(Vec::new(), (0..shared).map(Affine::dim).collect::<Vec<_>>())];
        let at = |expression: &Affine, coordinates: &[Affine]| {
            expression
                .substitute(&|var| if let Var::Dim(dim) = var { coordinates.get(*dim as usize).cloned() } else { None })
        };
        for ended in &home.since.loops[shared..] {
            let mut longer = Vec::new();
            for (case, last) in self.space.cases(&[], &self.control.lasts[ended].clone())? {
                let last = self.space.affine(&last)?;
                for (piece, coordinates) in &views {
                    let case: Piece = case.iter().map(|constraint| at(constraint, coordinates)).collect();
                    longer.push((all(&[piece, &case]), all(&[coordinates, &[at(&last, coordinates)]])));
                }
            }
            views = longer;
        }
        let each = views.iter().flat_map(|(piece, coordinates)| {
            home.cases.iter().map(move |(case, access)| {
                let case: Piece = case.iter().map(|constraint| at(constraint, coordinates)).collect();
                (all(&[piece, &case]), coordinates.clone(), access.map(&|subscript| at(subscript, coordinates)))
            })
        });
        Ok(each.collect())
    }

    /// The cases of a home that arise in a piece of a later moment's domain, unless something may overwrite it first.
    pub fn still_home(&mut self, home: &Home, now: &Moment, piece: &[Affine]) -> Lifting<Option<Cases>> {
        let shared = shared_loops(&home.since.position, &now.position);
        let views = self.view(home, now)?;
        let mut cases = Cases::new();
        for (case, coordinates, access) in &views {
            if views.len() > 1 && !self.space.is_feasible(&all(&[piece, case]))? {
                continue;
            }
            let writer = |dim: usize| if dim < shared { Affine::dim(dim) } else { Var::Twin(dim as u32).into() };
            let as_writer = |expression: &Affine| {
                expression.substitute(&|var| if let Var::Dim(dim) = var { Some(writer(*dim as usize)) } else { None })
            };
            let near = |write: &&Write| {
                write.target.array == access.array && shared_loops(&write.position, &now.position) >= shared
            };
            for write in self.writes.iter().filter(near) {
                let after =
                    precedence((&home.since.position, &|dim| coordinates[dim].clone()), (&write.position, &writer));
                let before = precedence((&write.position, &writer), (&now.position, &Affine::dim));
                for ((_, after), (_, before)) in
                    after.iter().flat_map(|after| before.iter().map(move |before| (after, before)))
                {
                    let domain: Piece = write.domain.iter().map(as_writer).collect();
                    let mut same_cell = access.meets(&write.target.map(&as_writer));
                    if self.approach.has_probes && (access.is_indirect() || write.target.is_indirect()) {
                        same_cell.clear();
                    }
                    if !self.space.solver.is_empty(&all(&[
                        &self.space.context,
                        piece,
                        case,
                        &domain,
                        &same_cell,
                        after,
                        before,
                    ]))? {
                        return Ok(None);
                    }
                }
            }
            cases.push((case.clone(), access.clone()));
        }
        if cases.iter().all(|case| case.1 == cases[0].1) {
            cases.truncate(1);
            cases.iter_mut().for_each(|case| case.0.clear());
        }
        Ok(Some(cases).filter(|cases| !cases.is_empty()))
    }

    /// The homes of a value that it has surely reached by a moment. Its own come first.
    pub fn homes_of(&self, value: Value, now: &Moment) -> Vec<Home> {
        let latest = now.block.unwrap_or(self.space.evolution.region.exit.0);
        let reached = |home: &&Home| {
            let block = home.since.block.unwrap_or(latest);
            let direct = home.cases.iter().all(|case| !case.1.is_indirect());
            direct && home.since.position < now.position && self.control.dominates(block, latest)
        };
        let stored = self.stored_at.get(&value).into_iter().flatten().rev().filter(reached);
        self.own_homes.get(&value).into_iter().flatten().chain(stored.take(MOST_GUESSES)).cloned().collect()
    }

    /// Whether the cells of `wanted` hold a value at a moment, throughout the pieces.
    pub fn holds(&mut self, wanted: &Cases, value: Value, now: &Moment, pieces: &[Piece]) -> Lifting<bool> {
        let homes = self.homes_of(value, now);
        'pieces: for piece in pieces {
            'homes: for home in &homes {
                if !home.cases.iter().any(|own| wanted.iter().any(|case| case.1.array == own.1.array)) {
                    continue;
                }
                let Some(cases) = self.still_home(home, now, piece)? else { continue };
                for ((own_case, own), (case, access)) in
                    cases.iter().flat_map(|own| wanted.iter().map(move |case| (own, case)))
                {
                    let both = all(&[&self.space.context, piece, own_case, case]);
                    let same = own.array == access.array
                        && !own.is_indirect()
                        && self.space.solver.implies_all(&both, &own.meets(access))?;
                    if !same && !self.space.solver.is_empty(&both)? {
                        continue 'homes;
                    }
                }
                continue 'pieces;
            }
            return Ok(false);
        }
        Ok(true)
    }

    /// The cases with the coordinate of a header's loop replaced.
    fn on_trip(&self, cases: &Cases, id: LoopId, trip: &Affine) -> Cases {
        let dim = Var::Dim(self.space.evolution.region.level(id) as u32);
        let replace = |expression: &Affine| expression.replace(&dim, trip);
        cases.iter().map(|(case, access)| (case.iter().map(replace).collect(), access.map(&replace))).collect()
    }

    /// Homes that a phi might have, going by those of its operands.
    fn guesses(&mut self, phi: Value, block: BlockId) -> Lifting<Vec<Cases>> {
        let mut guesses = Vec::new();
        for (value, from) in self.space.evolution.region.incoming(phi).into_iter().rev() {
            let now = self.clock().moment_on((from, block), phi);
            for home in self.homes_of(value, &now) {
                let mut cases: Cases =
                    self.view(&home, &now)?.into_iter().map(|(case, _, access)| (case, access)).collect();
                if let Some(id) = self.cfg.loop_at(block).filter(|_| from >= block) {
                    cases = self.on_trip(&cases, id, &(Affine::dim(self.space.evolution.region.level(id)) - 1));
                }
                if !cases.is_empty() && cases.iter().all(|case| !case.1.is_indirect()) && !guesses.contains(&cases) {
                    guesses.push(cases);
                }
            }
        }
        guesses.truncate(MOST_GUESSES);
        Ok(guesses)
    }

    fn arrives_home(&mut self, phi: Value, block: BlockId, cases: &Cases) -> Lifting<bool> {
        for (value, from) in self.space.evolution.region.incoming(phi) {
            let Some(pieces) = self.control.edges.get(&(from, block)).map(|place| place.pieces.clone()) else {
                return Ok(false);
            };
            let wanted = match self.cfg.loop_at(block) {
                None => cases.clone(),
                Some(id) if from >= block => {
                    self.on_trip(cases, id, &(Affine::dim(self.space.evolution.region.level(id)) + 1))
                }
                Some(id) => match self.space.affine(&self.space.origins[&id].clone()) {
                    Ok(first) => self.on_trip(cases, id, &first),
                    Err(_) => return Ok(false),
                },
            };
            if !self.holds(&wanted, value, &self.clock().moment_on((from, block), phi), &pieces)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives phis their homes in memory. Phis need each other's in cycles, so all guesses are taken to be right
    /// until one is seen to fail.
    pub fn house_phis(&mut self, phis: &[Value]) -> Lifting<()> {
        debug_assert!(phis.iter().all(|phi| phi.is(LLVMPHI)));
        for phi in phis.iter().chain(phis.iter().rev()).chain(phis) {
            let block = self.screened.places[phi].0;
            let since = self.clock().start_of_block(block);
            let homes =
                self.guesses(*phi, block)?.into_iter().map(|cases| Home { cases, since: since.clone() }).collect();
            self.own_homes.insert(*phi, homes);
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for phi in phis {
                let mut kept = Vec::new();
                for home in self.own_homes[phi].clone() {
                    match self.arrives_home(*phi, self.screened.places[phi].0, &home.cases)? {
                        true => kept.push(home),
                        false => changed = true,
                    }
                }
                self.own_homes.insert(*phi, kept);
            }
        }
        Ok(())
    }
}
