//! When each block runs, and the least and greatest values of polynomials over those times.

use super::tree::{Tree, exits, level};
use crate::evolution::{Atom, Condition, Evolution, Poly};
use crate::ir::{BlockId, LoopId, Opcode::LLVMPHI, Value};
use std::cell::Cell;

const MOST_CONDITION_TERMS: usize = 60;

pub struct Domain {
    /// The counter of each loop on its last trip. A loop with a second exit may end sooner.
    pub lasts: Vec<Option<Poly>>,
    /// When a block's node runs, given that the node above it does. `None` if data decides that.
    pub tests: Vec<Option<Condition>>,
    /// The ranges of the atoms that depend on data.
    pub data: Vec<(Atom, [Poly; 2])>,
}

fn all(first: Condition, second: Condition) -> Condition {
    Condition::All([first.conjuncts(), second.conjuncts()].concat())
}

impl Domain {
    pub fn new(evolution: &mut Evolution, tree: &Tree) -> Domain {
        let cfg = evolution.cfg;
        let mut domain = Domain { lasts: Vec::new(), tests: vec![None; cfg.blocks.len()], data: Vec::new() };
        for id in 0..cfg.loops.len() {
            let is_bounded = |last: &Poly| !last.is_opaque() && domain.span(last).is_some();
            let last = evolution.attempt(|own| own.trips(id).map(|trips| trips.last).filter(is_bounded));
            domain.lasts.push(last);
        }
        for block in tree.order.iter().copied() {
            domain.tests[block] = match tree.follows[block] {
                true => Some(Condition::truth(true)),
                false => evolution.attempt(|own| domain.test(own, tree, block, &|_| true)),
            };
        }
        domain
    }

    /// When an edge is taken. LLVM keeps the outcome of an earlier test in a phi of constants.
    fn edge(&self, evolution: &mut Evolution, tree: &Tree, (from, to): (BlockId, BlockId)) -> Option<Condition> {
        let cfg = evolution.cfg;
        let is_flag = |own: &Value| own.is(LLVMPHI) && own.operands().iter().all(|own| own.as_int().is_some());
        let flag = cfg.blocks[from].terminator().condition().filter(is_flag);
        let home = flag
            .and_then(|own| cfg.block_of(own))
            .filter(|home| cfg.loop_at(*home).is_none() && cfg.loop_of[*home].is_some_and(|id| cfg.contains(id, from)));
        let Some((flag, home)) = flag.zip(home) else { return evolution.edge_condition((from, to), false) };
        let leads_here = |value: Value| (value.as_int() != Some(0)) == (cfg.successors[from][0] == to);
        self.test(evolution, tree, home, &|edge| {
            flag.incoming().iter().any(|own| own.1 == cfg.blocks[edge] && leads_here(own.0))
        })
    }

    /// When a block is reached from one of some blocks, given that the node above it runs.
    fn test(
        &self,
        evolution: &mut Evolution,
        tree: &Tree,
        block: BlockId,
        counts: &dyn Fn(BlockId) -> bool,
    ) -> Option<Condition> {
        let (cfg, above, mut ways) = (evolution.cfg, tree.above[block], Vec::new());
        (!above.is_loop).then_some(())?;
        for from in cfg.predecessors[block].iter().copied().filter(|from| *from < block && counts(*from)) {
            // The one exit of a loop is taken whenever the loop runs.
            let left = cfg.loops_around(from).take_while(|id| Some(*id) != level(cfg, block)).last();
            let (mut way, mut at) = match left {
                Some(id) => (exits(cfg, id).len() == 1).then(|| (Condition::truth(true), cfg.loops[id].header))?,
                None => (self.edge(evolution, tree, (from, block))?, from),
            };
            while at != above.block {
                (way, at) = (all(self.tests[at].clone()?, way), tree.above[at].block);
            }
            ways.push(way);
        }
        let test = if ways.len() == 1 { ways.remove(0) } else { Condition::Any(ways) };
        let is_known = |poly: &&Poly| !poly.is_opaque() && self.span(poly).is_some();
        let size: usize = test.polys().iter().map(|poly| poly.size()).sum();
        (size <= MOST_CONDITION_TERMS && test.polys().iter().all(is_known)).then_some(test)
    }

    fn path<'a>(&'a self, tree: &'a Tree, block: BlockId) -> impl Iterator<Item = &'a Option<Condition>> {
        let above = |at: &BlockId| Some(tree.above[*at].block).filter(|above| above != at);
        std::iter::successors(Some(block), above).map(|at| &self.tests[at])
    }

    /// What is known to hold whenever a block runs.
    pub fn facts(&self, tree: &Tree, block: BlockId) -> Vec<Condition> {
        self.path(tree, block).flatten().flat_map(Condition::conjuncts).collect()
    }

    /// A condition on invariants without which a block never runs.
    pub fn may_run(&self, tree: &Tree, block: BlockId) -> Condition {
        Condition::All(self.facts(tree, block).into_iter().filter(|fact| !fact.varies()).collect())
    }

    /// A condition on invariants under which a block runs on the first trips of all loops.
    pub fn surely_runs(&self, tree: &Tree, block: BlockId) -> Condition {
        let at_first = |poly: &Poly| poly.substitute(&|atom| matches!(atom, Atom::Counter(_)).then(Poly::default));
        let test = |test: &Option<Condition>| test.as_ref().map_or(Condition::truth(false), |own| own.map(&at_first));
        self.path(tree, block).map(test).fold(Condition::truth(true), all)
    }

    pub fn span(&self, poly: &Poly) -> Option<[Poly; 2]> {
        Some([self.extreme(poly, false)?, self.extreme(poly, true)?])
    }

    /// A bound in terms of invariants.
    pub fn extreme(&self, poly: &Poly, is_upper: bool) -> Option<Poly> {
        let deepest = Cell::new(None::<LoopId>);
        poly.any(&|atom| {
            deepest.set(deepest.get().max(if let Atom::Counter(id) = atom { Some(*id) } else { None }));
            false
        });
        // Taking the inner counters first keeps triangles from becoming squares.
        if let Some((id, (step, rest))) = deepest.get().and_then(|id| Some((id, poly.linear_in(&Atom::Counter(id))?)))
            && let Some(step) = step.as_constant()
        {
            let far = || Some(rest.plus(&self.lasts.get(id)?.as_ref()?.scaled(step)));
            return self.extreme(&if (step > 0) == is_upper { far()? } else { rest.clone() }, is_upper);
        }
        poly.steps()?.iter().try_fold(poly.invariant_part(), |sum, (atom, step)| {
            let [low, high] = self.atom_span(atom)?.map(|end| end.times(step));
            Some(sum.plus(&match step.as_constant() {
                Some(step) if (step > 0) == is_upper => high,
                Some(_) => low,
                None if is_upper => low.greatest(&high),
                None => low.least(&high),
            }))
        })
    }

    pub fn atom_span(&self, atom: &Atom) -> Option<[Poly; 2]> {
        let pairwise = |first: &Poly, second: &Poly, [low, high]: [fn(&Poly, &Poly) -> Poly; 2]| {
            let (first, second) = (self.span(first)?, self.span(second)?);
            Some([low(&first[0], &second[0]), high(&first[1], &second[1])])
        };
        match atom {
            Atom::Counter(id) => Some([Poly::default(), self.extreme(self.lasts.get(*id)?.as_ref()?, true)?]),
            Atom::Floor(numerator, denominator) => Some(self.span(numerator)?.map(|end| end.floor(*denominator))),
            Atom::Min(pair) => pairwise(&pair.0, &pair.1, [Poly::least; 2]),
            Atom::Max(pair) => pairwise(&pair.0, &pair.1, [Poly::greatest; 2]),
            Atom::Select(choice) => pairwise(&choice.1, &choice.2, [Poly::least, Poly::greatest]),
            _ => self.data.iter().find(|known| known.0 == *atom).map(|known| known.1.clone()),
        }
    }

    /// A condition on invariants under which another holds at all times, given some facts about those times.
    pub fn always(&self, condition: &Condition, facts: &[Condition]) -> Option<Condition> {
        let follows_from = |fact: &Condition| match (fact, condition) {
            (Condition::NonNegative(known), Condition::NonNegative(wanted)) => {
                wanted.minus(known).as_constant().is_some_and(|slack| slack >= 0)
            }
            _ => fact == condition,
        };
        match condition {
            _ if facts.iter().any(follows_from) => Some(Condition::truth(true)),
            _ if !condition.varies() => Some(condition.clone()),
            Condition::NonNegative(poly) => {
                // What cannot be -1 needs only be at least that.
                let beside = [poly.offset(1), poly.offset(1).scaled(-1)].map(Condition::NonZero);
                let slack = beside.iter().any(|fact| facts.contains(fact));
                Some(Condition::NonNegative(self.extreme(poly, false)?.offset(slack.into())))
            }
            Condition::Zero(poly) => Some(Condition::All(self.span(poly)?.map(Condition::Zero).into())),
            Condition::NonZero(poly) => {
                let [low, high] = self.span(poly)?;
                Some(Condition::Any([low.offset(-1), high.scaled(-1).offset(-1)].map(Condition::NonNegative).into()))
            }
            Condition::All(parts) => {
                parts.iter().map(|part| self.always(part, facts)).collect::<Option<_>>().map(Condition::All)
            }
            Condition::Any(parts) => {
                Some(Condition::Any(parts.iter().filter_map(|part| self.always(part, facts)).collect()))
            }
        }
    }
}
