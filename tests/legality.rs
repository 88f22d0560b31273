//! The checker of plans must reject what the schedulers never propose.

use hedra::plan::{self, Block, Kernel, Loop, Plan, Row};
use hedra::presburger::Budget;
use hedra::scop::{Access, Affine, Array, Body, Scop, Solver, Statement, Type};

/// Whether a plan is legal for `a[i][j] = a[i + di][j + dj]` over a square.
fn is_legal((di, dj): (i64, i64), plan: Plan) -> bool {
    let [i, j] = [0, 1].map(Affine::dim);
    let cell = |di: i64, dj: i64| Access { array: 0, subscripts: vec![&i + di, &j + dj] };
    let statement = Statement {
        position: vec![0; 3],
        domain: vec![i.clone(), j.clone(), Affine::param(0) - &i, Affine::param(0) - &j],
        body: Body::copy(cell(0, 0), cell(di, dj), Type::Float(64)),
        line: 0,
    };
    let arrays = vec![Array::temporary("a".into(), Type::Float(64))];
    let scop = Scop { params: vec!["n".into()], context: Vec::new(), arrays, statements: vec![statement] };
    let solver = &mut Solver::new(Budget::unlimited());
    let dependences = hedra::deps::dependences(&scop, solver).unwrap();
    plan::check(&scop, &plan, &dependences, solver).unwrap().is_none()
}

fn row(i: i64, j: i64) -> Row {
    [(0, Affine::dim(0) * i + Affine::dim(1) * j)].into()
}

fn nest(loops: &[(Row, i64)]) -> Plan {
    loops.iter().rev().fold(Plan::Statement(0), |body, (row, tile)| Plan::looped(row.clone(), *tile, body))
}

#[test]
fn interchange_and_tiles_need_the_skew() {
    for (outer, tile) in [(row(0, 1), 1), (row(0, 1), 8)] {
        assert!(is_legal((-1, 0), nest(&[(outer.clone(), tile)])));
        assert!(!is_legal((-1, 1), nest(&[(outer, tile)])));
    }
    assert!(is_legal((-1, 1), nest(&[(row(1, 0), 8), (row(1, 1), 8)])));
    assert!(!is_legal((-1, 2), nest(&[(row(1, 0), 8), (row(1, 1), 8)])));
}

#[test]
fn threads_need_a_parallel_loop() {
    let threaded = || Plan::Loop(Box::new(Loop { row: row(1, 0), tile: 4, threads: true, body: Plan::Statement(0) }));
    assert!(is_legal((0, -1), threaded()));
    assert!(!is_legal((-1, 0), threaded()));
}

#[test]
fn lanes_may_read_ahead_but_not_wait() {
    let lanes = Some(Block { row: row(0, 1), size: 4 });
    let kernel =
        Kernel { statements: vec![0], rows: None, lanes, width: 4, chain: Vec::new(), lanes_first: false, pack: false };
    let plan = Plan::looped(row(1, 0), 1, Plan::Kernel(Box::new(kernel)));
    for (distance, legal) in [(1, true), (-3, false), (-4, true)] {
        assert_eq!(is_legal((0, distance), plan.clone()), legal, "at distance {distance}");
    }
}

#[test]
fn a_statement_runs_exactly_once() {
    assert!(!is_legal((0, 0), Plan::Sequence(Vec::new())));
    assert!(!is_legal((0, 0), Plan::Sequence(vec![Plan::Statement(0); 2])));
}
