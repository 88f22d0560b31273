//! Runs the shell commands that the manual shows, each block in a fresh folder that has the files they name.

mod support;

use support::{HEDRA, ROOT, plugin, succeed};

/// A command that runs the tests, or builds the project again, cannot run inside them.
const OUTSIDE: [&str; 2] = ["scripts/", "cargo "];

fn fixture() -> tempfile::TempDir {
    let (folder, plugin) = (tempfile::tempdir().unwrap(), plugin().display());
    let files = format!(
        r#"mkdir -p bin target/release && ln -s {HEDRA} bin/hedra && ln -s hedra bin/hedra-cc && ln -s {ROOT}/jscop {ROOT}/benches .
        ln -s {plugin} . && ln -s {plugin} target/release/ && cp {ROOT}/tests/lit/builds/product.rs .
        cp {ROOT}/benches/kernels/bench.h . && cp {ROOT}/benches/kernels/gemm.c solver.c
        echo 'void kernel(long n, float c[n][n], float a[n][n], float b[n][n]) {{
          for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) for (long k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j]; }}' >f.c
        clang-22 -O1 -S -emit-llvm f.c -o solver.ll
        echo 'solver: solver.c' >Makefile && echo "project('p', 'c')" >meson.build
        printf 'AC_INIT([p],[1])\nAC_PROG_CC\nAC_OUTPUT\n' >configure.ac && autoconf
        printf 'cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_library(p f.c)\n' >CMakeLists.txt
        echo "[{{\"directory\": \"$PWD\", \"file\": \"f.c\", \"command\": \"cc -O2 -c f.c\"}}]" >compile_commands.json && mkdir build && cp compile_commands.json build"#
    );
    succeed(folder.path(), &format!("set -e\n{files}")).unwrap();
    folder
}

/// Runs the blocks of a page, and returns how many commands they have.
fn run_blocks(name: &str, text: &str) -> usize {
    let mut count = 0;
    let rustc = succeed(ROOT.as_ref(), "rustc -vV").unwrap().stdout;
    for block in text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
        let can_run = |line: &&str| !line.contains("rustc ") || rustc.contains("LLVM version: 22");
        let lines: Vec<&str> =
            block.lines().filter(|line| !OUTSIDE.iter().any(|start| line.starts_with(start))).filter(can_run).collect();
        let start = format!("set -e; export PATH=$PWD/bin:$PATH HEDRA_PLUGIN={}", plugin().display());
        if let Err(problem) = succeed(fixture().path(), &format!("{start}\n{}", lines.join("\n"))) {
            panic!("in {name}: {problem}");
        }
        count += lines.len();
    }
    count
}

fn pages() -> Vec<(std::path::PathBuf, String)> {
    let docs = std::fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.chain([format!("{ROOT}/README.md").into()]).filter(|path| path.extension().unwrap() == "md");
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn the_commands_of_the_manual_succeed() {
    assert!(pages().iter().map(|(path, text)| run_blocks(&path.to_string_lossy(), text)).sum::<usize>() >= 15);
}

#[test]
fn its_links_and_scripts_exist() {
    let named = regex::Regex::new(r"\]\(([^)#:]+)[)#]|\b(scripts/[a-z-]+)").unwrap();
    for (page, text) in pages() {
        for found in named.captures_iter(&text) {
            let path =
                found.get(1).map_or(format!("{ROOT}/{}", &found[0]).into(), |link| page.with_file_name(link.as_str()));
            assert!(path.exists(), "{} names {}", page.display(), path.display());
        }
    }
}

#[test]
fn the_worked_example_prints_as_shown() {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let block = |text: &str, kind: &str| {
        text.split(&format!("```{kind}\n")).nth(1).unwrap().split("```").next().unwrap().to_owned()
    };
    let (folder, [clang, opt]) = (tempfile::tempdir().unwrap(), ["clang", "opt"].map(support::llvm));
    std::fs::write(folder.path().join("sums.c"), block(&page, "c")).unwrap();
    let compile = format!("{clang} --target=x86_64-linux-gnu -O1 -g -Xclang -disable-llvm-passes -S -emit-llvm sums.c");
    succeed(folder.path(), &compile).unwrap();
    for name in ["scops", "deps", "plans", "ast"] {
        let print = format!(
            "{opt} -load-pass-plugin {} -passes='print<hedra-{name}>' -disable-output sums.ll",
            plugin().display()
        );
        let (printed, shown) =
            (succeed(folder.path(), &print).unwrap().stdout, page.split(&format!("**`{name}`.**")).nth(1).unwrap());
        let mut lines = printed.lines();
        for wanted in block(shown, "text").lines().filter(|line| line.trim() != "...") {
            assert!(lines.any(|line| line == wanted), "`{wanted}` is not in its place in:\n{printed}");
        }
    }
}
