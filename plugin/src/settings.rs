//! The optimizer's settings for one function, from its target and the user's options.

use crate::attributes::unknown_trait;
use crate::emit::{can_allocate, can_start_threads};
use crate::ir::Function;
use crate::options::Options;
use crate::platform::Platform;
use hedra::optimize::{Settings, Target};
use std::collections::HashSet;

/// Why no new code can be made for a function: a name for the remark, and the reason in words.
pub fn obstacle(function: Function) -> Option<(&'static str, String)> {
    let module = function.module();
    let Some(platform) = Platform::of(module) else {
        return Some(("Target", format!("Hedra does not support the target {}", module.triple())));
    };
    if let Some(unit) = platform.missing_unit(function) {
        return Some(("Target", format!("its function is built without {unit}, which Hedra needs")));
    }
    let unknown = unknown_trait(function)?;
    Some(("Attribute", format!("Hedra cannot tell what new code in this function needs for {unknown}")))
}

/// Whether a function of this module that must not block may call this one.
fn runs_in_real_time(function: Function) -> bool {
    let (mut pending, mut seen) = (vec![function], HashSet::from([function]));
    while let Some(callee) = pending.pop() {
        if callee.has_flag("sanitize_realtime") {
            return true;
        }
        let callers = callee.value().users().into_iter().filter_map(|user| Some(user.block()?.function()));
        pending.extend(callers.filter(|caller| seen.insert(*caller)));
    }
    false
}

/// Whether new code may call libraries, which can block, and lie outside a section that is placed with care.
pub fn may_call_libraries(function: Function) -> bool {
    ["no-builtins", "no-builtin-malloc", "no-builtin-free"].iter().all(|key| function.setting(key).is_none())
        && function.section().is_none_or(|name| name.starts_with(".text"))
        && !function.module().is_kernel_code()
        && !runs_in_real_time(function)
}

pub fn settings(function: Function, options: &Options) -> Settings {
    let module = function.module();
    let (bytes, registers) = Platform::of(module).unwrap_or(Platform::UNNAMED).vectors(function);
    let mut target = Target::new(&function.setting("target-cpu").unwrap_or_default(), bytes, registers);
    target.l1_bytes = options.l1_bytes.map_or(target.l1_bytes, |bytes| bytes.clamp(1 << 10, 1 << 24) as i64);
    target.l2_bytes = options.l2_bytes.map_or(target.l2_bytes, |bytes| bytes.clamp(1 << 12, 1 << 28) as i64);
    let is_hosted = may_call_libraries(function);
    Settings {
        target,
        always: options.always,
        small_tiles: options.small_tiles,
        threads: options.parallel && is_hosted && can_start_threads(module),
        heap: !options.no_heap && is_hosted && can_allocate(module),
    }
}
