//! Ties the loops of one module to a profile: the one that is being made, the one that is used, or both.

use crate::emit::profiler::{self, COUNTED_LOOPS, Stretch};
use crate::ir::{Cfg, Function, Host, LoopId, Module, Value};
use crate::language::Language;
use crate::options::Options;
use crate::remarks::Nest;
use crate::settings::may_call_libraries;
use hedra::profile::file::{self, Site};
use hedra::profile::{Freshness, Profile, loop_name};
use itertools::Itertools;
use std::collections::HashMap;
use std::sync::OnceLock;

/// Starts the hint that has a loop's name. It follows the loop through inlining, up to link time.
const NAME: &str = "hedra.name.";
/// Marks the functions whose loops have their names and their sites.
const VISITED: &str = "hedra-profiled";

/// A site that is yet to be marked.
struct Probe {
    function: Function,
    stretch: Stretch,
    /// The outermost of its loops.
    tops: Vec<LoopId>,
    site: Site,
}

/// What is to be written for one module.
struct Making {
    path: String,
    unit: Value,
    functions: Vec<file::Function>,
    probes: Vec<Probe>,
}

#[derive(Default)]
pub struct Guide {
    pub profile: Option<&'static Profile>,
    making: Option<Making>,
    /// For the functions that this run of the pass is the first to see.
    fingerprints: HashMap<Function, String>,
}

/// Link time runs the pass once for each function, and reads the file once.
fn used_profile(options: &Options) -> Result<Option<&'static Profile>, String> {
    static READ: OnceLock<Result<Profile, String>> = OnceLock::new();
    options
        .profile_use
        .as_ref()
        .map(|path| READ.get_or_init(|| file::read(path)).as_ref().map_err(String::clone))
        .transpose()
}

/// Measurements for another target or with threads say nothing of this build.
fn identity(function: Function, options: &Options) -> file::Function {
    let settings = ["target-cpu", "target-features"].map(|key| function.setting(key));
    let salt = format!("{} {settings:?} {}", function.name(), options.parallel);
    let fingerprint = format!("{:016x}", function.fingerprint(&salt));
    file::Function { file: function.module().source_file(), name: function.name(), fingerprint }
}

/// The loop and those inside it that lead to its deepest, longest part.
fn spine(cfg: &Cfg, nest: &Nest) -> Vec<LoopId> {
    let next = |id: &LoopId| {
        let inner = cfg.loops[*id].children.iter().copied().filter(|own| nest.loops.contains(own));
        inner.max_by_key(|own| (cfg.height(*own), cfg.instructions_in(*own).count()))
    };
    std::iter::successors(Some(nest.top), next).take(COUNTED_LOOPS).collect()
}

fn absolute(file: &str) -> String {
    let path = std::path::absolute(file).unwrap_or(file.into());
    path.canonicalize().unwrap_or(path).to_string_lossy().into_owned()
}

impl Guide {
    /// Names the loops of some functions, before any of those changes. An error is the user's.
    pub fn new(module: Module, functions: &[Function], options: &Options) -> Result<Guide, String> {
        let mut guide = Guide { profile: used_profile(options)?, ..Guide::default() };
        if let Some(path) = &options.profile_generate {
            let (path, functions, probes) = (path.to_string_lossy().into_owned(), Vec::new(), Vec::new());
            match profiler::is_available(module) {
                true => guide.making = Some(Making { path, unit: profiler::new_unit(module), functions, probes }),
                false => module.warn(&format!(
                    "hedra: {} is not profiled, which needs Linux and its C library's allocator",
                    module.source_file()
                )),
            }
        }
        if guide.profile.is_some() || guide.making.is_some() {
            let found = functions.iter().filter_map(|function| guide.name_loops(*function, options)).collect_vec();
            if !found.is_empty() && found.iter().all(|own| *own == Freshness::Unknown) {
                module.warn(&format!(
                    "hedra: the profile has nothing on {}, which is built as without one",
                    module.source_file()
                ));
            }
        }
        Ok(guide)
    }

    /// Returns what the profile in use knows of a function, if it has loops.
    fn name_loops(&mut self, function: Function, options: &Options) -> Option<Freshness> {
        let is_new = function.setting(VISITED).is_none();
        function.set(VISITED, "");
        let cfg = Some(Cfg::new(function)).filter(|cfg| is_new && !cfg.loops.is_empty())?;
        let identity = identity(function, options);
        for id in (0..cfg.loops.len()).filter(|id| cfg.loops[*id].latches.len() == 1) {
            let closing = Some(cfg.closing_branch(id)).filter(|own| !own.has_loop_hint(NAME));
            closing.inspect(|own| own.add_loop_hint(&format!("{NAME}{}", loop_name(&identity.fingerprint, id))));
        }
        self.fingerprints.insert(function, identity.fingerprint.clone());
        self.making
            .iter_mut()
            .filter(|_| may_call_libraries(function))
            .for_each(|own| own.functions.push(identity.clone()));
        let freshness = self.profile?.freshness(&identity);
        if freshness == Freshness::Stale {
            let name = Language::at(cfg.closing_branch(0)).name_of(&identity.name);
            function.module().warn(&format!(
                "hedra: {}: the profile of `{name}` is stale and is ignored: the code or its flags have changed",
                identity.file
            ));
        }
        Some(freshness)
    }

    /// What a loop is called in every build of the same code.
    pub fn name(&self, cfg: &Cfg, id: LoopId) -> Option<String> {
        let hinted = cfg.closing_branch(id).loop_hint(NAME).map(|hint| hint[NAME.len()..].to_owned());
        hinted.or_else(|| Some(loop_name(self.fingerprints.get(&cfg.function)?, cfg.loops.len() + id)))
    }

    /// Those of some loops and of all inside them.
    pub fn names(&self, cfg: &Cfg, tops: &[LoopId]) -> Vec<String> {
        let is_inside = |id: &LoopId| tops.iter().any(|top| cfg.contains(*top, cfg.loops[*id].header));
        (0..cfg.loops.len()).filter(is_inside).filter_map(|id| self.name(cfg, id)).collect()
    }

    /// Whether the profile in use has seen next to no time in some loops.
    pub fn is_cold(&self, cfg: &Cfg, tops: &[LoopId]) -> bool {
        self.profile.is_some_and(|profile| {
            let names = self.names(cfg, tops);
            !names.is_empty() && names.iter().all(|name| profile.is_cold(name))
        })
    }

    /// Whether no earlier run of the pass has seen a function.
    pub fn is_new(&self, function: Function) -> bool {
        self.fingerprints.contains_key(&function)
    }

    pub fn is_making(&self) -> bool {
        self.making.is_some()
    }

    /// The unit and the number of the next site, if a function is to have any.
    pub fn next_site(&self, function: Function) -> Option<(Value, usize)> {
        self.making.as_ref().filter(|_| may_call_libraries(function)).map(|own| (own.unit, own.probes.len()))
    }

    /// Adds the site of some new code. `tops` are its loops in `cfg`, the function as it came.
    pub fn add_site(&mut self, cfg: &Cfg, tops: Vec<LoopId>, stretch: Stretch, mut site: Site) {
        site.loops = self.names(cfg, &tops);
        let Some(Making { probes, .. }) = &mut self.making else { return };
        let is_around = |own: &&Probe| {
            own.function == cfg.function && own.tops.iter().any(|top| cfg.contains(*top, cfg.loops[tops[0]].header))
        };
        site.within = probes.iter().rfind(is_around).map(|own| own.site.name.clone());
        probes.push(Probe { function: cfg.function, stretch, tops, site });
    }

    /// Gives each site of a function its nest, and a site to each nest that has none.
    pub fn place_sites(&mut self, cfg: &Cfg, nests: &[Nest]) {
        let Some(mut making) = self.making.take_if(|_| may_call_libraries(cfg.function)) else { return };
        let first = making.probes.iter().position(|own| own.function == cfg.function).unwrap_or(making.probes.len());
        for nest in nests {
            let Some(name) = self.name(cfg, nest.top) else { continue };
            let is_spliced = making.probes[first..].iter().any(|own| own.tops.contains(&nest.top));
            if !is_spliced && self.is_new(cfg.function) {
                let headers = spine(cfg, nest).into_iter().map(|id| cfg.blocks[cfg.loops[id].header]).collect();
                let loops = nest.loops.iter().filter_map(|id| self.name(cfg, *id)).collect();
                let site = Site { name: format!("loops:{name}"), loops, ..Site::default() };
                making.probes.push(Probe {
                    function: cfg.function,
                    stretch: Stretch::Loops(headers),
                    tops: vec![nest.top],
                    site,
                });
            }
            let remark = &nest.remark;
            let file = absolute(&if remark.file.is_empty() {
                cfg.function.module().source_file()
            } else {
                remark.file.clone()
            });
            let routine = match cfg.closing_branch(nest.top).location().routine() {
                name if name.is_empty() => remark.function_name(),
                name => remark.language.name_of(&name),
            };
            for Probe { site, .. } in making.probes[first..].iter_mut().filter(|own| nest.loops.contains(&own.tops[0]))
            {
                (site.nest, site.file, site.line) = (name.clone(), file.clone(), remark.line);
                (site.function, site.why) = (routine.clone(), remark.why.clone());
            }
        }
        self.making = Some(making);
    }

    /// Marks all sites. This comes last, since the marks are calls that would stand in the way of new code. Returns
    /// whether the module has changed.
    pub fn finish(self, module: Module, host: Host, is_whole_module: bool) -> bool {
        let Some(Making { path, unit, functions, probes }) = self.making else { return self.profile.is_some() };
        for (function, sites) in &probes.iter().enumerate().chunk_by(|own| own.1.function) {
            profiler::mark_sites(function, host, unit, sites.map(|(number, probe)| (number, &probe.stretch)));
        }
        if !probes.is_empty() || is_whole_module && !functions.is_empty() {
            let sites = probes.iter().map(|probe| serde_json::json!(probe.site));
            let descriptions = [serde_json::json!(functions)].into_iter().chain(sites).map(|json| json.to_string());
            profiler::close(module, unit, &path, &descriptions.collect_vec());
        }
        true
    }
}
