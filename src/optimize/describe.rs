//! What a plan does, in words.

use super::Optimized;
use crate::plan::{Loop, Plan, Row};
use crate::scop::Var;

/// Joins phrases as a sentence would.
pub fn listed(phrases: &[String]) -> String {
    match phrases {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => phrases.concat(),
    }
}

impl Optimized {
    /// Whether statements from different loops of the source share a loop.
    pub fn fuses(&self) -> bool {
        let mut found = false;
        self.plan.visit(&mut |node| {
            let Plan::Loop(own) = node else { return };
            let loops = own.row.iter().filter_map(|(statement, time)| {
                Some(&self.scop.statements[*statement].position[..=*time.dims().last()?])
            });
            found |= matches!(own.body, Plan::Sequence(_) | Plan::Loop(_))
                && loops.collect::<Vec<_>>().windows(2).any(|pair| pair[0] != pair[1]);
        });
        found
    }

    pub fn summary(&self) -> String {
        Some(listed(&self.changes())).filter(|text| !text.is_empty()).unwrap_or("regenerated the loops".into())
    }

    /// How the plan differs from the source.
    pub(super) fn changes(&self) -> Vec<String> {
        let (mut tiles, mut skewed, mut threads, mut rows): (Vec<i64>, bool, bool, Vec<&Row>) = Default::default();
        let mut diamonds = false;
        self.plan.visit(&mut |node| match node {
            Plan::Loop(own) => {
                let opposes = |inner: &Loop| {
                    let (Some(a), Some(b)) = (own.row.get(&self.main), inner.row.get(&self.main)) else { return false };
                    a.terms().iter().any(|(var, factor)| matches!(var, Var::Dim(_)) && factor * b.coefficient(var) < 0)
                };
                diamonds |= own.threads && matches!(&own.body, Plan::Loop(inner) if opposes(inner));
                tiles.extend((own.tile > 1 && own.row.contains_key(&self.main)).then_some(own.tile));
                skewed |= own.tile > 1 && own.row.values().any(|time| time.dims().len() > 1);
                threads |= own.threads;
                rows.extend((own.tile == 1).then_some(&own.row));
            }
            Plan::Kernel(kernel) => rows.extend(
                kernel
                    .rows
                    .iter()
                    .map(|block| &block.row)
                    .chain(&kernel.chain)
                    .chain(kernel.lanes.iter().map(|block| &block.row)),
            ),
            _ => {}
        });
        let order: Vec<usize> = rows.iter().filter_map(|row| row.get(&self.main)?.dims().pop()).collect();
        let kernel = self.plan.kernels().into_iter().find(|kernel| kernel.statements.contains(&self.main));
        let mut phrases: Vec<String> = Vec::new();
        let mut say = |applies: bool, phrase: String| phrases.extend(applies.then_some(phrase));
        say(self.pruned, "removed stores that are overwritten".into());
        say(self.privatized, "privatized a work array".into());
        say(self.fuses(), "fused loops".into());
        say(!order.is_sorted(), "interchanged loops".into());
        let sizes: Vec<String> = tiles.iter().map(i64::to_string).collect();
        say(
            !tiles.is_empty(),
            format!("{} by {}", if skewed { "skewed and tiled" } else { "tiled" }, sizes.join(" x ")),
        );
        let packed = self.program.packed;
        say(packed > 0, format!("packed {packed} operand{}", if packed == 1 { "" } else { "s" }));
        if let Some(kernel) = kernel {
            say(kernel.lanes.is_some(), format!("vectorized with {} lanes", kernel.width));
            match (&kernel.rows, &kernel.lanes) {
                (Some(rows), Some(lanes)) => {
                    say(true, format!("worked on blocks of {} x {} in registers", rows.size, lanes.size))
                }
                (Some(rows), None) => say(true, format!("interleaved {} rows", rows.size)),
                _ => {}
            }
        }
        say(threads, format!("spread it over threads{}", if diamonds { " in diamonds" } else { "" }));
        phrases
    }
}
