//! `hedra transform`.

use std::io::Write;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};

use super::input::{Failure, Limit, Source};
use super::jscop::{Refusal, Trusting, read};
use crate::jscop::files::{pretty, write_atomically};
use crate::jscop::{check, show};
use crate::transform::{Step, USAGE, apply};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A JSCoP file; - for standard input
    file: PathBuf,
    /// A file of steps, one to a line, which go before those given as flags
    #[arg(short, long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Where to write the new JSCoP, which may be FILE itself [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the loops before and after, on standard error
    #[arg(long)]
    show: bool,
    #[command(flatten)]
    trust: Trusting,
    #[command(flatten)]
    limit: Limit,
    #[command(flatten)]
    flags: Flags,
}

/// The steps that are given as flags, in their order on the command line, each as a line of a script.
struct Flags(Vec<String>);

fn verbs() -> impl Iterator<Item = (&'static str, &'static str)> {
    USAGE.iter().filter_map(|usage| usage.split_once(' '))
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        let flag = |(verb, operands): (&'static str, &'static str)| {
            let flag = Arg::new(verb).long(verb).value_name("A,B").help(operands.replace(' ', ","));
            flag.action(ArgAction::Append).help_heading("Steps, applied in order")
        };
        command.args(verbs().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Flags::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Flags, clap::Error> {
        let mut steps = Vec::new();
        for (verb, _) in verbs() {
            let values = matches.get_many::<String>(verb).into_iter().flatten();
            steps.extend(matches.indices_of(verb).into_iter().flatten().zip(values.map(|own| format!("{verb} {own}"))));
        }
        steps.sort();
        Ok(Flags(steps.into_iter().map(|step| step.1).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Flags::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

/// Each step with the words that say where it stands.
fn steps(arguments: &Arguments) -> Result<Vec<(String, Step)>, Failure> {
    let mut lines = Vec::new();
    if let Some(script) = arguments.script.as_deref().map(Source::read).transpose()? {
        for (line, number) in script.text.lines().zip(1..) {
            let text = line.split('#').next().unwrap_or_default().trim();
            lines.extend((!text.is_empty()).then(|| (format!("{}:{number}: `{text}`", script.name), text.to_owned())));
        }
    }
    lines.extend(arguments.flags.0.iter().map(|text| (format!("`--{text}`"), text.clone())));
    let parse = |(place, text): (String, String)| match text.parse() {
        Ok(step) => Ok((place, step)),
        Err(cause) => Err(Failure::new(format!("{place}: {cause}"))),
    };
    lines.into_iter().map(parse).collect()
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Refusal> {
    let (original, steps, trust) = (read(&arguments.file)?, steps(arguments)?, arguments.trust.level());
    let (budget, refusal) = (&mut arguments.limit.budget(), |fault| Refusal::new(arguments.file.display(), fault));
    check(&original, &original, trust, budget).map_err(refusal)?;
    if arguments.show {
        eprint!("// before\n{}", show::loops(&original, budget).map_err(refusal)?);
    }
    let mut current = original.clone();
    for (place, step) in &steps {
        current = apply(&original, &current, step, trust, budget).map_err(|fault| Refusal::new(place, fault))?;
    }
    if arguments.show && !steps.is_empty() {
        eprint!("// after\n{}", show::loops(&current, budget).map_err(refusal)?);
    }
    let text = pretty(&current.json);
    match &arguments.output {
        Some(path) => write_atomically(path, text.as_bytes())
            .map_err(|error| Failure::new(format!("cannot write {}: {error}", path.display())).into()),
        None => Ok(std::io::stdout().write_all(text.as_bytes())?),
    }
}
