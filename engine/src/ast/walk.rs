//! Walks a schedule tree, and hands its bands to `level`.

use super::Node;
use super::expression::Builder;
use super::guard::{Guarded, conditions_of, join, place, under};
use super::level::{Level, Request};
use super::scope::{Item, Scope, restrict_all};
use super::split::coalesced_within_phases;
use crate::presburger::coalesce::coalesce;
use crate::presburger::{Budget, Error, Params, Polyhedron, Result, Row, Set, Tuple, UnionMap};
use crate::schedule::{self, Band, LoopType, Tree};

/// Schedule dimensions and a statement's own may together number this many.
const MOST_DIMENSIONS: usize = 256;

pub(super) struct Generator<'a> {
    pub budget: &'a mut Budget,
    pub iterator_prefix: String,
    /// The column of a statement's first coordinate.
    coordinates: usize,
}

/// Code that runs each instance of `tree` once, in its order, for all parameter values in `context`.
pub fn generate(tree: &Tree, context: &Set, budget: &mut Budget) -> Result<Node> {
    let mut widest = tree.domain.parts().iter().map(Set::dims).max().unwrap_or(0);
    tree.root.visit(&mut |node| {
        if let schedule::Node::Extension { extension: map, .. } | schedule::Node::Expansion { expansion: map, .. } =
            node
        {
            widest = map
                .parts()
                .iter()
                .map(|part| part.to_tuple().dims().max(part.from_tuple().dims()))
                .fold(widest, usize::max);
        }
    });
    run(tree.parameters(), tree.root.depth(), widest, context, budget, |generator, scope| {
        let mut items = Vec::new();
        for set in tree.domain.parts() {
            items.extend(generator.items(set, set.tuple(), scope)?);
        }
        generator.node(items, &tree.root, scope.params.len(), scope)
    })
}

/// Code that runs each input of `schedule` once for each of its outputs, in their lexicographic order.
///
/// `options` maps times to `atomic[d]`, `separate[d]`, `unroll[d]` or `separation_class[[d] -> [k]]`, as in isl.
pub fn generate_from_map(schedule: &UnionMap, context: &Set, options: &UnionMap, budget: &mut Budget) -> Result<Node> {
    let depth = schedule.parts().iter().map(|part| part.to_tuple().dims()).max().unwrap_or(0);
    let widest = schedule.parts().iter().map(|part| part.from_tuple().dims()).max().unwrap_or(0);
    run(schedule.parameters().merged(options.parameters()), depth, widest, context, budget, |generator, scope| {
        let (first, mut items) = (scope.params.len(), Vec::new());
        for map in schedule.parts() {
            for mut item in generator.items(map.reverse().wrap(), map.from_tuple(), scope)? {
                (map.to_tuple().dims()..depth).for_each(|dim| item.shape.add_equality(&Row::variable(first + dim)));
                items.push(item);
            }
        }
        let requests = requests(options, first, depth, generator.budget)?;
        let requests = (!options.parts().is_empty()).then_some(&requests[..]);
        let below = Some(&schedule::Node::Leaf);
        generator.level(
            items,
            Level { column: first, first, end: first + depth, band: None, is_isolated: false, requests, below },
            scope,
        )
    })
}

/// Says for each of the options for [`generate_from_map`] that has no effect, why not. Fails if one is misspelt.
pub fn idle_options(options: &UnionMap, schedule: &UnionMap, budget: &mut Budget) -> Result<Vec<String>> {
    let depth = schedule.parts().iter().map(|part| part.to_tuple().dims()).max().unwrap_or(0);
    let mut reasons = Vec::new();
    for option in options.parts() {
        let (times, kind) = (option.from_tuple(), option.to_tuple());
        let dims = match kind.name() {
            Some("separation_class") => Some(2),
            name => LoopType::NAMED.iter().any(|own| name == Some(own.0)).then_some(1),
        };
        if dims != Some(kind.dims()) {
            let known = "`atomic[d]`, `separate[d]`, `unroll[d]` or `separation_class[[d] -> [k]]`";
            return Err(Error::invalid(format!("expected {known}, found `{kind}`")));
        }
        let mut within = Polyhedron::universe(option.columns());
        let dimension = Row::variable(option.columns() - kind.dims());
        within.system.inequalities = vec![(-&dimension).plus(depth).plus(-1), dimension];
        let idle = format!("the option {option} has no effect");
        if times.dims() > depth {
            reasons.push(format!("{idle}: its times have {} dimensions, and the schedule's {depth}", times.dims()));
        } else if option.is_disjoint(&option.with_pieces(vec![within]), budget)? {
            reasons.push(format!("{idle}: it names none of the schedule's {depth} dimensions"));
        }
    }
    Ok(reasons)
}

fn requests(options: &UnionMap, first: usize, depth: usize, budget: &mut Budget) -> Result<Vec<Request>> {
    let kinds = [("separation_class", None)].into_iter().chain(LoopType::NAMED.map(|(name, kind)| (name, Some(kind))));
    let mut requests = Vec::new();
    for (name, loop_type) in kinds {
        let dims = if loop_type.is_some() { 1 } else { 2 };
        for option in
            options.parts().iter().filter(|o| o.to_tuple().name() == Some(name) && o.to_tuple().dims() == dims)
        {
            let mut wanted = option.range(budget)?;
            for parameter in options.parameters().names() {
                wanted = wanted.project_out_param(parameter, budget)?;
            }
            let mut within = Polyhedron::universe(dims);
            within.system.inequalities = vec![Row::variable(0), Row::term(0, -1).plus(depth).plus(-1)];
            for point in wanted.intersect(&wanted.with_pieces(vec![within]), budget)?.points(budget)? {
                let region = option.intersect_range(&wanted.with_point(&point), budget)?.domain(budget)?;
                let column = first + point[0].to_i64().expect("it is below the depth") as usize;
                requests.extend((region.dims() <= depth).then_some(Request { column, region, loop_type }));
            }
        }
    }
    Ok(requests)
}

fn run(
    params: Params,
    depth: usize,
    widest: usize,
    context: &Set,
    budget: &mut Budget,
    body: impl FnOnce(&mut Generator, &Scope) -> Result<Vec<Guarded>>,
) -> Result<Node> {
    if depth + widest > MOST_DIMENSIONS {
        return Err(Error::invalid(format!("code can be generated for at most {MOST_DIMENSIONS} dimensions")));
    }
    let mut scope = Scope::new(params.merged(context.parameters()), depth + widest);
    if !scope.learn_any(&scope.import(context, 0, 0, 0, budget)?, budget)? {
        return Ok(Node::Block(Vec::new()));
    }
    let mut iterator_prefix = String::from("c");
    let clashes =
        |prefix: &str, name: &String| name.strip_prefix(prefix).is_some_and(|rest| rest.parse::<usize>().is_ok());
    while scope.params.names().iter().any(|name| clashes(&iterator_prefix, name)) {
        iterator_prefix.push('_');
    }
    let code = body(&mut Generator { budget, iterator_prefix, coordinates: scope.params.len() + depth }, &scope)?;
    place(code, &mut Builder::new(&scope, budget))
}

impl Generator<'_> {
    /// The pieces of a set whose last dimensions are those of `statement`, and whose others are schedule dimensions.
    fn shapes(&mut self, set: &Set, statement: &Tuple, scope: &Scope) -> Result<Vec<Polyhedron>> {
        scope.import(set, self.coordinates - scope.params.len(), statement.dims(), self.coordinates, self.budget)
    }

    fn items(&mut self, set: &Set, statement: &Tuple, scope: &Scope) -> Result<Vec<Item>> {
        let times = scope.params.len()..self.coordinates;
        let shapes = coalesced_within_phases(self.shapes(set, statement, scope)?, times, self.budget)?;
        Ok(shapes.into_iter().map(|shape| Item { statement: statement.clone(), shape }).collect())
    }

    /// The code for `node`, whose first free schedule dimension has this column.
    pub(super) fn node(
        &mut self,
        mut items: Vec<Item>,
        node: &schedule::Node,
        column: usize,
        scope: &Scope,
    ) -> Result<Vec<Guarded>> {
        use schedule::Node as Tree;
        self.budget.charge_rows(8 * items.len())?;
        let (depth, mut code) = (column - scope.params.len(), Vec::new());
        match node {
            _ if items.is_empty() => {}
            Tree::Leaf => {
                while let Some(statement) = items.first().map(|item| item.statement.clone()) {
                    let own = items.extract_if(.., |item| item.statement == statement).collect();
                    let (first, end) = (self.coordinates, self.coordinates + statement.dims());
                    let level = Level {
                        column: first,
                        first,
                        end,
                        band: None,
                        is_isolated: false,
                        requests: None,
                        below: None,
                    };
                    code.extend(self.level(own, level, scope)?);
                }
            }
            Tree::Band { band, child } => {
                let (items, end) = (self.scheduled(items, band, column, scope)?, column + band.members.len());
                let is_isolated = band.isolate.is_some();
                let level = Level {
                    column,
                    first: column,
                    end,
                    band: Some(band),
                    is_isolated,
                    requests: None,
                    below: Some(child),
                };
                code = self.level(items, level, scope)?;
            }
            Tree::Sequence(children) | Tree::Set(children) => {
                for child in children {
                    let is_wanted = |item: &&Item| !matches!(child, Tree::Filter { filter, .. } if filter.get(&item.statement).is_none());
                    code.extend(self.node(items.iter().filter(is_wanted).cloned().collect(), child, column, scope)?);
                }
            }
            Tree::Filter { filter, child } => {
                let mut kept = Vec::new();
                for item in items {
                    match filter.get(&item.statement) {
                        Some(set) if set.is_obviously_universe() => kept.push(item),
                        Some(set) => {
                            kept.extend(restrict_all(&[item], &self.shapes(set, set.tuple(), scope)?, self.budget)?)
                        }
                        None => {}
                    }
                }
                code = self.node(kept, child, column, scope)?;
            }
            Tree::Mark { name, child } => {
                let inside = self.node(items, child, column, scope)?;
                let mark = |part: Guarded| Guarded {
                    node: Node::Mark { name: name.clone(), body: Box::new(part.node) },
                    ..part
                };
                code.extend(join(inside, None, scope, self.budget)?.map(mark));
            }
            Tree::Context { context: set, child } | Tree::Guard { guard: set, child } => {
                let (cases, mut inner) = (scope.import(set, depth, 0, 0, self.budget)?, scope.clone());
                let tested = if matches!(node, Tree::Guard { .. }) {
                    conditions_of(&cases, scope, self.budget)?
                } else {
                    Some(Vec::new())
                };
                if let Some(tested) = tested
                    && inner.learn_any(&cases, self.budget)?
                {
                    code = self.node(items, child, column, &inner)?;
                    code.iter_mut().for_each(|part| drop(part.conditions.splice(0..0, tested.iter().cloned())));
                }
            }
            Tree::Extension { extension, child } => {
                let mut reached = Vec::new();
                for item in &items {
                    let outer = item.shape.project_out(column..scope.columns(), self.budget)?;
                    reached.push(outer.with_columns_inserted(column, scope.columns() - column));
                }
                let reached = coalesce(reached, self.budget)?;
                for map in extension.parts() {
                    Tuple::anonymous(depth).expect(&Tuple::anonymous(map.from_tuple().dims()))?;
                    items.extend(restrict_all(&self.items(map.wrap(), map.to_tuple(), scope)?, &reached, self.budget)?);
                }
                code = self.node(items, child, column, scope)?;
            }
            Tree::Expansion { expansion, child, .. } => {
                let members = self.expanded(&items, expansion, scope)?;
                code = self.node(members, child, column, scope)?;
            }
        }
        Ok(code)
    }

    /// The items with the values of the band's members in the columns from `first` on.
    fn scheduled(&mut self, mut items: Vec<Item>, band: &Band, first: usize, scope: &Scope) -> Result<Vec<Item>> {
        let count = scope.params.len();
        let target = |column: usize| if column < count { column } else { self.coordinates + column - count };
        for (column, member) in (first..).zip(&band.members) {
            for item in std::mem::take(&mut items) {
                let missing = || Error::invalid(format!("a band has no schedule for {}", item.statement));
                for (cell, value) in
                    member.schedule.get(&item.statement).ok_or_else(missing)?.with_params(&scope.params).pieces()
                {
                    let mut shape = item.shape.clone();
                    shape.add_constraints(cell, target);
                    let row = Row::variable(column) - shape.add_composed(value, |c| Row::variable(target(c)));
                    shape.add_equality(&row);
                    self.budget.charge_rows(shape.system.len())?;
                    if cell.is_obviously_universe() || !shape.is_empty(self.budget)? {
                        items.push(item.with_shape(shape));
                    }
                }
            }
        }
        items.iter_mut().try_for_each(|item| item.shape.simplify(self.budget).map(drop))?;
        Ok(items)
    }

    fn expanded(&mut self, items: &[Item], expansion: &UnionMap, scope: &Scope) -> Result<Vec<Item>> {
        let (count, columns, mut members) = (scope.params.len(), scope.columns(), Vec::new());
        for map in expansion.with_params(&scope.params).parts() {
            let (group, mut shapes) = (map.from_tuple().dims(), Vec::new());
            for item in items.iter().filter(|item| item.statement == *map.from_tuple()) {
                // The group's coordinates move behind the others, and are projected out.
                let moved = item.shape.remapped(columns + group, |c| match c.checked_sub(self.coordinates) {
                    Some(dim) if dim < group => columns + dim,
                    _ => c,
                });
                for piece in map.pieces() {
                    let mut both = moved.clone();
                    both.add_constraints(piece, |c| match c.checked_sub(count) {
                        Some(dim) if dim < group => columns + dim,
                        Some(dim) => self.coordinates + dim - group,
                        None => c,
                    });
                    shapes.push(both.project_out(columns..columns + group, self.budget)?);
                }
            }
            members.extend(
                coalesce(shapes, self.budget)?
                    .into_iter()
                    .map(|shape| Item { statement: map.to_tuple().clone(), shape }),
            );
        }
        Ok(members)
    }

    /// The call of one statement, all of whose coordinates have values.
    pub(super) fn call(&mut self, items: &[Item], scope: &Scope) -> Result<Vec<Guarded>> {
        let shapes: Vec<Polyhedron> = items.iter().map(|item| item.shape.clone()).collect();
        let Some(conditions) = conditions_of(&shapes, scope, self.budget)? else { return Ok(Vec::new()) };
        let Some(guarded) = under(&conditions, scope, self.budget)? else { return Ok(Vec::new()) };
        let (statement, mut builder) = (&items[0].statement, Builder::new(&guarded, self.budget));
        let arguments = (0..statement.dims())
            .map(|dim| builder.value(&scope.value(self.coordinates + dim)))
            .collect::<Result<_>>()?;
        Ok(vec![Guarded { conditions, node: Node::Call { name: statement.name().unwrap_or("S").into(), arguments } }])
    }
}
