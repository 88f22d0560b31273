//! Each operation on sets and maps, against enumeration.

mod engine_support;

use engine_support::*;
use hedra::presburger::{Budget, Error, Int, Map, Optimum, Polyhedron, Result, Row, Set};

fn for_random_sets(count: u64, check: impl Fn(&Set, &Points, &Set, &Points, &mut Budget) -> Result<()>) {
    for seed in seeds(count) {
        let mut random = Random(seed);
        let ((a, in_a), (b, in_b)) = (random.set(), random.set());
        println!("seed {seed}: {a}\n  {b}");
        check(&a, &in_a, &b, &in_b, &mut budget()).unwrap();
    }
}

#[test]
fn text_means_what_it_says_and_survives_printing() {
    for_random_sets(150, |a, in_a, _, _, budget| {
        assert_eq!(points(a), *in_a);
        assert_eq!(points(&a.to_string().parse()?), *in_a);
        assert_eq!(a.points(budget)?, in_a.iter().map(|x| exact(x)).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn set_algebra() {
    for_random_sets(150, |a, in_a, b, in_b, budget| {
        assert_eq!(points(&a.intersect(b, budget)?), in_a & in_b);
        assert_eq!(points(&a.subtract(b, budget)?), in_a - in_b);
        assert_eq!(a.is_empty(budget)?, in_a.is_empty());
        assert_eq!(a.is_subset(b, budget)?, in_a.is_subset(in_b));
        assert_eq!(a.is_disjoint(b, budget)?, in_a.is_disjoint(in_b));
        assert_eq!(&points(&a.gist(b, budget)?) & in_b, in_a & in_b);
        Ok(())
    });
}

#[test]
fn rewriting_keeps_the_points() {
    for_random_sets(150, |a, in_a, b, in_b, budget| {
        assert_eq!(points(&a.union(b)?.coalesce(budget)?), in_a | in_b);
        assert_eq!(points(&a.subtract(b, budget)?.union(&a.intersect(b, budget)?)?.coalesce(budget)?), *in_a);
        assert_eq!(points(&a.remove_redundancies(budget)?), *in_a);
        let disjoint = a.make_disjoint(budget)?;
        let sizes = disjoint.pieces().iter().map(|piece| points(&a.with_pieces(vec![piece.clone()])).len());
        assert_eq!((points(&disjoint), sizes.sum()), (in_a.clone(), in_a.len()));
        Ok(())
    });
}

#[test]
fn projections_and_hulls() {
    for_random_sets(150, |a, in_a, _, _, budget| {
        let wanted: Points = in_a.iter().map(|x| vec![x[0], x[2]]).collect();
        let projected = a.project_out(0..1, budget)?;
        assert_eq!(points(&projected), wanted);
        let explicit = projected.with_explicit_divisions(budget)?;
        assert!(!explicit.pieces().iter().any(Polyhedron::has_existentials));
        assert_eq!(points(&explicit), wanted);
        for hull in [Set::simple_hull, Set::affine_hull, Set::convex_hull] {
            assert!(in_a.is_subset(&points(&hull(a, budget)?)));
        }
        Ok(())
    });
}

#[test]
fn lexicographic_optima() {
    for_random_sets(150, |a, in_a, _, _, budget| {
        let least =
            |shared: usize| in_a.iter().filter(move |x| !in_a.iter().any(|y| y[..shared] == x[..shared] && y < x));
        assert_eq!(points(&a.lexmin(budget)?), least(1).cloned().collect());
        let greatest = in_a.iter().filter(|x| !in_a.iter().any(|y| y[0] == x[0] && y > x));
        assert_eq!(points(&a.lexmax(budget)?), greatest.cloned().collect());
        let map = a.to_string().replace("[i, j]", "[i] -> [j]");
        if let Ok(map) = map.parse::<Map>() {
            assert_eq!(points(map.lexmin(budget)?.wrap()), least(2).cloned().collect());
        }
        Ok(())
    });
}

#[test]
fn composition_and_differences() {
    for seed in seeds(60) {
        let (mut random, budget) = (Random(seed), &mut budget());
        let [(a, in_a), (b, in_b)] = [(); 2].map(|()| {
            let (condition, points) = random.condition(&["i", "j"]);
            (format!("{{ [i] -> [j] : {condition} }}").parse::<Map>().unwrap(), points)
        });
        let pairs = || in_a.iter().flat_map(|x| in_b.iter().map(move |y| (x, y)));
        let composed = pairs().filter(|(x, y)| x[1] == y[0]).map(|(x, y)| vec![x[0], y[1]]).collect();
        assert_eq!(points(a.apply_range(&b, budget).unwrap().wrap()), composed);
        let before = pairs().filter(|(x, y)| x[1] < y[1]).map(|(x, y)| vec![x[0], y[0]]).collect();
        assert_eq!(points(a.lex_lt(&b, budget).unwrap().wrap()), before);
        assert_eq!(points_within(&a.deltas(budget).unwrap(), 9), in_a.iter().map(|x| vec![x[1] - x[0]]).collect());
    }
}

#[test]
fn thin_polyhedra_with_large_coefficients() {
    for seed in seeds(300) {
        let (mut random, mut shape, mut rows) = (Random(seed), Polyhedron::universe(3), Vec::new());
        (0..3).for_each(|column| rows.extend([1, -1].map(|sign| Row::term(column, sign).plus(9))));
        for _ in 0..2 {
            let size = random.pick(&[30, 1000, 1 << 40]);
            let row = Row::new(&[(); 3].map(|()| random.between(-size, size)), random.between(-size, size));
            rows.extend([(-&row).plus(random.between(0, size / 8)), row]);
        }
        rows.iter().for_each(|row| shape.add_inequality(row));
        let inside = grid(3, 9).into_iter().map(|x| exact(&x)).filter(|x| rows.iter().all(|row| row.evaluate(x) >= 0));
        let least = inside.map(|x| &x[0] + &x[2]).min().map_or(Optimum::Empty, Optimum::Value);
        assert_eq!(shape.minimum(&Row::new(&[1, 0, 1], 0), &mut budget()), Ok(least), "seed {seed}");
    }
}

#[test]
fn huge_numbers_are_exact() -> Result<()> {
    let set: Set = "{ [x, y] : 2^70 x = 3y + 1 and x > 2^64 }".replace("2^70 x", "2^70*x").parse()?;
    let x = Int::from(2).pow(64) + 3;
    let y = (Int::from(2).pow(70) * &x - 1).floor_div(&Int::from(3));
    assert_eq!(set.lexmin(&mut budget())?.points(&mut budget())?, [[x, y]]);
    Ok(())
}

#[test]
fn refusals_are_typed() -> Result<()> {
    let ray: Set = "{ [i] : i <= 0 }".parse()?;
    assert_eq!(ray.lexmin(&mut budget()), Err(Error::Unbounded));
    assert_eq!(ray.complement(&mut Budget::new(3)), Err(Error::OutOfBudget));
    assert!(matches!(ray.union(&"{ S[i] }".parse()?), Err(Error::SpaceMismatch { .. })));
    assert!(matches!("{ [i] : i < j }".parse::<Set>(), Err(Error::Parse { offset: 12, .. })));
    assert!(format!("{{ [i] : {}i", "(".repeat(100_000)).parse::<Set>().is_err());
    Ok(())
}
