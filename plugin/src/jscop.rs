//! One module's JSCoP files: where they go, which belong to it, and what to say about those that were not used.

use crate::ir::{Function, Module};
use hedra::jscop::export::Origin;
use hedra::jscop::files;
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub fn export(module: Module, folder: &Path, origin: &Origin, json: Value) {
    let path = folder.join(origin.file_name());
    match std::fs::create_dir_all(folder).and_then(|()| files::write_export(&path, json)) {
        Ok(true) => {}
        Ok(false) => module.warn(&format!(
            "hedra: {} has been edited, and is kept as it is; delete it to export it again",
            path.display()
        )),
        Err(error) => module.error(&format!("hedra: cannot write {}: {error}", path.display())),
    }
}

/// The folder that files are imported from.
pub struct Inbox {
    module: Module,
    folder: PathBuf,
    names: BTreeSet<String>,
    used: BTreeSet<String>,
    /// How the names start for the functions whose loops have been looked at.
    visited: Vec<String>,
}

impl Inbox {
    pub fn open(module: Module, folder: &Path) -> Option<Inbox> {
        let name = |entry: std::io::Result<std::fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
        let names: std::io::Result<BTreeSet<String>> = folder.read_dir().and_then(|list| list.map(name).collect());
        let mut names =
            names.map_err(|error| module.error(&format!("hedra: cannot read {}: {error}", folder.display()))).ok()?;
        names.retain(|name| name.ends_with(".jscop"));
        Some(Inbox { module, folder: folder.into(), names, used: BTreeSet::new(), visited: Vec::new() })
    }

    /// Whether some file may be for the function.
    pub fn visit(&mut self, function: Function) -> bool {
        let part = files::function_part(&function.name());
        self.visited.push(files::prefix(&self.module.source_file()) + &part);
        self.names.iter().any(|name| name.contains(&part))
    }

    pub fn may_have(&self, origin: &Origin) -> bool {
        let ending = origin.ending();
        self.names.iter().any(|name| name.ends_with(&ending))
    }

    /// The path and the contents of a region's file. `fits` tells whether a file was made from its loops.
    pub fn take(
        &mut self,
        origin: &Origin,
        fits: &dyn Fn(&[u8]) -> bool,
    ) -> Option<(PathBuf, std::io::Result<Vec<u8>>)> {
        let (stem, ending) = (files::stem(&origin.source), origin.ending());
        let read = |name: &str| std::fs::read(self.folder.join(name));
        // The source may have moved since the export.
        let has_moved = |name: &&String| {
            name.starts_with(&stem)
                && name.ends_with(&format!(".{ending}"))
                && read(name).is_ok_and(|bytes| fits(&bytes))
        };
        // Release 7bb8ad4 named all Fortran files alike.
        let as_recorded = Origin { source: self.module.recorded_source(), ..origin.clone() }.file_name();
        let exact = [&origin.file_name(), &ending, &as_recorded].into_iter().find_map(|name| self.names.get(name));
        let name = exact.or_else(|| self.names.iter().find(has_moved))?.clone();
        let found = (self.folder.join(&name), read(&name));
        self.used.insert(name);
        Some(found)
    }

    pub fn close(self) {
        let (source, module) = (self.module.source_file(), self.module);
        let prefix = files::prefix(&source);
        let unused: Vec<&String> = self.names.difference(&self.used).filter(|name| name.starts_with(&prefix)).collect();
        for name in &unused {
            let path = self.folder.join(name);
            if self.visited.iter().any(|start| name.starts_with(start)) {
                let cause =
                    "name: the function has no such region; if the source or the flags have changed, export it again";
                module.error(&format!("hedra: {}: {cause}", path.display()));
            } else {
                let cause = "its function is gone, has no loops, or is kept from Hedra";
                module.warn(&format!("hedra: {} is not applied: {cause}", path.display()));
            }
        }
        if unused.is_empty() && self.used.is_empty() {
            module.warn(&format!("hedra: no JSCoP file in {} is for {source}", self.folder.display()));
        }
    }
}
