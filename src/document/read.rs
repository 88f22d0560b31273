//! From bytes to a document. This is the one place that knows the forms a file may take.

use super::model::{bytes_of, padded};
use super::{Access, Array, Document, Fault, LoopNote, Result, Statement};
use crate::presburger::{self, Map, Set, Tuple};
use serde::Deserialize;
use serde_json::Value;
use std::str::FromStr;

const MOST_DIMENSIONS: usize = 100;

/// The keys that Hedra knows. Polly lists no scalars among the arrays, and the 2011 form no arrays at all.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct File {
    name: Option<String>,
    context: String,
    arrays: Option<Vec<ArrayEntry>>,
    statements: Vec<StatementEntry>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct ArrayEntry {
    name: String,
    sizes: Vec<Size>,
    r#type: String,
    spacing: Option<i64>,
    temporary: Option<bool>,
    live_after: Option<bool>,
}

#[derive(Deserialize, derive_more::Display)]
#[serde(untagged, expecting = "expected a string or a whole number")]
enum Size {
    Number(i64),
    Text(String),
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct StatementEntry {
    name: String,
    domain: String,
    schedule: String,
    accesses: Vec<AccessEntry>,
    line: Option<Value>,
    loops: Option<Vec<LoopNote>>,
    pack: Option<bool>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct AccessEntry {
    kind: String,
    relation: String,
    conditional: Option<bool>,
    reduction: Option<String>,
}

/// A value without the spaces around its strings.
fn trimmed(value: &Value) -> Value {
    match value {
        Value::String(text) => text.trim().into(),
        Value::Array(items) => items.iter().map(trimmed).collect(),
        Value::Object(keys) => keys.iter().map(|(key, value)| (key, trimmed(value))).collect(),
        other => other.clone(),
    }
}

/// Fails at a key unless a condition holds.
fn require(holds: bool, key: String, cause: impl ToString) -> Result<()> {
    if holds { Ok(()) } else { Err(Fault::unreadable(key, cause)) }
}

fn notation<T: FromStr<Err = presburger::Error>>(text: &str, key: &str) -> Result<T> {
    // The 2011 form writes `C[i][j]`.
    let text = text.replace("][", ", ");
    text.parse().map_err(|error| match error {
        presburger::Error::Parse { offset, message } => {
            let rest: String = text.get(offset..).unwrap_or_default().chars().take(24).collect();
            Fault::unreadable(key, format!("{message}, at character {} (`{rest}`)", offset + 1))
        }
        other => Fault::unreadable(key, other),
    })
}

/// A map from a statement's instances.
fn map_from(instances: &Tuple, text: &str, key: String) -> Result<Map> {
    let map: Map = notation(text, &key)?;
    require(map.to_tuple().dims() <= MOST_DIMENSIONS, key.clone(), format!("more than {MOST_DIMENSIONS} dimensions"))?;
    let cause = format!("maps from {}, but the statement's domain is in {instances}", map.from_tuple());
    require(map.from_tuple() == instances, key, cause).map(|()| map)
}

fn array(entry: ArrayEntry, key: String) -> Result<Array> {
    let sizes: Vec<String> = entry.sizes.iter().map(Size::to_string).collect();
    let empty = sizes.iter().position(|size| size.parse::<i64>().is_ok_and(|size| size <= 0));
    require(empty.is_none(), format!("{key}.sizes[{}]", empty.unwrap_or(0)), "a size must be positive")?;
    let (element, is_temporary) = (&*entry.r#type, entry.temporary.unwrap_or(false));
    let is_type =
        bytes_of(element).is_some() || element.starts_with(['%', '{', '<', '[']) || element.starts_with("ptr ");
    require(is_type, key + ".type", format!("`{element}` is not an LLVM type, such as double, float or i32"))?;
    let (spacing, live_after) = (entry.spacing.filter(|bytes| *bytes > 0), entry.live_after.unwrap_or(!is_temporary));
    Ok(Array { name: entry.name, sizes, element: Some(element.into()), spacing, is_temporary, live_after })
}

fn access(entry: AccessEntry, key: String, instances: &Tuple, arrays: &mut Vec<Array>) -> Result<Access> {
    let (kind, place) = (&*entry.kind, format!("{key}.relation"));
    let is_known = ["read", "write", "must_write", "may_write"].contains(&kind);
    require(is_known, key + ".kind", format!("expected \"read\" or \"write\", found \"{kind}\""))?;
    let relation = map_from(instances, &entry.relation, place.clone())?;
    let name = relation.to_tuple().name().ok_or_else(|| Fault::unreadable(&place, "the array has no name"))?.to_owned();
    let rank = relation.to_tuple().dims();
    let array = arrays.iter().position(|array| array.name == name).unwrap_or_else(|| {
        let (name, sizes) = (name.clone(), vec!["*".into(); rank]);
        arrays.push(Array { name, sizes, element: None, spacing: None, is_temporary: false, live_after: true });
        arrays.len() - 1
    });
    let listed = arrays[array].sizes.len();
    require(listed == rank, place, format!("{name} has {listed} subscripts, not {rank}"))?;
    let relation = relation.with_tuples(instances.clone(), Tuple::named(&name, rank));
    let is_conditional = kind == "may_write" || entry.conditional == Some(true);
    Ok(Access { array, relation, writes: kind != "read", is_conditional, reduction: entry.reduction })
}

fn statement(entry: StatementEntry, key: String, arrays: &mut Vec<Array>) -> Result<Statement> {
    let domain: Set = notation(&entry.domain, &format!("{key}.domain"))?;
    let cause = format!("expected a named tuple of at most {MOST_DIMENSIONS} coordinates, as in `{{ S[i] : ... }}`");
    require(domain.tuple().name().is_some() && domain.dims() <= MOST_DIMENSIONS, format!("{key}.domain"), cause)?;
    let schedule = map_from(domain.tuple(), &entry.schedule, format!("{key}.schedule"))?;
    let (width, loops) = (schedule.to_tuple().dims(), entry.loops.unwrap_or_default());
    for (at, note) in loops.iter().enumerate() {
        let cause = format!("the schedule has {width} dimensions, numbered from 0");
        require(note.dimension < width, format!("{key}.loops[{at}].dimension"), cause)?;
    }
    let read = |(at, entry)| access(entry, format!("{key}.accesses[{at}]"), domain.tuple(), arrays);
    let accesses = entry.accesses.into_iter().enumerate().map(read).collect::<Result<_>>()?;
    let (name, line) = (entry.name, entry.line.and_then(|line| line.as_u64()).filter(|line| *line > 0));
    Ok(Statement { name, domain, schedule, accesses, line, loops, pack: entry.pack.unwrap_or(false) })
}

/// Fails at the key of the first name that repeats an earlier one.
fn require_unique<'a>(names: impl Iterator<Item = &'a str>, key: fn(usize) -> String) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    names.enumerate().try_for_each(|(at, name)| require(seen.insert(name), key(at), format!("{name} is listed twice")))
}

/// JSON in UTF-8, or in UTF-16 with a byte-order mark.
pub(crate) fn json(bytes: &[u8]) -> Result<Value> {
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] => wide(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Fault::unreadable("", format!("not valid JSON: {error}")))
}

impl Document {
    /// Reads the 2011 form, Polly's current one, or Hedra's.
    pub fn parse(bytes: &[u8]) -> Result<Document> {
        Document::from_json(json(bytes)?)
    }

    /// Reads a file that has been parsed as JSON.
    pub fn from_json(json: Value) -> Result<Document> {
        let file: File = serde_path_to_error::deserialize(trimmed(&json))
            .map_err(|error| Fault::unreadable(error.path().to_string().trim_start_matches('.'), error.inner()))?;
        let context: Set = notation(&file.context, "context")?;
        let cause = "expected constraints on parameters alone, as in `[n] -> { : n > 0 }`";
        require(context.dims() == 0, "context".into(), cause)?;
        let listed = file.arrays.into_iter().flatten().enumerate();
        let mut arrays: Vec<Array> =
            listed.map(|(at, it)| array(it, format!("arrays[{at}]"))).collect::<Result<_>>()?;
        require_unique(arrays.iter().map(|array| &*array.name), |at| format!("arrays[{at}].name"))?;
        let (listed, key) = (file.statements.into_iter().enumerate(), |at| format!("statements[{at}]"));
        let mut statements: Vec<_> =
            listed.map(|(at, it)| statement(it, key(at), &mut arrays)).collect::<Result<_>>()?;
        require_unique(statements.iter().map(|statement| &*statement.name), key)?;
        require_unique(statements.iter().filter_map(|statement| statement.domain.tuple().name()), key)?;

        let width = statements.iter().map(|statement| statement.schedule.to_tuple().dims()).max().unwrap_or(0);
        let mut params = context.parameters().clone();
        for Statement { domain, schedule, accesses, .. } in &mut statements {
            *schedule = padded(schedule, &[], &vec![0; width - schedule.to_tuple().dims()]);
            let maps = accesses.iter().map(|access| &access.relation).chain([&*schedule]);
            params = maps.fold(params.merged(domain.parameters()), |all, map| all.merged(map.parameters()));
        }
        let (name, context) = (file.name.unwrap_or_default(), context.with_tuple(Tuple::none()));
        Ok(Document { name, context, arrays, statements, json }.with_params(&params))
    }
}
