//! Turns a parsed literal into polyhedra.
//!
//! A formula is lowered into a polyhedron that is handed along, and split where the formula branches. Nothing is
//! simplified on the way, so the columns of quantified variables and divisions stay put.

use smallvec::{SmallVec, smallvec};

use super::syntax::{Comparison, Form, Literal, Operator, Piece, Term};
use crate::presburger::subtract::subtract;
use crate::presburger::{
    Budget, Error, Int, Map, Params, Polyhedron, PwAff, PwMultiAff, QuasiAffine, Result, Row, Set, Tuple, UnionMap,
    UnionPwAff, UnionSet,
};

/// `row / denominator`, with a positive denominator.
#[derive(Clone)]
pub(crate) struct Value {
    pub row: Row,
    pub denominator: Int,
}

impl Value {
    fn whole(row: Row) -> Value {
        Value { row, denominator: Int::ONE }
    }

    fn plus(mut self, sign: i64, other: &Value) -> Value {
        let common = self.denominator.lcm(&other.denominator);
        self.row.combine(
            &common.floor_div(&self.denominator),
            &(common.floor_div(&other.denominator) * sign),
            &other.row,
        );
        Value { row: self.row, denominator: common }
    }

    /// A row with the sign of `self - other`.
    pub fn excess(&self, other: &Value) -> Row {
        self.clone().plus(-1, other).row
    }
}

type Branches = SmallVec<[Polyhedron; 1]>;
type Cases<T> = SmallVec<[(Polyhedron, T); 1]>;
type Values = SmallVec<[Value; 3]>;

pub(crate) struct Lowering<'b> {
    /// The column of each quantified variable in scope.
    pub bound: Vec<usize>,
    pub budget: &'b mut Budget,
}

/// Whether the term's value has a single piece.
fn is_plain(term: &Term) -> bool {
    match &term.form {
        Form::Sum(terms) => terms.iter().all(is_plain),
        Form::Scaled(_, inner) | Form::Floor(inner) => is_plain(inner),
        Form::Binary(_, operands) => operands.iter().all(is_plain),
        Form::Extreme(..) | Form::Choice(_) | Form::Cases(_) | Form::NotANumber => false,
        _ => true,
    }
}

pub(crate) fn operands(term: &Term) -> &[Term] {
    match &term.form {
        Form::Sum(terms) => terms,
        Form::Scaled(_, inner) | Form::Floor(inner) => std::slice::from_ref(inner),
        Form::Binary(_, operands) => &operands[..],
        _ => &[],
    }
}

impl<'b> Lowering<'b> {
    pub fn new(budget: &'b mut Budget) -> Self {
        Self { bound: Vec::new(), budget }
    }

    /// The value of a term that has a single piece.
    pub fn plain(&mut self, shape: &mut Polyhedron, term: &Term) -> Result<Value> {
        self.apply(shape, term, &mut |this, shape, at| this.plain(shape, &operands(term)[at]))
    }

    /// The value of `term`, given a way to get those of its operands.
    fn apply(
        &mut self,
        shape: &mut Polyhedron,
        term: &Term,
        operand: &mut dyn FnMut(&mut Self, &mut Polyhedron, usize) -> Result<Value>,
    ) -> Result<Value> {
        let fail = |message| Err(Error::parse(term.offset, message));
        let value = match &term.form {
            Form::Number(value) => Value::whole(Row::from_constant(value)),
            Form::Column(column) => Value::whole(Row::variable(*column)),
            Form::Bound(level) => Value::whole(Row::variable(self.bound[*level])),
            Form::Sum(terms) => {
                let first = operand(self, shape, 0)?;
                (1..terms.len()).try_fold(first, |sum, at| Ok::<_, Error>(sum.plus(1, &operand(self, shape, at)?)))?
            }
            Form::Scaled(factor, _) => {
                let value = operand(self, shape, 0)?;
                Value { row: value.row.scaled(factor), ..value }
            }
            Form::Floor(_) => {
                let value = operand(self, shape, 0)?;
                Value::whole(shape.floor(&value.row, value.denominator))
            }
            Form::Binary(operator, _) => {
                let (mut a, mut b) = (operand(self, shape, 0)?, operand(self, shape, 1)?);
                if *operator == Operator::Multiply && a.row.is_constant() {
                    std::mem::swap(&mut a, &mut b);
                }
                let constant = b.row.constant();
                match operator {
                    _ if !b.row.is_constant() => return fail("expected a constant: the expression must be affine"),
                    Operator::Multiply => {
                        Value { row: a.row.scaled(constant), denominator: a.denominator * b.denominator }
                    }
                    Operator::Power => match constant.to_i64().filter(|_| a.row.is_constant()) {
                        Some(power @ 0..=4096) => {
                            self.budget.charge((1 + a.row.cost() + a.denominator.cost()) * (power * power) as u64)?;
                            let row = Row::from_constant(a.row.constant().pow(power as u32));
                            Value { row, denominator: a.denominator.pow(power as u32) }
                        }
                        _ => {
                            return fail(
                                "expected a constant to a power of at most 4096: the expression must be affine",
                            );
                        }
                    },
                    _ if !constant.is_positive() => return fail("expected a positive divisor"),
                    Operator::Divide => {
                        Value { row: a.row.scaled(b.denominator), denominator: a.denominator * constant }
                    }
                    Operator::Modulo => {
                        let quotient = shape.floor(&a.row.scaled(&b.denominator), &a.denominator * constant);
                        a.plus(-1, &Value { row: quotient.scaled(constant), denominator: b.denominator })
                    }
                }
            }
            Form::Extreme(..) | Form::Choice(_) | Form::Cases(_) => {
                return fail("expected an expression with a single piece");
            }
            Form::NotANumber | Form::Infinite => return fail("expected a finite number"),
            _ => return fail("expected a number, found a condition"),
        };
        self.budget.charge(value.row.cost() + value.denominator.cost() + shape.locals.len() as u64)?;
        Ok(value)
    }

    fn copy(&mut self, shape: &Polyhedron) -> Result<Polyhedron> {
        // Memory is the scarcer resource when branches multiply.
        self.budget.charge_rows(40 * (shape.system.len() + 4))?;
        Ok(shape.clone())
    }

    fn all_values<'t>(&mut self, shape: Polyhedron, terms: impl Iterator<Item = &'t Term>) -> Result<Cases<Values>> {
        let mut cases: Cases<Values> = smallvec![(shape, Values::new())];
        for term in terms {
            if is_plain(term) {
                for (shape, values) in &mut cases {
                    values.push(self.plain(shape, term)?);
                }
                continue;
            }
            for (shape, values) in std::mem::take(&mut cases) {
                for (shape, value) in self.value(shape, term)? {
                    cases.push((shape, values.iter().cloned().chain([value]).collect()));
                }
            }
        }
        Ok(cases)
    }

    /// Disjoint parts of `shape`, each with the term's value there.
    fn value(&mut self, shape: Polyhedron, term: &Term) -> Result<Cases<Value>> {
        let mut cases = Cases::new();
        match &term.form {
            Form::Extreme(is_maximum, terms) => {
                for (shape, values) in self.all_values(shape, terms.iter())? {
                    for (at, best) in values.iter().enumerate() {
                        let mut part = self.copy(&shape)?;
                        self.budget.charge_rows(40 * values.len())?;
                        for (other, value) in values.iter().enumerate().filter(|(other, _)| *other != at) {
                            let lead = if *is_maximum { best.excess(value) } else { value.excess(best) };
                            part.add_inequality(&lead.plus(-i64::from(other < at)));
                        }
                        cases.push((part, best.clone()));
                    }
                }
            }
            // It equals nothing, and no comparison with it holds.
            Form::NotANumber => {}
            Form::Cases(all) => {
                for [value, condition] in all {
                    let copy = self.copy(&shape)?;
                    for part in self.constrain(copy, condition)? {
                        cases.extend(self.value(part, value)?);
                    }
                }
            }
            Form::Choice(terms) => {
                let copy = self.copy(&shape)?;
                for part in self.constrain(copy, &terms[0])? {
                    cases.extend(self.value(part, &terms[1])?);
                }
                for part in self.exclude(shape, &terms[0])? {
                    cases.extend(self.value(part, &terms[2])?);
                }
            }
            _ => {
                for (mut shape, values) in self.all_values(shape, operands(term).iter())? {
                    let value = self.apply(&mut shape, term, &mut |_, _, at| Ok(values[at].clone()))?;
                    cases.push((shape, value));
                }
            }
        }
        Ok(cases)
    }

    fn for_each(
        &mut self,
        branches: Branches,
        mut step: impl FnMut(&mut Self, Polyhedron) -> Result<Branches>,
    ) -> Result<Branches> {
        let mut result = Branches::new();
        for shape in branches {
            result.extend(step(self, shape)?);
        }
        Ok(result)
    }

    /// The parts of `shape` where `term` holds.
    fn constrain(&mut self, mut shape: Polyhedron, term: &Term) -> Result<Branches> {
        match &term.form {
            Form::All(terms) => terms
                .iter()
                .try_fold(smallvec![shape], |all, term| self.for_each(all, |this, shape| this.constrain(shape, term))),
            Form::Any(terms) => {
                let mut branches = Branches::new();
                for term in terms {
                    let copy = self.copy(&shape)?;
                    branches.extend(self.constrain(copy, term)?);
                }
                Ok(branches)
            }
            Form::Not(inner) => self.exclude(shape, inner),
            Form::Exists(count, body) => {
                let outer = self.bound.len();
                self.bound.extend((0..*count).map(|_| shape.add_existential()));
                let branches = self.constrain(shape, body);
                self.bound.truncate(outer);
                branches
            }
            Form::Chain(links) => self.chain(shape, links),
            _ => Err(Error::parse(term.offset, "expected a condition, found a number")),
        }
    }

    /// The parts of `shape` where `term` does not hold.
    fn exclude(&mut self, shape: Polyhedron, term: &Term) -> Result<Branches> {
        let everything = Polyhedron::universe(shape.width());
        let holes = self.constrain(everything.clone(), term)?;
        let mut branches = Branches::new();
        for rest in subtract(&[everything], &holes, self.budget)? {
            let mut part = self.copy(&shape)?;
            part.add_constraints(&rest, |column| column);
            branches.push(part);
        }
        Ok(branches)
    }

    fn chain(&mut self, shape: Polyhedron, links: &[(Option<Comparison>, Term)]) -> Result<Branches> {
        let mut branches: Branches = smallvec![shape];
        let mut lists = links.chunk_by(|_, next| next.0.is_none());
        let mut left = lists.next().expect("a chain has operands");
        for right in lists {
            let comparison = right[0].0.expect("a later list follows a comparison");
            if let Comparison::Ordered { lexicographic: true, ascending, strict } = comparison {
                let (low, high) = if ascending { (left, right) } else { (right, left) };
                branches = self.for_each(branches, |this, shape| this.precede(shape, low, high, strict))?;
            } else {
                for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (&a.1, &b.1))) {
                    if let ([shape], true) =
                        (&mut branches[..], comparison != Comparison::Unequal && is_plain(a) && is_plain(b))
                    {
                        let excess = self.plain(shape, a)?.plus(-1, &self.plain(shape, b)?).row;
                        require(shape, excess, comparison);
                    } else {
                        branches = self.for_each(branches, |this, shape| this.compare(shape, a, comparison, b))?;
                    }
                }
            }
            left = right;
        }
        Ok(branches)
    }

    fn compare(&mut self, shape: Polyhedron, a: &Term, comparison: Comparison, b: &Term) -> Result<Branches> {
        // `x <= min(a, b)` needs no case split.
        if let Comparison::Ordered { ascending, .. } = comparison {
            let whole: Branches;
            if let Form::Extreme(is_maximum, terms) = &a.form
                && *is_maximum == ascending
            {
                whole = smallvec![shape];
                return terms
                    .iter()
                    .try_fold(whole, |all, a| self.for_each(all, |this, s| this.compare(s, a, comparison, b)));
            }
            if let Form::Extreme(is_maximum, terms) = &b.form
                && *is_maximum != ascending
            {
                whole = smallvec![shape];
                return terms
                    .iter()
                    .try_fold(whole, |all, b| self.for_each(all, |this, s| this.compare(s, a, comparison, b)));
            }
        }
        let mut branches = Branches::new();
        for (mut shape, values) in self.all_values(shape, [a, b].into_iter())? {
            let excess = values[0].excess(&values[1]);
            if comparison == Comparison::Unequal {
                branches.push(self.copy(&shape)?.and(&excess.violated()));
            }
            require(&mut shape, excess, comparison);
            branches.push(shape);
        }
        Ok(branches)
    }

    fn precede(
        &mut self,
        shape: Polyhedron,
        low: &[(Option<Comparison>, Term)],
        high: &[(Option<Comparison>, Term)],
        strict: bool,
    ) -> Result<Branches> {
        if low.len() != high.len() {
            return Err(Error::parse(high[0].1.offset, "expected lists of the same length"));
        }
        let mut branches = Branches::new();
        for (mut tied, values) in self.all_values(shape, low.iter().chain(high).map(|link| &link.1))? {
            for (a, b) in values.iter().zip(&values[low.len()..]) {
                branches.push(self.copy(&tied)?.and(&b.excess(a).plus(-1)));
                tied.add_equality(&b.excess(a));
            }
            branches.extend((!strict).then_some(tied));
        }
        Ok(branches)
    }

    /// The polyhedra of a piece with this many parameters.
    pub fn piece(&mut self, piece: &Piece, params: usize) -> Result<Vec<Polyhedron>> {
        let columns = params + [&piece.from, &piece.to].into_iter().flatten().map(Tuple::dims).sum::<usize>();
        let mut branches: Branches = smallvec![Polyhedron::universe(columns)];
        for (column, term) in &piece.definitions {
            let this = Term { offset: term.offset, form: Form::Column(*column) };
            branches =
                self.for_each(branches, |lowering, shape| lowering.compare(shape, &this, Comparison::Equal, term))?;
        }
        for term in &piece.conditions {
            branches = self.for_each(branches, |this, shape| this.constrain(shape, term))?;
        }
        let mut pieces = Vec::with_capacity(branches.len());
        for mut shape in branches {
            pieces.extend(shape.simplify(self.budget)?.then_some(shape));
        }
        Ok(pieces)
    }
}

/// Constrains the sign of `excess`, the left side minus the right. `!=` gets its upper half.
fn require(shape: &mut Polyhedron, excess: Row, comparison: Comparison) {
    match comparison {
        Comparison::Equal => shape.system.equalities.push(excess),
        Comparison::Unequal => shape.system.inequalities.push(excess.plus(-1)),
        Comparison::Ordered { ascending, strict, .. } => {
            shape.system.inequalities.push(if ascending { -excess } else { excess }.plus(-i64::from(strict)));
        }
    }
}

impl Piece {
    /// That of a map is a wrapped pair.
    pub(crate) fn tuple(&self) -> Tuple {
        self.to.clone().into_iter().fold(self.from.clone().unwrap_or_else(Tuple::none), Tuple::wrapped)
    }
}

impl Literal {
    /// The piece's points; those of a map as wrapped pairs.
    pub fn points_of(&self, piece: &Piece, budget: &mut Budget) -> Result<Set> {
        if piece.is_rational {
            return Err(Error::parse(piece.offset, "expected a set of integers, found one of rationals"));
        }
        Ok(Set::from_pieces(self.params.clone(), piece.tuple(), Lowering::new(budget).piece(piece, self.params.len())?))
    }

    fn expect_all(&self, what: &str, accept: impl Fn(&Piece) -> bool) -> Result<()> {
        match self.pieces.iter().find(|piece| !accept(piece)) {
            Some(piece) => Err(Error::parse(piece.offset, format!("expected {what}"))),
            None => Ok(()),
        }
    }

    pub fn to_union_set(&self, budget: &mut Budget) -> Result<UnionSet> {
        self.expect_all("an element of a set, without `->`", |piece| piece.to.is_none() && piece.value.is_none())?;
        let mut union = UnionSet::empty(self.params.clone());
        for piece in &self.pieces {
            budget.charge(8 * union.parts().len() as u64)?;
            union.add(self.points_of(piece, budget)?);
        }
        Ok(union)
    }

    pub fn to_union_map(&self, budget: &mut Budget) -> Result<UnionMap> {
        self.expect_all("a pair of tuples joined by `->`", |piece| piece.to.is_some())?;
        let mut union = UnionMap::empty(self.params.clone());
        for piece in &self.pieces {
            budget.charge(8 * union.parts().len() as u64)?;
            union.add(Map(self.points_of(piece, budget)?));
        }
        Ok(union)
    }

    pub fn to_set(&self, budget: &mut Budget) -> Result<Set> {
        self.expect_all("an element of a set, without `->`", |piece| piece.to.is_none() && piece.value.is_none())?;
        Ok(self.in_one_space(budget)?.unwrap_or_else(|| Set::empty(self.params.clone(), Tuple::none())))
    }

    pub fn to_map(&self, budget: &mut Budget) -> Result<Map> {
        self.expect_all("a pair of tuples joined by `->`", |piece| piece.to.is_some())?;
        self.in_one_space(budget)?.map(Map).ok_or_else(|| Error::parse(self.offset, "expected a pair of tuples"))
    }

    fn in_one_space(&self, budget: &mut Budget) -> Result<Option<Set>> {
        let mut all: Option<Set> = None;
        for piece in &self.pieces {
            let mut next = self.points_of(piece, budget)?;
            match &mut all {
                Some(all) => {
                    all.tuple.expect(&next.tuple).map_err(|error| Error::parse(piece.offset, error.to_string()))?;
                    all.pieces.append(&mut next.pieces);
                }
                None => all = Some(next),
            }
        }
        Ok(all)
    }

    /// Reads `{ S[i] -> [(e)] : condition }`, or `{ [(e)] : condition }` for a function of the parameters.
    pub fn to_union_pw_aff(&self, budget: &mut Budget) -> Result<UnionPwAff> {
        let is_function =
            |p: &Piece| p.value.is_none() && p.to.as_ref().or(p.from.as_ref()).is_some_and(|t| t.dims() == 1);
        self.expect_all("a function with one value, such as `S[i] -> [(i)]`", is_function)?;
        let function = |piece: &Piece| -> Result<PwAff> {
            let from = piece.from.clone().filter(|_| piece.to.is_some()).unwrap_or_else(Tuple::none);
            if let Some(function) = self.written_function(piece, &from, budget)? {
                return Ok(function);
            }
            let graph = Map(self.points_of(piece, budget)?.with_tuple(Tuple::wrapped(from, Tuple::anonymous(1))));
            match PwMultiAff::from_map(&graph, budget) {
                Err(Error::Invalid(message)) => Err(Error::parse(piece.offset, message)),
                result => Ok(result?.output(0)),
            }
        };
        self.pieces.iter().map(function).collect()
    }

    /// The function as it is written, if that is one integer expression without conditions.
    fn written_function(&self, piece: &Piece, from: &Tuple, budget: &mut Budget) -> Result<Option<PwAff>> {
        let columns = self.params.len() + from.dims();
        let values = if piece.conditions.is_empty() { written_values(piece, columns, 1, budget)? } else { None };
        Ok(values.filter(|_| piece.definitions.len() == 1).map(|mut values| {
            let pieces = vec![(Polyhedron::universe(columns), values.remove(0))];
            PwAff::from_pieces(self.params.clone(), from.clone(), pieces)
        }))
    }

    /// A single-valued map with the very formulas that it is written with, if each output has one. A map forgets them,
    /// and finding them again may take several cases.
    pub fn to_written_function(&self, params: &Params, budget: &mut Budget) -> Result<Option<PwMultiAff>> {
        let (whole, own) = (self.to_map(budget)?, self.params.len());
        let (from, to, mut cells) = (whole.from_tuple(), whole.to_tuple(), Vec::new());
        let Some(places) = self.params.names().iter().map(|name| params.position(name)).collect::<Option<Vec<_>>>()
        else {
            return Ok(None);
        };
        let target = |column: usize| places.get(column).copied().unwrap_or_else(|| column - own + params.len());
        let (columns, mut taken) = (params.len() + from.dims(), Vec::new());
        for piece in &self.pieces {
            let Some(values) = written_values(piece, own + from.dims(), to.dims(), budget)? else { return Ok(None) };
            let values = Vec::from_iter(values.iter().map(|value| value.remapped(columns, target)));
            let domain = Map(self.points_of(piece, budget)?).domain(budget)?.with_params(params).coalesce(budget)?;
            for part in domain.pieces() {
                let fresh = subtract(std::slice::from_ref(part), &taken, budget)?;
                cells.extend(fresh.into_iter().map(|cell| (cell, values.clone())));
                taken.push(part.clone());
            }
        }
        Ok(Some(PwMultiAff::from_pieces(params.clone(), from.clone(), to.clone(), cells)))
    }
}

/// The `count` dimensions after the first `columns`, if each is written as an integer expression of those.
fn written_values(
    piece: &Piece,
    columns: usize,
    count: usize,
    budget: &mut Budget,
) -> Result<Option<Vec<QuasiAffine>>> {
    let mut values = Vec::new();
    for output in columns..columns + count {
        let Some((_, term)) = piece.definitions.iter().find(|own| own.0 == output && is_plain(&own.1)) else {
            return Ok(None);
        };
        let mut frame = Polyhedron::universe(columns + count);
        let value = Lowering::new(budget).plain(&mut frame, term)?;
        let written = frame.expression(&value.row);
        if !value.denominator.is_one() || written.involves(columns..columns + count) {
            return Ok(None);
        }
        values.push(written.remapped(columns, |column| column));
    }
    Ok(Some(values))
}
