//! What the plugin has seen and done in one module. It writes this as JSON, and `hedra report` reads it.

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    pub source: String,
    pub nests: Vec<Nest>,
    pub remarks: Vec<Remark>,
}

#[derive(Serialize, Deserialize)]
pub struct Nest {
    pub file: String,
    pub line: u32,
    pub falls_back_if: Vec<String>,
    /// JSCoP files.
    pub before: serde_json::Value,
    pub after: Option<serde_json::Value>,
}

#[derive(Serialize, Deserialize)]
pub struct Remark {
    pub file: String,
    /// The line of the nest, and that of the remark itself.
    pub nest: u32,
    pub line: u32,
    pub function: String,
    pub message: String,
    /// The part of the message that says why a nest is left alone, if it is.
    pub why: Option<String>,
    pub estimate: Option<String>,
}
