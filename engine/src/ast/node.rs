//! The generated code.

use crate::presburger::Int;

/// A statement of the generated code. It prints as C.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// `for (iterator = lower; iterator <= upper; iterator += step) body`.
    ///
    /// The iterator has the value of its schedule dimension. Where statements share a stride at different offsets,
    /// one iteration runs each at its own offset from the iterator. A dimension with a single value gets no loop.
    For {
        /// The name to print.
        iterator: String,
        /// The schedule dimension that the loop scans: the number of band members above its own. Loops over
        /// instances that the schedule leaves unordered come after the deepest band.
        depth: usize,
        /// The first value.
        lower: Expr,
        /// No value is greater. It need not be reached.
        upper: Expr,
        /// Positive.
        step: Int,
        /// What runs for each value.
        body: Box<Node>,
    },
    /// A branch.
    If {
        /// A truth value.
        condition: Expr,
        /// What runs if it holds.
        then: Box<Node>,
        /// What runs if it does not.
        otherwise: Option<Box<Node>>,
    },
    /// Statements in order.
    Block(Vec<Node>),
    /// The code for a marked part of the tree. It appears once for each copy of that part.
    Mark {
        /// The mark's label.
        name: String,
        /// The code.
        body: Box<Node>,
    },
    /// One statement instance.
    Call {
        /// The name of the statement's tuple.
        name: String,
        /// The instance's coordinates.
        arguments: Vec<Expr>,
    },
}

/// An integer of unbounded size, or a truth value. Evaluating one has no effect and never divides by zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// A constant.
    Int(Int),
    /// A constant truth value.
    Bool(bool),
    /// A parameter.
    Param(String),
    /// The iterator of the enclosing loop with this depth.
    Iterator(usize),
    /// `a + b`.
    Add(Box<Expr>, Box<Expr>),
    /// `a - b`.
    Sub(Box<Expr>, Box<Expr>),
    /// `-a`.
    Neg(Box<Expr>),
    /// `a * b`, where `a` is a constant.
    Mul(Box<Expr>, Box<Expr>),
    /// The lesser.
    Min(Box<Expr>, Box<Expr>),
    /// The greater.
    Max(Box<Expr>, Box<Expr>),
    /// The quotient by a positive constant, rounded down.
    FloorDiv(Box<Expr>, Int),
    /// The quotient of a value that is not negative by a positive constant, rounded down.
    Div(Box<Expr>, Int),
    /// The quotient by a positive constant that leaves no remainder.
    ExactDiv(Box<Expr>, Int),
    /// The remainder by a positive constant. The value is not negative, or the result is only compared with 0.
    Rem(Box<Expr>, Int),
    /// `a ? b : c`.
    Select(Box<Expr>, Box<Expr>, Box<Expr>),
    /// A comparison of integers.
    Compare(Comparison, Box<Expr>, Box<Expr>),
    /// Both hold. Either may be evaluated first.
    And(Box<Expr>, Box<Expr>),
    /// At least one holds. Either may be evaluated first.
    Or(Box<Expr>, Box<Expr>),
}

/// How the left operand compares with the right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `==`.
    Eq,
    /// `<`.
    Lt,
    /// `<=`.
    Le,
    /// `>`.
    Gt,
    /// `>=`.
    Ge,
}

impl Node {
    /// The statements as one node, with nested blocks flattened.
    pub(super) fn block(nodes: impl IntoIterator<Item = Node>) -> Node {
        let flatten = |node| if let Node::Block(inner) = node { inner } else { vec![node] };
        match <[Node; 1]>::try_from(nodes.into_iter().flat_map(flatten).collect::<Vec<_>>()) {
            Ok([only]) => only,
            Err(nodes) => Node::Block(nodes),
        }
    }

    /// Calls `visit` on this node and all inside it, outer ones first.
    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        match self {
            Node::For { body, .. } | Node::Mark { body, .. } => body.visit(visit),
            Node::If { then, otherwise, .. } => [then].into_iter().chain(otherwise).for_each(|node| node.visit(visit)),
            Node::Block(nodes) => nodes.iter().for_each(|node| node.visit(visit)),
            Node::Call { .. } => {}
        }
    }
}

impl Expr {
    /// The operands joined by an associative operator, as a balanced tree so that long lists stay shallow.
    pub(super) fn join(mut operands: Vec<Expr>, operator: fn(Box<Expr>, Box<Expr>) -> Expr) -> Option<Expr> {
        if operands.len() < 2 {
            return operands.pop();
        }
        let right = operands.split_off(operands.len().div_ceil(2));
        Some(operator(Expr::join(operands, operator)?.into(), Expr::join(right, operator)?.into()))
    }

    /// The value, with 0 and 1 for truth values, given those of the parameters and iterators.
    pub fn evaluate(&self, parameter: &impl Fn(&str) -> Int, iterator: &impl Fn(usize) -> Int) -> Int {
        let value = |expr: &Expr| expr.evaluate(parameter, iterator);
        let truth = |holds: bool| Int::from(i32::from(holds));
        let truncated = |a: Int, d: &Int| if a.is_negative() { a.ceil_div(d) } else { a.floor_div(d) };
        match self {
            Expr::Int(constant) => constant.clone(),
            Expr::Bool(holds) => truth(*holds),
            Expr::Param(name) => parameter(name),
            Expr::Iterator(depth) => iterator(*depth),
            Expr::Add(a, b) => value(a) + value(b),
            Expr::Sub(a, b) => value(a) - value(b),
            Expr::Neg(a) => -value(a),
            Expr::Mul(a, b) => value(a) * value(b),
            Expr::Min(a, b) | Expr::And(a, b) => value(a).min(value(b)),
            Expr::Max(a, b) | Expr::Or(a, b) => value(a).max(value(b)),
            Expr::FloorDiv(a, d) => value(a).floor_div(d),
            Expr::Div(a, d) | Expr::ExactDiv(a, d) => truncated(value(a), d),
            Expr::Rem(a, d) => {
                let dividend = value(a);
                &dividend - truncated(dividend.clone(), d) * d
            }
            Expr::Select(condition, a, b) => value(if value(condition).is_zero() { b } else { a }),
            Expr::Compare(comparison, a, b) => {
                let order = value(a).cmp(&value(b));
                truth(match comparison {
                    Comparison::Eq => order.is_eq(),
                    Comparison::Lt => order.is_lt(),
                    Comparison::Le => order.is_le(),
                    Comparison::Gt => order.is_gt(),
                    Comparison::Ge => order.is_ge(),
                })
            }
        }
    }
}
