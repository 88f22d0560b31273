//! The grammar of a literal in braces. Names are resolved here; `lower` gives the tree its meaning.

use super::lexer::{Kind, Lexer};
use crate::presburger::{Error, Int, Params, Result, Tuple};

/// A piece may have this many parameters, dimensions and quantified variables.
const MOST_VARIABLES: usize = 1000;

/// `[N] -> { piece; piece }`.
pub struct Literal {
    pub offset: usize,
    pub params: Params,
    pub pieces: Vec<Piece>,
}

/// `from -> to : condition`, `from -> value : condition`, or less.
pub struct Piece {
    pub offset: usize,
    /// It starts with `rat:`.
    pub is_rational: bool,
    pub from: Option<Tuple>,
    pub to: Option<Tuple>,
    pub value: Option<Term>,
    /// The dimensions that the tuples give by an expression, with their columns.
    pub definitions: Vec<(usize, Term)>,
    pub conditions: Vec<Term>,
}

/// A number or a truth value. Which one is wanted is checked in lowering, as parentheses may hold either.
pub struct Term {
    pub offset: usize,
    pub form: Form,
}

pub enum Form {
    Number(Int),
    NotANumber,
    Infinite,
    Column(usize),
    /// A quantified variable, counted from the outermost.
    Bound(usize),
    Sum(Vec<Term>),
    Scaled(Int, Box<Term>),
    Binary(Operator, Box<[Term; 2]>),
    Floor(Box<Term>),
    /// The maximum if true, or else the minimum.
    Extreme(bool, Vec<Term>),
    Choice(Box<[Term; 3]>),
    /// Values, each with the condition under which it holds. Elsewhere there is none.
    Cases(Vec<[Term; 2]>),
    /// Operands, each with the comparison that precedes it, or `None` if a comma or nothing does.
    Chain(Vec<(Option<Comparison>, Term)>),
    All(Vec<Term>),
    Any(Vec<Term>),
    Not(Box<Term>),
    Exists(usize, Box<Term>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Multiply,
    Divide,
    Modulo,
    Power,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Unequal,
    Ordered { ascending: bool, strict: bool, lexicographic: bool },
}

fn comparison(text: &str) -> Option<Comparison> {
    Some(match text {
        "=" | "==" => Comparison::Equal,
        "!=" => Comparison::Unequal,
        "<" | "<=" | ">" | ">=" | "<<" | "<<=" | ">>" | ">>=" => Comparison::Ordered {
            ascending: text.starts_with('<'),
            strict: !text.ends_with('='),
            lexicographic: text.starts_with("<<") || text.starts_with(">>"),
        },
        _ => return None,
    })
}

const KEYWORDS: [&str; 18] = [
    "and", "or", "not", "implies", "mod", "exists", "forall", "true", "false", "floor", "ceil", "floord", "ceild",
    "min", "max", "nan", "infty", "infinity",
];
/// The last of those, which a parameter may be called.
const SPECIAL_VALUES: usize = 3;

/// The keyword that a name spells in any case.
pub fn keyword(name: &str) -> Option<&'static str> {
    KEYWORDS.into_iter().find(|word| word.eq_ignore_ascii_case(name))
}

fn is_reserved(name: &str) -> bool {
    KEYWORDS[..KEYWORDS.len() - SPECIAL_VALUES].contains(&name)
}

impl Term {
    fn wrap(self, form: impl FnOnce(Box<Term>) -> Form) -> Term {
        Term { offset: self.offset, form: form(Box::new(self)) }
    }

    fn negated(self) -> Term {
        match self.form {
            Form::Number(value) => Term { form: Form::Number(-value), ..self },
            _ => self.wrap(|term| Form::Scaled(Int::MINUS_ONE, term)),
        }
    }

    fn is_condition(&self) -> bool {
        matches!(self.form, Form::Chain(_) | Form::All(_) | Form::Any(_) | Form::Not(_) | Form::Exists(..))
    }

    fn binary(self, operator: Operator, right: Term) -> Term {
        Term { offset: right.offset, form: Form::Binary(operator, Box::new([self, right])) }
    }

    fn compared(self, symbol: &str, right: Term) -> Term {
        Term { offset: right.offset, form: Form::Chain(vec![(None, self), (comparison(symbol), right)]) }
    }
}

impl Literal {
    pub fn parse(lexer: &mut Lexer) -> Result<Literal> {
        let offset = lexer.offset;
        let parameters = Parameters::parse(lexer)?;
        Literal::parse_braces(lexer, offset, &parameters)
    }

    pub fn parse_braces<'a>(lexer: &mut Lexer<'a>, offset: usize, parameters: &Parameters<'a>) -> Result<Literal> {
        lexer.expect("{")?;
        // Omega's way to declare them.
        let is_inside = lexer.text == "Sym" && lexer.next().text == "=" && lexer.eat("Sym") && lexer.eat("=");
        let inside = is_inside.then(|| Parameters::list(lexer)).transpose()?;
        let (parameters, mut pieces) = (inside.as_ref().unwrap_or(parameters), Vec::new());
        while !lexer.eat("}") {
            pieces.push(parameters.parser(lexer)?.piece()?);
            if !lexer.eat(";") && lexer.text != "}" {
                return Err(lexer.expected("`;` or `}`"));
            }
        }
        Ok(Literal { offset, params: Params::new(parameters.names.iter().copied()), pieces })
    }
}

/// `[N, M = 0:N]`.
#[derive(Clone, Default)]
pub struct Parameters<'a> {
    pub names: Vec<&'a str>,
    /// Where the values of some stand, with their columns. Each piece reads them anew.
    values: Vec<(usize, Lexer<'a>)>,
}

impl<'a> Parameters<'a> {
    /// A list and its arrow, if they are there.
    pub fn parse(lexer: &mut Lexer<'a>) -> Result<Self> {
        if lexer.text != "[" {
            return Ok(Parameters::default());
        }
        let parameters = Parameters::list(lexer)?;
        lexer.expect("->").map(|()| parameters)
    }

    fn list(lexer: &mut Lexer<'a>) -> Result<Self> {
        let mut list = Parameters::default();
        lexer.expect("[")?;
        while !lexer.eat("]") {
            if !list.names.is_empty() && !lexer.eat(",") {
                return Err(lexer.expected("`,` or `]`"));
            }
            if list.names.contains(&lexer.text) || is_reserved(lexer.text) {
                return Err(lexer.expected("a new parameter's name"));
            }
            check_size(list.names.len(), lexer)?;
            list.names.push(lexer.name()?);
            if lexer.eat("=") {
                let (column, start) = (list.names.len() - 1, *lexer);
                list.parser(lexer)?.values_of(column)?;
                list.values.push((column, start));
            }
        }
        Ok(list)
    }

    /// One that knows the parameters and their values.
    fn parser<'l>(&self, lexer: &'l mut Lexer<'a>) -> Result<Parser<'l, 'a>> {
        let scope = self.names.iter().enumerate().map(|(column, name)| (*name, Variable::Column(column))).collect();
        let (here, columns) = (*lexer, self.names.len());
        let mut parser = Parser { lexer, scope, columns, bound: 0, definitions: Vec::new(), ranges: Vec::new() };
        for (column, start) in &self.values {
            *parser.lexer = *start;
            parser.values_of(*column)?;
        }
        *parser.lexer = here;
        Ok(parser)
    }
}

fn check_size(variables: usize, lexer: &Lexer) -> Result<()> {
    if variables >= MOST_VARIABLES {
        return Err(Error::parse(lexer.offset, format!("a set may have at most {MOST_VARIABLES} variables")));
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Variable {
    Column(usize),
    Bound(usize),
}

struct Parser<'l, 'a> {
    lexer: &'l mut Lexer<'a>,
    scope: Vec<(&'a str, Variable)>,
    columns: usize,
    bound: usize,
    definitions: Vec<(usize, Term)>,
    ranges: Vec<Term>,
}

impl<'a> Parser<'_, 'a> {
    fn at_tuple(&self) -> bool {
        self.lexer.text == "[" || self.lexer.kind == Kind::Name && self.lexer.next().text == "["
    }

    fn lookup(&self, name: &str) -> Option<Variable> {
        self.scope.iter().rev().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    /// The token, with a keyword in lower case. As in isl, a keyword may be in any case, unless it names a variable.
    fn word(&self) -> &'a str {
        let text = self.lexer.text;
        let has_capitals = self.lexer.kind == Kind::Name && text.len() > 1 && text.contains(char::is_uppercase);
        has_capitals.then(|| keyword(text)).flatten().filter(|_| self.lookup(text).is_none()).unwrap_or(text)
    }

    fn take(&mut self) -> &'a str {
        let word = self.word();
        self.lexer.advance();
        word
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.lexer.enter()?;
        let result = parse(self);
        self.lexer.leave(depth);
        result
    }

    fn piece(mut self) -> Result<Piece> {
        let offset = self.lexer.offset;
        let is_rational = self.lexer.text.eq_ignore_ascii_case("rat") && self.lookup(self.lexer.text).is_none();
        let is_rational =
            is_rational && self.lexer.next().text == ":" && !self.take().is_empty() && self.lexer.eat(":");
        let (mut from, mut to, mut value) = (None, None, None);
        if self.at_tuple() {
            from = Some(self.tuple()?);
        }
        if if from.is_some() { self.lexer.eat("->") } else { self.lexer.text != ":" } {
            if self.at_tuple() { to = Some(self.tuple()?) } else { value = Some(self.sum()?) }
        }
        if self.lexer.eat(":") && !matches!(self.lexer.text, ";" | "}") {
            let condition = self.formula(true)?;
            self.ranges.push(condition);
        }
        Ok(Piece { offset, is_rational, from, to, value, definitions: self.definitions, conditions: self.ranges })
    }

    fn tuple(&mut self) -> Result<Tuple> {
        let name = (self.lexer.kind == Kind::Name).then(|| self.lexer.advance());
        self.lexer.expect("[")?;
        if self.at_tuple() {
            let first = self.nested(Self::tuple)?;
            self.lexer.expect("->")?;
            let second = self.nested(Self::tuple)?;
            self.lexer.expect("]")?;
            return Ok(Tuple::wrapped(first, second).with_name(name));
        }
        let mut names = Vec::new();
        while !self.lexer.eat("]") {
            if !names.is_empty() && !self.lexer.eat(",") {
                return Err(self.lexer.expected("`,` or `]`"));
            }
            names.push(self.dimension()?);
        }
        Ok(Tuple::anonymous(names.len()).with_name(name).with_dim_names(names))
    }

    /// `i`, `i = values` or `values`.
    fn dimension(&mut self) -> Result<Option<&'a str>> {
        check_size(self.columns, self.lexer)?;
        let (column, text) = (self.columns, self.lexer.text);
        self.columns += 1;
        let is_new = self.lexer.kind == Kind::Name && self.lookup(text).is_none() && !is_reserved(text);
        let is_new = is_new && !matches!(self.word(), "nan" | "infty" | "infinity");
        let name = (is_new && matches!(self.lexer.next().text, "," | "]" | "=")).then(|| self.lexer.advance());
        self.scope.extend(name.map(|name| (name, Variable::Column(column))));
        if name.is_some() && !self.lexer.eat("=") || self.lexer.eat("*") {
            return Ok(name);
        }
        self.values_of(column).map(|()| name)
    }

    /// `e`, `e : condition; e : condition`, or `low:high`, where either bound may be missing.
    fn values_of(&mut self, column: usize) -> Result<()> {
        let offset = self.lexer.offset;
        let this = || Term { offset, form: Form::Column(column) };
        let low = if self.lexer.text == ":" { None } else { Some(self.formula(false)?) };
        let is_range = self.lexer.eat(":");
        let high = if is_range && !matches!(self.lexer.text, "," | "]") { Some(self.formula(false)?) } else { None };
        match (low, high) {
            (Some(value), Some(condition)) if condition.is_condition() => {
                let cases = self.cases(value, Some(condition), false)?;
                self.definitions.push((column, cases));
            }
            (Some(value), None) if !is_range => {
                let cases = self.cases(value, None, false)?;
                self.definitions.push((column, cases));
            }
            (low, high) => {
                self.ranges.extend(low.map(|low| this().compared(">=", low)));
                self.ranges.extend(high.map(|high| this().compared("<=", high)));
            }
        }
        Ok(())
    }

    /// The rest of `value : condition; value : condition`, after the first case.
    fn cases(&mut self, value: Term, condition: Option<Term>, lists: bool) -> Result<Term> {
        if condition.is_none() && (self.lexer.text != ";" || value.is_condition()) {
            return Ok(value);
        }
        let offset = value.offset;
        let always = || Term { offset, form: Form::All(Vec::new()) };
        let mut cases = vec![[value, condition.unwrap_or_else(always)]];
        while self.lexer.eat(";") {
            cases.push([self.sum()?, if self.lexer.eat(":") { self.formula(lists)? } else { always() }]);
        }
        Ok(Term { offset, form: Form::Cases(cases) })
    }

    /// With `lists`, a comma continues a comparison, as in `0 <= i, j < N`.
    fn formula(&mut self, lists: bool) -> Result<Term> {
        self.nested(|this| {
            let first = this.joined(["or", "||", "\\/", "|"], Form::Any, |this| {
                this.joined(["and", "&&", "/\\", "&"], Form::All, |this| this.negation(lists))
            })?;
            let offset = first.offset;
            if this.word() == "implies" {
                this.lexer.advance();
                return Ok(Term { offset, form: Form::Any(vec![first.wrap(Form::Not), this.formula(lists)?]) });
            }
            if !this.lexer.eat("?") {
                return Ok(first);
            }
            let then = this.formula(false)?;
            this.lexer.expect(":")?;
            Ok(Term { offset, form: Form::Choice(Box::new([first, then, this.formula(false)?])) })
        })
    }

    fn joined(
        &mut self,
        words: [&str; 4],
        form: fn(Vec<Term>) -> Form,
        mut operand: impl FnMut(&mut Self) -> Result<Term>,
    ) -> Result<Term> {
        let first = operand(self)?;
        if !words.contains(&self.word()) {
            return Ok(first);
        }
        let (offset, mut terms) = (first.offset, Vec::with_capacity(4));
        terms.push(first);
        while words.contains(&self.word()) {
            self.lexer.advance();
            terms.push(operand(self)?);
        }
        Ok(Term { offset, form: form(terms) })
    }

    fn negation(&mut self, lists: bool) -> Result<Term> {
        match self.word() {
            "not" | "!" => {
                self.lexer.advance();
                Ok(self.nested(|this| this.negation(lists))?.wrap(Form::Not))
            }
            "exists" | "forall" => self.quantified(),
            _ => self.chain(lists),
        }
    }

    fn quantified(&mut self) -> Result<Term> {
        let (offset, outer, names) = (self.lexer.offset, self.bound, self.scope.len());
        let is_universal = self.take() == "forall";
        let (has_parenthesis, mut terms) = (self.lexer.eat("("), Vec::new());
        loop {
            check_size(self.columns + self.bound, self.lexer)?;
            let (name, this) = (self.lexer.name()?, Term { offset, form: Form::Bound(self.bound) });
            self.scope.push((name, Variable::Bound(self.bound)));
            self.bound += 1;
            if self.lexer.eat("=") {
                terms.push(this.compared("=", self.sum()?));
            }
            if !self.lexer.eat(",") {
                break;
            }
        }
        self.lexer.expect(":")?;
        let body = self.formula(true)?;
        terms.push(if is_universal { body.wrap(Form::Not) } else { body });
        if has_parenthesis {
            self.lexer.expect(")")?;
        }
        let count = std::mem::replace(&mut self.bound, outer) - outer;
        self.scope.truncate(names);
        let exists = Term { offset, form: Form::All(terms) }.wrap(|body| Form::Exists(count, body));
        Ok(if is_universal { exists.wrap(Form::Not) } else { exists })
    }

    fn chain(&mut self, lists: bool) -> Result<Term> {
        let first = self.sum()?;
        let continues = |text| lists && text == "," || comparison(text).is_some();
        if !continues(self.lexer.text) {
            return Ok(first);
        }
        let (offset, mut links) = (first.offset, Vec::with_capacity(3));
        links.push((None, first));
        while continues(self.lexer.text) {
            links.push((comparison(self.lexer.advance()), self.sum()?));
        }
        if links.iter().all(|link| link.0.is_none()) {
            return Err(self.lexer.expected("a comparison"));
        }
        Ok(Term { offset, form: Form::Chain(links) })
    }

    fn sum(&mut self) -> Result<Term> {
        let first = self.product(true)?;
        if !matches!(self.lexer.text, "+" | "-") {
            return Ok(first);
        }
        let (offset, mut terms) = (first.offset, Vec::with_capacity(3));
        terms.push(first);
        while matches!(self.lexer.text, "+" | "-") {
            terms.push(if self.lexer.advance() == "-" { self.product(true)?.negated() } else { self.product(true)? });
        }
        Ok(Term { offset, form: Form::Sum(terms) })
    }

    /// As in isl, a sign or a leading number applies to all that follows: `2i mod 3` is `2 * (i mod 3)`. But at the
    /// `start` of a term, a sign is part of the number after it: `-7 mod 4` is 1.
    fn product(&mut self, start: bool) -> Result<Term> {
        self.nested(|this| {
            let mut is_negated = false;
            while this.lexer.eat("-") {
                is_negated = !is_negated;
            }
            if is_negated && !(start && this.lexer.kind == Kind::Number) {
                return Ok(this.product(false)?.negated());
            }
            let mut term = if is_negated { this.power()?.negated() } else { this.power()? };
            if let Form::Number(factor) = &term.form {
                let (kind, text) = (this.lexer.kind, this.word());
                let is_operand = text == "(" || kind == Kind::Name && !matches!(text, "and" | "or" | "implies" | "mod");
                if is_operand || this.lexer.eat("*") {
                    return Ok(this.product(false)?.wrap(|rest| Form::Scaled(factor.clone(), rest)));
                }
            }
            while matches!(this.word(), "*" | "/" | "//" | "%" | "mod") {
                this.lexer.enter()?;
                let symbol = this.lexer.advance();
                let right = if this.lexer.eat("-") { this.power()?.negated() } else { this.power()? };
                term = match symbol {
                    "*" => term.binary(Operator::Multiply, right),
                    "/" => term.binary(Operator::Divide, right),
                    "//" => term.binary(Operator::Divide, right).wrap(Form::Floor),
                    _ => term.binary(Operator::Modulo, right),
                };
            }
            Ok(term)
        })
    }

    fn power(&mut self) -> Result<Term> {
        let base = self.primary()?;
        if !self.lexer.eat("^") {
            return Ok(base);
        }
        let offset = self.lexer.offset;
        Ok(base.binary(Operator::Power, Term { offset, form: Form::Number(self.lexer.number()?) }))
    }

    fn primary(&mut self) -> Result<Term> {
        let (offset, text) = (self.lexer.offset, self.word());
        let form = match (self.lexer.kind, text) {
            (Kind::Number, _) => return Ok(Term { offset, form: Form::Number(self.lexer.number()?) }),
            (Kind::Symbol, "(" | "[") => {
                self.lexer.advance();
                let inner = self.formula(true)?;
                let condition = if self.lexer.eat(":") { Some(self.formula(true)?) } else { None };
                let inner = self.cases(inner, condition, true)?;
                self.lexer.expect(if text == "(" { ")" } else { "]" })?;
                return Ok(if text == "(" { inner } else { inner.wrap(Form::Floor) });
            }
            (Kind::Name, "floor" | "ceil" | "floord" | "ceild" | "min" | "max") => return self.call(),
            (Kind::Name, "true") => Form::All(Vec::new()),
            (Kind::Name, "false") => Form::Any(Vec::new()),
            (Kind::Name, _) => match self.lookup(text) {
                Some(Variable::Column(column)) => Form::Column(column),
                Some(Variable::Bound(level)) => Form::Bound(level),
                None if text == "nan" => Form::NotANumber,
                None if matches!(text, "infty" | "infinity") => Form::Infinite,
                None => return Err(self.lexer.expected("a declared variable or parameter")),
            },
            _ => return Err(self.lexer.expected("an expression")),
        };
        self.lexer.advance();
        Ok(Term { offset, form })
    }

    fn call(&mut self) -> Result<Term> {
        let (offset, name) = (self.lexer.offset, self.take());
        self.lexer.expect("(")?;
        let mut term = self.formula(false)?;
        if matches!(name, "min" | "max") {
            let mut terms = vec![term];
            while self.lexer.eat(",") {
                terms.push(self.formula(false)?);
            }
            self.lexer.expect(")")?;
            return Ok(Term { offset, form: Form::Extreme(name == "max", terms) });
        }
        if name.ends_with('d') {
            self.lexer.expect(",")?;
            term = term.binary(Operator::Divide, self.sum()?);
        }
        self.lexer.expect(")")?;
        Ok(if name.starts_with("floor") { term.wrap(Form::Floor) } else { term.negated().wrap(Form::Floor).negated() })
    }
}
