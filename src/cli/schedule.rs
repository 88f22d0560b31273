//! `hedra schedule`.

use std::path::PathBuf;

use super::input::{Failure, Limit, Source};
use crate::jscop::{Document, dependences::dependences};
use crate::optimize::affine::{ConditionalConstraints, Constraints, Fusion, Options};
use crate::presburger::{Budget, Result, UnionMap};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// JSCoP, or the domain with its validity, proximity and coincidence pairs; - for standard input
    file: PathBuf,
    /// When statements that need not share a band do
    #[arg(long, value_enum, default_value_t = FusionChoice::Harmless)]
    fusion: FusionChoice,
    /// The largest coefficient in a permutable band [default: what the lengths of the loops allow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_coefficient: Option<u32>,
    #[command(flatten)]
    limit: Limit,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FusionChoice {
    /// Never
    Never,
    /// If that costs neither band depth nor parallel loops
    Harmless,
    /// Whenever some band holds them all
    Always,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let fusion = match arguments.fusion {
        FusionChoice::Never => Fusion::Never,
        FusionChoice::Harmless => Fusion::Harmless,
        FusionChoice::Always => Fusion::Always,
    };
    let options =
        Options { fusion, max_coefficient: arguments.max_coefficient.unwrap_or(Options::default().max_coefficient) };
    let schedule = |constraints: Constraints| constraints.schedule(&options, &mut arguments.limit.budget());
    Source::answer_either(
        &arguments.file,
        |text| text.parse::<ConditionalConstraints>()?.schedule(&options, &mut arguments.limit.budget()),
        |file| Ok(schedule(constraints_of(file, &mut arguments.limit.budget())?)?),
    )
}

/// Every dependence must keep its order, and should be short.
fn constraints_of(document: &Document, budget: &mut Budget) -> Result<Constraints> {
    let pairs: UnionMap = dependences(document, budget)?.into_iter().map(|own| own.pairs).collect();
    let pairs = pairs.gist_params(&document.context, budget)?.coalesce(budget)?;
    Ok(Constraints {
        domain: document.statements.iter().map(|own| own.domain.clone()).collect(),
        context: Some(document.context.clone()),
        validity: pairs.clone(),
        proximity: pairs.clone(),
        coincidence: pairs,
    })
}
