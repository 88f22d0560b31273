//! `hedra cache`.

mod mlir;
mod print;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use super::compiler;
use super::input::{Failure, Limit, Source};
use crate::cache::{Bounds, Model, Prediction, Shape, Values, required_parameters};
use crate::jscop::Document;

/// For a machine that does not tell its caches: the lines and the ways of each.
const USUAL_CACHES: [(u64, u64); 2] = [(512, 8), (16384, 16)];

/// The caches and the sizes to predict for.
#[derive(clap::Args)]
pub(super) struct Setting {
    /// The lines in the cache, or in each level [default: this machine's caches]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    cache_lines: Vec<u64>,
    /// The ways of a set, for all levels or for each [default: fully associative]
    #[arg(long, value_name = "W", value_delimiter = ',', requires = "cache_lines")]
    associativity: Vec<u64>,
    /// The bytes in a line
    #[arg(long, value_name = "BYTES", default_value_t = 64, requires = "cache_lines")]
    line_bytes: u64,
    /// The value of a parameter
    #[arg(long = "param", value_name = "NAME=VALUE", value_delimiter = ',', value_parser = binding)]
    params: Vec<(String, i64)>,
}

fn binding(text: &str) -> Result<(String, i64), String> {
    let parsed = text.split_once('=').and_then(|(name, value)| Some((name.trim().into(), value.trim().parse().ok()?)));
    parsed.ok_or_else(|| "expected a name, `=` and a whole number".into())
}

impl Setting {
    pub fn values(&self) -> Values {
        self.params.iter().cloned().collect()
    }

    /// The caches that are given, or else up to `host_levels` of this machine's.
    pub fn shapes(&self, host_levels: usize) -> Result<Vec<Shape>, Failure> {
        let (lines, ways) = (&self.cache_lines, &self.associativity);
        if let Some(own) = lines.is_empty().then(Shape::of_host).flatten() {
            return Ok(own.into_iter().take(host_levels).collect());
        }
        if ways.len() > 1 && ways.len() != lines.len() {
            return Err(Failure::new(format!("there are {} associativities for {} levels", ways.len(), lines.len())));
        }
        let given =
            lines.iter().enumerate().map(|(at, lines)| (*lines, *ways.get(at).or(ways.first()).unwrap_or(lines)));
        let levels = if lines.is_empty() { USUAL_CACHES.to_vec() } else { given.collect() };
        levels.into_iter().map(|(lines, ways)| Shape::new(lines, ways, self.line_bytes).map_err(Failure::new)).collect()
    }
}

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// JSCoP, MLIR, LLVM IR, or C, C++ or Fortran source
    file: PathBuf,
    #[command(flatten)]
    setting: Setting,
    /// Only the loops of functions whose names contain this
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Show the schedule that Hedra chooses beside the original, for source or IR
    #[arg(long)]
    optimized: bool,
    /// Show another JSCoP file beside this one
    #[arg(long, value_name = "FILE", conflicts_with = "optimized")]
    against: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limit: Limit,
    /// Flags for the compiler
    #[arg(last = true)]
    flags: Vec<String>,
}

/// A SCoP with its misses.
struct Modelled {
    document: Document,
    prediction: Prediction,
    bounds: Vec<Vec<Bounds>>,
}

fn read(path: &std::path::Path) -> Result<Document, Failure> {
    super::jscop::read(path).map_err(|refusal| refusal.failure)
}

/// The SCoPs of the file, in the order of their lines.
fn scops(arguments: &Arguments, options: &str) -> Result<Vec<Document>, Failure> {
    let Some(mut command) = compiler::analysis(&arguments.file, &arguments.flags)? else {
        if arguments.optimized {
            return Err(Failure::new("--optimized needs source or IR; compare two JSCoP files with --against"));
        }
        return Ok(vec![read(&arguments.file)?]);
    };
    let folder = tempfile::tempdir()?;
    compiler::with_options(
        &mut command,
        &format!("-hedra-limit=0 -hedra-export-jscop={} {options}", folder.path().display()),
    );
    compiler::run(&mut command).map_err(Failure::new)?;
    let mut scops = folder.path().read_dir()?.map(|entry| read(&entry?.path())).collect::<Result<Vec<_>, Failure>>()?;
    let function = |own: &Document| own.json["function"].as_str().unwrap_or_default().to_owned();
    scops.retain(|own| arguments.function.as_ref().is_none_or(|name| function(own).contains(name)));
    scops.sort_by_key(|own| (own.json["line"].as_u64(), function(own), own.name.clone()));
    Ok(scops)
}

/// Fails unless each required parameter has a value, and each value a parameter.
fn check_values(
    file: &str,
    values: &Values,
    required: &BTreeSet<String>,
    is_known: impl Fn(&str) -> bool,
) -> Result<(), Failure> {
    let missing: Vec<&str> = required.iter().filter(|name| !values.contains_key(*name)).map(String::as_str).collect();
    match (missing.first(), values.keys().find(|name| !is_known(name))) {
        (Some(first), _) => Err(Failure::new(format!(
            "{file}: no value for {}; give each as in --param {first}=1000",
            missing.join(", ")
        ))),
        (None, Some(name)) => Err(Failure::new(format!("{file} has no parameter `{name}`"))),
        (None, None) => Ok(()),
    }
}

/// The SCoPs of a file that is not MLIR, and those to show beside them.
fn both_sides(arguments: &Arguments, values: &Values) -> Result<[Vec<Document>; 2], Failure> {
    let (originals, file) = (scops(arguments, "")?, arguments.file.display().to_string());
    if originals.iter().all(|own| own.statements.is_empty()) {
        let place = arguments.function.as_ref().map(|name| format!(" in a function like `{name}`")).unwrap_or_default();
        return Err(Failure::new(format!("{file} has no SCoP{place}; `hedra report` says what stands in the way")));
    }
    let others = match &arguments.against {
        Some(_) if originals.len() > 1 => {
            return Err(Failure::new(format!("--against needs one SCoP, and {file} has several")));
        }
        Some(path) => vec![read(path)?],
        None if arguments.optimized => scops(arguments, "-hedra-export-optimized")?,
        None => Vec::new(),
    };
    let required = originals.iter().chain(&others).flat_map(required_parameters).collect();
    check_values(&file, values, &required, |name| originals.iter().any(|own| own.params().position(name).is_some()))?;
    Ok([originals, others])
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (shapes, values, file) = (arguments.setting.shapes(usize::MAX)?, arguments.setting.values(), &arguments.file);
    let is_mlir = file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("mlir"));
    if is_mlir && (arguments.optimized || arguments.against.is_some()) {
        return Err(Failure::new("--optimized and --against do not take MLIR"));
    }
    let mlir = is_mlir.then(|| Source::read(file)).transpose()?;
    let sides = match &mlir {
        Some(source) => [mlir::scops(source, arguments.function.as_deref().unwrap_or_default(), &values)?, Vec::new()],
        None => both_sides(arguments, &values)?,
    };
    let predict = |document: Document| {
        let mut model = Model::new(shapes.clone());
        let prediction = model.predict(&document, &values, &mut arguments.limit.budget());
        let prediction = prediction.map_err(|error| Failure::new(format!("{}: {error}", file.display())))?;
        Ok(Modelled { prediction, bounds: model.bounds().to_vec(), document })
    };
    let [first, second] = sides.map(|list| list.into_iter().map(predict).collect::<Result<Vec<_>, Failure>>());
    let (first, second) = (first?, second?);
    let text = match mlir {
        _ if arguments.json => format!("{:#}\n", print::json(&first, &second)),
        Some(source) => print::annotated(&first, &source.text),
        None => print::tables(&first, &second, arguments.optimized),
    };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
