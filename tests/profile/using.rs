//! `-hedra-profile-use`, and clang's `-fprofile-use`.

use super::support::llvm;
use super::{FLAGS, Project, assert_has};

const REMARKS: &str = "-Rpass=hedra -Rpass-missed=hedra -fno-caret-diagnostics";
const USE: &str = "profile-use=profile";

fn measured() -> Project {
    let project = Project::profiled();
    project.run("./profiled 90 60");
    project
}

fn remark(project: &Project, line: u32, more: &str) -> String {
    let said = project.run(&project.compile(&[USE, "stats"], &format!("{REMARKS} {more} -o tuned"))).stderr;
    let remarks: Vec<&str> = said.lines().filter(|own| own.starts_with(&format!("program.c:{line}:"))).collect();
    assert_eq!(remarks.len(), 1, "{said}");
    remarks[0].into()
}

#[test]
fn the_winner_runs_and_cold_nests_are_left() {
    let project = measured();
    let plain = format!("{} {FLAGS} program.c && ./a.out 90 3 && ./a.out 37 2", llvm("clang"));
    let (wanted, mut remarks) = (project.run(&plain).stdout, Vec::new());
    // After the original and the model's two come the rivals.
    for winner in [1, 3, 4] {
        project.set_times(|version| if version == winner { 2.0 } else { 8.0 });
        remarks.push(remark(&project, 10, ""));
        assert_has(&remarks[remarks.len() - 1], "the profile picks the code for the sizes that it has seen");
        let done = project.run("./tuned 90 3 && ./tuned 37 2");
        assert_has(&done.stderr, "program.c:10: 3 optimized");
        assert_eq!(done.stdout, wanted);
    }
    assert_has(&remarks[0], "timed it at 4.00 times the speed");
    assert!(remarks[0] != remarks[1] || remarks[0] != remarks[2], "{remarks:#?}");
    assert_has(&remark(&project, 22, ""), "it is cold");
}

#[test]
fn new_code_that_has_lost_is_left_out() {
    let project = measured();
    project.set_times(|version| if version == 0 { 2.0 } else { 4.0 });
    assert_has(&remark(&project, 10, ""), "in the profile, new code was timed at 0.50 times the speed");
    assert!(!project.run("nm tuned").stdout.contains(".hedra."));
}

#[test]
fn a_second_round_tries_the_sizes_as_constants() {
    let project = measured();
    project.set_times(|version| if version == 1 { 2.0 } else { 8.0 });
    project.run(&project.compile(&[USE, "profile-generate=second"], "-o again && ./again 90 200"));
    assert_has(&project.read("second"), "with its sizes as constants");
}

#[test]
fn the_same_profile_gives_the_same_bytes_however_it_is_saved() {
    let project = measured();
    project.run("./profiled 50 60");
    let build = project.compile(&[USE], "-c && md5sum program.o");
    let (wanted, text) = (project.run(&build).stdout, project.read("profile"));
    for saved in [text.clone(), format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")), text.trim_end().into()] {
        project.write("profile", &saved);
        assert_eq!(project.run(&build).stdout, wanted);
    }
}

#[test]
fn a_stale_entry_is_ignored_with_a_warning() {
    let project = measured();
    project.set_times(|version| if version == 0 { 2.0 } else { 4.0 });
    let changed = "-UCHANGED -DCHANGED=3*i";
    let said = project.run(&project.compile(&[USE], &format!("{changed} -c"))).stderr;
    assert_has(&said, "the profile of `never` is stale and is ignored");
    assert!(!said.contains("`product`"), "{said}");
    assert_has(&remark(&project, 22, changed), "optimized this loop nest");
    assert_has(&remark(&project, 10, changed), "in the profile");
}

#[test]
fn a_damaged_profile_is_an_error_that_names_the_line() {
    let project = measured();
    let line = project.read("profile");
    for (text, words) in [
        (format!("{line}{}", &line[..line.len() / 2]), "profile:2: the profile is damaged: the line breaks off"),
        (line.replace("\"calls\":1", "\"calls\":2"), "profile:1: the profile is damaged: the line does not match"),
        (line.replace("\"hedra-profile\":1", "\"hedra-profile\":2"), "profile:1: the profile has version 2"),
        (String::new(), "profile is empty"),
        ("notes".into(), "profile is not a profile"),
    ] {
        project.write("profile", &text);
        for command in [project.compile(&[USE], "-c"), "hedra report --profile profile".into()] {
            let done = project.attempt(&command);
            assert!(!done.success);
            assert_has(&done.stderr, words);
        }
    }
    assert_eq!(project.run("ls").stdout, "profile\nprofiled\nprogram.c\n");
}

/// The file is from a build for plain x86-64, and is never made anew.
#[test]
fn version_1_still_opens() {
    let project = Project::new();
    project.write("profile", include_str!("version-1.profile"));
    assert_eq!((project.row("product").calls, project.row("digest").calls), (200, 1));
    assert_has(&project.row("product").details.join("\n"), "n = 90");
}

#[test]
fn clangs_own_counts_are_honoured() {
    let project = Project::new();
    let (clang, merge) = (llvm("clang"), llvm("llvm-profdata"));
    project.run(&format!("{clang} {FLAGS} -fprofile-generate=counts program.c && ./a.out 90 60"));
    project.run(&format!("{merge} merge counts -o merged"));
    let said = project.run(&project.compile(&[], &format!("-fprofile-use=merged {REMARKS} -c"))).stderr;
    assert_has(&said, "program.c:10:3: remark: optimized");
    assert_has(said.lines().find(|line| line.starts_with("program.c:22:")).unwrap_or(&said), "cold");
}
