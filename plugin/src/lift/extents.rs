//! The guard's steps about memory: subscripts tell elements apart, and arrays do not overlap.

use super::arrays::Layout;
use super::bounds::Span;
use super::guard::{Check, Extent, Guard, Step};
use super::{Lifting, Reason, Sentry};
use crate::evolution::{Atom, Condition, Poly};
use crate::ir::Value;
use crate::platform::Platform;
use hedra::scop::{Access, Affine, ArrayId, Type, Var};

/// With more pairs of arrays to keep apart, the runtime sorts them instead.
const MOST_PAIRS: usize = 300;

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

impl Sentry<'_, '_> {
    pub fn is_written(&self, array: ArrayId) -> bool {
        self.formed.statements.iter().any(|statement| statement.body.target.array == array)
    }

    /// The arrays in the program's memory that statements use.
    fn used_arrays(&self) -> Vec<ArrayId> {
        let used = |array: &ArrayId| {
            self.formed.statements.iter().flat_map(|own| own.body.accesses()).any(|own| own.array == *array)
        };
        self.memory.arrays.indices().filter(|array| self.memory.layouts[*array].is_some()).filter(used).collect()
    }

    /// The span of each subscript over all accesses; `None` if one depends on data without a bound.
    pub fn subscript_spans(&mut self, array: ArrayId) -> Lifting<Option<Vec<Span>>> {
        self.spans_of(array, &|access| access.subscripts.clone())
    }

    fn spans_of(&mut self, array: ArrayId, values: &dyn Fn(&Access) -> Vec<Affine>) -> Lifting<Option<Vec<Span>>> {
        let mut spans: Vec<Vec<Span>> = vec![Vec::new(); self.memory.arrays[array].strides.len()];
        for (statement, ranges) in self.formed.statements.clone().iter().zip(self.formed.statement_ranges.clone()) {
            for access in statement.body.accesses().filter(|access| access.array == array) {
                let mut piece = statement.domain.clone();
                for (node, range) in ranges.iter().filter(|(node, _)| access.uses(&Var::Data(*node as u32))) {
                    let (Some((low, high)), data) = (range, Affine::from(Var::Data(*node as u32))) else {
                        return Ok(None);
                    };
                    piece.extend([&data - *low, -data + *high]);
                }
                for (own, subscript) in spans.iter_mut().zip(&values(access)) {
                    own.push(self.space.affine_span(&piece, subscript)?);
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
        let Some(spans) = self.subscript_spans(array)? else { return Ok(None) };
        let tables = self.table_entries(array, &spans)?;
        let (Some(layout), inner) = (&self.memory.layouts[array], &spans[tables.len()..]) else { return Ok(None) };
        if let Some(starts) = layout.shape.row_starts() {
            let bytes = starts.over(&Span { low: inner[0].low.clone(), high: inner[0].high.offset(1) });
            let [start, end] = [bytes.low, bytes.high].map(|own| own.plus(&layout.offset));
            return Ok(Some(Extent {
                written: self.is_written(array),
                ..Extent::read(layout.origin.root.clone(), start, end)
            }));
        }
        let (mut start, mut end) =
            (layout.offset.clone(), layout.offset.offset(self.memory.arrays[array].element.bytes().into()));
        for (stride, span) in layout.shape.strides.iter().zip(inner) {
            (start, end) = (start.plus(&stride.times(&span.low)), end.plus(&stride.times(&span.high)));
        }
        Ok(Some(Extent { root: layout.origin.root.clone(), tables, start, end, written: self.is_written(array) }))
    }

    /// Another condition under which rows and columns tell elements apart. Along the diagonals of a table, or in the
    /// bands of a matrix, the true rows are one element longer or shorter than they seem, and the columns slant.
    fn has_slanted_rows(&mut self, array: ArrayId, strides: &[Poly]) -> Lifting<Option<Condition>> {
        let ([row, element], 0) = (strides, self.memory.arrays[array].tables()) else { return Ok(None) };
        let column = |access: &Access, slant: i64| &access.subscripts[1] - &access.subscripts[0] * slant;
        let is_bounded = |slant: &i64| {
            self.formed.statements.iter().filter(|own| own.body.target.array == array).all(|own| {
                let cancels = |sign: i64| {
                    let sum = |bound: &Affine| bound + column(&own.body.target, *slant) * sign;
                    own.domain.iter().any(|bound| bound.dims().len() > 1 && sum(bound).is_invariant())
                };
                cancels(1) && cancels(-1)
            })
        };
        let Some(slant) = [1, -1].into_iter().find(is_bounded) else { return Ok(None) };
        let spans = self.spans_of(array, &|access| vec![column(access, slant)])?;
        let width = spans.map(|spans| spans[0].high.minus(&spans[0].low));
        Ok(width.map(|width| Condition::NonNegative(row.minus(&element.times(&width.offset(1 - i128::from(slant)))))))
    }

    /// Requires strides not to be negative and, where an array is written, each to pass over all smaller ones.
    pub fn check_arrays(&mut self, guard: &mut Guard) -> Lifting<()> {
        for array in self.used_arrays() {
            let Some(Layout { shape, .. }) = &self.memory.layouts[array] else { continue };
            if shape.curvature != 0 {
                self.check_packed(array, shape)?;
                continue;
            }
            let strides = &shape.strides;
            let (at, tables) = (self.memory.instructions_of(array)[0], self.memory.arrays[array].tables());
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
                let mut slack = stride.offset((-self.memory.arrays[array].element.bytes()).into());
                for (other, own) in strides.iter().enumerate().filter(|(other, _)| *other != dim) {
                    let reach = own.times(&width(other));
                    // Of two symbolic strides of the same degree, only the run tells which is the smaller.
                    let smaller = match own.degree() == stride.degree() && own.degree() > 0 {
                        true => Condition::NonNegative(stride.minus(own)),
                        false => Condition::truth(other > dim),
                    };
                    slack = slack.minus(&smaller.select(reach, Poly::default()));
                }
                if !self.space.is_non_negative(&slack)? {
                    let single = Condition::NonNegative(width(dim).scaled(-1));
                    let slanted = self.has_slanted_rows(array, strides)?;
                    let passes =
                        Condition::Any([Condition::NonNegative(slack), single].into_iter().chain(slanted).collect());
                    self.require(guard, passes, Check::InRows(array)).map_err(|obstacle| obstacle.reason.at(at))?;
                }
            }
            if tables > 0 {
                self.check_tables(guard, array)?;
            }
        }
        Ok(())
    }

    /// Whether the language's own rules keep two arrays apart.
    fn never_alias(&self, first: &[Value], second: &[Value]) -> bool {
        let from_outside = |access: &Value| {
            let base = access.address()?.underlying_object();
            self.space.evolution.region.block_of(base).is_none().then_some((*access, base))
        };
        let apart = |a: &Value, b: &Value| {
            from_outside(a).zip(from_outside(b)).is_some_and(|(a, b)| self.host.never_alias(a, b))
        };
        first.iter().all(|a| second.iter().all(|b| apart(a, b)))
    }

    /// Whether no other store of its array reaches the cell of a store. Those of other arrays are kept away by the guard.
    fn is_only_writer(&self, store: Value) -> bool {
        let Some(Ok([(_, cell)])) = self.memory.located.get(&store).map(|cases| cases.as_deref()) else { return false };
        let apart = |other: &Access| cell.meets(other).iter().any(|own| own.as_constant().is_some_and(|gap| gap < 0));
        let position = self.clock().moment_of(store).position;
        let mut writers = self.formed.statements.iter().filter(|own| own.body.target.array == cell.array);
        writers.all(|own| own.position == position || apart(&own.body.target))
    }

    /// The bytes that the guard itself loads from, which nothing may overwrite. `arrays` are the extents of the arrays.
    fn loaded_extents(&self, guard: &Guard, arrays: &[Option<Extent>]) -> Lifting<Vec<Extent>> {
        let mut loaded: Vec<Extent> = Vec::new();
        for step in &guard.steps {
            let Step::Load(atom @ Atom::Loaded(address, bits)) = step else { continue };
            if self.space.evolution.replacer(atom).is_some_and(|store| self.is_only_writer(store)) {
                continue;
            }
            let root = address.atoms().find(|atom| atom.is_pointer()).ok_or(Reason::Base)?.clone();
            let start = address.minus(&root.clone().into());
            let end = start.offset(bits.unwrap_or(self.module.pointer_bits()).div_ceil(8).into());
            // The fields of one object are checked together, unless the nest writes into that very object.
            let is_written = arrays.iter().flatten().any(|array| array.written && array.root == root);
            let is_near = |field: &&mut Extent| {
                field.root == root && field.start.minus(&start).as_constant().is_some_and(|gap| gap.abs() < 256)
            };
            match loaded.iter_mut().filter(|_| !is_written).find(is_near) {
                Some(field) => (field.start, field.end) = (field.start.least(&start), field.end.greatest(&end)),
                None => loaded.push(Extent::read(root, start, end)),
            }
        }
        for step in &guard.steps {
            let Step::EvenRows { root, entries, distance, .. } = step else { continue };
            let start = entries.first_byte().offset((*distance.min(&0)).into());
            loaded.push(Extent::read(root.clone(), start, entries.last_byte().offset((distance.max(&0) + 8).into())));
        }
        Ok(loaded)
    }

    /// Calls of maths functions store to `errno`, which is memory like any other. Returns its extent if the check of
    /// rows must take it in.
    fn check_errno(&mut self, guard: &mut Guard, all: &[(Option<ArrayId>, Option<Extent>)]) -> Lifting<Option<Extent>> {
        let function = Platform::of(self.module).and_then(|platform| platform.errno_function);
        let is_errno = |atom: &Atom| match atom {
            Atom::Pointer(id) => function.is_some() && self.space.evolution.value(*id).callee().as_deref() == function,
            _ => false,
        };
        if all.iter().flat_map(|entry| &entry.1).any(|extent| is_errno(&extent.root)) {
            return Err(Reason::Errno.into());
        }
        if self.formed.statements.iter().all(|statement| statement.body.errno() == 0) {
            return Ok(None);
        }
        let errno = Extent { written: true, ..Extent::read(Atom::Errno, 0.into(), 4.into()) };
        let may_be_int = |array: &ArrayId| matches!(self.memory.arrays[*array].element, Type::Int(..=32));
        let suspects: Vec<&Extent> =
            all.iter().filter(|entry| entry.0.as_ref().is_none_or(may_be_int)).flat_map(|entry| &entry.1).collect();
        if !suspects.is_empty() && function.is_none() {
            return Err(Reason::Errno.into());
        }
        for extent in suspects.iter().filter(|extent| extent.tables.is_empty()) {
            self.require(guard, extent.is_apart_from(&errno), Check::Errno)?;
        }
        Ok(suspects.iter().any(|extent| !extent.tables.is_empty()).then_some(errno))
    }

    pub fn check_overlaps(&mut self, guard: &mut Guard) -> Lifting<()> {
        let mut arrays = self.used_arrays();
        arrays.retain(|array| !self.locals.confined.contains(array));
        arrays.retain(|array| self.locals.buffers.iter().all(|buffer| buffer.array != *array));
        let extents: Vec<Option<Extent>> = arrays.iter().map(|array| self.extent(*array)).collect::<Lifting<_>>()?;
        extents.iter().flatten().flat_map(Extent::polys).try_for_each(|poly| self.load_all(guard, &poly))?;
        let loaded = self.loaded_extents(guard, &extents)?.into_iter().map(|extent| (None, Some(extent)));
        let all: Vec<(Option<ArrayId>, Option<Extent>)> =
            arrays.iter().map(|array| Some(*array)).zip(extents).chain(loaded).collect();
        let errno = self.check_errno(guard, &all)?;
        let has_rows = all.iter().flat_map(|own| &own.1).any(|extent| !extent.tables.is_empty());
        let written = all.iter().flat_map(|own| &own.1).filter(|extent| extent.written).count();
        let are_many = written * all.len() - written * (written + 1) / 2 > MOST_PAIRS;
        for (at, (first, first_extent)) in all.iter().enumerate() {
            for (second, second_extent) in &all[at + 1..] {
                let Some(written) = [first, second].into_iter().flatten().find(|array| self.is_written(**array)) else {
                    continue;
                };
                let place = self.memory.instructions_of(*written)[0];
                let (Some(a), Some(b)) = (first_extent, second_extent) else {
                    let known = first.zip(*second).is_some_and(|(a, b)| {
                        self.never_alias(&self.memory.instructions_of(a), &self.memory.instructions_of(b))
                    });
                    let unbounded = if first_extent.is_none() { first } else { second };
                    if !known || has_rows {
                        return Err(Reason::UnboundedIndex
                            .at(unbounded.map_or(place, |array| self.memory.instructions_of(array)[0])));
                    }
                    continue;
                };
                if !has_rows && (!are_many || a.root == b.root) {
                    let check = first.zip(*second).map_or(Check::Invariants(*written), |(a, b)| Check::Apart(a, b));
                    self.require(guard, a.is_apart_from(b), check).map_err(|obstacle| obstacle.reason.at(place))?;
                }
            }
        }
        let extents: Vec<Extent> = all.into_iter().filter_map(|entry| entry.1).chain(errno).collect();
        if (has_rows || are_many) && extents.iter().any(|extent| extent.written) {
            guard.steps.push(Step::Apart(extents));
        }
        Ok(())
    }
}
