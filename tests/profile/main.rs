//! Profiles: what a program records, what a build makes of that, and the commands that show it.
//!
//! No test depends on which version is quicker. Where that matters, the times in the file are rewritten.

#[path = "../support/mod.rs"]
mod support;

mod commands;
mod recording;
mod using;

use hedra::profile::file::{self, Line};
use hedra::profile::{Row, Table};
use support::{HEDRA, Output, llvm, plugin, shell, with_hedra};

const PRODUCT_LINE: u32 = 10;
const FLAGS: &str = "-O3 -g -pthread -DCHANGED=2";

/// A folder with `program.c`.
struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Project {
        let project = Project(tempfile::tempdir().unwrap());
        project.write("program.c", include_str!("program.c"));
        project
    }

    /// With the program `profiled`, which adds to the file `profile`.
    fn profiled() -> Project {
        let project = Project::new();
        project.run(&project.compile(&["profile-generate=profile"], "-o profiled"));
        project
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn attempt(&self, command: &str) -> Output {
        let plugin = plugin().display();
        shell(self.0.path(), &format!("export HEDRA_PLUGIN={plugin}; hedra() {{ {HEDRA} \"$@\"; }}; {command}"))
    }

    fn run(&self, command: &str) -> Output {
        let done = self.attempt(command);
        assert!(done.success, "{command}\n{}{}", done.stdout, done.stderr);
        done
    }

    fn compile(&self, options: &[&str], more: &str) -> String {
        format!("{} {FLAGS} {} program.c {more}", llvm("clang"), with_hedra(options))
    }

    fn table(&self) -> Table {
        Table::new(&file::read(&self.0.path().join("profile")).unwrap())
    }

    fn row(&self, function: &str) -> Row {
        self.table().rows.into_iter().find(|row| row.function == function).unwrap()
    }

    fn rewrite(&self, change: impl Fn(&mut Line)) {
        let mut lines = file::read_lines(&self.0.path().join("profile")).unwrap();
        lines.iter_mut().for_each(change);
        self.write("profile", &lines.iter().map(Line::to_text).collect::<String>());
    }

    /// Makes the product take a second, and each of its versions take the nanoseconds that `cost` gives for its number.
    fn set_times(&self, cost: impl Fn(usize) -> f64) {
        self.rewrite(|line| {
            for measured in line.sites.iter_mut() {
                let time = if measured.site.line == PRODUCT_LINE { 1_000_000_000 } else { 0 };
                measured.threads.iter_mut().for_each(|thread| thread.time = time);
                let classes = measured.threads.iter_mut().flat_map(|thread| &mut thread.classes);
                for (version, tally) in classes.flat_map(|class| class.tallies.iter_mut().enumerate()) {
                    let log = (cost(version).log2() * file::LOG_UNIT) as i64;
                    (tally.calls, tally.timed) = (tally.calls.max(1), 100);
                    (tally.sum, tally.squares) = (100 * log, 100 * (log * log) as u64);
                }
            }
        });
    }
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "`{words}` is not in:\n{text}");
}
