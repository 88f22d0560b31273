//! Forms the statements: one for each store, each copy into a variable, and each value that must be kept.

use super::arrays::Cases;
use super::bulk::Bulk;
use super::control::Place;
use super::homes::{Home, Moment, Write};
use super::screen::Role;
use super::slice::{Slice, Stop};
use super::variables::common_loops;
use super::{Formed, Former, Lifting, Reason};
use crate::ir::{Opcode::*, Value};
use hedra::scop::{Access, Array, Body, Kind, Op, Statement, Storage, Type, all};
use std::collections::HashSet;

/// What a statement stores.
#[derive(Clone)]
enum Source {
    Value(Value),
    /// A value that this statement alone computes.
    Kept(Value),
    Bulk(Bulk),
}

#[derive(Clone)]
struct Task {
    source: Source,
    target: Cases,
    moment: Moment,
    place: Place,
    line: u32,
}

/// A wider region is taken a nest at a time.
const MOST_STATEMENTS: usize = 48;
/// More than the screen lets through.
const MOST_IN_ONE_NEST: usize = 1000;

impl Former<'_, '_> {
    fn most_statements(&self) -> usize {
        if self.space.evolution.region.is_one_nest() { MOST_IN_ONE_NEST } else { MOST_STATEMENTS }
    }

    /// The region's values that are used on some path from its end.
    fn used_after(&self) -> Vec<Value> {
        let region = &self.space.evolution.region;
        let (mut after, mut pending) = (HashSet::new(), vec![region.exit.1]);
        while let Some(block) = pending.pop() {
            if block != region.entry() && after.insert(block) {
                pending.extend(&self.cfg.successors[block]);
            }
        }
        let is_after = |value: Value, user: Value| {
            let Some(block) = self.cfg.block_of(user) else { return false };
            let own = self.screened.places[&value].0;
            if !user.is(LLVMPHI) {
                return after.contains(&block) && block != own;
            }
            let edges =
                user.incoming().into_iter().filter(|edge| edge.0 == value).filter_map(|edge| self.cfg.id(edge.1));
            edges.into_iter().any(|from| after.contains(&from) && from != own || (from, block) == region.exit)
        };
        let values = self.space.instructions().into_iter().map(|(value, _)| value);
        values
            .filter(|value| self.cfg.dominates(self.screened.places[value].0, region.exit.0))
            .filter(|value| value.users().into_iter().any(|user| is_after(*value, user)))
            .collect()
    }

    /// The phis that carry data to stores, branches or results, in order.
    fn data_phis(&mut self, results: &[Value]) -> Vec<Value> {
        let mut pending = results.to_vec();
        for (instruction, _) in self.space.instructions() {
            let has_effect = match self.screened.roles[&instruction] {
                Role::Operation { errno, .. } => errno != 0,
                role => matches!(role, Role::Store | Role::Bulk),
            };
            pending.extend(if has_effect {
                instruction.operands()
            } else {
                instruction.condition().into_iter().collect()
            });
        }
        let mut seen = HashSet::new();
        while let Some(value) = pending.pop() {
            if !self.screened.places.contains_key(&value)
                || value.is(LLVMPHI) && self.is_counted(value)
                || !seen.insert(value)
            {
                continue;
            }
            match value.is(LLVMPHI) {
                true => pending.extend(self.space.evolution.region.incoming(value).into_iter().map(|edge| edge.0)),
                false => pending.extend(value.operands()),
            }
        }
        let all = self.space.instructions().into_iter().map(|(value, _)| value);
        all.filter(|value| value.is(LLVMPHI) && seen.contains(value)).collect()
    }

    fn task(&self, source: Source, target: Cases, at: Value) -> Task {
        let moment = self.clock().moment_of(at);
        Task {
            source,
            target,
            moment,
            place: self.control.blocks[&self.screened.places[&at].0].clone(),
            line: at.line(),
        }
    }

    /// A task that keeps a value in a new temporary, with a cell for each trip of the loops around all its users.
    fn keep(&mut self, value: Value) -> Task {
        let own = self.clock().moment_of(value).loops;
        let mut dims = own.len();
        for user in value.users() {
            let loops = match self.screened.places.get(&user) {
                Some((block, _)) => self.space.evolution.region.loops_around(*block),
                None if self.results.contains(&value) => Vec::new(),
                None => continue,
            };
            dims = dims.min(common_loops(&own, &loops));
        }
        let cell = self.new_temporary(value, dims);
        self.kept.insert(value, cell.clone());
        let mut task = self.task(Source::Kept(value), vec![(Vec::new(), cell)], value);
        // Whatever reads the cell is under the same condition, so the store needs none.
        task.place.when = None;
        task
    }

    /// Notes the region's own loads and stores, and returns a task for each store.
    fn memory_tasks(&mut self) -> Lifting<Vec<Task>> {
        let mut tasks = Vec::new();
        for (instruction, block) in self.space.instructions() {
            let since = self.clock().moment_of(instruction);
            match (self.screened.roles[&instruction], self.memory.located.get(&instruction).cloned()) {
                (Role::Load, Some(Ok(cases))) => drop(self.own_homes.insert(instruction, vec![Home { cases, since }])),
                (Role::Store, Some(cases)) => {
                    let (cases, value) = (cases?, instruction.operand(0));
                    self.stored_at.entry(value).or_default().push(Home { cases: cases.clone(), since });
                    tasks.push(self.task(Source::Value(value), cases, instruction));
                }
                (Role::Bulk, _) => {
                    for bulk in self.locator().expand_bulk(instruction, block)? {
                        let mut task =
                            self.task(Source::Bulk(bulk.clone()), vec![(Vec::new(), bulk.target)], instruction);
                        task.moment.position.extend(vec![0; bulk.loops]);
                        task.place.pieces = vec![bulk.domain];
                        tasks.push(task);
                    }
                }
                _ => {}
            }
        }
        for task in &tasks {
            for (piece, (case, target)) in
                task.place.pieces.iter().flat_map(|piece| task.target.iter().map(move |case| (piece, case)))
            {
                self.writes.push(Write {
                    position: task.moment.position.clone(),
                    domain: all(&[piece, case]),
                    target: target.clone(),
                });
            }
        }
        Ok(tasks)
    }

    pub fn form_statements(mut self) -> Lifting<Formed> {
        let mut tasks = self.memory_tasks()?;
        self.results = self.used_after();
        let mut phis = self.data_phis(&self.results.clone());
        let most = self.most_statements();
        if tasks.len() > most || phis.len() > most {
            return Err(Reason::TooComplex.into());
        }
        let entry = self.space.evolution.region.entry();
        for phi in phis.iter().filter(|phi| self.screened.places[phi].0 == entry) {
            let outside = |edge: &(Value, usize)| !self.space.evolution.region.contains(edge.1);
            let starts: Vec<Value> =
                self.space.evolution.region.incoming(*phi).into_iter().filter(outside).map(|edge| edge.0).collect();
            if starts.iter().any(|start| *start != starts[0]) {
                return Err(Reason::Irreducible.at(self.cfg.blocks[entry].terminator()));
            }
        }
        self.house_phis(&phis)?;
        phis.retain(|phi| self.own_homes[phi].is_empty() && !self.is_choice(*phi));
        for copy in self.make_variables(&phis)? {
            let (source, target) = (Source::Value(copy.value), vec![(Vec::new(), copy.target)]);
            tasks.push(Task { source, target, moment: copy.moment, place: copy.place, line: copy.line });
        }
        for (slot, value) in self.results.clone().into_iter().enumerate() {
            let result = Array::temporary(format!("result{slot}"), self.handles.type_of(value));
            let array = self
                .memory
                .add_array(Array { storage: Storage::Result(slot as u32), live_after: true, ..result }, None);
            let moment = Moment { block: None, loops: Vec::new(), position: vec![u32::MAX / 2 + slot as u32] };
            let (target, place) = (
                vec![(Vec::new(), Access { array, subscripts: Vec::new() })],
                Place { pieces: vec![Vec::new()], when: None },
            );
            tasks.push(Task { source: Source::Value(value), target, moment, place, line: value.line() });
        }
        for (call, _) in self.space.instructions() {
            if matches!(self.screened.roles[&call], Role::Operation { errno: 1.., .. }) {
                tasks.push(self.keep(call));
            }
        }
        self.run_tasks(tasks)
    }

    fn run_tasks(mut self, mut tasks: Vec<Task>) -> Lifting<Formed> {
        let mut formed = Vec::new();
        while let Some(task) = tasks.pop() {
            let mut pieces = task.place.pieces.clone();
            while let Some(piece) = pieces.pop() {
                self.data_ranges.clear();
                match self.body(&task, &piece) {
                    Ok(body) => {
                        let domain = self.space.solver.gist(&piece, &self.space.context)?;
                        let statement =
                            Statement { position: task.moment.position.clone(), domain, body, line: task.line };
                        formed.push((statement, std::mem::take(&mut self.data_ranges)));
                    }
                    Err(Stop::Split(cases)) => pieces.extend(cases.iter().map(|case| all(&[&piece, case]))),
                    Err(Stop::Keep(value)) if !self.kept.contains_key(&value) => {
                        tasks.push(self.keep(value));
                        pieces.push(piece);
                    }
                    Err(Stop::Keep(value)) => return Err(Reason::TooComplex.at(value)),
                    Err(Stop::Fail(obstacle)) => return Err(obstacle),
                }
                if formed.len() + tasks.len() + pieces.len() > 2 * self.most_statements() {
                    return Err(Reason::TooComplex.into());
                }
            }
        }
        formed.sort_by(|a, b| a.0.position.cmp(&b.0.position));
        let (statements, statement_ranges) = formed.into_iter().unzip();
        Ok(Formed { statements, statement_ranges, results: self.results })
    }

    fn body(&mut self, task: &Task, piece: &[hedra::scop::Affine]) -> Result<Body, Stop> {
        let root = if let Source::Kept(value) = task.source { Some(value) } else { None };
        let element = task.target.first().map_or(Type::INDEX, |case| self.memory.arrays[case.1.array].element);
        let element =
            if matches!(task.source, Source::Bulk(_)) { self.locator().whole_element(element) } else { element };
        let mut is_partial =
            |value: &Value| task.target.iter().any(|case| self.locator().is_partial_store(value.ty(), case.1.array));
        // The model knows only whole cells, so a store to a part of one must not count as overwriting it.
        let unsure = matches!(&task.source, Source::Value(value) if is_partial(value))
            .then(|| self.handles.handle(self.module.int(1).constant(1)));
        let mut now = task.moment.clone();
        now.position.truncate(now.loops.len() + 1);
        let fill = match &task.source {
            Source::Bulk(bulk) if bulk.source.is_none() && element.bytes() > 8 => {
                return Err(Reason::Instruction.at(bulk.call).into());
            }
            _ => Type::Int(8 * element.bytes() as u32),
        };
        let zero = matches!(&task.source, Source::Bulk(bulk) if bulk.call.operand(1).as_int() == Some(0));
        let zero = zero.then(|| self.handles.handle(self.handles.llvm_type(element, self.module).zero()));
        let mut slice = Slice::new(self, &now, piece, root);
        let target = slice.access(&task.target)?;
        let when = slice.predicate(task.place.when.as_ref())?;
        let when = when.or_else(|| unsure.map(|truth| slice.push(Kind::Input(truth), Type::BOOL, None)));
        let value = match (&task.source, zero) {
            (Source::Value(value) | Source::Kept(value), _) => slice.value(*value)?,
            (Source::Bulk(Bulk { source: Some(source), .. }), _) => {
                let source = slice.access(&[(Vec::new(), source.clone())])?;
                slice.push(Kind::Read(source), element, when)
            }
            (_, Some(zero)) => slice.push(Kind::Input(zero), element, None),
            (Source::Bulk(bulk), None) => {
                let byte = bulk.call.operand(1).as_int().ok_or(Reason::Instruction.at(bulk.call))?;
                let pattern = slice.push(Kind::Index(i64::from_ne_bytes([byte as u8; 8]).into()), Type::INDEX, None);
                slice.apply(Op::Resize, &[pattern], fill)
            }
        };
        Ok(Body { nodes: slice.nodes, target, value, when })
    }
}
