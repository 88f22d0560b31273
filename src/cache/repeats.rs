//! Which touches come back to the same lines from one trip of a loop to the next.

use super::nest::{Mask, SHARED_BIT, Step, Stream, uses, value};
use crate::ast::Expr;

/// Longer periods count as noise.
const LONGEST_PERIOD: i64 = 64;
/// A bound that moves by so much in a trip jumps.
const JUMP: f64 = 3.0;

/// A touch that moves by less than a line in a trip.
pub struct Creep {
    pub touch: Stream,
    /// Whether the loops inside move it by whole lines, so that all its addresses reach a new line in the same trip.
    pub is_aligned: bool,
}

pub struct Repeats {
    /// All touches in the loop.
    pub inside: Mask,
    /// Those whose address does not use the loop's counter, even if the loops inside follow it.
    pub resting: Mask,
    /// Those that have the very same addresses in each trip in which they run at all.
    pub still: Mask,
    pub creeping: Vec<Creep>,
    /// Whether the bounds and tests inside are the same in every trip.
    pub is_rigid: bool,
    /// Whether only the loops directly inside follow it, as in a triangle.
    pub is_shallow: bool,
    /// Whether those that follow it only slide, and do not jump as the loops in a tile do.
    pub is_gradual: bool,
    /// After so many trips, the addresses have the same places in their lines.
    pub period: i64,
}

/// The loops between the one that is surveyed and a step.
#[derive(Clone, Default)]
struct Between {
    /// The depths of those whose bounds follow it, and of the others.
    moved: Vec<usize>,
    fixed: Vec<usize>,
    /// Whether it may depend on a fixed loop that the step runs in one trip and not in another.
    is_ragged: bool,
}

/// About how far an expression moves with a counter, at most.
fn slope(expr: &Expr, depth: usize) -> f64 {
    match expr {
        _ if !uses(expr, depth) => 0.0,
        Expr::Add(a, b) | Expr::Sub(a, b) => slope(a, depth) + slope(b, depth),
        Expr::Min(a, b) | Expr::Max(a, b) | Expr::Select(_, a, b) => slope(a, depth).max(slope(b, depth)),
        Expr::Mul(factor, a) => value(factor, &[]).abs() as f64 * slope(a, depth),
        Expr::FloorDiv(a, by) | Expr::Div(a, by) | Expr::ExactDiv(a, by) => {
            slope(a, depth) / by.to_i64().unwrap_or(1) as f64
        }
        Expr::Neg(a) => slope(a, depth),
        _ => 1.0,
    }
}

impl Repeats {
    pub fn of(body: &Step, depth: usize, step: i64, line_bytes: i64) -> Repeats {
        let mut repeats = Repeats {
            inside: 0,
            resting: 0,
            still: 0,
            creeping: Vec::new(),
            is_rigid: true,
            is_shallow: true,
            is_gradual: true,
            period: 1,
        };
        repeats.survey(body, (depth, step, line_bytes), &Between::default());
        repeats
    }

    fn survey(&mut self, inner: &Step, own: (usize, i64, i64), between: &Between) {
        let (depth, step, line_bytes) = own;
        let follows = |expr: &Expr| between.moved.iter().chain([&depth]).any(|depth| uses(expr, *depth));
        let is_deep = !between.moved.is_empty() || !between.fixed.is_empty();
        match inner {
            Step::Block(parts) => parts.iter().for_each(|part| self.survey(part, own, between)),
            Step::If(test, sides) => {
                self.is_rigid &= !follows(test);
                self.is_shallow &= !(is_deep && uses(test, depth));
                let between = Between { is_ragged: between.is_ragged || follows(test), ..between.clone() };
                sides.iter().for_each(|side| self.survey(side, own, &between));
            }
            Step::Loop(inner) => {
                let (bounds, mut deeper) = ([&inner.lower, &inner.upper], between.clone());
                self.is_shallow &= !(is_deep && bounds.iter().any(|bound| uses(bound, depth)));
                self.is_gradual &= bounds.iter().all(|bound| slope(bound, depth) * (step as f64) < JUMP);
                if bounds.into_iter().any(follows) {
                    self.is_rigid = false;
                    deeper.is_ragged |= between.fixed.iter().any(|at| bounds.iter().any(|bound| uses(bound, *at)));
                    deeper.moved.push(inner.depth);
                } else {
                    deeper.fixed.push(inner.depth);
                }
                self.survey(&inner.body, own, &deeper);
            }
            Step::Call(_, touches) => {
                for touch in touches {
                    self.inside |= touch.bit;
                    let Some(touch) = Stream::of(touch, depth, step).filter(|own| own.bit != SHARED_BIT) else {
                        continue;
                    };
                    let edges = touch.linear.1.iter().filter(|factor| between.moved.contains(&factor.0));
                    let period =
                        line_bytes >> edges.fold(touch.stride | line_bytes, |all, own| all | own.1).trailing_zeros();
                    self.period = self.period.max(period.min(LONGEST_PERIOD));
                    let mut deeper = touch.linear.1.iter().filter(|factor| factor.0 > depth);
                    if touch.stride == 0 {
                        let is_still = !between.is_ragged && !deeper.any(|factor| between.moved.contains(&factor.0));
                        self.resting |= touch.bit;
                        self.still |= if is_still { touch.bit } else { 0 };
                    } else if touch.stride.abs() < line_bytes {
                        let is_aligned = deeper.all(|factor| factor.1 % line_bytes == 0);
                        self.creeping.push(Creep { touch, is_aligned });
                    }
                }
            }
        }
    }
}
