//! Finds where a kernel needs no masks: each of some parts runs for the whole block, and no other for any of it.

use crate::check::kernel::Proof;
use crate::plan::{Layout, Placed, Result, Steady};
use crate::scop::{Affine, Solver, Var, all};
use itertools::Itertools;

const MOST_VERSIONS: usize = 2;

/// A constraint's least (`sign` 1) or greatest (`sign` -1) value over a block.
pub fn over_block(layout: &Layout, constraint: &Affine, sign: i64) -> Option<Affine> {
    layout.offsets().try_fold(constraint.clone(), |constraint, offset| {
        let end = if constraint.slope(&offset.var())? * sign < 0 { offset.size - 1 } else { 0 };
        Some(constraint.replace(&offset.var(), &end.into()))
    })
}

/// Where a part runs for the whole block, and its choices go their usual way.
fn fullness(proof: &Proof, part: &Placed) -> Option<Steady> {
    let (layout, constraints) =
        (&proof.site.layout, all(&[&part.constraints, &proof.site.usually(part.placed_body()).1]));
    let (mut inner, others): (Vec<Affine>, Vec<Affine>) =
        constraints.into_iter().partition(|it| layout.is_inner(it) && !layout.is_in_block(it));
    inner.sort();
    let at_worst = |constraint: &Affine| {
        let mut worst = over_block(layout, constraint, 1)?;
        for var in layout.sweeping.clone().skip(1).rev().map(Var::Loop) {
            let slope = worst.slope(&var)?;
            if slope != 0 {
                // The plainest bound is the loop's own, and the others only cut corners off.
                let bounds = inner.iter().filter(|bound| bound.slope(&var) == Some(slope.signum()));
                worst = &worst - bounds.min_by_key(|bound| bound.terms().len())? * slope.abs();
            }
        }
        Some(worst).filter(|worst| worst.slope(&Var::Loop(layout.swept)).is_some() && !layout.is_inner(worst))
    };
    let region = others.iter().map(at_worst).collect::<Option<_>>()?;
    Some(Steady { parts: vec![part.id], region, inner, ..Steady::default() })
}

/// A constraint under which a part has no instance, and which leaves something of a steady region.
fn wall(proof: &Proof, steady: &Steady, part: &Placed, solver: &mut Solver) -> Result<Option<Affine>> {
    let (layout, here) = (&proof.site.layout, all(&[&steady.region, &steady.inner, &proof.subject.scop.context]));
    let (swept, outer) = (Var::Loop(layout.swept), part.constraints.iter().filter(|it| !layout.is_inner(it)));
    let walls = outer.filter_map(|it| over_block(layout, it, -1)).filter(|wall| wall.slope(&swept).is_some());
    for wall in walls.sorted_by_key(|wall| (!wall.uses(&swept), wall.is_invariant())).map(|wall| wall.violated()) {
        if solver.admits(&here, std::slice::from_ref(&wall))? {
            return Ok(Some(wall));
        }
    }
    Ok(None)
}

/// Takes each other part into a steady region, or narrows that to keep it out.
fn grow(proof: &Proof, mut steady: Steady, full: &[Option<Steady>], solver: &mut Solver) -> Result<Option<Steady>> {
    for (other, full) in proof.site.parts.iter().zip(full) {
        let here = proof.within(&steady.region);
        match full {
            _ if other.id == steady.parts[0] || !solver.admits(&here, &other.constraints)? => {}
            Some(full) if full.inner == steady.inner && solver.admits(&here, &all(&[&full.region, &full.inner]))? => {
                steady.parts.push(other.id);
                steady.region.extend(full.region.iter().cloned());
            }
            _ => match wall(proof, &steady, other, solver)? {
                Some(wall) => steady.region.push(wall),
                None => return Ok(None),
            },
        }
    }
    steady.parts.sort();
    Ok(Some(Steady { region: steady.region.into_iter().unique().collect(), ..steady }))
}

/// The steady versions of a kernel, the most important first.
pub fn versions(proof: &Proof, solver: &mut Solver) -> Result<Vec<Steady>> {
    if proof.site.kernel.is_all_border {
        return Ok(Vec::new());
    }
    let (site, swept, mut full) = (proof.site, Var::Loop(proof.site.layout.swept), Vec::new());
    for steady in site.parts.iter().map(|part| fullness(proof, part)) {
        // A part that lasts for one trip at a time belongs to a border.
        let next = steady.iter().flat_map(|it| &it.region).map(|bound| bound.shifted(&swept, 1)).collect_vec();
        let lasts = steady.as_ref().map(|it| solver.admits(&proof.within(&next), &all(&[&it.region, &it.inner])));
        full.push(steady.filter(|_| lasts != Some(Ok(false))));
    }
    let (variety, mut versions) = (|id| site.part(id).map(|part| part.body.variety()), Vec::<Steady>::new());
    for seed in full.iter().flatten().sorted_by_key(|seed| std::cmp::Reverse(variety(seed.parts[0]))) {
        let id = seed.parts[0];
        let is_lesser = versions.iter().take(1).flat_map(|it| &it.parts).any(|other| variety(*other) > variety(id));
        if !is_lesser && versions.len() < MOST_VERSIONS && !versions.iter().any(|it| it.parts.contains(&id)) {
            versions.extend(grow(proof, seed.clone(), &full, solver)?);
        }
    }
    Ok(versions)
}
