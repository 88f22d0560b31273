//! The shape of a cache.

use super::{Error, Result};
use std::path::Path;

const MOST_LINES: u64 = 1 << 24;

/// An LRU cache that allocates on writes. A line's set is its number modulo the number of sets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    lines: u64,
    ways: u64,
    line_bytes: u64,
}

impl Shape {
    /// With as many ways as lines, it is fully associative.
    pub fn new(lines: u64, ways: u64, line_bytes: u64) -> Result<Shape> {
        Err(Error::Shape(match () {
            () if !(1..=MOST_LINES).contains(&lines) => format!("it must have 1 to {MOST_LINES} lines, not {lines}"),
            () if ways == 0 || !lines.is_multiple_of(ways) => format!("{lines} lines do not make sets of {ways} ways"),
            () if !line_bytes.is_power_of_two() || line_bytes > 1 << 21 => {
                format!("a line's bytes must be a power of two of at most 2 MiB, not {line_bytes}")
            }
            () => return Ok(Shape { lines, ways, line_bytes }),
        }))
    }

    /// The data caches of this machine, nearest first, if Linux tells them.
    pub fn of_host() -> Option<Vec<Shape>> {
        let level = |index: usize| {
            let folder = Path::new("/sys/devices/system/cpu/cpu0/cache").join(format!("index{index}"));
            let text = |name: &str| std::fs::read_to_string(folder.join(name)).ok();
            let number = |name: &str| text(name)?.trim().parse::<u64>().ok();
            text("type").filter(|kind| !kind.starts_with("Instruction"))?;
            let ways = number("ways_of_associativity")?;
            Shape::new(number("number_of_sets")?.checked_mul(ways)?, ways, number("coherency_line_size")?).ok()
        };
        Some((0..8).filter_map(level).collect::<Vec<_>>()).filter(|levels| !levels.is_empty())
    }

    /// The lines that it holds.
    pub fn lines(&self) -> u64 {
        self.lines
    }

    /// The lines in a set.
    pub fn ways(&self) -> u64 {
        self.ways
    }

    pub(super) fn sets(&self) -> u64 {
        self.lines / self.ways
    }

    /// The bytes in a line.
    pub fn line_bytes(&self) -> u64 {
        self.line_bytes
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let ways = if self.ways == self.lines { "fully associative".into() } else { format!("{} ways", self.ways) };
        write!(out, "{} lines of {} bytes, {ways}", self.lines, self.line_bytes)
    }
}
