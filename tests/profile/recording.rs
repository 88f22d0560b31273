//! `-hedra-profile-generate`.

use super::support::llvm;
use super::{FLAGS, PRODUCT_LINE, Project, assert_has};

#[test]
fn a_run_records_calls_sizes_and_versions_and_prints_the_same() {
    let project = Project::profiled();
    let wanted = project.run(&format!("{} {FLAGS} program.c && ./a.out 90 200", llvm("clang"))).stdout;
    assert_eq!(project.run("./profiled 90 200").stdout, wanted);
    let (product, refused) = (project.row("product"), project.row("digest"));
    assert_eq!((product.line, product.calls, refused.calls), (PRODUCT_LINE, 200, 1));
    assert!(product.time > 0.0 && project.table().rows.iter().all(|row| row.function != "never"));
    for words in ["n = 90", "of the original", "x: "] {
        assert_has(&product.details.join("\n"), words);
    }
    assert_has(&refused.details.join("\n"), "90 x 90 trips");
    assert_has(&refused.outcome.words(), "`snprintf` has effects that must stay in order; move it out");
}

#[test]
fn threads_runs_and_processes_add_up() {
    let project = Project::profiled();
    project.run("./profiled 40 11 threads");
    assert_eq!(project.row("product").calls, 44);
    project.run("./profiled 40 100 fork");
    assert_eq!(project.row("product").calls, 244);
    project.run("for rank in $(seq 16); do ./profiled 40 1000 & done; wait");
    assert_eq!((project.row("product").calls, project.row("digest").calls), (16_244, 22));
}

#[test]
fn mpi_ranks_add_up() {
    let project = Project::profiled();
    project.run("mpiexec.mpich -launcher fork -n 3 ./profiled 40 7");
    assert_eq!(project.row("product").calls, 21);
}

#[test]
fn a_guard_that_fails_says_why() {
    let project = Project::profiled();
    project.run("./profiled 60 40 overlap");
    let row = project.row("product");
    assert_has(&row.details.join("\n"), "failed the run-time check: c overlaps a");
    assert_has(&row.outcome.words(), "always failed: c overlaps a");
}

#[test]
fn another_file_is_not_written_to() {
    let project = Project::profiled();
    project.write("profile", "my notes\n");
    assert_has(&project.run("./profiled 40 1").stderr, "it is not a profile of this version");
    assert_eq!(project.read("profile"), "my notes\n");
}
