//! Gives an imported schedule vectors, register tiles and threads, without changing its order.
//!
//! The innermost loops become a kernel wherever the legality checker accepts one, and stay plain loops otherwise.

use super::Mark;
use super::levels::{Level, Nest, plain};
use crate::deps::Dependence;
use crate::lower::{Bound, Code, Finish};
use crate::plan::{self, Block, Kernel, Loop, Plan};
use crate::presburger::Result;
use crate::scop::{Affine, Kind, Scop, Solver, Type, Var};
use crate::target::Settings;

/// The largest blocks that are unrolled without a mark, and with one.
const USUAL_ROWS: i64 = 12;
const MOST_ROWS: i64 = 64;
const MOST_VECTORS: i64 = 8;
/// The most copies of statements that unrolling may make.
const MOST_COPIES: usize = 4096;

pub struct Backend<'a> {
    pub scop: &'a Scop,
    pub dependences: &'a [Dependence],
    pub settings: &'a Settings,
    /// For each statement.
    pub pack: &'a [bool],
    pub solver: &'a mut Solver,
    pub makes_kernels: bool,
    /// Whether the user has said which loops get threads.
    pub threads_are_marked: bool,
    /// The trips of the loops that are to be unrolled, but are in no kernel.
    pub unrolled: Vec<i64>,
    /// The marks that have had no effect, in words.
    pub unmet: Vec<String>,
}

impl Backend<'_> {
    /// Whether a part of a plan, inside some loops, keeps the dependences among its statements.
    fn allows(&mut self, outer: &[&Level], part: &Plan) -> Result<bool> {
        let inside = part.statements();
        let others = (0..self.scop.statements.len()).filter(|own| !inside.contains(own)).map(Plan::Statement);
        let whole =
            Plan::Sequence(others.chain([outer.iter().rfold(part.clone(), |body, own| own.around(body))]).collect());
        let among = self.dependences.iter().filter(|own| inside.contains(&own.source) && inside.contains(&own.target));
        Ok(plan::check(self.scop, &whole, &among.cloned().collect::<Vec<_>>(), self.solver)?.is_none())
    }

    pub fn plan(&mut self, nests: &[Nest], outer: &[&Level], in_threads: bool) -> Result<Plan> {
        let mut parts = Vec::new();
        for nest in nests {
            parts.push(match nest {
                Nest::Statement(own) => Plan::Statement(*own),
                Nest::Loop(own) => self.level(own, outer, in_threads)?,
            });
        }
        Ok(Plan::sequence(parts))
    }

    fn level(&mut self, own: &Level, outer: &[&Level], in_threads: bool) -> Result<Plan> {
        let threaded = |body| Plan::Loop(Box::new(Loop { row: own.row.clone(), tile: own.tile, threads: true, body }));
        let inner = [outer, &[own]].concat();
        let has_work = outer.is_empty() || own.body.iter().any(|nest| matches!(nest, Nest::Loop(_)));
        let wanted =
            if self.threads_are_marked { own.mark == Some(Mark::Parallel) } else { has_work && own.mark.is_none() };
        if wanted && self.settings.threads && !in_threads && self.allows(outer, &threaded(plain(&own.body)))? {
            return Ok(threaded(self.plan(&own.body, &inner, true)?));
        }
        if own.mark == Some(Mark::Parallel) && !in_threads {
            let why = if self.settings.threads { "its trips share memory" } else { "-hedra-parallel is not given" };
            self.unmet.push(format!("the loop {} runs on one thread, since {why}", own.name));
        }
        if let Some(kernel) = self.kernel(own, outer, !in_threads)? {
            return Ok(kernel);
        }
        self.note_unmet(own);
        Ok(own.around(self.plan(&own.body, &inner, in_threads)?))
    }

    fn note_unmet(&mut self, own: &Level) {
        match (own.mark, own.block.filter(|size| *size <= MOST_ROWS)) {
            (Some(Mark::Vector), _) => self.unmet.push(format!(
                "the loop {} is not vectorized: it must be one of the two innermost, over types that have vectors",
                own.name
            )),
            (Some(Mark::Unroll), Some(size)) => self.unrolled.push(size),
            (Some(Mark::Unroll), None) => self.unmet.push(format!(
                "the loop {} is not unrolled: it must run over the points of a tile of at most {MOST_ROWS}",
                own.name
            )),
            _ => {}
        }
    }

    /// The lanes of a vector along a loop and of a whole block, if the loop can have them and should.
    fn lanes(&self, level: &Level) -> Option<(i64, i64)> {
        let (mut bytes, mut is_contiguous) = (1, true);
        for (statement, time) in &level.row {
            let body = &self.scop.statements[*statement].body;
            body.nodes.iter().all(|node| !matches!(node.ty, Type::Other { .. })).then_some(())?;
            let data = body.nodes.iter().filter(|node| matches!(node.kind, Kind::Read(_)));
            bytes = data.chain([&body.nodes[body.value]]).map(|node| node.ty.bytes()).fold(bytes, i64::max);
            is_contiguous &= matches!(time.terms(), [.., (dim, _)] if body.accesses().all(|access| {
                !access.is_indirect() && !access.subscripts.iter().rev().skip(1).any(|own| own.uses(dim))
            }));
        }
        let width = (self.settings.target.vector_bytes / bytes).clamp(2, 32);
        let fitted = level.block.map(|size| (width.min(1 << size.trailing_zeros()), size));
        let fitted = fitted.filter(|(width, size)| *width > 1 && size / width <= MOST_VECTORS);
        (level.mark == Some(Mark::Vector) || level.mark.is_none() && is_contiguous)
            .then(|| fitted.unwrap_or((width, width)))
    }

    /// A kernel that starts at `top` and takes in all the loops below it.
    fn kernel(&mut self, top: &Level, outer: &[&Level], may_thread: bool) -> Result<Option<Plan>> {
        let mut loops = vec![top];
        while let [Nest::Loop(inner)] = &loops[loops.len() - 1].body[..] {
            loops.push(inner);
        }
        let leaves =
            loops[loops.len() - 1].body.iter().map(|own| if let Nest::Statement(id) = own { Some(*id) } else { None });
        let Some(statements) = leaves.collect::<Option<Vec<usize>>>() else { return Ok(None) };
        let awaits_threads =
            may_thread && self.settings.threads && loops[1..].iter().any(|own| own.mark == Some(Mark::Parallel));
        if !self.makes_kernels || awaits_threads {
            return Ok(None);
        }
        let (last, second) = (loops.len() - 1, loops.len().checked_sub(2));
        let pairs = second.into_iter().flat_map(|second| [(Some(second), Some(last)), (Some(last), Some(second))]);
        for (rows, lanes) in pairs.chain([(None, Some(last)), (Some(last), None), (None, None)]) {
            let Some(kernel) = self.shaped(&loops, rows, lanes, &statements) else { continue };
            if self.allows(outer, &kernel)? {
                return Ok(Some(kernel));
            }
        }
        Ok(None)
    }

    /// `loops` as a kernel with the given ones as rows and lanes. The others must be its chain, or count its blocks.
    fn shaped(
        &self,
        loops: &[&Level],
        rows: Option<usize>,
        lanes: Option<usize>,
        statements: &[usize],
    ) -> Option<Plan> {
        let row_block = |own: &Level| {
            let most = own.mark.map_or(USUAL_ROWS, |mark| if mark == Mark::Unroll { MOST_ROWS } else { 0 });
            Some(Block { row: own.row.clone(), size: own.block.filter(|size| *size <= most)? })
        };
        let row_block = rows.map_or(Some(None), |at| row_block(loops[at]).map(Some))?;
        let vectors = lanes.map_or(Some(None), |at| self.lanes(loops[at]).map(Some))?;
        let (others, points) = loops.split_at(loops.len() - rows.iter().chain(&lanes).count());
        let (tiles, chain) = others.split_at(others.iter().take_while(|own| own.tile > 1).count());
        let sizes = [rows.zip(row_block.as_ref().map(|own| own.size)), lanes.zip(vectors.map(|own| own.1))];
        let counts = |tile: &Level, block: Option<(usize, i64)>| {
            block.is_some_and(|(at, size)| tile.tile == size && loops[at].is_within(&tile.row))
        };
        let is_plain = |own: &&Level| !own.counts_tiles && !own.row.values().any(Affine::has_floor);
        let whole_blocks = sizes.iter().flatten().all(|(at, size)| loops[*at].block == Some(*size));
        // The kernel's loops over blocks go outside its chain, which is the written order only if each has one trip.
        let in_order = match chain {
            [] => lanes.is_some(),
            [.., _] => whole_blocks && (chain.len() == 1 || !tiles.is_empty()),
        };
        let fits = in_order
            && tiles.iter().all(|tile| sizes.iter().any(|block| counts(tile, *block)))
            && chain.iter().chain(points).all(is_plain)
            && others.iter().all(|own| own.mark.is_none());
        let kernel = Kernel {
            statements: statements.to_vec(),
            pack: statements.iter().any(|own| self.pack[*own]) && rows.and(lanes).is_some() && !chain.is_empty(),
            rows: row_block,
            lanes: lanes.zip(vectors).map(|(at, (_, size))| Block { row: loops[at].row.clone(), size }),
            width: vectors.map_or(1, |own| own.0 as u32),
            chain: chain.iter().map(|own| own.row.clone()).collect(),
            lanes_first: tiles.len() == 2 && counts(tiles[0], sizes[1]) && !chain.is_empty(),
        };
        fits.then(|| Plan::Kernel(Box::new(kernel)))
    }
}

/// The expressions that a bound is the greatest or the least of.
fn sides(bound: &Bound, is_lower: bool) -> Vec<&Affine> {
    match (bound, is_lower) {
        (Bound::Affine(own), _) => vec![own],
        (Bound::Max(parts), true) | (Bound::Min(parts), false) => {
            parts.iter().flat_map(|own| sides(own, is_lower)).collect()
        }
        _ => Vec::new(),
    }
}

/// Writes out the loops that have at most one of these numbers of trips, for when they make them all.
pub fn unroll(code: &mut Code, trips: &[i64], fresh: &mut u32) {
    match code {
        Code::Sequence(parts) => parts.iter_mut().for_each(|part| unroll(part, trips, fresh)),
        Code::If(_, branches) => branches.iter_mut().for_each(|branch| unroll(branch, trips, fresh)),
        Code::For(own) => {
            unroll(&mut own.body, trips, fresh);
            let (lower, upper) = (sides(&own.first, true), sides(&own.last, false));
            let most = lower
                .iter()
                .flat_map(|low| upper.iter().filter_map(move |high| (*high - *low + 1).as_constant()))
                .min();
            let mut size = 0;
            own.body.visit(&mut |_| size += 1);
            let wanted = |count: &i64| trips.contains(count) && *count as usize * size <= MOST_COPIES;
            let Some(count) = most.filter(wanted).filter(|_| own.step == 1 && own.finish != Finish::Threads) else {
                return;
            };
            *fresh -= 2;
            let [first, last] = [*fresh, *fresh + 1].map(|var| Affine::from(Var::Loop(var)));
            let copies = (0..count).flat_map(|trip| [Code::Let(own.var, (&first + trip).into()), own.body.clone()]);
            let full = vec![last - &first - (count - 1)];
            let choice = Code::If(full, Box::new([Code::sequence(copies), Code::For(own.clone())]));
            *code =
                Code::sequence([Code::Let(*fresh, own.first.clone()), Code::Let(*fresh + 1, own.last.clone()), choice]);
        }
        Code::Let(..) | Code::Run(_) | Code::Forget(_) | Code::Transpose(_) => {}
    }
}
