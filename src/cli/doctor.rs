//! `hedra doctor`: checks that a build with Hedra would work here, and says how to mend what would not.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use super::input::Failure;
use super::toolchain::{Language, Tool, VERSIONS};
use super::wrap;

/// Prints a digest of a product that is large enough for new code and for threads.
const SAMPLE: &str = r#"#include <stdio.h>
enum { N = 200 };
double a[N][N], b[N][N], c[N][N];
__attribute__((noinline)) void product(int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}
int main(void) {
  double sum = 0;
  for (int i = 0; i < N * N; i++) a[i / N][i % N] = 1.0 / (i + 1), b[i / N][i % N] = i % 7 - 3.1;
  product(N);
  for (int i = 0; i < N * N; i++) sum += c[i / N][i % N] * (i % 5);
  printf("%a\n", sum);
}
"#;

/// What a command prints to stdout and to stderr, if it succeeds.
fn output(command: &mut Command) -> Result<[String; 2], Failure> {
    let done = command.output()?;
    let text = [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if done.status.success() { Ok(text) } else { Err(Failure::new(text[1].trim_end())) }
}

/// Builds and runs the sample with and without Hedra.
fn sample(folder: &Path, options: &[&str]) -> Result<String, Failure> {
    let source = folder.join("sample.c");
    std::fs::write(&source, SAMPLE)?;
    let flags = ["-O3", "-march=native", &source.to_string_lossy(), "-o", "sample"];
    let run = |mut compiler: Command| {
        output(compiler.current_dir(folder)).and_then(|_| output(&mut Command::new(folder.join("sample"))))
    };
    let mut plain = Command::new(Tool::compiler(Language::C)?.path);
    plain.args(flags);
    let words: Vec<OsString> = flags.iter().chain(options).chain(&["-hedra-stats"]).map(OsString::from).collect();
    let ([wanted, _], [got, stats]) = (run(plain)?, run(wrap::command(Language::C, &words)?)?);
    match () {
        () if wanted != got => Err(Failure::new("its result differs, which is a fault in Hedra")),
        () if !stats.contains(" 1 optimized") => Err(Failure::new("no new code has run")),
        () => Ok("a matrix product is optimized, and gives the same result".into()),
    }
}

fn cpu() -> Result<String, Failure> {
    let mut ask = Command::new(Tool::compiler(Language::C)?.path);
    let [macros, _] = output(ask.args(["-march=native", "-dM", "-E", "-xc", "/dev/null"]))?;
    let known = [("__AVX512VL__", "AVX-512"), ("__AVX2__", "AVX2"), ("__ARM_NEON", "Neon")];
    let vectors = known.iter().find(|own| macros.contains(own.0)).map_or("128-bit vectors", |own| own.1);
    Ok(format!("{vectors}, which -march=native turns on"))
}

pub(super) fn run() -> Result<(), Failure> {
    let folder = tempfile::tempdir()?;
    let compiler = |language: Language| {
        Tool::compiler(language).map(|tool| format!("{}, LLVM {}", tool.path.display(), tool.version))
    };
    let plugin = || Ok(Tool::compiler(Language::C)?.plugin()?.display().to_string());
    let version = Tool::compiler(Language::C).map_or(VERSIONS[0], |tool| tool.version);
    // Each has what mends it, and whether a C build can do without it.
    type Check<'a> = (&'a str, &'a dyn Fn() -> Result<String, Failure>, &'a str, bool);
    let checks: [Check; 7] = [
        ("C compiler", &|| compiler(Language::C), "install clang-22, or name a clang from 19 to 22 in HEDRA_CC", false),
        ("C++ compiler", &|| compiler(Language::Cxx), &format!("install clang-{version}, or set HEDRA_CXX"), true),
        ("Fortran compiler", &|| compiler(Language::Fortran), "install flang-22, or set HEDRA_FC", true),
        ("CPU", &cpu, "use a compiler that targets this machine", false),
        (
            "plugin",
            &plugin,
            &format!("install llvm-{version}-dev, a C++ compiler and Rust, or name a plugin in HEDRA_PLUGIN"),
            false,
        ),
        (
            "sample",
            &|| sample(folder.path(), &[]),
            "see that the plugin is built for this compiler, and HEDRA_FLAGS",
            false,
        ),
        (
            "OpenMP",
            &|| sample(folder.path(), &["-hedra-parallel"]),
            "install GCC's libgomp, or link with -fopenmp",
            true,
        ),
    ];
    for (name, check, advice, is_optional) in checks {
        match check() {
            Ok(found) => println!("ok       {name}: {found}"),
            Err(Failure(problem)) => {
                let (state, problem) =
                    (if is_optional { "missing" } else { "FAILED " }, problem.trim_start_matches("error: "));
                println!("{state}  {name}: {problem}\n         to mend it, {advice}");
                if !is_optional {
                    return Err(Failure(String::new()));
                }
            }
        }
    }
    Ok(())
}
