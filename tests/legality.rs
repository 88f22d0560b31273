//! The checker must refuse what the proposers never propose. Plans are given in their text form.

use hedra::check::check;
use hedra::cost::{Model, Sizes, cost};
use hedra::optimize::Target;
use hedra::plan::{Plan, Refusal, Rewritten};
use hedra::presburger::Budget;
use hedra::scop::{Array, Body, Scop, Solver, Statement, Storage, Type};

/// Copies such as `0[i0, i1] = 1[i0 - 1, i1]`, inside two loops over a square. Arrays 0 to 2 are the program's.
fn copies(statements: &[&str]) -> Scop {
    let statement = |(text, place): (&&str, u32)| {
        let (target, source) = text.split_once('=').unwrap();
        let body = Body::copy(target.parse().unwrap(), source.parse().unwrap(), Type::Float(64));
        let domain = ["i0", "i1", "p0 - i0 - 1", "p0 - i1 - 1"].map(|bound| bound.parse().unwrap()).into();
        Statement { position: vec![0, 0, place], domain, body, line: 0 }
    };
    let array = |name: &str| {
        let storage = Storage::Memory { base: 0, offsets: vec![0.into()] };
        Array { storage, live_after: true, ..Array::temporary(name.into(), Type::Float(64)) }
    };
    let (arrays, statements) =
        (["a", "b", "c"].map(array).into_iter().collect(), statements.iter().zip(0..).map(statement));
    Scop { params: vec!["n".into()], context: Vec::new(), arrays, statements: statements.collect() }
}

fn solver() -> Solver {
    Solver::new(Budget::unlimited())
}

/// Why a plan is illegal, or else "legal".
fn verdict(scop: &Scop, plan: &str) -> String {
    let plan: Plan = plan.parse().unwrap_or_else(|error| panic!("{error} in {plan}"));
    let subject = Rewritten::new(scop, plan.rewrite.clone(), &mut solver());
    match subject.and_then(|subject| check(&subject, &plan, &mut solver()).map(drop)) {
        Ok(()) => "legal".into(),
        Err(Refusal::Illegal(why)) => why,
        Err(other) => panic!("{other}"),
    }
}

/// Requires that a plan is legal, and that after each replacement the verdict has some words.
fn legal_until(scop: &Scop, plan: &str, changes: &[(&str, &str, &str)]) {
    assert_eq!(verdict(scop, plan), "legal");
    for (right, wrong, words) in changes {
        assert!(plan.contains(right), "the plan has no `{right}`");
        let verdict = verdict(scop, &plan.replace(right, wrong));
        assert!(verdict.contains(words), "with `{wrong}`: {verdict}");
    }
}

fn ordered(order: &str) -> String {
    format!("(rewrite: (parts: [(statement: 0)]), order: [{order}])")
}

const BACKWARDS: &str = "would not run after";

#[test]
fn tiles_need_the_skew() {
    let plan = ordered(r#"Loop(row: {0: "i0"}, tile: 8, body: [Loop(row: {0: "i0 + i1"}, tile: 8, body: [Part(0)])])"#);
    legal_until(&copies(&["0[i0, i1] = 0[i0 - 1, i1 + 1]"]), &plan, &[("i0 + i1", "i1", BACKWARDS)]);
    assert!(verdict(&copies(&["0[i0, i1] = 0[i0 - 1, i1 + 2]"]), &plan).contains(BACKWARDS));
}

#[test]
fn threads_need_a_parallel_loop() {
    let plan = ordered(r#"Loop(row: {0: "i0"}, tile: 4, mark: parallel, body: [Part(0)])"#);
    legal_until(&copies(&["0[i0, i1] = 0[i0, i1 - 1]"]), &plan, &[("i0", "i1", BACKWARDS)]);
}

#[test]
fn a_part_runs_exactly_once() {
    let changes = [("Part(0)", "", "exactly once"), ("Part(0)", "Part(0), Part(0)", "exactly once")];
    legal_until(&copies(&["0[i0, i1] = 1[i0, i1]"]), &ordered("Part(0)"), &changes);
}

const LANES: &str = r#"Loop(row: {0: "i0"}, tile: 1, body: [Kernel(parts: [0], lanes: (row: {0: "i1"}, size: 4), width: 4,
    steady: [(parts: [0], region: ["c0", "p0 - c0 - 1", "c1", "p0 - c1 - 4"])])])"#;

#[test]
fn lanes_may_read_ahead_but_not_wait() {
    for (read, is_legal) in [("i1 + 1", true), ("i1 - 3", false), ("i1 - 4", true)] {
        let verdict = verdict(&copies(&[&format!("0[i0, i1] = 0[i0, {read}]")]), &ordered(LANES));
        assert_eq!(verdict == "legal", is_legal, "{read}: {verdict}");
    }
}

#[test]
fn only_whole_blocks_go_without_masks() {
    let changes = [("c1 - 4", "c1 - 3", "needs a mask"), ("(parts: [0], region", "(parts: [], region", "needs a mask")];
    legal_until(&copies(&["0[i0, i1] = 1[i0, i1]"]), &ordered(LANES), &changes);
}

#[test]
fn only_overwritten_stores_are_dropped() {
    let plan = r#"(rewrite: (parts: [(statement: 0, domain: ["i1", "p0 - i1 - 1", "i0 - p0 + 1", "p0 - i0 - 1"])]), order: [Part(0)])"#;
    let changes =
        [("i0 - p0 + 1", "i0 - p0", "may be read after the nest"), ("\"i1\"", "\"i1 + 1\"", "instances that S0 lacks")];
    legal_until(&copies(&["0[i1] = 1[i0, i1]"]), plan, &changes);
    assert!(verdict(&copies(&["0[i1] = 0[i1 + 1]"]), plan).contains("would no longer see"));
}

/// `b[j] = a[i][j]; c[i][j] = b[j]`, with `b` private to each `i`, and contracted to one cell.
const PRIVATE: &str = r#"(
  rewrite: (buffers: [(name: "t", element: Float(64), sizes: None)], parts: [
    (statement: 0, target: "3[i0, i1]"),
    (statement: 0, turn: 1, reads: {0: "3[i0, i1]"}, domain: ["i1", "p0 - i1 - 1", "i0 - p0 + 1", "p0 - i0 - 1"]),
    (statement: 1, reads: {0: "3[i0 + 0, i1]"})]),
  order: [Loop(row: {0: "i0", 1: "i0", 2: "i0"}, tile: 1, body: [Loop(row: {0: "i1", 1: "i1", 2: "i1"}, tile: 4, body: [Part(0), Part(1), Part(2)])])],
  homes: {3: Buffer(depth: 2, windows: [(axis: 0, span: (least: "c0", count: 1)), (axis: 1, span: (least: "4*c1", count: 4))])})"#;

#[test]
fn private_cells_keep_their_values_and_hand_on_the_last() {
    let changes = [
        ("i0 + 0", "i0 - 1", "would no longer see"),
        ("i0 - p0 + 1", "i0 - p0", "may be read after the nest"),
        ("turn: 1", "turn: -1", "would no longer read"),
        ("turn: 1,", "", "twice in one turn"),
    ];
    legal_until(&copies(&["1[i1] = 0[i0, i1]", "2[i0, i1] = 1[i1]"]), PRIVATE, &changes);
    assert!(verdict(&copies(&["1[i1] = 0[i0, i1]", "2[i0, i1] = 1[i1 + 1]"]), PRIVATE).contains("would no longer see"));
}

#[test]
fn a_contracted_buffer_has_room_for_all_that_is_live() {
    let changes = [
        ("count: 4", "count: 3", "outside its buffer"),
        ("depth: 2", "depth: 3", "outlives"),
        ("2: \"i1\"", "2: \"i1 + 1\"", "outlives"),
    ];
    legal_until(&copies(&["1[i1] = 0[i0, i1]", "2[i0, i1] = 1[i1]"]), PRIVATE, &changes);
}

/// The row `b[j]` is copied before the loop over `i`.
const PACKED: &str = r#"Loop(row: {0: "i1"}, tile: 4, body: [Kernel(parts: [0], rows: (row: {0: "i0"}, size: 2), width: 1,
    chain: [{0: "i1"}], is_aligned: true, packs: [(part: 0, node: 0, depth: 1, at_border: true, fill: [Part(0)],
        windows: [(axis: 2, span: (least: "4*c0", count: 4))], domain: ["c2", "p0 - c2 - 1", "c2 - 4*c0", "4*c0 + 3 - c2"])])])"#;

#[test]
fn a_pack_holds_just_what_is_read_and_nothing_stale() {
    let changes = [
        ("count: 4", "count: 3", "overruns"),
        ("p0 - c2 - 1", "p0 - c2", "just where it is needed"),
        ("p0 - c2 - 1", "p0 - c2 - 2", "just where it is needed"),
        ("axis: 2", "axis: 1", "one cell for several values"),
    ];
    legal_until(&copies(&["0[i0, i1] = 1[0, i1]"]), &ordered(PACKED), &changes);
    assert!(verdict(&copies(&["0[i0, i1] = 0[0, i1]"]), &ordered(PACKED)).contains("stale"));
}

#[test]
fn nothing_else_touches_a_cell_in_a_register() {
    let plan = ordered(
        r#"Loop(row: {0: "i0"}, tile: 1, body: [Kernel(parts: [0], width: 1, chain: [{0: "i1"}], border: (is_jammed: false, held: ["0[c0]"]))])"#,
    );
    assert_eq!(verdict(&copies(&["0[i0] = 1[i1]"]), &plan), "legal");
    assert!(verdict(&copies(&["0[i0] = 0[i1]"]), &plan).contains("cannot be kept in a register"));
}

#[test]
fn trust_covers_only_the_parts_that_ask_for_it() {
    let plan = r#"(rewrite: (parts: [(statement: 0, reads: {0: "1[i0, 0]"}, is_trusted: true)]), order: [Part(0)])"#;
    legal_until(&copies(&["0[i0, i1] = 1[i0, i1]"]), plan, &[("true", "false", "only you can know")]);
}

#[test]
fn a_plan_that_does_not_parse_says_where_and_why() {
    let fault = |text: &str| text.parse::<Plan>().unwrap_err().to_string();
    assert!(fault("(\norder: [Loop(row: {0: \"i0 + j\"})])").starts_with("2:"));
    assert!(fault(r#"(order: [Loop(row: {0: "i0 + j"})])"#).contains("expected a number, found `j`"));
    assert!(fault("(oder: [])").contains("oder"));
}

#[test]
fn the_cost_of_a_plan_follows_its_sizes_and_its_strides() {
    let (scop, target) = (copies(&["0[i0, i1] = 1[i0, i1]"]), Target::new("", 32, 16));
    let cycles = |order: &str, size: i64| {
        let plan: Plan = ordered(order).parse().unwrap();
        let subject = Rewritten::new(&scop, plan.rewrite.clone(), &mut solver()).unwrap();
        let model = Model { scop: &scop, target: &target, sizes: &Sizes::new(&scop, &mut solver()).unwrap() };
        cost(&plan.order, model, &subject.dependences).at(&|it| it.of(it.expression().evaluate(&|_| size)))
    };
    let by_columns = LANES.replace("i0", "swap").replace("i1", "i0").replace("swap", "i1");
    assert!((3.5..4.5).contains(&(cycles(LANES, 8000) / cycles(LANES, 4000))));
    assert!(cycles(&by_columns, 1000) > 2.0 * cycles(LANES, 1000));
}
