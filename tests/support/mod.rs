//! What the tests that run a compiler share.
#![allow(dead_code)]

pub mod gpu;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The `hedra` command of this build.
pub const HEDRA: &str = env!("CARGO_BIN_EXE_hedra");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const USUAL_SECONDS: u32 = 120;

/// Builds some targets, and returns the path of one of their libraries.
fn built(library: &str, targets: &[&str]) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(ROOT).args(["build", "--quiet"]).args(targets);
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    // Build scripts would take the test's own variables for a change, and run again.
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_")) {
        cargo.env_remove(name);
    }
    assert!(cargo.status().expect("cargo runs").success(), "{library} does not build");
    Path::new(HEDRA).with_file_name(library)
}

/// The plugin, which `cargo test` does not build by itself. `HEDRA_PLUGIN` names another.
pub fn plugin() -> &'static Path {
    static PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| {
        if let Some(given) = std::env::var_os("HEDRA_PLUGIN") {
            return std::fs::canonicalize(given).expect("HEDRA_PLUGIN names a file");
        }
        // With a test among the targets, dependencies have the features that they were just built with.
        built("libhedra_plugin.so", &["--lib", "--test", "lit"])
    });
    &PLUGIN
}

/// One of LLVM's commands, in the version that the plugin is built for.
pub fn llvm(tool: &str) -> String {
    format!("{tool}-{}", std::env::var("HEDRA_LLVM").unwrap_or("22".into()))
}

/// Whether the plugin is built for the newest LLVM, and so for flang too.
pub fn is_newest() -> bool {
    llvm("") == "-22"
}

/// The compiler for a source file.
pub fn compiler(source: &Path) -> String {
    llvm(match source.extension().and_then(|ending| ending.to_str()) {
        Some("cpp") => "clang++",
        Some("f90") => "flang",
        _ => "clang",
    })
}

/// The flags after `FLAGS:` on a program's first line, and those that make its results repeatable.
pub fn own_flags(source: &Path) -> String {
    let text = std::fs::read_to_string(source).unwrap_or_default();
    let own = text.lines().next().and_then(|line| line.split_once("FLAGS:")).map_or("", |parts| parts.1);
    // Otherwise flang's back end fuses multiplications with additions as it likes.
    format!("{own}{}", if compiler(source).starts_with("flang") { " -ffp-contract=off" } else { "" })
}

/// The programs at or under a path, in order.
pub fn sources(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(path) else {
        let is_source =
            ["c", "cpp", "f90", "ll"].iter().any(|ending| path.extension().is_some_and(|own| own == *ending));
        return Vec::from_iter(is_source.then(|| path.into()));
    };
    let mut found: Vec<PathBuf> = entries.flatten().flat_map(|entry| sources(&entry.path())).collect();
    found.sort();
    found
}

pub struct Output {
    pub success: bool,
    pub stdout: String,
    pub stderr: String,
}

fn shell_within(folder: &Path, command: &str, seconds: u32) -> Output {
    let mut bash = Command::new("timeout");
    bash.args([&seconds.to_string(), "bash", "-o", "pipefail", "-c", command]).current_dir(folder);
    // More threads than cores must not spin.
    bash.env_remove("HEDRA_FLAGS").env("OMP_NUM_THREADS", "3").env("OMP_WAIT_POLICY", "passive");
    let (done, text) = (bash.output().expect("bash runs"), |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
    let late = if done.status.code() == Some(124) { format!("no end after {seconds} seconds") } else { String::new() };
    Output { success: done.status.success(), stdout: text(&done.stdout), stderr: text(&done.stderr) + &late }
}

/// Runs a shell command in a folder, and ends it if it takes two minutes.
pub fn shell(folder: &Path, command: &str) -> Output {
    shell_within(folder, command, USUAL_SECONDS)
}

/// Like `shell`, with a failure as an error that shows the command and its output.
pub fn succeed(folder: &Path, command: &str) -> Result<Output, String> {
    succeed_within(folder, command, USUAL_SECONDS)
}

pub fn succeed_within(folder: &Path, command: &str, seconds: u32) -> Result<Output, String> {
    let done = shell_within(folder, command, seconds);
    if done.success { Ok(done) } else { Err(format!("failed: {command}\n{}{}", done.stdout, done.stderr)) }
}

/// The flags that load the plugin with some options, each given without its `-hedra-`.
pub fn with_hedra(options: &[&str]) -> String {
    let options: String = options.iter().map(|option| format!(" -mllvm -hedra-{option}")).collect();
    let early = if is_newest() { String::new() } else { format!(" -fplugin={}", plugin().display()) };
    format!("-fpass-plugin={}{early}{options}", plugin().display())
}

/// Whether the output of `-hedra-stats` shows that new code has run.
pub fn entered(stats: &str) -> bool {
    stats.lines().any(|line| line.starts_with("hedra: ") && line.contains(" optimized,") && !line.contains(": 0 optim"))
}

/// Builds a program with and without Hedra, runs both with the argument `small`, and requires the same output.
/// Returns what Hedra's build and its run wrote to stderr.
pub fn same_results(source: &Path, flags: &str, options: &[&str]) -> Result<String, String> {
    let folder = tempfile::tempdir().map_err(|problem| problem.to_string())?;
    same_results_in(folder.path(), source, flags, options)
}

/// Likewise, and leaves Hedra's build in a folder as `new`.
pub fn same_results_in(folder: &Path, source: &Path, flags: &str, options: &[&str]) -> Result<String, String> {
    let build = format!("{} {} {flags} {} -lm", compiler(source), source.display(), own_flags(source));
    let plain = succeed(folder, &format!("{build} -o plain && ./plain small"))?;
    let driver = if options.contains(&"gpu") { gpu::stand_in() } else { "" };
    let command = format!("{build} {} -o new && {driver} ./new small", with_hedra(options));
    let new = succeed(folder, &command)?;
    match () {
        () if plain.stdout.is_empty() => Err("the program prints nothing to compare".into()),
        () if new.stderr.contains("internal error") => Err(format!("{command}\n{}", new.stderr)),
        () if plain.stdout != new.stdout => Err(format!("{command}\nwanted:\n{}got:\n{}", plain.stdout, new.stdout)),
        () => Ok(new.stderr),
    }
}
