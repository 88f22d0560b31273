//! Gives temporaries and packs their buffers, and fills the packs.

use super::{Bound, Code, Lowering};
use crate::check::storage::surroundings;
use crate::plan::{Home, Pack, Placed, Refusal, Result, Window};
use crate::scop::{Access, Affine, Array, Body, Scop, Storage, Var};
use itertools::Itertools;

/// For each dimension of a buffer: the axis that it holds, and that axis's least value.
pub type Address = Vec<(usize, Affine)>;

/// Where something runs, and the value that it gives each axis.
type Use = (Vec<Affine>, Vec<Affine>);

impl Lowering<'_> {
    /// An access to real storage.
    pub(super) fn cell(&self, access: &Access) -> Access {
        let Some(address) = self.addresses.get(&access.array) else { return access.clone() };
        let subscripts = address.iter().map(|(axis, least)| &access.subscripts[*axis] - least).collect();
        Access { subscripts, array: self.device.twins.get(&access.array).copied().unwrap_or(access.array) }
    }

    pub(super) fn stored(&self, body: &Body) -> Body {
        body.map_accesses(&|access| self.cell(access))
    }

    /// The least value of an axis over the whole nest, and how many it takes.
    fn whole_span(&mut self, axis: usize, uses: &[Use]) -> Result<(Affine, Affine)> {
        let (mut lows, mut highs) = (Vec::new(), Vec::new());
        for (constraints, values) in uses {
            let range =
                self.solver.range(&self.within(constraints), &values[axis], &|var| matches!(var, Var::Param(_)))?;
            if range.lower.is_empty() || range.upper.is_empty() {
                return Err(Refusal::Unbounded);
            }
            lows.push(Bound::max(range.lower));
            highs.push(Bound::min(range.upper));
        }
        let mut prelude = std::mem::take(&mut self.program.prelude);
        let [low, high] = [Bound::min(lows), Bound::max(highs)].map(|bound| self.name(bound, &mut prelude));
        self.program.prelude = prelude;
        Ok((low.clone(), high - low + 1))
    }

    pub(super) fn allocate(
        &mut self,
        windows: &[Window],
        uses: &[Use],
        per_thread: bool,
    ) -> Result<(Address, Storage)> {
        let (mut address, mut elements) = (Address::new(), Vec::new());
        for Window { axis, span } in windows.iter().filter(|window| window.is_wide()) {
            let (least, count) = match span {
                Some(span) => (span.least.clone(), span.count.into()),
                None => self.whole_span(*axis, uses)?,
            };
            address.push((*axis, least));
            elements.push(count);
        }
        Ok((address, Storage::Scratch { elements, per_thread }))
    }

    pub(super) fn place_temporaries(&mut self, scop: &Scop) -> Result<()> {
        for (&array, home) in &self.plan.homes {
            let mut uses = Vec::new();
            for user in scop.users(array).into_iter().map(|user| &scop.statements[user]) {
                let runs = self.solver.admits(&scop.context, &user.domain)?;
                let accesses = user.body.accesses_of(array).filter(|_| runs);
                uses.extend(accesses.map(|access| (user.domain.clone(), access.subscripts.clone())));
            }
            let (address, storage) = match (home, surroundings(&self.plan.order, &scop.users(array))) {
                _ if uses.is_empty() => continue,
                (Home::Register, (_, kernel)) => {
                    (Address::new(), Storage::Register { lanes: kernel.map_or(1, |kernel| kernel.width) })
                }
                (Home::Buffer { depth, windows }, (around, _)) => {
                    let per_thread = around[..*depth].iter().any(|outer| outer.has_threads());
                    self.allocate(windows, &uses, per_thread)?
                }
            };
            self.program.arrays[array].storage = storage;
            self.addresses.insert(array, address);
        }
        Ok(())
    }

    /// Makes a pack's buffer and the code that fills it, unless another part has. Returns how the kernel reads it.
    pub(super) fn pack(&mut self, pack: &Pack, part: &Placed) -> Result<Access> {
        let (operand, scope) = (part.operand(pack.node), self.frames[pack.depth].scope.clone());
        let counters = (0..=pack.windows.iter().map(|window| window.axis as u32).max().unwrap_or(0))
            .map(Affine::counter)
            .collect_vec();
        let uses = [(pack.domain.clone(), counters.clone())];
        let (address, storage) = self.allocate(&pack.windows, &uses, scope.in_threads)?;
        let subscripts = address.iter().map(|(axis, least)| &counters[*axis] - least).collect_vec();
        let domain = self.solver.gist(&pack.domain, &scope.context)?;
        let mut earlier = self.frames[pack.depth].packs.iter();
        if let Some((.., cell)) = earlier
            .find(|(body, at, cell)| body.nodes == operand.nodes && *at == domain && cell.subscripts == subscripts)
        {
            return Ok(cell.clone());
        }
        let name = format!("packed{}", self.program.packed);
        let array = self.program.arrays.push(Array { storage, ..Array::temporary(name, operand.ty()) });
        let cell = Access { array, subscripts };
        self.program.packed += 1;
        let filler = part.filler(pack, Body { target: cell.clone(), ..operand.clone() });
        let (inner, here) = (self.frames.split_off(pack.depth), std::mem::replace(&mut self.scope, scope));
        let fill: Code = self.sequence(&pack.fill, &[filler])?;
        self.frames.extend(inner);
        self.scope = here;
        self.frames[pack.depth].fills.push(fill);
        self.frames[pack.depth].packs.push((operand, domain, cell.clone()));
        Ok(cell)
    }
}
