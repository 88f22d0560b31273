//! Truth values as conditions on counters and invariants.

use super::{Atom, Claim, Condition, Edge, Evolution, MOST_DEPTH, Poly};
use crate::ir::{BlockId, Opcode::*, Predicate::*, Value};

const MOST_FLIPS: usize = 6;

impl Evolution<'_> {
    /// When an edge is taken, given that its block runs. `None` if that depends on data.
    ///
    /// With `strict`, operands of unsigned comparisons are assumed to be small enough to pass for signed ones.
    pub fn edge_condition(&mut self, (from, to): Edge, strict: bool) -> Option<Condition> {
        let (branch, targets) = (self.cfg.blocks[from].terminator(), &self.cfg.successors[from]);
        if targets.iter().all(|target| *target == to) {
            return Some(Condition::truth(true));
        }
        self.attempt(|this| {
            if let Some(test) = branch.condition() {
                let condition = this.condition(test, Some(from), strict)?;
                return Some(if targets[0] == to { condition } else { condition.negated() });
            }
            if !branch.is(LLVMSwitch) || targets.len() > 9 {
                return None;
            }
            let tested = this.exact_operand(branch, 0, true).filter(|poly| !poly.is_opaque())?;
            let by_default = targets[0] == to;
            let cases = (1..targets.len()).filter(|case| (targets[*case] == to) != by_default);
            let hit = |case| Some(Condition::Zero(tested.offset(-i128::from(branch.case_value(case).as_int()?))));
            let any = Condition::Any(cases.map(hit).collect::<Option<_>>()?);
            Some(if by_default { any.negated() } else { any })
        })
    }

    pub fn condition(&mut self, value: Value, user: Option<BlockId>, strict: bool) -> Option<Condition> {
        if let Some(constant) = value.as_int() {
            return Some(Condition::truth(constant != 0));
        }
        self.fuel = self.fuel.checked_sub(1).filter(|_| self.depth < MOST_DEPTH)?;
        self.depth += 1;
        let condition = self.attempt(|this| this.logic(value, strict));
        self.depth -= 1;
        match self.region.block_of(value) {
            Some(_) => condition.filter(|found| !found.varies() || self.region.loops_between(value, user).is_empty()),
            None => {
                condition.or_else(|| Some(Condition::NonNegative(Poly::from(Atom::Input(self.id(value))).offset(-1))))
            }
        }
    }

    /// A number whose lowest bit is a truth value, as a block sees it.
    fn parity(&mut self, value: Value, user: Option<BlockId>, depth: usize) -> Option<Poly> {
        let block = self.region.block_of(value);
        (depth < MOST_FLIPS && self.region.loops_between(value, user).is_empty()).then_some(())?;
        match value.opcode() {
            _ if value.is_constant() => Some(i128::from(value.as_int()? & 1).into()),
            Some(LLVMTrunc) => {
                Self::bits(value.operand(0))?;
                Some(self.at(value.operand(0), block)).filter(|poly| !poly.is_opaque())
            }
            Some(LLVMXor) => {
                let [first, second] = [0, 1].map(|at| self.parity(value.operand(at), block, depth + 1));
                Some(first?.plus(&second?))
            }
            _ if block.is_none() => Some(Atom::Input(self.id(value)).into()),
            Some(LLVMPHI) => {
                let (id, edges) = (self.cfg.loop_at(block?)?, self.region.incoming(value));
                let [(next, _)] = edges.iter().filter(|edge| self.cfg.contains(id, edge.1)).collect::<Vec<_>>()[..]
                else {
                    return None;
                };
                let [(start, _)] = edges.iter().filter(|edge| edge.0 != *next).collect::<Vec<_>>()[..] else {
                    return None;
                };
                (next.is(LLVMXor) && next.operand(0) == value && next.operand(1).as_int()? != 0).then_some(())?;
                Some(self.parity(*start, block, depth + 1)?.plus(&Atom::Counter(id).into()))
            }
            _ => None,
        }
    }

    /// A choice between two constants by a truth value that flips on each trip. LLVM makes those of `(i + j) & 1`.
    pub(super) fn flipping(&mut self, user: Value) -> Option<Poly> {
        let (then, otherwise) = match user.opcode()? {
            LLVMSelect => (user.operand(1).as_int()?.into(), user.operand(2).as_int()?.into()),
            LLVMZExt => (1, 0),
            _ => (-1, 0),
        };
        let flag = user.operand(0);
        (self.looks_closer && (flag.is(LLVMPHI) || flag.is(LLVMXor))).then_some(())?;
        let parity = self.attempt(|this| this.parity(flag, this.region.block_of(user), 0).filter(Poly::varies))?;
        Some(parity.modulo(2).scaled(then - otherwise).offset(otherwise))
    }

    fn logic(&mut self, value: Value, strict: bool) -> Option<Condition> {
        let block = self.region.block_of(value);
        let operands = value.operands();
        let mut part = |index: usize| self.condition(operands[index], block, strict);
        match value.opcode()? {
            LLVMAnd => Some(Condition::All(vec![part(0)?, part(1)?])),
            LLVMOr => Some(Condition::Any(vec![part(0)?, part(1)?])),
            LLVMXor if operands[1].as_int() == Some(-1) => Some(part(0)?.negated()),
            LLVMSelect if operands[2].as_int() == Some(0) => Some(Condition::All(vec![part(0)?, part(1)?])),
            LLVMSelect if operands[1].as_int() == Some(-1) => Some(Condition::Any(vec![part(0)?, part(2)?])),
            LLVMFreeze if block.is_some() => part(0),
            LLVMTrunc if block.is_some() => {
                let low_bit = self.operand(value, 0).modulo(2);
                (!low_bit.is_opaque()).then(|| Condition::NonNegative(low_bit.offset(-1)))
            }
            LLVMICmp => self.comparison(value, strict),
            _ => None,
        }
    }

    fn comparison(&mut self, value: Value, strict: bool) -> Option<Condition> {
        let (predicate, bits) = (value.predicate()?, Self::bits(value.operand(0))?);
        let (site, addresses) = (self.site_of(value), value.operand(0).ty().is_pointer());
        // New code runs only once it has its own memory.
        if self.allocations.contains(&value.operand(0)) && value.operand(1) == value.operand(1).ty().zero() {
            return matches!(predicate, LLVMIntEQ | LLVMIntNE).then(|| Condition::truth(predicate == LLVMIntNE));
        }
        if addresses && value.operands().iter().any(|operand| operand.is_constant() && !operand.is_global()) {
            return None;
        }
        if matches!(predicate, LLVMIntEQ | LLVMIntNE) || addresses {
            let difference = Some(self.difference(value).wrapped(bits)).filter(|poly| !poly.is_opaque())?;
            let most = (1 << bits.min(62)) - 1;
            self.owe(site, Claim::Fits(difference.clone(), -most, most), value);
            return Some(match predicate {
                LLVMIntEQ => Condition::Zero(difference),
                LLVMIntNE => Condition::NonZero(difference),
                LLVMIntUGE | LLVMIntSGE => Condition::NonNegative(difference),
                LLVMIntUGT | LLVMIntSGT => Condition::NonNegative(difference.offset(-1)),
                LLVMIntULE | LLVMIntSLE => Condition::NonNegative(difference.scaled(-1)),
                LLVMIntULT | LLVMIntSLT => Condition::NonNegative(difference).negated(),
            });
        }
        // Every order is `small < large` or its negation.
        let (small, holds) = match predicate {
            LLVMIntSLT | LLVMIntULT => (0, true),
            LLVMIntSGE | LLVMIntUGE => (0, false),
            LLVMIntSGT | LLVMIntUGT => (1, true),
            _ => (1, false),
        };
        let signed = matches!(predicate, LLVMIntSLT | LLVMIntSGE | LLVMIntSGT | LLVMIntSLE);
        let side = |this: &mut Self, index: usize| {
            let poly = this.peek(|this| this.operand(value, index));
            // `(unsigned) x < n` is the usual way to test both ends of a range, so such an `x` may well be negative.
            let may_be_negative = !strict && poly.varies() || poly.as_constant().is_some_and(|constant| constant < 0);
            let as_signed = signed || may_be_negative && (bits >= 32 || poly.as_constant().is_none() || !strict);
            let poly = this.exact_operand(value, index, as_signed).filter(|poly| !poly.is_opaque())?;
            let top_half =
                if as_signed { Condition::NonNegative(poly.clone()).negated() } else { Condition::truth(false) };
            Some((poly, top_half, as_signed))
        };
        let ((low, low_wraps, low_signed), (high, high_wraps, high_signed)) =
            (side(self, small)?, side(self, 1 - small)?);
        let below = Condition::NonNegative(high.minus(&low).offset(-1));
        if !signed && low_signed != high_signed {
            // The side that is read as unsigned must also be a positive signed number.
            let unsigned = if low_signed { high } else { low };
            self.owe(site, Claim::Fits(unsigned, 0, (1 << (bits - 1)) - 1), value);
        }
        let less = match (signed, low_wraps.as_truth(), high_wraps.as_truth()) {
            (true, ..) | (_, Some(false), Some(false)) => below,
            (_, _, Some(false)) => Condition::All(vec![low_wraps.negated(), below]),
            (_, Some(false), _) => Condition::Any(vec![high_wraps, below]),
            _ => Condition::Any(vec![
                Condition::All(vec![low_wraps.negated(), high_wraps.clone()]),
                Condition::All(vec![below, Condition::Any(vec![low_wraps.negated(), high_wraps])]),
            ]),
        };
        Some(if holds { less } else { less.negated() })
    }
}
