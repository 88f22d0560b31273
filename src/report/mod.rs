//! What the plugin has recorded of a project, as one page and as a summary.

mod page;
mod picture;

pub use page::page;

use crate::cache::{Model, Prediction, Shape, Values, required_parameters};
use crate::jscop::{Document, show};
use crate::presburger::Budget;
use crate::record::{self, Record, Verdict};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The work for each part of a nest's entry. A part that takes more is left out.
const BUDGET: u64 = 300_000_000;
/// The value of a parameter that the user has given none for, by the depth of the nest.
const USUAL_SIZES: [i64; 6] = [1000, 1_000_000, 2000, 500, 100, 40];
const MOST_SOURCE_LINES: usize = 40;

pub struct Remark {
    pub line: u64,
    pub message: String,
}

/// A nest under one schedule. What cannot be worked out has the reason instead.
pub struct Version {
    pub loops: Result<String, String>,
    pub misses: Result<Prediction, String>,
}

/// What is known of a nest that has been lifted.
pub struct Analysis {
    pub function: String,
    pub sizes: Values,
    pub before: Version,
    pub after: Option<Version>,
    pub falls_back_if: Vec<String>,
    /// An SVG image and its caption.
    pub picture: Option<(String, String)>,
}

#[derive(Default)]
pub struct Nest {
    pub is_optimized: bool,
    pub remarks: Vec<Remark>,
    /// Each line with its number.
    pub source: Vec<(u64, String)>,
    pub analysis: Option<Analysis>,
}

#[derive(Default)]
pub struct Report {
    /// By file and line, so that a nest in a header comes once.
    pub nests: BTreeMap<(PathBuf, u64), Nest>,
    /// The files that do not compile, with what the compiler has said.
    pub failures: BTreeMap<PathBuf, String>,
    pub files: usize,
}

fn analyse(nest: &record::Nest, before: Document, shapes: &[Shape], given: &Values) -> Option<Analysis> {
    let after = nest.after.clone().and_then(|json| Document::from_json(json).ok());
    let depth = before.statements.iter().map(|own| own.domain.dims()).max()?;
    let size = |name: String| {
        (name.clone(), given.get(&name).copied().unwrap_or(USUAL_SIZES[depth.min(USUAL_SIZES.len() - 1)]))
    };
    let sizes: Values = [&before].into_iter().chain(&after).flat_map(required_parameters).map(size).collect();
    let version = |own: &Document| Version {
        loops: show::loops(own, &mut Budget::new(BUDGET))
            .map(|code| code.to_string())
            .map_err(|fault| fault.to_string()),
        misses: Model::new(shapes.to_vec())
            .predict(own, &sizes, &mut Budget::new(BUDGET))
            .map_err(|error| error.to_string()),
    };
    Some(Analysis {
        function: nest.function.clone(),
        before: version(&before),
        after: after.as_ref().map(version),
        falls_back_if: nest.falls_back_if.clone(),
        picture: picture::draw(after.as_ref().unwrap_or(&before), &mut Budget::new(BUDGET)).ok().flatten(),
        sizes,
    })
}

/// The lines from `first` to `last`, and on to the end of what is indented under the first.
fn excerpt(file: &Path, first: u64, last: u64) -> Vec<(u64, String)> {
    let bytes = std::fs::read(file).unwrap_or_default();
    let (all, indent) = (String::from_utf8_lossy(&bytes), |line: &str| line.len() - line.trim_start().len());
    let mut lines = (1..).zip(all.lines()).skip_while(|line| line.0 < first).peekable();
    let depth = lines.peek().filter(|_| first > 0).map(|line| indent(line.1));
    let closes =
        |line: &str| ["}", "end do", "enddo"].iter().any(|end| line.trim_start().to_lowercase().starts_with(end));
    let belongs = |(number, line): &(u64, &str)| {
        depth.is_some_and(|depth| *number <= last || indent(line) > depth || indent(line) == depth && closes(line))
    };
    lines.take_while(belongs).take(MOST_SOURCE_LINES).map(|(number, line)| (number, line.into())).collect()
}

impl Report {
    /// The nests of one module, which was compiled in `folder`.
    pub fn of_module(record: &Record, folder: &Path, shapes: &[Shape], sizes: &Values) -> Report {
        let mut report = Report::default();
        for remark in &record.remarks {
            let file = folder.join(if remark.file.is_empty() { &record.source } else { &remark.file });
            let place = (file.canonicalize().unwrap_or(file), remark.nest.into());
            let nest = report.nests.entry(place.clone()).or_insert_with(|| {
                let copies = record.nests.iter().filter(|nest| nest.line == remark.nest && nest.file == remark.file);
                // LLVM makes shallower copies of a nest, and the remarks are about the main one.
                let main = copies.max_by_key(|nest| (nest.after.is_some(), nest.before.to_string().len()));
                let found = main.and_then(|nest| Some((nest, Document::from_json(nest.before.clone()).ok()?)));
                let lines =
                    found.iter().flat_map(|(_, before)| &before.statements).filter_map(|statement| statement.line);
                let last = lines.chain([remark.line.into()]).fold(place.1, u64::max);
                let analysis = found.and_then(|(nest, before)| analyse(nest, before, shapes, sizes));
                Nest { is_optimized: false, remarks: Vec::new(), source: excerpt(&place.0, place.1, last), analysis }
            });
            nest.is_optimized |= remark.verdict == Verdict::Optimized;
            nest.remarks.push(Remark { line: remark.line.into(), message: remark.message.clone() });
        }
        report
    }

    pub fn merge(&mut self, other: Report) {
        for (place, nest) in other.nests {
            if self.nests.get(&place).is_none_or(|known| !known.is_optimized && nest.is_optimized) {
                self.nests.insert(place, nest);
            }
        }
        self.failures.extend(other.failures);
    }

    /// The nests that are left alone, by reason, the most common first.
    pub fn refusals(&self) -> Vec<Vec<(&(PathBuf, u64), &Nest)>> {
        let mut groups: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (place, nest) in &self.nests {
            if !nest.is_optimized {
                groups.entry(nest.why()).or_default().push((place, nest));
            }
        }
        let mut groups: Vec<Vec<_>> = groups.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        groups
    }

    pub fn headline(&self) -> String {
        let optimized = self.nests.values().filter(|nest| nest.is_optimized).count();
        let files = if self.files == 1 { "1 file".into() } else { format!("{} files", self.files) };
        let failed = if self.failures.is_empty() {
            String::new()
        } else {
            format!(", of which {} did not compile", self.failures.len())
        };
        format!("{optimized} of {} loop nests optimized in {files}{failed}", self.nests.len())
    }

    pub fn summary(&self) -> String {
        let mut lines = vec![self.headline()];
        lines.extend(
            self.refusals().iter().map(|group| format!("  {:>4} left alone: {}", group.len(), group[0].1.why())),
        );
        if self.nests.is_empty() && self.failures.is_empty() {
            lines.push("  Hedra looks at nests of two or more loops, and only at -O2 and -O3.".into());
        }
        lines.join("\n") + "\n"
    }
}

impl Nest {
    /// The reason why it is left alone, in words.
    pub fn why(&self) -> &str {
        self.remarks.first().map_or("", |own| own.message.split_once(" alone: ").map_or(&own.message, |parts| parts.1))
    }
}
