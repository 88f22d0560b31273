//! Predictions as tables and as JSON.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use serde_with::skip_serializing_none;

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

    /// The least and the most misses of some statements, given the `counts` of all and whether each is among them.
    fn limits(&self, level: usize, counts: &[(Counts, bool)], is_wanted: impl Fn(usize) -> bool) -> [u64; 2] {
        let nests = self.bounds[level].iter().map(|nest| {
            let sum = |is_inside: bool, of: fn(&Counts) -> u64| -> u64 {
                nest.statements.iter().filter(|own| is_wanted(**own) == is_inside).map(|own| of(&counts[*own].0)).sum()
            };
            if nest.statements.iter().all(|own| counts[*own].1) {
                return [sum(true, Counts::misses); 2];
            }
            [nest.least.saturating_sub(sum(false, |own| own.accesses)), nest.most.min(sum(true, |own| own.accesses))]
        });
        nests.fold([0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]])
    }

    fn total(&self, level: usize) -> (Counts, bool) {
        (self.prediction.levels[level].total(), self.prediction.levels[level].is_exact())
    }
}

#[derive(Serialize)]
struct Counted {
    accesses: u64,
    misses: u64,
    cold: u64,
    capacity: u64,
    conflict: u64,
    miss_rate: f64,
    exact: bool,
}

/// A statement or an array.
#[skip_serializing_none]
#[derive(Serialize)]
struct Item<'a> {
    name: &'a str,
    function: Option<&'a str>,
    region: &'a str,
    line: Option<u64>,
    bounds: Option<[u64; 2]>,
    /// Of the misses of its SCoP.
    share_of_misses: f64,
    #[serde(flatten)]
    counted: Counted,
}

#[derive(Serialize)]
struct Cache {
    lines: u64,
    ways: u64,
    line_bytes: u64,
}

#[derive(Serialize)]
struct LevelFigures<'a> {
    #[serde(flatten)]
    counted: Counted,
    bounds: [u64; 2],
    cache: Cache,
    statements: Vec<Item<'a>>,
    arrays: Vec<Item<'a>>,
}

/// The first level's figures stand at the top.
#[skip_serializing_none]
#[derive(Serialize)]
struct Figures<'a> {
    #[serde(flatten)]
    first: LevelFigures<'a>,
    footprint_bytes: u64,
    further_levels: Vec<LevelFigures<'a>>,
    compared: Option<Box<Figures<'a>>>,
}

fn counted((counts, exact): (Counts, bool)) -> Counted {
    let Counts { accesses, cold, capacity, conflict } = counts;
    let miss_rate = counts.misses() as f64 / accesses.max(1) as f64;
    Counted { accesses, misses: counts.misses(), cold, capacity, conflict, miss_rate, exact }
}

fn level_figures(scops: &[Modelled], level: usize) -> LevelFigures<'_> {
    let (mut statements, mut arrays, mut bounds) = (Vec::new(), Vec::new(), [0; 2]);
    for scop @ Modelled { document, .. } in scops {
        let (function, region) = (document.json["function"].as_str(), &*document.name);
        let all = scop.total(level).0.misses().max(1) as f64;
        let item = |name, line, bounds, counts: (Counts, bool)| {
            let share_of_misses = counts.0.misses() as f64 / all;
            Item { name, function, region, line, bounds, share_of_misses, counted: counted(counts) }
        };
        let each = scop.statements(level);
        let [least, most] = scop.limits(level, &each, |_| true);
        bounds = [bounds[0] + least, bounds[1] + most];
        for (at, (it, &counts)) in document.statements.iter().zip(&each).enumerate() {
            let bounds = if counts.1 { [counts.0.misses(); 2] } else { scop.limits(level, &each, |own| own == at) };
            statements.push(item(&it.name, it.line, Some(bounds), counts));
        }
        let counts = document.arrays.iter().zip(scop.arrays(level));
        arrays.extend(counts.map(|(it, counts)| item(&it.name, None, None, counts)));
    }
    let totals = || scops.iter().map(|scop| scop.total(level));
    let counted = counted((totals().map(|(counts, _)| counts).sum(), totals().all(|(_, is_exact)| is_exact)));
    let shape = scops[0].prediction.levels[level].shape;
    let cache = Cache { lines: shape.lines(), ways: shape.ways(), line_bytes: shape.line_bytes() };
    LevelFigures { counted, bounds, cache, statements, arrays }
}

fn figures<'a>(scops: &'a [Modelled], others: &'a [Modelled]) -> Figures<'a> {
    Figures {
        first: level_figures(scops, 0),
        footprint_bytes: scops.iter().map(|scop| scop.prediction.footprint).sum(),
        further_levels: (1..scops[0].prediction.levels.len()).map(|level| level_figures(scops, level)).collect(),
        compared: (!others.is_empty()).then(|| figures(others, &[]).into()),
    }
}

pub(super) fn json(scops: &[Modelled], others: &[Modelled]) -> serde_json::Value {
    serde_json::json!(figures(scops, others))
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn rate((counts, is_exact): (Counts, bool)) -> String {
    format!("{}{}", if is_exact { "" } else { "~" }, percent(counts.misses(), counts.accesses))
}

/// The bounds as rates, rounded outwards.
fn between([least, most]: [u64; 2], accesses: u64) -> String {
    let hundredths = |count: u64| u128::from(count) * 10_000;
    let whole = u128::from(accesses.max(1));
    format!(
        "{:.2}% to {:.2}%",
        (hundredths(least) / whole) as f64 / 100.0,
        hundredths(most).div_ceil(whole) as f64 / 100.0
    )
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

/// The lines of an MLIR function that touch memory, and the outermost loops around them, each with its misses.
fn operations(own: &Modelled, level: usize, source: &[&str]) -> String {
    let mut lines: BTreeMap<u64, (Counts, bool)> = BTreeMap::new();
    for (at, (counts, is_exact)) in own.statements(level).into_iter().enumerate() {
        let nest = own.document.json["statements"][at]["nest_line"].as_u64();
        for line in own.document.statements[at].line.into_iter().chain(nest).dedup() {
            let sum = lines.entry(line).or_insert((Counts::default(), true));
            *sum = ([sum.0, counts].into_iter().sum(), sum.1 && is_exact);
        }
    }
    let all = own.total(level);
    let row = |counts: (Counts, bool), text: String| {
        let shares = [percent(counts.0.misses(), all.0.misses()), percent(counts.0.accesses, all.0.accesses)];
        format!("{:>11}{:>11}{:>13} {text}\n", rate(counts), shares[0], shares[1])
    };
    let text = |line: u64| format!("{line:>5} | {}", source.get(line as usize - 1).map_or("", |text| text.trim_end()));
    let rows: String = lines.into_iter().map(|(line, counts)| row(counts, text(line))).collect();
    format!("  miss rate  of misses  of accesses\n{rows}{}", row(all, "  all".into()))
}

/// For each SCoP and cache, a heading and the table that `body` gives for their numbers.
fn sections(scops: &[Modelled], others: &[Modelled], body: impl Fn(usize, usize) -> String) -> String {
    let mut text = String::new();
    for (at, own) in scops.iter().enumerate() {
        let json = &own.document.json;
        let place = json["function"]
            .as_str()
            .map_or(own.document.name.clone(), |name| format!("{name}, line {}", json["line"]));
        text += &format!("{place}: {} accesses to {}\n", own.total(0).0.accesses, size(own.prediction.footprint));
        for (level, prediction) in own.prediction.levels.iter().enumerate() {
            text += &format!("\nL{}: {}\n{}", level + 1, prediction.shape, body(at, level));
            if !prediction.is_exact() {
                let bounds = between(own.limits(level, &own.statements(level), |_| true), prediction.total().accesses);
                text += &format!("  The true rate lies within {bounds}.\n");
            }
        }
        text += "\n";
    }
    if scops.iter().chain(others).any(|own| own.prediction.levels.iter().any(|level| !level.is_exact())) {
        text +=
            "~ is an estimate: some trips were interpolated, or data decide what is touched. The rest is counted.\n";
    }
    text
}

pub(super) fn annotated(scops: &[Modelled], source: &str) -> String {
    sections(scops, &[], |at, level| operations(&scops[at], level, &source.lines().collect_vec()))
}

pub(super) fn tables(scops: &[Modelled], others: &[Modelled], are_optimized: bool) -> String {
    let source = |own: &Modelled| {
        let path = own.document.json["source"].as_str().filter(|path| std::path::Path::new(path).is_file());
        String::from_utf8_lossy(&path.and_then(|path| std::fs::read(path).ok()).unwrap_or_default()).into_owned()
    };
    let sources = scops.iter().map(source).collect_vec();
    sections(scops, others, |at, level| {
        let other = others.get(at).map(|other| (other, if are_optimized { "Hedra's" } else { "other" }));
        table(&scops[at], other, level, &sources[at].lines().collect_vec())
    })
}
