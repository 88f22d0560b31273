//! Time tiles for a GPU: diamonds along one side, which all start at once, and skewed tiles along the next, which a
//! block takes one after another (Grosser and others, "Hybrid hexagonal/classical tiling for GPUs", CGO 2014).

use crate::plan::{Loop, Node, PartId, Result, Role, Row};
use crate::propose::rows::Wanted;
use crate::propose::search::Search;
use crate::propose::situation::Situation;
use itertools::{Itertools, chain};

impl Search<'_> {
    /// One step of time in a block, whose threads share the last two parallel rows of each sweep.
    fn sweeps(&mut self, step: &Situation) -> Result<Vec<Node>> {
        let (room, mut order) = (self.model.target.gpu_shapes, Vec::new());
        for (parts, rows) in self.launch_groups(step)? {
            let mut inside = step.only(&parts);
            let rows = self.by_coalescing(&inside, rows);
            let rows = &rows[rows.len().saturating_sub(2)..];
            let teams = match (rows.len(), self.settings.small_tiles) {
                (_, true) => vec![2, 3],
                (2, _) => vec![room.team_threads / room.team_row, room.team_row],
                _ => vec![room.team_threads],
            };
            for row in rows {
                inside = inside.inside(row, 1, self.solver)?;
            }
            let team = |body, (row, threads): (&Row, i64)| {
                vec![Node::Loop(Loop::new(row.clone(), 1, body).as_a(Role::Team(threads)))]
            };
            order.extend(rows.iter().zip(teams).rfold(self.in_one_thread(&inside, 0)?, team));
        }
        Ok(order)
    }

    pub(super) fn diamonds(&mut self, situation: &Situation) -> Result<Option<Vec<Node>>> {
        let (seed, room) = (self.heaviest(situation), self.model.target.gpu_shapes);
        let Some((time, spaces)) = self.time_and_spaces(situation)? else { return Ok(None) };
        let (step, mut band) = (situation.inside(&time, 1, self.solver)?, vec![time.clone()]);
        let component = step.components(self.model.scop).into_iter().find(|it| it.contains(&seed)).unwrap_or_default();
        if self.parallel_rows(&step.only(&component))?.len() < spaces.len() {
            return Ok(None);
        }
        for (at, dim) in spaces.iter().enumerate().take(2) {
            let wanted = Wanted { seed, dim: *dim, band: &band, remaining: spaces.len() - at, skew: None };
            let Some(row) = self.skewed_row(situation, &wanted)? else { return Ok(None) };
            band.push(row);
        }
        let Some(mirror) = self.mirrored(situation, &time, &band[1])? else { return Ok(None) };
        let sizes = match spaces.len() {
            1 => [room.diamond_on_a_line, 0],
            2 => [room.diamond_on_a_plane, room.run_on_a_plane],
            _ => [room.diamond_in_space, room.diamond_in_space],
        };
        let [width, run] = sizes.map(|size| self.settings.tile(size, 1));
        let diagonal = |part: &PartId| (*part, mirror[part].floor_div(width) + band[1][part].floor_div(width));
        let diagonals: Row = time.keys().map(diagonal).collect();
        let loops = chain!([(mirror, width)], band.get(2).map(|row| (row.clone(), run)), [(time, 1)]).collect_vec();
        let blocks = Loop::new(band[1].clone(), width, Node::nest(loops.into_iter(), self.sweeps(&step)?));
        let launch = Loop::launch(Vec::new(), vec![Node::Loop(blocks.as_a(Role::Blocks))]);
        Ok(Some(vec![Node::Loop(Loop::new(diagonals, 1, vec![Node::Loop(launch)]))]))
    }
}
