//! The operations that make a memref.

use super::{Function, Outcome};
use crate::mlir::generic::{Argument, Operation, bracketed, items, numbers};
use crate::mlir::index::Index;
use crate::mlir::memory::{Buffer, Dimension, Type, View, dense_strides};
use itertools::{Itertools, izip};

/// In a list of sizes, offsets or strides, this stands for the next operand.
const DYNAMIC: i64 = i64::MIN;
const NO_TYPE: &str = "needs a memref with a rank, a strided layout and elements of a known size";
const NOT_CONSTANT: &str = "has a size or a stride that changes from one trip to the next, or depends on data";

fn constants(of: &[Option<Index>]) -> Outcome<Vec<i64>> {
    of.iter().map(|own| own.as_ref()?.constant()).collect::<Option<_>>().ok_or(NOT_CONSTANT)
}

fn groups(own: &Operation) -> Vec<Vec<i64>> {
    items(bracketed(own.property("reassociation")).0).into_iter().map(numbers).collect()
}

fn dimensions(sizes: &[i64], strides: Vec<i64>) -> impl Iterator<Item = Dimension> {
    sizes.iter().zip(strides).map(|(size, stride)| Dimension { size: Some((*size).into()), stride })
}

impl<'b> Function<'_, 'b> {
    pub(super) fn view(&self, name: &str) -> Outcome<View> {
        self.views.get(name).cloned().ok_or("uses a memref that is not modelled")
    }

    /// A new buffer. `dynamic` gives what the type leaves open, by a name such as `dim0`.
    fn allocate(&mut self, name: &str, own: &Type, mut dynamic: impl FnMut(&mut Self, String) -> i64) -> View {
        let mut filled = |this: &mut Self, list: &[Option<i64>], kind: &str| -> Vec<i64> {
            list.iter()
                .enumerate()
                .map(|(dim, own)| own.unwrap_or_else(|| dynamic(this, format!("{kind}{dim}"))))
                .collect()
        };
        let sizes = filled(self, &own.sizes, "dim");
        let (strides, offset) = match &own.layout {
            Some((strides, offset)) => (filled(self, strides, "stride"), offset.unwrap_or(0)),
            None => (dense_strides(&sizes, 1), 0),
        };
        let reach = sizes.iter().zip(&strides).map(|(size, stride)| size.saturating_mul(stride.saturating_abs()));
        let plain: String = name.chars().map(|own| if own.is_ascii_alphanumeric() { own } else { '_' }).collect();
        let mut name = format!("MemRef_{plain}");
        while self.buffers.iter().any(|own| own.name == name) {
            name.push('_');
        }
        self.buffers.push(Buffer::new(
            name,
            reach.fold(1, i64::max).saturating_add(offset),
            own.element_bytes,
            &strides,
        ));
        let (buffer, offset) = (self.buffers.len() - 1, Some(vec![(offset.into(), 1)]));
        View { buffer, offset, dimensions: dimensions(&sizes, strides).collect() }
    }

    pub(super) fn take(&mut self, argument: &'b Argument) {
        let name = self.reading.word(argument.place);
        match Type::parse(argument.r#type) {
            Some(own) => {
                let view = self.allocate(&name, &own, |this, part| this.reading.parameter(format!("{name}_{part}")));
                if view.dimensions.iter().any(|own| own.size.as_ref().and_then(Index::constant) < Some(0)) {
                    self.reading.refuse(argument.place, "a size that is given for this memref is negative".into());
                }
                self.views.insert(argument.name, view);
            }
            None if argument.r#type.starts_with("memref") => {
                self.reading.refuse(argument.place, format!("the model {NO_TYPE}"));
            }
            None => drop(self.integers.insert(argument.name, name)),
        }
    }

    /// The entries of some lists of an operation, whose dynamic ones are its operands after the first.
    fn mixed<const N: usize>(&mut self, own: &Operation, lists: [&str; N]) -> [Vec<Option<Index>>; N] {
        let mut operands = self.all(&own.operands[1..]).into_iter();
        let mut entry = |number: i64| if number == DYNAMIC { operands.next()? } else { Some(number.into()) };
        lists.map(|name| own.numbers(name).into_iter().map(&mut entry).collect())
    }

    fn collapsed(&mut self, own: &Operation) -> Outcome<View> {
        let source = self.view(own.operands[0])?;
        let merged = |group: &Vec<i64>| {
            let parts = group.iter().map(|dim| &source.dimensions[*dim as usize]).collect_vec();
            let size = parts.iter().try_fold(Index::from(1), |all, part| all.apply("*", part.size.as_ref()?));
            Dimension {
                size,
                stride: parts.iter().rfind(|part| part.size != Some(1.into())).map_or(1, |own| own.stride),
            }
        };
        Ok(View { dimensions: groups(own).iter().map(merged).collect(), ..source })
    }

    fn expanded(&mut self, own: &Operation) -> Outcome<View> {
        let (source, [sizes]) = (self.view(own.operands[0])?, self.mixed(own, ["static_output_shape"]));
        let (sizes, mut parts) = (constants(&sizes)?, Vec::new());
        for (group, whole) in groups(own).iter().zip(&source.dimensions) {
            let sizes = &sizes[parts.len()..][..group.len()];
            parts.extend(dimensions(sizes, dense_strides(sizes, whole.stride)));
        }
        // A memref without dimensions has no groups.
        parts.resize(sizes.len(), Dimension { size: Some(1.into()), stride: 1 });
        Ok(View { dimensions: parts, ..source })
    }

    fn part(&mut self, own: &Operation) -> Outcome<View> {
        let (source, result) = (self.view(own.operands[0])?, Type::parse(own.result_types[0]).ok_or(NO_TYPE)?);
        let [offsets, sizes, steps] = self.mixed(own, ["static_offsets", "static_sizes", "static_strides"]);
        let (offset, is_guessed) = source.element(&offsets);
        let (mut spare, mut dimensions) = (sizes.len() - result.sizes.len(), Vec::new());
        for (whole, size, step, fixed) in
            izip!(&source.dimensions, sizes, constants(&steps)?, own.numbers("static_sizes"))
        {
            // The result may lack dimensions of size 1.
            if fixed == 1 && spare > 0 && result.sizes.get(dimensions.len()) != Some(&Some(1)) {
                spare -= 1;
            } else {
                dimensions.push(Dimension { size, stride: whole.stride.saturating_mul(step) });
            }
        }
        Ok(View { buffer: source.buffer, offset: (!is_guessed).then_some(offset), dimensions })
    }

    fn fresh(&mut self, own: &Operation, name: &str) -> Outcome<View> {
        let (result, operands) = (Type::parse(own.result_types[0]).ok_or(NO_TYPE)?, self.all(&own.operands));
        let mut sizes = constants(&operands)?.into_iter();
        Ok(self.allocate(name, &result, |_, _| sizes.next().unwrap_or(1)))
    }

    pub(super) fn derive(&mut self, own: &'b Operation) -> Outcome {
        let view = match own.name {
            "memref.alloc" | "memref.alloca" => self.fresh(own, &self.reading.result(own.place))?,
            "memref.get_global" => {
                let name = own.property("name").trim_start_matches('@');
                let view = self.globals.get(name).cloned().map_or_else(|| self.fresh(own, name), Ok)?;
                self.globals.entry(name).or_insert(view).clone()
            }
            "memref.cast" | "memref.assume_alignment" | "memref.memory_space_cast" => self.view(own.operands[0])?,
            "memref.collapse_shape" => self.collapsed(own)?,
            "memref.expand_shape" => self.expanded(own)?,
            "memref.subview" => self.part(own)?,
            _ => return Err("is not modelled: the model takes linalg on memrefs, and the affine dialect"),
        };
        self.buffers[view.buffer].admit(&view);
        self.views.insert(own.result, view);
        Ok(())
    }
}
