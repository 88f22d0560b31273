//! Names for arrays and parameters: the source's where the IR still has them.

use super::Space;
use crate::evolution::{Atom, Poly};
use crate::ir::{Opcode::LLVMLoad, Value};
use hedra::scop::{Array, ArrayId, IndexVec};

/// A name that isl's notation and C both accept.
fn identifier(name: &str) -> Option<String> {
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
        let is_coordinate =
            |name: &str| name.strip_prefix(['i', 'o', 'c']).is_some_and(|rest| rest.parse::<u32>().is_ok());
        self.params.iter().map(name).fold(Vec::new(), |mut names, name| {
            names.push(unique(if is_coordinate(&name) { format!("{name}_") } else { name }, &names));
            names
        })
    }
}

pub fn make_array_names_unique(arrays: &mut IndexVec<ArrayId, Array>) {
    let mut taken = Vec::new();
    for array in arrays {
        array.name = unique(identifier(&array.name).unwrap_or_else(|| "t".into()), &taken);
        taken.push(array.name.clone());
    }
}
