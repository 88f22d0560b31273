//! Sends operands through shared memory: those that several threads read, and those that neighbours read far apart.

use crate::cost::{Stride, stride};
use crate::plan::{Loop, Node, PartId, Placed, Result, Role, Staged, Window};
use crate::propose::homes::fixed_span;
use crate::propose::search::Search;
use crate::scop::{Access, Affine, NodeId, Var, all};
use itertools::{Itertools, chain};

impl Search<'_> {
    /// The reads inside a loop that would gain, in groups that differ only by constants.
    fn worth_staging(&self, looped: &Loop, around: &[&Loop]) -> Vec<Vec<(PartId, NodeId)>> {
        let (scop, axes) = (self.model.scop, around.iter().filter(|outer| outer.points().is_some()).collect_vec());
        let launched = around.iter().filter(|outer| outer.is_launch()).flat_map(|launch| launch.row.keys());
        let written = launched.map(|part| scop.body(*part).target.array).collect_vec();
        let along = |looped: &Loop, part: PartId, read: &Access| {
            looped.row[&part].dims().pop().map_or(Stride::Fixed, |dim| stride(scop, read, &Var::Dim(dim as u32)))
        };
        let gains = |part: PartId, read: &Access| match axes.iter().map(|axis| along(axis, part, read)).collect_vec()[..]
        {
            [lanes] => lanes == Stride::Far && along(looped, part, read) == Stride::Contiguous,
            [rows, lanes] => {
                (rows == Stride::Fixed) != (lanes == Stride::Fixed) && along(looped, part, read) != Stride::Fixed
            }
            _ => false,
        };
        let touches = looped.row.keys().flat_map(|part| scop.body(*part).touches().map(move |touch| (*part, touch)));
        let reads = touches.filter(|(part, it)| {
            let is_plain = !it.access.is_indirect() && it.ty == scop.arrays[it.access.array].element;
            is_plain && !written.contains(&it.access.array) && gains(*part, it.access)
        });
        let mut groups: Vec<(Access, Vec<(PartId, NodeId)>)> = Vec::new();
        for (part, touch) in reads {
            let kind = touch.access.map(&Affine::linear);
            match groups.iter_mut().find(|(other, _)| *other == kind) {
                Some((_, reads)) => reads.push((part, touch.node)),
                None => groups.push((kind, vec![(part, touch.node)])),
            }
        }
        groups.into_iter().map(|(_, reads)| reads).collect()
    }

    /// The box around some reads in one trip of some loops, if its size is a constant, and its bytes. The subscript
    /// along which threads differ comes last, so that they meet in no bank.
    fn boxed(&mut self, reads: &[(PartId, NodeId)], loops: &[&Loop]) -> Result<Option<(Staged, i64)>> {
        let scop = self.model.scop;
        let placed = |(part, node): &(PartId, NodeId)| {
            let part = Placed::in_block(scop, *part, loops);
            Some((all(&[&part.constraints, &scop.context]), part.placed_body().nodes[*node].read()?.clone()))
        };
        let (cells, mut windows) = (reads.iter().filter_map(placed).collect_vec(), Vec::new());
        for axis in 0..cells[0].1.subscripts.len() {
            let uses = cells.iter().map(|(constraints, cell)| (constraints.clone(), cell.subscripts[axis].clone()));
            let Some(span) = fixed_span(&uses.collect_vec(), loops.len(), self.solver)? else { return Ok(None) };
            windows.push(Window { axis, span: Some(span) });
        }
        let (part, cell) = (reads[0].0, &cells[0].1);
        let is_across = |window: &Window| {
            let mut dims = loops.iter().filter(|it| it.points().is_some()).filter_map(|it| it.row[&part].dims().pop());
            dims.any(|dim| cell.subscripts[window.axis].dims().contains(&dim))
        };
        // With one row of threads, each goes along its own padded row.
        if loops.iter().filter(|it| it.points().is_some()).count() > 1 {
            windows.sort_by_key(is_across);
        }
        let staged = Staged { reads: reads.to_vec(), windows };
        let spans = || staged.windows.iter().flat_map(|window| &window.span);
        let padded = spans()
            .next_back()
            .map_or(1, |span| span.count + 2 * crate::lower::SHARED_PADDING_BYTES / scop.bytes(cell.array));
        let rows = spans().rev().skip(1).fold(1, |rows: i64, span| rows.saturating_mul(span.count));
        let bytes = rows.saturating_mul(padded).saturating_mul(scop.bytes(cell.array));
        Ok(Some((staged, bytes)))
    }

    /// The loop over tiles of a thread's loop, with the longest tiles for which some operands fit.
    fn tiles_with_boxes(&mut self, looped: &Loop, around: &[&Loop], taken: &mut i64) -> Result<Option<Loop>> {
        let (groups, room) = (self.worth_staging(looped, around), self.model.target.gpu_shapes);
        let longest = self.settings.tile(room.staged_trips, 1);
        for tile in std::iter::successors(Some(longest), |tile| (*tile > 1).then_some(tile / 2)) {
            let tiles = Loop::new(looped.row.clone(), tile, Vec::new());
            let loops = chain(around.iter().copied(), [&tiles]).collect_vec();
            let boxes: Vec<_> = groups.iter().map(|reads| self.boxed(reads, &loops)).flatten_ok().try_collect()?;
            let bytes = boxes.iter().fold(*taken, |sum, (_, bytes)| sum.saturating_add(*bytes));
            if boxes.is_empty() {
                break;
            }
            if bytes <= room.shared_bytes {
                *taken = bytes;
                return Ok(Some(tiles.as_a(Role::Staging(boxes.into_iter().map(|(staged, _)| staged).collect()))));
            }
        }
        Ok(None)
    }

    /// Stages at the outermost loops of a thread at which that is possible. `taken` counts the bytes of shared memory.
    pub(super) fn stage(&mut self, order: &mut [Node], around: &[&Loop], taken: &mut i64) -> Result<()> {
        for node in order {
            let Node::Loop(looped) = node else { continue };
            match self.tiles_with_boxes(looped, around, taken)? {
                Some(tiles) => *node = Node::Loop(Loop { body: vec![node.clone()], ..tiles }),
                None => {
                    let outline = looped.remade(None, Vec::new());
                    self.stage(&mut looped.body, &[around, &[&outline]].concat(), taken)?;
                }
            }
        }
        Ok(())
    }
}
