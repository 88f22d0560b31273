//! Running a compiler with the plugin, for the commands that look at source.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::input::Failure;
use super::toolchain::Tool;

/// Flags that stop after the optimizer and keep nothing. Debug information gives lines and names.
pub(super) const ONLY_ANALYSE: [&str; 6] = ["-g", "-w", "-S", "-emit-llvm", "-o", "/dev/null"];

/// One of LLVM's commands, and the plugin for it.
pub(super) fn with_plugin(tool: &str) -> Result<(Command, PathBuf), Failure> {
    let found = Tool::find(tool)?;
    Ok((Command::new(&found.path), found.plugin()?))
}

/// Gives the plugin options after those that the user has set.
pub(super) fn with_options(command: &mut Command, options: &str) {
    command.env("HEDRA_FLAGS", format!("{} {options}", std::env::var("HEDRA_FLAGS").unwrap_or_default()));
}

/// The command of LLVM that reads a file.
pub(super) fn tool_for(file: &Path) -> Option<&'static str> {
    Some(match file.extension().unwrap_or_default().to_string_lossy().as_ref() {
        "ll" | "bc" => "opt",
        "c" | "i" => "clang",
        "cc" | "cpp" | "cxx" | "C" | "c++" | "ii" => "clang++",
        other
            if ["f", "ff", "for", "fpp", "ftn", "f77", "f90", "f95", "f03", "f08", "f18"]
                .contains(&other.to_lowercase().as_str()) =>
        {
            "flang"
        }
        _ => return None,
    })
}

/// The command that runs the plugin on a file of source or IR and keeps no output; `None` for any other file.
pub(super) fn analysis(file: &Path, flags: &[String]) -> Result<Option<Command>, Failure> {
    let Some(tool) = tool_for(file) else { return Ok(None) };
    let (mut command, plugin) = with_plugin(tool)?;
    match tool {
        "opt" => command.arg("-load-pass-plugin").arg(plugin).args(["-passes=hedra", "-disable-output"]),
        _ => command.arg(format!("-fpass-plugin={}", plugin.display())).arg("-O2").args(ONLY_ANALYSE),
    };
    command.args(flags).arg(file);
    Ok(Some(command))
}

/// Runs a compiler, and gives what it has said if it fails.
pub(super) fn run(command: &mut Command) -> Result<(), String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let done = command.output().map_err(|error| format!("cannot run {name}: {error}"))?;
    if done.status.success() {
        Ok(())
    } else {
        Err(format!("{name} failed:\n{}", String::from_utf8_lossy(&done.stderr).trim_end()))
    }
}
