//! Contracts each temporary to the cells that are in use at one time.
//!
//! A temporary sinks into each loop whose trips share none of its cells. Where it stops, it needs only the window
//! of cells that one trip touches.

use super::Limits;
use crate::check::storage::{fits_register, stays_within, surroundings};
use crate::plan::{self, Home, Homes, Loop, Node, Placed, Refusal, Result, Rewritten, Span, Window};
use crate::scop::{Affine, ArrayId, Scop, Solver, all};
use itertools::Itertools;

/// A window of more cells counts as growing with the problem.
const MOST_FIXED_CELLS: i64 = 4096;

/// Some constraints, and a value wherever they hold.
pub type Use = (Vec<Affine>, Affine);

/// The values of some uses within one trip of the first `depth` loops, if their number is a constant.
pub fn fixed_span(uses: &[Use], depth: usize, solver: &mut Solver) -> Result<Option<Span>> {
    let mut bases = Vec::new();
    for (constraints, value) in uses.iter().take(2) {
        let range = solver.range(constraints, value, &|var| var.is_known_at(depth))?;
        bases.extend(range.spans().filter_map(|(low, count)| Some((count.as_constant()?, low.clone()))));
        // Bounds that others make redundant are lost in a range, yet a tile's own are the ones to have.
        bases.extend(
            constraints.iter().map(|bound| (i64::MAX, value - bound)).filter(|(_, base)| base.is_known_at(depth)),
        );
    }
    'bases: for (_, base) in bases.into_iter().sorted().dedup() {
        let (mut below, mut above) = (i64::MAX, i64::MIN);
        for (constraints, value) in uses {
            let Some(least) = solver.minimum(constraints, &(value - &base))? else { continue 'bases };
            let Some(most) = solver.minimum(constraints, &(&base - value))? else { continue 'bases };
            (below, above) = (below.min(least), above.max(-most));
        }
        return Ok(Some(Span { least: base + below, count: above - below + 1 }));
    }
    Ok(uses.is_empty().then(|| Span { least: 0.into(), count: 1 }))
}

/// The subscript that should be contiguous: the one along the lanes of most accesses in the deepest parts.
fn lane_subscript(scop: &Scop, array: ArrayId, order: &[Node]) -> Option<usize> {
    let grids = plan::launches(order).into_iter().filter_map(|(_, launch)| launch.grid().pop()).map(|last| &last.row);
    let rows = plan::kernels(order).flat_map(|kernel| &kernel.lanes).map(|lanes| &lanes.row).chain(grids).flatten();
    let votes = rows.flat_map(|(part, time)| {
        let (dim, depth) = (time.dims().pop(), scop.statements[*part].depth());
        let along = move |it: &Affine| dim.is_some_and(|dim| it.dims().contains(&dim));
        scop.body(*part).accesses_of(array).filter_map(move |it| Some((depth, it.subscripts.iter().rposition(along)?)))
    });
    let ranked = votes.counts().into_iter().map(|((depth, subscript), count)| (depth, count, subscript));
    ranked.max().map(|(.., subscript)| subscript)
}

/// The windows of a temporary within one trip of some loops.
pub(super) fn windows(
    scop: &Scop,
    array: ArrayId,
    order: &[Node],
    around: &[&Loop],
    solver: &mut Solver,
) -> Result<Vec<Window>> {
    let mut accesses = Vec::new();
    for user in scop.users(array).into_iter().map(|user| Placed::new(scop, user).within(around, 0)) {
        let (constraints, body) = (all(&[&user.constraints, &scop.context]), user.placed_body());
        if !solver.is_empty(&constraints)? {
            accesses.extend(body.accesses_of(array).dedup().map(|access| (constraints.clone(), access.clone())));
        }
    }
    let (rank, along_lanes) = (scop.rank(array), lane_subscript(scop, array, order));
    let window = |axis: usize| {
        let uses = accesses.iter().map(|(constraints, access)| (constraints.clone(), access.subscripts[axis].clone()));
        Ok(Window { axis, span: fixed_span(&uses.collect_vec(), around.len(), solver)? })
    };
    (0..rank).sorted_by_key(|axis| Some(*axis) == along_lanes).map(window).collect()
}

pub fn homes(subject: &Rewritten, order: &[Node], limits: Limits, solver: &mut Solver) -> Result<Homes> {
    let (scop, mut homes) = (&subject.scop, Homes::new());
    for array in scop.arrays.indices().filter(|array| scop.is_temporary(*array) && !scop.users(*array).is_empty()) {
        if fits_register(subject, array, order, solver)? {
            homes.insert(array, Home::Register);
            continue;
        }
        let (around, mut depth) = (surroundings(order, &scop.users(array)).0, 0);
        while depth < around.len() && stays_within(subject, array, &[&around[depth].row], solver)? {
            depth += 1;
        }
        let mut windows = windows(scop, array, order, &around[..depth], solver)?;
        if windows.iter().filter(|window| window.span.as_ref().is_none_or(|span| span.count > MOST_FIXED_CELLS)).count()
            > limits.growing_dims
        {
            return Err(Refusal::TooMuchScratch);
        }
        // Rows whose length is a large power of two would all fall into the same sets of the cache.
        let (bytes, room) = (scop.bytes(array), &limits.target.capacities);
        let last = windows.iter_mut().filter(|window| window.is_wide()).skip(1).last().and_then(|it| it.span.as_mut());
        if let Some(span) = last.filter(|span| span.count * bytes % (room.cache_way_lines * room.line_bytes) == 0) {
            span.count += room.line_bytes / bytes;
        }
        homes.insert(array, Home::Buffer { depth, windows });
    }
    Ok(homes)
}
