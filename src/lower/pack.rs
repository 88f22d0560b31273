//! Packing: computes the part of a statement that a whole side of a block shares ahead of the loops that reuse it,
//! into a buffer in the order of use.

use super::kernel::Layout;
use super::{Frame, Item, Lowering, Result, Scope, variable};
use crate::plan::{Block, Kernel, Plan, Row};
use crate::scop::{Access, Affine, Array, Body, Class, Kind, Node, NodeId, Storage, Type, Var, all, precedence};

/// The cells of a buffer: for each variable that indexes it, its least value and how many it takes.
type Cells = Vec<(u32, Affine, Affine)>;

/// Stands for the statement that fills a buffer.
const FILL: usize = usize::MAX;

/// A body that computes one node and stores it.
fn part(body: &Body, node: NodeId, target: Access) -> Body {
    Body { nodes: body.nodes.clone(), target, value: node, when: None }.pruned()
}

impl Lowering<'_> {
    /// Whether one step of a variable moves an access to a neighbouring element.
    fn is_contiguous(&self, access: &Access, var: u32) -> bool {
        let (array, var) = (&self.program.arrays[access.array], Var::Loop(var));
        let Some((last, others)) = access.subscripts.split_last() else { return false };
        let unit = array.strides.last().is_none_or(|stride| stride.as_constant() == Some(array.element.bytes()));
        unit && last.slope(&var) == Some(1) && !others.iter().any(|subscript| subscript.uses(&var))
    }

    /// The largest parts of a body that vary along the chain and along one side of the block only, with that side.
    fn operands(&self, body: &Body, layout: &Layout) -> Vec<(NodeId, u32)> {
        let (Some((row, _)), Some((lane, _))) = (layout.row, layout.lane) else { return Vec::new() };
        let along: Vec<Vec<bool>> = layout.chain.iter().map(|var| body.varying(&Var::Loop(*var))).collect();
        let (by_row, by_lane) = (body.varying(&Var::Loop(row)), body.varying(&Var::Loop(lane)));
        let mut movable: Vec<bool> = Vec::new();
        for (id, node) in body.nodes.iter().enumerate() {
            let plain = match &node.kind {
                Kind::Read(access) => {
                    !access.is_indirect()
                        && !matches!(self.program.arrays[access.array].storage, Storage::Register { .. })
                }
                _ => node.errno() == 0 && node.class() != Some(Class::Trapping),
            };
            movable.push(
                plain
                    && node.when.is_none()
                    && !(by_row[id] && by_lane[id])
                    && node.needs().iter().all(|need| movable[*need]),
            );
        }
        let storable = |id: NodeId| movable[id] && !matches!(body.nodes[id].ty, Type::Int(1) | Type::Other { .. });
        let used_outside =
            |id: NodeId| (0..body.nodes.len()).any(|user| !storable(user) && body.nodes[user].needs().contains(&id));
        let wanted = |id: &NodeId| {
            storable(*id) && by_row[*id] != by_lane[*id] && along.iter().any(|own| own[*id]) && used_outside(*id)
        };
        (0..body.nodes.len()).filter(wanted).map(|id| (id, if by_lane[id] { lane } else { row })).collect()
    }

    /// Whether an instance inside a loop stores to a cell before the item, within `region`, reads it.
    fn is_fed_within(&mut self, frame: usize, item: &Item, read: &Access, region: &[Affine]) -> Result<bool> {
        let statements = &self.scop.statements;
        let reader = self.within(&all(&[&item.constraints, region]));
        let Frame { scope, items, .. } = &self.frames[frame];
        for mut writer in items.iter().filter(|writer| writer.body.target.array == read.array).cloned() {
            // The writer may be at any place in its block.
            let own = |var: &Var| {
                if let (Var::Loop(id), false) = (var, scope.knows(var)) { Some(Var::Twin(*id).into()) } else { None }
            };
            writer
                .constraints
                .iter_mut()
                .chain(&mut writer.dims)
                .for_each(|expression| *expression = expression.substitute(&own));
            let meet = writer.body.target.map(&|own| writer.placed(own)).meets(&read.map(&|own| item.placed(own)));
            let first = (
                &statements[writer.id].position[..],
                &(|dim: usize| writer.dims[dim].clone()) as &dyn Fn(usize) -> Affine,
            );
            for (_, order) in precedence(first, (&statements[item.id].position, &|dim| item.dims[dim].clone())) {
                if self.solver.admits(&reader, &all(&[&writer.constraints, &meet, &order]))? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The cells that an operand needs if it is packed before a loop; `None` if they have no small bound.
    fn cells(
        &mut self,
        operand: &Body,
        constraints: &[Affine],
        order: &[u32],
        scope: &Scope,
        layout: &Layout,
    ) -> Result<Option<Cells>> {
        let mut cells = Cells::new();
        for &var in
            order.iter().filter(|var| !scope.outer.contains(var) && operand.varying(&Var::Loop(**var))[operand.value])
        {
            let uses = [(constraints.to_vec(), variable(var))];
            let (least, count) =
                match (layout.offsets().find(|offset| offset.0 == var), self.fixed_window(&uses, scope)?) {
                    (Some((_, size)), _) => (0.into(), size.into()),
                    (_, Some((least, count))) => (least, count.into()),
                    // The chain's inner loops cannot be tiled, and are short as a rule.
                    _ if layout.chain[1..].contains(&var) => self.growing_window(&uses)?,
                    _ => return Ok(None),
                };
            cells.push((var, least, count));
        }
        let fixed = cells.iter().filter_map(|cell| cell.2.as_constant());
        let bytes = fixed.fold(operand.nodes[operand.value].ty.bytes(), i64::saturating_mul);
        Ok((bytes <= self.limits.pack_bytes).then_some(cells))
    }

    /// The bodies for the steady version and for the borders, with each operand that gains by it read from a buffer.
    pub(super) fn pack_operands(
        &mut self,
        item: &Item,
        body: &Body,
        layout: &Layout,
        steady: &[Affine],
    ) -> Result<(Body, Body)> {
        let (mut packed, mut border) = (body.clone(), body.clone());
        let nowhere = Access { array: body.target.array, subscripts: Vec::new() };
        for (node, side) in self.operands(body, layout) {
            let (operand, source) = (part(body, node, nowhere.clone()), part(&item.body, node, nowhere.clone()));
            let along =
                |var: u32| operand.reads().all(|(_, own)| self.is_contiguous(own, var) || !own.uses(&Var::Loop(var)));
            let (innermost, in_lanes) =
                (layout.chain[layout.chain.len() - 1], Some(side) == layout.lane.map(|lane| lane.0));
            let (along_side, along_chain) = (along(side), along(innermost));
            let computed = operand.nodes.iter().filter(|own| own.class().is_some()).count() > 0;
            let is_scratch = operand.reads().all(|(_, own)| self.scop.is_temporary(own.array));
            // A window that slides along the chain would be copied once for each of its places.
            let slides = operand.reads().flat_map(|(_, own)| &own.subscripts).any(|own| {
                layout.chain.iter().any(|var| own.uses(&Var::Loop(*var)))
                    && own.part(|var| matches!(var, Var::Loop(_))).terms().len() > 1
            });
            let is_dense = (layout.chain.len() == 1 || !slides) && !is_scratch;
            let gains = match in_lanes {
                true => computed || !along_side || is_dense,
                false => computed || !along_chain && is_dense,
            };
            if !gains || operand.reads().next().is_none() {
                continue;
            }
            let mut order: Vec<u32> =
                self.frames.iter().map(|frame| frame.var).chain(layout.chain.iter().copied()).collect();
            order.insert(if !in_lanes && along_chain { self.frames.len() } else { order.len() }, side);
            let constraints = self.within(&all(&[&item.constraints, &layout.block()]));
            let (mut best, mut inner, mut everywhere) = (None, None, true);
            'outwards: for frame in (0..self.frames.len()).rev() {
                if self.frames[frame].threads {
                    break;
                }
                for (_, read) in source.reads() {
                    everywhere &= !self.is_fed_within(frame, item, read, &layout.block())?;
                    if !everywhere && self.is_fed_within(frame, item, read, &all(&[steady, &layout.block()]))? {
                        break 'outwards;
                    }
                }
                let Some(cells) =
                    self.cells(&operand, &constraints, &order, &self.frames[frame].scope.clone(), layout)?
                else {
                    break;
                };
                let counts: Vec<(u32, Option<i64>)> = cells.iter().map(|cell| (cell.0, cell.2.as_constant())).collect();
                let reuses = !operand.varying(&Var::Loop(self.frames[frame].var))[operand.value];
                if reuses && inner.as_ref().is_none_or(|inner| *inner == counts) {
                    best = Some((frame, cells, everywhere));
                }
                inner = Some(counts);
            }
            let Some((frame, cells, everywhere)) = best else { continue };
            let vectors = if in_lanes { Some(side) } else { along_chain.then_some(innermost) };
            let Some(buffer) = self.fill(item, &operand, &constraints, frame, &cells, (vectors, along_side, layout))?
            else {
                continue;
            };
            packed.nodes[node] = Node { kind: Kind::Read(buffer), ty: body.nodes[node].ty, when: None };
            if everywhere {
                border.nodes[node] = packed.nodes[node].clone();
            }
        }
        Ok((packed.pruned(), border.pruned()))
    }

    /// Makes a buffer and the code that fills it before a loop. Returns how the kernel reads it.
    fn fill(
        &mut self,
        item: &Item,
        operand: &Body,
        constraints: &[Affine],
        frame: usize,
        cells: &Cells,
        (vectors, along_side, layout): (Option<u32>, bool, &Layout),
    ) -> Result<Option<Access>> {
        let scope = self.frames[frame].scope.clone();
        let dim_of = |var: u32| cells.iter().position(|cell| cell.0 == var);
        // An operand may vary along the chain's outer loops alone.
        let vectors = vectors.filter(|var| dim_of(*var).is_some());
        let kept = |var: &Var| scope.knows(var) || matches!(var, Var::Loop(id) if dim_of(*id).is_some());
        // Only an exact projection makes sure that the copy reads nothing that the original would not.
        let Ok([domain]) = <[_; 1]>::try_from(self.solver.project(constraints, &kept)?) else { return Ok(None) };
        let domain = self.solver.gist(&domain, &scope.context)?;
        let subscripts: Vec<Affine> = cells.iter().map(|(var, least, _)| variable(*var) - least).collect();
        let same = |own: &&(Body, Vec<Affine>, Access)| {
            own.0.nodes == operand.nodes && own.1 == domain && own.2.subscripts == subscripts
        };
        if let Some(shared) = self.frames[frame].packs.iter().find(same) {
            return Ok(Some(shared.2.clone()));
        }
        let storage = Storage::Scratch {
            elements: cells.iter().map(|cell| cell.2.clone()).collect(),
            per_thread: scope.in_threads,
        };
        let name = format!("packed{}", self.program.packed);
        let array = self.add_array(Array { storage, ..Array::temporary(name, operand.nodes[operand.value].ty) });
        self.program.packed += 1;
        let buffer = Access { array, subscripts };
        self.frames[frame].packs.push((operand.clone(), domain.clone(), buffer.clone()));
        let renamed = |expression: &Affine| {
            expression.substitute(&|var| if let Var::Loop(id) = var { dim_of(*id).map(Affine::dim) } else { None })
        };
        let copy = Item {
            id: FILL,
            body: Body { target: buffer.clone(), ..operand.clone() }.map(&renamed).into(),
            line: item.line,
            constraints: domain.iter().map(renamed).collect(),
            dims: (0..cells.len()).map(Affine::dim).collect(),
        };

        let row = |var: u32| Row::from_iter(dim_of(var).map(|dim| (FILL, Affine::dim(dim))));
        let side =
            layout.offsets().find(|offset| dim_of(offset.0).is_some() && vectors.is_none_or(|own| own == offset.0));
        let block = side.map(|(var, size)| Block { row: row(var), size });
        let mut loops: Vec<u32> =
            cells.iter().map(|cell| cell.0).filter(|var| Some(*var) != side.map(|own| own.0).or(vectors)).collect();
        // The source is read along its rows: from block to block if the side is contiguous, and else along the chain.
        if along_side && side.is_some() {
            loops.sort_by_key(|var| !layout.chain.contains(var));
        }
        let mut kernel = Kernel {
            statements: vec![FILL],
            rows: None,
            lanes: None,
            width: layout.width,
            chain: Vec::new(),
            lanes_first: false,
            pack: true,
        };
        match (block, vectors) {
            (Some(block), Some(_)) => {
                (kernel.lanes, kernel.chain) = (Some(block), loops.pop().map(row).into_iter().collect())
            }
            (Some(block), None) => {
                (kernel.rows, kernel.width, kernel.chain) = (Some(block), 1, loops.pop().map(row).into_iter().collect())
            }
            (None, _) => kernel.lanes = vectors.map(|var| Block { row: row(var), size: layout.width.into() }),
        }
        let plan =
            loops.into_iter().rev().fold(Plan::Kernel(Box::new(kernel)), |body, var| Plan::looped(row(var), 1, body));
        // The body is already in terms of real storage, which must not be mapped again.
        let (here, windows) = (std::mem::replace(&mut self.scope, scope), std::mem::take(&mut self.windows));
        let code = self.node(&plan, vec![copy], &[]);
        (self.scope, self.windows) = (here, windows);
        self.frames[frame].before.push(code?);
        Ok(Some(buffer))
    }
}
