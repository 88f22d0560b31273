//! `-hedra-profile-generate`: the calls of `runtime/profile.c`, and the marks at which a thread enters and leaves a site.

use crate::ir::{Block, BlockId, Builder, Cfg, Function, Host, Module, Opcode::*, Slot, Ty, Value};
use crate::lift::REPLACED;
use itertools::Itertools;
use std::collections::BTreeSet;

/// In step with the runtime.
const UNIT_BYTES: u64 = 64;
const NOT_ENTERED: i64 = 1;
pub const COUNTED_LOOPS: usize = 4;

/// The code whose time a site counts.
pub enum Stretch {
    /// By the first blocks of some loops that lie inside each other, whose trips are counted too.
    Loops(Vec<Block>),
    /// From the block that chooses to that in which the new code and the original meet again.
    Spliced(Block, Block),
}

fn call(builder: &Builder, routine: &str, result: Ty, arguments: &[Value]) -> Value {
    builder.call_library(&format!("hedra.profile.{routine}"), result, arguments)
}

/// Whether the profiler can run on a module's target.
pub fn is_available(module: Module) -> bool {
    module.triple().contains("linux") && !module.triple().contains("android") && super::can_allocate(module)
}

/// The runtime's `Unit`.
pub fn new_unit(module: Module) -> Value {
    module.zeros("hedra.unit", UNIT_BYTES)
}

pub(super) fn choose(
    builder: &Builder,
    (unit, site): (Value, usize),
    sizes: &[Value],
    shape: [usize; 3],
    eligible: Value,
    work: Value,
) -> Value {
    let buffer = builder.aligned_buffer(8 * sizes.len() as u64, 8);
    sizes
        .iter()
        .zip(0..)
        .for_each(|(size, at)| _ = builder.store(*size, builder.offset(buffer, builder.index(8 * at)), 8));
    let shape = builder.index((shape[0] | shape[1] << 8 | shape[2] << 16) as i64);
    call(builder, "choose", builder.module.int(64), &[unit, builder.index(site as i64), buffer, shape, eligible, work])
}

pub(super) fn fail(builder: &Builder, reason: &str) {
    call(builder, "fail", builder.module.void(), &[builder.module.text(&serde_json::json!(reason).to_string())]);
}

fn at_start(block: Block) -> Builder {
    let first = block.instructions().find(|own| !own.is(LLVMPHI) && !own.is(LLVMLandingPad));
    Builder::before(first.expect("a block has a terminator"), 0)
}

/// A new block on some edges, unless one of them cannot have any.
fn split(cfg: &Cfg, from: impl Iterator<Item = BlockId>, to: BlockId) -> Option<Block> {
    let from = from.map(|block| cfg.blocks[block]).collect_vec();
    let is_plain = |block: &Block| matches!(block.terminator().opcode(), Some(LLVMBr | LLVMSwitch | LLVMInvoke));
    from.iter().all(is_plain).then(|| cfg.blocks[to].split_edges(&from))
}

/// The blocks on the paths from one to a later one, but for the paths that go around a loop that holds both.
fn between(cfg: &Cfg, first: BlockId, last: BlockId) -> BTreeSet<BlockId> {
    let reached = |start: BlockId, edges: &[Vec<BlockId>]| {
        let (mut blocks, mut pending) = (BTreeSet::from([first]), edges[start].clone());
        while let Some(block) = pending.pop() {
            if block > first && blocks.insert(block) && block != last {
                pending.extend(&edges[block]);
            }
        }
        blocks
    };
    let mut blocks = &reached(first, &cfg.successors) & &reached(last, &cfg.predecessors);
    blocks.insert(last);
    blocks
}

/// A variable that is cleared in one block, and counts the trips of a loop.
fn counter(start: &Builder, header: Block) -> Slot {
    let (counter, builder) = (start.variable(start.index(0)), at_start(header));
    builder.set(counter, builder.add(builder.get(counter), builder.index(1)));
    counter
}

fn mark(function: Function, (unit, site): (Value, usize), stretch: &Stretch) -> Option<()> {
    let cfg = Cfg::new(function);
    let (start, blocks, counted) = match stretch {
        Stretch::Spliced(first, last) => (*first, between(&cfg, cfg.id(*first)?, cfg.id(*last)?), &[][..]),
        Stretch::Loops(headers) => {
            let own = &cfg.loops[cfg.loop_at(cfg.id(headers[0])?)?];
            let entries = cfg.predecessors[own.header].iter().copied().filter(|from| !own.blocks.contains(from));
            headers[0].instructions().all(|own| !own.is(LLVMLandingPad)).then_some(())?;
            (split(&cfg, entries, own.header)?, own.blocks.iter().copied().collect(), &headers[..])
        }
    };
    let builder = &at_start(start);
    // A path that skips the first of some neighbouring loops joins the stretch without having entered it.
    let (pointer, top) = (builder.module.pointer(), &at_start(function.entry()));
    let not_entered = top.offset(pointer.zero(), top.index(NOT_ENTERED));
    let outer = top.variable(not_entered);
    builder.set(outer, call(builder, "enter", pointer, &[unit, builder.index(site as i64)]));
    let counters = counted.iter().map(|header| counter(builder, *header)).collect_vec();
    let is_outside = |to: &BlockId| !blocks.contains(to) || cfg.blocks[*to] == start;
    for to in blocks.iter().flat_map(|from| &cfg.successors[*from]).copied().filter(is_outside).unique() {
        let Some(exit) = split(&cfg, cfg.predecessors[to].iter().copied().filter(|from| blocks.contains(from)), to)
        else {
            continue;
        };
        let end = &at_start(exit);
        let trips = counters.iter().map(|counter| end.get(*counter)).pad_using(COUNTED_LOOPS, |_| end.index(0));
        call(end, "leave", end.module.void(), &[end.get(outer)].into_iter().chain(trips).collect_vec());
        end.set(outer, not_entered);
    }
    Some(())
}

/// Marks some sites of a function, each given with its number.
pub fn mark_sites<'a>(function: Function, host: Host, unit: Value, sites: impl Iterator<Item = (usize, &'a Stretch)>) {
    sites.for_each(|(site, stretch)| _ = mark(function, (unit, site), stretch));
    assert!(function.verify(), "the marks do not fit {}", function.name());
    function.forget_inferences();
    host.forget(function);
    if !function.has_flag("optnone") {
        host.run_passes(function, "mem2reg");
    }
}

/// Has a unit start with the program, and write its line at the end. The first description is that of its functions.
pub fn close(module: Module, unit: Value, path: &str, descriptions: &[String]) {
    let routine = |name: &str, arguments: &[Value]| {
        let function = module.define(&format!("hedra.{name}_unit"), module.signature(module.void(), &[], false));
        function.set(REPLACED, "");
        let builder = Builder::at(function, function.add_block("entry"), 0);
        call(&builder, name, module.void(), &[&[unit], arguments].concat());
        builder.finish(None);
        function
    };
    let sites = module.int(64).constant(descriptions.len() as i64 - 1);
    // At link time, the profiler is there already, or in another part of the program.
    let is_linked = module.find_function("hedra.profile.start").is_some();
    routine("start", &[sites, module.text(path), routine("forget", &[]).value()]).run_at_start();
    routine("finish", &[module.text(&descriptions.join("\0"))]).run_at_exit();
    let bitcode: &[u8] = match module.pointer_bits() {
        32 => include_bytes!(concat!(env!("OUT_DIR"), "/profile32.bc")),
        _ => include_bytes!(concat!(env!("OUT_DIR"), "/profile64.bc")),
    };
    assert!(is_linked || module.link(bitcode), "the profiler does not link");
}
