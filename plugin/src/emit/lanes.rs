//! One statement for all lanes of a vector at once.
//!
//! A value that is the same in all lanes stays a scalar. An operation without a vector form runs lane by lane.

use super::code::Coder;
use super::gpu::Side;
use super::idle::{is_below_zero, root_of_negative};
use crate::ir::{Builder, Opcode, Ty, Value};
use crate::lift::is_square_root;
use hedra::lower::Run;
use hedra::scop::{Affine, Class, Kind, Node, NodeId, Op, Type, Var};

#[derive(Clone)]
pub enum Lanes {
    Same(Value),
    Vector(Value),
    Each(Vec<Value>),
}

pub struct Vectorizer<'c, 'a> {
    pub coder: &'c mut Coder<'a>,
    pub builder: &'a Builder,
    pub run: &'c Run,
    pub values: Vec<Lanes>,
    /// The lanes that take part, unless all do.
    pub mask: Option<Lanes>,
}

impl Coder<'_> {
    pub fn run(&mut self, run: &Run) {
        let (builder, line) = (self.builder, self.job.line);
        builder.set_line(if run.line > 0 { run.line } else { line });
        let mut vectorizer = Vectorizer { coder: self, builder, run, values: Vec::new(), mask: None };
        if let Some(visit) = vectorizer.coder.visitor {
            return visit(vectorizer.address(&run.body.target, 0, None), run.body.nodes[run.body.value].ty);
        }
        for constraint in &run.mask {
            let holds = vectorizer.holds(constraint);
            vectorizer.mask = vectorizer.both(vectorizer.mask.clone(), Some(holds));
        }
        if run.skips_idle {
            vectorizer.values = vec![Lanes::Each(Vec::new()); run.body.nodes.len()];
            vectorizer.run_with_bypasses();
        } else {
            for node in &run.body.nodes {
                let value = vectorizer.node(node);
                vectorizer.values.push(value);
            }
            vectorizer.store();
        }
        builder.set_line(line);
    }
}

impl Vectorizer<'_, '_> {
    pub fn ty(&self, ty: Type) -> Ty {
        self.coder.job.lifted.handles.llvm_type(ty, self.builder.module)
    }

    pub fn vector(&self, lanes: &Lanes) -> Value {
        match lanes {
            Lanes::Same(scalar) => self.builder.splat(*scalar, self.run.width),
            Lanes::Vector(vector) => *vector,
            Lanes::Each(scalars) => self.builder.gather(scalars),
        }
    }

    pub fn lane(&self, lanes: &Lanes, lane: u32) -> Value {
        match lanes {
            Lanes::Same(scalar) => *scalar,
            Lanes::Vector(vector) => self.builder.extract(*vector, lane),
            Lanes::Each(scalars) => scalars[lane as usize],
        }
    }

    /// Whether a truth value holds in some lane.
    pub fn any(&self, truth: &Lanes) -> Value {
        let Lanes::Same(scalar) = truth else {
            let bits =
                self.builder.cast(Opcode::LLVMBitCast, self.vector(truth), self.builder.module.int(self.run.width));
            return self.builder.not(self.builder.equal(bits, bits.ty().zero()));
        };
        *scalar
    }

    /// Applies an operation to scalars if all operands are, and else to vectors.
    pub fn lanewise(&self, operands: &[&Lanes], operation: impl FnOnce(&[Value], u32) -> Value) -> Lanes {
        if operands.iter().all(|operand| matches!(operand, Lanes::Same(_))) {
            return Lanes::Same(operation(
                &operands.iter().map(|operand| self.lane(operand, 0)).collect::<Vec<_>>(),
                1,
            ));
        }
        Lanes::Vector(operation(
            &operands.iter().map(|operand| self.vector(operand)).collect::<Vec<_>>(),
            self.run.width,
        ))
    }

    /// A conjunction in which the second may be poison where the first is false.
    pub fn both(&self, first: Option<Lanes>, second: Option<Lanes>) -> Option<Lanes> {
        let (Some(first), Some(second)) = (&first, &second) else { return first.or(second) };
        Some(
            self.lanewise(&[first, second], |values, _| {
                self.builder.select(values[0], values[1], values[0].ty().zero())
            }),
        )
    }

    /// The lanes in which something with this condition may have an effect, unless that is all.
    pub fn active(&self, when: Option<NodeId>, masked: bool) -> Option<Lanes> {
        self.both(self.mask.clone().filter(|_| masked), when.map(|node| self.values[node].clone()))
    }

    /// Whether something that all lanes share is to be done, unless it surely is.
    pub fn wanted(&self, when: Option<NodeId>, masked: bool) -> Option<Value> {
        let varies = when.is_some_and(|node| !matches!(self.values[node], Lanes::Same(_)));
        self.active(when, masked && (varies || !self.run.some_lane)).map(|active| self.any(&active))
    }

    pub fn in_lane(&self, expression: &Affine, lane: u32) -> Value {
        let data = |var: &Var| match var {
            Var::Data(node) => Some(self.builder.widened(self.lane(&self.values[*node as usize], lane))),
            _ => None,
        };
        self.coder.affine_with(&expression.replace(&Var::Loop(self.run.lane), &i64::from(lane).into()), &data)
    }

    /// How much an expression grows from one lane to the next, if that is always the same.
    pub fn slope(&self, expression: &Affine) -> Option<i64> {
        let scattered = expression
            .any(&|var| matches!(var, Var::Data(node) if !matches!(self.values[*node as usize], Lanes::Same(_))));
        expression.slope(&Var::Loop(self.run.lane)).filter(|_| !scattered)
    }

    fn index(&self, expression: &Affine, ty: Ty) -> Lanes {
        let (builder, width) = (self.builder, self.run.width);
        let at = |lane: u32| builder.resize(self.in_lane(expression, lane), ty, true);
        match self.slope(expression) {
            Some(0) => Lanes::Same(at(0)),
            Some(slope) => Lanes::Vector(builder.add(
                builder.splat(at(0), width),
                builder.constants(ty, (0..width.into()).map(|lane: i64| lane * slope)),
            )),
            None => Lanes::Each((0..width).map(at).collect()),
        }
    }

    fn holds(&self, constraint: &Affine) -> Lanes {
        let (builder, width) = (self.builder, i64::from(self.run.width));
        let Some(slope) = self.slope(constraint).filter(|slope| (1..=2).contains(&slope.abs())) else {
            let value = self.index(constraint, builder.module.int(64));
            return self.lanewise(&[&value], |values, _| builder.at_most(values[0].ty().zero(), values[0]));
        };
        // Beyond a vector's reach only the sign matters, so the comparison fits in lanes as narrow as the data's.
        let ty = builder.module.int((8 * self.coder.job.target.vector_bytes / width).clamp(8, 32) as u32);
        let near =
            builder.max(builder.min(self.in_lane(constraint, 0), builder.index(2 * width)), builder.index(-2 * width));
        let least = builder.constants(ty, (0..width).map(|lane| -lane * slope));
        Lanes::Vector(builder.at_most(least, builder.splat(builder.resize(near, ty, true), self.run.width)))
    }

    pub fn node(&mut self, node: &Node) -> Lanes {
        let (builder, ty) = (self.builder, self.ty(node.ty));
        let (op, operands) = match &node.kind {
            Kind::Input(handle) => return Lanes::Same(self.coder.env.inputs[handle]),
            Kind::Base(param) => return Lanes::Same(self.coder.env.bases[param]),
            Kind::Index(expression) => return self.index(expression, ty),
            Kind::Holds(constraint) => return self.holds(constraint),
            Kind::Read(access) => return self.load(access, node),
            Kind::Apply(op, operands) => (op, operands),
        };
        if let Op::Source { handle, class, errno, .. } = op {
            let original = self.coder.job.lifted.handles.values[*handle as usize];
            let operands = self.safe_operands(original, operands, node);
            return self.repeat(original, (*class, *errno != 0), &Vec::from_iter(&operands), node);
        }
        let operands: Vec<&Lanes> = operands.iter().map(|operand| &self.values[*operand]).collect();
        self.lanewise(&operands, |values, width| match op {
            Op::And => builder.select(values[0], values[1], values[0].ty().zero()),
            Op::Or => builder.select(values[0], values[0], values[1]),
            Op::Not => builder.not(values[0]),
            Op::Select => builder.select(values[0], values[1], values[2]),
            Op::Add => builder.add(values[0], values[1]),
            Op::Multiply => builder.mul(values[0], values[1]),
            Op::Resize => builder.resize(values[0], ty.vector(width), true),
            Op::Offset => builder.offset(values[0], values[1]),
            Op::Source { .. } => unreachable!("handled above"),
        })
    }

    /// One scalar operation, done only if a condition holds.
    fn repeat_if(&self, condition: Option<Value>, original: Value, operands: &[Value]) -> Value {
        let (builder, ty) = (self.builder, original.ty());
        let Some(condition) = condition.filter(|_| original.called().is_some()) else {
            return builder.repeat(original, ty, operands);
        };
        let result = builder.variable(ty.zero());
        builder.when(condition, || builder.set(result, builder.repeat(original, ty, operands)));
        builder.get(result)
    }

    /// A part of a pure call's result. It is needed so rarely that all lanes make the call if one does, in a loop.
    fn rescue(&self, part: Value, operands: &[&Lanes], active: Option<Lanes>) -> Lanes {
        let (builder, call, width) = (self.builder, part.operand(0), self.run.width);
        let (ty, bytes) = (part.ty(), builder.module.size_of(part.ty()));
        let result = builder.variable(ty.vector(width).zero());
        let after = builder.function.add_block("rescued");
        builder.require_rarely(active.map_or(builder.truth(true), |active| self.any(&active)), after);
        let buffer = builder.buffer(bytes * u64::from(width) * operands.len() as u64);
        let cell = |row: usize, lane: Value| {
            builder.offset(
                buffer,
                builder
                    .mul(builder.add(lane, builder.index(row as i64 * i64::from(width))), builder.index(bytes as i64)),
            )
        };
        for (row, operand) in operands.iter().enumerate() {
            builder.store(builder.freeze(self.vector(operand)), cell(row, builder.index(0)), 1);
        }
        let closing = builder.count(builder.index(0), builder.index(i64::from(width) - 1), 1, |lane| {
            let scalars: Vec<Value> = (0..operands.len()).map(|row| builder.load(ty, cell(row, lane), 1)).collect();
            let whole = [builder.repeat(call, call.ty(), &scalars)];
            builder.store(builder.repeat(part, ty, &[&whole, &part.operands()[1..]].concat()), cell(0, lane), 1);
        });
        builder.mark_loop(closing, false, false);
        builder.set(result, builder.load(ty.vector(width), buffer, 1));
        builder.jump(after);
        builder.go_to(after);
        if width == 1 { Lanes::Same(builder.get(result)) } else { Lanes::Vector(builder.get(result)) }
    }

    /// An operation of the source.
    fn repeat(&self, original: Value, (class, sets_errno): (Class, bool), operands: &[&Lanes], node: &Node) -> Lanes {
        let (builder, ty, width) = (self.builder, original.ty(), self.run.width);
        let same = operands.iter().all(|operand| matches!(operand, Lanes::Same(_)));
        let active = || if same { self.wanted(node.when, true).map(Lanes::Same) } else { self.active(node.when, true) };
        let in_lane = |lane: u32| operands.iter().map(|operand| self.lane(operand, lane)).collect::<Vec<_>>();
        if class == Class::Trapping {
            let one = Lanes::Same(ty.constant(1));
            let safe = active().map(|active| {
                self.lanewise(&[&active, operands[1], &one], |own, _| builder.select(own[0], own[1], own[2]))
            });
            return self.lanewise(&[operands[0], safe.as_ref().unwrap_or(operands[1])], |own, width| {
                builder.repeat(original, ty.vector(width), own)
            });
        }
        if class == Class::Rescue {
            let all = self.rescue(original, operands, self.active(node.when, true));
            // Whatever all lanes share must stay a scalar, for a store to one cell.
            return if same { Lanes::Same(self.lane(&all, 0)) } else { all };
        }
        if let Some(name) = self.coder.is_on_device().then(|| super::gpu::maths::own_function(original)).flatten() {
            return Lanes::Same(super::gpu::maths::call(builder, name, &in_lane(0)));
        }
        if (sets_errno || self.coder.is_on_device()) && is_square_root(original) {
            // The instruction gives the value, and the library is called only for its `errno`.
            let negative = self.lanewise(operands, |values, lanes| is_below_zero(builder, values[0], lanes));
            let fails = self.both(active(), Some(negative)).map_or(builder.truth(false), |fails| self.any(&fails));
            let fail = || match self.coder.side {
                Side::Device(errors) => builder.store(builder.module.int(32).constant(1), errors, 4),
                _ => root_of_negative(builder, original),
            };
            sets_errno.then(|| builder.when(fails, || _ = fail()));
            let root = |values: &[Value], _| builder.intrinsic("llvm.sqrt", &[values[0].ty()], values);
            return self.lanewise(operands, |values, _| self.in_whole_registers(original, values, root));
        }
        if same {
            let condition = matches!(class, Class::Call | Class::VectorCall)
                .then(active)
                .flatten()
                .map(|wanted| self.lane(&wanted, 0));
            return Lanes::Same(self.repeat_if(condition, original, &in_lane(0)));
        }
        let stays = |at: usize| original.operand_stays_scalar(at);
        let vectors = || {
            operands
                .iter()
                .enumerate()
                .map(|(at, own)| if stays(at) { self.lane(own, 0) } else { self.vector(own) })
                .collect::<Vec<_>>()
        };
        // A wider variant would expect its operands in registers that this CPU lacks.
        let fits = (builder.module.size_of(ty) * u64::from(width)) as i64 <= self.coder.job.target.vector_bytes;
        match original.vector_variant(self.coder.job.host, width).filter(|_| class == Class::VectorCall && fits) {
            Some(name) => Lanes::Vector(builder.call_library(&name, ty.vector(width), &vectors())),
            None if matches!(class, Class::Call | Class::VectorCall)
                || (0..operands.len()).any(|at| stays(at) && !matches!(operands[at], Lanes::Same(_))) =>
            {
                let active = active();
                Lanes::Each(
                    (0..width)
                        .map(|lane| {
                            self.repeat_if(active.as_ref().map(|own| self.lane(own, lane)), original, &in_lane(lane))
                        })
                        .collect(),
                )
            }
            None => Lanes::Vector(self.in_whole_registers(original, &vectors(), |values, lanes| {
                builder.repeat(original, ty.vector(lanes), values)
            })),
        }
    }
}
