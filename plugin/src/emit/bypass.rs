//! Branches around the part of a statement that a test on data has switched off in every lane.

use super::lanes::{Lanes, Vectorizer};
use hedra::scop::{Body, Kind, NodeId, Op};

/// Whether one condition is false wherever another is.
fn implies(body: &Body, condition: NodeId, other: NodeId) -> bool {
    condition == other
        || matches!(&body.nodes[condition].kind, Kind::Apply(Op::And, both) if both.iter().any(|it| implies(body, *it, other)))
}

/// The nodes from `first` on that can be passed over where a test fails, if no other lies between two of them.
fn group(body: &Body, test: NodeId, first: NodeId) -> Option<Vec<bool>> {
    let count = body.nodes.len();
    // What is left of these is not used then, or is false.
    let is_idle =
        |id: NodeId| body.nodes[id].when.is_some_and(|when| implies(body, when, test)) || implies(body, id, test);
    let mut inside: Vec<bool> = (0..count).map(|id| id >= first && is_idle(id)).collect();
    let stores_inside = body.when.is_some_and(|when| implies(body, when, test));
    let mut is_wanted_outside = vec![false; count];
    let roots =
        if stores_inside { (0..count).filter(|id| body.nodes[*id].errno() != 0).collect() } else { body.roots() };
    roots.into_iter().for_each(|root| is_wanted_outside[root] = true);
    for id in (first..count).rev() {
        inside[id] |= !is_wanted_outside[id];
        body.nodes[id].needs().into_iter().filter(|_| !inside[id]).for_each(|need| is_wanted_outside[need] = true);
    }
    let follows = followers(body, &inside);
    let is_torn = (0..count).any(|id| inside[id] && body.nodes[id].needs().iter().any(|need| follows[*need]));
    (!(is_torn || stores_inside && follows.contains(&true))).then_some(inside)
}

/// The nodes outside a group that need it.
fn followers(body: &Body, inside: &[bool]) -> Vec<bool> {
    let mut follows = Vec::new();
    for (node, is_inside) in body.nodes.iter().zip(inside) {
        follows.push(!is_inside && node.needs().iter().any(|need| inside[*need] || follows[*need]));
    }
    follows
}

impl Vectorizer<'_, '_> {
    fn compute_all(&mut self, nodes: impl Iterator<Item = NodeId>, done: &mut [bool]) {
        for id in nodes {
            if !std::mem::replace(&mut done[id], true) {
                self.values[id] = self.node(&self.run.body.nodes[id]);
            }
        }
    }

    /// Computes the nodes and stores, with a branch for each outermost test.
    pub fn run_with_bypasses(&mut self) {
        let (builder, body) = (self.builder, &self.run.body);
        let (count, mut done) = (body.nodes.len(), vec![false; body.nodes.len()]);
        for first in 0..=count {
            let test = if first < count { body.nodes[first].when.filter(|_| !done[first]) } else { body.when };
            let Some((test, inside)) = test.and_then(|test| Some((test, group(body, test, first)?))) else {
                self.compute_all(first..count.min(first + 1), &mut done);
                continue;
            };
            let follows = followers(body, &inside);
            self.compute_all((first..count).filter(|id| !inside[*id] && !follows[*id]), &mut done);
            let members: Vec<NodeId> = (first..count).filter(|id| inside[*id] && !done[*id]).collect();
            let [taken, passed, after] = ["taken", "passed", "after"].map(|name| builder.function.add_block(name));
            // If LLVM knew what the branch means, it would drop the harmless operands of idle lanes behind it, and
            // might then move the arithmetic out.
            builder.branch(
                builder.opaque_truth(self.wanted(Some(test), true).unwrap_or(builder.truth(true))),
                taken,
                passed,
            );
            builder.go_to(taken);
            builder.intrinsic("llvm.sideeffect", &[], &[]);
            self.compute_all(members.iter().copied(), &mut done);
            let stores = body.when.is_some_and(|when| implies(body, when, test));
            stores.then(|| self.store());
            let keep = |id: &NodeId| {
                let is_same = matches!(self.values[*id], Lanes::Same(_));
                let value = if is_same { self.lane(&self.values[*id], 0) } else { self.vector(&self.values[*id]) };
                (*id, is_same, builder.variable(value))
            };
            let kept: Vec<_> = members.iter().filter(|_| !stores).map(keep).collect();
            builder.jump(after);
            builder.go_to(passed);
            kept.iter().for_each(|(.., slot)| builder.set(*slot, slot.ty.zero()));
            builder.jump(after);
            builder.go_to(after);
            if stores {
                return;
            }
            for (id, is_same, slot) in kept {
                self.values[id] =
                    if is_same { Lanes::Same(builder.get(slot)) } else { Lanes::Vector(builder.get(slot)) };
            }
        }
        self.store();
    }
}
