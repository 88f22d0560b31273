//! Seeded random sets, and their meaning by enumeration.
#![allow(dead_code, reason = "each test file uses its own part")]

use std::collections::BTreeSet;

use hedra::presburger::{Budget, Int, Set};

pub type Points = BTreeSet<Vec<i64>>;

/// Every random set lies within this distance of the origin.
pub const REACH: i64 = 4;

/// The seeds to try. `HEDRA_ROUNDS` multiplies their number for a longer run.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("HEDRA_ROUNDS").map_or(1, |rounds| rounds.parse().expect("HEDRA_ROUNDS is a number"))
}

pub fn budget() -> Budget {
    Budget::new(2_000_000_000)
}

/// SplitMix64.
pub struct Random(pub u64);

type Test = Box<dyn Fn(&[i64]) -> bool>;

impl Random {
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        low + ((mixed ^ mixed >> 31) % (high - low + 1) as u64) as i64
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.between(0, choices.len() as i64 - 1) as usize]
    }

    pub fn affine(&mut self, names: &[&str]) -> (String, impl Fn(&[i64]) -> i64 + use<>) {
        let factors: Vec<i64> = names.iter().map(|_| self.pick(&[0, 0, 0, 1, 1, -1, -1, 2, -2, 3])).collect();
        let constant = self.between(-3, 4);
        let text: String = factors.iter().zip(names).map(|(factor, name)| format!("{factor}*{name} + ")).collect();
        (format!("({text}{constant})"), move |x: &[i64]| {
            constant + factors.iter().zip(x).map(|(a, x)| a * x).sum::<i64>()
        })
    }

    fn constraint(&mut self, names: &[&str]) -> (String, Test) {
        let ((a, f), (b, g), d) = (self.affine(names), self.affine(names), self.between(2, 4));
        match self.between(0, 11) {
            0 => (format!("{a} = 0"), Box::new(move |x| f(x) == 0)),
            1 => (format!("{a} mod {d} = 1"), Box::new(move |x| f(x).rem_euclid(d) == 1)),
            2 => (format!("2*floor({a}/{d}) >= {b}"), Box::new(move |x| 2 * f(x).div_euclid(d) >= g(x))),
            3 => (format!("exists (e: {a} <= {d}e <= {b})"), Box::new(move |x| g(x).div_euclid(d) * d >= f(x))),
            4 => (format!("not min({a}, {b}) = 1"), Box::new(move |x| f(x).min(g(x)) != 1)),
            _ => (format!("{a} >= 0"), Box::new(move |x| f(x) >= 0)),
        }
    }

    /// A condition on `names` that implies the box, and the points that meet it.
    pub fn condition(&mut self, names: &[&str]) -> (String, Points) {
        let (mut texts, mut points) = (Vec::new(), Points::new());
        for _ in 0..self.between(1, 2) {
            let (parts, tests): (Vec<_>, Vec<_>) = (0..self.between(1, 3)).map(|_| self.constraint(names)).unzip();
            texts.push(parts.join(" and "));
            points.extend(grid(names.len(), REACH).into_iter().filter(|x| tests.iter().all(|test| test(x))));
        }
        (format!("-{REACH} <= {} <= {REACH} and ({})", names.join(", "), texts.join(" or ")), points)
    }

    /// A set with one parameter and two dimensions.
    pub fn set(&mut self) -> (Set, Points) {
        let (condition, points) = self.condition(&["n", "i", "j"]);
        (format!("[n] -> {{ [i, j] : {condition} }}").parse().unwrap(), points)
    }
}

pub fn grid(dims: usize, reach: i64) -> Vec<Vec<i64>> {
    let extend = |point: Vec<i64>| (-reach..=reach).map(move |x| [&point[..], &[x]].concat());
    (0..dims).fold(vec![Vec::new()], |points, _| points.into_iter().flat_map(extend).collect())
}

pub fn exact(point: &[i64]) -> Vec<Int> {
    point.iter().map(|&x| Int::from(x)).collect()
}

/// The points of `set` within `reach` of the origin.
pub fn points_within(set: &Set, reach: i64) -> Points {
    grid(set.columns(), reach).into_iter().filter(|x| set.contains(&exact(x), &mut budget()).unwrap()).collect()
}

pub fn points(set: &Set) -> Points {
    points_within(set, REACH + 1)
}
