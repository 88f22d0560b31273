//! The profile as a file: one line of JSON for each module of each process. `runtime/profile/file.h` writes them.

use super::Profile;
use crate::jscop::files::digest;
use crate::optimize::Recipe;
use serde::{Deserialize, Serialize};
use std::path::Path;

pub const VERSION: u64 = 1;
const VERSION_KEY: &str = "hedra-profile";
const CHECKSUM_KEY: &str = ",\"checksum\":\"";
/// Marks the class of a thread's first call.
pub const FIRST_CALL: u64 = 1 << 60;
/// Of a logarithm in a `Tally`.
pub const LOG_UNIT: f64 = 1024.0;

#[derive(Serialize, Deserialize)]
pub struct Line {
    #[serde(rename = "hedra-profile")]
    pub version: u64,
    /// 1 in one line of each process, which also has its nanoseconds outside all nests.
    pub runs: u64,
    pub outside: u64,
    /// All that have loops, whether they have run or not.
    pub functions: Vec<Function>,
    pub sites: Vec<Measured>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Function {
    pub file: String,
    pub name: String,
    /// Of its operations and its target.
    pub fingerprint: String,
}

/// A stretch of code whose time is counted: a nest, or some loops with the new code before them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Site {
    pub name: String,
    /// The names of its loops.
    pub loops: Vec<String>,
    /// The nest that it is part of, by its first loop and its place. The line is 0 without debug information.
    pub nest: String,
    pub file: String,
    pub line: u32,
    pub function: String,
    /// Why a build without a profile leaves that nest alone.
    pub why: Option<String>,
    /// The site among whose original loops it stands, if that has new code.
    pub within: Option<String>,
    /// Whether a build without a profile has new code here.
    pub is_usual: bool,
    /// How each version but the original is made, and what it does.
    pub versions: Vec<(Recipe, String)>,
    /// What the sizes are called: first the lengths of loops, and then parameters, with their numbers.
    pub extents: Vec<String>,
    pub parameters: Vec<(u32, String)>,
}

#[derive(Serialize, Deserialize)]
pub struct Measured {
    pub site: Site,
    pub threads: Vec<Thread>,
}

#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub calls: u64,
    /// Nanoseconds of CPU time.
    pub time: u64,
    /// Of some loops that lie inside each other, in all calls together. A site with new code has classes instead.
    pub trips: Vec<u64>,
    /// Why the guard has failed, and in how many calls.
    pub failures: Vec<(String, u64)>,
    pub classes: Vec<Class>,
}

#[derive(Serialize, Deserialize)]
pub struct Class {
    pub key: u64,
    /// The range of each size.
    pub least: Vec<i64>,
    pub most: Vec<i64>,
    /// The original's first.
    pub tallies: Vec<Tally>,
}

/// The sums are over the timed calls, of the logarithm to the base 2 of nanoseconds for each unit of work.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub calls: u64,
    pub work: u64,
    pub timed: u64,
    pub sum: i64,
    pub squares: u64,
}

impl Line {
    fn parse(bytes: &[u8]) -> Result<Line, String> {
        let damaged =
            |cause: String| format!("the profile is damaged: {cause}; remove the line, or make the profile anew");
        let json: serde_json::Value = serde_json::from_slice(bytes).map_err(|error| match error.is_eof() {
            true => damaged("the line breaks off".into()),
            false => damaged(format!("the line is not JSON from column {}", error.column())),
        })?;
        match json[VERSION_KEY].as_u64() {
            Some(VERSION) => {}
            Some(other) => {
                return Err(format!("the profile has version {other}, and this Hedra reads version {VERSION}"));
            }
            None => return Err(damaged("the line has no version".into())),
        }
        let text = String::from_utf8_lossy(bytes);
        let is_intact =
            text.rsplit_once(CHECKSUM_KEY).is_some_and(|(body, _)| json["checksum"] == digest(body.as_bytes()));
        is_intact.then_some(()).ok_or_else(|| damaged("the line does not match its checksum".into()))?;
        serde_path_to_error::deserialize(json).map_err(|error| damaged(error.to_string()))
    }

    /// As the file has it.
    pub fn to_text(&self) -> String {
        let json = serde_json::to_string(self).expect("all keys are strings");
        let body = &json[..json.len() - 1];
        format!("{body}{CHECKSUM_KEY}{}\"}}\n", digest(body.as_bytes()))
    }
}

/// An error names the file and the line.
pub fn read_lines(path: &Path) -> Result<Vec<Line>, String> {
    let name = path.display();
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read the profile {name}: {error}"))?;
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    if !text.contains(VERSION_KEY) {
        let what = if text.trim().is_empty() { "is empty" } else { "is not a profile of Hedra's, or not in UTF-8" };
        return Err(format!("{name} {what}; a program that is built with -hedra-profile-generate writes one"));
    }
    let lines = text.split(['\n', '\r']).map(|line| line.trim().trim_start_matches('\u{feff}')).zip(1..);
    let parse =
        |(line, number): (&str, u64)| Line::parse(line.as_bytes()).map_err(|cause| format!("{name}:{number}: {cause}"));
    lines.filter(|own| !own.0.is_empty()).map(parse).collect()
}

/// Whether a file is meant to be a profile, of any version and damaged or not.
pub fn looks_like_one(path: &Path) -> bool {
    std::fs::read(path).is_ok_and(|bytes| {
        String::from_utf8_lossy(&bytes).lines().next().is_some_and(|line| line.contains(VERSION_KEY))
    })
}

pub fn read(path: &Path) -> Result<Profile, String> {
    read_lines(path).map(Profile::new)
}
