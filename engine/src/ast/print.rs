//! The C printer. Its output uses `min`, `max` and `floord`, as isl's does.

use std::fmt;

use super::{Comparison, Expr, Node};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Any,
    Or,
    And,
    Comparison,
    Sum,
    Product,
    Prefix,
}

/// An expression where an operator of at least this binding is expected, with the enclosing loops' iterators.
struct Operand<'a>(&'a Expr, Binding, &'a [(usize, &'a str)]);

impl fmt::Display for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Operand(expr, expected, loops) = *self;
        let own = match expr {
            Expr::Select(..) => Binding::Any,
            Expr::Or(..) => Binding::Or,
            Expr::And(..) => Binding::And,
            Expr::Compare(..) => Binding::Comparison,
            Expr::Add(..) | Expr::Sub(..) => Binding::Sum,
            Expr::Mul(..) | Expr::Div(..) | Expr::ExactDiv(..) | Expr::Rem(..) => Binding::Product,
            _ => Binding::Prefix,
        };
        let at = |expr, binding| Operand(expr, binding, loops);
        // Compilers warn of `&&` inside `||` without parentheses.
        if own < expected || own == Binding::And && expected == Binding::Or {
            return write!(f, "({})", at(expr, Binding::Any));
        }
        match expr {
            Expr::Int(value) => write!(f, "{value}"),
            Expr::Bool(holds) => write!(f, "{}", u8::from(*holds)),
            Expr::Param(name) => f.write_str(name),
            Expr::Iterator(depth) => match loops.iter().rfind(|entry| entry.0 == *depth) {
                Some((_, name)) => f.write_str(name),
                None => write!(f, "c{depth}"),
            },
            Expr::Add(a, b) => write!(f, "{} + {}", at(a, own), at(b, own)),
            Expr::Sub(a, b) => write!(f, "{} - {}", at(a, own), at(b, Binding::Product)),
            Expr::Neg(a) if matches!(**a, Expr::Neg(_) | Expr::Int(_)) => write!(f, "-({})", at(a, own)),
            Expr::Neg(a) => write!(f, "-{}", at(a, own)),
            Expr::Mul(a, b) => write!(f, "{} * {}", at(a, own), at(b, Binding::Prefix)),
            Expr::Min(a, b) => write!(f, "min({}, {})", at(a, Binding::Any), at(b, Binding::Any)),
            Expr::Max(a, b) => write!(f, "max({}, {})", at(a, Binding::Any), at(b, Binding::Any)),
            Expr::FloorDiv(a, divisor) => write!(f, "floord({}, {divisor})", at(a, Binding::Any)),
            Expr::Div(a, divisor) | Expr::ExactDiv(a, divisor) => write!(f, "{} / {divisor}", at(a, own)),
            Expr::Rem(a, divisor) => write!(f, "{} % {divisor}", at(a, own)),
            Expr::Select(test, a, b) => write!(f, "{} ? {} : {}", at(test, Binding::And), at(a, own), at(b, own)),
            Expr::Compare(comparison, a, b) => {
                write!(f, "{} {comparison} {}", at(a, Binding::Sum), at(b, Binding::Sum))
            }
            Expr::And(a, b) => write!(f, "{} && {}", at(a, own), at(b, own)),
            Expr::Or(a, b) => write!(f, "{} || {}", at(a, own), at(b, own)),
        }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Comparison::Eq => "==",
            Comparison::Lt => "<",
            Comparison::Le => "<=",
            Comparison::Gt => ">",
            Comparison::Ge => ">=",
        })
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Operand(self, Binding::Any, &[]).fmt(f)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_node(f, self, 0, &mut Vec::new())
    }
}

/// One more than an upper bound, if that is shorter to write.
fn successor(bound: &Expr) -> Option<Expr> {
    match bound {
        Expr::Sub(limit, one) if **one == Expr::Int(1.into()) => Some((**limit).clone()),
        Expr::Min(a, b) | Expr::Max(a, b) => {
            let next =
                |own: &Expr| if let Expr::Int(value) = own { Some(Expr::Int(value + 1)) } else { successor(own) };
            let (a, b) = (next(a)?.into(), next(b)?.into());
            Some(if matches!(bound, Expr::Min(..)) { Expr::Min(a, b) } else { Expr::Max(a, b) })
        }
        _ => None,
    }
}

fn needs_braces(node: &Node) -> bool {
    matches!(node, Node::Block(_) | Node::Mark { .. } | Node::If { otherwise: Some(_), .. })
}

fn write_node<'a>(
    f: &mut fmt::Formatter<'_>,
    node: &'a Node,
    indent: usize,
    loops: &mut Vec<(usize, &'a str)>,
) -> fmt::Result {
    let pad = " ".repeat(indent);
    match node {
        Node::Block(nodes) => nodes.iter().try_for_each(|node| write_node(f, node, indent, loops)),
        Node::Mark { name, body } => {
            writeln!(f, "{pad}// {}", name.replace(['\n', '\\'], " "))?;
            write_node(f, body, indent, loops)
        }
        Node::Call { name, arguments } => {
            let arguments: Vec<_> = arguments.iter().map(|a| Operand(a, Binding::Any, loops).to_string()).collect();
            writeln!(f, "{pad}{name}({});", arguments.join(", "))
        }
        Node::For { iterator, depth, lower, upper, step, body } => {
            let beyond = successor(upper);
            let (relation, limit) = beyond.as_ref().map_or(("<=", upper), |limit| ("<", limit));
            let (lower, limit) = (Operand(lower, Binding::Any, loops), Operand(limit, Binding::Sum, loops));
            write!(f, "{pad}for (long {iterator} = {lower}; {iterator} {relation} {limit}; {iterator} += {step})")?;
            loops.push((*depth, iterator));
            write_body(f, body, indent, loops)?;
            loops.pop();
            Ok(())
        }
        Node::If { condition, then, otherwise } => {
            write!(f, "{pad}if ({})", Operand(condition, Binding::Any, loops))?;
            let Some(otherwise) = otherwise else { return write_body(f, then, indent, loops) };
            writeln!(f, " {{")?;
            write_node(f, then, indent + 2, loops)?;
            writeln!(f, "{pad}}} else {{")?;
            write_node(f, otherwise, indent + 2, loops)?;
            writeln!(f, "{pad}}}")
        }
    }
}

fn write_body<'a>(
    f: &mut fmt::Formatter<'_>,
    body: &'a Node,
    indent: usize,
    loops: &mut Vec<(usize, &'a str)>,
) -> fmt::Result {
    writeln!(f, "{}", if needs_braces(body) { " {" } else { "" })?;
    write_node(f, body, indent + 2, loops)?;
    if needs_braces(body) { writeln!(f, "{:indent$}}}", "") } else { Ok(()) }
}
