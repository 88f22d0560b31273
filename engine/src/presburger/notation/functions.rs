//! A tuple of functions, as isl prints a band's schedule: `[N] -> (C[{ S[i] -> [(i)] }, { ... }] : { domain })`.

use super::lexer::{Kind, Lexer};
use super::syntax::{Literal, Parameters};
use crate::presburger::{Budget, Map, Params, Result, Set, Tuple, UnionMap, UnionPwAff, UnionSet};

pub struct Functions {
    pub params: Params,
    pub tuple: Tuple,
    pub members: Vec<UnionPwAff>,
    pub domain: Option<UnionSet>,
}

fn parameters<'a>(lexer: &mut Lexer<'a>) -> Parameters<'a> {
    let mut ahead = *lexer;
    Parameters::parse(&mut ahead).inspect(|_| *lexer = ahead).unwrap_or_default()
}

/// It has the `outer` parameters unless it lists its own.
fn literal<'a>(lexer: &mut Lexer<'a>, outer: &Parameters<'a>) -> Result<Literal> {
    let own = Parameters::parse(lexer)?;
    Literal::parse_braces(lexer, lexer.offset, if own.names.is_empty() { outer } else { &own })
}

fn tuple<'a>(
    lexer: &mut Lexer<'a>,
    outer: &Parameters<'a>,
    members: &mut Vec<UnionPwAff>,
    budget: &mut Budget,
) -> Result<Tuple> {
    let (depth, name) = (lexer.enter()?, (lexer.kind == Kind::Name).then(|| lexer.advance()));
    lexer.expect("[")?;
    let (mut ahead, first) = (*lexer, members.len());
    parameters(&mut ahead);
    let shape = if matches!(ahead.text, "{" | "]") {
        while lexer.text != "]" {
            if members.len() > first {
                lexer.expect(",")?;
            }
            members.push(literal(lexer, outer)?.to_union_pw_aff(budget)?);
        }
        Tuple::anonymous(members.len() - first)
    } else {
        let from = tuple(lexer, outer, members, budget)?;
        lexer.expect("->")?;
        Tuple::wrapped(from, tuple(lexer, outer, members, budget)?)
    };
    lexer.leave(depth);
    lexer.expect("]").map(|()| shape.with_name(name))
}

impl Functions {
    /// Whether one starts here. `is_taken` says which names mean something else.
    pub fn is_next(mut lexer: Lexer, is_taken: impl Fn(&str) -> bool) -> bool {
        parameters(&mut lexer);
        lexer.eat("(");
        let mut is_inside = false;
        loop {
            if lexer.kind == Kind::Name && is_taken(lexer.advance()) && !is_inside {
                return false;
            }
            let mut ahead = lexer;
            parameters(&mut ahead);
            if ahead.text == "{" || !lexer.eat("[") {
                return is_inside && matches!(ahead.text, "{" | "]");
            }
            is_inside = true;
        }
    }

    pub fn parse(lexer: &mut Lexer, budget: &mut Budget) -> Result<Functions> {
        let (outer, mut members, mut domain) = (parameters(lexer), Vec::new(), None);
        let is_enclosed = lexer.eat("(");
        let tuple = tuple(lexer, &outer, &mut members, budget)?;
        if is_enclosed {
            if lexer.eat(":") {
                domain = Some(literal(lexer, &outer)?.to_union_set(budget)?);
            }
            lexer.expect(")")?;
        }
        Ok(Functions { params: Params::new(outer.names), tuple, members, domain })
    }

    /// The graph. Functions of the parameters alone go from [`Tuple::none`].
    pub fn to_map(&self, budget: &mut Budget) -> Result<UnionMap> {
        let anywhere = Set::universe(self.params.clone(), Tuple::none());
        let sets = self.members.iter().flat_map(UnionPwAff::parts).map(|part| part.domain());
        let mut sets: UnionSet = sets.chain(self.domain.iter().flat_map(UnionSet::parts).cloned()).collect();
        let context = self.domain.as_ref().and_then(|own| own.get(&Tuple::none())).unwrap_or(&anywhere);
        if self.members.is_empty() && self.domain.is_none() {
            sets.add(anywhere.clone());
        }
        if let Some(domain) = self.domain.as_ref().filter(|own| own.get(&Tuple::none()).is_none()) {
            sets = sets.intersect(domain, budget)?;
        }
        let nothing = Set::universe(self.params.clone(), Tuple::anonymous(0)).into();
        let mut graph = UnionMap::from_domain_and_range(&sets.intersect_params(context, budget)?, &nothing, budget)?;
        for member in &self.members {
            graph = graph.flat_range_product(&member.to_map(budget)?, budget)?;
        }
        let renamed = |map: &Map| map.clone().with_tuples(map.from_tuple().clone(), self.tuple.clone());
        Ok(graph.parts().iter().map(renamed).collect())
    }
}
