//! One version of a kernel as straight-line vector statements inside its chain, with its registers around them.

use super::{Code, Finish, Lowering, Run, Transpose};
use crate::plan::{Layout, Member, Result};
use crate::scop::{Access, Affine, Array, ArrayId, Body, Storage, Type, Var, all};
use itertools::{Itertools, chain, iproduct};
use std::collections::BTreeMap;

/// One vector of a block: the offsets of its row and of its first lane.
#[derive(Clone)]
pub struct Vector {
    pub row: Affine,
    pub start: Affine,
}

pub struct Version<'a> {
    pub layout: &'a Layout,
    pub members: Vec<Member>,
    pub vectors: Vec<Vector>,
    pub held: Vec<Access>,
    pub transposed: Vec<Access>,
    /// The swept loop.
    pub range: [Affine; 2],
    pub step: i64,
    pub finish: Finish,
}

/// The registers of a version, by the cell that each holds, and the code that loads and stores some of them.
#[derive(Default)]
struct Registers {
    cells: BTreeMap<Access, Access>,
    /// The accesses that they have been loaded for.
    accesses: Vec<Access>,
    loads: Vec<Code>,
    stores: Vec<Code>,
}

impl Version<'_> {
    /// An expression over the block, for one of its vectors.
    fn place(&self, expression: &Affine, vector: &Vector) -> Affine {
        expression.substitute(&|var| match var {
            _ if self.layout.row.is_some_and(|row| row.var() == *var) => Some(vector.row.clone()),
            _ if self.layout.lane.is_some_and(|lane| lane.var() == *var) => Some(&vector.start + Affine::from(var)),
            _ => None,
        })
    }

    fn place_all(&self, expressions: &[Affine], vector: &Vector) -> Vec<Affine> {
        expressions.iter().map(|expression| self.place(expression, vector)).collect()
    }

    /// The members that make an access, each with its type.
    fn users(&self, access: &Access) -> Vec<(&Member, Type)> {
        let ty = |member: &Member| Some(member.body.touches().find(|touch| touch.access == access)?.ty);
        self.members.iter().filter_map(|member| Some((member, ty(member)?))).collect()
    }

    /// Whether a held access has one user, and a register of its own in each vector.
    fn is_sole(&self, access: &Access) -> bool {
        self.held.contains(access)
            && self.users(access).len() == 1
            && self.layout.offsets().all(|it| access.uses(&it.var()))
    }
}

impl Lowering<'_> {
    /// The register for a cell.
    fn register(&mut self, registers: &mut Registers, cell: &Access, ty: Type, lanes: u32) -> Access {
        let arrays = &mut self.program.arrays;
        let (name, storage) = (format!("r{}", arrays.len()), Storage::Register { lanes });
        let mut add = || arrays.push(Array { storage: storage.clone(), ..Array::temporary(name.clone(), ty) });
        registers.cells.entry(cell.clone()).or_insert_with(|| Access { array: add(), subscripts: Vec::new() }).clone()
    }

    fn hold(&mut self, version: &Version, access: &Access, registers: &mut Registers) -> Result<()> {
        let (layout, mut users) = (version.layout, Vec::new());
        for (member, ty) in version.users(access) {
            // A load must not touch a cell that no trip does, so it takes an exact test for where the member runs at all.
            let Ok([presence]) =
                <[_; 1]>::try_from(self.solver.project(&member.constraints, &|var| !layout.is_sweeping(var))?)
            else {
                return Ok(());
            };
            users.push((member, ty, presence));
        }
        registers.accesses.push(access.clone());
        let lanes = if layout.lane.is_some_and(|lane| access.uses(&lane.var())) { layout.width } else { 1 };
        for (vector, (member, ty, presence)) in iproduct!(&version.vectors, &users) {
            let (cell, present) =
                (access.map(&|subscript| version.place(subscript, vector)), version.place_all(presence, vector));
            // Two accesses can name one cell from different rows. The second load then adds lanes to the first's.
            let is_new = !registers.cells.contains_key(&cell);
            let register = self.register(registers, &cell, *ty, lanes);
            let is_forgotten = is_new && version.finish != Finish::Steady;
            registers.loads.extend(is_forgotten.then_some(Code::Forget(register.array)));
            let copy = |to: &Access, from: &Access| Member {
                body: Body::copy(to.clone(), from.clone(), *ty),
                constraints: present.clone(),
                ..**member
            };
            let load = self.run(copy(&register, &cell), layout, is_new && version.is_sole(access))?;
            registers.loads.extend((!registers.loads.contains(&load)).then_some(load));
            if member.body.target == *access {
                let store = self.run(copy(&cell, &register), layout, false)?;
                registers.stores.extend((!registers.stores.contains(&store)).then_some(store));
            }
        }
        Ok(())
    }

    fn transpose(&mut self, version: &Version, access: &Access, registers: &mut Registers) {
        let (layout, users) = (version.layout, version.users(access));
        let (Some(row), Some(lane), Some(&(_, ty))) = (layout.row, layout.lane, users.first()) else { return };
        let touches = || users.iter().flat_map(|(it, _)| it.body.touches()).filter(|touch| touch.access == access);
        for start in (0..lane.size).step_by(layout.width as usize) {
            let vector = |row: &Affine| Vector { row: row.clone(), start: start.into() };
            let at = |row: Affine| access.map(&|subscript| version.place(subscript, &vector(&row)));
            let (cells, width) = (at(row.var().into()), layout.width);
            let rows = (0..row.size).map(|row| self.register(registers, &at(row.into()), ty, width).array).collect();
            let (row, lane) = (row.counter, lane.counter);
            let block = Transpose { cells, ty, row, lane, registers: rows, width, stores: false };
            let code = |stores: bool| Code::Transpose(Box::new(Transpose { stores, ..block.clone() }));
            registers.loads.extend(touches().any(|touch| !touch.writes || touch.is_conditional).then(|| code(false)));
            registers.stores.extend(touches().any(|touch| touch.writes).then(|| code(true)));
        }
    }

    /// Loads the held cells, runs the swept loop and the chain, and stores the cells.
    pub(super) fn version(&mut self, version: &Version) -> Result<Code> {
        let (Version { layout, range, finish, .. }, mut registers) = (version, Registers::default());
        version.transposed.iter().for_each(|access| self.transpose(version, access, &mut registers));
        let (before_trip, after_trip) = (std::mem::take(&mut registers.loads), std::mem::take(&mut registers.stores));
        version.held.iter().try_for_each(|access| self.hold(version, access, &mut registers))?;
        let swept = Affine::counter(layout.swept);
        let body = self.assuming(&[&swept - &range[0], &range[1] - &swept], |this| {
            this.scope.known.push(layout.swept);
            this.chain(version, layout.swept + 1, &|this| {
                let runs: Vec<Code> = iproduct!(&version.vectors, &version.members)
                    .map(|(vector, member)| this.member(version, member, vector, &registers))
                    .try_collect()?;
                Ok(Code::sequence(chain!(before_trip.clone(), runs, after_trip.clone())))
            })
        })?;
        let outermost = if layout.sweeping.len() > 1 && *finish != Finish::Steady { Finish::Done } else { *finish };
        let looped = Code::looped(layout.swept, range.clone().map(Into::into), version.step, outermost, body);
        Ok(Code::sequence(chain!(registers.loads, [looped], registers.stores)))
    }

    /// The chain's loops from one counter on.
    fn chain(&mut self, version: &Version, counter: u32, body: &dyn Fn(&mut Self) -> Result<Code>) -> Result<Code> {
        let (sweeping, time, mut places) = (&version.layout.sweeping, Affine::counter(counter), Vec::new());
        if !sweeping.contains(&counter) {
            return body(self);
        }
        for place in version.members.iter().map(|member| all(&[&member.constraints, &version.layout.block()])) {
            places.extend(self.solver.admits(&self.scope.context, &place)?.then_some(place));
        }
        if places.is_empty() {
            return Ok(Code::NOTHING);
        }
        let hull = self.hull(places.iter().map(|place| (&place[..], time.clone())))?;
        self.scope.known.push(counter);
        self.scope.context.extend(chain(hull.holds(&time, &time), hull.common.conditions.clone()));
        let finish = if counter + 1 == sweeping.end { version.finish } else { Finish::Done };
        let looped = Code::looped(counter, [hull.first, hull.last], 1, finish, self.chain(version, counter + 1, body)?);
        Ok(Code::when(hull.common.conditions, looped))
    }

    fn member(&mut self, version: &Version, member: &Member, vector: &Vector, registers: &Registers) -> Result<Code> {
        let (layout, placed) = (version.layout, |expression: &Affine| version.place(expression, vector));
        // At a border, a register has only the lanes of the accesses that it was loaded for.
        let held = member.body.accesses().filter(|access| registers.accesses.contains(access));
        let (loaded, is_whole) = (held.map(|it| it.map(&placed)).collect_vec(), version.finish == Finish::Steady);
        let register = |cell: &Access| registers.cells.get(cell).filter(|_| is_whole || loaded.contains(cell));
        let body = member.body.map(&placed).map_accesses(&|cell| register(cell).unwrap_or(cell).clone()).pruned();
        let constraints = version.place_all(&member.constraints, vector);
        // A lane that is off for the whole sweep is never stored, so its register need not be kept.
        let moves = |bound: &Affine| {
            layout.lane.is_some_and(|lane| bound.uses(&lane.var())) && bound.any(&|var| layout.is_sweeping(var))
        };
        let may_clobber = version.is_sole(&member.body.target) && !constraints.iter().any(moves);
        self.run(Member { body, constraints, line: member.line }, layout, may_clobber)
    }

    /// One vector of a statement, under a test for what all lanes share and a mask for the rest. With `may_clobber`,
    /// lanes that are off may overwrite the target if it is a register.
    fn run(&mut self, Member { body, constraints, line }: Member, layout: &Layout, may_clobber: bool) -> Result<Code> {
        let Some(lane) = layout.lane else {
            let test = self.solver.gist(&constraints, &self.scope.context)?;
            return Ok(Code::when(test, Run { skips_idle: layout.skips_idle, ..Run::scalar(body, line) }.into()));
        };
        let (var, lanes) = (lane.var(), Affine::counter(lane.counter).among(&0.into(), layout.width.into()));
        let here = self.within(&lanes);
        let Some([mask, test]) = self.mask_and_test(&constraints, &var, &lanes)? else { return Ok(Code::NOTHING) };
        let some_lane = mask.iter().all(|bound| bound.has_unit_slope(&var));
        let mut unmasked = Vec::from_iter(
            (may_clobber && self.program.arrays[body.target.array].is_register()).then_some(body.target.array),
        );
        if !mask.is_empty() {
            unmasked.extend(self.harmless_reads(&body, &all(&[&here, &test]))?);
        }
        let (width, skips_idle) = (layout.width, layout.skips_idle);
        let run = Run { body, lane: lane.counter, width, mask, some_lane, unmasked, skips_idle, line };
        Ok(Code::when(test, run.into()))
    }

    /// What some constraints ask of each lane, and of the vector as a whole; `None` if no lane can meet them.
    fn mask_and_test(
        &mut self,
        constraints: &[Affine],
        var: &Var,
        lanes: &[Affine],
    ) -> Result<Option<[Vec<Affine>; 2]>> {
        // The load, the update and the store of one register ask the same.
        let question = [constraints.to_vec(), self.within(lanes)];
        if let Some(known) = self.masks.get(&question) {
            return Ok(known.clone());
        }
        let (mask, mut test): (Vec<Affine>, Vec<Affine>) =
            self.solver.gist(constraints, &question[1])?.into_iter().partition(|it| it.uses(var));
        let is_met = mask.is_empty() || self.solver.admits(&question[1], constraints)?;
        if !mask.is_empty() && is_met {
            test.extend(self.solver.shadow(&all(&[&mask, lanes]), &|other| other != var)?);
            test = self.solver.gist(&test, &self.scope.context)?;
        }
        Ok(self.masks.entry(question).or_insert(is_met.then_some([mask, test])).clone())
    }

    /// The buffers that a body reads within their bounds wherever some constraints hold.
    fn harmless_reads(&mut self, body: &Body, constraints: &[Affine]) -> Result<Vec<ArrayId>> {
        let mut harmless = Vec::new();
        for (_, read) in body.reads() {
            let Storage::Scratch { elements, .. } = &self.program.arrays[read.array].storage else { continue };
            let inside =
                read.subscripts.iter().zip(elements).flat_map(|(at, count)| [at.clone(), count - at - 1]).collect_vec();
            let is_only = body.reads().filter(|(_, other)| other.array == read.array).count() == 1;
            let is_inside = is_only && !read.is_indirect() && self.solver.implies_all(constraints, &inside)?;
            harmless.extend(is_inside.then_some(read.array));
        }
        Ok(harmless)
    }
}
