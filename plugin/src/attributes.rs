//! The attributes of a function that Hedra understands. A function with any other is left alone.

use crate::ir::Function;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;

/// These say how code is to be made, and so hold for new code too. A `*` stands for any ending.
const INHERITED: &str = "\
    target-cpu target-features tune-cpu target-abi prefer-vector-width min-legal-vector-width vscale_range \
    denormal-fp-math denormal-fp-math-f32 no-trapping-math unsafe-fp-math no-infs-fp-math no-nans-fp-math \
    no-signed-zeros-fp-math approx-func-fp-math less-precise-fpmad reciprocal-estimates \
    no-builtins no-builtin-* no-jump-tables no-inline-line-tables disable-tail-calls trap-func-name \
    null_pointer_is_valid indirect-tls-seg-refs implicit-section-name optforfuzzing \
    frame-pointer uwtable noredzone stackrealign no-realign-stack split-stack \
    probe-stack stack-probe-size no-stack-arg-probe darwin-stkchk-strong-link \
    ssp sspstrong sspreq stack-protector-buffer-size safestack shadowcallstack zero-call-used-regs \
    speculative_load_hardening fn_ret_thunk_extern sign-return-address sign-return-address-key \
    branch-target-enforcement branch-protection-pauth-lr guarded-control-stack ptrauth-* aarch64-jump-table-hardening \
    sanitize_address sanitize_hwaddress sanitize_memory sanitize_memtag sanitize_thread sanitize_type \
    sanitize_numerical_stability hwasan-abi sanitize_thread_no_checking_at_run_time disable_sanitizer_instrumentation \
    nosanitize_bounds nosanitize_coverage noprofile skipprofile";

/// Of those, the ones that pick a code generator, and others that make no difference to the runtime's machine code.
const TARGET: &str = "target-cpu target-features tune-cpu prefer-vector-width min-legal-vector-width";
const ORDINARY: &str = "\
    unsafe-fp-math no-infs-fp-math no-nans-fp-math no-signed-zeros-fp-math approx-func-fp-math \
    denormal-fp-math denormal-fp-math-f32 no-trapping-math less-precise-fpmad reciprocal-estimates \
    no-builtin-* no-jump-tables no-inline-line-tables disable-tail-calls null_pointer_is_valid frame-pointer uwtable \
    probe-stack ssp sspstrong stack-protector-buffer-size noprofile skipprofile";

/// These describe one function to its callers, or put hooks at its entry and its exit.
const PARENT_ONLY: &str = "\
    alwaysinline inlinehint noinline flatten nooutline nomerge noduplicate convergent cold hot nonlazybind jumptable \
    memory mustprogress willreturn noreturn nounwind nofree nosync norecurse nocallback speculatable returns_twice \
    nocreateundeforpoison nodivergencesource builtin nobuiltin allockind allocsize alloc-family alloc-variant-zeroed \
    alignstack nocf_check guard_nocf warn-stack-size dontcall-error dontcall-warn modular-format llvm.assume \
    instrument-function-* function-instrument xray-* patchable-function* fentry-call mnop-mcount mrecord-mcount \
    use-sample-profile profile-sample-accurate sample-profile-suffix-elision-policy \
    sanitize_realtime sanitize_realtime_blocking sanitize_alloc_token coro_* cfi-canonical-jump-table fmv-features _ZGV* thunk hedra*";

/// LLVM's numbers for the conventions of ordinary functions: C, fast, cold, those that preserve more or fewer
/// registers, and the named ones of x86 and AArch64.
const CONVENTIONS: [u32; 15] = [0, 8, 9, 14, 15, 21, 64, 65, 70, 78, 79, 80, 92, 97, 98];

fn is_among(list: &str, name: &str) -> bool {
    list.split(' ').any(|entry| entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start)))
}

/// What is not understood about a function, in words.
pub fn unknown_trait(function: Function) -> Option<String> {
    if !CONVENTIONS.contains(&function.convention()) {
        return Some("its calling convention".into());
    }
    if function.has_collector() {
        return Some("its garbage collector".into());
    }
    let mut attributes = function.attributes().into_iter();
    let unknown = attributes.find(|name| !is_among(INHERITED, name) && !is_among(PARENT_ONLY, name))?;
    Some(format!("its attribute `{unknown}`"))
}

/// Whether code that calls nothing and has no vectors would come out alike for this function and for any other.
pub fn is_ordinary(function: Function) -> bool {
    let features = function.setting("target-features").unwrap_or_default();
    let is_hardened = ["+retpoline", "+lvi", "+seses", "+harden", "+reserve"].iter().any(|it| features.contains(it));
    let is_known = |name: &String| is_among(TARGET, name) || is_among(ORDINARY, name) || !is_among(INHERITED, name);
    !is_hardened && function.section().is_none() && function.attributes().iter().all(is_known)
}

pub fn inherit_target(function: Function, parent: Function) {
    TARGET.split(' ').for_each(|name| function.copy_attribute(parent, name));
}

/// The same for functions whose new code would inherit the same.
pub fn heritage(parent: Function) -> u32 {
    let names = parent.attributes().into_iter().filter(|name| is_among(INHERITED, name));
    let inherited = names.filter(|name| name != "min-legal-vector-width").map(|name| (parent.setting(&name), name));
    FxBuildHasher.hash_one((inherited.collect::<Vec<_>>(), parent.section())) as u32
}

pub fn inherit(function: Function, parent: Function) {
    for name in parent.attributes().iter().filter(|name| is_among(INHERITED, name)) {
        function.copy_attribute(parent, name);
    }
}
