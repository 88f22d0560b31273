//! From bytes to a document. This is the one place that knows the forms a file may take.

use super::model::{bytes_of, padded};
use super::{Access, Array, Document, Fault, LoopNote, Mark, Result, Statement};
use crate::presburger::{self, Map, Set, Tuple};
use serde_json::Value;
use std::str::FromStr;

const MOST_DIMENSIONS: usize = 100;

/// A value with the way to it, for messages.
struct Place<'a> {
    value: &'a Value,
    key: String,
}

impl<'a> Place<'a> {
    fn fault(&self, cause: impl ToString) -> Fault {
        Fault::unreadable(&self.key, cause)
    }

    fn optional(&self, name: &str) -> Result<Option<Place<'a>>> {
        let object = self.value.as_object().ok_or_else(|| self.fault("expected an object"))?;
        let key = if self.key.is_empty() { name.into() } else { format!("{}.{name}", self.key) };
        Ok(object.get(name).filter(|value| !value.is_null()).map(|value| Place { value, key }))
    }

    fn get(&self, name: &str) -> Result<Place<'a>> {
        self.optional(name)?.ok_or_else(|| self.fault(format!("the key \"{name}\" is missing")))
    }

    fn maybe<T>(&self, name: &str, read: impl FnOnce(&Place<'a>) -> Result<T>) -> Result<Option<T>> {
        self.optional(name)?.as_ref().map(read).transpose()
    }

    fn each<T>(&self, mut read: impl FnMut(&Place<'a>) -> Result<T>) -> Result<Vec<T>> {
        let items = self.value.as_array().ok_or_else(|| self.fault("expected a list"))?.iter().enumerate();
        items.map(|(at, value)| read(&Place { value, key: format!("{}[{at}]", self.key) })).collect()
    }

    fn text(&self) -> Result<String> {
        Ok(self.value.as_str().ok_or_else(|| self.fault("expected a string"))?.trim().into())
    }

    fn flag(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.fault("expected true or false"))
    }

    fn number(&self) -> Result<i64> {
        self.value.as_i64().ok_or_else(|| self.fault("expected a whole number"))
    }

    fn notation<T: FromStr<Err = presburger::Error>>(&self) -> Result<T> {
        // The 2011 form writes `C[i][j]`.
        let text = self.text()?.replace("][", ", ");
        text.parse().map_err(|error| match error {
            presburger::Error::Parse { offset, message } => {
                let rest: String = text.get(offset..).unwrap_or_default().chars().take(24).collect();
                self.fault(format!("{message}, at character {} (`{rest}`)", offset + 1))
            }
            other => self.fault(other),
        })
    }

    /// A map from a statement's instances.
    fn map_from(&self, instances: &Tuple) -> Result<Map> {
        let map: Map = self.notation()?;
        match map.from_tuple() {
            _ if map.to_tuple().dims() > MOST_DIMENSIONS => {
                Err(self.fault(format!("more than {MOST_DIMENSIONS} dimensions")))
            }
            from if from == instances => Ok(map),
            from => Err(self.fault(format!("maps from {from}, but the statement's domain is in {instances}"))),
        }
    }
}

fn array(place: &Place) -> Result<Array> {
    let sizes = place.get("sizes")?.each(|size| {
        let text = size.value.as_i64().map_or_else(|| size.text(), |number| Ok(number.to_string()))?;
        if text.parse::<i64>().is_ok_and(|size| size <= 0) {
            Err(size.fault("a size must be positive"))
        } else {
            Ok(text)
        }
    })?;
    let (ty, element) = (place.get("type")?, place.get("type")?.text()?);
    if bytes_of(&element).is_none() && !element.starts_with(['%', '{', '<', '[']) && !element.starts_with("ptr ") {
        return Err(ty.fault(format!("`{element}` is not an LLVM type, such as double, float or i32")));
    }
    let is_temporary = place.maybe("temporary", Place::flag)?.unwrap_or(false);
    Ok(Array {
        name: place.get("name")?.text()?,
        sizes,
        element: Some(element),
        spacing: place.maybe("spacing", Place::number)?.filter(|bytes| *bytes > 0),
        is_temporary,
        live_after: place.maybe("live_after", Place::flag)?.unwrap_or(!is_temporary),
    })
}

fn access(place: &Place, instances: &Tuple, arrays: &mut Vec<Array>) -> Result<Access> {
    let (kind, text) = (place.get("kind")?, place.get("relation")?);
    let (writes, may) = match kind.text()?.as_str() {
        "read" => (false, false),
        "write" | "must_write" => (true, false),
        "may_write" => (true, true),
        other => return Err(kind.fault(format!("expected \"read\" or \"write\", found \"{other}\""))),
    };
    let relation = text.map_from(instances)?;
    let rank = relation.to_tuple().dims();
    let name = relation.to_tuple().name().ok_or_else(|| text.fault("the array has no name"))?.to_owned();
    // Polly lists no scalars, and the 2011 form no arrays at all.
    let array = arrays.iter().position(|own| own.name == name).unwrap_or_else(|| {
        let (name, sizes) = (name.clone(), vec!["*".into(); rank]);
        arrays.push(Array { name, sizes, element: None, spacing: None, is_temporary: false, live_after: true });
        arrays.len() - 1
    });
    if arrays[array].sizes.len() != rank {
        return Err(text.fault(format!("{name} has {} subscripts, not {rank}", arrays[array].sizes.len())));
    }
    Ok(Access {
        array,
        relation: relation.with_tuples(instances.clone(), Tuple::named(&name, rank)),
        writes,
        is_conditional: may || place.maybe("conditional", Place::flag)?.unwrap_or(false),
        reduction: place.maybe("reduction", Place::text)?,
    })
}

fn loop_note(place: &Place, width: usize) -> Result<LoopNote> {
    let mark = |place: &Place| {
        let word = place.text()?;
        let known = Mark::ALL.into_iter().find(|mark| mark.word() == word);
        known.ok_or_else(|| place.fault(format!("expected \"parallel\", \"vector\" or \"unroll\", found \"{word}\"")))
    };
    let dimension = place.get("dimension")?;
    Ok(LoopNote {
        dimension: (usize::try_from(dimension.number()?).ok().filter(|own| *own < width))
            .ok_or_else(|| dimension.fault(format!("the schedule has {width} dimensions, numbered from 0")))?,
        after: place.maybe("after", |after| after.each(Place::number))?,
        name: place.maybe("name", Place::text)?,
        mark: place.maybe("mark", mark)?,
    })
}

fn statement(place: &Place, arrays: &mut Vec<Array>) -> Result<Statement> {
    let domain: Set = place.get("domain")?.notation()?;
    if domain.tuple().name().is_none() || domain.dims() > MOST_DIMENSIONS {
        let cause =
            format!("expected a named tuple of at most {MOST_DIMENSIONS} coordinates, as in `{{ S[i] : ... }}`");
        return Err(place.get("domain")?.fault(cause));
    }
    let schedule = place.get("schedule")?.map_from(domain.tuple())?;
    let width = schedule.to_tuple().dims();
    Ok(Statement {
        name: place.get("name")?.text()?,
        accesses: place.get("accesses")?.each(|own| access(own, domain.tuple(), arrays))?,
        line: place.value.get("line").and_then(Value::as_u64).filter(|line| *line > 0),
        loops: place.maybe("loops", |loops| loops.each(|own| loop_note(own, width)))?.unwrap_or_default(),
        pack: place.maybe("pack", Place::flag)?.unwrap_or(false),
        domain,
        schedule,
    })
}

/// The first item that repeats an earlier one.
fn repeated<'a>(names: impl Iterator<Item = &'a str>) -> Option<(usize, &'a str)> {
    let mut seen = std::collections::HashSet::new();
    names.enumerate().find(|(_, name)| !seen.insert(*name))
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
        let root = Place { value: &json, key: String::new() };
        let context: Set = root.get("context")?.notation()?;
        if context.dims() > 0 {
            return Err(root
                .get("context")?
                .fault("expected constraints on parameters alone, as in `[n] -> { : n > 0 }`"));
        }
        let mut arrays = root.maybe("arrays", |arrays| arrays.each(array))?.unwrap_or_default();
        if let Some((at, name)) = repeated(arrays.iter().map(|array| array.name.as_str())) {
            return Err(Fault::unreadable(format!("arrays[{at}].name"), format!("{name} is listed twice")));
        }
        let mut statements = root.get("statements")?.each(|own| statement(own, &mut arrays))?;
        let names = repeated(statements.iter().map(|own| own.name.as_str()));
        if let Some((at, name)) = names.or(repeated(statements.iter().filter_map(|own| own.domain.tuple().name()))) {
            return Err(Fault::unreadable(format!("statements[{at}]"), format!("{name} is listed twice")));
        }
        let width = statements.iter().map(|own| own.schedule.to_tuple().dims()).max().unwrap_or(0);
        let mut params = context.parameters().clone();
        for own in &mut statements {
            own.schedule = padded(&own.schedule, &[], &vec![0; width - own.schedule.to_tuple().dims()]);
            let maps = own.accesses.iter().map(|access| &access.relation).chain([&own.schedule]);
            params = maps.fold(params.merged(own.domain.parameters()), |all, map| all.merged(map.parameters()));
        }
        let name = root.maybe("name", Place::text)?.unwrap_or_default();
        Ok(Document { name, context: context.with_tuple(Tuple::none()), arrays, statements, json }.with_params(&params))
    }
}
