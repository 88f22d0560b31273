//! Sorts the region's memory accesses into arrays, and gives each its subscripts.

use super::affine::Piece;
use super::screen::Role;
use super::shape::{Shape, has_parity_start, without_remainders};
use super::{Lifting, Locator, Reason};
use crate::evolution::{Atom, Claim, Condition, Poly, Site};
use crate::ir::{BlockId, Opcode::*, Value};
use hedra::scop::{Access, Affine, Array, ArrayId, Storage, Type};

/// The element that is meant in each of some disjoint cases.
pub type Cases = Vec<(Piece, Access)>;

/// Where an array lies: from `root`, through tables of pointers with these strides and offsets.
#[derive(Clone, PartialEq)]
pub struct Origin {
    pub root: Atom,
    pub tables: Vec<(i128, Poly)>,
}

/// One case of one access.
#[derive(Clone)]
pub struct Address {
    pub instruction: Value,
    pub case: Piece,
    pub origin: Origin,
    pub rows: Vec<Poly>,
    pub offset: Poly,
    pub element: Type,
}

/// What is known of an array beyond the model.
pub struct Layout {
    pub origin: Origin,
    pub shape: Shape,
    /// Added to the last pointer.
    pub offset: Poly,
    /// The least constant offset that belongs to it, where one object holds several arrays.
    pub start: i128,
    pub instructions: Vec<Value>,
}

/// Where CFI descriptors, which flang uses, keep the stride of an array's first dimension.
const DESCRIPTOR_STRIDE: i64 = 40;

/// The pointer that an address starts from, and the rest.
fn split_pointer(address: &Poly) -> Option<(Atom, Poly)> {
    let pointers = address.terms().iter().filter(|(monomial, factor)| *factor == 1 && monomial.len() == 1);
    let pointer = pointers.map(|term| &term.0[0]).filter(|atom| atom.is_pointer()).max()?;
    Some((pointer.clone(), address.minus(&pointer.clone().into())))
}

/// The root of an address, and the offset added at each level from there. `tables` are the roots that are known to
/// be tables, so that a pointer loaded from a fixed place in one counts as one of its rows.
fn levels(address: &Poly, tables: &[(Atom, usize, i128)]) -> Option<(Atom, Vec<Poly>)> {
    let (pointer, offset) = split_pointer(address)?;
    let through = match &pointer {
        Atom::Row(entry) => Some(levels(entry, tables)?),
        Atom::Loaded(entry, None) => levels(entry, tables)
            .filter(|(root, path)| tables.iter().any(|table| table.0 == *root && table.1 + 1 == path.len())),
        _ => None,
    };
    let (root, mut path) = through.unwrap_or((pointer, Vec::new()));
    path.push(offset);
    Some((root, path))
}

impl Locator<'_, '_> {
    /// What holds wherever a block runs.
    pub fn around(&self, block: BlockId) -> Piece {
        let pieces = &self.control.blocks[&block].pieces;
        pieces.iter().take(1).flatten().filter(|own| pieces.iter().all(|piece| piece.contains(own))).cloned().collect()
    }

    /// The addresses that a pointer can hold in a block, each with its case. Given the roots that are `written`, the
    /// subscripts of other arrays keep their choices.
    fn pointer_cases(
        &mut self,
        pointer: Value,
        block: BlockId,
        written: Option<&[Atom]>,
    ) -> Lifting<Vec<(Piece, Poly)>> {
        let address = self.space.evolution.at(pointer, Some(block));
        let address = self.with_unit_strides(self.space.rebased(&address), pointer);
        let is_read_only =
            written.zip(levels(&address, &[])).is_some_and(|(written, (root, _))| !written.contains(&root));
        let kept = if is_read_only { self.space.keepable(&self.around(block), &address) } else { Vec::new() };
        let mut cases = self.space.cases_but(&[], &address, &kept)?;
        if cases.len() > 1 {
            let pieces = self.control.blocks[&block].pieces.clone();
            let mut possible = Vec::new();
            for case in cases {
                for piece in &pieces {
                    if self.space.is_feasible(&[piece.clone(), case.0.clone()].concat())? {
                        possible.push(case);
                        break;
                    }
                }
            }
            cases = possible;
        }
        Ok(cases)
    }

    /// Assumes that an array which comes with a descriptor is contiguous in its first dimension, as most are.
    fn with_unit_strides(&mut self, mut address: Poly, pointer: Value) -> Poly {
        let base = pointer.underlying_object();
        let Some(access) = pointer.users().into_iter().find(|user| user.address() == Some(pointer)) else {
            return address;
        };
        let element = if access.is(LLVMLoad) { access.ty() } else { access.operand(0).ty() };
        if !base.is(LLVMLoad) || !element.is_sized() {
            return address;
        }
        let module = self.module;
        let is_stride = |load: Value| {
            let field = load.is(LLVMLoad).then(|| load.operand(0)).filter(|field| field.is(LLVMGetElementPtr));
            // If the compiler has made a version for that case, this is the other one.
            let is_tested = load.users().iter().any(|user| user.is(LLVMICmp));
            field.filter(|_| !is_tested).is_some_and(|field| {
                field.operand(0) == base.operand(0) && field.offsets(module) == Some((DESCRIPTOR_STRIDE, Vec::new()))
            })
        };
        let descriptor = self.space.evolution.peek(|own| own.at(base.operand(0), own.region.block_of(base)));
        let stride = address.steps().into_iter().flatten().find_map(|(_, step)| {
            let atom = step.leading().filter(|lead| lead.0.len() == 1 && lead.1.abs() == 1)?.0[0].clone();
            match &atom {
                Atom::Input(id) => is_stride(self.space.evolution.value(*id)),
                Atom::Loaded(field, Some(64)) => {
                    field.minus(&descriptor).as_constant() == Some(DESCRIPTOR_STRIDE.into())
                }
                _ => false,
            }
            .then_some(atom)
        });
        if let Some(stride) = stride {
            let size = Poly::from(i128::from(module.size_of(element)));
            let unit = Condition::Zero(Poly::from(stride.clone()).minus(&size));
            self.space.evolution.owe(Site::Start, Claim::Follows(unit), access);
            address = address.replace(&stride, &size);
        }
        address
    }

    fn address_of(&self, instruction: Value, case: Piece, address: &Poly, element: Type) -> Lifting<Address> {
        let (root, mut path) = levels(address, &self.memory.tables).ok_or(Reason::Base.at(instruction))?;
        let offset = path.pop().unwrap_or_default();
        let (mut tables, mut rows) = (Vec::new(), Vec::new());
        for (level, entry) in path.iter().enumerate() {
            let known = self.memory.tables.iter().find(|table| table.0 == root && table.1 == level);
            let stride = known.map_or(0, |table| table.2);
            let shape = Shape::new(vec![stride.into()]);
            let (mut row, rest) =
                (stride > 0).then(|| shape.split(entry)).flatten().ok_or(Reason::Subscript.at(instruction))?;
            rows.append(&mut row);
            tables.push((stride, rest));
        }
        Ok(Address { instruction, case, origin: Origin { root, tables }, rows, offset, element })
    }

    /// The addresses of an operand of `memset`, `memcpy` or `memmove`, as if it accessed bytes.
    pub fn bulk_addresses(&mut self, call: Value, operand: usize, block: BlockId) -> Lifting<Vec<Address>> {
        let cases = self.pointer_cases(call.operand(operand), block, None)?;
        self.note_tables(cases.iter().map(|case| &case.1));
        cases.into_iter().map(|(case, address)| self.address_of(call, case, &address, Type::Int(8))).collect()
    }

    fn note_tables<'p>(&mut self, addresses: impl Iterator<Item = &'p Poly>) {
        for (root, path) in addresses.filter_map(|address| levels(address, &[])) {
            for (level, entry) in path[..path.len() - 1].iter().enumerate() {
                let stride = entry.minus(&entry.invariant_part()).content();
                match self.memory.tables.iter_mut().find(|table| table.0 == root && table.1 == level) {
                    Some(table) if self.memory.layouts.is_empty() => table.2 = num_integer::gcd(table.2, stride),
                    Some(_) => {}
                    None => self.memory.tables.push((root.clone(), level, stride)),
                }
            }
        }
    }

    /// Finds the arrays of all loads and stores. One that has none is an obstacle only if a statement needs it.
    pub fn find_arrays(&mut self) -> Lifting<()> {
        let (mut found, mut written) = (Vec::new(), Vec::new());
        for (store, block) in self.space.instructions().into_iter().filter(|own| own.0.is(LLVMStore)) {
            let cases = self.pointer_cases(store.operand(1), block, None).unwrap_or_default();
            written.extend(cases.iter().filter_map(|case| Some(levels(&case.1, &[])?.0)));
        }
        for (instruction, block) in self.space.instructions() {
            let role = self.screened.roles[&instruction];
            let Some(pointer) = instruction.address().filter(|_| matches!(role, Role::Load | Role::Store)) else {
                continue;
            };
            let element = self.handles.type_of(if role == Role::Load { instruction } else { instruction.operand(0) });
            match self.pointer_cases(pointer, block, (role == Role::Load).then_some(&written)) {
                Ok(cases) => {
                    self.memory.located.insert(instruction, Ok(Vec::new()));
                    found.extend(cases.into_iter().map(|(case, address)| (instruction, case, address, element)));
                }
                Err(obstacle) if obstacle.reason == Reason::OutOfBudget => return Err(obstacle),
                Err(obstacle) => drop(self.memory.located.insert(instruction, Err(obstacle.reason.at(instruction)))),
            }
        }
        self.note_tables(found.iter().map(|access| &access.2));
        let mut addresses = Vec::new();
        for (instruction, case, address, element) in found {
            match self.address_of(instruction, case, &address, element) {
                Ok(address) => addresses.push(address),
                Err(obstacle) => drop(self.memory.located.insert(instruction, Err(obstacle))),
            }
        }
        for address in &addresses {
            let located = self.locate(address, &addresses);
            match (self.memory.located.get_mut(&address.instruction), located) {
                (Some(Ok(cases)), Ok(access)) => cases.push((address.case.clone(), access)),
                (Some(known), Err(obstacle)) => *known = Err(obstacle.reason.at(address.instruction)),
                _ => {}
            }
        }
        self.space.absorb_claims()
    }

    /// The constant offset at which the array of an access starts. A struct or a common block can hold several,
    /// which shows as a wide gap between accesses that walk the outermost dimension upwards.
    fn start_of(&self, address: &Address, peers: &[&Address], shape: &Shape) -> i128 {
        let Some(row) = shape.strides[0].as_constant().filter(|_| !self.is_flat(&address.origin)) else { return 0 };
        let gap = (32 * row).max(2048);
        let walks =
            |peer: &&&Address| peer.offset.steps().into_iter().flatten().any(|(_, step)| 2 * step.constant() > row);
        let mut starts: Vec<i128> = peers.iter().filter(walks).map(|peer| peer.offset.constant()).collect();
        starts.sort_unstable();
        let opens = |at: &usize| starts[*at] - if *at == 0 { 0 } else { starts[*at - 1] } >= gap;
        let mut opened = (0..starts.len()).filter(opens).map(|at| starts[at]);
        opened.rfind(|start| *start - gap / 2 <= address.offset.constant()).unwrap_or(0)
    }

    /// Whether a subscript of an address can be negative, and whether it can be anything else.
    fn signs(&mut self, address: &Address, subscript: &Poly) -> Lifting<[bool; 2]> {
        let Ok(value) = self.space.affine(subscript) else { return Ok([false, true]) };
        let piece = [self.around(self.screened.places[&address.instruction].0), address.case.clone()].concat();
        let mut admits = |side: Affine| self.space.is_feasible(&[&piece[..], &[side]].concat());
        Ok([admits(value.violated())?, admits(value)?])
    }

    /// Mends subscripts that count back from the next row, as `a[i * n + n - 1 - j]` seems to. Where neighbours reach
    /// across 0, a negative subscript is a halo and stays.
    fn borrow_rows(
        &mut self,
        address: &Address,
        peers: &[&Address],
        shape: &Shape,
        subscripts: &mut [Poly],
    ) -> Lifting<()> {
        for dim in (1..subscripts.len()).rev() {
            let (length, rest) = shape.strides[dim - 1].div_rem(&shape.strides[dim]);
            if !rest.is_zero() || subscripts[dim].degree() > 1 || self.signs(address, &subscripts[dim])?[1] {
                continue;
            }
            let mut is_halo = false;
            for peer in peers {
                let Some((own, _)) = shape.split(&peer.offset) else { continue };
                // A column that only the run knows, such as that of a source, says nothing of halos.
                let is_point = !peer.offset.varies() && self.approach.reshapes()
                    || peer.offset.is_opaque() && self.approach.has_probes;
                is_halo |= !is_point && self.signs(peer, &own[dim])? == [true; 2];
            }
            if !is_halo {
                (subscripts[dim - 1], subscripts[dim]) =
                    (subscripts[dim - 1].offset(-1), subscripts[dim].plus(&length));
            }
        }
        Ok(())
    }

    fn is_flat(&self, origin: &Origin) -> bool {
        matches!(origin.root, Atom::Pointer(id) if self.approach.flat_locals.contains(&self.space.evolution.value(id)))
    }

    /// The array and subscripts of an address, given all those that may share the array.
    pub fn locate(&mut self, address: &Address, all: &[Address]) -> Lifting<Access> {
        let bytes = address.element.bytes();
        let alike = |peer: &&Address| peer.origin == address.origin && peer.element.bytes() == bytes;
        let peers: Vec<&Address> = all.iter().filter(alike).collect();
        if let Some((layout, subscripts)) = self.locate_packed(address, &peers)? {
            return Ok(Access { array: self.array_with(layout, address)?, subscripts });
        }
        let known = self.memory.layouts.iter().zip(&self.memory.arrays).find_map(|(layout, array)| {
            layout.as_ref().filter(|layout| layout.origin == address.origin && array.element.bytes() == bytes)
        });
        let shape = match known {
            Some(layout) => layout.shape.clone(),
            None if self.is_flat(&address.origin) => Shape::new(vec![i128::from(bytes).into()]),
            None => {
                let offsets: Vec<&Poly> = peers.iter().map(|peer| &peer.offset).collect();
                // A row that starts at its own parity is no longer for that.
                let evened: Vec<Poly> = offsets.iter().map(|offset| without_remainders(offset)).collect();
                let is_by_parity = self.approach.reshapes() && offsets.iter().all(|offset| has_parity_start(offset));
                let (telling, descending) =
                    (if is_by_parity { evened.iter().collect() } else { offsets.clone() }, &self.space.descending[..]);
                let shape = Shape::of(&telling, bytes.into(), self.approach.reshapes().then_some(descending));
                let finer = shape.with_unrolled_rows(&offsets);
                self.memory.has_unrolled_rows |= finer.is_some();
                finer.filter(|_| self.approach.finds_unrolled_rows).unwrap_or(shape)
            }
        };
        let start = self.start_of(address, &peers, &shape);
        let (mut subscripts, rest) = shape.split(&address.offset.offset(-start)).ok_or(Reason::Subscript)?;
        self.borrow_rows(address, &peers, &shape, &mut subscripts)?;
        let piece = self.around(self.screened.places[&address.instruction].0);
        let subscripts = address
            .rows
            .iter()
            .chain(&subscripts)
            .map(|subscript| self.space.subscript(&piece, subscript))
            .collect::<Lifting<_>>()?;
        let (origin, offset) = (address.origin.clone(), rest.offset(start));
        let layout = Layout { origin, shape, offset, start, instructions: Vec::new() };
        Ok(Access { array: self.array_with(layout, address)?, subscripts })
    }

    /// The array that lies like this, which an address now belongs to.
    fn array_with(&mut self, wanted: Layout, address: &Address) -> Lifting<ArrayId> {
        let same = |(layout, array): (&Option<Layout>, &Array)| {
            let placed =
                |own: &Layout| own.origin == wanted.origin && own.offset == wanted.offset && own.start == wanted.start;
            layout.as_ref().is_some_and(placed) && array.element.bytes() == address.element.bytes()
        };
        let array = match self.memory.layouts.iter().zip(&self.memory.arrays).position(same) {
            Some(array) => ArrayId::new(array),
            None => self.new_array(wanted, address)?,
        };
        self.memory.arrays[array].alignment = self.memory.arrays[array].alignment.min(address.instruction.alignment());
        self.memory.layouts[array].iter_mut().for_each(|layout| layout.instructions.push(address.instruction));
        Ok(array)
    }

    fn new_array(&mut self, layout: Layout, address: &Address) -> Lifting<ArrayId> {
        let tables = &layout.origin.tables;
        let strides = tables.iter().map(|table| Poly::from(table.0)).chain(layout.shape.strides.iter().cloned());
        let offsets = tables.iter().map(|table| table.1.clone()).chain([layout.offset.clone()]);
        let strides = strides.map(|stride| self.wide_affine(&stride)).collect::<Lifting<_>>()?;
        let offsets = offsets.map(|offset| self.wide_affine(&offset)).collect::<Lifting<_>>()?;
        let evolution = &self.space.evolution;
        // An array that the region allocates becomes a buffer, which has no base.
        if !matches!(layout.origin.root, Atom::Pointer(id) if evolution.allocations.contains(&evolution.value(id))) {
            self.space.param(layout.origin.root.clone().into())?;
        }
        let base =
            self.space.params.iter().position(|param| param.as_atom() == Some(&layout.origin.root)).unwrap_or_default()
                as u32;
        let (name, element) = (self.space.describe_atom(&layout.origin.root), address.element);
        let array = Array {
            name,
            element,
            strides,
            curvature: i64::try_from(layout.shape.curvature).map_err(|_| Reason::Subscript)?,
            storage: Storage::Memory { base, offsets },
            alignment: 64,
            live_after: true,
        };
        Ok(self.memory.add_array(array, Some(layout)))
    }

    /// A stride or an offset as one parameter, since only addresses use it.
    fn wide_affine(&mut self, poly: &Poly) -> Lifting<Affine> {
        match poly.divided(poly.content().max(1)) {
            Some(primitive) if poly.as_constant().is_none() && poly.content() < 1 << 20 => {
                Ok(self.space.param(primitive)? * poly.content() as i64)
            }
            _ => self.space.affine(poly),
        }
    }
}
