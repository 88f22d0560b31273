//! Footprints and reuse of accesses that move evenly through a box of loops. The optimizer prices its candidates with
//! these in microseconds, and the exact model takes its rules for lines from here.

/// Whether copies of a range of `span` bytes, each `stride` bytes from the last, touch every line between them.
pub fn leaves_no_gap(stride: f64, span: f64, line_bytes: f64) -> bool {
    stride.abs() <= span + line_bytes
}

/// How many trips of a loop in a row can use one line.
pub fn trips_in_a_line(stride: u64, line_bytes: u64) -> u64 {
    (line_bytes / stride.max(1)).max(1)
}

/// An access, by how far each subscript moves on a trip of each loop. Loops are listed outermost first.
pub struct Sweep {
    pub element_bytes: u64,
    pub slopes: Vec<Vec<i64>>,
}

/// A fully associative cache.
#[derive(Clone, Copy)]
pub struct Room {
    pub lines: f64,
    pub line_bytes: u64,
}

impl Sweep {
    /// The lines that the loops from `first` inwards touch. Rows are taken to share none.
    pub fn footprint(&self, trips: &[f64], first: usize, line_bytes: u64) -> f64 {
        let mut lines = 1.0;
        for (at, slopes) in self.slopes.iter().enumerate() {
            // Each value of an outer subscript is a line of its own.
            let unit = if at + 1 == self.slopes.len() { self.element_bytes } else { line_bytes };
            let mut moves: Vec<(u64, f64)> = slopes
                .iter()
                .zip(trips)
                .skip(first)
                .map(|(slope, trips)| (slope.unsigned_abs() * unit, *trips))
                .collect();
            moves.sort_by_key(|own| own.0);
            let (mut span, mut copies) = (0.0, 1.0);
            for (stride, trips) in moves {
                match leaves_no_gap(stride as f64, span, line_bytes as f64) {
                    true => span += stride as f64 * (trips - 1.0),
                    false => copies *= trips,
                }
            }
            lines *= copies * ((span + unit as f64) / trips_in_a_line(unit, line_bytes) as f64 / unit as f64).ceil();
        }
        lines
    }
}

/// For each sweep, its misses for one trip of the innermost loop. A loop's trips share lines if all that one of them
/// touches fits in the cache, and otherwise none (Wolf and Lam, "A data locality optimizing algorithm", PLDI 1991).
pub fn misses(sweeps: &[Sweep], trips: &[f64], room: Room) -> Vec<f64> {
    let footprints = |first: usize| sweeps.iter().map(move |own| own.footprint(trips, first, room.line_bytes));
    let first = (0..trips.len()).find(|own| footprints(own + 1).sum::<f64>() <= room.lines).unwrap_or(trips.len());
    let each = sweeps.iter().map(|own| {
        // What each trip of a loop touches again is still there when the loop around it moves on.
        let stays = |at: &usize| own.slopes.iter().all(|slopes| slopes.get(*at).is_none_or(|slope| *slope == 0));
        let first = (1..=first).rfind(|at| !stays(at)).unwrap_or(0);
        own.footprint(trips, first, room.line_bytes) / trips[first..].iter().product::<f64>()
    });
    each.collect()
}
