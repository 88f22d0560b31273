//! What a plan does, in words.

use super::{Optimized, Version};
use crate::plan::{self, Loop, Node, Row};
use crate::scop::{Affine, Var};
use itertools::{Itertools, chain};

/// Joins phrases as a sentence would.
pub fn listed(phrases: &[String]) -> String {
    match phrases {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => phrases.concat(),
    }
}

impl Optimized {
    /// Whether parts from different loops of the source share a loop.
    fn fuses(&self, looped: &Loop) -> bool {
        let mut sources = looped
            .row
            .iter()
            .filter_map(|(part, time)| Some(&self.scop.statements[*part].position[..=time.dims().pop()?]));
        !matches!(looped.body[..], [Node::Kernel(_) | Node::Part(_)]) && !sources.all_equal()
    }

    /// Whether a loop's threads take tiles between two rows that run against each other.
    fn has_diamonds(&self, looped: &Loop) -> bool {
        let [Node::Loop(inner)] = &looped.body[..] else { return false };
        let opposes = |(outer, inner): (&Affine, &Affine)| {
            outer.terms().iter().any(|(var, factor)| matches!(var, Var::Dim(_)) && factor * inner.coefficient(var) < 0)
        };
        looped.has_threads() && looped.row.get(&self.main).zip(inner.row.get(&self.main)).is_some_and(opposes)
    }

    pub fn summary(&self) -> String {
        Some(listed(&self.changes())).filter(|text| !text.is_empty()).unwrap_or("regenerated the loops".into())
    }

    /// How the first version differs from the source.
    pub(super) fn changes(&self) -> Vec<String> {
        let Version { plan, program } = &self.versions[0];
        let (loops, kernel) = (
            plan::loops(&plan.order).collect_vec(),
            plan::kernels(&plan.order).find(|it| it.parts.contains(&self.main)),
        );
        let (tiles, points): (Vec<&Loop>, Vec<&Loop>) = loops.iter().partition(|looped| looped.tile > 1);
        let inner = kernel.iter().flat_map(|it| {
            chain!(it.rows.iter().map(|rows| &rows.row), &it.chain, it.lanes.iter().map(|lanes| &lanes.row))
        });
        let order = chain(points.iter().map(|looped| &looped.row), inner)
            .filter_map(|row: &Row| row.get(&self.main)?.dims().pop());
        let sizes = tiles.iter().filter(|tile| tile.row.contains_key(&self.main)).map(|tile| tile.tile).join(" x ");
        let skewed = if tiles.iter().flat_map(|tile| tile.row.values()).any(|time| time.dims().len() > 1) {
            "skewed and "
        } else {
            ""
        };
        let diamonds = if loops.iter().any(|looped| self.has_diamonds(looped)) { " in diamonds" } else { "" };
        let phrases = [
            loops.iter().any(|looped| self.fuses(looped)).then(|| "fused loops".into()),
            (!order.is_sorted()).then(|| "interchanged loops".into()),
            (!sizes.is_empty()).then(|| format!("{skewed}tiled by {sizes}")),
            (program.packed > 0)
                .then(|| format!("packed {} operand{}", program.packed, if program.packed == 1 { "" } else { "s" })),
            kernel
                .filter(|kernel| kernel.lanes.is_some())
                .map(|kernel| format!("vectorized with {} lanes", kernel.width)),
            kernel.and_then(|kernel| match (kernel.rows.as_ref()?.size, &kernel.lanes) {
                (rows, Some(lanes)) => Some(format!("worked on blocks of {rows} x {} in registers", lanes.size)),
                (rows, None) => Some(format!("interleaved {rows} rows")),
            }),
            loops.iter().any(|looped| looped.has_threads()).then(|| format!("spread it over threads{diamonds}")),
        ];
        self.rewritings.iter().map(|done| done.to_string()).chain(phrases.into_iter().flatten()).collect()
    }
}
