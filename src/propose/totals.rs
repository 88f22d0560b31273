//! Takes running totals out of the sweeps that feed them. A residual must be summed in the order of the source, but
//! its terms can be worked out in any order, and wait in a buffer.

use super::situation::{Situation, is_running_total};
use crate::plan::{Buffer, Part, PartId, Result, Rewrite, Rewritten};
use crate::scop::{Access, Body, NodeId, Solver};

const MOST_TERMS: usize = 2;

/// The values that a statement reads from elsewhere and folds into its target.
fn terms(body: &Body) -> Vec<NodeId> {
    let (mut has_total, mut has_read): (Vec<bool>, Vec<bool>) = Default::default();
    for node in &body.nodes {
        let is_total = node.read().is_some_and(|read| read.array == body.target.array);
        has_total.push(is_total || node.needs().iter().any(|need| has_total[*need]));
        has_read.push(node.read().is_some() || node.needs().iter().any(|need| has_read[*need]));
    }
    let is_folded = |id: NodeId| {
        body.nodes.iter().zip(&has_total).any(|(user, has_total)| *has_total && user.needs().contains(&id))
    };
    (0..body.nodes.len()).filter(|id| has_read[*id] && !has_total[*id] && is_folded(*id)).collect()
}

/// Lets each running total that holds a sweep back read its terms from temporaries.
pub fn split_off_totals(subject: &Rewritten, _: &mut Solver) -> Result<Option<Rewrite>> {
    let (Rewritten { source, scop, .. }, mut rewrite) = (subject, subject.rewrite.clone());
    for group in Situation::new(scop, &subject.dependences).components(scop) {
        for &id in group.iter().filter(|id| is_running_total(&scop.statements[**id])) {
            let (total, part) = (&scop.statements[id], &subject.rewrite.parts[id]);
            let sweeps = |other: &PartId| {
                let other = &scop.statements[*other];
                other.depth() == total.depth()
                    && !scop.is_temporary(other.body.target.array)
                    && !is_running_total(other)
            };
            let body = part.body(source);
            let is_plain = body.must_write() && body.has_vectors() && body.nodes.iter().all(|node| node.when.is_none());
            let keeps_calls = body.errno() != 0 && scop.errno_is_ordered();
            let is_ordered = body.reduction().is_none() && terms(&body).len() <= MOST_TERMS;
            if !group.iter().any(sweeps) || !is_ordered || !is_plain || keeps_calls {
                continue;
            }
            for (term, ahead) in terms(&body).into_iter().zip(1..) {
                let name = format!("term{}", source.arrays.len() + rewrite.buffers.len());
                let array = rewrite.add_buffer(source, Buffer { name, element: body.nodes[term].ty, sizes: None });
                let cell = Access { array, subscripts: total.dims() };
                let (value, target) = (Some(term), Some(cell.clone()));
                rewrite.parts.push(Part { turn: -ahead, value, target, ..part.clone() });
                rewrite.parts[id].reads.insert(term, cell);
            }
        }
    }
    Ok((rewrite != subject.rewrite).then(|| rewrite.sorted(source)))
}
