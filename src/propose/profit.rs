//! The sizes below which the original loops are as fast, as a test that is cheap enough for every call.

use crate::cost::Model;
use crate::plan::{self, Kernel, Node, PartId, Row, Threshold};
use crate::presburger::Result;
use crate::scop::{Access, Affine, Solver, Var};
use itertools::{Itertools, chain};

/// The share of the original's time that a plan may take at most.
pub const GAIN: f64 = 0.8;
/// The least that a kernel's loops need to spend their time in its steady part.
const LEAST_ROWS: i64 = 4;
const LEAST_CHAIN: i64 = 3;
const LEAST_SWEPT_VECTORS: i64 = 6;
const LEAST_BLOCKS_IN_PLACE: i64 = 8;

/// Some coordinates, and the least product of their spans.
type Need = (Vec<usize>, i64);

/// What a kernel needs of a part that has so many slanted bounds.
fn kernel_needs(kernel: &Kernel, part: PartId, slants: u32) -> Vec<Need> {
    let (width, leading) = (i64::from(kernel.width), |row: &Row| row[&part].dims().pop());
    let lanes = kernel.lanes.as_ref().map(|lanes| match kernel.chain.is_empty() {
        // Where a block feeds itself, a whole band along the diagonal is border.
        _ if kernel.lanes_first => (&lanes.row, LEAST_BLOCKS_IN_PLACE * lanes.size),
        true => (&lanes.row, LEAST_SWEPT_VECTORS * width),
        false => (&lanes.row, if kernel.is_aligned { width } else { 2 * (1 + i64::from(slants)) * width }),
    });
    let sides = chain(lanes, kernel.rows.iter().map(|rows| (&rows.row, LEAST_ROWS)));
    let sums = (kernel.chain.iter().filter_map(leading).collect(), LEAST_CHAIN);
    let needs = sides.map(|(row, least)| (Vec::from_iter(leading(row)), least)).chain([sums]);
    needs.filter(|(dims, _)| !dims.is_empty()).collect()
}

/// The thresholds of an order. With `in_cache`, it gains even on data that is there already.
pub fn thresholds(model: Model, order: &[Node], in_cache: bool, solver: &mut Solver) -> Result<Vec<Threshold>> {
    let main = model.main(&plan::parts(order));
    let (statement, room, mut spans) = (&model.scop.statements[main], &model.target.capacities, Vec::new());
    for dim in statement.dims() {
        let range = solver.range(&model.scop.instances(main), &dim, &|var| matches!(var, Var::Param(_)))?;
        spans.push(range.spans().map(|(_, count)| count).min_by_key(|count| (count.has_floor(), count.terms().len())));
    }
    // A triangle has fewer instances than its box, and more of them lie at a border.
    let signs =
        |bound: &Affine| bound.terms().iter().filter(|it| matches!(it.0, Var::Dim(_))).map(|it| it.1 > 0).collect_vec();
    let slants = statement.domain.iter().filter(|bound| !signs(bound).iter().all_equal()).count().min(2) as u32;
    let packing = if plan::kernels(order).any(|kernel| kernel.is_aligned) { room.packing_factor } else { 1 };
    let mut needs: Vec<Need> = vec![((0..statement.depth()).collect(), (room.guard_instances * packing) << slants)];
    let dims = |access: &Access| access.subscripts.iter().flat_map(Affine::dims).sorted().dedup().collect_vec();
    let widest = statement.body.accesses().max_by_key(|access| dims(access).len()).filter(|_| !in_cache);
    needs.extend(widest.map(|widest| (dims(widest), 2 * model.target.l2_bytes / model.scop.bytes(widest.array))));
    let kernels = plan::kernels(order).filter(|kernel| kernel.parts.contains(&main));
    needs.extend(kernels.flat_map(|kernel| kernel_needs(kernel, main, slants)));
    let threshold = |(dims, least): Need| {
        let mut factors = dims.iter().filter_map(|dim| spans[*dim].clone()).collect_vec();
        let fixed = factors.extract_if(.., |factor| factor.as_constant().is_some()).map(|factor| factor.constant());
        Threshold { least: (least - 1) / fixed.fold(1, i64::saturating_mul).max(1) + 1, factors }
    };
    Ok(needs.into_iter().map(threshold).filter(|threshold| threshold.least > 1).collect())
}
