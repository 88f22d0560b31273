//! The loads and the store of one statement. No lane that is switched off touches the program's memory.

use super::RESULT_BYTES;
use super::lanes::{Lanes, Vectorizer};
use crate::ir::{Opcode, Slot, Ty, Value};
use crate::lift::LARGEST_VALUE;
use hedra::scop::{Access, Affine, Node, Storage, Type, Var};

/// How the lanes of an access lie in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spread {
    Same,
    Forwards,
    Backwards,
    /// So many elements apart, which one wide access with gaps covers.
    Every(u32),
    Scattered,
}

/// Zeros for a lane that is switched off to load.
const SPARE: &str = "hedra.spare";
const PAGE_BYTES: i64 = 4096;

impl Vectorizer<'_, '_> {
    fn spread(&self, access: &Access, ty: Type, stores: bool) -> Spread {
        let uneven = self.coder.program.arrays[access.array].uneven_subscripts();
        let each = access.subscripts.iter().zip(self.coder.strides(access.array)).enumerate();
        let step = each.map(|(at, (subscript, stride))| match self.slope(subscript)? {
            0 => Some(0),
            slope => stride.as_int().filter(|_| at >= uneven)?.checked_mul(slope),
        });
        match step.sum::<Option<i64>>() {
            Some(0) => Spread::Same,
            Some(step) if step == ty.bytes() => Spread::Forwards,
            Some(step) if step == -ty.bytes() => Spread::Backwards,
            Some(step)
                if (2..=4).any(|gap| step == gap * ty.bytes())
                    && self.coder.job.target.has_masks(ty.bytes(), stores) =>
            {
                Spread::Every((step / ty.bytes()) as u32)
            }
            _ => Spread::Scattered,
        }
    }

    /// The address itself if the condition holds, and else one that is harmless to load from.
    fn or_spare(&self, address: Value, condition: Option<Value>) -> Value {
        let (builder, Some(condition), false) = (self.builder, condition, self.coder.is_on_device()) else {
            return address;
        };
        let module = builder.module;
        let zeros = || module.constant(SPARE, module.int(8).array(LARGEST_VALUE).zero());
        builder.select(condition, address, module.find_variable(SPARE).unwrap_or_else(zeros))
    }

    /// The address in one lane. Tables of pointers are read only if `condition` holds.
    pub fn address(&mut self, access: &Access, lane: u32, condition: Option<Value>) -> Value {
        let builder = self.builder;
        let array = &self.coder.program.arrays[access.array];
        let (mut pointer, offsets) = match &array.storage {
            Storage::Memory { base, offsets } => (self.coder.env.bases[base], &offsets[..]),
            Storage::Result(slot) => {
                return builder.offset(self.coder.env.results, builder.index(i64::from(*slot) * RESULT_BYTES));
            }
            _ => (
                self.coder
                    .env
                    .buffers
                    .get(&access.array)
                    .and_then(|home| home.start)
                    .expect("a buffer is placed before its use"),
                &[][..],
            ),
        };
        // What the innermost loop adds comes next to last, so that all before it is computed ahead of that loop, and
        // each access is a base, an index and a displacement. LLVM's strength reduction is slow, and is not needed then.
        let (mut constant, mut step, counter) = (0, None, self.coder.innermost.map(Var::Loop));
        for (at, (subscript, stride)) in access.subscripts.iter().zip(self.coder.strides(access.array)).enumerate() {
            if let Some(offset) = offsets.get(at).filter(|offset| !offset.is_zero()) {
                pointer = builder.offset(pointer, self.coder.affine(offset));
            }
            // Constants go last, where they become displacements, and neighbours share all the rest.
            let mut placed = subscript.replace(&Var::Loop(self.run.lane), &i64::from(lane).into());
            if at == 0 && array.curvature != 0 {
                let row = self.in_lane(&placed, lane);
                pointer = builder.offset(pointer, builder.mul(builder.mul(row, row), builder.index(array.curvature)));
            }
            let slope = counter.as_ref().and_then(|counter| Some((counter, placed.slope(counter)?)));
            if let Some((counter, slope)) = slope.filter(|(_, slope)| *slope != 0 && at >= array.uneven_subscripts()) {
                placed = placed.replace(counter, &0.into());
                step = Some(builder.add(step.unwrap_or(builder.index(0)), builder.mul(stride, builder.index(slope))));
            }
            let fixed =
                stride.as_int().filter(|_| at >= array.uneven_subscripts()).map(|stride| (stride, placed.constant()));
            constant += fixed.map_or(0, |(stride, steps)| stride * steps);
            pointer = builder
                .offset(pointer, builder.mul(self.in_lane(&(placed - fixed.map_or(0, |own| own.1)), lane), stride));
            if at < array.tables() {
                pointer = builder.load(builder.module.pointer(), self.or_spare(pointer, condition), 1);
                self.coder.scopes.tag(pointer, self.coder.program.arrays.len());
            }
        }
        if let Some((counter, step)) = counter.zip(step) {
            pointer = builder.offset(pointer, builder.mul(self.coder.affine(&counter.into()), step));
        }
        builder.offset(pointer, builder.index(constant))
    }

    fn alignment(&self, access: &Access) -> u32 {
        let array = &self.coder.program.arrays[access.array];
        let natural = 1 << array.element.bytes().trailing_zeros().min(3);
        if matches!(array.storage, Storage::Memory { .. }) { array.alignment.min(natural) } else { natural }
    }

    /// A truth value takes a byte in memory, in a vector too.
    fn stored_type(&self, ty: Type) -> Ty {
        self.ty(if ty == Type::BOOL { Type::Int(8) } else { ty })
    }

    pub fn register(&mut self, access: &Access) -> Option<(Slot, u32)> {
        let array = &self.coder.program.arrays[access.array];
        let Storage::Register { lanes } = array.storage else { return None };
        Some((self.coder.register(access.array).0, lanes))
    }

    fn reversed(&self, vector: Value, spread: Spread) -> Value {
        if spread == Spread::Backwards {
            self.builder.shuffle(vector, vector, (0..self.run.width.into()).rev())
        } else {
            vector
        }
    }

    /// The mask of a wide access in which each active lane has the first of `gap` elements.
    fn gaps(&self, active: Option<Lanes>, gap: u32) -> Value {
        let (active, width) = (self.vector(&active.unwrap_or(Lanes::Same(self.builder.truth(true)))), self.run.width);
        let picks = (0..width * gap).map(|at| if at % gap == 0 { at / gap } else { width }.into());
        self.builder.shuffle(active, active.ty().zero(), picks)
    }

    fn tagged(&self, instruction: Value, access: &Access) -> Value {
        self.coder.scopes.tag(instruction, access.array.index());
        instruction
    }

    /// Puts a vector together in a loop over its lanes, which is slow and takes little code.
    fn load_by_lanes(&mut self, access: &Access, node: &Node) -> Value {
        let (builder, width, lane, ty) = (self.builder, self.run.width, Var::Loop(self.run.lane), self.ty(node.ty));
        let (buffer, turn) = (builder.buffer(node.ty.bytes() as u64 * u64::from(width)), u32::MAX - 1);
        let active = self.active(node.when, true).map(|active| {
            builder.cast(Opcode::LLVMBitCast, builder.freeze(self.vector(&active)), builder.module.int(width))
        });
        let closing = builder.count(builder.index(0), builder.index(i64::from(width) - 1), 1, |at| {
            self.coder.env.vars.insert(turn, at);
            let on = active.map(|bits| {
                builder.resize(
                    builder.binary(Opcode::LLVMLShr, bits, builder.resize(at, bits.ty(), false)),
                    builder.module.int(1),
                    false,
                )
            });
            let address = self.address(&access.map(&|own| own.replace(&lane, &Var::Loop(turn).into())), 0, on);
            let address = self.or_spare(address, on);
            let value = self.tagged(builder.load(ty, address, self.alignment(access)), access);
            builder.store(value, builder.offset(buffer, builder.mul(at, builder.index(node.ty.bytes()))), 1);
            self.coder.env.vars.remove(&turn);
        });
        builder.mark_loop(closing, false, false);
        builder.load(ty.vector(width), buffer, 1)
    }

    /// Whether lanes that are off may lie before the start of a whole array, on trip after trip.
    fn overhangs_start(&self, access: &Access, ty: Type) -> bool {
        let (lane, Some((last, outer))) = (Var::Loop(self.run.lane), access.subscripts.split_last()) else {
            return false;
        };
        let is_start = |bound: &Affine| bound.coefficient(&lane) > 0 && (last - bound).is_invariant();
        matches!(self.coder.program.arrays[access.array].storage, Storage::Memory { .. })
            && self.coder.job.target.has_masks(ty.bytes(), false)
            && ty != Type::BOOL
            && outer.iter().all(Affine::is_invariant)
            && self.run.mask.iter().any(is_start)
    }

    /// A masked load takes hundreds of cycles if a lane that is off lies in a page that is not there. A large block
    /// from `malloc` starts just behind such a page.
    fn load_near_start(
        &mut self,
        access: &Access,
        node: &Node,
        address: Value,
        masked: impl FnOnce() -> Value,
    ) -> Value {
        let (builder, bytes) = (self.builder, node.ty.bytes() * i64::from(self.run.width));
        let result = builder.slot(self.ty(node.ty).vector(self.run.width));
        let in_page = builder.and(builder.widened(address), builder.index(PAGE_BYTES - 1));
        let fits = builder.at_most(in_page, builder.index(PAGE_BYTES - bytes));
        builder.either(
            fits,
            || builder.set(result, masked()),
            || builder.set(result, self.load_by_lanes(access, node)),
        );
        builder.get(result)
    }

    /// A load whose subscripts choose from lane to lane. Most vectors find all choices going the usual way.
    fn load_at_border(&mut self, access: &Access, node: &Node) -> Option<Lanes> {
        let (builder, width, lane) = (self.builder, self.run.width, Var::Loop(self.run.lane));
        let mut tests = Vec::new();
        let subscripts =
            access.subscripts.iter().map(|own| own.usually(&|test| test.uses(&lane), &mut tests)).collect();
        let by_data = access.subscripts.iter().any(|own| own.any(&|var| matches!(var, Var::Data(_))));
        if tests.is_empty() || tests.iter().any(|test| test.slope(&lane).is_none()) || by_data || node.ty == Type::BOOL
        {
            return None;
        }
        let ends: Vec<Affine> = tests
            .iter()
            .map(|test| test.replace(&lane, &i64::from(if test.coefficient(&lane) < 0 { width - 1 } else { 0 }).into()))
            .collect();
        let (ty, is_usual) = (self.ty(node.ty), self.coder.all_hold(&ends));
        let result = builder.slot(ty.vector(width));
        builder.when(is_usual, || {
            let loaded = self.load(&Access { array: access.array, subscripts }, node);
            builder.set(result, self.vector(&loaded));
        });
        builder.when(builder.not(is_usual), || builder.set(result, self.load_by_lanes(access, node)));
        Some(Lanes::Vector(builder.get(result)))
    }

    pub fn load(&mut self, access: &Access, node: &Node) -> Lanes {
        let (builder, width) = (self.builder, self.run.width);
        if let Some((slot, lanes)) = self.register(access) {
            return if lanes == 1 { Lanes::Same(builder.get(slot)) } else { Lanes::Vector(builder.get(slot)) };
        }
        if let Some(loaded) = self.load_at_border(access, node) {
            return loaded;
        }
        let (ty, alignment) = (self.stored_type(node.ty), self.alignment(access));
        // A buffer's unused cells may hold signalling NaNs, which must not get into a register.
        let is_copied = self.run.body.nodes[self.run.body.value] == *node;
        let masked = !self.run.unmasked.contains(&access.array) || is_copied && ty.is_real();
        let narrowed = |value: Value, lanes: u32| {
            if node.ty == Type::BOOL {
                builder.resize(value, builder.module.int(1).vector(lanes), false)
            } else {
                value
            }
        };
        let scalar = |this: &mut Self, lane: u32, condition: Option<Value>| {
            let address = this.address(access, lane, condition);
            let address = this.or_spare(address, condition);
            narrowed(this.tagged(builder.load(ty, address, alignment), access), 1)
        };
        match self.spread(access, node.ty, false) {
            Spread::Every(gap) => {
                let (address, mask) = (
                    self.address(access, 0, self.wanted(None, masked)),
                    self.gaps(self.active(node.when, masked), gap),
                );
                let wide = self.tagged(builder.masked_load(ty.vector(width * gap), address, alignment, mask), access);
                Lanes::Vector(narrowed(builder.shuffle(wide, wide, (0..width).map(|lane| (lane * gap).into())), width))
            }
            Spread::Same => Lanes::Same(scalar(self, 0, self.wanted(node.when, masked))),
            Spread::Scattered => {
                let active = self.active(node.when, masked);
                Lanes::Each(
                    (0..width)
                        .map(|lane| scalar(self, lane, active.as_ref().map(|own| self.lane(own, lane))))
                        .collect(),
                )
            }
            spread => {
                let address = self.address(
                    access,
                    if spread == Spread::Forwards { 0 } else { width - 1 },
                    self.wanted(None, masked),
                );
                let loaded = match self.active(node.when, masked) {
                    Some(active) if spread == Spread::Forwards && self.overhangs_start(access, node.ty) => {
                        let (mask, scopes) = (self.vector(&active), self.coder.scopes);
                        let masked = || {
                            let loaded = builder.masked_load(ty.vector(width), address, alignment, mask);
                            scopes.tag(loaded, access.array.index());
                            loaded
                        };
                        return Lanes::Vector(self.load_near_start(access, node, address, masked));
                    }
                    Some(active) => builder.masked_load(
                        ty.vector(width),
                        address,
                        alignment,
                        self.reversed(self.vector(&active), spread),
                    ),
                    None => builder.load(ty.vector(width), address, alignment),
                };
                Lanes::Vector(narrowed(self.reversed(self.tagged(loaded, access), spread), width))
            }
        }
    }

    pub fn store(&mut self) {
        let (builder, body, width) = (self.builder, &self.run.body, self.run.width);
        let (access, value, ty) = (&body.target, self.values[body.value].clone(), body.nodes[body.value].ty);
        if let Some((slot, lanes)) = self.register(access) {
            let masked = !self.run.unmasked.contains(&access.array);
            let (new, condition) = match lanes {
                1 => (self.lane(&value, 0), self.wanted(body.when, masked)),
                _ => (self.vector(&value), self.active(body.when, masked).map(|active| self.vector(&active))),
            };
            return builder
                .set(slot, condition.map_or(new, |condition| builder.select(condition, new, builder.get(slot))));
        }
        let (stored, alignment) = (self.stored_type(ty), self.alignment(access));
        let widened = |value: Value, lanes: u32| {
            if ty == Type::BOOL { builder.resize(value, stored.vector(lanes), false) } else { value }
        };
        let scalar = |this: &mut Self, lane: u32, condition: Option<Value>| {
            let mut store = || {
                let address = this.address(access, lane, None);
                this.tagged(builder.store(widened(this.lane(&value, lane), 1), address, alignment), access);
            };
            if let Some(condition) = condition { builder.when(condition, store) } else { store() }
        };
        match self.spread(access, ty, true) {
            Spread::Every(gap) => {
                let (address, vector) =
                    (self.address(access, 0, self.wanted(None, true)), widened(self.vector(&value), width));
                let wide = builder.shuffle(vector, vector, (0..width * gap).map(|at| (at / gap).into()));
                builder.masked_store(wide, address, alignment, self.gaps(self.active(body.when, true), gap));
            }
            Spread::Same if matches!(value, Lanes::Same(_)) => scalar(self, 0, self.wanted(body.when, true)),
            Spread::Same | Spread::Scattered => {
                let active = self.active(body.when, true);
                (0..width).for_each(|lane| scalar(self, lane, active.as_ref().map(|own| self.lane(own, lane))));
            }
            spread => {
                let address = self.address(
                    access,
                    if spread == Spread::Forwards { 0 } else { width - 1 },
                    self.wanted(None, true),
                );
                let vector = self.reversed(widened(self.vector(&value), width), spread);
                let whole = || _ = self.tagged(builder.store(vector, address, alignment), access);
                let Some(active) = self.active(body.when, true) else { return whole() };
                let mask = self.reversed(self.vector(&active), spread);
                let masked = || builder.masked_store(vector, address, alignment, mask);
                if body.when.is_some() || self.coder.job.target.has_masks(ty.bytes(), true) {
                    return masked();
                }
                // A masked store is slow here, and a border's masks are mostly full.
                let bits = builder.cast(Opcode::LLVMBitCast, mask, builder.module.int(width));
                let full = builder.equal(bits, bits.ty().constant(-1));
                builder.either(full, whole, masked);
            }
        }
    }
}
