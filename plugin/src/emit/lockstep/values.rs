//! The loop's operations, for all lanes at once.

use super::control::Group;
use crate::emit::idle::idle_replaced;
use crate::ir::{Opcode::*, Ty, Value};
use crate::lift::{Harmless, Role, harmless_operand, is_square_root, role};
use crate::lockstep::goes_by_lane;
use hedra::scop::Class;

impl Group<'_, '_> {
    pub fn value(&self, original: Value) -> Value {
        let known = self.values.get(&original).or(self.kept.inputs.get(&original)).copied();
        known.unwrap_or_else(|| {
            assert!(!original.is_instruction(), "a value is used before it is computed");
            original
        })
    }

    pub fn vector(&self, original: Value) -> Value {
        if self.study.varies(original) { self.value(original) } else { self.splat(self.value(original)) }
    }

    pub fn splat(&self, scalar: Value) -> Value {
        self.builder.splat(scalar, self.lanes)
    }

    /// A mask as an integer.
    pub fn bits(&self, mask: Value) -> Value {
        self.builder.cast(LLVMBitCast, mask, self.builder.module.int(self.lanes))
    }

    pub fn any(&self, mask: Value) -> Value {
        let bits = self.bits(mask);
        self.builder.not(self.builder.equal(bits, bits.ty().zero()))
    }

    /// The number of the lowest bit, of which there must be one.
    pub fn lowest(&self, bits: Value) -> Value {
        let bits = self.builder.resize(bits, self.builder.module.int(64), false);
        self.builder.intrinsic("llvm.cttz", &[bits.ty()], &[bits, self.builder.truth(true)])
    }

    /// The highest lane of a mask, which must have one.
    pub fn highest(&self, mask: Value) -> Value {
        let (builder, bits) = (self.builder, self.builder.resize(self.bits(mask), self.builder.module.int(64), false));
        builder.sub(builder.index(63), builder.intrinsic("llvm.ctlz", &[bits.ty()], &[bits, builder.truth(true)]))
    }

    /// A conjunction in which the second may be poison where the first is false.
    pub fn both(&self, first: Option<Value>, second: Option<Value>) -> Option<Value> {
        let (Some(first), Some(second)) = (first, second) else { return first.or(second) };
        Some(self.builder.select(first, second, first.ty().zero()))
    }

    /// How many trips each lane is ahead of the first.
    pub fn lane_numbers(&self, ty: Ty) -> Value {
        let (builder, wide) = (self.builder, if ty.int_bits() < Some(8) { self.builder.module.int(8) } else { ty });
        let all = builder.constants(wide, 0..self.lanes.into());
        let own = self.last_lane.map_or(all, |last| builder.min(all, self.splat(builder.resize(last, wide, true))));
        builder.resize(own, ty.vector(self.lanes), true)
    }

    /// The lanes that have a trip of their own, unless all do.
    pub fn own_lanes(&self) -> Option<Value> {
        let (builder, ty) = (self.builder, self.builder.module.int(32));
        let last = self.splat(builder.resize(self.last_lane?, ty, true));
        Some(builder.at_most(builder.constants(ty, 0..self.lanes.into()), last))
    }

    /// A vector in which the lanes outside a mask have the value of one that is in it.
    pub fn filled(&self, vector: Value, mask: Value, lane: Value) -> Value {
        self.builder.select(mask, vector, self.splat(self.builder.extract_at(vector, lane)))
    }

    pub fn mirrored(&self, vector: Value) -> Value {
        self.own_lanes().zip(self.last_lane).map_or(vector, |(own, last)| self.filled(vector, own, last))
    }

    /// Whether a division or a root serves one side of a select alone. LLVM would put it behind a branch again.
    fn awaits_select(&self, operation: Value) -> bool {
        let is_slow =
            matches!(role(operation, self.job.host), Ok(Role::Operation { class: Class::Divide, errno: 0, .. }));
        is_slow
            && matches!(operation.users()[..], [user] if user.is(LLVMSelect) && user.block() == operation.block()
&& self.is_needed(user) && !self.study.body.handover.is_running(user.operand(0)))
    }

    /// Computes the operands that have waited for a select. Lanes that take the other side raise no exception.
    pub fn compute_sides(&mut self, select: Value) {
        for side in (1..3).filter(|_| select.is(LLVMSelect)) {
            let (builder, slow) = (self.builder, select.operand(side));
            if !slow.is_instruction()
                || self.values.contains_key(&slow)
                || self.study.body.handover.is_running(slow)
                || !self.study.body.live.contains(&slow)
                || self.kept.inputs.contains_key(&slow)
            {
                continue;
            }
            let varies = self.study.varies(slow);
            let test = if varies || self.study.varies(select.operand(0)) {
                self.vector(select.operand(0))
            } else {
                self.value(select.operand(0))
            };
            let test = if side == 1 { test } else { builder.not(test) };
            let taking = if test.ty().is_vector() { self.both(self.mask(), Some(test)).unwrap_or(test) } else { test };
            let taking = if !varies && taking.ty().is_vector() { self.any(taking) } else { taking };
            let safe = |own: Value| {
                let own = if varies { self.vector(own) } else { self.value(own) };
                idle_replaced(builder, own, taking, Harmless::Nan)
            };
            let operands: Vec<Value> = slow.operands().into_iter().map(safe).collect();
            self.values.insert(slow, builder.repeat(slow, operands[0].ty(), &operands));
        }
    }

    pub fn instruction(&mut self, original: Value) {
        if self.values.contains_key(&original) || self.awaits_select(original) {
            return;
        }
        self.compute_sides(original);
        self.builder.set_line(if original.line() > 0 { original.line() } else { self.job.line });
        let value = match role(original, self.job.host) {
            Ok(Role::Store) => return self.store(&self.study.body.accesses[&original]),
            Ok(Role::Load) => self.load(&self.study.body.accesses[&original]),
            Ok(Role::Operation { class, errno, .. }) if self.study.varies(original) => {
                self.operation(original, class, errno != 0)
            }
            _ => {
                let operands: Vec<Value> = original.operands().into_iter().map(|own| self.value(own)).collect();
                let shared = self.builder.repeat(original, original.ty(), &operands);
                let errors = self.kept.errors.iter().filter(|_| self.study.body.failing_calls.contains(&original));
                errors.for_each(|errors| errors.after_shared_call(self));
                shared
            }
        };
        self.values.insert(original, value);
    }

    /// An operand with which the lanes that are switched off raise no floating-point exception.
    fn safe(&self, operand: Value, harmless: Option<Harmless>) -> Value {
        let vector = self.vector(operand);
        let (Some(mask), Some(harmless)) = (self.mask(), harmless) else { return vector };
        // What all lanes share raises nothing that it does not raise in a lane that runs.
        let is_shared = !self.study.varies(operand) && (operand.is_constant() || !self.is_speculative);
        let is_nan = harmless == Harmless::Nan && self.nan_when_idle.get(&operand) == Some(&self.current);
        match is_shared || is_nan || !operand.ty().is_real() {
            true => vector,
            false => idle_replaced(self.builder, vector, mask, harmless),
        }
    }

    fn operation(&mut self, original: Value, class: Class, sets_errno: bool) -> Value {
        if goes_by_lane(original, class) {
            return self.lane_by_lane(original, self.mask());
        }
        let (builder, ty) = (self.builder, original.ty().vector(self.lanes));
        let harmless = harmless_operand(original, Some(class));
        let operand = |(at, own): (usize, Value)| {
            let is_shared_test = original.is(LLVMSelect) && at == 0 && !self.study.varies(own);
            if is_shared_test || original.operand_stays_scalar(at) { self.value(own) } else { self.safe(own, harmless) }
        };
        let mut operands: Vec<Value> = original.operands().into_iter().enumerate().map(operand).collect();
        if let (Class::Trapping, Some(mask)) = (class, self.mask()) {
            operands[1] = builder.select(mask, operands[1], ty.constant(1));
        }
        self.nan_when_idle.extend((harmless == Some(Harmless::Nan)).then_some((original, self.current)));
        if sets_errno && is_square_root(original) {
            return self.square_root(original, operands[0]);
        }
        builder.repeat(original, ty, &operands)
    }
}
