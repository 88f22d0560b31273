//! Reads statements and evaluates them as it goes.
//!
//! As in iscc, all binary operators have one precedence and group to the left, and a prefix operation takes only the
//! operand right after it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::operators::{self, BINARY, UNARY};
use super::records;
use super::value::Value;
use crate::cli::input::{Source, advice};
use crate::deps::flow::Accesses;
use crate::optimize::affine::{Constraints, Options};
use crate::presburger::notation::functions::Functions;
use crate::presburger::notation::lexer::{Kind, Lexer};
use crate::presburger::notation::syntax::Literal;
use crate::presburger::{Budget, Error, Result, UnionMap};

/// Scripts may run each other this deep.
const MOST_SOURCES: usize = 20;

pub(super) struct Interpreter {
    variables: BTreeMap<String, Value>,
    /// What each statement gets.
    allowance: Budget,
    budget: Budget,
    sources: usize,
    /// Setting it ends the statement and all after it.
    pub interrupted: Arc<AtomicBool>,
}

enum Effect {
    None,
    Print(String),
    Run(Source),
}

/// Gives an error that has no position this one.
fn located<T>(result: Result<T>, offset: usize) -> Result<T> {
    result.map_err(
        |error| if matches!(error, Error::Parse { .. }) { error } else { Error::parse(offset, advice(&error)) },
    )
}

fn file_name<'a>(lexer: &mut Lexer<'a>) -> Result<&'a Path> {
    if lexer.kind != Kind::Text {
        return Err(lexer.expected("a file name in quotes"));
    }
    Ok(Path::new(lexer.advance().trim_matches('"')))
}

fn read_file(lexer: &mut Lexer) -> Result<Source> {
    let offset = lexer.offset;
    Source::read(file_name(lexer)?).map_err(|failure| Error::parse(offset, failure.0.trim_start_matches("error: ")))
}

impl Interpreter {
    pub fn new(allowance: Budget) -> Interpreter {
        let interrupted = Arc::new(AtomicBool::new(false));
        let flag = interrupted.clone();
        let allowance = allowance.watching(move || flag.load(Ordering::Relaxed));
        Interpreter { variables: BTreeMap::new(), budget: allowance.clone(), allowance, sources: 0, interrupted }
    }

    /// Runs all statements, and goes on after one that fails. Returns whether none did.
    pub fn run(&mut self, source: &Source, out: &mut dyn Write) -> io::Result<bool> {
        let (mut lexer, mut succeeded) = (Lexer::new(&source.text), true);
        while lexer.kind != Kind::End {
            let start = lexer;
            self.budget = self.allowance.clone();
            match located(self.statement(&mut lexer), start.offset) {
                Ok(Effect::None) => {}
                Ok(Effect::Print(text)) => writeln!(out, "{text}")?,
                Ok(Effect::Run(inner)) => {
                    self.sources += 1;
                    let inner_succeeded = self.run(&inner, out)?;
                    self.sources -= 1;
                    if !inner_succeeded {
                        return Ok(false);
                    }
                }
                Err(error) => {
                    out.flush()?;
                    source.explain(&error).report();
                    if self.interrupted.load(Ordering::Relaxed) {
                        return Ok(false);
                    }
                    (lexer, succeeded) = (start, false);
                    let mut open = 0;
                    while lexer.kind != Kind::End && !(open <= 0 && lexer.eat(";")) {
                        let text = lexer.advance();
                        open += i64::from(text == "{") - i64::from(text == "}");
                    }
                }
            }
        }
        Ok(succeeded)
    }

    fn statement(&mut self, lexer: &mut Lexer) -> Result<Effect> {
        let (offset, word) = (lexer.offset, lexer.text);
        let is_assignment = lexer.kind == Kind::Name && lexer.next().text == ":=";
        let is_command =
            matches!(word, "print" | "assert" | "write" | "source" | "help") && !self.variables.contains_key(word);
        if is_assignment || is_command {
            lexer.advance();
        }
        let effect = match word {
            ";" => Effect::None,
            _ if is_assignment => {
                lexer.advance();
                let value = self.expression(lexer)?;
                self.variables.insert(word.into(), value);
                Effect::None
            }
            "help" if is_command => Effect::Print(operators::help()),
            "source" if is_command && self.sources >= MOST_SOURCES => {
                return Err(Error::parse(offset, format!("scripts may run each other at most {MOST_SOURCES} deep")));
            }
            "source" if is_command => Effect::Run(read_file(lexer)?),
            "assert" if is_command => match self.expression(lexer)? {
                Value::Bool(true) => Effect::None,
                Value::Bool(false) => return Err(Error::parse(offset, "the assertion does not hold")),
                other => return Err(Error::parse(offset, format!("expected a boolean, found a {}", other.kind()))),
            },
            "write" if is_command => {
                let (path, text) = (file_name(lexer)?, self.shown(lexer)?);
                std::fs::write(path, text + "\n")
                    .map_err(|error| Error::invalid(format!("cannot write {}: {error}", path.display())))?;
                Effect::None
            }
            _ => Effect::Print(self.shown(lexer)?),
        };
        if lexer.eat(";") || lexer.kind == Kind::End { Ok(effect) } else { Err(lexer.expected("an operator or `;`")) }
    }

    fn shown(&mut self, lexer: &mut Lexer) -> Result<String> {
        Ok(self.expression(lexer)?.tidied(&mut self.budget)?.to_string())
    }

    fn expression(&mut self, lexer: &mut Lexer) -> Result<Value> {
        let mut value = self.operand(lexer)?;
        while BINARY.iter().any(|entry| entry.0 == lexer.text) {
            let (offset, mut operator) = (lexer.offset, lexer.advance());
            if operator == "->" && matches!(lexer.text, "*" | "-") {
                operator = if lexer.advance() == "*" { "->*" } else { "->-" };
            }
            let right = self.operand(lexer)?;
            value = located(operators::binary(operator, &value, &right, &mut self.budget), offset)?;
        }
        Ok(value)
    }

    fn operand(&mut self, lexer: &mut Lexer) -> Result<Value> {
        let (depth, offset) = (lexer.enter()?, lexer.offset);
        let mut value = located(self.primary(lexer), offset)?;
        while matches!(lexer.text, "^" | "(" | "[") {
            let offset = lexer.offset;
            value = located(self.suffix(value, lexer), offset)?;
        }
        lexer.leave(depth);
        Ok(value)
    }

    fn suffix(&mut self, value: Value, lexer: &mut Lexer) -> Result<Value> {
        match lexer.advance() {
            "^" if lexer.eat("+") => operators::unary("^+", &value, &mut self.budget),
            "^" => {
                let exponent = self.primary(lexer)?;
                operators::binary("^", &value, &exponent, &mut self.budget)
            }
            "(" => {
                let argument = self.expression(lexer)?;
                lexer.expect(")")?;
                operators::binary("()", &value, &argument, &mut self.budget)
            }
            _ => {
                let index = lexer.number()?.to_i64().and_then(|index| usize::try_from(index).ok());
                lexer.expect("]")?;
                let Value::List(items) = value else {
                    return Err(Error::invalid(format!("expected a list, found a {}", value.kind())));
                };
                index
                    .and_then(|at| items.get(at).cloned())
                    .ok_or_else(|| Error::invalid(format!("expected an index below {}", items.len())))
            }
        }
    }

    fn is_taken(&self, name: &str) -> bool {
        let is_form = matches!(name, "last" | "any" | "schedule");
        is_form || self.variables.contains_key(name) || UNARY.iter().any(|entry| entry.0 == name)
    }

    fn primary(&mut self, lexer: &mut Lexer) -> Result<Value> {
        let word = lexer.text;
        if let Some(value) = self.variables.get(word) {
            lexer.advance();
            return Ok(value.clone());
        }
        match (lexer.kind, word) {
            (Kind::Number, _) => lexer.number().map(Value::Int),
            (Kind::Text, _) => Ok(Value::Text(lexer.advance().trim_matches('"').into())),
            _ if Functions::is_next(*lexer, |name| self.is_taken(name)) => {
                let graph = Functions::parse(lexer, &mut self.budget)?.to_map(&mut self.budget)?;
                let is_set = graph.parts().iter().all(|part| part.from_tuple().is_none());
                if is_set { graph.range(&mut self.budget).map(Value::Set) } else { Ok(Value::Map(graph)) }
            }
            _ if records::is_box(*lexer) => records::read_box(lexer, |lexer| self.operand(lexer)),
            (_, "[" | "{") => match records::read_list(lexer) {
                Some(list) => Ok(list),
                None => Value::from_literal(&Literal::parse(lexer)?, &mut self.budget),
            },
            (_, "last" | "any") => self.dataflow(lexer),
            _ if lexer.eat("(") => {
                let value = self.expression(lexer)?;
                lexer.expect(")").map(|()| value)
            }
            _ if lexer.eat("-") => Ok(Value::Int(-lexer.number()?)),
            (_, "True" | "False") => Ok(Value::Bool(lexer.advance() == "True")),
            _ if lexer.eat("schedule") => self.schedule(lexer),
            _ if lexer.eat("read") => {
                let source = read_file(lexer)?;
                let mut inner = Lexer::new(&source.text);
                let value = match inner.text {
                    "domain" => source.text.parse().map(Value::Schedule),
                    _ => Literal::parse(&mut inner).and_then(|literal| Value::from_literal(&literal, &mut self.budget)),
                };
                value.map_err(|error| Error::invalid(source.explain(&error).0.trim_start_matches("error: ")))
            }
            _ if UNARY.iter().any(|entry| entry.0 == word) => {
                lexer.advance();
                let operand = self.operand(lexer)?;
                if word == "codegen" && lexer.eat("using") {
                    let options = self.operand(lexer)?;
                    return operators::binary("using", &operand, &options, &mut self.budget);
                }
                operators::unary(word, &operand, &mut self.budget)
            }
            (Kind::Name, _) => Err(lexer.expected("an operation or a variable that has a value")),
            _ => Err(lexer.expected("an operand")),
        }
    }

    fn map(&mut self, lexer: &mut Lexer) -> Result<UnionMap> {
        let (offset, value) = (lexer.offset, self.operand(lexer)?);
        let kind = value.kind();
        let as_map = |value| if let Value::Map(map) = value { Some(map) } else { None };
        let others = value.readings(&mut self.budget)?;
        [value]
            .into_iter()
            .chain(others)
            .find_map(as_map)
            .ok_or_else(|| Error::parse(offset, format!("expected a map, found a {kind}")))
    }

    /// `last MUST any MAY before SINKS under SCHEDULE`, with one or both kinds of source.
    fn dataflow(&mut self, lexer: &mut Lexer) -> Result<Value> {
        let (mut must, mut may) = (None, None);
        while matches!(lexer.text, "last" | "any") {
            let sources = if lexer.advance() == "last" { &mut must } else { &mut may };
            *sources = Some(self.map(lexer)?);
        }
        let sinks = lexer.expect("before").and_then(|()| self.map(lexer))?;
        let schedule = lexer.expect("under").and_then(|()| self.map(lexer))?;
        let (is_certain, budget) = (may.is_none(), &mut self.budget);
        let (must_sources, may_sources) = (must.unwrap_or_default(), may.unwrap_or_default());
        let flow = Accesses { sinks, must_sources, may_sources, schedule, ..Accesses::default() }.flow(budget)?;
        let pairs = Value::Map(flow.may_dependences(budget)?);
        Ok(if is_certain { Value::List(vec![pairs, Value::Map(flow.must_no_source)]) } else { pairs })
    }

    /// `schedule DOMAIN respecting VALIDITY minimizing PROXIMITY`.
    fn schedule(&mut self, lexer: &mut Lexer) -> Result<Value> {
        let (offset, value) = (lexer.offset, self.operand(lexer)?);
        let Value::Set(domain) = value else {
            return Err(Error::parse(offset, format!("expected a set, found a {}", value.kind())));
        };
        let mut constraints = Constraints { domain, ..Constraints::default() };
        while matches!(lexer.text, "respecting" | "minimizing") {
            let pairs =
                if lexer.advance() == "respecting" { &mut constraints.validity } else { &mut constraints.proximity };
            *pairs = pairs.union(&self.map(lexer)?);
        }
        constraints.coincidence = constraints.validity.clone();
        constraints.schedule(&Options::default(), &mut self.budget).map(Value::Schedule)
    }
}
