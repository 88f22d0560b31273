//! Steps that compute an array into a buffer and copy it back become pairs of steps, there and back, without the copy.
//!
//! The buffer gets the array's border once, before the steps. An odd number of steps ends with one copy.

use super::collapse::Run;
use super::{Lifting, Space};
use hedra::scop::{Access, Affine, Body, Kind, Scop, Statement, Storage, all};
use itertools::{Itertools, izip};

const MOST_REACH: i64 = 8;
const MOST_BORDERS: usize = 16;

/// The loops of a statement, if they are a box.
fn box_of(statement: &Statement) -> Option<Vec<Run>> {
    let runs = (0..statement.depth()).map(|dim| Run::of(statement, dim));
    runs.collect::<Option<_>>().filter(|_| statement.domain.len() == 2 * statement.depth())
}

/// What each subscript adds to its own loop, of those inside the loop over time.
fn offsets(cell: &Access, depth: usize) -> Option<Vec<Affine>> {
    let offsets = cell.subscripts.iter().zip(1..).map(|(subscript, dim)| subscript - Affine::dim(dim)).collect_vec();
    (offsets.len() + 1 == depth && offsets.iter().all(Affine::is_invariant)).then_some(offsets)
}

struct Steps<'a> {
    sweep: &'a Statement,
    copy: &'a Statement,
    runs: Vec<Run>,
    /// The cell of the array that the sweep's result ends in.
    result: Access,
    /// How far from that each read of the array is.
    shifts: Vec<Vec<i64>>,
    /// These are 0 if the copy takes just the cells that the sweep makes.
    gaps: Vec<Affine>,
}

impl<'a> Steps<'a> {
    fn of(scop: &'a Scop) -> Option<Steps<'a>> {
        let [sweep, copy] = &scop.statements.raw[..] else { return None };
        let ([source], depth) = (&copy.body.nodes[..], sweep.depth()) else { return None };
        let (source, buffer, array) = (source.read()?, sweep.body.target.array, copy.body.target.array);
        let is_sure = |own: &Statement| own.body.touches().all(|touch| !touch.is_conditional) && own.depth() == depth;
        let has_form = depth > 1 && scop.statements.iter().all(is_sure) && sweep.position[0] == copy.position[0];
        let is_through_buffer = matches!(scop.arrays[buffer].storage, Storage::Scratch { .. })
            && matches!(scop.arrays[array].storage, Storage::Memory { .. })
            && source.array == buffer
            && scop.bytes(buffer) == scop.bytes(array)
            && sweep.body.accesses_of(buffer).count() == 1;
        (has_form && is_through_buffer && sweep.position[1] != copy.position[1]).then_some(())?;

        let (runs, copied) = (box_of(sweep)?, box_of(copy)?);
        let (made, taken, put) =
            (offsets(&sweep.body.target, depth)?, offsets(source, depth)?, offsets(&copy.body.target, depth)?);
        let mut gaps = runs.iter().zip(&copied).map(|(a, b)| &a.trips - &b.trips).collect_vec();
        gaps.extend(
            izip!(&runs[1..], &copied[1..], &made, &taken)
                .map(|(a, b, made, taken)| &a.first + made - &b.first - taken),
        );
        gaps.push(&runs[0].first - &copied[0].first);
        let subscripts = izip!(&sweep.body.target.subscripts, &taken, &put).map(|(own, taken, put)| own + put - taken);
        let result = Access { array, subscripts: subscripts.collect() };
        let shift = |read: &Access| {
            let each = read.subscripts.iter().zip(&result.subscripts).map(|(a, b)| (a - b).as_constant());
            each.map(|own| own.filter(|own| own.abs() <= MOST_REACH)).collect::<Option<Vec<i64>>>()
        };
        let shifts =
            sweep.body.accesses_of(array).map(shift).collect::<Option<Vec<_>>>()?.into_iter().unique().collect_vec();
        let borders: usize = shifts.iter().flatten().filter(|own| **own != 0).count();
        let may_fit = gaps.iter().all(|gap| gap.as_constant().is_none_or(|gap| gap == 0));
        (may_fit && (1..=MOST_BORDERS).contains(&borders)).then_some(Steps { sweep, copy, runs, result, shifts, gaps })
    }

    /// How far the reads reach below and above the results along one subscript.
    fn reach(&self, at: usize) -> (i64, i64) {
        self.shifts.iter().fold((0, 0), |(below, above), shift| (below.max(-shift[at]), above.max(shift[at])))
    }

    /// The buffer's cell for one of the array's.
    fn twin(&self, cell: &Access) -> Access {
        let each = izip!(0.., &cell.subscripts, &self.result.subscripts, &self.sweep.body.target.subscripts);
        let subscripts = each.map(|(at, own, result, made)| own - result + made + self.reach(at).0);
        Access { array: self.sweep.body.target.array, subscripts: subscripts.collect() }
    }

    /// A copy outside the loop over time, for the sweep's instances that meet some more constraints.
    fn once(&self, [to, from]: [Access; 2], more: &[Affine], places: [u32; 2]) -> Statement {
        let (depth, body) = (self.sweep.depth(), Body::copy(to, from, self.copy.body.ty()));
        let outer = (0..depth).map(|dim| Affine::dim(dim.saturating_sub(1))).collect_vec();
        let inner = self.sweep.domain.iter().filter(|bound| !bound.dims().contains(&0));
        let domain = inner.chain(more).map(|bound| bound.at(&outer)).chain([&self.runs[0].trips - 1]).collect();
        let position = std::iter::once(places[0] * MOST_BORDERS as u32 + places[1]).chain(vec![0; depth - 1]).collect();
        Statement { position, domain, body: body.map(&|own| own.at(&outer)), line: self.copy.line }
    }

    /// Copies of the cells that are read and not written.
    fn borders(&self) -> Vec<Statement> {
        let mut borders = Vec::new();
        for shift in &self.shifts {
            let subscripts = self.result.subscripts.iter().zip(shift).map(|(own, by)| own + *by).collect();
            let (cell, mut inside) = (Access { subscripts, ..self.result }, Vec::new());
            for (dim, run, by) in izip!(1.., &self.runs[1..], shift).filter(|(.., by)| **by != 0) {
                let place = Affine::dim(dim) + *by - &run.first;
                let within = if *by < 0 { place } else { &run.trips - place - 1 };
                let (cells, outside) = ([self.twin(&cell), cell.clone()], all(&[&inside, &[within.violated()]]));
                borders.push(self.once(cells, &outside, [0, borders.len() as u32]));
                inside.push(within);
            }
        }
        borders
    }

    /// The first or the second step of each pair.
    fn step(&self, turn: u32) -> Statement {
        let (time, done) = (&self.runs[0], Affine::dim(0) * 2 + i64::from(turn));
        let mut dims = self.sweep.dims();
        dims[0] = &time.first + &done;
        let mut body = Body { target: self.result.clone(), ..self.sweep.body.clone() };
        match turn {
            0 => body.target = self.twin(&self.result),
            _ => {
                for node in &mut body.nodes {
                    if let Some(read) = node.read().filter(|read| read.array == self.result.array) {
                        node.kind = Kind::Read(self.twin(read));
                    }
                }
            }
        }
        let inner = self.sweep.domain.iter().filter(|bound| !bound.dims().contains(&0)).cloned();
        let domain = [Affine::dim(0), &time.trips - done - 1].into_iter().chain(inner).collect();
        let position = [MOST_BORDERS as u32, turn].into_iter().chain(vec![0; dims.len() - 1]).collect();
        Statement { position, domain, body: body.map(&|own| own.at(&dims)), line: self.sweep.line }
    }
}

/// The SCoP without its copy, if it has that form, and what must be 0 for the two to mean the same.
pub fn alternate(scop: &Scop, space: &mut Space) -> Lifting<Option<(Scop, Vec<Affine>)>> {
    let Some(steps) = Steps::of(scop) else { return Ok(None) };
    let equal = steps.gaps.iter().flat_map(|gap| gap.equals(&0.into())).collect_vec();
    if !space.is_feasible(&equal)? {
        return Ok(None);
    }
    let trips = &steps.runs[0].trips;
    let is_odd = trips - trips.floor_div(2) * 2 - 1;
    let last = steps.once([steps.result.clone(), steps.twin(&steps.result)], &[is_odd], [2, 0]);
    let statements = steps.borders().into_iter().chain([steps.step(0), steps.step(1), last]).collect();
    let mut paired = Scop { statements, ..scop.clone() };
    if let Storage::Scratch { elements, .. } = &mut paired.arrays[steps.sweep.body.target.array].storage {
        for (count, (below, above)) in elements.iter_mut().zip((0..).map(|at| steps.reach(at))) {
            *count = &*count + (below + above);
        }
    }
    Ok(Some((paired, steps.gaps)))
}
