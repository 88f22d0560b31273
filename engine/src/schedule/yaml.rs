//! Reads the dialect of YAML that isl uses.
//!
//! It is not YAML proper, so no YAML library reads it: a set may stand without quotes, braces and colons and all.

use std::str::FromStr;

use crate::presburger::notation::lexer::{Kind, Lexer};
use crate::presburger::{Error, Result};

/// Mappings and lists may nest this deep.
const MOST_NESTING: usize = 400;

pub(crate) struct Yaml<'a> {
    pub offset: usize,
    form: Form<'a>,
}

enum Form<'a> {
    Scalar(&'a str),
    List(Vec<Yaml<'a>>),
    /// Each key with its position.
    Mapping(Vec<(&'a str, usize, Yaml<'a>)>),
}

struct Reader<'a> {
    source: &'a str,
    lexer: Lexer<'a>,
}

fn is_key(lexer: &Lexer) -> bool {
    lexer.kind == Kind::Name && lexer.next().text == ":"
}

impl<'a> Reader<'a> {
    fn column(&self) -> usize {
        self.source[..self.lexer.offset].chars().rev().take_while(|own| !['\n', '\r', '\u{feff}'].contains(own)).count()
    }

    fn value(&mut self, depth: usize) -> Result<Yaml<'a>> {
        let (offset, next) = (self.lexer.offset, self.lexer.next());
        if depth > MOST_NESTING {
            return Err(Error::parse(offset, format!("this is nested more than {MOST_NESTING} levels deep")));
        }
        let starts_list = next.kind == Kind::Number || next.text == "{" && is_key(&next.next());
        let form = match self.lexer.text {
            "{" if is_key(&next) => Form::Mapping(self.flow("}", |this| this.entry(depth))?),
            "[" if starts_list => Form::List(self.flow("]", |this| this.value(depth + 1))?),
            "-" => Form::List(self.block(
                |lexer| lexer.text == "-",
                |this| {
                    this.lexer.advance();
                    this.value(depth + 1)
                },
            )?),
            _ if is_key(&self.lexer) => Form::Mapping(self.block(is_key, |this| this.entry(depth))?),
            text if self.lexer.kind == Kind::Text => {
                self.lexer.advance();
                return Ok(Yaml { offset: offset + 1, form: Form::Scalar(&text[1..text.len() - 1]) });
            }
            _ => Form::Scalar(self.bare()?),
        };
        Ok(Yaml { offset, form })
    }

    fn entry(&mut self, depth: usize) -> Result<(&'a str, usize, Yaml<'a>)> {
        let (offset, key) = (self.lexer.offset, self.lexer.name()?);
        self.lexer.expect(":")?;
        Ok((key, offset, self.value(depth + 1)?))
    }

    fn flow<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.lexer.advance();
        let mut items = vec![item(self)?];
        while self.lexer.eat(",") {
            items.push(item(self)?);
        }
        self.lexer.expect(close)?;
        Ok(items)
    }

    fn block<T>(&mut self, starts: fn(&Lexer) -> bool, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let (indent, mut items) = (self.column(), Vec::new());
        while starts(&self.lexer) && self.column() == indent {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// An unquoted value: up to the end of the line or of the enclosing item, but never inside brackets.
    fn bare(&mut self) -> Result<&'a str> {
        let (start, mut end, mut open) = (self.lexer.offset, self.lexer.offset, 0usize);
        while self.lexer.kind != Kind::End {
            match self.lexer.text {
                "," | "}" | "]" if open == 0 => break,
                _ if open == 0 && self.source[end..self.lexer.offset].contains(['\n', '\r']) => break,
                "{" | "[" => open += 1,
                "}" | "]" => open -= 1,
                _ => {}
            }
            end = self.lexer.offset + self.lexer.advance().len();
        }
        if end == start { Err(self.lexer.expected("a value")) } else { Ok(&self.source[start..end]) }
    }
}

impl<'a> Yaml<'a> {
    pub fn read(source: &'a str) -> Result<Self> {
        let mut reader = Reader { source, lexer: Lexer::new(source) };
        let document = reader.value(0)?;
        reader.lexer.expect_end()?;
        Ok(document)
    }

    fn entries(&self) -> &[(&'a str, usize, Yaml<'a>)] {
        if let Form::Mapping(entries) = &self.form { entries } else { &[] }
    }

    /// Fails unless this is a mapping with no other keys than these, each at most once.
    pub fn expect_keys(&self, keys: &[&str]) -> Result<()> {
        let expected = |offset| Err(Error::parse(offset, format!("expected one of the keys `{}`", keys.join("`, `"))));
        for (at, (key, offset, _)) in self.entries().iter().enumerate() {
            if !keys.contains(key) {
                return expected(*offset);
            }
            if self.entries()[..at].iter().any(|entry| entry.0 == *key) {
                return Err(Error::parse(*offset, format!("expected `{key}` only once")));
            }
        }
        if self.entries().is_empty() { expected(self.offset) } else { Ok(()) }
    }

    pub fn get(&self, key: &str) -> Option<&Yaml<'a>> {
        self.entries().iter().find(|entry| entry.0 == key).map(|entry| &entry.2)
    }

    pub fn require(&self, key: &str) -> Result<&Yaml<'a>> {
        self.get(key).ok_or_else(|| Error::parse(self.offset, format!("expected the key `{key}`")))
    }

    pub fn list(&self) -> Result<&[Yaml<'a>]> {
        if let Form::List(items) = &self.form { Ok(items) } else { Err(Error::parse(self.offset, "expected a list")) }
    }

    /// Reads a scalar, with the positions of errors counted in the whole document.
    pub fn scalar<T>(&self, read: impl FnOnce(&'a str) -> Result<T>) -> Result<T> {
        let Form::Scalar(text) = self.form else { return Err(Error::parse(self.offset, "expected a single value")) };
        read(text).map_err(|error| error.shifted(self.offset))
    }

    pub fn parse<T: FromStr<Err = Error>>(&self) -> Result<T> {
        self.scalar(str::parse)
    }

    /// The value of `key`, or the default if it is missing.
    pub fn optional<T: FromStr<Err = Error> + Default>(&self, key: &str) -> Result<T> {
        self.get(key).map_or_else(|| Ok(T::default()), Yaml::parse)
    }
}
