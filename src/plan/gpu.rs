//! How the loops of an order are mapped to a GPU, after PPCG (Verdoolaege and others, TACO 2013).
//!
//! Loops outside any launch run on the host. Inside one, a loop without a role is run by each thread for itself.

use super::{Loop, Node, PartId, Placed, Window, nodes};
use crate::scop::{ArrayId, NodeId, Scop};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// A loop of one trip, whose body is one kernel. The arrays have one cell in each thread, and it stays in a register.
    Launch(Vec<ArrayId>),
    /// Each trip is a block of threads. These loops come first in a launch.
    Blocks,
    /// The points of a block's tile along the same row. These loops come right after those over blocks.
    Points(Points),
    /// So many of a block's threads share the trips, and all wait for each other after the outermost such loop. What
    /// lies outside these loops is done by the first thread.
    Team(i64),
    /// Each trip starts with the block's threads copying some operands to shared memory.
    Staging(Vec<Staged>),
}

/// Each of some threads takes `copies` points, in runs of `together` neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Points {
    pub threads: i64,
    pub copies: i64,
    pub together: i64,
}

/// Some reads of one array, and the box in shared memory that holds their cells.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Staged {
    pub reads: Vec<(PartId, NodeId)>,
    /// One for each subscript, in the order of the layout.
    pub windows: Vec<Window>,
}

impl Points {
    pub fn tile(self) -> i64 {
        self.threads * self.copies
    }
}

impl Staged {
    pub fn cells(&self) -> i64 {
        self.windows.iter().flat_map(|window| &window.span).map(|span| span.count).product()
    }
}

impl Loop {
    /// A kernel.
    pub fn launch(held: Vec<ArrayId>, body: Vec<Node>) -> Loop {
        Loop::new(super::parts(&body).into_iter().map(|part| (part, 0.into())).collect(), 1, body)
            .as_a(Role::Launch(held))
    }

    pub fn as_a(self, role: Role) -> Loop {
        Loop { role: Some(role), ..self }
    }

    pub fn is_launch(&self) -> bool {
        matches!(self.role, Some(Role::Launch(_)))
    }

    pub fn points(&self) -> Option<Points> {
        if let Some(Role::Points(points)) = self.role { Some(points) } else { None }
    }

    /// Whether different threads of a GPU make its trips.
    pub fn is_spread(&self) -> bool {
        matches!(self.role, Some(Role::Blocks | Role::Points(_) | Role::Team(_)))
    }

    /// The threads of a block that share its trips.
    pub fn threads(&self) -> i64 {
        match self.role {
            Some(Role::Points(Points { threads, .. }) | Role::Team(threads)) => threads,
            _ => 1,
        }
    }

    /// For a launch: itself, its loops over blocks and those over their points.
    pub fn grid(&self) -> Vec<&Loop> {
        let is_grid = |it: &&Loop| matches!(it.role, Some(Role::Launch(_) | Role::Blocks | Role::Points(_)));
        self.perfect_nest().into_iter().take_while(is_grid).collect()
    }

    /// For a launch: the threads of each block.
    pub fn block_size(&self) -> i64 {
        let sizes = nodes(&self.body).into_iter().map(|(around, _)| around.iter().map(|it| it.threads()).product());
        sizes.max().unwrap_or(1)
    }
}

/// Each launch of an order, with the host's loops around it.
pub fn launches(order: &[Node]) -> Vec<(Vec<&Loop>, &Loop)> {
    let loops = nodes(order).into_iter().filter_map(|(around, node)| Some((around, node.as_loop()?)));
    loops.filter(|(_, looped)| looped.is_launch()).collect()
}

impl Placed {
    /// The instances of a part that all threads of a block run in one trip of some loops.
    pub fn in_block(scop: &Scop, id: PartId, loops: &[&Loop]) -> Placed {
        let (mut part, numbered) = (Placed::new(scop, id), loops.iter().zip(0..));
        numbered.filter(|(looped, _)| looped.points().is_none()).for_each(|(looped, at)| part.enter(looped, at));
        part
    }
}
