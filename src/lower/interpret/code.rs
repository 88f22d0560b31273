//! What lowered code means: its loops, its threads, and its statements in several lanes.

use super::machine::{Cell, Lane, Machine, Ownership};
use super::{Fault, Result};
use crate::lower::{Bound, Code, Finish, For, Run, Transpose};
use crate::scop::{ArrayId, IndexVec};

impl Machine<'_> {
    pub fn bound(&self, bound: &Bound) -> i64 {
        match bound {
            Bound::Affine(expression) => self.index(expression),
            Bound::Min(parts) => parts.iter().map(|part| self.bound(part)).fold(i64::MAX, i64::min),
            Bound::Max(parts) => parts.iter().map(|part| self.bound(part)).fold(i64::MIN, i64::max),
            Bound::Select(test, sides) => self.bound(&sides[usize::from(!self.all_hold(test))]),
        }
    }

    pub fn code(&mut self, code: &Code) -> Result<()> {
        match code {
            Code::Sequence(parts) => parts.iter().try_for_each(|part| self.code(part)),
            Code::Let(var, value) => {
                self.define(*var, self.bound(value));
                Ok(())
            }
            Code::If(test, sides) => self.code(&sides[usize::from(!self.all_hold(test))]),
            Code::For(looped) => self.looped(looped),
            Code::Run(run) => self.run(run),
            Code::Forget(register) => {
                self.written.retain(|cell, _| cell.0 != *register);
                Ok(())
            }
            Code::Transpose(block) => self.transpose(block),
            Code::Gpu(step) => self.step(step),
        }
    }

    fn looped(&mut self, looped: &For) -> Result<()> {
        let is_parallel = looped.finish == Finish::Threads;
        if is_parallel {
            self.ownership = Some(Ownership::default());
        }
        let (first, last) = (self.bound(&looped.first), self.bound(&looped.last));
        for value in (first..=if looped.is_entered { last.max(first) } else { last }).step_by(looped.step as usize) {
            self.define(looped.var, value);
            if is_parallel {
                self.start_trip(value);
            }
            self.code(&looped.body)?;
        }
        if is_parallel {
            self.ownership = None;
        }
        Ok(())
    }

    /// Any thread may take a trip, so none can count on what another trip left in private storage.
    fn start_trip(&mut self, trip: i64) {
        let private: IndexVec<ArrayId, bool> = self.arrays.indices().map(|array| self.is_per_thread(array)).collect();
        self.written.retain(|cell, _| !private[cell.0]);
        self.ownership.iter_mut().for_each(|ownership| ownership.trip = trip);
    }

    /// All lanes read before any writes.
    fn run(&mut self, run: &Run) -> Result<()> {
        let (mut stores, mut has_lane) = (Vec::new(), false);
        for number in 0..run.width.into() {
            self.define(run.lane, number);
            let lane = Lane { number, takes_part: self.all_hold(&run.mask), unmasked: &run.unmasked };
            has_lane |= lane.takes_part;
            stores.extend(self.evaluate(&run.body, &lane)?);
        }
        if run.some_lane && !has_lane {
            return Err(Fault::NoLane);
        }
        stores.into_iter().try_for_each(|(cell, value)| self.write(cell, value))
    }

    fn transpose(&mut self, block: &Transpose) -> Result<()> {
        for (register, row) in block.registers.iter().zip(0..) {
            for lane in 0..block.width.into() {
                self.define(block.row, row);
                self.define(block.lane, lane);
                let ends: [Cell; 2] = [self.cell(&block.cells, lane, &[])?, (*register, [lane].into_iter().collect())];
                let [from, to] = if block.stores { [1, 0] } else { [0, 1] }.map(|end| ends[end].clone());
                let value = self.load(from)?;
                self.write(to, value)?;
            }
        }
        Ok(())
    }
}
