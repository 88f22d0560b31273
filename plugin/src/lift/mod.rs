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
mod locals;
mod names;
mod obstacle;
mod operations;
mod screen;
mod shape;
mod slice;
mod statements;
mod tables;
mod variables;

pub use affine::polynomial;
pub use bounds::interval;
pub use discover::{Chain, chains};
pub use guard::{Check, Extent, Step};
pub use obstacle::{Lifting, Obstacle, Reason};
pub use operations::{Harmless, LARGEST_VALUE, harmless_operand};
pub use screen::is_square_root;
pub use tables::Entries;

use crate::evolution::{Atom, Evolution, Poly, Region};
use crate::ir::{Block, BlockId, Cfg, Host, LoopId, Module, Ty, Value};
use hedra::scop::{Access, Affine, Array, ArrayId, IndexVec, NodeId, Scop, Solver, Statement, Type};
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
    /// The markers that must go, since new code uses their arrays and passes them by.
    pub lifetime_markers: Vec<Value>,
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
struct Approach {
    arithmetic: Arithmetic,
    /// Branches that guard no loop are all taken to depend on data.
    prefers_predicates: bool,
    /// The local arrays that get one subscript.
    flat_locals: HashSet<Value>,
}

/// For each node that a subscript uses as data, its range if that is narrow.
type DataRanges = Vec<(NodeId, Option<(i64, i64)>)>;

struct Lifter<'a> {
    evolution: Evolution<'a>,
    cfg: &'a Cfg,
    host: Host,
    module: Module,
    solver: &'a mut Solver,
    approach: Approach,
    handles: Handles,
    roles: HashMap<Value, Role>,
    /// The block and the index in it of each instruction that the model runs.
    places: HashMap<Value, (BlockId, u32)>,

    params: Vec<Poly>,
    context: Vec<Affine>,
    origins: HashMap<LoopId, Poly>,
    control: control::Control,
    spans: HashMap<(Vec<Affine>, Affine), bounds::Span>,

    arrays: IndexVec<ArrayId, Array>,
    /// For each array in the program's memory.
    layouts: IndexVec<ArrayId, Option<arrays::Layout>>,
    /// For each table of pointers: its root, its level, and its stride.
    tables: Vec<(Atom, usize, i128)>,
    located: HashMap<Value, Lifting<arrays::Cases>>,
    locals: locals::Locals,

    writes: Vec<homes::Write>,
    own_homes: HashMap<Value, Vec<homes::Home>>,
    stored_at: HashMap<Value, Vec<homes::Home>>,
    kept: HashMap<Value, Access>,
    results: Vec<Value>,
    statements: Vec<Statement>,
    data_ranges: DataRanges,
    statement_ranges: Vec<DataRanges>,
}

const MOST_TRIES: usize = 4;

pub fn lift(region: &Region, arithmetic: Arithmetic, host: Host, solver: &mut Solver) -> Lifting<Lifted> {
    let (mut data_loads, mut approach) = (HashSet::new(), Approach { arithmetic, ..Approach::default() });
    let mut first_obstacle = None;
    for _ in 0..MOST_TRIES {
        let lifter = Lifter::new(Evolution::new(region.clone(), data_loads.clone()), host, solver, approach.clone());
        let obstacle = match lifter.run() {
            Ok(lifted) => return Ok(lifted),
            Err(obstacle) => obstacle,
        };
        match (&obstacle.reason, obstacle.at) {
            (Reason::RetryAsData, Some(load)) if data_loads.insert(load) => {
                first_obstacle.get_or_insert(Reason::ConditionalLoad.at(load));
            }
            (Reason::RetryWithPredicates, _) if !approach.prefers_predicates => approach.prefers_predicates = true,
            (Reason::RetryFlat, Some(local)) if approach.flat_locals.insert(local) => {}
            _ => return Err(first_obstacle.unwrap_or(obstacle)),
        }
    }
    Err(first_obstacle.unwrap_or(Reason::TooComplex.into()))
}

impl<'a> Lifter<'a> {
    fn new(evolution: Evolution<'a>, host: Host, solver: &'a mut Solver, approach: Approach) -> Self {
        Lifter {
            cfg: evolution.cfg,
            module: evolution.cfg.function.module(),
            evolution,
            host,
            solver,
            approach,
            handles: Handles::default(),
            roles: HashMap::new(),
            places: HashMap::new(),
            params: Vec::new(),
            context: Vec::new(),
            origins: HashMap::new(),
            control: control::Control::default(),
            spans: HashMap::new(),
            arrays: IndexVec::new(),
            layouts: IndexVec::new(),
            tables: Vec::new(),
            located: HashMap::new(),
            locals: locals::Locals::default(),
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
        self.sort_locals()?;
        self.absorb_claims()?;
        let guard = self.build_guard()?;
        self.make_locals_temporary();
        let is_bound_to_thread = self.is_bound_to_thread();

        let (region, blocks) = (&self.evolution.region, &self.cfg.blocks);
        let entry = (region.sources(region.entry()).iter().map(|from| blocks[*from]).collect(), blocks[region.entry()]);
        let exit = (blocks[region.exit.0], blocks[region.exit.1]);
        let loops =
            region.blocks.iter().filter_map(|block| Some(self.cfg.closing_branch(self.cfg.loop_at(*block)?))).collect();
        let params = self.param_names();
        self.make_array_names_unique();
        let mut scop = Scop { params, context: self.context, arrays: self.arrays, statements: self.statements.into() };
        scop.renumber();
        let (atoms, results) = (self.evolution.into_values(), self.results);
        Ok(Lifted {
            scop,
            params: self.params,
            atoms,
            handles: self.handles,
            guard,
            results,
            loops,
            entry,
            exit,
            lifetime_markers: self.locals.markers,
            is_bound_to_thread,
        })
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
        self.model_type(value.ty())
    }

    fn model_type(&mut self, ty: Ty) -> Type {
        match (ty.int_bits().filter(|bits| [1, 8, 16, 32, 64].contains(bits)), ty.float_bits()) {
            (Some(bits), _) => Type::Int(bits),
            (_, Some(bits)) => Type::Float(bits),
            _ if ty.is_pointer() => Type::Pointer(self.module.pointer_bits()),
            _ => Type::Other { handle: intern(&mut self.handles.types, ty), bytes: self.module.size_of(ty) as u32 },
        }
    }
}
