//! What the commands share: reading a source, the budget option, and reporting faults.

use std::io::{self, Read, Write};
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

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

/// A text, and the name to give it in messages.
pub(super) struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Source, Failure> {
        let is_piped = path == Path::new("-");
        let (name, mut text) = (if is_piped { "<stdin>".into() } else { path.display().to_string() }, String::new());
        let mut read = |input: &mut dyn Read| input.take(MOST_BYTES + 1).read_to_string(&mut text);
        match if is_piped {
            read(&mut io::stdin())
        } else {
            std::fs::File::open(path).and_then(|mut file| read(&mut file))
        } {
            Ok(size) if size as u64 <= MOST_BYTES => Ok(Source { name, text }),
            Ok(_) => Err(Failure::new(format!("{name} is larger than {} MiB", MOST_BYTES >> 20))),
            Err(error) => Err(Failure::new(format!("cannot read {name}: {error}"))),
        }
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
        let source = Source::read(path)?;
        let answer = compute(&source.text).map_err(|error| source.explain(&error))?;
        Ok(io::stdout().write_all(answer.to_string().as_bytes())?)
    }
}

/// The error's message, with what the user can do about it.
pub(super) fn advice(error: &Error) -> String {
    if *error == Error::OutOfBudget { format!("{error}; raise it with --budget") } else { error.to_string() }
}
