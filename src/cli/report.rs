//! `hedra report`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::ProgressBar;
use serde::Deserialize;

use super::cache::Setting;
use super::compiler;
use super::input::{Failure, Source};
use crate::cache::{Shape, Values};
use crate::jscop::files::write_atomically;
use crate::report::{Report, page};

/// Of this machine's caches, those that belong to one core.
const HOST_LEVELS: usize = 2;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Where to write the page
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
    /// A compile_commands.json, or its folder
    #[arg(short = 'p', long, value_name = "FILE", conflicts_with = "command")]
    project: Option<PathBuf>,
    #[command(flatten)]
    setting: Setting,
    /// A compile command; nothing that it would write is touched
    #[arg(last = true, value_name = "COMPILE-COMMAND", required_unless_present = "project")]
    command: Vec<String>,
}

/// One source file to compile.
struct Job {
    folder: PathBuf,
    source: PathBuf,
    compiler: &'static str,
    flags: Vec<String>,
}

/// A job for each source file of a command, without the flags that say what to write.
fn jobs(folder: &Path, command: &[String]) -> Vec<Job> {
    let language =
        |word: &str| compiler::tool_for(Path::new(word)).filter(|tool| *tool != "opt" && !word.starts_with('-'));
    // Whichever compiler and launcher the command names, the plugin needs its own LLVM.
    let mut words = command.iter().skip_while(|word| !word.starts_with(['-', '@']) && language(word).is_none());
    let (mut flags, mut sources) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        match (word.as_str(), language(word)) {
            ("-o" | "-MF" | "-MT" | "-MQ" | "-MJ", _) => _ = words.next(),
            ("-include" | "-D", _) => flags.extend([word].into_iter().chain(words.next()).cloned()),
            (_, Some(tool)) => sources.push((word, tool)),
            _ if word.starts_with("-fpass-plugin=") && word.contains("hedra") => {}
            _ if ["-M", "-Wp,-M", "-save-temps", "-flto"].iter().any(|start| word.starts_with(start)) => {}
            ("-c" | "-S" | "--", _) => {}
            _ => flags.push(word.clone()),
        }
    }
    let is_cxx = command.iter().take_while(|word| !word.starts_with('-')).any(|word| word.contains("++"));
    let job = |(source, tool): (&String, &'static str)| {
        let compiler = if is_cxx && tool == "clang" { "clang++" } else { tool };
        Job { folder: folder.into(), source: source.into(), compiler, flags: flags.clone() }
    };
    sources.into_iter().map(job).collect()
}

/// An entry of `compile_commands.json`.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct CompileCommand {
    directory: Option<String>,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

fn project_jobs(path: &Path) -> Result<Vec<Job>, Failure> {
    let path = if path.is_dir() { path.join("compile_commands.json") } else { path.into() };
    let source = Source::read(&path)?;
    let fault = |cause: String| Failure::new(format!("{}: {cause}", source.name));
    let entries: Vec<CompileCommand> = serde_json::from_str(source.text.trim_start_matches('\u{feff}'))
        .map_err(|error| fault(format!("not a list of compile commands: {error}")))?;
    let mut all = Vec::new();
    for (at, entry) in entries.into_iter().enumerate() {
        let command = entry.arguments.or_else(|| shlex::split(&entry.command?));
        let (command, folder) = command.zip(entry.directory).ok_or_else(|| {
            fault(format!("entry {at} needs \"directory\", and \"arguments\" or a \"command\" with closed quotes"))
        })?;
        all.extend(jobs(&path.with_file_name("").join(".").join(folder), &command));
    }
    Ok(all)
}

impl Job {
    fn report(&self, plugin: &Path, shapes: &[Shape], sizes: &Values) -> Result<Report, String> {
        let scratch = tempfile::tempdir().map_err(|error| error.to_string())?;
        let mut command = Command::new(compiler::llvm(self.compiler));
        command.current_dir(&self.folder).arg("-O2").args(&self.flags).arg(&self.source);
        command.arg(format!("-fpass-plugin={}", plugin.display())).args(compiler::ONLY_ANALYSE);
        compiler::with_options(&mut command, &format!("-hedra-record={}", scratch.path().display()));
        compiler::run(&mut command)?;
        let mut report = Report::default();
        for entry in scratch.path().read_dir().map_err(|error| error.to_string())? {
            let bytes = entry.and_then(|entry| std::fs::read(entry.path())).map_err(|error| error.to_string())?;
            let record = serde_json::from_slice(&bytes).map_err(|error| error.to_string())?;
            report.merge(Report::of_module(&record, &self.folder, shapes, sizes));
        }
        Ok(report)
    }
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (root, plugin, sizes) = (std::env::current_dir()?, compiler::plugin()?, arguments.setting.values());
    let shapes = arguments.setting.shapes(HOST_LEVELS)?;
    let jobs = arguments.project.as_deref().map_or_else(|| Ok(jobs(&root, &arguments.command)), project_jobs)?;
    if jobs.is_empty() {
        return Err(Failure::new("no command names a C, C++ or Fortran source file"));
    }
    let (next, progress) = (AtomicUsize::new(0), ProgressBar::new(jobs.len() as u64));
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|at| *at < jobs.len());
        let attempt = |at: usize| std::panic::catch_unwind(|| jobs[at].report(&plugin, &shapes, &sizes));
        let done = taken.map(|at| (at, attempt(at).unwrap_or(Err("internal error in Hedra".into()))));
        done.inspect(|_| progress.inc(1)).collect::<Vec<_>>()
    };
    let mut done = std::thread::scope(|scope| -> std::io::Result<Vec<_>> {
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(jobs.len());
        let start = |_| std::thread::Builder::new().stack_size(super::STACK_BYTES).spawn_scoped(scope, work);
        let workers = (0..count).map(start).collect::<Result<Vec<_>, _>>()?;
        Ok(workers.into_iter().flat_map(|own| own.join().expect("a worker catches its panics")).collect())
    })?;
    progress.finish_and_clear();
    done.sort_by_key(|own| own.0);
    let mut report = Report { files: jobs.len(), ..Report::default() };
    for (at, outcome) in done {
        match outcome {
            Ok(own) => report.merge(own),
            Err(said) => _ = report.failures.insert(jobs[at].folder.join(&jobs[at].source), said),
        }
    }
    let output = arguments.output.display();
    write_atomically(&arguments.output, page(&report, &root).as_bytes())
        .map_err(|error| Failure::new(format!("cannot write {output}: {error}")))?;
    writeln!(std::io::stdout(), "{}wrote {output}", report.summary())?;
    let failures = report.failures.iter().map(|(file, said)| format!("error: {}: {said}", file.display()));
    if report.failures.is_empty() { Ok(()) } else { Err(Failure(failures.collect::<Vec<_>>().join("\n"))) }
}
