//! Gives a variable to the phis that are neither functions of the counters nor cells of an array.
//!
//! A variable is a temporary with a cell for each iteration of the loops around all of its phis. Each edge stores to
//! it and each phi loads from it, so sharing a variable is always right; it pays where it makes stores unnecessary.

use super::control::Place;
use super::homes::{Home, Moment, Write};
use super::{Former, Lifting};
use crate::evolution::Evolution;
use crate::ir::{LoopId, Opcode::LLVMPHI, Value};
use hedra::scop::{Access, Affine, Array};
use petgraph::unionfind::UnionFind;

/// A store of a phi's operand on an edge.
pub struct Copy {
    pub value: Value,
    pub target: Access,
    pub moment: Moment,
    pub place: Place,
    pub line: u32,
}

pub fn common_loops(first: &[LoopId], second: &[LoopId]) -> usize {
    first.iter().zip(second).take_while(|(a, b)| a == b).count()
}

impl Former<'_, '_> {
    /// Whether a phi is a function of counters and invariants.
    pub fn is_counted(&mut self, phi: Value) -> bool {
        let block = self.screened.places[&phi].0;
        Evolution::bits(phi).is_some() && !self.space.evolution.peek(|own| own.at(phi, Some(block))).is_opaque()
    }

    /// Whether a phi only picks among values by conditions on data, so that a statement can make the choice itself.
    pub fn is_choice(&self, phi: Value) -> bool {
        let block = self.screened.places[&phi].0;
        let incoming = self.space.evolution.region.incoming(phi);
        let by_data = |(_, from): &(Value, usize)| {
            self.control
                .edges
                .get(&(*from, block))
                .is_some_and(|edge| edge.pieces == self.control.blocks[&block].pieces && edge.when.is_some())
        };
        self.cfg.loop_at(block).is_none() && (incoming.len() == 1 || incoming.iter().all(by_data))
    }

    pub fn new_temporary(&mut self, value: Value, dims: usize) -> Access {
        let name = value.source_name().unwrap_or_else(|| format!("t{}", self.memory.arrays.len()));
        let array = Array::temporary(name, self.handles.type_of(value));
        Access { array: self.memory.add_array(array, None), subscripts: (0..dims).map(Affine::dim).collect() }
    }

    /// Groups phis that pass one value along. Two phis of one block are live at once, so they never share.
    fn webs(&self, phis: &[Value]) -> Vec<usize> {
        let mut webs = UnionFind::<usize>::new(phis.len());
        let operands: Vec<Vec<Value>> = phis
            .iter()
            .map(|phi| self.space.evolution.region.incoming(*phi).into_iter().map(|edge| edge.0).collect())
            .collect();
        let computed = |value: &Value| self.space.evolution.region.block_of(*value).is_some() && !phis.contains(value);
        for (own, other) in (0..phis.len()).flat_map(|own| (0..phis.len()).map(move |other| (own, other))) {
            let ends_here = phis[other].users().iter().all(|user| user.is(LLVMPHI))
                || self.cfg.loop_at(self.screened.places[&phis[own]].0).is_none()
                || self.screened.places[&phis[own]].0 < self.screened.places[&phis[other]].0;
            let inner = |value: &&Value| {
                computed(value)
                    && self.clock().moment_of(**value).loops.len() >= self.clock().moment_of(phis[own]).loops.len()
            };
            let shares = operands[own]
                .iter()
                .filter(inner)
                .any(|value| operands[other].contains(value) && !value.is(crate::ir::Opcode::LLVMLoad));
            if operands[own].contains(&phis[other]) && ends_here || shares {
                let members = |of: usize| {
                    (0..phis.len())
                        .filter(|at| webs.equiv(*at, of))
                        .map(|at| self.screened.places[&phis[at]].0)
                        .collect::<Vec<_>>()
                };
                let (first, second) = (members(own), members(other));
                if !first.iter().any(|block| second.contains(block)) {
                    webs.union(own, other);
                }
            }
        }
        webs.into_labeling()
    }

    /// Houses these phis in variables, and returns the stores that fill them.
    pub fn make_variables(&mut self, phis: &[Value]) -> Lifting<Vec<Copy>> {
        let webs = self.webs(phis);
        let outside = |phi: &Value| {
            let block = self.screened.places[phi].0;
            let mut loops = self.space.evolution.region.loops_around(block);
            loops.pop_if(|id| self.cfg.loops[*id].header == block);
            loops
        };
        let around: Vec<Vec<LoopId>> = phis.iter().map(outside).collect();
        let (mut cells, mut copies): (Vec<Access>, Vec<Copy>) = (Vec::new(), Vec::new());
        for (at, phi) in phis.iter().enumerate() {
            let members = || (0..phis.len()).filter(|other| webs[*other] == webs[at]);
            let cell = match members().next().and_then(|first| cells.get(first)) {
                Some(cell) => cell.clone(),
                None => self.new_temporary(
                    *phi,
                    members().map(|other| common_loops(&around[at], &around[other])).min().unwrap_or(0),
                ),
            };
            cells.push(cell.clone());
            let (block, cases) = (self.screened.places[phi].0, vec![(Vec::new(), cell.clone())]);
            self.own_homes.insert(*phi, vec![Home { cases: cases.clone(), since: self.clock().start_of_block(block) }]);
            let mut incoming = self.space.evolution.region.incoming(*phi);
            // Edges into the region all bring the same value.
            incoming.dedup_by(|later, earlier| {
                !self.space.evolution.region.contains(later.1) && !self.space.evolution.region.contains(earlier.1)
            });
            for (value, from) in incoming.into_iter().filter(|(value, _)| !value.is_undefined()) {
                let mut moment = self.clock().moment_on((from, block), *phi);
                let place = self
                    .control
                    .edges
                    .get(&(from, block))
                    .cloned()
                    .unwrap_or(Place { pieces: vec![Vec::new()], when: None });
                if !self.space.evolution.region.contains(from) {
                    moment.position = vec![at as u32];
                }
                let line = if value.line() > 0 { value.line() } else { self.cfg.blocks[block].terminator().line() };
                copies.push(Copy { value, target: cell.clone(), moment, place, line });
            }
        }
        copies.sort_by(|a, b| a.moment.position.cmp(&b.moment.position));
        for copy in &copies {
            let write = |domain: &Vec<Affine>| Write {
                position: copy.moment.position.clone(),
                domain: domain.clone(),
                target: copy.target.clone(),
            };
            self.writes.extend(copy.place.pieces.iter().map(write));
        }
        let mut needed = Vec::new();
        for copy in copies {
            let cases = vec![(Vec::new(), copy.target.clone())];
            if self.holds(&cases, copy.value, &copy.moment, &copy.place.pieces)? {
                self.writes.retain(|write| write.position != copy.moment.position);
                continue;
            }
            if copy
                .moment
                .block
                .is_some_and(|from| self.control.blocks.get(&from) == Some(&copy.place) && self.is_latch(from))
            {
                self.stored_at.entry(copy.value).or_default().push(Home { cases, since: copy.moment.clone() });
            }
            needed.push(copy);
        }
        Ok(needed)
    }

    fn is_latch(&self, block: usize) -> bool {
        self.cfg.loop_of[block].is_some_and(|id| self.cfg.loops[id].latches == [block])
    }
}
