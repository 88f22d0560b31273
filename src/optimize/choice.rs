//! How a version is chosen when the sizes are known, as a table for `runtime/prices.h` to read.

use crate::cost::{Formula, Operator, Quantity, Scenario};
use crate::plan::Threshold;
use crate::scop::Affine;
use rustc_hash::FxHashMap;
use std::rc::Rc;

pub struct Choice {
    /// Where this does not hold, the original runs at once.
    pub gate: Threshold,
    /// The cycles of the original, and then those of each version with its guard. The cheapest runs.
    pub prices: Vec<Formula>,
    /// What stands in for quantities beyond those that the runtime has room for.
    pub(super) typical: Scenario,
}

/// These are in step with the runtime.
const MOST_QUANTITIES: usize = 9;
const SLOTS: usize = 40;
const ONE: f64 = 1024.0;
const END: i32 = -1;
const FIRST_OPERATOR: i32 = -2;
const FIRST_RECALL: i32 = -16;
const FIRST_KEEP: i32 = FIRST_RECALL - SLOTS as i32;

/// Extents that are nearer than this share a quantity.
const NEAR: i64 = 8;

/// Sizes are tried so many times for each doubling.
const STEPS_OF_SIZE: i32 = 4;
const LARGEST_SIZE_BITS: i32 = 26;

type Shared = *const (Operator, Formula, Formula);

/// Writes formulas in postfix order. The quantities have the first slots, and parts that are used again get the rest.
struct Encoder<'a> {
    typical: &'a Scenario,
    quantities: &'a [Quantity],
    uses: FxHashMap<Shared, u32>,
    kept: Vec<Shared>,
    words: Vec<i32>,
}

/// By how much a quantity is above another that can stand for it.
fn distance(quantity: &Quantity, other: &Quantity) -> Option<i64> {
    match (quantity, other) {
        (Quantity::Extent(own), Quantity::Extent(other)) => (own - other).as_constant().filter(|gap| gap.abs() < NEAR),
        _ => (quantity == other).then_some(0),
    }
}

/// How many values are on the stack at most while a formula is computed.
fn depth(formula: &Formula) -> usize {
    let Formula::Apply(parts) = formula else { return 2 };
    depth(&parts.1).max(depth(&parts.2) + 1)
}

impl Encoder<'_> {
    fn count(&mut self, formula: &Formula) {
        let Formula::Apply(parts) = formula else { return };
        if *self.uses.entry(Rc::as_ptr(parts)).and_modify(|uses| *uses += 1).or_insert(1) == 1 {
            self.count(&parts.1);
            self.count(&parts.2);
        }
    }

    fn operator(&mut self, operator: Operator) {
        self.words.push(FIRST_OPERATOR - operator as i32);
    }

    fn number(&mut self, number: f64) {
        if number * ONE < f64::from(i32::MAX) || !number.is_finite() {
            return self.words.push((number * ONE).round().max(0.0) as i32);
        }
        self.number(number / ONE);
        self.number(ONE);
        self.operator(Operator::Multiply);
    }

    fn quantity(&mut self, quantity: &Quantity) {
        let mut near = self.quantities.iter().zip(0..).filter_map(|(own, slot)| Some((slot, distance(quantity, own)?)));
        let Some((slot, gap)) = near.next() else { return self.number(self.typical.value(quantity)) };
        self.words.push(FIRST_RECALL - slot);
        if gap != 0 {
            self.number(gap.abs() as f64);
            self.operator(if gap > 0 { Operator::Add } else { Operator::Excess });
        }
    }

    fn formula(&mut self, formula: &Formula) {
        let parts = match formula {
            Formula::Number(number) => return self.number(*number),
            Formula::Quantity(quantity) => return self.quantity(quantity),
            Formula::Apply(parts) => parts,
        };
        if let Some(slot) = self.kept.iter().position(|kept| *kept == Rc::as_ptr(parts)) {
            return self.words.push(FIRST_RECALL - (MOST_QUANTITIES + slot) as i32);
        }
        self.formula(&parts.1);
        self.formula(&parts.2);
        self.operator(parts.0);
        if self.uses[&Rc::as_ptr(parts)] > 1 && MOST_QUANTITIES + self.kept.len() < SLOTS {
            self.words.push(FIRST_KEEP - (MOST_QUANTITIES + self.kept.len()) as i32);
            self.kept.push(Rc::as_ptr(parts));
        }
    }
}

impl Choice {
    /// The original, and so many versions less one, fit in the runtime's records.
    const MOST_PRICES: usize = 4;
    const STACK: usize = 32;

    /// A choice between prices that are made without a plan. `usual` stands in for extents that find no room.
    #[doc(hidden)]
    pub fn new(gate: Threshold, prices: Vec<Formula>, usual: f64) -> Choice {
        Choice { gate, prices, typical: Scenario { usual, short: None } }
    }

    /// The lengths of loops among its quantities.
    pub fn extents(&self) -> Vec<Affine> {
        self.quantities()
            .into_iter()
            .filter_map(|own| if let Quantity::Extent(it) = own { Some(it) } else { None })
            .collect()
    }

    /// What the prices depend on, the gate's extents first.
    pub fn quantities(&self) -> Vec<Quantity> {
        let (mut all, mut distinct) = (Vec::new(), Vec::<Quantity>::new());
        [self.gate.work()].iter().chain(&self.prices).for_each(|formula| formula.list_quantities(&mut all));
        for quantity in all {
            if distinct.len() < MOST_QUANTITIES && distinct.iter().all(|other| distance(&quantity, other).is_none()) {
                distinct.push(quantity);
            }
        }
        distinct
    }

    /// The trips of each long loop from which new code is the cheapest, if it is at any plain size.
    pub fn least_trips(&self) -> Option<i64> {
        let sizes = (1..=STEPS_OF_SIZE * LARGEST_SIZE_BITS)
            .map(|step| 2f64.powf(f64::from(step) / f64::from(STEPS_OF_SIZE)).round());
        let gains = |size: &f64| {
            let scenario = Scenario { usual: *size, short: None };
            let is_cheaper = |price: &Formula| scenario.price(price) < scenario.price(&self.prices[0]);
            scenario.price(&self.gate.work()) >= self.gate.least as f64 && self.prices[1..].iter().any(is_cheaper)
        };
        sizes.into_iter().find(gains).map(|size| size as i64)
    }

    /// The numbers of quantities and of prices, and a program that leaves the prices and the gate's work on a stack.
    pub fn table(&self) -> Vec<i32> {
        let (quantities, formulas) = (&self.quantities(), [&self.prices[..], &[self.gate.work()]].concat());
        assert!(self.prices.len() <= Choice::MOST_PRICES, "too many versions");
        assert!(formulas.iter().all(|it| formulas.len() + depth(it) <= Choice::STACK), "a price is nested too deeply");
        let words = vec![quantities.len() as i32, self.prices.len() as i32];
        let mut encoder =
            Encoder { typical: &self.typical, quantities, uses: FxHashMap::default(), kept: Vec::new(), words };
        formulas.iter().for_each(|formula| encoder.count(formula));
        formulas.iter().for_each(|formula| encoder.formula(formula));
        [encoder.words, vec![END]].concat()
    }
}
