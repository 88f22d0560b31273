//! From an edited file to a plan. The file is compared with the export, for faults that name their place in it.

use super::check::Comparison;
use super::export::{Origin, array_name, export, notation};
use super::order::{Order, Piece};
use super::trips::Counted;
use super::{Document, Fault, Result, Trust};
use crate::document::forms::{cases, conjunctions, expression};
use crate::optimize::{Version, realize};
use crate::plan::{self, Buffer, Loop, Node, Part, PartId, Refusal, Rewrite, Rewritten, Row};
use crate::presburger::Budget;
use crate::propose::{Given, Limits};
use crate::scop::{Access, Affine, ArrayId, Scop, Solver, StatementId, Type, Var, all};
use crate::target::Settings;
use itertools::Itertools;

pub struct Imported {
    pub version: Version,
    /// The marks that have had no effect, in words.
    pub warnings: Vec<String>,
}

/// Puts an edited file in the terms of the SCoP that it was exported from.
struct Reader<'a> {
    files: &'a Comparison,
    order: &'a Order,
    source: &'a Scop,
    counted: Counted,
    /// The SCoP's parameter for each of the file's.
    params: Vec<Affine>,
}

/// A time as `floor(numerator / size)`.
fn as_division(time: &Affine) -> Option<(Affine, i64)> {
    let (var, sign) = time.terms().iter().filter(|(var, _)| matches!(var, Var::Floor(_))).exactly_one().ok()?;
    let (Var::Floor(division), 1 | -1) = (var, sign) else { return None };
    let ((numerator, size), rest) = (&**division, time - Affine::from(var) * *sign);
    Some((rest * *size + if *sign == 1 { numerator.clone() } else { -numerator + (size - 1) }, *size))
}

/// A row as the numbers of tiles of another.
fn as_tiles(row: &Row) -> Option<(Row, i64)> {
    let (_, size) = row.values().find_map(as_division)?;
    let numerator = |time: &Affine| match as_division(time) {
        Some((numerator, other)) => (other == size).then_some(numerator),
        None => time.as_constant().map(|_| time * size),
    };
    Some((row.iter().map(|(part, time)| Some((*part, numerator(time)?))).collect::<Option<_>>()?, size))
}

impl Reader<'_> {
    fn with_params(&self, expression: &Affine) -> Affine {
        expression
            .substitute(&|var| if let Var::Param(at) = var { Some(self.params[*at as usize].clone()) } else { None })
    }

    fn convert(&self, statement: usize, expressions: &[Affine]) -> Vec<Affine> {
        expressions.iter().map(|expression| self.with_params(expression).at(&self.counted.trips[statement])).collect()
    }

    fn nodes(&self, order: &[Node]) -> Vec<Node> {
        let converted = |looped: &Loop| {
            let (row, tile) = as_tiles(&looped.row).unwrap_or((looped.row.clone(), 1));
            let time = |part: PartId, time| self.convert(self.order.pieces[part].statement, &[time]).remove(0);
            let row = row.into_iter().map(|(part, given)| (part, time(part, given))).collect();
            Loop { name: looped.name.clone(), mark: looped.mark, ..Loop::new(row, tile, self.nodes(&looped.body)) }
        };
        plan::map_loops(order, &converted)
    }

    /// What the file's context adds to the original's.
    fn assumptions(&self, original: &Document, budget: &mut Budget) -> Result<Vec<Affine>> {
        if original.context.is_subset(&self.files.edited.context, budget)? {
            return Ok(Vec::new());
        }
        let added = self.files.edited.context.coalesce(budget)?.gist(&original.context, budget)?;
        match &conjunctions(&added, budget).map_err(|error| Fault { key: "context".into(), ..error.into() })?[..] {
            [only] => Ok(only.iter().map(|constraint| self.with_params(constraint)).collect()),
            _ => Err(Fault::illegal("context", "a narrower context must be a conjunction, without `or`")),
        }
    }

    /// The plan's number for one of the file's arrays. A new one gets a buffer with exactly its layout.
    fn array(&self, index: usize, element: Type, rewrite: &mut Rewrite) -> Result<ArrayId> {
        let (edited, array) = (&self.files.edited, &self.files.edited.arrays[index]);
        let is_old = self.files.original.array(&array.name).is_some();
        let old = self.source.arrays.position(|old| is_old && array_name(old) == array.name);
        let made = rewrite.buffers.iter().position(|buffer| buffer.name == array.name);
        let made = made.map(|at| self.source.arrays.next_idx() + at);
        if let Some(known) = old.or(made) {
            return Ok(known);
        }
        let size = |dim| expression(&array.size(dim, edited.params())?.pieces().first()?.1, &self.params).ok();
        let sizes = (0..array.sizes.len()).map(size).collect::<Option<Vec<_>>>().filter(|_| !is_old);
        let sizes = sizes.ok_or_else(|| Fault::illegal(format!("arrays[{index}]"), "it cannot be allocated"))?;
        Ok(rewrite.add_buffer(self.source, Buffer { name: array.name.clone(), element, sizes: Some(sizes) }))
    }

    fn change_access(&self, (statement, at): (usize, usize), rewrite: &mut Rewrite, budget: &mut Budget) -> Result<()> {
        let (edited, key) = (&self.files.edited, self.files.access_key((statement, at)));
        let new = &edited.statements[statement].accesses[at];
        let [case] = &cases(&new.relation, &edited.instances(statement, budget)?, budget)?[..] else {
            return Err(Fault::illegal(key, "a new access must be one formula for all instances"));
        };
        let touch = self.source.body(statement.into()).touches().nth(at);
        let touch = touch.ok_or_else(|| Fault::illegal(key, "calls store to errno and nowhere else"))?;
        let array = self.array(new.array, self.source.arrays[touch.access.array].element, rewrite)?;
        for part in rewrite.parts.iter_mut().filter(|part| part.statement == statement) {
            part.redirect(touch, Access { array, subscripts: self.convert(statement, &case.values) });
        }
        Ok(())
    }

    /// A part for each piece of the schedule.
    fn rewrite(&self, original: &Document, trust: Trust, budget: &mut Budget) -> Result<Rewrite> {
        let part = |piece: &Piece| {
            let (statement, condition) =
                (StatementId::new(piece.statement), self.convert(piece.statement, &piece.condition));
            Part {
                domain: (!condition.is_empty()).then(|| all(&[&self.source.statements[statement].domain, &condition])),
                time: self.convert(piece.statement, if self.files.changed.is_empty() { &[] } else { &piece.time }),
                is_trusted: trust == Trust::Accesses,
                ..Part::whole(statement)
            }
        };
        let parts = self.order.pieces.iter().map(part).collect();
        let mut rewrite = Rewrite { assumptions: self.assumptions(original, budget)?, buffers: Vec::new(), parts };
        self.files.changed.iter().try_for_each(|place| self.change_access(*place, &mut rewrite, budget))?;
        Ok(rewrite)
    }
}

fn fault(refusal: Refusal) -> Fault {
    match refusal {
        Refusal::Illegal(why) => Fault::illegal("statements", why),
        other => Fault::unreadable("statements", format!("no code can be made for the schedule: {other}")),
    }
}

pub fn import(source: &Scop, file: &[u8], trust: Trust, settings: &Settings, solver: &mut Solver) -> Result<Imported> {
    let (original, edited) = (Document::from_json(export(source, None, &Origin::default()))?, Document::parse(file)?);
    let files = Comparison::new(&original, &edited, &mut solver.budget)?;
    let (order, counted) = (files.check(trust, &mut solver.budget)?, Counted::new(source));
    let names = notation(&counted.scop).names;
    let param = |name: &String| names.iter().position(|ours| ours == name).map(Affine::param);
    let params = original.params().names().iter().filter_map(param);
    let reader = Reader { files: &files, order: &order, source, counted, params: params.collect() };
    let rewrite = reader.rewrite(&original, trust, &mut solver.budget)?;
    let subject = &Rewritten::new(source, rewrite, solver).map_err(fault)?;
    let is_packed = |part: &PartId| files.edited.statements[order.pieces[*part].statement].pack;
    let packed = &order.pieces.indices().filter(is_packed).collect_vec();
    let threads_are_marked = plan::loops(&order.roots).any(Loop::has_threads);
    let limits = Limits { target: &settings.target, growing_dims: usize::MAX };
    let mut attempt = |makes_kernels: bool| {
        let mut given = Given { subject, settings, packed, solver, makes_kernels, threads_are_marked, unmet: vec![] };
        let plan = subject.plan(given.order(&reader.nodes(&order.roots), &[])?);
        Ok(Imported { warnings: given.unmet, version: realize(plan, subject, limits, solver)? })
    };
    let mut imported = attempt(true)
        .or_else(|refusal| if refusal == Refusal::Incomplete { attempt(false) } else { Err(refusal) })
        .map_err(fault)?;
    if !packed.is_empty() && imported.version.program.packed == 0 {
        imported.warnings.push("nothing is packed: no register tile has an operand that would gain".into());
    }
    Ok(imported)
}
