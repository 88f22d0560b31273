//! The host's side of code for a GPU: its memory, the copies and the launches, through `runtime/gpu.h`.

mod kernel;
pub mod maths;
mod screen;

use super::code::{Coder, Home};
use super::idle::root_of_negative;
use super::lanes::Vectorizer;
use super::runtime::{self, Routine};
use super::stats::Outcome;
use super::{Draft, Exits, Job, fpenv};
use crate::ir::{Architecture, Builder, Device, Module, Opcode, Value};
use hedra::lower::{Run, Step, Transfer};
use hedra::scop::{Access, Body, Kind, Op, Storage};
pub use screen::{obstacle_in, obstacle_of};

/// The room for the runtime's `Gpu`, `GpuNest` and `Visit`.
pub const RECORD_BYTES: u64 = 64;
const VISIT_BYTES: u64 = 512;
/// Each array starts at a multiple of this, after the word for errors.
const ALIGNMENT: i64 = 256;
const MOST_BYTES: i64 = 1 << 44;

/// Where code runs.
#[derive(Clone, Copy)]
pub enum Side<'a> {
    Cpu,
    Host(&'a Visit<'a>),
    /// With the word that tells of a domain error.
    Device(Value),
}

/// One call's use of the GPU.
pub struct Visit<'a> {
    device: &'a Device,
    state: Value,
    /// The start of the device's memory.
    start: Value,
    /// Whether a square root has met a negative number.
    has_failed_root: crate::ir::Slot,
    failed: crate::ir::Block,
}

/// What all nests of a program know of the GPU.
pub fn shared_record(module: Module) -> Value {
    module.common_zeros("__hedra_gpu_1", RECORD_BYTES)
}

fn loaders(module: Module) -> [Routine; 2] {
    let pointer = module.pointer();
    [
        Routine::new(module, "dlopen", pointer, &[pointer, module.int(32)]),
        Routine::new(module, "dlsym", pointer, &[pointer; 2]),
    ]
}

impl Coder<'_> {
    fn call(&self, name: &str, result: crate::ir::Ty, arguments: &[Value]) -> Value {
        let Side::Host(visit) = self.side else { unreachable!("only the host calls the runtime") };
        runtime::call_shared(self.builder, self.job.parent, name, result, &[&[visit.state], arguments].concat())
    }

    /// Lays the device's arrays out one after another. Returns their bytes, and whether no size is absurd.
    fn lay_out(&mut self) -> (Value, Value) {
        let (builder, most) = (self.builder, self.builder.index(MOST_BYTES));
        let (mut end, mut fits) = (builder.index(ALIGNMENT), builder.truth(true));
        for (id, array) in self.program.arrays.iter_enumerated() {
            let Storage::Scratch { elements, .. } = &array.storage else { continue };
            let (mut bytes, mut strides) = (builder.index(array.element.bytes()), Vec::new());
            for count in elements.iter().rev() {
                strides.insert(0, bytes);
                let count = count
                    .as_constant()
                    .map_or_else(|| builder.max(self.affine(count), builder.index(1)), |it| builder.index(it.max(1)));
                let pair = builder.intrinsic("llvm.smul.with.overflow", &[bytes.ty()], &[bytes, count]);
                let is_fixed = bytes.is_constant() && count.is_constant();
                bytes = if is_fixed { builder.mul(bytes, count) } else { builder.field(pair, 0) };
                fits =
                    builder.and(fits, builder.and(builder.not(builder.field(pair, 1)), builder.at_most(bytes, most)));
            }
            self.env.buffers.insert(id, Home { offset: end, start: None, strides });
            end = builder
                .and(builder.add(builder.add(end, bytes), builder.index(ALIGNMENT - 1)), builder.index(-ALIGNMENT));
        }
        (end, fits)
    }

    fn address_of(&mut self, cell: &Access) -> Value {
        let run = Run::scalar(Body::copy(cell.clone(), cell.clone(), self.program.arrays[cell.array].element), 0);
        Vectorizer { builder: self.builder, coder: self, run: &run, values: Vec::new(), mask: None }
            .address(cell, 0, None)
    }

    fn transfer(&mut self, Transfer { direction, host, device, count, marks }: &Transfer) {
        let (builder, bytes) = (self.builder, self.program.arrays[device.array].element.bytes());
        let step = self.strides(host.array).last().copied().unwrap_or(builder.index(bytes));
        let marks = marks
            .map_or(builder.index(0), |array| builder.widened(self.address_of(&Access { array, ..device.clone() })));
        let (device, host) = (builder.widened(self.address_of(device)), self.address_of(host));
        let arguments =
            [builder.index(*direction as i64), device, host, self.affine(count), step, builder.index(bytes), marks];
        self.call("gpu_transfer", builder.module.void(), &arguments);
    }

    /// Goes on unless the visit has failed.
    fn require_success(&self, visit: &Visit) {
        let (builder, null) = (self.builder, self.builder.module.pointer().zero());
        builder.require(builder.equal(self.call("gpu_failure", null.ty(), &[]), null), visit.failed);
    }

    pub(super) fn step(&mut self, step: &Step) {
        let (builder, module) = (self.builder, self.builder.module);
        match (step, self.side) {
            (Step::Barrier, _) => kernel::barrier(builder),
            (Step::Transfer(transfer), _) => self.transfer(transfer),
            (Step::Flush, _) => _ = self.call("gpu_flush", module.void(), &[]),
            (Step::Launch(launch), Side::Host(visit)) => self.launch(launch, visit),
            (Step::Clear(array), _) => {
                let Storage::Scratch { elements, .. } = &self.program.arrays[*array].storage else { return };
                let cells = elements.iter().map(|count| builder.max(self.affine(count), builder.index(1)));
                let (bytes, home) =
                    (cells.fold(builder.index(1), |all, count| builder.mul(all, count)), &self.env.buffers[array]);
                self.call("gpu_clear", module.void(), &[builder.widened(home.start.expect("it is placed")), bytes]);
            }
            (Step::Wait, Side::Host(visit)) => {
                builder.set(visit.has_failed_root, self.call("gpu_wait", module.int(64), &[]));
                self.require_success(visit);
            }
            _ => unreachable!("only the host starts kernels and waits for them"),
        }
    }
}

impl Job<'_> {
    /// Sets `errno` as a square root of a negative number does.
    fn fail_a_root(&self, builder: &Builder) {
        let nodes = self.lifted.scop.statements.iter().flat_map(|statement| &statement.body.nodes);
        if let Some(Kind::Apply(Op::Source { handle, .. }, _)) =
            nodes.into_iter().find(|it| it.errno() != 0).map(|it| &it.kind)
        {
            root_of_negative(builder, self.lifted.handles.values[*handle as usize]);
        }
    }

    /// Runs a program on the GPU, and returns from the function. `on_cpu` is the price of the CPU's code, if there is a
    /// choice. `None` means a fault in Hedra.
    pub(super) fn visit(
        &self,
        mut coder: Coder,
        architecture: Architecture,
        draft: &Draft,
        exits: &mut Exits,
        on_cpu: Value,
    ) -> Option<()> {
        let (builder, module, program) = (coder.builder, coder.builder.module, coder.program);
        let (device, modes) = (Device::new(module, architecture)?, builder.buffer(fpenv::BYTES as u64));
        fpenv::save(builder, modes);
        let changed = exits.to(Outcome::Failed, "the rounding, flushing or traps are not the default ones".into());
        builder.require(fpenv::is_default(builder, modes), changed);
        program.prelude.iter().for_each(|definition| coder.code(definition));
        let (bytes, fits) = coder.lay_out();
        builder.require(fits, exits.to(Outcome::Failed, "too little memory on the GPU".into()));

        let (state, ptx) = (builder.aligned_buffer(VISIT_BYTES, 8), module.text(""));
        let (failed, closing) = (builder.function.add_block("failed"), builder.function.add_block("closing"));
        let (has_failed_root, failure) = (builder.variable(builder.index(0)), builder.slot(module.pointer()));
        runtime::keeping_errno(builder, || {
            let [open, find] = loaders(module).map(|routine| routine.optional(module));
            let arguments = [state, shared_record(module), draft.records, ptx, bytes, open, find];
            let start = runtime::call_shared(builder, self.parent, "gpu_open", module.int(64), &arguments);
            let start = builder.cast(Opcode::LLVMIntToPtr, start, module.pointer());
            let visit = Visit { device: &device, state, start, has_failed_root, failed };
            let mut coder = Coder { side: Side::Host(&visit), ..coder };
            coder.env.buffers.values_mut().for_each(|home| home.start = Some(builder.offset(start, home.offset)));
            coder.require_success(&visit);
            coder.code(&program.code);
            builder.jump(closing);
            builder.go_to(failed);
            builder.jump(closing);
            builder.go_to(closing);
            builder.set(failure, coder.call("gpu_failure", module.pointer(), &[]));
            coder.call("gpu_close", module.void(), &[if self.choice.is_some() { on_cpu } else { builder.index(0) }]);
        });
        // The driver's own arithmetic is none of the program's.
        fpenv::install(builder, modes);
        let has_run = builder.equal(builder.get(failure), module.pointer().zero());
        let count_run = || {
            builder.when(builder.not(builder.equal(builder.get(has_failed_root), builder.index(0))), || {
                self.fail_a_root(builder)
            });
            draft.stats.iter().for_each(|stats| stats.count(builder, Outcome::Optimized, None));
        };
        builder.either(has_run, count_run, || {
            draft.stats.iter().for_each(|stats| stats.count_with(builder, Outcome::Failed, builder.get(failure)))
        });
        builder.finish(Some(has_run));
        runtime::link(device.module);
        ptx.replace_constant(module.text(&device.ptx(screen::has_fused_multiply_add(self.parent))?));
        Some(())
    }
}
