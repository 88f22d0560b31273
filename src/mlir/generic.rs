//! MLIR's generic form, as `mlir-opt` prints it: a line for each operation, block label and end of a region.

use super::Place;

#[derive(Default)]
pub struct Operation<'a> {
    pub name: &'a str,
    /// The name of all its results. The second of `%1:2` is used as `%1#1`.
    pub result: &'a str,
    pub operands: Vec<&'a str>,
    properties: &'a str,
    pub regions: Vec<Region<'a>>,
    pub operand_types: Vec<&'a str>,
    pub result_types: Vec<&'a str>,
    pub place: Place,
}

#[derive(Default)]
pub struct Region<'a> {
    /// Those of its first block.
    pub arguments: Vec<Argument<'a>>,
    pub operations: Vec<Operation<'a>>,
}

pub struct Argument<'a> {
    pub name: &'a str,
    pub r#type: &'a str,
    pub place: Place,
}

/// The bytes that are not in a string, each with the number of brackets that are open after it.
fn nesting(text: &str) -> impl Iterator<Item = (usize, u8, i32)> {
    let (bytes, mut depth, mut is_quoted) = (text.as_bytes(), 0, false);
    bytes.iter().enumerate().filter_map(move |(at, &byte)| {
        is_quoted ^= byte == b'"';
        let is_operator = bytes[..at].ends_with(b"-") || bytes.get(at + 1) == Some(&b'=');
        match byte {
            _ if is_quoted => return None,
            b'>' if is_operator => {}
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b')' | b']' | b'}' | b'>' => depth -= 1,
            _ => {}
        }
        Some((at, byte, depth))
    })
}

/// What is inside the first pair of brackets, and what follows it.
pub fn bracketed(text: &str) -> (&str, &str) {
    let mut rest = nesting(text).skip_while(|own| own.2 == 0);
    let start = rest.next().map_or(text.len(), |own| own.0 + 1);
    rest.find(|own| own.2 == 0).map_or((&text[start..], ""), |own| (&text[start..own.0], &text[own.0 + 1..]))
}

/// The parts between the commas that are in no brackets.
pub fn items(text: &str) -> Vec<&str> {
    let mut start = 0;
    let ends = nesting(text).filter(|own| own.1 == b',' && own.2 == 0).map(|own| own.0).chain([text.len()]);
    ends.map(|end| text[std::mem::replace(&mut start, end + 1)..end].trim()).filter(|own| !own.is_empty()).collect()
}

/// A text without the location at its end, and that.
fn located(text: &str) -> (&str, Place) {
    let (text, location) = text.rsplit_once(" loc(").unwrap_or((text, ""));
    let numbers = location.split_once("\":").unwrap_or_default().1.split(|own: char| !own.is_ascii_digit());
    let mut numbers = numbers.map(|own| own.parse().unwrap_or(0));
    (text, Place { line: numbers.next().unwrap_or(0), column: numbers.next().unwrap_or(0) })
}

impl<'a> Operation<'a> {
    /// It is empty if there is none.
    pub fn property(&self, name: &str) -> &'a str {
        let mut pairs = items(self.properties).into_iter().filter_map(|own| own.split_once(" = "));
        pairs.find(|pair| pair.0 == name).map_or("", |pair| pair.1)
    }

    /// The numbers of `[1, 2]`, `array<i64: 1, 2>` or `dense<[1, 2]> : T`.
    pub fn numbers(&self, name: &str) -> Vec<i64> {
        numbers(self.property(name))
    }

    /// The number of `1 : T`.
    pub fn number(&self, name: &str) -> Option<i64> {
        self.property(name).split(' ').next()?.parse().ok()
    }

    /// Reads the end of its last line.
    fn finish(&mut self, line: &'a str) {
        let (text, place) = located(line);
        let (operands, results) = bracketed(text.rsplit_once(" : (").map_or("", |own| &text[own.0.len()..]));
        let results = results.trim_start_matches(" -> ");
        self.result_types = items(if results.starts_with('(') { bracketed(results).0 } else { results });
        (self.operand_types, self.place) = (items(operands), place);
    }
}

pub fn numbers(text: &str) -> Vec<i64> {
    bracketed(text).0.split([' ', ',', '[', ']']).filter_map(|own| own.parse().ok()).collect()
}

fn operation<'a>(line: &'a str, lines: &mut impl Iterator<Item = &'a str>) -> Operation<'a> {
    let (result, rest) = line.split_once('"').unwrap_or_default();
    let (name, rest) = rest.split_once('"').unwrap_or_default();
    let (operands, rest) = bracketed(rest);
    let properties = rest.strip_prefix(" <").map_or("", |own| bracketed(own).0);
    let result = result.split([':', ' ']).next().unwrap_or_default();
    let mut operation = Operation { name, result, operands: items(operands), properties, ..Operation::default() };
    let mut last = line;
    while last.ends_with('{') {
        let inner;
        (inner, last) = region(lines);
        operation.regions.push(inner);
    }
    operation.finish(last);
    operation
}

/// A region, and the line that ends it.
fn region<'a>(lines: &mut impl Iterator<Item = &'a str>) -> (Region<'a>, &'a str) {
    let argument = |text| {
        let (text, place) = located(text);
        text.split_once(": ").map(|(name, r#type)| Argument { name, r#type, place })
    };
    let mut region = Region::default();
    while let Some(line) = lines.next() {
        match line.chars().next() {
            Some('}') => return (region, line),
            Some('^') if region.operations.is_empty() => {
                region.arguments = items(bracketed(line).0).into_iter().filter_map(argument).collect();
            }
            Some('%' | '"') => region.operations.push(operation(line, lines)),
            _ => {}
        }
    }
    (region, "")
}

/// `mlir-opt` prints one module, and after it the data of its constants.
pub fn parse(text: &str) -> Vec<Operation<'_>> {
    let mut lines = text.lines().map(str::trim).skip_while(|line| !line.starts_with('"'));
    Vec::from_iter(lines.next().map(|first| operation(first, &mut lines)))
}
