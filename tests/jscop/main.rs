//! JSCoP as a user meets it: export, edit or transform, check, import, run.

mod files;
mod steps;
#[path = "../support/mod.rs"]
mod support;

use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use support::{HEDRA, Output, ROOT, compiler, entered, llvm, plugin, shell, succeed, with_hedra};

/// One function of `kernels.c`, exported into a folder of its own.
struct Case {
    folder: tempfile::TempDir,
    function: &'static str,
    file: PathBuf,
    original: Value,
    expected: String,
}

impl Case {
    fn new(function: &'static str) -> Case {
        let folder = tempfile::tempdir().unwrap();
        let mut case = Case { folder, function, file: PathBuf::new(), original: Value::Null, expected: String::new() };
        case.expected = case.run(&["export-jscop=in", "limit=0"]).stdout;
        let files: Vec<_> = case.folder.path().join("in").read_dir().unwrap().collect();
        assert!(files.len() == 1 && !case.expected.is_empty());
        case.file = files[0].as_ref().unwrap().path();
        std::fs::copy(&case.file, case.folder.path().join("original.json")).unwrap();
        case.original = serde_json::from_slice(&std::fs::read(&case.file).unwrap()).unwrap();
        case
    }

    fn run(&self, options: &[&str]) -> Output {
        let (function, only) = (self.function, format!("only=^{}$", self.function));
        let arguments = match function {
            "product" => "n,A,B,C",
            "sweep" => "n,A",
            _ => "n,A,B",
        };
        let (clang, hedra) = (llvm("clang"), with_hedra(&[options, &[&only]].concat()));
        let build =
            format!("{clang} -O2 -g '-DCALL={function}({arguments})' {ROOT}/tests/jscop/kernels.c -Rpass=hedra -lgomp");
        shell(self.folder.path(), &format!("{build} {hedra} && ./a.out small"))
    }

    /// The exit status and the messages of the command `hedra`.
    fn hedra(&self, arguments: &str) -> (i32, String) {
        let done = shell(self.folder.path(), &format!("{HEDRA} {arguments} >/dev/null; echo $?"));
        (done.stdout.trim().parse().unwrap(), done.stderr)
    }

    fn edit(&self, change: impl FnOnce(&mut Value)) {
        let mut json = self.original.clone();
        change(&mut json);
        std::fs::write(&self.file, json.to_string()).unwrap();
    }

    fn replace(&self, pairs: &[(&str, &str)], new_array: Option<Value>) {
        self.edit(|json| {
            let text = pairs.iter().fold(json["statements"].to_string(), |text, (old, new)| {
                assert!(text.contains(old), "{old} is not in {text}");
                text.replace(old, new)
            });
            json["statements"] = serde_json::from_str(&text).unwrap();
            json["arrays"].as_array_mut().unwrap().extend(new_array);
        });
    }

    /// Imports the file, requires the same results from the new code, and returns the compiler's and the run's messages.
    fn gives_same_results(&self, options: &[&str]) -> String {
        let done = self.run(&[options, &["import-jscop=in", "stats"]].concat());
        assert!(done.success && entered(&done.stderr) && !done.stderr.contains("warning"), "{}", done.stderr);
        assert_eq!(done.stdout, self.expected);
        done.stderr
    }

    /// Both the compiler and `hedra check` refuse the file with these words.
    fn is_refused(&self, status: i32, words: &[&str]) {
        let (built, checked) =
            (self.run(&["import-jscop=in"]), self.hedra(&format!("check original.json {}", self.file.display())));
        assert!(!built.success && checked.0 == status, "{}{checked:?}", built.stderr);
        for said in [built.stderr, checked.1] {
            let name = self.file.file_name().unwrap().to_str().unwrap();
            assert!(words.iter().chain([&name]).all(|word| said.contains(word)), "{words:?} are not all in {said}");
        }
    }
}

fn array(name: &str, sizes: &[&str]) -> Option<Value> {
    Some(json!({ "name": name, "sizes": sizes, "type": "double" }))
}

#[test]
fn an_illegal_schedule_is_explained_by_a_pair_of_instances() {
    let case = Case::new("sweep");
    case.replace(&[("[0, i0, 0, i1, 0]", "[i1, i0]")], None);
    case.is_refused(1, &["statements[0].schedule", "S0[0, 1] writes an element of MemRef_A that S0[1, 0] reads"]);
    case.replace(&[("[0, i0, 0, i1, 0]", "[floor(i0/2)]")], None);
    case.is_refused(1, &["the same time"]);
}

#[test]
fn schedules_with_strides_remainders_and_cases_run() {
    let case = Case::new("sweep");
    for time in [
        "[3i0, -2i1]",
        "[i0]",
        "[i0, i1 mod 3, i1]",
        "[floor(i0/4), floor((i0 + i1)/8), i0 mod 4, (i0 + i1) mod 8]",
        "[o0, i0, i1] : o0 mod 8 = 0 and o0 <= i0 < o0 + 8",
        "[i0, 1, i1] : i1 < 5; S0[i0, i1] -> [i0, 0, -i1] : i1 >= 5",
    ] {
        case.replace(&[("[0, i0, 0, i1, 0]", time)], None);
        case.gives_same_results(&[]);
    }
}

#[test]
fn coordinates_count_trips_from_zero() {
    let case = Case::new("corner");
    assert!(case.original.to_string().contains("S0[i0, i1] -> MemRef_A[i0 + 2, i0 + i1 + 3]"), "{}", case.original);
    case.replace(&[("[0, i0, 0, i1, 0]", "[i1, -i0]")], None);
    case.gives_same_results(&[]);
}

#[test]
fn a_temporary_can_be_transposed_padded_or_expanded_within_its_bounds() {
    let case = Case::new("staged");
    case.replace(&[("MemRef_t[i1, i2]", "T[i2, i1]")], array("T", &["40", "48"]));
    case.gives_same_results(&[]);
    // With a copy for each step, the outermost loop can be distributed.
    let apart = [("MemRef_t[i1, i2]", "T[i0, i1, i2]"), ("[0, i0, 1,", "[1, i0, 1,")];
    case.replace(&apart, array("T", &["n", "40", "40"]));
    case.gives_same_results(&[]);
    case.replace(&apart[1..], None);
    case.is_refused(1, &["MemRef_t"]);
    case.replace(&[("MemRef_t[i1, i2]", "T[i2, i1]")], array("T", &["40", "39"]));
    case.is_refused(1, &["accesses[", "outside the array's sizes 40 x 39"]);
    case.replace(&[("S0[i0, i1, i2] -> MemRef_t[i1, i2]", "S0[i0, i1, i2] -> MemRef_t[i2, i1]")], None);
    case.is_refused(1, &["would no longer see the value"]);
}

#[test]
fn a_new_layout_of_the_programs_own_array_needs_trust() {
    let case = Case::new("product");
    case.replace(&[("MemRef_B[i2, i1]", "MemRef_B[i1, i2]")], None);
    case.is_refused(1, &["held before the nest", "-hedra-trust-jscop"]);
    assert_eq!(case.hedra(&format!("check --trust original.json {}", case.file.display())).0, 0);
    let trusted = case.run(&["import-jscop=in", "trust-jscop"]);
    assert!(trusted.success && trusted.stdout != case.expected);
    case.replace(&[("MemRef_C[i0, i1]", "MemRef_C[i1, i0]")], None);
    case.is_refused(1, &["-hedra-trust-jscop"]);
}

#[test]
fn a_narrower_context_is_tested_at_run_time() {
    let case = Case::new("sweep");
    // With one row there is no dependence, so any order is legal.
    case.edit(|json| {
        json["context"] = "[n] -> { : n <= 1 }".into();
        json["statements"][0]["schedule"] = "{ S0[i, j] -> [-i, j] }".into();
    });
    assert!(
        case.gives_same_results(&[])
            .contains("1 optimized, 0 too small, 7 failed (the imported context does not hold)")
    );
}

#[test]
fn the_schedule_that_hedra_chooses_can_be_exported_and_imported() {
    let case = Case::new("product");
    assert!(case.run(&["export-jscop=in", "export-optimized"]).success);
    assert!(std::fs::read_to_string(&case.file).unwrap().contains("floor"));
    assert!(case.gives_same_results(&[]).contains("with a register tile"));
}

#[test]
fn the_worked_examples_run() {
    for (example, last) in [("matmul", "with packed operands, with threads"), ("conv", "with a register tile")] {
        let command = format!("HEDRA={HEDRA} HEDRA_PLUGIN={} jscop/run {example} small", plugin().display());
        assert!(succeed(Path::new(ROOT), &command).unwrap().stderr.contains(last));
    }
}

fn round_trip(source: &Path) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let build = format!("{} {} -O2 -ffp-contract=off -lm", compiler(source), source.display());
    let run = |options: &[&str]| succeed(folder.path(), &format!("{build} {} && ./a.out small", with_hedra(options)));
    let (before, after) = (run(&["export-jscop=.", "limit=0"])?, run(&["import-jscop=.", "stats"])?);
    let is_right = !before.stdout.is_empty() && before.stdout == after.stdout && entered(&after.stderr);
    if is_right && !after.stderr.contains("warning") {
        Ok(())
    } else {
        Err(format!("{}: {}", source.display(), after.stderr))
    }
}

fn round_trips(folder: &str) {
    let Ok(entries) = Path::new(ROOT).join(folder).read_dir() else { return };
    let sources =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|own| own != "h"));
    let faults: Vec<String> = sources.filter_map(|source| round_trip(&source).err()).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_kernel_exports_and_imports_unchanged() {
    round_trips("benches/kernels");
}

#[test]
fn fortran_and_opt_import_too() {
    round_trip(&Path::new(ROOT).join("benches/apps/stencil3d.f90")).unwrap();
    let (folder, clang) = (tempfile::tempdir().unwrap(), llvm("clang"));
    let opt = format!("{} -load-pass-plugin {} -passes=hedra -S k.ll", llvm("opt"), plugin().display());
    let ir = format!("{clang} -O1 -S -emit-llvm -DCALL= {ROOT}/tests/jscop/kernels.c -o k.ll");
    let command = format!("{ir} && {opt} -hedra-export-jscop=. -o /dev/null && {opt} -hedra-import-jscop=.");
    assert!(succeed(folder.path(), &command).unwrap().stdout.contains("@cycle.hedra.0("));
}

#[test]
fn an_annotation_keeps_hedra_away_even_after_inlining() {
    let folder = tempfile::tempdir().unwrap();
    let source = "NOTE static void f(long n, double A[n][n]) {\n\
                  for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) A[j][i] += 1; }\n\
                  void g(long n, void *A) { f(n, A); }";
    std::fs::write(folder.path().join("f.c"), source).unwrap();
    let build = format!("{} -O2 -S -emit-llvm f.c -o - {}", llvm("clang"), with_hedra(&["always"]));
    let changes =
        |note: &str| succeed(folder.path(), &format!("{build} '-DNOTE={note}'")).unwrap().stdout.contains(".hedra.0");
    assert!(changes("__attribute__((annotate(\"other\")))"));
    assert!(!changes("__attribute__((annotate(\"hedra.off\")))"));
}
