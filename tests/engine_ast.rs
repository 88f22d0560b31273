//! Generated code is run, and must visit the scheduled instances once each and in order.

mod engine_support;

use std::collections::BTreeMap;

use engine_support::*;
use hedra::ast::{self, Expr, Node, condition_from_set, expr_from_pw_aff, generate};
use hedra::presburger::{Int, Result, Set, UnionMap};
use hedra::schedule::{self, LoopType, Tree};

type Instance = (String, Vec<Int>);

fn run(node: &Node, n: i64, iterators: &mut BTreeMap<usize, Int>, trace: &mut Vec<Instance>) {
    let value = |expr: &Expr| expr.evaluate(&|_| n.into(), &|depth| iterators[&depth].clone());
    match node {
        Node::For { depth, lower, upper, step, body, .. } => {
            let (mut at, last) = (value(lower), value(upper));
            while at <= last {
                iterators.insert(*depth, at.clone());
                run(body, n, iterators, trace);
                at += step;
            }
            iterators.remove(depth);
        }
        Node::If { condition, then, .. } if !value(condition).is_zero() => run(then, n, iterators, trace),
        Node::If { otherwise, .. } => otherwise.iter().for_each(|node| run(node, n, iterators, trace)),
        Node::Block(nodes) => nodes.iter().for_each(|node| run(node, n, iterators, trace)),
        Node::Mark { body, .. } => run(body, n, iterators, trace),
        Node::Call { name, arguments } => trace.push((name.clone(), arguments.iter().map(value).collect())),
    }
}

/// Checks the code against a schedule whose only parameter is `n`.
fn check(code: &Node, schedule: &UnionMap, values: &[i64]) -> Result<()> {
    for &n in values {
        let fixed = schedule.intersect_params(&format!("[n] -> {{ : n = {n} }}").parse()?, &mut budget())?;
        let mut times = BTreeMap::new();
        for map in fixed.parts() {
            for point in map.wrap().points(&mut budget())? {
                let (instance, time) = point[1..].split_at(map.from_tuple().dims());
                times.insert((map.from_tuple().name().unwrap().to_string(), instance.to_vec()), time.to_vec());
            }
        }
        let mut trace = Vec::new();
        run(code, n, &mut BTreeMap::new(), &mut trace);
        assert!(trace.iter().map(|instance| times.get(instance)).is_sorted(), "order at n = {n}\n{code}");
        trace.sort();
        assert!(trace.iter().eq(times.keys()), "instances at n = {n}\n{code}");
    }
    Ok(())
}

fn checked(tree: &Tree, values: &[i64]) -> Result<Node> {
    let code = generate(tree, &"{ : }".parse()?, &mut budget())?;
    check(&code, &tree.to_map(&mut budget())?, values)?;
    Ok(code)
}

fn count(code: &Node, wanted: fn(&Node) -> bool) -> usize {
    let mut count = 0;
    code.visit(&mut |node| count += usize::from(wanted(node)));
    count
}

fn calls(code: &Node) -> usize {
    count(code, |node| matches!(node, Node::Call { .. }))
}

fn branches(code: &Node) -> usize {
    count(code, |node| matches!(node, Node::If { .. }))
}

#[test]
fn random_trees() -> Result<()> {
    for seed in seeds(120) {
        let mut random = Random(seed);
        let [a, b] = [(); 2].map(|()| random.condition(&["n", "i", "j"]).0);
        let mut member = || {
            let mut row = || {
                format!(
                    "{}i + {}j + {}",
                    random.pick(&[1, 1, 0, -1, 2]),
                    random.pick(&[0, 0, 1, 2]),
                    random.between(0, 1)
                )
            };
            let (first, second) = (row(), row());
            format!("{{ A[i, j] -> [({first})]; B[i, j] -> [({})] }}", if seed % 2 == 0 { &first } else { &second })
        };
        let mut tree: Tree = format!(
            "domain: [n] -> {{ A[i, j] : {a}; B[i, j] : {b} }}\nchild:\n  schedule: [{}, {}]\n  child:\n    sequence:\n    \
             - filter: {{ B[i, j] }}\n    - filter: {{ A[i, j] }}",
            member(),
            member()
        )
        .parse()?;
        for member in &mut tree.root.band_mut()?.members {
            member.loop_type =
                random.pick(&[LoopType::Default, LoopType::Atomic, LoopType::Atomic, LoopType::Separate]);
            member.isolated_loop_type = random.pick(&[LoopType::Default, LoopType::Unroll]);
        }
        if seed % 3 == 0 {
            tree.root.tile(&[random.between(2, 4)])?;
        }
        if seed % 5 == 0 {
            tree.root.isolate("[n] -> { [x] : 0 <= x < n }".parse()?)?;
        }
        println!("seed {seed}\n{tree}");
        let reread: Tree = tree.to_string().parse()?;
        assert!(reread.to_map(&mut budget())?.is_equal(&tree.to_map(&mut budget())?, &mut budget())?);
        checked(&tree, &[-5, -2, 0, 1, 3])?;
    }
    Ok(())
}

#[test]
fn conditions_and_values_of_parameters() -> Result<()> {
    for seed in seeds(100) {
        let (set, inside) = Random(seed).set();
        let (context, budget) = (&"[n] -> { : n >= -3 }".parse::<Set>()?, &mut budget());
        let test = condition_from_set(&set.params(budget)?, context, budget)?;
        let greatest = expr_from_pw_aff(&set.dim_max(1, budget)?, context, budget);
        for n in -3..=REACH + 1 {
            let value = |expr: &Expr| expr.evaluate(&|_| n.into(), &|_| unreachable!());
            let wanted = inside.iter().filter(|x| x[0] == n).map(|x| x[2]).max();
            assert_eq!(value(&test), i64::from(wanted.is_some()), "seed {seed}: {test}");
            wanted.inspect(|&wanted| assert_eq!(value(greatest.as_ref().unwrap()), wanted, "seed {seed}"));
        }
    }
    Ok(())
}

fn from_map(schedule: &str, options: &str, values: &[i64]) -> Result<Node> {
    let schedule = schedule.parse()?;
    let code = ast::generate_from_map(&schedule, &"{ : }".parse()?, &options.parse()?, &mut budget())?;
    check(&code, &schedule, values).map(|()| code)
}

#[test]
fn shifted_strides_need_no_test() -> Result<()> {
    let code = from_map("[n] -> { A[i] -> [2i] : 0 <= i < n; B[i] -> [2i + 1] : 0 <= i < n }", "{}", &[0, 5])?;
    assert_eq!((calls(&code), branches(&code)), (2, 0));
    Ok(())
}

#[test]
fn separation_trades_guards_for_copies() -> Result<()> {
    let schedule = "{ A[i] -> [i, 0] : 0 <= i < 10; B[i] -> [i + 1, 1] : 0 <= i < 10 }";
    let [atomic, separate] =
        ["atomic", "separate"].map(|kind| from_map(schedule, &format!("{{ [i, d] -> {kind}[x] }}"), &[0]));
    let (atomic, separate) = (atomic?, separate?);
    assert_eq!([calls(&atomic), branches(&atomic), calls(&separate), branches(&separate)], [2, 2, 4, 0]);
    Ok(())
}

#[test]
fn unrolling_picks_the_bound_with_the_fewest_copies() -> Result<()> {
    let code =
        from_map("[n] -> { S[i] -> [i] : 0 <= i < 1000 and n <= i < n + 4 }", "{ [i] -> unroll[0] }", &[-2, 7, 998])?;
    assert_eq!(calls(&code), 4);
    Ok(())
}

#[test]
fn full_tiles_have_plain_bounds_and_marks_stay() -> Result<()> {
    let mut tree: Tree =
        "domain: [n] -> { S[i, j] : 0 <= i, j < n }\nchild:\n  schedule: [{ S[i, j] -> [i] }, { S[i, j] -> [j] }]"
            .parse()?;
    tree.root.tile(&[4, 4])?;
    tree.root.isolate("[n] -> { [a, b] : 0 <= a, b <= n - 4 }".parse()?)?;
    let points = &mut tree.root.children_mut()[0];
    *points = schedule::Node::mark("points", std::mem::take(points));
    let code = checked(&tree, &[0, 3, 8, 10])?;
    assert_eq!(count(&code, |node| matches!(node, Node::Mark { .. })), calls(&code));
    assert!(code.to_string().contains("c2 <= c0 + 3;") && code.to_string().contains("c3 <= c1 + 3;"), "{code}");
    Ok(())
}

#[test]
fn extensions_run_once_per_outer_iteration() -> Result<()> {
    let tree = r#"
domain: "[n] -> { S[i] : 0 <= i < n }"
child:
  schedule: "[{ S[i] -> [(4*floor(i/4))] }]"
  child:
    extension: "[n] -> { [t] -> Copy[i] : t <= i < t + 4 and i < n }"
    child:
      sequence:
      - filter: "{ Copy[i] }"
      - filter: "{ S[i] }"
"#;
    assert_eq!(calls(&checked(&tree.parse()?, &[0, 4, 9])?), 2);
    Ok(())
}

/// Hexagons in time and the first space dimension, in two phases, and parallelograms in the second.
#[test]
fn hybrid_hexagonal_tiling() -> Result<()> {
    let phase = |phase: i64, time: &str, space: &str| {
        format!(
            "S[t, i, j] -> [floor(({time})/4), {phase}, floor(({space})/8), floor((j + ({time}) mod 4)/4), t, i, j] : \
             0 <= t < n and 1 <= i, j < n and exists (a = ({time}) mod 4, b = ({space}) mod 8: 1 <= a + b <= 6 and -3 <= a - b <= 2)"
        )
    };
    let schedule = format!("[n] -> {{ {}; {} }}", phase(0, "t + 2", "i + 4"), phase(1, "t", "i"));
    for options in ["{}", "{ [a, b, c, d, t, i, j] -> unroll[4] }"] {
        assert!(calls(&from_map(&schedule, options, &[2, 7])?) >= 2);
    }
    Ok(())
}

#[test]
fn primitives_change_the_order_as_they_say() -> Result<()> {
    let text = "domain: { A[0:3, 0:3]; B[0:3, 0:3] }\nchild:\n  schedule: [{ A[i, j] -> [i]; B[i, j] -> [i] }, \
                { A[i, j] -> [j]; B[i, j] -> [j] }]\n  child:\n    sequence:\n    - filter: { A[i, j] }\n    - filter: { B[i, j] }";
    let (mut tree, budget) = (text.parse::<Tree>()?, &mut budget());
    let is = |tree: &Tree, times: &str| {
        let (wanted, budget) = (times.parse::<UnionMap>()?, &mut engine_support::budget());
        tree.to_map(budget)?.is_equal(&wanted.intersect_domain(&tree.domain, budget)?, budget)
    };
    let band = tree.root.band_mut()?;
    band.permute(&[1, 0])?;
    band.skew(1, 0, 2, budget)?;
    band.reverse(0)?;
    band.shift(0, &"{ B[i, j] -> [1] }".parse()?, budget)?;
    tree.root.distribute()?;
    assert!(is(&tree, "{ A[i, j] -> [0, -j, i + 2j]; B[i, j] -> [1, 1 - j, i + 2j] }")?);
    tree.root.fuse(0, 1, budget)?;
    assert!(is(&tree, "{ A[i, j] -> [0, -j, 0, i + 2j]; B[i, j] -> [0, 1 - j, 1, i + 2j] }")?);
    checked(&tree, &[0]).map(drop)
}
