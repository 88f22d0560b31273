//! What a plan's counters mean: the instances of each part, in terms of the loops around it.

use super::{Block, Kernel, Loop, Node, Pack, PartId, Refusal, Result, Row, Steady, nodes};
use crate::scop::{Access, Affine, Body, Kind, NodeId, Scop, Statement, Var, all};
use std::rc::Rc;

/// A part on its way down an order.
#[derive(Clone)]
pub struct Placed {
    pub id: PartId,
    /// In terms of the part's own coordinates.
    pub body: Rc<Body>,
    pub line: u32,
    /// Over counters, and the coordinates that those do not fix yet.
    pub constraints: Vec<Affine>,
    /// The value of each coordinate.
    pub dims: Vec<Affine>,
}

impl Placed {
    pub fn new(scop: &Scop, id: PartId) -> Placed {
        let whole @ Statement { body, domain, line, .. } = &scop.statements[id];
        Placed { id, body: body.clone().into(), line: *line, constraints: domain.clone(), dims: whole.dims() }
    }

    /// With twins in place of the coordinates that are not open, so that those are not solved for.
    pub fn along(scop: &Scop, id: PartId, open: &[usize]) -> Placed {
        let mut part = Placed::new(scop, id);
        (0..part.dims.len()).filter(|dim| !open.contains(dim)).for_each(|dim| part.dims[dim] = Affine::dim(dim).twin());
        part.constraints.iter_mut().for_each(|constraint| *constraint = constraint.at(&part.dims));
        part
    }

    pub fn all(scop: &Scop) -> Vec<Placed> {
        scop.statements.indices().map(|id| Placed::new(scop, id)).collect()
    }

    pub fn time(&self, row: &Row) -> Affine {
        row[&self.id].at(&self.dims)
    }

    pub fn placed_body(&self) -> Body {
        self.body.map(&|expression| expression.at(&self.dims))
    }

    /// Requires `time = value`, which fixes the innermost coordinate that it can.
    pub fn equate(&mut self, time: &Affine, value: &Affine) {
        let zero = time - value;
        let is_unit = |var: &Var| matches!(var, Var::Dim(_)) && zero.has_unit_slope(var);
        let Some((dim, slope)) = zero.terms().iter().rfind(|(var, _)| is_unit(var)) else {
            return self.constraints.extend(time.equals(value));
        };
        let solution = Affine::from(dim) - &zero * *slope;
        self.constraints.iter_mut().chain(&mut self.dims).for_each(|each| *each = each.replace(dim, &solution));
    }

    pub fn open_dim(&self) -> Option<Var> {
        (0..self.dims.len() as u32).map(Var::Dim).find(|dim| self.dims.iter().any(|value| value.uses(dim)))
    }

    /// Narrows it to one trip of a loop.
    pub fn enter(&mut self, looped: &Loop, counter: u32) {
        let (time, trip) = (self.time(&looped.row), Affine::counter(counter));
        if looped.tile == 1 {
            return self.equate(&time, &trip);
        }
        // A wavefront above has tied the numbers of tiles together, and this one is now known.
        let number = time.floor_div(looped.tile);
        if let Some((division @ Var::Floor(_), 1)) = number.terms().last() {
            self.constraints
                .iter_mut()
                .for_each(|each| *each = &*each + (&trip - &number) * each.coefficient(division));
        }
        self.constraints.extend(time.among(&(trip * looped.tile), looped.tile));
    }

    /// Narrows it to one trip of some loops, of which the first has `depth` around it.
    pub fn within(mut self, loops: &[&Loop], depth: usize) -> Placed {
        loops.iter().zip(depth as u32..).for_each(|(looped, counter)| self.enter(looped, counter));
        self
    }
}

/// The counter of a row or a lane within its block, and how many there are.
#[derive(Clone, Copy, PartialEq)]
pub struct Offset {
    pub counter: u32,
    pub size: i64,
}

impl Offset {
    pub fn var(self) -> Var {
        Var::Loop(self.counter)
    }

    pub fn range(self) -> [Affine; 2] {
        Affine::counter(self.counter).among(&0.into(), self.size)
    }
}

/// A kernel's counters: those of the loops over blocks, then the chain's, then the offsets of the row and the lane.
#[derive(Clone)]
pub struct Layout {
    /// Each with the offset within it.
    pub blocks: Vec<(Block, Offset)>,
    pub row: Option<Offset>,
    pub lane: Option<Offset>,
    pub width: u32,
    /// The first counter after the loops over blocks. Without a chain, it is the start of a block of lanes.
    pub swept: u32,
    /// The swept counter and the rest of the chain.
    pub sweeping: std::ops::Range<u32>,
    pub has_chain: bool,
    pub skips_idle: bool,
}

impl Layout {
    pub fn new(kernel: &Kernel, depth: usize) -> Layout {
        let has_chain = !kernel.chain.is_empty();
        let swept = (depth + kernel.rows.iter().count() + usize::from(has_chain && kernel.lanes.is_some())) as u32;
        let sweeping = swept..swept + kernel.chain.len().max(1) as u32;
        let offset = |block: &Option<Block>, counter| block.as_ref().map(|block| Offset { counter, size: block.size });
        let (row, lane) = (offset(&kernel.rows, sweeping.end), offset(&kernel.lanes, sweeping.end + 1));
        let mut blocks = [kernel.rows.clone().zip(row), kernel.lanes.clone().zip(lane).filter(|_| has_chain)];
        blocks.rotate_left(kernel.lanes_first.into());
        let blocks = blocks.into_iter().flatten().collect();
        Layout { skips_idle: kernel.skips_idle, blocks, row, lane, width: kernel.width, swept, sweeping, has_chain }
    }

    pub fn offsets(&self) -> impl Iterator<Item = Offset> + use<> {
        self.row.into_iter().chain(self.lane)
    }

    /// For each row.
    pub fn vectors(&self) -> i64 {
        self.lane.map_or(1, |lane| lane.size / i64::from(self.width))
    }

    /// Numbers the vectors of a row.
    pub fn vector(&self) -> Offset {
        Offset { counter: self.sweeping.end + 2, size: self.vectors() }
    }

    /// An expression in which the lane counts from the start of its vector, and not of the block.
    pub fn in_one_vector(&self, expression: &Affine) -> Affine {
        let start = Affine::from(self.vector().var()) * i64::from(self.width);
        self.lane
            .iter()
            .fold(expression.clone(), |own, lane| own.replace(&lane.var(), &(&start + Affine::from(lane.var()))))
    }

    /// The constraints on the offsets.
    pub fn block(&self) -> Vec<Affine> {
        self.offsets().flat_map(Offset::range).collect()
    }

    /// The lanes, if the swept loop steps through their blocks.
    pub fn swept_lanes(&self) -> Option<Offset> {
        self.lane.filter(|_| !self.has_chain)
    }

    /// The time along the swept loop.
    pub fn time(&self) -> Affine {
        Affine::counter(self.swept) + self.swept_lanes().map_or(0.into(), |lane| Affine::counter(lane.counter))
    }

    pub fn is_sweeping(&self, var: &Var) -> bool {
        matches!(var, Var::Loop(id) if self.sweeping.contains(id))
    }

    /// Whether an expression moves with the chain's inner loops.
    pub fn is_inner(&self, expression: &Affine) -> bool {
        expression.any(&|var| self.is_sweeping(var) && *var != Var::Loop(self.swept))
    }

    pub fn is_in_block(&self, expression: &Affine) -> bool {
        self.offsets().any(|offset| expression.uses(&offset.var()))
    }

    /// Narrows a part to one trip of the loop over one of the blocks. If they are aligned, its counter counts them.
    pub fn enter_block(&self, part: &mut Placed, index: usize, is_aligned: bool) {
        let ((block, offset), counter) = (&self.blocks[index], self.swept - (self.blocks.len() - index) as u32);
        let start = Affine::counter(counter) * if is_aligned { block.size } else { 1 };
        part.equate(&part.time(&block.row), &(start + Affine::counter(offset.counter)));
        part.constraints.extend(offset.range());
    }
}

/// A part in one version of a kernel, in terms of counters.
#[derive(Clone)]
pub struct Member {
    pub body: Body,
    pub constraints: Vec<Affine>,
    pub line: u32,
}

/// A kernel in its place.
#[derive(Clone)]
pub struct Site {
    pub kernel: Kernel,
    pub layout: Layout,
    /// In the kernel's order, with every coordinate fixed. Their constraints leave out the ranges of the offsets.
    pub parts: Vec<Placed>,
    /// The loops around the sweep, without their bodies.
    pub frames: Vec<Loop>,
}

impl Site {
    /// `parts` are inside the loops over blocks.
    pub fn new(kernel: &Kernel, layout: Layout, mut parts: Vec<Placed>) -> Result<Site> {
        let (swept, block) = (kernel.swept().ok_or(Refusal::Incomplete)?, layout.block());
        for part in &mut parts {
            part.equate(&part.time(swept), &layout.time());
            for (row, counter) in kernel.chain.iter().zip(layout.sweeping.clone()).skip(1) {
                part.equate(&part.time(row), &Affine::counter(counter));
            }
            part.constraints.retain(|constraint| !block.contains(constraint));
            part.open_dim().map_or(Ok(()), |_| Err(Refusal::Incomplete))?;
        }
        parts.sort_by_key(|part| kernel.parts.iter().position(|id| *id == part.id));
        Ok(Site { kernel: kernel.clone(), layout, parts, frames: Vec::new() })
    }

    /// The site as a border sees it that takes one vector of one row at a time, and counts both in loops around it.
    pub fn one_vector(&self) -> Site {
        let (layout, width, mut site) = (&self.layout, i64::from(self.layout.width), self.clone());
        let around = layout.row.into_iter().chain([layout.vector()]).flat_map(Offset::range).collect::<Vec<_>>();
        for part in &mut site.parts {
            part.constraints.iter_mut().chain(&mut part.dims).for_each(|each| *each = layout.in_one_vector(each));
            part.constraints.extend(around.iter().cloned());
        }
        (site.layout.row, site.layout.lane) = (None, layout.lane.map(|lane| Offset { size: width, ..lane }));
        site
    }

    pub fn part(&self, id: PartId) -> Option<&Placed> {
        self.parts.iter().find(|part| part.id == id)
    }

    /// A part's body where each choice along the lanes goes its usual way, and the constraints under which all do.
    pub fn usually(&self, body: Body) -> (Body, Vec<Affine>) {
        self.layout.lane.map_or((body.clone(), Vec::new()), |lane| body.usually_along(&lane.var()))
    }

    /// The parts of a steady version, or of the border. `packed` gives what stands for the node of each pack.
    pub fn members(&self, steady: Option<&Steady>, packed: &dyn Fn(usize) -> Kind) -> Vec<Member> {
        let member = |part: &Placed| {
            let mut body = part.placed_body();
            let packs = self.kernel.packs.iter().enumerate();
            for (index, pack) in packs.filter(|(_, pack)| pack.part == part.id && (pack.at_border || steady.is_some()))
            {
                body.nodes[pack.node].kind = packed(index);
            }
            let (body, constraints) = match steady {
                Some(steady) => (self.usually(body).0, all(&[&steady.region, &steady.inner])),
                None => (body, part.constraints.clone()),
            };
            Member { body: body.pruned(), constraints, line: part.line }
        };
        let runs = |part: &&Placed| steady.is_none_or(|steady| steady.parts.contains(&part.id));
        self.parts.iter().filter(runs).map(member).collect()
    }
}

impl Placed {
    /// A body that stores one of its nodes, in terms of counters. The target is left open.
    pub fn operand(&self, node: NodeId) -> Body {
        let target = Access { array: self.body.target.array, subscripts: Vec::new() };
        Body { target, value: node, when: None, ..self.placed_body() }.pruned()
    }

    /// The statement that stores a pack's operand.
    pub fn filler(&self, pack: &Pack, body: Body) -> Placed {
        let dim = |var: &Var| pack.windows.iter().position(|window| window.counter() == *var);
        let renamed = |expression: &Affine| expression.substitute(&|var| dim(var).map(Affine::dim));
        let (constraints, dims) = (pack.domain.iter().map(renamed).collect(), (0..pack.windows.len()).map(Affine::dim));
        Placed { id: PartId::new(0), body: body.map(&renamed).into(), constraints, dims: dims.collect(), ..*self }
    }
}

/// The kernels of an order that has `depth` loops around it.
pub fn sites(order: &[Node], parts: &[Placed], depth: usize) -> Result<Vec<Site>> {
    let mut sites = Vec::new();
    for (around, node) in nodes(order) {
        let Node::Kernel(kernel) = node else { continue };
        let layout = Layout::new(kernel, depth + around.len());
        let mut inside: Vec<Placed> =
            kernel.parts.iter().map(|id| parts[id.index()].clone().within(&around, depth)).collect();
        for part in &mut inside {
            (0..layout.blocks.len()).for_each(|index| layout.enter_block(part, index, kernel.is_aligned));
        }
        let blocks = layout.blocks.iter().map(|(block, _)| Loop::new(block.row.clone(), block.size, Vec::new()));
        let frames = around.iter().map(|outer| outer.remade(outer.mark, Vec::new())).chain(blocks);
        sites.push(Site { frames: frames.collect(), ..Site::new(kernel, layout.clone(), inside)? });
    }
    Ok(sites)
}
