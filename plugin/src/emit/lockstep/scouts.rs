//! The dry run, which leaves the loop to the original if a load would reach a written array.

use super::control::Group;
use super::guard::Extents;
use crate::ir::{Block, BlockId, Predicate, Value};
use crate::lockstep::Reach;

pub struct DryRun {
    pub extents: Extents,
    pub refuse: Block,
}

impl Group<'_, '_> {
    pub fn is_needed(&self, value: Value) -> bool {
        let body = &self.study.body;
        if self.kept.dry_run.is_some() { &body.scouting.live } else { &body.live }.contains(&value)
    }

    pub fn is_entered(&self, block: BlockId) -> bool {
        self.kept.dry_run.is_none() || self.study.body.scouting.blocks.contains(&block)
    }

    /// Tests the place of a load, before that is made.
    pub fn scout(&mut self, load: Value) {
        let (builder, body) = (self.builder, &self.study.body);
        let Some((dry_run, partners)) = self.kept.dry_run.as_ref().zip(body.scouting.loads.get(&load)) else { return };
        let access = &body.accesses[&load];
        let Some(bytes) = self.study.scouted_bytes(access) else { return };
        let (root, offset) = self.rooted(access);
        let root = builder.add(root.map_or(builder.index(0), |own| builder.widened(own)), builder.index(bytes.start));
        // Cells that lie together are tested as one.
        let (offset, cells) = match &access.reach {
            Reach::Even(place) if place.step.is_zero() => (self.in_first_lane(&offset), Some(builder.index(1))),
            Reach::Even(place) if access.is_dense(place) && self.mask().is_none() => {
                let last = self.last_lane.unwrap_or(builder.index(i64::from(self.lanes) - 1));
                (self.in_first_lane(&offset), Some(builder.add(last, builder.index(1))))
            }
            _ => (self.in_lanes(&offset), None),
        };
        let beyond = builder.sub(
            builder.mul(cells.unwrap_or(builder.index(1)), builder.index(bytes.end - bytes.start)),
            builder.index(1),
        );
        let lanes = if cells.is_some() { 1 } else { self.lanes };
        for [low, length] in partners.iter().filter_map(|array| dry_run.extents.get(array)) {
            let lead = builder.splat(builder.add(builder.sub(root, *low), beyond), lanes);
            let limit = builder.splat(builder.add(*length, beyond), lanes);
            let meets = builder.compare(Predicate::LLVMIntULT, builder.add(offset, lead), limit);
            let meets = if lanes > 1 { self.any(self.both(self.mask(), Some(meets)).unwrap_or(meets)) } else { meets };
            builder.require(builder.not(meets), dry_run.refuse);
        }
    }
}
