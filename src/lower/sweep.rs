//! A kernel's swept loop: a border, the first steady version that applies, and another border.

use super::hull::Hull;
use super::vectors::{Vector, Version};
use super::{Bound, Code, Finish, Lowering};
use crate::plan::{Calm, Kernel, Layout, Member, Offset, Pack, Placed, Refusal, Result, Site, Steady};
use crate::scop::{Access, Affine, Kind, Type, Var, all};
use itertools::{Itertools, iproduct};

/// A kernel with the cell that each of its packs is read from.
struct Sweep {
    site: Site,
    packs: Vec<Option<Access>>,
    hull: Hull,
}

/// The steady versions, and what they leave to the border.
struct Choice {
    code: Code,
    /// The first trip that they make, and the first after them.
    start: Bound,
    resume: Bound,
    leaves_start: bool,
    leaves_nothing: bool,
}

impl Lowering<'_> {
    /// `parts` are inside the loops over blocks.
    pub(super) fn sweep(&mut self, kernel: &Kernel, layout: &Layout, parts: Vec<Placed>) -> Result<Code> {
        let hull = self.hull_of(&parts, kernel.swept().ok_or(Refusal::Incomplete)?)?;
        let (site, conditions) = (Site::new(kernel, layout.clone(), parts)?, hull.common.conditions.clone());
        let fill = |pack: &Pack| site.part(pack.part).map(|part| self.pack(pack, part)).transpose();
        let packs = kernel.packs.iter().map(fill).try_collect()?;
        let (sweep, mut code) = (Sweep { site, packs, hull }, Vec::new());
        self.assuming(&conditions, |this| {
            let ends = [&sweep.hull.first, &sweep.hull.last].map(|end| Bound::from(this.name(end.clone(), &mut code)));
            let choice = this.choice(&sweep, &ends[0], &mut code)?;
            code.push(if choice.leaves_nothing { choice.code } else { this.with_borders(&sweep, choice, ends)? });
            Ok(Code::when(conditions.clone(), Code::sequence(code)))
        })
    }

    fn members(&self, sweep: &Sweep, steady: Option<&Steady>) -> Vec<Member> {
        let packed = |index: usize| Kind::Read(sweep.packs[index].clone().expect("a part that runs has its packs"));
        let stored = |member: Member| Member { body: self.stored(&member.body), ..member };
        sweep.site.members(steady, &packed).into_iter().map(stored).collect()
    }

    fn choice(&mut self, sweep: &Sweep, first: &Bound, names: &mut Vec<Code>) -> Result<Choice> {
        let Sweep { site: Site { kernel, layout, .. }, hull, .. } = sweep;
        let (swept, step) = (Var::Loop(layout.swept), layout.swept_lanes().map_or(1, |lanes| lanes.size));
        let (start, resume) = (first.clone(), first.clone());
        let mut choice = Choice { code: Code::NOTHING, start, resume, leaves_start: false, leaves_nothing: false };
        for steady in kernel.steady.iter().rev() {
            if !self.solver.admits(&self.scope.context, &all(&[&steady.region, &steady.inner]))? {
                continue;
            }
            let (mut lower, mut upper, mut test) = (Vec::new(), Vec::new(), Vec::new());
            for constraint in self.solver.gist(&steady.region, &self.scope.context)? {
                match (constraint.coefficient(&swept), constraint.replace(&swept, &0.into())) {
                    (0, rest) => test.push(rest),
                    (slope @ 1.., rest) => lower.push((-rest).ceil_div(slope)),
                    (slope, rest) => upper.push(rest.floor_div(-slope)),
                }
            }
            if lower.is_empty() || upper.is_empty() {
                return Err(Refusal::Unbounded);
            }
            let in_hull = self.within(&hull.holds(&swept.clone().into(), &swept.clone().into()));
            let starts = lower.iter().filter(|bound| !hull.common.lower.contains(bound));
            let starts = starts.map(|bound| Affine::from(&swept) - bound).collect_vec();
            choice.leaves_start |= !self.solver.implies_all(&in_hull, &starts)?;
            let reaches_end = step == 1 && upper.iter().all(|bound| hull.common.upper.contains(bound));
            choice.leaves_nothing = test.is_empty() && !choice.leaves_start && reaches_end && kernel.steady.len() == 1;
            let (from, to) = (self.name(Bound::max(lower), names), self.name(Bound::min(upper), names));
            test.push(&to - &from);
            let body = self.assuming(&test, |this| this.steady(sweep, steady, [from.clone(), to.clone()], step))?;
            let after = &from + ((&to - &from).floor_div(step) + 1) * step;
            choice.start = Bound::Select(test.clone(), Box::new([from.into(), choice.start]));
            choice.resume = Bound::Select(test.clone(), Box::new([after.into(), choice.resume]));
            choice.code = Code::If(test, Box::new([body, choice.code]));
        }
        Ok(choice)
    }

    /// With a border on both sides, a loop of two trips runs the same code for each.
    fn with_borders(&mut self, sweep: &Sweep, choice: Choice, [first, last]: [Bound; 2]) -> Result<Code> {
        let (phase, mut pause, mut resume) = (self.fresh(), choice.start.map(&|start| start - 1), choice.resume);
        if sweep.site.layout.sweeping.len() > 1 {
            // A steady part can reach beyond the hull, into trips whose inner loops are empty. A border must not.
            (resume, pause) = (Bound::max([resume, first.clone()]), Bound::min([pause, last.clone()]));
        }
        let (is_early, mut each) = (vec![-Affine::counter(phase)], Vec::new());
        let by_phase = |early, late| Bound::Select(is_early.clone(), Box::new([early, late]));
        let ends = if choice.leaves_start { [by_phase(first, resume), by_phase(pause, last)] } else { [resume, last] };
        let [from, to] = ends.map(|end| self.name(end, &mut each));
        let facts = all(&[&[&to - &from], &sweep.hull.holds(&from, &to)]);
        let border = self.assuming(&facts, |this| this.border(sweep, [from.clone(), to.clone()]))?;
        each.push(Code::when(vec![to - from], border));
        Ok(match choice.leaves_start {
            true => {
                Code::counted(phase, 2, Code::sequence(each.into_iter().chain([Code::when(is_early, choice.code)])))
            }
            false => Code::sequence([choice.code].into_iter().chain(each)),
        })
    }

    fn steady(&mut self, sweep: &Sweep, steady: &Steady, range: [Affine; 2], step: i64) -> Result<Code> {
        let (layout, mut members) = (&sweep.site.layout, self.members(sweep, Some(steady)));
        let swept = Affine::counter(layout.swept);
        // The region is the loop's own business.
        members
            .iter_mut()
            .for_each(|member| member.constraints = all(&[&steady.inner, &[&swept - &range[0], &range[1] - &swept]]));
        let starts = (0..layout.lane.map_or(1, |lane| lane.size)).step_by(layout.width as usize);
        let vectors = iproduct!(0..layout.row.map_or(1, |row| row.size), starts);
        let vectors = vectors.map(|(row, start)| Vector { row: row.into(), start: start.into() }).collect();
        // LLVM would find no loop to vectorize in a recurrence. It would make branches of its choices, and pack the
        // terms of an ordered sum into part of a vector, whose other lanes may raise exceptions.
        let is_spoilt = |Member { body, .. }: &Member| {
            let is_sum = body.loads(&body.target)
                && !body.target.subscripts.iter().any(|it| it.any(&|var| layout.is_sweeping(var)));
            let chooses = body.integer_choices() > 0 && body.reads().any(|(_, read)| read.array == body.target.array);
            chooses || is_sum && body.reduction().is_none() && matches!(body.ty(), Type::Float(_))
        };
        let is_open = layout.offsets().next().is_none() && !members.iter().any(is_spoilt);
        let finish = if is_open { Finish::Open } else { Finish::Steady };
        let [held, transposed] =
            [&steady.held, &steady.transposed].map(|cells| cells.iter().map(|cell| self.cell(cell)).collect());
        self.version(&Version { layout, members, vectors, held, transposed, range, step, finish })
    }

    /// What the steady versions leave, one vector wide and masked.
    fn border(&mut self, sweep: &Sweep, mut range: [Affine; 2]) -> Result<Code> {
        let Site { kernel, layout, .. } = &sweep.site;
        let (mut loops, width) = (Vec::new(), i64::from(layout.width));
        let mut open = |this: &mut Self, offset: Offset| {
            this.scope.known.push(offset.counter);
            this.scope.context.extend(offset.range());
            loops.push(offset);
            Affine::counter(offset.counter)
        };
        let rows = match layout.row {
            Some(row) if !kernel.border.is_jammed => vec![open(self, row)],
            row => (0..row.map_or(1, |row| row.size)).map(Affine::from).collect(),
        };
        let has_several = layout.has_chain && layout.vectors() > 1;
        let number = if has_several { open(self, layout.vector()) } else { 0.into() };
        let vectors = rows.into_iter().map(|row| Vector { row, start: &number * width }).collect_vec();
        let (step, finish) = if layout.has_chain { (1, Finish::Border) } else { (width, Finish::Done) };
        let version = |this: &mut Self, range: [Affine; 2], held: &[Access], is_calm: bool| {
            let mut members = Vec::new();
            for mut member in this.members(sweep, None) {
                member.constraints.extend([layout.time() - &range[0], &range[1] - layout.time()]);
                let placed = member
                    .constraints
                    .iter()
                    .map(|it| layout.in_one_vector(it).replace(&layout.vector().var(), &number));
                let lanes = layout.lane.into_iter().flat_map(|lane| Offset { size: width, ..lane }.range());
                let runs = !is_calm || this.solver.admits(&this.scope.context, &placed.chain(lanes).collect_vec())?;
                members.extend(runs.then_some(member));
            }
            let (vectors, held) = (vectors.clone(), held.iter().map(|cell| this.cell(cell)).collect());
            this.version(&Version { layout, members, vectors, held, transposed: Vec::new(), range, step, finish })
        };
        let mut code = Vec::new();
        if let Some(Calm { lasts, held }) = &kernel.border.calm {
            let [from, to] = range.clone();
            let lasts =
                lasts.iter().map(|last| last.replace(&layout.vector().var(), &number)).chain([to]).collect_vec();
            let last = self.name(Bound::min(lasts.clone()), &mut code);
            let facts = lasts.iter().map(|bound| bound - &last).chain([&last - &from]).collect_vec();
            let trips = self.assuming(&facts, |this| version(this, [from.clone(), last.clone()], held, true))?;
            code.push(Code::when(vec![&last - &from], trips));
            range[0] = self.name(Bound::max([from.clone(), last + 1]), &mut code);
            self.scope.context.push(&range[0] - from);
        }
        let rest = vec![&range[1] - &range[0]];
        let trips = self.assuming(&rest, |this| version(this, range, &kernel.border.held, false))?;
        code.push(if kernel.border.calm.is_some() { Code::when(rest, trips) } else { trips });
        Ok(loops.into_iter().rfold(Code::sequence(code), |body, it| Code::counted(it.counter, it.size, body)))
    }
}
