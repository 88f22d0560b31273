//! Predictions as tables and as JSON.

use serde_json::{Value, json};

use super::Modelled;
use crate::cache::{Counts, Entry, Level};

/// The counts for each statement or each array, and whether they are exact.
fn grouped(level: &Level, count: usize, key: fn(&Entry) -> usize) -> Vec<(Counts, bool)> {
    let mut groups = vec![(Counts::default(), true); count];
    for entry in &level.entries {
        let group = &mut groups[key(entry)];
        *group = ([group.0, entry.counts].into_iter().sum(), group.1 && entry.is_exact);
    }
    groups
}

impl Modelled {
    fn statements(&self, level: usize) -> Vec<(Counts, bool)> {
        grouped(&self.prediction.levels[level], self.document.statements.len(), |entry| entry.statement)
    }

    fn arrays(&self, level: usize) -> Vec<(Counts, bool)> {
        grouped(&self.prediction.levels[level], self.document.arrays.len(), |entry| entry.array)
    }

    fn total(&self, level: usize) -> (Counts, bool) {
        (self.prediction.levels[level].total(), self.prediction.levels[level].is_exact())
    }
}

fn counted((counts, is_exact): (Counts, bool)) -> Value {
    let Counts { accesses, cold, capacity, conflict } = counts;
    json!({ "accesses": accesses, "misses": counts.misses(), "cold": cold, "capacity": capacity, "conflict": conflict, "exact": is_exact })
}

fn level_json(scops: &[Modelled], level: usize) -> Value {
    let (mut statements, mut arrays) = (Vec::new(), Vec::new());
    for own in scops {
        let entry = |name: &str, line: Option<u64>, counts| {
            let mut entry = json!({ "name": name, "function": own.document.json["function"], "region": own.document.name, "line": line });
            if let (Some(keys), Value::Object(more)) = (entry.as_object_mut(), counted(counts)) {
                keys.retain(|_, value| !value.is_null());
                keys.extend(more);
            }
            entry
        };
        statements.extend(
            own.document
                .statements
                .iter()
                .zip(own.statements(level))
                .map(|(it, counts)| entry(&it.name, it.line, counts)),
        );
        arrays.extend(
            own.document.arrays.iter().zip(own.arrays(level)).map(|(it, counts)| entry(&it.name, None, counts)),
        );
    }
    let mut json =
        counted((scops.iter().map(|own| own.total(level).0).sum(), scops.iter().all(|own| own.total(level).1)));
    let shape = scops[0].prediction.levels[level].shape;
    json["cache"] = json!({ "lines": shape.lines(), "ways": shape.ways(), "line_bytes": shape.line_bytes() });
    (json["statements"], json["arrays"]) = (statements.into(), arrays.into());
    json
}

/// The first level's figures stand at the top.
pub(super) fn json(scops: &[Modelled], others: &[Modelled]) -> Value {
    let mut all = level_json(scops, 0);
    all["footprint_bytes"] = scops.iter().map(|own| own.prediction.footprint).sum::<u64>().into();
    all["further_levels"] = (1..scops[0].prediction.levels.len()).map(|level| level_json(scops, level)).collect();
    if !others.is_empty() {
        all["compared"] = json(others, &[]);
    }
    all
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn rate((counts, is_exact): (Counts, bool)) -> String {
    format!("{}{}", if is_exact { "" } else { "~" }, percent(counts.misses(), counts.accesses))
}

fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    format!(
        "{:.1} {}",
        bytes as f64 / (1_u64 << (10 * power)) as f64,
        ["bytes", "KiB", "MiB", "GiB", "TiB"][power as usize]
    )
}

fn table(own: &Modelled, other: Option<(&Modelled, &str)>, level: usize, source: &[&str]) -> String {
    let all = own.total(level).0.accesses;
    let row = |name: &str, counts: (Counts, bool), beside: Option<(Counts, bool)>, text: String| {
        let kinds = [counts.0.cold, counts.0.capacity, counts.0.conflict].map(|part| percent(part, counts.0.accesses));
        let cells = [name.into(), percent(counts.0.accesses, all), rate(counts)].into_iter().chain(kinds);
        cells.chain(other.map(|_| beside.map_or("-".into(), rate))).chain([text]).collect::<Vec<String>>()
    };
    let titles =
        ["", "share", "misses", "cold", "capacity", "conflict"].into_iter().chain(other.map(|it| it.1)).chain([""]);
    let mut rows: Vec<Vec<String>> = vec![titles.map(String::from).collect()];
    // The optimizer may split or add statements, which then have no counterparts.
    let same = other
        .filter(|it| it.0.document.statements.len() == own.document.statements.len())
        .map(|it| it.0.statements(level));
    for (at, (statement, counts)) in own.document.statements.iter().zip(own.statements(level)).enumerate() {
        let text = statement
            .line
            .map(|line| format!("{line:>4} | {}", source.get(line as usize - 1).map_or("", |text| text.trim())));
        rows.push(row(&statement.name, counts, same.as_ref().map(|it| it[at]), text.unwrap_or_default()));
    }
    let beside = other.map(|it| (&it.0.document, it.0.arrays(level)));
    for (array, counts) in own.document.arrays.iter().zip(own.arrays(level)).filter(|it| it.1.0.accesses > 0) {
        let beside = beside.as_ref().and_then(|(document, counts)| Some(counts[document.array(&array.name)?]));
        rows.push(row(&format!("{}[]", array.name.trim_start_matches("MemRef_")), counts, beside, String::new()));
    }
    rows.push(row("all", own.total(level), other.map(|it| it.0.total(level)), String::new()));
    let width = rows.iter().map(|row| row[0].chars().count()).max().unwrap_or(0);
    let line = |row: &Vec<String>| {
        let figures: String = row[1..row.len() - 1].iter().map(|cell| format!("{cell:>10}")).collect();
        format!("  {:width$}{figures} {}", row[0], row[row.len() - 1]).trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

pub(super) fn tables(scops: &[Modelled], others: &[Modelled], are_optimized: bool) -> String {
    let mut text = String::new();
    for (at, own) in scops.iter().enumerate() {
        let json = &own.document.json;
        let source = json["source"]
            .as_str()
            .filter(|path| std::path::Path::new(path).is_file())
            .and_then(|path| std::fs::read(path).ok());
        let source = String::from_utf8_lossy(source.as_deref().unwrap_or_default());
        let place = json["function"]
            .as_str()
            .map_or(own.document.name.clone(), |name| format!("{name}, line {}", json["line"]));
        text += &format!("{place}: {} accesses to {}\n", own.total(0).0.accesses, size(own.prediction.footprint));
        let other = others.get(at).map(|other| (other, if are_optimized { "Hedra's" } else { "other" }));
        for (level, prediction) in own.prediction.levels.iter().enumerate() {
            text += &format!("\nL{}: {}\n", level + 1, prediction.shape);
            text += &table(own, other, level, &source.lines().collect::<Vec<_>>());
        }
        text += "\n";
    }
    if scops.iter().chain(others).any(|own| own.prediction.levels.iter().any(|level| !level.is_exact())) {
        text += "~ is an estimate: the nest was sampled, or data decide what it touches. The rest is counted.\n";
    }
    text
}
