//! Inner loops that only add up integers from each lane's own row, such as products of quantized weights.
//!
//! Such sums may take their terms in any order. So each lane fills vectors along its row, and none is transposed.

use super::places::{Access, Reach};
use super::{Divergence, Mask, Tree, tree};
use crate::evolution::{Atom, Poly};
use crate::ir::{Cfg, Host, LoopId, Opcode::*, Value};
use crate::lift::{Role, role};
use hedra::scop::Class;
use itertools::Itertools;
use std::collections::HashSet;

/// The trips that one step makes. Neighbouring terms are added at once, which x86 does together with their products.
pub const TERMS_AT_ONCE: u32 = 16;
const SUM_BITS: u32 = 32;

pub struct RowSum {
    pub id: LoopId,
    /// The counter on the last trip.
    pub last: Poly,
    pub phi: Value,
    pub next: Value,
    pub term: Value,
    /// The other phis, each with its step.
    pub counters: Vec<(Value, i64)>,
}

pub struct Finder<'a> {
    pub cfg: &'a Cfg,
    pub tree: &'a Tree,
    pub host: Host,
    pub divergence: &'a Divergence,
    pub live: &'a HashSet<Value>,
    pub accesses: &'a [Access],
}

impl Finder<'_> {
    /// The addition that makes a phi's next value, and what it adds.
    fn addition(&self, id: LoopId, phi: Value) -> Option<(Value, Value)> {
        let next = phi.operands().into_iter().find(|own| self.cfg.computes(id, *own)).filter(|own| own.is(LLVMAdd))?;
        Some((next, next.operands().into_iter().filter(|own| *own != phi).exactly_one().ok()?))
    }

    /// Whether a value can be computed for neighbouring trips at once, up to some depth.
    fn runs_along(&self, id: LoopId, value: Value, depth: usize) -> bool {
        match role(value, self.host) {
            _ if value.ty().int_bits().is_none_or(|bits| bits > SUM_BITS) => false,
            _ if !self.cfg.computes(id, value) => true,
            Ok(Role::Load) => self.accesses.iter().find(|own| own.instruction == value).is_some_and(|own| {
                let step = own.address.linear_in(&Atom::Counter(id)).and_then(|(step, _)| step.as_constant());
                matches!(own.reach, Reach::Even(_)) && !own.address.is_opaque() && step == Some(own.bytes.into())
            }),
            Ok(Role::Operation { class: Class::Simple | Class::Convert | Class::Multiply, .. }) => {
                depth > 0
                    && !value.is(LLVMPHI)
                    && value.operands().iter().all(|own| self.runs_along(id, *own, depth - 1))
            }
            _ => false,
        }
    }

    /// `last` is the loop's counter on its last trip.
    pub fn row_sum(&self, id: LoopId, last: &Poly) -> Option<RowSum> {
        let (cfg, [block]) = (self.cfg, &self.cfg.loops[id].blocks[..]) else { return None };
        let here = || self.accesses.iter().filter(|own| own.block == *block);
        let is_plain = id != self.tree.top && !last.varies() && self.divergence.masks[*block] == Mask::All;
        let is_quiet = |own: Value| !self.live.contains(&own) || own.ty().int_bits().is_some();
        (is_plain && here().any(Access::is_strided) && cfg.blocks[*block].instructions().all(is_quiet)).then_some(())?;
        let phis = cfg.blocks[*block].phis().filter(|phi| self.live.contains(phi));
        let (sums, counters): (Vec<Value>, Vec<Value>) = phis.partition(|phi| self.divergence.varying.contains(phi));
        let [phi] = sums[..] else { return None };
        let (next, term) = self.addition(id, phi)?;
        let step = |phi: Value| Some((phi, self.addition(id, phi)?.1.as_int()?));
        let [(_, exit)] = tree::exits(cfg, id)[..] else { return None };
        let mut results = cfg.blocks[exit].phis().filter(|phi| self.live.contains(phi)).flat_map(Value::operands);
        let is_sum = phi.ty().int_bits() == Some(SUM_BITS) && self.runs_along(id, term, 8);
        (is_sum && results.all(|own| own == next || !self.cfg.computes(id, own))).then_some(())?;
        Some(RowSum {
            id,
            last: last.clone(),
            phi,
            next,
            term,
            counters: counters.into_iter().map(step).collect::<Option<_>>()?,
        })
    }
}
