//! A nest as loops over addresses, which is what the model walks.

use super::footprint::{self, Lines};
use super::layout::{ADDRESS_BITS, Fixed, Place};
use super::repeats::Repeats;
use super::{Error, Result};
use crate::ast::{self, Comparison, Expr};
use crate::document::forms::cases;
use crate::presburger::{Budget, Int, Map, Params, Set, Tuple, UnionMap};
use crate::scop::{Affine, Var};

/// A set of touches. All from the 128th on share the last bit.
pub type Mask = u128;
pub const SHARED_BIT: Mask = 1 << (Mask::BITS - 1);

/// A constant, and a factor for each loop's depth.
pub type Linear = (i64, Vec<(usize, i64)>);

/// One access of one call.
pub struct Touch {
    /// Its number in the nest.
    pub id: usize,
    pub bit: Mask,
    pub slot: u32,
    /// In terms of the statement's coordinates.
    pub address: Affine,
    pub condition: Vec<Affine>,
    /// The address, if it is that simple and always happens.
    pub linear: Option<Linear>,
}

pub struct Loop {
    /// Its number in the nest.
    pub id: usize,
    pub depth: usize,
    pub lower: Expr,
    pub upper: Expr,
    pub step: i64,
    pub body: Step,
    pub repeats: Repeats,
    /// The body, last touch first, if it is only linear touches.
    pub stream: Option<Vec<Stream>>,
}

impl Loop {
    /// The first value of the counter, and the number of trips.
    pub fn extent(&self, at: &[i64]) -> (i64, i64) {
        let (lower, upper) = (value(&self.lower, at), value(&self.upper, at));
        (
            lower,
            if lower > upper {
                0
            } else if self.step == 1 {
                upper - lower + 1
            } else {
                (upper - lower) / self.step + 1
            },
        )
    }
}

/// A linear touch, as one loop sees it.
#[derive(Clone)]
pub struct Stream {
    pub id: usize,
    pub bit: Mask,
    pub slot: u32,
    pub linear: Linear,
    /// The bytes from one trip to the next.
    pub stride: i64,
}

impl Stream {
    pub fn of(touch: &Touch, depth: usize, step: i64) -> Option<Stream> {
        let linear = touch.linear.clone()?;
        let stride = linear.1.iter().find(|own| own.0 == depth).map_or(Some(0), |own| own.1.checked_mul(step))?;
        Some(Stream { id: touch.id, bit: touch.bit, slot: touch.slot, linear, stride })
    }

    /// How many trips before the one at `address` use the same line.
    pub fn earlier_in_line(&self, address: i64, line_bytes: i64) -> i64 {
        let room = (if self.stride > 0 { address } else { !address }) & (line_bytes - 1);
        match self.stride.abs() {
            0 => i64::MAX,
            stride if stride > room => 0,
            stride => (room as u32 / stride as u32).into(),
        }
    }
}

pub enum Step {
    Loop(Box<Loop>),
    If(Expr, Box<[Step; 2]>),
    Block(Vec<Step>),
    Call(Vec<Expr>, Vec<Touch>),
}

impl Step {
    /// Whether a few trips may differ from the rest: it has tiles, or goes down columns with a stride that `crowds`.
    pub fn is_uneven(&self, crowds: &impl Fn(i64) -> bool) -> bool {
        match self {
            Step::Loop(own) => !own.repeats.is_gradual || own.body.is_uneven(crowds),
            Step::If(_, sides) => sides.iter().any(|side| side.is_uneven(crowds)),
            Step::Block(parts) => parts.iter().any(|part| part.is_uneven(crowds)),
            Step::Call(_, touches) => touches.iter().filter_map(|own| own.linear.as_ref()).any(|(_, factors)| {
                let is_column = |at: usize| factors[..at].iter().any(|outer| outer.1.abs() < factors[at].1.abs());
                (0..factors.len()).any(|at| crowds(factors[at].1) && is_column(at))
            }),
        }
    }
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
    pub loops: usize,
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

pub fn linear_value((constant, factors): &Linear, at: &[i64]) -> i64 {
    factors.iter().fold(*constant, |sum, (depth, factor)| sum.wrapping_add(at[*depth].wrapping_mul(*factor)))
}

pub fn uses(expr: &Expr, depth: usize) -> bool {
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
    /// Each statement's name and accesses.
    statements: &'a [(&'a str, Vec<Pattern>)],
    depth: usize,
    line_bytes: u64,
    touches: usize,
    loops: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(statements: &'a [(&'a str, Vec<Pattern>)], depth: usize, line_bytes: u64) -> Self {
        Compiler { statements, depth, line_bytes, touches: 0, loops: 0 }
    }

    pub fn step(&mut self, node: &ast::Node) -> Step {
        match node {
            ast::Node::Mark { body, .. } => self.step(body),
            ast::Node::Block(nodes) => Step::Block(nodes.iter().map(|own| self.step(own)).collect()),
            ast::Node::If { condition, then, otherwise } => {
                let sides = [self.step(then), otherwise.as_ref().map_or(Step::Block(Vec::new()), |own| self.step(own))];
                Step::If(condition.clone(), Box::new(sides))
            }
            ast::Node::Call { name, arguments } => {
                let (_, patterns) = self.statements.iter().find(|own| own.0 == name).expect("a call has a statement");
                Step::Call(arguments.clone(), patterns.iter().map(|own| self.touch(own, arguments)).collect())
            }
            ast::Node::For { depth, lower, upper, step, body, .. } => {
                let (body, depth, step) = (self.step(body), *depth, step.to_i64().unwrap_or(i64::MAX));
                let (repeats, stream) =
                    (Repeats::of(&body, depth, step, self.line_bytes as i64), stream(&body, depth, step));
                let (id, lower, upper) = (self.loops, lower.clone(), upper.clone());
                self.loops += 1;
                Step::Loop(Box::new(Loop { id, depth, lower, upper, step, body, repeats, stream }))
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
        let (id, bit) = (self.touches, 1 << self.touches.min(Mask::BITS as usize - 1));
        self.touches += 1;
        Touch { id, bit, slot: *slot, address: address.clone(), condition: condition.clone(), linear }
    }
}

fn stream(body: &Step, depth: usize, step: i64) -> Option<Vec<Stream>> {
    match body {
        Step::Call(_, touches) => touches.iter().rev().map(|touch| Stream::of(touch, depth, step)).collect(),
        Step::Block(parts) => {
            Some(parts.iter().rev().map(|part| stream(part, depth, step)).collect::<Option<Vec<_>>>()?.concat())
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
            statements.push((own.instances.tuple().name().unwrap_or_default(), patterns));
        }
        let code = generate(&members.iter().map(|own| own.schedule.clone()).collect(), budget)?;
        let mut depth = 0;
        code.visit(&mut |node| {
            depth = if let ast::Node::For { depth: own, .. } = node { depth.max(own + 1) } else { depth }
        });
        let mut compiler = Compiler::new(&statements, depth, line_bytes);
        let (root, mut all) = (compiler.step(&code), Lines::default());
        let footprint = slots.iter().map(|slot| all.absorb(&slot.lines)).sum();
        let accesses = slots.iter().fold(0, |sum: u64, slot| sum.saturating_add(slot.accesses));
        Ok(Nest { root, depth, touches: compiler.touches, loops: compiler.loops, slots, accesses, footprint })
    }
}
