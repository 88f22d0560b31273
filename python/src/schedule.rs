//! Schedule trees, and the scheduler.

use crate::object::{AnyMap, AnySet, Object};
use crate::run::{read, run};
use hedra::optimize::affine::{ConditionalConstraints, Options};
use hedra::presburger::{Budget, Error, Result, UnionMap, UnionPwAff};
use hedra::schedule::{Band, LoopType, Member, Node, Tree};
use pyo3::prelude::*;

/// What a schedule must and should do. It is made by `on_domain`, or from isl's YAML form.
#[pyclass(module = "hedra", frozen)]
pub struct ScheduleConstraints(ConditionalConstraints);

fn with(
    own: &ConditionalConstraints,
    change: impl FnOnce(&mut ConditionalConstraints) -> Result<()>,
) -> Result<ScheduleConstraints> {
    let mut changed = own.clone();
    change(&mut changed).map(|()| ScheduleConstraints(changed))
}

macro_rules! setters {
    ($($name:ident $field:ident),*) => {
        methods! { ScheduleConstraints, own, budget;
            $($name(pairs: AnyMap) -> ScheduleConstraints =
                with(own, |own| pairs.0.maps().map(|pairs| own.constraints.$field = pairs.into_owned()))?;)*
        }
    };
}
setters!(set_validity validity, set_proximity proximity, set_coincidence coincidence);

methods! { ScheduleConstraints, own, budget;
    set_context(context: AnySet) -> ScheduleConstraints =
        with(own, |own| context.0.set().map(|context| own.constraints.context = Some(context.clone())))?;
    set_conditional_validity(condition: AnyMap, validity: AnyMap) -> ScheduleConstraints = with(own, |own| {
        (own.condition, own.conditional_validity) = (condition.0.maps()?.into_owned(), validity.0.maps()?.into_owned());
        Ok(())
    })?;
    compute_schedule() -> Schedule = Schedule(own.schedule(&Options::default(), budget)?);
}

#[pymethods]
impl ScheduleConstraints {
    #[new]
    fn new(py: Python, text: &str) -> PyResult<Self> {
        read(py, text, |_| text.parse().map(ScheduleConstraints))
    }

    #[staticmethod]
    fn on_domain(py: Python, domain: AnySet) -> PyResult<Self> {
        let none = ConditionalConstraints::default();
        run(py, |_| with(&none, |own| domain.0.sets().map(|domain| own.constraints.domain = domain.into_owned())))
    }
}

/// Statement instances, and their order as a tree. It is read from isl's YAML form.
#[pyclass(module = "hedra", frozen, from_py_object)]
#[derive(Clone)]
pub struct Schedule(pub Tree);

/// A member for each output.
fn band_of(times: &UnionMap, budget: &mut Budget) -> Result<Band> {
    let width = times.parts().first().map_or(0, |own| own.to_tuple().dims());
    if times.parts().iter().any(|own| own.to_tuple().dims() != width) {
        return Err(Error::invalid("expected the same number of outputs for all statements"));
    }
    let mut member = |dim: usize| {
        let parts = times.parts().iter().map(|own| own.only_output(dim, budget));
        UnionPwAff::from_map(&parts.collect::<Result<_>>()?, budget)
    };
    Ok(Band::new((0..width).map(&mut member).collect::<Result<Vec<_>>>()?))
}

methods! { Schedule, own, budget;
    get_map() -> Object = own.to_map(budget)?.into();
    get_domain() -> Object = own.domain.clone().into();
    get_root() -> ScheduleNode = ScheduleNode(Place { tree: own.clone(), path: Vec::new() });
    /// Puts a band with the outputs of a map above all.
    insert_partial_schedule(times: AnyMap) -> Schedule =
        Schedule(Tree::new(own.domain.clone(), Node::band(band_of(&*times.0.maps()?, budget)?, own.root.clone())));
    sequence(later: Schedule) -> Schedule = {
        if !own.domain.is_disjoint(&later.0.domain, budget)? {
            return Err(Error::invalid("expected schedules of different instances"));
        }
        let parts = [own, &later.0].map(|own| Node::filter(own.domain.clone(), own.root.clone()));
        Schedule(Tree::new(own.domain.union(&later.0.domain), Node::Sequence(parts.into())))
    };
}

#[pymethods]
impl Schedule {
    #[new]
    fn new(py: Python, text: &str) -> PyResult<Self> {
        read(py, text, |_| text.parse().map(Schedule))
    }

    #[staticmethod]
    fn from_domain(py: Python, domain: AnySet) -> PyResult<Self> {
        run(py, |_| domain.0.sets().map(|domain| Schedule(Tree::new(domain.into_owned(), Node::Leaf))))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}

/// A tree, and the children that lead from its domain to one node.
#[derive(Clone)]
struct Place {
    tree: Tree,
    path: Vec<usize>,
}

impl Place {
    fn node(&self) -> Option<&Node> {
        Some(self.path.get(1..)?.iter().fold(&self.tree.root, |node, at| &node.children()[*at]))
    }

    fn children(&self) -> usize {
        self.node().map_or(1, |node| node.children().len())
    }

    fn band(&self) -> Result<&Band> {
        if let Some(Node::Band { band, .. }) = self.node() { Ok(band) } else { Err(Error::invalid("expected a band")) }
    }

    fn member(&self, at: usize) -> Result<&Member> {
        self.band()?.members.get(at).ok_or_else(|| Error::invalid(format!("the band has no member {at}")))
    }

    fn changed(&self, change: impl FnOnce(&mut Node) -> Result<()>) -> Result<ScheduleNode> {
        let (mut own, path) =
            (self.clone(), self.path.get(1..).ok_or_else(|| Error::invalid("expected a node below the domain"))?);
        change(path.iter().fold(&mut own.tree.root, |node, at| &mut node.children_mut()[*at]))?;
        Ok(ScheduleNode(own))
    }

    fn with_loop_type(&self, at: usize, kind: LoopType) -> Result<ScheduleNode> {
        self.member(at)?;
        self.changed(|node| node.band_mut().map(|band| band.members[at].loop_type = kind))
    }
}

/// A node of a schedule tree. A change gives a node of a new tree.
#[pyclass(module = "hedra", frozen)]
pub struct ScheduleNode(Place);

methods! { ScheduleNode, own, budget;
    get_schedule() -> Schedule = Schedule(own.tree.clone());
    _kind() -> &'static str = match own.node() {
        None => "domain",
        Some(Node::Leaf) => "leaf",
        Some(Node::Band { .. }) => "band",
        Some(Node::Sequence(_)) => "sequence",
        Some(Node::Set(_)) => "set",
        Some(Node::Filter { .. }) => "filter",
        Some(Node::Mark { .. }) => "mark",
        Some(Node::Context { .. }) => "context",
        Some(Node::Guard { .. }) => "guard",
        Some(Node::Extension { .. }) => "extension",
        Some(Node::Expansion { .. }) => "expansion",
    };
    n_children() -> usize = own.children();
    has_parent() -> bool = !own.path.is_empty();
    child(pos: usize) -> ScheduleNode = match pos < own.children() {
        true => ScheduleNode(Place { path: [&own.path[..], &[pos]].concat(), ..own.clone() }),
        false => return Err(Error::invalid(format!("the node has no child {pos}"))),
    };
    parent() -> ScheduleNode = match own.path.split_last() {
        Some((_, path)) => ScheduleNode(Place { path: path.into(), ..own.clone() }),
        None => return Err(Error::invalid("the root has no parent")),
    };
    band_n_member() -> usize = own.band()?.members.len();
    band_get_permutable() -> bool = own.band()?.permutable;
    band_member_get_coincident(pos: usize) -> bool = own.member(pos)?.coincident;
    /// As in isl, this does not ask whether the band is permutable.
    band_tile(sizes: Vec<i64>) -> ScheduleNode = own.changed(|node| node.tile(&sizes))?;
    band_split(pos: usize) -> ScheduleNode = own.changed(|node| node.split(pos))?;
    /// Puts the member `order[k]` at the position `k`.
    band_permute(order: Vec<usize>) -> ScheduleNode = own.changed(|node| node.band_mut()?.permute(&order))?;
    /// Adds `factor` times the member `source` to the member `target`.
    band_skew(target: usize, source: usize, factor: i64) -> ScheduleNode =
        own.changed(|node| node.band_mut()?.skew(target, source, factor, budget))?;
    band_member_set_ast_loop_type(pos: usize, r#type: usize) -> ScheduleNode = {
        let kinds = [LoopType::Default, LoopType::Atomic, LoopType::Unroll, LoopType::Separate];
        own.with_loop_type(pos, *kinds.get(r#type).ok_or_else(|| Error::invalid("expected an ast_loop_type"))?)?
    };
}

#[pymethods]
impl ScheduleNode {
    fn get_type<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("hedra._values")?.getattr("schedule_node_type")?.getattr(self._kind(py)?)
    }
}
