//! What the pass has seen and done in one module, as a file for `hedra report`.

use crate::ir::{Function, Module, Value};
use crate::lift::{Lifted, Step};
use crate::remarks::Remark;
use hedra::jscop::export::{Origin, export};
use hedra::jscop::files;
use hedra::optimize::Optimized;
use hedra::record;
use std::path::Path;

#[derive(Default)]
pub struct Record(record::Record);

impl Record {
    pub fn nest(&mut self, at: Value, origin: &Origin, lifted: &Lifted, optimized: Option<&Optimized>) {
        let mut falls_back_if: Vec<String> = Vec::new();
        for failure in lifted.guard.iter().filter_map(Step::check).map(|check| lifted.failure(check)) {
            falls_back_if.extend((!falls_back_if.contains(&failure)).then_some(failure));
        }
        let has_choice = optimized.is_some_and(|optimized| optimized.choice.is_some());
        falls_back_if.extend(has_choice.then(|| "the sizes are too small to gain".into()));
        self.0.nests.push(record::Nest {
            file: at.file(),
            line: origin.line,
            falls_back_if,
            before: export(&lifted.scop, None, origin),
            after: optimized.map(|optimized| export(&optimized.scop, Some(&optimized.versions[0].plan), origin)),
        });
    }

    pub fn remark(&mut self, remark: &Remark) {
        let Remark { file, line, message, why, estimate, .. } = remark.clone();
        let function = remark.function_name();
        self.0.remarks.push(record::Remark {
            file,
            nest: line,
            line: remark.at.line(),
            function,
            message,
            why,
            estimate,
        });
    }

    /// At link time, the pass runs on `only` one function at a time.
    pub fn write(self, module: Module, only: Option<Function>, folder: &Path) {
        let part = only.map(|function| files::function_part(&function.name())).unwrap_or_default();
        let path = folder.join(files::prefix(&module.source_file()) + &part + "json");
        let json = serde_json::to_vec(&record::Record { source: module.source_file(), ..self.0 });
        if let Err(error) = json.map_err(Into::into).and_then(|json| files::write_atomically(&path, &json)) {
            module.error(&format!("hedra: cannot write {}: {error}", path.display()));
        }
    }
}
