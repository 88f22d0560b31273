//! What the pass has seen and done in one module, as a file for `hedra report`.

use crate::ir::{Module, Value, Verdict};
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
        for failure in lifted.guard.iter().filter_map(Step::check).map(|check| check.failure(&lifted.scop)) {
            falls_back_if.extend((!falls_back_if.contains(&failure)).then_some(failure));
        }
        let has_choice = optimized.is_some_and(|optimized| optimized.choice.is_some());
        falls_back_if.extend(has_choice.then(|| "the sizes are too small to gain".into()));
        let demangled = cpp_demangle::Symbol::new(&origin.function).ok().and_then(|symbol| symbol.demangle().ok());
        self.0.nests.push(record::Nest {
            file: at.file(),
            line: origin.line,
            function: demangled.unwrap_or(origin.function.clone()),
            falls_back_if,
            before: export(&lifted.scop, None, origin),
            after: optimized.map(|optimized| export(&optimized.scop, Some(&optimized.versions[0].plan), origin)),
        });
    }

    pub fn remark(&mut self, Remark { nest, at, verdict, message, .. }: &Remark) {
        let verdict = match verdict {
            Verdict::Optimized => record::Verdict::Optimized,
            Verdict::Missed => record::Verdict::Missed,
            Verdict::Analysis => record::Verdict::Analysis,
        };
        let (file, message) = (nest.file(), message.clone());
        self.0.remarks.push(record::Remark { file, nest: nest.line(), line: at.line(), verdict, message });
    }

    pub fn write(self, module: Module, folder: &Path) {
        let path = folder.join(files::prefix(&module.source_file()) + "json");
        let json = serde_json::to_vec(&record::Record { source: module.source_file(), ..self.0 });
        if let Err(error) = json.map_err(Into::into).and_then(|json| files::write_atomically(&path, &json)) {
            module.error(&format!("hedra: cannot write {}: {error}", path.display()));
        }
    }
}
