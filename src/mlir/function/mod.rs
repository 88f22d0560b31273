//! Runs through a function's operations, and collects its loops and accesses as JSCoP.

mod views;

use super::generic::{Operation, Region};
use super::index::{Index, evaluate};
use super::memory::{Buffer, Offset, View, bytes_of};
use super::{Place, Reading};
use crate::document::Document;
use itertools::{Itertools, izip};
use serde_json::json;
use std::collections::HashMap;

/// The error is the cause, in words that follow the operation's name.
type Outcome<T = ()> = Result<T, &'static str>;

const NOT_AFFINE: &str = "has a bound or a size that is not an affine function of the counters around it";

/// The operations of these dialects compute, unless they are given a memref or a tensor.
const ARITHMETIC: [&str; 6] = ["arith", "complex", "index", "math", "ub", "vector"];

/// The loops and tests around an operation.
#[derive(Clone, Default)]
struct Scope {
    /// The number of loops, whose counters are `i0`, `i1` and so on.
    depth: usize,
    constraints: Vec<String>,
    time: Vec<String>,
    /// The line of the outermost loop.
    line: Option<usize>,
}

struct Access {
    buffer: usize,
    offset: Offset,
    writes: bool,
    is_guessed: bool,
}

/// The accesses that one operation of the source makes in a row.
struct Statement {
    place: Place,
    scope: Scope,
    accesses: Vec<Access>,
}

struct Function<'a, 'b> {
    reading: &'b mut Reading<'a>,
    /// Values that are in neither table depend on data.
    indices: HashMap<&'b str, Index>,
    views: HashMap<&'b str, View>,
    /// Arguments that are integers. One becomes a parameter when a bound or a subscript uses it.
    integers: HashMap<&'b str, String>,
    globals: HashMap<&'b str, View>,
    buffers: Vec<Buffer>,
    statements: Vec<Statement>,
    scope: Scope,
    /// For each loop around, and the function, the loops and statements that its body has had so far.
    counts: Vec<usize>,
    /// Whether the last statement has been followed by nothing but arithmetic.
    is_open: bool,
}

impl<'b> Function<'_, 'b> {
    fn index(&mut self, name: &str) -> Option<Index> {
        let parameter = self.integers.get(name).map(|own| self.reading.parameter(own.clone()).into());
        parameter.or_else(|| self.indices.get(name).cloned())
    }

    fn all(&mut self, names: &[&str]) -> Vec<Option<Index>> {
        names.iter().map(|name| self.index(name)).collect()
    }

    fn results(&mut self, map: &str, operands: &[&str]) -> Vec<Option<Index>> {
        evaluate(map, &self.all(operands)).into_iter().map(|own| own.0).collect()
    }

    fn bounds(&mut self, map: &str, operands: &[&str]) -> Outcome<Vec<Index>> {
        self.results(map, operands).into_iter().collect::<Option<_>>().ok_or(NOT_AFFINE)
    }

    fn region(&mut self, region: &'b Region) {
        for operation in &region.operations {
            let outer = (!operation.regions.is_empty() || operation.name.starts_with("memref.copy"))
                .then(|| self.scope.clone());
            self.is_open &= outer.is_none();
            if let Err(cause) = self.operation(operation) {
                self.reading.refuse(operation.place, format!("`{}` {cause}", operation.name));
            }
            if let Some(outer) = outer {
                (self.scope, self.is_open) = (outer, false);
            }
        }
    }

    fn next_position(&mut self) -> String {
        self.counts.resize(self.scope.depth + 1, 0);
        self.counts[self.scope.depth] += 1;
        self.counts[self.scope.depth].to_string()
    }

    /// Goes into a loop, and returns its counter.
    fn enter(&mut self, lower: &[Index], upper: &[Index], step: i64, place: Place) -> Index {
        let (position, counter, scope) = (self.next_position(), format!("i{}", self.scope.depth), &mut self.scope);
        scope.constraints.extend(lower.iter().map(|bound| format!("{counter} >= {bound}")));
        scope.constraints.extend(upper.iter().map(|bound| format!("{counter} < {bound}")));
        let first = Index::extreme("max", lower).filter(|_| step > 1);
        scope.constraints.extend(first.map(|first| format!("({counter} - ({first})) mod {step} = 0")));
        scope.time.extend([position, counter.clone()]);
        (scope.depth, scope.line) = (scope.depth + 1, scope.line.or(Some(place.line)));
        Index::term(counter)
    }

    fn sequential(&mut self, own: &'b Operation) -> Outcome {
        let (lower, rest) = own.operands.split_at(own.numbers("operandSegmentSizes")[0] as usize);
        let upper = &rest[..own.numbers("operandSegmentSizes")[1] as usize];
        let lower = self.bounds(own.property("lowerBoundMap"), lower)?;
        let upper = self.bounds(own.property("upperBoundMap"), upper)?;
        let counter = self.enter(&lower, &upper, own.number("step").unwrap_or(1), own.place);
        self.indices.insert(own.regions[0].arguments[0].name, counter);
        self.region(&own.regions[0]);
        Ok(())
    }

    /// Its instances are taken to run in order.
    fn parallel(&mut self, own: &'b Operation) -> Outcome {
        let lower_map = own.property("lowerBoundsMap");
        let inputs = lower_map.split("->").next().unwrap_or_default().matches(['d', 's']).count();
        let mut lower = self.bounds(lower_map, &own.operands[..inputs])?.into_iter();
        let mut upper = self.bounds(own.property("upperBoundsMap"), &own.operands[inputs..])?.into_iter();
        // Equal numbers are printed once.
        let [lowers, uppers] =
            ["lowerBoundsGroups", "upperBoundsGroups"].map(|name| own.numbers(name).into_iter().cycle());
        for (argument, step, lowers, uppers) in izip!(&own.regions[0].arguments, own.numbers("steps"), lowers, uppers) {
            let lower = lower.by_ref().take(lowers as usize).collect_vec();
            let counter = self.enter(&lower, &upper.by_ref().take(uppers as usize).collect_vec(), step, own.place);
            self.indices.insert(argument.name, counter);
        }
        self.region(&own.regions[0]);
        Ok(())
    }

    fn branch(&mut self, own: &'b Operation) -> Outcome {
        let constraints = evaluate(own.property("condition"), &self.all(&own.operands)).into_iter();
        let constraints: Option<Vec<_>> =
            constraints.map(|(value, relation)| Some(format!("{} {relation} 0", value?))).collect();
        let test = constraints.ok_or(NOT_AFFINE)?.join(" and ");
        for (region, test) in own.regions.iter().zip([format!("({test})"), format!("(not ({test}))")]) {
            self.scope.constraints.push(test);
            self.region(region);
            self.scope.constraints.pop();
            self.is_open = false;
        }
        Ok(())
    }

    fn touch(&mut self, view: &View, subscripts: &[Option<Index>], writes: bool, place: Place) {
        if !self.is_open || self.statements.last().is_none_or(|last| last.place != place) {
            let mut scope = self.scope.clone();
            scope.time.push(self.next_position());
            self.statements.push(Statement { place, scope, accesses: Vec::new() });
            self.is_open = true;
        }
        let ((offset, is_guessed), last) = (view.element(subscripts), self.statements.len() - 1);
        self.statements[last].accesses.push(Access { buffer: view.buffer, offset, writes, is_guessed });
    }

    /// A vector is an access to each of its elements.
    fn access(&mut self, own: &Operation, writes: bool) -> Outcome {
        let (memref, operands) = (own.operands[usize::from(writes)], &own.operands[usize::from(writes) + 1..]);
        let (view, map) = (self.view(memref)?, own.property("map"));
        let mut subscripts = if map.is_empty() { self.all(operands) } else { self.results(map, operands) };
        if !own.name.contains("vector") {
            self.touch(&view, &subscripts, writes, own.place);
            return Ok(());
        }
        let vector = if writes { own.operand_types[0] } else { own.result_types[0] };
        let lanes = bytes_of(vector)
            .filter(|_| vector.matches('x').count() == 1)
            .ok_or("is modelled for one dimension only")?;
        let (outer, lanes) = (self.scope.clone(), lanes / self.buffers[view.buffer].element_bytes);
        let lane = self.enter(&[0.into()], &[lanes.into()], 1, own.place);
        subscripts.last_mut().into_iter().for_each(|last| *last = last.take().and_then(|last| last.plus(&lane, 1)));
        self.is_open = false;
        self.touch(&view, &subscripts, writes, own.place);
        (self.scope, self.is_open) = (outer, false);
        Ok(())
    }

    fn copy(&mut self, own: &Operation) -> Outcome {
        let (from, to) = (self.view(own.operands[0])?, self.view(own.operands[1])?);
        let sizes: Vec<Index> =
            from.dimensions.iter().map(|own| own.size.clone()).collect::<Option<_>>().ok_or(NOT_AFFINE)?;
        let counters = sizes.into_iter().map(|size| Some(self.enter(&[0.into()], &[size], 1, own.place))).collect_vec();
        self.touch(&from, &counters, false, own.place);
        self.touch(&to, &counters, true, own.place);
        Ok(())
    }

    /// The result, if it is an affine index.
    fn computed(&mut self, own: &Operation) -> Option<Index> {
        let (dialect, name) = own.name.split_once('.')?;
        let is_index = own.result_types == ["index"];
        let operator = match name {
            "constant" if own.result_types[0].starts_with('i') => return own.number("value").map(Index::from),
            "index_cast" | "index_castui" | "casts" | "castu" if is_index => return self.index(own.operands[0]),
            "apply" => return self.results(own.property("map"), &own.operands).pop()?,
            "min" | "max" => return Index::extreme(name, &self.bounds(own.property("map"), &own.operands).ok()?),
            "dim" => {
                let dim = self.index(own.operands[1])?.constant()?;
                return self.views.get(own.operands[0])?.dimensions.get(usize::try_from(dim).ok()?)?.size.clone();
            }
            _ if !is_index || dialect == "vector" => return None,
            "addi" | "add" => "+",
            "subi" | "sub" => "-",
            "muli" | "mul" => "*",
            "floordivsi" | "floordivs" | "divui" | "divu" => "floordiv",
            "ceildivsi" | "ceildivs" | "ceildivui" | "ceildivu" => "ceildiv",
            "remui" | "remu" => "mod",
            _ => return None,
        };
        self.index(own.operands[0])?.apply(operator, &self.index(own.operands[1])?)
    }

    fn operation(&mut self, own: &'b Operation) -> Outcome {
        let has = |kind: &str| own.operand_types.iter().chain(&own.result_types).any(|own| own.starts_with(kind));
        let is_arithmetic = ARITHMETIC.contains(&own.name.split('.').next().unwrap_or_default());
        match own.name {
            "func.return" | "affine.yield" | "memref.dealloc" | "cf.assert" => Ok(()),
            _ if has("tensor") => Err("works on tensors, which have no place in memory; bufferize the file first"),
            "affine.for" => self.sequential(own),
            "affine.parallel" => self.parallel(own),
            "affine.if" => self.branch(own),
            "affine.load" | "affine.vector_load" | "memref.load" => self.access(own, false),
            "affine.store" | "affine.vector_store" | "memref.store" => self.access(own, true),
            "memref.copy" => self.copy(own),
            name if ["affine.apply", "affine.min", "affine.max", "memref.dim"].contains(&name)
                || is_arithmetic && own.regions.is_empty() && !has("memref") =>
            {
                let value = self.computed(own);
                self.indices.extend(value.map(|value| (own.result, value)));
                Ok(())
            }
            _ => self.derive(own),
        }
    }

    fn entry(&self, at: usize, Statement { place, scope, accesses }: &Statement) -> Option<serde_json::Value> {
        let instance = format!("S{at}[{}]", (0..scope.depth).map(|depth| format!("i{depth}")).format(", "));
        let access = |own: &Access| {
            let subscripts = self.buffers[own.buffer].subscripts(&own.offset)?;
            let relation =
                format!("{{ {instance} -> {}[{}] }}", self.buffers[own.buffer].name, subscripts.iter().format(", "));
            let kind = if own.writes { "write" } else { "read" };
            Some(json!({ "kind": kind, "relation": relation, "conditional": own.is_guessed }))
        };
        Some(json!({
            "name": format!("{}#{at}", self.reading.word(*place)),
            "line": place.line,
            "nest_line": scope.line,
            "domain": format!("{{ {instance} : {} }}", scope.constraints.join(" and ")),
            "schedule": format!("{{ {instance} -> [{}] }}", scope.time.join(", ")),
            "accesses": accesses.iter().map(access).collect::<Option<Vec<_>>>()?,
        }))
    }

    fn document(&self, name: &str, line: usize) -> Result<Document, String> {
        let array = |own: &Buffer| json!({ "name": own.name, "sizes": own.sizes(), "type": "i8", "spacing": own.element_bytes });
        let statements = self.statements.iter().enumerate().map(|(at, own)| self.entry(at, own));
        let json = json!({
            "name": name,
            "function": name,
            "line": line,
            "context": "{ : }",
            "arrays": self.buffers.iter().map(array).collect_vec(),
            "statements": statements.collect::<Option<Vec<_>>>().ok_or("a subscript is too large")?,
        });
        Document::from_json(json).map_err(|fault| fault.cause)
    }
}

pub fn scop(reading: &mut Reading, name: &str, operation: &Operation) -> Option<Document> {
    let mut function = Function {
        reading,
        indices: HashMap::new(),
        views: HashMap::new(),
        integers: HashMap::new(),
        globals: HashMap::new(),
        buffers: Vec::new(),
        statements: Vec::new(),
        scope: Scope::default(),
        counts: Vec::new(),
        is_open: false,
    };
    let body = &operation.regions[0];
    body.arguments.iter().for_each(|argument| function.take(argument));
    function.region(body);
    let document = function.document(name, operation.place.line);
    document.map_err(|cause| reading.refuse(operation.place, format!("`{name}` cannot be modelled: {cause}"))).ok()
}
