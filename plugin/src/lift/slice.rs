//! Builds the body of one statement: the operations that feed a store, moved down to it.

use super::affine::Piece;
use super::control::Predicate;
use super::homes::{Home, Moment};
use super::operations::harmless_operand;
use super::screen::{Role, is_complex};
use super::variables::common_loops;
use super::{Arithmetic, Former, Obstacle, Reason};
use crate::evolution::{Atom, Evolution, Poly};
use crate::ir::{Opcode::*, Value};
use hedra::scop::{Access, Affine, Class, Kind, Node, NodeId, Op, Type, Var};
use itertools::Itertools;
use std::collections::HashMap;
use std::rc::Rc;

/// Why a body cannot be built as things stand.
pub enum Stop {
    /// The domain must be split into these cases first.
    Split(Vec<Piece>),
    /// This value must get a statement of its own, which keeps it in a temporary.
    Keep(Value),
    Fail(Obstacle),
}

impl<T: Into<Obstacle>> From<T> for Stop {
    fn from(obstacle: T) -> Stop {
        Stop::Fail(obstacle.into())
    }
}

const MOST_NODES: usize = 600;
const MOST_DEPTH: usize = 200;

pub struct Slice<'l, 'f, 'a> {
    former: &'l mut Former<'f, 'a>,
    now: &'l Moment,
    piece: &'l [Affine],
    /// The value that this statement keeps, and so must compute.
    root: Option<Value>,
    pub nodes: Vec<Node>,
    done: HashMap<Value, NodeId>,
    predicates: Vec<(Rc<Predicate>, NodeId)>,
    depth: usize,
}

/// The only user of a value, if that is in the same block.
fn only_user(value: Value) -> Option<Value> {
    value.users().into_iter().exactly_one().ok().filter(|user| user.block() == value.block())
}

/// When a choice picks a value that nothing else uses.
fn test_of_choice(value: Value) -> Option<Predicate> {
    let choice = only_user(value).filter(|own| own.is(LLVMSelect) && !own.operand(0).ty().is_vector())?;
    (choice.operand(0) != value).then(|| Predicate::Test(choice.operand(0), choice.operand(1) == value))
}

/// For the division and the second comparison in `y != 0 && x / y > z`, when they matter.
fn test_before_comparison(operation: Value) -> Option<Predicate> {
    let comparison = if operation.is(LLVMFDiv) { only_user(operation)? } else { operation };
    // Under fast-math flags, what a skipped operation gives could be poison.
    let is_quotient = |own: Value| own.is(LLVMFDiv) && only_user(own) == Some(comparison) && !own.has_open_result();
    let is_plain = comparison.is(LLVMFCmp) && !comparison.has_open_result() && !comparison.ty().is_vector();
    (is_plain && comparison.operands().into_iter().any(is_quotient)).then_some(())?;
    (operation == comparison || is_quotient(operation)).then_some(())?;
    let logic = only_user(comparison).filter(|own| (own.is(LLVMAnd) || own.is(LLVMOr)) && own.operand(1) == comparison);
    logic.map(|own| Predicate::Test(own.operand(0), own.is(LLVMAnd))).or_else(|| test_of_choice(comparison))
}

impl<'l, 'f, 'a> Slice<'l, 'f, 'a> {
    pub fn new(former: &'l mut Former<'f, 'a>, now: &'l Moment, piece: &'l [Affine], root: Option<Value>) -> Self {
        Slice { former, now, piece, root, nodes: Vec::new(), done: HashMap::new(), predicates: Vec::new(), depth: 0 }
    }

    pub fn push(&mut self, kind: Kind, ty: Type, when: Option<NodeId>) -> NodeId {
        let node = Node { kind, ty, when };
        self.nodes.iter().position(|own| *own == node).unwrap_or_else(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }

    pub fn apply(&mut self, op: Op, operands: &[NodeId], ty: Type) -> NodeId {
        self.push(Kind::Apply(op, operands.to_vec()), ty, None)
    }

    pub fn predicate(&mut self, when: Option<&Rc<Predicate>>) -> Result<Option<NodeId>, Stop> {
        let Some(when) = when else { return Ok(None) };
        if let Some((_, known)) = self.predicates.iter().find(|(own, _)| Rc::ptr_eq(own, when)) {
            return Ok(Some(*known));
        }
        let node = match &**when {
            Predicate::Test(test, true) => self.value(*test)?,
            Predicate::Test(test, false) => {
                let test = self.value(*test)?;
                self.apply(Op::Not, &[test], Type::BOOL)
            }
            Predicate::Both(first, second) | Predicate::Either(first, second) => {
                let parts: Vec<NodeId> =
                    [self.predicate(Some(first))?, self.predicate(Some(second))?].into_iter().flatten().collect();
                self.apply(if matches!(**when, Predicate::Both(..)) { Op::And } else { Op::Or }, &parts, Type::BOOL)
            }
        };
        self.predicates.push((when.clone(), node));
        Ok(Some(node))
    }

    fn predicate_of(&mut self, block: Option<usize>) -> Result<Option<NodeId>, Stop> {
        let when = block.and_then(|block| self.former.control.blocks.get(&block)?.when.clone());
        self.predicate(when.as_ref())
    }

    /// The one case that applies throughout the domain.
    fn only_case<T: Clone>(&mut self, cases: &[(Piece, T)]) -> Result<T, Stop> {
        let mut possible = Vec::new();
        for case in cases {
            if cases.len() == 1 || self.former.space.is_feasible(&[self.piece, &case.0].concat())? {
                possible.push(case);
            }
        }
        match possible[..] {
            [only] => Ok(only.1.clone()),
            _ => Err(Stop::Split(possible.into_iter().map(|case| case.0.clone()).collect())),
        }
    }

    /// An access with each value that depends on data computed, and named by its node.
    pub fn access(&mut self, cases: &[(Piece, Access)]) -> Result<Access, Stop> {
        let access = self.only_case(cases)?;
        let (mut ids, mut nodes) = (Vec::new(), HashMap::new());
        access
            .subscripts
            .iter()
            .for_each(|own| own.visit(&mut |var| ids.extend(if let Var::Data(id) = var { Some(*id) } else { None })));
        for id in ids {
            let value = self.former.space.evolution.value(id);
            value.ty().int_bits().filter(|bits| *bits <= 64).ok_or(Reason::Base.at(value))?;
            let node = self.value(value)?;
            self.former.data_ranges.push((node, self.former.space.evolution.data_range(id)));
            nodes.insert(Var::Data(id), Affine::from(Var::Data(node as u32)));
        }
        Ok(access.map(&|subscript| subscript.substitute(&|var| nodes.get(var).cloned())))
    }

    fn read(&mut self, home: &Home, ty: Type) -> Result<Option<NodeId>, Stop> {
        let Some(cases) = self.former.still_home(home, self.now, self.piece)? else { return Ok(None) };
        let access = self.access(&cases)?;
        let is_memory = self.former.memory.layouts[access.array].is_some();
        let when = if is_memory { self.predicate_of(home.since.block)? } else { None };
        Ok(Some(self.push(Kind::Read(access), ty, when)))
    }

    /// A rebased polynomial, in wrapping arithmetic.
    fn polynomial(&mut self, poly: &Poly, ty: Type) -> Result<NodeId, Stop> {
        let cases = self.former.space.cases(&[], poly)?;
        let mut poly = self.only_case(&cases)?;
        let mut base = None;
        if let Type::Pointer(_) = ty {
            let is_base = |term: &&(Vec<Atom>, i128)| term.1 == 1 && term.0.len() == 1 && term.0[0].is_pointer();
            let pointer = Poly::from_terms([poly.terms().iter().find(is_base).ok_or(Reason::Base)?.clone()]);
            let Var::Param(param) = self.former.space.param(pointer.clone())?.terms()[0].0 else {
                unreachable!("a parameter")
            };
            base = Some(self.push(Kind::Base(param), ty, None));
            poly = poly.minus(&pointer);
        }
        let mut sum = match self.former.space.affine(&poly) {
            Ok(expression) => self.push(Kind::Index(expression), Type::INDEX, None),
            Err(_) => {
                let mut sum = self.push(Kind::Index(0.into()), Type::INDEX, None);
                for (monomial, coefficient) in poly.terms() {
                    let mut product = self.push(Kind::Index((*coefficient as i64).into()), Type::INDEX, None);
                    for atom in monomial {
                        let factor = Kind::Index(self.former.space.affine(&atom.clone().into())?);
                        let factor = self.push(factor, Type::INDEX, None);
                        product = self.apply(Op::Multiply, &[product, factor], Type::INDEX);
                    }
                    sum = self.apply(Op::Add, &[sum, product], Type::INDEX);
                }
                sum
            }
        };
        if let Some(base) = base {
            sum = self.apply(Op::Offset, &[base, sum], ty);
        } else if let (Kind::Index(expression), true) = (self.nodes[sum].kind.clone(), ty != Type::INDEX) {
            sum = self.push(Kind::Index(expression), ty, None);
        } else if ty != Type::INDEX {
            sum = self.apply(Op::Resize, &[sum], ty);
        }
        Ok(sum)
    }

    pub fn value(&mut self, value: Value) -> Result<NodeId, Stop> {
        if let Some(node) = self.done.get(&value) {
            return Ok(*node);
        }
        if self.nodes.len() > MOST_NODES || self.depth > MOST_DEPTH {
            return Err(Reason::TooComplex.into());
        }
        self.depth += 1;
        let node = self.find(value);
        self.depth -= 1;
        // Of the values that cannot wait until now, keeping the last one keeps the least.
        let node = node.map_err(|stop| match stop {
            Stop::Keep(operand) if operand != value && Some(value) != self.root && self.is_cut_off(value) => {
                Stop::Keep(value)
            }
            other => other,
        })?;
        self.done.insert(value, node);
        Ok(node)
    }

    /// Whether a store can run between an operation and this statement.
    fn is_cut_off(&self, value: Value) -> bool {
        let then = self.former.clock().moment_of(value);
        let between =
            |write: &super::homes::Write| then.position < write.position && write.position < self.now.position;
        !value.is(LLVMPHI) && (then.loops != self.now.loops || self.former.writes.iter().any(between))
    }

    fn find(&mut self, value: Value) -> Result<NodeId, Stop> {
        let ty = self.former.handles.type_of(value);
        if !self.former.screened.places.contains_key(&value) {
            let handle = self.former.handles.handle(value);
            return Ok(self.push(Kind::Input(handle), ty, None));
        }
        let then = self.former.clock().moment_of(value);
        let shared = common_loops(&then.loops, &self.now.loops);
        if let Some(cell) = self.former.kept.get(&value).filter(|_| Some(value) != self.root).cloned() {
            if cell.subscripts.len() > shared {
                return Err(Reason::TooComplex.at(value).into());
            }
            return Ok(self.push(Kind::Read(cell), ty, None));
        }
        let ended = shared < then.loops.len();
        if (value.is(LLVMPHI) || ended) && Evolution::bits(value).is_some() {
            // Seen from a block of its own loops, a value keeps their counters.
            let viewer = shared.checked_sub(1).map(|inner| self.former.cfg.loops[then.loops[inner]].header);
            if let Some(poly) =
                self.former.space.evolution.attempt(|own| Some(own.at(value, viewer)).filter(|poly| !poly.is_opaque()))
            {
                return self.polynomial(&self.former.space.rebased(&poly), ty);
            }
        }
        if let Some(Err(obstacle)) = self.former.memory.located.get(&value) {
            return Err(obstacle.clone().into());
        }
        for home in self.former.homes_of(value, self.now) {
            let indirect = home.cases.iter().any(|case| case.1.is_indirect());
            if let Some(node) = if indirect && ended { None } else { self.read(&home, ty)? } {
                return Ok(node);
            }
        }
        let is_part = value.is(LLVMExtractValue) || value.is(LLVMExtractElement) && value.operand(1).is_constant();
        if is_part && !ended && is_complex(value.operand(0), "mul") {
            let operands =
                value.operand(0).operands().into_iter().map(|own| self.value(own)).collect::<Result<_, _>>()?;
            let op =
                Op::Source { handle: self.former.handles.handle(value), class: Class::Rescue, fold: None, errno: 0 };
            let when = self.predicate_of(then.block)?;
            return Ok(self.push(Kind::Apply(op, operands), ty, when));
        }
        match self.former.screened.roles[&value] {
            Role::Operation { class, fold, errno } if !ended => {
                let costly = matches!(class, Class::Divide | Class::Trapping | Class::Call | Class::VectorCall);
                // A phi that lives in the cell which the value is stored to does not compute it again.
                let in_memory =
                    |home: &Home| home.cases.iter().all(|case| self.former.memory.layouts[case.1.array].is_some());
                let reads_back = |user: &Value| {
                    user.is(LLVMPHI) && self.former.own_homes.get(user).is_some_and(|homes| homes.iter().any(in_memory))
                };
                let repeated =
                    then.loops != self.now.loops || value.users().iter().filter(|user| !reads_back(user)).count() > 1;
                if costly && repeated && !value.ty().is_pointer() && Some(value) != self.root {
                    return Err(Stop::Keep(value));
                }
                let operands =
                    value.operands().into_iter().map(|operand| self.value(operand)).collect::<Result<_, _>>()?;
                let harmful = matches!(class, Class::Trapping | Class::Call) || errno != 0;
                let when = match () {
                    () if errno == 0 && self.may_raise(value, class) => self.demand(value, class, then.block)?,
                    () if harmful => self.predicate_of(then.block)?,
                    () => None,
                };
                let handle = self.former.handles.handle(value);
                Ok(self.push(Kind::Apply(Op::Source { handle, class, fold, errno }, operands), ty, when))
            }
            Role::Structure if !ended && value.is(LLVMPHI) && self.former.is_choice(value) => self.choice(value, ty),
            _ if Some(value) == self.root => Err(Reason::TooComplex.at(value).into()),
            _ => Err(Stop::Keep(value)),
        }
    }

    /// Whether an operation can raise a floating-point exception. Under `-ffast-math` only a division counts.
    fn may_raise(&self, operation: Value, class: Class) -> bool {
        self.former.approach.arithmetic == Arithmetic::Conditional
            && harmless_operand(operation, Some(class)).is_some()
            && !operation.is_quiet_comparison()
            && (class == Class::Divide || !operation.may_reassociate())
    }

    /// When the original runs an operation. LLVM turns `y != 0 ? x / y : 0` into a division and a choice, and its
    /// back end puts the division behind a branch again.
    fn demand(&mut self, operation: Value, class: Class, block: Option<usize>) -> Result<Option<NodeId>, Stop> {
        let reached = self.predicate_of(block)?;
        let is_costly = matches!(class, Class::Divide | Class::Call | Class::VectorCall);
        let test = test_of_choice(operation).filter(|_| is_costly).or_else(|| test_before_comparison(operation));
        let Some(test) = test.filter(|_| Some(operation) != self.root).map(Rc::new) else { return Ok(reached) };
        let picked = self.predicate(Some(&test))?;
        Ok(match (reached, picked) {
            (Some(first), Some(second)) => Some(self.apply(Op::And, &[first, second], Type::BOOL)),
            _ => picked,
        })
    }

    fn choice(&mut self, phi: Value, ty: Type) -> Result<NodeId, Stop> {
        let block = self.former.screened.places[&phi].0;
        let incoming = self.former.space.evolution.region.incoming(phi);
        let mut chosen = self.value(incoming[0].0)?;
        for (value, from) in &incoming[1..] {
            let taken = self.former.control.edges[&(*from, block)].when.clone();
            let parts: Vec<NodeId> =
                self.predicate(taken.as_ref())?.into_iter().chain([self.value(*value)?, chosen]).collect();
            chosen = self.apply(Op::Select, &parts, ty);
        }
        Ok(chosen)
    }
}
