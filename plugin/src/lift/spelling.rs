//! Names for a JSCoP file, spelt from the source's: `a_cols` for `a->cols`, `u_extent2` for `size(u, 2)`.

use super::Lifted;
use super::names::{distinct_params, identifier, make_array_names_unique, name_in_type};
use crate::evolution::{Atom, Poly};
use crate::ir::{Cfg, Function, Opcode::*, Value};
use crate::language::Language;
use hedra::scop::Storage;
use itertools::Itertools;

/// In a Fortran descriptor, three words for each dimension follow three words about the whole.
const WORD: i64 = 8;
const PER_DIMENSION: [&str; 3] = ["lbound", "extent", "stride"];
const MOST_STEPS: usize = 4;

struct Speller<'a> {
    function: Function,
    language: Language,
    atoms: &'a [Value],
    accesses: Vec<Value>,
}

impl Speller<'_> {
    /// An address as a pointer and a constant offset.
    fn split(&self, address: Value) -> (Value, i64) {
        match address.is(LLVMGetElementPtr).then(|| address.offsets(self.function.module())).flatten() {
            Some((offset, varying)) if varying.is_empty() => {
                let (base, outer) = self.split(address.operand(0));
                (base, outer.wrapping_add(offset))
            }
            _ => (address, 0),
        }
    }

    fn value_of(&self, atom: &Atom) -> Option<Value> {
        match atom {
            Atom::Input(id) | Atom::Pointer(id) => Some(self.atoms[*id as usize]),
            Atom::Loaded(address, _) => {
                let (base, offset) = self.split(self.value_of(address.offset(-address.constant()).as_atom()?)?);
                let place = (base, offset.checked_add(address.constant().try_into().ok()?)?);
                self.accesses.iter().copied().find(|own| own.is(LLVMLoad) && self.split(own.operand(0)) == place)
            }
            _ => None,
        }
    }

    /// Without debug information, flang's accesses to an argument still name it.
    fn tagged(&self, argument: Value) -> Option<String> {
        let reaches = |access: &&Value| {
            let object = access.address().map(Value::underlying_object);
            object.is_some_and(|own| own == argument || own.is(LLVMLoad) && own.operand(0) == argument)
        };
        self.accesses.iter().filter(reaches).find_map(|access| name_in_type(*access))
    }

    fn value(&self, value: Value, steps: usize) -> Option<String> {
        let known = value.source_name().filter(|name| !name.starts_with(['.', '_']));
        match value.opcode() {
            _ if known.is_some() || steps == MOST_STEPS => known,
            _ if value.is_global() => self.language.name_of_variable(&value.name()),
            None => self.tagged(value),
            Some(LLVMLoad) => self.loaded(value, steps + 1),
            Some(LLVMSExt | LLVMZExt | LLVMTrunc | LLVMFreeze | LLVMGetElementPtr) => {
                self.value(value.operand(0), steps + 1)
            }
            Some(_) => None,
        }
    }

    fn loaded(&self, load: Value, steps: usize) -> Option<String> {
        let (holder, offset) = self.split(load.operand(0));
        let name = self.value(holder, steps)?;
        let name = holder.member_at(offset).map_or(name.clone(), |member| format!("{name}_{member}"));
        // A descriptor starts with the address of the data.
        let pointers = self.accesses.iter().filter(|own| own.is(LLVMLoad) && own.ty().is_pointer());
        let places =
            pointers.map(|own| self.split(own.operand(0))).filter(|place| place.0 == holder && place.1 <= offset);
        let is_field =
            self.language == Language::Fortran && load.ty().int_bits() == Some(64) && !load.type_name().contains('/');
        let word = places.map(|place| ((offset - place.1) / WORD) as usize).min();
        Some(match word.filter(|word| is_field && *word >= PER_DIMENSION.len()) {
            Some(word) => format!("{name}_{}{}", PER_DIMENSION[word % 3], word / 3),
            None => name,
        })
    }

    fn atom(&self, atom: &Atom) -> Option<String> {
        match atom {
            Atom::Floor(inner, denominator) => Some(format!("{}_over_{denominator}", self.poly(inner)?)),
            Atom::Quotient(pair) => Some(format!("{}_over_{}", self.poly(&pair.0)?, self.poly(&pair.1)?)),
            Atom::Min(pair) | Atom::Max(pair) => self.poly(&pair.0.plus(&pair.1)),
            _ => identifier(self.value(self.value_of(atom)?, 0)?.trim_matches('/')),
        }
    }

    fn poly(&self, poly: &Poly) -> Option<String> {
        let names: Vec<String> = poly.atoms().map(|atom| self.atom(atom)).collect::<Option<_>>()?;
        Some(names.into_iter().dedup().join("_")).filter(|name| !name.is_empty())
    }
}

impl Lifted {
    /// The same model with the source's names, wherever the IR tells more than the model's own names do.
    pub fn spelt(mut self) -> Lifted {
        let function = self.entry.1.function();
        let instructions = Cfg::new(function).blocks.clone().into_iter().flat_map(|block| block.instructions());
        let accesses = instructions.filter(|own| own.is(LLVMLoad) || own.is(LLVMStore)).collect();
        let speller = Speller { function, language: Language::at(self.loops[0]), atoms: &self.atoms, accesses };
        let spelt: Vec<Option<String>> = self.params.iter().map(|param| speller.poly(param)).collect();
        for (array, access) in self.scop.arrays.iter_mut().zip(&self.accesses) {
            if let Storage::Memory { base, .. } = array.storage
                && let Some(name) = spelt[base as usize].clone().or_else(|| name_in_type((*access)?))
            {
                array.name = name;
            }
        }
        make_array_names_unique(&mut self.scop.arrays);
        let names = spelt.into_iter().zip(&self.scop.params).map(|(spelt, own)| spelt.unwrap_or_else(|| own.clone()));
        self.scop.params = distinct_params(names);
        self
    }
}
