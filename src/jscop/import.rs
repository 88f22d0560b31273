//! From an edited file to code. The file is checked against the export, and the plan made of it is checked again.

use super::backend::{Backend, unroll};
use super::check::Comparison;
use super::export::{Origin, access_at, array_name, export, notation};
use super::levels::{nests, restate};
use super::order::{Node, Order};
use super::trips::Counted;
use super::{Document, Fault, Mark, Result, Trust};
use crate::deps::dependences;
use crate::document::forms::{cases, conjunctions, expression};
use crate::lower::{self, Limits, Program};
use crate::plan::{self, Plan};
use crate::presburger::Budget;
use crate::scop::{Access, Affine, Array, Scop, Solver, Statement, Storage, Var, all};
use crate::target::Settings;

pub struct Imported {
    /// The SCoP that the plan is for.
    pub scop: Scop,
    pub plan: Plan,
    pub program: Program,
    /// What the file's context adds to the original's. It must be tested at run time.
    pub assumptions: Vec<Affine>,
    /// The marks that have had no effect, in words.
    pub warnings: Vec<String>,
}

/// Applies an edited file to the SCoP that it was exported from.
struct Editor<'a> {
    files: &'a Comparison,
    scop: Scop,
    /// The SCoP's number for each of the file's parameters.
    params: Vec<usize>,
}

impl Editor<'_> {
    fn own(&self, expression: &Affine) -> Affine {
        expression.substitute(&|var| {
            if let Var::Param(at) = var { Some(Affine::param(self.params[*at as usize])) } else { None }
        })
    }

    fn all_own(&self, expressions: &[Affine]) -> Vec<Affine> {
        expressions.iter().map(|expression| self.own(expression)).collect()
    }

    fn adopt_rows(&self, nodes: &mut [Node]) {
        for node in nodes {
            if let Node::Loop(own) = node {
                own.row.values_mut().for_each(|time| *time = self.own(time));
                self.adopt_rows(&mut own.body);
            }
        }
    }

    fn assumptions(&self, original: &Document, budget: &mut Budget) -> Result<Vec<Affine>> {
        if original.context.is_subset(&self.files.edited.context, budget)? {
            return Ok(Vec::new());
        }
        let added = self.files.edited.context.coalesce(budget)?.gist(&original.context, budget)?;
        match &conjunctions(&added, budget).map_err(|error| Fault { key: "context".into(), ..error.into() })?[..] {
            [only] => Ok(self.all_own(only)),
            _ => Err(Fault::illegal("context", "a narrower context must be a conjunction, without `or`")),
        }
    }

    /// The SCoP's number for one of the file's arrays. A new one gets a buffer with exactly its layout.
    fn array(&mut self, id: usize, like: usize) -> Result<usize> {
        let (edited, own) = (&self.files.edited, &self.files.edited.arrays[id]);
        let is_old = self.files.original.array(&own.name).is_some();
        let named = |array: &Array| match array.storage {
            Storage::Scratch { .. } => array.name == own.name,
            _ => is_old && array_name(array) == own.name,
        };
        if let Some(known) = self.scop.arrays.iter().position(named) {
            return Ok(known);
        }
        let columns: Vec<Affine> = self.params.iter().copied().map(Affine::param).collect();
        let size = |dim| expression(&own.size(dim, edited.params())?.pieces().first()?.1, &columns).ok();
        let elements = (0..own.sizes.len()).map(size).collect::<Option<Vec<_>>>().filter(|_| !is_old);
        let elements = elements.ok_or_else(|| Fault::illegal(format!("arrays[{id}]"), "it cannot be allocated"))?;
        let storage = Storage::Scratch { elements, per_thread: false };
        self.scop.arrays.push(Array { storage, ..Array::temporary(own.name.clone(), self.scop.arrays[like].element) });
        Ok(self.scop.arrays.len() - 1)
    }

    fn change_access(&mut self, (statement, at): (usize, usize), budget: &mut Budget) -> Result<()> {
        let (edited, key) = (&self.files.edited, self.files.key(statement, &format!("accesses[{at}].relation")));
        let new = &edited.statements[statement].accesses[at];
        let [case] = &cases(&new.relation, &edited.instances(statement, budget)?, budget)?[..] else {
            return Err(Fault::illegal(key, "a new access must be one formula for all instances"));
        };
        let mut body = self.scop.statements[statement].body.clone();
        let old =
            access_at(&mut body, at).ok_or_else(|| Fault::illegal(key, "calls store to errno and nowhere else"))?;
        *old = Access { array: self.array(new.array, old.array)?, subscripts: self.all_own(&case.values) };
        self.scop.statements[statement].body = body;
        Ok(())
    }

    /// Makes a statement of each part.
    fn split(&mut self, order: &Order) {
        let parts = order.parts.iter().map(|part| {
            let whole = &self.scop.statements[part.statement];
            Statement { domain: all(&[&whole.domain, &self.all_own(&part.condition)]), ..whole.clone() }
        });
        self.scop.statements = parts.collect();
    }
}

pub fn import(source: &Scop, file: &[u8], trust: Trust, settings: &Settings, solver: &mut Solver) -> Result<Imported> {
    let (original, edited) = (Document::from_json(export(source, None, &Origin::default()))?, Document::parse(file)?);
    let files = Comparison::new(&original, &edited, &mut solver.budget)?;
    let mut order = files.check(trust, &mut solver.budget)?;

    let scop = Counted::new(source).scop;
    let names = notation(&scop).names;
    let params = original.params().names().iter().filter_map(|name| names.iter().position(|own| own == name));
    let mut editor = Editor { files: &files, scop, params: params.collect() };
    let assumptions = editor.assumptions(&original, &mut solver.budget)?;
    editor.scop.context.extend(assumptions.iter().cloned());
    files.changed.iter().try_for_each(|place| editor.change_access(*place, &mut solver.budget))?;
    editor.split(&order);
    editor.adopt_rows(&mut order.roots);
    let (scop, nests, parts) = match (editor.scop, nests(&order.roots, &[])) {
        (scop, nests) if files.changed.is_empty() => (scop, nests, (0..order.parts.len()).collect()),
        (scop, nests) => restate(&scop, &nests),
    };
    let pack: Vec<bool> = parts.iter().map(|part| files.edited.statements[order.parts[*part].statement].pack).collect();

    let (found, limits) = (dependences(&scop, solver)?, Limits { growing_dims: usize::MAX, ..settings.limits() });
    let threads_are_marked = order.loops().iter().any(|own| own.1.mark == Some(Mark::Parallel));
    let mut attempt = |makes_kernels: bool| -> Result<std::result::Result<Imported, lower::Error>> {
        let (scop, dependences, pack, unrolled, unmet) = (&scop, &found[..], &pack[..], Vec::new(), Vec::new());
        let mut backend =
            Backend { scop, dependences, settings, pack, solver, makes_kernels, threads_are_marked, unrolled, unmet };
        let plan = backend.plan(&nests, &[], false)?;
        let Backend { unrolled, unmet: mut warnings, .. } = backend;
        if let Some(violation) = plan::check(scop, &plan, dependences, solver)? {
            return Err(Fault::illegal("statements", violation.explain(scop, dependences, solver)?));
        }
        Ok(lower::lower(scop, &plan, dependences, limits, solver).map(|mut program| {
            unroll(&mut program.code, &unrolled, &mut (u32::MAX - 1));
            if pack.contains(&true) && program.packed == 0 {
                warnings.push("nothing is packed: no register tile has an operand that would gain".into());
            }
            Imported { scop: scop.clone(), plan, program, assumptions: assumptions.clone(), warnings }
        }))
    };
    let lowered = match attempt(true)? {
        Err(lower::Error::Incomplete) => attempt(false)?,
        other => other,
    };
    lowered.map_err(|error| Fault::unreadable("statements", format!("no code can be made for the schedule: {error}")))
}
