//! From a region of IR to a SCoP and the guard under which the two mean the same, or to the reason why not.
//!
//! Follows Doerfert, Grosser and Hack, "Optimistic loop optimization" (CGO 2017): model the good case, and collect
//! what it assumes.

mod affine;
mod allocations;
mod alternate;
mod arrays;
mod bounds;
mod bulk;
mod choices;
mod collapse;
mod control;
mod discover;
mod extents;
mod guard;
mod homes;
mod locals;
mod names;
mod obstacle;
mod operations;
mod packed;
mod phases;
mod probes;
mod reroll;
mod reshape;
mod screen;
mod shape;
mod slice;
mod spelling;
mod statements;
mod steps;
mod tables;
mod variables;

pub use affine::polynomial;
pub use bounds::interval;
pub use discover::{Chain, Neighbours, chains, has_recurrence_among_others};
pub use guard::{Check, Extent, Step};
pub use names::source_name_of_atom;
pub use obstacle::{Lifting, Obstacle, Reason};
pub use operations::{Harmless, LARGEST_VALUE, harmless_operand};
pub use screen::{PRAGMAS, REPLACED, Role, has_role, is_square_root, role};
pub use tables::Entries;

use crate::evolution::{Evolution, Poly, Region};
use crate::ir::{Block, Host, Module, Ty, Value};
use hedra::scop::{Scop, Solver, Type};
use phases::{Formed, Former, Locator, Memory, Sentry, Space, Tracer};
use screen::Screened;
use std::collections::HashSet;

/// The values and types of the IR that a SCoP refers to by number.
pub struct Handles {
    module: Module,
    pub values: Vec<Value>,
    types: Vec<Ty>,
}

impl Handles {
    fn handle(&mut self, value: Value) -> u32 {
        intern(&mut self.values, value)
    }

    fn type_of(&mut self, value: Value) -> Type {
        self.model_type(value.ty())
    }

    fn model_type(&mut self, ty: Ty) -> Type {
        match (ty.int_bits().filter(|bits| [1, 8, 16, 32, 64].contains(bits)), ty.float_bits()) {
            (Some(bits), _) => Type::Int(bits),
            (_, Some(bits)) => Type::Float(bits),
            _ if ty.is_pointer() => Type::Pointer(self.module.pointer_bits()),
            _ => Type::Other { handle: intern(&mut self.types, ty), bytes: self.module.size_of(ty) as u32 },
        }
    }

    pub fn llvm_type(&self, ty: Type, module: Module) -> Ty {
        match ty {
            Type::Int(bits) => module.int(bits),
            Type::Float(bits) => module.float(bits),
            Type::Pointer(_) => module.pointer(),
            Type::Other { handle, .. } => self.types[handle as usize],
        }
    }
}

fn intern<T: PartialEq>(list: &mut Vec<T>, item: T) -> u32 {
    list.iter().position(|own| *own == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    }) as u32
}

/// A SCoP with all that ties it to the function.
pub struct Lifted {
    pub scop: Scop,
    /// The value of each parameter.
    pub params: Vec<Poly>,
    /// The values that polynomials refer to by number.
    pub atoms: Vec<Value>,
    pub handles: Handles,
    pub guard: Vec<Step>,
    /// One load or store of each array that the source has.
    accesses: Vec<Option<Value>>,
    /// The values that are used after the region, in the order of their slots.
    pub results: Vec<Value>,
    /// The branch that closes each of the region's loops.
    pub loops: Vec<Value>,
    /// The region's first block, and those that lead to it.
    pub entry: (Vec<Block>, Block),
    /// The region's last block, and the one that it leads to.
    pub exit: (Block, Block),
    /// The markers that must go, since new code uses their arrays and passes them by.
    pub lifetime_markers: Vec<Value>,
    /// What the region does beyond the SCoP, as a share of that.
    pub surplus: f64,
    /// Whether some call may give another result on another thread.
    pub is_bound_to_thread: bool,
}

/// Whether floating-point operations under a test on data keep that test in the model.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Arithmetic {
    #[default]
    Conditional,
    /// As in JSCoP files of release 7bb8ad4, whose fingerprints depend on it.
    Unconditional,
}

/// What earlier attempts on a region have shown to be needed.
#[derive(Clone, Default)]
pub struct Approach {
    arithmetic: Arithmetic,
    /// Branches that guard no loop are all taken to depend on data.
    prefers_predicates: bool,
    /// The local arrays that get one subscript.
    flat_locals: HashSet<Value>,
    /// The steps that are assumed to be 1.
    unit_steps: Vec<Value>,
    /// Rows of a constant length that a trip does several of are told apart.
    finds_unrolled_rows: bool,
    /// An index that runs through rows of growing length is a quadratic, and not data.
    follows_growing_steps: bool,
    /// A place that data decides may lie in any row, and its statement gets a loop over those.
    has_probes: bool,
}

impl Approach {
    /// JSCoP files speak of the loops as they are written.
    fn reshapes(&self) -> bool {
        crate::options::current().is_ok_and(|own| own.export_jscop.is_none() && own.import_jscop.is_none())
    }
}

const MOST_TRIES: usize = 4;

pub fn lift(region: &Region, arithmetic: Arithmetic, host: Host, solver: &mut Solver) -> Lifting<Lifted> {
    let (mut data_loads, mut approach) = (HashSet::new(), Approach { arithmetic, ..Approach::default() });
    let mut first_obstacle = None;
    for _ in 0..MOST_TRIES {
        let mut lift_by = |approach: &Approach| {
            let mut evolution = Evolution::new(region.clone(), data_loads.clone());
            evolution.units = approach.unit_steps.clone();
            evolution.follows_growing_steps = approach.follows_growing_steps;
            evolution.looks_closer = approach.reshapes();
            let mut space = Space::new(evolution, solver);
            (attempt(&mut space, approach, host), space.evolution.has_growing_step)
        };
        let (mut outcome, has_growing_step) = lift_by(&approach);
        let is_direct = |scop: &Scop| !scop.arrays.indices().any(|array| scop.is_indirect(array));
        if has_growing_step && approach.reshapes() && !outcome.as_ref().is_ok_and(|own| is_direct(&own.0.scop)) {
            outcome = lift_by(&Approach { follows_growing_steps: true, ..approach.clone() }).0.or(outcome);
        }
        let obstacle = match outcome {
            Ok((lifted, bolder)) => return Ok(bolder.and_then(|own| lift_by(&own).0.ok()).map_or(lifted, |own| own.0)),
            Err(obstacle) => obstacle,
        };
        match (&obstacle.reason, obstacle.at) {
            (Reason::RetryAsData, Some(load)) if data_loads.insert(load) => {
                first_obstacle.get_or_insert(Reason::ConditionalLoad.at(load));
            }
            (Reason::RetryWithPredicates, _) if !approach.prefers_predicates => approach.prefers_predicates = true,
            (Reason::RetryWithProbes, _) if !approach.has_probes => approach.has_probes = true,
            (Reason::RetryFlat, Some(local)) if approach.flat_locals.insert(local) => {}
            _ => return Err(first_obstacle.unwrap_or(obstacle)),
        }
    }
    Err(first_obstacle.unwrap_or(Reason::TooComplex.into()))
}

/// The model, and an approach that would give a better one if it works.
fn attempt(space: &mut Space, approach: &Approach, host: Host) -> Lifting<(Lifted, Option<Approach>)> {
    let (cfg, module) = (space.cfg, space.cfg.function.module());
    let region = &space.evolution.region;
    let allocations = if approach.reshapes() { allocations::allocations(region, host) } else { Vec::new() };
    let idle: Vec<Value> =
        allocations.iter().flat_map(|own| own.releases.iter().chain([&own.start])).copied().collect();
    let mut screened =
        if idle.is_empty() { Screened::of(region, cfg, host) } else { Screened::without(&idle, region, cfg, host) }?;
    space.evolution.allocations = allocations.iter().map(|own| own.start).collect();

    let mut tracer = Tracer { space, cfg, approach, control: Default::default() };
    tracer.choose_paths()?;
    screened.places.retain(|_, (block, _)| tracer.space.evolution.region.is_live(*block));
    tracer.find_domains()?;
    let (screened, control) = (&screened, &tracer.control);

    let (mut handles, mut memory) = (Handles { module, values: Vec::new(), types: Vec::new() }, Memory::default());
    let mut locator = Locator {
        space: tracer.space,
        module,
        approach,
        screened,
        control,
        handles: &mut handles,
        memory: &mut memory,
    };
    locator.find_arrays()?;
    let mut formed = Former::after(locator).form_statements()?;
    let has_probes =
        approach.reshapes() && (0..formed.statements.len()).any(|at| probes::probed_cell(&formed, at).is_some());
    if has_probes && !approach.has_probes {
        return Err(Reason::RetryWithProbes.into());
    }
    let probes = if has_probes { probes::probes(tracer.space, &memory, &handles, &mut formed)? } else { Vec::new() };

    let locals = Default::default();
    let mut sentry =
        Sentry { space: tracer.space, cfg, host, module, screened, control, memory: &memory, formed: &formed, locals };
    sentry.sort_locals()?;
    sentry.space.absorb_claims()?;
    sentry.find_buffers()?;
    let mut guard = sentry.build_guard()?;
    guard.extend(probes.iter().map(|probe| probe.step.clone()));
    sentry.check_addresses_unused(&guard)?;
    let locals = sentry.locals;
    if !probes.is_empty() && (!locals.buffers.is_empty() || !locals.confined.is_empty()) {
        return Err(Reason::TooComplex.into());
    }
    probes.into_iter().for_each(|probe| formed.statements[probe.statement] = probe.by_rows);
    locals.buffers.iter().for_each(|buffer| buffer.make_scratch(&mut memory, &mut formed.statements));
    locals.make_temporary(&mut memory);
    names::make_array_names_unique(&mut memory.arrays);

    let accesses = memory.arrays.indices().map(|array| memory.instructions_of(array).first().copied()).collect();
    let (context, statements) = (space.context.clone(), formed.statements.into());
    let mut scop = Scop { params: Vec::new(), context, arrays: memory.arrays, statements };
    let (mut bolder, mut reshaped) = (None, reshape::Reshaped::default());
    if approach.reshapes() {
        reshaped = reshape::reshape(&mut scop, &mut guard, &handles, space)?;
        if approach.finds_unrolled_rows && !reshaped.is_rerolled {
            return Err(Reason::TooComplex.into());
        }
        let finds_unrolled_rows = memory.has_unrolled_rows && scop.depth() >= reroll::LEAST_DEPTH;
        let unit_steps = space.open_steps(&scop);
        bolder = (finds_unrolled_rows || !unit_steps.is_empty()).then(|| Approach {
            unit_steps,
            finds_unrolled_rows,
            ..approach.clone()
        });
    }
    let region = &space.evolution.region;
    scop.params = space.param_names();
    scop.renumber();
    debug_assert_eq!(scop.verify(), Ok(()));
    let lifted = Lifted {
        scop,
        params: space.params.clone(),
        handles,
        guard,
        accesses,
        results: formed.results,
        loops: region.blocks.iter().filter_map(|block| Some(cfg.closing_branch(cfg.loop_at(*block)?))).collect(),
        entry: (
            region.sources(region.entry()).iter().map(|from| cfg.blocks[*from]).collect(),
            cfg.blocks[region.entry()],
        ),
        exit: (cfg.blocks[region.exit.0], cfg.blocks[region.exit.1]),
        surplus: reshaped.surplus,
        lifetime_markers: locals.markers,
        is_bound_to_thread: screened.is_bound_to_thread(host),
        atoms: space.evolution.values().to_vec(),
    };
    Ok((lifted, bolder))
}
