//! What stands in the way of a nest, in the words of its language, and what the user can do about it.
//!
//! `tests/remedies.rs` finds each `remedy` here, and requires a test that follows it.

use crate::ir::{Cfg, Function, Host, Opcode::*, Value};
use crate::language::Language;
use crate::lift::{Obstacle, Reason, has_role};
use hedra::plan::Refusal;
use itertools::Itertools;

/// How far calls are followed to see whether inlining would help.
const DEEPEST_CALL: usize = 3;
const ALLOCATORS: [&str; 8] =
    ["malloc", "calloc", "realloc", "free", "aligned_alloc", "posix_memalign", "operator new", "operator delete"];
/// The words that flang's library appends to the name of an intrinsic procedure.
const KINDS: [&str; 7] = ["Real", "Integer", "Unsigned", "Complex", "Character", "Logical", "Dim"];

fn remedy(advice: &str) -> String {
    format!("; {advice}")
}

fn move_out() -> String {
    remedy("move it out of the loops")
}

pub fn more_budget() -> String {
    remedy("raise -hedra-budget")
}

/// Whether a function would be understood if it were inlined, with all that it calls.
fn is_plain(callee: Function, host: Host, depth: usize) -> bool {
    let is_fit = |own: Value| match own.called().filter(|inner| inner.is_defined_here()) {
        Some(inner) => depth < DEEPEST_CALL && is_plain(inner, host, depth + 1),
        None => own.is(LLVMRet) || own.is(LLVMAlloca) || has_role(own, host),
    };
    callee.instructions().all(is_fit)
}

/// `RandomNumber` is `random_number`, and `SumReal8` is `sum`.
fn intrinsic_procedure(routine: &str) -> String {
    let starts = routine.match_indices(|letter: char| letter.is_ascii_uppercase()).map(|found| found.0);
    let words = starts.chain([routine.len()]).tuple_windows().map(|(start, end)| &routine[start..end]);
    let words = words.take_while(|word| !KINDS.iter().any(|kind| word.starts_with(kind)));
    words.filter(|word| *word != "Direct").map(str::to_lowercase).join("_")
}

fn has_loops(callee: Function, depth: usize) -> bool {
    let mut called = callee.instructions().filter_map(|own| own.called()).filter(|inner| inner.is_defined_here());
    !Cfg::new(callee).loops.is_empty() || depth < DEEPEST_CALL && called.any(|inner| has_loops(inner, depth + 1))
}

fn allocation(name: &str, language: Language) -> String {
    match language {
        Language::Fortran => {
            "each trip allocates memory here, for `allocate` or for a temporary array".to_owned()
                + &remedy("allocate before the loops, and write array expressions as `do` loops")
        }
        _ => format!("each trip calls `{name}` here{}", remedy("allocate the memory once, before the loops")),
    }
}

fn stack_array(language: Language) -> String {
    let what = if language == Language::Fortran { "an automatic or temporary array" } else { "an array" };
    format!("each trip makes {what} on the stack{}", remedy("declare it before the loops"))
}

fn fortran_library(routine: &str) -> String {
    let starts = |words: &[&str]| words.iter().any(|word| routine.starts_with(word));
    match () {
        () if starts(&["io"]) => "an input or output statement must stay in order".to_owned() + &move_out(),
        () if starts(&["Stop", "Exit", "Abort", "ReportFatal"]) => "the program can stop here".into(),
        () if starts(&["Allocatable", "Pointer", "Destroy", "Initialize"]) => allocation(routine, Language::Fortran),
        () if starts(&["Assign"]) => {
            "this array assignment goes through the Fortran library".to_owned() + &remedy("write it as `do` loops")
        }
        () if starts(&["CopyIn", "CopyOut", "ShallowCopy"]) => "an array is copied here for a call".into(),
        () => format!("`{}` goes through the Fortran library{}", intrinsic_procedure(routine), move_out()),
    }
}

fn call(call: Value, host: Host, language: Language) -> String {
    let Some(callee) = call.called() else {
        return "a call through a pointer or inline assembly may do anything".to_owned() + &move_out();
    };
    let (symbol, name) = (callee.name(), language.name_of(&callee.name()));
    let starts = |words: &[&str]| words.iter().any(|word| symbol.starts_with(word));
    let is_library = call.call_facts(host).is_from_library()
        || callee.is_of_system()
        || starts(&["__", "_ZSt", "_ZNS", "_ZNKS", "mpi_", "MPI_"]);
    match symbol.strip_prefix("_FortranA") {
        Some(routine) => fortran_library(routine),
        _ if starts(&["hedra.assign"]) => fortran_library("Assign"),
        _ if callee.setting(crate::lift::REPLACED).is_some() => "a loop inside it has new code of its own".into(),
        _ if starts(&["__kmpc_", "GOMP_"]) => "each trip has an OpenMP construct here".into(),
        _ if ALLOCATORS.contains(&name.trim_end_matches("[]")) => allocation(&name, language),
        _ if !is_library && callee.is_defined_here() && !is_plain(callee, host, 0) && has_loops(callee, 0) => {
            format!("it calls `{name}`, whose loops are looked at by themselves")
        }
        _ if is_library || callee.is_defined_here() && !is_plain(callee, host, 0) => {
            format!("the call to `{name}` has effects that must stay in order{}", move_out())
        }
        _ if callee.is_defined_here() => {
            let advice = match language {
                Language::Fortran => remedy("write `!dir$ forceinline` before the call"),
                _ if callee.has_flag("noinline") => remedy("declare it `always_inline` in place of `noinline`"),
                _ => remedy("declare it `__attribute__((always_inline))`"),
            };
            format!("the call to `{name}` is not inlined{advice}")
        }
        _ => {
            let may_be_const = call.ty().is_sized() && !call.operands().iter().any(|own| own.ty().is_pointer());
            let advice = match language != Language::Fortran && may_be_const {
                true => remedy("make its body visible in this file, or declare it `__attribute__((const))` if it is"),
                false => remedy("make its body visible in this file, or move it out of the loops"),
            };
            format!("the call to `{name}` may read or write anything{advice}")
        }
    }
}

/// `nest` is any instruction of the nest.
pub fn explain(Obstacle { reason, at }: &Obstacle, nest: Value, host: Host) -> String {
    let (at, language) = (at.unwrap_or(nest), Language::at(nest));
    let in_c = |advice: String| if language == Language::Fortran { String::new() } else { advice };
    let none = String::new();
    let (cause, advice) = match reason {
        Reason::Call | Reason::Instruction if at.is(LLVMAlloca) => return stack_array(language),
        Reason::Intrinsic(name) if name.starts_with("llvm.stack") => return stack_array(language),
        Reason::Call => return call(at, host, language),
        Reason::Intrinsic(name) if name.starts_with("llvm.x86.") || name.starts_with("llvm.aarch64.") => {
            ("it is written with the processor's own instructions", none)
        }
        Reason::Intrinsic(_) | Reason::Instruction => ("Hedra does not know an operation that this compiles to", none),
        Reason::Volatile => {
            ("a volatile or atomic access must stay where it is", remedy("work on a plain local copy in the loops"))
        }
        Reason::Type => ("a value here is wider than 128 bits, or of a kind that Hedra does not know", none),
        Reason::Errno => (
            "the loops use `errno`, which ties all their calls together",
            remedy("clear it before them, and test it after"),
        ),
        Reason::ComputedJump => (
            "a computed `goto` leads into or out of the loops",
            remedy("move them into a function that is not inlined"),
        ),
        Reason::Funclet => ("it lies in an exception handler", remedy("move it into a function that is not inlined")),
        Reason::Irreducible => ("a loop is entered or continued in more than one place", none),
        Reason::TripCount => (
            "the number of trips of this loop is not known when it starts, or is not linear in the outer counters",
            remedy("if you can, count with a fixed step up to a bound that is set before the loops"),
        ),
        Reason::DataExit => (
            "the loop can be left here depending on data, so no later store may run ahead",
            remedy("test before the loops, or record the outcome and leave afterwards"),
        ),
        Reason::DataSwitch if language == Language::Fortran => {
            ("this `select case` or chain of tests depends on data", remedy("look the values up in a table"))
        }
        Reason::DataSwitch => {
            ("this `switch` or chain of tests depends on data", remedy("look the values up in a table"))
        }
        Reason::Subscript => (
            "this subscript is not linear in the loop counters",
            remedy("if you can, index by sums of counters times fixed strides"),
        ),
        Reason::Base => ("the array that is accessed here changes in a way that cannot be followed", none),
        Reason::UnboundedIndex => (
            "this index depends on data and could reach an array that the loops write",
            in_c(remedy("declare the pointers `__restrict`, or give the index a narrow type")),
        ),
        Reason::ConditionalLoad => (
            "a size or pointer is read here only when the data says so",
            remedy("read it into a local variable before the loops"),
        ),
        Reason::Overlap => ("two ways of accessing the same memory always overlap", none),
        Reason::NeverPasses => ("an index wraps around, or leaves its row, on every run", none),
        Reason::TooComplex
        | Reason::RetryAsData
        | Reason::RetryWithPredicates
        | Reason::RetryFlat
        | Reason::RetryWithProbes => ("the loops have more statements, levels or cases than Hedra can model", none),
        Reason::OutOfBudget => return refusal(&Refusal::OutOfBudget),
        Reason::Vectorized => ("it is already written with vectors", none),
        Reason::Pragma if language == Language::Fortran => {
            ("a directive already says how to compile this loop", remedy("remove it to let Hedra decide"))
        }
        Reason::Pragma => ("a pragma already says how to compile this loop", remedy("remove it to let Hedra decide")),
    };
    format!("{cause}{advice}")
}

pub fn refusal(refusal: &Refusal) -> String {
    match refusal {
        Refusal::OutOfBudget => refusal.to_string() + &more_budget(),
        Refusal::TooComplex(_) | Refusal::Incomplete => "its dependences are more complex than Hedra can solve".into(),
        _ => refusal.to_string(),
    }
}

pub fn awaits_link() -> String {
    "it calls into another file, so it is looked at when the program is linked".to_owned()
        + &remedy("link through Hedra's wrapper with -fuse-ld=lld")
}
