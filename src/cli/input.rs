//! What the commands share: reading a source, the budget option, and reporting faults.

use std::io::{self, Read, Write};
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::jscop::{Document, Fault};
use crate::presburger::{Budget, Error};

/// An input may have this many bytes.
const MOST_BYTES: u64 = 64 << 20;

/// Why a command failed, as the complete text for standard error. It is empty if all has been said.
pub(super) struct Failure(pub String);

impl Failure {
    pub fn new(message: impl std::fmt::Display) -> Failure {
        Failure(format!("error: {message}"))
    }

    pub fn report(&self) {
        if !self.0.is_empty() {
            eprintln!("{}", self.0);
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        if error.kind() == io::ErrorKind::BrokenPipe { Failure(String::new()) } else { Failure::new(error) }
    }
}

#[derive(clap::Args)]
pub(super) struct Limit {
    /// Give up after this many units of work, each a few nanoseconds; 0 for no limit
    #[arg(long, value_name = "UNITS", default_value_t = 2_000_000_000)]
    budget: u64,
}

impl Limit {
    pub fn budget(&self) -> Budget {
        if self.budget == 0 { Budget::unlimited() } else { Budget::new(self.budget) }
    }
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".into() } else { path.display().to_string() }
}

/// Reads a file, or standard input for `-`.
pub(super) fn read_bytes(path: &Path) -> Result<Vec<u8>, Failure> {
    let (name, mut bytes) = (name_of(path), Vec::new());
    let mut read = |input: &mut dyn Read| input.take(MOST_BYTES + 1).read_to_end(&mut bytes);
    let is_piped = path == Path::new("-");
    match if is_piped { read(&mut io::stdin()) } else { std::fs::File::open(path).and_then(|mut own| read(&mut own)) } {
        Ok(size) if size as u64 <= MOST_BYTES => Ok(bytes),
        Ok(_) => Err(Failure::new(format!("{name} is larger than {} MiB", MOST_BYTES >> 20))),
        Err(error) => Err(Failure::new(format!("cannot read {name}: {error}"))),
    }
}

/// A text, and the name to give it in messages.
pub(super) struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Source, Failure> {
        Source::of(path, read_bytes(path)?)
    }

    fn of(path: &Path, bytes: Vec<u8>) -> Result<Source, Failure> {
        let name = name_of(path);
        let text = String::from_utf8(bytes).map_err(|error| Failure::new(format!("cannot read {name}: {error}")))?;
        Ok(Source { name, text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n") })
    }

    /// The error, with the line and a caret if it has a position.
    pub fn explain(&self, error: &Error) -> Failure {
        let Error::Parse { offset, message } = error else {
            return Failure::new(format!("{}: {}", self.name, advice(error)));
        };
        let offset =
            (0..=self.text.trim_end().len().min(*offset)).rfind(|&at| self.text.is_char_boundary(at)).unwrap_or(0);
        let snippet =
            Snippet::source(&self.text).path(&self.name).annotation(AnnotationKind::Primary.span(offset..offset));
        Failure(Renderer::plain().render(&[Level::ERROR.primary_title(message).element(snippet)]))
    }

    /// Prints the answer that `compute` gives for the file.
    pub fn answer<T: std::fmt::Display>(
        path: &Path,
        compute: impl FnOnce(&str) -> Result<T, Error>,
    ) -> Result<(), Failure> {
        Source::read(path)?.print(compute)
    }

    /// The same for a command that also takes JSCoP.
    pub fn answer_either<T: std::fmt::Display>(
        path: &Path,
        compute: impl FnOnce(&str) -> Result<T, Error>,
        from_jscop: impl FnOnce(&Document) -> Result<T, Fault>,
    ) -> Result<(), Failure> {
        let bytes = read_bytes(path)?;
        if !super::jscop::is_jscop(&bytes) && !name_of(path).contains(".jscop") {
            return Source::of(path, bytes)?.print(compute);
        }
        let answer = Document::parse(&bytes).and_then(|document| from_jscop(&document));
        let answer = answer.map_err(|fault| Failure::new(format!("{}: {fault}", name_of(path))))?;
        Ok(io::stdout().write_all(answer.to_string().as_bytes())?)
    }

    fn print<T: std::fmt::Display>(&self, compute: impl FnOnce(&str) -> Result<T, Error>) -> Result<(), Failure> {
        let answer = compute(&self.text).map_err(|error| self.explain(&error))?;
        Ok(io::stdout().write_all(answer.to_string().as_bytes())?)
    }
}

/// The error's message, with what the user can do about it.
pub(super) fn advice(error: &Error) -> String {
    if *error == Error::OutOfBudget { format!("{error}; raise it with --budget") } else { error.to_string() }
}
