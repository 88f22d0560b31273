//! The methods that name dimensions by a `dim_type` and a position.

use crate::object::{Object, Relation};
use crate::structure::{Side, rebuilt};
use hedra::presburger::{Budget, Error, Int, Params, Result, Row, Set, Tuple};
use num_bigint::BigInt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use std::ops::Range;

/// A `dim_type`. A set's dimensions are outputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Parameter,
    Input,
    Output,
}

impl FromPyObject<'_, '_> for Kind {
    type Error = PyErr;

    fn extract(given: Borrowed<PyAny>) -> PyResult<Kind> {
        let found =
            [Kind::Parameter, Kind::Input, Kind::Output].get(given.extract::<usize>()?.wrapping_sub(1)).copied();
        found.ok_or_else(|| PyValueError::new_err("expected dim_type.param, in_, out or set"))
    }
}

#[derive(Clone)]
struct Dimension {
    name: Option<String>,
    source: Option<usize>,
}

/// The dimensions of one space by their kinds, to be edited.
pub struct Frame {
    lists: [Vec<Dimension>; 3],
    /// The tuples of the inputs and the outputs, until an edit makes one flat and nameless.
    tuples: [Option<Tuple>; 3],
    is_map: bool,
}

impl Frame {
    fn new(part: &Set, is_map: bool) -> Result<Frame> {
        let (all, names) = (Side::of(part), part.parameters().names().iter().cloned());
        let sides = if is_map { [all.first()?, all.second()?] } else { [Side::empty(), all] };
        let [inputs, outputs] = sides.each_ref().map(|Side { tuple, columns }| {
            let named = |(dim, column): (usize, &usize)| Dimension {
                name: tuple.dim_name(dim).map(Into::into),
                source: Some(*column),
            };
            columns.iter().enumerate().map(named).collect()
        });
        let params = (0..).zip(names).map(|(at, name)| Dimension { name: Some(name), source: Some(at) }).collect();
        let [from, to] = sides.map(|own| Some(own.tuple));
        Ok(Frame { lists: [params, inputs, outputs], tuples: [None, from, to], is_map })
    }

    /// That of a union has only its parameters.
    pub fn of(own: &Object, kind: Kind) -> Result<Frame> {
        match own.is_union() && kind == Kind::Parameter {
            true => Frame::new(&Set::universe(own.parameters().clone(), Tuple::none()), false),
            false => Frame::new(own.part()?, own.is_map()),
        }
    }

    pub fn names(&self, kind: Kind) -> Vec<Option<String>> {
        self.lists[kind as usize].iter().map(|own| own.name.clone()).collect()
    }

    pub fn tuple_name(&self, kind: Kind) -> Option<String> {
        self.tuples[kind as usize].as_ref()?.name().map(Into::into)
    }

    fn range(&self, kind: Kind, first: usize, count: usize) -> Result<Range<usize>> {
        let known = self.lists[kind as usize].len();
        let end = first.checked_add(count).filter(|end| *end <= known);
        let beyond = || Error::invalid(format!("expected positions below {known}, found {count} from {first} on"));
        end.map(|end| first..end).ok_or_else(beyond)
    }

    pub fn columns(&self, kind: Kind, first: usize, count: usize) -> Result<Range<usize>> {
        let before: usize = self.lists[..kind as usize].iter().map(Vec::len).sum();
        self.range(kind, first, count).map(|own| before + own.start..before + own.end)
    }

    /// Puts dimensions in the place of some others, and returns those.
    fn splice(&mut self, kind: Kind, first: usize, count: usize, new: Vec<Dimension>) -> Result<Vec<Dimension>> {
        if kind == Kind::Input && !self.is_map {
            return Err(Error::invalid("a set has no inputs"));
        }
        let range = self.range(kind, first, count)?;
        self.tuples[kind as usize].take_if(|_| count + new.len() > 0);
        Ok(self.lists[kind as usize].splice(range, new).collect())
    }

    fn insert(&mut self, kind: Kind, at: usize, count: usize) -> Result<()> {
        const MOST_DIMENSIONS: usize = 10_000;
        if count > MOST_DIMENSIONS {
            return Err(Error::invalid(format!("expected at most {MOST_DIMENSIONS} dimensions")));
        }
        self.splice(kind, at, 0, vec![Dimension { name: None, source: None }; count]).map(drop)
    }

    fn tuple(&self, kind: Kind) -> Tuple {
        let list = &self.lists[kind as usize];
        match self.tuples[kind as usize].clone().unwrap_or_else(|| Tuple::anonymous(list.len())) {
            nested if nested.pair().is_some() => nested,
            flat => flat.with_dim_names(list.iter().map(|own| own.name.as_deref())),
        }
    }

    fn rename_tuple(&mut self, kind: Kind, name: &str) {
        self.tuples[kind as usize] = Some(self.tuple(kind).with_name(Some(name)));
    }

    /// Parameters are told apart by their names, so each gets one.
    fn parameters(&self) -> Result<Params> {
        let (given, mut names) = (self.names(Kind::Parameter), Vec::new());
        let mut spare = (0..).map(|at| format!("p{at}")).filter(|name| !given.contains(&Some(name.clone())));
        for name in given.iter().flat_map(|name| name.clone().or_else(|| spare.next())) {
            if names.contains(&name) {
                return Err(Error::invalid(format!("two parameters would be called {name}")));
            }
            names.push(name);
        }
        Ok(Params::new(names))
    }
}

fn edited(own: &Object, budget: &mut Budget, edit: impl Fn(&mut Frame, &Set) -> Result<()>) -> Result<Object> {
    own.changed(own.is_map(), |part| {
        let mut frame = Frame::new(part, own.is_map())?;
        edit(&mut frame, part)?;
        let outputs = frame.tuple(Kind::Output);
        let tuple = if own.is_map() { Tuple::wrapped(frame.tuple(Kind::Input), outputs) } else { outputs };
        let sources: Vec<Option<usize>> = frame.lists.iter().flatten().map(|own| own.source).collect();
        rebuilt(part, frame.parameters()?, tuple, &sources, budget)
    })
}

pub fn with_tuple_name(own: &Object, kind: Kind, name: &str, budget: &mut Budget) -> Result<Object> {
    edited(own, budget, |frame, _| {
        frame.rename_tuple(kind, name);
        Ok(())
    })
}

/// Keeps the points at which a sum of dimensions and a constant is zero, or else not negative.
fn constrained(own: &Object, terms: &[(Kind, usize, i64)], constant: BigInt, is_zero: bool) -> Result<Object> {
    own.changed(own.is_map(), |part| {
        let (frame, mut row) = (Frame::new(part, own.is_map())?, Row::from_constant(Int::from(constant.clone())));
        for (kind, at, factor) in terms {
            row.add_term(frame.columns(*kind, *at, 1)?.start, *factor);
        }
        let mut pieces = part.pieces().to_vec();
        pieces.iter_mut().for_each(|piece| if is_zero { piece.add_equality(&row) } else { piece.add_inequality(&row) });
        Ok(part.with_pieces(pieces))
    })
}

/// The methods that sets, maps and spaces have for reading names.
macro_rules! names {
    ($class:ident) => {
        methods! { $class, own, budget;
            dim(r#type: Kind) -> usize = Frame::of(own, r#type)?.names(r#type).len();
            get_var_names(r#type: Kind) -> Vec<Option<String>> = Frame::of(own, r#type)?.names(r#type);
            get_dim_name(r#type: Kind, pos: usize) -> Option<String> = {
                let frame = Frame::of(own, r#type)?;
                frame.columns(r#type, pos, 1).map(|_| frame.names(r#type).swap_remove(pos))?
            };
            find_dim_by_name(r#type: Kind, name: &str) -> isize = {
                let names = Frame::of(own, r#type)?.names(r#type);
                names.iter().position(|own| own.as_deref() == Some(name)).map_or(-1, |at| at as isize)
            };
        }
    };
}
pub(crate) use names;

names!(Relation);

methods! { Relation, own, budget;
    project_out(r#type: Kind, first: usize, n: usize) -> Object =
        edited(own, budget, |frame, _| frame.splice(r#type, first, n, Vec::new()).map(drop))?;
    project_out_all_params() -> Object =
        edited(own, budget, |frame, part| frame.splice(Kind::Parameter, 0, part.parameters().len(), Vec::new()).map(drop))?;
    drop_unused_params() -> Object = edited(own, budget, |frame, _| {
        let is_used = |at: usize| own.parts().iter().flat_map(|part| part.pieces()).any(|piece| piece.involves(at..at + 1));
        frame.lists[0].retain(|own| own.source.is_some_and(is_used));
        Ok(())
    })?;
    eliminate(r#type: Kind, first: usize, n: usize) -> Object = edited(own, budget, |frame, _| {
        let range = frame.range(r#type, first, n)?;
        frame.lists[r#type as usize][range].iter_mut().for_each(|own| own.source = None);
        Ok(())
    })?;
    insert_dims(r#type: Kind, pos: usize, n: usize) -> Object = edited(own, budget, |frame, _| frame.insert(r#type, pos, n))?;
    add_dims(r#type: Kind, n: usize) -> Object =
        edited(own, budget, |frame, _| frame.insert(r#type, frame.names(r#type).len(), n))?;
    move_dims(dst_type: Kind, dst_pos: usize, src_type: Kind, src_pos: usize, n: usize) -> Object =
        edited(own, budget, |frame, _| {
            let moved = frame.splice(src_type, src_pos, n, Vec::new())?;
            frame.splice(dst_type, dst_pos, 0, moved).map(drop)
        })?;
    set_dim_name(r#type: Kind, pos: usize, name: &str) -> Object = edited(own, budget, |frame, _| {
        frame.range(r#type, pos, 1).map(|_| frame.lists[r#type as usize][pos].name = Some(name.into()))
    })?;
    involves_dims(r#type: Kind, first: usize, n: usize) -> bool = {
        let columns = Frame::of(own, r#type)?.columns(r#type, first, n)?;
        own.parts().iter().flat_map(|part| part.pieces()).any(|piece| piece.involves(columns.clone()))
    };
    fix_val(r#type: Kind, pos: usize, value: BigInt) -> Object = constrained(own, &[(r#type, pos, -1)], value, true)?;
    lower_bound_val(r#type: Kind, pos: usize, value: BigInt) -> Object = constrained(own, &[(r#type, pos, 1)], -value, false)?;
    upper_bound_val(r#type: Kind, pos: usize, value: BigInt) -> Object = constrained(own, &[(r#type, pos, -1)], value, false)?;
    equate(type1: Kind, pos1: usize, type2: Kind, pos2: usize) -> Object =
        constrained(own, &[(type1, pos1, 1), (type2, pos2, -1)], 0.into(), true)?;
}
