//! One launch: its kernel, and the host's code that hands it its arguments.

use super::{Side, Visit};
use crate::emit::code::{Coder, Env, Home};
use crate::ir::{Builder, Opcode::*, Ty, Value};
use hedra::lower::{Code, Launch};
use hedra::scop::{ArrayId, Storage};
use std::collections::{BTreeSet, HashMap};

const MOST_BLOCKS: i64 = 1 << 31;

pub fn barrier(builder: &Builder) {
    match env!("HEDRA_LLVM_MAJOR") < "21" {
        true => builder.intrinsic("llvm.nvvm.barrier0", &[], &[]),
        false => builder.intrinsic("llvm.nvvm.barrier.cta.sync.aligned.all", &[], &[builder.module.int(32).zero()]),
    };
}

/// The arrays that some code touches, and those that it writes.
fn arrays_in(code: &Code) -> [BTreeSet<ArrayId>; 2] {
    let (mut touched, mut written) = (BTreeSet::new(), BTreeSet::new());
    code.visit(&mut |code| {
        if let Code::Run(run) = code {
            touched.extend(run.body.accesses().map(|access| access.array));
            written.insert(run.body.target.array);
        }
    });
    [touched, written]
}

/// Whether a value means the same in any module.
fn is_plain_constant(value: Value) -> bool {
    value.as_int().is_some() || value.is_constant() && value.ty().is_real() && value.opcode().is_none()
}

/// A kernel takes real numbers and the device's pointers as they are, and all else in 64 bits.
fn passed(builder: &Builder, value: Value, is_device_pointer: bool) -> Value {
    if is_device_pointer || value.ty().is_real() { value } else { builder.widened(value) }
}

fn received(builder: &Builder, argument: Value, ty: Ty) -> Value {
    match () {
        () if argument.ty() == ty => argument,
        () if ty.is_pointer() => builder.cast(LLVMIntToPtr, argument, ty),
        () => builder.resize(argument, ty, true),
    }
}

impl Coder<'_> {
    /// What a launch's code needs of the host's values.
    fn env_of(&self, touched: &BTreeSet<ArrayId>, errors: Value) -> Env {
        let (mut env, none) = (self.env.clone(), self.builder.index(0));
        env.buffers.retain(|array, _| touched.contains(array));
        env.buffers.values_mut().for_each(|home| home.offset = none);
        Env { results: errors, threads: none, ..env }
    }

    /// Gives each block its counters. The last changes from one block to the next.
    fn enter_block(&mut self, launch: &Launch, ranges: &[Value]) {
        let (builder, narrow) = (self.builder, self.builder.module.int(32));
        let register = |name: &str| builder.intrinsic(&format!("llvm.nvvm.read.ptx.sreg.{name}.x"), &[], &[]);
        let wide = |value: Value| builder.resize(value, builder.module.int(64), false);
        let mut rest = register("ctaid");
        for (at, ((counter, _), range)) in launch.blocks.iter().zip(ranges.chunks(2)).enumerate().rev() {
            let count = builder.resize(range[1], narrow, false);
            let above = if at == 0 { narrow.zero() } else { builder.binary(LLVMUDiv, rest, count) };
            self.env.vars.insert(*counter, builder.add(range[0], wide(builder.sub(rest, builder.mul(above, count)))));
            rest = above;
        }
        // The mask tells LLVM the range.
        let mask = narrow.constant((launch.threads as u64).next_power_of_two() as i64 - 1);
        self.env.vars.insert(launch.thread, wide(builder.and(register("tid"), mask)));
    }

    fn place_shared(&mut self, touched: &BTreeSet<ArrayId>, visit: &Visit) {
        for (id, array) in touched.iter().map(|id| (*id, &self.program.arrays[*id])) {
            let Storage::Shared { elements } = &array.storage else { continue };
            let bytes = |from: usize| elements[from..].iter().product::<i64>() * array.element.bytes();
            let strides = (1..=elements.len()).map(|from| self.builder.index(bytes(from))).collect();
            let (start, offset) = (Some(visit.device.shared_memory(bytes(0))), self.builder.index(0));
            self.env.buffers.insert(id, Home { offset, start, strides });
        }
    }

    pub(super) fn launch(&mut self, launch: &Launch, visit: &Visit) {
        let (builder, module, [touched, written]) = (self.builder, self.builder.module, arrays_in(&launch.body));
        let (mut ranges, mut blocks, most) = (Vec::new(), builder.index(1), builder.index(MOST_BLOCKS));
        for [first, last] in launch.blocks.iter().map(|(_, range)| range.each_ref().map(|end| self.bound(end))) {
            let count = builder
                .min(builder.max(builder.add(builder.sub(last, first), builder.index(1)), builder.index(0)), most);
            blocks = builder.min(builder.mul(blocks, count), most);
            ranges.extend([first, count]);
        }
        let mut env = self.env_of(&touched, visit.start);
        let starts = |is_wanted: &dyn Fn(&ArrayId) -> bool| -> Vec<Value> {
            env.buffers.iter().filter(|(array, _)| is_wanted(array)).filter_map(|(_, home)| home.start).collect()
        };
        let (pointers, read_only) =
            ([starts(&|_| true), vec![visit.start]].concat(), starts(&|it| !written.contains(it)));
        let mut wanted: Vec<&mut Value> =
            env.values().into_iter().chain(&mut ranges).filter(|it| !is_plain_constant(**it)).collect();
        let mut values: Vec<Value> = Vec::new();
        wanted.iter().for_each(|value| values.extend((!values.contains(value)).then_some(**value)));

        let arguments: Vec<Value> =
            values.iter().map(|value| passed(builder, *value, pointers.contains(value))).collect();
        let kernel = visit.device.kernel(&arguments.iter().map(|it| it.ty()).collect::<Vec<_>>(), launch.threads);
        let (inner, parameters) = (Builder::at(kernel, kernel.add_block("entry"), 0), kernel.arguments());
        let mut known = HashMap::new();
        for (at, value) in values.iter().enumerate() {
            read_only.contains(value).then(|| visit.device.mark_read_only(kernel, at));
            known.insert(*value, received(&inner, parameters[at], value.ty()));
        }
        wanted.iter_mut().for_each(|value| **value = known[*value]);
        let side = Side::Device(env.results);
        let mut coder = Coder { builder: &inner, env, registers: HashMap::new(), innermost: None, side, ..*self };
        coder.enter_block(launch, &ranges);
        coder.place_shared(&touched, visit);
        coder.code(&launch.body);
        inner.finish(None);

        let [cells, list] = [(); 2].map(|()| builder.aligned_buffer(8 * arguments.len() as u64, 8));
        for (argument, offset) in arguments.iter().zip((0..).map(|at| builder.index(8 * at))) {
            builder.store(*argument, builder.offset(cells, offset), 8);
            builder.store(builder.offset(cells, offset), builder.offset(list, offset), 8);
        }
        let (handle, name) = (module.variable("hedra.kernel", module.pointer().zero()), module.text(&kernel.name()));
        self.call("gpu_launch", module.void(), &[handle, name, blocks, builder.index(launch.threads), list]);
    }
}
