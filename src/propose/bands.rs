//! Finds the rows that can be a group's innermost loops, and the orders in which they can run.

use super::rows::Wanted;
use super::search::Search;
use super::shapes::View;
use super::situation::{Situation, ordered_components};
use crate::cost::Axis;
use crate::plan::{PartId, Row};
use crate::presburger::Result;
use crate::scop::IndexVec;
use itertools::Itertools;

const MOST_PLUTO_PARTS: usize = 4;

/// Rows that together tell the instances of a group apart. Shapes call them axes.
#[derive(Clone, Default)]
pub struct Band {
    pub rows: IndexVec<Axis, Row>,
    /// Whether each row keeps all dependences on its own. The others are loops of the source, in order.
    pub is_free: IndexVec<Axis, bool>,
}

impl Band {
    pub fn is_permutable(&self) -> bool {
        !self.is_free.contains(&false)
    }
}

impl Search<'_> {
    /// The bands of a group: its own loops where they can be permuted, and skewed ones.
    pub(super) fn bands(&mut self, situation: &Situation) -> Result<Vec<Band>> {
        let (seed, mut band) = (self.heaviest(situation), Band::default());
        let dims = &situation.open[&seed];
        for (at, dim) in dims.iter().enumerate() {
            let wanted = Wanted { seed, dim: *dim, band: &band.rows.raw, remaining: dims.len() - at, skew: None };
            let found = self.find_row(situation, &wanted)?;
            band.is_free.push(found.is_some());
            let Some(row) = found.or_else(|| self.shared_row(situation, *dim)) else { break };
            band.rows.push(row);
        }
        let mut bands = Vec::from_iter((band.rows.len() == dims.len()).then(|| band.clone()));
        if dims.len() == 2 && !band.is_permutable() && situation.open.len() <= MOST_PLUTO_PARTS {
            let rows = self.affine_band(situation)?;
            if rows.len() == 2 && situation.allows(&rows[0], self.solver)? && situation.allows(&rows[1], self.solver)? {
                bands.push(Band { rows: rows.into(), is_free: vec![true; 2].into() });
            }
        }
        // Where all loops carry dependences, one more skew frees the rows of a block from waiting for each other.
        if let Some(Band { mut rows, is_free }) = bands.last().filter(|band| band.is_permutable()).cloned()
            && let [.., outer, inner] = &mut rows.raw[..]
            && (is_free.len() == 2 || dims.iter().all(|dim| self.model.scop.body(seed).target.uses_dim(*dim)))
            && !situation.is_parallel(outer, self.solver)?
            && !situation.is_parallel(inner, self.solver)?
        {
            *inner = inner.iter().map(|(part, time)| (*part, time + &outer[part])).collect();
            bands.push(Band { rows, is_free });
        }
        Ok(bands)
    }

    /// The order of the parts for one point of all axes but `lanes`; `None` if they cannot share vectors.
    pub(super) fn order_of_parts(&mut self, view: &View, lanes: Option<Axis>) -> Result<Option<Vec<PartId>>> {
        let View { situation, band, .. } = view;
        let mut edges = Vec::new();
        for it in &situation.dependences {
            let others = band.rows.iter_enumerated().filter(|(axis, _)| Some(*axis) != lanes);
            let same_point = others.flat_map(|(_, row)| it.along(row).equals(&0.into())).collect_vec();
            let is_free = if it.source == it.target { !it.flow && !it.output } else { it.reorderable };
            edges
                .extend((!is_free && self.solver.admits(&it.relation, &same_point)?).then_some((it.source, it.target)));
        }
        let components = ordered_components(&situation.parts(), &edges);
        let is_acyclic =
            components.len() == situation.open.len() && edges.iter().all(|(source, target)| source != target);
        Ok(is_acyclic.then(|| components.concat()))
    }

    /// Whether a chain of axes keeps all dependences.
    pub(super) fn keeps_order(&mut self, situation: &Situation, band: &Band, chain: &[Axis]) -> Result<bool> {
        for dependence in situation.binding().filter(|_| chain.iter().any(|axis| !band.is_free[*axis])) {
            let mut pairs = dependence.relation.clone();
            for distance in chain.iter().map(|axis| dependence.along(&band.rows[*axis])) {
                if !self.solver.implies(&pairs, &distance)? {
                    return Ok(false);
                }
                pairs.extend(distance.equals(&0.into()));
            }
        }
        Ok(true)
    }
}
