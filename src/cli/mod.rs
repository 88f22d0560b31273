//! The `hedra` command line, one file per command.

mod cache;
mod calc;
mod check;
mod codegen;
mod compiler;
mod doctor;
mod flow;
mod input;
mod jscop;
mod report;
mod schedule;
mod toolchain;
mod transform;
mod tune;
mod wrap;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::jscop::Refusal;
use self::toolchain::Language;

/// Deep inputs recurse up to the stated nesting limits, which this much stack holds with a wide margin.
const STACK_BYTES: usize = 256 << 20;

const EXAMPLES: &str = "Examples:
  hedra cc -O3 -march=native -Rpass=hedra solver.c    Compile, and see what was done
  make CC='hedra cc' CFLAGS='-O3 -hedra-parallel'     Build a project, with threads
  hedra tune --build 'make -B' --run ./solver         See what a program gains, and tune it
  hedra report -p compile_commands.json               Show all nests of a project on one page
  echo 'card [n] -> { [i, j] : 0 <= j < i < n };' | hedra calc

The exit status is 0 for success, 1 for failure, and 2 for wrong usage. The compilers pass on their own.";

/// A polyhedral loop optimizer for LLVM, and the Presburger engine behind it.
#[derive(Parser)]
#[command(name = "hedra", version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run clang with Hedra
    Cc(wrap::Arguments),
    /// Run clang++ with Hedra
    #[command(name = "c++")]
    Cxx(wrap::Arguments),
    /// Run flang with Hedra
    Fortran(wrap::Arguments),
    /// Profile a project on your own run, build it with what was measured, and show what each nest gains
    #[command(after_help = tune::HELP)]
    Tune(tune::Arguments),
    /// Check the compilers, the plugin, OpenMP and the CPU, and say how to mend what is wrong
    Doctor,
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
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
    /// Predict cache misses for each statement and array of JSCoP, MLIR, LLVM IR or source
    Cache(cache::Arguments),
    /// Write a page that shows what Hedra does to each loop nest of a file or a project
    Report(report::Arguments),
}

impl Command {
    fn run(self) -> Result<(), Refusal> {
        let compile = |language, arguments: wrap::Arguments| wrap::run(language, &arguments.words).map(drop);
        let print = |text: &[u8]| Ok(std::io::Write::write_all(&mut std::io::stdout(), text)?);
        let mut text = Vec::new();
        let done = match self {
            Command::Cc(arguments) => compile(Language::C, arguments),
            Command::Cxx(arguments) => compile(Language::Cxx, arguments),
            Command::Fortran(arguments) => compile(Language::Fortran, arguments),
            Command::Tune(arguments) => tune::run(&arguments),
            Command::Doctor => doctor::run(),
            Command::Completions { shell } => {
                clap_complete::generate(shell, &mut Arguments::command(), "hedra", &mut text);
                print(&text)
            }
            Command::Man => {
                clap_mangen::Man::new(Arguments::command()).render(&mut text)?;
                print(&text)
            }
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
    // A compiler gets its arguments exactly as they are, and may be called by a name such as `hedra-cc`.
    let words: Vec<_> = std::env::args_os().collect();
    let name = words.first().and_then(|own| std::path::Path::new(own).file_name()?.to_str()?.strip_prefix("hedra-"));
    let by_name = name.and_then(|name| Some((wrap::language_of(name.as_ref())?, 1)));
    if let Some((language, skipped)) = by_name.or_else(|| Some((wrap::language_of(words.get(1)?)?, 2))) {
        let Err(failure) = wrap::run(language, &words[skipped..]);
        failure.report();
        return ExitCode::FAILURE;
    }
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
