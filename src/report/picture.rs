//! A corner of a nest's iteration space as SVG: its instances, the values that flow between them, and its tiles.

use crate::jscop::dependences::{Kind, dependences};
use crate::jscop::order::Order;
use crate::jscop::{Document, Result};
use crate::presburger::{Budget, Int, Row, Set};
use crate::scop::{Affine, Var};
use std::collections::BTreeSet;

/// The trips drawn of the two loops, which is also the value of every parameter, and those looked at of the others.
const SIDE: i64 = 10;
const OTHER_SIDE: i64 = 3;
/// Real tiles would not fit.
const DRAWN_TILE: i64 = 4;
const CELL: i64 = 26;
const MARGIN: i64 = 30;

/// The points of a set of instances or of pairs that lie in the corner, without the parameters.
fn corner(set: &Set, depth: usize, axes: [usize; 2]) -> Set {
    let params = set.parameters().len();
    let pieces = set.pieces().iter().cloned().map(|mut piece| {
        (0..params).for_each(|column| piece.add_equality(&Row::variable(column).plus(-SIDE)));
        for dim in 0..set.dims() {
            let side = if axes.contains(&(dim % depth)) { SIDE } else { OTHER_SIDE };
            piece.add_inequality(&Row::variable(params + dim));
            piece.add_inequality(&Row::term(params + dim, -1).plus(side - 1));
        }
        piece
    });
    set.with_pieces(pieces.collect())
}

fn points(set: &Set, budget: &mut Budget) -> Result<Vec<Vec<i64>>> {
    let coordinates = |point: &Vec<Int>| point[point.len() - set.dims()..].iter().filter_map(Int::to_i64).collect();
    Ok(set.points(budget)?.iter().map(coordinates).collect())
}

/// The image and its caption, for the deepest statement.
pub fn draw(document: &Document, budget: &mut Budget) -> Result<Option<(String, String)>> {
    let size = |own: &usize| (document.statements[*own].domain.dims(), document.statements[*own].accesses.len());
    let Some(main) = (0..document.statements.len()).max_by_key(size).filter(|own| size(own).0 >= 2) else {
        return Ok(None);
    };
    let (depth, order) = (size(&main).0, Order::of(document, budget)?);
    let part = order.pieces.position(|piece| piece.statement == main).unwrap_or(0.into());
    let mut tiles: Vec<Affine> = Vec::new();
    for time in order.loops().iter().filter_map(|own| own.1.row.get(&part)) {
        if let Some((Var::Floor(division), 1)) = time.terms().last() {
            let numerator = (time - Affine::from(Var::Floor(division.clone()))) * division.1 + &division.0;
            tiles.extend((!tiles.contains(&numerator)).then_some(numerator));
        }
    }
    let mut axes: Vec<usize> = Vec::new();
    for dim in tiles.iter().flat_map(Affine::dims).chain(0..depth) {
        axes.extend((!axes.contains(&dim)).then_some(dim));
    }
    let axes = [axes[0].min(axes[1]), axes[0].max(axes[1])];
    tiles.retain(|own| own.dims().iter().all(|dim| axes.contains(dim)));
    // Further ones are blocks within these, and would blur them.
    tiles.truncate(2);

    let flat = |point: &[i64]| axes.map(|dim| point[dim]);
    let instances = points(&corner(&document.statements[main].domain, depth, axes), budget)?;
    let instances: BTreeSet<[i64; 2]> = instances.iter().map(|point| flat(point)).collect();
    let mut arrows = BTreeSet::new();
    for own in dependences(document, budget)? {
        if own.kind == Kind::Flow && size(&own.source).0 == depth && own.target == main {
            let nearest = corner(own.pairs.wrap(), depth, axes).unwrap()?.reverse().lexmax(budget)?;
            arrows.extend(
                points(nearest.wrap(), budget)?.iter().map(|pair| [flat(&pair[depth..]), flat(&pair[..depth])]),
            );
        }
    }
    arrows.retain(|[from, to]| from != to && instances.contains(from) && instances.contains(to));

    let centre = |[down, across]: [i64; 2]| (MARGIN + across * CELL + CELL / 2, MARGIN + down * CELL + CELL / 2);
    let mut shapes = String::new();
    for point in &instances {
        let value =
            |var: &Var| if let Var::Dim(dim) = var { point[usize::from(*dim as usize == axes[1])] } else { SIDE };
        let (x, y) = centre(*point);
        if !tiles.is_empty() {
            let shade = tiles.iter().map(|own| own.evaluate(&value).div_euclid(DRAWN_TILE)).sum::<i64>().rem_euclid(2);
            let (left, top) = (x - CELL / 2, y - CELL / 2);
            shapes += &format!(r#"<rect class="tile{shade}" x="{left}" y="{top}" width="{CELL}" height="{CELL}"/>"#);
        }
        shapes += &format!(r#"<circle cx="{x}" cy="{y}" r="3"/>"#);
    }
    for [from, to] in &arrows {
        let ((x, y), (end_x, end_y)) = (centre(*from), centre(*to));
        shapes += &format!(r#"<line x1="{x}" y1="{y}" x2="{end_x}" y2="{end_y}" marker-end="url(#arrow)"/>"#);
    }
    let (extent, [down, across]) = (MARGIN + SIDE * CELL + 4, axes.map(|dim| dim + 1));
    let image = format!(
        r#"<svg role="img" aria-label="iteration space" viewBox="0 0 {extent} {extent}" width="{extent}"><text x="{MARGIN}" y="20">loop {across} →</text><text transform="translate(10 {MARGIN}) rotate(90)">loop {down} →</text>{shapes}</svg>"#
    );
    let caption = [
        format!("The first instances of S{main}."),
        (if arrows.is_empty() { "No value flows along these two loops." } else { "Arrows are values that flow." })
            .into(),
        if tiles.is_empty() { String::new() } else { format!("Shades are tiles, drawn {DRAWN_TILE} wide.") },
    ];
    Ok((!instances.is_empty()).then(|| (image, caption.join(" "))))
}
