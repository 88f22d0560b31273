//! From a region of IR to a SCoP and the guard under which the two mean the same, or to the reason why not.
//!
//! Follows Doerfert, Grosser and Hack, "Optimistic loop optimization" (CGO 2017): model the good case, and collect
//! what it assumes.

mod affine;
mod arrays;
mod bounds;
mod bulk;
mod choices;
mod control;
mod discover;
mod extents;
mod guard;
mod homes;
mod names;
mod obstacle;
mod screen;
mod shape;
mod slice;
mod statements;
mod variables;

pub use affine::polynomial;
pub use bounds::interval;
pub use discover::{Chain, chains};
pub use guard::{Check, Extent, Step};
pub use obstacle::{Lifting, Obstacle, Reason};
pub use screen::is_square_root;

use crate::evolution::{Atom, Claim, Evolution, Obligation, Poly, Region};
use crate::ir::{Block, BlockId, Cfg, Host, LoopId, Module, Ty, Value};
use hedra::scop::{Access, Affine, Array, NodeId, Scop, Solver, Statement, Storage, Type};
use screen::Role;
use std::collections::{HashMap, HashSet};

/// The values and types of the IR that a SCoP refers to by number.
#[derive(Default)]
pub struct Handles {
    pub values: Vec<Value>,
    types: Vec<Ty>,
}

impl Handles {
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
    /// The values that are used after the region, in the order of their slots.
    pub results: Vec<Value>,
    /// The branch that closes each of the region's loops.
    pub loops: Vec<Value>,
    /// The region's first block, and those that lead to it.
    pub entry: (Vec<Block>, Block),
    /// The region's last block, and the one that it leads to.
    pub exit: (Block, Block),
}

/// For each node that a subscript uses as data, its range if that is narrow.
type DataRanges = Vec<(NodeId, Option<(i64, i64)>)>;

struct Lifter<'a> {
    evolution: Evolution<'a>,
    cfg: &'a Cfg,
    host: Host,
    module: Module,
    solver: &'a mut Solver,
    prefer_predicates: bool,
    handles: Handles,
    roles: HashMap<Value, Role>,
    /// The block and the index in it of each instruction that the model runs.
    places: HashMap<Value, (BlockId, u32)>,

    params: Vec<Poly>,
    context: Vec<Affine>,
    origins: HashMap<LoopId, Poly>,
    control: control::Control,
    spans: HashMap<(Vec<Affine>, Affine), bounds::Span>,

    arrays: Vec<Array>,
    /// For each array in the program's memory.
    layouts: Vec<Option<arrays::Layout>>,
    /// For each table of pointers: its root, its level, and its stride.
    tables: Vec<(Atom, usize, i128)>,
    located: HashMap<Value, Lifting<arrays::Cases>>,

    writes: Vec<homes::Write>,
    own_homes: HashMap<Value, Vec<homes::Home>>,
    stored_at: HashMap<Value, Vec<homes::Home>>,
    kept: HashMap<Value, Access>,
    results: Vec<Value>,
    statements: Vec<Statement>,
    data_ranges: DataRanges,
    statement_ranges: Vec<DataRanges>,
}

const MOST_INSTRUCTIONS: usize = 3000;
const MOST_PHIS_IN_BLOCK: usize = 500;
/// Smaller vectors are how front ends pass pairs of numbers.
const SMALLEST_VECTOR: u64 = 16;
const MOST_TRIES: usize = 4;

/// Whether the address of a local array is stored or passed on, so that other pointers may reach it.
fn escapes(local: Value) -> bool {
    use crate::ir::Opcode::*;
    let (mut pending, mut seen) = (vec![local], HashSet::new());
    while let Some(pointer) = pending.pop() {
        for user in pointer.users() {
            match user.opcode() {
                Some(LLVMGetElementPtr | LLVMPHI | LLVMSelect) => pending.extend(seen.insert(user).then_some(user)),
                Some(LLVMLoad | LLVMICmp) => {}
                Some(LLVMStore) if user.operand(0) != pointer => {}
                _ if ["lifetime", "memset", "memcpy", "memmove"].iter().any(|own| user.calls_intrinsic(own)) => {}
                _ => return true,
            }
        }
    }
    false
}

pub fn lift(region: &Region, host: Host, solver: &mut Solver) -> Lifting<Lifted> {
    let (mut data_loads, mut prefer_predicates) = (HashSet::new(), false);
    let mut first_obstacle = None;
    for _ in 0..MOST_TRIES {
        let lifter = Lifter::new(Evolution::new(region.clone(), data_loads.clone()), host, solver, prefer_predicates);
        let obstacle = match lifter.run() {
            Ok(lifted) => return Ok(lifted),
            Err(obstacle) => obstacle,
        };
        match (&obstacle.reason, obstacle.at) {
            (Reason::RetryAsData, Some(load)) if data_loads.insert(load) => {
                first_obstacle.get_or_insert(Reason::ConditionalLoad.at(load));
            }
            (Reason::RetryWithPredicates, _) if !prefer_predicates => prefer_predicates = true,
            _ => return Err(first_obstacle.unwrap_or(obstacle)),
        }
    }
    Err(first_obstacle.unwrap_or(Reason::TooComplex.into()))
}

impl<'a> Lifter<'a> {
    fn new(evolution: Evolution<'a>, host: Host, solver: &'a mut Solver, prefer_predicates: bool) -> Self {
        Lifter {
            cfg: evolution.cfg,
            module: evolution.cfg.function.module(),
            evolution,
            host,
            solver,
            prefer_predicates,
            handles: Handles::default(),
            roles: HashMap::new(),
            places: HashMap::new(),
            params: Vec::new(),
            context: Vec::new(),
            origins: HashMap::new(),
            control: control::Control::default(),
            spans: HashMap::new(),
            arrays: Vec::new(),
            layouts: Vec::new(),
            tables: Vec::new(),
            located: HashMap::new(),
            writes: Vec::new(),
            own_homes: HashMap::new(),
            stored_at: HashMap::new(),
            kept: HashMap::new(),
            results: Vec::new(),
            statements: Vec::new(),
            data_ranges: Vec::new(),
            statement_ranges: Vec::new(),
        }
    }

    fn run(mut self) -> Lifting<Lifted> {
        self.screen()?;
        self.choose_paths()?;
        let region = &self.evolution.region;
        self.places.retain(|_, (block, _)| region.is_live(*block));
        self.find_domains()?;
        self.find_arrays()?;
        self.form_statements()?;
        self.adopt_scoped_arrays()?;
        self.absorb_claims()?;
        let guard = self.build_guard()?;

        let (region, blocks) = (&self.evolution.region, &self.cfg.blocks);
        let entry = (region.sources(region.entry()).iter().map(|from| blocks[*from]).collect(), blocks[region.entry()]);
        let exit = (blocks[region.exit.0], blocks[region.exit.1]);
        let loops =
            region.blocks.iter().filter_map(|block| Some(self.cfg.closing_branch(self.cfg.loop_at(*block)?))).collect();
        let params = self.param_names();
        self.make_array_names_unique();
        let mut scop = Scop { params, context: self.context, arrays: self.arrays, statements: self.statements };
        scop.renumber();
        let (atoms, results) = (self.evolution.into_values(), self.results);
        Ok(Lifted { scop, params: self.params, atoms, handles: self.handles, guard, results, loops, entry, exit })
    }

    /// Rejects cheaply what the model cannot hold, and notes the role and the place of all else.
    fn screen(&mut self) -> Lifting<()> {
        for block in self.evolution.region.blocks.clone() {
            if let Some(branch) = self.cfg.loop_at(block).map(|id| self.cfg.closing_branch(id)) {
                let hints = [
                    "vectorize.",
                    "interleave.",
                    "distribute.",
                    "unroll_and_jam.",
                    "unroll.count",
                    "unroll.full",
                    "unroll.enable",
                ];
                if hints.iter().any(|hint| branch.has_loop_hint(&format!("llvm.loop.{hint}"))) {
                    return Err(Reason::Pragma.at(branch));
                }
            }
            for (instruction, index) in self.cfg.blocks[block].instructions().zip(0..) {
                self.roles.insert(instruction, screen::role(instruction, self.host)?);
                let moved = instruction
                    .address()
                    .map(|_| if instruction.ty().is_sized() { instruction } else { instruction.operand(0) });
                if moved.is_some_and(|own| own.ty().is_vector() && self.module.size_of(own.ty()) >= SMALLEST_VECTOR) {
                    return Err(Reason::Vectorized.at(instruction));
                }
                self.places.insert(instruction, (block, index));
                let crowded = instruction.is(crate::ir::Opcode::LLVMPHI) && index as usize > MOST_PHIS_IN_BLOCK;
                if crowded || self.places.len() > MOST_INSTRUCTIONS {
                    return Err(Reason::TooComplex.into());
                }
            }
        }
        Ok(())
    }

    /// The instructions that the model runs, in order, each with its block.
    fn instructions(&self) -> Vec<(Value, BlockId)> {
        let blocks = self.evolution.region.live_blocks().into_iter();
        blocks
            .flat_map(|block| self.cfg.blocks[block].instructions().map(move |instruction| (instruction, block)))
            .collect()
    }

    fn handle(&mut self, value: Value) -> u32 {
        intern(&mut self.handles.values, value)
    }

    fn type_of(&mut self, value: Value) -> Type {
        let ty = value.ty();
        match (ty.int_bits().filter(|bits| [1, 8, 16, 32, 64].contains(bits)), ty.float_bits()) {
            (Some(bits), _) => Type::Int(bits),
            (_, Some(bits)) => Type::Float(bits),
            _ if ty.is_pointer() => Type::Pointer(self.module.pointer_bits()),
            _ => Type::Other { handle: intern(&mut self.handles.types, ty), bytes: self.module.size_of(ty) as u32 },
        }
    }

    /// A local array that lives only inside the region has no memory while the new code runs: it becomes a temporary.
    fn adopt_scoped_arrays(&mut self) -> Lifting<()> {
        let markers: Vec<Value> =
            self.instructions().into_iter().map(|own| own.0).filter(|own| self.roles[own] == Role::Lifetime).collect();
        let object = |marker: &Value| marker.operands().last().map(|pointer| pointer.underlying_object());
        for marker in &markers {
            let marked = |family: &str| {
                markers.iter().any(|other| object(other) == object(marker) && other.calls_intrinsic(family))
            };
            let root = object(marker).map(|local| Atom::Pointer(self.evolution.id(local)));
            // The guard would load such a value before the region has stored it.
            let is_early = |own: &Obligation| matches!(&own.claim, Claim::Loads { atom, .. } if atom.any(&|part| Some(part) == root.as_ref()));
            if let Some(early) = self.evolution.owed().into_iter().find(is_early) {
                return Err(Reason::RetryAsData.at(early.source));
            }
            if object(marker).is_some_and(escapes) {
                return Err(Reason::Instruction.at(*marker));
            }
            let inside = |array: &usize| {
                self.layouts[*array].as_ref().is_some_and(|layout| Some(&layout.origin.root) == root.as_ref())
            };
            let arrays: Vec<usize> = (0..self.arrays.len()).filter(inside).collect();
            let mut accesses = self.statements.iter().flat_map(|statement| statement.body.accesses());
            let plain = |array: &usize| {
                self.arrays[*array].tables() == 0 && !accesses.any(|own| own.array == *array && own.is_indirect())
            };
            if !marked("lifetime.start") || !marked("lifetime.end") || arrays.len() > 1 || !arrays.iter().all(plain) {
                return Err(Reason::Instruction.at(*marker));
            }
            for array in arrays {
                self.arrays[array] = Array::temporary(self.arrays[array].name.clone(), self.arrays[array].element);
                self.layouts[array] = None;
            }
        }
        debug_assert!(
            self.arrays
                .iter()
                .zip(&self.layouts)
                .all(|(array, layout)| layout.is_some() == matches!(array.storage, Storage::Memory { .. }))
        );
        Ok(())
    }
}
