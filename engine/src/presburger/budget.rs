//! Work limits that are counted in operations, so that results never depend on the host.

use super::{Error, Result};

/// What it costs to touch one row of small coefficients.
pub(crate) const ROW_COST: u64 = 6;

/// A limit on work. One unit stands for a few nanoseconds on a current desktop CPU.
///
/// ```
/// use hedra_engine::presburger::{Budget, Error};
///
/// let mut budget = Budget::new(1000);
/// assert_eq!(budget.limited(10, |inner| inner.charge(11)), Err(Error::OutOfBudget));
/// assert!(budget.charge(900).is_ok());
/// ```
#[derive(Clone, Debug)]
pub struct Budget {
    used: u64,
    limit: u64,
}

impl Budget {
    /// A budget of `operations` units.
    pub fn new(operations: u64) -> Self {
        Self { used: 0, limit: operations }
    }

    /// A budget that never runs out.
    pub fn unlimited() -> Self {
        Self::new(u64::MAX)
    }

    /// Records work, and fails once the limit is passed.
    #[inline]
    pub fn charge(&mut self, operations: u64) -> Result<()> {
        self.used = self.used.saturating_add(operations);
        if self.used > self.limit { Err(Error::OutOfBudget) } else { Ok(()) }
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
        let mut inner = Budget::new(operations.min(self.remaining()));
        let result = work(&mut inner);
        self.used = self.used.saturating_add(inner.used);
        result
    }
}
