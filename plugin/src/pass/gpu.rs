//! `-hedra-gpu`: puts code for the GPU before the largest regions that gain from it. The loops behind that are then
//! optimized for the CPU as they always are.

use super::{Pass, internal_error};
use crate::emit::{self, Chooser, Job, ON_GPU};
use crate::evolution::Region;
use crate::ir::{Block, Device, Mode, Value};
use crate::lift::{self, Arithmetic, Lifted, REPLACED};
use crate::remarks::news;
use crate::settings::has_one_result;
use hedra::optimize::offload;
use hedra::plan::Refusal;
use hedra::presburger::Budget;
use hedra::scop::Solver;

impl Pass<'_> {
    /// Why no nest of this function can go to the GPU.
    fn obstacle_to_gpu(&self) -> Option<&'static str> {
        let function = self.cfg.function;
        match () {
            () if self.options.verify => Some("-hedra-verify compares only code for the CPU"),
            () if !self.settings.heap => Some("this code may call no library"),
            () if Device::new(function.module(), self.options.gpu_arch).is_none() => {
                Some("this LLVM is built without the NVPTX back end")
            }
            () => emit::gpu::obstacle_of(function),
        }
    }

    fn send(&mut self, lifted: &Lifted, nests: &[Value], solver: &mut Solver) -> Result<(), String> {
        let obstacle = self.obstacle_to_gpu().map(String::from).or_else(|| emit::gpu::obstacle_in(lifted));
        obstacle.map_or(Ok(()), Err)?;
        let (function, settings) = (self.cfg.function, self.settings_for(lifted));
        let offloaded = offload(&lifted.scop, &settings, solver).map_err(|refusal| {
            if let Refusal::Illegal(why) = &refusal {
                internal_error(function, &format!("an illegal plan was proposed: {why}"));
            }
            let named = |name: &String| lifted.scop.arrays.position(|array| array.name == *name);
            match &refusal {
                Refusal::UnsureCells(name) => {
                    Refusal::UnsureCells(named(name).map_or("an array".into(), |it| lifted.name_for_user(it)))
                }
                _ => refusal,
            }
            .to_string()
        })?;
        let versions = std::slice::from_ref(&offloaded.version);
        // Where the bits may differ, the sizes alone must decide.
        let chooser = Chooser::Gpu {
            architecture: self.options.gpu_arch,
            may_learn: !self.options.no_trials && has_one_result(lifted),
        };
        let jobs = [Job { choice: offloaded.choice.as_ref(), chooser, ..self.job(lifted, versions, nests[0]) }];
        self.obstacle_to(&jobs[0]).map_or(Ok(()), |(_, why)| Err(why))?;
        if matches!(self.mode, Mode::PrintPlans | Mode::PrintAst) {
            println!("nest in {} at line {} for the GPU: {}", function.name(), nests[0].line(), offloaded.summary());
            self.print_version(&offloaded.version, &lifted.scop);
            return Ok(());
        }
        let Some(draft) = emit::draft(&jobs) else {
            internal_error(function, "the code for the GPU is not well formed");
            return Err("of an internal error".into());
        };
        self.findings.on_gpu(nests, news::on_gpu(lifted, &offloaded, chooser));
        self.install(&jobs, draft);
        Ok(())
    }

    /// Whether some neighbouring loops go to the GPU together.
    pub(super) fn offload(&mut self, headers: &[Block], links: &[Block]) -> bool {
        let cfg = self.cfg.clone();
        let Some((loops, links)) = self.locate(headers, links) else { return false };
        let nest = (cfg.closing_branch(loops[0]), loops.iter().map(|id| cfg.height(*id)).max().unwrap_or(0));
        let inside =
            || (0..cfg.loops.len()).filter(|id| loops.iter().any(|outer| cfg.contains(*outer, cfg.loops[*id].header)));
        let is_marked =
            |id| [REPLACED, ON_GPU, "hedra.off"].iter().any(|hint| cfg.closing_branch(id).has_loop_hint(hint));
        let is_cold = || inside().all(|id| self.host.is_cold(cfg.blocks[cfg.loops[id].header]));
        if self.obstacle.is_some() || inside().any(is_marked) || !self.settings.always && (nest.1 < 2 || is_cold()) {
            return false;
        }
        let mut solver = Solver::new(Budget::new(self.budget.min(self.left_for_gpu)));
        let region = Region::new(&cfg, &loops, &links);
        let lifted =
            region.as_ref().and_then(|it| lift::lift(it, Arithmetic::Conditional, self.host, &mut solver).ok());
        let sent = lifted.map(|lifted| self.send(&lifted, &self.closings(headers), &mut solver));
        self.left_for_gpu = self.left_for_gpu.saturating_sub(solver.budget.used());
        match &sent {
            Some(Ok(())) => self.offloaded.extend(inside().map(|id| cfg.blocks[cfg.loops[id].header])),
            Some(Err(why)) if loops.len() == 1 && nest.1 > 1 => self.findings.kept_on_cpu(nest.0, why),
            _ => {}
        }
        sent == Some(Ok(()))
    }
}
