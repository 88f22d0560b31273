//! The optimizer's settings for one function, from its target and the user's options.

use crate::attributes::unknown_trait;
use crate::emit::{can_allocate, can_start_threads};
use crate::evolution::Atom;
use crate::ir::Function;
use crate::levels::Level;
use crate::lift::Lifted;
use crate::options::Options;
use crate::platform::{Platform, widest_vector};
use hedra::optimize::{Settings, Target};
use hedra::scop::{Array, Class, Kind, Op, Storage};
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

fn target(cpu: &str, (bytes, registers): (i64, i64), options: &Options) -> Target {
    let mut target = Target::new(cpu, bytes, registers);
    target.l1_bytes = options.l1_bytes.map_or(target.l1_bytes, |bytes| bytes.clamp(1 << 10, 1 << 24) as i64);
    target.l2_bytes = options.l2_bytes.map_or(target.l2_bytes, |bytes| bytes.clamp(1 << 12, 1 << 28) as i64);
    for (name, value) in target.fitted.by_name() {
        *value = options.constants.get(name).copied().unwrap_or(*value);
    }
    target
}

pub fn settings(function: Function, options: &Options) -> Settings {
    let (module, platform) = (function.module(), Platform::of(function.module()).unwrap_or(Platform::UNNAMED));
    let target = target(&function.setting("target-cpu").unwrap_or_default(), platform.vectors(function), options);
    let is_hosted = may_call_libraries(function);
    Settings {
        target,
        original: target,
        trials: is_hosted && platform.suits_trials() && !options.no_trials && !options.verify,
        runs_once: false,
        surplus: 0.0,
        always: options.always,
        small_tiles: options.small_tiles,
        threads: options.parallel && is_hosted && can_start_threads(module),
        heap: !options.no_heap && is_hosted && can_allocate(module),
        variation: None,
    }
}

/// The levels of CPUs that get code of their own, lowest first. A kernel, say, may not have saved the wider registers.
pub fn levels(function: Function, options: &Options) -> Vec<(Level, Target)> {
    let is_wanted = |level: &&Level| {
        level.is_above(function) && may_call_libraries(function) && function.module().can_assemble_x86()
    };
    let vectors = |level: &Level| (level.vector_bytes.min(widest_vector(function)), level.vector_registers);
    options.cpus.iter().filter(is_wanted).map(|level| (*level, target(level.name, vectors(level), options))).collect()
}

/// Whether every order of a nest gives the same bits, so that time may decide which runs.
pub fn has_one_result(lifted: &Lifted) -> bool {
    let value = |handle: &u32| lifted.handles.values[*handle as usize];
    let is_table = |array: &Array| {
        let Storage::Memory { base, .. } = array.storage else { return false };
        let root = lifted.params[base as usize].as_atom();
        matches!(root, Some(Atom::Pointer(id)) if lifted.atoms[*id as usize].underlying_object().is_constant_data())
    };
    lifted.scop.statements.iter().all(|statement| {
        // Whether LLVM would know each node, if it unrolled the loops.
        let mut known: Vec<bool> = Vec::new();
        statement.body.nodes.iter().all(|node| {
            known.push(match &node.kind {
                Kind::Input(handle) => value(handle).is_constant(),
                Kind::Read(access) => is_table(&lifted.scop.arrays[access.array]),
                Kind::Apply(_, operands) => operands.iter().all(|operand| known[*operand]),
                Kind::Index(_) | Kind::Holds(_) | Kind::Base(_) => true,
            });
            let Kind::Apply(Op::Source { handle, class, .. }, operands) = &node.kind else { return true };
            let calls = |family: &str| value(handle).calls_intrinsic(family);
            // It is open which of two zeros is the lesser, and whether a product of known factors is rounded.
            let is_open =
                calls("minnum") || calls("maxnum") || calls("fmuladd") && known[operands[0]] && known[operands[1]];
            !is_open && *class != Class::VectorCall && !value(handle).has_open_result()
        })
    })
}
