//! The polynomial of each kind of instruction.

use super::{Atom, Claim, Condition, Evolution, Poly};
use crate::ir::{Opcode::*, Value};
use std::rc::Rc;

/// The largest constant that is taken as a divisor.
const MOST_DIVISOR: i64 = 1 << 20;
/// How deep a sum with data in it is taken apart.
const MOST_SUMMED: usize = 4;

/// Whether a word holds two integers, as a small struct does that is passed by value.
fn is_pair(word: Value) -> bool {
    let takes_top = |user: Value| user.is(LLVMLShr) && user.operand(1).as_int() == Some(32);
    !word.is_constant() && word.users().into_iter().any(takes_top)
}

impl Evolution<'_> {
    pub(super) fn operation(&mut self, value: Value) -> Option<Poly> {
        let opcode = value.opcode()?;
        let inside = self.region.block_of(value).is_some();
        let constant = value.operands().get(1).and_then(|operand| operand.as_int());
        let bits = Self::bits(value)?;
        match opcode {
            LLVMAdd => Some(self.operand(value, 0).plus(&self.operand(value, 1))),
            LLVMOr if value.is_disjoint_or() => Some(self.operand(value, 0).plus(&self.operand(value, 1))),
            LLVMSub => Some(self.difference(value)),
            LLVMMul => Some(self.operand(value, 0).times(&self.operand(value, 1))),
            LLVMShl => Some(self.operand(value, 0).scaled(1 << constant.filter(|shift| (0..64).contains(shift))?)),
            LLVMXor if constant == Some(-1) => Some(self.operand(value, 0).scaled(-1).offset(-1)),
            LLVMXor if constant == Some(1) && inside => {
                let operand = self.known(value, 0)?;
                Some(operand.offset(1).minus(&operand.modulo(2).scaled(2)))
            }
            LLVMTrunc if !inside && self.looks_closer && is_pair(value.operand(0)) => None,
            LLVMTrunc | LLVMFreeze | LLVMPtrToInt if Self::bits(value.operand(0)).is_some() => {
                // From before the region, a frozen value may be any value, but always the same one.
                (inside || opcode != LLVMFreeze).then(|| self.operand(value, 0))
            }
            LLVMZExt | LLVMSExt if value.operand(0).ty().int_bits() == Some(1) && inside => {
                if let Some(parity) = self.flipping(value) {
                    return Some(parity);
                }
                let condition = self.condition(value.operand(0), self.region.block_of(value), false)?;
                Some(condition.select(if opcode == LLVMZExt { 1 } else { -1 }.into(), 0.into()))
            }
            LLVMZExt | LLVMSExt => {
                let signed = opcode == LLVMSExt || value.is_non_negative_extension();
                let exact = self.attempt(|this| this.exact_operand(value, 0, signed));
                exact.or_else(|| signed.then(|| self.sum_with_data(value.operand(0), value, MOST_SUMMED))?)
            }
            LLVMGetElementPtr => self.address(value),
            LLVMAnd => self.masked(value, constant?, bits, inside),
            LLVMAShr | LLVMLShr if inside || value.is_exact() => self.shifted(
                value,
                u32::try_from(constant?).ok().filter(|shift| *shift < bits.min(48))?,
                opcode == LLVMAShr,
            ),
            LLVMSDiv | LLVMUDiv if inside || value.is_exact() => self.divided(value, false),
            LLVMSRem | LLVMURem if inside => self.divided(value, true),
            LLVMSelect if inside => {
                if let Some(parity) = self.flipping(value) {
                    return Some(parity);
                }
                let condition = self.condition(value.operand(0), self.region.block_of(value), false)?;
                let (then, otherwise) = (self.operand(value, 1), self.operand(value, 2));
                let has_data = |poly: &Poly| poly.any(&|atom| matches!(atom, Atom::Data(_)));
                (!has_data(&then) && !has_data(&otherwise)).then(|| condition.select(then, otherwise))
            }
            LLVMCall => self.called(value, inside),
            LLVMLoad if inside => self.loaded(value),
            LLVMPHI if inside && !self.data_loads.contains(&value) => self.phi(value),
            _ => None,
        }
    }

    /// An operand that is a function of counters and invariants.
    fn known(&mut self, value: Value, index: usize) -> Option<Poly> {
        Some(self.operand(value, index)).filter(|poly| !poly.is_opaque())
    }

    /// The true value of an operand, read as signed or as unsigned.
    pub(super) fn exact_operand(&mut self, value: Value, index: usize, signed: bool) -> Option<Poly> {
        let bits = Self::bits(value.operand(index))?;
        let poly = self.operand(value, index);
        self.exact(poly, bits, signed, value)
    }

    /// The signed value of a narrow sum that cannot overflow and has data among its terms, as a user sees it. An atom
    /// of data stands for its signed value.
    fn sum_with_data(&mut self, sum: Value, user: Value, depth: usize) -> Option<Poly> {
        let is_beside = sum.block().is_some() && self.region.loops_between(sum, self.region.block_of(user)).is_empty();
        (self.is_generous && depth > 0 && is_beside && sum.has_no_signed_wrap()).then_some(())?;
        let [first, second] = [0, 1].map(|at| {
            let exact = self.attempt(|this| this.exact_operand(sum, at, true));
            let term = exact.or_else(|| self.sum_with_data(sum.operand(at), sum, depth - 1));
            term.unwrap_or_else(|| self.opaque(sum.operand(at)))
        });
        Some(if sum.is(LLVMAdd) { first.plus(&second) } else { first.minus(&second) })
    }

    /// An operand that is a count, if it is a function of counters and invariants.
    pub fn unsigned_operand(&mut self, value: Value, index: usize) -> Option<Poly> {
        self.exact_operand(value, index, false).filter(|poly| !poly.is_opaque())
    }

    fn exact(&mut self, mut poly: Poly, bits: u32, signed: bool, source: Value) -> Option<Poly> {
        let unbounded = |atom: &Atom| matches!(atom, Atom::Data(id) if self.data_range(*id).is_none());
        if poly.any(&unbounded) || poly.any(&|atom| matches!(atom, Atom::Row(_))) {
            return None;
        }
        let (low, high) = if signed { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) };
        if let Some(constant) = poly.as_constant() {
            return Some(((constant - low).rem_euclid(1 << bits) + low).into());
        }
        if !signed && bits < 32 {
            // Narrow values often have their top bit set, so here it is no exception to be left to the guard.
            if poly.is_opaque() {
                return None;
            }
            let invariant = poly.invariant_part();
            if invariant.as_constant().is_none() && !poly.is_curved() {
                poly = poly.minus(&invariant).plus(&invariant.modulo(1 << bits));
            }
        }
        self.owe(self.site_of(source), Claim::Fits(poly.clone(), low, high), source);
        Some(poly)
    }

    /// The first operand minus the second. The length of a row, the distance between two pointers that lie side by
    /// side in a table, is assumed to be that of the first row.
    pub(super) fn difference(&mut self, value: Value) -> Poly {
        let difference = self.operand(value, 0).minus(&self.operand(value, 1));
        let rows = difference.filter(|monomial| matches!(monomial[..], [Atom::Row(_)]));
        let [(first, scale), (second, opposite)] = rows.terms() else { return difference };
        let ([Atom::Row(address)], [Atom::Row(other)]) = (&first[..], &second[..]) else { return difference };
        let distance = other.minus(address).as_constant().filter(|distance| distance.abs() < 256);
        let (Some(distance), true, false) = (distance, scale + opposite == 0, address.is_opaque()) else {
            return difference;
        };
        let site = self.site_of(value);
        let start = address.substitute(&|atom| matches!(atom, Atom::Counter(_)).then(Poly::default));
        if start.varies() {
            return difference;
        }
        let [near, far] = [0, distance].map(|offset| Atom::Loaded(Rc::new(start.offset(offset)), None));
        let length = Poly::from(far.clone()).minus(&near.clone().into());
        self.owe(site, Claim::Loads { atom: near, first: true }, value);
        self.owe(site, Claim::Loads { atom: far, first: true }, value);
        let claim = Claim::EvenRows { address: (**address).clone(), distance: distance as i64, length: length.clone() };
        self.owe(site, claim, value);
        difference.minus(&rows).plus(&length.scaled(*opposite))
    }

    fn address(&mut self, value: Value) -> Option<Poly> {
        let (constant, scaled) = value.offsets(self.module)?;
        let mut address = self.operand(value, 0).offset(constant.into());
        for (index, scale) in scaled {
            let bits = Self::bits(index)?;
            let mut poly = self.at(index, self.region.block_of(value));
            if bits < 64 {
                let exact = self.attempt(|this| this.exact(poly, bits, true, value));
                poly = exact
                    .or_else(|| self.sum_with_data(index, value, MOST_SUMMED))
                    .unwrap_or_else(|| self.opaque(index));
            }
            address = address.plus(&poly.scaled(scale.into()));
        }
        Some(address)
    }

    /// `x & mask`, for a mask that is one run of ones.
    fn masked(&mut self, value: Value, mask: i64, bits: u32, inside: bool) -> Option<Poly> {
        let mask = mask as u64 & (u64::MAX >> (64 - bits));
        let (low, high) = (mask.trailing_zeros(), 64 - mask.leading_zeros());
        if mask == 0
            || mask.count_ones() != high - low
            || low > 16
            || (high > 20 && high < 31)
            || (!inside && high < 31)
        {
            return None;
        }
        let operand = self.known(value, 0)?;
        let kept = match high {
            _ if high == bits => operand,
            // This is how LLVM writes a truncation followed by an extension.
            31.. => self.exact(operand.wrapped(high), high, false, value)?,
            _ => operand.modulo(1 << high),
        };
        Some(kept.floor(1 << low).scaled(1 << low))
    }

    fn shifted(&mut self, value: Value, shift: u32, signed: bool) -> Option<Poly> {
        let (bits, mut operand) = (Self::bits(value)?, self.known(value, 0)?);
        // A sum of strides in bytes is turned into elements like this. Each stride is then a whole number of them.
        for (_, step) in operand.steps().into_iter().flatten().filter(|_| shift <= 4) {
            if let Some(stride) = step.as_atom() {
                let rest = step.modulo(1 << shift);
                self.owe(self.site_of(value), Claim::Follows(Condition::Zero(rest.clone())), value);
                let terms = operand.terms().iter().map(|term| Poly::from_terms([term.clone()]));
                let whole = |term: Poly| {
                    term.linear_in(stride).map_or(term.clone(), |(factor, _)| term.minus(&factor.times(&rest)))
                };
                operand = terms.map(whole).fold(Poly::default(), |sum, term| sum.plus(&term));
            }
        }
        match operand.divided(1 << shift) {
            // A shift left and back is a truncation and an extension; the low bits are zeros that a scale kept.
            Some(narrow) => {
                let spare = narrow.content().trailing_zeros().min(32u32.saturating_sub(shift)).min(8);
                let spare = if bits - shift > 32 && bits - shift - spare == 32 { spare } else { 0 };
                let kept = bits - shift - spare;
                Some(self.exact(narrow.divided(1 << spare)?.wrapped(kept), kept, signed, value)?.scaled(1 << spare))
            }
            None if 1 << shift <= MOST_DIVISOR => Some(self.exact(operand, bits, signed, value)?.floor(1 << shift)),
            None => None,
        }
    }

    /// A quotient or a remainder, assuming that both operands are positive, where all roundings agree.
    fn divided(&mut self, value: Value, remainder: bool) -> Option<Poly> {
        let (numerator, denominator) = (self.known(value, 0)?, self.known(value, 1)?);
        let (site, most) = (self.site_of(value), (1 << (Self::bits(value)? - 1)) - 1);
        if denominator.varies() {
            return None;
        }
        self.owe(site, Claim::Fits(numerator.clone(), 0, most), value);
        if let Some(constant) = denominator.as_constant() {
            let constant = i64::try_from(constant).ok().filter(|constant| (1..=MOST_DIVISOR).contains(constant))?;
            return Some(if remainder { numerator.modulo(constant) } else { numerator.floor(constant) });
        }
        self.owe(site, Claim::Fits(denominator.clone(), 1, most), value);
        if !numerator.varies() {
            let quotient = Poly::from(Atom::Quotient(Rc::new((numerator.clone(), denominator.clone()))));
            return Some(if remainder { numerator.minus(&quotient.times(&denominator)) } else { quotient });
        }
        if self.is_generous && !remainder {
            return self.whole_groups(&numerator, &denominator, value);
        }
        // A periodic border wraps at most once.
        let beyond = numerator.minus(&denominator);
        remainder.then(|| {
            self.owe(site, Claim::Fits(denominator.minus(&beyond), 1, 2 * most), value);
            Condition::NonNegative(beyond.clone()).select(beyond, numerator)
        })
    }

    /// The number of a group, assuming that each loop steps by whole groups.
    fn whole_groups(&mut self, numerator: &Poly, size: &Poly, source: Value) -> Option<Poly> {
        let mut groups = |amount: Poly| {
            let (whole, rest) = amount.div_rem(size);
            if rest.is_zero() {
                return whole;
            }
            let quotient = Poly::from(Atom::Quotient(Rc::new((amount.clone(), size.clone()))));
            let is_whole = Condition::Zero(amount.minus(&quotient.times(size)));
            self.owe(self.site_of(source), Claim::Follows(is_whole), source);
            quotient
        };
        let steps = numerator.steps().filter(|steps| steps.iter().any(|(_, step)| step.div_rem(size).1.is_zero()))?;
        steps.iter().all(|(_, step)| step.as_constant().is_none()).then_some(())?;
        let start = groups(numerator.invariant_part());
        Some(steps.into_iter().fold(start, |sum, (atom, step)| sum.plus(&groups(step).times(&atom.into()))))
    }

    fn called(&mut self, value: Value, inside: bool) -> Option<Poly> {
        let family = ["smax", "smin", "umax", "umin", "abs"].into_iter().find(|name| value.calls_intrinsic(name))?;
        let floor = value.operand(1).as_int().filter(|floor| family.ends_with("max") && floor.abs() <= 2);
        if !inside && floor.is_none() {
            return None;
        }
        let signed = !family.starts_with('u');
        let first = self.exact_operand(value, 0, signed).filter(|poly| !poly.is_opaque())?;
        if family == "abs" {
            return Some(first.greatest(&first.scaled(-1)));
        }
        let second = self.exact_operand(value, 1, signed).filter(|poly| !poly.is_opaque())?;
        if floor.is_some() && !first.varies() {
            // Sizes are clamped like this so that empty loops stay empty. Those can run the original.
            self.owe(self.site_of(value), Claim::Counts(Condition::NonNegative(first.minus(&second))), value);
            return Some(first);
        }
        Some(if family.ends_with("max") { first.greatest(&second) } else { first.least(&second) })
    }

    fn loaded(&mut self, value: Value) -> Option<Poly> {
        let pointer = value.operand(0);
        if let Some((_, id)) = self.replacing_store(value) {
            return self.rotation(value, id).filter(|_| value.is_plain_access() && !self.data_loads.contains(&value));
        }
        if !value.is_plain_access() || self.region.stores_to(pointer) || self.data_loads.contains(&value) {
            return None;
        }
        let address = self.operand(value, 0);
        if address.varies() {
            let followed = !address.any(&|atom| matches!(atom, Atom::Data(_)));
            return (value.ty().is_pointer() && followed && !self.is_generous)
                .then(|| Atom::Row(Rc::new(address)).into());
        }
        let atom = Atom::Loaded(Rc::new(address), value.ty().int_bits());
        let site = self.site_of(value);
        self.owe(site, Claim::Loads { atom: atom.clone(), first: false }, value);
        // Where LLVM could not rule out a store, it loads again what it had loaded before the region. Taking both for
        // one parameter keeps what is known about them together.
        let Some(earlier) = self.earlier_load(value) else { return Some(atom.into()) };
        let earlier = self.of(earlier);
        self.owe(site, Claim::Counts(Condition::Zero(earlier.minus(&atom.into()))), value);
        Some(earlier)
    }

    /// The last load from the same address that surely runs before the region.
    fn earlier_load(&self, load: Value) -> Option<Value> {
        let pointer = load.operand(0);
        let above = std::iter::successors(Some(self.region.entry()), |at| (*at > 0).then(|| self.cfg.dominator[*at]));
        let same = |other: &Value| other.is(LLVMLoad) && other.operand(0) == pointer && other.ty() == load.ty();
        for block in above.skip(1).take(8) {
            let mut found = None;
            for instruction in self.cfg.blocks[block].instructions() {
                if same(&instruction) {
                    found = Some(instruction);
                } else if instruction.is(LLVMStore) && instruction.operand(1) == pointer {
                    return None;
                }
            }
            if found.is_some() {
                return found;
            }
        }
        self.first_loaded(pointer, load)
    }
}
