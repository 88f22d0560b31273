//! Moves a block between memory, where its rows are neighbours, and registers, where its lanes are.

use super::code::Coder;
use super::lanes::{Lanes, Vectorizer};
use crate::ir::{Builder, Value};
use hedra::lower::{Run, Transpose};
use hedra::scop::{Access, ArrayId, Body, Var};

/// Transposes each square of as many elements as there are vectors, which is a power of two.
fn butterfly(builder: &Builder, vectors: &mut [Value], width: i64) {
    let count = vectors.len();
    for stage in (0..count.ilog2()).rev() {
        let step = 1 << stage;
        for at in (0..count).filter(|at| at & step as usize == 0) {
            let (first, second) = (vectors[at], vectors[at + step as usize]);
            let picks = |shift: i64| {
                (0..width).map(move |lane| shift + if lane & step == 0 { lane } else { width + lane - step })
            };
            vectors[at] = builder.shuffle(first, second, picks(0));
            vectors[at + step as usize] = builder.shuffle(first, second, picks(step));
        }
    }
}

fn joined(builder: &Builder, parts: &[Value], each: i64) -> Value {
    let (first, second) = parts.split_at(parts.len() / 2);
    match parts {
        [only] => *only,
        _ => builder.shuffle(joined(builder, first, each), joined(builder, second, each), 0..each * parts.len() as i64),
    }
}

impl Coder<'_> {
    /// Calls `work` with the means to load or store the rows of one lane of a block.
    fn along_rows<T>(&mut self, block: &Transpose, lane: usize, work: impl FnOnce(&mut Vectorizer, &Body) -> T) -> T {
        let cells = block.cells.map(&|own| own.replace(&Var::Loop(block.lane), &(lane as i64).into()));
        let body = Body::copy(cells.clone(), cells, block.ty);
        let run = Run { lane: block.row, width: block.registers.len() as u32, ..Run::scalar(body, 0) };
        work(
            &mut Vectorizer { builder: self.builder, coder: self, run: &run, values: Vec::new(), mask: None },
            &run.body,
        )
    }

    pub fn transpose(&mut self, block: &Transpose) {
        let (builder, rows, width) = (self.builder, block.registers.len(), block.width as usize);
        let slot = |this: &mut Self, array: ArrayId| {
            let cell = Access { array, subscripts: Vec::new() };
            this.along_rows(block, 0, |own, _| own.register(&cell)).expect("it is a register").0
        };
        let slots: Vec<_> = block.registers.iter().map(|array| slot(self, *array)).collect();
        if block.stores {
            let mut vectors: Vec<Value> = slots.iter().map(|slot| builder.get(*slot)).collect();
            butterfly(builder, &mut vectors, width as i64);
            for lane in 0..width {
                let (whole, start) = (vectors[lane % rows], (lane - lane % rows) as i64);
                self.along_rows(block, lane, |own, _| {
                    own.values.push(Lanes::Vector(builder.shuffle(whole, whole, start..start + rows as i64)));
                    own.store();
                });
            }
            return;
        }
        let load = |own: &mut Vectorizer, body: &Body| {
            let loaded = own.load(&body.target, &body.nodes[0]);
            own.vector(&loaded)
        };
        let loaded: Vec<Value> = (0..width).map(|lane| self.along_rows(block, lane, load)).collect();
        let whole = |first: usize| {
            joined(builder, &loaded[first..].iter().copied().step_by(rows).collect::<Vec<_>>(), rows as i64)
        };
        let mut vectors: Vec<Value> = (0..rows).map(whole).collect();
        butterfly(builder, &mut vectors, width as i64);
        slots.into_iter().zip(vectors).for_each(|(slot, vector)| builder.set(slot, vector));
    }
}
