//! Work limits that are counted in operations, so that results never depend on the host.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::{Error, Result};

/// What it costs to touch one row of small coefficients.
pub(crate) const ROW_COST: u64 = 6;
const BETWEEN_LOOKS: u64 = 1 << 23;

/// A limit on work. One unit stands for a few nanoseconds on a current desktop CPU.
///
/// ```
/// use hedra_engine::presburger::{Budget, Error};
///
/// let mut budget = Budget::new(1000);
/// assert_eq!(budget.limited(10, |inner| inner.charge(11)), Err(Error::OutOfBudget));
/// assert!(budget.charge(900).is_ok());
/// ```
#[derive(Clone)]
pub struct Budget {
    used: u64,
    limit: u64,
    /// Up to here, `charge` need look at nothing else. It is at most `limit`.
    checkpoint: u64,
    watcher: Option<Arc<dyn Fn() -> bool + Send + Sync + RefUnwindSafe>>,
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Budget").field("used", &self.used).field("limit", &self.limit).finish()
    }
}

impl Budget {
    /// A budget of `operations` units.
    pub fn new(operations: u64) -> Self {
        Self { used: 0, limit: operations, checkpoint: operations, watcher: None }
    }

    /// A budget that never runs out.
    pub fn unlimited() -> Self {
        Self::new(u64::MAX)
    }

    /// This budget, which asks `is_interrupted` some tens of times a second, and then fails with [`Error::Interrupted`].
    #[must_use]
    pub fn watching(self, is_interrupted: impl Fn() -> bool + Send + Sync + RefUnwindSafe + 'static) -> Self {
        let checkpoint = self.limit.min(self.used.saturating_add(BETWEEN_LOOKS));
        Self { checkpoint, watcher: Some(Arc::new(is_interrupted)), ..self }
    }

    /// Records work, and fails once the limit is passed.
    #[inline]
    pub fn charge(&mut self, operations: u64) -> Result<()> {
        self.used = self.used.saturating_add(operations);
        if self.used > self.checkpoint { self.look() } else { Ok(()) }
    }

    #[cold]
    fn look(&mut self) -> Result<()> {
        if self.used > self.limit {
            return Err(Error::OutOfBudget);
        }
        self.poll()?;
        self.checkpoint = self.limit.min(self.used.saturating_add(BETWEEN_LOOKS));
        Ok(())
    }

    /// Fails if the user has interrupted. This is for work that is not counted in units.
    #[doc(hidden)]
    pub fn poll(&self) -> Result<()> {
        if self.watcher.as_ref().is_some_and(|is_interrupted| is_interrupted()) {
            Err(Error::Interrupted)
        } else {
            Ok(())
        }
    }

    #[inline]
    pub(crate) fn charge_rows(&mut self, rows: usize) -> Result<()> {
        self.charge((rows as u64).saturating_add(1).saturating_mul(ROW_COST))
    }

    /// The units charged so far.
    pub fn used(&self) -> u64 {
        self.used
    }

    /// The units left.
    pub fn remaining(&self) -> u64 {
        self.limit.saturating_sub(self.used)
    }

    /// Runs `work` on at most `operations` of the remaining units, and charges what it used.
    pub fn limited<T>(&mut self, operations: u64, work: impl FnOnce(&mut Budget) -> T) -> T {
        let limit = operations.min(self.remaining());
        let checkpoint = limit.min(self.checkpoint.saturating_sub(self.used));
        let mut inner = Budget { used: 0, limit, checkpoint, watcher: self.watcher.clone() };
        let result = work(&mut inner);
        self.used = self.used.saturating_add(inner.used);
        result
    }

    /// Like [`Budget::limited`], with `None` if only that smaller limit has been reached.
    #[doc(hidden)]
    pub fn attempt<T>(&mut self, operations: u64, work: impl FnOnce(&mut Budget) -> Result<T>) -> Result<Option<T>> {
        match self.limited(operations, work) {
            Err(Error::OutOfBudget) => self.charge(0).map(|()| None),
            result => result.map(Some),
        }
    }

    /// The answer of whichever of two methods needs less work, at a few times that work.
    pub(crate) fn race<T>(&mut self, first: u64, mut method: impl FnMut(bool, &mut Budget) -> Result<T>) -> Result<T> {
        let mut allowed = first;
        loop {
            for is_second in [false, true] {
                if let Some(answer) = self.attempt(allowed, |budget| method(is_second, budget))? {
                    return Ok(answer);
                }
            }
            allowed = allowed.saturating_mul(4);
        }
    }
}
