//! Files as they come: other forms, other editors, and mistakes.

use super::{Case, HEDRA, ROOT, compiler, llvm, shell, succeed, with_hedra};
use hedra::jscop::{Document, Trust, check};
use hedra::presburger::Budget;
use serde_json::Value;
use std::path::Path;

#[test]
fn bad_files_name_the_key_and_the_cause() {
    let case = Case::new("cycle");
    case.edit(|json| json["statements"][1]["name"] = "S7".into());
    case.is_refused(1, &["statements[1].name", "no statement S7"]);
    case.edit(|json| _ = json["statements"].as_array_mut().unwrap().pop());
    case.is_refused(1, &["S1 is missing"]);
    case.edit(|json| json["statements"][0]["schedule"] = "{ S0[i] -> [i] }".into());
    case.is_refused(2, &["statements[0].schedule", "domain is in"]);
    case.edit(|json| json["statements"][0]["schedule"] = "{ S0[i, j] -> [0, i, 0, j] : j < 5 }".into());
    case.is_refused(1, &["leaves out S0["]);
    case.replace(&[("i1 < n", "i1 <= n")], None);
    case.is_refused(1, &["statements[0].domain", "export it again"]);
    case.edit(|json| json["fingerprint"] = "0".into());
    case.is_refused(1, &["made from other loops"]);
    std::fs::write(&case.file, "{ \"context\": ").unwrap();
    case.is_refused(2, &["not valid JSON", "line 1"]);
}

#[test]
fn an_export_keeps_an_edited_file_and_folders_are_checked() {
    let case = Case::new("sweep");
    assert!(!case.run(&["export-jscop=in"]).stderr.contains("warning"));
    case.replace(&[("0, i1, 0]", "0, -i1, 0]")], None);
    assert!(case.run(&["export-jscop=in"]).stderr.contains("has been edited"));
    assert!(std::fs::read_to_string(&case.file).unwrap().contains("-i1"));
    let nothing = case.run(&["import-jscop=."]);
    assert!(nothing.success && nothing.stderr.contains("no JSCoP file in ."));
    std::fs::rename(&case.file, case.file.to_str().unwrap().replace("loop0", "loop9")).unwrap();
    for (option, words) in [
        ("import-jscop=in", "no such region"),
        ("import-jscop=none", "cannot read none"),
        ("export-jscop=original.json/x", "cannot write"),
    ] {
        let done = case.run(&[option]);
        assert!(!done.success && done.stderr.contains(words), "{}", done.stderr);
    }
}

#[test]
fn sources_with_one_name_get_their_own_files_and_may_move() {
    let folder = tempfile::tempdir().unwrap();
    let build = |place: &str, option: &str| {
        let copy = format!(
            "mkdir {place} && cd {place} && echo 'void f(int n, int *a) {{ for (int i = 0; i < n; i++) a[i] += i; }}' >f.c"
        );
        succeed(
            folder.path(),
            &format!("{copy} && {} -O2 -c f.c -Rpass=hedra {}", llvm("clang"), with_hedra(&[option])),
        )
        .unwrap()
    };
    build("a", "export-jscop=../out");
    build("b", "export-jscop=../out");
    assert_eq!(folder.path().join("out").read_dir().unwrap().count(), 2);
    assert!(build("c", "import-jscop=../out").stderr.contains("applied"));
}

#[test]
fn the_2011_form_reads_in_any_editors_encoding() {
    let text = |time: &str| {
        format!(
            r#"{{ "statements": [{{ "accesses": [{{ "relation": "[N] -> {{ S[i, j] -> C[i][0] }}", "kind": "write" }}],
            "schedule": "[N] -> {{ S[i, j] -> scattering[{time}] }}", "domain": "[N] -> {{ S[i, j] : 0 <= i, j <= N }}",
            "name": "S", "mine": 1 }}], "context": "[N] -> {{ []: N >= 0 }}" }}"#
        )
    };
    let windows = format!("\u{feff}{}", text("i, j").replace('\n', "\r\n"));
    for bytes in [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        let original = Document::parse(&bytes).unwrap();
        let verdict = |time| {
            check(&original, &Document::parse(text(time).as_bytes()).unwrap(), Trust::Nothing, &mut Budget::unlimited())
        };
        assert!(verdict("j, i").is_ok() && verdict("i, -j").is_err_and(|fault| fault.is_illegal));
    }
}

#[test]
fn check_codegen_and_schedule_describe_a_file() {
    let case = Case::new("sweep");
    for (command, words) in [
        ("check", "flow on MemRef_A: [n] -> { S0[i0, i1] -> S0[i0 + 1, i1 - 1] }"),
        ("check", "S0.j: parallel"),
        ("codegen", "S0(i, j);"),
        ("schedule", "(i0 + i1)"),
    ] {
        let said = succeed(case.folder.path(), &format!("{HEDRA} {command} original.json")).unwrap().stdout;
        assert!(said.contains(words), "{said}");
    }
}

/// The part of JSON Schema that `schema.json` uses, and stricter in that every key must be described.
fn conforms(value: &Value, schema: &Value, root: &Value) {
    let schema = schema["$ref"].as_str().map_or(schema, |path| root.pointer(&path[1..]).unwrap());
    assert!(schema.is_object(), "the schema does not describe {value}");
    let kind = match value {
        Value::Object(keys) => {
            (keys.iter().for_each(|(key, own)| conforms(own, &schema["properties"][key], root)), "object")
        }
        Value::Array(items) => (items.iter().for_each(|own| conforms(own, &schema["items"], root)), "array"),
        Value::Bool(_) => ((), "boolean"),
        Value::Number(_) => ((), "integer"),
        _ => ((), "string"),
    };
    assert!(
        schema["enum"].as_array().map_or(schema["type"].to_string().contains(kind.1), |all| all.contains(value)),
        "{value}"
    );
    assert!(schema["required"].as_array().into_iter().flatten().all(|key| value.get(key.as_str().unwrap()).is_some()));
}

#[test]
fn the_schema_describes_what_is_written() {
    let (case, read) =
        (Case::new("staged"), |path: &Path| serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap());
    assert_eq!(case.hedra("transform original.json --peel S0.j,1 --vectorize S1.k -o new.json").0, 0);
    let schema = read(&Path::new(ROOT).join("jscop/schema.json"));
    conforms(&read(&case.folder.path().join("new.json")), &schema, &schema);
}

#[test]
fn pollys_own_files_get_an_answer_or_a_message() {
    let folder = Path::new(ROOT).join("../shared/polly-jscop");
    if folder.is_dir() {
        let each = format!("for f in $(find . -name '*.jscop*'); do {HEDRA} check $f >/dev/null; echo $?; done");
        let done = shell(&folder, &each);
        assert!(done.stdout.lines().all(|status| ["0", "1", "2"].contains(&status)), "{}", done.stderr);
        assert!(done.stdout.lines().filter(|status| *status == "0").count() > 100);
    }
}

#[test]
fn files_arrays_and_parameters_have_the_sources_names() {
    let c = "struct grid { long rows, cols; double *cells; };
void clear(struct grid *g) {
  for (long i = 0; i < g->rows; i++)
    for (long j = 0; j < g->cols; j++) g->cells[i * g->cols + j] *= 2;
}";
    let fortran = "subroutine scale(field, weight, depth)
  real(8), contiguous :: field(:, :)
  integer :: depth, i, j
  real(8) :: weight(depth)
  do j = 1, depth
    do i = 1, size(field, 1)
      field(i, j) = field(i, j) * weight(j)
    end do
  end do
end subroutine";
    for (name, text, words) in [
        ("grid.c", c, &["g_rows", "g_cols", "MemRef_g_cells"][..]),
        ("ocean.f90", fortran, &["depth", "field_extent1", "MemRef_field", "MemRef_weight"]),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join(name);
        std::fs::write(&source, text).unwrap();
        let build = format!("{} -O2 -g -c {name} {}", compiler(&source), with_hedra(&["export-jscop=out"]));
        let listed = succeed(folder.path(), &format!("{build} && ls out && cat out/*")).unwrap().stdout;
        assert!(listed.starts_with(name) && words.iter().all(|word| listed.contains(word)), "{listed}");
    }
}
