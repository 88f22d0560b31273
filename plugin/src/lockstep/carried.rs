//! The values that one trip hands to the next, and how lanes come by them.

use super::tree::Tree;
use crate::evolution::{Evolution, Poly};
use crate::ir::{Cfg, Host, Opcode::*, Value};
use crate::lift::{Role, role};
use hedra::scop::Class;
use std::collections::HashSet;

pub enum Carry {
    /// A function of the counter.
    Counted(Poly),
    /// What the trip before has computed. These instructions compute it, in order, before all else.
    Previous(Vec<Value>),
    /// A sum, a minimum or the like, which nothing but its own chain of operations uses. The lanes take turns.
    Running,
}

pub struct Carried {
    pub phi: Value,
    pub first: Value,
    pub next: Value,
    pub carry: Carry,
}

pub struct Handover {
    /// Each comes after those that it needs.
    pub values: Vec<Carried>,
    /// All that depends on the running values, in order.
    pub chain: Vec<Value>,
}

/// Adds what computes a value to a list, if all of that can run at the start of a trip.
fn hoist(cfg: &Cfg, tree: &Tree, host: Host, value: Value, known: &[Carried], slice: &mut Vec<Value>) -> Option<()> {
    let Some(block) = cfg.block_of(value).filter(|block| cfg.contains(tree.top, *block)) else { return Some(()) };
    if slice.contains(&value) || known.iter().any(|own| own.phi == value) {
        return Some(());
    }
    let can_move = matches!(role(value, host), Ok(Role::Load | Role::Operation { errno: 0, .. }));
    (can_move && tree.runs_each_trip(cfg, block) && slice.len() < 200).then_some(())?;
    value.operands().into_iter().try_for_each(|operand| hoist(cfg, tree, host, operand, known, slice))?;
    slice.push(value);
    Some(())
}

impl Handover {
    /// `None` if a value that runs through all trips reaches memory, a branch, a call or an inner loop.
    pub fn new(evolution: &mut Evolution, tree: &Tree, host: Host) -> Option<Handover> {
        let (cfg, header) = (evolution.cfg, tree.order[0]);
        let (mut values, mut pending) = (Vec::new(), Vec::new());
        for phi in cfg.blocks[header].phis() {
            let from = |is_back: bool| {
                let is_inside = |from| cfg.id(from).is_some_and(|from| cfg.contains(tree.top, from));
                phi.incoming().into_iter().find(|own| is_inside(own.1) == is_back).map(|own| own.0)
            };
            let is_counted =
                |poly: &Poly| !poly.is_opaque() && (!phi.ty().is_pointer() || super::places::root(poly).is_some());
            let poly = Evolution::bits(phi)
                .and_then(|_| evolution.attempt(|own| Some(own.at(phi, Some(header))).filter(is_counted)));
            let list = if poly.is_some() { &mut values } else { &mut pending };
            list.push(Carried {
                phi,
                first: from(false)?,
                next: from(true)?,
                carry: poly.map_or(Carry::Running, Carry::Counted),
            });
        }
        let slice_of = |own: &Carried, known: &[Carried]| {
            let mut slice = Vec::new();
            hoist(cfg, tree, host, own.next, known, &mut slice).map(|()| slice)
        };
        while let Some((at, slice)) =
            pending.iter().enumerate().find_map(|(at, own)| Some((at, slice_of(own, &values)?)))
        {
            values.push(Carried { carry: Carry::Previous(slice), ..pending.remove(at) });
        }
        let mut running: HashSet<Value> = pending.iter().map(|own| own.phi).collect();
        let mut chain = Vec::new();
        for block in tree.order.iter().copied().filter(|_| !pending.is_empty()) {
            for instruction in cfg.blocks[block].instructions().filter(|own| block != header || !own.is(LLVMPHI)) {
                if instruction.operands().iter().any(|operand| running.contains(operand)) {
                    use Class::*;
                    let is_plain = |class| matches!(class, Simple | Arithmetic | Multiply | Divide | Convert);
                    let is_plain = matches!(role(instruction, host), Ok(Role::Operation { class, errno: 0, .. }) if is_plain(class));
                    (cfg.loop_of[block] == Some(tree.top) && (is_plain || instruction.is(LLVMPHI))).then_some(())?;
                    running.insert(instruction);
                    chain.push(instruction);
                }
            }
        }
        // An inner loop's header is met before the values that its latch brings.
        let inner_phis = cfg.loops[1..].iter().flat_map(|own| cfg.blocks[own.header].phis());
        inner_phis.flat_map(Value::operands).all(|operand| !running.contains(&operand)).then_some(())?;
        values.extend(pending);
        Some(Handover { values, chain })
    }

    pub fn running(&self) -> impl Iterator<Item = &Carried> {
        self.values.iter().filter(|own| matches!(own.carry, Carry::Running))
    }

    pub fn is_running(&self, value: Value) -> bool {
        self.chain.contains(&value) || self.running().any(|own| own.phi == value)
    }

    /// Whether the chain only chooses among values. Then most trips leave the running values as they are, and all
    /// lanes can test that at once.
    pub fn only_chooses(&self) -> bool {
        let chooses = |own: &Value| {
            matches!(own.opcode(), Some(LLVMPHI | LLVMSelect | LLVMFCmp | LLVMICmp | LLVMAnd | LLVMOr | LLVMFreeze))
                || own.is(LLVMXor) && own.ty().int_bits() == Some(1)
                || ["minnum", "maxnum", "minimum", "maximum", "smin", "smax", "umin", "umax", "fabs", "is.fpclass"]
                    .iter()
                    .any(|family| own.calls_intrinsic(family))
        };
        self.chain.iter().all(chooses)
    }

    pub fn hoisted(&self) -> impl Iterator<Item = Value> {
        self.values
            .iter()
            .flat_map(|own| if let Carry::Previous(slice) = &own.carry { &slice[..] } else { &[] })
            .copied()
    }
}
