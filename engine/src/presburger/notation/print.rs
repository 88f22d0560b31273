//! Prints sets, maps and functions so that both Hedra and isl read them back.

use std::fmt::{self, Write};

use super::syntax::keyword;
use crate::presburger::{
    Aff, Int, Local, Map, MultiAff, Params, Polyhedron, PwAff, PwMultiAff, QuasiAffine, Row, Set, Tuple, UnionMap,
    UnionPwAff, UnionSet,
};

/// The text of each column.
#[derive(Clone)]
pub(crate) struct Names(pub Vec<String>);

impl Names {
    /// Distinct names for the parameters and the dimensions of `tuple`. Dimensions from `inputs` on are outputs.
    pub fn new(params: &Params, tuple: &Tuple, inputs: usize) -> Names {
        let mut names = Names(Vec::with_capacity(params.len() + tuple.dims() + 4));
        names.0.extend_from_slice(params.names());
        for dim in 0..tuple.dims() {
            let fallback = || if dim < inputs { format!("i{dim}") } else { format!("o{}", dim - inputs) };
            names.push_fresh(tuple.dim_name(dim).map_or_else(fallback, String::from));
        }
        names
    }

    fn push_fresh(&mut self, mut name: String) {
        while self.0.contains(&name) || keyword(&name).is_some() {
            name.push('\'');
        }
        self.0.push(name);
    }

    pub fn push_division(&mut self, numerator: &Row, denominator: &Int) {
        let mut text = String::from("floor((");
        self.row(&mut text, numerator);
        _ = write!(text, ")/{denominator})");
        self.0.push(text);
    }

    pub fn row(&self, out: &mut String, row: &Row) {
        let mut is_first = true;
        let mut sign = |out: &mut String, value: &Int| {
            out.push_str(match (std::mem::take(&mut is_first), value.is_negative()) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            });
        };
        for (column, value) in row.terms() {
            sign(out, &value);
            if !value.is_unit() {
                push_number(out, &value.abs());
                out.push_str(if self.0[column].ends_with(')') { "*" } else { "" });
            }
            out.push_str(&self.0[column]);
        }
        if row.is_constant() || !row.constant().is_zero() {
            sign(out, row.constant());
            push_number(out, &row.constant().abs());
        }
    }

    fn expression(&self, out: &mut String, expression: &QuasiAffine) {
        let mut names = self.clone();
        names.0.truncate(expression.columns());
        expression.divisions().iter().for_each(|d| names.push_division(&d.numerator, &d.denominator));
        names.row(out, expression.row());
    }

    /// Writes the tuple whose first column is `first`, with `entry` writing each dimension.
    pub fn tuple(out: &mut String, tuple: &Tuple, first: usize, entry: &mut impl FnMut(&mut String, usize)) {
        if tuple.is_none() {
            return;
        }
        out.push_str(tuple.name().unwrap_or_default());
        out.push('[');
        if let Some((from, to)) = tuple.pair() {
            Self::pair(out, from, to, first, entry);
        } else {
            for dim in 0..tuple.dims() {
                out.push_str(if dim > 0 { ", " } else { "" });
                entry(out, first + dim);
            }
        }
        out.push(']');
    }

    pub fn pair(out: &mut String, from: &Tuple, to: &Tuple, first: usize, entry: &mut impl FnMut(&mut String, usize)) {
        Self::tuple(out, from, first, entry);
        out.push_str(if from.is_none() { "" } else { " -> " });
        Self::tuple(out, to, first + from.dims(), entry);
    }

    pub fn condition(&mut self, shape: &Polyhedron) -> String {
        let mut text = String::new();
        self.constraints(&mut text, shape, |_| false);
        text
    }

    /// Writes the constraints of `shape`, except the equalities that `skip` accepts.
    pub fn constraints(&mut self, out: &mut String, shape: &Polyhedron, skip: impl Fn(&Row) -> bool) {
        let mut quantified = Vec::new();
        for local in shape.locals() {
            match local {
                Local::Division(division) => self.push_division(&division.numerator, &division.denominator),
                Local::Exists => {
                    self.push_fresh(format!("e{}", quantified.len()));
                    quantified.extend(self.0.last().cloned());
                }
            }
        }
        if !quantified.is_empty() {
            _ = write!(out, "exists ({}: ", quantified.join(", "));
        }
        let start = out.len();
        let separate = |out: &mut String| out.push_str(if out.len() > start { " and " } else { "" });
        for row in shape.equalities().iter().rev().filter(|row| !skip(row)) {
            separate(out);
            self.equality(out, shape, row);
        }
        let mut rows: Vec<&Row> = shape.inequalities().iter().collect();
        rows.sort_by_key(|row| std::cmp::Reverse((row.last_column(), row.last_column().map(|c| -row.sign(c)))));
        while let Some(row) = rows.pop() {
            separate(out);
            let Some(column) = row.last_column() else {
                out.push_str(if row.constant().is_negative() { "false" } else { "true" });
                continue;
            };
            let opposite = -row.coefficient(column);
            let partner =
                rows.iter().rposition(|r| r.last_column() == Some(column) && r.coefficient(column) == opposite);
            self.bounds(out, column, row, partner.map(|at| rows.remove(at)));
        }
        if !quantified.is_empty() {
            out.push_str(if out.len() == start { "true)" } else { ")" });
        }
        self.0.truncate(shape.columns());
    }

    fn equality(&self, out: &mut String, shape: &Polyhedron, row: &Row) {
        let Some(column) = row.last_column() else {
            return out.push_str(if row.is_zero() { "true" } else { "false" });
        };
        let (term, rest) = isolate(row, column);
        match shape.division_at(column) {
            Some(division) if division.bounds(column).iter().any(|bound| bound == row || *bound == -row) => {
                out.push('(');
                self.row(out, &rest);
                _ = write!(out, ") mod {} = 0", division.denominator);
            }
            _ => {
                self.row(out, &term);
                out.push_str(" = ");
                self.row(out, &rest);
            }
        }
    }

    /// Writes a bound on `column`, or with an upper `partner` a chain.
    fn bounds(&self, out: &mut String, column: usize, row: &Row, partner: Option<&Row>) {
        // Prefer `i < N` to `i <= N - 1`.
        let side = |row: &Row| {
            let ((_, rest), sign) = (isolate(row, column), i64::from(row.sign(column)));
            let is_strict = *rest.constant() == sign;
            (if is_strict { rest.plus(-sign) } else { rest }, if is_strict { " " } else { "= " })
        };
        let last = partner.unwrap_or(row);
        if partner.is_some() {
            let (low, relation) = side(row);
            self.row(out, &low);
            out.extend([" <", relation]);
        }
        self.row(out, &isolate(row, column).0);
        let (bound, relation) = side(last);
        out.extend([if last.sign(column) > 0 { " >" } else { " <" }, relation]);
        self.row(out, &bound);
    }
}

fn push_number(out: &mut String, value: &Int) {
    match value.to_i64() {
        Some(digit @ 0..=9) => out.push(char::from(b'0' + digit as u8)),
        _ => _ = write!(out, "{value}"),
    }
}

/// The positive multiple of `column` in `row`, and what it equals when `row` is 0.
fn isolate(row: &Row, column: usize) -> (Row, Row) {
    let mut rest = if row.sign(column) > 0 { -row } else { row.clone() };
    rest.set_coefficient(column, 0);
    (Row::term(column, row.coefficient(column).abs()), rest)
}

/// Writes `[N] -> { a; b }`.
pub fn braces(f: &mut fmt::Formatter<'_>, params: &Params, items: &[String]) -> fmt::Result {
    if !params.is_empty() {
        write!(f, "[{}] -> ", params.names().join(", "))?;
    }
    write!(f, "{{ {} }}", items.join("; "))
}

/// Joins the head of a piece and its alternative conditions, of which an empty one always holds.
pub(crate) fn with_conditions(mut head: String, conditions: &[String]) -> String {
    let colon = if head.is_empty() { ": " } else { " : " };
    match conditions {
        _ if conditions.iter().any(String::is_empty) => head.push_str(if head.is_empty() { ":" } else { "" }),
        [only] => head.extend([colon, only]),
        _ => head.extend([colon, "(", &conditions.join(") or ("), ")"]),
    }
    head
}

/// One item for each distinct way in which the pieces write the tuple.
fn items(set: &Set, is_map: bool) -> Vec<String> {
    let pair = set.tuple().pair().filter(|_| is_map);
    let mut names = Names::new(set.parameters(), set.tuple(), pair.map_or(set.dims(), |(from, _)| from.dims()));
    let (first, mut groups) = (set.parameters().len(), Vec::<(String, Vec<String>)>::new());
    let head = |entry: &mut dyn FnMut(&mut String, usize)| {
        let (mut out, entry) = (String::with_capacity(128), &mut |out: &mut String, column| entry(out, column));
        match pair {
            Some((from, to)) => Names::pair(&mut out, from, to, first, entry),
            None => Names::tuple(&mut out, set.tuple(), first, entry),
        }
        out
    };
    let mut positions = std::collections::BTreeMap::new();
    for piece in set.pieces() {
        // A dimension that an equality gives, and that nothing else uses, is written as its value.
        let defined = |row: &Row| {
            let column =
                row.last_column().filter(|c| (first..piece.columns()).contains(c) && row.coefficient(*c).is_unit())?;
            let users = piece.system.rows().chain(piece.divisions().map(|(_, division)| &division.numerator));
            (users.filter(|row| row.uses(column)).count() == 1).then_some(column)
        };
        let text = head(&mut |out, column| match piece
            .equalities()
            .iter()
            .find(|row| row.last_column() == Some(column) && defined(row).is_some())
        {
            Some(row) => names.row(out, &isolate(row, column).1),
            None => out.push_str(&names.0[column]),
        });
        let mut condition = String::with_capacity(128);
        names.constraints(&mut condition, piece, |row| defined(row).is_some());
        let at = *positions.entry(text.clone()).or_insert(groups.len());
        if at == groups.len() {
            groups.push((text, Vec::new()));
        }
        groups[at].1.push(condition);
    }
    if groups.is_empty() {
        groups.push((head(&mut |out, column| out.push_str(&names.0[column])), vec!["false".into()]));
    }
    groups.into_iter().map(|(head, conditions)| with_conditions(head, &conditions)).collect()
}

fn function_items<'a>(
    params: &Params,
    from: &Tuple,
    to: &Tuple,
    pieces: impl Iterator<Item = (&'a Polyhedron, &'a [QuasiAffine])>,
) -> Vec<String> {
    let mut names = Names::new(params, from, from.dims());
    let columns = params.len() + from.dims();
    let item = |(cell, values): (&Polyhedron, &[QuasiAffine])| {
        let (mut head, mut condition) = (String::new(), String::new());
        Names::pair(&mut head, from, to, params.len(), &mut |out, column| match column.checked_sub(columns) {
            None => out.push_str(&names.0[column]),
            Some(dim) => {
                out.push('(');
                names.expression(out, &values[dim]);
                out.push(')');
            }
        });
        names.constraints(&mut condition, cell, |_| false);
        with_conditions(head, &[condition])
    };
    pieces.map(item).collect()
}

fn pw_aff_items(function: &PwAff) -> Vec<String> {
    let pieces = function.pieces().iter().map(|(cell, value)| (cell, std::slice::from_ref(value)));
    function_items(function.parameters(), function.from_tuple(), &Tuple::anonymous(1), pieces)
}

impl PwMultiAff {
    /// The text between the braces.
    #[doc(hidden)]
    pub fn items(&self) -> Vec<String> {
        let pieces = self.pieces().iter().map(|(cell, values)| (cell, &values[..]));
        function_items(self.parameters(), self.from_tuple(), self.to_tuple(), pieces)
    }
}

impl UnionPwAff {
    /// The text between the braces, over parameters that include those of all parts.
    #[doc(hidden)]
    pub fn items(&self, params: &Params) -> Vec<String> {
        self.parts().iter().flat_map(|part| pw_aff_items(&part.with_params(params))).collect()
    }
}

macro_rules! printed {
    ($($type:ty, |$this:ident, $f:ident| $body:expr;)*) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, $f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let $this = self;
                $body
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    )*};
}

printed! {
    Set, |set, f| braces(f, set.parameters(), &items(set, false));
    Map, |map, f| braces(f, map.parameters(), &items(map.wrap(), true));
    UnionSet, |all, f| braces(f, all.parameters(), &all.parts().iter().flat_map(|s| items(s, false)).collect::<Vec<_>>());
    UnionMap, |all, f| braces(f, all.parameters(), &all.parts().iter().flat_map(|m| items(m.wrap(), true)).collect::<Vec<_>>());
    Aff, |aff, f| fmt::Display::fmt(&PwAff::from(aff.clone()), f);
    PwAff, |function, f| braces(f, function.parameters(), &pw_aff_items(function));
    UnionPwAff, |all, f| braces(f, &all.parameters(), &all.items(&all.parameters()));
    MultiAff, |function, f| fmt::Display::fmt(function.piecewise(), f);
    PwMultiAff, |function, f| braces(f, function.parameters(), &function.items());
}
