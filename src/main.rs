//! The `hedra` command.

fn main() -> std::process::ExitCode {
    hedra::cli::main()
}
