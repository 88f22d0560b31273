//! Ways to change one decision of a plan, with no regard for whether it stays right.

use fastrand::Rng;
use hedra::plan::{Home, Kernel, Mark, Node, Placed, Plan, Row, Window, kernels_mut, sites};
use hedra::scop::{Affine, Scop};

/// The SCoP is that of the plan's parts.
type Spoil = fn(&mut Plan, &Scop, &mut Rng);

pub const WAYS: [(&str, Spoil); 7] = [
    ("order", |plan, _, rng| order(&mut plan.order, rng)),
    ("instances", instances),
    ("accesses", accesses),
    ("contraction", contraction),
    ("masks", |plan, _, rng| {
        rng.choice(kernels_mut(&mut plan.order)).into_iter().for_each(|kernel| masks(kernel, rng))
    }),
    ("packs", |plan, _, rng| kernels_mut(&mut plan.order).into_iter().for_each(|kernel| packs(kernel, rng))),
    ("registers", registers),
];

fn order(nodes: &mut [Node], rng: &mut Rng) {
    let reverse = |row: &mut Row| row.values_mut().for_each(|time| *time = -&*time);
    if nodes.len() > 1 && rng.bool() {
        return nodes.rotate_left(1);
    }
    match rng.choice(nodes) {
        Some(Node::Loop(looped)) => match (rng.u32(..7), &mut looped.body[..]) {
            (0, _) => reverse(&mut looped.row),
            (1, _) => looped.mark = Some(Mark::Parallel),
            (2, _) => looped.tile += 1,
            (3, [Node::Loop(inner)]) => std::mem::swap(&mut looped.row, &mut inner.row),
            (_, body) => order(body, rng),
        },
        Some(Node::Kernel(kernel)) => match (rng.u32(..3), kernel.lanes.as_mut(), kernel.chain.first_mut()) {
            (0, Some(lanes), Some(row)) => std::mem::swap(&mut lanes.row, row),
            (1, _, Some(row)) => reverse(row),
            (1, Some(lanes), None) => reverse(&mut lanes.row),
            _ => kernel.parts.reverse(),
        },
        _ => {}
    }
}

/// Moves one of some expressions by a little.
fn nudge(expressions: &mut [Affine], rng: &mut Rng) {
    rng.choice(expressions).into_iter().for_each(|expression| *expression = &*expression + [-2, -1, 1][rng.usize(..3)]);
}

fn instances(plan: &mut Plan, scop: &Scop, rng: &mut Rng) {
    let Some((id, part)) = rng.choice(plan.rewrite.parts.iter_mut_enumerated()) else { return };
    match rng.u32(..3) {
        0 => part.turn += [-1, 1][rng.usize(..2)],
        _ => nudge(part.domain.insert(scop.statements[id].domain.clone()), rng),
    }
}

fn accesses(plan: &mut Plan, _: &Scop, rng: &mut Rng) {
    let moved = plan.rewrite.parts.iter_mut().filter(|part| part.target.is_some() || !part.reads.is_empty());
    let Some(part) = rng.choice(moved.collect::<Vec<_>>()) else { return };
    match rng.u32(..4) {
        0 => drop(part.reads.pop_first()),
        1 => part.target = None,
        _ => {
            let cell = rng.choice(part.reads.values_mut().chain(&mut part.target).collect::<Vec<_>>()).unwrap();
            if rng.bool() {
                nudge(&mut cell.subscripts, rng)
            } else {
                cell.subscripts.iter_mut().take(1).for_each(|first| *first = 0.into())
            }
        }
    }
}

fn shrink(windows: &mut [Window], rng: &mut Rng) {
    match rng.choice(windows).map(|window| &mut window.span) {
        Some(Some(span)) if rng.bool() => span.count -= 1,
        Some(Some(span)) => nudge(std::slice::from_mut(&mut span.least), rng),
        Some(span) => *span = Some(hedra::plan::Span { least: 0.into(), count: 8 }),
        None => {}
    }
}

fn contraction(plan: &mut Plan, _: &Scop, rng: &mut Rng) {
    match (rng.u32(..4), rng.choice(plan.homes.values_mut())) {
        (0, Some(home)) => *home = Home::Register,
        (1, Some(Home::Buffer { depth, .. })) => *depth += 1,
        (_, Some(Home::Buffer { windows, .. })) => shrink(windows, rng),
        _ => {}
    }
}

fn masks(kernel: &mut Kernel, rng: &mut Rng) {
    let Some(steady) = rng.choice(&mut kernel.steady) else { return };
    match rng.u32(..5) {
        0 => drop(steady.parts.pop()),
        1 => steady.parts = kernel.parts.clone(),
        2 => nudge(&mut steady.inner, rng),
        _ => nudge(&mut steady.region, rng),
    }
}

fn packs(kernel: &mut Kernel, rng: &mut Rng) {
    let Some(pack) = rng.choice(&mut kernel.packs) else { return };
    match rng.u32(..5) {
        0 => pack.at_border = true,
        1 => pack.depth = pack.depth.saturating_sub(1),
        2 => nudge(&mut pack.domain, rng),
        3 => pack.node += 1,
        _ => shrink(&mut pack.windows, rng),
    }
}

fn registers(plan: &mut Plan, scop: &Scop, rng: &mut Rng) {
    let sites = sites(&plan.order, &Placed::all(scop), 0).unwrap();
    for (site, kernel) in sites.iter().zip(kernels_mut(&mut plan.order)) {
        let body = rng.choice(&site.parts).unwrap().placed_body();
        let cell = rng.choice(body.accesses().collect::<Vec<_>>()).unwrap().clone();
        if let Some(calm) = kernel.border.calm.as_mut() {
            if rng.bool() {
                calm.held.push(cell)
            } else {
                calm.lasts.iter_mut().for_each(|last| *last = &*last + 2)
            }
            continue;
        }
        match (rng.u32(..4), kernel.steady.first_mut()) {
            (0, _) => kernel.border.is_jammed = !kernel.chain.is_empty(),
            (1, Some(steady)) => steady.held.push(cell),
            (2, Some(steady)) => steady.transposed.push(cell),
            _ => kernel.border.held.push(cell),
        }
    }
}
