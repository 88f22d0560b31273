//! Compiles the C++ shim against the headers of the chosen LLVM, and the runtime with its clang. No LLVM library is
//! linked: the host has one.

use std::path::Path;
use std::process::Command;

const VERSIONS: [u32; 4] = [22, 21, 20, 19];

fn ask(tool: &str, question: &str) -> Option<String> {
    let answer = Command::new(tool).arg(question).output().ok().filter(|answer| answer.status.success())?;
    Some(String::from_utf8_lossy(&answer.stdout).trim().to_owned())
}

fn major_version(tool: &str) -> Option<u32> {
    ask(tool, "--version")?.split('.').next()?.parse().ok()
}

/// That of the newest LLVM whose headers are there.
fn installed_llvm_config() -> String {
    let has_headers = |tool: &String| {
        major_version(tool).is_some_and(|major| VERSIONS.contains(&major))
            && ask(tool, "--includedir").is_some_and(|folder| Path::new(&folder).join("llvm/Pass.h").exists())
    };
    let numbered = VERSIONS.map(|version| format!("llvm-config-{version}"));
    numbered.iter().cloned().chain(["llvm-config".into()]).find(has_headers).unwrap_or(numbered[0].clone())
}

/// The runtime as bitcode, once for each size of pointers. Nothing else about these targets shows in it.
fn compile_runtime(clang: &str, folder: &str) {
    println!("cargo:rerun-if-changed=../runtime");
    for (bits, target) in [(32, "--target=i686-unknown-linux"), (64, "--target=x86_64-unknown-linux")] {
        let flags = ["-O2", "-ffreestanding", "-fPIC", "-fwrapv", "-fno-strict-aliasing", "-fno-slp-vectorize"];
        for name in ["runtime", "profile"] {
            let files = [format!("../runtime/{name}.c"), "-o".into(), format!("{folder}/{name}{bits}.bc")];
            let compiled = Command::new(clang).args([target, "-c", "-emit-llvm"]).args(flags).args(files).status();
            assert!(
                compiled.is_ok_and(|status| status.success()),
                "cannot compile the runtime with {clang}: install it (scripts/setup does)"
            );
        }
    }
}

/// The routines that call nothing as machine code for x86-64, in a Rust table.
fn assemble_runtime(tools: &str, folder: &str) {
    let run = |tool: &str, arguments: &str, paths: &[&str]| {
        let done = Command::new(format!("{tools}/{tool}")).args(arguments.split(' ')).args(paths).output();
        let done = done.ok().filter(|done| done.status.success());
        String::from_utf8_lossy(&done.unwrap_or_else(|| panic!("cannot run {tools}/{tool}")).stdout).into_owned()
    };
    let flags = "--target=x86_64-unknown-linux -DMACHINE_CODE -O2 -ffreestanding -fPIC -fwrapv -fno-strict-aliasing \
                 -mgeneral-regs-only -fno-jump-tables -fno-stack-protector -ffunction-sections -c ../runtime/runtime.c -o";
    let object = format!("{folder}/runtime.o");
    run("clang", flags, &[&object]);
    let relocations = run("llvm-objdump", "--reloc", &[&object]);
    let entries = [
        "are_apart",
        "can_keep_step",
        "clear_marks",
        "touch",
        "copy_section",
        "choose_by_price",
        "choose_by_trial",
        "processor_level",
        "stop_timing",
    ]
    .map(|name| {
        let (section, bytes) = (format!(".text.__hedra_{name}"), format!("{folder}/{name}.bin"));
        assert!(!relocations.contains(&format!("[{section}]")), "the runtime's `{name}` refers to something else");
        run("llvm-objcopy", &format!("-O binary --only-section={section}"), &[&object, &bytes]);
        format!("({name:?}, include_bytes!({bytes:?})),")
    });
    std::fs::write(format!("{folder}/machine_code.rs"), format!("&[{}]", entries.concat())).expect("it is written");
}

fn main() {
    println!("cargo:rerun-if-changed=shim");
    println!("cargo:rerun-if-env-changed=LLVM_CONFIG");
    let tool = std::env::var("LLVM_CONFIG").unwrap_or_else(|_| installed_llvm_config());
    let (Some(flags), Some(headers)) = (ask(&tool, "--cxxflags"), ask(&tool, "--includedir")) else {
        panic!(
            "cannot run `{tool}`: install llvm-22-dev (scripts/setup does), or name your llvm-config in LLVM_CONFIG"
        );
    };
    let major = major_version(&tool).unwrap_or(0);
    assert!(VERSIONS.contains(&major), "`{tool}` is LLVM {major}, and Hedra needs one from 19 to 22");
    println!("cargo:rustc-env=HEDRA_LLVM_MAJOR={major}");
    println!("cargo:rustc-env=HEDRA_PLUGIN_INFO_WORDS={}", if major >= 22 { 5 } else { 4 });
    let (tools, folder) = (ask(&tool, "--bindir").unwrap_or_default(), std::env::var("OUT_DIR").unwrap_or_default());
    compile_runtime(&format!("{tools}/clang"), &folder);
    assemble_runtime(&tools, &folder);
    let mut build = cc::Build::new();
    build.cpp(true).opt_level(1).debug(false).flag("-fno-rtti").flag("-isystem").flag(&headers);
    for flag in flags.split_whitespace().filter(|flag| !flag.starts_with("-I")) {
        build.flag(flag);
    }
    build.files(
        ["register", "tags", "late", "queries", "edits", "symbols", "runtime", "copies", "gpu", "profile"]
            .map(|name| format!("shim/{name}.cpp")),
    );
    // A weak reference would not pull a file out of the archive.
    build.link_lib_modifier("+whole-archive").compile("hedra_shim");
    // With weak references, the plugin loads far enough into another version of LLVM to say that it is the wrong one.
    let (objcopy, archive) = (format!("{tools}/llvm-objcopy"), format!("{folder}/libhedra_shim.a"));
    let weakened = Command::new(&objcopy)
        .args(["--wildcard", "--weaken-symbol=*llvm*", "--weaken-symbol=LLVM*", &archive])
        .status();
    assert!(weakened.is_ok_and(|status| status.success()), "cannot run {objcopy}");
}
