//! Proves that the parts of a plan, in the order of the source, compute what the source does.

use super::values::{Change, Touch};
use crate::document;
use crate::plan::{Part, PartId, Refusal, Result, Rewritten, require};
use crate::presburger::{Error, Tuple};
use crate::scop::{Affine, ArrayId, Scop, Solver, StatementId, Storage, all};
use itertools::Itertools;
use std::collections::BTreeSet;

type Arrays = BTreeSet<ArrayId>;

/// Whether some parts have every instance of a statement between them.
fn cover(subject: &Rewritten, statement: StatementId, parts: &[PartId], solver: &mut Solver) -> Result<bool> {
    if parts.iter().any(|part| subject.rewrite.parts[*part].domain.is_none()) {
        return Ok(true);
    }
    let domains = parts.iter().map(|part| subject.scop.statements[*part].domain.clone()).collect_vec();
    let left = solver
        .subtract_all(vec![all(&[&subject.source.statements[statement].domain, &subject.scop.context])], &domains)?;
    Ok(left.iter().map(|piece| solver.is_empty(piece)).fold_ok(true, |all, is_empty| all && is_empty)?)
}

/// Checks the instances and the calls of one statement's parts. Returns the arrays whose values must be followed.
fn check_statement(subject: &Rewritten, statement: StatementId, solver: &mut Solver) -> Result<Vec<ArrayId>> {
    let (Rewritten { source, rewrite, scop, .. }, whole) = (subject, &subject.source.statements[statement]);
    let parts = rewrite.parts.indices().filter(|part| rewrite.parts[*part].statement == statement).collect_vec();
    let those =
        |test: &dyn Fn(&Part) -> bool| parts.iter().copied().filter(|part| test(&rewrite.parts[*part])).collect_vec();
    for part in those(&|part| part.domain.is_some()) {
        let is_within = solver.implies_all(&scop.instances(part), &whole.domain)?;
        require!(is_within, "a part has instances that {statement} lacks");
    }
    for [first, second] in
        parts.iter().array_combinations().filter(|[a, b]| rewrite.parts[**a].turn == rewrite.parts[**b].turn)
    {
        let overlap = solver.admits(&scop.instances(*first), &scop.statements[*second].domain)?;
        require!(!overlap, "an instance of {statement} runs twice in one turn");
    }
    let calls = whole.body.nodes.iter().positions(|node| node.errno() != 0).collect_vec();
    let callers = calls.iter().map(|call| those(&|part| part.body(source).needed()[*call])).collect_vec();
    for parts in &callers {
        require!(cover(subject, statement, parts, solver)?, "a call of {statement} that may set errno is left out");
    }
    require!(!source.errno_is_ordered() || callers.iter().all_equal(), "the calls of {statement} are torn apart");

    let keeps_store = |part: &Part| part.target.is_none() && part.value.is_none() && part.turn == 0;
    let mut disturbed =
        Vec::from_iter((!cover(subject, statement, &those(&keeps_store), solver)?).then_some(whole.body.target.array));
    for (part, body) in parts.iter().map(|part| (&rewrite.parts[*part], scop.body(*part))) {
        disturbed.extend(part.reads.values().map(|read| read.array));
        disturbed.extend((!keeps_store(part)).then_some(body.target.array));
        // A later turn would see the instance's own store.
        disturbed.extend(
            body.reads().map(|(_, read)| read.array).filter(|array| part.turn > 0 && *array == whole.body.target.array),
        );
        let mut moved = body.touches().filter(|touch| touch.access.array >= source.arrays.len());
        let fit = moved.all(|touch| touch.ty.bytes() <= scop.bytes(touch.access.array));
        require!(fit, "a value of {statement} does not fit its cell");
    }
    Ok(disturbed)
}

/// The accesses to some arrays that a statement, or a part of it, makes.
fn touches(subject: &Rewritten, statement: StatementId, part: Option<PartId>, arrays: &Arrays) -> Vec<Touch> {
    let source = subject.source;
    let body = part.map_or_else(|| source.body(statement).clone(), |part| subject.rewrite.parts[part].body(source));
    let (scop, needed) = (&subject.scop, body.needed());
    let runs = part.map_or(&subject.source.statements[statement], |part| &scop.statements[part]);
    let touches = body.touches().filter(|touch| needed[touch.node] && arrays.contains(&touch.access.array));
    let touches = touches.map(|touch| {
        let is_result = touch.node == subject.source.body(statement).value;
        let name = if is_result { statement.to_string() } else { format!("node {} of {statement}", touch.node) };
        let (value, subscripts) = (Tuple::named(&name, runs.depth()), &touch.access.subscripts);
        let array = Tuple::named(&array_name(scop, touch.access.array), subscripts.len());
        let mut time = part.and_then(|part| subject.new_time(part, touch.access.array)).unwrap_or_else(|| runs.time());
        time.push(i64::from(touch.writes).into());
        Touch {
            key: statement.to_string(),
            cells: scop.function(value.clone(), &all(&[&runs.domain, &scop.context]), array, subscripts),
            time: scop.function(value, &[], Tuple::anonymous(time.len()), &time),
            writes: touch.writes,
            is_sure: !touch.is_conditional,
        }
    });
    touches.collect()
}

fn array_name(scop: &Scop, array: ArrayId) -> String {
    format!("{}#{array}", scop.arrays[array].name)
}

fn describe(scop: &Scop, id: ArrayId) -> document::Array {
    let (name, live_after) = (array_name(scop, id), scop.arrays[id].live_after);
    let (sizes, is_temporary) = match &scop.arrays[id].storage {
        Storage::Scratch { elements, .. } => (elements.iter().map(Affine::to_string).collect(), true),
        _ => (vec!["*".into(); scop.rank(id)], scop.is_temporary(id)),
    };
    document::Array { name, sizes, element: None, spacing: None, is_temporary, live_after }
}

pub fn check(subject: &Rewritten, solver: &mut Solver) -> Result<()> {
    let Rewritten { source, rewrite, scop, retimed, .. } = subject;
    let mut disturbed = retimed.clone();
    for statement in source.statements.indices() {
        disturbed.extend(check_statement(subject, statement, solver)?);
    }
    let involved = rewrite.parts.iter().flat_map(|part| part.moved(source)).chain(disturbed.clone()).collect();
    let old = source.statements.indices().flat_map(|id| touches(subject, id, None, &involved));
    let parts = rewrite.parts.iter_enumerated();
    let new = parts.flat_map(|(id, part)| touches(subject, part.statement, Some(id), &disturbed));
    let trusted = rewrite.parts.iter().filter(|part| part.is_trusted).flat_map(|part| part.moved(source));
    let change = Change {
        arrays: disturbed.iter().map(|array| describe(scop, *array)).collect(),
        old: old.collect(),
        new: new.collect(),
        trusted: trusted.map(|array| array_name(scop, array)).collect(),
        is_reordered: !retimed.is_empty(),
    };
    match change.check(&mut solver.budget) {
        Err(fault) if fault.is_illegal => Err(Refusal::Illegal(fault.to_string())),
        Err(fault) => Err(solver.budget.charge(0).err().unwrap_or(Error::invalid(fault.cause)).into()),
        Ok(_) => Ok(()),
    }
}
