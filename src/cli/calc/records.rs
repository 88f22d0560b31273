//! What isl prints for its objects that are no sets or functions. The calculator reads each as a list.

use super::value::Value;
use crate::presburger::notation::lexer::{Kind, Lexer};
use crate::presburger::{ExtendedPolynomial, Result};

const ENDLESS: [&str; 2] = ["infty", "NaN"];

/// Whether a box `{ offset: X, size: Y }` starts here.
pub(super) fn is_box(lexer: Lexer) -> bool {
    lexer.text == "{" && lexer.next().text == "offset" && lexer.next().next().text == ":"
}

pub(super) fn read_box(lexer: &mut Lexer, mut field: impl FnMut(&mut Lexer) -> Result<Value>) -> Result<Value> {
    let mut fields = Vec::new();
    for start in [["{", "offset", ":"], [",", "size", ":"]] {
        start.iter().try_for_each(|token| lexer.expect(token))?;
        fields.push(field(lexer)?);
    }
    lexer.expect("}").map(|()| Value::List(fields))
}

/// Pairs of identifiers, as in `{ a: b, c: d }`.
fn identifiers(lexer: &mut Lexer) -> Option<Vec<Value>> {
    let name = |lexer: &mut Lexer| {
        let is_plain = |own: &&str| !ENDLESS.contains(own) && !["true", "false"].contains(own);
        lexer.name().ok().filter(is_plain).map(|own| Value::Text(own.into()))
    };
    let mut pairs = Vec::new();
    while lexer.eat(if pairs.is_empty() { "{" } else { "," }) {
        let key = name(lexer).filter(|_| lexer.eat(":"))?;
        pairs.push(Value::List(vec![key, name(lexer)?]));
    }
    lexer.eat("}").then_some(pairs)
}

/// A tuple of numbers that is no point, as in `{ A[4, infty, -1/2] }`.
fn numbers(lexer: &mut Lexer) -> Option<Vec<Value>> {
    lexer.eat("{").then_some(())?;
    if lexer.kind == Kind::Name {
        lexer.advance();
    }
    let mut texts: Vec<String> = Vec::new();
    while lexer.eat(if texts.is_empty() { "[" } else { "," }) {
        let mut text = String::new();
        while lexer.kind == Kind::Number || ENDLESS.contains(&lexer.text) || matches!(lexer.text, "-" | "/") {
            text += lexer.advance();
        }
        texts.push(text);
    }
    (lexer.eat("]") && lexer.eat("}") && texts.iter().any(|own| own.ends_with("infty"))).then_some(())?;
    let number = |text: &String| format!("{{ {text} }}").parse::<ExtendedPolynomial>().ok();
    texts.iter().map(|text| Some(Value::Polynomial(vec![number(text)?]))).collect()
}

/// Reads identifiers or numbers, if that is what starts here.
pub(super) fn read_list(lexer: &mut Lexer) -> Option<Value> {
    [identifiers, numbers].into_iter().find_map(|read| {
        let mut ahead = *lexer;
        let items = read(&mut ahead).filter(|items| !items.is_empty())?;
        *lexer = ahead;
        Some(Value::List(items))
    })
}
