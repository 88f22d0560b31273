//! The cost model: cycles for an innermost loop, from its operations, its chains of dependences and its memory traffic.
//!
//! The figures are those of a recent out-of-order core. They only have to rank loops.

use super::Target;
use crate::scop::{Access, Affine, Array, Body, Class, Kind, Node, Scop, Storage, Var};
use std::ops::{Add, Mul};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// With all data in the cache.
    pub compute: f64,
    /// What data beyond the cache adds.
    pub memory: f64,
}

impl Cost {
    pub fn total(self) -> f64 {
        self.compute + self.memory
    }
}

impl Add for Cost {
    type Output = Cost;
    fn add(self, other: Cost) -> Cost {
        Cost { compute: self.compute + other.compute, memory: self.memory + other.memory }
    }
}

impl Mul<f64> for Cost {
    type Output = Cost;
    fn mul(self, times: f64) -> Cost {
        Cost { compute: self.compute * times, memory: self.memory * times }
    }
}

/// How an access moves when a loop takes one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stride {
    Fixed,
    Contiguous,
    /// A few elements.
    Near(i64),
    Far,
}

pub fn stride(array: &Array, access: &Access, var: &Var) -> Stride {
    let Some((last, outer)) = access.subscripts.split_last().filter(|_| access.uses(var)) else { return Stride::Fixed };
    match last.slope(var).map(i64::abs) {
        _ if outer.iter().any(|subscript| subscript.uses(var)) || access.is_indirect() => Stride::Far,
        Some(1) => Stride::Contiguous,
        Some(slope @ ..=4) => Stride::Near(slope),
        _ => Stride::Far,
    }
    .min(if array.storage == Storage::Temporary { Stride::Contiguous } else { Stride::Far })
}

/// The innermost loops of some statements, whose bodies are in terms of `Var::Loop(axis)`.
pub struct Nest<'a> {
    /// Each with its share of the heaviest one's instances.
    pub bodies: &'a [(Body, f64)],
    /// The trips of each axis.
    pub extents: &'a [f64],
    pub rows: Option<(usize, i64)>,
    /// The axis, the lanes of a vector, and the vectors of a block.
    pub lanes: Option<(usize, i64, i64)>,
    /// Empty if the lanes' loop is the innermost.
    pub chain: &'a [usize],
    pub packed: bool,
    /// Whether tiles keep what is reused, and lines that are partly used, in the cache.
    pub tiled: bool,
    pub cached: bool,
    /// Whether each row of a block waits for the one before in the same trip.
    pub rows_wait: bool,
    /// Whether sums may be split, as LLVM's vectorizer does where it is allowed to.
    pub splits_sums: bool,
}

const STORE_TO_LOAD: f64 = 7.0;
const MASKED_STORE_TO_LOAD: f64 = 12.0;
const ADDRESS_REGISTERS: i64 = 10;

pub fn axis(index: usize) -> Var {
    Var::Loop(index as u32)
}

/// Cycles between two operations on so many lanes, and cycles until the result.
fn operation(node: &Node, lanes: f64) -> (f64, f64) {
    let wide = lanes > 1.0;
    match node.class() {
        None => (0.0, 0.0),
        Some(Class::Simple) => (0.33, 1.0),
        Some(Class::Convert) => (if wide { 0.5 } else { 0.3 }, 3.0),
        Some(Class::Multiply) => (if wide && node.ty.bytes() == 8 { 2.5 } else { 0.7 }, 3.0),
        Some(Class::Arithmetic) => (0.5, 4.0),
        Some(Class::Divide) => (4.5, 14.0),
        Some(Class::Trapping) => (7.0 * lanes, 15.0),
        Some(Class::Call) => {
            (if node.errno() != 0 || matches!(node.ty, crate::scop::Type::Float(_)) { 20.0 } else { 1.5 } * lanes, 30.0)
        }
        Some(Class::VectorCall) => (20.0, 40.0),
        Some(Class::Rescue) => (1.0, 0.0),
    }
}

/// The size of the widest values that vary in a body, which decides how many lanes a vector has.
pub fn lane_bytes(body: &Body, var: &Var) -> i64 {
    let varying = body.varying(var);
    let is_data = |id: &usize| varying[*id] && !matches!(body.nodes[*id].kind, Kind::Index(_) | Kind::Holds(_));
    let sizes = (0..body.nodes.len()).filter(is_data).chain([body.value]).map(|id| body.nodes[id].ty.bytes());
    sizes.max().unwrap_or(8)
}

impl Nest<'_> {
    pub(super) fn inner(&self) -> usize {
        self.chain.last().copied().or(self.lanes.map(|lanes| lanes.0)).unwrap_or(0)
    }

    pub(super) fn is_swept(&self, access: &Access) -> bool {
        self.chain.iter().chain([&self.inner()]).any(|own| access.uses(&axis(*own)))
    }

    /// Whether an array is written, and another access reaches the cells of this one a few trips apart.
    fn has_neighbour(&self, access: &Access) -> bool {
        let reaches = |(a, b): (&Affine, &Affine)| {
            let step = a.terms().iter().fold(0, |step, term| num_integer::gcd(step, term.1));
            a.terms() == b.terms()
                && (a.constant() - b.constant()).checked_rem(step).unwrap_or(a.constant() - b.constant()) == 0
        };
        let near = |other: &Access| other.subscripts.iter().zip(&access.subscripts).all(reaches);
        let mut others = self.bodies.iter().flat_map(|own| own.0.accesses());
        self.bodies.iter().any(|own| own.0.target.array == access.array)
            && others.any(|other| other.array == access.array && other != access && near(other))
    }

    /// The longest path from a value that one trip of the innermost loop leaves to the one that the next leaves.
    fn latency(&self) -> f64 {
        let inner = axis(self.inner());
        let delay = |read: &Access, write: &Access| {
            let gaps: Option<Vec<i64>> =
                write.subscripts.iter().zip(&read.subscripts).map(|(a, b)| (a - b).as_constant()).collect();
            let gaps = gaps.filter(|_| read.array == write.array)?;
            let mut trips = write.subscripts.iter().zip(gaps).map(|(own, gap)| (own.coefficient(&inner), gap));
            match trips.clone().find(|(slope, _)| *slope != 0) {
                _ if trips.any(|(slope, gap)| slope == 0 && gap != 0) => None,
                Some((slope, gap)) => Some(gap * slope.signum()),
                None => Some(1),
            }
        };
        let (mut longest, mut ready): (f64, Vec<(&Access, f64)>) = (0.0, Vec::new());
        for (body, _) in self.bodies.iter().filter(|own| own.1 > 0.1) {
            let mut arrival: Vec<Option<f64>> = Vec::new();
            for node in &body.nodes {
                let own = match &node.kind {
                    Kind::Read(read) => match ready.iter().rfind(|own| own.0 == read) {
                        Some(earlier) => Some(earlier.1),
                        None if self.bodies.iter().any(|own| delay(read, &own.0.target) == Some(1)) => {
                            Some(if read.uses(&inner) && (self.rows.is_some() || self.lanes.is_some()) {
                                STORE_TO_LOAD
                            } else {
                                0.0
                            })
                        }
                        None => None,
                    },
                    _ => node
                        .needs()
                        .iter()
                        .filter_map(|need| arrival[*need])
                        .reduce(f64::max)
                        .map(|at| at + operation(node, 1.0).1),
                };
                arrival.push(own);
            }
            let Some(done) = body.roots().iter().filter_map(|root| arrival[*root]).reduce(f64::max) else { continue };
            ready.push((&body.target, done));
            let feeds_back =
                self.bodies.iter().flat_map(|own| own.0.reads()).any(|(_, read)| delay(read, &body.target) == Some(1));
            if feeds_back && !(self.splits_sums && body.reduction().is_some()) {
                longest = longest.max(done);
            }
        }
        longest
    }

    /// The cost of one instance of the heaviest statement, with the others' share.
    pub fn cost(&self, scop: &Scop, target: &Target) -> Cost {
        let (rows, (width, vectors)) =
            (self.rows.map_or(1, |rows| rows.1), self.lanes.map_or((1, 1), |lanes| (lanes.1, lanes.2)));
        let (row, lane) = (self.rows.map(|rows| axis(rows.0)), self.lanes.map(|lanes| axis(lanes.0)));
        let sweep: f64 = if self.chain.is_empty() {
            self.extents[self.inner()] / (width * vectors) as f64
        } else {
            self.chain.iter().map(|own| self.extents[*own]).product()
        };
        let (mut arithmetic, mut moves, mut memory, mut size) = (0.0, 0.0, 0.0, 0);
        let (mut registers, mut streams, misses) = (2, 0, self.misses(scop));
        let (mut seen, mut counted): (Vec<(Access, bool)>, Vec<Access>) = (Vec::new(), Vec::new());
        let mut heaviest_first: Vec<&(Body, f64)> = self.bodies.iter().collect();
        heaviest_first.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (body, share) in heaviest_first {
            let varying =
                |var: &Option<Var>| var.as_ref().map_or(vec![false; body.nodes.len()], |var| body.varying(var));
            let (by_row, by_lane) = (varying(&row), varying(&lane));
            let is_packed = |id: usize| self.packed && by_row[id] != by_lane[id] && body.nodes[id].when.is_none();
            let copies = |row: bool, lane: bool| (if row { rows } else { 1 }) * if lane { vectors } else { 1 };
            size += body.nodes.len() as i64 * rows * vectors;
            for (id, node) in body
                .nodes
                .iter()
                .enumerate()
                .filter(|(id, _)| !is_packed(*id) && (by_row[*id] || by_lane[*id] || row.is_none()))
            {
                arithmetic += share
                    * copies(by_row[id], by_lane[id]) as f64
                    * operation(node, if by_lane[id] { width as f64 } else { 1.0 }).0;
            }
            let reads = body
                .reads()
                .map(|(id, access)| (access, false, body.nodes[id].when.is_some(), is_packed(id), by_lane[id]));
            let by_lane_itself = lane.as_ref().is_some_and(|lane| body.target.uses(lane));
            for (access, written, conditional, packed, in_lanes) in
                reads.chain([(&body.target, true, body.when.is_some(), false, by_lane_itself)])
            {
                let array = &scop.arrays[access.array];
                let in_rows = row.as_ref().is_some_and(|row| access.uses(row));
                let base = access.map(&|subscript| subscript - subscript.constant());
                if !counted.contains(&base) {
                    let lines = misses.iter().find(|own| own.0 == base).map_or(0.0, |own| own.1);
                    let is_written = self.bodies.iter().any(|own| own.0.target.array == access.array);
                    memory += share * self.traffic(scop, (access, lines), is_written);
                    let apart = in_rows
                        && !packed
                        && self.is_swept(access)
                        && row.as_ref().is_some_and(|row| stride(array, access, row) == Stride::Far);
                    streams += if *share < 0.1 {
                        0
                    } else if apart {
                        rows
                    } else if !packed
                        && self.is_swept(access)
                        && lane.as_ref().is_some_and(|lane| stride(array, access, lane) == Stride::Far)
                    {
                        width * vectors
                    } else {
                        i64::from(self.is_swept(access))
                    };
                    counted.push(base);
                }
                let across = lane
                    .as_ref()
                    .filter(|_| in_lanes)
                    .map_or(Stride::Fixed, |lane| stride(array, access, lane).max(Stride::Contiguous));
                let across = if access.is_indirect() && in_lanes { Stride::Far } else { across };
                let along_rows = row.as_ref().map(|row| stride(array, access, row));
                let transposes = matches!(along_rows, Some(Stride::Contiguous | Stride::Near(2)))
                    && rows.count_ones() == 1
                    && rows <= width
                    && self.is_swept(access)
                    && !self.has_neighbour(access)
                    && row.as_ref().is_some_and(|row| body.target.uses(row));
                let each = match (across, written) {
                    _ if packed => 0.5,
                    (Stride::Fixed | Stride::Contiguous, false) => 0.5,
                    (Stride::Fixed, true) => {
                        if conditional {
                            4.0
                        } else {
                            0.6
                        }
                    }
                    (Stride::Contiguous, true) => {
                        if conditional {
                            6.0
                        } else {
                            1.0
                        }
                    }
                    (Stride::Near(gap), _) if target.has_masks(array.element.bytes(), written) => {
                        gap as f64 * if written { 2.0 } else { 1.0 }
                    }
                    (Stride::Far, _) if transposes && !conditional => {
                        (width / rows) as f64 * if written { 1.5 } else { 1.0 } + (rows as f64).log2()
                    }
                    _ => {
                        width as f64
                            * if conditional {
                                4.0
                            } else if written || access.is_indirect() || self.has_neighbour(access) {
                                2.0
                            } else {
                                1.6
                            }
                    }
                };
                // A masked store hands nothing on to the next load of its cell, which waits for the cache.
                let is_redone = row.is_some() && !in_rows || !self.is_swept(access);
                if written && conditional && in_lanes && is_redone {
                    moves += share * MASKED_STORE_TO_LOAD * copies(true, true) as f64;
                }
                // Neighbouring rows of a stencil load the same cells.
                let shifted = |offset: i64| {
                    access.map(&|own| {
                        row.as_ref().map_or(own.clone(), |row| own.replace(row, &(Affine::from(row) + offset)))
                    })
                };
                let new: Vec<Access> = (0..if in_rows { rows } else { 1 })
                    .map(shifted)
                    .filter(|own| !seen.contains(&(own.clone(), written)))
                    .collect();
                let count = (new.len() as i64 * copies(false, in_lanes)) as f64;
                let is_own_value = array.storage == Storage::Temporary
                    && (0..self.extents.len()).all(|own| access.uses(&axis(own)))
                    && self.bodies.iter().any(|own| own.0.target == *access)
                    && self.bodies.iter().any(|own| own.0.reads().any(|read| read.1 == access));
                let held = !self.is_swept(access) && !access.is_indirect() && !conditional;
                if *share > 0.1
                    && (held && (written || !self.bodies.iter().any(|own| own.0.target == *access))
                        || !held && !in_rows && in_lanes && !written && rows > 1)
                {
                    registers += count as i64;
                }
                moves += share
                    * count
                    * each
                    * if is_own_value {
                        0.0
                    } else if held {
                        1.0 / sweep
                    } else {
                        1.0
                    };
                seen.extend(new.into_iter().map(|own| (own, written)));
            }
        }
        let spilled =
            (registers - target.vector_registers).max(0) as f64 + 0.5 * (streams - ADDRESS_REGISTERS).max(0) as f64;
        let (moves, latency) = (moves + spilled, self.latency());
        let waiting = latency * if self.rows_wait { 1.0 + 0.5 * (rows - 1) as f64 } else { 1.0 };
        // Ports are never all busy, and a chain that only just keeps up stalls now and then.
        let busy = arithmetic.max(moves) + 0.4 * arithmetic.min(moves) + 0.5;
        let trip = busy.max(waiting) + 0.1 * busy.min(waiting) + 12.0 / sweep.max(1.0);
        let idle = |own: usize, block: i64| {
            1.0 + 0.5
                * (block as f64 / self.extents[own]).min(4.0 * block as f64)
                * f64::from(self.extents[own] % block as f64 != 0.0)
        };
        let borders = self.rows.map_or(1.0, |(own, block)| idle(own, block))
            * self.lanes.map_or(1.0, |(own, width, count)| idle(own, width * count));
        let bulk = 1.0 + size as f64 / 2000.0 + if size > 700 { 10.0 } else { 0.0 };
        // Each row that is not packed needs addresses, and a stream of the prefetcher.
        let crowding =
            if self.packed { 1.0 } else { 1.0 + 0.02 * (rows - 1) as f64 + 0.02 * (streams - 8).max(0) as f64 };
        let memory = if self.packed { memory } else { memory * bulk };
        Cost { compute: trip * borders * bulk / (rows * width * vectors) as f64, memory } * crowding
    }
}
