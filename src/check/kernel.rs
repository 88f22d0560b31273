//! Proves that a kernel needs no mask where it has none, and that nothing else touches the cells in its registers.

use crate::plan::{Calm, Home, Homes, Member, Offset, Placed, Result, Rewritten, Site, Steady, require};
use crate::scop::{Access, Affine, ArrayId, Kind, Solver, Storage, Type, Var, all};
use itertools::{Itertools, iproduct};

/// For how long a cell stays in a register.
#[derive(Clone, Copy, PartialEq)]
pub enum Hold {
    /// For a sweep of the whole block.
    Block,
    /// For a sweep of one row.
    Row,
    /// For one trip of the whole block, between two transpositions.
    Trip,
}

/// What can be asked about one kernel. Proposers ask too, to find out what they may propose.
pub struct Proof<'a> {
    pub subject: &'a Rewritten<'a>,
    pub homes: &'a Homes,
    pub site: &'a Site,
}

impl Proof<'_> {
    pub fn is_register(&self, array: ArrayId) -> bool {
        self.homes.get(&array) == Some(&Home::Register)
    }

    /// Some constraints, within a block and the context.
    pub fn within(&self, constraints: &[Affine]) -> Vec<Affine> {
        all(&[constraints, &self.site.layout.block(), &self.subject.scop.context])
    }

    pub fn instances(&self, part: &Placed) -> Vec<Affine> {
        self.within(&part.constraints)
    }

    /// The parts of a steady version or of the border, without what they load from packs.
    pub fn members(&self, steady: Option<&Steady>) -> Vec<Member> {
        self.site.members(steady, &|_| Kind::Index(0.into()))
    }

    /// Whether neighbouring rows have neighbouring cells, of a number that shuffles can turn into lanes.
    fn can_transpose(&self, access: &Access) -> bool {
        let layout = &self.site.layout;
        let (Some(row), Some(lane), Some((last, outer))) = (layout.row, layout.lane, access.subscripts.split_last())
        else {
            return false;
        };
        let moves_far = |offset: Offset| outer.iter().any(|subscript| subscript.uses(&offset.var()));
        let fits = row.size.count_ones() == 1 && (2..=layout.width.into()).contains(&row.size);
        let crosses = matches!(last.slope(&row.var()), Some(1 | 2)) && moves_far(lane) && !moves_far(row);
        fits && crosses && !self.subject.scop.is_temporary(access.array)
    }

    /// Whether an access names the same cell for that long, and is the only one to name it.
    pub fn can_hold(&self, members: &[Member], access: &Access, hold: Hold, solver: &mut Solver) -> Result<bool> {
        let layout = &self.site.layout;
        let touches = || members.iter().flat_map(|member| member.body.touches().map(move |touch| (member, touch)));
        let uses = touches().filter(|(_, touch)| touch.access == access).collect_vec();
        let Ok(ty) = uses.iter().map(|(_, touch)| touch.ty).all_equal_value() else { return Ok(false) };
        let is_written = uses.iter().any(|(_, touch)| touch.writes);
        let is_swept = access.subscripts.iter().any(|subscript| subscript.any(&|var| layout.is_sweeping(var)));
        let has_shape = match hold {
            Hold::Trip => is_swept && self.can_transpose(access) && ty != Type::BOOL,
            _ => !is_swept && (!is_written || layout.lane.is_none_or(|lane| access.uses(&lane.var()))),
        };
        // The program's own cells may be touched only where the original is sure to touch them.
        let is_real = matches!(self.subject.scop.arrays[access.array].storage, Storage::Memory { .. });
        let is_unsure = access.is_indirect() || is_real && uses.iter().any(|(_, touch)| touch.is_conditional);
        if !has_shape || is_unsure || self.is_register(access.array) || matches!(ty, Type::Other { .. }) {
            return Ok(false);
        }
        let offsets = layout.row.filter(|_| hold != Hold::Row).into_iter().chain(layout.lane);
        let together = offsets.map(Offset::var).collect_vec();
        let moves = |var: &Var| together.contains(var) || hold != Hold::Trip && layout.is_sweeping(var);
        let again = |expression: &Affine| {
            expression.substitute(&|var| {
                if let Var::Loop(id) = var { moves(var).then(|| Var::Twin(*id).into()) } else { None }
            })
        };
        // The same access is a rival where it has another register.
        let used = together.iter().filter(|var| access.uses(var)).map(Affine::from);
        let elsewhere = used.map(|offset| vec![again(&offset) - offset - 1]).collect_vec();
        let anywhere = vec![Vec::new()];
        let rivals = touches()
            .filter(|(_, touch)| touch.access.array == access.array && (is_written || touch.writes))
            .collect_vec();
        for ((owner, _), (rival, touch)) in iproduct!(&uses, &rivals) {
            let there = self.within(&rival.constraints).iter().map(again).collect_vec();
            let meeting = all(&[&self.within(&owner.constraints), &there, &access.meets(&touch.access.map(&again))]);
            for case in if touch.access == access { &elsewhere } else { &anywhere } {
                if solver.admits(&meeting, case)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn check_holds(&self, steady: Option<&Steady>, cells: &[Access], hold: Hold, solver: &mut Solver) -> Result<()> {
        let members = if cells.is_empty() { Vec::new() } else { self.members(steady) };
        for cell in cells {
            require!(self.can_hold(&members, cell, hold, solver)?, "{cell} cannot be kept in a register");
        }
        Ok(())
    }

    fn check_steady(&self, steady: &Steady, solver: &mut Solver) -> Result<()> {
        let (layout, region) = (&self.site.layout, self.within(&steady.region));
        let is_interval = |bound: &Affine| bound.slope(&Var::Loop(layout.swept)).is_some() && !layout.is_inner(bound);
        let is_uniform = !steady.region.iter().chain(&steady.inner).any(|bound| layout.is_in_block(bound));
        require!(is_uniform && steady.region.iter().all(is_interval), "a steady region is not one interval");
        for part in &self.site.parts {
            let is_right = match steady.parts.contains(&part.id) {
                true => {
                    let unmasked = all(&[&part.constraints, &self.site.usually(part.placed_body()).1]);
                    solver.implies_all(&all(&[&region, &steady.inner]), &unmasked)?
                        && solver.implies_all(&all(&[&region, &part.constraints]), &steady.inner)?
                }
                false => !solver.admits(&region, &part.constraints)?,
            };
            require!(is_right, "{} needs a mask in a steady region", part.id);
        }
        self.check_holds(Some(steady), &steady.held, Hold::Block, solver)?;
        self.check_holds(Some(steady), &steady.transposed, Hold::Trip, solver)
    }

    /// Those of some cells that can stay in registers while one vector of the border makes the trips up to `lasts`.
    pub fn held_while_calm(&self, lasts: &[Affine], cells: &[Access], solver: &mut Solver) -> Result<Vec<Access>> {
        let (layout, site) = (&self.site.layout, &self.site.one_vector());
        let (proof, mut members, mut held) = (Proof { site, ..*self }, Vec::new(), Vec::new());
        for mut member in proof.members(None) {
            member.constraints.extend(lasts.iter().map(|last| last - layout.time()));
            members.extend(solver.admits(&proof.within(&[]), &member.constraints)?.then_some(member));
        }
        for cell in cells {
            let in_vector = cell.map(&|subscript| layout.in_one_vector(subscript));
            held.extend(proof.can_hold(&members, &in_vector, Hold::Row, solver)?.then(|| cell.clone()));
        }
        Ok(held)
    }

    fn check_calm(&self, Calm { lasts, held }: &Calm, solver: &mut Solver) -> Result<()> {
        let layout = &self.site.layout;
        let moves = |var: &Var| layout.is_sweeping(var) || layout.lane.is_some_and(|lane| lane.var() == *var);
        let has_one_sweep = !self.site.kernel.border.is_jammed && layout.lane.is_some() && layout.sweeping.len() == 1;
        require!(has_one_sweep && !lasts.iter().any(|last| last.any(&moves)), "calm trips are not one interval");
        require!(self.held_while_calm(lasts, held, solver)? == *held, "a cell cannot be kept in a register while calm");
        Ok(())
    }

    pub fn check(&self, solver: &mut Solver) -> Result<()> {
        let border = &self.site.kernel.border;
        self.site.kernel.steady.iter().try_for_each(|steady| self.check_steady(steady, solver))?;
        require!(self.site.layout.has_chain || *border == Default::default(), "a border without a chain has no sweep");
        border.calm.iter().try_for_each(|calm| self.check_calm(calm, solver))?;
        self.check_holds(None, &border.held, if border.is_jammed { Hold::Block } else { Hold::Row }, solver)
    }
}
