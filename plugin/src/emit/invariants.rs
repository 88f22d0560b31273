//! Computes polynomials over invariants, and notes whether any step overflows.

use super::runtime;
use crate::evolution::{Atom, Condition, Poly};
use crate::ir::{Builder, Opcode, Predicate, Value};
use crate::lift::interval;
use std::collections::HashMap;

pub struct Invariants<'a> {
    builder: &'a Builder,
    /// The values that atoms refer to by number, and what stands for each here.
    atoms: &'a [Value],
    inputs: &'a HashMap<Value, Value>,
    /// Loaded values and pointers as they are, before widening.
    raw: HashMap<Atom, Value>,
    known: HashMap<Poly, Value>,
    /// `None` where overflow does no harm.
    overflows: Option<Vec<Value>>,
}

impl<'a> Invariants<'a> {
    pub fn new(builder: &'a Builder, atoms: &'a [Value], inputs: &'a HashMap<Value, Value>) -> Self {
        Invariants { builder, atoms, inputs, raw: HashMap::new(), known: HashMap::new(), overflows: Some(Vec::new()) }
    }

    /// Whether nothing has overflowed since this was last asked.
    pub fn all_exact(&mut self) -> Value {
        let (builder, overflows) = (self.builder, self.overflows.replace(Vec::new()).unwrap_or_default());
        overflows.into_iter().reduce(|a, b| builder.or(a, b)).map_or(builder.truth(true), |any| builder.not(any))
    }

    /// A value from before the region or, once it has been loaded, from memory.
    pub fn raw(&mut self, atom: &Atom) -> Value {
        if let (Atom::Input(id) | Atom::Pointer(id), false) = (atom, self.raw.contains_key(atom)) {
            let value = self.atoms[*id as usize];
            // The original may never look at it, so it may be poison.
            let frozen = self.inputs.get(&value).map_or(value, |input| self.builder.freeze(*input));
            self.raw.insert(atom.clone(), frozen);
        }
        if *atom == Atom::Errno && !self.raw.contains_key(atom) {
            self.raw.insert(Atom::Errno, runtime::errno_address(self.builder));
        }
        *self.raw.get(atom).expect("the guard loads a value before it uses it")
    }

    /// Runs `work` inside a loop whose counter is `Atom::Inner(level)`. What it computes is forgotten after it.
    pub fn with_counter(&mut self, level: usize, counter: Value, work: impl FnOnce(&mut Self)) {
        self.within(|inside| {
            inside.raw.insert(Atom::Inner(level), counter);
            work(inside);
        });
    }

    /// Likewise, behind a branch.
    pub fn within(&mut self, work: impl FnOnce(&mut Self)) {
        let outside = (self.raw.clone(), self.known.clone());
        work(self);
        (self.raw, self.known) = outside;
    }

    /// Within `work`, values are computed as the program computes addresses.
    pub fn wrapping<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outside = (self.raw.clone(), self.known.clone(), self.overflows.take());
        let result = work(self);
        (self.raw, self.known, self.overflows) = outside;
        result
    }

    pub fn address(&mut self, address: &Poly) -> Value {
        let is_root = |term: &&(Vec<Atom>, i128)| term.1 == 1 && term.0.len() == 1 && term.0[0].is_pointer();
        match address.terms().iter().find(is_root).map(|term| term.0[0].clone()) {
            Some(root) => self.builder.offset(self.raw(&root), self.value(&address.minus(&root.into()))),
            None => self.builder.cast(Opcode::LLVMIntToPtr, self.value(address), self.builder.module.pointer()),
        }
    }

    pub fn load(&mut self, atom: &Atom) {
        self.load_if(atom, self.builder.truth(true));
    }

    /// What is not wanted is not read, and comes out as 0.
    pub fn load_if(&mut self, atom: &Atom, wanted: Value) {
        let Atom::Loaded(address, bits) = atom else { unreachable!("not a load") };
        let (builder, mut address) = (self.builder, self.address(address));
        let ty = bits.map_or(builder.module.pointer(), |bits| builder.module.int(bits));
        if wanted != builder.truth(true) {
            address = builder.select(wanted, address, builder.variable(ty.zero()).address);
        }
        self.raw.insert(atom.clone(), builder.freeze(builder.load(ty, address, 1)));
    }

    fn combine(&mut self, opcode: Opcode, left: Value, right: Value, checked: bool) -> Value {
        let Some(overflows) = self.overflows.as_mut().filter(|_| checked) else {
            return self.builder.binary(opcode, left, right);
        };
        let name = if opcode == Opcode::LLVMAdd { "llvm.sadd.with.overflow" } else { "llvm.smul.with.overflow" };
        let pair = self.builder.intrinsic(name, &[left.ty()], &[left, right]);
        overflows.push(self.builder.field(pair, 1));
        self.builder.field(pair, 0)
    }

    fn atom(&mut self, atom: &Atom) -> Value {
        let builder = self.builder;
        match atom {
            Atom::Input(_) | Atom::Pointer(_) | Atom::Loaded(..) | Atom::Errno | Atom::Inner(_) => match self.raw(atom)
            {
                truth if truth.ty().int_bits() == Some(1) => builder.resize(truth, builder.module.int(64), false),
                other => builder.widened(other),
            },
            Atom::Floor(numerator, denominator) => {
                builder.floor_div(self.value(numerator), builder.index(*denominator))
            }
            Atom::Min(pair) => builder.min(self.value(&pair.0), self.value(&pair.1)),
            Atom::Max(pair) => builder.max(self.value(&pair.0), self.value(&pair.1)),
            Atom::Select(choice) => {
                builder.select(self.condition(&choice.0), self.value(&choice.1), self.value(&choice.2))
            }
            Atom::Quotient(pair) => {
                // Dividing by 0 or -1 can trap, and multiplying by them gives 0 or the same.
                let (numerator, denominator) = (self.value(&pair.0), self.value(&pair.1));
                let is_unit = builder.compare(
                    Predicate::LLVMIntULE,
                    builder.add(denominator, builder.index(1)),
                    builder.index(1),
                );
                let quotient =
                    builder.binary(Opcode::LLVMSDiv, numerator, builder.select(is_unit, builder.index(1), denominator));
                builder.select(is_unit, builder.mul(numerator, denominator), quotient)
            }
            _ => unreachable!("{atom:?} is not an invariant"),
        }
    }

    pub fn value(&mut self, poly: &Poly) -> Value {
        if let Some(known) = self.known.get(poly) {
            return *known;
        }
        let fits = |poly: &Poly| matches!(interval(poly, self.atoms), (low, high) if low >= i64::MIN.into() && high <= i64::MAX.into());
        let (checked, mut terms) = (!fits(poly), poly.terms().to_vec());
        let value = match (terms.pop(), poly.as_atom()) {
            (_, Some(atom)) => self.atom(atom),
            (None, _) => self.builder.index(0),
            (Some(last), _) if !terms.is_empty() => {
                // With the constant last, polynomials that differ only in it share the rest.
                let last = if terms[0].0.is_empty() { std::mem::replace(&mut terms[0], last) } else { last };
                let (rest, last) = (self.value(&Poly::from_terms(terms)), self.value(&Poly::from_terms([last])));
                self.combine(Opcode::LLVMAdd, rest, last, checked)
            }
            (Some((mut monomial, coefficient)), _) => match if coefficient == 1 { monomial.pop() } else { None } {
                None if monomial.is_empty() => {
                    self.overflows.iter_mut().filter(|_| checked).for_each(|all| all.push(self.builder.truth(true)));
                    self.builder.index(coefficient as i64)
                }
                last => {
                    let factor = self.value(&last.map_or(coefficient.into(), Poly::from));
                    let rest = self.value(&Poly::from_terms([(monomial, 1)]));
                    self.combine(Opcode::LLVMMul, rest, factor, checked)
                }
            },
        };
        self.known.insert(poly.clone(), value);
        value
    }

    /// A value that may wrap.
    pub fn unchecked(&mut self, poly: &Poly) -> Value {
        let checked = (self.overflows.take(), self.known.clone());
        let value = self.value(poly);
        (self.overflows, self.known) = checked;
        value
    }

    /// Like `condition`, where bytes must lie apart. Addresses go round, so the distance of two pointers may wrap.
    pub fn distances(&mut self, condition: &Condition) -> Value {
        let builder = self.builder;
        let poly = match condition {
            Condition::All(parts) => {
                return parts.iter().fold(builder.truth(true), |all, part| builder.and(all, self.distances(part)));
            }
            Condition::Any(parts) => {
                return parts.iter().fold(builder.truth(false), |any, part| builder.or(any, self.distances(part)));
            }
            Condition::NonNegative(poly) => poly,
            _ => return self.condition(condition),
        };
        let pointers = poly.terms().iter().filter(|(monomial, _)| monomial.iter().any(Atom::is_pointer));
        match pointers.map(|(monomial, factor)| (&monomial[..], *factor)).collect::<Vec<_>>()[..] {
            [([first], sign @ (1 | -1)), ([second], other)] if other == -sign => {
                let [from, to] = [first, second].map(|pointer| Poly::from(pointer.clone()));
                let distance = builder.sub(self.value(&from), self.value(&to));
                let rest = poly.minus(&from.minus(&to).scaled(sign));
                match sign {
                    1 => builder.at_most(self.value(&rest.scaled(-1)), distance),
                    _ => builder.at_most(distance, self.value(&rest)),
                }
            }
            _ => self.condition(condition),
        }
    }

    pub fn condition(&mut self, condition: &Condition) -> Value {
        let builder = self.builder;
        let (predicate, poly) = match condition {
            Condition::All(parts) => {
                return parts.iter().fold(builder.truth(true), |all, part| builder.and(all, self.condition(part)));
            }
            Condition::Any(parts) => {
                return parts.iter().fold(builder.truth(false), |any, part| builder.or(self.condition(part), any));
            }
            Condition::NonNegative(poly) => (Predicate::LLVMIntSGE, poly),
            Condition::Zero(poly) => (Predicate::LLVMIntEQ, poly),
            Condition::NonZero(poly) => (Predicate::LLVMIntNE, poly),
        };
        // A bound such as 2^63 - 1 goes to the other side, where it cannot make the sum overflow.
        let limit = -poly.constant();
        let varying = self.value(&poly.offset(limit));
        match i64::try_from(limit) {
            Ok(limit) => builder.compare(predicate, varying, builder.index(limit)),
            Err(_) => {
                builder.truth(predicate == Predicate::LLVMIntNE || predicate == Predicate::LLVMIntSGE && limit < 0)
            }
        }
    }
}
