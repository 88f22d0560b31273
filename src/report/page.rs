//! The report as one HTML page without scripts. All that comes from the user's files goes through `escaped`.

use super::{Analysis, Nest, Report, Version, excerpt, timeline};
use crate::profile::{Outcome, Row, Table, calls};
use std::path::{Path, PathBuf};

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn name(file: &Path, root: &Path) -> String {
    escaped(&file.strip_prefix(root).unwrap_or(file).to_string_lossy())
}

fn source(nest: &Nest) -> String {
    let note = |message: &str| format!(r#"<div class="remark">{}</div>"#, escaped(message));
    let mut html = String::from(r#"<div class="source">"#);
    for (number, line) in &nest.source {
        html += &format!(r#"<div class="line"><span>{number}</span>{}</div>"#, escaped(line));
        html.extend(nest.remarks.iter().filter(|own| own.line == *number).map(|own| note(&own.message)));
    }
    let elsewhere = nest.remarks.iter().filter(|own| nest.source.iter().all(|line| line.0 != own.line));
    html.extend(elsewhere.map(|own| note(&own.message)));
    html + "</div>"
}

fn loops(title: &str, version: &Version) -> String {
    let text = version.loops.clone().unwrap_or_else(|why| format!("// not shown: {why}"));
    format!("<div><h4>{title}</h4><pre>{}</pre></div>", escaped(&text))
}

fn misses(analysis: &Analysis) -> String {
    let mut rows = Vec::new();
    for (title, version) in
        [("before", &analysis.before)].into_iter().chain(analysis.after.iter().map(|own| ("after", own)))
    {
        let prediction = match &version.misses {
            Ok(prediction) => prediction,
            Err(why) => return format!("<h4>Predicted misses</h4><p>None: {}.</p>", escaped(why)),
        };
        for (at, level) in prediction.levels.iter().enumerate() {
            let (total, about) = (level.total(), if level.is_exact() { "" } else { "~" });
            let rate = 100.0 * total.misses() as f64 / total.accesses.max(1) as f64;
            rows.push((at, title, level.shape, about, rate));
        }
    }
    rows.sort_by_key(|row| row.0);
    let most = rows.iter().map(|row| row.4).fold(1e-9, f64::max);
    let rows = rows.iter().map(|(at, title, shape, about, rate)| {
        let bar = format!(r#"<td class="bar"><i class="{title}" style="width:{:.1}%"></i></td>"#, 100.0 * rate / most);
        format!(r#"<tr title="{shape}"><td>L{} {title}</td><td class="rate">{about}{rate:.2}%</td>{bar}</tr>"#, at + 1)
    });
    let sizes: Vec<String> = analysis.sizes.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    let sizes = if sizes.is_empty() { String::new() } else { format!(", with {}", escaped(&sizes.join(", "))) };
    let note = format!(r#"<p class="note">Of all accesses{sizes}. ~ is an estimate. Packing is not modelled.</p>"#);
    format!("<h4>Predicted misses</h4><table>{}</table>{note}", rows.collect::<String>())
}

fn details(analysis: &Analysis) -> String {
    let mut html = format!(r#"<div class="pair"><div>{}"#, misses(analysis));
    if analysis.after.is_some() {
        let cases: String = analysis.falls_back_if.iter().map(|own| format!("<li>{}</li>", escaped(own))).collect();
        let guard = if cases.is_empty() {
            "<p>The new loops always run.</p>".into()
        } else {
            format!("<p>The original loops run if</p><ul>{cases}</ul>")
        };
        html += &format!("<h4>Run-time guard</h4>{guard}");
    }
    html += "</div>";
    if let Some((image, caption)) = &analysis.picture {
        html += &format!(r#"<div><h4>Iteration space</h4>{image}<p class="note">{caption}</p></div>"#);
    }
    let after = analysis.after.as_ref().map(|own| loops("Loops after", own)).unwrap_or_default();
    format!(r#"{html}</div><div class="pair">{}{after}</div>"#, loops("Loops before", &analysis.before))
}

fn entry((file, line): &(PathBuf, u64), nest: &Nest, root: &Path, is_open: bool) -> String {
    let function = escaped(&nest.function);
    let title = format!("<summary><b>{}:{line}</b> <code>{function}</code></summary>", name(file, root));
    let (class, open) = (if nest.is_optimized() { "optimized" } else { "missed" }, if is_open { " open" } else { "" });
    let details = nest.analysis.as_ref().map(details).unwrap_or_default();
    format!("<details class=\"{class}\"{open}>{title}{}{details}</details>\n", source(nest))
}

/// A nest that has run, with what the compiler says of it if that is known.
fn timed_entry(table: &Table, row: &Row, report: &Report, root: &Path, is_open: bool) -> String {
    let (place, [share, plain]) = ((PathBuf::from(&row.file), u64::from(row.line)), table.shares(row));
    let class = if matches!(row.outcome, Outcome::Optimized { .. }) { "optimized" } else { "missed" };
    let title = format!(
        r#"<summary class="timed"><span class="share" style="--share:{share:.1}%">{share:.1}%</span><span>{plain:.1}%</span><span class="gain">{}</span><span><b>{}</b> <code>{}</code><br><small>{}</small></span></summary>"#,
        row.outcome.gain(),
        escaped(&timeline::place(row, root)),
        escaped(&row.function),
        escaped(&row.outcome.words())
    );
    let facts: String = row.details.iter().map(|line| format!("<li>{}</li>", escaped(line))).collect();
    let facts = format!("<h4>Measured</h4><ul><li>{:.1} ms in {}</li>{facts}</ul>", row.time / 1e6, calls(row.calls));
    let said = match report.nests.get(&place) {
        Some(nest) => format!(
            "<h4>Without the profile</h4>{}{}",
            source(nest),
            nest.analysis.as_ref().map(details).unwrap_or_default()
        ),
        None if row.line > 0 => source(&Nest { source: excerpt(&place.0, place.1, place.1), ..Nest::default() }),
        None => String::new(),
    };
    format!("<details class=\"{class}\"{}>{title}{facts}{said}</details>\n", if is_open { " open" } else { "" })
}

fn by_time(table: &Table, report: &Report, root: &Path) -> String {
    let entry = |(at, row): (usize, &Row)| timed_entry(table, row, report, root, at == 0);
    format!(
        r#"<p class="note">{} {:.1}% is outside all loops that Hedra has seen.</p><div class="timed heads"><span>share</span><span>plain</span><span>gain</span><span>nest</span></div>{}"#,
        timeline::LEGEND,
        table.share_outside(),
        table.rows.iter().enumerate().map(entry).collect::<String>()
    )
}

/// More entries than this start folded.
const MOST_OPEN: usize = 20;

/// File names are shown from `root`.
pub fn page(report: &Report, root: &Path) -> String {
    let (mut body, is_open) =
        (format!("<h1>Hedra</h1><p>{}</p>\n", report.headline()), report.nests.len() <= MOST_OPEN);
    let optimized = report.untimed().filter(|own| own.1.is_optimized());
    let optimized: String = optimized.map(|(place, nest)| entry(place, nest, root, is_open)).collect();
    let group = |group: &Vec<(&(PathBuf, u64), &Nest)>| {
        let entries: String = group.iter().map(|(place, nest)| entry(place, nest, root, is_open)).collect();
        format!("<h3><span>{}</span> {}</h3>\n{entries}", group.len(), escaped(group[0].1.why()))
    };
    let failure = |(file, said): (&PathBuf, &String)| {
        format!(
            "<details class=\"missed\" open><summary><b>{}</b></summary><pre>{}</pre></details>\n",
            name(file, root),
            escaped(said)
        )
    };
    let titles = if report.table.is_some() {
        ["Not run, and optimized", "Not run, and left alone"]
    } else {
        ["Optimized", "Left alone"]
    };
    let sections = [
        ("By time", report.table.as_ref().map(|table| by_time(table, report, root)).unwrap_or_default()),
        (titles[0], optimized),
        (titles[1], report.refusals().iter().map(group).collect()),
        ("Did not compile", report.failures.iter().map(failure).collect()),
    ];
    body.extend(
        sections.iter().filter(|own| !own.1.is_empty()).map(|(title, html)| format!("<h2>{title}</h2>\n{html}")),
    );
    format!(include_str!("page.html"), style = include_str!("page.css"), body = body)
}
