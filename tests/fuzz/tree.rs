//! The statements of a random program, in any language, and the smaller ones that they shrink to.

#[derive(Clone)]
pub enum Value {
    Text(String),
    /// An array's number and the subscripts. Of a struct, this is one field.
    Cell(usize, Vec<String>),
    /// The address of so many whole elements in a row.
    Span(usize, Vec<String>, String),
    /// Text in which `$0`, `$1` and so on stand for the operands.
    Apply(&'static str, Vec<Value>),
}

#[derive(Clone)]
pub enum Node {
    /// A loop, a scope or a test of indices: the text before and after its body.
    Control(String, String, Vec<Node>),
    /// A statement, as text with operands.
    Do(&'static str, Vec<Value>),
    /// Without this, what follows would read cells that nothing has written.
    Needed(Box<Node>),
}

pub fn text(text: impl Into<String>) -> Value {
    Value::Text(text.into())
}

/// A form with its operands put in. `leaf` spells those that name arrays.
pub fn fill(form: &str, values: &[Value], leaf: &dyn Fn(&Value) -> String) -> String {
    let spell = |value: &Value| match value {
        Value::Text(text) => text.clone(),
        Value::Apply(form, operands) => fill(form, operands, leaf),
        Value::Cell(..) | Value::Span(..) => leaf(value),
    };
    values.iter().enumerate().fold(form.into(), |form, (at, value)| form.replace(&format!("${at}"), &spell(value)))
}

/// Indented text, in which `statement` spells each form with its operands.
pub fn lines(nodes: &[Node], indent: &str, statement: &dyn Fn(&str, &[Value]) -> String) -> String {
    let each = nodes.iter().map(|node| match node {
        Node::Control(head, tail, body) => {
            format!("{indent}{head}\n{}{indent}{tail}\n", lines(body, &format!("{indent}  "), statement))
        }
        Node::Do(form, values) => format!("{indent}{}\n", statement(form, values)),
        Node::Needed(node) => lines(std::slice::from_ref(node), indent, statement),
    });
    each.collect()
}

pub fn depth(nodes: &[Node]) -> usize {
    let each = nodes.iter().map(|node| match node {
        Node::Control(head, _, body) => depth(body) + usize::from(!head.starts_with("if")),
        Node::Do(..) | Node::Needed(_) => 0,
    });
    each.max().unwrap_or(0)
}

fn smaller_values(values: &[Value]) -> Vec<Vec<Value>> {
    let mut found = Vec::new();
    for (at, value) in values.iter().enumerate() {
        if let Value::Apply(form, operands) = value {
            let inner = smaller_values(operands).into_iter().map(|operands| Value::Apply(form, operands));
            let each = operands.iter().cloned().chain(inner);
            found.extend(each.map(|smaller| [&values[..at], &[smaller], &values[at + 1..]].concat()));
        }
    }
    found
}

pub fn smaller(nodes: &[Node]) -> Vec<Vec<Node>> {
    let mut found = Vec::new();
    for (at, node) in nodes.iter().enumerate() {
        let mut instead = vec![Vec::new()];
        match node {
            Node::Control(head, tail, body) => {
                instead.extend(head.starts_with("if").then(|| body.clone()));
                let inner = smaller(body).into_iter();
                instead.extend(inner.map(|body| vec![Node::Control(head.clone(), tail.clone(), body)]));
            }
            Node::Do(form, values) => {
                instead.extend(smaller_values(values).into_iter().map(|values| vec![Node::Do(form, values)]))
            }
            Node::Needed(_) => continue,
        }
        found.extend(instead.into_iter().map(|part| [&nodes[..at], &part, &nodes[at + 1..]].concat()));
    }
    found
}
