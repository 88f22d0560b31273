//! What a profile changes for one piece of new code: the versions that it gets, and how one is chosen.

use super::Pass;
use super::transform::Planned;
use crate::emit::profiler::Stretch;
use crate::emit::tuning::{Case, MOST_PARAMETERS, MOST_VARIANTS, Manner, Tuning, Variant};
use crate::evolution::{Atom, Poly};
use crate::ir::{Block, LoopId, Value};
use crate::lift::{Lifted, source_name_of_atom};
use hedra::optimize::{LARGEST_FIXED_SIZE, Recipe};
use hedra::presburger::Budget;
use hedra::profile::file::Site;
use hedra::profile::{Record, Verdict};
use hedra::scop::{Affine, Solver, Var};
use itertools::Itertools;

/// A first profile does not know which nests matter, so all get just so many rivals.
const FIRST_RIVALS: usize = 3;
/// So many classes of sizes get code of their own, if each has this share of the nest's time.
const MOST_FIXED_CLASSES: usize = 3;
const LEAST_FIXED_SHARE: f64 = 0.15;
const MOST_CASES: usize = 12;
/// A verdict also holds for sizes that differ by this part.
const NEARBY: i64 = 4;

#[derive(Clone, Copy)]
pub enum Piece {
    Plan,
    Lockstep,
}

/// What is done about a piece.
#[derive(Clone, Copy)]
pub enum Guidance {
    /// Its versions are timed, at a site of a unit. An earlier profile says which are worth it.
    Try {
        unit: Value,
        site: usize,
        earlier: Option<&'static Record>,
    },
    Follow(&'static Record),
}

/// A piece as a profile sees it.
pub struct Guided {
    pub guidance: Guidance,
    pub site: Site,
    extents: Vec<Affine>,
    tops: Vec<LoopId>,
}

/// What a piece's sizes are made of.
pub struct Sizes<'a> {
    pub extents: Vec<Affine>,
    pub params: &'a [Poly],
    pub atoms: &'a [Value],
    /// Whether code may be made for single values of the parameters.
    pub may_be_fixed: bool,
}

impl Sizes<'_> {
    /// The parameters that can be read before the guard has passed, those of the extents first.
    fn parameters(&self) -> Vec<u32> {
        let is_plain = |number: &u32| {
            let is_other = |atom: &Atom| atom.is_pointer() || !matches!(atom, Atom::Input(_) | Atom::Loaded(..));
            self.may_be_fixed && !self.params[*number as usize].atoms().any(is_other)
        };
        let is_no_extent = |number: &u32| !self.extents.iter().any(|own| own.uses(&Var::Param(*number)));
        (0..self.params.len() as u32).filter(is_plain).sorted_by_key(is_no_extent).take(MOST_PARAMETERS).collect()
    }

    /// Nothing unless a parameter is just a variable of the source.
    fn name(&self, number: u32, nest: Value) -> Option<String> {
        let atom = self.params[number as usize]
            .as_atom()
            .filter(|atom| matches!(atom, Atom::Input(id) if (*id as usize) < self.atoms.len()))?;
        source_name_of_atom(atom, self.atoms, nest).filter(|name| !name.starts_with("argument "))
    }

    fn extent_name(&self, extent: &Affine, nest: Value) -> String {
        let name = |var: &Var| if let Var::Param(number) = var { self.name(*number, nest) } else { None };
        let is_named = extent.terms().iter().all(|term| name(&term.0).is_some());
        if is_named { extent.show(&|var| name(var).unwrap_or_default()) } else { String::new() }
    }
}

/// The parameters that have had one value in a class.
fn fixed_sizes(site: &Site, verdict: &Verdict) -> Vec<(u32, i64)> {
    let ranges = verdict.class.least.iter().zip(&verdict.class.most).skip(site.extents.len());
    let is_fixed =
        |(_, (least, most)): &(_, (&i64, &i64))| least == most && least.unsigned_abs() <= LARGEST_FIXED_SIZE as u64;
    site.parameters.iter().zip(ranges).filter(is_fixed).map(|(parameter, range)| (parameter.0, *range.0)).collect()
}

/// For each class that is worth it, its winner with the sizes as constants.
fn fixed_winners(record: &Record, site: &Site) -> Vec<Option<Recipe>> {
    let verdicts = record.verdicts();
    let total: f64 = verdicts.iter().map(Verdict::best_time).sum();
    let fixed = |(at, verdict): (usize, &Verdict)| {
        let sizes = fixed_sizes(site, verdict);
        let is_worth = at < MOST_FIXED_CLASSES && verdict.best_time() >= LEAST_FIXED_SHARE * total && !sizes.is_empty();
        is_worth.then(|| Recipe { sizes, is_replanned: false, ..verdict.winner.clone().unwrap_or_default() })
    };
    verdicts.iter().enumerate().map(fixed).collect()
}

impl Guided {
    /// What is worth timing.
    fn rivals(&self, earlier: Option<&Record>, is_known: bool) -> Vec<Recipe> {
        let count = if is_known { usize::MAX } else { FIRST_RIVALS };
        let mut rivals = Recipe::default().neighbours().into_iter().take(count).collect_vec();
        if let Some(record) = earlier {
            let winners = record.verdicts().into_iter().filter_map(|own| own.winner).take(MOST_CASES).collect_vec();
            let fixed = fixed_winners(record, &self.site).into_iter().flatten().collect_vec();
            let replanned =
                fixed.iter().map(|own| Recipe { sizes: own.sizes.clone(), is_replanned: true, ..Recipe::default() });
            let further = winners.first().filter(|own| !own.is_usual()).map(Recipe::neighbours).unwrap_or_default();
            let further = further.into_iter().take(FIRST_RIVALS);
            rivals = itertools::chain!(winners.clone(), fixed.clone(), replanned, rivals, further).collect();
        }
        rivals
    }

    /// For each class with a clear verdict, what is to run: the first that suits the sizes. A winner gets its sizes as
    /// constants unless that has been timed already.
    fn choices(&self, record: &'static Record) -> Vec<(Verdict<'static>, Vec<Option<Recipe>>)> {
        let choice = |(verdict, fixed): (Verdict<'static>, Option<Recipe>)| {
            let is_untried = verdict.winner.is_some() && verdict.times.keys().flatten().all(|own| own.sizes.is_empty());
            let general = verdict.winner.as_ref().map(Recipe::of_plan).filter(|own| own.sizes.is_empty());
            let all = [fixed.filter(|_| is_untried).map(Some), Some(verdict.winner.clone()), general.map(Some)];
            (verdict, all.into_iter().flatten().unique().collect())
        };
        let all = record.verdicts().into_iter().zip(fixed_winners(record, &self.site));
        all.filter(|own| own.0.is_clear).take(MOST_CASES).map(choice).collect()
    }

    /// The recipes that may be wanted, the usual ones first.
    fn recipes(&self, is_known: bool) -> Vec<Recipe> {
        let more = match self.guidance {
            Guidance::Try { earlier, .. } => self.rivals(earlier, is_known),
            Guidance::Follow(record) => self.choices(record).into_iter().flat_map(|own| own.1).flatten().collect(),
        };
        // A file could name any parameter and any value.
        let is_sound = |(number, value): &(u32, i64)| {
            self.site.parameters.iter().any(|own| own.0 == *number) && value.unsigned_abs() <= LARGEST_FIXED_SIZE as u64
        };
        Recipe::USUAL.into_iter().chain(more).filter(|own| own.sizes.iter().all(is_sound)).unique().collect()
    }

    /// `variants` go with the site's versions. `has_usual` says that a build without a profile has the first.
    pub fn tuning(&self, variants: Vec<Option<Variant>>, has_usual: bool) -> Tuning {
        let manner = match self.guidance {
            Guidance::Try { unit, site, .. } => {
                Manner::Try { unit, site, parameters: self.site.parameters.iter().map(|own| own.0).collect() }
            }
            Guidance::Follow(record) => {
                let number = |version: &Option<Recipe>| match version {
                    Some(recipe) => self.site.versions.iter().position(|own| own.0 == *recipe).map(|at| at + 1),
                    None => Some(0),
                };
                let choices = self.choices(record);
                // The sizes that were seen come before those nearby.
                let case = |(is_nearby, (verdict, versions)): (bool, &(Verdict, Vec<Option<Recipe>>))| {
                    let room = |size: &i64| if is_nearby { size.saturating_abs() / NEARBY } else { 0 };
                    let ranges = verdict.class.least.iter().zip(&verdict.class.most).take(self.extents.len());
                    let ranges = ranges
                        .map(|(least, most)| (least.saturating_sub(room(least)), most.saturating_add(room(most))));
                    Case { ranges: ranges.collect(), variants: versions.iter().filter_map(number).collect() }
                };
                let passes = [false, true].into_iter().skip(usize::from(choices.len() == 1));
                Manner::Follow { cases: passes.cartesian_product(&choices).map(case).collect(), has_usual }
            }
        };
        Tuning { variants, extents: self.extents.clone(), manner }
    }

    /// What a remark says of when the new code runs, and what the version for most of the time does.
    pub fn measured(&self) -> Option<(String, &String)> {
        let Guidance::Follow(record) = self.guidance else { return None };
        let choices = self.choices(record);
        let summary = |recipe: &Recipe| self.site.versions.iter().find(|own| own.0 == *recipe).map(|own| &own.1);
        let main = choices.iter().flat_map(|own| &own.1).flatten().find_map(summary)?;
        let gain =
            record.gain().map_or(String::new(), |gain| format!(", and has timed it at {gain:.2} times the speed"));
        Some((format!("the profile picks the code for the sizes that it has seen{gain}"), main))
    }
}

impl Pass<'_> {
    /// Some loops in the function as it came, and how the names of their sites start.
    fn site_of(&self, piece: Piece, headers: &[Block]) -> Option<(Vec<LoopId>, String)> {
        let (cfg, guide) = (&self.original, &self.unit.guide);
        let tops: Vec<LoopId> = headers.iter().map(|header| cfg.loop_at(cfg.id(*header)?)).collect::<Option<_>>()?;
        let kind = if matches!(piece, Piece::Plan) { "plan" } else { "lockstep" };
        let start = format!("{kind}:{}:{}:", guide.name(cfg, tops[0])?, tops.len());
        // Those options choose by themselves.
        let is_free = !self.settings.always && self.options.force.is_none() && !self.options.predict;
        (is_free && self.options.lockstep_depth.is_none()).then_some((tops, start))
    }

    fn is_known(&self, id: LoopId) -> bool {
        let guide = &self.unit.guide;
        guide.profile.zip(guide.name(&self.original, id)).is_some_and(|(profile, name)| profile.knows(&name))
    }

    /// Whether a piece that the cost model does not want is to be made all the same: to be timed, now that an earlier
    /// profile has shown that its loops matter, or since it has won.
    pub(super) fn is_wanted_anyway(&self, piece: Piece, headers: &[Block]) -> bool {
        let (guide, function) = (&self.unit.guide, self.cfg.function);
        let Some((profile, (tops, start))) = guide.profile.and_then(|own| Some((own, self.site_of(piece, headers)?)))
        else {
            return false;
        };
        match guide.next_site(function) {
            _ if !self.is_known(tops[0]) || guide.is_cold(&self.original, &tops) => false,
            Some(_) => guide.name(&self.original, tops[0]).is_none_or(|name| !profile.is_inside_winner(&name)),
            None => profile.records(&start).any(|record| record.why_left().is_none()),
        }
    }

    /// `None` if no profile has anything to do with a piece.
    pub(super) fn guided(&self, piece: Piece, headers: &[Block], sizes: Sizes, is_usual: bool) -> Option<Guided> {
        let (guide, (tops, start)) = (&self.unit.guide, self.site_of(piece, headers)?);
        // Copies of one loop share its name, and may differ in their sizes.
        let name = format!("{start}{}:{}", sizes.extents.len(), sizes.parameters().iter().join(","));
        let record = guide.profile.and_then(|profile| profile.record(&name));
        let guidance = match guide.next_site(self.cfg.function) {
            Some((unit, site)) => Guidance::Try { unit, site, earlier: record },
            None => Guidance::Follow(record?),
        };
        let nest = self.original.closing_branch(tops[0]);
        let site = Site {
            name,
            is_usual,
            extents: sizes.extents.iter().map(|extent| sizes.extent_name(extent, nest)).collect(),
            parameters: sizes
                .parameters()
                .into_iter()
                .map(|own| (own, sizes.name(own, nest).unwrap_or_default()))
                .collect(),
            ..Site::default()
        };
        Some(Guided { guidance, site, extents: sizes.extents, tops })
    }

    /// Whether the profile in use has found that a piece is better left out. If so, the remark says why.
    pub(super) fn has_lost(&mut self, guided: &Guided) -> bool {
        let Guidance::Follow(record) = guided.guidance else { return false };
        let Some(why) = record.why_left() else { return false };
        for nest in guided.tops.iter().filter(|_| guided.site.is_usual).map(|id| self.original.closing_branch(*id)) {
            self.findings.refused(nest, "Profile", &format!("in the profile, {why}"));
        }
        true
    }

    /// Gives the plans for each kind of CPU the versions that a profile calls for, and the site their descriptions.
    pub(super) fn vary(&self, lifted: &Lifted, guided: &mut Guided, planned: &mut [Planned]) {
        let is_trial = matches!(guided.guidance, Guidance::Try { .. });
        // For each level, the plan that each of its versions has been made as.
        let mut made = planned.iter().map(|own| Recipe::USUAL[..own.optimized.versions.len()].to_vec()).collect_vec();
        let mut variants = vec![Vec::new(); planned.len()];
        let mut summaries = vec![(Recipe::default(), planned[planned.len() - 1].optimized.summary())];
        summaries.push((Recipe::USUAL[1].clone(), "the version for a short loop".into()));
        for recipe in guided.recipes(self.is_known(guided.tops[0])) {
            let of_plan = recipe.of_plan();
            let mut version = |(level, made): (&mut Planned, &mut Vec<Recipe>)| {
                if let Some(known) = made.iter().position(|own| *own == of_plan) {
                    return Some(known);
                }
                let settings = hedra::optimize::Settings { target: level.target, ..self.settings_for(lifted) };
                let solver = &mut Solver::new(Budget::new(self.budget));
                let found = (!of_plan.is_usual())
                    .then(|| of_plan.follow(&lifted.scop, &settings, guided.tops.len() > 1, solver));
                let mut found = found?.ok()?;
                let versions = &mut level.optimized.versions;
                let is_repeat = |own: &hedra::optimize::Version| own.plan == found.versions[0].plan;
                (!is_trial || of_plan.is_replanned || !versions.iter().any(is_repeat)).then_some(())?;
                summaries.push((of_plan.clone(), found.summary()));
                versions.push(found.versions.swap_remove(0));
                made.push(of_plan.clone());
                Some(made.len() - 1)
            };
            let versions = planned.iter_mut().zip(&mut made).map(&mut version).collect_vec();
            let is_made = versions.iter().any(Option::is_some);
            if (is_made || recipe.is_usual()) && guided.site.versions.len() < MOST_VARIANTS {
                let summary = summaries.iter().rfind(|own| is_made && own.0 == of_plan).map(|own| own.1.clone());
                let fixed = if recipe.sizes.is_empty() { "" } else { ", with its sizes as constants" };
                for (variants, version) in variants.iter_mut().zip(versions) {
                    variants.push(version.map(|version| Variant { version, sizes: recipe.sizes.clone() }));
                }
                guided.site.versions.push((recipe, summary.map_or(String::new(), |own| own + fixed)));
            }
        }
        let has_usual = guided.site.is_usual;
        planned.iter_mut().zip(variants).for_each(|(level, own)| level.tuning = Some(guided.tuning(own, has_usual)));
    }

    /// The last step, once a piece is in place.
    pub(super) fn add_site(&mut self, guided: Option<Guided>, stretch: Stretch) {
        if let Some(Guided { guidance: Guidance::Try { .. }, site, tops, .. }) = guided {
            self.unit.guide.add_site(&self.original, tops, stretch, site);
        }
    }
}
