//! What the pass has seen and done in one module, as a file for `hedra report` and `hedra cache`.

use crate::ir::{Module, Value, Verdict};
use crate::lift::{Lifted, Step};
use crate::remarks::Remark;
use hedra::jscop::export::{Origin, export};
use hedra::jscop::files;
use hedra::optimize::Optimized;
use serde_json::json;
use std::path::Path;

#[derive(Default)]
pub struct Record {
    nests: Vec<serde_json::Value>,
    remarks: Vec<serde_json::Value>,
}

impl Record {
    pub fn nest(&mut self, at: Value, origin: &Origin, lifted: &Lifted, optimized: Option<&Optimized>) {
        let mut failures: Vec<String> = Vec::new();
        for failure in lifted.guard.iter().filter_map(Step::check).map(|check| check.failure(&lifted.scop)) {
            failures.extend((!failures.contains(&failure)).then_some(failure));
        }
        failures.extend(
            optimized
                .filter(|own| !own.versions[0].plan.thresholds.is_empty())
                .map(|_| "the sizes are too small to gain".into()),
        );
        self.nests.push(json!({
            "file": at.file(),
            "line": origin.line,
            "function": cpp_demangle::Symbol::new(&origin.function).ok().and_then(|own| own.demangle().ok()).unwrap_or(origin.function.clone()),
            "falls_back_if": failures,
            "before": export(&lifted.scop, None, origin),
            "after": optimized.map(|own| export(&own.scop, Some(&own.versions[0].plan), origin)),
        }));
    }

    pub fn remark(&mut self, remark: &Remark) {
        let verdict = match remark.verdict {
            Verdict::Optimized => "optimized",
            Verdict::Missed => "missed",
            Verdict::Analysis => "analysis",
        };
        self.remarks.push(json!({
            "file": remark.nest.file(),
            "nest": remark.nest.line(),
            "line": remark.at.line(),
            "verdict": verdict,
            "message": remark.message,
        }));
    }

    pub fn write(self, module: Module, folder: &Path) {
        let path = folder.join(files::prefix(&module.source_file()) + "json");
        let json = json!({ "source": module.source_file(), "nests": self.nests, "remarks": self.remarks });
        if let Err(error) = files::write_atomically(&path, json.to_string().as_bytes()) {
            module.error(&format!("hedra: cannot write {}: {error}", path.display()));
        }
    }
}
