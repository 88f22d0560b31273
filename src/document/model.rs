//! What a JSCoP file says.

use crate::presburger::{Budget, Int, Map, Params, PwAff, Result, Row, Set, Tuple};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A JSCoP file. All its sets and maps have the same parameters.
#[derive(Clone, Debug)]
pub struct Document {
    /// The region's name.
    pub name: String,
    /// What is known about the parameters.
    pub context: Set,
    /// The arrays that are listed, and then those that are only accessed.
    pub arrays: Vec<Array>,
    /// In the order listed.
    pub statements: Vec<Statement>,
    /// The file as it was read, with the keys that Hedra does not know.
    pub(crate) json: Value,
}

/// An entry of `arrays`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    /// The name that accesses use.
    pub name: String,
    /// One for each subscript, as written: a number, an expression, or `*`.
    pub sizes: Vec<String>,
    /// LLVM's name for the type of an element; `None` if the array is not listed.
    pub element: Option<String>,
    /// The bytes from one element to the next, where that is more than an element.
    pub spacing: Option<i64>,
    /// Whether it is a value of the nest itself, which has no place in the program's memory.
    pub is_temporary: bool,
    /// Whether anything can read it after the nest.
    pub live_after: bool,
}

/// An entry of `statements`.
#[derive(Clone, Debug)]
pub struct Statement {
    /// The name in the file.
    pub name: String,
    /// The instances that run.
    pub domain: Set,
    /// The time of each instance, padded with zeros to the longest in the file.
    pub schedule: Map,
    /// In the order in which an instance makes them.
    pub accesses: Vec<Access>,
    /// The source line.
    pub line: Option<u64>,
    /// Names and marks for dimensions of the schedule.
    pub loops: Vec<LoopNote>,
    /// Whether the operands of its register tile are copied into buffers.
    pub pack: bool,
}

/// An entry of a statement's `accesses`.
#[derive(Clone, Debug)]
pub struct Access {
    /// An index into the document's arrays.
    pub array: usize,
    /// From instances to elements.
    pub relation: Map,
    /// Whether it is a write.
    pub writes: bool,
    /// Whether data decides if it happens.
    pub is_conditional: bool,
    /// The order-free operator that it is part of an update with.
    pub reduction: Option<String>,
}

/// An entry of a statement's `loops`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopNote {
    /// The dimension of the schedule, from 0.
    pub dimension: usize,
    /// What scripts call the loop.
    pub name: Option<String>,
    /// The values of the constant dimensions before it, where the statement runs in several places.
    pub after: Option<Vec<i64>>,
    /// How the loop is to run.
    pub mark: Option<Mark>,
}

/// How a loop is to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// On threads.
    Parallel,
    /// In vector lanes.
    Vector,
    /// As straight-line code.
    Unroll,
}

/// The bytes of a type as LLVM prints it.
pub(crate) fn bytes_of(element: &str) -> Option<i64> {
    let repeated = element.strip_prefix(['[', '<']).and_then(|rest| rest.strip_suffix([']', '>']));
    if let Some((count, inner)) = repeated.and_then(|inner| inner.split_once(" x ")).filter(|_| element.len() < 200) {
        return bytes_of(inner)?.checked_mul(count.parse::<u16>().ok().filter(|count| *count > 0)?.into());
    }
    match element {
        "half" | "bfloat" => Some(2),
        "float" => Some(4),
        "double" | "ptr" => Some(8),
        "x86_fp80" | "fp128" | "ppc_fp128" => Some(16),
        _ if element.ends_with('*') => Some(8),
        _ => Some(u32::from(element.strip_prefix('i')?.parse::<u16>().ok()?).div_ceil(8).next_power_of_two().into()),
    }
}

impl Array {
    /// The bytes of an element, if its type is known.
    pub fn element_bytes(&self) -> Option<i64> {
        bytes_of(self.element.as_deref()?)
    }

    /// A size as a function of the parameters, if it is one. Polly writes `(zext i32 %n to i64)` for `n`.
    pub(crate) fn size(&self, dim: usize, params: &Params) -> Option<PwAff> {
        let text = self.sizes[dim].as_str();
        let cast = ["(zext ", "(sext "].iter().find_map(|start| text.strip_prefix(start)?.strip_suffix(" to i64)"));
        let text = cast.and_then(|inner| Some(inner.split_once(' ')?.1)).unwrap_or(text).replace('%', "");
        format!("[{}] -> {{ [({text})] }}", params.names().join(", ")).parse().ok()
    }
}

impl Document {
    /// The parameters.
    pub fn params(&self) -> &Params {
        self.context.parameters()
    }

    /// The file as it was read, with the keys that Hedra does not know.
    pub fn to_json(&self) -> &Value {
        &self.json
    }

    /// The number of dimensions of time.
    pub(crate) fn width(&self) -> usize {
        self.statements.first().map_or(0, |statement| statement.schedule.to_tuple().dims())
    }

    pub(crate) fn array(&self, name: &str) -> Option<usize> {
        self.arrays.iter().position(|array| array.name == name)
    }

    /// A statement's domain within the context.
    pub(crate) fn instances(&self, statement: usize, budget: &mut Budget) -> Result<Set> {
        self.statements[statement].domain.intersect_params(&self.context, budget)
    }

    /// An access as far as it happens.
    pub(crate) fn touched(&self, statement: usize, access: &Access, budget: &mut Budget) -> Result<Map> {
        access.relation.intersect_domain(&self.instances(statement, budget)?, budget)
    }

    /// The same file over parameters that include its own.
    pub(crate) fn with_params(mut self, params: &Params) -> Document {
        self.context = self.context.with_params(params);
        for statement in &mut self.statements {
            statement.domain = statement.domain.with_params(params);
            statement.schedule = statement.schedule.with_params(params);
            statement.accesses.iter_mut().for_each(|access| access.relation = access.relation.with_params(params));
        }
        self
    }
}

/// The map with constants put before and after its outputs, which lose their names and their nesting.
pub(crate) fn padded(map: &Map, before: &[i64], after: &[i64]) -> Map {
    let (first, end) = (map.columns() - map.to_tuple().dims(), map.columns() + before.len());
    let pieces = map.pieces().iter().map(|piece| {
        let mut piece = piece.with_columns_inserted(first, before.len()).with_columns_inserted(end, after.len());
        for (column, value) in (first..).zip(before).chain((end..).zip(after)) {
            piece.add_equality(&Row::variable(column).plus(-value));
        }
        piece
    });
    let to = Tuple::anonymous(before.len() + map.to_tuple().dims() + after.len());
    Map::from_pieces(map.parameters().clone(), map.from_tuple().clone(), to, pieces.collect())
}

/// One point of a map, in words.
pub(crate) struct Example {
    pub from: String,
    pub to: String,
    /// The values of the parameters as a remark in parentheses, or nothing.
    pub when: String,
}

impl Example {
    pub fn of(map: &Map, budget: &mut Budget) -> Result<Option<Example>> {
        let Some(any) = map.sample(budget)? else { return Ok(None) };
        // Small values are easier to follow than those at the edge of a type's range.
        let small = map.pieces().iter().cloned().map(|mut piece| {
            for column in 0..map.parameters().len() {
                piece.add_inequality(&Row::variable(column));
                piece.add_inequality(&Row::term(column, -1).plus(100));
            }
            piece
        });
        let point = map.with_pieces(small.collect()).sample(budget)?.unwrap_or(any);
        let (params, rest) = point.split_at(map.parameters().len());
        let (from, to) = rest.split_at(map.from_tuple().dims());
        let tuple = |tuple: &Tuple, values: &[Int]| {
            let values: Vec<String> = values.iter().take(tuple.dims()).map(Int::to_string).collect();
            format!("{}[{}]", tuple.name().unwrap_or_default(), values.join(", "))
        };
        let values: Vec<String> =
            map.parameters().names().iter().zip(params).map(|(name, value)| format!("{name} = {value}")).collect();
        let when = if values.is_empty() { String::new() } else { format!(" (with {})", values.join(", ")) };
        Ok(Some(Example { from: tuple(map.from_tuple(), from), to: tuple(map.to_tuple(), to), when }))
    }

    pub fn in_set(set: &Set, budget: &mut Budget) -> Result<Option<Example>> {
        Example::of(&set.identity(budget)?, budget)
    }
}
