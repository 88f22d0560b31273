//! `hedra report`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::ProgressBar;
use itertools::Itertools;
use serde::Deserialize;

use super::cache::Setting;
use super::compiler;
use super::input::{Failure, Source};
use crate::cache::{Shape, Values};
use crate::jscop::files::write_atomically;
use crate::profile::{Table, file};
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
    /// A profile, by whose times the page is ordered; it is enough by itself
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    #[command(flatten)]
    setting: Setting,
    /// A compile command; nothing that it would write is touched
    #[arg(last = true, value_name = "COMPILE-COMMAND", required_unless_present_any = ["project", "profile"])]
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
            // Modules are read from there, but written to a scratch folder.
            ("-J" | "-module-dir", _) => flags.extend(words.next().map(|folder| format!("-I{folder}"))),
            _ if word.starts_with("-J") => flags.push(word.replacen("-J", "-I", 1)),
            _ if word.starts_with("-module-dir") => flags.push(word.replacen("-module-dir", "-I", 1)),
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

/// What all jobs share.
struct Survey<'a> {
    shapes: &'a [Shape],
    sizes: &'a Values,
    /// Where Fortran's modules go.
    modules: &'a Path,
}

impl Job {
    fn report(&self, &Survey { shapes, sizes, modules }: &Survey) -> Result<Report, String> {
        let scratch = tempfile::tempdir().map_err(|error| error.to_string())?;
        let (mut command, plugin) = compiler::with_plugin(self.compiler).map_err(|failure| failure.0)?;
        if self.compiler == "flang" {
            command.arg("-module-dir").arg(modules).arg("-I").arg(modules);
        }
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

type Outcome<'a> = (&'a Job, Result<Report, String>);

/// Does some jobs on all cores, and gives their outcomes in their order.
fn in_parallel<'a>(jobs: &[&'a Job], survey: &Survey, progress: &ProgressBar) -> std::io::Result<Vec<Outcome<'a>>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|at| *at < jobs.len());
        let attempt = |at: usize| std::panic::catch_unwind(|| jobs[at].report(survey));
        let done = taken.map(|at| (at, attempt(at).unwrap_or(Err("internal error in Hedra".into()))));
        done.inspect(|own| progress.inc(own.1.is_ok().into())).collect::<Vec<_>>()
    };
    let mut done = std::thread::scope(|scope| -> std::io::Result<Vec<_>> {
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(jobs.len());
        let start = |_| std::thread::Builder::new().stack_size(super::STACK_BYTES).spawn_scoped(scope, work);
        let workers = (0..count).map(start).collect::<Result<Vec<_>, _>>()?;
        Ok(workers.into_iter().flat_map(|own| own.join().expect("a worker catches its panics")).collect())
    })?;
    done.sort_by_key(|own| own.0);
    Ok(done.into_iter().map(|(at, outcome)| (jobs[at], outcome)).collect())
}

/// A Fortran file may need the modules of a later one, so it is tried again for as long as others succeed.
fn compile(jobs: &[Job], survey: &Survey) -> Result<Report, Failure> {
    let (mut report, progress) =
        (Report { files: jobs.len(), ..Report::default() }, ProgressBar::new(jobs.len() as u64));
    let mut pending: Vec<&Job> = jobs.iter().collect();
    while !pending.is_empty() {
        let done = in_parallel(&std::mem::take(&mut pending), survey, &progress)?;
        let has_new_modules = done.iter().any(|(job, outcome)| job.compiler == "flang" && outcome.is_ok());
        for (job, outcome) in done {
            match outcome {
                Ok(own) => report.merge(own),
                Err(_) if job.compiler == "flang" && has_new_modules => pending.push(job),
                Err(said) => _ = report.failures.insert(job.folder.join(&job.source), said),
            }
        }
    }
    progress.finish_and_clear();
    Ok(report)
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (root, modules) = (std::env::current_dir()?, tempfile::tempdir()?);
    let (sizes, shapes) = (arguments.setting.values(), arguments.setting.shapes(HOST_LEVELS)?);
    let profile = arguments.profile.as_deref().map(file::read).transpose().map_err(Failure::new)?;
    let jobs = arguments.project.as_deref().map_or_else(|| Ok(jobs(&root, &arguments.command)), project_jobs)?;
    if jobs.is_empty() && (arguments.project.is_some() || !arguments.command.is_empty()) {
        return Err(Failure::new("no command names a C, C++ or Fortran source file"));
    }
    // A missing plugin is said, or built, once.
    jobs.iter().map(|job| job.compiler).unique().try_for_each(|tool| compiler::with_plugin(tool).map(drop))?;
    let mut report = compile(&jobs, &Survey { shapes: &shapes, sizes: &sizes, modules: modules.path() })?;
    report.table = profile.as_ref().map(Table::new);
    let output = arguments.output.display();
    write_atomically(&arguments.output, page(&report, &root).as_bytes())
        .map_err(|error| Failure::new(format!("cannot write {output}: {error}")))?;
    writeln!(std::io::stdout(), "{}wrote {output}", report.summary(&root))?;
    let failures = report.failures.iter().map(|(file, said)| format!("error: {}: {said}", file.display()));
    if report.failures.is_empty() { Ok(()) } else { Err(Failure(failures.collect::<Vec<_>>().join("\n"))) }
}
