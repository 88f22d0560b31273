//! `hedra schedule`.

use std::path::PathBuf;

use super::input::{Failure, Limit, Source};
use crate::optimize::affine::{Constraints, Fusion, Options};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The domain with its validity, proximity and coincidence pairs; - for standard input
    file: PathBuf,
    /// When statements that need not share a band do
    #[arg(long, value_enum, default_value_t = FusionChoice::Harmless)]
    fusion: FusionChoice,
    /// The largest coefficient in a permutable band
    #[arg(long, value_name = "N", default_value_t = Options::default().max_coefficient, value_parser = clap::value_parser!(u32).range(1..))]
    max_coefficient: u32,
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
    let options = Options { fusion, max_coefficient: arguments.max_coefficient };
    Source::answer(&arguments.file, |text| {
        text.parse::<Constraints>()?.schedule(&options, &mut arguments.limit.budget())
    })
}
