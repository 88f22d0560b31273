//! What one statement instance computes: a graph of operations that ends in one store.

use super::{Affine, Var};
use serde::{Deserialize, Serialize};
use serde_with::{DeserializeFromStr, SerializeDisplay};

index_vec::define_index_type! {
    /// An array of a SCoP.
    pub struct ArrayId = usize;
    DISPLAY_FORMAT = "{}";
}
pub type NodeId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Type {
    Int(u32),
    /// An IEEE type of 32 or 64 bits.
    Float(u32),
    Pointer(u32),
    /// A type that has no vector form, by the front end's handle.
    Other {
        handle: u32,
        bytes: u32,
    },
}

impl Type {
    pub const BOOL: Type = Type::Int(1);
    pub const INDEX: Type = Type::Int(64);

    pub fn bytes(self) -> i64 {
        i64::from(match self {
            Type::Int(bits) | Type::Float(bits) | Type::Pointer(bits) => bits.div_ceil(8).next_power_of_two(),
            Type::Other { bytes, .. } => bytes,
        })
    }
}

/// An operator that may be applied to its operands in any order and grouping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fold {
    Add,
    Multiply,
    And,
    Or,
    Xor,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
}

/// What the optimizer knows of an operation: enough to price it and to move it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    /// Integer arithmetic, logic, comparisons and selections.
    Simple,
    Convert,
    Multiply,
    /// Floating-point addition, multiplication, or both fused.
    Arithmetic,
    /// Floating-point division and square root.
    Divide,
    /// Integer division, which can trap and has no vector form.
    Trapping,
    /// A call that runs once for each lane.
    Call,
    /// A call that has a vector form in the user's vector library.
    VectorCall,
    /// A part of the result of a call that is made only when a complex product has come out as NaN.
    Rescue,
}

/// The values that a call may store in `errno`, as a set of bits.
pub type Errno = u8;
pub const ERRNO_DOMAIN: Errno = 1;
pub const ERRNO_RANGE: Errno = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Op {
    /// A copy of an operation of the source program, by the front end's handle.
    Source {
        handle: u32,
        class: Class,
        fold: Option<Fold>,
        errno: Errno,
    },
    /// Logical operations that look at their second operand only when the first leaves the answer open.
    And,
    Or,
    Not,
    Select,
    /// Wrapping integer arithmetic.
    Add,
    Multiply,
    /// Sign extension or truncation to the node's type.
    Resize,
    /// A pointer plus a number of bytes.
    Offset,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Access {
    pub array: ArrayId,
    pub subscripts: Vec<Affine>,
}

impl Access {
    pub fn map(&self, change: &dyn Fn(&Affine) -> Affine) -> Access {
        Access { array: self.array, subscripts: self.subscripts.iter().map(change).collect() }
    }

    pub fn uses(&self, var: &Var) -> bool {
        self.subscripts.iter().any(|subscript| subscript.uses(var))
    }

    pub fn uses_dim(&self, dim: usize) -> bool {
        self.uses(&Var::Dim(dim as u32))
    }

    pub fn is_indirect(&self) -> bool {
        self.subscripts.iter().any(Affine::has_data)
    }

    /// The constraints under which both may name the same element of one array.
    pub fn meets(&self, other: &Access) -> Vec<Affine> {
        let known = self.subscripts.iter().zip(&other.subscripts).filter(|(a, b)| !a.has_data() && !b.has_data());
        known.flat_map(|(a, b)| a.equals(b)).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A constant or a value from before the nest, by the front end's handle.
    Input(u32),
    /// The pointer that a parameter holds.
    Base(u32),
    Index(Affine),
    /// Whether the expression is not negative.
    Holds(Affine),
    Read(Access),
    Apply(Op, Vec<NodeId>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    pub kind: Kind,
    pub ty: Type,
    /// A condition without which the node must not touch memory, trap or call.
    pub when: Option<NodeId>,
}

impl Node {
    /// The nodes that must be computed first.
    pub fn needs(&self) -> Vec<NodeId> {
        let mut needs: Vec<NodeId> = self.when.into_iter().collect();
        match &self.kind {
            Kind::Apply(_, operands) => needs.extend(operands),
            _ => needs.extend(data_of(self.expressions())),
        }
        needs
    }

    pub fn read(&self) -> Option<&Access> {
        if let Kind::Read(access) = &self.kind { Some(access) } else { None }
    }

    pub fn class(&self) -> Option<Class> {
        match self.kind {
            Kind::Apply(Op::Source { class, .. }, _) => Some(class),
            Kind::Apply(Op::Multiply, _) => Some(Class::Multiply),
            Kind::Apply(..) | Kind::Index(_) | Kind::Holds(_) => Some(Class::Simple),
            Kind::Input(_) | Kind::Base(_) | Kind::Read(_) => None,
        }
    }

    pub fn errno(&self) -> Errno {
        if let Kind::Apply(Op::Source { errno, .. }, _) = self.kind { errno } else { 0 }
    }

    /// The expressions in the node itself.
    pub fn expressions(&self) -> &[Affine] {
        match &self.kind {
            Kind::Index(expression) | Kind::Holds(expression) => std::slice::from_ref(expression),
            Kind::Read(access) => &access.subscripts,
            _ => &[],
        }
    }
}

fn data_of(expressions: &[Affine]) -> Vec<NodeId> {
    let mut nodes = Vec::new();
    for expression in expressions {
        expression.visit(&mut |var| {
            if let Var::Data(node) = var {
                nodes.push(*node as NodeId);
            }
        });
    }
    nodes
}

/// One read of a body, or its store.
#[derive(Clone, Copy)]
pub struct Touch<'a> {
    /// The node that is read or stored.
    pub node: NodeId,
    pub access: &'a Access,
    pub ty: Type,
    pub writes: bool,
    /// Whether data decides if it happens.
    pub is_conditional: bool,
}

/// Invariant: each node comes after those that it needs. All reads happen before the store.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Body {
    pub nodes: Vec<Node>,
    pub target: Access,
    pub value: NodeId,
    /// The condition of a store that depends on data, which makes it a may-write.
    pub when: Option<NodeId>,
}

impl Body {
    /// `target = source`.
    pub fn copy(target: Access, source: Access, ty: Type) -> Body {
        Body { nodes: vec![Node { kind: Kind::Read(source), ty, when: None }], target, value: 0, when: None }
    }

    pub fn reads(&self) -> impl Iterator<Item = (NodeId, &Access)> {
        self.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.read()?)))
    }

    /// The reads, and then the store.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.reads().map(|(_, access)| access).chain([&self.target])
    }

    pub fn store(&self) -> Touch<'_> {
        Touch {
            node: self.value,
            access: &self.target,
            ty: self.ty(),
            writes: true,
            is_conditional: self.when.is_some(),
        }
    }

    /// The reads and then the store, each with how it is made.
    pub fn touches(&self) -> impl Iterator<Item = Touch<'_>> {
        let load = |(node, access): (NodeId, _)| {
            let Node { ty, when, .. } = self.nodes[node];
            Touch { node, access, ty, writes: false, is_conditional: when.is_some() }
        };
        self.reads().map(load).chain([self.store()])
    }

    pub fn accesses_of(&self, array: ArrayId) -> impl Iterator<Item = &Access> {
        self.accesses().filter(move |access| access.array == array)
    }

    pub fn loads(&self, cell: &Access) -> bool {
        self.reads().any(|(_, read)| read == cell)
    }

    /// The type of what is stored.
    pub fn ty(&self) -> Type {
        self.nodes[self.value].ty
    }

    /// Whether all its values have a vector form.
    pub fn has_vectors(&self) -> bool {
        self.nodes.iter().all(|node| !matches!(node.ty, Type::Other { .. }))
    }

    /// Whether the target is surely written, and at a known place.
    pub fn must_write(&self) -> bool {
        self.when.is_none() && !self.target.is_indirect()
    }

    /// How many coordinates the subscripts mention. Of the cases of one statement, those at clamped borders have fewer.
    pub fn variety(&self) -> usize {
        let subscripts = self.accesses().flat_map(|access| &access.subscripts);
        subscripts.map(|own| own.usual().part(|var| matches!(var, Var::Dim(_))).terms().len()).sum()
    }

    /// The body where each choice that depends on `var` goes its usual way, and the constraints under which all do.
    pub fn usually_along(&self, var: &Var) -> (Body, Vec<Affine>) {
        let tests = std::cell::RefCell::new(Vec::new());
        let body = self.map(&|own| own.usually(&|test| test.uses(var), &mut tests.borrow_mut()));
        (body, tests.into_inner())
    }

    /// The source's tests on data that some node is under, each with whether it must hold or fail.
    pub fn tests(&self) -> impl Iterator<Item = (Op, bool)> {
        let test = |id: NodeId, holds: bool| match self.nodes[id].kind {
            Kind::Apply(op @ Op::Source { .. }, _) => Some((op, holds)),
            _ => None,
        };
        let mut conditions: Vec<NodeId> = self.nodes.iter().filter_map(|node| node.when).collect();
        conditions.dedup();
        conditions.into_iter().filter_map(move |id| match &self.nodes[id].kind {
            Kind::Apply(Op::Not, of) => test(of[0], false),
            _ => test(id, true),
        })
    }

    /// The body as if each condition on data held.
    pub fn unconditional(&self) -> Body {
        let nodes = self.nodes.iter().map(|node| Node { when: None, ..node.clone() }).collect();
        Body { nodes, when: None, ..self.clone() }.pruned()
    }

    pub fn errno(&self) -> Errno {
        self.nodes.iter().fold(0, |set, node| set | node.errno())
    }

    pub fn map(&self, change: &dyn Fn(&Affine) -> Affine) -> Body {
        let mut body = self.map_accesses(&|access| access.map(change));
        for node in &mut body.nodes {
            if let Kind::Index(expression) | Kind::Holds(expression) = &mut node.kind {
                *expression = change(expression);
            }
        }
        body
    }

    pub fn map_accesses(&self, change: &dyn Fn(&Access) -> Access) -> Body {
        let mut body = self.clone();
        body.target = change(&self.target);
        for node in &mut body.nodes {
            if let Kind::Read(access) = &mut node.kind {
                *access = change(access);
            }
        }
        body
    }

    /// For each node, whether its value depends on `var`.
    pub fn varying(&self, var: &Var) -> Vec<bool> {
        let mut varying: Vec<bool> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let own = node.expressions().iter().any(|expression| expression.uses(var));
            varying.push(own || node.needs().iter().any(|need| varying[*need]));
        }
        varying
    }

    /// The nodes that the store needs directly.
    pub fn roots(&self) -> Vec<NodeId> {
        [self.value].into_iter().chain(self.when).chain(data_of(&self.target.subscripts)).collect()
    }

    /// For each node, whether the store needs it.
    pub fn needed(&self) -> Vec<bool> {
        let mut live = vec![false; self.nodes.len()];
        self.roots().into_iter().for_each(|root| live[root] = true);
        for id in (0..self.nodes.len()).rev() {
            if live[id] {
                self.nodes[id].needs().into_iter().for_each(|need| live[need] = true);
            }
        }
        live
    }

    /// How many selections, minima and maxima of integers it has. A running extreme, which seldom changes, has none.
    pub fn integer_choices(&self) -> usize {
        let chooses = |node: &&Node| match (&node.kind, node.ty) {
            (Kind::Apply(Op::Source { class: Class::Simple, fold, .. }, operands), Type::Int(2..)) => {
                use Fold::*;
                matches!(fold, Some(SignedMin | SignedMax | UnsignedMin | UnsignedMax)) || operands.len() == 3
            }
            (Kind::Apply(Op::Select, operands), Type::Int(2..)) => {
                !matches!(self.nodes[operands[0]].kind, Kind::Holds(_))
            }
            _ => false,
        };
        if self.reduction().is_some() { 0 } else { self.nodes.iter().filter(chooses).count() }
    }

    /// The same statement without the nodes that it does not need.
    pub fn pruned(&self) -> Body {
        let live = self.needed();
        let place: Vec<NodeId> =
            live.iter().scan(0, |next, live| Some(std::mem::replace(next, *next + usize::from(*live)))).collect();
        let moved = |var: &Var| match var {
            Var::Data(node) => Some(Var::Data(place[*node as usize] as u32).into()),
            _ => None,
        };
        let mut body = self.map(&|expression| expression.substitute(&moved));
        let mut alive = live.iter();
        body.nodes.retain(|_| alive.next() == Some(&true));
        for node in &mut body.nodes {
            node.when = node.when.map(|id| place[id]);
            if let Kind::Apply(_, operands) = &mut node.kind {
                operands.iter_mut().for_each(|id| *id = place[*id]);
            }
        }
        Body { value: place[self.value], when: self.when.map(|id| place[id]), ..body }
    }

    /// If the statement is `target = target op x`, with an order-free `op` and an `x` that does not need that
    /// read: the operator and the read.
    pub fn reduction(&self) -> Option<(Fold, NodeId)> {
        let fold_of = |id: NodeId| match &self.nodes[id].kind {
            Kind::Apply(Op::Source { fold: Some(fold), .. }, operands) => Some((*fold, operands)),
            _ => None,
        };
        let (fold, _) = fold_of(self.value)?;
        let (read, _) = self.reads().find(|(_, access)| **access == self.target && !access.is_indirect())?;
        let mut current = read;
        while current != self.value {
            let mut users =
                (0..self.nodes.len()).flat_map(|id| self.nodes[id].needs().into_iter().map(move |n| (id, n)));
            let (user, _) = users.find(|(_, need)| *need == current)?;
            let alone = !users.any(|(_, need)| need == current) && !self.roots().contains(&current);
            fold_of(user).filter(|(own, _)| *own == fold && alone)?;
            current = user;
        }
        Some((fold, read))
    }
}
