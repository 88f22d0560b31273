//! Quasi-affine expressions over symbolic variables.
//!
//! The optimizer asks thousands of small questions about a few variables each, so its expressions name their
//! variables instead of living in a space. A constraint is an expression that must not be negative.

use num_integer::Integer;
use serde_with::{DeserializeFromStr, SerializeDisplay};
use smallvec::{SmallVec, smallvec};
use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Var {
    /// A value that is fixed while the nest runs.
    Param(u32),
    /// A counter of the generated code.
    Loop(u32),
    /// A coordinate of a statement instance, outermost first.
    Dim(u32),
    /// A coordinate of the second instance in a question about two.
    Twin(u32),
    /// The run-time value of a node of the statement's body. Nothing is known about it.
    Data(u32),
    /// `floor(numerator / denominator)`, with a denominator above 1.
    Floor(Arc<(Affine, i64)>),
    /// The second if the first is not negative, as it mostly is not, and else the third. Only subscripts of reads have
    /// these, and like data they are unknown to the solver.
    Choice(Arc<[Affine; 3]>),
}

impl Var {
    /// Whether it has a value inside the first `depth` loops of a plan.
    pub fn is_known_at(&self, depth: usize) -> bool {
        matches!(self, Var::Param(_)) || matches!(self, Var::Loop(id) if (*id as usize) < depth)
    }

    /// The expressions inside it.
    fn parts(&self) -> &[Affine] {
        match self {
            Var::Floor(division) => std::slice::from_ref(&division.0),
            Var::Choice(parts) => &parts[..],
            _ => &[],
        }
    }
}

/// Most expressions have few terms, and are made and dropped by the million.
type Terms = SmallVec<[(Var, i64); 3]>;

/// Invariant: terms are sorted by variable, and no coefficient is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Affine {
    terms: Terms,
    constant: i64,
}

const OVERFLOW: &str = "a coefficient does not fit in 64 bits";

impl Affine {
    pub fn dim(index: usize) -> Affine {
        Var::Dim(index as u32).into()
    }

    pub fn param(index: usize) -> Affine {
        Var::Param(index as u32).into()
    }

    pub fn counter(id: u32) -> Affine {
        Var::Loop(id).into()
    }

    pub fn terms(&self) -> &[(Var, i64)] {
        &self.terms
    }

    pub fn constant(&self) -> i64 {
        self.constant
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn is_zero(&self) -> bool {
        self.as_constant() == Some(0)
    }

    /// The coefficient of `var` outside divisions.
    pub fn coefficient(&self, var: &Var) -> i64 {
        self.terms.iter().find(|(own, _)| own == var).map_or(0, |term| term.1)
    }

    /// The coefficient of `var`, unless it also occurs in a division.
    pub fn slope(&self, var: &Var) -> Option<i64> {
        let hidden = |(own, _): &(Var, i64)| own.parts().iter().any(|part| part.uses(var));
        (!self.terms.iter().any(hidden)).then(|| self.coefficient(var))
    }

    /// Whether `test` holds for some variable, looking into divisions.
    pub fn any(&self, test: &dyn Fn(&Var) -> bool) -> bool {
        self.terms.iter().any(|(var, _)| match var.parts() {
            [] => test(var),
            parts => parts.iter().any(|part| part.any(test)),
        })
    }

    /// Calls `visit` on each variable, looking into divisions.
    pub fn visit(&self, visit: &mut dyn FnMut(&Var)) {
        for (var, _) in &self.terms {
            match var.parts() {
                [] => visit(var),
                parts => parts.iter().for_each(|part| part.visit(visit)),
            }
        }
    }

    /// The coordinates that occur, in order.
    pub fn dims(&self) -> Vec<usize> {
        let mut dims = Vec::new();
        self.visit(&mut |var| dims.extend(if let Var::Dim(dim) = var { Some(*dim as usize) } else { None }));
        dims.sort_unstable();
        dims.dedup();
        dims
    }

    pub fn uses(&self, var: &Var) -> bool {
        self.any(&|own| own == var)
    }

    /// Whether some part is unknown to the solver.
    pub fn has_data(&self) -> bool {
        self.terms
            .iter()
            .any(|(var, _)| matches!(var, Var::Data(_) | Var::Choice(_)) || var.parts().iter().any(Affine::has_data))
    }

    pub fn choice(test: Affine, usual: Affine, rare: Affine) -> Affine {
        match test.as_constant() {
            Some(0..) => usual,
            Some(_) => rare,
            None => Var::Choice(Arc::new([test, usual, rare])).into(),
        }
    }

    /// The expression with each choice whose test is `wanted` going its usual way. Those tests are added to `tests`.
    pub fn usually(&self, wanted: &dyn Fn(&Affine) -> bool, tests: &mut Vec<Affine>) -> Affine {
        self.terms.iter().fold(self.constant.into(), |sum: Affine, (var, factor)| match var {
            Var::Choice(parts) if wanted(&parts[0]) => {
                let test = parts[0].usually(&|_| true, tests);
                tests.push(test);
                sum.plus_scaled(&parts[1].usually(wanted, tests), *factor)
            }
            _ => sum.plus_scaled(&var.into(), *factor),
        })
    }

    /// The parts of a choice in it that has none inside.
    pub fn innermost_choice(&self) -> Option<Arc<[Affine; 3]>> {
        self.terms.iter().find_map(|(var, _)| {
            let own = || if let Var::Choice(parts) = var { Some(parts.clone()) } else { None };
            var.parts().iter().find_map(Affine::innermost_choice).or_else(own)
        })
    }

    /// The expression with a value in place of one choice.
    pub fn with_choice(&self, choice: &[Affine; 3], value: &Affine) -> Affine {
        self.terms.iter().fold(self.constant.into(), |sum: Affine, (var, factor)| {
            let term = match var {
                Var::Choice(parts) if **parts == *choice => value.clone(),
                Var::Choice(parts) => {
                    let [test, usual, rare] = parts.each_ref().map(|part| part.with_choice(choice, value));
                    Affine::choice(test, usual, rare)
                }
                Var::Floor(division) => division.0.with_choice(choice, value).floor_div(division.1),
                _ => var.into(),
            };
            sum.plus_scaled(&term, *factor)
        })
    }

    /// The expression with every choice going its usual way.
    pub fn usual(&self) -> Affine {
        if self.has_data() { self.usually(&|_| true, &mut Vec::new()) } else { self.clone() }
    }

    pub fn has_floor(&self) -> bool {
        self.terms.iter().any(|(var, _)| matches!(var, Var::Floor(_)))
    }

    pub fn is_known_at(&self, depth: usize) -> bool {
        !self.any(&|var| !var.is_known_at(depth))
    }

    /// Whether only parameters occur.
    pub fn is_invariant(&self) -> bool {
        !self.any(&|var| !matches!(var, Var::Param(_)))
    }

    /// The terms whose variable passes `test`, without the constant.
    pub fn part(&self, test: impl Fn(&Var) -> bool) -> Affine {
        Affine { terms: self.terms.iter().filter(|(var, _)| test(var)).cloned().collect(), constant: 0 }
    }

    /// Replaces each variable for which `value` has an answer, all at once.
    pub fn substitute(&self, value: &dyn Fn(&Var) -> Option<Affine>) -> Affine {
        let mut kept = Affine { terms: Terms::new(), constant: self.constant };
        let mut replaced = Affine::default();
        for (var, factor) in &self.terms {
            let replacement = match var {
                Var::Floor(division) => Some(division.0.substitute(value).floor_div(division.1)),
                Var::Choice(parts) => {
                    let [test, usual, rare] = parts.each_ref().map(|part| part.substitute(value));
                    Some(Affine::choice(test, usual, rare))
                }
                _ => value(var),
            };
            match replacement {
                Some(replacement) => replaced = replaced.plus_scaled(&replacement, *factor),
                None => kept.terms.push((var.clone(), *factor)),
            }
        }
        if replaced.is_zero() { kept } else { kept.plus_scaled(&replaced, 1) }
    }

    pub fn replace(&self, var: &Var, value: &Affine) -> Affine {
        self.substitute(&|own| (own == var).then(|| value.clone()))
    }

    /// The expression with a value for each coordinate.
    pub fn at(&self, coordinates: &[Affine]) -> Affine {
        self.substitute(&|var| if let Var::Dim(dim) = var { Some(coordinates[*dim as usize].clone()) } else { None })
    }

    /// The expression some steps further along a variable.
    pub fn shifted(&self, var: &Var, steps: i64) -> Affine {
        match self.slope(var).and_then(|slope| self.constant.checked_add(slope.checked_mul(steps)?)) {
            Some(constant) => Affine { terms: self.terms.clone(), constant },
            None => self.replace(var, &(Affine::from(var) + steps)),
        }
    }

    pub fn has_unit_slope(&self, var: &Var) -> bool {
        matches!(self.slope(var), Some(1 | -1))
    }

    /// How many counters it adds up.
    pub fn counters(&self) -> usize {
        self.terms.iter().filter(|(var, _)| matches!(var, Var::Loop(_))).count()
    }

    /// The expression without its constant.
    pub fn linear(&self) -> Affine {
        Affine { terms: self.terms.clone(), constant: 0 }
    }

    /// The two constraints which say that the expression is one of `count` values from `least` on.
    pub fn among(&self, least: &Affine, count: i64) -> [Affine; 2] {
        [self - least, least + (count - 1) - self]
    }

    /// The inverse of `twin`.
    pub fn untwinned(&self) -> Affine {
        self.substitute(&|var| if let Var::Twin(index) = var { Some(Var::Dim(*index).into()) } else { None })
    }

    /// The same expression about the second instance of a pair.
    pub fn twin(&self) -> Affine {
        self.substitute(&|var| if let Var::Dim(index) = var { Some(Var::Twin(*index).into()) } else { None })
    }

    pub fn floor_div(&self, denominator: i64) -> Affine {
        assert!(denominator > 0, "division by {denominator}");
        let (whole, rest): (Vec<_>, Vec<_>) = self.terms.iter().cloned().partition(|term| term.1 % denominator == 0);
        let whole = Affine {
            terms: whole.into_iter().map(|(var, factor)| (var, factor / denominator)).collect(),
            constant: self.constant.div_euclid(denominator),
        };
        if rest.is_empty() {
            return whole;
        }
        let common = rest.iter().fold(denominator, |common, term| common.gcd(&term.1));
        let numerator = Affine {
            terms: rest.into_iter().map(|(var, factor)| (var, factor / common)).collect(),
            constant: self.constant.rem_euclid(denominator) / common,
        };
        whole + Affine::from(Var::Floor(Arc::new((numerator, denominator / common))))
    }

    pub fn ceil_div(&self, denominator: i64) -> Affine {
        (self + (denominator - 1)).floor_div(denominator)
    }

    /// The constraint that holds exactly where this one does not.
    pub fn violated(&self) -> Affine {
        -self - 1
    }

    /// The two constraints which say that the expressions are equal.
    pub fn equals(&self, other: &Affine) -> [Affine; 2] {
        [self - other, other - self]
    }

    /// An equivalent constraint whose coefficients have no common factor.
    pub fn tightened(&self) -> Affine {
        let common = self.terms.iter().fold(0, |common, term| term.1.gcd(&common));
        if common > 1 { self.floor_div(common) } else { self.clone() }
    }

    /// The sum of the coefficients' magnitudes, which bounds how far evaluation can stray from its inputs.
    pub fn weight(&self) -> i64 {
        let of = |var: &Var| var.parts().iter().map(Affine::weight).max().unwrap_or(1);
        self.terms.iter().fold(0, |sum, (var, factor)| sum.saturating_add(factor.abs().saturating_mul(of(var))))
    }

    pub fn evaluate(&self, value: &dyn Fn(&Var) -> i64) -> i64 {
        self.terms.iter().fold(self.constant, |sum, (var, factor)| {
            let own = match var {
                Var::Floor(division) => division.0.evaluate(value).div_euclid(division.1),
                Var::Choice(parts) => parts[if parts[0].evaluate(value) >= 0 { 1 } else { 2 }].evaluate(value),
                _ => value(var),
            };
            sum.saturating_add(own.saturating_mul(*factor))
        })
    }

    fn plus_scaled(&self, other: &Affine, factor: i64) -> Affine {
        let scale = |value: i64| value.checked_mul(factor).expect(OVERFLOW);
        let constant = self.constant.checked_add(scale(other.constant)).expect(OVERFLOW);
        if other.terms.is_empty() {
            return Affine { terms: self.terms.clone(), constant };
        }
        let mut terms = Terms::new();
        let mut own = self.terms.iter().peekable();
        for (var, coefficient) in &other.terms {
            while let Some(term) = own.next_if(|term| term.0 < *var) {
                terms.push(term.clone());
            }
            let before = own.next_if(|term| term.0 == *var).map_or(0, |term| term.1);
            let sum = before.checked_add(scale(*coefficient)).expect(OVERFLOW);
            if sum != 0 {
                terms.push((var.clone(), sum));
            }
        }
        terms.extend(own.cloned());
        Affine { terms, constant }
    }

    /// The expression in isl's notation, with each variable spelled by `name`.
    pub fn show(&self, name: &dyn Fn(&Var) -> String) -> String {
        let mut parts: Vec<(i64, String)> = Vec::new();
        for (var, factor) in &self.terms {
            let text = match var {
                Var::Floor(division) => format!("floor(({})/{})", division.0.show(name), division.1),
                Var::Choice(parts) => {
                    format!("({} ? {} : {})", parts[0].show_constraint(name), parts[1].show(name), parts[2].show(name))
                }
                _ => name(var),
            };
            parts.push((*factor, if factor.abs() == 1 { text } else { format!("{}*{text}", factor.abs()) }));
        }
        parts.sort_by_key(|(factor, _)| *factor < 0);
        if self.constant != 0 || parts.is_empty() {
            parts.push((self.constant, self.constant.abs().to_string()));
        }
        let sign = |at: usize, factor: i64| [["", "-"], [" + ", " - "]][usize::from(at > 0)][usize::from(factor < 0)];
        parts.iter().enumerate().map(|(at, (factor, text))| format!("{}{text}", sign(at, *factor))).collect()
    }

    /// The constraint as a comparison without negative terms.
    pub fn show_constraint(&self, name: &dyn Fn(&Var) -> String) -> String {
        let positive = self.part(|var| self.coefficient(var) > 0) + self.constant.max(0);
        match &positive - self {
            negative if negative.constant > 0 && !negative.terms.is_empty() => {
                format!("{} < {}", (negative - 1).show(name), positive.show(name))
            }
            negative => format!("{} <= {}", negative.show(name), positive.show(name)),
        }
    }
}

impl fmt::Display for Var {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Var::Param(index) => write!(out, "p{index}"),
            Var::Loop(index) => write!(out, "c{index}"),
            Var::Dim(index) => write!(out, "i{index}"),
            Var::Twin(index) => write!(out, "o{index}"),
            Var::Data(index) => write!(out, "data{index}"),
            Var::Floor(_) | Var::Choice(_) => write!(out, "{}", Affine::from(self.clone())),
        }
    }
}

impl fmt::Display for Affine {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.show(&Var::to_string))
    }
}

impl From<i64> for Affine {
    fn from(constant: i64) -> Affine {
        Affine { terms: Terms::new(), constant }
    }
}

impl From<Var> for Affine {
    fn from(var: Var) -> Affine {
        Affine { terms: smallvec![(var, 1)], constant: 0 }
    }
}

impl From<&Var> for Affine {
    fn from(var: &Var) -> Affine {
        var.clone().into()
    }
}

macro_rules! arithmetic {
    ($($left:ty),*) => {$(
        arithmetic!(@sum $left, Add, add, 1);
        arithmetic!(@sum $left, Sub, sub, -1);
        impl Mul<i64> for $left {
            type Output = Affine;
            fn mul(self, factor: i64) -> Affine {
                Affine::default().plus_scaled(&self, factor)
            }
        }
        impl Neg for $left {
            type Output = Affine;
            fn neg(self) -> Affine {
                Affine::default().plus_scaled(&self, -1)
            }
        }
    )*};
    (@sum $left:ty, $trait:ident, $method:ident, $sign:expr) => {
        impl $trait<Affine> for $left {
            type Output = Affine;
            fn $method(self, other: Affine) -> Affine {
                self.plus_scaled(&other, $sign)
            }
        }
        impl $trait<&Affine> for $left {
            type Output = Affine;
            fn $method(self, other: &Affine) -> Affine {
                self.plus_scaled(other, $sign)
            }
        }
        impl $trait<i64> for $left {
            type Output = Affine;
            fn $method(self, other: i64) -> Affine {
                self.plus_scaled(&other.into(), $sign)
            }
        }
    };
}
arithmetic!(Affine, &Affine);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn divisions_keep_their_value_when_normalized() {
        for (a, b, c, denominator) in [(4, 6, -7, 4), (3, -9, 5, 3), (-2, 1, 0, 8), (6, 6, 11, 4)] {
            let quotient = (Affine::dim(0) * a + Affine::dim(1) * b + c).floor_div(denominator);
            for (x, y) in (-9..9).flat_map(|x| (-9..9).map(move |y| (x, y))) {
                let value = quotient.evaluate(&|var| if *var == Var::Dim(0) { x } else { y });
                assert_eq!(value, (a * x + b * y + c).div_euclid(denominator));
            }
        }
    }

    #[test]
    fn substitution_is_simultaneous_and_enters_divisions() {
        let swap = |var: &Var| if let Var::Dim(index) = var { Some(Affine::dim(1 - *index as usize)) } else { None };
        let before = Affine::dim(0).floor_div(2) - Affine::dim(1);
        assert_eq!(before.substitute(&swap).to_string(), "floor((i1)/2) - i0");
    }
}
