//! The `hedra` command line, one file per command.

mod calc;
mod codegen;
mod flow;
mod input;
mod schedule;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::input::Failure;

/// Deep inputs recurse up to the stated nesting limits, which this much stack holds with a wide margin.
const STACK_BYTES: usize = 256 << 20;

/// A polyhedral loop optimizer for LLVM, and the Presburger engine behind it.
#[derive(Parser)]
#[command(name = "hedra", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Calculate with sets, maps and counts in iscc's language
    Calc(calc::Arguments),
    /// Print C loops for a schedule tree (.st) or a schedule map (.in) in isl's form
    Codegen(codegen::Arguments),
    /// Compute a schedule tree from schedule constraints (.sc) in isl's form
    Schedule(schedule::Arguments),
    /// Compute dataflow from accesses (.ai) in isl's form
    Flow(flow::Arguments),
}

impl Command {
    fn run(self) -> Result<(), Failure> {
        match self {
            Command::Calc(arguments) => calc::run(&arguments),
            Command::Codegen(arguments) => codegen::run(&arguments),
            Command::Schedule(arguments) => schedule::run(&arguments),
            Command::Flow(arguments) => flow::run(&arguments),
        }
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| command.run());
    match worker.map_err(Failure::from).map(|worker| worker.join()) {
        Ok(Ok(Ok(()))) => ExitCode::SUCCESS,
        Ok(Ok(Err(failure))) | Err(failure) => {
            failure.report();
            ExitCode::FAILURE
        }
        Ok(Err(panic)) => std::panic::resume_unwind(panic),
    }
}
