//! Conditions that code still needs, and their way outwards.

use super::Node;
use super::expression::Builder;
use super::scope::Scope;
use crate::presburger::coalesce::coalesce;
use crate::presburger::hull::shared_constraints;
use crate::presburger::project::explicit;
use crate::presburger::subtract::{intersect, is_subset};
use crate::presburger::{Budget, Polyhedron, QuasiAffine, Result};

#[derive(Clone, PartialEq)]
pub(super) enum Condition {
    Zero(QuasiAffine),
    NonNegative(QuasiAffine),
    /// All conditions of at least one list hold.
    Any(Vec<Vec<Condition>>),
}

impl Condition {
    fn involves(&self, column: usize) -> bool {
        match self {
            Condition::Zero(e) | Condition::NonNegative(e) => e.involves(column..column + 1),
            Condition::Any(cases) => cases.iter().flatten().any(|condition| condition.involves(column)),
        }
    }

    fn opposite(&self) -> Option<Condition> {
        let Condition::NonNegative(expression) = self else { return None };
        Some(Condition::NonNegative(expression.scale(-1).plus(-1)))
    }
}

/// Where in the scope all conditions hold.
fn region(conditions: &[Condition], scope: &Scope, budget: &mut Budget) -> Result<Vec<Polyhedron>> {
    let mut pieces = vec![(*scope.known).clone()];
    for condition in conditions {
        let (mut own, mut cases) = (Polyhedron::universe(scope.columns()), Vec::new());
        match condition {
            Condition::Zero(value) | Condition::NonNegative(value) => {
                let row = own.add_expression(value);
                if matches!(condition, Condition::Zero(_)) {
                    own.add_equality(&row)
                } else {
                    own.add_inequality(&row)
                }
                cases.push(own);
            }
            Condition::Any(lists) => {
                for list in lists {
                    cases.append(&mut region(list, scope, budget)?);
                }
            }
        }
        pieces = intersect(&pieces, &cases, budget)?;
    }
    Ok(pieces)
}

/// The scope inside a test of the conditions. `None` if it never passes.
pub(super) fn under(conditions: &[Condition], scope: &Scope, budget: &mut Budget) -> Result<Option<Scope>> {
    let mut inner = scope.clone();
    Ok((conditions.is_empty() || inner.learn_any(&region(conditions, scope, budget)?, budget)?).then_some(inner))
}

/// The parts, with one copy for neighbours that do the same and exclude each other.
pub(super) fn without_twins(parts: Vec<Guarded>, scope: &Scope, budget: &mut Budget) -> Result<Vec<Guarded>> {
    let mut kept: Vec<Guarded> = Vec::new();
    for part in parts {
        if let Some(last) = kept.last_mut().filter(|last| last.node == part.node) {
            let (first, second) = (region(&last.conditions, scope, budget)?, region(&part.conditions, scope, budget)?);
            if intersect(&first, &second, budget)?.is_empty()
                && let Some(either) = conditions_of(&[first, second].concat(), scope, budget)?
            {
                last.conditions = either;
                continue;
            }
        }
        kept.push(part);
    }
    Ok(kept)
}

/// Code that may run only if all its conditions hold. Whoever places it must test them.
pub(super) struct Guarded {
    pub conditions: Vec<Condition>,
    pub node: Node,
}

fn listed(shape: &Polyhedron) -> Vec<Condition> {
    let mut bounds: Vec<_> = shape.inequalities().iter().collect();
    bounds.sort_by_key(|row| row.last_column());
    let equalities = shape.equalities().iter().rev().map(|row| Condition::Zero(shape.expression(row)));
    bounds.into_iter().map(|row| Condition::NonNegative(shape.expression(row))).chain(equalities).collect()
}

/// Conditions that hold, within the scope, exactly on the union of `pieces`. `None` if that is nowhere.
pub(super) fn conditions_of(
    pieces: &[Polyhedron],
    scope: &Scope,
    budget: &mut Budget,
) -> Result<Option<Vec<Condition>>> {
    let mut pieces = explicit(pieces, budget)?;
    if pieces.len() > 1 {
        pieces = coalesce(intersect(&pieces, std::slice::from_ref(&scope.known), budget)?, budget)?;
    }
    let hull = match &pieces[..] {
        [only] => only.clone(),
        _ => shared_constraints(&pieces, scope.columns(), budget)?,
    };
    let mut common = hull.gist(&scope.known, budget)?;
    if common.is_obviously_empty() {
        return Ok(None);
    }
    if scope.alternatives.len() > 1 && !common.is_obviously_universe() {
        let possible = intersect(&scope.alternatives, std::slice::from_ref(&scope.known), budget)?;
        for at in (0..common.inequalities().len()).rev() {
            let row = common.system.inequalities.remove(at);
            if !intersect(&possible, &[common.and(&row.violated())], budget)?.is_empty() {
                common.system.inequalities.insert(at, row);
            }
        }
    }
    let mut conditions = listed(&common);
    let inside = scope.known.intersect(&hull);
    if pieces.len() > 1
        && !is_subset(&intersect(&scope.alternatives, std::slice::from_ref(&inside), budget)?, &pieces, budget)?
    {
        let mut cases = Vec::new();
        for piece in &pieces {
            let case = piece.gist(&inside, budget)?;
            cases.extend((!case.is_obviously_empty()).then(|| listed(&case)).filter(|case| !cases.contains(case)));
        }
        conditions.push(Condition::Any(cases));
    }
    Ok(Some(conditions))
}

/// Joins the parts into one node. The conditions that all share stay outside it, unless they involve `column`.
pub(super) fn join(
    mut parts: Vec<Guarded>,
    column: Option<usize>,
    scope: &Scope,
    budget: &mut Budget,
) -> Result<Option<Guarded>> {
    let Some(first) = parts.first() else { return Ok(None) };
    let mut shared = first.conditions.clone();
    shared.retain(|c| {
        !column.is_some_and(|column| c.involves(column)) && parts.iter().all(|part| part.conditions.contains(c))
    });
    parts.iter_mut().for_each(|part| part.conditions.retain(|condition| !shared.contains(condition)));
    Ok(Some(Guarded { conditions: shared, node: place(parts, &mut Builder::new(scope, budget))? }))
}

/// The parts in order, each under its conditions. Neighbours share the tests that they have in common.
pub(super) fn place(parts: Vec<Guarded>, builder: &mut Builder) -> Result<Node> {
    let (mut parts, mut nodes) = (std::collections::VecDeque::from(parts), Vec::new());
    while let Some(first) = parts.front() {
        let run = |parts: &std::collections::VecDeque<Guarded>, condition: &Condition| {
            parts.iter().take_while(|part| part.conditions.contains(condition)).count()
        };
        let Some(length) = first.conditions.iter().map(|condition| run(&parts, condition)).max() else {
            nodes.extend(parts.pop_front().map(|part| part.node));
            continue;
        };
        let tested: Vec<Condition> = first.conditions.iter().filter(|c| run(&parts, c) == length).cloned().collect();
        let mut branch = |parts: &mut std::collections::VecDeque<Guarded>, length: usize, tested: &[Condition]| {
            let mut inside: Vec<Guarded> = parts.drain(..length).collect();
            inside.iter_mut().for_each(|part| part.conditions.retain(|condition| !tested.contains(condition)));
            place(inside, builder).map(Box::new)
        };
        let then = branch(&mut parts, length, &tested)?;
        let opposite = if let [only] = &tested[..] { only.opposite() } else { None };
        let otherwise = match opposite.map(|opposite| (run(&parts, &opposite), opposite)) {
            Some((length @ 1.., opposite)) => Some(branch(&mut parts, length, &[opposite])?),
            _ => None,
        };
        nodes.push(Node::If { condition: builder.all(&tested)?, then, otherwise });
    }
    Ok(Node::block(nodes))
}
