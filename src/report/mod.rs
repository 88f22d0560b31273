//! What the plugin has recorded of a project, as one page and as a summary.

mod page;
mod picture;
pub mod timeline;

pub use page::page;

use crate::cache::{Model, Prediction, Shape, Values, required_parameters};
use crate::jscop::{Document, show};
use crate::presburger::Budget;
use crate::profile::{Outcome, Table};
use crate::record::{self, Record};
use std::collections::{BTreeMap, BTreeSet};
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
    pub sizes: Values,
    pub before: Version,
    pub after: Option<Version>,
    pub falls_back_if: Vec<String>,
    /// An SVG image and its caption.
    pub picture: Option<(String, String)>,
}

#[derive(Default)]
pub struct Nest {
    pub function: String,
    /// Why it is left alone, if it is.
    pub why: Option<String>,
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
    /// What a profile has measured.
    pub table: Option<Table>,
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
        before: version(&before),
        after: after.as_ref().map(version),
        falls_back_if: nest.falls_back_if.clone(),
        picture: picture::draw(after.as_ref().unwrap_or(&before), &mut Budget::new(BUDGET)).ok().flatten(),
        sizes,
    })
}

/// The lines from `first` to `last`, and on to the end of what is indented under the first.
pub fn excerpt(file: &Path, first: u64, last: u64) -> Vec<(u64, String)> {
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
            let copies = record.nests.iter().filter(|nest| nest.line == remark.nest && nest.file == remark.file);
            // LLVM makes shallower copies of a nest, and the remark is about the main one.
            let main = copies.max_by_key(|nest| (nest.after.is_some(), nest.before.to_string().len()));
            let found = main.and_then(|nest| Some((nest, Document::from_json(nest.before.clone()).ok()?)));
            let lines = found.iter().flat_map(|(_, before)| &before.statements).filter_map(|statement| statement.line);
            let last = lines.chain([remark.line.into()]).fold(place.1, u64::max);
            let said = [&remark.message].into_iter().chain(&remark.estimate);
            let nest = Nest {
                function: remark.function.clone(),
                why: remark.why.clone(),
                remarks: said.map(|message| Remark { line: remark.line.into(), message: message.clone() }).collect(),
                source: excerpt(&place.0, place.1, last),
                analysis: found.and_then(|(nest, before)| analyse(nest, before, shapes, sizes)),
            };
            report.nests.insert(place, nest);
        }
        report
    }

    pub fn merge(&mut self, other: Report) {
        for (place, nest) in other.nests {
            if self.nests.get(&place).is_none_or(|known| !known.is_optimized() && nest.is_optimized()) {
                self.nests.insert(place, nest);
            }
        }
        self.failures.extend(other.failures);
    }

    /// The nests that no profile has seen.
    pub fn untimed(&self) -> impl Iterator<Item = (&(PathBuf, u64), &Nest)> {
        let rows = self.table.iter().flat_map(|table| &table.rows);
        let timed: BTreeSet<(PathBuf, u64)> = rows.map(|row| (row.file.clone().into(), row.line.into())).collect();
        self.nests.iter().filter(move |own| !timed.contains(own.0))
    }

    /// Those of them that are left alone, by reason, the most common first.
    pub fn refusals(&self) -> Vec<Vec<(&(PathBuf, u64), &Nest)>> {
        let mut groups: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (place, nest) in self.untimed().filter(|own| !own.1.is_optimized()) {
            groups.entry(nest.why()).or_default().push((place, nest));
        }
        let mut groups: Vec<Vec<_>> = groups.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        groups
    }

    pub fn headline(&self) -> String {
        let measured = self.table.as_ref().map(|table| {
            let gained = table.rows.iter().filter(|row| matches!(row.outcome, Outcome::Optimized { .. }));
            let share: f64 = gained.clone().map(|row| table.shares(row)[1]).sum();
            format!(
                "{} of the {} nests that ran have new code; they are {:.0}% of the run without Hedra, and by their times the run is {:.2}x as fast",
                gained.count(),
                table.rows.len(),
                share.abs(),
                table.plain_time / table.time.max(1.0)
            )
        });
        (self.files > 0).then(|| self.compiled()).into_iter().chain(measured).collect::<Vec<_>>().join(". ")
    }

    fn compiled(&self) -> String {
        let optimized = self.nests.values().filter(|nest| nest.is_optimized()).count();
        let files = if self.files == 1 { "1 file".into() } else { format!("{} files", self.files) };
        let failed = if self.failures.is_empty() {
            String::new()
        } else {
            format!(", of which {} did not compile", self.failures.len())
        };
        format!("{optimized} of {} loop nests optimized in {files}{failed}", self.nests.len())
    }

    pub fn summary(&self, root: &Path) -> String {
        if let Some(table) = &self.table {
            return format!("{}\n{}", self.headline(), timeline::text(table, root));
        }
        let mut lines = vec![self.headline()];
        lines.extend(
            self.refusals().iter().map(|group| format!("  {:>4} left alone: {}", group.len(), group[0].1.why())),
        );
        if self.nests.is_empty() && self.failures.is_empty() {
            lines.push("  Hedra looks at loops only at -O2 and -O3.".into());
        }
        lines.join("\n") + "\n"
    }
}

impl Nest {
    pub fn is_optimized(&self) -> bool {
        self.why.is_none()
    }

    pub fn why(&self) -> &str {
        self.why.as_deref().unwrap_or_default()
    }
}
