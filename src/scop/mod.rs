//! The model of a loop nest: statements, arrays and accesses, free of LLVM.

mod affine;
mod body;
mod parse;
mod print;
mod relations;
mod solver;
mod verify;

pub use affine::{Affine, Var};
pub use body::*;
pub use relations::polyhedron;
pub use solver::{Range, Solver, affine_of, all, constraints_of, row_in, with_divisions};

pub use index_vec::IndexVec;
use std::cmp::Ordering;

index_vec::define_index_type! {
    /// A statement of a SCoP.
    pub struct StatementId = usize;
    DISPLAY_FORMAT = "S{}";
    DEFAULT = StatementId::new(0);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// The program's own memory, from the pointer in parameter `base`.
    ///
    /// With `n + 1` offsets, each of the first `n` subscripts selects a pointer in a table, which is loaded; an
    /// offset is added in bytes before each such step, and before the remaining subscripts.
    Memory { base: u32, offsets: Vec<Affine> },
    /// A value that the original keeps in registers or in a reused buffer, with a cell for every iteration that
    /// makes a new one. Lowering decides how few cells it really needs.
    Temporary,
    /// A slot for a value that is used after the nest.
    Result(u32),
    /// After lowering: scratch memory, private to each thread or not.
    Scratch { elements: Vec<Affine>, per_thread: bool },
    /// After lowering: memory that the threads of one block of a GPU share.
    Shared { elements: Vec<i64> },
    /// After lowering: a scalar or a vector that stays in a register.
    Register { lanes: u32 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    pub name: String,
    pub element: Type,
    /// For `Memory`, the bytes that one step of each subscript moves, in terms of the parameters. Different
    /// subscripts of an array that is written name different bytes, as do different arrays if either is written.
    pub strides: Vec<Affine>,
    /// For rows that differ in length, so many bytes times the square of the first subscript are added too.
    pub curvature: i64,
    pub storage: Storage,
    /// The alignment in bytes that every access is known to have.
    pub alignment: u32,
    /// Whether anything can read it after the nest.
    pub live_after: bool,
}

impl Array {
    pub fn temporary(name: String, element: Type) -> Array {
        Array {
            name,
            element,
            strides: Vec::new(),
            curvature: 0,
            storage: Storage::Temporary,
            alignment: 1,
            live_after: false,
        }
    }

    pub fn is_register(&self) -> bool {
        matches!(self.storage, Storage::Register { .. })
    }

    /// How many of the leading subscripts go through tables of pointers.
    pub fn tables(&self) -> usize {
        if let Storage::Memory { offsets, .. } = &self.storage { offsets.len() - 1 } else { 0 }
    }

    /// How many of the leading subscripts move an address by no fixed step.
    pub fn uneven_subscripts(&self) -> usize {
        self.tables() + usize::from(self.curvature != 0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    /// The original order: instance `i` runs at time `(position[0], i[0], position[1], ..., position[depth])`.
    /// Statements with the same position have disjoint domains.
    pub position: Vec<u32>,
    pub domain: Vec<Affine>,
    pub body: Body,
    /// The source line, or 0.
    pub line: u32,
}

impl Statement {
    pub fn depth(&self) -> usize {
        self.position.len() - 1
    }

    /// The loops around it, by their places.
    pub fn loops(&self) -> &[u32] {
        &self.position[..self.depth()]
    }

    /// The coordinates of an instance.
    pub fn dims(&self) -> Vec<Affine> {
        (0..self.depth()).map(Affine::dim).collect()
    }

    pub fn innermost(&self) -> Option<Var> {
        self.depth().checked_sub(1).map(|dim| Var::Dim(dim as u32))
    }

    /// When an instance runs.
    pub fn time(&self) -> Vec<Affine> {
        itertools::interleave(self.position.iter().map(|rank| i64::from(*rank).into()), self.dims()).collect()
    }
}

/// The number of loops around both positions.
pub fn shared_loops(first: &[u32], second: &[u32]) -> usize {
    let loops = |position: &[u32]| position.len() - 1;
    first[..loops(first)].iter().zip(&second[..loops(second)]).take_while(|(a, b)| a == b).count()
}

/// The disjoint ways in which an instance at `first` runs strictly before one at `second`, given their coordinates.
/// Each comes with the loop that tells them apart; the last may have none.
pub fn precedence(
    first: (&[u32], &dyn Fn(usize) -> Affine),
    second: (&[u32], &dyn Fn(usize) -> Affine),
) -> Vec<(Option<usize>, Vec<Affine>)> {
    let shared = shared_loops(first.0, second.0);
    let (mut ways, mut equal) = (Vec::new(), Vec::new());
    for level in 0..shared {
        let distance = second.1(level) - first.1(level);
        if distance.as_constant().is_none_or(|distance| distance > 0) {
            ways.push((Some(level), all(&[&equal, &[&distance - 1]])));
        }
        equal.extend(distance.equals(&0.into()));
    }
    if first.0[shared].cmp(&second.0[shared]) == Ordering::Less {
        ways.push((None, equal));
    }
    ways
}

/// A static control part: loops whose bounds and subscripts are affine.
#[derive(Clone, Debug, Default)]
pub struct Scop {
    /// A name for each parameter.
    pub params: Vec<String>,
    /// What is known about the parameters whenever the new code runs.
    pub context: Vec<Affine>,
    pub arrays: IndexVec<ArrayId, Array>,
    /// In the order of their positions.
    pub statements: IndexVec<StatementId, Statement>,
}

impl Scop {
    pub fn is_written(&self, array: ArrayId) -> bool {
        self.statements.iter().any(|statement| statement.body.target.array == array)
    }

    /// The statements that read or write an array, in order.
    pub fn users(&self, array: ArrayId) -> Vec<StatementId> {
        self.statements.indices().filter(|id| self.body(*id).accesses_of(array).next().is_some()).collect()
    }

    /// The statements that write an array, in order.
    pub fn writers(&self, array: ArrayId) -> Vec<StatementId> {
        self.statements.indices().filter(|id| self.body(*id).target.array == array).collect()
    }

    pub fn accesses_of(&self, array: ArrayId) -> impl Iterator<Item = &Access> {
        self.statements.iter().flat_map(move |statement| statement.body.accesses_of(array))
    }

    /// The accesses of some statements, each with its statement.
    pub fn accesses_in(&self, statements: Vec<StatementId>) -> impl Iterator<Item = (StatementId, &Access)> {
        statements.into_iter().flat_map(|id| self.body(id).accesses().map(move |access| (id, access)))
    }

    /// The size of an array's elements.
    pub fn bytes(&self, array: ArrayId) -> i64 {
        self.arrays[array].element.bytes()
    }

    /// The number of an array's subscripts, if it is in use.
    pub fn rank(&self, array: ArrayId) -> usize {
        self.accesses_of(array).next().map_or(0, |access| access.subscripts.len())
    }

    /// Whether data decides where some access to an array goes.
    pub fn is_indirect(&self, array: ArrayId) -> bool {
        self.accesses_of(array).any(Access::is_indirect)
    }

    pub fn body(&self, statement: StatementId) -> &Body {
        &self.statements[statement].body
    }

    /// The number of loops around both statements.
    pub fn shared_loops(&self, first: StatementId, second: StatementId) -> usize {
        shared_loops(&self.statements[first].position, &self.statements[second].position)
    }

    pub fn is_temporary(&self, array: ArrayId) -> bool {
        self.arrays[array].storage == Storage::Temporary
    }

    pub fn depth(&self) -> usize {
        self.statements.iter().map(Statement::depth).max().unwrap_or(0)
    }

    /// A statement's domain within the context.
    pub fn instances(&self, statement: StatementId) -> Vec<Affine> {
        all(&[&self.statements[statement].domain, &self.context])
    }

    /// Sorts the statements and numbers their positions from 0 at each level, which keeps the order.
    pub fn renumber(&mut self) {
        self.statements.sort_by(|a, b| a.position.cmp(&b.position));
        let (mut old, mut new): (Vec<u32>, Vec<u32>) = (Vec::new(), Vec::new());
        for statement in &mut self.statements {
            let same = old.iter().zip(&statement.position).take_while(|(a, b)| a == b).count();
            new.truncate(same + 1);
            new.iter_mut().skip(same).for_each(|rank| *rank += 1);
            new.resize(statement.position.len(), 0);
            old = std::mem::replace(&mut statement.position, new.clone());
        }
    }

    /// Whether the first and the last outermost loop pass, without reuse, through arrays that other outermost loops
    /// pass through as well. Only then can fusing them save traffic.
    pub fn has_shared_stream(&self) -> bool {
        let streams = |statement: &Statement| -> Vec<(u32, ArrayId)> {
            let through = |access: &&Access| (0..statement.depth() as u32).all(|dim| access.uses(&Var::Dim(dim)));
            statement.body.accesses().filter(through).map(|access| (statement.position[0], access.array)).collect()
        };
        let deepest = self.statements.iter().filter(|statement| statement.depth() == self.depth());
        let streams: Vec<(u32, ArrayId)> = deepest.flat_map(streams).collect();
        let shares =
            |outer: u32| streams.iter().any(|a| a.0 == outer && streams.iter().any(|b| b.0 != outer && a.1 == b.1));
        let mut loops =
            self.statements.iter().filter(|statement| statement.depth() > 0).map(|statement| statement.position[0]);
        loops.next().is_some_and(shares) && loops.next_back().is_some_and(shares)
    }

    /// Whether calls can store different values in `errno`, so that it matters which comes last.
    pub fn errno_is_ordered(&self) -> bool {
        self.statements.iter().fold(0, |set, statement| set | statement.body.errno()).count_ones() > 1
    }
}
