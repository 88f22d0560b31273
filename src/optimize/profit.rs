//! The sizes below which the original loops are as fast, as a test that is cheap enough for every call.

use super::cost::Cost;
use super::search::Search;
use super::situation::Situation;
use crate::plan::Plan;
use crate::presburger::Result;
use crate::scop::{Affine, Var};

/// The product of the factors must be at least `least`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Threshold {
    pub factors: Vec<Affine>,
    pub least: i64,
}

/// The instances that pay for the guard, the buffers and the borders.
const LEAST_INSTANCES: i64 = 6000;
/// How many times that it takes with buffers, whose pages may have to be mapped on each run.
const PACKING_FACTOR: i64 = 10;
/// The share of the original's time that a plan may take at most.
pub const GAIN: f64 = 0.8;

impl Search<'_> {
    /// About how many values an expression takes over a statement's domain.
    fn span(&mut self, statement: usize, expression: &Affine) -> Result<Option<Affine>> {
        let range =
            self.solver.range(&self.scop.instances(statement), expression, &|var| matches!(var, Var::Param(_)))?;
        let spans = range.upper.iter().flat_map(|upper| range.lower.iter().map(move |lower| upper - lower + 1));
        Ok(spans.min_by_key(|span| (span.has_floor(), span.terms().len())))
    }

    pub fn thresholds(
        &mut self,
        situation: &Situation,
        plan: &Plan,
        before: Cost,
        after: Cost,
    ) -> Result<Vec<Threshold>> {
        let main = self.heaviest(situation);
        let (statement, mut thresholds) = (&self.scop.statements[main], Vec::new());
        let spans = (0..statement.depth()).map(|dim| self.span(main, &Affine::dim(dim))).collect::<Result<Vec<_>>>()?;
        let of = |dims: &[usize], least: i64| Threshold {
            factors: dims.iter().filter_map(|dim| spans[*dim].clone()).collect(),
            least,
        };
        // A triangle has fewer instances than its box, and more of them lie at a border.
        let has_sign = |bound: &Affine, sign: i64| {
            bound.terms().iter().any(|term| matches!(term.0, Var::Dim(_)) && term.1.signum() == sign)
        };
        let slants =
            statement.domain.iter().filter(|bound| has_sign(bound, 1) && has_sign(bound, -1)).count().min(2) as u32;
        let packs = plan.kernels().iter().any(|kernel| kernel.pack);
        thresholds.push(of(
            &situation.open[&main],
            LEAST_INSTANCES * 2i64.pow(slants) * if packs { PACKING_FACTOR } else { 1 },
        ));
        if after.compute > GAIN * before.compute {
            // All the gain is in the cache, so the data must not fit there as it is.
            let dims = |own: &crate::scop::Access| {
                own.subscripts.iter().flat_map(Affine::dims).collect::<std::collections::BTreeSet<_>>()
            };
            let widest = statement.body.accesses().max_by_key(|own| dims(own).len()).unwrap_or(&statement.body.target);
            let least = 2 * self.settings.target.l2_bytes / self.scop.arrays[widest.array].element.bytes();
            thresholds.push(of(&Vec::from_iter(dims(widest)), least));
        }
        for kernel in plan.kernels().into_iter().filter(|kernel| kernel.statements.contains(&main)) {
            let vectors = match &kernel.lanes {
                // Where a block feeds itself, a whole band along the diagonal is border.
                Some(lanes) if kernel.lanes_first => 8 * lanes.size / i64::from(kernel.width),
                _ if kernel.chain.is_empty() => 6,
                _ if kernel.pack => 1,
                _ => 2 + 2 * i64::from(slants),
            };
            let blocks = [(&kernel.lanes, vectors * i64::from(kernel.width)), (&kernel.rows, 4)];
            for (block, least) in blocks.into_iter().filter_map(|(block, least)| Some((block.as_ref()?, least))) {
                thresholds.extend(situation.leading(main, &block.row).map(|dim| of(&[dim], least)));
            }
            let chain: Vec<usize> = kernel.chain.iter().filter_map(|row| situation.leading(main, row)).collect();
            thresholds.extend((!chain.is_empty()).then(|| of(&chain, 3)));
        }
        for threshold in &mut thresholds {
            let constant: i64 =
                threshold.factors.iter().filter_map(Affine::as_constant).fold(1, i64::saturating_mul).max(1);
            threshold.factors.retain(|factor| factor.as_constant().is_none());
            threshold.least = (threshold.least - 1) / constant + 1;
        }
        thresholds.retain(|threshold| threshold.least > 1);
        Ok(thresholds)
    }
}
