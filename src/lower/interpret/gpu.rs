//! What code for a GPU means. Blocks and threads run backwards, so that a dependence between them shows.

use super::machine::{Cell, Machine};
use super::{Fault, Result};
use crate::lower::{Code, Direction, Launch, Step, Transfer};
use crate::scop::{Access, Storage};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// The variables of each thread of a block.
type Team = [FxHashMap<u32, i64>];

impl Machine<'_> {
    /// What each thread makes of something.
    fn in_each<T>(&mut self, team: &mut Team, work: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let each = team.iter_mut().enumerate().rev().map(|(thread, vars)| {
            self.thread = thread as i64;
            std::mem::swap(&mut self.vars, vars);
            let result = work(self);
            std::mem::swap(&mut self.vars, vars);
            result
        });
        each.collect()
    }

    fn agreed<T: PartialEq>(&mut self, team: &mut Team, value: impl Fn(&Self) -> T) -> Result<T> {
        self.in_each(team, |this| Ok(value(this)))?.into_iter().all_equal_value().map_err(|_| Fault::Divergence)
    }

    /// Each thread runs from one barrier to the next before another starts.
    fn in_block(&mut self, code: &Code, team: &mut Team) -> Result<()> {
        match code {
            Code::Gpu(_) => Ok(()),
            _ if !code.has_barrier() => self.in_each(team, |this| this.code(code)).map(drop),
            Code::If(test, sides) => {
                let holds = self.agreed(team, |this| this.all_hold(test))?;
                self.in_block(&sides[usize::from(!holds)], team)
            }
            Code::For(looped) => {
                let [first, last] =
                    self.agreed(team, |this| [&looped.first, &looped.last].map(|end| this.bound(end)))?;
                (first..=last).step_by(looped.step as usize).try_for_each(|value| {
                    team.iter_mut().for_each(|vars| _ = vars.insert(looped.var, value));
                    self.in_block(&looped.body, team)
                })
            }
            Code::Sequence(parts) => {
                parts.chunk_by(|a, b| !a.has_barrier() && !b.has_barrier()).try_for_each(|run| match run {
                    [only] => self.in_block(only, team),
                    _ => self.in_each(team, |this| run.iter().try_for_each(|part| this.code(part))).map(drop),
                })
            }
            _ => unreachable!("nothing else holds a barrier"),
        }
    }

    fn launch(&mut self, Launch { blocks, thread, threads, body }: &Launch) -> Result<()> {
        let ranges = blocks.iter().map(|(_, [first, last])| (self.bound(first)..=self.bound(last)).rev());
        let arrays = self.arrays;
        let own = arrays
            .iter_enumerated()
            .filter(|(_, it)| matches!(it.storage, Storage::Shared { .. } | Storage::Register { .. }));
        let own = own.map(|(array, _)| array).collect_vec();
        for block in ranges.multi_cartesian_product().collect_vec() {
            let vars = |number: i64| {
                let named = blocks.iter().map(|(var, _)| *var).zip(block.iter().copied()).chain([(*thread, number)]);
                self.vars.clone().into_iter().chain(named).collect()
            };
            self.in_block(body, &mut (0..*threads).map(vars).collect_vec())?;
            self.written.retain(|cell, _| own.binary_search(&cell.0).is_err());
        }
        Ok(())
    }

    fn transfer(&mut self, Transfer { direction, host, device, count, marks }: &Transfer) -> Result<()> {
        for offset in 0..self.index(count) {
            let along = |access: &Access| -> Result<Cell> {
                let mut cell = self.cell(access, 0, &[])?;
                cell.1.last_mut().into_iter().for_each(|last| *last += offset);
                Ok(cell)
            };
            let (host, device) = (along(host)?, along(device)?);
            let is_unmarked = marks.is_some_and(|marks| !self.written.contains_key(&(marks, device.1.clone())));
            let [from, to] = match direction {
                Direction::Send => [host, device],
                Direction::Place if !is_unmarked => [device, host],
                _ => continue,
            };
            let value = self.load(from)?;
            self.write(to, value)?;
        }
        Ok(())
    }

    pub(super) fn step(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Launch(launch) => self.launch(launch),
            Step::Transfer(transfer) => self.transfer(transfer),
            Step::Barrier => Err(Fault::Divergence),
            Step::Clear(_) | Step::Flush | Step::Wait => Ok(()),
        }
    }
}
