//! A nest as loops over addresses, which is what the model walks.

use super::footprint::{self, Lines};
use super::layout::{ADDRESS_BITS, Fixed, Place};
use super::reuse::trips_in_a_line;
use super::{Error, Result};
use crate::ast::{self, Comparison, Expr};
use crate::document::forms::cases;
use crate::presburger::{Budget, Int, Map, Params, Set, Tuple, UnionMap};
use crate::scop::{Affine, Var};

/// One access of one call.
pub struct Touch {
    /// Its number in the nest.
    pub id: usize,
    pub slot: u32,
    /// In terms of the statement's coordinates.
    pub address: Affine,
    pub condition: Vec<Affine>,
    /// The address as a constant and a factor for each loop's depth, if it is that simple and always happens.
    pub linear: Option<(i64, Vec<(usize, i64)>)>,
}

pub struct Loop {
    pub depth: usize,
    pub lower: Expr,
    pub upper: Expr,
    pub step: i64,
    pub body: Step,
    /// For each touch inside: after how many trips it may be in other lines, as a power of two; 0 for never.
    pub periods: Vec<(usize, u64)>,
    /// Whether the bounds and tests inside are the same in every trip.
    pub is_rigid: bool,
    /// If the body is only linear touches: their slots and their strides per trip, last touch first.
    pub stream: Option<Vec<Stream>>,
}

#[derive(Clone)]
pub struct Stream {
    pub slot: u32,
    pub linear: (i64, Vec<(usize, i64)>),
    pub stride: i64,
}

pub enum Step {
    Loop(Box<Loop>),
    If(Expr, Box<[Step; 2]>),
    /// Each part with about the number of its accesses.
    Block(Vec<(Step, f64)>),
    Call(Vec<Expr>, Vec<Touch>),
}

/// What one statement does to one array.
pub struct Slot {
    /// By their places in the nest and in the statement, which stay the same when other nests change.
    pub member: usize,
    pub access: usize,
    pub accesses: u64,
    pub lines: Lines,
}

pub struct Nest {
    pub root: Step,
    pub depth: usize,
    pub touches: usize,
    pub slots: Vec<Slot>,
    pub accesses: u64,
    /// The lines that it touches.
    pub footprint: u64,
}

/// Truth values are 0 and 1. All values are far from overflowing, since the nest's counts and addresses are.
pub fn value(expr: &Expr, at: &[i64]) -> i64 {
    let (of, word) = (|expr: &Expr| value(expr, at), |number: &Int| number.to_i64().unwrap_or(i64::MAX));
    match expr {
        Expr::Int(number) => word(number),
        Expr::Bool(holds) => i64::from(*holds),
        Expr::Param(_) => unreachable!("the parameters are fixed"),
        Expr::Iterator(depth) => at[*depth],
        Expr::Add(a, b) => of(a).wrapping_add(of(b)),
        Expr::Sub(a, b) => of(a).wrapping_sub(of(b)),
        Expr::Neg(a) => of(a).wrapping_neg(),
        Expr::Mul(a, b) => of(a).wrapping_mul(of(b)),
        Expr::Min(a, b) | Expr::And(a, b) => of(a).min(of(b)),
        Expr::Max(a, b) | Expr::Or(a, b) => of(a).max(of(b)),
        Expr::FloorDiv(a, by) | Expr::Div(a, by) | Expr::ExactDiv(a, by) => of(a).div_euclid(word(by)),
        Expr::Rem(a, by) => of(a).rem_euclid(word(by)),
        Expr::Select(test, a, b) => of(if of(test) != 0 { a } else { b }),
        Expr::Compare(comparison, a, b) => i64::from(match (comparison, of(a), of(b)) {
            (Comparison::Eq, a, b) => a == b,
            (Comparison::Lt, a, b) => a < b,
            (Comparison::Le, a, b) => a <= b,
            (Comparison::Gt, a, b) => a > b,
            (Comparison::Ge, a, b) => a >= b,
        }),
    }
}

pub fn linear_value((constant, factors): &(i64, Vec<(usize, i64)>), at: &[i64]) -> i64 {
    factors.iter().fold(*constant, |sum, (depth, factor)| sum.wrapping_add(at[*depth].wrapping_mul(*factor)))
}

fn uses(expr: &Expr, depth: usize) -> bool {
    match expr {
        Expr::Int(_) | Expr::Bool(_) | Expr::Param(_) => false,
        Expr::Iterator(own) => *own == depth,
        Expr::Neg(a) | Expr::FloorDiv(a, _) | Expr::Div(a, _) | Expr::ExactDiv(a, _) | Expr::Rem(a, _) => {
            uses(a, depth)
        }
        Expr::Add(a, b)
        | Expr::Sub(a, b)
        | Expr::Mul(a, b)
        | Expr::Min(a, b)
        | Expr::Max(a, b)
        | Expr::And(a, b)
        | Expr::Or(a, b)
        | Expr::Compare(_, a, b) => uses(a, depth) || uses(b, depth),
        Expr::Select(test, a, b) => [test, a, b].iter().any(|own| uses(own, depth)),
    }
}

/// Adds `factor` times an expression to a constant and a factor for each depth, unless it is not linear.
fn add_linear(expr: &Expr, factor: i64, sum: &mut (i64, Vec<i64>)) -> Option<()> {
    match expr {
        Expr::Int(number) => sum.0 = sum.0.checked_add(number.to_i64()?.checked_mul(factor)?)?,
        Expr::Iterator(depth) => sum.1[*depth] = sum.1[*depth].checked_add(factor)?,
        Expr::Add(a, b) => add_linear(a, factor, sum).and(add_linear(b, factor, sum))?,
        Expr::Sub(a, b) => add_linear(a, factor, sum).and(add_linear(b, factor.checked_neg()?, sum))?,
        Expr::Neg(a) => add_linear(a, factor.checked_neg()?, sum)?,
        Expr::Mul(a, b) => add_linear(b, factor.checked_mul(value(a, &[]))?, sum)?,
        _ => return None,
    }
    Some(())
}

impl Touch {
    /// The address, if the touch happens.
    pub fn address(&self, arguments: &[Expr], at: &[i64]) -> Option<i64> {
        if let Some(linear) = &self.linear {
            return Some(linear_value(linear, at));
        }
        let coordinate = |var: &Var| if let Var::Dim(dim) = var { value(&arguments[*dim as usize], at) } else { 0 };
        self.condition.iter().all(|own| own.evaluate(&coordinate) >= 0).then(|| self.address.evaluate(&coordinate))
    }
}

/// An access before it has a place in the loops: its slot, its address, and when it happens.
pub type Pattern = (u32, Affine, Vec<Affine>);

/// Turns generated loops into steps.
pub struct Compiler<'a> {
    /// For each statement: its name, its accesses, and how many it makes.
    pub statements: &'a [(&'a str, Vec<Pattern>, f64)],
    pub depth: usize,
    pub line_bytes: u64,
    pub touches: usize,
}

impl Compiler<'_> {
    pub fn step(&mut self, node: &ast::Node) -> (Step, f64) {
        match node {
            ast::Node::Mark { body, .. } => self.step(body),
            ast::Node::Block(nodes) => {
                let parts: Vec<(Step, f64)> = nodes.iter().map(|own| self.step(own)).collect();
                let weight = parts.iter().map(|part| part.1).sum();
                (Step::Block(parts), weight)
            }
            ast::Node::If { condition, then, otherwise } => {
                let (then, otherwise) =
                    (self.step(then), otherwise.as_ref().map_or((Step::Block(Vec::new()), 0.0), |own| self.step(own)));
                (Step::If(condition.clone(), Box::new([then.0, otherwise.0])), then.1 + otherwise.1)
            }
            ast::Node::Call { name, arguments } => {
                let (_, patterns, weight) =
                    self.statements.iter().find(|own| own.0 == name).expect("a call has a statement");
                (
                    Step::Call(arguments.clone(), patterns.iter().map(|own| self.touch(own, arguments)).collect()),
                    *weight,
                )
            }
            ast::Node::For { depth, lower, upper, step, body, .. } => {
                let ((body, weight), step) = (self.step(body), step.to_i64().unwrap_or(i64::MAX));
                let (mut periods, mut is_rigid) = (Vec::new(), true);
                self.periods(&body, (*depth, step), &[], &mut periods, &mut is_rigid);
                let (stream, (lower, upper)) = (stream(&body, *depth, step), (lower.clone(), upper.clone()));
                (
                    Step::Loop(Box::new(Loop { depth: *depth, lower, upper, step, body, periods, is_rigid, stream })),
                    weight,
                )
            }
        }
    }

    fn touch(&mut self, (slot, address, condition): &Pattern, arguments: &[Expr]) -> Touch {
        let mut sum = (address.constant(), vec![0; self.depth]);
        let is_linear = address.terms().iter().all(|(var, factor)| {
            matches!(var, Var::Dim(dim) if add_linear(&arguments[*dim as usize], *factor, &mut sum).is_some())
        });
        let linear = (is_linear && condition.is_empty())
            .then(|| (sum.0, sum.1.into_iter().enumerate().filter(|own| own.1 != 0).collect()));
        self.touches += 1;
        Touch { id: self.touches - 1, slot: *slot, address: address.clone(), condition: condition.clone(), linear }
    }

    /// `moved` are the inner loops whose bounds follow the loop `own`.
    fn periods(
        &self,
        step: &Step,
        own: (usize, i64),
        moved: &[usize],
        found: &mut Vec<(usize, u64)>,
        is_rigid: &mut bool,
    ) {
        let follows = |expr: &Expr| moved.iter().chain([&own.0]).any(|depth| uses(expr, *depth));
        match step {
            Step::Block(parts) => parts.iter().for_each(|part| self.periods(&part.0, own, moved, found, is_rigid)),
            Step::If(test, sides) => {
                let first = found.len();
                sides.iter().for_each(|side| self.periods(side, own, moved, found, is_rigid));
                if follows(test) {
                    *is_rigid = false;
                    found[first..].iter_mut().for_each(|period| period.1 = 1);
                }
            }
            Step::Loop(inner) => {
                let moves = follows(&inner.lower) || follows(&inner.upper);
                *is_rigid &= !moves;
                let moved: Vec<usize> = moved.iter().copied().chain(moves.then_some(inner.depth)).collect();
                self.periods(&inner.body, own, &moved, found, is_rigid);
            }
            Step::Call(_, touches) => found.extend(touches.iter().map(|touch| {
                let period = match &touch.linear {
                    Some((_, factors)) if !factors.iter().any(|factor| moved.contains(&factor.0)) => {
                        let stride =
                            factors.iter().find(|factor| factor.0 == own.0).map(|it| it.1.saturating_mul(own.1));
                        stride.map_or(0, |stride| 1 << trips_in_a_line(stride.unsigned_abs(), self.line_bytes).ilog2())
                    }
                    _ => 1,
                };
                (touch.id, period)
            })),
        }
    }
}

fn stream(body: &Step, depth: usize, step: i64) -> Option<Vec<Stream>> {
    let one = |touch: &Touch| {
        let linear = touch.linear.clone()?;
        let stride = linear.1.iter().find(|own| own.0 == depth).map_or(Some(0), |own| own.1.checked_mul(step))?;
        Some(Stream { slot: touch.slot, linear, stride })
    };
    match body {
        Step::Call(_, touches) => touches.iter().rev().map(one).collect(),
        Step::Block(parts) => {
            Some(parts.iter().rev().map(|part| stream(&part.0, depth, step)).collect::<Option<Vec<_>>>()?.concat())
        }
        Step::Loop(_) | Step::If(..) => None,
    }
}

pub fn address(place: &Place, subscripts: &[Affine]) -> Result<Affine> {
    let mut address = Affine::from(place.origin);
    for (subscript, stride) in subscripts.iter().zip(&place.strides) {
        let reach = subscript.weight().saturating_add(subscript.constant().abs()).saturating_mul(*stride);
        if reach >> ADDRESS_BITS != 0 {
            return Err(Error::TooLarge("a subscript".into()));
        }
        address = address + subscript * *stride;
    }
    Ok(address)
}

pub fn generate(schedule: &UnionMap, budget: &mut Budget) -> Result<ast::Node> {
    Ok(ast::generate_from_map(schedule, &Set::universe(Params::none(), Tuple::none()), &UnionMap::default(), budget)?)
}

fn count(set: &Set, budget: &mut Budget) -> Result<u64> {
    let count = set.count(budget)?.evaluate(&[], budget)?.floor().to_i64().filter(|count| count >> ADDRESS_BITS == 0);
    count
        .map(|count| count as u64)
        .ok_or_else(|| Error::TooLarge(format!("the number of instances of {}", set.tuple())))
}

impl Nest {
    pub fn new(members: &[&Fixed], places: &[Place], line_bytes: u64, budget: &mut Budget) -> Result<Nest> {
        let (mut slots, mut statements): (Vec<Slot>, _) = (Vec::new(), Vec::new());
        for (member, own) in members.iter().enumerate() {
            let (instances, first, mut patterns) = (count(&own.instances, budget)?, slots.len(), Vec::new());
            let mut seen: Vec<&Map> = Vec::new();
            for (access, (array, relation)) in own.accesses.iter().enumerate() {
                let slot =
                    (first..slots.len()).find(|at| own.accesses[slots[*at].access].0 == *array).unwrap_or_else(|| {
                        slots.push(Slot { member, access, accesses: 0, lines: Lines::default() });
                        slots.len() - 1
                    });
                let cases = cases(relation, &own.instances, budget)?;
                let is_total = matches!(&cases[..], [only] if only.condition.is_empty());
                let made = if is_total { instances } else { count(&relation.domain(budget)?, budget)? };
                slots[slot].accesses = slots[slot].accesses.saturating_add(made);
                for case in cases {
                    patterns.push((slot as u32, address(&places[*array], &case.values)?, case.condition));
                }
                if !seen.contains(&relation) {
                    footprint::add(
                        &mut slots[slot].lines,
                        &relation.range(budget)?,
                        &places[*array],
                        line_bytes,
                        budget,
                    )?;
                    seen.push(relation);
                }
            }
            let weight = instances as f64 * patterns.len() as f64;
            statements.push((own.instances.tuple().name().unwrap_or_default(), patterns, weight));
        }
        let code = generate(&members.iter().map(|own| own.schedule.clone()).collect(), budget)?;
        let mut depth = 0;
        code.visit(&mut |node| {
            depth = if let ast::Node::For { depth: own, .. } = node { depth.max(own + 1) } else { depth }
        });
        let mut compiler = Compiler { statements: &statements, depth, line_bytes, touches: 0 };
        let (root, mut all) = (compiler.step(&code).0, Lines::default());
        let footprint = slots.iter().map(|slot| all.absorb(&slot.lines)).sum();
        let accesses = slots.iter().fold(0, |sum: u64, slot| sum.saturating_add(slot.accesses));
        Ok(Nest { root, depth, touches: compiler.touches, slots, accesses, footprint })
    }
}
