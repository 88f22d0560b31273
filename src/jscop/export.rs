//! A SCoP and a plan as JSCoP.

use super::files::digest;
use super::order::{Order, Piece};
use super::trips::Counted;
use super::{LoopNote, Mark};
use crate::document::forms::Notation;
use crate::plan::{self, Kernel, Loop, Node, Plan, Row};
use crate::presburger::notation::syntax::keyword;
use crate::scop::{Affine, Array, ArrayId, Scop, Statement, Storage, Touch, Var};
use itertools::{Itertools, chain};
use serde::Serialize;
use serde_json::Value;
use serde_with::skip_serializing_none;

/// Stands for C's `errno` where the order of the calls that set it matters.
const ERRNO: &str = "MemRef__errno";

/// Where a SCoP comes from.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Origin {
    #[serde(rename = "name")]
    pub region: String,
    pub function: String,
    pub source: String,
    pub line: u32,
}

/// All that the meaning of a file rests on. Its digest is stored in files, so the keys keep their order.
#[derive(Serialize)]
struct Model {
    context: String,
    arrays: Vec<ArrayEntry>,
    statements: Vec<StatementEntry>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct ArrayEntry {
    name: String,
    sizes: Vec<String>,
    r#type: String,
    variable: String,
    spacing: Option<i64>,
    live_after: Option<bool>,
    temporary: Option<bool>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct StatementEntry {
    name: String,
    domain: String,
    schedule: String,
    accesses: Vec<AccessEntry>,
    loops: Option<Vec<LoopNote>>,
    pack: Option<bool>,
    line: Option<u32>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct AccessEntry {
    kind: &'static str,
    relation: String,
    reduction: Option<String>,
    conditional: Option<bool>,
}

#[derive(Serialize)]
struct File<'a> {
    #[serde(flatten)]
    origin: &'a Origin,
    fingerprint: String,
    #[serde(flatten)]
    model: Model,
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
    let subscripts = scop.statements.iter().flat_map(|it| it.body.accesses()).flat_map(|access| &access.subscripts);
    let sizes =
        scop.arrays.iter().flat_map(|array| (0..array.strides.len()).filter_map(|dim| size(array, dim))).collect_vec();
    let domains = scop.statements.iter().flat_map(|statement| &statement.domain);
    let used = chain!(&scop.context, subscripts.filter(|it| !it.has_data()), domains, &sizes).collect_vec();
    let mut names: Vec<String> = Vec::new();
    for param in &scop.params {
        let mut name = param.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        while keyword(&name).is_some() || names.contains(&name) || name.is_empty() {
            name.push('_');
        }
        names.push(name);
    }
    let declared = names.iter().zip(0..).filter(|(_, index)| used.iter().any(|it| it.uses(&Var::Param(*index))));
    Notation { declared: declared.map(|(name, _)| name.clone()).collect(), names }
}

fn array(scop: &Scop, id: ArrayId, notation: &Notation) -> Option<ArrayEntry> {
    let (array, rank) = (&scop.arrays[id], scop.accesses_of(id).next()?.subscripts.len());
    let spacing = array.strides.last().and_then(Affine::as_constant);
    let live_after = match array.storage {
        Storage::Memory { .. } => Some(array.live_after),
        Storage::Result(_) => Some(true),
        _ => None,
    };
    Some(ArrayEntry {
        name: array_name(array),
        sizes: (0..rank).map(|dim| size(array, dim).map_or("*".into(), |size| notation.expression(&size))).collect(),
        r#type: array.element.to_string(),
        variable: array.name.clone(),
        spacing: spacing.filter(|bytes| *bytes > array.element.bytes() && rank > array.tables()),
        live_after,
        temporary: live_after.is_none().then_some(true),
    })
}

fn accesses(scop: &Scop, Statement { body, .. }: &Statement, instance: &str, notation: &Notation) -> Vec<AccessEntry> {
    let relation = |name: &str, subscripts: &[Affine]| {
        notation.braces(&format!("{instance} -> {}", notation.tuple(name, subscripts)))
    };
    let entry = |Touch { node, access, writes, is_conditional, .. }: Touch| {
        let open = |(subscript, dim): (&Affine, u32)| {
            if subscript.has_data() { Var::Twin(dim).into() } else { subscript.clone() }
        };
        let (known, fold) =
            (access.subscripts.iter().zip(0..).map(open), body.reduction().filter(|it| writes || it.1 == node));
        AccessEntry {
            kind: if writes { "write" } else { "read" },
            relation: relation(&array_name(&scop.arrays[access.array]), &known.collect_vec()),
            reduction: fold.map(|(fold, _)| format!("{fold:?}").to_lowercase()),
            conditional: (writes && is_conditional).then_some(true),
        }
    };
    let errno = AccessEntry { kind: "write", relation: relation(ERRNO, &[]), reduction: None, conditional: Some(true) };
    body.touches().map(entry).chain((body.errno() != 0 && scop.errno_is_ordered()).then_some(errno)).collect()
}

/// The loops of a kernel, with their marks.
fn kernel_loops(kernel: &Kernel) -> impl Iterator<Item = (&Row, i64, Option<Mark>)> {
    let blocks = kernel.blocks().into_iter().map(|block| (&block.row, block.size, None));
    let sides = [(&kernel.rows, Mark::Unroll), (&kernel.lanes, Mark::Vector)];
    let points = sides.into_iter().filter_map(|(side, mark)| Some((&side.as_ref()?.row, 1, Some(mark))));
    chain!(blocks, kernel.chain.iter().map(|row| (row, 1, None)), points)
}

/// A plan's order as plain loops over the file's coordinates, inside `fixed` loops that are no tiles.
fn plain(order: &[Node], counted: &Counted, fixed: usize) -> Vec<Node> {
    let around = |body: Vec<Node>, (row, tile, mark): (&Row, i64, Option<Mark>)| {
        let row = row.iter().map(|(part, time)| (*part, time.at(&counted.coordinates[*part]))).collect();
        vec![Node::Loop(Loop { mark, ..Loop::new(row, tile, body) })]
    };
    let nodes = order.iter().flat_map(|node| match node {
        Node::Loop(Loop { row, tile, mark, body, .. }) => {
            around(plain(body, counted, fixed + usize::from(*tile == 1)), (row, *tile, *mark))
        }
        Node::Kernel(kernel) => kernel_loops(kernel)
            .collect_vec()
            .into_iter()
            .rfold(kernel.parts.iter().copied().map(Node::Part).collect(), around),
        Node::Part(part) => {
            let open = Some(&counted.coordinates[*part]).filter(|dims| fixed < dims.len()).into_iter().flatten();
            Node::nest(open.map(|dim| (Row::from([(*part, dim.clone())]), 1)), vec![node.clone()])
        }
    });
    nodes.collect()
}

/// With the original schedule unless there is a plan.
fn model(counted: &Counted, plan: Option<&Plan>) -> Model {
    let (scop, notation) = (&counted.scop, notation(&counted.scop));
    let roots = plan.map_or_else(|| plan::original(scop), |plan| plain(&plan.order, counted, 0));
    let pieces = (0..scop.statements.len()).map(|statement| Piece { statement, ..Piece::default() }).collect();
    let order = Order { pieces, roots, dimensions: Vec::new() };
    let kernels = || plan.iter().flat_map(|plan| plan::kernels(&plan.order));
    let statements = scop.statements.iter_enumerated().map(|(id, statement)| {
        let (instance, (cases, mut notes)) =
            (notation.instance(&id.to_string(), statement.depth()), order.schedule(id.index()));
        notes.retain(|note| note.mark.is_some());
        StatementEntry {
            name: id.to_string(),
            domain: notation.braces(&format!("{instance}{}", notation.such_that(&statement.domain))),
            schedule: notation.map(&instance, "", &cases),
            accesses: accesses(scop, statement, &instance, &notation),
            loops: Some(notes).filter(|notes| !notes.is_empty()),
            pack: kernels().any(|kernel| kernel.is_aligned && kernel.parts.contains(&id)).then_some(true),
            line: None,
        }
    });
    let known = notation.such_that(&scop.context);
    Model {
        context: notation.braces(if known.is_empty() { ":" } else { known.trim_start() }),
        arrays: scop.arrays.indices().filter_map(|id| array(scop, id, &notation)).collect(),
        statements: statements.collect(),
    }
}

/// The file for a SCoP, with its original schedule unless there is a plan.
pub fn export(scop: &Scop, plan: Option<&Plan>, origin: &Origin) -> Value {
    let counted = Counted::new(scop);
    let original = model(&counted, None);
    let fingerprint = digest(serde_json::json!(original).to_string().as_bytes());
    let mut model = if plan.is_some() { model(&counted, plan) } else { original };
    for (entry, statement) in model.statements.iter_mut().zip(&scop.statements) {
        entry.line = Some(statement.line).filter(|line| *line > 0);
    }
    serde_json::json!(File { origin, fingerprint, model })
}
