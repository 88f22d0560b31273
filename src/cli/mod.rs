//! The `hedra` command line, one file per command.

mod cache;
mod calc;
mod check;
mod codegen;
mod compiler;
mod flow;
mod input;
mod jscop;
mod report;
mod schedule;
mod transform;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::jscop::Refusal;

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
    /// Print C loops for JSCoP, a schedule tree (.st) or a schedule map (.in) in isl's form
    Codegen(codegen::Arguments),
    /// Compute a schedule tree from JSCoP or from schedule constraints (.sc) in isl's form
    Schedule(schedule::Arguments),
    /// Compute dataflow from accesses (.ai) in isl's form
    Flow(flow::Arguments),
    /// Check a JSCoP file or an edit of it; exits 0 if legal, 1 if illegal and 2 if unreadable
    Check(check::Arguments),
    /// Interchange, tile, fuse or otherwise transform the loops of a JSCoP file, checking each step
    Transform(transform::Arguments),
    /// Predict cache misses for each statement and array of JSCoP, LLVM IR or source
    Cache(cache::Arguments),
    /// Write a page that shows what Hedra does to each loop nest of a file or a project
    Report(report::Arguments),
}

impl Command {
    fn run(self) -> Result<(), Refusal> {
        let done = match self {
            Command::Calc(arguments) => calc::run(&arguments),
            Command::Codegen(arguments) => codegen::run(&arguments),
            Command::Schedule(arguments) => schedule::run(&arguments),
            Command::Flow(arguments) => flow::run(&arguments),
            Command::Cache(arguments) => cache::run(&arguments),
            Command::Report(arguments) => report::run(&arguments),
            Command::Check(arguments) => return check::run(&arguments),
            Command::Transform(arguments) => return transform::run(&arguments),
        };
        done.map_err(|failure| Refusal { failure, status: 1 })
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| command.run());
    match worker.map_err(Refusal::from).map(|worker| worker.join()) {
        Ok(Ok(Ok(()))) => ExitCode::SUCCESS,
        Ok(Ok(Err(refusal))) | Err(refusal) => {
            refusal.failure.report();
            ExitCode::from(refusal.status)
        }
        Ok(Err(panic)) => std::panic::resume_unwind(panic),
    }
}
