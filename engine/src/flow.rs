//! Dataflow: which writes each read may see.
//!
//! For each read, the last certain write is sought level by level, innermost first, and only the reads that are
//! still unmatched go on (Feautrier, "Dataflow analysis of array and scalar references", 1991).
//!
//! ```
//! use hedra_engine::flow::Accesses;
//! use hedra_engine::presburger::Budget;
//!
//! let budget = &mut Budget::unlimited();
//! let accesses = Accesses {
//!     sinks: "{ S[i] -> a[] : 0 <= i < 9 }".parse()?,
//!     must_sources: "{ S[i] -> a[] : 0 <= i < 9 }".parse()?,
//!     schedule: "{ S[i] -> [i] }".parse()?,
//!     ..Accesses::default()
//! };
//! let found = accesses.flow(budget)?.must_dependences(budget)?;
//! assert!(found.is_equal(&"{ S[i] -> S[i + 1] : 0 <= i < 8 }".parse()?, budget)?);
//! # Ok::<(), hedra_engine::presburger::Error>(())
//! ```

use std::fmt;
use std::str::FromStr;

use crate::presburger::{Budget, Error, Map, Polyhedron, Result, Row, Tuple, UnionMap, UnionSet};
use crate::schedule::Tree;
use crate::schedule::yaml::Yaml;

/// With more, comparing all their times costs more than looking for ties among the sources of each sink.
const FEW_STATEMENTS: usize = 32;

/// A dataflow problem. Each access maps statement instances to array elements. It parses from isl's YAML form.
#[derive(Clone, Debug, Default)]
pub struct Accesses {
    /// The accesses whose sources are wanted, such as the reads.
    pub sinks: UnionMap,
    /// Sources that hide all earlier ones, such as certain writes.
    pub must_sources: UnionMap,
    /// Sources that hide nothing, such as conditional writes.
    pub may_sources: UnionMap,
    /// Accesses that hide earlier sources without being one.
    pub kills: UnionMap,
    /// The time of each instance. Shorter times are padded with zeros, and instances without one do not run.
    /// A source must run strictly before its sink.
    pub schedule: UnionMap,
}

/// The answer to a dataflow problem. It prints in isl's YAML form.
#[derive(Clone, Debug, Default)]
pub struct Flow {
    /// `source -> [sink -> element]` where that source is certain to be the last.
    pub must: UnionMap,
    /// `source -> [sink -> element]` where that source can be the last. It includes `must`.
    pub may: UnionMap,
    /// The sink accesses that no source or kill precedes.
    pub must_no_source: UnionMap,
    /// The sink accesses that no must-source or kill precedes.
    pub may_no_source: UnionMap,
}

impl Flow {
    /// [`Flow::must`] as `source -> sink`.
    pub fn must_dependences(&self, budget: &mut Budget) -> Result<UnionMap> {
        self.must.uncurry()?.domain(budget)?.unwrap()
    }

    /// [`Flow::may`] as `source -> sink`.
    pub fn may_dependences(&self, budget: &mut Budget) -> Result<UnionMap> {
        self.may.uncurry()?.domain(budget)?.unwrap()
    }
}

/// `schedule` with anonymous times of one length.
fn padded(schedule: &UnionMap) -> UnionMap {
    let length = schedule.parts().iter().map(|map| map.to_tuple().dims()).max().unwrap_or(0);
    let pad = |map: &Map| {
        let missing = length - map.to_tuple().dims();
        let mut pieces: Vec<Polyhedron> =
            map.pieces().iter().map(|p| p.with_columns_inserted(map.columns(), missing)).collect();
        for piece in &mut pieces {
            (0..missing).for_each(|at| piece.add_equality(&Row::variable(map.columns() + at)));
        }
        Map::from_pieces(map.parameters().clone(), map.from_tuple().clone(), Tuple::anonymous(length), pieces)
    };
    schedule.parts().iter().map(pad).collect()
}

impl Accesses {
    /// Finds the sources of every sink.
    pub fn flow(&self, budget: &mut Budget) -> Result<Flow> {
        let schedule = padded(&self.schedule);
        // Each as `[instance -> element] -> time`.
        let mut timed = |accesses: &UnionMap| accesses.domain_map(budget)?.apply_range(&schedule, budget);
        let (sinks, must, may, kills) =
            (timed(&self.sinks)?, timed(&self.must_sources)?, timed(&self.may_sources)?, timed(&self.kills)?);
        let (may, kills) = (may.subtract(&must, budget)?, kills.subtract(&must, budget)?);
        let may_tie = schedule.parts().len() > FEW_STATEMENTS || !schedule.is_injective(budget)?;
        let mut flow = Flow::default();
        for sink in sinks.parts() {
            add_sources(sink, &must, &may, &kills, may_tie, &mut flow, budget)?;
        }
        for (must, may) in [(&mut flow.must, &mut flow.may), (&mut flow.must_no_source, &mut flow.may_no_source)] {
            let is_certain = must == may;
            *must = must.coalesce(budget)?;
            *may = if is_certain { must.clone() } else { may.coalesce(budget)? };
        }
        Ok(flow)
    }
}

fn element(timed: &Map) -> &Tuple {
    timed.from_tuple().pair().expect("a timed access starts from a pair").1
}

/// `[sink -> element] -> time` for the times at which `source` accesses that element.
fn times_of_access(sink: &Map, source: &Map, budget: &mut Budget) -> Result<Map> {
    let (instance, element) = sink.from_tuple().pair().expect("a timed access starts from a pair");
    let by_element = source.curry()?.range(budget)?;
    let tuple = Tuple::wrapped(Tuple::wrapped(instance.clone(), element.clone()), source.to_tuple().clone());
    by_element.rearranged(tuple, |dim| instance.dims() + dim).unwrap()
}

/// `source -> [sink -> element]` for the accesses of `source` at the `times` of each sink access.
fn sources_at(times: &Map, source: &Map, budget: &mut Budget) -> Result<Map> {
    let sink_dims = times.from_tuple().dims() - element(times).dims();
    let instance = source.from_tuple().pair().expect("a timed access starts from a pair").0;
    let tuple = Tuple::wrapped(Tuple::wrapped(instance.clone(), times.from_tuple().clone()), times.to_tuple().clone());
    let accessed = source.wrap().rearranged(tuple, |dim| if dim < instance.dims() { dim } else { dim + sink_dims });
    accessed.intersect_at(instance.dims(), times.wrap(), budget)?.unwrap()?.domain(budget)?.unwrap()
}

fn add_sources(
    sink: &Map,
    must: &UnionMap,
    may: &UnionMap,
    kills: &UnionMap,
    may_tie: bool,
    flow: &mut Flow,
    budget: &mut Budget,
) -> Result<()> {
    let (params, time) = (sink.parameters(), sink.to_tuple());
    let on_array =
        |all: &'_ UnionMap| all.parts().iter().filter(|s| element(s) == element(sink)).cloned().collect::<Vec<_>>();
    let none = Map::empty(params.clone(), sink.from_tuple().clone(), time.clone());
    let mut hidden_at = none.clone();
    for source in on_array(must).into_iter().chain(on_array(kills)) {
        hidden_at = hidden_at.union(&times_of_access(sink, &source, budget)?)?;
    }
    let earlier = Map::lex_gt_on(params.clone(), time.clone());
    let (mut unmatched, mut last) = (sink.clone(), none);
    for level in earlier.pieces().iter().rev() {
        let before = unmatched.apply_range(&earlier.with_pieces(vec![level.clone()]), budget)?;
        let latest = before.intersect(&hidden_at, budget)?.lexmax_function(budget)?;
        if !latest.pieces().is_empty() {
            unmatched = unmatched.subtract_domain(&latest.domain(), budget)?.coalesce(budget)?;
            last = last.union(&latest.to_map(budget)?)?;
        }
    }

    let (mut certain, mut uncertain) = (UnionMap::default(), UnionMap::default());
    for source in on_array(must) {
        certain.add(sources_at(&last, &source, budget)?);
    }
    let may = on_array(may);
    if !may.is_empty() {
        let since_last = last.apply_range(&Map::lex_le_on(params.clone(), time.clone()), budget)?;
        let visible = sink.apply_range(&earlier, budget)?.intersect(&since_last, budget)?;
        let visible = visible.union(&unmatched.apply_range(&earlier, budget)?)?;
        for source in &may {
            uncertain.add(sources_at(&visible, source, budget)?);
        }
    }
    let maybe_written = uncertain.range(budget)?;
    let mut doubtful = maybe_written.clone();
    if may_tie {
        doubtful = doubtful.union(&with_several_sources(&certain, budget)?);
    }
    for kill in on_array(kills) {
        doubtful.add(sources_at(&last, &kill, budget)?.range(budget)?);
    }
    let unmatched = UnionSet::from(unmatched.domain(budget)?);
    flow.must = flow.must.union(&certain.subtract_range(&doubtful, budget)?);
    flow.may = flow.may.union(&certain).union(&uncertain);
    flow.must_no_source = flow.must_no_source.union(&unmatched.subtract(&maybe_written, budget)?.unwrap()?);
    flow.may_no_source = flow.may_no_source.union(&unmatched.unwrap()?);
    Ok(())
}

/// The sink accesses whose last time is shared by two sources, which the schedule leaves unordered.
fn with_several_sources(sources: &UnionMap, budget: &mut Budget) -> Result<UnionSet> {
    let mut several = UnionSet::default();
    for (at, source) in sources.parts().iter().enumerate() {
        let by_sink = source.reverse();
        let lesser =
            by_sink.apply_range(&Map::lex_gt_on(source.parameters().clone(), source.from_tuple().clone()), budget)?;
        several.add(lesser.intersect(&by_sink, budget)?.domain(budget)?);
        for other in &sources.parts()[..at] {
            several.add(source.range(budget)?.intersect(&other.range(budget)?, budget)?);
        }
    }
    Ok(several)
}

impl FromStr for Accesses {
    type Err = Error;
    fn from_str(text: &str) -> Result<Accesses> {
        let yaml = Yaml::read(text)?;
        yaml.expect_keys(&["sink", "must_source", "may_source", "kill", "schedule", "schedule_map"])?;
        let schedule = match yaml.get("schedule_map") {
            Some(map) => map.parse()?,
            None => Tree::from_yaml(yaml.require("schedule")?)?
                .to_map(&mut Budget::new(crate::presburger::notation::PARSE_BUDGET))?,
        };
        Ok(Accesses {
            sinks: yaml.require("sink")?.parse()?,
            must_sources: yaml.optional("must_source")?,
            may_sources: yaml.optional("may_source")?,
            kills: yaml.optional("kill")?,
            schedule,
        })
    }
}

impl fmt::Display for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "must_dependence: \"{}\"\nmay_dependence: \"{}\"", self.must, self.may)?;
        writeln!(f, "must_no_source: \"{}\"\nmay_no_source: \"{}\"", self.must_no_source, self.may_no_source)
    }
}
