//! Counts, sums, bounds, vertices and closures, against enumeration.

mod engine_support;

use engine_support::*;
use hedra::presburger::{Error, Int, Map, PwQuasiPolynomial, Rational, Result, Set, UnionMap};

#[test]
fn counts_equal_enumeration() -> Result<()> {
    for seed in seeds(60) {
        let (set, inside) = Random(seed).set();
        println!("seed {seed}: {set}");
        let count = set.count(&mut budget())?;
        let reread: PwQuasiPolynomial = count.to_string().parse()?;
        for n in -REACH - 1..=REACH + 1 {
            let wanted = Rational::from(inside.iter().filter(|x| x[0] == n).count());
            assert_eq!(count.evaluate(&[n.into()], &mut budget())?, wanted, "n = {n}: {count}");
            assert_eq!(reread.evaluate(&[n.into()], &mut budget())?, wanted);
        }
    }
    Ok(())
}

#[test]
fn counts_of_images_equal_enumeration() -> Result<()> {
    for seed in seeds(40) {
        let mut random = Random(seed);
        let [(a, f), (b, g)] = [(); 2].map(|()| random.affine(&["i", "j", "k"]));
        let accesses: Map = format!("[n] -> {{ [i, j, k] -> [{a}, {b}] : 0 <= i < n and 0 <= j <= k < 5 }}").parse()?;
        let count = accesses.range(&mut budget())?.count(&mut budget())?;
        for n in 0..=6 {
            let instances =
                grid(3, 6).into_iter().filter(|x| (0..n).contains(&x[0]) && 0 <= x[1] && x[1] <= x[2] && x[2] < 5);
            let elements: Points = instances.map(|x| vec![f(&x), g(&x)]).collect();
            assert_eq!(count.evaluate(&[n.into()], &mut budget())?, elements.len().into(), "{accesses}");
        }
    }
    Ok(())
}

#[test]
fn steep_polytopes_are_counted_by_cones() -> Result<()> {
    for seed in seeds(25) {
        let mut random = Random(seed);
        let [a, b, c, d] = [(); 4].map(|()| random.between(7, 40));
        let set: Set =
            format!("[n] -> {{ [i, j, k] : i, j, k >= 0 and {a}i + {b}j + {c}k <= 9n and {d}j <= 11i + n }}")
                .parse()?;
        let count = set.count(&mut budget())?;
        for n in [-1, 0, 3, 9] {
            let is_inside = |x: &&Vec<i64>| {
                x.iter().all(|&v| v >= 0) && a * x[0] + b * x[1] + c * x[2] <= 9 * n && d * x[1] <= 11 * x[0] + n
            };
            assert_eq!(
                count.evaluate(&[n.into()], &mut budget())?,
                grid(3, 12).iter().filter(is_inside).count().into(),
                "{set}"
            );
        }
    }
    Ok(())
}

#[test]
fn huge_counts_are_exact() -> Result<()> {
    // Pick's theorem gives the number for a right triangle with coprime legs.
    let (a, b) = (Int::from(1_000_000_007), Int::from(2).pow(70));
    let triangle: Set = format!("{{ [i, j] : i, j >= 0 and {a}i + {b}j <= {} }}", &a * &b).parse()?;
    let wanted = Rational::new((a + 1) * (b + 1) + 2, 2.into());
    assert_eq!(triangle.count(&mut budget())?.evaluate(&[], &mut budget())?, wanted);
    assert_eq!("{ [i] : i > 0 }".parse::<Set>()?.count(&mut budget()), Err(Error::Unbounded));
    Ok(())
}

#[test]
fn sums_are_exact_and_bounds_hold() -> Result<()> {
    for seed in seeds(25) {
        let (condition, inside) = Random(seed).condition(&["n", "i", "j"]);
        let function: PwQuasiPolynomial =
            format!("[n] -> {{ [i, j] -> i^2 - n*j + floor(j/2) : {condition} }}").parse()?;
        let budget = &mut budget();
        let (sum, upper, lower) = (function.sum(budget)?, function.upper_bound(budget)?, function.lower_bound(budget)?);
        for n in -REACH..=REACH {
            let values: Vec<i64> =
                inside.iter().filter(|x| x[0] == n).map(|x| x[1] * x[1] - n * x[2] + x[2].div_euclid(2)).collect();
            assert_eq!(sum.evaluate(&[n.into()], budget)?, values.iter().sum::<i64>().into(), "seed {seed}");
            let (low, high) = (lower.evaluate(&[n.into()], budget)?, upper.evaluate(&[n.into()], budget)?);
            assert!(
                values.iter().all(|&v| low.is_some() && low <= Some(v.into()) && Some(v.into()) <= high),
                "seed {seed}"
            );
        }
    }
    Ok(())
}

#[test]
fn vertices_depend_on_the_parameters() -> Result<()> {
    let vertices = "[n] -> { [i] : 0 <= 2i <= n and i <= 5 }".parse::<Set>()?.vertices(&mut budget())?;
    let mut texts: Vec<String> = vertices.iter().map(ToString::to_string).collect();
    texts.sort();
    assert!(texts.len() == 3 && texts[0].contains("[((n)/2)] : 0 <= n <= "), "{texts:?}");
    Ok(())
}

#[test]
fn closures_contain_all_paths_and_say_when_they_have_no_more() -> Result<()> {
    for seed in seeds(30) {
        let (condition, steps) = Random(seed).condition(&["i", "j"]);
        let mut paths = steps.clone();
        for _ in 0..2 * REACH + 1 {
            let longer = paths.iter().flat_map(|x| steps.iter().filter(|y| x[1] == y[0]).map(|y| vec![x[0], y[1]]));
            paths = &paths | &longer.collect();
        }
        let (closure, is_exact) =
            format!("{{ [i] -> [j] : {condition} }}").parse::<Map>()?.transitive_closure(&mut budget())?;
        let found = points(closure.wrap());
        assert!(paths.is_subset(&found) && (!is_exact || paths == found), "seed {seed}");
    }
    let (closure, is_exact) =
        "{ A[i] -> B[i]; B[i] -> A[i + 1] }".parse::<UnionMap>()?.transitive_closure(&mut budget())?;
    let wanted =
        "{ A[i] -> B[j] : j >= i; A[i] -> A[j] : j > i; B[i] -> A[j] : j > i; B[i] -> B[j] : j > i }".parse()?;
    assert!(is_exact && closure.is_equal(&wanted, &mut budget())?);
    assert!(!"{ [x] -> [2x] : x > 0 }".parse::<Map>()?.transitive_closure(&mut budget())?.1);
    Ok(())
}
