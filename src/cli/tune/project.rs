//! The user's two commands, run with Hedra as the compiler and with progress shown.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs};

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use tempfile::TempDir;

use crate::cli::input::Failure;
use crate::cli::toolchain::wrapper_links;
use crate::cli::wrap::OUTPUTS;

const BUILDS: usize = 5;
const SHOWN_LINES: usize = 30;
const TICK: Duration = Duration::from_millis(500);

pub struct Run {
    pub time: Duration,
    pub output: Vec<u8>,
}

pub struct Project {
    build: String,
    run: String,
    scratch: TempDir,
    compilers: [PathBuf; 3],
    builds: usize,
}

impl Project {
    /// Scratch files go into `folder`, which the other machines of an MPI job may share.
    pub fn new(build: &str, run: &str, folder: &Path) -> Result<Project, Failure> {
        let scratch = tempfile::Builder::new().prefix(".hedra-tune-").tempdir_in(folder);
        let scratch =
            scratch.map_err(|error| Failure::new(format!("cannot write in {}: {error}", folder.display())))?;
        Ok(Project { build: build.into(), run: run.into(), scratch, compilers: wrapper_links()?, builds: 0 })
    }

    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    fn execute(&self, what: &str, text: &str, mut shell: Command) -> Result<Run, Failure> {
        let label = format!("[{}/{BUILDS}] {what}", self.builds);
        let style = ProgressStyle::with_template("{msg} {spinner} {elapsed}").expect("the template is valid");
        let spinner = ProgressBar::new_spinner().with_style(style).with_message(label.clone());
        spinner.is_hidden().then(|| eprint!("{label}"));
        spinner.enable_steady_tick(TICK);
        let start = Instant::now();
        let done = shell.args(["-c", text]).stdin(Stdio::null()).output();
        let time = start.elapsed();
        spinner.finish_and_clear();
        eprintln!("{}: {:.1} s", if spinner.is_hidden() { "" } else { &label }, time.as_secs_f64());
        let done = done.map_err(|error| Failure::new(format!("cannot run sh: {error}")))?;
        if done.status.success() {
            return Ok(Run { time, output: done.stdout });
        }
        let tail = |bytes: &[u8]| {
            String::from_utf8_lossy(bytes).lines().tail(SHOWN_LINES).map(|line| format!("\n{line}")).join("")
        };
        Err(Failure::new(format!(
            "`{text}` failed ({}) while {what}{}{}",
            done.status,
            tail(&done.stdout),
            tail(&done.stderr)
        )))
    }

    pub fn run(&self, what: &str) -> Result<Run, Failure> {
        self.execute(what, &self.run, Command::new("sh"))
    }

    /// A build system cannot see that `HEDRA_FLAGS` has changed, but it does see that what the wrappers wrote is old.
    fn age_outputs(&self, list: &Path) -> Result<(), Failure> {
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1);
        for output in fs::read_to_string(list).unwrap_or_default().lines().map(Path::new).filter(|own| own.is_file()) {
            let aged = fs::File::open(output).and_then(|file| file.set_modified(long_ago));
            aged.map_err(|error| Failure::new(format!("cannot mark {} as old: {error}", output.display())))?;
        }
        Ok(())
    }

    pub fn build(&mut self, what: &str, options: &[String]) -> Result<(), Failure> {
        self.builds += 1;
        let (records, outputs) =
            (self.scratch().join(format!("records-{}", self.builds)), self.scratch().join("outputs"));
        fs::create_dir(&records)?;
        self.age_outputs(&outputs)?;
        let record = format!("-hedra-record={}", records.display());
        let flags = shlex::try_join(options.iter().chain([&record]).map(String::as_str)).map_err(Failure::new)?;
        let mut shell = Command::new("sh");
        shell
            .envs(["CC", "CXX", "FC"].into_iter().zip(&self.compilers))
            .env(OUTPUTS, outputs)
            .env("CCACHE_DISABLE", "1");
        shell.env("HEDRA_FLAGS", format!("{} {flags}", env::var("HEDRA_FLAGS").unwrap_or_default()).trim_start());
        self.execute(what, &self.build, shell)?;
        match records.read_dir()?.next() {
            Some(_) => Ok(()),
            None => Err(Failure::new(
                "no file went through Hedra. The build command must compile with $CC, $CXX or $FC, at -O2 or -O3, and \
                 must not find its files up to date: try `make -B CC=\"$CC\"`, or a fresh folder for CMake",
            )),
        }
    }
}
