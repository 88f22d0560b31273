//! Takes bounds, tests and loops out of lowered code where they make no difference. A question to the solver costs far
//! less than LLVM spends on a branch.

use super::{Bound, Code, Finish, For, Launch, Step};
use crate::presburger::Result;
use crate::scop::{Affine, Solver, Var};
use itertools::iproduct;

pub struct Tidier<'a> {
    pub solver: &'a mut Solver,
    pub facts: Vec<Affine>,
}

/// Whether one constraint plainly says as much as another.
fn covers(constraint: &Affine, other: &Affine) -> bool {
    constraint.terms() == other.terms() && constraint.constant() <= other.constant()
}

/// The test of some code and what is under it, unless it has another side.
fn as_tested(code: Code) -> (Vec<Affine>, Code) {
    match code {
        Code::If(test, sides) if sides[1] == Code::NOTHING => (test, sides.into_iter().next().expect("it has sides")),
        other => (Vec::new(), other),
    }
}

/// Code under a test, which joins the code's own if that is all there is.
fn tested(mut test: Vec<Affine>, code: Code) -> Code {
    let (inner, code) = as_tested(code);
    test.extend(inner);
    Code::when(test, code)
}

/// Neighbours with a constraint in common share one branch, and one whose test is stricter goes under the other's.
fn factored(mut parts: Vec<(Vec<Affine>, Code)>) -> Code {
    let mut code = Vec::new();
    while let Some((test, _)) = parts.first() {
        let reach = |constraint: &Affine| {
            parts.iter().take_while(|(test, _)| test.iter().any(|own| covers(own, constraint))).count()
        };
        let Some((count, shared)) = test.iter().map(|it| (reach(it), it.clone())).max_by_key(|it| it.0) else {
            code.push(parts.remove(0).1);
            continue;
        };
        let mut group: Vec<_> = parts.drain(..count).collect();
        group.iter_mut().for_each(|(test, _)| test.retain(|own| *own != shared));
        code.push(tested(vec![shared], factored(group)));
    }
    Code::sequence(code)
}

impl Tidier<'_> {
    fn assuming<T>(&mut self, facts: Vec<Affine>, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let saved = self.facts.clone();
        self.facts.extend(facts);
        let result = work(self);
        self.facts = saved;
        result
    }

    /// Without the parts that never decide a minimum or a maximum.
    fn bound(&mut self, bound: Bound) -> Result<Bound> {
        let (mut pending, sign) = match bound {
            Bound::Min(parts) => (parts, 1),
            Bound::Max(parts) => (parts, -1),
            Bound::Select(test, sides) => {
                let test = self.solver.gist(&test, &self.facts)?;
                return Ok(if test.is_empty() { sides[0].clone() } else { Bound::Select(test, sides) });
            }
            plain => return Ok(plain),
        };
        let mut kept = Vec::new();
        'parts: while let Some(part) = pending.pop() {
            for other in pending.iter().chain(&kept) {
                if let (Bound::Affine(own), Bound::Affine(other)) = (&part, other)
                    && self.solver.implies(&self.facts, &((own - other) * sign))?
                {
                    continue 'parts;
                }
            }
            kept.insert(0, part);
        }
        Ok(if sign > 0 { Bound::min(kept) } else { Bound::max(kept) })
    }

    /// What holds of a variable between two bounds.
    fn between(var: u32, first: &Bound, last: &Bound) -> Vec<Affine> {
        let value = Affine::counter(var);
        let above = first.sides(true).into_iter().map(|low| &value - low);
        above.chain(last.sides(false).into_iter().map(|high| high - &value)).collect()
    }

    fn looped(&mut self, For { var, first, last, step, finish, body, .. }: For) -> Result<Code> {
        let (first, last) = (self.bound(first)?, self.bound(last)?);
        let gaps: Vec<Affine> = iproduct!(first.sides(true), last.sides(false)).map(|(low, high)| high - low).collect();
        let is_entered = first.is_plain(true) && last.is_plain(false) && self.solver.implies_all(&self.facts, &gaps)?;
        let is_single = matches!(finish, Finish::Done | Finish::Border)
            && gaps.iter().any(|gap| gap.as_constant().is_some_and(|gap| gap < step));
        let facts = Self::between(var, &first, &last);
        if is_entered && is_single {
            let facts = [facts, Self::between(var, &first, &first)].concat();
            return Ok(Code::sequence([Code::Let(var, first), self.assuming(facts, |this| this.code(body))?]));
        }
        let (test, body) = as_tested(self.assuming(facts, |this| this.code(body))?);
        let (inner, outer) = test.into_iter().partition(|constraint| constraint.uses(&Var::Loop(var)));
        let looped = For { var, first, last, step, finish, is_entered, body: Code::when(inner, body) };
        Ok(Code::when(outer, Code::For(Box::new(looped))))
    }

    fn sequence(&mut self, parts: Vec<Code>) -> Result<Code> {
        let (mut forgotten, mut tidied) = (Vec::new(), Vec::new());
        for part in parts {
            match self.code(part)? {
                // Each stands before the first use of its register, and would part tests that can be shared.
                forget @ Code::Forget(_) => forgotten.push(forget),
                other => tidied.push(as_tested(other)),
            }
        }
        let (test, code) = as_tested(factored(tidied));
        Ok(Code::when(test, Code::sequence(forgotten.into_iter().chain([code]))))
    }

    pub fn code(&mut self, code: Code) -> Result<Code> {
        match code {
            Code::Sequence(parts) => self.assuming(Vec::new(), |this| this.sequence(parts)),
            Code::Let(var, value) => {
                let value = self.bound(value)?;
                self.facts.retain(|fact| !fact.uses(&Var::Loop(var)));
                self.facts.extend(Self::between(var, &value, &value));
                Ok(Code::Let(var, value))
            }
            Code::For(looped) => self.looped(*looped),
            // The test of one statement has been cut down already.
            Code::If(_, ref sides) if matches!(&**sides, [Code::Run(_), other] if *other == Code::NOTHING) => Ok(code),
            Code::If(test, sides) => {
                let ([then, otherwise], test) = (*sides, self.solver.gist(&test, &self.facts)?);
                let then = self.assuming(test.clone(), |this| this.code(then))?;
                Ok(match self.assuming(Vec::new(), |this| this.code(otherwise))? {
                    otherwise if otherwise == Code::NOTHING || test.is_empty() => tested(test, then),
                    otherwise => Code::If(test, Box::new([then, otherwise])),
                })
            }
            Code::Gpu(step) => match *step {
                Step::Launch(launch) => {
                    let blocks = launch.blocks.iter().flat_map(|(var, [first, last])| Self::between(*var, first, last));
                    let facts = blocks.chain(Affine::counter(launch.thread).among(&0.into(), launch.threads)).collect();
                    let body = self.assuming(facts, |this| this.code(launch.body))?;
                    Ok(Step::Launch(Launch { body, ..launch }).into())
                }
                other => Ok(other.into()),
            },
            Code::Run(_) | Code::Forget(_) | Code::Transpose(_) => Ok(code),
        }
    }
}
