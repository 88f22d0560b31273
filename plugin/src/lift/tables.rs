//! Which entries of a table of pointers the region reads. The guard may read those and no others: the rest can be
//! null, stale, or beyond the end of a shorter table.

use super::affine::Piece;
use super::bounds::Span;
use super::guard::{Check, Guard, Step};
use super::{Lifting, Reason, Sentry};
use crate::evolution::{Atom, Condition, Poly};
use crate::ir::Value;
use hedra::scop::{Affine, ArrayId, Var, all};

/// Some entries of one table. That with index `i` lies `offset + i * stride` bytes from the table's pointer.
#[derive(Clone, PartialEq)]
pub struct Entries {
    pub stride: i64,
    pub offset: Poly,
    /// Bounds on the index.
    pub low: Poly,
    pub high: Poly,
    /// Whether an entry is read. `Atom::Inner(level)` is the index in the table at each level, up to this one.
    pub used: Condition,
}

impl Entries {
    pub fn first_byte(&self) -> Poly {
        self.offset.plus(&self.low.scaled(self.stride.into()))
    }

    pub fn last_byte(&self) -> Poly {
        self.offset.plus(&self.high.scaled(self.stride.into()))
    }

    pub fn polys(&self) -> Vec<Poly> {
        [&self.offset, &self.low, &self.high].into_iter().chain(self.used.polys()).cloned().collect()
    }
}

/// The same points, as pieces in which no choice is left.
fn without_choices(piece: Piece) -> Vec<Piece> {
    let mut found = None;
    for constraint in &piece {
        constraint
            .visit(&mut |var| found = found.take().or_else(|| matches!(var, Var::Choice(_)).then(|| var.clone())));
    }
    let Some(choice @ Var::Choice(parts)) = &found else { return vec![piece] };
    let [test, usual, rare] = &**parts;
    let side = |(test, value): (Affine, &Affine)| {
        without_choices(piece.iter().map(|constraint| constraint.replace(choice, value)).chain([test]).collect())
    };
    [(test.clone(), usual), (test.violated(), rare)].into_iter().flat_map(side).collect()
}

impl Sentry<'_, '_> {
    /// When some indices are those of one of these reads, each a domain with its subscripts.
    fn is_read(&mut self, reads: &[(Piece, Vec<Affine>)]) -> Lifting<Condition> {
        let mut pieces: Vec<Piece> = Vec::new();
        for (domain, subscripts) in reads {
            let is_index = |(subscript, level): (&Affine, u32)| subscript.equals(&Var::Twin(level).into());
            let named: Piece = subscripts.iter().zip(0..).flat_map(is_index).collect();
            for case in without_choices(all(&[domain, &named])) {
                for piece in self.space.solver.project(&case, &|var| matches!(var, Var::Param(_) | Var::Twin(_)))? {
                    if !pieces.contains(&piece) && self.space.is_feasible(&piece)? {
                        pieces.push(piece);
                    }
                }
            }
        }
        let pieces = self.space.merged(pieces)?;
        Ok(self.condition_of(&pieces))
    }

    /// The entries in use at each level of an array's tables, given the span of each subscript.
    pub fn table_entries(&mut self, array: ArrayId, spans: &[Span]) -> Lifting<Vec<Entries>> {
        let tables = self.memory.layouts[array].as_ref().map_or(Vec::new(), |layout| layout.origin.tables.clone());
        let mut levels = Vec::new();
        for (level, ((stride, offset), span)) in tables.into_iter().zip(spans).enumerate() {
            let mut reads = Vec::new();
            for statement in &self.formed.statements {
                for access in statement.body.accesses().filter(|access| access.array == array) {
                    let read = (statement.domain.clone(), access.subscripts[..=level].to_vec());
                    reads.extend((!reads.contains(&read)).then_some(read));
                }
            }
            let (low, high, used) = (span.low.clone(), span.high.clone(), self.is_read(&reads)?);
            levels.push(Entries { stride: stride as i64, offset, low, high, used });
        }
        Ok(levels)
    }

    /// Data must not decide which entries are read, and the spans mean something only if each statement runs.
    pub fn check_tables(&mut self, guard: &mut Guard, array: ArrayId) -> Lifting<()> {
        for access in self.memory.instructions_of(array) {
            let pointers = access.address().map_or(access.operands(), |pointer| vec![pointer]);
            let rows = pointers.into_iter().filter(|pointer| pointer.ty().is_pointer()).map(Value::underlying_object);
            let mut places = rows.filter_map(|row| self.control.blocks.get(&self.screened.places.get(&row)?.0));
            if places.any(|place| place.when.is_some()) {
                return Err(Reason::ConditionalLoad.at(access));
            }
        }
        for statement in self.formed.statements.clone() {
            if statement.body.accesses().any(|access| access.array == array) {
                let runs = self.is_inhabited(std::slice::from_ref(&statement.domain))?;
                self.require(guard, runs, Check::Loads)?;
            }
        }
        Ok(())
    }

    /// Requires the pointer `distance` bytes after each `address` to lie `length` beyond the pointer at it.
    pub fn check_even_rows(
        &mut self,
        guard: &mut Guard,
        pieces: &[Piece],
        (address, distance): (&Poly, i64),
        length: &Poly,
    ) -> Lifting<()> {
        let address = self.space.rebased(address);
        let (start, moving) = (address.invariant_part(), address.minus(&address.invariant_part()));
        let stride = i64::try_from(moving.content()).map_err(|_| Reason::Subscript)?;
        let runs = self.is_inhabited(pieces)?;
        self.require(guard, runs, Check::Loads)?;
        let [piece] = pieces else { return Err(Reason::TooComplex.into()) };
        let index = moving.divided(stride.into()).ok_or(Reason::Subscript)?;
        let Span { low, high } = self.space.span(piece, &index)?;
        let used = match self.space.subscript(piece, &index) {
            Ok(subscript) => self.is_read(&[(piece.clone(), vec![subscript])])?,
            // Both ends are read, and so all between them is part of the table.
            Err(_) if !index.any(&super::choices::is_choice) => Condition::truth(true),
            Err(obstacle) => return Err(obstacle),
        };
        let root: Atom = start.atoms().find(|atom| atom.is_pointer()).ok_or(Reason::Base)?.clone();
        let entries = Entries { stride, offset: start.minus(&root.clone().into()), low, high, used };
        let step = Step::EvenRows { root, entries, distance, length: length.clone() };
        step.polys().iter().try_for_each(|poly| self.load_all(guard, poly))?;
        guard.steps.extend((!guard.steps.contains(&step)).then_some(step));
        Ok(())
    }
}
