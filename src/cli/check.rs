//! `hedra check`.

use std::io::Write;
use std::path::PathBuf;

use super::input::Limit;
use super::jscop::{Refusal, Trusting, read};
use crate::jscop::dependences::{Constraints, dependences};
use crate::jscop::order::Order;
use crate::jscop::{Document, Mark, Result, check};
use crate::presburger::Budget;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A JSCoP file; - for standard input
    file: PathBuf,
    /// An edited copy, which must compute the same
    edited: Option<PathBuf>,
    #[command(flatten)]
    trust: Trusting,
    #[command(flatten)]
    limit: Limit,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Refusal> {
    let (original, budget) = (read(&arguments.file)?, &mut arguments.limit.budget());
    let edited = arguments.edited.as_deref().map_or_else(|| Ok(original.clone()), read)?;
    let refusal = |fault| Refusal::new(arguments.edited.as_ref().unwrap_or(&arguments.file).display(), fault);
    check(&original, &edited, arguments.trust.level(), budget).map_err(refusal)?;
    Ok(writeln!(std::io::stdout(), "{}legal", describe(&edited, budget).map_err(refusal)?)?)
}

fn describe(document: &Document, budget: &mut Budget) -> Result<String> {
    let mut lines = vec!["statements:".to_owned()];
    for (at, own) in document.statements.iter().enumerate() {
        let line = own.line.map(|line| format!(" (line {line})")).unwrap_or_default();
        lines.push(format!("  S{at}{line}: {}", own.domain));
    }
    let (found, order) = (dependences(document, budget)?, Order::of(document, budget)?);
    lines.push(format!("dependences:{}", if found.is_empty() { " none" } else { "" }));
    for own in &found {
        let pairs = own.pairs.gist_domain(&document.instances(own.source, budget)?, budget)?;
        let pairs = pairs.gist_range(&document.instances(own.target, budget)?, budget)?.coalesce(budget)?;
        let (array, reduction) = (&document.arrays[own.array].name, if own.reorderable { " (reduction)" } else { "" });
        lines.push(format!("  {} on {array}{reduction}: {pairs}", own.kind.words()[0]));
    }
    lines.dedup();
    lines.push("loops:".into());
    let constraints = Constraints::new(document, &order, &found, budget)?;
    for (path, looped) in order.loops() {
        let carried = constraints.broken_by(&order.roots, Some((looped, Mark::Parallel)), budget)?;
        let verdict = carried.map_or("parallel".into(), |(_, example)| format!("sequential: {example}"));
        lines.push(format!("{}{}: {verdict}", "  ".repeat(path.len()), order.full_name(looped)));
    }
    Ok(lines.join("\n") + "\n")
}
