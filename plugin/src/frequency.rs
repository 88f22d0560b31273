//! Finds code that runs too seldom to be worth new code.

use crate::ir::{Block, Cfg, Function, Opcode};

/// How many calls deep, and from how many places at each level, a function may be reached and still count.
const MOST_LEVELS: usize = 4;
const MOST_CALLS: usize = 2;
/// What the languages start a program with.
const ENTRY_POINTS: [&str; 2] = ["main", "_QQmain"];

fn is_outside_loops(block: Block) -> bool {
    let cfg = Cfg::new(block.function());
    cfg.id(block).is_none_or(|id| cfg.loop_of[id].is_none())
}

fn is_reached_once(function: Function, levels: usize) -> bool {
    let users = function.value().users();
    let callers = || {
        users.iter().map(|user| user.block().filter(|_| user.is(Opcode::LLVMCall) && user.called() == Some(function)))
    };
    let is_once = |block: Block| is_reached_once(block.function(), levels - 1) && is_outside_loops(block);
    match () {
        () if ENTRY_POINTS.contains(&function.name().as_str()) => {
            callers().flatten().all(|block| block.function().name() == "main" && block.function() != function)
        }
        () if levels == 0 || !function.is_local() || !(1..=MOST_CALLS).contains(&users.len()) => false,
        () => callers().all(|block| block.is_some_and(is_once)),
    }
}

/// Whether a function is called only a few times in the life of the program.
pub fn runs_once(function: Function) -> bool {
    is_reached_once(function, MOST_LEVELS)
}
