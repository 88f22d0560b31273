//! The points of a block's tile that one thread takes: jammed into its loops, with their registers and shared operands.

use super::{SHARED_PADDING_BYTES, Step};
use crate::lower::{Bound, Code, Lowering, Run, Steps};
use crate::plan::{Loop, Placed, Points, Result, Staged};
use crate::scop::{Access, Affine, Array, ArrayId, Body, Class, Kind, Storage, Type, Var, all};
use itertools::{Itertools, chain};
use std::collections::BTreeMap;
use std::rc::Rc;

/// One thread's share of a tile.
#[derive(Default)]
pub struct Share {
    /// The counters of the loops over points, each with its values in ascending order.
    axes: Vec<(Var, Vec<Affine>)>,
    /// For each array that is kept in registers, one for each point.
    registers: BTreeMap<ArrayId, Vec<ArrayId>>,
    /// What a point must meet for any part to run there.
    common: Vec<Affine>,
}

impl Share {
    /// For each point, the value of each axis.
    fn points(&self) -> Vec<Vec<Affine>> {
        self.axes.iter().map(|(_, values)| values.iter().cloned()).multi_cartesian_product().collect()
    }

    fn place(&self, expression: &Affine, point: &[Affine]) -> Affine {
        expression.substitute(&|var| Some(point[self.axes.iter().position(|axis| axis.0 == *var)?].clone()))
    }

    /// A constraint at the point where it is hardest to meet.
    fn at_worst(&self, constraint: &Affine) -> Option<Affine> {
        let end = |(var, values): &(Var, Vec<Affine>)| {
            if constraint.slope(var)? < 0 { values.last() } else { values.first() }.cloned()
        };
        Some(self.place(constraint, &self.axes.iter().map(end).collect::<Option<Vec<_>>>()?))
    }
}

impl Lowering<'_> {
    pub(super) fn over_points(&mut self, looped: &Loop, points: Points, parts: &[Placed]) -> Result<Code> {
        let (counter, Points { threads, copies, together }) = (self.frames.len() as u32, points);
        let start = self.tile_start(looped, points);
        let (own, mut code) = (self.fresh(), Vec::new());
        code.push(Code::Let(own, (&start + self.thread_along(looped) * together).into()));
        let mut facts = Affine::counter(counter).among(&start, points.tile()).to_vec();
        if !self.launching().is_solitary {
            let offsets = (0..copies).map(|copy| copy / together * threads * together + copy % together);
            let values = offsets.map(|offset| Affine::counter(own) + offset).collect();
            self.launching().share.axes.push((Var::Loop(counter), values));
            code.push(self.assuming(&facts, |this| this.trip(looped, parts, Self::at_points))?);
            return Ok(Code::sequence(code));
        }
        let (hull, value) = (self.hull_of(parts, &looped.row)?, Affine::counter(counter));
        let test = [hull.holds(&value, &value), hull.common.conditions].concat();
        facts.extend(test.iter().cloned());
        let body = self.assuming(&facts, |this| {
            this.scope.known.push(counter);
            this.trip(looped, parts, Self::at_points)
        })?;
        Ok(Code::sequence(chain(code, [Code::Let(counter, Affine::counter(own).into()), Code::when(test, body)])))
    }

    /// The first point of the block's tile along a loop.
    fn tile_start(&self, looped: &Loop, points: Points) -> Affine {
        let is_tile = |it: &&Loop| it.row == looped.row && it.tile == points.tile() && it.points().is_none();
        let mut places = crate::plan::nodes(&self.plan.order).into_iter();
        let (around, _) =
            places.find(|(_, node)| node.as_loop().is_some_and(|it| std::ptr::eq(it, looped))).expect("it is there");
        let counter =
            around.iter().rposition(|it| it.is_spread() && is_tile(it)).expect("the checker has found its tile");
        Affine::counter(counter as u32) * points.tile()
    }

    /// The body of a loop over points. In the innermost, held cells are loaded before it and stored after it.
    fn at_points(&mut self, looped: &Loop, parts: &[Placed]) -> Result<Code> {
        if looped.perfect_nest().get(1).is_some_and(|inner| inner.points().is_some()) {
            return self.body(looped, parts);
        }
        let is_outer = |var: &Var| !matches!(var, Var::Dim(_));
        let presences: Vec<Vec<Affine>> =
            parts.iter().map(|it| self.solver.shadow(&it.constraints, &is_outer)).try_collect()?;
        for constraint in presences.iter().flatten().unique() {
            let mut verdicts =
                presences.iter().map(|own| self.solver.implies(&all(&[own, &self.scope.context]), constraint));
            if verdicts.try_fold(true, |all, holds| holds.map(|holds| all && holds))? {
                self.launching().share.common.push(constraint.clone());
            }
        }
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for (array, held) in self.launching().held.clone() {
            let bodies = parts.iter().map(Placed::placed_body).collect_vec();
            let Some(cell) = bodies.iter().find_map(|body| body.accesses_of(array).next().cloned()) else { continue };
            let (register, ty) = (Access { array: held, subscripts: Vec::new() }, self.program.arrays[array].element);
            let mut written = Vec::new();
            for writer in parts.iter().filter(|part| part.body.target.array == array) {
                let pieces = self.solver.project(&self.within(&writer.constraints), &is_outer)?;
                let fresh = self.solver.subtract_all(pieces, &written)?;
                written.extend(fresh);
            }
            let (cell, points) = (self.cell(&cell), self.launching().share.points());
            let registers = self.registers(held);
            for (point, own) in points.iter().zip(&registers) {
                let cell =
                    cell.map(&|subscript| self.launching.as_ref().expect("it is set").share.place(subscript, point));
                let cell = self.clamped(&cell, &mut loads);
                loads.push(Run::scalar(Body::copy(Access { array: *own, ..register.clone() }, cell, ty), 0).into());
            }
            let store = Body::copy(cell, register, ty);
            for piece in written {
                let guard = self.solver.gist(&piece, &self.scope.context)?;
                stores.push(self.jammed(std::slice::from_ref(&store), guard, 0));
            }
        }
        Ok(Code::sequence(chain!(loads, [self.body(looped, parts)?], stores)))
    }

    pub(super) fn register_like(&mut self, array: ArrayId) -> ArrayId {
        let arrays = &mut self.program.arrays;
        let own = Array::temporary(format!("r{}", arrays.len()), arrays[array].element);
        arrays.push(Array { storage: Storage::Register { lanes: 1 }, ..own })
    }

    /// The copies of a register, one for each point.
    fn registers(&mut self, array: ArrayId) -> Vec<ArrayId> {
        if !self.launching().share.registers.contains_key(&array) {
            let copies = self.launching().share.points().iter().map(|_| self.register_like(array)).collect();
            self.launching().share.registers.insert(array, copies);
        }
        self.launching().share.registers[&array].clone()
    }

    /// The nearest cell that the device's array has. Any may be read, and loads without branches overlap.
    fn clamped(&mut self, cell: &Access, names: &mut Vec<Code>) -> Access {
        let Storage::Scratch { elements, .. } = self.program.arrays[cell.array].storage.clone() else {
            return cell.clone();
        };
        let subscripts = cell.subscripts.iter().zip(elements).map(|(subscript, count)| {
            let name = self.fresh();
            names.push(Code::Let(
                name,
                Bound::max([Bound::min([subscript.clone(), count - 1]), Affine::from(0).into()]),
            ));
            Affine::counter(name)
        });
        Access { array: cell.array, subscripts: subscripts.collect() }
    }

    /// Some statements at each of a thread's points. Most threads find that a guard holds at all of them.
    fn jammed(&mut self, bodies: &[Body], guard: Vec<Affine>, line: u32) -> Code {
        let kept = bodies
            .iter()
            .flat_map(Body::accesses)
            .map(|it| it.array)
            .filter(|it| self.program.arrays[*it].is_register());
        kept.collect_vec().into_iter().for_each(|array| _ = self.registers(array));
        let share = &self.launching().share;
        let each = |guard: &[Affine]| {
            Code::sequence(share.points().iter().enumerate().map(|(number, point)| {
                let register = |cell: &Access| match share.registers.get(&cell.array) {
                    Some(registers) if cell.subscripts.is_empty() => {
                        Access { array: registers[number], subscripts: Vec::new() }
                    }
                    _ => cell.clone(),
                };
                let placed = bodies.iter().map(|body| body.map(&|it| share.place(it, point)).map_accesses(&register));
                let runs = Code::sequence(placed.map(|body| Run::scalar(body, line).into()));
                Code::when(guard.iter().map(|it| share.place(it, point)).collect(), runs)
            }))
        };
        let (own, same): (Vec<Affine>, Vec<Affine>) =
            guard.into_iter().partition(|it| share.axes.iter().any(|(var, values)| values.len() > 1 && it.uses(var)));
        let same = same.iter().map(|it| share.place(it, &share.points()[0])).collect();
        Code::when(
            same,
            match own.iter().map(|it| share.at_worst(it)).collect::<Option<Vec<_>>>() {
                Some(whole) if !whole.is_empty() => Code::If(whole, Box::new([each(&[]), each(&own)])),
                _ => each(&own),
            },
        )
    }

    /// Whether a guard keeps reads of shared memory in their boxes, which are narrower than a tile where a loop is short.
    fn stays_in_boxes(&mut self, body: &Body, guard: &[Affine]) -> Result<bool> {
        let known = self.within(guard);
        for cell in body.accesses() {
            let Storage::Shared { elements } = self.program.arrays[cell.array].storage.clone() else { continue };
            for limit in cell.subscripts.iter().zip(elements).flat_map(|(it, count)| it.among(&0.into(), count)) {
                if !self.solver.implies(&known, &limit)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    pub(super) fn for_each_point(&mut self, part: &Placed) -> Result<Code> {
        let (placed, held) = (part.placed_body(), self.launching().held.clone());
        let kept = |cell: &Access| match held.get(&cell.array) {
            Some(&array) => Access { array, subscripts: Vec::new() },
            None => self.cell(cell),
        };
        let body = placed.map_accesses(&kept).pruned();
        let is_register = |array: ArrayId| self.program.arrays[array].is_register();
        let is_near = |cell: &Access| {
            is_register(cell.array) || matches!(self.program.arrays[cell.array].storage, Storage::Shared { .. })
        };
        let is_quiet =
            body.nodes.iter().all(|it| it.when.is_none() && it.errno() == 0 && it.class() != Some(Class::Trapping));
        // At a point where no part runs, nothing that the registers hold is ever stored.
        let may_stray =
            is_quiet && body.when.is_none() && is_register(body.target.array) && body.accesses().all(is_near);
        let common = if may_stray { self.launching().share.common.clone() } else { Vec::new() };
        let mut guard = self.solver.gist(&part.constraints, &self.within(&common))?;
        if may_stray && !self.stays_in_boxes(&body, &guard)? {
            guard = self.solver.gist(&part.constraints, &self.scope.context)?;
        }
        // The store may change what its own condition reads.
        let bodies = chain(self.marking(&body), [body]).collect_vec();
        Ok(self.jammed(&bodies, guard, part.line))
    }

    /// The threads of a block copy a box to shared memory, neighbours taking neighbouring cells. Returns its array.
    fn fill(&mut self, staged: &Staged, array: ArrayId, ty: Type, code: &mut Vec<Code>) -> ArrayId {
        let spans = staged.windows.iter().filter_map(|window| Some((window.axis, window.span.as_ref()?))).collect_vec();
        let mut elements = spans.iter().map(|(_, span)| span.count).collect_vec();
        if let [_, .., last] = &mut elements[..] {
            let padding = (SHARED_PADDING_BYTES / ty.bytes()).max(1);
            *last = (*last + padding - 1) / padding * padding + padding;
        }
        let name = format!("shared{}", self.program.arrays.len());
        let shared =
            self.program.arrays.push(Array { storage: Storage::Shared { elements }, ..Array::temporary(name, ty) });
        let (thread, threads) = (Affine::counter(self.launching().launch.thread), self.launching().launch.threads);
        for first in (0..staged.cells()).step_by(threads as usize) {
            let (mut offsets, mut rest) = (BTreeMap::new(), &thread + first);
            for (axis, span) in spans.iter().sorted_by_key(|(axis, _)| *axis).rev() {
                let above = if *axis == 0 { 0.into() } else { rest.floor_div(span.count) };
                offsets.insert(*axis, (&span.least, &rest - &above * span.count));
                rest = above;
            }
            let source =
                Access { array, subscripts: offsets.values().map(|(least, offset)| *least + offset).collect() };
            let (mut copy, subscripts) = (Vec::new(), spans.iter().map(|(axis, _)| offsets[axis].1.clone()).collect());
            let source = self.clamped(&self.cell(&source), &mut copy);
            copy.push(Run::scalar(Body::copy(Access { array: shared, subscripts }, source, ty), 0).into());
            let is_in_box = (first + threads > staged.cells()).then(|| -&thread + (staged.cells() - 1 - first));
            code.push(Code::when(Vec::from_iter(is_in_box), Code::sequence(copy)));
        }
        shared
    }

    pub(super) fn staging(&mut self, looped: &Loop, boxes: &[Staged], parts: &[Placed]) -> Result<Code> {
        let (steps, hull) =
            (Steps { size: looped.tile, is_aligned: true, mark: None }, self.hull_of(parts, &looped.row)?);
        self.scan(hull, steps, |this, counter| {
            let mut inside = parts.iter().map(|part| part.clone().within(&[looped], counter as usize)).collect_vec();
            let mut code = vec![Step::Barrier.into()];
            for staged in boxes {
                let mut shared = None;
                for (id, node) in &staged.reads {
                    let Some(part) = inside.iter_mut().find(|part| part.id == *id) else { continue };
                    let node = &mut Rc::make_mut(&mut part.body).nodes[*node];
                    let read = node.read().expect("the checker has found a read");
                    let array = *shared.get_or_insert_with(|| this.fill(staged, read.array, node.ty, &mut code));
                    let offsets = staged
                        .windows
                        .iter()
                        .filter_map(|it| Some(&read.subscripts[it.axis] - &it.span.as_ref()?.least));
                    node.kind = Kind::Read(Access { array, subscripts: offsets.collect() });
                }
            }
            Ok(Code::sequence(chain(code, [Step::Barrier.into(), this.body(looped, &inside)?])))
        })
    }
}
