//! What is known at a point of the generated code.
//!
//! Every polyhedron here has the same columns: the parameters, one for each schedule dimension, and then those of
//! the statement. Once a dimension has been generated, its column is gone from everything if it got no loop, and
//! otherwise counts the steps of its loop. So strides never show up as constraints.

use std::rc::Rc;

use crate::presburger::hull::shared_constraints;
use crate::presburger::solver::Solver;
use crate::presburger::subtract::intersect;
use crate::presburger::{Budget, Error, Int, Params, Polyhedron, QuasiAffine, Result, Row, Set, Tuple};

/// More alternatives than this are forgotten.
const MOST_ALTERNATIVES: usize = 12;

/// A convex part of the instances of one statement, with their schedule so far.
#[derive(Clone)]
pub(super) struct Item {
    pub statement: Tuple,
    pub shape: Polyhedron,
}

#[derive(Clone)]
pub(super) struct Scope {
    pub params: Params,
    /// What the context and the enclosing loops ensure. It has a rational point and no existentials.
    pub known: Rc<Polyhedron>,
    /// One of these holds too.
    pub alternatives: Rc<Vec<Polyhedron>>,
    /// For each column that has been generated, the value of its dimension.
    values: Vec<Option<Rc<QuasiAffine>>>,
    /// For each column with a strided loop, the iterator is `stride * column + offset`.
    pub strides: Vec<Option<Rc<(Int, QuasiAffine)>>>,
}

impl Scope {
    pub fn new(params: Params, dims: usize) -> Scope {
        let (everything, columns) = (Polyhedron::universe(params.len() + dims), params.len() + dims);
        let (known, alternatives) = (Rc::new(everything.clone()), Rc::new(vec![everything]));
        Scope { params, known, alternatives, values: vec![None; columns], strides: vec![None; columns] }
    }

    pub fn columns(&self) -> usize {
        self.known.columns()
    }

    pub fn value(&self, column: usize) -> QuasiAffine {
        self.values[column].as_deref().cloned().unwrap_or_else(|| QuasiAffine::variable(self.columns(), column))
    }

    /// The scope in which the dimension of `column` has this value.
    pub fn with_value(&self, column: usize, value: QuasiAffine) -> Scope {
        let mut inner = self.clone();
        inner.values[column] = Some(Rc::new(value));
        inner
    }

    pub fn solver(&self, budget: &mut Budget) -> Result<Solver> {
        Ok(Solver::new((*self.known).clone(), budget)?.expect("what is known has a rational point"))
    }

    /// Adds what always holds. False if that cannot be.
    pub fn learn(&mut self, fact: &Polyhedron, budget: &mut Budget) -> Result<bool> {
        let mut known = self.known.intersect(fact);
        let is_possible = known.simplify(budget)? && !known.is_empty(budget)?;
        if is_possible {
            self.known = Rc::new(known);
        }
        Ok(is_possible)
    }

    /// Adds that one of `cases` holds, without trying to find what they share.
    pub fn learn_alternatives(&mut self, cases: &[Polyhedron], budget: &mut Budget) -> Result<()> {
        if cases.len() > 1 && cases.len() * self.alternatives.len() <= MOST_ALTERNATIVES {
            self.alternatives = Rc::new(intersect(&self.alternatives, cases, budget)?);
        }
        Ok(())
    }

    /// Adds that one of `cases` holds. False if that cannot be.
    pub fn learn_any(&mut self, cases: &[Polyhedron], budget: &mut Budget) -> Result<bool> {
        self.learn_alternatives(cases, budget)?;
        match cases {
            [only] if !only.has_existentials() => self.learn(only, budget),
            _ => self.learn(&shared_constraints(cases, self.columns(), budget)?, budget),
        }
    }

    /// The pieces of a set over schedule dimensions, followed by `own` dimensions of a statement whose first column
    /// is `statement`. At most `depth` schedule dimensions are allowed.
    pub fn import(
        &self,
        set: &Set,
        depth: usize,
        own: usize,
        statement: usize,
        budget: &mut Budget,
    ) -> Result<Vec<Polyhedron>> {
        let outer = self.params.len() + set.dims() - own;
        if set.dims() - own > depth {
            return Err(Error::invalid(format!("expected at most {depth} schedule dimensions in {set}")));
        }
        let mut pieces = Vec::new();
        for piece in set.pieces_over(&self.params).iter() {
            let mut shape = Polyhedron::universe(self.columns());
            let value = |c: usize| match self.values.get(c).filter(|_| c < outer) {
                Some(Some(value)) => shape.add_expression(value),
                Some(None) => Row::variable(c),
                None => Row::variable(statement + c - outer),
            };
            let values: Vec<Row> = (0..piece.columns()).map(value).collect();
            shape.add_preimage(piece, |column| values[column].clone());
            pieces.extend(shape.simplify(budget)?.then_some(shape));
        }
        Ok(pieces)
    }
}

/// `shape` with `column` replaced by `value`, which may use that column. `None` if it is plainly empty.
pub(super) fn substituted(
    shape: &Polyhedron,
    column: usize,
    value: &QuasiAffine,
    budget: &mut Budget,
) -> Result<Option<Polyhedron>> {
    let mut result;
    if value.divisions().is_empty() {
        result = shape.clone();
        result.substitute(column, value.row());
    } else {
        result = Polyhedron::universe(shape.columns());
        let row = result.add_expression(value);
        result.add_preimage(shape, |other| if other == column { row.clone() } else { Row::variable(other) });
    }
    Ok(result.simplify(budget)?.then_some(result))
}

impl Item {
    pub fn with_shape(&self, shape: Polyhedron) -> Item {
        Item { statement: self.statement.clone(), shape }
    }
}

/// The items with `column` replaced by `value`.
pub(super) fn substitute_all(
    items: &[Item],
    column: usize,
    value: &QuasiAffine,
    budget: &mut Budget,
) -> Result<Vec<Item>> {
    let replace = |item: &Item| substituted(&item.shape, column, value, budget).map(|s| s.map(|s| item.with_shape(s)));
    items.iter().map(replace).filter_map(Result::transpose).collect()
}

/// The parts of the items that lie in one of `regions`.
pub(super) fn restrict_all(items: &[Item], regions: &[Polyhedron], budget: &mut Budget) -> Result<Vec<Item>> {
    let mut parts = Vec::new();
    for item in items {
        parts.extend(
            intersect(std::slice::from_ref(&item.shape), regions, budget)?.into_iter().map(|s| item.with_shape(s)),
        );
    }
    Ok(parts)
}
