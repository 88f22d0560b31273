//! What a plan does, in words.

use super::{Optimized, Version};
use crate::plan::{self, Kernel, Loop, Node, PartId};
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
        let source = |(part, time): (&PartId, &Affine)| self.scop.statements[*part].loops().get(..=time.dims().pop()?);
        !matches!(looped.body[..], [Node::Kernel(_) | Node::Part(_)])
            && !looped.row.iter().filter_map(source).all_equal()
    }

    /// Whether a loop's threads take tiles between two rows that run against each other.
    fn has_diamonds(&self, looped: &Loop) -> bool {
        let [Node::Loop(inner)] = &looped.body[..] else { return false };
        let opposes = |(outer, inner): (&Affine, &Affine)| {
            outer.terms().iter().any(|(var, factor)| matches!(var, Var::Dim(_)) && factor * inner.coefficient(var) < 0)
        };
        looped.has_threads() && looped.row.get(&self.main).zip(inner.row.get(&self.main)).is_some_and(opposes)
    }

    /// Whether the first version has tiles that lean, as those over steps of time do.
    pub fn is_skewed(&self) -> bool {
        let tiles = plan::loops(&self.versions[0].plan.order).filter(|looped| looped.tile > 1);
        tiles.flat_map(|tile| tile.row.values()).any(|time| time.dims().len() > 1)
    }

    pub fn summary(&self) -> String {
        Some(listed(&self.changes())).filter(|text| !text.is_empty()).unwrap_or("regenerated the loops".into())
    }

    /// How the first version differs from the source.
    pub(super) fn changes(&self) -> Vec<String> {
        let (Version { plan, program, .. }, main) = (&self.versions[0], &self.main);
        let (none, loops) = (Kernel::default(), plan::loops(&plan.order).collect_vec());
        let kernel = plan::kernels(&plan.order).find(|kernel| kernel.parts.contains(main)).unwrap_or(&none);
        let (tiles, points): (Vec<&Loop>, Vec<&Loop>) = loops.iter().partition(|looped| looped.tile > 1);
        let [rows, lanes] = [&kernel.rows, &kernel.lanes].map(|side| side.as_ref().map(|block| &block.row));
        let order = chain!(points.iter().map(|looped| &looped.row), rows, &kernel.chain, lanes);
        let sizes = tiles.iter().filter(|tile| tile.row.contains_key(main)).map(|tile| tile.tile).join(" x ");
        let [height, width] = [&kernel.rows, &kernel.lanes].map(|side| side.as_ref().map_or(0, |block| block.size));
        let diamonds = if loops.iter().any(|looped| self.has_diamonds(looped)) { " in diamonds" } else { "" };
        let phrases = [
            (loops.iter().any(|looped| self.fuses(looped)), "fused loops".into()),
            (!order.filter_map(|row| row.get(main)?.dims().pop()).is_sorted(), "interchanged loops".into()),
            (!sizes.is_empty(), format!("{}tiled by {sizes}", if self.is_skewed() { "skewed and " } else { "" })),
            (program.packed == 1, "packed 1 operand".into()),
            (program.packed > 1, format!("packed {} operands", program.packed)),
            (width > 0, format!("vectorized with {} lanes", kernel.width)),
            (height > 0 && width > 0, format!("worked on blocks of {height} x {width} in registers")),
            (height > 0 && width == 0, format!("interleaved {height} rows")),
            (loops.iter().any(|looped| looped.has_threads()), format!("spread it over threads{diamonds}")),
        ];
        let ordering = phrases.into_iter().filter_map(|(applies, phrase)| applies.then_some(phrase));
        self.rewritings.iter().map(|done| done.to_string()).chain(ordering).collect()
    }
}
