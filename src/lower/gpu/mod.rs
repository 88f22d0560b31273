//! Code for a GPU: launches with their blocks and threads, and the copies around them.

mod copies;
mod points;

use super::{Bound, Code, Lowering, Scope, Steps};
use crate::plan::{self, Loop, Placed, Result, Role};
use crate::scop::{Access, Affine, ArrayId};
pub(super) use copies::Device;
use points::Share;
use std::collections::BTreeMap;

/// Rows in shared memory are so much longer, which spreads a column over the banks and keeps vectors aligned.
pub const SHARED_PADDING_BYTES: i64 = 16;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Fills an array of the device with zeros.
    Clear(ArrayId),
    Transfer(Transfer),
    /// Ends the transfers of one array.
    Flush,
    Launch(Launch),
    /// In a launch: all threads of a block wait for each other.
    Barrier,
    /// Waits for the device. Until then, none of the program's memory has changed.
    Wait,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Send,
    /// From the device to a mirror of its memory on the host,
    Fetch,
    /// and from there to the program's own array.
    Place,
}

/// So many cells, from these on along the last subscript.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub direction: Direction,
    pub host: Access,
    pub device: Access,
    pub count: Affine,
    /// If data decides which cells are written, an array like the device's that says so. Only those are placed.
    pub marks: Option<ArrayId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    /// The counters that tell blocks apart, each with its first and last value. They do not depend on each other.
    pub blocks: Vec<(u32, [Bound; 2])>,
    /// The variable that numbers a block's threads, and how many there are.
    pub thread: u32,
    pub threads: i64,
    pub body: Code,
}

impl From<Step> for Code {
    fn from(step: Step) -> Code {
        Code::Gpu(Box::new(step))
    }
}

/// A launch that is being lowered.
pub(super) struct Launching {
    launch: Launch,
    /// What the host knows.
    host: Scope,
    /// For each array with a held cell, the register that stands for that.
    held: BTreeMap<ArrayId, ArrayId>,
    /// Whether each thread has one point and shares nothing, so that it can have loops of its own.
    is_solitary: bool,
    /// Whether the code is outside the loops that threads share, in a launch that has some.
    is_for_first_thread: bool,
    share: Share,
}

impl Lowering<'_> {
    fn launching(&mut self) -> &mut Launching {
        self.launching.as_mut().expect("the checker has found a launch around")
    }

    /// The body of a loop whose counter has been given a value.
    fn trip(
        &mut self,
        looped: &Loop,
        parts: &[Placed],
        work: fn(&mut Self, &Loop, &[Placed]) -> Result<Code>,
    ) -> Result<Code> {
        let inside: Vec<Placed> = parts.iter().map(|part| part.clone().within(&[looped], self.frames.len())).collect();
        self.enter_frame();
        let code = work(self, looped, &inside);
        self.frames.pop();
        code
    }

    fn body(&mut self, looped: &Loop, parts: &[Placed]) -> Result<Code> {
        self.sequence(&looped.body, parts)
    }

    pub(super) fn in_role(&mut self, looped: &Loop, role: &Role, parts: &[Placed]) -> Result<Code> {
        match role {
            Role::Launch(held) => self.launch(looped, held, parts),
            Role::Blocks => self.over_blocks(looped, parts),
            Role::Points(points) => self.over_points(looped, *points, parts),
            Role::Team(threads) => self.in_team(looped, *threads, parts),
            Role::Staging(boxes) => self.staging(looped, boxes, parts),
        }
    }

    fn launch(&mut self, looped: &Loop, held: &[ArrayId], parts: &[Placed]) -> Result<Code> {
        let (counter, thread, threads) = (self.frames.len() as u32, self.fresh(), looped.block_size());
        let has = |test: fn(&Role) -> bool| plan::loops(&looped.body).flat_map(|it| &it.role).any(test);
        let held = held.iter().map(|array| (*array, self.register_like(*array))).collect();
        self.launching = Some(Launching {
            launch: Launch { blocks: Vec::new(), thread, threads, body: Code::NOTHING },
            host: self.scope.clone(),
            held,
            is_solitary: !has(|role| matches!(role, Role::Staging(_) | Role::Points(plan::Points { copies: 2.., .. }))),
            is_for_first_thread: has(|role| matches!(role, Role::Team(_))),
            share: Share::default(),
        });
        let body = self.assuming(&Affine::counter(counter).equals(&0.into()), |this| {
            this.scope.known.push(counter);
            this.trip(looped, parts, Self::body)
        })?;
        let launch = self.launching.take().expect("it has been set").launch;
        let body = Code::sequence([Code::Let(counter, Affine::from(0).into()), body]);
        Ok(Step::Launch(Launch { body, ..launch }).into())
    }

    /// The grid is the box around the blocks that have work, and the others end at once.
    fn over_blocks(&mut self, looped: &Loop, parts: &[Placed]) -> Result<Code> {
        let (counter, host) = (self.frames.len() as u32, self.launching().host.clone());
        let inner = std::mem::replace(&mut self.scope, host);
        let outline = self.hull_of(parts, &looped.row);
        self.scope = inner;
        let range = outline.map(|hull| [hull.first, hull.last].map(|end| end.map(&|it| it.floor_div(looped.tile))))?;
        let (hull, start) = (self.hull_of(parts, &looped.row)?, Affine::counter(counter) * looped.tile);
        let test = [hull.holds(&(&start + (looped.tile - 1)), &start), hull.common.conditions].concat();
        let test: Vec<Affine> = test.iter().map(Affine::tightened).collect();
        self.launching().launch.blocks.push((counter, range));
        let body = self.assuming(&test, |this| {
            this.scope.known.push(counter);
            this.trip(looped, parts, Self::body)
        })?;
        Ok(Code::when(test, body))
    }

    /// A thread's number among those that share a loop. Neighbours differ in the innermost such loop.
    fn thread_along(&mut self, looped: &Loop) -> Affine {
        let inner: i64 = looped.perfect_nest()[1..].iter().map(|it| it.threads()).product();
        let Launch { thread, threads, .. } = self.launching().launch;
        let number = Affine::counter(thread).floor_div(inner);
        if inner * looped.threads() >= threads {
            number
        } else {
            &number - number.floor_div(looped.threads()) * looped.threads()
        }
    }

    fn in_team(&mut self, looped: &Loop, threads: i64, parts: &[Placed]) -> Result<Code> {
        let is_outermost = std::mem::take(&mut self.launching().is_for_first_thread);
        let (own, hull) = (self.thread_along(looped), self.hull_of(parts, &looped.row)?);
        let hull = super::Hull { first: hull.first.map(&|first| first + &own), ..hull };
        let steps = Steps { size: threads, is_aligned: false, mark: None };
        let code = self.scan(hull, steps, |this, counter| {
            let inside: Vec<Placed> =
                parts.iter().map(|part| part.clone().within(&[looped], counter as usize)).collect();
            this.body(looped, &inside)
        })?;
        if !is_outermost {
            return Ok(code);
        }
        self.launching().is_for_first_thread = true;
        let size: i64 = looped.perfect_nest().iter().map(|it| it.threads()).product();
        let Launch { thread, threads, .. } = self.launching().launch;
        let takes_part = Vec::from_iter((size < threads).then(|| -Affine::counter(thread) + (size - 1)));
        Ok(Code::sequence([Code::when(takes_part, code), Step::Barrier.into()]))
    }

    /// A part whose coordinates are all fixed, in a launch.
    pub(super) fn launched(&mut self, part: &Placed) -> Result<Code> {
        let code = self.for_each_point(part)?;
        let Launching { is_for_first_thread: true, launch, .. } = self.launching() else { return Ok(code) };
        Ok(Code::sequence([Code::when(vec![-Affine::counter(launch.thread)], code), Step::Barrier.into()]))
    }
}

impl Code {
    /// The launches, in the order in which they stand.
    pub fn launches(&self) -> Vec<&Launch> {
        let mut found = Vec::new();
        self.visit(&mut |code| found.extend(if let Some(Step::Launch(it)) = code.as_step() { Some(it) } else { None }));
        found
    }

    pub fn as_step(&self) -> Option<&Step> {
        if let Code::Gpu(step) = self { Some(step) } else { None }
    }

    pub fn has_barrier(&self) -> bool {
        let mut found = false;
        self.visit(&mut |code| found |= code.as_step() == Some(&Step::Barrier));
        found
    }
}
