//! The vertices, rays and lines of a rational polyhedron, by Motzkin's double description method.

use super::lattice::dot;
use super::system::System;
use super::{Budget, Result, Row};

/// A generator is a row: its coefficients are the coordinates, and its constant the weight. A vertex has a positive
/// weight and lies at `coordinates / weight`; rays and lines have weight 0.
#[derive(Clone, Default)]
pub(crate) struct Generators {
    pub lines: Vec<Row>,
    /// The vertices and the rays.
    pub rays: Vec<Row>,
}

/// The constraints that a ray meets with equality, one bit each.
type Tight = Vec<u64>;

impl Generators {
    pub fn of(system: &System, width: usize, budget: &mut Budget) -> Result<Generators> {
        let mut lines: Vec<Row> = (0..width).map(Row::variable).collect();
        let (words, mut rays) = (system.len() / 64 + 1, Vec::<(Row, Tight)>::new());
        // Bit 0 stands for `weight >= 0`.
        rays.push((Row::from_constant(1), vec![0; words]));
        let mut seen: Tight = vec![0; words];
        seen[0] = 1;
        for (at, constraint) in system.rows().enumerate() {
            let (is_equality, word, bit) = (at < system.equalities.len(), (at + 1) / 64, 1 << ((at + 1) % 64));
            let value =
                |generator: &Row| dot(constraint, generator, width) + constraint.constant() * generator.constant();
            let cancel = |generator: &mut Row, positive: &Row| {
                generator.combine(&value(positive), &-value(generator), positive);
                generator.reduce();
            };
            budget.charge(3 * constraint.cost() * (lines.len() + rays.len()) as u64)?;
            if let Some(crossing) = lines.iter().position(|line| !value(line).is_zero()) {
                let line = lines.remove(crossing);
                let pivot = line.scaled(value(&line).signum());
                lines.iter_mut().chain(rays.iter_mut().map(|ray| &mut ray.0)).for_each(|other| cancel(other, &pivot));
                rays.iter_mut().for_each(|ray| ray.1[word] |= bit);
                rays.extend((!is_equality).then(|| (pivot, seen.clone())));
            } else {
                let signs: Vec<i32> = rays.iter().map(|ray| value(&ray.0).signum()).collect();
                let with_sign = |sign| signs.iter().enumerate().filter(move |s| *s.1 == sign).map(|s| s.0);
                let mut crossings = Vec::new();
                for (above, below) in with_sign(1).flat_map(|above| with_sign(-1).map(move |below| (above, below))) {
                    budget.charge((8 + rays.len() * words) as u64)?;
                    let mut shared: Tight = rays[above].1.iter().zip(&rays[below].1).map(|(a, b)| a & b).collect();
                    // Two rays are neighbours unless a third lies on all the faces that they share.
                    if rays.iter().filter(|ray| ray.1.iter().zip(&shared).all(|(own, s)| own & s == *s)).count() == 2 {
                        let mut ray = rays[below].0.clone();
                        cancel(&mut ray, &rays[above].0);
                        shared[word] |= bit;
                        crossings.push((ray, shared));
                    }
                }
                with_sign(0).for_each(|ray| rays[ray].1[word] |= bit);
                let mut signs = signs.iter();
                rays.retain(|_| signs.next().is_some_and(|&sign| sign == 0 || sign > 0 && !is_equality));
                rays.append(&mut crossings);
            }
            seen[word] |= bit;
        }
        Ok(Generators { lines, rays: rays.into_iter().map(|ray| ray.0).collect() })
    }
}
