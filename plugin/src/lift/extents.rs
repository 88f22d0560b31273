//! The guard's steps about memory: subscripts tell elements apart, and arrays do not overlap.

use super::bounds::Span;
use super::guard::{Check, Extent, Guard, Step};
use super::{Lifter, Lifting, Reason};
use crate::evolution::{Atom, Condition, Poly};
use crate::ir::Value;
use hedra::scop::{Access, Affine, ArrayId, Var};

/// The least or the greatest of some invariants. Those that differ by a constant are compared here and now.
fn extreme(polys: Vec<Poly>, pick: fn(&Poly, &Poly) -> Poly) -> Poly {
    let mut kept: Vec<Poly> = Vec::new();
    for poly in polys {
        match kept.iter_mut().find(|own| own.minus(&poly).as_constant().is_some()) {
            Some(own) => *own = pick(own, &poly),
            None => kept.push(poly),
        }
    }
    kept.into_iter().reduce(|a, b| pick(&a, &b)).unwrap_or_default()
}

impl Lifter<'_> {
    fn is_written(&self, array: ArrayId) -> bool {
        self.statements.iter().any(|statement| statement.body.target.array == array)
    }

    /// The arrays in the program's memory that statements use.
    fn used_arrays(&self) -> Vec<ArrayId> {
        let used =
            |array: &ArrayId| self.statements.iter().flat_map(|own| own.body.accesses()).any(|own| own.array == *array);
        (0..self.arrays.len()).filter(|array| self.layouts[*array].is_some()).filter(used).collect()
    }

    /// The span of each subscript over all accesses; `None` if one depends on data without a bound.
    fn subscript_spans(&mut self, array: ArrayId) -> Lifting<Option<Vec<Span>>> {
        let mut spans: Vec<Vec<Span>> = vec![Vec::new(); self.arrays[array].strides.len()];
        for (statement, ranges) in self.statements.clone().iter().zip(self.statement_ranges.clone()) {
            for access in statement.body.accesses().filter(|access| access.array == array) {
                let mut piece = statement.domain.clone();
                for (node, range) in ranges.iter().filter(|(node, _)| access.uses(&Var::Data(*node as u32))) {
                    let (Some((low, high)), data) = (range, Affine::from(Var::Data(*node as u32))) else {
                        return Ok(None);
                    };
                    piece.extend([&data - *low, -data + *high]);
                }
                for (own, subscript) in spans.iter_mut().zip(&access.subscripts) {
                    own.push(self.affine_span(&piece, subscript)?);
                }
            }
        }
        let hull = |spans: Vec<Span>| {
            let (low, high) = spans.into_iter().map(|span| (span.low, span.high)).unzip();
            Span { low: extreme(low, Poly::least), high: extreme(high, Poly::greatest) }
        };
        Ok(Some(spans.into_iter().map(hull).collect()))
    }

    fn extent(&mut self, array: ArrayId) -> Lifting<Option<Extent>> {
        let (Some(spans), Some(layout)) = (self.subscript_spans(array)?, &self.layouts[array]) else { return Ok(None) };
        let (rows, inner) = spans.split_at(layout.origin.tables.len());
        let table = |((stride, offset), span): (&(i128, Poly), &Span)| {
            (*stride as i64, offset.plus(&span.low.scaled(*stride)), offset.plus(&span.high.scaled(*stride)))
        };
        let (mut start, mut end) =
            (layout.offset.clone(), layout.offset.offset(self.arrays[array].element.bytes().into()));
        for (stride, span) in layout.shape.strides.iter().zip(inner) {
            (start, end) = (start.plus(&stride.times(&span.low)), end.plus(&stride.times(&span.high)));
        }
        let tables = layout.origin.tables.iter().zip(rows).map(table).collect();
        Ok(Some(Extent { root: layout.origin.root.clone(), tables, start, end, written: self.is_written(array) }))
    }

    fn instructions_of(&self, array: ArrayId) -> Vec<Value> {
        self.layouts[array].as_ref().map_or(Vec::new(), |layout| layout.instructions.clone())
    }

    /// Requires strides not to be negative and, where an array is written, each to pass over all smaller ones.
    pub fn check_arrays(&mut self, guard: &mut Guard) -> Lifting<()> {
        for array in self.used_arrays() {
            let strides = self.layouts[array].as_ref().map_or(Vec::new(), |layout| layout.shape.strides.clone());
            let (at, tables) = (self.instructions_of(array)[0], self.arrays[array].tables());
            let Some(spans) = self.subscript_spans(array)? else {
                if tables > 0 || self.is_written(array) && strides.len() > 1 {
                    return Err(Reason::UnboundedIndex.at(at));
                }
                continue;
            };
            let width = |dim: usize| spans[tables + dim].high.minus(&spans[tables + dim].low);
            for (dim, stride) in strides.iter().enumerate() {
                self.require_at_least(guard, stride, Check::InRows(array))?;
                if !self.is_written(array) || dim + 1 == strides.len() {
                    continue;
                }
                let mut slack = stride.offset((-self.arrays[array].element.bytes()).into());
                for (other, own) in strides.iter().enumerate().filter(|(other, _)| *other != dim) {
                    let reach = own.times(&width(other));
                    // Of two symbolic strides of the same degree, only the run tells which is the smaller.
                    let smaller = match own.degree() == stride.degree() && own.degree() > 0 {
                        true => Condition::NonNegative(stride.minus(own)),
                        false => Condition::truth(other > dim),
                    };
                    slack = slack.minus(&smaller.select(reach, Poly::default()));
                }
                if !self.is_non_negative(&slack)? {
                    let single = Condition::NonNegative(width(dim).scaled(-1));
                    let passes = Condition::Any(vec![Condition::NonNegative(slack), single]);
                    self.require(guard, passes, Check::InRows(array)).map_err(|obstacle| obstacle.reason.at(at))?;
                }
            }
            if tables > 0 {
                self.check_tables(guard, array)?;
            }
        }
        Ok(())
    }

    /// The guard walks the tables of an array, so the original must surely read them at both ends.
    fn check_tables(&mut self, guard: &mut Guard, array: ArrayId) -> Lifting<()> {
        for access in self.instructions_of(array) {
            let pointers = access.address().map_or(access.operands(), |pointer| vec![pointer]);
            let rows = pointers.into_iter().filter(|own| own.ty().is_pointer()).map(Value::underlying_object);
            let mut places = rows.filter_map(|row| self.control.blocks.get(&self.places.get(&row)?.0));
            if places.any(|place| place.when.is_some()) {
                return Err(Reason::ConditionalLoad.at(access));
            }
        }
        for statement in self.statements.clone() {
            if let Some(access) = statement.body.accesses().find(|access| access.array == array) {
                // With tables of tables, the corners of the box around all rows must be rows too.
                let slanted = |own: &Affine| own.part(|var| !matches!(var, Var::Param(_))).terms().len() > 1;
                let tables = &access.subscripts[..self.arrays[array].tables()];
                if tables.len() > 1 && statement.domain.iter().chain(tables).any(slanted) {
                    return Err(Reason::Base.at(self.instructions_of(array)[0]));
                }
                let runs = self.is_inhabited(std::slice::from_ref(&statement.domain))?;
                self.require(guard, runs, Check::Loads)?;
            }
        }
        Ok(())
    }

    /// Whether the language's own rules keep two arrays apart.
    fn never_alias(&self, first: &[Value], second: &[Value]) -> bool {
        let from_outside = |access: &Value| {
            let base = access.address()?.underlying_object();
            self.evolution.region.block_of(base).is_none().then_some((*access, base))
        };
        let apart = |a: &Value, b: &Value| {
            from_outside(a).zip(from_outside(b)).is_some_and(|(a, b)| self.host.never_alias(a, b))
        };
        first.iter().all(|a| second.iter().all(|b| apart(a, b)))
    }

    /// Whether no other store of its array reaches the cell of a store. Those of other arrays are kept away by the guard.
    fn is_only_writer(&self, store: Value) -> bool {
        let Some(Ok([(_, cell)])) = self.located.get(&store).map(|cases| cases.as_deref()) else { return false };
        let apart = |other: &Access| cell.meets(other).iter().any(|own| own.as_constant().is_some_and(|gap| gap < 0));
        let position = self.moment_of(store).position;
        let mut writers = self.statements.iter().filter(|own| own.body.target.array == cell.array);
        writers.all(|own| own.position == position || apart(&own.body.target))
    }

    pub fn check_overlaps(&mut self, guard: &mut Guard) -> Lifting<()> {
        let arrays = self.used_arrays();
        let extents: Vec<Option<Extent>> = arrays.iter().map(|array| self.extent(*array)).collect::<Lifting<_>>()?;
        for extent in extents.iter().flatten() {
            let root = Poly::from(extent.root.clone());
            let ends = extent.tables.iter().flat_map(|table| [&table.1, &table.2]);
            ends.chain([&root, &extent.start, &extent.end]).try_for_each(|poly| self.load_all(guard, poly))?;
        }
        let mut all: Vec<(Option<ArrayId>, Option<Extent>)> =
            arrays.iter().map(|array| Some(*array)).zip(extents).collect();
        for step in &guard.steps {
            let Step::Load(atom @ Atom::Loaded(address, bits)) = step else { continue };
            if self.evolution.replacer(atom).is_some_and(|store| self.is_only_writer(store)) {
                continue;
            }
            let root = address.atoms().find(|atom| atom.is_pointer()).ok_or(Reason::Base)?.clone();
            let start = address.minus(&root.clone().into());
            let end = start.offset(bits.unwrap_or(self.module.pointer_bits()).div_ceil(8).into());
            // The fields of one object are checked together, unless the nest writes into that very object.
            let is_written = all.iter().flat_map(|own| &own.1).any(|own| own.written && own.root == root);
            let near = |own: &&mut Extent| {
                own.root == root && own.start.minus(&start).as_constant().is_some_and(|gap| gap.abs() < 256)
            };
            match all.iter_mut().filter(|own| own.0.is_none() && !is_written).flat_map(|own| &mut own.1).find(near) {
                Some(own) => (own.start, own.end) = (own.start.least(&start), own.end.greatest(&end)),
                None => all.push((None, Some(Extent { root, tables: Vec::new(), start, end, written: false }))),
            }
        }
        for step in &guard.steps {
            let Step::EvenRows { first, last, distance, .. } = step else { continue };
            let root = first.atoms().find(|atom| atom.is_pointer()).ok_or(Reason::Base)?.clone();
            let from_root = |address: &Poly, bytes: i64| address.minus(&root.clone().into()).offset(bytes.into());
            let (start, end) = (from_root(first, *distance.min(&0)), from_root(last, distance.max(&0) + 8));
            all.push((None, Some(Extent { root, tables: Vec::new(), start, end, written: false })));
        }
        let has_rows = all.iter().flat_map(|own| &own.1).any(|extent| !extent.tables.is_empty());
        for (at, (first, first_extent)) in all.iter().enumerate() {
            for (second, second_extent) in &all[at + 1..] {
                let Some(written) = [first, second].into_iter().flatten().find(|array| self.is_written(**array)) else {
                    continue;
                };
                let place = self.instructions_of(*written)[0];
                let (Some(a), Some(b)) = (first_extent, second_extent) else {
                    let known = first
                        .zip(*second)
                        .is_some_and(|(a, b)| self.never_alias(&self.instructions_of(a), &self.instructions_of(b)));
                    let unbounded = if first_extent.is_none() { first } else { second };
                    if !known || has_rows {
                        return Err(
                            Reason::UnboundedIndex.at(unbounded.map_or(place, |array| self.instructions_of(array)[0]))
                        );
                    }
                    continue;
                };
                if !has_rows {
                    let gap = Poly::from(b.root.clone()).minus(&a.root.clone().into());
                    let sides = [gap.plus(&b.start).minus(&a.end), a.start.minus(&gap).minus(&b.end)];
                    let check = first.zip(*second).map_or(Check::Invariants(*written), |(a, b)| Check::Apart(a, b));
                    let apart = Condition::Any(sides.map(Condition::NonNegative).into());
                    self.require(guard, apart, check).map_err(|obstacle| obstacle.reason.at(place))?;
                }
            }
        }
        if has_rows && all.iter().flat_map(|own| &own.1).any(|extent| extent.written) {
            guard.steps.push(Step::Apart(all.into_iter().filter_map(|own| own.1).collect()));
        }
        Ok(())
    }
}
