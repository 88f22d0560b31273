//! `hedra codegen`.

use std::path::PathBuf;

use super::input::{Failure, Limit, Source};
use crate::ast;
use crate::jscop::show;
use crate::presburger::notation::lexer::{Kind, Lexer};
use crate::presburger::notation::syntax::Literal;
use crate::presburger::{Budget, Error, Params, Result, Set, Tuple, UnionMap};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// JSCoP, a schedule tree, or a schedule map followed by a context and options; - for standard input
    file: PathBuf,
    #[command(flatten)]
    limit: Limit,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let budget = || arguments.limit.budget();
    Source::answer_either(
        &arguments.file,
        |text| generate(text, &mut budget()),
        |file| show::loops(file, &mut budget()),
    )
}

fn generate(text: &str, budget: &mut Budget) -> Result<ast::Node> {
    let mut lexer = Lexer::new(text);
    let first = if lexer.text == "{" { lexer.next() } else { lexer };
    if first.kind == Kind::Name && first.next().text == ":" {
        return ast::generate(&text.parse()?, &Set::universe(Params::none(), Tuple::none()), budget);
    }
    let schedule = Literal::parse(&mut lexer)?.to_union_map(budget)?;
    let context = Literal::parse(&mut lexer)?.to_set(budget)?;
    let (offset, options) = (lexer.offset, Literal::parse(&mut lexer)?.to_union_map(budget)?);
    lexer.expect_end()?;
    warn_of_idle(&options, &schedule, budget).map_err(|error| Error::parse(offset, error.to_string()))?;
    ast::generate_from_map(&schedule, &context, &options, budget)
}

pub(super) fn warn_of_idle(options: &UnionMap, schedule: &UnionMap, budget: &mut Budget) -> Result<()> {
    ast::idle_options(options, schedule, budget)?.iter().for_each(|reason| eprintln!("warning: {reason}"));
    Ok(())
}
