//! Drops copies from one temporary to another, which hide that a statement adds to its own target.

use crate::plan::Rewrite;
use crate::scop::{Scop, StatementId};

/// The statement whose temporary a copy only passes on to another, if it could as well store there itself.
fn source_of_copy(scop: &Scop, at: StatementId) -> Option<StatementId> {
    let copy = &scop.statements[at];
    let (read, target) = (copy.body.nodes[copy.body.value].read()?, copy.body.target.array);
    let [from, _] = scop.users(read.array)[..] else { return None };
    let source = &scop.statements[from];
    let together = from < at && source.domain == copy.domain && source.loops() == copy.loops();
    let is_plain =
        source.body.target == *read && source.body.accesses_of(read.array).count() == 1 && source.body.must_write();
    let are_temporaries = scop.is_temporary(read.array) && scop.is_temporary(target) && !scop.is_indirect(target);
    let is_undisturbed = !scop.users(target).iter().any(|user| from < *user && *user < at);
    (together && is_plain && are_temporaries && is_undisturbed && copy.body.must_write()).then_some(from)
}

pub fn without_copies(source: &Scop) -> Rewrite {
    let (mut rewrite, mut scop) = (Rewrite::nothing(source), source.clone());
    for at in source.statements.indices().rev() {
        if let Some(from) = source_of_copy(&scop, at) {
            scop.statements[from].body.target = scop.statements.remove(at).body.target;
            rewrite.parts.remove(at);
            rewrite.parts[from].target = Some(scop.body(from).target.clone());
        }
    }
    rewrite
}
