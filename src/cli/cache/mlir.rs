//! Reading an MLIR file with `mlir-opt`.

use std::io::{Seek, Write};
use std::process::Command;

use itertools::Itertools;

use crate::cache::Values;
use crate::cli::input::{Failure, Source};
use crate::cli::toolchain::Tool;
use crate::jscop::Document;
use crate::mlir::{OPTIONS, Obstacle, Reading, without_locations};
use crate::presburger::Error;

/// Later obstacles often follow from the first ones.
const MOST_OBSTACLES: usize = 5;

fn generic_form(source: &Source) -> Result<String, Failure> {
    let tool = Tool::find("mlir-opt").map_err(|missing| Failure(missing.0 + ", as from Debian's mlir-22-tools"))?;
    let mut input = tempfile::tempfile()?;
    input.write_all(without_locations(&source.text).as_bytes())?;
    input.rewind()?;
    let done = Command::new(&tool.path).args(OPTIONS).stdin(input).output()?;
    if !done.status.success() {
        let said = String::from_utf8_lossy(&done.stderr).replace("<stdin>", &source.name);
        return Err(Failure::new(format!("mlir-opt cannot read {}:\n{}", source.name, said.trim_end())));
    }
    Ok(String::from_utf8_lossy(&done.stdout).into_owned())
}

fn explained(source: &Source, Obstacle { place, cause }: Obstacle) -> String {
    let before: usize = source.text.split_inclusive('\n').take(place.line.saturating_sub(1)).map(str::len).sum();
    source.explain(&Error::Parse { offset: before + place.column.saturating_sub(1), message: cause }).0
}

/// The SCoPs of the functions whose names contain `wanted`, with their sizes filled in.
pub(super) fn scops(source: &Source, wanted: &str, values: &Values) -> Result<Vec<Document>, Failure> {
    let mut reading = Reading::new(&source.text, values);
    let scops = reading.scops(&generic_form(source)?, wanted);
    if !reading.obstacles.is_empty() {
        let shown = reading.obstacles.into_iter().take(MOST_OBSTACLES);
        return Err(Failure(shown.map(|own| explained(source, own)).join("\n")));
    }
    let names = &reading.parameters;
    super::check_values(&source.name, values, names, |name| names.contains(name))?;
    if scops.iter().all(|own| own.statements.is_empty()) {
        let place = if wanted.is_empty() { String::new() } else { format!(" in a function like `{wanted}`") };
        return Err(Failure::new(format!("{} has no operation that touches memory{place}", source.name)));
    }
    Ok(scops)
}
