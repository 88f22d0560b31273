//! The language that code was written in, and what its symbols are called there.

use crate::ir::Value;
use cpp_demangle::{DemangleOptions, Symbol};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Fortran,
    /// C++ and all others, whose arguments the IR numbers otherwise than the source.
    Other,
}

impl Language {
    /// At link time, only the instruction's own file or its function's name tells.
    pub fn at(instruction: Value) -> Language {
        let Some(function) = instruction.block().map(|block| block.function()) else { return Language::Other };
        let files = [function.module().source_file(), instruction.file()];
        let mut endings = files.iter().filter_map(|file| Some(Path::new(file).extension()?.to_string_lossy()));
        match function.name() {
            name if name.starts_with("_Q") => Language::Fortran,
            name if name.starts_with("_Z") => Language::Other,
            _ if endings.clone().any(|ending| ending.starts_with(['f', 'F'])) => Language::Fortran,
            _ if endings.any(|ending| ending == "c" || ending == "i") => Language::C,
            _ => Language::Other,
        }
    }

    /// A function's or a variable's name as the source has it.
    pub fn name_of(self, symbol: &str) -> String {
        // LLVM appends such endings to its copies of a function.
        let symbol = symbol.split('.').next().unwrap_or(symbol);
        let is_letter = |letter: char| letter.is_ascii_uppercase();
        match self {
            _ if symbol == "_QQmain" => "the main program".into(),
            // flang writes a capital before each scope, and the name last.
            _ if symbol.starts_with("_Q") => symbol.rsplit(is_letter).next().unwrap_or(symbol).into(),
            Language::Fortran => symbol.strip_suffix('_').unwrap_or(symbol).into(),
            _ => {
                let options = DemangleOptions::new().no_params().no_return_type();
                let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
                parsed.and_then(|own| own.demangle_with_options(&options).ok()).unwrap_or(symbol.into())
            }
        }
    }

    /// Likewise for a global variable. LLVM's and flang's own have no name.
    pub fn name_of_variable(self, symbol: &str) -> Option<String> {
        match self {
            _ if symbol.starts_with('.') || symbol.starts_with("_QQ") || symbol.starts_with("__const") => None,
            Language::Fortran if symbol == "__BLNK__" => Some("blank common".into()),
            Language::Fortran if !symbol.starts_with("_Q") => Some(format!("/{}/", self.name_of(symbol))),
            // A static variable of a function comes after that function's name.
            Language::C => symbol.split('.').rfind(|part| part.parse::<u32>().is_err()).map(String::from),
            _ => Some(self.name_of(symbol)),
        }
    }
}
