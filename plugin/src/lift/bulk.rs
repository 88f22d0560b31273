//! Turns `memset`, `memcpy` and `memmove` back into the loops that they stand for.

use super::arrays::Address;
use super::{Lifting, Locator, Reason};
use crate::evolution::{Atom, Poly};
use crate::ir::{BlockId, Opcode::LLVMLoad, Ty, Value};
use hedra::scop::{Access, Affine, ArrayId, Type, all};

/// One case of a bulk operation, as a nest with a store inside.
#[derive(Clone)]
pub struct Bulk {
    pub call: Value,
    /// The number of loops that it adds.
    pub loops: usize,
    pub domain: Vec<Affine>,
    pub target: Access,
    /// What a copy reads.
    pub source: Option<Access>,
}

impl Locator<'_, '_> {
    /// The element type and the strides that ordinary accesses give to the memory at an address.
    fn known_shape(&self, address: &Address) -> Option<(Type, Vec<Poly>)> {
        self.memory.layouts.iter().zip(&self.memory.arrays).find_map(|(layout, array)| {
            let layout = layout.as_ref().filter(|layout| layout.origin == address.origin)?;
            Some((array.element, layout.shape.strides[usize::from(array.curvature != 0)..].to_vec()))
        })
    }

    /// The type in which an element is copied or filled: its own, unless that would drop some of its bits.
    pub fn whole_element(&mut self, element: Type) -> Type {
        match element {
            Type::BOOL | Type::Other { .. } => self.handles.model_type(self.module.int(8 * element.bytes() as u32)),
            _ => element,
        }
    }

    /// Whether a store leaves bytes of its cell as they were, which some other access to the array touches.
    pub fn is_partial_store(&self, stored: Ty, array: ArrayId) -> bool {
        let moved = |access: &Value| {
            access.address().map(|_| if access.is(LLVMLoad) { *access } else { access.operand(0) }.ty())
        };
        self.module.has_padding(stored)
            && self.memory.instructions_of(array).iter().any(|access| moved(access) != Some(stored))
    }

    pub fn expand_bulk(&mut self, call: Value, block: BlockId) -> Lifting<Vec<Bulk>> {
        let length =
            self.space.evolution.attempt(|own| own.unsigned_operand(call, 2)).ok_or(Reason::TripCount.at(call))?;
        let length = self.space.rebased(&length);
        let targets = self.bulk_addresses(call, 0, block)?;
        let sources = match call.calls_intrinsic("memset") {
            true => vec![None],
            false => self.bulk_addresses(call, 1, block)?.into_iter().map(Some).collect(),
        };
        let mut expanded = Vec::new();
        for piece in self.control.blocks[&block].pieces.clone() {
            for (target, source) in targets.iter().flat_map(|target| sources.iter().map(move |source| (target, source)))
            {
                let domain = all(&[&piece, &target.case, source.as_ref().map_or(&[], |source| &source.case)]);
                if self.space.is_feasible(&domain)? {
                    for (domain, length) in self.space.cases(&domain, &length)? {
                        let bulk = self.bulk_case(block, domain, length, target, source.as_ref());
                        expanded.push(bulk.map_err(|obstacle| obstacle.reason.at(call))?);
                    }
                }
            }
        }
        Ok(expanded)
    }

    fn bulk_case(
        &mut self,
        block: BlockId,
        mut domain: Vec<Affine>,
        length: Poly,
        target: &Address,
        source: Option<&Address>,
    ) -> Lifting<Bulk> {
        let (call, depth) = (target.instruction, self.space.evolution.region.loops_around(block).len());
        let mut ends: Vec<Address> = [target].into_iter().chain(source).cloned().collect();
        let whole = |bytes: i64| length.divided(bytes.into()).is_some();
        let known = ends.iter().filter_map(|end| self.known_shape(end)).find(|(element, _)| whole(element.bytes()));
        let (element, strides) = known.unwrap_or_else(|| {
            let fits =
                |bytes: &i64| whole(*bytes) && ends.iter().all(|end| end.offset.content() % i128::from(*bytes) == 0);
            let bytes = [8, 4, 2].into_iter().find(fits).unwrap_or(1);
            (Type::Int(8 * bytes as u32), vec![i128::from(bytes).into()])
        });
        // A length of whole rows gets a loop for each dimension, so that subscripts stay inside their rows.
        let (mut rest, mut walk, mut loops) = (length, Poly::default(), 0);
        for (at, stride) in strides.iter().enumerate() {
            let (count, remainder) = rest.div_rem(stride);
            if at + 1 < strides.len() && (!remainder.is_zero() || count.as_constant().is_some_and(|count| count <= 1)) {
                continue;
            }
            let dim = Affine::dim(depth + loops);
            domain.extend([self.space.affine(&count)? - &dim - 1, dim]);
            walk = walk.plus(&stride.times(&Atom::Inner(depth + loops).into()));
            (rest, loops) = (stride.clone(), loops + 1);
        }
        for end in &mut ends {
            (end.element, end.offset) = (element, end.offset.plus(&walk));
        }
        let mut accesses = ends.iter().map(|end| self.locate(end, &ends)).collect::<Lifting<Vec<Access>>>()?;
        if call.calls_intrinsic("memmove") && accesses[0].array == accesses[1].array {
            // Moving up within one array runs backwards.
            let distance = ends[0].offset.minus(&ends[1].offset).as_constant().filter(|_| ends[0].rows == ends[1].rows);
            if distance.ok_or(Reason::Overlap)? > 0 {
                let inner =
                    |var: &hedra::scop::Var| matches!(var, hedra::scop::Var::Dim(dim) if *dim as usize >= depth);
                let reverse =
                    |expression: &Affine| expression.substitute(&|var| inner(var).then(|| -Affine::from(var)));
                accesses = accesses.iter().map(|access| access.map(&reverse)).collect();
                domain = domain.iter().map(reverse).collect();
            }
        }
        let target = accesses.remove(0);
        Ok(Bulk { call, loops, domain, target, source: accesses.pop() })
    }
}
