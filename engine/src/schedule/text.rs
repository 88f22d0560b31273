//! Trees in isl's YAML form.

use std::fmt;
use std::str::FromStr;

use super::yaml::Yaml;
use super::{Band, LoopType, Member, Node, Tree};
use crate::presburger::notation::functions::Functions;
use crate::presburger::notation::parse_with;
use crate::presburger::{Budget, Error, Int, Params, Result, Set, Tuple, UnionMap, UnionSet};

/// A band may have this many members, and so may all bands above a leaf together.
const MOST_DIMENSIONS: usize = 200;

impl FromStr for Tree {
    type Err = Error;
    fn from_str(text: &str) -> Result<Tree> {
        Tree::from_yaml(&Yaml::read(text)?)
    }
}

impl Tree {
    pub(crate) fn from_yaml(yaml: &Yaml) -> Result<Tree> {
        yaml.expect_keys(&["domain", "child"])?;
        Ok(Tree { domain: yaml.require("domain")?.parse()?, root: read_child(yaml, 0)? })
    }
}

fn read_child(parent: &Yaml, depth: usize) -> Result<Node> {
    parent.get("child").map_or(Ok(Node::Leaf), |child| read_node(child, depth))
}

fn read_node(yaml: &Yaml, depth: usize) -> Result<Node> {
    const KINDS: [&str; 9] =
        ["schedule", "sequence", "set", "filter", "mark", "context", "guard", "extension", "expansion"];
    let Some((kind, value)) = KINDS.iter().find_map(|kind| Some((*kind, yaml.get(kind)?))) else {
        let is_leaf = yaml.scalar(|text| Ok(text == "leaf")) == Ok(true);
        return if is_leaf { Ok(Node::Leaf) } else { yaml.expect_keys(&KINDS).map(|()| Node::Leaf) };
    };
    match kind {
        "schedule" => yaml.expect_keys(&[kind, "permutable", "coincident", "options", "child"]),
        "expansion" => yaml.expect_keys(&[kind, "contraction", "child"]),
        "sequence" | "set" => yaml.expect_keys(&[kind]),
        _ => yaml.expect_keys(&[kind, "child"]),
    }?;
    let child = || read_child(yaml, depth).map(Box::new);
    let filters =
        || value.list()?.iter().map(|item| item.require("filter").and(read_node(item, depth))).collect::<Result<_>>();
    Ok(match kind {
        "schedule" => {
            let band = read_band(yaml, value, depth)?;
            let child = read_child(yaml, depth + band.members.len())?;
            Node::band(band, child)
        }
        "sequence" => Node::Sequence(filters()?),
        "set" => Node::Set(filters()?),
        "filter" => Node::Filter { filter: value.parse()?, child: child()? },
        "mark" => Node::Mark { name: value.scalar(|name| Ok(name.into()))?, child: child()? },
        "context" => Node::Context { context: value.parse()?, child: child()? },
        "guard" => Node::Guard { guard: value.parse()?, child: child()? },
        "extension" => Node::Extension { extension: value.parse()?, child: child()? },
        _ => Node::Expansion {
            contraction: yaml.require("contraction")?.parse()?,
            expansion: value.parse()?,
            child: child()?,
        },
    })
}

fn read_band(yaml: &Yaml, schedule: &Yaml, depth: usize) -> Result<Band> {
    let mut band = Band::new(schedule.scalar(|text| parse_with(text, Functions::parse))?.members);
    if depth + band.members.len() > MOST_DIMENSIONS {
        return Err(Error::parse(
            schedule.offset,
            format!("a tree may have at most {MOST_DIMENSIONS} nested dimensions"),
        ));
    }
    band.permutable = !yaml.optional::<Int>("permutable")?.is_zero();
    if let Some(flags) = yaml.get("coincident") {
        for (member, flag) in band.members.iter_mut().zip(flags.list()?) {
            member.coincident = !flag.parse::<Int>()?.is_zero();
        }
    }
    for option in yaml.optional::<UnionSet>("options")?.parts() {
        let tuple = option.tuple();
        if tuple.name() == Some("isolate") && tuple.dims() == depth + band.members.len() {
            band.isolate = Some(option.clone().with_tuple(Tuple::anonymous(tuple.dims())));
            continue;
        }
        let inner = tuple.pair().filter(|(from, _)| from.name() == Some("isolate")).map(|(_, to)| to);
        let named =
            LoopType::NAMED.iter().find(|named| inner.unwrap_or(tuple).name() == Some(named.0) && tuple.dims() == 1);
        let Some(&(_, loop_type)) = named else {
            let message =
                format!("expected `atomic`, `separate`, `unroll` or an `isolate` that fits the band, found {tuple}");
            return Err(Error::parse(yaml.require("options")?.offset, message));
        };
        for (at, member) in band.members.iter_mut().enumerate() {
            let here = Set::universe(Params::none(), tuple.clone()).with_point(&[at.into()]);
            if !option.is_disjoint(&here, &mut Budget::new(100_000_000))? {
                *if inner.is_some() { &mut member.isolated_loop_type } else { &mut member.loop_type } = loop_type;
            }
        }
    }
    Ok(band)
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "domain: \"{}\"", self.domain)?;
        write_child(f, &self.root, "", 0)
    }
}

fn write_child(f: &mut fmt::Formatter<'_>, child: &Node, indent: &str, depth: usize) -> fmt::Result {
    if *child == Node::Leaf {
        return Ok(());
    }
    write!(f, "{indent}child:\n{indent}  ")?;
    write_node(f, child, &format!("{indent}  "), depth)
}

/// The first line's indentation has been written.
fn write_node(f: &mut fmt::Formatter<'_>, node: &Node, indent: &str, mut depth: usize) -> fmt::Result {
    match node {
        Node::Leaf => return writeln!(f, "leaf"),
        Node::Sequence(children) | Node::Set(children) => {
            writeln!(f, "{}:", if matches!(node, Node::Set(_)) { "set" } else { "sequence" })?;
            return children.iter().try_for_each(|child| {
                write!(f, "{indent}- ")?;
                write_node(f, child, &format!("{indent}  "), depth)
            });
        }
        Node::Band { band, .. } => {
            write_band(f, band, indent, depth)?;
            depth += band.members.len();
        }
        Node::Filter { filter, .. } => writeln!(f, "filter: \"{filter}\"")?,
        Node::Mark { name, .. } => writeln!(f, "mark: \"{name}\"")?,
        Node::Context { context, .. } => writeln!(f, "context: \"{}\"", padded(context, Tuple::anonymous(depth)))?,
        Node::Guard { guard, .. } => writeln!(f, "guard: \"{}\"", padded(guard, Tuple::anonymous(depth)))?,
        Node::Extension { extension, .. } => writeln!(f, "extension: \"{extension}\"")?,
        Node::Expansion { contraction, expansion, .. } => {
            writeln!(f, "contraction: \"{}\"\n{indent}expansion: \"{expansion}\"", as_functions(contraction))?;
        }
    }
    write_child(f, &node.children()[0], indent, depth)
}

/// isl wants a contraction's outputs written as expressions.
fn as_functions(map: &UnionMap) -> String {
    let functions =
        map.parts().iter().map(|part| part.lexmin_function(&mut Budget::new(100_000_000)).map(|f| f.items()));
    let Ok(items) = functions.collect::<Result<Vec<_>>>() else { return map.to_string() };
    format!("{}{{ {} }}", prefix(map.parameters()), items.concat().join("; "))
}

fn prefix(params: &Params) -> String {
    if params.is_empty() { String::new() } else { format!("[{}] -> ", params.names().join(", ")) }
}

fn padded(set: &Set, tuple: Tuple) -> Set {
    if set.dims() > tuple.dims() { set.clone() } else { set.rearranged(tuple, |dim| dim) }
}

fn write_band(f: &mut fmt::Formatter<'_>, band: &Band, indent: &str, depth: usize) -> fmt::Result {
    let params = band.members.iter().fold(Params::none(), |all, member| all.merged(&member.schedule.parameters()));
    let members: Vec<_> =
        band.members.iter().map(|m| format!("{{ {} }}", m.schedule.items(&params).join("; "))).collect();
    writeln!(f, "schedule: \"{}[{}]\"", prefix(&params), members.join(", "))?;
    if band.permutable {
        writeln!(f, "{indent}permutable: 1")?;
    }
    if band.members.iter().any(|member| member.coincident) {
        let flags: Vec<_> = band.members.iter().map(|member| if member.coincident { "1" } else { "0" }).collect();
        writeln!(f, "{indent}coincident: [ {} ]", flags.join(", "))?;
    }
    let space =
        Tuple::wrapped(Tuple::anonymous(depth), Tuple::anonymous(band.members.len())).with_name(Some("isolate"));
    let mut options: UnionSet = band.isolate.iter().map(|part| padded(part, space.clone())).collect();
    for (at, Member { loop_type, isolated_loop_type, .. }) in band.members.iter().enumerate() {
        for (name, named) in LoopType::NAMED {
            let (plain, isolated) =
                (Tuple::named(name, 1), Tuple::wrapped(Tuple::named("isolate", 0), Tuple::named(name, 1)));
            for (_, tuple) in [(loop_type, plain), (isolated_loop_type, isolated)].into_iter().filter(|o| *o.0 == named)
            {
                options.add(Set::universe(Params::none(), tuple).with_point(&[at.into()]));
            }
        }
    }
    if options.is_obviously_empty() { Ok(()) } else { writeln!(f, "{indent}options: \"{options}\"") }
}
