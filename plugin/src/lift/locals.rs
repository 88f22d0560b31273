//! Local arrays whose lifetime starts or ends inside the region.
//!
//! New code runs no lifetime markers. So such an array either becomes a temporary, if no value enters or leaves the
//! region through it, or else loses its markers and lives as long as its function.

use super::allocations::Buffer;
use super::screen::Role;
use super::{Lifting, Memory, Reason, Sentry};
use crate::evolution::{Atom, Claim, Obligation, Poly};
use crate::ir::{BlockId, Cfg, Opcode::*, Value};
use hedra::scop::{Array, ArrayId};
use std::collections::HashSet;

#[derive(Default)]
pub struct Locals {
    /// The arrays that become temporaries.
    pub confined: Vec<ArrayId>,
    /// The markers, all over the function, of the others.
    pub markers: Vec<Value>,
    /// The arrays that the region allocates itself.
    pub buffers: Vec<Buffer>,
}

/// What is done with the address of a local array.
#[derive(Default)]
pub struct Uses {
    /// The pointers that are computed from it.
    pub pointers: HashSet<Value>,
    pub accesses: HashSet<Value>,
    markers: Vec<Value>,
    /// Where it is stored or passed on, so that other pointers may reach the array.
    pub escapes: Vec<Value>,
}

impl Uses {
    pub fn of(local: Value) -> Uses {
        let (mut uses, mut pending) = (Uses::default(), vec![local]);
        while let Some(pointer) = pending.pop() {
            for user in pointer.users() {
                let is_bulk = ["memset", "memcpy", "memmove"].iter().any(|family| user.calls_intrinsic(family));
                match user.opcode() {
                    Some(LLVMGetElementPtr | LLVMPHI | LLVMSelect) => {
                        pending.extend(uses.pointers.insert(user).then_some(user))
                    }
                    Some(LLVMICmp) => {}
                    Some(LLVMStore) if user.operand(0) == pointer => uses.escapes.push(user),
                    Some(LLVMLoad | LLVMStore) => _ = uses.accesses.insert(user),
                    _ if is_bulk => _ = uses.accesses.insert(user),
                    _ if user.calls_intrinsic("lifetime") => uses.markers.push(user),
                    _ => uses.escapes.push(user),
                }
            }
        }
        uses
    }

    /// Whether some path from the start of a block comes to an access before it comes to a marker.
    fn is_live_at(&self, cfg: &Cfg, block: BlockId) -> bool {
        let (mut pending, mut seen) = (vec![block], HashSet::from([block]));
        while let Some(block) = pending.pop() {
            let matters =
                |instruction: &Value| self.accesses.contains(instruction) || self.markers.contains(instruction);
            match cfg.blocks[block].instructions().find(matters) {
                Some(first) if self.accesses.contains(&first) => return true,
                Some(_) => {}
                None => pending.extend(cfg.successors[block].iter().filter(|next| seen.insert(**next))),
            }
        }
        false
    }
}

impl Sentry<'_, '_> {
    fn marked_locals(&self) -> Lifting<Vec<Value>> {
        let mut locals = Vec::new();
        for (marker, _) in
            self.space.instructions().into_iter().filter(|entry| self.screened.roles[&entry.0] == Role::Lifetime)
        {
            let object = marker.operands().last().map(|pointer| pointer.underlying_object());
            let local = object.filter(|object| object.is(LLVMAlloca)).ok_or(Reason::Instruction.at(marker))?;
            locals.extend(
                (!locals.contains(&local) && !self.space.evolution.allocations.contains(&local)).then_some(local),
            );
        }
        Ok(locals)
    }

    /// Whether some subscript is meant to run through several rows of a fixed length.
    fn is_used_flat(&mut self, array: ArrayId) -> Lifting<bool> {
        let strides: Option<Vec<i64>> =
            self.memory.arrays[array].strides.iter().map(|stride| stride.as_constant()).collect();
        let (Some(strides), Some(spans)) = (strides, self.subscript_spans(array)?) else { return Ok(false) };
        let passes = |width: Poly, row: i64| width.terms().iter().any(|term| term.1 >= row.into());
        let rows = strides.windows(2).map(|pair| pair[0] / pair[1]);
        Ok(spans.iter().skip(1).zip(rows).any(|(span, row)| passes(span.high.minus(&span.low), row)))
    }

    pub fn sort_locals(&mut self) -> Lifting<()> {
        for local in self.marked_locals()? {
            let root = Atom::Pointer(self.space.evolution.id(local));
            // The guard would load such a value before the region has stored it.
            let is_early = |obligation: &Obligation| matches!(&obligation.claim, Claim::Loads { atom, .. } | Claim::Starts(atom) if atom.any(&|part| *part == root));
            if let Some(early) = self.space.evolution.owed().into_iter().find(is_early) {
                return Err(Reason::RetryAsData.at(early.source));
            }
            let is_inside =
                |array: &ArrayId| self.memory.layouts[*array].as_ref().is_some_and(|layout| layout.origin.root == root);
            let arrays: Vec<ArrayId> = self.memory.arrays.indices().filter(is_inside).collect();
            for array in &arrays {
                if self.memory.arrays[*array].tables() == 0 && self.is_used_flat(*array)? {
                    return Err(Reason::RetryFlat.at(local));
                }
            }
            let (uses, region) = (Uses::of(local), &self.space.evolution.region);
            let accesses = || self.formed.statements.iter().flat_map(|statement| statement.body.accesses());
            let is_plain = |array: &ArrayId| {
                self.memory.arrays[*array].tables() == 0
                    && !accesses().any(|access| access.array == *array && access.is_indirect())
            };
            let is_confined = uses.escapes.is_empty()
                && uses.accesses.iter().all(|access| self.is_seen_through(*access, &arrays))
                && ![region.entry(), region.exit.1].iter().any(|block| uses.is_live_at(self.cfg, *block));
            match is_confined && arrays.len() <= 1 && arrays.iter().all(is_plain) {
                true => self.locals.confined.extend(arrays),
                false => self.locals.markers.extend(uses.markers),
            }
        }
        Ok(())
    }

    /// Whether an access, if the model has it, belongs to one of these arrays. It does not if its pointer was chosen
    /// before the region.
    pub fn is_seen_through(&self, access: Value, arrays: &[ArrayId]) -> bool {
        let has_it = |array: ArrayId| self.memory.instructions_of(array).contains(&access);
        arrays.iter().copied().any(has_it) || !self.memory.arrays.indices().any(has_it)
    }
}

impl Locals {
    /// This comes after the guard, which must check that their subscripts tell cells apart.
    pub fn make_temporary(&self, memory: &mut Memory) {
        for array in &self.confined {
            let Array { name, element, .. } = memory.arrays[*array].clone();
            memory.arrays[*array] = Array::temporary(name, element);
        }
    }
}
