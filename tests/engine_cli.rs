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

#[test]
fn the_language_gives_the_right_values_with_any_line_ends() {
    let script = format!("{}card {{ [0:6] }};\n", include_str!("engine_language.iscc"));
    assert_eq!(hedra(&["calc"], &script), (true, "{ 7 }\n".into(), String::new()));
    for end in ["\r", "\r\n"] {
        assert_eq!(hedra(&["calc"], &format!("\u{feff}# A comment.{end}card {{ [0:6] }};{end}")).1, "{ 7 }\n");
    }
}

#[test]
fn an_option_that_cannot_work_is_named() {
    let with = |option: &str| hedra(&["codegen"], &format!("{{ S[i] -> [i] : 0 <= i < 2 }} {{ : }} {{ {option} }}"));
    for option in ["[i] -> seperate[0]", "[i] -> unroll[0, 1]"] {
        let (succeeded, _, errors) = with(option);
        assert!(!succeeded && errors.contains(&option[7..12]), "{errors}");
    }
    let (succeeded, code, errors) = with("[i, j] -> unroll[0]");
    assert!(succeeded && code.contains("for") && errors.starts_with("warning: "), "{errors}");
}

#[test]
fn generated_code_uses_its_guards_and_has_no_needless_ones() {
    let code = |schedule: &str| hedra(&["calc"], &format!("codegen {schedule};")).1;
    assert_eq!(code("[m] -> { S[i] -> [i] : 0 <= i < 32 and (m - i) mod 32 = 0 <= m }"), "if (m >= 0)\n  S(m % 32);\n");
    let strided = code("{ A[i] -> [4i + 1] : 0 <= i < 9; B[i] -> [4i + 3] : 0 <= i < 9 }");
    assert_eq!((strided.matches("for").count(), strided.matches("if").count()), (1, 0), "{strided}");
}

#[test]
fn a_long_chain_of_stencils_gets_one_band() {
    let stages = 0..7;
    let domain: Vec<String> = stages.clone().map(|at| format!("S{at}[t, i] : 0 <= t < T and 0 < i < N")).collect();
    let feeds = |at: usize| format!("S{at}[t, i] -> S{}[t + {}, j] : i - 1 <= j <= i + 1", (at + 1) % 7, at / 6);
    let (domain, pairs) = (domain.join("; "), stages.map(feeds).collect::<Vec<_>>().join("; "));
    let (_, tree, errors) = hedra(&["schedule"], &format!("domain: [T, N] -> {{ {domain} }}\nvalidity: {{ {pairs} }}"));
    assert!(tree.matches("schedule:").count() == 1 && tree.contains("7t + i"), "{tree}{errors}");
}

#[test]
fn a_band_may_reorder_live_ranges_that_stay_within_its_iterations() {
    let nest = "domain: { W[i, j] : 0 <= i, j < 9; R[i, j] : 0 <= i, j < 9 }
validity: { W[i, j] -> R[i, j] }
proximity: { W[i, j] -> R[i, j] }
";
    let reuse = "{ R[i, j] -> W[i, j + 1]; R[i, 8] -> W[i + 1, 0] }";
    let live = format!("{nest}condition: {{ W[i, j] -> R[i, j] }}\nconditional_validity: {reuse}");
    let plain = nest.replace("validity: {", &format!("validity: {};", reuse.trim_end_matches('}')));
    let [live, plain] = [live, plain].map(|constraints| hedra(&["schedule"], &constraints).1);
    let is_tileable = |tree: &str| tree.matches("schedule:").count() == 1 && tree.contains("R[i, j] -> [(j)]");
    assert!(is_tileable(&live) && !plain.is_empty() && !is_tileable(&plain), "{live}{plain}");
}
