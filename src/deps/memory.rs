//! Memory-based dependences of a SCoP: all pairs of instances that touch one cell, at least one to write it.

use crate::presburger::Result;
use crate::scop::{Access, Affine, ArrayId, Fold, IndexVec, Scop, Solver, StatementId, Var, all, precedence};

/// Some pairs of instances that must keep their order.
#[derive(Clone, Debug, Default)]
pub struct Dependence {
    pub source: StatementId,
    pub target: StatementId,
    /// `None` stands for `errno`.
    pub array: Option<ArrayId>,
    /// Whether the target reads what the source wrote.
    pub flow: bool,
    /// Whether the target overwrites what the source read.
    pub anti: bool,
    /// Whether both write.
    pub output: bool,
    /// Both only fold a value into the cell with one order-free operator: they may swap, but not run at once.
    pub reorderable: bool,
    /// The loop of the original that carries it; `None` if both run in the same trip of their shared loops.
    pub level: Option<usize>,
    /// Over the source's `Dim`s and the target's `Twin`s, with both domains and the context.
    pub relation: Vec<Affine>,
}

impl Dependence {
    /// How much later the target is than the source, given an expression for each.
    pub fn distance(source: &Affine, target: &Affine) -> Affine {
        target.twin() - source
    }

    /// Likewise, given an expression for each statement.
    pub fn along(&self, row: &std::collections::BTreeMap<StatementId, Affine>) -> Affine {
        Dependence::distance(&row[&self.source], &row[&self.target])
    }

    pub fn show(&self, scop: &Scop, solver: &mut Solver) -> Result<String> {
        let kinds =
            [(self.flow, "flow"), (self.anti, "anti"), (self.output, "output"), (self.reorderable, "reduction")];
        let kinds: Vec<&str> = kinds.iter().filter(|kind| kind.0).map(|kind| kind.1).collect();
        let dims = |statement: StatementId| scop.statements[statement].dims();
        let twins: Vec<Affine> = dims(self.target).iter().map(Affine::twin).collect();
        let target_domain: Vec<Affine> = scop.statements[self.target].domain.iter().map(Affine::twin).collect();
        let relation = solver.gist(&self.relation, &all(&[&scop.instances(self.source), &target_domain]))?;
        Ok(format!(
            "{} on {}: {}[{}] -> {}[{}] : {}",
            kinds.join(", "),
            self.array.map_or("errno", |array| &scop.arrays[array].name),
            self.source,
            scop.show_list(&dims(self.source)),
            self.target,
            scop.show_list(&twins),
            scop.show_constraints(&relation)
        ))
    }
}

struct Touch {
    /// `None` stands for `errno`.
    access: Option<Access>,
    writes: bool,
    fold: Option<Fold>,
}

fn touches(scop: &Scop, statement: StatementId) -> Vec<Touch> {
    let body = &scop.statements[statement].body;
    let reduction = body.reduction();
    let fold_of = |read: usize| reduction.filter(|own| own.1 == read).map(|own| own.0);
    let reads =
        body.reads().map(|(node, access)| Touch { access: Some(access.clone()), writes: false, fold: fold_of(node) });
    let write = Touch { access: Some(body.target.clone()), writes: true, fold: reduction.map(|own| own.0) };
    let errno =
        (body.errno() != 0 && scop.errno_is_ordered()).then_some(Touch { access: None, writes: true, fold: None });
    reads.chain([write]).chain(errno).collect()
}

/// The disjoint ways in which one time is before another, which is a twin's.
fn earlier(first: &[Affine], second: &[Affine]) -> Vec<(Option<usize>, Vec<Affine>)> {
    let (mut ways, mut equal) = (Vec::new(), Vec::new());
    for distance in first.iter().zip(second).map(|(first, second)| Dependence::distance(first, second)) {
        ways.push((None, all(&[&equal, &[&distance - 1]])));
        equal.extend(distance.equals(&0.into()));
    }
    ways
}

/// The ways in which an instance of `source` comes before one of `target` while `meet` holds, each with the loop
/// that tells them apart.
pub fn conflicts(
    scop: &Scop,
    pair: (StatementId, StatementId),
    meet: &[Affine],
    solver: &mut Solver,
) -> Result<Vec<(Option<usize>, Vec<Affine>)>> {
    conflicts_in(scop, pair, None, meet, solver)
}

fn conflicts_in(
    scop: &Scop,
    (source, target): (StatementId, StatementId),
    times: Option<(Vec<Affine>, Vec<Affine>)>,
    meet: &[Affine],
    solver: &mut Solver,
) -> Result<Vec<(Option<usize>, Vec<Affine>)>> {
    let (first, second) = (&scop.statements[source], &scop.statements[target]);
    let target_domain: Vec<Affine> = second.domain.iter().map(Affine::twin).collect();
    let pairs = all(&[meet, &first.domain, &target_domain, &scop.context]);
    let ways = match times {
        Some((first, second)) => earlier(&first, &second),
        None => precedence((&first.position, &Affine::dim), (&second.position, &|dim| Var::Twin(dim as u32).into())),
    };
    let mut found = Vec::new();
    if ways.len() > 1 && solver.is_empty(&pairs)? {
        return Ok(found);
    }
    for (level, order) in ways {
        let plainly_equal = order.last().is_some_and(|later| level.is_some() && meet.contains(&(-later - 1)));
        if !plainly_equal && solver.admits(&pairs, &order)? {
            found.push((level, all(&[&pairs, &order])));
        }
    }
    Ok(found)
}

pub fn dependences(scop: &Scop, solver: &mut Solver) -> Result<Vec<Dependence>> {
    dependences_in(scop, &|_, _| None, solver)
}

/// With `time`, the accesses to some arrays have another order than that of their statements.
pub fn dependences_in(
    scop: &Scop,
    time: &dyn Fn(StatementId, ArrayId) -> Option<Vec<Affine>>,
    solver: &mut Solver,
) -> Result<Vec<Dependence>> {
    let touches: IndexVec<StatementId, _> = scop.statements.indices().map(|id| touches(scop, id)).collect();
    let mut found: Vec<Dependence> = Vec::new();
    for (source, target) in itertools::iproduct!(touches.indices(), touches.indices()) {
        let start = found.len();
        for (first, second) in touches[source].iter().flat_map(|a| touches[target].iter().map(move |b| (a, b))) {
            let array = first.access.as_ref().map(|access| access.array);
            if array != second.access.as_ref().map(|access| access.array) || !first.writes && !second.writes {
                continue;
            }
            let both = first.access.as_ref().zip(second.access.as_ref());
            let meet = both.map_or(Vec::new(), |(first, second)| first.meets(&second.map(&Affine::twin)));
            let reorderable = first.fold.is_some() && first.fold == second.fold;
            let times = array.and_then(|array| time(source, array).zip(time(target, array)));
            for (level, relation) in conflicts_in(scop, (source, target), times, &meet, solver)? {
                let same =
                    |own: &Dependence| own.relation == relation && own.array == array && own.reorderable == reorderable;
                let at = found[start..].iter().position(same).map_or(found.len(), |at| start + at);
                if at == found.len() {
                    let (flow, anti, output) = (false, false, false);
                    found.push(Dependence { source, target, array, flow, anti, output, reorderable, level, relation });
                }
                found[at].flow |= !second.writes;
                found[at].anti |= !first.writes;
                found[at].output |= first.writes && second.writes;
            }
        }
    }
    Ok(found)
}
