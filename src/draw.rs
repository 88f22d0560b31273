//! Draws a two-dimensional set, and the pairs of a map on it as arrows.

use std::fmt::Write;

use crate::presburger::{Budget, Error, Result, Set, UnionMap, UnionSet};

/// Pixels between neighbouring points.
const STEP: i64 = 32;
/// A drawing may be this many points wide and high.
const MOST_SPAN: i64 = 500;
const MOST_WORK: u64 = 200_000_000;
/// Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];

/// The coordinates of each point, without the parameters.
fn coordinates(set: &Set, budget: &mut Budget) -> Result<Vec<Vec<i64>>> {
    let unused = set
        .parameters()
        .names()
        .iter()
        .enumerate()
        .filter(|(at, _)| !set.pieces().iter().any(|p| p.involves(*at..at + 1)));
    let set = unused.map(|(_, name)| name).try_fold(set.clone(), |set, name| set.project_out_param(name, budget))?;
    let count = set.parameters().len();
    let points = match budget.limited(MOST_WORK, |budget| set.points(budget)) {
        Err(Error::Unbounded | Error::OutOfBudget) => {
            Err(Error::invalid("expected a small, bounded set with a value for each parameter"))
        }
        other => other,
    }?;
    if points.iter().any(|point| point[..count] != points[0][..count]) {
        return Err(Error::invalid("expected one value for each parameter, as in `S * [N] -> { : N = 8 }`"));
    }
    let small = |point: &Vec<crate::presburger::Int>| {
        point[count..].iter().map(|x| x.to_i64().filter(|x| x.unsigned_abs() < 1 << 40)).collect()
    };
    points
        .iter()
        .map(small)
        .collect::<Option<_>>()
        .ok_or_else(|| Error::invalid("expected coordinates of at most 40 bits"))
}

/// The first dimension runs to the right and the second upwards. Each space gets a colour.
pub fn draw(sets: &UnionSet, map: &UnionMap, budget: &mut Budget) -> Result<String> {
    if let Some(set) = sets.parts().iter().find(|set| set.dims() != 2) {
        return Err(Error::invalid(format!("expected a set with two dimensions, found the space {}", set.tuple())));
    }
    let layers = sets.parts().iter().map(|set| coordinates(set, budget)).collect::<Result<Vec<_>>>()?;
    let range = |dim: usize| {
        let values = || layers.iter().flatten().map(move |point| point[dim]);
        (values().min().unwrap_or(0), values().max().unwrap_or(0))
    };
    let ((left, right), (bottom, top)) = (range(0), range(1));
    if (right - left).max(top - bottom) > MOST_SPAN {
        return Err(Error::invalid(format!("expected a set at most {MOST_SPAN} points wide and high")));
    }
    let (x, y) = (|i: i64| (i - left + 2) * STEP, |j: i64| (top - j + 2) * STEP);
    let (width, height, mut svg) = (x(right + 2), y(bottom - 2), String::new());
    _ = writeln!(
        svg,
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12" text-anchor="middle">
<rect width="100%" height="100%" fill="white"/>
<marker id="tip" viewBox="0 0 10 10" refX="20" refY="5" markerWidth="7" markerHeight="7" orient="auto"><path d="M0 0L10 5L0 10z" fill="#444"/></marker>"##
    );
    for i in left..=right {
        _ = writeln!(
            svg,
            r##"<path d="M{0} {1}V{2}" stroke="#ddd"/><text x="{0}" y="{3}">{i}</text>"##,
            x(i),
            y(top),
            y(bottom),
            y(bottom - 1)
        );
    }
    for j in bottom..=top {
        _ = writeln!(
            svg,
            r##"<path d="M{1} {0}H{2}" stroke="#ddd"/><text x="{3}" y="{0}" dy="4">{j}</text>"##,
            y(j),
            x(left),
            x(right),
            x(left - 1)
        );
    }
    for pairs in map.intersect_domain(sets, budget)?.intersect_range(sets, budget)?.parts() {
        for pair in coordinates(pairs.wrap(), budget)?.iter().filter(|pair| pair[..2] != pair[2..]) {
            let [x1, y1, x2, y2] = [x(pair[0]), y(pair[1]), x(pair[2]), y(pair[3])];
            _ = writeln!(
                svg,
                r##"<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" stroke="#444" marker-end="url(#tip)"/>"##
            );
        }
    }
    for (at, (set, points)) in sets.parts().iter().zip(&layers).enumerate() {
        // Later spaces get smaller dots, so that shared points show all colours.
        let (colour, radius) = (COLOURS[at % COLOURS.len()], 6.0 - 4.0 * at as f64 / layers.len() as f64);
        _ = writeln!(
            svg,
            r#"<text x="{}" y="{STEP}" fill="{colour}">{}</text>"#,
            (2 + 2 * at as i64) * STEP,
            set.tuple().name().unwrap_or_default()
        );
        for point in points {
            _ = writeln!(svg, r#"<circle cx="{}" cy="{}" r="{radius:.1}" fill="{colour}"/>"#, x(point[0]), y(point[1]));
        }
    }
    Ok(svg + "</svg>")
}
