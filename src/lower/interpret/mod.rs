//! Runs a SCoP, and the code that it is lowered to, without LLVM.
//!
//! Values are hashes of how they came about, so two runs agree only if they apply the same operations to the same
//! operands. An order-free operator is the exception: it really is commutative and associative.

mod code;
mod gpu;
mod machine;

use super::Program;
use crate::scop::{Affine, Scop, Statement, Var};
use machine::{Cell, Machine, Word};

/// What a run does that the source does not.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{0} ends with another value")]
    Differs(String),
    #[error("{0} is written, which the source does not do")]
    StrayWrite(String),
    #[error("{0} is read, which the source does not touch")]
    StrayRead(String),
    #[error("{0} lies outside its buffer")]
    OutOfBounds(String),
    #[error("two threads touch {0}, and one writes it")]
    Race(String),
    #[error("a value that nothing has computed decides what is done")]
    Undefined,
    #[error("no lane takes part in a statement that counts on one")]
    NoLane,
    #[error("the threads of a block do not all reach a barrier")]
    Divergence,
    #[error("a loop of the source has no bound of its own")]
    Unbounded,
}

type Result<T> = std::result::Result<T, Fault>;

/// Appends the coordinates of a statement's instances that start with those which the machine has.
fn instances(statement: &Statement, machine: &mut Machine, found: &mut Vec<Vec<i64>>) -> Result<()> {
    let depth = machine.dims.len();
    if depth == statement.depth() {
        found.extend(machine.all_hold(&statement.domain).then(|| machine.dims.clone()));
        return Ok(());
    }
    let dim = Var::Dim(depth as u32);
    let (mut lows, mut highs) = (Vec::new(), Vec::new());
    for constraint in statement.domain.iter().filter(|constraint| constraint.dims().last() == Some(&depth)) {
        let Some(slope) = constraint.slope(&dim) else { continue };
        let rest = machine.index(&constraint.replace(&dim, &Affine::default()));
        if slope > 0 { lows.push(-rest.div_euclid(slope)) } else { highs.push(rest.div_euclid(-slope)) }
    }
    let (low, high) = lows.into_iter().max().zip(highs.into_iter().min()).ok_or(Fault::Unbounded)?;
    for coordinate in low..=high {
        machine.dims.push(coordinate);
        instances(statement, machine, found)?;
        machine.dims.pop();
    }
    Ok(())
}

/// Runs each instance in the order of the source. It shares no code with lowering.
fn run_source<'a>(scop: &'a Scop, params: &'a [i64]) -> Result<Machine<'a>> {
    let (mut machine, mut timed) = (Machine::new(&scop.arrays, params), Vec::new());
    for statement in &scop.statements {
        let mut found = Vec::new();
        instances(statement, &mut machine, &mut found)?;
        for dims in found {
            let ranks = statement.position.iter().map(|rank| i64::from(*rank));
            let time: Vec<i64> = ranks.zip(dims.iter().chain([&0])).flat_map(|(rank, dim)| [rank, *dim]).collect();
            timed.push((time, statement, dims));
        }
    }
    timed.sort_by(|first, second| first.0.cmp(&second.0));
    for (_, statement, dims) in timed {
        machine.dims = dims;
        if let Some((cell, value)) = machine.evaluate(&statement.body, &machine::Lane::ONLY)? {
            machine.write(cell, value)?;
        }
    }
    Ok(machine)
}

/// Checks that a program leaves memory as the SCoP does for some values of the parameters, and touches no more of it.
pub fn compare(scop: &Scop, program: &Program, params: &[i64]) -> Result<()> {
    let (source, mut new) = (run_source(scop, params)?, Machine::new(&program.arrays, params));
    program.prelude.iter().try_for_each(|definition| new.code(definition))?;
    new.code(&program.code)?;
    let is_visible = |cell: &&Cell| new.is_program_memory(cell.0);
    let content = |machine: &Machine, cell: &Cell| -> Option<Word> { machine.written.get(cell).copied() };
    if let Some(cell) = new.written.keys().filter(is_visible).filter(|cell| content(&source, cell).is_none()).min() {
        return Err(Fault::StrayWrite(new.name(cell)));
    }
    let is_untouched = |cell: &&Cell| !source.read.contains(*cell) && content(&source, cell).is_none();
    if let Some(cell) = new.read.iter().filter(is_visible).filter(is_untouched).min() {
        return Err(Fault::StrayRead(new.name(cell)));
    }
    let differs = |cell: &&Cell| scop.arrays[cell.0].live_after && content(&source, cell) != content(&new, cell);
    source.written.keys().filter(differs).min().map_or(Ok(()), |cell| Err(Fault::Differs(new.name(cell))))
}
