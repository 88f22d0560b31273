//! Memory that the region takes and gives back itself, as Fortran does for the temporary of an array assignment.
//!
//! No two of one call's blocks are in use at once and nothing outside sees them, so one buffer of the new code serves
//! for all.

use super::guard::Step;
use super::locals::Uses;
use super::{Lifting, Memory, Reason, Sentry};
use crate::evolution::{Atom, Poly, Region};
use crate::ir::{Host, Opcode::*, Value};
use hedra::scop::{Access, Affine, ArrayId, Statement, Storage, Type};

pub struct Allocation {
    pub start: Value,
    pub releases: Vec<Value>,
}

/// An allocated array, with the least value of each subscript and how many it takes.
pub struct Buffer {
    pub array: ArrayId,
    spans: Vec<(Affine, Affine)>,
}

fn calls_library(call: Value, name: &str, host: Host) -> bool {
    call.is(LLVMCall) && call.callee().as_deref() == Some(name) && call.call_facts(host).is_from_library()
}

fn allocation(start: Value, region: &Region, host: Host) -> Option<Allocation> {
    (start.is(LLVMAlloca) || calls_library(start, "malloc", host)).then_some(())?;
    let (cfg, uses) = (region.cfg, Uses::of(start));
    let home = *region.loops_around(region.block_of(start)?).last()?;
    let is_in_trip = |user: &Value| {
        cfg.block_of(*user)
            .is_some_and(|block| cfg.contains(home, block) && (!user.is(LLVMPHI) || block != cfg.loops[home].header))
    };
    let is_release = |user: &Value| calls_library(*user, "free", host) && user.operand(0) == start;
    let mut all = uses.pointers.iter().chain(&uses.accesses).chain(&uses.escapes);
    (uses.escapes.iter().all(is_release) && all.all(is_in_trip)).then_some(Allocation { start, releases: uses.escapes })
}

/// The allocations that are used only in the trip that makes them.
pub fn allocations(region: &Region, host: Host) -> Vec<Allocation> {
    let instructions = region.blocks.iter().flat_map(|block| region.cfg.blocks[*block].instructions());
    instructions.filter_map(|start| allocation(start, region, host)).collect()
}

impl Sentry<'_, '_> {
    pub fn find_buffers(&mut self) -> Lifting<()> {
        for start in self.space.evolution.allocations.clone() {
            let (root, accesses) = (Atom::Pointer(self.space.evolution.id(start)), Uses::of(start).accesses);
            let has_root =
                |array: &ArrayId| self.memory.layouts[*array].as_ref().is_some_and(|own| own.origin.root == root);
            let arrays: Vec<ArrayId> = self.memory.arrays.indices().filter(has_root).collect();
            let obstacle = || Reason::Call.at(start);
            let [array] = arrays[..] else { return Err(obstacle()) };
            let own = &self.memory.arrays[array];
            let is_plain = own.tables() == 0 && !matches!(own.element, Type::Other { .. });
            if !is_plain || !self.is_written(array) || !accesses.iter().all(|own| self.is_seen_through(*own, &arrays)) {
                return Err(obstacle());
            }
            let mut spans = Vec::new();
            for span in self.subscript_spans(array)?.ok_or_else(obstacle)? {
                spans.push((self.space.affine(&span.low)?, self.space.affine(&span.high.minus(&span.low))? + 1));
            }
            self.locals.buffers.push(Buffer { array, spans });
        }
        Ok(())
    }

    /// The addresses do not exist before the region, so the new code cannot ask anything about them.
    pub fn check_addresses_unused(&self, guard: &[Step]) -> Lifting<()> {
        let evolution = &self.space.evolution;
        for start in &evolution.allocations {
            let is_it = |atom: &Atom| matches!(atom, Atom::Pointer(id) if evolution.value(*id) == *start);
            let mut polys = guard.iter().flat_map(Step::polys).chain(self.space.params.iter().cloned());
            if polys.any(|poly: Poly| poly.any(&is_it)) {
                return Err(Reason::Call.at(*start));
            }
        }
        Ok(())
    }
}

impl Buffer {
    /// This comes after the guard, which must check that the subscripts tell cells apart.
    pub fn make_scratch(&self, memory: &mut Memory, statements: &mut [Statement]) {
        let (array, elements) = (&mut memory.arrays[self.array], self.spans.iter().map(|own| own.1.clone()).collect());
        (array.storage, array.live_after, array.curvature) =
            (Storage::Scratch { elements, per_thread: false }, false, 0);
        let from_zero = |access: &Access| match access.array == self.array {
            true => {
                let subscripts = access.subscripts.iter().zip(&self.spans).map(|(own, span)| own - &span.0);
                Access { subscripts: subscripts.collect(), ..*access }
            }
            false => access.clone(),
        };
        statements.iter_mut().for_each(|statement| statement.body = statement.body.map_accesses(&from_zero));
    }
}
