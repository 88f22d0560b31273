//! Times whole programs as built by plain -O3, Polly, GCC's Graphite and Hedra. `scripts/bench` runs it.
//!
//! The builds of one program take turns, and each is credited with its best run. Polly gets the better of two settings.

#[path = "../tests/support/mod.rs"]
mod support;

use clap::Parser;
use std::fmt::Write;
use std::path::{Path, PathBuf};

#[derive(Parser)]
struct Arguments {
    /// Programs, or folders of them.
    #[arg(default_value = "benches/kernels")]
    paths: Vec<PathBuf>,
    #[arg(long, default_value_t = 1)]
    threads: u32,
    #[arg(long, default_value_t = 3)]
    runs: u32,
    /// Also draw the figures into this SVG file.
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

const COLUMNS: [(&str, &str); 3] = [("Polly", "#d98e04"), ("Graphite", "#8a8f98"), ("Hedra", "#1f6feb")];

struct Row {
    name: String,
    plain_seconds: f64,
    /// For each column, unless that compiler cannot build or run the program.
    speedups: [Option<f64>; 3],
}

/// Each build's column and command. The first is plain -O3.
fn builds(source: &Path, threads: u32) -> Vec<(Option<usize>, String)> {
    let llvm = support::compiler(source);
    let gnu = [("clang++", "g++"), ("flang", "gfortran"), ("", "gcc")].into_iter().find(|own| llvm.starts_with(own.0));
    let threaded = |flags: &str| if threads > 1 { format!("{flags} -fopenmp") } else { String::new() };
    let polly = format!("{llvm} -mllvm -polly {}", threaded("-mllvm -polly-parallel"));
    let graphite = threaded(&format!("-floop-parallelize-all -ftree-parallelize-loops={threads}"));
    vec![
        (None, llvm.clone()),
        (Some(0), format!("{polly} -mllvm -polly-invariant-load-hoisting -mllvm -polly-vectorizer=stripmine")),
        (Some(0), polly),
        (Some(1), format!("{} -floop-nest-optimize {graphite}", gnu.map_or("gcc", |own| own.1))),
        (Some(2), format!("{llvm} {} {}", support::with_hedra(&[]), threaded("-mllvm -hedra-parallel"))),
    ]
}

fn measure(source: &Path, arguments: &Arguments) -> Result<Row, String> {
    let (folder, builds) =
        (tempfile::tempdir().map_err(|problem| problem.to_string())?, builds(source, arguments.threads));
    let (mut best, mut wanted) = (vec![f64::INFINITY; builds.len()], None);
    for (round, (at, (column, compiler))) in
        (0..arguments.runs).flat_map(|round| builds.iter().enumerate().map(move |own| (round, own)))
    {
        let build =
            format!("{compiler} -O3 -march=native {} {} -lm -o {at}", support::own_flags(source), source.display());
        let run = format!("OMP_NUM_THREADS={} ./{at}", arguments.threads);
        let is_ours = column.is_none_or(|column| column == 2);
        let done = match support::succeed(folder.path(), &if round == 0 { format!("{build} && {run}") } else { run }) {
            Err(_) if !is_ours => continue,
            done => done?,
        };
        // GCC fuses other multiplications with additions, so its results differ in the last bits.
        if *wanted.get_or_insert(done.stdout.clone()) != done.stdout && *column != Some(1) {
            if is_ours {
                return Err("the results differ".into());
            }
            continue;
        }
        let seconds = done.stderr.rsplit_once("time:").and_then(|(_, rest)| rest.trim().parse::<f64>().ok());
        best[at] = best[at].min(seconds.ok_or("no `time:` on stderr")?);
    }
    let speedup = |column: usize| {
        let times = builds.iter().zip(&best).filter(|(build, time)| build.0 == Some(column) && time.is_finite());
        times.map(|(_, time)| best[0] / time).reduce(f64::max)
    };
    let name = source.file_stem().unwrap_or_default().to_string_lossy().into();
    Ok(Row { name, plain_seconds: best[0], speedups: [0, 1, 2].map(speedup) })
}

/// One line for each program, with a dot for each compiler on a scale of powers of two.
fn chart(rows: &[Row]) -> Result<String, std::fmt::Error> {
    let (x, bottom) = (|speedup: f64| 130.0 + 60.0 * (speedup.log2().clamp(-3.0, 7.0) + 3.0), 50 + 18 * rows.len());
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 760 {}" font-family="sans-serif" font-size="12">"#,
        bottom + 40
    );
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    for speedup in (-3..=7).map(|power| 2f64.powi(power)) {
        let (x, colour) = (x(speedup), if speedup == 1.0 { "black" } else { "gainsboro" });
        writeln!(
            svg,
            r#"<path d="M{x} 36V{bottom}" stroke="{colour}"/><text x="{x}" y="{}" text-anchor="middle">{speedup}</text>"#,
            bottom + 14
        )?;
    }
    writeln!(svg, r#"<text x="430" y="{}" text-anchor="middle">times as fast as clang -O3</text>"#, bottom + 32)?;
    for ((name, colour), left) in COLUMNS.into_iter().zip([300, 380, 480]) {
        writeln!(
            svg,
            r#"<circle cx="{left}" cy="18" r="5" fill="{colour}"/><text x="{}" y="22">{name}</text>"#,
            left + 10
        )?;
    }
    for (row, y) in rows.iter().zip((50..).step_by(18)) {
        writeln!(
            svg,
            r#"<text x="115" y="{}" text-anchor="end">{}</text><path d="M125 {y}H735" stroke="whitesmoke"/>"#,
            y + 4,
            row.name
        )?;
        for (speedup, (_, colour)) in
            row.speedups.iter().zip(COLUMNS).filter_map(|(own, column)| Some(((*own)?, column)))
        {
            writeln!(svg, r#"<circle cx="{:.1}" cy="{y}" r="5" fill="{colour}"/>"#, x(speedup))?;
        }
    }
    Ok(svg + "</svg>\n")
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (arguments, mut rows) = (Arguments::parse(), Vec::new());
    let cells = |speedups: [Option<f64>; 3]| {
        speedups.map(|own| own.map_or("fails".into(), |own| format!("{own:.2}"))).join(" | ")
    };
    println!(
        "| Program | -O3, seconds | {} |\n| --- | ---: | ---: | ---: | ---: |",
        COLUMNS.map(|column| column.0).join(" | ")
    );
    for path in &arguments.paths {
        let path = path.canonicalize().map_err(|problem| format!("{}: {problem}", path.display()))?;
        for source in support::sources(&path) {
            let row = measure(&source, &arguments).map_err(|problem| format!("{}: {problem}", source.display()))?;
            println!("| {} | {:.3} | {} |", row.name, row.plain_seconds, cells(row.speedups));
            rows.push(row);
        }
    }
    let mean = |column: usize| {
        rows.iter().filter_map(|row| row.speedups[column]).map(f64::ln).sum::<f64>() / rows.len() as f64
    };
    println!("| geometric mean | | {} |", cells([0, 1, 2].map(|column| Some(mean(column).exp()))));
    if let Some(path) = &arguments.chart {
        std::fs::write(path, chart(&rows)?)?;
    }
    Ok(())
}
