//! Finds the loops that are worth looking at together: neighbours that share data.

use crate::evolution::normal_exit;
use crate::ir::{BlockId, Cfg, LoopId, Opcode::*, Value};
use itertools::Itertools;

/// Loops that run one after another.
#[derive(Clone)]
pub struct Chain {
    pub loops: Vec<LoopId>,
    /// The blocks on the path from each loop to the next.
    pub links: Vec<Vec<BlockId>>,
}

/// Which neighbours make a chain.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Neighbours {
    ThatShareData,
    All,
}

const LONGEST_LINK: usize = 6;
const LONGEST_CHAIN: usize = 8;
const LEAST_LOADS_OF_SINGLE_LOOP: usize = 5;

/// The objects that a loop loads from and stores to; `None` if it has a call that surely stops lifting.
fn objects(cfg: &Cfg, id: LoopId) -> Option<Vec<Value>> {
    let mut objects = Vec::new();
    for instruction in cfg.instructions_in(id) {
        if instruction.is(LLVMInvoke) {
            return None;
        }
        let mut object = instruction.address().map(Value::underlying_object);
        // A pointer that is loaded anew in each loop stands for the place that it is loaded from.
        while let Some(load) =
            object.filter(|own| own.is(LLVMLoad) && cfg.block_of(*own).is_some_and(|at| cfg.contains(id, at)))
        {
            object = Some(load.operand(0).underlying_object()).filter(|holder| *holder != load);
        }
        objects.extend(object.filter(|own| !objects.contains(own)));
    }
    Some(objects)
}

/// Whether a loop of one block has a store that may wait for the trip before, and enough other work for vectors. LLVM
/// leaves all of such a loop scalar.
pub fn has_recurrence_among_others(cfg: &Cfg, id: LoopId) -> bool {
    let [block] = cfg.loops[id].blocks[..] else { return false };
    let of_kind = |opcode| cfg.blocks[block].instructions().filter(move |own| own.is(opcode));
    let object = |access: Value| access.address().map(Value::underlying_object);
    let waits = |store: &Value| {
        let is_neighbour = |load: Value| load.operand(0) != store.operand(1) && object(load) == object(*store);
        let is_handed_on = |phi: Value| store.operand(0).users().contains(&phi);
        of_kind(LLVMLoad).any(is_neighbour) || of_kind(LLVMPHI).any(is_handed_on)
    };
    let arrays = || of_kind(LLVMStore).map(object).unique().count();
    of_kind(LLVMLoad).count() >= LEAST_LOADS_OF_SINGLE_LOOP && arrays() > 1 && of_kind(LLVMStore).any(|own| waits(&own))
}

/// The path from a block to the deepest loop that comes next at the same level.
fn next_loop(cfg: &Cfg, from: BlockId, level: Option<LoopId>, room: usize) -> Option<(LoopId, Vec<BlockId>)> {
    if let Some(id) = cfg.loop_at(from).filter(|id| cfg.loops[*id].parent == level) {
        return Some((id, Vec::new()));
    }
    let branch = cfg.blocks[from].terminator();
    if room == 0 || cfg.loop_of[from] != level || !branch.is(LLVMBr) {
        return None;
    }
    let onward =
        cfg.successors[from].iter().filter(|to| **to > from).filter_map(|to| next_loop(cfg, *to, level, room - 1));
    let (id, mut path) = onward.max_by_key(|(id, _)| (cfg.height(*id), std::cmp::Reverse(*id)))?;
    path.insert(0, from);
    Some((id, path))
}

/// Groups the loops directly inside a loop, or the function's outermost ones. Each is in one chain.
pub fn chains(cfg: &Cfg, level: Option<LoopId>, wanted: Neighbours) -> Vec<Chain> {
    let loops: Vec<LoopId> = match level {
        Some(outer) => cfg.loops[outer].children.clone(),
        None => (0..cfg.loops.len()).filter(|id| cfg.loops[*id].parent.is_none()).collect(),
    };
    // Of the versions of a nest that LLVM has made, the deepest is the one to be followed by the next nest.
    let mut order = loops.clone();
    order.sort_by_key(|id| std::cmp::Reverse(cfg.height(*id)));
    let mut links: Vec<(LoopId, LoopId, Vec<BlockId>)> = Vec::new();
    for id in order.into_iter().filter(|_| loops.len() > 1) {
        let next = normal_exit(cfg, id)
            .filter(|exit| exit.1 > exit.0)
            .and_then(|exit| next_loop(cfg, exit.1, level, LONGEST_LINK));
        let Some((next, path)) = next.filter(|(next, _)| links.iter().all(|link| link.1 != *next)) else { continue };
        if objects(cfg, id)
            .zip(objects(cfg, next))
            .is_some_and(|(own, other)| wanted == Neighbours::All || own.iter().any(|object| other.contains(object)))
        {
            links.push((id, next, path));
        }
    }
    let mut chains: Vec<Chain> = Vec::new();
    for id in loops {
        let link = links.iter().find(|link| link.1 == id);
        let before =
            |chain: &&mut Chain| chain.loops.last() == link.map(|link| &link.0) && chain.loops.len() < LONGEST_CHAIN;
        match chains.iter_mut().find(before).zip(link) {
            Some((chain, link)) => {
                chain.loops.push(id);
                chain.links.push(link.2.clone());
            }
            None => chains.push(Chain { loops: vec![id], links: Vec::new() }),
        }
    }
    chains
}
