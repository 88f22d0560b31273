//! Subscripts that are one of a few linear ones, and what decides among them.

use super::places::atoms_where;
use crate::evolution::{Atom, Claim, Evolution, Poly, Site};
use crate::ir::{Block, BlockId, Cfg, Opcode::*, Value};

/// Truth values of the loop, each with the outcome that it has.
pub type Tests = Vec<(Value, bool)>;

#[derive(Clone)]
pub struct Candidate {
    pub poly: Poly,
    /// When it is the one, if truth values tell that. They are cheaper to ask than the subscript is to compute.
    pub tests: Option<Tests>,
}

impl Candidate {
    pub fn always(poly: Poly) -> Candidate {
        Candidate { poly, tests: Some(Tests::new()) }
    }

    fn untold(poly: Poly) -> Candidate {
        Candidate { poly, tests: None }
    }

    /// Narrowed to the times at which other tests come out right too.
    pub fn within(self, outer: &Option<Tests>) -> Candidate {
        let tests = outer.clone().zip(self.tests).map(|(outer, own)| [outer, own].concat());
        Candidate { tests, ..self }
    }

    pub fn map(self, change: impl FnOnce(&Poly) -> Poly) -> Candidate {
        Candidate { poly: change(&self.poly), ..self }
    }
}

/// The outcome of the branch above a join of two edges, by which control comes from one of them.
fn tests_of_edge(cfg: &Cfg, from: Block, join: BlockId) -> Option<Tests> {
    let (fork, from) = (cfg.dominator[join], cfg.id(from)?);
    let condition = cfg.blocks[fork].terminator().condition()?;
    let leads = |to: BlockId, source: BlockId| match to == join {
        true => source == fork,
        false => cfg.predecessors[to].len() == 1 && cfg.dominates(to, source),
    };
    let side = |source: BlockId| cfg.successors[fork].iter().position(|to| leads(*to, source));
    let [first, second] = cfg.predecessors[join][..] else { return None };
    (cfg.loop_of[fork] == cfg.loop_of[join] && side(first)? != side(second)?).then_some(())?;
    Some(vec![(condition, side(from)? == 0)])
}

/// The polynomials, one of which a value equals modulo its width.
fn of_value(evolution: &mut Evolution, value: Value, block: BlockId, depth: usize) -> Option<Vec<Candidate>> {
    let poly = evolution.at(value, Some(block));
    let atom = match &atoms_where(&poly, |atom| matches!(atom, Atom::Data(_)))[..] {
        [] => return (!poly.is_opaque()).then(|| vec![Candidate::always(poly)]),
        [atom] => atom.clone(),
        _ => return None,
    };
    Some(candidates(evolution, &atom, depth)?.into_iter().map(|own| own.map(|own| poly.replace(&atom, own))).collect())
}

/// Takes apart LLVM's way to narrow an integer, widen it again and scale it: the integer, the bits kept, and the scale.
fn narrowing(value: Value) -> Option<(Value, u32, i128)> {
    let (inner, bits) = (value.operand(0), value.ty().int_bits()?);
    let constant = value.operand(1).as_int()?;
    if value.is(LLVMAnd) {
        return (constant == i64::from(u32::MAX) && bits > 32).then_some((inner, 32, 1));
    }
    let left = inner.is(LLVMShl).then(|| inner.operand(1).as_int())??;
    (0 <= constant && constant <= left && left < bits.into())
        .then(|| (inner.operand(0), bits - left as u32, 1 << (left - constant)))
}

/// The polynomials without data, one of which an atom equals.
pub fn candidates(evolution: &mut Evolution, atom: &Atom, depth: usize) -> Option<Vec<Candidate>> {
    let id = match atom {
        Atom::Min(pair) | Atom::Max(pair) => {
            return Some([&pair.0, &pair.1].map(Poly::clone).map(Candidate::untold).into());
        }
        Atom::Select(choice) => return Some([&choice.1, &choice.2].map(Poly::clone).map(Candidate::untold).into()),
        Atom::Data(id) if depth > 0 => *id,
        _ => return None,
    };
    let (cfg, value) = (evolution.cfg, evolution.value(id));
    let (block, mut bits) =
        (cfg.block_of(value)?, value.operands().last()?.ty().int_bits().filter(|bits| *bits <= 64)?);
    let is_join = cfg.loop_at(block).is_none() && !evolution.data_loads.contains(&value);
    let (when, mut scale) = (|holds: bool| Some(vec![(value.operand(0), holds)]), 1);
    let sources = match value.opcode()? {
        LLVMSelect => vec![(value.operand(1), when(true)), (value.operand(2), when(false))],
        LLVMPHI if is_join => {
            value.incoming().into_iter().map(|(own, from)| (own, tests_of_edge(cfg, from, block))).collect()
        }
        LLVMSExt | LLVMZExt if bits == 1 => {
            let sides = [(0, false), (if value.is(LLVMSExt) { -1 } else { 1 }, true)];
            return Some(sides.map(|(own, holds)| Candidate { poly: own.into(), tests: when(holds) }).into());
        }
        LLVMSExt | LLVMZExt => vec![(value.operand(0), Some(Tests::new()))],
        LLVMAShr | LLVMAnd => {
            let source;
            (source, bits, scale) = narrowing(value)?;
            vec![(source, Some(Tests::new()))]
        }
        _ => return None,
    };
    let (least, mut found) = (if value.is(LLVMZExt) || value.is(LLVMAnd) { 0 } else { -1 << (bits - 1) }, Vec::new());
    for (source, tests) in sources {
        for own in of_value(evolution, source, block, depth - 1)? {
            let own = own.map(|poly| poly.wrapped(bits));
            evolution.owe(Site::Block(block), Claim::Fits(own.poly.clone(), least, (1 << (bits - 1)) - 1), value);
            found.push(own.map(|poly| poly.scaled(scale)).within(&tests));
        }
    }
    Some(found)
}
