//! Between the engine's maps and symbolic expressions, in which parameter `k` is the document's `k`th.

use crate::presburger::notation::lexer::Lexer;
use crate::presburger::notation::syntax::Literal;
use crate::presburger::{Budget, Error, Map, Params, Polyhedron, PwMultiAff, QuasiAffine, Result, Set};
use crate::scop::{Affine, Var, affine_of, constraints_of, with_divisions};

/// A function where some constraints hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub condition: Vec<Affine>,
    pub values: Vec<Affine>,
}

fn columns(params: &Params, dims: usize) -> Vec<Affine> {
    (0..params.len()).map(Affine::param).chain((0..dims).map(Affine::dim)).collect()
}

pub fn expression(function: &QuasiAffine, columns: &[Affine]) -> Result<Affine> {
    let mut columns = columns.to_vec();
    for division in function.divisions() {
        let denominator = division.denominator.to_i64().filter(|value| value >> 28 == 0).ok_or(Error::TooLarge)?;
        let quotient = affine_of(&division.numerator, &columns)?.floor_div(denominator);
        columns.push(Some(quotient).filter(|value| value.weight() >> 30 == 0).ok_or(Error::TooLarge)?);
    }
    affine_of(function.row(), &columns)
}

/// A set as disjoint conjunctions.
pub fn conjunctions(set: &Set, budget: &mut Budget) -> Result<Vec<Vec<Affine>>> {
    let explicit = set.with_explicit_divisions(budget)?.make_disjoint(budget)?;
    explicit.pieces().iter().map(|piece| constraints_of(piece, &columns(set.parameters(), set.dims()))).collect()
}

/// A map as conjunctions over `Dim`s and `Twin`s. Constraints with huge numbers, as at the edge of a type, are left out.
pub fn relations(map: &Map, budget: &mut Budget) -> Result<Vec<Vec<Affine>>> {
    let twins = (0..map.to_tuple().dims()).map(|dim| Affine::dim(dim).twin());
    let columns: Vec<Affine> = columns(map.parameters(), map.from_tuple().dims()).into_iter().chain(twins).collect();
    let conjunction = |piece: &Polyhedron| {
        let columns = with_divisions(piece, &columns)?;
        let small = |row| affine_of(row, &columns).ok();
        let equalities = piece.equalities().iter().filter_map(small).flat_map(|zero| zero.equals(&0.into()));
        Ok(equalities.chain(piece.inequalities().iter().filter_map(small)).collect())
    };
    map.wrap().with_explicit_divisions(budget)?.pieces().iter().map(conjunction).collect()
}

/// A map that has one value for each point of `domain`, as cases that are disjoint there.
pub fn cases(map: &Map, domain: &Set, budget: &mut Budget) -> Result<Vec<Case>> {
    let function = match map.is_single_valued(budget)? {
        true => PwMultiAff::from_map(map, budget)?,
        false => PwMultiAff::from_map(&map.intersect_domain(domain, budget)?, budget)?,
    };
    cases_of(&function, domain, budget)
}

/// The same for the text of such a map, with its own formulas. `None` unless it has one for each output.
pub fn written_cases(text: &str, domain: &Set, budget: &mut Budget) -> Result<Option<Vec<Case>>> {
    let function = Literal::parse(&mut Lexer::new(text))?.to_written_function(domain.parameters(), budget)?;
    function.map(|function| cases_of(&function, domain, budget)).transpose()
}

fn cases_of(function: &PwMultiAff, domain: &Set, budget: &mut Budget) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for (piece, outputs) in function.pieces() {
        let columns = columns(domain.parameters(), domain.dims());
        let values = outputs.iter().map(|output| expression(output, &columns)).collect::<Result<Vec<_>>>()?;
        let place = domain.with_pieces(vec![piece.clone()]);
        if domain.is_subset(&place, budget)? {
            return Ok(vec![Case { condition: Vec::new(), values }]);
        }
        if !place.is_disjoint(domain, budget)? {
            let conditions = conjunctions(&place.gist(domain, budget)?, budget)?;
            cases.extend(conditions.into_iter().map(|condition| Case { condition, values: values.clone() }));
        }
    }
    Ok(cases)
}

/// Writes expressions in isl's notation.
pub struct Notation {
    /// The name of each parameter.
    pub names: Vec<String>,
    /// The parameters to declare.
    pub declared: Vec<String>,
}

impl Notation {
    pub fn new(params: &Params) -> Notation {
        Notation { names: params.names().to_vec(), declared: params.names().to_vec() }
    }

    fn name(&self, var: &Var) -> String {
        if let Var::Param(index) = var {
            return self.names[*index as usize].clone();
        }
        let mut name = var.to_string();
        while self.names.contains(&name) {
            name.push('_');
        }
        name
    }

    pub fn expression(&self, expression: &Affine) -> String {
        expression.show(&|var| self.name(var))
    }

    pub fn tuple(&self, name: &str, values: &[Affine]) -> String {
        format!("{name}[{}]", values.iter().map(|value| self.expression(value)).collect::<Vec<_>>().join(", "))
    }

    pub fn instance(&self, name: &str, depth: usize) -> String {
        self.tuple(name, &(0..depth).map(Affine::dim).collect::<Vec<_>>())
    }

    pub fn such_that(&self, constraints: &[Affine]) -> String {
        let each: Vec<String> = constraints.iter().map(|bound| bound.show_constraint(&|var| self.name(var))).collect();
        if each.is_empty() { String::new() } else { format!(" : {}", each.join(" and ")) }
    }

    pub fn braces(&self, inside: &str) -> String {
        match self.declared.is_empty() {
            true => format!("{{ {inside} }}"),
            false => format!("[{}] -> {{ {inside} }}", self.declared.join(", ")),
        }
    }

    pub fn map(&self, instance: &str, to: &str, cases: &[Case]) -> String {
        let case =
            |case: &Case| format!("{instance} -> {}{}", self.tuple(to, &case.values), self.such_that(&case.condition));
        self.braces(&cases.iter().map(case).collect::<Vec<_>>().join("; "))
    }
}
