//! Integers and addresses as polynomials over loop counters.
//!
//! The polynomial of an `n`-bit value equals it modulo `2^n`, which addition, multiplication and truncation keep
//! for free. Comparing, extending or dividing needs the true value, and so owes a claim that the polynomial stays in
//! range. Claims are checked at run time; each holds by induction over the run that the model describes.

mod cells;
mod conditions;
mod operations;
mod poly;
mod recurrences;
mod region;

pub use poly::{Atom, Condition, Poly, ValueId};
pub use recurrences::Trips;
pub use region::{Edge, Region, normal_exit};

use crate::ir::{BlockId, Cfg, LoopId, Module, Value};
use std::collections::{HashMap, HashSet};

/// Where a claim must hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// On entry to the region.
    Start,
    /// On each entry to a loop.
    Entry(LoopId),
    /// Each time that a block runs.
    Block(BlockId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Claim {
    /// The polynomial lies between these bounds.
    Fits(Poly, i128, i128),
    /// The loops have the trip counts of the model.
    Counts(Condition),
    /// A path that the model leaves out is not taken.
    Follows(Condition),
    /// A value is loaded here, so the guard may load it, and nothing overwrites it. With `first`, that is known only
    /// of the first trip of the loops around.
    Loads { atom: Atom, first: bool },
    /// The guard may load this pointer, which the region then replaces. Only its first value is used.
    Starts(Atom),
    /// For each `address`, the pointer `distance` bytes on lies `length` bytes beyond the pointer there.
    EvenRows { address: Poly, distance: i64, length: Poly },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Obligation {
    pub site: Site,
    pub claim: Claim,
    /// The instruction that gave rise to it.
    pub source: Value,
}

/// A result with the obligations that using it brings.
type Remembered<T> = (T, Vec<usize>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    Value(Value),
    Trips(LoopId),
}

#[derive(Clone)]
enum Answer {
    Value(Poly),
    Trips(Option<Trips>),
}

pub struct Evolution<'a> {
    pub region: Region<'a>,
    pub cfg: &'a Cfg,
    module: Module,
    values: Vec<Value>,
    ids: HashMap<Value, ValueId>,
    obligations: Vec<Obligation>,
    /// The obligations of the results that are in use.
    owed: Vec<usize>,
    answers: HashMap<Question, Remembered<Answer>>,
    /// The questions answered, in order, so that answers which rest on a guess can be taken back.
    asked: Vec<Question>,
    /// Loads that are to be read as data, although their address does not change, and phis likewise.
    pub data_loads: HashSet<Value>,
    /// Invariant integers that are assumed to be 1.
    pub units: Vec<Value>,
    /// Pointers from inside the region that are taken to be the same on each trip.
    pub allocations: Vec<Value>,
    /// Addresses, each with a value that was loaded from it before the region, out of sight. All that one address gives
    /// is assumed to be the same.
    pub loaded_before: Vec<(Value, Value)>,
    /// Whether an integer whose step grows gets its closed form, and whether there is such an integer.
    pub follows_growing_steps: bool,
    pub has_growing_step: bool,
    /// Whether to follow what JSCoP files of release 7bb8ad4 do not: flipping truth values, and the halves of a word.
    pub looks_closer: bool,
    /// Whether a phi that a load renews is assumed to start with what that load reads, and rows of tables are data.
    is_generous: bool,
    /// The pointers that are loaded on entry although the region replaces them, with the store that does.
    replaced: HashMap<Atom, Value>,
    depth: usize,
    fuel: usize,
    most_terms: usize,
}

const MOST_DEPTH: usize = 120;
const MOST_TERMS: usize = 48;
const FUEL: usize = 20_000;

impl<'a> Evolution<'a> {
    pub fn new(region: Region<'a>, data_loads: HashSet<Value>) -> Self {
        Evolution {
            cfg: region.cfg,
            module: region.cfg.function.module(),
            region,
            values: Vec::new(),
            ids: HashMap::new(),
            obligations: Vec::new(),
            owed: Vec::new(),
            answers: HashMap::new(),
            asked: Vec::new(),
            data_loads,
            units: Vec::new(),
            allocations: Vec::new(),
            loaded_before: Vec::new(),
            follows_growing_steps: false,
            has_growing_step: false,
            looks_closer: false,
            is_generous: false,
            replaced: HashMap::new(),
            depth: 0,
            fuel: FUEL,
            most_terms: MOST_TERMS,
        }
    }

    /// For a user that puts no question to the engine, and so can afford long addresses and large bodies.
    pub fn generous(self) -> Self {
        Evolution { is_generous: true, most_terms: 4 * MOST_TERMS, fuel: 4 * FUEL, ..self }
    }

    pub fn id(&mut self, value: Value) -> ValueId {
        *self.ids.entry(value).or_insert_with(|| {
            self.values.push(value);
            self.values.len() as ValueId - 1
        })
    }

    pub fn value(&self, id: ValueId) -> Value {
        self.values[id as usize]
    }

    /// The values by their numbers.
    pub fn values(&self) -> &[Value] {
        &self.values
    }

    pub fn owe(&mut self, site: Site, claim: Claim, source: Value) {
        self.owed.push(self.obligations.len());
        self.obligations.push(Obligation { site, claim, source });
    }

    /// The obligations of all results in use, each once, in the order in which they arose.
    pub fn owed(&self) -> Vec<Obligation> {
        let mut owed = self.owed.clone();
        owed.sort_unstable();
        let mut seen = HashSet::new();
        let all = owed.into_iter().map(|id| &self.obligations[id]);
        all.filter(|obligation| seen.insert((obligation.site, &obligation.claim))).cloned().collect()
    }

    /// Runs `work`, and keeps its obligations only if it has a result.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mark = self.owed.len();
        let result = work(self);
        if result.is_none() {
            self.owed.truncate(mark);
        }
        result
    }

    /// Runs `work` only to look at its result, which brings no obligations.
    pub fn peek<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.owed.len();
        let result = work(self);
        self.owed.truncate(mark);
        result
    }

    /// Forgets all answers, after the region has lost edges.
    pub fn restart(&mut self) {
        self.forget_since(0);
    }

    fn forget_since(&mut self, mark: usize) {
        for question in self.asked.drain(mark..) {
            self.answers.remove(&question);
        }
    }

    fn remember(&mut self, question: Question, work: impl FnOnce(&mut Self) -> Answer) -> Answer {
        if let Some((answer, owed)) = self.answers.get(&question) {
            self.owed.extend(owed);
            return answer.clone();
        }
        let mark = self.owed.len();
        let answer = work(self);
        let mut owed = self.owed.split_off(mark);
        owed.sort_unstable();
        owed.dedup();
        self.owed.extend(&owed);
        self.record(question, (answer.clone(), owed));
        answer
    }

    fn record(&mut self, question: Question, answer: Remembered<Answer>) {
        self.answers.insert(question, answer);
        self.asked.push(question);
    }

    fn site_of(&self, value: Value) -> Site {
        self.region.block_of(value).map_or(Site::Start, Site::Block)
    }

    /// The value as an atom of its own.
    fn opaque(&mut self, value: Value) -> Poly {
        let id = self.id(value);
        match self.region.block_of(value) {
            Some(_) if self.allocations.contains(&value) => Atom::Pointer(id),
            Some(_) => Atom::Data(id),
            None if value.ty().is_pointer() => Atom::Pointer(id),
            None => Atom::Input(id),
        }
        .into()
    }

    /// The width in which a value's arithmetic wraps, if it is an integer or an address that can be followed.
    pub fn bits(value: Value) -> Option<u32> {
        if value.ty().is_pointer() { Some(64) } else { value.ty().int_bits().filter(|bits| (2..=64).contains(bits)) }
    }

    /// What stands for all that an address has given, of the type of some value.
    fn first_loaded(&self, address: Value, like: Value) -> Option<Value> {
        self.loaded_before.iter().find(|own| own.0 == address && own.1.ty() == like.ty()).map(|own| own.1)
    }

    /// A value where it is computed.
    fn of(&mut self, value: Value) -> Poly {
        if let Some(constant) = value.as_int() {
            return i128::from(constant).into();
        }
        let answer = self.remember(Question::Value(value), |this| {
            let able = this.depth < MOST_DEPTH && this.fuel > 0;
            this.fuel = this.fuel.saturating_sub(1);
            this.depth += 1;
            let poly = this.attempt(|this| {
                let bits = Self::bits(value).filter(|_| able)?;
                Some(this.operation(value)?.wrapped(bits))
                    .filter(|poly| poly.size() <= this.most_terms && poly.degree() <= 6)
            });
            this.depth -= 1;
            let mut poly = poly.unwrap_or_else(|| this.opaque(value));
            let address = this.loaded_before.iter().find(|own| own.1 == value).map(|own| own.0);
            if let Some(twin) = address.and_then(|at| this.first_loaded(at, value)).filter(|twin| *twin != value) {
                let (twin, branch) = (this.of(twin), this.cfg.blocks[this.region.entry()].terminator());
                this.owe(Site::Start, Claim::Counts(Condition::Zero(poly.minus(&twin))), branch);
                poly = twin;
            }
            if this.units.contains(&value) && !poly.varies() {
                let (is_unit, branch) =
                    (Condition::Zero(poly.offset(-1)), this.cfg.blocks[this.region.entry()].terminator());
                this.owe(Site::Start, Claim::Follows(is_unit), branch);
                return Answer::Value(1.into());
            }
            Answer::Value(poly)
        });
        let Answer::Value(poly) = answer else { unreachable!("a value has a polynomial") };
        poly
    }

    /// A value as a block sees it: each loop that has ended by then has made its last trip. `None` is the view from
    /// after the region.
    pub fn at(&mut self, value: Value, user: Option<BlockId>) -> Poly {
        let seen = self.attempt(|this| {
            let mut poly = this.of(value);
            for ended in this.region.loops_between(value, user) {
                let counter = Atom::Counter(ended);
                if poly.any(&|atom| *atom == counter) {
                    poly = poly.replace(&counter, &this.trips(ended)?.last);
                }
            }
            Some(poly).filter(|poly| poly.size() <= 2 * this.most_terms)
        });
        seen.unwrap_or_else(|| self.opaque(value))
    }

    /// An operand as its instruction sees it.
    fn operand(&mut self, value: Value, index: usize) -> Poly {
        self.at(value.operand(index), self.region.block_of(value))
    }

    /// The range of a value that depends on data, unless it is too wide to bound an array's extent.
    pub fn data_range(&self, id: ValueId) -> Option<(i64, i64)> {
        let value = self.value(id);
        value.ty().int_bits().filter(|bits| *bits <= 64)?;
        let (low, high) = value.signed_range(self.module);
        (low > -1 << 20 && high < 1 << 20).then_some((low, high))
    }
}
