//! One line of a script.

use std::str::FromStr;

/// Each step with its operands.
pub const USAGE: [&str; 15] = [
    "interchange LOOP LOOP",
    "reverse LOOP",
    "skew LOOP OUTER [FACTOR]",
    "shift LOOP AMOUNT",
    "strip-mine LOOP SIZE",
    "tile LOOP... SIZE...",
    "fuse LOOP LOOP",
    "distribute LOOP",
    "peel LOOP COUNT",
    "unroll LOOP COUNT",
    "unroll-and-jam LOOP COUNT",
    "vectorize LOOP [LANES]",
    "parallelize LOOP",
    "pack STATEMENT",
    "contract ARRAY DIMENSION [SIZE]",
];
const MOST_NUMBER: i64 = 1 << 20;
const MOST_UNROLLED: i64 = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// With the names of the loops.
    Loops(Change, Vec<String>),
    Pack(String),
    Contract {
        array: String,
        dimension: usize,
        size: i64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Interchange,
    Reverse,
    Skew(i64),
    Shift(i64),
    Tile(Vec<i64>),
    Fuse,
    Distribute,
    /// The first trips, or the last if negative.
    Peel(i64),
    Unroll(i64),
    UnrollAndJam(i64),
    Vectorize(Option<i64>),
    Parallelize,
}

impl FromStr for Step {
    type Err = String;

    fn from_str(line: &str) -> Result<Step, String> {
        let mut words =
            line.split(|letter: char| letter.is_whitespace() || letter == ',').filter(|word| !word.is_empty());
        let verb = words.next().unwrap_or_default();
        let verbs = USAGE.map(|usage| usage.split(' ').next().unwrap_or_default());
        let usage = verbs.iter().position(|own| *own == verb).map(|at| USAGE[at]);
        let usage = usage.ok_or_else(|| format!("unknown step `{verb}`; the steps are {}", verbs.join(", ")))?;
        let (numbers, names): (Vec<&str>, Vec<&str>) =
            words.partition(|word| word.starts_with(|letter: char| letter.is_ascii_digit() || letter == '-'));
        let number = |word: &&str| {
            let value = word.parse().ok().filter(|value| (-MOST_NUMBER..=MOST_NUMBER).contains(value));
            value.ok_or_else(|| format!("`{word}` is not a whole number of at most {MOST_NUMBER}"))
        };
        let numbers = numbers.iter().map(number).collect::<Result<Vec<i64>, _>>()?;
        let change = match (verb, names.len(), &numbers[..]) {
            ("interchange", 2, []) => Change::Interchange,
            ("reverse", 1, []) => Change::Reverse,
            ("skew", 2, []) => Change::Skew(1),
            ("skew", 2, [factor]) => Change::Skew(*factor),
            ("shift", 1, [amount]) => Change::Shift(*amount),
            ("strip-mine", 1, [size @ 2..=MOST_NUMBER]) => Change::Tile(vec![*size]),
            ("tile", count @ 1.., [size @ 2..=MOST_NUMBER]) => Change::Tile(vec![*size; count]),
            ("tile", count @ 1.., sizes) if sizes.len() == count && sizes.iter().all(|size| *size > 1) => {
                Change::Tile(numbers)
            }
            ("fuse", 2, []) => Change::Fuse,
            ("distribute", 1, []) => Change::Distribute,
            ("peel", 1, [count]) if *count != 0 => Change::Peel(*count),
            ("unroll", 1, [count @ 2..=MOST_UNROLLED]) => Change::Unroll(*count),
            ("unroll-and-jam", 1, [count @ 2..=MOST_UNROLLED]) => Change::UnrollAndJam(*count),
            ("vectorize", 1, [] | [2..=MOST_UNROLLED]) => Change::Vectorize(numbers.first().copied()),
            ("parallelize", 1, []) => Change::Parallelize,
            ("pack", 1, []) => return Ok(Step::Pack(names[0].into())),
            ("contract", 1, [dimension @ 0..=MOST_NUMBER] | [dimension @ 0..=MOST_NUMBER, 1..=MOST_NUMBER]) => {
                let size = numbers.get(1).copied().unwrap_or(1);
                return Ok(Step::Contract { array: names[0].into(), dimension: *dimension as usize, size });
            }
            ("unroll" | "unroll-and-jam" | "vectorize", 1, [_]) => {
                return Err(format!("expected `{usage}`, with 2 to {MOST_UNROLLED}"));
            }
            ("tile" | "strip-mine", ..) => return Err(format!("expected `{usage}`, with sizes of at least 2")),
            _ => return Err(format!("expected `{usage}`")),
        };
        Ok(Step::Loops(change, names.into_iter().map(String::from).collect()))
    }
}
