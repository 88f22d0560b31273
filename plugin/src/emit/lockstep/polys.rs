//! Polynomials inside the loop. What does not change in them is computed before it.

use super::control::Group;
use crate::evolution::{Atom, Condition, Poly};
use crate::ir::{Opcode, Predicate, Value};
use crate::lockstep::{Access, root};

impl Group<'_, '_> {
    /// It must not depend on data that differs between lanes.
    pub fn in_first_lane(&mut self, poly: &Poly) -> Value {
        self.poly(poly, 1)
    }

    pub fn in_lanes(&mut self, poly: &Poly) -> Value {
        self.poly(poly, self.lanes)
    }

    /// The first lane's address. Addresses that differ by constants share all the rest.
    pub fn pointer(&mut self, address: &Poly) -> Value {
        let (builder, fixed, constant) = (self.builder, address.invariant_part(), address.constant());
        if root(address).is_none() {
            return builder.cast(Opcode::LLVMIntToPtr, self.in_first_lane(address), builder.module.pointer());
        }
        let start = self.invariants.address(&fixed.offset(-constant));
        let moved = builder.offset(start, self.in_first_lane(&address.minus(&fixed)));
        builder.offset(moved, builder.index(constant as i64))
    }

    /// An access's root, unless that is data, and the rest of its address.
    pub fn rooted(&mut self, access: &Access) -> (Option<Value>, Poly) {
        match access.root.is_pointer() {
            true => (Some(self.invariants.raw(&access.root)), access.address.minus(&access.root.clone().into())),
            false => (None, access.address.clone()),
        }
    }

    fn poly(&mut self, poly: &Poly, lanes: u32) -> Value {
        let builder = self.builder;
        let product = |(monomial, coefficient): &(Vec<Atom>, i128)| {
            let (varying, fixed): (Vec<Atom>, Vec<Atom>) = monomial.iter().cloned().partition(Atom::varies);
            (!varying.is_empty()).then(|| (varying, Poly::from_terms([(fixed, *coefficient)])))
        };
        let terms: Vec<(Vec<Atom>, Poly)> = match poly.steps() {
            Some(steps) => steps.into_iter().map(|(atom, step)| (vec![atom], step)).collect(),
            None => poly.terms().iter().filter_map(product).collect(),
        };
        let mut sum = builder.splat(self.invariants.value(&poly.invariant_part()), lanes);
        for (atoms, factor) in terms {
            let factor = builder.splat(self.invariants.value(&factor), lanes);
            sum = builder.add(sum, atoms.iter().fold(factor, |own, atom| builder.mul(self.atom(atom, lanes), own)));
        }
        sum
    }

    fn atom(&mut self, atom: &Atom, lanes: u32) -> Value {
        let (builder, word) = (self.builder, self.builder.module.int(64));
        match atom {
            Atom::Counter(id) if *id == self.study.tree.top && lanes > 1 => {
                builder.add(self.splat(self.counters[id]), self.lane_numbers(word))
            }
            Atom::Counter(id) => builder.splat(self.counters[id], lanes),
            Atom::Data(id) => {
                let data = self.study.body.atoms[*id as usize];
                let own = if lanes > 1 { self.vector(data) } else { self.value(data) };
                match data.ty().is_pointer() {
                    true => builder.cast(Opcode::LLVMPtrToInt, own, word.vector(lanes)),
                    false => builder.resize(own, word.vector(lanes), true),
                }
            }
            Atom::Floor(numerator, denominator) => {
                let (numerator, ty) = (self.poly(numerator, lanes), word.vector(lanes));
                // For a negative n, floor(n / d) = !(!n / d).
                let sign = builder.binary(Opcode::LLVMAShr, numerator, ty.constant(63));
                let flipped = |value: Value| builder.binary(Opcode::LLVMXor, value, sign);
                flipped(builder.binary(Opcode::LLVMUDiv, flipped(numerator), ty.constant(*denominator)))
            }
            Atom::Min(pair) => builder.min(self.poly(&pair.0, lanes), self.poly(&pair.1, lanes)),
            Atom::Max(pair) => builder.max(self.poly(&pair.0, lanes), self.poly(&pair.1, lanes)),
            Atom::Select(choice) => {
                builder.select(self.holds(&choice.0, lanes), self.poly(&choice.1, lanes), self.poly(&choice.2, lanes))
            }
            _ => unreachable!("{atom:?} has no value in the loop"),
        }
    }

    fn holds(&mut self, condition: &Condition, lanes: u32) -> Value {
        let (builder, truth) = (self.builder, self.builder.module.int(1).vector(lanes));
        let (predicate, poly) = match condition {
            Condition::All(parts) => {
                return parts.iter().fold(truth.constant(1), |all, part| builder.and(all, self.holds(part, lanes)));
            }
            Condition::Any(parts) => {
                return parts.iter().fold(truth.zero(), |any, part| builder.or(any, self.holds(part, lanes)));
            }
            Condition::NonNegative(poly) => (Predicate::LLVMIntSGE, poly),
            Condition::Zero(poly) => (Predicate::LLVMIntEQ, poly),
            Condition::NonZero(poly) => (Predicate::LLVMIntNE, poly),
        };
        let value = self.poly(poly, lanes);
        builder.compare(predicate, value, value.ty().zero())
    }
}
