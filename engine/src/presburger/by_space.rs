//! Lists with one function for each space, as the calculator and the Python package keep them.

use super::{Budget, ExtendedPolynomial, PwBound, Rational, Result, Tuple};

pub trait Function: Sized {
    fn space(&self) -> &Tuple;
    fn merge(&self, other: &Self, budget: &mut Budget) -> Result<Self>;
}

impl Function for ExtendedPolynomial {
    fn space(&self) -> &Tuple {
        self.from_tuple()
    }
    fn merge(&self, other: &Self, budget: &mut Budget) -> Result<Self> {
        self.add(other, budget)
    }
}

impl Function for PwBound {
    fn space(&self) -> &Tuple {
        self.from_tuple()
    }
    fn merge(&self, other: &Self, budget: &mut Budget) -> Result<Self> {
        self.fold(other, budget)
    }
}

/// What `make` gives for each item, merged where it shares a space.
pub fn each<I, F: Function>(
    items: impl IntoIterator<Item = I>,
    mut make: impl FnMut(I, &mut Budget) -> Result<F>,
    budget: &mut Budget,
) -> Result<Vec<F>> {
    let mut all: Vec<F> = Vec::new();
    for item in items {
        let function = make(item, budget)?;
        match all.iter_mut().find(|known| known.space() == function.space()) {
            Some(known) => *known = known.merge(&function, budget)?,
            None => all.push(function),
        }
    }
    Ok(all)
}

pub fn twin<'a, F: Function>(all: &'a [F], space: &Tuple) -> Option<&'a F> {
    all.iter().find(|own| own.space() == space)
}

/// A space that one list lacks counts as 0 there.
pub fn are_equal(a: &[ExtendedPolynomial], b: &[ExtendedPolynomial], budget: &mut Budget) -> Result<bool> {
    for (own, others) in
        a.iter().map(|own| (own, b)).chain(b.iter().filter(|own| twin(a, own.space()).is_none()).map(|own| (own, a)))
    {
        let zero = own.parts().0.scale(&Rational::ZERO).into();
        if !own.is_equal(twin(others, own.space()).unwrap_or(&zero), budget)? {
            return Ok(false);
        }
    }
    Ok(true)
}
