//! `hedra codegen`.

use std::path::PathBuf;

use super::input::{Failure, Limit, Source};
use crate::ast;
use crate::presburger::notation::lexer::{Kind, Lexer};
use crate::presburger::notation::syntax::Literal;
use crate::presburger::{Budget, Params, Result, Set, Tuple};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A schedule tree, or a schedule map followed by a context and options; - for standard input
    file: PathBuf,
    #[command(flatten)]
    limit: Limit,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    Source::answer(&arguments.file, |text| generate(text, &mut arguments.limit.budget()))
}

fn generate(text: &str, budget: &mut Budget) -> Result<ast::Node> {
    let mut lexer = Lexer::new(text);
    let first = if lexer.text == "{" { lexer.next() } else { lexer };
    if first.kind == Kind::Name && first.next().text == ":" {
        return ast::generate(&text.parse()?, &Set::universe(Params::none(), Tuple::none()), budget);
    }
    let schedule = Literal::parse(&mut lexer)?.to_union_map(budget)?;
    let context = Literal::parse(&mut lexer)?.to_set(budget)?;
    let options = Literal::parse(&mut lexer)?.to_union_map(budget)?;
    lexer.expect_end()?;
    ast::generate_from_map(&schedule, &context, &options, budget)
}
