//! A SCoP and a plan as JSCoP.

use super::Mark;
use super::files::digest;
use super::order::{Loop, Node, Order, Part};
use super::trips::Counted;
use crate::document::forms::Notation;
use crate::plan::{Kernel, Plan, Row};
use crate::presburger::notation::syntax::is_keyword;
use crate::scop::{Access, Affine, Array, Kind, Scop, Storage, Var};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// Stands for C's `errno` where the order of the calls that set it matters.
const ERRNO: &str = "MemRef__errno";

/// Where a SCoP comes from.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub source: String,
    pub function: String,
    pub region: String,
    pub line: u32,
}

pub(super) fn array_name(array: &Array) -> String {
    format!("MemRef_{}", array.name)
}

/// The size of a dimension: how many steps of its subscript make one of the subscript before.
fn size(array: &Array, dim: usize) -> Option<Affine> {
    let (outer, inner) = (array.strides.get(dim.checked_sub(1)?)?, array.strides.get(dim)?.as_constant()?);
    let size = (inner > 0 && dim > array.tables()).then(|| outer.floor_div(inner))?;
    (&size * inner == *outer && size.as_constant().is_none_or(|size| size > 0)).then_some(size)
}

/// Declares only the parameters that the file uses, which leaves out pointers.
pub(super) fn notation(scop: &Scop) -> Notation {
    let mut used = BTreeSet::new();
    let mut note = |expression: &Affine| {
        expression.visit(&mut |var| used.extend(if let Var::Param(index) = var { Some(*index as usize) } else { None }))
    };
    scop.context.iter().for_each(&mut note);
    for statement in &scop.statements {
        let subscripts = statement.body.accesses().flat_map(|access| &access.subscripts);
        subscripts.filter(|own| !own.has_data()).chain(&statement.domain).for_each(&mut note);
    }
    for array in &scop.arrays {
        (0..array.strides.len()).filter_map(|dim| size(array, dim)).for_each(|size| note(&size));
    }
    let mut names: Vec<String> = Vec::new();
    for name in &scop.params {
        let mut own: String = name.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).collect();
        while is_keyword(&own.to_lowercase()) || names.contains(&own) || own.is_empty() {
            own.push('_');
        }
        names.push(own);
    }
    Notation { declared: used.into_iter().map(|index| names[index].clone()).collect(), names }
}

fn array(scop: &Scop, id: usize, notation: &Notation) -> Option<Value> {
    let own = &scop.arrays[id];
    let access = scop.statements.iter().flat_map(|it| it.body.accesses()).find(|access| access.array == id)?;
    let sizes =
        (0..access.subscripts.len()).map(|dim| size(own, dim).map_or("*".into(), |it| notation.expression(&it)));
    let (name, sizes) = (array_name(own), sizes.collect::<Vec<String>>());
    let mut entry = json!({ "name": name, "sizes": sizes, "type": own.element.to_string(), "variable": own.name });
    let spacing = own.strides.last().and_then(Affine::as_constant);
    if let Some(bytes) = spacing.filter(|bytes| *bytes > own.element.bytes() && sizes.len() > own.tables()) {
        entry["spacing"] = bytes.into();
    }
    match own.storage {
        Storage::Memory { .. } => entry["live_after"] = own.live_after.into(),
        Storage::Result(_) => entry["live_after"] = true.into(),
        _ => entry["temporary"] = true.into(),
    }
    Some(entry)
}

fn accesses(scop: &Scop, statement: usize, instance: &str, notation: &Notation) -> Vec<Value> {
    let body = &scop.statements[statement].body;
    let entry = |kind: &str, access: &Access, folds: bool| {
        let known = |(subscript, dim): (&Affine, u32)| {
            if subscript.has_data() { Var::Twin(dim).into() } else { subscript.clone() }
        };
        let subscripts: Vec<Affine> = access.subscripts.iter().zip(0..).map(known).collect();
        let element = notation.tuple(&array_name(&scop.arrays[access.array]), &subscripts);
        let mut entry = json!({ "kind": kind, "relation": notation.braces(&format!("{instance} -> {element}")) });
        if let Some((fold, _)) = body.reduction().filter(|_| folds) {
            entry["reduction"] = format!("{fold:?}").to_lowercase().into();
        }
        entry
    };
    let read = |(node, access)| entry("read", access, body.reduction().is_some_and(|own| own.1 == node));
    let mut entries: Vec<Value> = body.reads().map(read).chain([entry("write", &body.target, true)]).collect();
    if let Some(write) = entries.last_mut().filter(|_| body.when.is_some()) {
        write["conditional"] = true.into();
    }
    if body.errno() != 0 && scop.errno_is_ordered() {
        let relation = notation.braces(&format!("{instance} -> {ERRNO}[]"));
        entries.push(json!({ "kind": "write", "relation": relation, "conditional": true }));
    }
    entries
}

/// The access of a body that stands at a place in its exported list.
pub(super) fn access_at(body: &mut crate::scop::Body, at: usize) -> Option<&mut Access> {
    let reads =
        body.nodes.iter_mut().filter_map(|node| if let Kind::Read(own) = &mut node.kind { Some(own) } else { None });
    reads.chain([&mut body.target]).nth(at)
}

fn looped(row: &Row, tile: i64, mark: Option<Mark>, body: Vec<Node>) -> Vec<Node> {
    let row = body.iter().flat_map(Node::parts).map(|own| (own, row[&own].floor_div(tile))).collect();
    vec![Node::Loop(Loop { row, mark, body, ..Loop::default() })]
}

fn kernel(kernel: &Kernel) -> Vec<Node> {
    let mut blocks: Vec<_> = kernel.rows.iter().chain(&kernel.lanes).collect();
    if kernel.lanes_first && !kernel.chain.is_empty() {
        blocks.reverse();
    }
    let loops = (blocks.into_iter().map(|block| (&block.row, block.size, None)))
        .chain(kernel.chain.iter().map(|row| (row, 1, None)))
        .chain(kernel.rows.iter().map(|block| (&block.row, 1, Some(Mark::Unroll))))
        .chain(kernel.lanes.iter().map(|block| (&block.row, 1, Some(Mark::Vector))));
    let statements = kernel.statements.iter().copied().map(Node::Part).collect();
    loops.rev().fold(statements, |body, (row, tile, mark)| looped(row, tile, mark, body))
}

fn nodes(plan: &Plan, scop: &Scop, fixed: usize) -> Vec<Node> {
    match plan {
        Plan::Sequence(parts) => parts.iter().flat_map(|part| nodes(part, scop, fixed)).collect(),
        Plan::Loop(own) => {
            let body = nodes(&own.body, scop, fixed + usize::from(own.tile == 1));
            looped(&own.row, own.tile, own.threads.then_some(Mark::Parallel), body)
        }
        Plan::Kernel(own) => kernel(own),
        Plan::Statement(own) => {
            let depth = scop.statements[*own].depth();
            let open = (0..depth).rev().filter(|_| fixed < depth);
            open.fold(vec![Node::Part(*own)], |body, dim| looped(&Row::from([(*own, Affine::dim(dim))]), 1, None, body))
        }
    }
}

/// Puts a plan's rows in the coordinates of the file.
fn convert(nodes: &mut [Node], counted: &Counted) {
    for node in nodes {
        if let Node::Loop(own) = node {
            own.row.iter_mut().for_each(|(statement, time)| *time = counted.convert(*statement, time));
            convert(&mut own.body, counted);
        }
    }
}

/// All that the meaning of a file rests on, with the original schedule unless there is a plan.
fn model(counted: &Counted, plan: Option<&Plan>) -> Value {
    let scop = &counted.scop;
    let mut roots = nodes(plan.unwrap_or(&Plan::original(scop)), scop, 0);
    if plan.is_some() {
        convert(&mut roots, counted);
    }
    let (notation, count) = (notation(scop), scop.statements.len());
    let instances: Vec<String> =
        (0..count).map(|own| notation.instance(&format!("S{own}"), scop.statements[own].depth())).collect();
    let statement = |(own, instance): (usize, &String)| {
        let domain = notation.braces(&format!("{instance}{}", notation.such_that(&scop.statements[own].domain)));
        let accesses = accesses(scop, own, instance, &notation);
        json!({ "name": format!("S{own}"), "domain": domain, "schedule": "", "accesses": accesses })
    };
    let mut statements: Vec<Value> = instances.iter().enumerate().map(statement).collect();
    let parts = (0..count).map(|statement| Part { statement, condition: Vec::new() }).collect();
    Order { parts, roots }.write(&mut statements, &instances, &notation);
    for statement in statements.iter_mut().filter_map(Value::as_object_mut) {
        let notes = statement.shift_remove("loops").and_then(|notes| notes.as_array().cloned()).unwrap_or_default();
        let marked =
            notes.iter().filter_map(|note| Some(json!({ "dimension": note["dimension"], "mark": note.get("mark")? })));
        let marked: Vec<Value> = marked.collect();
        statement.extend((!marked.is_empty()).then(|| ("loops".into(), marked.into())));
    }
    for own in
        plan.into_iter().flat_map(Plan::kernels).filter(|kernel| kernel.pack).flat_map(|kernel| &kernel.statements)
    {
        statements[*own]["pack"] = true.into();
    }
    let known = notation.such_that(&scop.context);
    let arrays: Vec<Value> = (0..scop.arrays.len()).filter_map(|id| array(scop, id, &notation)).collect();
    let context = notation.braces(if known.is_empty() { ":" } else { known.trim_start() });
    json!({ "context": context, "arrays": arrays, "statements": statements })
}

/// The file for a SCoP, with its original schedule unless there is a plan.
pub fn export(scop: &Scop, plan: Option<&Plan>, origin: &Origin) -> Value {
    let counted = Counted::new(scop);
    let original = model(&counted, None);
    let mut file = json!({
        "name": origin.region,
        "function": origin.function,
        "source": origin.source,
        "line": origin.line,
        "fingerprint": digest(original.to_string().as_bytes()),
    });
    let mut model = if plan.is_some() { model(&counted, plan) } else { original };
    for key in ["context", "arrays", "statements"] {
        file[key] = model[key].take();
    }
    for (at, statement) in scop.statements.iter().enumerate().filter(|own| own.1.line > 0) {
        file["statements"][at]["line"] = statement.line.into();
    }
    file
}
