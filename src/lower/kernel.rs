//! Lowers a kernel: loops over blocks, a steady part of unrolled vector statements, and masked borders.

use super::registers::{Held, Member, Registers};
use super::steady::Steady;
use super::{Bound, Code, Error, Finish, Hull, Item, Lowering, Result, Run, variable};
use crate::plan::{Block, Kernel};
use crate::scop::{Access, Affine, ArrayId, Body, Storage, Var, all};

/// A kernel's variables.
#[derive(Clone)]
pub struct Layout {
    /// The offset of a row in its block, and the number of rows.
    pub row: Option<(u32, i64)>,
    /// The offset of a lane in its block, and the number of lanes.
    pub lane: Option<(u32, i64)>,
    pub width: u32,
    pub chain: Vec<u32>,
    /// The variable of the loop that is split: the chain's first, or else the start of a block of lanes.
    pub swept: u32,
}

impl Layout {
    pub fn offsets(&self) -> impl Iterator<Item = (u32, i64)> {
        self.row.into_iter().chain(self.lane)
    }

    /// The constraints on the offsets.
    pub fn block(&self) -> Vec<Affine> {
        self.offsets().flat_map(|(offset, size)| [variable(offset), -variable(offset) + (size - 1)]).collect()
    }

    fn streams(&self) -> bool {
        self.chain.is_empty()
    }

    /// The values that one trip of the swept loop covers.
    fn step(&self) -> i64 {
        self.lane.filter(|_| self.streams()).map_or(1, |lane| lane.1)
    }

    /// The time along the swept loop.
    fn time(&self) -> Affine {
        variable(self.swept) + self.lane.filter(|_| self.streams()).map_or(0.into(), |lane| variable(lane.0))
    }

    pub fn sweeping(&self) -> Vec<u32> {
        if self.streams() { vec![self.swept] } else { self.chain.clone() }
    }
}

/// The vectors of a block that one piece of straight-line code does: the offsets of each one's row and first lane.
type Vectors = Vec<(Affine, Affine)>;

/// What a kernel's loops keep in registers.
#[derive(Default)]
struct Kept {
    /// For all trips.
    held: Vec<Held>,
    /// For one trip, with the code before and after it.
    registers: Registers,
    around: [Vec<Code>; 2],
}

impl Lowering<'_> {
    pub(super) fn kernel(&mut self, kernel: &Kernel, mut items: Vec<Item>) -> Result<Code> {
        items.sort_by_key(|item| kernel.statements.iter().position(|own| *own == item.id));
        let mut offset = |block: &Option<Block>| block.as_ref().map(|block| (self.fresh(), block.size));
        let (row, lane) = (offset(&kernel.rows), offset(&kernel.lanes));
        let chain: Vec<u32> = kernel.chain.iter().map(|_| self.fresh()).collect();
        let swept = chain.first().copied().unwrap_or_else(|| self.fresh());
        let layout = Layout { row, lane, width: kernel.width, chain, swept };
        let lanes = kernel.lanes.iter().zip(lane).filter(|_| !layout.streams());
        let mut blocks: Vec<(&Block, (u32, i64))> = kernel.rows.iter().zip(row).chain(lanes).collect();
        if kernel.lanes_first {
            blocks.reverse();
        }
        self.blocks(kernel, &layout, &blocks, items)
    }

    fn blocks(
        &mut self,
        kernel: &Kernel,
        layout: &Layout,
        blocks: &[(&Block, (u32, i64))],
        mut items: Vec<Item>,
    ) -> Result<Code> {
        if let Some(((block, (offset, size)), inner)) = blocks.split_first() {
            // A packed operand is indexed by block, so blocks must start at the same places every time.
            return self.scan(
                &items,
                &|item| item.time(&block.row),
                (*size, kernel.pack, Finish::Done),
                |this, start| {
                    let mut inside = items.clone();
                    for item in &mut inside {
                        item.equate(&item.time(&block.row), &(&start + variable(*offset)));
                        item.constraints.extend([variable(*offset), -variable(*offset) + (size - 1)]);
                    }
                    this.blocks(kernel, layout, inner, inside)
                },
            );
        }
        let swept = kernel.chain.first().or(kernel.lanes.as_ref().map(|block| &block.row)).ok_or(Error::Incomplete)?;
        let hull = self.hull(&items, &|item| item.time(swept))?;
        for item in &mut items {
            item.equate(&item.time(swept), &layout.time());
            for (row, var) in kernel.chain.iter().zip(&layout.chain).skip(1) {
                item.equate(&item.time(row), &variable(*var));
            }
            if item.open_dim().is_some() {
                return Err(Error::Incomplete);
            }
            let block = layout.block();
            item.constraints.retain(|constraint| !block.contains(constraint));
        }
        let conditions = hull.common.conditions.clone();
        let code = self.scoped(|this| {
            this.scope.context.extend(conditions.clone());
            this.sweep(kernel, layout, &items, &hull)
        })?;
        Ok(Code::when(conditions, code))
    }

    /// Gives a value a name, unless it is plain enough.
    fn name(&mut self, value: Bound, code: &mut Vec<Code>) -> Affine {
        if let Bound::Affine(plain) = value {
            return plain;
        }
        let var = self.fresh();
        self.scope.outer.push(var);
        code.push(Code::Let(var, value));
        variable(var)
    }

    /// The swept loop: a border, the first steady version that applies, and another border.
    fn sweep(&mut self, kernel: &Kernel, layout: &Layout, items: &[Item], hull: &Hull) -> Result<Code> {
        let versions = self.steady_versions(items, layout)?;
        let mut border: Vec<Member> = items
            .iter()
            .map(|item| Member { body: self.body_of(item), constraints: item.constraints.clone(), line: item.line })
            .collect();
        let mut steady = border.clone();
        for (version, at) in
            versions.iter().filter(|_| kernel.pack).flat_map(|own| own.members.iter().map(move |at| (own, *at)))
        {
            (steady[at].body, border[at].body) =
                self.pack_operands(&items[at], &border[at].body, layout, &version.region)?;
        }
        if let Some((lane, _)) = layout.lane {
            steady.iter_mut().for_each(|member| member.body = member.body.usually_along(&Var::Loop(lane)).0);
        }
        let mut code = Vec::new();
        let (first, last) = (self.name(hull.first.clone(), &mut code), self.name(hull.last.clone(), &mut code));
        let (swept, step) = (Var::Loop(layout.swept), layout.step());
        let (mut cut, mut resume, mut choice) = (Bound::from(first.clone()), Bound::from(first.clone()), Code::NOTHING);
        let (mut starts_late, mut complete) = (false, false);
        for version in versions.iter().rev() {
            let with_sign = |sign: i64| {
                version.region.iter().filter(move |own| own.coefficient(&Var::Loop(layout.swept)).signum() == sign)
            };
            let solved = |own: &Affine| (own.replace(&swept, &0.into()), own.coefficient(&swept));
            let lower: Vec<Affine> = with_sign(1).map(solved).map(|(rest, slope)| (-rest).ceil_div(slope)).collect();
            let upper: Vec<Affine> = with_sign(-1).map(solved).map(|(rest, slope)| rest.floor_div(-slope)).collect();
            if lower.is_empty() || upper.is_empty() {
                return Err(Error::Unbounded);
            }
            let mut test: Vec<Affine> = with_sign(0).cloned().collect();
            let same = |own: &[Affine], common: &[Affine]| own.iter().all(|bound| common.contains(bound));
            starts_late |= !same(&lower, &hull.common.lower);
            complete =
                test.is_empty() && !starts_late && step == 1 && same(&upper, &hull.common.upper) && versions.len() == 1;
            let (from, to) = (self.name(Bound::max(lower), &mut code), self.name(Bound::min(upper), &mut code));
            test.push(&to - &from);
            let after = &from + ((&to - &from).floor_div(step) + 1) * step;
            let body = self.scoped(|this| this.steady(version, &steady, layout, (&from, &to), &test))?;
            cut = Bound::Select(test.clone(), Box::new([from.into(), cut]));
            resume = Bound::Select(test.clone(), Box::new([after.into(), resume]));
            choice = Code::If(test, Box::new([body, choice]));
        }
        if complete {
            code.push(choice);
            return Ok(Code::sequence(code));
        }
        // With a border on both sides, a loop of two trips runs the same code for each.
        let phase = self.fresh();
        let by_phase = |early: Bound, late: Bound| match starts_late {
            true => Bound::Select(vec![-variable(phase)], Box::new([early, late])),
            false => late,
        };
        let (mut each, mut pause) = (Vec::new(), cut.map(&|own| own - 1));
        if layout.chain.len() > 1 {
            // A steady part can reach beyond the hull, into trips whose inner loops are empty. A border must not.
            (resume, pause) = (Bound::max([resume, first.clone().into()]), Bound::min([pause, last.clone().into()]));
        }
        let from = self.name(by_phase(first.into(), resume), &mut each);
        let to = self.name(by_phase(pause, last.into()), &mut each);
        let edge = self.scoped(|this| {
            this.scope.context.push(&to - &from);
            this.scope.context.extend(hull.common.lower.iter().map(|bound| &from - bound));
            this.scope.context.extend(hull.common.upper.iter().map(|bound| bound - &to));
            this.border(&border, layout, (&from, &to))
        })?;
        each.push(Code::when(vec![&to - &from], edge));
        if starts_late {
            each.push(Code::when(vec![-variable(phase)], choice));
            code.push(Code::looped(
                phase,
                (Affine::from(0).into(), Affine::from(1).into()),
                1,
                Finish::Done,
                Code::sequence(each),
            ));
        } else {
            code.push(choice);
            code.extend(each);
        }
        Ok(Code::sequence(code))
    }

    fn steady(
        &mut self,
        version: &Steady,
        all_members: &[Member],
        layout: &Layout,
        range: (&Affine, &Affine),
        test: &[Affine],
    ) -> Result<Code> {
        self.scope.context.extend_from_slice(test);
        let swept = variable(layout.swept);
        let span = [&swept - range.0, range.1 - &swept];
        let facts = all(&[&version.region, &version.inner, &span, &layout.block()]);
        let members: Vec<Member> = version
            .members
            .iter()
            .map(|at| Member { constraints: facts.clone(), ..all_members[*at].clone() })
            .collect();
        let held =
            self.holdable(&members, &layout.sweeping(), &layout.offsets().map(|offset| offset.0).collect::<Vec<_>>())?;
        let mut registers = Registers::default();
        let around = self.transposes(&members, layout, &mut registers)?;
        let held = Kept { held, registers, around };
        let starts = || (0..layout.lane.map_or(1, |lane| lane.1)).step_by(layout.width as usize);
        let vectors = (0..layout.row.map_or(1, |row| row.1))
            .flat_map(|row| starts().map(move |start| (row.into(), start.into())));
        // Constraints on the swept variable alone are the loop's own business, and say nothing about the borders.
        let constraints = all(&[&version.inner, &span]);
        let members: Vec<Member> =
            members.into_iter().map(|member| Member { constraints: constraints.clone(), ..member }).collect();
        let finish = if layout.lane.is_none() && layout.row.is_none() { Finish::Open } else { Finish::Steady };
        self.loops(&members, held, layout, &vectors.collect(), range, (layout.step(), finish))
    }

    /// What the steady versions leave, one vector wide and masked.
    fn border(&mut self, members: &[Member], layout: &Layout, range: (&Affine, &Affine)) -> Result<Code> {
        let span = [layout.time() - range.0, range.1 - layout.time()];
        let members: Vec<Member> =
            members.iter().map(|own| Member { constraints: all(&[&own.constraints, &span]), ..own.clone() }).collect();
        let in_block: Vec<Member> = members
            .iter()
            .map(|own| Member { constraints: all(&[&own.constraints, &layout.block()]), ..own.clone() })
            .collect();
        let lanes: Vec<u32> = layout.lane.iter().map(|lane| lane.0).collect();
        let (mut wrappers, width) = (Vec::new(), i64::from(layout.width));
        let mut open = |this: &mut Self, var: u32, count: i64| {
            this.scope.outer.push(var);
            this.scope.context.extend([variable(var), -variable(var) + (count - 1)]);
            wrappers.push((var, count));
            variable(var)
        };
        // Rows stay jammed only if their sums can stay in registers: that is what hides the latency of each.
        let mut held = Vec::new();
        let mut rows = vec![Affine::default()];
        if let Some((row, count)) = layout.row {
            if layout.lane.is_some() && !layout.streams() {
                held = self.holdable(&in_block, &layout.sweeping(), &[&lanes[..], &[row]].concat())?;
            }
            rows = match members.iter().all(|member| held.iter().any(|own| own.access == member.body.target)) {
                true => (0..count).map(Affine::from).collect(),
                false => vec![open(self, row, count)],
            };
        }
        if rows.len() == 1 {
            held = if layout.streams() { Vec::new() } else { self.holdable(&in_block, &layout.sweeping(), &lanes)? };
        }
        let start = match layout.lane.filter(|lane| lane.1 > width && !layout.streams()) {
            Some((_, size)) => {
                let var = self.fresh();
                open(self, var, size / width) * width
            }
            None => Affine::default(),
        };
        let vectors: Vectors = rows.into_iter().map(|row| (row, start.clone())).collect();
        let code = self.loops(
            &members,
            Kept { held, ..Kept::default() },
            layout,
            &vectors,
            range,
            if layout.streams() { (width, Finish::Done) } else { (1, Finish::Border) },
        )?;
        let wrap = |body, (var, count): (u32, i64)| {
            Code::looped(var, (Affine::from(0).into(), Affine::from(count - 1).into()), 1, Finish::Done, body)
        };
        Ok(wrappers.into_iter().rev().fold(code, wrap))
    }

    /// Loads the held cells, runs the swept loop and the chain over some vectors, and stores the cells.
    fn loops(
        &mut self,
        members: &[Member],
        Kept { held, mut registers, around }: Kept,
        layout: &Layout,
        vectors: &Vectors,
        range: (&Affine, &Affine),
        (step, finish): (i64, Finish),
    ) -> Result<Code> {
        let lane = layout.lane.map(|lane| Var::Loop(lane.0));
        let place = |expression: &Affine, (row, start): &(Affine, Affine)| {
            expression.substitute(&|var| match var {
                Var::Loop(id) if layout.row.is_some_and(|own| own.0 == *id) => Some(row.clone()),
                _ if Some(var) == lane.as_ref() => Some(start + Affine::from(var)),
                _ => None,
            })
        };
        let sweeping = layout.sweeping();
        let is_swept = |var: &Var| matches!(var, Var::Loop(id) if sweeping.contains(id));
        // Where each member runs at all. A cell is held only if that is known exactly.
        let mut presence = Vec::new();
        for member in members {
            let touched = held.iter().any(|own| member.body.accesses().any(|access| *access == own.access));
            let pieces =
                if touched { self.solver.project(&member.constraints, &|var| !is_swept(var))? } else { Vec::new() };
            presence.push(<[_; 1]>::try_from(pieces).ok().map(|[piece]| piece));
        }
        let users = |own: &Held| {
            (0..members.len())
                .filter(|at| members[*at].body.accesses().any(|access| *access == own.access))
                .collect::<Vec<_>>()
        };
        let (mut loads, mut stores, mut loaded) = (Vec::new(), Vec::new(), Vec::new());
        for (own, vector) in held.iter().flat_map(|own| vectors.iter().map(move |vector| (own, vector))) {
            let cell = own.access.map(&|subscript| place(subscript, vector));
            let varies = lane.as_ref().is_some_and(|lane| cell.uses(lane));
            if users(own).iter().any(|at| presence[*at].is_none()) || own.written && !varies && lane.is_some() {
                continue;
            }
            // Two accesses can name one cell from different rows. The second load then adds lanes to the first's.
            let (register, is_new) =
                self.register(&mut registers, &cell, own.ty, if varies { layout.width } else { 1 });
            loaded.push(&own.access);
            loads.extend((is_new && finish != Finish::Steady).then_some(Code::Forget(register.array)));
            for at in users(own) {
                let present: Vec<Affine> =
                    presence[at].iter().flatten().map(|constraint| place(constraint, vector)).collect();
                let copy = |target: &Access, source: &Access| Body::copy(target.clone(), source.clone(), own.ty);
                let load = self.run(
                    copy(&register, &cell),
                    &present,
                    layout,
                    members[at].line,
                    is_new && users(own).len() == 1 && vectors_differ(own, layout),
                )?;
                loads.extend((!loads.contains(&load)).then_some(load));
                if members[at].body.target == own.access {
                    let store = self.run(copy(&cell, &register), &present, layout, members[at].line, false)?;
                    stores.extend((!stores.contains(&store)).then_some(store));
                }
            }
        }
        let items: Vec<Item> = members.iter().map(|member| self.loose_item(member, layout)).collect();
        let swept = variable(layout.swept);
        let body = self.scoped(|this| {
            this.scope.outer.push(layout.swept);
            this.scope.context.extend([&swept - range.0, range.1 - &swept]);
            this.chain(&items, layout.chain.get(1..).unwrap_or_default(), finish, &mut |this| {
                let mut runs = around[0].clone();
                for (vector, member) in
                    vectors.iter().flat_map(|vector| members.iter().map(move |member| (vector, member)))
                {
                    let body = member.body.map(&|expression| place(expression, vector));
                    // At a border, a register has only the lanes of the accesses that it was loaded for.
                    let is_loaded = |cell: &Access| {
                        let places_there = |access: &Access| access.map(&|subscript| place(subscript, vector)) == *cell;
                        finish == Finish::Steady
                            || member.body.accesses().any(|access| loaded.contains(&access) && places_there(access))
                    };
                    let body = body.map_accesses(&|cell| {
                        registers.of(cell).filter(|_| is_loaded(cell)).unwrap_or_else(|| cell.clone())
                    });
                    let constraints: Vec<Affine> =
                        member.constraints.iter().map(|constraint| place(constraint, vector)).collect();
                    // A lane that is off for the whole sweep is never stored, so its register need not be kept.
                    let by_lane = |own: &Affine| lane.as_ref().is_some_and(|lane| own.uses(lane));
                    let sole = held.iter().any(|own| {
                        own.access == member.body.target && users(own).len() == 1 && vectors_differ(own, layout)
                    });
                    let fixed = sole && !constraints.iter().any(|own| by_lane(own) && own.any(&is_swept));
                    runs.push(this.run(body.pruned(), &constraints, layout, member.line, fixed)?);
                }
                Ok(Code::sequence(runs.into_iter().chain(around[1].clone())))
            })
        })?;
        let outermost = if layout.chain.len() > 1 && finish != Finish::Steady { Finish::Done } else { finish };
        loads.push(Code::looped(layout.swept, (range.0.clone().into(), range.1.clone().into()), step, outermost, body));
        Ok(Code::sequence(loads.into_iter().chain(stores)))
    }

    fn loose_item(&self, member: &Member, layout: &Layout) -> Item {
        let constraints = all(&[&member.constraints, &layout.block()]);
        Item { id: 0, body: member.body.clone().into(), line: member.line, constraints, dims: Vec::new() }
    }

    /// The chain's inner loops.
    fn chain(
        &mut self,
        items: &[Item],
        vars: &[u32],
        finish: Finish,
        body: &mut dyn FnMut(&mut Self) -> Result<Code>,
    ) -> Result<Code> {
        let Some((var, inner)) = vars.split_first() else { return body(self) };
        let items = self.possible(items.to_vec())?;
        if items.is_empty() {
            return Ok(Code::NOTHING);
        }
        let (hull, time) = (self.hull(&items, &|_| variable(*var))?, variable(*var));
        self.scope.outer.push(*var);
        self.scope.context.extend(hull.common.lower.iter().map(|bound| &time - bound));
        self.scope.context.extend(hull.common.upper.iter().map(|bound| bound - &time));
        self.scope.context.extend(hull.common.conditions.clone());
        let body = self.chain(&items, inner, finish, body)?;
        let own = if inner.is_empty() { finish } else { Finish::Done };
        Ok(Code::when(hull.common.conditions, Code::looped(*var, (hull.first, hull.last), 1, own, body)))
    }

    /// One vector of a statement, under a test for what all lanes share and a mask for the rest. With `clobber`, lanes
    /// that are off may overwrite the target if it is a register.
    fn run(&mut self, body: Body, constraints: &[Affine], layout: &Layout, line: u32, clobber: bool) -> Result<Code> {
        let Some((lane, _)) = layout.lane else {
            let test = self.solver.gist(constraints, &self.scope.context)?;
            return Ok(Code::when(test, Code::Run(Box::new(Run::scalar(body, line)))));
        };
        let var = Var::Loop(lane);
        let lanes = [variable(lane), -variable(lane) + (i64::from(layout.width) - 1)];
        let here = self.within(&lanes);
        let (mask, mut test): (Vec<Affine>, Vec<Affine>) =
            self.solver.gist(constraints, &here)?.into_iter().partition(|own| own.uses(&var));
        let some_lane = mask.iter().all(|own| own.slope(&var).is_some_and(|slope| slope.abs() == 1));
        let is_register = matches!(self.program.arrays[body.target.array].storage, Storage::Register { .. });
        let mut unmasked: Vec<ArrayId> = (clobber && is_register).then_some(body.target.array).into_iter().collect();
        if !mask.is_empty() {
            if !self.solver.admits(&here, constraints)? {
                return Ok(Code::NOTHING);
            }
            test.extend(self.solver.shadow(&all(&[&mask, &lanes]), &|own| *own != var)?);
            test = self.solver.gist(&test, &self.scope.context)?;
            for (_, access) in body.reads() {
                let Storage::Scratch { elements, .. } = &self.program.arrays[access.array].storage else { continue };
                let inside: Vec<Affine> = access
                    .subscripts
                    .iter()
                    .zip(elements)
                    .flat_map(|(own, count)| [own.clone(), count - own - 1])
                    .collect();
                let alone = body.reads().filter(|(_, other)| other.array == access.array).count() == 1;
                if alone && !access.is_indirect() && self.solver.implies_all(&all(&[&here, &test]), &inside)? {
                    unmasked.push(access.array);
                }
            }
        }
        Ok(Code::when(
            test,
            Code::Run(Box::new(Run { body, lane, width: layout.width, mask, some_lane, unmasked, line })),
        ))
    }
}

/// Whether each vector of a block has a register of its own for the access.
fn vectors_differ(held: &Held, layout: &Layout) -> bool {
    layout.offsets().all(|(offset, _)| held.access.uses(&Var::Loop(offset)))
}
