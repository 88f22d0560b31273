//! Each remedy that a remark offers is followed, and must then give an optimized nest.
//!
//! A file in `tests/remedies` has a case after each `REMEDY:`. It is compiled as it is, and then with `FOLLOWED`
//! defined. `FLAGS:` in a case adds flags to both builds, and `THEN:` to the second.

mod support;

use regex::Regex;
use std::path::Path;
use support::{ROOT, compiler, is_newest, sources, succeed, with_hedra};

const MARK: &str = " REMEDY: ";

fn read(path: &Path) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

fn directive<'a>(case: &'a str, name: &str) -> &'a str {
    case.lines().find_map(|line| line.split_once(name)).map_or("", |parts| parts.1)
}

fn follow(source: &Path, head: &str, case: &str) -> Result<(), String> {
    let (folder, remedy) = (tempfile::tempdir().unwrap(), directive(case, MARK));
    let copy = folder.path().join(source.file_name().unwrap());
    std::fs::write(&copy, format!("{head}{case}")).unwrap();
    let language = if compiler(source).starts_with("flang") { "-cpp" } else { "-fno-caret-diagnostics" };
    let remarks = |more: &str| {
        let flags = format!("-O3 --target=x86_64-linux-gnu -march=znver3 {language} {}", directive(case, " FLAGS: "));
        let shown = "-Rpass=hedra -Rpass-missed=hedra";
        let command = format!("{} {flags} {} {more} {shown} -c {}", compiler(source), with_hedra(&[]), copy.display());
        succeed(folder.path(), &command).map(|done| done.stderr)
    };
    let (before, after) = (remarks("")?, remarks(&format!("-DFOLLOWED {}", directive(case, " THEN: ")))?);
    match () {
        () if !before.contains(remedy) => Err(format!("`{remedy}` is not offered:\n{before}")),
        () if !after.contains("optimized this loop nest") || after.contains(" alone: ") => {
            Err(format!("`{remedy}` has not helped:\n{after}"))
        }
        () => Ok(()),
    }
}

fn follow_all(name: &str) {
    let source = Path::new("tests/remedies").join(name);
    let text = read(&source);
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let mut parts = lines.chunk_by(|_, next| !next.contains(MARK)).map(<[&str]>::concat);
    let head = parts.next().unwrap();
    let failures: Vec<String> = parts.filter_map(|case| follow(&source, &head, &case).err()).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn in_c() {
    follow_all("cases.c");
}

#[test]
fn in_cxx() {
    follow_all("cases.cpp");
}

#[test]
fn in_fortran() {
    is_newest().then(|| follow_all("cases.f90"));
}

/// One that takes a link or a GPU has its `REMEDY:` in a test under `tests/lit`.
#[test]
fn every_remedy_has_a_case() {
    let tests: String = sources(&Path::new(ROOT).join("tests")).iter().map(|path| read(path)).collect();
    let code = read(Path::new("plugin/src/remarks/obstacles.rs"));
    let offered = Regex::new(r#"remedy\(\s*"(.*?)",?\s*\)"#).unwrap();
    let offered: Vec<&str> = offered.captures_iter(&code).map(|found| found.extract::<1>().1[0]).collect();
    let untried: Vec<_> = offered.iter().filter(|remedy| !tests.contains(&format!("{MARK}{remedy}\n"))).collect();
    assert!(offered.len() > 20 && untried.is_empty(), "no test follows {untried:#?}");
}
