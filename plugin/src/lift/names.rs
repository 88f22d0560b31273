//! Names for arrays and parameters: the source's where the IR still has them.

use super::{Check, Lifted, Space};
use crate::evolution::{Atom, Poly};
use crate::ir::{Opcode::LLVMLoad, Value};
use crate::language::Language;
use hedra::scop::{Array, ArrayId, IndexVec, Storage};

/// A name that isl's notation and C both accept.
pub(super) fn identifier(name: &str) -> Option<String> {
    let plain: String = name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect();
    plain.starts_with(|first: char| !first.is_ascii_digit()).then_some(plain)
}

fn unique(name: String, taken: &[String]) -> String {
    let numbered = (2..).map(|count| format!("{name}_{count}"));
    std::iter::once(name.clone()).chain(numbered).find(|candidate| !taken.contains(candidate)).unwrap_or_default()
}

impl Space<'_> {
    fn describe_value(&self, value: Value, depth: usize) -> Option<String> {
        let argument =
            || self.cfg.function.arguments().iter().position(|own| *own == value).map(|at| format!("arg{}", at + 1));
        let named = value.source_name().or_else(|| Some(value.name()).filter(|_| !value.is_instruction()));
        named.and_then(|name| identifier(&name)).or_else(argument).or_else(|| {
            let holder = (depth < 3 && value.is(LLVMLoad)).then(|| value.operand(0).underlying_object())?;
            self.describe_value(holder, depth + 1)
        })
    }

    pub fn describe_atom(&self, atom: &Atom) -> String {
        match atom {
            Atom::Input(id) | Atom::Pointer(id) => self.describe_value(self.evolution.value(*id), 0),
            Atom::Loaded(address, _) => address.atoms().find(|own| own.is_pointer()).map(|own| self.describe_atom(own)),
            _ => None,
        }
        .unwrap_or_else(|| if atom.is_pointer() { "array" } else { "n" }.to_owned())
    }

    pub fn param_names(&self) -> Vec<String> {
        let name = |param: &Poly| param.atoms().map(|atom| self.describe_atom(atom)).collect::<Vec<_>>().join("_");
        distinct_params(self.params.iter().map(name))
    }
}

pub(super) fn distinct_params(names: impl Iterator<Item = String>) -> Vec<String> {
    let is_coordinate = |name: &str| name.strip_prefix(['i', 'o', 'c']).is_some_and(|rest| rest.parse::<u32>().is_ok());
    names.fold(Vec::new(), |mut names, name| {
        names.push(unique(if is_coordinate(&name) { format!("{name}_") } else { name }, &names));
        names
    })
}

pub fn make_array_names_unique(arrays: &mut IndexVec<ArrayId, Array>) {
    let mut taken = Vec::new();
    for array in arrays {
        array.name = unique(identifier(&array.name).unwrap_or_else(|| "t".into()), &taken);
        taken.push(array.name.clone());
    }
}

/// What the user calls a value, or the thing that it is loaded from.
fn source_name(value: Value, nest: Value, depth: usize) -> Option<String> {
    let (language, function) = (Language::at(nest), nest.block()?.function());
    let argument = function.arguments().iter().position(|own| *own == value);
    let known = value.source_name().or_else(|| match argument {
        Some(_) => Some(value.name()).filter(|name| !name.is_empty() && !name.contains('.')),
        None => value.is_global().then(|| language.name_of_variable(&value.name()))?,
    });
    let tagged = || name_in_type(value.is(LLVMLoad).then_some(value)?);
    let held = || {
        source_name((depth < 3 && value.is(LLVMLoad)).then(|| value.operand(0).underlying_object())?, nest, depth + 1)
    };
    // LLVM drops and splits the arguments of a function that no other file can call.
    let is_as_written = language == Language::C && !function.is_local();
    let numbered = || argument.filter(|_| is_as_written).map(|at| format!("argument {}", at + 1));
    known.or_else(tagged).or_else(held).or_else(numbered)
}

/// flang names the variable in the type of each access.
pub(super) fn name_in_type(access: Value) -> Option<String> {
    Language::Fortran.name_of_variable(access.type_name().split('/').nth(1)?)
}

/// Likewise for an atom, whose values are among `atoms`. `nest` is any instruction of the function.
pub fn source_name_of_atom(atom: &Atom, atoms: &[Value], nest: Value) -> Option<String> {
    match atom {
        Atom::Input(id) | Atom::Pointer(id) => source_name(atoms[*id as usize], nest, 0),
        Atom::Loaded(address, _) => source_name_of_atom(address.atoms().find(|own| own.is_pointer())?, atoms, nest),
        _ => None,
    }
}

impl Lifted {
    /// What the user calls an array, if the IR still tells.
    pub fn source_name(&self, array: ArrayId) -> Option<String> {
        let Storage::Memory { base, .. } = self.scop.arrays[array].storage else { return None };
        let by_root = || source_name_of_atom(self.params[base as usize].as_atom()?, &self.atoms, self.loops[0]);
        self.accesses.get(array.index()).copied().flatten().and_then(name_in_type).or_else(by_root)
    }

    pub fn name_for_user(&self, array: ArrayId) -> String {
        self.source_name(array).unwrap_or("an array".into())
    }

    /// Why a check fails, with the source's names.
    pub fn failure(&self, check: Check) -> String {
        check.failure(&|array| self.name_for_user(array))
    }
}
