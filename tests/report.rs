//! `hedra report` on a small project.

mod support;

use serde_json::json;
use support::{HEDRA, plugin, shell, succeed};

const COLUMNS: &str = "void scale(long n, double A[n][n], double B[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 1; i < n; i++) A[i][j] = A[i - 1][j] + B[i][j]; // </div><script>document.title = 'run'</script>
}";
const CALLS: &str = "void note(long);
void visit(long n) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) note(i + j);
}";

#[test]
fn a_project_becomes_one_page_even_if_a_file_fails() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    for (name, text) in
        [("<b>.c", COLUMNS), ("first.c", CALLS), ("second.c", CALLS), ("broken.c", "int f( {"), ("first.o", "mine")]
    {
        write(name, text);
    }
    let commands = ["cc -O3 -c '<b>.c'", "ccache gcc -O2 -MD -MF first.d -o first.o -c first.c", "cc broken.c"];
    let entries = commands.iter().map(|command| json!({ "directory": folder.path(), "command": command }));
    let listed = json!({ "directory": ".", "arguments": ["clang", "-c", "second.c"] });
    write("compile_commands.json", &json!(entries.chain([listed]).collect::<Vec<_>>()).to_string());
    let report = format!("HEDRA_PLUGIN={} {HEDRA} report --cache-lines 64 --param n=200", plugin().display());

    let done = shell(folder.path(), &format!("{report} -p ."));
    assert!(
        done.stdout.starts_with("1 of 3 loop nests optimized in 4 files, of which 1 did not"),
        "{}{}",
        done.stdout,
        done.stderr
    );
    assert!(!done.success && done.stdout.contains("2 left alone") && done.stderr.contains("broken.c"));
    let read = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(read("first.o") == "mine" && !folder.path().join("first.d").exists());
    let page = read("report.html");
    for words in [
        "&lt;b&gt;.c:2",
        "&lt;script&gt;",
        "Loops after",
        "A overlaps B",
        "L1 after",
        "<line ",
        "Did not compile",
        "n = 200",
    ] {
        assert!(page.contains(words), "{words} is not in {page}");
    }
    assert!(!page.contains("<script") && !page.contains("http:") && !page.contains("https:"));

    if shell(folder.path(), "command -v chromium").success {
        let browser = "chromium --headless --no-sandbox --disable-background-networking --user-data-dir=profile --dump-dom report.html";
        let shown = succeed(folder.path(), browser).unwrap().stdout;
        assert!(shown.contains("<title>Hedra report</title>") && shown.matches("<details").count() == 4);
    }
    assert!(
        succeed(folder.path(), &format!("{report} -o one.html -- clang -O2 -c first.c"))
            .unwrap()
            .stdout
            .starts_with("0 of 1")
    );
    assert!(shell(folder.path(), &format!("{report} -- make")).stderr.contains("no command names a"));
}
