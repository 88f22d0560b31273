//! Proves that each temporary's home keeps its values apart, and that each pack holds what its reader would compute.

use super::gpu::stays_in_thread;
use super::kernel::Proof;
use super::require_whole;
use crate::deps::Dependence;
use crate::plan::{
    self, Home, Kernel, Loop, Node, Pack, PartId, Placed, Plan, Result, Rewritten, Row, Window, require, sites,
};
use crate::scop::{Access, Affine, ArrayId, Class, Solver, Var, all};
use itertools::Itertools;

/// The loops around all users of an array, and the kernel if they are all in one.
pub fn surroundings<'p>(order: &'p [Node], users: &[PartId]) -> (Vec<&'p Loop>, Option<&'p Kernel>) {
    let has_all = |node: &Node| users.iter().all(|user| node.parts().contains(user));
    match plan::nodes(order).into_iter().rfind(|(_, node)| has_all(node)) {
        Some((around, Node::Loop(looped))) => ([around, vec![looped]].concat(), None),
        Some((around, Node::Kernel(kernel))) => (around, Some(kernel)),
        other => (other.map_or(Vec::new(), |(around, _)| around), None),
    }
}

/// Whether all instances that share a cell of an array have the same value of each row.
pub fn stays_within(subject: &Rewritten, array: ArrayId, rows: &[&Row], solver: &mut Solver) -> Result<bool> {
    let dependences = subject.dependences.iter().filter(|it| it.array == Some(array));
    for (row, dependence) in itertools::iproduct!(rows, dependences) {
        if !solver.vanishes(&dependence.relation, &dependence.along(row))? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether each lane of a kernel needs one cell of a temporary at a time, as the array's own type.
pub fn fits_register(subject: &Rewritten, array: ArrayId, order: &[Node], solver: &mut Solver) -> Result<bool> {
    let (scop, users) = (&subject.scop, subject.scop.users(array));
    let (around, Some(kernel)) = surroundings(order, &users) else { return Ok(false) };
    let mut touches = users.iter().flat_map(|user| scop.body(*user).touches()).filter(|it| it.access.array == array);
    let rows = around.iter().map(|outer| &outer.row).chain(kernel.axes()).collect_vec();
    Ok(scop.accesses_of(array).all_equal()
        && touches.all(|touch| touch.ty == scop.arrays[array].element)
        && stays_within(subject, array, &rows, solver)?)
}

/// Whether a value lies in a window, which is fixed by the first `depth` loops, wherever some constraints hold.
pub(super) fn is_inside(
    window: &Window,
    depth: usize,
    value: &Affine,
    facts: &[Affine],
    solver: &mut Solver,
) -> Result<bool> {
    let Some(span) = &window.span else { return Ok(true) };
    Ok(span.least.is_known_at(depth) && solver.implies_all(facts, &value.among(&span.least, span.count))?)
}

pub fn check_homes(subject: &Rewritten, plan: &Plan, solver: &mut Solver) -> Result<()> {
    let scop = &subject.scop;
    let temporaries = scop.arrays.indices().filter(|array| scop.is_temporary(*array) && !scop.users(*array).is_empty());
    require!(temporaries.eq(plan.homes.keys().copied()), "the homes are not those of the temporaries in use");
    for (&array, home) in &plan.homes {
        let (name, users) = (&scop.arrays[array].name, scop.users(array));
        let Home::Buffer { depth, windows } = home else {
            let fits = fits_register(subject, array, &plan.order, solver)?
                || stays_in_thread(subject, array, &plan.order, solver)?;
            require!(fits, "{name} has more than one value in a lane");
            continue;
        };
        let around = surroundings(&plan.order, &users).0.into_iter().take(*depth).collect_vec();
        let rows = around.iter().map(|outer| &outer.row).collect_vec();
        let is_private = around.len() == *depth && stays_within(subject, array, &rows, solver)?;
        require!(is_private, "a value of {name} outlives a trip of the {depth} outer loops");
        for user in users.iter().map(|user| Placed::new(scop, *user).within(&around, 0)) {
            let constraints = all(&[&user.constraints, &scop.context]);
            for access in user.placed_body().accesses_of(array) {
                let axes = windows.iter().map(|window| window.axis).sorted();
                require!(axes.eq(0..access.subscripts.len()), "a subscript of {name} has no window of its own");
                for window in windows {
                    let fits = is_inside(window, *depth, &access.subscripts[window.axis], &constraints, solver)?;
                    require!(fits, "{} touches {name} outside its buffer", user.id);
                }
            }
        }
    }
    Ok(())
}

impl Proof<'_> {
    /// For each node of a part, whether it may be computed early and for any number of times.
    pub fn movable(&self, part: &Placed) -> Vec<bool> {
        let mut movable: Vec<bool> = Vec::new();
        for node in &part.body.nodes {
            let is_plain = node.read().is_none_or(|read| !read.is_indirect() && !self.is_register(read.array));
            let is_quiet = node.errno() == 0 && node.class() != Some(Class::Trapping) && node.when.is_none();
            movable.push(is_plain && is_quiet && node.needs().iter().all(|need| movable[*need]));
        }
        movable
    }

    /// Whether an instance in one run of the loop at `depth` stores to a cell before the part, within `region`, reads it.
    fn is_fed(
        &self,
        part: &Placed,
        read: &Access,
        depth: usize,
        region: &[Affine],
        solver: &mut Solver,
    ) -> Result<bool> {
        let (frames, reader) = (&self.site.frames, all(&[&part.constraints, region, &self.site.layout.block()]));
        let feeds = |it: &&Dependence| it.flow && it.target == part.id && it.array == Some(read.array);
        for dependence in
            self.subject.dependences.iter().filter(feeds).filter(|it| frames[depth].row.contains_key(&it.source))
        {
            let placed =
                |var: &Var| if let Var::Twin(dim) = var { Some(part.dims[*dim as usize].clone()) } else { None };
            let mut pairs = dependence.relation.iter().map(|constraint| constraint.substitute(&placed)).collect_vec();
            pairs.extend(self.subject.scop.body(dependence.source).target.meets(read));
            for (outer, counter) in frames[..depth].iter().zip(0..) {
                pairs.extend(outer.row[&dependence.source].among(&(Affine::counter(counter) * outer.tile), outer.tile));
            }
            if solver.admits(&reader, &pairs)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether all that a node reads is final before the loop at `depth`: for the steady versions, or for the border too.
    pub fn is_final(
        &self,
        part: &Placed,
        node: usize,
        depth: usize,
        at_border: bool,
        solver: &mut Solver,
    ) -> Result<bool> {
        let versions = self.site.kernel.steady.iter().filter(|steady| steady.parts.contains(&part.id));
        let regions = if at_border { vec![&[][..]] } else { versions.map(|steady| &steady.region[..]).collect() };
        for ((_, read), region) in part.operand(node).reads().cartesian_product(regions) {
            let is_there =
                !matches!(self.homes.get(&read.array), Some(Home::Buffer { depth: inner, .. }) if *inner > depth);
            if !is_there || self.is_fed(part, read, depth, region, solver)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The values of the windows' counters at which a part runs, if one conjunction says so exactly.
    pub fn pack_domain(
        &self,
        part: &Placed,
        depth: usize,
        windows: &[Window],
        solver: &mut Solver,
    ) -> Result<Option<Vec<Affine>>> {
        let kept = |var: &Var| var.is_known_at(depth) || windows.iter().any(|window| window.counter() == *var);
        Ok(solver.project(&self.instances(part), &kept)?.into_iter().exactly_one().ok())
    }

    pub fn check_pack(&self, pack: &Pack, solver: &mut Solver) -> Result<()> {
        let (site, Pack { node, depth, windows, .. }) = (self.site, pack);
        let name = format!("the pack of node {node} of {}", pack.part);
        let part = site.part(pack.part).filter(|part| self.movable(part).get(*node) == Some(&true));
        let part = part.filter(|_| site.kernel.is_aligned && *depth < site.frames.len());
        let part = part.ok_or_else(|| plan::Refusal::Illegal(format!("{name} cannot be filled early")))?;
        require!(self.is_final(part, *node, *depth, pack.at_border, solver)?, "{name} would hold stale values");
        let (operand, counters) = (part.operand(*node), windows.iter().map(Window::counter).collect_vec());
        let mut expressions = operand.nodes.iter().flat_map(|node| node.expressions());
        let is_told_apart = expressions.all(|it| !it.any(&|var| !var.is_known_at(*depth) && !counters.contains(var)));
        let are_inner = counters.iter().all_unique() && counters.iter().all(|counter| !counter.is_known_at(*depth));
        require!(is_told_apart && are_inner, "{name} has one cell for several values");
        // Anything more might read what the original does not.
        let needed = self.pack_domain(part, *depth, windows, solver)?.unwrap_or(vec![(-1).into()]);
        let is_exact =
            solver.implies_all(&self.instances(part), &pack.domain)? && solver.implies_all(&pack.domain, &needed)?;
        require!(is_exact, "{name} is not filled just where it is needed");
        for window in windows {
            require!(
                is_inside(window, *depth, &window.counter().into(), &pack.domain, solver)?,
                "{name} overruns its buffer"
            );
        }
        require_whole(&pack.fill, &[PartId::new(0)])?;
        for site in sites(&pack.fill, &[part.filler(pack, operand)], *depth)? {
            require!(site.kernel.packs.is_empty(), "{name} is filled from another");
            Proof { site: &site, ..*self }.check(solver)?;
        }
        Ok(())
    }
}
