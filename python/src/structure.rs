//! Moving, nesting and dropping dimensions.

use crate::object::Object;
use hedra::presburger::{Budget, Error, Params, Polyhedron, Result, Set, Tuple};

/// The set whose columns come from the columns `sources` of another. Those without a source are free, and those that
/// are no source are projected out.
pub fn rebuilt(
    part: &Set,
    params: Params,
    tuple: Tuple,
    sources: &[Option<usize>],
    budget: &mut Budget,
) -> Result<Set> {
    let mut width = sources.len();
    let mut target = |column: usize| {
        sources.iter().position(|own| *own == Some(column)).unwrap_or_else(|| {
            width += 1;
            width - 1
        })
    };
    let targets: Vec<usize> = (0..part.columns()).map(&mut target).collect();
    let moved = |piece: &Polyhedron| piece.remapped(width, |at| targets[at]).project_out(sources.len()..width, budget);
    Ok(Set::from_pieces(params, tuple, part.pieces().iter().map(moved).collect::<Result<_>>()?))
}

/// A tuple, and the column that each of its dimensions has had.
pub struct Side {
    pub tuple: Tuple,
    pub columns: Vec<usize>,
}

impl Side {
    pub fn of(part: &Set) -> Side {
        Side { tuple: part.tuple().clone(), columns: (part.parameters().len()..part.columns()).collect() }
    }

    fn halves(&self) -> Result<[Side; 2]> {
        let flat = || Error::SpaceMismatch { expected: "[A -> B]".into(), found: self.tuple.to_string() };
        let (from, to) = self.tuple.pair().ok_or_else(flat)?;
        let (first, second) = self.columns.split_at(from.dims());
        Ok([(from, first), (to, second)].map(|(tuple, columns)| Side { tuple: tuple.clone(), columns: columns.into() }))
    }

    pub fn first(&self) -> Result<Side> {
        self.halves().map(|[first, _]| first)
    }

    pub fn second(&self) -> Result<Side> {
        self.halves().map(|[_, second]| second)
    }

    pub fn pair(from: Side, to: Side) -> Side {
        Side { tuple: Tuple::wrapped(from.tuple, to.tuple), columns: [from.columns, to.columns].concat() }
    }

    pub fn empty() -> Side {
        Side { tuple: Tuple::anonymous(0), columns: Vec::new() }
    }

    pub fn reversed(&self) -> Result<Side> {
        self.halves().map(|[first, second]| Side::pair(second, first))
    }

    /// Without its nesting, if it has any.
    pub fn flat(&self) -> Side {
        let names = (0..self.columns.len()).map(|dim| self.tuple.dim_name(dim));
        let flat = || Tuple::anonymous(self.columns.len()).with_dim_names(names);
        Side { tuple: self.tuple.pair().map_or_else(|| self.tuple.clone(), |_| flat()), columns: self.columns.clone() }
    }
}

/// Gives each part the tuple that `change` makes of its own. A map's is a pair.
pub fn restructured(
    own: &Object,
    is_map: bool,
    budget: &mut Budget,
    change: impl Fn(&Side) -> Result<Side>,
) -> Result<Object> {
    own.changed(is_map, |part| {
        let (Side { tuple, columns }, params) = (change(&Side::of(part))?, part.parameters());
        let sources: Vec<Option<usize>> = (0..params.len()).chain(columns).map(Some).collect();
        rebuilt(part, params.clone(), tuple, &sources, budget)
    })
}
