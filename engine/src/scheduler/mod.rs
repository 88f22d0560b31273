//! The affine scheduler: permutable bands with short dependence distances, outermost first.
//!
//! Each row of a band keeps all distances non-negative, and minimizes their bound and then its coefficients
//! (Bondhugula et al., PLDI 2008). Where no such row exists, the statements are put in sequence, or one row carries
//! as many dependences as it can (Feautrier, 1992). Fusion follows Verdoolaege and Janssens, "Scheduling for PPCG".
//!
//! ```
//! use hedra_engine::scheduler::{Constraints, Options};
//! use hedra_engine::presburger::Budget;
//!
//! let constraints: Constraints = "
//! domain: [T, N] -> { S[t, i] : 0 <= t < T and 0 < i < N }
//! validity: { S[t, i] -> S[t + 1, j] : i - 1 <= j <= i + 1 }
//! ".parse()?;
//! let tree = constraints.schedule(&Options::default(), &mut Budget::unlimited())?;
//! assert!(tree.to_string().contains("[(t + i)]"));
//! # Ok::<(), hedra_engine::presburger::Error>(())
//! ```

mod graph;
mod program;
mod rows;
mod search;

use std::str::FromStr;

use crate::presburger::notation::PARSE_BUDGET;
use crate::presburger::{Budget, Error, Map, Result, Set, UnionMap, UnionSet};
use crate::schedule::Tree;
use crate::schedule::yaml::Yaml;

/// What a schedule must and should do. Each relation maps earlier instances to later ones. It parses from isl's
/// YAML form, in which it reads conditional validity as validity; [`ConditionalConstraints`] does not.
#[derive(Clone, Debug, Default)]
pub struct Constraints {
    /// The instances to schedule.
    pub domain: UnionSet,
    /// What is known about the parameters.
    pub context: Option<Set>,
    /// Pairs that must keep their order.
    pub validity: UnionMap,
    /// Pairs that should be close in time.
    pub proximity: UnionMap,
    /// Pairs that should have equal values in as many outer members of a band as possible. A member in which all
    /// remaining pairs do is marked coincident.
    pub coincidence: UnionMap,
}

/// When statements that need not share a band do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fusion {
    /// Never.
    Never,
    /// If a proximity pair links them, and the band loses neither depth nor its outer coincident members.
    #[default]
    Harmless,
    /// Whenever they are linked and some band holds them all.
    Always,
}

/// The scheduler's choices.
#[derive(Clone, Debug)]
pub struct Options {
    /// When to fuse.
    pub fusion: Fusion,
    /// The largest coefficient of an iterator or parameter in a permutable band. A small one keeps a row from
    /// flattening loops with constant bounds. By default that is seen to by the sizes of the loops: coefficients go
    /// above 4 only where the band would end otherwise, and then to half the length of the other loops.
    pub max_coefficient: u32,
}

impl Default for Options {
    fn default() -> Self {
        Options { fusion: Fusion::default(), max_coefficient: u32::MAX }
    }
}

/// [`Constraints`], with pairs that must keep their order only near others, as for the reordering of live ranges
/// (Verdoolaege and Cohen, 2016). It parses from isl's YAML form.
///
/// Either relation may have tagged instances, as in `[S[i] -> tag[]] -> [T[j] -> tag[]]`. Two pairs are adjacent if
/// one starts where the other ends.
#[derive(Clone, Debug, Default)]
pub struct ConditionalConstraints {
    /// All that holds without a condition.
    pub constraints: Constraints,
    /// Pairs such as live ranges. One is local to a band if all its members have the same values at both ends.
    pub condition: UnionMap,
    /// Pairs that a band may reverse if all adjacent pairs of `condition` are local to it.
    pub conditional_validity: UnionMap,
}

impl ConditionalConstraints {
    /// As [`Constraints::schedule`].
    pub fn schedule(&self, options: &Options, budget: &mut Budget) -> Result<Tree> {
        let (params, graph) = graph::Graph::new(self, budget)?;
        let root = search::Search { params, options, budget }.schedule(graph)?;
        Ok(Tree::new(self.constraints.domain.clone(), root))
    }

    /// Some pairs without their tags, if they have any.
    fn untagged(&self, pairs: &Map, budget: &mut Budget) -> Result<Map> {
        let is_tagged = self.constraints.domain.get(pairs.from_tuple()).is_none() && pairs.zip().is_ok();
        if is_tagged { pairs.zip()?.domain(budget)?.unwrap() } else { Ok(pairs.clone()) }
    }
}

impl Constraints {
    /// A schedule that respects the validity pairs. Fails with [`Error::Invalid`] if it finds none.
    pub fn schedule(&self, options: &Options, budget: &mut Budget) -> Result<Tree> {
        ConditionalConstraints { constraints: self.clone(), ..Default::default() }.schedule(options, budget)
    }
}

impl FromStr for ConditionalConstraints {
    type Err = Error;
    fn from_str(text: &str) -> Result<ConditionalConstraints> {
        let yaml = Yaml::read(text)?;
        yaml.expect_keys(&[
            "domain",
            "context",
            "validity",
            "proximity",
            "coincidence",
            "condition",
            "conditional_validity",
        ])?;
        let constraints = Constraints {
            domain: yaml.require("domain")?.parse()?,
            context: yaml.get("context").map(Yaml::parse).transpose()?,
            validity: yaml.optional("validity")?,
            proximity: yaml.optional("proximity")?,
            coincidence: yaml.optional("coincidence")?,
        };
        let (condition, conditional_validity) = (yaml.optional("condition")?, yaml.optional("conditional_validity")?);
        Ok(ConditionalConstraints { constraints, condition, conditional_validity })
    }
}

impl FromStr for Constraints {
    type Err = Error;
    fn from_str(text: &str) -> Result<Constraints> {
        let (mut all, budget) = (text.parse::<ConditionalConstraints>()?, &mut Budget::new(PARSE_BUDGET));
        for pairs in all.conditional_validity.parts() {
            let pairs = all.untagged(pairs, budget)?;
            all.constraints.validity.add(pairs);
        }
        Ok(all.constraints)
    }
}
