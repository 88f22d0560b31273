//! Orders for a GPU: parallel loops become launches, and the sequential ones around them stay on the host.

mod diamonds;
mod launch;
mod staging;

use super::homes::windows;
use super::rows::Wanted;
use super::search::Search;
use super::situation::Situation;
use crate::check::gpu::{can_hold, stays_in_thread};
use crate::check::storage::{stays_within, surroundings};
use crate::plan::{self, Home, Homes, Loop, Node, PartId, Plan, Result, Rewritten, Role, Row};
use crate::scop::Solver;
use itertools::{Itertools, chain};

/// With so many parallel loops, no other order is worth trying.
const ENOUGH_ROWS: usize = 2;
const MOST_PLUTO_PARTS: usize = 8;
/// More would need too many registers, and take long to compile.
const MOST_FUSED_PARTS: usize = 24;

impl Search<'_> {
    /// The rows along which all instances of a group are independent.
    fn parallel_rows(&mut self, situation: &Situation) -> Result<Vec<Row>> {
        let (seed, mut rows) = (self.heaviest(situation), Vec::new());
        for dim in &situation.open[&seed] {
            let Some(row) =
                self.find_row(situation, &Wanted { seed, dim: *dim, band: &rows, remaining: 0, skew: None })?
            else {
                continue;
            };
            rows.extend(situation.is_parallel(&row, self.solver)?.then_some(row));
        }
        Ok(rows)
    }

    /// The groups that are to share a launch, with their parallel rows: components that hand values on to each other,
    /// where that costs no row.
    fn launch_groups(&mut self, situation: &Situation) -> Result<Vec<(Vec<PartId>, Vec<Row>)>> {
        let mut groups: Vec<(Vec<PartId>, Vec<Row>)> = Vec::new();
        for parts in situation.components(self.model.scop) {
            let rows = self.parallel_rows(&situation.only(&parts))?;
            if let Some((earlier, shared)) = groups.last_mut().filter(|it| it.1.len() == rows.len()) {
                let both = situation.only(&[&earlier[..], &parts].concat());
                let feeds =
                    both.dependences.iter().any(|it| earlier.contains(&it.source) && parts.contains(&it.target));
                let is_wanted = if rows.is_empty() { both.open.values().all(Vec::is_empty) } else { feeds };
                let common = if is_wanted && both.open.len() <= MOST_FUSED_PARTS {
                    Some(self.parallel_rows(&both)?)
                } else {
                    None
                };
                if let Some(common) = common.filter(|common| common.len() == rows.len()) {
                    (*earlier, *shared) = (both.parts(), common);
                    continue;
                }
            }
            groups.push((parts, rows));
        }
        Ok(groups)
    }

    /// The rows that the host might step through: the source's own, those of a band, and wavefronts across a band.
    fn host_rows(&mut self, situation: &Situation) -> Result<Vec<Row>> {
        let (seed, mut band) = (self.heaviest(situation), Vec::new());
        let dims = &situation.open[&seed];
        for (at, dim) in dims.iter().enumerate() {
            let wanted = Wanted { seed, dim: *dim, band: &band, remaining: dims.len() - at, skew: None };
            band.extend(self.find_row(situation, &wanted)?);
        }
        let is_short = band.len() < dims.len() && dims.len() > 1 && situation.open.len() <= MOST_PLUTO_PARTS;
        let skewed = if is_short { self.affine_band(situation)? } else { Vec::new() };
        let sum = |rows: &[Row]| {
            rows[0].keys().map(|it| (*it, rows.iter().fold(0.into(), |sum, row| &row[it] + &sum))).collect()
        };
        let fronts = [&band, &skewed].into_iter().flat_map(|rows| (2..=rows.len()).map(|count| sum(&rows[..count])));
        let own = dims.first().and_then(|dim| self.shared_row(situation, *dim));
        let mut rows = Vec::new();
        for row in chain!(own, band.clone(), fronts).collect_vec() {
            let is_new = !rows.contains(&row) && situation.leading(seed, &row).is_some();
            if is_new && situation.allows(&row, self.solver)? && !situation.is_parallel(&row, self.solver)? {
                rows.push(row);
            }
        }
        Ok(rows)
    }

    /// The cheapest order for a group, inside some loops of the host.
    fn launched(&mut self, situation: &Situation, rows: Vec<Row>, host: &[&Loop]) -> Result<Vec<Node>> {
        let (depth, is_enough) = (situation.open[&self.heaviest(situation)].len(), rows.len() >= ENOUGH_ROWS);
        let has_more = !is_enough && depth > rows.len() + 1;
        let mut orders = vec![vec![Node::Loop(self.launch(situation, rows, host)?)]];
        for row in if has_more { self.host_rows(situation)? } else { Vec::new() } {
            let (inside, looped) = (situation.inside(&row, 1, self.solver)?, Loop::new(row, 1, Vec::new()));
            let body = self.on_gpu(&inside, &[host, &[&looped]].concat())?;
            orders.push(vec![Node::Loop(Loop { body, ..looped })]);
        }
        let diamonds = if has_more { self.diamonds(situation)? } else { None };
        if let Some(diamonds) = diamonds.clone().filter(|_| self.settings.small_tiles) {
            return Ok(diamonds);
        }
        let price = |order: &Vec<Node>| self.model.sizes.scenario.price(&self.model.launch_cost(order, host));
        Ok(chain(orders, diamonds).min_by(|a, b| price(a).total_cmp(&price(b))).expect("one thread can do all"))
    }

    /// An order of launches for any parts, inside some loops of the host.
    pub fn on_gpu(&mut self, situation: &Situation, host: &[&Loop]) -> Result<Vec<Node>> {
        let groups = self.launch_groups(situation)?.into_iter();
        groups.map(|(parts, rows)| self.launched(&situation.only(&parts), rows, host)).flatten_ok().collect()
    }
}

/// Keeps in registers each temporary that stays in a thread, and each cell that a thread comes back to.
pub fn complete(plan: &mut Plan, subject: &Rewritten, solver: &mut Solver) -> Result<()> {
    let (scop, mut homes) = (&subject.scop, Homes::new());
    for array in scop.arrays.indices().filter(|array| scop.is_temporary(*array) && !scop.users(*array).is_empty()) {
        if stays_in_thread(subject, array, &plan.order, solver)? {
            homes.insert(array, Home::Register);
            continue;
        }
        let (around, mut depth) = (surroundings(&plan.order, &scop.users(array)).0, 0);
        while around.get(depth).is_some_and(|it| it.role.is_none())
            && stays_within(subject, array, &[&around[depth].row], solver)?
        {
            depth += 1;
        }
        homes.insert(
            array,
            Home::Buffer { depth, windows: windows(scop, array, &plan.order, &around[..depth], solver)? },
        );
    }
    fn hold(order: &mut [Node], host: &[&Loop], held: &dyn Fn(&[&Loop], &Loop) -> Role) {
        for node in order {
            match node {
                Node::Loop(launch) if launch.is_launch() => launch.role = Some(held(host, launch)),
                Node::Loop(looped) => {
                    let outline = looped.remade(None, Vec::new());
                    hold(&mut looped.body, &[host, &[&outline]].concat(), held);
                }
                _ => {}
            }
        }
    }
    hold(&mut plan.order, &[], &|host, launch| {
        let written = plan::parts(&launch.body).into_iter().map(|part| scop.body(part).target.array).unique();
        let is_revisited = |array: &_| {
            let users = scop.users(*array).into_iter().filter(|user| launch.row.contains_key(user));
            users.flat_map(|user| scop.body(user).accesses_of(*array)).count() > 1
        };
        let in_memory = written.filter(|array| homes.get(array) != Some(&Home::Register)).filter(is_revisited);
        Role::Launch(in_memory.filter(|array| can_hold(scop, *array, host, launch)).collect())
    });
    plan.homes = homes;
    Ok(())
}
