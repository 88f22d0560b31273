//! Memory for temporaries and packed operands: one block from the heap, taken before anything is written.

use super::code::{Coder, Home};
use super::runtime;
use crate::ir::{Block, Opcode, Value};
use hedra::lower::Program;
use hedra::scop::{Affine, Array, ArrayId, Storage};

/// Larger buffers come from the heap, since threads may have small stacks.
const STACK_BYTES: i64 = 512;
const ALIGNMENT: i64 = 64;
/// No product of two sizes up to this overflows.
const MOST_BYTES: i64 = (1 << 31) - 1;

/// The size of a buffer that is small enough for the stack.
fn stack_bytes(array: &Array) -> Option<i64> {
    let Storage::Scratch { elements, .. } = &array.storage else { return None };
    let bytes =
        elements.iter().try_fold(array.element.bytes(), |bytes, count| bytes.checked_mul(count.as_constant()?))?;
    (bytes <= STACK_BYTES).then_some(bytes)
}

pub fn needs_heap(program: &Program) -> bool {
    program.arrays.iter().any(|array| matches!(array.storage, Storage::Scratch { .. }) && stack_bytes(array).is_none())
}

impl Coder<'_> {
    /// Lays out all buffers, and returns the block to be freed. Without memory, goes on at `refuse`.
    pub fn allocate(&mut self, refuse: Block) -> Option<Value> {
        let builder = self.builder;
        let (one, most) = (builder.index(1), builder.index(MOST_BYTES));
        let round =
            |bytes: Value| builder.and(builder.add(bytes, builder.index(ALIGNMENT - 1)), builder.index(-ALIGNMENT));
        let mut ends = [builder.index(0); 2];
        let mut fits = builder.truth(true);
        for (id, array) in self.program.arrays.iter_enumerated() {
            let Storage::Scratch { elements, per_thread } = &array.storage else { continue };
            let (mut bytes, mut strides) = (builder.index(array.element.bytes()), Vec::new());
            for count in elements.iter().rev() {
                strides.insert(0, bytes);
                let count = count
                    .as_constant()
                    .map_or_else(|| builder.max(self.affine(count), one), |count| builder.index(count));
                bytes = builder.mul(bytes, count);
                fits = builder.and(fits, builder.and(builder.at_most(count, most), builder.at_most(bytes, most)));
            }
            let end = &mut ends[usize::from(*per_thread)];
            self.env.buffers.insert(id, Home { offset: *end, start: None, strides });
            if stack_bytes(array).is_none() {
                *end = builder.add(*end, round(bytes));
            }
        }
        let memory = needs_heap(self.program).then(|| {
            let total =
                builder.add(builder.add(ends[0], builder.mul(ends[1], self.env.threads)), builder.index(ALIGNMENT));
            builder.require(builder.and(fits, builder.at_most(total, most)), refuse);
            runtime::allocate(builder, self.job.parent, total, refuse)
        });
        let aligned = memory.map(|memory| {
            let skip = builder.binary(
                Opcode::LLVMAnd,
                builder.sub(builder.index(0), builder.widened(memory)),
                builder.index(ALIGNMENT - 1),
            );
            builder.offset(memory, skip)
        });
        self.env.private = aligned.map(|start| (builder.offset(start, ends[0]), ends[1]));
        self.place_buffers(false, aligned);
        memory
    }

    /// Gives an address to the buffers that are shared, or to those of this thread.
    pub fn place_buffers(&mut self, private: bool, block: Option<Value>) {
        for (id, home) in &mut self.env.buffers {
            let array = &self.program.arrays[*id];
            if matches!(array.storage, Storage::Scratch { per_thread, .. } if per_thread == private) {
                let on_stack = stack_bytes(array).map(|bytes| self.builder.buffer(bytes as u64));
                home.start = on_stack.or_else(|| block.map(|block| self.builder.offset(block, home.offset)));
            }
        }
    }

    /// The stride in bytes of each of an array's subscripts.
    pub fn strides(&self, array: ArrayId) -> Vec<Value> {
        match self.env.buffers.get(&array) {
            Some(home) => home.strides.clone(),
            None => self.program.arrays[array].strides.iter().map(|stride: &Affine| self.affine(stride)).collect(),
        }
    }
}
