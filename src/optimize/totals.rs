//! Takes running totals out of the sweeps that feed them. A residual must be summed in the order of the source, but
//! its terms can be worked out in any order, and wait in a buffer.

use super::situation::{Situation, is_running_total};
use crate::deps::Dependence;
use crate::scop::{Access, Affine, Array, Body, Kind, Node, NodeId, Scop, Statement, Type};

const MOST_TERMS: usize = 2;

/// The statement whose temporary a copy only passes on to another, if it could as well store there itself.
fn source_of_copy(scop: &Scop, at: usize) -> Option<usize> {
    let copy = &scop.statements[at];
    let Kind::Read(read) = &copy.body.nodes[copy.body.value].kind else { return None };
    let touches = |own: usize, array: usize| scop.statements[own].body.accesses().any(|access| access.array == array);
    let [from, _] = scop.users(read.array)[..] else { return None };
    let (source, depth) = (&scop.statements[from], copy.depth());
    let together =
        from < at && source.domain == copy.domain && source.position[..source.depth()] == copy.position[..depth];
    let plain = source.body.target == *read && source.body.reads().all(|own| own.1.array != read.array);
    let temporaries = scop.is_temporary(read.array) && scop.is_temporary(copy.body.target.array);
    let undisturbed = (from + 1..at).all(|between| !touches(between, copy.body.target.array));
    (together && plain && temporaries && undisturbed && source.body.must_write() && copy.body.must_write())
        .then_some(from)
}

/// The SCoP without copies from one temporary to another, which hide that a statement adds to its own target.
pub fn without_copies(scop: &Scop) -> Option<Scop> {
    let mut changed: Option<Scop> = None;
    for at in (0..scop.statements.len()).rev() {
        if let Some(from) = source_of_copy(changed.as_ref().unwrap_or(scop), at) {
            let own = changed.get_or_insert_with(|| scop.clone());
            own.statements[from].body.target = own.statements.remove(at).body.target;
        }
    }
    changed
}

/// The values that a statement reads from elsewhere and folds into its target.
fn terms(body: &Body) -> Vec<NodeId> {
    let (mut folded, mut reads): (Vec<bool>, Vec<bool>) = Default::default();
    for node in &body.nodes {
        let read = if let Kind::Read(access) = &node.kind { Some(access) } else { None };
        folded.push(
            read.is_some_and(|own| own.array == body.target.array) || node.needs().iter().any(|need| folded[*need]),
        );
        reads.push(read.is_some() || node.needs().iter().any(|need| reads[*need]));
    }
    let is_used =
        |id: &NodeId| body.nodes.iter().zip(&folded).any(|(user, folded)| *folded && user.needs().contains(id));
    (0..body.nodes.len()).filter(|id| reads[*id] && !folded[*id]).filter(is_used).collect()
}

/// The SCoP in which each running total that holds a sweep back reads its terms from temporaries.
pub fn split_off_totals(scop: &Scop, dependences: &[Dependence]) -> Option<Scop> {
    let mut changed = scop.clone();
    changed
        .statements
        .iter_mut()
        .for_each(|own| own.position.iter_mut().for_each(|rank| *rank = (MOST_TERMS as u32 + 1) * (*rank + 1)));
    for group in Situation::new(scop, dependences).components(scop) {
        for &at in group.iter().filter(|own| is_running_total(&scop.statements[**own])) {
            let total = changed.statements[at].clone();
            let dims: Vec<Affine> = (0..total.depth()).map(Affine::dim).collect();
            let sweeps = |own: &usize| {
                let other = &scop.statements[*own];
                other.depth() == total.depth()
                    && !scop.is_temporary(other.body.target.array)
                    && !is_running_total(other)
            };
            let terms = terms(&total.body);
            let is_plain = total.body.must_write()
                && total.body.nodes.iter().all(|node| node.when.is_none() && !matches!(node.ty, Type::Other { .. }));
            if !group.iter().any(sweeps) || terms.len() > MOST_TERMS || !is_plain || total.body.reduction().is_some() {
                continue;
            }
            let mut rest = total.body.clone();
            for (term, ahead) in terms.into_iter().zip(1..) {
                let (cell, ty) =
                    (Access { array: changed.arrays.len(), subscripts: dims.clone() }, rest.nodes[term].ty);
                changed.arrays.push(Array::temporary(format!("term{}", cell.array), ty));
                let body = Body { target: cell.clone(), value: term, ..total.body.clone() }.pruned();
                let mut position = total.position.clone();
                position[total.depth()] -= ahead;
                changed.statements.push(Statement { position, body, ..total.clone() });
                rest.nodes[term] = Node { kind: Kind::Read(cell), ty, when: None };
            }
            changed.statements[at].body = rest.pruned();
        }
    }
    changed.renumber();
    (changed.arrays.len() > scop.arrays.len()).then_some(changed)
}
