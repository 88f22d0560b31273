//! `hedra calc`: a calculator that speaks iscc's language.

mod functions;
mod interpreter;
mod operators;
mod rationals;
mod records;
mod value;

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use rustyline::error::ReadlineError;

use self::interpreter::Interpreter;
use super::input::{Failure, Limit, Source};
use crate::presburger::notation::lexer::{Kind, Lexer};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A script; without one, standard input or a prompt
    file: Option<PathBuf>,
    #[command(flatten)]
    limit: Limit,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let mut interpreter = Interpreter::new(arguments.limit.budget());
    if arguments.file.is_none() && io::stdin().is_terminal() {
        return prompt(&mut interpreter);
    }
    let source = Source::read(arguments.file.as_deref().unwrap_or(Path::new("-")))?;
    let mut out = BufWriter::new(io::stdout().lock());
    let succeeded = interpreter.run(&source, &mut out)?;
    out.flush()?;
    if succeeded { Ok(()) } else { Err(Failure(String::new())) }
}

/// Whether the text is empty or ends in a `;` outside braces.
fn is_complete(text: &str) -> bool {
    let (mut lexer, mut open, mut last) = (Lexer::new(text), 0i64, ";");
    while lexer.kind != Kind::End {
        last = lexer.advance();
        open += i64::from(last == "{") - i64::from(last == "}");
    }
    open <= 0 && last == ";"
}

fn prompt(interpreter: &mut Interpreter) -> Result<(), Failure> {
    let mut editor = rustyline::DefaultEditor::new().map_err(Failure::new)?;
    let history = std::env::home_dir().map(|home| home.join(".hedra_history"));
    // History is a convenience: a file that cannot be read or written must not stop the calculator.
    history.iter().for_each(|path| _ = editor.load_history(path));
    println!("End each statement with `;`. `help;` lists the operations, Ctrl-C ends one, and Ctrl-D leaves.");
    signal_hook::flag::register(signal_hook::consts::SIGINT, interpreter.interrupted.clone())?;
    let mut text = String::new();
    loop {
        match editor.readline(if text.is_empty() { "> " } else { ". " }) {
            Ok(line) => text.extend([&line, "\n"]),
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(Failure::new(error)),
        }
        if is_complete(&text) {
            _ = editor.add_history_entry(text.trim());
            history.iter().for_each(|path| _ = editor.append_history(path));
            interpreter.interrupted.store(false, Ordering::Relaxed);
            interpreter.run(&Source { name: "<prompt>".into(), text: std::mem::take(&mut text) }, &mut io::stdout())?;
        }
    }
}
