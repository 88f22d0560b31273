//! Between a set and the cone of the affine constraints that hold on it (Farkas' lemma).
//!
//! The generators of either are the constraints of the other.

use super::{Half, Halves, RationalSet, closure};
use crate::presburger::cone::Generators;
use crate::presburger::{Budget, Error, Params, Result, Row, Tuple};

const SPACE: &str = "coefficients";
const PREFIX: &str = "c_";

/// The rays, and each line in both directions.
fn directions(halves: &[Half], width: usize, budget: &mut Budget) -> Result<Vec<Row>> {
    let Generators { lines, rays } = Generators::of(&closure(halves), width, budget)?;
    Ok(lines.iter().flat_map(|line| [line.clone(), -line]).chain(rays).collect())
}

/// The constraints on a constant term, in column 0, and on the coefficients of `width` columns.
fn dual(pieces: &[Halves], width: usize, budget: &mut Budget) -> Result<Halves> {
    let mut halves = Vec::new();
    for piece in pieces {
        for generator in directions(piece, width, budget)? {
            let weights = generator.restricted(0..width).remapped(|column| column + 1);
            halves.push(Half::closed(weights + Row::term(0, generator.constant())));
        }
    }
    Ok(halves)
}

fn primal(pieces: &[Halves], width: usize, budget: &mut Budget) -> Result<Halves> {
    let mut halves = Vec::new();
    for piece in pieces {
        let constraint = |own: Row| own.restricted(1..width + 1).remapped(|column| column - 1).plus(own.coefficient(0));
        halves.extend(directions(piece, width + 1, budget)?.into_iter().map(constraint).map(Half::closed));
    }
    Ok(halves)
}

fn renamed(tuple: &Tuple, name: &impl Fn(&str) -> String) -> Tuple {
    let names: Vec<Option<String>> = (0..tuple.dims()).map(|dim| tuple.dim_name(dim).map(name)).collect();
    match tuple.pair() {
        Some((from, to)) => Tuple::wrapped(renamed(from, name), renamed(to, name)).with_name(tuple.name()),
        None => tuple.clone().with_dim_names(names.iter().map(Option::as_deref)),
    }
}

impl RationalSet {
    /// The closed convex hull in each space.
    pub fn convex_hull(&self, budget: &mut Budget) -> Result<RationalSet> {
        let mut result = self.emptied();
        for (tuple, pieces) in self.spaces() {
            let width = self.params.len() + tuple.dims();
            result.add(tuple.clone(), primal(&[dual(&pieces, width, budget)?], width, budget)?, budget)?;
        }
        Ok(result)
    }

    /// The affine constraints that hold on all points, as `coefficients[[c_cst, c_N] -> S[c_i]]`.
    pub fn coefficients(&self, budget: &mut Budget) -> Result<RationalSet> {
        let prefixed = |name: &str| format!("{PREFIX}{name}");
        let names: Vec<String> =
            ["cst"].into_iter().chain(self.params.names().iter().map(String::as_str)).map(prefixed).collect();
        let fixed = Tuple::anonymous(names.len()).with_dim_names(names.iter().map(|name| Some(name.as_str())));
        let mut result = RationalSet { params: Params::none(), is_relation: false, pieces: Vec::new() };
        for (tuple, pieces) in self.spaces() {
            let own = if tuple.is_none() { Tuple::anonymous(0) } else { renamed(tuple, &prefixed) };
            let halves = dual(&pieces, self.params.len() + tuple.dims(), budget)?;
            result.add(Tuple::wrapped(fixed.clone(), own).with_name(Some(SPACE)), halves, budget)?;
        }
        Ok(result)
    }

    /// The points that meet all the constraints in a set such as [`RationalSet::coefficients`] gives.
    pub fn solutions(&self, budget: &mut Budget) -> Result<RationalSet> {
        let plain = |name: &str| {
            name.strip_prefix(PREFIX).filter(|rest| rest.starts_with(char::is_alphabetic)).unwrap_or(name).to_owned()
        };
        let mut result = RationalSet { params: Params::none(), is_relation: false, pieces: Vec::new() };
        for (tuple, pieces) in self.spaces() {
            let wrong =
                || Error::invalid(format!("expected a space like {SPACE}[[c_cst, c_N] -> [c_i]], found {tuple}"));
            let (fixed, own) = tuple.pair().filter(|sides| sides.0.dims() > 0).ok_or_else(wrong)?;
            let names: Vec<String> =
                (1..fixed.dims()).map(|dim| fixed.dim_name(dim).map_or(format!("p{dim}"), plain)).collect();
            if (1..names.len()).any(|at| names[..at].contains(&names[at])) {
                return Err(wrong());
            }
            let mut part = RationalSet { params: Params::new(names), ..result.emptied() };
            part.add(renamed(own, &plain), primal(&pieces, tuple.dims() - 1, budget)?, budget)?;
            result = result.union(&part);
        }
        Ok(result)
    }
}
