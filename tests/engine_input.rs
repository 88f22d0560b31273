//! Damaged input gets an error or an answer, and never a panic.

mod engine_support;

use engine_support::*;
use hedra::deps::flow::Accesses;
use hedra::optimize::affine::{Constraints, Options};
use hedra::presburger::{Budget, Map, PwAff, PwQuasiPolynomial, Set, UnionMap, UnionSet};
use hedra::schedule::Tree;

const SAMPLES: [&str; 7] = [
    "[N] -> { S[i, j = 0:9] : exists (e = floor(i/2): 2e < j <= min(N, 7)) or not i, j << 3, N; T[[a] -> [b]] }",
    "[N] -> { S[i] -> A[i mod 3, i > 0 ? i // 2 : -i] : forall (e: e > i implies e > 0) }",
    "[N] -> { [i] -> 1/2 * i^2 + floor((N + i)/3) : 0 <= i < N }",
    "domain: \"[N] -> { S[i] : 0 <= i < N }\"\nchild:\n  schedule: \"[{ S[i] -> [(i)] }]\"\n  coincident: [ 1 ]\n  \
     options: \"{ isolate[[] -> [x]] : x < 4; separate[0] }\"\n  child:\n    sequence:\n    - filter: \"{ S[i] }\"\n",
    "{ domain: \"{ G[0:3] }\", child: { contraction: \"{ S[i] -> G[i] }\", expansion: \"{ G[i] -> S[i] }\", \
     child: { extension: \"{ [] -> T[0:1] }\", child: { guard: \"[N] -> { [] : N > 0 }\", child: { mark: \"m\" } } } } }",
    "sink: { S[i] -> a[i] }\nmust_source: { S[i] -> a[i + 1] }\nschedule_map: { S[i] -> [i] }",
    "domain: { S[0:9, 0:9] }\nvalidity: { S[i, j] -> S[i + 1, j - 1] }\nproximity: { S[i, j] -> S[i, j + 1] }",
];

const SPLINTERS: [&str; 20] = [
    "[",
    "]",
    "{",
    "}",
    "(",
    ")",
    ",",
    ":",
    ";",
    " -> ",
    "\"",
    "\n",
    "-",
    "0",
    "i",
    "N",
    "é",
    " and ",
    "[]",
    "99999999999999999999",
];

fn use_text(text: &str) -> usize {
    let budget = &mut Budget::new(2_000_000);
    let answers = [
        text.parse::<Set>().map(|set| format!("{set:?}")),
        text.parse::<Map>().map(|map| format!("{:?}", map.lexmin(budget))),
        text.parse::<UnionSet>().map(|set| format!("{:?}", set.coalesce(budget))),
        text.parse::<UnionMap>().map(|map| format!("{:?}", map.deltas(budget))),
        text.parse::<PwAff>().map(|function| function.to_string()),
        text.parse::<PwQuasiPolynomial>().map(|function| format!("{:?}", function.sum(budget))),
        text.parse::<Accesses>().map(|accesses| format!("{:?}", accesses.flow(budget))),
        text.parse::<Constraints>().map(|problem| format!("{:?}", problem.schedule(&Options::default(), budget))),
        text.parse::<Tree>().map(|tree| {
            format!(
                "{tree}{:?}{:?}",
                tree.to_map(budget),
                hedra::ast::generate(&tree, &"{ : }".parse().unwrap(), budget)
            )
        }),
    ];
    answers.iter().flatten().count()
}

#[test]
fn mutated_text_never_panics() {
    assert!(SAMPLES.iter().all(|sample| use_text(sample) > 0));
    for seed in seeds(6000) {
        let mut random = Random(seed);
        let mut text: Vec<char> = random.pick(&SAMPLES).chars().collect();
        for _ in 0..random.between(1, 2) {
            let at = random.between(0, text.len() as i64) as usize;
            let end = text.len().min(at + random.pick(&[0, 0, 1, 1, 2, 9]));
            text.splice(at..end, random.pick(&SPLINTERS).chars().take(random.pick(&[0, 99, 99])));
        }
        let text = String::from_iter(text);
        assert!(std::panic::catch_unwind(|| use_text(&text)).is_ok(), "{text}");
    }
}
