//! Where a profile's time goes, as text.

use crate::profile::{Row, Table};
use std::path::Path;

/// A nest with less of the run, in percent and with or without Hedra, is only counted.
const LEAST_SHARE: f64 = 0.5;
const MOST_ROWS: usize = 30;

pub const LEGEND: &str =
    "Share is of the tuned run, plain of the run without Hedra. Both count what a nest calls, but for other nests.";

/// `solver.c:12`, from `root`.
pub fn place(row: &Row, root: &Path) -> String {
    let file = Path::new(&row.file).strip_prefix(root).unwrap_or(Path::new(&row.file)).display();
    if row.line > 0 { format!("{file}:{}", row.line) } else { file.to_string() }
}

pub fn text(table: &Table, root: &Path) -> String {
    let matters = |row: &&Row| table.shares(row).iter().any(|share| *share >= LEAST_SHARE);
    let shown: Vec<&Row> = table.rows.iter().filter(matters).take(MOST_ROWS).collect();
    let mut text = String::from(" share   plain    gain  nest\n");
    for row in &shown {
        let ([share, plain], gain) = (table.shares(row), row.outcome.gain());
        text += &format!("{share:5.1}%  {plain:5.1}%  {gain:>6}  {} in {}\n", place(row, root), row.function);
        text += &format!("{:26}{}\n", "", row.outcome.words());
    }
    let rest = 100.0 - table.share_outside() - shown.iter().map(|row| table.shares(row)[0]).sum::<f64>();
    if shown.len() < table.rows.len() {
        text += &format!("{:5.1}%{:18}{} more\n", rest.max(0.0), "", table.rows.len() - shown.len());
    }
    text += &format!("{:5.1}%{:18}outside all loops that Hedra has seen\n{LEGEND}\n", table.share_outside(), "");
    if shown.iter().any(|row| row.line == 0) {
        text += "With -g when the profile is made, nests have their lines.\n";
    }
    text
}
