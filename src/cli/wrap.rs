//! `hedra cc`, `hedra c++` and `hedra fortran`: a compiler with the plugin loaded.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::compiler::tool_for;
use super::input::Failure;
use super::toolchain::{Language, Tool};

const DEEPEST_RESPONSE_FILE: usize = 16;
/// Names a file to which each compiler adds the paths that it writes, for `hedra tune`.
pub(super) const OUTPUTS: &str = "HEDRA_OUTPUTS";

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(super) struct Arguments {
    /// The compiler's arguments, and Hedra's own such as -hedra-parallel
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    pub words: Vec<OsString>,
}

/// The language that a command stands for, such as `c++`, or the end of a name such as `hedra-c++`.
pub(super) fn language_of(name: &OsStr) -> Option<Language> {
    match name.to_str()? {
        "cc" => Some(Language::C),
        "c++" => Some(Language::Cxx),
        "fortran" => Some(Language::Fortran),
        _ => None,
    }
}

/// An argument's words: its own, or those of the response file that it names.
fn expanded(word: &OsStr, depth: usize) -> Vec<OsString> {
    let file = word.to_str().and_then(|word| word.strip_prefix('@')).filter(|_| depth < DEEPEST_RESPONSE_FILE);
    match file.and_then(|file| shlex::split(&fs::read_to_string(file).ok()?)) {
        Some(words) => words.iter().flat_map(|word| expanded(word.as_ref(), depth + 1)).collect(),
        None => vec![word.into()],
    }
}

/// One of Hedra's options, with a single dash.
fn as_option(word: &OsStr) -> Option<&str> {
    let word = word.to_str()?;
    let word = ["-mllvm=", "-Xclang="].iter().find_map(|before| word.strip_prefix(before)).unwrap_or(word);
    Some(word.strip_prefix('-').filter(|rest| rest.starts_with('-')).unwrap_or(word))
        .filter(|option| option.starts_with("-hedra-"))
}

/// Takes off the words that would have handed an option on to LLVM.
fn drop_carriers(words: &mut Vec<OsString>) {
    let is_carrier = |word: &mut OsString| word == "-Xclang" || word == "-Xflang";
    words.pop_if(is_carrier);
    if words.pop_if(|word| word == "-mllvm" || word == "-Xclang=-mllvm").is_some() {
        words.pop_if(is_carrier);
    }
}

/// The compiler's arguments, and Hedra's options. Response files stay as they are unless they hold an option.
///
/// A `--` goes, so that flags can follow the inputs.
fn separated(words: &[OsString]) -> (Vec<OsString>, Vec<String>) {
    let (mut rest, mut options, mut only_inputs) = (Vec::<OsString>::new(), Vec::new(), false);
    let is_special = |word: &OsString| word == "--" || as_option(word).is_some();
    for given in words {
        let inside = expanded(given, 0);
        for word in if only_inputs || inside.iter().any(is_special) { inside } else { vec![given.clone()] } {
            match as_option(&word) {
                _ if only_inputs && word.len() > 1 && word.as_encoded_bytes().starts_with(b"-") => {
                    rest.push(Path::new(".").join(word).into());
                }
                Some(option) => {
                    drop_carriers(&mut rest);
                    options.push(option.to_owned());
                }
                None if word == "--" => only_inputs = true,
                None => rest.push(word),
            }
        }
    }
    (rest, options)
}

/// The link that a command line leads to.
struct Link {
    /// The linker and its arguments.
    words: Vec<String>,
}

impl Link {
    /// Only the compiler knows all the ways to ask for no link, to choose a linker, and to take a flag back.
    fn planned(tool: &Tool, arguments: &[OsString]) -> Option<Link> {
        let said = Command::new(&tool.path).arg("-###").args(arguments).output().ok()?;
        let words = shlex::split(String::from_utf8_lossy(&said.stderr).lines().rfind(|line| line.starts_with(" \""))?)?;
        let program = Path::new(words.first()?).file_name()?.to_str()?.rsplit('-').next()?;
        let compiles = words.get(1).is_some_and(|word| ["-cc1", "-cc1as", "-fc1"].contains(&word.as_str()));
        (!compiles && !["as", "ar", "objcopy"].contains(&program)).then_some(Link { words })
    }

    fn has(&self, flags: &[&str]) -> bool {
        self.words.iter().any(|word| flags.contains(&word.as_str()))
    }

    fn is_by_lld(&self) -> bool {
        let linker = fs::canonicalize(&self.words[0]).unwrap_or_default();
        linker.file_name().is_some_and(|name| name.to_string_lossy().contains("lld"))
    }
}

/// The files whose change must make a cached object stale.
fn hidden_inputs(plugin: &Path, options: &[String]) -> Vec<PathBuf> {
    let folders = options.iter().filter_map(|option| option.strip_prefix("-hedra-import-jscop="));
    let mut files: Vec<PathBuf> =
        folders.flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path()).collect();
    files.extend(options.iter().filter_map(|option| option.strip_prefix("-hedra-profile-use=")).map(PathBuf::from));
    files.retain(|file| file.is_file());
    files.sort();
    let earlier = env::var_os("CCACHE_EXTRAFILES");
    files.into_iter().chain([plugin.into()]).chain(earlier.iter().flat_map(env::split_paths)).collect()
}

fn note_outputs(words: &[OsString]) -> Result<(), Failure> {
    let Some(list) = env::var_os(OUTPUTS) else { return Ok(()) };
    let words: Vec<&str> = words.iter().filter_map(|word| word.to_str()).collect();
    let after_flag = words.windows(2).rfind(|pair| pair[0] == "-o").map(|pair| pair[1]);
    let named = after_flag.or_else(|| words.iter().find_map(|word| word.strip_prefix("-o")));
    let sources = words.iter().map(Path::new).filter(|word| tool_for(word).is_some());
    let outputs: Vec<PathBuf> = match named {
        Some(name) => vec![name.into()],
        None if words.contains(&"-c") => {
            sources.filter_map(|own| Some(own.with_extension("o").file_name()?.into())).collect()
        }
        None => vec!["a.out".into()],
    };
    let folder = env::current_dir()?;
    let lines: String = outputs.iter().map(|output| format!("{}\n", folder.join(output).display())).collect();
    Ok(fs::OpenOptions::new().create(true).append(true).open(list)?.write_all(lines.as_bytes())?)
}

/// Flags that give a profile and remarks the source's lines and names, and change no code.
fn flags_for_names(language: Language, options: &[String], has: impl Fn(&str) -> bool) -> Option<&'static str> {
    let has_option = |part: &str| options.iter().any(|option| option.contains(part));
    match language {
        // The names in JSCoP files must not depend on who asks for remarks.
        _ if has("-g") || has_option("-jscop=") => None,
        Language::Fortran => has_option("-profile-generate=").then_some("-gline-tables-only"),
        _ if has_option("-profile-generate=") => Some("-g"),
        _ => (has("-Rpass") || has_option("-hedra-stats")).then_some("-fno-discard-value-names"),
    }
}

fn words_in(variable: &str) -> Result<Vec<String>, Failure> {
    shlex::split(&env::var(variable).unwrap_or_default())
        .ok_or_else(|| Failure::new(format!("{variable} has an open quote")))
}

/// The compiler's command line, with the plugin and its options added.
pub(super) fn command(language: Language, words: &[OsString]) -> Result<Command, Failure> {
    let (tool, (rest, given)) = (Tool::compiler(language)?, separated(words));
    let ambient = words_in("HEDRA_FLAGS")?.into_iter().map(|word| as_option(word.as_ref()).unwrap_or(&word).to_owned());
    let options: Vec<String> = ambient.chain(given).collect();
    let all: Vec<OsString> = rest.iter().flat_map(|word| expanded(word, 0)).collect();
    let has = |start: &str| all.iter().any(|word| word.as_encoded_bytes().starts_with(start.as_bytes()));
    let is_any = |flags: &[&str]| all.iter().any(|word| flags.iter().any(|flag| word == flag));
    let inputs = || all.iter().filter(|word| *word == "-" || !word.as_encoded_bytes().starts_with(b"-"));

    // A cache would skip the compiler, and another machine would keep the files that it writes.
    let writes_files = options.iter().any(|option| option.starts_with("-hedra-export-jscop="));
    let launcher = if writes_files { Vec::new() } else { words_in("HEDRA_LAUNCHER")? };
    let mut launcher = launcher.into_iter().map(OsString::from).chain([tool.path.clone().into()]);
    let mut command = Command::new(launcher.next().unwrap_or_default());
    command.args(launcher);
    // A question such as `--version` needs no plugin.
    if inputs().next().is_none() {
        command.args(rest);
        return Ok(command);
    }
    note_outputs(&all)?;
    let (plugin, names) = (tool.plugin()?, flags_for_names(language, &options, has));
    let with_plugin = |flag: &str| OsString::from_iter([flag.as_ref(), plugin.as_os_str()]);
    // flang warns of a plugin when it only links.
    let is_source = |word: &OsString| word == "-" || tool_for(Path::new(word)).is_some();
    if language != Language::Fortran {
        // Options on the command line reach ccache and distcc, and after -Xclang they keep away from the assembler.
        command.arg("--start-no-unused-arguments").arg(with_plugin("-fpass-plugin="));
        if tool.version < 22 {
            command.arg(with_plugin("-fplugin="));
        }
        command.args(options.iter().flat_map(|option| ["-Xclang", "-mllvm", "-Xclang", option]));
        command.args(names).arg("--end-no-unused-arguments");
    } else if inputs().any(is_source) || has("-x") {
        command.arg(with_plugin("-fpass-plugin=")).args(names);
    }
    command.args(&rest);
    let threads = options.iter().rfind(|option| option.starts_with("-hedra-parallel"));
    let threads = threads.is_some_and(|option| !option.ends_with("=false") && !option.ends_with("=0"));
    let has_sampler = options.iter().any(|option| option.starts_with("-hedra-profile-generate="));
    let may_add =
        (threads || has_sampler || has("-flto")) && !is_any(&["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"]);
    if let Some(link) = may_add.then(|| Link::planned(&tool, &rest)).flatten() {
        if has("-flto") && link.is_by_lld() {
            // `-Wl,` would split the path at a comma.
            command.arg("-Xlinker").arg(with_plugin("--load-pass-plugin="));
        }
        // Before glibc 2.34, threads have a library of their own.
        if has_sampler && !link.has(&["-r", "-lpthread"]) {
            command.arg("-lpthread");
        }
        // Not -fopenmp, which would wake the program's own pragmas.
        if threads && !link.has(&["-lomp", "-lgomp", "-liomp5", "-r"]) {
            command.arg("-lgomp");
        }
    }
    if writes_files {
        command.env("CCACHE_DISABLE", "1");
    }
    // The linker and flang take the options from here.
    command.env("HEDRA_FLAGS", shlex::try_join(options.iter().map(String::as_str)).map_err(Failure::new)?);
    command.env("CCACHE_EXTRAFILES", env::join_paths(hidden_inputs(&plugin, &options)).map_err(Failure::new)?);
    Ok(command)
}

/// Becomes the compiler, so that its output, its status and its signals are the caller's to see.
pub(super) fn run(language: Language, words: &[OsString]) -> Result<Infallible, Failure> {
    let mut command = command(language, words)?;
    let error = command.exec();
    Err(Failure::new(format!("cannot run {}: {error}", command.get_program().display())))
}
