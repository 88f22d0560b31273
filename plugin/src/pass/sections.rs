//! Gives a function's copies of Fortran array sections their quick path.

use super::Unit;
use crate::emit::{redirect_copy, section_copies};
use crate::ir::{Function, Host, Verdict};
use crate::options::Options;
use crate::settings;

/// Returns whether the function has changed.
pub(super) fn speed_up(function: Function, host: Host, options: &Options, unit: &mut Unit) -> bool {
    let mut calls = section_copies(function);
    calls.retain(|_| settings::obstacle(function).is_none() && !options.verify);
    calls.truncate(options.limit.map_or(usize::MAX, |limit| limit.saturating_sub(unit.optimized) as usize));
    for call in &calls {
        redirect_copy(*call, function);
        let message =
            "copies this array section without a temporary; checks at run time that no element is overwritten first";
        function.remark(call.location(), Verdict::Optimized, "Section", message);
        host.forget(function);
        unit.optimized += 1;
    }
    !calls.is_empty()
}
