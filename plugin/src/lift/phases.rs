//! The phases of lifting. Each borrows what earlier ones have found, and changes only its own results and the `Space`.

use super::control::Control;
use super::homes::{Clock, Home, Write};
use super::locals::Locals;
use super::screen::Screened;
use super::{Approach, Handles, Lifting, arrays, bounds};
use crate::evolution::{Atom, Evolution, Poly};
use crate::ir::{BlockId, Cfg, Host, LoopId, Module, Value};
use hedra::scop::{Access, Affine, Array, ArrayId, IndexVec, NodeId, Solver, Statement};
use std::collections::HashMap;

/// Turns values into affine expressions, and owns the parameters that this takes.
pub struct Space<'a> {
    pub evolution: Evolution<'a>,
    pub cfg: &'a Cfg,
    pub solver: &'a mut Solver,
    pub params: Vec<Poly>,
    pub context: Vec<Affine>,
    /// Where each loop's coordinate starts.
    pub origins: HashMap<LoopId, Poly>,
    /// The loops whose variables count down.
    pub descending: Vec<LoopId>,
    pub spans: HashMap<(Vec<Affine>, Affine), bounds::Span>,
}

impl<'a> Space<'a> {
    pub fn new(evolution: Evolution<'a>, solver: &'a mut Solver) -> Self {
        let (params, context, origins, spans) = Default::default();
        Space { cfg: evolution.cfg, evolution, solver, params, context, origins, descending: Vec::new(), spans }
    }

    /// The instructions that the model runs, in order, each with its block.
    pub fn instructions(&self) -> Vec<(Value, BlockId)> {
        let of = |block: BlockId| self.cfg.blocks[block].instructions().map(move |instruction| (instruction, block));
        self.evolution.region.live_blocks().into_iter().flat_map(of).collect()
    }
}

/// Finds where each block runs.
pub struct Tracer<'p, 'a> {
    pub space: &'p mut Space<'a>,
    pub cfg: &'a Cfg,
    pub approach: &'p Approach,
    pub control: Control,
}

/// The arrays, and the cells that loads and stores go to.
#[derive(Default)]
pub struct Memory {
    pub arrays: IndexVec<ArrayId, Array>,
    /// For each array in the program's memory.
    pub layouts: IndexVec<ArrayId, Option<arrays::Layout>>,
    /// For each table of pointers: its root, its level, and its stride.
    pub tables: Vec<(Atom, usize, i128)>,
    pub located: HashMap<Value, Lifting<arrays::Cases>>,
    /// Whether some array has another shape if `Shape::with_unrolled_rows` is asked.
    pub has_unrolled_rows: bool,
}

impl Memory {
    pub fn add_array(&mut self, array: Array, layout: Option<arrays::Layout>) -> ArrayId {
        self.layouts.push(layout);
        self.arrays.push(array)
    }

    pub fn instructions_of(&self, array: ArrayId) -> Vec<Value> {
        self.layouts[array].as_ref().map_or(Vec::new(), |layout| layout.instructions.clone())
    }
}

/// Finds the `Memory`.
pub struct Locator<'p, 'a> {
    pub space: &'p mut Space<'a>,
    pub module: Module,
    pub approach: &'p Approach,
    pub screened: &'p Screened,
    pub control: &'p Control,
    pub handles: &'p mut Handles,
    pub memory: &'p mut Memory,
}

/// For each node that a subscript uses as data, its range if that is narrow.
pub type DataRanges = Vec<(NodeId, Option<(i64, i64)>)>;

pub struct Formed {
    pub statements: Vec<Statement>,
    pub statement_ranges: Vec<DataRanges>,
    /// The values that are used after the region.
    pub results: Vec<Value>,
}

/// Forms the statements, and adds the temporaries that they need to the `Memory`.
pub struct Former<'p, 'a> {
    pub space: &'p mut Space<'a>,
    pub cfg: &'a Cfg,
    pub module: Module,
    pub approach: &'p Approach,
    pub screened: &'p Screened,
    pub control: &'p Control,
    pub handles: &'p mut Handles,
    pub memory: &'p mut Memory,
    pub writes: Vec<Write>,
    /// The cells that hold each value: because it was loaded from there, or stored there, or has a temporary.
    pub own_homes: HashMap<Value, Vec<Home>>,
    pub stored_at: HashMap<Value, Vec<Home>>,
    pub kept: HashMap<Value, Access>,
    pub results: Vec<Value>,
    pub data_ranges: DataRanges,
}

impl<'p, 'a> Former<'p, 'a> {
    pub fn after(Locator { space, module, approach, screened, control, handles, memory }: Locator<'p, 'a>) -> Self {
        let (cfg, (writes, own_homes, stored_at, kept, results, data_ranges)) = (space.cfg, Default::default());
        Former {
            space,
            cfg,
            module,
            approach,
            screened,
            control,
            handles,
            memory,
            writes,
            own_homes,
            stored_at,
            kept,
            results,
            data_ranges,
        }
    }

    /// Bulk copies are located only once the other accesses have given their arrays a shape.
    pub fn locator(&mut self) -> Locator<'_, 'a> {
        let Former { module, approach, screened, control, .. } = *self;
        Locator { space: self.space, module, approach, screened, control, handles: self.handles, memory: self.memory }
    }

    pub fn clock(&self) -> Clock<'_> {
        Clock { region: &self.space.evolution.region, cfg: self.cfg, places: &self.screened.places }
    }
}

/// Builds the guard, and finds the local arrays that it need not cover.
pub struct Sentry<'p, 'a> {
    pub space: &'p mut Space<'a>,
    pub cfg: &'a Cfg,
    pub host: Host,
    pub module: Module,
    pub screened: &'p Screened,
    pub control: &'p Control,
    pub memory: &'p Memory,
    pub formed: &'p Formed,
    pub locals: Locals,
}

impl Sentry<'_, '_> {
    pub fn clock(&self) -> Clock<'_> {
        Clock { region: &self.space.evolution.region, cfg: self.cfg, places: &self.screened.places }
    }
}
