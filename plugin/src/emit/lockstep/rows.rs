//! Accesses for which each lane has a row of its own.
//!
//! A block's neighbouring cells are moved together, a short piece of each row, and transposed. Stores wait until the
//! block ends or the array is reached in another way. The guard has kept other arrays away from this one.

use super::control::Group;
use crate::evolution::{Atom, Poly};
use crate::ir::{Opcode, Ty, Value};
use crate::lockstep::{Access, Reach, has_quick_masked_stores, pieces};
use std::collections::{BTreeMap, BTreeSet};

/// The cells of one type whose addresses differ by whole elements.
struct Row {
    root: Atom,
    /// The address of cell 0.
    start: Poly,
    ty: Ty,
    bytes: i64,
    /// Whether all lanes run, and have every other cell.
    is_alternate: bool,
    /// Where that is in each lane.
    pointers: Vec<Value>,
    known: BTreeMap<i128, Value>,
    unwritten: BTreeSet<i128>,
}

#[derive(Default)]
pub struct Rows(Vec<Row>);

impl Rows {
    pub fn forget(&mut self, root: &Atom) {
        self.0.iter_mut().filter(|row| row.root == *root).for_each(|row| row.known.clear());
    }
}

impl Group<'_, '_> {
    /// Where an access goes in each lane. One outside the mask goes where one inside it does.
    fn in_each_lane(&mut self, access: &Access) -> Vec<Value> {
        let (builder, mask) = (self.builder, self.mask());
        if let Reach::Even(place) = &access.reach {
            let (first, offsets) = (self.pointer(&access.address), self.lane_offsets(&place.step, mask));
            return offsets.into_iter().map(|own| builder.offset(first, own)).collect();
        }
        let (root, offsets) = self.rooted(access);
        let offsets = self.in_lanes(&offsets);
        let offsets = mask.map_or(offsets, |mask| self.filled(offsets, mask, self.lowest(self.bits(mask))));
        let pointer = |lane: u32| match (root, builder.extract(offsets, lane)) {
            (Some(root), offset) => builder.offset(root, offset),
            (None, address) => builder.cast(Opcode::LLVMIntToPtr, address, builder.module.pointer()),
        };
        (0..self.lanes).map(pointer).collect()
    }

    /// The number of an access's row, and of its cell. Stores to other rows of the array are done first.
    fn row_of(&mut self, access: &Access) -> (usize, i128) {
        let (start, cell) = access.cell_in_row();
        let known = self.rows.0.iter().position(|row| row.start == start && row.ty == access.ty);
        let at = known.unwrap_or_else(|| {
            let pointers = self.in_each_lane(&Access { address: start.clone(), ..access.clone() });
            let (root, ty, bytes) = (access.root.clone(), access.ty, access.bytes);
            let is_alternate = access.is_alternate() && self.mask().or(self.last_lane).is_none();
            self.rows.0.push(Row {
                root,
                start,
                ty,
                bytes,
                is_alternate,
                pointers,
                known: BTreeMap::new(),
                unwritten: BTreeSet::new(),
            });
            self.rows.0.len() - 1
        });
        for other in (0..self.rows.0.len()).filter(|other| *other != at) {
            if self.rows.0[other].root == access.root {
                self.write_row(other);
                access.is_store().then(|| self.rows.0[other].known.clear());
            }
        }
        (at, cell)
    }

    fn pointers_to(&self, row: &Row, cell: i128) -> Vec<Value> {
        row.pointers.iter().map(|own| self.builder.offset(*own, self.builder.index(cell as i64 * row.bytes))).collect()
    }

    /// Two vectors that cover every other cell: one starts with the first lane's, and one ends with the last lane's.
    fn halves(&self, row: &Row, cell: i128) -> [Value; 2] {
        [0, i64::from(self.lanes) - 1]
            .map(|skip| self.builder.offset(row.pointers[0], self.builder.index((cell as i64 + skip) * row.bytes)))
    }

    fn store_alternate(&self, row: &Row, cell: i128) {
        let (builder, lanes, column) = (self.builder, i64::from(self.lanes), row.known[&cell]);
        for (pointer, half) in self.halves(row, cell).into_iter().zip(0..) {
            let spread = builder.shuffle(column, column, (0..lanes).map(|at| half * lanes / 2 + at / 2));
            let mask = builder.constants(builder.module.int(1), (0..lanes).map(|at| i64::from(at % 2 == half)));
            builder.masked_store(spread, pointer, 1, mask);
        }
    }

    pub fn load_from_rows(&mut self, access: &Access) -> Value {
        let (at, cell) = self.row_of(access);
        if self.rows.0[at].is_alternate && !self.rows.0[at].known.contains_key(&cell) {
            let (builder, lanes) = (self.builder, i64::from(self.lanes));
            let [low, high] =
                self.halves(&self.rows.0[at], cell).map(|own| builder.load(access.ty.vector(self.lanes), own, 1));
            let column = builder.shuffle(low, high, (0..lanes).map(|lane| 2 * lane + i64::from(2 * lane >= lanes)));
            self.rows.0[at].known.insert(cell, column);
        }
        if !self.rows.0[at].known.contains_key(&cell) {
            let mut all = pieces(self.study.cells_beside(access), access.ty, access.bytes, self.lanes).into_iter();
            let (first, count) = all.rfind(|(first, _)| *first <= cell).expect("the access is among its neighbours");
            let columns = self.load_columns(access.ty, count, &self.pointers_to(&self.rows.0[at], first));
            for (cell, column) in (first..).zip(columns) {
                self.rows.0[at].known.entry(cell).or_insert(column);
            }
        }
        self.rows.0[at].known[&cell]
    }

    pub fn store_to_rows(&mut self, access: &Access, value: Value) {
        let (at, cell) = self.row_of(access);
        self.rows.0[at].known.insert(cell, value);
        self.rows.0[at].unwritten.insert(cell);
    }

    fn write_row(&mut self, at: usize) {
        let unwritten = std::mem::take(&mut self.rows.0[at].unwritten);
        let row = &self.rows.0[at];
        for (first, count) in pieces(unwritten, row.ty, row.bytes, self.lanes) {
            if row.is_alternate && count == 1 && has_quick_masked_stores(&self.job.target, row.bytes) {
                self.store_alternate(row, first);
                continue;
            }
            let columns: Vec<Value> = (first..).take(count).map(|cell| row.known[&cell]).collect();
            self.store_columns(&columns, &self.pointers_to(row, first), self.mask());
        }
    }

    pub fn write_rows(&mut self, root: &Atom) {
        for at in 0..self.rows.0.len() {
            (self.rows.0[at].root == *root).then(|| self.write_row(at));
        }
    }

    pub fn forget_rows(&mut self) {
        (0..self.rows.0.len()).for_each(|at| self.write_row(at));
        self.rows.0.clear();
    }

    /// Transposes each square that lies across these vectors, by perfect shuffles.
    fn transposed(&self, mut vectors: Vec<Value>) -> Vec<Value> {
        let (side, lanes) = (vectors.len() as i64, i64::from(self.lanes));
        for _ in 0..side.ilog2() {
            let zipped = |at: usize| {
                let pick = |lane: i64| lane % 2 * lanes + lane / side * side + (at as i64 % 2 * side + lane % side) / 2;
                self.builder.shuffle(vectors[at / 2], vectors[(at + vectors.len()) / 2], (0..lanes).map(pick))
            };
            vectors = (0..vectors.len()).map(zipped).collect();
        }
        vectors
    }

    /// A vector for each of so many cells, from a pointer for each lane.
    pub fn load_columns(&self, ty: Ty, count: usize, pointers: &[Value]) -> Vec<Value> {
        let builder = self.builder;
        let rows: Vec<Value> = pointers.iter().map(|own| builder.load(ty.vector(count as u32), *own, 1)).collect();
        if count == 1 {
            return vec![builder.gather(&rows)];
        }
        let joined = |first: usize| {
            let (mut parts, mut length) = (Vec::from_iter(rows[first..].iter().copied().step_by(count)), count as i64);
            while parts.len() > 1 {
                length *= 2;
                parts = parts.chunks(2).map(|pair| builder.shuffle(pair[0], pair[1], 0..length)).collect();
            }
            parts[0]
        };
        self.transposed((0..count).map(joined).collect())
    }

    /// The lanes outside the mask have the pointer of the lowest inside it.
    pub fn store_columns(&self, columns: &[Value], pointers: &[Value], mask: Option<Value>) {
        let (builder, count) = (self.builder, columns.len());
        let filled = |own: &Value| mask.map_or(*own, |mask| self.filled(*own, mask, self.lowest(self.bits(mask))));
        let vectors = self.transposed(columns.iter().map(filled).collect());
        for (lane, pointer) in pointers.iter().enumerate() {
            let (vector, first) = (vectors[lane % count], lane / count * count);
            let piece = || builder.shuffle(vector, vector, (first as i64..).take(count));
            builder.store(if count == 1 { builder.extract(vector, lane as u32) } else { piece() }, *pointer, 1);
        }
    }
}
