//! What goes to the device and comes back. There, each of the program's arrays is the dense box around its cells.

use super::{Direction, Step, Transfer};
use crate::deps::conflicts;
use crate::lower::{Code, Lowering, Steps};
use crate::plan::{PartId, Placed, Refusal, Result, Window};
use crate::scop::{Access, Affine, Array, ArrayId, Body, Kind, Node, Scop, Storage, Type, Var, all};
use itertools::{Itertools, chain};
use std::collections::BTreeMap;

/// Disjoint conjunctions, over the coordinates of instances or over subscripts.
type Pieces = Vec<Vec<Affine>>;

/// For each of the program's arrays, the one on the device; and for some of those, the marks of the written cells.
#[derive(Default)]
pub struct Device {
    pub twins: BTreeMap<ArrayId, ArrayId>,
    marks: BTreeMap<ArrayId, ArrayId>,
}

/// The subscripts of an access for each way that its choices go, with the constraints under which they do.
fn cases(constraints: Vec<Affine>, subscripts: Vec<Affine>) -> Vec<(Vec<Affine>, Vec<Affine>)> {
    let Some(choice) = subscripts.iter().find_map(Affine::innermost_choice) else {
        return vec![(constraints, subscripts)];
    };
    let sides = [(choice[0].clone(), &choice[1]), (choice[0].violated(), &choice[2])];
    let side = |(test, value): (Affine, &Affine)| {
        cases(all(&[&constraints, &[test]]), subscripts.iter().map(|it| it.with_choice(&choice, value)).collect())
    };
    sides.into_iter().flat_map(side).collect()
}

impl Lowering<'_> {
    /// Adds the cells that an access touches in some instances.
    fn add_cells(&mut self, cells: &mut Pieces, instances: &[Affine], access: &Access) -> Result<()> {
        for (mut pairs, subscripts) in cases(self.within(instances), access.subscripts.clone()) {
            pairs.extend(subscripts.iter().enumerate().flat_map(|(at, it)| it.equals(&Affine::dim(at).twin())));
            let pieces = self.solver.instances_of(&pairs, true)?;
            for piece in self.solver.subtract_all(pieces, cells)? {
                let merged = cells.iter().map(|known| self.solver.merge(known, &piece)).enumerate();
                match merged.filter_map(|(at, it)| Some((at, it.transpose()?))).next() {
                    Some((at, whole)) => cells[at] = whole?,
                    None => cells.push(piece),
                }
            }
        }
        Ok(())
    }

    /// The instances in which a read may find what its cell held before the nest.
    fn exposed(&mut self, scop: &Scop, reader: PartId, read: &Access) -> Result<Pieces> {
        let mut pieces = vec![scop.instances(reader)];
        for writer in
            scop.writers(read.array).into_iter().filter(|it| scop.body(*it).must_write() && !read.is_indirect())
        {
            // One that reads its own target leaves the first value needed anyway.
            let (body, twin) = (scop.body(writer), read.map(&Affine::twin));
            if body.loads(&body.target) {
                continue;
            }
            for (_, pairs) in conflicts(scop, (writer, reader), &body.target.meets(&twin), self.solver)? {
                let covered = self.solver.instances_of(&pairs, true)?;
                pieces = self.solver.subtract_all(pieces, &covered)?;
            }
        }
        Ok(pieces)
    }

    /// The cells that the nest surely touches, or those that it surely writes.
    fn sure_cells(&mut self, scop: &Scop, array: ArrayId, only_writes: bool) -> Result<Pieces> {
        let mut cells = Pieces::new();
        for statement in &scop.statements {
            let touches = statement.body.touches().filter(|it| it.access.array == array && !it.is_conditional);
            for touch in touches.filter(|touch| touch.writes || !only_writes) {
                self.add_cells(&mut cells, &statement.domain, touch.access)?;
            }
        }
        Ok(cells)
    }

    fn cells_to_send(&mut self, scop: &Scop, array: ArrayId) -> Result<Pieces> {
        let (mut cells, mut is_sure) = (Pieces::new(), true);
        for reader in scop.users(array) {
            for touch in scop.body(reader).touches().filter(|it| it.access.array == array && !it.writes) {
                is_sure &= !touch.is_conditional;
                for instances in self.exposed(scop, reader, touch.access)? {
                    self.add_cells(&mut cells, &instances, touch.access)?;
                }
            }
        }
        // A cell that only a test on data leads to may not exist.
        let readable = if is_sure { cells.clone() } else { self.sure_cells(scop, array, false)? };
        let is_safe = is_sure || self.solver.subtract_all(cells.clone(), &readable)?.is_empty();
        if is_safe { Ok(cells) } else { Err(Refusal::UnsureCells(scop.arrays[array].name.clone())) }
    }

    /// The cells that may be written, and whether all of them are.
    fn cells_to_fetch(&mut self, scop: &Scop, array: ArrayId) -> Result<(Pieces, bool)> {
        let sure = self.sure_cells(scop, array, true)?;
        let mut cells = sure.clone();
        for writer in scop.writers(array).into_iter().map(|it| &scop.statements[it]).filter(|it| !it.body.must_write())
        {
            self.add_cells(&mut cells, &writer.domain, &writer.body.target)?;
        }
        let is_sure = cells == sure;
        Ok((cells, is_sure))
    }

    fn add_twin(&mut self, scop: &Scop, array: ArrayId) -> Result<()> {
        let mut uses = Vec::new();
        for (user, access) in scop.accesses_in(scop.users(array)).filter(|(_, access)| access.array == array) {
            for case in cases(scop.statements[user].domain.clone(), access.subscripts.clone()) {
                uses.extend((!uses.contains(&case) && self.solver.admits(&scop.context, &case.0)?).then_some(case));
            }
        }
        let windows = (0..scop.rank(array)).map(|axis| Window { axis, span: None }).collect_vec();
        if !uses.is_empty() {
            let ((address, storage), own) = (self.allocate(&windows, &uses, false)?, &scop.arrays[array]);
            let twin = Array { storage, ..Array::temporary(format!("{}_gpu", own.name), own.element) };
            self.device.twins.insert(array, self.program.arrays.push(twin));
            self.addresses.insert(array, address);
        }
        Ok(())
    }

    /// Scans some cells a run at a time. `part` stands for them, with their subscripts as its coordinates.
    fn runs(&mut self, part: Placed, transfer: &dyn Fn(&Self, Access, Affine) -> Transfer) -> Result<Code> {
        let cell = |part: &Placed| part.body.target.map(&|subscript| subscript.at(&part.dims));
        let Some(dim) = part.open_dim() else {
            let guard = self.solver.gist(&part.constraints, &self.scope.context)?;
            return Ok(Code::when(guard, Step::Transfer(transfer(self, cell(&part), 1.into())).into()));
        };
        let (time, rank) = (Affine::from(&dim), part.dims.len());
        let hull = self.hull([(&part.constraints[..], time.clone())].into_iter())?;
        let is_even = self.program.arrays[part.body.target.array].uneven_subscripts() < rank;
        if dim != Var::Dim(rank as u32 - 1) || !is_even || part.constraints.iter().any(|it| it.slope(&dim).is_none()) {
            return self.scan(hull, Steps { size: 1, is_aligned: true, mark: None }, |this, counter| {
                let mut inside = part.clone();
                inside.equate(&time, &Affine::counter(counter));
                this.runs(inside, transfer)
            });
        }
        let (mut code, outer) =
            (Vec::new(), part.constraints.iter().filter(|it| !it.uses(&dim)).cloned().collect_vec());
        let guard = all(&[&self.solver.gist(&outer, &self.scope.context)?, &hull.common.conditions]);
        let [first, last] =
            self.assuming(&[], |this| Ok([hull.first, hull.last].map(|end| this.name(end, &mut code))))?;
        let run = transfer(self, cell(&part).map(&|subscript| subscript.replace(&dim, &first)), &last - &first + 1);
        code.push(Code::when(vec![last - first], Step::Transfer(run).into()));
        Ok(Code::when(guard, Code::sequence(code)))
    }

    fn transfers(
        &mut self,
        scop: &Scop,
        array: ArrayId,
        cells: &Pieces,
        direction: Direction,
        of_marks: bool,
    ) -> Result<Code> {
        let dims = (0..scop.rank(array)).map(Affine::dim).collect_vec();
        let marks = self.device.marks.get(&self.device.twins[&array]).copied();
        let transfer = |this: &Self, host: Access, count: Affine| {
            let own = this.cell(&host);
            let device = Access { array: marks.filter(|_| of_marks).unwrap_or(own.array), ..own };
            Transfer { direction, device, host, count, marks: marks.filter(|_| direction == Direction::Place) }
        };
        let (cell, mut code) = (Access { array, subscripts: dims.clone() }, Vec::new());
        let body = std::rc::Rc::new(Body::copy(cell.clone(), cell, scop.arrays[array].element));
        for piece in cells {
            let part = Placed {
                id: PartId::new(0),
                body: body.clone(),
                line: 0,
                constraints: piece.clone(),
                dims: dims.clone(),
            };
            code.push(self.runs(part, &transfer)?);
        }
        let flush = (direction != Direction::Place && !cells.is_empty()).then(|| Step::Flush.into());
        Ok(Code::sequence(chain(code, flush)))
    }

    /// The statement that marks what another writes, where that is needed.
    pub(super) fn marking(&self, body: &Body) -> Option<Body> {
        let target = Access { array: *self.device.marks.get(&body.target.array)?, ..body.target.clone() };
        let nodes = [&body.nodes[..], &[Node { kind: Kind::Index(1.into()), ty: Type::Int(8), when: None }]].concat();
        Some(Body { nodes, target, value: body.nodes.len(), when: body.when }.pruned())
    }

    /// Gives the program's arrays their places on the device. Returns the code before the launches, and that after them.
    pub(in crate::lower) fn place_on_device(&mut self, scop: &Scop) -> Result<[Code; 2]> {
        let (mut before, mut fetched, mut placed) = (Vec::new(), Vec::new(), Vec::new());
        let is_on_host =
            |array: &ArrayId| matches!(scop.arrays[*array].storage, Storage::Memory { .. } | Storage::Result(_));
        for array in scop.arrays.indices().filter(is_on_host) {
            self.add_twin(scop, array)?;
            let Some(&twin) = self.device.twins.get(&array) else { continue };
            let sent = self.cells_to_send(scop, array)?;
            before.push(self.transfers(scop, array, &sent, Direction::Send, false)?);
            if !scop.arrays[array].live_after {
                continue;
            }
            let (cells, is_sure) = self.cells_to_fetch(scop, array)?;
            if !is_sure {
                let own = self.program.arrays[twin].clone();
                let marks = self.program.arrays.push(Array {
                    name: format!("{}_marks", own.name),
                    element: Type::Int(8),
                    ..own
                });
                self.device.marks.insert(twin, marks);
                before.push(Step::Clear(marks).into());
                fetched.push(self.transfers(scop, array, &cells, Direction::Fetch, true)?);
            }
            fetched.push(self.transfers(scop, array, &cells, Direction::Fetch, false)?);
            placed.push(self.transfers(scop, array, &cells, Direction::Place, false)?);
        }
        Ok([Code::sequence(before), Code::sequence(chain!(fetched, [Step::Wait.into()], placed))])
    }
}
