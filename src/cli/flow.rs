//! `hedra flow`.

use std::path::PathBuf;

use super::input::{Failure, Limit, Source};
use crate::deps::flow::Accesses;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The sinks, sources, kills and schedule; - for standard input
    file: PathBuf,
    #[command(flatten)]
    limit: Limit,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    Source::answer(&arguments.file, |text| text.parse::<Accesses>()?.flow(&mut arguments.limit.budget()))
}
