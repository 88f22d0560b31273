//! Packing: computes the part of a statement that a whole side of a block shares ahead of the loops that reuse it,
//! into a buffer in the order of use.

use super::homes::fixed_span;
use super::steady;
use crate::check::kernel::Proof;
use crate::plan::{self, Block, Kernel, Node, Offset, Pack, PartId, Placed, Result, Row, Span, Window};
use crate::scop::{Access, Affine, Body, NodeId, Solver, Type, Var};
use crate::target::Target;
use itertools::Itertools;

/// A node of a part that varies along the chain, and along one side of the block only.
struct Operand<'a> {
    proof: &'a Proof<'a>,
    part: &'a Placed,
    node: NodeId,
    body: Body,
    side: Offset,
}

/// The largest such nodes of a part.
fn operands<'a>(proof: &'a Proof, part: &'a Placed) -> Vec<Operand<'a>> {
    let (layout, body, movable) = (&proof.site.layout, part.placed_body(), proof.movable(part));
    let (Some(row), Some(lane), true) = (layout.row, layout.lane, layout.has_chain) else { return Vec::new() };
    let along_chain = layout.sweeping.clone().map(|counter| body.varying(&Var::Loop(counter))).collect_vec();
    let (by_row, by_lane) = (body.varying(&row.var()), body.varying(&lane.var()));
    let has_cell = |id: NodeId| !matches!(body.nodes[id].ty, Type::BOOL | Type::Other { .. });
    let is_storable = |id: NodeId| movable[id] && !(by_row[id] && by_lane[id]) && has_cell(id);
    let users = |id: NodeId| body.nodes.iter().positions(move |user| user.needs().contains(&id));
    let is_largest = |id: NodeId| !users(id).all(is_storable);
    let has_one_side = |id: NodeId| by_row[id] != by_lane[id] && along_chain.iter().any(|varies| varies[id]);
    let nodes = (0..body.nodes.len()).filter(|id| is_storable(*id) && has_one_side(*id));
    let side = |node: NodeId| if by_lane[node] { lane } else { row };
    let operand = |node: NodeId| Operand { proof, part, node, body: part.operand(node), side: side(node) };
    nodes.filter(|id| is_largest(*id)).map(operand).collect()
}

impl Operand<'_> {
    fn is_in_lanes(&self) -> bool {
        Some(self.side) == self.proof.site.layout.lane
    }

    fn innermost(&self) -> u32 {
        self.proof.site.layout.sweeping.end - 1
    }

    fn varies(&self, counter: u32) -> bool {
        self.body.varying(&Var::Loop(counter))[self.body.value]
    }

    /// Whether one step of a counter moves each read to a neighbouring element, if at all.
    fn runs_along(&self, counter: u32) -> bool {
        let var = Var::Loop(counter);
        self.body.reads().filter(|(_, read)| read.uses(&var)).all(|(_, Access { array, subscripts })| {
            let mut subscripts = match self.proof.homes.get(array) {
                Some(plan::Home::Buffer { windows, .. }) => {
                    windows.iter().filter(|it| it.is_wide()).map(|it| &subscripts[it.axis]).collect()
                }
                _ => subscripts.iter().collect_vec(),
            };
            let array = &self.proof.subject.scop.arrays[*array];
            array.strides.last().is_none_or(|stride| stride.as_constant() == Some(array.element.bytes()))
                && subscripts.pop().is_some_and(|last| last.slope(&var) == Some(1))
                && !subscripts.iter().any(|subscript| subscript.uses(&var))
        })
    }

    fn gains(&self) -> bool {
        let (layout, reads) = (&self.proof.site.layout, || self.body.reads().map(|(_, read)| read));
        // A window that slides along the chain would be copied once for each of its places.
        let mut subscripts = reads().flat_map(|read| &read.subscripts);
        let slides = subscripts.any(|it| it.any(&|var| layout.is_sweeping(var)) && it.counters() > 1);
        let is_scratch = reads().all(|read| self.proof.subject.scop.is_temporary(read.array));
        let is_dense = (layout.sweeping.len() == 1 || !slides) && !is_scratch;
        let is_better_laid_out = match self.is_in_lanes() {
            true => is_dense || !self.runs_along(self.side.counter),
            false => is_dense && !self.runs_along(self.innermost()),
        };
        reads().next().is_some() && (is_better_laid_out || self.body.nodes.iter().any(|node| node.class().is_some()))
    }

    /// The buffer's dimensions if it is filled before the loop at `depth`; `None` if they have no small bound.
    fn windows(&self, depth: usize, target: &Target, solver: &mut Solver) -> Result<Option<Vec<Window>>> {
        let (layout, mut windows) = (&self.proof.site.layout, Vec::new());
        let mut counters = (depth as u32..layout.sweeping.end).collect_vec();
        let keeps_rows = !self.is_in_lanes() && self.runs_along(self.innermost());
        counters.insert(if keeps_rows { layout.swept as usize - depth } else { counters.len() }, self.side.counter);
        for counter in counters.into_iter().filter(|counter| self.varies(*counter)) {
            let span = match counter == self.side.counter {
                true => Some(Span { least: 0.into(), count: self.side.size }),
                false => fixed_span(&[(self.proof.instances(self.part), Affine::counter(counter))], depth, solver)?,
            };
            // The chain's inner loops cannot be tiled, and are short as a rule.
            if span.is_none() && counter <= layout.swept {
                return Ok(None);
            }
            windows.push(Window { axis: counter as usize, span });
        }
        let counts = windows.iter().flat_map(|window| &window.span).map(|span| span.count);
        let bytes = counts.fold(self.body.ty().bytes(), i64::saturating_mul);
        Ok((bytes <= target.capacities.pack_bytes).then_some(windows))
    }

    /// The pack before the outermost loop that reuses the operand, while its buffer stays the same size.
    fn pack(&self, target: &Target, solver: &mut Solver) -> Result<Option<Pack>> {
        let (proof, mut best, mut inner, mut at_border) = (self.proof, None, None, true);
        for depth in (0..proof.site.frames.len()).rev().take_while(|depth| !proof.site.frames[*depth].has_threads()) {
            at_border = at_border && proof.is_final(self.part, self.node, depth, true, solver)?;
            if !at_border && !proof.is_final(self.part, self.node, depth, false, solver)? {
                break;
            }
            let Some(windows) = self.windows(depth, target, solver)? else { break };
            let counts =
                windows.iter().map(|window| (window.axis, window.span.as_ref().map(|span| span.count))).collect_vec();
            if !self.varies(depth as u32) && inner.as_ref().is_none_or(|inner| *inner == counts) {
                best = Some((depth, windows, at_border));
            }
            inner = Some(counts);
        }
        let Some((depth, windows, at_border)) = best else { return Ok(None) };
        let Some(domain) = proof.pack_domain(self.part, depth, &windows, solver)? else { return Ok(None) };
        let mut pack =
            Pack { part: self.part.id, node: self.node, depth, fill: self.fill(&windows), windows, domain, at_border };
        let sites = plan::sites(&pack.fill, &[self.part.filler(&pack, self.body.clone())], depth)?;
        for (site, kernel) in sites.iter().zip(plan::kernels_mut(&mut pack.fill)) {
            kernel.steady = steady::versions(&Proof { site, ..*proof }, solver)?;
        }
        Ok(Some(pack))
    }

    /// The order of filling. The source is read along its rows: from block to block if the side is contiguous, and
    /// else along the chain.
    fn fill(&self, windows: &[Window]) -> Vec<Node> {
        let (layout, part) = (&self.proof.site.layout, PartId::new(0));
        let mut loops = windows.iter().map(|window| window.axis as u32).collect_vec();
        let dim = |counter: u32| windows.iter().position(|window| window.axis == counter as usize);
        let row = |counter: u32| Row::from_iter(dim(counter).map(|dim| (part, Affine::dim(dim))));
        let mut kernel = Kernel { parts: vec![part], width: layout.width, is_aligned: true, ..Kernel::default() };
        if !self.is_in_lanes() && self.varies(self.innermost()) && self.runs_along(self.innermost()) {
            kernel.lanes = loops.pop().map(|counter| Block { row: row(counter), size: layout.width.into() });
        } else {
            loops.retain(|counter| *counter != self.side.counter);
            loops.sort_by_key(|counter| self.runs_along(self.side.counter) && !layout.sweeping.contains(counter));
            kernel.chain.extend(loops.pop().map(row));
            let block = Some(Block { row: row(self.side.counter), size: self.side.size });
            if self.is_in_lanes() { kernel.lanes = block } else { (kernel.rows, kernel.width) = (block, 1) }
        }
        Node::nest(loops.into_iter().map(|counter| (row(counter), 1)), vec![Node::Kernel(Box::new(kernel))])
    }
}

/// A pack for each operand of an aligned kernel's steady parts that gains by it.
pub fn packs(proof: &Proof, target: &Target, solver: &mut Solver) -> Result<Vec<Pack>> {
    let kernel = &proof.site.kernel;
    let parts = kernel.steady.iter().flat_map(|steady| &steady.parts).unique().filter_map(|id| proof.site.part(*id));
    let wanted = parts.filter(|_| kernel.is_aligned).flat_map(|part| operands(proof, part)).filter(Operand::gains);
    wanted.map(|operand| operand.pack(target, solver)).flatten_ok().collect()
}
