//! How the new code goes about things. The prices and the emitter both go by this.

use super::{Access, Divergence, Forward, Mask, Node, Reach, Study, Tree};
use crate::evolution::{Atom, Poly};
use crate::ir::{BlockId, Cfg, Host, LoopId, Opcode::*, Ty, Value};
use crate::lift::{Role, role};
use hedra::optimize::Target;
use hedra::scop::{Class, ERRNO_DOMAIN, ERRNO_RANGE};
use itertools::Itertools;
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

/// Larger work arrays come from the heap, since threads may have small stacks.
pub const STACK_BYTES: i64 = 4096;
/// Shuffles within this many bytes are the cheapest.
const PIECE_BYTES: i64 = 16;
/// A block of up to so many operations costs less than a branch that is guessed wrongly.
const MOST_SPECULATED: usize = 12;
/// The operations that a body may have to be compiled twice: any, and one that would otherwise mask its accesses.
const MOST_DOUBLED: [usize; 2] = [300, 2500];
/// So many masked loads are worth a copy without masks. A store counts as three.
const LEAST_UNMASKED: usize = 6;
/// Groups of several vectors: how many at most, the registers for what inner loops hand on, and the largest body.
const MOST_VECTORS: usize = 4;
const CHAIN_REGISTERS: usize = 8;
const MOST_WIDENED: usize = 100;
/// Cells that lie further apart are no record.
const WIDEST_SCOUTED: i128 = 256;
/// Prefetchers follow no longer steps. So many columns get prefetches at most.
const FAR_BYTES: i128 = 2048;
const MOST_PREFETCHED: usize = 8;

/// How many vectors a group should fill. More of them hide the latency of divisions and of what an inner loop hands
/// from trip to trip, and share the work that is the same in all lanes.
pub fn vectors_at_once(
    cfg: &Cfg,
    tree: &Tree,
    divergence: &Divergence,
    live: &HashSet<Value>,
    all: &[Access],
    forwards: &[Forward],
) -> u32 {
    let chains = |id: LoopId| {
        let phis = cfg.blocks[cfg.loops[id].header].phis();
        phis.filter(|phi| phi.ty().is_real() && live.contains(phi) && divergence.varying.contains(phi)).count()
            + forwards.iter().filter(|own| own.id == id).count()
    };
    let most_chains = (0..cfg.loops.len()).filter(|id| *id != tree.top).map(chains).max().unwrap_or(0);
    let divisions = live.iter().filter(|own| own.is(LLVMFDiv) && divergence.varying.contains(own)).count();
    let is_dense = |own: &Access| {
        own.is_one_span() || own.is_told_by_tests() && own.places().iter().all(|place| own.is_dense(place))
    };
    let is_small = live.len() <= MOST_WIDENED && all.iter().all(is_dense);
    match most_chains {
        1.. if is_small => 1 << (CHAIN_REGISTERS / most_chains).clamp(1, MOST_VECTORS).ilog2(),
        0 if is_small && divisions > 1 && cfg.loops.len() == 1 => MOST_VECTORS as u32,
        _ => 1,
    }
}

/// One access for each column that an inner loop walks down. Prefetchers do not follow those, since each trip comes
/// to another page. With many, the core has misses enough to overlap.
pub fn walks_down_columns(cfg: &Cfg, top: LoopId, accesses: &[Access]) -> Vec<Value> {
    let walks = |access: &&Access| {
        let step = cfg.loop_of[access.block]
            .filter(|id| *id != top)
            .and_then(|id| access.address.linear_in(&Atom::Counter(id)));
        let is_far = step.is_some_and(|(step, _)| step.as_constant().is_none_or(|step| step.abs() >= FAR_BYTES));
        is_far && matches!(&access.reach, Reach::Even(place) if access.is_dense(place))
    };
    let columns = accesses.iter().filter(walks).unique_by(|own| (own.root.clone(), cfg.loop_of[own.block]));
    Some(columns.map(|own| own.instruction).collect_vec())
        .filter(|all| all.len() <= MOST_PREFETCHED)
        .unwrap_or_default()
}

/// Whether the lanes do an operation one after the other. A power with a constant exponent is a product.
pub fn goes_by_lane(operation: Value, class: Class) -> bool {
    class == Class::Call && !(operation.calls_intrinsic("powi") && operation.operand(1).is_constant())
}

/// Cuts the cells of a row into runs that are moved together: the first cell of each, and how many it has.
pub fn pieces(cells: BTreeSet<i128>, ty: Ty, bytes: i64, lanes: u32) -> Vec<(i128, usize)> {
    let longest = if ty.is_pointer() { 1 } else { (PIECE_BYTES / bytes).min(4).min(lanes.into()) };
    let mut runs: Vec<(i128, usize)> = Vec::new();
    for first in cells.iter().copied() {
        if runs.last().is_none_or(|(start, count)| first >= start + *count as i128) {
            let fits =
                |count: &i64| *count <= longest && (first..).take(*count as usize).all(|own| cells.contains(&own));
            runs.push((first, [4, 2].into_iter().find(fits).unwrap_or(1) as usize));
        }
    }
    runs
}

/// With narrower vectors, some CPUs take longer for one than for a store in each lane.
pub fn has_quick_masked_stores(target: &Target, cell_bytes: i64) -> bool {
    target.vector_bytes >= 64 && cell_bytes >= 4
}

impl Access {
    /// Whether the lanes have one cell, or neighbouring ones.
    fn is_one_span(&self) -> bool {
        matches!(&self.reach, Reach::Even(_)) && !self.is_strided()
    }

    /// Whether the lanes have every other cell. Such loads read the cells in between too.
    pub fn is_alternate(&self) -> bool {
        self.is_strided()
            && !self.ty.is_pointer()
            && self.places()[0].step.as_constant() == Some(2 * i128::from(self.bytes))
    }

    /// Whether each lane has a row of its own, at even distances or wherever data says.
    pub fn is_in_rows(&self) -> bool {
        self.is_strided() || matches!(self.reach, Reach::Scattered)
    }

    /// The address of the row's cell 0, and the number of its own.
    pub fn cell_in_row(&self) -> (Poly, i128) {
        let cell = self.address.constant().div_euclid(self.bytes.into());
        (self.address.offset(-cell * i128::from(self.bytes)), cell)
    }
}

impl Study {
    /// The cells of its row that the block of an access in rows touches.
    pub fn cells_beside(&self, access: &Access) -> BTreeSet<i128> {
        self.body.rows[&(access.block, access.cell_in_row().0, access.ty)].clone()
    }

    /// The bytes that the dry run tests for a load, from its address. The first load from a record stands for all.
    pub fn scouted_bytes(&self, load: &Access) -> Option<Range<i64>> {
        let (start, own) = load.cell_in_row();
        let cells = if matches!(load.reach, Reach::Scattered) { self.cells_beside(load) } else { [own].into() };
        let [first, end] = [*cells.first()?, *cells.last()? + 1].map(|cell| (cell - own) * i128::from(load.bytes));
        if cells.len() == 1 || end - first > WIDEST_SCOUTED {
            return Some(0..load.bytes);
        }
        let mut loads = self.work(load.block).filter_map(|own| self.body.accesses.get(&own));
        let leader = loads.find(|own| own.ty == load.ty && own.cell_in_row().0 == start)?;
        (leader.instruction == load.instruction).then_some(first as i64..end as i64)
    }

    /// Whether a block runs with its mask even if that is empty.
    pub fn is_speculated(&self, node: Node, host: Host) -> bool {
        let is_light = |own: Value| match role(own, host) {
            Ok(Role::Operation { class, errno: 0, .. }) => {
                use Class::*;
                matches!(class, Simple | Arithmetic | Multiply | Convert) && (self.varies(own) || is_silent(own))
            }
            Ok(Role::Load | Role::Store) => {
                let access = &self.body.accesses[&own];
                matches!(&access.reach, Reach::Even(place) if access.is_dense(place))
            }
            _ => false,
        };
        let is_leaf = !node.is_loop && self.tree.below(node).is_empty() && self.cfg.successors[node.block].len() == 1;
        is_leaf
            && self.body.divergence.masks[node.block] == Mask::Of(node.block)
            && self.cfg.successors[node.block][0] > node.block
            && self.work(node.block).count() <= MOST_SPECULATED
            && self.work(node.block).all(is_light)
    }

    /// Whether the dry run can take all trips as one group, since only the places that it tests differ among them.
    pub fn scouts_at_once(&self) -> bool {
        let scouting = &self.body.scouting;
        !scouting.live.iter().any(|own| self.varies(*own))
            && scouting.blocks.iter().all(|block| self.body.divergence.masks[*block] == Mask::All)
            && scouting.loads.keys().all(|load| self.body.accesses[load].is_one_span())
    }

    /// Whether a block that only some lanes may reach, with those below it, gets a copy without masks for when all do.
    pub fn has_whole_copy(&self, block: BlockId) -> bool {
        let (masks, cfg) = (&self.body.divergence.masks, &self.cfg);
        let Mask::Of(first) = masks[block] else { return false };
        let below = || self.tree.order.iter().copied().filter(|own| cfg.dominates(first, *own));
        let accesses = below().flat_map(|own| self.work(own)).filter_map(|own| self.body.accesses.get(&own));
        let masked: usize = accesses
            .filter(|own| self.varies(own.instruction) || own.is_store())
            .map(|own| if own.is_store() { 3 } else { 1 })
            .sum();
        self.body.live.len() <= MOST_DOUBLED[0]
            && masks[self.tree.above[first].block] == Mask::All
            && masked >= LEAST_UNMASKED
    }

    pub fn has_code_for_full_groups(&self) -> bool {
        let is_dense = |own: &Access| own.places().iter().any(|place| own.is_dense(place));
        self.body.live.len() <= MOST_DOUBLED[usize::from(self.body.accesses.values().any(is_dense))]
    }

    /// Whether it matters to `errno` which of the failing calls comes last.
    pub fn must_order_errors(&self, host: Host) -> bool {
        let codes = |call: &Value| if let Ok(Role::Operation { errno, .. }) = role(*call, host) { errno } else { 0 };
        let runs_once =
            |call: Value| self.cfg.block_of(call).is_some_and(|at| self.cfg.loop_of[at] == Some(self.tree.top));
        match self.body.failing_calls[..] {
            [only] if runs_once(only) => false,
            ref all => all.iter().map(codes).fold(0, |any, own| any | own) == ERRNO_DOMAIN | ERRNO_RANGE,
        }
    }

    /// The room for the lanes' work arrays, if it is known.
    pub fn private_bytes(&self) -> Option<i64> {
        let bytes =
            |area: &super::Area| Some(area.span[1].minus(&area.span[0]).as_constant()? + i128::from(area.cell_bytes));
        i64::try_from(self.body.areas.iter().map(bytes).sum::<Option<i128>>()? * i128::from(self.body.lanes)).ok()
    }

    pub fn needs_heap(&self) -> bool {
        self.private_bytes().is_none_or(|bytes| bytes > STACK_BYTES)
    }
}

/// Whether an operation can raise no floating-point exception.
fn is_silent(operation: Value) -> bool {
    operation.is(LLVMFNeg) || !operation.operands().iter().chain([&operation]).any(|own| own.ty().is_real())
}
