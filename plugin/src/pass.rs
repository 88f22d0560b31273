use crate::ir::*;
pub fn run(module: Module, host: Host, _: Mode) -> bool {
    for f in module.functions() {
        let cfg = Cfg::new(f);
        fn go(cfg:&Cfg, host:Host, level: Option<LoopId>) {
          for chain in crate::lift::chains(cfg, level) { for id in chain.loops {
            let Some(region) = crate::evolution::Region::new(cfg, &[id], &[]) else {continue};
            let mut solver = hedra::scop::Solver::new(hedra::presburger::Budget::unlimited());
            let t=std::time::Instant::now();
            match crate::lift::lift(&region, host, &mut solver) {
                Ok(l) => eprintln!("{} line {} steps {} work {} {:?}\n{}", cfg.function.name(), cfg.closing_branch(id).line(), l.guard.len(), solver.budget.used(), t.elapsed(), l.scop),
                Err(o) => {eprintln!("{} line {}: {:?} at {:?}", cfg.function.name(), cfg.closing_branch(id).line(), o.reason, o.at.map(|v| v.line())); go(cfg,host,Some(id));}
            }
          }}
        }
        if crate::options::current().unwrap().only.is_none_or(|r| r.is_match(&f.name())) { go(&cfg, host, None); }
    }
    false
}
