//! The `-hedra-*` options, from `-mllvm` and from the environment variable `HEDRA_FLAGS`.

use crate::ir::Architecture;
use crate::levels::{LEVELS, Level};
use regex_lite::Regex;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

#[derive(Clone, Default)]
pub struct Options {
    pub always: bool,
    pub small_tiles: bool,
    pub parallel: bool,
    /// Whether new code must do without `malloc`, as in a signal handler or an audio callback.
    pub no_heap: bool,
    /// Whether prices alone are to choose among versions.
    pub no_trials: bool,
    pub no_lockstep: bool,
    pub cpus: BTreeSet<Level>,
    pub gpu: bool,
    /// The oldest GPU to support.
    pub gpu_arch: Architecture,
    pub stats: bool,
    pub verify: bool,
    pub only: Option<Regex>,
    pub skip: Option<Regex>,
    /// The work allowed for one nest, in millions of the engine's units.
    pub budget: Option<u64>,
    /// The number of nests in each module that may be changed, for finding the one that goes wrong.
    pub limit: Option<u64>,
    pub l1_bytes: Option<u64>,
    pub l2_bytes: Option<u64>,
    pub export_jscop: Option<PathBuf>,
    /// Whether an export has the schedule that Hedra chooses.
    pub export_optimized: bool,
    pub import_jscop: Option<PathBuf>,
    /// Whether imported accesses that cannot be proved right are accepted.
    pub trust_jscop: bool,
    pub profile_generate: Option<PathBuf>,
    pub profile_use: Option<PathBuf>,
    /// Where `hedra report` and `hedra cache` want to find what the pass has seen.
    pub record: Option<PathBuf>,
    /// For `benches/model.rs`: the version that runs at every size, whether to print the prices and run none, and
    /// other values for the model's constants.
    pub force: Option<u64>,
    pub predict: bool,
    pub constants: BTreeMap<String, f64>,
    /// For tests: the depth of the loops that run in lockstep whatever the price, with no nest planned; and whether to
    /// print what becomes of each loop.
    pub lockstep_depth: Option<u64>,
    pub trace_lockstep: bool,
    /// Makes the pass panic, to test that a build survives it.
    pub inject_panic: bool,
}

const KNOWN: [&str; 23] = [
    "verify",
    "always",
    "small-tiles",
    "parallel",
    "no-heap",
    "no-trials",
    "no-lockstep",
    "cpus",
    "gpu",
    "gpu-arch",
    "profile-generate",
    "profile-use",
    "stats",
    "only",
    "skip",
    "budget",
    "limit",
    "l1-bytes",
    "l2-bytes",
    "export-jscop",
    "export-optimized",
    "import-jscop",
    "trust-jscop",
];

/// The options so far, or the first problem with `HEDRA_FLAGS`.
static OPTIONS: LazyLock<Mutex<Result<Options, String>>> = LazyLock::new(|| {
    let mut options = Options::default();
    let flags = shlex::split(&std::env::var("HEDRA_FLAGS").unwrap_or_default()).ok_or("a quote is open".to_owned());
    let taken = flags.and_then(|flags| {
        flags.iter().try_for_each(|flag| match flag.trim_start_matches('-').strip_prefix("hedra-") {
            Some(option) => options.take(option),
            None => Err(format!("`{flag}` is not a Hedra option")),
        })
    });
    Mutex::new(taken.map(|()| options).map_err(|problem| format!("in HEDRA_FLAGS: {problem}")))
});

impl Options {
    fn take(&mut self, option: &str) -> Result<(), String> {
        let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        let wrong = |wanted: &str| format!("`-hedra-{option}`: -hedra-{name} takes {wanted}");
        let switch = || match value {
            None | Some("true" | "1") => Ok(true),
            Some("false" | "0") => Ok(false),
            Some(_) => Err(wrong("no value, `true` or `false`")),
        };
        let number = || value.and_then(|text| text.parse().ok()).map(Some).ok_or_else(|| wrong("a whole number"));
        let pattern = || {
            let text = value.ok_or_else(|| wrong("a regular expression"))?;
            Regex::new(text).map(Some).map_err(|problem| wrong(&format!("a regular expression: {problem}")))
        };
        let path =
            |what: &str| value.filter(|text| !text.is_empty()).map(|text| Some(text.into())).ok_or_else(|| wrong(what));
        let folder = || path("a folder");
        match name {
            "export-jscop" => self.export_jscop = folder()?,
            "export-optimized" => self.export_optimized = switch()?,
            "import-jscop" => self.import_jscop = folder()?,
            "trust-jscop" => self.trust_jscop = switch()?,
            "profile-generate" => self.profile_generate = path("a file")?,
            "profile-use" => self.profile_use = path("a file")?,
            "record" => self.record = folder()?,
            "always" => self.always = switch()?,
            "small-tiles" => self.small_tiles = switch()?,
            "parallel" => self.parallel = switch()?,
            "no-heap" => self.no_heap = switch()?,
            "no-trials" => self.no_trials = switch()?,
            "no-lockstep" => self.no_lockstep = switch()?,
            "lockstep-depth" => self.lockstep_depth = number()?,
            "trace-lockstep" => self.trace_lockstep = switch()?,
            "cpus" => {
                let level = |name: &str| {
                    let known = LEVELS.map(|level| level.name).join(", ");
                    let found = LEVELS.into_iter().find(|level| level.name == name.trim());
                    found.ok_or_else(|| wrong(&format!("a list of {known}, and `{name}` is none of those")))
                };
                self.cpus = value.unwrap_or_default().split(',').map(level).collect::<Result<_, _>>()?;
            }
            "gpu" => self.gpu = switch()?,
            "gpu-arch" => {
                let known = Architecture::ALL.into_iter().find(|own| Some(own.name) == value);
                let names = Architecture::ALL.map(|own| own.name).join(", ");
                self.gpu_arch = known.ok_or_else(|| {
                    wrong(&format!("the oldest GPU to support, one of {names}; later GPUs run that code too"))
                })?;
            }
            "force" => self.force = number()?,
            "predict" => self.predict = switch()?,
            "constant" => {
                let pair = value.and_then(|text| text.split_once('='));
                let pair = pair.and_then(|(name, number)| Some((name.to_owned(), number.parse().ok()?)));
                self.constants.extend([pair.ok_or_else(|| wrong("a name, `=` and a number"))?]);
            }
            "stats" => self.stats = switch()?,
            "verify" => self.verify = switch()?,
            "inject-panic" => self.inject_panic = switch()?,
            "only" => self.only = pattern()?,
            "skip" => self.skip = pattern()?,
            "budget" => self.budget = number()?,
            "limit" => self.limit = number()?,
            "l1-bytes" => self.l1_bytes = number()?,
            "l2-bytes" => self.l2_bytes = number()?,
            _ => {
                let nearest = KNOWN.iter().min_by_key(|known| strsim::levenshtein(known, name));
                return Err(match nearest.filter(|known| strsim::levenshtein(known, name) <= 2) {
                    Some(known) => format!("unknown option `-hedra-{name}`; did you mean `-hedra-{known}`?"),
                    None => {
                        format!("unknown option `-hedra-{name}`; the options are -hedra-{}", KNOWN.join(", -hedra-"))
                    }
                });
            }
        }
        Ok(())
    }
}

/// Takes what follows `-hedra-` on the command line.
pub fn take(option: &str) -> Result<(), String> {
    OPTIONS.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map_err(|problem| problem.clone())?.take(option)
}

pub fn current() -> Result<Options, String> {
    OPTIONS.lock().unwrap_or_else(PoisonError::into_inner).clone()
}
