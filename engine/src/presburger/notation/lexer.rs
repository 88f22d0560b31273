//! Splits isl's notation, and the calculator's language around it, into tokens.

use crate::presburger::{Error, Result};

/// Parentheses, tuples and operators may nest this deep.
pub const MOST_NESTING: usize = 100;
/// A number may have this many digits.
const MOST_DIGITS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Name,
    Number,
    /// Text in double quotes.
    Text,
    Symbol,
    End,
}

/// A cursor on one token. Copy it to look ahead.
#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    source: &'a str,
    pub kind: Kind,
    pub text: &'a str,
    pub offset: usize,
    depth: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        let offset = source.len() - source.trim_start_matches('\u{feff}').len();
        let mut lexer = Self { source, kind: Kind::End, text: "", offset, depth: 0 };
        lexer.advance();
        lexer
    }

    /// Moves to the next token, and returns the text of the one that it leaves.
    pub fn advance(&mut self) -> &'a str {
        let (bytes, left) = (self.source.as_bytes(), self.text);
        let skip =
            |from: usize, accept: fn(u8) -> bool| from + bytes[from..].iter().take_while(|&&b| accept(b)).count();
        let mut start = skip(self.offset + left.len(), |b| b.is_ascii_whitespace());
        // A comment, or the backslash that continues a line in YAML.
        while matches!(bytes[start..], [b'#', ..] | [b'\\', b'\n' | b'\r', ..]) {
            start = skip(skip(start, |b| b != b'\n' && b != b'\r'), |b| b.is_ascii_whitespace());
        }
        let (kind, end) = match &bytes[start..] {
            [] => (Kind::End, start),
            [b'0'..=b'9', ..] => (Kind::Number, skip(start, |b| b.is_ascii_digit())),
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
                (Kind::Name, skip(skip(start, |b| b.is_ascii_alphanumeric() || b == b'_'), |b| b == b'\''))
            }
            [b'"', rest @ ..] if rest.contains(&b'"') => (Kind::Text, skip(start + 1, |b| b != b'"') + 1),
            [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] => (Kind::Symbol, start + 3),
            [b'<' | b'>' | b'=' | b'!' | b':', b'=', ..]
            | [b'-' | b'>', b'>', ..]
            | [b'<', b'<', ..]
            | [b'&', b'&', ..]
            | [b'|', b'|', ..]
            | [b'/', b'/' | b'\\', ..]
            | [b'\\', b'/', ..] => (Kind::Symbol, start + 2),
            _ => (Kind::Symbol, start + self.source[start..].chars().next().map_or(0, char::len_utf8)),
        };
        (self.kind, self.text, self.offset) = (kind, &self.source[start..end], start);
        left
    }

    pub fn next(&self) -> Self {
        let mut next = *self;
        next.advance();
        next
    }

    #[inline]
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.text == text;
        if found {
            self.advance();
        }
        found
    }

    pub fn expected(&self, what: &str) -> Error {
        let found: String = self.text.chars().take(40).collect();
        let found = if self.kind == Kind::End { "the end of the input".into() } else { format!("`{found}`") };
        Error::parse(self.offset, format!("expected {what}, found {found}"))
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn expect_end(&self) -> Result<()> {
        if self.kind == Kind::End { Ok(()) } else { Err(self.expected("the end of the input")) }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        if self.kind == Kind::Name { Ok(self.advance()) } else { Err(self.expected("a name")) }
    }

    pub fn number(&mut self) -> Result<crate::presburger::Int> {
        match self.kind {
            Kind::Number if self.text.len() <= MOST_DIGITS => self.advance().parse(),
            Kind::Number => Err(Error::parse(self.offset, format!("a number may have at most {MOST_DIGITS} digits"))),
            _ => Err(self.expected("a number")),
        }
    }

    /// Counts one more level of nesting. Returns the level to hand to [`Lexer::leave`].
    pub fn enter(&mut self) -> Result<usize> {
        self.depth += 1;
        if self.depth > MOST_NESTING {
            return Err(Error::parse(self.offset, format!("this is nested more than {MOST_NESTING} levels deep")));
        }
        Ok(self.depth - 1)
    }

    pub fn leave(&mut self, depth: usize) {
        self.depth = depth;
    }
}
