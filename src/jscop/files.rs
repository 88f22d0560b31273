//! JSCoP files on disk: their names, and writing them without losing anyone's edits.

use super::export::Origin;
use serde_json::Value;
use std::io::{self, Write};
use std::path::Path;

/// Leaves room for the rest within the 255 bytes that file systems allow a name.
const LONGEST_PART: usize = 90;

/// FNV-1a, which stays the same from one build of Hedra to the next.
pub fn digest(bytes: &[u8]) -> String {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", bytes.iter().fold(0xcbf2_9ce4_8422_2325, step))
}

/// A name as part of a file's name. Different names stay different.
fn portable(name: &str) -> String {
    let plain = |letter: char| letter.is_ascii_alphanumeric() || "_.-".contains(letter);
    if name.len() <= LONGEST_PART && name.chars().all(plain) {
        return name.into();
    }
    let start: String = name.chars().filter(|letter| plain(*letter)).take(LONGEST_PART - 17).collect();
    format!("{start}-{}", digest(name.as_bytes()))
}

/// How the names start for every source file that is called like this one.
pub fn stem(source: &str) -> String {
    format!("{}-", portable(&Path::new(source).file_name().unwrap_or_default().to_string_lossy()))
}

/// How the names start for this source file alone.
pub fn prefix(source: &str) -> String {
    let path = std::fs::canonicalize(source).unwrap_or_else(|_| source.into());
    format!("{}{}.", stem(source), &digest(path.as_os_str().as_encoded_bytes())[8..])
}

/// How the names for a function go on.
pub fn function_part(function: &str) -> String {
    format!("{}___", portable(function))
}

impl Origin {
    /// `FUNCTION___REGION.jscop`.
    pub fn ending(&self) -> String {
        format!("{}{}.jscop", function_part(&self.function), self.region)
    }

    pub fn file_name(&self) -> String {
        prefix(&self.source) + &self.ending()
    }
}

/// Replaces a file all at once.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path.metadata().is_ok_and(|it| !it.is_file()) {
        // A device or a pipe must stay what it is.
        return std::fs::write(path, bytes);
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut draft = tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name))?;
    draft.write_all(bytes)?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

pub fn pretty(json: &Value) -> String {
    format!("{json:#}\n")
}

fn is_unedited(bytes: &[u8]) -> bool {
    let Ok(Value::Object(mut keys)) = crate::document::read::json(bytes) else { return false };
    keys.shift_remove("checksum").is_some_and(|sum| sum == digest(Value::Object(keys).to_string().as_bytes()))
}

/// Writes an export, unless the file is there and has been edited. Returns whether it did.
pub fn write_export(path: &Path, mut json: Value) -> io::Result<bool> {
    match std::fs::read(path) {
        Ok(bytes) if !is_unedited(&bytes) => return Ok(false),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    json["checksum"] = digest(json.to_string().as_bytes()).into();
    write_atomically(path, pretty(&json).as_bytes()).map(|()| true)
}

/// Whether a file was exported from the same loops as `export`.
pub fn has_same_model(bytes: &[u8], export: &Value) -> bool {
    crate::document::read::json(bytes).is_ok_and(|json| json["fingerprint"] == export["fingerprint"])
}
