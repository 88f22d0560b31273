//! Keeps cells in registers while a kernel's innermost loops run.

use super::kernel::Layout;
use super::{Code, Lowering, Result, Transpose, variable};
use crate::scop::{Access, Affine, Array, ArrayId, Body, Storage, Type, Var, all};

/// A statement of one version of a kernel, over the loops' variables and the block's offsets.
#[derive(Clone)]
pub struct Member {
    pub body: Body,
    pub constraints: Vec<Affine>,
    pub line: u32,
}

/// An access that names the same cell throughout the loops, and is the only one to name it.
#[derive(Clone, PartialEq)]
pub struct Held {
    pub access: Access,
    pub ty: Type,
    pub written: bool,
}

/// The registers of one block, by the cell that each holds.
#[derive(Default)]
pub struct Registers(Vec<(Access, ArrayId)>);

impl Registers {
    pub fn of(&self, cell: &Access) -> Option<Access> {
        self.0.iter().find(|own| own.0 == *cell).map(|own| Access { array: own.1, subscripts: Vec::new() })
    }
}

/// Each access of a body, with its type, whether it is the store, and whether it depends on data.
fn touches(body: &Body) -> impl Iterator<Item = (&Access, Type, bool, bool)> {
    let reads =
        body.reads().map(|(node, access)| (access, body.nodes[node].ty, false, body.nodes[node].when.is_some()));
    reads.chain([(&body.target, body.nodes[body.value].ty, true, body.when.is_some())])
}

impl Lowering<'_> {
    /// The accesses that can be held while the variables `sweeping` run, for all values of `offsets` at once.
    pub(super) fn holdable(&mut self, members: &[Member], sweeping: &[u32], offsets: &[u32]) -> Result<Vec<Held>> {
        let uses = || members.iter().flat_map(|member| touches(&member.body).map(move |touch| (member, touch)));
        let again = |expression: &Affine| {
            let moves = |id: &u32| sweeping.contains(id) || offsets.contains(id);
            expression.substitute(&|var| {
                if let Var::Loop(id) = var { moves(id).then(|| Var::Twin(*id).into()) } else { None }
            })
        };
        let (mut held, mut seen) = (Vec::new(), Vec::new());
        'candidates: for (_, (access, ty, ..)) in uses() {
            let storage = &self.program.arrays[access.array].storage;
            let moving = access.is_indirect() || sweeping.iter().any(|var| access.uses(&Var::Loop(*var)));
            if moving || seen.contains(&access) || matches!(storage, Storage::Register { .. }) {
                continue;
            }
            seen.push(access);
            let own_uses: Vec<_> = uses().filter(|(_, touch)| touch.0 == access).collect();
            // The program's own cells may be touched only where the original is sure to touch them.
            let conditional = own_uses.iter().any(|(_, touch)| touch.3) && matches!(storage, Storage::Memory { .. });
            if conditional || own_uses.iter().any(|(_, touch)| touch.1 != ty) || matches!(ty, Type::Other { .. }) {
                continue;
            }
            let written = own_uses.iter().any(|(_, touch)| touch.2);
            let rivals: Vec<_> =
                uses().filter(|(_, touch)| touch.0.array == access.array && (written || touch.2)).collect();
            for ((owner, _), (rival, (other, ..))) in
                own_uses.iter().flat_map(|own| rivals.iter().map(move |rival| (own, rival)))
            {
                let rival: Vec<Affine> = rival.constraints.iter().map(again).collect();
                let meeting = all(&[&self.within(&owner.constraints), &rival, &access.meets(&other.map(&again))]);
                let mut distinct: Vec<Vec<Affine>> = vec![Vec::new()];
                if *other == access {
                    let gaps = offsets.iter().map(|id| Var::Loop(*id)).filter(|var| access.uses(var)).map(Affine::from);
                    distinct = gaps.map(|offset| again(&offset) - offset - 1).map(|gap| vec![gap]).collect();
                }
                for case in distinct {
                    if self.solver.admits(&meeting, &case)? {
                        continue 'candidates;
                    }
                }
            }
            held.push(Held { access: access.clone(), ty, written });
        }
        Ok(held)
    }

    /// Gives registers to the accesses of a full block that run across its lanes and along its rows. Returns the code
    /// that loads them before each trip, and that which stores them after it.
    pub(super) fn transposes(
        &mut self,
        members: &[Member],
        layout: &Layout,
        registers: &mut Registers,
    ) -> Result<[Vec<Code>; 2]> {
        let mut code = [Vec::new(), Vec::new()];
        let (Some((row, rows)), Some((lane, lanes))) = (layout.row, layout.lane) else { return Ok(code) };
        let crosses = |access: &Access| {
            let Some((last, outer)) = access.subscripts.split_last() else { return false };
            let outer_uses = |var: u32| outer.iter().any(|own| own.uses(&Var::Loop(var)));
            matches!(last.slope(&Var::Loop(row)), Some(1 | 2)) && outer_uses(lane) && !outer_uses(row)
        };
        let fits = rows.count_ones() == 1 && (2..=layout.width.into()).contains(&rows);
        if !fits || !members.iter().any(|member| member.body.accesses().any(crosses)) {
            return Ok(code);
        }
        for held in self.holdable(members, &[], &[row, lane])? {
            if !crosses(&held.access)
                || !layout.sweeping().iter().any(|var| held.access.uses(&Var::Loop(*var)))
                || held.ty == Type::BOOL
            {
                continue;
            }
            let is_read = members.iter().any(|member| member.body.reads().any(|read| *read.1 == held.access));
            let is_partial =
                members.iter().any(|member| member.body.target == held.access && member.body.when.is_some());
            for start in (0..lanes).step_by(layout.width as usize) {
                let cells = held.access.map(&|own| own.replace(&Var::Loop(lane), &(variable(lane) + start)));
                let of_row = |at: i64| cells.map(&|own| own.replace(&Var::Loop(row), &at.into()));
                let own =
                    (0..rows).map(|at| self.register(registers, &of_row(at), held.ty, layout.width).0.array).collect();
                let block =
                    Transpose { cells, ty: held.ty, row, lane, registers: own, width: layout.width, stores: false };
                code[1].extend(
                    held.written.then(|| Code::Transpose(Box::new(Transpose { stores: true, ..block.clone() }))),
                );
                code[0].extend((is_read || is_partial).then(|| Code::Transpose(Box::new(block))));
            }
        }
        Ok(code)
    }

    /// The register for a cell, and whether it is new.
    pub(super) fn register(
        &mut self,
        registers: &mut Registers,
        cell: &Access,
        ty: Type,
        lanes: u32,
    ) -> (Access, bool) {
        if let Some(known) = registers.of(cell) {
            return (known, false);
        }
        let name = format!("r{}", self.program.arrays.len());
        let array = self.add_array(Array { storage: Storage::Register { lanes }, ..Array::temporary(name, ty) });
        registers.0.push((cell.clone(), array));
        (Access { array, subscripts: Vec::new() }, true)
    }
}
