//! Runs each file under `tests/lit` by the directives in its comments.
//!
//! - `RUN: command` must succeed in a fresh folder. It may use `%s` (the file), `%S` (its folder), `%cc` (its
//!   compiler), `%opt` (with the plugin loaded), `%load` (the flag that loads it in a compiler) and `%hedra`.
//! - `CHECK:`, `CHECK-NEXT:` and `CHECK-NOT:` match, in order, the output of the command before them. `{{...}}` is a
//!   regular expression, and `[[@LINE+1]]` the number of the next line.
//! - `REQUIRES: command` must succeed, or the test is ignored. With an older LLVM, so are those for Fortran, and
//!   those that name a command of version 22. `SINCE: N` ignores it with an LLVM before N.
//! - `SAME: flags` builds the program with and without Hedra, in several ways. The outputs must be equal, and new code
//!   must have run. The checks after it see the statistics.
//! - `GPU: flags` does so with `-hedra-gpu`, through the stand-in for the driver, and has `ptxas` assemble each kernel. The
//!   checks see its report too. In a `RUN:`, `%gpu` before a command gives it the stand-in.
//!
//! The benchmark programs are run as `SAME:` tests too, each in one of those ways, and as `GPU:` tests.

mod support;

use libtest_mimic::{Arguments, Trial};
use regex::Regex;
use std::path::Path;
use support::{
    HEDRA, ROOT, compiler, entered, gpu, is_newest, llvm, plugin, same_results, sources, succeed, with_hedra,
};

const WAYS: [(&str, &[&str]); 3] = [
    ("-O3 -march=native", &["always", "stats"]),
    ("-O2 -g", &["always", "small-tiles", "stats"]),
    ("-O3 -march=native -fopenmp", &["always", "small-tiles", "parallel", "stats"]),
];

fn pattern(text: &str, line: usize) -> Regex {
    let numbered = Regex::new(r"\[\[@LINE([+-]\d+)?\]\]").unwrap().replace_all(text, |found: &regex::Captures| {
        (line as i64 + found.get(1).map_or(0, |offset| offset.as_str().parse().unwrap())).to_string()
    });
    let parts = numbered.split("{{").flat_map(|part| part.splitn(2, "}}")).enumerate();
    let part = |(at, text): (usize, &str)| if at % 2 == 0 { regex::escape(text) } else { format!("(?:{text})") };
    Regex::new(&parts.map(part).collect::<String>()).unwrap()
}

/// Matches checks, each with its kind and its line, against an output.
fn check(output: &str, checks: &[(&str, usize, &str)]) -> Result<(), String> {
    let (mut rest, mut forbidden) = (output, Vec::new());
    let fail = |line: usize, what: &str| format!("line {line}: {what} in:\n{output}");
    let absent = |forbidden: &mut Vec<(usize, Regex)>, text: &str| {
        forbidden.drain(..).find(|own| own.1.is_match(text)).map_or(Ok(()), |own| Err(fail(own.0, "forbidden text")))
    };
    for &(kind, line, text) in checks {
        if kind == "CHECK-NOT" {
            forbidden.push((line, pattern(text, line)));
            continue;
        }
        let found = pattern(text, line).find(rest).ok_or_else(|| fail(line, &format!("no `{text}`")))?;
        if kind == "CHECK-NEXT" && rest[..found.start()].matches('\n').count() != 1 {
            return Err(fail(line, &format!("`{text}` is not on the next line")));
        }
        absent(&mut forbidden, &rest[..found.start()])?;
        rest = &rest[found.end()..];
    }
    absent(&mut forbidden, rest)
}

fn same(source: &Path, flags: &str, (common, options): (&str, &[&str])) -> Result<String, String> {
    let stats = same_results(source, &format!("{common} {flags}"), options)?;
    if entered(&stats) { Ok(stats) } else { Err(format!("with {common}, no new code has run:\n{stats}")) }
}

fn on_gpu(source: &Path, flags: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let flags = format!("-O3 -march=native {flags}");
    let stats = support::same_results_in(folder.path(), source, &flags, &["gpu", "always", "stats"])?;
    let report = gpu::assemble(&folder.path().join("new"))?;
    let is_tame = |line: &str| !line.contains("spill") || line.contains(" 0 bytes spill stores");
    match () {
        () if !stats.lines().any(gpu::entered) => Err(format!("nothing has run on the GPU:\n{stats}")),
        () if !report.lines().all(is_tame) => Err(format!("a kernel spills:\n{report}")),
        () => Ok(stats + &report),
    }
}

fn run_file(source: &Path) -> Result<(), String> {
    let (text, folder) = (std::fs::read_to_string(source).unwrap(), tempfile::tempdir().unwrap());
    let directive = Regex::new(r"(?://|;|!) (RUN|SAME|GPU|CHECK|CHECK-NEXT|CHECK-NOT):(.*)").unwrap();
    let lines = text.lines().zip(1..).filter_map(|(text, line)| Some((directive.captures(text)?.extract().1, line)));
    let directives: Vec<(&str, usize, &str)> = lines.map(|([kind, rest], line)| (kind, line, rest.trim())).collect();
    if directives.first().is_none_or(|first| first.0.starts_with("CHECK")) {
        return Err("a test starts with RUN:, SAME: or GPU:".into());
    }
    for step in directives.chunk_by(|_, next| next.0.starts_with("CHECK")) {
        let output = match step[0] {
            ("SAME", _, flags) => WAYS.iter().map(|way| same(source, flags, *way)).collect::<Result<String, _>>()?,
            ("GPU", _, flags) => on_gpu(source, flags)?,
            (_, _, command) => {
                let command = command
                    .replace("%gpu", if command.contains("%gpu") { gpu::stand_in() } else { "" })
                    .replace("%s", &source.to_string_lossy())
                    .replace("%S", &source.parent().unwrap().to_string_lossy())
                    .replace("%cc", &compiler(source))
                    .replace("%opt", &format!("{} -load-pass-plugin {}", llvm("opt"), plugin().display()))
                    .replace("%load", &with_hedra(&[]))
                    .replace("%hedra", HEDRA);
                succeed(folder.path(), &format!("exec 2>&1; export HEDRA_PLUGIN={}; {command}", plugin().display()))?
                    .stdout
            }
        };
        check(&output, &step[1..])?;
    }
    Ok(())
}

fn the_checker_can_fail() -> Result<(), String> {
    let holds = |checks: &[(&str, usize, &str)]| check("one 7\ntwo\nthree\n", checks).is_ok();
    assert!(holds(&[("CHECK", 6, "{{o.e}} [[@LINE+1]]"), ("CHECK-NEXT", 0, "two"), ("CHECK-NOT", 0, "one")]));
    assert!(!holds(&[("CHECK", 0, "two"), ("CHECK", 0, "one")]));
    assert!(!holds(&[("CHECK", 0, "one"), ("CHECK-NEXT", 0, "three")]));
    assert!(!holds(&[("CHECK-NOT", 0, "two"), ("CHECK", 0, "three")]));
    assert!(!holds(&[("CHECK", 0, "one"), ("CHECK-NOT", 0, "three")]));
    Ok(())
}

fn main() {
    let root = Path::new(ROOT);
    let name = |path: &Path| path.strip_prefix(root).unwrap().to_string_lossy().into_owned();
    let can_run = |path: &Path| is_newest() || !compiler(path).starts_with("flang");
    let mut trials = vec![Trial::test("the_checker_can_fail", || Ok(the_checker_can_fail()?))];
    for path in sources(&root.join("tests/lit")) {
        let text = std::fs::read_to_string(&path).unwrap();
        let mut needs = text.lines().filter_map(|line| Some(line.split_once(" REQUIRES:")?.1));
        let ignored = needs.any(|command| succeed(root, command).is_err())
            || !can_run(&path)
            || text.split_once(" SINCE: ").is_some_and(|(_, least)| llvm("")[1..] < least[..2])
            || !is_newest() && text.contains("-22");
        trials.push(Trial::test(name(&path), move || Ok(run_file(&path)?)).with_ignored_flag(ignored));
    }
    let programs = ["benches/apps", "benches/kernels"]
        .into_iter()
        .flat_map(|folder| sources(&root.join(folder)))
        .filter(|path| can_run(path));
    for (path, way) in programs.zip(WAYS.into_iter().cycle()) {
        let program = path.clone();
        // A GPU has no `exp` that gives the CPU's bits.
        if !path.ends_with("attention.c") {
            trials.push(Trial::test(format!("gpu::{}", name(&path)), move || Ok(on_gpu(&program, "").map(drop)?)));
        }
        trials.push(Trial::test(name(&path), move || Ok(same(&path, "", way).map(drop)?)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
