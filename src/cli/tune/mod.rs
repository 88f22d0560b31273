//! `hedra tune`: profiles a project on the user's own run, and compares the build that comes of it with two others.

mod project;

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;

use self::project::{Project, Run};
use super::input::Failure;
use crate::jscop::files::write_atomically;
use crate::profile::{Table, file};
use crate::report::timeline;

/// A nest that is called once times one version in each run.
const MOST_FIRST_RUNS: usize = 2;
const MOST_SECOND_RUNS: usize = 8;
/// A smaller difference between two builds is not worth a word.
const LEAST_DIFFERENCE: f64 = 1.02;

pub(super) const HELP: &str = "\
It builds five times: twice with a profiler, whose runs find the hot nests and time their versions, and then without \
Hedra, with Hedra, and with Hedra and the profile. Each of the last three is run --repeat times. The tuned build is left \
in place.

The build command gets CC, CXX, FC and HEDRA_FLAGS. It must use those compilers at -O2 or -O3, and start from a clean \
tree or rebuild everything. Both commands run in `sh`.

Examples:
  hedra tune --build 'make -B CC=$CC' --run './solver input.dat'
  hedra tune --build 'cmake -B tuned -DCMAKE_BUILD_TYPE=Release && cmake --build tuned' --run tuned/solver";

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The command that builds the program
    #[arg(long, value_name = "CMD")]
    build: String,
    /// The command that runs it, on a typical input; a few seconds are enough
    #[arg(long, value_name = "CMD")]
    run: String,
    /// Where to write the profile
    #[arg(long, short = 'o', visible_alias = "output", value_name = "FILE", default_value = "hedra.profile")]
    profile: PathBuf,
    /// How often each of the three builds is timed; the quickest run counts
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
}

fn option(name: &str, path: &Path) -> String {
    format!("-hedra-{name}={}", path.display())
}

/// Runs the program until its profile answers what it can, but at most so often.
fn measure(project: &Project, profile: &Path, most_runs: usize) -> Result<(), Failure> {
    for _ in 0..most_runs {
        let before = profile.metadata().map_or(0, |facts| facts.len());
        project.run("running with the profiler")?;
        if profile.metadata().map_or(0, |facts| facts.len()) == before {
            return Err(Failure::new(
                "the run has written no profile. It must start a program with loops that the build command makes, and \
                 that must end by `exit` or by returning from `main`",
            ));
        }
        if !file::read(profile).map_err(Failure::new)?.has_open_questions() {
            break;
        }
    }
    Ok(())
}

/// Only the second build has run the winners, so only its times count. Only the first knows each nest's obstacle.
fn final_text(first: &Path, second: &Path) -> Result<String, String> {
    let sites = file::read_lines(first)?.into_iter().flat_map(|line| line.sites).map(|own| own.site);
    let obstacles: HashMap<String, String> = sites.filter_map(|site| Some((site.nest, site.why?))).collect();
    let mut lines = file::read_lines(second)?;
    for file::Measured { site, .. } in lines.iter_mut().flat_map(|line| &mut line.sites) {
        site.why = obstacles.get(&site.nest).cloned().or(site.why.take());
    }
    Ok(lines.iter().map(file::Line::to_text).collect())
}

/// Leaves the profile at `path`. What the build itself runs, as `configure` does, has no part in it.
fn make_profile(project: &mut Project, path: &Path) -> Result<(), Failure> {
    let (growing, first) = (project.scratch().join("growing"), project.scratch().join("first"));
    project.build("building with the profiler", &[option("profile-generate", &growing)])?;
    std::fs::write(&growing, "")?;
    measure(project, &growing, MOST_FIRST_RUNS)?;
    std::fs::copy(&growing, &first)?;
    let options = [option("profile-generate", &growing), option("profile-use", &first)];
    project.build("building more versions of the hot nests", &options)?;
    std::fs::write(&growing, "")?;
    measure(project, &growing, MOST_SECOND_RUNS)?;
    write_atomically(path, final_text(&first, &growing).map_err(Failure::new)?.as_bytes())
        .map_err(|error| Failure::new(format!("cannot write {}: {error}", path.display())))
}

/// The runs of one build.
struct Timing(Vec<Run>);

impl Timing {
    fn take(project: &mut Project, name: &str, options: &[String], repeat: u16) -> Result<Timing, Failure> {
        project.build(&format!("building {name}"), options)?;
        (0..repeat).map(|_| project.run(&format!("timing it {name}"))).try_collect().map(Timing)
    }

    fn seconds(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|run| &run.time).map(Duration::as_secs_f64)
    }

    fn best(&self) -> f64 {
        self.seconds().fold(f64::INFINITY, f64::min)
    }

    fn worst(&self) -> f64 {
        self.seconds().fold(0.0, f64::max)
    }

    fn is_slower_than(&self, other: &Timing) -> bool {
        self.best() > other.worst().max(LEAST_DIFFERENCE * other.best())
    }

    /// How another build's output compares. Lines that differ between this one's own runs, such as times, do not count.
    fn compare(&self, other: &Timing) -> String {
        let lines = |run: &Run| String::from_utf8_lossy(&run.output).lines().map(String::from).collect_vec();
        let (own, theirs) = (self.0.iter().map(lines).collect_vec(), lines(&other.0[0]));
        let steady = (0..own[0].len().max(theirs.len())).filter(|at| own.iter().map(|run| run.get(*at)).all_equal());
        let shown = |line: Option<&String>| line.map_or("nothing".into(), |text| format!("`{}`", text.trim()));
        match steady.into_iter().find(|at| own[0].get(*at) != theirs.get(*at)) {
            Some(at) => format!(
                "Line {} of the output is {} without Hedra, and {} when tuned. Unless that is a time, see \"If a result \
                 changes\" in the manual.",
                at + 1,
                shown(own[0].get(at)),
                shown(theirs.get(at))
            ),
            None if theirs.is_empty() => "The program prints nothing, so its results have not been compared.".into(),
            None if own.iter().all_equal() => "The tuned build prints what the plain one does.".into(),
            None => "The tuned build prints what the plain one does, but for lines that vary from run to run.".into(),
        }
    }
}

fn conclusion([plain, untuned, tuned]: &[Timing; 3], path: &Path) -> String {
    let line = |(name, timing): (&str, &Timing)| {
        let (best, gain) = (timing.best(), plain.best() / timing.best());
        format!("  {name:<14} {best:>8.3} s  {gain:.2}x   (slowest run {:.3} s)\n", timing.worst())
    };
    let times = [("without Hedra", plain), ("with Hedra", untuned), ("tuned", tuned)].map(line).concat();
    let flag = option("profile-use", path);
    let flag = shlex::try_quote(&flag)
        .map_or(flag.clone(), |quoted| if flag.contains(' ') { quoted.into() } else { flag.clone() });
    let doubt = match () {
        () if tuned.is_slower_than(plain) => {
            "The tuned build was slower than the plain one; measure again before you keep it.\n"
        }
        () if tuned.is_slower_than(untuned) => {
            "The tuned build was slower than the untuned one; measure again before you keep it.\n"
        }
        () => "",
    };
    format!(
        "The whole run is {:.2}x as fast as without Hedra:\n{times}{}\n{doubt}\nTo keep this build, add one flag:\n  -mllvm {flag}\n",
        plain.best() / tuned.best(),
        plain.compare(tuned)
    )
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let path = std::path::absolute(&arguments.profile)?;
    if path.metadata().is_ok_and(|facts| facts.len() > 0) && !file::looks_like_one(&path) {
        return Err(Failure::new(format!(
            "{} is not a profile, and would be replaced; name another with --profile",
            path.display()
        )));
    }
    let project = &mut Project::new(&arguments.build, &arguments.run, &path.with_file_name(""))?;
    make_profile(project, &path)?;
    let timings = [
        Timing::take(project, "without Hedra", &["-hedra-only=^$".into()], arguments.repeat)?,
        Timing::take(project, "with Hedra", &[], arguments.repeat)?,
        Timing::take(project, "with the profile", &[option("profile-use", &path)], arguments.repeat)?,
    ];
    let table = Table::new(&file::read(&path).map_err(Failure::new)?);
    let text = timeline::text(&table, &std::env::current_dir()?);
    Ok(write!(std::io::stdout(), "\n{text}\n{}", conclusion(&timings, &path))?)
}
