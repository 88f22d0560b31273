//! A module imports only from those before it, so no two import each other.

use regex::Regex;
use std::path::{Path, PathBuf};

const ENGINE: &str = "presburger schedule flow scheduler ast";
const LIBRARY: &str = "presburger schedule ast draw scop deps document plan check lower target cache mlir cost propose optimize jscop transform profile record report cli";
const PLUGIN: &str = "ir language frequency platform levels attributes options evolution lift lockstep emit settings remarks profile record jscop pass entry";

fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|ending| ending == "rs").then(|| path.into())),
    }
}

/// Each import in a crate's folder that goes against the order.
fn breaches(folder: &str, order: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let rank = |module: &str| {
        order.split(' ').position(|layer| layer == module).unwrap_or_else(|| panic!("`{module}` has no layer"))
    };
    let (import, mut found) = (Regex::new(r"\bcrate::(\{|\w+)").unwrap(), Vec::new());
    for file in files(&root) {
        let inside = file.strip_prefix(&root).unwrap().with_extension("");
        let module = inside.iter().next().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        for used in import.captures_iter(&std::fs::read_to_string(&file).unwrap()) {
            found.extend((rank(&used[1]) > rank(module)).then(|| format!("{} imports {}", file.display(), &used[1])));
        }
    }
    found
}

#[test]
fn imports_follow_the_layers() {
    for (folder, order) in [("engine/src", ENGINE), ("src", LIBRARY), ("plugin/src", PLUGIN)] {
        assert_eq!(breaches(folder, order), Vec::<String>::new());
    }
}

#[test]
fn another_order_is_seen_to_be_broken() {
    assert!(!breaches("engine/src", "schedule presburger flow scheduler ast").is_empty());
}
