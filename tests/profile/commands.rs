//! `hedra tune`, and `hedra report` with a profile.

use super::support::is_newest;
use super::{FLAGS, Project, assert_has};

#[test]
fn tune_ends_with_the_table_and_the_flag() {
    let project = Project::new();
    project.write("Makefile", &format!("program: program.c\n\t$(CC) {FLAGS} program.c -o program\n"));
    let done = project.run("hedra tune --build make --run './program 120 60' --repeat 1");
    assert_has(&done.stderr, "[5/5] building with the profile");
    assert_has(done.stdout.lines().nth(2).unwrap(), "x  program.c:10 in product");
    for words in ["as fast as without Hedra", "The tuned build prints what the plain one does."] {
        assert_has(&done.stdout, words);
    }
    let flag = done.stdout.trim_end().lines().last().unwrap();
    assert_has(&project.run(&format!("hedra cc {FLAGS} {flag} -Rpass=hedra -c program.c")).stderr, "the profile picks");
    assert_eq!(project.run("ls -A").stdout, "Makefile\nhedra.profile\nprogram\nprogram.c\nprogram.o\n");
}

#[test]
fn tune_says_what_has_gone_wrong_and_loses_nothing() {
    let project = Project::new();
    let build = format!("--build '$CC {FLAGS} program.c'");
    for (arguments, words) in [
        (format!("--build 'cc {FLAGS} program.c' --run true"), "no file went through Hedra"),
        ("--build 'echo no rule >&2; exit 3' --run true".into(), "no rule"),
        (format!("{build} --run true"), "the run has written no profile"),
        (format!("{build} --run false"), "`false` failed"),
        (format!("{build} --run true --profile program.c"), "is not a profile, and would be replaced"),
    ] {
        let done = project.attempt(&format!("hedra tune {arguments}"));
        assert!(!done.success);
        assert_has(&done.stderr, words);
    }
    assert_eq!(project.run("ls -A").stdout, "a.out\nprogram.c\n");
}

#[test]
fn the_report_is_ordered_by_time() {
    let project = Project::profiled();
    project.run("./profiled 90 60");
    project.set_times(|version| if version == 0 { 8.0 } else { 2.0 });
    for command in [String::new(), format!("-- cc {FLAGS} -c program.c")] {
        let done = project.run(&format!("hedra report --profile profile {command}"));
        assert_has(&done.stdout, "program.c:10 in product");
        let page = project.read("report.html");
        let places = ["By time", "program.c:10", "n = 90", "program.c:16", "`snprintf`"].map(|words| page.find(words));
        assert!(places[0].is_some() && places.is_sorted(), "{places:?} in {page}");
        assert_eq!(page.contains("program.c:22"), !command.is_empty());
    }
}

#[test]
fn a_fortran_project_need_not_be_built() {
    if !is_newest() {
        return;
    }
    let project = Project::new();
    let sweep = "do i = 1, n\n do j = 2, n\n a(i, j) = a(i, j - 1) + 1\n end do\n end do";
    project.write("a.f90", &format!("subroutine sweep(a)\n use sizes\n real :: a(n, n)\n {sweep}\nend\n"));
    project.write("b.f90", "module sizes\n use more\nend\n");
    project.write("c.f90", "module more\n integer :: n\nend\n");
    let done = project.run("hedra report -- gfortran -O3 -c a.f90 b.f90 c.f90 && ls");
    assert!(done.stdout.starts_with("1 of 1 loop nests optimized in 3 files"), "{}", done.stdout);
    assert!(!done.stdout.contains(".mod"));
}
