//! Polynomials over loop counters and opaque values.

use crate::ir::LoopId;
use itertools::Itertools;
use std::rc::Rc;

/// A value of the function, numbered in order of first mention so that no order depends on addresses.
pub type ValueId = u32;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// The signed value of an integer from before the region, or 0 or 1 for a truth value.
    Input(ValueId),
    /// The address in a pointer from before the region.
    Pointer(ValueId),
    /// What memory holds at an address that does not change, assuming that the region does not write there.
    /// An integer of so many bits, or a pointer for `None`.
    Loaded(Rc<Poly>, Option<u32>),
    /// The floor of a quotient of invariants.
    Quotient(Rc<(Poly, Poly)>),
    /// How many trips a loop has finished.
    Counter(LoopId),
    /// The coordinate, by its number, of a loop that the IR has folded into a call.
    Inner(usize),
    /// A pointer loaded from an address that changes: a row of a table.
    Row(Rc<Poly>),
    Floor(Rc<Poly>, i64),
    Min(Rc<(Poly, Poly)>),
    Max(Rc<(Poly, Poly)>),
    Select(Rc<(Condition, Poly, Poly)>),
    /// The signed value of an integer that depends on data.
    Data(ValueId),
    /// A phi whose recurrence is being worked out.
    Pending(ValueId),
    /// The address of `errno`. Only the guard has it.
    Errno,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Condition {
    NonNegative(Poly),
    Zero(Poly),
    NonZero(Poly),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

/// A sorted product of atoms.
pub type Monomial = Vec<Atom>;

/// Invariant: terms are sorted by monomial, and no coefficient is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Poly {
    terms: Vec<(Monomial, i128)>,
}

impl Atom {
    fn children(&self) -> Vec<&Poly> {
        match self {
            Atom::Loaded(inner, _) | Atom::Row(inner) | Atom::Floor(inner, _) => vec![inner],
            Atom::Quotient(pair) | Atom::Min(pair) | Atom::Max(pair) => vec![&pair.0, &pair.1],
            Atom::Select(choice) => [choice.0.polys(), vec![&choice.1, &choice.2]].concat(),
            _ => Vec::new(),
        }
    }

    pub fn any(&self, test: &dyn Fn(&Atom) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.any(test))
    }

    /// Whether the value can differ between two moments of one run of the region.
    pub fn varies(&self) -> bool {
        self.any(&|atom| matches!(atom, Atom::Counter(_) | Atom::Inner(_) | Atom::Data(_) | Atom::Pending(_)))
    }

    pub fn is_pointer(&self) -> bool {
        matches!(self, Atom::Pointer(_) | Atom::Loaded(_, None) | Atom::Row(_) | Atom::Errno)
    }

    fn substitute(&self, value: &dyn Fn(&Atom) -> Option<Poly>) -> Poly {
        let inner = |poly: &Poly| poly.substitute(value);
        value(self).unwrap_or_else(|| match self {
            Atom::Row(address) if inner(address).varies() => Atom::Row(Rc::new(inner(address))).into(),
            Atom::Row(address) => Atom::Loaded(Rc::new(inner(address)), None).into(),
            Atom::Floor(numerator, denominator) => inner(numerator).floor(*denominator),
            Atom::Min(pair) => inner(&pair.0).least(&inner(&pair.1)),
            Atom::Max(pair) => inner(&pair.0).greatest(&inner(&pair.1)),
            Atom::Select(choice) => choice.0.map(&inner).select(inner(&choice.1), inner(&choice.2)),
            other => other.clone().into(),
        })
    }
}

impl From<Atom> for Poly {
    fn from(atom: Atom) -> Poly {
        Poly { terms: vec![(vec![atom], 1)] }
    }
}

impl From<i128> for Poly {
    fn from(constant: i128) -> Poly {
        Poly::from_terms([(Vec::new(), constant)])
    }
}

impl Poly {
    pub fn from_terms(terms: impl IntoIterator<Item = (Monomial, i128)>) -> Poly {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|later, earlier| {
            let same = later.0 == earlier.0;
            if same {
                earlier.1 = earlier.1.wrapping_add(later.1);
            }
            same
        });
        terms.retain(|term| term.1 != 0);
        Poly { terms }
    }

    pub fn terms(&self) -> &[(Monomial, i128)] {
        &self.terms
    }

    pub fn constant(&self) -> i128 {
        self.terms.first().filter(|term| term.0.is_empty()).map_or(0, |term| term.1)
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.iter().all(|term| term.0.is_empty()).then(|| self.constant())
    }

    pub fn is_zero(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        match &self.terms[..] {
            [(monomial, 1)] if monomial.len() == 1 => monomial.first(),
            _ => None,
        }
    }

    /// The atoms of the terms, without looking into them.
    pub fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.terms.iter().flat_map(|term| &term.0)
    }

    pub fn any(&self, test: &dyn Fn(&Atom) -> bool) -> bool {
        self.atoms().any(|atom| atom.any(test))
    }

    pub fn varies(&self) -> bool {
        self.atoms().any(Atom::varies)
    }

    /// Whether the value is not a function of counters and invariants.
    pub fn is_opaque(&self) -> bool {
        self.any(&|atom| matches!(atom, Atom::Data(_) | Atom::Row(_)))
    }

    /// The number of terms, with those inside atoms.
    pub fn size(&self) -> usize {
        self.terms.len() + self.atoms().flat_map(Atom::children).map(Poly::size).sum::<usize>()
    }

    pub fn plus(&self, other: &Poly) -> Poly {
        Poly::from_terms(self.terms.iter().chain(&other.terms).cloned())
    }

    pub fn minus(&self, other: &Poly) -> Poly {
        self.plus(&other.scaled(-1))
    }

    pub fn offset(&self, amount: i128) -> Poly {
        self.plus(&amount.into())
    }

    pub fn scaled(&self, factor: i128) -> Poly {
        self.map_coefficients(|coefficient| coefficient.wrapping_mul(factor))
    }

    pub fn times(&self, other: &Poly) -> Poly {
        Poly::from_terms(self.terms.iter().flat_map(|(left, a)| {
            other.terms.iter().map(move |(right, b)| {
                let mut product = [left.as_slice(), right].concat();
                product.sort();
                (product, a.wrapping_mul(*b))
            })
        }))
    }

    pub fn map_coefficients(&self, change: impl Fn(i128) -> i128) -> Poly {
        let changed = self.terms.iter().map(|(monomial, coefficient)| (monomial.clone(), change(*coefficient)));
        Poly { terms: changed.filter(|term| term.1 != 0).collect() }
    }

    /// The same value modulo `2^bits`, with the smallest coefficients.
    pub fn wrapped(&self, bits: u32) -> Poly {
        let unused = 128 - bits.min(64);
        self.map_coefficients(|coefficient| coefficient << unused >> unused)
    }

    /// The greatest common divisor of the coefficients.
    pub fn content(&self) -> i128 {
        self.terms.iter().fold(0, |common, term| num_integer::gcd(common, term.1))
    }

    pub fn divided(&self, divisor: i128) -> Option<Poly> {
        (self.content() % divisor == 0).then(|| self.map_coefficients(|coefficient| coefficient / divisor))
    }

    pub fn filter(&self, keep: impl Fn(&Monomial) -> bool) -> Poly {
        Poly { terms: self.terms.iter().filter(|term| keep(&term.0)).cloned().collect() }
    }

    /// The terms that do not vary.
    pub fn invariant_part(&self) -> Poly {
        self.filter(|monomial| !monomial.iter().any(Atom::varies))
    }

    /// `(a, b)` such that this is `a * atom + b`, where neither mentions the atom.
    pub fn linear_in(&self, atom: &Atom) -> Option<(Poly, Poly)> {
        let rest = self.filter(|monomial| !monomial.contains(atom));
        let factor = Poly::from_terms(self.terms.iter().filter_map(|(monomial, coefficient)| {
            let mut monomial = monomial.clone();
            monomial.remove(monomial.iter().position(|own| own == atom)?);
            Some((monomial, *coefficient))
        }));
        (!factor.any(&|own| own == atom) && !rest.any(&|own| own == atom)).then_some((factor, rest))
    }

    /// Each atom that varies, with its invariant coefficient; `None` if two such atoms are multiplied.
    pub fn steps(&self) -> Option<Vec<(Atom, Poly)>> {
        let mut steps: Vec<(Atom, Poly)> = Vec::new();
        for (monomial, coefficient) in &self.terms {
            let (mut varying, fixed): (Vec<Atom>, Vec<Atom>) = monomial.iter().cloned().partition(Atom::varies);
            let Some(atom) = varying.pop() else { continue };
            if !varying.is_empty() {
                return None;
            }
            let term = Poly { terms: vec![(fixed, *coefficient)] };
            match steps.iter_mut().find(|step| step.0 == atom) {
                Some(step) => step.1 = step.1.plus(&term),
                None => steps.push((atom, term)),
            }
        }
        steps.sort();
        Some(steps)
    }

    /// The term of highest degree, in an order that multiplication keeps.
    pub fn leading(&self) -> Option<&(Monomial, i128)> {
        self.terms.iter().max_by(|a, b| (a.0.len(), &a.0).cmp(&(b.0.len(), &b.0)))
    }

    pub fn degree(&self) -> usize {
        self.leading().map_or(0, |term| term.0.len())
    }

    /// `(q, r)` with `self = q * divisor + r`, where the divisor's leading term divides no term of `r`.
    pub fn div_rem(&self, divisor: &Poly) -> (Poly, Poly) {
        let (mut quotient, mut rest, mut remainder) = (Poly::default(), self.clone(), Poly::default());
        let Some((lead, scale)) = divisor.leading() else { return (quotient, rest) };
        while let Some((monomial, coefficient)) = rest.leading().cloned() {
            let mut factor = monomial.clone();
            let divides =
                lead.iter().all(|atom| factor.iter().position(|own| own == atom).map(|at| factor.remove(at)).is_some());
            if divides && coefficient % scale == 0 {
                let term = Poly { terms: vec![(factor, coefficient / scale)] };
                rest = rest.minus(&term.times(divisor));
                quotient = quotient.plus(&term);
            } else {
                let term = Poly { terms: vec![(monomial, coefficient)] };
                rest = rest.minus(&term);
                remainder = remainder.plus(&term);
            }
        }
        (quotient, remainder)
    }

    /// `floor(self / denominator)`, for a positive denominator.
    pub fn floor(&self, denominator: i64) -> Poly {
        let divisor = i128::from(denominator);
        // Halves of `i * i + i` and of `i * i - i` must come out as the same atom.
        let is_product = divisor == 2 && self.is_curved();
        let exact =
            self.terms.iter().filter(|(monomial, factor)| is_product || monomial.is_empty() || factor % divisor == 0);
        let whole =
            Poly::from_terms(exact.map(|(monomial, coefficient)| (monomial.clone(), coefficient.div_euclid(divisor))));
        let rest = self.minus(&whole.scaled(divisor));
        if rest.as_constant().is_some() {
            return whole;
        }
        let common = num_integer::gcd(rest.filter(|monomial| !monomial.is_empty()).content(), divisor);
        let numerator = rest.map_coefficients(|coefficient| coefficient.div_euclid(common));
        whole.plus(&Atom::Floor(Rc::new(numerator), (divisor / common) as i64).into())
    }

    /// Whether two values that vary are multiplied, perhaps inside a division.
    pub fn is_curved(&self) -> bool {
        let is_product = |monomial: &Monomial| monomial.iter().filter(|atom| atom.varies()).count() > 1;
        self.terms.iter().any(|term| is_product(&term.0))
            || self.atoms().any(|atom| matches!(atom, Atom::Floor(numerator, _) if numerator.is_curved()))
    }

    /// The same value, with even multiples of exact halves such as `i * (i + 1) / 2` multiplied out.
    pub fn without_halves(&self) -> Poly {
        // Modulo 2, each power of a number is that number.
        let without_powers =
            |(monomial, factor): &(Monomial, i128)| (monomial.iter().dedup().cloned().collect(), *factor);
        let is_even = |poly: &Poly| Poly::from_terms(poly.terms.iter().map(without_powers)).content() % 2 == 0;
        Poly::from_terms(self.terms.iter().flat_map(|(monomial, factor)| match &monomial[..] {
            [Atom::Floor(numerator, 2)] if factor % 2 == 0 && is_even(numerator) => numerator.scaled(factor / 2).terms,
            _ => vec![(monomial.clone(), *factor)],
        }))
    }

    pub fn modulo(&self, modulus: i64) -> Poly {
        self.minus(&self.floor(modulus).scaled(modulus.into()))
    }

    fn extreme(&self, other: &Poly, least: bool) -> Poly {
        if let Some(difference) = self.minus(other).as_constant() {
            return if (difference <= 0) == least { self.clone() } else { other.clone() };
        }
        let pair = Rc::new(if self < other { (self.clone(), other.clone()) } else { (other.clone(), self.clone()) });
        if least { Atom::Min(pair) } else { Atom::Max(pair) }.into()
    }

    pub fn least(&self, other: &Poly) -> Poly {
        self.extreme(other, true)
    }

    pub fn greatest(&self, other: &Poly) -> Poly {
        self.extreme(other, false)
    }

    /// Replaces each atom for which `value` has an answer, all at once.
    pub fn substitute(&self, value: &dyn Fn(&Atom) -> Option<Poly>) -> Poly {
        Poly::from_terms(self.terms.iter().flat_map(|(monomial, coefficient)| {
            monomial.iter().fold(Poly::from(*coefficient), |product, atom| product.times(&atom.substitute(value))).terms
        }))
    }

    pub fn replace(&self, atom: &Atom, value: &Poly) -> Poly {
        self.substitute(&|own| (own == atom).then(|| value.clone()))
    }
}

impl Condition {
    pub fn truth(value: bool) -> Condition {
        if value { Condition::All(Vec::new()) } else { Condition::Any(Vec::new()) }
    }

    pub fn negated(&self) -> Condition {
        match self {
            Condition::NonNegative(poly) => Condition::NonNegative(poly.scaled(-1).offset(-1)),
            Condition::Zero(poly) => Condition::NonZero(poly.clone()),
            Condition::NonZero(poly) => Condition::Zero(poly.clone()),
            Condition::All(parts) => Condition::Any(parts.iter().map(Condition::negated).collect()),
            Condition::Any(parts) => Condition::All(parts.iter().map(Condition::negated).collect()),
        }
    }

    pub fn polys(&self) -> Vec<&Poly> {
        match self {
            Condition::NonNegative(poly) | Condition::Zero(poly) | Condition::NonZero(poly) => vec![poly],
            Condition::All(parts) | Condition::Any(parts) => parts.iter().flat_map(Condition::polys).collect(),
        }
    }

    pub fn varies(&self) -> bool {
        self.polys().iter().any(|poly| poly.varies())
    }

    pub fn map(&self, change: &dyn Fn(&Poly) -> Poly) -> Condition {
        let each = |parts: &[Condition]| parts.iter().map(|part| part.map(change)).collect();
        match self {
            Condition::NonNegative(poly) => Condition::NonNegative(change(poly)),
            Condition::Zero(poly) => Condition::Zero(change(poly)),
            Condition::NonZero(poly) => Condition::NonZero(change(poly)),
            Condition::All(parts) => Condition::All(each(parts)),
            Condition::Any(parts) => Condition::Any(each(parts)),
        }
    }

    pub fn as_truth(&self) -> Option<bool> {
        let fold = |parts: &[Condition], neutral: bool| {
            let known: Vec<Option<bool>> = parts.iter().map(Condition::as_truth).collect();
            if known.contains(&Some(!neutral)) { Some(!neutral) } else { (!known.contains(&None)).then_some(neutral) }
        };
        match self {
            Condition::NonNegative(poly) => poly.as_constant().map(|value| value >= 0),
            Condition::Zero(poly) => poly.as_constant().map(|value| value == 0),
            Condition::NonZero(poly) => poly.as_constant().map(|value| value != 0),
            Condition::All(parts) => fold(parts, true),
            Condition::Any(parts) => fold(parts, false),
        }
    }

    /// The conditions that must all hold.
    pub fn conjuncts(&self) -> Vec<Condition> {
        match self {
            Condition::All(parts) => parts.iter().flat_map(Condition::conjuncts).collect(),
            Condition::Any(parts) if parts.len() == 1 => parts[0].conjuncts(),
            other => vec![other.clone()],
        }
    }

    /// `if self { then } else { otherwise }`, without a choice where the two agree whenever it matters.
    pub fn select(&self, then: Poly, otherwise: Poly) -> Poly {
        let difference = then.minus(&otherwise);
        let agree_at = |zero: &Poly| {
            let solved = zero.steps().into_iter().flatten().find_map(|(atom, step)| {
                let step = step.as_constant().filter(|step| step.abs() == 1 && matches!(atom, Atom::Counter(_)))?;
                Some(difference.replace(&atom, &Poly::from(atom.clone()).minus(&zero.scaled(step))))
            });
            difference.div_rem(zero).1.is_zero() || solved.is_some_and(|rest| rest.is_zero())
        };
        match (self, self.as_truth()) {
            (_, Some(truth)) => {
                if truth {
                    then
                } else {
                    otherwise
                }
            }
            _ if difference.is_zero() => then,
            (Condition::Zero(zero), _) if agree_at(zero) => otherwise,
            (Condition::NonZero(zero), _) if agree_at(zero) => then,
            (Condition::NonNegative(test), _) if matches!(test.minus(&difference).as_constant(), Some(-1 | 0)) => {
                then.greatest(&otherwise)
            }
            (Condition::NonNegative(test), _) if matches!(test.plus(&difference).as_constant(), Some(-1 | 0)) => {
                then.least(&otherwise)
            }
            _ => Atom::Select(Rc::new((self.clone(), then, otherwise))).into(),
        }
    }
}
