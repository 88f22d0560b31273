//! Keeps lanes that are switched off from raising floating-point exceptions.
//!
//! Such lanes get operands that raise none. A quiet NaN passes through all arithmetic, so only the first operations
//! of an expression pay for that.

use super::code::Coder;
use super::lanes::{Lanes, Vectorizer};
use crate::ir::{Builder, Opcode, Predicate, Value};
use crate::lift::{Harmless, harmless_operand, is_square_root};
use hedra::lower::Code;
use hedra::scop::{Class, Kind, Node, NodeId, Op, Type};

const NARROWEST_REGISTER_BITS: u32 = 128;

fn may_raise(operation: Value) -> bool {
    is_square_root(operation) || harmless_operand(operation, None).is_some()
}

/// An operand that is harmless in the lanes which are not active.
pub fn idle_replaced(builder: &Builder, operand: Value, active: Value, harmless: Harmless) -> Value {
    let idle = if harmless == Harmless::Nan { operand.ty().quiet_nan() } else { operand.ty().zero() };
    // Without the fence, LLVM would see that the idle lanes' results are not used, and drop the choice.
    builder.fence(builder.select(active, operand, idle))
}

/// Calls a square root of the source with -1, for the `errno` that this sets.
pub fn root_of_negative(builder: &Builder, root: Value) -> Value {
    builder.repeat(root, root.ty(), &[builder.cast(Opcode::LLVMSIToFP, builder.index(-1), root.ty())])
}

/// This goes by the bits, since a comparison would raise an exception for a NaN.
pub fn is_below_zero(builder: &Builder, value: Value, lanes: u32) -> Value {
    let bits = value.ty().scalar().float_bits().expect("a float or a double");
    let ty = builder.module.int(bits).vector(lanes);
    let infinity = if bits == 32 { f32::INFINITY.to_bits().into() } else { f64::INFINITY.to_bits() as i64 };
    let least_negative = ty.constant((1 << (bits - 1)) + 1);
    let rank = builder.sub(builder.cast(Opcode::LLVMBitCast, value, ty), least_negative);
    builder.compare(Predicate::LLVMIntULT, rank, ty.constant(infinity))
}

impl Coder<'_> {
    /// LLVM would run arithmetic that ends in a register whether its test holds or not, and choose afterwards.
    pub fn keep_behind_branch(&self, code: &Code) {
        let Code::Run(run) = code else { return };
        let is_real = |node: &Node| node.class().is_some() && matches!(node.ty, Type::Float(_) | Type::Other { .. });
        let in_register = self.program.arrays[run.body.target.array].is_register();
        if in_register && !self.is_on_device() && run.body.nodes.iter().any(is_real) {
            self.builder.intrinsic("llvm.sideeffect", &[], &[]);
        }
    }
}

impl Vectorizer<'_, '_> {
    /// Whether a node is a quiet NaN in each lane for which `when` or the mask does not hold.
    fn is_nan_when_idle(&self, id: NodeId, when: Option<NodeId>) -> bool {
        let node = &self.run.body.nodes[id];
        let Kind::Apply(Op::Source { handle, .. }, _) = node.kind else { return false };
        let original = self.coder.job.lifted.handles.values[handle as usize];
        let is_per_lane = matches!(self.values[id], Lanes::Vector(_)) || self.run.width == 1;
        // A lane that makes no call gets 0.
        let is_computed = !matches!(node.class(), Some(Class::Call | Class::VectorCall));
        node.when == when
            && is_per_lane
            && is_computed
            && harmless_operand(original, node.class()) == Some(Harmless::Nan)
    }

    /// Whether a node is known not to be a signalling NaN in those lanes: it is shared, or is a sum in a register.
    fn is_tame(&self, id: NodeId) -> bool {
        let body = &self.run.body;
        let in_register = self.coder.program.arrays[body.target.array].is_register();
        let is_own_sum = in_register && matches!(&body.nodes[id].kind, Kind::Read(access) if *access == body.target);
        is_own_sum || matches!(self.values[id], Lanes::Same(_))
    }

    fn replaced_when_idle(&self, operand: &Lanes, active: &Lanes, harmless: Harmless) -> Lanes {
        self.lanewise(&[active, operand], |values, _| idle_replaced(self.builder, values[1], values[0], harmless))
    }

    /// Applies an operation of the source to vectors. LLVM pads one that is narrower than a register with whatever is
    /// at hand, and computes on that too. So such a vector is filled up here, with copies of its lanes.
    pub fn in_whole_registers(
        &self,
        original: Value,
        operands: &[Value],
        apply: impl Fn(&[Value], u32) -> Value,
    ) -> Value {
        let (builder, width) = (self.builder, self.run.width);
        let is_narrow = |operand: &Value| {
            let bits = operand.ty().scalar().float_bits().filter(|_| operand.ty().is_vector());
            bits.is_some_and(|bits| bits * width < NARROWEST_REGISTER_BITS)
        };
        if !operands.iter().any(is_narrow) || original.is(Opcode::LLVMFPExt) || !may_raise(original) {
            return apply(operands, width);
        }
        let doubled = |operand: &Value| {
            let wide = || builder.shuffle(*operand, *operand, (0..2 * width).map(|lane| (lane % width).into()));
            match operand.ty().is_vector() {
                true if is_narrow(operand) => builder.fence(wide()),
                true => wide(),
                false => *operand,
            }
        };
        let result = apply(&operands.iter().map(doubled).collect::<Vec<_>>(), 2 * width);
        builder.shuffle(result, result, (0..width).map(Into::into))
    }

    /// The operands of an operation of the source, such that only lanes that take part can raise an exception.
    pub fn safe_operands(&self, original: Value, operands: &[NodeId], node: &Node) -> Vec<Lanes> {
        let mut values: Vec<Lanes> = operands.iter().map(|id| self.values[*id].clone()).collect();
        let Some(harmless) = harmless_operand(original, node.class()).filter(|_| !self.coder.is_on_device()) else {
            return values;
        };
        let is_shared = values.iter().all(|value| matches!(value, Lanes::Same(_)));
        let active = match is_shared {
            true => self.wanted(node.when, true).map(Lanes::Same),
            false => self.active(node.when, true),
        };
        let Some(active) = active else { return values };
        let is_nan = |at: usize| harmless == Harmless::Nan && self.is_nan_when_idle(operands[at], node.when);
        let nodes = &self.run.body.nodes;
        let reals: Vec<usize> =
            (0..operands.len()).filter(|at| self.ty(nodes[operands[*at]].ty).scalar().is_real()).collect();
        let is_wild = |at: &usize| harmless == Harmless::Zero || !is_nan(*at) && !self.is_tame(operands[*at]);
        let mut replaced: Vec<usize> = reals.iter().copied().filter(is_wild).collect();
        // One of the first two must be a NaN: a multiply-add may round its product, and raise an exception there.
        let factors = &reals[..reals.len().min(2)];
        if !factors.iter().any(|at| is_nan(*at) || replaced.contains(at)) {
            replaced.extend(factors.last());
        }
        for at in replaced {
            values[at] = self.replaced_when_idle(&values[at], &active, harmless);
        }
        values
    }
}
