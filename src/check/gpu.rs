//! Proves what a GPU's mapping adds to an order: the form of each launch, its registers and its shared memory.

use super::storage::{is_inside, stays_within, surroundings};
use crate::plan::{self, Home, Loop, Node, PartId, Placed, Plan, Points, Result, Rewritten, Role, Staged, require};
use crate::scop::{Access, ArrayId, Scop, Solver, Var, all};
use itertools::{Itertools, chain};

/// The cell of an array that some parts touch in one trip of some loops, if there is just one, as the array's own type.
pub fn only_cell(scop: &Scop, array: ArrayId, parts: &[PartId], loops: &[&Loop]) -> Option<Access> {
    let bodies = parts.iter().map(|part| Placed::new(scop, *part).within(loops, 0).placed_body()).collect_vec();
    let touches = || bodies.iter().flat_map(|body| body.touches()).filter(|touch| touch.access.array == array);
    let cell = touches().map(|touch| touch.access).all_equal_value().ok()?;
    let is_fixed = cell.subscripts.iter().all(|it| !it.has_data() && !it.any(&|var| matches!(var, Var::Dim(_))));
    (is_fixed && touches().all(|touch| touch.ty == scop.arrays[array].element)).then(|| cell.clone())
}

/// Whether each thread of a launch has one cell of an array, and no test on data decides if it is written.
pub fn can_hold(scop: &Scop, array: ArrayId, host: &[&Loop], launch: &Loop) -> bool {
    let (parts, grid) = (plan::parts(&launch.body), launch.grid());
    let is_sure = scop.writers(array).into_iter().all(|writer| scop.body(writer).must_write());
    let has_points = grid.last().is_some_and(|looped| looped.points().is_some());
    is_sure && has_points && only_cell(scop, array, &parts, &[host, &grid].concat()).is_some()
}

/// Whether each value of a temporary stays in one thread, which needs one of them at a time for each of its points.
pub fn stays_in_thread(subject: &Rewritten, array: ArrayId, order: &[Node], solver: &mut Solver) -> Result<bool> {
    let users = subject.scop.users(array);
    let mut around = surroundings(order, &users).0;
    let mut depth = 0;
    while depth < around.len() && stays_within(subject, array, &[&around[depth].row], solver)? {
        depth += 1;
    }
    around.truncate(depth);
    let is_shared = |looped: &Loop| looped.is_spread() && users.iter().any(|user| looped.row.contains_key(user));
    let Some(innermost) = around.last().filter(|_| around.iter().any(|looped| looped.is_launch())) else {
        return Ok(false);
    };
    Ok(!plan::loops(&innermost.body).any(is_shared) && only_cell(&subject.scop, array, &users, &around).is_some())
}

/// Requires that a loop's role is one that it can have in its place.
fn check_place(around: &[&Loop], looped: &Loop) -> Result<()> {
    let (Some(role), launch) = (&looped.role, around.iter().position(|outer| outer.is_launch())) else { return Ok(()) };
    require!(looped.is_launch() == launch.is_none(), "a launch is inside another, or is missing");
    let (inside, is_only) =
        (&around[launch.map_or(0, |at| at + 1)..], around.last().is_none_or(|it| it.body.len() == 1));
    let are_blocks = |loops: &[&Loop]| loops.iter().all(|outer| outer.role == Some(Role::Blocks));
    let has_points = inside.iter().any(|outer| outer.points().is_some());
    let is_team = |outer: &Loop| matches!(outer.role, Some(Role::Team(_)));
    let fits = match role {
        Role::Launch(_) => looped.tile == 1 && looped.row.values().all(|time| time.is_zero()),
        Role::Blocks => is_only && are_blocks(inside),
        Role::Points(points @ Points { threads, copies, together }) => {
            let is_tile =
                |it: &&Loop| it.role == Some(Role::Blocks) && it.row == looped.row && it.tile == points.tile();
            let is_whole = *threads.min(copies).min(together) > 0 && copies % together == 0 && looped.tile == 1;
            let follows_blocks = inside.iter().all(|outer| outer.is_spread() && !is_team(outer));
            is_only && is_whole && follows_blocks && inside.iter().any(is_tile)
        }
        Role::Team(threads) => {
            let is_perfect = !inside.iter().any(|outer| is_team(outer)) || is_only && is_team(around[around.len() - 1]);
            *threads > 0 && looped.tile == 1 && !has_points && is_perfect
        }
        Role::Staging(_) => has_points,
    };
    require!(fits, "a loop cannot have the role {role:?} in its place");
    Ok(())
}

/// Requires that some reads find their cells in a box that a whole block shares, and that no thread changes those.
fn check_staged(scop: &Scop, staged: &Staged, loops: &[&Loop], solver: &mut Solver) -> Result<()> {
    let launch = loops.iter().find(|looped| looped.is_launch()).map_or(Vec::new(), |it| plan::parts(&it.body));
    let is_own =
        |var: &Var| matches!(var, Var::Loop(at) if loops.get(*at as usize).is_some_and(|it| it.points().is_some()));
    let spans = staged.windows.iter().map(|window| window.span.as_ref());
    require!(spans.into_iter().all(|span| span.is_some_and(|it| !it.least.any(&is_own))), "threads differ in a box");
    let mut arrays = Vec::new();
    for (part, node) in &staged.reads {
        require!(loops[loops.len() - 1].row.contains_key(part), "{part} is staged outside its loops");
        let placed = Placed::in_block(scop, *part, loops);
        let body = placed.placed_body();
        let read = body.touches().find(|touch| touch.node == *node && !touch.writes);
        let read =
            read.filter(|touch| !touch.access.is_indirect() && touch.ty == scop.arrays[touch.access.array].element);
        let read =
            read.ok_or_else(|| plan::Refusal::Illegal(format!("node {node} of {part} is no plain read")))?.access;
        let (name, axes) = (&scop.arrays[read.array].name, staged.windows.iter().map(|window| window.axis).sorted());
        require!(!scop.writers(read.array).iter().any(|it| launch.contains(it)), "a copy of {name} would go stale");
        require!(axes.eq(0..read.subscripts.len()), "a subscript of {name} has no window of its own");
        for window in &staged.windows {
            let facts = all(&[&placed.constraints, &scop.context]);
            let fits = is_inside(window, loops.len(), &read.subscripts[window.axis], &facts, solver)?;
            require!(fits, "{part} reads {name} outside shared memory");
        }
        arrays.push(read.array);
    }
    require!(arrays.iter().all_equal_value().is_ok(), "a box in shared memory is not for one array");
    Ok(())
}

pub(super) fn check(subject: &Rewritten, plan: &Plan, solver: &mut Solver) -> Result<()> {
    let scop = &subject.scop;
    if plan::loops(&plan.order).all(|looped| looped.role.is_none()) {
        return Ok(());
    }
    for (around, node) in plan::nodes(&plan.order) {
        let Node::Loop(looped) = node else {
            let is_launched = matches!(node, Node::Part(_)) && around.iter().any(|outer| outer.is_launch());
            require!(is_launched, "a part stays on the host");
            continue;
        };
        require!(looped.mark.is_none(), "a loop is marked for the CPU");
        check_place(&around, looped)?;
        match &looped.role {
            Some(Role::Launch(held)) => {
                let is_own = |array: &ArrayId| *array < scop.arrays.len() && can_hold(scop, *array, &around, looped);
                require!(held.iter().all(is_own), "a thread has several cells of an array that it holds");
            }
            Some(Role::Staging(boxes)) => {
                let loops = chain(around.iter().copied(), [looped]).collect_vec();
                boxes.iter().try_for_each(|staged| check_staged(scop, staged, &loops, solver))?;
            }
            _ => {}
        }
    }
    for (array, home) in &plan.homes {
        let (Home::Buffer { depth, .. }, around) = (home, surroundings(&plan.order, &scop.users(*array)).0) else {
            continue;
        };
        let is_on_host = around.iter().take(*depth).all(|outer| outer.role.is_none());
        require!(is_on_host, "threads would share the buffer of {}", scop.arrays[*array].name);
    }
    Ok(())
}
