//! The engine's commands, as a user runs them.
#![cfg(feature = "cli")]

use std::process::Command;

/// Whether the command succeeds on a file with this text, and what it writes to standard output and error.
fn hedra(arguments: &[&str], input: &str) -> (bool, String, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let output = Command::new(env!("CARGO_BIN_EXE_hedra")).args(arguments).arg(file.path()).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

/// Each `calc` block of the manual is a script, in which `#> ` starts a line of its output.
#[test]
fn the_tutorial_is_true() {
    let blocks = include_str!("../docs/engine.md").split("```calc\n").skip(1);
    let script: String = blocks.map(|block| block.split("```").next().unwrap()).collect();
    let wanted: String = script.lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix("#> ")?))).collect();
    assert_eq!(hedra(&["calc"], &script), (true, wanted, String::new()));
}

#[test]
fn a_fault_shows_its_place_and_the_rest_still_runs() {
    let (succeeded, out, errors) = hedra(&["calc"], "{ [i] : i < j; [0] };\ncard { [0:4] };\ndeltas { [1] };");
    assert!(!succeeded);
    assert_eq!(out, "{ 5 }\n");
    assert!(errors.contains("expected a declared variable or parameter, found `j`"), "{errors}");
    assert!(errors.contains("1 | { [i] : i < j; [0] };\n  |             ^"), "{errors}");
}

#[test]
fn limits_give_clear_refusals() {
    assert!(hedra(&["calc"], &"(".repeat(1_000_000)).2.contains("nested more than 100 levels"));
    assert!(hedra(&["codegen"], &"child: ".repeat(10_000)).2.contains("nested more than 400 levels"));
    assert!(hedra(&["calc", "--budget", "100000"], "scan { [0:999999999] };").2.contains("--budget"));
}

#[test]
fn a_drawing_has_a_dot_per_point_and_an_arrow_per_pair() {
    let (_, svg, errors) = hedra(&["calc"], "([N] -> { [0:N, 0:1] : N = 2 }) with { [i, j] -> [i + 1, j] };");
    assert_eq!((svg.matches("<circle").count(), svg.matches("<line").count()), (6, 4), "{errors}");
}

#[test]
fn the_other_commands_read_isl_s_forms() {
    let (_, tree, _) = hedra(&["schedule"], "domain: [N] -> { S[0:N] }\nvalidity: { S[i] -> S[i - 1] }");
    assert_eq!(hedra(&["codegen"], &tree).1, "for (long c0 = -N; c0 <= 0; c0 += 1)\n  S(-c0);\n");
    assert_eq!(hedra(&["codegen"], "{ S[i] -> [i] : 0 <= i < 2 } { : } { [i] -> unroll[0] }").1, "S(0);\nS(1);\n");
    let (_, flow, _) =
        hedra(&["flow"], "sink: { S[] -> a[] }\nmust_source: { T[] -> a[] }\nschedule_map: { T[] -> [0]; S[] -> [1] }");
    assert!(flow.starts_with("must_dependence: \"{ T[] -> [S[] -> a[]] }\""), "{flow}");
}
